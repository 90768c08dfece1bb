//! The files that decide what runs later. No grant or rule covers a write to one.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::config::CONTROL_NAMES;
use crate::config::PROJECT_FILES;
use crate::files;
use crate::workspace::Workspace;

const MOST_HOOKS: usize = 200;

/// A link may lead to such a file or away from it, and a hard link is that file under another name.
pub fn is_control(named: &Path, real: &Path, workspace: &Workspace) -> bool {
    let has_control_name = |path: &Path| {
        let mut parts = path.strip_prefix(workspace.dir()).unwrap_or(path).iter();
        parts.any(|part| CONTROL_NAMES.iter().any(|name| part.eq_ignore_ascii_case(name)))
    };
    if has_control_name(named) || has_control_name(real) {
        return true;
    }
    let identity =
        |path: &Path| fs::metadata(path).ok().filter(|file| file.nlink() > 1).map(|file| (file.dev(), file.ino()));
    let own_identity = identity(real);
    let is_same = |control: PathBuf| {
        // A workspace can itself lie inside such a folder.
        files::folded(real).starts_with(files::folded(&control)) && !workspace.dir().starts_with(&control)
            || own_identity.is_some() && identity(&control) == own_identity
    };
    let folders = real.ancestors().skip(1).chain(workspace.dir().ancestors());
    let mut controls = folders.flat_map(controls_of).chain(workspace.user_settings());
    controls.any(|control| files::real_path(&control).is_ok_and(is_same))
}

/// Those that `folder` has, by the names that git and this program would use.
fn controls_of(folder: &Path) -> Vec<PathBuf> {
    let names = CONTROL_NAMES.iter().chain(&PROJECT_FILES);
    let mut controls: Vec<PathBuf> = names.map(|name| folder.join(name)).collect();
    let mut git = folder.join(".git");
    if let Ok(Some(text)) = files::read_settings(&git)
        && let Some(elsewhere) = text.strip_prefix("gitdir:")
    {
        git = folder.join(elsewhere.trim());
        controls.push(git.clone());
    }
    controls.extend(["config", "hooks"].map(|name| git.join(name)));
    let hooks = fs::read_dir(git.join("hooks")).into_iter().flatten().flatten();
    controls.extend(hooks.take(MOST_HOOKS).map(|hook| hook.path()));
    controls
}
