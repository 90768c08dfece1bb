//! Files on the tree, on a real folder.

mod property;
mod reading;
mod restoring;
mod scanning;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use shuvarie::files::{Files, FilesOptions, Goal, Reach, Report};
use shuvarie::{NodeId, Part, Prompt, Reply, Session, Store, ToolCall, ToolResult, ToolStatus};

/// Each file's text and permissions, each link's target, and each folder.
type Disk = BTreeMap<PathBuf, String>;

fn disk(root: &Path) -> Disk {
    let walk =
        walkdir::WalkDir::new(root).min_depth(1).into_iter().filter_entry(|entry| entry.file_name() != ".shuvarie");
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
    let mut call = ToolCall::new("1", tool, "{}");
    call.result = ToolResult::new(ToolStatus::Ok, "");
    let mut reply = Reply::default();
    reply.parts.push(Part::from(call));
    reply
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
            .env("PATH", "/usr/bin:/bin")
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
        self.step(Reach::Anything, |project| project.shell(script))
    }

    fn go_to(&mut self, node: Option<NodeId>, force: bool) -> Report {
        self.files.restore(&mut self.session, Goal::Move(node), force, |session| session.set_leaf(node)).unwrap()
    }

    fn restore(&mut self, goal: Goal) -> Report {
        self.files.restore(&mut self.session, goal, false, |_| Ok(())).unwrap()
    }
}
