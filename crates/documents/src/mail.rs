//! A mail: who wrote to whom and when, its text, and each attachment as the document that it is.

use std::borrow::Cow;

use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use mail_parser::{Address, Message, MessageParser, MessagePart, MimeHeaders, PartType};
use synapse_base::limits::MAIL_ATTACHMENTS;
use synapse_base::words::quote;

use crate::mime_types::{HTML, MAIL};
use crate::text::{self, Declared};
use crate::{Outcome, Writer, html, read_declared, recognise};

/// How many mails deep an attachment may be.
const DEEPEST: u8 = 3;

pub(crate) fn read(bytes: &[u8], writer: &mut Writer) -> Outcome {
    let bytes = recognise::start_of(bytes);
    // Old programs on the Mac end their lines otherwise.
    let bytes: Cow<'_, [u8]> = if bytes.contains(&b'\n') {
        bytes.into()
    } else {
        bytes.iter().map(|byte| if *byte == b'\r' { b'\n' } else { *byte }).collect()
    };
    let has_a_header =
        |mail: &Message<'_>| mail.from().is_some() || mail.subject().is_some() || mail.content_type().is_some();
    let mail = MessageParser::default().parse(&*bytes).filter(has_a_header);
    let mail = mail.ok_or(
        "It is no mail: it has no sender and no subject. Save it from the mail program again, or name it .txt.",
    )?;
    if mail.is_content_type("multipart", "encrypted") || mail.is_content_type("application", "pkcs7-mime") {
        return Err("It is locked by encryption. Save a copy that is not encrypted.".into());
    }
    if lacks_its_end(&mail) || mail.parts.iter().any(|part| part.is_encoding_problem) {
        writer.warn(
            "It is damaged or cut short, so text or attachments may be missing. Save it from the mail program again."
                .into(),
        );
    }
    writer.is_mail = true;
    writer.heading(0, mail.subject().unwrap_or_default())?;
    writer.paragraph(&envelope(&mail))?;
    for part in bodies(&mail) {
        read_body(&mail, part, writer)?;
    }
    let attachments: Vec<_> =
        mail.attachments().filter(|part| !is_decoration(part) && !is_damaged_body(part)).collect();
    if attachments.len() > MAIL_ATTACHMENTS {
        writer.warn(format!("Only its first {MAIL_ATTACHMENTS} attachments were read."));
    }
    for (number, part) in (1..).zip(attachments).take(MAIL_ATTACHMENTS) {
        read_attachment(&mail, part, number, writer)?;
    }
    Ok(())
}

/// A mail of several parts closes with a line of its own. The parser does not say when that is missing.
fn lacks_its_end(mail: &Message<'_>) -> bool {
    let kind = mail.content_type().filter(|kind| kind.ctype().eq_ignore_ascii_case("multipart"));
    let Some(boundary) = kind.and_then(|kind| kind.attribute("boundary")) else { return false };
    let end = format!("--{boundary}--");
    !mail.raw_message.rsplit(|byte| *byte == b'\n').any(|line| line.trim_ascii_start().starts_with(end.as_bytes()))
}

/// The HTML forms where the mail has both, since only those keep its tables.
fn bodies<'a>(mail: &'a Message<'a>) -> Vec<&'a MessagePart<'a>> {
    let mut bodies: Vec<_> = mail.html_bodies().collect();
    if bodies.is_empty() && !mail.text_body.is_empty() {
        // The mail was cut before the end of its HTML form.
        bodies.extend(mail.text_bodies());
    } else {
        bodies.extend(mail.attachments().filter(|part| is_damaged_body(part)));
    }
    bodies.retain(|part| matches!(part.body, PartType::Text(_) | PartType::Html(_)));
    bodies
}

/// The parser lists it among the attachments.
fn is_damaged_body(part: &MessagePart<'_>) -> bool {
    let is_text = matches!(declared_by(part).mime.as_deref(), None | Some("text/plain" | HTML));
    part.is_encoding_problem && is_text && part.attachment_name().is_none()
}

