//! What a sandbox mounts. Everything is read-only unless it is named here, and a later mount covers an earlier one.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use shuvarie::{Store, disk};

use crate::config::CONTROL_NAMES;
use crate::config::rules::{Effect, PathPattern, Subject};
use crate::error::failure;
use crate::files;
use crate::workspace::Workspace;

/// Where this program is, inside.
pub const PROGRAM: &str = "/run/shuvarie/program";

const EMPTIED: [&str; 3] = ["/tmp", "/var/tmp", "/run"];
/// Below the home folder, each with the variable that moves it. What is in them runs outside later, so they are never
/// shared writable.
const CACHES: [(&str, &str); 6] = [
    (".cargo", "CARGO_HOME"),
    (".npm", "npm_config_cache"),
    (".cache", "XDG_CACHE_HOME"),
    ("go", "GOPATH"),
    (".m2", ""),
    (".gradle", "GRADLE_USER_HOME"),
];
/// Their programs fail if they cannot write there, and lose little by starting from nothing.
const MOVABLE_CACHES: [&str; 2] = ["npm_config_cache", "XDG_CACHE_HOME"];
/// Below the home folder.
const HIDDEN: [&str; 31] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".vault-token",
    ".password-store",
    ".git-credentials",
    ".config/git/credentials",
    ".config/gh",
    ".config/glab-cli",
    ".config/gcloud",
    ".gem/credentials",
    ".local/share/keyrings",
    ".bash_history",
    ".zsh_history",
    ".claude",
    ".claude.json",
    ".codex",
    ".gemini",
    ".qwen",
    ".copilot",
    ".cline",
    ".pi",
    ".local/share/opencode",
    ".config/goose",
];
const MOST_PATHS_WALKED: usize = 100_000;

/// The default is the user's own folder, with no network.
#[derive(Default)]
pub struct Layout {
    pub private: Option<Private>,
    pub has_network: bool,
}

/// A copy of the project, which is mounted at the project's own path.
pub struct Private {
    pub root: PathBuf,
    /// The paths that the copy has only a place for, relative to the project. If there are none, it is whole.
    pub shared: Option<Vec<PathBuf>>,
    /// Where what is written to those goes, each under its index.
    pub layers: PathBuf,
}

pub(super) struct Mounts {
    pub arguments: Vec<OsString>,
    pub cache_variables: Vec<&'static str>,
    pub watched: Watched,
}

/// Paths with the inodes that they had. A mount covers an inode, and not one that takes its name later.
#[derive(Default)]
pub(super) struct Watched(Vec<(PathBuf, Option<u64>)>);

pub(super) fn ensure_confinable(workspace: &Workspace) -> Result<()> {
    let home = workspace.environment().home.as_ref().and_then(|home| home.canonicalize().ok());
    if home.as_deref().unwrap_or(Path::new("/")).starts_with(workspace.project()) {
        return Err(failure(
            "a sandbox that can write all of the home folder confines nothing",
            "work in a project's folder",
        ));
    }
    Ok(())
}

pub(super) fn writable_places(workspace: &Workspace) -> Vec<PathBuf> {
    let added = workspace.config().sandbox_writes.iter().filter_map(|place| place.canonicalize().ok());
    added.chain([workspace.project().to_owned()]).collect()
}

impl Private {
    /// The folders that get an overlay, each with the folder that takes its writes.
    pub fn overlays(&self, project: &Path) -> Vec<(PathBuf, PathBuf)> {
        let Some(shared) = &self.shared else { return Vec::new() };
        let mut folders = Vec::from_iter(shared.iter().map(|path| project.join(path)).filter(|path| path.is_dir()));
        // A linked worktree's repository is outside it, and so is that of a project below the top.
        folders.extend(
            disk::Repository::around(project).map(|git| git.common_folder).filter(|git| !git.starts_with(project)),
        );
        folders.into_iter().enumerate().map(|(index, folder)| (folder, self.layers.join(index.to_string()))).collect()
    }

    /// The file or folder that shows at `path`.
    fn behind(&self, path: &Path, project: &Path) -> PathBuf {
        let is_shared = |inside: &&Path| self.shared.iter().flatten().any(|shared| inside.starts_with(shared));
        path.strip_prefix(project)
            .ok()
            .filter(|inside| !is_shared(inside))
            .map_or(path.to_owned(), |it| self.root.join(it))
    }
}

