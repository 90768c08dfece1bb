//! The system prompt: who the agent is, the user's instruction files, and the skills and notes it may read.
//!
//! Nothing in it changes during a session, since that would spoil prompt caches and reasoning signatures.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use jiff::civil::Date;

use super::front_matter;
use super::mentions::mentions;
use super::places::{self, Owner};
use crate::config::rules::Pattern;
use crate::config::{Environment, Scene};
use crate::workspace::Workspace;
use crate::{display, files};

const FILE_NAMES: [&str; 4] = ["SHUVARIE.md", "AGENTS.md", "CLAUDE.md", "docs/RESEARCH.md"];
/// These count only inside the project.
const PROJECT_FILE_NAMES: [&str; 2] = [".claude/CLAUDE.md", "CLAUDE.local.md"];
const IDENTITY: &str = "You are Shuvarie, a coding agent in the user's terminal. Be brief and exact. \
                        Read before you change, make the smallest change that does the job, and check it.";
const MOST_FILES: usize = 64;
const MOST_NOTES_LISTED: usize = 50;

#[derive(Default)]
pub struct Instructions {
    /// The most general first, so that the closest has the last word.
    pub files: Vec<(PathBuf, String)>,
    /// The rules that hold only for some paths.
    rules: Vec<(Vec<Pattern>, PathBuf, String)>,
    skills: Vec<Skill>,
    environment: Environment,
    knowledge_base: Option<(PathBuf, Vec<String>)>,
    /// The user's own folders that the model is pointed to, and so may read without asking.
    pub readable: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

struct Skill {
    name: String,
    description: String,
    path: PathBuf,
}

impl Instructions {
    pub fn read(workspace: &Workspace) -> Self {
        let mut found = Self { environment: workspace.environment().clone(), ..Self::default() };
        let config_dir = &workspace.environment().config_dir;
        FILE_NAMES.iter().any(|name| found.add_file(&config_dir.join(name), None));
        for folder in workspace.other_agents_folders() {
            ["CLAUDE.md", "AGENTS.override.md", "AGENTS.md"]
                .iter()
                .any(|name| found.add_file(&folder.join(name), None));
            found.add_rules(&folder, None);
        }
        for folder in workspace.other_folders().iter().map(PathBuf::as_path).filter(|folder| *folder != workspace.dir())
        {
            for name in FILE_NAMES {
                found.add_file(&folder.join(name), Some(folder));
            }
        }
        let project = workspace.project();
        let mut inside: Vec<&Path> =
            workspace.dir().ancestors().take_while(|folder| folder.starts_with(project)).collect();
        inside.reverse();
        // Above the project, only the closest of a name that the project lacks.
        let lacking = FILE_NAMES.into_iter().filter(|name| !inside.iter().any(|folder| folder.join(name).exists()));
        let mut above: Vec<_> = lacking
            .filter_map(|name| Some((project.ancestors().find(|folder| folder.join(name).exists())?, name)))
            .collect();
        above.sort_by_key(|(folder, _)| folder.components().count());
        for (folder, name) in above {
            found.add_file(&folder.join(name), Some(folder));
        }
        for folder in &inside {
            found.add_files_of(folder, workspace);
            if !places::is_claude_codes_own(&folder.join(".claude"), workspace) {
                found.add_rules(&folder.join(".claude"), Some(project));
            }
        }
        for (folder, owner) in [places::of_project(workspace), places::of_user(workspace)].concat() {
            found.add_skills(&folder, (owner == Owner::Project).then_some(project));
        }
        if let Some(folder) = workspace.environment().path("SHUVARIE_KB_DIR") {
            found.add_knowledge_base(&folder);
        }
        found
    }

    /// What holds for `path`, which is relative to the project, besides what the system prompt has: the files of the
    /// folders that lead to it, and the rules that name it.
    pub fn for_work_on(&self, path: &Path, workspace: &Workspace) -> Vec<(PathBuf, String)> {
        let mut found = Self { environment: self.environment.clone(), ..Self::default() };
        let whole = workspace.project().join(path);
        let folders = Vec::from_iter(whole.ancestors().take_while(|folder| !workspace.dir().starts_with(folder)));
        folders.into_iter().rev().for_each(|folder| found.add_files_of(folder, workspace));
        found.files.retain(|(_, text)| !self.files.iter().any(|(_, known)| known == text));
        let rules = self.rules.iter().filter(|(patterns, ..)| patterns.iter().any(|pattern| pattern.matches(path)));
        found.files.into_iter().chain(rules.map(|(_, file, text)| (file.clone(), text.clone()))).collect()
    }

    fn add_files_of(&mut self, folder: &Path, workspace: &Workspace) {
        for path in FILE_NAMES.iter().chain(&PROJECT_FILE_NAMES).map(|name| folder.join(name)) {
            if !places::is_claude_codes_own(&path, workspace) {
                self.add_file(&path, Some(workspace.project()));
            }
        }
    }

    fn add_rules(&mut self, folder: &Path, project: Option<&Path>) {
        let owner = if project.is_some() { Owner::Project } else { Owner::User };
        for path in places::markdown_in(&folder.join("rules"), owner) {
            let Some(text) = self.text_of(&path, project) else { continue };
            let globs = front_matter::list(&text, "paths");
            if globs.is_empty() {
                self.add_file(&path, project);
                continue;
            }
            match globs.iter().map(|glob| Pattern::for_files(glob)).collect() {
                Ok(patterns) => self.rules.push((patterns, path, front_matter::body(&text).to_owned())),
                Err(why) => {
                    self.warnings.push(format!("{} is left out: one of its `paths` is wrong: {why}", path.display()))
                }
            }
        }
    }

