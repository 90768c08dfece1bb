//! `blame`: which prompt wrote each line of a file.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Value, json};
use shuvarie::files::Author;
use shuvarie::{NodeId, Store};

use crate::display::{self, Table};
use crate::error::failure;
use crate::host::query::{Read, Reading};
use crate::host::{Audience, Detail, Outcome, Parsed, words};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie blame src/fetch.rs:42")]
pub struct Blame {
    /// A file, one of its lines, or a range such as 7-9
    #[arg(value_name = "PATH[:LINE]")]
    place: String,
    /// Whether to credit only the session that is read.
    #[arg(skip)]
    pub keeps_to_session: bool,
}

/// A line of a file, and what wrote it.
struct Blamed {
    number: usize,
    text: String,
    author: Option<Author>,
    /// The id and the text of the author's prompt.
    prompt: Option<(NodeId, String)>,
}

pub fn parse(place: &str) -> Result<Parsed> {
    Parsed::query(Blame { place: words::unquoted(place.trim_start_matches('@')).to_owned(), keeps_to_session: false })
}

impl Read for Blame {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let lines = self.lines(reading)?;
        let outcome = Outcome::of(lines.iter().map(entry).collect::<Value>());
        Ok(match lines.as_slice() {
            // The interface goes to the prompt of a single line.
            [line] if reading.audience == Audience::Interface => match line.author.zip(line.prompt.as_ref()) {
                Some((author, (prompt, _))) => {
                    outcome.detail(Detail::Author { session: author.session, prompt: *prompt })
                }
                None => outcome.said("No recorded step wrote that line."),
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
        let lines =
            reading.workspace().files(&store)?.blame_lines(&resolve(path), first.wrapping_sub(1)..last, session)?;
        if wanted.is_some() && lines.is_empty() {
            return Err(failure(
                format!("{path} has no line {first}"),
                "lines count from 1, and a range is written 7-9",
            ));
        }
        let mut prompts = HashMap::new();
        let mut blamed = Vec::new();
        for (line, number) in lines.into_iter().zip(first..) {
            let prompt = line.author.and_then(|author| {
                // A reply in the trash still wrote its lines, but has no prompt to show.
                let read = || store.view(author.session).and_then(|view| view.prompt_of(author.node)).ok().flatten();
                prompts
                    .entry(author)
                    .or_insert_with(|| read().map(|prompt| (prompt.id, prompt.content.text().into_owned())))
                    .clone()
            });
            let text = String::from_utf8_lossy(&line.text).trim_end_matches(['\n', '\r']).to_owned();
            blamed.push(Blamed { number, text, author: line.author, prompt });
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
        "prompt_node": line.prompt.as_ref().map(|(node, _)| node),
        "prompt": line.prompt.as_ref().map(|(_, text)| text),
    })
}

fn table(lines: &[Blamed]) -> String {
    let width = if lines.len() == 1 { 200 } else { 32 };
    let row = |line: &Blamed| {
        let (node, prompt) = line.prompt.as_ref().map_or((String::new(), ""), |(node, text)| (node.short(), text));
        let prompt = display::shorten(&display::clean_line(&prompt[..prompt.floor_char_boundary(4 * width)]), width)
            .into_owned();
        [
            line.author.map(|author| author.session.short()).unwrap_or_default(),
            node,
            prompt,
            line.number.to_string(),
            display::clean(&line.text).into_owned(),
        ]
    };
    Table::from_iter(lines.iter().map(row)).to_string()
}
