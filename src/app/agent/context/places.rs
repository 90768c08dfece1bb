//! The folders in which people keep skills, commands and rules.

use std::path::{Path, PathBuf};

use crate::workspace::Workspace;

/// A project's are trusted less: they may have come with a clone.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    User,
    Project,
}

pub fn of_user(workspace: &Workspace) -> Vec<(PathBuf, Owner)> {
    let environment = workspace.environment();
    let shared = environment.home.as_ref().map(|home| home.join(".agents"));
    let folders = [environment.config_dir.clone()].into_iter().chain(shared).chain(workspace.other_agents_folders());
    folders.map(|folder| (folder, Owner::User)).collect()
}

/// From the work folder up to the project's.
pub fn of_project(workspace: &Workspace) -> Vec<(PathBuf, Owner)> {
    let inside = workspace.dir().ancestors().take_while(|folder| folder.starts_with(workspace.project()));
    let folders = inside.flat_map(|folder| [".shuvarie", ".agents", ".claude"].map(|name| folder.join(name)));
    folders.filter(|folder| !is_claude_codes_own(folder, workspace)).map(|folder| (folder, Owner::Project)).collect()
}

/// In a home folder, `.claude` is no part of a project.
pub fn is_claude_codes_own(folder: &Path, workspace: &Workspace) -> bool {
    let home = workspace.environment().home.as_ref().and_then(|home| home.canonicalize().ok());
    home.is_some_and(|home| folder.starts_with(home.join(".claude")))
}

/// The `SKILL.md` of each skill that `folder` may have, in order.
pub fn skills_in(folder: &Path) -> Vec<PathBuf> {
    let skills = std::fs::read_dir(folder.join("skills")).into_iter().flatten().flatten();
    let mut files = Vec::from_iter(skills.map(|skill| skill.path().join("SKILL.md")));
    files.sort();
    files
}

/// The Markdown files in `folder` and its subfolders, in order.
pub fn markdown_in(folder: &Path, owner: Owner) -> Vec<PathBuf> {
    const MOST_DEPTH: usize = 4;
    const MOST_ENTRIES: usize = 2000;
    let walk =
        walkdir::WalkDir::new(folder).max_depth(MOST_DEPTH).follow_links(owner == Owner::User).sort_by_file_name();
    let paths = walk.into_iter().flatten().take(MOST_ENTRIES).map(walkdir::DirEntry::into_path);
    paths.filter(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))).collect()
}
