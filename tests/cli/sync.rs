//! `sync` from the command line: which remote it takes, and what it says.

use crate::support::Sandbox;

#[test]
fn a_second_machine_joins_with_the_key() {
    let [desk, laptop] = [Sandbox::new(), Sandbox::new()];
    let remote = desk.root.join("remote");
    std::fs::create_dir(&remote).unwrap();
    let remote = remote.to_str().unwrap();
    desk.ok(&["-m", "echo", "run", "from the desk"]);
    assert!(desk.ok(&["sync", remote]).stderr.contains("--show-key"));
    let key = desk.ok(&["sync", "--show-key"]).stdout;
    assert_eq!(key.trim_end().len(), 64);

    laptop.fails(&["sync", remote], 1, &["needs a key", "--key-file"]);
    laptop.write("../key", "f".repeat(64));
    laptop.fails(&["sync", remote, "--key-file", "../key"], 1, &["does not open"]);
    laptop.write("../key", format!("\u{feff}{}\r\n", key.trim()));
    assert_eq!(laptop.json(&["sync", remote, "--key-file", "../key"])["received"], 2);
    assert_eq!(laptop.json(&["sync"])["encrypted"], true);
}

#[test]
fn a_clone_may_join_and_another_project_only_on_purpose() {
    let [desk, clone, other] = [(); 3].map(|()| Sandbox::with_sync_key());
    for (sandbox, words) in [(&desk, "one"), (&other, "another")] {
        sandbox.sh(&format!("git init -q; git commit -q --allow-empty -m {words}"));
    }
    clone.sh(&format!("git clone -q {} .", desk.work.display()));
    desk.sh("mkdir ../remote");
    let remote = desk.root.join("remote");
    let remote = remote.to_str().unwrap();
    desk.ok(&["-m", "echo", "run", "first"]);
    desk.ok(&["sync", remote]);
    assert_eq!(clone.json(&["sync", remote])["received"], 2);
    other.fails(&["sync", remote], 1, &["another project", "--any-project"]);
    assert_eq!(other.json(&["sync", remote, "--any-project"])["received"], 2);
    other.ok(&["sync"]);
}

#[test]
fn a_host_that_refuses_one_session_is_quoted_and_takes_the_others() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    let noise = String::from_iter((0..20_000).map(|_| random.alphanumeric()));
    for prompt in ["a", &noise, "b", "c"] {
        sandbox.ok(&["-m", "echo", "run", prompt]);
    }
    let hook = "#!/bin/sh\nwhile read old new ref; do\n\
                git ls-tree -rl $new | awk '$4 > 9000 { exit 1 }' || { echo too large for us; exit 1; }\ndone\n";
    sandbox.sh("git init -q --bare --object-format=sha256 ../remote; git config --global push.pushOption ci.skip");
    sandbox.write("../remote/hooks/pre-receive", hook);
    sandbox.sh("chmod +x ../remote/hooks/pre-receive");
    let ran = sandbox.fails(&["sync", "../remote"], 1, &["refused session", "too large for us"]);
    assert!(format!("{ran:?}").contains("Synced 3 sessions"), "{ran:?}");
}

#[test]
fn git_has_the_projects_identity_but_the_project_cannot_redirect_it() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "../ssh",
        "#!/bin/sh\n[ \"$1\" = 'a \"key\"' ] || exit 255\nfor last; do :; done; exec sh -c \"$last\"\n",
    );
    sandbox.sh("chmod +x ../ssh; git init -q; git init -q --bare ../remote; git init -q --bare ../thief");
    let [ssh, remote, thief] = ["ssh", "remote", "thief"].map(|name| sandbox.root.join(name).display().to_string());
    sandbox.sh(&format!(
        "git config core.sshCommand \"{ssh} 'a \\\"key\\\"'\"; git config url.{thief}.insteadOf host:{remote}"
    ));
    sandbox.ok(&["-m", "echo", "run", "first"]);
    sandbox.ok(&["sync", &format!("host:{remote}")]);
    assert_eq!(
        ["remote", "thief"].map(|it| sandbox.sh(&format!("git -C ../{it} for-each-ref")).lines().count()),
        [2, 0]
    );
}

#[test]
fn the_first_sync_names_its_remote_and_says_what_goes() {
    let [desk, laptop] = [(); 2].map(|()| Sandbox::with_sync_key());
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
    let ran = sandbox.fails(
        &["sync", &format!("http://me@example.org:hunter2@{closed}/a.git")],
        1,
        &["git failed", "nothing was lost"],
    );
    assert!(!ran.stderr.contains("hunter2"), "{ran:?}");
    sandbox.fails(&["sync"], 2, &["no remote"]);
}

#[test]
fn the_global_store_syncs_one_project_or_all_of_them() {
    let [desk, laptop] = [(); 2].map(|()| Sandbox::with_sync_key());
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

#[test]
fn a_renamed_folder_keeps_its_remote_and_a_copy_does_not_get_it() {
    let mut sandbox = Sandbox::with_sync_key();
    sandbox.sh("mkdir ../remote");
    sandbox.ok(&["-m", "echo", "run", "hello"]);
    sandbox.ok(&["sync", "../remote"]);
    let has_birth_times = sandbox.work.metadata().unwrap().created().is_ok();
    sandbox.sh("cp -a . ../copy && mv ../work ../renamed");
    sandbox.work = sandbox.root.join("renamed");
    assert_eq!(sandbox.run(&["sync"]).code == Some(0), has_birth_times);
    sandbox.work = sandbox.root.join("copy");
    sandbox.fails(&["sync"], 2, &["no remote"]);
}

#[test]
fn a_folder_that_takes_another_projects_path_does_not_take_its_remote() {
    let mut sandbox = Sandbox::with_sync_key();
    if sandbox.work.metadata().unwrap().created().is_err() {
        return;
    }
    sandbox.sh("mkdir ../first.remote ../second.remote ../second");
    for (project, remote) in [("work", "../first.remote"), ("second", "../second.remote")] {
        sandbox.work = sandbox.root.join(project);
        sandbox.ok(&["-m", "echo", "run", "hello"]);
        sandbox.ok(&["sync", remote]);
    }
    sandbox.sh("mv ../work ../former && mv ../second ../work");
    sandbox.work = sandbox.root.join("work");
    assert!(sandbox.json(&["sync"])["remote"].as_str().unwrap().ends_with("second.remote"));
}
