//! Clues for a name or a text that misses only by white space, case or characters that look alike.

use std::io::{self, ErrorKind};

use anyhow::anyhow;
use unicode_normalization::UnicodeNormalization;

use super::ToolContext;
use crate::agent::permissions::Target;

const MOST_NAMES_COMPARED: usize = 10_000;
const LONGEST_CLUE_BYTES: usize = 2000;

/// What is left of `text` once all that is easy to mistake has been made the same.
fn outline(text: &str) -> impl Iterator<Item = char> {
    let plain = |character| match character {
        '‘' | '’' | '‚' | '′' => '\'',
        '“' | '”' | '„' | '«' | '»' => '"',
        '‐'..='―' | '−' => '-',
        other => other,
    };
    let is_unseen = |character: &char| {
        character.is_whitespace() || matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{feff}')
    };
    text.nfkd().filter(move |character| !is_unseen(character)).map(plain)
}

/// Says what the folder has, if `error` is about a file that is not there under that very name.
pub fn with_like_name(error: anyhow::Error, target: &Target, context: &ToolContext) -> anyhow::Error {
    let like_name = || {
        error.downcast_ref::<io::Error>().filter(|error| error.kind() == ErrorKind::NotFound && !target.outside)?;
        let outline_of =
            |path: &std::path::Path| Some(String::from_iter(outline(path.file_name()?.to_str()?)).to_lowercase());
        let wanted = outline_of(&target.real)?;
        let entries =
            context.workspace().access().walk(target.real.parent()?, 1, context.workspace().project()).ok()?;
        entries.take(MOST_NAMES_COMPARED).find(|entry| outline_of(&entry.path).as_ref() == Some(&wanted))
    };
    match like_name().map(|entry| context.shown(&entry.path)) {
        Some(name) if name.is_ascii() => anyhow!("there is no such file, but there is {name}"),
        Some(name) => anyhow!("there is no such file, but there is {name}, which is \"{}\"", name.escape_default()),
        None => error,
    }
}

/// The lines of `text` that look like `wanted`, if there are any.
pub fn like_text(text: &str, wanted: &str) -> Option<String> {
    let wanted = String::from_iter(outline(wanted));
    let (mut whole, mut ends) = (String::new(), Vec::new());
    for line in text.lines() {
        whole.extend(outline(line));
        ends.push(whole.len());
    }
    let start = whole.find(&wanted).filter(|_| !wanted.is_empty())?;
    let [first, last] = [start + 1, start + wanted.len()].map(|end| ends.partition_point(|line_end| *line_end < end));
    let real = Vec::from_iter(text.lines().take(last + 1).skip(first)).join("\n");
    let real = &real[..real.floor_char_boundary(LONGEST_CLUE_BYTES)];
    Some(format!(
        "from line {} on it has this, which differs only in white space or look-alike characters:\n{real}",
        first + 1
    ))
}

#[cfg(test)]
mod tests {
    use super::like_text;

    #[test]
    fn a_clue_has_the_real_lines_and_their_place() {
        let text = "fn a() {\n\tsay(“hi”);\n\n\tend();\n}\n";
        let clue = like_text(text, "    say(\"hi\");\n    end();").unwrap();
        assert!(clue.contains("line 2 ") && clue.ends_with(":\n\tsay(“hi”);\n\n\tend();"), "{clue}");
        assert_eq!((like_text(text, "say(hello)"), like_text(text, " \n")), (None, None));
    }
}
