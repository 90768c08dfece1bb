//! Seeded mutation of what the program itself reads: settings, command lines, and an editor's requests.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::mutation::{mutate_bytes, mutate_values, rounds};
use crate::support::{Editor, Protocol, Sandbox};

fn mutated(seed: &str, round: u64) -> Vec<u8> {
    let mut random = Rng::with_seed(round);
    let mut bytes = seed.as_bytes().to_vec();
    for _ in 0..random.usize(1..4) {
        mutate_bytes(&mut bytes, &mut random);
    }
    bytes
}

#[test]
fn mutated_settings_are_read_or_refused_with_a_hint() {
    let settings = r##"db { global-store #false }
context { keep-recent-tokens 0x10; }
models { model "a\tb" { context-window 1_000; input-price 1.5e0; output-price 2 } }
permissions { commands { deny "git push *"; }
    paths { ask "src/{a,b}/**" #"raw"#; } }
/* gone */ scenes { scene name="Plan" { system-prompts { prelude "é \u{1F600}"; } } }
tools { mcp { stdio name="s" { command "x"; envs inherit=#false { env "A" "${B}"; } } } }
"##;
    let sandbox = Sandbox::new();
    sandbox.configure(settings);
    sandbox.ok(&["list"]);
    for round in 0..rounds() {
        sandbox.write(sandbox.config_dir().join("config.kdl"), mutated(settings, round));
        let ran = sandbox.run(&["list"]);
        assert!(ran.code == Some(0) || ran.code == Some(1) && ran.stderr.contains("hint:"), "round {round}: {ran:?}");
    }
}

#[test]
fn no_mutated_command_line_runs_unasked() {
    let line = "touch made && A=1 env touch \"made\" $(touch made) <(touch made) | cat > made\nfor é in a; do touch made; done <<E\n`touch made`\nE";
    let bench = Bench::new(Protocol::OpenAi);
    for batch in 0..rounds().div_ceil(30) {
        let call =
            |round| ("run_shell", json!({ "command": String::from_utf8_lossy(&mutated(line, batch * 30 + round)) }));
        assert!(bench.statuses("deny-ask", &(0..30).map(call).collect::<Vec<_>>()).contains("denied"));
        assert_eq!(bench.sandbox.work.read_dir().unwrap().count(), 1, "batch {batch}");
    }
}

#[test]
fn an_editors_mutated_requests_end_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.config_dir().join("config.kdl"), "files { record #false }");
    let mut editor = Editor::start(&sandbox);
    let session = editor.new_session(&sandbox.work);
    editor.peer.ask("session/set_config_option", json!({ "sessionId": session, "configId": "model", "value": "echo" }));
    let blocks = json!([
        { "type": "text", "text": "/amend é 1" },
        { "type": "resource_link", "name": "a", "uri": "file:///none#L2:1" },
        { "type": "resource", "resource": { "uri": "a.png", "blob": "AAAA" } },
    ]);
    let request = |method: &str, params: Value| json!({ "id": "mutated", "method": method, "params": params });
    let requests = [
        request("session/prompt", json!({ "sessionId": session, "prompt": blocks })),
        request(
            "session/prompt",
            json!({ "sessionId": session, "prompt": [{ "type": "text", "text": "/undo --with-files" }] }),
        ),
        request("session/prompt", json!({ "sessionId": session, "prompt": [{ "type": "text", "text": "Hello" }] })),
        request("session/set_config_option", json!({ "sessionId": session, "configId": "mode", "value": "ask" })),
        request("session/list", json!({ "cursor": "18446744073709551615" })),
    ];
    for round in 0..rounds() {
        let mut changed = requests.clone();
        mutate_values(&mut changed, &mut Rng::with_seed(round));
        for request in changed {
            editor.peer.send(request.to_string());
            editor.peer.send(mutated(&request.to_string(), round));
        }
        assert!(editor.peer.ask("initialize", json!({}))["result"].is_object(), "round {round}");
        editor.peer.heard.clear();
    }
    assert_eq!(editor.peer.close(), Some(0));
    assert_eq!(sandbox.store().check().unwrap(), []);
}
