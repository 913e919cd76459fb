//! The strings of a PDF that are not drawn with a font, such as its title and the values of its form.

use encoding_rs::Encoding;
use hayro_interpret::hayro_syntax::object::{Dict, Object};

/// PDFDocEncoding is Latin-1, but for these, from 0x80 on.
const FROM_0X80: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

pub(super) fn decode(bytes: &[u8]) -> String {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return encoding.decode_with_bom_removal(bytes).0.into();
    }
    let special = |byte: u8| FROM_0X80.chars().nth(byte.checked_sub(0x80)?.into());
    bytes.iter().map(|byte| special(*byte).unwrap_or(char::from(*byte))).collect()
}

pub(super) fn get(dictionary: &Dict<'_>, key: &str) -> Option<String> {
    text_of(dictionary.get(key)?)
}

pub(super) fn text_of(object: Object<'_>) -> Option<String> {
    match object {
        Object::String(text) => Some(decode(text.as_bytes())),
        Object::Name(name) => Some(name.as_str().into()),
        Object::Stream(stream) => Some(decode(&stream.decoded().ok()?)),
        // A list box may have several values.
        Object::Array(all) => {
            let values = all.iter::<Object<'_>>().filter_map(Object::into_string);
            Some(values.map(|value| decode(value.as_bytes())).collect::<Vec<_>>().join(", "))
        }
        _ => None,
    }
}
