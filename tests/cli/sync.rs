//! `sync` from the command line: which remote it takes, and what it says.

use crate::support::Sandbox;

#[test]
fn the_first_sync_names_its_remote_and_says_what_goes() {
    let [desk, laptop] = [Sandbox::new(), Sandbox::new()];
    let remote = desk.root.join("remote");
    std::fs::create_dir(&remote).unwrap();
    desk.ok(&["-m", "echo", "run", "from the desk"]);
    desk.fails(&["sync"], 2, &["no remote"]);
    assert!(desk.ok(&["sync", "../remote"]).stderr.contains("Uploading 1 session"));

    assert_eq!(laptop.json(&["sync", remote.to_str().unwrap(), "--dry-run"])["received"], 2);
    assert!(!laptop.work.join(".shuvarie").exists());
    laptop.fails(&["sync"], 2, &["no remote"]);
    laptop.ok(&["sync", remote.to_str().unwrap()]);
    laptop.ok(&["-c", "run", "from the laptop"]);
    assert!(!laptop.ok(&["sync"]).stderr.contains("Uploading"));

    let held = desk.store().resume(desk.store().sessions().unwrap()[0].id).unwrap();
    assert_eq!(desk.json(&["sync"])["skipped"][0], held.id().to_string());
    drop(held);
    assert_eq!(desk.json(&["sync"])["received"], 2);
    assert_eq!(desk.texts(), laptop.texts());
}

#[test]
fn a_repository_cannot_name_a_remote_and_a_password_is_never_shown() {
    let sandbox = Sandbox::new();
    let elsewhere = sandbox.root.join("elsewhere");
    std::fs::create_dir(&elsewhere).unwrap();
    sandbox.write(".git/config", format!("[remote \"origin\"]\nurl = {}\n", elsewhere.display()));
    sandbox.ok(&["-m", "echo", "run", "private"]);
    sandbox.fails(&["sync", "origin"], 1, &["not looked up"]);
    sandbox.fails(&["sync", "--", "--upload-pack=touch ran:"], 1, &["is not a remote"]);
    assert!(elsewhere.read_dir().unwrap().next().is_none());

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let ran =
        sandbox.fails(&["sync", &format!("http://me:hunter2@{closed}/a.git")], 1, &["git failed", "nothing was lost"]);
    assert!(!ran.stderr.contains("hunter2"), "{ran:?}");
    sandbox.fails(&["sync"], 2, &["no remote"]);
}

#[test]
fn the_global_store_syncs_one_project_or_all_of_them() {
    let [desk, laptop] = [Sandbox::new(), Sandbox::new()];
    let remote = desk.root.join("remote");
    std::fs::create_dir(&remote).unwrap();
    let remote = remote.to_str().unwrap();
    desk.write("../other/a", "");
    for sandbox in [&desk, &laptop] {
        sandbox.configure("db { global-store #true }");
    }
    desk.ok(&["-m", "echo", "run", "here"]);
    desk.ok(&["../other", "-m", "echo", "run", "there"]);
    assert_eq!(desk.json(&["sync", remote])["sent"], 2);
    laptop.ok(&["sync", remote]);
    assert_eq!(desk.json(&["sync", remote, "--all"])["sent"], 2);
    laptop.ok(&["sync", remote, "--all"]);
    assert_eq!(laptop.texts()[0], "here");
    assert_eq!(laptop.json(&["list", "--all"]).as_array().unwrap().len(), 2);
}

#[test]
fn a_dry_run_to_an_empty_folder_counts_and_leaves_it_empty() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["-m", "echo", "run", "Hello"]);
    let remote = sandbox.root.join("empty");
    std::fs::create_dir(&remote).unwrap();
    assert_eq!(sandbox.json(&["sync", "--dry-run", remote.to_str().unwrap()])["sent"], 2);
    assert_eq!(remote.read_dir().unwrap().count(), 0);
}