fn read_body(mail: &Message<'_>, part: &MessagePart<'_>, writer: &mut Writer) -> Outcome {
    let declared = declared_by(part);
    let content = content_of(mail, part).unwrap_or_default();
    if declared.mime.as_deref() == Some(HTML) {
        let charset = declared.charset.or_else(|| text::charset_in_markup(&content));
        html::read(&text::decode(&content, charset, writer)?, writer)
    } else {
        let text = text::decode(&content, declared.charset, writer)?;
        writer.paragraph(&text)
    }
}

fn envelope(mail: &Message<'_>) -> String {
    let mut lines = Vec::new();
    for (label, addresses) in [("From", mail.from()), ("To", mail.to()), ("Cc", mail.cc())] {
        if let Some(addresses) = addresses {
            lines.push(format!("{label}: {}", people(addresses)));
        }
    }
    if let Some(date) = mail.date() {
        lines.push(format!("Date: {}", date.to_rfc3339().replacen('T', " ", 1)));
    }
    lines.join("\n")
}

fn people(addresses: &Address<'_>) -> String {
    let each = addresses.iter().map(|person| match (person.name(), person.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().into(),
    });
    each.collect::<Vec<_>>().join(", ")
}

/// A logo in the text, or the signature that proves who sent it.
fn is_decoration(part: &MessagePart<'_>) -> bool {
    let is_attached = part.content_disposition().is_some_and(|disposition| disposition.is_attachment());
    let mime = declared_by(part).mime.unwrap_or_default();
    mime.ends_with("-signature") || (mime.starts_with("image/") && part.content_id().is_some() && !is_attached)
}

fn declared_by(part: &MessagePart<'_>) -> Declared {
    let Some(kind) = part.content_type() else { return Declared::default() };
    Declared {
        mime: Some(format!("{}/{}", kind.ctype(), kind.subtype().unwrap_or_default()).to_lowercase()),
        charset: kind
            .attribute("charset")
            .and_then(|label| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes())),
        is_from_the_web: false,
    }
}

/// The bytes that were sent, unless they cannot be decoded. The parser's own text takes a part that declares no charset
/// for UTF-8, and is still encoded if the part is damaged.
fn content_of<'a>(mail: &'a Message<'_>, part: &'a MessagePart<'_>) -> Option<Cow<'a, [u8]>> {
    if let PartType::Binary(bytes) | PartType::InlineBinary(bytes) = &part.body {
        return Some(Cow::Borrowed(bytes));
    }
    let sent = mail.raw_message.get(part.offset_body as usize..part.offset_end as usize).unwrap_or_default();
    match part.content_transfer_encoding().unwrap_or_default().to_lowercase().as_str() {
        "base64" => base64_decode(sent).map(Cow::Owned),
        "quoted-printable" => Some(quoted_printable_decode(sent).map_or(Cow::Borrowed(sent), Cow::Owned)),
        _ => Some(Cow::Borrowed(sent)),
    }
}

fn read_attachment(mail: &Message<'_>, part: &MessagePart<'_>, number: usize, writer: &mut Writer) -> Outcome {
    let mut declared = declared_by(part);
    if part.is_message() {
        declared.mime = Some(MAIL.into());
    }
    let name =
        part.attachment_name().or_else(|| part.message()?.subject()).map_or_else(|| number.to_string(), String::from);
    let mut inner = Writer::default();
    inner.depth = writer.depth + 1;
    let reading = if inner.depth > DEEPEST {
        Err(format!("It is inside more than {DEEPEST} mails. Save it as a file of its own."))
    } else {
        // A file that is cut short may end within a number. A mail tells for itself which of its parts are whole.
        let is_readable = !part.is_encoding_problem || declared.mime.as_deref() == Some(MAIL);
        match content_of(mail, part).filter(|_| is_readable) {
            Some(content) => read_declared(&name, &declared, &content, inner),
            None => Err("It is damaged or cut short.".into()),
        }
    };
    match reading {
        Ok(reading) => writer.attach(&name, reading)?,
        Err(why) => writer.warn(format!("The attachment {} was left out. {why}", quote(&name))),
    }
    Ok(())
}
