//! The agent's changes to files, on a second machine.

use std::fs;
use std::path::PathBuf;

use shuvarie::files::{Files, FilesOptions, Goal, Reach};
use shuvarie::{NodeId, Prompt, Reply, Session, SessionId};

use super::{Machine, git, machines};

impl Machine {
    pub(super) fn work(&self) -> PathBuf {
        fs::create_dir_all(self.folder.join("work")).unwrap();
        self.folder.join("work")
    }

    pub(super) fn files(&self) -> Files {
        Files::open(&self.store, self.work(), FilesOptions::default()).unwrap()
    }

    /// A turn that writes one file. Returns its prompt.
    pub(super) fn write(&self, session: &mut Session, words: &str, name: &str, text: &str) -> NodeId {
        let (files, path) = (self.files(), self.work().canonicalize().unwrap().join(name));
        let prompt = session.append(Prompt::new(words)).unwrap();
        let reply = session.append(Reply::from_text(format!("re {words}"))).unwrap();
        let step = files.begin(session, reply, 0, Reach::File(&path)).unwrap();
        fs::write(&path, text).unwrap();
        files.finish(step).unwrap();
        prompt
    }

    fn restore(&self, id: SessionId) -> usize {
        let mut session = self.hold(id);
        let goal = Goal::PathTo(session.leaf().unwrap());
        let report = self.files().restore(&mut session, goal, false, |_| Ok(())).unwrap();
        assert!(report.applied, "{report:?}");
        report.changed.len()
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.work().join(name)).ok()
    }

    fn remote_bytes(&self) -> u64 {
        let sizes = git(&self.remote, &["cat-file", "--batch-all-objects", "--batch-check=%(objectsize)"]);
        sizes.lines().map(|size| size.parse::<u64>().unwrap()).sum()
    }
}

#[test]
fn work_goes_on_at_the_other_machine_and_what_git_brought_is_not_applied_twice() {
    let (_scratch, [desk, laptop]) = machines([0, 0]);
    let (id, _) = desk.start("a");
    desk.write(&mut desk.hold(id), "one", "code", "1\n");
    let second = desk.write(&mut desk.hold(id), "two", "code", "1\n2\n");
    desk.write(&mut desk.hold(id), "secret", ".env", "TOKEN=1\n");
    desk.sync();
    fs::write(laptop.work().join("code"), "1\n").unwrap();
    laptop.sync();
    assert_eq!(laptop.read("code").unwrap(), "1\n");
    assert_eq!((laptop.restore(id), laptop.read("code").unwrap(), laptop.read(".env")), (1, "1\n2\n".into(), None));
    assert!(laptop.files().blame("code".as_ref(), None).unwrap().iter().all(|line| line.author.is_some()));

    laptop.hold(id).amend(second, "two, reworded").unwrap();
    laptop.write(&mut laptop.hold(id), "three", "code", "1\n2\n3\n");
    laptop.sync();
    desk.sync();
    assert_eq!((desk.restore(id), desk.read("code").unwrap()), (1, "1\n2\n3\n".into()));
    assert_eq!(desk.reachable().matches(r#"{"content":{"hash""#).count(), 2 + 3);
}

#[test]
fn the_users_edit_between_two_steps_comes_along_and_stays_theirs() {
    let (_scratch, [desk, laptop]) = machines([0, 0]);
    let (id, _) = desk.start("a");
    desk.write(&mut desk.hold(id), "one", "code", "def f():\n  pass\n");
    fs::write(desk.work().join("code"), "def f():\n    pass\n").unwrap();
    desk.write(&mut desk.hold(id), "two", "code", "def f():\n    pass\n    return 1\n");
    desk.sync();
    laptop.sync();
    assert_eq!((laptop.restore(id), laptop.read("code")), (1, desk.read("code")));
    let lines = laptop.files().blame("code".as_ref(), None).unwrap();
    assert_eq!(Vec::from_iter(lines.iter().map(|line| line.author.is_some())), [true, false, true]);
}

#[test]
fn steps_that_were_held_back_follow_and_a_plain_remote_gets_none() {
    for is_plain in [false, true] {
        let (_scratch, [desk, laptop]) = machines([0, 0]);
        let (id, _) = desk.start("a");
        desk.write(&mut desk.hold(id), "one", "code", "1\n");
        for (round, files) in [false, true].into_iter().enumerate() {
            for machine in [&desk, &laptop] {
                let mut options = machine.options();
                (options.files, options.plain) = (files, is_plain);
                machine.attempt(&options).unwrap();
            }
            assert_eq!(laptop.restore(id), if is_plain { 0 } else { round });
        }
    }
}

#[test]
fn an_edit_costs_the_remote_what_changed() {
    let (_scratch, [desk, laptop]) = machines([0, 0]);
    let (id, _) = desk.start("a");
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = String::from_iter((0..5000).map(|_| format!("{}\n", random.u128(..))));
    desk.write(&mut desk.hold(id), "all", "code", &text);
    desk.sync();
    let before = desk.remote_bytes();
    text += "one more\n";
    desk.write(&mut desk.hold(id), "more", "code", &text);
    desk.sync();
    assert!(before > 50_000 && desk.remote_bytes() - before < 3000);
    laptop.sync();
    assert_eq!((laptop.restore(id), laptop.read("code")), (1, Some(text)));
}

#[test]
fn what_is_erased_takes_its_steps_and_a_step_that_built_on_them_still_arrives() {
    let (_scratch, [desk, laptop]) = machines([0, 0]);
    let (id, _) = desk.start("a");
    let erased = desk.write(&mut desk.hold(id), "one", "hunter2", "1\n");
    desk.write(&mut desk.hold(id), "two", "code", "1\n2\n");
    desk.sync();
    laptop.sync();
    laptop.restore(id);
    laptop.write(&mut laptop.hold(id), "three", "code", "1\n2\n3\n");
    laptop.sync();
    desk.hold(id).delete_node(erased).unwrap();
    desk.gc();
    for machine in [&desk, &laptop, &desk] {
        machine.sync();
    }
    for machine in [&desk, &laptop] {
        assert_eq!(machine.files().size_of(&machine.store.view(id).unwrap()).unwrap().steps, 1);
        assert!(!machine.remains().contains("hunter2") && !machine.remains().contains(&hex::encode("hunter2")));
    }
}

#[test]
fn one_damaged_file_keeps_no_other_from_arriving() {
    let (_scratch, [desk, laptop]) = machines([0, 0]);
    let (id, _) = desk.start("a");
    let (files, mut session) = (desk.files(), desk.hold(id));
    let reply = session.append(Reply::from_text("both")).unwrap();
    let step = files.begin(&session, reply, 0, Reach::Anything).unwrap();
    fs::write(desk.work().join("damaged"), "lost\n").and_then(|()| fs::write(desk.work().join("code"), "1\n")).unwrap();
    files.finish(step).unwrap();
    desk.write(&mut session, "two", "code", "1\n2\n");
    drop(session);
    let database = rusqlite::Connection::open(desk.store.path().unwrap()).unwrap();
    let damage =
        "UPDATE file_content SET data = x'00' WHERE hash IN (SELECT substr(after, 4) FROM file_change WHERE path = ?)";
    assert_eq!(database.execute(damage, [b"damaged"]).unwrap(), 1);

    desk.sync();
    desk.write(&mut desk.hold(id), "three", "code", "1\n2\n3\n");
    desk.sync();
    laptop.sync();
    assert_eq!(
        (laptop.restore(id), laptop.read("code").unwrap(), laptop.read("damaged")),
        (1, "1\n2\n3\n".into(), None)
    );
}
