use shuvarie::files::{self, Goal, OnOverlap, Reach, RestoreKind, RestoreOptions};
use shuvarie::{Error, GcOptions};

use super::{Project, calling, conflicts};

#[test]
fn every_kind_of_change_goes_and_comes_back() {
    let mut project = Project::new();
    project.shell("echo a > a; echo b > b; mkdir -p d/e empty; echo c > d/e/c; ln -s a link; echo t > tool");
    let before = project.disk();
    let end = project.turn(
        r"rm -r a d empty link; mkdir -p a/x; echo in > a/x/in; echo now a file > d; echo f > link; ln -sf tool b
          chmod 750 tool; printf '\0\1' > $(printf 'not\377utf8')",
    );
    let after = project.disk();
    assert!(project.go_to(None, false).applied);
    assert_eq!(project.disk(), before);
    assert!(project.go_to(Some(end), false).applied);
    assert_eq!(project.disk(), after);
}

#[test]
fn a_conflict_changes_nothing_and_force_can_be_undone() {
    let mut project = Project::new();
    project.shell("seq 9 > a; seq 9 > b");
    let before = project.disk();
    let end = project.turn("sed -i s/5/agent/ a b; mkdir new; echo made > new/made");
    project.shell("sed -i s/agent/mine/ b; echo mine >> new/made");
    let mine = project.disk();
    assert_eq!(conflicts(&project.go_to(None, false)), ["b edited", "new/made edited"]);
    assert_eq!((project.disk(), project.session.leaf().unwrap()), (mine.clone(), Some(end)));
    assert!(project.go_to(None, true).applied);
    assert_eq!(project.disk(), before);
    assert!(project.restore(Goal::UndoRestore).applied);
    assert_eq!(project.disk(), mine);
    assert_eq!(project.files.pending(&project.session, None).unwrap().len(), 3);
}

#[test]
fn nothing_is_written_through_a_link_or_over_what_is_in_the_way() {
    let mut project = Project::new();
    project.shell("mkdir d ../outside; echo a > d/a; echo f > f");
    project.turn("rm d/a f; mkdir f");
    project.shell("rmdir d; ln -s ../outside d; echo mine > f/mine");
    assert_eq!(conflicts(&project.go_to(None, true)), ["d/a blocked", "f blocked"]);
    assert!(!project.root.join("../outside/a").exists());
}

#[test]
fn a_folder_that_a_step_made_stays_if_the_user_put_something_in_it() {
    let mut project = Project::new();
    project.turn("mkdir d; echo agent > d/agent");
    project.shell("echo mine > d/mine");
    assert!(project.go_to(None, false).applied);
    assert_eq!(project.disk().len(), 2);
}

#[test]
fn what_is_unknown_is_never_stored_written_or_deleted() {
    let mut project = Project::new();
    project.shell("echo out/ > .gitignore; mkdir out; echo built > out/a; echo one > .env.local; echo made-up-key > keys; mkfifo ../pipe");
    // Without its ignore file, what was built looks new.
    project.turn("rm .gitignore; echo two >> .env.local; echo more >> keys");
    let report = project.go_to(None, false);
    let skipped: Vec<String> =
        report.skipped.iter().map(|file| format!("{} {}", file.path.display(), file.reason)).collect();
    assert_eq!(skipped, [".env.local secret", "keys secret", "out ignored", "out/a ignored"]);
    assert_eq!(
        [project.read("out/a"), project.read(".env.local"), project.read(".gitignore")],
        ["built\n", "one\ntwo\n", "out/\n"]
    );
}

#[test]
fn a_call_with_no_record_refuses_unless_it_only_reads() {
    let mut project = Project::new();
    project.prompt();
    project.session.append(calling("Read")).unwrap();
    let writer = project.session.append(calling("Bash")).unwrap();
    let report = project.go_to(None, false);
    assert!(report.refused && report.unrecorded == [writer]);
    assert!(project.go_to(None, true).applied);
}

#[test]
fn a_step_that_was_never_finished_is_uncertain() {
    let mut project = Project::new();
    project.prompt();
    let reply = project.session.append(calling("tool")).unwrap();
    let _never_finished = project.files.begin(&project.session, reply, 0, Reach::Anything).unwrap();
    project.shell("echo whose > a");
    assert_eq!(conflicts(&project.go_to(None, false)), ["a uncertain"]);
    project.go_to(None, true);
    assert!(project.disk().is_empty());
}

