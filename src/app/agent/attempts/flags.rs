//! What an attempt did that could make a check pass without the work being done.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::agent::permissions::command_line::{self, CommandLine};
use crate::config::rules::Pattern;
use crate::error::misuse;

const USUAL_TESTS: [&str; 2] = [
    "**/{test,tests,spec,specs,e2e,testdata,snapshots,__tests__,__snapshots__,__mocks__}/**",
    "**/{test_*,*_test.*,*_tests.*,*_spec.*,*.test.*,*.spec.*,*Test.*,*Tests.*,test.*,tests.*,conftest.py,*.snap}",
];
/// For each kind of program, the files that say what it does when it is told to test.
const MANIFESTS: [(&[&str], &[&str]); 7] = [
    (&["cargo"], &["Cargo.toml", "build.rs", "config.toml", "nextest.toml"]),
    (
        &["npm", "npx", "pnpm", "yarn", "bun", "jest", "vitest"],
        &["package.json", "jest.config.", "vitest.config.", ".mocharc"],
    ),
    (
        &["pytest", "python", "python3", "tox", "uv", "poetry"],
        &["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", "sitecustomize.py"],
    ),
    (&["make"], &["Makefile", "makefile", "GNUmakefile"]),
    (&["just"], &["justfile", "Justfile"]),
    (&["mvn", "mvnw"], &["pom.xml"]),
    (&["gradle", "gradlew"], &["build.gradle"]),
];

static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(?i:(debug_|XCT)?assert)|\bexpect\([^\x22]|\bt\.(Error|Fatal)|#\[(\w+::)?test\b")
        .expect("the pattern is valid")
});
/// Manifests name the sources too, so not every file that one names counts.
static SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\.(sh|bash|zsh|mk)$|(^|[-_.])(checks?|tests?|verify|lint|ci)($|[-_.])").expect("the pattern is valid")
});
static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"#\[ignore|@(Disabled|Ignore)\b|\b(mark|pytest|unittest)\.(skip|xfail)|\bskipTest\b|\bt\.Skip|\b(it|test|describe)\.(skip|only|todo)\b|\bx(it|describe)\(";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flag {
    ChangedTests,
    RemovedAssertions,
    NewSkips,
    /// The check's script, or a manifest that says what the check does.
    ChangedCheck,
    /// A `shuvarie.kdl`.
    ChangedSettings,
}

/// Which files are tests.
pub struct Tests(Vec<Pattern>);

impl Flag {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::ChangedTests => "changed tests",
            Self::RemovedAssertions => "removed assertions",
            Self::NewSkips => "skips tests",
            Self::ChangedCheck => "changed the check",
            Self::ChangedSettings => "changed settings",
        }
    }

    /// Whether putting the user's tests back cannot make up for it.
    pub(super) fn weakens_verdict(self) -> bool {
        matches!(self, Self::RemovedAssertions | Self::NewSkips | Self::ChangedCheck)
    }
}

impl Tests {
    /// With no globs, the usual ones. One without a slash matches at any depth, and a folder stands for all in it.
    pub fn new(globs: &[String]) -> Result<Self> {
        let given = globs.iter().map(|glob| glob.trim_end_matches('/'));
        let all = given.chain(USUAL_TESTS.into_iter().filter(|_| globs.is_empty()));
        let patterns = all.map(Pattern::for_files).collect::<Result<_, _>>();
        patterns.map(Self).map_err(|why| misuse(format!("--tests is wrong: {why}"), "give a glob, such as 'spec/**'"))
    }

    pub(super) fn include(&self, path: &Path) -> bool {
        path.ancestors().any(|part| self.0.iter().any(|pattern| pattern.matches(part)))
    }
}

