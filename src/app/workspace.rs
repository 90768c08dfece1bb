//! A work folder, with the configuration and the store that go with it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use shuvarie::files::{Files, FilesOptions};
use shuvarie::{SessionInfo, Store};

use crate::config::secrets::Secrets;
use crate::config::sync_keys;
use crate::config::{Config, Environment, code_workspace};
use crate::error::failure;
use crate::file_access::{Direct, FileAccess};
use crate::{files, project};

const IN_A_WORKTREE: &str = "`git worktree remove` would erase this worktree's sessions. To keep them with the repository, \
    run `mv .shuvarie ../sessions`, and then `shuvarie import ../sessions`.";

/// What the command line says about where to work.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub work_dir: Option<PathBuf>,
    /// Stands for the current folder, from which the project is looked for.
    pub started_in: Option<PathBuf>,
    pub config_file: Option<PathBuf>,
    pub workspace_file: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Workspace {
    shared: Arc<Shared>,
    dir: Arc<Path>,
    project: Arc<Path>,
    access: Arc<dyn FileAccess>,
    /// The folder with the record of the copy that is worked in, if one is.
    copy: Option<Arc<Path>>,
}

struct Shared {
    /// The project as it was opened, under which its sessions are filed.
    project: PathBuf,
    /// The folder that has the store, unless that is global.
    store_owner: PathBuf,
    environment: Environment,
    config: Config,
    secrets: Secrets,
    config_file: Option<PathBuf>,
    other_folders: Vec<PathBuf>,
}

impl Workspace {
    pub fn open(launch: &Launch, environment: Environment) -> Result<Self> {
        let given = launch.work_dir.as_deref().or(launch.started_in.as_deref()).unwrap_or(Path::new("."));
        let dir = given.canonicalize().ok().filter(|dir| dir.is_dir()).ok_or_else(|| {
            failure(format!("{} is not a folder", given.display()), "make it first, or name one that exists")
        })?;
        let mut project = match launch.work_dir {
            Some(_) => dir.clone(),
            None => project::root(&dir, environment.home.as_deref()),
        };
        let mut config = Config::load(&environment, &project, &dir, launch.config_file.as_deref())?;
        // Sessions that are already filed under this subfolder stay reachable from it.
        if config.global_store && project != dir && has_sessions(&environment.data_dir, &dir) {
            project.clone_from(&dir);
        }
        let main = project::main_worktree(&project).filter(|_| !config.global_store);
        if main.is_some() && project::has_store(&project) {
            config.warnings.push(IN_A_WORKTREE.to_owned());
        }
        let store_owner = main.filter(|_| !project::has_store(&project)).unwrap_or_else(|| project.clone());
        let listed = launch.workspace_file.as_deref().map(|file| code_workspace::folders(file, &mut config.warnings));
        let other_folders = listed.transpose()?.unwrap_or_default();
        let secrets = Secrets::of([config.connections.keys(&environment), sync_keys::all(&environment)].concat());
        let config_file = launch.config_file.clone();
        let shared =
            Shared { project: project.clone(), store_owner, environment, config, secrets, config_file, other_folders };
        Ok(Self {
            shared: Arc::new(shared),
            dir: dir.into(),
            project: project.into(),
            access: Arc::new(Direct),
            copy: None,
        })
    }

    /// The same store and configuration, with the files in `folder`: a canonical path to the project or a copy of it.
    pub fn with_folder(&self, folder: &Path) -> Self {
        let below = self.dir.strip_prefix(&self.project).unwrap_or(Path::new(""));
        let dir: PathBuf = folder.components().chain(below.components()).collect();
        Self { dir: dir.into(), project: folder.into(), ..self.clone() }
    }

    /// The same, for work in the copy whose record is in `folder`, and whose files are reached through `access`.
    pub fn in_copy(&self, folder: &Path, access: Arc<dyn FileAccess>) -> Self {
        Self { access, copy: Some(folder.into()), ..self.clone() }
    }

    /// How tools reach its files.
    pub fn access(&self) -> &Arc<dyn FileAccess> {
        &self.access
    }

    /// Whether `is_covered` holds for `path` and the work folder, taken as they are in the project and not in a copy.
    pub fn in_project(&self, path: &Path, is_covered: impl Fn(&Path, &Path) -> bool) -> bool {
        let original = |path: &Path| match path.strip_prefix(&self.project) {
            Ok(inside) => self.shared.project.components().chain(inside.components()).collect(),
            Err(_) => path.to_owned(),
        };
        is_covered(&original(path), &original(&self.dir))
    }

