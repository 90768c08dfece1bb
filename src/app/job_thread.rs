//! Work that is kept off the thread of a front end, which must never wait.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// Only such work as the first scan of a large folder takes longer.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);

/// Why a front end is woken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    /// Something has changed, or a result is ready.
    News,
    Panicked,
}

/// Reaches a front end's loop from any thread.
#[derive(Clone)]
pub struct Waker {
    wake: Arc<dyn Fn(Wake) + Send + Sync>,
    /// How many jobs have not ended, on all job threads.
    jobs: Arc<Mutex<usize>>,
}

impl Waker {
    pub fn new(wake: impl Fn(Wake) + Send + Sync + 'static) -> Self {
        Self { wake: Arc::new(wake), jobs: Arc::default() }
    }

    /// Has the loop look for results.
    pub fn wake(&self) {
        (self.wake)(Wake::News);
    }

    /// Waits a little for every job thread that was given this waker to end and drop its state. One that still had the
    /// store open when the process ended would leave the store's log behind.
    pub fn outlast_threads(&self) {
        let started = Instant::now();
        while Arc::strong_count(&self.jobs) > 1 && started.elapsed() < SHUTDOWN_TIMEOUT {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Whether every job thread has done all that it was given.
    #[cfg(test)]
    pub fn is_idle(&self) -> bool {
        *self.jobs.lock().unwrap() == 0
    }

    fn count_jobs(&self, change: isize) {
        let mut jobs = self.jobs.lock().unwrap_or_else(PoisonError::into_inner);
        *jobs = jobs.saturating_add_signed(change);
    }
}

type Job<S> = Box<dyn FnOnce(&mut S) + Send>;

type Starter<S> = Box<dyn FnOnce() -> Sender<Job<S>> + Send>;

/// A thread that owns some state and runs jobs on it, in order. It ends when the last handle is dropped.
pub struct JobThread<S> {
    jobs: Arc<LazyLock<Sender<Job<S>>, Starter<S>>>,
    waker: Waker,
}

impl<S> Clone for JobThread<S> {
    fn clone(&self) -> Self {
        Self { jobs: self.jobs.clone(), waker: self.waker.clone() }
    }
}

impl<S: Send + 'static> JobThread<S> {
    /// The thread is started by the first job, so that the first frame waits for none that it does not need.
    pub fn new(state: S, waker: &Waker) -> Self {
        let own_waker = waker.clone();
        Self::started_by(Box::new(move || start(state, own_waker).0), waker)
    }

    /// For an owner that has to wait until the state has been dropped.
    pub fn with_thread(state: S, waker: &Waker) -> (Self, JoinHandle<()>) {
        let (jobs, thread) = start(state, waker.clone());
        (Self::started_by(Box::new(|| jobs), waker), thread)
    }

    fn started_by(starter: Starter<S>, waker: &Waker) -> Self {
        Self { jobs: Arc::new(LazyLock::new(starter)), waker: waker.clone() }
    }

    pub fn run(&self, job: impl FnOnce(&mut S) + Send + 'static) {
        self.waker.count_jobs(1);
        self.jobs.send(Box::new(job)).expect("a job thread outlives its handles");
    }

    /// Runs `job` for its result, unless that is no longer wanted when its turn comes.
    pub fn ask<T: Send + 'static>(&self, job: impl FnOnce(&mut S) -> T + Send + 'static) -> Pending<T> {
        let slot = Arc::new(Mutex::new(None));
        let wanted = Arc::downgrade(&slot);
        self.run(move |state| {
            if let Some(slot) = wanted.upgrade() {
                let result = job(state);
                *slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
            }
        });
        Pending(Some(slot))
    }
}

fn start<S: Send + 'static>(mut state: S, waker: Waker) -> (Sender<Job<S>>, JoinHandle<()>) {
    let (jobs, queue) = mpsc::channel::<Job<S>>();
    let thread = std::thread::spawn(move || {
        for job in queue {
            let outcome = catch_unwind(AssertUnwindSafe(|| job(&mut state)));
            (waker.wake)(if outcome.is_ok() { Wake::News } else { Wake::Panicked });
            waker.count_jobs(-1);
        }
        // Before the waker, which tells that it has gone.
        drop(state);
    });
    (jobs, thread)
}

/// A result that is on its way, or none. Replacing it withdraws the request, so a stale answer never arrives.
pub struct Pending<T>(Option<Arc<Mutex<Option<T>>>>);

impl<T> Default for Pending<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Pending<T> {
    pub fn is_waiting(&self) -> bool {
        self.0.is_some()
    }

    /// The result, once.
    pub fn take(&mut self) -> Option<T> {
        let result = self.0.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner).take()?;
        self.0 = None;
        Some(result)
    }
}
