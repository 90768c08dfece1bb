//! From schema 1 to the current one, on a store that release 0.6.0 left when it was killed in mid-reply.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use shuvarie::formats::Format;
use shuvarie::{Error, GcOptions, Prompt, SessionView, Store};
use tempfile::TempDir;

use crate::helpers::{export, nodes};

fn crashed_store() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/crashed/0.6.0");
    for name in ["data.db", "data.db-wal"] {
        let packed = fs::File::open(fixtures.join(format!("{name}.zst"))).unwrap();
        fs::write(folder.path().join(name), zstd::decode_all(packed).unwrap()).unwrap();
    }
    folder
}

fn schema(folder: &TempDir) -> u32 {
    let connection = Connection::open(folder.path().join("data.db")).unwrap();
    connection.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

#[track_caller]
fn whole_session(store: &Store) -> SessionView {
    assert_eq!(store.check().unwrap(), []);
    let view = store.view(store.find("garden").unwrap()).unwrap();
    let all = nodes(&view);
    let texts: Vec<_> = all.iter().take(8).map(|node| node.content.text()).collect();
    let expected = ["Name a colour", "Teal", "Name a fruit", "Quince", "Name a tree", "Oak", "Name a bird", "Half a "];
    assert_eq!(texts, expected);
    assert!(all[7].content.is_cut());
    view
}

#[test]
fn reading_leaves_the_schema_as_it_is_and_the_first_write_migrates() {
    let folder = crashed_store();
    let reader = Store::open(&folder).unwrap();
    let view = whole_session(&reader);
    let before = nodes(&view);
    assert!(export(&view, Format::Json).contains("Half a "));
    assert_eq!(reader.search("quince", 5).unwrap().len(), 1);
    assert_eq!(schema(&folder), 1);

    let mut session = Store::open(&folder).unwrap().resume(view.id()).unwrap();
    assert_eq!(schema(&folder), 3);
    assert_eq!(nodes(&session), before);
    assert_eq!(session.spending().unwrap()[0].requests, 4);
    session.append(Prompt::new("Name a fish")).unwrap();
    assert_eq!(reader.search("fish", 5).unwrap().len(), 1);
    whole_session(&reader);
}

#[test]
fn a_connection_from_before_the_migration_sees_the_new_tables() {
    let folder = crashed_store();
    let earlier = Store::open(&folder).unwrap();
    let view = whole_session(&earlier);
    let snapshot = export(&view, Format::Json);

    let store = Store::open(&folder).unwrap();
    store.resume(view.id()).unwrap().delete_node(nodes(&view)[2].id).unwrap();
    store.gc(&GcOptions::default()).unwrap();
    assert_eq!(crate::helpers::import(&earlier, snapshot).1.added, 0);
}

#[test]
fn damage_to_the_old_search_index_can_be_repaired() {
    let folder = crashed_store();
    let damage = "INSERT INTO search (rowid, words) VALUES (99, 'stray');
                  UPDATE search_data SET block = zeroblob(length(block)) WHERE id > 10";
    Connection::open(folder.path().join("data.db")).unwrap().execute_batch(damage).unwrap();
    let store = Store::open(&folder).unwrap();
    let problems = store.check().unwrap();
    assert!(!problems.is_empty() && problems.iter().all(|problem| problem.repairable), "{problems:?}");
    store.repair().unwrap();
    whole_session(&store);
}

#[test]
fn writers_that_start_together_migrate_once() {
    let folder = crashed_store();
    let stores: Vec<Store> = (0..8).map(|_| Store::open(&folder).unwrap()).collect();
    std::thread::scope(|scope| {
        for store in &stores {
            scope.spawn(|| store.create_session().unwrap().append(Prompt::new("new")).unwrap());
        }
    });
    assert_eq!(whole_session(&stores[0]).store().sessions().unwrap().len(), 9);

    // The backup is from before any of them wrote.
    drop(stores);
    fs::rename(folder.path().join("data.db.v1-backup"), folder.path().join("data.db")).unwrap();
    assert_eq!(whole_session(&Store::open(&folder).unwrap()).store().sessions().unwrap().len(), 1);
    assert_eq!(schema(&folder), 1);
}

#[test]
fn a_migration_that_fails_half_way_changes_nothing_and_can_be_tried_again() {
    let folder = crashed_store();
    let tamper = |sql| Connection::open(folder.path().join("data.db")).unwrap().execute_batch(sql).unwrap();
    tamper("CREATE TABLE source (in_the_way)");
    let store = Store::open(&folder).unwrap();
    assert!(matches!(store.create_session(), Err(Error::Damaged { .. })));
    assert_eq!(schema(&folder), 1);
    whole_session(&store);

    tamper("DROP TABLE source");
    store.create_session().unwrap();
    assert_eq!(schema(&folder), 3);
}

#[test]
fn gc_removes_the_backup_and_names_it() {
    let folder = crashed_store();
    let backup = folder.path().canonicalize().unwrap().join("data.db.v1-backup");
    let store = Store::open(&folder).unwrap();
    store.create_session().unwrap();
    let mut options = GcOptions::default();
    for dry_run in [true, false] {
        options.dry_run = dry_run;
        assert_eq!(store.gc(&options).unwrap().removed_backups, std::slice::from_ref(&backup));
        assert_eq!(backup.exists(), dry_run);
    }
    whole_session(&store);
}
