//! Titles drafted by the model.

use anyhow::Result;
use shuvarie::request::Request;
use shuvarie::{Error, Exclusion, Kind, Purpose, TitleSource};

use crate::agent::{Chat, Event, Frontend};
use crate::display;
use crate::error::failure;
use crate::provider::Stop;

const INSTRUCTION: &str = "Write a title of at most eight words for this conversation. Answer with the title alone.";
const NODES_READ: usize = 6;
const COLUMNS_A_NODE: usize = 600;
/// A model that reasons spends most of these before the first word.
const MOST_TOKENS: u32 = 1024;

impl Chat {
    /// With `auto-gen`, a session gets a title after its first turn.
    pub(in crate::agent) fn is_due_a_title(&mut self) -> Result<bool> {
        if !self.setup.workspace.config().auto_title || !self.setup.model().is_ok_and(|model| !model.is_echo()) {
            return Ok(false);
        }
        let session = self.session_mut()?;
        if session.store().path().is_none() || session.info()?.title_source != TitleSource::Prompt {
            return Ok(false);
        }
        let recent = session.last(200)?;
        let prompts = recent.iter().filter(|node| node.content.kind() == Kind::Prompt).count();
        Ok(prompts == 1 && recent.first().is_some_and(|node| node.depth == 0))
    }

    pub fn draft_title(&mut self, source: TitleSource, frontend: &mut dyn Frontend) -> Result<()> {
        let model = self.setup.model()?;
        let session = self.session_mut()?;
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
        let (answer, stop) =
            self.with_turn(model, |turn| turn.request_text((&request, MOST_TOKENS), Purpose::Title, frontend))?;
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
        let session = self.session_mut()?;
        session.set_title(&display::shorten(title, 80), source)?;
        frontend.event(Event::Titled(session.info()?.title));
        Ok(())
    }
}
