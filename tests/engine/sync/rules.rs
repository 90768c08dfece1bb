//! One test for each promise of the manual.

use std::path::PathBuf;

use shuvarie::formats::{self, ExportOptions, ImportOptions};
use shuvarie::{Attachment, Prompt, SessionId, TitleSource};

use super::{Machine, git, machines, turn};

#[test]
fn branches_unite_and_a_leaf_follows_unless_its_own_work_is_newer() {
    let (_scratch, [desk, laptop]) = machines([0, 60]);
    let (id, _) = desk.start("a");
    let mut prompt = Prompt::new("look");
    prompt.attachments.push(Attachment::new("a.png", "image/png", vec![1, 2, 3]));
    desk.hold(id).append(prompt).unwrap();
    let mut dry = desk.options();
    dry.dry_run = true;
    assert_eq!(desk.attempt(&dry).unwrap().sent, 3);
    assert_eq!((desk.reachable().as_str(), desk.sync().sent, laptop.sync().received), ("", 3, 3));
    let node = laptop.store.view(id).unwrap().last(1).unwrap().remove(0);
    assert_eq!(laptop.store.attachment(node.content.attachments()[0]).unwrap().unwrap(), [1, 2, 3]);

    turn(&mut desk.hold(id), "b");
    turn(&mut laptop.hold(id), "c");
    desk.sync();
    let synced = laptop.sync();
    assert_eq!((synced.received, synced.sent), (2, 2));
    assert_eq!(laptop.path(id), "a, re a, look, c, re c");
    desk.sync();
    assert_eq!(desk.path(id), laptop.path(id));
    desk.hold(id).redo().unwrap();
    assert_eq!(desk.path(id), "a, re a, look, b, re b");

    assert_eq!(laptop.sync().sessions, 0);
    assert_eq!(laptop.store.view(id).unwrap().spending().unwrap()[0].requests, 3);
    assert!(git(&desk.remote, &["for-each-ref"]).lines().all(|line| line.contains("\trefs/shuvarie/")));
}

#[test]
fn the_later_change_wins_on_a_clock_that_is_a_year_behind() {
    let (_scratch, [desk, laptop]) = machines([0, -31_000_000]);
    let (id, prompt) = desk.start("a");
    for (machine, word) in [(&desk, "first"), (&laptop, "second")] {
        machine.sync();
        let mut session = machine.hold(id);
        session.set_title(word, TitleSource::User).unwrap();
        session.rename(Some(word)).unwrap();
        session.set_label(prompt, Some(word)).unwrap();
        session.set_options(Some(&word.into())).unwrap();
        drop(session);
        machine.sync();
    }
    desk.sync();
    let session = desk.store.view(desk.store.find("second").unwrap()).unwrap();
    assert_eq!(session.info().unwrap().title, "second");
    assert_eq!((session.find_node("second").unwrap(), session.options().unwrap()), (prompt, Some("second".into())));
}

#[test]
fn of_two_sessions_with_one_name_the_later_keeps_it() {
    let (_scratch, [desk, laptop]) = machines([0, 60]);
    let ids = [&desk, &laptop].map(|machine| {
        let (id, _) = machine.start("a");
        machine.hold(id).rename(Some("plan")).unwrap();
        id
    });
    laptop.sync();
    assert!(desk.sync().warnings[0].contains("lost the name"));
    laptop.sync();
    assert_eq!([desk.store.find("plan").unwrap(), laptop.store.find("plan").unwrap()], [ids[1]; 2]);
}

#[test]
fn a_deletion_takes_only_what_its_author_saw() {
    let (_scratch, [desk, laptop]) = machines([60, 0]);
    let (id, _) = desk.start("a");
    let mut session = desk.hold(id);
    let top = turn(&mut session, "b");
    turn(&mut session, "seen");
    session.undo().unwrap();
    drop(session);
    desk.sync();
    laptop.sync();

    desk.hold(id).delete_node(top).unwrap();
    turn(&mut laptop.hold(id), "unseen");
    for machine in [&desk, &laptop, &desk] {
        machine.sync();
    }
    for machine in [&desk, &laptop] {
        assert_eq!(machine.path(id), "a, re a, b, re b, unseen, re unseen");
        assert_eq!(machine.store.view(id).unwrap().info().unwrap().nodes, 6);
    }
    assert_eq!(laptop.hold(id).restore().unwrap().nodes, 2);

    desk.hold(id).delete().unwrap();
    turn(&mut laptop.hold(id), "more");
    for machine in [&desk, &laptop, &desk] {
        machine.sync();
    }
    assert!(desk.path(id).ends_with("re more") && desk.store.trashed_sessions().unwrap().is_empty());
}

