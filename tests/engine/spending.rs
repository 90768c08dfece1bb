//! The ledger counts each request once, whatever happens to its node.

use shuvarie::{
    Delta, GcOptions, ModelSpending, Prompt, Purpose, Reply, Session, Spend, SpendingFilter, Summary, Usage,
};

use crate::scratch::{Clock, Scratch};

fn costing(dollars: Option<f64>) -> Usage {
    let mut usage = Usage::new(100, 10);
    usage.cost = dollars;
    usage
}

fn answer(session: &mut Session, model: &str, dollars: Option<f64>) {
    let mut reply = Reply::default();
    reply.model = Some(model.to_owned());
    session.open_reply(reply).unwrap();
    session.stream(&[Delta::Text("answer".into()), Delta::Usage(costing(dollars))]).unwrap();
    session.finish_reply().unwrap();
}

fn cents(spending: &[ModelSpending]) -> f64 {
    (spending.iter().filter_map(|row| row.usage.cost).sum::<f64>() * 100.0).round()
}

#[test]
fn forks_compaction_undo_and_deletion_neither_add_nor_remove_spending() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let mut session = store.create_session().unwrap();
    let first = session.append(Prompt::new("question")).unwrap();
    answer(&mut session, "large", Some(1.0));
    for _ in 0..3 {
        session.replay().unwrap();
        answer(&mut session, "small", Some(0.1));
    }
    session.record(Spend::new(Purpose::Summary, costing(Some(0.05)))).unwrap();
    session.append(Summary::new("so far", None)).unwrap();
    drop(session.fork_session(None).unwrap());
    session.undo().unwrap();
    session.delete_node(first).unwrap();

    let spending = session.spending().unwrap();
    let by_model: Vec<_> = spending.iter().map(|row| (row.model.as_deref(), row.requests, row.replies)).collect();
    assert_eq!(by_model, [(Some("large"), 1, 1), (Some("small"), 3, 3), (None, 1, 0)]);
    assert_eq!(cents(&spending), 135.0);

    session.delete().unwrap();
    assert_eq!(store.gc(&GcOptions::default()).unwrap().erased.len(), 1);
    assert_eq!(store.spending(&SpendingFilter::default()).unwrap(), spending);
}

#[test]
fn an_unknown_price_is_not_zero_and_a_crash_loses_no_count() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    session.open_reply(Reply::default()).unwrap();
    session.stream(&[Delta::Usage(costing(None))]).unwrap();
    let image = scratch.crash_image();
    let spending = image.open().resume(session.id()).unwrap().spending().unwrap();
    assert_eq!((spending[0].requests, spending[0].unpriced, spending[0].usage), (1, 1, costing(None)));
}

#[test]
fn a_period_includes_its_start_and_not_its_end() {
    let (store, clock) = Clock::of(shuvarie::Store::in_memory().unwrap());
    let mut session = store.create_session().unwrap();
    let times = [1.0, 2.0, 4.0].map(|dollars| {
        clock.advance(86_400);
        answer(&mut session, "model", Some(dollars));
        clock.now()
    });
    let mut filter = SpendingFilter::default();
    (filter.from, filter.until) = (Some(times[1]), Some(times[2]));
    assert_eq!(cents(&store.spending(&filter).unwrap()), 200.0);
}