impl Layout {
    pub(super) fn mounts(&self, workspace: &Workspace, has_overlays: bool) -> Result<Mounts> {
        let mut mounts = Mounts { arguments: Vec::new(), cache_variables: Vec::new(), watched: Watched::default() };
        mounts.add_system(workspace, self.has_network)?;
        mounts.add_caches(workspace, has_overlays);
        writable_places(workspace).iter().for_each(|place| mounts.bind("--bind", place, place));

        let project = workspace.project();
        let has_rules = !denied(workspace).is_empty();
        let walked = if has_rules || self.private.is_none() { walk(project) } else { Vec::new() };
        let [mut hidden, mut read_only] = ruled(workspace, &walked);
        hidden.extend(private_places(workspace));
        if let Some(private) = &self.private {
            mounts.add_copy(private, project)?;
        } else {
            let folders = walked.iter().filter(|path| path.is_dir()).map(PathBuf::as_path).chain([project]);
            // A store's folder is hidden whole.
            let names = CONTROL_NAMES.into_iter().filter(|name| *name != ".shuvarie");
            read_only.extend(folders.flat_map(|folder| names.clone().map(move |name| folder.join(name))));
            let controls = CONTROL_NAMES.map(|name| project.join(name));
            // Not a shell's history, which is replaced so often that no server would last.
            let is_watched =
                |path: &&PathBuf| path.exists() && (path.starts_with(project) || disk::has_secret_name(path));
            let protected = hidden.iter().chain(&read_only).filter(is_watched).cloned();
            mounts.watched = Watched(protected.chain(controls).map(|path| (path.clone(), inode(&path))).collect());
        }

        // Mounting on what does not exist would make it.
        let behind =
            |path: &Path| self.private.as_ref().map_or(path.to_owned(), |private| private.behind(path, project));
        for path in outermost(read_only).iter().filter(|path| path.starts_with(project) && behind(path).exists()) {
            mounts.bind("--ro-bind", &behind(path), path);
        }
        for path in outermost(hidden).iter().filter(|path| !project.starts_with(path)) {
            match behind(path).metadata() {
                Ok(found) if found.is_dir() => mounts.add(["--tmpfs".as_ref(), path.as_ref()]),
                Ok(_) => mounts.bind("--dev-bind", "/dev/null".as_ref(), path),
                Err(_) => {}
            }
        }
        // A skill can come with scripts.
        let skills = [workspace.environment().config_dir.join("skills"), Store::project_folder(project).join("skills")];
        let of_claude = workspace.other_agents_folders().into_iter().map(|folder| folder.join("skills"));
        for folder in skills.into_iter().chain(of_claude).filter(|it| it.canonicalize().is_ok_and(|real| real == *it)) {
            mounts.bind("--ro-bind", &folder, &folder);
        }
        Ok(mounts)
    }
}

impl Mounts {
    fn add<const N: usize>(&mut self, arguments: [&OsStr; N]) {
        self.arguments.extend(arguments.map(OsStr::to_owned));
    }

    fn bind(&mut self, how: &str, source: &Path, path: &Path) {
        self.add([how.as_ref(), source.as_ref(), path.as_ref()]);
    }

    fn add_system(&mut self, workspace: &Workspace, has_network: bool) -> Result<()> {
        self.add(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"].map(OsStr::new));
        let emptied = outermost(EMPTIED.map(PathBuf::from));
        emptied.iter().for_each(|folder| self.add(["--tmpfs".as_ref(), folder.as_ref()]));
        self.bind("--ro-bind", &std::env::current_exe()?, PROGRAM.as_ref());

        let environment = workspace.environment();
        let mut needed = Vec::from_iter(std::env::split_paths(environment.get("PATH").unwrap_or_default()));
        needed.extend(environment.home.iter().chain(workspace.other_folders()).cloned());
        needed.extend(
            disk::Repository::around(workspace.project()).into_iter().flat_map(|git| [git.top, git.common_folder]),
        );
        needed.extend(Path::new("/etc/resolv.conf").canonicalize().ok().filter(|_| has_network));
        needed.retain(|path| path.exists() && emptied.iter().any(|folder| path.starts_with(folder) && path != folder));
        needed.sort();
        needed.dedup_by(|path, above| path.starts_with(above));
        needed.iter().for_each(|path| self.bind("--ro-bind", path, path));
        Ok(())
    }

    fn add_caches(&mut self, workspace: &Workspace, has_overlays: bool) {
        for (usual, variable) in CACHES {
            match cache_folder(workspace, (usual, variable)).filter(|folder| has_overlays && folder.is_dir()) {
                Some(folder) => {
                    self.add(["--overlay-src".as_ref(), folder.as_ref(), "--tmp-overlay".as_ref(), folder.as_ref()])
                }
                None => self.cache_variables.extend(MOVABLE_CACHES.into_iter().filter(|movable| *movable == variable)),
            }
        }
    }

    fn add_copy(&mut self, private: &Private, project: &Path) -> Result<()> {
        self.bind("--bind", &private.root, project);
        let Some(shared) = &private.shared else { return Ok(()) };
        for (folder, layer) in private.overlays(project) {
            // The steps that a copy was given may have taken the folder away.
            if folder.strip_prefix(project).is_ok_and(|inside| !is_plainly_there(&private.root.join(inside))) {
                continue;
            }
            let [upper, work] = ["upper", "work"].map(|name| layer.join(name));
            [&upper, &work].into_iter().try_for_each(fs::create_dir_all)?;
            self.add([
                "--overlay-src".as_ref(),
                folder.as_ref(),
                "--overlay".as_ref(),
                upper.as_ref(),
                work.as_ref(),
                folder.as_ref(),
            ]);
        }
        for file in shared.iter().map(PathBuf::as_path).chain([Path::new(".git")]) {
            if project.join(file).is_file() && is_plainly_there(&private.root.join(file)) {
                self.bind("--ro-bind", &project.join(file), &project.join(file));
            }
        }
        Ok(())
    }
}

impl Watched {
    pub fn is_unchanged(&self) -> bool {
        self.0.iter().all(|(path, then)| inode(path) == *then)
    }

