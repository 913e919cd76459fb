//! `synapse knowledge add`: brings a base up to date with files, folders and web pages.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use futures::{StreamExt, stream};
use serde_json::Value;
use synapse_base::Code;
use synapse_base::ids::KnowledgeBaseId;
use synapse_base::json::{self, Object};
use synapse_base::words::list;
use synapse_documents::ocr::ONLY_A_PICTURE;
use synapse_operations::catalog::knowledge::{
    CREATE_KNOWLEDGE_BASE, CreateKnowledgeBase, GET_KNOWLEDGE_BASE, KnowledgeBaseRef,
};
use url::Url;

use super::crawl::{Crawled, crawl};
use super::documents::documents_of;
use super::files::Files;
use super::skipped::{Reason, Skipped};
use super::tally::{Outcome, Tally};
use super::upload::Uploader;
use crate::cli::AddFiles;
use crate::client::{Client, is_refusal};
use crate::output::{print_line, printable, report};

const FILES_AT_ONCE: usize = 3;

pub(super) async fn add(client: &Client, options: AddFiles) -> Result<ExitCode> {
    let Sources { urls, files } = Sources::find(&options)?;
    let base = find_or_create_base(client, &options.base).await?;
    let uploader = Uploader::new(client, base, parse_metadata(&options.metadata)).await?;
    let mut tally = Tally::new()?;
    tally.failed += files.errors.len();

    send_files(&uploader, &files, &mut tally).await?;
    let mut crawls = Vec::new();
    for url in urls {
        if options.crawl {
            crawls.push(crawl(&uploader, url, options.max_pages, &mut tally).await?);
        } else {
            tally.expect(1);
            let outcome = uploader.add_url(&url).await?;
            tally.count(url.as_str(), outcome, uploader.in_base(url.as_str()));
        }
    }
    tally.finish();

    for name in gone_documents(&uploader, &files, &crawls) {
        if options.prune {
            uploader.remove(name).await?;
            tally.removed += 1;
            report(&format!("Removed {name}"));
        } else {
            report(&format!("Kept {name}, which was not found again. --prune removes it."));
        }
    }
    if !options.no_wait {
        uploader.wait_for_indexing().await?;
    }
    report_outdated_documents(&uploader).await?;
    print_line(&printable(&format!("{}: {tally}", options.base)));
    Ok(if tally.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What the command was asked to add.
struct Sources {
    urls: Vec<Url>,
    files: Files,
}

impl Sources {
    /// Tells web addresses from paths, walks the folders, and reports what was skipped in them.
    fn find(options: &AddFiles) -> Result<Self> {
        let mut urls = Vec::new();
        let mut paths: Vec<PathBuf> = Vec::new();
        for argument in &options.paths {
            match parse_if_url(&argument.to_string_lossy())? {
                Some(url) => urls.push(url),
                None => paths.push(argument.clone()),
            }
        }
        ensure!(!options.crawl || !urls.is_empty(), "--crawl needs an address that starts with https:// or http://.");

        let files = Files::under(&paths)?;
        for line in files.skipped.summary() {
            report(&line);
        }
        for error in &files.errors {
            report(&format!("Failed: {error}"));
        }
        ensure!(
            !files.by_name.is_empty() || !urls.is_empty(),
            "There is no file there of a kind that is read: {}.",
            synapse_documents::format_names()
        );
        Ok(Self { urls, files })
    }
}

fn parse_if_url(argument: &str) -> Result<Option<Url>> {
    let lower_case = argument.to_lowercase();
    if !lower_case.starts_with("http://") && !lower_case.starts_with("https://") {
        return Ok(None);
    }
    let mut url = Url::parse(argument).map_err(|why| anyhow!("{argument} is not a web address: {why}."))?;
    url.set_fragment(None);
    Ok(Some(url))
}

/// `year=2024` gives a number, so that a filter can compare it. `zip=01234` stays text.
fn parse_metadata(pairs: &[(String, String)]) -> Object {
    let mut metadata = Object::new();
    for (key, text) in pairs {
        let value = match serde_json::from_str::<Value>(text) {
            Ok(parsed) if !parsed.is_null() && json::to_text(&parsed) == *text => parsed,
            _ => Value::String(text.clone()),
        };
        metadata.insert(key.clone(), value);
    }
    metadata
}

/// A missing base is created, unless `name` looks like an id.
async fn find_or_create_base(client: &Client, name: &str) -> Result<KnowledgeBaseId> {
    match client.call(&GET_KNOWLEDGE_BASE, KnowledgeBaseRef { kb: name.into() }).await {
        Ok(base) => Ok(base.id),
        Err(error) if is_refusal(&error, &[Code::NotFound]) && !name.starts_with("kb_") => {
            let arguments = CreateKnowledgeBase { name: name.into(), description: String::new() };
            let base = client.call(&CREATE_KNOWLEDGE_BASE, arguments).await?;
            report(&format!("Made the base {name}."));
            Ok(base.id)
        }
        Err(error) => Err(error),
    }
}

async fn send_files(uploader: &Uploader<'_>, files: &Files, tally: &mut Tally) -> Result<()> {
    tally.expect(files.by_name.len());
    let uploads = files.by_name.iter().map(|(name, path)| async move { (name, uploader.add_file(name, path).await) });
    let mut outcomes = stream::iter(uploads).buffered(FILES_AT_ONCE);
    let mut pictures = Skipped::default();
    while let Some((name, outcome)) = outcomes.next().await {
        let mut outcome = outcome?;
        // Most pictures in a folder are logos and photos, which nobody meant as documents.
        if let Outcome::Failed(why) = &outcome
            && let Some((_, advice)) = why.split_once(ONLY_A_PICTURE)
            && files.is_in_a_folder(name)
            && !uploader.knows(name)
        {
            pictures.add(name.clone(), Reason::Picture(advice.trim().into()));
            outcome = Outcome::NotCounted;
        }
        tally.count(name, outcome, uploader.in_base(name));
    }
    for line in pictures.summary() {
        tally.report(&line);
    }
    Ok(())
}

/// Returns the names of the documents whose files or pages no longer exist.
fn gone_documents<'a>(uploader: &'a Uploader<'_>, files: &Files, crawls: &[Crawled]) -> Vec<&'a str> {
    let mut gone: Vec<_> = uploader.known_names().filter(|name| files.is_gone(name)).collect();
    // A crawl that is not complete may have missed pages that still exist.
    if crawls.iter().all(|crawled| crawled.is_complete) {
        let is_covered = |name: &str| crawls.iter().any(|crawled| crawled.covers(name));
        let is_present = |name: &str| crawls.iter().any(|crawled| crawled.present.contains(name));
        gone.extend(uploader.known_names().filter(|name| is_covered(name) && !is_present(name)));
    }
    gone
}

async fn report_outdated_documents(uploader: &Uploader<'_>) -> Result<()> {
    let count = uploader.read_base().await?.outdated_documents;
    if count == 0 {
        return Ok(());
    }
    let documents = documents_of(uploader.client, &uploader.base).await?;
    let outdated = documents.iter().filter(|document| document.outdated);
    let names = list(outdated.map(|document| document.name.as_str()));
    report(&format!(
        "Documents of the base that are due to be read again: {count} ({names}). Add their files again, or delete them."
    ));
    Ok(())
}
