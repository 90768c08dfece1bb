use shuvarie::files::{self, Goal, Reach, Report};
use shuvarie::{Error, GcOptions};

use super::{Project, calling};

fn conflicts(report: &Report) -> Vec<String> {
    report.conflicts.iter().map(|conflict| format!("{} {}", conflict.path.display(), conflict.reason)).collect()
}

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
    assert!(files::gc(&store).unwrap() > 0 && !holds_it(&project));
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
    let record = rusqlite::Connection::open(project.root.join(".shuvarie/files.db")).unwrap();
    for path in ["../escaped", ".git/hooks/pre-commit", "/escaped"] {
        record.execute("UPDATE change SET path = ?", [path.as_bytes()]).unwrap();
        let report = project.files.preview(&project.session, Goal::Move(None), true).unwrap();
        assert!(report.changed.is_empty() && report.skipped.len() == 1);
    }
    record.execute("UPDATE content SET data = x'00'", []).unwrap();
    assert_eq!(files::check(project.session.store()).unwrap().len(), 1);
}
