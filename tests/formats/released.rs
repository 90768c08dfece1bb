//! What each release wrote, which every later one must open whole.
//!
//! The files in `released/` never change. For a new release,
//! `cargo test --test formats -- --ignored write_the_files_of_this_release` adds a folder.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use shuvarie::formats::{Format, ImportOptions};
use shuvarie::{Content, Node, Prompt, SessionView, Store};

use crate::helpers::*;

fn released() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/released")
}

pub fn releases() -> Vec<PathBuf> {
    let folders: Vec<_> = released().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!folders.is_empty());
    folders
}

/// Checks a session against a fresh [`everything`], apart from its ids and times.
fn assert_whole(view: &SessionView) {
    let describe = |view: &SessionView| {
        let nodes = nodes(view);
        let place_of = |id| nodes.iter().position(|node| Some(node.id) == id);
        let describe_node = |node: &Node| {
            let mut content = node.content.clone();
            let kept = if let Content::Summary(summary) = &mut content { summary.kept.take() } else { None };
            if let Content::Reply(reply) = &mut content {
                // That of the streamed reply was measured.
                reply.duration_ms.take_if(|_| reply.model.is_none());
            }
            let bytes: Vec<_> = content.attachments().iter().map(|it| view.store().attachment(it).unwrap()).collect();
            (place_of(node.parent), place_of(kept), content, bytes, node.label.clone(), node.meta.clone())
        };
        let (info, place) = (view.info().unwrap(), view.place().unwrap());
        let anchor = place.anchor.map(|anchor| (place_of(Some(anchor.node)), anchor.row));
        let facts = (info.title, info.title_source, info.name, place.draft, anchor, place_of(view.leaf().unwrap()));
        let kept = (view.options().unwrap(), view.meta().unwrap(), view.spending().unwrap());
        (nodes.iter().map(describe_node).collect::<Vec<_>>(), facts, kept)
    };
    assert_eq!(describe(view), describe(&everything(&store())));
    let mut session = view.store().resume(view.id()).unwrap();
    session.redo().unwrap();
    session.append(Prompt::new("Still writable")).unwrap();
    assert!(path(view).ends_with(&["reply: Tomorrow.".into(), "prompt: Still writable".into()]));
}

#[test]
fn every_released_snapshot_imports_whole() {
    releases().iter().for_each(|release| assert_whole(&read(fs::read(release.join("snapshot.json")).unwrap())));
}

#[test]
fn every_released_store_opens_whole() {
    for release in releases() {
        let folder = tempfile::tempdir().unwrap();
        let database = zstd::decode_all(fs::File::open(release.join("data.db.zst")).unwrap()).unwrap();
        fs::write(folder.path().join("data.db"), database).unwrap();
        let store = Store::open(&folder).unwrap();
        assert_eq!(store.check().unwrap(), []);
        let view = store.view(store.find("fence").unwrap()).unwrap();
        assert_eq!(nodes(&view), nodes(&read(fs::read(release.join("snapshot.json")).unwrap())));
        assert_eq!(store.search("白", 5).unwrap().len(), 1);
        assert_whole(&view);

        let [trashed] = &store.trashed_sessions().unwrap()[..] else { panic!("one session is in the trash") };
        store.restore_session(trashed.id).unwrap();
        let mut session = store.resume(trashed.id).unwrap();
        session.restore().unwrap();
        assert_eq!(path(&session), ["prompt: Deleted twice"]);
    }
}

/// A changed id would double a node at the next import. Each line is a fixture, a session, and that session's nodes.
#[test]
fn every_format_gives_the_ids_that_it_gave_when_it_was_released() {
    let released = include_str!("ids-0.6.0.txt");
    let mut fixtures: Vec<&str> = released.lines().filter_map(|line| line.split(' ').next()).collect();
    fixtures.dedup();
    let mut found = String::new();
    for name in fixtures {
        let store = store();
        let imported = import_path(&store, &fixture(name), &ImportOptions::default());
        for session in BTreeSet::from_iter(imported.iter().map(|imported| imported.session)) {
            let ids: Vec<String> =
                nodes(&store.view(session).unwrap()).iter().map(|node| node.id.to_string()).collect();
            found += &format!("{name} {session} {}\n", ids.join(" "));
        }
    }
    assert_eq!(found, released);
}

#[test]
fn the_order_of_a_calls_arguments_is_kept() {
    let call = r#"{"type":"tool_use","id":"t","name":"edit","input":{"z":1,"a":2}}"#;
    let view = read(format!(r#"[{{"role":"user","content":"go"}},{{"role":"assistant","content":[{call}]}}]"#));
    assert_eq!(nodes(&view)[1].content.calls().next().unwrap().arguments, r#"{"z":1,"a":2}"#);
}

#[test]
#[ignore = "writes into the source tree"]
fn write_the_files_of_this_release() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder).unwrap();
    let snapshot = export(&everything(&store), Format::Json);
    let mut trashed = store.create_session().unwrap();
    let node = trashed.append(Prompt::new("Deleted twice")).unwrap();
    trashed.delete_node(node).unwrap();
    trashed.delete().unwrap();
    drop(trashed);
    store.update_index(|_, _| {}).unwrap();
    drop(store);
    // Free space still holds the rows of the lock table, which name this machine.
    rusqlite::Connection::open(folder.path().join("data.db")).unwrap().execute_batch("VACUUM").unwrap();

    let release = released().join(env!("CARGO_PKG_VERSION"));
    fs::create_dir_all(released()).unwrap();
    fs::create_dir(&release).expect("a release's files are written once");
    fs::write(release.join("snapshot.json"), snapshot).unwrap();
    let database = fs::File::open(folder.path().join("data.db")).unwrap();
    fs::write(release.join("data.db.zst"), zstd::encode_all(database, 19).unwrap()).unwrap();
    crate::released_project::write(&release.join("project"));
}
