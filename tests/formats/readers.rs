//! Each format's fixture holds that format's traps. Variants that cannot share a file with them are written here.

use serde_json::{Value, json};
use shuvarie::formats::{ImportOptions, Imported};
use shuvarie::{Error, OriginReason, Part, SessionView, Store, TitleSource};

use crate::helpers::*;

fn import_fixture(name: &str) -> (Store, Vec<SessionView>, Vec<Imported>) {
    let store = store();
    let imported = import_path(&store, &fixture(name), &ImportOptions::default());
    assert!(imported.iter().all(|it| it.warnings.is_empty()), "{imported:?}");
    assert!(store.check().unwrap().is_empty());
    let views: Vec<_> = imported.iter().map(|it| store.view(it.session).unwrap()).collect();
    views.iter().for_each(assert_round_trips);
    (store, views, imported)
}

/// The origins of the session's signatures. None may be replayed, so no reply has a prefix.
fn signed_by(view: &SessionView) -> Vec<String> {
    let replies: Vec<_> = nodes(view).iter().filter_map(|node| node.content.as_reply().cloned()).collect();
    assert!(replies.iter().all(|reply| reply.prefix.is_none()));
    let parts = replies.into_iter().flat_map(|reply| reply.parts);
    parts.filter_map(|part| if let Part::Reasoning(it) = part { Some(it.signature?.origin) } else { None }).collect()
}

#[test]
fn claude_code_keeps_its_one_true_branch_and_no_false_one() {
    let (store, views, _) = import_fixture("claude-code/session.jsonl");
    let expected = [
        "note: Caveat: local commands follow",
        "note: /model opus",
        "note: <bash-input>ls</bash-input>",
        "note: <ide_opened_file>a.rs</ide_opened_file>",
        "prompt: Fix the bug <image/png 69>",
        "reply: (Look first) [Read ok: fn a() {}] [Edit ok: edited]",
        "note: Skill text",
        "reply: Fixed.",
        "prompt: Ask a helper",
        "reply: [Task ok: Three.]",
        "reply: [Agent ok: a, b, c]",
        "note: and be brief",
        "aside: API Error",
        "summary: The bug was fixed.",
        "prompt: Thanks",
        "reply: Welcome.",
    ];
    assert_eq!(path(&views[0]), expected);
    assert_eq!(off_path(&views[0]), ["prompt: Add tabs", "reply: Tabs added."]);
    assert_eq!(context(&views[0]), [13, 10, 11, 14, 15].map(|index| expected[index]));
    assert_eq!(signed_by(&views[0]), ["anthropic"]);

    let info = views[0].info().unwrap();
    assert_eq!(info.id.to_string(), "11111111-1111-4111-8111-111111111111");
    assert_eq!((info.title.as_str(), info.model.as_deref(), info.workspace), ("Bug fix", Some("claude-x"), None));
    assert_eq!(views[0].meta().unwrap().unwrap()["source"]["folder"], "/home/dev/app");
    let edit = nodes(&views[0])[5].clone();
    assert_eq!(edit.created_at.to_string(), "2026-03-01T10:00:06Z");
    let change = edit.content.calls().last().unwrap().result.change.clone().unwrap();
    assert_eq!((change.path.as_str(), change.diff.as_str()), ("a.rs", "@@ -1,1 +1,1 @@\n-fn a() {}\n+fn b() {}\n"));
    let (requests, usage) = spent(&store);
    assert_eq!((requests, usage.input, usage.cached, usage.output), (8, 800, 720, 20 + 5 + 7 + 8 + 2 + 9 + 1 + 4));
}

#[test]
fn claude_code_subagents_are_workers_of_the_call_that_ran_them() {
    let (store, views, imported) = import_fixture("claude-code");
    assert_eq!(imported.iter().map(Imported::is_worker).collect::<Vec<_>>(), [false, true, true]);
    assert_eq!(path(&views[1]), ["note: Count the files", "reply: Three."]);
    assert_eq!(views[2].info().unwrap().title, "Naming files");
    let caller = |worker: &Imported| line(&views[0].node(worker.origin.unwrap().node.unwrap()).unwrap());
    assert_eq!(
        [caller(&imported[1]), caller(&imported[2])],
        ["reply: [Task ok: Three.]", "reply: [Agent ok: a, b, c]"]
    );
    assert_eq!(store.sessions().unwrap().len(), 1);
    assert_eq!(store.search("gamma", 5).unwrap().len(), 1);
}

