//! `delegate`: a question for a worker, which has a session of its own, a fresh context and only reading tools.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::json;
use shuvarie::{NewSession, Prompt, ToolCall, ToolResult, ToolStatus};

use super::built_in::BuiltIn;
use super::{Access, Plan, Progress, ToolContext, parse};
use crate::agent::commands::with_line;
use crate::agent::{Answer, Event, Frontend, Interrupt, Question, Role, Setup, Steer, Turn, TurnEnd, TurnId};
use crate::display;

/// How many calls in a row run at the same time.
pub const MOST_AT_ONCE: usize = 4;
pub const WORKERS_TOOLS: [&str; 4] = ["read_file", "list_dir", "grep", "glob"];
const MOST_STEPS_KEPT: usize = 50;
const BRIEF: &str = "[You are a worker for another agent, and can only read. It gets nothing but your last message, so \
                     put all that it needs there, with paths and line numbers.]";

pub const DELEGATE: BuiltIn = BuiltIn {
    name: "delegate",
    description: "Have a worker with a fresh context read and search, and get only its answer. Four can run at once.",
    parameters: &[("task", "string", "")],
    required: 1,
    plan: |arguments, _| {
        let Arguments { task } = parse(arguments)?;
        ensure!(!task.trim().is_empty(), "the task is empty");
        Ok(Plan::new(
            Access::Read,
            Vec::new(),
            task.clone(),
            Box::new(move |context, progress| run(&task, context, progress)),
        ))
    },
};

#[derive(Deserialize)]
struct Arguments {
    task: String,
}

/// The worker's session and the calls that it made, a line each, if `call` ran one.
pub fn trace(call: &ToolCall) -> Option<String> {
    let details = call.result.details.as_ref().filter(|_| call.name == DELEGATE.name)?;
    let steps = details["steps"].as_array()?.iter().filter_map(|step| step.as_str());
    Some(
        Vec::from_iter([format!("worker {}", details["worker"].as_str()?).as_str()].into_iter().chain(steps))
            .join("\n"),
    )
}

fn run(task: &str, context: &ToolContext, progress: Progress) -> Result<ToolResult> {
    let (model, reply) = context.caller.clone().context("only a model can delegate")?;
    let mut prompt = Prompt::new(context.workspace().secrets().mask(task));
    prompt.remark = Some(BRIEF.to_owned());
    let mut new = NewSession::default();
    (new.prompt, new.worker_of) = (Some(prompt), Some((context.session.id(), reply)));
    let session = context.session.store().create_session_with(new)?;

    let setup = Setup { role: Role::Worker, ..context.setup.clone() };
    let mut line =
        WorkerFrontend { turn: TurnId::fresh(), interrupt: context.interrupt.child(), progress, steps: Vec::new() };
    let end = Turn::new(&setup, session.active_branch()?, context.workspace().project(), model).run(&mut line);
    let answer =
        session.last(1)?.pop().and_then(|last| Some(last.content.as_reply()?.text().into_owned())).unwrap_or_default();
    let mut result = match end {
        Ok(TurnEnd::Complete) => ToolResult::new(ToolStatus::Ok, answer),
        Ok(TurnEnd::Interrupted) => ToolResult::new(ToolStatus::Killed, answer),
        Ok(TurnEnd::Stopped(why)) => stopped_early(answer, why),
        Ok(TurnEnd::Paused(why)) => stopped_early(answer, why),
        Err(error) if error.is::<shuvarie::Error>() => bail!(error),
        Err(error) => context.failed(&error.context("the worker failed")),
    };
    result.details = Some(json!({ "worker": session.id(), "steps": line.steps }));
    Ok(result)
}

/// Shows a worker's calls as the output of the call that it works for.
struct WorkerFrontend<'a> {
    turn: TurnId,
    interrupt: Interrupt,
    progress: Progress<'a>,
    steps: Vec<String>,
}

impl Frontend for WorkerFrontend<'_> {
    fn turn(&self) -> TurnId {
        self.turn
    }

    fn event(&mut self, event: Event) {
        let Event::CallStarted(call) = event else { return };
        let step = display::clean_line(&format!("{} {}", call.name, call.subject()));
        if !(self.progress)(format!("{step}\n")) {
            self.interrupt.fire();
        }
        self.steps.extend(Some(step).filter(|_| self.steps.len() < MOST_STEPS_KEPT));
    }

    fn ask(&mut self, _: &Question) -> Answer {
        Answer::No(None)
    }

    fn interrupt(&self) -> Interrupt {
        self.interrupt.clone()
    }

    fn steering(&mut self) -> Option<Steer> {
        None
    }
}

fn stopped_early(answer: String, why: impl std::fmt::Display) -> ToolResult {
    ToolResult::new(ToolStatus::Error, with_line(answer, &format!("[The worker stopped early: {why}.]")))
}
