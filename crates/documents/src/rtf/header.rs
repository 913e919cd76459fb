//! What an RTF file declares before its text: its code page, its fonts and its styles.

use std::collections::HashMap;

use encoding_rs::Encoding;

use super::Paragraph;
use crate::marks::SymbolFont;

#[derive(Clone, Copy, Default)]
pub(super) struct Font {
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) symbols: Option<SymbolFont>,
}

#[derive(Default)]
pub(super) struct Header {
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) title: String,
    fonts: HashMap<i32, Font>,
    default_font: i32,
    /// The font that the table of fonts is describing now.
    described: i32,
    /// The key is the number of the style.
    heading_levels: HashMap<i32, u8>,
}

fn of_code_page(number: i32) -> Option<&'static Encoding> {
    codepage::to_encoding_no_replacement(number.try_into().ok()?)
}

fn of_character_set(number: i32) -> Option<&'static Encoding> {
    of_code_page(match number {
        77 => 10_000,
        128 => 932,
        129 => 949,
        134 => 936,
        136 => 950,
        161 => 1253,
        162 => 1254,
        163 => 1258,
        177 => 1255,
        178 => 1256,
        186 => 1257,
        204 => 1251,
        222 => 874,
        238 => 1250,
        _ => return None,
    })
}

impl Header {
    pub(super) fn obey(&mut self, word: &str, number: Option<i32>) {
        match word {
            "ansicpg" => self.encoding = number.and_then(of_code_page),
            "mac" => self.encoding = Some(encoding_rs::MACINTOSH),
            "deff" => self.default_font = number.unwrap_or(0),
            _ => {}
        }
    }

    pub(super) fn describe_font(&mut self, word: &str, number: Option<i32>) {
        let encoding = match word {
            "f" => {
                self.described = number.unwrap_or(0);
                return;
            }
            "fcharset" => number.and_then(of_character_set),
            "cpg" => number.and_then(of_code_page),
            _ => return,
        };
        self.fonts.entry(self.described).or_default().encoding = encoding;
    }

    pub(super) fn name_font(&mut self, name: &str) {
        if let Some(symbols) = SymbolFont::named(name.trim().trim_end_matches(';')) {
            self.fonts.entry(self.described).or_default().symbols = Some(symbols);
        }
    }

    pub(super) fn font(&self, number: Option<i32>) -> Font {
        self.fonts.get(&number.unwrap_or(self.default_font)).copied().unwrap_or_default()
    }

    pub(super) fn name_style(&mut self, style: Paragraph, name: &str) {
        let level = crate::docx::level_named(name.trim().trim_end_matches(';')).or(style.outline_level);
        self.heading_levels.extend(style.style.zip(level));
    }

    pub(super) fn heading_level(&self, paragraph: Paragraph) -> Option<u8> {
        paragraph.style.and_then(|style| self.heading_levels.get(&style).copied()).or(paragraph.outline_level)
    }
}
