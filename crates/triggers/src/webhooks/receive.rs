//! The way of a request to a webhook. It is answered as soon as its run or its event is on disk.

use http::{Method, StatusCode};
use serde_json::json;
use synapse_accounts::meters::Meter;
use synapse_accounts::{Workspace, workspaces};
use synapse_base::ids::{RunId, WorkflowId};
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, Timestamp};
use synapse_definitions::workflows;
use synapse_engine::Engine;
use synapse_engine::events::{self, EventKey, NewEvent};
use synapse_engine::start::{NewRun, Subject};
use synapse_secrets::SecretKey;

use super::deliveries::Receipt;
use super::handshakes;
use super::messages::{Reply, Request};
use super::payload::Payload;
use super::senders::Delivery;
use super::signatures::{Proof, Verifier};
use super::webhook::{Target, Webhook};

/// Some senders name the type only in a header. A workflow that has this input gets it there.
const EVENT_TYPE_INPUT: &str = "webhook_event_type";

/// What the server lends to its webhooks.
pub struct Receiver<'r> {
    pub engine: &'r Engine,
    pub key: &'r SecretKey,
    pub public_url: &'r str,
}

/// A request's refusal. The sender must not learn the names of steps, hosts and variables, so the owner is told more.
struct Refused {
    for_the_sender: Error,
    for_the_owner: Option<String>,
}

impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        let for_the_owner = (!error.code.is_the_servers_fault()).then(|| error.message.clone());
        let for_the_sender = match error.code {
            Code::NotRunnable => {
                Error { message: "The workflow cannot run as it stands. Tell its owner.".into(), ..error }
            }
            _ => error,
        };
        Self { for_the_sender, for_the_owner }
    }
}

