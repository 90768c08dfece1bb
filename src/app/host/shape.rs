//! Shaping what the model gets: excluding, picking and amending.

use anyhow::Result;
use shuvarie::{Edit, Exclusion, Kind, NodeId, Note, SessionId, SessionView};

use super::link::Link;
use super::{Event, Host, Moved};
use crate::agent::Frontend;
use crate::display;

const BRANCH_LEAD: &str = "What was learned on another branch, whose changes to files may not be here:";

/// What an exclusion or an inclusion changed.
#[derive(Debug)]
pub struct Marked {
    pub session: SessionId,
    pub nodes: Vec<NodeId>,
    exclusion: Option<Exclusion>,
    /// A summary that was written while the model still had those nodes.
    pub earlier_summary: Option<NodeId>,
}

impl std::fmt::Display for Marked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let messages = display::count(self.nodes.len() as u64, "message");
        match self.exclusion {
            _ if self.nodes.is_empty() => write!(f, "Nothing changed: it was so already."),
            None => write!(f, "The model gets {messages} again."),
            Some(Exclusion::Results) => write!(f, "The model no longer gets the tool output of {messages}."),
            Some(_) => write!(f, "The model no longer gets {messages}."),
        }?;
        match self.earlier_summary {
            Some(summary) => {
                write!(f, " The summary {} may still tell of it; exclude or amend that too.", summary.short())
            }
            None => Ok(()),
        }
    }
}

impl Host {
    pub(super) fn exclude(&mut self, node: NodeId, exclusion: Option<Exclusion>, link: &mut Link) -> Result<Marked> {
        let session = self.chat.started()?;
        let nodes = match exclusion {
            Some(exclusion) => session.exclude(node, exclusion)?,
            None => session.include(node)?,
        };
        link.event(Event::Moved);
        let is_news = exclusion.is_some() && !nodes.is_empty();
        let earlier_summary = if is_news { summary_over(session, node)? } else { None };
        Ok(Marked { session: session.id(), nodes, exclusion, earlier_summary })
    }

    pub(super) fn pick(
        &mut self,
        from: Option<SessionId>,
        node: NodeId,
        summarize: bool,
        link: &mut Link,
    ) -> Result<Moved> {
        self.chat.recover_files()?;
        let own = SessionView::clone(self.chat.started_now()?);
        let from = own.store().view(from.unwrap_or(own.id()))?;
        if summarize {
            let summary = self.chat.summary_of_branch(&from, node, parting(&own, &from, node)?, link)?;
            let mut edit = Edit::new();
            edit.remember_leaf();
            edit.append(Note::new(format!("{BRANCH_LEAD}\n\n{summary}"), true));
            self.chat.started()?.edit(edit)?;
        } else {
            self.chat.started()?.pick(&from, node)?;
        }
        self.moved_from(None, None, None, link)
    }

    pub(super) fn amend(&mut self, node: NodeId, text: &str, link: &mut Link) -> Result<Moved> {
        self.chat.recover_files()?;
        let text = self.workspace().secrets().mask(text).into_owned();
        self.chat.started()?.amend(node, &text)?;
        self.moved_from(None, None, None, link)
    }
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
