//! Titles, names, finding, listing, and the trash of whole sessions.

use std::path::Path;

use serde_json::json;
use shuvarie::{Error, Filter, NewSession, OriginReason, Prompt, Reply, Session, SessionView, Store, TitleSource};

use crate::scratch::{Clock, Scratch, texts, turn};

fn named(store: &Store, name: &str) -> shuvarie::Result<Session> {
    let mut new = NewSession::default();
    (new.name, new.prompt) = (Some(name.to_owned()), Some(Prompt::new("hello")));
    store.create_session_with(new)
}

#[test]
fn handles_can_go_to_other_threads() {
    fn owned_and_send<T: Send + 'static>(value: T) -> T {
        std::thread::spawn(|| value).join().unwrap()
    }
    let store = owned_and_send(Store::in_memory().unwrap());
    let session = owned_and_send(store.create_session().unwrap());
    assert_eq!(owned_and_send(SessionView::clone(&session)).id(), session.id());
}

#[test]
fn a_title_comes_from_the_first_prompt_until_a_weightier_source_sets_it() {
    let mut session = Store::in_memory().unwrap().create_session().unwrap();
    turn(&mut session, "  Fix\nthe parser ", "done");
    turn(&mut session, "and the lexer", "done");
    assert_eq!(session.info().unwrap().title, "Fix the parser");
    assert!(session.set_title("Drafted", TitleSource::Model).unwrap());
    assert!(session.set_title("Mine", TitleSource::User).unwrap());
    assert!(!session.set_title("Drafted again", TitleSource::Model).unwrap());
    assert!(matches!(session.set_title(" \n", TitleSource::User), Err(Error::Invalid(_))));
    assert_eq!(session.info().unwrap().title, "Mine");
}

#[test]
fn a_name_is_unique_in_any_case_and_a_refused_one_makes_no_session() {
    let store = Store::in_memory().unwrap();
    let mut first = named(&store, "Straße").unwrap();
    assert!(matches!(named(&store, "STRASSE"), Err(Error::NameTaken { by, .. }) if by == first.id()));
    for bad in [" ", "two\nlines", &"x".repeat(201), &first.id().to_string()] {
        assert!(matches!(named(&store, bad), Err(Error::BadName(_))), "{bad:?}");
    }
    assert_eq!(store.sessions().unwrap().len(), 1);
    first.rename(Some("STRASSE")).unwrap();
    assert_eq!(store.find(" straße ").unwrap(), first.id());
}

#[test]
fn a_session_is_found_by_its_id_or_either_end_of_it() {
    let store = Store::in_memory().unwrap();
    let [one, other] = [(); 2].map(|()| store.create_session().unwrap().id());
    let whole = one.to_string();
    for query in [&whole.to_uppercase(), &whole[..30], &one.short()] {
        assert_eq!(store.find(query).unwrap(), one);
    }
    let shared = store.find(&whole[..2]).unwrap_err();
    assert!(matches!(shared, Error::AmbiguousSession { candidates, .. } if candidates.contains(&other)));
    for query in ["", "*", "%", "nobody", "00000000-0000-0000-0000-000000000000"] {
        assert!(matches!(store.find(query), Err(Error::UnknownSession(_))), "{query:?}");
    }
}

#[test]
fn a_trashed_session_gives_up_its_name_and_comes_back_whole() {
    let store = Store::in_memory().unwrap();
    let mut old = named(&store, "plan").unwrap();
    old.delete().unwrap();
    assert!(matches!(old.append(Prompt::new("more")), Err(Error::Trashed(_))));
    assert_eq!((store.sessions().unwrap().len(), store.trashed_sessions().unwrap().len()), (0, 1));
    assert_eq!((store.find("plan").unwrap(), store.last_deleted().unwrap()), (old.id(), Some(old.id())));

    let new = named(&store, "Plan").unwrap();
    assert_eq!(store.restore_session(old.id()).unwrap().lost_name.as_deref(), Some("plan"));
    assert_eq!((store.find("plan").unwrap(), store.last_deleted().unwrap()), (new.id(), None));
    assert_eq!(texts(&store.resume(old.id()).unwrap()), ["hello"]);
    assert!(matches!(store.restore_session(old.id()), Err(Error::NothingToRestore)));
}

#[test]
fn a_sessions_workers_go_with_it_to_the_trash_and_back_and_to_another_workspace() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let [main, worker, nested, deleted] =
        ["main", "worker", "nested", "deleted"].map(|name| named(&store, name).unwrap().id());
    let fork = store.view(main).unwrap().fork_session(None).unwrap().id();
    for (name, parent) in [("worker", "main"), ("nested", "worker"), ("deleted", "main")] {
        scratch.tamper(&format!(
            "UPDATE session SET origin_reason = 'worker', origin_session = (SELECT id FROM session WHERE name = '{parent}')
             WHERE name = '{name}'"
        ));
    }
    let found = || {
        let mut ids: Vec<_> = store.search("hello", 10).unwrap().iter().map(|hit| hit.session.id).collect();
        ids.sort();
        ids
    };
    assert_eq!(store.sessions().unwrap().len(), 2, "workers are not listed");
    store.resume(deleted).unwrap().delete().unwrap();
    store.resume(main).unwrap().delete().unwrap();
    assert_eq!((found(), store.last_deleted().unwrap()), (vec![fork], Some(main)));
    store.restore_session(main).unwrap();
    assert_eq!(found(), [main, worker, nested, fork]);

    store.resume(main).unwrap().set_workspace(Path::new("/moved")).unwrap();
    assert_eq!(store.within(Some(Path::new("/moved"))).search("hello", 10).unwrap().len(), 3);
}

