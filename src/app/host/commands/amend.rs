//! `amend`: rewording a message on a new branch, and keeping what followed it.

use anyhow::{Context, Result};
use shuvarie::limits;

use super::moves;
use crate::error::misuse;
use crate::files;
use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::words::NodeName;
use crate::host::{Host, Outcome, Parsed};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie amend 3fa9 Use exponential backoff
  shuvarie amend 3fa9 -  take the text from stdin")]
pub struct Amend {
    /// The start of a node's id, or its label
    node: NodeName,
    /// The new text, or `-` for stdin
    #[arg(required = true)]
    text: Vec<String>,
}

pub fn parse(arguments: &str) -> Result<Parsed> {
    let usage = || misuse("/amend needs the new text", "use /amend NODE TEXT");
    let (node, text) = arguments.split_once(char::is_whitespace).ok_or_else(usage)?;
    Parsed::command(Amend { node: node.to_owned().into(), text: vec![text.trim().to_owned()] })
}

impl Amend {
    /// With what stdin holds in the place of `-`.
    pub fn with_stdin(mut self) -> Result<Self> {
        if self.text == ["-"] {
            let text = files::text_of(std::io::stdin(), limits::NODE_BYTES);
            self.text = vec![text.context("cannot take the text from stdin")?];
        }
        Ok(self)
    }
}

impl Perform for Amend {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        let text = host.workspace().secrets().mask(self.text.join(" ").trim_end()).into_owned();
        let session = host.chat.session_mut()?;
        session.amend(self.node.find(session)?, &text)?;
        Ok(moves::moved_from(host, None, None, None, link)?.outcome(host.audience))
    }
}
