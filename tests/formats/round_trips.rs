//! Ours to ours loses nothing, format 1 goes both ways, and a broken snapshot is refused whole.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use shuvarie::formats::{self, ExportOptions, Format, ImportOptions, Importer, Source};
use shuvarie::{
    Delta, Error, Note, Part, Prompt, Reasoning, Reply, Session, Summary, ToolCall, ToolResult, ToolStatus,
};

use crate::helpers::*;

#[test]
fn ours_to_ours_loses_nothing() {
    let session = everything(&store());
    assert_round_trips(&session);
    let copy = read(export(&session, Format::Json));
    let mut info = session.info().unwrap();
    (info.holder, info.model) = (None, Some("model-a".into()));
    assert_eq!(copy.info().unwrap(), info);
    assert_eq!((copy.options().unwrap(), copy.meta().unwrap()), (session.options().unwrap(), session.meta().unwrap()));
    assert_eq!(
        (copy.place().unwrap(), copy.spending().unwrap()),
        (session.place().unwrap(), session.spending().unwrap())
    );
    for node in nodes(&copy) {
        for attachment in node.content.attachments() {
            assert_eq!(copy.store().attachment(attachment).unwrap().unwrap().len() as u64, attachment.size);
        }
    }
    copy.store().resume(copy.id()).unwrap().redo().unwrap();
    assert_eq!(path(&copy).pop().unwrap(), "reply: Tomorrow.");
    assert_eq!(
        read(export(&session.fork_session(None).unwrap(), Format::Json)).info().unwrap().origin.unwrap().session,
        info.id
    );
}

#[test]
fn random_trees_round_trip_whatever_the_clock_says() {
    const TEXTS: [&str; 6] = ["", " ", "a\n", "\n\nb", "\0\u{1b}[2J\u{9b}\"\\", "😀"];
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let clock = std::sync::Mutex::new(random.fork());
        let store =
            store().with_clock(move || shuvarie::Timestamp::from_second(clock.lock().unwrap().i64(0..9)).unwrap());
        let (mut session, mut ids) = (store.create_session().unwrap(), vec![None]);
        for _ in 0..20 {
            session.set_leaf(ids[random.usize(..ids.len())]).unwrap();
            let shape = [random.u8(..5), random.u8(..4), random.u8(..4), random.u8(..4), random.u8(..4)];
            let mut text = || TEXTS[random.usize(..TEXTS.len())].to_owned();
            let parts = shape[1..].iter().filter_map(|part| match part {
                0 => Some(Part::Text(text())),
                1 => Some(Part::Reasoning(Reasoning::default())),
                2 => {
                    let mut call = ToolCall::new(text(), text(), text());
                    call.result = ToolResult::new(ToolStatus::Ok, text());
                    call.result.details = Some(json!({ "format_1": { "stderr": text(), "worker": text() } }));
                    Some(call.into())
                }
                _ => None,
            });
            let mut reply = Reply::default();
            reply.parts = parts.collect();
            let appended = match shape[0] {
                0 => session.append(Prompt::new(text())),
                1 => session.append(Note::new(text(), true)),
                2 => session.append(Summary::new(text(), None)),
                _ => session.append(reply),
            };
            ids.push(Some(appended.unwrap()));
        }
        assert_eq!(nodes(&read(export(&session, Format::Json))), nodes(&session), "seed {seed}");
    }
}

#[test]
fn long_strings_stand_once_and_a_summary_carries_its_tail() {
    let session = everything(&store());
    let snapshot = export(&session, Format::Json);
    assert_eq!(snapshot.matches("long output").count(), 3000);
    let summary = &valid_format_1(&snapshot)["messages"][4]["content"];
    assert!(
        ["The fence is white.", "Now the gate", "The ga"].iter().all(|text| summary.as_str().unwrap().contains(text))
    );
}

#[test]
fn without_its_extra_keys_ours_is_still_the_same_conversation() {
    let view = read(fixture_text("pi.jsonl"));
    let mut snapshot = valid_format_1(&export(&view, Format::Json));
    snapshot.as_object_mut().unwrap().retain(|key, _| !key.starts_with("shuvarie"));
    snapshot["messages"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|it| drop(it.as_object_mut().unwrap().remove("shuvarie")));
    let plain = read(snapshot.to_string());
    assert_eq!((&path(&plain)[..6], plain.branches().unwrap()), (&path(&view)[..6], 2));
}

#[test]
fn an_edited_snapshot_is_read_as_it_was_edited() {
    let mut snapshot = valid_format_1(&export(&read(fixture_text("pi.jsonl")), Format::Json));
    (snapshot["messages"][0]["content"], snapshot["tool_calls"]) = (json!("Edited"), json!([]));
    assert_eq!(path(&read(snapshot.to_string()))[..2], ["prompt: Edited <image/png 69>", "reply: (Short)"]);
}

