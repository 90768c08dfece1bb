//! What is measured, at which sizes, and what each figure is held to.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use shuvarie::{Session, Store, Summary, formats};

use crate::fixtures::{self, Fixtures, Keeper, Set};
use crate::job::{self, Subject, Work};
use crate::measure::Figure;
use crate::pi::Pi;
use crate::program::PROGRAM;
use crate::table::{Peer, Row, grouped};
use crate::workload::{Shape, Workload};
use crate::{ours, program};

type Group = fn(&mut Bench) -> Result<Vec<Row>>;

/// Those that write to the shared stores come last.
pub const GROUPS: &[(&str, Group)] = &[
    ("resume", resume),
    ("frame", first_frame),
    ("list", list),
    ("tree", tree),
    ("transfer", transfer),
    ("folder", folder),
    ("search", search),
    ("size", size),
    ("request", request),
    ("stream", stream),
    ("branches", branches),
    ("append", append),
    ("move", moves),
];

const QUERIES: [(&str, &str); 3] =
    [("a rare word", "demonstrandum"), ("three common words", "the test error"), ("a common prefix", "con")];

/// How often short work is timed, ours and then pi's. The machine's speed drifts, and a round of ours is soon over.
const ROUNDS: usize = 7;

pub struct Bench {
    fixtures: Fixtures,
    pi: Option<Pi>,
    /// What opening each set took the peers, as two groups show it.
    opened: Vec<(Set, [Peer; 2])>,
}

impl Bench {
    pub fn new(fixtures: Fixtures) -> Self {
        let pi = Pi::install().inspect_err(|error| eprintln!("pi is skipped, as npm cannot install it: {error}")).ok();
        Self { fixtures, pi, opened: Vec::new() }
    }

    fn scaled(&self, count: u64) -> u64 {
        if self.fixtures.quick { count / 10 } else { count }
    }

    fn large(&self) -> Set {
        Set::chain(self.scaled(100_000))
    }

    /// About 200 MB of pi's files.
    fn many(&self) -> Set {
        Set { sessions: self.scaled(1000) as usize, ..Set::chain(124) }
    }

    /// A short chat, a year's work, and far more than anyone has.
    fn chains(&self) -> [Set; 3] {
        [Set::chain(100), self.large(), Set::chain(self.scaled(1_000_000))]
    }

    fn every_shape(&self) -> [Set; 5] {
        let [small, large, huge] = self.chains();
        [small, Set::chain(self.scaled(10_000)), large, Set { shape: Shape::Bushy, ..large }, huge]
    }

    fn store(&self, set: Set) -> Result<PathBuf> {
        self.fixtures.get(Keeper::Ours, set)
    }

    fn project(&self, set: Set) -> Result<PathBuf> {
        Ok(self.store(set)?.parent().context("a store has a parent")?.to_owned())
    }

    fn ours(&self, work: Work, set: Set, runs: usize) -> Result<Vec<Figure>> {
        job::run(Subject::Ours, work, &self.store(set)?, runs)
    }

    fn jsonl(&self, work: Work, set: Set, runs: usize) -> Result<Peer> {
        job::run(Subject::Jsonl, work, &self.fixtures.get(Keeper::Jsonl, set)?, runs).map(Peer::Measured)
    }

    fn pi(&self, work: &str, set: Set, runs: usize) -> Result<Peer> {
        self.pi_in(work, || self.fixtures.get(Keeper::Pi, set), runs)
    }

    fn pi_in<P: AsRef<Path>>(&self, work: &str, folder: impl Fn() -> Result<P>, runs: usize) -> Result<Peer> {
        let Some(pi) = &self.pi else { return Ok(Peer::NotRun) };
        Ok(pi.run(work, folder()?.as_ref(), runs).map_or_else(
            |error| {
                let text = error.to_string();
                eprintln!("pi fails: {}", text.lines().find(|line| line.contains("Error")).unwrap_or(&text));
                Peer::Failed
            },
            Peer::Measured,
        ))
    }

    fn peers_opening(&mut self, set: Set) -> Result<[Peer; 2]> {
        if let Some((_, peers)) = self.opened.iter().find(|(known, _)| *known == set) {
            return Ok(peers.clone());
        }
        let peers = [in_rounds(3, || self.pi("resume", set, 1))?, in_rounds(3, || self.jsonl(Work::Resume, set, 1))?];
        self.opened.push((set, peers.clone()));
        Ok(peers)
    }
}

/// Each round is a process of its own, or a peer's memory would be that of several runs.
fn in_rounds(rounds: usize, mut run: impl FnMut() -> Result<Peer>) -> Result<Peer> {
    let mut all = Vec::new();
    for _ in 0..rounds {
        match run()? {
            Peer::Measured(figures) => join_steps(&mut all, figures),
            other => return Ok(other),
        }
    }
    Ok(Peer::Measured(all))
}

