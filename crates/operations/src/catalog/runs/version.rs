//! The version of a workflow that a run is to use.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use synapse_accounts::Role;
use synapse_base::{Result, json};
use synapse_definitions::workflows::{self, Workflow};

use crate::pipeline::OperationContext;
use crate::pipeline::forbidden;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Version {
    /// This is the live version. A draft acts only if it is named by its number.
    Latest,
    Number(u32),
}

const LATEST: &str = "latest";

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Latest => serializer.serialize_str(LATEST),
            Self::Number(number) => serializer.serialize_u32(*number),
        }
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = json::plain(&Value::deserialize(deserializer)?);
        if written.eq_ignore_ascii_case(LATEST) {
            return Ok(Self::Latest);
        }
        written
            .parse()
            .map(Self::Number)
            .map_err(|_| serde::de::Error::custom("it must be \"latest\" or a version's number"))
    }
}

impl JsonSchema for Version {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Version".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "integer"]})
    }
}

/// Returns `live` at the version `number`. Only a builder may use one that is not live, since they could publish it.
pub(super) async fn at_version(context: &OperationContext, live: Workflow, number: Option<u32>) -> Result<Workflow> {
    let Some(version) = number.filter(|number| *number != live.version) else { return Ok(live) };
    if context.caller.role < Role::Builder {
        return Err(forbidden(&context.caller, Role::Builder, "Running a version that is not live"));
    }
    workflows::document(context.store(), context.workspace_id(), &live.id, version).await?;
    Ok(Workflow { version, ..live })
}
