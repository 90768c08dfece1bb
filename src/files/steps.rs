//! Steps as the store has them: saving one, reading them, and finding the calls that have none.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use rusqlite::{Row, params};
use serde::de::DeserializeOwned;

use super::entry::{Change, Entry};
use super::git::HeadMove;
use super::{Files, content};
use crate::store::sql::{self, Sql, SqlResult, session_at};
use crate::tree::spelled;
use crate::{BlobHash, NodeId, Result, SessionId, SessionView, Store, ToolCall, ToolStatus, store};

/// How much one transaction writes, so that a large step holds no other writer up.
const BATCH_ROWS: usize = 1000;
const BATCH_BYTES: usize = 2 << 20;

/// Tools that write nothing in the work folder, ours and other agents', in lower case and without underscores.
const READING_TOOLS: [&str; 23] = [
    "readfile",
    "listdir",
    "grep",
    "glob",
    "searchhistory",
    "readsession",
    "todo",
    "job",
    "delegate",
    "read",
    "ls",
    "list",
    "find",
    "view",
    "viewimage",
    "readmanyfiles",
    "listdirectory",
    "grepsearch",
    "webfetch",
    "websearch",
    "todoread",
    "todowrite",
    "updateplan",
];

/// A step's row. Steps are in the order in which they were saved.
pub type StepId = i64;

#[derive(Clone)]
pub struct Step {
    pub id: StepId,
    pub session: SessionId,
    pub node: NodeId,
    pub call: u32,
    /// In microseconds.
    pub began: i64,
    pub turn: Option<NodeId>,
    pub is_uncertain: bool,
    pub added: i64,
    pub removed: i64,
    pub head_moves: Vec<HeadMove>,
    /// The unrecorded files that its call named.
    pub sources: Vec<PathBuf>,
}

/// Where a change's new content came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContentSource {
    /// A tool that writes one file.
    Edit,
    Command,
    /// The command made the file what `HEAD` has, as `git stash` and `git restore` do.
    Commit,
    /// The command popped git's stash.
    Stash,
    /// The file is older than the command, which moved it here from where nothing is recorded.
    MovedIn,
    /// What the command wrote could not be told from what it brought in from commits.
    Unsure,
}

spelled!(ContentSource {
    Edit => "edit",
    Command => "command",
    Commit => "commit",
    Stash => "stash",
    MovedIn => "moved-in",
    Unsure => "unsure"
});

/// A step, and a place in it.
pub type ChangeId = (StepId, u32);

#[derive(Clone)]
pub struct Recorded {
    pub id: ChangeId,
    pub change: Change,
    pub origin: ContentSource,
    /// `None` if it has never been made or taken back in the folder.
    pub is_on_disk: Option<bool>,
}

/// What a session's steps take in the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordSize {
    /// The calls that changed something.
    pub steps: u64,
    /// Of the content that they name.
    pub bytes: u64,
}

/// A query for [`Step::read`], given what follows `WHERE is_whole`.
macro_rules! select_steps {
    ($rest:literal) => {
        concat!(
            "SELECT id, session, node, call, began, turn, is_uncertain, added, removed, head_moves, sources
             FROM file_step WHERE is_whole ",
            $rest
        )
    };
}
pub(super) use select_steps;

/// A query for [`Recorded::read`], given what follows `WHERE`. Its first parameter is the folder's name.
macro_rules! select_changes {
    ($rest:literal) => {
        concat!(
            "SELECT path, before, after, origin, step, place,
                    (SELECT is_on_disk FROM file_applied WHERE step = change.step AND place = change.place
                     AND folder = (SELECT id FROM work_folder WHERE path = ?1))
             FROM file_change AS change WHERE ",
            $rest
        )
    };
}
pub(super) use select_changes;

impl Step {
    /// One that has changed nothing yet, and has no row.
    pub fn new(session: SessionId, node: NodeId, call: u32, began: i64, turn: Option<NodeId>) -> Self {
        let (head_moves, sources) = Default::default();
        Self { id: 0, session, node, call, began, turn, is_uncertain: false, added: 0, removed: 0, head_moves, sources }
    }

    pub fn read(row: &Row) -> rusqlite::Result<Self> {
        let turn = row.get::<_, Option<_>>(5)?.map(NodeId);
        Ok(Self {
            id: row.get(0)?,
            is_uncertain: row.get(6)?,
            added: row.get(7)?,
            removed: row.get(8)?,
            head_moves: from_json(row.get(9)?),
            sources: from_json(row.get(10)?),
            ..Self::new(session_at(row, 1)?, NodeId(row.get(2)?), row.get(3)?, row.get(4)?, turn)
        })
    }

