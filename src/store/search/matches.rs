//! The bodies that the index has for a query, and which of them are visible.

use roaring::{MultiOps, RoaringTreemap};
use rusqlite::params;

use super::hints::{self, Hint};
use super::segment::{self, Part, Posting, Run};
use crate::store::Store;
use crate::store::db::sql::{SessionKey, Sql, SqlResult};
use crate::store::rows::body::BodyId;
use crate::store::rows::head::Seq;
use crate::store::rows::nodes::select_visible;
use crate::tree::query::Query;

/// How many bodies one statement looks up.
const BODIES_AT_ONCE: usize = 64;

/// Body ids. Some may have been erased since they were indexed.
pub type Bodies = RoaringTreemap;

/// The bodies that have every word of a query.
pub struct Matches {
    pub anywhere: Bodies,
    pub in_prose: Bodies,
    /// Without prefixes, which rank lower.
    whole_in_prose: Bodies,
    segments: Vec<Run>,
}

impl Matches {
    pub fn of(sql: Sql, query: &Query) -> SqlResult<Self> {
        let segments = segment::all(sql)?;
        let mut anywhere = Vec::new();
        let mut in_prose = Vec::new();
        let mut whole_in_prose = Vec::new();
        for (word, is_prefix) in query.words() {
            let holders = Postings::of(sql, &segments, word, is_prefix)?;
            let prose = &holders.whole_in_prose | holders.longer_in_prose;
            anywhere.push(&prose | holders.in_tools);
            in_prose.push(prose);
            whole_in_prose.push(holders.whole_in_prose);
        }
        Ok(Self {
            anywhere: anywhere.intersection(),
            in_prose: in_prose.intersection(),
            whole_in_prose: whole_in_prose.intersection(),
            segments,
        })
    }

    /// Sets of the matches in prose that hints favour, likeliest to rank high first.
    pub fn favoured(&self, sql: Sql, query: &Query) -> SqlResult<Vec<Bodies>> {
        let having = |hint: Hint| -> SqlResult<Bodies> {
            let holders = Postings::of(sql, &self.segments, &Hint::word_of(hint.number()), false)?;
            Ok(holders.whole_in_prose & &self.whole_in_prose)
        };
        let each = |hints: Vec<Hint>| hints.into_iter().map(having).collect::<SqlResult<Vec<_>>>();
        let tiny = having(Hint::Tiny)?;
        let short = having(Hint::Short)?;
        let mut sets = Vec::new();
        for signs in [each(hints::of_phrase(query))?.intersection(), each(hints::of_repeats(query))?.union()] {
            sets.extend([&signs & &tiny, &signs & &short, signs]);
        }
        sets.extend([tiny, short]);
        Ok(sets)
    }
}

/// The bodies that have one word.
#[derive(Default)]
struct Postings {
    whole_in_prose: Bodies,
    longer_in_prose: Bodies,
    in_tools: Bodies,
}

impl Postings {
    fn of(sql: Sql, segments: &[Run], word: &str, is_prefix: bool) -> SqlResult<Self> {
        let mut holders = Self::default();
        for run in segments {
            segment::look_up(sql, *run, word, is_prefix, |Posting { body, part, is_whole }| {
                let bodies = match part {
                    Part::Prose if is_whole => &mut holders.whole_in_prose,
                    Part::Prose => &mut holders.longer_in_prose,
                    Part::ToolsOnly => &mut holders.in_tools,
                };
                bodies.insert(body.cast_unsigned());
            })?;
        }
        Ok(holders)
    }
}

impl Store {
    /// Visits the visible nodes among `bodies`, newest first, for as long as `visit` returns true.
    pub(super) fn each_visible(
        &self,
        sql: Sql,
        bodies: &Bodies,
        mut visit: impl FnMut(BodyId, SessionKey, Seq) -> SqlResult<bool>,
    ) -> SqlResult<()> {
        let query = select_visible!("(SELECT value AS wanted FROM json_each(?2)) CROSS JOIN body", "body.id = wanted");
        let mut newest_first = bodies.iter().rev().peekable();
        let mut wants_more = true;
        while wants_more && newest_first.peek().is_some() {
            let some = serde_json::Value::from_iter(newest_first.by_ref().take(BODIES_AT_ONCE));
            sql.each(query, params![self.workspace, some.to_string()], |row| {
                wants_more = visit(row.get(2)?, row.get(0)?, row.get(1)?)?;
                Ok(wants_more)
            })?;
        }
        Ok(())
    }
}
