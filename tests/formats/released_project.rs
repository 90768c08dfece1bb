//! The formats that came after 0.6.0, as each release wrote them: the record of files, a snapshot with exclusions, and
//! a sync's remote.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use shuvarie::files::{Files, FilesOptions, Goal, Reach, Span};
use shuvarie::formats::Format;
use shuvarie::sync::{self, SyncOptions};
use shuvarie::{Exclusion, Prompt, Reply, SessionView, Store, ToolCall, ToolResult, ToolStatus};

use crate::helpers::{context, export, read};
use crate::released::releases;

const DATABASES: [&str; 2] = ["data.db", "files.db"];

fn git(folder: &Path, args: &[&str]) {
    assert!(Command::new("git").current_dir(folder).args(args).output().unwrap().status.success(), "{args:?}");
}

pub fn write(fixtures: &Path) {
    let scratch = tempfile::tempdir().unwrap();
    let work = scratch.path().join("work");
    fs::create_dir(&work).unwrap();
    fs::create_dir(fixtures).unwrap();
    fs::write(work.join("plan.txt"), "before\n").unwrap();
    let store = Store::open(Store::project_folder(&work)).unwrap();
    let files = Files::open(&store, &work, FilesOptions::default()).unwrap();
    let mut session = store.create_session().unwrap();
    let mistake = session.append(Prompt::new("A mistake")).unwrap();
    let prompt = session.append(Prompt::new("Change the plan")).unwrap();
    files.checkpoint(&session, Some(prompt)).unwrap();
    let mut call = ToolCall::new("call", "run_shell", "{}");
    call.result = ToolResult::new(ToolStatus::Ok, "changed");
    let mut reply = Reply::default();
    reply.parts.push(call.into());
    let reply = session.append(reply).unwrap();
    let step = files.begin(&session, reply, 0, Reach::Anything).unwrap();
    fs::write(work.join("plan.txt"), "after\n").unwrap();
    files.finish(step).unwrap();
    session.exclude(mistake, Exclusion::Whole).unwrap();
    fs::write(fixtures.join("excluded.json"), export(&session, Format::Json)).unwrap();
    drop((session, files));

    let remote = scratch.path().join("remote");
    fs::create_dir(&remote).unwrap();
    sync::sync(&store, remote.to_str().unwrap(), &sync_options(scratch.path())).unwrap();
    git(&remote, &["bundle", "create", fixtures.join("remote.bundle").to_str().unwrap(), "--all"]);
    drop(store);
    for name in DATABASES {
        let database = Store::project_folder(&work).join(name);
        rusqlite::Connection::open(&database).unwrap().execute_batch("VACUUM").unwrap();
        let packed = zstd::encode_all(fs::File::open(database).unwrap(), 19).unwrap();
        fs::write(fixtures.join(format!("{name}.zst")), packed).unwrap();
    }
}

fn projects() -> Vec<PathBuf> {
    let folders: Vec<_> = releases().iter().map(|release| release.join("project")).filter(|it| it.exists()).collect();
    assert!(!folders.is_empty());
    folders
}

fn only_session(store: &Store) -> SessionView {
    store.view(store.sessions().unwrap()[0].id).unwrap()
}

fn assert_excluded(session: &SessionView) {
    let first = session.first(1).unwrap().remove(0);
    assert_eq!(first.content.text(), "A mistake");
    assert_eq!(session.exclusions().unwrap().of(first.id), Some(Exclusion::Whole));
    assert_eq!(context(session)[0], "prompt: Change the plan");
}

#[test]
fn every_released_snapshot_keeps_its_exclusions() {
    for project in projects() {
        assert_excluded(&read(fs::read(project.join("excluded.json")).unwrap()));
    }
}

fn sync_options(folder: &Path) -> SyncOptions {
    let mut options = SyncOptions::new(folder.join("cache"));
    options.key = "5e".repeat(32).parse().ok();
    options
}

#[test]
fn every_released_remote_opens_with_its_key() {
    for project in projects() {
        let scratch = tempfile::tempdir().unwrap();
        git(scratch.path(), &["clone", "--mirror", project.join("remote.bundle").to_str().unwrap(), "remote"]);
        let store = Store::open(scratch.path().join("store")).unwrap();
        sync::sync(&store, scratch.path().join("remote").to_str().unwrap(), &sync_options(scratch.path())).unwrap();
        assert_excluded(&only_session(&store));
    }
}

