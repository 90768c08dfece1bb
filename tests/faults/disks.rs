//! The disk fills, turns read-only or lies on a network; the store's files vanish or are cut short.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use shuvarie::{Delta, Error, Prompt, Reply, Store};

use crate::evidence::{life_goes_on, printed_is_stored};
use crate::props::{downgrade, path_ids, plant, slowly, snapshot, under};
use crate::support::{Protocol, Ran, Running, Sandbox, Scripted, Server, wait_until};

const OWN_MOUNTS: [&str; 4] = ["unshare", "--user", "--map-root-user", "--mount"];
const TRACED: [&str; 4] = ["strace", "-f", "-o", "/dev/null"];

fn store_file(sandbox: &Sandbox, name: &str) -> PathBuf {
    Store::project_folder(&sandbox.work).join(name)
}

fn succeed(command: &[&str], path: &Path) {
    assert!(Command::new(command[0]).args(&command[1..]).arg(path).status().unwrap().success(), "{command:?}");
}

/// Plants a session of four nodes, and leaves a `run` on it in the middle of a reply without an end.
fn mid_reply(server: &Server, sandbox: &Sandbox) -> Running {
    plant(sandbox, 1, 4, "earlier");
    server.script([slowly(Scripted::empty(), "word", 20_000).hang()]);
    let mut running = sandbox.spawn(&["--json", "-c", "run", "Tell me more"]);
    running.wait_for("word5 ");
    running
}

#[track_caller]
fn assert_failed(ran: &Ran, words: &[&str]) {
    assert!(
        ran.code == Some(1) && words.iter().all(|word| ran.stderr.contains(word)),
        "{:?}: {}",
        ran.code,
        ran.stderr
    );
}

/// Gives `test` a sandbox whose work folder is a disk of 16 MiB. To mount one, the test `name` runs again in
/// namespaces of its own, which end with it.
fn on_a_small_disk(name: &str, test: impl FnOnce(&Server, &Sandbox)) {
    const INSIDE: &str = "SHUVARIE_TEST_OWN_MOUNTS";
    if std::env::var_os(INSIDE).is_some() {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
        succeed(&["mount", "-t", "tmpfs", "-o", "size=16m", "small"], &sandbox.work);
        test(&server, &sandbox);
        succeed(&["umount"], &sandbox.work);
    } else {
        let mut again = Command::new(OWN_MOUNTS[0]);
        again
            .args(&OWN_MOUNTS[1..])
            .arg(std::env::current_exe().unwrap())
            .args(["--ignored", "--exact", name])
            .env(INSIDE, "1");
        let ran = Running::start(&mut again).wait();
        assert!(ran.stdout.contains("1 passed"), "{}{}", ran.stdout, ran.stderr);
    }
}

/// Takes all the room that there is, until the file is removed.
fn fill(sandbox: &Sandbox) -> PathBuf {
    let ballast = sandbox.work.join("ballast");
    std::io::copy(&mut std::io::repeat(0), &mut File::create(&ballast).unwrap()).unwrap_err();
    ballast
}

#[test]
#[ignore = "needs unshare"]
fn mounted_a_disk_that_fills_in_mid_reply_stops_the_turn_and_loses_nothing_shown() {
    on_a_small_disk(
        "disks::mounted_a_disk_that_fills_in_mid_reply_stops_the_turn_and_loses_nothing_shown",
        |server, sandbox| {
            let running = mid_reply(server, sandbox);
            let ballast = fill(sandbox);
            let ran = running.wait();
            assert_failed(&ran, &["is full", "make room"]);

            fs::remove_file(ballast).unwrap();
            printed_is_stored(&ran, &sandbox.store());
            sandbox.ok(&["-c", "run"]);
            assert_eq!(sandbox.path().len(), 7);
            life_goes_on(sandbox);
        },
    );
}

#[test]
#[ignore = "needs unshare"]
fn mounted_a_handle_saves_again_once_there_is_room() {
    on_a_small_disk("disks::mounted_a_handle_saves_again_once_there_is_room", |_, sandbox| {
        let mut session = sandbox.store().create_session().unwrap();
        session.append(Prompt::new("question")).unwrap();
        session.open_reply(Reply::default()).unwrap();
        let (ballast, word) = (fill(sandbox), [Delta::Text("word ".into())]);
        let saved = (0..10_000).take_while(|_| session.stream(&word).is_ok()).count();
        assert!(matches!(session.stream(&word), Err(Error::DiskFull(_))));
        assert!(matches!(session.finish_reply(), Err(Error::DiskFull(_))));

        fs::remove_file(ballast).unwrap();
        session.stream(&word).unwrap();
        assert_eq!(session.finish_reply().unwrap().content.text(), "word ".repeat(saved + 1));
        assert_eq!(session.store().check().unwrap(), []);
    });
}

