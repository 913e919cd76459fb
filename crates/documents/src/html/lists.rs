//! The numbers of ordered lists. A browser draws them, and other text refers to them: "see clause 4".

use scraper::node::Text;
use scraper::{ElementRef, Html, Node};

use super::seen::{self, Seen};
use crate::sheets::letters_of;

#[rustfmt::skip]
const ROMAN: [(i64, &str); 13] = [
    (1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"), (40, "xl"), (10, "x"),
    (9, "ix"), (5, "v"), (4, "iv"), (1, "i"),
];

/// Writes each item's number before its text.
pub(super) fn number(document: &mut Html) {
    let seen = Seen::on(document);
    let mut labels = Vec::new();
    for list in document.root_element().descendent_elements().filter(|element| element.value().name() == "ol") {
        let mut items = items_of(list);
        items.retain(|item| !seen::is_hidden(*item) || seen.includes(*item));
        let is_reversed = list.attr("reversed").is_some();
        let list_style = style_of(list).unwrap_or("1");
        let mut next = integer(list, "start").unwrap_or(if is_reversed { items.len() as i64 } else { 1 });
        for item in items {
            let number = integer(item, "value").unwrap_or(next);
            next = if is_reversed { number - 1 } else { number + 1 };
            let label = label(number, style_of(item).unwrap_or(list_style));
            if let (Some(start), Some(label)) = (start_of(item, &seen), label) {
                labels.push((start.id(), label));
            }
        }
    }
    for (id, label) in labels {
        if let Some(mut start) = document.tree.get_mut(id) {
            start.prepend(Node::Text(Text { text: format!("{label}. ").into() }));
        }
    }
}

/// Returns a list's items, also those in a wrapper, but not those of the lists within it.
fn items_of(list: ElementRef<'_>) -> Vec<ElementRef<'_>> {
    let mut items = Vec::new();
    let mut to_visit: Vec<_> = list.children().rev().filter_map(ElementRef::wrap).collect();
    while let Some(element) = to_visit.pop() {
        match element.value().name() {
            "li" => items.push(element),
            "ol" | "ul" | "menu" => {}
            _ => to_visit.extend(element.children().rev().filter_map(ElementRef::wrap)),
        }
    }
    items
}

fn integer(element: ElementRef<'_>, attribute: &str) -> Option<i64> {
    element.attr(attribute)?.trim().parse::<i32>().ok().map(i64::from)
}

/// The block that holds the item's first words, so that the number is on their line. An empty item has none.
fn start_of<'a>(item: ElementRef<'a>, seen: &Seen<'_>) -> Option<ElementRef<'a>> {
    let first = item.children().find(|child| match child.value() {
        Node::Text(text) => !text.trim().is_empty(),
        _ => ElementRef::wrap(*child).is_some_and(|element| seen.includes(element)),
    })?;
    let is_block = |element: &ElementRef<'_>| {
        matches!(element.value().name(), "p" | "div" | "section" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6")
    };
    ElementRef::wrap(first).filter(is_block).and_then(|block| start_of(block, seen)).or(Some(item))
}

/// Returns the style as the attribute `type` spells it, or `none`.
fn style_of(element: ElementRef<'_>) -> Option<&str> {
    let rules = element.attr("style").unwrap_or_default().split(';').filter_map(|rule| rule.split_once(':'));
    let values = rules.filter(|(name, _)| matches!(name.trim(), "list-style" | "list-style-type"));
    let in_style = values.flat_map(|(_, value)| value.split_whitespace()).find_map(|word| match word {
        "decimal" => Some("1"),
        "lower-alpha" | "lower-latin" => Some("a"),
        "upper-alpha" | "upper-latin" => Some("A"),
        "lower-roman" => Some("i"),
        "upper-roman" => Some("I"),
        "none" | "disc" | "circle" | "square" => Some("none"),
        _ => None,
    });
    in_style.or(element.attr("type"))
}

fn label(number: i64, style: &str) -> Option<String> {
    let label = match style {
        "none" => return None,
        "a" | "A" if number > 0 => letters_of((number - 1) as u32).to_lowercase(),
        "i" | "I" if (1..4000).contains(&number) => roman(number),
        _ => number.to_string(),
    };
    Some(if matches!(style, "A" | "I") { label.to_uppercase() } else { label })
}

fn roman(mut number: i64) -> String {
    let mut text = String::new();
    for (value, sign) in ROMAN {
        text += &sign.repeat((number / value) as usize);
        number %= value;
    }
    text
}
