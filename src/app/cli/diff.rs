use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};
use shuvarie::{Kind, NodeId, SessionView};

use super::output::{self, STRONG, paint};
use super::{Invocation, transcript};
use crate::display;
use crate::host::json;
use crate::host::reports::compare::{self, Side};

/// Compare two branches from where they part, with each one's models, tokens and cost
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
    let ends = [end_of(&session, &args.one)?, end_of(&session, &args.other)?];
    let comparison = compare::compare(&session, ends[0], ends[1])?;
    if call.flags.json {
        let branch = |(side, end): (&Side, NodeId)| {
            let nodes: Value = side.nodes.iter().map(json::node).collect();
            json!({
                "end": end, "models": side.models, "input_tokens": side.input_tokens,
                "output_tokens": side.output_tokens, "cost": side.cost, "nodes": nodes,
            })
        };
        let branches: Value = comparison.sides.iter().zip(ends).map(branch).collect();
        return output::json(&json!({ "common": comparison.common.map(|common| common.id), "branches": branches }));
    }
    let mut out = output::styled();
    match &comparison.common {
        Some(common) => {
            let text = display::clean_line(&common.content.text());
            writeln!(out, "They part after {}: {}\n", common.id.short(), display::shorten(&text, 60))?;
        }
        None => writeln!(out, "They share nothing.\n")?,
    }
    for (side, end) in comparison.sides.iter().zip(ends) {
        writeln!(out, "{}\n", paint(STRONG, format!("── {} · {}", end.short(), side.figures())))?;
        side.nodes.iter().try_for_each(|node| transcript::write(&mut out, node))?;
    }
    Ok(out.flush()?)
}

fn end_of(session: &SessionView, query: &str) -> Result<NodeId> {
    let mut end = session.node(session.find_node(query)?)?;
    if end.content.kind() == Kind::Prompt {
        while let Some(next) = session.after(end.id, 1)?.pop().filter(|next| next.content.kind() != Kind::Prompt) {
            end = next;
        }
    }
    Ok(end.id)
}
