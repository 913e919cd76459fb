//! The providers that are set up, and the one that a model's name means.

use synapse_base::words::{list, quote};
use synapse_base::{NextStep, Problem};
use url::Url;

use crate::known_providers::{PROVIDERS, Provider, is_local_name};
use crate::target::Target;
use crate::wires::Wire::{Chat, Ollama};

/// Prefixes in imported files for "the OpenAI-compatible server that I set up".
const OWN_SERVER_PREFIXES: &[&str] = &["oaic", "locv1"];
const UNSUPPORTED_PREFIXES: &[&str] =
    &["cli", "bedrock", "hf", "moonshot", "qwen", "zai", "minimax", "cerebras", "nvidia"];

/// The keys and addresses of providers. The default value has none.
#[derive(Clone, Default)]
pub struct Providers(Vec<Access>);

/// A workspace's own key to a provider.
pub struct OwnAccess<'a> {
    pub provider: &'a str,
    pub key: Option<String>,
    /// Without a URL, the provider keeps the address that it has.
    pub url: Option<&'a str>,
}

#[derive(Clone)]
struct Access {
    provider: &'static Provider,
    key: Option<String>,
    own_url: Option<String>,
}

impl Providers {
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let read = |name: &str| variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let mut accesses = Vec::new();
        for provider in PROVIDERS {
            let invalid = || format!("{} is not an http or https address.", provider.url_variable);
            let own_url = match read(provider.url_variable) {
                Some(url) => Some(provider.base_url(&url).ok_or_else(invalid)?),
                None => None,
            };
            accesses.push(Access { provider, key: read(provider.key_variable), own_url });
        }
        Ok(Self(accesses))
    }

    /// Replaces all that was set for the provider, so that the earlier key cannot go to the new address.
    /// A key alone changes no address: the prompts for a local server must not start to go to the public one.
    pub fn set(&mut self, own: OwnAccess<'_>) -> Result<(), String> {
        let OwnAccess { provider: name, key, url } = own;
        let Some(provider) = Provider::named(name) else {
            return Err(format!("{} is not a provider. They are {}.", quote(name), provider_names()));
        };
        let own_url = match url {
            Some(url) => Some(provider.base_url(url).ok_or("The URL is not an http or https address.")?),
            None if provider.wire == Ollama => return Err(format!("{name} needs a URL.")),
            None if key.is_none() => return Err(format!("{name} needs a key.")),
            None => self.access(name).and_then(|access| access.own_url.clone()),
        };
        self.0.retain(|access| access.provider.name != name);
        self.0.push(Access { provider, key, own_url });
        Ok(())
    }

    /// Where a provider is called, if that is not its public address. It leaves out a password and the path.
    pub fn own_origin(&self, provider: &str) -> Option<String> {
        let url = Url::parse(self.access(provider)?.own_url.as_ref()?).ok()?;
        Some(url.origin().ascii_serialization())
    }

    /// The default model of the first provider that has a key.
    pub fn first_default_model(&self) -> Option<String> {
        Self::default_model_among(|name| self.access(name).is_some_and(|access| access.key.is_some()))
    }

    pub fn default_model_among(is_set_up: impl Fn(&str) -> bool) -> Option<String> {
        let mut set_up = PROVIDERS.iter().filter(|provider| is_set_up(provider.name));
        set_up.find_map(|provider| Some(format!("{}/{}", provider.name, provider.default_model?)))
    }

    /// The error says why the model cannot be called, and what to set.
    pub fn resolve(&self, name: &str) -> Result<Target, Problem> {
        let (provider, model) = self.split(name)?;
        if !provider.accepts_model_name(model) {
            return Err(format!("{} is not a model's name", quote(name)).into());
        }
        let Some(access) = self.access(provider.name) else {
            let cause = format!("{} needs a key, and none is lent to this workspace", quote(name));
            return Err(Problem::new(cause, NextStep::SetProviderKey { provider: provider.name.into() }));
        };
        if access.key.is_none() && access.own_url.is_none() && provider.wire != Ollama {
            let cause = format!("{} needs a key", quote(name));
            return Err(Problem::new(
                cause,
                NextStep::SetOrLendProviderKey {
                    provider: provider.name.into(),
                    variable: provider.key_variable.into(),
                },
            ));
        }
        let url = access.own_url.clone().unwrap_or_else(|| provider.public_url());
        Ok(Target {
            provider: provider.name,
            model: model.into(),
            wire: provider.wire,
            files: provider.files,
            url,
            key: access.key.clone(),
        })
    }

    fn access(&self, provider: &str) -> Option<&Access> {
        self.0.iter().find(|access| access.provider.name == provider)
    }

    /// The provider of this name, if the user gave it an address.
    fn with_own_url(&self, provider: &str) -> Option<&'static Provider> {
        let access = self.access(provider)?;
        access.own_url.is_some().then_some(access.provider)
    }

    /// Returns the provider that `name` means, and the name of the model there.
    fn split<'n>(&self, name: &'n str) -> Result<(&'static Provider, &'n str), String> {
        let (prefix, rest) = name.split_once(['/', '.']).unwrap_or_default();
        let prefix = prefix.to_lowercase();
        if let Some(provider) = Provider::named(&prefix) {
            return Ok((provider, rest));
        }
        if OWN_SERVER_PREFIXES.contains(&prefix.as_str()) {
            let provider =
                self.with_own_url("openai").ok_or_else(|| format!("{} needs OPENAI_BASE_URL", quote(name)))?;
            return Ok((provider, rest));
        }
        if let Some(provider) = self.by_family(&name.to_lowercase()) {
            return Ok((provider, name));
        }
        if !UNSUPPORTED_PREFIXES.contains(&prefix.as_str())
            && let Some(ollama) = self.with_own_url("ollama")
        {
            return Ok((ollama, name));
        }
        Err(format!(
            "no provider here serves {}; write `caller` or PROVIDER/NAME, with one of {}",
            quote(name),
            provider_names()
        ))
    }

    /// Finds the provider from how a model's lower-case name starts.
    fn by_family(&self, model: &str) -> Option<&'static Provider> {
        let maker = Provider::of_family(model)?;
        if !is_local_name(model) {
            return Some(maker);
        }
        if let Some(ollama) = self.with_own_url("ollama") {
            return Some(ollama);
        }
        // Only a server of the user's own that speaks OpenAI's wire may have such a model under its family's name.
        self.with_own_url(maker.name).filter(|provider| provider.wire == Chat)
    }
}

