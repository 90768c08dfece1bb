//! The set of tools, which can grow while a chat runs.

use std::sync::{Arc, PoisonError, RwLock};

use anyhow::{Result, bail};
use shuvarie::request::ToolSpec;

use super::history;
use super::{Tool, read, search, shell, write};

/// Clones are the same set, so another thread can add to it.
#[derive(Clone, Default)]
pub struct Toolbox(Arc<RwLock<Vec<Arc<dyn Tool>>>>);

impl Toolbox {
    pub fn built_in() -> Self {
        let toolbox = Self::default();
        let tools = [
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
        for tool in tools {
            toolbox.add(Arc::new(tool));
        }
        toolbox
    }

    /// A tool of the same name gives up its place to this one.
    pub fn add(&self, tool: Arc<dyn Tool>) {
        let mut tools = self.0.write().unwrap_or_else(PoisonError::into_inner);
        match tools.iter_mut().find(|known| known.name() == tool.name()) {
            Some(known) => *known = tool,
            None => tools.push(tool),
        }
    }

    pub fn names(&self) -> Vec<String> {
        self.offer(|_| true).0.iter().map(|tool| tool.name().to_owned()).collect()
    }

    pub fn offer(&self, is_wanted: impl Fn(&str) -> bool) -> Offer {
        let tools = self.0.read().unwrap_or_else(PoisonError::into_inner);
        Offer(tools.iter().filter(|tool| is_wanted(tool.name())).cloned().collect())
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

#[cfg(test)]
mod tests {
    use super::super::built_in::BuiltIn;
    use super::*;

    #[test]
    fn a_tool_that_is_added_joins_later_offers_only() {
        let toolbox = Toolbox::built_in();
        let earlier = toolbox.offer(|_| true);
        toolbox.clone().add(Arc::new(BuiltIn { name: "late", ..read::READ_FILE }));
        toolbox.add(Arc::new(BuiltIn { description: "Replaced.", ..read::READ_FILE }));

        let later = toolbox.offer(|_| true).specs();
        assert_eq!((later.len(), later[0].description.as_str(), later[9].name.as_str()), (10, "Replaced.", "late"));
        assert!(earlier.find("late").is_err() && earlier.specs()[0].description != "Replaced.");
    }
}
