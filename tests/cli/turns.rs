//! Streaming, failures and interrupts: a cut turn is resumed, never replayed.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Protocol, Sandbox, Scripted, Server};

fn kinds(sandbox: &Sandbox) -> String {
    let word = |node: &Value| {
        format!("{}{}", node["kind"].as_str().unwrap(), if node["interrupted"] == true { "(cut)" } else { "" })
    };
    sandbox.path().iter().map(word).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_protocol_streams_thinks_calls_and_resumes() {
    for protocol in Protocol::ALL {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, protocol);
        sandbox.write("note.txt", "buy quinces");
        let first = Scripted::empty().thought("hm").text("Looking 👀").call("read_file", json!({ "path": "note.txt" }));
        server.script([first, Scripted::says("Qu").text("inces.").usage(40, 3)]);

        let ran = sandbox.ok(&["run", "what", "do I buy"]);
        assert_eq!(ran.stdout, "Looking 👀\nQuinces.\n", "{protocol:?}");
        let path = sandbox.path();
        assert_eq!(path[0]["text"], "what do I buy");
        assert_eq!((&path[1]["reasoning"], &path[1]["tool_calls"][0]["result"]), (&json!("hm"), &json!("buy quinces")));
        assert_eq!((&path[2]["usage"]["input_tokens"], &path[2]["model"]), (&json!(40), &json!("mock")));
        assert!(ran.stderr.ends_with(&format!("shuvarie -s {}\n", sandbox.json(&["info"])["id"].as_str().unwrap())));

        sandbox.ok(&["-c", "run", "thanks"]);
        let request = server.last();
        assert!(request.text.contains("buy quinces") && request.headers.contains(Server::KEY));
        assert!(
            request.text.contains(if protocol == Protocol::OpenAi { "reasoning_content" } else { "signed-by-" }),
            "{protocol:?}"
        );
    }
}

#[test]
fn all_that_was_printed_outlives_kill_9() {
    for protocol in Protocol::BOTH {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, protocol);
        let twenty = (0..20).fold(Scripted::empty(), |reply, number| reply.text(&format!("word{number} ")));
        server.script([Scripted::empty().hang(), twenty.hang(), Scripted::says("the end")]);

        let silent = sandbox.spawn(&["run", "count"]);
        server.wait_for_requests(1);
        silent.kill();
        assert_eq!(kinds(&sandbox), "prompt reply(cut)");

        let mut talking = sandbox.spawn(&["-c", "run"]);
        talking.wait_for("word19");
        let printed = talking.kill().stdout;
        assert_eq!(sandbox.texts(), ["count", "", &printed]);
        assert_eq!(sandbox.json(&["info"])["interrupted"], true);

        assert_eq!(sandbox.ok(&["-c", "run"]).stdout, "the end\n");
        assert_eq!(kinds(&sandbox), "prompt reply(cut) reply(cut) reply");
        assert!(server.last().text.contains("word19") && server.last().text.matches("\"count\"").count() == 1);
        sandbox.fails(&["-c", "run"], 1, &["no cut turn"]);
    }
}

#[test]
fn a_signal_interrupts_at_any_stage() {
    for (signal, protocol) in
        [(Signal::INT, Protocol::OpenAi), (Signal::TERM, Protocol::Anthropic), (Signal::HUP, Protocol::OpenAi)]
    {
        let stages = [
            (Scripted::empty().hang(), ""),
            (Scripted::says("so far").hang(), "so far"),
            (Scripted::error(503, "later").header("retry-after", "600"), "Retrying"),
            (Scripted::calls("run_shell", json!({ "command": "echo started; sleep 600" })), "tool_output"),
        ];
        for (reply, sign) in stages {
            let server = Server::start();
            let sandbox = Sandbox::connected(&server, protocol);
            server.script([reply]);
            let mut running = sandbox.spawn(&["run", "--json", "--permission-handle", "allow-ask", "go"]);
            server.wait_for_requests(1);
            running.wait_for(sign);
            running.signal(signal);
            let ran = running.wait();
            assert_eq!((ran.code, &ran.events().pop().unwrap()["status"]), (Some(1), &json!("interrupted")), "{ran:?}");
            assert_eq!(sandbox.json(&["info"])["interrupted"], true);
            if sign == "tool_output" {
                let call = &sandbox.path()[1]["tool_calls"][0];
                assert_eq!((&call["status"], &call["result"]), (&json!("killed"), &json!("started\n")));
            }
            sandbox.ok(&["-c", "run"]);
            assert_eq!(server.requests().len(), 2);
        }
    }
}

#[test]
fn a_retry_goes_on_in_the_same_turn_and_reruns_nothing() {
    for protocol in Protocol::ALL {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, protocol);
        let append = json!({ "command": "echo ran >> log" });
        server.script([
            Scripted::calls("run_shell", append.clone()),
            Scripted::busy(),
            Scripted::says("First half, ").call("run_shell", append).cut(),
            Scripted::says("second half."),
        ]);
        let ran = sandbox.ok(&["run", "--permission-handle", "allow-ask", "do-it"]);
        assert!(ran.stderr.contains("Overloaded. Retrying in 1ms (1 of 10)"), "{ran:?}");
        assert_eq!(sandbox.read("log"), "ran\n");
        assert_eq!(kinds(&sandbox), "prompt reply reply(cut) reply");
        let last = server.last().text;
        assert!(last.matches("do-it").count() == 1 && last.contains("First half"), "{last}");
    }
}

