//! From a path to a request, as an embedder makes one.

use serde_json::json;
use shuvarie::request::{self, Block, Prelude, Request, Target, ToolSpec};
use shuvarie::{Context, Prompt, Session, Store};

use crate::scratch::{reply_with_output, turn};

const RESULT_CHARS: usize = 1000;

fn request_of(context: &Context) -> Request {
    let mut target = Target::new("provider/model", "origin");
    target.result_chars = RESULT_CHARS;
    let prelude = Prelude::new("system", vec![ToolSpec::new("tool", "It does.", json!({ "type": "object" }))]);
    request::build(context, prelude, &target, &mut |file| Block::Text(file.name.clone()))
}

fn says(request: &Request, word: &str) -> usize {
    serde_json::to_string(&request.messages).unwrap().matches(word).count()
}

/// An earlier turn, and then one of twenty replies that each read 100 kB.
fn long_turn() -> Session {
    let mut session = Store::in_memory().unwrap().create_session().unwrap();
    turn(&mut session, "earlier", "done");
    session.append(Prompt::new("the TASK")).unwrap();
    for number in 0..20 {
        session.append(reply_with_output(&format!("line {number} é\n").repeat(10_000))).unwrap();
    }
    session
}

#[test]
fn a_budget_counts_what_is_sent_and_clipping_early_changes_no_byte() {
    let session = long_turn();
    let clipped = session.clipped_context(None, 50_000, RESULT_CHARS).unwrap();
    assert_eq!((clipped.nodes.len(), clipped.omitted), (23, 0));

    let whole = request_of(&session.context(u64::MAX).unwrap());
    let early = request_of(&clipped);
    assert_eq!((early.messages, early.prefix), (whole.messages, whole.prefix));
}

#[test]
fn no_budget_and_no_omission_loses_the_prompt_of_the_last_turn() {
    let session = long_turn();
    for budget in [0, 3000, 20_000, 23_500, 50_000] {
        for mut context in
            [session.clipped_context(None, budget, RESULT_CHARS).unwrap(), session.context(budget).unwrap()]
        {
            while !context.nodes.is_empty() {
                assert_eq!(says(&request_of(&context), "TASK"), 1, "{budget} bytes, {} omitted", context.omitted);
                context.omit(1);
            }
        }
    }
}

#[test]
fn a_turn_is_found_from_any_of_its_nodes_on_any_branch() {
    let mut session = Store::in_memory().unwrap().create_session().unwrap();
    turn(&mut session, "one", "two");
    let (asked, answered) = turn(&mut session, "three", "four");
    session.undo().unwrap();
    let (other, other_answer) = turn(&mut session, "five", "six");
    let prompt_of = |node| session.prompt_of(node).unwrap().unwrap().id;
    assert_eq!([asked, answered, other_answer].map(prompt_of), [asked, asked, other]);
}
