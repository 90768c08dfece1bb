//! Sessions to do harm to, and ways to run the program under something else.

use std::process::{Command, Stdio};

use rusqlite::config::DbConfig;
use serde_json::{Value, json};
use shuvarie::formats::{self, ImportOptions};
use shuvarie::{NodeId, SessionId, SessionView, Store};

use crate::support::{Sandbox, Scripted};

pub fn seed() -> u64 {
    std::env::var("SHUVARIE_SEED").map_or(1, |seed| seed.parse().unwrap())
}

pub fn session_id(number: u8) -> SessionId {
    format!("00000000-0000-4000-8000-0000000000{number:02x}").parse().unwrap()
}

/// A chain of prompts and replies that each cost one token. A shorter one is the start of a longer one.
pub fn snapshot(number: u8, nodes: u64, word: &str) -> String {
    let mut rng = fastrand::Rng::with_seed(number.into());
    let message = |id: u64| {
        let filler: String = (0..20).map(|_| format!(" w{}", rng.u16(..5000))).collect();
        json!({
            "id": id, "parent_id": (id > 1).then(|| id - 1), "seq": id, "content": format!("{word} {id}{filler}"),
            "role": if id % 2 == 1 { "user" } else { "assistant" }, "input_tokens": 1 - id % 2,
        })
    };
    let session = json!({ "id": session_id(number), "title": word });
    json!({ "format": 1, "session": session, "messages": (1..=nodes).map(message).collect::<Value>() }).to_string()
}

/// Puts a [`snapshot`] in the sandbox's store.
pub fn plant(sandbox: &Sandbox, number: u8, nodes: u64, word: &str) -> SessionId {
    let file = sandbox.write(sandbox.root.join("planted.json"), snapshot(number, nodes, word));
    formats::import(&sandbox.store(), file, &ImportOptions::default()).unwrap()[0].session
}

pub fn path_ids(view: &SessionView) -> Vec<NodeId> {
    view.path().map(|node| node.unwrap().id).collect()
}

/// `reply`, going on with numbered words a millisecond apart.
pub fn slowly(reply: Scripted, word: &str, words: usize) -> Scripted {
    (0..words).fold(reply, |reply, number| reply.text(&format!("{word}{number} ")).pause(1))
}

/// The program as the last argument of `wrapper`, followed by `args`.
pub fn under(sandbox: &Sandbox, wrapper: &[&str], args: &[&str]) -> Command {
    let mut command = Command::new(wrapper[0]);
    command.args(&wrapper[1..]).arg(env!("CARGO_BIN_EXE_shuvarie")).args(args);
    command.current_dir(&sandbox.work).env_clear().envs(sandbox.variables.clone()).stdin(Stdio::null());
    command
}

/// Makes the store what release 0.6.0 would have written.
pub fn downgrade(sandbox: &Sandbox) {
    let connection = rusqlite::Connection::open(Store::project_folder(&sandbox.work).join("data.db")).unwrap();
    // A log that a crash left stays as the only home of its commits.
    let has_crashed = Store::project_folder(&sandbox.work).join("data.db-wal").exists();
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_crashed).unwrap();
    for table in ["segment", "word_page", "tombstone", "mark", "derivation", "stamp", "remote", "source", "handover"] {
        connection.execute_batch(&format!("DROP TABLE {table}")).unwrap();
    }
    for table in [
        "file_content",
        "file_step",
        "file_change",
        "work_folder",
        "file_applied",
        "file_restore",
        "file_restored",
        "file_mark",
    ] {
        connection.execute_batch(&format!("DROP TABLE {table}")).unwrap();
    }
    let rest = "CREATE VIRTUAL TABLE search USING fts5 (words, content = '', contentless_delete = 1, detail = none);
                ALTER TABLE derived ADD COLUMN indexed_through INTEGER NOT NULL DEFAULT 0;
                DROP INDEX chunk_reply;
                ALTER TABLE chunk DROP COLUMN seq;
                CREATE INDEX chunk_session ON chunk (session);
                PRAGMA user_version = 1";
    connection.execute_batch(rest).unwrap();
}
