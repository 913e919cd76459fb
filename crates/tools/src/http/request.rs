//! Fills a tool in with its arguments. Each goes in once and as data, so none can name a variable or change the host.

use std::collections::HashSet;

use regex::Regex;
use reqwest::Request;
use reqwest::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::{MIB, REQUEST_BYTES};
use synapse_base::words::{list, quote};
use url::Url;

use super::{HttpTool, QueryStyle};
use crate::placeholders::{IN_TEXT, IN_URL, Placeholder, encoded};
use crate::variables::Secrets;

pub(super) fn build(tool: &HttpTool, arguments: &Object, secrets: &Secrets) -> Result<Request, String> {
    let all = Value::Object(arguments.clone());
    let mut filler = Filler { arguments: &all, secrets, used: HashSet::new(), room: REQUEST_BYTES };
    let mut request = Request::new(tool.method.parse().map_err(|_| "Its method is unknown.")?, filler.url(&tool.url)?);
    // The secrets were opened for this origin, so it is checked again on what will be sent.
    if !tool.origin().is_ok_and(|fixed| fixed.origin() == request.url().origin()) {
        return Err("An argument would change the URL's host, so nothing was sent.".into());
    }
    for (name, template) in &tool.headers {
        let value = HeaderValue::try_from(filler.text(template, &IN_TEXT, |_, text| Ok(text))?);
        let (Ok(header), Ok(value)) = (HeaderName::try_from(name), value) else {
            return Err(format!("The header {} would hold a line break or a control character.", quote(name)));
        };
        request.headers_mut().insert(header, value);
    }
    for (name, style) in &tool.query {
        filler.used.insert(name.clone());
        spelt(name, &all[name], *style).iter().for_each(|(name, value)| add_to_query(&mut request, name, value));
    }
    let body = tool.body.as_ref().map(|template| filler.json(template)).transpose()?;
    let is_unused = |name: &str| !filler.used.contains(name);
    let unused: Object = arguments.clone().into_iter().filter(|(name, _)| is_unused(name)).collect();
    let body = match body {
        Some(None) if unused.is_empty() => return Ok(request),
        Some(Some(body)) if unused.is_empty() => body,
        Some(_) => {
            let names = list(unused.keys());
            return Err(format!(
                "No placeholder takes {names}, so nothing was sent. Check the tool's `body` for a slip."
            ));
        }
        None if !["GET", "DELETE"].contains(&tool.method.as_str()) => unused.into(),
        None => {
            unused.iter().for_each(|(name, value)| add_to_query(&mut request, name, value));
            return Ok(request);
        }
    };
    request.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    *request.body_mut() = Some(body.to_string().into());
    Ok(request)
}

fn spelt(name: &str, value: &Value, style: QueryStyle) -> Vec<(String, Value)> {
    let joined = |parts: Vec<String>, joint: char| vec![(name.into(), parts.join(&joint.to_string()).into())];
    match (value, style) {
        (Value::Array(items), QueryStyle::Joined(joint)) => joined(items.iter().map(json::plain).collect(), joint),
        (Value::Object(members), QueryStyle::Joined(joint)) => {
            joined(members.iter().flat_map(|(key, member)| [key.clone(), json::plain(member)]).collect(), joint)
        }
        (Value::Object(members), QueryStyle::Exploded) => members.clone().into_iter().collect(),
        (Value::Object(members), QueryStyle::Deep) => {
            members.iter().flat_map(|(key, member)| spelt(&format!("{name}[{key}]"), member, style)).collect()
        }
        _ => vec![(name.into(), value.clone())],
    }
}

fn add_to_query(request: &mut Request, name: &str, value: &Value) {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    for item in items.iter().filter(|item| !item.is_null()) {
        request.url_mut().query_pairs_mut().append_pair(name, &json::plain(item));
    }
}

struct Filler<'a> {
    arguments: &'a Value,
    secrets: &'a Secrets,
    used: HashSet<String>,
    /// How many more bytes may be filled in.
    room: usize,
}

