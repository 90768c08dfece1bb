//! The turn loop: request, stream, run the calls, and again until the model has no more to do.
//!
//! Commit, then show. A failure never takes anything back: what had arrived stays as a cut reply, and the next
//! request goes on from there in the same turn. Only the model ever issues a call again.

use anyhow::Result;
use shuvarie::{Delta, Node, Prompt, Reply, ReplyState, Session, ToolCall, ToolResult, ToolStatus};

use super::fitting::Fitting;
use super::permissions::Verdict;
use super::retry::Backoff;
use super::tools::{self, Bench, Progress};
use super::{Answer, Chat, Event, Frontend, media};
use crate::explain::failure;
use crate::provider::request::Request;
use crate::provider::{Failure, Model, Stop, Trouble};

const MOST_OVERFLOWS: u32 = 3;
/// A turn that has made this many requests is going round in circles. It can be continued.
const MOST_REQUESTS: u32 = 500;
/// What the calls of one reply may store between them, which keeps the node within the engine's limit.
const REPLY_OUTPUT_BYTES: usize = 32 << 20;

/// How a turn ended, short of an error.
#[derive(Clone, Debug, PartialEq)]
pub enum TurnEnd {
    Complete,
    Interrupted,
    /// It stopped early for this reason, and can be continued.
    Stopped(String),
}

/// What came of one request.
enum Step {
    /// The model has results to see.
    RanCalls,
    Ended(TurnEnd),
    Failed(Failure),
}

impl Chat {
    /// Stores `prompt`, which makes the session if it is the first, and runs its turn.
    pub fn send(&mut self, prompt: Prompt, frontend: &mut dyn Frontend) -> Result<TurnEnd> {
        self.store_prompt(prompt)?;
        self.answer_prompt(frontend)
    }

    /// The first half of [`send`](Self::send). With no model to answer it, nothing is stored.
    pub fn store_prompt(&mut self, prompt: Prompt) -> Result<()> {
        self.model()?;
        match &mut self.session {
            Some(session) => drop(session.append(prompt)?),
            None => self.session = Some(self.create(None, Some(prompt))?),
        }
        Ok(())
    }

    /// The second half of [`send`](Self::send).
    pub fn answer_prompt(&mut self, frontend: &mut dyn Frontend) -> Result<TurnEnd> {
        let model = self.model()?;
        self.announce_prompt(frontend)?;
        self.run_turn(&model, frontend)
    }

    /// Goes on with a turn that was cut.
    pub fn continue_turn(&mut self, frontend: &mut dyn Frontend) -> Result<TurnEnd> {
        let model = self.model()?;
        let session = self.started()?;
        if !session.turn_is_cut()? {
            return Err(failure("there is no cut turn to continue", "give a prompt, or replay the last one"));
        }
        frontend.event(Event::Session(session.id()));
        self.run_turn(&model, frontend)
    }

    /// Forks before the active path's last prompt, and runs it again.
    pub fn replay(&mut self, frontend: &mut dyn Frontend) -> Result<TurnEnd> {
        let model = self.model()?;
        let moved = self.moving(|session| Ok(session.replay().map(|_| None)?))?;
        frontend.event(Event::Moved);
        self.announce_prompt(frontend)?;
        moved.notice.into_iter().for_each(|notice| frontend.event(Event::Notice(notice)));
        self.run_turn(&model, frontend)
    }

    fn announce_prompt(&mut self, frontend: &mut dyn Frontend) -> Result<()> {
        let session = self.started()?;
        session.store().sync()?;
        frontend.event(Event::Session(session.id()));
        session.last(1)?.into_iter().for_each(|prompt| frontend.event(Event::Appended(prompt)));
        Ok(())
    }

    fn run_turn(&mut self, model: &Model, frontend: &mut dyn Frontend) -> Result<TurnEnd> {
        let ended = self.take_steps(model, frontend);
        let synced = self.started()?.store().sync();
        let end = match ended {
            Err(error)
                if error.downcast_ref::<Failure>().is_some_and(|failure| failure.trouble == Trouble::Interrupted) =>
            {
                TurnEnd::Interrupted
            }
            ended => ended?,
        };
        synced?;
        if end == TurnEnd::Complete {
            self.title_if_due(frontend)?;
        }
        Ok(end)
    }

