//! Compaction appends a summary, and never removes history.

use serde_json::{Value, json};
use shuvarie::{Prompt, Reply};

use crate::sessions::id_at;
use crate::support::{Protocol, Received, Sandbox, Scripted, Server};

fn with_window(protocol: Protocol, window: u64) -> (Server, Sandbox) {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, protocol);
    sandbox.configure(&format!("models {{ model \"mock\" {{ context-window {window} }} }}"));
    server.limit_window(window, false);
    let mut summaries = 0;
    server.respond(move |request| {
        summaries += u32::from(request.is_summary());
        Scripted::says(&if request.is_summary() { format!("summary-{summaries}.") } else { "fine".to_owned() })
    });
    (server, sandbox)
}

/// A session of turns whose replies have so many tokens.
fn seed(sandbox: &Sandbox, replies: impl IntoIterator<Item = usize>) {
    let mut session = sandbox.store().create_session().unwrap();
    for (turn, tokens) in replies.into_iter().enumerate() {
        session.append(Prompt::new(format!("prompt-{turn}."))).unwrap();
        session.append(Reply::from_text(format!("answer-{turn}. {}", "and ".repeat(tokens)))).unwrap();
    }
}

fn summaries(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.path().into_iter().filter(|node| node["kind"] == "summary").collect()
}

fn summary_requests(server: &Server) -> Vec<Received> {
    server.requests().into_iter().filter(Received::is_summary).collect()
}

#[test]
fn it_runs_at_70_percent_cuts_between_turns_and_builds_on_itself() {
    for protocol in Protocol::BOTH {
        let (server, sandbox) = with_window(protocol, 10_000);
        seed(&sandbox, [1000; 6]);
        sandbox.ok(&["-c", "run", "under"]);
        assert!(summaries(&sandbox).is_empty());

        assert!(sandbox.ok(&["-c", "run", &"and ".repeat(500)]).stderr.contains("Compacting session history…"));
        assert_eq!(summaries(&sandbox)[0]["kept"], id_at(&sandbox, 8));
        let sent = server.last().text;
        assert!(sent.contains("summary-1.") && sent.contains("prompt-4.") && !sent.contains("answer-3."));

        sandbox.ok(&["compact", "mind", "the quinces"]);
        let asked = summary_requests(&server).pop().unwrap().text;
        assert!(asked.contains("summary-1.") && asked.contains("mind the quinces") && !asked.contains("answer-3."));
        assert_eq!(sandbox.path().len(), 18);
        sandbox.ok(&["fork", &id_at(&sandbox, 1)]);
        assert_eq!(sandbox.json(&["context"])["has_summary"], false);
    }
}

#[test]
fn it_runs_in_mid_turn_and_cuts_inside_a_turn_that_is_too_long() {
    for protocol in Protocol::BOTH {
        let (server, sandbox) = with_window(protocol, 8000);
        sandbox.write("big", "and ".repeat(1800));
        server.script(vec![Scripted::calls("read_file", json!({ "path": "big" })); 3]);
        sandbox.ok(&["run", "read it three times"]);
        let kinds: Vec<Value> = sandbox.path().iter().map(|node| node["kind"].clone()).collect();
        assert_eq!(kinds, ["prompt", "reply", "reply", "reply", "summary", "reply"]);
        assert_eq!(summaries(&sandbox)[0]["kept"], id_at(&sandbox, 3));
    }
}

#[test]
fn a_small_window_still_gets_the_newest_result() {
    let (server, sandbox) = with_window(Protocol::OpenAi, 4096);
    sandbox.write("big", format!("first-word {} last-word", "and ".repeat(3500)));
    server.script([Scripted::calls("read_file", json!({ "path": "big" }))]);
    sandbox.ok(&["run", "read it"]);
    assert!(["read it", "first-word", "clipped", "last-word"].iter().all(|word| server.last().text.contains(word)));
}