#[test]
#[ignore = "needs unshare"]
fn mounted_each_command_that_needs_room_says_so_and_changes_nothing() {
    on_a_small_disk("disks::mounted_each_command_that_needs_room_says_so_and_changes_nothing", |_, sandbox| {
        let large = sandbox.write(sandbox.root.join("large.json"), snapshot(2, 4000, "large"));
        let ballast = fill(sandbox);
        sandbox.fails(&["run", "The first"], 1, &["is full"]);
        fs::remove_file(&ballast).unwrap();
        let id = plant(sandbox, 1, 2000, "earlier");
        let before = path_ids(&sandbox.store().view(id).unwrap());

        // With no room at all, and with enough to begin.
        for room in [0, 100_000] {
            let ballast = File::options().write(true).open(fill(sandbox)).unwrap();
            ballast.set_len(ballast.metadata().unwrap().len() - room).unwrap();
            let import = ["import", large.to_str().unwrap()];
            for args in [&import[..], &["export", "out.json"], &["backup", "out.db"], &["gc"], &["check", "--repair"]] {
                sandbox.fails(args, 1, &["is full"]);
            }
        }
        fs::remove_file(ballast).unwrap();
        assert_eq!(fs::read_dir(&sandbox.work).unwrap().count(), 1, "only the store is there");
        assert_eq!(sandbox.store().sessions().unwrap().len(), 1);
        assert_eq!(path_ids(&sandbox.store().view(id).unwrap()), before);
        life_goes_on(sandbox);
    });
}

#[test]
#[ignore = "needs unshare"]
fn mounted_an_older_store_on_a_full_disk_is_read_and_migrates_once_there_is_room() {
    on_a_small_disk(
        "disks::mounted_an_older_store_on_a_full_disk_is_read_and_migrates_once_there_is_room",
        |_, sandbox| {
            plant(sandbox, 1, 2000, "needle");
            downgrade(sandbox);
            let ballast = fill(sandbox);
            let file = File::options().write(true).open(&ballast).unwrap();
            file.set_len(file.metadata().unwrap().len() - 100_000).unwrap();
            drop(file);
            sandbox.fails(&["undo"], 1, &["is full"]);
            assert_eq!(sandbox.path().len(), 2000);
            assert!(sandbox.ok(&["search", "needle"]).stdout.contains("needle"));

            fs::remove_file(ballast).unwrap();
            life_goes_on(sandbox);
        },
    );
}

#[test]
fn a_store_that_cannot_be_written_can_still_be_read() {
    let sandbox = Sandbox::new();
    plant(&sandbox, 1, 4, "needle");
    sandbox.ok(&["-m", "echo", "-c", "run", "not yet indexed"]);
    // Root may write anywhere, so the program runs as nobody, from a place that nobody can reach.
    let program = sandbox.root.join("shuvarie");
    succeed(&["cp", env!("CARGO_BIN_EXE_shuvarie")], &program);
    let run = |args: &[&str]| {
        let mut command = Command::new(&program);
        command.args(args).current_dir(&sandbox.work).env_clear().envs(sandbox.variables.clone());
        if rustix::process::geteuid().is_root() {
            command.uid(65534).gid(65534);
        }
        Running::start(&mut command).wait()
    };
    for (is_old, after_a_crash) in [(false, false), (true, false), (false, true), (true, true)] {
        sandbox.ok(&["-m", "echo", "-c", "run", "and on"]);
        if after_a_crash {
            let server = Server::start();
            sandbox.connect(&server, Protocol::OpenAi);
            server.script([Scripted::says("half").hang()]);
            let mut running = sandbox.spawn(&["-m", "chat/mock", "-c", "run", "more"]);
            running.wait_for("half");
            running.kill();
        }
        if is_old {
            downgrade(&sandbox);
        }
        succeed(&["chmod", "-R", "a+rX,a-w"], &sandbox.root);
        let before = fs::read(store_file(&sandbox, "data.db")).unwrap();
        for args in [&["list"][..], &["show"], &["search", "needle"], &["export", "-"]] {
            let ran = run(args);
            assert!(ran.code == Some(0) && ran.stdout.contains("needle"), "{args:?}: {ran:?}");
        }
        assert!(run(&["search", "indexed"]).stdout.contains("not yet"));
        for args in [&["-m", "echo", "-c", "run", "more"][..], &["undo"], &["new"], &["gc"]] {
            assert_failed(&run(args), &["cannot be written", "global-store"]);
        }
        assert!(fs::read(store_file(&sandbox, "data.db")).unwrap() == before);
        succeed(&["chmod", "-R", "u+w"], &sandbox.root);
    }
}

