//! Real files of each format, from the folder that `SHUVARIE_SAMPLES` names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use shuvarie::formats::{self, Format, ImportOptions};
use shuvarie::{Content, Kind, Part, Store};

use crate::helpers::*;

fn samples() -> PathBuf {
    std::env::var_os("SHUVARIE_SAMPLES").expect("SHUVARIE_SAMPLES names the folder of samples").into()
}

#[test]
#[ignore = "needs SHUVARIE_SAMPLES"]
fn each_file_has_its_expected_figures() {
    assert_figures(&samples());
}

#[test]
#[ignore = "needs SHUVARIE_MORE_SAMPLES"]
fn each_file_of_the_later_formats_has_its_expected_figures() {
    let folder =
        PathBuf::from(std::env::var_os("SHUVARIE_MORE_SAMPLES").expect("SHUVARIE_MORE_SAMPLES names a folder"));
    assert_figures(&folder);
    assert_figures(&folder.join("databases"));
}

fn assert_figures(folder: &Path) {
    let scratch = tempfile::tempdir().unwrap();
    let expected = std::fs::read(folder.join("expected.json")).unwrap();
    let expected: BTreeMap<String, Value> = serde_json::from_slice(&expected).unwrap();
    assert!(!expected.is_empty());
    for (file, expected) in expected {
        let mut place = folder.join(&file);
        if file.ends_with(".sql") {
            let sql = std::fs::read_to_string(std::mem::replace(&mut place, scratch.path().join(&file))).unwrap();
            rusqlite::Connection::open(&place)
                .unwrap()
                .execute_batch(&format!("PRAGMA foreign_keys = OFF; {sql}"))
                .unwrap();
        }
        let store = store();
        let imported = formats::import(&store, &place, &ImportOptions::default()).unwrap();
        let views: Vec<_> = imported.iter().map(|it| store.view(it.session).unwrap()).collect();
        let all: Vec<_> = views.iter().flat_map(nodes).map(|node| node.content).collect();
        let prompts: Vec<_> = all.iter().filter(|it| it.kind() == Kind::Prompt).map(Content::text).collect();
        let parts = views[0].path().filter_map(|node| Some(node.unwrap().content.as_reply()?.parts.clone())).flatten();
        let last_reply = parts.fold(None, |last, part| if let Part::Text(text) = part { Some(text) } else { last });
        let found = json!({
            "prompts": prompts.len(),
            "tool_calls": all.iter().flat_map(Content::calls).count(),
            "output_tokens": spent(&store).1.output,
            "first_prompt": prompts.first().map(|text| text.chars().take(60).collect::<String>()),
            "last_reply": last_reply.map(|text| text.chars().skip(text.chars().count().saturating_sub(60)).collect::<String>()),
        });
        assert_eq!(found, expected, "{file}");
        assert!(imported.iter().all(|it| it.warnings.is_empty()), "{imported:?}");

        let has_two_branches = ["03eb5929", "rollback", "rewind", "branched"].iter().any(|name| file.contains(name));
        assert_eq!(views[0].branches().unwrap(), 1 + u64::from(has_two_branches), "{file}");
        let again = formats::import(&store, &place, &ImportOptions::default()).unwrap();
        assert!(again.iter().all(|it| it.added == 0), "{file}");
        views.iter().for_each(assert_round_trips);
    }
}

#[test]
#[ignore = "needs SHUVARIE_SAMPLES"]
fn every_subagent_is_linked_to_the_call_that_ran_it() {
    let store = store();
    let imported = import_path(&store, &samples().join("claude-code"), &ImportOptions::default());
    let workers: Vec<_> = imported.iter().filter(|it| it.is_worker()).map(|it| it.origin.unwrap()).collect();
    assert_eq!((workers.len(), store.sessions().unwrap().len()), (7, 4));
    for origin in workers {
        let caller = store.view(origin.session).unwrap().node(origin.node.unwrap()).unwrap();
        assert!(caller.content.calls().any(|call| call.name == "Task" || call.name == "Agent"));
    }
}

/// Each message as its chain of texts from the root, with its calls and counts, and whether it is the leaf.
fn tree(snapshot: &Value) -> Vec<String> {
    let messages = snapshot["messages"].as_array().unwrap();
    let describe = |message: &Value| {
        let above = |child: &&Value| messages.iter().find(|it| it["id"] == child["parent_id"]);
        let chain: Vec<_> = std::iter::successors(Some(message), above).map(|it| &it["content"]).collect();
        let said = |object: &Value, keys: &str| {
            let values = keys.split(' ').map(|key| &object[key]);
            let is_empty = |it: &Value| it.is_null() || *it == false || *it == 0 || *it == "" || *it == json!([]);
            Value::from_iter(values.map(|it| if is_empty(it) { Value::Null } else { it.clone() }))
        };
        let calls = snapshot["tool_calls"].as_array().unwrap().iter().filter(|it| it["message_id"] == message["id"]);
        let keys = "name args_json output stderr ok killed file_change_json original_content new_content duration_ms";
        let calls: Vec<_> = calls.map(|call| said(call, keys)).collect();
        let own = said(message, "role summary interrupted input_tokens output_tokens duration_ms");
        let attached: Vec<_> =
            message["attachments"].as_array().into_iter().flatten().map(|it| &it["content_base64"]).collect();
        json!([chain, own, calls, attached, message["id"] == snapshot["session"]["leaf_id"]]).to_string()
    };
    let mut tree: Vec<String> = messages.iter().map(describe).collect();
    tree.sort();
    tree
}