#[test]
fn a_snapshot_of_shuvarie_0_5_arrives_with_its_spliced_summary() {
    let view = read(fixture_text("format-1.json"));
    let expected = [
        "prompt: Bake bread <image/png 69>",
        "reply: Checking. [run_shell error: exit 1:\nno wheat] (No wheat) [write_file ok: wrote] Use rye.",
        "summary: Rye bread was chosen.",
        "prompt: How long?",
        "cut: An ho",
        "prompt: Go on",
    ];
    assert_eq!(path(&view), expected);
    assert_eq!(off_path(&view), ["prompt: Go on"]);
    let reply = nodes(&view).remove(1);
    assert_eq!(view.place().unwrap().anchor, Some(shuvarie::Anchor { node: reply.id, row: 3 }));
    assert_eq!(reply.content.calls().last().unwrap().result.change.as_ref().unwrap().diff, "@@ -0,0 +1,1 @@\n+rye\n");
    // The last request sizes the context, and the whole turn is what was paid for.
    assert_eq!((reply.content.as_reply().unwrap().usage.unwrap().input, spent(view.store()).1.input), (120, 300));

    let again = valid_format_1(&export(&view, Format::Json));
    let (turn, call) = (&again["messages"][1], &again["tool_calls"][0]);
    assert_eq!([&turn["input_tokens"], &turn["request"]["input_tokens"]], [300, 120]);
    assert_eq!([&call["output"], &call["stderr"]], ["exit 1:", "no wheat"]);
    assert_round_trips(&view);
}

fn edited(pointer: &str, value: Value) -> String {
    let mut snapshot: Value = serde_json::from_str(&fixture_text("format-1.json")).unwrap();
    *snapshot.pointer_mut(pointer).unwrap() = value;
    format!("{snapshot:#}")
}

#[test]
fn the_leaf_may_be_zero_or_null_and_the_keys_in_any_order() {
    assert!(path(&read(edited("/session/leaf_id", json!(0)))).is_empty());
    assert_eq!(path(&read(edited("/session/leaf_id", Value::Null))).len(), 3);
    let snapshot: Value = serde_json::from_str(&fixture_text("format-1.json")).unwrap();
    let members =
        ["scroll", "tool_calls", "messages", "session", "format"].map(|key| format!("\"{key}\":{}", snapshot[key]));
    assert_eq!(nodes(&read(format!("{{\"new\":[{{}}],{}}}", members.join(",")))), nodes(&read(snapshot.to_string())));
}

#[test]
fn a_broken_snapshot_is_refused_with_its_cause_before_anything_is_stored() {
    let text = fixture_text("format-1.json");
    let cases = [
        (text[..text.len() / 2].to_owned(), "line 5: it ends too soon"),
        (text.clone() + "{}", "more after its end"),
        (text.replace("\"session\"", "\"other\""), "no `session`"),
        (text.replace("\"format\":1,", ""), "`format`"),
        (edited("/session/id", json!("../../x")), "UUID"),
        (edited("/session/leaf_id", json!(99)), "the leaf, message 99, is missing"),
        (edited("/messages/3/role", json!("robot")), "robot"),
        (edited("/messages/3/id", json!(1)), "two messages have the id 1"),
        (edited("/messages/3/parent_id", json!(99)), "the parent 99 of message 4 is missing"),
        (edited("/messages/0/parent_id", json!(2)), "lies below it"),
        (edited("/tool_calls/0/message_id", json!(99)), "message 99 is missing"),
        (edited("/messages/0/attachments/0/content_base64", json!("AAAA")), "does not match its sha256"),
    ];
    for (snapshot, cause) in cases {
        let refusal = formats::Source::from_reader("x.json", snapshot.as_bytes()).unwrap_err();
        assert!(matches!(refusal, Error::BrokenSnapshot { .. }) && refusal.to_string().contains(cause), "{refusal}");
    }
    let later_extras = export(&read(&text), Format::Json).replace("\"version\":1", "\"version\":3");
    for newer in [r#"{"messages":"changed","format":3}"#, &later_extras] {
        assert!(matches!(try_import(&store(), newer), Err(Error::Newer { found: 3, .. })));
    }
}