#[test]
fn an_overload_inside_a_stream_is_retried() {
    for protocol in Protocol::BOTH {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, protocol);
        server.script([Scripted::says("one ").overloaded(), Scripted::says("two")]);
        sandbox.ok(&["run", "go"]);
        assert_eq!(sandbox.texts(), ["go", "one ", "two"]);
        assert!(server.last().text.contains("Continue from where you stopped"));
    }
}

#[test]
fn retries_end_at_the_configured_number() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    sandbox.configure("retry { max-retries 2 }");
    server.respond(|_| Scripted::busy());
    sandbox.fails(&["run", "go"], 1, &["(2 of 2)", "Overloaded", "continues it"]);
    assert_eq!((server.requests().len(), kinds(&sandbox)), (3, "prompt".to_owned()));
    assert_eq!(sandbox.json(&["cost"])["requests"], 0);
}

#[test]
fn a_bad_key_or_request_is_shown_and_never_retried() {
    for protocol in Protocol::ALL {
        for status in [400, 401, 404] {
            let server = Server::start();
            let sandbox = Sandbox::connected(&server, protocol);
            server.script([Scripted::error(status, &format!("We dislike {}", Server::KEY))]);
            let ran = sandbox.fails(&["run", "go"], 1, &["We dislike [key]", "hint:"]);
            assert!(server.requests().len() == 1 && !ran.stderr.contains(Server::KEY));
        }
    }
}

#[test]
fn an_unreachable_server_is_named_and_the_prompt_kept() {
    let mut sandbox = Sandbox::new();
    // Bound and not listening, so that the port stays ours and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    sandbox.set("OPENAI_BASE_URL", format!("http://{address}/v1"));
    sandbox.configure("retry { max-retries 0 }\nmodels { model \"x\" { context-window 9000 } }");
    sandbox.fails(
        &["-m", "openai/x", "run", "go"],
        1,
        &[&format!("cannot reach http://{address}"), "server is running"],
    );
    assert_eq!(sandbox.texts(), ["go"]);
}

#[test]
fn a_redirect_is_not_followed() {
    let (server, elsewhere) = (Server::start(), Server::start());
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    server.script([Scripted::error(307, "moved").header("location", &format!("{}/chat/completions", elsewhere.url()))]);
    sandbox.fails(&["run", "go"], 1, &["307"]);
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn calls_of_a_reply_that_hit_its_length_limit_do_not_run() {
    for protocol in Protocol::BOTH {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, protocol);
        server.script([Scripted::says("Writing")
            .raw_call("a", "write_file", r#"{"path":"x","content":"ha"#)
            .length_limit()]);
        assert!(sandbox.ok(&["run", "--permission-handle", "allow-all", "go"]).stderr.contains("length limit"));
        assert_eq!(sandbox.path()[1]["tool_calls"][0]["status"], "not-run");
        sandbox.ok(&["-c", "run"]);
        assert!(!sandbox.work.join("x").exists());
    }
}

#[test]
fn json_events_tell_the_whole_turn() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::Anthropic);
    server.script([
        Scripted::empty().thought("hm").call("run_shell", json!({ "command": "echo hi" })),
        Scripted::says("done"),
    ]);
    let events = sandbox.ok(&["run", "--json", "--permission-handle", "allow-ask", "go"]).events();
    let types: Vec<&str> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    let expected = "start prompt reply_start reasoning tool_call usage tool_start tool_output tool_result reply_end \
                    reply_start text usage reply_end end";
    assert_eq!(types.join(" "), expected);
    let session = &sandbox.json(&["info"])["id"];
    assert!(events.iter().all(|event| event["session"] == *session));
}

#[test]
fn a_transient_turn_saves_nothing() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    assert!(!sandbox.ok(&["run", "-t", "hello"]).stderr.contains("shuvarie -s"));
    assert!(!sandbox.work.join(".shuvarie").exists());

    sandbox.ok(&["run", "remember me"]);
    let before = sandbox.json(&["info"]);
    sandbox.ok(&["-c", "run", "-t", "aside"]);
    assert!(server.last().text.contains("remember me"));
    assert_eq!(sandbox.json(&["info"]), before);
}

#[test]
fn stdin_is_a_prompt_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let utf16: Vec<u8> = "\u{feff}héllo\r\nthere\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(sandbox.run_with_input(&["-m", "echo", "run", "see", "-"], &utf16).stdout, "see\n\nhéllo\nthere\n");
    assert_eq!(sandbox.run_with_input(&["-m", "echo", "run", "-"], b" \n").code, Some(2));
}

#[test]
fn follow_prints_a_reply_as_it_streams_and_ends_with_its_holder() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    server.script([Scripted::says("live words").hang()]);
    let mut running = sandbox.spawn(&["run", "go"]);
    running.wait_for("live words");
    let mut watching = sandbox.spawn(&["show", "--follow"]);
    watching.wait_for("live words");
    running.kill();
    let watched = watching.wait();
    assert!(watched.code == Some(0) && watched.stdout.ends_with("live words\n[cut]\n\n"), "{watched:?}");
}

#[test]
fn a_prompt_that_is_refused_prints_no_event() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.fails(&["--json", "-m", "echo", "run", " "], 2, &["is empty"]).stdout, "");
    assert_eq!(sandbox.fails(&["--json", "-m", "echo", "run", "@absent.png"], 1, &["cannot attach"]).stdout, "");
}