fn claude(uuid: &str, parent: Option<&str>, role: &str, text: &str) -> Value {
    json!({ "type": role, "uuid": uuid, "parentUuid": parent, "sessionId": "s", "message": { "id": uuid, "content": text } })
}

#[test]
fn claude_code_titles_follow_their_precedence() {
    let command = "<command-message>review</command-message><command-name>/review</command-name><command-args>a.rs</command-args>";
    let mut lines = vec![claude("u", None, "user", command), claude("a", Some("u"), "assistant", "Fine.")];
    let titles = [
        (json!({ "type": "summary", "summary": "Elsewhere", "leafUuid": "x" }), "/review a.rs"),
        (json!({ "type": "summary", "summary": "Summed", "leafUuid": "a" }), "Summed"),
        (json!({ "type": "custom-title", "customTitle": "Mine" }), "Mine"),
        (json!({ "type": "ai-title", "aiTitle": "Drafted" }), "Mine"),
    ];
    for (record, title) in titles {
        lines.push(record);
        assert_eq!(read(jsonl(&lines)).info().unwrap().title, title);
    }
}

#[test]
fn claude_code_rewinding_past_a_command_is_a_true_branch() {
    let view = read(jsonl(&[
        claude("u1", None, "user", "One"),
        claude("a1", Some("u1"), "assistant", "1"),
        claude("c", Some("a1"), "user", "<command-name>/review</command-name>"),
        claude("a2", Some("c"), "assistant", "Reviewed"),
        claude("u2", Some("a1"), "user", "Two"),
    ]));
    assert_eq!(off_path(&view), ["note: /review", "reply: Reviewed"]);
}

#[test]
fn claude_code_resumed_in_a_new_file_is_counted_once() {
    let (store, first) = (store(), fixture_text("claude-code/session.jsonl"));
    let own = try_import(&store, &first).unwrap();
    let before = spent(&store);
    let resumed = try_import(&store, first + &jsonl(&[claude("next", Some("a8"), "user", "Again")])).unwrap();
    assert_ne!(resumed[0].session, own[0].session);
    assert_eq!(spent(&store), before);
}

#[test]
fn codex_takes_each_thing_once_and_keeps_what_was_rolled_back() {
    let (store, views, _) = import_fixture("codex/rollout.jsonl");
    let expected = [
        "aside: Sandbox rules",
        "aside: <environment_context>here</environment_context>",
        "note: Context with no tag",
        "prompt: Pick a cache <image/png 69>",
        "reply: (Compare) [web_search ok: ] [shell error: no such file] [apply_patch ok: patched]",
        "reply: An LRU.",
        "prompt: Add a TTL",
        "cut: [shell unknown: ]",
    ];
    assert_eq!(path(&views[0]), expected);
    assert_eq!(off_path(&views[0]), ["prompt: Use Redis", "reply: Redis it is.", "summary: Chose Redis."]);
    assert_eq!(signed_by(&views[0]), ["openai"]);
    let info = views[0].info().unwrap();
    assert_eq!((info.title.as_str(), info.model.as_deref()), ("Caching", Some("gpt-y")));
    let (requests, usage) = spent(&store);
    assert_eq!((requests, usage.input, usage.output), (4, 350, 35));
}

#[test]
fn codex_fork_keeps_inherited_replies_and_does_not_pay_for_them_again() {
    let (store, views, imported) = import_fixture("codex");
    assert_eq!(path(&views[1]), ["prompt: Pick a cache", "reply: An LRU.", "prompt: Size it", "reply: 1000 entries."]);
    let origin = imported[1].origin.unwrap();
    assert_eq!((origin.session, origin.reason), (imported[0].session, OriginReason::Worker));
    assert_eq!(spent(&store).1.output, 35 + 7);
}

