//! One request for a reply, and its response as deltas.

use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use serde_json::Value;
use shuvarie::{Delta, Usage};
use sse_core::{SseDecoder, SseEvent};

use super::dialect::{Ask, Decoder, Dialect, Incoming};
use super::http::{self, EVENT_BYTES, EndpointClient};
use super::{Failure, FailureKind, Interrupt, Stop, refusal};

/// A local server may read a long prompt for minutes before its first byte, and a model may think as long.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(600);
/// Far more than any model writes at once. Past it, a server is not answering but flooding.
const REPLY_BYTES: usize = 16 << 20;

/// How often Gemini may break one reply off, to go on in a further request.
const MOST_CONTINUATIONS: usize = 16;

type Receive<'a> = &'a mut dyn FnMut(Vec<Delta>) -> bool;

/// `price` fills in the cost of each request that the reply takes.
pub fn send(
    ask: Ask,
    price: impl Fn(Usage) -> Usage,
    interrupt: &Interrupt,
    receive: Receive,
) -> Result<Stop, Failure> {
    let dialect = Dialect::of(ask.endpoint);
    let client = EndpointClient { endpoint: ask.endpoint, interrupt, timeout: SILENCE_TIMEOUT };
    let mut exchange =
        Exchange { client, decoder: dialect.decoder(ask.endpoint.kind), reply: Incoming::default(), receive };
    let (mut sampling, mut usage, mut continuations) = (ask.sampling.clone(), None::<Usage>, 0..MOST_CONTINUATIONS);
    let mut read = loop {
        let response = open(client, dialect, Ask { sampling: &sampling, ..ask });
        let read = response.and_then(|response| exchange.read(response, sampling.whole));
        let reply = &mut exchange.reply;
        usage = [usage, reply.usage.take().map(&price)].into_iter().flatten().reduce(added_up);
        match reply.continuation.take() {
            Some(token)
                if read.is_ok()
                    && reply.reason.as_deref() == Some("CONTINUATION")
                    && continuations.next().is_some() =>
            {
                sampling.extra.insert("continuationToken".to_owned(), token.into());
                (reply.reason, reply.has_ended) = (None, false);
            }
            _ => break read,
        }
    };
    if exchange.reply.reason.is_some() && read.is_ok() {
        exchange.decoder.end(&mut exchange.reply);
        read = exchange.pass_on();
    }
    // A cut request is still paid for, as far as it was counted.
    let Exchange { reply, receive, .. } = exchange;
    if usage.is_some_and(|usage| !receive(vec![Delta::Usage(usage)])) {
        return Err(Failure::interrupted());
    }
    read?;
    Stop::of(&reply.reason.ok_or_else(Failure::cut_stream)?, reply.explanation.as_deref())
}

/// The input is counted once, since it also says how full the window is. The cost covers every request.
fn added_up(earlier: Usage, mut later: Usage) -> Usage {
    later.output += earlier.output;
    later.reasoning += earlier.reasoning;
    later.cost = later.cost.zip(earlier.cost).map(|(later, earlier)| later + earlier);
    later
}

/// OpenAI gives summaries of reasoning only to organisations that it has verified. The others get their reply without.
fn open(client: EndpointClient, dialect: Dialect, ask: Ask) -> Result<Response, Failure> {
    static UNVERIFIED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let unverified = || UNVERIFIED.lock().unwrap_or_else(PoisonError::into_inner);
    let (path, mut body) = dialect.request(ask);
    let asks_unbidden = dialect == Dialect::Responses && !ask.sampling.extra.contains_key("reasoning");
    if !asks_unbidden || !unverified().contains(&ask.endpoint.provider) {
        match client.send(&path, Some(&body)) {
            Err(failure) if asks_unbidden && failure.kind == FailureKind::NoSummaries => {
                unverified().push(ask.endpoint.provider.clone())
            }
            sent => return sent,
        }
    }
    if let Some(fields) = body.as_object_mut() {
        fields.shift_remove("reasoning");
    }
    client.send(&path, Some(&body))
}

struct Exchange<'a> {
    client: EndpointClient<'a>,
    decoder: Box<dyn Decoder>,
    reply: Incoming,
    receive: Receive<'a>,
}

impl Exchange<'_> {
    fn read(&mut self, mut response: Response, is_whole: bool) -> Result<(), Failure> {
        if response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html")) {
            return Err(Failure::not_a_reply(self.client.endpoint));
        }
        let mut next = self.client.wait(SILENCE_TIMEOUT, response.chunk())?;
        // Some servers answer in one piece whatever they are asked.
        if is_whole || next.as_ref().is_some_and(|start| start.starts_with(b"{")) {
            let bytes = self.client.rest(&mut response, next.unwrap_or_default().into(), EVENT_BYTES)?;
            let whole = http::parse(&bytes)?.ok_or_else(|| Failure::not_a_reply(self.client.endpoint))?;
            self.decoder.whole(&whole, &mut self.reply);
            self.note_error(whole);
            return self.pass_on();
        }
        let mut events = SseDecoder::with_limit(NonZeroUsize::new(EVENT_BYTES).expect("the limit is not zero"));
        let mut heard_at = Instant::now();
        while let Some(mut chunk) = next {
            while !self.reply.has_ended
                && self.reply.error.is_none()
                && let Some(event) = events.next(&mut chunk)
            {
                // A server that only says that it is there counts as silent.
                if let SseEvent::Message(event) = event.map_err(|_| Failure::too_large("one event", EVENT_BYTES))?
                    && event.event != "ping"
                {
                    heard_at = Instant::now();
                    self.event(&event.data)?;
                }
            }
            self.pass_on()?;
            let Some(timeout) = SILENCE_TIMEOUT.checked_sub(heard_at.elapsed()) else {
                return Err(Failure::silence(self.client.endpoint));
            };
            if self.reply.has_ended {
                break;
            }
            next = match self.client.wait(timeout, response.chunk()) {
                // Some servers drop the connection once they have given the reason.
                Err(failure) if failure.kind != FailureKind::Interrupted && self.reply.reason.is_some() => None,
                next => next?,
            };
        }
        Ok(())
    }

    fn event(&mut self, data: &str) -> Result<(), Failure> {
        if data.trim() == "[DONE]" {
            self.reply.has_ended = true;
        } else if !data.trim().is_empty() {
            // Passing over it could leave a hole in the text or in a call.
            let unreadable = || Failure::new(FailureKind::Passing { wait: None }, "an event of the reply is not JSON");
            let event = http::parse(data.as_bytes())?.ok_or_else(unreadable)?;
            self.decoder.event(&event, &mut self.reply);
            self.note_error(event);
        }
        Ok(())
    }

    fn note_error(&mut self, body: Value) {
        if !body["error"].is_null() || body["type"] == "error" {
            self.reply.error = Some(body);
        }
    }

    fn pass_on(&mut self) -> Result<(), Failure> {
        if self.reply.bytes() > REPLY_BYTES {
            return Err(Failure::too_large("the reply", REPLY_BYTES));
        }
        if !(self.receive)(self.reply.take()) {
            return Err(Failure::interrupted());
        }
        match &self.reply.error {
            Some(error) => Err(refusal::read(self.client.endpoint, None, &error.to_string(), &HeaderMap::new())),
            None => Ok(()),
        }
    }
}
