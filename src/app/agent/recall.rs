//! Looking things up in stored history. The agent has these tools for its own path once that has a summary, and
//! `shuvarie mcp` serves them to other agents. Every answer is bounded, and none holds excluded text.

use std::fmt::Write;

use anyhow::{Result, bail};
use serde::Deserialize;
use shuvarie::{Content, Filter, Hit, Node, Part, SessionView, Store, formats};

use crate::config::secrets::Secrets;
use crate::display;

const HITS_A_PAGE: usize = 10;
/// Nobody pages this far, and each page ranks all before it.
const MOST_HITS: usize = 500;
/// Below what a request keeps of one result, so that no page loses its middle.
const PAGE_CHARS: usize = 12_000;
const NODES_A_PAGE: usize = 20;
const EXCERPT_CHARS: usize = 240;

/// Who is asking.
#[derive(Clone, Copy)]
pub enum Reader<'a> {
    /// This agent, about its own path.
    Own,
    /// Another agent, whose provider must get no keys.
    Other(&'a Secrets),
}

#[derive(Deserialize)]
pub struct Search {
    pub query: String,
    #[serde(default)]
    pub offset: usize,
}

#[derive(Deserialize)]
pub struct Read {
    pub node: Option<String>,
    /// How many nodes above `node` to start.
    #[serde(default)]
    pub before: usize,
    /// How many characters of the first node to pass over.
    #[serde(default)]
    pub offset: usize,
}

impl Reader<'_> {
    pub fn search(self, store: &Store, mut filter: Filter, Search { query, offset }: &Search) -> Result<String> {
        filter.hide_excluded = true;
        let offset = (*offset).min(MOST_HITS);
        let hits = store.filtered(filter).search(query, offset + HITS_A_PAGE + 1)?;
        let mut answer = String::new();
        for hit in hits.iter().skip(offset).take(HITS_A_PAGE) {
            if let Self::Other(_) = self {
                write!(answer, "session {} \"{}\", ", hit.session.id, self.safe(hit.session.title.clone()))?;
            }
            writeln!(
                answer,
                "node {} ({}, {:.0})\n  {}",
                hit.node,
                if hit.in_title { "the title matches" } else { hit.kind.as_str() },
                hit.created_at,
                self.excerpt(store, hit)?
            )?;
        }
        if answer.is_empty() {
            return Ok("Nothing has all of those words. Try fewer.".to_owned());
        }
        if hits.len() > offset + HITS_A_PAGE && offset < MOST_HITS {
            writeln!(answer, "[There are more: offset {}.]", offset + HITS_A_PAGE)?;
        }
        Ok(answer)
    }

    /// A snippet is cut from the raw text, and half a key has no shape. So another agent's is cut after masking.
    fn excerpt(self, store: &Store, hit: &Hit) -> Result<String> {
        let Self::Other(_) = self else { return Ok(hit.snippet.clone()) };
        let session = store.view(hit.session.id)?;
        let node = session.exclusions_at(hit.node)?.apply(session.node(hit.node)?);
        let text = node.map(|node| self.text(node)).unwrap_or_default();
        let word =
            hit.highlights.iter().filter_map(|bytes| hit.snippet.get(bytes.clone())).max_by_key(|word| word.len());
        let found = word.and_then(|word| text.find(word)).unwrap_or(0);
        let around = &text[text.floor_char_boundary(found.saturating_sub(EXCERPT_CHARS / 4))..];
        Ok(display::clean_line(&around.chars().take(EXCERPT_CHARS).collect::<String>()))
    }

    pub fn read(self, session: &SessionView, Read { node, before, offset }: &Read) -> Result<String> {
        let named = node.as_deref().map(|node| session.find_node(node)).transpose()?;
        let (mut nodes, exclusions) = match named {
            Some(node) if matches!(self, Self::Own) && !session.is_active(node)? => {
                bail!("{node} is on another branch")
            }
            Some(node) => {
                let mut nodes = session.before(node, (*before).min(NODES_A_PAGE))?;
                nodes.push(session.node(node)?);
                nodes.extend(session.after(node, NODES_A_PAGE)?);
                (nodes, session.exclusions_at(node)?)
            }
            None => (session.first(NODES_A_PAGE + 1)?, session.exclusions()?),
        };
        let mut next = nodes.drain(NODES_A_PAGE.min(nodes.len())..).next().map(|node| (node.id, 0));
        let mut answer = String::new();
        let mut room = PAGE_CHARS;
        let mut skipped = *offset;
        for node in nodes {
            let skipped = std::mem::take(&mut skipped);
            let Some(node) = exclusions.apply(node).filter(Node::is_for_models) else { continue };
            let (id, kind) = (node.id, node.content.kind());
            let text = self.text(node);
            let left = text.chars().count().saturating_sub(skipped);
            writeln!(answer, "--- node {id} ({kind})\n{}", text.chars().skip(skipped).take(room).collect::<String>())?;
            if left > room {
                next = Some((id, skipped + room));
                break;
            }
            room -= left;
        }
        match next {
            Some((node, offset)) => writeln!(answer, "[There is more: node {node}, offset {offset}.]")?,
            None => writeln!(answer, "[That is the end.]")?,
        }
        Ok(answer)
    }

    pub fn safe(self, mut text: String) -> String {
        let Self::Other(secrets) = self else { return text };
        formats::redact_text(&mut text);
        secrets.mask(text).into_owned()
    }

    fn text(self, mut node: Node) -> String {
        if let Self::Other(_) = self {
            formats::redact(&mut node);
        }
        let mut pieces = Vec::new();
        match &node.content {
            Content::Reply(reply) => {
                for part in &reply.parts {
                    match part {
                        Part::Text(text) => pieces.push(text.clone()),
                        Part::Call(call) => {
                            pieces.push(format!(
                                "[call {} {}]\n{}",
                                call.name,
                                call.arguments,
                                call.result.for_model(usize::MAX)
                            ));
                        }
                        _ => {}
                    }
                }
            }
            other => pieces.push(other.text().into_owned()),
        }
        pieces.extend(node.content.attachments().iter().map(|file| format!("[attached: {}]", file.name)));
        match self {
            Self::Own => pieces.join("\n"),
            Self::Other(secrets) => secrets.mask(pieces.join("\n")).into_owned(),
        }
    }
}
