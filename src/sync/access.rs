//! Getting into a remote: finding the key that opens it, starting it, or changing its key.
//!
//! One ref holds the remote's sealed *header*. It is written first and under a lease, so that no two machines ever
//! write with different keys. A key is saved on this machine before any header is pushed with it.

use serde::{Deserialize, Serialize};

use super::SyncOptions;
use super::git::{Git, Listing};
use super::key::{self, Cipher, Key};
use super::keyring::{Keyring, Remembered};
use super::objects::Objects;
use super::push::{Refusal, Update};
use super::sealed::{Commit, NewCommit};
use crate::disk::Repository;
use crate::{Error, Result};

pub const HEADER_REF: &str = "refs/shuvarie/v2/key";
const HEADER: &str = "header";
/// Only a plain remote has this file.
const PUBLIC_KEY: &str = "key";
const VERSION: u64 = 2;

#[derive(Serialize, Deserialize)]
struct Header {
    version: u64,
    /// With these, any machine can finish moving the sessions to a new key.
    former: Vec<Key>,
    /// The first commits of the repository that it belongs to.
    roots: Vec<String>,
}

/// A remote that is open.
pub struct Access {
    pub cipher: Cipher,
    pub former: Vec<Cipher>,
    pub is_private: bool,
}

/// What one sync has still to settle before its remote is open.
pub struct Opener<'a> {
    options: &'a SyncOptions,
    /// Whether the project has synced with the remote before.
    has_synced: bool,
    wants_new_key: bool,
    /// Whether this sync has made a key that the user has yet to hear of.
    pub has_made_key: bool,
}

impl<'a> Opener<'a> {
    pub fn new(options: &'a SyncOptions, has_synced: bool) -> Self {
        Self { options, has_synced, wants_new_key: options.new_key, has_made_key: false }
    }

    /// `None` if the header has changed, by this call or another machine's, so that the remote has to be listed again.
    pub fn open(&mut self, git: &mut Git, listing: &Listing) -> Result<Option<Access>> {
        let options = self.options;
        let saved = options.keyring.as_ref().map(|keyring| keyring.read(git.remote)).transpose()?.unwrap_or_default();
        let own = Vec::from_iter(saved.keys.iter().chain(&options.key).cloned());
        let Some(listed) = listing.get(HEADER_REF) else { return self.start(git, listing, &saved, own) };
        let fetched = git.fetch(&Listing::from([(HEADER_REF.to_owned(), listed.clone())]))?;
        if fetched.is_none_or(|fetched| fetched.get(HEADER_REF) != Some(listed)) {
            return Ok(None);
        }

        let mut objects = git.objects()?;
        let public: Option<Key> =
            objects.file(listed, PUBLIC_KEY)?.and_then(|it| str::from_utf8(&it).ok()?.parse().ok());
        // Whoever can push could otherwise switch the encryption off.
        let expects_private = !saved.keys.is_empty() || options.key.is_some() && !self.wants_new_key;
        let takes_public = options.plain || saved.is_plain || !expects_private;
        if public.is_some() && !takes_public && !self.wants_new_key {
            return Err(Error::NotPrivate);
        }
        let mut keys = Vec::from_iter(public.clone().filter(|_| takes_public));
        if public.is_none() || self.wants_new_key {
            // The remote may have been joined under another address. A known one never takes another's key.
            let others = options.keyring.iter().filter(|_| saved.keys.is_empty()).flat_map(Keyring::all);
            keys.extend(own.iter().cloned().chain(others));
        }
        let Some((key, mut header)) = Header::read(&mut objects, listed, keys)? else {
            if !(self.wants_new_key && options.force) {
                return Err(locked_out(&own));
            }
            let (key, header) =
                (self.make_key()?, Header { version: VERSION, former: saved.keys.clone(), roots: self.roots() });
            return self.publish(git, &saved, (&key, true), &header, Some(listed));
        };
        if header.version > VERSION {
            return Err(Error::Newer { path: "the remote".into(), found: header.version });
        }
        if options.plain && public.is_none() && !options.new_key {
            return Err(Error::Invalid("the remote is encrypted already; for a plain one, use another".to_owned()));
        }
        let has_claimed = self.claim(&mut header)?;

        // A newer key is saved if a change of key was killed, or the remote has been put back to before one.
        let is_newer = |newest: &&Key| **newest != key && saved.keys.contains(&key) && !header.former.contains(newest);
        let newer = saved.keys.first().filter(is_newer).cloned();
        if let Some(next) = self.wants_new_key.then(|| self.make_key()).transpose()?.or(newer) {
            header.former.push(key);
            return self.publish(git, &saved, (&next, true), &header, Some(listed));
        }
        if has_claimed {
            return self.publish(git, &saved, (&key, public.is_none()), &header, Some(listed));
        }
        self.remember(git, &saved, &key, public.is_none())?;
        Ok(Some(header.access(&key, public.is_none())))
    }

