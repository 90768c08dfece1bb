//! Attempts, as people read them.

use crate::display;
use crate::host::Audience;
use crate::host::attempts::{Attempt, Table, Verdict};

/// The best first.
pub fn table(table: &Table) -> String {
    let mut rows = Vec::from_iter(&table.attempts);
    rows.sort_by_key(|row| (row.rank.is_none(), row.rank));
    let mut lines = display::Table::default();
    lines.push(["attempt", "model", "lines", "cost", "time", "end", "verdict"]);
    for row in rows {
        let time = row.findings.duration_ms.map(display::duration).unwrap_or_default();
        let cells =
            [row.attempt.to_string(), row.model.clone(), size(row), cost(row), time, row.end.short(), standing(row)];
        lines.push(cells.map(|cell| display::clean_line(&cell)));
    }
    Vec::from_iter(untouched(table).into_iter().chain([lines.to_string()])).join("\n")
}

pub fn untouched(table: &Table) -> Option<String> {
    let (check, verdict) = table.check.as_ref().zip(table.untouched)?;
    Some(format!("On the untouched files, `{}` {}.", display::clean_line(check), verdict.meaning()))
}

pub fn size(row: &Attempt) -> String {
    format!("+{} −{}", row.findings.added, row.findings.removed)
}

pub fn cost(row: &Attempt) -> String {
    row.findings.cost.map_or("-".to_owned(), display::money)
}

/// What it is doing, or how it went.
pub fn standing(row: &Attempt) -> String {
    row.live.as_ref().map_or_else(|| row.outcome(), |live| live.doing.to_owned())
}

/// What to do with the best, if it is worth keeping.
pub fn advice(table: &Table, audience: Audience) -> Option<String> {
    let best = table.best().filter(|best| best.findings.verdict <= Verdict::Unchecked)?;
    let [changes, keep] =
        [format!("changes {}", best.prompt.short()), format!("keep {}", best.attempt)].map(|it| audience.spell(&it));
    Some(format!(
        "Attempt {} ranks first. {changes} shows its patch, and {keep} brings it to your files.",
        best.attempt
    ))
}
