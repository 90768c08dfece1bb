//! `todo`. The list is the arguments of the path's last call, so it follows every undo, fork and resume by itself.

use std::fmt;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use shuvarie::{NodeId, SessionView, ToolCall, ToolResult, ToolStatus};

use super::built_in::BuiltIn;
use super::{Access, Plan, parse};
use crate::display;

const MOST_ITEMS: usize = 100;

pub const TODO: BuiltIn = BuiltIn {
    name: "todo",
    description: "Replace the to-do list that the user sees. For work of several steps.",
    parameters: &[(
        "items",
        r#"{"type":"array","items":{"type":"object","properties":{"text":{"type":"string"},
            "status":{"type":"string","enum":["pending","in_progress","done"]}},"required":["text","status"]}}"#,
        "",
    )],
    required: 1,
    plan: |arguments, _| {
        let list: TodoList = parse(arguments)?;
        ensure!(list.items.len() <= MOST_ITEMS, "the list is longer than the limit of {MOST_ITEMS} items");
        let said = format!("{} of {} done.", list.done(), list.items.len());
        Ok(Plan::new(
            Access::Read,
            Vec::new(),
            String::new(),
            Box::new(|_, _| Ok(ToolResult::new(ToolStatus::Ok, said))),
        ))
    },
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TodoList {
    #[serde(deserialize_with = "perhaps_quoted")]
    pub items: Vec<TodoItem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TodoItem {
    #[serde(alias = "content", alias = "step")]
    pub text: String,
    #[serde(default)]
    pub status: TodoStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    #[default]
    #[serde(alias = "todo")]
    Pending,
    #[serde(alias = "in-progress", alias = "doing")]
    InProgress,
    #[serde(alias = "completed")]
    Done,
}

/// A call keeps its arguments as the model wrote them, and small models put a list in quotes.
fn perhaps_quoted<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<TodoItem>, D::Error> {
    let items = match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(quoted) => serde_json::from_str(&quoted),
        items => serde_json::from_value(items),
    };
    items.map_err(serde::de::Error::custom)
}

impl TodoList {
    /// The list that `call` has set, if it has set one.
    pub fn set_by(call: &ToolCall) -> Option<Self> {
        (call.name == TODO.name && call.result.status == ToolStatus::Ok)
            .then(|| serde_json::from_str(&call.arguments).ok())?
    }

    /// The list as it stands at `end`.
    pub fn at(session: &SessionView, end: Option<NodeId>) -> Result<Self> {
        let call = end.map(|end| session.last_call(end, TODO.name)).transpose()?.flatten();
        Ok(call.as_ref().and_then(Self::set_by).unwrap_or_default())
    }

    pub fn done(&self) -> usize {
        self.items.iter().filter(|item| item.status == TodoStatus::Done).count()
    }

    /// The item in hand, or else the next.
    pub fn current(&self) -> Option<&TodoItem> {
        [TodoStatus::InProgress, TodoStatus::Pending]
            .iter()
            .find_map(|status| self.items.iter().find(|item| item.status == *status))
    }
}

/// An item a line.
impl fmt::Display for TodoList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |item: &TodoItem| {
            let mark = match item.status {
                TodoStatus::Pending => ' ',
                TodoStatus::InProgress => '>',
                TodoStatus::Done => 'x',
            };
            format!("[{mark}] {}", display::clean_line(&item.text))
        };
        f.write_str(&Vec::from_iter(self.items.iter().map(line)).join("\n"))
    }
}
