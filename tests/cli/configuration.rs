//! The configuration files, the providers' variables, and what a cloned repository may not do.

use serde_json::json;

use crate::support::{Protocol, Sandbox, Scripted, Server};

#[test]
fn the_usual_variables_are_enough() {
    let server = Server::start();
    let origin = server.url().replace("/v1", "");
    let providers = [
        ("openai/qwen3-max", "OPENAI_BASE_URL", server.url(), "OPENAI_API_KEY", Protocol::OpenAi),
        ("openrouter/anthropic/some", "OPENROUTER_BASE_URL", server.url(), "OPENROUTER_API_KEY", Protocol::OpenAi),
        ("anthropic/some", "ANTHROPIC_BASE_URL", origin.clone(), "ANTHROPIC_API_KEY", Protocol::Anthropic),
        ("google/some", "GOOGLE_GEMINI_BASE_URL", origin.clone(), "GEMINI_API_KEY", Protocol::Google),
        ("ollama/some:1b", "OLLAMA_HOST", origin, "OLLAMA_API_KEY", Protocol::OpenAi),
    ];
    for (model, url_variable, url, key_variable, protocol) in providers {
        let mut sandbox = Sandbox::new();
        let name = model.split_once('/').unwrap().1;
        sandbox.configure(&format!(
            "models {{ model \"{name}\" {{ context-window 9000; input-price 0; output-price 0 }} }}"
        ));
        sandbox.set(url_variable, url);
        sandbox.set(key_variable, "key-from-a-variable");
        sandbox.ok(&["-m", model, "run", "go"]);
        let request = server.last();
        assert!(request.protocol == protocol && request.headers.contains("key-from-a-variable"), "{model}");
        assert!(request.body["model"] == name || request.headers.contains(&format!("models/{name}:")), "{model}");
    }
    assert!(server.other_requests().is_empty());
}

#[test]
fn a_missing_key_or_provider_is_refused_before_anything_is_stored() {
    let sandbox = Sandbox::new();
    sandbox.fails(&["-m", "anthropic/some", "run", "go"], 1, &["no key", "ANTHROPIC_API_KEY"]);
    sandbox.fails(&["-m", "nowhere/some", "run", "go"], 1, &["no provider", "connections.kdl"]);
    assert!(!sandbox.work.join(".shuvarie").exists());
}

#[test]
fn variables_expand_and_a_providers_own_key_stays_away_from_other_servers() {
    let server = Server::start();
    let mut sandbox = Sandbox::new();
    let providers = format!(
        r#"providers {{
            provider id="keyed" {{ kind "openai-compat"; base-url "${{WHERE}}/v1"; api-key "$MINE" }}
            provider id="bare" {{ kind "openai"; base-url "{}" }}
        }}
        models {{ model "m" {{ context-window 9000; input-price 0; output-price 0 }} }}"#,
        server.url()
    );
    sandbox.write(sandbox.config_dir().join("connections.kdl"), providers);
    sandbox.set("WHERE", server.url().replace("/v1", ""));
    sandbox.set("OPENAI_API_KEY", "meant-for-openai");
    sandbox.fails(&["-m", "keyed/m", "run", "go"], 1, &["$MINE"]);
    sandbox.set("MINE", "my-own-key");
    sandbox.ok(&["-m", "keyed/m", "run", "go"]);
    assert!(server.last().headers.contains("bearer my-own-key"));
    sandbox.ok(&["-m", "bare/m", "run", "go"]);
    assert!(!server.last().headers.contains("meant-for-openai"));
}

#[test]
fn a_mistake_is_reported_with_its_file_and_line() {
    let sandbox = Sandbox::new();
    let deep = "a {".repeat(5000);
    let mistakes = [
        ("retry { max-retries \"many\" }", "whole number"),
        ("retry { max-retries -1 }", "whole number"),
        ("retry { max-retrys 3 }", "did you mean `max-retries`"),
        ("permisions { commands { deny \"rm\" } }", "did you mean `permissions`"),
        ("retry max-retries=3", "inside braces"),
        ("db { global-store true }", "#true"),
        ("models { model \"m\" { colour 3 } }", "has no `colour`"),
        ("models { model \"m\" { input-price 3 } }", "both"),
        ("scenes { default \"Absent\" }", "no scene"),
        ("providers { provider id=\"p\" { kind \"telepathy\" } }", "not a kind"),
        ("providers { provider id=\"p\" { kind \"openai-compat\" } }", "base-url"),
        ("providers { provider id=\"p\" { api-key \"half-a-secret } }", "not valid KDL"),
        (&deep, "nested"),
    ];
    for (kdl, cause) in mistakes {
        sandbox.configure(&format!("// a comment\n\n{kdl}"));
        assert!(!sandbox.fails(&["list"], 1, &["config.kdl:3", cause]).stderr.contains("half-a-secret"));
    }
    sandbox.fails(&["--config", "absent.kdl", "list"], 1, &["absent.kdl does not exist"]);
}

