//! The tools of MCP servers. A server is started in the background, and a turn waits for it once.
//!
//! Its list of tools outlasts its process, so that requests keep their prefix, and the next call starts it again.

mod call;
mod connection;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, bail};

use self::call::ServedTool;
use self::connection::Connection;
use super::Tool;
use crate::config::servers::{ServerSpec, Transport};
use crate::display;
use crate::error::misuse;
use crate::provider::{Interrupt, http};
use crate::workspace::Workspace;

/// What the name of every served tool starts with.
pub const PREFIX: &str = "mcp__";

/// Clones are the same servers. Their processes end with the last clone.
#[derive(Clone, Default)]
pub struct Servers(Vec<Arc<Server>>);

struct Server {
    spec: ServerSpec,
    workspace: Workspace,
    /// Held while it connects, so that whoever needs it meanwhile waits for that attempt.
    connecting: tokio::sync::Mutex<()>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    state: State,
    tools: Vec<rmcp::model::Tool>,
    /// Whether a turn has warned of the failure.
    is_reported: bool,
}

#[derive(Default)]
enum State {
    #[default]
    NotStarted,
    Starting,
    Ready(Arc<Connection>),
    Failed(String),
}

impl Servers {
    /// It replaces a server of the same name. Nothing is started.
    pub fn add(&mut self, spec: ServerSpec, workspace: &Workspace) {
        self.0.retain(|server| !server.spec.name.eq_ignore_ascii_case(&spec.name));
        let workspace = workspace.clone();
        self.0.push(Arc::new(Server { spec, workspace, connecting: Default::default(), known: Mutex::default() }));
    }

    /// Starts those that have not been tried, and does not wait.
    pub fn start(&self) {
        for server in &self.0 {
            let mut known = server.known();
            if matches!(known.state, State::NotStarted) {
                known.state = State::Starting;
                let server = Arc::clone(server);
                http::runtime().spawn(async move { server.settle().await });
            }
        }
    }

    /// Waits until each is ready or has failed. Returns a warning for each failure that is news.
    pub fn wait(&self, interrupt: &Interrupt) -> Vec<String> {
        self.start();
        let mut warnings = Vec::new();
        for server in &self.0 {
            interrupt.run(server.settle());
            let known = &mut *server.known();
            if let State::Failed(why) = &known.state
                && known.tools.is_empty()
                && !std::mem::replace(&mut known.is_reported, true)
            {
                warnings.push(format!("The MCP server {} is left out: {why}.", server.spec.name));
            }
        }
        warnings
    }

    /// Starts the server `name` afresh, or all of them.
    pub fn reconnect(&self, name: Option<&str>) -> Result<()> {
        let is_meant = |server: &&Arc<Server>| name.is_none_or(|name| server.spec.name.eq_ignore_ascii_case(name));
        if !self.0.iter().any(|server| is_meant(&server)) {
            return Err(misuse("there is no such server", "/mcp lists them"));
        }
        for server in self.0.iter().filter(is_meant) {
            server.known().state = State::NotStarted;
        }
        self.start();
        Ok(())
    }

    /// In order of name.
    pub(super) fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let mut tools: Vec<Arc<dyn Tool>> = Vec::new();
        for server in &self.0 {
            for listed in &server.known().tools {
                tools.push(Arc::new(ServedTool::new(Arc::clone(server), listed.clone())));
            }
        }
        tools.sort_by(|one, other| one.name().cmp(other.name()));
        tools.dedup_by(|one, other| one.name() == other.name());
        tools
    }
}

impl Server {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Connects, if it is to be started.
    async fn settle(&self) {
        let _connecting = self.connecting.lock().await;
        if !matches!(self.known().state, State::Starting) {
            return;
        }
        let opened = Connection::open(&self.spec, &self.workspace).await;
        log::info!("MCP server {}: {}", self.spec.name, if opened.is_ok() { "ready" } else { "failed" });
        let mut known = self.known();
        known.is_reported = false;
        match opened {
            Ok((connection, tools)) => {
                known.state = State::Ready(Arc::new(connection));
                known.tools = tools;
            }
            Err(error) => known.state = self.failed(&error.to_string()),
        }
    }

    /// The live connection, or a new one.
    async fn connection(&self) -> Result<Arc<Connection>> {
        if let Some(connection) = self.known().state.connection() {
            return Ok(connection);
        }
        self.known().state = State::Starting;
        self.settle().await;
        match &self.known().state {
            State::Ready(connection) => Ok(Arc::clone(connection)),
            state => bail!("the server {} cannot be reached, so nothing was run: {state}", self.spec.name),
        }
    }

    fn failed(&self, why: &str) -> State {
        State::Failed(self.workspace.secrets().mask(why).into_owned())
    }
}

impl State {
    fn connection(&self) -> Option<Arc<Connection>> {
        match self {
            Self::Ready(connection) if !connection.service.is_transport_closed() => Some(Arc::clone(connection)),
            _ => None,
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotStarted | Self::Starting => f.write_str("starting"),
            Self::Ready(_) if self.connection().is_some() => f.write_str("connected"),
            Self::Ready(_) => f.write_str("ended; the next call starts it again"),
            Self::Failed(why) => write!(f, "failed: {why}"),
        }
    }
}

/// What `/mcp` shows.
impl fmt::Display for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("No MCP server is configured. docs/mcp.md shows how to add one.");
        }
        for server in &self.0 {
            // Arguments, and the rest of an address, may hold a token.
            let place = match &server.spec.transport {
                Transport::Stdio { command, .. } => command,
                Transport::Http { url, .. } => url.host_str().unwrap_or_default(),
            };
            let known = server.known();
            let tools = display::count(known.tools.len() as u64, "tool");
            writeln!(f, "{} ({place}, {tools}): {}", server.spec.name, known.state)?;
        }
        f.write_str("/mcp reconnect SERVER starts one afresh.")
    }
}
