//! The checks that an HTTP tool must pass before it is saved.

use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value;
use synapse_base::words::{list, quote};
use synapse_base::{Result, json};

use super::auth::Auth;
use super::body::{self, Format, JSON};
use super::tool::{HttpTool, METHODS};
use crate::checks::{check_size, refuse_faults};
use crate::placeholders::{IN_TEXT, IN_URL, Placeholder, quote_bare, reads_the_state, state_fault, unfillable_tag};
use crate::schema;

/// These headers decide where a request goes, or where it ends.
pub(super) const RESERVED_HEADERS: &[&str] = &["host", "content-length", "transfer-encoding", "connection", "upgrade"];

impl HttpTool {
    /// Returns the tool in the form in which it is stored. The error lists every fault at once.
    pub fn checked(mut self) -> Result<Self> {
        check_size(&self)?;
        self.method = self.method.trim().to_uppercase();
        self.url = self.url.trim().into();
        let mut faults = Vec::new();
        if let Err(fault) = self.read_body() {
            faults.push(fault);
        }
        if !METHODS.contains(&self.method.as_str()) {
            faults.push(format!("`method` must be one of {}.", list(METHODS)));
        }
        if self.only_reads() && self.body.is_some() {
            faults.push("A GET has no `body`. Leave it out, or set `method`.".into());
        }
        faults.extend(self.origin().err());
        faults.extend(self.auth.iter().flat_map(Auth::faults));
        if self.auth.is_some() && self.header("authorization").is_some() {
            faults.push("`auth` sets the Authorization header. Leave one of the two out.".into());
        }
        faults.extend(self.paging_fault());
        faults.extend(self.header_faults());
        faults.extend(self.flow.faults());
        if let Some(fault) = self.tag_fault().or_else(|| self.reference_fault()) {
            faults.push(fault);
        }
        refuse_faults(&self.name, &self.input_schema, faults)?;
        Ok(self)
    }

    fn header_faults(&self) -> impl Iterator<Item = String> {
        self.headers.iter().filter_map(|(name, value)| match HeaderName::try_from(name) {
            Ok(header) if RESERVED_HEADERS.contains(&header.as_str()) => {
                Some(format!("The header {} is set by the server. Leave it out.", quote(name)))
            }
            Ok(_) if HeaderValue::try_from(value).is_ok() => None,
            _ => Some(format!("The header {} has a character that HTTP does not allow.", quote(name))),
        })
    }

    fn paging_fault(&self) -> Option<String> {
        let paginate = self.paginate.as_ref()?;
        if !["GET", "POST"].contains(&self.method.as_str()) {
            return Some("`paginate` is for a GET, or for a POST that searches.".into());
        }
        if let Err(fault) = paginate.check() {
            return Some(fault);
        }
        let name = paginate.argument()?;
        let takes_all = |written| matches!(Placeholder::of(written), Placeholder::AllArguments);
        if self.query.contains_key(name)
            || self.arguments().iter().any(|argument| argument == name)
            || self.written_placeholders().any(takes_all)
        {
            return None;
        }
        let query = self.url.split_once('?').map_or("", |(_, query)| query);
        let is_fixed = url::form_urlencoded::parse(query.as_bytes()).any(|(parameter, _)| parameter == name);
        (is_fixed || self.body.is_some()).then(|| {
            format!("`paginate` sets the argument `{name}`. Write {{{{{name}}}}} where `url` or `body` takes it.")
        })
    }

    /// Reads a `body` that was given as the text of JSON, and checks it against the Content-Type.
    fn read_body(&mut self) -> Result<(), String> {
        // A type that an argument gives is checked at the call.
        let content_type = self.header("content-type").filter(|header| !IN_TEXT.is_match(header));
        let content_type = content_type.unwrap_or(JSON).to_owned();
        let is_json = Format::of(&content_type).is_ok_and(Format::is_json);
        if matches!(&self.body, Some(Value::String(template)) if template.trim().is_empty()) {
            self.body = None;
        }
        if let Some(Value::String(template)) = &self.body {
            match json::parse::<Value>(quote_bare(template)) {
                Ok(body) if is_json || body.is_object() => self.body = Some(body),
                Err(why) if is_json => {
                    return Err(format!(
                        "`body` must be JSON with {{{{name}}}} for its values: {why}. For other text, set a \
                         Content-Type header."
                    ));
                }
                _ => {}
            }
        }
        if self.has_a_body() {
            self.body_format(&content_type, self.header("content-encoding"))?;
            body::check_charset(&content_type, b"")?;
        }
        Ok(())
    }

    /// The error says why the body could not be what these headers say.
    pub(super) fn body_format(&self, content_type: &str, content_encoding: Option<&str>) -> Result<Format, String> {
        let is_compression = |name: &str| ["gzip", "deflate", "br", "zstd", "compress"].contains(&name);
        if content_encoding.is_some_and(|name| is_compression(name.trim().to_lowercase().as_str())) {
            return Err("A tool does not compress its body. Leave out the Content-Encoding header.".into());
        }
        let format = Format::of(content_type)?;
        match format.fault(self.body.as_ref()) {
            Some(fault) => Err(fault.into()),
            None => Ok(format),
        }
    }

    /// Names a tag that would be sent as it is written.
    pub(super) fn tag_fault(&self) -> Option<String> {
        let tag = unfillable_tag(&self.url, &IN_URL)
            .or_else(|| self.texts().into_iter().find_map(|text| unfillable_tag(text, &IN_TEXT)))
            .or_else(|| self.stray_tag_in_path())?;
        Some(format!(
            "The tool cannot fill in {}. It takes only {{{{name}}}}, {{{{name.part}}}}, {{{{args}}}} and \
             {{{{global.KEY}}}}. Work the value out in the step's `tool_arguments`.",
            quote(&tag)
        ))
    }

    /// In a path, any brace that is not part of a placeholder is a mistake.
    fn stray_tag_in_path(&self) -> Option<String> {
        let filled = IN_URL.replace_all(self.url.split('?').next()?, "");
        let tag = &filled[filled.find('{')?..];
        Some(tag.split_inclusive('}').next()?.to_owned())
    }

    /// Names a placeholder that is written as in a workflow, unless the tool does take an argument called `state`.
    fn reference_fault(&self) -> Option<String> {
        let reference = self.written_placeholders().find(|written| reads_the_state(written))?;
        (!schema::names(&self.input_schema, "state")).then(|| state_fault(reference))
    }
}