#[test]
fn a_workspace_finds_its_one_old_session_among_many_newer_ones() {
    let scratch = Scratch::new();
    let (all, clock) = Clock::of(scratch.open());
    let (here, elsewhere) = (all.within(Some(Path::new("/here"))), all.within(Some(Path::new("/elsewhere"))));
    let mut old = here.create_session().unwrap();
    turn(&mut old, "needle", "old");
    for _ in 0..500 {
        clock.advance(1);
        turn(&mut elsewhere.create_session().unwrap(), "needle", "new");
    }
    assert_eq!(here.most_recent().unwrap().unwrap().id, old.id());
    assert_eq!((here.sessions().unwrap().len(), all.sessions().unwrap().len()), (1, 501));
    assert_eq!(here.search("needle", 5).unwrap().iter().map(|hit| hit.session.id).collect::<Vec<_>>(), [old.id()]);

    old.set_workspace(Path::new("/elsewhere")).unwrap();
    assert_eq!((here.most_recent().unwrap(), elsewhere.sessions().unwrap().len()), (None, 501));
}

#[test]
fn visiting_sessions_gives_what_listing_them_does() {
    let (all, clock) = Clock::of(Store::in_memory().unwrap());
    let here = all.within(Some(Path::new("/here")));
    for (store, name) in [(&here, "old"), (&all, "elsewhere"), (&here, "deleted"), (&here, "new")] {
        clock.advance(1);
        named(store, name).unwrap();
    }
    all.resume(all.find("deleted").unwrap()).unwrap().delete().unwrap();
    let mut filter = Filter::default();
    filter.session = Some(all.find("old").unwrap());

    for (store, count) in [(all.filtered(filter), 1), (here, 2), (all, 3)] {
        let mut visited = Vec::new();
        store.for_each_session(|session| visited.push(session)).unwrap();
        assert_eq!(visited, store.sessions().unwrap());
        assert_eq!(visited.len(), count);
    }
}

#[test]
fn a_session_names_the_last_model_that_replied() {
    let mut session = Store::in_memory().unwrap().create_session().unwrap();
    let by = |model: Option<&str>| {
        let mut reply = Reply::default();
        reply.model = model.map(Into::into);
        reply
    };
    session.append(by(Some("appended"))).unwrap();
    session.append(by(None)).unwrap();
    session.append(Prompt::new("go on")).unwrap();
    assert_eq!(session.info().unwrap().model.as_deref(), Some("appended"));

    session.open_reply(by(Some("streamed"))).unwrap();
    session.finish_reply().unwrap();
    session.undo().unwrap();
    assert_eq!(session.info().unwrap().model.as_deref(), Some("streamed"));
}

#[test]
fn a_copy_carries_options_and_values_and_says_where_it_came_from() {
    let mut session = Store::in_memory().unwrap().create_session().unwrap();
    let (prompt, reply) = turn(&mut session, "one", "two");
    let (later, _) = turn(&mut session, "three", "four");
    session.set_options(Some(&json!({ "temperature": 0.3 }))).unwrap();
    session.set_meta(Some(&json!(["mine"]))).unwrap();
    session.set_node_meta(prompt, Some(&json!(7))).unwrap();

    let copy = session.fork_session(Some(later)).unwrap();
    assert_eq!(texts(&copy), ["one", "two"]);
    assert_eq!((copy.options().unwrap(), copy.meta().unwrap()), (session.options().unwrap(), Some(json!(["mine"]))));
    assert_eq!(copy.node(prompt).unwrap().meta, Some(json!(7)));
    let origin = copy.info().unwrap().origin.unwrap();
    assert_eq!((origin.session, origin.node, origin.reason), (session.id(), Some(reply), OriginReason::Fork));
}

#[test]
fn a_label_that_looks_like_the_start_of_an_id_still_means_its_own_node() {
    let mut session = Store::in_memory().unwrap().create_session().unwrap();
    let [labelled, other] = ["one", "two"].map(|text| session.append(Prompt::new(text)).unwrap());
    for digits in [1, 4] {
        let label = &other.to_string()[..digits];
        session.set_label(labelled, Some(label)).unwrap();
        assert_eq!(session.find_node(label).unwrap(), labelled);
    }
    assert_eq!(session.find_node(&other.short()).unwrap(), other);
}
