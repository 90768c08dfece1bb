//! The turn loop: request, stream, run the calls, and again until the model has no more to do.
//!
//! Commit, then show. A failure never takes anything back: what had arrived stays as a cut reply, and the next
//! request goes on from there in the same turn. Only the model ever issues a call again.

use anyhow::Result;
use shuvarie::request::Request;
use shuvarie::{Delta, Kind, Node, Note, Prompt, Reply, ReplyState, Session, SessionView, ToolCall};

use super::fitting::{Fitting, Recipient};
use super::repetition::Repetition;
use super::retry::Backoff;
use super::{Chat, Event, Frontend, media};
use crate::error::failure;
use crate::provider::{Failure, Stop, Trouble};

const MOST_OVERFLOWS: u32 = 3;
/// A turn that has made this many requests is going round in circles. It can be continued.
const MOST_REQUESTS: u32 = 500;

/// How a turn ended, short of an error.
#[derive(Clone, Debug, PartialEq)]
pub enum TurnEnd {
    Complete,
    Interrupted,
    /// It stopped early for this reason, and can be continued.
    Stopped(String),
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

impl Chat {
    /// Stores `prompt`, which makes the session if it is the first. With no model to answer it, nothing is stored.
    pub fn store_prompt(&mut self, mut prompt: Prompt) -> Result<()> {
        self.model()?;
        if self.session.is_none() {
            self.session = Some(self.create(None, Some(prompt))?);
            return self.recover_files().map(drop);
        }
        let files = self.recover_files()?;
        let leaf = self.started()?.leaf()?;
        prompt.remark = self.remark_on_files(files.as_ref(), leaf);
        self.recorder.reuse(files);
        prompt.attachments.splice(..0, std::mem::take(&mut self.taken_back));
        Ok(self.started()?.append(prompt).map(drop)?)
    }

    /// Reports the prompt that is the leaf, once it would outlast a power cut.
    pub fn announce_prompt(&mut self, frontend: &mut dyn Frontend) -> Result<()> {
        if let Ok(model) = self.model() {
            model.expect_request();
        }
        let session = self.started()?;
        session.store().sync()?;
        frontend.event(Event::Session(session.id()));
        if let Some(prompt) = session.last(1)?.pop() {
            frontend.event(Event::Appended(Box::new(prompt)));
        }
        Ok(())
    }

    /// Goes on with a turn that was cut.
    pub fn continue_turn(&mut self, frontend: &mut dyn Frontend) -> Result<TurnEnd> {
        self.model()?;
        let session = self.started()?;
        if !session.turn_is_cut()? {
            return Err(failure("there is no cut turn to continue", "give a prompt, or replay the last one"));
        }
        frontend.event(Event::Session(session.id()));
        let leaf = session.leaf()?;
        let files = self.recover_files()?;
        if let Some(remark) = self.remark_on_files(files.as_ref(), leaf) {
            let session = self.started()?;
            let note = session.append(Note::new(remark, true))?;
            frontend.event(Event::Appended(Box::new(session.node(note)?)));
        }
        self.run_turn(frontend)
    }

    /// Asks the model for what follows the leaf, until it has no more to do.
    pub fn run_turn(&mut self, frontend: &mut dyn Frontend) -> Result<TurnEnd> {
        let session = SessionView::clone(self.started()?);
        if !self.model()?.is_echo() && self.options().included_tools.as_deref() != Some("none") {
            for warning in self.toolbox().servers.wait(&frontend.interrupt()) {
                frontend.event(Event::Warning(warning));
            }
        }
        let ended = self.take_steps(&session, frontend);
        self.recorder.pass_warnings(frontend);
        self.passing_model = None;
        let synced = self.started()?.store().sync();
        let end = match ended {
            Err(error) if Failure::trouble_of(&error) == Some(Trouble::Interrupted) => TurnEnd::Interrupted,
            ended => ended?,
        };
        synced?;
        if end == TurnEnd::Complete {
            self.title_if_due(frontend)?;
        }
        Ok(end)
    }

