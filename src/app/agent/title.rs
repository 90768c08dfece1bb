//! Titles drafted by the model.

use anyhow::Result;
use shuvarie::request::Request;
use shuvarie::{Error, Exclusion, Kind, Purpose, TitleSource};

use super::{Chat, Event, Frontend};
use crate::display;
use crate::error::failure;
use crate::provider::Stop;

const INSTRUCTION: &str = "Write a title of at most eight words for this conversation. Answer with the title alone.";
const NODES_READ: usize = 6;
const COLUMNS_A_NODE: usize = 600;
/// A model that reasons spends most of these before the first word.
const MOST_TOKENS: u32 = 1024;

impl Chat {
    /// Has the model draft a title, which then counts as the user's.
    pub fn generate_title(&mut self, frontend: &mut dyn Frontend) -> Result<String> {
        self.draft_title(TitleSource::User, frontend)
    }

    /// With `auto-gen`, titles a session after its first turn. Failing at that is no reason to fail the turn.
    pub(super) fn title_if_due(&mut self, frontend: &mut dyn Frontend) -> Result<()> {
        if !self.workspace().config().auto_title || self.model()?.is_echo() {
            return Ok(());
        }
        let session = self.started()?;
        if session.store().path().is_none() || session.info()?.title_source != TitleSource::Prompt {
            return Ok(());
        }
        let recent = session.last(200)?;
        let is_first_turn = recent.first().is_some_and(|node| node.depth == 0)
            && recent.iter().filter(|node| node.content.kind() == Kind::Prompt).count() == 1;
        if is_first_turn && let Err(error) = self.draft_title(TitleSource::Model, frontend) {
            frontend.event(Event::Notice(format!("No title was drafted: {error}")));
        }
        Ok(())
    }

    fn draft_title(&mut self, source: TitleSource, frontend: &mut dyn Frontend) -> Result<String> {
        let model = self.model()?;
        let session = self.started()?;
        let mut nodes = session.first(NODES_READ)?;
        nodes.extend(session.last(2)?.into_iter().filter(|node| node.depth as usize >= NODES_READ));
        let exclusions = session.exclusions()?;
        nodes.retain(|node| exclusions.of(node.id) != Some(Exclusion::Whole));
        let said = nodes.iter().filter(|node| node.content.kind() != Kind::Note).map(|node| node.content.text());
        let said: Vec<String> = said.map(|text| display::shorten(text.trim(), COLUMNS_A_NODE).into_owned()).collect();
        if said.iter().all(String::is_empty) {
            return Err(Error::NoPrompt.into());
        }
        let request = Request::question(INSTRUCTION, said.join("\n\n"));
        let (answer, stop) = self.ask_aside(&model, (&request, MOST_TOKENS), Purpose::Title, frontend)?;
        // Only the first line counts, so what stopped a later one does no harm.
        if let Stop::Early(why) = stop
            && answer.lines().count() < 2
        {
            return Err(failure(format!("the title was cut off: {why}"), "try again, or set one yourself"));
        }
        let line = answer.lines().next().unwrap_or_default();
        let title =
            line.trim_start_matches("Title:").trim_matches(|c: char| c.is_whitespace() || "\"'`*#“”.".contains(c));
        if title.is_empty() {
            return Err(failure("the model gave no title", "try again, or set one yourself"));
        }
        let session = self.started()?;
        session.set_title(&display::shorten(title, 80), source)?;
        let title = session.info()?.title;
        frontend.event(Event::Titled(title.clone()));
        Ok(title)
    }
}
