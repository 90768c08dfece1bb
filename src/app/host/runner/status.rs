//! What a front end knows of a host that is busy on another thread.

use shuvarie::{PlaceWriter, SessionId, SessionView};

use crate::agent::Setup;
use crate::host::{Audience, Host, Mode, Options};

#[derive(Clone)]
pub struct Status {
    pub session: Option<Held>,
    /// Its full name, unless none can be used.
    pub model: Option<String>,
    pub is_echo: bool,
    pub scene: Option<String>,
    pub options: Options,
    pub tools: Vec<String>,
    /// It shares the grants and the servers with the host, so those are live.
    pub(in crate::host) setup: Setup,
    pub(in crate::host) audience: Audience,
}

/// The session in hand.
#[derive(Clone)]
pub struct Held {
    pub id: SessionId,
    pub name: Option<String>,
    pub title: String,
    pub has_nodes: bool,
    pub turn_is_cut: bool,
    /// Whether it outlasts the process.
    pub is_stored: bool,
    pub(super) view: SessionView,
    pub(super) place: PlaceWriter,
}

impl Status {
    pub fn mode(&self) -> Mode {
        self.setup.permissions.mode()
    }

    /// The mode that accepting a plan goes on in.
    pub fn working_mode(&self) -> Mode {
        self.setup.permissions.working_mode()
    }

    pub fn providers_at_hand(&self) -> Vec<String> {
        self.setup.providers_at_hand()
    }

    pub fn running_jobs(&self) -> usize {
        self.setup.jobs.running()
    }

    /// Whether a command is running that could be sent to the background.
    pub fn runs_command(&self) -> bool {
        self.setup.jobs.has_foreground()
    }

    /// A sentence for each job that has ended since the last time.
    pub fn take_ended_jobs(&self) -> Vec<String> {
        self.setup.jobs.news_for_user()
    }

    /// A host with no session, which shares the grants and the servers.
    pub(super) fn host_without_session(&self) -> Host {
        let mut host = Host::new(self.setup.workspace.clone(), self.audience);
        host.chat.setup = self.setup.clone();
        host
    }

    pub fn session_id(&self) -> Option<SessionId> {
        self.session.as_ref().map(|session| session.id)
    }
}

impl Host {
    /// What cannot be read is left out: the command that met the same fault has reported it.
    pub fn status(&self) -> Status {
        let session = self.chat.session().map(|session| {
            let info = session.info().ok();
            Held {
                id: session.id(),
                has_nodes: info.as_ref().is_some_and(|info| info.nodes > 0),
                name: info.as_ref().and_then(|info| info.name.clone()),
                title: info.map(|info| info.title).unwrap_or_default(),
                turn_is_cut: session.turn_is_cut().unwrap_or_default(),
                is_stored: session.store().path().is_some(),
                view: SessionView::clone(session),
                place: session.place_writer(),
            }
        });
        let setup = self.chat.setup.clone();
        let model = setup.model().ok();
        Status {
            session,
            model: model.as_ref().map(ToString::to_string),
            is_echo: model.is_some_and(|model| model.is_echo()),
            scene: setup.scene().map(|scene| scene.name.clone()),
            options: setup.options.clone(),
            tools: setup.toolbox.names(),
            setup,
            audience: self.audience,
        }
    }
}
