//! The agent's events on a command line: prose or JSON lines on stdout, and the rest on stderr. It never prompts.

use std::io::{self, Write};

use clap::ValueEnum;
use indicatif::ProgressBar;
use serde_json::{Value, json};
use shuvarie::{Delta, Node, SessionId, ToolStatus, Usage};

use super::output;
use crate::display::{self, Cleaner};
use crate::host::attempts::Table;
use crate::host::reports::{attempts, describe};
use crate::host::{Access, Answer, Audience, Event, Question, TurnId, json};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum PermissionHandle {
    /// Refuse whatever would ask: writes, commands, MCP tools, secret files, and paths outside the work folder
    #[default]
    DenyAsk,
    /// Allow it, but for file tools writing to .git, .shuvarie and settings files
    AllowAsk,
    /// Allow everything
    AllowAll,
}

#[derive(Default)]
pub struct Printer {
    as_json: bool,
    handle: PermissionHandle,
    session: Option<SessionId>,
    turn: Option<TurnId>,
    progress: Option<ProgressBar>,
    cleaner: Cleaner,
    is_mid_line: bool,
    only_answer: bool,
    /// The replies since the last that made a call.
    answer: Vec<Node>,
    /// Of all the turn's replies.
    usage: Option<Usage>,
    denied: Vec<Value>,
    /// As they last stood.
    attempts: Option<Table>,
    /// Why stdout could not be written, which ends the turn.
    pub broken: Option<io::Error>,
}

impl Printer {
    /// For a turn. The default is for any other command, and leaves stdout alone.
    pub fn new(as_json: bool, handle: PermissionHandle) -> Self {
        Self { as_json, handle, ..Self::default() }
    }

    #[must_use]
    pub fn printing_only_the_answer(self, only_answer: bool) -> Self {
        Self { only_answer, ..self }
    }

    /// The session, once a turn has begun.
    pub fn session(&self) -> Option<SessionId> {
        self.session
    }

    pub fn event(&mut self, turn: TurnId, event: &Event) {
        self.turn = Some(turn);
        if let Event::Progress { doing, done, all } = *event {
            let bar = self.progress.get_or_insert_with(|| output::bar(doing));
            bar.set_message(doing);
            output::follow(bar)(done, all);
        }
        match event {
            Event::Session(id) => self.session = Some(*id),
            Event::Attempts(table) => self.follow_attempts(table),
            _ => {}
        }
        self.tally(event);
        if let Some(remark) = describe::remark(event, Audience::CommandLine) {
            self.say(&remark);
        }
        if self.as_json {
            for (kind, fields) in json::events(event) {
                self.emit(kind, fields);
            }
            return;
        }
        match event {
            Event::Streamed(deltas) if !self.only_answer => {
                for delta in deltas {
                    if let Delta::Text(text) = delta {
                        self.prose(text);
                    }
                }
            }
            Event::InAttempt(attempt, event) if let Event::CallStarted(call) = &**event => {
                self.say(&format!("{attempt} • {}", describe::call(call)));
            }
            Event::InAttempt(attempt, event)
                if let Event::CallFinished(call) = &**event
                    && call.result.status == ToolStatus::Denied =>
            {
                self.say(&format!("{attempt} • {}", describe::call(call)));
            }
            Event::CallStarted(call) => self.say(&format!("• {}", describe::call(call))),
            Event::CallFinished(call) if !matches!(call.result.status, ToolStatus::Ok | ToolStatus::Denied) => {
                self.say(&format!("• {}", describe::call(call)));
            }
            _ => {}
        }
    }

    /// Says what is news: the start, the check of the untouched files, and each verdict.
    fn follow_attempts(&mut self, table: &Table) {
        self.session = Some(table.session);
        let last = self.attempts.replace(table.clone());
        if last.is_none() {
            self.say(&format!("Running {}.", display::count(table.attempts.len() as u64, "attempt")));
        }
        if let Some(said) =
            attempts::untouched(table).filter(|_| last.as_ref().is_none_or(|last| last.untouched.is_none()))
        {
            self.say(&said);
            self.emit("check", json!({ "attempt": null, "verdict": table.untouched }));
        }
        for (row, before) in table.attempts.iter().zip(last.iter().flat_map(|last| &last.attempts)) {
            if row.live.is_none() && before.live.is_some() {
                self.say(&format!("{} {}", row.attempt, display::clean_line(&row.outcome())));
                self.emit("check", json!({ "attempt": row.attempt, "verdict": row.findings.verdict }));
            }
        }
    }

