//! The MCP servers in the `tools` section.

use anyhow::Result;
use reqwest::Url;
use std::time::Duration;

use super::document::{Setting, Unknown};
use super::{Environment, Trust};

const USUAL_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct ServerSpec {
    pub name: String,
    pub transport: Transport,
    /// How long one call may take.
    pub timeout: Duration,
    /// A variable that its settings need, and that is not set.
    pub missing: Option<String>,
}

#[derive(Clone)]
pub enum Transport {
    Stdio {
        command: String,
        arguments: Vec<String>,
        variables: Vec<(String, String)>,
        /// Whether it also gets this program's variables, less the providers' keys.
        inherits: bool,
    },
    Http {
        url: Url,
        headers: Vec<(String, String)>,
    },
}

impl ServerSpec {
    pub fn new(name: String, transport: Transport) -> Self {
        Self { name, transport, timeout: USUAL_TIMEOUT, missing: None }
    }
}

/// Adds to the servers of the sections before. Shuvarie 0.5 has other kinds of tools here, which are passed over.
pub(super) fn read(section: Setting, trust: Trust, environment: &Environment, all: &mut Vec<ServerSpec>) -> Result<()> {
    for (_, mcp) in section.keys(&["mcp"], Unknown::Ignore)? {
        if trust == Trust::Project {
            mcp.warn("`mcp` is ignored here: only your own configuration can start a server or name a URL");
            continue;
        }
        for (kind, setting) in mcp.keys(&["stdio", "http"], Unknown::Warn)? {
            let server = read_server(kind, setting, environment)?;
            if all.iter().any(|known| known.name.eq_ignore_ascii_case(&server.name)) {
                return Err(setting.mistake(format!("two servers are named \"{}\"", server.name)));
            }
            all.push(server);
        }
    }
    Ok(())
}

fn read_server(kind: &str, server: Setting, environment: &Environment) -> Result<ServerSpec> {
    let keys: &[&str] = match kind {
        "stdio" => &["command", "args", "envs", "timeout-secs"],
        _ => &["url", "headers", "timeout-secs"],
    };
    let mut target = None;
    let mut arguments = Vec::new();
    let mut pairs = Vec::new();
    let mut inherits = true;
    let mut timeout = USUAL_TIMEOUT;
    for (key, setting) in server.keys(keys, Unknown::Warn)? {
        match key {
            "command" | "url" => target = Some(setting.text()?),
            "args" => arguments.extend(setting.texts()?.into_iter().map(str::to_owned)),
            "timeout-secs" => timeout = Duration::from_secs(setting.whole_number(1)?.into()),
            "headers" => {
                for header in setting.children() {
                    pairs.push((header.name(), header.text()?));
                }
            }
            _ => {
                inherits = setting.flag_property("inherit")?.unwrap_or(true);
                for (_, variable) in setting.keys(&["env"], Unknown::Refuse)? {
                    let [name, value] = variable.texts()?[..] else {
                        return Err(variable.mistake("`env` takes a name and a value"));
                    };
                    pairs.push((name.to_owned(), value.to_owned()));
                }
            }
        }
    }
    let target = target.ok_or_else(|| server.mistake(format!("`{kind}` needs a `{}`", keys[0])))?;

    let mut missing = None;
    for (_, value) in &mut pairs {
        match environment.expand(value) {
            Ok(expanded) => *value = expanded,
            Err(name) => missing = Some(name),
        }
    }
    let transport = if kind == "stdio" {
        let command = environment.expand_home(target.as_ref()).to_string_lossy().into_owned();
        Transport::Stdio { command, arguments, variables: pairs, inherits }
    } else {
        let url = super::connections::web_address(&target);
        Transport::Http {
            url: url.ok_or_else(|| server.mistake("`url` takes an http or https address"))?,
            headers: pairs,
        }
    };
    Ok(ServerSpec { name: server.identity(&["name"])?, transport, timeout, missing })
}
