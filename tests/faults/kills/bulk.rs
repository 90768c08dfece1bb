//! Kills in work on a whole store. Each can be run again, and then ends as if nothing had happened.

use std::fs;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use shuvarie::formats::{self, ImportOptions};
use shuvarie::{Error, SpendingFilter, Store};

use super::Killer;
use crate::evidence::printed_is_stored;
use crate::props::{path_ids, plant, session_id, snapshot};
use crate::support::Sandbox;

const NODES: u64 = 2400;

pub fn import(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let had = if killer.rng.bool() { 100 } else { 0 };
    plant(sandbox, if had > 0 { 1 } else { 2 }, 100, "imported");
    sandbox.write("large.json", snapshot(1, NODES, "imported"));
    let ran = killer.strike(sandbox, "import", &["--json", "import", "large.json"]);
    let state = || {
        let store = sandbox.store();
        assert_eq!(store.check().unwrap(), []);
        let found = store.search(&format!("imported {NODES} "), 100).unwrap();
        let Ok(session) = store.view(session_id(1)) else { return (0, 0, 0, false) };
        let tokens = session.spending().unwrap().iter().map(|row| row.usage.input).sum::<u64>();
        let leaf = session.last(1).unwrap().remove(0);
        (
            session.info().unwrap().nodes,
            path_ids(&session).len() as u64,
            tokens,
            leaf.depth > 100 && found.iter().any(|hit| hit.node == leaf.id),
        )
    };
    let (whole, found) = ((NODES, NODES, NODES / 2, true), state());
    assert!(found == whole || found == (had, had, had / 2, false) && ran.stdout.is_empty(), "{found:?}: {ran:?}");
    let is_half_written = rows(sandbox, "node") > 100 && found != whole;

    assert_eq!(sandbox.json(&["import", "large.json"])[0]["added"], NODES - found.0);
    assert_eq!((state(), rows(sandbox, "node")), (whole, NODES + 100 - had));
    assert_eq!(rows(sandbox, "node_id"), rows(sandbox, "node"));
    match found == whole {
        true => "whole",
        false if is_half_written => "half written and unseen",
        false => "absent",
    }
}

pub fn adoption(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let folder = Store::project_folder(&sandbox.work);
    fs::create_dir(&folder).unwrap();
    let old = Connection::open(folder.join("data.db")).unwrap();
    old.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    old.execute_batch(&format!("PRAGMA synchronous = OFF; {}", include_str!("../../formats/store-0.5.sql"))).unwrap();
    drop(old);
    let old_files = |folder: &std::path::Path| ["data.db", "data.db-wal"].map(|name| fs::read(folder.join(name)).ok());
    let before = old_files(&folder);

    killer.strike(sandbox, "adopt", &["adopt"]);
    let finding = match Store::open(&folder) {
        Ok(_) => "whole",
        Err(Error::NeedsAdoption(_)) if old_files(&folder) == before => "not begun, or still building",
        Err(Error::NeedsAdoption(_)) => "between the two stores",
        Err(error) => panic!("{error}"),
    };
    sandbox.ok(&["adopt"]);
    assert_eq!(sandbox.texts(), ["Feed the cat", "Looking.\n\nFed."]);
    assert!(old_files(&folder.join("shuvarie-0.5")) == before, "the old files were not kept as they were");
    finding
}

/// A first start runs every migration. A backup that is put in a store's place is converted on its first start too.
pub fn creation(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let (folder, from_backup) = (Store::project_folder(&sandbox.work), killer.rng.u8(..3) == 0);
    if from_backup {
        plant(sandbox, 1, 4, "backed up");
        sandbox.store().backup(sandbox.root.join("backup.db")).unwrap();
        fs::rename(sandbox.root.join("backup.db"), folder.join("data.db")).unwrap();
    }
    let ran =
        killer.strike(sandbox, if from_backup { "restored" } else { "new" }, &["--json", "-m", "echo", "run", "Hi"]);
    let Some(store) = Store::open_existing(&folder).unwrap() else {
        assert_eq!((from_backup, ran.stdout.as_str()), (false, ""));
        return if folder.exists() { "half made and unseen" } else { "absent" };
    };
    printed_is_stored(&ran, &store);
    assert_eq!(store.view(session_id(1)).is_ok(), from_backup);
    assert!(folder.join(".gitignore").exists());
    "whole"
}

