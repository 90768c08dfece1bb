//! The sizes that are varied, and the commands that are run at each.

use image::{Rgb, RgbImage};
use serde_json::{Value, json};

use crate::meter::Meter;
use crate::support::{Protocol, Sandbox, Scripted, Server};
use crate::workload::Workload;

#[derive(Clone, Copy)]
pub struct Series {
    pub name: &'static str,
    pub usual: usize,
    /// The larger size, in words.
    pub ten_times: &'static str,
    pub run: fn(usize, &mut Meter),
}

pub const SERIES: [Series; 10] = [
    Series { name: "nodes", usual: 30_000, ten_times: "a session of 300,000 short nodes", run: nodes },
    Series { name: "sessions", usual: 500, ten_times: "a store of 5,000 sessions", run: sessions },
    Series { name: "file", usual: 10_000_000, ten_times: "another agent's file of 100 MB", run: file },
    Series { name: "line", usual: 2_000_000, ten_times: "one line and node of 20 MB", run: line },
    Series { name: "nesting", usual: 9, ten_times: "2,000 values nested 90 deep", run: nesting },
    Series { name: "image", usual: 4_000_000, ten_times: "an image of 40 million pixels", run: image },
    Series { name: "reply", usual: 100_000, ten_times: "a streamed reply of 1 MB", run: reply },
    Series { name: "call", usual: 10_000, ten_times: "a streamed call of 100 kB", run: call },
    Series { name: "long-call", usual: 100_000, ten_times: "and of 1 MB, beside one of 100 kB", run: call },
    Series { name: "output", usual: 400_000, ten_times: "a command's output of 4 MB", run: output },
];

/// A few tokens, as models stream them.
const PIECE_BYTES: usize = 16;
const LONG_AGO: &str = "2020-01-01T00:00:00Z";

thread_local! {
    static WORKLOAD: std::cell::RefCell<Workload> = Workload::new(1).into();
}

fn prose(bytes: usize) -> String {
    let pieces = (0..bytes).step_by(500_000).map(|done| (bytes - done).min(500_000));
    WORKLOAD.with_borrow_mut(|workload| pieces.map(|bytes| workload.prose(bytes)).collect())
}

/// A log of pi's, whose messages follow one another.
fn log(number: usize, messages: impl IntoIterator<Item = Value>) -> String {
    let id = format!("00000000-0000-4000-8000-{number:012x}");
    let header = json!({ "type": "session", "version": 3, "id": id, "timestamp": LONG_AGO, "cwd": "/" });
    let entry = |(at, message): (usize, Value)| {
        let (id, parent) = (at.to_string(), at.checked_sub(1).map(|parent| parent.to_string()));
        json!({ "type": "message", "id": id, "parentId": parent, "timestamp": LONG_AGO, "message": message })
    };
    [header].into_iter().chain(messages.into_iter().enumerate().map(entry)).map(|line| format!("{line}\n")).collect()
}

fn chat(messages: usize, bytes: usize) -> impl Iterator<Item = Value> {
    let role = |at: usize| ["user", "assistant"][at % 2];
    (0..messages).map(move |at| json!({ "role": role(at), "content": [{ "type": "text", "text": prose(bytes) }] }))
}