fn join_steps(all: &mut Vec<Figure>, round: Vec<Figure>) {
    all.resize_with(round.len(), Figure::default);
    for (all, figure) in all.iter_mut().zip(round) {
        all.join(figure);
    }
}

fn label(work: &str, set: Set) -> String {
    format!("{work}, {} nodes{}", grouped(set.nodes), if set.shape == Shape::Bushy { ", bushy" } else { "" })
}

fn resume(bench: &mut Bench) -> Result<Vec<Row>> {
    opening(bench, "resume in the library", Work::Resume)
}

fn first_frame(bench: &mut Bench) -> Result<Vec<Row>> {
    opening(bench, "`shuvarie -c` to its first frame", Work::FirstFrame)
}

fn opening(bench: &mut Bench, name: &str, work: Work) -> Result<Vec<Row>> {
    let (mut rows, mut smallest) = (Vec::new(), None);
    for set in bench.every_shape() {
        let (figure, [pi, jsonl]) = (bench.ours(work.clone(), set, 200)?.remove(0), bench.peers_opening(set)?);
        let mut row = Row::new(label(name, set), &figure).beside(&pi, &jsonl, 0);
        let smallest = smallest.get_or_insert_with(|| figure.clone());
        if set.nodes >= bench.large().nodes {
            row = row.target_flat(&figure, smallest).target_memory(&figure, 40);
        }
        rows.push(row);
    }
    Ok(rows)
}

fn list(bench: &mut Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (sessions, nodes) in [(1000, 100), (10_000, 10)] {
        let set = Set { sessions: bench.scaled(sessions) as usize, ..Set::chain(nodes) };
        let jsonl = bench.jsonl(Work::List, set, 9)?;
        let mut in_library = Figure::default();
        let mut as_command = Figure::default();
        let pi = in_rounds(ROUNDS, || {
            in_library.join(bench.ours(Work::List, set, 100)?.remove(0));
            as_command.join(program::run(PROGRAM.as_ref(), &bench.project(set)?, &["list"], 100)?);
            bench.pi("list", set, 1)
        })?;
        for (work, figure) in [("list in the library", in_library), ("`shuvarie list`", as_command)] {
            let row = Row::new(format!("{work}, {} sessions of {nodes} nodes", grouped(set.sessions as u64)), &figure);
            rows.push(row.beside(&pi, &jsonl, 0));
        }
    }
    Ok(rows)
}

fn tree(bench: &mut Bench) -> Result<Vec<Row>> {
    let set = Set { shape: Shape::Bushy, ..bench.large() };
    Ok(vec![Row::new(label("read the whole tree's outline", set), &bench.ours(Work::Outline, set, 9)?[0])])
}

fn transfer(bench: &mut Bench) -> Result<Vec<Row>> {
    let (set, mut size) = (bench.large(), 0);
    let [mut export, mut stored, mut searchable] = [(); 3].map(|()| Figure::default());
    for _ in 0..3 {
        let scratch = bench.fixtures.scratch()?;
        let snapshot = scratch.path().join("snapshot.json");
        export.join(bench.ours(Work::Export(snapshot.clone()), set, 1)?.remove(0));
        size = snapshot.metadata()?.len() / 1_000_000;
        let mut figures = job::run(Subject::Ours, Work::Import(snapshot), &scratch.path().join("store"), 1)?;
        stored.join(figures.remove(0));
        searchable.join(figures.remove(0));
    }
    Ok(vec![
        Row::new(format!("{} ({size} MB)", label("export and sync", set)), &export).target_memory(&export, 40),
        Row::new("import them", &stored).target_memory(&stored, 200),
        Row::new("import them, until searchable", &searchable),
    ])
}

fn folder(bench: &mut Bench) -> Result<Vec<Row>> {
    let set = bench.many();
    let (files, project) = (bench.fixtures.get(Keeper::Pi, set)?, bench.fixtures.scratch()?);
    let figure = program::watch(PROGRAM.as_ref(), project.path(), &["import", &files.to_string_lossy()])?;
    let imported = Store::open(Store::project_folder(&project))?.sessions()?;
    anyhow::ensure!(imported.iter().map(|info| info.nodes).sum::<u64>() == set.sessions as u64 * set.nodes);
    let (sessions, size) = (grouped(set.sessions as u64), fixtures::bytes_in(&files)? / 1_000_000);
    let work = format!("`shuvarie import` of {sessions} pi sessions ({size} MB), until searchable");
    Ok(vec![Row::new(work, &figure)])
}

fn search(bench: &mut Bench) -> Result<Vec<Row>> {
    let set = bench.large();
    Store::open(bench.store(set)?)?.update_index(|_, _| {})?;
    let row = |(kind, query): (&str, &str)| {
        let figure = bench.ours(Work::Search(query.to_owned()), set, 100)?.remove(0);
        Ok(Row::new(label(&format!("search for {kind}"), set), &figure).target_time(&figure, 0.05, None))
    };
    QUERIES.into_iter().map(row).collect()
}

