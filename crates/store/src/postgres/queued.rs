//! Sends a few queued writes as one statement, because each round trip costs more than such a write does.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::LazyLock;

use parking_lot::Mutex;
use synapse_base::Result;

use super::{Session, bind, decode};
use crate::transaction::QueuedWrite;
use crate::{FromValue, Query};

/// Each sequence of writes is a statement of its own to prepare, so sequences are kept short.
const WRITES_PER_STATEMENT: usize = 4;

pub(super) async fn send(session: &mut Session, queued: Vec<QueuedWrite>) -> Result<()> {
    let mut queued = queued.into_iter().peekable();
    while queued.peek().is_some() {
        let (writes, checks): (Vec<_>, Vec<_>) =
            queued.by_ref().take(WRITES_PER_STATEMENT).map(|write| (write.query, write.check)).unzip();
        for (check, changed) in checks.into_iter().zip(execute_together(session, writes).await?) {
            check.apply(changed)?;
        }
    }
    Ok(())
}

/// Returns how many rows each write has changed.
async fn execute_together(session: &mut Session, writes: Vec<Query>) -> Result<Vec<u64>> {
    let writes = match <[Query; 1]>::try_from(writes) {
        Ok([only]) => return Ok(vec![session.execute(bind(only)).await?]),
        Err(several) => several,
    };
    let sql = cached_text(&writes);
    let parameters = writes.into_iter().flat_map(|write| write.parameters).collect();
    let mut counts = Vec::new();
    for row in session.fetch(bind(Query { sql, parameters })).await? {
        for count in decode(&row)? {
            counts.push(i64::from_value(count)? as u64);
        }
    }
    Ok(counts)
}

/// The program queues only a few different writes, so the texts can be kept for as long as it runs.
fn cached_text(writes: &[Query]) -> &'static str {
    static TEXTS: LazyLock<Mutex<HashMap<Vec<&'static str>, &'static str>>> = LazyLock::new(Mutex::default);
    let parts = writes.iter().map(|write| write.sql).collect();
    TEXTS.lock().entry(parts).or_insert_with(|| text_of(writes).leak())
}

/// PostgreSQL runs the writes as it counts their rows, so they take their locks in the order of the queue.
fn text_of(writes: &[Query]) -> String {
    let mut definitions = Vec::new();
    let mut counts = Vec::new();
    let mut earlier_parameters = 0;
    for (number, write) in writes.iter().enumerate() {
        definitions.push(format!("write{number} AS ({} RETURNING 1)", renumbered(write.sql, earlier_parameters)));
        counts.push(format!("(SELECT COUNT(*) FROM write{number})"));
        earlier_parameters += write.parameters.len();
    }
    format!("WITH {} SELECT {}", definitions.join(", "), counts.join(", "))
}

/// Adds `offset` to the `N` of each `$N`.
fn renumbered(sql: &str, offset: usize) -> String {
    let mut pieces = sql.split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|character: char| character.is_ascii_digit());
        let number: usize = piece[..piece.len() - rest.len()].parse().expect("`sql!` has checked the parameters");
        _ = write!(text, "${}{rest}", number + offset);
    }
    text
}

#[cfg(test)]
mod tests {
    use crate::install_sql;

    #[test]
    fn each_write_keeps_its_own_parameters() {
        let writes = [
            install_sql!("UPDATE a SET n = $2 WHERE id = $1 AND n = $2 - 1", "x", 1u32),
            install_sql!("INSERT INTO b VALUES ($1)", "y"),
        ];
        assert_eq!(
            super::text_of(&writes),
            "WITH write0 AS (UPDATE a SET n = $2 WHERE id = $1 AND n = $2 - 1 RETURNING 1), \
             write1 AS (INSERT INTO b VALUES ($3) RETURNING 1) \
             SELECT (SELECT COUNT(*) FROM write0), (SELECT COUNT(*) FROM write1)"
        );
    }
}
