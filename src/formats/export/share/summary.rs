//! Short Markdown for a pull request: the prompts, the final answers and the net patch.

use std::collections::BTreeSet;
use std::io::Write;

use super::markdown::{block, fenced, inline, prose};
use super::or_untitled;
use crate::formats::export::{Job, Written};
use crate::{Content, Exclusion, ToolCall};

/// GitHub takes 65,536 characters in all.
const PATCH_BYTES: usize = 48 << 10;

pub fn write(job: &mut Job, out: &mut impl Write) -> Written {
    writeln!(out, "# {}", inline(or_untitled(&job.title())))?;
    let exclusions = job.session.exclusions()?;
    let (mut answer, mut edited) = (String::new(), BTreeSet::new());
    job.each(|node| {
        edited.extend(node.content.calls().flat_map(ToolCall::edits).map(|edit| edit.path));
        match &node.content {
            _ if exclusions.of(node.id) == Some(Exclusion::Whole) => {}
            Content::Prompt(prompt) => {
                write_answer(&mut answer, out)?;
                block(out, "## Prompt")?;
                block(out, &prose(&prompt.text))?;
            }
            // What comes before a call only says what is next.
            Content::Reply(_) if node.content.calls().next().is_some() => answer.clear(),
            Content::Reply(reply) => answer += &reply.text(),
            _ => {}
        }
        Ok(())
    })?;
    write_answer(&mut answer, out)?;
    if job.exported.nodes == 0 {
        block(out, "The active path is empty. After `try`, keep an attempt first.")?;
    }

    let mut patch = job.options.patch.clone();
    job.redactor.text(&mut patch);
    if patch.len() > PATCH_BYTES {
        patch.truncate(patch[..patch.floor_char_boundary(PATCH_BYTES)].rfind('\n').map_or(0, |end| end + 1));
        patch += "[The rest is left out.]\n";
    }
    if !patch.is_empty() {
        block(out, &format!("## Changes\n\n{}", fenced("diff", &patch)))?;
    } else if !edited.is_empty() {
        let items = String::from_iter(edited.iter().map(|path| format!("\n- {}", inline(path))));
        block(out, &format!("## Edited files\n{items}"))?;
    }
    Ok(())
}

fn write_answer(answer: &mut String, out: &mut impl Write) -> Written {
    let answer = std::mem::take(answer);
    if !answer.trim().is_empty() {
        block(out, "## Answer")?;
        block(out, &prose(&answer))?;
    }
    Ok(())
}
