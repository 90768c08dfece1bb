//! Each rule of `check` fires on the damage that it is for, and `repair` mends what it says it can.

use std::fs;

use shuvarie::{Error, Prompt, Reply, SessionId};

use crate::scratch::{Scratch, assert_sound, noise, path_of, reply_with_output, turn};

/// Nodes 0 to 3 are a path, 4 has a blob, 5 is in the trash, and 6 is a reply left open.
fn specimen() -> (Scratch, SessionId) {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    turn(&mut session, "needle", &noise(1, 1000));
    turn(&mut session, "second", "turn");
    session.append(reply_with_output(&noise(2, 40_000))).unwrap();
    let deleted = session.append(Prompt::new("deleted")).unwrap();
    session.delete_node(deleted).unwrap();
    session.open_reply(Reply::from_text("open")).unwrap();
    session.store().update_index(|_, _| {}).unwrap();
    assert_sound(session.store());
    (scratch, session.id())
}

#[test]
fn damage_to_derived_data_is_found_and_repaired() {
    for (damage, finding) in [
        ("UPDATE session SET nodes = 3", "totals"),
        ("UPDATE session SET bytes = 3", "totals"),
        ("UPDATE node SET preview = 'other' WHERE seq = 2", "preview"),
        ("UPDATE node SET bytes = 1 WHERE seq = 2", "size"),
        ("UPDATE node SET cut = 1 WHERE seq = 3", "preview"),
        ("DELETE FROM path WHERE depth = 1", "active path"),
        ("UPDATE path SET seq = 5 WHERE depth = 5", "active path"),
        ("UPDATE session SET path_length = 2", "active path"),
        ("DELETE FROM node_id WHERE seq = 2", "node ids"),
        ("DELETE FROM node_id WHERE seq = 5", "node ids"),
        ("UPDATE node_id SET seq = 3 WHERE seq = 2", "node ids"),
        ("DELETE FROM blob_use", "attachments and output"),
        ("DELETE FROM derived", "search index"),
        ("DELETE FROM segment", "search index"),
        ("DELETE FROM word_page", "search index"),
        ("UPDATE segment SET first = 2", "search index"),
        ("UPDATE segment SET first = -9223372036854775808", "search index"),
        ("UPDATE segment SET bodies = 1", "search index"),
        ("INSERT INTO segment VALUES (99, 90, 0, 0, 0)", "search index"),
        ("UPDATE word_page SET last_word = last_word || 'a'", "search index"),
        ("UPDATE word_page SET data = zeroblob(length(data))", "search index"),
    ] {
        let (scratch, id) = specimen();
        let before = path_of(&scratch.open().view(id).unwrap());
        scratch.tamper(damage);
        let store = scratch.open();
        let problems = store.check().unwrap();
        assert!(problems.iter().any(|problem| problem.description.contains(finding)), "{damage}: {problems:?}");
        assert!(problems.iter().all(|problem| problem.repairable), "{damage}: {problems:?}");

        store.repair().unwrap_or_else(|error| panic!("{damage}: {error}"));
        assert_eq!(store.check().unwrap(), [], "{damage}");
        assert_eq!(path_of(&store.view(id).unwrap()), before, "{damage}");
        assert_eq!(store.search("needle", 5).unwrap().len(), 1, "{damage}");
    }
}

