//! Reading a workspace's store in the background, on a connection that no writer uses.

use anyhow::Result;
use shuvarie::{Error, SessionId, SessionView, Store};

use super::markdown::Highlighter;
use crate::job_thread::{JobThread, Pending, Waker};
use crate::workspace::Workspace;

/// What a tab's screens get their content from.
#[derive(Clone)]
pub struct Sources {
    pub workspace: Workspace,
    /// For pages, previews and lists, whose cost follows what is shown.
    pub quick: Reader,
    /// For the tree, which reads a whole session's skeleton.
    pub outlines: Reader,
    /// For searches, indexing and lists of models, which must not hold up the other two.
    pub slow: Reader,
    pub highlighter: Highlighter,
}

impl Sources {
    pub fn new(workspace: &Workspace, waker: &Waker) -> Self {
        let reader = || Reader(JobThread::new(Connection { workspace: workspace.clone(), store: None }, waker));
        Self {
            workspace: workspace.clone(),
            quick: reader(),
            outlines: reader(),
            slow: reader(),
            highlighter: Highlighter::new(waker),
        }
    }
}

#[derive(Clone)]
pub struct Reader(JobThread<Connection>);

struct Connection {
    workspace: Workspace,
    store: Option<Store>,
}

impl Connection {
    fn store(&mut self) -> Result<Option<&Store>> {
        if self.store.is_none() {
            self.store = self.workspace.store()?;
        }
        Ok(self.store.as_ref())
    }
}

impl Reader {
    /// `read` gets `None` if nothing has been stored yet.
    pub fn store<T: Send + 'static>(
        &self,
        read: impl FnOnce(Option<&Store>) -> Result<T> + Send + 'static,
    ) -> Pending<Result<T>> {
        self.0.ask(|connection| read(connection.store()?))
    }

    /// Other work that can wait its turn here.
    pub fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Pending<T> {
        self.0.ask(|_| work())
    }

    pub fn session<T: Send + 'static>(
        &self,
        id: SessionId,
        read: impl FnOnce(&SessionView) -> Result<T> + Send + 'static,
    ) -> Pending<Result<T>> {
        self.store(move |store| read(&store.ok_or_else(|| Error::UnknownSession(id.to_string()))?.view(id)?))
    }
}
