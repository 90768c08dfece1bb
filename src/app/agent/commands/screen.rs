//! What a terminal of endless width would show of a command's output.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// A control sequence with its number and its letter, any other escape, or a character that moves the cursor.
static CONTROL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\x1b\[([0-?]*)[ -/]*([@-~])|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|[\r\n\x08]";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Colours go, and a line that was drawn over keeps only its last state. Clearing the screen erases nothing.
pub fn shown(printed: &str) -> Cow<'_, str> {
    if !printed.contains(['\x1b', '\r', '\x08']) {
        return printed.into();
    }
    let mut lines: Vec<Vec<char>> = vec![Vec::new()];
    let (mut row, mut column, mut done) = (0, 0, 0);
    let write = |line: &mut Vec<char>, column: &mut usize, text: &str| {
        let start = line.len().min(*column);
        let count = text.chars().count();
        line.splice(start..line.len().min(start + count), text.chars());
        *column = start + count;
    };
    for control in CONTROL.captures_iter(printed) {
        let whole = control.get_match();
        write(&mut lines[row], &mut column, &printed[done..whole.start()]);
        done = whole.end();
        let number = control.get(1).and_then(|number| number.as_str().parse::<usize>().ok()).unwrap_or(0);
        match control.get(2).map_or(whole.as_str(), |letter| letter.as_str()) {
            "\n" => {
                (row, column) = (row + 1, 0);
                lines.resize(lines.len().max(row + 1), Vec::new());
            }
            "\r" => column = 0,
            "\x08" => column = column.saturating_sub(1),
            "A" => row = row.saturating_sub(number.max(1)),
            "F" => (row, column) = (row.saturating_sub(number.max(1)), 0),
            "B" => row = row.saturating_add(number.max(1)).min(lines.len() - 1),
            "D" => column = column.saturating_sub(number.max(1)),
            "G" => column = number.saturating_sub(1),
            "K" => lines[row].truncate(if number == 0 { column } else { 0 }),
            "J" if number == 0 => {
                lines.truncate(row + 1);
                lines[row].truncate(column);
            }
            _ => {}
        }
    }
    write(&mut lines[row], &mut column, &printed[done..]);
    Vec::from_iter(lines.into_iter().map(String::from_iter)).join("\n").into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_last_state_of_a_line_stays() {
        let cases = [
            ("\x1b[1;31merror\x1b[0m: é\r\n", "error: é\n"),
            ("10%\r20%\r\x1b[2Kdone\nnext", "done\nnext"),
            ("long line\rshort", "shortline"),
            ("a 1\nb 1\n\x1b[2Aa 2\nb 2\n", "a 2\nb 2\n"),
            ("_\x08x \x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\", "x link"),
            ("kept\n\x1b[2J\x1b[Hmore", "kept\nmore"),
        ];
        for (printed, expected) in cases {
            assert_eq!(super::shown(printed), expected, "{printed:?}");
        }
    }
}
