//! `search`, by words and by meaning.

use serde_json::json;

use crate::sessions::chat;
use crate::support::{Protocol, Sandbox, Server};

#[test]
fn words_are_found_on_any_branch_and_no_query_is_syntax() {
    let sandbox = Sandbox::new();
    let id = chat(&sandbox, &["请修复parser错误 in foo-bar::baz() at the Café"]);
    sandbox.ok(&["undo"]);
    for query in ["parser", "错误", "foo-bar", "CAFE"] {
        let hit = sandbox.json(&["search", query, "--limit", "1"]);
        assert_eq!(
            (hit.as_array().unwrap().len(), &hit[0]["session"], &hit[0]["kind"]),
            (1, &json!(id), &json!("prompt")),
            "{query}"
        );
    }
    for query in ["\"", "AND", "NEAR(", "*", "a:b", "'; DROP TABLE node; --", ""] {
        assert_eq!(sandbox.json(&["search", query]), json!([]), "{query}");
    }
}

#[test]
fn a_match_in_a_title_is_not_shown_as_something_that_was_said() {
    let sandbox = Sandbox::new();
    chat(&sandbox, &["trim the hedge"]);
    sandbox.ok(&["title", "Gardening"]);
    for (query, in_title, label) in [("gardening", true, "title "), ("hedge", false, "prompt ")] {
        assert_eq!(sandbox.json(&["search", query])[0]["in_title"], in_title);
        let listed = sandbox.ok(&["search", query]).stdout;
        assert!(listed.lines().nth(1).unwrap().trim_start().starts_with(label), "{listed}");
    }
}

#[test]
fn embeddings_are_made_only_on_request_in_batches_and_again_for_another_model() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let batches = || {
        server.other_requests().iter().map(|(_, body)| body["input"].as_array().map_or(1, Vec::len)).collect::<Vec<_>>()
    };
    chat(&sandbox, &["listen silent", "zigzag quiz"]);
    sandbox.fails(&["search", "--semantic", "enlist"], 1, &["no embedding model", "config.kdl"]);

    sandbox.configure("embedding { provider \"chat\"; model \"letters\" }");
    sandbox.ok(&["-c", "run", "wharf"]);
    assert_eq!(batches(), [0; 0]);
    assert_eq!(sandbox.json(&["search", "--semantic", "enlist"])[0]["snippet"], "listen silent");
    assert_eq!(sandbox.json(&["search", "--semantic", "fuzz"])[0]["snippet"], "zigzag quiz");
    assert_eq!(batches(), [6, 1, 1]);

    sandbox.configure("embedding { model \"other-letters\" }");
    sandbox.ok(&["search", "--semantic", "enlist"]);
    assert_eq!(batches(), [6, 1, 1, 6, 1]);
}
