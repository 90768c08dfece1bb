//! Reading what a remote lacks of one session.

use super::{Common, Cursor, Entry, Merged, State, SyncedNode};
use crate::store::rows::derivations;
use crate::store::rows::head::Seq;
use crate::store::rows::nodes;
use crate::{NodeId, Result};

const PAGE_NODES: usize = 64;

impl Merged {
    /// The session's state, and what a remote will have in common with it once it has that.
    pub fn outgoing(&self, theirs: Option<&State>) -> Result<(State, Common)> {
        let mut state = self.session.state()?;
        // These are settled by whoever sends the session first, so that machines do not keep correcting each other.
        if let Some(theirs) = theirs.filter(|theirs| !state.is_erased && !theirs.is_erased) {
            state.meta.clone_from(&theirs.meta);
        }
        if let Some(theirs) = theirs {
            state.created_at = theirs.created_at;
            state.origin = theirs.origin;
            // A stand-in that was erased in its turn may have hung from another node there.
            for (node, parent) in &mut state.erased {
                *parent = theirs.erased.get(node).copied().unwrap_or(*parent);
            }
            state.workspace.clone_from(&theirs.workspace);
        }
        let common = self.session.read(|sql, head| {
            let ledger = sql.value("SELECT max(rowid) FROM ledger WHERE session = ?", [head.key])?.unwrap_or(0);
            let sent = Cursor { seq: head.next_seq, ledger, step: 0 };
            Ok(Common { sent, leaf: state.leaf, revision: super::revision(sql, head.key)?, ..Common::default() })
        })?;
        Ok((state, common))
    }

    /// How many nodes the remote lacks, if it has all before `from`.
    pub fn count_unsent(&self, from: Cursor) -> Result<u64> {
        Ok(self.seqs_from(from, false)?.len() as u64)
    }

    /// Gives `send` the nodes and requests from `from` on. Only `with_seen` are those among them that the remote has.
    pub fn send(&self, from: Cursor, with_seen: bool, mut send: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        let session = &self.session;
        for page in self.seqs_from(from, with_seen)?.chunks(PAGE_NODES) {
            let nodes: Vec<crate::Node> = session
                .db()
                .read(|sql| page.iter().map(|seq| nodes::read(session.db(), sql, session.key(), *seq)).collect())?;
            for mut node in nodes {
                session.store().load_attachments(&mut node.content)?;
                let crate::Node { id, parent, created_at, content, meta, .. } = node;
                send(Entry::Node(Box::new(SyncedNode { id, parent, at: created_at, content, meta })))?;
            }
        }
        let copies = session.db().read(|sql| derivations::all(sql, session.key(), from.seq))?;
        let unsent = copies.into_iter().filter(|copied| with_seen || !self.seen.copies.contains(&copied.node));
        unsent.map(Entry::Copy).try_for_each(&mut send)?;

        let mut cursor = from.ledger;
        while let page = session.ledger_page(&mut cursor, i64::MAX)?
            && !page.is_empty()
        {
            let unsent = page.into_iter().filter(|spend| with_seen || !self.seen.requests.contains(&spend.id));
            unsent.map(Entry::Spend).try_for_each(&mut send)?;
        }
        Ok(())
    }

    fn seqs_from(&self, from: Cursor, with_seen: bool) -> Result<Vec<Seq>> {
        let query = "SELECT seq, id FROM node WHERE session = ? AND seq >= ? AND seq < ? ORDER BY seq";
        let nodes = self.session.read(|sql, head| {
            sql.all(query, [head.key, from.seq, head.next_seq], |row| Ok((row.get(0)?, NodeId(row.get(1)?))))
        })?;
        Ok(nodes.into_iter().filter(|(_, id)| with_seen || !self.seen.nodes.contains(id)).map(|(seq, _)| seq).collect())
    }
}
