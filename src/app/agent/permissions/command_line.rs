//! Taking a shell line apart, so that each command and redirection in it can be judged.
//!
//! Only a plain subset of the shell's language is understood. A line with anything else is marked as such, and no
//! pattern allows it.

use std::ops::Range;

use tree_sitter::{Node, Parser};

use super::filters;

/// No longer line is taken apart.
const LONGEST_LINE_BYTES: usize = 16 << 10;
/// How deep `bash -c` is followed into `bash -c`.
const MOST_NESTING: usize = 3;

/// Syntax that only joins commands, or makes words of text and variables.
const PLAIN_SYNTAX: [&str; 25] = [
    "program",
    "list",
    "pipeline",
    "subshell",
    "negated_command",
    "redirected_statement",
    "file_redirect",
    "file_descriptor",
    "heredoc_start",
    "heredoc_body",
    "heredoc_end",
    "command",
    "command_name",
    "command_substitution",
    "process_substitution",
    "word",
    "number",
    "raw_string",
    "string",
    "string_content",
    "concatenation",
    "simple_expansion",
    "variable_name",
    "special_variable_name",
    "variable_assignment",
];
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "eval"];
/// Programs that run the command in their arguments.
const WRAPPERS: [&str; 16] = [
    "sudo", "doas", "env", "timeout", "xargs", "nice", "nohup", "time", "exec", "command", "builtin", "setsid",
    "stdbuf", "watch", "ssh", "find",
];
/// Programs for which any further argument can do new harm.
const HARMFUL: [&str; 11] = ["rm", "mv", "cp", "dd", "tee", "chmod", "chown", "sed", "awk", "curl", "wget"];

/// Programs that do no harm, whatever their arguments.
const HARMLESS: [&str; 4] = ["ls", "pwd", "echo", "which"];

/// A word's text, or `None` if only the shell can tell: it has a variable, a substitution or a wildcard.
pub type Word = Option<String>;

#[derive(Debug, Default, PartialEq)]
pub struct CommandLine {
    /// Each simple command's words, with any `NAME=value` before it.
    pub commands: Vec<Vec<Word>>,
    /// The commands in text that those give to a shell, and the filters that read only a pipe. They can be denied, and
    /// need no approval of their own.
    pub inner: Vec<Vec<Word>>,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// Whether it may do more than the above shows.
    pub is_obscure: bool,
    /// For each command, where it ends and what it reads.
    inputs: Vec<(usize, Input)>,
}

#[derive(Debug, PartialEq)]
enum Input {
    Other,
    Pipe,
    /// A here-document in which nothing is expanded.
    Text(String),
}

impl CommandLine {
    pub fn parse(text: &str) -> Self {
        Self::parse_nested(text, 0)
    }

    fn parse_nested(text: &str, depth: usize) -> Self {
        // The grammar drops a lone dash before a here-document.
        let text = &text.replace(" - <<", " '-' <<");
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar fits its library");
        let tree = (text.len() <= LONGEST_LINE_BYTES && depth <= MOST_NESTING).then(|| parser.parse(text, None));
        let Some(tree) = tree.flatten() else { return Self { is_obscure: true, ..Self::default() } };

        let mut line = Self { is_obscure: tree.root_node().has_error(), ..Self::default() };
        let mut leaves = Vec::new();
        let mut ahead = vec![tree.root_node()];
        while let Some(node) = ahead.pop() {
            line.visit(node, text);
            let children: Vec<Node> = node.children(&mut node.walk()).collect();
            if children.is_empty() {
                leaves.push(node.byte_range());
            }
            ahead.extend(children.into_iter().rev());
        }
        line.is_obscure |= !is_spaced_plainly(text, &leaves) || line.leaves_its_folder();

        let mut scripts: Vec<String> = line.commands.iter().flat_map(|words| scripts(words)).collect();
        let has_shell = !scripts.is_empty();
        for (mut words, (_, input)) in
            std::mem::take(&mut line.commands).into_iter().zip(std::mem::take(&mut line.inputs))
        {
            let is_filter = input != Input::Other && line.writes.is_empty() && filters::is_filter(&words);
            if let Input::Text(text) = input {
                // The text may be a program, so approval of the bare command does not cover it.
                words.push(None);
                scripts.extend(has_shell.then_some(text));
            }
            if is_filter { &mut line.inner } else { &mut line.commands }.push(words);
        }
        for script in scripts {
            let nested = Self::parse_nested(&script, depth + 1);
            line.inner.extend(nested.commands.into_iter().chain(nested.inner));
        }
        line
    }

