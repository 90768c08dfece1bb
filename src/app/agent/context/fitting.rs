//! Building the next request, measuring it, and making it fit the model's window.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::Result;
use serde::Serialize;
use shuvarie::request::{self, Prelude, Request, Size, estimate_tokens};
use shuvarie::{Content, Context, Kind, Node, NodeId, Part, SessionView};

use crate::agent::remarks::first_day;
use crate::agent::tools::{Offer, Seen};
use crate::agent::turn::news;
use crate::agent::{Event, Frontend, Setup, Turn};
use crate::display;
use crate::provider::{Interrupt, Model, Window, WindowSource};

/// The most text that is read for one request or summary. No window comes near it.
pub(super) const CONTEXT_BYTES: u64 = 64 << 20;
/// The most that is read only to say how full the window is.
const GLANCE_BYTES: u64 = 4 << 20;
const HEAVIEST_LISTED: usize = 8;
const COMPACT_AT_PERCENT: u64 = 70;
const KEEP_PERCENT: u64 = 30;
const SUGGEST_AT_TOKENS: u64 = 256_000;
/// How often in a row compaction may leave a request over the threshold before a turn stops trying it.
const MOST_FUTILE_TRIES: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fullness {
    pub tokens: u64,
    pub window: u32,
}

impl Fullness {
    pub fn percent(self) -> u64 {
        self.tokens * 100 / u64::from(self.window.max(1))
    }
}

/// What the next request holds.
#[derive(Clone, Debug, Serialize)]
pub struct ContextReport {
    pub model: String,
    pub window: u32,
    pub window_source: WindowSource,
    pub tokens: u64,
    pub compacts_at: u64,
    pub breakdown: Size,
    /// The nodes that go word for word.
    pub nodes: usize,
    /// The older nodes that were not even read, there being far too many.
    pub nodes_not_counted: u64,
    pub has_summary: bool,
    pub instruction_files: Vec<PathBuf>,
    /// The nodes that take most of it, heaviest first.
    pub heaviest: Vec<Weight>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Weight {
    pub node: NodeId,
    pub kind: Kind,
    pub tokens: u64,
    pub preview: String,
    pub has_results: bool,
}

/// What one turn has learned about fitting, so that it never tries the same thing in a loop.
#[derive(Default)]
pub struct Fitting {
    /// How often the provider has refused this request as too long.
    pub overflows: u32,
    /// Whether it has just done so.
    pub must_shrink: bool,
    futile_tries: u32,
    summariser_failed: bool,
    has_warned: bool,
    /// Whether the turn knows which files the model has seen.
    pub has_loaded_seen: bool,
}

fn share(window: Window, percent: u64) -> u64 {
    u64::from(window.tokens) * percent / 100
}

impl Setup {
    /// How full the window is. This may ask the server and load the catalogue, the first time.
    pub fn fullness(&self, session: Option<&SessionView>, interrupt: &Interrupt) -> Result<Fullness> {
        let report = self.report(session, GLANCE_BYTES, interrupt)?;
        Ok(Fullness { tokens: report.tokens, window: report.window })
    }

    /// What the next request of `session` would hold, under these options.
    pub fn context_report(&self, session: Option<&SessionView>, interrupt: &Interrupt) -> Result<ContextReport> {
        self.report(session, CONTEXT_BYTES, interrupt)
    }

    fn report(&self, session: Option<&SessionView>, budget: u64, interrupt: &Interrupt) -> Result<ContextReport> {
        let model = self.model()?;
        let tools = self.offer(&model, session.map(SessionView::has_summary).transpose()?.unwrap_or(false));
        let window = self.windows.of(&model, &self.workspace, interrupt);
        let read = |session: &SessionView| session.clipped_context(None, budget, self.result_chars(window));
        let context = session.map(read).transpose()?.unwrap_or_default();
        let mut size = self.build((&model, &tools), window, &context, session, interrupt).size;
        if context.nodes.is_empty() {
            size.messages = 0;
        }
        Ok(ContextReport {
            model: model.to_string(),
            window: window.tokens,
            window_source: window.source,
            tokens: size.total(),
            compacts_at: share(window, COMPACT_AT_PERCENT),
            breakdown: size,
            nodes: context.nodes.len(),
            nodes_not_counted: context.omitted,
            has_summary: context.summary.is_some(),
            heaviest: heaviest(&context, self.result_chars(window)),
            instruction_files: self.instructions().files.iter().map(|(path, _)| path.clone()).collect(),
        })
    }

