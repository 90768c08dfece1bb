//! The handle that holds a session's lock, and so the only one that can write.

use std::ops::Deref;
use std::path::Path;
use std::time::Instant;

use rusqlite::params;
use serde_json::Value;

use super::branch::LiveTips;
use super::stream;
use super::writer::{Parent, Writer};
use crate::limits::NAME_CHARS;
use crate::store::db::lock::{Claim, Lock, Token};
use crate::store::db::sql::{self, SessionKey, Sql, SqlResult};
use crate::store::rows::head::{Head, Seq};
use crate::store::rows::stamps::{self, Field};
use crate::store::rows::{node_ids, nodes, sessions};
use crate::store::{SessionView, Store, db};
use crate::tree::text;
use crate::{Content, Delta, Error, Node, NodeId, Reply, ReplyState, Result, SessionId, Spend, TitleSource};

/// How much of a batch is done between two looks at the clock.
const ITEMS_IN_A_STEP: usize = 500;

/// A session held for writing. It reads as a [`SessionView`] does, and dropping it frees the session.
///
/// Each method is one transaction that first checks the lock, so a handle that was taken over changes nothing.
pub struct Session {
    writer: Writer,
    lock: Lock,
    pub(super) live_tips: LiveTips,
    /// It commits with the next change to the tree.
    attached_write: Option<AttachedWrite>,
}

type AttachedWrite = Box<dyn Fn(Sql) -> SqlResult<()> + Send + Sync>;

impl Store {
    /// Takes a session for writing, unless a live handle has it. The replies that its last holder left open are sealed.
    pub fn resume(&self, id: SessionId) -> Result<Session> {
        self.hold_live(id, Claim::IfFree)
    }

    /// As [`resume`](Self::resume), but takes the session from whoever has it. Their next write is refused.
    pub fn take_over(&self, id: SessionId) -> Result<Session> {
        self.hold_live(id, Claim::TakeOver)
    }

    fn hold_live(&self, id: SessionId, how: Claim) -> Result<Session> {
        self.hold(id, how, |sql| match sessions::locate(sql, id)? {
            Some((key, sessions::State::Live)) => Ok(key),
            Some((_, sessions::State::Trashed)) => Err(Error::Trashed(id).into()),
            _ => Err(Error::UnknownSession(id.to_string()).into()),
        })
    }

    /// Takes the session whose row `locate` finds or makes, and clears up after its last holder.
    pub(in crate::store) fn hold(
        &self,
        id: SessionId,
        how: Claim,
        locate: impl FnOnce(Sql) -> SqlResult<SessionKey>,
    ) -> Result<Session> {
        let lock = Lock::new(&self.db)?;
        let (key, has_leftovers) = self.db.write(|sql| {
            let key = locate(sql)?;
            lock.claim(&self.db, sql, (key, id), how, self.now())?;
            let mut head = Head::load(sql, key)?;
            if stream::cut_all(sql, &mut head)? {
                head.save(sql, None)?;
            }
            // Nodes from `next_seq` on were left by an import that never finished.
            let leftover = "SELECT seq FROM node WHERE session = ? AND seq >= ?";
            Ok((key, sql.value::<Seq>(leftover, [key, head.next_seq])?.is_some()))
        })?;
        let writer = Writer::new(SessionView::new(self.clone(), key, id), lock.token);
        let session = Session { writer, lock, live_tips: LiveTips::default(), attached_write: None };
        if has_leftovers {
            session.sweep()?;
        }
        Ok(session)
    }
}

impl Session {
    /// Adds a sealed node under the leaf, and makes it the leaf.
    ///
    /// A prompt titles an untitled session, and ends what [`redo`](Self::redo) could return to. A reply with usage
    /// enters the ledger. A summary's kept node must be on the active path.
    pub fn append(&mut self, content: impl Into<Content>) -> Result<NodeId> {
        self.writer.append(Parent::Leaf, content.into())
    }

    /// Appends an open reply that starts as `reply`, which usually holds only its model and provider.
    ///
    /// Appending under an open reply ends it as cut. So does any move from it, and the next holder after a crash.
    pub fn open_reply(&mut self, reply: Reply) -> Result<NodeId> {
        self.writer.open_reply(Parent::Leaf, &reply)
    }

    /// Adds to the open reply, in one commit. Once this returns the deltas outlast the process, and may be shown.
    pub fn stream(&mut self, deltas: &[Delta]) -> Result<()> {
        self.writer.stream(deltas)
    }

