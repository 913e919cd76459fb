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

#[derive(Debug)]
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
        const { $crate::check_sql($sql, ["workspace" $(, stringify!($argument))*].len(), true) };
        let workspace: &$crate::WorkspaceId = &$workspace;
        $crate::Query { sql: $sql, parameters: vec![workspace.into() $(, $argument.into())*] }
    }};
}

/// A query across the whole install. It is for what the install owns, for finding a secret, and for claiming jobs.
#[macro_export]
macro_rules! install_sql {
    ($sql:expr $(, $argument:expr)* $(,)?) => {{
        const { $crate::check_sql($sql, <[&str]>::len(&[$(stringify!($argument)),*]), false) };
        $crate::Query { sql: $sql, parameters: vec![$($argument.into()),*] }
    }};
}

/// Evaluated by the compiler, so a failed assertion is a compile error.
pub const fn check_sql(sql: &str, arguments: usize, in_workspace: bool) {
    let sql = sql.as_bytes();
    let (mut at, mut used) = (0, 0u64);
    while at < sql.len() {
        at += 1;
        if sql[at - 1] == b'$' {
            let mut number = 0;
            while at < sql.len() && sql[at].is_ascii_digit() {
                number = number * 10 + (sql[at] - b'0');
                at += 1;
            }
            used |= 1 << (number - 1);
        }
    }
    assert!(used == (1 << arguments) - 1, "the query must use each of $1 to $N for its N arguments");
    let scoped = contains(sql, b"workspace_id = $1") || contains(sql, b"(workspace_id,");
    assert!(scoped || !in_workspace, "the query must have `workspace_id = $1`, or insert the workspace first");
}

const fn contains(text: &[u8], part: &[u8]) -> bool {
    let (mut start, mut matched) = (0, 0);
    while matched < part.len() && start + matched < text.len() {
        (start, matched) = if text[start + matched] == part[matched] { (start, matched + 1) } else { (start + 1, 0) };
    }
    matched == part.len()
}

#[cfg(test)]
mod tests {
    use super::check_sql;

    #[test]
    fn a_query_that_forgets_its_workspace_or_an_argument_is_refused() {
        let passes =
            |sql: &'static str, arguments| std::panic::catch_unwind(|| check_sql(sql, arguments, true)).is_ok();
        assert!(passes("SELECT 1 FROM runs WHERE workspace_id = $1 AND id = $2", 2));
        assert!(!passes("SELECT 1 FROM runs WHERE $1 = $1 AND id = $2", 2));
        assert!(!passes("SELECT 1 FROM runs WHERE workspace_id = $1 AND id = $3", 2));
        assert!(!passes("SELECT 1 FROM runs WHERE workspace_id = $1", 2));
    }
}
