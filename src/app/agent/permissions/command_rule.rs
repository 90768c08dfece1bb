//! Whether a command is one that a `deny` or an `ask` rule is there to stop, however it is spelt.

use super::command_line::Word;
use crate::config::rules::Pattern;

/// Programs whose long options have one dash, so that `-name` is no group of four flags.
const UNGROUPED: [&str; 10] =
    ["find", "java", "go", "gcc", "clang", "ffmpeg", "openssl", "terraform", "tofu", "xcodebuild"];
/// Long options that mean a short flag in nearly every program that has them.
const LONG_FORMS: [(&str, char); 2] = [("force", 'f'), ("recursive", 'r')];
/// Programs to which `-R` is `-r`.
const RECURSE_IN_EITHER_CASE: [&str; 2] = ["rm", "cp"];

/// Programs whose first operand says what they do, so that `git stash push` is no `git push`.
const WITH_SUBCOMMANDS: [&str; 9] = ["git", "cargo", "npm", "go", "gh", "kubectl", "helm", "terraform", "jj"];

/// Whether `words` run the pattern's program, by any path, with all of its flags in any order and grouping, and with
/// its other words in order among the arguments.
pub fn stops(pattern: &[Pattern], words: &[Word]) -> bool {
    let Some((program, wanted)) = pattern.split_first() else { return true };
    let Some(path) = &words[0] else { return false };
    let name = path.rsplit('/').next().unwrap_or(path);
    // A disk that ignores case runs `RM` too.
    let lowered = name.to_lowercase();
    if ![path, name, &lowered].iter().any(|spelling| program.matches(spelling)) {
        return false;
    }
    let arguments = || words[1..].iter().flatten();
    let given: Vec<char> = arguments().flat_map(|word| flags(word, &lowered)).collect();
    let subcommand = wanted.iter().find(|wanted| !matches!(wanted, Pattern::Plain(option) if option.starts_with('-')));
    if let Some(subcommand) = subcommand.filter(|_| WITH_SUBCOMMANDS.contains(&&*lowered))
        && !possible_subcommands(words, &lowered).any(|word| subcommand.matches(word))
    {
        return false;
    }
    let mut operands = arguments();
    wanted.iter().all(|wanted| match wanted {
        Pattern::Plain(option) if option.starts_with('-') => {
            let letters = flags(option, &lowered);
            arguments().any(|word| word == option || word.split_once('=').is_some_and(|(name, _)| name == option))
                || !letters.is_empty() && letters.iter().all(|letter| given.contains(letter))
        }
        _ => operands.any(|word| wanted.matches(word)),
    })
}

/// The first operand, and the next too if that may be a flag's value. The program's name starts the search again, as in
/// `git submodule foreach git push`.
fn possible_subcommands<'a>(words: &'a [Word], program: &'a str) -> impl Iterator<Item = &'a String> {
    let (mut is_open, mut may_be_value) = (true, false);
    words[1..].iter().filter_map(move |word| {
        let Some(operand) = word.as_ref().filter(|word| !word.starts_with(['-', '+'])) else {
            may_be_value = word.as_ref().is_none_or(|flag| flag.starts_with('-') && !flag.contains('='));
            return None;
        };
        let was_open = is_open;
        (is_open, may_be_value) = (is_open && may_be_value || operand == program, false);
        was_open.then_some(operand)
    })
}

/// The short flags that one word sets.
fn flags(word: &str, program: &str) -> Vec<char> {
    match word.strip_prefix('-').filter(|_| !UNGROUPED.contains(&program)) {
        None | Some("-") => Vec::new(),
        // Most programs take any start of a long option.
        Some(long) if long.starts_with('-') => {
            LONG_FORMS.iter().filter(|(name, _)| name.starts_with(&long[1..])).map(|(_, flag)| *flag).collect()
        }
        Some(group) => {
            let is_either = RECURSE_IN_EITHER_CASE.contains(&program);
            let letters = group.chars().take_while(char::is_ascii_alphanumeric);
            letters.map(|flag| if is_either && flag == 'R' { 'r' } else { flag }).collect()
        }
    }
}
