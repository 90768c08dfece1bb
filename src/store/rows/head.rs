//! The part of a session's row that actions read and change, and the rule that keeps `path` in step with the leaf.

use jiff::Timestamp;
use rusqlite::params;

use crate::store::db::sql::{self, SessionKey, Sql, SqlResult, damaged};
use crate::{Error, Kind, NodeId};

/// A node's place in its session's order of appending.
pub type Seq = i64;

const ROWS_IN_A_STATEMENT: usize = 1000;

/// Where a node is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spot {
    pub seq: Seq,
    pub depth: u32,
    pub parent: Option<Seq>,
}

impl Spot {
    /// Reads `seq, depth, parent`.
    pub fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self { seq: row.get(0)?, depth: row.get(1)?, parent: row.get(2)? })
    }

    pub fn under(parent: Option<Self>, seq: Seq) -> Self {
        Self { seq, depth: parent.map_or(0, |parent| parent.depth + 1), parent: parent.map(|parent| parent.seq) }
    }
}

pub struct Head {
    pub key: SessionKey,
    pub leaf: Option<Spot>,
    pub next_seq: Seq,
    pub path_length: u32,
    pub nodes: i64,
    pub bytes: i64,
    pub untitled: bool,
    /// The model of the latest reply that was added since loading.
    pub new_model: Option<String>,
}

impl Head {
    pub fn load(sql: Sql, key: SessionKey) -> SqlResult<Self> {
        let query = "SELECT leaf, depth, parent, next_seq, path_length, nodes, session.bytes, title = ''
                     FROM session LEFT JOIN node ON node.session = key AND seq = leaf WHERE key = ?";
        let head = sql.first(query, [key], |row| {
            Ok(Self {
                key,
                leaf: row.get::<_, Option<Seq>>(0)?.map(|_| Spot::read(row)).transpose()?,
                next_seq: row.get(3)?,
                path_length: row.get(4)?,
                nodes: row.get(5)?,
                bytes: row.get(6)?,
                untitled: row.get(7)?,
                new_model: None,
            })
        })?;
        head.ok_or_else(|| damaged("a session's row is missing"))
    }

    /// With no time, the session keeps its place in the list.
    pub fn save(&self, sql: Sql, now: Option<Timestamp>) -> SqlResult<()> {
        let (leaf, now) = (self.leaf.map(|leaf| leaf.seq), now.map(Timestamp::as_millisecond));
        sql.run(
            "UPDATE session SET leaf = ?, next_seq = ?, path_length = ?, nodes = ?, bytes = ?,
                                model = coalesce(?, model), updated_at = coalesce(?, updated_at) WHERE key = ?",
            params![leaf, self.next_seq, self.path_length, self.nodes, self.bytes, self.new_model, now, self.key],
        )?;
        Ok(())
    }

    /// The number of nodes on the active path.
    pub fn active_length(&self) -> u32 {
        self.leaf.map_or(0, |leaf| leaf.depth + 1)
    }

    /// Finds a node that is visible: out of the trash, and not part of an unfinished import.
    pub fn find(&self, sql: Sql, id: NodeId) -> SqlResult<Spot> {
        self.look_up(sql, id)?.ok_or_else(|| Error::UnknownNode(id.to_string()).into())
    }

    pub fn look_up(&self, sql: Sql, id: NodeId) -> SqlResult<Option<Spot>> {
        let query = "SELECT seq, depth, parent FROM node_id CROSS JOIN node USING (session, id, seq)
                     WHERE session = ? AND id = ? AND seq < ? AND trash IS NULL";
        sql.first(query, params![self.key, id.0, self.next_seq], Spot::read)
    }

    pub fn visible(&self, sql: Sql, seq: Seq) -> SqlResult<Option<Spot>> {
        let query = "SELECT seq, depth, parent FROM node WHERE session = ? AND seq = ? AND trash IS NULL";
        sql.first(query, [self.key, seq], Spot::read)
    }

    pub fn parent(&self, sql: Sql, spot: Spot) -> SqlResult<Option<Spot>> {
        let Some(seq) = spot.parent else { return Ok(None) };
        // Checking the depth keeps every upward walk finite, even in a damaged file.
        match self.visible(sql, seq)? {
            Some(parent) if spot.depth.checked_sub(1) == Some(parent.depth) => Ok(Some(parent)),
            _ => Err(damaged("a node's parent is missing or out of place")),
        }
    }

    pub fn leaf_id(&self, sql: Sql) -> SqlResult<Option<NodeId>> {
        self.leaf.map(|leaf| self.id_of(sql, leaf.seq)).transpose()
    }

    pub fn id_of(&self, sql: Sql, seq: Seq) -> SqlResult<NodeId> {
        let id = sql.value("SELECT id FROM node WHERE session = ? AND seq = ?", [self.key, seq])?;
        id.map(NodeId).ok_or_else(|| damaged("a node is missing"))
    }

