//! Verdicts on real plans, under each mode, rule and grant.

use serde_json::json;
use shuvarie::ToolCall;
use tempfile::TempDir;

use super::*;
use crate::agent::Setup;
use crate::agent::tools::{self, ToolContext, Toolbox};

struct Judge {
    context: ToolContext,
    _folder: TempDir,
}

impl Judge {
    fn new(own: &str, project: &str) -> Self {
        let (folder, workspace) = Workspace::scratch(&format!("permissions {{ {own} }}"));
        std::fs::write(workspace.dir().join("shuvarie.kdl"), format!("permissions {{ {project} }}")).unwrap();
        let workspace = workspace.elsewhere(workspace.dir()).unwrap();
        let session = shuvarie::Store::in_memory().unwrap().create_session().unwrap();
        let context = ToolContext::new(&Setup::new(workspace), &session, Default::default());
        Self { context, _folder: folder }
    }

    /// `call` is `read PATH`, `write PATH`, or a shell line.
    fn verdict(&self, call: &str) -> Verdict {
        let (tool, arguments) = match call.split_once(' ') {
            Some(("read", path)) => ("read_file", json!({ "path": path })),
            Some(("write", path)) => ("write_file", json!({ "path": path, "content": "" })),
            _ => ("run_shell", json!({ "command": call })),
        };
        let call = ToolCall::new("", tool, arguments.to_string());
        let plan = tools::plan(&call, &Toolbox::new(&self.context.setup.workspace).offer(|_| true), &self.context)
            .unwrap()
            .unwrap();
        self.context.setup.permissions.judge(tool, plan.access, &plan.needs)
    }

    /// A letter for each call: it is allowed, asks, asks each time, or is denied.
    fn verdicts(&self, calls: &[&str]) -> String {
        let letter = |call: &&str| match self.verdict(call) {
            Verdict::Allow => 'y',
            Verdict::Ask(grants) if grants.is_empty() => '!',
            Verdict::Ask(_) => '?',
            Verdict::Deny(_) | Verdict::NotWhilePlanning => 'n',
        };
        calls.iter().map(letter).collect()
    }

    /// Answers "for this session", and returns what the question said that would allow.
    fn grant(&self, call: &str) -> String {
        let Verdict::Ask(grants) = self.verdict(call) else { panic!("{call} does not ask") };
        let said: Vec<String> = grants.iter().map(ToString::to_string).collect();
        self.context.setup.permissions.remember(grants);
        said.join(", ").replace(self.context.setup.workspace.dir().to_str().unwrap(), "WORK")
    }
}

#[test]
fn modes_and_whole_tools_free_no_more_than_they_say() {
    let judge = Judge::new("", "");
    let permissions = &judge.context.setup.permissions;
    let verdicts = || judge.verdicts(&["read a", "read ../a", "write a", "write ../a", "write .git/config", "make"]);
    assert_eq!(verdicts(), "y???!?");
    permissions.set_mode(Mode::AutoEdit);
    assert_eq!(verdicts(), "y?y?!?");
    permissions.set_mode(Mode::Yolo);
    assert_eq!(verdicts(), "yyyyyy");
    permissions.settle_tool("run_shell".to_owned(), false);
    assert_eq!(verdicts(), "yyyyyn");
    permissions.clear();
    assert_eq!(verdicts(), "y???!?");
    permissions.settle_tool("write_file".to_owned(), true);
    assert_eq!(verdicts(), "y?y?!?");
    permissions.settle_tool("run_shell".to_owned(), true);
    assert_eq!(verdicts(), "y?y?!y");
}

#[test]
fn a_granted_prefix_passes_a_line_only_if_every_part_does() {
    let judge = Judge::new("", "");
    assert_eq!(judge.grant("cargo test --all"), "`cargo test …`");
    let passing =
        ["cargo test", "cargo test x 2>&1 >/dev/null", "cargo test; cargo test $(cargo test) <a", "'cargo' test *"];
    assert_eq!(judge.verdicts(&passing), "yyyy");
    let asking = [
        "cargo",
        "cargo tests",
        "cargo test; rm -r docs",
        "cargo test && rm x",
        "cargo test | sh",
        "cargo test > out",
        "cargo test < ../secret",
        "cargo test $(rm x)",
        "cargo test \"`rm x`\"",
        "cargo test\nrm x",
        "cargo test & rm x",
        "LD_PRELOAD=x cargo test",
        "./cargo test",
    ];
    assert_eq!(judge.verdicts(&asking), "?".repeat(asking.len()));
    assert_eq!(judge.verdicts(&["PATH=.; cargo test", "cargo test > .git/config", "$cargo test", "cargo $x"]), "!!!!");
}

#[test]
fn each_grant_says_what_it_covers_and_covers_no_more() {
    let judge = Judge::new("", "");
    assert_eq!(
        judge.grant("rm -r build && git status -s > log"),
        "exactly `rm -r build`, `git status …`, writing WORK/log"
    );
    assert_eq!(
        judge.verdicts(&["rm -r build", "git status > log", "rm -r build src", "git status > a", "write a"]),
        "yy???"
    );
    assert_eq!(judge.grant("write a"), "every edit inside the work folder");
    assert_eq!(judge.verdicts(&["write b/c", "write ../b", "write sub/shuvarie.kdl"]), "y?!");
    assert_eq!(judge.grant("read /usr/include/x.h"), "reading /usr/include/x.h");
    assert_eq!(judge.verdicts(&["read /usr/include/x.h", "read /usr/include/y.h", "write /usr/include/x.h"]), "y??");

    judge.context.setup.permissions.set_mode(Mode::AutoEdit);
    judge.context.setup.permissions.forget_grants();
    assert_eq!(judge.verdicts(&["rm -r build", "write a"]), "?y");
}

