//! `title`: setting a session's title, or having the model draft one.

use anyhow::Result;
use serde_json::json;
use shuvarie::TitleSource;

use crate::display;
use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::{Audience, Command, Host, Outcome, Parsed};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie title Port the parser to winnow\n  shuvarie title --generate")]
pub struct Args {
    /// The title
    #[arg(required_unless_present = "generate")]
    text: Vec<String>,
    /// Have the model draft it
    #[arg(long, conflicts_with = "text")]
    generate: bool,
}

pub struct SetTitle(pub String);

/// The draft then counts as the user's title.
pub struct DraftTitle;

impl From<Args> for Command {
    fn from(args: Args) -> Self {
        if args.generate { DraftTitle.into() } else { SetTitle(args.text.join(" ")).into() }
    }
}

pub fn parse(title: &str) -> Result<Parsed> {
    Parsed::command(SetTitle(title.to_owned()))
}

pub fn parse_draft(_: &str) -> Result<Parsed> {
    Parsed::command(DraftTitle)
}

impl Perform for SetTitle {
    fn perform(&self, host: &mut Host, _: &mut Link) -> Result<Outcome> {
        host.chat.ensure_session()?.set_title(&self.0, TitleSource::User)?;
        titled(host)
    }
}

impl Perform for DraftTitle {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        host.chat.draft_title(TitleSource::User, link)?;
        titled(host)
    }
}

fn titled(host: &mut Host) -> Result<Outcome> {
    let info = host.chat.session_mut()?.info()?;
    let outcome = Outcome::of(json!({ "session": info.id, "title": info.title }));
    let title = display::clean_line(&info.title);
    Ok(match host.audience {
        Audience::CommandLine => outcome.data(title),
        Audience::Interface | Audience::Editor => outcome.said(format!("Titled “{title}”.")),
    })
}
