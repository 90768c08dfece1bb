//! A session as plain vectors: what the store has to behave like. Nothing here is clever or quick.

use shuvarie::{Content, Kind, NodeId, Part, ReplyState, ToolStatus, Usage};

#[derive(Clone, Debug)]
pub struct Entry {
    pub id: NodeId,
    pub parent: Option<NodeId>,
    pub content: Content,
    pub label: Option<String>,
}

#[derive(Clone)]
struct Deletion {
    nodes: Vec<NodeId>,
    former_leaf: Option<NodeId>,
}

#[derive(Clone, Default)]
pub struct Model {
    /// Every node ever appended, in order.
    entries: Vec<Entry>,
    pub leaf: Option<NodeId>,
    redo: Vec<Option<NodeId>>,
    trash: Vec<Deletion>,
    erased: Vec<NodeId>,
    pub ledger: Vec<Usage>,
    /// The nodes of its copies, which wait in the trash.
    pub copied_nodes: usize,
}

impl Model {
    pub fn entry(&self, id: NodeId) -> &Entry {
        self.entries.iter().find(|entry| entry.id == id).unwrap()
    }

    pub fn entry_mut(&mut self, id: NodeId) -> &mut Entry {
        self.entries.iter_mut().find(|entry| entry.id == id).unwrap()
    }

    pub fn every_id(&self) -> Vec<NodeId> {
        self.entries.iter().map(|entry| entry.id).collect()
    }

    pub fn is_visible(&self, id: NodeId) -> bool {
        !self.erased.contains(&id) && !self.trash.iter().any(|deletion| deletion.nodes.contains(&id))
    }

    pub fn visible(&self) -> Vec<NodeId> {
        self.every_id().into_iter().filter(|id| self.is_visible(*id)).collect()
    }

    pub fn path_to(&self, end: Option<NodeId>) -> Vec<NodeId> {
        let mut path: Vec<_> = std::iter::successors(end, |id| self.entry(*id).parent).collect();
        path.reverse();
        path
    }

    pub fn path(&self) -> Vec<NodeId> {
        self.path_to(self.leaf)
    }

    pub fn children(&self, parent: Option<NodeId>) -> Vec<NodeId> {
        self.visible().into_iter().filter(|id| self.entry(*id).parent == parent).collect()
    }

    /// The line below `id` through each newest child.
    pub fn newest_below(&self, id: NodeId) -> Vec<NodeId> {
        std::iter::successors(Some(id), |id| self.children(Some(*id)).pop()).skip(1).collect()
    }

    pub fn subtree(&self, root: NodeId) -> Vec<NodeId> {
        self.visible().into_iter().filter(|id| self.path_to(Some(*id)).contains(&root)).collect()
    }

    pub fn fork_point(&self, id: NodeId) -> Option<NodeId> {
        let entry = self.entry(id);
        if entry.content.kind() == Kind::Prompt { entry.parent } else { Some(id) }
    }

    pub fn last_prompt(&self) -> Option<NodeId> {
        self.path().into_iter().rfind(|id| self.entry(*id).content.kind() == Kind::Prompt)
    }

    /// The last summary of the path to `end`, and the nodes that a model sees after it.
    pub fn context(&self, end: Option<NodeId>) -> (Option<NodeId>, Vec<NodeId>) {
        let path = self.path_to(end);
        let summary = path.iter().copied().rfind(|id| self.entry(*id).content.kind() == Kind::Summary);
        let first = summary.map(|id| match &self.entry(id).content {
            Content::Summary(summary) => summary.kept.unwrap_or(id),
            _ => unreachable!(),
        });
        let seen = path.into_iter().skip_while(|id| first.is_some_and(|first| first != *id));
        let seen = seen.filter(|id| match &self.entry(*id).content {
            Content::Summary(_) => false,
            Content::Note(note) => note.in_context,
            _ => true,
        });
        (summary, seen.collect())
    }

    pub fn open_reply(&mut self) -> Option<&mut shuvarie::Reply> {
        match &mut self.entry_mut(self.leaf?).content {
            Content::Reply(reply) if reply.state == ReplyState::Open => Some(reply),
            _ => None,
        }
    }

    /// The bytes of text in sealed nodes outside the trash.
    pub fn bytes(&self) -> u64 {
        let of_part = |part: &Part| match part {
            Part::Text(text) => text.len(),
            Part::Reasoning(block) => block.text.len(),
            Part::Call(call) => call.arguments.len() + call.result.output.len(),
            _ => 0,
        };
        let of_node = |id| match &self.entry(id).content {
            Content::Reply(reply) if reply.state == ReplyState::Open => 0,
            Content::Reply(reply) => reply.parts.iter().map(of_part).sum(),
            other => other.text().len(),
        };
        self.visible().into_iter().map(of_node).sum::<usize>() as u64
    }

    pub fn append(&mut self, id: NodeId, content: Content) {
        self.entries.push(Entry { id, parent: self.leaf, content, label: None });
        self.leaf = Some(id);
    }

    pub fn forget_redo(&mut self) {
        self.redo.clear();
    }

    /// Ends the open reply, if there is one.
    pub fn seal(&mut self, state: ReplyState) {
        let Some(reply) = self.open_reply() else { return };
        reply.state = state;
        for part in &mut reply.parts {
            let Part::Call(call) = part else { continue };
            call.result.status = match call.result.status {
                ToolStatus::Running => ToolStatus::Unknown,
                ToolStatus::Pending => ToolStatus::NotRun,
                _ => continue,
            };
            reply.state = ReplyState::Cut;
        }
        let usage = reply.usage.unwrap_or_default();
        self.ledger.push(usage);
    }

    pub fn jump(&mut self, target: Option<NodeId>) {
        if target != self.leaf {
            self.redo.push(self.leaf);
        }
        self.leaf = target;
    }

    pub fn redo(&mut self) -> bool {
        while let Some(target) = self.redo.pop() {
            if target != self.leaf && target.is_none_or(|id| self.is_visible(id)) {
                self.leaf = target;
                return true;
            }
        }
        false
    }

    pub fn delete(&mut self, root: NodeId) -> usize {
        let nodes = self.subtree(root);
        let former_leaf = self.leaf.filter(|leaf| nodes.contains(leaf));
        if former_leaf.is_some() {
            self.leaf = self.entry(root).parent;
        }
        self.trash.push(Deletion { nodes: nodes.clone(), former_leaf });
        nodes.len()
    }

    /// The nodes that come back.
    pub fn restore(&mut self) -> Option<Vec<NodeId>> {
        let Deletion { nodes, former_leaf } = self.trash.pop()?;
        if former_leaf.is_some() && self.leaf == self.entry(nodes[0]).parent {
            self.leaf = former_leaf;
        }
        Some(nodes)
    }

    /// How many nodes it erases.
    pub fn gc(&mut self) -> usize {
        let before = self.erased.len();
        self.erased.extend(self.trash.drain(..).flat_map(|deletion| deletion.nodes));
        self.erased.len() - before + std::mem::take(&mut self.copied_nodes)
    }
}
