//! One operation on its way to being a tool. Each error says why it is left out.

use indexmap::IndexSet;
use serde_json::{Value, json};
use synapse_base::json::{Object, byte_size};

use super::Source;
use super::document::ELSEWHERE;
use super::names::identifier;
use super::operation::{Operation, Parameter, Place};
use super::schemas::{DETAILS, Detail, Inliner, SCHEMA_BYTES};
use crate::http::tool::HttpTool;

pub(super) struct Draft<'d> {
    pub(super) source: &'d Source<'d>,
    pub(super) inliner: Inliner<'d>,
    pub(super) tool: HttpTool,
    /// It has credentials by a security scheme, or from the user.
    pub(super) follows_a_scheme: bool,
    pub(super) has_credentials: bool,
    /// The names of the parameters and fields that were taken for credentials.
    pub(super) credential_fields: Vec<String>,
    properties: Object,
    required: IndexSet<String>,
}

impl<'d> Draft<'d> {
    /// Its schema has as much detail as fits.
    pub(super) fn of(source: &'d Source<'d>, name: &str, operation: &Operation<'d>) -> Result<Self, String> {
        let parameters = operation.parameters(source.document)?;
        for detail in DETAILS {
            let mut draft = Self::new(source, name, operation, detail)?;
            draft.add_all(operation, &parameters)?;
            if draft.inliner.lacks_a_part {
                return Err(ELSEWHERE.into());
            }
            if !draft.inliner.is_full() && byte_size(&draft.properties) <= SCHEMA_BYTES {
                return Ok(draft);
            }
        }
        Err("It has more parameters than a tool has room for.".into())
    }

    fn new(source: &'d Source<'d>, name: &str, operation: &Operation<'d>, detail: Detail) -> Result<Self, String> {
        let mut tool = HttpTool {
            name: name.into(),
            description: operation.description(),
            method: operation.method.into(),
            ..HttpTool::default()
        };
        let follows_a_scheme = source.security.add(&mut tool, operation, &source.servers)?;
        if let Some(json) = operation.json_among_replies(source.document).filter(|_| tool.header("accept").is_none()) {
            tool.headers.insert("Accept".into(), json.into());
        }
        Ok(Self {
            source,
            inliner: Inliner::new(source.document, detail),
            tool,
            follows_a_scheme,
            has_credentials: follows_a_scheme,
            credential_fields: Vec::new(),
            properties: Object::new(),
            required: IndexSet::new(),
        })
    }

    /// Where two want one name, the later is renamed. So the query comes first, since it has no placeholders to rename,
    /// and what is optional comes after the body.
    fn add_all(&mut self, operation: &Operation<'d>, parameters: &[Parameter<'d>]) -> Result<(), String> {
        let path = self.start_url(operation, parameters);
        let in_query = parameters.iter().filter(|parameter| parameter.place == Place::Query);
        let in_headers = parameters.iter().filter(|parameter| matches!(parameter.place, Place::Header | Place::Cookie));
        let (required, optional): (Vec<_>, Vec<_>) = in_headers.partition(|parameter| parameter.is_required());
        in_query.for_each(|parameter| self.add_parameter(parameter));
        let path = self.fill_path(&path, parameters)?;
        self.tool.url.insert_str(0, &(self.source.servers.url_of(operation)? + &path));
        required.into_iter().for_each(|parameter| self.add_parameter(parameter));
        self.add_body(operation, parameters)?;
        optional.into_iter().for_each(|parameter| self.add_parameter(parameter));
        Ok(())
    }

    pub(super) fn has_argument(&self, name: &str) -> bool {
        self.properties.contains_key(name)
    }

    pub(super) fn add_argument(&mut self, name: &str, schema: Value, is_required: bool) {
        self.properties.insert(name.into(), schema);
        if is_required {
            self.require(name);
        }
    }

    pub(super) fn require(&mut self, name: &str) {
        self.required.insert(name.into());
    }

    /// Adds an argument for a placeholder, and returns its name. If `wish` is taken, `place` goes before it.
    pub(super) fn add_for_a_placeholder(
        &mut self,
        place: &str,
        wish: &str,
        schema: Value,
        is_required: bool,
    ) -> String {
        let fits = wish.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
        let mut name = if fits { wish.into() } else { identifier(wish) };
        while name.is_empty() || self.has_argument(&name) {
            name = format!("{place}_{name}");
        }
        self.add_argument(&name, schema, is_required);
        name
    }

    pub(super) fn finish(self) -> Result<HttpTool, String> {
        let Self { mut tool, properties, required, .. } = self;
        tool.input_schema.insert("type".into(), "object".into());
        tool.input_schema.insert("properties".into(), properties.into());
        if !required.is_empty() {
            tool.input_schema.insert("required".into(), json!(required));
        }
        // The first line only says that the tool was not saved.
        let faults =
            |message: &str| message.split_once("\n- ").map_or(message, |(_, faults)| faults).replace("\n- ", " ");
        tool.checked().map_err(|error| faults(&error.message))
    }
}