    /// Returns whether the file is there. `project` is the folder that it belongs to, if it is not the user's own.
    fn add_file(&mut self, path: &Path, project: Option<&Path>) -> bool {
        let Some(text) = self.text_of(path, project) else { return false };
        // CLAUDE.md is often a link to AGENTS.md, or a copy of it.
        if !text.trim().is_empty() && !self.files.iter().any(|(_, known)| *known == text.trim()) {
            self.files.push((path.to_owned(), text.trim().to_owned()));
            self.add_imports(path, &text, project);
        }
        true
    }

    /// Each `@path` outside code names a file to read too. A project's file can name only the project's.
    fn add_imports(&mut self, from: &Path, text: &str, project: Option<&Path>) {
        let prose: Vec<&str> = text.split("```").step_by(2).flat_map(|prose| prose.split('`').step_by(2)).collect();
        for mention in mentions(&prose.join(" ")) {
            let named = from.parent().unwrap_or(from).join(self.environment.expand_home(mention.as_ref()));
            let Some(real) = named.canonicalize().ok().filter(|real| real.is_file()) else { continue };
            let is_private =
                |name: &std::ffi::OsStr| [".git", ".shuvarie"].iter().any(|private| name.eq_ignore_ascii_case(private));
            let problem = if project.is_some_and(|project| {
                real.strip_prefix(project).map_or(true, |inside| inside.iter().any(is_private))
                    || files::leads_to_secret(&named)
            }) {
                "it is outside the project, or private"
            } else if self.files.len() >= MOST_FILES {
                "there are too many instruction files"
            } else {
                self.add_file(&real, project);
                continue;
            };
            self.warnings.push(format!("@{mention} in {} is left out: {problem}", from.display()));
        }
    }

    fn text_of(&mut self, path: &Path, project: Option<&Path>) -> Option<String> {
        let real = path.canonicalize().ok()?;
        // A cloned repository could link its instructions to a private key.
        if project.is_some_and(|project| !real.starts_with(project))
            && real.extension().is_none_or(|extension| extension != "md")
        {
            self.warnings.push(format!(
                "{} is left out: it links to a file outside its project that is not Markdown",
                path.display()
            ));
            return None;
        }
        if project.is_some() && files::leads_to_secret(path) {
            self.warnings.push(format!("{} is left out: it is a secret file, or links to one", path.display()));
            return None;
        }
        files::read_settings(path).unwrap_or_else(|error| {
            self.warnings.push(format!("{error}; it is left out"));
            None
        })
    }

    fn add_skills(&mut self, folder: &Path, project: Option<&Path>) {
        for path in places::skills_in(folder) {
            let (Some(text), Some(folder)) = (self.text_of(&path, project), path.parent()) else { continue };
            // The user's own may be a link to anywhere.
            self.readable.extend(
                folder.canonicalize().ok().filter(|real| project.is_none_or(|project| real.starts_with(project))),
            );
            if front_matter::field(&text, "disable-model-invocation")
                .is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
            {
                continue;
            }
            let name = front_matter::field(&text, "name")
                .unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().into());
            let first_prose = || {
                text.lines()
                    .map(str::trim)
                    .find(|line| line.starts_with(char::is_alphanumeric) && !line.starts_with("name:"))
            };
            let description = front_matter::field(&text, "description")
                .unwrap_or_else(|| first_prose().unwrap_or_default().to_owned());
            if !self.skills.iter().any(|skill| skill.name == name) {
                self.skills.push(Skill { name, description: display::shorten(&description, 1024).into_owned(), path });
            }
        }
    }

    fn add_knowledge_base(&mut self, folder: &Path) {
        let Some(folder) = folder.canonicalize().ok().filter(|folder| folder.is_dir()) else {
            return self.warnings.push(format!("SHUVARIE_KB_DIR names {}, which is not a folder", folder.display()));
        };
        let files = files::walk(&folder, &folder).into_iter().flatten().filter(|entry| entry.path.is_file());
        let names = files.filter_map(|note| Some(note.path.strip_prefix(&folder).ok()?.to_string_lossy().into_owned()));
        let is_hidden = |name: &String| name.split('/').any(|part| part.starts_with('.'));
        let names = names.filter(|name| !is_hidden(name)).take(MOST_NOTES_LISTED).collect();
        self.readable.push(folder.clone());
        self.knowledge_base = Some((folder, names));
    }

    pub fn system_prompt(&self, workspace: &Workspace, scene: Option<&Scene>, first_day: Date) -> String {
        let (folder, system) = (workspace.dir().display(), std::env::consts::OS);
        let mut prompt =
            format!("{IDENTITY}\nThe work folder is {folder}. The system is {system}, and the date {first_day}.");
        let mut add = |text: std::fmt::Arguments| prompt.write_fmt(text).expect("a string takes any text");
        if !workspace.other_folders().is_empty() {
            add(format_args!("\nTools run there. The workspace has these folders:"));
            workspace.other_folders().iter().for_each(|folder| add(format_args!("\n- {}", folder.display())));
        }
        if let Some(scene) = scene {
            add(format_args!("\n\n{}", scene.prelude));
        }
        for (path, text) in &self.files {
            add(format_args!("\n\n# Instructions from {}\n\n{text}", path.display()));
        }
        if !self.skills.is_empty() {
            add(format_args!("\n\n# Skills\n\nWhen one fits the task, read its file first and follow it."));
        }
        for Skill { name, description, path } in &self.skills {
            add(format_args!("\n- {name}: {description} ({})", path.display()));
        }
        if let Some((folder, notes)) = &self.knowledge_base {
            add(format_args!(
                "\n\n# Knowledge base\n\nThe user keeps notes in {}. Search them when they may help.",
                folder.display()
            ));
            notes.iter().for_each(|note| add(format_args!("\n- {note}")));
        }
        prompt
    }
}
