//! Several branches that grow one session at once.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use shuvarie::{Branch, Delta, Error, Exclusion, NodeId, Prompt, Reply, SessionView, Store, Summary};

use crate::scratch::{Peer, Scratch, assert_sound, texts, turn};

const BRANCHES: usize = 8;

fn say(branch: &mut Branch, text: &str) -> shuvarie::Result<()> {
    branch.stream(&[Delta::Text(text.to_owned())])
}

fn text_of(session: &SessionView, node: NodeId) -> String {
    session.node(node).unwrap().content.text().into_owned()
}

fn context_of(branch: &Branch) -> Vec<String> {
    let context = branch.context(u64::MAX).unwrap();
    context.summary.iter().chain(&context.nodes).map(|node| node.content.text().into_owned()).collect()
}

#[test]
fn branches_stream_side_by_side_and_the_leaf_stays() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    let (prompt, first) = turn(&mut session, "Name a colour", "Teal");
    let [mut left, mut right] = [(); 2].map(|()| session.branch_at(Some(prompt)).unwrap());
    let mut by_another = Reply::default();
    by_another.model = Some("another".to_owned());
    let replies = [left.open_reply(by_another).unwrap(), right.open_reply(Reply::default()).unwrap()];
    for (one, other) in [("Och", "Mau"), ("re", "ve")] {
        say(&mut left, one).unwrap();
        say(&mut right, other).unwrap();
    }

    let reader = scratch.open().view(session.id()).unwrap();
    assert_eq!(replies.map(|reply| text_of(&reader, reply)), ["Ochre", "Mauve"]);
    assert_eq!(reader.store().search("mauve", 5).unwrap()[0].node, replies[1]);
    assert_eq!((reader.leaf().unwrap(), reader.info().unwrap().model), (Some(first), None));
    assert_sound(reader.store());

    // The session's own writes cut neither.
    turn(&mut session, "And a fruit", "Quince");
    session.undo().unwrap();
    say(&mut left, "!").unwrap();
    assert!(!left.finish_reply().unwrap().content.is_cut());
    drop(right);
    assert!(session.node(replies[1]).unwrap().content.is_cut());
    session.redo().unwrap();
    session.set_leaf(left.tip()).unwrap();
    assert_eq!(texts(&session), ["Name a colour", "Ochre!"]);
    assert_sound(session.store());
}

#[test]
fn context_summaries_and_exclusions_go_by_the_tip() {
    let mut session = Store::in_memory().unwrap().create_session().unwrap();
    let (mistake, _) = turn(&mut session, "A mistake", "Oops");
    let (kept, joint) = turn(&mut session, "one", "two");
    let (elsewhere, _) = turn(&mut session, "three", "four");
    session.exclude(mistake, Exclusion::Whole).unwrap();

    let mut branch = session.branch_at(Some(joint)).unwrap();
    branch.append(Prompt::new("aside")).unwrap();
    assert_eq!(context_of(&branch), ["one", "two", "aside"]);
    assert!(branch.append(Summary::new("gist", Some(elsewhere))).is_err());
    branch.append(Summary::new("gist", Some(kept))).unwrap();
    assert_eq!(context_of(&branch), ["gist", "one", "two", "aside"]);
    assert!(branch.has_summary().unwrap() && !session.has_summary().unwrap());
    assert_sound(session.store());
}

#[test]
fn nothing_above_a_live_branch_can_be_deleted() {
    let mut session = Store::in_memory().unwrap().create_session().unwrap();
    let (top, reply) = turn(&mut session, "one", "two");
    let (beside, _) = turn(&mut session, "three", "four");
    let mut branch = session.branch_at(Some(reply)).unwrap();
    let open = branch.open_reply(Reply::default()).unwrap();

    assert!(matches!(session.delete_node(top), Err(Error::BranchInUse(_))));
    assert!(matches!(session.delete(), Err(Error::BranchInUse(_))));
    assert!(matches!(session.branch_at(Some(open)), Err(Error::BranchInUse(_))));
    session.delete_node(beside).unwrap();
    say(&mut branch, "still here").unwrap();
    drop(branch);
    session.delete_node(top).unwrap();
    assert_sound(session.store());
}

#[test]
fn a_branch_writes_only_while_its_session_is_held() {
    let scratch = Scratch::new();
    let session = scratch.open().create_session().unwrap();
    let mut branches = [(); 2].map(|()| session.branch_at(None).unwrap());
    let replies = branches.each_mut().map(|branch| branch.open_reply(Reply::default()).unwrap());
    branches.iter_mut().for_each(|branch| say(branch, "half").unwrap());

    let rival = scratch.open().take_over(session.id()).unwrap();
    for (branch, reply) in branches.iter_mut().zip(replies) {
        assert!(matches!(say(branch, " more"), Err(Error::TakenOver(_))));
        assert!(rival.node(reply).unwrap().content.is_cut());
        assert_eq!(text_of(&rival, reply), "half");
    }
    assert_eq!(scratch.count("chunk"), 0);
    assert_sound(rival.store());
}

