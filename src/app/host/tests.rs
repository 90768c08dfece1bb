//! A turn's life with no terminal: a runner, a real store and a scripted server.

use std::fs;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::json;
use shuvarie::TitleSource;
use tempfile::TempDir;

use super::*;
use crate::lane::{Wake, Waker};
use crate::scripted::{Protocol, Scripted, Server};

struct Rig {
    runner: Runner<Report>,
    wakes: Receiver<Wake>,
    server: Server,
    workspace: Workspace,
    _folder: TempDir,
}

impl Rig {
    fn new(script: impl IntoIterator<Item = Scripted>) -> Self {
        let server = Server::start();
        server.script(script);
        let (folder, workspace) = Workspace::scratch(&server.connections(Protocol::OpenAi));

        let (sender, wakes) = mpsc::channel();
        let waker = Waker::new(move |wake| _ = sender.send(wake));
        let runner = Runner::new(Host::new(workspace.clone()), &waker, |report, _| report);
        Self { runner, wakes, server, workspace, _folder: folder }
    }

    fn submit(&mut self, command: Command) -> Accepted {
        self.runner.submit(command).unwrap()
    }

    /// Takes reports until `wanted` finds what it looks for in one.
    fn until<T>(&mut self, mut wanted: impl FnMut(Report) -> Option<T>) -> T {
        loop {
            match self.runner.next_report().map(&mut wanted) {
                Some(Some(found)) => return found,
                Some(None) => {}
                None => assert_eq!(self.wakes.recv_timeout(Duration::from_secs(90)), Ok(Wake::News)),
            }
        }
    }

    fn streaming(&mut self) {
        self.until(|report| matches!(report, Report::Event(Event::Streamed(_))).then_some(()));
    }

    fn question(&mut self) -> Question {
        self.until(|report| match report {
            Report::Asks(question) => Some(question),
            Report::Ended(ended) => panic!("it ended without asking: {:?}", ended.result),
            Report::Event(_) => None,
        })
    }

    fn outcome(&mut self) -> Result<Outcome> {
        self.until(|report| if let Report::Ended(ended) = report { Some(ended.result) } else { None })
    }

    fn turn_end(&mut self) -> TurnEnd {
        match self.outcome() {
            Ok(Outcome::Turn(end)) => end,
            other => panic!("{other:?}"),
        }
    }

    fn view(&self) -> SessionView {
        self.workspace.store().unwrap().unwrap().view(self.runner.status().session_id().unwrap()).unwrap()
    }

    fn texts(&self) -> Vec<String> {
        self.view().path().map(|node| node.unwrap().content.text().into_owned()).collect()
    }
}

fn writes(path: &str) -> Scripted {
    Scripted::empty().raw_call(path, "write_file", &json!({ "path": path, "content": "new" }).to_string())
}

#[test]
fn queued_prompts_follow_a_turn_that_ends_well_in_order() {
    let mut rig = Rig::new([]);
    let accepted = ["one", "two", "three"].map(|prompt| rig.submit(Command::send(prompt)));
    assert_eq!(accepted, [Accepted::Now, Accepted::Queued, Accepted::Queued]);
    for _ in 0..3 {
        assert_eq!(rig.turn_end(), TurnEnd::Complete);
    }
    assert!(rig.runner.is_idle());
    assert_eq!(rig.texts(), ["one", "reply 1", "two", "reply 2", "three", "reply 3"]);
}

#[test]
fn queued_prompts_go_back_to_the_user_after_any_other_end() {
    let half = || Scripted::says("half");
    for reply in [half().length_limit(), half().ends_with("novel"), Scripted::error(400, "refused")] {
        let mut rig = Rig::new([reply]);
        for prompt in ["one", "two", "three"] {
            rig.submit(Command::send(prompt));
        }
        assert!(!matches!(rig.outcome(), Ok(Outcome::Turn(TurnEnd::Complete))));
        assert!(rig.runner.is_idle());
        assert_eq!(rig.runner.take_returned(), ["two", "three"]);
        assert_eq!(rig.server.requests().len(), 1);
    }
}

