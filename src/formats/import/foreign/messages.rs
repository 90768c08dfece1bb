//! Plain chat messages in OpenAI's style: an array, an object with one, or JSONL of messages or of conversations.

use serde_json::Value;

use super::blocks::{self, Loose};
use super::document::LISTS;
use super::{Beside, Document, Draft, Gaps, Lines};
use crate::{Agent, Part, Reply, TitleSource};

const FORMAT: Agent = Agent::Messages;
const ROLES: [&str; 6] = ["system", "developer", "user", "assistant", "tool", "function"];

pub fn recognises(record: &Value) -> bool {
    is_message(record) || conversation(record).is_some()
}

fn is_message(record: &Value) -> bool {
    ROLES.iter().any(|role| record["role"].str().trim().eq_ignore_ascii_case(role))
        && ["content", "tool_calls", "function_call"].iter().any(|key| record.get(key).is_some())
}

/// The messages of a record that is a whole conversation.
fn conversation(record: &Value) -> Option<&[Value]> {
    let mut lists = std::iter::once(record).chain(LISTS.map(|key| &record[key])).map(Value::items);
    lists.find(|messages| messages.iter().any(is_message))
}

pub fn read(records: Lines, _: &Beside) -> Vec<Draft> {
    let gaps = records.gaps;
    read_all(records, &Value::Null, gaps)
}

pub fn read_document(document: Document, gaps: &Gaps) -> Vec<Draft> {
    read_all(document.items.into_iter(), &document.facts, gaps)
}

fn read_all(records: impl Iterator<Item = (u64, Value)>, facts: &Value, gaps: &Gaps) -> Vec<Draft> {
    let start = |facts: &Value| {
        let mut chat = Chat::new(FORMAT, gaps);
        chat.model = facts["model"].string();
        chat.draft.title = facts["title"].string().map(|title| (title, TitleSource::User));
        chat
    };
    let (mut loose, mut drafts) = (start(facts), Vec::new());
    for (line, record) in records {
        match conversation(&record).filter(|_| !is_message(&record)) {
            Some(messages) => {
                let mut chat = start(&record);
                messages.iter().for_each(|message| chat.take(line, message));
                drafts.push(chat.draft);
            }
            None => loose.take(line, &record),
        }
    }
    drafts.insert(0, loose.draft);
    drafts
}

/// A chain of messages being read.
pub struct Chat<'a> {
    pub draft: Draft,
    model: Option<String>,
    /// The ids of the last reply's calls that have no result yet, in reverse, for results that name no call.
    unanswered: Vec<String>,
    gaps: &'a Gaps,
}

impl<'a> Chat<'a> {
    pub fn new(format: Agent, gaps: &'a Gaps) -> Self {
        Self { draft: Draft::new(format), model: None, unanswered: Vec::new(), gaps }
    }

    pub fn take(&mut self, line: u64, message: &Value) {
        let (content, at) = (&message["content"], message["timestamp"].time());
        match message["role"].str().trim().to_ascii_lowercase().as_str() {
            "" => self.gaps.at(line, "the message was left out: it has no role"),
            "user" => {
                // In Anthropic's style, results come back in the user's role.
                let results = content.items().iter().filter(|block| block["type"] == "tool_result");
                for block in results.clone() {
                    let result = blocks::result(&block["content"], block["is_error"] == true);
                    self.draft.answer(&block["tool_use_id"].json_text(), result, at, (self.gaps, line));
                }
                let prompt = blocks::prompt(content);
                if results.clone().count() == 0 && prompt.text.is_empty() {
                    self.gaps.unless_blank(line, message);
                }
                if results.count() == 0 || !prompt.text.is_empty() || !prompt.attachments.is_empty() {
                    self.draft.push(None, at, prompt);
                }
            }
            "assistant" => {
                let reply = self.reply(message);
                if reply.parts.is_empty() {
                    self.gaps.unless_blank(line, message);
                }
                self.unanswered = reply.calls().map(|call| call.id.clone()).collect();
                self.unanswered.reverse();
                self.draft.push(None, at, reply);
            }
            "tool" | "function" => {
                let named = message["tool_call_id"].or(&message["tool_call_ids"][0]);
                let id = if named.is_null() { self.unanswered.pop().unwrap_or_default() } else { named.json_text() };
                self.draft.answer(&id, blocks::result(content, false), at, (self.gaps, line));
            }
            "system" | "developer" => self.draft.note(None, at, blocks::note(content, true)),
            role => {
                self.gaps.at(line, format_args!("the role {role:.40} is unknown, so the message was kept as a note"));
                self.draft.note(None, at, blocks::note(content, false));
            }
        }
    }

    fn reply(&self, message: &Value) -> Reply {
        let thought =
            message["reasoning_content"].or(message["reasoning"].or(&message["vendor_ext"]["reasoning_content"]));
        let mut parts: Vec<Part> = blocks::reasoning(thought.str(), "", &Value::Null).into_iter().collect();
        let said = blocks::blocks(message["content"].or(&message["refusal"]));
        parts.extend(said.iter().filter_map(|block| blocks::part(block, "anthropic")));
        for call in message["tool_calls"].items().iter().chain(blocks::blocks(&message["function_call"])) {
            let function = call["function"].or(call);
            parts.push(
                blocks::call(&call["id"], function["name"].str(), function["arguments"].or(&function["args"])).into(),
            );
        }
        Reply { parts, model: message["model"].string().or_else(|| self.model.clone()), ..Reply::default() }
    }
}

/// What release 0.6.0 made of a file of another agent whose messages pass for plain ones.
pub fn misreading(messages: &[(u64, Value)]) -> Option<Box<Draft>> {
    read_all(messages.iter().cloned(), &Value::Null, &Gaps::default()).into_iter().next().map(Box::new)
}