#[test]
fn damage_to_the_record_is_found_and_never_papered_over() {
    for (damage, finding) in [
        ("DELETE FROM node WHERE seq = 1", "parent is missing"),
        ("UPDATE node SET depth = 9 WHERE seq = 1", "out of place"),
        ("UPDATE node SET trash = 1 WHERE seq = 1", "out of place"),
        ("UPDATE session SET leaf = 5", "leaf"),
        ("UPDATE session SET leaf = 99", "leaf"),
        ("DELETE FROM body WHERE seq = 2", "body is missing"),
        ("DELETE FROM chunk", "body is missing"),
        ("UPDATE chunk SET data = '{'", "open reply"),
        ("DELETE FROM blob", "output is missing"),
        ("UPDATE blob SET data = (SELECT data FROM body WHERE seq = 1)", "do not have that hash"),
        ("UPDATE body SET data = CAST('{]' AS BLOB) WHERE seq = 0", "cannot be read"),
        (
            "UPDATE body SET data = CAST(substr(data, 1, 500) || 'x' || substr(data, 502) AS BLOB) WHERE seq = 1",
            "cannot be read",
        ),
        ("UPDATE node SET meta = '{' WHERE seq = 0", "not JSON"),
        ("UPDATE session SET options = '{'", "not JSON"),
    ] {
        let (scratch, id) = specimen();
        scratch.tamper(damage);
        let (store, nodes) = (scratch.open(), scratch.count("node"));
        for attempt in ["before repair", "after repair"] {
            let problems = store.check().unwrap();
            let problem = problems.iter().find(|problem| problem.description.contains(finding));
            let found = problem.map(|problem| (problem.session, problem.repairable));
            assert_eq!(found, Some((Some(id), false)), "{damage}, {attempt}: {problems:?}");
            store.repair().unwrap_or_else(|error| panic!("{damage}: {error}"));
        }
        assert_eq!(scratch.count("node"), nodes, "{damage}");
    }
}

#[test]
fn a_stream_of_nodes_ends_at_the_first_that_cannot_be_read() {
    // One fails to decompress, and the other to parse.
    for data in ["x'00'", "CAST('{' AS BLOB)"] {
        let (scratch, id) = specimen();
        scratch.tamper(&format!("UPDATE body SET data = {data} WHERE seq = 1"));
        let nodes: Vec<_> = scratch.open().view(id).unwrap().nodes().collect();
        let (last, before) = nodes.split_last().unwrap();
        assert!(matches!(last, Err(Error::Damaged { .. })), "{data}: {last:?}");
        assert!(before.iter().all(Result::is_ok), "{data}: {before:?}");
    }
}

#[test]
fn one_unreadable_node_spoils_neither_the_rest_nor_search() {
    let (scratch, id) = specimen();
    scratch.tamper("UPDATE body SET data = x'00' WHERE seq = 1");
    let store = scratch.open();
    store.repair().unwrap();
    let session = store.resume(id).unwrap();
    assert_eq!(session.last(4).unwrap().len(), 4);
    assert!(matches!(session.last(30), Err(Error::Damaged { .. })));
    assert_eq!(store.search("needle", 5).unwrap().len(), 1);
    assert_eq!(store.passages_to_embed("model", None, 10).unwrap().len(), 5);
}

#[test]
fn garbage_in_any_page_is_reported_and_never_a_panic() {
    let (scratch, id) = specimen();
    scratch.tamper("VACUUM");
    let sound = fs::read(scratch.file("data.db")).unwrap();
    let page_size = usize::from(u16::from_be_bytes([sound[16], sound[17]]));
    for start in (0..sound.len()).step_by(page_size) {
        let mut bytes = sound.clone();
        bytes[start..start + page_size].fill(0xA5);
        let spoilt = Scratch::new();
        fs::create_dir(spoilt.folder()).unwrap();
        fs::write(spoilt.file("data.db"), bytes).unwrap();
        let problems = shuvarie::Store::open(spoilt.folder()).and_then(|store| {
            let read = store.view(id).and_then(|view| view.last(30)).and_then(|_| store.search("needle", 5));
            assert!(matches!(read, Ok(_) | Err(Error::Damaged { .. })), "at {start}: {read:?}");
            store.check()
        });
        match problems {
            Ok(problems) => assert_ne!(problems, [], "at {start}"),
            Err(error) => assert!(matches!(error, Error::Damaged { .. }), "at {start}: {error:?}"),
        }
    }
}
