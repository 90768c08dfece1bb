//! What has to be true after any fault.

use serde_json::Value;
use shuvarie::{Content, Part, Store};

use crate::support::{Ran, Sandbox};

/// The prompt that shows a session to be usable.
pub const NEXT: &str = "Carry on, please";

/// Holds the events of `--json run` against the store.
#[track_caller]
pub fn printed_is_stored(ran: &Ran, store: &Store) {
    let whole_lines = ran.stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let events: Vec<Value> = whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let starts_node = |event: &Value| event["type"] == "prompt" || event["type"] == "reply_start";
    for about_one_node in events.chunk_by(|_, next| !starts_node(next)).filter(|events| starts_node(&events[0])) {
        let (first, text) = (&about_one_node[0], |value: &Value| value.as_str().unwrap().to_owned());
        let session = store.view(text(&first["session"]).parse().unwrap()).unwrap();
        let content = session.node(text(&first["node"]).parse().unwrap()).unwrap().content;
        let of_type = |kind| about_one_node.iter().filter(move |event| event["type"] == kind);
        let printed = |kind| of_type(kind).map(|event| text(&event["text"])).collect::<String>();

        assert!(content.text().starts_with(&(printed("prompt") + &printed("text"))), "{content:?} lacks {ran:?}");
        assert!(reasoning(&content).starts_with(&printed("reasoning")), "{content:?} lacks {ran:?}");
        assert!(content.calls().count() >= of_type("tool_call").count(), "{content:?} lacks {ran:?}");
        for (event, call) in of_type("tool_result").zip(content.calls()) {
            assert_eq!(text(&event["result"]), call.result.output);
            assert_eq!(text(&event["status"]), call.result.status.as_str());
        }
        for (events, call) in about_one_node.split(|event| event["type"] == "tool_start").skip(1).zip(content.calls()) {
            let output = events.iter().filter(|event| event["type"] == "tool_output");
            let output: String = output.map(|event| text(&event["text"])).collect();
            assert!(call.result.output.contains(output.trim_end()), "{call:?} lacks {output:?}");
        }
        for end in of_type("reply_end") {
            assert_eq!(end["interrupted"], content.is_cut());
        }
    }
}

fn reasoning(content: &Content) -> String {
    let parts = content.as_reply().into_iter().flat_map(|reply| &reply.parts);
    parts.filter_map(|part| if let Part::Reasoning(block) = part { Some(block.text.as_str()) } else { None }).collect()
}

/// The store is sound, no session is still held, and the newest one takes another turn, whose request the strict
/// server has to accept.
#[track_caller]
pub fn life_goes_on(sandbox: &Sandbox) {
    let sessions = {
        let store = sandbox.store();
        assert_eq!(store.check().unwrap(), []);
        store.sessions().unwrap()
    };
    assert!(sessions.iter().all(|session| session.holder.is_none()), "{sessions:?}");
    sandbox.ok(&["-c", "run", NEXT][usize::from(sessions.is_empty())..]);
    assert_eq!(sandbox.store().check().unwrap(), []);
}