#[test]
fn codex_is_read_in_its_older_and_newer_forms() {
    let item =
        |role, text| json!({ "type": "message", "role": role, "content": [{ "type": "input_text", "text": text }] });
    let items =
        [item("user", "<user_instructions>x</user_instructions>"), item("user", "Hi"), item("assistant", "Hello")];
    let header = json!({ "id": "old", "timestamp": "2025-08-01T10:00:00Z", "instructions": null });
    let bare = jsonl(&[header.clone(), json!({ "record_type": "state" })]) + &jsonl(&items);
    let document = json!({ "session": header, "items": items }).to_string();
    let wrapped = items.clone().map(|item| json!({ "type": "response_item", "ordinal": 1, "payload": item }));
    let paginated = jsonl(&[json!({ "type": "session_meta", "payload": { "id": "new" } })]) + &jsonl(&wrapped);
    let compressed = zstd::encode_all(paginated.as_bytes(), 0).unwrap();
    for file in [bare.as_bytes(), document.as_bytes(), paginated.as_bytes(), &compressed] {
        assert_eq!(path(&read(file)), ["note: <user_instructions>x</user_instructions>", "prompt: Hi", "reply: Hello"]);
    }

    let encrypted = json!({ "type": "compacted", "payload": { "message": "", "replacement_history": items } });
    let summary = "summary: The earlier conversation was shortened to these messages.\n\nUser: Hi\n\nAssistant: Hello";
    assert_eq!(context(&read(paginated + &jsonl(&[encrypted]))), [summary]);
}

#[test]
fn codex_that_ends_in_a_rollback_has_its_leaf_above_it_and_its_name_in_the_index() {
    let home = tempfile::tempdir().unwrap();
    let day = home.path().join("sessions/2026/03/01");
    std::fs::create_dir_all(&day).unwrap();
    let rollback = json!({ "type": "event_msg", "payload": { "type": "thread_rolled_back", "num_turns": 1 } });
    std::fs::write(day.join("rollout.jsonl"), fixture_text("codex/rollout.jsonl") + &jsonl(&[rollback])).unwrap();
    let names = ["Old", "New"].map(|name| json!({ "id": "22222222-2222-4222-8222-222222222222", "thread_name": name }));
    std::fs::write(home.path().join("session_index.jsonl"), jsonl(&names)).unwrap();
    let store = store();
    let view = store.view(import_path(&store, home.path(), &ImportOptions::default())[0].session).unwrap();
    assert_eq!((path(&view).pop().unwrap().as_str(), view.info().unwrap().title.as_str()), ("reply: An LRU.", "New"));
}

#[test]
fn pi_keeps_its_tree_labels_and_kept_tail() {
    let (store, views, _) = import_fixture("pi.jsonl");
    let expected = [
        "prompt: Write a poem <image/png 69>",
        "reply: (Short) [edit ok: written]",
        "reply: Done.",
        "note: A branch that was left behind:\n\nRhyme was dropped.",
        "prompt: Make it longer",
        "reply: Longer.",
        "summary: A poem was written.",
        "aside: $ ls\npoem.txt",
        "note: Be kind",
    ];
    assert_eq!(path(&views[0]), expected);
    assert_eq!(off_path(&views[0]), ["prompt: Make it rhyme", "cut: [edit not-run: ]"]);
    assert_eq!(context(&views[0]), [6, 4, 5, 8].map(|index| expected[index]));
    assert_eq!(nodes(&views[0])[2].label.as_deref(), Some("first draft"));
    assert_eq!(signed_by(&views[0]), ["google"]);
    let info = views[0].info().unwrap();
    assert_eq!((info.title.as_str(), info.title_source), ("Poem", TitleSource::User));
    let (requests, usage) = spent(&store);
    assert_eq!((requests, usage.input, usage.output, usage.cost), (4, 400, 20, Some(1.0)));
}

#[test]
fn pi_version_1_is_the_same_session_after_pi_upgrades_it() {
    let said = |role, text| json!({ "type": "message", "message": { "role": role, "content": text } });
    let header =
        json!({ "type": "session", "id": "s", "branchedFrom": "/x/2026_33333333-3333-4333-8333-333333333333.jsonl" });
    let compaction = json!({ "type": "compaction", "summary": "Counted", "firstKeptEntryIndex": 3 });
    let mut entries = [header, said("user", "One"), said("assistant", "1"), said("user", "Two"), compaction];
    let (view, imported) = import(&store(), jsonl(&entries));
    assert_eq!(context(&view), ["summary: Counted", "prompt: Two"]);
    assert_eq!(imported.origin.unwrap().reason, OriginReason::Fork);
    for (index, entry) in entries.iter_mut().enumerate().skip(1) {
        (entry["id"], entry["parentId"]) =
            (json!(index.to_string()), json!((index > 1).then(|| (index - 1).to_string())));
    }
    assert_eq!(import(view.store(), jsonl(&entries)).1.added, 0);
}

