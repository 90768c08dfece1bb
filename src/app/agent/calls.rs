//! Running a reply's tool calls, in order. Each is committed as started before it runs.

use std::sync::Arc;

use anyhow::Result;
use shuvarie::{Delta, NodeId, SessionView, ToolCall, ToolResult, ToolStatus, files};

use super::permissions::{Need, Verdict};
use super::tools::{self, Bench, Offer, Plan};
use super::{Answer, Chat, Event, Frontend, Interrupt, Question};

/// What the calls of one reply may store between them, which keeps the node within the engine's limit.
const REPLY_OUTPUT_BYTES: usize = 32 << 20;

impl Chat {
    /// An interrupt leaves the remaining calls without a result.
    pub(super) fn run_calls(
        &mut self,
        reply: NodeId,
        calls: Vec<ToolCall>,
        offer: &Offer,
        frontend: &mut dyn Frontend,
    ) -> Result<()> {
        let mut room = REPLY_OUTPUT_BYTES;
        for (index, call) in calls.into_iter().map(Arc::new).enumerate() {
            let Some(result) = self.run_call(&call, (reply, index), offer, room, frontend)? else { break };
            log::info!(
                "call {} of {}: {} after {} ms",
                call.id,
                call.name,
                result.status,
                result.duration_ms.unwrap_or(0)
            );
            let diff = result.change.as_ref().map_or("", |change| &change.diff);
            room = room.saturating_sub(tools::stored_bytes(&result.output) + tools::stored_bytes(diff));
            self.started()?.stream(&[Delta::CallFinished(result.clone())])?;
            let mut finished = Arc::unwrap_or_clone(call);
            finished.result = result;
            frontend.event(Event::CallFinished(Box::new(finished)));
        }
        Ok(())
    }

    fn bench(&mut self, interrupt: Interrupt, room: usize) -> Result<Bench> {
        Ok(Bench {
            session: SessionView::clone(self.started()?),
            workspace: self.workspace.clone(),
            readable: self.instructions().readable.as_slice().into(),
            permissions: self.permissions().clone(),
            seen: self.seen.clone(),
            interrupt,
            room,
            result_chars: self.shown_result_chars,
        })
    }

    /// Runs a command of the user's own, and keeps it with its output as a note. What it changes is the user's edit.
    pub fn run_for_user(&mut self, command: &str, in_context: bool, frontend: &mut dyn Frontend) -> Result<()> {
        const NO_TIMEOUT_SECONDS: u32 = 86_400;
        self.started_now()?.store().guard_against_git();
        let bench = Bench { seen: tools::Seen::default(), ..self.bench(frontend.interrupt(), REPLY_OUTPUT_BYTES)? };
        let call = ToolCall::new(
            "",
            "run_shell",
            serde_json::json!({ "command": command, "timeout_secs": NO_TIMEOUT_SECONDS }).to_string(),
        );
        let Some(plan) = tools::plan(&call, &self.toolbox().offer(|_| true), &bench)? else { return Ok(()) };
        let output =
            plan.run(&bench, &mut |_| true).for_model(self.workspace.config().context.tool_output_max_chars as usize);
        let text =
            format!("{} {}\n{output}", if in_context { "$" } else { "$$" }, self.workspace.secrets().mask(command));
        let session = self.started()?;
        let note = session.append(shuvarie::Note::new(text, in_context))?;
        frontend.event(Event::Appended(Box::new(session.node(note)?)));
        Ok(())
    }

    /// `None` if an interrupt came before it started.
    fn run_call(
        &mut self,
        call: &Arc<ToolCall>,
        (reply, index): (NodeId, usize),
        offer: &Offer,
        room: usize,
        frontend: &mut dyn Frontend,
    ) -> Result<Option<ToolResult>> {
        let interrupt = frontend.interrupt();
        if interrupt.is_fired() {
            return Ok(None);
        }
        let bench = self.bench(interrupt.clone(), room)?;
        let view = bench.session.clone();
        let may_write = !files::only_reads(&call.name);
        let plan = match tools::plan(call, offer, &bench) {
            Ok(Some(plan)) => plan,
            Ok(None) => return Ok(None),
            Err(error) => {
                if may_write {
                    self.recorder.begin(&view, reply, index, None, frontend);
                }
                return Ok(Some(bench.failed(&error)));
            }
        };
        let refusal = self.seek_leave(call, &plan, frontend);
        if interrupt.is_fired() {
            return Ok(None);
        }
        if let Some(refusal) = refusal {
            return Ok(Some(ToolResult::new(ToolStatus::Denied, self.workspace.secrets().mask(refusal))));
        }

        if !may_write {
            return self.carry_out(call, plan, &bench, frontend).map(Some);
        }
        if plan.access.is_open_ended() {
            // An earlier command may have made the repository that this one cleans.
            view.store().guard_against_git();
        }
        self.recorder.begin(&view, reply, index, Some(&plan), frontend);
        let result = (!interrupt.is_fired()).then(|| self.carry_out(call, plan, &bench, frontend));
        self.recorder.end(&view, result.is_some(), frontend);
        result.transpose()
    }

    fn carry_out(
        &mut self,
        call: &Arc<ToolCall>,
        plan: Plan,
        bench: &Bench,
        frontend: &mut dyn Frontend,
    ) -> Result<ToolResult> {
        let session = self.started()?;
        session.stream(&[Delta::CallStarted])?;
        frontend.event(Event::CallStarted(Arc::clone(call)));
        let mut saved = Ok(());
        let result = plan.run(bench, &mut |output| {
            saved = session.stream(&[Delta::CallOutput(output.clone())]);
            if saved.is_ok() {
                frontend.event(Event::CallOutput(Arc::clone(call), output));
            }
            saved.is_ok()
        });
        saved?;
        Ok(result)
    }

    /// Returns what the model is told, if the call may not run.
    fn seek_leave(&self, call: &ToolCall, plan: &Plan, frontend: &mut dyn Frontend) -> Option<String> {
        let no_detour = "Do not try it another way; go on without it, or ask.";
        let grants = match self.permissions().judge(&call.name, plan.access, &plan.needs) {
            Verdict::Allow => return None,
            Verdict::Deny(rule) => {
                frontend.event(Event::Denied {
                    call: Box::new(call.clone()),
                    subject: plan.subject.clone(),
                    rule: rule.clone(),
                });
                return Some(format!("The user's rules deny this call ({rule}). {no_detour}"));
            }
            Verdict::Ask(grants) => grants,
        };
        let is_outside = |need: &Need| matches!(need, Need::Read(target) | Need::Write(target) if target.outside);
        let question = Question {
            call: call.id.clone(),
            tool: call.name.clone(),
            access: plan.access,
            outside: !plan.access.is_open_ended() && plan.needs.iter().any(is_outside),
            is_secret: plan.needs.iter().any(|need| matches!(need, Need::Read(target) if target.is_secret)),
            subject: plan.subject.clone(),
            diff: plan.diff.clone(),
            remark: plan.remark.clone(),
            grants,
        };
        match frontend.ask(&question) {
            Answer::No(Some(reason)) => return Some(format!("The user denied this call, and said: {reason}")),
            Answer::No(None) => return Some(format!("The user denied this call. {no_detour}")),
            Answer::Session => self.permissions().remember(question.grants),
            Answer::Once => {}
        }
        None
    }
}