    /// Seals the open reply as complete, or as cut if a call is still without its result.
    pub fn finish_reply(&mut self) -> Result<Node> {
        self.writer.seal(ReplyState::Complete, None)
    }

    /// Seals the open reply as cut, keeping all that it has.
    pub fn cut_reply(&mut self, reason: &str) -> Result<Node> {
        self.writer.seal(ReplyState::Cut, Some(reason))
    }

    /// Removes an open reply that nothing was streamed to, as when its request was refused. It leaves no ledger row.
    pub fn discard_reply(&mut self) -> Result<()> {
        self.writer.discard_reply().map(drop)
    }

    /// Sets the title, unless it has one from a weightier source. Returns whether it did.
    pub fn set_title(&mut self, title: &str, source: TitleSource) -> Result<bool> {
        let title = text::one_line(title, NAME_CHARS);
        if title.is_empty() {
            return Err(Error::Invalid("a title cannot be empty; give some text".to_owned()));
        }
        self.write(|sql| {
            let query = "SELECT title_source FROM session WHERE key = ?";
            if sql.first(query, [self.key()], |row| sql::word(row, 0, TitleSource::from_word))? > Some(source) {
                return Ok(false);
            }
            let query = "UPDATE session SET title = ?, title_source = ?, updated_at = ? WHERE key = ?";
            sql.run(query, params![title, source.as_str(), self.store().now().as_millisecond(), self.key()])?;
            match source {
                TitleSource::User => self.stamp(sql, Field::Title)?,
                TitleSource::Model | TitleSource::Prompt => stamps::nudge(sql, self.key(), Field::Title)?,
            }
            Ok(true)
        })
    }

    /// Gives the session a name that no other has, whatever its case, or takes its name away.
    pub fn rename(&mut self, name: Option<&str>) -> Result<()> {
        self.write(|sql| {
            sessions::set_name(sql, self.key(), name)?;
            self.stamp(sql, Field::Name)?;
            let now = self.store().now().as_millisecond();
            sql.run("UPDATE session SET updated_at = ? WHERE key = ?", [now, self.key()]).map(drop)
        })
    }

    /// Bookmarks a node, or removes its bookmark.
    pub fn set_label(&mut self, node: NodeId, label: Option<&str>) -> Result<()> {
        self.write(|sql| {
            nodes::set_label(sql, self.key(), Head::load(sql, self.key())?.find(sql, node)?.seq, label)?;
            self.stamp(sql, Field::Label(node))
        })
    }

    /// Keeps a value of the embedder's own on a node.
    pub fn set_node_meta(&mut self, node: NodeId, meta: Option<&Value>) -> Result<()> {
        let meta = sql::json_text(meta)?;
        self.write(|sql| {
            let spot = Head::load(sql, self.key())?.find(sql, node)?;
            sql.run("UPDATE node SET meta = ? WHERE session = ? AND seq = ?", params![meta, self.key(), spot.seq])?;
            Ok(())
        })
    }

    /// Keeps a value of the embedder's own on the session. On an imported session it has to be an object, since the
    /// key `source` stays in it.
    pub fn set_meta(&mut self, meta: Option<&Value>) -> Result<()> {
        let mut meta = meta.cloned();
        if let Some(source) =
            self.meta()?.as_ref().and_then(|former| former.get("source")).filter(|it| it["format"].is_string())
        {
            let Value::Object(fields) = meta.get_or_insert_with(|| serde_json::Map::new().into()) else {
                return Err(Error::Invalid("the meta of an imported session has to be an object".to_owned()));
            };
            fields.insert("source".to_owned(), source.clone());
        }
        let meta = sql::json_text(meta.as_ref())?;
        self.write(|sql| sql.run("UPDATE session SET meta = ? WHERE key = ?", params![meta, self.key()]).map(drop))
    }

    /// Keeps the inference options. The engine does not look inside them.
    pub fn set_options(&mut self, options: Option<&Value>) -> Result<()> {
        let options = sql::json_text(options)?;
        self.write(|sql| {
            sql.run("UPDATE session SET options = ? WHERE key = ?", params![options, self.key()])?;
            self.stamp(sql, Field::Options)
        })
    }

