//! The modules that a script may import.

use synapse_base::words::quote;

use crate::error::CodeError;

#[rustfmt::skip]
const OFFERED: &[&str] = &[
    "abc", "base64", "binascii", "bisect", "calendar", "codecs", "collections", "colorsys", "contextlib", "copy", "csv",
    "dataclasses", "datetime", "decimal", "difflib", "email.utils", "enum", "fnmatch", "fractions", "functools",
    "graphlib", "hashlib", "heapq", "hmac", "html", "io", "ipaddress", "itertools", "json", "keyword", "math",
    "numbers", "operator", "pprint", "random", "re", "secrets", "shlex", "statistics", "string", "struct", "sys",
    "textwrap", "time", "types", "typing", "unicodedata", "urllib.parse", "uuid", "warnings", "zlib", "zoneinfo",
];

/// These can be imported too, but are not worth naming in a message.
const ALSO_OFFERED: &[&str] =
    &["__future__", "collections.abc", "html.entities", "html.parser", "json.decoder", "json.encoder"];

/// Packages that hold nothing but modules, of which only some are offered.
pub(super) const BARE_PACKAGES: &[&str] = &["email", "urllib"];

pub(super) fn is_offered(module: &str) -> bool {
    [OFFERED, ALSO_OFFERED, BARE_PACKAGES].iter().any(|modules| modules.contains(&module))
}

pub(super) fn require(module: &str) -> Result<(), CodeError> {
    if is_offered(module) {
        return Ok(());
    }
    Err(CodeError::Unsupported(format!("there is no module {} here, only {}", quote(module), OFFERED.join(", "))))
}
