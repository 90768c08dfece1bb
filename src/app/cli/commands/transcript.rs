//! A node as lines of text, written whole or as it grows.

use std::io::{self, Write};

use shuvarie::{Content, Exclusion, Node, Part, Reply, ReplyState};

use crate::cli::output::{ACCENT, CAUTION, FAINT, STRONG, paint};
use crate::display::{self, Cleaner};
use crate::host::reports::describe;

/// How much of one node has been written.
#[derive(Default)]
pub struct Written {
    has_heading: bool,
    parts: usize,
    /// Of the part after those.
    bytes: usize,
    cleaner: Cleaner,
}

pub fn write(out: &mut impl Write, node: &Node, exclusion: Option<Exclusion>) -> io::Result<()> {
    let remark = exclusion.map(|exclusion| format!(" {}", paint(CAUTION, describe::exclusion(exclusion))));
    writeln!(out, "{}{}", heading(node), remark.unwrap_or_default())?;
    Written { has_heading: true, ..Written::default() }.write_more(out, node)
}

impl Written {
    /// Writes what is new since the last call.
    pub fn write_more(&mut self, out: &mut impl Write, node: &Node) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_heading, true) {
            writeln!(out, "{}", heading(node))?;
        }
        if let Content::Reply(reply) = &node.content {
            self.write_parts(out, reply)?;
            match (reply.state, &reply.cut_reason) {
                (ReplyState::Open, _) => return Ok(()),
                (ReplyState::Cut, Some(why)) => {
                    writeln!(out, "{}", paint(CAUTION, format!("[cut: {}]", display::clean_line(why))))?
                }
                (ReplyState::Cut, None) => writeln!(out, "{}", paint(CAUTION, "[cut]"))?,
                (ReplyState::Complete, _) => {}
            }
        } else {
            writeln!(out, "{}", display::clean(node.content.text().trim_end()))?;
        }
        for attachment in node.content.attachments() {
            let described =
                format!("[attached: {}, {}]", display::clean_line(&attachment.name), display::size(attachment.size));
            writeln!(out, "{}", paint(FAINT, described))?;
        }
        writeln!(out)
    }

    fn write_parts(&mut self, out: &mut impl Write, reply: &Reply) -> io::Result<()> {
        for (index, part) in reply.parts.iter().enumerate().skip(self.parts) {
            let may_grow = reply.state == ReplyState::Open && index + 1 == reply.parts.len();
            match part {
                Part::Text(text) => {
                    write!(out, "{}", self.cleaner.next(text.get(self.bytes..).unwrap_or_default()))?;
                    self.bytes = text.len();
                    if may_grow {
                        break;
                    }
                    if !text.is_empty() && !text.ends_with('\n') {
                        writeln!(out)?;
                    }
                }
                Part::Call(call) if !call.result.status.is_final() => break,
                Part::Call(call) => writeln!(out, "{}", paint(FAINT, format!("• {}", describe::call(call))))?,
                _ => {}
            }
            *self = Self { has_heading: true, parts: index + 1, ..Self::default() };
        }
        Ok(())
    }
}

fn heading(node: &Node) -> String {
    let speaker = match &node.content {
        Content::Prompt(_) => paint(ACCENT.bold(), "you"),
        Content::Reply(reply) => paint(STRONG, display::clean_line(reply.model.as_deref().unwrap_or("reply"))),
        other => paint(CAUTION, other.kind()),
    };
    let label = node.label.as_ref().map(|label| format!(" [{}]", display::clean_line(label))).unwrap_or_default();
    format!("{speaker} {}{label}", paint(FAINT, node.id.short()))
}
