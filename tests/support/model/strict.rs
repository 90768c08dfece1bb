//! What the real services require of a request. Each protocol is read into the same turns, and held to their rules.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Protocol, Received};

type Verdict<T = ()> = Result<T, String>;

enum Piece {
    Text(String),
    Media { media_type: String, base64: String },
    Signed { signature: String, thought: String },
    Call { id: String, name: String, arguments: Value },
    Result { id: String, text: String },
}

struct Turn {
    is_user: bool,
    /// The index of its first message or item.
    start: usize,
    pieces: Vec<Piece>,
}

fn require(rule: bool, otherwise: &str) -> Verdict {
    if rule { Ok(()) } else { Err(otherwise.to_owned()) }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn messages(request: &Received) -> &[Value] {
    items(&request.body[["messages", "messages", "input", "contents"][request.protocol as usize]])
}

/// Binds a thought to its protocol, the system prompt, the tools and the first `count` messages.
pub fn signature(request: &Received, count: usize, thought: &str) -> String {
    let (body, before) = (&request.body, &messages(request)[..count.min(messages(request).len())]);
    let bound =
        json!([body["system"], body["instructions"], body["systemInstruction"], body["tools"], before, thought]);
    let unmarked = bound.to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "");
    format!("signed-by-{}-{}", request.protocol.name(), hex::encode(&Sha256::digest(unmarked)[..8]))
}

pub fn check(request: &Received) -> Verdict {
    let (body, protocol) = (&request.body, request.protocol);
    require(body.is_object(), "the body is not a JSON object in UTF-8")?;
    let own_signatures = request.text.matches(&format!("signed-by-{}", protocol.name())).count();
    require(request.text.matches("signed-by-").count() == own_signatures, "it holds another provider's signature")?;
    if protocol == Protocol::Anthropic {
        require(body["max_tokens"].as_u64() > Some(0), "max_tokens is required")?;
        require(request.text.matches(r#""cache_control":"#).count() <= 4, "more than four cache markers")?;
        require(
            items(&body["system"]).iter().all(|block| !text(&block["text"]).trim().is_empty()),
            "a blank system block",
        )?;
    }

    check_particulars(request)?;
    let turns = turns(request)?;
    require(turns.first().is_some_and(|turn| turn.is_user), "it does not start with the user")?;
    require(turns.last().is_some_and(|turn| turn.is_user), "it ends with the assistant")?;
    let (mut ids, mut unanswered) = (HashSet::new(), Vec::new());
    for turn in &turns {
        require(!turn.pieces.is_empty(), "an empty message")?;
        require(!matches!(turn.pieces.last(), Some(Piece::Signed { .. })), "a message ends in thinking")?;
        let results = turn
            .pieces
            .iter()
            .map_while(|piece| if let Piece::Result { id, .. } = piece { Some(id.clone()) } else { None });
        let results: Vec<String> = results.collect();
        require(results == std::mem::take(&mut unanswered), "calls and the results that lead the next message differ")?;
        for (index, piece) in turn.pieces.iter().enumerate() {
            match piece {
                Piece::Text(text) => require(!text.trim().is_empty(), "blank text")?,
                Piece::Media { media_type, base64 } => check_media(media_type, base64)?,
                Piece::Signed { signature: given, thought } => {
                    require(
                        *given == signature(request, turn.start, thought),
                        "thinking is bound to a different conversation",
                    )?;
                }
                Piece::Result { text, .. } => {
                    require(index < results.len() && !text.trim().is_empty(), "a stray or blank result")?
                }
                Piece::Call { id, name, arguments } => {
                    let is_plain = |word: &str, most| {
                        (1..=most).contains(&word.len())
                            && word.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b))
                    };
                    require(
                        !turn.is_user && is_plain(name, 64) && arguments.is_object(),
                        "a call's role, name or arguments",
                    )?;
                    require(
                        protocol == Protocol::Google || is_plain(id, 40) && ids.insert(id),
                        "a call's id is invalid or repeated",
                    )?;
                    require(!items(&body["tools"]).is_empty(), "a call in a request that defines no tools")?;
                    unanswered.push(id.clone());
                }
            }
        }
    }
    Ok(())
}

