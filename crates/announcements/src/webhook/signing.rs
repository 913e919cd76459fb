//! Messages to a workspace's own webhook, signed as Standard Webhooks says.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use synapse_accounts::Workspace;
use synapse_accounts::workspaces::Announcer;
use synapse_base::{Code, Error, Result, Timestamp, json};
use synapse_tools::Fetched;
use url::Url;

use crate::Announcements;

type SigningKey = [u8; 32];

fn binding(workspace: &Workspace) -> String {
    json::to_text(&("announcer", workspace.id.to_string()))
}

fn signature(key: &SigningKey, id: &str, seconds: i64, body: &str) -> Result<String, String> {
    let mut signer = Hmac::<Sha256>::new_from_slice(key).map_err(|why| why.to_string())?;
    signer.update(format!("{id}.{seconds}.{body}").as_bytes());
    Ok(format!("v1,{}", STANDARD.encode(signer.finalize().into_bytes())))
}

impl Announcements {
    /// Returns the announcer and its signing secret, which is shown only this once.
    pub fn new_announcer(&self, workspace: &Workspace, address: &str) -> Result<(Announcer, String)> {
        let url = self.tools.checked_url(workspace, address).map_err(|why| Error::new(Code::InvalidArguments, why))?;
        let key: SigningKey = rand::random();
        let sealed = self.tools.key.seal_json(&(url.as_str(), key), &binding(workspace))?;
        let announcer = Announcer { sealed, host: url.host_str().unwrap_or_default().into(), problem: None };
        Ok((announcer, format!("whsec_{}", STANDARD.encode(key))))
    }

    /// `id` stays the same when a message is sent again.
    pub(super) async fn post_signed(
        &self,
        workspace: &Workspace,
        to: &Announcer,
        id: &str,
        body: String,
    ) -> Result<Fetched, String> {
        let opened = self.tools.key.open_json(&to.sealed, &binding(workspace));
        let (url, key): (String, SigningKey) =
            opened.ok_or("It was encrypted with another SYNAPSE_SECRET_KEY. Set it again.")?;
        let url = Url::parse(&url).map_err(|why| why.to_string())?;
        let seconds = Timestamp::now().0 / 1_000;
        let signature = signature(&key, id, seconds, &body)?;
        let headers = [
            ("content-type", "application/json"),
            ("webhook-id", id),
            ("webhook-timestamp", &seconds.to_string()),
            ("webhook-signature", &signature),
        ];
        self.tools.post(workspace, &url, &headers, body).await
    }
}
