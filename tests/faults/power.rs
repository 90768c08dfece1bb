//! Power cuts. A run's writes and syncs are recorded, and each moment of it is replayed without some of what had not
//! been synced by then.
//!
//! The disk that this stands for keeps what was synced, keeps any of the other sectors or none, and changes names at
//! once.

use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};
use shuvarie::Store;

use crate::props::{downgrade, plant, seed, session_id, slowly, snapshot, under};
use crate::support::{Protocol, Running, Sandbox, Scripted, Server};

const FILES: [&str; 3] = ["data.db", "data.db-wal", "data.db-journal"];
const SECTOR: usize = 512;
const MOST_MOMENTS: usize = 60;

enum Call {
    Write { offset: usize, bytes: Vec<u8> },
    Truncate(usize),
    Sync,
    Remove,
    Print(Vec<u8>),
}

#[derive(Default)]
struct File<'a> {
    synced: Vec<u8>,
    unsynced: Vec<&'a Call>,
}

/// A string as `strace -xx` spells it.
fn bytes_of(spelled: &str) -> Vec<u8> {
    hex::decode(spelled.replace("\\x", "")).unwrap()
}

/// A line's call and the file that it is about, if that is the store or stdout.
fn parse(line: &str) -> Option<(&'static str, Call)> {
    let (name, arguments) = line.split_once(' ')?.1.trim_start().split_once('(')?;
    let arguments = arguments.split(" <unfinished").next()?.split(") ").next()?;
    let quoted = || arguments.split('"').nth(1).map(bytes_of);
    let last_number = || arguments.rsplit(", ").next()?.parse().ok();
    if name == "write" && arguments.starts_with("1<") {
        return Some(("", Call::Print(quoted()?)));
    }
    let path = if name.starts_with("unlink") { quoted()? } else { bytes_of(arguments.split(['<', '>']).nth(1)?) };
    let file = FILES.into_iter().find(|file| path.ends_with(format!("/.shuvarie/{file}").as_bytes()))?;
    let call = match name {
        "pwrite64" => Call::Write { offset: last_number()?, bytes: quoted()? },
        "ftruncate" => Call::Truncate(last_number()?),
        "fsync" | "fdatasync" => Call::Sync,
        "unlink" | "unlinkat" => Call::Remove,
        other => panic!("{other} of {file} is not replayed"),
    };
    Some((file, call))
}

impl File<'_> {
    /// With each sector that is not synced kept at this chance.
    fn after_cut(&self, chance: f64, random: &mut Rng) -> Vec<u8> {
        let mut content = self.synced.clone();
        for call in &self.unsynced {
            match call {
                Call::Write { offset, bytes } => {
                    for (sector, start) in bytes.chunks(SECTOR).zip((*offset..).step_by(SECTOR)) {
                        if random.f64() < chance {
                            content.resize(content.len().max(start + sector.len()), 0);
                            content[start..start + sector.len()].copy_from_slice(sector);
                        }
                    }
                }
                Call::Truncate(length) if random.f64() < chance => content.resize(*length, 0),
                _ => {}
            }
        }
        content
    }
}

/// Runs a command, and gives `check` each store that a cut could leave, with what had been printed before it.
fn cut_everywhere(sandbox: &Sandbox, args: &[&str], check: impl Fn(&Store, &str)) {
    let folder = Store::project_folder(&sandbox.work);
    let before = FILES.map(|name| (name, fs::read(folder.join(name)).unwrap_or_default()));
    let traced = "trace=pwrite64,ftruncate,fsync,fdatasync,unlink,unlinkat,write";
    let trace = sandbox.root.join("trace");
    let strace = ["strace", "-f", "-y", "-xx", "-s", "100000", "-o", trace.to_str().unwrap(), "-e", traced];
    assert_eq!(Running::start(&mut under(sandbox, &strace, args)).wait().code, Some(0));
    let calls: Vec<_> = sandbox.read(&trace).lines().filter_map(parse).collect();

    let mut files = BTreeMap::from(before.map(|(name, synced)| (name, File { synced, unsynced: Vec::new() })));
    let mut random = Rng::with_seed(seed());
    let mut printed = Vec::new();
    let mut stores = 0;
    for (moment, (name, call)) in calls.iter().enumerate() {
        match (call, files.get_mut(name)) {
            (Call::Print(bytes), _) => printed.extend(bytes),
            (Call::Sync, Some(file)) => *file = File { synced: file.after_cut(1.0, &mut random), unsynced: Vec::new() },
            (Call::Remove, Some(file)) => *file = File::default(),
            (_, file) => file.unwrap().unsynced.push(call),
        }
        let is_by_a_sync = calls[moment..].iter().take(2).any(|(_, call)| !matches!(call, Call::Write { .. }));
        if !is_by_a_sync && random.usize(..calls.len()) >= MOST_MOMENTS {
            continue;
        }
        for chance in [0.0, 0.5, 0.98, 1.0] {
            let left = tempfile::tempdir_in(&sandbox.root).unwrap();
            for (name, file) in files.iter().filter(|(_, file)| !file.synced.is_empty() || !file.unsynced.is_empty()) {
                fs::write(left.path().join(name), file.after_cut(chance, &mut random)).unwrap();
            }
            let store = Store::open(left.path()).unwrap_or_else(|error| panic!("after call {moment}: {error}"));
            assert_eq!(store.check().unwrap(), [], "after call {moment}");
            check(&store, &String::from_utf8_lossy(&printed));
            stores += 1;
        }
    }
    assert!(
        files["data.db"].after_cut(1.0, &mut random) == fs::read(folder.join("data.db")).unwrap(),
        "the replay is not true"
    );
    println!("| {} | {} calls | {stores} stores |", args.join(" "), calls.len());
}

