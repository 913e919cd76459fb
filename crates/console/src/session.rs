//! Who sent a request: the cookies of the session and of the browser, and the checks that a form must pass.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{ConnectInfo, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use synapse_accounts::browsers::Browser;
use synapse_base::secret::{new_secret, sha256_hex};
use synapse_base::{Result, refuse};
use synapse_http::{OpenApi, OwnOrigins, Room};
use synapse_operations::catalog::files::UPLOAD_FILE;
use synapse_operations::{Operations, RequestContext, SESSION_LIFE, Transport};

use crate::forms::fields::{Fields, steering};
use crate::forms::uploads;
use crate::page::Page;
use crate::redirects;

const BROWSER_LIFE: Duration = Duration::from_hours(365 * 24);

/// What all requests share.
pub(crate) struct Console {
    pub(crate) operations: Arc<Operations>,
    pub(crate) origins: OwnOrigins,
    pub(crate) openapi: Arc<OpenApi>,
}

pub(crate) type Shared = State<Arc<Console>>;

/// The browser that sent a request.
pub(crate) struct IdentifiedBrowser {
    pub(crate) browser: Browser,
    /// Once this cookie is set, the browser is recognised. It outlives a session.
    pub(crate) cookie: String,
}

/// A form that someone who is signed in sent from this console.
pub(crate) struct SentForm {
    pub(crate) page: Page,
    pub(crate) fields: Fields,
}

impl Console {
    /// Returns `None` if the sender is not signed in.
    pub(crate) async fn page_for(&self, head: &Parts) -> Result<Option<Page>> {
        let Some(secret) = self.session_secret(head) else { return Ok(None) };
        let Some(caller) = self.operations.session(secret).await? else { return Ok(None) };
        let context = RequestContext::new(caller, Transport::Console);
        let form_token = sha256_hex(&format!("form {secret}"));
        Ok(Some(Page::new(self.operations.clone(), context, form_token, head)))
    }

    /// Checks all of a form that can be checked before its body is read.
    pub(crate) async fn page_for_a_form(&self, head: &Parts) -> Result<Page> {
        self.origins.admit(head)?;
        let Some(page) = self.page_for(head).await? else {
            refuse!(
                Unauthorized,
                "You are signed out, so nothing was done. Sign in again in another tab, and load this page again."
            );
        };
        Ok(page)
    }

    pub(crate) async fn admit_form(&self, head: &Parts, body: Body) -> Result<SentForm> {
        self.admit_form_for("", head, body).await
    }

    /// The form's `operation` decides how large it may be.
    pub(crate) async fn admit_form_for(&self, operation: &str, head: &Parts, body: Body) -> Result<SentForm> {
        let page = self.page_for_a_form(head).await?;
        let room = if self.operations.takes_a_bundle(&page.context, operation) {
            Room::ForABundle
        } else {
            Room::for_a_document_if(self.operations.takes_a_document(&page.context, Some(operation)))
        };
        let (mut fields, uploads) = uploads::read(head, body, room, page.may(&UPLOAD_FILE)).await?;
        page.check_form_token(fields.get(steering::TOKEN))?;
        uploads.store(&mut fields, |file| page.call(&UPLOAD_FILE, file)).await?;
        Ok(SentForm { page, fields })
    }

    pub(crate) fn session_secret<'h>(&self, head: &'h Parts) -> Option<&'h str> {
        read_cookie(head, &self.session_cookie_name())
    }

    /// Gives the browser a session, and sends it to the path `then`.
    pub(crate) fn start_session(&self, head: &Parts, secret: &str, then: &str) -> Response {
        let cookie = self.cookie(&self.session_cookie_name(), secret, SESSION_LIFE);
        ([(header::SET_COOKIE, cookie)], redirects::go_to(head, then)).into_response()
    }

    pub(crate) fn end_session(&self, head: &Parts) -> Response {
        let cookie = self.cookie(&self.session_cookie_name(), "", Duration::ZERO);
        ([(header::SET_COOKIE, cookie)], redirects::go_to(head, "/sign-in")).into_response()
    }

    pub(crate) fn identify_browser(&self, head: &Parts) -> IdentifiedBrowser {
        let name = format!("{}_browser", self.session_cookie_name());
        let secret = match read_cookie(head, &name) {
            Some(secret) if !secret.is_empty() => secret.to_owned(),
            _ => new_secret(""),
        };
        IdentifiedBrowser {
            browser: Browser::new(&secret, peer_address(head), last_forwarded_for(head)),
            cookie: self.cookie(&name, &secret, BROWSER_LIFE),
        }
    }

    /// A cookie knows no port, so two servers on one host need two names.
    fn session_cookie_name(&self) -> String {
        format!("synapse_{}", &sha256_hex(self.operations.public_url())[..8])
    }

    /// A cookie is `Lax`, so that a link in an announcement opens signed in. That is safe as no GET changes anything.
    fn cookie(&self, name: &str, value: &str, life: Duration) -> String {
        let secure = if self.operations.public_url().starts_with("https:") { "; Secure" } else { "" };
        format!("{name}={value}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", life.as_secs())
    }
}

pub(crate) fn read_cookie<'h>(head: &'h Parts, name: &str) -> Option<&'h str> {
    let lines = head.headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(|line| line.split(';'));
    cookies.find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
}

fn peer_address(head: &Parts) -> IpAddr {
    match head.extensions.get::<ConnectInfo<SocketAddr>>() {
        Some(ConnectInfo(address)) => address.ip(),
        None => Ipv4Addr::UNSPECIFIED.into(),
    }
}

fn last_forwarded_for(head: &Parts) -> Option<&str> {
    head.headers.get_all("x-forwarded-for").into_iter().next_back()?.to_str().ok()
}
