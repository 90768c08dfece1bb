//! Nodes and events as an editor's updates. Whatever is sent from here is already stored.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{self as acp, SessionUpdate};
use shuvarie::{Content, Delta, Node, NodeId, Part, SessionId, ToolCall, ToolStatus};

use super::wire;
use crate::display;
use crate::host::reports::describe;
use crate::host::{Access, Audience, Event, Question, TodoList, TodoStatus};

/// Each update of a running call replaces its content, so only the end is sent each time.
const RUNNING_OUTPUT_BYTES: usize = 8 << 10;
const FINISHED_OUTPUT_CHARS: usize = 64_000;

pub struct Updates {
    session: SessionId,
    folder: PathBuf,
    /// The open reply. Providers' ids for calls repeat from one reply to the next.
    reply: Option<NodeId>,
    running_output: String,
}

impl Updates {
    pub fn new(session: SessionId, folder: &Path) -> Self {
        Self { session, folder: folder.to_owned(), reply: None, running_output: String::new() }
    }

    pub fn send(&self, update: SessionUpdate) {
        wire::notify("session/update", acp::SessionNotification::new(self.session.to_string(), update));
    }

    /// Something of the program's own, in a paragraph that stands apart from the model's words.
    pub fn say(&self, text: &str) {
        let text = display::clean(text);
        let text = text.trim_end();
        let shown = if text.contains('\n') { fenced(text) } else { format!("> {text}") };
        self.send(SessionUpdate::AgentMessageChunk(chunk(&format!("\n\n{shown}\n\n"), None)));
    }

    pub fn title(&self, title: &str) {
        self.send(SessionUpdate::SessionInfoUpdate(acp::SessionInfoUpdate::new().title(title.to_owned())));
    }

    /// All of a stored node.
    pub fn node(&self, node: &Node) {
        match &node.content {
            Content::Prompt(prompt) => self.send(SessionUpdate::UserMessageChunk(chunk(&prompt.text, Some(node.id)))),
            Content::Summary(_) => self.say("Earlier history was summarised here."),
            Content::Note(note) => self.say(&note.text),
            Content::Reply(reply) => {
                for part in &reply.parts {
                    match part {
                        Part::Text(text) => self.send(SessionUpdate::AgentMessageChunk(chunk(text, Some(node.id)))),
                        Part::Reasoning(thought) if !thought.text.is_empty() => {
                            self.send(SessionUpdate::AgentThoughtChunk(chunk(&thought.text, Some(node.id))));
                        }
                        Part::Call(call) => {
                            let made = self.made(Some(node.id), call).status(status(call)).content(self.result(call));
                            self.send(SessionUpdate::ToolCall(made));
                            self.todo(call);
                        }
                        _ => {}
                    }
                }
            }
        }
    }

    pub fn event(&mut self, event: &Event) {
        match event {
            Event::Opened(node) => self.reply = Some(node.id),
            Event::Streamed(deltas) => deltas.iter().for_each(|delta| self.delta(delta)),
            Event::CallStarted(call) => {
                self.running_output.clear();
                self.change(&call.id, acp::ToolCallUpdateFields::new().status(acp::ToolCallStatus::InProgress));
            }
            Event::CallOutput(call, text) => {
                let output = &mut self.running_output;
                output.push_str(text);
                output.drain(..output.ceil_char_boundary(output.len().saturating_sub(RUNNING_OUTPUT_BYTES)));
                let content = vec![fenced(&display::clean(output)).into()];
                self.change(&call.id, acp::ToolCallUpdateFields::new().content(content));
            }
            Event::CallFinished(call) => self.finish(call),
            Event::Sealed(node) => {
                let was_left =
                    |call: &&ToolCall| matches!(call.result.status, ToolStatus::NotRun | ToolStatus::Unknown);
                node.content.calls().filter(was_left).for_each(|call| self.finish(call));
            }
            // The editor shows the prompt itself.
            Event::Appended(node) if matches!(node.content, Content::Prompt(_)) => {}
            Event::Appended(node) => self.node(node),
            Event::Titled(title) => self.title(title),
            other => {
                if let Some(remark) = describe::remark(other, Audience::Editor) {
                    self.say(&remark);
                }
            }
        }
    }

    fn delta(&self, delta: &Delta) {
        match delta {
            Delta::Text(text) => self.send(SessionUpdate::AgentMessageChunk(chunk(text, self.reply))),
            Delta::Reasoning(text) => self.send(SessionUpdate::AgentThoughtChunk(chunk(text, self.reply))),
            Delta::Call(call) => self.send(SessionUpdate::ToolCall(self.made(self.reply, call))),
            _ => {}
        }
    }

