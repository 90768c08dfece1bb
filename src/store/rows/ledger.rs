//! Spending: one row a model request, never removed.

use rusqlite::params;

use crate::Spend;
use crate::store::db::sql::{SessionKey, Sql, SqlResult, signed};

/// A request that the store already has, under any session, is not counted again. Its figures can only grow, as they
/// do when a log was first imported while that reply was being written.
pub fn insert(sql: Sql, session: SessionKey, spend: &Spend) -> SqlResult<()> {
    let Spend { id, at, purpose, provider, model, scene, usage } = spend;
    let [input, cached, cache_write, output, reasoning] =
        [usage.input, usage.cached, usage.cache_write, usage.output, usage.reasoning].map(signed);
    let (at, purpose) = (at.as_millisecond(), purpose.as_str());
    sql.run(
        "INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
         SET (input, cached, cache_write, output, reasoning, cost) = (?8, ?9, ?10, ?11, ?12, coalesce(?13, cost))
         WHERE ?11 > output AND ?8 >= input AND coalesce(?13 >= cost, 1)",
        params![
            id.0,
            session,
            at,
            purpose,
            provider,
            model,
            scene,
            input,
            cached,
            cache_write,
            output,
            reasoning,
            usage.cost
        ],
    )?;
    Ok(())
}

/// Replaces the counts of a request that was imported wrongly.
pub fn correct(sql: Sql, Spend { id, usage, .. }: &Spend) -> SqlResult<()> {
    let [input, cached, output, reasoning] = [usage.input, usage.cached, usage.output, usage.reasoning].map(signed);
    let query = "UPDATE ledger SET input = ?, cached = ?, output = ?, reasoning = ? WHERE id = ?";
    sql.run(query, params![input, cached, output, reasoning, id.0]).map(drop)
}
