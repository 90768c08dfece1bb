//! The prompts that have been typed and are not stored yet.

use std::collections::VecDeque;

use crate::agent::Steer;

#[derive(Default)]
pub struct Unsent {
    /// On its way to the store.
    pub sending: Option<String>,
    /// Offered to the running turn.
    steering: Vec<Steer>,
    /// For after the turn.
    pub queue: VecDeque<String>,
    /// They go back to the user. Oldest first.
    pub returned: Vec<String>,
}

impl Unsent {
    pub fn steer(&mut self, text: String) -> Steer {
        self.steering.push(Steer::new(text));
        self.steering[self.steering.len() - 1].clone()
    }

    pub fn steering(&self) -> impl Iterator<Item = &str> {
        self.steering.iter().filter(|steer| !steer.is_stored()).map(Steer::text)
    }

    /// Takes back the prompt that would be sent last.
    pub fn take_back(&mut self) -> Option<String> {
        self.queue.pop_back().or_else(|| Some(self.steering.pop_if(|steer| steer.claim())?.text().to_owned()))
    }

    /// All that the turn has not claimed goes back to the user.
    pub fn give_back(&mut self) {
        self.returned.extend(self.steering.extract_if(.., |steer| steer.claim()).map(|steer| steer.text().to_owned()));
        self.returned.extend(self.queue.drain(..));
    }

    /// What came too late for the turn starts the next.
    pub fn end_turn(&mut self) {
        if let Some(unstored) = self.sending.take() {
            self.returned.insert(0, unstored);
        }
        let mut late = Vec::new();
        for steer in self.steering.drain(..).filter(|steer| !steer.is_stored()) {
            let list = if steer.claim() { &mut late } else { &mut self.returned };
            list.push(steer.text().to_owned());
        }
        if !late.is_empty() {
            self.queue.push_front(late.join("\n\n"));
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        let early = self.sending.iter().chain(&self.returned).map(String::as_str);
        early.chain(self.steering()).chain(self.queue.iter().map(String::as_str))
    }
}