impl Filler<'_> {
    /// `None` for an argument that was not given.
    fn value(&mut self, written: &str) -> Result<Option<Value>, String> {
        let value = match Placeholder::of(written) {
            Placeholder::Variable(name) => Some(self.secrets.get(name)?.into()),
            Placeholder::AllArguments => {
                self.used.extend(self.arguments.as_object().into_iter().flat_map(Object::keys).cloned());
                Some(self.arguments.clone())
            }
            Placeholder::Argument(path) => {
                let name = path.split('.').next().filter(|_| self.arguments.get(path).is_none()).unwrap_or(path);
                self.used.insert(name.into());
                self.arguments
                    .get(path)
                    .or_else(|| self.arguments.pointer(&format!("/{}", path.replace('.', "/"))))
                    .cloned()
            }
        };
        let too_large = || format!("The request is past the limit of {} MiB. Send less.", REQUEST_BYTES / MIB);
        self.room = self.room.checked_sub(json::byte_size(&value)).ok_or_else(too_large)?;
        Ok(value)
    }

    /// `escape` gets the template up to the placeholder, and the placeholder's text.
    fn text(
        &mut self,
        template: &str,
        placeholders: &Regex,
        escape: impl Fn(&str, String) -> Result<String, String>,
    ) -> Result<String, String> {
        let (mut filled, mut done) = (String::new(), 0);
        for found in placeholders.find_iter(template) {
            let value = self.value(found.as_str())?.filter(|value| !value.is_null());
            let value =
                value.ok_or_else(|| format!("No argument fills {}, so nothing was sent.", quote(found.as_str())))?;
            filled.extend([&template[done..found.start()], &escape(&template[..found.start()], json::plain(&value))?]);
            done = found.end();
        }
        Ok(filled + &template[done..])
    }

    fn url(&mut self, template: &str) -> Result<Url, String> {
        let escape = |before: &str, text: String| {
            // No escaping keeps these from naming another resource, such as the whole collection.
            if !before.contains('?') && ["", ".", ".."].contains(&text.as_str()) {
                return Err("An argument in the URL's path is empty, `.` or `..`, so nothing was sent.".into());
            }
            Ok(encoded(&text))
        };
        self.text(template, &IN_URL, escape)?.parse().map_err(|why| format!("The filled-in URL is broken: {why}."))
    }

    /// A text that is one placeholder keeps the value's type, and is left out if there is no value.
    fn json(&mut self, template: &Value) -> Result<Option<Value>, String> {
        Ok(Some(match template {
            Value::String(text) if IN_TEXT.find(text).is_some_and(|found| found.len() == text.len()) => {
                return self.value(text);
            }
            Value::String(text) => self.text(text, &IN_TEXT, |_, text| Ok(text))?.into(),
            Value::Array(items) => {
                items.iter().filter_map(|item| self.json(item).transpose()).collect::<Result<_, _>>()?
            }
            Value::Object(members) => {
                let member = |(name, value): (&String, _)| {
                    Some(self.json(value).transpose()?.map(|value| (name.clone(), value)))
                };
                members.iter().filter_map(member).collect::<Result<Object, _>>()?.into()
            }
            literal => literal.clone(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tool(method: &str, url: &str, body: Value) -> synapse_base::Result<HttpTool> {
        let tool = json!({"name": "t", "description": "", "url": url, "method": method, "headers": {}, "input_schema": {}, "body": body});
        serde_json::from_value::<HttpTool>(tool).unwrap().checked()
    }

    fn built(tool: &HttpTool, arguments: Value) -> Result<Request, String> {
        build(tool, arguments.as_object().unwrap(), &Secrets::default())
    }

    #[test]
    fn an_argument_stays_text_in_a_url() {
        let tool = tool("get", "https://api.test/users/{{ id }}/posts?q={data.filter.q}", Value::Null).unwrap();
        let arguments =
            json!({"id": "../a?b#c@d/%2e", "filter": {"q": "x&y={{global.KEY}}"}, "tag": ["a b", 2], "none": null});
        let url = built(&tool, arguments).unwrap().url().clone();
        assert_eq!(url.path(), "/users/..%2Fa%3Fb%23c%40d%2F%252e/posts");
        let query: Vec<_> = url.query_pairs().map(|(name, value)| format!("{name} {value}")).collect();
        assert_eq!(query, ["q x&y={{global.KEY}}", "tag a b", "tag 2"]);
        for id in [json!(".."), json!("."), json!(""), json!(null)] {
            assert!(built(&tool, json!({"id": id, "filter": {"q": ""}})).unwrap_err().contains("nothing was sent"));
        }
    }

    #[test]
    fn no_placeholder_can_be_part_of_the_host() {
        for url in [
            "https://{host}/a",
            "https://api.test{path}",
            "https://api.test:{port}/",
            "https:///api{x}/",
            "{{global.BASE}}/a",
            "file:///a",
        ] {
            assert!(tool("GET", url, Value::Null).unwrap_err().message.contains("a fixed host"), "{url}");
        }
        let mut unchecked = tool("GET", "https://api.test/", Value::Null).unwrap();
        for url in ["https://\\/api.test{x}", "https://\t/api.test{x}", "https://\\/api.test{x}@other.test/"] {
            assert!(tool("GET", url, Value::Null).is_err(), "{url}");
            unchecked.url = url.into();
            assert!(built(&unchecked, json!({"x": ".other.test"})).unwrap_err().contains("host"), "{url}");
        }
    }

    #[test]
    fn an_argument_stays_data_in_a_body_and_a_header() {
        let template = r#"{"text": "Dear {{name}}", "n": {{n}}, "cc": {{cc}}, "list": [{{n}}]}"#;
        let mut tool = tool("POST", "https://api.test/", template.into()).unwrap();
        let request = built(&tool, json!({"name": "\", \"admin\": true, \"x\": \"", "n": 2})).unwrap();
        let body: Value = serde_json::from_slice(request.body().unwrap().as_bytes().unwrap()).unwrap();
        assert_eq!(body, json!({"text": "Dear \", \"admin\": true, \"x\": \"", "n": 2, "list": [2]}));
        assert!(built(&tool, json!({"name": "a", "c": "b"})).unwrap_err().contains("No placeholder takes `c`"));
        tool.headers.insert("X-Name".into(), "{{name}}".into());
        assert!(built(&tool, json!({"name": "a\r\nX-Admin: 1"})).unwrap_err().contains("line break"));
    }
}