fn provider_names() -> String {
    list(PROVIDERS.iter().map(|provider| provider.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn providers(variables: &[(&str, &str)]) -> Providers {
        Providers::from_variables(|name| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
        })
        .unwrap()
    }

    #[test]
    fn a_name_picks_its_provider() {
        let providers = providers(&[
            ("OPENAI_BASE_URL", "http://127.0.0.1:1/v1"),
            ("ANTHROPIC_BASE_URL", "http://127.0.0.1:2/v1/"),
            ("GEMINI_API_KEY", "key"),
            ("OLLAMA_HOST", "localhost"),
        ]);
        for (name, url, model) in [
            ("openai/meta/llama-3.1", "http://127.0.0.1:1/v1/", "meta/llama-3.1"),
            ("GPT-4.1", "http://127.0.0.1:1/v1/", "GPT-4.1"),
            ("locv1.phi", "http://127.0.0.1:1/v1/", "phi"),
            ("claude-sonnet-4-6", "http://127.0.0.1:2/v1/", "claude-sonnet-4-6"),
            ("gemini-3.1-pro", "https://generativelanguage.googleapis.com/v1beta/", "gemini-3.1-pro"),
            ("ollama.gemma3:4b", "http://localhost:11434/", "gemma3:4b"),
            ("llama3.2", "http://localhost:11434/", "llama3.2"),
            ("deepseek-r1", "http://localhost:11434/", "deepseek-r1"),
            ("gemma-3-4b-it", "https://generativelanguage.googleapis.com/v1beta/", "gemma-3-4b-it"),
        ] {
            let target = providers.resolve(name).unwrap();
            assert_eq!((target.url.as_str(), target.model.as_str()), (url, model));
        }
        for (name, cure) in
            [("cli.claude", "PROVIDER/NAME"), ("grok-4", "XAI_API_KEY"), ("gemini/../files?x", "not a model")]
        {
            assert!(
                providers.resolve(name).err().unwrap().told_to(synapse_base::Reader::Program).contains(cure),
                "{name}"
            );
        }
    }

    #[test]
    fn without_settings_nothing_is_called_by_accident() {
        assert_eq!(providers(&[("OPENAI_API_KEY", " ")]).first_default_model(), None);
        assert!(providers(&[]).resolve("llama3.2").is_err());
        let cloud = providers(&[("OPENAI_API_KEY", "key"), ("GEMINI_API_KEY", "key"), ("DEEPSEEK_API_KEY", "key")]);
        for name in ["gpt-oss:20b", "gpt-oss", "gemma3", "deepseek-r1:8b", "deepseek-ai/DeepSeek-R1"] {
            assert!(cloud.resolve(name).is_err(), "{name}");
        }
        assert!(Providers::default().resolve("ollama/llama3.2").is_err());
    }
}