    fn take_steps(&mut self, model: &Model, frontend: &mut dyn Frontend) -> Result<TurnEnd> {
        let (mut fitting, mut backoff) = (Fitting::default(), Backoff::new(self));
        for _ in 0..MOST_REQUESTS {
            let request = self.fitted_request(model, &mut fitting, frontend)?;
            if frontend.interrupt().is_fired() {
                return Ok(TurnEnd::Interrupted);
            }
            let failure = match self.step(model, &request, frontend)? {
                Step::Ended(end) => return Ok(end),
                Step::Failed(failure) => failure,
                Step::RanCalls => {
                    (backoff, fitting.overflows) = (Backoff::new(self), 0);
                    continue;
                }
            };
            match failure.trouble {
                Trouble::Overflow { window } if fitting.overflows < MOST_OVERFLOWS && request.messages.len() > 1 => {
                    window.into_iter().for_each(|tokens| self.learn_window(model, tokens));
                    (fitting.overflows, fitting.must_shrink) = (fitting.overflows + 1, true);
                }
                Trouble::Media if request.has_media() && self.refuses_media.insert(model.to_string()) => {
                    frontend.event(Event::Warning(format!(
                        "{failure}. Going on without images, and with PDFs as their text."
                    )));
                }
                Trouble::Media => {
                    // Leaving them out did not help, so they were not the cause.
                    self.refuses_media.remove(&model.to_string());
                    return Err(failure.into());
                }
                _ => backoff.wait(failure, frontend)?,
            }
        }
        Ok(TurnEnd::Stopped(format!("it has made {MOST_REQUESTS} requests")))
    }

    /// One request, as one reply node.
    fn step(&mut self, model: &Model, request: &Request, frontend: &mut dyn Frontend) -> Result<Step> {
        let mut reply = Reply::default();
        (reply.provider, reply.model) = (model.provider().map(str::to_owned), Some(model.name.clone()));
        (reply.scene, reply.prefix) = (self.scene().map(|scene| scene.name.clone()), Some(request.prefix.clone()));
        let mut sampling = self.options().sampling();
        // An image comes as one huge event, which a stream is very slow to read.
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
            Ok(Stop::Finished) => self.run_calls(&mut open, frontend),
            // Its last call may be half written, so none of them runs.
            Ok(Stop::Early(why)) => Ok(Step::Ended(TurnEnd::Stopped(why))),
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
            Ok(Step::Ended(TurnEnd::Stopped(why))) => session.cut_reply(why),
            Ok(Step::Failed(failure)) => session.cut_reply(&failure.message),
            Err(error) => session.cut_reply(&error.to_string()),
        };
        if let Ok(node) = &sealed {
            open.announce(frontend);
            frontend.event(Event::Sealed(node.clone()));
            self.save_media(node, frontend);
        }
        let (step, sealed) = (outcome?, sealed?);
        if sealed.content.as_reply().is_some_and(|reply| reply.state == ReplyState::Complete && reply.parts.is_empty())
        {
            frontend.event(Event::Notice("The model's reply was empty.".to_owned()));
        }
        Ok(step)
    }

    fn run_calls(&mut self, open: &mut OpenReply, frontend: &mut dyn Frontend) -> Result<Step> {
        let mut room = REPLY_OUTPUT_BYTES;
        for call in std::mem::take(&mut open.calls) {
            let Some(result) = self.run_call(&call, room, open, frontend)? else { break };
            room =
                room.saturating_sub(result.output.len() + result.change.as_ref().map_or(0, |change| change.diff.len()));
            open.add(vec![Delta::CallFinished(result)], self.started()?, frontend)?;
        }
        Ok(if frontend.interrupt().is_fired() { Step::Ended(TurnEnd::Interrupted) } else { Step::RanCalls })
    }

    /// `None` if an interrupt came before it started.
    fn run_call(
        &mut self,
        call: &ToolCall,
        room: usize,
        open: &mut OpenReply,
        frontend: &mut dyn Frontend,
    ) -> Result<Option<ToolResult>> {
        let interrupt = frontend.interrupt();
        if interrupt.is_fired() {
            return Ok(None);
        }
        let workspace = self.workspace().clone();
        let bench = Bench {
            workspace: &workspace,
            readable: &self.instructions.readable,
            secrets: &self.secrets,
            interrupt: &interrupt,
            room,
        };
        let offered: Vec<&tools::Tool> = tools::ALL.iter().filter(|tool| self.options().includes(tool.name)).collect();
        let plan = match tools::plan(call, &offered, &bench) {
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
        open.add(vec![Delta::CallStarted], session, frontend)?;
        let mut saved = Ok(());
        let progress: Progress = &mut |output| {
            saved = open.add(vec![Delta::CallOutput(output)], session, frontend);
            saved.is_ok()
        };
        let result = plan.run(&bench, progress);
        saved.map(|()| Some(result))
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
        self.calls.extend(
            deltas.iter().filter_map(|delta| if let Delta::Call(call) = delta { Some(call.clone()) } else { None }),
        );
        self.announce(frontend);
        frontend.event(Event::Streamed(deltas));
        Ok(())
    }

    fn announce(&mut self, frontend: &mut dyn Frontend) {
        self.unannounced.take().into_iter().for_each(|node| frontend.event(Event::Opened(node)));
    }
}
