use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::sync_channel;

use anyhow::Result;
use indicatif::ProgressBar;
use serde_json::{Value, json};
use shuvarie::formats::{self, ImportOptions, Imported, Importer, Source};
use shuvarie::{Error, disk};

use super::{Invocation, output};
use crate::display::{clean_line, count};
use crate::error::failure;
use crate::host::reports::archive;

/// How far the bar moves for each file, so that it also moves within a long one.
const STEPS_A_FILE: u64 = 1000;
/// A folder may hold any number of files that are no sessions. Only this many are named.
const MOST_NAMED: usize = 20;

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

/// A file to read.
struct Input {
    path: PathBuf,
    /// Whether the user named it. A file that only lay in a folder need not be a session.
    is_named: bool,
}

#[derive(Default)]
struct Outcome {
    imported: Vec<Imported>,
    passed_over: Vec<Error>,
    failures: Vec<anyhow::Error>,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    if args.discover {
        return discover(call, args.dry_run);
    }
    // A store that cannot be used is refused before any file is read.
    call.workspace.store()?;
    let mut options = ImportOptions::default();
    options.copy = args.copy;
    options.take_over = call.flags.take_over;
    let mut outcome = Outcome::default();
    let database = |path: &PathBuf| {
        [call.path(path), call.path(path).join("data.db")].into_iter().find(|file| disk::is_store_file(file))
    };
    if let [path] = args.paths.as_slice()
        && let Some(database) = database(path).filter(|_| !args.copy)
    {
        return whole_store(call, &database);
    }
    let inputs = inputs(call, &args.paths, &mut outcome);
    import_all(call, &inputs, &options, &mut outcome)?;
    report(call, outcome)
}

fn discover(call: &Invocation, dry_run: bool) -> Result<()> {
    let found = archive::discover(&call.workspace, dry_run, &mut output::follow(&output::bar("Importing")))?;
    let mut outcome = Outcome { imported: found.imported, ..Outcome::default() };
    for (path, error) in found.failed {
        match error {
            Error::NotASession { .. } => outcome.passed_over.push(error),
            Error::InUse { .. } => output::notice(format!("skipped until the next time: {error}")),
            error => outcome.fail(&path, error),
        }
    }
    list(call, &mut outcome)?;
    let changed = outcome.imported.iter().filter(|session| session.is_new || session.added > 0);
    match changed.clone().next() {
        Some(_) => {
            output::notice(format!("{} {}.", if dry_run { "Would import" } else { "Imported" }, totals(changed)))
        }
        None if found.unchanged == 0 => output::notice("Nothing new."),
        None => output::notice(format!("Nothing new. {} had not changed.", count(found.unchanged as u64, "file"))),
    }
    if outcome.imported.is_empty() && call.flags.json {
        output::json(&json!([]))?;
    }
    fail_with(outcome.failures)
}

fn whole_store(call: &Invocation, database: &Path) -> Result<()> {
    let store = call.workspace.store_for_writing()?;
    let known: HashSet<_> = store.within(None).sessions()?.into_iter().map(|session| session.id).collect();
    let merged = store.salvage(database)?;
    let entry = |done: &shuvarie::Salvaged| {
        let warnings =
            Vec::from_iter((done.lost > 0).then(|| format!("{} could not be read", count(done.lost, "node"))));
        warnings.iter().for_each(|warning| output::notice(format!("warning: {}: {warning}", done.session)));
        let is_new = !known.contains(&done.session);
        json!({ "source": database.to_string_lossy(), "session": done.session, "added": done.added, "warnings": warnings, "new": is_new, "worker_of": null })
    };
    let nodes = count(merged.iter().map(|done| done.added).sum(), "node");
    call.report(
        &merged.iter().map(entry).collect::<Value>(),
        format!("Imported {} ({nodes}). That store is as it was.", count(merged.len() as u64, "session")),
    )
}

fn inputs(call: &Invocation, typed: &[PathBuf], outcome: &mut Outcome) -> Vec<Input> {
    let (mut inputs, mut seen) = (Vec::new(), HashSet::new());
    for named in typed.iter().map(|path| call.path(path)) {
        let found = if named == Path::new("-") { vec![Ok(named.clone())] } else { formats::files_in(&named) };
        for file in found {
            match file {
                Ok(path) if seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) => {
                    inputs.push(Input { is_named: path == named, path });
                }
                Ok(_) => {}
                Err(error) => outcome.failures.push(error.into()),
            }
        }
    }
    inputs
}

fn read(path: &Path) -> Result<Source, Error> {
    if path == Path::new("-") {
        Source::from_reader("stdin", io::stdin().lock())
    } else if disk::is_store_file(path) {
        let reason = "it is a whole store; import it by itself, without --copy".to_owned();
        Err(Error::NotASession { path: path.to_owned(), reason })
    } else {
        Source::open(path)
    }
}

