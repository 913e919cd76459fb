//! Markdown. Its text is kept as it was written; only headings and tables are taken apart.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::table::{Row, write_rows};
use crate::{Outcome, Writer};

pub(crate) fn read(text: &str, writer: &mut Writer) -> Outcome {
    let events =
        Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter();
    let (mut done, mut words, mut cells, mut rows) = (0, String::new(), Vec::new(), Vec::new());
    for (event, range) in events {
        match event {
            Event::Start(Tag::Heading { .. } | Tag::Table(_)) => {
                writer.paragraph(&text[done..range.start.max(done)])?;
                done = range.end;
                words.clear();
            }
            Event::Start(Tag::MetadataBlock(_)) => {
                let title = text[range].lines().find_map(|line| line.strip_prefix("title:"));
                writer.title(title.unwrap_or_default().trim().trim_matches(['"', '\'']));
            }
            Event::Text(more) | Event::Code(more) if range.start < done => words += &more,
            Event::SoftBreak | Event::InlineHtml(_) if range.start < done => words.push(' '),
            Event::End(TagEnd::Heading(level)) => writer.heading(level as u8, &words)?,
            Event::End(TagEnd::TableCell) => cells.push(std::mem::take(&mut words)),
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                rows.push(Row::new(rows.len() as u32 + 1, cells.drain(..)))
            }
            Event::End(TagEnd::Table) => {
                let rows = std::mem::take(&mut rows);
                write_rows(rows.first(), rows.get(1..).unwrap_or_default(), writer)?
            }
            _ => {}
        }
    }
    writer.paragraph(&text[done..])
}
