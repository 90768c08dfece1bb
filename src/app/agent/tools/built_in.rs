//! The tools that come with the program, each described by a table.

use anyhow::Result;
use serde_json::{Map, Value, json};
use shuvarie::request::ToolSpec;

use super::{Plan, Tool, ToolContext};

pub struct BuiltIn {
    pub name: &'static str,
    /// Short, since it is part of every request and some windows are small.
    pub description: &'static str,
    /// Name, JSON type or whole schema and, if it needs one, meaning. The first `required` of them have to be given.
    pub parameters: &'static [(&'static str, &'static str, &'static str)],
    pub required: usize,
    pub plan: fn(Value, &ToolContext) -> Result<Plan>,
}

impl Tool for BuiltIn {
    fn name(&self) -> &str {
        self.name
    }

    fn spec(&self) -> ToolSpec {
        let mut properties = Map::new();
        for &(name, kind, meaning) in self.parameters {
            let mut schema = serde_json::from_str(kind).unwrap_or_else(|_| json!({ "type": kind }));
            if !meaning.is_empty() {
                schema["description"] = meaning.into();
            }
            properties.insert(name.to_owned(), schema);
        }
        let required: Vec<&str> = self.parameters[..self.required].iter().map(|(name, ..)| *name).collect();
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        ToolSpec::new(self.name, self.description, schema)
    }

    fn plan(&self, given: Map<String, Value>, context: &ToolContext) -> Result<Plan> {
        let names: Vec<&str> = self.parameters.iter().map(|(name, ..)| *name).collect();
        let mut arguments = super::arguments::known_only(given, &names)?;
        // Small models put numbers in quotes.
        for (name, ..) in self.parameters.iter().filter(|(_, kind, _)| *kind != "string") {
            if let Some(Value::String(quoted)) = arguments.get(*name)
                && let Ok(unquoted) = serde_json::from_str(quoted)
            {
                arguments[*name] = unquoted;
            }
        }
        (self.plan)(Value::Object(arguments), context)
    }
}
