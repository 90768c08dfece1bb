//! `pick`: copying a turn onto the leaf, or summing its whole branch up there.

use anyhow::Result;
use shuvarie::{Edit, Error, NodeId, Note, SessionView};

use super::moves;
use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::words::{self, NodeName};
use crate::host::{Host, Outcome, Parsed};

const BRANCH_LEAD: &str = "What was learned on another branch, whose changes to files may not be here:";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie pick 3fa9\n  shuvarie pick 3fa9 --from parser --summarize")]
pub struct Pick {
    /// The start of the id, or the label, of any node in that turn
    pub node: NodeName,
    /// The session that the node is in
    #[arg(long, value_name = "SESSION")]
    pub from: Option<String>,
    /// Bring what the whole branch learned, as one note
    #[arg(long)]
    pub summarize: bool,
}

pub fn parse(arguments: &str) -> Result<Parsed> {
    Parsed::command(words::parse::<Pick>("/pick", arguments)?)
}

impl Perform for Pick {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let store = host.existing_store()?.ok_or(Error::NoPrompt)?;
        let from = self.from.as_deref().map(|from| store.find(from)).transpose()?;
        let from = store.view(from.or(host.session().map(SessionView::id)).ok_or(Error::NoPrompt)?)?;
        let node = self.node.find(&from)?;
        let own = SessionView::clone(host.chat.ensure_session()?);
        link.show_status(host);
        if self.summarize {
            let shared = parting(&own, &from, node)?;
            let summary = host
                .chat
                .with_turn(host.chat.setup.model()?, |turn| turn.summary_of_branch(&from, node, shared, link))?;
            let mut edit = Edit::new();
            edit.remember_leaf();
            edit.append(Note::new(format!("{BRANCH_LEAD}\n\n{summary}"), true));
            host.chat.session_mut()?.edit(edit)?;
        } else {
            host.chat.session_mut()?.pick(&from, node)?;
        }
        Ok(moves::moved_from(host, None, None, None, link)?.outcome(host.audience))
    }

    fn waits(&self) -> bool {
        self.summarize
    }
}

/// The last node above `node` that is on `own`'s active path too. A fork shares its ids with its origin.
fn parting(own: &SessionView, from: &SessionView, node: NodeId) -> Result<Option<NodeId>> {
    let mut walker = Some(node);
    while let Some(node) = walker
        && !own.is_active(node)?
    {
        walker = from.node(node)?.parent;
    }
    Ok(walker)
}
