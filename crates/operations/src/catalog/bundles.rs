//! Importing and exporting bundles.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{NextStep, Result, refuse};
pub use synapse_bundles::to_text;
use synapse_bundles::{Form, IfExisting, Import, Imported};
use synapse_definitions::checked::{advice_on_agent, advice_on_workflow};
use synapse_definitions::pinning::Depth;

use super::agents::SavedAgent;
use super::imports::BeforeImport;
use super::workflows::SavedWorkflow;
use crate::pipeline::{
    AuditTarget, Audited, Change, DefinitionVersion, Effect, ImportedThing, Operation, OperationContext, define,
};

/// In a larger bundle, an obstacle is named only at the definition that has it, and not at all that lead there. Those
/// walks would take time that grows with the square of the bundle.
const MOST_DEFINITIONS_WALKED: usize = 50;

/// The JSON document that holds workflows and agents with all that they use.
pub type Bundle = Object;

pub static EXPORT_BUNDLE: Operation<ExportBundle, Bundle> = define(
    "export_bundle",
    Role::Viewer,
    Effect::Reads,
    "Export workflows and agents, and all that they use, as a bundle.",
)
.not_over_mcp()
.calls(&export_bundle);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ExportBundle {
    /// Ids or exact names of workflows and agents. Default: everything.
    #[serde(default)]
    pub orchestration_ids: Vec<String>,
    /// For another install: with names in place of ids, and with schedules. `synapse export --folder` writes this.
    #[serde(default)]
    pub portable: bool,
}

async fn export_bundle(context: OperationContext, arguments: ExportBundle) -> Result<Bundle> {
    synapse_bundles::export(
        context.definitions(),
        context.workspace_id(),
        &arguments.orchestration_ids,
        context.caller.role,
        if arguments.portable { Form::Portable } else { Form::Plain },
    )
    .await
}

pub static IMPORT_BUNDLE: Operation<ImportBundle, ImportedBundle> = define(
    "import_bundle",
    Role::Builder,
    Effect::Replaces,
    "Import a bundle, all or nothing. A workflow or an agent replaces the one with its id, and a tool the one with \
     its name.",
)
.not_over_mcp()
.calls(&import_bundle);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ImportBundle {
    pub bundle: Bundle,
    /// Skip what the workspace has, or has had.
    #[serde(default)]
    pub only_new: bool,
    /// Import nothing if anything in it could not run here.
    #[serde(default)]
    pub strict: bool,
    /// Save the workflows as drafts. Of all else, only what is new is imported.
    #[serde(default)]
    pub draft: bool,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ImportedBundle {
    pub orchestrations: Vec<SavedWorkflow>,
    pub agents: Vec<SavedAgent>,
    pub tools: Vec<String>,
    pub skills: Vec<String>,
    pub apps: Vec<String>,
    /// Only a portable bundle has these. A new one is off.
    #[serde(default)]
    pub schedules: Vec<ImportedSchedule>,
    /// The warnings that are not about one workflow or agent.
    pub warnings: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ImportedSchedule {
    pub name: String,
    pub enabled: bool,
}

/// This commits by itself. Whether a thing in the file can run depends on the rest, so the warnings come afterwards.
async fn import_bundle(context: OperationContext, arguments: ImportBundle) -> Result<ImportedBundle> {
    let existing = match (arguments.draft, arguments.only_new) {
        (true, only_new) if only_new || arguments.strict => {
            refuse!(InvalidArguments, "`draft` cannot go with `only_new` or `strict`. Leave one out.")
        }
        (true, _) => IfExisting::Draft,
        (false, true) => IfExisting::Skip,
        (false, false) => IfExisting::Replace,
    };
    let import = Import::read(context.definitions(), context.workspace_id(), arguments.bundle).await?;
    if arguments.strict {
        import.ensure_all_can_run(context.definitions(), context.workspace()).await?;
    }
    let importer = context.clone();
    let change = Change::new(move |tx| async move {
        let before = BeforeImport::read(&importer, &tx, import.ids()).await?;
        let saved = import.save(&tx, &importer.caller, importer.secret_key(), existing).await?;
        before.note_replaced(&importer, &tx).await?;
        let things = imported_things(&saved);
        if things.is_empty() {
            return Ok(Audited::unchanged(saved));
        }
        Ok(Audited::new(saved, AuditTarget::Import(things)))
    });
    let saved = context.commit(IMPORT_BUNDLE.name, change).await?;
    with_warnings(&context, saved).await
}

fn imported_things(saved: &Imported) -> Vec<ImportedThing> {
    let mut things = Vec::new();
    for workflow in &saved.workflows {
        things.push(ImportedThing::Workflow(DefinitionVersion::new(&workflow.id, &workflow.name, workflow.version)));
    }
    for agent in &saved.agents {
        things.push(ImportedThing::Agent(DefinitionVersion::of(agent)));
    }
    for tool in &saved.tools {
        things.push(ImportedThing::CustomTool { id: tool.name().into(), name: tool.name().into() });
    }
    for name in &saved.skills {
        things.push(ImportedThing::Skill { id: name.clone(), name: name.clone() });
    }
    for name in &saved.apps {
        things.push(ImportedThing::App { id: name.clone(), name: name.clone() });
    }
    for schedule in &saved.schedules {
        things.push(ImportedThing::Schedule { id: schedule.id.clone(), name: schedule.name.clone() });
    }
    things
}

async fn with_warnings(context: &OperationContext, saved: Imported) -> Result<ImportedBundle> {
    let definitions = context.definitions();
    let is_small = saved.workflows.len() + saved.agents.len() <= MOST_DEFINITIONS_WALKED;
    let depth = if is_small { Depth::AllBelow } else { Depth::OnlyOwn };
    let mut orchestrations = Vec::new();
    for workflow in saved.workflows {
        let warnings = advice_on_workflow(
            definitions,
            context.workspace(),
            &workflow.id,
            workflow.version,
            depth,
            context.reader(),
        )
        .await?;
        orchestrations.push(SavedWorkflow { warnings, ..workflow.into() });
    }
    let mut agents = Vec::new();
    for agent in saved.agents {
        let warnings = advice_on_agent(definitions, context.workspace(), &agent, depth, context.reader()).await?;
        agents.push(SavedAgent { id: agent.id, name: agent.name, version: agent.version, warnings });
    }
    let mut warnings = saved.warnings;
    for tool in &saved.tools {
        for obstacle in context.services.tools.obstacles(context.store(), context.workspace(), tool).await? {
            warnings.push(format!(
                "The tool {} cannot be called. {}",
                quote(tool.name()),
                obstacle.told_to(context.reader())
            ));
        }
    }
    for name in &saved.apps {
        let step = NextStep::EnableApp { name: name.clone() }.words(context.reader());
        warnings.push(format!("The app `{name}` is off. {step}"));
    }
    let tools = saved.tools.iter().map(|tool| tool.name().into()).collect();
    let schedules =
        saved.schedules.into_iter().map(|it| ImportedSchedule { name: it.name, enabled: it.is_on }).collect();
    Ok(ImportedBundle { orchestrations, agents, tools, skills: saved.skills, apps: saved.apps, schedules, warnings })
}