#[test]
fn a_command_is_not_blamed_for_another_sessions_edit_and_is_unsure_of_its_command() {
    for (is_command, expected) in [(false, vec![]), (true, vec!["ours uncertain", "theirs uncertain"])] {
        let mut project = Project::new();
        project.prompt();
        project.step(Reach::Anything, |project| {
            let mut other = project.session.store().create_session().unwrap();
            let reply = other.append(calling("tool")).unwrap();
            let path = project.root.join("theirs");
            let step = project
                .files
                .begin(&other, reply, 0, if is_command { Reach::Anything } else { Reach::File(&path) })
                .unwrap();
            project.shell("echo > theirs");
            project.files.finish(step).unwrap();
            project.shell("echo > ours");
        });
        assert_eq!(conflicts(&project.go_to(None, false)), expected);
        assert!(project.root.join("theirs").exists());
    }
}

#[test]
fn a_move_that_fails_takes_the_files_back() {
    let mut project = Project::new();
    project.turn("mkdir d; echo a > d/a");
    let after = project.disk();
    let failed = project.files.restore(&mut project.session, Goal::Move(None), false, |_| Err(Error::NoPrompt));
    assert!(failed.is_err() && !project.files.can_undo(&project.session).unwrap());
    assert_eq!(project.disk(), after);
}

#[test]
fn a_fork_shares_its_steps_and_keeps_them_through_gc() {
    let mut project = Project::new();
    project.shell("echo old > a");
    project.turn("echo new > a");
    let fork = project.session.fork_session(None).unwrap();
    let store = fork.store().clone();
    std::mem::replace(&mut project.session, fork).delete().unwrap();
    store.gc(&GcOptions::default()).unwrap();
    files::gc(&store).unwrap();
    project.session.undo().unwrap();
    assert!(project.restore(Goal::PathTo(None)).applied);
    assert_eq!(project.read("a"), "old\n");
}

#[test]
fn gc_erases_what_only_erased_nodes_wrote() {
    let mut project = Project::new();
    let kept = project.turn("echo kept > a");
    let erased = project.prompt();
    project.step(Reach::Anything, |project| project.shell("echo Zq7x9Kp2Lm4 > a"));
    project.go_to(Some(kept), false);
    project.session.delete_node(erased).unwrap();
    let store = project.session.store().clone();
    let id = project.session.id();
    project.session = store.create_session().unwrap();
    let holds_it = |project: &Project| {
        super::disk(&project.root.join(".shuvarie")).values().any(|bytes| bytes.contains("Zq7x9Kp2Lm4"))
    };
    assert!(holds_it(&project));
    store.gc(&GcOptions::default()).unwrap();
    assert!(!holds_it(&project));
    assert_eq!(files::check(&store).unwrap(), [""; 0]);
    project.session = store.resume(id).unwrap();
    project.go_to(None, false);
    assert!(project.disk().is_empty());
}

#[test]
fn a_record_that_was_tampered_with_writes_nothing_outside_and_fails_its_check() {
    let mut project = Project::new();
    project.shell("echo payload > a");
    project.turn("rm a");
    let record = rusqlite::Connection::open(project.root.join(".shuvarie/data.db")).unwrap();
    for path in ["../escaped", ".git/hooks/pre-commit", "/escaped"] {
        record.execute("UPDATE file_change SET path = ?", [path.as_bytes()]).unwrap();
        let report = project.files.preview(&project.session, Goal::Move(None), true).unwrap();
        assert!(report.changed.is_empty() && report.skipped.len() == 1);
    }
    record.execute("UPDATE file_content SET data = x'00'", []).unwrap();
    assert_eq!(files::check(project.session.store()).unwrap().len(), 1);
}

