//! Kills in a restore. After the next command, the files and the leaf have both moved or neither has.

use std::fs;

use shuvarie::files::{Files, FilesOptions, Reach};
use shuvarie::{Note, Prompt, Reply};

use super::Killer;
use crate::support::Sandbox;

const FILES: usize = 60;

pub fn restore(sandbox: &Sandbox, killer: &mut Killer) -> &'static str {
    let kept = |number| format!("kept/{number}");
    (0..FILES).for_each(|number| drop(sandbox.write(kept(number), "old\n1\n2\n")));
    let mut session = sandbox.store().create_session().unwrap();
    let files = Files::open(session.store(), &sandbox.work, FilesOptions::default()).unwrap();
    let earlier = session.append(Note::new("Earlier", true)).unwrap().to_string();
    session.append(Prompt::new("Change them all")).unwrap();
    let reply = session.append(Reply::from_text("Done")).unwrap();
    let step = files.begin(&session, reply, 0, Reach::Anything).unwrap();
    for number in 0..FILES {
        sandbox.write(kept(number), "new\n1\n2\n");
        sandbox.write(format!("made/{number}"), "made");
    }
    files.finish(step).unwrap();
    drop((files, session));
    sandbox.write(kept(0), "new\n1\n2\nbefore\n");

    killer.strike(sandbox, "restore", &["undo", "--with-files"]);
    let old = || (0..FILES).filter(|number| sandbox.read(kept(*number)).starts_with("old")).count();
    let made = || fs::read_dir(sandbox.work.join("made")).map_or(0, Iterator::count);
    let was_torn = ![(0, FILES), (FILES, 0)].contains(&(old(), made()));
    sandbox.write(kept(1), sandbox.read(kept(1)) + "since\n");
    let next: [&[&str]; 4] = [
        &["-c", "-m", "echo", "run", "Hello"],
        &["exclude", &earlier],
        &["label", &earlier, "here"],
        &["title", "Other"],
    ];
    sandbox.ok(killer.rng.choice(next).unwrap());
    let is_undone = !sandbox.texts().iter().any(|text| text == "Change them all");
    assert_eq!((old(), made()), if is_undone { (FILES, 0) } else { (0, FILES) });
    assert!(sandbox.read(kept(0)).ends_with("before\n") && sandbox.read(kept(1)).ends_with("since\n"));
    assert_eq!(fs::read_dir(sandbox.work.join("kept")).unwrap().count(), FILES);
    assert_eq!(sandbox.json(&["files", "status"])["pending"], serde_json::json!([]));
    sandbox.ok(&["option", "reset"]);
    match (is_undone, was_torn) {
        (true, _) => "whole",
        (false, true) => "half written and rolled back",
        (false, false) => "absent",
    }
}
