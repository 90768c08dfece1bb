//! The results of a `try`. A note after each attempt's prompt says which it is, and one at its end how it went. So they
//! go wherever the session does, and an attempt whose process was killed is still found.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use shuvarie::{Branch, Content, NodeId, Note, Result, SessionId, SessionView};

use super::MOST_ATTEMPTS;
use super::flags::Flag;
use crate::provider::{Interrupt, Model};

/// What the text of both notes starts with.
const LEAD: &str = "Attempt ";
/// With room for copies that were picked or amended.
const MOST_NOTES_READ: usize = 8 * MOST_ATTEMPTS;

#[derive(Clone, Debug, Serialize)]
pub struct Table {
    pub session: SessionId,
    #[serde(skip)]
    id: String,
    pub check: Option<String>,
    /// How the check went before any attempt.
    pub untouched: Option<Verdict>,
    /// In the order in which they were asked for.
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Attempt {
    /// From 1.
    pub attempt: usize,
    /// From 1, among those that have ended.
    pub rank: Option<usize>,
    pub model: String,
    pub prompt: NodeId,
    pub end: NodeId,
    #[serde(flatten)]
    pub findings: Findings,
    /// While it runs.
    #[serde(skip)]
    pub live: Option<Live>,
}

#[derive(Clone, Debug)]
pub struct Live {
    pub doing: &'static str,
    /// Its last calls, oldest first.
    pub calls: Vec<String>,
    pub stop: Interrupt,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    pub verdict: Verdict,
    pub flags: BTreeSet<Flag>,
    /// Added and removed.
    pub lines: u64,
    pub added: u64,
    pub removed: u64,
    pub lines_outside_tests: u64,
    /// The first of the files that it changed.
    pub files: Vec<String>,
    pub cost: Option<f64>,
    pub duration_ms: Option<u64>,
    /// Why it was cut, or not checked.
    pub reason: Option<String>,
    /// What it made that `keep` does not bring.
    pub stays_behind: Vec<String>,
}

/// The best first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    PassedOwnTests,
    Unchecked,
    Failed,
    #[default]
    Cut,
    Unchanged,
}

/// The details of either note.
#[derive(Serialize, Deserialize)]
struct Noted {
    #[serde(rename = "try")]
    id: String,
    attempt: usize,
    model: String,
    check: Option<String>,
    untouched: Option<Verdict>,
    findings: Option<Findings>,
}

impl Verdict {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::PassedOwnTests => "passed only its own tests",
            Self::Unchecked => "not checked",
            Self::Failed => "failed",
            Self::Cut => "cut",
            Self::Unchanged => "changed nothing",
        }
    }
}

impl Table {
    pub(super) fn new(session: SessionId, id: String, check: Option<String>) -> Self {
        Self { session, id, check, untouched: None, attempts: Vec::new() }
    }

    /// The session's last, on whichever branch.
    pub fn last(session: &SessionView) -> Result<Option<Self>> {
        let read = |node: shuvarie::Node| match node.content {
            Content::Note(note) => Some((node.id, node.parent?, Noted::deserialize(note.details?).ok()?)),
            _ => None,
        };
        let notes = Vec::from_iter(session.notes_starting_with(LEAD, MOST_NOTES_READ)?.into_iter().filter_map(read));
        let Some((.., newest)) = notes.first() else { return Ok(None) };
        let mut table = Self::new(session.id(), newest.id.clone(), newest.check.clone());
        let (mut rows, mut ended) = (BTreeMap::new(), BTreeSet::new());
        for (note, parent, noted) in notes.into_iter().rev().filter(|(.., noted)| noted.id == table.id) {
            let Noted { attempt, model, untouched, findings, .. } = noted;
            table.untouched = table.untouched.or(untouched);
            match (rows.get_mut(&attempt), findings) {
                (None, None) => {
                    let findings = Findings {
                        reason: Some("it has not ended, or its process did".to_owned()),
                        ..Findings::default()
                    };
                    let end = session.tip(note)?;
                    rows.insert(
                        attempt,
                        Attempt { attempt, rank: None, model, prompt: parent, end, findings, live: None },
                    );
                }
                (Some(row), Some(findings)) if ended.insert(attempt) => (row.end, row.findings) = (note, findings),
                _ => {}
            }
        }
        table.attempts = rows.into_values().collect();
        table.rank();
        Ok(Some(table).filter(|table| !table.attempts.is_empty()))
    }

    /// Adds the attempt whose `prompt` is the tip of `branch`.
    pub(super) fn begin(
        &mut self,
        branch: &mut Branch,
        prompt: NodeId,
        model: &Model,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let live = Some(Live { doing: "preparing", calls: Vec::new(), stop: interrupt.child() });
        let (attempt, findings) = (self.attempts.len() + 1, Findings::default());
        let mut row = Attempt { attempt, rank: None, model: model.to_string(), prompt, end: prompt, findings, live };
        row.end = branch.append(self.note(&row, format!("{LEAD}{attempt}, with {model}."), None))?;
        self.attempts.push(row);
        Ok(())
    }

    /// The note for the end of `row`. The model gets it, should the conversation go on from there.
    pub(super) fn result(&self, row: &Attempt, failed_output: Option<&str>) -> Note {
        let findings = &row.findings;
        let mut text = format!("{LEAD}{}: {}", row.attempt, row.outcome());
        text += ".\nWhat follows is in the user's own folder.";
        if let Some((check, output)) = self.check.as_ref().zip(failed_output) {
            text += &format!("\n$ {check}\n{output}");
        }
        self.note(row, text, Some(findings.clone()))
    }

    fn note(&self, row: &Attempt, text: String, findings: Option<Findings>) -> Note {
        let mut note = Note::new(text, findings.is_some());
        let (id, check, model) = (self.id.clone(), self.check.clone(), row.model.clone());
        note.details =
            Some(json!(Noted { id, attempt: row.attempt, model, check, untouched: self.untouched, findings }));
        note
    }

    /// By verdict, then by whether that can be trusted, then by fewer lines outside the tests, and then by cost.
    pub(super) fn rank(&mut self) {
        let key = |findings: &Findings| {
            (findings.verdict, findings.flags.iter().any(|flag| flag.weakens_verdict()), findings.lines_outside_tests)
        };
        let cost = |findings: &Findings| findings.cost.unwrap_or(f64::INFINITY);
        let mut ended = Vec::from_iter(self.attempts.iter_mut().filter(|row| row.live.is_none()));
        ended.sort_by(|one, other| {
            let [one, other] = [&one.findings, &other.findings];
            key(one).cmp(&key(other)).then(cost(one).total_cmp(&cost(other)))
        });
        ended.into_iter().zip(1..).for_each(|(row, rank)| row.rank = Some(rank));
    }

    pub fn best(&self) -> Option<&Attempt> {
        self.attempts.iter().find(|row| row.rank == Some(1))
    }

    pub fn is_running(&self) -> bool {
        self.attempts.iter().any(|row| row.live.is_some())
    }
}

impl Attempt {
    /// Its verdict in words, with its reason and its flags.
    pub fn outcome(&self) -> String {
        let Findings { verdict, reason, flags, .. } = &self.findings;
        let remarks = Vec::from_iter(reason.as_deref().into_iter().chain(flags.iter().map(|flag| flag.meaning())));
        if remarks.is_empty() {
            verdict.meaning().to_owned()
        } else {
            format!("{} ({})", verdict.meaning(), remarks.join(", "))
        }
    }
}
