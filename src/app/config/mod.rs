//! What the user has configured: `config.kdl`, a project's overrides of it, and `connections.kdl`.

pub mod code_workspace;
mod connections;
mod document;
mod environment;
pub mod rules;
pub mod secrets;
pub mod servers;
pub mod session_dirs;
pub mod sync_keys;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::connections::{Connection, Connections, Endpoint, Kind};
use self::document::{Document, Setting, Unknown};
pub use self::environment::Environment;
use self::rules::Rules;
use crate::error::failure;

const SECTIONS: [&str; 11] = [
    "active",
    "providers",
    "embedding",
    "sandbox",
    "instructions",
    "files",
    "retry",
    "context",
    "models",
    "tools",
    "scenes",
];
/// Files and folders that decide what runs later, outside any sandbox.
pub const CONTROL_NAMES: [&str; 3] = [".git", "shuvarie.kdl", ".shuvarie"];
/// Where a project's own settings may be. The later one wins.
pub const PROJECT_FILES: [&str; 2] = ["shuvarie.kdl", ".shuvarie/config.kdl"];

#[derive(Default)]
pub struct Config {
    pub global_store: bool,
    pub auto_title: bool,
    /// Whether the interface never rings.
    pub is_silent: bool,
    pub files: FileSettings,
    pub retry: Retry,
    pub context: ContextLimits,
    /// By `MODEL` or `PROVIDER/MODEL`.
    pub models: BTreeMap<String, ModelFacts>,
    pub embedding: Option<Embedding>,
    pub scenes: Scenes,
    pub permissions: Rules,
    /// The places besides the project in which a sandboxed command can write.
    pub sandbox_writes: Vec<PathBuf>,
    /// Whether the user's own set-up for Claude Code and Codex is read too.
    pub reads_other_agents: bool,
    pub connections: Connections,
    pub servers: Vec<servers::ServerSpec>,
    pub warnings: Vec<String>,
}

pub struct FileSettings {
    pub record: bool,
    /// Whether moves in the interface bring the files along unasked.
    pub follow: bool,
}

impl Default for FileSettings {
    fn default() -> Self {
        Self { record: true, follow: false }
    }
}

pub struct Retry {
    pub max_retries: u32,
}

impl Default for Retry {
    fn default() -> Self {
        Self { max_retries: 10 }
    }
}

pub struct ContextLimits {
    pub fallback_window: u32,
    pub keep_recent_tokens: u32,
    pub tool_output_max_chars: u32,
}

impl Default for ContextLimits {
    fn default() -> Self {
        Self { fallback_window: 128_000, keep_recent_tokens: 20_000, tool_output_max_chars: 16_000 }
    }
}

/// Prices are dollars for a million tokens.
#[derive(Clone, Copy, Default)]
pub struct ModelFacts {
    pub window: Option<u32>,
    pub input_price: Option<f64>,
    pub cached_input_price: Option<f64>,
    pub output_price: Option<f64>,
}

pub struct Embedding {
    pub provider: Option<String>,
    pub model: String,
}

#[derive(Default)]
pub struct Scenes {
    pub default: Option<String>,
    pub all: Vec<Scene>,
}

/// A named system prompt.
pub struct Scene {
    pub name: String,
    pub prelude: String,
}

