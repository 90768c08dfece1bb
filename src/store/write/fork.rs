//! Forking a path into a session of its own.

use super::load::{Arrives, Header, Record};
use super::moves;
use crate::store::db::lock::Claim;
use crate::store::db::sql::Sql;
use crate::store::read::paging;
use crate::store::rows::derivations;
use crate::store::rows::{marks, nodes};
use crate::store::{Session, SessionView};
use crate::tree::Marks;
use crate::{Content, NodeId, Note, Origin, OriginReason, Result, SessionId, Summary, TitleSource};

impl SessionView {
    /// Copies a path into a new session, and holds that. The path is the one that [`Session::fork`] at `node` would
    /// leave, or the active one. Nodes keep their ids, nothing enters the ledger, and this session is left as it is.
    pub fn fork_session(&self, node: Option<NodeId>) -> Result<Session> {
        self.copy_path(node, None)
    }

    /// As [`fork_session`](Self::fork_session), with a summary of the whole copied path under it. The new session
    /// appears with its summary, or not at all.
    pub fn fork_session_with_summary(&self, node: Option<NodeId>, summary: &str) -> Result<Session> {
        self.copy_path(node, Some(Summary::new(summary, None)))
    }

    fn copy_path(&self, node: Option<NodeId>, summary: Option<Summary>) -> Result<Session> {
        let (mut seqs, end, lacking) = self.read(|sql, head| {
            let end = node.map_or(Ok(head.leaf), |node| moves::fork_point(sql, head, node))?;
            let (mut seqs, mut walker) = (Vec::new(), end);
            while let Some(spot) = walker {
                seqs.push(spot.seq);
                walker = head.parent(sql, spot)?;
            }
            let lacking = match end {
                Some(end) if head.is_active(sql, end)? => marks::lacking(sql, head, end)?,
                _ => Marks::new(),
            };
            Ok((seqs, end.map(|end| head.id_of(sql, end.seq)).transpose()?, lacking))
        })?;
        let info = self.info()?;
        let now = self.store().now();
        let mark = (!lacking.is_empty()).then(|| Content::from(Note::marking(lacking)));
        let mut leaf = end;
        let mut added = Vec::new();
        for content in mark.into_iter().chain(summary.map(Content::from)) {
            let id = NodeId::random();
            added.push(Record {
                id,
                parent: leaf.replace(id),
                created_at: Some(now),
                content,
                label: None,
                meta: None,
            });
        }
        let header = Header {
            // One that quotes a prompt comes from the copy's own first prompt, which may be on another branch.
            title: (info.title_source != TitleSource::Prompt).then_some((info.title, info.title_source)),
            created_at: Some(now),
            updated_at: Some(now),
            origin: Some(Origin { session: self.id(), node: end, reason: OriginReason::Fork }),
            options: self.options()?,
            meta: self.meta()?,
            leaf,
            ..Header::new(SessionId::random())
        };
        let path = paging::pages(|| {
            let page = seqs.drain(seqs.len().saturating_sub(64)..).rev();
            self.db().read(|sql| page.map(|seq| nodes::read(self.db(), sql, self.key(), seq)).collect())
        });
        let records = path.map(|node| node.map(Record::from)).chain(added.into_iter().map(Ok));
        let store = self.store();
        let fork = store.hold(header.id, Claim::IfFree, |sql| store.insert_row(sql, header.id))?;
        let key = fork.key();
        let mut keep_derivations = |sql: Sql| derivations::copy(sql, self.key(), key);
        Ok(store.load_into(fork, Arrives::New, header, records, &mut |_| {}, &mut keep_derivations)?.session)
    }
}
