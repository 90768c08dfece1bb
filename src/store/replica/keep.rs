//! What an erasure takes from either side, and keeping it here if this machine's user may still want it.

use super::state::{Stamped, State};
use super::{Arrival, Change, trash};
use crate::store::Session;
use crate::store::db::lock::Claim;
use crate::store::db::sql::{Sql, SqlResult};
use crate::store::rows::derivations;
use crate::store::rows::head::Head;
use crate::store::write::load::{Arrives, Header, Record};
use crate::{Result, SessionId};

/// The [`Change::Erased`] that an arrival means for a session whose state is `own`, if any.
pub fn erasure(sql: Sql, head: &Head, own: &State, arrival: &Arrival) -> SqlResult<Option<Change>> {
    let theirs = arrival.theirs;
    let is_news = theirs.is_erased || theirs.erased.keys().any(|node| !own.erased.contains_key(node));
    if !is_news || own.is_erased || theirs.generation < own.generation {
        return Ok(None);
    }
    let tree_rows = trash::read_tree_rows(sql, head)?;
    let taken = Vec::from_iter(tree_rows.iter().filter(|tree_row| theirs.erased.contains_key(&tree_row.id)));
    let is_whole = theirs.is_erased && taken.len() == tree_rows.len();
    let is_in_sight = own.trashed.value.is_none() && taken.iter().any(|tree_row| tree_row.trash.is_none());
    let revision = super::revision(sql, head.key)?;
    let is_touched = arrival.common.is_none_or(|common| common.revision != revision);
    let change = Change::Erased { nodes: taken.len() as u64, is_whole, is_kept: is_in_sight && is_touched, copy: None };
    Ok((is_whole || !taken.is_empty()).then_some(change))
}

/// The [`Change::ErasedThere`] that `own` means for a remote that has `theirs`, if any.
pub fn own_erasure(own: &State, theirs: &State) -> Option<Change> {
    let nodes = own.erased.keys().filter(|node| !theirs.erased.contains_key(node)).count() as u64;
    (nodes > 0 && own.generation >= theirs.generation).then_some(Change::ErasedThere { nodes })
}

impl Session {
    /// Puts a copy of the session in the trash, from where no sync sends it. Its nodes keep their ids, and so their
    /// steps.
    pub(super) fn keep_copy(&self) -> Result<SessionId> {
        let info = self.info()?;
        let store = self.store().within(info.workspace.as_deref());
        let header = Header {
            title: Some((info.title, info.title_source)),
            created_at: Some(info.created_at),
            updated_at: Some(info.updated_at),
            options: self.options()?,
            leaf: self.leaf()?,
            ..Header::new(SessionId::random())
        };
        let copy = store.hold(header.id, Claim::IfFree, |sql| store.insert_row(sql, header.id))?;
        let key = copy.key();
        let mut finish = |sql: Sql| {
            derivations::copy(sql, self.key(), key)?;
            let head = Head::load(sql, key)?;
            let trashed =
                Stamped { clock: store.now().as_millisecond(), value: Some(trash::visible_nodes(sql, &head)?) };
            trash::settle_session(sql, &head, &State { trashed, ..State::default() }).map(drop)
        };
        let records = self.nodes().map(|node| node.map(Record::from));
        Ok(store.load_into(copy, Arrives::New, header, records, &mut |_| {}, &mut finish)?.session.id())
    }
}
