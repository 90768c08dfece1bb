//! What people bring from other agents: shell lines, an editor, a first prompt, history and their own commands.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use shuvarie::{Attachment, Prompt, Reply};

use crate::support::{Protocol, Sandbox, Scripted, Server, wait_until};
use crate::terminal::{ENTER, Terminal};

const UP: &str = "\x1b[A";

fn connected() -> (Server, Sandbox) {
    let server = Server::start();
    server.respond(|_| Scripted::says("Answered"));
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    (server, sandbox)
}

#[test]
fn a_shell_line_reaches_the_model_unless_it_has_two_marks() {
    let (server, sandbox) = connected();
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal.enter("!echo shared$((6*7))").wait_for_turn("shared42");
    terminal.enter("!!echo private$((6*7))").wait_for_turn("private42");
    terminal.enter("go").wait_for_turn("Answered");
    let sent = server.last().text;
    assert!(sent.contains("shared42") && !sent.contains("private"), "{sent}");
}

#[test]
fn the_draft_goes_through_the_users_editor() {
    let (_server, mut sandbox) = connected();
    let editor = sandbox.write("../editor", "#!/bin/sh\nsed -i.old s/colour/fruit/ \"$1\"\n");
    std::fs::set_permissions(&editor, std::fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.set("EDITOR", editor);
    Terminal::open(&sandbox, &[]).send("a colour").control('g').wait_for("› a fruit");
}

#[test]
fn a_first_prompt_is_sent_and_the_next_start_recalls_it_and_the_model() {
    let (_server, sandbox) = connected();
    let mut terminal = Terminal::start(&sandbox, env!("CARGO_BIN_EXE_shuvarie"), &["fix the test"]);
    terminal.wait_for_turn("Answered").enter("/model echo").wait_for("model  echo").enter("/quit").wait();
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal.wait_for("echo");
    wait_until("the earlier prompt", || terminal.send(UP).screen().contains("› fix the test"));
}

#[test]
fn a_waiting_question_rings_and_an_edit_and_a_failure_show_unasked() {
    let (server, sandbox) = connected();
    sandbox.write("a.txt", "old line\n");
    let edit = Scripted::calls("write_file", json!({ "path": "b.txt", "content": "new line\n" }));
    server.script([edit, Scripted::calls("run_shell", json!({ "command": "echo why$((6*7)); exit 1" }))]);
    let mut terminal = Terminal::open(&sandbox, &["--permission-mode", "auto-edit"]);
    terminal.enter("go").wait_for("Allow run_shell");
    wait_until("the notification", || terminal.output().contains("\x1b]9;Shuvarie is waiting"));
    terminal.answer('y').wait_for_turn("Answered").wait_for("+new line").wait_for("why42");
}

#[test]
fn a_prompt_that_is_taken_back_keeps_an_attachment_that_it_does_not_name() {
    let (server, sandbox) = connected();
    let mut session = sandbox.store().create_session().unwrap();
    let mut prompt = Prompt::new("What is this?");
    prompt.attachments.push(Attachment::new("pasted.txt", "text/plain", b"a quince".to_vec()));
    session.append(prompt).unwrap();
    session.append(Reply::from_text("Fruit")).unwrap();
    drop(session);

    let mut terminal = Terminal::open(&sandbox, &["-c"]);
    terminal.enter("/undo").wait_for("Still attached").send(ENTER).wait_for_turn("Answered");
    assert!(server.last().text.contains("a quince"));
}

#[test]
fn a_command_of_the_users_own_attaches_its_file_once_when_it_is_sent_again() {
    let (server, sandbox) = connected();
    sandbox.write("fruit.txt", "a quince");
    sandbox.write(".claude/commands/review.md", "Review @fruit.txt");
    let mut terminal = Terminal::open(&sandbox, &[]);
    terminal.enter("/review ").wait_for_turn("Answered");
    terminal.enter("/undo").wait_until_gone("Answered").wait_for("› /review");
    terminal.send(" again").send(ENTER).wait_for_turn("Answered");
    assert_eq!(server.last().text.matches("a quince").count(), 1);
}

#[test]
fn a_first_prompt_does_not_move_another_projects_session_here() {
    let (_server, sandbox) = connected();
    sandbox.configure("db { global-store #true }");
    let other = tempfile::tempdir().unwrap();
    let other = other.path().to_str().unwrap();
    sandbox.ok(&[other, "-m", "echo", "run", "begun elsewhere"]);
    sandbox.ok(&[other, "rename", "away"]);
    let arguments = ["-s", "away", "-m", "echo", "go on there"];
    let mut terminal = Terminal::start(&sandbox, env!("CARGO_BIN_EXE_shuvarie"), &arguments);
    terminal.wait_for_turn("go on there").enter("/quit").wait();
    assert_eq!(sandbox.json(&[other, "list"])[0]["name"], "away");
}

#[test]
fn choosing_the_model_that_is_in_use_makes_it_the_default() {
    let (server, mut sandbox) = (Server::start(), Sandbox::new());
    sandbox.set("OPENAI_BASE_URL", server.url());
    let mut terminal = Terminal::open(&sandbox, &["-m", "openai/mock"]);
    terminal.enter("/model openai/mock").wait_for("model  openai/mock").enter("/quit").wait();
    assert_eq!(sandbox.ok(&["run", "go"]).stdout.trim(), "reply 1");
}
