//! Passing on what a slash command asks for, and the screens that those open.

use anyhow::Result;
use shuvarie::SessionView;

use super::{Request, Tab};
use crate::error::failure;
use crate::host::{self, Interrupt, Parsed, Query, Screen};
use crate::tui::notices::Notice;
use crate::tui::screens::{Chooser, Effect, Picker, Search, Tree, help};

impl Tab {
    pub(super) fn run_parsed(&mut self, parsed: Result<Parsed>) {
        let obeyed = parsed.and_then(|parsed| match parsed {
            Parsed::Command(command) => self.run_as_typed(command),
            Parsed::Query(query) => {
                self.ask(query);
                Ok(())
            }
            Parsed::Screen(screen) => self.show(screen),
        });
        self.take_result(obeyed.map(|()| None));
    }

    pub(super) fn ask(&mut self, query: Query) {
        self.queries.push(self.runner.ask(query));
    }

    /// Reads the session in the background, during a turn too.
    pub(super) fn read_for_effect(
        &mut self,
        read: impl FnOnce(&SessionView) -> Result<Effect> + Send + 'static,
    ) -> Result<()> {
        let session = self.session().ok_or_else(host::no_session)?;
        self.pending_effects.push(self.sources.outlines.session(session, |session| read(session).map(Some)));
        Ok(())
    }

    fn show(&mut self, screen: Screen) -> Result<()> {
        let (sources, status) = (self.sources.clone(), self.status().clone());
        match screen {
            Screen::Tree => self.apply(Effect::open(Tree::new(&sources, self.session().ok_or_else(host::no_session)?))),
            Screen::Sessions { query } => self.apply(Effect::open(Picker::new(&sources, self.session(), &query))),
            Screen::Search { query } => self.apply(Effect::open(Search::new(&sources, &query))),
            Screen::Models => {
                let choices = sources.slow.run(move || status.model_choices(&Interrupt::default()));
                self.apply(Effect::open(Chooser::models(choices)));
            }
            Screen::Scenes if sources.workspace.config().scenes.all.is_empty() => {
                let example = r#"scenes { scene name="Plan" { system-prompts { prelude "Plan before you edit." } } }"#;
                return Err(failure("no scene is configured", format!("add one to config.kdl: {example}")));
            }
            Screen::Scenes => self.apply(Effect::open(Chooser::scenes(&sources.workspace, status.scene.as_deref()))),
            Screen::Help => self.apply(Effect::open(help::everything())),
            Screen::Clear => {
                self.transcript.clear();
                self.notices.add(Notice::info("The model still has the conversation. /new starts afresh."));
            }
            Screen::NewTab { folder } => self.new_tab(sources.workspace.resolve_path(folder), None),
            Screen::CloseTab => self.requests.push(Request::CloseTab),
            Screen::Quit => self.requests.push(Request::Quit),
        }
        Ok(())
    }
}
