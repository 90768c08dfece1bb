//! Kills while sessions come from other agents, and go to and from other machines.

use std::fs;

use serde_json::json;
use shuvarie::SpendingFilter;

use super::Killer;
use crate::props::{path_ids, plant};
use crate::support::Sandbox;

const LOGS: usize = 12;
const LINES: usize = 40;

pub fn discovery(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let project = sandbox.work.to_string_lossy().replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    let folder = sandbox.root.join("home").join(".claude/projects").join(project);
    for log in 0..LOGS {
        let session = format!("00000000-0000-4000-8000-{log:012}");
        let line = |number: usize| {
            let role = ["user", "assistant"][number % 2];
            let content = [json!({ "type": "text", "text": format!("line {number} of {log}") })];
            let message = json!({ "role": role, "id": format!("{log}-{number}"), "content": content, "usage": { "input_tokens": 1 } });
            let parent = number.checked_sub(1).map(|before| format!("{log}-{before}"));
            let uuid = format!("{log}-{number}");
            json!({ "type": role, "uuid": uuid, "parentUuid": parent, "sessionId": session, "cwd": sandbox.work, "message": message })
        };
        let text: String = (0..LINES).map(|number| format!("{}\n", line(number))).collect();
        sandbox.write(folder.join(format!("{session}.jsonl")), text);
    }
    let found = || {
        let store = sandbox.store();
        let sessions = store.sessions().unwrap();
        assert!(sessions.iter().all(|session| session.nodes == LINES as u64), "{sessions:?}");
        let spent: u64 = store.spending(&SpendingFilter::default()).unwrap().iter().map(|row| row.usage.input).sum();
        assert_eq!(spent as usize, sessions.len() * LINES / 2);
        sessions.len()
    };
    killer.strike(sandbox, "discover", &["import", "--discover"]);
    let at_first = found();
    sandbox.ok(&["import", "--discover"]);
    assert_eq!(found(), LOGS, "a log was taken for read");
    match at_first {
        0 => "before the first session",
        LOGS => "after the last",
        _ => "between two",
    }
}

/// The machine that is killed has something to send and something to receive.
pub fn sync(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let other = Sandbox::new();
    let remote = sandbox.root.join("remote");
    fs::create_dir(&remote).unwrap();
    let key = sandbox.root.join("key");
    fs::write(&key, "5e".repeat(32)).unwrap();
    let sync = ["sync", remote.to_str().unwrap(), "--key-file", key.to_str().unwrap()];
    let theirs = plant(&other, 1, 60, "theirs");
    other.ok(&sync);
    let ours = plant(sandbox, 2, 60, "ours");

    killer.strike(sandbox, "sync", &sync);
    let length = |machine: &Sandbox, id| machine.store().view(id).map_or(0, |view| path_ids(&view).len());
    let received = length(sandbox, theirs);
    other.ok(&sync);
    let sent = length(&other, ours);
    assert!([received, sent].iter().all(|nodes| [0, 60].contains(nodes)) && length(sandbox, ours) == 60);

    sandbox.ok(&sync);
    other.ok(&sync);
    assert_eq!([length(sandbox, theirs), length(&other, ours)], [60, 60]);
    assert_eq!(other.store().check().unwrap(), []);
    match (received, sent) {
        (0, _) => "before the merge",
        (_, 0) => "between the merge and the push",
        _ => "after the push",
    }
}
