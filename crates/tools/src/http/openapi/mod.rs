//! HTTP tools from an OpenAPI 3 or Swagger 2 document, one for each operation.

mod draft;
mod schemas;
mod security;
mod servers;
mod yaml;

use indexmap::IndexMap;
use serde_json::Value;
use synapse_base::json::{self, items};
use synapse_base::words::{list, quote, shorten};
use synapse_base::{Code, Error, Result, refuse};

use super::{HttpTool, METHODS};
use draft::Draft;
use schemas::resolved;
use servers::Servers;

/// OpenAPI has these too, and a tool does not.
const OTHER_METHODS: &[&str] = &["HEAD", "OPTIONS", "TRACE"];
const ELSEWHERE: &str = "It refers to something that is not in this document. Bundle the files into one.";
const MOST_OPERATIONS: usize = 200;
const DESCRIPTION_CHARS: usize = 1_000;

#[derive(Default)]
pub struct Options {
    /// In place of the document's first server.
    pub base_url: Option<String>,
    pub name_prefix: String,
    /// Only the operations with one of these tags or ids.
    pub only: Vec<String>,
    /// In place of those that the document's security calls for.
    pub headers: IndexMap<String, String>,
}

/// One method of one path.
struct Operation<'d> {
    path: &'d str,
    method: &'static str,
    /// What the path's operations share.
    shared: &'d Value,
    own: &'d Value,
}

impl Operation<'_> {
    fn is_among(&self, wanted: &[String]) -> bool {
        let mut labels = items(&self.own["tags"]).chain([&self.own["operationId"]]).filter_map(Value::as_str);
        wanted.is_empty() || labels.any(|label| wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(label)))
    }

    fn id(&self) -> String {
        let made_up = || format!("{} {}", self.method.to_lowercase(), self.path);
        self.own["operationId"].as_str().map_or_else(made_up, String::from)
    }

    fn description(&self) -> String {
        let said: Vec<_> = ["summary", "description"].iter().filter_map(|key| self.own[key].as_str()).collect();
        if said.is_empty() {
            return format!("{} {}", self.method, self.path);
        }
        shorten(&said.join("\n"), DESCRIPTION_CHARS)
    }

    fn left_out(&self, why: &str) -> String {
        let id = self.own["operationId"].as_str().map(|id| format!(" Its id is {}.", quote(id))).unwrap_or_default();
        format!("{} {} was left out. {why}{id}", self.method, quote(self.path))
    }
}

/// The tools, and why any operation was left out.
pub fn read(text: &str, options: &Options) -> Result<(Vec<HttpTool>, Vec<String>)> {
    let document = parse(text.trim_start_matches('\u{feff}'))?;
    let wanted = picked(&document, &options.only)?;
    let servers = Servers::new(&document, &wanted, options.base_url.as_deref())?;
    let elsewhere = paths(&document).filter(|(_, shared)| shared.is_null()).take(MOST_OPERATIONS);
    let mut warnings: Vec<_> =
        elsewhere.map(|(path, _)| format!("{} was left out. {ELSEWHERE}", quote(path))).collect();
    let mut tools = Vec::new();
    for operation in &wanted {
        let name = unused_name(&format!("{} {}", options.name_prefix.trim_end_matches('_'), operation.id()), &tools);
        match tool_for(&document, operation, name, &servers, options) {
            Ok(tool) => tools.push(tool),
            Err(why) => warnings.push(operation.left_out(&why)),
        }
    }
    let unsupported = operations(&document, OTHER_METHODS).filter(|operation| operation.is_among(&options.only));
    warnings.extend(unsupported.take(MOST_OPERATIONS).map(|operation| operation.left_out("A tool lacks this method.")));
    if tools.is_empty() {
        refuse!(InvalidArguments, "Nothing was imported. {}", warnings[0]);
    }
    Ok((tools, warnings))
}

fn paths(document: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let paths = document["paths"].as_object().into_iter().flatten();
    paths.map(move |(path, shared)| (path.as_str(), resolved(document, shared)))
}

fn operations<'d>(document: &'d Value, methods: &'static [&'static str]) -> impl Iterator<Item = Operation<'d>> {
    let all = paths(document).flat_map(move |(path, shared)| {
        methods.iter().map(move |method| Operation { path, method, shared, own: &shared[method.to_lowercase()] })
    });
    all.filter(|operation| operation.own.is_object())
}

fn picked<'d>(document: &'d Value, only: &[String]) -> Result<Vec<Operation<'d>>> {
    let all = || operations(document, METHODS);
    let wanted: Vec<_> = all().filter(|operation| operation.is_among(only)).collect();
    if !(1..=MOST_OPERATIONS).contains(&wanted.len()) {
        let tags: indexmap::IndexSet<_> =
            all().flat_map(|operation| items(&operation.own["tags"])).filter_map(Value::as_str).collect();
        refuse!(
            InvalidArguments,
            "{} of the document's {} operations were picked, and an import takes 1 to {MOST_OPERATIONS}. Pick with `tags`, by operationId or among: {}.",
            wanted.len(),
            all().count(),
            list(tags)
        );
    }
    Ok(wanted)
}

/// The error says why there can be none.
fn tool_for<'d>(
    document: &'d Value,
    operation: &Operation<'d>,
    name: String,
    servers: &Servers,
    options: &Options,
) -> Result<HttpTool, String> {
    let mut tool = HttpTool {
        name,
        description: operation.description(),
        url: servers.url_of(operation)? + operation.path,
        method: operation.method.into(),
        headers: options.headers.clone(),
        ..HttpTool::default()
    };
    security::add(&mut tool, document, operation.own, options)?;
    Draft::new(document, tool).with_arguments(operation)?.checked().map_err(|error| error.message)
}

fn parse(text: &str) -> Result<Value> {
    let parsed = if text.trim_start().starts_with('{') {
        json::parse(text).map_err(|why| why.to_string())
    } else {
        yaml::parse(text)
    };
    let unreadable = |why: String| {
        Error::new(Code::InvalidArguments, format!("`spec_text` is neither JSON nor YAML: {}.", shorten(&why, 300)))
    };
    let document: Value = parsed.map_err(unreadable)?;
    if !document["paths"].is_object() {
        refuse!(InvalidArguments, "`spec_text` has no `paths`. Send the OpenAPI document itself, not its address.");
    }
    Ok(document)
}

fn words(text: &str) -> String {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
}

fn unused_name(wish: &str, taken: &[HttpTool]) -> String {
    let name: String = words(wish).chars().take(60).collect();
    let mut spellings = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}_{number}")));
    spellings.find(|name| taken.iter().all(|tool| tool.name != *name)).unwrap_or_default()
}
