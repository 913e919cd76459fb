//! Access tokens from OAuth2's client credentials grant. They are kept only in this node's memory.

use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request, StatusCode};
use serde_json::Value;
use synapse_base::Cache;
use synapse_base::json::{self, Object};
use synapse_base::limits::MIB;
use synapse_base::secret::sha256_hex;
use synapse_store::jobs::Destination;
use tokio::sync::Mutex;
use url::Url;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::access::{Access, Permissions};
use super::auth::{ClientCredentials, basic};
use super::body::{FORM, JSON};
use super::filler::Filler;
use super::redirects::Hop;
use super::request::fill_url;
use super::sender::Sender;
use super::style::Styles;
use crate::client::{Reply, refusal};
use crate::echoes::Echoes;
use crate::error::CallError::{self, Failed};
use crate::placeholders::{IN_TEXT, variables_in};
use crate::variables::NOT_OVER_HTTP;

const CACHE_BYTES: usize = 16 * MIB;
/// This is room for a long token.
const SLOT_BYTES: usize = 4_096;
/// A token is given up this long before its end, or at nine tenths of a short life, so that it lasts the call.
const MARGIN: Duration = Duration::from_secs(60);
/// With these a server says that it does not know the client, or that the form lacks a field.
const REFUSALS: [StatusCode; 4] =
    [StatusCode::BAD_REQUEST, StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN, StatusCode::UNPROCESSABLE_ENTITY];

/// A client's credentials with their variables filled in.
pub(super) struct TokenRequest {
    url: Url,
    client_id: String,
    client_secret: String,
    /// The form's other fields.
    fields: Vec<(&'static str, String)>,
    /// Tools share a token if all of the above is the same for them.
    digest: String,
    echoes: Echoes,
}

/// How a client proves who it is. Nothing tells which of these a server takes, so they are tried in this order.
#[derive(Clone, Copy, PartialEq)]
enum Proof {
    /// A Basic header whose two parts are form-encoded, as RFC 6749 says.
    Basic,
    InTheForm,
    /// Many servers do not decode the two parts.
    BasicUnencoded,
}

pub(crate) struct Tokens(parking_lot::Mutex<Cache<String, Arc<Mutex<Slot>>>>);

/// Its lock is held while a token is asked for, so that the other calls wait for that one.
#[derive(Default)]
struct Slot {
    last: Option<Answer>,
    /// What the server took the last time.
    proof: Option<Proof>,
}

struct Answer {
    at: Instant,
    token: Result<Token, CallError>,
}

#[derive(Clone)]
struct Token {
    value: String,
    good_until: Option<Instant>,
}

pub(super) struct Granted {
    pub(super) token: String,
    /// It waited for another call's request, so the calls that did the same would now leave all at once.
    pub(super) has_waited: bool,
}

impl Default for Tokens {
    fn default() -> Self {
        Self(Cache::new(CACHE_BYTES).into())
    }
}

impl Tokens {
    fn slot(&self, request: &TokenRequest) -> Arc<Mutex<Slot>> {
        let slots = self.0.lock();
        slots.get(&request.digest).unwrap_or_else(|| {
            let slot = Arc::<Mutex<Slot>>::default();
            slots.insert(request.digest.clone(), slot.clone(), SLOT_BYTES);
            slot
        })
    }

    pub(super) async fn get(&self, request: &TokenRequest, sender: Sender<'_>) -> Result<Granted, CallError> {
        let asked_at = Instant::now();
        let slot = self.slot(request);
        let mut slot = slot.lock().await;
        if let Some(Answer { at, token }) = &slot.last {
            // The calls that waited for an answer share it, even if it is a failure.
            let has_waited = *at > asked_at;
            if has_waited || token.as_ref().is_ok_and(|token| token.good_until.is_none_or(|end| asked_at < end)) {
                return Ok(Granted { token: token.clone()?.value, has_waited });
            }
        }
        let token = request.ask(&mut slot.proof, sender).await.map_err(as_nothing_sent);
        slot.last = Some(Answer { at: Instant::now(), token: token.clone() });
        Ok(Granted { token: token?.value, has_waited: false })
    }

    /// Drops a token that drew a 401, unless another call has replaced it already.
    pub(super) async fn forget(&self, request: &TokenRequest, refused: &str) {
        let is_refused = |last: &mut Answer| last.token.as_ref().is_ok_and(|token| token.value == refused);
        self.slot(request).lock().await.last.take_if(is_refused);
    }
}

/// Whatever became of the request for a token, the tool's own request has not left.
fn as_nothing_sent(error: CallError) -> CallError {
    match error.map_message(|why| format!("Its `token_url` gave no token. {why}")) {
        CallError::Unknown(why) | CallError::ServerFault(why) => Failed(why),
        other => other,
    }
}

impl TokenRequest {
    /// The variables are opened for the host of `token_url`. The token is for a request to `api`.
    pub(super) fn new(client: &ClientCredentials, api: &Url, permissions: Permissions<'_>) -> Result<Self, String> {
        let Permissions { workspace, keyring, private_hosts } = permissions;
        let Access { start, secrets } = Access::to(&client.origin()?, permissions)?;
        private_hosts.check_literal(&start)?;
        if !private_hosts.may_carry_secrets(&start) {
            return Err(format!("A client's secret {NOT_OVER_HTTP} in `token_url`."));
        }
        let no_arguments = Object::new();
        let mut filler = Filler::new(&no_arguments, &secrets);
        let url = fill_url(&client.token_url, &Styles::new(), &mut filler)?;
        secrets.check_are_for(&url)?;
        let client_id = filler.plain_text(&client.client_id)?;
        let client_secret = filler.plain_text(&client.client_secret)?;
        variables_in(&client.client_secret, &IN_TEXT)
            .try_for_each(|name| keyring.check_token_may_go(name, &url, api))?;
        let mut fields = vec![("grant_type", "client_credentials".to_owned())];
        for (name, template) in [("scope", &client.scope), ("audience", &client.audience)] {
            if let Some(template) = template.as_ref().filter(|template| !template.is_empty()) {
                fields.push((name, filler.plain_text(template)?));
            }
        }
        let all = (workspace.to_string(), url.as_str(), &client_id, &client_secret, &fields);
        let digest = sha256_hex(&json::to_text(&all));
        let mut request = Self { url, client_id, client_secret, fields, digest, echoes: secrets.echoes };
        request.hide_credentials();
        Ok(request)
    }

