//! A turn's life with no terminal: a runner, a real store and a scripted server.

use std::fs;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::json;
use shuvarie::TitleSource;
use tempfile::TempDir;

use super::commands::compact::Compact;
use super::commands::info::Info;
use super::commands::new::Leave;
use super::commands::permission::Permission;
use super::commands::replay::Replay;
use super::commands::send::SendPrompt;
use super::commands::title::SetTitle;
use super::*;
use crate::job_thread::{Wake, Waker};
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
        let runner = Runner::new(Host::new(workspace.clone(), Audience::Interface), &waker, |report, _| report);
        Self { runner, wakes, server, workspace, _folder: folder }
    }

    fn submit(&mut self, command: impl Into<Command>) -> Accepted {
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
        self.until(|report| matches!(report, Report::Event(_, Event::Streamed(_))).then_some(()));
    }

    fn question(&mut self) -> Question {
        self.until(|report| match report {
            Report::Asks(question) => Some(question),
            Report::Ended(ended) => panic!("it ended without asking: {:?}", ended.result.err()),
            Report::Event(..) => None,
        })
    }

    fn outcome(&mut self) -> Result<Outcome> {
        self.until(|report| if let Report::Ended(ended) = report { Some(ended.result) } else { None })
    }

    fn turn_end(&mut self) -> TurnEnd {
        let Detail::Turn(end) = self.outcome().unwrap().detail else { panic!("it was no turn") };
        end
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
    let accepted = ["one", "two", "three"].map(|prompt| rig.submit(SendPrompt::new(prompt)));
    assert!(matches!(accepted, [Accepted::Now, Accepted::Queued, Accepted::Queued]));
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
            rig.submit(SendPrompt::new(prompt));
        }
        assert!(!matches!(rig.outcome(), Ok(Outcome { detail: Detail::Turn(TurnEnd::Complete), .. })));
        assert!(rig.runner.is_idle());
        assert_eq!(rig.runner.take_returned(), ["two", "three"]);
        assert_eq!(rig.server.requests().len(), 1);
    }
}

#[test]
fn a_command_that_waited_for_a_failed_turn_does_not_send_the_queue() {
    let mut rig = Rig::new([Scripted::error(400, "refused")]);
    rig.submit(SendPrompt::new("one"));
    rig.submit(SendPrompt::new("two"));
    rig.submit(SetTitle("Later".into()));
    assert!(rig.outcome().is_err() && rig.outcome().is_ok() && rig.runner.is_idle());
    assert_eq!(rig.runner.take_returned(), ["two"]);
}

#[test]
fn a_leading_space_keeps_a_command_of_the_users_own_from_being_filled_in() {
    let mut rig = Rig::new([]);
    let folder = rig.workspace.dir().join(".claude/commands");
    fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join("review.md"), "The long form")).unwrap();
    for (typed, is_filled) in [(" /review it", false), ("/review it", true)] {
        let slash::Typed::Prompt(text) = slash::recognise_in(&rig.workspace, typed).unwrap() else { panic!("{typed}") };
        rig.submit(SendPrompt::new(text));
        rig.turn_end();
        assert_eq!(rig.server.last().text.contains("The long form"), is_filled);
    }
}

#[test]
fn the_draft_is_saved_before_a_command_lets_the_session_go() {
    let mut rig = Rig::new([]);
    rig.submit(SendPrompt::new("one"));
    rig.turn_end();
    let store = rig.workspace.store().unwrap().unwrap();
    let session = store.view(store.sessions().unwrap()[0].id).unwrap();
    for round in 0..50 {
        let Parsed::Command(discover) = commands::discover::parse("").unwrap() else { panic!("it is no command") };
        rig.runner.keep_place(round.to_string(), None);
        rig.submit(discover);
        // It has let the session go by the time that it finds no home folder here.
        assert!(rig.outcome().is_err());
        assert!(rig.runner.place_outcome().is_none_or(|saved| saved.is_ok()));
        assert_eq!(session.place().unwrap().draft, round.to_string());
    }
}

#[test]
fn a_prompt_that_could_not_be_stored_goes_back_too() {
    let mut rig = Rig::new([]);
    fs::write(rig.workspace.dir().join("broken.png"), "no image").unwrap();
    rig.submit(SendPrompt::new("see @broken.png"));
    rig.submit(SendPrompt::new("and then"));
    assert!(rig.outcome().is_err());
    assert_eq!(rig.runner.take_returned(), ["see @broken.png", "and then"]);
}

#[test]
fn during_a_turn_a_command_waits_is_refused_or_interrupts() {
    let mut rig = Rig::new([Scripted::says("half").hang()]);
    rig.submit(SendPrompt::new("one"));
    rig.streaming();
    rig.submit(SendPrompt::new("two"));
    assert!(matches!(rig.submit(SetTitle("Later".into())), Accepted::AfterTurn));
    assert!(rig.runner.submit(Compact { instruction: Vec::new() }).is_err());
    assert_eq!(rig.view().info().unwrap().title_source, TitleSource::Prompt);

    assert!(matches!(rig.submit(Move::Undo), Accepted::Now));
    assert_eq!(rig.turn_end(), TurnEnd::Interrupted);
    assert_eq!(rig.outcome().unwrap().json["title"], "Later");
    assert_eq!(rig.outcome().unwrap().json["prompt"], "one");
    assert_eq!(rig.runner.take_returned(), ["two"]);
}

