//! `import`: bringing sessions in from files, or from another store.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use shuvarie::formats::{self, ImportOptions, Importer, Source};
use shuvarie::{Error, Salvaged, disk};

use super::discover::Discover;
use crate::agent::Frontend;
use crate::display::count;
use crate::error::failure;
use crate::host::command::Perform;
use crate::host::reports::imports::{self, Tally};
use crate::host::runner::link::Link;
use crate::host::{Command, Event, Host, Outcome};

/// How far the progress moves for each file, so that it also moves within a long one.
const STEPS_A_FILE: u64 = 1000;

#[derive(clap::Args)]
#[command(after_help = "\
The format is told from the content. Importing again adds only what is new.

Examples:
  shuvarie import --discover
  shuvarie import session.json
  shuvarie import ~/.claude/projects ~/.codex/sessions
  opencode export ses_123 | shuvarie import -")]
pub struct Args {
    /// Files, folders, or `-` for stdin
    #[arg(required_unless_present = "discover", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Make new sessions with new ids, instead of merging into those that are here
    #[arg(long)]
    copy: bool,
    /// Look in the agents' usual folders, for this project's sessions; the global store takes all
    #[arg(long, conflicts_with_all = ["paths", "copy"])]
    discover: bool,
    /// With --discover, only show what would come
    #[arg(long, conflicts_with = "paths", requires = "discover")]
    dry_run: bool,
}

pub struct Import {
    paths: Vec<PathBuf>,
    copy: bool,
    take_over: bool,
}

/// A file to read.
#[derive(Clone)]
struct Input {
    path: PathBuf,
    /// Whether the user named it. A file that only lay in a folder need not be a session.
    is_named: bool,
}

impl Args {
    pub fn command(self, take_over: bool) -> Command {
        match self.discover {
            true => Discover { dry_run: self.dry_run }.into(),
            false => Import { paths: self.paths, copy: self.copy, take_over }.into(),
        }
    }
}

impl Perform for Import {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        // A store that cannot be used is refused before any file is read.
        host.existing_store()?;
        let paths: Vec<PathBuf> =
            self.paths.iter().map(|path| host.workspace().environment().expand_home(path)).collect();
        if let [path] = paths.as_slice()
            && !self.copy
            && let Some(database) = [path.clone(), path.join("data.db")].iter().find(|file| disk::is_store_file(file))
        {
            return whole_store(host, database, link);
        }
        let mut tally = Tally::default();
        let inputs = inputs(paths, &mut tally);
        self.import_all(host, inputs, &mut tally, link)?;
        if tally.imported.is_empty() {
            if tally.failures.is_empty() {
                let hint = "`shuvarie import --discover` looks in the agents' own folders";
                tally.failures.push(failure("no session was found there", hint));
            }
            return Ok(Outcome { json: Value::Null, ..tally.outcome(link) });
        }
        let summary = summary(&tally);
        Ok(tally.outcome(link).said(summary))
    }
}

impl Import {
    /// The store is made by the first good file.
    fn import_all(&self, host: &mut Host, inputs: Vec<Input>, tally: &mut Tally, link: &mut Link) -> Result<()> {
        let mut options = ImportOptions::default();
        (options.copy, options.take_over, options.cancel) = (self.copy, self.take_over, link.cancel());
        let (sources, all_steps) = (read_ahead(inputs.clone()), inputs.len() as u64 * STEPS_A_FILE);
        let mut importer = None;
        for (input, start) in inputs.iter().zip((0..).step_by(STEPS_A_FILE as usize)) {
            link.progress("Importing")(start, all_steps);
            let source = match next_source(&sources, link)? {
                Ok(source) => source,
                Err(error @ Error::NotASession { .. }) if !input.is_named => {
                    tally.passed_over.push(error);
                    continue;
                }
                Err(error) => {
                    tally.fail(&input.path, error);
                    continue;
                }
            };
            let importer = match &mut importer {
                Some(importer) => importer,
                None => importer.insert(Importer::new(&host.chat.store()?, &options)),
            };
            let path = source.path().to_owned();
            let mut progress = link.progress("Importing");
            for result in
                importer.import(source, |done, all| progress(start + STEPS_A_FILE * done / all.max(1), all_steps))
            {
                match result {
                    Ok(imported) => tally.imported.push(imported),
                    Err(error) if is_fault_of_file(&error) => tally.fail(&path, error),
                    Err(error) => return Err(error.into()),
                }
            }
        }
        Ok(importer.map_or(Ok(()), |importer| importer.finish(link.progress("Indexing")))?)
    }
}

