//! Many local models put their reasoning at the start of their text, between `<think>` and `</think>`.

use shuvarie::Delta;

use super::Incoming;

const OPENING: &str = "<think>";
const CLOSING: &str = "</think>";
const MOST_LEADING_BYTES: usize = 64;

#[derive(Default)]
pub struct ThinkTags {
    stage: Stage,
    /// What may turn out to be the start of a tag.
    held: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Before,
    Inside,
    JustAfter,
    Answering,
}

impl ThinkTags {
    pub fn add(&mut self, piece: &str, reply: &mut Incoming) {
        let text = std::mem::take(&mut self.held) + piece;
        let trimmed = text.trim_start();
        match self.stage {
            Stage::Before if let Some(rest) = trimmed.strip_prefix(OPENING) => self.go_on(Stage::Inside, rest, reply),
            Stage::Before if OPENING.starts_with(trimmed) && text.len() < MOST_LEADING_BYTES => self.held = text,
            Stage::Before => self.go_on(Stage::Answering, &text, reply),
            Stage::Inside if let Some((thought, rest)) = text.split_once(CLOSING) => {
                reply.push(Delta::Reasoning(thought.to_owned()));
                self.go_on(Stage::JustAfter, rest, reply);
            }
            Stage::Inside => {
                let end = text.rfind('<').filter(|start| CLOSING.starts_with(&text[*start..])).unwrap_or(text.len());
                reply.push(Delta::Reasoning(text[..end].to_owned()));
                text[end..].clone_into(&mut self.held);
            }
            Stage::JustAfter if trimmed.is_empty() => {}
            Stage::JustAfter => self.go_on(Stage::Answering, trimmed, reply),
            Stage::Answering => reply.push(Delta::Text(text)),
        }
    }

    pub fn end(&mut self, reply: &mut Incoming) {
        let held = std::mem::take(&mut self.held);
        reply.push(if self.stage == Stage::Inside { Delta::Reasoning(held) } else { Delta::Text(held) });
    }

    fn go_on(&mut self, stage: Stage, rest: &str, reply: &mut Incoming) {
        self.stage = stage;
        self.add(rest, reply);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_leading_block_is_reasoning_however_it_is_split() {
        let (thought, said) = (|it: &str| Delta::Reasoning(it.to_owned()), |it: &str| Delta::Text(it.to_owned()));
        let replies = [
            ("\n<think>a < é</think>\n\nYes <think>", vec![thought("a < é"), said("Yes <think>")]),
            ("<think>cut</th", vec![thought("cut</th")]),
            (" <thin", vec![said(" <thin")]),
            ("<b><think>", vec![said("<b><think>")]),
        ];
        for (text, expected) in replies {
            for size in 1..text.len() {
                let (mut tags, mut reply) = (ThinkTags::default(), Incoming::default());
                Vec::from_iter(text.chars())
                    .chunks(size)
                    .for_each(|piece| tags.add(&String::from_iter(piece), &mut reply));
                tags.end(&mut reply);
                assert_eq!(reply.take(), expected);
            }
        }
    }
}
