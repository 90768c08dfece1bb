//! Holds the hot paths to their indexes: every statement that they run is explained, and none may scan or sort.

use std::cell::RefCell;
use std::collections::BTreeSet;

use crate::{Delta, GcOptions, Place, Prompt, Reply, Store, Summary, Usage};

thread_local! {
    static SEEN: RefCell<BTreeSet<String>> = RefCell::default();
}

pub fn saw(query: &str) {
    SEEN.with_borrow_mut(|seen| seen.insert(query.to_owned()));
}

/// The plan of each statement that `work` runs.
fn plans_of(store: &Store, work: impl FnOnce()) -> Vec<(String, String)> {
    SEEN.take();
    work();
    let explain = |query: String| {
        let steps = store.db.read(|sql| {
            let mut statement = sql.0.prepare(&format!("EXPLAIN QUERY PLAN {query}"))?;
            Ok(statement.raw_query().mapped(|row| row.get(3)).collect::<Result<Vec<String>, _>>()?)
        });
        steps.unwrap().into_iter().map(move |step| (query.clone(), step))
    };
    SEEN.take().into_iter().flat_map(explain).collect()
}

#[test]
fn hot_paths_neither_scan_nor_sort() {
    let store = Store::in_memory().unwrap();
    let plans = plans_of(&store, || {
        let mut session = store.create_session().unwrap();
        let prompt = session.append(Prompt::new("one")).unwrap();
        session.open_reply(Reply { model: Some("m".into()), ..Reply::default() }).unwrap();
        session.stream(&[Delta::Text("a".into()), Delta::Text("b".into()), Delta::Usage(Usage::new(1, 1))]).unwrap();
        let reply = session.finish_reply().unwrap().id;
        session.append(Summary::new("so far", Some(prompt))).unwrap();
        session.rename(Some("name")).unwrap();
        session.place_writer().write(&Place::default()).unwrap();
        session.undo().unwrap();
        session.redo().unwrap();
        session.replay().unwrap();
        session.fork(reply).unwrap();
        let id = session.id();
        drop(session);

        let session = store.resume(store.find("name").unwrap()).unwrap();
        assert_eq!(store.most_recent().unwrap().unwrap().id, id);
        store.sessions().unwrap();
        session.place().unwrap();
        session.last(30).unwrap();
        session.before(reply, 30).unwrap();
        session.after(prompt, 30).unwrap();
        session.children(Some(prompt)).unwrap();
        session.find_node(&reply.short()).unwrap();
        session.context(u64::MAX).unwrap();
        session.turn_is_cut().unwrap();
        session.outline().unwrap();
        assert_eq!(session.nodes().count(), 4);
    });
    assert!(plans.len() > 30, "only {} steps were seen", plans.len());
    for (query, step) in plans {
        assert!(!step.starts_with("SCAN") && !step.contains("TEMP B-TREE"), "{step}\nin {query}");
        // A search by session alone reads the whole of that session.
        let whole_session = step.ends_with("(session=?)") && (step.contains(" node ") || step.contains(" path "));
        assert!(!whole_session, "{step}\nin {query}");
    }
}

#[test]
fn search_starts_from_its_index() {
    let store = Store::in_memory().unwrap();
    store.create_session().unwrap().append(Prompt::new("needle")).unwrap();
    let plans = plans_of(&store, || assert_eq!(store.search("needle", 5).unwrap().len(), 1));
    assert!(plans.iter().any(|(_, step)| step.starts_with("SEARCH word_page")));
    for (query, step) in plans {
        assert!(
            !["SCAN body", "SCAN node", "USE TEMP"].iter().any(|slow| step.starts_with(slow)),
            "{step}\nin {query}"
        );
    }
}

#[test]
fn erasing_a_node_finds_its_children_by_their_index() {
    let store = Store::in_memory().unwrap();
    let mut session = store.create_session().unwrap();
    session.append(Prompt::new("one")).unwrap();
    session.delete().unwrap();
    let mut plans = plans_of(&store, || assert_eq!(store.gc(&GcOptions::default()).unwrap().erased_nodes, 1));
    plans.retain(|(query, _)| query.starts_with("DELETE FROM node"));
    assert!(plans.iter().any(|(_, step)| step.contains("node_children (session=? AND parent=?)")), "{plans:#?}");
}

/// `gc` does these for each of any number of sessions.
#[test]
fn work_on_one_session_reads_no_other() {
    let store = Store::in_memory().unwrap();
    let plans = plans_of(&store, || {
        let mut session = store.create_session().unwrap();
        session.append(Prompt::new("one")).unwrap();
        session.set_workspace("/elsewhere".as_ref()).unwrap();
        session.delete().unwrap();
        store.restore_session(session.id()).unwrap();
        store.resume(session.id()).unwrap().delete().unwrap();
        store.erase_trash_of(session.id()).unwrap();
    });
    assert!(plans.iter().any(|(_, step)| step.contains("session_workers")));
    for (query, step) in plans {
        let reads_all = step.starts_with("SCAN") && !step.starts_with("SCAN family") && !step.contains("VIRTUAL");
        assert!(!reads_all && !step.contains("AUTOMATIC") && !step.ends_with("(state=?)"), "{step}\nin {query}");
    }
}