#[test]
fn a_request_over_the_window_is_announced_though_the_server_takes_it() {
    let (server, sandbox) = with_window(Protocol::OpenAi, 4000);
    server.limit_window(100_000, false);
    assert!(sandbox.ok(&["run", &"and ".repeat(6000)]).stderr.contains("may not see all of it"));
}

#[test]
fn an_overflow_error_compacts_and_the_turn_goes_on() {
    for protocol in Protocol::BOTH {
        let (server, sandbox) = with_window(protocol, 100_000);
        server.limit_window(6000, false);
        seed(&sandbox, [1000; 7]);
        assert_eq!(sandbox.ok(&["-c", "run", "go"]).stdout, "fine\n");
        assert!(summaries(&sandbox).len() == 1 && sandbox.path().iter().all(|node| node["interrupted"] == false));
    }
}

#[test]
fn history_larger_than_the_window_is_summarised_in_pieces_that_fit() {
    let (server, sandbox) = with_window(Protocol::OpenAi, 8000);
    seed(&sandbox, [20_000].into_iter().chain([1000; 30]));
    let said = sandbox.ok(&["-c", "run", "go"]).stderr;
    let pieces = summary_requests(&server);
    assert!(
        pieces.len() > 6
            && server.requests().iter().all(|request| request.tokens() <= 8000)
            && !said.contains("leaves out")
    );
    assert!((0..29).all(|turn| pieces.iter().any(|piece| piece.text.contains(&format!("answer-{turn}.")))));
    assert!(pieces[5].text.contains("summary-5."));
    assert_eq!((summaries(&sandbox).len(), &sandbox.json(&["cost"])["requests"]), (1, &json!(pieces.len() + 1)));
}

#[test]
fn a_huge_history_costs_no_more_than_the_cap_and_says_what_is_left_out() {
    let (server, sandbox) = with_window(Protocol::OpenAi, 8000);
    seed(&sandbox, [1000; 300]);
    assert!(sandbox.ok(&["compact"]).stderr.contains("cap of 24 pieces, so the summary leaves out the oldest"));
    let pieces = server.requests();
    assert!(pieces.len() <= 24 && pieces.iter().any(|piece| piece.text.contains("answer-297.")));
}

#[test]
fn a_summary_that_fails_changes_nothing() {
    let (server, sandbox) = with_window(Protocol::Anthropic, 10_000);
    seed(&sandbox, [1000; 8]);
    let before = sandbox.json(&["tree"]);
    let failures = [
        (Scripted::error(400, "no thanks"), "no thanks"),
        (Scripted::says(" "), "empty"),
        (Scripted::says("half").length_limit(), "cut off"),
    ];
    for (reply, cause) in failures.clone() {
        server.script([reply.clone(), reply]);
        sandbox.fails(&["compact"], 1, &[cause]);
        sandbox.fails(&["fork", &id_at(&sandbox, 3), "--summarize"], 1, &[cause]);
    }
    server.script([Scripted::says("half").hang()]);
    let compacting = sandbox.spawn(&["compact"]);
    server.wait_for_requests(7);
    compacting.kill();
    assert_eq!(sandbox.json(&["tree"]), before);

    for (reply, cause) in failures {
        server.script([reply]);
        let said = sandbox.ok(&["-c", "run", "go"]).stderr;
        assert!(said.contains(cause) && said.contains("leaves out the oldest turns"), "{said}");
        assert!(!server.last().text.contains("answer-0.") && server.last().text.contains("answer-7."));
        assert!(summaries(&sandbox).is_empty());
        sandbox.ok(&["undo"]);
    }
}

#[test]
fn it_never_loops_when_the_fixed_prompt_is_too_large() {
    let (server, sandbox) = with_window(Protocol::OpenAi, 8000);
    sandbox.write("AGENTS.md", "and ".repeat(5500));
    seed(&sandbox, [100; 3]);
    assert!(sandbox.ok(&["-c", "run", "go"]).stderr.contains("Compacting cannot make enough room"));
    assert_eq!(server.requests().len(), 1);

    sandbox.write("AGENTS.md", "and ".repeat(9000));
    sandbox.fails(&["-c", "run", "go"], 1, &["instruction files", "maximum context length"]);
    assert!(server.requests().len() <= 5 && summaries(&sandbox).is_empty());
}

