//! `/tree`: the branches on a screen, as text, or as a page.

use anyhow::Result;
use shuvarie::formats;

use super::export::Export;
use crate::error::{failure, misuse};
use crate::host::query::{Read, Reading};
use crate::host::{Detail, Outcome, Parsed, Screen};

/// A panel holds all its lines, and a file is the better place for more than this.
const MOST_TEXT_BYTES: usize = 1 << 20;

pub struct TreeAsText;

struct TreeAsPage;

pub fn parse(format: &str) -> Result<Parsed> {
    match format.to_lowercase().as_str() {
        "" => Ok(Parsed::Screen(Screen::Tree)),
        "markdown" | "md" => Parsed::query(TreeAsText),
        "html" => Parsed::query(TreeAsPage),
        _ => Err(misuse("/tree has no such format", "use /tree, /tree markdown or /tree html")),
    }
}

impl Read for TreeAsText {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let markdown = formats::tree_markdown(reading.session()?)?;
        if markdown.len() > MOST_TEXT_BYTES {
            return Err(failure(
                "the tree is too large to show as text",
                "use `shuvarie tree --format markdown > tree.md`",
            ));
        }
        Ok(Outcome::default().data(markdown).detail(Detail::Copyable("Tree")))
    }
}

impl Read for TreeAsPage {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let destination = format!("tree-{}.html", reading.session()?.id().short()).into();
        Export { destination, ..Export::default() }.read(reading)
    }
}
