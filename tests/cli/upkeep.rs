//! `check`, `gc` and `backup` as commands.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use shuvarie::{Prompt, Timestamp};

use crate::sessions::chat;
use crate::support::Sandbox;

#[test]
fn check_names_a_problem_and_repair_mends_it() {
    let sandbox = Sandbox::new();
    let id = chat(&sandbox, &["one"]);
    assert_eq!(sandbox.ok(&["check"]).stdout, "The store is sound.\n");
    rusqlite::Connection::open(sandbox.work.join(".shuvarie/data.db"))
        .unwrap()
        .execute("UPDATE session SET nodes = 9", [])
        .unwrap();
    assert!(sandbox.fails(&["check"], 1, &["1 problem", "--repair"]).stdout.contains(&id));
    assert_eq!(sandbox.json(&["check", "--repair"]), json!({ "ok": true, "problems": [], "repaired": 1 }));
}

#[test]
fn gc_erases_only_the_trash_and_only_trashes_the_old() {
    let sandbox = Sandbox::new();
    let old_store = sandbox.store().with_clock(|| Timestamp::UNIX_EPOCH);
    let (mut old, held) = (old_store.create_session().unwrap(), old_store.create_session().unwrap());
    let old_id = old.append(Prompt::new("old")).map(|_| old.id()).unwrap();
    drop(old);
    let deleted = chat(&sandbox, &["deleted"]);
    sandbox.ok(&["-c", "delete"]);
    chat(&sandbox, &["recent"]);

    for args in [&["gc", "--older-than", "90d", "--dry-run"][..], &["gc", "--older-than", "90 days"]] {
        let report = sandbox.json(args);
        assert_eq!(
            json!([report["erased"], report["trashed"], report["skipped"]]),
            json!([[deleted], [old_id], [held.id()]])
        );
    }
    assert_eq!(sandbox.json(&["restore"])["session"], json!(old_id));
    sandbox.fails(&["-s", &deleted, "restore"], 1, &["no session matches"]);
    for age in ["6m", "90", "soon"] {
        sandbox.fails(&["gc", "--older-than", age], 2, &["6mo"]);
    }
}

#[test]
fn a_backup_is_private_whole_and_replaces_nothing() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    sandbox.fails(&["backup", "copy.db"], 1, &["no store"]);
    chat(&sandbox, &["one"]);
    let _held = sandbox.store().resume(sandbox.store().most_recent().unwrap().unwrap().id).unwrap();
    sandbox.ok(&["backup", "copy.db"]);
    sandbox.fails(&["backup", "copy.db"], 1, &["already exists"]);
    assert_eq!(sandbox.work.join("copy.db").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    elsewhere.write(".shuvarie/data.db", std::fs::read(sandbox.work.join("copy.db")).unwrap());
    elsewhere.ok(&["-c", "run", "two"]);
    assert_eq!(elsewhere.texts(), ["one", "one", "two", "two"]);
}