#[test]
fn what_is_erased_leaves_every_machine_and_a_note_holds_what_grew_from_it() {
    for is_whole in [false, true] {
        let (_scratch, [desk, laptop]) = machines([0, 0]);
        let (id, secret) = desk.start("hunter2");
        desk.sync();
        laptop.sync();
        turn(&mut laptop.hold(id), "unseen");
        if is_whole { desk.hold(id).delete() } else { desk.hold(id).delete_node(secret) }.unwrap();
        desk.gc();
        for machine in [&desk, &laptop, &desk] {
            machine.sync();
        }
        assert!(laptop.remains().contains("hunter2"), "the machine that went on keeps a copy in its trash");
        laptop.gc();
        for machine in [&desk, &laptop] {
            assert_eq!(machine.path(id), "[What came before this was erased.], unseen, re unseen");
            assert!(!machine.remains().contains("hunter2") && machine.remains().contains("unseen"));
            assert_eq!(machine.store.check().unwrap(), []);
        }
        assert!(!desk.reachable().contains("hunter2") && desk.reachable().contains("unseen"));
    }
}

#[test]
fn an_erased_prompt_leaves_a_title_that_another_machine_made_of_it() {
    for is_title_here_first in [true, false] {
        let (_scratch, [desk, laptop]) = machines([0, 0]);
        let (id, first) = desk.start("a");
        desk.sync();
        laptop.sync();
        // The two machines get these prompts in opposite orders.
        let [_, secret] = [(&desk, "b"), (&laptop, "hunter2")].map(|(machine, text)| {
            let mut session = machine.hold(id);
            session.set_leaf(None).unwrap();
            turn(&mut session, text)
        });
        for machine in [&desk, &laptop, &desk] {
            machine.sync();
        }
        let title = || desk.store.view(id).unwrap().info().unwrap().title;

        laptop.hold(id).delete_node(first).unwrap();
        laptop.gc();
        laptop.sync();
        if is_title_here_first {
            desk.sync();
            assert_eq!(title(), "hunter2");
        }
        desk.hold(id).delete_node(secret).unwrap();
        desk.gc();
        desk.sync();

        assert_eq!(title(), "b");
        assert!(!desk.remains().contains("hunter2") && !desk.reachable().contains("hunter2"));
    }
}

/// A session that both machines had, and that `desk` has just erased. Returns it with its export.
fn exported_and_erased(desk: &Machine, laptop: &Machine) -> (SessionId, PathBuf) {
    let (id, _) = desk.start("a");
    let file = desk.folder.join("kept.json");
    formats::export_to_file(&desk.store.view(id).unwrap(), &file, &ExportOptions::default()).unwrap();
    desk.sync();
    laptop.sync();
    desk.hold(id).delete().unwrap();
    desk.gc();
    (id, file)
}

#[test]
fn an_erased_session_comes_back_only_from_a_file_that_the_user_names() {
    let (_scratch, [desk, laptop]) = machines([0, 0]);
    let (id, file) = exported_and_erased(&desk, &laptop);
    for machine in [&laptop, &desk, &laptop, &desk] {
        machine.sync();
    }
    assert!(laptop.store.view(id).is_err() && desk.store.view(id).is_err());

    formats::import(&laptop.store, file, &ImportOptions::default()).unwrap();
    laptop.sync();
    desk.sync();
    assert_eq!([desk.path(id), laptop.path(id)], ["a, re a"; 2]);
}

#[test]
fn an_import_that_fails_leaves_an_erasure_standing() {
    let (_scratch, [desk, laptop]) = machines([0, 0]);
    let (id, file) = exported_and_erased(&desk, &laptop);

    let mut options = ImportOptions::default();
    options.cancel = shuvarie::Cancel::when(|| true);
    assert!(formats::import(&desk.store, file, &options).is_err());
    for machine in [&desk, &laptop, &desk] {
        machine.sync();
    }
    assert!(laptop.store.view(id).is_err() && desk.store.view(id).is_err());
}

#[test]
fn an_erased_session_that_had_no_nodes_leaves_the_remote_too() {
    let (_scratch, [desk, laptop]) = machines([0, 0]);
    let mut session = desk.store.create_session().unwrap();
    session.rename(Some("unmentionable")).unwrap();
    let id = session.id();
    drop(session);
    desk.sync();
    laptop.sync();
    assert_eq!(laptop.store.sessions().unwrap().len(), 1);

    desk.hold(id).delete().unwrap();
    desk.gc();
    desk.sync();
    laptop.sync();
    assert!(!desk.reachable().contains("unmentionable"));
    assert!(laptop.store.sessions().unwrap().is_empty());
}

#[test]
fn a_session_in_use_is_skipped_and_one_that_was_deleted_is_never_sent() {
    let (_scratch, [desk]) = machines([0]);
    let held = desk.hold(desk.start("held").0);
    desk.hold(desk.start("deleted").0).delete().unwrap();
    desk.start("free");
    let synced = desk.sync();
    assert_eq!((synced.skipped, synced.sent), (vec![held.id()], 2));
    assert!(!desk.reachable().contains("held") && !desk.reachable().contains("deleted"));
}
