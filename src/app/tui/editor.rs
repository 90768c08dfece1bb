//! Text that is being typed: the composer's, and every one-line field's.

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, DataCursor, TextArea, WrapMode};
use unicode_segmentation::UnicodeSegmentation;

use super::keys::Edit;
use super::text::{self, Row};
use super::theme;
use crate::display;

/// A query or a name longer than this is a paste in the wrong place.
const FIELD_CHARS: usize = 500;
/// The text area wraps all its text again at each key, and counts rows in 16 bits. More than this is held aside.
const MOST_INLINE_BYTES: usize = 50_000;

pub struct Editor {
    area: TextArea<'static>,
    one_line: bool,
    /// Each long text, after the token that stands for it.
    held: Vec<(String, String)>,
    /// The width that it was last wrapped for.
    columns: u16,
}

impl Editor {
    pub fn multi_line() -> Self {
        let mut editor = Self { one_line: false, ..Self::field("") };
        editor.area.set_wrap_mode(WrapMode::WordOrGlyph);
        editor
    }

    pub fn field(text: &str) -> Self {
        let mut area = TextArea::default();
        area.set_cursor_line_style(theme::PLAIN);
        area.set_cursor_style(theme::SELECTED);
        let mut editor = Self { area, one_line: true, held: Vec::new(), columns: 0 };
        editor.insert(text);
        editor
    }

    pub fn text(&self) -> String {
        self.held.iter().rev().fold(self.area.lines().join("\n"), |text, (token, long)| text.replace(token, long))
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    pub fn set_text(&mut self, text: &str) {
        self.area.clear();
        self.insert(text);
    }

    /// Whatever `text` holds, it goes in as text.
    pub fn insert(&mut self, text: &str) {
        // Terminals paste line ends as carriage returns.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        if self.one_line {
            let room = FIELD_CHARS.saturating_sub(self.text().chars().count());
            self.area
                .insert_str(display::clean_line(text.trim_end_matches('\n')).chars().take(room).collect::<String>());
        } else if text.len() > MOST_INLINE_BYTES {
            let (lines, size) = (display::count(text.lines().count() as u64, "line"), display::size(text.len() as u64));
            let token = format!("[text {}: {lines}, {size}]", self.held.len() + 1);
            self.area.insert_str(&token);
            self.held.push((token, display::clean(&text).into_owned()));
        } else {
            self.area.insert_str(display::clean(&text));
        }
    }

    /// The cursor's line, before and after it.
    pub fn around_cursor(&self) -> (&str, &str) {
        let DataCursor(line, column) = self.area.cursor();
        let line = &self.area.lines()[line];
        line.split_at(line.char_indices().nth(column).map_or(line.len(), |(at, _)| at))
    }

    pub fn is_on_first_line(&self) -> bool {
        self.area.cursor().0 == 0
    }

    /// Puts `text` in the place of so many characters before the cursor.
    pub fn replace_before(&mut self, characters: usize, text: &str) {
        (0..characters).for_each(|_| self.area.move_cursor(CursorMove::Back));
        self.area.delete_str(characters);
        self.insert(text);
    }

    pub fn edit(&mut self, edit: Edit) {
        // The text area steps by code point, and would stop inside an emoji or a token.
        let (before, after) = self.around_cursor();
        let steps = |grapheme: Option<&str>| 0..grapheme.map_or(1, |grapheme| grapheme.chars().count());
        let tokens = || self.held.iter().map(|(token, _)| token.as_str());
        let back = steps(tokens().find(|token| before.ends_with(token)).or(before.graphemes(true).next_back()));
        let forward = steps(tokens().find(|token| after.starts_with(token)).or(after.graphemes(true).next()));
        let area = &mut self.area;
        match edit {
            Edit::Left => back.for_each(|_| area.move_cursor(CursorMove::Back)),
            Edit::Right => forward.for_each(|_| area.move_cursor(CursorMove::Forward)),
            Edit::WordLeft => area.move_cursor(CursorMove::WordBack),
            Edit::WordRight => area.move_cursor(CursorMove::WordForward),
            Edit::LineStart => area.move_cursor(CursorMove::Head),
            Edit::LineEnd => area.move_cursor(CursorMove::End),
            Edit::DeleteLeft => back.for_each(|_| _ = area.delete_char()),
            Edit::DeleteRight => forward.for_each(|_| _ = area.delete_next_char()),
            Edit::KillWordLeft => _ = area.delete_word(),
            Edit::KillWordRight => _ = area.delete_next_word(),
            Edit::KillToStart => _ = area.delete_line_by_head(),
            Edit::KillToEnd => _ = area.delete_line_by_end(),
            Edit::Yank => _ = area.paste(),
            Edit::Undo => _ = area.undo(),
        }
    }

