//! Markdown. Its text is kept as it was written; only headings and tables are taken apart.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::table::{Cell, Header, Table};
use crate::{Outcome, Writer, html, marks};

const OPTIONS: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).union(Options::ENABLE_STRIKETHROUGH);

pub(crate) fn read(text: &str, writer: &mut Writer) -> Outcome {
    let mut events = Parser::new_ext(text, OPTIONS).into_offset_iter();
    // Up to where the text has been written.
    let mut done = 0;
    while let Some((event, range)) = events.next() {
        let Event::Start(tag) = event else { continue };
        let is_html_table = tag == Tag::HtmlBlock && is_one_table(&text[range.clone()]);
        if is_html_table || matches!(tag, Tag::Heading { .. } | Tag::Table(_)) {
            writer.paragraph(&text[done..range.start.max(done)])?;
            done = range.end;
        }
        let mut inner = events.by_ref().map(|(event, _)| event);
        match tag {
            Tag::MetadataBlock(_) => {
                let title = text[range].lines().find_map(|line| line.strip_prefix("title:"));
                writer.title(title.unwrap_or_default().trim().trim_matches(['"', '\'']));
            }
            Tag::Heading { level, .. } => {
                writer.heading(level as u8, &inline(&mut inner, TagEnd::Heading(level)).text)?
            }
            Tag::Table(_) => table(&mut inner).write(writer)?,
            // It is the only way to write a table with spans.
            Tag::HtmlBlock if is_html_table => html::read(&text[range], writer)?,
            _ => {}
        }
    }
    writer.paragraph(&text[done..])
}

fn is_one_table(block: &str) -> bool {
    let block = block.trim().to_lowercase();
    block.starts_with("<table") && block.ends_with("</table>")
}

fn table<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> Table {
    let mut table = Table::new(Header::Required);
    let mut row = 1;
    let mut column = 0;
    while let Some(event) = events.next() {
        match event {
            Event::Start(Tag::TableCell) => {
                table.put(row, column, inline(events, TagEnd::TableCell));
                column += 1;
            }
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                row += 1;
                column = 0;
            }
            Event::End(TagEnd::Table) => break,
            _ => {}
        }
    }
    table
}

/// The text of a heading or a cell, up to its `end`.
fn inline<'a>(events: &mut impl Iterator<Item = Event<'a>>, end: TagEnd) -> Cell {
    let mut cell = Cell::default();
    let mut address = None;
    let mut is_struck_out = false;
    let mut is_raised = false;
    for event in events.take_while(|event| *event != Event::End(end)) {
        match event {
            Event::Start(Tag::Strikethrough) => is_struck_out = true,
            Event::End(TagEnd::Strikethrough) => is_struck_out = false,
            _ if is_struck_out => {}
            Event::Start(Tag::Strong) if cell.text.is_empty() => cell.is_emphasised = true,
            Event::Start(Tag::Link { dest_url, .. }) if end == TagEnd::TableCell => address = Some(dest_url),
            Event::End(TagEnd::Link) => marks::push_link(&mut cell.text, address.take().as_deref().unwrap_or_default()),
            Event::Text(words) | Event::Code(words) => {
                marks::Setting { font: None, is_raised }.push(&mut cell.text, &words)
            }
            Event::InlineHtml(tag) if tag.ends_with("sup>") => is_raised = !tag.starts_with("</"),
            Event::InlineHtml(tag) if tag.starts_with("<img") || tag.starts_with("<input") => {
                cell.text += &html::text_of_fragment(&tag);
            }
            Event::SoftBreak | Event::InlineHtml(_) => cell.text.push(' '),
            _ => {}
        }
    }
    cell
}
