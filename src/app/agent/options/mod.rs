//! A session's inference options.
//!
//! Stored options may have come with an imported snapshot or a cloned store, so they are checked again when read.

mod change;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::change::{OptionChange, OptionFlags};
use super::context::prompt;
use crate::config::rules::Pattern;
use crate::error::misuse;
use crate::provider::{Model, Sampling};
use crate::workspace::Workspace;

/// Parts of a request that are the conversation itself, and not a setting.
const RESERVED: [&str; 9] =
    ["model", "messages", "input", "contents", "system", "instructions", "systemInstruction", "tools", "stream"];

const TEMPERATURE: RangeInclusive<f64> = 0.0..=2.0;
const TOP_P: RangeInclusive<f64> = 0.0..=1.0;
const FREQUENCY_PENALTY: RangeInclusive<f64> = -2.0..=2.0;
const MAX_TOKENS: RangeInclusive<u32> = 1..=10_000_000;

/// What is not set follows the configuration, or the provider's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scene: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_p: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frequency_penalty: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub save_media: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media_dir: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub included_tools: Option<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
}

impl Options {
    /// Keeps whatever of `stored` could have been set here.
    pub fn from_stored(stored: Option<Value>) -> Self {
        let Some(Value::Object(mut fields)) = stored else { return Self::default() };
        fields.retain(|key, value| serde_json::from_value::<Self>(serde_json::json!({ key: value })).is_ok());
        let mut options: Self = serde_json::from_value(Value::Object(fields)).unwrap_or_default();
        options.temperature.take_if(|value| !TEMPERATURE.contains(value));
        options.top_p.take_if(|value| !TOP_P.contains(value));
        options.frequency_penalty.take_if(|value| !FREQUENCY_PENALTY.contains(value));
        options.max_tokens.take_if(|value| !MAX_TOKENS.contains(value));
        options.extra.retain(|key, value| check_extra(key, value).is_ok());
        options
    }

    pub fn to_stored(&self) -> Option<Value> {
        (*self != Self::default()).then(|| serde_json::json!(self))
    }

    /// These options after `change`, or why it is refused.
    pub fn changed(&self, change: OptionChange, workspace: &Workspace, tools: &[String]) -> Result<Self> {
        let OptionChange::Set { model, flags } = change else { return Ok(Self::default()) };
        if model.is_none() && *flags == OptionFlags::default() {
            return Err(misuse("there is nothing to set", "give a flag, as in `option set --temperature 0.2`"));
        }
        let mut options = self.clone();
        if let Some(spec) = model {
            let model = Model::resolve(Some(&spec), workspace.config(), workspace.environment())?;
            options.model = model.map(|model| model.to_string());
        }
        if let Some(name) = &flags.scene {
            options.scene = (!name.is_empty()).then(|| scene_named(name, workspace)).transpose()?;
        }
        options.temperature = within("--temperature", flags.temperature, TEMPERATURE)?.or(options.temperature);
        options.top_p = within("--top-p", flags.top_p, TOP_P)?.or(options.top_p);
        options.frequency_penalty =
            within("--frequency-penalty", flags.frequency_penalty, FREQUENCY_PENALTY)?.or(options.frequency_penalty);
        options.max_tokens = within("--max-tokens", flags.max_tokens, MAX_TOKENS)?.or(options.max_tokens);
        if let Some(name) = flags.template {
            options.template =
                (!name.is_empty()).then(|| prompt::template(&name, workspace).map(|_| name)).transpose()?;
        }
        options.stream = (flags.stream || flags.no_stream).then_some(flags.stream).or(options.stream);
        options.save_media =
            (flags.save_media || flags.no_save_media).then_some(flags.save_media).or(options.save_media);
        if let Some(globs) = flags.included_tools {
            options.included_tools = Some(if globs.is_empty() { "none".to_owned() } else { globs.clone() });
            // A server's tools are known only once it has started.
            let may_be_served = globs.contains(super::tools::mcp::PREFIX);
            if !matches!(globs.as_str(), "none" | "")
                && !may_be_served
                && !tools.iter().any(|tool| options.includes(tool))
            {
                let tools = tools.join(", ");
                return Err(misuse(
                    format!("\"{globs}\" matches no tool"),
                    format!("the tools are {tools}; \"none\" offers none"),
                ));
            }
        }
        for setting in &flags.extra {
            options.set_extra(setting)?;
        }
        if let Some(folder) = flags.media_dir {
            super::saved_media::allow_folder(&workspace.resolve_path(&folder), workspace)?;
            options.media_dir = Some(folder).filter(|folder| folder != Path::new(""));
        }
        Ok(options)
    }

    fn set_extra(&mut self, setting: &str) -> Result<()> {
        let (key, text) = setting.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or_else(|| {
            misuse(format!("--option cannot read \"{setting}\""), "write it as KEY=VALUE, as in --option seed=7")
        })?;
        if text.is_empty() {
            self.extra.remove(key.trim());
            return Ok(());
        }
        let value = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        check_extra(key.trim(), &value)?;
        self.extra.insert(key.trim().to_owned(), value);
        Ok(())
    }

    /// Whether the model is offered this tool.
    pub fn includes(&self, tool: &str) -> bool {
        let Some(globs) = &self.included_tools else { return true };
        let alternatives = if globs.contains('{') { globs.clone() } else { format!("{{{}}}", globs.replace(' ', "")) };
        Pattern::new(&alternatives, false).is_ok_and(|pattern| pattern.matches(tool))
    }

    pub fn sampling(&self) -> Sampling {
        Sampling {
            temperature: self.temperature,
            max_tokens: self.max_tokens,
            top_p: self.top_p,
            frequency_penalty: self.frequency_penalty,
            whole: self.stream == Some(false),
            extra: self.extra.clone(),
            cache_key: None,
        }
    }
}

fn within<T: PartialOrd + std::fmt::Display>(
    flag: &str,
    value: Option<T>,
    range: RangeInclusive<T>,
) -> Result<Option<T>> {
    match value {
        Some(value) if !range.contains(&value) => Err(misuse(
            format!("{flag} cannot be {value}"),
            format!("give a number from {} to {}", range.start(), range.end()),
        )),
        value => Ok(value),
    }
}

fn scene_named(name: &str, workspace: &Workspace) -> Result<String> {
    let scenes = &workspace.config().scenes;
    scenes.find(name).map(|scene| scene.name.clone()).ok_or_else(|| {
        let hint = match scenes.all.iter().map(|scene| scene.name.as_str()).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => "define one under `scenes` in config.kdl".to_owned(),
            names => format!("the scenes are {names}"),
        };
        misuse(format!("there is no scene named \"{name}\""), hint)
    })
}

fn check_extra(key: &str, value: &Value) -> Result<()> {
    if RESERVED.contains(&key) {
        return Err(misuse(
            format!("--option cannot replace the request's `{key}`"),
            "it has a flag of its own, or is the conversation",
        ));
    }
    // Providers can be told to call other servers, and options travel in snapshots.
    if value.to_string().contains("://") {
        return Err(misuse(
            format!("--option {key} holds an address"),
            "options cannot name an endpoint; connections.kdl does",
        ));
    }
    Ok(())
}
