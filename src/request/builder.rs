//! Walking a context, and repairing it on the way out.

use std::collections::HashSet;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Block, Message, Prelude, Request, Role, Size, Target, estimate_tokens};
use crate::{Attachment, Content, Context, Node, Part, Reply, ReplyState, Signature, ToolCall, ToolStatus};

/// Follows a reply that was cut, in place of a trailing assistant message, which some models refuse.
pub const CONTINUE: &str = "Continue from where you stopped, without repeating yourself.";
pub const SUMMARY_LEAD: &str = "This summarises our conversation up to the messages that follow:";
const OMISSION: &str = "[Earlier messages are left out.]";
const TASK_LEAD: &str = "The request that you are working on was:";
/// OpenAI's limit; Anthropic has none that is lower.
const LONGEST_CALL_ID: usize = 40;
const LONGEST_TOOL_NAME: usize = 64;

/// Turns a context into a request for `target`. `attach` gives an attachment as media, or as text that stands for it.
pub fn build(
    context: &Context,
    prelude: Prelude,
    target: &Target,
    attach: &mut dyn FnMut(&Attachment) -> Block,
) -> Request {
    let tools = if prelude.tools.is_empty() { 0 } else { estimate_tokens(&json!(prelude.tools).to_string()) };
    let mut builder = Builder {
        size: Size { system: estimate_tokens(&prelude.system), tools, ..Size::default() },
        hasher: Sha256::new_with_prefix(json!([target.identity, prelude]).to_string()),
        has_tools: !prelude.tools.is_empty(),
        messages: Vec::new(),
        hashed: 0,
        call_ids: HashSet::new(),
        must_continue: false,
        target,
        attach,
    };
    if let Some(summary) = context.summary_text().filter(|summary| !is_blank(summary)) {
        builder.user(Block::Text(format!("{SUMMARY_LEAD}\n\n{summary}")));
        builder.size.summary = std::mem::take(&mut builder.size.messages);
        builder.must_continue = true;
    }
    if context.omitted > 0 {
        builder.user(Block::Text(OMISSION.to_owned()));
    }
    if let Some(Node { content: Content::Prompt(task), .. }) = &context.task {
        let text = task.expanded.as_ref().unwrap_or(&task.text);
        // Its length may be why it was left out.
        let end = text.char_indices().nth(target.result_chars).map_or(text.len(), |(at, _)| at);
        let more = if end < text.len() { "\n[The rest of it is left out.]" } else { "" };
        builder.user(Block::Text(format!("{TASK_LEAD}\n\n{}{more}", &text[..end])));
    }
    for node in &context.nodes {
        match &node.content {
            Content::Prompt(prompt) => {
                builder.said(prompt.remark.as_deref().unwrap_or_default(), &[]);
                builder.said(prompt.expanded.as_ref().unwrap_or(&prompt.text), &prompt.attachments)
            }
            Content::Note(note) => builder.said(&note.text, &note.attachments),
            Content::Reply(reply) => builder.reply(reply),
            Content::Summary(_) => {}
        }
    }
    builder.must_continue |= builder.last_role() == Some(Role::Assistant);
    builder.end_user_turn();
    Request { prefix: builder.prefix(), prelude, messages: builder.messages, size: builder.size }
}

struct Builder<'a> {
    target: &'a Target,
    has_tools: bool,
    attach: &'a mut dyn FnMut(&Attachment) -> Block,
    messages: Vec<Message>,
    size: Size,
    hasher: Sha256,
    /// How many messages are in the hasher.
    hashed: usize,
    call_ids: HashSet<String>,
    /// Whether the model is to go on without the user having said anything new.
    must_continue: bool,
}

