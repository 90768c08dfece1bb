//! Stopping work from another thread.

use std::future::Future;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::http;

/// Fires once and stays fired, so each action gets a new one. Clones are the same interrupt.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(CancellationToken);

impl Interrupt {
    pub fn fire(&self) {
        self.0.cancel();
    }

    /// One that fires with this one, and can also be fired alone.
    pub fn child(&self) -> Self {
        Self(self.0.child_token())
    }

    pub fn is_fired(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Waits, and returns whether the whole time passed.
    pub fn sleep(&self, time: Duration) -> bool {
        self.run(async { tokio::time::sleep(time).await }).is_some()
    }

    /// Runs `work` on a thread of its own, and stops waiting for it soon after this fires. It is for work that changes
    /// nothing, and that may be deep in a library or a slow disk when it should stop.
    pub fn abandon_if_fired<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        const GRACE: Duration = Duration::from_millis(100);
        let (sender, result) = mpsc::channel();
        let worker = std::thread::spawn(move || _ = sender.send(work()));
        loop {
            let was_fired = self.is_fired();
            match result.recv_timeout(GRACE) {
                Ok(result) => return Some(result),
                Err(RecvTimeoutError::Timeout) if was_fired => return None,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => std::panic::resume_unwind(worker.join().err()?),
            }
        }
    }

    /// Blocks on `work`, or drops it and returns `None` if this fires first.
    pub fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        http::runtime().block_on(self.0.run_until_cancelled(work))
    }
}
