//! What a site puts around each of its pages: menus, the footer and the cookie banner. Nothing is guessed from how
//! much text a part has, so no short part of the content is lost.

use scraper::{ElementRef, Html};

const MENUS: &[&str] =
    &["nav", "navbar", "navigation", "menu", "sidebar", "breadcrumb", "breadcrumbs", "pagination", "skip"];
const CONSENT: &[&str] =
    &["cookie", "cookies", "consent", "gdpr", "onetrust", "cookiebot", "cookieconsent", "cybotcookiebotdialog"];

pub(super) fn remove(document: &mut Html) {
    let mut found = Vec::new();
    let mut to_visit = vec![(document.root_element(), false)];
    while let Some((element, is_in_content)) = to_visit.pop() {
        if is_furniture(element, is_in_content)
            && !element.descendent_elements().any(|inner| holds_the_page(inner, element))
        {
            found.push(element.id());
        } else {
            let is_in_content = is_in_content || is_content(element);
            to_visit.extend(element.child_elements().map(|child| (child, is_in_content)));
        }
    }
    for id in found {
        if let Some(mut node) = document.tree.get_mut(id) {
            node.detach();
        }
    }
}

fn is_content(element: ElementRef<'_>) -> bool {
    matches!(element.value().name(), "main" | "article") || element.attr("role") == Some("main")
}

/// A wrapper of the whole page may have a class such as `has-sidebar`, and a header may hold the page's title.
fn holds_the_page(inner: ElementRef<'_>, outer: ElementRef<'_>) -> bool {
    let is_the_title = inner.value().name() == "h1" && outer.attr("role") != Some("dialog");
    is_content(inner) || is_the_title || inner.value().name() == "body"
}

fn is_furniture(element: ElementRef<'_>, is_in_content: bool) -> bool {
    let names = format!("{} {}", element.attr("id").unwrap_or_default(), element.attr("class").unwrap_or_default());
    let names = names.to_lowercase();
    let is_named = |known: &[&str]| names.split([' ', '-', '_']).any(|word| known.contains(&word));
    let is_in_a_section = || {
        let mut above = element.ancestors().filter_map(ElementRef::wrap);
        above.any(|outer| matches!(outer.value().name(), "section" | "blockquote" | "figure" | "table"))
    };
    let is_of_the_site = || !is_in_content && !is_in_a_section();
    match (element.value().name(), element.attr("role")) {
        (_, Some("navigation" | "search" | "menubar" | "contentinfo" | "banner")) => true,
        ("footer", _) => is_of_the_site(),
        ("header" | "aside", _) if is_of_the_site() && is_mostly_links(element) => true,
        _ if is_named(CONSENT) => asks_for_consent(element),
        _ if names.split(' ').any(|name| matches!(name, "footer" | "site-footer" | "page-footer")) => is_of_the_site(),
        _ => !is_in_content && is_named(MENUS) && is_mostly_links(element),
    }
}

/// A policy may have a section on cookies too, but that has nothing to press.
fn asks_for_consent(element: ElementRef<'_>) -> bool {
    const LONGEST_BANNER_BYTES: usize = 1_500;
    let is_a_button = |inner: ElementRef<'_>| {
        inner.value().name() == "button"
            || inner.attr("role") == Some("button")
            || inner.attr("onclick").is_some()
            || inner.attr("href") == Some("#")
    };
    let names = [element.attr("id"), element.attr("class")];
    let is_called_a_banner = names.into_iter().flatten().any(|name| name.contains("banner") || name.ends_with("bar"));
    matches!(element.attr("role"), Some("dialog" | "alertdialog"))
        || is_called_a_banner
        || (element.descendent_elements().any(is_a_button) && length_of(element) < LONGEST_BANNER_BYTES)
}

fn length_of(element: ElementRef<'_>) -> usize {
    element.text().map(|text| text.trim().len()).sum()
}

fn is_mostly_links(element: ElementRef<'_>) -> bool {
    let links = element.descendent_elements().filter(|inner| matches!(inner.value().name(), "a" | "button"));
    links.map(length_of).sum::<usize>() * 3 > length_of(element) * 2
}
