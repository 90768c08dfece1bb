//! One try at a sync: fetch, merge, push. Whoever loses a race for a session has another round.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::access::Access;
use super::git::{Git, Listing};
use super::layout::{self, Manifest};
use super::objects::{Objects, Script};
use super::push::{Refusal, Update};
use super::sealed::{Commit, NewCommit};
use super::{Notable, Progress, SyncOptions, Synced};
use crate::files::syncing::{self, StepName};
use crate::store::replica::{Arrival, Common, Cursor, Entry, Findings, Local, Merged};
use crate::{Error, Result, SessionId, Store};

/// What lasts from one round to the next.
#[derive(Default)]
pub struct SyncState {
    pub synced: Synced,
    pub has_erased: bool,
    /// Whether the cache may hold what has been erased.
    pub must_prune: bool,
    /// The refs that are not tried again.
    pub given_up: HashSet<String>,
    /// The refs of an earlier layout or key that have been merged, each with its commit and its session.
    pub absorbed: HashMap<String, (String, SessionId)>,
    /// The sessions whose title quoted what was erased.
    unquoted: HashSet<SessionId>,
    /// Whether a session that was done with has changed again.
    must_repeat: bool,
}

pub struct Round<'a> {
    pub store: &'a Store,
    pub git: &'a Git<'a>,
    pub access: &'a Access,
    pub listing: &'a Listing,
    /// What the store calls the remote.
    pub remote: &'a str,
    pub options: &'a SyncOptions,
    pub progress: &'a mut dyn FnMut(Progress),
    pub memory: &'a mut SyncState,
}

pub enum Ending {
    Done,
    /// With the reason.
    Again(String),
}

/// A session that differs between here and there.
struct Task {
    name: String,
    /// Unknown until its manifest is read, if the store lacks the session.
    id: Option<SessionId>,
    common: Option<Common>,
    /// The remote's, if it has the session.
    commit: Option<String>,
}

/// What the remote has of a session, once this store has all of it.
struct Theirs {
    manifest: Manifest,
    /// It has all that is before this.
    sent: Cursor,
    steps: HashSet<StepName>,
}

/// What will be true of a session once its commit, if it has one, is on the remote.
struct Prepared {
    id: SessionId,
    common: Common,
    has_commit: bool,
    sent: u64,
}

