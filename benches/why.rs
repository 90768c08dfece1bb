//! `why` and `blame` over 3,000 imported sessions, in wall time: `cargo bench --bench why`.
//!
//! Each session makes 20 edits of 10 lines, in 200 files. One file has the last 2,000 lines that were written to it.

#[path = "../tests/support/mod.rs"]
pub mod support;

use std::time::Instant;

use serde_json::json;

use self::support::Sandbox;

const SESSIONS: usize = 3000;
const EDITS: usize = 20;
const FILES: usize = 200;

fn main() {
    let sandbox = Sandbox::new();
    sandbox.identify_to_git();
    let mut files = vec![Vec::new(); FILES];
    for session in 0..SESSIONS {
        let id = |number: usize| format!("{session:08x}-0000-4000-8000-{number:012x}");
        let mut messages = Vec::new();
        for edit in session * EDITS..(session + 1) * EDITS {
            let text =
                String::from_iter((0..10).map(|line| format!("    let value_{edit}_{line} = compute({line})?;\n")));
            let input =
                json!({ "file_path": format!("src/{}/mod.rs", edit % FILES), "old_string": "", "new_string": text });
            files[edit % FILES].push(text);
            messages.extend([
                json!({ "role": "user", "content": format!("Make change {edit}") }),
                json!({ "role": "assistant", "id": format!("m{edit}"), "content": [{ "type": "tool_use", "id": "t", "name": "Edit", "input": input }] }),
                json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "t", "content": "Updated." }] }),
            ]);
        }
        let lines = messages.iter().zip(1..).map(|(message, number)| {
            let at = jiff::Timestamp::from_second(1_600_000_000 + (session * 100 + number) as i64).unwrap();
            let line = json!({
                "type": message["role"], "message": message, "uuid": id(number), "parentUuid": (number > 1).then(|| id(number - 1)),
                "sessionId": id(0), "cwd": sandbox.work, "timestamp": at,
            });
            format!("{line}\n")
        });
        sandbox.write(format!("../logs/{}.jsonl", id(0)), String::from_iter(lines));
    }
    // The last commit adds 50 lines to each of ten files.
    for end in [295, 300] {
        (0..10).for_each(|file| _ = sandbox.write(format!("src/{file}/mod.rs"), files[file][100..end].concat()));
        sandbox.sh("git init -q && git add -A && git commit -qm more");
    }
    sandbox.ok(&["import", "../logs"]);
    let began = Instant::now();
    assert_eq!(sandbox.json(&["why"])["unmatched"], 0);
    println!("The first question, which builds the index, took {:.1?}.\n", began.elapsed());

    let median = |work: &dyn Fn()| {
        let mut times = [(); 9].map(|()| (Instant::now(), work()).0.elapsed());
        times.sort();
        times[4]
    };
    println!("| work | Shuvarie | git |\n|---|--:|--:|");
    for (work, ours, gits) in [
        ("`why`, 500 lines", ["why", "HEAD"], "git show"),
        ("`blame`, 2,000 lines", ["blame", "src/0/mod.rs"], "git blame src/0/mod.rs"),
    ] {
        println!(
            "| {work} | {:.0?} | {:.0?} |",
            median(&|| drop(sandbox.ok(&ours))),
            median(&|| drop(sandbox.sh(gits)))
        );
    }
}
