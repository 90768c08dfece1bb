//! The stores and files that the work is done on, each built when it is first wanted.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::Result;
use shuvarie::{Prompt, Reply, Store};
use tempfile::TempDir;

use crate::jsonl::Line;
use crate::pi;
use crate::workload::{Shape, Workload};

/// The end of every session of ours, by which its first frame is known.
pub const LAST_WORDS: &str = "Quod erat demonstrandum";

/// Some sessions of one size and shape.
#[derive(Clone, Copy, PartialEq)]
pub struct Set {
    pub sessions: usize,
    pub nodes: u64,
    pub shape: Shape,
}

impl Set {
    pub fn chain(nodes: u64) -> Self {
        Self { sessions: 1, nodes, shape: Shape::Chain }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Keeper {
    Ours,
    Pi,
    Jsonl,
}

pub struct Fixtures {
    folder: TempDir,
    /// Whether sizes are a tenth of the real ones.
    pub quick: bool,
}

impl Fixtures {
    /// Under the build folder, as the temporary one is often in memory.
    pub fn new(quick: bool) -> Result<Self> {
        Ok(Self { folder: TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?, quick })
    }

    /// A new folder that is removed when it is dropped.
    pub fn scratch(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.folder)?)
    }

    /// A copy to write to. It is on the disk already, so that writing it back does not disturb what follows.
    pub fn copy(&self, keeper: Keeper, set: Set) -> Result<TempDir> {
        let folder = self.scratch()?;
        for entry in std::fs::read_dir(self.get(keeper, set)?)? {
            let entry = entry?;
            if entry.file_type()?.is_file() {
                let copy = folder.path().join(entry.file_name());
                std::fs::copy(entry.path(), &copy)?;
                std::fs::File::open(copy)?.sync_all()?;
            }
        }
        Ok(folder)
    }

    /// A store's folder, whose parent is its project, or a folder of session files.
    pub fn get(&self, keeper: Keeper, set: Set) -> Result<PathBuf> {
        let name = format!(
            "{keeper:?}-{}x{}{}",
            set.sessions,
            set.nodes,
            if set.shape == Shape::Bushy { "-bushy" } else { "" }
        );
        let folder = Store::project_folder(self.folder.path().join(&name));
        if !folder.exists() {
            eprintln!("building: {name}");
            fs::create_dir_all(&folder)?;
            match keeper {
                Keeper::Ours => build_store(&folder, set)?,
                Keeper::Pi | Keeper::Jsonl => build_files(&folder, keeper, set)?,
            }
        }
        warm(&folder)?;
        Ok(folder)
    }
}

/// The kernel may drop pages that lie idle between groups, and each that an append needs then costs a trip to the disk.
fn warm(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_file() {
            std::io::copy(&mut File::open(path)?, &mut std::io::sink())?;
        }
    }
    Ok(())
}

/// In memory, which gives the same pages several times sooner.
fn build_store(folder: &Path, set: Set) -> Result<()> {
    let (store, mut workload) = (Store::in_memory()?, Workload::new(1));
    for _ in 0..set.sessions {
        let mut session = store.create_session()?;
        workload.grow(&mut session, set.nodes - 2, set.shape)?;
        session.append(Prompt::new(workload.prose(200)))?;
        session.append(Reply::from_text(LAST_WORDS))?;
    }
    store.backup(folder.join("data.db"))?;
    Ok(Store::open(folder).map(drop)?)
}

fn build_files(folder: &Path, keeper: Keeper, set: Set) -> Result<()> {
    let mut workload = Workload::new(1);
    for session in 0..set.sessions {
        let mut out = BufWriter::new(File::create(folder.join(format!("{session}.jsonl")))?);
        if let Keeper::Pi = keeper {
            pi::write_header(&mut out, session)?;
        }
        for number in 0..set.nodes as usize / 2 {
            let parent = workload.parent_of(number, set.shape);
            match keeper {
                Keeper::Pi => pi::write_turn(&mut out, workload.turn(), number, parent)?,
                _ => Line::pair(workload.turn(), number, parent).iter().try_for_each(|line| line.write(&mut out))?,
            }
        }
        // Or writing it back would be on the next measurement's clock.
        out.into_inner()?.sync_data()?;
    }
    Ok(())
}

pub fn bytes_in(folder: &Path) -> Result<u64> {
    fs::read_dir(folder)?.try_fold(0, |sum, file| {
        let file = file?.metadata()?;
        Ok(sum + if file.is_file() { file.len() } else { 0 })
    })
}
