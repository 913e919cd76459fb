//! Where a model's files come from: a folder, or Hugging Face by way of its usual cache.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub const DEFAULT_MODEL: &str = "Xenova/all-MiniLM-L6-v2";
const DEFAULT_REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
const DEFAULT_WEIGHTS_SHA256: &str = "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1";

/// The first of these that a model has is taken.
const WEIGHTS: &[&str] = &["onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx"];
const TOKENIZER: &str = "tokenizer.json";

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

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

pub(crate) struct Files {
    pub(crate) weights: PathBuf,
    pub(crate) tokenizer: PathBuf,
    /// Names the weights, wherever they came from. Each stored vector has it.
    pub(crate) id: String,
}

impl Source {
    /// `name` is a folder, or `owner/model` with an optional `@revision`.
    pub fn parse(name: &str, hub: Hub) -> std::result::Result<Self, String> {
        if Path::new(name).is_dir() {
            return Ok(Self::Folder(name.into()));
        }
        let usual = if name == DEFAULT_MODEL { DEFAULT_REVISION } else { "main" };
        let (repository, revision) = name.split_once('@').unwrap_or((name, usual));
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

    pub(crate) async fn fetch(&self) -> Result<Files> {
        let folder = match self {
            Self::Folder(folder) => folder.clone(),
            Self::Hub { hub, repository, revision } => {
                let cached = hub.cache.join(format!("models--{}", repository.replace('/', "--")));
                // Hugging Face's own clients name a snapshot by its commit, and note which one a branch is at.
                let commit = tokio::fs::read_to_string(cached.join("refs").join(revision)).await.unwrap_or_default();
                let theirs =
                    Some(cached.join("snapshots").join(commit.trim())).filter(|folder| weights_in(folder).is_some());
                let folder = theirs.unwrap_or_else(|| cached.join("snapshots").join(revision));
                if !hub.offline && (weights_in(&folder).is_none() || !folder.join(TOKENIZER).exists()) {
                    hub.download_model(&format!("{repository}/resolve/{revision}"), &folder).await?;
                }
                folder
            }
        };
        let (weights, tokenizer) = (weights_in(&folder), folder.join(TOKENIZER));
        let weights = weights.filter(|_| tokenizer.exists());
        let weights = weights
            .ok_or_else(|| format!("{} needs {TOKENIZER} and one of {}", folder.display(), WEIGHTS.join(", ")))?;
        let digest = sha256_of(&weights).await?;
        if matches!(self, Self::Hub { revision, .. } if revision == DEFAULT_REVISION)
            && digest != DEFAULT_WEIGHTS_SHA256
        {
            return Err(format!("{} is damaged; delete it to download it again", weights.display()).into());
        }
        Ok(Files { weights, tokenizer, id: digest[..12].into() })
    }
}

impl Hub {
    async fn download_model(&self, address: &str, folder: &Path) -> Result<()> {
        let patience = Duration::from_secs(30);
        let http = reqwest::Client::builder().connect_timeout(patience).read_timeout(patience).build()?;
        for names in [&[TOKENIZER], WEIGHTS] {
            let mut outcome = Ok(());
            for name in names {
                outcome = self.download(&http, &format!("{address}/{name}"), &folder.join(name)).await;
                let status = outcome.as_ref().err().and_then(|error| error.downcast_ref::<reqwest::Error>()?.status());
                if status != Some(reqwest::StatusCode::NOT_FOUND) {
                    break;
                }
            }
            outcome?;
        }
        Ok(())
    }

    async fn download(&self, http: &reqwest::Client, address: &str, path: &Path) -> Result<()> {
        let request = http.get(format!("{}/{address}", self.endpoint.trim_end_matches('/')));
        let request = self.token.iter().fold(request, reqwest::RequestBuilder::bearer_auth);
        let mut response = request.send().await?.error_for_status()?;
        let style = ProgressStyle::with_template("Downloading {msg} {bar:30} {bytes}/{total_bytes}")?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let bar = ProgressBar::new(response.content_length().unwrap_or_default()).with_style(style).with_message(name);
        tokio::fs::create_dir_all(path.parent().unwrap_or(path)).await?;
        // Under another name until it is whole, and one of its own in case another server downloads too.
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
    let (mut file, mut digest, mut buffer) = (tokio::fs::File::open(path).await?, Sha256::new(), vec![0; 1 << 18]);
    loop {
        match file.read(&mut buffer).await? {
            0 => return Ok(hex::encode(digest.finalize())),
            length => digest.update(&buffer[..length]),
        }
    }
}
