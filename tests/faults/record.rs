//! Random steps, edits by the user, git commands by both, moves and killed restores, in a real repository.
//!
//! Every line that anyone writes is unique, so the test can tell whose it is and where it went.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::time::{Duration, Instant};

use fastrand::Rng;
use shuvarie::files::{Files, FilesOptions, Goal, Reach, Report};
use shuvarie::{NodeId, Prompt, Reply, Session, Store};

use crate::props::seed;
use crate::support::Sandbox;

const FILES: [&str; 4] = ["a", "b", "c", "moved"];

/// Each with whether it may take uncommitted lines away.
const GIT: [(&str, bool); 9] = [
    ("git add -A; git commit -qm work", false),
    ("git add -A; git commit -qm work", false),
    ("git stash -q", true),
    ("git stash pop -q || git reset -q", false),
    ("git switch -q side || git switch -q main", false),
    ("git switch -q main", false),
    ("git pull -q --no-rebase --no-edit ../theirs main || git merge --abort", false),
    ("git pull -q --rebase ../theirs main || git rebase --abort", false),
    ("git reset -q --hard", true),
];

#[derive(Default)]
struct Tally {
    merged: usize,
    refused: usize,
    in_step: usize,
    out_of_step: usize,
    kills: usize,
}

struct World {
    sandbox: Sandbox,
    rng: Rng,
    files: Files,
    session: Option<Session>,
    written: usize,
    /// The reply that wrote each of the agent's lines.
    authors: HashMap<String, NodeId>,
    /// What a step has removed, and so may remove again when it is redone.
    removed_by_agent: HashSet<String>,
    nodes: Vec<Option<NodeId>>,
    history: Vec<String>,
}

impl World {
    fn new(seed: u64) -> Self {
        let sandbox = Sandbox::new();
        sandbox.identify_to_git();
        sandbox
            .sh("git init -qb main; for f in a b c; do seq -f \"$f%g\" 60 > $f; done; git add .; git commit -qm first");
        sandbox.sh("git branch side; git clone -q . ../theirs");
        let store = Store::open(Store::project_folder(&sandbox.work)).unwrap();
        let session = Some(store.create_session().unwrap());
        let files = Files::open(&store, &sandbox.work, FilesOptions::default()).unwrap();
        let (authors, removed_by_agent, history) = Default::default();
        Self {
            rng: Rng::with_seed(seed),
            nodes: vec![None],
            written: 0,
            sandbox,
            files,
            session,
            authors,
            removed_by_agent,
            history,
        }
    }

    fn session(&mut self) -> &mut Session {
        self.session.as_mut().unwrap()
    }

    fn disk(&self) -> [Option<String>; 4] {
        FILES.map(|file| fs::read_to_string(self.sandbox.work.join(file)).ok())
    }

    fn lines(&self) -> HashSet<String> {
        self.disk().iter().flatten().flat_map(|text| text.lines().map(str::to_owned)).collect()
    }

    fn sh(&mut self, who: &str, script: &str) {
        self.history.push(format!("{who}: {script}"));
        self.sandbox.sh(&format!("({script}) >/dev/null 2>&1 || true"));
    }

    /// A command that puts a new line into a file, and that line.
    fn insertion(&mut self, who: &str) -> (String, String) {
        self.written += 1;
        let line = format!("{who}{}", self.written);
        (format!("sed -i '{}i {line}' {}", self.rng.u8(1..60), self.rng.choice(FILES).unwrap()), line)
    }

    fn agent_turn(&mut self) {
        let (insert, line) = self.insertion("agent");
        let (git, may_remove) = self.rng.choice(GIT).unwrap();
        let (script, may_remove) = match self.rng.u8(..8) {
            0..3 => (insert, false),
            3 => ("if [ -e c ]; then mv -n c moved; else mv -n moved c; fi".to_owned(), false),
            4 => (format!("{git}; {insert}"), may_remove),
            5 => (format!("{insert}; {git}"), may_remove),
            _ => (git.to_owned(), may_remove),
        };
        let mut before = self.lines();
        // The agent's own reset would have taken these too, had the user's not done so first.
        let session = self.session.as_ref().unwrap();
        before.extend(
            self.authors.iter().filter(|(_, reply)| session.is_active(**reply).unwrap()).map(|(line, _)| line.clone()),
        );
        self.session().append(Prompt::new("go")).unwrap();
        let reply = self.session().append(Reply::from_text("done")).unwrap();
        let step = self.files.begin(self.session.as_ref().unwrap(), reply, 0, Reach::Anything).unwrap();
        self.sh(&format!("agent {}", self.nodes.len()), &script);
        self.files.finish(step).unwrap();

        let after = self.lines();
        self.authors.extend(after.contains(&line).then_some((line, reply)));
        self.removed_by_agent.extend(before.difference(&after).filter(|_| may_remove).cloned());
        self.nodes.push(Some(reply));
    }

