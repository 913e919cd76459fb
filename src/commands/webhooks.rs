//! `synapse webhooks`: the addresses at which other systems start workflows and send events.

use anyhow::Result;
use synapse_operations::catalog::webhooks::{
    CREATE_WEBHOOK, CreateWebhook, DELETE_WEBHOOK, LIST_WEBHOOKS, ListWebhooks, Verify, WebhookRef, WebhookSettings,
};

use crate::cli::{NewWebhook, WebhookName, Webhooks};
use crate::client::Client;
use crate::output::{or_dash, print_line, print_table, print_warnings, report_warning};

pub async fn webhooks(client: Client, command: Webhooks) -> Result<()> {
    match command {
        Webhooks::Create(new) => {
            let created = client.call(&CREATE_WEBHOOK, (*new).into()).await?;
            print_line(created.url.as_deref().unwrap_or("Saved. The address stays."));
            // A script takes the address from standard output.
            created.warnings.iter().for_each(|warning| report_warning(warning));
        }
        Webhooks::List => list(&client).await?,
        Webhooks::Delete(webhook) => {
            client.call(&DELETE_WEBHOOK, webhook.into()).await?;
            print_line("Deleted");
        }
    }
    Ok(())
}

async fn list(client: &Client) -> Result<()> {
    let webhooks = client.call_for_all(&LIST_WEBHOOKS, ListWebhooks::default()).await?;
    let warnings: Vec<_> = webhooks.iter().flat_map(|webhook| webhook.warnings.clone()).collect();
    let rows = webhooks.into_iter().map(|webhook| {
        let settings = webhook.settings;
        [
            or_dash(webhook.orchestration_name),
            or_dash(webhook.webhook.event.zip(settings.key_path).map(|(event, path)| format!("{event} by {path}"))),
            or_dash(webhook.webhook.name),
            or_dash(settings.verify.map(|verify| format!("{} with {}", verify.scheme, verify.variable))),
            or_dash(settings.dedupe_by),
            or_dash(Some(settings.event_types.join(",")).filter(|types| !types.is_empty())),
            or_dash(webhook.last_refusal.map(|last| format!("{} {}", last.at, last.reason))),
        ]
    });
    print_table(["WORKFLOW", "EVENT", "NAME", "VERIFY", "DEDUPE BY", "TYPES", "LAST REFUSAL"], rows);
    print_warnings(&warnings);
    Ok(())
}

impl From<WebhookName> for WebhookRef {
    fn from(WebhookName { workflow, event, name }: WebhookName) -> Self {
        Self { orchestration_id: workflow, event, name }
    }
}

impl From<NewWebhook> for CreateWebhook {
    fn from(new: NewWebhook) -> Self {
        let verify =
            new.verify.zip(new.variable).map(|(scheme, variable)| Verify { scheme, variable, header: new.header });
        let settings = WebhookSettings {
            key_path: new.key_path,
            verify,
            dedupe_by: new.dedupe_by,
            event_types: new.event_types,
            event_type_path: new.event_type_path,
            reply_text: new.reply_text,
            ..WebhookSettings::default()
        };
        Self { webhook: new.webhook.into(), settings, keep_address: new.keep_address }
    }
}
