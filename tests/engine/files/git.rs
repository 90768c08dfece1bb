//! Steps that run git, in real repositories.

use shuvarie::files::{Goal, Report};

use super::{Project, conflicts};

/// `main`, and a clone `../theirs` that is one commit ahead.
fn behind_a_clone() -> Project {
    let project = Project::new();
    project.shell("git init -qb main; seq 30 > a; mkdir old; echo x > old/x; git add a old; git commit -qm first");
    project.shell("git clone -q . ../theirs; cd ../theirs; sed -i s/^20$/theirs/ a; git rm -qr old; echo team > team");
    project.shell("cd ../theirs; git add .; git commit -qm theirs");
    project
}

fn words(project: &Project) -> Vec<String> {
    project.read("a").lines().filter(|line| line.parse::<u8>().is_err()).map(Into::into).collect()
}

fn advice(report: &Report) -> String {
    report.git.iter().map(|remark| remark.command.join(" ")).collect()
}

#[test]
fn what_came_from_commits_is_neither_credited_nor_reverted() {
    let ways = [
        "git pull -q ../theirs main; sed -i s/^5$/agent/ a",
        "sed -i s/^5$/agent/ a; git commit -qam mine; git pull -q --rebase ../theirs main",
        "sed -i s/^5$/agent/ a; git commit -qam mine; git pull -q --no-rebase --no-edit ../theirs main",
        "git fetch -q ../theirs main; git reset -q --hard FETCH_HEAD; sed -i s/^5$/agent/ a",
        "git fetch -q ../theirs main:other; git switch -q other; sed -i s/^5$/agent/ a",
    ];
    for script in ways {
        let mut project = behind_a_clone();
        project.turn(script);
        let patch = project.patch();
        assert!(patch.contains("+agent") && !patch.contains("theirs") && !patch.contains("team"), "{script}: {patch}");
        assert_eq!((project.credited("a"), project.credited("team")), (vec!["agent".to_owned()], vec![]), "{script}");

        let report = project.go_to(None, false);
        assert_eq!(words(&project), ["theirs"], "{script}");
        assert!(project.root.join("team").exists() && !project.root.join("old").exists(), "{script}");
        let expected = if script.contains("switch") { "git switch --merge main" } else { "git switch --merge -C main" };
        assert!(advice(&report).starts_with(expected), "{script}: {report:?}");
        project.shell(&format!("sed -i s/^12$/mine/ a; {} >/dev/null 2>&1; test -e old/x", advice(&report)));
        assert_eq!(words(&project), ["mine"], "{script}");
    }
}

#[test]
fn a_pull_between_two_steps_is_in_no_patch() {
    let mut project = behind_a_clone();
    project.turn("sed -i s/^5$/one/ a; git commit -qam one");
    project.shell("git pull -q --rebase ../theirs main");
    project.turn("sed -i s/^9$/two/ a");
    assert!(
        project.patch().contains("+one") && project.patch().contains("+two") && !project.patch().contains("theirs")
    );
    assert_eq!(project.standing(), Default::default());
    project.go_to(None, false);
    assert_eq!(words(&project), ["theirs"]);
}

#[test]
fn what_the_agent_committed_stays_its_work() {
    let mut project = behind_a_clone();
    project.turn("sed -i s/^5$/agent/ a; git commit -qam mine");
    assert_eq!(project.credited("a"), ["agent"]);
    let report = project.go_to(None, false);
    assert!(words(&project).is_empty() && report.git[0].only_commits);

    // The user gets it back from the commit.
    project.shell("git checkout -q a");
    assert_eq!(project.standing().pending.len(), 1);
    project.shell(&format!("git stash -q; {} >/dev/null", advice(&report)));
}

#[test]
fn edits_that_a_reset_erased_come_back_on_top_of_its_commit() {
    let mut project = behind_a_clone();
    project.shell("sed -i s/^5$/mine/ a");
    project.turn("git fetch -q ../theirs main; git reset -q --hard FETCH_HEAD");
    project.go_to(None, false);
    assert_eq!(words(&project), ["mine", "theirs"]);
}

