//! Any stored path gives a request that any provider accepts, with the same bytes across a restart.

use fastrand::Rng;
use serde_json::json;
use shuvarie::{
    Attachment, Content, NodeId, Note, Part, Prompt, Reasoning, Reply, ReplyState, Session, Signature, Summary,
    ToolCall, ToolResult, ToolStatus,
};

use crate::attachments::png;
use crate::support::{Protocol, Sandbox, Scripted, Server};

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn text(rng: &mut Rng) -> String {
    pick(rng, &["", " \n\t", "plain words", "🦀 日本語\u{2028}", "\0\x1b[2J", "trailing space "]).to_owned()
}

fn attachments(rng: &mut Rng) -> Vec<Attachment> {
    let kinds = [
        ("image/png", png(4, 4)),
        ("image/jpeg", png(4, 4)),
        ("image/png", b"torn".to_vec()),
        ("audio/wav", vec![255]),
    ];
    let (media_type, bytes) = pick(rng, &kinds);
    (rng.u8(..8) == 0).then(|| Attachment::new("file", media_type, bytes)).into_iter().collect()
}

fn part(rng: &mut Rng) -> Part {
    use ToolStatus::{Denied, Error, Killed, Ok, Pending, Running};
    match rng.u8(..4) {
        0 => Part::Text(text(rng)),
        1 => {
            let mut thought = Reasoning::default();
            let origin = pick(rng, &["anthropic", "openai", "google"]);
            (thought.text, thought.signature) =
                (text(rng), rng.bool().then(|| Signature::new(origin, "signed-by-nobody")));
            Part::Reasoning(thought)
        }
        _ => {
            let id = pick(rng, &["", "call_0", "call_1", "call|with:marks", &"long".repeat(30)]).to_owned();
            let name = pick(rng, &["read_file", "", "mcp.server/tool", &"n".repeat(99)]).to_owned();
            let mut call =
                ToolCall::new(id, name, pick(rng, &["", "{}", r#"{"path":"a"}"#, r#"{"cut"#, "[1]", "free text"]));
            call.result = ToolResult::new(pick(rng, &[Ok, Ok, Error, Denied, Killed, Running, Pending]), text(rng));
            call.result.attachments = attachments(rng);
            call.into()
        }
    }
}

fn content(rng: &mut Rng, path: &[NodeId]) -> Content {
    match rng.u8(..10) {
        0..3 => {
            let mut prompt = Prompt::new(text(rng));
            prompt.attachments = attachments(rng);
            prompt.into()
        }
        3 => Note::new(text(rng), rng.bool()).into(),
        4 => Summary::new(text(rng), path.get(rng.usize(..=path.len())).copied()).into(),
        _ => {
            let mut reply = Reply::default();
            reply.parts = (0..rng.u8(..5)).map(|_| part(rng)).collect();
            reply.state = pick(rng, &[ReplyState::Complete, ReplyState::Cut]);
            reply.into()
        }
    }
}

fn grow(session: &mut Session, rng: &mut Rng) {
    let mut all = Vec::new();
    for _ in 0..rng.u8(1..25) {
        if !all.is_empty() && rng.u8(..10) == 0 {
            session.fork(pick(rng, &all)).unwrap();
        }
        let path: Vec<NodeId> = session.path().map(|node| node.unwrap().id).collect();
        all.push(session.append(content(rng, &path)).unwrap());
    }
}

#[test]
fn random_trees_give_acceptable_and_repeatable_requests() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    server.respond(|_| Scripted::empty().thought("hm").text("fine"));
    for seed in 0..30 {
        let (mut rng, mut session) = (Rng::with_seed(seed), sandbox.store().create_session().unwrap());
        grow(&mut session, &mut rng);
        session.set_options((seed % 5 == 0).then(|| json!({ "included_tools": "none" })).as_ref()).unwrap();
        let (id, leaf, is_cut) = (session.id(), session.leaf().unwrap(), session.turn_is_cut().unwrap());
        drop(session);

        for protocol in Protocol::ALL {
            let (id_text, model) = (id.to_string(), format!("{}/mock", protocol.name()));
            let prompt = if is_cut { &[][..] } else { &["next"] };
            let ran = sandbox.run(&[&["-s", &id_text, "-m", &model, "run"], prompt].concat());
            assert_eq!((server.take_violations(), ran.code), (vec![], Some(0)), "seed {seed}, {protocol:?}: {ran:?}");
            let first = server.last().text;
            sandbox.store().resume(id).unwrap().set_leaf(leaf).unwrap();
            if protocol as u64 == seed % 4 {
                sandbox.ok(&[&["-s", &id_text, "run"], prompt].concat());
                assert_eq!(server.last().text, first, "seed {seed}, {protocol:?}");
                sandbox.store().resume(id).unwrap().set_leaf(leaf).unwrap();
            }
        }
    }
}

#[test]
fn a_request_is_the_same_with_and_without_a_restart() {
    for protocol in Protocol::ALL {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, protocol);
        let reply = Scripted::empty().thought("hm").text("Looking.").call("list_dir", json!({}));
        server.script([reply, Scripted::error(400, "not now")]);
        sandbox.fails(&["run", "go"], 1, &["not now"]);
        sandbox.ok(&["-c", "run"]);
        let requests = server.requests();
        assert_eq!(requests[1].text, requests[2].text);
    }
}

#[test]
fn empty_replies_results_and_repeated_ids_poison_nothing() {
    for protocol in Protocol::ALL {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, protocol);
        sandbox.write("empty", "");
        let read = || Scripted::empty().raw_call("same", "read_file", r#"{"path":"empty"}"#);
        server.script([
            Scripted::says("start"),
            Scripted::empty(),
            Scripted::says(" \n"),
            Scripted::empty().thought("only"),
            read(),
            read(),
        ]);
        sandbox.ok(&["run", "first"]);
        for prompt in ["empty", "blank", "reasoning", "twice", "after"] {
            sandbox.ok(&["-c", "run", prompt]);
        }
        assert_eq!(server.requests().len(), 8);
    }
}

#[test]
fn a_signature_goes_back_only_where_it_still_holds() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::Anthropic);
    let signatures_in = |args: &[&str]| {
        sandbox.ok(args);
        server.last().text.matches("signed-by-").count()
    };
    let interleaved = Scripted::empty().thought("a").text("one").redacted_thought().thought("b").text("two");
    server.script([interleaved, Scripted::says("from B"), Scripted::says("partly").half_thought("cut short").cut()]);
    server.respond(|request| {
        if request.is_summary() { Scripted::says("so far") } else { Scripted::empty().thought("c").text("ok") }
    });

    sandbox.ok(&["run", "to A"]);
    assert_eq!(signatures_in(&["-c", "-m", "chat/mock", "run", "to B"]), 0);
    assert_eq!(signatures_in(&["-c", "-m", "claude/mock", "run", "to A again"]), 3);
    let blocks = server.last().body["messages"][1]["content"].as_array().unwrap().clone();
    let order: Vec<&str> = blocks.iter().map(|block| block["type"].as_str().unwrap()).collect();
    assert_eq!(order, ["thinking", "text", "redacted_thinking", "thinking", "text"]);
    assert!(!server.last().text.contains("cut short"));
    assert_eq!(signatures_in(&["-c", "run", "more"]), 4);

    sandbox.ok(&["compact"]);
    assert_eq!(signatures_in(&["-c", "run", "after a summary"]), 0);
    assert_eq!(signatures_in(&["-c", "run", "and again"]), 1);
    sandbox.write("AGENTS.md", "A new system prompt.");
    assert_eq!(signatures_in(&["-c", "run", "under new rules"]), 0);
}

#[test]
fn anthropic_gets_cache_markers_on_the_system_prompt_and_the_last_two_user_messages() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::Anthropic);
    sandbox.ok(&["run", "one"]);
    ["two", "three"].iter().for_each(|prompt| drop(sandbox.ok(&["-c", "run", prompt])));
    let body = server.last().body;
    let is_marked = |blocks: &serde_json::Value| blocks[0]["cache_control"]["type"] == "ephemeral";
    assert!(is_marked(&body["system"]));
    assert_eq!(
        [0, 1, 2, 3, 4].map(|index| is_marked(&body["messages"][index]["content"])),
        [false, false, true, false, true]
    );
}
