//! Waiting for a thread that shares the engine's work.

use std::thread::ScopedJoinHandle;

/// Its result. If it panicked, the panic goes on here.
pub fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
