//! A handle that writes under a tip of its own, so that several can grow one session at once.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::session::Session;
use super::writer::{Parent, Writer};
use crate::store::SessionView;
use crate::store::db::sql::{Sql, SqlResult};
use crate::store::read::context;
use crate::store::rows::head::{Head, Spot};
use crate::store::rows::{chunks, marks};
use crate::{Content, Context, Delta, Error, Exclusions, Node, NodeId, Reply, ReplyState, Result, Spend};

/// One growing end of a session. It appends and streams as a [`Session`] does, under its own [`tip`](Self::tip), and
/// any number can do so at once, each on its own thread.
///
/// It writes for as long as the `Session` that it came from holds the lock. Nothing above it can be deleted until it is
/// dropped. Dropping it cuts the reply that it has open.
pub struct Branch {
    writer: Writer,
    tip: Arc<Tip>,
    takes_leaf_along: bool,
}

type Tip = Mutex<Option<NodeId>>;

/// The tips of a session's branches that have not been dropped.
#[derive(Default)]
pub struct LiveTips(Mutex<Vec<Weak<Tip>>>);

impl Session {
    /// A branch whose first node will go under `tip`, or be a root. It leaves the leaf, `redo` and the session's model
    /// as they are. To keep it, give its tip to [`set_leaf`](Self::set_leaf).
    ///
    /// What the active path [excludes](Self::exclude) above `tip` stays excluded. The branch then starts on a note that
    /// says so.
    pub fn branch_at(&self, tip: Option<NodeId>) -> Result<Branch> {
        let tip = self.write(|sql| {
            let Some(tip) = tip else { return Ok(None) };
            let mut head = Head::load(sql, self.key())?;
            let spot = head.find(sql, tip)?;
            if chunks::is_open(sql, head.key, spot.seq)? {
                return Err(Error::BranchInUse(tip).into());
            }
            let lacking =
                if head.is_active(sql, spot)? { marks::lacking(sql, &head, spot)? } else { Default::default() };
            let end = marks::add(sql, &mut head, Some(spot), lacking, self.store().now())?;
            head.save(sql, None)?;
            end.map(|end| head.id_of(sql, end.seq)).transpose()
        })?;
        Ok(self.branch(tip, false))
    }

    /// A branch that goes on from the leaf, and takes the leaf along with each node that it adds. If something else
    /// moves the leaf away, the branch goes on without it.
    pub fn active_branch(&self) -> Result<Branch> {
        Ok(self.branch(self.leaf()?, true))
    }

    fn branch(&self, tip: Option<NodeId>, takes_leaf_along: bool) -> Branch {
        let tip = Arc::new(Mutex::new(tip));
        let mut tips = lock(&self.live_tips.0);
        tips.retain(|tip| tip.strong_count() > 0);
        tips.push(Arc::downgrade(&tip));
        Branch { writer: Writer::new(SessionView::clone(self), self.token()), tip, takes_leaf_along }
    }
}

impl LiveTips {
    pub fn all(&self) -> Vec<NodeId> {
        lock(&self.0).iter().filter_map(|tip| *lock(&*tip.upgrade()?)).collect()
    }
}

/// Refuses to delete from `top` down, or the whole session, if that would take one of `tips`.
pub fn ensure_none_below(sql: Sql, head: &Head, top: Option<Spot>, tips: &[NodeId]) -> SqlResult<()> {
    for tip in tips {
        if let Some(spot) = head.look_up(sql, *tip)?
            && head.is_at_or_above(sql, top.unwrap_or(spot), spot)?
        {
            return Err(Error::BranchInUse(head.id_of(sql, top.unwrap_or(spot).seq)?).into());
        }
    }
    Ok(())
}

impl Branch {
    /// Its last node, under which the next one goes.
    pub fn tip(&self) -> Option<NodeId> {
        *lock(&self.tip)
    }

    /// The session that it is a branch of, to read.
    pub fn session(&self) -> &SessionView {
        self.writer.view()
    }

    /// As [`Session::append`]. A summary's kept node must be above the tip.
    pub fn append(&mut self, content: impl Into<Content>) -> Result<NodeId> {
        let parent = self.parent();
        self.writer.append(parent, content.into()).inspect(|node| *lock(&self.tip) = Some(*node))
    }

    /// As [`Session::open_reply`].
    pub fn open_reply(&mut self, reply: Reply) -> Result<NodeId> {
        let parent = self.parent();
        self.writer.open_reply(parent, &reply).inspect(|node| *lock(&self.tip) = Some(*node))
    }

    /// As [`Session::stream`].
    pub fn stream(&mut self, deltas: &[Delta]) -> Result<()> {
        self.writer.stream(deltas)
    }

    /// As [`Session::finish_reply`].
    pub fn finish_reply(&mut self) -> Result<Node> {
        self.writer.seal(ReplyState::Complete, None)
    }

    /// As [`Session::cut_reply`].
    pub fn cut_reply(&mut self, reason: &str) -> Result<Node> {
        self.writer.seal(ReplyState::Cut, Some(reason))
    }

    /// As [`Session::discard_reply`].
    pub fn discard_reply(&mut self) -> Result<()> {
        self.writer.discard_reply().map(|parent| *lock(&self.tip) = parent)
    }

    /// As [`Session::record`].
    pub fn record(&mut self, spend: Spend) -> Result<()> {
        self.writer.record(spend)
    }

    /// As [`SessionView::context`], for the path that ends on the tip.
    pub fn context(&self, budget: u64) -> Result<Context> {
        self.read(|sql, head, tip| self.session().context_of_branch(sql, head, tip, budget, None))
    }

    /// As [`SessionView::clipped_context`], for the path that ends on the tip.
    pub fn clipped_context(&self, budget: u64, result_chars: usize) -> Result<Context> {
        self.read(|sql, head, tip| self.session().context_of_branch(sql, head, tip, budget, Some(result_chars)))
    }

    /// What is left out of the path that ends on the tip.
    pub fn exclusions(&self) -> Result<Exclusions> {
        self.read(marks::on_path)
    }

    /// Whether the path that ends on the tip has a summary.
    pub fn has_summary(&self) -> Result<bool> {
        self.read(|sql, head, tip| Ok(context::last_summary(sql, head, tip)?.is_some()))
    }

    fn parent(&self) -> Parent {
        Parent::Tip { tip: self.tip(), takes_leaf_along: self.takes_leaf_along }
    }

    fn read<T>(&self, work: impl FnOnce(Sql, &Head, Option<Spot>) -> SqlResult<T>) -> Result<T> {
        let tip = self.tip();
        self.session().read(|sql, head| work(sql, head, tip.map(|tip| head.find(sql, tip)).transpose()?))
    }
}

impl Drop for Branch {
    fn drop(&mut self) {
        if self.writer.has_open_reply() {
            // If this fails, the session's next holder does it.
            let _ = self.writer.seal(ReplyState::Cut, None);
        }
    }
}

impl std::fmt::Debug for Branch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Branch").field("session", &self.session().id()).field("tip", &self.tip()).finish()
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
