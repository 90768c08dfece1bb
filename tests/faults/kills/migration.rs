//! Kills in the migrations from schemas 1 and 2.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use shuvarie::{Delta, Reply, Store};

use super::Killer;
use crate::evidence::NEXT;
use crate::props::{downgrade, plant};
use crate::support::Sandbox;

pub fn upgrade(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let folder = Store::project_folder(&sandbox.work);
    let (database, backup) = (folder.join("data.db"), folder.join("data.db.v1-backup"));
    let id = plant(sandbox, 1, 4000, "needle");
    {
        // As a crash leaves it: a reply open, and its words only in the log.
        let keeps_the_log = Connection::open(&database).unwrap();
        keeps_the_log.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
        keeps_the_log.query_row("SELECT 1 FROM session", [], |_| Ok(())).unwrap();
        let mut session = sandbox.store().resume(id).unwrap();
        session.append(shuvarie::Prompt::new("One more")).unwrap();
        session.open_reply(Reply::default()).unwrap();
        session.stream(&[Delta::Text("Last words".into())]).unwrap();
        drop(session);
        downgrade(sandbox);
    }
    let contents = |store: Store| {
        assert_eq!(store.check().unwrap(), []);
        let session = store.view(id).unwrap();
        let texts: Vec<_> = session.path().map(|node| node.unwrap().content.text().into_owned()).collect();
        (session.info().unwrap().title, texts)
    };
    let copy_of = |files: &[&Path]| {
        let copy = tempfile::tempdir_in(&sandbox.root).unwrap().keep();
        for (file, name) in files.iter().zip(["data.db", "data.db-wal"]).filter(|(file, _)| file.exists()) {
            fs::copy(file, copy.join(name)).unwrap();
        }
        Store::open(copy)
    };
    // Only copies are opened, so that each start of the program meets the files as the last one left them.
    let store_now = || copy_of(&[&database, &folder.join("data.db-wal")]);
    let before = contents(store_now().unwrap());
    assert_eq!((before.1.len(), before.1[4001].as_str()), (4002, "Last words"));

    killer.strike(sandbox, "upgrade", &["rename", "upgraded"]);
    let now = store_now().unwrap();
    let schema: u32 = Connection::open(now.path().unwrap())
        .and_then(|connection| connection.pragma_query_value(None, "user_version", |row| row.get(0)))
        .unwrap();
    assert!(contents(now) == before);
    assert!(!backup.exists() || contents(copy_of(&[&backup]).unwrap()) == before);
    let finding = match (schema, backup.exists()) {
        (3, true) => "whole",
        (1, true) => "after the backup, and rolled back",
        (1, false) => "before or in the backup",
        other => panic!("{other:?}"),
    };

    sandbox.ok(&["-c", "run", NEXT]);
    let mut left: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    left.retain(|name| !name.to_string_lossy().starts_with("files.db"));
    left.sort();
    assert_eq!(left, [".gitignore", "data.db", "data.db.v1-backup", "locks"]);

    // The way back, after which the next write migrates again.
    fs::rename(backup, database).unwrap();
    assert!(contents(sandbox.store()) == before);
    finding
}

/// The store of 0.7.0, whose steps move in from `files.db`.
pub fn with_record(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/released/0.7.0/project");
    for name in ["data.db", "files.db"] {
        let packed = fs::File::open(released.join(format!("{name}.zst"))).unwrap();
        sandbox.write(Store::project_folder(&sandbox.work).join(name), zstd::decode_all(packed).unwrap());
    }
    let id = sandbox.store().sessions().unwrap()[0].id.to_string();
    let patch = || sandbox.ok(&["-s", &id, "changes"]).stdout;
    let before = patch();
    assert!(before.contains("@@"));
    killer.strike(sandbox, "upgrade", &["-s", &id, "-m", "echo", "run", "Upgrade"]);
    assert_eq!(patch(), before);
    sandbox.ok(&["-s", &id, "-m", "echo", "run", NEXT]);
    assert_eq!(patch(), before);
    sandbox.ok(&["-s", &id, "option", "reset"]);
    "with every step"
}
