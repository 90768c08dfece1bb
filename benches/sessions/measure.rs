//! Timings and peak memory.

use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// The times of one kind of work.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Figure {
    pub seconds: Vec<f64>,
    /// The most that the process doing it had resident.
    pub peak_bytes: Option<u64>,
}

impl Figure {
    /// Adds the time that `work` takes. Its value is dropped by the caller, off the clock.
    pub fn time<T, E>(&mut self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let started = Instant::now();
        let value = std::hint::black_box(work()?);
        self.seconds.push(started.elapsed().as_secs_f64());
        Ok(value)
    }

    pub fn of<T>(runs: usize, mut work: impl FnMut() -> Result<T>) -> Result<Self> {
        let mut figure = Self::default();
        (0..runs).try_for_each(|_| figure.time(&mut work).map(drop))?;
        Ok(figure)
    }

    pub fn join(&mut self, other: Self) {
        self.seconds.extend(other.seconds);
        self.peak_bytes = self.peak_bytes.max(other.peak_bytes);
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// `None` with too few runs to have one.
    pub fn p99(&self) -> Option<f64> {
        (self.seconds.len() >= 100).then(|| self.quantile(0.99))
    }

    pub fn fits_in(&self, mebibytes: u64) -> bool {
        self.peak_bytes.is_some_and(|bytes| bytes < mebibytes << 20)
    }

    fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.seconds.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(sorted.len() as f64 * share).ceil() as usize - 1]
    }
}
