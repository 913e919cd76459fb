//! `synapse import` and `synapse export`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use synapse_bundles::folder::{self, Extent, Written};
use synapse_operations::catalog::bundles::{
    Bundle, EXPORT_BUNDLE, ExportBundle, IMPORT_BUNDLE, ImportBundle, ImportedBundle, to_text,
};

use crate::client::Client;
use crate::input::read_file_to_import;
use crate::output::{print_done, print_line, print_warnings, printable};

pub async fn export(client: Client, names: Vec<String>, folder: Option<PathBuf>) -> Result<()> {
    let extent = if names.is_empty() { Extent::Everything } else { Extent::Some };
    let bundle =
        client.call(&EXPORT_BUNDLE, ExportBundle { orchestration_ids: names, portable: folder.is_some() }).await?;
    let Some(root) = folder else {
        print_line(&to_text(&bundle));
        return Ok(());
    };
    let Written { changed, removed, unchanged } = folder::write(&root, &bundle, extent)?;
    changed.iter().for_each(|path| print_done("Wrote", path));
    removed.iter().for_each(|path| print_done("Removed", path));
    print_line(&format!("{} written, {} removed, {unchanged} unchanged", changed.len(), removed.len()));
    Ok(())
}

pub async fn import(client: Client, path: PathBuf, strict: bool, draft: bool) -> Result<()> {
    let bundle = if path.is_dir() { read_folder(&path)? } else { read_bundle(&path)? };
    let imported = client.call(&IMPORT_BUNDLE, ImportBundle { bundle, only_new: false, strict, draft }).await?;
    print_imported(&imported);
    Ok(())
}

fn read_folder(path: &Path) -> Result<Bundle> {
    if let Some(root) = folder::root_above(path) {
        bail!("Nothing was imported. Give the folder above this one: `{}`.", command_to_import(&root));
    }
    Ok(folder::read(path)?)
}

/// Writes `.` or `..` where that is the folder, as a person would.
fn command_to_import(root: &Path) -> String {
    let short_form =
        [".", ".."].map(Path::new).into_iter().find(|short| short.canonicalize().is_ok_and(|it| it == root));
    format!("synapse import {}", shlex::try_quote(&short_form.unwrap_or(root).to_string_lossy()).unwrap_or_default())
}

fn read_bundle(file: &Path) -> Result<Bundle> {
    let name = file.display();
    if file.extension().is_some_and(|ending| ending == "yaml" || ending == "yml") {
        let advice = match std::path::absolute(file)?.parent().and_then(folder::root_above) {
            Some(root) => format!("Run `{}`", command_to_import(&root)),
            None => "Give the folder that holds `workflows`, `tools` and so on".into(),
        };
        bail!("{name} is YAML, which is imported with its folder. {advice}.");
    }
    let json = synapse_base::json::parse(read_file_to_import(file)?)
        .with_context(|| format!("{name} is not JSON, so nothing was imported"))?;
    match json {
        Value::Object(bundle) => Ok(bundle),
        _ => bail!("{name} is not a bundle, which is a JSON object, so nothing was imported."),
    }
}

fn print_imported(imported: &ImportedBundle) {
    let ImportedBundle { orchestrations: workflows, agents, tools, skills, apps, schedules, warnings } = imported;
    for workflow in workflows {
        let as_what = if workflow.draft { " as a draft" } else { "" };
        print_line(&format!("Imported {} ({}, version {}){as_what}", workflow.name, workflow.id, workflow.version));
        print_indented_warnings(&workflow.warnings);
    }
    for agent in agents {
        print_line(&format!("Imported the agent {} ({}, version {})", agent.name, agent.id, agent.version));
        print_indented_warnings(&agent.warnings);
    }
    for name in tools {
        print_line(&format!("Imported the tool {name}"));
    }
    for name in skills {
        print_line(&format!("Imported the skill {name}"));
    }
    for name in apps {
        print_line(&format!("Imported the app {name}"));
    }
    for schedule in schedules {
        let status = if schedule.enabled { "stays on" } else { "is off" };
        print_line(&format!("Imported the schedule {}, which {status}", schedule.name));
    }
    if workflows.len() + agents.len() + tools.len() + skills.len() + apps.len() + schedules.len() == 0 {
        print_line("The bundle holds no workflows, nor anything else that is new here.");
    }
    print_warnings(warnings);
}

fn print_indented_warnings(warnings: &[String]) {
    for warning in warnings {
        print_line(&printable(&format!("  warning: {warning}")));
    }
}
