//! Shaping what a model gets: excluding, picking and amending. Nothing stored is rewritten.

use std::collections::HashMap;

use super::edit::{Derivation, Edit};
use crate::store::{Session, SessionView};
use crate::tree::Marks;
use crate::{Content, Context, Error, Exclusion, Node, NodeId, Note, Part, Result};

impl Session {
    /// Leaves a node of the active path out of the [context](SessionView::context), on this branch and on all that
    /// grows from it. A prompt takes its turn along. Returns the nodes that this changed.
    ///
    /// ```
    /// use shuvarie::{Exclusion, Prompt, Reply, Store};
    ///
    /// let mut session = Store::in_memory()?.create_session()?;
    /// let mistake = session.append(Prompt::new("Use the old API"))?;
    /// session.append(Reply::from_text("Done"))?;
    /// session.append(Prompt::new("Add a test"))?;
    ///
    /// assert_eq!(session.exclude(mistake, Exclusion::Whole)?.len(), 2);
    /// session.replay()?;
    /// assert_eq!(session.context(u64::MAX)?.nodes.len(), 1);
    /// # Ok::<(), shuvarie::Error>(())
    /// ```
    pub fn exclude(&mut self, node: NodeId, exclusion: Exclusion) -> Result<Vec<NodeId>> {
        let mut nodes = self.reach_of(node)?;
        if exclusion == Exclusion::Results {
            nodes.retain(|node| node.content.calls().next().is_some());
            if nodes.is_empty() {
                return Err(Error::Invalid(format!("{} has no tool output; exclude all of it instead", node.short())));
            }
            // Asking for less must not bring back what is wholly left out.
            let exclusions = self.exclusions()?;
            nodes.retain(|node| !exclusions.hides(node.id));
        }
        self.mark(&nodes, Some(exclusion))
    }

    /// Puts back what [`exclude`](Self::exclude) at `node` would leave out. Returns the nodes that this changed.
    pub fn include(&mut self, node: NodeId) -> Result<Vec<NodeId>> {
        self.mark(&self.reach_of(node)?, None)
    }

    /// Copies the turn that `node` of `from` is in onto the leaf, and returns the new leaf. `from` may be this
    /// session. Nothing enters the ledger, and [`redo`](Self::redo) goes back.
    pub fn pick(&mut self, from: &SessionView, node: NodeId) -> Result<NodeId> {
        let is_own = from.id() == self.id() && from.store().path() == self.store().path();
        if is_own && self.is_active(node)? {
            return Err(Error::Invalid(format!(
                "{} is on the active path already; pick a node of another branch",
                node.short()
            )));
        }
        let exclusions = from.exclusions_at(node)?;
        let mut turn = from.turn(node)?;
        // Whoever picks what is excluded there means to have it here.
        if !exclusions.hides(node) {
            turn = turn.into_iter().filter_map(|node| exclusions.apply(node)).collect();
        }
        turn.retain(is_message);

        let mut edit = Edit::new();
        edit.remember_leaf();
        let mut leaf = Err(Error::Invalid(format!("there is no message to pick at {}", node.short())));
        for mut original in turn {
            from.store().load_attachments(&mut original.content)?;
            if let Content::Prompt(prompt) = &mut original.content {
                // It was about the files of that branch.
                prompt.remark = None;
            }
            leaf = Ok(edit.append(unbilled(original.content)));
            if is_own {
                edit.derive(original.id, Derivation::Pick);
            }
        }
        let leaf = leaf?;
        self.edit(edit).map(|()| leaf)
    }

    /// Makes a branch on which a prompt, a reply or a summary has `text`, with all that followed it copied below.
    /// Returns the new leaf. Nothing enters the ledger, and [`redo`](Self::redo) goes back.
    pub fn amend(&mut self, node: NodeId, text: &str) -> Result<NodeId> {
        if text.trim().is_empty() {
            return Err(Error::Invalid("the new text is empty; to drop a message, exclude it".to_owned()));
        }
        let mut amended = self.node(node)?;
        reword(&mut amended.content, text)?;

        let mut edit = Edit::new();
        edit.remember_leaf();
        edit.set_leaf(amended.parent);
        let mut copies = HashMap::new();
        let mut leaf = node;
        for mut original in std::iter::once(amended).chain(self.after(node, usize::MAX)?) {
            let copy_of = |node: NodeId| copies.get(&node).copied().unwrap_or(node);
            match &mut original.content {
                Content::Summary(summary) => summary.kept = summary.kept.map(copy_of),
                Content::Note(note) => {
                    note.marks = note.marks.iter().map(|(node, mark)| (copy_of(*node), *mark)).collect()
                }
                Content::Prompt(_) | Content::Reply(_) => {}
            }
            leaf = edit.append(unbilled(original.content));
            edit.derive(original.id, Derivation::Amend);
            copies.insert(original.id, leaf);
        }
        self.edit(edit).map(|()| leaf)
    }

    /// `node`, and the rest of its turn if it is a prompt.
    fn reach_of(&self, node: NodeId) -> Result<Vec<Node>> {
        let found = self.node(node)?;
        if !self.is_active(node)? {
            return Err(Error::Invalid(format!("{} is on another branch; switch to that first", node.short())));
        }
        match found.content {
            Content::Prompt(_) => Ok(self.turn(node)?.into_iter().filter(is_message).collect()),
            Content::Note(note) if !note.in_context => {
                Err(Error::Invalid(format!("{} is a note that the model never gets; name a message", node.short())))
            }
            _ => Ok(vec![found]),
        }
    }

    fn mark(&mut self, nodes: &[Node], mark: Option<Exclusion>) -> Result<Vec<NodeId>> {
        let exclusions = self.exclusions()?;
        let changed: Vec<NodeId> =
            nodes.iter().map(|node| node.id).filter(|node| exclusions.of(*node) != mark).collect();
        if !changed.is_empty() {
            self.append(Note::marking(changed.iter().map(|node| (*node, mark)).collect::<Marks>()))?;
        }
        Ok(changed)
    }
}

/// A summary that falls inside a turn is about all that is above it, and so is no part of that turn.
fn is_message(node: &Node) -> bool {
    Context::takes(&node.content)
}

fn unbilled(mut content: Content) -> Content {
    if let Content::Reply(reply) = &mut content {
        reply.usage = None;
    }
    content
}

fn reword(content: &mut Content, text: &str) -> Result<()> {
    match content {
        Content::Prompt(prompt) => {
            prompt.text = text.to_owned();
            prompt.expanded = None;
        }
        Content::Summary(summary) => summary.text = text.to_owned(),
        Content::Reply(reply) => {
            let is_said = |part: &Part| matches!(part, Part::Text(_) | Part::Call(_));
            let first = reply.parts.iter().position(is_said).unwrap_or(reply.parts.len());
            reply.parts.retain(|part| !matches!(part, Part::Text(_)));
            reply.parts.insert(first, Part::Text(text.to_owned()));
            // Its thinking was signed for other words.
            reply.prefix = None;
        }
        Content::Note(_) => {
            return Err(Error::Invalid("a note cannot be amended; exclude it, or name another message".to_owned()));
        }
    }
    Ok(())
}
