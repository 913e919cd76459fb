//! A delivery's body, read as a run's message and as fields.

mod form;
mod xml;

use std::borrow::Cow;

use serde_json::Value;
use synapse_base::files::NewFile;
use synapse_base::json::{self, Object};
use synapse_base::limits::{JSON_DEPTH, MIB, REQUEST_BYTES};
use synapse_base::media::MediaType;
use synapse_base::{Code, Error, Result, refuse};
use synapse_workflow::Program;
use synapse_workflow::format::state_schema::Type;

use self::form::Form;
use super::messages::Request;

/// Slack and GitHub may send their JSON as this one field of a form.
const JSON_FIELD: &str = "payload";

pub(super) struct Payload {
    /// The body as text. For a form, it is the fields as JSON.
    pub(super) message: String,
    /// This is null for a body that is only text.
    pub(super) fields: Value,
    /// The bytes of the files among the fields.
    pub(super) files: Vec<NewFile>,
    kind: Kind,
}

enum Kind {
    Text,
    Json,
    JsonInAForm,
    Form,
    /// The body is one file, and the fields are its value.
    File,
    /// The fields are what is inside the root element.
    Xml {
        root: String,
    },
}

impl Payload {
    pub(super) async fn read(request: &Request, reads_only_json: bool) -> Result<Self> {
        let content_type = request.header("content-type").unwrap_or_default();
        let mut media = MediaType::of(content_type);
        media.charset = media.charset.or_else(|| xml::declared_charset(&request.body));
        let text = if request.body.len() <= REQUEST_BYTES { media.text(&request.body) } else { None };
        // The type is often wrong about JSON: `curl -d` calls it a form, and others call it text.
        if let Some(payload) = text.as_deref().and_then(|text| Self::of_json(text, Kind::Json)) {
            return Ok(payload);
        }
        if !reads_only_json && let Some(form) = Form::read(content_type, &media, &request.body).await? {
            return Ok(Self::of_form(form));
        }
        let Some(text) = text else { return Ok(Self::of_file(request).await) };
        let is_xml = !reads_only_json && (media.is_xml() || text.starts_with("<?xml"));
        Ok(match is_xml.then(|| xml::read(&text)).flatten() {
            Some((root, fields)) => Self::new(text.into(), fields, Kind::Xml { root }),
            None => Self::new(text.into(), Value::Null, Kind::Text),
        })
    }

    /// Python may read the message as JSON again, and cannot take half a character.
    fn of_json(text: &str, kind: Kind) -> Option<Self> {
        let whole = json::without_half_characters(text.as_bytes());
        let fields = serde_json::from_slice(&whole).ok()?;
        let message = match whole {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(corrected) => String::from_utf8(corrected).ok()?,
        };
        Some(Self::new(message, fields, kind))
    }

    fn of_form(form: Form) -> Self {
        if form.fields.len() == 1
            && let Some(Value::String(text)) = form.fields.get(JSON_FIELD)
            && let Some(payload) = Self::of_json(text, Kind::JsonInAForm).filter(|payload| payload.fields.is_object())
        {
            return payload;
        }
        Self { files: form.files, ..Self::new(json::to_text(&form.fields), form.fields.into(), Kind::Form) }
    }

    async fn of_file(request: &Request) -> Self {
        let name = request.query("name").unwrap_or_default();
        let content_type = request.header("content-type").unwrap_or_default();
        let new = synapse_tasks::compute(|| NewFile::new(&name, content_type, request.body.clone())).await;
        let payload = Self::new(json::to_text(&new.file), new.file.clone().into(), Kind::File);
        Self { files: vec![new], ..payload }
    }

    fn new(message: String, fields: Value, kind: Kind) -> Self {
        Self { message, fields, files: Vec::new(), kind }
    }

    pub(super) fn came_as_a_form(&self) -> bool {
        matches!(self.kind, Kind::Form | Kind::JsonInAForm)
    }

    /// Follows a path such as `data.items[0].id`. In XML it may start with the root element or below it.
    pub(super) fn at(&self, path: &str) -> Option<&Value> {
        let path = path.strip_prefix("$.").unwrap_or(path);
        let below_the_root = || match &self.kind {
            Kind::Xml { root } => follow(&self.fields, path.strip_prefix(root.as_str())?.strip_prefix('.')?),
            Kind::Text | Kind::Json | Kind::JsonInAForm | Kind::Form | Kind::File => None,
        };
        self.fields.get(path).or_else(|| follow(&self.fields, path)).or_else(below_the_root)
    }

    /// Only the workflow's inputs are taken, so that a sender cannot set what a step should set.
    pub(super) async fn take_inputs(&mut self, request: &Request, program: &Program) -> Result<Object> {
        let file_input = program.inputs().find(|(_, entry)| entry.kind == Some(Type::File));
        if matches!(self.kind, Kind::Text) && !request.body.is_empty() && file_input.is_some() {
            self.files = Self::of_file(request).await.files;
        }
        match (&self.kind, file_input, self.files.first()) {
            (Kind::Text | Kind::File, Some((key, _)), Some(new)) => {
                return Ok(Object::from_iter([(key.into(), new.file.clone().into())]));
            }
            (Kind::File, None, _) if request.body.len() > REQUEST_BYTES => return Err(too_much_text()),
            (Kind::File, None, _) => refuse!(
                BadRequest,
                "The body is not text, and the workflow has no input of type file. Send JSON, a form, XML or text, in \
                 UTF-8 or the charset that its Content-Type names."
            ),
            _ => {}
        }
        let has_only_text = matches!(self.kind, Kind::Form | Kind::Xml { .. });
        let mut inputs = Object::new();
        for (key, entry) in program.inputs() {
            let Some(value) = self.fields.get_mut(key).map(Value::take) else { continue };
            if json::deeper_than(&value, JSON_DEPTH) {
                refuse!(LimitExceeded, "The JSON nests deeper than the limit of {JSON_DEPTH} levels. Flatten it.");
            }
            inputs.insert(key.into(), if has_only_text { as_meant_for(entry.kind, value) } else { value });
        }
        Ok(inputs)
    }

