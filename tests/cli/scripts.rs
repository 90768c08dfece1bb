//! What a script relies on: the answer alone, totals, and no input or flag that is taken in silence.

use serde_json::json;

use crate::bench::Bench;
use crate::support::{Protocol, Sandbox, Scripted};

#[test]
fn last_prints_the_answer_alone_and_the_end_event_has_totals() {
    let Bench { server, sandbox } = Bench::new(Protocol::OpenAi);
    let turn = || {
        let write = Scripted::says("Let me look.").call("write_file", json!({ "path": "a", "content": "" }));
        [write.usage(10, 1), Scripted::says("The answer").usage(20, 2)]
    };
    server.script(turn());
    assert_eq!(sandbox.ok(&["run", "--last", "go"]).stdout, "The answer\n");

    server.script(turn());
    let end = sandbox.ok(&["run", "--json", "--temperature", "0.5", "go"]).events().pop().unwrap();
    assert_eq!((&end["text"], &end["usage"]["output_tokens"]), (&json!("The answer"), &json!(3)));
    assert_ne!(end["denied"], json!(0));
    assert_eq!(server.last().body["temperature"], 0.5);
}

#[test]
fn unread_input_and_a_flag_inside_a_prompt_are_never_silent() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run_with_input(&["-m", "echo", "run", "review"], b"a diff").stderr.contains("was not sent"));
    for inside in [&["-c"][..], &["-t"], &["-m", "flag"]] {
        sandbox.fails(&[&["run", "why", "does"], inside, &["count"]].concat(), 2, &["between the words"]);
    }
    for words in [&["-m", "echo", "a", "b"][..], &["a", "b", "-m", "echo"]] {
        assert!(sandbox.ok(&[&["run"], words].concat()).stdout.contains("a b"));
    }
    assert!(sandbox.ok(&["-m", "echo", "run", "a", "--", "-c", "b"]).stdout.contains("a -c b"));
}

#[test]
fn a_mention_attaches_its_lines_or_says_why_not() {
    let Bench { server, sandbox } = Bench::new(Protocol::OpenAi);
    sandbox.write("a.txt", "first\nsecond\nthird\nfourth\n");
    let ran = sandbox.ok(&["run", "see @a.txt:2-3 and @typo.txt and @a.txt:9"]);
    let sent = server.last().text;
    assert!(sent.contains("second\\nthird") && !sent.contains("fourth"), "{sent}");
    assert!(ran.stderr.contains("@typo.txt attached nothing") && ran.stderr.contains("no such lines"), "{ran:?}");
}

#[test]
fn exports_can_take_every_session_or_less_of_one() {
    let bench = Bench::new(Protocol::OpenAi);
    bench.shell("echo printed$((6*7))");
    let sandbox = &bench.sandbox;
    sandbox.ok(&["-c", "run", "undone"]);
    sandbox.ok(&["undo"]);
    let exported = |flag| sandbox.ok(&["export", "-", flag]).stdout;
    assert!(!exported("--active-path").contains("undone") && exported("--active-path").contains("printed42"));
    assert!(exported("--no-tool-output").contains("undone") && !exported("--no-tool-output").contains("printed42"));

    sandbox.ok(&["run", "another"]);
    assert_eq!(sandbox.json(&["export", "--all", "all"]).as_array().unwrap().len(), 2);
    assert_eq!(std::fs::read_dir(sandbox.work.join("all")).unwrap().count(), 2);
}

#[test]
fn the_man_page_has_each_command_with_its_flags_and_examples() {
    let page = Sandbox::new().ok(&["man"]).stdout;
    for part in
        [".TH shuvarie 1", "shuvarie files restore [OPTIONS] [NODE]", r"\-\-with\-files", r"shuvarie man | man \-l"]
    {
        assert!(page.contains(part), "{part}");
    }
}
