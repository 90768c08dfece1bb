//! Cline: a list of messages in Anthropic's style. Before 4.0, results are text in the user's role, and name no call.

use serde_json::Value;

use super::blocks::{self, Loose};
use super::{Beside, Document, Draft, Gaps, messages};
use crate::{Agent, Note, Part, Prompt, Purpose, Reply, TitleSource, ToolResult, ToolStatus, Usage};

/// Only what stands in one of these was typed.
const TYPED_IN: [&str; 5] = ["task", "user_input", "feedback", "user_message", "answer"];
/// Its argument is the answer.
const COMPLETION: &str = "attempt_completion";
pub const OLD_FILE: &str = "api_conversation_history.json";

pub fn recognises(document: &Document, beside: &Beside) -> bool {
    let Some((_, first)) = document.items.first().filter(|(_, first)| first["role"] == "user") else { return false };
    let text = blocks::text(&first["content"]);
    // A person's own prompt can start with such a tag too.
    let is_old = text.contains("<environment_details>") || beside.0.is_some_and(|file| file.ends_with(OLD_FILE));
    text.starts_with("<task>") && is_old || text.starts_with("<user_input") && first.get("ts").is_some()
}

pub fn read(document: Document, beside: &Beside, gaps: &Gaps) -> Draft {
    let mut reader = Reader { draft: Draft::new(Agent::Cline), unanswered: Vec::new(), last_reply: None, gaps };
    reader.draft.misread_as = messages::misreading(&document.items);
    describe(&mut reader.draft, &document.facts, beside);
    for (line, message) in &document.items {
        match message["role"].str() {
            "assistant" => reader.assistant(*line, message),
            _ => reader.user(*line, message),
        }
    }
    reader.draft
}

fn describe(draft: &mut Draft, facts: &Value, beside: &Beside) {
    let mut described = Value::Null;
    if let Some(parent) = facts["origin"]["parentThreadId"].string().filter(|id| !id.contains('/')) {
        // A subagent has no manifest of its own.
        described["cwd"] = beside.json(&format!("{parent}.json"))["cwd"].clone();
        draft.origin = Some((parent, crate::OriginReason::Worker));
    } else if let Some(id) = beside.stem().and_then(|stem| stem.strip_suffix(".messages")) {
        draft.id = Some(id.to_owned());
        described = beside.json(&format!("{id}.json"));
    } else if let Some(task) =
        beside.0.filter(|file| file.ends_with(OLD_FILE)).and_then(|file| file.parent()?.file_name())
    {
        let id = task.to_string_lossy();
        let history = beside.json("../../state/taskHistory.json");
        described = history.items().iter().find(|entry| entry["id"] == *id).cloned().unwrap_or_default();
        draft.id = Some(id.into_owned());
    }
    draft.id = draft.id.take().or_else(|| facts["sessionId"].string());
    draft.folder = described["cwd"].or(described["cwdOnTaskInitialization"].or(&described["workspace_root"])).string();
    draft.title =
        described["title"].or(&described["metadata"]["title"]).string().map(|title| (title, TitleSource::Model));
}

struct Reader<'a> {
    draft: Draft,
    /// The ids of the last reply's calls that have no result yet, in reverse.
    unanswered: Vec<String>,
    last_reply: Option<usize>,
    gaps: &'a Gaps,
}

