//! HTTP tools from an OpenAPI 3 or Swagger 2 document, one for each operation.

mod schemas;
mod yaml;

use indexmap::IndexMap;
use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::json::items;
use synapse_base::words::{list, prefix, quote, shorten};
use synapse_base::{Code, Error, Result, refuse};

use super::{HttpTool, METHODS, QueryStyle};
use crate::placeholders::{IN_URL, encoded};
use schemas::{Inliner, resolved};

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

/// The tools, and why any operation was left out.
pub fn read(text: &str, options: &Options) -> Result<(Vec<HttpTool>, Vec<String>)> {
    let document = parse(text.trim_start_matches('\u{feff}'))?;
    let base_url = base_url(&document, options)?;
    let paths =
        document["paths"].as_object().into_iter().flatten().map(|(path, item)| (path, resolved(&document, item)));
    let all = paths
        .flat_map(|(path, item)| METHODS.iter().map(move |method| (path, item, *method, &item[method.to_lowercase()])));
    let all: Vec<_> = all.filter(|(.., operation)| operation.is_object()).collect();
    let is_wanted = |operation: &Value| {
        let mut labels = items(&operation["tags"]).chain([&operation["operationId"]]).filter_map(Value::as_str);
        options.only.is_empty()
            || labels.any(|label| options.only.iter().any(|wanted| wanted.eq_ignore_ascii_case(label)))
    };
    let wanted: Vec<_> = all.iter().filter(|(.., operation)| is_wanted(operation)).collect();
    if !(1..=MOST_OPERATIONS).contains(&wanted.len()) {
        let tags: indexmap::IndexSet<_> =
            all.iter().flat_map(|(.., operation)| items(&operation["tags"])).filter_map(Value::as_str).collect();
        refuse!(
            InvalidArguments,
            "{} of the document's {} operations were picked, and an import takes 1 to {MOST_OPERATIONS}. Pick with `tags`, by operationId or among: {}.",
            wanted.len(),
            all.len(),
            list(tags)
        );
    }
    let elsewhere =
        document["paths"].as_object().into_iter().flatten().filter(|(_, item)| resolved(&document, item).is_null());
    let mut warnings: Vec<_> =
        elsewhere.take(MOST_OPERATIONS).map(|(path, _)| format!("{} was left out. {ELSEWHERE}", quote(path))).collect();
    let mut tools = Vec::<HttpTool>::new();
    for &(path, item, method, operation) in wanted {
        let id =
            operation["operationId"].as_str().map_or_else(|| format!("{} {path}", method.to_lowercase()), String::from);
        let said: Vec<_> = ["summary", "description"].iter().filter_map(|key| operation[key].as_str()).collect();
        let tool = HttpTool {
            name: unused_name(&format!("{} {id}", options.name_prefix.trim_end_matches('_')), &tools),
            description: if said.is_empty() {
                format!("{method} {path}")
            } else {
                shorten(&said.join("\n"), DESCRIPTION_CHARS)
            },
            url: format!("{base_url}{path}"),
            method: method.into(),
            headers: options.headers.clone(),
            ..HttpTool::default()
        };
        let mut draft = Draft {
            document: &document,
            inliner: Inliner::new(&document),
            tool,
            properties: Object::new(),
            required: Vec::new(),
        };
        if options.headers.is_empty() {
            draft.add_security(operation, &options.name_prefix);
        }
        match draft.with_arguments(item, operation).and_then(|tool| tool.checked().map_err(|error| error.message)) {
            Ok(tool) => tools.push(tool),
            Err(why) => warnings.push(format!("{method} {} was left out. {why}", quote(path))),
        }
    }
    if tools.is_empty() {
        refuse!(InvalidArguments, "Nothing was imported. {}", warnings[0]);
    }
    Ok((tools, warnings))
}