fn size(bench: &mut Bench) -> Result<Vec<Row>> {
    let Some(samples) = std::env::var_os("SHUVARIE_SAMPLES") else {
        eprintln!("the store's size is skipped: set SHUVARIE_SAMPLES to a folder with pi/large-session.jsonl");
        return Ok(Vec::new());
    };
    let (file, folder) = (Path::new(&samples).join("pi/large-session.jsonl"), bench.fixtures.scratch()?);
    formats::import(&Store::open(&folder)?, &file, &formats::ImportOptions::default())?;
    let original = file.metadata()?.len();
    let ratio = fixtures::bytes_in(folder.path())? as f64 / original as f64;
    let work = format!("size of an indexed store, over a real {} kB pi session's", original / 1000);
    Ok(vec![Row::plain(work, format!("{ratio:.2}"), "1")])
}

/// Gives a session the same last ten turns as any other, and a summary that keeps just those.
fn compact(session: &mut Session) -> Result<()> {
    let mut workload = Workload::new(3);
    let nodes = session.info()?.nodes;
    workload.grow(session, nodes + 20, Shape::Chain)?;
    let kept = session.last(20)?[0].id;
    Ok(session.append(Summary::new(workload.prose(2000), Some(kept))).map(drop)?)
}

fn request(bench: &mut Bench) -> Result<Vec<Row>> {
    let mut measured = Vec::new();
    for set in [Set::chain(100), bench.large()] {
        compact(&mut ours::resume(&bench.store(set)?)?)?;
        let context = bench.ours(Work::Context, set, 1000)?.remove(0);
        measured.push((set, [context, program::next_request(PROGRAM.as_ref(), &bench.project(set)?, 100)?]));
    }
    let mut rows = Vec::new();
    for (step, work) in
        ["read a compacted context", "`shuvarie -c run` until its request has arrived"].iter().enumerate()
    {
        for (set, figures) in &measured {
            let row = Row::new(label(work, *set), &figures[step]);
            rows.push(if set.nodes == 100 { row } else { row.target_flat(&figures[step], &measured[0].1[step]) });
        }
    }
    Ok(rows)
}

fn stream(bench: &mut Bench) -> Result<Vec<Row>> {
    let jsonl = bench.jsonl(Work::Stream, Set::chain(100), 5000)?;
    let row = |set| {
        let figure = bench.ours(Work::Stream, set, 5000)?.remove(0);
        Ok(Row::new(label("commit a streamed chunk", set), &figure).beside(&Peer::NotRun, &jsonl, 0))
    };
    bench.chains().into_iter().map(row).collect()
}

fn branches(bench: &mut Bench) -> Result<Vec<Row>> {
    let set = bench.large();
    let figures = job::run(Subject::Ours, Work::Branches, bench.fixtures.copy(Keeper::Ours, set)?.path(), 2000)?;
    let work = label(&format!("commit a chunk of one of {} streams", ours::BRANCHES), set);
    Ok(vec![Row::new(work, &figures[0]).target_time(&figures[0], 5e-3, Some(5e-3))])
}

fn append(bench: &mut Bench) -> Result<Vec<Row>> {
    const RUNS: usize = 2000;
    let mut rows = Vec::new();
    for set in bench.chains() {
        let mut figures = Vec::new();
        // Each round starts from a copy, or a short session would not stay short.
        let copy = |keeper| bench.fixtures.copy(keeper, set);
        let pi = in_rounds(ROUNDS, || {
            join_steps(&mut figures, job::run(Subject::Ours, Work::Append, copy(Keeper::Ours)?.path(), RUNS)?);
            bench.pi_in("append", || copy(Keeper::Pi), RUNS)
        })?;
        let jsonl = bench.jsonl(Work::Append, set, RUNS)?;
        for (step, work) in ["append a prompt", "append a reply with its result"].into_iter().enumerate() {
            rows.push(Row::new(label(work, set), &figures[step]).beside(&pi, &jsonl, step));
        }
        if set == bench.large() {
            rows.push(Row::new(label("sync a turn to the disk", set), &figures[2]).beside(&pi, &jsonl, 2));
        }
    }
    Ok(rows)
}

fn moves(bench: &mut Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for set in bench.chains() {
        let (figures, pi) = (bench.ours(Work::Move, set, 1000)?, bench.pi("move", set, 1000)?);
        for (step, work) in ["undo", "redo", "switch to a nearby branch"].into_iter().enumerate() {
            let row = Row::new(label(work, set), &figures[step]).beside(&pi, &Peer::NotRun, step);
            rows.push(row.target_time(&figures[step], 1e-3, None));
        }
    }
    Ok(rows)
}
