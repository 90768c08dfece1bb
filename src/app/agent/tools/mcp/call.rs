//! One tool of a server: its name for the model, a call of it, and its result.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::ServiceError;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest, ContentBlock, ResourceContents, ServerResult,
};
use rmcp::service::PeerRequestOptions;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use shuvarie::request::ToolSpec;
use shuvarie::{ToolResult, ToolStatus};
use tokio::time::timeout;

use super::{PREFIX, Server};
use crate::agent::context::media;
use crate::agent::permissions::{Access, Need};
use crate::agent::tools::{Action, Plan, Tool, ToolContext};
use crate::display;
use crate::provider::http;

/// OpenAI's limit, which is the lowest.
const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 4000;
const MOST_ATTACHMENTS: usize = 8;
/// How long a server that has stopped reading can hold up an interrupt.
const CANCEL_TIMEOUT: Duration = Duration::from_millis(200);

pub(super) struct ServedTool {
    server: Arc<Server>,
    name: String,
    listed: rmcp::model::Tool,
}

impl ServedTool {
    pub fn new(server: Arc<Server>, listed: rmcp::model::Tool) -> Self {
        Self { name: name_for_model(&server.spec.name, &listed.name), server, listed }
    }
}

/// A name that had to be changed ends in a hash of the real one, so it depends on no other tool's.
fn name_for_model(server: &str, tool: &str) -> String {
    let real = format!("{PREFIX}{server}__{tool}");
    let mut plain = real.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_");
    if plain != real || plain.len() > LONGEST_NAME {
        let hash = format!("_{}", hex::encode(&Sha256::digest(&real)[..4]));
        plain.truncate(LONGEST_NAME - hash.len());
        plain.push_str(&hash);
    }
    plain
}

impl Tool for ServedTool {
    fn name(&self) -> &str {
        &self.name
    }

    fn spec(&self) -> ToolSpec {
        let mut schema = Map::clone(&self.listed.input_schema);
        schema.insert("type".to_owned(), json!("object"));
        let description = self.listed.description.as_deref().unwrap_or(&self.listed.name);
        let mut description = description[..description.floor_char_boundary(LONGEST_DESCRIPTION)].to_owned();
        let mut properties = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
        // Providers refuse these at the top of a schema, and with it the whole request.
        for keyword in ["anyOf", "oneOf", "allOf", "not", "enum"] {
            let Some(rule) = schema.shift_remove(keyword) else { continue };
            let parts = rule.as_array().into_iter().flatten().filter_map(|part| part["properties"].as_object());
            parts.flatten().for_each(|(name, property)| _ = properties.entry(name).or_insert(property.clone()));
            description += &format!(
                "\nThe arguments also have to meet {}",
                display::shorten(&json!({ keyword: rule }).to_string(), LONGEST_DESCRIPTION)
            );
        }
        schema.insert("properties".to_owned(), properties.into());
        ToolSpec::new(&self.name, description, schema.into())
    }

    /// A server's own word that a tool only reads is not taken.
    fn plan(&self, arguments: Map<String, Value>, context: &ToolContext) -> Result<Plan> {
        let subject = serde_json::to_string_pretty(&arguments)?;
        context.refuse_mask("", &subject)?;
        let parameters = CallToolRequestParams::new(self.listed.name.clone()).with_arguments(arguments);
        let server = Arc::clone(&self.server);
        let action: Action = Box::new(move |context, _| {
            let known = context.seen.unchanged(context.workspace());
            let mut result = call(&server, parameters, context)?;
            context.seen.follow_own_changes(known, context.workspace(), &mut result);
            Ok(result)
        });
        let needs = vec![Need::Use(self.name.clone())];
        Ok(Plan::new(Access::Use, needs, subject, action))
    }
}

