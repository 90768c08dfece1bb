//! Importing again adds only what is new.

use serde_json::json;
use shuvarie::formats::{self, Format, ImportOptions, Importer, Source};
use shuvarie::{Error, Prompt, Reply, TitleSource};

use crate::helpers::*;

#[test]
fn a_second_import_adds_nothing_and_moves_nothing() {
    let store = store();
    let first = import_path(&store, &fixture(""), &ImportOptions::default());
    assert!(first.len() > 10 && first.iter().all(|it| it.is_new && it.added > 0));
    store.resume(first[0].session).unwrap().set_leaf(None).unwrap();
    let state = || first.iter().map(|it| export(&store.view(it.session).unwrap(), Format::Json)).collect::<Vec<_>>();
    let before = state();
    let second = import_path(&store, &fixture(""), &ImportOptions::default());
    assert!(second.iter().all(|it| !it.is_new && it.added == 0));
    assert_eq!(state(), before);
}

#[test]
fn following_a_live_log_line_by_line_loses_nothing_and_invents_no_branch() {
    for name in ["claude-code/session.jsonl", "codex/rollout.jsonl", "pi.jsonl", "slo/events.pre-compaction-1.jsonl"] {
        let text = fixture_text(name);
        // The first comes before its parent. Until Codex's first event, nothing tells which of the others was typed.
        let early = ["\"parentUuid\":\"link\"", "Context with no tag", "<image name="];
        let is_early = |line: &str| early.iter().any(|sign| line.contains(sign));
        let (store, mut so_far) = (store(), String::new());
        let mut waiting = false;
        for line in text.split_inclusive('\n') {
            so_far += line;
            waiting = is_early(line) || waiting && line.contains("\"uuid\":\"r2\"");
            if !waiting {
                assert!(matches!(try_import(&store, &so_far), Ok(_) | Err(Error::NotASession { .. })));
            }
        }
        let followed = store.view(try_import(&store, &text).unwrap()[0].session).unwrap();
        let fresh = self::store();
        let at_once = fresh.view(try_import(&fresh, &text).unwrap()[0].session).unwrap();
        assert_eq!(followed.branches().unwrap(), at_once.branches().unwrap(), "{name}");
        let kept = nodes(&followed).iter().map(line).collect::<String>();
        for node in nodes(&at_once) {
            assert!(kept.contains(&*node.content.text()), "{name}: {}", line(&node));
            assert!(
                node.content
                    .calls()
                    .all(|call| kept.contains(&format!("{}: {}]", call.result.status, call.result.output)))
            );
        }
        assert_eq!(spent(&store), spent(&fresh), "{name}");
    }
}

#[test]
fn a_log_that_was_written_twice_over_is_one_session() {
    let (once, _) = import(&store(), fixture_text("pi.jsonl"));
    let (twice, _) = import(&store(), fixture_text("pi.jsonl").repeat(2));
    assert_eq!((nodes(&twice), path(&twice)), (nodes(&once), path(&once)));
}

#[test]
fn a_result_that_comes_after_the_first_import_continues_the_path() {
    let call = json!({ "role": "assistant", "content": "Running.", "tool_calls": [{ "id": "1", "function": { "name": "make" } }] });
    let start = jsonl(&[json!({ "role": "user", "content": "Build" }), call]);
    let rest = jsonl(&[
        json!({ "role": "tool", "tool_call_id": "1", "content": "built" }),
        json!({ "role": "assistant", "content": "Done." }),
    ]);
    let (view, _) = import(&store(), &start);
    assert_eq!(import(view.store(), start.clone() + &rest).1.added, 2);
    assert_eq!(path(&view), ["prompt: Build", "reply: Running. [make ok: built]", "reply: Done."]);
    assert_eq!([start.clone() + &rest, start].map(|file| import(view.store(), file).1.added), [0, 0]);
}

