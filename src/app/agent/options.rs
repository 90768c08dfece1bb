//! A session's inference options, and the flags that set them.
//!
//! Stored options may have come with an imported snapshot or a cloned store, so they are checked again when read.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;
use globset::Glob;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{media, prompt, tools};
use crate::explain::misuse;
use crate::provider::{Model, Sampling};
use crate::workspace::Workspace;

/// Parts of a request that are the conversation itself, and not a setting.
const RESERVED: [&str; 9] =
    ["model", "messages", "input", "contents", "system", "instructions", "systemInstruction", "tools", "stream"];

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

/// The flags of `option set`, but for the model, which the command line takes everywhere.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct OptionFlags {
    /// A named system prompt from the configuration; "" for the default
    #[arg(long, value_name = "NAME")]
    pub scene: Option<String>,
    /// From 0 to 2
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub temperature: Option<f64>,
    /// The longest reply, in tokens
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub max_tokens: Option<u32>,
    /// From 0 to 1
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub top_p: Option<f64>,
    /// From -2 to 2, where the provider has it
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub frequency_penalty: Option<f64>,
    /// A file in the configuration folder's templates/ that wraps each prompt at {{arguments}}; "" for none
    #[arg(long, value_name = "NAME")]
    pub template: Option<String>,
    /// Show replies as they are written (the default)
    #[arg(long, overrides_with = "no_stream")]
    pub stream: bool,
    /// Ask for each reply in one piece
    #[arg(long)]
    pub no_stream: bool,
    /// Write the images that replies and tools return to files
    #[arg(long, overrides_with = "no_save_media")]
    pub save_media: bool,
    /// Keep them in the session only (the default)
    #[arg(long)]
    pub no_save_media: bool,
    /// Where --save-media writes; the default is the work folder
    #[arg(long, value_name = "FOLDER")]
    pub media_dir: Option<PathBuf>,
    /// The tools that the model is offered, such as 'read_*,grep'; "none" for none
    #[arg(long, value_name = "GLOB")]
    pub included_tools: Option<String>,
    /// Any other field of the request's body; JSON is sent as JSON, and KEY= removes it
    #[arg(long = "option", value_name = "KEY=VALUE")]
    pub extra: Vec<String>,
}

/// A change to a session's options.
#[derive(Clone, Debug, PartialEq)]
pub enum OptionChange {
    Set { model: Option<String>, flags: Box<OptionFlags> },
    Reset,
}

#[derive(Parser)]
#[command(name = "/option", no_binary_name = true, disable_help_flag = true, disable_help_subcommand = true)]
enum SlashOption {
    Set {
        #[arg(short, long)]
        model: Option<String>,
        #[command(flatten)]
        flags: Box<OptionFlags>,
    },
    Reset,
    Show,
}

impl OptionChange {
    pub fn model(model: impl Into<String>) -> Self {
        Self::Set { model: Some(model.into()), flags: Box::default() }
    }

    /// An empty name returns to the default scene.
    pub fn scene(scene: impl Into<String>) -> Self {
        Self::Set { model: None, flags: Box::new(OptionFlags { scene: Some(scene.into()), ..OptionFlags::default() }) }
    }

    /// Reads what follows `/option`. `None` asks only to see the options.
    pub fn parse(arguments: &str) -> Result<Option<Self>> {
        let usage = "use /option, /option reset, or /option set with flags such as --temperature 0.2";
        let words = shlex::split(arguments).ok_or_else(|| misuse("a quote is not closed", usage))?;
        if words.is_empty() {
            return Ok(None);
        }
        let first_line =
            |error: clap::Error| error.to_string().lines().next().unwrap_or_default().replacen("error: ", "", 1);
        Ok(match SlashOption::try_parse_from(words).map_err(|error| misuse(first_line(error), usage))? {
            SlashOption::Set { model, flags } => Some(Self::Set { model, flags }),
            SlashOption::Reset => Some(Self::Reset),
            SlashOption::Show => None,
        })
    }
}

impl Options {
    /// Keeps whatever of `stored` could have been set here.
    pub fn from_stored(stored: Option<Value>) -> Self {
        let Some(Value::Object(mut fields)) = stored else { return Self::default() };
        fields.retain(|key, value| serde_json::from_value::<Self>(serde_json::json!({ key: value })).is_ok());
        let mut options: Self = serde_json::from_value(Value::Object(fields)).unwrap_or_default();
        options.extra.retain(|key, value| check_extra(key, value).is_ok());
        options
    }

    pub fn to_stored(&self) -> Option<Value> {
        (*self != Self::default()).then(|| serde_json::json!(self))
    }

    /// These options after `change`, or why it is refused.
    pub fn changed(&self, change: OptionChange, workspace: &Workspace) -> Result<Self> {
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
        options.temperature = within("--temperature", flags.temperature, 0.0, 2.0)?.or(options.temperature);
        options.top_p = within("--top-p", flags.top_p, 0.0, 1.0)?.or(options.top_p);
        options.frequency_penalty =
            within("--frequency-penalty", flags.frequency_penalty, -2.0, 2.0)?.or(options.frequency_penalty);
        options.max_tokens = within("--max-tokens", flags.max_tokens, 1, 10_000_000)?.or(options.max_tokens);
        if let Some(name) = flags.template {
            options.template =
                (!name.is_empty()).then(|| prompt::template(&name, workspace).map(|_| name)).transpose()?;
        }
        options.stream = (flags.stream || flags.no_stream).then_some(flags.stream).or(options.stream);
        options.save_media =
            (flags.save_media || flags.no_save_media).then_some(flags.save_media).or(options.save_media);
        if let Some(globs) = flags.included_tools {
            options.included_tools = Some(globs.clone());
            if !matches!(globs.as_str(), "none" | "") && !tools::ALL.iter().any(|tool| options.includes(tool.name)) {
                let tools = tools::ALL.map(|tool| tool.name).join(", ");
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
            media::allow_folder(&workspace.resolve_path(&folder), workspace)?;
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
        Glob::new(&alternatives).is_ok_and(|glob| glob.compile_matcher().is_match(tool))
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

fn within<T: PartialOrd + std::fmt::Display>(flag: &str, value: Option<T>, least: T, most: T) -> Result<Option<T>> {
    match value {
        Some(value) if !(value >= least && value <= most) => {
            Err(misuse(format!("{flag} cannot be {value}"), format!("give a number from {least} to {most}")))
        }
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
