//! Comparing the disk with the conversation.

use std::path::PathBuf;

use shuvarie::files::Goal;

use super::Project;

fn after_two_edits() -> Project {
    let mut project = Project::new();
    project.shell("seq 30 > a; cp a ../original");
    project.turn("sed -i s/^5$/typo/ a; echo made > b");
    project.turn("sed -i s/typo/agent/ a");
    project
}

fn names(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.to_str().unwrap()).collect()
}

#[test]
fn edits_elsewhere_leave_it_in_step_and_one_that_takes_a_change_away_does_not() {
    let cases = [
        ("sed -i s/^6$/mine/ a; echo mine >> b", "", ""),
        ("cp ../original a; rm b", "ab", ""),
        ("cp ../original a; echo mine >> a", "a", ""),
        ("sed -i s/agent/formatted/ a", "", "a"),
    ];
    for (script, gone, overwritten) in cases {
        let project = after_two_edits();
        project.shell(script);
        let standing = project.standing();
        assert_eq!(
            [&standing.gone, &standing.overwritten, &standing.pending].map(|it| names(it)),
            [gone, overwritten, ""]
        );
    }
}

#[test]
fn only_a_forced_restore_brings_back_what_has_gone() {
    let mut project = after_two_edits();
    project.shell("cp ../original a; echo mine >> a");
    // A later step must not hide it.
    project.turn("sed -i s/^20$/later/ a");
    let leaf = project.session.leaf().unwrap();
    assert_eq!(names(&project.restore(Goal::PathTo(leaf)).gone), "a");
    assert!(!project.read("a").contains("agent"));

    project.files.restore(&mut project.session, Goal::PathTo(leaf), true, |_| Ok(())).unwrap();
    assert!(["agent", "later", "mine"].iter().all(|word| project.read("a").contains(word)));
    assert_eq!(project.standing(), Default::default());
}

#[test]
fn a_file_that_is_already_as_wanted_is_in_step_and_no_conflict() {
    let mut project = after_two_edits();
    project.shell("cp ../original a; rm b");
    assert_eq!(project.files.standing(&project.session, None).unwrap(), Default::default());
    assert!(project.go_to(None, false).applied);
}

#[test]
fn what_is_not_recorded_cannot_be_vouched_for_unless_it_is_ignored() {
    let mut project = Project::new();
    project.shell("echo cache > .gitignore; echo one > .env");
    project.turn("echo two > .env; mkdir cache; touch cache/x");
    project.session.undo().unwrap();
    let standing = project.standing();
    assert!(standing.differing().is_empty());
    assert_eq!(standing.unknown.iter().map(|file| file.path.to_str().unwrap()).collect::<Vec<_>>(), [".env"]);
}

#[test]
fn a_rename_does_not_hide_that_a_change_has_gone() {
    let mut project = after_two_edits();
    project.turn("mv a c");
    assert_eq!(project.standing(), Default::default());
    project.shell("cp ../original c; echo mine >> c");
    project.turn("mv c d");
    assert_eq!(names(&project.standing().gone), "d");

    let goal = Goal::PathTo(project.session.leaf().unwrap());
    project.files.restore(&mut project.session, goal, true, |_| Ok(())).unwrap();
    assert!(project.read("d").contains("agent\n") && project.read("d").ends_with("mine\n"));
}
