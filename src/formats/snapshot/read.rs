//! Reading a snapshot in two passes. The first checks all of it and notes where each message and call lies; the
//! second fetches them again, parents first, for the writer. Neither holds more than one message's text.

use std::io::Read;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::kept::SnapshotText;
use super::message;
use super::order::{self, Link, Order};
use super::wire::{self, Call, EXTRAS_VERSION, FORMAT, Message, Scroll, SessionExtras};
use crate::formats::import::scanner::{Fault, Scanner, Span, mend_surrogates};
use crate::store::load::{Header, Record};
use crate::tree::RequestId;
use crate::{Anchor, Error, Place, Purpose, Result, Spend, TitleSource};

const WINDOW_BYTES: usize = 64 << 10;

/// If `text` is a snapshot, its `format`, or 0 if it has none. It reads no further than it takes to tell.
pub fn format_of(text: impl Read) -> Option<u64> {
    let mut scanner = Scanner::new(text);
    let (mut format, mut has_session, mut has_messages) = (None, false, false);
    let mut scan = || -> Result<(), Fault> {
        let mut members = scanner.open(b'{')?;
        while format.is_none()
            && let Some(key) = scanner.next_key(&mut members)?
        {
            has_session |= key == "session" && scanner.peek()? == Some(b'{');
            has_messages |= key == "messages";
            if key == "format" {
                format = scanner.value::<serde_json::Value>()?.0.as_u64();
            } else {
                scanner.skip()?;
            }
        }
        Ok(())
    };
    // Whichever reader gets the text reports what is wrong with it.
    let _ = scan();
    format.or((has_session && has_messages).then_some(0))
}

/// The first pass: what has been seen of a session so far.
#[derive(Default)]
pub struct Collector {
    links: Vec<Link>,
    spans: Vec<Span>,
    /// Each call's message, its `seq` and where it lies.
    calls: Vec<(u64, u64, Span)>,
    /// What messages without a ledger spent, by index.
    spent: Vec<(usize, Spend)>,
    ledger: Vec<Spend>,
    extras: Option<SessionExtras>,
    pub scroll: Scroll,
}

impl Collector {
    pub fn message(&mut self, mut message: Message, span: Span) -> Result<(), String> {
        let link = Link::of(&message);
        message::attachments(&mut message).map_err(|fault| format!("in message {}, {fault}", message.id))?;
        self.links.push(link);
        if let Some(usage) = message.usage().filter(|_| message.shuvarie.is_none()) {
            let purpose = if message.summary { Purpose::Summary } else { Purpose::Reply };
            let (model, scene) = (message.model_code.take(), message.scene.take());
            self.spent.push((self.spans.len(), Spend { model, scene, ..Spend::new(purpose, usage) }));
        }
        self.spans.push(span);
        Ok(())
    }

    pub fn call(&mut self, call: &Call, span: Span) {
        self.calls.push((call.message_id, call.seq, span));
    }

    /// Ends the first pass over `text`. What does not fit the tree is set right, and listed as a fault.
    pub fn finish(
        mut self,
        path: &Path,
        text: SnapshotText,
        session: wire::Session,
    ) -> Result<(Snapshot, Vec<String>)> {
        let mut order = order::order(&self.links).map_err(|detail| broken(path, detail))?;
        let mut faults = std::mem::take(&mut order.faults);
        self.calls.sort_by_key(|&(message, seq, _)| (message, seq));
        let mut strays: Vec<u64> = self.calls.iter().map(|call| call.0).collect();
        strays.retain(|message| !order.index_of.contains_key(message));
        strays.dedup();
        faults.extend(strays.iter().map(|message| format!("a tool call's message {message} is missing")));
        let leaf = match session.leaf_id {
            Some(0) => None,
            None => order.newest,
            Some(leaf) => order.index_of.get(&leaf).copied().or_else(|| {
                faults.push(format!("the leaf, message {leaf}, is missing"));
                order.newest
            }),
        };

        let time = |time: Option<i64>| time.and_then(|time| Timestamp::from_millisecond(time).ok());
        let (created_at, updated_at) = (time(session.created_at), time(session.updated_at));
        let mut ledger = self.ledger;
        ledger.extend(self.spent.into_iter().map(|(index, spend)| Spend {
            id: RequestId::derived(&[session.id.0.as_bytes(), &order.placed[index].node.0]),
            at: updated_at.or(created_at).unwrap_or_default(),
            provider: session.provider.clone(),
            model: spend.model.or_else(|| session.model.clone()),
            ..spend
        }));
        let extras = self.extras.unwrap_or_else(|| SessionExtras {
            // It cannot be told from a title that the user set, so nothing may overwrite it unasked.
            title_source: TitleSource::User,
            meta: Some(json!({ "source": { "format": "shuvarie-0.5", "scene": session.scene } })),
            place: Place { draft: String::new(), anchor: anchor(&self.scroll, &order, leaf) },
            ..SessionExtras::default()
        });
        let header = Header {
            tombstones: Default::default(),
            revision: Default::default(),
            id: session.id,
            title: Some((session.title.clone(), extras.title_source)),
            name: extras.name,
            created_at,
            updated_at,
            origin: extras.origin,
            options: extras.options,
            meta: extras.meta,
            leaf: leaf.map(|leaf| order.placed[leaf].node),
            redo: extras.redo,
            place: Some(extras.place),
            ledger,
        };
        let numbers = self.links.iter().map(|link| link.id).collect();
        let body = Body { path: path.to_owned(), text, session, order, numbers, spans: self.spans, calls: self.calls };
        Ok((Snapshot { header, body }, faults))
    }
}

