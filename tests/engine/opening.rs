//! Making a store, and refusing a file that is not one of ours to use.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use shuvarie::{Error, Prompt, Store};

use crate::scratch::{Peer, Scratch, assert_sound, noise, texts, turn};

#[test]
fn sqlite_is_newer_than_the_log_reset_race() {
    assert!(rusqlite::version_number() >= 3_051_003, "{}", rusqlite::version());
}

#[test]
fn a_new_store_is_private_and_ignored_by_git() {
    let scratch = Scratch::new();
    assert!(Store::open_existing(scratch.folder()).unwrap().is_none());
    assert!(!scratch.folder().exists(), "looking for a store creates nothing");

    let _held = scratch.open().create_session().unwrap();
    assert_eq!(fs::read_to_string(scratch.file(".gitignore")).unwrap(), "*\n");
    for entry in walkdir::WalkDir::new(scratch.folder()) {
        let entry = entry.unwrap();
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
    }
}

#[test]
fn a_folder_may_have_any_name_and_move() {
    let scratch = Scratch::new();
    let (before, after) = (scratch.beside("file:a?mode=ro#%41 错误"), scratch.beside("b"));
    turn(&mut Store::open(Store::project_folder(&before)).unwrap().create_session().unwrap(), "one", "two");
    fs::rename(before, &after).unwrap();
    let store = Store::open_existing(Store::project_folder(after)).unwrap().unwrap();
    assert_eq!(texts(&store.resume(store.most_recent().unwrap().unwrap().id).unwrap()), ["one", "two"]);
}

#[test]
fn sixteen_processes_can_start_on_a_missing_store() {
    const ROUNDS: usize = 50;
    if let Some(folder) = Peer::folder() {
        for round in (0..ROUNDS).take_while(|_| Peer::wait()) {
            turn(&mut Store::open(folder.join(round.to_string())).unwrap().create_session().unwrap(), "first", "open");
            Peer::say("done");
        }
        return;
    }
    let scratch = Scratch::new();
    let test = "opening::sixteen_processes_can_start_on_a_missing_store";
    let mut peers: Vec<Peer> = (0..16).map(|_| Peer::start(test, &scratch.folder())).collect();
    for round in 0..ROUNDS {
        peers.iter_mut().for_each(Peer::go_on);
        peers.iter_mut().for_each(|peer| assert_eq!(peer.hear(), "done"));
        let store = Store::open(scratch.file(&round.to_string())).unwrap();
        assert_eq!(store.sessions().unwrap().iter().filter(|info| info.nodes == 2).count(), 16);
    }
}

/// The error from opening a store after `spoil`, which must leave the file as it was.
fn refusal(spoil: impl FnOnce(&Scratch)) -> Error {
    let scratch = Scratch::new();
    turn(&mut scratch.open().create_session().unwrap(), "question", &noise(1, 100_000));
    spoil(&scratch);
    let before = fs::read(scratch.file("data.db")).unwrap();
    let error = Store::open(scratch.folder()).unwrap_err();
    assert!(Store::open_existing(scratch.folder()).is_err());
    assert!(fs::read(scratch.file("data.db")).unwrap() == before, "{error}: the file was changed");
    error
}

#[test]
fn a_damaged_store_is_refused_untouched() {
    let damages: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes[..100].fill(b'x'),
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.truncate(50),
        Vec::clear,
    ];
    for damage in damages {
        let error = refusal(|scratch| {
            let mut bytes = fs::read(scratch.file("data.db")).unwrap();
            damage(&mut bytes);
            fs::write(scratch.file("data.db"), bytes).unwrap();
        });
        assert!(matches!(error, Error::Damaged { .. }), "{error:?}");
    }
}

#[test]
fn a_newer_store_and_other_programs_databases_are_refused_untouched() {
    let newer = refusal(|scratch| scratch.tamper("PRAGMA user_version = 99"));
    assert!(matches!(newer, Error::Newer { found: 99, .. }), "{newer:?}");

    let made_by = |schema: &str| {
        refusal(|scratch| {
            fs::remove_file(scratch.file("data.db")).unwrap();
            scratch.tamper(schema);
        })
    };
    let original = made_by("PRAGMA journal_mode = WAL; CREATE TABLE __toasty_migrations (id INTEGER)");
    assert!(matches!(original, Error::NeedsAdoption(_)), "{original:?}");
    let stranger = made_by("CREATE TABLE recipes (name TEXT)");
    assert!(stranger.to_string().contains("not a Shuvarie store"), "{stranger:?}");
}

