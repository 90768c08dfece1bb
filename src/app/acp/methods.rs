//! The editor's requests.

use std::path::Path;

use agent_client_protocol_schema::{ProtocolVersion, v1 as acp};
use anyhow::Result;
use serde_json::{Value, json};
use shuvarie::{Error, SessionId};

use super::thread::Thread;
use super::wire::{self, parameters};
use super::{Agent, settings};
use crate::config::servers::{ServerSpec, Transport};
use crate::error::misuse;
use crate::host::commands::delete::DeleteSession;
use crate::host::commands::resume::Resume;
use crate::host::{Audience, Host, OptionChange};
use crate::workspace::Workspace;

const SESSIONS_A_PAGE: usize = 100;

impl Agent {
    /// Unless it fails, the request is answered, now or when its work ends.
    pub(super) fn request(&mut self, id: &Value, method: &str, params: Value) -> Result<()> {
        let named = params["sessionId"].as_str().unwrap_or_default().to_owned();
        match method {
            "initialize" => wire::respond(id, capabilities()),
            "session/new" => {
                let request: acp::NewSessionRequest = parameters(params)?;
                let mut host = self.host(&request.cwd, request.mcp_servers)?;
                if let Some(model) = &self.defaults.model {
                    host.prepare(OptionChange::model(model))?;
                }
                let session = host.reserve_id();
                self.open(id, Thread::new(session, host, &self.waker));
            }
            "session/load" | "session/resume" => {
                let request: acp::ResumeSessionRequest = parameters(params)?;
                let thread = self.resume(&named, &request.cwd, request.mcp_servers)?;
                if method == "session/load" {
                    thread.replay()?;
                }
                self.open(id, thread);
            }
            "session/list" => wire::respond(id, self.list(parameters(params)?)?),
            "session/prompt" => {
                let request: acp::PromptRequest = parameters(params)?;
                self.thread(&named)?.prompt(id, request.prompt)?;
            }
            "session/set_mode" => {
                let request: acp::SetSessionModeRequest = parameters(params)?;
                self.thread(&named)?.set_mode(&request.mode_id.0)?;
                wire::respond(id, json!({}));
            }
            "session/set_config_option" => {
                let request: acp::SetSessionConfigOptionRequest = parameters(params)?;
                let acp::SessionConfigOptionValue::ValueId { value } = request.value else {
                    return Err(acp::Error::invalid_params().into());
                };
                self.thread(&named)?.configure(id, &request.config_id.0, &value.0)?;
            }
            "session/close" => {
                let session = self.thread(&named)?.session;
                self.close(session);
                wire::respond(id, json!({}));
            }
            "session/delete" => {
                self.delete(session_id(&named)?)?;
                wire::respond(id, json!({}));
            }
            _ => return Err(acp::Error::method_not_found().data(method).into()),
        }
        Ok(())
    }

    pub(super) fn thread(&mut self, named: &str) -> Result<&mut Thread> {
        Ok(self.threads.get_mut(&session_id(named)?).ok_or_else(|| Error::UnknownSession(named.to_owned()))?)
    }

    fn workspace(&mut self, folder: &Path) -> Result<Workspace> {
        if folder.is_relative() {
            return Err(misuse(format!("{} is not an absolute path", folder.display()), "give `cwd` in full"));
        }
        let workspace = self.defaults.workspace.as_if_started_in(folder)?;
        self.workspaces.insert(folder.to_owned(), workspace.clone());
        Ok(workspace)
    }

    fn host(&mut self, folder: &Path, servers: Vec<acp::McpServer>) -> Result<Host> {
        let mut host = Host::new(self.workspace(folder)?, Audience::Editor).in_mode(self.defaults.mode);
        for server in servers {
            host.add_server(server_spec(server)?);
        }
        Ok(host)
    }

