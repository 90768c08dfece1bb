//! The requests of one session in each dialect, byte for byte.
//! A prompt cache holds only while these stay as they are.

use std::path::Path;

use serde_json::json;

use crate::support::{Protocol, Sandbox, Scripted, Server};

/// `SHUVARIE_GOLDEN_FROM` names a build to write the files from.
#[test]
fn requests_are_as_they_were() {
    let recorder = std::env::var_os("SHUVARIE_GOLDEN_FROM");
    let varying =
        regex::Regex::new(r"(signed-by-\w+-)\w+|[0-9a-f]{8}-[0-9a-f-]{27}|The system is \w+, and the date [\d-]+")
            .unwrap();
    for protocol in Protocol::ALL {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, protocol);
        let program = recorder.as_deref().unwrap_or(env!("CARGO_BIN_EXE_shuvarie").as_ref());
        let run = |args: &[&str]| {
            assert!(sandbox.command_of(program.as_ref(), args).output().unwrap().status.success(), "{args:?}")
        };
        image::RgbImage::new(1, 1).save(sandbox.work.join("dot.png")).unwrap();
        sandbox.write("a.txt", "alpha é\n");
        let read = |path: &str| json!({ "path": path });
        server.script([Scripted::empty()
            .thought("Where is it?")
            .text("Looking.")
            .call("read_file", read("a.txt"))
            .call("read_file", read("dot.png"))]);
        run(&["new"]);
        run(&["option", "set", "--included-tools", "read_file,glob"]);
        run(&["-c", "run", "Read it @dot.png"]);
        run(&["option", "set", "--temperature", "0.5", "--top-p", "0.9", "--max-tokens", "99", "--option", "seed=1"]);
        run(&["-c", "run", "Again"]);

        let sent: String = server.requests().iter().map(|request| format!("{}\n", request.text)).collect();
        let sent = varying.replace_all(&sent, "$1…").replace(sandbox.work.to_str().unwrap(), "/work");
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cli/golden/{}.jsonl", protocol.name()));
        if recorder.is_some() {
            std::fs::write(&file, &sent).unwrap();
        }
        assert_eq!(sent, std::fs::read_to_string(file).unwrap(), "{protocol:?}");
    }
}
