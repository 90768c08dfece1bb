//! Running a reply's tool calls, in order. Each is committed as started before it runs.

use std::sync::Arc;

use anyhow::Result;
use shuvarie::{Delta, ToolCall, ToolResult, ToolStatus};

use super::permissions::Verdict;
use super::tools::{self, Bench, Offer};
use super::{Answer, Chat, Event, Frontend};

/// What the calls of one reply may store between them, which keeps the node within the engine's limit.
const REPLY_OUTPUT_BYTES: usize = 32 << 20;

impl Chat {
    /// An interrupt leaves the remaining calls without a result.
    pub(super) fn run_calls(&mut self, calls: Vec<ToolCall>, offer: &Offer, frontend: &mut dyn Frontend) -> Result<()> {
        let mut room = REPLY_OUTPUT_BYTES;
        for call in calls.into_iter().map(Arc::new) {
            let Some(result) = self.run_call(&call, offer, room, frontend)? else { break };
            log::info!(
                "call {} of {}: {} after {} ms",
                call.id,
                call.name,
                result.status,
                result.duration_ms.unwrap_or(0)
            );
            let diff_bytes = result.change.as_ref().map_or(0, |change| change.diff.len());
            room = room.saturating_sub(result.output.len() + diff_bytes);
            self.started()?.stream(&[Delta::CallFinished(result.clone())])?;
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
        offer: &Offer,
        room: usize,
        frontend: &mut dyn Frontend,
    ) -> Result<Option<ToolResult>> {
        let interrupt = frontend.interrupt();
        if interrupt.is_fired() {
            return Ok(None);
        }
        let bench =
            Bench { workspace: &self.workspace, readable: &self.instructions.readable, interrupt: &interrupt, room };
        let plan = match tools::plan(call, offer, &bench) {
            Ok(plan) => plan,
            Err(error) => return Ok(Some(bench.failed(&error))),
        };
        let answer = match self.permissions().judge(&plan.question) {
            Verdict::Allow => Answer::Once,
            Verdict::Deny => Answer::No,
            Verdict::Ask => frontend.ask(&plan.question),
        };
        match answer {
            _ if interrupt.is_fired() => return Ok(None),
            Answer::No => {
                let refusal = "The user denied this call. Do not try it another way; go on without it, or ask.";
                return Ok(Some(ToolResult::new(ToolStatus::Denied, refusal)));
            }
            Answer::Session => self.permissions().remember(&plan.question),
            Answer::Once => {}
        }

        let session = self.session.as_mut().ok_or(shuvarie::Error::NoPrompt)?;
        session.stream(&[Delta::CallStarted])?;
        frontend.event(Event::CallStarted(Arc::clone(call)));
        let mut saved = Ok(());
        let result = plan.run(&bench, &mut |output| {
            saved = session.stream(&[Delta::CallOutput(output.clone())]);
            if saved.is_ok() {
                frontend.event(Event::CallOutput(Arc::clone(call), output));
            }
            saved.is_ok()
        });
        saved?;
        Ok(Some(result))
    }
}
