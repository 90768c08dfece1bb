//! From the replies that wrote lines to the prompts that asked for them.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;
use shuvarie::files::Author;
use shuvarie::{NodeId, OriginReason, SessionId, Store};

use crate::display;
use crate::workspace::Workspace;

/// Another agent's workers can have workers, and a damaged log can have a ring of them.
const MOST_WORKER_DEPTH: usize = 8;

#[derive(Clone, Serialize)]
pub struct Asked {
    pub session: SessionId,
    pub node: NodeId,
    pub prompt: String,
    pub agent: &'static str,
}

#[derive(Clone, Serialize)]
pub struct Credit {
    #[serde(flatten)]
    pub asked: Asked,
    pub lines: u64,
}

/// Reads each reply's prompt once.
pub struct Prompts<'a>(&'a Store, HashMap<Author, Option<Asked>>);

impl Asked {
    pub fn brief(&self, columns: usize) -> String {
        let start = &self.prompt[..self.prompt.floor_char_boundary(4 * columns)];
        display::shorten(&display::clean_line(start), columns).into_owned()
    }
}

impl<'a> Prompts<'a> {
    pub fn of(store: &'a Store) -> Self {
        Self(store, HashMap::new())
    }

    /// What the user typed, also where a worker wrote. A reply in the trash has no prompt to show.
    pub fn behind(&mut self, author: Author) -> Option<&Asked> {
        let read = || {
            let (mut place, mut asked) = ((author.session, author.node), None);
            for _ in 0..MOST_WORKER_DEPTH {
                let (session, node) = place;
                let Ok(view) = self.0.view(session) else { break };
                let Ok(info) = view.info() else { break };
                if let Ok(Some(prompt)) = view.prompt_of(node) {
                    let text = prompt.content.text().into_owned();
                    asked = Some(Asked { session, node: prompt.id, prompt: text, agent: info.source.as_str() });
                }
                let caller = info.origin.filter(|origin| origin.reason == OriginReason::Worker);
                let Some(caller) = caller.and_then(|origin| Some((origin.session, origin.node?))) else { break };
                place = caller;
            }
            asked
        };
        self.1.entry(author).or_insert_with(read).as_ref()
    }
}

/// The prompts behind the lines that `revisions` added, the most lines first, and how many lines have none.
pub fn why(workspace: &Workspace, store: &Store, revisions: &str) -> Result<(Vec<Credit>, u64)> {
    let why = workspace.files(store)?.why(revisions)?;
    let (mut prompts, mut credits, mut unmatched) = (Prompts::of(store), Vec::<Credit>::new(), why.unmatched);
    for (author, lines) in why.authors {
        let Some(asked) = prompts.behind(author) else {
            unmatched += lines;
            continue;
        };
        match credits.iter_mut().find(|known| (known.asked.session, known.asked.node) == (asked.session, asked.node)) {
            Some(known) => known.lines += lines,
            None => credits.push(Credit { asked: asked.clone(), lines }),
        }
    }
    credits.sort_by_key(|credit| std::cmp::Reverse(credit.lines));
    Ok((credits, unmatched))
}

pub fn sum(credits: &[Credit], unmatched: u64) -> String {
    let matched: u64 = credits.iter().map(|credit| credit.lines).sum();
    let all = display::count(matched + unmatched, "added line");
    match matched {
        0 if unmatched == 0 => "No line was added.".to_owned(),
        0 => format!("Of {all}, none matches an edit. `shuvarie import --discover` brings in other agents' sessions."),
        _ => format!("Of {all}, {matched} matched an edit and {unmatched} did not. A match by content is no proof."),
    }
}