fn call(server: &Server, parameters: CallToolRequestParams, context: &ToolContext) -> Result<ToolResult> {
    let interrupted = || Ok(ToolResult::new(ToolStatus::Killed, ""));
    let Some(connection) = context.interrupt.run(server.connection()).transpose()? else { return interrupted() };
    let mut sent = None;
    let asking = async {
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(parameters));
        let handle = connection.service.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        (&mut sent.insert(handle).rx).await.unwrap_or(Err(ServiceError::TransportClosed))
    };
    let answer = context.interrupt.run(async { timeout(server.spec.timeout, asking).await });
    if let (None | Some(Err(_)), Some(handle)) = (&answer, sent) {
        let _it_may_be_deaf = http::runtime().block_on(async { timeout(CANCEL_TIMEOUT, handle.cancel(None)).await });
    }
    let cause = match answer {
        None => return interrupted(),
        Some(Ok(Ok(ServerResult::CallToolResult(result)))) => return Ok(stored(result, context)),
        Some(Ok(Ok(_))) => bail!("the server wants input or a task, and this client offers neither"),
        Some(Ok(Err(ServiceError::McpError(refusal)))) => bail!("the server refused: {}", refusal.message),
        Some(Ok(Err(ServiceError::TransportClosed))) => "it ended during a call".to_owned(),
        Some(Ok(Err(ServiceError::TransportSend(failure)))) => super::connection::cause_of(&failure),
        Some(Ok(Err(error))) => error.to_string(),
        Some(Err(_)) => format!("it did not answer within {}", display::count(server.spec.timeout.as_secs(), "second")),
    };
    let why = http::runtime().block_on(connection.stderr_tail.after(&cause));
    server.known().state = server.failed(&why);
    bail!("the server {} failed: {why}. The call may have had its effect, and was not repeated", server.spec.name)
}

fn stored(served: CallToolResult, context: &ToolContext) -> ToolResult {
    let status = if served.is_error == Some(true) { ToolStatus::Error } else { ToolStatus::Ok };
    let mut result = ToolResult::new(status, "");
    let mut attach = |name: &str, encoded: &str| {
        let attached = || {
            if result.attachments.len() == MOST_ATTACHMENTS {
                bail!("a result has room for {MOST_ATTACHMENTS} files");
            }
            media::attach_bytes(name, BASE64_STANDARD.decode(encoded)?, &context.interrupt)
        };
        match attached() {
            Ok(attachment) => result.attachments.push(attachment),
            Err(error) => return format!("[{name} is left out: {error}.]"),
        }
        format!("[{name} is attached.]")
    };
    let mut lines = Vec::new();
    for block in served.content {
        lines.push(match block {
            ContentBlock::Text(text) => text.text,
            ContentBlock::Image(image) => attach("image", &image.data),
            ContentBlock::ResourceLink(link) => format!("[Link: {} {}]", link.name, link.uri),
            ContentBlock::Resource(embedded) => match embedded.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => format!("[{uri}]\n{text}"),
                ResourceContents::BlobResourceContents { uri, blob, .. } => attach(&display::shorten(&uri, 200), &blob),
                _ => "[A resource of an unknown kind is left out.]".to_owned(),
            },
            _ => "[Audio is left out.]".to_owned(),
        });
    }
    // Servers are asked to repeat it as text, and Python's SDK wraps a plain value in `result`.
    let is_repeated = |data: &Value| {
        let says = |line: &String, value: &Value| {
            value == line || serde_json::from_str(line).is_ok_and(|said: Value| said == *value)
        };
        lines.iter().any(|line| {
            says(line, data) || data.as_object().is_some_and(|it| it.len() == 1) && says(line, &data["result"])
        })
    };
    lines.extend(served.structured_content.filter(|data| !is_repeated(data)).map(|data| data.to_string()));
    result.output = lines.join("\n");
    result
}

#[cfg(test)]
mod tests {
    use super::name_for_model;

    #[test]
    fn names_fit_every_provider_and_stay_apart() {
        assert_eq!(name_for_model("notes", "find_all-2"), "mcp__notes__find_all-2");
        let long = "x".repeat(100);
        let tools = ["a.b", "a_b", "a/b", "語", &long, &format!("{long}y")];
        let names = std::collections::HashSet::from(tools.map(|tool| name_for_model("notes", tool)));
        assert_eq!(names.len(), tools.len());
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        assert!(names.iter().all(|name| name.len() <= 64 && name.bytes().all(is_plain)), "{names:?}");
    }
}
