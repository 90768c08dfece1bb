//! Open replies, and what is refused before it could spoil one.

use serde_json::{Value, json};
use shuvarie::limits::{ATTACHMENT_BYTES, NODE_ATTACHMENT_BYTES, NODE_BYTES, VALUE_DEPTH};
use shuvarie::{
    Attachment, Delta, Error, Part, Prompt, Reply, ReplyState, Signature, Store, ToolCall, ToolResult, ToolStatus,
};

use crate::scratch::{Scratch, assert_sound, noise, reply_with_output, texts};

#[test]
fn ten_thousand_chunks_cost_little_more_than_their_text() {
    let scratch = Scratch::new();
    let id = scratch.open().create_session().unwrap().id();
    let before = scratch.size("data.db");
    let text = noise(1, 100_000);
    {
        let picker = scratch.open();
        let mut session = scratch.open().resume(id).unwrap();
        session.open_reply(Reply::default()).unwrap();
        let mut largest_log = 0;
        for start in (0..text.len()).step_by(10) {
            session.stream(&[Delta::Text(text[start..start + 10].to_owned())]).unwrap();
            if start % 1000 == 0 {
                assert!(picker.sessions().unwrap()[0].holder.is_some());
                largest_log = largest_log.max(scratch.size("data.db-wal"));
            }
        }
        assert_eq!(session.finish_reply().unwrap().content.text(), text);
        assert!(largest_log < 10 << 20, "the log grew to {largest_log} bytes");
    }
    let grown = scratch.size("data.db") - before;
    assert!(grown < 3 * text.len() as u64, "the store grew by {grown} bytes");
}

#[test]
fn a_crash_between_calls_leaves_each_with_an_outcome() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    session.open_reply(Reply::default()).unwrap();
    session.stream(&["a", "b", "c"].map(|id| Delta::Call(ToolCall::new(id, "run_shell", "{}")))).unwrap();
    session.stream(&[Delta::CallStarted, Delta::CallOutput("dra".into())]).unwrap();
    session.stream(&[Delta::CallFinished(ToolResult::new(ToolStatus::Ok, "done"))]).unwrap();
    session.stream(&[Delta::CallStarted, Delta::CallOutput("half".into())]).unwrap();

    let image = scratch.crash_image();
    let reply = image.open().resume(session.id()).unwrap().last(1).unwrap().remove(0).content;
    let outcomes: Vec<_> = reply.calls().map(|call| (call.result.status, call.result.output.as_str())).collect();
    assert_eq!(outcomes, [(ToolStatus::Ok, "done"), (ToolStatus::Unknown, "half"), (ToolStatus::NotRun, "")]);
    assert!(reply.is_cut());
}

#[test]
fn streaming_needs_an_open_reply() {
    let mut session = Store::in_memory().unwrap().create_session().unwrap();
    session.open_reply(Reply::from_text("half")).unwrap();
    session.append(Prompt::new("next")).unwrap();
    assert!(matches!(session.stream(&[Delta::Text("late".into())]), Err(Error::NoOpenReply)));
    assert!(matches!(session.finish_reply(), Err(Error::NoOpenReply)));
    assert_eq!(texts(&session), ["half", "next"]);
}

#[test]
fn large_output_and_attachments_are_kept_once() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    let (output, image) = (noise(1, 200_000), noise(2, 200_000).into_bytes());
    let mut prompt = Prompt::new("look");
    prompt.attachments.push(Attachment::new("a.png", "image/png", image.clone()));
    for _ in 0..10 {
        session.append(prompt.clone()).unwrap();
        session.append(reply_with_output(&output)).unwrap();
    }
    let last = session.last(2).unwrap();
    assert_eq!(session.store().attachment(last[0].content.attachments()[0]).unwrap(), Some(image));
    assert_eq!(last[1].content.calls().next().unwrap().result.output, output);
    drop(session);
    assert!(scratch.size("data.db") < 600_000, "{}", scratch.size("data.db"));
}

