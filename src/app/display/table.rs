//! Text in columns.

use std::fmt;

use super::width;

const GAP: usize = 2;

/// Each column is as wide as its widest cell. An empty one takes no room, and no line ends in a space.
#[derive(Default)]
pub struct Table<const COLUMNS: usize>(Vec<[String; COLUMNS]>);

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn push(&mut self, cells: [impl Into<String>; COLUMNS]) {
        self.0.push(cells.map(Into::into));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Without line feeds.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let widest = |column: usize| self.0.iter().map(|row| width(&row[column])).max().unwrap_or(0);
        let widths: [usize; COLUMNS] = std::array::from_fn(widest);
        self.0.iter().map(move |row| {
            let in_use = row.iter().zip(widths).filter(|(_, widest)| *widest > 0);
            let line: String =
                in_use.map(|(cell, widest)| cell.clone() + &" ".repeat(widest + GAP - width(cell))).collect();
            line.trim_end().to_owned()
        })
    }
}

impl<Cell: Into<String>, const COLUMNS: usize> FromIterator<[Cell; COLUMNS]> for Table<COLUMNS> {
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
        f.write_str(&self.lines().collect::<Vec<_>>().join("\n"))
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