    fn build(
        &self,
        (model, tools): (&Model, &Offer),
        window: Window,
        context: &Context,
        session: Option<&SessionView>,
        interrupt: &Interrupt,
    ) -> Request {
        let system = self.instructions().system_prompt(&self.workspace, self.scene(), first_day(session));
        let prelude = Prelude::new(self.workspace.secrets().mask(system), tools.specs());
        let mut target = model.target();
        target.result_chars = self.result_chars(window);
        request::build(context, prelude, &target, &mut |attachment| {
            let store = session.expect("only a session has attachments").store();
            self.learned.rendered.block(attachment, model, store, interrupt)
        })
    }

    /// At four characters a token, one result takes a quarter of the window at most, so a compaction can keep it.
    pub(super) fn result_chars(&self, window: Window) -> usize {
        self.workspace.config().context.tool_output_max_chars.min(window.tokens) as usize
    }
}

impl Turn {
    /// The model's window, for a request that is about to be made.
    pub(super) fn window(&self, interrupt: &Interrupt) -> Window {
        let look_up = || self.setup.windows.of(&self.model, &self.setup.workspace, interrupt);
        let window = look_up();
        if window.source != WindowSource::Fallback || !self.model.tells_window_late() {
            return window;
        }
        self.model.load(interrupt);
        look_up()
    }

    /// The context that ends on the tip. The budget counts only what a request would hold.
    pub(super) fn context(&self, window: Window) -> Result<Context> {
        Ok(self.branch.clipped_context(CONTEXT_BYTES, self.setup.result_chars(window))?)
    }

    fn request(&self, tools: &Offer, window: Window, context: &Context, frontend: &dyn Frontend) -> Request {
        self.setup.build((&self.model, tools), window, context, Some(self.branch.session()), &frontend.interrupt())
    }

    /// How many tokens a compaction keeps word for word.
    pub(super) fn tokens_to_keep(&self, window: Window) -> u64 {
        share(window, KEEP_PERCENT).min(self.setup.workspace.config().context.keep_recent_tokens.into())
    }

    /// Where to cut `context` so that at most `keep` tokens follow.
    pub(super) fn cut_point(&self, context: &Context, window: Window, keep: u64) -> usize {
        context.cut_point(keep, |node| weigh(node, self.setup.result_chars(window)))
    }

    /// The next request, after compacting if it would fill too much of the window.
    pub(in crate::agent) fn fitted_request(
        &mut self,
        tools: &mut Offer,
        fitting: &mut Fitting,
        frontend: &mut dyn Frontend,
    ) -> Result<Request> {
        let window = self.window(&frontend.interrupt());
        let request = self.shrunk_request(tools, window, fitting, frontend)?;
        // It is still sent, as the size is an estimate. But some servers cut it without a word.
        if request.size.total() > window.tokens.into() && !std::mem::replace(&mut fitting.has_warned, true) {
            let [tokens, window] = [request.size.total(), window.tokens.into()].map(display::grouped);
            frontend.event(Event::Warning(format!(
                "This request takes about {tokens} tokens of a window of {window}, so the model may not see all of it."
            )));
        }
        Ok(request)
    }