/// No half-made copy passes for whole, or stays behind once the command has been run again.
pub fn copies(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    plant(sandbox, 1, NODES, "copied");
    let (command, folder) = (killer.rng.choice(["export", "backup"]).unwrap(), sandbox.work.join("out"));
    let name = if command == "export" { "copy.json" } else { "data.db" };
    fs::create_dir(&folder).unwrap();
    let names = || fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>();
    killer.strike(sandbox, command, &[command, &format!("out/{name}")]);
    let finding = match folder.join(name).exists() {
        true => "whole",
        false if names().is_empty() => "absent",
        false => "half made and unseen",
    };
    sandbox.ok(&[command, &format!("out/{}", if finding == "whole" { "again.json" } else { name })]);
    assert_eq!(names().len(), 1 + usize::from(finding == "whole"), "{:?}", names());
    let copy = Store::open(&folder).unwrap();
    if command == "export" {
        formats::import(&copy, folder.join(name), &ImportOptions::default()).unwrap();
    }
    assert_eq!(path_ids(&copy.view(session_id(1)).unwrap()).len() as u64, NODES);
    finding
}

pub fn gc(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    const SECRET: &str = "zq7token4x9k2m5";
    let (trashed, pruned) = (plant(sandbox, 1, NODES, SECRET), plant(sandbox, 2, 400, "kept"));
    let (kept, spent) = {
        let store = sandbox.store();
        store.resume(trashed).unwrap().delete().unwrap();
        let mut session = store.resume(pruned).unwrap();
        session.delete_node(path_ids(&session)[100]).unwrap();
        (path_ids(&session), store.spending(&SpendingFilter::default()).unwrap())
    };
    killer.strike(sandbox, "gc", &["gc"]);
    let finding = {
        let store = sandbox.store();
        assert_eq!(store.check().unwrap(), []);
        match store.view(trashed) {
            Ok(session) => {
                assert_eq!(path_ids(&session).len() as u64, NODES, "what can be restored has to be whole");
                "still in the trash"
            }
            Err(_) if rows(sandbox, "node") > 100 => "half erased and unseen",
            Err(_) => "erased",
        }
    };

    sandbox.ok(&["gc"]);
    let bytes = fs::read(Store::project_folder(&sandbox.work).join("data.db")).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains(&SECRET[3..]));
    let store = sandbox.store();
    assert_eq!((path_ids(&store.view(pruned).unwrap()), rows(sandbox, "node")), (kept, 100));
    assert_eq!(rows(sandbox, "node_id"), 100);
    // The index is compressed, so the bytes would not show a word in it.
    assert_eq!(rows(sandbox, "segment WHERE bodies > (SELECT count(*) FROM body WHERE id BETWEEN first AND last)"), 0);
    assert_eq!(store.spending(&SpendingFilter::default()).unwrap(), spent);
    finding
}

pub fn repair(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let id = plant(sandbox, 1, 600, "needle");
    killer.strike(sandbox, "repair", &["check", "--repair"]);
    let finding = if rows(sandbox, "segment") == 0 { "with the index empty" } else { "with it whole" };
    let store = sandbox.store();
    assert_eq!((store.search("needle", 1000).unwrap().len(), path_ids(&store.view(id).unwrap()).len()), (600, 600));
    finding
}

/// Seen or not.
fn rows(sandbox: &Sandbox, table: &str) -> u64 {
    let connection = Connection::open(Store::project_folder(&sandbox.work).join("data.db")).unwrap();
    connection.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, u32>(0)).unwrap().into()
}
