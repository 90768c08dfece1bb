//! The turn loop: request, stream, run the calls, and again until the model has no more to do.
//!
//! Commit, then show. A failure never takes anything back: what had arrived stays as a cut reply, and the next
//! request goes on from there in the same turn. Only the model ever issues a call again.

mod approval;
mod calls;
pub mod news;
pub mod recorder;
mod repetition;
mod retry;
mod side_request;
pub mod steer;
#[cfg(test)]
mod tests;
mod title;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use shuvarie::request::Request;
use shuvarie::{Branch, Delta, Kind, Node, NodeId, Reply, ReplyState, SessionView, ToolCall};

use self::recorder::Recorder;
use self::repetition::Repetition;
use self::retry::Backoff;
use super::context::fitting::Fitting;
use super::tools::{Offer, Seen};
use super::{Event, Frontend, Role, Setup};
use crate::provider::{EarlyStop, Failure, FailureKind, Model, Stop};

const MOST_PAUSES: usize = 5;
const MOST_OVERFLOWS: u32 = 3;
/// A turn that has made this many requests is going round in circles. It can be continued.
const MOST_REQUESTS: u32 = 500;
/// For an attempt or a worker, which nobody watches.
const MOST_UNWATCHED_REQUESTS: u32 = 100;

/// How a turn ended, short of an error.
#[derive(Clone, Debug, PartialEq)]
pub enum TurnEnd {
    Complete,
    Interrupted,
    /// It stopped early for this reason, and can be continued.
    Stopped(EarlyStop),
    /// The model would have gone on, and was held up for this reason. It can be continued.
    Paused(String),
}

/// What came of one request.
enum Step {
    /// The model has results to see.
    RanCalls,
    /// The provider broke it off, to go on in the next.
    Paused,
    Ended(TurnEnd),
    Failed(Failure),
}

/// One model at work on one branch, in one folder. Any number can run at once, each on its own thread.
pub struct Turn {
    /// Its workspace is this turn's folder.
    pub(super) setup: Setup,
    pub(super) branch: Branch,
    pub(super) model: Model,
    pub(super) recorder: Recorder,
    pub(super) seen: Seen,
    /// How much of a result the last request showed.
    pub(super) shown_result_chars: usize,
    /// The paths that calls have read or written since the last request.
    worked_on: Vec<PathBuf>,
    pub(super) given_instructions: HashSet<String>,
}

/// In dollars, as far as prices are known.
pub(super) fn spent(session: &SessionView) -> Result<f64> {
    Ok(session.spending()?.iter().filter_map(|model| model.usage.cost).sum())
}

/// Reports a stored prompt, once it would outlast a power cut.
pub fn announce_prompt(session: &SessionView, prompt: NodeId, frontend: &mut dyn Frontend) -> Result<()> {
    session.store().sync()?;
    frontend.event(Event::Session(session.id()));
    report_appended(session, prompt, frontend)
}

pub fn report_appended(session: &SessionView, node: NodeId, frontend: &mut dyn Frontend) -> Result<()> {
    frontend.event(Event::Appended(Box::new(session.node(node)?)));
    Ok(())
}

impl Turn {
    /// `folder` is the project, or a copy of it.
    pub fn new(setup: &Setup, branch: Branch, folder: &Path, model: Model) -> Self {
        let setup = setup.in_folder(folder);
        let recorder = Recorder::new(&setup.workspace);
        let (seen, worked_on, given_instructions) = Default::default();
        Self { setup, branch, model, recorder, seen, shown_result_chars: 0, worked_on, given_instructions }
    }

    /// Asks the model for what follows the branch's tip, until it has no more to do.
    pub fn run(&mut self, frontend: &mut dyn Frontend) -> Result<TurnEnd> {
        let has_tools = !self.model.is_echo() && self.setup.options.included_tools.as_deref() != Some("none");
        if has_tools && self.setup.role == Role::Main {
            self.ensure_sandbox_works(frontend);
            for warning in self.setup.toolbox.servers.wait(&frontend.interrupt()) {
                frontend.event(Event::Warning(warning));
            }
        }
        let ended = self.take_steps(frontend);
        self.recorder.pass_warnings(frontend);
        let synced = self.branch.session().store().sync();
        let end = match ended {
            Err(error) if Failure::kind_of(&error) == Some(FailureKind::Interrupted) => TurnEnd::Interrupted,
            ended => ended?,
        };
        synced?;
        Ok(end)
    }

