//! The threads that share the engine's work.

use std::num::NonZero;
use std::thread::ScopedJoinHandle;

/// Past this, the one thread that writes cannot keep up.
const MOST_CORES: usize = 4;

/// How many cores a long job may keep busy.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_CORES)
}

/// Its result. If it panicked, the panic goes on here.
pub fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
