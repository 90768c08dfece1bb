//! Kills in an upgrade. The program is this source built with one more migration, as the next release will be.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use serde_json::Value;
use shuvarie::{Delta, Error, Reply, Store};

use super::Killer;
use crate::evidence::NEXT;
use crate::props::plant;
use crate::support::{Running, Sandbox};

/// Half of it would lose every message, and a second run of it would show in the title.
const TRIAL: &str = "PRAGMA user_version = 2;
    UPDATE session SET title = title || '!';
    CREATE TABLE old_body AS SELECT * FROM body;
    DELETE FROM body;
    INSERT INTO body SELECT * FROM old_body;
    DROP TABLE old_body;";

static NEXT_RELEASE: LazyLock<PathBuf> = LazyLock::new(|| {
    let (source, scratch) = (Path::new(env!("CARGO_MANIFEST_DIR")), Path::new(env!("CARGO_TARGET_TMPDIR")));
    let copy = scratch.join("next-release");
    fs::create_dir_all(&copy).unwrap();
    let parts = ["Cargo.toml", "Cargo.lock", "README.md", "benches", "migrations", "src", "tests"];
    assert!(Command::new("cp").arg("-R").args(parts).arg(&copy).current_dir(source).status().unwrap().success());
    let edit = |file: &str, change: &dyn Fn(&str) -> String| {
        let text = fs::read_to_string(copy.join(file)).unwrap();
        assert_ne!(change(&text), text, "{file}");
        fs::write(copy.join(file), change(&text)).unwrap();
    };
    edit("src/store/migrations.rs", &|text| {
        text.replace(".sql\"))]", &format!(".sql\")), (\"V2__trial\", {TRIAL:?})]"))
    });
    // Under another name it can share the build folder, and so every dependency.
    edit("Cargo.toml", &|text| {
        text.replace("[[bin]]\nname = \"shuvarie\"", "[[bin]]\nname = \"shuvarie-next\"") + "\n[workspace]\n"
    });
    let (target, mut cargo) = (scratch.parent().unwrap(), Command::new(env!("CARGO")));
    cargo.args(["build", "--quiet", "--offline", "--release", "--bin", "shuvarie-next", "--target-dir"]).arg(target);
    assert!(cargo.current_dir(&copy).status().unwrap().success());
    target.join("release/shuvarie-next")
});

pub fn upgrade(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let folder = Store::project_folder(&sandbox.work);
    let (database, backup) = (folder.join("data.db"), folder.join("data.db.v1-backup"));
    let id = plant(sandbox, 1, 12_000, "needle");
    {
        // As a crash leaves it: a reply open, and its words only in the log.
        let keeps_the_log = Connection::open(&database).unwrap();
        keeps_the_log.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
        keeps_the_log.query_row("SELECT 1 FROM session", [], |_| Ok(())).unwrap();
        let mut session = sandbox.store().resume(id).unwrap();
        session.append(shuvarie::Prompt::new("One more")).unwrap();
        session.open_reply(Reply::default()).unwrap();
        session.stream(&[Delta::Text("Last words".into())]).unwrap();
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
    assert_eq!((before.1.len(), before.1[12_001].as_str()), (12_002, "Last words"));

    killer.strike_command("upgrade", sandbox.command_of(&NEXT_RELEASE, &["list"]));
    let finding = match store_now().map(contents) {
        Err(Error::Newer { .. }) => "whole",
        Ok(found) if found == before && backup.exists() => "after the backup, and rolled back",
        Ok(found) if found == before => "before or in the backup",
        other => panic!("{:?}", other.map(|(title, texts)| (title, texts.len()))),
    };
    assert!(finding == "before or in the backup" || contents(copy_of(&[&backup]).unwrap()) == before);

    let next = |args: &[&str]| {
        let ran = Running::start(&mut sandbox.command_of(&NEXT_RELEASE, args)).wait();
        assert_eq!(ran.code, Some(0), "{args:?}: {ran:?}");
        ran.stdout
    };
    let json = |command| serde_json::from_str::<Value>(&next(&["--json", command])).unwrap();
    assert_eq!(json("list")[0]["title"], "needle!");
    assert!(json("show").as_array().unwrap().iter().map(|node| &node["text"]).eq(&before.1));
    next(&["-c", "run", NEXT]);
    next(&["check"]);
    let mut left: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, [".gitignore", "data.db", "data.db.v1-backup", "locks"]);

    // The way back, after which this release goes on.
    fs::rename(backup, database).unwrap();
    assert!(contents(sandbox.store()) == before);
    finding
}
