//! Prompts that were typed while Claude Code was at work.

use serde_json::{Value, json};
use shuvarie::formats::ImportOptions;

use crate::helpers::{import_path, store};

/// Each is a role or an operation of the queue, and perhaps a text.
type Steps<'a> = &'a [(&'a str, &'a str)];

/// The active path, and how many warnings there were.
fn imported(steps: Steps) -> (Vec<String>, usize) {
    let (mut log, mut parent) = (String::new(), Value::Null);
    for (number, (kind, text)) in steps.iter().enumerate() {
        let mut line = match *kind {
            "user" | "assistant" => json!({ "type": kind, "message": { "id": number, "content": text } }),
            "attachment" => json!({ "type": kind, "attachment": { "type": "queued_command", "prompt": text } }),
            _ => {
                json!({ "type": "queue-operation", "operation": kind, "content": Some(text).filter(|it| !it.is_empty()) })
            }
        };
        if line["operation"].is_null() {
            line["uuid"] = json!(format!("line {number}"));
            line["parentUuid"] = std::mem::replace(&mut parent, line["uuid"].clone());
        }
        line["sessionId"] = json!("5d0c7a52-0000-4000-8000-000000000001");
        line["timestamp"] = json!(format!("2026-03-01T10:00:{number:02}Z"));
        log += &format!("{line}\n");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    let store = store();
    let done = import_path(&store, file.path(), &ImportOptions::default()).remove(0);
    assert_eq!(import_path(&store, file.path(), &ImportOptions::default())[0].added, 0);
    let path = store.view(done.session).unwrap().path().map(|node| node.unwrap().content.text().into_owned());
    (path.collect(), done.warnings.len())
}

#[test]
fn each_queued_prompt_that_the_model_got_is_kept_once() {
    let cases: [(Steps, &str, usize); 7] = [
        (&[("enqueue", "a"), ("enqueue", "b"), ("remove", ""), ("remove", "")], "a b", 0),
        (&[("enqueue", "a"), ("remove", ""), ("attachment", "a")], "a", 0),
        (&[("enqueue", "a"), ("attachment", "a"), ("remove", "a")], "a", 0),
        (&[("enqueue", "a"), ("remove", ""), ("enqueue", "a"), ("remove", "")], "a a", 0),
        (&[("enqueue", "a"), ("dequeue", ""), ("user", "a")], "a", 0),
        (&[("enqueue", "a"), ("popAll", "a"), ("enqueue", "b"), ("remove", "")], "b", 0),
        (&[("enqueue", "a"), ("enqueue", "b"), ("remove", "b")], "b", 1),
    ];
    for (steps, kept, warnings) in cases {
        let (path, warned) =
            imported(&[&[("user", "build"), ("assistant", "building")], steps, &[("assistant", "done")]].concat());
        assert_eq!((path.join(" "), warned), (format!("build building {kept} done"), warnings), "{steps:?}");
    }
}
