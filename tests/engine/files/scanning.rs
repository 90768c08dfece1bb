//! A scan passes by the folders that have not changed, and must miss nothing for that.

use std::time::Duration;

use shuvarie::files::{Files, FilesOptions, Reach};
use shuvarie::{GcOptions, Store};

use super::{Disk, Project, disk};

const TREE: &str =
    "mkdir -p a/b/c a/d e .git/info; echo one > a/b/c/f; echo two > a/b/g; echo x > a/d/x.log; echo h > e/h
                    echo '*.tmp' > a/.gitignore; echo t > a/b/t.tmp; touch ../rules; ln -s ../../rules e/.gitignore";

impl Project {
    fn listings(&self) -> i64 {
        let record = rusqlite::Connection::open(self.root.join(".shuvarie/files.db")).unwrap();
        record.query_row("SELECT count(*) FROM listing", [], |row| row.get(0)).unwrap()
    }

    /// Scans when every time is old enough to be trusted, and returns the files that `files` then has.
    fn recorded_by(&self, files: &Files) -> Disk {
        std::thread::sleep(Duration::from_millis(40));
        let leaf = self.session.leaf().unwrap();
        files.checkpoint(&self.session, leaf).unwrap();
        let copy = tempfile::tempdir().unwrap();
        files.checkout(&self.session, leaf.unwrap(), copy.path()).unwrap();
        disk(copy.path())
    }

    #[track_caller]
    fn assert_scan_is_as_a_first_one(&self, after: &str) {
        let fresh = Files::open(&Store::in_memory().unwrap(), &self.root, FilesOptions::default()).unwrap();
        assert_eq!(self.recorded_by(&self.files), self.recorded_by(&fresh), "after {after}");
    }
}

fn scanned_project() -> Project {
    let mut project = Project::new();
    project.shell(TREE);
    project.prompt();
    project.assert_scan_is_as_a_first_one("nothing");
    assert_eq!(project.listings(), 6);
    project
}

#[test]
fn every_kind_of_change_is_seen_in_a_folder_that_was_passed_by() {
    let project = scanned_project();
    for script in [
        "cp -p a/b/c/f ../f; echo ONE > a/b/c/f; touch -r ../f a/b/c/f",
        "chmod +x a/b/g",
        "touch -r a/b/c ../time; echo new > a/b/c/new; touch -r ../time a/b/c",
        "rm a/b/c/new",
        "mv a ../away",
        "mv ../away a",
        "mv a/b a/swap; mv a/d a/b; mv a/swap a/d",
        "mv a/b a/swap; mv a/d a/b; mv a/swap a/d",
        "echo f > a/.gitignore",
        "echo b > a/.gitignore",
        "rm a/.gitignore",
        "echo g > a/.ignore",
        "echo '*.log' > .git/info/exclude",
        "echo h > ../rules",
        "mv a/b ../b; ln -s ../../b a/b",
        "rm a/b; mv ../b a/b",
        "rm -r a/d; echo file > a/d",
    ] {
        project.shell(script);
        project.assert_scan_is_as_a_first_one(script);
    }
}

#[test]
fn what_an_edit_noted_under_other_rules_is_looked_at_again() {
    let mut project = scanned_project();
    project.shell("echo g > .git/info/exclude");
    let file = project.root.join("a/b/g");
    project.step(Reach::File(&file), |_| {});
    project.shell("rm .git/info/exclude");
    project.assert_scan_is_as_a_first_one("an edit");
}

#[test]
fn a_scan_after_gc_records_again_what_gc_erased() {
    let mut project = scanned_project();
    let store = project.session.store().clone();
    std::mem::replace(&mut project.session, store.create_session().unwrap()).delete().unwrap();
    store.gc(&GcOptions::default()).unwrap();
    shuvarie::files::gc(&store).unwrap();
    project.prompt();
    project.assert_scan_is_as_a_first_one("gc");
}

#[test]
fn gc_erases_the_secret_files_that_an_earlier_release_stored() {
    let mut project = Project::new();
    let key = format!("-----BEGIN {0} KEY-----\n{1}\n", "PRIVATE", "bWFkZS11cA".repeat(7));
    let prompt = project.session.append(shuvarie::Prompt::new("Go")).unwrap();
    project.shell("echo word > npmrc; echo key > deploy; echo kept > notes");
    project.files.checkpoint(&project.session, Some(prompt)).unwrap();
    let record = rusqlite::Connection::open(shuvarie::Store::project_folder(&project.root).join("files.db")).unwrap();
    record.execute("UPDATE version SET path = CAST('.npmrc' AS BLOB) WHERE path = CAST('npmrc' AS BLOB)", []).unwrap();
    let query = "UPDATE file_content SET data = ? WHERE hash = (SELECT substr(entry, 4) FROM version WHERE path = CAST('deploy' AS BLOB))";
    record.execute(query, [zstd::encode_all(key.as_bytes(), 1).unwrap()]).unwrap();

    shuvarie::files::gc(project.session.store()).unwrap();
    assert_eq!(record.query_row("SELECT count(*) FROM file_content", [], |row| row.get(0)), Ok(1));
    let copy = project.files.checkout(&project.session, prompt, &project.scratch.path().join("copy")).unwrap();
    assert_eq!((copy.files, copy.skipped.len()), (1, 2));
    assert_eq!(shuvarie::files::check(project.session.store()).unwrap(), [""; 0]);
}
