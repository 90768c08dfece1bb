//! What the server is to answer, whatever the protocol.

use std::time::Duration;

use serde_json::Value;

#[derive(Clone, Debug)]
pub enum Step {
    Text(String),
    Thought { text: String, signed: bool },
    RedactedThought,
    Call { id: Option<String>, name: String, arguments: String },
    Pause(Duration),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ending {
    #[default]
    Finish,
    LengthLimit,
    Reason(String),
    Cut,
    /// These events, exactly as given.
    Raw(Vec<Value>),
    Hang,
    Overloaded,
    Flood {
        status: u16,
        opening: String,
    },
    Refuse {
        status: u16,
        body: String,
    },
}

/// One response.
#[derive(Clone, Debug, Default)]
pub struct Scripted {
    pub(super) steps: Vec<Step>,
    pub(super) ending: Ending,
    pub(super) headers: Vec<(String, String)>,
    pub(super) usage: Option<(u64, u64)>,
    pub(super) piece_bytes: Option<usize>,
}

impl Scripted {
    /// A reply with nothing in it yet.
    pub fn empty() -> Self {
        Self::default()
    }

    /// A reply of one chunk.
    pub fn says(text: &str) -> Self {
        Self::empty().text(text)
    }

    /// A reply of one call.
    pub fn calls(name: &str, arguments: Value) -> Self {
        Self::empty().call(name, arguments)
    }

    /// A stream of exactly these events.
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        Self::empty().ending(Ending::Raw(events.into_iter().collect()))
    }

    /// An HTTP error with this as its `error`.
    pub fn refusal(status: u16, error: Value) -> Self {
        Self::empty().ending(Ending::Refuse { status, body: serde_json::json!({ "error": error }).to_string() })
    }

    /// An HTTP error with this message.
    pub fn error(status: u16, message: &str) -> Self {
        let body = serde_json::json!({ "error": { "message": message } }).to_string();
        Self::empty().ending(Ending::Refuse { status, body })
    }

    /// A response whose body is `opening` and then letters without end.
    pub fn flood(status: u16, opening: &str) -> Self {
        Self::empty().ending(Ending::Flood { status, opening: opening.to_owned() })
    }

    /// An overload that asks to be retried at once.
    pub fn busy() -> Self {
        Self::error(529, "Overloaded").header("retry-after-ms", "1")
    }

    /// One more chunk of text.
    pub fn text(self, text: &str) -> Self {
        self.step(Step::Text(text.to_owned()))
    }

    /// A block of thinking, signed where the protocol has signatures.
    pub fn thought(self, text: &str) -> Self {
        self.step(Step::Thought { text: text.to_owned(), signed: true })
    }

    /// Thinking that has not reached its signature.
    pub fn half_thought(self, text: &str) -> Self {
        self.step(Step::Thought { text: text.to_owned(), signed: false })
    }

    /// Thinking that the provider withholds.
    pub fn redacted_thought(self) -> Self {
        self.step(Step::RedactedThought)
    }

    /// One more call, with an id of its own.
    pub fn call(self, name: &str, arguments: Value) -> Self {
        self.step(Step::Call { id: None, name: name.to_owned(), arguments: arguments.to_string() })
    }

    /// A call exactly as given, however wrong.
    pub fn raw_call(self, id: &str, name: &str, arguments: &str) -> Self {
        self.step(Step::Call { id: Some(id.to_owned()), name: name.to_owned(), arguments: arguments.to_owned() })
    }

    /// A wait before whatever follows.
    pub fn pause(self, milliseconds: u64) -> Self {
        self.step(Step::Pause(Duration::from_millis(milliseconds)))
    }

    /// Counts other than the server's own, which are a token for four bytes of request and seven for the reply.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: Some((input, output)), ..self }
    }

    /// Streams each call's arguments in pieces of about this size, and not in two halves.
    pub fn in_pieces_of(self, bytes: usize) -> Self {
        Self { piece_bytes: Some(bytes), ..self }
    }

    /// A response header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Ends at the length limit.
    pub fn length_limit(self) -> Self {
        self.ending(Ending::LengthLimit)
    }

    /// Ends with this word for why it stopped.
    pub fn ends_with(self, reason: &str) -> Self {
        self.ending(Ending::Reason(reason.to_owned()))
    }

    /// Closes the connection without an end.
    pub fn cut(self) -> Self {
        self.ending(Ending::Cut)
    }

    /// Falls silent until the client goes. With no steps, not even the headers are sent.
    pub fn hang(self) -> Self {
        self.ending(Ending::Hang)
    }

    /// Ends in an overload error inside the stream.
    pub fn overloaded(self) -> Self {
        self.ending(Ending::Overloaded)
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}