#[test]
fn a_prompt_that_could_not_be_stored_goes_back_too() {
    let mut rig = Rig::new([]);
    fs::write(rig.workspace.dir().join("broken.png"), "no image").unwrap();
    rig.submit(Command::send("see @broken.png"));
    rig.submit(Command::send("and then"));
    assert!(rig.outcome().is_err());
    assert_eq!(rig.runner.take_returned(), ["see @broken.png", "and then"]);
}

#[test]
fn during_a_turn_a_command_waits_is_refused_or_interrupts() {
    let mut rig = Rig::new([Scripted::says("half").hang()]);
    rig.submit(Command::send("one"));
    rig.streaming();
    rig.submit(Command::send("two"));
    assert_eq!(rig.submit(Command::Title("Later".into())), Accepted::AfterTurn);
    assert!(rig.runner.submit(Command::Compact(None)).is_err());
    assert_eq!(rig.view().info().unwrap().title_source, TitleSource::Prompt);

    assert_eq!(rig.submit(Command::Move(Move::Undo)), Accepted::Now);
    assert_eq!(rig.turn_end(), TurnEnd::Interrupted);
    assert!(matches!(rig.outcome(), Ok(Outcome::Titled { title, .. }) if title == "Later"));
    assert!(matches!(rig.outcome(), Ok(Outcome::Moved(moved)) if moved.prompt.as_deref() == Some("one")));
    assert_eq!(rig.runner.take_returned(), ["two"]);
}

#[test]
fn a_question_names_its_call_and_an_interrupt_answers_no() {
    let mut rig = Rig::new([writes("a"), writes("b")]);
    rig.submit(Command::send("go"));
    assert_eq!(rig.question().call, "a");
    rig.runner.answer(Answer::Once);
    assert_eq!(rig.question().call, "b");
    rig.runner.interrupt();
    assert_eq!(rig.turn_end(), TurnEnd::Interrupted);
    assert_eq!(["a", "b"].map(|name| rig.workspace.dir().join(name).exists()), [true, false]);
}

#[test]
fn allowing_a_control_file_for_the_session_grants_nothing_more() {
    let mut rig = Rig::new([writes(".git/config"), writes(".git/HEAD"), writes("main.rs")]);
    rig.submit(Command::send("go"));
    for subject in [".git/config", ".git/HEAD", "main.rs"] {
        assert_eq!(rig.question().subject, subject);
        rig.runner.answer(Answer::Session);
    }
}

#[test]
fn the_draft_and_the_queue_stay_with_the_session_that_is_left() {
    let mut rig = Rig::new([Scripted::says("half").hang()]);
    rig.submit(Command::send("one"));
    rig.streaming();
    let left = rig.view();
    rig.submit(Command::send("queued"));
    rig.runner.keep_place("typed".into(), None);
    assert_eq!(rig.submit(Command::Leave), Accepted::KeepingDraft);
    assert_eq!(rig.turn_end(), TurnEnd::Interrupted);
    assert!(matches!(rig.outcome(), Ok(Outcome::Left)));

    assert_eq!(left.place().unwrap().draft, "queued\n\ntyped");
    assert!(left.info().unwrap().holder.is_none() && rig.runner.take_returned().is_empty());
}

#[test]
fn closing_ends_a_waiting_turn_and_frees_the_session() {
    let mut rig = Rig::new([writes("a")]);
    rig.submit(Command::send("go"));
    rig.question();
    let view = rig.view();
    rig.runner.close();
    assert!(view.info().unwrap().holder.is_none() && view.turn_is_cut().unwrap());
}

#[test]
fn the_reason_for_a_refusal_reaches_the_model() {
    let mut rig = Rig::new([writes("a")]);
    rig.submit(Command::send("go"));
    rig.question();
    rig.runner.answer(Answer::No(Some("use uv instead".into())));
    assert_eq!(rig.turn_end(), TurnEnd::Complete);
    assert!(rig.server.last().text.contains("and said: use uv instead"));
}

#[test]
fn a_model_that_is_lent_to_a_failed_replay_answers_no_later_prompt() {
    let mut rig = Rig::new([Scripted::says("Mine")]);
    rig.submit(Command::BorrowModel("echo".to_owned()));
    rig.outcome().unwrap();
    rig.submit(Command::Replay);
    assert!(rig.outcome().is_err());
    rig.submit(Command::send("hello"));
    assert_eq!(rig.turn_end(), TurnEnd::Complete);
    assert_eq!(rig.server.requests().len(), 1);
}
