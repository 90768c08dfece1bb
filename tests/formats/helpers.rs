//! Importing from memory, and reading back what arrived in forms that are short to assert on.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use shuvarie::formats::{self, ExportOptions, Format, ImportOptions, Imported, Importer, Source};
use shuvarie::{
    Anchor, Attachment, Content, Delta, Error, FileChange, Node, Note, Part, Place, Prompt, Purpose, Reasoning, Reply,
    Session, SessionView, Signature, Spend, SpendingFilter, Store, Summary, TitleSource, ToolCall, ToolResult,
    ToolStatus, Usage,
};

pub fn store() -> Store {
    Store::in_memory().unwrap()
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/fixtures").join(name)
}

pub fn fixture_text(name: &str) -> String {
    std::fs::read_to_string(fixture(name)).unwrap()
}

pub fn jsonl(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

pub fn try_import(store: &Store, bytes: impl AsRef<[u8]>) -> Result<Vec<Imported>, Error> {
    let source = Source::from_reader("input", bytes.as_ref())?;
    Importer::new(store, &ImportOptions::default()).import(source, |_, _| {}).into_iter().collect()
}

/// Imports a file that holds one session.
pub fn import(store: &Store, bytes: impl AsRef<[u8]>) -> (SessionView, Imported) {
    let [imported]: [Imported; 1] = try_import(store, bytes).unwrap().try_into().unwrap();
    (store.view(imported.session).unwrap(), imported)
}

/// Imports a file that holds one session and has nothing wrong with it.
pub fn read(bytes: impl AsRef<[u8]>) -> SessionView {
    let (view, imported) = import(&store(), bytes);
    assert_eq!(imported.warnings, [""; 0]);
    assert!(view.store().check().unwrap().is_empty());
    view
}

/// Imports a file or a folder as the program does, passing over what is no session.
pub fn import_path(store: &Store, path: &Path, options: &ImportOptions) -> Vec<Imported> {
    let mut importer = Importer::new(store, options);
    let sources = formats::files_in(path).into_iter().filter_map(|file| match Source::open(file.unwrap()) {
        Err(Error::NotASession { .. }) => None,
        other => Some(other.unwrap()),
    });
    sources.flat_map(|source| importer.import(source, |_, _| {})).map(Result::unwrap).collect()
}

pub fn export(view: &SessionView, format: Format) -> String {
    let (mut options, mut out) = (ExportOptions::default(), Vec::new());
    options.format = format;
    formats::export(view, &mut out, &options).unwrap();
    String::from_utf8(out).unwrap()
}

pub fn nodes(view: &SessionView) -> Vec<Node> {
    view.nodes().map(Result::unwrap).collect()
}

/// A node on one line, such as `reply: (think) Looking. [read ok: two lines]`.
pub fn line(node: &Node) -> String {
    let mut words = vec![match &node.content {
        Content::Note(note) if !note.in_context => "aside:".to_owned(),
        content if content.is_cut() => "cut:".to_owned(),
        content => format!("{}:", content.kind()),
    }];
    match &node.content {
        Content::Reply(reply) => words.extend(reply.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.trim().to_owned()),
            Part::Reasoning(thought) => Some(format!("({})", thought.text)),
            Part::Call(call) => Some(format!("[{} {}: {}]", call.name, call.result.status, call.result.output)),
            _ => None,
        })),
        other => words.push(other.text().into_owned()),
    }
    words.extend(node.content.attachments().iter().map(|it| format!("<{} {}>", it.media_type, it.size)));
    words.join(" ")
}

pub fn path(view: &SessionView) -> Vec<String> {
    view.path().map(|node| line(&node.unwrap())).collect()
}

pub fn off_path(view: &SessionView) -> Vec<String> {
    nodes(view).iter().filter(|node| !view.is_active(node.id).unwrap()).map(line).collect()
}

/// What a model would see.
pub fn context(view: &SessionView) -> Vec<String> {
    let context = view.context(u64::MAX).unwrap();
    context.summary.iter().chain(&context.nodes).map(line).collect()
}

/// The requests in the store's ledger, and their sums.
pub fn spent(store: &Store) -> (u64, Usage) {
    let (mut requests, mut sum) = (0, Usage::default());
    for model in store.spending(&SpendingFilter::default()).unwrap() {
        requests += model.requests;
        sum.input += model.usage.input;
        sum.cached += model.usage.cached;
        sum.output += model.usage.output;
        sum.cost = sum.cost.into_iter().chain(model.usage.cost).reduce(|one, other| one + other);
    }
    (requests, sum)
}

