//! Importing from the agents' own folders.

use std::fs;
use std::path::Path;

use shuvarie::formats::{Discovered, Discovery, Places};
use shuvarie::{Agent, Filter, GcOptions, Store};

use crate::helpers::*;
use crate::more_readers::more;

const FILES: [(&str, &str); 6] = [
    ("qwen.jsonl", ".qwen/projects/a/chats/a.jsonl"),
    ("copilot.jsonl", "moved/session-state/a/events.jsonl"),
    ("goose.jsonl", ".local/share/goose/sessions/20260301_1.jsonl"),
    ("pi.jsonl", ".pi/agent/sessions/a/a.jsonl"),
    ("gemini.jsonl", ".gemini/tmp/a/chats/session-a.jsonl"),
    ("cline.json", ".cline/data/tasks/17/api_conversation_history.json"),
];

fn home() -> tempfile::TempDir {
    let home = tempfile::tempdir().unwrap();
    for (name, place) in FILES {
        fs::create_dir_all(home.path().join(place).parent().unwrap()).unwrap();
        fs::copy(more(name), home.path().join(place)).unwrap();
    }
    fs::write(home.path().join(".gemini/tmp/a/.project_root"), "/srv/other").unwrap();
    home
}

fn discover(store: &Store, home: &Path, project: Option<&str>, dry_run: bool) -> Discovered {
    let places = Places::new(home, [("COPILOT_HOME".into(), "~/moved".into())]);
    let discovery = Discovery::new(store, &places, project.map(Path::new)).unwrap();
    let found = discovery.run(store, dry_run, &mut |folder| folder.to_owned(), &mut |_, _| {}).unwrap();
    assert!(found.failed.is_empty(), "{found:?}");
    found
}

#[test]
fn a_project_takes_its_own_sessions_and_the_global_store_files_each_under_its_project() {
    let home = home();
    let own = store();
    let would_add: Vec<u64> =
        discover(&own, home.path(), Some("/srv/app"), true).imported.iter().map(|it| it.added).collect();
    assert!(own.sessions().unwrap().is_empty());
    let added: Vec<u64> =
        discover(&own, home.path(), Some("/srv/app"), false).imported.iter().map(|it| it.added).collect();
    assert_eq!((own.sessions().unwrap().len(), added), (4, would_add));

    let global = store();
    discover(&global, home.path(), None, false);
    assert_eq!(global.sessions().unwrap().len(), 6);
    assert_eq!(global.within(Some("/srv/other".as_ref())).sessions().unwrap()[0].source, Agent::GeminiCli);
    assert!(global.find("20260301_1").is_ok() && global.find("17").is_ok());
}

#[test]
fn it_reads_only_what_changed_and_brings_back_nothing_that_was_deleted() {
    let home = home();
    let store = store();
    discover(&store, home.path(), None, false);
    let again = discover(&store, home.path(), None, false);
    assert_eq!((again.imported.len(), again.unchanged), (0, 6));

    let of = |agent| {
        let mut filter = Filter::default();
        filter.source = Some(agent);
        store.resume(store.filtered(filter).sessions().unwrap()[0].id).unwrap()
    };
    of(Agent::Pi).delete().unwrap();
    let mut qwen = of(Agent::QwenCode);
    qwen.delete_node(qwen.leaf().unwrap().unwrap()).unwrap();
    drop(qwen);
    store.gc(&GcOptions::default()).unwrap();
    of(Agent::Goose).delete().unwrap();
    for (_, place) in &FILES[..4] {
        let file = home.path().join(place);
        fs::write(&file, fs::read_to_string(&file).unwrap() + "\n").unwrap();
    }
    let changed = discover(&store, home.path(), None, false);
    assert!(changed.unchanged == 2 && changed.imported.iter().all(|it| it.added == 0), "{changed:?}");
    assert_eq!(store.sessions().unwrap().len(), 4);
}

#[test]
fn gc_does_not_take_a_killed_import_for_a_deletion() {
    let (home, folder) = (home(), tempfile::tempdir().unwrap());
    let store = Store::open(folder.path()).unwrap();
    let whole = discover(&store, home.path(), None, false).imported.len();
    // As a kill before the last commit leaves it: the nodes are written, and nothing says so.
    let unfinish =
        "UPDATE session SET state = 'importing', leaf = NULL, next_seq = 0, path_length = 0, nodes = 0, bytes = 0;
                    DELETE FROM source";
    rusqlite::Connection::open(store.path().unwrap()).unwrap().execute_batch(unfinish).unwrap();
    assert!(store.gc(&Default::default()).unwrap().erased_nodes > 0);
    assert_eq!(discover(&store, home.path(), None, false).imported.len(), whole);
    assert_eq!(store.check().unwrap(), []);
}