    /// Moves the session, with its workers, to another workspace of a store that serves several.
    pub fn set_workspace(&mut self, workspace: &Path) -> Result<()> {
        self.write(|sql| {
            for key in [self.key()].into_iter().chain(super::trash::workers(
                self.db(),
                sql,
                self.key(),
                sessions::State::Live,
            )?) {
                sql.run("UPDATE session SET workspace = ? WHERE key = ?", params![workspace.to_string_lossy(), key])?;
            }
            Ok(())
        })
    }

    /// Enters a request that made no reply node, such as one for a summary or a title, in the ledger.
    pub fn record(&mut self, spend: Spend) -> Result<()> {
        self.writer.record(spend)
    }

    fn stamp(&self, sql: Sql, field: Field) -> SqlResult<()> {
        stamps::touch(sql, self.key(), field, self.store().now())
    }

    pub(in crate::store) fn token(&self) -> Token {
        self.lock.token
    }

    pub(in crate::store) fn write<T>(&self, work: impl FnOnce(Sql) -> SqlResult<T>) -> Result<T> {
        write_holding(self, self.token(), work)
    }

    /// A write that may move the leaf, and so ends the reply that is open there.
    pub(in crate::store) fn change<T>(&mut self, work: impl FnOnce(Sql, &mut Head) -> SqlResult<T>) -> Result<T> {
        let changed = self.writer.change(|sql, head| {
            stream::cut_if_open(sql, head, head.leaf)?;
            self.attached_write.iter().try_for_each(|write| write(sql))?;
            work(sql, head)
        })?;
        self.attached_write = None;
        Ok(changed)
    }

    /// Runs `moves`, and commits `write` together with its first move of the leaf, or after it if it makes none.
    pub(crate) fn commit_with(
        &mut self,
        write: impl Fn(Sql) -> SqlResult<()> + Send + Sync + 'static,
        moves: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.attached_write = Some(Box::new(write));
        let moved = moves(self);
        let unwritten = self.attached_write.take();
        moved.and_then(|()| unwritten.map_or(Ok(()), |write| self.write(write)))
    }

    /// Erases the nodes that nobody can see or restore: those from `next_seq` on, and those of deletions that `gc` has
    /// made final.
    pub(in crate::store) fn sweep(&self) -> Result<()> {
        let query = "SELECT seq, id FROM node WHERE session = ?1
                     AND (seq >= ?2 OR trash NOT NULL AND trash NOT IN (SELECT id FROM trash WHERE session = ?1))
                     ORDER BY seq DESC";
        let read = |row: &rusqlite::Row| Ok((row.get::<_, Seq>(0)?, NodeId(row.get(1)?)));
        let found = self.read(|sql, head| sql.all(query, [head.key, head.next_seq], read))?;
        let (seqs, mut ids): (Vec<Seq>, Vec<NodeId>) = found.into_iter().unzip();
        ids.sort_unstable();
        self.write_in_batches(&ids, |sql, ids| ids.iter().try_for_each(|id| node_ids::remove(sql, self.key(), *id)))?;
        self.write_in_batches(&seqs, |sql, seqs| nodes::erase(sql, self.key(), seqs))
    }

    /// Gives `items` to `work` a few at a time, and commits often enough to let other writers in.
    pub(in crate::store) fn write_in_batches<T>(
        &self,
        items: &[T],
        work: impl Fn(Sql, &[T]) -> SqlResult<()>,
    ) -> Result<()> {
        let mut steps = items.chunks(ITEMS_IN_A_STEP).peekable();
        while steps.peek().is_some() {
            self.write(|sql| {
                let started = Instant::now();
                while let Some(step) = steps.next_if(|_| started.elapsed() < db::BATCH) {
                    work(sql, step)?;
                }
                Ok(())
            })?;
            if steps.peek().is_some() {
                db::let_others_in();
            }
        }
        Ok(())
    }
}

/// The one way to write to a session.
pub fn write_holding<T>(session: &SessionView, token: Token, work: impl FnOnce(Sql) -> SqlResult<T>) -> Result<T> {
    session.db().write(|sql| {
        if sql.value("SELECT token FROM lock WHERE session = ?", [session.key()])? != Some(token) {
            let is_live = matches!(sessions::locate(sql, session.id())?, Some((_, sessions::State::Live)));
            return Err(if is_live { Error::TakenOver } else { Error::Trashed }(session.id()).into());
        }
        work(sql)
    })
}

impl Deref for Session {
    type Target = SessionView;

    fn deref(&self) -> &SessionView {
        self.writer.view()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.lock.release(self.writer.view().db(), self.writer.view().key());
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Session").field(&self.id()).finish()
    }
}
