//! Where a URL with placeholders leads. No argument has a say in that.

use url::Url;

use crate::placeholders::{IN_TEXT, IN_URL, Placeholder, variable_tag};

#[derive(Debug, Clone)]
pub(crate) enum Origin {
    /// The URL up to its first placeholder.
    Fixed(Url),
    /// The URL starts with this variable, which holds an address.
    InVariable(String),
}

/// If `url` starts with a variable, returns its name and the rest of the URL.
pub(super) fn split_base(url: &str) -> Option<(&str, &str)> {
    if !url.starts_with("{{") {
        return None;
    }
    let found = IN_TEXT.find(url).filter(|found| found.start() == 0)?;
    let Placeholder::Variable(name) = Placeholder::of(found.as_str()) else { return None };
    Some((name, &url[found.end()..]))
}

impl Origin {
    /// The error is a sentence without its subject, such as "must have no `#`".
    pub(crate) fn of(url: &str) -> Result<Self, &'static str> {
        match split_base(url) {
            Some((name, rest)) if rest.is_empty() || rest.starts_with(['/', '?']) => {
                check_characters(rest)?;
                Ok(Self::InVariable(name.into()))
            }
            Some(_) => Err("must go on with a `/` after the variable that it starts with."),
            None => fixed_start(url).map(Self::Fixed),
        }
    }

    /// The scheme, the host and the port; or the variable's placeholder.
    pub(crate) fn text(&self) -> String {
        match self {
            Self::Fixed(url) => url.origin().ascii_serialization(),
            Self::InVariable(name) => variable_tag(name),
        }
    }
}

/// The URL up to its first placeholder, which must hold the whole of the host and port.
pub(crate) fn fixed_start(url: &str) -> Result<Url, &'static str> {
    let fixed = IN_URL.split(url).next().unwrap_or_default();
    let ends_the_host = |(_, rest): (&str, &str)| rest.trim_start_matches('/').contains(['/', '?']);
    let is_whole = fixed == url || fixed.split_once("://").is_some_and(ends_the_host);
    let start = Url::parse(fixed).ok().filter(|start| is_whole && matches!(start.scheme(), "http" | "https")).ok_or(
        "must start with http:// or https:// and a fixed host, or with a variable such as {{global.BASE_URL}}. \
         Placeholders go after the `/`.",
    )?;
    if !start.username().is_empty() || start.password().is_some() {
        return Err("must hold no user or password. Give those in `auth`.");
    }
    check_characters(url)?;
    Ok(start)
}

fn check_characters(url: &str) -> Result<(), &'static str> {
    if url.contains(|c: char| c == '\\' || c.is_control()) {
        return Err("must have no `\\` or line break.");
    }
    if url.contains('#') {
        return Err("must have no `#`, as what follows one is never sent.");
    }
    Ok(())
}

/// The address in a variable, as it is written before `rest`.
pub(super) fn base_before(address: &str, rest: &str) -> Result<String, String> {
    if !rest.is_empty() && address.contains('?') {
        return Err("The variable that the URL starts with has a query, so nothing can follow it.".into());
    }
    let address = address.trim();
    Ok(if rest.starts_with('/') { address.trim_end_matches('/') } else { address }.into())
}
