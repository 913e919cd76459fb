//! The operations that a document describes.

use serde_json::Value;
use synapse_base::json::items;
use synapse_base::words::{quote, shorten};

use super::schemas::resolved;

pub(super) const ELSEWHERE: &str = "It refers to something that is not in this document. Bundle the files into one.";
pub(super) const DESCRIPTION_CHARS: usize = 1_000;

/// One method of one path.
pub(super) struct Operation<'d> {
    pub(super) path: &'d str,
    pub(super) method: &'static str,
    /// What the path's operations share.
    pub(super) shared: &'d Value,
    pub(super) own: &'d Value,
}

impl Operation<'_> {
    /// Whether its id or one of its tags is wanted. An empty list wants every operation.
    pub(super) fn is_among(&self, wanted: &[String]) -> bool {
        let mut labels = items(&self.own["tags"]).chain([&self.own["operationId"]]).filter_map(Value::as_str);
        wanted.is_empty() || labels.any(|label| wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(label)))
    }

    pub(super) fn id(&self) -> String {
        match self.own["operationId"].as_str() {
            Some(id) => id.into(),
            None => format!("{} {}", self.method.to_lowercase(), self.path),
        }
    }

    pub(super) fn description(&self) -> String {
        let said: Vec<_> = ["summary", "description"].iter().filter_map(|key| self.own[key].as_str()).collect();
        if said.is_empty() {
            return format!("{} {}", self.method, self.path);
        }
        shorten(&said.join("\n"), DESCRIPTION_CHARS)
    }

    /// The warning that says why it became no tool.
    pub(super) fn left_out(&self, why: &str) -> String {
        let id = self.own["operationId"].as_str().map(|id| format!(" Its id is {}.", quote(id))).unwrap_or_default();
        format!("{} {} was left out. {why}{id}", self.method, quote(self.path))
    }
}

/// Each path, with what its operations share. That is null if it is in another file.
pub(super) fn paths(document: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let paths = document["paths"].as_object().into_iter().flatten();
    paths.map(move |(path, shared)| (path.as_str(), resolved(document, shared)))
}

pub(super) fn operations<'d>(
    document: &'d Value,
    methods: &'static [&'static str],
) -> impl Iterator<Item = Operation<'d>> {
    let all = paths(document).flat_map(move |(path, shared)| {
        methods.iter().map(move |method| Operation { path, method, shared, own: &shared[method.to_lowercase()] })
    });
    all.filter(|operation| operation.own.is_object())
}
