//! Checkpoints beside a shadow git repository, in processor time. Each measurement is a process of its own.
//!
//! `cargo bench --bench files [FOLDER…]` measures real folders, and writes nothing in them. Without any, it makes trees of 5,000 and
//! 80,000 files from this project's own source.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use shuvarie::Store;
use shuvarie::files::{Files, FilesOptions};

const ROUNDS: usize = 5;
const CHECKPOINT: &str = "--checkpoint";

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [flag, store, tree] = arguments.as_slice()
        && flag == CHECKPOINT
    {
        return checkpoint(store.as_ref(), tree.as_ref());
    }
    println!("| files | work | Shuvarie | shadow git | ratio | peak memory |\n|--:|---|--:|--:|--:|--:|");
    for size in [5_000, 80_000].into_iter().filter(|_| arguments.is_empty()) {
        let scratch = tempfile::tempdir().unwrap();
        grow(scratch.path(), size);
        compare(scratch.path());
    }
    arguments.iter().for_each(|tree| compare(tree.as_ref()));
}

/// Prints its peak memory in KiB.
fn checkpoint(store: &Path, tree: &Path) {
    let session = Store::open(store).unwrap().create_session().unwrap();
    let files = Files::open(session.store(), tree, FilesOptions::default()).unwrap();
    files.checkpoint(&session, None).unwrap();
    assert_eq!(files.scan_limit().unwrap(), None);
    println!("{}", getrusage(UsageWho::RUSAGE_SELF).unwrap().max_rss());
}

fn grow(root: &Path, size: usize) {
    let walk = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).sort_by_file_name();
    let sources: Vec<PathBuf> =
        walk.into_iter().flatten().filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect();
    for (number, source) in sources.iter().cycle().take(size).enumerate() {
        let folder = root.join(format!("part{}/module{}", number / 400, number / 16));
        fs::create_dir_all(&folder).unwrap();
        let text = [format!("// {number}\n").into_bytes(), fs::read(source).unwrap()].concat();
        fs::write(folder.join(format!("file{number}.rs")), text).unwrap();
    }
    fs::write(root.join(".gitignore"), "/target\n*.log\nnode_modules/\n").unwrap();
    // Both sides read again a file that is as new as their last look.
    std::thread::sleep(Duration::from_secs(2));
}

fn compare(tree: &Path) {
    let scratch = tempfile::tempdir().unwrap();
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.args(arguments).current_dir(tree).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        timed(git.env("GIT_DIR", scratch.path().join("git")).env("GIT_WORK_TREE", tree))
    };
    git(&["init", "--quiet"]);
    let theirs = || git(&["add", "-A"]).0 + git(&["write-tree"]).0;
    let ours = || {
        timed(
            Command::new(std::env::current_exe().unwrap()).arg(CHECKPOINT).arg(scratch.path().join("store")).arg(tree),
        )
    };
    for (work, rounds) in [("first checkpoint", 1), ("nothing changed", ROUNDS)] {
        let (mut our_runs, mut their_times): (Vec<_>, Vec<_>) = (0..rounds).map(|_| (ours(), theirs())).unzip();
        our_runs.sort();
        their_times.sort();
        let (our_time, kib) = &our_runs[rounds / 2];
        let their_time = their_times[rounds / 2];
        let files = git(&["ls-files"]).1.lines().count();
        let ratio = *our_time as f64 / their_time as f64;
        println!(
            "| {files} | {work} | {our_time} ms | {their_time} ms | {ratio:.2} | {} MiB |",
            kib.trim().parse::<u64>().unwrap() >> 10
        );
    }
}

/// Processor time in milliseconds, and what it printed.
fn timed(command: &mut Command) -> (i64, String) {
    let spent = || {
        getrusage(UsageWho::RUSAGE_CHILDREN)
            .map(|usage| (usage.user_time() + usage.system_time()).num_milliseconds())
            .unwrap()
    };
    let before = spent();
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success());
    (spent() - before, String::from_utf8_lossy(&output.stdout).into_owned())
}