#[test]
fn branches_from_two_machines_unite_and_what_is_local_wins() {
    let mut here = store().create_session().unwrap();
    let first = here.append(Prompt::new("Start")).unwrap();
    let (view, _) = import(&store(), export(&here, Format::Json));
    let mut there = view.store().resume(view.id()).unwrap();
    there.append(Reply::from_text("There")).unwrap();
    there.set_title("Theirs", TitleSource::User).unwrap();
    there.set_label(first, Some("theirs")).unwrap();
    here.append(Reply::from_text("Here")).unwrap();

    let (view, snapshot) = (here.store().view(here.id()).unwrap(), export(&there, Format::Json));
    assert!(matches!(try_import(view.store(), &snapshot), Err(Error::InUse { .. })));
    drop(here);
    let merged = import(view.store(), &snapshot).1;
    assert_eq!((merged.added, merged.other_leaf), (1, there.leaf().unwrap()));
    assert_eq!(
        (path(&view), off_path(&view)),
        (vec!["prompt: Start".into(), "reply: Here".into()], vec!["reply: There".into()])
    );
    assert_eq!((view.info().unwrap().title.as_str(), view.node(first).unwrap().label), ("Start", None));
}

#[test]
fn a_compaction_by_shuvarie_0_5_does_not_rename_the_messages_below_it() {
    let after = fixture_text("format-1.json");
    let mut before: serde_json::Value = serde_json::from_str(&after).unwrap();
    before["messages"].as_array_mut().unwrap().pop();
    before["messages"][2]["parent_id"] = json!(2);
    let (view, _) = import(&store(), before.to_string());
    assert_eq!(import(view.store(), after).1.added, 1);
}

#[test]
fn a_copy_has_a_new_id_its_own_workers_and_no_spending() {
    let store = store();
    let originals = import_path(&store, &fixture("claude-code"), &ImportOptions::default());
    let (before, mut options) = (spent(&store), ImportOptions::default());
    options.copy = true;
    let copies = import_path(&store, &fixture("claude-code"), &options);
    assert!(copies.iter().zip(&originals).all(|(copy, it)| copy.session != it.session && copy.added == it.added));
    assert!(copies[1..].iter().all(|worker| worker.origin.unwrap().session == copies[0].session));
    assert_eq!(spent(&store), before);

    let named = everything(&store);
    let source = Source::from_reader("-", export(&named, Format::Json).as_bytes()).unwrap();
    let copy = Importer::new(&store, &options).import(source, |_, _| {}).remove(0).unwrap();
    assert_eq!(nodes(&store.view(copy.session).unwrap()), nodes(&named));
    assert!(copy.warnings[0].contains("\"fence\" is taken"));
}

#[test]
fn a_session_in_the_trash_stays_there_and_the_import_says_so() {
    let (view, _) = import(&store(), fixture_text("pi.jsonl"));
    view.store().resume(view.id()).unwrap().delete().unwrap();
    assert!(import(view.store(), fixture_text("pi.jsonl")).1.warnings[0].contains("trash"));
    assert!(view.store().sessions().unwrap().is_empty());
}

#[test]
fn a_session_joins_the_workspace_that_it_is_imported_into() {
    let store = store().within(Some("/here".as_ref()));
    formats::import(&store, fixture("pi.jsonl"), &ImportOptions::default()).unwrap();
    assert_eq!(store.sessions().unwrap()[0].workspace, Some("/here".into()));
}

#[test]
fn conversations_that_differ_only_in_a_picture_or_an_argument_are_both_kept() {
    let with_picture = |data: &str| {
        let picture = json!({ "type": "image_url", "image_url": { "url": format!("data:image/png;base64,{data}") } });
        json!([{ "role": "user", "content": [{ "type": "text", "text": "What is this?" }, picture] }])
    };
    let with_argument = |city: &str| {
        let function = json!({ "name": "weather", "arguments": json!({ "city": city }).to_string() });
        let calls = json!([{ "id": "call_0", "type": "function", "function": function }]);
        json!([{ "role": "user", "content": "Weather?" }, { "role": "assistant", "tool_calls": calls }])
    };
    for files in [["AAAA", "BBBB"].map(with_picture), ["Oslo", "Lima"].map(with_argument)] {
        let store = store();
        for is_new in [true, false] {
            assert_eq!(files.each_ref().map(|file| import(&store, file.to_string()).1.is_new), [is_new; 2]);
        }
    }
}
