//! The agent's events on a command line: prose or JSON lines on stdout, and the rest on stderr. It never prompts.

use std::collections::VecDeque;
use std::io::{self, Write};

use anyhow::Result;
use clap::ValueEnum;
use serde_json::{Value, json};
use shuvarie::{Delta, SessionId, ToolCall};

use super::{json, output, signals};
use crate::actions::describe;
use crate::agent::permissions::Access;
use crate::agent::{Answer, Event, Frontend, Interrupt, Question};
use crate::display::{self, Cleaner};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum PermissionHandle {
    /// Refuse whatever would ask: writes, commands, and paths outside the workspace
    #[default]
    DenyAsk,
    /// Allow it, but for file tools writing to .git, .shuvarie and shuvarie.kdl
    AllowAsk,
    /// Allow everything
    AllowAll,
}

pub struct Printer {
    as_json: bool,
    handle: PermissionHandle,
    interrupt: Interrupt,
    session: Option<SessionId>,
    /// The calls of the open reply that have no result yet.
    calls: VecDeque<ToolCall>,
    cleaner: Cleaner,
    is_mid_line: bool,
    /// Why stdout could not be written, which also interrupts.
    pub broken: Option<io::Error>,
}

impl Printer {
    pub fn new(as_json: bool, handle: PermissionHandle) -> Result<Self> {
        let (interrupt, calls, cleaner) = (signals::interrupt()?, VecDeque::new(), Cleaner::default());
        Ok(Self { as_json, handle, interrupt, session: None, calls, cleaner, is_mid_line: false, broken: None })
    }

    /// For a command that asks a model for something other than a turn. It leaves stdout alone.
    pub fn aside() -> Result<Self> {
        Self::new(false, PermissionHandle::DenyAsk)
    }

    /// Whether a turn has begun.
    pub fn session(&self) -> Option<SessionId> {
        self.session
    }

    /// Under `--json`, prints an event.
    pub fn emit(&mut self, kind: &str, fields: impl FnOnce() -> Value) {
        if self.as_json {
            let mut event = json!({ "type": kind, "session": self.session });
            json::extend(&mut event, fields());
            self.write(&format!("{event}\n"));
        }
    }

    pub fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            self.cleaner = Cleaner::default();
            self.write("\n");
        }
    }

    fn write(&mut self, text: &str) {
        let mut out = io::stdout().lock();
        if self.broken.is_none()
            && let Err(error) = out.write_all(text.as_bytes()).and_then(|()| out.flush())
        {
            self.broken = Some(error);
            self.interrupt.fire();
        }
    }

    /// An event that people should see as well, whatever stdout is for.
    fn tell(&mut self, kind: &str, message: &str, fields: Value) {
        self.end_line();
        output::notice(message);
        self.emit(kind, || {
            let mut event = json!({ "message": message });
            json::extend(&mut event, fields);
            event
        });
    }

    fn delta(&mut self, delta: Delta) {
        match delta {
            Delta::Text(text) if self.as_json => self.emit("text", || json!({ "text": text })),
            Delta::Text(text) => {
                let text = self.cleaner.next(&text);
                self.is_mid_line = text.chars().next_back().map_or(self.is_mid_line, |last| last != '\n');
                self.write(&text);
            }
            Delta::Reasoning(text) => self.emit("reasoning", || json!({ "text": text })),
            Delta::Usage(usage) => self.emit("usage", || json::usage(&usage)),
            Delta::Call(call) => {
                self.emit("tool_call", || json::call(&call));
                self.calls.push_back(call);
            }
            Delta::CallStarted => {
                let Some(call) = self.calls.front().cloned() else { return };
                self.emit("tool_start", || json!({ "id": call.id, "name": call.name }));
                self.mention(&call);
            }
            Delta::CallOutput(text) => {
                let id = self.calls.front().map(|call| call.id.clone());
                self.emit("tool_output", || json!({ "id": id, "text": text }));
            }
            Delta::CallFinished(result) => {
                let Some(mut call) = self.calls.pop_front() else { return };
                call.result = result;
                self.emit("tool_result", || json::call(&call));
                if !matches!(call.result.status, shuvarie::ToolStatus::Ok | shuvarie::ToolStatus::Denied) {
                    self.mention(&call);
                }
            }
            _ => {}
        }
    }

    fn mention(&mut self, call: &ToolCall) {
        if !self.as_json {
            self.end_line();
            output::notice(format!("• {}", describe::call(call)));
        }
    }
}

impl Frontend for Printer {
    fn event(&mut self, event: Event) {
        match event {
            Event::Session(id) => {
                self.session = Some(id);
                self.emit("start", || json!({}));
            }
            Event::Appended(node) => {
                self.emit(node.content.kind().as_str(), || json!({ "node": node.id, "text": node.content.text() }))
            }
            Event::Opened(node) => {
                self.calls.clear();
                self.emit(
                    "reply_start",
                    || json!({ "node": node.id, "model": node.content.as_reply().map(|reply| &reply.model) }),
                );
            }
            Event::Streamed(deltas) => deltas.into_iter().for_each(|delta| self.delta(delta)),
            Event::Sealed(node) => {
                self.emit("reply_end", || json!({ "node": node.id, "interrupted": node.content.is_cut() }))
            }
            Event::Retrying { reason, attempt, most, wait } => {
                let wait_ms = wait.as_millis() as u64;
                let message = format!("{reason}. Retrying in {} ({attempt} of {most}).", display::duration(wait_ms));
                self.tell("retry", &message, json!({ "attempt": attempt, "max_retries": most, "wait_ms": wait_ms }));
            }
            Event::Compacting => self.tell("compacting", "Compacting session history…", json!({})),
            Event::Titled(title) => self.emit("title", || json!({ "title": title })),
            Event::Notice(message) => self.tell("notice", &message, json!({})),
            Event::Warning(message) => self.tell("warning", &message, json!({})),
            Event::Requesting | Event::Moved => {}
        }
    }

    fn ask(&mut self, question: &Question) -> Answer {
        let needed = if question.access == Access::WriteControl { "allow-all" } else { "allow-ask" };
        if self.handle == PermissionHandle::AllowAll
            || self.handle == PermissionHandle::AllowAsk && needed == "allow-ask"
        {
            return Answer::Once;
        }
        let subject = display::shorten(&display::clean_line(&question.subject), 200).into_owned();
        let outside = if question.outside { " (outside the workspace)" } else { "" };
        let message =
            format!("Denied {} {subject}{outside}. `--permission-handle {needed}` would allow it.", question.tool);
        self.tell("denied", &message, json!({ "name": question.tool, "subject": question.subject }));
        Answer::No
    }

    fn interrupt(&self) -> Interrupt {
        self.interrupt.clone()
    }
}