impl Receiver<'_> {
    pub async fn receive(&self, webhook: &Webhook, request: &Request) -> Result<Reply> {
        if let Some(reply) = handshakes::answer_unsigned(request) {
            return Ok(reply);
        }
        if request.head.method != Method::POST {
            let refusal = Error::new(Code::MethodNotAllowed, "A webhook takes its deliveries as POST.");
            return Ok(Reply::json(&refusal.to_json())
                .with_status(StatusCode::METHOD_NOT_ALLOWED)
                .with_header("allow", "POST, HEAD"));
        }
        let refused = match self.receive_post(webhook, request).await {
            Ok(reply) => return Ok(reply),
            Err(refused) => refused,
        };
        if let Some(reason) = &refused.for_the_owner {
            webhook.note_refusal(&self.engine.store, reason).await?;
        }
        Err(refused.for_the_sender)
    }

    async fn receive_post(&self, webhook: &Webhook, request: &Request) -> Result<Reply, Refused> {
        let settings = &webhook.settings.0;
        let verifier = self.verifier_of(webhook).await?;
        let mut proof = Proof::default();
        if let Some(verifier) = &verifier {
            if let Some(reply) = handshakes::answer_challenge_for_the_secret(request, verifier) {
                return Ok(reply);
            }
            proof = verifier.verify(request, Timestamp::now())?;
        }
        let payload = Payload::read(request, settings.reads_only_json).await?;
        if let Some(reply) = handshakes::answer_signed(request, &payload, verifier.as_ref())? {
            return Ok(reply);
        }
        let mut delivery = Delivery::new(request, settings, proof, payload);
        if let Some(event_type) = delivery.unwanted_type()? {
            let ignored = format!("The type {} is not among this webhook's `event_types`.", quote(&event_type));
            return Ok(delivery.reply(StatusCode::OK, &json!({"ignored": ignored})));
        }
        let result = match webhook.key().target {
            Target::Workflow(id) => json!({"run_id": self.start_once(webhook, &id, &mut delivery).await?}),
            Target::Event(event) => {
                let key = self.send_once(webhook, &event, &mut delivery).await?;
                json!({"event": event, "key": key.as_str()})
            }
        };
        Ok(delivery.reply(StatusCode::ACCEPTED, &result))
    }

    async fn verifier_of<'v>(&'v self, webhook: &'v Webhook) -> Result<Option<Verifier<'v>>, Refused> {
        let Some(verify) = &webhook.settings.0.verify else { return Ok(None) };
        let Some(secret) = verify.secret(&self.engine.store, &webhook.workspace, self.key).await? else {
            // Senders try again after this status, so the delivery is not lost.
            let message = "The variable that holds this webhook's secret is not set, so nothing was started. Its \
                           owner sees how to set it in the list of webhooks.";
            let for_the_sender = Error::new(Code::Unavailable, message);
            return Err(Refused { for_the_sender, for_the_owner: Some("Its secret was not set.".into()) });
        };
        Ok(Some(Verifier {
            scheme: verify.scheme,
            header: verify.header.as_deref(),
            secret,
            public_url: self.public_url,
        }))
    }

    async fn start_once(
        &self,
        webhook: &Webhook,
        workflow_id: &WorkflowId,
        delivery: &mut Delivery<'_>,
    ) -> Result<Option<RunId>> {
        let Self { engine, .. } = self;
        let receipt = Receipt::new(webhook, delivery.ids());
        let start = async {
            let workspace = workspaces::get(&engine.store, &webhook.workspace).await?;
            let workflow = workflows::get(&engine.store, &workspace.id, workflow_id).await?;
            let program = engine.definitions.program(&workspace.id, &workflow.id, workflow.version).await?;
            let wants_the_type = program.inputs().any(|(key, _)| key == EVENT_TYPE_INPUT);
            let event_type = wants_the_type.then(|| delivery.event_type()).flatten();
            let mut inputs = delivery.payload.take_inputs(delivery.request, &program).await?;
            inputs.extend(event_type.map(|event_type| (EVENT_TYPE_INPUT.into(), event_type.into())));
            let subject = Subject::workflow(&engine.definitions, &workspace, &workflow).await?;
            let message = &delivery.payload.message;
            let mut run = NewRun::prepare(engine, &workspace, &webhook.actor(), subject, message, inputs).await?;
            run.meter = meter(&workspace, webhook);
            let receipt = receipt.clone();
            let files = std::mem::take(&mut delivery.payload.files);
            let commit = engine.store.write(|tx| async move {
                receipt.save(&tx, Some(run.id())).await?;
                for new in files {
                    synapse_files::save(&tx, &workspace.id, new, Some(run.id())).await?;
                }
                Ok(Some(run.save(&tx).await?.head.id))
            });
            commit.await
        };
        receipt.once(&engine.store, start).await
    }

    async fn send_once(&self, webhook: &Webhook, event: &str, delivery: &mut Delivery<'_>) -> Result<EventKey> {
        let Self { engine, .. } = self;
        let key_path = webhook.settings.0.key_path.as_deref().unwrap_or_default();
        let key = EventKey::of(&delivery.value_at(key_path).unwrap_or_default()).map_err(|fault| {
            let message = format!("The event's key, at {}, {fault}. No event was sent.", quote(key_path));
            Error::new(Code::InvalidArguments, message)
        })?;
        let receipt = Receipt::new(webhook, delivery.ids());
        let send = async {
            let workspace = workspaces::get(&engine.store, &webhook.workspace).await?;
            let event = NewEvent::new(event, key.clone(), &delivery.payload.take_data(), None)?;
            let receipt = receipt.clone();
            let meter = meter(&workspace, webhook);
            let files = std::mem::take(&mut delivery.payload.files);
            let commit = engine.store.write(|tx| async move {
                receipt.save(&tx, None).await?;
                for new in files {
                    synapse_files::save(&tx, &workspace.id, new, None).await?;
                }
                if let Some(meter) = meter {
                    meter.count(&tx).await?;
                }
                events::send(&tx, &workspace.id, event).await?;
                Ok(None)
            });
            commit.await
        };
        receipt.once(&engine.store, send).await?;
        Ok(key)
    }
}

fn meter(workspace: &Workspace, webhook: &Webhook) -> Option<Meter> {
    Meter::of_starts(workspace, || format!("{}/{}", workspace.id, webhook.key().to_text()))
}
