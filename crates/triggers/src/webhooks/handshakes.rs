//! The requests by which senders test an address. None of them starts anything.

use http::Method;
use serde_json::{Value, json};
use synapse_base::{Result, json, refuse};

use super::messages::{Reply, Request};
use super::payload::Payload;
use super::signatures::Verifier;

/// monday.com's challenge is longer. A shorter one is taken for a field of a delivery.
const SHORTEST_BARE_CHALLENGE: usize = 32;

/// Answers the handshakes that senders do not sign. They need no secret, because many senders give that out only
/// once the address has passed. Knowing the address is all that they prove.
pub(super) fn answer_unsigned(request: &Request) -> Option<Reply> {
    match request.head.method {
        // Trello, Intercom, Mandrill and SurveyMonkey.
        Method::HEAD => Some(Reply::empty()),
        // CloudEvents.
        Method::OPTIONS => {
            let origin = request.header("webhook-request-origin")?;
            let reply = Reply::empty().with_header("webhook-allowed-origin", origin);
            Some(reply.with_header("webhook-allowed-rate", "*").with_header("allow", "POST"))
        }
        Method::GET => answer_get(request),
        Method::POST => answer_unsigned_post(request),
        _ => None,
    }
}

fn answer_get(request: &Request) -> Option<Reply> {
    // Meta and WebSub. Nobody here asks to unsubscribe, so that is not confirmed.
    if request.query("hub.mode").is_some_and(|mode| mode != "subscribe") {
        return None;
    }
    // The second is Dropbox's, and the third Microsoft's.
    if let Some(challenge) =
        ["hub.challenge", "challenge", "validationToken"].iter().find_map(|name| request.query(name))
    {
        return Some(Reply::text(challenge));
    }
    if let Some(challenge) = request.header("x-okta-verification-challenge") {
        return Some(Reply::json(&json!({"verification": challenge})));
    }
    let agent = request.header("user-agent")?.to_lowercase();
    agent.starts_with("mailchimp").then(Reply::empty)
}

fn answer_unsigned_post(request: &Request) -> Option<Reply> {
    // Microsoft Graph and SharePoint.
    if let Some(token) = request.query("validationToken") {
        return Some(Reply::text(token));
    }
    if let Some(challenge) = request.header("smartsheet-hook-challenge") {
        return Some(Reply::empty().with_header("smartsheet-hook-response", challenge));
    }
    // Asana and RingCentral. Some senders put such a header on deliveries too, and those have something to say.
    for name in ["x-hook-secret", "validation-token"] {
        if let Some(value) = request.header(name)
            && says_nothing(request)
        {
            return Some(Reply::empty().with_header(name, value));
        }
    }
    let agent = request.header("user-agent").unwrap_or_default();
    let is_from_woocommerce = agent.starts_with("WooCommerce") && request.body.starts_with(b"webhook_id=");
    let is_slacks_certificate_check = request.body.starts_with(b"ssl_check=1&")
        || (request.body.starts_with(b"token=") && request.body.ends_with(b"&ssl_check=1"));
    (is_from_woocommerce || is_slacks_certificate_check).then(Reply::empty)
}

fn says_nothing(request: &Request) -> bool {
    let printed = || request.body.iter().filter(|byte| !byte.is_ascii_whitespace());
    ["", "{}", r#"{"events":[]}"#].iter().any(|nothing| printed().eq(nothing.as_bytes()))
}

/// Standard Webhooks' own test, which shows that the address has the secret.
pub(super) fn answer_challenge_for_the_secret(request: &Request, verifier: &Verifier<'_>) -> Option<Reply> {
    let answer = verifier.answer_to_standard_challenge(request.header("webhook-challenge")?)?;
    Some(Reply::empty().with_header("webhook-challenge-response", &answer))
}

/// Answers the handshakes that come as deliveries do, and have passed the same check.
pub(super) fn answer_signed(
    request: &Request,
    payload: &Payload,
    verifier: Option<&Verifier<'_>>,
) -> Result<Option<Reply>> {
    let fields = &payload.fields;
    if let Some(challenge) = fields["challenge"].as_str() {
        if request.header("twitch-eventsub-message-type") == Some("webhook_callback_verification") {
            return Ok(Some(Reply::text(challenge)));
        }
        let is_alone = fields.as_object().is_some_and(|fields| fields.len() == 1);
        let is_a_token = challenge.len() >= SHORTEST_BARE_CHALLENGE && challenge.chars().all(char::is_alphanumeric);
        // Slack and Lark name the type, and monday.com sends nothing else.
        if fields["type"] == "url_verification" || (is_alone && is_a_token) {
            return Ok(Some(Reply::json(&json!({"challenge": challenge}))));
        }
    }
    if fields["event"] == "endpoint.url_validation" {
        return answer_zoom(&fields["payload"]["plainToken"], verifier).map(Some);
    }
    if fields[0]["eventType"] == "Microsoft.EventGrid.SubscriptionValidationEvent" {
        return Ok(Some(Reply::json(&json!({"validationResponse": fields[0]["data"]["validationCode"]}))));
    }
    let is_githubs_ping = request.header("x-github-event") == Some("ping");
    let is_asanas_heartbeat = request.has_header("x-hook-signature") && says_nothing(request);
    Ok((is_githubs_ping || is_asanas_heartbeat).then(|| Reply::json(&json!({"ignored": "It is only a ping."}))))
}

fn answer_zoom(token: &Value, verifier: Option<&Verifier<'_>>) -> Result<Reply> {
    let Some(answer) = verifier.and_then(|verifier| verifier.answer_to_zoom_challenge(json::text(token))) else {
        refuse!(
            InvalidArguments,
            "Zoom's test needs its secret token. Give the webhook `verify` with the scheme zoom."
        );
    };
    Ok(Reply::json(&json!({"plainToken": token, "encryptedToken": answer})))
}