#[test]
fn the_only_copy_of_something_unrecorded_is_never_deleted() {
    let moves = [
        ("mv data results", "results/table"),
        ("mv .env settings", "settings"),
        ("mv ../downloads/* .", "report"),
        ("cp ../downloads/report copy; rm -r ../downloads", "copy"),
        ("tar cf all.tar data; rm -r data", "all.tar"),
    ];
    for (script, copy) in moves {
        let mut project = Project::new();
        project.shell("echo data > .gitignore; mkdir data ../downloads; echo 1 > data/table; echo 2 > .env");
        // A file's time of birth is what tells that it was moved.
        project.shell("echo 3 > ../downloads/report; sleep 0.1");
        project.turn(script);
        project.turn(&format!("echo more >> {copy}; mv {copy} last"));
        project.turn("echo made > other");
        let is_born = project.root.metadata().unwrap().created().is_ok();
        if script.contains('*') && !is_born {
            continue;
        }
        assert!(project.go_to(None, false).refused, "{script}");
        project.go_to(None, true);
        assert!(project.root.join("last").exists() && !project.root.join("other").exists(), "{script}");
    }
}

#[test]
fn a_file_that_a_command_writes_in_an_ignored_folder_is_named() {
    let mut project = Project::new();
    project.shell("echo out > .gitignore; mkdir -p out/deep; echo 1 | tee out/read out/deep/old >/dev/null; touch -d 2020-01-01 out/deep/old");
    project.turn("cat out/read > out/deep/old; echo 2 > ./out/deep/new");
    let skipped = project.go_to(None, false).skipped.into_iter().map(|file| file.path);
    assert_eq!(Vec::from_iter(skipped), ["out/deep/new", "out/deep/old"].map(std::path::PathBuf::from));
}

#[test]
fn a_copy_whose_source_is_still_there_can_be_taken_back() {
    let mut project = Project::new();
    project.shell("echo data > .gitignore; mkdir data; echo 1 > data/table");
    project.turn("cp data/table copy");
    project.shell("mv data ../away");
    assert_eq!(conflicts(&project.go_to(None, false)), ["copy only-copy"]);
    project.shell("mv ../away data");
    assert!(project.go_to(None, false).applied && !project.root.join("copy").exists());
}

#[test]
fn what_a_restore_replaced_comes_back_after_later_restores_and_gc() {
    let mut project = Project::new();
    project.shell("seq 9 > a");
    let first = project.turn("echo b > b");
    project.turn("sed -i s/5/agent/ a");
    project.shell("sed -i s/agent/mine/ a; echo elsewhere >> a");
    let mine = project.disk();
    assert!(project.go_to(Some(first), true).changed[0].forced);
    assert_eq!(project.read("a"), "1\n2\n3\n4\n5\n6\n7\n8\n9\nelsewhere\n");
    project.go_to(None, false);
    let emptied = project.disk();
    project.session.store().gc(&GcOptions::default()).unwrap();

    for (goal, expected) in [(Goal::UndoRestore, &mine), (Goal::RedoRestore, &emptied), (Goal::UndoRestore, &mine)] {
        project.restore(goal);
        project.restore(goal);
        assert_eq!(&project.disk(), expected);
    }
    assert!(!project.files.can_undo(&project.session).unwrap());
    let log = project.files.restore_log(&project.session).unwrap();
    assert_eq!((log.len(), log[0].kind, log[7].kind), (8, RestoreKind::Undo, RestoreKind::Restore));
}

#[test]
fn a_conflict_is_shown_and_can_be_passed_by_or_marked() {
    let mut project = Project::new();
    project.shell("seq 3 > a; mkdir d; seq 3 > d/b");
    project.turn("sed -i s/2/agent/ a d/b");
    project.shell("sed -i s/agent/mine/ a");
    project.session.undo().unwrap();
    assert_eq!(project.restore(Goal::PathTo(None)).conflicts[0].diff, "@@ -1,3 +1,3 @@\n 1\n-mine\n+2\n 3\n");

    let mut restore = |change: fn(&mut RestoreOptions)| {
        let mut options = RestoreOptions::default();
        change(&mut options);
        let report = project.files.restore(&mut project.session, Goal::PathTo(None), options, |_| Ok(()));
        report.map(|_| project.standing())
    };
    assert!(restore(|options| options.paths.push("other".into())).is_err());
    assert_eq!(restore(|options| options.paths.push("d".into())).unwrap().pending, ["a"].map(std::path::PathBuf::from));
    assert_eq!(restore(|options| options.on_overlap = OnOverlap::Mark).unwrap().marked.len(), 1);
    assert_eq!(project.read("a"), "1\n<<<<<<< yours\nmine\n=======\n2\n>>>>>>> recorded\n3\n");
    project.shell("echo resolved > a");
    assert_eq!(project.standing(), Default::default());
}

