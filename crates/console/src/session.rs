//! The cookies of the session and of the browser, and leaving a session.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{ConnectInfo, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{AppendHeaders, IntoResponse, Response};
use synapse_accounts::browsers::Browser;
use synapse_base::Result;
use synapse_base::secret::{new_secret, sha256_hex};
use synapse_operations::{RequestContext, SESSION_LIFE, Transport};

use crate::page::Page;
use crate::{Console, actions, ui};

const BROWSER_LIFE: Duration = Duration::from_hours(365 * 24);

impl Console {
    /// A cookie knows no port, so two servers on one host need two names.
    fn cookie_name(&self) -> String {
        format!("synapse_{}", &sha256_hex(self.operations.public_url())[..8])
    }

    fn secret<'h>(&self, head: &'h Parts) -> Option<&'h str> {
        read_cookie(head, &self.cookie_name())
    }

    /// Lax, so that a link in an announcement opens signed in. No GET changes anything.
    fn cookie(&self, name: &str, value: &str, life: Duration) -> String {
        let secure = if self.operations.public_url().starts_with("https:") { "; Secure" } else { "" };
        format!("{name}={value}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", life.as_secs())
    }

    pub(crate) fn with_session(&self, head: &Parts, secret: &str, then: &str) -> Response {
        let life = if secret.is_empty() { Duration::ZERO } else { SESSION_LIFE };
        let cookie = self.cookie(&self.cookie_name(), secret, life);
        ([(header::SET_COOKIE, cookie)], actions::go_to(head, then)).into_response()
    }

    /// The browser that sent a request, and the header by which it is known again. That cookie outlives a session.
    pub(crate) fn browser(&self, head: &Parts) -> (Browser, AppendHeaders<[(header::HeaderName, String); 1]>) {
        let name = format!("{}_browser", self.cookie_name());
        let sent = read_cookie(head, &name).filter(|secret| !secret.is_empty());
        let secret = sent.map_or_else(|| new_secret(""), String::from);
        let connection = head.extensions.get::<ConnectInfo<SocketAddr>>();
        let peer = connection.map_or(Ipv4Addr::UNSPECIFIED.into(), |ConnectInfo(address)| address.ip());
        let forwarded_for = head.headers.get_all("x-forwarded-for").into_iter().next_back();
        let browser = Browser::new(&secret, peer, forwarded_for.and_then(|line| line.to_str().ok()));
        (browser, AppendHeaders([(header::SET_COOKIE, self.cookie(&name, &secret, BROWSER_LIFE))]))
    }
}

fn read_cookie<'h>(head: &'h Parts, name: &str) -> Option<&'h str> {
    let cookies = head.headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    cookies.flat_map(|line| line.split(';')).find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
}

pub(crate) async fn page_for(console: &Console, head: &Parts) -> Result<Option<Page>> {
    let Some(secret) = console.secret(head) else { return Ok(None) };
    let page = |caller| {
        let visit = RequestContext::new(caller, Transport::Console);
        Page::new(console.operations.clone(), visit, sha256_hex(&format!("form {secret}")), head)
    };
    Ok(console.operations.session(secret).await?.map(page))
}

pub(crate) async fn switch(State(console): State<Arc<Console>>, head: Parts, body: Body) -> Response {
    let switched = async {
        let (_, fields) = actions::admit(&console, &head, body).await?;
        let (old, to) = (console.secret(&head).unwrap_or_default(), fields.get("workspace").unwrap_or_default());
        let secret = console.operations.switch_workspace(old.into(), to.into()).await?;
        Ok(console.with_session(&head, &secret, actions::local(fields.get("_then"))))
    };
    switched.await.unwrap_or_else(|error| ui::refusal(None, &error))
}

pub(crate) async fn sign_out(State(console): State<Arc<Console>>, head: Parts, body: Body) -> Response {
    let signed_out = async {
        actions::admit(&console, &head, body).await?;
        console.operations.sign_out(console.secret(&head).unwrap_or_default().into()).await
    };
    signed_out.await.map_or_else(|error| ui::refusal(None, &error), |()| console.with_session(&head, "", "/sign-in"))
}
