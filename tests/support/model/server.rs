//! A model server on loopback that answers from a script, and refuses what the real services refuse.
//!
//! A refused request also fails the test when the server is dropped, whatever the program made of the refusal.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::script::{Ending, Scripted};
use super::{strict, wait_until, wire};

/// A wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Chat completions.
    OpenAi,
    /// Messages.
    Anthropic,
    /// OpenAI's Responses.
    Responses,
    /// Gemini.
    Google,
}

impl Protocol {
    /// The two that most servers speak.
    pub const BOTH: [Self; 2] = [Self::OpenAi, Self::Anthropic];
    /// All that the program speaks.
    pub const ALL: [Self; 4] = [Self::OpenAi, Self::Anthropic, Self::Responses, Self::Google];

    /// The id of its provider in a connected sandbox.
    pub fn name(self) -> &'static str {
        ["chat", "claude", "responses", "gemini"][self as usize]
    }

    fn kind(self) -> &'static str {
        ["openai-compat", "anthropic", "openai-responses", "google"][self as usize]
    }

    fn at(path: &str) -> Option<Self> {
        let marks = ["/v1/chat/completions", "/v1/messages", "/v1/responses", "enerateContent"];
        Self::ALL.into_iter().find(|protocol| path.contains(marks[*protocol as usize]))
    }
}

/// A request for a reply.
#[derive(Clone, Debug)]
pub struct Received {
    /// How it was sent.
    pub protocol: Protocol,
    /// Where it was sent, without the host.
    pub path: String,
    /// Its header lines, in lower case.
    pub headers: String,
    /// Its body, as it was sent.
    pub text: String,
    /// The same, parsed.
    pub body: Value,
}

impl Received {
    /// Whether it asks for a summary.
    pub fn is_summary(&self) -> bool {
        self.text.contains("You summarise a conversation")
    }

    /// The server's count of it.
    pub fn tokens(&self) -> u64 {
        self.text.len().div_ceil(4) as u64
    }
}

type Responder = Box<dyn FnMut(&Received) -> Scripted + Send>;

#[derive(Default)]
struct State {
    script: VecDeque<Scripted>,
    responder: Option<Responder>,
    window: Option<u64>,
    tells_window: bool,
    requests: Vec<Received>,
    other_requests: Vec<(String, Value)>,
    violations: Vec<String>,
    is_closed: bool,
}

/// The server. It stops when dropped.
pub struct Server {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Server {
    /// The key that a connected sandbox sends.
    pub const KEY: &str = "test-key-5f1c09aa7be2";

    /// Until it is given a script, it answers `reply 1`, `reply 2` and so on.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = Arc::clone(&server.state);
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten().take_while(|_| !state.lock().unwrap().is_closed) {
                let state = Arc::clone(&state);
                // A client that goes away is no fault of the server's.
                std::thread::spawn(move || drop(serve(connection, &state)));
            }
        });
        server
    }

    /// Its base URL.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// A `connections.kdl` that defines a provider for each protocol, named after it, and makes one active with the
    /// model `mock`. That model has a window of 100,000 tokens and costs $1 and $2 a million.
    pub fn connections(&self, active: Protocol) -> String {
        let provider = |protocol: Protocol| {
            let (id, kind, url) = (protocol.name(), protocol.kind(), self.url());
            format!("provider id=\"{id}\" {{ kind \"{kind}\"; base-url \"{url}\"; api-key \"{}\" }}\n", Self::KEY)
        };
        let providers: String = Protocol::ALL.map(provider).concat();
        let models = "models { model \"mock\" { context-window 100000; input-price 1; output-price 2 } }";
        format!("active {{ provider \"{}\"; model \"mock\" }}\nproviders {{\n{providers}}}\n{models}\n", active.name())
    }

    /// Answers the next requests with these, in order.
    pub fn script(&self, replies: impl IntoIterator<Item = Scripted>) {
        self.state().script.extend(replies);
    }

    /// Answers with this whenever the script has run out.
    pub fn respond(&self, responder: impl FnMut(&Received) -> Scripted + Send + 'static) {
        self.state().responder = Some(Box::new(responder));
    }

    /// Refuses requests of more tokens than this as too long. With `tell`, it reports the window as llama.cpp does.
    pub fn limit_window(&self, tokens: u64, tell: bool) {
        let mut state = self.state();
        (state.window, state.tells_window) = (Some(tokens), tell);
    }

    /// Every request for a reply so far.
    pub fn requests(&self) -> Vec<Received> {
        self.state().requests.clone()
    }

    /// The latest of those.
    pub fn last(&self) -> Received {
        self.state().requests.last().expect("no request has come").clone()
    }

    /// The path and body of every other request.
    pub fn other_requests(&self) -> Vec<(String, Value)> {
        self.state().other_requests.clone()
    }

    /// Waits until so many requests for a reply have come.
    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) {
        wait_until("a request", || self.state().requests.len() >= count);
    }

    /// Takes the reasons for which requests were refused, so that they no longer fail the test.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut self.state().violations)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state().is_closed = true;
        let _wake_the_listener = TcpStream::connect(self.address);
        let violations = self.take_violations();
        assert!(violations.is_empty() || std::thread::panicking(), "the server refused requests: {violations:#?}");
    }
}

