//! `/mcp`: showing the MCP servers, and starting them afresh.

use anyhow::Result;

use crate::error::misuse;
use crate::host::command::Perform;
use crate::host::query::{Read, Reading};
use crate::host::runner::link::Link;
use crate::host::{Detail, Host, Interrupt, Outcome, Parsed};

/// Without a name, all of them.
pub struct Reconnect(Option<String>);

struct ShowServers;

struct AwaitServers;

pub fn parse(arguments: &str) -> Result<Parsed> {
    let (verb, name) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
    match verb.to_lowercase().as_str() {
        "" => Parsed::query(ShowServers),
        "reconnect" => Parsed::command(Reconnect(Some(name.trim().to_owned()).filter(|name| !name.is_empty()))),
        _ => Err(misuse(format!("/mcp does not take \"{arguments}\""), "use /mcp, or /mcp reconnect [SERVER]")),
    }
}

impl Perform for Reconnect {
    fn perform(&self, host: &mut Host, _: &mut Link) -> Result<Outcome> {
        host.chat.setup.toolbox.servers.reconnect(self.0.as_deref())?;
        Ok(Outcome::default().said("Reconnecting…").detail(Detail::Then(AwaitServers.into())))
    }
}

impl Read for ShowServers {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        Ok(Outcome::default().report("MCP servers", reading.setup.toolbox.servers.to_string()))
    }
}

impl Read for AwaitServers {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let servers = &reading.setup.toolbox.servers;
        servers.wait(&Interrupt::default());
        Ok(Outcome::default().said(servers.to_string()))
    }
}
