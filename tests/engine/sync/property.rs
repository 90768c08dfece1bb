//! Three machines do anything in any order, and must end up alike with no message lost.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;

use fastrand::Rng;
use shuvarie::{Exclusion, NodeId, SessionId, SessionView, SpendingFilter, TitleSource};

use super::{Machine, machines, turn};

/// A git that is cut off at one of its commands, before or after that has had its effect.
const DYING_GIT: &str = r#"#!/bin/sh
case " $* " in *" $DIES_AT "*) [ "$AFTER" = true ] && PATH="$REAL_PATH" git "$@" >/dev/null; kill -9 $$ ;; esac
PATH="$REAL_PATH" exec git "$@"
"#;

/// What has happened to each prompt, anywhere.
#[derive(Default)]
struct Fates {
    written: BTreeMap<NodeId, (SessionId, String)>,
    deleted: BTreeSet<NodeId>,
    erased: BTreeSet<NodeId>,
    turns: u64,
}

fn visible(session: &SessionView) -> BTreeSet<NodeId> {
    session.outline().unwrap().iter().map(|entry| entry.id).collect()
}

impl Machine {
    /// Every node that it has, in its trash too.
    fn stored(&self) -> BTreeSet<NodeId> {
        let connection = rusqlite::Connection::open(self.folder.join("store/data.db")).unwrap();
        let mut ids = connection.prepare("SELECT lower(hex(id)) FROM node").unwrap();
        ids.query_map([], |row| row.get::<_, String>(0)).unwrap().map(|id| id.unwrap().parse().unwrap()).collect()
    }

    fn sync_until(&self, command: &str, after: bool) {
        let folder = self.folder.parent().unwrap().join("bin");
        let mut options = self.options();
        let real_path = std::env::var_os("PATH").unwrap();
        let variables = [
            ("PATH", folder.into()),
            ("REAL_PATH", real_path),
            ("DIES_AT", command.into()),
            ("AFTER", after.to_string().into()),
        ];
        options.variables.extend(variables.map(|(name, value)| (name.into(), value)));
        let _cut_off = self.attempt(&options);
    }

    fn act(&self, random: &mut Rng, fates: &mut Fates, step: usize) {
        let word = format!("word{step}x");
        let sessions = self.store.sessions().unwrap();
        let chosen = random.choice(&sessions).filter(|_| random.u8(..14) > 0);
        let Some(id) = chosen.map(|session| session.id) else {
            let (id, prompt) = self.start(&word);
            fates.written.insert(prompt, (id, word));
            fates.turns += 1;
            return;
        };
        let mut session = self.hold(id);
        let before = visible(&session);
        let outline = session.outline().unwrap();
        let node = random.choice(&outline).map(|entry| entry.id);
        match (random.u8(..20), node) {
            (0..7, _) | (_, None) => {
                fates.written.insert(turn(&mut session, &word), (id, word));
                fates.turns += 1;
            }
            (7 | 8, Some(node)) => session.set_leaf(Some(node)).unwrap(),
            (9, _) => _ = session.set_title(&format!("title{step}"), TitleSource::User).unwrap(),
            (10, _) => drop(session.rename(random.choice(["plan", "fix", "try"]))),
            (11, Some(node)) => session.set_label(node, random.bool().then_some("label")).unwrap(),
            (12, Some(node)) => drop(session.exclude(node, Exclusion::Whole)),
            (13..16, Some(node)) => {
                session.delete_node(node).unwrap();
                fates.deleted.extend(before.difference(&visible(&session)));
            }
            (16, _) => drop(session.restore()),
            (17, _) => {
                session.delete().unwrap();
                fates.deleted.extend(before);
            }
            (18, _) => session.set_options(Some(&step.into())).unwrap(),
            _ => {
                if let Some(trashed) = self.store.trashed_sessions().unwrap().first() {
                    self.store.restore_session(trashed.id).unwrap();
                }
            }
        }
    }