    fn visit(&mut self, node: Node, text: &str) {
        match node.kind() {
            "command" => {
                let mut cursor = node.walk();
                let words = node.named_children(&mut cursor).filter(|child| child.kind() != "file_redirect");
                self.commands.push(words.map(|word| literal(&text[word.byte_range()])).collect());
                let is_piped = node.prev_sibling().is_some_and(|sign| matches!(sign.kind(), "|" | "|&"));
                self.inputs.push((node.end_byte(), if is_piped { Input::Pipe } else { Input::Other }));
            }
            "heredoc_redirect" => {
                let before =
                    self.inputs.iter_mut().filter(|(end, _)| *end <= node.start_byte()).max_by_key(|(end, _)| *end);
                match before
                    .filter(|(end, _)| !text[*end..node.start_byte()].contains(')'))
                    .zip(quoted_text(node, text))
                {
                    Some(((_, input), body)) => *input = Input::Text(body.to_owned()),
                    None => self.is_obscure = true,
                }
            }
            "file_redirect" => self.redirect(node, text),
            // Alone, it changes what the commands after it mean.
            "variable_assignment" => self.is_obscure |= node.parent().is_none_or(|parent| parent.kind() != "command"),
            // The grammar can miss a substitution that the shell would make.
            "word" | "string_content" => self.is_obscure |= text[node.byte_range()].contains(['`', '$']),
            kind => self.is_obscure |= node.is_named() && !PLAIN_SYNTAX.contains(&kind),
        }
    }

    fn redirect(&mut self, node: Node, text: &str) {
        let operator = node.children(&mut node.walk()).find(|child| !child.is_named()).map_or("", |sign| sign.kind());
        let mut cursor = node.walk();
        let mut targets = node.children_by_field_name("destination", &mut cursor);
        let target = targets.next().map(|target| literal(&text[target.byte_range()]));
        // The grammar takes the words after a target for more targets, and the shell for arguments.
        self.is_obscure |= targets.next().is_some();
        match (operator, target) {
            (">&-" | "<&-", None) => {}
            (">&" | "<&", Some(Some(stream))) if stream.bytes().all(|digit| digit.is_ascii_digit()) => {}
            (_, Some(Some(file))) if matches!(file.as_str(), "/dev/null" | "/dev/stdout" | "/dev/stderr") => {}
            ("<", Some(Some(file))) => self.reads.push(file),
            (">" | ">>" | ">|" | "&>" | "&>>" | ">&", Some(Some(file))) => self.writes.push(file),
            _ => self.is_obscure = true,
        }
    }

    /// Whether a redirection's relative path may start elsewhere than in the work folder.
    fn leaves_its_folder(&self) -> bool {
        let mut words = self.commands.iter().flatten().flatten();
        let mut files = self.reads.iter().chain(&self.writes);
        words.any(|word| matches!(word.as_str(), "cd" | "pushd" | "popd")) && files.any(|file| !file.starts_with('/'))
    }
}

/// The text of a here-document whose delimiter is quoted, if the shell is sure to end it where the grammar does.
fn quoted_text<'a>(redirect: Node, text: &'a str) -> Option<&'a str> {
    let part = |kind| redirect.children(&mut redirect.walk()).find(|child| child.kind() == kind);
    let (start, end) = (part("heredoc_start")?, part("heredoc_end")?);
    let quoted = &text[start.byte_range()];
    let delimiter = ['\'', '"'].into_iter().find_map(|quote| quoted.strip_prefix(quote)?.strip_suffix(quote))?;
    let (rest_of_line, body) = text.get(start.end_byte()..end.start_byte())?.split_once('\n')?;
    let body_start = end.start_byte() - body.len();
    let is_plain = part("<<").is_some()
        && !delimiter.is_empty()
        && delimiter.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        // The grammar takes further words for the redirection's, and the shell for arguments.
        && redirect.child_by_field_name("argument").is_none()
        && rest_of_line.chars().next().is_none_or(|next| next == ' ')
        && !rest_of_line.contains(['\\', '<', '#'])
        && redirect.children(&mut redirect.walk()).all(|child| child.end_byte() < body_start || child.kind().starts_with("heredoc"))
        && (body.is_empty() || body.ends_with('\n'))
        && !body.lines().any(|line| line.starts_with(delimiter))
        && text[end.start_byte()..].split('\n').next() == Some(delimiter)
        // The bash that macOS ships ends a substitution at a bracket inside a here-document.
        && !(cfg!(target_os = "macos") && body.contains(')') && body.contains(['$', '`', '"']));
    is_plain.then_some(body)
}

