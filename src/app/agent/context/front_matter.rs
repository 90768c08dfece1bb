//! The fields between `---` lines at the top of a Markdown file.

/// A top-level text field of a file's front matter, which may be quoted or run over indented lines.
pub fn field(text: &str, key: &str) -> Option<String> {
    let mut lines = text.trim_start().strip_prefix("---")?.lines().take_while(|line| line.trim_end() != "---");
    let first =
        lines.find_map(|line| line.split_once(':').filter(|(name, _)| name.eq_ignore_ascii_case(key)))?.1.trim();
    let first = if first.starts_with(['>', '|']) { "" } else { first };
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t', '-']));
    let words: Vec<&str> = std::iter::once(first).chain(rest).flat_map(str::split_whitespace).collect();
    let value = words.join(" ");
    let unquoted = ['"', '\''].iter().find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote));
    Some(unquoted.unwrap_or(&value).to_owned()).filter(|value| !value.is_empty())
}

/// A field that is a list, in any of YAML's spellings or parted by commas. No item holds a space.
pub fn list(text: &str, key: &str) -> Vec<String> {
    let (value, mut depth) = (field(text, key).unwrap_or_default(), 0);
    let parts_items = |character: char| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth == 0 && (character == ',' || character.is_whitespace())
    };
    let bare = value.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(&value);
    let items =
        bare.split(parts_items).map(|item| item.trim_matches(['"', '\''])).filter(|item| !matches!(*item, "" | "-"));
    items.map(str::to_owned).collect()
}

/// What follows the front matter.
pub fn body(text: &str) -> &str {
    let after_front_matter = text.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    after_front_matter.map_or(text, |(_, body)| body).trim()
}
