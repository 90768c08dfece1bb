//! The process's variables and the user's folders, read once.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::error::failure;

#[derive(Clone, Default)]
pub struct Environment {
    variables: BTreeMap<OsString, OsString>,
    pub home: Option<PathBuf>,
    pub config_dir: PathBuf,
    pub data_dir: PathBuf,
}

impl Environment {
    pub fn of_process() -> anyhow::Result<Self> {
        let user = directories::BaseDirs::new();
        let home = user.as_ref().map(|user| user.home_dir().to_owned());
        let environment = Self { variables: std::env::vars_os().collect(), home, ..Self::default() };
        let (config_dir, data_dir) = match (environment.path("SHUVARIE_HOME"), user) {
            (Some(moved), _) => (moved.clone(), moved),
            (None, Some(user)) => (user.config_dir().join("shuvarie"), user.data_dir().join("shuvarie")),
            (None, None) => return Err(failure("there is no home folder", "set HOME or SHUVARIE_HOME")),
        };
        Ok(Self { config_dir, data_dir, ..environment })
    }

    #[cfg(test)]
    pub fn with_variables(variables: &[(&str, &str)]) -> Self {
        Self {
            variables: variables.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            ..Self::default()
        }
    }

    /// A variable that is set to something.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(&OsString::from(name))?.to_str().map(str::trim).filter(|value| !value.is_empty())
    }

    /// A variable that names a folder.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        std::path::absolute(self.expand_home(Path::new(self.get(name)?))).ok()
    }

    pub fn variables(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.variables.iter()
    }

    pub fn expand_home(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.to_owned(),
        }
    }

    /// Replaces `$NAME` and `${NAME}`, or gives the name of the first that is not set.
    pub fn expand(&self, text: &str) -> Result<String, String> {
        let mut pieces = text.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let bare_end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len());
            let (name, rest) =
                piece.strip_prefix('{').and_then(|braced| braced.split_once('}')).unwrap_or(piece.split_at(bare_end));
            expanded.push_str(if name.is_empty() { "$" } else { self.get(name).ok_or(name)? });
            expanded.push_str(rest);
        }
        Ok(expanded)
    }
}
