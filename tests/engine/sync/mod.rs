//! Stores on several machines, and a real bare repository between them.

mod property;
mod rules;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use shuvarie::sync::{self, SyncOptions, Synced};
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

fn git(repository: &Path, args: &[&str]) -> String {
    let output = Command::new("git").envs(NO_SETTINGS).arg("--git-dir").arg(repository).args(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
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
        options
    }

    fn attempt(&self, options: &SyncOptions) -> shuvarie::Result<Synced> {
        sync::sync(&self.store, self.remote.to_str().unwrap(), options)
    }

    #[track_caller]
    fn sync(&self) -> Synced {
        let synced = self.attempt(&self.options()).unwrap();
        assert!(synced.failed.is_empty(), "{synced:?}");
        synced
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
        let objects = git(&self.folder.join("cache/objects.git"), &["cat-file", "--batch-all-objects", "--batch"]);
        objects + &String::from_utf8_lossy(&files.concat())
    }

    /// All that a fetch could get from the remote.
    fn reachable(&self) -> String {
        git(&self.remote, &["log", "--all", "--patch", "--text"])
    }
}
