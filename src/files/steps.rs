//! Reading steps, and finding the calls that have none.

use std::collections::HashMap;

use rusqlite::{Row, params};

use super::Files;
use super::entry::Change;
use crate::store::sql::{Sql, SqlResult, session_at};
use crate::{NodeId, Result, SessionId, SessionView, ToolCall, ToolStatus};

/// Tools that write nothing in the work folder, ours and other agents', in lower case and without underscores.
const READING_TOOLS: [&str; 20] = [
    "readfile",
    "listdir",
    "grep",
    "glob",
    "searchhistory",
    "readsession",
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

#[derive(Clone, Copy)]
pub struct Step {
    pub id: i64,
    pub session: SessionId,
    pub node: NodeId,
    pub call: usize,
    pub is_on_disk: bool,
    pub is_uncertain: bool,
    pub added: i64,
    pub removed: i64,
}

/// A query for [`Step::read`], given what follows `FROM`.
macro_rules! select_steps {
    ($rest:literal) => {
        concat!("SELECT step.id, session, node, call, is_on_disk, is_uncertain, added, removed FROM ", $rest)
    };
}
pub(super) use select_steps;

impl Step {
    pub fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            session: session_at(row, 1)?,
            node: NodeId(row.get(2)?),
            call: row.get::<_, u32>(3)? as usize,
            is_on_disk: row.get(4)?,
            is_uncertain: row.get(5)?,
            added: row.get(6)?,
            removed: row.get(7)?,
        })
    }

    pub fn changes(&self, sql: Sql) -> SqlResult<Vec<Change>> {
        sql.all("SELECT path, before, after FROM change WHERE step = ?", [self.id], Change::read)
    }
}

impl Files {
    /// The finished steps of these nodes, in their order.
    pub(super) fn steps_of(&self, nodes: &[NodeId]) -> Result<Vec<Step>> {
        let query =
            select_steps!("step INDEXED BY step_node WHERE node = ? AND folder = ? AND open_since IS NULL ORDER BY id");
        self.db.read(|sql| {
            let mut steps = Vec::new();
            for node in nodes {
                steps.extend(sql.all(query, params![node.0, self.folder], Step::read)?);
            }
            Ok(steps)
        })
    }

    /// Every step of the session that changed something, oldest first, and whether it is on the active path.
    pub(super) fn all_steps(&self, session: &SessionView) -> Result<Vec<(Step, bool)>> {
        let query = select_steps!(
            "step INDEXED BY step_session WHERE session = ? AND folder = ? AND EXISTS (SELECT 1 FROM change WHERE step = id)"
        );
        let mut steps = Vec::new();
        for maker in session.lineage()? {
            steps.extend(self.db.read(|sql| sql.all(query, params![maker.0.as_bytes(), self.folder], Step::read))?);
        }
        steps.sort_by_key(|step| step.id);
        let activity = session.activity(steps.iter().map(|step| step.node))?;
        Ok(steps.into_iter().filter_map(|step| Some((step, *activity.get(&step.node)?))).collect())
    }

    /// Those of `nodes` with a call that may have written, and has no step.
    pub(super) fn unrecorded(&self, session: &SessionView, nodes: &[NodeId]) -> Result<Vec<NodeId>> {
        let mut recorded: HashMap<NodeId, Vec<usize>> = HashMap::new();
        for step in self.steps_of(nodes)? {
            recorded.entry(step.node).or_default().push(step.call);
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