#[test]
fn the_active_branch_takes_the_leaf_along_until_it_is_moved_away() {
    let mut session = Store::in_memory().unwrap().create_session().unwrap();
    let (prompt, _) = turn(&mut session, "one", "two");
    let mut branch = session.active_branch().unwrap();
    branch.append(Prompt::new("three")).unwrap();
    assert_eq!(texts(&session), ["one", "two", "three"]);
    session.set_leaf(Some(prompt)).unwrap();
    branch.append(Reply::from_text("four")).unwrap();
    assert_eq!(texts(&session), ["one"]);
    assert_eq!(context_of(&branch), ["one", "two", "three", "four"]);
}

#[test]
fn a_store_of_schema_2_that_crashed_in_mid_reply_opens_whole_even_if_read_only() {
    let live = Scratch::new();
    let mut session = live.open().create_session().unwrap();
    turn(&mut session, "one", "two");
    session.open_reply(Reply::default()).unwrap();
    session.stream(&[Delta::Text("Half a".to_owned())]).unwrap();
    let scratch = live.crash_image();
    for table in ["content", "step", "change", "applied", "restore", "restored", "mark"] {
        scratch.tamper(&format!("DROP TABLE file_{table}"));
    }
    scratch.tamper(
        "DROP INDEX chunk_reply; ALTER TABLE chunk DROP COLUMN seq; CREATE INDEX chunk_session ON chunk (session);
         DROP TABLE work_folder; PRAGMA user_version = 2",
    );

    for mode in [0o400, 0o600] {
        fs::set_permissions(scratch.file("data.db"), fs::Permissions::from_mode(mode)).unwrap();
        let store = scratch.open();
        assert_eq!(texts(&store.view(session.id()).unwrap()), ["one", "two", "Half a"]);
        assert_sound(&store);
    }
    assert_eq!(scratch.count("pragma_user_version WHERE user_version = 2"), 1);
    let migrated = scratch.open().resume(session.id()).unwrap();
    assert_eq!(texts(&migrated), ["one", "two", "Half a"]);
    assert!(migrated.turn_is_cut().unwrap());
    assert_sound(migrated.store());
}

/// Each branch says what it has committed, as a front end would show it.
fn stream_until_killed(store: &Store) {
    let session = store.resume(store.most_recent().unwrap().unwrap().id).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..BRANCHES {
            let mut branch = session.branch_at(session.leaf().unwrap()).unwrap();
            scope.spawn(move || {
                for round in 0..100 {
                    let reply = branch.open_reply(Reply::default()).unwrap();
                    for number in 0..10 {
                        let word = format!("{round}.{number};");
                        say(&mut branch, &word).unwrap();
                        Peer::say(format!("{reply} {word}"));
                    }
                    branch.finish_reply().unwrap();
                }
            });
        }
    });
}

fn kill_streams(test: &str, kills: u64) {
    if let Some(folder) = Peer::folder() {
        return stream_until_killed(&Store::open(folder).unwrap());
    }
    let mut most_cut = 0;
    for seed in 0..kills {
        let scratch = Scratch::new();
        let mut session = scratch.open().create_session().unwrap();
        let (id, prompt) = (session.id(), session.append(Prompt::new("Go")).unwrap());
        drop(session);

        let mut peer = Peer::start(test, &scratch.folder());
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut lines: Vec<String> = (0..rng.usize(1..400)).map(|_| peer.hear()).collect();
        std::thread::sleep(Duration::from_micros(rng.u64(..2000)));
        lines.extend(peer.kill());
        let mut shown: HashMap<NodeId, String> = HashMap::new();
        for (reply, word) in lines.iter().filter_map(|line| line.split_once(' ')) {
            *shown.entry(reply.parse().unwrap()).or_default() += word;
        }

        let store = scratch.open();
        let assert_whole = |session: &SessionView| {
            for (reply, words) in &shown {
                assert!(text_of(session, *reply).starts_with(words), "seed {seed}: {reply} lacks {words}");
            }
            assert_eq!(session.leaf().unwrap(), Some(prompt));
            assert_sound(session.store());
        };
        assert_whole(&store.view(id).unwrap());
        let session = store.resume(id).unwrap();
        assert_whole(&session);
        assert_eq!(scratch.count("chunk"), 0);
        most_cut = most_cut.max(session.outline().unwrap().iter().filter(|node| node.cut).count());
    }
    assert!(most_cut > 1, "no kill came while several replies were open");
}

#[test]
fn a_few_kills_of_eight_streams_lose_no_word() {
    kill_streams("branches::a_few_kills_of_eight_streams_lose_no_word", 10);
}

#[test]
#[ignore = "slow"]
fn slow_200_kills_of_eight_streams_lose_no_word() {
    kill_streams("branches::a_few_kills_of_eight_streams_lose_no_word", 200);
}
