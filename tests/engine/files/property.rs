//! Random steps, outside edits and moves.

use std::fs;

use fastrand::Rng;
use shuvarie::NodeId;
use shuvarie::files::{Goal, Reach};

use super::{Disk, Project};

const PATHS: [&str; 5] = ["a", "b", "d/a", "d/e/a", "f/a"];

fn lines(project: &Project, path: &str) -> Vec<String> {
    fs::read_to_string(project.root.join(path)).unwrap_or_default().lines().map(str::to_owned).collect()
}

fn write(project: &Project, path: &str, lines: &[String]) {
    let path = project.root.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, lines.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
}

/// The agent leaves the user's lines alone, so any that goes missing was lost by a restore.
fn agent_edit(project: &Project, path: &str, random: &mut Rng) {
    let mut text = lines(project, path);
    if random.u8(..6) == 0 && !text.is_empty() && !text.iter().any(|line| line.starts_with("user")) {
        return fs::remove_file(project.root.join(path)).unwrap();
    }
    let at = random.usize(..=text.len());
    if random.bool() && text.get(at).is_some_and(|line| !line.starts_with("user")) {
        text.remove(at);
    }
    text.splice(at..at, (0..random.usize(1..6)).map(|_| format!("agent {}", random.u8(..20))));
    write(project, path, &text);
}

fn turn(project: &mut Project, random: &mut Rng) -> NodeId {
    project.prompt();
    let path = random.choice(PATHS).unwrap();
    let file = project.root.join(path);
    project.step(Reach::File(&file), |project| agent_edit(project, path, random));
    project.step(Reach::Anything, |project| {
        (0..random.u8(..3)).for_each(|_| agent_edit(project, random.choice(PATHS).unwrap(), random))
    })
}

#[test]
fn with_no_outside_edits_every_node_has_its_files() {
    for seed in 0..8 {
        let mut random = Rng::with_seed(seed);
        let mut project = Project::new();
        let mut states: Vec<(Option<NodeId>, Disk)> = vec![(None, Disk::new())];
        for _ in 0..40 {
            if random.bool() {
                states.push((Some(turn(&mut project, &mut random)), project.disk()));
                continue;
            }
            let (node, expected) = &states[random.usize(..states.len())];
            if random.bool() {
                project.go_to(*node, false);
            } else {
                project.session.set_leaf(*node).unwrap();
                project.restore(Goal::PathTo(*node));
            }
            assert_eq!(&project.disk(), expected, "seed {seed}");
        }
    }
}

#[test]
fn no_line_that_the_user_wrote_is_ever_lost() {
    let mut merges = 0;
    let mut refusals = 0;
    for seed in 0..16 {
        let mut random = Rng::with_seed(seed);
        let mut project = Project::new();
        PATHS[..3]
            .iter()
            .for_each(|path| write(&project, path, &(0..30).map(|line| format!("line {line}")).collect::<Vec<_>>()));
        let mut nodes = vec![None];
        let mut written = Vec::new();
        for round in 0..50 {
            let before = project.disk();
            let node = nodes[random.usize(..nodes.len())];
            let mut report = None;
            match random.u8(..10) {
                0..3 => nodes.push(Some(turn(&mut project, &mut random))),
                3 | 4 => {
                    let path = random.choice(PATHS).unwrap();
                    let mut text = lines(&project, path);
                    text.insert(random.usize(..=text.len()), format!("user {round}"));
                    write(&project, path, &text);
                    written.push((path, format!("user {round}")));
                }
                5 => project.session.set_leaf(node).unwrap(),
                6 => report = Some(project.restore(Goal::PathTo(node))),
                7 => {
                    if !project.go_to(node, true).changed.is_empty() {
                        project.restore(Goal::UndoRestore);
                    }
                    assert_eq!(
                        project.disk().into_iter().filter(|(_, what)| what != "folder").collect::<Disk>(),
                        before.clone().into_iter().filter(|(_, what)| what != "folder").collect(),
                        "seed {seed}"
                    );
                }
                _ => report = Some(project.go_to(node, false)),
            }
            if let Some(report) = report {
                assert!(report.applied || project.disk() == before, "seed {seed}");
                merges += usize::from(report.applied && report.changed.iter().any(|file| file.merged));
                refusals += usize::from(report.refused);
            }
            for (path, line) in &written {
                assert!(lines(&project, path).contains(line), "seed {seed}, round {round}: {line} is gone from {path}");
            }
        }
    }
    assert!(merges > 10 && refusals > 10, "{merges} merges, {refusals} refusals");
}