/// It is copied, checked and read again in pieces, and this one is many pieces long.
#[test]
fn a_long_snapshot_is_read_in_any_order_and_refused_wherever_it_breaks() {
    let mut session = store().create_session().unwrap();
    for number in 0..40 {
        session.append(Prompt::new(format!("{number} ").repeat(number * 1500))).unwrap();
    }
    let text = export(&session, Format::Json);
    let mut snapshot: Value = serde_json::from_str(&text).unwrap();
    snapshot["messages"].as_array_mut().unwrap().reverse();
    for text in [&text, &snapshot.to_string()] {
        assert_eq!(nodes(&read(text)), nodes(&session));
    }
    for line in [4, 42] {
        let mut lines: Vec<&str> = text.lines().collect();
        lines[line - 1] = "{broken},";
        let error = try_import(&store(), lines.join("\n")).unwrap_err().to_string();
        assert!(error.contains(&format!("line {line}:")), "{error}");
    }
}

/// A snapshot that is too large to be copied in memory.
fn large_snapshot() -> (Session, String) {
    let mut session = store().create_session().unwrap();
    for number in 0..10 {
        session.append(Prompt::new(format!("é{number} ").repeat(120_000))).unwrap();
    }
    let text = export(&session, Format::Json);
    (session, text)
}

#[test]
fn a_large_snapshot_reads_the_same_however_it_was_saved() {
    let (session, text) = large_snapshot();
    let marked = format!("\u{feff}{text}");
    let wide: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let compressed = zstd::encode_all(text.as_bytes(), 1).unwrap();
    for saved in [text.as_bytes(), marked.as_bytes(), &wide, &compressed] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, saved).unwrap();
        let store = store();
        import_path(&store, file.path(), &ImportOptions::default());
        assert!(nodes(&store.view(session.id()).unwrap()) == nodes(&session));
    }
}

#[test]
fn a_large_snapshot_may_be_replaced_once_it_is_open_but_not_written_over() {
    let (session, text) = large_snapshot();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("session.json");
    let edited = text.replace("é9", "é0");
    let store = store();
    let import = |source| Importer::new(&store, &ImportOptions::default()).import(source, |_, _| {}).remove(0);

    std::fs::write(&path, &text).unwrap();
    std::fs::File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let source = Source::open(&path).unwrap();
    std::fs::write(&path, &edited).unwrap();
    let error = import(source).unwrap_err().to_string();
    assert!(error.contains("session.json") && error.contains("changed while it was read"), "{error}");
    assert!(store.sessions().unwrap().is_empty());

    std::fs::write(&path, &text).unwrap();
    let source = Source::open(&path).unwrap();
    std::fs::remove_file(&path).unwrap();
    std::fs::write(&path, &edited).unwrap();
    import(source).unwrap();
    assert!(nodes(&store.view(session.id()).unwrap()) == nodes(&session));
}

#[test]
fn the_trash_and_a_reply_that_is_being_written_are_left_out() {
    let mut session = store().create_session().unwrap();
    let deleted = session.append(Prompt::new("Deleted")).unwrap();
    session.delete_node(deleted).unwrap();
    session.append(Prompt::new("Kept")).unwrap();
    session.open_reply(Reply::default()).unwrap();
    session.stream(&[Delta::Text("Half".into())]).unwrap();
    for format in [Format::Json, Format::Markdown, Format::Html] {
        let mut options = ExportOptions::default();
        options.format = format;
        let exported = formats::export(&session, &mut std::io::sink(), &options).unwrap();
        assert_eq!((exported.nodes, exported.left_out_open_reply), (1, true));
    }
    let view = session.store().view(session.id()).unwrap();
    assert_eq!(path(&read(export(&view, Format::Json))), ["prompt: Kept"]);
    drop(session);
    assert_eq!(path(&read(export(&view, Format::Json))), ["prompt: Kept", "cut: Half"]);
}

#[test]
fn a_file_is_private_and_is_replaced_only_when_asked() {
    let folder = tempfile::tempdir().unwrap();
    let session = everything(&shuvarie::Store::open(folder.path().join("store")).unwrap());
    let (file, mut options) = (folder.path().join("out.json"), ExportOptions::default());
    std::fs::write(&file, "mine").unwrap();
    assert!(matches!(formats::export_to_file(&session, &file, &options), Err(Error::Exists(_))));
    assert_eq!(std::fs::read(&file).unwrap(), b"mine");

    options.overwrite = true;
    formats::export_to_file(&session, &file, &options).unwrap();
    assert_eq!(std::fs::read_to_string(&file).unwrap(), export(&session, Format::Json));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    for refused in ["store", "store/data.db", "store/data.db-wal", "store/files.db", "absent/out.json"] {
        assert!(formats::export_to_file(&session, &folder.path().join(refused), &options).is_err(), "{refused}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn an_output_that_closes_ends_the_export_with_its_error() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    drop(reader);
    let failure = formats::export(&everything(&store()), &mut writer, &ExportOptions::default()).unwrap_err();
    assert!(matches!(failure, Error::Io { cause, .. } if cause.kind() == std::io::ErrorKind::BrokenPipe));
}
