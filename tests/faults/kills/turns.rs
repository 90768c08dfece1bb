//! Kills in a turn, a compaction and a move in the tree.

use std::fs;

use serde_json::json;
use shuvarie::{Kind, ToolStatus};

use super::Killer;
use crate::evidence::{life_goes_on, printed_is_stored};
use crate::props::{path_ids, plant, slowly};
use crate::support::{Received, Sandbox, Scripted};

const USE_TOOLS: &str = "Use your tools";
const CALLS: usize = 3;

pub fn reply(request: &Received) -> Scripted {
    if !request.text.contains(USE_TOOLS) || request.text.contains("ran-0") {
        return slowly(Scripted::empty().thought("Let me think").pause(2), "wörd", 60);
    }
    (0..CALLS).fold(Scripted::says("Working"), |reply, number| {
        let command = format!("echo >> ran-{number}; for line in 1 2 3; do echo line $line; sleep 0.01; done");
        reply.call("run_shell", json!({ "command": command }))
    })
}

pub fn summary() -> Scripted {
    slowly(Scripted::empty(), "gist", 30).text("The end.")
}

pub fn streaming(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let id = plant(sandbox, 1, 4, "earlier");
    let ran = killer.strike(sandbox, "run", &["--json", "-c", "run", "Tell me more"]);
    let store = sandbox.store();
    printed_is_stored(&ran, &store);
    let session = store.view(id).unwrap();
    let last = session.last(1).unwrap().remove(0);
    match last.depth {
        3 => "before the prompt",
        _ if !session.turn_is_cut().unwrap() => {
            assert!(last.content.text().ends_with("wörd59 "), "a reply that was cut passes for whole: {last:?}");
            "after the reply"
        }
        _ if ran.stdout.contains("wörd") => "in mid-reply",
        _ => "before the first word",
    }
}

pub fn tools(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let id = plant(sandbox, 1, 4, "earlier");
    let ran = killer.strike(sandbox, "run", &["--json", "-c", "run", "--permission-handle", "allow-all", USE_TOOLS]);
    printed_is_stored(&ran, &sandbox.store());
    life_goes_on(sandbox);

    let nodes = sandbox.store().view(id).unwrap().last(10).unwrap();
    let statuses: Vec<ToolStatus> =
        nodes.iter().flat_map(|node| node.content.calls()).map(|call| call.result.status).collect();
    for number in 0..CALLS {
        let runs = fs::read(sandbox.work.join(format!("ran-{number}"))).map_or(0, |marks| marks.len());
        match statuses.get(number) {
            Some(ToolStatus::Ok) => assert_eq!(runs, 1),
            Some(ToolStatus::Unknown) => assert!(runs <= 1),
            Some(ToolStatus::NotRun) | None => assert_eq!(runs, 0, "call {number} ran, and the store does not say so"),
            Some(other) => panic!("call {number} is {other}"),
        }
    }
    match statuses.iter().find(|status| **status != ToolStatus::Ok) {
        Some(ToolStatus::Unknown) => "in a call",
        None if statuses.len() == CALLS => "after the calls",
        _ => "before a call",
    }
}

pub fn compaction(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let id = plant(sandbox, 1, 40, "earlier");
    let before = path_ids(&sandbox.store().view(id).unwrap());
    let ran = if killer.rng.bool() {
        killer.strike(sandbox, "compact", &["compact"])
    } else {
        killer.strike(sandbox, "fork", &["fork", &before[39].to_string(), "--summarize"])
    };
    let session = sandbox.store().view(id).unwrap();
    assert!(path_ids(&session).starts_with(&before));
    let added = session.after(before[39], 10).unwrap();
    if added.is_empty() {
        assert!(ran.code.is_none() && ran.stdout.is_empty(), "{ran:?}");
        return "absent";
    }
    assert_eq!((added.len(), added[0].content.kind()), (1, Kind::Summary));
    assert!(added[0].content.text().contains("gist29 The end."), "{added:?}");
    "whole"
}

pub fn forks(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let id = plant(sandbox, 1, 1000, "earlier");
    let before = path_ids(&sandbox.store().view(id).unwrap());
    let node = before[800].to_string();
    // The lengths of the sessions' paths, newest first, and the first session's nodes, once it is done.
    let (kind, args, done): (_, &[&str], _) = match killer.rng.u8(..4) {
        0 => ("fork", &["fork", &node], (vec![800], 1000)),
        1 => ("copy", &["fork", &node, "--new-session"], (vec![800, 1000], 1000)),
        2 => ("undo", &["undo"], (vec![998], 1000)),
        _ => ("delete", &["-c", "delete", "--node", &node], (vec![800], 800)),
    };
    let ran = killer.strike(sandbox, kind, &[&["--json"], args].concat());
    let store = sandbox.store();
    let paths: Vec<_> = store.sessions().unwrap().iter().map(|info| path_ids(&store.view(info.id).unwrap())).collect();
    assert!(paths.iter().all(|path| before.starts_with(path)));
    let found = (paths.iter().map(Vec::len).collect(), store.view(id).unwrap().info().unwrap().nodes);
    if found == done {
        return "whole";
    }
    assert_eq!((found, ran.stdout.as_str()), ((vec![1000], 1000), ""), "{args:?}");
    "absent"
}
