//! Three machines do anything in any order, and must end up alike with no message lost.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;

use fastrand::Rng;
use shuvarie::{Exclusion, NodeId, SessionId, SessionInfo, SessionView, SpendingFilter, TitleSource};

use super::{Machine, git, machines, turn};

/// A git that is cut off at one of its commands, before or after that has had its effect.
const DYING_GIT: &str = r#"#!/bin/sh
case " $* " in *" $DIES_AT "*) [ "$AFTER" = true ] && PATH="$REAL_PATH" git "$@" >/dev/null; kill -9 $$ ;; esac
PATH="$REAL_PATH" exec git "$@"
"#;

const LAYOUT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/released/0.7.0/project/remote.bundle");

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

    /// Runs `gc`, and returns the nodes that went.
    fn erase(&self) -> Vec<NodeId> {
        let before = self.stored();
        self.gc();
        before.difference(&self.stored()).copied().collect()
    }

    fn sync_until(&self, command: &str, after: bool, new_key: bool) {
        let folder = self.folder.parent().unwrap().join("bin");
        let mut options = self.options();
        options.new_key = new_key;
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
            (0..3, _) => {
                // A later step keeps what it overwrote, so a word that may be erased gets a file of its own.
                let (name, text) =
                    if random.bool() { (step.to_string(), word.clone()) } else { ("shared".into(), step.to_string()) };
                fates.written.insert(self.write(&mut session, &word, &name, &text), (id, word));
            }
            (3..7, _) | (_, None) => {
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
                // Not a copy that was kept from an erasure, which would bring that text back on purpose.
                let is_original = |info: &SessionInfo| fates.written.values().any(|(id, _)| *id == info.id);
                if let Some(trashed) = self.store.trashed_sessions().unwrap().into_iter().find(is_original) {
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
            let steps = self.files().size_of(&session).unwrap().steps;
            lines.push(format!("{} {steps} {:?}", info.id, session.spending().unwrap()));
        }
        lines.sort();
        lines
    }
}

fn nodes_of_layout_1() -> BTreeSet<NodeId> {
    let (_scratch, [machine]) = machines([0]);
    git(&machine.remote, &["fetch", "--quiet", LAYOUT_1, "refs/*:refs/*"]);
    assert!(machine.sync().received > 0);
    machine.stored()
}

fn live_through(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let (scratch, machines) = machines([0, -86_400, 3600]);
    let dying_git = scratch.path().join("bin/git");
    fs::create_dir(scratch.path().join("bin")).unwrap();
    fs::write(&dying_git, DYING_GIT).unwrap();
    fs::set_permissions(&dying_git, fs::Permissions::from_mode(0o755)).unwrap();

    let old = scratch.path().join("old.git");
    git(&old, &["init", "--bare", "--quiet"]);
    let share_key = |from: &Machine| {
        for (keys, file) in machines.iter().map(|to| to.folder.join("keys")).flat_map(|keys| {
            fs::read_dir(from.folder.join("keys")).into_iter().flatten().map(move |file| (keys.clone(), file.unwrap()))
        }) {
            fs::create_dir_all(&keys).unwrap();
            fs::write(keys.join(file.file_name()), fs::read(file.path()).unwrap()).unwrap();
        }
    };
    let settle = || (0..3).for_each(|_| machines.iter().for_each(|machine| drop(machine.sync())));

    let mut fates = Fates::default();
    // Under every other seed, a machine that was never upgraded uploads layout 1 now and then.
    let mut outdated = seed.is_multiple_of(2).then(|| Rng::with_seed(!seed));
    for step in 0..90 {
        if let Some(random) = outdated.as_mut().filter(|_| step % 20 == 0) {
            git(&machines[0].remote, &["fetch", "--quiet", LAYOUT_1, "+refs/*:refs/*"]);
            for machine in &machines {
                machine.sync_until(random.choice(["fetch", "fast-import", "push"]).unwrap(), random.bool(), false);
            }
        }
        let machine = &machines[random.usize(..3)];
        let dies_at = random.choice(["fetch", "fast-import", "push", "gc"]).unwrap();
        match random.u8(..48) {
            0..8 => drop(machine.sync()),
            8 | 9 => {
                std::thread::scope(|scope| machines.iter().for_each(|machine| drop(scope.spawn(|| machine.sync()))))
            }
            10 | 11 => machine.sync_until(dies_at, random.bool(), false),
            12 | 13 => fates.erased.extend(machine.erase()),
            14 => {
                machine.sync_until(dies_at, random.bool(), true);
                share_key(machine);
            }
            15 if !git(&machine.remote, &["for-each-ref"]).is_empty() => {
                drop(git(&machine.remote, &["push", "--mirror", "--quiet", old.to_str().unwrap()]))
            }
            16 if !git(&old, &["for-each-ref"]).is_empty() => {
                git(&old, &["push", "--mirror", "--quiet", machine.remote.to_str().unwrap()]);
            }
            17 => {
                machine.sync();
                let Some(name) = random.choice(machine.session_refs()) else { continue };
                machine.meddle(&name, "M 100644 inline log/0/0\ndata 2\nxx");
                machines.iter().for_each(|other| drop(other.attempt(&other.options()).unwrap()));
                machine.sync_by_force();
            }
            _ => machine.act(&mut random, &mut fates, step),
        }
    }
    settle();
    let stored = machines.each_ref().map(Machine::stored);
    if outdated.is_some() {
        assert!(!git(&machines[0].remote, &["for-each-ref"]).contains("refs/shuvarie/sessions"), "seed {seed}");
        for node in nodes_of_layout_1().iter().filter(|node| !fates.erased.contains(node)) {
            assert!(stored.iter().any(|nodes| nodes.contains(node)), "seed {seed}: a migration lost {node}");
        }
    }
    for (node, (_, word)) in fates.written.iter().filter(|(node, _)| !fates.erased.contains(node)) {
        assert!(stored.iter().any(|nodes| nodes.contains(node)), "seed {seed}: {word} cannot be restored");
    }
    // This takes the copies that were kept from an erasure, too.
    fates.erased.extend(machines.iter().flat_map(Machine::erase));
    settle();
    machines.iter().for_each(Machine::gc);
    settle();

    let reachable = machines[0].reachable();
    for machine in &machines {
        assert_eq!(machine.sync().sessions, 0, "seed {seed} never comes to rest");
        assert_eq!(shuvarie::files::check(&machine.store).unwrap(), [""; 0], "seed {seed}");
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
            } else if !fates.deleted.contains(node) {
                let session = machine.store.view(*session).unwrap();
                assert!(session.node(*node).is_ok() && !session.info().unwrap().trashed, "seed {seed}: {word} is lost");
            }
        }
    }
}

#[test]
#[ignore = "slow"]
fn slow_three_machines_converge_and_lose_nothing() {
    // In 15, machines hear of two erasures on one path in different orders.
    (0..4).chain([15]).for_each(live_through);
}

#[test]
#[ignore = "it takes several minutes"]
fn three_machines_converge_under_many_seeds() {
    match std::env::var("SHUVARIE_SEED") {
        Ok(seed) => live_through(seed.parse().unwrap()),
        Err(_) => (5..120).for_each(live_through),
    }
}
