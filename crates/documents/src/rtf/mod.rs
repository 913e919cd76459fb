//! Rich Text Format. A library splits the file into control words and text, and this module follows what they say.
//!
//! Braces open and close groups. A group inherits how text is set, and may send its text to a destination other than
//! the body, such as a footnote.

mod controls;
mod header;
mod tables;

use encoding_rs::{Encoding, WINDOWS_1252};
use rtf_grimoire::tokenizer::{Token, read_token};

use self::header::{Font, Header};
use self::tables::Rows;
use crate::asides::Asides;
use crate::marks::{self, Setting};
use crate::xml::too_deep;
use crate::{CUT_SHORT, Outcome, Writer, math, xml};

const DEEPEST: usize = 500;

/// Where a group's text goes.
#[derive(Clone, Copy, Default, PartialEq)]
enum Destination {
    #[default]
    Body,
    /// Nothing in it counts, not even its control words.
    Skipped,
    Fonts,
    Styles,
    Info,
    Title,
    Footnote,
    Comment,
    Header,
    Footer,
    Instruction,
    FormField,
    /// Its text is gathered as the XML that Word would write for it.
    Equation,
}

#[derive(Clone, Copy, Default)]
struct Paragraph {
    style: Option<i32>,
    outline_level: Option<u8>,
    is_list_item: bool,
    is_in_table: bool,
}

#[derive(Clone, Copy, Default)]
struct Characters {
    font: Option<i32>,
    is_bold: bool,
    is_hidden: bool,
    is_deleted: bool,
    is_struck_out: bool,
    is_raised: bool,
}

#[derive(Clone, Default)]
struct Group {
    destination: Destination,
    paragraph: Paragraph,
    characters: Characters,
    /// How many characters follow a Unicode one, for programs that do not know it.
    substitutes: usize,
    /// What is to be done when this very group closes. Inner groups do not inherit it.
    ending: Ending,
}

#[derive(Clone, Default)]
enum Ending {
    #[default]
    Nothing,
    /// It has a text of its own, on top of [`Interpreter::texts`].
    Destination,
    Field,
    Element(String),
}

#[derive(Default)]
struct FormField {
    is_check_box: bool,
    result: Option<i32>,
    default: i32,
}

struct Interpreter<'a> {
    writer: &'a mut Writer,
    header: Header,
    group: Group,
    outer_groups: Vec<Group>,
    /// The paragraph or the cell that is being read.
    text: String,
    /// The texts that wait while a destination within them is read.
    texts: Vec<String>,
    /// These are not decoded yet, since one character may take several.
    bytes: Vec<u8>,
    units: Vec<u16>,
    substitutes_left: usize,
    /// The next control word names a destination that may be skipped if it is not known.
    is_optional: bool,
    starts_bold: bool,
    is_endnote: bool,
    instruction: String,
    form_field: FormField,
    rows: Rows,
    asides: Asides,
}

pub(crate) fn read(bytes: &[u8], writer: &mut Writer) -> Outcome {
    let mut interpreter = Interpreter::new(writer);
    let mut rest = &bytes[bytes.iter().position(|byte| *byte == b'{').unwrap_or(0)..];
    loop {
        let token;
        (rest, token) = match rest {
            // The library knows a line's end only as Windows writes it.
            [b'\r' | b'\n' | 0, after @ ..] => (after, Token::Newline(Vec::new())),
            // Some programs leave out the last brace.
            [] if interpreter.outer_groups.len() == 1 && bytes.trim_ascii_end().ends_with(b"}") => {
                (rest, Token::EndGroup)
            }
            _ => read_token(rest).map_err(|_| CUT_SHORT)?,
        };
        if token == Token::EndGroup && interpreter.outer_groups.len() <= 1 {
            return interpreter.finish();
        }
        interpreter.take(token)?;
    }
}

impl<'a> Interpreter<'a> {
    fn new(writer: &'a mut Writer) -> Self {
        Self {
            writer,
            header: Header::default(),
            group: Group { substitutes: 1, ..Group::default() },
            outer_groups: Vec::new(),
            text: String::new(),
            texts: Vec::new(),
            bytes: Vec::new(),
            units: Vec::new(),
            substitutes_left: 0,
            is_optional: false,
            starts_bold: false,
            is_endnote: false,
            instruction: String::new(),
            form_field: FormField::default(),
            rows: Rows::default(),
            asides: Asides::default(),
        }
    }

    fn take(&mut self, token: Token) -> Outcome {
        match token {
            Token::StartGroup => return self.open_group(),
            Token::EndGroup => return self.close_group(),
            _ if self.group.destination == Destination::Skipped => {}
            Token::Text(bytes) => self.push_bytes(&bytes),
            Token::ControlWord { name, arg: Some(byte) } if name == "'" => self.push_bytes(&[byte as u8]),
            Token::ControlWord { name, arg: Some(unit) } if name == "u" => {
                self.decode_bytes();
                self.units.push(unit as u16);
                self.substitutes_left = self.group.substitutes;
            }
            // It may stand between the two halves of one character.
            Token::ControlWord { name, arg } if name == "uc" => {
                self.group.substitutes = arg.unwrap_or(1).clamp(0, 8) as usize
            }
            Token::ControlWord { name, arg } => {
                self.decode();
                self.obey(&name, arg)?;
            }
            Token::ControlSymbol(symbol @ ('\\' | '{' | '}')) => self.push_bytes(&[symbol as u8]),
            Token::ControlSymbol(symbol) => {
                self.decode();
                match symbol {
                    '*' => self.is_optional = true,
                    '~' => self.push_text(" "),
                    '_' => self.push_text("-"),
                    '\n' | '\r' => self.end_paragraph()?,
                    _ => {}
                }
            }
            Token::ControlBin(_) | Token::Newline(_) => {}
        }
        Ok(())
    }

