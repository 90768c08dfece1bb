//! Text in columns.

use std::fmt;

use super::width;

const GAP: usize = 2;

/// Each column is as wide as its widest cell. An empty one takes no room, and no line ends in a space.
///
/// The cells share one string. With a string for each, a long list would touch far more fresh memory.
#[derive(Default)]
pub struct Table<const COLUMNS: usize> {
    text: String,
    /// How many bytes of `text` each cell takes.
    rows: Vec<[u32; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn push(&mut self, cells: [impl AsRef<str>; COLUMNS]) {
        let cells = cells.each_ref().map(AsRef::as_ref);
        self.text.extend(cells);
        self.rows.push(cells.map(|cell| cell.len() as u32));
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Gives `write` one line after another, without its line feed.
    pub fn write_lines<E>(&self, mut write: impl FnMut(&str) -> Result<(), E>) -> Result<(), E> {
        let widths = self.padded_widths();
        let mut line = String::new();
        for cells in self.cells() {
            line.clear();
            for (cell, widest) in cells.into_iter().zip(widths) {
                line.push_str(cell);
                if widest > 0 {
                    line.extend(std::iter::repeat_n(' ', widest + GAP - width(cell)));
                }
            }
            write(line.trim_end())?;
        }
        Ok(())
    }

    /// The last column in use is not padded, which spares measuring what is usually the longest text.
    fn padded_widths(&self) -> [usize; COLUMNS] {
        let last_in_use = self.rows.iter().filter_map(|row| row.iter().rposition(|bytes| *bytes > 0)).max();
        let mut widths = [0; COLUMNS];
        for cells in self.cells() {
            for column in 0..last_in_use.unwrap_or(0) {
                widths[column] = widths[column].max(width(cells[column]));
            }
        }
        widths
    }

    fn cells(&self) -> impl Iterator<Item = [&str; COLUMNS]> {
        let mut unread = self.text.as_str();
        self.rows.iter().map(move |row| {
            row.map(|bytes| {
                let (cell, rest) = unread.split_at(bytes as usize);
                unread = rest;
                cell
            })
        })
    }
}

impl<Cell: AsRef<str>, const COLUMNS: usize> FromIterator<[Cell; COLUMNS]> for Table<COLUMNS> {
    fn from_iter<Rows: IntoIterator<Item = [Cell; COLUMNS]>>(rows: Rows) -> Self {
        let mut table = Self::default();
        for row in rows {
            table.push(row);
        }
        table
    }
}

/// With no line feed at the end.
impl<const COLUMNS: usize> fmt::Display for Table<COLUMNS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        self.write_lines(|line| {
            write!(f, "{separator}{line}")?;
            separator = "\n";
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Table;

    #[test]
    fn columns_line_up_by_their_width_on_a_screen() {
        let table = Table::from_iter([["日本", "a", "end"], ["abc", "é…", "x"]]);
        assert_eq!(table.to_string(), "日本  a   end\nabc   é…  x");
    }

    #[test]
    fn an_empty_column_takes_no_room_and_no_line_ends_in_a_space() {
        let table = Table::from_iter([["a", "", "long", ""], ["bb", "", "", ""], ["", "", "", ""]]);
        assert_eq!(table.to_string(), "a   long\nbb\n");
        assert_eq!(Table::<2>::default().to_string(), "");
    }
}
