//! Noticing a turn that goes round in circles: its calls, with their results, are all ones that it has had before.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use shuvarie::{Node, ToolCall, ToolStatus};

/// Waiting for something by asking again is sound for a while.
const MOST_REPEATS: u32 = 20;
/// What has failed the same way this often will go on failing.
const MOST_FAILED_REPEATS: u32 = 8;

#[derive(Default)]
pub struct Repetition {
    hasher: RandomState,
    known: HashSet<u64>,
    /// How many replies in a row have brought nothing new.
    repeats: u32,
}

impl Repetition {
    /// Takes a reply whose calls have run. Returns why the turn should pause, if it should.
    pub fn follow(&mut self, reply: &Node) -> Option<String> {
        let digest = |call: &ToolCall| self.hasher.hash_one((&call.name, &call.arguments, &call.result.output));
        let known_before = self.known.len();
        self.known.extend(Vec::from_iter(reply.content.calls().map(digest)));
        self.repeats = if self.known.len() == known_before { self.repeats + 1 } else { 0 };

        let has_failed = reply.content.calls().all(|call| call.result.status != ToolStatus::Ok);
        let most = if has_failed { MOST_FAILED_REPEATS } else { MOST_REPEATS };
        let name = &reply.content.calls().next()?.name;
        (self.repeats >= most).then(|| format!("the model repeated {name} {most} times, with the same result"))
    }
}