#[test]
fn a_private_folder_and_a_hard_link_come_back_as_they_were() {
    use std::os::unix::fs::PermissionsExt;
    let mut project = Project::new();
    project.shell("mkdir -m 700 private; echo x > private/notes; echo old > a; ln a b");
    project.turn("rm -r private");
    let path = project.root.join("a");
    project.step(Reach::File(&path), |project| project.shell("echo new > a"));
    project.go_to(None, false);
    assert_eq!(project.root.join("private").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(project.read("b"), "old\n");
}

#[test]
fn another_sessions_edit_of_the_same_file_hides_nothing() {
    let mut project = Project::new();
    project.shell("seq 30 > a");
    project.prompt();
    project.step(Reach::Anything, |project| {
        project.shell("sed -i s/^2$/early/ a");
        let mut other = project.session.store().create_session().unwrap();
        let reply = other.append(calling("tool")).unwrap();
        let step = project.files.begin(&other, reply, 0, Reach::File(&project.root.join("a"))).unwrap();
        project.shell("sed -i s/^15$/theirs/ a");
        project.files.finish(step).unwrap();
        project.shell("sed -i s/^28$/late/ a");
    });
    project.go_to(None, false);
    let words: Vec<String> =
        project.read("a").lines().filter(|line| line.parse::<u8>().is_err()).map(Into::into).collect();
    assert_eq!(words, ["theirs"]);
}

#[test]
fn undoing_a_second_pick_keeps_the_first() {
    let mut project = Project::new();
    let picked = project.turn("echo x > picked");
    project.go_to(None, false);
    let view = shuvarie::SessionView::clone(&project.session);
    project.session.pick(&view, picked).unwrap();
    let once = project.session.leaf().unwrap();
    project.restore(Goal::PathTo(once));
    project.session.pick(&view, picked).unwrap();
    project.go_to(once, false);
    assert!(project.root.join("picked").exists());
}

#[test]
fn many_edits_of_one_file_cost_what_changed_and_outlast_the_erasing_of_their_bases() {
    let mut project = Project::new();
    let mut lines: Vec<String> = (0..2000).map(|line| crate::scratch::noise(line, 50) + "\n").collect();
    std::fs::write(project.root.join("large"), lines.concat()).unwrap();
    let mut sessions = Vec::new();
    for round in 0..40 {
        if round == 20 {
            let next = project.session.store().create_session().unwrap();
            sessions.push((std::mem::replace(&mut project.session, next), lines.concat()));
        }
        lines[round * 40] = format!("edit {round}\n");
        project.prompt();
        project.step(Reach::Anything, |project| std::fs::write(project.root.join("large"), lines.concat()).unwrap());
    }
    assert!(project.files.bytes().unwrap() < 200_000, "{}", project.files.bytes().unwrap());

    let (mut first, halfway) = sessions.remove(0);
    first.delete().unwrap();
    drop(first);
    project.session.store().gc(&GcOptions::default()).unwrap();
    assert!(project.files.bytes().unwrap() < 200_000, "{}", project.files.bytes().unwrap());
    assert_eq!(files::check(project.session.store()).unwrap(), [""; 0]);
    project.go_to(None, false);
    assert!(project.read("large") == halfway);
}

#[test]
fn an_edit_that_went_along_with_a_rename_is_not_lost_to_another_branchs_rename() {
    let mut project = Project::new();
    project.shell("echo one > old");
    let first = project.turn("mv old new");
    project.go_to(None, false);
    project.shell("echo mine >> old");
    project.turn("mv old new");

    assert_eq!(conflicts(&project.go_to(Some(first), false)), ["new edited"]);
    assert_eq!(project.read("new"), "one\nmine\n");
    assert!(project.go_to(Some(first), true).changed[0].forced);
    assert_eq!(project.read("new"), "one\n");
}

#[test]
fn the_users_version_is_not_taken_for_a_step_that_moved_it_and_was_undone() {
    let mut project = Project::new();
    project.shell("echo one > old");
    project.turn("mv old new");
    project.shell("echo mine >> new");
    project.session.set_leaf(None).unwrap();
    project.turn("mv new old");
    project.turn("mv old new");
    project.go_to(None, false);

    assert_eq!(conflicts(&project.restore(Goal::PathTo(None))), ["new edited"]);
    assert_eq!(project.read("new"), "one\nmine\n");
}
