//! Stores on several machines, and a real bare repository between them.

mod keys;
mod property;
mod reader;
mod rules;
mod steps;
mod surprises;

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use shuvarie::sync::{self, Key, Keyring, SyncOptions, Synced};
use shuvarie::{GcOptions, NodeId, Prompt, Reply, Session, SessionId, Store, Timestamp, Usage};

const NO_SETTINGS: [(&str, &str); 2] = [("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")];

struct Machine {
    store: Store,
    folder: PathBuf,
    remote: PathBuf,
}

/// Each machine's clock is wrong by its number of seconds.
fn machines<const N: usize>(skews: [i64; N]) -> (tempfile::TempDir, [Machine; N]) {
    let scratch = tempfile::tempdir().unwrap();
    let remote = scratch.path().join("remote.git");
    git(&remote, &["init", "--bare", "--quiet"]);
    let machines = std::array::from_fn(|number| {
        let folder = scratch.path().join(number.to_string());
        let skew = jiff::SignedDuration::from_secs(skews[number]);
        let store = Store::open(folder.join("store")).unwrap().with_clock(move || Timestamp::now() + skew);
        Machine { store, folder, remote: remote.clone() }
    });
    (scratch, machines)
}

fn git_bytes(repository: &Path, args: &[&str], input: &[u8]) -> Vec<u8> {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input).and_then(|()| stdin.rewind()).unwrap();
    let output = Command::new("git")
        .envs(NO_SETTINGS)
        .arg("--git-dir")
        .arg(repository)
        .args(args)
        .stdin(stdin)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

fn git(repository: &Path, args: &[&str]) -> String {
    String::from_utf8_lossy(&git_bytes(repository, args, b"")).into_owned()
}

fn turn(session: &mut Session, text: &str) -> NodeId {
    let prompt = session.append(Prompt::new(text)).unwrap();
    let mut reply = Reply::from_text(format!("re {text}"));
    reply.usage = Some(Usage::new(10, 1));
    session.append(reply).unwrap();
    prompt
}

impl Machine {
    fn options(&self) -> SyncOptions {
        let mut options = SyncOptions::new(self.folder.join("cache"));
        options.variables = NO_SETTINGS.map(|(name, value)| (name.into(), value.into())).into();
        options.key = "5e".repeat(32).parse().ok();
        options.keyring = Some(Keyring::new(self.folder.join("keys")));
        options
    }

    fn attempt(&self, options: &SyncOptions) -> shuvarie::Result<Synced> {
        sync::sync(&self.store, self.remote.to_str().unwrap(), options)
    }

    #[track_caller]
    fn sync(&self) -> Synced {
        let synced = self.attempt(&self.options()).unwrap();
        assert!(synced.failed.is_empty() && synced.unreadable.is_empty(), "{synced:?}");
        synced
    }

    fn sync_by_force(&self) {
        let mut options = self.options();
        options.force = true;
        self.attempt(&options).unwrap();
    }

    fn session_refs(&self) -> Vec<String> {
        let names = git(&self.remote, &["for-each-ref", "--format=%(refname)"]);
        names.lines().filter(|name| !name.ends_with("/key")).map(Into::into).collect()
    }

    /// Adds a commit to a ref of the remote. `change` is in the words of `git fast-import`.
    fn meddle(&self, name: &str, change: &str) {
        let commit = format!("commit {name}\ncommitter a <> 1 +0000\ndata 0\nfrom {name}^0\n{change}\n");
        git_bytes(&self.remote, &["fast-import", "--quiet"], commit.as_bytes());
    }

    fn start(&self, text: &str) -> (SessionId, NodeId) {
        let mut session = self.store.create_session().unwrap();
        (session.id(), turn(&mut session, text))
    }

    fn hold(&self, id: SessionId) -> Session {
        self.store.resume(id).unwrap()
    }

    fn gc(&self) {
        self.store.gc(&GcOptions::default()).unwrap();
    }

    fn path(&self, id: SessionId) -> String {
        let texts = self.store.view(id).unwrap().path().map(|node| node.unwrap().content.text().into_owned());
        texts.collect::<Vec<_>>().join(", ")
    }

    /// All that can be read of its store's files and of git's objects, whether or not anything reaches it.
    fn remains(&self) -> String {
        let files =
            ["data.db", "data.db-wal"].map(|name| fs::read(self.folder.join("store").join(name)).unwrap_or_default());
        let caches = fs::read_dir(self.folder.join("cache")).unwrap().map(|entry| entry.unwrap().path());
        let caches = caches.filter(|folder| folder.join("HEAD").exists());
        String::from_iter(caches.map(|cache| self.opened(&cache, None))) + &String::from_utf8_lossy(&files.concat())
    }

    /// All that a fetch could get from the remote.
    fn reachable(&self) -> String {
        self.opened(&self.remote, Some(&git(&self.remote, &["rev-list", "--all"])))
    }

    fn opened(&self, repository: &Path, only: Option<&str>) -> String {
        let keys = Vec::from_iter(Keyring::new(self.folder.join("keys")).all().iter().map(Key::to_hex));
        let names = [repository, &self.remote].map(|it| git(it, &["for-each-ref", "--format=%(refname)"])).concat();
        let names = std::collections::BTreeSet::from_iter(names.lines());
        reader::text(repository, only, &keys, &Vec::from_iter(names))
    }
}
