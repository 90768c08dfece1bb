//! Emptying the trash.

use shuvarie::formats::{self, ExportOptions, ImportOptions};
use shuvarie::{Attachment, Delta, Error, GcOptions, Place, Prompt, Reply, Session, Store, TitleSource};

use crate::scratch::{Clock, Scratch, assert_sound, noise, reply_with_output, texts, turn};

const SECRET: &str = "zq7token4x9k2m5secret";
/// The index leaves out as much of a word's start as the word before it shares.
const TAIL: &str = "token4x9k2m5secret";

fn gc(store: &Store) -> shuvarie::Collected {
    store.gc(&GcOptions::default()).unwrap()
}

#[test]
fn a_deleted_secret_is_in_no_byte_of_the_store_after_gc() {
    let leaks: [fn(&mut Session); 6] = [
        |session| _ = session.append(reply_with_output(SECRET)).unwrap(),
        |session| _ = session.append(reply_with_output(&format!("{} {SECRET}", noise(1, 50_000)))).unwrap(),
        |session| _ = session.append(Prompt::new(SECRET)).unwrap(),
        |session| {
            let mut prompt = Prompt::new("");
            prompt.attachments.push(Attachment::new("key.txt", "text/plain", SECRET.into()));
            session.append(prompt).unwrap();
        },
        |session| {
            session.open_reply(Reply::default()).unwrap();
            session.stream(&[Delta::Text(SECRET.into())]).unwrap();
        },
        |session| {
            let node = session.append(Prompt::new("labelled")).unwrap();
            session.set_label(node, Some(SECRET)).unwrap();
        },
    ];
    for (number, leak) in leaks.into_iter().enumerate() {
        let scratch = Scratch::new();
        let store = scratch.open();
        let mut bystander = scratch.open().create_session().unwrap();
        turn(&mut bystander, "another", "session");
        let mut session = store.create_session().unwrap();
        leak(&mut session);
        let node = session.leaf().unwrap().unwrap();
        session.set_leaf(None).unwrap();
        turn(&mut session, "harmless", "branch");
        store.update_index(|_, _| {}).unwrap();
        session.delete_node(node).unwrap();
        let id = session.id();
        drop(session);
        assert!(scratch.holds(TAIL), "leak {number} was never in plain sight");

        assert_eq!(gc(&store).erased_nodes, 1);
        assert!(!scratch.holds(TAIL), "leak {number} is still there");
        assert_eq!((scratch.count("blob"), scratch.count("body")), (0, 4), "nor is it there compressed");
        assert_eq!(scratch.count("node_id"), 4);
        assert_eq!(store.view(id).unwrap().info().unwrap().title, "harmless");
        assert_eq!(store.search("harmless", 5).unwrap().len(), 1);
        assert_sound(&store);
    }
}

#[test]
fn a_title_does_not_outlive_the_prompt_that_it_quotes() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let mut session = store.create_session().unwrap();
    session.append(Prompt::new(" ")).unwrap();
    let (secret, _) = turn(&mut session, SECRET, "oops");
    session.undo().unwrap();
    turn(&mut session, "harmless", "branch");
    let copy = session.fork_session(None).unwrap();
    session.delete_node(secret).unwrap();
    drop(session);
    gc(&store);
    assert!(!scratch.holds(TAIL));
    assert_eq!(copy.info().unwrap().title, "harmless");
}

#[test]
fn an_erased_session_leaves_nothing_and_the_file_shrinks() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let mut session = store.create_session().unwrap();
    (0..100).for_each(|seed| _ = turn(&mut session, SECRET, &noise(seed, 10_000)));
    let mut place = Place::default();
    place.draft = SECRET.to_owned();
    session.place_writer().write(&place).unwrap();
    session.rename(Some(SECRET)).unwrap();
    session.set_title(SECRET, TitleSource::User).unwrap();
    session.set_options(Some(&SECRET.into())).unwrap();
    session.set_meta(Some(&SECRET.into())).unwrap();
    store.update_index(|_, _| {}).unwrap();
    session.delete().unwrap();

    let collected = gc(&store);
    assert_eq!((collected.erased.len(), collected.erased_nodes), (1, 200));
    assert!(collected.bytes_after < collected.bytes_before / 5, "{collected:?}");
    assert!(!scratch.holds(TAIL));
    assert!(matches!(store.restore_session(session.id()), Err(Error::UnknownSession(_))));
    assert_sound(&store);
}

