//! Commands that go on in the background. Each has a thread that keeps its output, and none outlives its session.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use serde::Serialize;

use super::output::Printed;
use super::{Running, describe, screen};
use crate::config::secrets::Secrets;
use crate::display;
use crate::job_thread::Waker;
use crate::provider::Interrupt;
use crate::supervisor::TICK;

/// Of what has not been read. Past this, the start and the end are kept.
const UNREAD_BYTES: usize = 256 << 10;
/// What the news of its end quotes.
const TAIL_BYTES: usize = 1500;
const MOST_RUNNING: usize = 16;
const COMMAND_COLUMNS: usize = 60;

/// Clones are the same jobs.
#[derive(Clone, Default)]
pub struct Jobs(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    /// A job's id is its place here, from 1.
    all: Vec<Arc<Job>>,
    foreground: Foreground,
    waker: Option<Waker>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Foreground {
    #[default]
    Idle,
    Running,
    SentAway,
}

pub struct Job {
    pub id: usize,
    command: String,
    began: Instant,
    stop: Interrupt,
    secrets: Secrets,
    state: Mutex<State>,
}

struct State {
    unread: Printed,
    tail: VecDeque<u8>,
    /// How it ended, and after how long.
    end: Option<(String, Duration)>,
    model_knows: bool,
    user_knows: bool,
}

/// A job, as its user sees it.
#[derive(Serialize)]
pub struct Listed {
    pub id: usize,
    pub command: String,
    pub end: Option<String>,
    pub milliseconds: u64,
    pub last_output: String,
}

/// While this lasts, the user can send the running command to the background.
pub struct InForeground<'a>(&'a Jobs);

impl Jobs {
    /// Has a front end woken when a job ends.
    pub fn wake_through(&self, waker: &Waker) {
        self.table().waker = Some(waker.clone());
    }

    pub fn ensure_room(&self) -> Result<()> {
        if self.running() >= MOST_RUNNING {
            bail!("{MOST_RUNNING} jobs are running, which is the limit; kill one first");
        }
        Ok(())
    }

    /// Makes a job of `running`, and returns its id.
    pub fn add(&self, command: &str, mut running: Running, secrets: &Secrets) -> Result<usize> {
        running.keep_nothing_running()?;
        let mut table = self.table();
        let unread = Printed::new(UNREAD_BYTES, secrets.clone());
        let job = Arc::new(Job {
            id: table.all.len() + 1,
            command: secrets.mask(command).into_owned(),
            began: Instant::now(),
            stop: Interrupt::default(),
            secrets: secrets.clone(),
            state: Mutex::new(State {
                unread,
                tail: VecDeque::new(),
                end: None,
                model_knows: false,
                user_knows: false,
            }),
        });
        let (own, waker) = (Arc::clone(&job), table.waker.clone());
        std::thread::Builder::new().spawn(move || own.attend(running, waker))?;
        table.all.push(job);
        Ok(table.all.len())
    }

    pub fn find(&self, id: usize) -> Result<Arc<Job>> {
        let job = self.table().all.get(id.wrapping_sub(1)).cloned();
        job.ok_or_else(|| anyhow!("there is no job {id}; jobs end when their session is closed"))
    }

    pub fn list(&self) -> Vec<Listed> {
        let listed = |job: &Arc<Job>| {
            let (end, lasted) = job.state().end.clone().unzip();
            let milliseconds = lasted.unwrap_or(job.began.elapsed()).as_millis() as u64;
            Listed { id: job.id, command: job.command.clone(), end, milliseconds, last_output: job.tail() }
        };
        self.table().all.iter().map(listed).collect()
    }

    pub fn running(&self) -> usize {
        self.table().all.iter().filter(|job| job.end().is_none()).count()
    }

    /// What the model has yet to hear of the jobs that have ended.
    pub fn news_for_model(&self) -> Vec<String> {
        let news = |job: &Arc<Job>| {
            let end = job.end().filter(|_| !std::mem::replace(&mut job.state().model_knows, true))?;
            // The user sees the note too.
            job.state().user_knows = true;
            let tail =
                Some(job.tail()).filter(|tail| !tail.is_empty()).map(|tail| format!(" Its last output:\n{tail}"));
            Some(format!("[{}. {end}.]{}", job.name(), tail.unwrap_or_default()))
        };
        self.table().all.iter().filter_map(news).collect()
    }

    /// The same for the user.
    pub fn news_for_user(&self) -> Vec<String> {
        let news = |job: &Arc<Job>| {
            let end = job.end().filter(|_| !std::mem::replace(&mut job.state().user_knows, true))?;
            Some(format!("{}. {end}.", job.name()))
        };
        self.table().all.iter().filter_map(news).collect()
    }

