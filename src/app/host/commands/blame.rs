//! `blame`: which prompt wrote each line of a file.

use anyhow::Result;
use serde_json::{Value, json};
use shuvarie::Store;
use shuvarie::files::{Author, Evidence};

use crate::display::{self, Table};
use crate::error::failure;
use crate::host::query::{Read, Reading};
use crate::host::reports::authors::{Asked, Prompts};
use crate::host::{Audience, Detail, Outcome, Parsed, words};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie blame src/fetch.rs:42")]
pub struct Blame {
    /// A file, one of its lines, or a range such as 7-9
    #[arg(value_name = "PATH[:LINE]")]
    place: String,
    /// The file as this commit has it
    #[arg(long)]
    rev: Option<String>,
    /// Whether to credit only the session that is read.
    #[arg(skip)]
    pub keeps_to_session: bool,
}

/// A line of a file, and what wrote it.
struct Blamed {
    number: usize,
    text: String,
    author: Option<Author>,
    asked: Option<Asked>,
}

pub fn parse(arguments: &str) -> Result<Parsed> {
    let (place, rev) = arguments.split_once(" --rev ").map_or((arguments, None), |(place, rev)| (place, Some(rev)));
    let place = words::unquoted(place.trim().trim_start_matches('@')).to_owned();
    Parsed::query(Blame { place, rev: rev.map(|rev| rev.trim().to_owned()), keeps_to_session: false })
}

impl Read for Blame {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let lines = self.lines(reading)?;
        let outcome = Outcome::of(lines.iter().map(entry).collect::<Value>());
        Ok(match lines.as_slice() {
            // The interface goes to the prompt of a single line.
            [line] if reading.audience == Audience::Interface => match &line.asked {
                Some(asked) => outcome.detail(Detail::Author { session: asked.session, prompt: asked.node }),
                None => outcome.said("No stored edit wrote that line."),
            },
            _ => outcome.report(&self.place, table(&lines)),
        })
    }
}

impl Blame {
    fn lines(&self, reading: &Reading) -> Result<Vec<Blamed>> {
        let store = reading.store.clone().map_or_else(Store::in_memory, Ok)?;
        let resolve = |typed: &str| reading.audience.project_path(typed.as_ref(), reading.workspace());
        let numbered = self.place.rsplit_once(':').and_then(|(path, lines)| {
            let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
            Some((path, Some((first.parse::<usize>().ok()?, last.parse::<usize>().ok()?))))
        });
        let (path, wanted) = numbered.filter(|_| !resolve(&self.place).exists()).unwrap_or((&self.place, None));
        let (first, last) = wanted.unwrap_or((1, usize::MAX));
        let session = reading.session.as_ref().filter(|_| self.keeps_to_session);
        let (files, range) = (reading.workspace().files(&store)?, first.wrapping_sub(1)..last);
        let lines = match &self.rev {
            Some(rev) => files.blame_at(rev, &resolve(path), range, session)?,
            None => files.blame_lines(&resolve(path), range, session)?,
        };
        if wanted.is_some() && lines.is_empty() {
            let why = if first > last {
                "the range runs backwards".to_owned()
            } else {
                format!("{path} has no line {first}")
            };
            return Err(failure(why, "lines count from 1, and a range is written 7-9"));
        }
        let mut prompts = Prompts::of(&store);
        let mut blamed = Vec::new();
        for (line, number) in lines.into_iter().zip(first..) {
            let asked = line.author.and_then(|author| prompts.behind(author)).cloned();
            let text = String::from_utf8_lossy(&line.text).trim_end_matches(['\n', '\r']).to_owned();
            blamed.push(Blamed { number, text, author: line.author, asked });
        }
        Ok(blamed)
    }
}

fn entry(line: &Blamed) -> Value {
    json!({
        "line": line.number,
        "text": line.text,
        "session": line.author.map(|author| author.session),
        "node": line.author.map(|author| author.node),
        "prompt_node": line.asked.as_ref().map(|asked| asked.node),
        "prompt": line.asked.as_ref().map(|asked| &asked.prompt),
        "agent": line.asked.as_ref().map(|asked| asked.agent),
        "evidence": line.author.map(|author| author.evidence.as_str()),
    })
}

fn table(lines: &[Blamed]) -> String {
    let width = if lines.len() == 1 { 200 } else { 32 };
    let row = |line: &Blamed| {
        let asked = |part: &dyn Fn(&Asked) -> String| line.asked.as_ref().map(part).unwrap_or_default();
        let is_logged = line.author.is_some_and(|author| author.evidence == Evidence::Log);
        [
            asked(&|asked| format!("{}{}", asked.agent, if is_logged { " (log)" } else { "" })),
            line.asked
                .as_ref()
                .map(|asked| asked.session)
                .or(line.author.map(|it| it.session))
                .map(|it| it.short())
                .unwrap_or_default(),
            asked(&|asked| asked.node.short()),
            asked(&|asked| asked.brief(width)),
            line.number.to_string(),
            display::clean(&line.text).into_owned(),
        ]
    };
    Table::from_iter(lines.iter().map(row)).to_string()
}