fn serve(mut connection: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    connection.set_nodelay(true)?;
    let mut reader = BufReader::new(connection.try_clone()?);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default().to_owned();
    let headers = head.join("\n").to_lowercase();
    let length = headers.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut bytes = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut bytes)?;
    let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();

    let Some(protocol) = Protocol::at(&path) else {
        let answer = aside(&path, &body, &state.lock().unwrap());
        state.lock().unwrap().other_requests.push((path, body));
        return respond_whole(
            &mut connection,
            if answer.is_some() { 200 } else { 404 },
            &[],
            &answer.unwrap_or_default().to_string(),
        );
    };
    let received = Received { protocol, path, headers, text: String::from_utf8_lossy(&bytes).into_owned(), body };
    let (number, reply) = decide(&received, &mut state.lock().unwrap());
    match &reply.ending {
        Ending::Refuse { status, body } => return respond_whole(&mut connection, *status, &reply.headers, body),
        Ending::Flood { status, opening } => {
            write!(connection, "HTTP/1.1 {status} Scripted\r\ncontent-type: application/json\r\n\r\n{opening}")?;
            return std::iter::repeat(&vec![b'a'; 1 << 20]).try_for_each(|letters| connection.write_all(letters));
        }
        Ending::Hang if reply.steps.is_empty() => {}
        _ if received.body["stream"] == false => {
            return respond_whole(&mut connection, 200, &[], &wire::whole(&received, &reply, number).to_string());
        }
        _ => {
            connection.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")?;
            wire::stream(&received, &reply, number, &mut connection)?;
        }
    }
    if reply.ending == Ending::Hang {
        io::copy(&mut reader, &mut io::sink())?;
    }
    Ok(())
}

fn decide(received: &Received, state: &mut State) -> (usize, Scripted) {
    state.requests.push(received.clone());
    let number = state.requests.len();
    let reply = if let Err(violation) = strict::check(received) {
        state.violations.push(format!("request {number}: {violation}\n{:.3000}", received.text));
        Scripted::error(400, &violation)
    } else if state.window.is_some_and(|window| received.tokens() > window) {
        let is_anthropic = received.protocol == Protocol::Anthropic;
        Scripted::error(
            400,
            if is_anthropic { "prompt is too long" } else { "This model's maximum context length is less" },
        )
    } else {
        let responded = || state.responder.as_mut().map(|responder| responder(received));
        state.script.pop_front().or_else(responded).unwrap_or_else(|| Scripted::says(&format!("reply {number}")))
    };
    (number, reply)
}

/// Embeddings are counts of letters, so that texts with the same letters are near.
fn aside(path: &str, body: &Value, state: &State) -> Option<Value> {
    match path {
        "/props" if state.tells_window => Some(json!({ "default_generation_settings": { "n_ctx": state.window } })),
        "/api/show" => Some(json!({ "model_info": { "any.context_length": 131_072 } })),
        "/api/generate" => Some(json!({ "done": true })),
        "/api/ps" if state.tells_window || state.other_requests.iter().any(|(path, _)| path == "/api/generate") => {
            Some(json!({ "models": [{ "name": "local:latest", "context_length": state.window }] }))
        }
        "/v1/models" => Some(
            json!({ "data": [{ "id": "mock" }, { "id": "mock-large", "created": 2, "context_length": 777_000, "max_input_tokens": 777_000 }] }),
        ),
        "/v1/embeddings" => {
            let texts = body["input"].as_array().cloned().unwrap_or_else(|| vec![body["input"].clone()]);
            let vector = |text: &Value| {
                ('a'..='z').map(|letter| text.as_str().unwrap().matches(letter).count() as f32).collect::<Vec<_>>()
            };
            let data: Value = texts
                .iter()
                .enumerate()
                .map(|(index, text)| json!({ "index": index, "embedding": vector(text) }))
                .collect();
            Some(json!({ "data": data, "model": body["model"], "usage": { "prompt_tokens": 1, "total_tokens": 1 } }))
        }
        _ => None,
    }
}

fn respond_whole(connection: &mut TcpStream, status: u16, headers: &[(String, String)], body: &str) -> io::Result<()> {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head =
        format!("HTTP/1.1 {status} Scripted\r\ncontent-type: application/json\r\nconnection: close\r\n{headers}");
    connection.write_all(format!("{head}content-length: {}\r\n\r\n{body}", body.len()).as_bytes())
}
