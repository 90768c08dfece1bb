//! The mode `sandbox`. Each test aims only at files and sockets that it has made.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use serde_json::json;

use crate::bench::Bench;
use crate::support::Protocol;

fn confined() -> Bench {
    let bench = Bench::new(Protocol::OpenAi);
    bench.sandbox.configure("permissions { mode \"sandbox\"; reads { deny \"plans.txt\" } }");
    bench.sandbox.sh("git init -q");
    bench
}

fn outputs(bench: &Bench, commands: &[&str]) -> Vec<(String, String)> {
    bench.run("deny-ask", &Vec::from_iter(commands.iter().map(|it| ("run_shell", json!({ "command": it })))))
}

#[test]
fn without_bubblewrap_commands_ask_and_the_user_is_told() {
    let mut bench = confined();
    bench.sandbox.sh("mkdir ../bin && ln -s /bin/bash /bin/sh ../bin");
    bench.sandbox.set("PATH", bench.sandbox.root.join("bin"));
    assert_eq!(outputs(&bench, &[": > made"])[0].0, "denied");
    assert!(bench.sandbox.ok(&["run", "hello"]).stderr.contains("sandbox"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn sandboxed_commands_write_only_the_project_and_see_no_key() {
    let mut bench = confined();
    bench
        .sandbox
        .sh("mkdir ~/.ssh ~/.npm; echo hidden-1 > ~/.ssh/key; echo hidden-2 > plans.txt; echo kept > ~/.npm/a");
    bench.sandbox.set("SOME_TOKEN", "hidden-3");
    let refused = ["touch ~/outside", "touch .git/hooks/pre-commit", "mv .git gone", "chmod 777 ~"];
    let results = outputs(&bench, &refused);
    assert!(results.iter().all(|(status, _)| status == "error"), "{results:?}");

    let look = "cat ~/.ssh/* plan*; env; ls -A .shuvarie; grep CapEff /proc/self/status";
    let results = outputs(&bench, &[look, "touch made .shuvarie/x ~/.npm/b && cat ~/.npm/a"]);
    assert!(!results[0].1.contains("hidden-") && !results[0].1.contains("data.db"), "{results:?}");
    assert!(results[0].1.contains("CapEff:\t0000000000000000"), "{results:?}");
    assert_eq!(results[1], ("ok".to_owned(), "kept\n".to_owned()));
    // A mask for a file that is missing would make it.
    assert_eq!(
        bench.sandbox.sh("ls . ~/.npm | grep -v :; ls ~/.netrc .shuvarie/x 2>/dev/null; true"),
        "made\nplans.txt\n\na\n"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn sandboxed_commands_reach_their_own_servers_and_none_outside() {
    let bench = confined();
    let (port, socket) = (TcpListener::bind("127.0.0.1:0").unwrap(), bench.sandbox.root.join("socket"));
    let (_listener, port) = (UnixListener::bind(&socket).unwrap(), port.local_addr().unwrap().port());
    let connect = format!("exec 3<>/dev/tcp/127.0.0.1/{port}");
    let serve = format!(
        "perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(Listen => 5, LocalAddr => \"127.0.0.1:{port}\");
         open F, \">up\"; sleep 60' >/dev/null 2>&1 & until [ -e up ]; do sleep 0.05; done"
    );
    let results = outputs(&bench, &[&connect, &format!("test -S {}", socket.display()), &serve, &connect]);
    assert_eq!(Vec::from_iter(results.iter().map(|(status, _)| status)), ["error", "error", "ok", "ok"], "{results:?}");
}

#[test]
#[ignore = "needs bubblewrap"]
fn sandboxed_commands_go_outside_only_by_a_question() {
    let bench = confined();
    let call = [("run_shell", json!({ "command": "touch ~/outside", "outside": "to save it" }))];
    assert_eq!(bench.statuses("deny-ask", &call), "denied");
    assert!(!bench.sandbox.home.join("outside").exists());
    assert_eq!(bench.statuses("allow-ask", &call), "ok");
    assert!(bench.sandbox.home.join("outside").exists());
}

#[test]
#[ignore = "needs bubblewrap and Linux 7.1"]
fn landlocked_commands_reach_no_socket_that_was_made_outside() {
    let bench = confined();
    let _listener = UnixListener::bind(bench.sandbox.work.join("theirs")).unwrap();
    let connect = |name| format!("perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Peer => \"{name}\") or die $!'");
    let serve = "perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new(Listen => 5, Local => \"own\");
                 open F, \">up\"; sleep 60' >/dev/null 2>&1 & until [ -e up ]; do sleep 0.05; done";
    let results = outputs(&bench, &["test -S theirs", &connect("theirs"), serve, &connect("own")]);
    assert_eq!(Vec::from_iter(results.iter().map(|(status, _)| status)), ["ok", "error", "ok", "ok"], "{results:?}");
}