fn anchor(scroll: &Scroll, order: &Order, leaf: Option<usize>) -> Option<Anchor> {
    let (depth, row) = scroll.anchor.filter(|_| !scroll.sticky)?;
    let path: Vec<usize> = std::iter::successors(leaf, |&index| order.placed[index].parent).collect();
    let index = path.into_iter().rev().nth(depth.try_into().ok()?)?;
    Some(Anchor { node: order.placed[index].node, row: row.try_into().ok()? })
}

/// A snapshot that has passed every check.
pub struct Snapshot {
    pub header: Header,
    pub body: Body,
}

pub struct Body {
    path: PathBuf,
    text: SnapshotText,
    session: wire::Session,
    order: Order,
    numbers: Vec<u64>,
    spans: Vec<Span>,
    calls: Vec<(u64, u64, Span)>,
}

impl Snapshot {
    /// A snapshot is taken whole or not at all: half of one would pass for the session, and hide what it lacks.
    pub fn read(path: &Path, file: Option<&Path>, text: impl Read, format: u64) -> Result<Self> {
        match format {
            FORMAT => {}
            0 => return Err(broken(path, format!("its `format` is not the number {FORMAT}"))),
            found => return Err(Error::Newer { path: path.to_owned(), found }),
        }
        let mut collector = Collector::default();
        let mut text = SnapshotText::new(path, file, text)?;
        let session = scan(path, &mut Scanner::new(text.whole().map_err(Error::at(path))?), &mut collector);
        let session = session.map_err(|fault| fault.into_error(|detail| broken(path, detail)))?;
        let (snapshot, faults) = collector.finish(path, text, session)?;
        faults.into_iter().next().map_or(Ok(snapshot), |fault| Err(broken(path, fault)))
    }
}

fn scan(path: &Path, scanner: &mut Scanner<impl Read>, collector: &mut Collector) -> Result<wire::Session, Fault> {
    let (mut session, mut has_messages) = (None, false);
    let mut members = scanner.open(b'{')?;
    while let Some(key) = scanner.next_key(&mut members)? {
        has_messages |= key == "messages";
        match key.as_str() {
            "session" => session = Some(scanner.value()?.0),
            "scroll" => collector.scroll = scanner.value::<Option<_>>()?.0.unwrap_or_default(),
            "shuvarie" => {
                let (extras, _) = scanner.value::<serde_json::Value>()?;
                if let Some(found) = extras["version"].as_u64().filter(|found| *found > EXTRAS_VERSION) {
                    return Err(Fault::Refused(Error::Newer { path: path.to_owned(), found }));
                }
                collector.extras = Some(serde_json::from_value(extras).map_err(|error| scanner.fault(error))?);
            }
            "messages" => scanner.each(|message, span| collector.message(message, span))?,
            "tool_calls" => scanner.each(|call, span| {
                collector.call(&call, span);
                Ok(())
            })?,
            "shuvarie_ledger" => scanner.each(|spend, _| {
                collector.ledger.push(spend);
                Ok(())
            })?,
            _ => scanner.skip()?,
        }
    }
    match session {
        _ if scanner.peek()?.is_some() => Err(scanner.fault("there is more after its end")),
        Some(session) if has_messages => Ok(session),
        Some(_) => Err(scanner.fault("it has no `messages`")),
        None => Err(scanner.fault("it has no `session`")),
    }
}

impl Body {
    pub fn nodes(&self) -> u64 {
        self.spans.len() as u64
    }

    /// The second pass.
    pub fn records(mut self) -> impl Iterator<Item = Result<Record>> + Send {
        let mut among_messages = Window::default();
        let mut among_calls = Window::default();
        std::mem::take(&mut self.order.sequence).into_iter().map(move |index| {
            let (number, placed) = (self.numbers[index], self.order.placed[index]);
            let message = among_messages.fetch(&self.path, &mut self.text, self.spans[index])?;
            let calls = &self.calls[self.calls.partition_point(|call| call.0 < number)..];
            let calls = calls.iter().take_while(|call| call.0 == number);
            let calls = calls.map(|call| among_calls.fetch(&self.path, &mut self.text, call.2));
            let calls = calls.collect::<Result<_>>()?;
            let ids = (placed.node, placed.parent.map(|parent| self.order.placed[parent].node));
            message::to_record(message, calls, &self.session, ids).map_err(|detail| broken(&self.path, detail))
        })
    }
}

/// A part of the text. Messages mostly come in the order that they lie in, and so do calls.
#[derive(Default)]
struct Window {
    start: u64,
    bytes: Vec<u8>,
}

impl Window {
    fn fetch<T: DeserializeOwned>(&mut self, path: &Path, text: &mut SnapshotText, span: Span) -> Result<T> {
        let end = self.start + self.bytes.len() as u64;
        if span.start < self.start || span.start + span.length as u64 > end {
            // In a file that is in another order, reading ahead would be wasted.
            let is_next = (self.start..end + WINDOW_BYTES as u64).contains(&span.start);
            let length = if is_next { span.length.max(WINDOW_BYTES) } else { span.length };
            self.start = span.start;
            self.bytes.clear();
            text.read(path, span.start, length, &mut self.bytes)?;
        }
        let from = (span.start - self.start) as usize;
        let cut_short = || Error::at(path)(std::io::ErrorKind::UnexpectedEof);
        let bytes = self.bytes.get_mut(from..from + span.length).ok_or_else(cut_short)?;
        let mut value = serde_json::from_slice(bytes);
        if value.is_err() && mend_surrogates(bytes) {
            value = serde_json::from_slice(bytes);
        }
        value.map_err(Error::at(path))
    }
}

fn broken(path: &Path, detail: String) -> Error {
    Error::BrokenSnapshot { path: path.to_owned(), detail }
}
