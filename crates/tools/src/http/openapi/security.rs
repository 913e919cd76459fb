//! The credentials that an operation takes, as variables named after the API.

use serde_json::Value;
use synapse_base::json::{self, Object, items};
use synapse_base::words::list;

use super::names::identifier;
use super::schemas::resolved;
use crate::http::tool::HttpTool;
use crate::placeholders::encoded;

/// Where a credential goes.
enum Place<'d> {
    Query(&'d str),
    Cookie(&'d str),
    Header(&'d str),
    /// It goes in the Authorization header, after this word.
    Scheme(&'static str),
}

/// Adds the first set of credentials that a tool can send. `{}` says that the operation also works without any. That is
/// the last choice, because it usually gives less. The error says that no set can be used.
pub(super) fn add(tool: &mut HttpTool, document: &Value, operation: &Value, name_prefix: &str) -> Result<(), String> {
    let ways = operation.get("security").unwrap_or(&document["security"]);
    let ways: Vec<&Object> = items(ways).filter_map(Value::as_object).collect();
    for way in ways.iter().filter(|way| !way.is_empty()) {
        let Some(places) = way.keys().map(|name| place_of(document, name)).collect::<Option<Vec<_>>>() else {
            continue;
        };
        for (name, place) in way.keys().zip(places) {
            put(tool, place, &variable_for(document, name_prefix, name));
        }
        return Ok(());
    }
    match ways.first() {
        Some(first) if ways.iter().all(|way| !way.is_empty()) => {
            Err(format!("It needs {}, which a tool cannot send by itself. Give `headers`.", list(first.keys())))
        }
        _ => Ok(()),
    }
}

fn place_of<'d>(document: &'d Value, name: &str) -> Option<Place<'d>> {
    let scheme = document["components"]["securitySchemes"].get(name).unwrap_or(&document["securityDefinitions"][name]);
    let scheme = resolved(document, scheme);
    let word = |key: &str| json::text(&scheme[key]).to_lowercase();
    let name = json::text(&scheme["name"]);
    Some(match (word("type").as_str(), word("in").as_str(), word("scheme").as_str()) {
        ("apikey", "query", _) => Place::Query(name),
        ("apikey", "cookie", _) => Place::Cookie(name),
        ("apikey", ..) => Place::Header(name),
        ("basic", ..) | ("http", _, "basic") => Place::Scheme("Basic"),
        ("oauth2" | "openidconnect", ..) | ("http", _, "bearer") => Place::Scheme("Bearer"),
        _ => return None,
    })
}

/// The placeholder for a scheme's credential.
fn variable_for(document: &Value, prefix: &str, scheme: &str) -> String {
    let owner = if prefix.is_empty() { document["info"]["title"].as_str().unwrap_or("API") } else { prefix };
    let owner: String = identifier(owner).trim_end_matches('_').chars().take(24).collect();
    let name = identifier(&format!("{owner} {scheme}")).replace('-', "_").to_uppercase();
    let name: String = name.chars().take(64).collect();
    format!("{{{{global.{name}}}}}")
}

fn put(tool: &mut HttpTool, place: Place<'_>, variable: &str) {
    match place {
        Place::Query(name) => {
            let joint = if tool.url.contains('?') { '&' } else { '?' };
            tool.url += &format!("{joint}{}={variable}", encoded(name));
        }
        Place::Cookie(name) => {
            let earlier = tool.headers.get("Cookie").map(|cookies| format!("{cookies}; ")).unwrap_or_default();
            tool.headers.insert("Cookie".into(), format!("{earlier}{name}={variable}"));
        }
        Place::Header(name) => {
            tool.headers.insert(name.into(), variable.into());
        }
        Place::Scheme(word) => {
            tool.headers.insert("Authorization".into(), format!("{word} {variable}"));
        }
    }
}
