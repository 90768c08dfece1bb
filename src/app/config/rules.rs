//! The `permissions` section: the mode to start in, and what is allowed, asked about or denied by pattern.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::{GlobBuilder, GlobSet};

use super::document::{Setting, Unknown};
use super::{Environment, Trust};
use crate::files;

/// A pattern's parser recurses, and its matcher has a limit of its own.
const LONGEST_PATTERN_BYTES: usize = 1000;
/// Each takes a millisecond or so to compile, before anything is shown.
const MOST_RULES: usize = 1000;

/// What tools may do without asking. Each frees more than the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Mode {
    /// Only reading tools run, and the model ends with a plan
    Plan,
    /// Only reading inside the work folder is free
    #[default]
    Ask,
    /// Reading and writing inside the work folder are free
    AutoEdit,
    /// As auto-edit, and commands are free in a sandbox with no network
    Sandbox,
    /// Everything is free, but for what a rule asks about or denies
    Yolo,
}

impl Mode {
    pub const ALL: [Self; 5] = [Self::Plan, Self::Ask, Self::AutoEdit, Self::Sandbox, Self::Yolo];

    pub fn name(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Ask => "ask",
            Self::AutoEdit => "auto-edit",
            Self::Sandbox => "sandbox",
            Self::Yolo => "yolo",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(name.trim()))
    }
}

#[derive(Clone, Default)]
pub struct Rules {
    pub mode: Mode,
    pub all: Vec<Rule>,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub effect: Effect,
    pub subject: Subject,
    /// The pattern as it was written.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug)]
pub enum Subject {
    Tool(Pattern),
    /// The words that a command starts with.
    Command(Vec<Pattern>),
    Read(PathPattern),
    Write(PathPattern),
}

/// Text in which `*` stands for anything. Most are plain, and need no matcher.
#[derive(Clone, Debug)]
pub enum Pattern {
    Plain(String),
    Glob(GlobSet),
}

/// A file, or a folder with all that is in it.
#[derive(Clone, Debug)]
pub struct PathPattern {
    pattern: Pattern,
    /// What comes before its first wildcard. One with no slash has none, and names a file or a folder at any depth.
    place: Option<PathBuf>,
    /// Whether it is that of a rule that holds back, and so also covers other spellings and places.
    is_wide: bool,
}

impl Pattern {
    /// With `as_path`, only `**` goes past a slash.
    pub fn new(text: &str, as_path: bool) -> Result<Self, String> {
        if text.len() > LONGEST_PATTERN_BYTES {
            return Err(format!("it is longer than the limit of {LONGEST_PATTERN_BYTES} bytes"));
        }
        if !text.contains(['*', '?', '[', '{', '\\']) {
            return Ok(Self::Plain(text.to_owned()));
        }
        let glob = GlobBuilder::new(text).literal_separator(as_path).build();
        glob.and_then(|glob| GlobSet::new([glob])).map(Self::Glob).map_err(|error| error.kind().to_string())
    }

    /// For relative paths. As in an ignore file, one without a slash matches at any depth.
    pub fn for_files(glob: &str) -> Result<Self, String> {
        Self::new(
            &if glob.contains('/') { glob.trim_start_matches("./").to_owned() } else { format!("**/{glob}") },
            true,
        )
    }

    pub fn matches(&self, text: impl AsRef<Path>) -> bool {
        match self {
            Self::Plain(plain) => text.as_ref().as_os_str() == plain.as_str(),
            Self::Glob(glob) => glob.is_match(text),
        }
    }
}

impl PathPattern {
    fn new(text: &str, is_wide: bool, environment: &Environment, work_dir: &Path) -> Result<Self, String> {
        let spelt = |text: &str| spelling(text.as_ref(), is_wide).to_string_lossy().into_owned();
        if !text.trim_end_matches('/').contains('/') && !matches!(text.trim_end_matches('/'), "" | "." | ".." | "~") {
            return Ok(Self { pattern: Pattern::new(&spelt(text.trim_end_matches('/')), true)?, place: None, is_wide });
        }
        // What comes before the first wildcard is a place, which may be a link or have any letters in its name.
        let plain_end =
            text.find(['*', '?', '[', '{']).map_or(text.len(), |at| text[..at].rfind('/').map_or(0, |at| at + 1));
        let (place, wild) = text.split_at(plain_end);
        let place = work_dir.join(environment.expand_home(Path::new(place)));
        let real = files::real_path(&place).map_err(|error| error.to_string())?;
        let place = spelt(&real.to_string_lossy());
        let pattern = match spelt(wild.trim_end_matches('/')).as_str() {
            "" => Pattern::Plain(place),
            wild => Pattern::new(&format!("{}/{wild}", globset::escape(place.trim_end_matches('/'))), true)?,
        };
        Ok(Self { pattern, place: Some(real), is_wide })
    }

    pub fn place(&self) -> Option<&Path> {
        self.place.as_deref()
    }