/// What only some services ask.
fn check_particulars(request: &Received) -> Verdict {
    let model = text(&request.body["model"]);
    let calling = || messages(request).iter().filter(|message| message["tool_calls"].is_array());
    let thinking = &request.body["thinking"];
    require(
        thinking["budget_tokens"]
            .as_u64()
            .is_none_or(|budget| (1024..request.body["max_tokens"].as_u64().unwrap_or(0)).contains(&budget)),
        "budget_tokens has to be at least 1024, and below max_tokens",
    )?;
    let always_thinks = ["claude-sonnet-5-5", "claude-opus-5-5", "claude-sonnet-5-6"].contains(&&*model);
    require(!always_thinks || thinking["type"] != "disabled", "this model's thinking cannot be disabled")?;
    require(
        thinking["type"] != "between_tools" || model == "claude-sonnet-5-5",
        "only Sonnet 5.5 takes between_tools",
    )?;
    require(
        items(&request.body["tools"]).len() <= 128 || request.protocol != Protocol::OpenAi,
        "'tools': array too long",
    )?;
    require(
        items(&request.body["tools"])
            .iter()
            .all(|tool| ["anyOf", "oneOf", "allOf"].iter().all(|it| tool["input_schema"][it].is_null())),
        "input_schema takes no union at its top level",
    )?;
    if model.starts_with("deepseek") {
        require(
            calling().all(|message| message["reasoning_content"].is_string()),
            "reasoning_content must be passed back",
        )?;
    }
    if model.starts_with("gemini") {
        require(
            calling().all(|message| message["tool_calls"][0]["extra_content"].is_object()),
            "a call lacks its thought_signature",
        )?;
    }
    if model.starts_with("google/") {
        require(
            calling().all(|message| message["reasoning_details"].is_array()),
            "reasoning_details must be preserved",
        )?;
    }
    if request.protocol == Protocol::Responses {
        require(
            items(&request.body["tools"]).iter().all(|tool| tool["strict"] == false),
            "a strict schema has no optional parameter",
        )?;
    }
    if request.protocol == Protocol::Google {
        require(
            request.body["generationConfig"]["thinkingConfig"]["thinkingLevel"] != "MINIMAL"
                || ["gemini-3-flash", "gemini-3.5-flash"].iter().any(|takes_it| request.path.contains(takes_it)),
            "this model has no thinking level MINIMAL",
        )?;
        let mut first_calls = messages(request)
            .iter()
            .filter_map(|content| items(&content["parts"]).iter().find(|part| part["functionCall"].is_object()));
        require(first_calls.all(|part| part["thoughtSignature"].is_string()), "a call lacks its thought_signature")?;
    }
    Ok(())
}

fn check_media(media_type: &str, base64: &str) -> Verdict {
    let bytes = BASE64_STANDARD.decode(base64).map_err(|error| error.to_string())?;
    if media_type == "application/pdf" {
        return require(bytes.starts_with(b"%PDF-"), "a document that is no PDF");
    }
    let format = image::ImageFormat::from_mime_type(media_type).ok_or("an unknown media type")?;
    let image = image::load_from_memory_with_format(&bytes, format).map_err(|error| format!("a bad image: {error}"))?;
    require(base64.len() <= 5 << 20 && image.width().max(image.height()) <= 2000, "an image is too large")
}

fn turns(request: &Received) -> Verdict<Vec<Turn>> {
    let mut turns: Vec<Turn> = Vec::new();
    for (start, message) in messages(request).iter().enumerate().filter(|(_, message)| message["role"] != "system") {
        let is_user =
            message["role"] == "user" || message["role"] == "tool" || message["type"] == "function_call_output";
        let pieces = pieces(request.protocol, message)?;
        require(!pieces.is_empty(), "an empty message")?;
        match turns.last_mut().filter(|last| last.is_user == is_user) {
            None => turns.push(Turn { is_user, start, pieces }),
            // Only where each result is a message of its own may one role speak twice.
            Some(last) => {
                let follows_result =
                    matches!(last.pieces.last(), Some(Piece::Result { .. })) && request.protocol != Protocol::Anthropic;
                require(follows_result || request.protocol == Protocol::Responses, "roles do not alternate")?;
                last.pieces.extend(pieces);
            }
        }
    }
    Ok(turns)
}

