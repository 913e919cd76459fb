//! What an app answered to a call: its result, or whether the call may have had its effect.

use std::error::Error;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use percent_encoding::percent_decode_str;
use reqwest::StatusCode;
use rmcp::model::{CallToolResult, ErrorCode, ErrorData};
use rmcp::service::ServiceError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use serde_json::{Value, json};
use synapse_base::files::NewFile;
use synapse_base::json::{self, Object};
use synapse_workflow::machine::ToolResult;

use super::connect::{WANTS_A_TOKEN, cause};
use super::remote::Refusal;
use crate::client::causes;
use crate::error::CallError::{self, Failed, ServerFault, Unknown};

/// The member that holds what an app said in words beside its structured result.
const TEXT: &str = "_text";
/// The member that holds the files of a result that has more than files.
const FILES: &str = "_files";
/// These codes say that the app refused the request before its tool began.
const REFUSALS: &[ErrorCode] = &[
    ErrorCode::PARSE_ERROR,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::INVALID_PARAMS,
    ErrorCode::RESOURCE_NOT_FOUND,
    ErrorCode::HEADER_MISMATCH,
    ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
    ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
    URL_ELICITATION_REQUIRED,
];
const URL_ELICITATION_REQUIRED: ErrorCode = ErrorCode(-32042);
/// A gateway stopped waiting for the server behind it, which may have gone on. The TypeScript SDK says so with -32000
/// (connection closed) and -32001 (timed out), the Python SDK with 408, and others with -32800 (cancelled).
const GAVE_UP: &[i32] = &[-32000, -32001, -32800, 408, 502, 504];

/// The messages still hold any secrets that the app repeated.
pub(crate) fn read(answer: Result<CallToolResult, ServiceError>) -> Result<ToolResult, CallError> {
    match answer {
        Ok(result) if result.is_error == Some(true) => Err(of_tool(json::plain(&content(result)))),
        Ok(result) => Ok(with_files(result)),
        Err(ServiceError::McpError(error)) => Err(of_protocol(error)),
        Err(error) => Err(of_transport(&error)),
    }
}

/// The tool says that it failed, as the SDKs do for any exception, even one that came after the effect.
/// The TypeScript SDK also reports in this way what a gateway's own client threw.
fn of_tool(message: String) -> CallError {
    let gave_up = GAVE_UP.iter().any(|code| message.starts_with(&format!("MCP error {code}:")));
    if gave_up { Unknown(message) } else { ServerFault(message) }
}

fn of_protocol(error: ErrorData) -> CallError {
    let ErrorData { code, message, data, .. } = error;
    let details = data.filter(|data| !data.is_null()).map(|data| format!(" {data}")).unwrap_or_default();
    let message = format!("It answered with error {}: {message}{details}", code.0);
    if GAVE_UP.contains(&code.0) {
        Unknown(message)
    } else if REFUSALS.contains(&code) || (400..500).contains(&code.0) {
        Failed(message)
    } else {
        ServerFault(message)
    }
}

fn of_transport(error: &ServiceError) -> CallError {
    if let Some(Refusal { status, body }) = find(error) {
        let advice = if *status == StatusCode::UNAUTHORIZED { format!(" {WANTS_A_TOKEN}") } else { String::new() };
        return CallError::of_status(*status, &format!("{body}{advice}"));
    }
    match find::<StreamableHttpError<reqwest::Error>>(error) {
        Some(StreamableHttpError::Client(inner)) if inner.is_connect() => {
            Failed(format!("It could not be reached: {}", cause(error)))
        }
        Some(StreamableHttpError::SessionExpired) => Failed("It answered 404 Not Found.".into()),
        _ => Unknown(format!("The connection to the app broke: {}", cause(error))),
    }
}

/// Whether the app no longer accepts the token. It has then done nothing.
pub(crate) fn wants_a_new_token(answer: &Result<CallToolResult, ServiceError>) -> bool {
    let refusal = answer.as_ref().err().and_then(|error| find::<Refusal>(error));
    refusal.is_some_and(|refusal| refusal.status == StatusCode::UNAUTHORIZED)
}