impl Scenes {
    pub fn find(&self, name: &str) -> Option<&Scene> {
        self.all.iter().find(|scene| scene.name.to_lowercase() == name.to_lowercase())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Trust {
    User,
    /// The file may have come with a cloned repository.
    Project,
}

impl Config {
    /// With `only_file`, that takes the place of `config.kdl` and the project's files.
    pub fn load(environment: &Environment, project: &Path, work_dir: &Path, only_file: Option<&Path>) -> Result<Self> {
        let mut config = Self::default();
        let mut read = |path: &Path, trust| config.read(path, trust, environment, project);
        read(&environment.config_dir.join("connections.kdl"), Trust::User)?;
        if let Some(path) = only_file {
            if !read(path, Trust::User)? {
                return Err(failure(format!("{} does not exist", path.display()), "give --config a KDL file"));
            }
        } else {
            read(&environment.config_dir.join("config.kdl"), Trust::User)?;
            let folders: Vec<&Path> = work_dir.ancestors().take_while(|folder| folder.starts_with(project)).collect();
            for folder in folders.into_iter().rev() {
                for name in PROJECT_FILES {
                    config.read(&folder.join(name), Trust::Project, environment, folder)?;
                }
            }
        }
        Ok(config)
    }

    /// Lays the file over those before it. Returns whether the file exists.
    fn read(&mut self, path: &Path, trust: Trust, environment: &Environment, work_dir: &Path) -> Result<bool> {
        let Some(document) = Document::read(path)? else { return Ok(false) };
        let mut seen = HashSet::new();
        for section in document.sections() {
            let name = section.name();
            let is_first = !seen.contains(&name);
            match name.as_str() {
                "active" | "providers" | "embedding" if trust == Trust::Project => {
                    section
                        .warn(format!("`{name}` is ignored here: only your own configuration can choose an endpoint"));
                }
                "sandbox" | "instructions" if trust == Trust::Project => {
                    section.warn(format!(
                        "`{name}` is ignored here: only your own configuration can reach outside a project"
                    ));
                }
                "sandbox" => {
                    for (_, setting) in section.keys(&["write"], Unknown::Warn)? {
                        let place = |text| work_dir.join(environment.expand_home(Path::new(text)));
                        self.sandbox_writes.extend(setting.texts()?.into_iter().map(place));
                    }
                }
                "instructions" => self.reads_other_agents = read_flag(section, "other-agents", Unknown::Warn)?,
                "active" => self.connections.read_active(section)?,
                "providers" => self.connections.read_providers(section)?,
                "embedding" => self.embedding = read_embedding(section)?,
                "db" => self.global_store = read_flag(section, "global-store", Unknown::Warn)?,
                "ui" => {
                    self.auto_title &= !is_first;
                    self.is_silent &= !is_first;
                    for (key, setting) in section.keys(&["title", "notify"], Unknown::Ignore)? {
                        match key {
                            "title" => self.auto_title = read_flag(setting, "auto-gen", Unknown::Ignore)?,
                            _ => self.is_silent = !setting.flag()?,
                        }
                    }
                }
                "files" => {
                    for (key, setting) in section.keys(&["record", "follow"], Unknown::Warn)? {
                        match key {
                            "record" if trust == Trust::Project => self.files.record &= setting.flag()?,
                            "record" => self.files.record = setting.flag()?,
                            _ if trust == Trust::Project => {
                                setting.warn("`follow` is ignored here: only you can have files reverted")
                            }
                            _ => self.files.follow = setting.flag()?,
                        }
                    }
                }
                "retry" => self.retry = read_retry(section)?,
                "context" => self.context = read_context(section)?,
                "models" => {
                    self.models.retain(|_, _| !is_first);
                    for (_, model) in section.keys(&["model"], Unknown::Refuse)? {
                        self.models.insert(model.identity(&["id", "name"])?, read_model(model)?);
                    }
                }
                "permissions" => self.permissions.read(section, trust, environment, work_dir)?,
                "tools" => servers::read(section, trust, environment, &mut self.servers)?,
                "scenes" => self.scenes = read_scenes(section)?,
                // Other releases have other sections, but a slip here would drop the rules that deny.
                _ if document::is_slip(&name, "permissions") => {
                    return Err(section.mistake(format!("there is no section `{name}`; did you mean `permissions`?")));
                }
                _ if let Some(meant) = SECTIONS.iter().find(|known| document::is_slip(&name, known)) => {
                    section.warn(format!("`{name}` is ignored; did you mean `{meant}`?"));
                }
                _ => {}
            }
            seen.insert(name);
        }
        self.warnings.extend(document.take_warnings());
        Ok(true)
    }
}

fn read_flag(section: Setting, key: &'static str, unknown: Unknown) -> Result<bool> {
    section.keys(&[key], unknown)?.into_iter().try_fold(false, |_, (_, setting)| setting.flag())
}

fn read_retry(section: Setting) -> Result<Retry> {
    let mut retry = Retry::default();
    for (_, setting) in section.keys(&["max-retries"], Unknown::Warn)? {
        retry.max_retries = setting.whole_number(0)?;
    }
    Ok(retry)
}

fn read_context(section: Setting) -> Result<ContextLimits> {
    let mut limits = ContextLimits::default();
    let keys = ["fallback-context-length", "keep-recent-tokens", "tool-output-max-chars"];
    for (key, setting) in section.keys(&keys, Unknown::Warn)? {
        match key {
            "fallback-context-length" => limits.fallback_window = setting.whole_number(1)?,
            "keep-recent-tokens" => limits.keep_recent_tokens = setting.whole_number(0)?,
            _ => limits.tool_output_max_chars = setting.whole_number(1)?,
        }
    }
    Ok(limits)
}

fn read_model(model: Setting) -> Result<ModelFacts> {
    let mut facts = ModelFacts::default();
    let keys = ["context-window", "input-price", "cached-input-price", "output-price"];
    for (key, setting) in model.keys(&keys, Unknown::Refuse)? {
        match key {
            "context-window" => facts.window = Some(setting.whole_number(1)?),
            "input-price" => facts.input_price = Some(setting.price()?),
            "cached-input-price" => facts.cached_input_price = Some(setting.price()?),
            _ => facts.output_price = Some(setting.price()?),
        }
    }
    if facts.input_price.is_some() != facts.output_price.is_some() {
        return Err(model.mistake("a price needs both `input-price` and `output-price`"));
    }
    Ok(facts)
}

fn read_embedding(section: Setting) -> Result<Option<Embedding>> {
    let (mut provider, mut model, mut disabled) = (None, None, false);
    for (key, setting) in section.keys(&["provider", "model", "disabled"], Unknown::Warn)? {
        match key {
            "provider" => provider = Some(setting.text()?),
            "model" => model = Some(setting.text()?),
            _ => disabled = setting.flag()?,
        }
    }
    if provider.is_some() && model.is_none() && !disabled {
        return Err(section.mistake("`embedding` needs a `model`"));
    }
    Ok(model.filter(|_| !disabled).map(|model| Embedding { provider, model }))
}

fn read_scenes(section: Setting) -> Result<Scenes> {
    let (mut scenes, mut default) = (Scenes::default(), None);
    for (key, setting) in section.keys(&["default", "scene"], Unknown::Ignore)? {
        if key == "default" {
            default = Some(setting);
            continue;
        }
        let mut preludes = Vec::new();
        for (_, prompts) in setting.keys(&["system-prompts"], Unknown::Ignore)? {
            for (_, prelude) in prompts.keys(&["prelude"], Unknown::Ignore)? {
                preludes.push(prelude.text()?);
            }
        }
        scenes.all.push(Scene { name: setting.identity(&["name"])?, prelude: preludes.join("\n\n") });
    }
    if let Some(default) = default {
        let name = default.text()?;
        let scene = scenes.find(&name).ok_or_else(|| default.mistake(format!("there is no scene named \"{name}\"")))?;
        scenes.default = Some(scene.name.clone());
    }
    Ok(scenes)
}