    /// Kills and forgets them all. Returns a sentence that names those which were running.
    pub fn end_all(&self) -> Option<String> {
        let all = std::mem::take(&mut self.table().all);
        let running = Vec::from_iter(all.iter().filter(|job| job.end().is_none()).map(|job| job.brief()));
        all.iter().for_each(|job| job.stop.fire());
        all.iter().for_each(|job| job.kill());
        (!running.is_empty())
            .then(|| format!("Ended {}: {}.", display::count(running.len() as u64, "job"), running.join(", ")))
    }

    pub fn in_foreground(&self) -> InForeground<'_> {
        self.table().foreground = Foreground::Running;
        InForeground(self)
    }

    pub fn has_foreground(&self) -> bool {
        self.table().foreground == Foreground::Running
    }

    /// Returns whether a command is running.
    pub fn send_to_background(&self) -> bool {
        let mut table = self.table();
        if table.foreground == Foreground::Running {
            table.foreground = Foreground::SentAway;
        }
        table.foreground != Foreground::Idle
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        self.all.iter().for_each(|job| job.stop.fire());
    }
}

impl InForeground<'_> {
    pub fn is_sent_away(&self) -> bool {
        self.0.table().foreground == Foreground::SentAway
    }
}

impl Drop for InForeground<'_> {
    fn drop(&mut self) {
        self.0.table().foreground = Foreground::Idle;
    }
}

impl Job {
    /// What it has printed since the last time, and how it stands.
    pub fn read(&self) -> (String, String) {
        let mut state = self.state();
        let Some((end, _)) = state.end.clone() else {
            return (state.unread.take(), format!("[Job {} is still running.]", self.id));
        };
        (state.model_knows, state.user_knows) = (true, true);
        let unread = std::mem::replace(&mut state.unread, Printed::new(0, self.secrets.clone()));
        (unread.into_text(), format!("[Job {} has ended. {end}.]", self.id))
    }

    pub fn wait(&self, timeout: Duration, interrupt: &Interrupt) {
        let began = Instant::now();
        while self.end().is_none() && began.elapsed() < timeout && !interrupt.is_fired() {
            std::thread::sleep(TICK);
        }
    }

    /// Returns once it has gone.
    pub fn kill(&self) {
        self.state().user_knows = true;
        self.stop.fire();
        self.wait(Duration::from_secs(2), &Interrupt::default());
    }

    /// It has ended when its shell has, and nothing that this left running can print any more.
    fn attend(&self, mut running: Running, waker: Option<Waker>) {
        let end = loop {
            if self.stop.is_fired() {
                let _unreadable = running.kill(|bytes| self.add(bytes));
                return self.state().end = Some(("Killed".to_owned(), self.began.elapsed()));
            }
            if !running.minded.collect(|bytes| self.add(bytes)).unwrap_or(false) {
                match running.minded.status() {
                    Ok(Some(status)) => break describe(status),
                    Ok(None) => std::thread::sleep(TICK),
                    Err(_) => break "Its end was not seen".to_owned(),
                }
            }
        };
        self.state().end = Some((end, self.began.elapsed()));
        waker.into_iter().for_each(|waker| waker.wake());
        // What it left running in silence goes with the session too.
        self.stop.run(std::future::pending::<()>());
    }

    fn add(&self, bytes: &[u8]) {
        let mut state = self.state();
        state.unread.add(bytes);
        state.tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        let excess = state.tail.len().saturating_sub(TAIL_BYTES);
        state.tail.drain(..excess);
    }

    /// Whole lines only, since half a key has no shape.
    fn tail(&self) -> String {
        let tail = Vec::from(self.state().tail.clone());
        let start = tail.iter().position(|byte| *byte == b'\n').map_or(tail.len(), |end| end + 1);
        let whole = &tail[if tail.len() == TAIL_BYTES { start } else { 0 }..];
        let text = String::from_utf8_lossy(&whole[..self.secrets.safe_end(whole)]);
        self.secrets.mask(screen::shown(&text)).trim_end().to_owned()
    }

    fn end(&self) -> Option<String> {
        self.state().end.as_ref().map(|(end, _)| end.clone())
    }

    fn name(&self) -> String {
        format!("Job {}, {}, has ended", self.id, self.brief())
    }

    fn brief(&self) -> String {
        format!("`{}`", display::shorten(&display::clean_line(&self.command), COMMAND_COLUMNS))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
