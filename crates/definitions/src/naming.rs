//! The places where a document names a workflow, an agent or a knowledge base.
//!
//! A stored document has ids there, so that renaming a thing breaks nothing. One that is meant for another install has
//! names.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_base::limits::{BASES_A_SEARCH, LIST_ENTRIES, WORKFLOW_STEPS};
use synapse_knowledge::bases;
use synapse_store::{Db, WorkspaceId};
use synapse_workflow::format::document;

use crate::agents::AGENTS;
use crate::references::Kind;
use crate::workflows;

/// The workflows and agents that are saved together with a document. A reference to one of them must not be taken for a
/// stored definition of the same name.
#[derive(Default)]
pub struct Arriving {
    left_as_written: BTreeSet<String>,
    ids: HashMap<(Kind, String), String>,
}

impl Arriving {
    pub fn leave_as_written(&mut self, reference: String) {
        self.left_as_written.insert(reference);
    }

    pub fn set_id(&mut self, kind: Kind, name: &str, id: String) {
        self.ids.insert((kind, name.into()), id);
    }

    pub fn id_of(&self, kind: Kind, name: &str) -> Option<&str> {
        self.ids.get(&(kind, name.into())).map(String::as_str)
    }
}

pub struct Places<'d>(Vec<(Kind, &'d mut Value)>);

impl<'d> Places<'d> {
    pub fn in_workflow(workflow: &'d mut Object) -> Self {
        let mut places = Vec::new();
        for step in document::steps_mut(workflow).take(WORKFLOW_STEPS) {
            match step.get("type").and_then(Value::as_str) {
                Some("workflow") => places.extend(step.get_mut("workflow_id").map(|place| (Kind::Workflow, place))),
                Some("agent") => places.extend(step.get_mut("agent_id").map(|place| (Kind::Agent, place))),
                _ => places.extend(document::bases_mut(step).take(BASES_A_SEARCH).map(|place| (Kind::Base, place))),
            }
        }
        Self(places)
    }

    pub fn in_agent(agent: &'d mut Object) -> Self {
        let mut places = Vec::new();
        for (field, value) in agent {
            match (field.as_str(), value) {
                ("orchestration_id", place) => places.push((Kind::Workflow, place)),
                ("delegate_agent_ids", Value::Array(members)) => {
                    places.extend(members.iter_mut().take(LIST_ENTRIES).map(|place| (Kind::Agent, place)));
                }
                ("knowledge", Value::Array(bases)) => {
                    places.extend(bases.iter_mut().take(BASES_A_SEARCH).map(|place| (Kind::Base, place)));
                }
                _ => {}
            }
        }
        Self(places)
    }

    /// A reference to nothing stays as it is.
    pub(crate) async fn write_ids(self, db: &Db, workspace: &WorkspaceId, arriving: &Arriving) -> Result<()> {
        for (kind, place) in self.0 {
            let Some(reference) = place.as_str() else { continue };
            if let Some(id) = arriving.id_of(kind, reference) {
                *place = id.into();
            } else if (kind == Kind::Base || !arriving.left_as_written.contains(reference))
                && let Some(found) = find(db, workspace, kind, reference).await?
            {
                *place = found.id.into();
            }
        }
        Ok(())
    }

    /// A reference to nothing stays as it is.
    pub async fn write_names(self, db: &Db, workspace: &WorkspaceId) -> Result<()> {
        for (kind, place) in self.0 {
            if let Some(reference) = place.as_str()
                && let Some(found) = find(db, workspace, kind, reference).await?
            {
                *place = found.name.into();
            }
        }
        Ok(())
    }
}

pub struct Found {
    pub id: String,
    pub name: String,
}

/// Finds a thing that has an id apart from its name, which a tool and a skill have not.
pub async fn find(db: &Db, workspace: &WorkspaceId, kind: Kind, reference: &str) -> Result<Option<Found>> {
    let found = match kind {
        Kind::Workflow => workflows::find(db, workspace, reference).await?.map(|it| (it.id.into(), it.name)),
        Kind::Agent => AGENTS.find(db, workspace, reference).await?.map(|it| (it.id.into(), it.name)),
        Kind::Base => bases::find(db, workspace, reference).await?.map(|it| (it.id.into(), it.name)),
        Kind::Tool | Kind::Skill => None,
    };
    Ok(found.map(|(id, name)| Found { id, name }))
}
