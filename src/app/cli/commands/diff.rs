use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};
use shuvarie::NodeId;
use shuvarie::files::Changes;

use super::transcript;
use crate::cli::Invocation;
use crate::cli::output::{self, STRONG, paint};
use crate::display;
use crate::host::json;
use crate::host::reports::compare::{self, Side};
use crate::host::reports::files;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie diff 3fa9 c07e")]
pub struct Args {
    /// Where one branch ends; a prompt stands for the end of its turn
    #[arg(value_name = "NODE")]
    one: String,
    /// Where the other ends
    #[arg(value_name = "NODE")]
    other: String,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let session = call.view()?;
    let end_of = |typed: &str| compare::end_of(&session, session.find_node(typed)?);
    let ends = [end_of(&args.one)?, end_of(&args.other)?];
    let comparison = compare::compare(&session, ends[0], ends[1])?;
    let record = call.workspace.files(session.store())?;
    let code = files::code_of_branches(&record, &session, &comparison)?;
    if call.flags.json {
        let branch = |((side, end), code): ((&Side, NodeId), &Changes)| {
            let exclusions = side.nodes.last().and_then(|end| session.exclusions_at(end.id).ok()).unwrap_or_default();
            let nodes: Value = side.nodes.iter().map(|node| json::node(node, &exclusions)).collect();
            json!({
                "end": end, "models": side.models, "input_tokens": side.input_tokens,
                "output_tokens": side.output_tokens, "cost": side.cost, "nodes": nodes, "changes": json::changes(code),
            })
        };
        let branches: Value = comparison.sides.iter().zip(ends).zip(&code).map(branch).collect();
        return output::json(&json!({ "common": comparison.common.map(|common| common.id), "branches": branches }));
    }
    let mut out = output::styled();
    match &comparison.common {
        Some(common) => {
            let text = display::clean_line(&common.content.text());
            writeln!(out, "They part after {}: {}\n", common.id.short(), display::shorten(&text, 60))?;
        }
        None => writeln!(out, "They part at the very first prompt.\n")?,
    }
    for ((side, end), code) in comparison.sides.iter().zip(ends).zip(&code) {
        writeln!(out, "{}\n", paint(STRONG, format!("── {} · {}", end.short(), side.figures())))?;
        side.nodes.iter().try_for_each(|node| transcript::write(&mut out, node, None))?;
        out.flush()?;
        super::patch::print(&record, code)?;
    }
    Ok(out.flush()?)
}