/// With a fault of the store, every other file would fail too.
fn is_fault_of_file(error: &Error) -> bool {
    error.is_about_content() || matches!(error, Error::InUse { .. } | Error::Invalid(_) | Error::BrokenSnapshot { .. })
}

fn inputs(paths: Vec<PathBuf>, tally: &mut Tally) -> Vec<Input> {
    let (mut inputs, mut seen) = (Vec::new(), HashSet::new());
    for named in paths {
        let found = if named == Path::new("-") { vec![Ok(named.clone())] } else { formats::files_in(&named) };
        for file in found {
            match file {
                Ok(path) if seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) => {
                    inputs.push(Input { is_named: path == named, path });
                }
                Ok(_) => {}
                Err(error) => tally.failures.push(error.into()),
            }
        }
    }
    inputs
}

/// A second thread reads each file while the one before it is stored. An interrupt abandons that thread.
fn read_ahead(inputs: Vec<Input>) -> Receiver<Result<Source, Error>> {
    let (sender, sources) = mpsc::sync_channel(0);
    std::thread::spawn(move || inputs.iter().try_for_each(|input| sender.send(read(&input.path)).ok()));
    sources
}

fn next_source(sources: &Receiver<Result<Source, Error>>, link: &Link) -> Result<Result<Source, Error>> {
    while !link.interrupt.is_fired() {
        match sources.recv_timeout(Duration::from_millis(50)) {
            Err(RecvTimeoutError::Timeout) => {}
            source => return Ok(source?),
        }
    }
    Err(Error::Cancelled.into())
}

fn read(path: &Path) -> Result<Source, Error> {
    if path == Path::new("-") { Source::from_reader("stdin", io::stdin().lock()) } else { Source::open(path) }
}

fn whole_store(host: &mut Host, database: &Path, link: &mut Link) -> Result<Outcome> {
    let store = host.chat.store()?;
    let known: HashSet<_> = store.within(None).sessions()?.into_iter().map(|session| session.id).collect();
    let merged = store.salvage_until(database, &link.cancel())?;
    let entry = |done: &Salvaged| {
        let warnings =
            Vec::from_iter((done.lost > 0).then(|| format!("{} could not be read", count(done.lost, "node"))));
        warnings.iter().for_each(|warning| link.event(Event::Notice(format!("warning: {}: {warning}", done.session))));
        json!({
            "source": database.to_string_lossy(),
            "session": done.session,
            "added": done.added,
            "warnings": warnings,
            "new": !known.contains(&done.session),
            "worker_of": null,
        })
    };
    let sessions = count(merged.len() as u64, "session");
    let nodes = count(merged.iter().map(|done| done.added).sum(), "node");
    Ok(Outcome::of(merged.iter().map(entry).collect::<Value>())
        .said(format!("Imported {sessions} ({nodes}). That store is as it was.")))
}

fn summary(tally: &Tally) -> String {
    let done = match tally.imported.len() - tally.changed().count() {
        unchanged if unchanged == tally.imported.len() => "Nothing new: all of it was already here.".to_owned(),
        0 => format!("Imported {}.", imports::totals(tally.changed())),
        unchanged => format!("Imported {}; {unchanged} had nothing new.", imports::totals(tally.changed())),
    };
    let mut mains = tally.imported.iter().filter(|session| !session.is_worker());
    match (mains.next().or(tally.imported.first()), mains.next()) {
        (Some(only), None) => format!("{done}\nshuvarie -s {}", only.session),
        _ => done,
    }
}
