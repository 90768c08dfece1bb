//! Turns that run at once, on a real store and against scripted servers.

use std::fs;
use std::sync::Barrier;

use serde_json::json;
use shuvarie::Prompt;

use super::*;
use crate::agent::{Answer, Interrupt, Question, Steer, TurnId};
use crate::scripted::{Protocol, Scripted, Server};
use crate::workspace::Workspace;

/// Allows a call once every turn is asking about one, so none can end before the others have begun.
struct Together<'a> {
    turn: TurnId,
    all_asking: &'a Barrier,
}

impl Frontend for Together<'_> {
    fn turn(&self) -> TurnId {
        self.turn
    }

    fn event(&mut self, _: Event) {}

    fn ask(&mut self, question: &Question) -> Answer {
        self.all_asking.wait();
        if question.turn == self.turn && !question.outside { Answer::Once } else { Answer::No(None) }
    }

    fn interrupt(&self) -> Interrupt {
        Interrupt::default()
    }

    fn steering(&mut self) -> Option<Steer> {
        None
    }
}

#[test]
fn each_turn_keeps_to_its_own_branch_folder_and_model() {
    let ways = ["left", "right"].map(|name| {
        let server = Server::start();
        let write = json!({ "path": "answer.txt", "content": name }).to_string();
        server.script([Scripted::empty().raw_call("call", "write_file", &write), Scripted::says(name)]);
        let (folder, workspace) = Workspace::scratch(&server.connections(Protocol::OpenAi));
        (name, Setup::new(workspace.clone()).model().unwrap(), workspace, server, folder)
    });
    let (_folder, workspace) = Workspace::scratch("");
    let setup = Setup::new(workspace.clone());
    let mut session = workspace.store_for_writing().unwrap().create_session().unwrap();
    let prompt = session.append(Prompt::new("Write the answer")).unwrap();
    let all_asking = &Barrier::new(ways.len());

    let tips = std::thread::scope(|scope| {
        let running = ways.each_ref().map(|(_, model, copy, ..)| {
            let mut turn = Turn::new(&setup, session.branch_at(Some(prompt)).unwrap(), copy.dir(), model.clone());
            scope.spawn(move || {
                assert_eq!(turn.run(&mut Together { turn: TurnId::fresh(), all_asking }).unwrap(), TurnEnd::Complete);
                turn.branch.tip().unwrap()
            })
        });
        running.map(|turn| turn.join().unwrap())
    });

    for ((name, _, copy, server, _), tip) in ways.iter().zip(tips) {
        assert_eq!(fs::read_to_string(copy.dir().join("answer.txt")).unwrap(), *name);
        assert_eq!(session.node(tip).unwrap().content.text(), *name);
        assert_eq!(session.node(tip).unwrap().depth, 2);
        assert_eq!(server.requests().len(), 2);
    }
    assert_eq!(session.leaf().unwrap(), Some(prompt));
    assert!(!workspace.dir().join("answer.txt").exists());
}