    fn open_group(&mut self) -> Outcome {
        self.decode();
        let inner = Group { ending: Ending::Nothing, ..self.group };
        self.outer_groups.push(std::mem::replace(&mut self.group, inner));
        if self.outer_groups.len() > DEEPEST { Err(too_deep(DEEPEST)) } else { Ok(()) }
    }

    fn close_group(&mut self) -> Outcome {
        self.decode();
        self.substitutes_left = 0;
        let closed = std::mem::replace(&mut self.group, self.outer_groups.pop().unwrap_or_default());
        match closed.ending {
            Ending::Nothing => {}
            Ending::Element(name) => self.text += &format!("</{name}>"),
            Ending::Field => self.end_field(),
            Ending::Destination => {
                let text = std::mem::replace(&mut self.text, self.texts.pop().unwrap_or_default());
                self.end_destination(closed.destination, text.trim())?;
            }
        }
        Ok(())
    }

    fn start_destination(&mut self, destination: Destination) {
        if !matches!(self.group.ending, Ending::Destination) {
            self.texts.push(std::mem::take(&mut self.text));
        }
        self.group.destination = destination;
        self.group.ending = Ending::Destination;
    }

    fn end_destination(&mut self, destination: Destination, text: &str) -> Outcome {
        match destination {
            Destination::Title => self.header.title = text.into(),
            Destination::Comment => self.asides.comments.push(text.into()),
            Destination::Header => _ = self.asides.headers.insert(text.into()),
            Destination::Footer => _ = self.asides.footers.insert(text.into()),
            Destination::Instruction => self.instruction = text.into(),
            Destination::Footnote => self.asides.add_note(std::mem::take(&mut self.is_endnote), text, &mut self.text),
            Destination::Equation => {
                let markup = format!("<oMath>{text}</oMath>");
                marks::push_equation(&mut self.text, &math::from_office(xml::parse(&markup)?.root_element()));
            }
            _ => {}
        }
        Ok(())
    }

    fn end_field(&mut self) {
        /// The result of a check box that has not been touched.
        const AS_DEFAULT: i32 = 25;
        let instruction = std::mem::take(&mut self.instruction);
        let field = std::mem::take(&mut self.form_field);
        if field.is_check_box {
            let result = field.result.filter(|result| *result != AS_DEFAULT).unwrap_or(field.default);
            self.text.push(marks::check_box(result != 0));
        }
        if let Some(symbol) = marks::symbol_in_field(&instruction).filter(|symbol| !self.text.ends_with(*symbol)) {
            self.text.push(symbol);
        }
        if let Some(address) = marks::link_in_field(&instruction)
            && self.group.paragraph.is_in_table
        {
            marks::push_link(&mut self.text, address);
        }
    }

    fn push_bytes(&mut self, bytes: &[u8]) {
        let skipped = self.substitutes_left.min(bytes.len());
        self.substitutes_left -= skipped;
        if skipped < bytes.len() {
            self.decode_units();
            self.bytes.extend(&bytes[skipped..]);
        }
    }

    fn decode(&mut self) {
        self.decode_bytes();
        self.decode_units();
    }

    fn font(&self) -> Font {
        self.header.font(self.group.characters.font)
    }

    fn decode_bytes(&mut self) {
        if self.bytes.is_empty() {
            return;
        }
        let bytes = std::mem::take(&mut self.bytes);
        let encoding: &Encoding = self.font().encoding.or(self.header.encoding).unwrap_or(WINDOWS_1252);
        match self.font().symbols {
            Some(_) => self.push_text(&encoding_rs::mem::decode_latin1(&bytes)),
            None => self.push_text(&encoding.decode_without_bom_handling(&bytes).0),
        }
    }

    fn decode_units(&mut self) {
        if !self.units.is_empty() {
            let units = std::mem::take(&mut self.units);
            self.push_text(&String::from_utf16_lossy(&units));
        }
    }

    fn push_text(&mut self, words: &str) {
        let characters = self.group.characters;
        match self.group.destination {
            Destination::Fonts => self.header.name_font(words),
            Destination::Styles => self.header.name_style(self.group.paragraph, words),
            Destination::Instruction => self.text += words,
            _ if characters.is_hidden || characters.is_deleted || characters.is_struck_out => {}
            Destination::Equation => self.text += &format!("<t>{}</t>", quick_xml::escape::escape(words)),
            _ => {
                if self.text.trim_start().is_empty() {
                    self.starts_bold = characters.is_bold;
                }
                Setting { font: self.font().symbols, is_raised: characters.is_raised }.push(&mut self.text, words);
            }
        }
    }

    fn end_paragraph(&mut self) -> Outcome {
        let paragraph = self.group.paragraph;
        if self.group.destination != Destination::Body || paragraph.is_in_table {
            marks::end_line(&mut self.text);
            return Ok(());
        }
        self.writer.title(&self.header.title);
        std::mem::take(&mut self.rows).write(self.writer)?;
        let text = std::mem::take(&mut self.text);
        let text = if paragraph.is_list_item { text.trim_start() } else { &text };
        self.writer.styled(text, self.header.heading_level(paragraph), paragraph.is_list_item)
    }

    fn finish(mut self) -> Outcome {
        self.decode();
        self.group.paragraph.is_in_table = false;
        self.end_paragraph()?;
        self.asides.write(self.writer)
    }
}