    fn last_node(&self) -> Result<Option<Node>> {
        Ok(self.branch.tip().map(|tip| self.branch.session().node(tip)).transpose()?)
    }

    fn take_steps(&mut self, frontend: &mut dyn Frontend) -> Result<TurnEnd> {
        let prompt = self.last_node()?.filter(|last| last.content.kind() == Kind::Prompt).map(|last| last.id);
        let tools = &mut self.setup.offer(&self.model, self.branch.has_summary()?);
        let mut fitting = Fitting::default();
        let mut backoff = Backoff::new(&self.setup);
        let (mut repetition, mut pauses) = (Repetition::default(), 0);
        let most = if self.setup.role == Role::Main { MOST_REQUESTS } else { MOST_UNWATCHED_REQUESTS };
        for made in 0..most {
            if made > 0 && self.take_steering(frontend)? {
                repetition = Repetition::default();
                // The new prompt may have attached files.
                fitting.has_loaded_seen = false;
            }
            if let Some(why) = self.overspending()? {
                return Ok(TurnEnd::Paused(why));
            }
            self.pass_on_news(frontend)?;
            let request = self.fitted_request(tools, &mut fitting, frontend);
            // Not sooner, as the scan would take processors from building the request.
            if made == 0 && self.setup.role == Role::Main {
                self.recorder.checkpoint(self.branch.session(), prompt);
            }
            let request = request?;
            if frontend.interrupt().is_fired() {
                return Ok(TurnEnd::Interrupted);
            }
            let step = self.step(tools, &request, frontend)?;
            pauses =
                if matches!(step, Step::RanCalls) { 0 } else { pauses + usize::from(matches!(step, Step::Paused)) };
            let failure = match step {
                Step::Paused if pauses == MOST_PAUSES => {
                    return Ok(TurnEnd::Paused(format!("the provider broke off {pauses} replies in a row")));
                }
                Step::Ended(end) => return Ok(end),
                Step::Failed(failure) => failure,
                Step::RanCalls if let Some(why) = self.last_node()?.and_then(|reply| repetition.follow(&reply)) => {
                    return Ok(TurnEnd::Paused(why));
                }
                Step::RanCalls | Step::Paused => {
                    backoff = Backoff::new(&self.setup);
                    fitting.overflows = 0;
                    continue;
                }
            };
            match failure.kind {
                FailureKind::Overflow { window }
                    if fitting.overflows < MOST_OVERFLOWS && request.messages.len() > 1 =>
                {
                    self.setup.windows.learn(&self.model, window);
                    fitting.overflows += 1;
                    fitting.must_shrink = true;
                }
                FailureKind::Media if self.setup.learned.rendered.leave_out_for(&self.model, &request) => {
                    frontend.event(Event::Warning(format!(
                        "{failure}. Going on without images, and with PDFs as their text."
                    )));
                }
                _ => {
                    self.setup.windows.forget_guess(&self.model);
                    backoff.wait(failure, frontend)?
                }
            }
        }
        Ok(TurnEnd::Paused(format!("it has made {most} requests")))
    }

    fn overspending(&self) -> Result<Option<String>> {
        let Some(limit) = self.setup.spending_limit else { return Ok(None) };
        let is_over = spent(self.branch.session())? >= limit;
        Ok(is_over.then(|| "the limit on spending was reached".to_owned()))
    }

