//! Reading the ledger.

use jiff::Timestamp;
use rusqlite::{Row, params};

use crate::store::db::sql;
use crate::store::{SessionView, Store};
use crate::tree::RequestId;
use crate::{Purpose, Result, Spend, Usage};

/// What was spent on one model under one scene.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ModelSpending {
    /// Who served it.
    pub provider: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// The scene.
    pub scene: Option<String>,
    /// How many requests.
    pub requests: u64,
    /// How many of them were for replies, and not for summaries or titles.
    pub replies: u64,
    /// How many of them have no known cost.
    pub unpriced: u64,
    /// The sums. The cost is that of the priced requests, and `None` if there are none.
    pub usage: Usage,
}

/// Which requests to count. The default is all of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SpendingFilter {
    /// Only those made at this time or later.
    pub from: Option<Timestamp>,
    /// Only those made before this time.
    pub until: Option<Timestamp>,
}

macro_rules! select_spending {
    ($condition:literal) => {
        concat!(
            "SELECT provider, model, scene, count(*), sum(purpose = 'reply'), count(*) - count(cost),
                    CAST(total(input) AS INTEGER), CAST(total(cached) AS INTEGER), CAST(total(cache_write) AS INTEGER),
                    CAST(total(output) AS INTEGER), CAST(total(reasoning) AS INTEGER), sum(cost)
             FROM ledger WHERE ",
            $condition,
            " GROUP BY provider, model, scene ORDER BY min(rowid)"
        )
    };
}

impl SessionView {
    /// What this session has spent, on any branch, deleted or not, in the order of first use.
    pub fn spending(&self) -> Result<Vec<ModelSpending>> {
        self.db().read(|sql| sql.all(select_spending!("session = ?"), [self.key()], read_spending))
    }

    /// Some of the session's rows from after `cursor`, which starts at 0, up to `end`. None means no more.
    pub(crate) fn ledger_page(&self, cursor: &mut i64, end: i64) -> Result<Vec<Spend>> {
        let query =
            "SELECT rowid, id, at, purpose, provider, model, scene, input, cached, cache_write, output, reasoning, cost
                     FROM ledger WHERE session = ? AND rowid > ? AND rowid <= ? ORDER BY rowid LIMIT 4096";
        self.db().read(|sql| {
            sql.all(query, [self.key(), *cursor, end], |row| {
                *cursor = row.get(0)?;
                Ok(Spend {
                    id: RequestId(row.get(1)?),
                    at: sql::time(row.get(2)?),
                    purpose: sql::word(row, 3, Purpose::from_word)?,
                    provider: row.get(4)?,
                    model: row.get(5)?,
                    scene: row.get(6)?,
                    usage: read_usage(row, 7)?,
                })
            })
        })
    }
}

impl Store {
    /// What all sessions have spent, deleted and erased ones too, in the order of first use.
    pub fn spending(&self, filter: &SpendingFilter) -> Result<Vec<ModelSpending>> {
        let query = select_spending!(
            "at >= ?1 AND at < ?2 AND (?3 IS NULL OR session IN (SELECT key FROM session WHERE workspace = ?3))"
        );
        let from = filter.from.map_or(i64::MIN, Timestamp::as_millisecond);
        let until = filter.until.map_or(i64::MAX, Timestamp::as_millisecond);
        self.db.read(|sql| sql.all(query, params![from, until, self.workspace], read_spending))
    }
}

fn read_spending(row: &Row) -> rusqlite::Result<ModelSpending> {
    Ok(ModelSpending {
        provider: row.get(0)?,
        model: row.get(1)?,
        scene: row.get(2)?,
        requests: sql::count(row, 3)?,
        replies: sql::count(row, 4)?,
        unpriced: sql::count(row, 5)?,
        usage: read_usage(row, 6)?,
    })
}

fn read_usage(row: &Row, at: usize) -> rusqlite::Result<Usage> {
    let count = |offset| sql::count(row, at + offset);
    let cost = row.get(at + 5)?;
    Ok(Usage {
        input: count(0)?,
        cached: count(1)?,
        cache_write: count(2)?,
        output: count(3)?,
        reasoning: count(4)?,
        cost,
    })
}