/// Checks a snapshot against what the reader of Shuvarie 0.5 requires, and returns it.
pub fn valid_format_1(snapshot: &str) -> Value {
    const NULLABLE: &str = "provider model scene leaf_id parent_id created_at updated_at model_code worker \
                            original_content new_content content_base64 anchor";
    let check = |object: &Value, required: &str, also_nullable: &str| {
        required.split(' ').for_each(|key| assert!(!object[key].is_null(), "{object} lacks {key}"));
        for (key, _) in object.as_object().unwrap().iter().filter(|(_, value)| value.is_null()) {
            assert!(key == also_nullable || NULLABLE.split_whitespace().any(|it| it == key), "{key} is null");
        }
    };
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let snapshot: Value = serde_json::from_str(snapshot).unwrap();
    assert_eq!(snapshot["format"], 1);
    check(&snapshot, "session messages", "");
    check(&snapshot["session"], "id title", "");
    check(&snapshot["scroll"], "sticky", "");
    let mut seqs = std::collections::HashMap::new();
    for message in items(&snapshot["messages"]) {
        check(&message, "id seq role", "duration_ms");
        assert!(["user", "assistant", "system"].iter().any(|role| message["role"] == *role));
        let (id, seq) = (message["id"].as_u64().unwrap(), message["seq"].as_u64().unwrap());
        assert!(id > 0 && seqs.insert(id, seq).is_none());
        assert!(message["parent_id"].as_u64().is_none_or(|parent| seqs[&parent] < seq));
        items(&message["attachments"]).iter().for_each(|it| check(it, "seq kind name media_type size sha256", ""));
    }
    for call in items(&snapshot["tool_calls"]) {
        check(&call, "message_id seq name", "");
        assert!(seqs.contains_key(&call["message_id"].as_u64().unwrap()));
    }
    assert!(snapshot["session"]["leaf_id"].as_u64().is_some_and(|leaf| leaf == 0 || seqs.contains_key(&leaf)));
    snapshot
}

/// Exports `view`, imports that into an empty store, and checks that nothing differs.
pub fn assert_round_trips(view: &SessionView) {
    let snapshot = export(view, Format::Json);
    valid_format_1(&snapshot);
    let copy = read(&snapshot);
    assert_eq!(nodes(&copy), nodes(view));
    assert_eq!(export(&copy, Format::Json), snapshot);
}

pub fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        std::fs::write(to.join(entry.file_name()), std::fs::read(entry.path()).unwrap()).unwrap();
    }
}

/// A session with every kind of node and part, and all that a session can have besides.
pub fn everything(store: &Store) -> Session {
    let image = || Attachment::new("dot.png", "image/png", b"not really a picture".to_vec());
    let mut session = store.create_session().unwrap();
    let mut prompt = Prompt::new("Paint the fence\u{2028}白 🎨");
    prompt.expanded = Some("Please: paint the fence".into());
    prompt.attachments = vec![image(), Attachment::new("plan.pdf", "application/pdf", b"%PDF-1.7".to_vec())];
    session.append(prompt).unwrap();

    let (mut signed, mut withheld) = (Reasoning::default(), Reasoning::default());
    (signed.text, signed.signature) = ("Which colour?".into(), Some(Signature::new("anthropic", "c2ln")));
    signed.duration_ms = Some(40);
    withheld.signature.insert(Signature::new("anthropic", "aGlkZGVu")).redacted = true;
    let mut reply = Reply::default();
    reply.parts = vec![Part::Reasoning(signed), Part::Reasoning(withheld), Part::Text("Looking.".into())];
    use ToolStatus::{Denied, Error, Killed, NotRun, Ok, Unknown};
    for status in [Ok, Error, Denied, Killed, Unknown, NotRun] {
        let mut call = ToolCall::new(format!("call-{status}"), "run_shell", r#"{"command":"paint"}"#);
        call.result = ToolResult::new(status, status.as_str());
        reply.parts.push(call.into());
    }
    let mut call = ToolCall::new("", "edit_file", "{not json");
    call.result = ToolResult::new(Ok, "long output\n".repeat(3000));
    (call.result.attachments, call.result.duration_ms) = (vec![image()], Some(7));
    call.result.change = Some(FileChange::new("fence.txt", "@@ -1 +1 @@\n-bare\n+white\n"));
    call.result.details = Some(json!({ "coats": [1, 0.1] }));
    reply.parts.extend([call.into(), Part::Text(String::new()), Part::Media(image()), Part::Text("Painted.".into())]);
    let mut usage = Usage::new(100, 20);
    (usage.cached, usage.cache_write, usage.reasoning, usage.cost) = (60, 10, 5, Some(0.1 + 0.2));
    (reply.usage, reply.duration_ms, reply.prefix) = (Some(usage), Some(900), Some("0f".into()));
    (reply.provider, reply.model, reply.scene) = (Some("local".into()), Some("model-a".into()), Some("Plan".into()));
    let painted = session.append(reply).unwrap();
    session.set_label(painted, Some("first coat")).unwrap();
    session.set_node_meta(painted, Some(&json!({ "mine": null }))).unwrap();

    let kept = session.append(Prompt::new("Now the gate")).unwrap();
    session.open_reply(Reply::default()).unwrap();
    session.stream(&[Delta::Text("The ga".into())]).unwrap();
    session.cut_reply("interrupted").unwrap();
    session.append(Summary::new("The fence is white.", Some(kept))).unwrap();
    session.record(Spend::new(Purpose::Summary, Usage::new(50, 5))).unwrap();
    session.append(Note::new("$ ls", false)).unwrap();
    let mut note = Note::new("Rain is due", true);
    note.attachments = vec![image()];
    session.append(note).unwrap();
    session.append(Summary::new("All is painted.", None)).unwrap();
    session.append(Prompt::new("And the shed")).unwrap();
    session.append(Reply::default()).unwrap();
    session.replay().unwrap();
    session.append(Reply::from_text("Tomorrow.")).unwrap();
    session.undo().unwrap();

    session.set_title("Painting", TitleSource::Model).unwrap();
    session.rename(Some("fence")).unwrap();
    session.set_options(Some(&json!({ "temperature": 0.2 }))).unwrap();
    session.set_meta(Some(&json!(["anything"]))).unwrap();
    let mut place = Place::default();
    (place.draft, place.anchor) = ("and the ro".into(), Some(Anchor { node: kept, row: 2 }));
    session.place_writer().write(&place).unwrap();
    session
}
