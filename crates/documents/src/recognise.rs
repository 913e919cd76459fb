//! Tells a file's format: by its first bytes, by what its sender declared, or by its name.

use std::io::Cursor;

use crate::archive::Archive;
use crate::formats::{Format, PLAIN_TEXT, Read, ending_of};
use crate::text::Declared;
use crate::{LOCKED, Outcome, damaged, not_read, ocr, odf};

pub(crate) fn format_of(name: &str, declared: &Declared, bytes: &[u8]) -> Outcome<&'static Format> {
    if let Some(format) = by_signature(bytes)? {
        return Ok(format);
    }
    let ending = ending_of(name);
    let is_named_as_binary = Format::with_ending(&ending).is_some_and(|format| matches!(format.read, Read::Binary(_)));
    // Many programs export a web page or a CSV file under Excel's ending.
    if is_named_as_binary && ending != "xls" && !bytes.is_empty() {
        return Err(format!("It is named .{ending} but is no such file. It may be a failed download."));
    }
    Ok(as_text(name, declared, bytes))
}

pub(crate) fn by_signature(bytes: &[u8]) -> Outcome<Option<&'static Format>> {
    if let Some(mime) = ocr::picture_type(bytes) {
        return Ok(Format::with_mime(mime));
    }
    let ending = match bytes {
        _ if start_of(bytes).starts_with(b"%PDF-") => "pdf",
        [b'P', b'K', 3, 4, ..] => in_archive(bytes)?,
        [0xd0, 0xcf, 0x11, 0xe0, ..] => in_compound_file(bytes)?,

        _ if start_of(bytes).starts_with(b"{\\rtf") => "rtf",
        _ => return Ok(odf::mime_of_flat_file(start_of(bytes)).and_then(|mime| Format::with_mime(&mime))),
    };
    Ok(Format::with_ending(ending))
}

/// Chooses the format of a file that has no signature.
pub(crate) fn as_text(name: &str, declared: &Declared, bytes: &[u8]) -> &'static Format {
    let is_text = |format: &&Format| !matches!(format.read, Read::Binary(_));
    let ending = ending_of(name);
    let ending = match ending.as_str() {
        "" if declared.mime.as_deref() == Some(PLAIN_TEXT.mime) => "txt",
        "" => "md",
        "xls" if start_of(bytes).starts_with(b"<?xml") => "xml",
        "xls" if start_of(bytes).starts_with(b"<") => "html",
        "xls" => "csv",
        other => other,
    };
    let by_mime = declared.mime.as_deref().and_then(of_declared_mime).filter(is_text);
    by_mime.or_else(|| Format::with_ending(ending).filter(is_text)).unwrap_or(&PLAIN_TEXT)
}

fn of_declared_mime(mime: &str) -> Option<&'static Format> {
    match mime {
        // Servers and mail programs say this of any text that they do not know.
        "text/plain" => None,
        "application/xhtml+xml" => Format::with_ending("html"),
        "text/xml" => Format::with_ending("xml"),
        "text/yaml" | "application/x-yaml" => Format::with_ending("yaml"),
        _ => Format::with_mime(mime).or_else(|| Format::with_ending(mime.rsplit_once('+')?.1)),
    }
}

/// Some programs write a byte order mark or empty lines first.
pub(crate) fn start_of(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start()
}

fn in_archive(bytes: &[u8]) -> Outcome<&'static str> {
    let mut archive = Archive::open(bytes)?;
    if archive.has("META-INF/container.xml") {
        return Ok("epub");
    }
    if let Some(mime) = odf::mime_of_archive(&mut archive)?
        && let Some(format) = Format::with_mime(mime.trim().trim_end_matches("-template"))
    {
        return Ok(format.endings[0]);
    }
    match archive.main_part()?.as_deref().and_then(|part| part.split_once('/')) {
        Some(("word", _)) => Ok("docx"),
        Some(("ppt", _)) => Ok("pptx"),
        Some(("xl", part)) if part.ends_with(".bin") => Err("It is a binary workbook. Save it as .xlsx.".into()),
        Some(("xl", _)) => Ok("xlsx"),
        _ => Err("It is an archive, and no document. Unpack it, or save it as PDF or in an Office format.".into()),
    }
}

/// The container of the old Office formats, and of new files that are locked.
fn in_compound_file(bytes: &[u8]) -> Outcome<&'static str> {
    let file = cfb::CompoundFile::open(Cursor::new(bytes)).map_err(damaged)?;
    if file.is_stream("Workbook") || file.is_stream("Book") {
        return Ok("xls");
    }
    let refusals = [
        ("EncryptedPackage", LOCKED),
        ("WordDocument", "It is in Word's old format. Save it as .docx."),
        ("PowerPoint Document", "It is in PowerPoint's old format. Save it as .pptx."),
        ("__properties_version1.0", "It is in Outlook's own format. Save it as .eml."),
    ];
    Err(refusals.into_iter().find(|(stream, _)| file.is_stream(stream)).map_or_else(not_read, |(_, why)| why.into()))
}
