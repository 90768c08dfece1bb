//! One attempt, on a thread of its own. Whatever goes wrong in it becomes its verdict, and troubles no other.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::mpsc::{self, Sender};
use std::time::Instant;

use anyhow::Result;
use shuvarie::files::{CopyOptions, Files, Span};
use shuvarie::{Branch, SessionView};

use super::check::Checker;
use super::place::{CopySource, ProjectCopy};
use super::{Attempt, News, Table, TryOptions, Verdict, flags};
use crate::agent::permissions::Mode;
use crate::agent::turn::announce_prompt;
use crate::agent::{Answer, Event, Frontend, Interrupt, Question, Role, Setup, Steer, Turn, TurnEnd, TurnId};
use crate::display;
use crate::explain::explain;
use crate::sandbox::Slot;

const MOST_CALLS_SHOWN: usize = 40;
const MOST_FILES_NAMED: usize = 20;
const REASON_COLUMNS: usize = 300;

/// What ends an attempt's work early. Its check has a time of its own.
pub struct Limits {
    stop: Interrupt,
    work: Interrupt,
    reached: OnceLock<&'static str>,
}

pub struct Work<'a> {
    pub site: &'a CopySource,
    pub order: &'a TryOptions,
    pub checker: &'a Checker<'a>,
    pub limits: &'a Limits,
    pub table: Table,
    pub index: usize,
}

/// Passes an attempt's events on, and keeps its row up to date.
struct AttemptFrontend<'a> {
    work: &'a Work<'a>,
    turn: TurnId,
    session: SessionView,
    /// The user's own folder's.
    files: Option<Files>,
    row: Attempt,
    changed_tests: Vec<PathBuf>,
    news: Sender<News>,
}

impl Limits {
    pub fn of(row: &Attempt) -> Self {
        let stop = row.live.as_ref().map(|live| live.stop.clone()).unwrap_or_default();
        Self { work: stop.child(), stop, reached: OnceLock::new() }
    }

    pub fn end_work(&self, why: &'static str) {
        self.reached.get_or_init(|| why);
        self.work.fire();
    }
}

impl Work<'_> {
    pub fn run(&self, setup: &Setup, branch: Branch, news: Sender<News>) {
        let (session, row) = (branch.session().clone(), self.table.attempts[self.index].clone());
        let files = self.site.workspace.files(&self.site.store).ok();
        let mut line =
            AttemptFrontend { work: self, turn: TurnId::fresh(), session, files, row, changed_tests: Vec::new(), news };
        let began = Instant::now();
        let (mut branch, end) = self.work(setup, branch, &mut line);
        line.row.findings.duration_ms = Some(began.elapsed().as_millis() as u64);

        let failed_output = end.and_then(|()| self.judge(&mut line)).unwrap_or_else(|error| {
            let reason = self.site.mask(&display::clean_line(&explain(&error).message));
            line.row.findings.reason = Some(display::shorten(&reason, REASON_COLUMNS).into_owned());
            None
        });
        let mut table = self.table.clone();
        table.untouched = self.checker.untouched.get().copied();
        match branch
            .append(table.result(&line.row, failed_output.as_deref()))
            .and_then(|note| branch.session().node(note))
        {
            Ok(note) => line.event(Event::Appended(Box::new(note))),
            Err(error) => line.event(Event::Warning(format!("Its result was not stored: {error}."))),
        }
        line.row.live = None;
        line.show();
    }

    /// Gives the branch back, with why the model did not finish if it did not.
    fn work(&self, setup: &Setup, branch: Branch, line: &mut AttemptFrontend) -> (Branch, Result<()>) {
        let session = branch.session().clone();
        let announced = announce_prompt(&session, line.row.prompt, line);
        let place =
            match announced.and_then(|()| self.site.place(&line.row.attempt.to_string(), CopyOptions::default())) {
                Ok(place) => place,
                Err(error) => return (branch, Err(error)),
            };
        let setup = in_place(setup, &place);
        let mut turn = Turn::new(&setup, branch, place.workspace.project(), self.order.models[self.index].clone());
        let end = turn.run(line);
        setup.jobs.end_all();
        turn.recorder.settle();
        line.row.end = turn.branch.tip().unwrap_or(line.row.end);
        let measured = line.measure();
        let (stays, unrecorded) = (&mut line.row.findings.stays_behind, place.unrecorded_work());
        stays.retain(|path| !unrecorded.contains(path));
        stays.splice(..0, unrecorded);
        let why = match end {
            Ok(TurnEnd::Complete) => return (turn.branch, measured),
            Ok(TurnEnd::Interrupted) => self.limits.reached.get().copied().unwrap_or("it was stopped").to_owned(),
            Ok(TurnEnd::Stopped(why)) => why.to_string(),
            Ok(TurnEnd::Paused(why)) => why,
            Err(error) => return (turn.branch, Err(error)),
        };
        (turn.branch, Err(anyhow::anyhow!(why)))
    }

    /// Sets the verdict of an attempt that has finished. Returns the output of a check that failed.
    fn judge(&self, line: &mut AttemptFrontend) -> Result<Option<String>> {
        line.row.findings.verdict =
            if line.row.findings.files.is_empty() { Verdict::Unchanged } else { Verdict::Unchecked };
        if line.row.findings.verdict == Verdict::Unchanged || self.order.check.is_none() {
            return Ok(None);
        }
        line.is_doing("waiting for the check");
        let turn = self.checker.take_turn();
        let (session, changed_tests) = (line.session.clone(), line.changed_tests.clone());
        let mut options = CopyOptions::default();
        options.steps = Some((&session, line.row.prompt, line.row.end));
        line.is_doing("checking");
        let mut checked = self.checker.run(&turn, options, &self.limits.stop)?;
        let mut verdict = checked.verdict();
        if checked.has_passed && !changed_tests.is_empty() {
            line.is_doing("checking with your tests");
            options.unchanged = &changed_tests;
            checked = self.checker.run(&turn, options, &self.limits.stop)?;
            verdict = if checked.has_passed { Verdict::Passed } else { Verdict::PassedOwnTests };
        }
        line.row.findings.verdict = verdict;
        line.row.findings.reason = checked.was_late.then(|| "the check's time ran out".to_owned());
        Ok((!checked.has_passed).then_some(checked.output))
    }
}

