//! The work as we do it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use shuvarie::formats::{self, ExportOptions, ImportOptions, Importer, Source};
use shuvarie::{Branch, Delta, Prompt, Reply, Session, Store};

use crate::job::Work;
use crate::measure::Figure;
use crate::program;
use crate::workload::{Shape, Workload};

pub const BRANCHES: usize = 8;
const CHUNKS_A_REPLY: usize = 500;

pub fn perform(work: Work, folder: &Path, runs: usize) -> Result<Vec<Figure>> {
    let figure = match work {
        Work::Resume => Figure::of(runs, || {
            let session = resume(folder)?;
            ensure!(session.place()?.anchor.is_none() && session.last(30)?.len() == 30);
            Ok(session)
        }),
        Work::FirstFrame => program::first_frame(folder.parent().context("a store has a parent")?, runs),
        Work::List => Figure::of(runs, || Ok(Store::open(folder)?.sessions()?)),
        Work::Outline => Figure::of(runs, || resume(folder).and_then(|held| Ok((held.outline()?, held)))),
        Work::Context => {
            let session = resume(folder)?;
            Figure::of(runs, || Ok(session.context(u64::MAX)?))
        }
        Work::Search(query) => Figure::of(runs, || {
            ensure!(!Store::open(folder)?.search(&query, 20)?.is_empty(), "nothing matches {query}");
            Ok(())
        }),
        Work::Export(file) => {
            let session = resume(folder)?;
            Figure::of(runs, || Ok(formats::export_to_file(&session, &file, &ExportOptions::default())?))
        }
        Work::Import(file) => return import(&file, folder),
        Work::Stream => stream(resume(folder)?, runs),
        Work::Branches => branches(&resume(folder)?, runs),
        Work::Append => return append(resume(folder)?, runs),
        Work::Move => return moves(resume(folder)?, runs),
    };
    Ok(vec![figure?])
}

pub fn resume(folder: &Path) -> Result<Session> {
    let store = Store::open(folder)?;
    Ok(store.resume(store.most_recent()?.context("the store is empty")?.id)?)
}

/// Until the session is stored and synced; until it is indexed too.
fn import(file: &Path, folder: &Path) -> Result<Vec<Figure>> {
    let (mut stored, mut searchable) = (Figure::default(), Figure::default());
    searchable.time(|| {
        let store = Store::open(folder)?;
        let mut importer = Importer::new(&store, &ImportOptions::default());
        stored.time(|| {
            importer.import(Source::open(file)?, |_, _| {}).remove(0)?;
            store.sync()
        })?;
        importer.finish(|_, _| {})
    })?;
    Ok(vec![stored, searchable])
}

fn stream(mut session: Session, chunks: usize) -> Result<Figure> {
    let (mut workload, mut figure) = (Workload::new(2), Figure::default());
    session.open_reply(Reply::default())?;
    for _ in 0..chunks {
        let delta = [Delta::Text(workload.prose(20))];
        figure.time(|| session.stream(&delta))?;
    }
    session.finish_reply()?;
    Ok(figure)
}

/// Each branch streams on a thread of its own, with a chunk about every 2 ms, which is quicker than any model.
fn branches(session: &Session, chunks: usize) -> Result<Figure> {
    let stream = |mut branch: Branch| -> Result<Figure> {
        let (mut workload, mut figure) = (Workload::new(2), Figure::default());
        for reply in 0..chunks.div_ceil(CHUNKS_A_REPLY) {
            branch.append(Prompt::new(format!("Prompt {reply}")))?;
            branch.open_reply(Reply::default())?;
            for _ in 0..CHUNKS_A_REPLY {
                let delta = [Delta::Text(workload.prose(20))];
                figure.time(|| branch.stream(&delta))?;
                std::thread::sleep(Duration::from_micros(fastrand::u64(1000..3000)));
            }
            branch.finish_reply()?;
            branch.session().store().sync()?;
        }
        Ok(figure)
    };
    let branches: Vec<Branch> = (0..BRANCHES).map(|_| session.branch_at(session.leaf()?)).collect::<Result<_, _>>()?;
    std::thread::scope(|scope| {
        let running: Vec<_> = branches.into_iter().map(|branch| scope.spawn(move || stream(branch))).collect();
        let mut all = Figure::default();
        for thread in running {
            all.join(thread.join().expect("a stream does not panic")?);
        }
        Ok(all)
    })
}

/// A prompt; a reply; and, measured afterwards, the sync that follows a turn.
fn append(mut session: Session, turns: usize) -> Result<Vec<Figure>> {
    let (mut workload, mut figures) = (Workload::new(2), vec![Figure::default(); 3]);
    for turn in 0..turns + 100 {
        let (prompt, reply) = workload.turn().into_nodes();
        if turn < turns {
            figures[0].time(|| session.append(prompt))?;
            figures[1].time(|| session.append(reply))?;
        } else {
            session.append(prompt)?;
            session.append(reply)?;
            figures[2].time(|| session.store().sync())?;
        }
    }
    Ok(figures)
}

/// Undo; redo; and switching between two branches that part five turns up.
fn moves(mut session: Session, runs: usize) -> Result<Vec<Figure>> {
    let (mut workload, mut figures) = (Workload::new(2), vec![Figure::default(); 3]);
    let (one, joint) = (session.leaf()?, session.last(11)?[0].id);
    session.set_leaf(Some(joint))?;
    let nodes = session.info()?.nodes;
    workload.grow(&mut session, nodes + 10, Shape::Chain)?;
    let other = session.leaf()?;
    for leaf in [one, other].into_iter().cycle().take(runs) {
        figures[0].time(|| session.undo())?;
        figures[1].time(|| session.redo())?;
        figures[2].time(|| session.set_leaf(leaf))?;
    }
    Ok(figures)
}
