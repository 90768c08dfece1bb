//! `search_history` and `read_session`: what a summary replaced, word for word. They ask no permission.

use anyhow::Result;
use serde_json::Value;
use shuvarie::{Filter, SessionView, ToolResult, ToolStatus};

use super::built_in::BuiltIn;
use super::{Access, Plan, ToolContext, parse};
use crate::agent::recall::{Read, Reader, Search};

pub const SEARCH_HISTORY: BuiltIn = BuiltIn {
    name: "search_history",
    description: "Find exact words in this conversation, also in what was summarised.",
    parameters: &[("query", "string", ""), ("offset", "integer", "")],
    required: 1,
    plan: |arguments, _| {
        let search: Search = parse(arguments)?;
        Ok(looking_up(search.query.clone(), move |session| {
            let mut filter = Filter::default();
            filter.session = Some(session.id());
            filter.active_path = true;
            Reader::Own.search(&session.store().within(None), filter, &search)
        }))
    },
};

pub const READ_SESSION: BuiltIn = BuiltIn {
    name: "read_session",
    description: "Read this conversation in full from a node that search_history found, or from its start.",
    parameters: &[
        ("node", "string", ""),
        ("before", "integer", "start this many nodes earlier"),
        ("offset", "integer", ""),
    ],
    required: 0,
    plan: read,
};

fn read(arguments: Value, _: &ToolContext) -> Result<Plan> {
    let read: Read = parse(arguments)?;
    Ok(looking_up(read.node.clone().unwrap_or_default(), move |session| Reader::Own.read(session, &read)))
}

fn looking_up(subject: String, look_up: impl FnOnce(&SessionView) -> Result<String> + Send + 'static) -> Plan {
    let action: super::Action = Box::new(move |context, _| {
        let session = context.session.clone();
        match context.interrupt.abandon_if_fired(move || look_up(&session)) {
            Some(answer) => Ok(ToolResult::new(ToolStatus::Ok, answer?)),
            None => Ok(ToolResult::new(ToolStatus::Killed, "")),
        }
    });
    Plan::new(Access::Read, Vec::new(), subject, action)
}