fn texts(store: &Store) -> Vec<String> {
    store.view(session_id(1)).unwrap().path().map(|node| node.unwrap().content.text().into_owned()).collect()
}

#[test]
#[ignore = "needs strace"]
fn traced_a_power_cut_keeps_the_prompt_and_every_turn_that_ended() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    plant(&sandbox, 1, 4, "earlier");
    let earlier = texts(&sandbox.store());
    server.script([slowly(Scripted::empty(), "word", 8).call("list_dir", json!({})), Scripted::says("Done.")]);
    cut_everywhere(&sandbox, &["--json", "-c", "run", "More"], |store, printed| {
        let stored = texts(store);
        assert!(stored.starts_with(&earlier));
        for event in printed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            assert!(event["type"] != "prompt" || stored[4] == "More");
            assert!(event["type"] != "end" || stored[5].ends_with("word7 ") && stored[6] == "Done.");
        }
    });
}

#[test]
#[ignore = "needs strace"]
fn traced_a_power_cut_leaves_an_import_a_gc_and_a_migration_whole_or_undone() {
    let sandbox = Sandbox::new();
    plant(&sandbox, 1, 20, "kept");
    let kept = texts(&sandbox.store());
    sandbox.write("more.json", snapshot(2, 100, "imported"));
    let imported = |store: &Store| {
        assert_eq!(texts(store), kept);
        let nodes = store.view(session_id(2)).map_or(0, |view| view.outline().unwrap().len());
        assert!([0, 100].contains(&nodes));
        nodes
    };
    cut_everywhere(&sandbox, &["--json", "import", "more.json"], |store, printed| {
        assert!(imported(store) > 0 || printed.is_empty())
    });
    sandbox.ok(&["-s", &session_id(2).to_string(), "delete"]);
    cut_everywhere(&sandbox, &["--json", "gc"], |store, printed| assert!(imported(store) == 0 || printed.is_empty()));
    downgrade(&sandbox);
    cut_everywhere(&sandbox, &["rename", "upgraded"], |store, _| assert_eq!(texts(store), kept));
}

#[test]
#[ignore = "needs strace"]
fn traced_a_power_cut_keeps_each_step_with_its_turn_and_each_restore_with_its_move() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    plant(&sandbox, 1, 4, "earlier");
    sandbox.write("a.txt", "old\n");
    let patch = |store: &Store| {
        let files = shuvarie::files::Files::open_existing(store, &sandbox.work, Default::default()).unwrap();
        let changes = files.changes(&store.view(session_id(1)).unwrap(), shuvarie::files::Span::ActivePath).unwrap();
        String::from_utf8(changes.files.iter().flat_map(|file| files.patch(file).unwrap()).collect()).unwrap()
    };
    server.script([Scripted::calls("edit_file", json!({ "path": "a.txt", "old_string": "old", "new_string": "new" }))]);
    cut_everywhere(&sandbox, &["--json", "-c", "run", "--permission-handle", "allow-ask", "Edit"], |store, printed| {
        let patch = patch(store);
        assert!(patch.ends_with("-old\n+new\n") || patch.is_empty() && !printed.contains(r#""type":"end""#), "{patch}");
    });
    cut_everywhere(&sandbox, &["--json", "undo", "--with-files"], |store, printed| {
        let database = rusqlite::Connection::open(store.path().unwrap()).unwrap();
        let journals: u32 = database.query_row("SELECT count(*) FROM file_restored", [], |row| row.get(0)).unwrap();
        let has_moved = texts(store).len() == 4;
        assert!(if has_moved { journals == 1 } else { printed.is_empty() });
    });
    assert_eq!(sandbox.read("a.txt"), "old\n");
}