#[test]
fn a_reset_that_leaves_the_files_brings_nothing() {
    let mut project = behind_a_clone();
    project.shell("sed -i s/^5$/mine/ a; git commit -qam mine");
    project.turn("git reset -q --soft HEAD~; sed -i s/^9$/agent/ a");
    project.go_to(None, false);
    assert_eq!(words(&project), ["mine"]);
}

#[test]
fn a_merge_that_stops_at_a_conflict_is_not_the_steps() {
    let mut project = behind_a_clone();
    project.shell("sed -i s/^20$/mine/ a; git commit -qam mine");
    project.turn("! git pull -q --no-rebase ../theirs main >/dev/null 2>&1");
    assert_eq!(project.patch(), "");
}

#[test]
fn line_ends_that_git_converts_are_no_edit() {
    let mut project = behind_a_clone();
    project.shell("git config core.autocrlf true; rm a; git checkout -q a");
    project.turn("git pull -q ../theirs main");
    assert!(project.read("a").contains("theirs\r\n"));
    assert_eq!(project.patch(), "");
}

#[test]
fn a_repository_inside_the_folder_counts_too() {
    let mut project = behind_a_clone();
    project.turn("git clone -q ../theirs vendor; echo agent >> vendor/team");
    assert_eq!(project.credited("vendor/team"), ["agent"]);
    assert_eq!(project.go_to(None, false).git[0].folder.to_str(), Some("vendor"));
    assert_eq!(project.read("vendor/team"), "team\n");
}

#[test]
fn a_rename_or_a_stash_changes_no_author() {
    let mut project = behind_a_clone();
    project.turn("sed -i s/^5$/agent/ a");
    project.shell("sed -i s/^9$/mine/ a");
    project.turn("git stash -q");
    assert!(project.credited("a").is_empty());
    project.turn("git pull -q ../theirs main");
    project.turn("git stash pop -q");
    assert_eq!(project.credited("a"), ["agent"]);
    project.turn("mv a b; sed -i s/^25$/late/ b");
    project.shell("mv b c");
    assert_eq!(project.credited("c"), ["agent", "late"]);
}

#[test]
fn the_users_stash_that_the_agent_popped_is_neither_credited_nor_undone_away() {
    let mut project = behind_a_clone();
    project.shell("sed -i s/^9$/mine/ a; git stash -q");
    project.turn("git stash pop -q");
    assert_eq!(project.patch(), "");
    project.turn("sed -i s/^25$/agent/ a");
    assert!(project.patch().contains("+agent") && !project.patch().contains("+mine"));
    assert_eq!(conflicts(&project.go_to(None, false)), ["a only-copy"]);
}

#[test]
fn the_users_work_that_the_agent_stashed_is_not_missing_once_they_pop_it() {
    let mut project = behind_a_clone();
    project.shell("echo mine >> a");
    project.turn("git stash -q");
    project.shell("git stash pop -q");
    assert_eq!(project.standing().differing(), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn half_a_rename_that_git_brought_back_is_not_deleted() {
    let mut project = Project::new();
    project.shell("git init -q; echo one > old; git add old; git commit -qm first");
    project.turn("mv old new");
    project.shell("git add old new; git commit -qm renamed");
    project.go_to(None, false);
    project.shell("git checkout -q new; rm old");

    assert_eq!(conflicts(&project.restore(Goal::PathTo(None))), ["new only-copy"]);
    assert_eq!(project.read("new"), "one\n");
}

#[test]
fn the_agents_own_reset_does_not_end_the_watch_on_what_was_committed() {
    let mut project = Project::new();
    project.shell("git init -qb main; seq 30 > a; git add a; git commit -qm first; git branch side");
    project.turn("sed -i s/^5$/agent/ a; git commit -qam work");
    project.shell("echo mine >> a");
    project.turn("git reset -q --hard");
    assert_eq!(project.standing(), Default::default());
    project.shell("git switch -q side");
    assert_eq!(project.standing().gone, [std::path::Path::new("a")]);
}