fn literal(word: &str) -> Word {
    let mut quote = None;
    let mut characters = word.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => _ = characters.next(),
            (_, '$' | '`') => return None,
            (None, '\'' | '"') => quote = Some(character),
            (None, '*' | '?' | '[' | '{' | '(') => return None,
            _ => {}
        }
    }
    let mut words = shlex::split(word).filter(|words| words.len() == 1 && !word.starts_with('~'))?;
    words.pop()
}

/// Whether the grammar and the shell agree on where words end. They differ on rarer kinds of space.
fn is_spaced_plainly(text: &str, leaves: &[Range<usize>]) -> bool {
    let starts = [0].into_iter().chain(leaves.iter().map(|leaf| leaf.end));
    let ends = leaves.iter().map(|leaf| leaf.start).chain([text.len()]);
    let is_plain = |gap: &str| gap.replace(" \\\n", " ").chars().all(|space| matches!(space, ' ' | '\t' | '\n'));
    let is_odd = |character: char| character.is_control() && !matches!(character, '\t' | '\n');
    !text.contains(is_odd) && starts.zip(ends).all(|(start, end)| text.get(start..end).is_some_and(is_plain))
}

fn program(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

fn is_among(word: &Word, programs: &[&str]) -> bool {
    word.as_deref().is_some_and(|word| programs.contains(&program(word)))
}

fn assignments(words: &[Word]) -> usize {
    words.iter().take_while(|word| word.as_deref().is_some_and(|word| word.contains('='))).count()
}

/// The command from each word on that may name the program which runs: `sudo -u me git push` runs git.
pub fn programs(words: &[Word]) -> impl Iterator<Item = &[Word]> {
    let words = &words[assignments(words)..];
    let is_wrapped = words.first().is_some_and(|first| first.is_none() || is_among(first, &WRAPPERS));
    (0..words.len()).take(if is_wrapped { usize::MAX } else { 1 }).map(move |start| &words[start..])
}

/// The arguments that a command gives to a shell.
fn scripts(words: &[Word]) -> Vec<String> {
    let Some(shell) = programs(words).find(|words| is_among(&words[0], &SHELLS)) else { return Vec::new() };
    let arguments = shell[1..].iter().flatten().filter(|word| !word.starts_with('-'));
    vec![arguments.map(String::as_str).collect::<Vec<_>>().join(" ")]
}

/// How many of a command's words say what it does, so that any may follow them. `None` if only the very same command
/// is like it.
pub fn prefix_length(words: &[Word]) -> Option<usize> {
    let start = assignments(words);
    let first = words.get(start)?;
    if [&SHELLS[..], &WRAPPERS, &HARMFUL].iter().any(|programs| is_among(first, programs)) || first.is_none() {
        return None;
    }
    if first.as_deref().is_some_and(|name| HARMLESS.contains(&name)) {
        return Some(start + 1);
    }
    let mut before = "";
    for (index, word) in words.iter().enumerate().skip(start + 1) {
        let word = word.as_deref()?;
        // A word after a flag may be its value, and `run` says little without what it runs.
        let is_operand = !word.starts_with(['-', '+']) && (!before.starts_with('-') || before == "-m");
        let names_more = matches!(word, "run" | "exec" | "x" | "dlx" | "tool");
        if is_operand && !names_more {
            return Some(index + 1);
        }
        before = word;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Commands, then files read after `<` and written after `>`; `?` is a word that only the shell can tell.
    fn parts(text: &str) -> String {
        let line = CommandLine::parse(text);
        assert!(!line.is_obscure, "{text}");
        let words =
            |words: &Vec<Word>| words.iter().map(|word| word.as_deref().unwrap_or("?")).collect::<Vec<_>>().join(" ");
        let reads = line.reads.iter().map(|file| format!("<{file}"));
        let writes = line.writes.iter().map(|file| format!(">{file}"));
        line.commands.iter().map(words).chain(reads).chain(writes).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn every_part_of_a_line_is_found() {
        let lines = [
            ("a 1; b && c || d | e & f\ng", "a 1, b, c, d, e, f, g"),
            ("a $(b `c`) \"x $(d)\" <(e) >(f)", "a ? ? ? ?, b ?, c, d, e, f"),
            ("(a; ! b) |& c", "a, b, c"),
            ("a <in >out 2>>log &>'all of it'", "a, <in, >out, >log, >all of it"),
            ("a 2>&1 >/dev/null", "a"),
            ("a >& file", "a, >file"),
            ("N=1 a 'b; c' \"d && e\" f\\;g \\\n h", "N=1 a b; c d && e f;g h"),
            ("a 2>&1 | grep -v b | tail -3 | c", "a, c"),
            ("a | tail log | wc > count", "a, tail log, wc, >count"),
            ("a -m \"$(cat <<'END'\nrun `b` $(c)\nEND\n)\"", "a -m ?"),
            ("cat <<'E' > out\n$(b)\nE\nc", "cat ?, c, >out"),
            ("a *.rs $HOME ~/x '*' '$(b)'", "a ? ? ? * $(b)"),
        ];
        for (text, expected) in lines {
            assert_eq!(parts(text), expected, "{text}");
        }
    }

    #[test]
    fn what_is_not_understood_is_marked() {
        let lines = [
            "PATH=/tmp; a",
            "export PATH=/tmp",
            "a ${x@P}",
            "a $((x))",
            "a $'\\x3b'",
            "a <<E\n`b`\nE",
            "a <<'E'\n E\nb\nE",
            "a <<'E'x\nE\nEx\nb",
            "a <<'E' --more\nE",
            "(a; b) <<'E'\nE",
            "a <<< x",
            "for x in 1; do a; done",
            "a() { b; }",
            "a > $file",
            "a > ~/.profile",
            "a > out --more",
            "cd /etc && a > passwd",
            "a \r# ; b",
            "a \\ # ; b",
            "a\\\nb",
            "a 'open",
            &"a ".repeat(LONGEST_LINE_BYTES),
        ];
        for text in lines {
            assert!(CommandLine::parse(text).is_obscure, "{text:?}");
        }
    }

    #[test]
    fn a_prefix_ends_where_it_says_what_runs() {
        let prefixes = [
            ("cargo test --all -- x", Some(2)),
            ("N=1 cargo +nightly test", Some(4)),
            ("python3 -m unittest tests", Some(3)),
            ("git -C repo status -s", Some(4)),
            ("npm run build -- -w", Some(3)),
            ("git --version", None),
            ("python3 -c 'print(1)'", None),
            ("make", None),
            ("rm -r docs", None),
            ("timeout 60 cargo test", None),
            ("bash script.sh", None),
            ("cargo $what", None),
        ];
        for (text, expected) in prefixes {
            assert_eq!(prefix_length(&CommandLine::parse(text).commands[0]), expected, "{text}");
        }
    }

    /// The shell itself is the judge: functions stand in for the programs, and say when they run.
    #[test]
    fn bash_runs_no_command_that_was_not_found() {
        let pieces = [
            "ok", "ok", "ok ", " ", " ", "bad", " bad ", ";", "&&", "|", "\n", "'", "\"", "\\", "`", "$(", ")", "(",
            "#", "$", "{", "}", "\\\n", "=", "<(", "!", "x", "\t", "\\ ", "&",
        ];
        let mut random = fastrand::Rng::with_seed(13);
        let mut script = "ok() { :; }; bad() { echo \"$line\" >&3; }; exec 3>&1 >/dev/null 2>&1; PATH=\n".to_owned();
        let mut tried = 0;
        while tried < 600 {
            let text: String = (0..random.usize(2..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let text = format!("ok {text}");
            let line = CommandLine::parse(&text);
            let only_ok = line.commands.iter().all(|words| words.first() == Some(&Some("ok".to_owned())));
            if text.contains("bad") && only_ok && !line.is_obscure {
                script += &format!("line={}; (eval \"$line\"; wait)\n", shlex::try_quote(&text).unwrap());
                tried += 1;
            }
        }
        script += "line=end; bad";
        let ran = std::process::Command::new("bash").args(["-c", &script]).env_clear().output().unwrap();
        assert_eq!(String::from_utf8_lossy(&ran.stdout), "end\n");
    }
}
