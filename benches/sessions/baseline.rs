//! This release and an earlier one by turns, each on stores that it imported itself.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use shuvarie::Store;
use shuvarie::formats::{self, ExportOptions};
use tempfile::TempDir;

use crate::fixtures::{Keeper, Set};
use crate::job::{self, Subject, Work};
use crate::measure::Figure;
use crate::program;
use crate::rows::{self, Bench, QUERIES};
use crate::table::Row;

const ROUNDS: usize = 5;
const IMPORT: &str = "import, until searchable";
const EXPORT: &str = "export";
/// The most of the earlier release's time that these may take. All else only has to be no slower.
const SHARES: [(&str, f64); 2] = [(IMPORT, 0.67), (EXPORT, 0.7)];

/// What both releases start from.
struct Inputs {
    large: PathBuf,
    short: PathBuf,
    compacted: PathBuf,
    many: PathBuf,
    /// Snapshots of sessions that were made here, and so name no other agent as their source.
    own: TempDir,
}

pub fn rows(bench: &mut Bench) -> Result<Vec<Row>> {
    let Some(earlier) = std::env::var_os("SHUVARIE_BASELINE") else {
        eprintln!("the baseline is skipped: set SHUVARIE_BASELINE to this benchmark as release 0.6.0 builds it");
        return Ok(Vec::new());
    };
    let folder = bench.fixtures.scratch()?;
    let inputs = Inputs {
        large: folder.path().join("large.json"),
        short: folder.path().join("short.json"),
        compacted: folder.path().join("compacted.json"),
        many: bench.fixtures.get(Keeper::Pi, bench.many())?,
        own: snapshots(bench)?,
    };
    bench.ours(Work::Export(inputs.large.clone()), bench.large(), 1)?;
    bench.ours(Work::Export(inputs.short.clone()), Set { nodes: 100, ..bench.large() }, 1)?;
    let mut session = Store::in_memory()?.create_session()?;
    rows::compact(&mut session)?;
    formats::export_to_file(&session, &inputs.compacted, &ExportOptions::default())?;

    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    for _ in 0..ROUNDS {
        ours.push(round(bench, &std::env::current_exe()?, &inputs)?);
        theirs.push(round(bench, earlier.as_ref(), &inputs)?);
    }
    let row = |(step, (work, _)): (usize, &(String, Figure))| {
        let [figure, earlier] = [&ours, &theirs].map(|rounds| all_rounds(rounds, step));
        let row = Row::new(format!("beside 0.6.0: {work}"), &figure);
        match SHARES.iter().find(|(name, _)| name == work) {
            Some((_, share)) => row.target_share(*share, &figure, &earlier),
            None => {
                let slowest = theirs.iter().map(|round| round[step].1.median()).fold(0.0, f64::max);
                row.target_no_slower(&figure, &earlier, slowest)
            }
        }
    };
    Ok(ours[0].iter().enumerate().map(row).collect())
}

fn snapshots(bench: &Bench) -> Result<TempDir> {
    let folder = bench.fixtures.scratch()?;
    let store = Store::open(bench.fixtures.get(Keeper::Ours, Set { nodes: 10, ..bench.many() })?)?;
    for session in store.sessions()? {
        let file = folder.path().join(format!("{}.json", session.id));
        formats::export(&store.view(session.id)?, &mut File::create(file)?, &ExportOptions::default())?;
    }
    Ok(folder)
}

type Round = Vec<(String, Figure)>;

fn all_rounds(rounds: &[Round], step: usize) -> Figure {
    let mut all = Figure::default();
    for round in rounds {
        all.join(round[step].1.clone());
    }
    all
}

/// Every kind of work once, by the release whose build of this benchmark is `benchmark`.
fn round(bench: &Bench, benchmark: &Path, inputs: &Inputs) -> Result<Round> {
    let program = &benchmark.ancestors().nth(2).context("a benchmark is built in `deps`")?.join("shuvarie");
    let run =
        |project: &Path, work, runs| job::run_in(benchmark, Subject::Ours, work, &Store::project_folder(project), runs);
    let mut round = Round::new();
    let mut note = |names: &[&str], figures: Vec<Figure>| {
        round.extend(names.iter().map(|name| (*name).to_owned()).zip(figures));
    };

    let scratch = bench.fixtures.scratch()?;
    let large = scratch.path();
    note(&["import", IMPORT], run(large, Work::Import(inputs.large.clone()), 1)?);
    note(&[EXPORT], run(large, Work::Export(large.join("again.json")), 1)?);
    note(&["resume in the library"], run(large, Work::Resume, 100)?);
    note(&["first frame"], run(large, Work::FirstFrame, 40)?);
    note(&["read the whole tree's outline"], run(large, Work::Outline, 3)?);
    for (kind, query) in QUERIES {
        note(&[&format!("search for {kind}")], run(large, Work::Search(query.to_owned()), 20)?);
    }
    note(&["commit a streamed chunk"], run(large, Work::Stream, 3000)?);
    note(&["append a prompt", "append a reply", "sync a turn to the disk"], run(large, Work::Append, 1000)?);
    note(&["undo", "redo", "switch to a nearby branch"], run(large, Work::Move, 1000)?);

    let scratch = bench.fixtures.scratch()?;
    let short = scratch.path();
    run(short, Work::Import(inputs.short.clone()), 1)?;
    note(&["first frame of a short session"], run(short, Work::FirstFrame, 40)?);

    let scratch = bench.fixtures.scratch()?;
    let compacted = scratch.path();
    run(compacted, Work::Import(inputs.compacted.clone()), 1)?;
    note(&["read a compacted context"], run(compacted, Work::Context, 1000)?);
    note(&["`shuvarie -c run` until its request has arrived"], vec![program::next_request(program, compacted, 40)?]);

    let scratch = bench.fixtures.scratch()?;
    let many = scratch.path();
    let import = program::watch(program, many, &["import", &inputs.many.to_string_lossy()])?;
    note(&["`shuvarie import` of pi's sessions"], vec![import]);
    note(&["list those in the library"], run(many, Work::List, 100)?);

    let scratch = bench.fixtures.scratch()?;
    let own = scratch.path();
    program::run(program, own, &["import", &inputs.own.path().to_string_lossy()], 1)?;
    note(&["list as many of our own in the library"], run(own, Work::List, 100)?);
    note(&["`shuvarie list`"], vec![program::run(program, own, &["list"], 100)?]);
    Ok(round)
}
