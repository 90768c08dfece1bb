//! Writing commits for `git fast-import`, and reading files through `git cat-file`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use crate::{Error, Result, limits};

/// Every commit has this author and time, so that it tells nothing.
const COMMITTER: &str = "committer shuvarie <> 946684800 +0000";

/// Input for git. It is written whole before git reads it, so neither can be left waiting for the other.
pub struct Script {
    file: BufWriter<File>,
    folder: PathBuf,
}

impl Script {
    pub fn new_in(folder: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).map_err(Error::at(folder))?;
        Ok(Self { file: BufWriter::new(file), folder: folder.to_owned() })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(Error::at(&self.folder))
    }

    /// Begins a commit on the ref `name`.
    pub fn commit(&mut self, name: &str, parent: Option<&str>) -> Result<()> {
        let from = parent.map(|parent| format!("from {parent}\n")).unwrap_or_default();
        self.write(format!("reset {name}\ncommit {name}\n{COMMITTER}\ndata 5\nsync\n{from}").as_bytes())
    }

    pub fn file(&mut self, path: &str, content: &[u8]) -> Result<()> {
        self.write(format!("M 100644 inline {path}\ndata {}\n", content.len()).as_bytes())?;
        self.write(content)?;
        self.write(b"\n")
    }

    pub fn finish(self) -> Result<File> {
        let mut file = self.file.into_inner().map_err(|failure| Error::at(&self.folder)(failure.into_error()))?;
        file.rewind().map_err(Error::at(&self.folder))?;
        Ok(file)
    }
}

/// Reads any number of files from the cache with one process.
pub struct Objects {
    child: Child,
    asks: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Objects {
    pub fn start(mut cat_file: Command) -> io::Result<Self> {
        let mut child = cat_file.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let asks = child.stdin.take().expect("it is piped");
        let answers = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok(Self { child, asks, answers })
    }

    pub fn file(&mut self, commit: &str, path: &str) -> Result<Option<Vec<u8>>> {
        let broke = |cause: io::Error| Error::Git(format!("its objects could not be read ({cause})"));
        self.asks.write_all(format!("{commit}:{path}\n").as_bytes()).map_err(broke)?;
        let mut heading = String::new();
        self.answers.read_line(&mut heading).map_err(broke)?;
        let Some(size) = heading.trim_end().rsplit(' ').next().and_then(|size| size.parse::<u64>().ok()) else {
            return if heading.is_empty() { Err(broke(io::ErrorKind::UnexpectedEof.into())) } else { Ok(None) };
        };
        // A line break follows the content.
        let mut answer = self.answers.by_ref().take(size + 1);
        if let Err(too_large) = limits::ensure_within("a file on the remote", size, limits::RECORD_BYTES * 2) {
            io::copy(&mut answer, &mut io::sink()).map_err(broke)?;
            return Err(too_large);
        }
        let mut content = Vec::with_capacity(size as usize + 1);
        answer.read_to_end(&mut content).map_err(broke)?;
        content.pop();
        Ok(Some(content))
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // It only reads, and may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
