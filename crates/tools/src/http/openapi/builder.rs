//! One operation on its way to being a tool. Each error says why it is left out.

use indexmap::IndexSet;
use serde_json::Value;
use synapse_base::json::{Object, byte_size};

use super::Source;
use super::document::ELSEWHERE;
use super::names::identifier;
use super::operation::{Location, Operation, Parameter};
use super::schemas::{DETAILS, Detail, Inliner, SCHEMA_BYTES};
use crate::http::tool::HttpTool;
use crate::schema;

pub(super) struct Builder<'d> {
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

impl<'d> Builder<'d> {
    /// Its schema has as much detail as fits.
    pub(super) fn of(source: &'d Source<'d>, name: &str, operation: &Operation<'d>) -> Result<Self, String> {
        let parameters = operation.parameters(source.document)?;
        for detail in DETAILS {
            let mut builder = Self::new(source, name, operation, detail)?;
            builder.add_all(operation, &parameters)?;
            if builder.inliner.lacks_a_part {
                return Err(ELSEWHERE.into());
            }
            if !builder.inliner.is_full() && byte_size(&builder.properties) <= SCHEMA_BYTES {
                return Ok(builder);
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
        let in_query = parameters.iter().filter(|parameter| parameter.location == Location::Query);
        let in_headers =
            parameters.iter().filter(|parameter| matches!(parameter.location, Location::Header | Location::Cookie));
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

    /// Adds an argument for a placeholder, and returns its name. If `wish` is taken, `location` goes before it.
    pub(super) fn add_for_a_placeholder(
        &mut self,
        location: &str,
        wish: &str,
        schema: Value,
        is_required: bool,
    ) -> String {
        let fits = wish.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
        let mut name = if fits { wish.into() } else { identifier(wish) };
        while name.is_empty() || self.has_argument(&name) {
            name = format!("{location}_{name}");
        }
        self.add_argument(&name, schema, is_required);
        name
    }

    pub(super) fn finish(self) -> Result<HttpTool, String> {
        let Self { mut tool, properties, required, .. } = self;
        tool.input_schema = schema::of_arguments(properties, required);
        // The first line only says that the tool was not saved.
        let faults =
            |message: &str| message.split_once("\n- ").map_or(message, |(_, faults)| faults).replace("\n- ", " ");
        tool.checked().map_err(|error| faults(&error.message))
    }
}