    /// One request, as one reply node.
    fn step(&mut self, tools: &Offer, request: &Request, frontend: &mut dyn Frontend) -> Result<Step> {
        let model = &self.model;
        let mut reply = Reply::default();
        reply.provider = model.provider().map(str::to_owned);
        reply.model = Some(model.name.clone());
        reply.scene = self.setup.scene().map(|scene| scene.name.clone());
        reply.prefix = Some(request.prefix.clone());
        let mut sampling = self.setup.options.sampling();
        // Servers that draw often cannot stream.
        sampling.whole |= self.setup.options.stream.is_none()
            && (model.name.contains("image") || sampling.extra.contains_key("modalities"));
        sampling.cache_key = Some(self.branch.session().id().to_string());
        let id = self.branch.open_reply(reply)?;
        let mut open = OpenReply { unannounced: Some(self.branch.session().node(id)?), calls: Vec::new() };

        frontend.event(Event::Requesting);
        let mut saved = Ok(());
        let outcome = model.send(request, &sampling, &frontend.interrupt(), &mut |deltas| {
            saved = open.add(deltas, &mut self.branch, frontend);
            saved.is_ok()
        });
        let outcome = saved.and_then(|()| match outcome {
            Ok(Stop::Finished) if open.calls.is_empty() => Ok(Step::Ended(TurnEnd::Complete)),
            Ok(Stop::Finished) => {
                self.run_calls(id, std::mem::take(&mut open.calls), tools, frontend)?;
                Ok(if frontend.interrupt().is_fired() { Step::Ended(TurnEnd::Interrupted) } else { Step::RanCalls })
            }
            // Its last call may be half written, so none of them runs.
            Ok(Stop::Early(why)) => Ok(Step::Ended(TurnEnd::Stopped(why))),
            Ok(Stop::Paused) => Ok(Step::Paused),
            Err(failure) if failure.kind == FailureKind::Interrupted => Ok(Step::Ended(TurnEnd::Interrupted)),
            Err(failure) => Ok(Step::Failed(failure)),
        });

        let sealed = match &outcome {
            Ok(Step::Failed(_)) if open.unannounced.is_some() => {
                return self.branch.discard_reply().map_err(Into::into).and(outcome);
            }
            Ok(Step::RanCalls | Step::Ended(TurnEnd::Complete)) => self.branch.finish_reply(),
            Ok(Step::Ended(TurnEnd::Interrupted)) => self.branch.cut_reply("interrupted"),
            Ok(Step::Ended(TurnEnd::Stopped(why))) => self.branch.cut_reply(&why.to_string()),
            Ok(Step::Ended(TurnEnd::Paused(why))) => self.branch.cut_reply(why),
            Ok(Step::Paused) => self.branch.cut_reply("the provider paused it"),
            Ok(Step::Failed(failure)) => self.branch.cut_reply(&failure.message),
            Err(error) => self.branch.cut_reply(&error.to_string()),
        };
        if let Ok(node) = &sealed {
            open.announce(frontend);
            frontend.event(Event::Sealed(Box::new(node.clone())));
            self.save_media(node, frontend);
        }
        let (step, sealed) = (outcome?, sealed?);
        if sealed.content.as_reply().is_some_and(|reply| reply.state == ReplyState::Complete && reply.parts.is_empty())
        {
            frontend.event(Event::Notice("The model's reply was empty.".to_owned()));
        }
        Ok(step)
    }

    fn save_media(&self, node: &Node, frontend: &mut dyn Frontend) {
        if self.setup.options.save_media != Some(true) {
            return;
        }
        let store = self.branch.session().store();
        for image in node.content.attachments().into_iter().filter(|attachment| attachment.is_image()) {
            frontend.event(
                match super::saved_media::save(
                    image,
                    self.setup.options.media_dir.as_deref(),
                    store,
                    &self.setup.workspace,
                ) {
                    Ok(path) => Event::Notice(format!("Saved {}", path.display())),
                    Err(error) => Event::Warning(format!("An image was not written to a file: {error}")),
                },
            );
        }
    }
}

/// The reply in hand.
struct OpenReply {
    /// Its node, until the first delta: a request that is refused outright leaves nothing, on screen or stored.
    unannounced: Option<Node>,
    calls: Vec<ToolCall>,
}

impl OpenReply {
    fn add(&mut self, deltas: Vec<Delta>, branch: &mut Branch, frontend: &mut dyn Frontend) -> Result<()> {
        branch.stream(&deltas)?;
        for delta in &deltas {
            if let Delta::Call(call) = delta {
                self.calls.push(call.clone());
            }
        }
        self.announce(frontend);
        frontend.event(Event::Streamed(deltas));
        Ok(())
    }

    fn announce(&mut self, frontend: &mut dyn Frontend) {
        if let Some(node) = self.unannounced.take() {
            frontend.event(Event::Opened(Box::new(node)));
        }
    }
}
