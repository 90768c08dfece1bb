//! Earlier prompts, for ↑: this session's, and then recent sessions'.
//! Those of a resumed session are read a page at a time, as the user goes back.

use std::collections::VecDeque;

use anyhow::Result;
use shuvarie::{Content, Node, NodeId, SessionId};

use crate::job_thread::Pending;
use crate::tui::reader::Reader;

const RECENT_SESSIONS: usize = 30;
const PAGE_NODES: usize = 100;

#[derive(Default)]
pub struct History {
    /// Newest first.
    prompts: VecDeque<String>,
    /// Which of them is in the composer, and the draft that it took the place of.
    shown: Option<(usize, String)>,
    /// The node above which there are more.
    unread: Option<(SessionId, NodeId)>,
    reading: Pending<Result<Vec<Node>>>,
    /// Those of other sessions, which come after this one's.
    others: Option<Pending<Result<Vec<String>>>>,
    /// Whether ↑ found nothing, as they had not come yet.
    is_awaited: bool,
}

impl History {
    /// The history of a path that ends with `nodes`.
    pub fn of<'a>(session: SessionId, nodes: impl DoubleEndedIterator<Item = &'a Node>) -> Self {
        let mut history = Self::default();
        history.add_older(session, nodes);
        history
    }

    fn add_older<'a>(&mut self, session: SessionId, nodes: impl DoubleEndedIterator<Item = &'a Node>) {
        self.unread = None;
        for node in nodes.rev() {
            self.unread = node.parent.map(|_| (session, node.id));
            if let Content::Prompt(prompt) = &node.content
                && self.prompts.back() != Some(&prompt.text)
            {
                self.prompts.push_back(prompt.text.clone());
            }
        }
    }

    /// A draft that was set aside becomes the prompt before `text`, so that ↑ still finds it.
    pub fn add(&mut self, text: &str) {
        if let Some((_, draft)) = self.shown.take() {
            self.add(draft.trim_end());
        }
        if !text.is_empty() && self.prompts.front().is_none_or(|last| last != text) {
            self.prompts.push_front(text.to_owned());
        }
    }

    /// All that has been typed and not sent, given the text in the composer.
    pub fn unsent(&self, text: String) -> String {
        match self.shown.as_ref().filter(|(_, draft)| !draft.is_empty()) {
            Some((index, draft)) if self.prompts[*index] == text => draft.clone(),
            Some((_, draft)) => format!("{draft}\n\n{text}"),
            None => text,
        }
    }

    pub fn older(&mut self, current: String, reader: &Reader) -> Option<String> {
        if let (Some(Ok(nodes)), Some((session, _))) = (self.reading.take(), self.unread) {
            self.add_older(session, nodes.iter());
        }
        let next = self.shown.as_ref().map_or(0, |(index, _)| index + 1);
        if let Some((session, node)) =
            self.unread.filter(|_| next + 5 > self.prompts.len() && !self.reading.is_waiting())
        {
            self.reading = reader.session(session, move |session| Ok(session.before(node, PAGE_NODES)?));
        }
        if self.unread.is_none() && self.others.is_none() {
            self.others = Some(reader.store(recent_prompts));
        }
        self.is_awaited = self.prompts.is_empty();
        let prompt = self.prompts.get(next)?.clone();
        self.shown = Some((next, self.shown.take().map_or(current, |(_, draft)| draft)));
        Some(prompt)
    }

    /// Takes in the other sessions' prompts. Returns whether a key was waiting for them.
    pub fn has_caught_up(&mut self) -> bool {
        let Some(Ok(others)) = self.others.as_mut().and_then(Pending::take) else { return false };
        let mut known: std::collections::HashSet<String> = self.prompts.iter().cloned().collect();
        self.prompts.extend(others.into_iter().filter(|prompt| known.insert(prompt.clone())));
        std::mem::take(&mut self.is_awaited)
    }

    pub fn newer(&mut self) -> Option<String> {
        match self.shown.take()? {
            (0, draft) => Some(draft),
            (index, draft) => {
                self.shown = Some((index - 1, draft));
                self.prompts.get(index - 1).cloned()
            }
        }
    }
}

/// Newest first.
fn recent_prompts(store: Option<&shuvarie::Store>) -> Result<Vec<String>> {
    let Some(store) = store else { return Ok(Vec::new()) };
    let mut prompts = Vec::new();
    for session in store.sessions()?.iter().take(RECENT_SESSIONS) {
        for node in store.view(session.id)?.last(PAGE_NODES)?.into_iter().rev() {
            if let Content::Prompt(prompt) = node.content {
                prompts.push(prompt.text);
            }
        }
    }
    Ok(prompts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_and_a_repeat_are_not_remembered() {
        let mut history = History::default();
        for text in ["first", "", "first", "second", ""] {
            history.add(text);
        }
        assert_eq!(history.prompts, ["second", "first"]);
    }

    #[test]
    fn a_draft_that_was_set_aside_is_not_lost() {
        let mut history = History::default();
        history.add("earlier");
        history.shown = Some((0, "draft".to_owned()));
        assert_eq!(history.unsent("earlier".to_owned()), "draft");
        assert_eq!(history.unsent("edited".to_owned()), "draft\n\nedited");
        history.add("edited");
        assert_eq!(history.prompts, ["edited", "draft", "earlier"]);
    }
}
