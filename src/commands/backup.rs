//! `synapse backup` and `synapse restore`.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;
use synapse_http::BACKUP_PATH;
use synapse_secrets::SecretKey;
use synapse_store::backup::{self, IfThereIsData, Source};
use synapse_store::{Location, Store};

use super::print_line;
use crate::cli::{Backup, Restore};
use crate::client::Client;
use crate::data_dir::DataDir;

pub async fn backup(Backup { file, replace, database }: Backup, data_dir: &DataDir) -> Result<()> {
    let file = std::path::absolute(file)?;
    ensure!(!file.is_dir(), "{} is a folder. Name the file to write.", file.display());
    if file.metadata().is_ok_and(|there| there.len() > 0) {
        ensure!(replace, "{} is there already. Choose another name, or add --replace.", file.display());
        let is_a_backup = !file.with_added_extension("lock").exists() && is_sqlite(&file);
        ensure!(is_a_backup, "{} is no backup, so it is not replaced. Choose another name.", file.display());
    }
    let (folder, client) = (file.parent().unwrap_or(Path::new("/")), Client::new(data_dir.clone())?);
    // A newer draft may belong to a backup that is under way.
    backup::remove_drafts(folder, Duration::from_secs(3_600));
    let (draft, source) = match database.postgres()? {
        Some(location) => (backup::take(&location, folder).await?, location.to_string()),
        None if client.has_a_server() => {
            let draft = backup::draft_in(folder)?;
            client.download(BACKUP_PATH, &mut File::create(&draft)?).await.context("No backup was written")?;
            (draft, "the server".into())
        }
        None => {
            ensure!(
                data_dir.database().exists(),
                "No server is running on {}, and it has no database. For PostgreSQL, give --database-url.",
                data_dir.path.display()
            );
            data_dir.ensure_not_moved()?;
            let location = Location::Sqlite(data_dir.database());
            (backup::take(&location, folder).await?, location.to_string())
        }
    };
    backup::open_checked(&draft).context("No backup was written")?;
    backup::keep(draft, &file)?;
    print_line(&format!("Wrote {} ({}) from {source}.", file.display(), HumanBytes(file.metadata()?.len())));
    print_line(
        "The secret key is not in it. Its variables, provider keys and apps open only with that key: keep \
         SYNAPSE_SECRET_KEY, or else secret.key from the server's data folder, in another safe place.",
    );
    Ok(())
}

fn is_sqlite(file: &Path) -> bool {
    let mut start = [0; 16];
    File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"SQLite format 3\0"
}

pub async fn restore(Restore { file, moved, replace, database, secret }: Restore, data_dir: &DataDir) -> Result<()> {
    ensure!(
        database.postgres()?.is_some() || data_dir.live_contact().is_none(),
        "A server is using {}, so nothing was restored. Stop it first.",
        data_dir.path.display()
    );
    let (key, location) = (secret.key(data_dir)?, database.locate(data_dir)?);
    let source = if moved || DataDir::is_a_servers_own(&file) { Source::Stopped } else { Source::MayHaveGoneOn };
    backup::restore(&file, source, &location, if replace { IfThereIsData::Replace } else { IfThereIsData::Refuse })
        .await?;
    if let Location::Sqlite(_) = location {
        data_dir.set_moved(false)?;
    }
    print_line(&format!("Restored {} into {location}.", file.display()));
    if source == Source::MayHaveGoneOn {
        print_line(
            "Its unfinished runs may have gone on after the backup, so each asks a person before its next write. If they \
             did not, start the server and release them all with `synapse call release_restored_runs`.",
        );
    }
    let store = Store::open(&location).await?;
    if let Some(key) = key
        && key.is_known_to(&store).await?
    {
        print_line("The secret key here is the one that opens its secrets. Every node needs that key.");
    } else if SecretKey::is_needed(&store).await? {
        print_line(
            "It holds secrets, so a server starts on it only with the secret key of the one that it came from. Set \
             SYNAPSE_SECRET_KEY to that, or copy that server's secret.key into the data folder.",
        );
    } else {
        SecretKey::forget(&store).await?;
        print_line("It holds no secrets, so it takes the secret key of the first server that starts on it.");
    }
    Ok(())
}
