//! The providers that are set up, and the one that a model's name means.

use genai::adapter::AdapterKind::{self, Anthropic, Gemini, Ollama, OpenAI};
use synapse_base::words::{list, quote};
use url::{Host, Url};

struct Provider {
    name: &'static str,
    wire: AdapterKind,
    key_variable: &'static str,
    url_variable: &'static str,
    url: &'static str,
    /// The provider's own SDK adds this to the URL from the environment.
    path: &'static str,
    /// How its models' names start, for names that come without a provider.
    families: &'static [&'static str],
    default_model: Option<&'static str>,
}

const fn compatible(
    name: &'static str,
    key_variable: &'static str,
    url: &'static str,
    families: &'static [&'static str],
) -> Provider {
    Provider { name, wire: OpenAI, key_variable, url_variable: "", url, path: "", families, default_model: None }
}

const PROVIDERS: &[Provider] = &[
    Provider {
        url_variable: "OPENAI_BASE_URL",
        default_model: Some("gpt-6-luna"),
        ..compatible("openai", "OPENAI_API_KEY", "https://api.openai.com/v1", &["gpt"])
    },
    Provider {
        name: "anthropic",
        wire: Anthropic,
        key_variable: "ANTHROPIC_API_KEY",
        url_variable: "ANTHROPIC_BASE_URL",
        url: "https://api.anthropic.com",
        path: "/v1",
        families: &["claude"],
        default_model: Some("claude-haiku-5-5"),
    },
    Provider {
        name: "gemini",
        wire: Gemini,
        key_variable: "GEMINI_API_KEY",
        url_variable: "GOOGLE_GEMINI_BASE_URL",
        url: "https://generativelanguage.googleapis.com",
        path: "/v1beta",
        families: &["gemini", "gemma", "lyria"],
        default_model: Some("gemini-3.5-flash-lite"),
    },
    Provider { wire: Ollama, url_variable: "OLLAMA_HOST", ..compatible("ollama", "", "http://127.0.0.1:11434", &[]) },
    compatible("xai", "XAI_API_KEY", "https://api.x.ai/v1", &["grok"]),
    compatible("deepseek", "DEEPSEEK_API_KEY", "https://api.deepseek.com/v1", &["deepseek"]),
    compatible("mistral", "MISTRAL_API_KEY", "https://api.mistral.ai/v1", &[]),
    compatible("groq", "GROQ_API_KEY", "https://api.groq.com/openai/v1", &[]),
    compatible("openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1", &[]),
    compatible("together", "TOGETHER_API_KEY", "https://api.together.xyz/v1", &[]),
    compatible("fireworks", "FIREWORKS_API_KEY", "https://api.fireworks.ai/inference/v1", &[]),
];

/// Prefixes in imported files for "the OpenAI-compatible server that I set up".
const OWN_SERVER_PREFIXES: &[&str] = &["oaic", "locv1"];
const UNSUPPORTED_PREFIXES: &[&str] =
    &["cli", "bedrock", "hf", "moonshot", "qwen", "zai", "minimax", "cerebras", "nvidia"];

/// Models that people run themselves. Their names start like those of their makers' services, which do not serve them.
const OPEN_FAMILIES: &[&str] = &[
    "gpt-oss",
    "gpt2",
    "gpt4all",
    "deepseek-r1",
    "deepseek-v2",
    "deepseek-v3",
    "deepseek-coder",
    "deepseek-llm",
    "deepseek-ocr",
];

/// Whether a lower-case name without a provider is that of a model on the user's own server.
fn is_local_name(name: &str) -> bool {
    // Ollama writes a tag after a colon, and Hugging Face an owner before a slash.
    let has_tag_or_owner = name.contains([':', '/']);
    // Google's service has `gemma-3-4b-it`, where Ollama has `gemma3`.
    let is_ollamas_gemma = name.starts_with("gemma") && !name.starts_with("gemma-");
    has_tag_or_owner || is_ollamas_gemma || OPEN_FAMILIES.iter().any(|family| name.starts_with(family))
}

/// The names of those that take a key.
pub fn keyed_providers() -> impl Iterator<Item = &'static str> + Clone {
    PROVIDERS.iter().filter(|provider| !provider.key_variable.is_empty()).map(|provider| provider.name)
}

/// Keys and addresses. The default has none.
#[derive(Clone, Default)]
pub struct Providers(Vec<Access>);

/// A workspace's own key to a provider.
pub struct OwnAccess<'a> {
    pub provider: &'a str,
    pub key: Option<String>,
    /// Without one, the address that the provider has already.
    pub url: Option<&'a str>,
}

#[derive(Clone)]
struct Access {
    provider: &'static Provider,
    key: Option<String>,
    own_url: Option<String>,
}

/// One model at one provider.
#[derive(Clone)]
pub struct Target {
    pub provider: &'static str,
    pub model: String,
    pub(crate) wire: AdapterKind,
    /// Ends in a slash.
    pub(crate) url: String,
    pub(crate) key: Option<String>,
}

impl Target {
    /// As PROVIDER/NAME.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.provider, self.model)
    }

    /// Whether the server is on this machine or its network, so that a proxy would take the prompt away from there.
    pub(crate) fn is_local(&self) -> bool {
        match Url::parse(&self.url).ok().as_ref().and_then(Url::host) {
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_private() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unique_local() || address.is_unspecified(),
            Some(Host::Domain(name)) => {
                !name.contains('.') || [".localhost", ".local", ".internal"].iter().any(|end| name.ends_with(end))
            }
            None => false,
        }
    }
}

