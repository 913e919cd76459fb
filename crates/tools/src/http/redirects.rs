//! A request to an address that a reply named: where a redirect leads, or where the next page is.

use reqwest::header::{
    ACCEPT, ACCEPT_LANGUAGE, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, LOCATION, USER_AGENT,
};
use reqwest::{Method, Request, Response, StatusCode};
use serde::{Deserialize, Serialize};
use synapse_base::limits::TOOL_REDIRECTS;
use url::Url;

use crate::echoes::Echoes;
use crate::error::CallError::{self, Failed, Unknown};
use crate::guard::is_a_plain_web_address;

pub(super) const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
/// Any other header may be a credential.
const FOR_ANY_ORIGIN: [HeaderName; 6] =
    [ACCEPT, ACCEPT_LANGUAGE, CONTENT_LENGTH, CONTENT_TYPE, IDEMPOTENCY_KEY, USER_AGENT];

#[derive(Serialize, Deserialize)]
pub(super) struct Hop {
    url: String,
    /// It is a GET without a body, whatever the tool's own request is.
    pub(super) is_a_get: bool,
    /// This stays true if the way leads back, because another origin must not choose what the credentials are used for.
    pub(super) has_left_the_origin: bool,
    /// How many redirects have led here. There are none on the way to a next page.
    redirects: u32,
}

impl Hop {
    fn new(previous: Option<&Self>, from: &Url, to: &Url) -> Result<Self, String> {
        if !is_a_plain_web_address(to) {
            return Err("It leads to an address that is not http:// or https://, or has a user or a password.".into());
        }
        let has_left_the_origin = previous.is_some_and(|hop| hop.has_left_the_origin) || to.origin() != from.origin();
        Ok(Self { url: to.to_string(), is_a_get: true, has_left_the_origin, redirects: 0 })
    }

    pub(super) fn to_next_page(previous: Option<&Self>, from: &Url, mut to: Url) -> Result<Self, String> {
        // A server behind a proxy often does not know that it is reached over HTTPS.
        if from.scheme() == "https" && to.scheme() == "http" && to.authority() == from.authority() {
            to.set_scheme("https").map_err(|()| "The next page's address is broken.")?;
        }
        Self::new(previous, from, &to)
    }

    /// Returns `None` if `response` is no redirect. `method` is that of the request that it answers.
    pub(super) fn after(
        previous: Option<&Self>,
        method: &Method,
        response: &Response,
    ) -> Result<Option<Self>, CallError> {
        let status = response.status();
        let keeps_the_method = match status {
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => true,
            StatusCode::MOVED_PERMANENTLY => method != Method::POST,
            // A browser repeats a PUT or a DELETE after a 302. But that is also how servers answer one that they have done.
            StatusCode::FOUND | StatusCode::SEE_OTHER => false,
            _ => return Ok(None),
        };
        let Some(location) = response.headers().get(LOCATION) else { return Ok(None) };
        // Only a redirect that asks for the same request again says that nothing was done.
        let refuse = |why: &str| {
            let message = format!("It answered {status}. {why}");
            if keeps_the_method { Failed(message) } else { Unknown(message) }
        };
        let from = response.url();
        let to = from.join(&String::from_utf8_lossy(location.as_bytes()));
        let to = to.map_err(|_| refuse("Its Location is no address."))?;
        let redirects = previous.map_or(0, |hop| hop.redirects) + 1;
        if redirects > TOOL_REDIRECTS {
            return Err(refuse(&format!("A call follows {TOOL_REDIRECTS} redirects at most, and these may go round.")));
        }
        if method != Method::GET && !keeps_the_method && is_a_move(status, from, &to) {
            return Err(refuse(
                "The same path is at another address, where a GET would only seem to have done the write. Check the \
                 scheme, the host and the last slash of the URL.",
            ));
        }
        let is_a_get = !keeps_the_method || previous.is_some_and(|hop| hop.is_a_get);
        Ok(Some(Self { is_a_get, redirects, ..Self::new(previous, from, &to).map_err(|why| refuse(&why))? }))
    }

