//! Random content, at the sizes where the store changes how it keeps things.

use fastrand::Rng;
use shuvarie::{Attachment, Delta, Note, Prompt, Reply, Signature, ToolCall, ToolResult, ToolStatus, Usage};

pub const WORDS: [&str; 6] = ["amber", "birch", "cobalt", "dune", "ember", "fjord"];
const AWKWARD: [&str; 8] = ["\0", "\n", "\"", "\\", "\u{2028}", "\x1b[2J", "错误", "🦀"];

pub fn text(rng: &mut Rng) -> String {
    let pieces = match rng.u8(..20) {
        0 => 0,
        1 => 400,
        2..6 => 60,
        _ => rng.usize(1..4),
    };
    let piece = |_| if rng.u8(..4) == 0 { rng.choice(AWKWARD) } else { rng.choice(WORDS) }.unwrap().to_owned() + " ";
    (0..pieces).map(piece).collect()
}

/// There are few, so that nodes share them.
fn attachment(rng: &mut Rng) -> Attachment {
    let byte = rng.u8(..4);
    Attachment::new(byte.to_string(), "image/png", vec![byte; 100])
}

pub fn usage(rng: &mut Rng) -> Usage {
    let mut usage = Usage::new(rng.u64(..1000), rng.u64(..100));
    // Quarters add up exactly.
    usage.cost = rng.bool().then(|| f64::from(rng.u8(..8)) / 4.0);
    usage
}

pub fn prompt(rng: &mut Rng) -> Prompt {
    let mut prompt = Prompt::new(text(rng));
    prompt.attachments.extend((rng.u8(..6) == 0).then(|| attachment(rng)));
    prompt
}

pub fn note(rng: &mut Rng) -> Note {
    Note::new(text(rng), rng.bool())
}

pub fn reply(rng: &mut Rng) -> Reply {
    let mut reply = Reply::from_text(text(rng));
    if rng.bool() {
        let mut call = call(rng);
        call.result = result(rng);
        reply.parts.push(call.into());
    }
    reply.usage = rng.bool().then(|| usage(rng));
    reply
}

fn call(rng: &mut Rng) -> ToolCall {
    ToolCall::new("same-id", "grep", serde_json::json!({ "pattern": text(rng) }).to_string())
}

fn result(rng: &mut Rng) -> ToolResult {
    let output = if rng.u8(..10) == 0 { "=".repeat(40_000 + rng.usize(..2)) } else { text(rng) };
    let mut result = ToolResult::new(if rng.bool() { ToolStatus::Ok } else { ToolStatus::Error }, output);
    result.attachments.extend((rng.u8(..6) == 0).then(|| attachment(rng)));
    result
}

pub fn delta(rng: &mut Rng) -> Delta {
    match rng.u8(..16) {
        0..5 => Delta::Text(text(rng)),
        5 | 6 => Delta::Reasoning(text(rng)),
        7 => Delta::Signature(Signature::new("anthropic", "c2ln")),
        8 => Delta::Media(attachment(rng)),
        9 => Delta::Usage(usage(rng)),
        10 | 11 => Delta::Call(call(rng)),
        12 => Delta::CallStarted,
        13 => Delta::CallOutput(text(rng)),
        _ => Delta::CallFinished(result(rng)),
    }
}
