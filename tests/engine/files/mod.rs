//! Files on the tree, on a real folder.

mod git;
mod moving;
mod property;
mod reading;
mod restoring;
mod scanning;
mod standing;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use shuvarie::files::{Files, FilesOptions, Goal, Reach, Report, Span, Standing};
use shuvarie::{NodeId, Part, Prompt, Reply, Session, Store, ToolCall, ToolResult, ToolStatus};

/// Each file's text and permissions, each link's target, and each folder.
type Disk = BTreeMap<PathBuf, String>;

fn disk(root: &Path) -> Disk {
    let walk = walkdir::WalkDir::new(root)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".shuvarie" && entry.file_name() != ".git");
    let describe = |entry: walkdir::DirEntry| {
        let what = match fs::read_link(entry.path()) {
            Ok(target) => format!("-> {}", target.display()),
            Err(_) if entry.file_type().is_dir() => "folder".to_owned(),
            Err(_) => format!(
                "{:o} {}",
                entry.metadata().unwrap().permissions().mode() & 0o777,
                fs::read(entry.path()).unwrap().escape_ascii()
            ),
        };
        (entry.path().strip_prefix(root).unwrap().to_owned(), what)
    };
    walk.map(Result::unwrap).map(describe).collect()
}

fn calling(tool: &str) -> Reply {
    calling_with(tool, "{}")
}

fn calling_with(tool: &str, arguments: &str) -> Reply {
    let mut call = ToolCall::new("1", tool, arguments);
    call.result = ToolResult::new(ToolStatus::Ok, "");
    let mut reply = Reply::default();
    reply.parts.push(Part::from(call));
    reply
}

fn conflicts(report: &Report) -> Vec<String> {
    report.conflicts.iter().map(|conflict| format!("{} {}", conflict.path.display(), conflict.reason)).collect()
}

struct Project {
    scratch: tempfile::TempDir,
    root: PathBuf,
    files: Files,
    session: Session,
}

impl Project {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("work");
        let store = Store::open(Store::project_folder(&root)).unwrap();
        let mut options = FilesOptions::default();
        options.secrets.push("made-up-key".to_owned());
        Self {
            files: Files::open(&store, &root, options).unwrap(),
            session: store.create_session().unwrap(),
            root,
            scratch,
        }
    }

    fn shell(&self, script: &str) {
        let status = std::process::Command::new("sh")
            .args(["-ec", script])
            .current_dir(&self.root)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .envs(
                ["AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"]
                    .map(|name| (format!("GIT_{name}"), "test")),
            )
            .status();
        assert!(status.unwrap().success(), "{script}");
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    fn disk(&self) -> Disk {
        disk(&self.root)
    }

    fn prompt(&mut self) -> NodeId {
        let prompt = self.session.append(Prompt::new("go")).unwrap();
        self.files.checkpoint(&self.session, Some(prompt)).unwrap();
        prompt
    }

    fn step(&mut self, reach: Reach, work: impl FnOnce(&Self)) -> NodeId {
        let reply = self.session.append(calling("tool")).unwrap();
        let step = self.files.begin(&self.session, reply, 0, reach).unwrap();
        work(self);
        self.files.finish(step).unwrap();
        reply
    }

    /// A prompt, and a reply whose one call runs `script`.
    fn turn(&mut self, script: &str) -> NodeId {
        self.prompt();
        let reply =
            self.session.append(calling_with("tool", &serde_json::json!({ "command": script }).to_string())).unwrap();
        let step = self.files.begin(&self.session, reply, 0, Reach::Anything).unwrap();
        self.shell(script);
        self.files.finish(step).unwrap();
        reply
    }

    fn standing(&self) -> Standing {
        self.files.standing(&self.session, self.session.leaf().unwrap()).unwrap()
    }

    fn patch(&self) -> String {
        let changes = self.files.changes(&self.session, Span::ActivePath).unwrap();
        String::from_utf8(changes.files.iter().flat_map(|file| self.files.patch(file).unwrap()).collect()).unwrap()
    }

    /// The lines of a file that a step wrote.
    fn credited(&self, path: &str) -> Vec<String> {
        let lines = self.files.blame(Path::new(path), None).unwrap().into_iter().filter(|line| line.author.is_some());
        lines.map(|line| String::from_utf8(line.text).unwrap().trim_end().to_owned()).collect()
    }

    fn go_to(&mut self, node: Option<NodeId>, force: bool) -> Report {
        self.files.restore(&mut self.session, Goal::Move(node), force, |session| session.set_leaf(node)).unwrap()
    }

    fn restore(&mut self, goal: Goal) -> Report {
        self.files.restore(&mut self.session, goal, false, |_| Ok(())).unwrap()
    }
}
