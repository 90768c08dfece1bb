//! One session that the editor has open.

use std::collections::VecDeque;

use agent_client_protocol_schema::v1::{self as acp, PermissionOptionKind, SessionUpdate, StopReason};
use anyhow::Result;
use serde_json::{Value, json};
use shuvarie::{SessionId, SessionView};

use super::updates::Updates;
use super::{prompt, settings, slash, wire};
use crate::display;
use crate::error::{failure, misuse};
use crate::host::commands::permission::Permission;
use crate::host::reports::spending::{self, Cost};
use crate::host::{
    self, Answer, Command, Detail, Ended, Fullness, Host, OptionChange, Outcome, Parsed, Question, Report, Runner,
    Status, TurnEnd,
};
use crate::job_thread::{Pending, Waker};
use crate::workspace::Workspace;

const LONGEST_REPORT_BYTES: usize = 200_000;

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
    /// A prompt that is answered when its query is.
    reading: Option<(Value, Pending<Result<Outcome>>)>,
    /// By the id of our request.
    questions: Vec<(Value, Question)>,
    questions_asked: u64,
}

impl Thread {
    pub fn new(session: SessionId, host: Host, waker: &Waker) -> Self {
        host.start_servers();
        Self {
            session,
            workspace: host.workspace().clone(),
            updates: Updates::new(session, host.workspace().dir()),
            models: host.status().configured_models(),
            warnings: host.warnings(),
            runner: Runner::new(host, waker, |report, _| report),
            commands: VecDeque::new(),
            measuring: None,
            reading: None,
            questions: Vec::new(),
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
        Ok(store.ok_or_else(host::no_session)?.view(self.session)?)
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
        let mode = acp::CurrentModeUpdate::new(self.status().mode().name());
        self.updates.send(SessionUpdate::CurrentModeUpdate(mode));
        self.updates.send(SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(self.options())));
    }

