//! `synapse knowledge add`: takes in the files and the web pages that the base does not have as they are.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use synapse_base::Code;
use synapse_base::json;
use synapse_base::words::list;
use synapse_documents::ocr::ONLY_A_PICTURE;
use url::Url;

use super::crawl::crawl;
use super::documents_of;
use super::files::Files;
use super::skipped::{Reason, Skipped};
use super::upload::{Outcome, Tally, Upload, report};
use crate::cli::AddFiles;
use crate::client::{Client, is_refusal};
use crate::commands::{print_line, printable, text};

const FILES_AT_ONCE: usize = 3;

pub(super) async fn add(client: &Client, options: AddFiles) -> Result<ExitCode> {
    let (urls, paths) = urls_and_paths(options.paths)?;
    ensure!(!options.crawl || !urls.is_empty(), "--crawl needs an address that starts with https:// or http://.");
    let files = Files::under(&paths)?;
    files.skipped.report().iter().for_each(|line| report(line));
    files.faults.iter().for_each(|fault| report(&format!("Failed: {fault}")));
    ensure!(
        !files.by_name.is_empty() || !urls.is_empty(),
        "There is no file there of a kind that is read: {}.",
        synapse_documents::format_names()
    );
    let base = base_named(client, &options.base).await?;
    let upload = Upload::to(client, text(&base["id"]), options.metadata.into_iter().map(typed).collect()).await?;
    let mut tally = Tally::new()?;
    tally.failed += files.faults.len();

    let mut gone = send_files(&upload, &files, &mut tally).await?;
    let mut crawls = Vec::new();
    for url in urls {
        if options.crawl {
            crawls.push(crawl(&upload, url, options.max_pages, &mut tally).await?);
        } else {
            tally.expect(1);
            tally.add(url.as_str(), upload.knows(url.as_str()), upload.fetch(&url).await?);
        }
    }
    tally.finish();
    if crawls.iter().all(|crawled| crawled.is_whole) {
        let is_covered = |name: &str| crawls.iter().any(|crawled| name.starts_with(&crawled.folder));
        let is_present = |name: &str| crawls.iter().any(|crawled| crawled.present.contains(name));
        gone.extend(upload.known_names().filter(|name| is_covered(name) && !is_present(name)));
    }
    for name in gone {
        if options.prune {
            upload.remove(name).await?;
            tally.removed += 1;
            report(&format!("Removed {name}"));
        } else {
            report(&format!("Kept {name}, which was not found again. --prune removes it."));
        }
    }
    if !options.no_wait {
        upload.wait_for_indexing().await?;
    }
    let outdated = &client.call("get_knowledge_base", json!({"kb": base["id"]})).await?["outdated_documents"];
    if *outdated != 0 {
        let documents = documents_of(client, text(&base["id"])).await?;
        let due = documents.iter().filter(|document| document["outdated"] == true);
        let names = list(due.map(|document| text(&document["name"])));
        report(&format!(
            "Documents of the base that are due to be read again: {outdated} ({names}). Add their files again, or delete them."
        ));
    }
    print_line(&printable(&format!("{}: {tally}", options.base)));
    Ok(if tally.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn urls_and_paths(arguments: Vec<PathBuf>) -> Result<(Vec<Url>, Vec<PathBuf>)> {
    let mut urls = Vec::new();
    let mut paths = Vec::new();
    for argument in arguments {
        let written = argument.to_string_lossy();
        if ["http://", "https://"].iter().any(|scheme| written.to_lowercase().starts_with(scheme)) {
            let mut url: Url = written.parse().map_err(|why| anyhow::anyhow!("{written} is no web address: {why}."))?;
            url.set_fragment(None);
            urls.push(url);
        } else {
            paths.push(argument);
        }
    }
    Ok((urls, paths))
}

/// Returns the names of the documents whose files are gone.
async fn send_files<'u>(upload: &'u Upload<'_>, files: &Files, tally: &mut Tally) -> Result<Vec<&'u str>> {
    tally.expect(files.by_name.len());
    let send = async |(name, path): (&String, &PathBuf)| (name.clone(), upload.send(name, path).await);
    let mut outcomes = stream::iter(&files.by_name).map(send).buffered(FILES_AT_ONCE);
    let mut pictures = Skipped::default();
    while let Some((name, outcome)) = outcomes.next().await {
        let mut outcome = outcome?;
        let was_found_in_a_folder = files.folders.iter().any(|top| name.starts_with(top));
        // Most pictures in a folder are logos and photos, which nobody meant as documents.
        if let Outcome::Failed(why) = &outcome
            && let Some((_, advice)) = why.split_once(ONLY_A_PICTURE)
            && was_found_in_a_folder
            && !upload.knows(&name)
        {
            pictures.add(name.clone(), Reason::Picture(advice.trim().into()));
            outcome = Outcome::NotCounted;
        }
        tally.add(&name, upload.knows(&name), outcome);
    }
    pictures.report().iter().for_each(|line| tally.say(line));
    // A folder that could not be looked into is not an empty one.
    if !files.faults.is_empty() {
        return Ok(Vec::new());
    }
    let is_gone = |name: &&str| {
        files.folders.iter().any(|top| name.starts_with(top))
            && !files.by_name.contains_key(*name)
            && !files.skipped.covers(name)
    };
    Ok(upload.known_names().filter(is_gone).collect())
}

/// `year=2024` gives a number, so that a filter can compare it. `zip=01234` stays text.
fn typed((name, value): (String, String)) -> (String, Value) {
    let parsed =
        serde_json::from_str::<Value>(&value).ok().filter(|parsed| !parsed.is_null() && json::to_text(parsed) == value);
    (name, parsed.unwrap_or(value.into()))
}

async fn base_named(client: &Client, name: &str) -> Result<Value> {
    match client.call("get_knowledge_base", json!({"kb": name})).await {
        Err(error) if is_refusal(&error, &[Code::NotFound]) && !name.starts_with("kb_") => client
            .call("create_knowledge_base", json!({"name": name}))
            .await
            .inspect(|_| report(&format!("Made the base {name}."))),
        found => found,
    }
}
