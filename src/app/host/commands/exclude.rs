//! `exclude` and `include`: leaving a message out of requests, and putting it back.

use anyhow::Result;
use serde_json::json;
use shuvarie::{Exclusion, Kind, NodeId, SessionView};

use crate::agent::Frontend;
use crate::display;
use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::words::{self, NodeName};
use crate::host::{Event, Host, Outcome, Parsed};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  shuvarie exclude 3fa9\n  shuvarie exclude 3fa9 --results  drop only the tool output"
)]
pub struct Exclude {
    /// The start of a node's id, or its label; a prompt takes its turn along
    pub node: NodeName,
    /// Keep the calls, and drop only what they returned
    #[arg(long)]
    pub results: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie include 3fa9")]
pub struct Include {
    /// The start of a node's id, or its label
    pub node: NodeName,
}

pub fn parse(arguments: &str) -> Result<Parsed> {
    Parsed::command(words::parse::<Exclude>("/exclude", arguments)?)
}

pub fn parse_include(node: &str) -> Result<Parsed> {
    Parsed::command(Include { node: words::unquoted(node).to_owned().into() })
}

impl Perform for Exclude {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let session = host.chat.session_mut()?;
        let node = self.node.find(session)?;
        let nodes = session.exclude(node, if self.results { Exclusion::Results } else { Exclusion::Whole })?;
        link.event(Event::Moved);
        let earlier_summary = if nodes.is_empty() { None } else { summary_over(session, node)? };
        let what = if self.results { "the tool output of " } else { "" };
        Ok(marked(session, &nodes, earlier_summary, |messages| format!("The model no longer gets {what}{messages}.")))
    }
}

impl Perform for Include {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let session = host.chat.session_mut()?;
        let nodes = session.include(self.node.find(session)?)?;
        link.event(Event::Moved);
        Ok(marked(session, &nodes, None, |messages| format!("The model gets {messages} again.")))
    }
}

/// `earlier_summary` was written while the model still had `nodes`.
fn marked(
    session: &SessionView,
    nodes: &[NodeId],
    earlier_summary: Option<NodeId>,
    word: impl FnOnce(String) -> String,
) -> Outcome {
    let mut said = match nodes.len() {
        0 => "Nothing changed: it was so already.".to_owned(),
        count => word(display::count(count as u64, "message")),
    };
    if let Some(summary) = earlier_summary {
        said += &format!(" The summary {} may still tell of it; exclude or amend that too.", summary.short());
    }
    let fields =
        json!({ "session": session.id(), "nodes": nodes.len(), "ids": nodes, "earlier_summary": earlier_summary });
    Outcome::of(fields).said(said)
}

/// The summary that the model gets, if that stands for `node`.
fn summary_over(session: &SessionView, node: NodeId) -> Result<Option<NodeId>> {
    let node = session.node(node)?;
    let Some(summary) = session.context(0)?.summary.filter(|_| node.content.kind() != Kind::Summary) else {
        return Ok(None);
    };
    let kept_from = match &summary.content {
        shuvarie::Content::Summary(shuvarie::Summary { kept: Some(kept), .. }) => session.node(*kept)?.depth,
        _ => summary.depth,
    };
    Ok((node.depth < kept_from).then_some(summary.id))
}