#[test]
fn a_prompt_larger_than_the_window_fails_once_and_spoils_nothing() {
    let (_server, sandbox) = with_window(Protocol::OpenAi, 4000);
    sandbox.fails(&["run", &"and ".repeat(6000)], 1, &["maximum context length", "undo"]);
    assert_eq!(sandbox.ok(&["-c", "run", "shorter"]).stdout, "fine\n");
}

#[test]
fn a_summarised_fork_stands_for_the_path_above_it() {
    let (server, sandbox) = with_window(Protocol::OpenAi, 10_000);
    seed(&sandbox, [10; 3]);
    sandbox.ok(&["fork", &id_at(&sandbox, 4), "--summarize"]);
    assert!(server.last().text.contains("answer-1.") && !server.last().text.contains("prompt-2."));
    sandbox.ok(&["-c", "run", "go"]);
    assert!(server.last().text.contains("summary-1.") && !server.last().text.contains("answer-"));
    assert_eq!(sandbox.json(&["tree"]).as_array().unwrap().len(), 9);
}

#[test]
fn a_very_full_context_suggests_compacting_once() {
    let (server, sandbox) = with_window(Protocol::OpenAi, 1_000_000);
    seed(&sandbox, [130_000; 2]);
    server.script([Scripted::calls("list_dir", json!({}))]);
    assert_eq!(sandbox.ok(&["-c", "run", "go"]).stderr.matches("/compact").count(), 1);
}

#[test]
fn the_window_comes_from_the_configuration_the_server_the_catalogue_or_the_fallback() {
    let server = Server::start();
    let mut sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    sandbox.set("OLLAMA_HOST", server.url().trim_start_matches("http://").trim_end_matches("/v1"));
    sandbox.configure("context { fallback-context-length 5555 }");
    let window = |model| sandbox.json(&["context", "-m", model])["window"].as_u64().unwrap();
    assert_eq!(["mock", "gpt-4o", "unheard-of", "ollama/local"].map(window), [100_000, 128_000, 5555, 4096]);
    server.limit_window(7777, true);
    assert_eq!(["mock", "gpt-4o", "unheard-of", "ollama/local"].map(window), [100_000, 7777, 7777, 7777]);
}

#[test]
fn tokens_are_the_providers_count_plus_an_estimate_of_what_is_newer() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    server.script([Scripted::says("ok").usage(5000, 100), Scripted::error(400, "no")]);
    sandbox.ok(&["run", "go"]);
    sandbox.run(&["-c", "run", &"é".repeat(400)]);
    assert_eq!(sandbox.json(&["context"])["tokens"], 5200);
}

/// Reads a file of 100 kB twelve times in one turn, whatever else it is asked.
fn reading_turn(summary: Scripted) -> Vec<Received> {
    let (server, sandbox) = with_window(Protocol::OpenAi, 8000);
    sandbox.write("big.log", "a line of the log\n".repeat(6000));
    let mut reads = 0;
    server.respond(move |request| {
        if request.is_summary() {
            return summary.clone();
        }
        reads += 1;
        if reads > 12 { Scripted::says("done") } else { Scripted::calls("read_file", json!({ "path": "big.log" })) }
    });
    sandbox.ok(&["run", "find the TASKWORD"]);
    assert!(!summary_requests(&server).is_empty());
    server.requests().into_iter().filter(|request| !request.is_summary()).collect()
}

#[test]
fn the_task_is_in_every_request_of_its_turn_whatever_the_summariser_does() {
    for summary in [Scripted::says("Some files were read."), Scripted::error(400, "no summaries here")] {
        for request in reading_turn(summary) {
            assert_eq!(request.text.matches("TASKWORD").count(), 1, "{:.2000}", request.text);
        }
    }
}