    fn tally(&mut self, event: &Event) {
        match event {
            Event::CallFinished(call) if call.result.status == ToolStatus::Denied => {
                self.denied.push(json!({ "id": call.id, "name": call.name, "subject": call.subject() }));
            }
            Event::Sealed(node) => {
                if let Some(more) = node.content.as_reply().and_then(|reply| reply.usage) {
                    let cost = self.usage.map_or(more.cost, |so_far| Some(so_far.cost? + more.cost?));
                    let usage = self.usage.get_or_insert_default();
                    usage.input = usage.input.saturating_add(more.input);
                    usage.cached = usage.cached.saturating_add(more.cached);
                    usage.output = usage.output.saturating_add(more.output);
                    usage.cost = cost;
                }
                self.answer.push(Node::clone(node));
                if node.content.calls().next().is_some() {
                    self.answer.clear();
                }
            }
            _ => {}
        }
    }

    /// The last event, with what the turn came to.
    pub fn end(&mut self, mut fields: Value) {
        let text = describe::answer(&self.answer);
        if self.only_answer && !self.as_json {
            self.prose(&text);
            self.end_line();
        }
        json::extend(
            &mut fields,
            json!({ "text": text, "usage": self.usage.as_ref().map(json::usage), "denied": self.denied }),
        );
        self.emit("end", fields);
    }

    pub fn answer(&mut self, question: &Question) -> Answer {
        let is_control = question.access == Access::WriteControl;
        if self.handle == PermissionHandle::AllowAll || self.handle == PermissionHandle::AllowAsk && !is_control {
            return Answer::Once;
        }
        let needed = if is_control { "allow-all" } else { "allow-ask" };
        let subject = display::shorten(&display::clean_line(&question.subject), 200).into_owned();
        let outside = match question {
            Question { is_secret: true, .. } => " (it reads a secret file)",
            Question { outside: true, .. } => " (outside the work folder)",
            _ => "",
        };
        let sandboxed =
            if question.offers_sandbox { " `--permission-mode sandbox` would run it in a sandbox." } else { "" };
        let message = format!(
            "Denied {} {subject}{outside}. `--permission-handle {needed}` would allow it.{sandboxed}",
            question.tool
        );
        self.say(&message);
        let fields =
            json!({ "message": message, "name": question.tool, "subject": question.subject, "id": question.call });
        self.emit("denied", fields);
        Answer::No(None)
    }

    /// Under `--json`, prints an event.
    pub fn emit(&mut self, kind: &str, fields: Value) {
        if self.as_json {
            let mut event = json!({ "type": kind, "session": self.session, "turn": self.turn });
            json::extend(&mut event, fields);
            self.write(&(output::json_text(&event).expect("a value has only string keys") + "\n"));
        }
    }

    pub fn end_progress(&mut self) {
        if let Some(bar) = self.progress.take() {
            bar.finish_and_clear();
        }
    }

    pub fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            self.cleaner = Cleaner::default();
            self.write("\n");
        }
    }

    fn prose(&mut self, text: &str) {
        let text = self.cleaner.next(text);
        if !text.is_empty() {
            self.is_mid_line = !text.ends_with('\n');
        }
        self.write(&text);
    }

    /// What people should see, whatever stdout is for.
    fn say(&mut self, message: &str) {
        self.end_progress();
        self.end_line();
        output::notice(message);
    }

    fn write(&mut self, text: &str) {
        let mut out = io::stdout().lock();
        if self.broken.is_none() {
            self.broken = out.write_all(text.as_bytes()).and_then(|()| out.flush()).err();
        }
    }
}
