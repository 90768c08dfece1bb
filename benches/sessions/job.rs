//! Each measurement runs in a process of its own, so that its peak memory is its own and its caches start empty.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::measure::Figure;
use crate::{jsonl, memory, ours};

pub const FLAG: &str = "--job";

#[derive(Clone, Serialize, Deserialize)]
pub enum Work {
    Resume,
    /// Starting a program in a terminal forks, which takes longer the more memory its parent has.
    FirstFrame,
    List,
    Outline,
    Context,
    Search(String),
    Export(PathBuf),
    Import(PathBuf),
    Stream,
    Branches,
    Append,
    Move,
}

/// Who does the work, in this program. pi has a program of its own.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Subject {
    Ours,
    Jsonl,
}

/// Does `work` on the store or files at `place`, `runs` times. Some work has several steps, each with its figure.
pub fn run(subject: Subject, work: Work, place: &Path, runs: usize) -> Result<Vec<Figure>> {
    let job = serde_json::to_string(&(subject, work, place, runs))?;
    figures_from(Command::new(std::env::current_exe()?).args([FLAG, &job]))
}

pub fn figures_from(command: &mut Command) -> Result<Vec<Figure>> {
    let output = command.output()?;
    if !output.status.success() {
        bail!("{}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The other side of [`run`].
pub fn perform(job: &str) -> Result<()> {
    let (subject, work, place, runs): (Subject, Work, PathBuf, usize) = serde_json::from_str(job)?;
    // A writer's memory would be mostly the workload's text, and the real program's is its own.
    let counts_memory = !matches!(work, Work::Stream | Work::Branches | Work::Append | Work::Move | Work::FirstFrame);
    let mut figures = match subject {
        Subject::Ours => ours::perform(work, &place, runs)?,
        Subject::Jsonl => jsonl::perform(work, &place, runs)?,
    };
    for figure in figures.iter_mut().filter(|_| counts_memory) {
        figure.peak_bytes = memory::peak_bytes(std::process::id());
    }
    Ok(serde_json::to_writer(std::io::stdout(), &figures)?)
}