    fn take_steps(&mut self, session: &SessionView, frontend: &mut dyn Frontend) -> Result<TurnEnd> {
        let prompt = session.last(1)?.pop().filter(|leaf| leaf.content.kind() == Kind::Prompt).map(|leaf| leaf.id);
        let to = &mut self.recipient(Some(session))?;
        let mut fitting = Fitting::default();
        let mut backoff = Backoff::new(self);
        let mut repetition = Repetition::default();
        for made in 0..MOST_REQUESTS {
            if made > 0 && self.take_steering(frontend)? {
                repetition = Repetition::default();
            }
            let request = self.fitted_request(to, &mut fitting, frontend);
            // Not sooner, as the scan would take processors from building the request.
            if made == 0 {
                self.recorder.checkpoint(session, prompt);
            }
            let request = request?;
            if frontend.interrupt().is_fired() {
                return Ok(TurnEnd::Interrupted);
            }
            let failure = match self.step(to, &request, frontend)? {
                Step::Ended(end) => return Ok(end),
                Step::Failed(failure) => failure,
                Step::RanCalls
                    if let Some(why) = session.last(1)?.pop().and_then(|reply| repetition.follow(&reply)) =>
                {
                    return Ok(TurnEnd::Paused(why));
                }
                Step::RanCalls | Step::Paused => {
                    backoff = Backoff::new(self);
                    fitting.overflows = 0;
                    continue;
                }
            };
            match failure.trouble {
                Trouble::Overflow { window } if fitting.overflows < MOST_OVERFLOWS && request.messages.len() > 1 => {
                    self.windows.learn(&to.model, window);
                    fitting.overflows += 1;
                    fitting.must_shrink = true;
                }
                Trouble::Media if self.rendered.leave_out_for(&to.model, &request) => {
                    frontend.event(Event::Warning(format!(
                        "{failure}. Going on without images, and with PDFs as their text."
                    )));
                }
                _ => backoff.wait(failure, frontend)?,
            }
        }
        Ok(TurnEnd::Paused(format!("it has made {MOST_REQUESTS} requests")))
    }

    /// One request, as one reply node.
    fn step(&mut self, to: &Recipient, request: &Request, frontend: &mut dyn Frontend) -> Result<Step> {
        let model = &to.model;
        let mut reply = Reply::default();
        reply.provider = model.provider().map(str::to_owned);
        reply.model = Some(model.name.clone());
        reply.scene = self.scene().map(|scene| scene.name.clone());
        reply.prefix = Some(request.prefix.clone());
        let mut sampling = self.options().sampling();
        // Servers that draw often cannot stream.
        sampling.whole |= self.options().stream.is_none()
            && (model.name.contains("image") || sampling.extra.contains_key("modalities"));
        let session = self.started()?;
        sampling.cache_key = Some(session.id().to_string());
        let id = session.open_reply(reply)?;
        let mut open = OpenReply { unannounced: Some(session.node(id)?), calls: Vec::new() };

        frontend.event(Event::Requesting);
        let mut saved = Ok(());
        let outcome = model.send(request, &sampling, &frontend.interrupt(), &mut |deltas| {
            saved = open.add(deltas, session, frontend);
            saved.is_ok()
        });
        let outcome = saved.and_then(|()| match outcome {
            Ok(Stop::Finished) if open.calls.is_empty() => Ok(Step::Ended(TurnEnd::Complete)),
            Ok(Stop::Finished) => {
                self.run_calls(id, std::mem::take(&mut open.calls), &to.tools, frontend)?;
                Ok(if frontend.interrupt().is_fired() { Step::Ended(TurnEnd::Interrupted) } else { Step::RanCalls })
            }
            // Its last call may be half written, so none of them runs.
            Ok(Stop::Early(why)) => Ok(Step::Ended(TurnEnd::Stopped(why))),
            Ok(Stop::Paused) => Ok(Step::Paused),
            Err(failure) if failure.trouble == Trouble::Interrupted => Ok(Step::Ended(TurnEnd::Interrupted)),
            Err(failure) => Ok(Step::Failed(failure)),
        });

        let session = self.started()?;
        let sealed = match &outcome {
            Ok(Step::Failed(_)) if open.unannounced.is_some() => {
                return session.discard_reply().map_err(Into::into).and(outcome);
            }
            Ok(Step::RanCalls | Step::Ended(TurnEnd::Complete)) => session.finish_reply(),
            Ok(Step::Ended(TurnEnd::Interrupted)) => session.cut_reply("interrupted"),
            Ok(Step::Ended(TurnEnd::Stopped(why) | TurnEnd::Paused(why))) => session.cut_reply(why),
            Ok(Step::Paused) => session.cut_reply("the provider paused it"),
            Ok(Step::Failed(failure)) => session.cut_reply(&failure.message),
            Err(error) => session.cut_reply(&error.to_string()),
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
        let Some(session) = self.session().filter(|_| self.options().save_media == Some(true)) else { return };
        for image in node.content.attachments().into_iter().filter(|attachment| attachment.is_image()) {
            frontend.event(
                match media::save(image, self.options().media_dir.as_deref(), session.store(), self.workspace()) {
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
    fn add(&mut self, deltas: Vec<Delta>, session: &mut Session, frontend: &mut dyn Frontend) -> Result<()> {
        session.stream(&deltas)?;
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
