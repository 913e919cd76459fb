//! HTML: the text that a reader of the page sees, or can unfold.

mod furniture;
mod links;
mod lists;
mod parse;
mod seen;
mod tables;

use scraper::{ElementRef, Html, Node};
use synapse_base::words::quote;

pub use self::links::{Links, links_in};
use self::seen::Seen;
use crate::writer::one_line;
use crate::{Outcome, Writer, marks, math, xml};

#[rustfmt::skip]
const BLOCKS: &[&str] = &[
    "p", "div", "li", "dt", "dd", "tr", "td", "th", "br", "hr", "section", "article", "aside", "header", "footer",
    "main", "blockquote", "figure", "figcaption", "caption", "details", "summary", "address", "form", "ul", "ol", "dl",
    "table", "h1", "h2", "h3", "h4", "h5", "h6", "pre", "button", "fieldset", "legend", "center", "dialog",
];

pub(crate) fn read(text: &str, writer: &mut Writer) -> Outcome {
    let mut document = parse::document(text)?;
    lists::number(&mut document);
    Page::of(&document).write(writer)
}

/// Reads a page without what a site puts around each of its pages.
pub(crate) fn read_web_page(text: &str, writer: &mut Writer) -> Outcome {
    let mut document = parse::document(text)?;
    furniture::remove(&mut document);
    lists::number(&mut document);
    Page::of(&document).write(writer)
}

/// What a tag in a cell of another format says, such as a picture's `alt`.
pub(crate) fn text_of_fragment(html: &str) -> String {
    let fragment = Html::parse_fragment(html);
    Page::of(&fragment).text_of(fragment.root_element(), Within::Cell)
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Text,
    /// An icon or a link may be all that a cell holds.
    Cell,
}

struct Page<'a> {
    root: ElementRef<'a>,
    seen: Seen<'a>,
}

fn end_line(line: &mut String, writer: &mut Writer) -> Outcome {
    writer.paragraph(&one_line(&std::mem::take(line)))
}

impl<'a> Page<'a> {
    fn of(document: &'a Html) -> Self {
        Self { root: document.root_element(), seen: Seen::on(document) }
    }

    fn write(&self, writer: &mut Writer) -> Outcome {
        let mut line = String::new();
        self.write_element(self.root, &mut line, writer)?;
        end_line(&mut line, writer)?;
        if let Some(hidden) = self.seen.first_hidden_sentence() {
            writer.warn(format!("Text that the page hides was left out, such as {}.", quote(&hidden)));
        }
        Ok(())
    }

    fn write_element(&self, element: ElementRef<'a>, line: &mut String, writer: &mut Writer) -> Outcome {
        let name = element.value().name();
        let is_block = BLOCKS.contains(&name);
        if is_block {
            end_line(line, writer)?;
        }
        let is_quotation = writer.is_mail && seen::is_quotation(element);
        writer.quotation_depth += usize::from(is_quotation);
        match name {
            _ if !self.seen.includes(element) => {}
            "button" if !seen::says_something(element) => {}
            "title" => writer.title(&self.text_of(element, Within::Text)),
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                writer.heading(name.as_bytes()[1] - b'0', &self.text_of(element, Within::Text))?;
            }
            "pre" => writer.paragraph(&preformatted(element))?,
            "table" if is_read_by_rows(element, writer) => self.write_table(element, writer)?,
            _ if push_stand_in(element, Within::Text, line) => {}
            _ => {
                for child in element.children() {
                    match (child.value(), ElementRef::wrap(child)) {
                        (Node::Text(text), _) => push_words(element, text, line),
                        (_, Some(inner)) => self.write_element(inner, line, writer)?,
                        _ => {}
                    }
                }
            }
        }
        if is_block {
            end_line(line, writer)?;
        }
        writer.quotation_depth -= usize::from(is_quotation);
        Ok(())
    }

    fn text_of(&self, element: ElementRef<'a>, within: Within) -> String {
        let mut text = String::new();
        self.gather(element, within, &mut text);
        one_line(&text)
    }

    fn gather(&self, element: ElementRef<'a>, within: Within, text: &mut String) {
        let gap = if BLOCKS.contains(&element.value().name()) { " " } else { "" };
        text.push_str(gap);
        if !push_stand_in(element, within, text) {
            for child in element.children() {
                match (child.value(), ElementRef::wrap(child)) {
                    (Node::Text(words), _) => push_words(element, words, text),
                    (_, Some(inner)) if self.seen.includes(inner) => self.gather(inner, within, text),
                    _ => {}
                }
            }
        }
        if let Some(address) = element.attr("href")
            && within == Within::Cell
        {
            marks::push_link(text, address);
        }
        text.push_str(gap);
    }
}

