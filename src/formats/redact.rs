//! Masking the usual shapes of keys and tokens. It goes by shape alone, so it lessens a risk and does not end it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Regex, RegexSet};
use serde_json::Value;

use crate::{Attachment, Content, Node, Part};

const MASK: &str = "[REDACTED]";

/// Where a word starts, also after an escaped line break, as in a tool call's arguments.
const START: &str = r"(?:(?-u:\b)|\\[nrt])";

/// Each has one group, which is the secret. None takes a quote or half an escape, so JSON text stays valid.
const SHAPES: [&str; 9] = [
    // A private key, with or without its last line.
    r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[^\x22]*?-----END [A-Z ]*-----|(?:(?:\s|\\[nr])+[A-Za-z0-9+/=]{16,})*))",
    // Tokens that announce their issuer. A title or a preview may have cut one short.
    r"START((?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|AIza|ya29\.|GOCSPX-|pypi-|xai-|pplx-|tvly-|dop_v1_|shpat_)(?:[A-Za-z0-9_-]{16,}|[A-Za-z0-9_-]+…))",
    r"START((?:hf_|npm_|gsk_|r8_)(?:[A-Za-z0-9]{24,}|[A-Za-z0-9]+…)|SG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,})",
    r"START((?:AKIA|ASIA)(?:[A-Z0-9]{16}|[A-Z0-9]+…))",
    // A JSON Web Token.
    r"START(eyJ[A-Za-z0-9_-]{8,}(?:\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*|[A-Za-z0-9_.-]*…))",
    r"(?i-u:bearer|authorization: *(?:basic|token)) +([A-Za-z0-9._~+/=-]{16,}|[A-Za-z0-9._~+/=-]+…)",
    // A password in a URL, and a webhook's path.
    r"://[^\s:/@\x22\\]*:([^\s/@\x22\\\[]+)@",
    r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([A-Za-z0-9/_-]{16,})",
    // A value given to a telling name. Code such as `token = next_token` is told apart by `looks_random`.
    r#"(?i-u:api[_-]?key|access[_-]?key|secret(?:[_-]?key)?|token|passw(?:or)?d|private[_-]?key)\\?["']? *[=:] *\\?["']?([A-Za-z0-9_+/=.~!?@#$%^&*-]{8,}|[A-Za-z0-9_+/=.~!?@#$%^&*-]+…)"#,
];
const NAMED: usize = SHAPES.len() - 1;

struct Patterns {
    any: RegexSet,
    each: Vec<Regex>,
    telling_key: Regex,
    terminal_code: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let shapes = SHAPES.map(|shape| shape.replace("START", START));
    let compile = |shape: &str| Regex::new(shape).expect("the pattern is valid");
    Patterns {
        any: RegexSet::new(&shapes).expect("the patterns are valid"),
        each: shapes.iter().map(|shape| compile(shape)).collect(),
        telling_key: compile(r"(?i-u:api[_-]?key|access[_-]?key|secret|token|passw(?:or)?d|authorization)$"),
        terminal_code: compile(r"(?:\x1b|\\u001[bB])(?:\[[0-9;:?]*[A-Za-z]|\(B)"),
    }
});

/// Masks and counts secrets, or, if it is off, does nothing.
pub struct Redactor {
    on: bool,
    count: u64,
}

impl Redactor {
    pub fn new(on: bool) -> Self {
        Self { on, count: 0 }
    }

    pub fn is_on(&self) -> bool {
        self.on
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn text(&mut self, text: &mut String) {
        if !self.on {
            return;
        }
        // A colour code before a secret or inside it hides its shape, but not from the reader of a page.
        if let Cow::Owned(plain) = PATTERNS.terminal_code.replace_all(text, "")
            && PATTERNS.any.is_match(&plain)
        {
            *text = plain;
        }
        for shape in PATTERNS.any.matches(text) {
            let (mut masked, mut copied) = (String::with_capacity(text.len()), 0);
            let secrets = PATTERNS.each[shape].captures_iter(text).filter_map(|found| found.get(1));
            for secret in secrets.filter(|secret| shape != NAMED || looks_random(secret.as_str())) {
                masked.extend([&text[copied..secret.start()], MASK]);
                copied = secret.end();
                self.count += 1;
            }
            *text = masked + &text[copied..];
        }
    }

    pub fn value(&mut self, value: Option<&mut Value>) {
        let mut pending = Vec::from_iter(value.filter(|_| self.on));
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => self.text(text),
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => {
                    for (key, value) in members {
                        if value.is_string() && PATTERNS.telling_key.is_match(key) {
                            *value = MASK.into();
                            self.count += 1;
                        } else {
                            pending.push(value);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    pub fn node(&mut self, node: &mut Node) {
        if !self.on {
            return;
        }
        node.label.iter_mut().for_each(|label| self.text(label));
        self.value(node.meta.as_mut());
        match &mut node.content {
            Content::Prompt(prompt) => {
                self.text(&mut prompt.text);
                prompt.expanded.iter_mut().for_each(|expanded| self.text(expanded));
                self.names(&mut prompt.attachments);
            }
            Content::Summary(summary) => self.text(&mut summary.text),
            Content::Note(note) => {
                self.text(&mut note.text);
                self.names(&mut note.attachments);
            }
            Content::Reply(reply) => {
                reply.cut_reason.iter_mut().for_each(|reason| self.text(reason));
                reply.parts.iter_mut().for_each(|part| self.part(part));
            }
        }
    }

    fn part(&mut self, part: &mut Part) {
        match part {
            Part::Text(text) => self.text(text),
            Part::Reasoning(block) => {
                let before = self.count;
                self.text(&mut block.text);
                // The signature no longer fits the text, and may hold it encrypted.
                block.signature.take_if(|_| self.count != before);
            }
            Part::Media(media) => self.text(&mut media.name),
            Part::Call(call) => {
                self.text(&mut call.arguments);
                self.text(&mut call.result.output);
                if let Some(change) = &mut call.result.change {
                    self.text(&mut change.path);
                    self.text(&mut change.diff);
                }
                self.value(call.result.details.as_mut());
                self.names(&mut call.result.attachments);
            }
        }
    }

    fn names(&mut self, attachments: &mut [Attachment]) {
        attachments.iter_mut().for_each(|attachment| self.text(&mut attachment.name));
    }
}

/// Whether a value is more like a secret than like an identifier or a count.
fn looks_random(value: &str) -> bool {
    let has = |test: fn(&u8) -> bool| value.as_bytes().iter().any(test);
    value.ends_with('…') || has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
}