    /// Whether `spot` is on the chain in `path`, which may run on below the leaf.
    pub fn on_chain(&self, sql: Sql, spot: Spot) -> SqlResult<bool> {
        let query = "SELECT seq FROM path WHERE session = ? AND depth = ?";
        Ok(spot.depth < self.path_length && sql.value(query, params![self.key, spot.depth])? == Some(spot.seq))
    }

    pub fn is_active(&self, sql: Sql, spot: Spot) -> SqlResult<bool> {
        Ok(spot.depth < self.active_length() && self.on_chain(sql, spot)?)
    }

    /// Whether `top` is `spot`, or is above it.
    pub fn is_at_or_above(&self, sql: Sql, top: Spot, mut spot: Spot) -> SqlResult<bool> {
        while spot.depth > top.depth {
            if self.on_chain(sql, spot)? {
                return self.on_chain(sql, top);
            }
            spot = self.parent(sql, spot)?.ok_or_else(|| damaged("a node's parent is missing"))?;
        }
        Ok(spot == top)
    }

    /// The nearest prompt at or above `walker`. It climbs as far as the chain, and reads that in one pass.
    pub fn prompt_of(&self, sql: Sql, mut walker: Option<Spot>) -> SqlResult<Option<Spot>> {
        while let Some(spot) = walker {
            if self.on_chain(sql, spot)? {
                let query = "SELECT node.seq, node.depth, parent FROM path CROSS JOIN node USING (session, seq)
                             WHERE path.session = ? AND path.depth <= ? AND kind = 'prompt'
                             ORDER BY path.depth DESC LIMIT 1";
                return sql.first(query, params![self.key, spot.depth], Spot::read);
            }
            if self.kind_of(sql, spot)? == Kind::Prompt {
                return Ok(Some(spot));
            }
            walker = self.parent(sql, spot)?;
        }
        Ok(None)
    }

    pub fn kind_of(&self, sql: Sql, spot: Spot) -> SqlResult<Kind> {
        let query = "SELECT kind FROM node WHERE session = ? AND seq = ?";
        let kind = sql.first(query, [self.key, spot.seq], |row| sql::word(row, 0, Kind::from_word))?;
        kind.ok_or_else(|| damaged("a node is missing"))
    }

    /// Moves the leaf. This costs the distance from `target` up to the chain, so nothing at all for undo and redo.
    pub fn move_to(&mut self, sql: Sql, target: Option<Spot>) -> SqlResult<()> {
        let mut walker = target;
        while let Some(spot) = walker
            && !self.on_chain(sql, spot)?
        {
            self.chain(sql, spot)?;
            walker = self.parent(sql, spot)?;
        }
        if let Some(target) = target.filter(|target| walker != Some(*target)) {
            self.path_length = target.depth + 1;
        }
        self.leaf = target;
        Ok(())
    }

    /// Moves the leaf to a node that was just added under it.
    pub fn step_down(&mut self, sql: Sql, child: Spot) -> SqlResult<()> {
        self.leaf = Some(child);
        self.path_length = child.depth + 1;
        self.chain(sql, child)
    }

    /// Works out the totals, and the path to `leaf`, afresh.
    pub fn recount(&mut self, sql: Sql, leaf: Option<Spot>) -> SqlResult<()> {
        let query =
            "SELECT count(*), coalesce(sum(bytes), 0) FROM node WHERE session = ? AND seq < ? AND trash IS NULL";
        let totals = sql.first(query, [self.key, self.next_seq], |row| Ok((row.get(0)?, row.get(1)?)))?;
        (self.nodes, self.bytes) = totals.unwrap_or_default();
        self.path_length = 0;
        self.move_to(sql, leaf)
    }

    /// Makes the last of `seqs` the leaf. The first is a child of the leaf, and each other of the one before it.
    pub fn descend(&mut self, sql: Sql, seqs: &[Seq]) -> SqlResult<()> {
        for some in seqs.chunks(ROWS_IN_A_STATEMENT) {
            let query = "INSERT OR REPLACE INTO path SELECT ?, ? + key, value FROM json_each(?)";
            sql.run(query, params![self.key, self.active_length(), serde_json::Value::from(some).to_string()])?;
            self.leaf = some.iter().fold(self.leaf, |parent, seq| Some(Spot::under(parent, *seq)));
        }
        self.path_length = self.active_length();
        Ok(())
    }

    pub fn chain(&self, sql: Sql, spot: Spot) -> SqlResult<()> {
        sql.run("INSERT OR REPLACE INTO path VALUES (?, ?, ?)", params![self.key, spot.depth, spot.seq]).map(drop)
    }
}