/// A second thread reads each file while the one before it is stored. The store is made by the first good file.
fn import_all(call: &Invocation, inputs: &[Input], options: &ImportOptions, outcome: &mut Outcome) -> Result<()> {
    let (bar, mut importer) = (output::bar("Importing"), None);
    bar.set_length(inputs.len() as u64 * STEPS_A_FILE);
    std::thread::scope(|scope| -> Result<()> {
        let (sender, sources) = sync_channel(0);
        scope.spawn(move || inputs.iter().try_for_each(|input| sender.send(read(&input.path)).ok()));
        for ((source, input), done) in sources.into_iter().zip(inputs).zip(0..) {
            bar.set_position(done * STEPS_A_FILE);
            match (source, &mut importer) {
                (Ok(source), Some(importer)) => outcome.store(importer, source, &bar)?,
                (Ok(source), None) => {
                    let first = Importer::new(&call.workspace.store_for_writing()?, options);
                    outcome.store(importer.insert(first), source, &bar)?;
                }
                (Err(error @ Error::NotASession { .. }), _) if !input.is_named => outcome.passed_over.push(error),
                (Err(error), _) => outcome.fail(&input.path, error),
            }
        }
        Ok(())
    })?;
    bar.set_message("Indexing");
    let finished = importer.map(|importer| importer.finish(output::follow(&bar)));
    Ok(finished.unwrap_or(Ok(()))?)
}

impl Outcome {
    fn store(&mut self, importer: &mut Importer, source: Source, bar: &ProgressBar) -> Result<()> {
        let (path, start) = (source.path().to_owned(), bar.position());
        for result in importer.import(source, |done, all| bar.set_position(start + STEPS_A_FILE * done / all.max(1))) {
            match result {
                Ok(imported) => self.imported.push(imported),
                Err(
                    error @ (Error::InUse { .. }
                    | Error::TooLarge { .. }
                    | Error::Invalid(_)
                    | Error::BrokenSnapshot { .. }),
                ) => {
                    self.fail(&path, error);
                }
                // The fault is the store's, so every other file would fail too.
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn fail(&mut self, path: &Path, error: Error) {
        let lacks_path = matches!(error, Error::InUse { .. } | Error::TooLarge { .. } | Error::Invalid(_));
        let error = anyhow::Error::from(error);
        self.failures.push(if lacks_path { error.context(path.display().to_string()) } else { error });
    }
}

fn report(call: &Invocation, mut outcome: Outcome) -> Result<()> {
    list(call, &mut outcome)?;
    if outcome.imported.is_empty() && outcome.failures.is_empty() {
        return Err(failure(
            "no session was found there",
            "`shuvarie import --discover` looks in the agents' own folders",
        ));
    }
    if !outcome.imported.is_empty() && !call.flags.json {
        output::notice(summary(&outcome.imported));
    }
    fail_with(outcome.failures)
}

fn list(call: &Invocation, Outcome { imported, passed_over, .. }: &mut Outcome) -> Result<()> {
    imported.sort_by_key(Imported::is_worker);
    passed_over.iter().take(MOST_NAMED).for_each(|file| output::notice(format!("skipped: {file}")));
    if passed_over.len() > MOST_NAMED {
        output::notice(format!("skipped: {} more", passed_over.len() - MOST_NAMED));
    }
    warn(imported);
    if imported.is_empty() {
        return Ok(());
    }
    if call.flags.json {
        return output::json_array(imported.iter().map(|session| Ok(entry(session))));
    }
    let line = |it: &Imported| format!("{}  +{:<5} {}", it.session, it.added, clean_line(&it.source.to_string_lossy()));
    output::line(imported.iter().map(line).collect::<Vec<_>>().join("\n"))
}

/// The last one sets the hint and the exit code.
fn fail_with(mut failures: Vec<anyhow::Error>) -> Result<()> {
    let last = failures.pop();
    failures.iter().for_each(|error| output::notice(format!("error: {error:#}")));
    last.map_or(Ok(()), Err)
}

pub fn warn(imported: &[Imported]) {
    for session in imported {
        let source = session.source.display();
        session
            .warnings
            .iter()
            .for_each(|warning| output::notice(clean_line(&format!("warning: {source}: {warning}"))));
        if let Some(leaf) = session.other_leaf {
            output::notice(clean_line(&format!(
                "{source} ends on {}, which is off the active path here. `shuvarie -s {} tree` shows both branches.",
                leaf.short(),
                session.session
            )));
        }
    }
}

pub fn entry(imported: &Imported) -> Value {
    json!({
        "source": imported.source.to_string_lossy(),
        "session": imported.session,
        "added": imported.added,
        "warnings": imported.warnings,
        "new": imported.is_new,
        "worker_of": imported.origin.filter(|_| imported.is_worker()).map(|origin| origin.session),
    })
}

/// `2 sessions and 1 worker (40 nodes)`.
pub fn totals<'a>(sessions: impl Iterator<Item = &'a Imported> + Clone) -> String {
    let workers = sessions.clone().filter(|session| session.is_worker()).count() as u64;
    let mains = count(sessions.clone().count() as u64 - workers, "session");
    let workers = if workers == 0 { String::new() } else { format!(" and {}", count(workers, "worker")) };
    format!("{mains}{workers} ({})", count(sessions.map(|session| session.added).sum(), "node"))
}

fn summary(imported: &[Imported]) -> String {
    let changed = imported.iter().filter(|session| session.is_new || session.added > 0);
    let done = match imported.len() - changed.clone().count() {
        unchanged if unchanged == imported.len() => "Nothing new: all of it was already here.".to_owned(),
        0 => format!("Imported {}.", totals(changed)),
        unchanged => format!("Imported {}; {unchanged} had nothing new.", totals(changed)),
    };
    match imported {
        [only, workers @ ..] if workers.iter().all(Imported::is_worker) => {
            format!("{done}\nshuvarie -s {}", only.session)
        }
        _ => done,
    }
}