/// The first of an error's causes that has this type.
fn find<'e, E: Error + 'static>(error: &'e (dyn Error + 'static)) -> Option<&'e E> {
    causes(error).find_map(|cause| {
        let wrapped = cause.downcast_ref::<std::io::Error>().and_then(|error| error.get_ref()?.downcast_ref());
        wrapped.or_else(|| cause.downcast_ref())
    })
}

/// A result that is nothing but files is that file, or the list of them. Any other has them as a member.
fn with_files(mut result: CallToolResult) -> ToolResult {
    let mut files = Vec::new();
    for block in std::mem::take(&mut result.content) {
        match file_in(&json!(block)) {
            Some(file) => files.push(file),
            None => result.content.push(block),
        }
    }
    let said = content(result);
    let mut values: Vec<Value> = files.iter().map(|new| new.file.clone().into()).collect();
    let value = match said {
        said if values.is_empty() => said,
        Value::String(text) if text.trim().is_empty() && values.len() == 1 => values.remove(0),
        Value::String(text) if text.trim().is_empty() => values.into(),
        Value::String(text) => json!({TEXT: text, FILES: values}),
        structure => with_member(structure, FILES, values.into()),
    };
    ToolResult { files, ..value.into() }
}

/// Reads an image, a sound or a resource that has bytes.
fn file_in(block: &Value) -> Option<NewFile> {
    let resource = &block["resource"];
    let (name, holder, coded) = match resource["blob"].as_str() {
        Some(coded) => (json::text(&resource["uri"]).split(['?', '#']).next()?, resource, coded),
        None => (json::text(&block["type"]), block, block["data"].as_str()?),
    };
    let bytes = STANDARD_PAD_INDIFFERENT.decode(coded.replace(['\r', '\n'], "")).ok()?;
    Some(NewFile::new(&percent_decode_str(name).decode_utf8_lossy(), json::text(&holder["mimeType"]), bytes.into()))
}

/// Returns the result's structure, with any text that says more. Without a structure it returns the text, parsed if it
/// is JSON.
fn content(result: CallToolResult) -> Value {
    let mut texts: Vec<_> = result.content.iter().map(|block| text_of(&json!(block))).collect();
    let Some(structure) = result.structured_content.filter(|structure| !structure.is_null()) else {
        let text = texts.join("\n");
        let parsed = json::parse(&text).ok().filter(|value: &Value| value.is_object() || value.is_array());
        return parsed.unwrap_or_else(|| text.into());
    };
    drop_repeats(&mut texts, &structure);
    if texts.is_empty() {
        return structure;
    }
    with_member(structure, TEXT, texts.join("\n").into())
}

/// The member gets a longer name if the app has used `name` itself.
fn with_member(structure: Value, name: &str, member: Value) -> Value {
    let mut both = match structure {
        Value::Object(members) => members,
        other => Object::from_iter([("result".into(), other)]),
    };
    let mut name = name.to_owned();
    while both.contains_key(&name) {
        name.insert(0, '_');
    }
    both.insert(name, member);
    both.into()
}

/// The bytes in an error are named, and not passed on.
fn text_of(block: &Value) -> String {
    let resource = &block["resource"];
    if let Some(text) = block["text"].as_str().or(resource["text"].as_str()) {
        return text.into();
    }
    match (block["uri"].as_str(), resource["uri"].as_str()) {
        (Some(link), _) => format!("[link: {link}]"),
        (_, Some(file)) => format!("[file {file}, not shown]"),
        _ => format!("[{}, not shown]", json::plain(&block["type"])),
    }
}

/// MCP asks a tool to repeat its structure as text. FastMCP wraps a result that is no object in one, as its only
/// member, and gives each item of a list a text of its own.
fn drop_repeats(texts: &mut Vec<String>, structure: &Value) {
    let says =
        |text: &str, value: &Value| value == text || json::parse(text).is_ok_and(|said| json::same(&said, value));
    let only_member = structure.as_object().filter(|members| members.len() == 1).and_then(|one| one.values().next());
    let inner = only_member.unwrap_or(structure);
    let items = inner.as_array().filter(|items| items.len() == texts.len());
    if items.is_some_and(|items| texts.iter().zip(items).all(|(text, item)| says(text, item))) {
        texts.clear();
    }
    texts.retain(|text| !text.trim().is_empty() && !says(text, structure) && !says(text, inner));
}
