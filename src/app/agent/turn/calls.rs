//! Running a reply's tool calls, in order. Each is committed as started before it runs, but for workers, which only read
//! and so can start together.

use std::sync::{Arc, mpsc};

use anyhow::Result;
use shuvarie::{Delta, NodeId, ToolCall, ToolResult, ToolStatus, files};

use super::Turn;
use super::approval::Approval;
use crate::agent::commands::output::stored_bytes;
use crate::agent::permissions::{Access, Need};
use crate::agent::tools::delegate::{DELEGATE, MOST_AT_ONCE};
use crate::agent::tools::{self, Offer, Plan, Progress, ToolContext};
use crate::agent::{Event, Frontend};

/// What a call has come to before it runs.
enum Prepared {
    Ready(Box<Plan>),
    Failed(ToolResult),
    Refused(ToolResult),
    Interrupted,
}

impl Turn {
    /// An interrupt leaves the remaining calls without a result.
    pub(super) fn run_calls(
        &mut self,
        reply: NodeId,
        calls: Vec<ToolCall>,
        offer: &Offer,
        frontend: &mut dyn Frontend,
    ) -> Result<()> {
        let calls = Vec::from_iter(calls.into_iter().map(Arc::new));
        let mut context = ToolContext {
            caller: Some((self.model.clone(), reply)),
            seen: self.seen.clone(),
            result_chars: self.shown_result_chars,
            ..ToolContext::new(&self.setup, self.branch.session(), frontend.interrupt())
        };
        let mut index = 0;
        while index < calls.len() && !context.interrupt.is_fired() {
            let workers =
                calls[index..].iter().take(MOST_AT_ONCE).take_while(|call| call.name == DELEGATE.name).count();
            if workers > 1 {
                self.run_together(&calls[index..index + workers], offer, &mut context, frontend)?;
            } else if let Some(result) = self.run_call(&calls[index], (reply, index), offer, &context, frontend)? {
                self.finish(&calls[index], result, &mut context, frontend)?;
            }
            index += workers.max(1);
        }
        Ok(())
    }

    fn prepare(
        &mut self,
        call: &ToolCall,
        offer: &Offer,
        context: &ToolContext,
        frontend: &mut dyn Frontend,
    ) -> Prepared {
        let plan = match tools::plan(call, offer, context) {
            Ok(Some(plan)) => plan,
            Ok(None) => return Prepared::Interrupted,
            Err(error) => return Prepared::Failed(context.failed(&error)),
        };
        match self.get_approval(call, &plan, frontend) {
            _ if context.interrupt.is_fired() => Prepared::Interrupted,
            Approval::InAnotherMode => self.prepare(call, offer, context, frontend),
            Approval::Refused(why) => {
                Prepared::Refused(ToolResult::new(ToolStatus::Denied, context.workspace().secrets().mask(why)))
            }
            Approval::Given => {
                self.worked_on.extend(plan.needs.iter().filter_map(|need| match need {
                    Need::Read(target) | Need::Write(target) => Some(target.real.clone()),
                    _ => None,
                }));
                Prepared::Ready(Box::new(plan))
            }
        }
    }

    /// `None` if an interrupt came before it started.
    fn run_call(
        &mut self,
        call: &Arc<ToolCall>,
        (reply, index): (NodeId, usize),
        offer: &Offer,
        context: &ToolContext,
        frontend: &mut dyn Frontend,
    ) -> Result<Option<ToolResult>> {
        let (view, may_write) = (&context.session, !files::only_reads(&call.name));
        let plan = match self.prepare(call, offer, context, frontend) {
            Prepared::Ready(plan) => plan,
            Prepared::Interrupted => return Ok(None),
            Prepared::Failed(result) if may_write => {
                self.recorder.begin(view, reply, index, None, frontend);
                return Ok(Some(result));
            }
            Prepared::Failed(result) | Prepared::Refused(result) => return Ok(Some(result)),
        };
        if !may_write {
            return self.carry_out(call, frontend, |progress| plan.run(context, progress)).map(Some);
        }
        let access = plan.access;
        if access.is_open_ended() {
            // An earlier command may have made the repository that this one cleans.
            view.store().guard_against_git();
        }
        self.recorder.begin(view, reply, index, Some(&plan), frontend);
        let run = |progress: Progress| plan.run(context, progress);
        let result = (!context.interrupt.is_fired()).then(|| self.carry_out(call, frontend, run));
        self.recorder.end(view, result.is_some(), frontend);
        for path in self
            .setup
            .sandbox
            .running()
            .filter(|_| access == Access::RunSandboxed)
            .iter()
            .flat_map(|it| it.unprotected())
        {
            let warning =
                format!("{} has appeared, and decides what runs later. Look at it before you go on.", path.display());
            frontend.event(Event::Warning(warning));
        }
        result.transpose()
    }

    /// They run at once, and are shown and stored one after another.
    fn run_together(
        &mut self,
        calls: &[Arc<ToolCall>],
        offer: &Offer,
        context: &mut ToolContext,
        frontend: &mut dyn Frontend,
    ) -> Result<()> {
        let prepared = Vec::from_iter(calls.iter().map(|call| self.prepare(call, offer, context, frontend)));
        let shared = &ToolContext { room: context.room / calls.len(), ..context.clone() };
        std::thread::scope(|scope| {
            let start = |prepared| match prepared {
                Prepared::Ready(plan) => {
                    let (sender, output) = mpsc::channel();
                    Some(Ok((scope.spawn(move || plan.run(shared, &mut |text| sender.send(text).is_ok())), output)))
                }
                Prepared::Failed(result) | Prepared::Refused(result) => Some(Err(result)),
                Prepared::Interrupted => None,
            };
            for (call, started) in calls.iter().zip(Vec::from_iter(prepared.into_iter().map_while(start))) {
                let result = match started {
                    Ok((thread, output)) => self.carry_out(call, frontend, |progress| {
                        output.into_iter().all(progress);
                        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                    })?,
                    Err(result) => result,
                };
                self.finish(call, result, context, frontend)?;
            }
            Ok(())
        })
    }

    fn carry_out(
        &mut self,
        call: &Arc<ToolCall>,
        frontend: &mut dyn Frontend,
        run: impl FnOnce(Progress) -> ToolResult,
    ) -> Result<ToolResult> {
        self.branch.stream(&[Delta::CallStarted])?;
        frontend.event(Event::CallStarted(Arc::clone(call)));
        let mut saved = Ok(());
        let result = run(&mut |output| {
            saved = self.branch.stream(&[Delta::CallOutput(output.clone())]);
            if saved.is_ok() {
                frontend.event(Event::CallOutput(Arc::clone(call), output));
            }
            saved.is_ok()
        });
        saved?;
        Ok(result)
    }

    fn finish(
        &mut self,
        call: &ToolCall,
        result: ToolResult,
        context: &mut ToolContext,
        frontend: &mut dyn Frontend,
    ) -> Result<()> {
        log::info!("call {} of {}: {} after {} ms", call.id, call.name, result.status, result.duration_ms.unwrap_or(0));
        let diff = result.change.as_ref().map_or("", |change| &change.diff);
        context.room = context.room.saturating_sub(stored_bytes(&result.output) + stored_bytes(diff));
        self.branch.stream(&[Delta::CallFinished(result.clone())])?;
        let mut finished = call.clone();
        finished.result = result;
        frontend.event(Event::CallFinished(Box::new(finished)));
        Ok(())
    }
}
