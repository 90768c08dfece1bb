//! Where other agents keep their sessions.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;
use walkdir::WalkDir;

use super::foreign::{CLINE_FILE, CODEX_FOLDERS};
use super::input;

const EDITORS: [&str; 5] = ["Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf"];

/// A home folder, and the variables that move agents' folders away from their usual places in it.
#[derive(Clone, Debug)]
pub struct Places {
    home: PathBuf,
    variables: HashMap<OsString, OsString>,
}

impl Places {
    /// The engine reads no environment by itself, so pass `std::env::vars_os()` for that.
    pub fn new(home: impl Into<PathBuf>, variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self { home: home.into(), variables: variables.into_iter().collect() }
    }

    fn expanded(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |inside| self.home.join(inside))
    }

    fn named(&self, variable: &str) -> Option<PathBuf> {
        self.variables
            .get(&OsString::from(variable))
            .filter(|value| !value.is_empty())
            .map(|value| self.expanded(value.as_ref()))
    }

    fn folder(&self, variable: &str, usual: &str) -> PathBuf {
        self.named(variable).unwrap_or_else(|| self.home.join(usual))
    }

    pub(in crate::formats) fn claude_code(&self) -> PathBuf {
        self.folder("CLAUDE_CONFIG_DIR", ".claude").join("projects")
    }

    pub(in crate::formats) fn codex(&self) -> PathBuf {
        self.folder("CODEX_HOME", ".codex")
    }

    /// Its folder, and whether that has one inside it for each project.
    pub(in crate::formats) fn pi(&self) -> (PathBuf, bool) {
        let own = self.folder("PI_CODING_AGENT_DIR", ".pi/agent");
        let configured = || {
            let settings: Value = serde_json::from_slice(&input::read_file(&own.join("settings.json")).ok()?).ok()?;
            Some(self.expanded(settings["sessionDir"].as_str()?.as_ref()))
        };
        self.named("PI_CODING_AGENT_SESSION_DIR")
            .or_else(configured)
            .map_or((own.join("sessions"), true), |flat| (flat, false))
    }

    /// Every file that may hold sessions. A session's comes before those of its workers and of what goes on from it.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        let data = self.folder("XDG_DATA_HOME", ".local/share");
        let goose =
            self.named("GOOSE_PATH_ROOT").map_or_else(|| data.join("goose"), |root| root.join("data")).join("sessions");
        let cline = self.named("CLINE_DATA_DIR").unwrap_or_else(|| self.folder("CLINE_DIR", ".cline").join("data"));
        let is_log = |file: &Path| file.extension().is_some_and(|extension| extension == "jsonl");
        let is_chat =
            |file: &Path| file.iter().any(|part| part == "chats") && (is_log(file) || ends_with(file, ".json"));

        let mut files = Vec::new();
        let mut add = |folder: PathBuf, depth, is_wanted: &dyn Fn(&Path) -> bool| {
            let order = |entry: &walkdir::DirEntry| (entry.file_type().is_dir(), entry.file_name().to_owned());
            let entries = WalkDir::new(folder).max_depth(depth).sort_by_key(order).into_iter().flatten();
            files.extend(
                entries
                    .filter(|entry| entry.file_type().is_file() && is_wanted(entry.path()))
                    .map(|entry| entry.into_path()),
            );
        };
        add(self.claude_code(), 6, &is_log);
        for folder in CODEX_FOLDERS {
            add(self.codex().join(folder), 4, &|file| {
                is_log(file) || ends_with(file, ".jsonl.zst") || ends_with(file, ".json")
            });
        }
        add(self.pi().0, 2, &is_log);
        add(self.folder("GEMINI_CLI_HOME", "").join(".gemini/tmp"), 4, &is_chat);
        // When it is sandboxed on macOS.
        add(self.folder("GEMINI_CLI_HOME", "").join(".cache/.gemini/tmp"), 4, &is_chat);
        add(self.folder("QWEN_RUNTIME_DIR", ".qwen").join("projects"), 3, &|file| is_chat(file) && is_log(file));
        add(self.folder("COPILOT_HOME", ".copilot").join("session-state"), 2, &is_log);
        // Its old files stay after it has moved them into its database.
        let has_database = goose.join("sessions.db").exists();
        add(goose, 1, &|file| if has_database { file.ends_with("sessions.db") } else { is_log(file) });
        add(self.named("CLINE_SESSION_DATA_DIR").unwrap_or_else(|| cline.join("sessions")), 2, &|file| {
            ends_with(file, ".messages.json")
        });
        let settings = [self.folder("XDG_CONFIG_HOME", ".config"), self.home.join("Library/Application Support")];
        let editors = settings.iter().flat_map(|settings| EDITORS.map(|editor| settings.join(editor)));
        for folder in editors.map(|editor| editor.join("User/globalStorage/saoudrizwan.claude-dev")).chain([cline]) {
            add(folder.join("tasks"), 2, &|file| file.ends_with(CLINE_FILE));
        }
        match self.named("OPENCODE_DB") {
            Some(file) => add(data.join("opencode").join(file), 0, &|_| true),
            None => add(data.join("opencode"), 1, &|file| {
                ends_with(file, ".db")
                    && file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"opencode"))
            }),
        }
        files
    }
}

fn ends_with(file: &Path, ending: &str) -> bool {
    file.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes())
}