    pub fn made(&self) -> Vec<PathBuf> {
        let is_control = |path: &Path| CONTROL_NAMES.iter().any(|name| path.ends_with(name));
        let made =
            self.0.iter().filter(|(path, then)| is_control(path) && inode(path).is_some_and(|now| Some(now) != *then));
        BTreeSet::from_iter(made.map(|(path, _)| path.clone())).into_iter().collect()
    }
}

fn inode(path: &Path) -> Option<u64> {
    path.symlink_metadata().ok().map(|found| found.ino())
}

fn is_plainly_there(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

fn cache_folder(workspace: &Workspace, (usual, variable): (&str, &str)) -> Option<PathBuf> {
    let environment = workspace.environment();
    environment.path(variable).or_else(|| Some(environment.home.as_ref()?.join(usual)))?.canonicalize().ok()
}

/// The user's keys, and this program's own folders.
fn private_places(workspace: &Workspace) -> Vec<PathBuf> {
    let environment = workspace.environment();
    let mut places = Vec::from_iter(environment.home.iter().flat_map(|home| HIDDEN.map(|name| home.join(name))));
    places.extend(
        cache_folder(workspace, CACHES[0])
            .iter()
            .flat_map(|cargo| ["credentials", "credentials.toml"].map(|name| cargo.join(name))),
    );
    places.extend([
        environment.config_dir.clone(),
        environment.data_dir.clone(),
        Store::project_folder(workspace.project()),
    ]);
    places.extend(workspace.user_settings().chain(workspace.store_folder().ok()));
    // The guard against `git clean` can keep a second name for the store there.
    places.extend(
        disk::Repository::around(workspace.project())
            .iter()
            .flat_map(|git| [&git.own_folder, &git.common_folder])
            .map(|git| git.join("shuvarie")),
    );
    places
}

/// Each pattern that a rule denies, and whether that is to read it.
fn denied(workspace: &Workspace) -> Vec<(&PathPattern, bool)> {
    let rules = workspace.config().permissions.all.iter().filter(|rule| rule.effect == Effect::Deny);
    let on_paths = rules.filter_map(|rule| match &rule.subject {
        Subject::Read(pattern) => Some((pattern, true)),
        Subject::Write(pattern) => Some((pattern, false)),
        Subject::Tool(_) | Subject::Command(_) => None,
    });
    on_paths.collect()
}

/// What the rules do not let be read, and what not be written. A bare name is looked for in the project only.
fn ruled(workspace: &Workspace, in_project: &[PathBuf]) -> [Vec<PathBuf>; 2] {
    let mut found: [Vec<PathBuf>; 2] = Default::default();
    for (pattern, is_read) in denied(workspace) {
        let is_covered = |path: &PathBuf| pattern.covers(path, workspace.dir());
        let found = &mut found[usize::from(!is_read)];
        found.extend(in_project.iter().filter(|path| is_covered(path)).cloned());
        match pattern.place() {
            Some(place) if pattern.covers(place, workspace.dir()) => found.push(place.to_owned()),
            Some(place) => {
                let below = walkdir::WalkDir::new(place).into_iter().flatten().take(MOST_PATHS_WALKED);
                found.extend(below.map(walkdir::DirEntry::into_path).filter(is_covered));
            }
            None => {}
        }
    }
    found
}

fn walk(project: &Path) -> Vec<PathBuf> {
    files::walk_all(project, project).into_iter().flatten().take(MOST_PATHS_WALKED).map(|entry| entry.path).collect()
}

/// Where those of `paths` that exist really are, without the ones that lie in another.
fn outermost(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut real = Vec::from_iter(BTreeSet::from_iter(paths.into_iter().filter_map(|path| path.canonicalize().ok())));
    real.dedup_by(|path, above| path.starts_with(above));
    real
}
