//! Getting sessions out of a damaged store.

use std::fs;

use shuvarie::{Attachment, Error, Kind, Node, Prompt, Reply, SessionId, Store};

use crate::scratch::{Scratch, assert_sound, noise, path_of, turn};

fn specimen() -> (Scratch, SessionId, Vec<Node>) {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    (0..40).for_each(|seed| _ = turn(&mut session, &noise(seed, 100), &noise(seed, 700)));
    (scratch, session.id(), path_of(&session))
}

#[test]
fn a_crashed_store_that_is_sound_is_salvaged_whole() {
    let (scratch, id, _) = specimen();
    let mut session = scratch.open().resume(id).unwrap();
    session.undo().unwrap();
    let mut prompt = Prompt::new("look");
    prompt.attachments.push(Attachment::new("a.png", "image/png", vec![7; 10]));
    session.append(prompt).unwrap();
    session.open_reply(Reply::from_text("only in the log")).unwrap();
    let crashed = scratch.crash_image();
    assert!(matches!(session.store().salvage(scratch.file("data.db")), Err(Error::Invalid(_))));

    let store = Store::in_memory().unwrap();
    for added in [82, 0] {
        let done = store.salvage(crashed.file("data.db")).unwrap();
        assert_eq!((done.len(), done[0].session, done[0].added, done[0].lost), (1, id, added, 0));
    }
    let path = path_of(&store.view(id).unwrap());
    assert_eq!(path, path_of(&crashed.open().view(id).unwrap()));
    assert_eq!(store.attachment(path[78].content.attachments()[0]).unwrap(), Some(vec![7; 10]));
}

#[test]
fn a_bad_page_or_a_lost_end_costs_only_its_own_nodes() {
    const PAGE: usize = 2048;
    let (scratch, id, before) = specimen();
    let sound = fs::read(scratch.file("data.db")).unwrap();
    let spoil = |start| [&sound[..start], &[0xA5; PAGE], &sound[start + PAGE..]].concat();
    let mut losses = Vec::new();
    for bytes in (0..sound.len()).step_by(PAGE).map(spoil).chain([sound[..sound.len() - 3 * PAGE].to_vec()]) {
        fs::write(scratch.beside("damaged.db"), &bytes).unwrap();
        let store = Store::in_memory().unwrap();
        let lost = match store.salvage(scratch.beside("damaged.db")) {
            Ok(done) => done[0].lost as usize,
            Err(error) => {
                assert!(matches!(error, Error::Damaged { .. }), "{error:?}");
                losses.push(before.len());
                continue;
            }
        };
        let mut kept = path_of(&store.view(id).unwrap());
        kept.retain(|node| node.content.kind() != Kind::Note);
        assert_eq!(kept.len() + lost, before.len());
        let mut originals = before.iter();
        assert!(kept.iter().all(|node| originals.any(|original| original.content == node.content)));
        assert_sound(&store);
        assert!(fs::read(scratch.beside("damaged.db")).unwrap() == bytes);
        losses.push(lost);
    }
    assert!((1..40).contains(losses.last().unwrap()), "{losses:?}");
    // Only the schema, the session's row and the top page of the bodies lead to everything else.
    assert!(losses.iter().filter(|lost| **lost > 25).count() <= 9, "{losses:?}");
}

#[test]
fn neither_a_bad_lock_table_nor_one_bad_session_stops_the_rest() {
    let (scratch, first, _) = specimen();
    let second = scratch.open().view(first).unwrap().fork_session(None).unwrap().id();
    scratch.tamper(
        "DROP TABLE lock; PRAGMA ignore_check_constraints = 1; UPDATE session SET title_source = '?' WHERE key = 1",
    );
    let store = Store::in_memory().unwrap();
    assert!(matches!(store.salvage(scratch.file("data.db")), Err(Error::Damaged { .. })));
    assert_eq!(path_of(&store.view(second).unwrap()).len(), 80);
}

#[test]
fn one_that_is_stopped_anywhere_is_finished_by_the_next() {
    let (scratch, id, before) = specimen();
    for patience in [0, 3, 40] {
        let (store, asked) = (Store::in_memory().unwrap(), std::sync::atomic::AtomicU32::new(0));
        let cancel =
            shuvarie::Cancel::when(move || asked.fetch_add(1, std::sync::atomic::Ordering::Relaxed) >= patience);
        assert!(matches!(store.salvage_until(scratch.file("data.db"), &cancel), Err(Error::Cancelled)));
        assert_eq!(store.sessions().unwrap(), []);
        store.salvage(scratch.file("data.db")).unwrap();
        assert_eq!(path_of(&store.view(id).unwrap()), before);
    }
}
