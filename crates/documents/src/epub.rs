//! Books in EPUB: their chapters in reading order, each read as a web page is.

use std::collections::HashMap;

use roxmltree::Node;
use synapse_base::words::shorten;

use crate::archive::{Archive, resolve};
use crate::writer::one_line;
use crate::xml::{self, Element};
use crate::{Location, Outcome, Writer, damaged, html};

const PROTECTED: &str = "It is locked by copy protection. Get a copy without it.";

pub(crate) fn read(bytes: &[u8], writer: &mut Writer) -> Outcome {
    let mut archive = Archive::open(bytes)?;
    let container = archive.required_text("META-INF/container.xml")?;
    let container = xml::parse(&container)?;
    let path = container.root().find("rootfile").and_then(|file| file.get("full-path"));
    let path = path.ok_or_else(|| damaged("it names no package"))?;
    let package = archive.required_text(path)?;
    let package = xml::parse(&package)?;
    let items = package.root().outermost("item");
    let parts: HashMap<_, _> =
        items.iter().filter_map(|item| Some((item.get("id")?, resolve(path, item.get("href")?)))).collect();

    let encrypted = archive.text("META-INF/encryption.xml")?.unwrap_or_default();
    let titles = chapter_titles(&mut archive, path, &items)?;
    writer.title(&package.root().find("title").map(Element::words).unwrap_or_default());
    for (number, entry) in (1..).zip(package.root().outermost("itemref")) {
        let Some(part) = entry.get("idref").and_then(|id| parts.get(id)) else { continue };
        if encrypted.contains(part.as_str()) {
            return Err(PROTECTED.into());
        }
        let chapter = if titles.is_empty() { Some(number.to_string()) } else { titles.get(part).cloned() };
        // A long chapter may go on in a file that the table of contents does not name.
        if chapter.is_some() {
            writer.enter(Location { chapter, ..Location::default() })?;
        }
        html::read(&archive.required_text(part)?, writer)?;
    }
    Ok(())
}

/// Returns each part's title, from the table of contents of EPUB 3 or of EPUB 2.
fn chapter_titles(
    archive: &mut Archive<'_>,
    package: &str,
    items: &[Node<'_, '_>],
) -> Outcome<HashMap<String, String>> {
    let is_contents = |item: &&Node<'_, '_>| {
        item.get("properties").is_some_and(|all| all.split(' ').any(|one| one == "nav"))
            || item.get("media-type") == Some("application/x-dtbncx+xml")
    };
    let mut titles = HashMap::new();
    for item in items.iter().filter(is_contents) {
        let part = resolve(package, item.get("href").unwrap_or_default());
        let text = archive.text(&part)?.unwrap_or_default().replace("&nbsp;", " ");
        // The chapters can be read without their titles.
        let Ok(contents) = xml::parse(&text) else { continue };
        let list = contents.root().find("navMap").or_else(|| contents.root().find("nav"));
        for entry in list.iter().flat_map(Node::descendants) {
            let (link, label) = match entry.name() {
                "a" => (entry.get("href"), Some(entry)),
                "navPoint" => (entry.child("content").and_then(|content| content.get("src")), entry.child("navLabel")),
                _ => continue,
            };
            if let (Some(link), Some(label)) = (link, label) {
                titles.entry(resolve(&part, link)).or_insert_with(|| shorten(&one_line(&label.words()), 80));
            }
        }
    }
    Ok(titles)
}