    /// The project as it was opened, even if a copy of it is worked in.
    pub fn original(&self) -> Self {
        Self { access: Arc::new(Direct), copy: None, ..self.with_folder(&self.shared.project) }
    }

    /// Another work folder, under the same environment and `--config`.
    pub fn elsewhere(&self, dir: &Path) -> Result<Self> {
        let launch = Launch {
            work_dir: Some(self.dir().join(dir)),
            config_file: self.shared.config_file.clone(),
            ..Launch::default()
        };
        Self::open(&launch, self.shared.environment.clone())
    }

    /// What the program would find if it had been started in `dir`.
    pub fn as_if_started_in(&self, dir: &Path) -> Result<Self> {
        let launch = Launch {
            started_in: Some(dir.to_owned()),
            config_file: self.shared.config_file.clone(),
            ..Launch::default()
        };
        Self::open(&launch, self.shared.environment.clone())
    }

    /// Canonical.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The work folder, or the one above it that its sessions and its files are recorded for.
    pub fn project(&self) -> &Path {
        &self.project
    }

    /// What this project's sessions are filed under, if the store has other projects' too.
    pub fn filed_under(&self) -> Option<&Path> {
        (self.is_global() || self.shared.store_owner != self.shared.project).then_some(&self.shared.project)
    }

    /// The session of `-c`. In a repository's store, those of its linked worktrees are theirs.
    pub fn most_recent(&self, store: &Store) -> shuvarie::Result<Option<SessionInfo>> {
        let own = store.within(Some(self.filed_under().unwrap_or(Path::new("")))).most_recent()?;
        let is_elsewhere =
            |session: &SessionInfo| session.workspace.as_deref().and_then(project::main_worktree).is_some();
        own.map_or_else(|| Ok(store.most_recent()?.filter(|session| !is_elsewhere(session))), |own| Ok(Some(own)))
    }

    /// What to say if the store is global, and the project's own has sessions that were not brought along.
    pub fn left_behind(&self) -> Option<String> {
        let folder = Store::project_folder(self.project());
        let last = Store::open_existing(
            Some(&folder).filter(|folder| self.is_global() && **folder != self.environment().data_dir)?,
        )
        .ok()??
        .most_recent()
        .ok()??;
        let was_brought = self.store().ok()?.is_some_and(|store| store.view(last.id).is_ok());
        let folder = shlex::try_quote(folder.to_str()?).ok()?;
        (!was_brought).then(|| format!("This project has sessions in its own store. `shuvarie import {folder}` brings them into the global one."))
    }

    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    pub fn environment(&self) -> &Environment {
        &self.shared.environment
    }

    pub fn secrets(&self) -> &Secrets {
        &self.shared.secrets
    }

    /// This program's variables, less the providers' keys.
    pub fn variables_for_programs(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        let variables = self.environment().variables().map(|(name, value)| (name.as_os_str(), value.as_os_str()));
        variables.filter(|(name, value)| {
            !self.config().connections.is_key_variable(&name.to_string_lossy())
                && !self.secrets().is_key(&value.to_string_lossy())
        })
    }