#[test]
fn a_question_names_its_call_and_an_interrupt_answers_no() {
    let mut rig = Rig::new([writes("a"), writes("b")]);
    rig.submit(SendPrompt::new("go"));
    let question = rig.question();
    assert_eq!(question.call, "a");
    rig.runner.answer(question.turn, Answer::Once);
    assert_eq!(rig.question().call, "b");
    rig.runner.interrupt();
    assert_eq!(rig.turn_end(), TurnEnd::Interrupted);
    assert_eq!(["a", "b"].map(|name| rig.workspace.dir().join(name).exists()), [true, false]);
}

#[test]
fn allowing_a_control_file_for_the_session_grants_nothing_more() {
    let mut rig = Rig::new([writes(".git/config"), writes(".git/HEAD"), writes("main.rs")]);
    rig.submit(SendPrompt::new("go"));
    for subject in [".git/config", ".git/HEAD", "main.rs"] {
        let question = rig.question();
        assert_eq!(question.subject, subject);
        rig.runner.answer(question.turn, Answer::Session);
    }
}

#[test]
fn the_draft_and_the_queue_stay_with_the_session_that_is_left() {
    let mut rig = Rig::new([Scripted::says("half").hang()]);
    rig.submit(SendPrompt::new("one"));
    rig.streaming();
    let left = rig.view();
    rig.submit(SendPrompt::new("queued"));
    rig.runner.keep_place("typed".into(), None);
    assert!(matches!(rig.submit(Leave), Accepted::KeepingDraft));
    assert_eq!(rig.turn_end(), TurnEnd::Interrupted);
    rig.outcome().unwrap();

    assert_eq!(left.place().unwrap().draft, "queued\n\ntyped");
    assert!(left.info().unwrap().holder.is_none() && rig.runner.take_returned().is_empty());
}

#[test]
fn closing_ends_a_waiting_turn_and_frees_the_session() {
    let mut rig = Rig::new([writes("a")]);
    rig.submit(SendPrompt::new("go"));
    rig.question();
    let view = rig.view();
    rig.runner.close();
    assert!(view.info().unwrap().holder.is_none() && view.turn_is_cut().unwrap());
}

#[test]
fn the_reason_for_a_refusal_reaches_the_model() {
    let mut rig = Rig::new([writes("a")]);
    rig.submit(SendPrompt::new("go"));
    let turn = rig.question().turn;
    rig.runner.answer(turn, Answer::No(Some("use uv instead".into())));
    assert_eq!(rig.turn_end(), TurnEnd::Complete);
    assert!(rig.server.last().text.contains("and said: use uv instead"));
}

#[test]
fn a_replays_model_answers_no_later_prompt() {
    let mut rig = Rig::new([]);
    rig.submit(SendPrompt::new("one"));
    rig.turn_end();
    rig.submit(Replay { model: Some("echo".to_owned()), files: Default::default() });
    rig.turn_end();
    rig.submit(SendPrompt::new("two"));
    rig.turn_end();
    assert_eq!(rig.server.requests().len(), 2);
    assert_eq!(rig.texts().last().unwrap(), "reply 2");
}

#[test]
fn a_mode_and_a_query_do_not_wait_for_the_turn() {
    let mut rig = Rig::new([Scripted::says("half").hang()]);
    rig.submit(SendPrompt::new("one"));
    rig.streaming();

    assert!(matches!(rig.submit(Permission::Mode(Mode::Yolo)), Accepted::Done(_)));
    assert_eq!(rig.runner.status().mode(), Mode::Yolo);
    let mut info = rig.runner.ask(Info {}.into());
    let info = loop {
        match info.take() {
            Some(answer) => break answer.unwrap(),
            None => _ = rig.wakes.recv().unwrap(),
        }
    };
    assert_eq!(info.json["nodes"], 2);
    assert!(rig.runner.is_working());
}

#[test]
fn an_answer_reaches_only_the_turn_that_asked() {
    let mut rig = Rig::new([writes("a")]);
    rig.submit(SendPrompt::new("go"));
    let question = rig.question();
    rig.runner.answer(TurnId::fresh(), Answer::Once);
    assert!(rig.runner.is_waiting());

    rig.runner.answer(question.turn, Answer::No(None));
    let turn = rig.until(|report| if let Report::Event(turn, _) = report { Some(turn) } else { None });
    assert_eq!(turn, question.turn);
    assert_eq!(rig.turn_end(), TurnEnd::Complete);
    assert!(!rig.workspace.dir().join("a").exists());
}
