//! One session that the editor has open.

use std::collections::VecDeque;

use agent_client_protocol_schema::v1::{self as acp, PermissionOptionKind, SessionUpdate, StopReason};
use anyhow::Result;
use serde_json::{Value, json};
use shuvarie::{SessionId, SessionView};

use super::slash::{self, Meant};
use super::updates::Updates;
use super::{prompt, settings, wire};
use crate::display;
use crate::error::{failure, misuse};
use crate::host::reports::spending::Cost;
use crate::host::{
    self, Answer, Command, Ended, Fullness, Host, OptionChange, Outcome, Question, Report, Runner, Status,
};
use crate::lane::{Pending, Waker};
use crate::workspace::Workspace;

pub struct Thread {
    /// Until the first prompt, it is only reserved.
    pub session: SessionId,
    pub workspace: Workspace,
    runner: Runner<Report>,
    updates: Updates,
    models: Vec<String>,
    /// They go with the first prompt's answer, since an editor has no other place for them.
    warnings: Vec<String>,
    /// For each command that has not ended, in order, the prompt that its end answers.
    commands: VecDeque<Option<Value>>,
    /// A prompt whose turn has ended, and which is answered once the usage has been sent.
    measuring: Option<(Value, StopReason, Pending<Result<Fullness>>)>,
    /// The id of our request, and the tool that it is about.
    question: Option<(Value, String)>,
    questions_asked: u64,
}

impl Thread {
    pub fn new(session: SessionId, host: Host, waker: &Waker) -> Self {
        host.status().servers.start();
        Self {
            session,
            workspace: host.workspace().clone(),
            updates: Updates::new(session, host.workspace().dir()),
            models: host.configured_models(),
            warnings: host.warnings(),
            runner: Runner::new(host, waker, |report, _| report),
            commands: VecDeque::new(),
            measuring: None,
            question: None,
            questions_asked: 0,
        }
    }

    pub fn status(&self) -> &Status {
        self.runner.status()
    }

    pub fn options(&self) -> Vec<acp::SessionConfigOption> {
        settings::options(self.status(), &self.models)
    }

    /// Through a connection of its own, which no turn holds up.
    pub fn view(&self) -> Result<SessionView> {
        let store = self.workspace.store()?.filter(|_| self.status().session.is_some());
        Ok(store
            .ok_or_else(|| failure("there is no session yet", "the first prompt starts one"))?
            .view(self.session)?)
    }

    pub fn replay(&self) -> Result<()> {
        for node in self.view()?.path() {
            self.updates.node(&node?);
        }
        Ok(())
    }

    pub fn introduce(&self) {
        let commands = acp::AvailableCommandsUpdate::new(slash::available(&self.workspace));
        self.updates.send(SessionUpdate::AvailableCommandsUpdate(commands));
        self.send_title();
    }

    fn send_title(&self) {
        if let Some(held) = &self.status().session {
            self.updates.title(&held.title);
        }
    }

