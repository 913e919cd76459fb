//! HTTP tools from an OpenAPI 3 or Swagger 2 document, one for each operation.

mod bodies;
mod builder;
mod credentials;
mod document;
mod fields;
mod left_out;
mod names;
mod operation;
mod parameters;
mod path;
mod renewal;
mod schemas;
mod security;
mod servers;

use std::collections::HashSet;
use std::time::Instant;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;
use synapse_base::json::{byte_size, items};
use synapse_base::limits::{MIB, OPENAPI_TIME, OPENAPI_TOOLS_BYTES};
use synapse_base::words::list;
use synapse_base::{Result, refuse};

use super::auth::Auth;
use super::tool::{HttpTool, METHODS};
use builder::Builder;
use document::ELSEWHERE;
pub use left_out::LeftOut;
use names::Names;
use operation::{Operation, operations, paths};
use security::Security;
use servers::Servers;

/// OpenAPI has these too, and a tool does not.
const OTHER_METHODS: &[&str] = &["HEAD", "OPTIONS", "TRACE"];
const IN_PARTS: &str = "Nothing was imported. Import it in parts, with `tags`.";

#[derive(Default)]
pub struct Options {
    /// This replaces the document's first server.
    pub base_url: Option<String>,
    pub name_prefix: String,
    /// If this is not empty, only the operations with one of these tags or ids are read.
    pub only: Vec<String>,
    /// These and `auth` replace what the document's security asks for.
    pub headers: IndexMap<String, String>,
    pub auth: Option<Auth>,
    /// The names of the variables that are set.
    pub variables: HashSet<String>,
}

#[derive(Default)]
pub struct Import {
    pub tools: Vec<HttpTool>,
    pub left_out: LeftOut,
    /// What else the user should know.
    pub notes: Vec<String>,
}

/// What all of a document's operations share.
struct Source<'d> {
    document: &'d Value,
    servers: Servers,
    security: Security<'d>,
}

pub fn read(text: &str, options: &Options) -> Result<Import> {
    let document = document::parse(text)?;
    let wanted = picked(&document, options)?;
    let servers = Servers::new(&document, wanted.iter().map(|(_, operation)| operation), options.base_url.as_deref())?;
    let source = Source { document: &document, servers, security: Security::new(&document, options) };
    let mut import = source.tools_for(&wanted)?;
    for (path, _) in paths(&document).filter(|(_, shared)| shared.is_null()) {
        import.left_out.add_path(path, ELSEWHERE);
    }
    for operation in operations(&document, OTHER_METHODS).filter(|operation| operation.is_among(&options.only)) {
        import.left_out.add(&operation, "A tool lacks this method.".into());
    }
    if import.tools.is_empty() {
        refuse!(InvalidArguments, "Nothing was imported. {}", import.left_out.warnings(3).join(" "));
    }
    Ok(import)
}

/// The operations that are wanted, each with its tool's name. That does not depend on which others are wanted.
fn picked<'d>(document: &'d Value, options: &Options) -> Result<Vec<(String, Operation<'d>)>> {
    let all = || operations(document, METHODS);
    let mut names = Names::new(&options.name_prefix);
    let named = all().map(|operation| (names.next_for(&operation), operation));
    let wanted: Vec<_> = named.filter(|(_, operation)| operation.is_among(&options.only)).collect();
    if all().next().is_none() {
        refuse!(InvalidArguments, "The document has no operation. If it is in several files, bundle them into one.");
    }
    if wanted.is_empty() {
        let tags: IndexSet<_> =
            all().flat_map(|operation| items(&operation.own["tags"])).filter_map(Value::as_str).collect();
        refuse!(
            InvalidArguments,
            "None of the document's {} operations was picked. Pick with `tags`, by operationId or among: {}.",
            all().count(),
            list(tags)
        );
    }
    Ok(wanted)
}

impl<'d> Source<'d> {
    fn tools_for(&'d self, wanted: &[(String, Operation<'d>)]) -> Result<Import> {
        let started = Instant::now();
        let mut import = Import::default();
        let mut credentials = IndexSet::new();
        let mut bytes = 0;
        let mut has_credentials = false;
        for (name, operation) in wanted {
            let made = Builder::of(self, name, operation).and_then(|builder| {
                has_credentials |= builder.has_credentials;
                credentials.extend(builder.credential_fields.iter().cloned());
                builder.finish()
            });
            match made {
                Ok(tool) => {
                    bytes += byte_size(&tool);
                    import.tools.push(tool);
                }
                Err(why) => import.left_out.add(operation, why),
            }
            if bytes > OPENAPI_TOOLS_BYTES {
                refuse!(LimitExceeded, "The tools are past the limit of {} MiB. {IN_PARTS}", OPENAPI_TOOLS_BYTES / MIB);
            }
            if started.elapsed() > OPENAPI_TIME {
                refuse!(LimitExceeded, "Making the tools took more than {} s. {IN_PARTS}", OPENAPI_TIME.as_secs());
            }
        }
        if !credentials.is_empty() {
            import.notes.push(format!(
                "These were taken for credentials, so they are no arguments: {}. A variable fills each that is needed.",
                list(credentials)
            ));
        }
        if !has_credentials && wanted.iter().any(|(_, operation)| operation.own["responses"].get("401").is_some()) {
            import.notes.push(
                "The document does not say how to send a credential. If the API needs one, import it again with `auth`, \
                 or with `headers` such as {\"Authorization\": \"Bearer {{global.TOKEN}}\"}."
                    .into(),
            );
        }
        Ok(import)
    }
}