#[test]
fn a_blob_stays_while_any_node_holds_it() {
    let store = Store::in_memory().unwrap();
    let output = noise(1, 50_000);
    let mut session = store.create_session().unwrap();
    session.append(reply_with_output(&output)).unwrap();
    let copy = session.fork_session(None).unwrap();
    session.delete().unwrap();
    gc(&store);
    assert_eq!(copy.last(1).unwrap()[0].content, reply_with_output(&output).into());
}

#[test]
fn a_dry_run_reports_the_same_and_a_session_in_use_is_left_alone() {
    let store = Store::in_memory().unwrap();
    let [mut held, mut free] = [(); 2].map(|()| store.create_session().unwrap());
    for session in [&mut held, &mut free] {
        let (prompt, _) = turn(session, "question", "answer");
        session.delete_node(prompt).unwrap();
    }
    let id = free.id();
    drop(free);
    let mut options = GcOptions::default();
    for dry_run in [true, false] {
        options.dry_run = dry_run;
        let collected = store.gc(&options).unwrap();
        assert_eq!(collected.erased_nodes, 2);
        assert_eq!(collected.skipped.iter().map(|info| info.id).collect::<Vec<_>>(), [held.id()]);
    }
    assert!(matches!(store.resume(id).unwrap().restore(), Err(Error::NothingToRestore)));
    held.restore().unwrap();
    assert_eq!(texts(&held), ["question", "answer"]);
}

#[test]
fn age_only_moves_a_session_to_the_trash() {
    let (store, clock) = Clock::of(Store::in_memory().unwrap());
    let old = store.create_session().unwrap().id();
    let _held = store.create_session().unwrap();
    clock.advance(100);
    store.create_session().unwrap();
    let mut options = GcOptions::default();
    options.trash_before = Some(clock.now());

    let collected = store.gc(&options).unwrap();
    assert_eq!((collected.trashed[0].id, collected.trashed.len()), (old, 1));
    assert_eq!((collected.erased.len(), collected.skipped.len()), (0, 1));
    store.restore_session(old).unwrap();
    assert_eq!(store.sessions().unwrap().len(), 3);
}

#[test]
fn it_waits_for_another_writers_checkpoint() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let mut session = store.create_session().unwrap();
    // Rewriting this makes a log long enough for the next commit, anyone's, to start a checkpoint.
    (0..20).for_each(|seed| _ = turn(&mut session, "large", &noise(seed, 1_000_000)));
    let mut other = scratch.open().create_session().unwrap();
    std::thread::scope(|scope| {
        let collector = scope.spawn(|| (0..3).for_each(|_| _ = gc(&store)));
        while !collector.is_finished() {
            turn(&mut other, "meanwhile", "and so on");
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    });
    assert_sound(&store);
}

#[test]
fn an_import_finishes_what_a_killed_gc_had_begun_to_erase() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let mut session = store.create_session().unwrap();
    turn(&mut session, "kept", "one");
    let (deleted, _) = turn(&mut session, "deleted", "two");
    turn(&mut session, "deleted too", "three");
    formats::export_to_file(&session, &scratch.beside("copy.json"), &ExportOptions::default()).unwrap();
    let (id, before) = (session.id(), texts(&session));
    session.delete_node(deleted).unwrap();
    drop(session);
    scratch.tamper("INSERT INTO tombstone SELECT session, id, NULL FROM node WHERE trash IS NOT NULL");
    scratch.tamper("DELETE FROM trash; DELETE FROM node_id WHERE seq > 1; DELETE FROM node WHERE seq = 5; DELETE FROM body WHERE seq = 5");
    assert_sound(&store);

    assert_eq!(formats::import(&store, scratch.beside("copy.json"), &ImportOptions::default()).unwrap()[0].added, 0);
    assert_eq!(texts(&store.view(id).unwrap()), before[..2]);
    assert_eq!(scratch.count("node"), 2);
    assert_sound(&store);
}

