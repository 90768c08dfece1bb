//! Telling the commands that read only their input and write only their output.

use super::command_line::Word;

/// Each program, its flags that take no value, those that take one, and how many operands it has before any is a file.
/// No flag here opens a file or starts a program.
const FILTERS: [(&str, &str, &str, usize); 12] = [
    ("cat", "AbEnsTv", "", 0),
    ("cut", "s", "bcdf", 0),
    ("grep", "abcEFGhHinoPqsvwx", "ABCem", 1),
    ("head", "0123456789q", "cn", 0),
    ("nl", "", "", 0),
    ("rev", "", "", 0),
    ("sort", "bdfghiMnrsuV", "kt", 0),
    ("tac", "", "", 0),
    ("tail", "0123456789q", "cn", 0),
    ("tr", "Ccds", "", 2),
    ("uniq", "cdiu", "fsw", 0),
    ("wc", "cLlmw", "", 0),
];

pub fn is_filter(words: &[Word]) -> bool {
    let Some(words) = words.iter().map(Option::as_deref).collect::<Option<Vec<&str>>>() else { return false };
    let Some((program, arguments)) = words.split_first() else { return false };
    if let ("sed", ["-n", lines]) = (*program, arguments) {
        return lines
            .strip_suffix('p')
            .is_some_and(|lines| lines.bytes().all(|byte| byte.is_ascii_digit() || b",$".contains(&byte)));
    }
    let Some(&(_, plain, valued, mut operands)) = FILTERS.iter().find(|(name, ..)| name == program) else {
        return false;
    };
    let (mut arguments, mut given) = (arguments.iter(), 0);
    while let Some(argument) = arguments.next() {
        // Some systems take what follows an operand for a file, even if it starts with a dash.
        let Some(flags) = argument.strip_prefix('-').filter(|flags| !flags.is_empty() && given == 0) else {
            given += 1;
            continue;
        };
        let mut rest = flags.trim_start_matches(|flag| plain.contains(flag)).chars();
        match rest.next() {
            None => {}
            Some(flag) if valued.contains(flag) => {
                // Once `-e` has given the pattern, the first operand is a file.
                operands *= usize::from(flag != 'e');
                if rest.as_str().is_empty() {
                    arguments.next();
                }
            }
            Some(_) => return false,
        }
    }
    given <= operands
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_filter_names_no_file() {
        let is_filter =
            |line: &str| super::is_filter(&Vec::from_iter(line.split(' ').map(|word| Some(word.to_owned()))));
        for line in
            ["tail -20", "head -n 5", "grep -iv -A2 error", "grep -e a -e b", "sort -k2 -rn", "sed -n 3,9p", "tr a b"]
        {
            assert!(is_filter(line), "{line}");
        }
        let others =
            ["tail log", "grep a file", "grep -e a file", "grep -r a", "grep -f words", "sort -o out", "uniq - out"];
        for line in others.into_iter().chain(["sort --compress-program=sh", "sed -n wout;p", "./tail", "A=1 wc", "tee"])
        {
            assert!(!is_filter(line), "{line}");
        }
    }
}
