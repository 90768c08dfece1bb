//! Sessions for the screens to show.

use std::time::Duration;

use serde_json::{Value, json};
use shuvarie::{
    Attachment, FileChange, Note, Part, Prompt, Reasoning, Reply, ReplyState, Session, SessionId, Store, Summary,
    Timestamp, ToolCall, ToolResult, ToolStatus, Usage,
};

const DIFF: &str = "--- a/src/fetch.rs\n+++ b/src/fetch.rs\n@@ -1,2 +1,3 @@\n-    get(url)\n+    retry(3, || {\n+        get(url) })\n }\n";

pub fn reply(model: &str, text: &str, calls: impl IntoIterator<Item = ToolCall>) -> Reply {
    let mut reply = Reply::from_text(text);
    reply.parts.extend(calls.into_iter().map(Part::from));
    let mut usage = Usage::new(1200, 80);
    usage.cost = Some(0.012);
    reply.model = Some(model.to_owned());
    reply.usage = Some(usage);
    reply.duration_ms = Some(1500);
    reply
}

pub fn call(name: &str, arguments: &Value, status: ToolStatus, output: &str) -> ToolCall {
    let mut call = ToolCall::new("1", name, arguments.to_string());
    call.result = ToolResult::new(status, output);
    call
}

fn turn(session: &mut Session, prompt: &str, model: &str, answer: &str) {
    session.append(Prompt::new(prompt)).unwrap();
    session.append(reply(model, answer, [])).unwrap();
}

/// Three branches, one inside another. The one about backoff is active.
pub fn branched(store: &Store) -> SessionId {
    let mut session = store.create_session().unwrap();
    session.append(Prompt::new("Add retries to the fetch helper")).unwrap();
    let read =
        call("read_file", &json!({ "path": "src/fetch.rs" }), ToolStatus::Ok, "pub fn fetch() {\n    get(url)\n}\n");
    session.append(reply("large", "I'll read it first.", [read])).unwrap();
    let parting = session.append(reply("large", "Which delay do you want?", [])).unwrap();

    turn(&mut session, "Use a fixed delay", "small", "It now waits a second.");
    turn(&mut session, "Make it five", "small", "Five seconds it is.");
    session.undo().unwrap();
    turn(&mut session, "Make it configurable", "small", "It reads `retry_delay`.");

    session.fork(parting).unwrap();
    session.append(Prompt::new("Use exponential backoff")).unwrap();
    let mut edit = call("edit_file", &json!({ "path": "src/fetch.rs" }), ToolStatus::Ok, "edited");
    edit.result.change = Some(FileChange::new("src/fetch.rs", DIFF));
    let test = call("run_shell", &json!({ "command": "cargo test" }), ToolStatus::Ok, "running 4 tests\nall passed\n");
    session.append(reply("large", "", [edit, test])).unwrap();
    session.append(reply("large", "Backoff is in, and the tests pass.", [])).unwrap();
    session.id()
}

/// Every kind of node, part and outcome.
pub fn assorted(store: &Store) -> SessionId {
    let mut session = store.create_session().unwrap();
    session.append(Note::new("A tool injected this.\nIt has a second line.", true)).unwrap();
    let mut prompt = Prompt::new("Why does 日本語 👩‍💻 break?\nSee the picture.");
    prompt.attachments.push(Attachment::new("shot.png", "image/png", vec![0; 2048]));
    session.append(prompt).unwrap();
    let shell = |command: &str, status, output| call("run_shell", &json!({ "command": command }), status, output);
    let calls = [
        shell("make", ToolStatus::Error, "cc: no input\nexit code 2"),
        shell("rm -r build", ToolStatus::Denied, ""),
        shell("sleep 900", ToolStatus::Killed, ""),
    ];
    let mut first = reply("large", "Try **this**:\n\n```rust\nlet width = text.width(); // cells\n```", calls);
    let mut thought = Reasoning::default();
    thought.text = "Probably bytes counted as cells.".to_owned();
    first.parts.insert(0, Part::Reasoning(thought));
    session.append(first).unwrap();
    session.append(Summary::new("The user is chasing a width bug.", None)).unwrap();
    let mut cut = reply("large", "The fix is to", [shell("make install", ToolStatus::Unknown, "")]);
    cut.state = ReplyState::Cut;
    cut.cut_reason = Some("interrupted".to_owned());
    session.append(cut).unwrap();
    session.id()
}

/// `question 0`, `answer 0`, and so on.
pub fn long(store: &Store, turns: usize) -> SessionId {
    let mut session = store.create_session().unwrap();
    (0..turns)
        .for_each(|number| turn(&mut session, &format!("question {number}."), "small", &format!("answer {number}.")));
    session.id()
}

/// One turn, last updated so many hours and a half ago.
pub fn aged(store: &Store, hours: u64, name: Option<&str>, prompt: &str) -> Session {
    let then = Timestamp::now() - Duration::from_secs(hours * 3600 + 1800);
    let mut session = store.clone().with_clock(move || then).create_session().unwrap();
    turn(&mut session, prompt, "small", &format!("Done: {}.", prompt.to_lowercase()));
    session.rename(name).unwrap();
    session
}

/// Three sessions, the first of them newest.
pub fn library(store: &Store) -> [SessionId; 3] {
    [
        (1, Some("parser"), "Rewrite the lexer"),
        (5, None, "Fix the flaky upload test"),
        (80, None, "修复 the release notes"),
    ]
    .map(|(hours, name, prompt)| aged(store, hours, name, prompt).id())
}
