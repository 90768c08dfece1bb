//! Running the user's check, each time in a fresh place that has only what `keep` would deliver.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

use anyhow::{Result, bail};
use shuvarie::files::CopyOptions;

use super::place::{CopySource, ProjectCopy};
use super::{TryOptions, Verdict};
use crate::agent::Interrupt;
use crate::agent::commands::output::Printed;
use crate::agent::commands::{self, Running, with_line};
use crate::display;

/// How much of its output is kept with the result.
const OUTPUT_BYTES: usize = 4000;
/// How often it is run again because the user edited meanwhile.
const MOST_REPEATS: usize = 2;
const NOT_FOUND: i32 = 127;

/// Runs one check at a time, so that none is slowed or tripped by another.
pub struct Checker<'a> {
    site: &'a CopySource,
    order: &'a TryOptions,
    interrupt: Interrupt,
    /// Has a token while no check runs.
    turns: (SyncSender<()>, Mutex<Receiver<()>>),
    pub untouched: OnceLock<Verdict>,
}

/// The right to run checks, until it is dropped.
pub struct CheckTurn(SyncSender<()>);

pub struct Checked {
    pub has_passed: bool,
    pub was_late: bool,
    was_not_found: bool,
    pub output: String,
}

impl<'a> Checker<'a> {
    pub fn new(site: &'a CopySource, order: &'a TryOptions, interrupt: Interrupt) -> Self {
        let (free, waiting) = mpsc::sync_channel(1);
        drop(CheckTurn(free.clone()));
        Self { site, order, interrupt, turns: (free, Mutex::new(waiting)), untouched: OnceLock::new() }
    }

    pub fn take_turn(&self) -> CheckTurn {
        let _token = self.turns.1.lock().unwrap_or_else(PoisonError::into_inner).recv();
        CheckTurn(self.turns.0.clone())
    }

    pub fn untouched(&self, turn: CheckTurn) -> Result<Checked> {
        let checked = self.run(&turn, CopyOptions::default(), &self.interrupt)?;
        self.untouched.get_or_init(|| checked.verdict());
        Ok(checked)
    }

    pub fn run(&self, _: &CheckTurn, options: CopyOptions, interrupt: &Interrupt) -> Result<Checked> {
        if interrupt.is_fired() {
            bail!("it was stopped");
        }
        let place = self.site.place("check", options)?;
        let mut edits = place.files.touch_differing()?;
        let mut checked = self.run_in(&place, interrupt)?;
        // The user's own build of their edits could have shown through.
        for _ in 0..MOST_REPEATS {
            if std::mem::replace(&mut edits, place.files.touch_differing()?) == edits {
                break;
            }
            checked = self.run_in(&place, interrupt)?;
        }
        Ok(checked)
    }

    fn run_in(&self, place: &ProjectCopy, interrupt: &Interrupt) -> Result<Checked> {
        let mut running =
            Running::start(self.order.check.as_deref().unwrap_or_default(), &place.workspace, place.sandbox.clone())?;
        running.keep_nothing_running()?;
        let (began, mut printed) = (Instant::now(), Printed::new(OUTPUT_BYTES, place.workspace.secrets().clone()));
        let status =
            running.follow(&mut printed, |_| began.elapsed() < self.order.most_time && !interrupt.is_fired())?;
        running.kill(|bytes| printed.add(bytes))?;
        if status.is_none() && interrupt.is_fired() {
            bail!("it was stopped");
        }
        let end = status.map_or("Its time ran out".to_owned(), commands::describe);
        Ok(Checked {
            has_passed: status.is_some_and(|status| status.success()),
            was_late: status.is_none(),
            was_not_found: status.is_some_and(|status| status.code() == Some(NOT_FOUND)),
            output: with_line(printed.into_text(), &format!("[{end}.]")),
        })
    }
}

impl Drop for CheckTurn {
    fn drop(&mut self) {
        let _all_done = self.0.try_send(());
    }
}

impl Checked {
    pub fn verdict(&self) -> Verdict {
        if self.has_passed { Verdict::Passed } else { Verdict::Failed }
    }

    /// For the check of the untouched files, if it cannot tell one attempt from another.
    pub fn caution(&self) -> Option<String> {
        if self.has_passed {
            return Some("The check passes already, so it shows only that an attempt broke nothing.".to_owned());
        }
        let said = display::clean_line(self.output.lines().rev().nth(1).unwrap_or_default());
        self.was_not_found.then(|| format!("The check's command was not found: {said}"))
    }
}
