//! The set of tools, which can grow while a chat runs.

use std::sync::Arc;

use anyhow::{Result, bail};
use shuvarie::request::ToolSpec;

use super::mcp::Servers;
use super::{Tool, history, read, search, shell, write};
use crate::workspace::Workspace;

/// The built-in tools, and then those of the MCP servers that have connected.
#[derive(Clone)]
pub struct Toolbox {
    built_in: Vec<Arc<dyn Tool>>,
    pub servers: Servers,
}

impl Toolbox {
    pub fn new(workspace: &Workspace) -> Self {
        let built_in = [
            read::READ_FILE,
            write::WRITE_FILE,
            write::EDIT_FILE,
            shell::RUN_SHELL,
            search::LIST_DIR,
            search::GREP,
            search::GLOB,
            history::SEARCH_HISTORY,
            history::READ_SESSION,
        ];
        let mut servers = Servers::default();
        for spec in &workspace.config().servers {
            servers.add(spec.clone(), workspace);
        }
        Self { built_in: built_in.into_iter().map(|tool| Arc::new(tool) as Arc<dyn Tool>).collect(), servers }
    }

    pub fn names(&self) -> Vec<String> {
        self.offer(|_| true).0.iter().map(|tool| tool.name().to_owned()).collect()
    }

    pub fn offer(&self, is_wanted: impl Fn(&str) -> bool) -> Offer {
        let all = self.built_in.iter().cloned().chain(self.servers.tools());
        Offer(all.filter(|tool| is_wanted(tool.name())).collect())
    }
}

/// The tools of one turn, in a fixed order: a changed list would void prompt caches and reasoning signatures.
pub struct Offer(Vec<Arc<dyn Tool>>);

impl Offer {
    pub fn specs(&self) -> Vec<ToolSpec> {
        self.0.iter().map(|tool| tool.spec()).collect()
    }

    pub(super) fn find(&self, name: &str) -> Result<Arc<dyn Tool>> {
        let Some(tool) = self.0.iter().find(|tool| tool.name() == name) else {
            let names: Vec<&str> = self.0.iter().map(|tool| tool.name()).collect();
            bail!("there is no tool named {name:?}; the tools are: {}", names.join(", "));
        };
        Ok(Arc::clone(tool))
    }
}