/// Writing to a private copy needs no approval in any mode.
fn in_place(setup: &Setup, place: &ProjectCopy) -> Setup {
    let mode = match setup.permissions.working_mode() {
        _ if place.sandbox.is_some() => Mode::Sandbox,
        Mode::Yolo => Mode::Yolo,
        _ => Mode::AutoEdit,
    };
    Setup {
        workspace: place.workspace.clone(),
        permissions: setup.permissions.apart(mode),
        jobs: Default::default(),
        role: Role::Attempt,
        sandbox: place.sandbox.clone().map_or_else(Slot::default, Slot::Fixed),
        ..setup.clone()
    }
}

impl AttemptFrontend<'_> {
    fn show(&self) {
        // The receiver outlasts every attempt.
        let _ = self.news.send(News::Row(Box::new(self.row.clone())));
    }

    fn is_doing(&mut self, doing: &'static str) {
        if self.row.live.as_mut().is_some_and(|live| std::mem::replace(&mut live.doing, doing) != doing) {
            self.show();
        }
    }

    /// Works out what its steps so far come to.
    fn measure(&mut self) -> Result<()> {
        let Some(files) = &self.files else { anyhow::bail!("the record of files cannot be read") };
        let changes = files.changes(&self.session, Span::Steps(Some(self.row.prompt), self.row.end))?;
        let (order, findings) = (self.work.order, &mut self.row.findings);
        (findings.added, findings.removed, findings.lines_outside_tests, findings.flags) = Default::default();
        self.changed_tests.clear();
        for file in &changes.files {
            let lines = files.changed_lines(file)?;
            let [removed, added] = lines.each_ref().map(|lines| lines.len() as u64);
            (findings.added, findings.removed) = (findings.added + added, findings.removed + removed);
            match order.tests.include(&file.path) {
                true => self.changed_tests.push(file.path.clone()),
                false => findings.lines_outside_tests += added + removed,
            }
            findings.flags.extend(flags::of(
                &file.path,
                &lines,
                &order.tests,
                order.check.as_deref(),
                self.work.site.workspace.dir(),
            ));
        }
        findings.lines = findings.added + findings.removed;
        findings.files =
            changes.files.iter().take(MOST_FILES_NAMED).map(|file| file.path.display().to_string()).collect();
        findings.stays_behind =
            changes.skipped.iter().take(MOST_FILES_NAMED).map(|file| file.path.display().to_string()).collect();
        Ok(())
    }
}

impl Frontend for AttemptFrontend<'_> {
    fn turn(&self) -> TurnId {
        self.turn
    }

    fn event(&mut self, event: Event) {
        let _ = self.news.send(News::Event(self.row.attempt, event.clone()));
        match event {
            Event::Requesting => self.is_doing("waiting for the model"),
            Event::Streamed(_) => self.is_doing("writing"),
            Event::Retrying { .. } => self.is_doing("retrying"),
            Event::Opened(node) | Event::Appended(node) => self.row.end = node.id,
            Event::CallStarted(call) => {
                if let Some(live) = &mut self.row.live {
                    live.calls.drain(..live.calls.len().saturating_sub(MOST_CALLS_SHOWN - 1));
                    live.calls.push(format!("{} {}", call.name, call.subject()));
                    live.doing = "running";
                }
                self.show();
            }
            Event::CallFinished(call) if !shuvarie::files::only_reads(&call.name) => {
                // The measure at the end reports a failure.
                let _ = self.measure();
                self.show();
            }
            Event::Sealed(node) => {
                if let Some(cost) = node.content.as_reply().and_then(|reply| reply.usage?.cost) {
                    *self.row.findings.cost.get_or_insert(0.0) += cost;
                }
                self.show();
            }
            _ => {}
        }
    }

    fn ask(&mut self, question: &Question) -> Answer {
        self.is_doing("waiting for your answer");
        let whose = format!("Attempt {} asks. {}", self.row.attempt, question.remark.as_deref().unwrap_or_default());
        let (sender, answer) = mpsc::channel();
        let _ = self
            .news
            .send(News::Asks(Question { remark: Some(whose.trim_end().to_owned()), ..question.clone() }, sender));
        answer.recv().unwrap_or(Answer::No(None))
    }

    fn interrupt(&self) -> Interrupt {
        self.work.limits.work.clone()
    }

    fn steering(&mut self) -> Option<Steer> {
        None
    }
}
