//! Past a limit a file is refused at once; below them, depth and length cost no more than their size.

use std::io::Read;

use serde_json::json;
use shuvarie::Error;
use shuvarie::formats::{self, Format, Source};
use shuvarie::limits::{IMPORT_BYTES, JSON_DEPTH, NODE_BYTES, RECORD_BYTES, RECORD_VALUES, SNAPSHOT_BYTES};

use crate::helpers::*;

#[test]
fn a_file_past_its_limit_is_refused_unread() {
    for (start, limit) in [(r#"{"role":"user","content":""#, IMPORT_BYTES), (r#"{"format":1,"#, SNAPSHOT_BYTES)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, start).unwrap();
        file.as_file().set_len(limit + 1).unwrap();
        assert!(matches!(Source::open(&file), Err(Error::TooLarge { limit: stated, .. }) if stated == limit));
    }
}

#[test]
fn an_endless_stream_of_something_else_is_refused() {
    assert!(matches!(Source::from_reader("-", std::io::repeat(0)), Err(Error::NotASession { .. })));
}

#[test]
fn a_line_past_its_limit_is_refused() {
    let start = jsonl(&[json!({ "role": "user", "content": "Hi" })]);
    let file = start.as_bytes().chain(std::io::repeat(b'x').take(RECORD_BYTES + 1));
    assert!(matches!(Source::from_reader("-", file), Err(Error::TooLarge { limit: RECORD_BYTES, .. })));
}

#[test]
fn a_record_of_countless_tiny_values_is_refused() {
    let (first, zeros) = (json!({ "role": "user", "content": "Hi" }), "0,".repeat(RECORD_VALUES));
    for file in [format!("{first}\n{{\"a\":[{zeros}0]}}"), format!("[{first},{{\"a\":[{zeros}0]}}]")] {
        assert!(try_import(&store(), file).unwrap_err().to_string().contains("limit of 2000000 values"));
    }
    assert_eq!(import(&store(), json!([{ "role": "user", "content": zeros }]).to_string()).1.added, 1);
}

#[test]
fn a_node_past_its_limit_stores_nothing() {
    let store = store();
    let file = format!(
        r#"[{{"role":"user","content":"Hi"}},{{"role":"user","content":"{}"}}]"#,
        "x".repeat(NODE_BYTES as usize + 1)
    );
    assert!(matches!(try_import(&store, file), Err(Error::TooLarge { limit: NODE_BYTES, .. })));
    assert!(store.sessions().unwrap().is_empty());
}

#[test]
fn nesting_past_its_limit_costs_that_record() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let message = |depth| format!("{{\"role\":\"user\",\"content\":\"Hi\",\"x\":{}}}\n", nested(depth));
    let (_, imported) = import(&store(), message(JSON_DEPTH - 1) + &message(JSON_DEPTH) + &message(100_000));
    assert_eq!((imported.added, imported.warnings.len()), (1, 2));
    assert!(imported.warnings[0].ends_with("it nests deeper than the limit of 127 levels"));

    let snapshot = export(&everything(&store()), Format::Json).replace("[1,0.1]", &nested(100_000));
    assert!(matches!(try_import(&store(), snapshot), Err(Error::BrokenSnapshot { .. })));
}

#[test]
fn countless_gaps_are_counted() {
    let (_, imported) = import(&store(), fixture_text("pi.jsonl") + &"x\n".repeat(5000));
    assert_eq!((imported.warnings.len(), imported.warnings[1000].as_str()), (1001, "and 4000 more gaps"));
}

#[test]
#[ignore = "slow"]
fn slow_a_path_of_100_000_nodes_goes_in_and_out_in_every_format() {
    const DEPTH: usize = 100_000;
    // Children first, which is the deepest that resolving their links can get.
    let messages = (1..=DEPTH).rev().map(|id| {
        let parent = if id == 1 { "null".to_owned() } else { (id - 1).to_string() };
        format!(r#"{{"id":{id},"parent_id":{parent},"seq":{},"role":"user","content":"x"}}"#, DEPTH - id)
    });
    let session = json!({ "id": "55555555-5555-4555-8555-555555555555", "title": "Deep", "leaf_id": DEPTH });
    let messages = messages.collect::<Vec<_>>().join(",");
    let (view, _) = import(&store(), format!(r#"{{"format":1,"session":{session},"messages":[{messages}]}}"#));
    assert_eq!(export(&view, Format::Json).matches("\"parent_id\"").count(), DEPTH);
    assert_eq!(export(&view, Format::Markdown).matches("## User").count(), DEPTH);
    assert_eq!(export(&view, Format::Html).matches("</article>").count(), DEPTH);
    assert_eq!(formats::tree_markdown(&view).unwrap().matches("\n- ").count(), DEPTH);
}