    pub(super) fn url(&self) -> Result<Url, String> {
        self.url.parse().map_err(|why| format!("The next address is broken: {why}."))
    }

    pub(super) fn repeats_the_request_at_its_origin(&self) -> bool {
        !self.is_a_get && !self.has_left_the_origin
    }

    /// Turns the tool's own request into this one. The error says that a secret would go to another origin.
    pub(super) fn steer(&self, request: &mut Request, echoes: &Echoes) -> Result<(), String> {
        let own_url = std::mem::replace(request.url_mut(), self.url()?);
        if self.is_a_get && request.method() != Method::GET {
            *request.method_mut() = Method::GET;
            *request.body_mut() = None;
            for header in [CONTENT_LENGTH, CONTENT_TYPE, IDEMPOTENCY_KEY] {
                request.headers_mut().remove(header);
            }
        }
        if !self.has_left_the_origin {
            if self.redirects == 0 {
                add_missing_keys(&own_url, request.url_mut(), echoes);
            }
            return Ok(());
        }
        let holds_a_secret = |bytes: &[u8]| echoes.finds_one_in(&String::from_utf8_lossy(bytes));
        let kept = request.headers().iter();
        let kept = kept.filter(|(name, value)| FOR_ANY_ORIGIN.contains(name) && !holds_a_secret(value.as_bytes()));
        *request.headers_mut() = HeaderMap::from_iter(kept.map(|(name, value)| (name.clone(), value.clone())));
        if echoes.finds_one_in(&self.url) || request.body().and_then(|body| body.as_bytes()).is_some_and(holds_a_secret)
        {
            return Err(SECRET_WOULD_LEAVE.into());
        }
        Ok(())
    }
}

pub(super) const SECRET_WOULD_LEAVE: &str = "It leads to another origin, and the request would take a secret there, so \
    it was not followed. If the API has moved, give the tool its new URL.";

/// Whether a redirect says that the address was wrong, as one from http:// to https:// does, and not where a result is.
fn is_a_move(status: StatusCode, from: &Url, to: &Url) -> bool {
    let is_same_path = from.path().trim_end_matches('/') == to.path().trim_end_matches('/');
    let is_respelt = from.authority() == to.authority() && (from.scheme() != to.scheme() || from.path() != to.path());
    match status {
        StatusCode::MOVED_PERMANENTLY => is_same_path,
        StatusCode::FOUND => is_same_path && is_respelt && from.query() == to.query(),
        _ => false,
    }
}

/// An API that takes its key in the query leaves it out of its links.
fn add_missing_keys(own_url: &Url, next: &mut Url, echoes: &Echoes) {
    for (name, value) in own_url.query_pairs() {
        if echoes.finds_one_in(&value) && next.query_pairs().all(|(other, _)| other != name) {
            next.query_pairs_mut().append_pair(&name, &value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn a_redirect_that_only_respells_the_address_is_a_move() {
        let moves = |status, to| is_a_move(status, &url("http://api.test/orders"), &url(to));
        for to in ["https://api.test/orders", "http://api.test/orders/"] {
            assert!(moves(StatusCode::FOUND, to) && moves(StatusCode::MOVED_PERMANENTLY, to), "{to}");
        }
        assert!(moves(StatusCode::MOVED_PERMANENTLY, "http://www.api.test/orders"));
        for to in ["http://api.test/orders", "http://api.test/orders/7", "http://api.test/orders/?done=1"] {
            assert!(!moves(StatusCode::FOUND, to), "{to}");
        }
    }

    #[test]
    fn a_next_page_on_the_same_host_stays_on_https_and_another_origin_is_left_for_good() {
        let own = url("https://api.test/a");
        let next = Hop::to_next_page(None, &own, url("http://api.test/a?page=2")).unwrap();
        assert_eq!((next.url.as_str(), next.has_left_the_origin), ("https://api.test/a?page=2", false));
        let away = Hop::to_next_page(None, &own, url("https://api.test:8443/a")).unwrap();
        assert!(Hop::to_next_page(Some(&away), &own, own.clone()).unwrap().has_left_the_origin);
    }
}