fn pieces(protocol: Protocol, message: &Value) -> Verdict<Vec<Piece>> {
    let call = |id: &Value, function: &Value| {
        let arguments = serde_json::from_str(&text(&function["arguments"])).unwrap_or_default();
        Piece::Call { id: text(id), name: text(&function["name"]), arguments }
    };
    let content = &message["content"];
    let mut pieces = match (protocol, message["type"].as_str()) {
        (Protocol::Google, _) => return Ok(items(&message["parts"]).iter().flat_map(gemini_part).collect()),
        _ if message["role"] == "tool" => {
            vec![Piece::Result { id: text(&message["tool_call_id"]), text: text(content) }]
        }
        (_, Some("function_call_output")) => {
            vec![Piece::Result { id: text(&message["call_id"]), text: text(&message["output"]) }]
        }
        (_, Some("function_call")) => vec![call(&message["call_id"], message)],
        (_, Some("reasoning")) => {
            vec![Piece::Signed { signature: text(&message["encrypted_content"]), thought: String::new() }]
        }
        _ if content.is_array() => items(content).iter().map(block).collect::<Verdict<_>>()?,
        _ if message["tool_calls"].is_array() && text(content).is_empty() => Vec::new(),
        _ => vec![Piece::Text(text(content))],
    };
    pieces.extend(items(&message["tool_calls"]).iter().map(|made| call(&made["id"], &made["function"])));
    Ok(pieces)
}

fn block(block: &Value) -> Verdict<Piece> {
    let from_url = |url: &Value| {
        let (media_type, base64) =
            url.as_str().and_then(|url| url.strip_prefix("data:")?.split_once(";base64,")).ok_or("no data URL")?;
        Ok::<_, String>(Piece::Media { media_type: media_type.to_owned(), base64: base64.to_owned() })
    };
    Ok(match block["type"].as_str().unwrap_or_default() {
        "text" | "input_text" | "output_text" => Piece::Text(text(&block["text"])),
        "image" | "document" => {
            Piece::Media { media_type: text(&block["source"]["media_type"]), base64: text(&block["source"]["data"]) }
        }
        "image_url" => from_url(&block["image_url"]["url"])?,
        "input_image" => from_url(&block["image_url"])?,
        "file" => from_url(&block["file"]["file_data"])?,
        "input_file" => from_url(&block["file_data"])?,
        "thinking" => Piece::Signed { signature: text(&block["signature"]), thought: text(&block["thinking"]) },
        "redacted_thinking" => Piece::Signed { signature: text(&block["data"]), thought: String::new() },
        "tool_use" => {
            Piece::Call { id: text(&block["id"]), name: text(&block["name"]), arguments: block["input"].clone() }
        }
        "tool_result" => Piece::Result { id: text(&block["tool_use_id"]), text: text(&block["content"]) },
        other => return Err(format!("an unknown block, {other:?}")),
    })
}

/// Gemini pairs a call and its result by name and order.
fn gemini_part(part: &Value) -> Vec<Piece> {
    let (call, response, data) = (&part["functionCall"], &part["functionResponse"], &part["inline_data"]);
    let piece = if call.is_object() {
        Piece::Call { id: text(&call["name"]), name: text(&call["name"]), arguments: call["args"].clone() }
    } else if response.is_object() {
        Piece::Result { id: text(&response["name"]), text: response["response"].to_string() }
    } else if data.is_object() {
        Piece::Media { media_type: text(&data["mime_type"]), base64: text(&data["data"]) }
    } else {
        Piece::Text(text(&part["text"]))
    };
    let signed = part["thoughtSignature"]
        .as_str()
        .filter(|signature| *signature != "skip_thought_signature_validator")
        .map(|signature| Piece::Signed { signature: signature.to_owned(), thought: String::new() });
    signed.into_iter().chain([piece]).collect()
}
