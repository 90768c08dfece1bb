//! Forking a path into a session of its own.

use super::load::{Header, Record};
use super::moves;
use crate::store::read::paging;
use crate::store::rows::nodes;
use crate::store::{Session, SessionView};
use crate::{NodeId, Origin, OriginReason, Result, SessionId, TitleSource};

impl SessionView {
    /// Copies a path into a new session, and holds that. The path is the one that [`Session::fork`] at `node` would
    /// leave, or the active one. Nodes keep their ids, nothing enters the ledger, and this session is left as it is.
    pub fn fork_session(&self, node: Option<NodeId>) -> Result<Session> {
        let (mut seqs, end) = self.read(|sql, head| {
            let end = node.map_or(Ok(head.leaf), |node| moves::fork_point(sql, head, node))?;
            let (mut seqs, mut walker) = (Vec::new(), end);
            while let Some(spot) = walker {
                seqs.push(spot.seq);
                walker = head.parent(sql, spot)?;
            }
            Ok((seqs, end.map(|end| head.id_of(sql, end.seq)).transpose()?))
        })?;
        let (info, now) = (self.info()?, self.store().now());
        let header = Header {
            // One that quotes a prompt comes from the copy's own first prompt, which may be on another branch.
            title: (info.title_source != TitleSource::Prompt).then_some((info.title, info.title_source)),
            created_at: Some(now),
            updated_at: Some(now),
            origin: Some(Origin { session: self.id(), node: end, reason: OriginReason::Fork }),
            options: self.options()?,
            meta: self.meta()?,
            leaf: end,
            ..Header::new(SessionId::random())
        };
        let path = paging::pages(|| {
            let page = seqs.drain(seqs.len().saturating_sub(64)..).rev();
            self.db().read(|sql| page.map(|seq| nodes::read(self.db(), sql, self.key(), seq)).collect())
        });
        Ok(self.store().load(header, path.map(|node| node.map(Record::from)), &mut |_| {})?.session)
    }
}