    /// Saves it with its changes, whose content the store has, unless it is there. Returns its row.
    ///
    /// `folder` is the name of a work folder, and whether that has the changes.
    pub fn save(
        &self,
        store: &Store,
        changes: &[(Change, ContentSource)],
        folder: Option<(&[u8], bool)>,
    ) -> Result<StepId> {
        const FIND: &str = "SELECT id, is_whole FROM file_step WHERE node = ? AND call = ? AND began = ?";
        let mut batches = changes.chunks(BATCH_ROWS);
        let mut place = 0;
        let mut id = None;
        loop {
            let batch = batches.next().unwrap_or_default();
            let is_last = batches.len() == 0;
            let (step, is_whole) = store.write_rows(|sql| {
                let found =
                    sql.first(FIND, params![self.node.0, self.call, self.began], |row| Ok((row.get(0)?, row.get(1)?)))?;
                let step = match (found, id) {
                    (Some((step, true)), _) => return Ok((step, true)),
                    (_, Some(step)) => step,
                    // A process that was killed may have left the start of it.
                    (unfinished, None) => {
                        unfinished.iter().try_for_each(|(step, _)| delete(sql, *step))?;
                        self.insert(sql)?
                    }
                };
                let folder = folder.map(|(name, has)| folder_row(sql, name).map(|row| (row, has))).transpose()?;
                for ((Change { key, before, after }, origin), place) in batch.iter().zip(place..) {
                    let row = params![step, place, key, before, after, origin.as_str()];
                    sql.run("INSERT INTO file_change VALUES (?, ?, ?, ?, ?, ?)", row)?;
                    folder.iter().try_for_each(|(folder, has)| set_applied(sql, *folder, (step, place), *has))?;
                }
                sql.run("UPDATE file_step SET is_whole = ? WHERE id = ?", params![is_last, step])?;
                Ok((step, is_last))
            })?;
            if is_whole {
                return Ok(step);
            }
            (id, place) = (Some(step), place + batch.len() as u32);
            store::let_others_in();
        }
    }

    fn insert(&self, sql: Sql) -> SqlResult<StepId> {
        let Self { session, node, call, began, turn, is_uncertain, added, removed, .. } = self;
        let (head_moves, sources) = (to_json(&self.head_moves), to_json(&self.sources));
        let turn = turn.map(|turn| turn.0);
        sql.insert(
            "INSERT INTO file_step VALUES (NULL, ?, ?, ?, ?, ?, 0, ?, ?, ?, ?, ?)",
            params![session.0.as_bytes(), node.0, call, began, turn, is_uncertain, added, removed, head_moves, sources],
        )
    }
}

impl Recorded {
    /// Whether it did to its file what `git stash` does.
    pub fn may_be_stashing(&self) -> bool {
        self.origin == ContentSource::Commit || self.change.after == Entry::Absent
    }

    pub fn read(row: &Row) -> rusqlite::Result<Self> {
        let origin = sql::word(row, 3, ContentSource::from_word)?;
        Ok(Self { id: (row.get(4)?, row.get(5)?), change: Change::read(row)?, origin, is_on_disk: row.get(6)? })
    }
}

pub fn changes_of(sql: Sql, folder: &[u8], step: StepId) -> SqlResult<Vec<Recorded>> {
    sql.all(select_changes!("step = ?2 ORDER BY place"), params![folder, step], Recorded::read)
}

pub fn delete(sql: Sql, step: StepId) -> SqlResult<()> {
    let queries = [
        "DELETE FROM file_applied WHERE step = ?",
        "DELETE FROM file_change WHERE step = ?",
        "DELETE FROM file_step WHERE id = ?",
    ];
    queries.into_iter().try_for_each(|query| sql.run(query, [step]).map(drop))
}

/// The row of the work folder with this name, which is made if there is none.
pub fn folder_row(sql: Sql, name: &[u8]) -> SqlResult<i64> {
    let found = sql.value("SELECT id FROM work_folder WHERE path = ?", [name])?;
    found.map_or_else(|| sql.insert("INSERT INTO work_folder (path) VALUES (?)", [name]), Ok)
}

pub fn set_applied(sql: Sql, folder: i64, (step, place): ChangeId, is_on_disk: bool) -> SqlResult<()> {
    sql.run("INSERT OR REPLACE INTO file_applied VALUES (?, ?, ?, ?)", params![step, place, folder, is_on_disk])
        .map(drop)
}

