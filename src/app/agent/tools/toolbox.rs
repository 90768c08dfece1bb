//! The set of tools, which can grow while a chat runs.

use std::sync::Arc;

use anyhow::{Result, bail};
use shuvarie::request::ToolSpec;

use super::mcp::Servers;
use super::{Tool, delegate, history, job, read, search, shell, todo, write};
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
            job::JOB,
            todo::TODO,
            delegate::DELEGATE,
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
        self.offer(|_| true).tools.iter().map(|tool| tool.name().to_owned()).collect()
    }

    pub fn offer(&self, is_wanted: impl Fn(&str) -> bool) -> Offer {
        let all = self.built_in.iter().cloned().chain(self.servers.tools());
        Offer { tools: all.filter(|tool| is_wanted(tool.name())).collect(), has_way_outside: false }
    }
}

/// The tools of one turn, in a fixed order: a changed list would void prompt caches and reasoning signatures.
pub struct Offer {
    tools: Vec<Arc<dyn Tool>>,
    /// Whether the model is told that a command can ask to leave the sandbox.
    pub has_way_outside: bool,
}

impl Offer {
    pub fn specs(&self) -> Vec<ToolSpec> {
        let spec = |tool: &Arc<dyn Tool>| {
            let mut spec = tool.spec();
            if tool.name() == shell::RUN_SHELL.name && !self.has_way_outside {
                spec.schema["properties"].as_object_mut().map(|all| all.shift_remove(shell::OUTSIDE));
            }
            spec
        };
        self.tools.iter().map(spec).collect()
    }

    pub(super) fn find(&self, name: &str) -> Result<Arc<dyn Tool>> {
        let Some(tool) = self.tools.iter().find(|tool| tool.name() == name) else {
            let names: Vec<&str> = self.tools.iter().map(|tool| tool.name()).collect();
            bail!("there is no tool named {name:?}; the tools are: {}", names.join(", "));
        };
        Ok(Arc::clone(tool))
    }
}