#[test]
fn opencode_is_a_chain_that_ends_at_its_revert_point() {
    let (store, views, _) = import_fixture("opencode.json");
    let expected = [
        "prompt: Lint it <image/png 69>",
        "note: file contents",
        "reply: (Run it) [bash error: not found] [task ok: installed]",
        "reply: Clean.",
        "aside: Half a summ",
        "summary: Linted.",
    ];
    assert_eq!(path(&views[0]), expected);
    assert_eq!(off_path(&views[0]), ["prompt: Format it", "cut: [bash unknown: ]"]);
    assert_eq!(views[0].branches().unwrap(), 1);
    assert_eq!(context(&views[0]), ["summary: Linted.", "reply: Clean."]);
    assert_eq!((views[0].info().unwrap().title.as_str(), signed_by(&views[0]).len()), ("Linting", 1));
    let (requests, usage) = spent(&store);
    assert_eq!((requests, usage.input, usage.output, usage.cost), (3, 300, 7 + 5 + 5, Some(1.0)));

    let at_a_part =
        fixture_text("opencode.json").replace(r#"{"messageID":"msg_7"}"#, r#"{"messageID":"msg_2","partID":"prt_23"}"#);
    assert_eq!(path(&read(at_a_part)).pop().unwrap(), "reply: (Run it) [bash error: not found]");
}

#[test]
fn opencode_version_2_has_flat_messages() {
    let tool = json!({ "type": "tool", "id": "c", "name": "ls", "state": { "status": "completed", "content": [{ "text": "a" }] } });
    let export = json!({
        "info": { "id": "ses_2", "parentID": "ses_1", "location": { "directory": "/app" } },
        "messages": [
            { "id": "1", "type": "user", "text": "List" },
            { "id": "2", "type": "model-switched" },
            { "id": "3", "type": "synthetic", "text": "Go on" },
            { "id": "4", "type": "assistant", "content": [tool, { "type": "text", "text": "One file." }] },
        ],
    });
    let (view, imported) = import(&store(), export.to_string());
    assert_eq!(path(&view), ["prompt: List", "note: Go on", "reply: [ls ok: a] One file."]);
    assert_eq!(imported.origin.unwrap().session, read(fixture_text("opencode.json")).id());
}

#[test]
fn slo_is_the_union_of_its_log_and_its_archives() {
    for name in ["slo", "slo/events.jsonl"] {
        let (store, views, imported) = import_fixture(name);
        let expected = [
            "prompt: Compare a and b",
            "reply: Reading. [read ok: text a] [read ok: text b]",
            "reply: They differ.",
            "prompt: How?",
            "reply: In one letter.",
            "summary: Two files were read.",
            "note: Step 2",
        ];
        assert_eq!(path(&views[0]), expected);
        assert_eq!(context(&views[0]), [5, 3, 4, 6].map(|index| expected[index]));
        assert_eq!((views[0].info().unwrap().title.as_str(), spent(&store).0), ("Comparing", 0));
        assert_eq!((imported.len(), imported[1].origin.unwrap().session), (2, imported[0].session));
        assert_eq!(path(&views[1]), ["prompt: Read b", "reply: Read."]);
    }
}

#[test]
fn cliver_is_read_from_jsonl_and_from_sqlite_as_one_session() {
    let (store, views, _) = import_fixture("cliver");
    assert_eq!(path(&views[0]), ["prompt: Hello?", "prompt: Hello?", "reply: Bonjour, café."]);
    let info = views[0].info().unwrap();
    assert_eq!((info.title.as_str(), info.updated_at.to_string().as_str()), ("Greeting", "2026-03-20T09:02:00Z"));

    let folder = tempfile::tempdir().unwrap();
    let running = rusqlite::Connection::open(folder.path().join("cliver.db")).unwrap();
    let rows = r#"
        PRAGMA journal_mode = WAL;
        CREATE TABLE sessions (id TEXT PRIMARY KEY, title TEXT, created_at TEXT);
        CREATE TABLE turns (id INTEGER PRIMARY KEY, session_id, role, content, message_json, timestamp);
        INSERT INTO sessions VALUES ('0a1b2c3d', 'Greeting', NULL), ('empty', NULL, NULL), ('b', 'Tools', '2026-06-01 08:00:00');
        INSERT INTO turns (session_id, role, content, message_json) VALUES
            ('0a1b2c3d', 'user', 'Hello?', NULL), ('0a1b2c3d', 'user', 'Hello?', NULL), ('b', 'user', 'List', 'torn{'),
            ('b', 'assistant', '', '{"role":"assistant","tool_calls":[{"id":"1","name":"ls","args":{}}]}'),
            ('b', 'tool', 'a', '{"role":"tool","tool_call_id":"1","content":"a"}');"#;
    running.execute_batch(rows).unwrap();
    let imported = import_path(&store, folder.path(), &ImportOptions::default());
    assert_eq!((imported.len(), imported[0].session, imported[0].added), (2, info.id, 0));
    let tools = store.view(imported[1].session).unwrap();
    assert_eq!(path(&tools), ["prompt: List", "reply: [ls ok: a]"]);
    assert_eq!(tools.info().unwrap().created_at.to_string(), "2026-06-01T08:00:00Z");
}

#[test]
fn messages_read_the_same_in_every_wrapping() {
    let messages: Vec<Value> = serde_json::from_str(&fixture_text("messages.json")).unwrap();
    let wrapped = json!({ "tools": [], "messages": messages });
    let pretty: String = messages.iter().map(|message| format!("{message:#}\n")).collect();
    let files = [
        json!(messages).to_string(),
        format!("{wrapped:#}"),
        json!({ "history": messages }).to_string(),
        jsonl(&messages),
        pretty,
    ];
    let (store, views, _) = import_fixture("messages.json");
    let expected = [
        "note: Be brief",
        "prompt: Weather? <image/* 0>",
        "reply: (Ask) [weather ok: snow] [weather ok: bad arguments]",
        "reply: [weather ok: sun]",
        "reply: [clock ok: noon]",
        "reply: Snow and sun.",
    ];
    assert_eq!(path(&views[0]), expected);
    for file in files {
        assert_eq!(path(&read(&file)), expected);
        assert_eq!(import(&store, &file).1.added, 0);
    }
}

#[test]
fn each_line_may_be_a_whole_conversation() {
    let chat = |answer| json!([{ "role": "user", "content": "hi" }, { "role": "Assistant", "content": answer }]);
    let store = store();
    let file =
        jsonl(&[json!({ "model": "m", "messages": chat("Hello") }), chat("Hey"), json!({ "messages": chat("Yo") })]);
    let imported = try_import(&store, &file).unwrap();
    let answers: Vec<_> = imported
        .iter()
        .map(|it| nodes(&store.view(it.session).unwrap()).iter().map(line).collect::<Vec<_>>())
        .collect();
    assert_eq!(answers, ["Hello", "Hey", "Yo"].map(|answer| ["prompt: hi".to_owned(), format!("reply: {answer}")]));
    assert!(try_import(&store, &file).unwrap().iter().all(|it| it.added == 0));
}

#[test]
fn what_is_no_session_is_named_as_such() {
    let no_conversation = jsonl(&[claude("u", None, "user", "<command-name>/exit</command-name>")]);
    let files = [
        "",
        " \n",
        "# Notes\n",
        "[]",
        "[1, 2]",
        "{}",
        r#"{"name":"x","items":[{"a":1}]}"#,
        "{\"a\":1}\n{\"a\":2}",
        &no_conversation,
    ];
    for file in files.map(str::as_bytes).into_iter().chain([&b"\x89PNG\r\n\0\xff{ "[..]]) {
        let refusal = try_import(&store(), file).unwrap_err();
        assert!(matches!(refusal, Error::NotASession { .. }), "{refusal}");
    }
}

#[test]
fn a_picture_beside_a_result_is_kept_though_it_has_no_text() {
    let picture = json!({ "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "aGk=" } });
    let messages = json!([
        { "role": "user", "content": "look" },
        { "role": "assistant", "content": [{ "type": "tool_use", "id": "a", "name": "shoot", "input": {} }] },
        { "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "a", "content": "done" }, picture] },
    ]);
    assert_eq!(nodes(&read(messages.to_string()))[2].content.attachments().len(), 1);
}

#[test]
fn a_blank_label_in_a_snapshot_is_none() {
    let mut session = store().create_session().unwrap();
    let node = session.append(shuvarie::Prompt::new("first")).unwrap();
    session.set_label(node, Some("bookmark")).unwrap();
    let snapshot = export(&session, shuvarie::formats::Format::Json).replace("bookmark", " ");
    assert_eq!(nodes(&read(snapshot))[0].label, None);
}
