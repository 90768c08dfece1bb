//! `option`, `/model` and `/scene`: showing and changing a session's inference options.

use anyhow::Result;
use serde_json::Value;

use crate::agent::Setup;
use crate::host::command::Perform;
use crate::host::query::{Read, Reading};
use crate::host::reports::describe::facts;
use crate::host::runner::link::Link;
use crate::host::{Audience, Detail, Host, OptionChange, OptionFlags, Outcome, Parsed, Screen, words};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  shuvarie option\n  shuvarie option set --temperature 0.2\n  shuvarie option reset"
)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set some options, and leave the others as they are
    #[command(after_help = "Example:\n  shuvarie option set --model ollama/qwen3 --max-tokens 2000 --option seed=7")]
    Set(Box<OptionFlags>),
    /// Return every option to its default
    #[command(after_help = "Example:\n  shuvarie option reset")]
    Reset,
    /// Show the options, as no action does
    #[command(after_help = "Example:\n  shuvarie option show --json")]
    Show,
}

// A command line takes `-m` everywhere.
#[derive(clap::Args)]
struct SlashArgs {
    #[arg(short, long, global = true)]
    model: Option<String>,
    #[command(flatten)]
    args: Args,
}

pub struct ShowOptions;

impl Args {
    /// `None` asks only to see the options.
    pub fn change(self, model: Option<String>) -> Option<OptionChange> {
        match self.action? {
            Action::Set(flags) => Some(OptionChange::Set { model, flags }),
            Action::Reset => Some(OptionChange::Reset),
            Action::Show => None,
        }
    }
}

pub fn parse(arguments: &str) -> Result<Parsed> {
    let SlashArgs { model, args } = words::parse("/option", arguments)?;
    args.change(model).map_or_else(|| Parsed::query(ShowOptions), Parsed::command)
}

pub fn parse_model(model: &str) -> Result<Parsed> {
    if model.is_empty() { Ok(Parsed::Screen(Screen::Models)) } else { Parsed::command(OptionChange::model(model)) }
}

pub fn parse_scene(scene: &str) -> Result<Parsed> {
    if scene.is_empty() { Ok(Parsed::Screen(Screen::Scenes)) } else { Parsed::command(OptionChange::scene(scene)) }
}

impl Perform for OptionChange {
    fn perform(&self, host: &mut Host, _: &mut Link) -> Result<Outcome> {
        host.chat.change_options(self.clone())?;
        let setup = &host.chat.setup;
        let chose_model = matches!(self, Self::Set { model: Some(_), .. });
        let outcome = Outcome::of(&setup.options).detail(Detail::Options { chose_model });
        Ok(match host.audience {
            Audience::CommandLine => outcome.data(describe(setup)),
            Audience::Interface | Audience::Editor => outcome.said(describe(setup)),
        })
    }
}

impl Read for ShowOptions {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        Ok(Outcome::of(&reading.setup.options).report("Options", describe(reading.setup)))
    }
}

/// The options that are set, and the model and scene that apply whether they are or not.
fn describe(setup: &Setup) -> String {
    let options = &setup.options;
    let or_default = |set: &Option<String>, default: Option<String>| {
        set.clone().or(default.map(|default| format!("{default} (default)")))
    };
    let switch = |on: Option<bool>| on.map(|on| if on { "on" } else { "off" }.to_owned());
    let extra = options
        .extra
        .iter()
        .map(|(key, value)| format!("{key}={}", value.as_str().map_or_else(|| Value::to_string(value), str::to_owned)));
    facts([
        (
            "model",
            or_default(&options.model, setup.model().ok().map(|model| model.to_string())).or(Some("none".to_owned())),
        ),
        ("scene", or_default(&options.scene, setup.scene().map(|scene| scene.name.clone()))),
        ("temperature", options.temperature.map(|value| value.to_string())),
        ("max-tokens", options.max_tokens.map(|value| value.to_string())),
        ("top-p", options.top_p.map(|value| value.to_string())),
        ("frequency-penalty", options.frequency_penalty.map(|value| value.to_string())),
        ("template", options.template.clone()),
        ("stream", switch(options.stream)),
        ("save-media", switch(options.save_media)),
        ("media-dir", options.media_dir.as_ref().map(|folder| folder.display().to_string())),
        ("included-tools", options.included_tools.clone()),
        ("option", Some(extra.collect::<Vec<_>>().join(" ")).filter(|extra| !extra.is_empty())),
    ])
}