    /// `path` is absolute. Unless the pattern is wide, a name counts only below the work folder.
    pub fn covers(&self, path: &Path, work_dir: &Path) -> bool {
        let path = spelling(path, self.is_wide);
        match path.strip_prefix(spelling(work_dir, self.is_wide)) {
            _ if self.place.is_some() => path.ancestors().any(|part| self.pattern.matches(part)),
            Ok(inside) => inside.iter().any(|name| self.pattern.matches(name)),
            Err(_) => self.is_wide && path.iter().any(|name| self.pattern.matches(name)),
        }
    }

    /// Whether it covers `path` itself, and not only as a part of some folder.
    pub fn names(&self, path: &Path, work_dir: &Path) -> bool {
        let own = if self.place.is_none() { path.file_name().unwrap_or_default().as_ref() } else { path };
        self.covers(path, work_dir) && self.pattern.matches(spelling(own, self.is_wide))
    }
}

/// No disk says beforehand whether it ignores case, and one project can span both kinds. So a wide pattern always does.
fn spelling(path: &Path, is_wide: bool) -> Cow<'_, Path> {
    if is_wide { files::folded(path).into() } else { path.into() }
}

impl Rule {
    /// The rules that one pattern makes in the section `scope`.
    pub fn new(
        effect: Effect,
        scope: &str,
        text: &str,
        environment: &Environment,
        work_dir: &Path,
    ) -> Result<Vec<Self>, String> {
        let text = text.trim();
        if text.is_empty() {
            return Err("it is empty".to_owned());
        }
        let path = || PathPattern::new(text, effect != Effect::Allow, environment, work_dir);
        let subjects = match scope {
            "tools" => vec![Subject::Tool(Pattern::new(text, false)?)],
            "reads" => vec![Subject::Read(path()?)],
            "writes" => vec![Subject::Write(path()?)],
            "paths" => vec![Subject::Read(path()?), Subject::Write(path()?)],
            _ => {
                let mut words = shlex::split(text).ok_or("a quote is not closed")?;
                // Whatever follows is covered anyway.
                words.pop_if(|last| matches!(last.as_str(), "*" | "…" | "..."));
                vec![Subject::Command(words.iter().map(|word| Pattern::new(word, false)).collect::<Result<_, _>>()?)]
            }
        };
        Ok(subjects.into_iter().map(|subject| Self { effect, subject, text: text.to_owned() }).collect())
    }
}

/// As in `deny running git push`.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let effect = match self.effect {
            Effect::Allow => "allow",
            Effect::Ask => "ask before",
            Effect::Deny => "deny",
        };
        let deed = match self.subject {
            Subject::Tool(_) => "using",
            Subject::Command(_) => "running",
            Subject::Read(_) => "reading",
            Subject::Write(_) => "writing",
        };
        write!(f, "{effect} {deed} {}", self.text)
    }
}

impl Rules {
    /// Adds to the rules of the files before. A project's file can only tighten them.
    pub(super) fn read(
        &mut self,
        section: Setting,
        trust: Trust,
        environment: &Environment,
        work_dir: &Path,
    ) -> Result<()> {
        // `shell-patterns` is what Shuvarie 0.5 calls `commands`.
        let keys = ["mode", "commands", "shell-patterns", "paths", "reads", "writes", "tools"];
        for (scope, setting) in section.keys(&keys, Unknown::Warn)? {
            if scope == "mode" {
                self.read_mode(setting, trust)?;
                continue;
            }
            for (verb, rule) in setting.keys(&["allow", "ask", "deny"], Unknown::Warn)? {
                let effect = match verb {
                    "allow" => Effect::Allow,
                    "ask" => Effect::Ask,
                    _ => Effect::Deny,
                };
                if effect == Effect::Allow && trust == Trust::Project {
                    rule.warn("`allow` is ignored here: a project's settings can only tighten permissions");
                } else if let Some((name, _)) = rule.properties().next() {
                    rule.warn(format!("this rule is ignored, as this version has no `{name}=`"));
                } else {
                    for text in rule.texts()? {
                        let rules = Rule::new(effect, scope, text, environment, work_dir);
                        self.all.extend(rules.map_err(|why| rule.mistake(format!("a pattern is wrong: {why}")))?);
                        if self.all.len() > MOST_RULES {
                            return Err(rule.mistake(format!("there are more rules than the limit of {MOST_RULES}")));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn read_mode(&mut self, setting: Setting, trust: Trust) -> Result<()> {
        let mode = Mode::named(&setting.text()?)
            .ok_or_else(|| setting.mistake("`mode` takes plan, ask, auto-edit, sandbox or yolo"))?;
        if trust == Trust::Project && mode > self.mode {
            setting.warn("this `mode` is ignored: a project's settings can only tighten permissions");
        } else {
            self.mode = mode;
        }
        Ok(())
    }
}