impl Reader<'_> {
    fn assistant(&mut self, line: u64, message: &Value) {
        let part = |block: &Value| match block["name"] == COMPLETION {
            true => blocks::prose(block["input"]["result"].str()),
            false => blocks::part(block, "anthropic"),
        };
        let (info, metrics) = (&message["modelInfo"], &message["metrics"]);
        let reply = Reply {
            parts: blocks::blocks(&message["content"]).iter().filter_map(part).map(without_completion_tags).collect(),
            provider: info["providerId"].or(&info["provider"]).string(),
            model: info["modelId"].or(&info["id"]).string(),
            usage: Some(usage(metrics)).filter(|usage| *usage != Usage::default()),
            ..Reply::default()
        };
        let at = message["ts"].time();
        let key = format!("{:?} {} {} {metrics}", self.draft.id, self.draft.nodes.len(), message["ts"]);
        self.draft.spend(&key, at, Purpose::Reply, &reply, reply.usage.unwrap_or_default());
        if reply.parts.is_empty() {
            return self.gaps.unless_blank(line, message);
        }
        self.unanswered = reply.calls().map(|call| call.id.clone()).collect();
        self.unanswered.reverse();
        self.last_reply = Some(self.draft.push(None, at, reply));
    }

    fn user(&mut self, line: u64, message: &Value) {
        let at = message["ts"].time();
        let mut typed = Vec::new();
        let mut injected = Vec::new();
        let mut content = blocks::blocks(&message["content"]).iter().peekable();
        while let Some(block) = content.next() {
            let mut text = blocks::text_of(block).map_or_else(|| blocks::text(&block["content"]), str::to_owned);
            let heading = result_heading(&text).map(|(name, rest)| (name.to_owned(), rest.to_owned()));
            if let Some((_, rest)) = &heading {
                text.clone_from(rest);
                let is_body = |next: &&Value| {
                    blocks::text_of(next).is_some_and(|next| !next.starts_with("<environment_details>"))
                };
                if let Some(body) = content.next_if(|next| rest.is_empty() && is_body(next)) {
                    text = blocks::text(body);
                }
            }
            let name = heading.as_ref().map(|(name, _)| name.as_str());
            let is_result = name.is_some() || block["type"] == "tool_result";
            // A file that a tool read may have such tags in it, and nobody typed those.
            let said = typed_in(&text).filter(|_| {
                !is_result || self.unanswered.is_empty() && name.is_none_or(asks_user) || text.starts_with("The user")
            });
            typed.extend(said.map(str::to_owned));
            if block["type"] == "tool_result" {
                let id = block["tool_use_id"].json_text();
                self.unanswered.retain(|unanswered| *unanswered != id);
                if let Some(call) = self.draft.awaited(&id) {
                    call.result = blocks::result(&block["content"], block["is_error"] == true);
                } else if said.is_none() {
                    injected.push(text);
                }
            } else if let Some(name) = name.filter(|name| *name != COMPLETION) {
                self.answer(name, ToolResult::new(ToolStatus::Ok, &text), line);
            } else if said.is_none_or(|said| text.len() > said.len() + 200) {
                injected.push(text);
            }
        }
        let attachments = blocks::attachments(&message["content"]);
        // It describes Cline's own window, which would mislead a model here.
        self.draft.note(None, at, Note::new(blocks::joined(injected.iter().map(String::as_str)), false));
        if !typed.is_empty() || !attachments.is_empty() {
            self.draft.push(None, at, Prompt { attachments, ..Prompt::new(typed.join("\n")) });
        }
    }

    /// The oldest releases wrote a call as tags in the reply's text, so there it is known only by its result.
    fn answer(&mut self, name: &str, result: ToolResult, line: u64) {
        match (self.unanswered.pop(), self.last_reply) {
            (None, Some(reply)) => {
                let call = crate::ToolCall { result, ..crate::ToolCall::new("", name, "") };
                self.draft.extend(reply, [call.into()]);
            }
            (id, _) => self.draft.answer(&id.unwrap_or_default(), result, None, (self.gaps, line)),
        }
    }
}

fn asks_user(tool: &str) -> bool {
    [COMPLETION, "ask_followup_question", "plan_mode_respond"].contains(&tool)
}

fn typed_in(text: &str) -> Option<&str> {
    TYPED_IN.iter().find_map(|tag| blocks::tagged(text, tag)).filter(|_| !text.starts_with("<environment_details>"))
}

/// The tool and the rest, if `text` starts as `[read_file for 'a.rs'] Result:` does.
fn result_heading(text: &str) -> Option<(&str, &str)> {
    let (heading, rest) = text.strip_prefix('[')?.split_once("] Result:")?;
    Some((heading.split(' ').next()?, rest.trim_start()))
}

fn without_completion_tags(part: Part) -> Part {
    let Part::Text(text) = &part else { return part };
    let answer = blocks::tagged(text, COMPLETION).and_then(|call| blocks::tagged(call, "result"));
    let before = text.split(&format!("<{COMPLETION}>")).next().unwrap_or_default();
    answer.map(|answer| Part::Text(blocks::joined([before, answer]))).unwrap_or(part)
}

fn usage(metrics: &Value) -> Usage {
    let cost = blocks::cost(&metrics["cost"]);
    if let Some(old) = metrics.get("tokens") {
        let cached = old["cached"].count();
        return Usage { cached, cost, ..Usage::new(old["prompt"].count() + cached, old["completion"].count()) };
    }
    let [input, cached, cache_write, output] =
        ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"].map(|key| metrics[key].count());
    Usage { input, cached, cache_write, output, reasoning: 0, cost }
}
