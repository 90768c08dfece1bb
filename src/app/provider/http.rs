//! The runtime, the HTTP clients, and reading with a limit.

use std::net::IpAddr;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use reqwest::{Client, RequestBuilder, Response, Url};
use serde_json::Value;
use tokio::runtime::{Builder, Handle};

use super::failure::root_cause;
use super::{Failure, FailureKind, Interrupt, refusal};
use crate::config::{Endpoint, Kind};

/// One event, or a response that is not streamed. The largest attachment fits, in Base64.
pub const EVENT_BYTES: usize = 48 << 20;
/// A JSON value takes far more memory than its text.
const EVENT_VALUES: usize = 1_000_000;
const ERROR_BYTES: usize = 1 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// It has a thread of its own, so that a dropped request closes its connection at once and the server stops writing.
pub fn runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
        let runtime = Builder::new_current_thread().enable_all().build().expect("the system can make an event queue");
        let handle = runtime.handle().clone();
        std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        handle
    });
    &RUNTIME
}

pub fn client(url: &Url) -> Result<Client, Failure> {
    static CLIENTS: [[OnceLock<Result<Client, String>>; 2]; 2] = [const { [const { OnceLock::new() }; 2] }; 2];
    let is_secure = url.scheme() == "https";
    let host = url.host_str().unwrap_or_default();
    let is_local = host == "localhost"
        || host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback() || address.is_unspecified());
    let client = CLIENTS[usize::from(is_secure)][usize::from(is_local)].get_or_init(|| {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but spares users a large C build")]
        let _already_installed = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("shuvarie/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            // A redirect would send the conversation somewhere that the user did not choose.
            .redirect(reqwest::redirect::Policy::none());
        // Reading the system's certificates takes longer than a local server's first token.
        if !is_secure {
            builder = builder.tls_certs_only([]);
        }
        // To a proxy, this address would mean its own machine.
        if is_local {
            builder = builder.no_proxy();
        }
        builder.build().map_err(|error| root_cause(&error))
    });
    client.clone().map_err(|cause| Failure::new(FailureKind::Refused, format!("cannot set up HTTPS: {cause}")))
}

/// Requests to one endpoint, which an interrupt or too long a wait ends.
#[derive(Clone, Copy)]
pub(super) struct EndpointClient<'a> {
    pub endpoint: &'a Endpoint,
    pub interrupt: &'a Interrupt,
    pub timeout: Duration,
}

impl EndpointClient<'_> {
    /// Posts `body`, or gets if there is none. Any status but success is a failure.
    pub fn send(self, path: &str, body: Option<&Value>) -> Result<Response, Failure> {
        let joined = self.endpoint.url.join(path);
        let mut url =
            joined.map_err(|error| Failure::new(FailureKind::Refused, format!("{path} makes no address: {error}")))?;
        // Azure has its version there.
        if self.endpoint.url.query().is_some() {
            url.query_pairs_mut().extend_pairs(self.endpoint.url.query_pairs());
        }
        let client = client(&url)?;
        let request = self.authorised(match body {
            Some(body) => client.post(url).json(body),
            None => client.get(url),
        });
        let mut response = self.wait(self.timeout, async { request.send().await })?;
        if response.status().is_success() {
            return Ok(response);
        }
        let body = self.rest(&mut response, Vec::new(), ERROR_BYTES)?;
        Err(refusal::read(
            self.endpoint,
            Some(response.status().as_u16()),
            &String::from_utf8_lossy(&body),
            response.headers(),
        ))
    }

    pub fn json(self, path: &str, body: Option<&Value>) -> Result<Value, Failure> {
        let bytes = self.rest(&mut self.send(path, body)?, Vec::new(), EVENT_BYTES)?;
        parse(&bytes)?.ok_or_else(|| Failure::not_a_reply(self.endpoint))
    }

    /// Adds all that is left of `response` to `bytes`.
    pub fn rest(self, response: &mut Response, mut bytes: Vec<u8>, limit: usize) -> Result<Vec<u8>, Failure> {
        while let Some(chunk) = self.wait(self.timeout, response.chunk())? {
            if bytes.len() + chunk.len() > limit {
                return Err(Failure::too_large("the response", limit));
            }
            bytes.extend(chunk);
        }
        Ok(bytes)
    }

    pub fn wait<T>(self, timeout: Duration, work: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
        let ended =
            self.interrupt.run(async { tokio::time::timeout(timeout, work).await }).ok_or_else(Failure::interrupted)?;
        ended.map_err(|_| Failure::silence(self.endpoint))?.map_err(|error| Failure::transport(&error, self.endpoint))
    }

    fn authorised(self, mut request: RequestBuilder) -> RequestBuilder {
        if self.endpoint.kind == Kind::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        match (&self.endpoint.key, self.endpoint.kind) {
            (None, _) => request,
            (Some(key), Kind::Anthropic) if !self.endpoint.key_is_token => request.header("x-api-key", key),
            (Some(key), Kind::Google) => request.header("x-goog-api-key", key),
            (Some(key), _) => request.bearer_auth(key),
        }
    }
}

pub fn has_too_many_values(json: &[u8]) -> bool {
    json.len() > EVENT_VALUES && memchr::memchr3_iter(b',', b'[', b'{', json).count() > EVENT_VALUES
}

/// `None` if it is not JSON.
pub(super) fn parse(bytes: &[u8]) -> Result<Option<Value>, Failure> {
    if has_too_many_values(bytes) {
        return Err(Failure::new(
            FailureKind::TooLarge,
            format!("the response has more than the limit of {EVENT_VALUES} values"),
        ));
    }
    Ok(serde_json::from_slice(bytes).ok())
}
