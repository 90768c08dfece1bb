//! Kills in a turn that an editor drives.

use std::process::Stdio;

use serde_json::{Value, json};

use super::Killer;
use crate::props::plant;
use crate::support::{Editor, Running, Sandbox, said};

pub fn turn(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let session = plant(sandbox, 1, 4, "earlier").to_string();
    let prompt = [json!({ "type": "text", "text": "Tell me more" })];
    let requests = [
        json!({ "id": 1, "method": "session/load", "params": { "sessionId": session, "cwd": sandbox.work } }),
        json!({ "id": 2, "method": "session/prompt", "params": { "sessionId": session, "prompt": prompt } }),
    ];
    // The input has to stay open, and is closed when the turn has had time to end.
    let script = format!("printf '%s\\n' '{}' '{}'; sleep 0.15", requests[0], requests[1]);
    let mut typist = std::process::Command::new("sh").args(["-c", &script]).stdout(Stdio::piped()).spawn().unwrap();
    let ran =
        killer.strike_running("acp", || Running::start(sandbox.command(&["acp"]).stdin(typist.stdout.take().unwrap())));
    typist.kill().unwrap();
    typist.wait().unwrap();
    let sent: Vec<Value> = ran.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();

    let mut editor = Editor::start(sandbox);
    editor.load(&session, &sandbox.work);
    for kind in ["user_message_chunk", "agent_thought_chunk", "agent_message_chunk"] {
        assert!(
            said(&editor.peer.heard, kind).starts_with(&said(&sent, kind)),
            "{:?} lacks {ran:?}",
            editor.peer.heard
        );
    }
    assert_eq!(editor.peer.close(), Some(0));
    match said(&sent, "agent_message_chunk") {
        words if words.contains("wörd59") => "after the reply",
        words if words.contains("wörd") => "in mid-reply",
        _ => "before the first word",
    }
}