#[test]
fn a_store_deleted_in_mid_reply_is_written_back() {
    let upsets: [fn(&Sandbox); 2] = [
        // The turn's scan may be making its files in there.
        |sandbox| wait_until("the store to go", || fs::remove_dir_all(store_file(sandbox, "")).is_ok()),
        |sandbox| fs::remove_file(store_file(sandbox, "data.db")).unwrap(),
    ];
    for upset in upsets {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
        let running = mid_reply(&server, &sandbox);
        upset(&sandbox);
        wait_until("the store to return", || store_file(&sandbox, "data.db").exists());
        wait_until("its holder to show", || sandbox.json(&["list"])[0]["in_use"] == true);
        running.kill();
        assert!(sandbox.texts()[5].contains("word5 "));
        life_goes_on(&sandbox);
    }
}

#[test]
fn a_store_replaced_in_mid_reply_stops_the_turn_and_is_saved_elsewhere() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    sandbox.ok(&["-m", "echo", "run", "before the backup"]);
    sandbox.ok(&["backup", "copy.db"]);
    let running = mid_reply(&server, &sandbox);
    fs::rename(sandbox.work.join("copy.db"), store_file(&sandbox, "data.db")).unwrap();
    let ran = running.wait();
    assert_failed(&ran, &["was moved, deleted or replaced"]);
    assert_eq!(sandbox.texts()[0], "before the backup");

    let copy = ran.stderr.split("`shuvarie salvage ").nth(1).unwrap().split('`').next().unwrap();
    sandbox.ok(&["salvage", copy]);
    assert!(sandbox.texts()[5].contains("word5 "));
    life_goes_on(&sandbox);
}

#[test]
fn a_truncated_log_costs_only_the_newest_words() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::Anthropic);
    mid_reply(&server, &sandbox).kill();
    let log = File::options().write(true).open(store_file(&sandbox, "data.db-wal")).unwrap();
    log.set_len(log.metadata().unwrap().len() - 3000).unwrap();
    assert_eq!(sandbox.texts()[4], "Tell me more");
    life_goes_on(&sandbox);
}

#[test]
fn a_truncated_database_is_refused_by_every_command_and_can_be_salvaged() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    // Enough that the tables which are nearly empty are a small part of the file.
    plant(&sandbox, 1, 2000, "earlier");
    let mut bytes = fs::read(store_file(&sandbox, "data.db")).unwrap();
    bytes.truncate(bytes.len() * 3 / 5);
    fs::write(store_file(&sandbox, "data.db"), &bytes).unwrap();
    for args in [&["list"][..], &["-m", "echo", "run", "hello"], &["gc"], &["check", "--repair"], &["backup", "b.db"]] {
        sandbox.fails(args, 1, &["is damaged", "shuvarie salvage"]);
    }
    assert!(fs::read(store_file(&sandbox, "data.db")).unwrap() == bytes);

    fs::rename(store_file(&sandbox, ""), sandbox.work.join("damaged")).unwrap();
    let salvaged = sandbox.json(&["salvage", "damaged/data.db"]);
    assert!((1..1250).contains(&salvaged[0]["lost"].as_u64().unwrap()), "{salvaged}");
    let whole = sandbox.texts().iter().filter(|text| text.starts_with("earlier ")).count();
    assert_eq!(salvaged[0]["lost"], 2000 - whole);
    life_goes_on(&sandbox);
}

