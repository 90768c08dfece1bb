//! Who can read a remote, who can join it, and what is noticed when it is meddled with.

use std::fs;

use shuvarie::sync::{Key, Keyring, SyncOptions};
use shuvarie::{Attachment, Error, Prompt};

use super::{Machine, git, git_bytes, machines, turn};

impl Machine {
    fn keyless(&self) -> SyncOptions {
        let mut options = self.options();
        options.key = None;
        options
    }

    fn with_key_of(&self, other: &Self) -> SyncOptions {
        let mut options = self.options();
        options.key = Keyring::new(other.folder.join("keys")).key(other.remote.to_str().unwrap()).unwrap();
        options
    }

    fn everything(&self) -> String {
        git(&self.remote, &["for-each-ref"]) + &git(&self.remote, &["cat-file", "--batch-all-objects", "--batch"])
    }
}

#[test]
fn a_remote_tells_nothing_without_its_key_and_a_wrong_key_writes_nothing() {
    let (_scratch, [desk, laptop]) = machines([0, 0]);
    let (id, prompt) = desk.start("merger");
    assert!(desk.attempt(&desk.keyless()).unwrap().is_private);
    let before = desk.everything();
    for secret in ["merger".to_owned(), id.to_string(), id.short(), prompt.to_string()] {
        assert!(!before.contains(&secret), "{secret}");
    }

    laptop.start("mine");
    assert!(matches!(laptop.attempt(&laptop.keyless()), Err(Error::NeedsKey)));
    assert!(matches!(laptop.attempt(&laptop.options()), Err(Error::WrongKey)));
    assert!(desk.everything() == before && !laptop.folder.join("keys").exists());
    assert_eq!(laptop.attempt(&laptop.with_key_of(&desk)).unwrap().received, 2);
    assert_eq!(laptop.attempt(&laptop.keyless()).unwrap().sessions, 0);
    assert!(desk.reachable().contains("merger"));

    let moved = desk.remote.with_file_name("moved.git");
    fs::rename(&desk.remote, &moved).unwrap();
    let laptop = Machine { remote: moved, ..laptop };
    assert_eq!(laptop.attempt(&laptop.keyless()).unwrap().sent, 0);
}

#[test]
fn without_a_key_or_a_place_for_one_nothing_is_uploaded() {
    let (_scratch, [desk]) = machines([0]);
    desk.start("a");
    let mut options = desk.keyless();
    options.keyring = None;
    assert!(matches!(desk.attempt(&options), Err(Error::NeedsKey)));
    assert_eq!(desk.everything(), "");
}

