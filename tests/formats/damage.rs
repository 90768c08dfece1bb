//! Damaged files give all that can be read, and say what could not. Files that were only saved differently are whole.

use serde_json::json;

use crate::helpers::*;

const LOGS: [&str; 5] = [
    "claude-code/session.jsonl",
    "codex/rollout.jsonl",
    "pi.jsonl",
    "slo/events.jsonl",
    "cliver/sessions/0a1b2c3d.jsonl",
];
const DOCUMENTS: [&str; 3] = ["opencode.json", "messages.json", "format-1.json"];

/// Every node of the file's first session, and its warnings.
fn outcome(bytes: impl AsRef<[u8]>) -> (Vec<String>, Vec<String>) {
    let store = store();
    let imported = try_import(&store, bytes).unwrap().remove(0);
    (nodes(&store.view(imported.session).unwrap()).iter().map(line).collect(), imported.warnings)
}

fn lines_of(warnings: &[String]) -> Vec<usize> {
    warnings.iter().map(|it| it.strip_prefix("line ").unwrap().split_once(':').unwrap().0.parse().unwrap()).collect()
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    for name in LOGS.into_iter().chain(DOCUMENTS) {
        let text = fixture_text(name);
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let spaced = format!("\n {}", text.replace('\n', " \n\n"));
        for saved in [marked.as_bytes(), &little, &big, spaced.as_bytes(), text.trim_end().as_bytes()] {
            assert_eq!(outcome(saved), outcome(&text), "{name}");
        }
    }
}

#[test]
fn a_snapshot_behind_other_text_is_refused_and_not_flattened() {
    for before in ["```json\n", "// exported today\n"] {
        let error = try_import(&store(), before.to_owned() + &fixture_text("format-1.json")).unwrap_err();
        assert!(error.to_string().contains("broken snapshot: line 1"), "{error}");
    }
}

#[test]
fn a_bad_line_anywhere_costs_only_itself() {
    for name in LOGS {
        let text = fixture_text(name);
        let (whole, lines) = (outcome(&text).0, text.lines().collect::<Vec<_>>());
        let torn = &lines[1][..lines[1].len() / 2];
        for bad in ["\0\0\0\0", torn, "{\"a\":[", "plain words", "17"] {
            for at in [0, 2, lines.len()] {
                let (nodes, warnings) = outcome([&lines[..at], &[bad], &lines[at..]].concat().join("\n"));
                assert_eq!((&nodes, lines_of(&warnings)), (&whole, vec![at + 1]), "{name}: {bad:?} {warnings:?}");
            }
        }
    }
}

