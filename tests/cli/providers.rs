//! What each service asks and answers, beyond its dialect.

use serde_json::{Value, json};

use crate::bench::Bench;
use crate::support::{Protocol, Sandbox, Scripted, Server};

/// A provider `p` of this kind, which is tried twice at most.
fn serving(kind: &str, model: &str) -> Bench {
    let bench = Bench { server: Server::start(), sandbox: Sandbox::new() };
    let provider =
        format!(r#"provider id="p" {{ kind "{kind}"; base-url "{}"; api-key "{}" }}"#, bench.server.url(), Server::KEY);
    let connections = format!(
        "active {{ provider \"p\"; model \"{model}\" }}\nproviders {{ {provider} }}\nretry {{ max-retries 2 }}"
    );
    bench.sandbox.write(bench.sandbox.config_dir().join("connections.kdl"), connections);
    bench
}

fn chat(deltas: &[Value], reason: &str) -> Scripted {
    let end = json!({ "choices": [{ "delta": {}, "finish_reason": reason }] });
    Scripted::events(deltas.iter().map(|delta| json!({ "choices": [{ "delta": delta }] })).chain([end]))
}

fn chat_call(extra_content: Value) -> Value {
    json!({ "tool_calls": [{ "index": 0, "id": "c", "function": { "name": "list_dir", "arguments": "{}" }, "extra_content": extra_content }] })
}

fn responses(items: &[Value], response: Value) -> Scripted {
    let done = items.iter().map(|item| json!({ "type": "response.output_item.done", "item": item }));
    Scripted::events(
        done.chain([
            json!({ "type": format!("response.{}", response["status"].as_str().unwrap()), "response": response }),
        ]),
    )
}

/// After a change of instructions, a snapshot and a restart, the first message that the model sent.
fn sent_back(bench: &Bench, reply: Scripted) -> Value {
    bench.server.script([reply]);
    bench.sandbox.ok(&["run", "go"]);
    bench.sandbox.ok(&["export", "../session.json"]);
    std::fs::remove_dir_all(bench.sandbox.work.join(".shuvarie")).unwrap();
    bench.sandbox.ok(&["import", "../session.json"]);
    bench.sandbox.write("AGENTS.md", "Be brief.");
    bench.sandbox.ok(&["-c", "run", "again"]);
    let body = bench.server.last().body;
    if body["input"].is_array() { body["input"][1].clone() } else { body["messages"][2].clone() }
}

#[test]
fn openrouter_gets_its_reasoning_details_back_and_no_other_model_does() {
    let bench = serving("openrouter", "google/gemini-4-neon");
    let piece = |text: &str| json!({ "reasoning_details": [{ "type": "reasoning.text", "index": 0, "text": text }] });
    let sealed = json!({ "type": "reasoning.encrypted", "index": 0, "data": "SEALED" });
    let reply =
        chat(&[piece("a"), piece("b"), json!({ "reasoning_details": [sealed] }), chat_call(Value::Null)], "tool_calls");
    assert_eq!(
        sent_back(&bench, reply)["reasoning_details"],
        json!([{ "type": "reasoning.text", "index": 0, "text": "ab" }, sealed])
    );
    bench.sandbox.ok(&["-c", "-m", "p/other/model", "run", "and you"]);
    assert!(!bench.server.last().text.contains("SEALED"));
}

#[test]
fn gemini_gets_extra_content_back_on_its_chat_route_and_a_stand_in_for_other_models_calls() {
    let bench = serving("openai-compat", "gemini-4-neon");
    let extra = json!({ "google": { "thought_signature": "SEALED" } });
    assert_eq!(
        sent_back(&bench, chat(&[chat_call(extra.clone())], "tool_calls"))["tool_calls"][0]["extra_content"],
        extra
    );
    bench.sandbox.ok(&["-c", "-m", "gemini-flash-latest", "run", "and you"]);
    assert!(bench.server.last().text.contains("skip_thought_signature_validator"));
}

#[test]
fn deepseek_gets_reasoning_content_with_every_call() {
    for thought in ["", "let me look"] {
        let reply = chat(
            &[json!({ "reasoning_content": thought }), json!({ "content": "Looking" }), chat_call(Value::Null)],
            "tool_calls",
        );
        assert_eq!(sent_back(&serving("openai-compat", "deepseek-v4-pro"), reply)["reasoning_content"], thought);
    }
}

#[test]
fn responses_gets_each_phase_back_and_its_items_in_order() {
    let message =
        json!({ "type": "message", "phase": "commentary", "content": [{ "type": "output_text", "text": "Looking" }] });
    assert_eq!(
        sent_back(&serving("openai-responses", "m"), responses(&[message], json!({ "status": "completed" })))["phase"],
        "commentary"
    );

    let Bench { server, sandbox } = serving("openai-responses", "m");
    server.script([Scripted::empty().thought("one").text("Looking").thought("two").call("list_dir", json!({}))]);
    sandbox.ok(&["run", "go"]);
    let kinds: Vec<Value> =
        server.last().body["input"].as_array().unwrap()[1..].iter().map(|item| item["type"].clone()).collect();
    assert_eq!(kinds, ["reasoning", "message", "reasoning", "function_call", "function_call_output"]);
}

#[test]
fn an_unverified_organisation_is_asked_for_no_more_summaries() {
    let Bench { server, sandbox } = serving("openai-responses", "m");
    server.script([
        Scripted::refusal(400, json!({ "message": "Not verified.", "param": "reasoning.summary" })),
        Scripted::calls("list_dir", json!({})),
    ]);
    sandbox.ok(&["run", "go"]);
    assert_eq!(
        server.requests().iter().map(|request| request.body["reasoning"].is_object()).collect::<Vec<_>>(),
        [true, false, false]
    );
}

#[test]
fn a_refusal_or_a_filter_says_why() {
    let refused = json!({ "type": "message", "content": [{ "type": "refusal", "refusal": "Rule seven" }] });
    let details = json!({ "stop_reason": "refusal", "stop_details": { "explanation": "Rule seven" } });
    let wrapped =
        json!({ "message": "Provider returned error", "metadata": { "raw": r#"{"error":{"message":"Rule seven"}}"# } });
    let cases = [
        ("openai-compat", chat(&[json!({ "refusal": "Rule seven" })], "stop"), "Rule seven"),
        ("openai-responses", responses(&[refused], json!({ "status": "completed" })), "Rule seven"),
        (
            "openai-responses",
            responses(&[], json!({ "status": "incomplete", "incomplete_details": { "reason": "content_filter" } })),
            "filter",
        ),
        ("anthropic", Scripted::events([json!({ "type": "message_delta", "delta": details })]), "Rule seven"),
        ("google", Scripted::events([json!({ "promptFeedback": { "blockReason": "SAFETY" } })]), "blocked (SAFETY)"),
        ("openrouter", Scripted::refusal(400, wrapped), "Rule seven"),
        (
            "openrouter",
            Scripted::refusal(403, json!({ "message": "No.", "metadata": { "reasons": ["violence"] } })),
            "reword the prompt",
        ),
    ];
    for (kind, reply, words) in cases {
        let Bench { server, sandbox } = serving(kind, "m");
        server.script([reply]);
        let ran = sandbox.run(&["run", "--json", "go"]);
        assert!(format!("{}{}", ran.stdout, ran.stderr).contains(words), "{kind}: {ran:?}");
        assert!(ran.events().pop().unwrap()["status"] != "complete" && server.requests().len() == 1, "{kind}");
    }
}

#[test]
fn only_what_can_pass_is_tried_again() {
    let failed =
        |code: &str| responses(&[], json!({ "status": "failed", "error": { "code": code, "message": "No." } }));
    let daily =
        json!({ "details": [{ "@type": "google.rpc.QuotaFailure", "violations": [{ "quotaId": "RequestsPerDay" }] }] });
    let cases = [
        (
            "anthropic",
            Scripted::refusal(429, json!({ "details": { "error_code": "enforced_spend_limit_reached" } })),
            1,
        ),
        ("google", Scripted::refusal(429, daily), 1),
        ("openai-responses", failed("invalid_prompt"), 1),
        ("openai-responses", failed("insufficient_quota"), 1),
        ("openai-compat", Scripted::error(429, "Request too large for m on tokens per min"), 1),
        ("google", Scripted::says("half").ends_with("MALFORMED_FUNCTION_CALL"), 2),
        ("google", Scripted::refusal(429, json!({ "details": [{ "retryDelay": "0.01s" }] })), 3),
        ("openai-compat", Scripted::error(429, "Too many tokens, please wait").header("retry-after-ms", "1"), 3),
    ];
    for (kind, reply, tries) in cases {
        let Bench { server, sandbox } = serving(kind, "m");
        server.script(vec![reply; 3]);
        let events = sandbox.fails(&["run", "--json", "go"], 1, &[]).events();
        assert_eq!(server.requests().len(), tries, "{kind}");
        assert!(events.iter().all(|event| event["wait_ms"].as_u64() < Some(100)), "{kind}");
    }
}

#[test]
fn a_paused_reply_goes_on() {
    for (kind, reason) in [("anthropic", "pause_turn"), ("google", "CONTINUATION")] {
        let Bench { server, sandbox } = serving(kind, "m");
        server.script([Scripted::says("half").ends_with(reason), Scripted::says("the rest")]);
        sandbox.ok(&["run", "go"]);
        assert_eq!(sandbox.texts(), ["go", "half", "the rest"]);
    }
}

#[test]
fn every_wording_of_an_overflow_leads_to_a_smaller_request() {
    let wordings = [
        "This model's maximum prompt length is 9",
        "Please reduce the length of the messages",
        "Input is too long for requested model",
        "Your request exceeded model token limit: 9",
        "context window exceeds limit",
        "The input is longer than the model's context length",
        "The number of tokens is greater than the context length",
        "prompt token count of 10 exceeds the limit of 9",
        "Range of input length should be [1, 9]",
        "Prompt exceeds max length",
        "prompt too long; exceeded max context length",
        "`inputs` tokens + `max_new_tokens` must be <= 9",
    ];
    for words in wordings {
        let Bench { server, sandbox } = Bench::new(Protocol::OpenAi);
        server.script([Scripted::says(&"word ".repeat(500)), Scripted::error(400, words)]);
        sandbox.ok(&["run", "one"]);
        sandbox.ok(&["-c", "run", "two"]);
        assert!(server.requests()[2].is_summary(), "{words}");
    }
}

#[test]
fn openrouter_is_asked_to_cache_claude_and_its_charge_is_the_cost() {
    let Bench { server, sandbox } = serving("openrouter", "anthropic/claude-sonnet-5-6");
    let usage = json!({ "prompt_tokens": 9, "completion_tokens": 1, "cost": 0.25 });
    server.script([Scripted::events([
        json!({ "choices": [{ "delta": { "content": "ok" }, "finish_reason": "stop" }], "usage": usage }),
    ])]);
    sandbox.ok(&["run", "go"]);
    assert_eq!(server.last().body["cache_control"]["type"], "ephemeral");
    assert_eq!(sandbox.json(&["cost"])["cost"], 0.25);
}

#[test]
fn ollama_is_loaded_before_a_request_is_fitted_and_not_for_a_report() {
    let Bench { server, sandbox } = serving("ollama", "local");
    server.limit_window(65_536, false);
    assert_eq!(sandbox.json(&["context"])["window"], 4096);
    assert!(!sandbox.ok(&["run", &"word ".repeat(5000)]).stderr.contains("window"));
    assert_eq!(sandbox.json(&["context"])["window"], 65_536);
}

#[test]
fn a_window_comes_from_the_servers_list() {
    for kind in ["anthropic", "openrouter", "openai-compat", "google"] {
        let Bench { server: _server, sandbox } = serving(kind, "mock-large");
        assert_eq!(sandbox.json(&["context"])["window"], 777_000, "{kind}");
        assert_eq!(sandbox.json(&["models"])[0], json!({ "provider": "p", "model": "mock-large", "window": 777_000 }));
        assert_eq!(sandbox.json(&["models", "nothing"]), json!([]));
    }
}

#[test]
fn a_server_that_was_still_starting_is_asked_for_its_window_again() {
    let Bench { server, sandbox } = serving("openai-compat", "local");
    let asked = || server.other_requests().iter().filter(|(path, _)| path == "/props").count();
    server.script([Scripted::busy()]);
    sandbox.ok(&["run", "go"]);
    assert_eq!(asked(), 2);
    server.limit_window(9000, true);
    server.script([Scripted::busy()]);
    sandbox.ok(&["run", "go"]);
    assert_eq!(asked(), 3);
}

#[test]
fn a_token_goes_as_a_bearer_and_loopback_to_no_proxy() {
    let server = Server::start();
    let proxy = Server::start();
    let mut sandbox = Sandbox::new();
    sandbox.set("ANTHROPIC_BASE_URL", server.url());
    sandbox.set("ANTHROPIC_AUTH_TOKEN", "made-up-token");
    sandbox.set("HTTP_PROXY", proxy.url());
    sandbox.ok(&["-m", "anthropic/m", "run", "go"]);
    assert!(
        server.last().headers.contains("authorization: bearer made-up-token")
            && !server.last().headers.contains("x-api-key")
    );
    assert!(proxy.requests().is_empty() && proxy.other_requests().is_empty());
}

#[test]
fn a_socks_proxy_is_spoken_to() {
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut sandbox = Sandbox::new();
    sandbox.set("ALL_PROXY", format!("socks5h://{}", proxy.local_addr().unwrap()));
    sandbox.set("OLLAMA_HOST", "model.invalid");
    let _running = sandbox.spawn(&["models"]);
    let mut greeting = [0];
    std::io::Read::read_exact(&mut proxy.accept().unwrap().0, &mut greeting).unwrap();
    assert_eq!(greeting, [5]);
}

#[test]
fn ollama_gets_its_reasoning_back_and_a_cloud_model_has_its_whole_window() {
    let bench = serving("ollama", "large:120b-cloud");
    let reply = chat(&[json!({ "reasoning": "let me look" }), chat_call(Value::Null)], "tool_calls");
    assert_eq!(sent_back(&bench, reply)["reasoning"], "let me look");
    assert_eq!(bench.sandbox.json(&["context"])["window"], 131_072);
}
