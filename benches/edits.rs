//! Many one-line edits of one large file, beside git with a commit for each.
//!
//! `cargo bench --bench edits` prints a Markdown table. What is timed runs in a process of its own.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use shuvarie::files::{Files, FilesOptions, Goal, Reach};
use shuvarie::{Prompt, Reply, Store};

const FILE: &str = "lock.json";
const LINES: usize = 13_000;

fn main() {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [job, folder] if job == "blame" => blame(folder.as_ref()),
        [job, folder] if job == "undo" => undo(folder.as_ref()),
        _ => compare(),
    }
}

fn open(folder: &Path) -> (Store, Files) {
    let store = Store::open(Store::project_folder(folder)).unwrap();
    let files = Files::open(&store, folder, FilesOptions::default()).unwrap();
    (store, files)
}

/// No edit touches the first line, so both have to go through all of them.
fn blame(folder: &Path) {
    assert!(open(folder).1.blame_lines(FILE.as_ref(), 0..1, None).unwrap()[0].author.is_none());
}

/// Prints its peak memory in KiB.
fn undo(folder: &Path) {
    let (store, files) = open(folder);
    let mut session = store.resume(store.most_recent().unwrap().unwrap().id).unwrap();
    assert!(
        files.restore(&mut session, Goal::Move(None), false, |session| session.set_leaf(None)).unwrap().changed[0]
            .merged
    );
    println!("{}", getrusage(UsageWho::RUSAGE_SELF).unwrap().max_rss());
}

/// Writes the file, and calls `around` with that and then with each edit. They are the same every time.
fn edit(folder: &Path, edits: usize, mut around: impl FnMut(Option<&dyn Fn()>)) {
    let mut rng = fastrand::Rng::with_seed(1);
    let line = |rng: &mut fastrand::Rng| {
        format!("  \"{:016x}\": \"sha256-{:032x}{:016x}\",\n", rng.u64(..), rng.u128(..), rng.u64(..))
    };
    let mut lines: Vec<String> = (0..LINES).map(|_| line(&mut rng)).collect();
    fs::write(folder.join(FILE), lines.concat()).unwrap();
    around(None);
    for _ in 0..edits {
        let at = rng.usize(1..LINES - 2);
        lines[at] = line(&mut rng);
        around(Some(&|| fs::write(folder.join(FILE), lines.concat()).unwrap()));
    }
}

/// Returns how long recording an edit took, on average.
fn record(folder: &Path, edits: usize) -> Duration {
    let (store, files) = open(folder);
    let mut session = store.create_session().unwrap();
    let prompt = session.append(Prompt::new("Update the lock file")).unwrap();
    let started = Instant::now();
    edit(folder, edits, |edit| {
        let Some(edit) = edit else { return files.checkpoint(&session, Some(prompt)).unwrap() };
        let reply = session.append(Reply::from_text("Done")).unwrap();
        let step = files.begin(&session, reply, 0, Reach::File(&folder.join(FILE))).unwrap();
        edit();
        files.finish(step).unwrap();
    });
    started.elapsed() / edits as u32
}

fn compare() {
    let scratch = tempfile::tempdir().unwrap();
    let [ours, theirs, long, empty] =
        ["ours", "git", "long", "empty"].map(|name| scratch.path().canonicalize().unwrap().join(name));
    [&ours, &theirs, &long, &empty].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(&theirs).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        timed(git.args(["-c", "user.name=bench", "-c", "user.email=bench", "-c", "gc.auto=0"]).args(arguments))
    };
    let job = |name: &str, folder: &Path| timed(Command::new(std::env::current_exe().unwrap()).arg(name).arg(folder));

    let an_edit = record(&ours, 200);
    drop(open(&empty));
    git(&["init", "-q"]);
    edit(&theirs, 200, |edit| {
        edit.into_iter().for_each(|edit| edit());
        git(&["add", FILE]);
        git(&["commit", "-qm", "Update the lock file"]);
    });
    git(&["gc", "-q"]);

    println!("| work | Shuvarie | git | ratio |\n|---|--:|--:|--:|");
    let stored = megabytes(&Store::project_folder(&ours)) - megabytes(&Store::project_folder(&empty));
    let packed = megabytes(&theirs.join(".git/objects"));
    println!("| 200 edits on disk, with no `gc` of ours | {stored:.2} MB | {packed:.2} MB | {:.2} |", stored / packed);
    let median = |run: &dyn Fn() -> f64| {
        let mut times = [(); 9].map(|()| run());
        times.sort_by(f64::total_cmp);
        times[4]
    };
    let [ours_ms, git_ms] = [median(&|| job("blame", &ours).0), median(&|| git(&["blame", "-L1,1", FILE]).0)];
    println!("| blame one line through them | {ours_ms:.0} ms | {git_ms:.0} ms | {:.2} |", ours_ms / git_ms);
    println!("| make and record one | {:.0} ms | | |", an_edit.as_secs_f64() * 1e3);

    record(&long, 1000);
    fs::write(long.join(FILE), fs::read_to_string(long.join(FILE)).unwrap() + "mine\n").unwrap();
    let (time, kib) = job("undo", &long);
    println!("| undo 1,000 with a merge | {time:.0} ms, {} MiB | | |", kib.trim().parse::<u64>().unwrap() >> 10);
}

fn megabytes(folder: &Path) -> f64 {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.map(|file| file.metadata().unwrap().len()).sum::<u64>() as f64 / 1e6
}

/// Milliseconds, and what it printed.
fn timed(command: &mut Command) -> (f64, String) {
    let started = Instant::now();
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    (started.elapsed().as_secs_f64() * 1e3, String::from_utf8_lossy(&output.stdout).into_owned())
}