/// Gives the store the content of `changes` that it lacks, from `fetch`. Nothing is compressed in a transaction.
pub fn save_content<'a>(
    store: &Store,
    changes: impl Iterator<Item = &'a Change> + Clone,
    fetch: impl Fn(Entry) -> Result<Vec<u8>>,
) -> Result<()> {
    const LAST_VERSION: &str = "SELECT after FROM file_change WHERE path = ? ORDER BY step DESC, place DESC LIMIT 1";
    let flush = |rows: &mut Vec<content::Row>| {
        if !rows.is_empty() {
            store.write_rows(|sql| rows.drain(..).try_for_each(|row| row.insert(sql).map(drop)))?;
        }
        Ok(())
    };
    // Every earlier version first, as the later ones build on them.
    for is_before in [true, false] {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        for change in changes.clone() {
            let entry = if is_before { change.before } else { change.after };
            let Some(hash) = entry.content() else { continue };
            let lacking = store.read_rows(|sql| {
                if content::has(sql, hash)? {
                    return Ok(None);
                }
                let previous = if is_before { sql.value(LAST_VERSION, [&change.key])? } else { Some(change.before) };
                Ok(Some(previous.and_then(Entry::content).and_then(|hash| content::chain(sql, hash).ok().flatten())))
            })?;
            let Some(previous) = lacking else { continue };
            let row = content::Row::new(hash, &fetch(entry)?, previous);
            bytes += row.len();
            rows.push(row);
            if rows.len() >= BATCH_ROWS || bytes >= BATCH_BYTES {
                flush(&mut rows)?;
                bytes = 0;
            }
        }
        flush(&mut rows)?;
    }
    Ok(())
}

pub fn to_json(items: &[impl serde::Serialize]) -> Option<String> {
    serde_json::to_string(items).ok().filter(|_| !items.is_empty())
}

pub fn from_json<T: DeserializeOwned + Default>(text: Option<String>) -> T {
    text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

impl Files {
    /// Whether any call of the session has been recorded.
    pub fn has_steps(&self, session: &SessionView) -> Result<bool> {
        Ok(!self.steps_in(session)?.is_empty())
    }

    /// How many steps the session has, on any branch, and how much room they take.
    pub fn size_of(&self, session: &SessionView) -> Result<RecordSize> {
        let mut size = RecordSize::default();
        let mut named: HashSet<BlobHash> = HashSet::new();
        for step in self.steps_in(session)? {
            let changes = self.changes_of(step.id)?;
            size.steps += u64::from(!changes.is_empty());
            named.extend(changes.iter().flat_map(|it| [it.change.before, it.change.after]).filter_map(Entry::content));
        }
        let length = |sql: Sql, hash: &BlobHash| {
            sql.value::<u32>("SELECT length(data) FROM file_content WHERE hash = ?", [hash.0])
        };
        size.bytes =
            self.read_record(|sql| named.iter().map(|hash| Ok(u64::from(length(sql, hash)?.unwrap_or(0)))).sum())?;
        Ok(size)
    }

    pub(super) fn changes_of(&self, step: StepId) -> Result<Vec<Recorded>> {
        self.read_record(|sql| changes_of(sql, &self.name, step))
    }

    /// The steps of these nodes, in their order.
    pub(super) fn steps_of(&self, nodes: &[NodeId]) -> Result<Vec<Step>> {
        self.read_record(|sql| {
            let mut steps = Vec::new();
            for node in nodes {
                steps.extend(sql.all(select_steps!("AND node = ? ORDER BY call, began"), [node.0], Step::read)?);
            }
            Ok(steps)
        })
    }

    /// The steps of all the session's nodes, oldest first. It goes through the nodes or the steps, whichever are fewer.
    pub(super) fn steps_in(&self, session: &SessionView) -> Result<Vec<Step>> {
        let last = self.read_record(|sql| sql.value("SELECT max(id) FROM file_step", []))?.unwrap_or(0);
        if let Some(nodes) = session.nodes_if_few(last)? {
            let mut steps = self.steps_of(&nodes)?;
            steps.sort_by_key(|step| step.id);
            return Ok(steps);
        }
        let mut steps = self.read_record(|sql| sql.all(select_steps!("ORDER BY id"), [], Step::read))?;
        let own = session.depths(&Vec::from_iter(steps.iter().map(|step| step.node)), None)?;
        steps.retain(|step| own.contains_key(&step.node));
        Ok(steps)
    }

    /// Those of `nodes` with a call that may have written, and has no step.
    pub(super) fn unrecorded(&self, session: &SessionView, nodes: &[NodeId]) -> Result<Vec<NodeId>> {
        let mut recorded: HashMap<NodeId, Vec<usize>> = HashMap::new();
        for step in self.steps_of(nodes)? {
            recorded.entry(step.node).or_default().push(step.call as usize);
        }
        let mut unrecorded = Vec::new();
        for &node in nodes {
            let has_step = |index| recorded.get(&node).is_some_and(|calls| calls.contains(&index));
            let content = session.node_or_copy(node)?.content;
            if content.calls().enumerate().any(|(index, call)| may_have_written(call) && !has_step(index)) {
                unrecorded.push(node);
            }
        }
        Ok(unrecorded)
    }
}

/// Whether a tool of this name is known to write nothing, so that its calls need no step.
pub fn only_reads(tool: &str) -> bool {
    READING_TOOLS.contains(&tool.to_lowercase().replace('_', "").as_str())
}

fn may_have_written(call: &ToolCall) -> bool {
    let has_run = !matches!(call.result.status, ToolStatus::Denied | ToolStatus::NotRun | ToolStatus::Pending);
    has_run && !only_reads(&call.name)
}