fn parse(text: &str) -> Result<Value> {
    let parsed = if text.trim_start().starts_with('{') {
        serde_json::from_str(text).map_err(|why| why.to_string())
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

fn base_url(document: &Value, options: &Options) -> Result<String> {
    let server = &document["servers"][0];
    let default_of = |found: &regex::Captures<'_>| {
        shorten(&synapse_base::json::plain(&server["variables"][found[0].trim_matches(['{', '}'])]["default"]), 200)
    };
    let of_swagger = document["host"].as_str().map(|host| {
        let is_plain =
            items(&document["schemes"]).next().is_some() && items(&document["schemes"]).all(|scheme| scheme != "https");
        format!(
            "{}://{host}{}",
            if is_plain { "http" } else { "https" },
            document["basePath"].as_str().unwrap_or_default()
        )
    });
    let stated =
        server["url"].as_str().map(|url| IN_URL.replace_all(prefix(url, 2_000), default_of).into()).or(of_swagger);
    match options.base_url.clone().or(stated) {
        Some(url) if url.contains("://") => Ok(url.trim().trim_end_matches('/').into()),
        relative => {
            let path = relative.filter(|path| path.starts_with('/')).unwrap_or_default();
            refuse!(
                InvalidArguments,
                "The document names no host. Give `base_url`, such as https://api.example.com{}.",
                shorten(&path, 100)
            )
        }
    }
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

struct Draft<'d> {
    document: &'d Value,
    inliner: Inliner<'d>,
    tool: HttpTool,
    properties: Object,
    required: Vec<String>,
}

impl<'d> Draft<'d> {
    /// The first way in that the operation takes, from variables named after the API.
    fn add_security(&mut self, operation: &Value, prefix: &str) {
        let security = operation.get("security").unwrap_or(&self.document["security"]);
        let owner = if prefix.is_empty() { self.document["info"]["title"].as_str().unwrap_or("API") } else { prefix };
        let owner: String = words(owner).trim_end_matches('_').chars().take(24).collect();
        for name in security[0].as_object().into_iter().flat_map(Object::keys) {
            let scheme = self.document["components"]["securitySchemes"]
                .get(name)
                .unwrap_or(&self.document["securityDefinitions"][name]);
            let text = |key: &str| resolved(self.document, scheme)[key].as_str().unwrap_or_default();
            let variable: String =
                words(&format!("{owner} {name}")).replace('-', "_").to_uppercase().chars().take(64).collect();
            let (value, tool) = (format!("{{{{global.{variable}}}}}"), &mut self.tool);
            let (header, value) = match (text("type"), text("in"), text("scheme").to_lowercase().as_str()) {
                ("apiKey", "query", _) => {
                    let joint = if tool.url.contains('?') { '&' } else { '?' };
                    tool.url += &format!("{joint}{}={value}", encoded(text("name")));
                    continue;
                }
                ("apiKey", "cookie", _) => ("Cookie", format!("{}={value}", text("name"))),
                ("apiKey", ..) => (text("name"), value),
                ("basic", ..) | (.., "basic") => ("Authorization", format!("Basic {value}")),
                _ => ("Authorization", format!("Bearer {value}")),
            };
            tool.headers.insert(header.into(), value);
        }
    }

    fn with_arguments(mut self, item: &'d Value, operation: &'d Value) -> Result<HttpTool, String> {
        let listed =
            items(&item["parameters"]).chain(items(&operation["parameters"])).map(|one| resolved(self.document, one));
        // The operation's own come last, and so replace the path's.
        let parameters: IndexMap<_, _> = listed.map(|one| ((one["in"].as_str(), one["name"].as_str()), one)).collect();
        let mut body = None;
        for (place, parameter) in parameters {
            let is_required = parameter["required"] == true;
            let (Some(place), Some(name)) = place else {
                return Err(ELSEWHERE.into());
            };
            let is_set = self.tool.headers.keys().any(|header| header.eq_ignore_ascii_case(name));
            match place {
                "path" => {
                    self.tool.url = self.tool.url.replace(&format!("{{{name}}}"), &format!("{{{{args.{name}}}}}"))
                }
                "query" => _ = self.tool.query.insert(name.into(), query_style(parameter)),
                "header" if is_required && !is_set => {
                    _ = self.tool.headers.insert(name.into(), format!("{{{{args.{name}}}}}"))
                }
                "body" => {
                    body = Some((&parameter["schema"], is_required));
                    continue;
                }
                "formData" => return Err(NOT_JSON.into()),
                _ => continue,
            }
            let mut schema = self.inliner.inline(parameter.get("schema").unwrap_or(parameter));
            if let Some(description) = parameter["description"].as_str() {
                schema["description"] = shorten(description, DESCRIPTION_CHARS).into();
            }
            self.properties.insert(name.into(), schema);
            self.required.extend((is_required || place == "path").then(|| name.into()));
        }
        let request_body = resolved(self.document, &operation["requestBody"]);
        if let Some(content) = request_body["content"].as_object() {
            let (kind, content) =
                content.iter().find(|(kind, _)| kind.contains("json") || *kind == "*/*").ok_or(NOT_JSON)?;
            if kind.contains("+json") && !kind.contains('*') {
                self.tool.headers.insert("Content-Type".into(), kind.clone());
            }
            body = Some((&content["schema"], request_body["required"] == true));
        }
        if let Some((schema, is_required)) = body {
            self.add_body(schema, is_required);
        }
        if self.inliner.lacks_a_part || request_body.is_null() != operation["requestBody"].is_null() {
            return Err(ELSEWHERE.into());
        }
        // A document may leave out a parameter that its path has.
        let undeclared = self.tool.arguments().into_iter().filter(|name| !self.properties.contains_key(name));
        self.required.extend(undeclared);
        let Self { mut tool, properties, required, .. } = self;
        tool.input_schema.extend([("type".into(), "object".into()), ("properties".into(), properties.into())]);
        tool.input_schema.extend((!required.is_empty()).then(|| ("required".into(), json!(required))));
        Ok(tool)
    }

    /// An object's members become arguments beside the parameters, where that is clear. Else the body is one argument.
    fn add_body(&mut self, schema: &'d Value, is_required: bool) {
        let schema = self.inliner.inline(schema);
        let is_plain =
            ["oneOf", "anyOf", "allOf"].iter().all(|key| schema.get(key).is_none()) && self.tool.method != "DELETE";
        match schema["properties"]
            .as_object()
            .filter(|members| is_plain && members.keys().all(|name| !self.properties.contains_key(name)))
        {
            Some(members) => {
                self.properties.extend(members.clone());
                self.required.extend(items(&schema["required"]).filter_map(Value::as_str).map(String::from));
            }
            None => {
                self.tool.body = Some("{{request_body}}".into());
                self.properties.insert("request_body".into(), schema);
                self.required.extend(is_required.then(|| "request_body".into()));
            }
        }
    }
}

fn query_style(parameter: &Value) -> QueryStyle {
    // Swagger has a parameter's type beside its name, and joins a list unless told not to.
    let of_swagger = parameter.get("type").map(|_| parameter["collectionFormat"].as_str().unwrap_or("csv"));
    match of_swagger.or(parameter["style"].as_str()) {
        Some("deepObject") => QueryStyle::Deep,
        _ if parameter["explode"] == true => QueryStyle::Exploded,
        Some("ssv" | "spaceDelimited") => QueryStyle::Joined(' '),
        Some("pipes" | "pipeDelimited") => QueryStyle::Joined('|'),
        Some("tsv") => QueryStyle::Joined('\t'),
        style if style == Some("csv") || parameter["explode"] == false => QueryStyle::Joined(','),
        _ => QueryStyle::Exploded,
    }
}

const ELSEWHERE: &str = "It refers to something that is not in this document. Bundle the files into one.";
const NOT_JSON: &str = "Its body is not JSON, which is all that a tool sends.";
