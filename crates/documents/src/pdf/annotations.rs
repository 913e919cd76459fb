//! What was typed into a form, or noted on a page, and is not among the page's own text.

use std::collections::HashSet;

use hayro_interpret::hayro_syntax::object::{Array, Dict};
use hayro_interpret::hayro_syntax::page::Page;

use super::strings;

/// An annotation's flags that keep it off the screen.
const HIDDEN: u32 = 1 << 1 | 1 << 5;
const PASSWORD_FIELD: u32 = 1 << 13;
/// A field may be its own ancestor in a damaged file.
const MOST_ANCESTORS: usize = 16;

/// A line for each. Those that have an appearance are also read where they stand on the page.
pub(super) fn lines(page: &Page<'_>) -> Vec<String> {
    let Some(annotations) = page.raw().get::<Array<'_>>("Annots") else { return Vec::new() };
    let shown = annotations.filter_iter::<Dict<'_>>().filter(|one| one.get::<u32>("F").unwrap_or(0) & HIDDEN == 0);
    // Each button of a group gives the group's value.
    let mut seen = HashSet::new();
    shown.filter_map(|annotation| line(&annotation)).filter(|line| seen.insert(line.clone())).collect()
}

fn line(annotation: &Dict<'_>) -> Option<String> {
    let contents = || strings::get(annotation, "Contents").filter(|text| !text.trim().is_empty());
    let line = match strings::get(annotation, "Subtype")?.as_str() {
        "Widget" => field(annotation),
        "FreeText" if annotation.contains_key("AP") => None,
        "FreeText" => contents(),
        "Link" | "Popup" => None,
        _ => Some(format!("Comment: {}", contents()?)),
    };
    Some(line?.replace("\r\n", "\n").replace('\r', "\n"))
}

fn field(widget: &Dict<'_>) -> Option<String> {
    let family = || std::iter::successors(Some(widget.clone()), |field| field.get("Parent")).take(MOST_ANCESTORS);
    let inherited = |key: &str| family().find_map(|field| strings::get(&field, key)).filter(|text| !text.is_empty());
    let is_button = inherited("FT").as_deref() == Some("Btn");
    if !is_button && family().find_map(|field| field.get::<u32>("Ff")).unwrap_or(0) & PASSWORD_FIELD != 0 {
        return None;
    }
    let value = inherited("V")?;
    // A list stores a code for the choice, beside the words that it shows.
    let choices = family().find_map(|field| field.get::<Array<'_>>("Opt"));
    let value = choices.and_then(|choices| shown_for(&value, &choices)).unwrap_or(value);
    match inherited("TU").or_else(|| inherited("T")) {
        Some(name) => Some(format!("{}: {value}", name.trim_end_matches([':', ' ']))),
        None => Some(value),
    }
}

fn shown_for(code: &str, choices: &Array<'_>) -> Option<String> {
    choices.filter_iter::<Array<'_>>().find_map(|choice| {
        let mut parts = choice.iter().filter_map(strings::text_of);
        if parts.next()? == code { parts.next() } else { None }
    })
}
