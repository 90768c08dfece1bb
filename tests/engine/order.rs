//! Order is position, never the clock, and no depth is too deep.

use shuvarie::{Anchor, GcOptions, Note, Place, Prompt, Summary};

use crate::scratch::{Clock, Scratch, assert_sound, texts, turn};

#[test]
fn nodes_keep_their_order_when_the_clock_stops_or_goes_back() {
    let scratch = Scratch::new();
    let (store, clock) = Clock::of(scratch.open());
    let mut session = store.create_session().unwrap();
    let expected: Vec<String> = (0..1100).map(|number| number.to_string()).collect();
    for (number, text) in expected.iter().enumerate() {
        clock.advance(if number == 1000 { -3600 } else { 0 });
        session.append(Prompt::new(text)).unwrap();
    }
    assert_eq!(texts(&scratch.open().view(session.id()).unwrap()), expected);
    assert_eq!(texts(&session.fork_session(None).unwrap()), expected);
    assert!(session.outline().unwrap().iter().map(|entry| entry.preview()).eq(&expected));
}

#[test]
fn resuming_finds_the_branch_that_was_active() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    let id = session.id();
    turn(&mut session, "root", "shared");
    let (_, end_of_a) = turn(&mut session, "A", "a");
    session.undo().unwrap();
    let (_, end_of_b) = turn(&mut session, "B", "b");
    session.fork(end_of_a).unwrap();
    session.set_label(end_of_b, Some("later")).unwrap();
    drop(session);

    let mut session = scratch.open().resume(id).unwrap();
    assert_eq!(texts(&session), ["root", "shared", "A", "a"]);
    assert_eq!(session.find_node("later").unwrap(), end_of_b);
    session.undo().unwrap();
    drop(session);

    let mut session = scratch.open().resume(id).unwrap();
    assert_eq!(texts(&session), ["root", "shared"]);
    session.redo().unwrap();
    assert_eq!(session.leaf().unwrap(), Some(end_of_a));
}

#[test]
fn the_place_outlasts_a_crash_and_leaves_the_session_as_old_as_it_was() {
    let scratch = Scratch::new();
    let (store, clock) = Clock::of(scratch.open());
    let mut session = store.create_session().unwrap();
    let (_, reply) = turn(&mut session, "question", "answer");
    let mut place = Place::default();
    (place.draft, place.anchor) = ("half a thou".to_owned(), Some(Anchor { node: reply, row: 3 }));
    let written = clock.now();
    clock.advance(60);
    session.place_writer().write(&place).unwrap();

    let image = scratch.crash_image();
    let mut session = image.open().resume(session.id()).unwrap();
    assert_eq!((session.place().unwrap(), session.info().unwrap().updated_at), (place, written));
    session.undo().unwrap();
    assert_eq!(session.place().unwrap().anchor, None, "it is no longer on the path");
}

#[test]
#[ignore = "slow"]
fn slow_a_path_may_be_a_hundred_thousand_deep() {
    const DEPTH: u64 = 100_000;
    let scratch = Scratch::new();
    let store = scratch.open();
    let mut session = store.create_session().unwrap();
    let root = session.append(Prompt::new("x")).unwrap();
    let id = session.id();
    drop(session);
    // Appending these one by one would take most of the suite's time.
    scratch.tamper(&format!(
        "WITH RECURSIVE counter (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n + 1 < {DEPTH})
         INSERT INTO body (session, seq, data) SELECT session, n, data FROM counter, body;
         INSERT INTO node SELECT first.session, body.seq, CAST(printf('%08d', body.seq) AS BLOB), body.seq - 1, body.seq,
                kind, cut, NULL, body.id, bytes, created_at, preview, NULL, NULL
         FROM body, node AS first WHERE body.seq > 0;
         INSERT OR REPLACE INTO path SELECT session, depth, seq FROM node;
         INSERT OR REPLACE INTO node_id SELECT session, id, seq FROM node;
         UPDATE session SET leaf = {DEPTH} - 1, next_seq = {DEPTH}, path_length = {DEPTH}, nodes = {DEPTH}, bytes = {DEPTH}"
    ));
    let mut session = store.resume(id).unwrap();
    let leaf = session.leaf().unwrap().unwrap();
    assert_eq!(session.outline().unwrap().iter().filter(|entry| entry.active).count() as u64, DEPTH);
    assert_eq!((session.tip(root).unwrap(), session.common_ancestor(root, leaf).unwrap()), (leaf, Some(root)));
    assert_eq!(session.context(1600).unwrap().omitted, DEPTH - 101);

    session.fork(root).unwrap();
    session.append(Note::new("another root", false)).unwrap();
    session.set_leaf(Some(leaf)).unwrap();
    session.append(Summary::new("many letters", Some(leaf))).unwrap();
    assert_eq!(session.context(u64::MAX).unwrap().nodes.len(), 1);
    let copy = session.fork_session(None).unwrap();
    assert_eq!(copy.last(1).unwrap()[0].depth as u64, DEPTH);

    assert_eq!(session.delete_node(root).unwrap().nodes, DEPTH + 1);
    drop(session);
    assert_eq!(store.gc(&GcOptions::default()).unwrap().erased_nodes, DEPTH + 1);
    assert_sound(&store);
}