#[test]
fn what_is_past_a_limit_is_refused_and_the_reply_can_still_be_sealed() {
    let store = Store::in_memory().unwrap();
    let mut session = store.create_session().unwrap();
    let huge = "x".repeat(NODE_BYTES as usize + 1);
    let file = Attachment::new("big.pdf", "application/pdf", vec![0; ATTACHMENT_BYTES as usize + 1]);
    assert!(matches!(session.append(Prompt::new(&huge)), Err(Error::TooLarge { .. })));

    session.open_reply(Reply::from_text("kept")).unwrap();
    for delta in [
        Delta::Text(huge.clone()),
        Delta::CallOutput(huge.clone()),
        Delta::Call(ToolCall::new(huge.clone(), "name", "{}")),
        Delta::Signature(Signature::new("anthropic", huge)),
        Delta::Media(file),
    ] {
        assert!(matches!(session.stream(&[Delta::Text(" and not this".into()), delta]), Err(Error::TooLarge { .. })));
    }
    assert_eq!(session.cut_reply("too long").unwrap().content.as_reply().unwrap().state, ReplyState::Cut);
    assert_eq!(texts(&session), ["kept"]);
}

/// The JSON reader has a limit on nesting and the writer has none, so the store could keep what it cannot read.
#[test]
fn json_is_stored_only_if_it_can_be_read_back() {
    let store = Store::in_memory().unwrap();
    let mut session = store.create_session().unwrap();
    let node = session.append(Prompt::new("question")).unwrap();
    for (depth, is_taken) in [(VALUE_DEPTH, true), (VALUE_DEPTH + 1, false), (200, false)] {
        let value = (0..depth)
            .fold(Value::Null, |inner, level| if level % 2 == 0 { json!([inner]) } else { json!({ "a": inner }) });
        let mut reply = reply_with_output("output");
        let Part::Call(call) = &mut reply.parts[0] else { unreachable!() };
        call.result.details = Some(value.clone());
        let call = ToolCall::clone(call);
        let attempts = [
            session.set_meta(Some(&value)),
            session.set_options(Some(&value)),
            session.set_node_meta(node, Some(&value)),
            session.append(reply.clone()).map(drop),
            session.open_reply(reply).map(drop),
            session.open_reply(Reply::default()).and_then(|_| session.stream(&[Delta::Call(call.clone())])),
            session.stream(&[Delta::Call(ToolCall::default()), Delta::CallFinished(call.result)]),
        ];
        assert!(attempts.iter().all(|attempt| attempt.is_ok() == is_taken), "{depth}: {attempts:?}");
        session.finish_reply().unwrap();
        assert!(session.meta().is_ok() && session.options().is_ok() && session.nodes().all(|node| node.is_ok()));
    }
    assert_sound(&store);
}

#[test]
fn a_node_takes_no_more_attachments_than_a_snapshot_can_carry() {
    let largest = Attachment::new("scan.pdf", "application/pdf", vec![0; ATTACHMENT_BYTES as usize]);
    let most = (NODE_ATTACHMENT_BYTES / ATTACHMENT_BYTES) as usize;
    let is_refused = |error| matches!(error, Error::TooLarge { limit: NODE_ATTACHMENT_BYTES, .. });
    let mut session = shuvarie::Store::in_memory().unwrap().create_session().unwrap();
    let mut prompt = Prompt::new("Read these");
    prompt.attachments = vec![largest.clone(); most + 1];
    assert!(is_refused(session.append(prompt).unwrap_err()));

    session.open_reply(Reply::default()).unwrap();
    session.stream(&vec![Delta::Media(largest.clone()); most]).unwrap();
    assert!(is_refused(session.stream(&[Delta::Media(largest)]).unwrap_err()));
    assert_eq!(session.finish_reply().unwrap().content.attachments().len(), most);
}
