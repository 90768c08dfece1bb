//! One live connection to an MCP server, in whichever revision of the protocol it speaks.

use std::collections::{HashMap, VecDeque};
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion, Tool};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{DynamicTransportError, IntoTransport, StreamableHttpClientTransport};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

use crate::config::servers::{ServerSpec, Transport};
use crate::display;
use crate::provider::{http, root_cause};
use crate::supervisor;
use crate::workspace::Workspace;

/// An old server may leave the new greeting unanswered, which takes ten seconds to find out.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const LAST_WORDS_BYTES: usize = 600;
/// How long after a failure its explanation may come.
const LAST_WORDS_DELAY: Duration = Duration::from_millis(100);

pub type Service = RunningService<RoleClient, ClientConfig>;

/// Dropping it ends the server's process.
pub struct Connection {
    pub service: Service,
    pub stderr_tail: StderrTail,
}

/// The end of what a server has written to stderr.
#[derive(Clone, Default)]
pub struct StderrTail(Arc<Mutex<VecDeque<u8>>>);

impl Connection {
    pub async fn open(spec: &ServerSpec, workspace: &Workspace) -> Result<(Self, Vec<Tool>)> {
        if let Some(variable) = &spec.missing {
            bail!("${variable} is not set");
        }
        let stderr_tail = StderrTail::default();
        let opening = async {
            let service = match &spec.transport {
                Transport::Stdio { command, arguments, variables, inherits } => {
                    let start = || {
                        let mut server = Command::new(supervisor::own_program()?);
                        server.arg0("server-supervisor").args([supervisor::SERVER_ARGUMENT, command]).args(arguments);
                        let inherited =
                            workspace.variables_for_programs().filter(|(name, _)| *inherits || *name == "PATH");
                        server.current_dir(workspace.dir()).env_clear().envs(inherited).envs(variables.iter().cloned());
                        start(server, &stderr_tail)
                    };
                    match greet(start()?, either_greeting()).await {
                        // Some older servers exit on the newer greeting.
                        Err(error)
                            if matches!(error.downcast_ref(), Some(ClientInitializeError::ConnectionClosed(_))) =>
                        {
                            stderr_tail.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
                            greet(start()?, ClientLifecycleMode::Initialize).await?
                        }
                        greeted => greeted?,
                    }
                }
                Transport::Http { url, headers } => match greet(over_http(url, headers)?, either_greeting()).await {
                    // No redirect is followed, but servers disagree on the slash at the end.
                    Err(error) if ["HTTP 307", "HTTP 308"].iter().any(|status| error.to_string().contains(status)) => {
                        let mut other = url.clone();
                        other.set_path(&url.path().strip_suffix('/').map_or(format!("{}/", url.path()), str::to_owned));
                        greet(over_http(&other, headers)?, either_greeting()).await.map_err(|_| error)?
                    }
                    greeted => greeted?,
                },
            };
            let tools = service.list_all_tools().await?;
            anyhow::Ok((service, tools))
        };
        let late = |_| Err(anyhow!("it was not ready within {} seconds", CONNECT_TIMEOUT.as_secs()));
        match tokio::time::timeout(CONNECT_TIMEOUT, opening).await.unwrap_or_else(late) {
            Ok((service, tools)) => {
                // An older server complains of the newer greeting, which explains no later failure.
                stderr_tail.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
                Ok((Self { service, stderr_tail }, tools))
            }
            Err(error) => bail!("{}", stderr_tail.after(&error.to_string()).await),
        }
    }
}

fn start(mut server: Command, stderr_tail: &StderrTail) -> Result<(ChildStdout, ChildStdin)> {
    let mut child = server.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let pipes = child.stdout.take().zip(child.stdin.take()).zip(child.stderr.take());
    let (pipes, stderr) = pipes.context("its pipes were not made")?;
    tokio::spawn(stderr_tail.clone().follow(stderr));
    tokio::spawn(async move { child.wait().await });
    Ok(pipes)
}

fn over_http(url: &Url, headers: &[(String, String)]) -> Result<StreamableHttpClientTransport<reqwest::Client>> {
    let mut checked = HashMap::new();
    for (name, value) in headers {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, value) = header.with_context(|| format!("the header {name} cannot be sent as it is written"))?;
        checked.insert(name, value);
    }
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(checked);
    // That would send the call again.
    Ok(StreamableHttpClientTransport::with_client(http::client(url)?, config.reinit_on_expired_session(false)))
}

fn either_greeting() -> ClientLifecycleMode {
    ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        legacy_version: Some(ProtocolVersion::V_2025_11_25),
    }
}

async fn greet<E, A>(transport: impl IntoTransport<RoleClient, E, A>, greeting: ClientLifecycleMode) -> Result<Service>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let client =
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("shuvarie", env!("CARGO_PKG_VERSION")));
    client.serve_with_lifecycle(transport, greeting).await.map_err(|error| match error {
        ClientInitializeError::TransportError { error, .. } => anyhow!(cause_of(&error)),
        other => other.into(),
    })
}

/// The SDK's own words are mostly the names of its types.
pub fn cause_of(failure: &DynamicTransportError) -> String {
    match failure.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => root_cause(error),
        _ => root_cause(failure.error.as_ref()),
    }
}

impl StderrTail {
    async fn follow(self, mut stderr: ChildStderr) {
        let mut buffer = vec![0; 16 << 10];
        while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
            let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            kept.extend(&buffer[..count]);
            let excess = kept.len().saturating_sub(LAST_WORDS_BYTES);
            kept.drain(..excess);
        }
    }

    /// `cause`, with what the server said about it.
    pub async fn after(&self, cause: &str) -> String {
        tokio::time::sleep(LAST_WORDS_DELAY).await;
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cause = display::shorten(&display::clean_line(cause), 300).to_string();
        match display::clean_line(&String::from_utf8_lossy(kept.make_contiguous())).trim() {
            "" => cause,
            said => format!("{cause} (it said: {said})"),
        }
    }
}