impl Round<'_> {
    pub fn run(&mut self) -> Result<Ending> {
        let moved_on = || Ok(Ending::Again("its refs keep changing".to_owned()));
        self.memory.synced.skipped.clear();
        if !self.absorb_former()? {
            return moved_on();
        }
        let mut tasks = self.tasks()?;
        let mut agreed = HashMap::new();
        if !tasks.is_empty() {
            let wanted = tasks.iter().filter_map(|task| Some((task.name.clone(), task.commit.clone()?))).collect();
            let Some(mut fetched) = self.fetch(&wanted)? else { return moved_on() };
            tasks.iter_mut().for_each(|task| task.commit = fetched.remove(&task.name));
            if let Some(reason) = self.exchange(tasks, &mut agreed)? {
                return Ok(Ending::Again(reason));
            }
        }
        let has_retired = self.options.dry_run || self.retire_former(&agreed)?;
        if !has_retired || std::mem::take(&mut self.memory.must_repeat) { moved_on() } else { Ok(Ending::Done) }
    }

    pub(super) fn is_in_scope(&self, local: &Local) -> bool {
        self.options.session.map_or(local.is_here, |only| only == local.id) && !local.is_erased_without_trace
    }

    fn carries_steps(&self) -> bool {
        self.options.files && self.access.is_private
    }

    fn tasks(&mut self) -> Result<Vec<Task>> {
        let cipher = &self.access.cipher;
        let mut theirs = self.listing.clone();
        theirs.retain(|name, _| cipher.owns(name));
        let absorbed: HashSet<SessionId> = self.memory.absorbed.values().map(|(_, session)| *session).collect();
        let mut tasks = Vec::new();
        for local in self.store.locals(self.remote)? {
            let name = cipher.ref_of(local.id);
            let commit = theirs.remove(&name);
            let is_absorbed = absorbed.contains(&local.id);
            // What was deleted before it was ever sent stays here. A dry run has counted what it absorbed.
            let is_unsent = commit.is_none() && if is_absorbed { self.options.dry_run } else { !local.is_live };
            if is_unsent || !self.is_in_scope(&local) {
                continue;
            }
            let is_unchanged = |common: &Common| {
                (Some(&common.commit), &common.revision) == (commit.as_ref(), &local.revision)
                    && !(common.lacks_steps && self.carries_steps())
            };
            if local.is_in_use {
                self.skip(local.id);
            } else if self.options.force || is_absorbed || !local.common.as_ref().is_some_and(is_unchanged) {
                tasks.push(Task { name, id: Some(local.id), common: local.common, commit });
            }
        }
        theirs.retain(|name, _| self.options.session.is_none_or(|only| cipher.ref_of(only) == *name));
        tasks.extend(theirs.into_iter().map(|(name, commit)| Task {
            name,
            id: None,
            common: None,
            commit: Some(commit),
        }));
        tasks.retain(|task| !self.memory.given_up.contains(&task.name));
        Ok(tasks)
    }

    pub(super) fn fetch(&mut self, wanted: &Listing) -> Result<Option<Listing>> {
        (self.progress)(Progress::Fetching);
        self.git.fetch(wanted)
    }

    /// Adds to `agreed` the commit that each session then has on the remote. Returns the reason if a race was lost.
    fn exchange(&mut self, tasks: Vec<Task>, agreed: &mut HashMap<SessionId, String>) -> Result<Option<String>> {
        let (mut objects, mut commits) = (self.git.objects()?, self.git.script()?);
        let (mut prepared, all) = (Vec::new(), tasks.len() as u64);
        for (mut task, done) in tasks.into_iter().zip(0..) {
            self.options.cancel.check()?;
            (self.progress)(Progress::Merging { done, all });
            match self.prepare(&mut task, &mut objects, &mut commits) {
                Ok(ready) => prepared.extend(ready.map(|ready| (task, ready))),
                Err(error) => self.give_up(&task.name, task.id, error)?,
            }
        }
        if self.options.dry_run {
            return Ok(None);
        }
        // A power cut must not take from this store what the remote will say that it has.
        self.store.sync()?;
        self.push(prepared, commits, agreed)
    }

    fn skip(&mut self, session: SessionId) {
        let skipped = &mut self.memory.synced.skipped;
        skipped.extend((!skipped.contains(&session)).then_some(session));
    }

    /// Notes an error that concerns one session alone, and returns any other.
    pub(super) fn give_up(&mut self, name: &str, session: Option<SessionId>, error: Error) -> Result<()> {
        match (session, error) {
            (Some(session), Error::InUse { .. } | Error::TakenOver(_)) => {
                self.skip(session);
                return Ok(());
            }
            (_, error) if !is_about_remote_copy(&error) => return Err(error),
            (None, error) => self.memory.synced.unreadable.push(error),
            (Some(session), error) => {
                let error = match error {
                    Error::BrokenRemote { .. } | Error::TooLarge { .. } => error,
                    Error::BrokenRef { detail, .. } => Error::BrokenRemote { session, detail },
                    error => Error::BrokenRemote { session, detail: error.to_string() },
                };
                self.memory.synced.failed.push((session, error));
            }
        }
        self.memory.given_up.insert(name.to_owned());
        Ok(())
    }

    fn prepare(&mut self, task: &mut Task, objects: &mut Objects, commits: &mut Script) -> Result<Option<Prepared>> {
        match (self.take(task, objects), task.id) {
            (Ok(Some((merged, theirs))), _) => return self.write(task, &merged, Some(theirs), commits).map(Some),
            (Ok(None), _) if task.commit.is_some() => return Ok(None),
            (Ok(None), _) => {}
            (Err(error), Some(session)) if self.options.force && is_about_remote_copy(&error) => {
                let is_stored_here = self.store.locals(self.remote)?.iter().any(|local| local.id == session);
                is_stored_here.then_some(()).ok_or(error)?;
                let replaced =
                    format!("the remote's copy of session {} is broken, so this one replaces it", session.short());
                self.memory.synced.warnings.push(replaced);
            }
            (Err(error), _) => return Err(error),
        }
        let Some(session) = task.id else { return Ok(None) };
        if self.options.dry_run {
            self.memory.synced.sent += self.store.count_nodes(session)?;
            return Ok(None);
        }
        self.write(task, &self.store.hold_for_sync(session)?, None, commits).map(Some)
    }

    /// Merges what the remote has of the session. `None` if that is nothing, or this is a dry run.
    fn take(&mut self, task: &mut Task, objects: &mut Objects) -> Result<Option<(Merged, Theirs)>> {
        let Some(id) = &task.commit else { return Ok(None) };
        let commit = Commit { cipher: &self.access.cipher, name: &task.name, id };
        let manifest = Manifest::read(objects, commit)?;
        let session = *task.id.insert(manifest.session);
        let common = task.common.as_ref();
        let is_continuous = common.is_some_and(|common| manifest.continues(objects, commit, common));
        let known = common.filter(|_| is_continuous && !self.options.force);
        let sent = known.map(|common| common.sent).unwrap_or_default();
        self.memory.must_prune |= known.is_none() && !manifest.state.erased.is_empty() && !self.options.dry_run;

        let arrival = Arrival { remote: Some(self.remote), theirs: &manifest.state, common, is_continuous, sent };
        let Some(merged) = self.merge(session, &arrival, manifest.entries(objects, commit, known))? else {
            return Ok(None);
        };
        let steps = syncing::receive(self.store, session, manifest.records(objects, commit, known))?;
        Ok(Some((merged, Theirs { manifest, sent, steps })))
    }

    /// `None` in a dry run, which only reports.
    pub(super) fn merge(
        &mut self,
        session: SessionId,
        arrival: &Arrival,
        entries: impl Iterator<Item = Result<Entry>> + Send,
    ) -> Result<Option<Merged>> {
        if self.options.dry_run {
            let (findings, sent) = self.store.forecast(session, arrival, entries)?;
            self.memory.synced.sent += sent;
            self.report(session, &findings);
            return Ok(None);
        }
        let filed_under = arrival.theirs.workspace.as_deref().filter(|_| self.options.keep_workspaces);
        let folder = filed_under.map(Path::new).or(self.options.home.as_deref());
        let home = folder.map_or_else(|| self.store.clone(), |folder| self.store.within(Some(folder)));
        let cancel = &self.options.cancel.clone();
        let mut findings = Findings::default();
        let merged = home.receive(session, arrival, entries.map(|entry| cancel.check().and(entry)), &mut findings);
        // An erasure stands even if the rest fails.
        self.memory.has_erased |= findings.has_erased;
        self.memory.unquoted.extend(findings.has_unquoted.then_some(session));
        self.memory.must_repeat |= findings.lost_name.is_some();
        self.report(session, &findings);
        merged.map(Some)
    }

    fn report(&mut self, session: SessionId, findings: &Findings) {
        let synced = &mut self.memory.synced;
        synced.received += findings.received;
        synced.warnings.extend(findings.lost_name.clone());
        for change in &findings.changes {
            let notable = Notable { session, title: findings.title.clone(), change: *change };
            // A round that loses its race finds some of them again.
            if !synced.notable.iter().any(|told| (told.session, told.change) == (session, *change)) {
                (self.progress)(Progress::Notable(&notable));
                synced.notable.push(notable);
            }
        }
    }

    fn write(
        &mut self,
        task: &Task,
        merged: &Merged,
        theirs: Option<Theirs>,
        commits: &mut Script,
    ) -> Result<Prepared> {
        let id = merged.session.id();
        let (state, mut common) = merged.outgoing(theirs.as_ref().map(|theirs| &theirs.manifest.state))?;
        let sent = merged.count_unsent(theirs.as_ref().map(|theirs| theirs.sent).unwrap_or_default())?;
        // Erased text has to leave the remote's history too, so its logs are begun again under a commit with no parent.
        let is_clean =
            |it: &Theirs| !self.memory.unquoted.contains(&id) && !state.has_erased_more_than(&it.manifest.state);
        let kept = theirs.filter(is_clean);
        let is_anew = kept.is_none();
        self.memory.must_prune |= is_anew && (task.commit.is_some() || !state.erased.is_empty());
        let is_news = !kept.as_ref().is_some_and(|theirs| state.adds_nothing_to(&theirs.manifest.state));
        let (mut manifest, from, steps) = match kept {
            Some(Theirs { mut manifest, sent, steps }) => {
                manifest.state = state;
                (manifest, sent, steps)
            }
            None => (Manifest::new(id, state), Cursor::default(), HashSet::new()),
        };

        let parent = task.commit.as_deref().filter(|_| !is_anew);
        let mut commit = NewCommit::new(commits, &self.access.cipher, &task.name, parent);
        let cancel = &self.options.cancel;
        let mut log = manifest.node_writer();
        merged.send(from, is_anew, |entry| cancel.check().and_then(|()| log.add(&mut commit, layout::lines(entry))))?;
        manifest.nodes = log.flush(&mut commit)?;
        (common.sent.step, common.lacks_steps) = (from.step, !self.carries_steps());
        if self.carries_steps() {
            let mut log = manifest.step_writer();
            let add = |record| cancel.check().and_then(|()| log.add(&mut commit, [record]));
            common.sent.step = syncing::send(self.store, id, from, &steps, add)?;
            manifest.steps = log.flush(&mut commit)?;
        }
        if commit.has_begun || is_news {
            manifest.write(&mut commit)?;
        }
        (common.nodes, common.steps, common.commits) = (Some(manifest.nodes), Some(manifest.steps), manifest.commits);
        common.commit = task.commit.clone().unwrap_or_default();
        Ok(Prepared { id, common, has_commit: commit.has_begun, sent })
    }

    fn push(
        &mut self,
        prepared: Vec<(Task, Prepared)>,
        commits: Script,
        agreed: &mut HashMap<SessionId, String>,
    ) -> Result<Option<String>> {
        let update =
            |task: &Task| Update { name: task.name.clone(), replaces: task.commit.clone(), is_deletion: false };
        let updates =
            Vec::from_iter(prepared.iter().filter(|(_, ready)| ready.has_commit).map(|(task, _)| update(task)));
        let mut made = Listing::new();
        if !updates.is_empty() {
            (self.progress)(Progress::Pushing);
            self.git.import(commits)?;
            made = self.git.list_cache()?;
        }
        let mut refused = self.git.push(&updates)?;
        let (mut taken, mut lost_race) = (Vec::new(), None);
        for (task, Prepared { id, mut common, has_commit, sent }) in prepared {
            match refused.remove(&task.name) {
                Some(Refusal::Raced(reason)) => lost_race = Some(reason),
                Some(Refusal::Lasting(reason)) => {
                    self.memory.synced.failed.push((id, Error::Refused { session: Some(id), reason }));
                    self.memory.given_up.insert(task.name);
                }
                None => {
                    if has_commit {
                        common.commit = made.remove(&task.name).unwrap_or_default();
                    }
                    self.memory.synced.sent += sent;
                    agreed.insert(id, common.commit.clone());
                    taken.push((id, common));
                }
            }
        }
        self.memory.synced.sessions += taken.len() as u64;
        self.store.agree(self.remote, &taken).map(|()| lost_race)
    }
}

fn is_about_remote_copy(error: &Error) -> bool {
    matches!(error, Error::BrokenRef { .. } | Error::BrokenRemote { .. }) || error.is_about_content()
}
