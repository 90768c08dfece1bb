//! Putting right what an earlier import of the same file made.

use rusqlite::params;

use super::load::Header;
use super::{moves, trash};
use crate::store::db::sql::{self, SessionKey, Sql, SqlResult};
use crate::store::rows::head::Head;
use crate::store::rows::stamps::{self, Field};
use crate::store::rows::{ledger, nodes};
use crate::{NodeId, Timestamp};

/// What a file that is imported again changes besides adding nodes.
#[derive(Clone, Debug, Default)]
pub struct Revision {
    /// The tops of subtrees of which the file now has a better version. They go to the trash.
    pub stale: Vec<NodeId>,
    /// Each replaced node, with the one that takes its label.
    pub successors: Vec<(NodeId, NodeId)>,
    /// Whether the leaf goes to the file's, wherever it is.
    pub moves_leaf: bool,
    /// Whether release 0.6.0 read the file, so that its title, origin and spending may be wrong.
    pub corrects: bool,
}

/// Part of the last commit of a load. `title` is the one that the file gives.
pub fn revise(sql: Sql, head: &mut Head, header: &Header, title: Option<&str>, now: Timestamp) -> SqlResult<()> {
    let revision = &header.revision;
    let leaf = header.leaf.map(|leaf| head.look_up(sql, leaf)).transpose()?.flatten();
    for (old, new) in &revision.successors {
        if let (Some(old), Some(new)) = (head.look_up(sql, *old)?, head.look_up(sql, *new)?) {
            let label: Option<String> =
                sql.value("SELECT label FROM node WHERE session = ? AND seq = ?", [head.key, old.seq])?;
            if label.is_some() {
                nodes::set_label(sql, head.key, new.seq, label.as_deref())?;
            }
        }
    }
    if revision.moves_leaf && leaf.is_some() && leaf != head.leaf {
        moves::remember(sql, head, head.leaf.map(|leaf| leaf.seq))?;
        head.move_to(sql, leaf)?;
    }
    for &top in &revision.stale {
        if let Some(spot) = head.look_up(sql, top)? {
            if leaf.is_some() && head.is_active(sql, spot)? {
                head.move_to(sql, leaf)?;
            }
            trash::delete_subtree(sql, head, top, now)?;
        }
    }
    if revision.corrects {
        correct(sql, head.key, header, title)?;
    }
    Ok(())
}

fn correct(sql: Sql, key: SessionKey, header: &Header, title: Option<&str>) -> SqlResult<()> {
    header.ledger.iter().try_for_each(|spend| ledger::correct(sql, spend))?;
    let origin = header.origin.map(|origin| (origin.reason.as_str(), origin.session.0.into_bytes()));
    sql.run(
        "UPDATE session SET meta = ?, origin_reason = coalesce(origin_reason, ?), origin_session = coalesce(origin_session, ?)
         WHERE key = ?",
        params![sql::json_text(header.meta.as_ref())?, origin.unzip().0, origin.unzip().1, key],
    )?;
    if let Some(title) = title.filter(|title| !title.is_empty()) {
        let query = "UPDATE session SET title = ?1 WHERE key = ?2 AND title_source = 'prompt' AND title != ?1";
        if sql.run(query, params![title, key])? > 0 {
            stamps::nudge(sql, key, Field::Title)?;
        }
    }
    Ok(())
}