#[test]
fn no_merge_brings_back_an_erased_branch_or_what_grew_from_it_elsewhere() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let mut session = store.create_session().unwrap();
    let (_, kept) = turn(&mut session, "kept", "one");
    let (deleted, _) = turn(&mut session, SECRET, "two");
    let id = session.id();
    let file = scratch.beside("copy.json");
    formats::export_to_file(&session, &file, &ExportOptions::default()).unwrap();

    let elsewhere = Store::in_memory().unwrap();
    formats::import(&elsewhere, &file, &ImportOptions::default()).unwrap();
    let mut theirs = elsewhere.resume(id).unwrap();
    turn(&mut theirs, "below the secret", "three");
    theirs.set_leaf(Some(kept)).unwrap();
    turn(&mut theirs, "beside it", "four");
    std::fs::remove_file(&file).unwrap();
    formats::export_to_file(&theirs, &file, &ExportOptions::default()).unwrap();

    session.delete_node(deleted).unwrap();
    drop(session);
    gc(&store);
    let salvaged = Store::in_memory().unwrap();
    store.backup(scratch.beside("backup.db")).unwrap();
    salvaged.salvage(scratch.beside("backup.db")).unwrap();
    for store in [&store, &salvaged] {
        let imported = formats::import(store, &file, &ImportOptions::default()).unwrap().remove(0);
        assert!(imported.warnings[0].starts_with("4 nodes were left out"), "{imported:?}");
        assert_eq!(texts(&store.view(id).unwrap()), ["kept", "one", "beside it", "four"]);
        assert_eq!(store.search(SECRET, 5).unwrap(), []);
        assert_sound(store);
    }

    let mut as_copy = ImportOptions::default();
    as_copy.copy = true;
    assert_eq!(formats::import(&store, &file, &as_copy).unwrap()[0].added, 8);
}

#[test]
fn a_session_that_was_erased_whole_returns_from_a_file_that_is_named() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let mut session = store.create_session().unwrap();
    turn(&mut session, "one", "two");
    formats::export_to_file(&session, &scratch.beside("copy.json"), &ExportOptions::default()).unwrap();
    session.delete().unwrap();
    drop(session);
    gc(&store);
    assert_eq!(formats::import(&store, scratch.beside("copy.json"), &ImportOptions::default()).unwrap()[0].added, 2);
}

#[test]
fn erased_text_leaves_the_draft_and_the_title_and_nothing_else_does() {
    let store = shuvarie::Store::in_memory().unwrap();
    let mut session = store.create_session().unwrap();
    turn(&mut session, "this sentence is said twice", "ok");
    let (prompt, _) = turn(&mut session, "this sentence is said twice; my key is Zq7x9Kp2Lm4Nv8Rt6Yw3", "ok");
    session.set_title("About Zq7x9Kp2Lm4Nv8Rt6Yw3", shuvarie::TitleSource::Model).unwrap();
    let mut place = session.place().unwrap();
    place.draft = "this sentence is said twice\nZq7x9Kp2Lm4Nv8Rt6Yw3\nunsent".to_owned();
    session.place_writer().write(&place).unwrap();
    session.delete_node(prompt).unwrap();
    let view = store.view(session.id()).unwrap();
    drop(session);
    assert_eq!(store.gc(&GcOptions::default()).unwrap().unquoted.len(), 1);
    assert_eq!(view.place().unwrap().draft, "this sentence is said twice\n\nunsent");
    assert_eq!(view.info().unwrap().title, "this sentence is said twice");
}