    fn shrunk_request(
        &mut self,
        tools: &mut Offer,
        window: Window,
        fitting: &mut Fitting,
        frontend: &mut dyn Frontend,
    ) -> Result<Request> {
        let threshold = share(window, COMPACT_AT_PERCENT);
        self.shown_result_chars = self.setup.result_chars(window);
        let mut context = self.context(window)?;
        if !std::mem::replace(&mut fitting.has_loaded_seen, true) {
            self.seen = Seen::of(&context, &self.setup.workspace);
        }
        self.given_instructions = news::instructions_in(&context);
        let mut request = self.request(tools, window, &context, frontend);
        let must_shrink = std::mem::take(&mut fitting.must_shrink);
        if request.size.total() <= threshold && context.omitted == 0 && !must_shrink {
            self.suggest_compacting(request.size.total(), frontend);
            fitting.futile_tries = 0;
            return Ok(request);
        }

        // After an overflow the estimate has proved too low, so each time keeps half of what it would have.
        let history = request.size.total().saturating_sub(request.size.fixed());
        let keep = if must_shrink {
            self.tokens_to_keep(window).min(history / 2) >> (fitting.overflows - 1)
        } else {
            self.tokens_to_keep(window)
        };
        let cut = self.cut_point(&context, window, keep);
        let is_futile = request.size.fixed() > threshold || fitting.futile_tries >= MOST_FUTILE_TRIES;
        if is_futile && !std::mem::replace(&mut fitting.has_warned, true) {
            frontend.event(Event::Warning(futility(&request.size, window)));
        }
        fitting.summariser_failed |= self.compaction_failed_lately()?;
        if (cut > 0 || context.omitted > 0) && !is_futile && !fitting.summariser_failed {
            match self.compact_at(&context, cut, None, frontend) {
                Ok(_) => {
                    // A summary voids the prompt cache anyway, so the tools may change with it.
                    *tools = self.setup.offer(&self.model, true);
                    context = self.context(window)?;
                    self.given_instructions = news::instructions_in(&context);
                    request = self.request(tools, window, &context, frontend);
                    fitting.futile_tries += u32::from(request.size.total() > threshold);
                    return Ok(request);
                }
                Err(error) if frontend.interrupt().is_fired() || error.is::<shuvarie::Error>() => return Err(error),
                Err(error) => {
                    fitting.summariser_failed = true;
                    frontend.event(Event::Warning(format!("Compaction failed, and changed nothing: {error}")));
                    self.note_failed_compaction(&error, frontend)?;
                }
            }
        }

        // No summary is to be had. This request alone goes without the oldest turns, if it has to.
        let has_to = fitting.summariser_failed || fitting.overflows > 0 || request.size.total() > share(window, 90);
        let room = threshold.saturating_sub(request.size.fixed() + request.size.summary);
        let cut = if fitting.overflows > 0 {
            self.cut_point(&context, window, keep.min(room))
        } else {
            self.cut_point(&context, window, room.max(keep.min(share(window, 10))))
        };
        let cut = cut.min(context.nodes.len().saturating_sub(1));
        if has_to && cut > 0 {
            context.omit(cut);
            let left_out = display::count(context.omitted, "message");
            frontend.event(Event::Warning(format!(
                "This request leaves out the oldest turns ({left_out}). They are still stored."
            )));
            request = self.request(tools, window, &context, frontend);
        }
        Ok(request)
    }

    fn suggest_compacting(&mut self, tokens: u64, frontend: &mut dyn Frontend) {
        if tokens >= SUGGEST_AT_TOKENS && !self.setup.learned.has_suggested_compacting.swap(true, Ordering::Relaxed) {
            let tokens = display::tokens(tokens);
            frontend.event(Event::Notice(format!(
                "The context holds about {tokens} tokens. /compact would make replies quicker and cheaper."
            )));
        }
    }
}

fn futility(size: &Size, window: Window) -> String {
    let [fixed, summary, window] = [size.fixed(), size.summary, window.tokens.into()].map(display::grouped);
    let with_summary = if size.summary > 0 { format!(" and the summary {summary}") } else { String::new() };
    format!(
        "Compacting cannot make enough room, so it has stopped: the system prompt, instruction files and tools take \
         {fixed} tokens{with_summary} of a window of {window}. Shorten the instruction files, offer fewer tools, or use \
         a model with a larger window."
    )
}

fn heaviest(context: &Context, result_chars: usize) -> Vec<Weight> {
    let mut weighed: Vec<(u64, &Node)> = context.nodes.iter().map(|node| (weigh(node, result_chars), node)).collect();
    weighed.sort_by_key(|(tokens, _)| std::cmp::Reverse(*tokens));
    let describe = |(tokens, node): (u64, &Node)| {
        let call = node.content.calls().max_by_key(|call| call.result.output.len());
        let text = call.map_or_else(|| node.content.text(), |call| format!("{} {}", call.name, call.subject()).into());
        let preview = display::clean_line(&display::shorten(text.trim(), 80));
        Weight { node: node.id, kind: node.content.kind(), tokens, preview, has_results: call.is_some() }
    };
    weighed.into_iter().take(HEAVIEST_LISTED).map(describe).collect()
}

/// About what a node adds to a request.
fn weigh(node: &Node, result_chars: usize) -> u64 {
    const TOKENS_AN_ATTACHMENT: u64 = 1500;
    let prose = match &node.content {
        Content::Prompt(prompt) => estimate_tokens(prompt.expanded.as_ref().unwrap_or(&prompt.text)),
        Content::Reply(reply) => (reply.parts.iter())
            .map(|part| match part {
                Part::Text(text) => estimate_tokens(text),
                Part::Call(call) => {
                    estimate_tokens(&call.arguments) + estimate_tokens(&call.result.for_model(result_chars))
                }
                _ => 0,
            })
            .sum(),
        other => estimate_tokens(&other.text()),
    };
    let attached = node.content.attachments().into_iter();
    prose + attached.map(|file| if file.is_image() { TOKENS_AN_ATTACHMENT } else { file.size / 4 }).sum::<u64>()
}
