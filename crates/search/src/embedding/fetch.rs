//! Where a model's files come from: a folder, or Hugging Face by way of its default_revision cache.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::failure::Result;

pub const DEFAULT_MODEL: &str = "Xenova/all-MiniLM-L6-v2";
const DEFAULT_REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
const DEFAULT_WEIGHTS_SHA256: &str = "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1";

/// The first of these that a model has is taken.
const WEIGHTS: &[&str] = &["onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx"];
const TOKENIZER: &str = "tokenizer.json";

const NETWORK_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone)]
pub struct Hub {
    pub endpoint: String,
    pub cache: PathBuf,
    pub token: Option<String>,
    pub offline: bool,
}

#[derive(Debug, Clone)]
pub enum Source {
    Folder(PathBuf),
    Hub { hub: Hub, repository: String, revision: String },
}

pub(super) struct Files {
    pub(super) weights: PathBuf,
    pub(super) tokenizer: PathBuf,
    /// This names the weights, wherever they came from. Each stored vector has it.
    pub(super) id: String,
}

impl Source {
    /// `name` is a folder, or `owner/model` with an optional `@revision`.
    pub fn parse(name: &str, hub: Hub) -> std::result::Result<Self, String> {
        if Path::new(name).is_dir() {
            return Ok(Self::Folder(name.into()));
        }
        let default_revision = if name == DEFAULT_MODEL { DEFAULT_REVISION } else { "main" };
        let (repository, revision) = name.split_once('@').unwrap_or((name, default_revision));
        let is_plain = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        match repository.split_once('/') {
            Some((owner, model)) if [owner, model, revision].into_iter().all(is_plain) => {
                Ok(Self::Hub { hub, repository: repository.into(), revision: revision.into() })
            }
            _ => Err(format!("`{name}` is neither a folder nor a Hugging Face model such as {DEFAULT_MODEL}")),
        }
    }

    pub(super) async fn fetch(&self) -> Result<Files> {
        let folder = match self {
            Self::Folder(folder) => folder.clone(),
            Self::Hub { hub, repository, revision } => hub.model_folder(repository, revision).await?,
        };
        let tokenizer = folder.join(TOKENIZER);
        let weights = match weights_in(&folder) {
            Some(weights) if tokenizer.exists() => weights,
            _ => return Err(format!("{} needs {TOKENIZER} and one of {}", folder.display(), WEIGHTS.join(", ")).into()),
        };
        let digest = sha256_of(&weights).await?;
        let is_default_model = matches!(self, Self::Hub { revision, .. } if revision == DEFAULT_REVISION);
        if is_default_model && digest != DEFAULT_WEIGHTS_SHA256 {
            return Err(format!("{} is damaged; delete it to download it again", weights.display()).into());
        }
        Ok(Files { weights, tokenizer, id: digest[..12].into() })
    }
}

impl Hub {
    /// Returns the model's folder in the cache, after a download if files are missing there.
    async fn model_folder(&self, repository: &str, revision: &str) -> Result<PathBuf> {
        let cached = self.cache.join(format!("models--{}", repository.replace('/', "--")));
        // Hugging Face's own clients name a snapshot by its commit, and note which commit a branch is at.
        let commit = tokio::fs::read_to_string(cached.join("refs").join(revision)).await.unwrap_or_default();
        let mut folder = cached.join("snapshots").join(commit.trim());
        if weights_in(&folder).is_none() {
            folder = cached.join("snapshots").join(revision);
        }
        let is_complete = weights_in(&folder).is_some() && folder.join(TOKENIZER).exists();
        if !is_complete && !self.offline {
            #[expect(clippy::disallowed_methods, reason = "the operator chose this address")]
            let http =
                reqwest::Client::builder().connect_timeout(NETWORK_TIMEOUT).read_timeout(NETWORK_TIMEOUT).build()?;
            let address = format!("{repository}/resolve/{revision}");
            self.download_first_of(&http, &address, &[TOKENIZER], &folder).await?;
            self.download_first_of(&http, &address, WEIGHTS, &folder).await?;
        }
        Ok(folder)
    }

    /// Downloads the first of `names` that the hub has.
    async fn download_first_of(
        &self,
        http: &reqwest::Client,
        address: &str,
        names: &[&str],
        folder: &Path,
    ) -> Result<()> {
        let mut outcome = Ok(());
        for name in names {
            outcome = self.download(http, &format!("{address}/{name}"), &folder.join(name)).await;
            let status = outcome.as_ref().err().and_then(|error| error.downcast_ref::<reqwest::Error>()?.status());
            if status != Some(reqwest::StatusCode::NOT_FOUND) {
                break;
            }
        }
        outcome
    }

    async fn download(&self, http: &reqwest::Client, address: &str, path: &Path) -> Result<()> {
        let mut request = http.get(format!("{}/{address}", self.endpoint.trim_end_matches('/')));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let mut response = request.send().await?.error_for_status()?;
        let style = ProgressStyle::with_template("Downloading {msg} {bar:30} {bytes}/{total_bytes}")?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let bar = ProgressBar::new(response.content_length().unwrap_or_default()).with_style(style).with_message(name);
        tokio::fs::create_dir_all(path.parent().unwrap_or(path)).await?;
        // The file has a temporary name until it is whole. That name is unique, as another server may download too.
        let partial = path.with_added_extension(synapse_base::ids::new_id("part"));
        let mut file = tokio::fs::File::create(&partial).await?;
        while let Some(chunk) = response.chunk().await? {
            file.write_all(&chunk).await?;
            bar.inc(chunk.len() as u64);
        }
        file.sync_all().await?;
        bar.finish();
        Ok(tokio::fs::rename(partial, path).await?)
    }
}

fn weights_in(folder: &Path) -> Option<PathBuf> {
    WEIGHTS.iter().map(|name| folder.join(name)).find(|path| path.exists())
}

async fn sha256_of(path: &Path) -> Result<String> {
    let mut file = tokio::fs::File::open(path).await?;
    let mut digest = Sha256::new();
    let mut buffer = vec![0; 1 << 18];
    loop {
        match file.read(&mut buffer).await? {
            0 => return Ok(hex::encode(digest.finalize())),
            length => digest.update(&buffer[..length]),
        }
    }
}