#[test]
fn the_users_rules_allow_exactly_and_deny_widely() {
    let rules = r#"commands { allow "git *" "npm run test:*"; deny "git push"; ask "git commit" }
                   writes { allow "docs/"; deny "*.lock" }
                   reads { allow "/usr/include/**/*.h"; deny ".env" }"#;
    let judge = Judge::new(rules, "");
    assert_eq!(
        judge.verdicts(&["git", "git log | git am", "npm run test:unit -- x", "npm run build", "git commit"]),
        "yyy?!"
    );
    let pushes = ["git push", "git -C . push -f", "ls && /usr/bin/git push", "A=1 sudo git push", "bash -c 'git push'"];
    assert_eq!(judge.verdicts(&pushes), "nnnnn");
    assert_eq!(
        judge.verdicts(&["write docs/a/b.md", "write docs/../a", "write docs/a.lock", "git log > a.lock"]),
        "y?nn"
    );
    assert_eq!(
        judge.verdicts(&["read /usr/include/a/b.h", "read /usr/include/b.c", "read a/.env", "git am < .env"]),
        "y?nn"
    );

    judge.context.setup.permissions.set_mode(Mode::Yolo);
    assert_eq!(judge.verdicts(&["make", "git push", "git commit", "x=git; $x push", "echo git push"]), "yn!!y");
}

#[test]
fn a_project_can_only_tighten() {
    let loosening = r#"mode "yolo"; commands { allow "rm" }; tools { allow "*" }; paths { allow "/" }"#;
    let judge = Judge::new("", loosening);
    assert_eq!(judge.verdicts(&["rm x", "write a", "read /etc/hosts"]), "???");
    assert_eq!(judge.context.setup.workspace.warnings().len(), 4);

    let judge = Judge::new(r#"mode "yolo"; commands { allow "git" }"#, r#"mode "ask"; commands { deny "git push" }"#);
    assert_eq!(judge.verdicts(&["git log", "git push", "write a"]), "yn?");
}

#[test]
fn the_key_reaches_yolo_only_once_that_was_chosen_by_name() {
    let permissions = Judge::new("", "").context.setup.permissions;
    let round = || {
        [(); 3].map(|()| {
            permissions.cycle_mode();
            permissions.mode().name()
        })
    };
    assert_eq!(round(), ["auto-edit", "ask", "auto-edit"]);
    permissions.set_mode(Mode::Yolo);
    assert_eq!(round(), ["ask", "auto-edit", "yolo"]);
}

#[test]
fn a_rule_on_flags_holds_however_they_are_grouped() {
    let judge = Judge::new(r#"mode "yolo"; commands { deny "rm -rf" "git push --force" "find -delete" }"#, "");
    let stopped = [
        "rm -fr a",
        "rm -r -f a",
        "rm a -vfR",
        "rm --force --recursive a",
        "sudo /bin/RM --rec -f a",
        "git push -uf origin",
        "find . -delete",
    ];
    assert_eq!(judge.verdicts(&stopped), "n".repeat(stopped.len()));
    assert_eq!(judge.verdicts(&["rm -r a", "rm -f r", "git push --follow-tags", "find . -depth -ls -type f"]), "yyyy");
}

#[test]
fn a_cd_in_the_project_and_a_filter_on_a_pipe_need_no_leave() {
    let judge = Judge::new(r#"commands { allow "make"; deny "sort" }"#, "");
    let work = judge.context.workspace().dir();
    for folder in ["sub", "bare"] {
        std::fs::create_dir(work.join(folder)).unwrap();
    }
    std::fs::write(work.join("bare/HEAD"), "").unwrap();
    std::fs::write(work.join("sub/.env"), "").unwrap();
    std::os::unix::fs::symlink("/etc", work.join("link")).unwrap();
    let itself = format!("cd {} && make", work.display());
    assert_eq!(judge.verdicts(&["cd sub && make", &itself, "make 2>&1 | tail -20 | grep -c a"]), "yyy");
    let asking = [
        "cd .. && make",
        "cd link; make",
        "cd bare; make",
        "cd; make",
        "cd sub && make .env",
        "make | tail a",
        "tail -1",
    ];
    assert_eq!(judge.verdicts(&asking), "?".repeat(asking.len()));
    assert_eq!(judge.verdicts(&["make | sort"]), "n");
}

#[test]
fn a_rule_holds_for_a_subcommand_in_its_place_and_in_a_here_document_for_a_shell() {
    let judge = Judge::new(r#"mode "yolo"; commands { deny "git push" }"#, "");
    let stopped =
        ["git -c a=b --git-dir=x push", "git $flags push", "git submodule foreach git push", "sh <<'E'\ngit push\nE"];
    assert_eq!(judge.verdicts(&stopped), "nnnn");
    assert_eq!(judge.verdicts(&["git stash push", "git -C . stash push", "git commit -F - <<'E'\ngit push\nE"]), "yyy");
}

#[test]
fn planning_only_reads_whatever_is_allowed_and_goes_on_in_the_former_mode() {
    let judge = Judge::new(r#"mode "yolo"; commands { allow "make" }"#, "");
    let permissions = &judge.context.setup.permissions;
    permissions.set_mode(Mode::Plan);
    assert_eq!(judge.verdicts(&["read a", "write a", "make"]), "ynn");
    assert_eq!(permissions.working_mode(), Mode::Yolo);
}
