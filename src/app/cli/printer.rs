//! The agent's events on a command line: prose or JSON lines on stdout, and the rest on stderr. It never prompts.

use std::io::{self, Write};

use clap::ValueEnum;
use serde_json::{Value, json};
use shuvarie::{Delta, SessionId, ToolStatus};

use super::output;
use crate::display::{self, Cleaner};
use crate::host::reports::describe;
use crate::host::{Access, Answer, Event, Question, json};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum PermissionHandle {
    /// Refuse whatever would ask: writes, commands, and paths outside the workspace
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
    cleaner: Cleaner,
    is_mid_line: bool,
    /// Why stdout could not be written, which ends the turn.
    pub broken: Option<io::Error>,
}

impl Printer {
    /// For a turn. The default is for any other command, and leaves stdout alone.
    pub fn new(as_json: bool, handle: PermissionHandle) -> Self {
        Self { as_json, handle, ..Self::default() }
    }

    /// The session, once a turn has begun.
    pub fn session(&self) -> Option<SessionId> {
        self.session
    }

    pub fn event(&mut self, event: &Event) {
        if let Event::Session(id) = event {
            self.session = Some(*id);
        }
        if let Some(remark) = describe::remark(event) {
            self.say(&remark);
        }
        if self.as_json {
            for (kind, fields) in json::events(event) {
                self.emit(kind, fields);
            }
            return;
        }
        match event {
            Event::Streamed(deltas) => {
                for delta in deltas {
                    if let Delta::Text(text) = delta {
                        self.prose(text);
                    }
                }
            }
            Event::CallStarted(call) => self.say(&format!("• {}", describe::call(call))),
            Event::CallFinished(call) if !matches!(call.result.status, ToolStatus::Ok | ToolStatus::Denied) => {
                self.say(&format!("• {}", describe::call(call)));
            }
            _ => {}
        }
    }

    pub fn answer(&mut self, question: &Question) -> Answer {
        let is_control = question.access == Access::WriteControl;
        if self.handle == PermissionHandle::AllowAll || self.handle == PermissionHandle::AllowAsk && !is_control {
            return Answer::Once;
        }
        let needed = if is_control { "allow-all" } else { "allow-ask" };
        let subject = display::shorten(&display::clean_line(&question.subject), 200).into_owned();
        let outside = if question.outside { " (outside the workspace)" } else { "" };
        let message =
            format!("Denied {} {subject}{outside}. `--permission-handle {needed}` would allow it.", question.tool);
        self.say(&message);
        let fields =
            json!({ "message": message, "name": question.tool, "subject": question.subject, "id": question.call });
        self.emit("denied", fields);
        Answer::No(None)
    }

    /// Under `--json`, prints an event.
    pub fn emit(&mut self, kind: &str, fields: Value) {
        if self.as_json {
            let mut event = json!({ "type": kind, "session": self.session });
            json::extend(&mut event, fields);
            self.write(&(output::json_text(&event).expect("a value has only string keys") + "\n"));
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
