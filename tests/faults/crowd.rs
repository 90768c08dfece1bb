//! Sixteen processes at once on one store, working on their own sessions and each other's, beside a large import.

use std::collections::HashSet;

use fastrand::Rng;
use shuvarie::Kind;

use crate::evidence::{life_goes_on, printed_is_stored};
use crate::props::{plant, seed, session_id, slowly, snapshot};
use crate::support::{Protocol, Ran, Sandbox, Scripted, Server};

const PROCESSES: u8 = 16;

#[test]
fn a_crowd_shares_a_store() {
    crowd(8, 10_000);
}

#[test]
#[ignore = "the long form"]
fn a_crowd_shares_a_store_for_long() {
    crowd(125, 300_000);
}

fn crowd(commands_each: usize, imported_nodes: u64) {
    let server = Server::start();
    // A reply repeats the tag of the prompt that it answers, so one that is written under another's prompt shows.
    server.respond(|request| {
        let tag =
            request.text.rsplit_once("tag-").and_then(|(_, rest)| rest.split_once(';')).map_or("", |(tag, _)| tag);
        slowly(Scripted::empty(), &format!("{tag}/"), 30)
    });
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    (0..PROCESSES).for_each(|number| _ = plant(&sandbox, number, 2, "start"));
    sandbox.write("large.json", snapshot(99, imported_nodes, "imported"));

    let import = sandbox.spawn(&["import", "large.json"]);
    let ran: Vec<(String, Ran)> = std::thread::scope(|scope| {
        let sandbox = &sandbox;
        let work = |number| scope.spawn(move || commands(sandbox, number, commands_each));
        (0..PROCESSES).map(work).collect::<Vec<_>>().into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let import = import.wait();
    assert_eq!(import.code, Some(0), "{import:?}");

    let store = sandbox.store();
    assert_eq!(store.view(session_id(99)).unwrap().info().unwrap().nodes, imported_nodes);
    let mut stored_prompts = HashSet::new();
    for session in (0..PROCESSES).map(|number| store.view(session_id(number)).unwrap()) {
        for node in session.nodes().skip(2).map(Result::unwrap) {
            let text = node.content.text().into_owned();
            if node.content.kind() == Kind::Prompt {
                assert!(stored_prompts.insert(text), "a prompt was stored twice");
                continue;
            }
            let prompt = session.node(node.parent.unwrap()).unwrap().content.text().into_owned();
            let tag = prompt.strip_prefix("tag-").and_then(|tag| tag.strip_suffix(';')).unwrap();
            let answer: String = (0..30).map(|word| format!("{tag}/{word} ")).collect();
            assert!(
                answer.starts_with(&text) && (answer == text || node.content.is_cut()),
                "{text:?} under {prompt:?}"
            );
        }
    }
    for (prompt, ran) in ran.iter().filter(|(prompt, _)| prompt.starts_with("tag-")) {
        printed_is_stored(ran, &store);
        assert!(ran.code != Some(0) || stored_prompts.contains(prompt), "{prompt} was lost");
        assert!(!ran.stderr.contains("is in use") || !stored_prompts.contains(prompt), "{prompt} got past the lock");
    }
    let said = |words| ran.iter().filter(|(_, ran)| ran.stderr.contains(words)).count();
    println!(
        "{} commands: {} found their session in use, {} were taken over",
        ran.len(),
        said("is in use"),
        said("was taken over")
    );
    drop(store);
    sandbox.ok(&["-s", &session_id(0).to_string(), "title", "The newest"]);
    life_goes_on(&sandbox);
}

/// Each command's last argument, and how it ended.
fn commands(sandbox: &Sandbox, number: u8, count: usize) -> Vec<(String, Ran)> {
    let mut rng = Rng::with_seed(seed() << 8 | u64::from(number));
    let command = |step| {
        // Other people's sessions are few, so that they are fought over.
        let session = session_id(if rng.bool() { number } else { rng.u8(..3) }).to_string();
        let prompt = format!("tag-{number}.{step};");
        let mut args = vec!["--json", "-s", &session];
        args.extend((rng.u8(..3) == 0).then_some("--take-over"));
        args.extend_from_slice(match rng.u8(..20) {
            0..10 => &["run"],
            10 | 11 => &["undo"],
            12 | 13 => &["redo"],
            14 => &["title", "Retitled"],
            15 => &["search", "start"],
            16 => &["export", "-"],
            17 => &["list"],
            18 => &["gc", "--dry-run"],
            _ => &["show"],
        });
        if args.last() == Some(&"run") {
            args.push(&prompt);
        }
        let ran = sandbox.run(&args);
        let is_harmless =
            ["no prompt on the active path", "nothing to redo"].iter().any(|words| ran.stderr.contains(words));
        assert!(matches!(ran.code, Some(0 | 3)) || is_harmless, "{args:?}: {ran:?}");
        (args[args.len() - 1].to_owned(), ran)
    };
    (0..count).map(command).collect()
}