#[test]
fn a_record_written_straight_after_a_torn_one_is_found() {
    let text = fixture_text("pi.jsonl");
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    lines[3].insert_str(0, r#"{"type":"message","id":"lost","message":{"content":[{"type":"text","text":"ha"#);
    let (nodes, warnings) = outcome(lines.join("\n"));
    assert_eq!((nodes, lines_of(&warnings)), (outcome(&text).0, vec![4]));
}

#[test]
fn a_missing_parent_is_reported_and_the_path_stays_whole() {
    for (name, lost) in [("claude-code/session.jsonl", "\"content\":\"Thanks\""), ("pi.jsonl", "Make it longer")] {
        let text = fixture_text(name);
        let at = text.lines().position(|line| line.contains(lost)).unwrap();
        let damaged: Vec<_> = text.lines().filter(|line| !line.contains(lost)).collect();
        let path_of = |text: &str| {
            let store = store();
            path(&store.view(try_import(&store, text).unwrap()[0].session).unwrap()).len()
        };
        assert_eq!(path_of(&damaged.join("\n")), path_of(&text) - 1);
        assert_eq!(lines_of(&outcome(damaged.join("\n")).1), [at + 1]);
    }
}

#[test]
fn lines_that_are_each_others_parents_still_arrive() {
    let said = |uuid, parent| json!({ "type": "user", "uuid": uuid, "parentUuid": parent, "sessionId": "s", "message": { "content": uuid } });
    let (nodes, warnings) = outcome(jsonl(&[said("a", "b"), said("b", "a"), said("c", "c")]));
    assert_eq!((nodes.len(), lines_of(&warnings)), (3, vec![2, 3]));
}

#[test]
fn odd_characters_cost_no_record() {
    let file = [
        "{\"role\":\"user\",\"content\":\"a\u{2028}b\"}\n".as_bytes(),
        br#"{"role":"assistant","content":"half \ud83d, whole \ud83d\ude00, text \\ud83d"}"#,
        b"\n{\"role\":\"user\",\"content\":\"caf\xe9\"}",
    ];
    let (nodes, warnings) = outcome(file.concat());
    assert_eq!(nodes, ["prompt: a\u{2028}b", "reply: half \u{fffd}, whole 😀, text \\ud83d", "prompt: caf\u{fffd}"]);
    assert_eq!(lines_of(&warnings), [3]);
}

#[test]
fn a_document_gives_the_messages_around_its_damage() {
    let text = fixture_text("messages.json");
    let (nodes, warnings) = outcome(&text[..text.find("Snow and").unwrap()]);
    assert_eq!((nodes.len(), lines_of(&warnings)), (5, vec![11]));
    let (nodes, warnings) = outcome(text.replace("\"Be brief\"", "Be brief"));
    assert_eq!((nodes.len(), nodes[4].as_str(), lines_of(&warnings)), (5, "reply: Snow and sun.", vec![2]));
    let text = fixture_text("opencode.json");
    let (nodes, warnings) = outcome(&text[..text.find("Clean.").unwrap()]);
    assert_eq!((nodes.len(), lines_of(&warnings)), (3, vec![7]));
}

#[test]
fn a_result_whose_call_was_lost_is_kept_as_a_note() {
    let file = json!([{ "role": "user", "content": "Go" }, { "role": "tool", "tool_call_id": "x", "content": "42" }]);
    let (nodes, warnings) = outcome(file.to_string());
    assert_eq!((nodes, lines_of(&warnings)), (vec!["prompt: Go".to_owned(), "note: 42".to_owned()], vec![1]));
}

#[test]
fn a_log_reads_the_same_gathered_into_an_array_or_with_its_kinds_in_another_case() {
    for name in LOGS {
        let text = fixture_text(name);
        let gathered = format!("[{}]", text.lines().collect::<Vec<_>>().join(",\n"));
        let shouted = text.replace("{\"type\":\"message\",\"id", "{\"type\":\" MESSAGE\",\"id");
        let shouted = shouted
            .replace("\"type\":\"user\"", "\"type\":\"User \"")
            .replace("{\"role\":\"user\",\"content\":\"Hello", "{\"role\":\" USER\",\"content\":\"Hello");
        assert_eq!([outcome(gathered), outcome(shouted)], [outcome(&text), outcome(&text)], "{name}");
    }
}

#[test]
fn the_words_of_an_unknown_kind_or_role_are_kept() {
    let (nodes, warnings) = outcome(fixture_text("pi.jsonl").replacen("\"message\",\"id", "\"later\",\"id", 1));
    assert_eq!((nodes[0].as_str(), warnings.len()), ("aside: Write a poem", 0));
    let (nodes, warnings) = outcome(fixture_text("messages.json").replace("\"system\"", "\"critic\""));
    assert_eq!((nodes[0].as_str(), lines_of(&warnings)), ("aside: Be brief", vec![2]));
}

#[test]
fn what_python_writes_for_a_missing_number_costs_no_record() {
    let file = r#"[{"role": "user", "score": NaN, "low": -Infinity, "content": "x\": NaN, Infinity"}]"#;
    assert_eq!(outcome(file), (vec!["prompt: x\": NaN, Infinity".to_owned()], vec![]));
}

#[test]
fn claude_codes_copies_of_its_requests_are_no_loss() {
    let prompt = r#"{"type":"user","uuid":"a","sessionId":"s","message":{"role":"user","content":"Hello"}}"#;
    let copy = r#"{"type":"api-request-blob","sessionId":"s","message":{"role":"user","content":"Hello"}}"#;
    assert_eq!(outcome(format!("{prompt}\n{copy}\n")), (vec!["prompt: Hello".to_owned()], vec![]));
}