#[test]
fn machines_that_start_a_remote_at_once_do_not_both_win() {
    let (_scratch, machines) = machines([0, 0, 0]);
    let results = std::thread::scope(|scope| {
        let sync = |machine: &Machine| {
            machine.start("a");
            machine.attempt(&machine.keyless())
        };
        machines.each_ref().map(|machine| scope.spawn(move || sync(machine))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 1, "{results:?}");
    assert_eq!(git(&machines[0].remote, &["for-each-ref"]).lines().count(), 2);
}

#[test]
fn a_plain_remote_needs_no_key_and_a_private_one_cannot_be_turned_into_it() {
    let (_scratch, [desk, laptop, stranger]) = machines([0, 0, 0]);
    desk.start("private");
    desk.sync();
    fs::remove_dir_all(&desk.remote).unwrap();
    fs::create_dir(&desk.remote).unwrap();
    let mut plain = stranger.keyless();
    plain.plain = true;
    stranger.start("public");
    stranger.attempt(&plain).unwrap();

    let before = desk.everything();
    assert!(matches!(desk.attempt(&desk.keyless()), Err(Error::NotPrivate)));
    assert_eq!(desk.everything(), before);
    let joined = laptop.attempt(&laptop.keyless()).unwrap();
    assert_eq!((joined.is_private, joined.received), (false, 2));
}

#[test]
fn a_new_key_locks_the_old_one_out_and_loses_nothing() {
    let (scratch, [desk, laptop]) = machines([0, 0]);
    desk.start("a");
    desk.sync();
    let (id, _) = laptop.start("only there");
    laptop.sync();
    let old = scratch.path().join("old.git");
    git(&old, &["clone", "--mirror", desk.remote.to_str().unwrap(), old.to_str().unwrap()]);

    let mut options = desk.options();
    options.new_key = true;
    assert_eq!(desk.attempt(&options).unwrap().migrated, 2);
    assert_eq!(desk.path(id), "only there, re only there");
    assert!(matches!(laptop.attempt(&laptop.options()), Err(Error::WrongKey)));
    turn(&mut laptop.hold(id), "later");
    laptop.attempt(&laptop.with_key_of(&desk)).unwrap();

    // Even a remote that is put back to before the change is not written under the old key again.
    git(&old, &["push", "--mirror", desk.remote.to_str().unwrap()]);
    for machine in [&desk, &laptop, &desk] {
        machine.sync();
    }
    assert!(desk.path(id).ends_with("re later"));
    let refs = |repository| git(repository, &["for-each-ref", "--format=%(refname)"]);
    let (then, now) = (refs(&old), refs(&desk.remote));
    assert_eq!(Vec::from_iter(now.lines().filter(|name| then.contains(name))), ["refs/shuvarie/v2/key"]);
}

#[test]
fn a_lost_key_is_replaced_only_by_force() {
    let (_scratch, [desk, laptop]) = machines([0, 0]);
    desk.start("a");
    desk.sync();
    laptop.start("b");
    let mut options = laptop.keyless();
    options.new_key = true;
    assert!(matches!(laptop.attempt(&options), Err(Error::NeedsKey)));
    options.force = true;
    laptop.attempt(&options).unwrap();
    assert_eq!(git(&desk.remote, &["for-each-ref"]).lines().count(), 2);
    assert_eq!(desk.attempt(&desk.with_key_of(&laptop)).unwrap().sent, 2);
}

#[test]
fn an_altered_swapped_or_missing_part_is_named_and_holds_up_no_other_session() {
    for damage in
        ["M 100644 inline log/0/0\ndata 2\nxx", "C log/0/0 log/0/1", "D log/0/1", "D session", "C log/0/0 session"]
    {
        let (_scratch, [desk, laptop]) = machines([0, 0]);
        let (id, _) = desk.start("a");
        desk.sync();
        let name = desk.session_refs().remove(0);
        turn(&mut desk.hold(id), "b");
        let (sound, _) = desk.start("c");
        desk.sync();
        desk.meddle(&name, damage);

        let synced = laptop.attempt(&laptop.options()).unwrap();
        match (&synced.failed[..], &synced.unreadable[..]) {
            ([(named, Error::BrokenRemote { .. })], []) => assert_eq!(*named, id),
            ([], [Error::BrokenRef { .. }]) => assert!(damage.ends_with("session")),
            other => panic!("{damage}: {other:?}"),
        }
        assert!(laptop.store.view(id).is_err() && laptop.path(sound) == "c, re c", "{damage}");
        assert_eq!(laptop.store.check().unwrap(), []);

        desk.sync_by_force();
        laptop.sync();
        assert_eq!(laptop.path(id), "a, re a, b, re b");
    }
}

#[test]
fn one_sessions_commit_does_not_pass_for_anothers() {
    let (_scratch, [desk, laptop]) = machines([0, 0]);
    desk.start("a");
    desk.start("b");
    desk.sync();
    let names = desk.session_refs();
    git(&desk.remote, &["update-ref", &names[0], &names[1]]);
    let synced = laptop.attempt(&laptop.options()).unwrap();
    assert_eq!((synced.unreadable.len(), synced.received), (1, 2));
}

#[test]
#[ignore = "slow"]
fn slow_no_file_on_the_remote_is_over_50_mib() {
    let (_scratch, [desk, laptop]) = machines([0, 0]);
    let (mut prompt, mut random) = (Prompt::new("look"), fastrand::Rng::with_seed(1));
    for name in ["a.png", "b.png"] {
        let mut bytes = vec![0; 28 << 20];
        random.fill(&mut bytes);
        prompt.attachments.push(Attachment::new(name, "image/png", bytes));
    }
    desk.store.create_session().unwrap().append(prompt).unwrap();
    desk.sync();
    let sizes = git_bytes(&desk.remote, &["cat-file", "--batch-all-objects", "--batch-check=%(objectsize)"], b"");
    assert!(str::from_utf8(&sizes).unwrap().lines().all(|size| size.parse::<u64>().unwrap() < 50 << 20));
    assert_eq!(laptop.sync().received, 1);
}

#[test]
fn a_key_is_read_as_people_paste_it() {
    let key = Key::random();
    assert_eq!(format!(" {}\r\n", key.to_hex().to_uppercase()).parse::<Key>().unwrap(), key);
    assert!(key.to_hex()[1..].parse::<Key>().is_err() && !format!("{key:?}").contains(&key.to_hex()));
}
