//! `delete`: moving a session, or a node and all below it, to the trash.

use anyhow::Result;
use serde_json::json;
use shuvarie::{Deletion, NodeId, Session, SessionId, SessionView};

use crate::agent::Frontend;
use crate::display;
use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::{Audience, Command, Event, Host, Outcome};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie -s scratch delete\n  shuvarie -c delete --node 3fa9")]
pub struct Args {
    /// Only this node and all below it
    #[arg(long)]
    node: Option<String>,
}

pub struct DeleteNode(pub NodeId);

/// It need not be the one in hand.
pub struct DeleteSession(pub SessionId);

impl Args {
    pub fn command(self, session: &SessionView) -> Result<Command> {
        Ok(match self.node {
            Some(node) => DeleteNode(session.find_node(&node)?).into(),
            None => DeleteSession(session.id()).into(),
        })
    }
}

impl Perform for DeleteNode {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let deletion = host.chat.session_mut()?.delete_node(self.0)?;
        link.event(Event::Moved);
        Ok(deleted(&deletion, host.audience))
    }
}

impl Perform for DeleteSession {
    fn perform(&self, host: &mut Host, _: &mut Link) -> Result<Outcome> {
        let deletion = host.with_session(self.0, false, Session::delete)?;
        if host.holds(self.0) {
            host.chat.start_new(None)?;
        }
        Ok(deleted(&deletion, host.audience))
    }

    fn leaves(&self, held: Option<SessionId>) -> bool {
        held == Some(self.0)
    }
}

fn deleted(deletion: &Deletion, audience: Audience) -> Outcome {
    let in_tree =
        if deletion.node.is_some() && audience == Audience::Interface { ", and so does u in the tree" } else { "" };
    let (what, restore) = (what(deletion), audience.spell("undelete"));
    outcome(deletion).said(format!("Moved {what} to the trash. {restore} brings it back{in_tree}."))
}

pub(super) fn outcome(deletion: &Deletion) -> Outcome {
    Outcome::of(json!({ "session": deletion.session, "node": deletion.node, "nodes": deletion.nodes }))
}

/// `the session 1a2b3c4d (12 nodes)`, or `3 nodes from 5e6f7a8b down`.
pub(super) fn what(deletion: &Deletion) -> String {
    let nodes = display::count(deletion.nodes, "node");
    match deletion.node {
        Some(top) => format!("{nodes} from {} down", top.short()),
        None => format!("the session {} ({nodes})", deletion.session.short()),
    }
}