    /// The same for a command, which has nobody at its keyboard.
    pub fn variables_for_commands(&self) -> Vec<(OsString, OsString)> {
        // With `CDPATH`, a `cd` that was judged to stay in the project could leave it.
        let inherited = self.variables_for_programs().filter(|(name, _)| *name != "CDPATH");
        let no_editor = ["GIT_EDITOR", "GIT_SEQUENCE_EDITOR"].map(|name| (OsStr::new(name), OsStr::new("true")));
        inherited.chain(no_editor).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// Claude Code's and Codex's own folders, if the user has asked for their set-up to be read.
    pub fn other_agents_folders(&self) -> Vec<PathBuf> {
        let environment = self.environment();
        let folder =
            |(variable, usual)| environment.path(variable).or_else(|| Some(environment.home.as_ref()?.join(usual)));
        let agents = [("CLAUDE_CONFIG_DIR", ".claude"), ("CODEX_HOME", ".codex")];
        agents.into_iter().filter(|_| self.config().reads_other_agents).filter_map(folder).collect()
    }

    /// The user's own configuration files, whether or not they exist.
    pub fn user_settings(&self) -> impl Iterator<Item = PathBuf> {
        let usual = ["config.kdl", "connections.kdl"].map(|name| self.environment().config_dir.join(name));
        usual.into_iter().chain(self.shared.config_file.as_ref().and_then(|file| std::path::absolute(file).ok()))
    }

    /// The folders that `--workspace` listed.
    pub fn other_folders(&self) -> &[PathBuf] {
        &self.shared.other_folders
    }

    /// What the configuration files held that was ignored.
    pub fn warnings(&self) -> &[String] {
        &self.config().warnings
    }

    pub fn is_global(&self) -> bool {
        self.config().global_store
    }

    /// A path as it was typed: `~` is the home folder, and a relative one starts in the work folder.
    pub fn resolve_path(&self, text: impl AsRef<Path>) -> PathBuf {
        self.dir().join(self.environment().expand_home(text.as_ref()))
    }

    pub fn store_folder(&self) -> Result<PathBuf> {
        if self.is_global() {
            return Ok(self.environment().data_dir.clone());
        }
        let folder = Store::project_folder(&self.shared.store_owner);
        // A cloned repository can hold links, and must not be able to steer writes out of itself.
        for path in [folder.clone(), folder.join("data.db"), folder.join("locks")] {
            if path.is_symlink()
                && !files::real_path(&path).is_ok_and(|real| real.starts_with(&self.shared.store_owner))
            {
                return Err(failure(
                    format!("{} is a link that leads out of the work folder", path.display()),
                    "remove the link; to keep sessions elsewhere, put `db { global-store #true }` in config.kdl",
                ));
            }
        }
        Ok(folder)
    }

    /// A new connection that keeps to this workspace, or `None` if nothing has been stored yet.
    pub fn store(&self) -> Result<Option<Store>> {
        Ok(Store::open_existing(self.store_folder()?)?.map(|store| self.scoped(&store)))
    }

    /// As [`store`](Self::store), making the store if there is none.
    pub fn store_for_writing(&self) -> Result<Store> {
        Ok(self.scoped(&Store::open(self.store_folder()?)?))
    }

    /// The record of this folder's files. If there is none it is empty, and nothing is created.
    pub fn files(&self, store: &Store) -> shuvarie::Result<Files> {
        match self.copy {
            Some(_) => self.files_for_writing(store),
            None => Files::open_existing(store, self.project(), self.files_options()),
        }
    }

    /// Whether steps of the sessions in `store` are recorded.
    pub fn records_in(&self, store: &Store) -> bool {
        self.config().files.record && store.path().is_some()
    }

    pub fn files_for_writing(&self, store: &Store) -> shuvarie::Result<Files> {
        match &self.copy {
            Some(folder) => Files::open_copy(store, &self.shared.project, folder, self.files_options()),
            None => Files::open(store, self.project(), self.files_options()),
        }
    }

    pub fn files_options(&self) -> FilesOptions {
        let mut options = FilesOptions::default();
        options.secrets = self.secrets().keys().to_vec();
        options.ignore_file = files::own_ignore_file();
        options.home = self.environment().home.clone();
        options
    }

    fn scoped(&self, store: &Store) -> Store {
        store.within(self.filed_under())
    }
}

fn has_sessions(store: &Path, workspace: &Path) -> bool {
    let store = Store::open_existing(store).ok().flatten();
    store.is_some_and(|store| store.within(Some(workspace)).most_recent().is_ok_and(|session| session.is_some()))
}

#[cfg(test)]
impl Workspace {
    /// An empty work folder, beside a configuration folder with this `config.kdl`.
    pub fn scratch(config: &str) -> (tempfile::TempDir, Self) {
        let folder = tempfile::tempdir().unwrap();
        let mut environment = Environment::default();
        environment.config_dir = folder.path().join("config");
        environment.data_dir = folder.path().join("data");
        for name in ["config", "work"] {
            std::fs::create_dir(folder.path().join(name)).unwrap();
        }
        std::fs::write(environment.config_dir.join("config.kdl"), config).unwrap();
        let launch = Launch { work_dir: Some(folder.path().join("work")), ..Launch::default() };
        (folder, Self::open(&launch, environment).unwrap())
    }
}
