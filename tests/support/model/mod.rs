//! A strict scripted model server. It needs no program, so the host's unit tests use it too.

mod script;
mod server;
mod strict;
mod wire;

use std::time::{Duration, Instant};

pub use script::Scripted;
pub use server::{Protocol, Received, Server};

/// Generous, since it is only ever reached by a test that fails.
const PATIENCE: Duration = Duration::from_secs(45);

/// Waits for `condition`, and fails the test if it never holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
