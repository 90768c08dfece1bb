//! What git knows of a work tree's commits: where `HEAD` has been, and what a commit holds.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};

use super::Repository;

/// Files that git keeps while it has brought another commit's changes in, and has not committed them yet.
const SIGNS_OF_A_MERGE: [&str; 5] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "SQUASH_MSG"];

/// One move of `HEAD`, from its reflog.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Moved {
    pub to: String,
    pub second: i64,
    /// As in `commit`, `checkout` or `pull`.
    pub command: String,
}

pub struct Commit {
    pub id: String,
    /// The first.
    pub parent: Option<String>,
    /// The end of the second in which it was committed.
    pub latest_time: jiff::Timestamp,
}

/// Reads files out of commits, through one process.
pub struct Blobs(BufReader<std::process::ChildStdout>, Child);

#[derive(PartialEq)]
pub enum Blob {
    Absent,
    Bytes(Vec<u8>),
    /// Its id, for one that is not read.
    TooLarge(String),
}

impl Repository {
    /// Newest first. There are none if the reflog is off.
    pub(crate) fn moves_of_head(&self, most: usize) -> Vec<Moved> {
        let most = format!("-{most}");
        let arguments =
            ["log", "-g", "-z", "--no-show-signature", "--date=unix", "--format=%H %gd %gs", &most, "HEAD", "--"];
        let read = |entry: &str| {
            let (to, rest) = entry.split_once(" HEAD@{")?;
            let (second, message) = rest.split_once('}')?;
            let command = message.trim_start().split([' ', ':']).next()?;
            Some(Moved { to: to.to_owned(), second: second.parse().ok()?, command: command.to_owned() })
        };
        String::from_utf8_lossy(&self.printed(arguments)).split('\0').filter_map(read).collect()
    }

    pub(crate) fn head_commit(&self) -> Option<String> {
        let printed = String::from_utf8(self.printed(["rev-parse", "-q", "--verify", "HEAD"])).ok()?;
        Some(printed.trim().to_owned()).filter(|commit| !commit.is_empty())
    }

    /// `None` if `HEAD` is detached.
    pub fn branch(&self) -> Option<String> {
        let head =
            String::from_utf8(super::read(super::open(&self.own_folder.join("HEAD")).ok()?, 8 << 10).ok()?).ok()?;
        let named = head.strip_prefix("ref: refs/heads/")?.trim();
        // With the reftable format, that file is only there for older versions of git.
        let asked =
            || String::from_utf8(self.printed(["branch", "--show-current"])).unwrap_or_default().trim().to_owned();
        Some(if named == ".invalid" { asked() } else { named.to_owned() }).filter(|branch| !branch.is_empty())
    }

    /// The commits that its history starts from. A shallow clone does not know them.
    pub(crate) fn root_commits(&self) -> Vec<String> {
        if self.common_folder.join("shallow").exists() {
            return Vec::new();
        }
        let printed = self.printed(["rev-list", "--max-parents=0", "--branches", "--remotes", "HEAD", "--"]);
        String::from_utf8_lossy(&printed).lines().map(str::to_owned).collect()
    }

    pub(crate) fn is_merging(&self) -> bool {
        SIGNS_OF_A_MERGE.iter().any(|name| self.own_folder.join(name).exists())
    }

    /// It shrinks when an entry is popped.
    pub(crate) fn stash_size(&self) -> u64 {
        self.common_folder.join("logs/refs/stash").metadata().map_or(0, |log| log.len())
    }

    /// The paths that the index has otherwise than `HEAD`, relative to the top.
    pub(crate) fn staged(&self) -> Vec<Vec<u8>> {
        let printed = self.printed(["diff-index", "--cached", "--name-only", "--no-renames", "-z", "HEAD", "--"]);
        printed.split(|byte| *byte == 0).map(<[u8]>::to_vec).collect()
    }

    pub(crate) fn commit(&self, revision: &str) -> Option<Commit> {
        let id = self.printed(["rev-parse", "--verify", "--end-of-options", revision]);
        let id = format!("{}^{{commit}}", str::from_utf8(&id).ok()?.trim());
        let facts = String::from_utf8(self.printed(["rev-list", "--timestamp", "--parents", "-1", &id, "--"])).ok()?;
        let mut facts = facts.split_whitespace().map(str::to_owned);
        let latest_time = jiff::Timestamp::from_second(facts.next()?.parse::<i64>().ok()?.checked_add(1)?).ok()?;
        Some(Commit { latest_time, id: facts.next()?, parent: facts.next() })
    }

    pub(crate) fn merge_base(&self, one: &str, other: &str) -> Option<String> {
        String::from_utf8(self.printed(["merge-base", one, other])).ok()?.lines().next().map(str::to_owned)
    }

    /// Each file that differs in `to`, by its name before and its name there.
    pub(crate) fn changed_paths(&self, from: Option<&str>, to: &str) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let mut git = self.git();
        match from {
            Some(from) => git.args(["diff-tree", "-r", "-z", "-M", "--name-status", from, to]),
            None => git.args(["ls-tree", "-r", "-z", "--name-only", to]),
        };
        let output = git.output()?;
        if !output.status.success() {
            return Err(io::Error::other(
                "git cannot list that commit's files; a partial clone may have to fetch them",
            ));
        }
        let mut fields = output.stdout.split(|byte| *byte == 0).filter(|field| !field.is_empty()).map(<[u8]>::to_vec);
        let pairs = std::iter::from_fn(|| {
            let is_renamed = from.is_some() && fields.next()?.starts_with(b"R");
            let former = fields.next()?;
            Some((former.clone(), if is_renamed { fields.next()? } else { former }))
        });
        Ok(pairs.collect())
    }

    pub(crate) fn blobs(&self) -> io::Result<Blobs> {
        let mut child =
            self.git().args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        Ok(Blobs(BufReader::new(child.stdout.take().expect("it is piped")), child))
    }
}

impl Blobs {
    /// The file at `path`, relative to the top, in `commit`.
    pub fn read(&mut self, commit: Option<&str>, path: &[u8], limit: u64) -> io::Result<Blob> {
        let Some(commit) = commit.filter(|_| !path.contains(&b'\n') && !path.ends_with(b"\r")) else {
            return Ok(Blob::Absent);
        };
        let Self(answers, child) = self;
        child.stdin.as_mut().expect("it is piped").write_all(&[commit.as_bytes(), b":", path, b"\n"].concat())?;
        let mut header = Vec::new();
        if answers.read_until(b'\n', &mut header)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let header = String::from_utf8_lossy(&header);
        let [id, kind, size] = header.split_whitespace().collect::<Vec<_>>()[..] else { return Ok(Blob::Absent) };
        let Ok(size) = size.parse::<u64>() else { return Ok(Blob::Absent) };

        let mut content = answers.take(size + 1);
        if kind != "blob" || size > limit {
            io::copy(&mut content, &mut io::sink())?;
            return Ok(if kind == "blob" { Blob::TooLarge(id.to_owned()) } else { Blob::Absent });
        }
        let mut bytes = Vec::with_capacity(size as usize + 1);
        content.read_to_end(&mut bytes)?;
        bytes.pop();
        Ok(Blob::Bytes(bytes))
    }
}

impl Drop for Blobs {
    fn drop(&mut self) {
        let _ = self.1.kill();
        let _ = self.1.wait();
    }
}