    /// All that machines have to agree on.
    fn picture(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for info in self.store.sessions().unwrap() {
            let session = self.store.view(info.id).unwrap();
            let (leaf, options) = (session.leaf().unwrap(), session.options().unwrap());
            lines.push(format!("{} {:?} {:?} {leaf:?} {options:?}", info.id, info.title, info.name));
            for node in session.nodes().map(Result::unwrap) {
                lines.push(format!(
                    "{} {} {:?} {:?} {:?}",
                    info.id,
                    node.id,
                    node.parent,
                    node.label,
                    node.content.text()
                ));
            }
            lines.push(format!("{} {:?}", info.id, session.spending().unwrap()));
        }
        lines.sort();
        lines
    }
}

fn live_through(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let (scratch, machines) = machines([0, -86_400, 3600]);
    let dying_git = scratch.path().join("bin/git");
    fs::create_dir(scratch.path().join("bin")).unwrap();
    fs::write(&dying_git, DYING_GIT).unwrap();
    fs::set_permissions(&dying_git, fs::Permissions::from_mode(0o755)).unwrap();

    let mut fates = Fates::default();
    for step in 0..90 {
        let machine = &machines[random.usize(..3)];
        match random.u8(..20) {
            0..4 => drop(machine.sync()),
            4 => std::thread::scope(|scope| machines.iter().for_each(|machine| drop(scope.spawn(|| machine.sync())))),
            5 => machine.sync_until(random.choice(["fetch", "fast-import", "push", "gc"]).unwrap(), random.bool()),
            6 => {
                let before = machine.stored();
                machine.gc();
                fates.erased.extend(before.difference(&machine.stored()));
            }
            _ => machine.act(&mut random, &mut fates, step),
        }
    }
    for _ in 0..3 {
        machines.iter().for_each(|machine| drop(machine.sync()));
    }

    let reachable = machines[0].reachable();
    let stored = machines.each_ref().map(Machine::stored);
    for machine in &machines {
        let newest = || {
            super::git(
                &machine.remote,
                &["log", "--all", "-n8", "--patch", "--word-diff=porcelain", "--word-diff-regex=[^,]+", "-U0"],
            )
        };
        assert_eq!(machine.sync().sessions, 0, "seed {seed} never comes to rest:\n{}", newest());
        assert_eq!(machine.picture(), machines[0].picture(), "seed {seed}");
        assert_eq!(machine.store.check().unwrap(), [], "seed {seed}");
        let spending = machine.store.spending(&SpendingFilter::default()).unwrap();
        assert!(spending.iter().map(|row| row.requests).sum::<u64>() <= fates.turns, "seed {seed}");
        let remains = machine.remains();
        for (node, (session, word)) in &fates.written {
            if fates.erased.contains(node) {
                assert!(fates.deleted.contains(node), "seed {seed}: {word} was erased, and nobody had deleted it");
                for (place, text) in [("a machine", &remains), ("the remote", &reachable)] {
                    let around = text
                        .find(word)
                        .map(|at| &text[text.floor_char_boundary(at.saturating_sub(300))..at + word.len()]);
                    assert_eq!(around, None, "seed {seed}: {word} is not erased from {place}");
                }
            } else if fates.deleted.contains(node) {
                assert!(stored.iter().any(|nodes| nodes.contains(node)), "seed {seed}: {word} cannot be restored");
            } else {
                let session = machine.store.view(*session).unwrap();
                assert!(session.node(*node).is_ok() && !session.info().unwrap().trashed, "seed {seed}: {word} is lost");
            }
        }
    }
}

#[test]
#[ignore = "slow"]
fn slow_three_machines_converge_and_lose_nothing() {
    // In 35, two machines erase the same stand-in under different parents.
    (0..4).chain([35]).for_each(live_through);
}

#[test]
#[ignore = "it takes several minutes"]
fn three_machines_converge_under_many_seeds() {
    match std::env::var("SHUVARIE_SEED") {
        Ok(seed) => live_through(seed.parse().unwrap()),
        Err(_) => (5..120).for_each(live_through),
    }
}
