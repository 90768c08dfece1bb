//! Recording what calls do to the files, on a thread of its own, so that no scan holds up a request or an interrupt.
//!
//! A failure to record is a warning, and never fails a turn.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use shuvarie::files::{Files, OpenStep, Reach, ScanLimit};
use shuvarie::{NodeId, SessionView};

use crate::agent::permissions::Need;
use crate::agent::tools::Plan;
use crate::agent::{Event, Frontend, Interrupt};
use crate::job_thread::{JobThread, Waker};
use crate::workspace::Workspace;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How long an interrupt waits for the scan after a call, which then goes on in the background.
const GRACE: Duration = Duration::from_millis(250);

/// With the limit that left a command unrecorded, if one did.
type Recorded = shuvarie::Result<Option<ScanLimit>>;

pub struct Recorder {
    /// Started by the first turn, unless recording is off.
    worker: Option<JobThread<State>>,
    waker: Waker,
    workspace: Workspace,
    warn: Sender<String>,
    warnings: Receiver<String>,
    /// Ends when the last step has been closed.
    closing: Option<Receiver<()>>,
}

#[derive(Default)]
struct State {
    step: Option<OpenStep>,
    last_warning: String,
}

impl Recorder {
    pub fn new(workspace: &Workspace) -> Self {
        let (warn, warnings) = mpsc::channel();
        let waker = Waker::new(|_| {});
        Self { worker: None, waker, workspace: workspace.clone(), warn, warnings, closing: None }
    }

    /// Starts a scan, and does not wait for it.
    pub fn checkpoint(&mut self, session: &SessionView, prompt: Option<NodeId>) {
        self.queue(session, move |files, session, _| files.checkpoint(session, prompt).map(|()| None));
    }

    /// Returns once the call may run. `plan` is `None` for a call that failed before it could write.
    pub fn begin(
        &mut self,
        session: &SessionView,
        reply: NodeId,
        call: usize,
        plan: Option<&Plan>,
        frontend: &mut dyn Frontend,
    ) {
        let is_command = plan.is_some_and(|plan| plan.access.is_open_ended());
        let file = plan.and_then(|plan| match plan.needs.as_slice() {
            [Need::Write(target), ..] if !is_command => Some(target.real.clone()),
            _ => None,
        });
        let begun = self.queue(session, move |files, session, step| {
            let reach = file.as_deref().map_or(if is_command { Reach::Anything } else { Reach::Nothing }, Reach::File);
            *step = Some(files.begin(session, reply, call, reach)?);
            Ok(files.scan_limit()?.filter(|_| is_command))
        });
        wait(&begun, &frontend.interrupt(), Duration::ZERO);
        self.pass_warnings(frontend);
    }

    pub fn end(&mut self, session: &SessionView, has_run: bool, frontend: &mut dyn Frontend) {
        let closed = self.queue(session, move |files, _, step| match step.take() {
            Some(step) if has_run => {
                // The command itself may have gone past a limit.
                let was_stopped = files.scan_limit()?.is_some();
                files.finish(step)?;
                Ok(files.scan_limit()?.filter(|_| !was_stopped))
            }
            Some(step) => files.cancel(step).map(|()| None),
            None => Ok(None),
        });
        wait(&closed, &frontend.interrupt(), GRACE);
        self.closing = Some(closed);
        self.pass_warnings(frontend);
    }

    /// Waits until no step of this process is open.
    pub fn settle(&mut self) {
        if let Some(closed) = self.closing.take() {
            let _ended = closed.recv();
        }
    }

    pub fn pass_warnings(&self, frontend: &mut dyn Frontend) {
        self.warnings.try_iter().for_each(|warning| frontend.event(Event::Warning(warning)));
    }

    /// The receiver is cut off when the job has ended.
    fn queue(
        &mut self,
        session: &SessionView,
        job: impl FnOnce(&Files, &SessionView, &mut Option<OpenStep>) -> Recorded + Send + 'static,
    ) -> Receiver<()> {
        let (running, ended) = mpsc::channel();
        if !self.workspace.records_in(session.store()) {
            return ended;
        }
        let workspace = self.workspace.clone();
        let session = session.clone();
        let warn = self.warn.clone();
        self.worker.get_or_insert_with(|| JobThread::new(State::default(), &self.waker)).run(move |state| {
            let files = workspace.files_for_writing(session.store());
            let outcome = files.and_then(|files| job(&files, &session, &mut state.step));
            let warning = match outcome {
                Ok(None) => String::new(),
                Ok(Some(limit)) => format!("What commands do to files is not recorded here: {}.", describe(limit)),
                Err(error) => format!("Changes to files were not recorded: {error}."),
            };
            if !warning.is_empty() && std::mem::replace(&mut state.last_warning, warning.clone()) != warning {
                let _nobody_listens = warn.send(warning);
            }
            drop((session, running));
        });
        ended
    }
}

impl Drop for Recorder {
    /// A short turn can end before its scan.
    fn drop(&mut self) {
        self.worker = None;
        self.waker.outlast_threads();
    }
}

pub fn describe(limit: ScanLimit) -> &'static str {
    match limit {
        ScanLimit::Files => "the folder has more than 100,000 files that are not ignored",
        ScanLimit::Bytes => "more than 2 GiB of the folder's files are stored",
        _ => "a home folder or / is never scanned",
    }
}

fn wait(job: &Receiver<()>, interrupt: &Interrupt, grace: Duration) {
    let mut uninterrupted_at = Instant::now();
    while job.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        if !interrupt.is_fired() {
            uninterrupted_at = Instant::now();
        } else if uninterrupted_at.elapsed() > grace {
            return;
        }
    }
}
