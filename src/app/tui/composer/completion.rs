//! What could complete the word before the cursor: a command, one of its words, or a path.

use crate::files;
use crate::fuzzy::Fuzzy;
use crate::host::Mode;
use crate::host::slash::{self, Slash, Typed};
use crate::host::table::SLASH_COMMANDS;
use crate::workspace::Workspace;

/// In a larger tree, the rest are reached by typing their folder after `./`.
const MOST_FILES: usize = 100_000;
const MOST_CANDIDATES: usize = 50;

pub struct Candidate {
    /// What takes the word's place.
    pub text: String,
    pub shown: String,
    pub detail: String,
    /// Whether it is a command that Enter can run as it stands.
    pub runs: bool,
}

/// The word before the cursor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    pub text: String,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Command,
    OneOf(Vec<String>),
    Mention,
    Path,
}

impl Word {
    /// `line` is the cursor's line up to the cursor.
    pub fn at(line: &str, is_first_line: bool, tools: &[String]) -> Option<Self> {
        let one_of = |words: &[&str]| Kind::OneOf(words.iter().map(|word| (*word).to_owned()).collect());
        let (earlier, word) = line.rsplit_once(' ').unwrap_or(("", line));
        let kind = match slash::recognise(earlier).ok().filter(|_| is_first_line) {
            Some(Typed::Slash(slash, arguments)) => match (slash.names[0], arguments) {
                ("tree", "") => one_of(&["markdown", "html"]),
                ("cost", "") => one_of(&["total"]),
                ("option", "") => one_of(&["set", "reset"]),
                ("permission", "") => one_of(&["mode", "grant", "deny", "clear", "forget"]),
                ("jobs", "") => one_of(&["kill", "background"]),
                ("permission", "mode") => one_of(&Mode::ALL.map(Mode::name)),
                ("permission", "grant" | "deny") => Kind::OneOf(tools.to_vec()),
                ("export" | "newtab", "") => Kind::Path,
                ("plan" | "try", _) if word.starts_with('@') => Kind::Mention,
                _ => return None,
            },
            _ if word.starts_with('@') => Kind::Mention,
            _ if is_first_line && word == line && word.starts_with('/') => Kind::Command,
            _ => return None,
        };
        Some(Self { text: word.to_owned(), kind })
    }

    /// Its candidates, unless finding them takes the file system.
    pub fn known_candidates(&self, custom_commands: &[(String, String)]) -> Option<Vec<Candidate>> {
        let typed = self.text.to_lowercase();
        match &self.kind {
            Kind::Command => {
                let name_of = |spec: &Slash| spec.names.iter().find(|name| name.starts_with(&typed[1..])).copied();
                let mut found: Vec<_> = SLASH_COMMANDS.iter().filter_map(|spec| Some((name_of(spec)?, spec))).collect();
                found.sort_by_key(|(name, spec)| (*name != &typed[1..], *name != spec.names[0]));
                let candidate = |(name, spec): (&str, &Slash)| Candidate {
                    text: format!("/{name} "),
                    shown: format!("/{name} {}", spec.arguments),
                    detail: spec.help.to_owned(),
                    runs: !spec.needs_arguments(),
                };
                let own = custom_commands.iter().filter(|(name, _)| name.starts_with(&typed[1..]));
                let own = own.map(|(name, detail)| Candidate {
                    detail: crate::display::clean_line(detail),
                    ..plain(format!("/{name} "), format!("/{name}"))
                });
                let mut candidates: Vec<Candidate> = found.into_iter().map(candidate).chain(own).collect();
                candidates.sort_by_key(|candidate| candidate.text.trim_end() != typed);
                Some(candidates)
            }
            Kind::OneOf(words) => {
                let words = words.iter().filter(|word| word.starts_with(&typed));
                Some(words.map(|word| plain(format!("{word} "), word.clone())).collect())
            }
            Kind::Mention | Kind::Path => None,
        }
    }
}

fn plain(text: String, shown: String) -> Candidate {
    Candidate { text, shown, detail: String::new(), runs: false }
}

/// Finds paths, off the thread that draws.
pub struct Paths {
    workspace: Workspace,
    /// Every file that is not ignored, listed once for each mention.
    files: Option<Vec<String>>,
}

impl Paths {
    pub fn new(workspace: Workspace) -> Self {
        Self { workspace, files: None }
    }

    pub fn forget(&mut self) {
        self.files = None;
    }

    pub fn candidates(&mut self, word: &Word) -> Vec<Candidate> {
        let Some(typed) = word.text.strip_prefix('@').filter(|_| word.kind == Kind::Mention) else {
            return self.in_folder(&word.text).into_iter().map(|path| plain(path.clone(), path)).collect();
        };
        let is_spelled_out = typed.is_empty() || ["/", "~", "./", "../"].iter().any(|start| typed.starts_with(start));
        let paths = if is_spelled_out { self.in_folder(typed) } else { self.matching(typed) };
        let candidate = |path: String| {
            let end = if path.ends_with('/') { "" } else { " " };
            plain(format!("@{}{end}", path.replace(' ', "\\ ")), path)
        };
        paths.into_iter().map(candidate).collect()
    }

    fn in_folder(&self, typed: &str) -> Vec<String> {
        let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
        let entries = std::fs::read_dir(self.workspace.resolve_path(folder)).into_iter().flatten().flatten();
        let named = entries.take(MOST_FILES).filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let fits = name.starts_with(start) && (!name.starts_with('.') || start.starts_with('.'));
            fits.then(|| format!("{folder}{name}{}", if entry.path().is_dir() { "/" } else { "" }))
        });
        let mut paths: Vec<String> = named.collect();
        paths.sort();
        paths.truncate(MOST_CANDIDATES);
        paths
    }

    fn matching(&mut self, typed: &str) -> Vec<String> {
        let files = self.files.get_or_insert_with(|| list(&self.workspace));
        Fuzzy::new(typed).rank(&*files).into_iter().take(MOST_CANDIDATES).map(|index| files[index].clone()).collect()
    }
}

/// Shortest first, which is how equal matches then rank.
fn list(workspace: &Workspace) -> Vec<String> {
    let root = workspace.dir();
    let entries = files::walk(root, workspace.project()).into_iter().flatten().take(MOST_FILES);
    let files = entries.filter(|entry| !entry.file_type.is_dir());
    let mut paths: Vec<String> =
        files.filter_map(|file| Some(file.path.strip_prefix(root).ok()?.to_str()?.to_owned())).collect();
    paths.sort_by(|one, other| (one.len(), one).cmp(&(other.len(), other)));
    paths
}