    /// Moves a row up or down, and returns whether there was one.
    pub fn step(&mut self, up: bool) -> bool {
        let row = self.area.screen_cursor().row;
        self.area.move_cursor(if up { CursorMove::Up } else { CursorMove::Down });
        self.area.screen_cursor().row != row
    }

    /// How many rows it needs in a space `columns` wide, up to `most`.
    pub fn height(&mut self, columns: u16, most: u16) -> u16 {
        let space = Rect::new(0, 0, columns.saturating_sub(1), most);
        if space.is_empty() {
            return 1;
        }
        // The text area learns its width only by being drawn, and shows its wrapping only by where rows start.
        if std::mem::replace(&mut self.columns, columns) != columns {
            self.area.render(space, &mut Buffer::empty(space));
        }
        let start = |row: u16| self.area.screen_to_data(row.into(), 0);
        let rows = (1..most).find(|row| start(*row) == start(row - 1)).unwrap_or(most);
        // It scrolled while it was shorter, and would leave its first rows hidden.
        if rows < most && self.area.scroll_offset().0 > 0 {
            let DataCursor(line, column) = self.area.cursor();
            self.area.scroll((i16::MIN + 1, 0));
            self.area.move_cursor(CursorMove::Jump(line as u16, column.try_into().unwrap_or(u16::MAX)));
        }
        rows
    }

    /// With `focused`, the terminal's own cursor is put in it, which input methods need.
    pub fn draw(&self, frame: &mut Frame, area: Rect, placeholder: &str, focused: bool) {
        // The last column is for the cursor at the end of a full row.
        let space = Rect { width: area.width.saturating_sub(1), ..area };
        if space.is_empty() {
            return;
        }
        let buffer = frame.buffer_mut();
        self.area.render(space, buffer);
        // Where the text area drew its cursor is right for joined emoji too, which its own count is not.
        let drawn = space.positions().find(|cell| buffer[*cell].modifier.contains(theme::SELECTED.add_modifier));
        let row = self.area.screen_cursor().row.saturating_sub(self.area.scroll_offset().0.into());
        let cursor = drawn.unwrap_or((space.right(), space.y + row.min(usize::from(space.height) - 1) as u16).into());
        buffer[cursor].modifier.remove(theme::SELECTED.add_modifier);
        if self.is_empty() {
            let placeholder = vec![Span::styled(placeholder.to_owned(), theme::QUIET)];
            text::draw(buffer, area, [&Row::from(text::shorten(placeholder, area.width.into()))]);
        }
        if focused {
            frame.set_cursor_position(cursor);
        }
    }

    /// As a field that follows `label`.
    pub fn draw_labelled(
        &self,
        frame: &mut Frame,
        mut area: Rect,
        label: &'static str,
        placeholder: &str,
        focused: bool,
    ) {
        let label_area = text::take_left(&mut area, text::width(label));
        text::draw(frame.buffer_mut(), label_area, [&Row::from(Span::styled(label, theme::TITLE))]);
        self.draw(frame, area, placeholder, focused);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_paste_is_text_whatever_it_holds() {
        let (mut composer, mut field) = (Editor::multi_line(), Editor::field(""));
        for editor in [&mut composer, &mut field] {
            editor.insert("one\r\x1b[2Jtwo\r\n\x03");
        }
        assert_eq!((composer.text().as_str(), field.text().as_str()), ("one\ntwo\n", "one two "));
    }

    #[test]
    fn a_long_paste_is_one_step() {
        let (mut editor, long) = (Editor::multi_line(), "line\n".repeat(20_000));
        ["a", &long, "b", &long].into_iter().for_each(|text| editor.insert(text));
        editor.edit(Edit::DeleteLeft);
        assert_eq!(editor.around_cursor().0, "a[text 1: 20,000 lines, 100 kB]b");
        assert_eq!(editor.text(), format!("a{long}b"));
    }

    #[test]
    fn an_emoji_is_one_step() {
        let mut editor = Editor::field("a👩‍💻b👩‍💻");
        [Edit::DeleteLeft, Edit::Left, Edit::Left].into_iter().for_each(|edit| editor.edit(edit));
        assert_eq!(editor.around_cursor(), ("a", "👩‍💻b"));
    }

    #[test]
    fn height_follows_wrapping() {
        let mut editor = Editor::multi_line();
        assert_eq!(editor.height(11, 5), 1);
        editor.insert("one two three four\n");
        assert_eq!(editor.height(11, 5), 3);
        assert_eq!(editor.height(40, 5), 2);
        assert_eq!(editor.height(3, 5), 5);
    }
}
