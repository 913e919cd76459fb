//! HTTP tools from an OpenAPI 3 or Swagger 2 document, one for each operation.

mod draft;
mod names;
mod operation;
mod parameters;
mod schemas;
mod security;
mod servers;
mod yaml;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;
use synapse_base::json::{self, items};
use synapse_base::words::{list, quote, shorten};
use synapse_base::{Code, Error, Result, refuse};

use super::tool::{HttpTool, METHODS};
use draft::Draft;
use names::unused_name;
use operation::{ELSEWHERE, Operation, operations, paths};
use servers::Servers;

/// OpenAPI has these too, and a tool does not.
const OTHER_METHODS: &[&str] = &["HEAD", "OPTIONS", "TRACE"];
const MOST_OPERATIONS: usize = 200;

#[derive(Default)]
pub struct Options {
    /// This replaces the document's first server.
    pub base_url: Option<String>,
    pub name_prefix: String,
    /// If this is not empty, only the operations with one of these tags or ids are read.
    pub only: Vec<String>,
    /// These replace the headers that the document's security asks for.
    pub headers: IndexMap<String, String>,
}

/// Returns the tools, and a warning for each operation that was left out.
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

fn picked<'d>(document: &'d Value, only: &[String]) -> Result<Vec<Operation<'d>>> {
    let all = || operations(document, METHODS);
    let wanted: Vec<_> = all().filter(|operation| operation.is_among(only)).collect();
    if !(1..=MOST_OPERATIONS).contains(&wanted.len()) {
        let tags: IndexSet<_> =
            all().flat_map(|operation| items(&operation.own["tags"])).filter_map(Value::as_str).collect();
        refuse!(
            InvalidArguments,
            "{} of the document's {} operations were picked, and an import takes 1 to {MOST_OPERATIONS}. Pick with \
             `tags`, by operationId or among: {}.",
            wanted.len(),
            all().count(),
            list(tags)
        );
    }
    Ok(wanted)
}

/// The error says why the operation cannot be a tool.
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
    if options.headers.is_empty() {
        security::add(&mut tool, document, operation.own, &options.name_prefix)?;
    }
    let tool = Draft::new(document, tool).with_arguments(operation)?;
    tool.checked().map_err(|error| error.message)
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