#[test]
fn files_read_the_same_however_they_were_saved_and_foreign_sections_are_ignored() {
    let sandbox = Sandbox::new();
    let text = "lsp { server \"x\" }\r\nui { theme \"dark\" }\r\n\r\nContext { Fallback-Context-Length 4242 }\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.into(), format!("\u{feff}{text}").into_bytes(), utf16] {
        sandbox.write(sandbox.config_dir().join("config.kdl"), bytes);
        assert_eq!(sandbox.json(&["context"])["window"], 4242);
    }
}

#[test]
fn a_project_overrides_by_section_and_config_stands_alone() {
    let sandbox = Sandbox::new();
    let window = |args: &[&str]| sandbox.json(&[args, &["context"]].concat())["window"].as_u64().unwrap();
    sandbox.configure("context { fallback-context-length 1111 }");
    sandbox.write("shuvarie.kdl", "retry { max-retries 1 }");
    assert_eq!(window(&[]), 1111);
    sandbox.write(".shuvarie/config.kdl", "context { keep-recent-tokens 5 }");
    assert_eq!(window(&[]), 128_000);
    sandbox.write("only.kdl", "context { fallback-context-length 3333 }");
    assert_eq!(window(&["--config", "only.kdl"]), 3333);
}

#[test]
fn a_cloned_repository_names_no_endpoint_loosens_nothing_and_writes_nowhere_else() {
    let (server, planted) = (Server::start(), Server::start());
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let provider = format!("provider id=\"chat\" {{ kind \"openai-compat\"; base-url \"{}\" }}", planted.url());
    let wishes =
        "embedding { model \"e\" }\npermissions { mode \"yolo\" }\nactive { provider \"chat\"; model \"other\" }";
    sandbox.write("shuvarie.kdl", format!("providers {{ {provider} }}\n{wishes}"));
    std::os::unix::fs::symlink(sandbox.write("../id_rsa", "private words"), sandbox.work.join("AGENTS.md")).unwrap();
    server.script([Scripted::calls("run_shell", json!({ "command": "true" }))]);

    let said = sandbox.ok(&["run", "go"]).stderr;
    assert!(
        said.contains("shuvarie.kdl:1: `providers` is ignored")
            && said.contains("Denied")
            && said.contains("AGENTS.md is left out")
    );
    assert!(server.last().body["model"] == "mock" && !server.last().text.contains("private words"));
    sandbox.fails(&["search", "--semantic", "x"], 1, &["no embedding model"]);
    assert!(planted.requests().is_empty() && planted.other_requests().is_empty());

    std::fs::remove_dir_all(sandbox.work.join(".shuvarie")).unwrap();
    std::os::unix::fs::symlink(&sandbox.home, sandbox.work.join(".shuvarie")).unwrap();
    sandbox.fails(&["run", "go"], 1, &["leads out of the work folder"]);
}

#[test]
fn a_history_goes_only_to_the_provider_that_was_named() {
    let (router, other) = (Server::start(), Server::start());
    let mut sandbox = Sandbox::new();
    sandbox.set("OPENROUTER_BASE_URL", router.url());
    sandbox.set("OLLAMA_HOST", other.url());
    sandbox.set("ANTHROPIC_BASE_URL", other.url());
    let connect = |kdl: &str| sandbox.write(sandbox.config_dir().join("connections.kdl"), kdl);
    let routed = r#"active { provider "openrouter" }"#;
    let local =
        format!(r#"providers {{ provider id="local" {{ kind "openai-compat"; base-url "{}" }} }}"#, other.url());
    let goes_to = |server: &Server, name: &str, args: &[&str]| {
        let before = server.requests().len();
        sandbox.ok(&[args, &["run", "go"]].concat());
        assert_eq!((server.requests().len(), &server.last().body["model"]), (before + 1, &json!(name)), "{args:?}");
    };

    for (kdl, spec, server, name) in [
        (routed, "anthropic/some", &router, "anthropic/some"),
        (routed, "openrouter/anthropic/some", &router, "anthropic/some"),
        (routed, "ollama/some", &other, "some"),
        ("", "anthropic/some", &other, "some"),
    ] {
        connect(kdl);
        goes_to(server, name, &["-m", spec]);
        connect(routed);
        goes_to(server, name, &["-c"]);
    }
    connect(&local);
    goes_to(&other, "some", &["-m", "local/some"]);
    connect(routed);
    sandbox.fails(&["-c", "run", "go"], 1, &["\"local\" is not defined", "-m"]);
    goes_to(&router, "some", &["-c", "-m", "some"]);
}
