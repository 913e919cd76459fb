//! Queries, and the compile-time check that each one names its workspace and uses its arguments.

use std::fmt;
use std::sync::Arc;

use synapse_base::Result;

use crate::{FromValue, Value};

/// The workspace that a query runs in. [`sql!`](crate::sql) takes nothing else as its first argument.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct WorkspaceId(Arc<str>);

impl WorkspaceId {
    pub fn generate() -> Self {
        Self(synapse_base::ids::new_id("ws").into())
    }
}

impl fmt::Display for WorkspaceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<&WorkspaceId> for Value {
    fn from(id: &WorkspaceId) -> Self {
        Self::from(&*id.0)
    }
}

impl FromValue for WorkspaceId {
    fn from_value(value: Value) -> Result<Self> {
        String::from_value(value).map(|id| Self(id.into()))
    }
}

/// A statement with its parameters. [`sql!`](crate::sql) and [`install_sql!`](crate::install_sql) make one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Query {
    #[doc(hidden)]
    pub sql: &'static str,
    #[doc(hidden)]
    pub parameters: Vec<Value>,
}

/// A query within one workspace, which is `$1`: `sql!(workspace, "… WHERE workspace_id = $1 AND id = $2", id)`.
///
/// It does not compile if the text leaves the workspace out, or if its parameters are not the arguments given.
#[macro_export]
macro_rules! sql {
    ($workspace:expr, $sql:expr $(, $argument:expr)* $(,)?) => {{
        const { $crate::check_sql($sql, ["workspace" $(, stringify!($argument))*].len(), $crate::Reach::Workspace) };
        let workspace: &$crate::WorkspaceId = &$workspace;
        $crate::Query { sql: $sql, parameters: vec![workspace.into() $(, $argument.into())*] }
    }};
}

/// A query across the whole install. It is for what the install owns, for finding a secret, and for claiming jobs.
#[macro_export]
macro_rules! install_sql {
    ($sql:expr $(, $argument:expr)* $(,)?) => {{
        const { $crate::check_sql($sql, <[&str]>::len(&[$(stringify!($argument)),*]), $crate::Reach::Install) };
        $crate::Query { sql: $sql, parameters: vec![$($argument.into()),*] }
    }};
}

/// The text of a query for the names that sort next to `$2`. `$rows` is a table and its `WHERE` clause.
///
/// A misspelt name mostly begins rightly, so these are enough to suggest one from, however many there are.
#[macro_export]
macro_rules! names_around {
    ($rows:literal) => {
        concat!(
            "SELECT name FROM (SELECT name FROM ",
            $rows,
            " AND name < $2 ORDER BY name DESC LIMIT 200) earlier
             UNION ALL
             SELECT name FROM (SELECT name FROM ",
            $rows,
            " AND name >= $2 ORDER BY name LIMIT 200) later"
        )
    };
}

/// Whose rows a query may touch.
pub enum Reach {
    Workspace,
    Install,
}

/// The compiler evaluates this, so a failed assertion is a compile error.
pub const fn check_sql(sql: &str, arguments: usize, reach: Reach) {
    let sql = sql.as_bytes();
    assert!(used_parameters(sql) == (1 << arguments) - 1, "the query must use each of $1 to $N for its N arguments");
    if matches!(reach, Reach::Workspace) {
        let names_workspace = contains(sql, b"workspace_id = $1") || contains(sql, b"(workspace_id,");
        assert!(names_workspace, "the query must have `workspace_id = $1`, or insert the workspace first");
    }
}

/// Returns one bit for each parameter that `sql` uses. The lowest bit stands for `$1`.
const fn used_parameters(sql: &[u8]) -> u64 {
    let mut used = 0;
    let mut at = 0;
    while at < sql.len() {
        let starts_parameter = sql[at] == b'$';
        at += 1;
        if starts_parameter {
            let mut number = 0;
            while at < sql.len() && sql[at].is_ascii_digit() {
                number = number * 10 + (sql[at] - b'0');
                at += 1;
            }
            used |= 1 << (number - 1);
        }
    }
    used
}

const fn contains(text: &[u8], part: &[u8]) -> bool {
    let mut start = 0;
    let mut matched = 0;
    while matched < part.len() && start + matched < text.len() {
        if text[start + matched] == part[matched] {
            matched += 1;
        } else {
            start += 1;
            matched = 0;
        }
    }
    matched == part.len()
}

/// Returns the pattern for `LIKE … ESCAPE '\'` that finds `text` anywhere.
pub fn containing(text: &str) -> String {
    format!("%{}%", text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
}

/// Lists `count` parameters from `first` on, such as `$2, $3, $4`.
pub(crate) fn placeholders(first: usize, count: usize) -> String {
    let names: Vec<String> = (first..first + count).map(|number| format!("${number}")).collect();
    names.join(", ")
}

#[cfg(test)]
mod tests {
    use super::{Reach, check_sql};

    #[test]
    fn a_query_that_forgets_its_workspace_or_an_argument_is_refused() {
        let passes = |sql: &'static str, arguments| {
            std::panic::catch_unwind(|| check_sql(sql, arguments, Reach::Workspace)).is_ok()
        };
        assert!(passes("SELECT 1 FROM runs WHERE workspace_id = $1 AND id = $2", 2));
        assert!(!passes("SELECT 1 FROM runs WHERE $1 = $1 AND id = $2", 2));
        assert!(!passes("SELECT 1 FROM runs WHERE workspace_id = $1 AND id = $3", 2));
        assert!(!passes("SELECT 1 FROM runs WHERE workspace_id = $1", 2));
    }
}
