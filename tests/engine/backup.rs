//! Copying a live store, and putting the copy back.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use shuvarie::{Error, Store};

use crate::scratch::{Scratch, assert_sound, noise, texts, turn};

#[test]
fn a_backup_beside_a_writer_is_a_sound_moment_of_the_store() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    let (id, done) = (session.id(), AtomicBool::new(false));
    let copies: Vec<(u64, Scratch)> = std::thread::scope(|scope| {
        scope.spawn(|| {
            for seed in (0..2000).take_while(|_| !done.load(Ordering::Relaxed)) {
                turn(&mut session, "question", &noise(seed, 500));
            }
        });
        let store = scratch.open();
        let back_up = |_| {
            let (committed, copy) = (store.view(id).unwrap().info().unwrap().nodes, Scratch::new());
            fs::create_dir(copy.folder()).unwrap();
            store.backup(copy.file("data.db")).unwrap();
            (committed, copy)
        };
        let copies = (0..5).map(back_up).collect();
        done.store(true, Ordering::Relaxed);
        copies
    });
    for (committed, copy) in copies {
        assert_eq!(fs::read_dir(copy.folder()).unwrap().count(), 1, "a backup is one file");
        assert_eq!(fs::metadata(copy.file("data.db")).unwrap().permissions().mode() & 0o777, 0o600);
        let store = copy.open();
        let kept = texts(&store.resume(id).unwrap());
        assert!(kept.len() as u64 >= committed && texts(&session).starts_with(&kept));
        assert_sound(&store);
    }
}

#[test]
fn a_backup_replaces_no_file() {
    let scratch = Scratch::new();
    let store = scratch.open();
    fs::write(scratch.beside("keep"), "mine").unwrap();
    for destination in [scratch.beside("keep"), scratch.file("data.db"), scratch.beside("missing/copy.db")] {
        assert!(matches!(store.backup(destination), Err(Error::Io { .. })));
    }
    assert_eq!(fs::read_to_string(scratch.beside("keep")).unwrap(), "mine");
    assert_eq!(fs::read_dir(scratch.beside("")).unwrap().count(), 2, "nothing half made is left");
}

/// People restore after a crash, which is just when a log is lying there. SQLite would replay it into any file.
#[test]
fn a_backup_copied_over_a_crashed_store_is_not_mixed_with_its_log() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    turn(&mut session, "backed", "up");
    session.store().backup(scratch.beside("copy.db")).unwrap();
    (0..400).for_each(|seed| _ = turn(&mut session, "later", &noise(seed, 2000)));

    let crashed = scratch.crash_image();
    fs::copy(scratch.beside("copy.db"), crashed.file("data.db")).unwrap();
    let store = crashed.open();
    assert_sound(&store);
    let mut restored = store.resume(session.id()).unwrap();
    turn(&mut restored, "goes", "on");
    assert_eq!(texts(&restored), ["backed", "up", "goes", "on"]);
    assert!(crashed.size("data.db-wal") > 0, "it has a log of its own again");
}

#[test]
fn a_store_in_memory_can_be_saved() {
    let (store, scratch) = (Store::in_memory().unwrap(), Scratch::new());
    let mut session = store.create_session().unwrap();
    turn(&mut session, "from", "memory");
    fs::create_dir(scratch.folder()).unwrap();
    store.backup(scratch.file("data.db")).unwrap();
    assert_eq!(texts(&scratch.open().resume(session.id()).unwrap()), ["from", "memory"]);
    assert_sound(&scratch.open());
}