#[test]
#[ignore = "needs SHUVARIE_SAMPLES"]
fn snapshots_of_shuvarie_0_5_export_again_with_the_same_tree() {
    let files = formats::files_in(samples().join("shuvarie")).into_iter().map(Result::unwrap);
    let files: Vec<_> = files.filter(|file| Format::from_extension(file) == Some(Format::Json)).collect();
    assert!(!files.is_empty());
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        let view = read(&text);
        let ours = valid_format_1(&export(&view, Format::Json));
        assert_eq!(tree(&ours), tree(&serde_json::from_str(&text).unwrap()), "{}", file.display());
        assert_round_trips(&view);
    }
}

#[test]
#[ignore = "needs SHUVARIE_SAMPLES"]
fn an_adopted_store_holds_what_its_own_exports_do() {
    let folder = tempfile::tempdir().unwrap();
    copy_folder(&samples().join("shuvarie/project-store"), folder.path());
    let adopted = formats::adopt(&folder, |_| None, |_, _| {}).unwrap().unwrap();
    assert!(adopted.sessions.iter().all(|it| it.warnings.is_empty()), "{adopted:?}");
    let store = Store::open(&folder).unwrap();
    let exports = formats::files_in(samples().join("shuvarie/project-store-exports"));
    assert_eq!(exports.len(), adopted.sessions.len());
    for file in exports {
        let exported = read(std::fs::read(file.unwrap()).unwrap());
        assert_eq!(export(&store.view(exported.id()).unwrap(), Format::Json), export(&exported, Format::Json));
    }
}

#[cfg(feature = "app")]
#[test]
#[ignore = "needs SHUVARIE_SAMPLES"]
fn every_sample_can_be_continued() {
    crate::commands::assert_each_can_be_continued(&samples());
}

/// The figure in docs/formats.md. `--nocapture` prints each place.
#[test]
#[ignore = "needs SHUVARIE_SAMPLES"]
fn redaction_seldom_masks_anything_in_real_sessions() {
    let expected: BTreeMap<String, Value> =
        serde_json::from_slice(&std::fs::read(samples().join("expected.json")).unwrap()).unwrap();
    let mut masked = 0;
    let mut bytes = 0;
    for file in expected.keys() {
        let store = store();
        for imported in formats::import(&store, samples().join(file), &ImportOptions::default()).unwrap() {
            let view = store.view(imported.session).unwrap();
            let (snapshot, count) = crate::redaction::redacted(&view, Format::Json);
            for (at, _) in snapshot.match_indices("[REDACTED]").filter(|_| count > 0) {
                println!(
                    "{file}: {}",
                    &snapshot
                        [snapshot.floor_char_boundary(at.saturating_sub(50))..snapshot.ceil_char_boundary(at + 30)]
                );
            }
            masked += count;
            bytes += view.info().unwrap().bytes;
        }
    }
    println!("{masked} masked in {bytes} bytes of text");
    assert!(masked < 20);
}

#[test]
#[ignore = "needs SHUVARIE_SAMPLES"]
fn every_edit_that_worked_gives_its_lines_and_no_other_call_gives_any() {
    let more = PathBuf::from(std::env::var_os("SHUVARIE_MORE_SAMPLES").expect("SHUVARIE_MORE_SAMPLES names a folder"));
    let counts = ["claude-code", "pi", "codex", "opencode", "gemini", "qwen", "copilot", "databases"].map(|agent| {
        let (store, mut seen) = (store(), std::collections::BTreeSet::new());
        let folder = [samples().join(agent), more.join(agent)].into_iter().find(|folder| folder.exists()).unwrap();
        let scratch = tempfile::tempdir().unwrap();
        let dumps = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        for dump in dumps.filter(|file| file.extension().is_some_and(|it| it == "sql")) {
            let database = scratch.path().join(dump.file_name().unwrap()).with_extension("db");
            let sql = std::fs::read_to_string(dump).unwrap();
            rusqlite::Connection::open(&database)
                .unwrap()
                .execute_batch(&format!("PRAGMA foreign_keys = OFF; {sql}"))
                .unwrap();
            import_path(&store, &database, &ImportOptions::default());
        }
        if agent != "databases" {
            import_path(&store, &folder, &ImportOptions::default());
        }
        for session in store.sessions_with_workers().unwrap() {
            let view = store.view(session.id).unwrap();
            for node in view.outline().unwrap().iter().map(|entry| view.node(entry.id).unwrap()) {
                for call in node.content.calls().filter(|call| !call.edits().is_empty()) {
                    assert_eq!(call.result.status, shuvarie::ToolStatus::Ok);
                    seen.insert((call.id.clone(), call.arguments.clone(), session.id));
                }
            }
        }
        seen.len()
    });
    assert_eq!(counts, [14, 137, 2, 5, 1, 0, 0, 1]);
}