impl Builder<'_> {
    fn last_role(&self) -> Option<Role> {
        self.messages.last().map(|message| message.role)
    }

    fn push(&mut self, role: Role, block: Block) {
        match &block {
            Block::Text(text) | Block::Thought { text, .. } => self.size.messages += estimate_tokens(text),
            Block::Call { name, arguments, .. } => self.size.messages += estimate_tokens(&format!("{name}{arguments}")),
            Block::Result { text, .. } => self.size.tool_results += estimate_tokens(text),
            Block::Media(media) => self.size.attachments += media.tokens,
        }
        match self.messages.last_mut() {
            Some(last) if last.role == role => last.blocks.push(block),
            _ => self.messages.push(Message { role, blocks: vec![block] }),
        }
    }

    fn user(&mut self, block: Block) {
        self.must_continue = false;
        self.push(Role::User, block);
    }

    fn said(&mut self, text: &str, attachments: &[Attachment]) {
        self.attachments(attachments);
        if !is_blank(text) {
            self.user(Block::Text(text.to_owned()));
        }
    }

    fn attachments<'a>(&mut self, attachments: impl IntoIterator<Item = &'a Attachment>) {
        for attachment in attachments {
            let block = (self.attach)(attachment);
            self.user(block);
        }
    }

    /// Leaves the messages as they were when the next reply was asked for.
    fn end_user_turn(&mut self) {
        if self.must_continue {
            self.user(Block::Text(CONTINUE.to_owned()));
        } else if self.messages.is_empty() {
            self.user(Block::Text(OMISSION.to_owned()));
        }
    }

    /// The hash of all the messages so far. The last one may still grow, so it is not kept in the hasher.
    fn prefix(&mut self) -> String {
        let Some((last, settled)) = self.messages.split_last() else { return String::new() };
        for message in &settled[self.hashed..] {
            serde_json::to_writer(&mut self.hasher, message).expect("a hasher takes any bytes");
        }
        self.hashed = settled.len();
        let mut hasher = self.hasher.clone();
        serde_json::to_writer(&mut hasher, last).expect("a hasher takes any bytes");
        hex::encode(&hasher.finalize()[..12])
    }

    fn reply(&mut self, reply: &Reply) {
        let says_something =
            |part: &Part| matches!(part, Part::Call(_)) || matches!(part, Part::Text(text) if !is_blank(text));
        // Thinking alone is no message, and none may end on it.
        let Some(last) = reply.parts.iter().rposition(says_something) else { return };
        self.end_user_turn();
        let follows_its_prefix = reply.prefix.is_some() && reply.prefix == Some(self.prefix());

        let author = reply.provider.as_deref().zip(reply.model.as_deref());
        let is_its_own = author.is_some() && author == self.target.identity.split_once('/');
        let is_lasting = |part: &Part| matches!(part, Part::Reasoning(thought) if thought.signature.as_ref().is_some_and(|signed| signed.lasting));
        let is_signed = is_its_own && reply.parts.iter().any(is_lasting);
        let mut calls: Vec<(String, &ToolCall)> = Vec::new();
        for part in &reply.parts[..=last] {
            // An imported reply can hold several steps, and each step's results have to come before the next step.
            // One that was a single response is sent back as that.
            if !follows_its_prefix && !is_signed && matches!(part, Part::Text(text) if !is_blank(text)) {
                self.results(std::mem::take(&mut calls));
            }
            match part {
                Part::Text(text) if !is_blank(text) => self.push(Role::Assistant, Block::Text(text.clone())),
                Part::Reasoning(thought) => {
                    let is_wanted = |signed: &&Signature| {
                        signed.origin == self.target.signature_origin
                            && (follows_its_prefix || signed.lasting && is_its_own)
                    };
                    if let Some(signature) = thought.signature.as_ref().filter(is_wanted).cloned() {
                        self.push(Role::Assistant, Block::Thought { text: thought.text.clone(), signature });
                    }
                }
                Part::Call(call) => calls.push((self.call(call), call)),
                _ => {}
            }
        }
        if let Some(usage) = reply.usage.filter(|usage| follows_its_prefix && usage.input > 0) {
            let counted = usage.input.saturating_add(usage.output).min(u64::from(u32::MAX));
            self.size.correction = counted as i64 - self.size.estimated() as i64;
        }
        self.results(calls);
        self.must_continue = reply.state != ReplyState::Complete && self.last_role() == Some(Role::Assistant);
    }

    /// Returns the id that the call goes by.
    fn call(&mut self, call: &ToolCall) -> String {
        let base = plain_word(&call.id, LONGEST_CALL_ID, "call");
        let (mut id, mut suffix) = (base.clone(), self.call_ids.len());
        while !self.call_ids.insert(id.clone()) {
            id = format!("{}_{suffix}", &base[..base.len().min(LONGEST_CALL_ID - 12)]);
            suffix += 1;
        }
        let name = plain_word(&call.name, LONGEST_TOOL_NAME, "tool");
        let arguments = match serde_json::from_str(&call.arguments) {
            Ok(object @ Value::Object(_)) => object,
            _ if is_blank(&call.arguments) => json!({}),
            _ => json!({ "input": call.arguments }),
        };
        // Some providers refuse calls in a request that offers no tools.
        let block = match self.has_tools {
            true => Block::Call { id: id.clone(), name, arguments },
            false => Block::Text(format!("[I called {name} with {arguments}]")),
        };
        self.push(Role::Assistant, block);
        id
    }

    fn results(&mut self, calls: Vec<(String, &ToolCall)>) {
        for (id, call) in &calls {
            let name = plain_word(&call.name, LONGEST_TOOL_NAME, "tool");
            let text = call.result.for_model(self.target.result_chars);
            self.user(match self.has_tools {
                true => Block::Result { id: id.clone(), name, text, is_error: call.result.status != ToolStatus::Ok },
                false => Block::Text(format!("[{name} returned]\n{text}")),
            });
        }
        // After all the results, as only Anthropic takes media inside one.
        self.attachments(calls.iter().flat_map(|(_, call)| &call.result.attachments));
    }
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// `text` in the letters that every provider allows in ids and names.
fn plain_word(text: &str, longest: usize, if_empty: &str) -> String {
    let plain = |character: char| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' };
    if text.is_empty() { if_empty.to_owned() } else { text.chars().take(longest).map(plain).collect() }
}
