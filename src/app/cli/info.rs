use anyhow::Result;
use serde_json::json;

use super::{Invocation, output};
use crate::host::json;
use crate::host::reports::describe;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie -s refactor info")]
pub struct Args {}

pub fn run(call: &Invocation) -> Result<()> {
    let session = call.view()?;
    if !call.flags.json {
        return output::line(describe::info(&session, &call.workspace)?);
    }
    let info = session.info()?;
    let mut entry = json!(json::session(&info, call.workspace.project()));
    let more = json!({
        "leaf": session.leaf()?,
        "branches": session.branches()?,
        "interrupted": session.turn_is_cut()?,
        "origin": info.origin,
        "holder": info.holder.map(|holder| json!({ "pid": holder.pid, "host": holder.host, "since": holder.since })),
    });
    json::extend(&mut entry, more);
    output::json(&entry)
}
