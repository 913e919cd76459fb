//! The MIME types that the code treats in a way of their own.

pub(crate) const HTML: &str = "text/html";
pub(crate) const MAIL: &str = "message/rfc822";
pub(crate) const RTF: &str = "application/rtf";
pub(crate) const XML: &str = "application/xml";
