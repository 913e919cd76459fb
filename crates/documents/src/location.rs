//! Where in its document a passage is.

use std::fmt;

use serde::{Deserialize, Serialize};

/// It is stored with each passage, so every field must stay optional.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Location {
    /// The file's name, after those of the mails that it is inside of. The other fields are then places in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attachment: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slide: Option<u32>,
    /// This is its name in the book's table of contents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chapter: Option<String>,
    /// This includes the headings above it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heading: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_line: Option<u32>,
}

impl Location {
    /// A chapter's first heading is mostly its title, which is then said once.
    fn chapter_and_heading(&self) -> Option<String> {
        let Some(chapter) = &self.chapter else { return self.heading.clone() };
        let word = if chapter.to_lowercase().starts_with("chapter") { "" } else { "chapter " };
        Some(match &self.heading {
            Some(heading) if heading.starts_with(chapter) => format!("{word}{heading}"),
            Some(heading) => format!("{word}{chapter}, {heading}"),
            None => format!("{word}{chapter}"),
        })
    }

    fn lines(&self) -> Option<String> {
        let first = self.line?;
        Some(match self.last_line {
            Some(last) if last > first => format!("lines {first}-{last}"),
            _ => format!("line {first}"),
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.attachment.as_ref().map(|name| format!("attachment {name}")),
            self.page.map(|page| format!("page {page}")),
            self.slide.map(|slide| format!("slide {slide}")),
            self.chapter_and_heading(),
            self.sheet.as_ref().map(|sheet| format!("sheet {sheet}")),
            self.row.map(|row| format!("row {row}")),
            self.lines(),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
