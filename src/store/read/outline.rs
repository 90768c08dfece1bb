//! Reading a tree's skeleton, whole or near the leaf.

use std::ops::Range;

use super::view::SessionView;
use crate::store::db::sql::{self, Sql, SqlResult, damaged};
use crate::store::rows::head::{Head, Seq};
use crate::store::rows::{chunks, nodes};
use crate::{Kind, NodeId, OutlineEntry, Result};

impl SessionView {
    /// Every branch, in the order of appending, with previews and without bodies.
    pub fn outline(&self) -> Result<Vec<OutlineEntry>> {
        self.read(|sql, head| self.outline_of(sql, head, 0..head.next_seq))
    }

    /// The part of the outline that hangs together with the leaf, among the `reach` nodes that were appended before it
    /// and after it. It takes the same time in a session of any size.
    pub fn outline_near_leaf(&self, reach: u32) -> Result<Vec<OutlineEntry>> {
        let window = self.read(|sql, head| {
            let Some(leaf) = head.leaf else { return Ok(Vec::new()) };
            let reach = Seq::from(reach);
            self.outline_of(sql, head, leaf.seq - reach..head.next_seq.min(leaf.seq + reach + 1))
        })?;
        let mut kept = Vec::new();
        let mut new_index = Vec::with_capacity(window.len());
        for mut entry in window {
            entry.parent = entry.parent.and_then(|parent| new_index[parent]);
            let is_kept = entry.active || entry.parent.is_some();
            new_index.push(is_kept.then_some(kept.len()));
            kept.extend(is_kept.then_some(entry));
        }
        Ok(kept)
    }

    /// A node whose parent came before `range` has none here.
    fn outline_of(&self, sql: Sql, head: &Head, range: Range<Seq>) -> SqlResult<Vec<OutlineEntry>> {
        let mut entries = Vec::with_capacity((range.end - range.start).clamp(0, 1 << 20) as usize);
        let mut seqs: Vec<Seq> = Vec::with_capacity(entries.capacity());
        let index_of = |seqs: &[Seq], seq: Seq| match seqs.last() {
            Some(&last) if last == seq => Ok(seqs.len() - 1),
            _ => seqs.binary_search(&seq).map_err(|_| damaged("a node's parent is missing")),
        };
        let query = "SELECT seq, parent, id, kind, cut, label, preview FROM node
                     WHERE session = ? AND seq >= ? AND seq < ? AND trash IS NULL ORDER BY seq";
        sql.each(query, [head.key, range.start, range.end], |row| {
            let parent = row.get::<_, Option<Seq>>(1)?.filter(|parent| *parent >= range.start);
            entries.push(OutlineEntry {
                parent: parent.map(|parent| index_of(&seqs, parent)).transpose()?,
                id: NodeId(row.get(2)?),
                kind: sql::word(row, 3, Kind::from_word)?,
                cut: row.get(4)?,
                active: false,
                label: row.get(5)?,
                lines: row.get(6)?,
            });
            seqs.push(row.get(0)?);
            Ok(true)
        })?;
        for seq in chunks::open_replies(sql, head.key)? {
            if let Ok(index) = seqs.binary_search(&seq) {
                let content = nodes::read(self.db(), sql, head.key, seq)?.content;
                entries[index].lines = OutlineEntry::lines_of(&content).into();
                entries[index].cut = content.is_cut();
            }
        }
        let mut walker = head.leaf.map(|leaf| index_of(&seqs, leaf.seq)).transpose()?;
        while let Some(index) = walker {
            entries[index].active = true;
            walker = entries[index].parent;
        }
        Ok(entries)
    }
}