#[test]
fn a_plain_remote_is_migrated_whichever_push_is_cut_off() {
    let project = projects().into_iter().find(|project| project.ends_with("0.7.0/project")).unwrap();
    for pushes in 1..=4 {
        let scratch = tempfile::tempdir().unwrap();
        let bundle = project.join("remote.bundle");
        git(scratch.path(), &["clone", "--mirror", bundle.to_str().unwrap(), "remote"]);
        let (remote, hook) = (scratch.path().join("remote"), scratch.path().join("remote/hooks/pre-receive"));
        fs::create_dir_all(remote.join("hooks")).unwrap();
        fs::write(&hook, format!("#!/bin/sh\necho >> pushes; [ $(wc -l < pushes) != {pushes} ] || kill -9 $PPID"))
            .unwrap();
        fs::set_permissions(&hook, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        let sync = |machine: &str| {
            let folder = scratch.path().join(machine);
            let store = Store::open(folder.join("store")).unwrap();
            sync::sync(&store, remote.to_str().unwrap(), &sync_options(&folder)).map(|synced| (store, synced))
        };
        assert_eq!(sync("first").is_ok(), pushes == 4);
        fs::remove_file(hook).unwrap();
        for machine in ["second", "third"] {
            assert_excluded(&only_session(&sync(machine).unwrap().0));
            assert!(!remote.join("refs/shuvarie/sessions").read_dir().is_ok_and(|mut refs| refs.next().is_some()));
            assert!(!fs::read_to_string(remote.join("packed-refs")).unwrap().contains("shuvarie/sessions"));
        }

        // A machine that has not been upgraded uploads it again.
        git(&remote, &["fetch", bundle.to_str().unwrap(), "refs/*:refs/*"]);
        let (_, synced) = sync("third").unwrap();
        assert_eq!((synced.migrated, synced.received), (1, 0));
    }
}

#[test]
fn every_released_record_gives_its_files_back() {
    for project in projects() {
        let work = tempfile::tempdir().unwrap();
        let folder = Store::project_folder(work.path());
        fs::create_dir(&folder).unwrap();
        for name in DATABASES {
            let packed = fs::File::open(project.join(format!("{name}.zst"))).unwrap();
            fs::write(folder.join(name), zstd::decode_all(packed).unwrap()).unwrap();
        }
        let store = Store::open(&folder).unwrap();
        let session = only_session(&store);
        assert_excluded(&session);
        let files = Files::open_existing(&store, work.path(), FilesOptions::default()).unwrap();
        let nodes = session.first(3).unwrap();
        for (node, text) in [(&nodes[1], "before\n"), (&nodes[2], "after\n")] {
            let copy = tempfile::tempdir().unwrap();
            files.checkout(&session, node.id, copy.path()).unwrap();
            assert_eq!(fs::read_to_string(copy.path().join("plan.txt")).unwrap(), text);
        }

        // Reading changes neither file. A restore moves the steps into the store, and the checkouts stay.
        let plan = work.path().join("plan.txt");
        fs::write(&plan, "after\n").unwrap();
        assert_eq!(files.changes(&session, Span::ActivePath).unwrap().files.len(), 1);
        assert_eq!(files.blame(&plan, None).unwrap()[0].author.unwrap().node, nodes[2].id);
        assert!(!folder.join("files.db.v1-backup").exists() && !folder.join("data.db.v2-backup").exists());
        let mut session = store.resume(session.id()).unwrap();
        files.restore(&mut session, Goal::PathTo(None), false, |_| Ok(())).unwrap();
        assert_eq!(fs::read_to_string(&plan).unwrap(), "before\n");
        assert_eq!(files.checkout(&session, nodes[2].id, &work.path().join("copy")).unwrap().files, 1);
        assert_eq!(shuvarie::files::check(&store).unwrap(), [""; 0]);

        drop(files);
        fs::remove_file(folder.join("files.db")).unwrap();
        let files = Files::open_existing(&store, work.path(), FilesOptions::default()).unwrap();
        files.restore(&mut session, Goal::PathTo(Some(nodes[2].id)), false, |_| Ok(())).unwrap();
        assert_eq!(fs::read_to_string(&plan).unwrap(), "after\n");
    }
}