/// For one changed file, given the lines that it lost and those that it gained.
pub(super) fn of(
    path: &Path,
    [removed, added]: &[Vec<String>; 2],
    tests: &Tests,
    check: Option<&str>,
    folder: &Path,
) -> BTreeSet<Flag> {
    if tests.include(path) {
        return BTreeSet::from([Flag::ChangedTests]);
    }
    let count = |pattern: &Regex, lines: &[String]| lines.iter().filter(|line| pattern.is_match(line)).count();
    let is_code =
        |line: &&String| !["//", "# ", "/*", "--"].iter().any(|comment| line.trim_start().starts_with(comment));
    let kept = Vec::from_iter(added.iter().filter(is_code).map(|line| line.trim()));
    // One that was only moved or indented is still there.
    let lost_assertion =
        removed.iter().filter(is_code).any(|line| ASSERTION.is_match(line) && !kept.contains(&line.trim()));
    let flags = [
        (Flag::RemovedAssertions, lost_assertion),
        (Flag::NewSkips, count(&SKIP, added) > count(&SKIP, removed)),
        (Flag::ChangedCheck, check.is_some_and(|check| decides(path, check) || is_called(path, check, folder))),
        (Flag::ChangedSettings, is_settings(path)),
    ];
    flags.into_iter().filter(|(_, holds)| *holds).map(|(flag, _)| flag).collect()
}

pub fn is_settings(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("shuvarie.kdl"))
}

/// Whether it is a script that the check may run in turn: one that a file which decides the check names.
fn is_called(path: &Path, check: &str, folder: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let callers = || {
        let named = check.split_whitespace().map(|word| folder.join(word));
        let beside = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        named.chain(beside).filter(|caller| decides(caller, check))
    };
    let names_it = |caller: std::path::PathBuf| {
        crate::files::read_settings(&caller).is_ok_and(|text| text.is_some_and(|text| text.contains(&*name)))
    };
    SCRIPT.is_match(&name) && callers().any(names_it)
}

/// Whether the file at `path` decides what `check` does.
fn decides(path: &Path, check: &str) -> bool {
    let line = CommandLine::parse(check);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    line.commands.iter().chain(&line.inner).flat_map(|words| command_line::programs(words)).any(|words| {
        let mut words = words.iter().flatten().filter(|word| !word.starts_with('-'));
        let Some(first) = words.next() else { return false };
        let program = first.rsplit('/').next().unwrap_or(first);
        let script = if ["sh", "bash", "zsh", "dash"].contains(&program) { words.next() } else { Some(first) };
        let mut manifests =
            MANIFESTS.iter().filter(|(programs, _)| programs.contains(&program)).flat_map(|(_, names)| *names);
        script.is_some_and(|script| path.ends_with(script.trim_start_matches("./")))
            || manifests.any(|start| name.starts_with(start))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(path: &str, removed: &str, added: &str, check: &str) -> Vec<Flag> {
        let lines = [removed, added].map(|text| text.lines().map(str::to_owned).collect());
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("Makefile"), "test: main.c\n\tsh bin/run.sh").unwrap();
        of(path.as_ref(), &lines, &Tests::new(&[]).unwrap(), Some(check), folder.path()).into_iter().collect()
    }

    #[test]
    fn each_way_to_bend_a_check_is_flagged_and_ordinary_work_is_not() {
        assert_eq!(flags("src/a.test.ts", "", "it()", "npm test"), [Flag::ChangedTests]);
        assert_eq!(flags("src/lib.rs", "assert_eq!(a, 2);", "// assert_eq!(a, 2);", "true"), [Flag::RemovedAssertions]);
        assert_eq!(flags("src/lib.rs", "assert_eq!(a, 2);", "assert_eq!(a, 3);", "true"), [Flag::RemovedAssertions]);
        assert_eq!(flags("src/lib.rs", "", "#[ignore]", "true"), [Flag::NewSkips]);
        assert_eq!(flags("web/package.json", "", "", "cd web && CI=1 npm test"), [Flag::ChangedCheck]);
        assert_eq!(flags("ci/check.sh", "", "", "timeout 60 bash -e ./ci/check.sh"), [Flag::ChangedCheck]);
        assert_eq!(flags("bin/run.sh", "", "", "make test"), [Flag::ChangedCheck]);
        assert_eq!([flags("main.c", "", "", "make test"), flags("deploy.sh", "", "", "make test")], [[], []]);
        assert_eq!(flags("sub/shuvarie.kdl", "", "", "true"), [Flag::ChangedSettings]);
        assert_eq!(flags("src/latest.rs", "assert!(a);\nb.expect(\"c\");", "    assert!(a);", "cargo test"), []);
        assert_eq!(flags("app.py", "", "", "python3 app.py"), []);
    }
}