    fn restore(&mut self, goal: Goal, force: bool) -> Report {
        let move_leaf = |session: &mut Session| if let Goal::Move(to) = goal { session.set_leaf(to) } else { Ok(()) };
        self.files.restore(self.session.as_mut().unwrap(), goal, force, move_leaf).unwrap()
    }

    /// Kills the real program somewhere in an undo. Whatever takes the session next finds it whole or absent.
    fn kill_an_undo(&mut self) -> bool {
        let (before, leaf) = (self.disk(), self.session().leaf().unwrap());
        let (store, id) = (self.session().store().clone(), self.session().id());
        self.session = None;
        let mut running = self.sandbox.spawn(&["undo", "--with-files"]);
        let started = Instant::now();
        // Mostly just as the first file changes.
        let patience = Duration::from_millis(if self.rng.bool() { 5000 } else { self.rng.u64(..60) });
        while self.disk() == before && started.elapsed() < patience && !running.has_ended() {}
        let was_killed = running.kill().code.is_none();
        self.session = Some(store.resume(id).unwrap());
        self.files.recover(self.session.as_ref().unwrap()).unwrap();
        let has_moved = self.session().leaf().unwrap() != leaf;
        self.history.push(format!("an undo, killed: {was_killed}, moved: {has_moved}"));
        assert!(has_moved || self.disk() == before, "{:#?}", self.history);
        was_killed
    }

    fn act(&mut self, tally: &mut Tally) {
        let (lines, disk) = (self.lines(), self.disk());
        let place = self.rng.usize(..self.nodes.len());
        let (node, leaf) = (self.nodes[place], self.session().leaf().unwrap());
        let report = match self.rng.u8(..20) {
            0..7 => return self.agent_turn(),
            7..10 => {
                let (script, _) = self.insertion("user");
                return self.sh("user", &script);
            }
            10 | 11 => {
                let (git, _) = self.rng.choice(GIT).unwrap();
                return self.sh("user", git);
            }
            12 => {
                let (script, _) = self.insertion("team");
                return self.sh("team", &format!("cd ../theirs; {script}; git commit -qam theirs"));
            }
            13 => {
                self.history.push(format!("move to {place} without the files"));
                return self.session().set_leaf(node).unwrap();
            }
            14 => {
                self.history.push("a forced restore, taken back".to_owned());
                if !self.restore(Goal::PathTo(leaf), true).changed.is_empty() {
                    self.restore(Goal::UndoRestore, false);
                }
                return assert_eq!(self.disk(), disk, "{:#?}", self.history);
            }
            15 if leaf.is_some() => {
                tally.kills += usize::from(self.kill_an_undo());
                None
            }
            16 => Some(self.restore(Goal::PathTo(leaf), false)),
            _ => Some(self.restore(Goal::Move(node), false)),
        };
        if let Some(report) = report {
            self.history.push(format!("a restore, perhaps to {place}: {:?} {:?}", report.changed, report.conflicts));
            assert!(report.applied || self.disk() == disk, "{:#?}", self.history);
            tally.merged += usize::from(report.applied && report.changed.iter().any(|file| file.merged));
            tally.refused += usize::from(report.refused);
        }
        let now = self.lines();
        let is_others = |line: &&String| line.starts_with("user") || line.starts_with("team");
        let lost = lines.difference(&now).filter(is_others).find(|line| !self.removed_by_agent.contains(*line));
        assert_eq!(lost, None, "{:#?}", self.history);
    }

    fn check_standing(&self, tally: &mut Tally) {
        let session = self.session.as_ref().unwrap();
        if self.files.standing(session, session.leaf().unwrap()).unwrap() != Default::default() {
            return tally.out_of_step += 1;
        }
        tally.in_step += 1;
        let lines = self.lines();
        for (line, reply) in self.authors.iter().filter(|(line, _)| !self.removed_by_agent.contains(*line)) {
            assert!(
                !session.is_active(*reply).unwrap() || lines.contains(line),
                "{line} is missing: {:#?}",
                self.history
            );
        }
    }
}

fn campaign(seeds: std::ops::Range<u64>) {
    let mut tally = Tally::default();
    for seed in seeds {
        let mut world = World::new(seed);
        world.history.push(format!("seed {seed}"));
        for _ in 0..40 {
            world.act(&mut tally);
            world.check_standing(&mut tally);
        }
        assert_eq!(shuvarie::files::check(world.session().store()).unwrap(), [""; 0]);
    }
    let Tally { merged, refused, in_step, out_of_step, kills } = tally;
    let figures = format!("{merged} merged, {refused} refused, {in_step} in step, {out_of_step} not, {kills} kills");
    assert!([merged, refused, in_step, out_of_step, kills].iter().all(|count| *count > 0), "{figures}");
    println!("{figures}");
}

#[test]
fn no_restore_loses_a_line_of_anothers_and_in_step_means_in_step() {
    campaign(0..10);
}

#[test]
#[ignore = "the long form"]
fn the_same_under_many_seeds() {
    campaign(seed() * 1000..seed() * 1000 + 200);
}