    fn made(&self, reply: Option<NodeId>, call: &ToolCall) -> acp::ToolCall {
        let arguments: serde_json::Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        let place = arguments["path"].as_str().map(|path| acp::ToolCallLocation::new(self.folder.join(path)));
        let kind = match call.name.as_str() {
            "read_file" | "list_dir" | "read_session" => acp::ToolKind::Read,
            "write_file" | "edit_file" => acp::ToolKind::Edit,
            "grep" | "glob" | "search_history" => acp::ToolKind::Search,
            "run_shell" => acp::ToolKind::Execute,
            _ => acp::ToolKind::Other,
        };
        acp::ToolCall::new(call_id(reply, &call.id), describe::call(call))
            .kind(kind)
            .locations(Vec::from_iter(place))
            .raw_input(arguments)
    }

    fn change(&self, call: &str, fields: acp::ToolCallUpdateFields) {
        self.send(SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(call_id(self.reply, call), fields)));
    }

    fn finish(&self, call: &ToolCall) {
        self.change(&call.id, acp::ToolCallUpdateFields::new().status(status(call)).content(self.result(call)));
        self.todo(call);
    }

    /// Editors have a place of their own for a to-do list.
    fn todo(&self, call: &ToolCall) {
        let Some(list) = TodoList::set_by(call) else { return };
        let entries = list.items.into_iter().map(|item| {
            let status = match item.status {
                TodoStatus::Pending => acp::PlanEntryStatus::Pending,
                TodoStatus::InProgress => acp::PlanEntryStatus::InProgress,
                TodoStatus::Done => acp::PlanEntryStatus::Completed,
            };
            acp::PlanEntry::new(item.text, acp::PlanEntryPriority::Medium, status)
        });
        self.send(SessionUpdate::Plan(acp::Plan::new(entries.collect())));
    }

    fn result(&self, call: &ToolCall) -> Vec<acp::ToolCallContent> {
        let mut content =
            call.result.change.as_ref().map(|change| self.diffs(&change.path, &change.diff)).unwrap_or_default();
        if content.is_empty() {
            content.push(fenced(&display::clean(&call.result.for_model(FINISHED_OUTPUT_CHARS))).into());
        }
        content
    }

    /// All that the terminal's question shows, since the title holds only the start of a command.
    pub fn question(&self, question: &Question) -> acp::ToolCallUpdate {
        let cautions = question.cautions().map(|caution| caution.to_owned().into());
        let mut content: Vec<acp::ToolCallContent> = cautions.collect();
        content.push(fenced(&display::exposed(&question.subject)).into());
        if let Some(diff) = question.diff.as_ref().filter(|_| question.access != Access::Read) {
            content.extend(self.diffs(&question.subject, diff));
        }
        let title = display::clean_line(&format!("{} {}", question.tool, question.subject));
        let fields = acp::ToolCallUpdateFields::new().title(title).content(content);
        acp::ToolCallUpdate::new(call_id(self.reply, &question.call), fields)
    }

    /// Each hunk of a unified diff, as its text before and after.
    fn diffs(&self, path: &str, diff: &str) -> Vec<acp::ToolCallContent> {
        let one = |(range, lines): (&str, &str)| {
            let before = (!range.starts_with("-0,0 ")).then(|| side(lines, [' ', '-']));
            acp::Diff::new(self.folder.join(path), side(lines, [' ', '+'])).old_text(before).into()
        };
        // Inclusive, so that the last line of a hunk keeps its end.
        diff.split_inclusive("\n@@ ").skip(1).filter_map(|hunk| hunk.split_once('\n')).map(one).collect()
    }
}

/// The text of a hunk's lines that have one of `marks`.
fn side(hunk: &str, marks: [char; 2]) -> String {
    let mut text = String::new();
    let mut took_last = false;
    for line in hunk.split_inclusive('\n') {
        // "\ No newline at end of file" is about the line before it.
        if took_last && line.starts_with('\\') {
            text.pop();
        }
        took_last = line.starts_with(marks);
        text.extend(line.strip_prefix(marks));
    }
    text
}

fn chunk(text: &str, node: Option<NodeId>) -> acp::ContentChunk {
    acp::ContentChunk::new(text.into()).message_id(node.map(|node| acp::MessageId::new(node.to_string())))
}

fn call_id(reply: Option<NodeId>, call: &str) -> String {
    format!("{}:{call}", reply.map(|reply| reply.short()).unwrap_or_default())
}

fn status(call: &ToolCall) -> acp::ToolCallStatus {
    if call.result.status == ToolStatus::Ok { acp::ToolCallStatus::Completed } else { acp::ToolCallStatus::Failed }
}

/// Editors read Markdown, and this is to stay text.
fn fenced(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}
