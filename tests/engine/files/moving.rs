//! Steps go where their session goes: to another folder, and into another store.

use std::fs;

use shuvarie::Store;
use shuvarie::files::{Files, FilesOptions, Goal};

use super::Project;

fn two_turns() -> Project {
    let mut project = Project::new();
    project.shell("seq 30 > a; mkdir ../other; cp a ../other");
    project.turn("sed -i s/^5$/one/ a; cp a ../after-one");
    project.turn("sed -i s/^20$/two/ a; echo made > b");
    project
}

#[test]
fn another_folder_has_the_steps_that_its_files_show() {
    let starts =
        [("true", 2), ("cp ../after-one a", 2), ("cp ../work/a ../work/b .", 0), ("cp ../work/? .; echo mine >> a", 0)];
    for (script, pending) in starts {
        let mut project = two_turns();
        project.root = project.root.with_file_name("other");
        project.files = Files::open(project.session.store(), &project.root, FilesOptions::default()).unwrap();
        project.shell(script);
        assert_eq!(project.standing().differing().len(), pending, "{script}");

        let leaf = project.session.leaf().unwrap();
        assert!(project.restore(Goal::PathTo(leaf)).applied, "{script}");
        assert_eq!(project.credited("a"), ["one", "two"], "{script}");
        assert!(project.go_to(None, false).applied, "{script}");
        assert_eq!(project.read("a").lines().filter(|line| line.parse::<u8>().is_ok()).count(), 30, "{script}");
        assert!(project.read("../work/a").contains("two"));
    }
}

#[test]
fn a_backup_and_a_salvage_hold_the_steps_and_the_restores() {
    for is_backup in [true, false] {
        let mut project = two_turns();
        let (id, first) = (project.session.id(), project.session.first(2).unwrap());
        project.shell("sed -i s/two/mine/ a");
        project.go_to(Some(first[1].id), true);
        project.session.amend(first[0].id, "reworded").unwrap();
        project.session.store().backup(project.root.join("../copy.db")).unwrap();

        let Project { scratch, root, .. } = project;
        let folder = Store::project_folder(&root);
        fs::rename(&folder, root.join("../former")).unwrap();
        if is_backup {
            fs::create_dir(&folder).unwrap();
            fs::rename(root.join("../copy.db"), folder.join("data.db")).unwrap();
        }
        let store = Store::open(&folder).unwrap();
        if !is_backup {
            (0..2).for_each(|_| drop(store.salvage(root.join("../copy.db")).unwrap()));
        }
        let files = Files::open_existing(&store, &root, FilesOptions::default()).unwrap();
        let mut project = Project { session: store.resume(id).unwrap(), scratch, root, files };

        assert_eq!(project.standing(), Default::default());
        assert_eq!(project.files.size_of(&project.session).unwrap().steps, 2);
        project.restore(Goal::UndoRestore);
        assert!(project.read("a").contains("mine"));
        project.go_to(None, false);
        assert!(!project.read("a").contains("one"));
    }
}

#[test]
fn a_step_of_many_files_is_saved_whole() {
    let mut project = Project::new();
    project.turn("mkdir d; cd d; seq 2500 | xargs touch");
    assert_eq!(project.files.preview(&project.session, Goal::Move(None), false).unwrap().changed.len(), 2500);
}