    /// Returns all of it, as the data of an event.
    pub(super) fn take_data(&mut self) -> Value {
        if self.fields.is_null() { std::mem::take(&mut self.message).into() } else { self.fields.take() }
    }
}

fn too_much_text() -> Error {
    let limit = REQUEST_BYTES / MIB;
    Error::new(
        Code::LimitExceeded,
        format!("The request is past the limit of {limit} MiB for all but a file. Send less."),
    )
}

fn follow<'v>(value: &'v Value, path: &str) -> Option<&'v Value> {
    let mut steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
    steps.try_fold(value, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        other => other.get(step.trim_matches(['"', '\''])),
    })
}

/// A form and XML have no way to write null, or a list of one item.
fn as_meant_for(wanted: Option<Type>, value: Value) -> Value {
    match (wanted, value) {
        (None | Some(Type::Str), value) => value,
        (_, value) if value == "" => Value::Null,
        (Some(Type::List), value) if !value.is_array() && !json::text(&value).starts_with('[') => vec![value].into(),
        (_, value) => value,
    }
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    const FORM: &str = "application/x-www-form-urlencoded";

    fn read(content_type: &str, body: impl AsRef<[u8]>) -> Result<Payload> {
        block_on(Payload::read(&Request::post(&[("content-type", content_type)], body), false))
    }

    #[test]
    fn a_form_becomes_its_fields() {
        for (body, fields) in [
            ("a=1&b=x+%26+y&flag&a=2", json!({"a": ["1", "2"], "b": "x & y", "flag": ""})),
            (
                "data[email]=a&data%5Bmerges%5D%5BN%5D=b&tags[]=c",
                json!({"data": {"email": "a", "merges": {"N": "b"}}, "tags": ["c"]}),
            ),
            ("a=1&a[b]=2&c[=3", json!({"a": "1", "a[b]": "2", "c[": "3"})),
            ("name=Caf%E9&charset=windows-1252", json!({"name": "Café", "charset": "windows-1252"})),
            ("payload=%7B%22n%22%3A1%7D", json!({"n": 1})),
            ("payload=7", json!({"payload": "7"})),
            (r#"{"a": "b=c"}"#, json!({"a": "b=c"})),
        ] {
            let payload = read(FORM, body).unwrap();
            assert_eq!((&payload.fields, json::parse(&payload.message).unwrap()), (&fields, fields.clone()), "{body}");
        }
    }

    #[test]
    fn text_that_is_only_labelled_as_a_form_stays_as_it_is() {
        for body in ["", "hello", "so x=1 & y=2", "<a b=\"c\"/>", "name=Caf%E9", "{\"cut\":\"a=b"] {
            assert_eq!(read(FORM, body).unwrap().message, body);
        }
    }

    #[test]
    fn xml_keeps_its_text_and_has_fields() {
        let body = b"<?xml version='1.0' encoding='ISO-8859-1'?>\n<s:Order xmlns:s='urn:a' id='7'><Name>Caf\xe9 &amp; \
                     &#66;ar</Name><Line sku='a'>1</Line><Line><![CDATA[<2>]]></Line><Note/></s:Order>";
        let payload = read("text/xml", body).unwrap();
        let lines = json!([{"sku": "a", "text": "1"}, "<2>"]);
        assert_eq!(payload.fields, json!({"id": "7", "Name": "Café & Bar", "Line": lines, "Note": ""}));
        assert!(payload.message.contains("<Name>Café &amp; "));
        assert_eq!([payload.at("Order.Line[0].sku"), payload.at("Line.0.sku")], [Some(&json!("a")); 2]);
    }

    #[test]
    fn xml_that_is_broken_or_deep_or_has_its_own_entities_is_only_text() {
        let deep = format!("{}{}", "<a>".repeat(100_000), "</a>".repeat(100_000));
        for body in ["<a><b></a>", "<a>", &deep, "<!DOCTYPE a [<!ENTITY e SYSTEM 'other.txt'>]><a>&e;</a>"] {
            let payload = read("application/xml", body).unwrap();
            assert!(payload.fields.is_null() && payload.message == body);
        }
    }

    #[test]
    fn a_form_past_its_limit_is_refused() {
        assert!(read(FORM, "a=1&".repeat(10_001)).is_err_and(|error| error.message.contains("10000 fields")));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_value_arrives_as_it_was_in_a_form_and_in_xml(value in "[^\0\r\u{feff}]{0,20}") {
            let form = url::form_urlencoded::Serializer::new(String::new()).append_pair("a[b]", &value).finish();
            prop_assert_eq!(&read(FORM, form).unwrap().fields["a"]["b"], &value);
            let xml = format!("<r><a>{}</a></r>", quick_xml::escape::escape(&value));
            prop_assert_eq!(&read("text/xml", xml).unwrap().fields["a"], value.trim_ascii());
        }

        #[test]
        fn no_body_panics_or_nests_too_deep(
            body in r#"(<a>|</a>|<a b='|<\?xml |encoding=|--x\r\n|[\[\]a=&%;'<>/é]){0,24}"#,
            content_type in prop::sample::select(vec![FORM, "text/xml", "multipart/form-data; boundary=x"]),
        ) {
            if let Ok(payload) = read(content_type, body) {
                prop_assert!(!json::deeper_than(&payload.fields, JSON_DEPTH));
            }
        }
    }
}