/// Short nodes leave nothing to hide the cost of the indexes behind.
fn nodes(count: usize, meter: &mut Meter) {
    let message = |id: usize| {
        let (parent, role) = ((id > 1).then(|| id - 1), ["assistant", "user"][id % 2]);
        let content = format!("{id} {}", prose(120));
        json!({ "id": id, "parent_id": parent, "seq": id, "role": role, "content": content, "input_tokens": 1 - id % 2 })
    };
    let messages: Vec<_> = (1..=count).map(|id| message(id).to_string()).collect();
    let (sandbox, session) = (Sandbox::new(), json!({ "id": "00000000-0000-4000-8000-000000000001", "title": "long" }));
    sandbox.write("session.json", format!(r#"{{"format":1,"session":{session},"messages":[{}]}}"#, messages.join(",")));
    for args in [
        &["import", "session.json"][..],
        &["show"],
        &["tree"],
        &["export", "a.json"],
        &["export", "a.html"],
        &["backup", "a.db"],
        &["check"],
        &["check", "--repair"],
    ] {
        meter.command(&sandbox, args);
    }
    let second = {
        let store = sandbox.store();
        store.view(store.sessions().unwrap()[0].id).unwrap().first(2).unwrap()[1].id.to_string()
    };
    meter.work("`delete --node`, of all but the first", &sandbox, &["-c", "delete", "--node", &second]);
    meter.command(&sandbox, &["gc"]);
}

fn sessions(count: usize, meter: &mut Meter) {
    let sandbox = Sandbox::new();
    (0..count).for_each(|number| _ = sandbox.write(format!("logs/{number}.jsonl"), log(number, chat(4, 200))));
    for args in [&["import", "logs"][..], &["list"], &["check"], &["gc", "--older-than", "1d"], &["gc"]] {
        meter.command(&sandbox, args);
    }
}

fn file(bytes: usize, meter: &mut Meter) {
    let sandbox = Sandbox::new();
    sandbox.write("log.jsonl", log(0, chat(bytes / 2000, 1830)));
    meter.command(&sandbox, &["import", "log.jsonl"]);
}

fn line(bytes: usize, meter: &mut Meter) {
    let sandbox = Sandbox::new();
    sandbox.write("log.jsonl", log(0, chat(1, 10).chain(chat(2, bytes).skip(1))));
    for args in [&["import", "log.jsonl"][..], &["show"], &["search", "parser"], &["export", "a.html"]] {
        meter.command(&sandbox, args);
    }
}

fn nesting(levels: usize, meter: &mut Meter) {
    let (sandbox, source) = (Sandbox::new(), Sandbox::new());
    let value = (0..levels).fold(Value::Null, |inner, _| json!({ "text": prose(40), "inner": inner }));
    let mut session = source.store().create_session().unwrap();
    for _ in 0..2000 {
        let node = session.append(shuvarie::Prompt::new("deep")).unwrap();
        session.set_node_meta(node, Some(&value)).unwrap();
    }
    meter.command(&source, &["export", "a.json"]);
    sandbox.write("a.json", source.read("a.json"));
    meter.command(&sandbox, &["import", "a.json"]);
}

fn image(pixels: usize, meter: &mut Meter) {
    let (server, side) = (Server::start(), pixels.isqrt() as u32);
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let picture = RgbImage::from_fn(side, side, |x, y| Rgb([x as u8, y as u8, (x / 16 + y / 16) as u8]));
    picture.save(sandbox.work.join("a.png")).unwrap();
    meter.command(&sandbox, &["run", "@a.png"]);
}

fn reply(bytes: usize, meter: &mut Meter) {
    let text: Vec<char> = prose(bytes).chars().collect();
    let reply = text.chunks(PIECE_BYTES).fold(Scripted::empty(), |reply, piece| reply.text(&String::from_iter(piece)));
    Protocol::ALL.into_iter().for_each(|protocol| turn(protocol, &reply, meter));
}

fn call(bytes: usize, meter: &mut Meter) {
    let reply = Scripted::calls("write_file", json!({ "path": "a.md", "content": prose(bytes) }));
    Protocol::ALL.into_iter().for_each(|protocol| turn(protocol, &reply.clone().in_pieces_of(PIECE_BYTES), meter));
}

fn output(bytes: usize, meter: &mut Meter) {
    let command = format!("seq 1000000 | head -c {bytes}");
    turn(Protocol::OpenAi, &Scripted::calls("run_shell", json!({ "command": command })), meter);
}

fn turn(protocol: Protocol, reply: &Scripted, meter: &mut Meter) {
    let server = Server::start();
    server.script([reply.clone()]);
    let sandbox = Sandbox::connected(&server, protocol);
    meter.work(&format!("`run`, {protocol:?}"), &sandbox, &["run", "--permission-handle", "allow-ask", "Go"]);
}
