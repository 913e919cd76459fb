//! What a reader sees and plain text would lose: symbols, check boxes, raised digits, links and notes. Every format
//! spells them the same way.

use crate::writer::one_line;

/// What the font Symbol draws for the codes from 0x20 and from 0xA0. A space stands for a piece of a large bracket.
const SYMBOL_LOW: &str =
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼";
const SYMBOL_HIGH: &str = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…  ↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑           ⟩∫";

/// A font that draws other things than the letters that its text is made of.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SymbolFont {
    Symbol,
    Wingdings,
    Wingdings2,
    /// Pictures that say nothing.
    Ornaments,
}

impl SymbolFont {
    pub(crate) fn named(font: &str) -> Option<Self> {
        match font.trim().trim_matches(['\'', '"']).to_lowercase().as_str() {
            "symbol" => Some(Self::Symbol),
            "wingdings" => Some(Self::Wingdings),
            "wingdings 2" => Some(Self::Wingdings2),
            "wingdings 3" | "webdings" => Some(Self::Ornaments),
            _ => None,
        }
    }

    pub(crate) fn draws(self, code: u8) -> Option<char> {
        match (self, code) {
            (_, ..=0x20) => Some(code.into()),
            (Self::Symbol, 0xa0..) => SYMBOL_HIGH.chars().nth(usize::from(code - 0xa0)),
            (Self::Symbol, _) => SYMBOL_LOW.chars().nth(usize::from(code - 0x20)),
            (Self::Wingdings, 0xfe) | (Self::Wingdings2, 0x52) => Some('☑'),
            (Self::Wingdings, 0x78 | 0xfd) | (Self::Wingdings2, 0x51 | 0x53 | 0x54) => Some('☒'),
            (Self::Wingdings, 0x6f..=0x72 | 0xa8) | (Self::Wingdings2, 0x2a | 0xa3) => Some('☐'),
            (Self::Wingdings, 0xfc) | (Self::Wingdings2, 0x50) => Some('✓'),
            (Self::Wingdings, 0xfb) | (Self::Wingdings2, 0x4f) => Some('✗'),
            (Self::Wingdings, 0x4a) => Some('☺'),
            (Self::Wingdings, 0x4c) => Some('☹'),
            (Self::Wingdings, 0x28) => Some('☎'),
            (Self::Wingdings, 0x2a) => Some('✉'),
            (Self::Wingdings, 0x6c | 0x9f) => Some('●'),
            (Self::Wingdings, 0x6e | 0xa7) => Some('■'),
            (Self::Wingdings, 0xa1) => Some('○'),
            (Self::Wingdings, 0xa4) => Some('◉'),
            (Self::Wingdings, 0xab) => Some('★'),
            (Self::Wingdings, 0xdf | 0xe7 | 0xef) => Some('←'),
            (Self::Wingdings, 0xd8 | 0xe0 | 0xe8 | 0xf0) => Some('→'),
            (Self::Wingdings, 0xe1 | 0xe9 | 0xf1) => Some('↑'),
            (Self::Wingdings, 0xe2 | 0xea | 0xf2) => Some('↓'),
            _ => None,
        }
    }

    /// Office writes a code as itself, or moved up by 0xF000.
    pub(crate) fn draws_char(self, c: char) -> Option<char> {
        match u32::from(c) {
            code @ (..=0xff | 0xf000..=0xf0ff) => self.draws(code as u8),
            _ => Some(c),
        }
    }
}

/// How a run of text is set, as far as that changes what it says.
#[derive(Clone, Copy, Default)]
pub(crate) struct Setting {
    pub(crate) font: Option<SymbolFont>,
    pub(crate) is_raised: bool,
}

impl Setting {
    pub(crate) fn push(self, text: &mut String, words: &str) {
        if self.is_raised {
            push_power_sign(text, words);
        }
        match self.font {
            Some(font) => text.extend(words.chars().filter_map(|c| font.draws_char(c))),
            None => text.push_str(words),
        }
    }
}

/// The sign goes before `raised` words, so that 10³ does not read 103. The `th` of 4th needs none.
fn push_power_sign(text: &mut String, raised: &str) {
    let is_sign = |c: char| matches!(c, '-' | '−' | '–' | '+');
    // An exponent may come in several runs.
    let is_in_one = text.trim_end_matches(|c: char| c.is_ascii_digit() || is_sign(c)).ends_with('^');
    if !is_in_one && raised.starts_with(|c: char| c.is_ascii_digit() || is_sign(c)) {
        text.push('^');
    }
}

pub(crate) fn check_box(is_ticked: bool) -> char {
    if is_ticked { '☑' } else { '☐' }
}

/// The address goes after the words of a link in a table, where the address is often what the cell is there for.
pub(crate) fn push_link(text: &mut String, address: &str) {
    let address = address.trim();
    let bare = address.trim_start_matches("mailto:").trim_end_matches('/');
    let leads_outside = address.contains("://") || address.starts_with("mailto:");
    if !leads_outside || text.trim_end().trim_end_matches('/').ends_with(bare) {
        return;
    }
    text.truncate(text.trim_end().len());
    text.push_str(&format!(" ({})", address.trim_start_matches("mailto:")));
}

/// The address in a field of Word's, such as `HYPERLINK "https://example.com"`.
pub(crate) fn link_in_field(instruction: &str) -> Option<&str> {
    let rest = instruction.trim_start().strip_prefix("HYPERLINK")?;
    rest.split('"').nth(1).or_else(|| rest.split_whitespace().next())
}

/// The note goes after the text of the cell that has the note.
pub(crate) fn push_note(text: &mut String, note: &str) {
    if !note.trim().is_empty() {
        text.push_str(&format!(" (note: {})", one_line(note)));
    }
}

/// An equation must not run into the number before it: 2 ¼ is not 21/4.
pub(crate) fn push_equation(text: &mut String, equation: &str) {
    if text.ends_with(char::is_alphanumeric) {
        text.push(' ');
    }
    text.push_str(equation);
}

/// The character in a field of Word's, such as `SYMBOL 109 \f "Symbol"`.
pub(crate) fn symbol_in_field(instruction: &str) -> Option<char> {
    let rest = instruction.trim_start().strip_prefix("SYMBOL")?;
    let code = rest.split_whitespace().next()?.parse().ok()?;
    SymbolFont::named(rest.split('"').nth(1)?)?.draws(code)
}

/// It stands where a note is referred to, and before the note.
pub(crate) fn of_note(is_endnote: bool, number: usize) -> String {
    if is_endnote { format!("[endnote {number}]") } else { format!("[note {number}]") }
}

pub(crate) fn end_line(text: &mut String) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
}

/// Ends a cell of a table that is within another cell or a text box.
pub(crate) fn end_inner_cell(text: &mut String) {
    text.truncate(text.trim_end().len());
    text.push_str(" | ");
}