#[test]
fn a_suspended_run_keeps_its_session_until_it_is_taken_over() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    // A stop inside the first scan would make the others wait for the record of files.
    sandbox.configure("files { record #false }");
    // The pause is for stopping it between two writes; if the test is late, it stops in the wait for the end.
    server.script([Scripted::says("half").pause(1500).text(" and more").hang()]);
    let mut running = sandbox.spawn(&["--json", "run", "Tell me more"]);
    running.wait_for("half");
    running.signal(Signal::STOP);
    sandbox.fails(&["-c", "run", "Me too"], 3, &[&running.pid().to_string(), "--take-over"]);
    sandbox.ok(&["-c", "--take-over", "run", "Mine now"]);

    running.signal(Signal::CONT);
    running.signal(Signal::INT);
    let ran = running.wait();
    assert!(ran.code == Some(3) && ran.stderr.contains("was taken over"), "{ran:?}");
    printed_is_stored(&ran, &sandbox.store());
    assert_eq!(sandbox.texts()[2..], ["Mine now", "reply 2"]);
    life_goes_on(&sandbox);
}

/// No network file system is mounted: the kernel's answer to `statfs` is changed to NFS's on its way to the program.
#[test]
#[ignore = "needs strace"]
fn traced_a_folder_on_a_network_disk_is_refused() {
    let sandbox = Sandbox::new();
    let on_nfs =
        [&TRACED[..], &["-e", "trace=statfs", "-e", "inject=statfs:poke_exit=@arg2=6969000000000000"]].concat();
    let run = |args: &[&str]| Running::start(&mut under(&sandbox, &on_nfs, args)).wait();
    assert_failed(&run(&["-m", "echo", "run", "hello"]), &["network file system", "global-store", "SHUVARIE_HOME"]);
    assert!(!store_file(&sandbox, "data.db").exists());
    plant(&sandbox, 1, 2, "moved there");
    assert_failed(&run(&["list"]), &["network file system"]);
    assert!(!store_file(&sandbox, "data.db-wal").exists());
}

#[test]
#[ignore = "needs strace"]
fn traced_the_log_is_synced_before_a_prompt_or_the_end_of_a_turn_is_reported() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    plant(&sandbox, 1, 2, "earlier");
    let trace = ["strace", "-f", "-y", "-s", "40", "-o", "trace", "-e", "trace=pwrite64,fsync,fdatasync,write"];
    assert_eq!(Running::start(&mut under(&sandbox, &trace, &["--json", "-c", "run", "More"])).wait().code, Some(0));
    let trace = sandbox.read("trace");
    for event in [r#"\"prompt\""#, r#"\"end\""#] {
        let (before, _) = trace.split_once(event).unwrap();
        let last = before.lines().rfind(|line| line.contains("data.db-wal")).unwrap();
        assert!(last.contains("sync("), "before {event}: {last}");
    }
}

#[test]
#[ignore = "needs strace"]
fn traced_every_command_that_writes_syncs_before_it_reports() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    plant(&sandbox, 1, 4, "earlier");
    let node = sandbox.path()[1]["id"].as_str().unwrap().to_owned();
    let trace = ["strace", "-f", "-y", "-o", "trace", "-e", "trace=pwrite64,fsync,fdatasync,write"];
    let commands: [&[&str]; 9] = [
        &["title", "A title"],
        &["rename", "named"],
        &["label", &node, "here"],
        &["option", "set", "--top-p", "0.5"],
        &["undo"],
        &["-c", "delete", "--node", &node],
        &["restore"],
        &["fork", &node, "--new-session", "--summarize"],
        &["new"],
    ];
    for args in commands {
        assert_eq!(Running::start(&mut under(&sandbox, &trace, &[&["--json"], args].concat())).wait().code, Some(0));
        let trace = sandbox.read("trace");
        let (before, _) = trace.split_once("write(1<").unwrap();
        let last = before.lines().rfind(|line| line.contains("data.db-wal")).unwrap();
        assert!(last.contains("sync("), "{args:?}: {last}");
    }
}

#[test]
#[ignore = "needs strace"]
fn traced_a_written_file_and_its_new_folders_are_synced() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    server.script([Scripted::calls("write_file", serde_json::json!({ "path": "a/b/c.txt", "content": "new" }))]);
    let trace = ["strace", "-f", "-y", "-o", "trace", "-e", "trace=fsync,fdatasync"];
    let run = ["run", "--permission-handle", "allow-ask", "write"];
    assert_eq!(Running::start(&mut under(&sandbox, &trace, &run)).wait().code, Some(0));
    let trace = sandbox.read("trace");
    for synced in ["work/a/b/.", "work/a/b>", "work/a>", "work>"] {
        assert!(trace.contains(synced), "{synced}: {trace}");
    }
}