    fn resume(&mut self, named: &str, folder: &Path, servers: Vec<acp::McpServer>) -> Result<Thread> {
        let host = self.host(folder, servers)?;
        let store = host.workspace().store()?.ok_or_else(|| Error::UnknownSession(named.to_owned()))?;
        let session = store.find(named)?;
        self.close(session);
        let mut host = host.with_store(store);
        host.prepare(Resume::new(session, self.defaults.take_over))?;
        Ok(Thread::new(session, host, &self.waker))
    }

    /// Zed drops what is sent about a session before this answer.
    fn open(&mut self, id: &Value, thread: Thread) {
        let modes = settings::modes(thread.status());
        wire::respond(id, json!({ "sessionId": thread.session, "modes": modes, "configOptions": thread.options() }));
        thread.introduce();
        self.threads.insert(thread.session, thread);
    }

    fn close(&mut self, session: SessionId) {
        if let Some(thread) = self.threads.remove(&session) {
            thread.close();
        }
    }

    /// It goes to the trash. One that is not there has been deleted already.
    fn delete(&mut self, session: SessionId) -> Result<()> {
        self.close(session);
        for workspace in self.workspaces.values().chain([&self.defaults.workspace]) {
            let Some(store) = workspace.store()? else { continue };
            if store.view(session).and_then(|view| view.info()).is_ok_and(|info| !info.trashed) {
                Host::new(workspace.clone(), Audience::Editor)
                    .with_store(store)
                    .run_without_frontend(DeleteSession(session))?;
                break;
            }
        }
        Ok(())
    }

    fn list(&mut self, request: acp::ListSessionsRequest) -> Result<acp::ListSessionsResponse> {
        let folder = request.cwd.unwrap_or_else(|| self.defaults.workspace.dir().to_owned());
        let store = self.workspace(&folder)?.store()?;
        let sessions = store.map(|store| store.sessions()).transpose()?.unwrap_or_default();
        let start: usize =
            request.cursor.as_deref().unwrap_or("0").parse().map_err(|_| acp::Error::invalid_params())?;
        let end = start.saturating_add(SESSIONS_A_PAGE);
        let entry = |session: &shuvarie::SessionInfo| {
            acp::SessionInfo::new(session.id.to_string(), &folder)
                .title(session.title.clone())
                .updated_at(session.updated_at.to_string())
        };
        let page = sessions.iter().skip(start).take(SESSIONS_A_PAGE).map(entry).collect();
        Ok(acp::ListSessionsResponse::new(page).next_cursor((sessions.len() > end).then(|| end.to_string())))
    }
}

fn session_id(named: &str) -> Result<SessionId, Error> {
    named.parse().map_err(|_| Error::UnknownSession(named.to_owned()))
}

/// Version 1 is the answer whichever was asked for.
fn capabilities() -> acp::InitializeResponse {
    let sessions = acp::SessionCapabilities::new()
        .list(acp::SessionListCapabilities::new())
        .resume(acp::SessionResumeCapabilities::new())
        .close(acp::SessionCloseCapabilities::new())
        .delete(acp::SessionDeleteCapabilities::new());
    let all = acp::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(acp::McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    acp::InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(all)
        .agent_info(acp::Implementation::new("shuvarie", env!("CARGO_PKG_VERSION")))
}

fn server_spec(server: acp::McpServer) -> Result<ServerSpec> {
    match server {
        acp::McpServer::Stdio(server) => {
            let command = server.command.to_string_lossy().into_owned();
            let variables = server.env.into_iter().map(|variable| (variable.name, variable.value)).collect();
            Ok(ServerSpec::new(
                server.name,
                Transport::Stdio { command, arguments: server.args, variables, inherits: true },
            ))
        }
        acp::McpServer::Http(server) => {
            let headers = server.headers.into_iter().map(|header| (header.name, header.value)).collect();
            let wrong =
                |_| misuse(format!("the MCP server {} has no valid address", server.name), "correct it in the editor");
            let url = server.url.parse().map_err(wrong)?;
            Ok(ServerSpec::new(server.name, Transport::Http { url, headers }))
        }
        _ => Err(misuse("an MCP server has a transport that is not supported", "use stdio or streamable HTTP")),
    }
}