    pub fn set_mode(&mut self, mode: &str) -> Result<()> {
        self.runner.submit(Permission::mode_named(mode)?)?;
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
                self.submit(OptionChange::model(value).into(), None);
                status.model = Some(value.to_owned());
            }
            _ => return Err(misuse(format!("there is no option \"{option}\""), "the options are mode and model")),
        }
        wire::respond(id, acp::SetSessionConfigOptionResponse::new(settings::options(&status, &self.models)));
        Ok(())
    }

    pub fn prompt(&mut self, id: &Value, blocks: Vec<acp::ContentBlock>) -> Result<()> {
        if self.commands.iter().any(Option::is_some) || self.reading.is_some() || self.measuring.is_some() {
            return Err(failure("a turn is running", "wait for it to end, or cancel it"));
        }
        let (text, enclosed) = prompt::read(blocks, self.workspace.dir())?;
        for warning in std::mem::take(&mut self.warnings) {
            self.updates.say(&warning);
        }
        match slash::meaning(&self.workspace, &text, enclosed)? {
            Parsed::Command(command) => self.submit(command, Some(id.clone())),
            Parsed::Query(query) => self.reading = Some((id.clone(), self.runner.ask(query))),
            Parsed::Screen(_) => unreachable!("an editor is offered no screen"),
        }
        Ok(())
    }

    fn submit(&mut self, command: Command, answers: Option<Value>) {
        self.runner.submit_in_order(command);
        self.commands.push_back(answers);
    }

    pub fn cancel(&mut self) {
        self.runner.interrupt();
        self.questions.clear();
        let waiting = [self.reading.take().map(|(id, _)| id), self.measuring.take().map(|(id, ..)| id)];
        for id in waiting.into_iter().flatten() {
            wire::respond(&id, acp::PromptResponse::new(StopReason::Cancelled));
        }
    }

    /// Passes on all that the host has reported.
    pub fn follow(&mut self) {
        while let Some(report) = self.runner.next_report() {
            match report {
                Report::Event(_, event) => self.updates.event(&event),
                Report::Asks(question) => self.ask(question),
                Report::Ended(ended) => self.end(ended),
            }
        }
        if let Some(answer) = self.reading.as_mut().and_then(|(_, answer)| answer.take())
            && let Some((id, _)) = self.reading.take()
        {
            match answer.and_then(|outcome| self.tell(outcome)) {
                Ok(_) => wire::respond(&id, acp::PromptResponse::new(StopReason::EndTurn)),
                Err(error) => wire::refuse(&id, error),
            }
        }
        if let Some(fullness) = self.measuring.as_mut().and_then(|(.., fullness)| fullness.take())
            && let Some((id, reason, _)) = self.measuring.take()
        {
            if let Ok(fullness) = fullness {
                let spent = self.view().ok().and_then(|view| Cost::of(&spending::with_workers(&view).ok()?).total.cost);
                let usage = acp::UsageUpdate::new(fullness.tokens, fullness.window.into());
                self.updates
                    .send(SessionUpdate::UsageUpdate(usage.cost(spent.map(|spent| acp::Cost::new(spent, "USD")))));
            }
            wire::respond(&id, acp::PromptResponse::new(reason));
        }
    }

    fn end(&mut self, ended: Ended) {
        self.questions.clear();
        let Some(id) = self.commands.pop_front().flatten() else { return self.send_settings() };
        self.send_title();
        if ended.was_interrupted {
            return wire::respond(&id, acp::PromptResponse::new(StopReason::Cancelled));
        }
        if !matches!(ended.result, Ok(Outcome { detail: Detail::Turn(_), .. })) {
            self.send_settings();
        }
        match ended.result.and_then(|outcome| self.tell(outcome)) {
            Ok(Detail::Then(query)) => self.reading = Some((id, self.runner.ask(query))),
            Ok(detail) => self.measuring = Some((id, stop_reason(&detail), self.runner.measure())),
            Err(error) => wire::refuse(&id, error),
        }
    }

    /// An editor has one place for all of an outcome's words.
    fn tell(&self, mut outcome: Outcome) -> Result<Detail> {
        if let Some(failure) = outcome.failures.pop() {
            return Err(failure.context(outcome.lines().join("\n")));
        }
        for mut text in outcome.lines() {
            if text.len() > LONGEST_REPORT_BYTES {
                text.truncate(text.floor_char_boundary(LONGEST_REPORT_BYTES));
                text.push_str("\n[It goes on. The command of the same name prints it all in a terminal.]");
            }
            self.updates.say(&text);
        }
        Ok(outcome.detail)
    }

    fn ask(&mut self, question: Question) {
        let option = |id: &'static str, name: String, kind| acp::PermissionOption::new(id, name, kind);
        let mut options = vec![option("allow_once", "Allow it once".to_owned(), PermissionOptionKind::AllowOnce)];
        if let Some(grants) = question.granted() {
            options.push(option(
                "allow_always",
                format!("Allow {grants} for this session"),
                PermissionOptionKind::AllowAlways,
            ));
        }
        if let Some(grants) = question.granted().filter(|_| question.can_be_kept()) {
            options.push(option(
                "allow_project",
                format!("Allow {grants} in this project"),
                PermissionOptionKind::AllowAlways,
            ));
        }
        if question.offers_sandbox {
            let name = "Run it, and later commands, in the sandbox".to_owned();
            options.push(option("sandbox", name, PermissionOptionKind::AllowAlways));
        }
        options.push(option("reject_once", "Refuse".to_owned(), PermissionOptionKind::RejectOnce));
        let never = format!("Refuse {} for this session", display::clean_line(&question.tool));
        options.push(option("reject_always", never, PermissionOptionKind::RejectAlways));

        self.questions_asked += 1;
        let id = json!(format!("{}/{}", self.session, self.questions_asked));
        let request =
            acp::RequestPermissionRequest::new(self.session.to_string(), self.updates.question(&question), options);
        wire::request(&id, "session/request_permission", request);
        self.questions.push((id, question));
    }

    /// Whatever is not plainly a yes is a no. An answer to another question is passed over.
    pub fn answer(&mut self, id: &Value, result: &Value) {
        let Some((_, question)) = self.questions.extract_if(.., |(asked, _)| asked == id).next() else { return };
        let outcome = &result["outcome"];
        let answer = match outcome["optionId"].as_str().filter(|_| outcome["outcome"] == "selected") {
            Some("allow_once") => Answer::Once,
            Some("allow_always") => Answer::Session,
            Some("allow_project") => Answer::Project,
            Some("sandbox") if question.offers_sandbox => {
                // Now, so that the editor shows the mode.
                let _ = self.set_mode(host::Mode::Sandbox.name());
                Answer::Sandbox
            }
            Some("reject_always") => {
                // This call is refused even if its tool has gone meanwhile.
                let _ = self.runner.submit(Permission::Tool { name: question.tool, is_granted: false });
                Answer::No(None)
            }
            _ => Answer::No(None),
        };
        self.runner.answer(question.turn, answer);
    }

    pub fn close(mut self) {
        self.cancel();
        self.runner.close();
        for id in self.commands.into_iter().flatten() {
            wire::respond(&id, acp::PromptResponse::new(StopReason::Cancelled));
        }
    }
}

fn stop_reason(detail: &Detail) -> StopReason {
    let Detail::Turn(end) = detail else { return StopReason::EndTurn };
    match end {
        TurnEnd::Stopped(host::EarlyStop::LengthLimit) => StopReason::MaxTokens,
        TurnEnd::Paused(_) => StopReason::MaxTurnRequests,
        TurnEnd::Interrupted => StopReason::Cancelled,
        TurnEnd::Complete | TurnEnd::Stopped(_) => StopReason::EndTurn,
    }
}
