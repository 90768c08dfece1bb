//! Sync through a bare repository on this disk: `cargo bench --bench sync`.

#[path = "sessions/workload.rs"]
mod workload;

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use shuvarie::Store;
use shuvarie::formats::{self, ExportOptions, ImportOptions};
use shuvarie::sync::{self, SyncOptions};

use self::workload::{Shape, Workload};

const ROUNDS: usize = 5;

fn main() -> Result<()> {
    println!("| work | time | added to the remote |\n|---|--:|--:|");
    let mut workload = Workload::new(1);

    let scratch = tempfile::tempdir()?;
    let desk = Machine::new(scratch.path(), "desk")?;
    workload.fill_library(&desk.store, 1000, 20)?;
    desk.measure("1,000 sessions, the first time", 1, || Ok(()))?;
    Machine::new(scratch.path(), "laptop")?.measure("the same, to a new machine", 1, || Ok(()))?;
    desk.measure("1,000 unchanged sessions", ROUNDS, || Ok(()))?;

    let scratch = tempfile::tempdir()?;
    let desk = Machine::new(scratch.path(), "desk")?;
    workload.grow(&mut desk.store.create_session()?, 10_000, Shape::Chain)?;
    desk.sync()?;
    Machine::new(scratch.path(), "laptop")?.measure("10,000 nodes, to a new machine", 1, || Ok(()))?;

    let scratch = tempfile::tempdir()?;
    let [desk, laptop] = [Machine::new(scratch.path(), "desk")?, Machine::new(scratch.path(), "laptop")?];
    let id = desk.store.create_session()?.id();
    let mut grow = |more| {
        let mut session = desk.store.resume(id)?;
        let nodes = session.info()?.nodes + more;
        Ok(workload.grow(&mut session, nodes, Shape::Chain)?)
    };
    grow(100_000)?;
    desk.measure("100,000 nodes, the first time", 1, || Ok(()))?;
    laptop.measure("the same, to a new machine", 1, || Ok(()))?;
    let snapshot = scratch.path().join("snapshot.json");
    formats::export_to_file(&desk.store.view(id)?, &snapshot, &ExportOptions::default())?;
    let started = Instant::now();
    formats::import(&Store::open(scratch.path().join("importer"))?, &snapshot, &ImportOptions::default())?;
    println!("| importing their snapshot instead | {:.2?} | |", started.elapsed());
    desk.measure("one new turn on them, sent", ROUNDS, || grow(2))?;
    laptop.measure("one new turn on them, received", ROUNDS, || grow(2).and_then(|()| desk.sync()))?;
    let arrived = laptop.store.view(id)?.info()?.nodes;
    anyhow::ensure!(arrived == 100_000 + 4 * ROUNDS as u64, "{arrived} nodes arrived");
    Ok(())
}

struct Machine {
    store: Store,
    remote: String,
    options: SyncOptions,
}

impl Machine {
    fn new(scratch: &Path, name: &str) -> Result<Self> {
        let remote = scratch.join("remote");
        fs::create_dir_all(&remote)?;
        let mut options = SyncOptions::new(scratch.join(name).join("cache"));
        options.key = Some("5e".repeat(32).parse()?);
        Ok(Self { store: Store::open(scratch.join(name))?, remote: remote.to_string_lossy().into(), options })
    }

    fn sync(&self) -> Result<()> {
        anyhow::ensure!(sync::sync(&self.store, &self.remote, &self.options)?.failed.is_empty());
        Ok(())
    }

    /// The median time, and the most bytes.
    fn measure(&self, work: &str, rounds: usize, mut prepare: impl FnMut() -> Result<()>) -> Result<()> {
        let size = || -> u64 {
            let files =
                walkdir::WalkDir::new(&self.remote).into_iter().flatten().filter_map(|file| file.metadata().ok());
            files.filter(fs::Metadata::is_file).map(|file| file.len()).sum()
        };
        let mut times: Vec<Duration> = Vec::new();
        let mut added = 0;
        for _ in 0..rounds {
            prepare()?;
            let before = size();
            let started = Instant::now();
            self.sync()?;
            times.push(started.elapsed());
            added = added.max(size().saturating_sub(before));
        }
        times.sort();
        println!("| {work} | {:.2?} | {:.1} kB |", times[rounds / 2], added as f64 / 1000.0);
        Ok(())
    }
}