fn is_read_by_rows(table: ElementRef<'_>, writer: &Writer) -> bool {
    if tables::lays_out(table) {
        return false;
    }
    // In a row, nothing would show where a mail's quotation ends.
    !writer.is_mail || !table.descendent_elements().any(seen::is_quotation)
}

fn preformatted(element: ElementRef<'_>) -> String {
    let pieces = element.descendants().filter_map(|node| match node.value() {
        Node::Text(text) => Some(&**text),
        Node::Element(inner) if inner.name() == "br" => Some("\n"),
        _ => None,
    });
    pieces.collect()
}

/// `words` are a child of `element`.
fn push_words(element: ElementRef<'_>, words: &str, text: &mut String) {
    let is_sup = |element: ElementRef<'_>| element.value().name() == "sup";
    let is_raised = is_sup(element) || element.parent().and_then(ElementRef::wrap).is_some_and(is_sup);
    // Word and Outlook write their symbols so.
    let in_style = || element.attr("style")?.split_once("font-family:")?.1.split(';').next();
    let font =
        element.attr("face").or_else(in_style).and_then(|fonts| marks::SymbolFont::named(fonts.split(',').next()?));
    marks::Setting { font, is_raised }.push(text, words);
}

/// Words for an element that shows something other than its own text. Returns whether `element` is one.
fn push_stand_in(element: ElementRef<'_>, within: Within, text: &mut String) -> bool {
    let label = || element.attr("aria-label").or(element.attr("title"));
    let words = match element.value().name() {
        "math" => {
            let markup = element.html().replace("&nbsp;", " ");
            let equation = xml::parse(&markup).map(|parsed| math::from_mathml(parsed.root_element()));
            marks::push_equation(text, &equation.unwrap_or_else(|_| element.text().collect()));
            return true;
        }
        // Its number must not run into the number before it.
        "a" if element.attr("epub:type") == Some("noteref") || element.attr("role") == Some("doc-noteref") => {
            format!("[note {}]", element.text().collect::<String>().trim().trim_matches(['[', ']']))
        }
        "img" => element.attr("alt").or_else(label).unwrap_or_default().to_owned(),
        "input" => match element.attr("type").unwrap_or("text").to_lowercase().as_str() {
            "checkbox" | "radio" => marks::check_box(element.attr("checked").is_some()).into(),
            "hidden" | "password" | "submit" | "button" | "reset" | "image" => String::new(),
            _ => element.attr("value").unwrap_or_default().into(),
        },
        "select" => {
            let chosen = element.descendent_elements().filter(|option| option.attr("selected").is_some());
            chosen.flat_map(|option| option.text()).collect::<Vec<_>>().join(", ")
        }
        "svg" if within == Within::Text => String::new(),
        "svg" => {
            let title = || element.child_elements().find(|child| child.value().name() == "title")?.text().next();
            label().or_else(title).unwrap_or_default().into()
        }
        "i" | "span" if within == Within::Cell && !element.has_children() => {
            icon_of(element).unwrap_or_default().into()
        }
        _ => return false,
    };
    if !words.is_empty() {
        text.extend([" ", &words, " "]);
    }
    true
}

/// An empty element that a font of icons fills.
fn icon_of(element: ElementRef<'_>) -> Option<&str> {
    let mut words = element.attr("class").unwrap_or_default().split([' ', '-', '_']);
    let drawn = words.find_map(|word| match word {
        "check" | "checkmark" | "tick" => Some("✓"),
        "times" | "xmark" | "cross" => Some("✗"),
        _ => None,
    });
    element.attr("aria-label").or(element.attr("title")).or(drawn)
}