    fn hide_credentials(&mut self) {
        self.echoes.add_url(self.url.as_str());
        self.echoes.add_secret("client_secret", &self.client_secret);
        self.echoes.add_secret("client_secret", &form_encoded(&self.client_secret));
        for header in [Proof::Basic, Proof::BasicUnencoded].map(|proof| self.header(proof)).into_iter().flatten() {
            self.echoes.add_header("Authorization", &header);
        }
    }

    fn header(&self, proof: Proof) -> Option<String> {
        match proof {
            Proof::Basic => Some(basic(&form_encoded(&self.client_id), &form_encoded(&self.client_secret))),
            Proof::BasicUnencoded => Some(basic(&self.client_id, &self.client_secret)),
            Proof::InTheForm => None,
        }
    }

    async fn ask(&self, known: &mut Option<Proof>, sender: Sender<'_>) -> Result<Token, CallError> {
        let mut proofs = vec![Proof::Basic, Proof::InTheForm];
        if self.header(Proof::Basic) != self.header(Proof::BasicUnencoded) {
            proofs.push(Proof::BasicUnencoded);
        }
        proofs.sort_by_key(|proof| Some(*proof) != *known);
        let mut refusals = Vec::new();
        for proof in proofs {
            match self.ask_with(proof, sender).await? {
                Ok(token) => {
                    *known = Some(proof);
                    return Ok(token);
                }
                Err(why) if !refusals.contains(&why) => refusals.push(why),
                Err(_) => {}
            }
        }
        Err(Failed(refusals.join(" With the secret sent in another way: ")))
    }

    /// The inner error is a refusal that another proof may get past.
    async fn ask_with(&self, proof: Proof, sender: Sender<'_>) -> Result<Result<Token, String>, CallError> {
        let asked_at = Instant::now();
        let mut hop: Option<Hop> = None;
        let (response, reply) = loop {
            let url = hop.as_ref().map_or(Ok(self.url.clone()), Hop::url).map_err(Failed)?;
            sender.wait_for_turn(&Destination::host(url.authority())).await?;
            let (response, reply) = sender.send(self.request(url, proof).map_err(Failed)?, true).await?;
            hop = match Hop::after(hop.as_ref(), &Method::POST, &response)? {
                None => break (response, reply),
                Some(next) if next.repeats_the_request_at_its_origin() => Some(next),
                Some(_) => return Err(Failed(format!("It answered {}. Give the final URL.", response.status()))),
            };
        };
        let status = response.status();
        if !status.is_success() {
            return match refusal(&response, reply, &self.echoes) {
                Failed(why) if REFUSALS.contains(&status) => Ok(Err(why)),
                error => Err(error),
            };
        }
        let body = reply.into_value();
        let Some(value) = body["access_token"].as_str().filter(|token| !token.is_empty()) else {
            // The rest of such a reply is not quoted, because it may hold a token under another name.
            let error = body.get("error").map(json::plain).unwrap_or("no `access_token`".into());
            return Ok(Err(refusal(&response, Reply::Read(error.into()), &self.echoes).into_message()));
        };
        Ok(Ok(Token { value: value.into(), good_until: good_for(&body["expires_in"]).map(|time| asked_at + time) }))
    }

    fn request(&self, url: Url, proof: Proof) -> Result<Request, String> {
        let mut request = Request::new(Method::POST, url);
        let mut form = Serializer::new(String::new());
        form.extend_pairs(&self.fields);
        match self.header(proof) {
            Some(header) => authorize(&mut request, &header)?,
            None => {
                form.append_pair("client_id", &self.client_id).append_pair("client_secret", &self.client_secret);
            }
        }
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(FORM));
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(JSON));
        *request.body_mut() = Some(form.finish().into());
        Ok(request)
    }
}

pub(super) fn authorize(request: &mut Request, header: &str) -> Result<(), String> {
    let mut value = HeaderValue::try_from(header).map_err(|_| "Its token has a character that HTTP does not allow.")?;
    value.set_sensitive(true);
    request.headers_mut().insert(AUTHORIZATION, value);
    Ok(())
}

fn form_encoded(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}

/// Some servers write the seconds as text. Without them, a token is used until it is refused.
fn good_for(expires_in: &Value) -> Option<Duration> {
    let seconds = json::plain(expires_in).parse::<f64>().ok().filter(|seconds| *seconds > 0.0)?;
    let life = Duration::from_secs_f64(seconds.min(u32::MAX.into()));
    Some(life - MARGIN.min(life / 10))
}
