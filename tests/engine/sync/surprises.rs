//! What a sync does besides adding, and that a dry run says the same beforehand.

use std::fs;

use shuvarie::sync::Change;
use shuvarie::{Exclusion, Store};

use super::{Machine, git, machines, turn};

impl Machine {
    /// Syncs, and checks that a dry run foretold it.
    #[track_caller]
    pub(super) fn foretold_sync(&self) -> Vec<Change> {
        let mut dry = self.options();
        dry.dry_run = true;
        let [foretold, synced] = [self.attempt(&dry).unwrap(), self.sync()];
        let [told, done] = [&foretold, &synced].map(|it| {
            let without_copy = |change| format!("{change:?}").split("copy").next().unwrap().to_owned();
            Vec::from_iter(it.notable.iter().map(|it| (it.session, without_copy(it.change))))
        });
        assert_eq!((told, foretold.received), (done, synced.received));
        synced.notable.iter().map(|it| it.change).collect()
    }
}

#[test]
fn the_newer_work_wins_a_split_on_both_machines() {
    let (_scratch, [desk, laptop]) = machines([0, -60]);
    let (id, _) = desk.start("a");
    desk.sync();
    laptop.sync();
    turn(&mut laptop.hold(id), "stray");
    turn(&mut desk.hold(id), "work");
    assert_eq!(desk.foretold_sync(), []);
    assert_eq!(laptop.foretold_sync(), [Change::Split, Change::Moved]);
    assert_eq!(desk.foretold_sync(), []);
    assert_eq!([desk.path(id), laptop.path(id)], ["a, re a, work, re work"; 2]);
    laptop.hold(id).redo().unwrap();
    assert!(laptop.path(id).ends_with("re stray"));

    laptop.sync();
    assert_eq!(desk.foretold_sync(), [Change::Moved]);
}

#[test]
fn an_exclusion_holds_on_whichever_branch_wins() {
    for skew in [-60, 60] {
        let (_scratch, [desk, laptop]) = machines([0, skew]);
        let (id, mistake) = desk.start("mistake");
        desk.sync();
        laptop.sync();
        desk.hold(id).exclude(mistake, Exclusion::Whole).unwrap();
        turn(&mut laptop.hold(id), "on");
        for machine in [&desk, &laptop, &desk, &laptop] {
            machine.sync();
        }
        for machine in [&desk, &laptop] {
            assert_eq!(machine.store.view(id).unwrap().exclusions().unwrap().of(mistake), Some(Exclusion::Whole));
        }
        assert_eq!(desk.sync().sessions, 0);
    }
}

#[test]
fn an_erasure_is_named_and_what_was_touched_or_restored_stays_in_the_trash() {
    let (_scratch, [desk, idle, busy, rescuer]) = machines([0, 0, 0, 0]);
    let (id, first) = desk.start("precious");
    for machine in [&desk, &idle, &busy, &rescuer] {
        machine.sync();
    }
    busy.hold(id).set_label(first, Some("keep")).unwrap();
    let restored = rescuer.folder.join("restored");
    fs::create_dir(&restored).unwrap();
    rescuer.store.backup(restored.join("data.db")).unwrap();
    let rescuer = Machine { store: Store::open(restored).unwrap(), ..rescuer };
    desk.hold(id).delete().unwrap();
    desk.gc();
    assert!(matches!(desk.foretold_sync()[..], [Change::ErasedThere { nodes: 2, .. }]));

    assert!(matches!(idle.foretold_sync()[..], [Change::Erased { nodes: 2, is_whole: true, copy: None, .. }]));
    assert!(!idle.remains().contains("precious"));
    for machine in [&busy, &rescuer] {
        let [Change::Erased { copy: Some(copy), .. }] = machine.foretold_sync()[..] else { panic!("it was not kept") };
        machine.sync();
        assert!(!desk.reachable().contains("precious"));
        machine.store.restore_session(copy).unwrap();
        assert_eq!(machine.path(copy), "precious, re precious");
        assert_eq!(machine.store.check().unwrap(), []);
    }
}

#[test]
fn a_remote_that_is_put_back_converges_and_takes_nobody_back() {
    for later_turns in 0..3 {
        let (scratch, [desk, laptop, newcomer]) = machines([0, -60, 0]);
        let (id, _) = desk.start("base");
        desk.sync();
        laptop.sync();
        let old = scratch.path().join("old.git");
        git(&old, &["clone", "--mirror", desk.remote.to_str().unwrap(), old.to_str().unwrap()]);
        turn(&mut desk.hold(id), "newest");
        desk.sync();
        git(&old, &["push", "--mirror", desk.remote.to_str().unwrap()]);
        for _ in 0..later_turns {
            turn(&mut laptop.hold(id), "stale");
            laptop.sync();
        }
        for machine in [&desk, &laptop, &newcomer] {
            machine.sync();
            assert_eq!(machine.path(id), "base, re base, newest, re newest");
            assert_eq!(machine.store.view(id).unwrap().info().unwrap().nodes, 4 + 2 * later_turns);
        }
    }
}
