//! A session that another process has.

use serde_json::json;

use crate::support::{Protocol, Sandbox, Scripted, Server};
use crate::terminal::{ENTER, Terminal};

#[test]
fn it_can_be_watched_forked_or_taken_over_and_never_deleted() {
    let server = Server::start();
    let gate = json!({ "command": "until [ -e go ]; do sleep 0.02; done" });
    server.script([Scripted::says("First half").call("run_shell", gate), Scripted::says("Second half")]);
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let mut holder = Terminal::open(&sandbox, &[]);
    holder.enter("shared work").wait_for("Allow run_shell").answer('y').wait_for("Running a tool");

    let mut other = Terminal::open(&sandbox, &[]);
    other.control('s').wait_for("in use").control('d').wait_for("cannot delete");
    other.send(ENTER).wait_for("This session is in use").send("w").wait_for("watching process").wait_for("First half");
    sandbox.write("go", "");
    other.wait_for("Second half").send(ENTER).wait_for("This session is in use").send("f").wait_for("Forked into");
    assert_eq!(sandbox.json(&["list"]).as_array().unwrap().len(), 2);

    holder.wait_for_turn("Second half");
    other.control('s').wait_for("2/2").send("\x1b[B").send(ENTER).wait_for("This session is in use").send("t");
    other.wait_for("Type a prompt").enter("mine now").wait_for_turn("reply ");
    holder.enter("too late").wait_for("Not saving").wait_for("taken over").wait_for("› too late");
    assert!(!sandbox.texts().contains(&"too late".to_owned()));
}