impl Providers {
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let read = |name: &str| variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let access = |provider: &'static Provider| {
            let invalid = || format!("{} is not an http or https address.", provider.url_variable);
            let own_url =
                read(provider.url_variable).map(|url| provider.base_url(&url).ok_or_else(invalid)).transpose()?;
            Ok(Access { provider, key: read(provider.key_variable), own_url })
        };
        PROVIDERS.iter().map(access).collect::<Result<_, _>>().map(Self)
    }

    /// Takes the place of what there was for that provider, so that the earlier key cannot go to the new address.
    /// A key alone changes no address: the prompts for a local server must not start to go to the public one.
    pub fn set(&mut self, OwnAccess { provider: name, key, url }: OwnAccess<'_>) -> Result<(), String> {
        let Some(provider) = PROVIDERS.iter().find(|provider| provider.name == name) else {
            let known = list(PROVIDERS.iter().map(|provider| provider.name));
            return Err(format!("{} is not a provider. They are {known}.", quote(name)));
        };
        let own_url =
            url.map(|url| provider.base_url(url).ok_or("The URL is not an http or https address.")).transpose()?;
        if own_url.is_none() && (key.is_none() || provider.wire == Ollama) {
            return Err(format!("{name} needs {}.", if provider.wire == Ollama { "a URL" } else { "a key" }));
        }
        let own_url = own_url.or_else(|| self.access(name)?.own_url.clone());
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
    pub fn resolve(&self, name: &str) -> Result<Target, String> {
        let (provider, model) = self.split(name)?;
        // Gemini puts the name in a URL.
        let allowed = |c: char| c.is_ascii_alphanumeric() || "._:/@+-".contains(c);
        if model.is_empty() || (provider.wire == Gemini && (model.contains("..") || !model.chars().all(allowed))) {
            return Err(format!("{} is not a model's name", quote(name)));
        }
        let Some(access) = self.access(provider.name) else {
            let (name, provider) = (quote(name), provider.name);
            return Err(format!(
                "{name} needs a key, and none is lent to this workspace; run `synapse providers set {provider}`"
            ));
        };
        if access.key.is_none() && access.own_url.is_none() && provider.wire != Ollama {
            let (name, variable, provider) = (quote(name), provider.key_variable, provider.name);
            return Err(format!(
                "{name} needs a key; run `synapse providers set {provider}`, or start the server with {variable}"
            ));
        }
        let url = access.own_url.clone().unwrap_or_else(|| format!("{}{}/", provider.url, provider.path));
        Ok(Target { provider: provider.name, model: model.into(), wire: provider.wire, url, key: access.key.clone() })
    }

    fn access(&self, provider: &str) -> Option<&Access> {
        self.0.iter().find(|access| access.provider.name == provider)
    }

    fn split<'n>(&self, name: &'n str) -> Result<(&'static Provider, &'n str), String> {
        let with_own_url =
            |name| self.access(name).filter(|access| access.own_url.is_some()).map(|access| access.provider);
        let (prefix, rest) = name.split_once(['/', '.']).unwrap_or_default();
        let (prefix, lower) = (prefix.to_lowercase(), name.to_lowercase());
        if let Some(provider) = PROVIDERS.iter().find(|provider| provider.name == prefix) {
            return Ok((provider, rest));
        }
        if OWN_SERVER_PREFIXES.contains(&prefix.as_str()) {
            let provider = with_own_url("openai").ok_or_else(|| format!("{} needs OPENAI_BASE_URL", quote(name)))?;
            return Ok((provider, rest));
        }
        let of_family =
            PROVIDERS.iter().find(|provider| provider.families.iter().any(|family| lower.starts_with(family)));
        // Only a server of the user's own that speaks OpenAI's wire may have such a model under its family's name.
        let of_family = match of_family {
            Some(provider) if is_local_name(&lower) => with_own_url("ollama")
                .or_else(|| with_own_url(provider.name).filter(|provider| provider.wire == OpenAI)),
            other => other,
        };
        let local = || with_own_url("ollama").filter(|_| !UNSUPPORTED_PREFIXES.contains(&prefix.as_str()));
        of_family.or_else(local).map(|provider| (provider, name)).ok_or_else(|| {
            let providers = list(PROVIDERS.iter().map(|provider| provider.name));
            format!("no provider here serves {}; write `caller` or PROVIDER/NAME, with one of {providers}", quote(name))
        })
    }
}

impl Provider {
    fn base_url(&self, written: &str) -> Option<String> {
        // OLLAMA_HOST is usually a bare host, with or without a port.
        let is_bare = self.wire == Ollama && !written.contains("://");
        let url = Url::parse(&if is_bare { format!("http://{written}") } else { written.into() });
        let mut url = url.ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
        if is_bare && url.port().is_none() && !written.ends_with(":80") {
            _ = url.set_port(Some(11434));
        }
        let path = url.path().trim_end_matches('/');
        let path = format!("{}{}/", path.strip_suffix(self.path).unwrap_or(path), self.path);
        url.set_path(&path);
        Some(url.into())
    }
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
            assert!(providers.resolve(name).err().unwrap().contains(cure), "{name}");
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
