//! `synapse connect`: adds this server to the settings of an MCP client.

mod clients;
mod entry;
mod file;
mod json;
mod program;
mod toml;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use synapse_workflow::format::form::yes_or_no;

use self::entry::Entry;
use self::file::SettingsFile;
use self::program::Program;
use crate::background::Settings;
use crate::cli::{Connect, McpClient};
use crate::client::{named_server, variable};
use crate::data_dir::DataDir;
use crate::input::{is_interactive, read_line};
use crate::output::{print_line, printable, report};

pub async fn connect(options: Connect, data_dir: &DataDir) -> Result<()> {
    let Connect { client, name, .. } = &options;
    let title = client.title();
    let format = client.format();
    let file = SettingsFile::read(client.settings_file()?)?;
    let path = file.path.display();
    let cannot_edit = || format!("Nothing was changed. Mend {path} and try again");
    let program = Program::find(data_dir)?;
    let wanted = client.entry(&program.path, data_dir)?;
    let found = format.find(file.text(), name).with_context(cannot_edit)?;

    if found.as_ref().is_some_and(|found| found.starts_the_same_as(&wanted)) {
        if !options.dry_run && program.install()? {
            print_line(&format!(
                "Updated {}. Run `{}` to end the older server.",
                program.path.display(),
                data_dir.command("stop")
            ));
        }
        print_line(&printable(&format!("{title} is connected already, in {path}")));
        return Ok(());
    }
    // The user may have added settings to an entry of ours, such as its environment. Those stay.
    let keeps_other_fields = found.as_ref().is_some_and(Entry::is_a_relay);
    let change = if keeps_other_fields { wanted.only_the_command() } else { wanted };
    let text = format.set(file.text(), name, &change, keeps_other_fields).with_context(cannot_edit)?;

    let shown = format.set("", name, &change, false)?;
    print_line(&printable(&format!("For {title}, this goes into {path}:\n\n{}\n", shown.trim())));
    if let Some(found) = &found {
        print_line(&printable(&format!("It replaces the entry `{name}`, which {}.", found.describe())));
    }
    if program.is_a_copy() {
        print_line(&format!(
            "This program is in a cache, which may be emptied. So {title} gets a copy of it. Connect again after an upgrade."
        ));
    }
    if options.dry_run {
        print_line("Nothing was written.");
        return Ok(());
    }
    if found.is_some() && !options.replace && !agrees_to_replace() {
        bail!("Nothing was changed. Add --replace to replace that entry, or --name to give this one another name.");
    }
    // The user may want to put settings there before the first start.
    data_dir.create()?;
    program.install()?;
    file.replace(&text)?;
    print_line(&format!("Done. {} It starts the server when it needs it.", client.next_step()));
    warn_of_settings_left_behind(data_dir);
    Ok(())
}

/// Returns the program that the client starts for this data folder, if it has such an entry.
pub(super) fn connected_program(client: McpClient, data_dir: &DataDir) -> Option<PathBuf> {
    let file = SettingsFile::read(client.settings_file().ok()?).ok()?;
    let entries = client.format().entries(file.text()).ok()?;
    entries.iter().find(|(_, entry)| entry.relays_to(data_dir))?.1.command().map(PathBuf::from)
}

fn agrees_to_replace() -> bool {
    is_interactive() && read_line("Replace it? (yes/no)").is_some_and(|line| yes_or_no(&line.into()) == Some(true))
}

/// A client does not start the server with this shell's environment. The values are not copied, for some are secrets.
fn warn_of_settings_left_behind(data_dir: &DataDir) {
    if named_server().is_some() {
        report("The entry is for the server on this machine. It does not use SYNAPSE_API_URL.");
    }
    let settings = Settings::of(data_dir);
    let in_the_file = settings.read().unwrap_or_default();
    let mut names = crate::cli::server_variables();
    names.retain(|name| variable(name).is_some() && !in_the_file.iter().any(|(known, _)| known == name));
    if !names.is_empty() {
        report(&format!(
            "This shell sets {}. A server that a client starts may not get that. To keep it, put it in {}",
            names.join(", "),
            settings.path.display()
        ));
    }
}
