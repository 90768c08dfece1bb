//! JSON-RPC over stdio, one message a line.

use std::io::{self, BufRead, Read, Write};

use agent_client_protocol_schema::v1::{Error, ErrorCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::error::Exit;
use crate::explain::explain;

/// The largest attachment fits, in Base64.
const LONGEST_LINE: u64 = 64 << 20;

/// A message from the editor.
pub enum Incoming {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// Its result, which is null if it is an error.
    Response {
        id: Value,
        result: Value,
    },
    Malformed {
        id: Value,
        error: Error,
    },
}

/// The next message, or `None` at the end of the input.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Incoming>> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        if input.take(LONGEST_LINE).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
    }
    if line.len() as u64 == LONGEST_LINE && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        let error = Error::invalid_request().data(format!("a message is limited to {} MiB", LONGEST_LINE >> 20));
        return Ok(Some(Incoming::Malformed { id: Value::Null, error }));
    }
    Ok(Some(parse(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line))))
}

fn parse(line: &[u8]) -> Incoming {
    if crate::host::has_too_many_values(line) {
        let error = Error::invalid_request().data("a message is limited to a million values");
        return Incoming::Malformed { id: Value::Null, error };
    }
    let mut message = match serde_json::from_slice(line) {
        Ok(Value::Object(message)) => message,
        Ok(_) => return Incoming::Malformed { id: Value::Null, error: Error::invalid_request() },
        Err(why) => return Incoming::Malformed { id: Value::Null, error: Error::parse_error().data(why.to_string()) },
    };
    let params = message.remove("params").filter(|params| !params.is_null()).unwrap_or(json!({}));
    match (message.remove("id"), message.remove("method")) {
        (Some(id), Some(Value::String(method))) => Incoming::Request { id, method, params },
        (None, Some(Value::String(method))) => Incoming::Notification { method, params },
        (Some(id), None) if message.contains_key("result") || message.contains_key("error") => {
            Incoming::Response { id, result: message.remove("result").unwrap_or_default() }
        }
        (id, _) => Incoming::Malformed { id: id.unwrap_or_default(), error: Error::invalid_request() },
    }
}

pub fn parameters<T: DeserializeOwned>(params: Value) -> Result<T, Error> {
    serde_json::from_value(params).map_err(|why| Error::invalid_params().data(why.to_string()))
}

pub fn respond(id: &Value, result: impl Serialize) {
    send(json!({ "jsonrpc": "2.0", "id": id, "result": result }));
}

/// Editors show only the message, so the next step goes there too.
pub fn refuse(id: &Value, error: anyhow::Error) {
    let error = error.downcast::<Error>().unwrap_or_else(|error| {
        let explained = explain(&error);
        let code = match error.downcast_ref() {
            Some(shuvarie::Error::UnknownSession(_) | shuvarie::Error::Trashed(_)) => ErrorCode::ResourceNotFound,
            _ if explained.exit == Exit::Usage => ErrorCode::InvalidParams,
            _ => ErrorCode::InternalError,
        };
        let lines: Vec<String> = [explained.message].into_iter().chain(explained.hint).collect();
        Error::new(code.into(), lines.join("\n").trim_end())
    });
    send(json!({ "jsonrpc": "2.0", "id": id, "error": error }));
}

pub fn notify(method: &str, params: impl Serialize) {
    send(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
}

pub fn request(id: &Value, method: &str, params: impl Serialize) {
    send(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
}

fn send(message: Value) {
    // An editor that has gone closes our input too, which is what ends the program.
    let _ = io::stdout().write_all(format!("{message}\n").as_bytes());
}
