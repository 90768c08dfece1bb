//! One try at a sync: list, fetch, merge, push. Whoever loses a race for a session has another round.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::git::{Git, Objects, Push, Script};
use super::layout::{Manifest, Writer};
use super::{SyncOptions, Synced};
use crate::store::replica::{Arrival, Common, Cursor, Local, Merged};
use crate::{Error, Result, SessionId, Store};

pub struct Round<'a> {
    pub store: &'a Store,
    pub git: &'a Git,
    /// What the store calls the remote.
    pub remote: &'a str,
    pub options: &'a SyncOptions,
    pub synced: &'a mut Synced,
    /// Whether the cache may hold what has been erased.
    pub must_prune: bool,
    /// Whether a session that was done with has changed again.
    pub must_repeat: bool,
    /// The sessions whose title quoted what was erased. A round that loses its race must not forget them.
    pub unquoted: HashSet<SessionId>,
}

/// A session that differs between here and there.
struct Task {
    id: SessionId,
    common: Option<Common>,
    /// The remote's, if it has the session.
    commit: Option<String>,
}

/// What will be true of a session once its commit, if it has one, is on the remote.
struct Prepared {
    common: Common,
    has_commit: bool,
    sent: u64,
}

impl Round<'_> {
    /// Returns why the remote refused each session that it did.
    pub fn run(&mut self) -> Result<HashMap<SessionId, String>> {
        let mut tasks = self.tasks()?;
        if tasks.is_empty() {
            return Ok(HashMap::new());
        }
        self.fetch(&mut tasks)?;
        let mut objects = self.git.objects()?;
        let mut commits = self.git.script()?;
        let mut prepared = Vec::new();
        for task in tasks {
            self.options.cancel.check()?;
            match self.prepare(&task, &mut objects, &mut commits) {
                Ok(ready) => prepared.extend(ready.map(|ready| (task, ready))),
                Err(Error::InUse { .. } | Error::TakenOver(_)) => self.synced.skipped.push(task.id),
                Err(error @ (Error::BrokenRemote { .. } | Error::Newer { .. } | Error::TooLarge { .. })) => {
                    self.synced.failed.push((task.id, error));
                }
                Err(error) if error.is_about_content() => {
                    let broken = Error::BrokenRemote { session: task.id, detail: error.to_string() };
                    self.synced.failed.push((task.id, broken));
                }
                Err(error) => return Err(error),
            }
        }
        if self.options.dry_run {
            return Ok(HashMap::new());
        }
        // A power cut must not take from this store what the remote will say that it has.
        self.store.sync()?;
        self.push(prepared, commits)
    }

    fn tasks(&mut self) -> Result<Vec<Task>> {
        let mut theirs: BTreeMap<SessionId, String> = self.git.list_remote()?.into_iter().collect();
        let mut tasks = Vec::new();
        self.synced.skipped.clear();
        let is_wanted = |id| self.options.session.is_none_or(|only| only == id);
        for local in self.store.locals(self.remote)? {
            let Local { id, common, revision, .. } = local;
            let commit = theirs.remove(&id);
            let is_in_scope = is_wanted(id) && (local.is_here || self.options.session.is_some());
            // What was deleted before it was ever sent stays here.
            if !is_in_scope || local.is_erased_without_trace || commit.is_none() && !local.is_live {
                continue;
            }
            let is_unchanged = |common: &Common| Some(&common.commit) == commit.as_ref() && common.revision == revision;
            if local.is_in_use {
                self.synced.skipped.push(id);
            } else if !common.as_ref().is_some_and(is_unchanged) {
                tasks.push(Task { id, common, commit });
            }
        }
        let unknown = theirs.into_iter().filter(|(id, _)| is_wanted(*id));
        tasks.extend(unknown.map(|(id, commit)| Task { id, common: None, commit: Some(commit) }));
        tasks.retain(|task| self.synced.failed.iter().all(|(id, _)| *id != task.id));
        Ok(tasks)
    }

    /// The remote may have moved on since it was listed, so each task gets the commit that came.
    fn fetch(&self, tasks: &mut [Task]) -> Result<()> {
        let cached = self.git.list_cache()?;
        let is_lacking = |task: &&Task| task.commit.is_some() && task.commit.as_ref() != cached.get(&task.id);
        let lacking: Vec<SessionId> = tasks.iter().filter(is_lacking).map(|task| task.id).collect();
        if !lacking.is_empty() {
            self.git.fetch(&lacking)?;
            let mut cached = self.git.list_cache()?;
            for task in tasks.iter_mut().filter(|task| task.commit.is_some()) {
                task.commit = cached.remove(&task.id);
            }
        }
        Ok(())
    }

    fn prepare(&mut self, task: &Task, objects: &mut Objects, commits: &mut Script) -> Result<Option<Prepared>> {
        let Some(commit) = &task.commit else {
            if self.options.dry_run {
                self.synced.sent += self.store.count_exchange(task.id, None, Cursor::default(), std::iter::empty())?.1;
                return Ok(None);
            }
            let held = self.store.hold_for_sync(task.id)?;
            return self.write(task, &held, None, Cursor::default(), commits).map(Some);
        };
        let theirs = Manifest::read(objects, task.id, commit)?;
        let known =
            task.common.as_ref().filter(|common| common.log == theirs.log && common.segments <= theirs.segments);
        let sent = known.map(|common| common.sent).unwrap_or_default();
        let entries = theirs.entries(objects, (task.id, commit), known.map_or(0, |common| common.segments));
        if self.options.dry_run {
            let (received, sent) = self.store.count_exchange(task.id, Some(&theirs.state), sent, entries)?;
            self.synced.received += received;
            self.synced.sent += sent;
            return Ok(None);
        }

        self.must_prune |= known.is_none() && !theirs.state.erased.is_empty();
        let filed_under = theirs.state.workspace.as_deref().filter(|_| self.options.keep_workspaces);
        let folder = filed_under.map(Path::new).or(self.options.home.as_deref());
        let home = folder.map_or_else(|| self.store.clone(), |folder| self.store.within(Some(folder)));
        let arrival = Arrival { remote: self.remote, theirs: &theirs.state, common: task.common.as_ref() };
        let merged = home.receive(task.id, &arrival, entries)?;
        self.synced.received += merged.received;
        self.synced.has_erased |= merged.has_erased;
        self.must_repeat |= merged.lost_name.is_some();
        self.synced.warnings.extend(merged.lost_name.clone());
        self.write(task, &merged, Some(theirs), sent, commits).map(Some)
    }

    fn write(
        &mut self,
        task: &Task,
        merged: &Merged,
        theirs: Option<Manifest>,
        from: Cursor,
        commits: &mut Script,
    ) -> Result<Prepared> {
        let (state, common) = merged.outgoing(theirs.as_ref().map(|theirs| &theirs.state))?;
        let sent = merged.count_unsent(from)?;
        if merged.has_unquoted {
            self.unquoted.insert(task.id);
        }
        // Erased text has to leave the remote's history too, so its log is begun again under a commit with no parent.
        let kept =
            theirs.filter(|theirs| !self.unquoted.contains(&task.id) && !state.has_erased_more_than(&theirs.state));
        let is_anew = kept.is_none();
        self.must_prune |= is_anew && (task.commit.is_some() || !state.erased.is_empty());
        let state_is_news = !kept.as_ref().is_some_and(|theirs| state.adds_nothing_to(&theirs.state));
        let mut manifest = Manifest::new(state);
        if let Some(theirs) = kept {
            manifest.log = theirs.log;
            manifest.segments = theirs.segments;
        }
        let mut writer = Writer {
            script: commits,
            session: task.id,
            parent: task.commit.as_deref().filter(|_| !is_anew),
            seconds: self.store.now().as_second(),
            manifest,
            segment: Vec::new(),
            has_begun: false,
        };
        merged.send(if is_anew { Cursor::default() } else { from }, is_anew, |entry| writer.add(entry))?;
        let has_commit = writer.finish(state_is_news)?;
        let Manifest { log, segments, .. } = writer.manifest;
        let common = Common { commit: task.commit.clone().unwrap_or_default(), log, segments, ..common };
        Ok(Prepared { common, has_commit, sent })
    }

    fn push(&mut self, prepared: Vec<(Task, Prepared)>, commits: Script) -> Result<HashMap<SessionId, String>> {
        let with_commits = prepared.iter().filter(|(_, ready)| ready.has_commit);
        let pushes: Vec<Push> =
            with_commits.map(|(task, _)| Push { session: task.id, replaces: task.commit.clone() }).collect();
        let mut made = HashMap::new();
        if !pushes.is_empty() {
            self.git.import(commits)?;
            made = self.git.list_cache()?;
        }
        let refused = self.git.push(&pushes)?;
        let mut agreed = Vec::new();
        for (task, Prepared { mut common, has_commit, sent }) in prepared {
            if !refused.contains_key(&task.id) {
                if has_commit {
                    common.commit = made.remove(&task.id).unwrap_or_default();
                }
                self.synced.sent += sent;
                agreed.push((task.id, common));
            }
        }
        self.synced.sessions += agreed.len() as u64;
        self.store.agree(self.remote, &agreed)?;
        Ok(refused)
    }
}
