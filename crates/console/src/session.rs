//! The session's cookie, and leaving a session.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use synapse_base::Result;
use synapse_base::token::sha256_hex;
use synapse_memory::Pins;
use synapse_operations::{Door, SESSION_LIFE, Visit};

use crate::page::Page;
use crate::{Console, actions, ui};

impl Console {
    /// A cookie knows no port, so two servers on one host need two names.
    fn cookie_name(&self) -> String {
        format!("synapse_{}", &sha256_hex(self.operations.public_url())[..8])
    }

    fn secret<'h>(&self, head: &'h Parts) -> Option<&'h str> {
        let cookies = head.headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        let name = self.cookie_name();
        cookies.flat_map(|line| line.split(';')).find_map(|cookie| cookie.trim().strip_prefix(&name)?.strip_prefix('='))
    }

    /// Lax, so that a link in an announcement opens signed in. No GET changes anything.
    pub(crate) fn with_session(&self, head: &Parts, secret: &str, then: &str) -> Response {
        let seconds = if secret.is_empty() { 0 } else { SESSION_LIFE.as_secs() };
        let secure = if self.operations.public_url().starts_with("https:") { "; Secure" } else { "" };
        let cookie =
            format!("{}={secret}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", self.cookie_name());
        ([(header::SET_COOKIE, cookie)], actions::go_to(head, then)).into_response()
    }
}

pub(crate) async fn page_for(console: &Console, head: &Parts) -> Result<Option<Page>> {
    let Some(secret) = console.secret(head) else { return Ok(None) };
    let page = |caller| {
        let visit = Visit { caller, door: Door::Console, pins: Pins::default() };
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
