//! Running a reply's tool calls, in order. Each is committed as started before it runs.

use std::sync::Arc;

use anyhow::Result;
use shuvarie::{Delta, NodeId, ToolCall, ToolResult, ToolStatus, files};

use super::Turn;
use crate::agent::permissions::{Need, Verdict};
use crate::agent::tools::{self, Offer, Plan, ToolContext};
use crate::agent::{Answer, Event, Frontend, Question};

impl Turn {
    /// An interrupt leaves the remaining calls without a result.
    pub(super) fn run_calls(
        &mut self,
        reply: NodeId,
        calls: Vec<ToolCall>,
        offer: &Offer,
        frontend: &mut dyn Frontend,
    ) -> Result<()> {
        let mut room = tools::REPLY_OUTPUT_BYTES;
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
            self.branch.stream(&[Delta::CallFinished(result.clone())])?;
            let mut finished = Arc::unwrap_or_clone(call);
            finished.result = result;
            frontend.event(Event::CallFinished(Box::new(finished)));
        }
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
        let context = ToolContext {
            seen: self.seen.clone(),
            room,
            result_chars: self.shown_result_chars,
            ..ToolContext::new(&self.setup, self.branch.session(), interrupt.clone())
        };
        let view = context.session.clone();
        let may_write = !files::only_reads(&call.name);
        let plan = match tools::plan(call, offer, &context) {
            Ok(Some(plan)) => plan,
            Ok(None) => return Ok(None),
            Err(error) => {
                if may_write {
                    self.recorder.begin(&view, reply, index, None, frontend);
                }
                return Ok(Some(context.failed(&error)));
            }
        };
        let refusal = self.ask_permission(call, &plan, frontend);
        if interrupt.is_fired() {
            return Ok(None);
        }
        if let Some(refusal) = refusal {
            return Ok(Some(ToolResult::new(ToolStatus::Denied, self.setup.workspace.secrets().mask(refusal))));
        }

        if !may_write {
            return self.carry_out(call, plan, &context, frontend).map(Some);
        }
        if plan.access.is_open_ended() {
            // An earlier command may have made the repository that this one cleans.
            view.store().guard_against_git();
        }
        self.recorder.begin(&view, reply, index, Some(&plan), frontend);
        let result = (!interrupt.is_fired()).then(|| self.carry_out(call, plan, &context, frontend));
        self.recorder.end(&view, result.is_some(), frontend);
        result.transpose()
    }

    fn carry_out(
        &mut self,
        call: &Arc<ToolCall>,
        plan: Plan,
        context: &ToolContext,
        frontend: &mut dyn Frontend,
    ) -> Result<ToolResult> {
        self.branch.stream(&[Delta::CallStarted])?;
        frontend.event(Event::CallStarted(Arc::clone(call)));
        let mut saved = Ok(());
        let result = plan.run(context, &mut |output| {
            saved = self.branch.stream(&[Delta::CallOutput(output.clone())]);
            if saved.is_ok() {
                frontend.event(Event::CallOutput(Arc::clone(call), output));
            }
            saved.is_ok()
        });
        saved?;
        Ok(result)
    }

    /// Returns what the model is told, if the call may not run.
    fn ask_permission(&self, call: &ToolCall, plan: &Plan, frontend: &mut dyn Frontend) -> Option<String> {
        let no_detour = "Do not try it another way; go on without it, or ask.";
        let grants = match self.setup.permissions.judge(&call.name, plan.access, &plan.needs) {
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
            turn: frontend.turn(),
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
            Answer::Session => self.setup.permissions.remember(question.grants),
            Answer::Once => {}
        }
        None
    }
}
