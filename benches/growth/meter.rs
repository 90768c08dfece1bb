//! The processor time and peak memory of the real program.

use std::process::Stdio;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::memory;
use crate::support::Sandbox;

#[derive(Clone, Copy)]
pub struct Cost {
    /// In the program and in the kernel, on all threads.
    pub seconds: f64,
    pub peak_mebibytes: f64,
}

/// The runs of each kind of work, in the order of their first.
#[derive(Default)]
pub struct Meter(Vec<(String, Vec<Cost>)>);

impl Meter {
    /// Measures a command that names itself well.
    pub fn command(&mut self, sandbox: &Sandbox, args: &[&str]) {
        self.work(&format!("`{}`", args.join(" ")), sandbox, args);
    }

    pub fn work(&mut self, work: &str, sandbox: &Sandbox, args: &[&str]) {
        let (before, said) = (seconds_of_children(), tempfile::NamedTempFile::new().unwrap());
        let mut child = sandbox.command(args).stdout(Stdio::null()).stderr(said.reopen().unwrap()).spawn().unwrap();
        // The peak that `getrusage` reports is the highest of all children so far.
        let mut peak_mebibytes = 0.0_f64;
        while child.try_wait().unwrap().is_none() {
            peak_mebibytes =
                peak_mebibytes.max(memory::peak_bytes(child.id()).unwrap_or_default() as f64 / f64::from(1 << 20));
            std::thread::sleep(Duration::from_millis(2));
        }
        assert!(child.wait().unwrap().success(), "{args:?}: {:.2000}", std::fs::read_to_string(said).unwrap());

        let cost = Cost { seconds: seconds_of_children() - before, peak_mebibytes };
        match self.0.iter_mut().find(|(known, _)| known == work) {
            Some((_, costs)) => costs.push(cost),
            None => self.0.push((work.to_owned(), vec![cost])),
        }
    }

    pub fn means(self) -> impl Iterator<Item = (String, Cost)> {
        self.0.into_iter().map(|(work, costs)| {
            let mean = |of: fn(&Cost) -> f64| costs.iter().map(of).sum::<f64>() / costs.len() as f64;
            (work, Cost { seconds: mean(|cost| cost.seconds), peak_mebibytes: mean(|cost| cost.peak_mebibytes) })
        })
    }
}

fn seconds_of_children() -> f64 {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6
}