    fn send_settings(&self) {
        let mode = acp::CurrentModeUpdate::new(self.status().permissions.mode().name());
        self.updates.send(SessionUpdate::CurrentModeUpdate(mode));
        self.updates.send(SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(self.options())));
    }

    pub fn set_mode(&self, mode: &str) -> Result<()> {
        self.status().permissions.command(&format!("mode {mode}"), &[])?;
        self.send_settings();
        Ok(())
    }

    /// A model that is chosen during a turn serves from the next.
    pub fn configure(&mut self, id: &Value, option: &str, value: &str) -> Result<()> {
        let mut status = self.status().clone();
        match option {
            settings::MODE => self.set_mode(value)?,
            settings::MODEL => {
                host::check_model(value, &self.workspace)?;
                self.submit(Command::Options(OptionChange::model(value)), None);
                status.model = Some(value.to_owned());
            }
            _ => return Err(misuse(format!("there is no option \"{option}\""), "the options are mode and model")),
        }
        wire::respond(id, acp::SetSessionConfigOptionResponse::new(settings::options(&status, &self.models)));
        Ok(())
    }

    pub fn prompt(&mut self, id: &Value, blocks: Vec<acp::ContentBlock>) -> Result<()> {
        if self.commands.iter().any(Option::is_some) || self.measuring.is_some() {
            return Err(failure("a turn is running", "wait for it to end, or cancel it"));
        }
        let (text, enclosed) = prompt::read(blocks, self.workspace.dir())?;
        for warning in std::mem::take(&mut self.warnings) {
            self.updates.say(&warning);
        }
        match slash::meaning(self, &text, enclosed)? {
            Meant::Command(command) => self.submit(command, Some(id.clone())),
            Meant::Report(report) => {
                self.updates.say(&report);
                self.send_settings();
                wire::respond(id, acp::PromptResponse::new(StopReason::EndTurn));
            }
        }
        Ok(())
    }

    fn submit(&mut self, command: Command, answers: Option<Value>) {
        self.runner.submit_in_order(command);
        self.commands.push_back(answers);
    }

    pub fn cancel(&mut self) {
        self.runner.interrupt();
        self.question = None;
        if let Some((id, ..)) = self.measuring.take() {
            wire::respond(&id, acp::PromptResponse::new(StopReason::Cancelled));
        }
    }

    /// Passes on all that the host has reported.
    pub fn follow(&mut self) {
        while let Some(report) = self.runner.next_report() {
            match report {
                Report::Event(event) => self.updates.event(&event),
                Report::Asks(question) => self.ask(&question),
                Report::Ended(ended) => self.end(ended),
            }
        }
        if let Some(fullness) = self.measuring.as_mut().and_then(|(.., fullness)| fullness.take())
            && let Some((id, reason, _)) = self.measuring.take()
        {
            if let Ok(fullness) = fullness {
                let spent = self.view().ok().and_then(|view| Cost::of(&view.spending().ok()?).total.cost);
                let usage = acp::UsageUpdate::new(fullness.tokens, fullness.window.into());
                self.updates
                    .send(SessionUpdate::UsageUpdate(usage.cost(spent.map(|spent| acp::Cost::new(spent, "USD")))));
            }
            wire::respond(&id, acp::PromptResponse::new(reason));
        }
    }

    fn end(&mut self, ended: Ended) {
        self.question = None;
        let Some(id) = self.commands.pop_front().flatten() else { return self.send_settings() };
        self.send_title();
        let said = ended.result.and_then(|outcome| {
            if matches!(outcome, Outcome::Options) {
                self.send_settings();
            }
            slash::told(&outcome, self.status())
        });
        match said {
            _ if ended.was_interrupted => wire::respond(&id, acp::PromptResponse::new(StopReason::Cancelled)),
            Ok((lines, reason)) => {
                lines.iter().for_each(|line| self.updates.say(line));
                self.measuring = Some((id, reason, self.runner.measure()));
            }
            Err(error) => wire::refuse(&id, error),
        }
    }

    fn ask(&mut self, question: &Question) {
        let option = |id: &'static str, name: String, kind| acp::PermissionOption::new(id, name, kind);
        let mut options = vec![option("allow_once", "Allow it once".to_owned(), PermissionOptionKind::AllowOnce)];
        if let Some(grants) = question.granted() {
            options.push(option(
                "allow_always",
                format!("Allow {grants} for this session"),
                PermissionOptionKind::AllowAlways,
            ));
        }
        options.push(option("reject_once", "Refuse".to_owned(), PermissionOptionKind::RejectOnce));
        let never = format!("Refuse {} for this session", display::clean_line(&question.tool));
        options.push(option("reject_always", never, PermissionOptionKind::RejectAlways));

        self.questions_asked += 1;
        let id = json!(format!("{}/{}", self.session, self.questions_asked));
        let request =
            acp::RequestPermissionRequest::new(self.session.to_string(), self.updates.question(question), options);
        wire::request(&id, "session/request_permission", request);
        self.question = Some((id, question.tool.clone()));
    }

    /// Whatever is not plainly a yes is a no. An answer to another question is passed over.
    pub fn answer(&mut self, id: &Value, result: &Value) {
        let Some((_, tool)) = self.question.take_if(|(asked, _)| asked == id) else { return };
        let outcome = &result["outcome"];
        let answer = match outcome["optionId"].as_str().filter(|_| outcome["outcome"] == "selected") {
            Some("allow_once") => Answer::Once,
            Some("allow_always") => Answer::Session,
            Some("reject_always") => {
                self.status().permissions.deny(tool);
                Answer::No(None)
            }
            _ => Answer::No(None),
        };
        self.runner.answer(answer);
    }

    pub fn close(mut self) {
        self.cancel();
        self.runner.close();
        for id in self.commands.into_iter().flatten() {
            wire::respond(&id, acp::PromptResponse::new(StopReason::Cancelled));
        }
    }
}
