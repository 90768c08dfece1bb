//! Moving sessions out of the refs of layout 1, or of a former key.
//!
//! Such a ref is merged like any other. It is deleted only once its session's new ref is on the remote and has been
//! read back, so a run that is killed loses nothing, and any machine's next sync goes on with it.

use std::collections::{HashMap, HashSet};

use super::access::HEADER_REF;
use super::key;
use super::layout::Manifest;
use super::objects::Objects;
use super::push::{Refusal, Update};
use super::round::Round;
use super::sealed::Commit;
use super::{Progress, layout1};
use crate::files::syncing;
use crate::store::replica::{Arrival, Common, Cursor, State};
use crate::{Result, SessionId};

impl Round<'_> {
    fn is_former(&self, name: &str) -> bool {
        let is_of_former_key = self.access.former.iter().any(|cipher| cipher.owns(name));
        layout1::session_of(name).is_some() || is_of_former_key && !self.access.cipher.owns(name)
    }

    fn former_refs_of(&self, session: SessionId) -> impl Iterator<Item = String> {
        self.access.former.iter().map(move |cipher| cipher.ref_of(session)).chain([layout1::ref_of(session)])
    }

    /// Returns `false` if the remote has to be listed again.
    pub(super) fn absorb_former(&mut self) -> Result<bool> {
        let mut wanted = self.listing.clone();
        wanted.retain(|name, commit| {
            let is_absorbed = self.memory.absorbed.get(name).is_some_and(|(merged, _)| merged == commit);
            self.is_former(name) && !is_absorbed && !self.memory.given_up.contains(name)
        });
        if wanted.is_empty() {
            return Ok(true);
        }
        let mut commons = HashMap::new();
        for local in self.store.locals(self.remote)? {
            if !self.is_in_scope(&local) {
                self.former_refs_of(local.id).for_each(|name| _ = wanted.remove(&name));
            }
            commons.extend(local.common.map(|common| (local.id, common)));
        }
        if let Some(only) = self.options.session {
            let own: HashSet<String> = self.former_refs_of(only).collect();
            wanted.retain(|name, _| own.contains(name));
        }
        let Some(fetched) = self.fetch(&wanted)? else { return Ok(false) };
        let (mut objects, all) = (self.git.objects()?, fetched.len() as u64);
        for ((name, commit), done) in fetched.into_iter().zip(0..) {
            self.options.cancel.check()?;
            (self.progress)(Progress::Merging { done, all });
            self.memory.absorbed.remove(&name);
            let mut session = layout1::session_of(&name);
            match self.absorb(&mut objects, (&name, &commit), &mut session, &commons) {
                Ok(()) => self.memory.absorbed.extend(session.map(|session| (name, (commit, session)))),
                Err(error) => self.give_up(&name, session, error)?,
            }
        }
        if self.options.dry_run {
            self.memory.synced.migrated = self.memory.absorbed.len() as u64;
        }
        Ok(true)
    }

    fn absorb(
        &mut self,
        objects: &mut Objects,
        (name, id): (&str, &str),
        session: &mut Option<SessionId>,
        commons: &HashMap<SessionId, Common>,
    ) -> Result<()> {
        if let Some(session) = *session {
            let manifest = layout1::Manifest::read(objects, session, id)?;
            let arrival = self.arrival(session, &manifest.state, commons);
            return self.merge(session, &arrival, manifest.entries(objects, session, id)).map(drop);
        }
        let access = self.access;
        let Some(cipher) = access.former.iter().find(|cipher| cipher.owns(name)) else { return Ok(()) };
        let commit = Commit { cipher, name, id };
        let manifest = Manifest::read(objects, commit)?;
        let session = *session.insert(manifest.session);
        let arrival = self.arrival(session, &manifest.state, commons);
        if let Some(_held) = self.merge(session, &arrival, manifest.entries(objects, commit, None))? {
            syncing::receive(self.store, session, manifest.records(objects, commit, None))?;
        }
        Ok(())
    }

    /// Beside a current ref, a former one is from a machine that is behind, and its leaf may be stale.
    fn arrival<'b>(
        &self,
        session: SessionId,
        theirs: &'b State,
        commons: &'b HashMap<SessionId, Common>,
    ) -> Arrival<'b> {
        let is_continuous = !self.listing.contains_key(&self.access.cipher.ref_of(session));
        Arrival { remote: None, theirs, common: commons.get(&session), is_continuous, sent: Cursor::default() }
    }

    /// Deletes the former refs of the sessions that are `agreed`. Returns `false` if the remote has to be listed again.
    pub(super) fn retire_former(&mut self, agreed: &HashMap<SessionId, String>) -> Result<bool> {
        let cipher = &self.access.cipher;
        let is_lost = |name: &String| {
            let is_unknown =
                name.starts_with(key::REFS) && name != HEADER_REF && !cipher.owns(name) && !self.is_former(name);
            self.options.force && self.options.new_key && is_unknown
        };
        let mut old = self.listing.clone();
        old.retain(|name, _| self.is_former(name) || is_lost(name));
        if old.is_empty() {
            return Ok(true);
        }
        let (now, mut objects) = (self.git.list_remote()?, self.git.objects()?);
        let mut deletions = Vec::new();
        for (name, listed) in &old {
            let replaces = match self.memory.absorbed.get(name) {
                Some((commit, session)) => {
                    let current = cipher.ref_of(*session);
                    let Some(id) = agreed.get(session).filter(|_| now.contains_key(&current)) else { continue };
                    read_back(&mut objects, Commit { cipher, name: &current, id })?;
                    commit
                }
                None if is_lost(name) || self.options.force && self.memory.given_up.contains(name) => listed,
                None => continue,
            };
            deletions.push(Update { name: name.clone(), replaces: Some(replaces.clone()), is_deletion: true });
        }
        let refused = self.git.push(&deletions)?;
        self.memory.must_prune |= !deletions.is_empty();
        let deleted = Vec::from_iter(deletions.iter().filter(|it| !refused.contains_key(&it.name)));
        self.memory.synced.migrated +=
            deleted.iter().filter_map(|it| self.memory.absorbed.remove(&it.name)).count() as u64;
        let mut reason = "sync again where they are in use, or in their own project".to_owned();
        for refusal in refused.into_values() {
            match refusal {
                Refusal::Raced(_) => return Ok(false),
                Refusal::Lasting(said) => reason = format!("it refused to delete them: {said}"),
            }
        }
        if let left @ 1.. = old.len() - deleted.len() {
            let warning =
                format!("the remote still has {left} of its sessions as plain text, or under an old key; {reason}");
            self.memory.synced.warnings.push(warning);
        }
        Ok(true)
    }
}

fn read_back(objects: &mut Objects, commit: Commit) -> Result<()> {
    let manifest = Manifest::read(objects, commit)?;
    manifest.entries(objects, commit, None).try_for_each(|entry| entry.map(drop))?;
    manifest.records(objects, commit, None).try_for_each(|record| record.map(drop))
}