    /// For a remote with no header.
    fn start(&mut self, git: &mut Git, listing: &Listing, saved: &Remembered, own: Vec<Key>) -> Result<Option<Access>> {
        let is_readable = |name: &String| own.iter().any(|key| Cipher::new(key).owns(name));
        let mut sessions = listing.keys().filter(|name| name.starts_with(key::REFS)).peekable();
        if sessions.peek().is_some() && !sessions.any(is_readable) && !self.options.force {
            return Err(locked_out(&own));
        }
        let is_private = self.wants_new_key || !(self.options.plain || saved.is_plain);
        let key = match own.first().filter(|_| !self.wants_new_key) {
            _ if !is_private => Key::random(),
            Some(key) => key.clone(),
            None => self.make_key()?,
        };
        let was_used =
            |former: &Key| saved.keys.contains(former) || listing.keys().any(|it| Cipher::new(former).owns(it));
        let former = own.into_iter().filter(|former| is_private && *former != key && was_used(former)).collect();
        self.publish(git, saved, (&key, is_private), &Header { version: VERSION, former, roots: self.roots() }, None)
    }

    fn make_key(&mut self) -> Result<Key> {
        if self.options.keyring.is_none() && !self.options.dry_run {
            return Err(Error::NeedsKey);
        }
        (self.wants_new_key, self.has_made_key) = (false, !self.options.dry_run);
        Ok(Key::random())
    }

    /// Nothing if the sync is not one project's, or that has no history to know it by.
    fn roots(&self) -> Vec<String> {
        let options = self.options;
        let project = options.project.as_deref().filter(|_| options.session.is_none() && !options.keep_workspaces);
        project.and_then(Repository::around).map(|repository| repository.root_commits()).unwrap_or_default()
    }

    /// Refuses another project's remote. Returns whether it was nobody's, and is now this project's.
    fn claim(&self, header: &mut Header) -> Result<bool> {
        if header.roots.is_empty() {
            header.roots = self.roots();
            return Ok(!header.roots.is_empty());
        }
        let own = if self.has_synced || self.options.any_project { Vec::new() } else { self.roots() };
        let is_related = own.is_empty() || own.iter().any(|root| header.roots.contains(root));
        if is_related { Ok(false) } else { Err(Error::OtherProject) }
    }

    fn remember(&self, git: &Git, saved: &Remembered, key: &Key, is_private: bool) -> Result<()> {
        let now = if is_private { saved.with_newest(key) } else { Remembered { is_plain: true, keys: Vec::new() } };
        let keyring = self.options.keyring.as_ref().filter(|_| now != *saved && !self.options.dry_run);
        keyring.map_or(Ok(()), |keyring| keyring.write(git.remote, &now))
    }

    /// A dry run goes on as if it had been done.
    fn publish(
        &mut self,
        git: &mut Git,
        saved: &Remembered,
        (key, is_private): (&Key, bool),
        header: &Header,
        replaces: Option<&String>,
    ) -> Result<Option<Access>> {
        if self.options.dry_run {
            return Ok(Some(header.access(key, is_private)));
        }
        self.remember(git, saved, key, is_private)?;
        git.create_remote()?;
        let (cipher, mut script) = (Cipher::new(key), git.script()?);
        let mut commit = NewCommit::new(&mut script, &cipher, HEADER_REF, None);
        commit.json(HEADER, header)?;
        if !is_private {
            commit.unsealed(PUBLIC_KEY, key.to_hex().as_bytes())?;
        }
        git.import(script)?;
        let update = Update { name: HEADER_REF.to_owned(), replaces: replaces.cloned(), is_deletion: false };
        match git.push(&[update]).map(|refused| refused.into_values().next()) {
            Err(Error::Git(said)) if said.contains("hash algorithm") => git.try_other_hash(),
            Err(error) => return Err(error),
            Ok(Some(Refusal::Lasting(reason))) => {
                self.options.keyring.iter().try_for_each(|keyring| keyring.write(git.remote, saved))?;
                return Err(Error::Refused { session: None, reason });
            }
            Ok(None | Some(Refusal::Raced(_))) => {}
        }
        Ok(None)
    }
}

fn locked_out(tried: &[Key]) -> Error {
    if tried.is_empty() { Error::NeedsKey } else { Error::WrongKey }
}

impl Header {
    /// With the first of `keys` that opens it.
    fn read(objects: &mut Objects, commit: &str, keys: Vec<Key>) -> Result<Option<(Key, Self)>> {
        for key in keys {
            match (Commit { cipher: &Cipher::new(&key), name: HEADER_REF, id: commit }).json(objects, HEADER) {
                Err(Error::BrokenRef { .. }) => {}
                header => return Ok(Some((key, header?))),
            }
        }
        Ok(None)
    }

    fn access(&self, key: &Key, is_private: bool) -> Access {
        Access { cipher: Cipher::new(key), former: self.former.iter().map(Cipher::new).collect(), is_private }
    }
}
