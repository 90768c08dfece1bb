//! `job`. It asks no permission, as the command had its own question.

use serde::Deserialize;
use shuvarie::{ToolResult, ToolStatus};

use super::built_in::BuiltIn;
use super::{Access, Plan, ToolContext, parse, shell};
use crate::agent::commands::with_line;

pub const JOB: BuiltIn = BuiltIn {
    name: "job",
    description: "Read a job's new output, wait for its end, or kill it.",
    parameters: &[
        ("id", "integer", ""),
        ("action", r#"{"type":"string","enum":["read","wait","kill"]}"#, ""),
        ("timeout_secs", "integer", ""),
    ],
    required: 2,
    plan: |arguments, context| {
        let Arguments { id, action, timeout_secs } = parse(arguments)?;
        let job = context.setup.jobs.find(id)?;
        let act = Box::new(move |context: &ToolContext, _: super::Progress| {
            match action {
                Action::Read => {}
                Action::Wait => job.wait(shell::timeout(timeout_secs), &context.interrupt),
                Action::Kill => job.kill(),
            }
            let (output, standing) = job.read();
            Ok(ToolResult::new(ToolStatus::Ok, with_line(output, &standing)))
        });
        Ok(Plan::new(Access::Read, Vec::new(), id.to_string(), act))
    },
};

#[derive(Deserialize)]
struct Arguments {
    id: usize,
    action: Action,
    timeout_secs: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Read,
    Wait,
    Kill,
}
