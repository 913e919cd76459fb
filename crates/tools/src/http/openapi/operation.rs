//! The operations that a document describes.

use indexmap::IndexMap;
use serde_json::Value;
use synapse_base::json::items;
use synapse_base::words::{prefix, quote, shorten};

use super::document::{ELSEWHERE, members, resolved};

pub(super) const DESCRIPTION_CHARS: usize = 1_000;

/// One method of one path.
pub(super) struct Operation<'d> {
    pub(super) path: &'d str,
    pub(super) method: &'static str,
    /// What the path's operations share.
    pub(super) shared: &'d Value,
    pub(super) own: &'d Value,
}

/// Where a value goes in a request.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Location {
    Path,
    Query,
    Header,
    Cookie,
    /// Swagger lists a form's fields among the parameters. This also stands for a member of any other body.
    Field,
    /// Swagger lists a whole body there too.
    Body,
}

#[derive(Clone, Copy)]
pub(super) struct Parameter<'d> {
    pub(super) location: Location,
    pub(super) name: &'d str,
    pub(super) own: &'d Value,
}

impl<'d> Parameter<'d> {
    fn read(own: &'d Value) -> Result<Self, String> {
        let (Some(location), Some(name)) = (own["in"].as_str(), own["name"].as_str()) else {
            return Err(
                if own.is_null() { ELSEWHERE } else { "One of its parameters has no `name` or no `in`." }.into()
            );
        };
        let location = match location {
            "path" => Location::Path,
            "query" => Location::Query,
            "header" => Location::Header,
            "cookie" => Location::Cookie,
            "formData" => Location::Field,
            "body" => Location::Body,
            _ => {
                return Err(format!(
                    "Its parameter {} has {}. That must be `path`, `query`, `header` or `cookie`, in lower case.",
                    quote(name),
                    quote(&format!("in: {location}"))
                ));
            }
        };
        Ok(Self { location, name, own })
    }

    pub(super) fn is_required(&self) -> bool {
        self.own["required"] == true || self.location == Location::Path
    }
}

impl<'d> Operation<'d> {
    /// Whether its id or one of its tags is wanted. An empty list wants every operation.
    pub(super) fn is_among(&self, wanted: &[String]) -> bool {
        let mut labels = items(&self.own["tags"]).chain([&self.own["operationId"]]).filter_map(Value::as_str);
        wanted.is_empty() || labels.any(|label| wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(label)))
    }

    pub(super) fn description(&self) -> String {
        let texts = ["summary", "description"].iter().filter_map(|key| self.own[key].as_str());
        let mut said: Vec<_> = texts.map(|text| prefix(text, DESCRIPTION_CHARS + 1).trim()).collect();
        said.retain(|text| !text.is_empty());
        said.dedup();
        let said = if said.is_empty() { format!("{} {}", self.method, self.path) } else { said.join("\n") };
        let start = if self.own["deprecated"] == true { "Deprecated. " } else { "" };
        format!("{start}{}", shorten(&said, DESCRIPTION_CHARS))
    }

    /// Its own parameters replace those of its path.
    pub(super) fn parameters(&self, document: &'d Value) -> Result<Vec<Parameter<'d>>, String> {
        let mut parameters = IndexMap::new();
        for written in items(&self.shared["parameters"]).chain(items(&self.own["parameters"])) {
            let parameter = Parameter::read(resolved(document, written))?;
            parameters.insert((parameter.location, parameter.name), parameter);
        }
        Ok(parameters.into_values().collect())
    }

    /// The type to ask for, if a successful reply can be JSON and can also be something else.
    pub(super) fn json_among_replies(&self, document: &'d Value) -> Option<&'d str> {
        let successes = members(&self.own["responses"]).filter(|(status, _)| status.starts_with('2'));
        let contents = successes.flat_map(|(_, reply)| members(&resolved(document, reply)["content"]));
        let of_swagger = items(self.own.get("produces").unwrap_or(&document["produces"])).filter_map(Value::as_str);
        let offered = contents.map(|(kind, _)| kind).chain(of_swagger).filter(|kind| !kind.contains('*'));
        let (json, others): (Vec<_>, Vec<_>) = offered.partition(|kind| kind.contains("json"));
        json.into_iter().min_by_key(|kind| !kind.starts_with("application/json")).filter(|_| !others.is_empty())
    }
}

/// Each path, with what its operations share. That is null if it is in another file.
pub(super) fn paths(document: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let paths = members(&document["paths"]).filter(|(path, shared)| !path.starts_with("x-") && shared.is_object());
    paths.map(move |(path, shared)| (path, resolved(document, shared)))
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
