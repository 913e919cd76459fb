//! Turns bytes into text, by what their file or their sender declares.

use std::sync::LazyLock;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use regex::Regex;
use synapse_base::words::quote;

use crate::mime_types::{HTML, XML};
use crate::patterns::{pattern, without_colours};
use crate::{Outcome, Writer, not_read};

/// How far into a file its own word on its encoding is looked for.
const DECLARATION_BYTES: usize = 4_096;

/// What a web server or a mail said of the bytes that it sent.
#[derive(Default)]
pub(crate) struct Declared {
    pub(crate) mime: Option<String>,
    pub(crate) charset: Option<&'static Encoding>,
    pub(crate) is_from_the_web: bool,
}

impl Declared {
    pub(crate) fn of(content_type: &str) -> Self {
        let Ok(parsed) = content_type.trim().parse::<mime::Mime>() else { return Self::default() };
        Self {
            mime: Some(parsed.essence_str().to_lowercase()),
            charset: parsed.get_param(mime::CHARSET).and_then(|label| Encoding::for_label(label.as_str().as_bytes())),
            is_from_the_web: false,
        }
    }
}

/// What a page says in its `meta`, or XML in its declaration.
pub(crate) fn stated_charset(mime: &str, bytes: &[u8]) -> Option<&'static Encoding> {
    if [HTML, XML].contains(&mime) { charset_in_markup(bytes) } else { None }
}

pub(crate) fn charset_in_markup(bytes: &[u8]) -> Option<&'static Encoding> {
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)(?:<\?xml[^>]*encoding|<meta[^>]*charset)\s*=\s*["']?([\w:.-]+)"#));
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(DECLARATION_BYTES)]);
    let label = DECLARATION.captures(&start)?.get(1)?.as_str();
    // A file that can say "UTF-16" in ASCII is not in it.
    Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::output_encoding)
}

/// A byte order mark counts for more than `declared`. Line ends become `\n`, and a terminal's colours are taken out.
pub(crate) fn decode(bytes: &[u8], declared: Option<&'static Encoding>, writer: &mut Writer) -> Outcome<String> {
    let encoding = declared.unwrap_or_else(|| detect(bytes));
    let (text, used, has_errors) = encoding.decode(bytes);

    let is_binary = |c: &char| c.is_control() && !c.is_whitespace() && *c != '\x1b';
    if text.chars().filter(is_binary).count() > 1 + text.len() / 100 {
        return Err(not_read());
    }
    let example = |is_odd: fn(char) -> bool| {
        quote(
            text.split([' ', '\t', '\r', '\n', ',', ';', '<', '>'])
                .find(|word| word.contains(is_odd))
                .unwrap_or_default(),
        )
    };
    if has_errors {
        let example = example(|c| c == char::REPLACEMENT_CHARACTER);
        writer.warn(format!("It says that it is in {}, but {example} is not. Save it as UTF-8.", used.name()));
    } else if declared.is_none() && used != UTF_8 && Encoding::for_bom(bytes).is_none() {
        let example = example(|c| !c.is_ascii());
        writer.warn(format!(
            "It does not say its encoding, and was read as {}. If {example} is wrong, save it as UTF-8.",
            used.name()
        ));
    }

    Ok(without_colours(&text).replace("\r\n", "\n").replace('\r', "\n"))
}

fn detect(bytes: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    detector.feed(bytes, true);
    // With no hint it takes the £ of a Western spreadsheet for the Polish Ł, which is the same byte.
    detector.guess(Some(b"uk"), Utf8Detection::Allow)
}