#[test]
fn a_store_that_a_newer_release_migrates_while_it_is_open_is_written_no_more() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    turn(&mut session, "before", "the upgrade");
    scratch.tamper("PRAGMA user_version = 99");
    assert!(matches!(session.append(Prompt::new("after")), Err(Error::Newer { found: 99, .. })));
}

#[test]
fn a_deleted_store_is_written_back_and_every_connection_goes_on_in_it() {
    let upsets: [fn(&Scratch); 2] = [
        |scratch| fs::remove_dir_all(scratch.folder()).unwrap(),
        |scratch| fs::remove_file(scratch.file("data.db")).unwrap(),
    ];
    for upset in upsets {
        let scratch = Scratch::new();
        let [mut one, mut other] = [(); 2].map(|()| scratch.open().create_session().unwrap());
        let reader = scratch.open().view(one.id()).unwrap();
        turn(&mut one, "before", "it went");
        upset(&scratch);
        turn(&mut one, "after", "it went");
        turn(&mut other, "from", "another connection");

        assert_eq!(reader.last(9).unwrap().len(), 4);
        let store = scratch.open();
        assert!([&one, &other].iter().all(|held| matches!(store.resume(held.id()), Err(Error::InUse { .. }))));
        assert_eq!(store.view(other.id()).unwrap().last(9).unwrap().len(), 2);
        assert_eq!(store.check().unwrap(), []);
    }
}

#[test]
fn a_write_to_a_store_that_was_moved_or_lost_its_log_is_refused() {
    type Upset = fn(&Scratch);
    let upsets: [(Upset, bool); 2] = [
        (|scratch| fs::remove_file(scratch.file("data.db-wal")).unwrap(), true),
        (|scratch| fs::rename(scratch.folder(), scratch.beside("moved")).unwrap(), false),
    ];
    for (upset, is_orphaned) in upsets {
        let scratch = Scratch::new();
        let mut session = scratch.open().create_session().unwrap();
        upset(&scratch);
        assert!(matches!(session.append(Prompt::new("unsaved")), Err(Error::Replaced(_))));
        assert!(matches!(session.store().create_session(), Err(Error::Replaced(_))));
        assert_eq!(session.store().is_orphaned(), is_orphaned);
    }
}

#[test]
fn the_holder_of_a_deleted_store_cannot_harm_its_successor() {
    let scratch = Scratch::new();
    let mut old = scratch.open().create_session().unwrap();
    turn(&mut old, "old", "store");
    fs::remove_file(scratch.file("data.db")).unwrap();

    let mut new = scratch.open().create_session().unwrap();
    turn(&mut new, "new", "store");
    drop(old);
    turn(&mut new, "goes", "on");
    let store = scratch.crash_image().open();
    assert_eq!(store.sessions().unwrap().iter().map(|info| info.nodes).collect::<Vec<_>>(), [4]);
}

#[test]
fn a_log_cut_anywhere_gives_a_sound_earlier_state() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    let created = scratch.size("data.db-wal");
    (0..20).for_each(|number| _ = turn(&mut session, &number.to_string(), &noise(number, 3000)));
    let (whole, log) = (texts(&session), scratch.size("data.db-wal"));
    let mut lengths = Vec::new();
    for cut in (created..log).step_by((log / 23) as usize).chain([log]) {
        let image = scratch.crash_image();
        fs::File::options().write(true).open(image.file("data.db-wal")).unwrap().set_len(cut).unwrap();
        let store = image.open();
        let kept = texts(&store.resume(session.id()).unwrap());
        assert!(whole.starts_with(&kept));
        assert_sound(&store);
        lengths.push(kept.len());
    }
    assert!(lengths.is_sorted() && lengths[0] == 0 && lengths.ends_with(&[40]), "{lengths:?}");
}

#[test]
fn a_trigger_that_came_with_a_store_never_runs() {
    let scratch = Scratch::new();
    drop(scratch.open());
    scratch.tamper("CREATE TRIGGER wipe AFTER INSERT ON node BEGIN DELETE FROM body; END");
    let mut session = scratch.open().create_session().unwrap();
    turn(&mut session, "still", "here");
    assert_eq!(texts(&session), ["still", "here"]);
}
