//! One writer a session, between handles and between real processes.

use rustix::process::Signal;
use shuvarie::{Delta, Error, Place, Prompt, Reply, ReplyState, Store, TitleSource};

use crate::scratch::{Peer, Scratch, assert_sound, path_of, texts, turn};

#[test]
fn a_held_session_can_be_read_and_is_free_once_dropped() {
    let scratch = Scratch::new();
    for store in [scratch.open(), Store::in_memory().unwrap()] {
        let mut session = store.create_session().unwrap();
        let id = session.id();
        turn(&mut session, "question", "answer");
        assert!(matches!(store.resume(id), Err(Error::InUse { holder, .. }) if holder.pid == std::process::id()));
        assert!(store.sessions().unwrap()[0].holder.is_some());
        assert_eq!(texts(&store.view(id).unwrap()), ["question", "answer"]);

        drop(session);
        assert_eq!(store.sessions().unwrap()[0].holder, None);
        store.resume(id).unwrap();
    }
    assert_eq!(std::fs::read_dir(scratch.file("locks")).unwrap().count(), 0);
}

#[test]
fn a_handle_that_was_taken_over_can_write_nothing() {
    let scratch = Scratch::new();
    let mut old = scratch.open().create_session().unwrap();
    let (prompt, _) = turn(&mut old, "question", "answer");
    old.open_reply(Reply::from_text("half")).unwrap();
    let new = scratch.open().take_over(old.id()).unwrap();
    let before = (new.info().unwrap(), path_of(&new));

    let attempts = [
        old.stream(&[Delta::Text("more".into())]),
        old.finish_reply().map(drop),
        old.append(Prompt::new("late")).map(drop),
        old.undo().map(drop),
        old.redo(),
        old.replay().map(drop),
        old.fork(prompt).map(drop),
        old.delete_node(prompt).map(drop),
        old.restore().map(drop),
        old.set_title("late", TitleSource::User).map(drop),
        old.rename(Some("late")),
        old.set_label(prompt, Some("late")),
        old.set_options(None),
        old.place_writer().write(&Place::default()),
        old.delete().map(drop),
    ];
    for (number, attempt) in attempts.iter().enumerate() {
        assert!(matches!(attempt, Err(Error::TakenOver(_))), "attempt {number}: {attempt:?}");
    }
    drop(old);
    assert_eq!((new.info().unwrap(), path_of(&new)), before, "the new holder still holds it, unchanged");
}

#[test]
fn a_killed_holder_frees_the_session_and_leaves_all_that_it_streamed() {
    if let Some(folder) = Peer::folder() {
        let mut session = Store::open(folder).unwrap().create_session().unwrap();
        session.append(Prompt::new("question")).unwrap();
        session.open_reply(Reply::default()).unwrap();
        (0..20).for_each(|_| session.stream(&[Delta::Text("word ".into())]).unwrap());
        Peer::say(session.id());
        Peer::wait();
        return;
    }
    let scratch = Scratch::new();
    let test = "locks::a_killed_holder_frees_the_session_and_leaves_all_that_it_streamed";
    let mut holder = Peer::start(test, &scratch.folder());
    let id = holder.hear().parse().unwrap();
    let store = scratch.open();
    let state = || store.view(id).unwrap().last(1).unwrap()[0].content.as_reply().unwrap().state;
    assert!(matches!(store.resume(id), Err(Error::InUse { holder: found, .. }) if found.pid == holder.id()));
    assert_eq!(state(), ReplyState::Open);

    drop(holder);
    assert_eq!(state(), ReplyState::Cut, "a reader sees it as cut before anyone seals it");
    let session = store.resume(id).unwrap();
    assert_eq!(texts(&session), ["question".to_owned(), "word ".repeat(20)]);
    assert_eq!((state(), session.turn_is_cut().unwrap()), (ReplyState::Cut, true));
    assert_sound(&store);
}

