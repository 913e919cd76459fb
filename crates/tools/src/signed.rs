//! Messages to a workspace's own webhook, signed as Standard Webhooks says.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use sha2::Sha256;
use synapse_accounts::Workspace;
use synapse_accounts::workspaces::Announcer;
use synapse_base::{Code, Error, Result, Timestamp, json};
use url::Url;

use crate::Tools;

fn binding(workspace: &Workspace) -> String {
    json::to_text(&("announcer", workspace.id.to_string()))
}

impl Tools {
    /// With its signing secret, which is shown this once.
    pub fn new_announcer(&self, workspace: &Workspace, address: &str) -> Result<(Announcer, String)> {
        let url = Url::parse(address.trim()).map_err(|why| format!("`url` is no address: {why}."));
        let url = url.and_then(|url| self.check_address(workspace, &url).map(|()| url));
        let (url, key) = (url.map_err(|why| Error::new(Code::InvalidArguments, why))?, rand::random::<[u8; 32]>());
        let sealed = self.key.seal(&json::to_text(&(url.as_str(), key)), &binding(workspace))?;
        let announcer = Announcer { sealed, host: url.host_str().unwrap_or_default().into(), problem: None };
        Ok((announcer, format!("whsec_{}", STANDARD.encode(key))))
    }

    /// `id` stays the same when it is sent again.
    pub async fn announce(&self, workspace: &Workspace, to: &Announcer, id: &str, body: String) -> Result<(), String> {
        let opened = self.key.open(&to.sealed, &binding(workspace)).and_then(|text| serde_json::from_str(&text).ok());
        let (url, key): (String, [u8; 32]) =
            opened.ok_or("It was encrypted with another SYNAPSE_SECRET_KEY. Set it again.")?;
        let (url, seconds) = (Url::parse(&url).map_err(|why| why.to_string())?, Timestamp::now().0 / 1_000);
        let signer = Hmac::<Sha256>::new_from_slice(&key).map_err(|why| why.to_string())?;
        let signature = STANDARD.encode(signer.chain_update(format!("{id}.{seconds}.{body}")).finalize().into_bytes());
        let sent = self.fetch(workspace, (Method::POST, &url), |request| {
            let request = request.header("content-type", "application/json").header("webhook-id", id);
            request
                .header("webhook-timestamp", seconds)
                .header("webhook-signature", format!("v1,{signature}"))
                .body(body)
        });
        match sent.await?.0.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("It answered {status}.")),
        }
    }
}
