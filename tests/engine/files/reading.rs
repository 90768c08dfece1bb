use std::path::Path;

use shuvarie::files::{Files, FilesOptions, Reach, ScanLimit, Span};

use super::{Project, disk};

#[test]
fn git_applies_a_patch_to_a_checkout() {
    let mut project = Project::new();
    project.shell(
        r"seq 20 > 'a b'; printf '\0\1' > binary; echo x > gone; echo t > tool; echo l > link; printf 'a\r\n' > crlf",
    );
    let start = project.prompt();
    project.step(Reach::Anything, |project| {
        project.shell(
            r#"sed -i s/7/seven/ 'a b'; head -c 300 /dev/zero | cat - /bin/sh | head -c 999 > binary; rm gone; chmod +x tool; ln -sf tool link
               printf 'b\r\nno end' >> crlf; touch empty; mkdir d; echo é > d/é; echo q > "$(printf 'q"\t\377')""#,
        );
    });
    let copy = project.scratch.path().join("copy");
    project.files.checkout(&project.session, start, &copy).unwrap();
    let changes = project.files.changes(&project.session, Span::ActivePath).unwrap();
    let patch: Vec<u8> = changes.files.iter().flat_map(|file| project.files.patch(file).unwrap()).collect();
    std::fs::write(copy.with_file_name("patch"), patch).unwrap();
    project.shell("cd ../copy; git apply --whitespace=nowarn ../patch");
    assert_eq!(disk(&copy), project.disk());
    assert!(project.files.checkout(&project.session, start, &copy).is_err());
}

#[test]
fn a_turns_count_is_that_of_its_patch_and_outside_edits_are_told_apart() {
    let mut project = Project::new();
    project.shell("seq 9 > a");
    project.turn("sed -i s/1/one/ a; seq 5 > scratch");
    project.step(Reach::Anything, |project| project.shell("sed -i s/one/ONE/ a; rm scratch; echo ten >> a"));
    let counts = project.files.line_counts(&project.session, &project.session.outline().unwrap()).unwrap();
    assert_eq!(counts[&0].to_string(), "+2 −1");
    project.shell("sed -i s/5/mine/ a");
    let second = project.turn("sed -i s/3/three/ a");
    let is_mixed = |span| project.files.changes(&project.session, span).unwrap().files[0].mixed;
    assert!(is_mixed(Span::ActivePath) && !is_mixed(Span::Turn(second)));
}

#[test]
fn blame_follows_lines_through_later_steps_and_outside_edits() {
    let mut project = Project::new();
    project.shell("seq 4 > a");
    let first = project.turn("sed -i s/2/two/ a");
    project.shell("sed -i '1i mine' a");
    let second = project.turn("sed -i s/4/four/ a");
    project.turn("sed -i s/3/undone/ a");
    project.go_to(Some(second), false);
    let authors: Vec<_> = project
        .files
        .blame(Path::new("a"), None)
        .unwrap()
        .iter()
        .map(|line| line.author.map(|author| author.node))
        .collect();
    assert_eq!(authors, [None, None, Some(first), None, Some(second)]);
}

#[test]
fn a_change_that_keeps_the_size_and_the_time_is_seen() {
    let mut project = Project::new();
    project.shell("echo a > a; touch -d 2020-01-01 a; sleep 0.1");
    project.turn("echo b > a; touch -d 2020-01-01 a");
    project.go_to(None, false);
    assert_eq!(project.read("a"), "a\n");
}

#[test]
fn a_home_folder_is_not_scanned_but_edits_in_it_are_recorded() {
    let mut project = Project::new();
    let mut options = FilesOptions::default();
    options.home = Some(project.root.clone());
    project.files = Files::open(project.session.store(), &project.root, options).unwrap();
    project.shell("echo private > other");
    project.prompt();
    assert_eq!((project.files.scan_limit().unwrap(), project.files.bytes().unwrap()), (Some(ScanLimit::Home), 0));
    let path = project.root.join("a");
    project.step(Reach::File(&path), |project| project.shell("echo a > a"));
    assert!(project.go_to(None, false).applied && !path.exists());
}