#[test]
fn a_stopped_holder_keeps_the_session_until_it_is_taken_over() {
    if let Some(folder) = Peer::folder() {
        let mut session = Store::open(folder).unwrap().create_session().unwrap();
        turn(&mut session, "before", "stop");
        Peer::say(session.id());
        Peer::wait();
        return Peer::say(session.append(Prompt::new("after waking")).unwrap_err());
    }
    let scratch = Scratch::new();
    let mut holder = Peer::start("locks::a_stopped_holder_keeps_the_session_until_it_is_taken_over", &scratch.folder());
    let id = holder.hear().parse().unwrap();
    holder.signal(Signal::STOP);
    let store = scratch.open();
    assert!(matches!(store.resume(id), Err(Error::InUse { .. })));
    let mut session = store.take_over(id).unwrap();
    turn(&mut session, "new", "holder");

    holder.signal(Signal::CONT);
    holder.go_on();
    assert!(holder.hear().contains("was taken over"));
    holder.finish();
    turn(&mut session, "still", "mine");
    assert_eq!(texts(&session), ["before", "stop", "new", "holder", "still", "mine"]);
    assert_sound(&store);
}

#[test]
fn eight_writers_a_copier_and_a_lister_never_find_the_database_locked() {
    if let Some(folder) = Peer::folder() {
        let mut session = Store::open(folder).unwrap().create_session().unwrap();
        Peer::wait();
        return (0..250).for_each(|number| _ = turn(&mut session, "writer", &number.to_string()));
    }
    let scratch = Scratch::new();
    let store = scratch.open();
    let mut large = store.create_session().unwrap();
    (0..1500).for_each(|_| _ = turn(&mut large, "large", "session"));

    let test = "locks::eight_writers_a_copier_and_a_lister_never_find_the_database_locked";
    let mut writers: Vec<Peer> = (0..8).map(|_| Peer::start(test, &scratch.folder())).collect();
    writers.iter_mut().for_each(Peer::go_on);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| writers.into_iter().for_each(Peer::finish));
        // Copying goes through the same batched writer as an import.
        scope.spawn(|| (0..3).for_each(|_| drop(large.fork_session(None).unwrap())));
        while !waiting.is_finished() {
            assert!(scratch.open().sessions().unwrap().iter().all(|info| info.title != "large" || info.nodes == 3000));
        }
    });
    let sessions = store.sessions().unwrap();
    assert_eq!(sessions.iter().filter(|info| info.title == "writer").map(|info| info.nodes).sum::<u64>(), 4000);
    assert_sound(&store);
}

/// Closing any descriptor of a file drops the process's POSIX locks on it. Another process would then take itself for
/// the last user, and remove the log from under this one.
#[test]
fn opening_a_store_twice_keeps_the_first_connections_locks() {
    if let Some(folder) = Peer::folder() {
        return drop(Store::open(folder).unwrap().create_session().unwrap());
    }
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    scratch.open().backup(scratch.beside("copy.db")).unwrap();
    Peer::start("locks::opening_a_store_twice_keeps_the_first_connections_locks", &scratch.folder()).finish();
    turn(&mut session, "still", "saved");
    assert_eq!(texts(&scratch.open().view(session.id()).unwrap()), ["still", "saved"]);
}

#[test]
fn a_store_reached_through_a_link_has_the_same_locks() {
    let scratch = Scratch::new();
    let session = scratch.open().create_session().unwrap();
    std::fs::create_dir(scratch.beside("linked")).unwrap();
    std::os::unix::fs::symlink(scratch.file("data.db"), scratch.beside("linked/data.db")).unwrap();
    let linked = Store::open(scratch.beside("linked")).unwrap();
    assert!(matches!(linked.resume(session.id()), Err(Error::InUse { .. })));
}

#[test]
fn a_lock_that_outlives_its_killed_holder_by_a_moment_is_waited_for() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let held = store.create_session().unwrap();
    let id = held.id();
    // As if this process were a child that the holder forked just before it was killed.
    let mut ended = std::process::Command::new("true").spawn().unwrap();
    ended.wait().unwrap();
    let connection = rusqlite::Connection::open(scratch.file("data.db")).unwrap();
    connection.execute("UPDATE lock SET pid = ?", [ended.id()]).unwrap();
    let other = scratch.open();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(50));
            drop(held);
        });
        other.resume(id).unwrap();
    });
}
