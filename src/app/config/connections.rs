//! The providers that can be reached: those in `connections.kdl`, and the well-known ones by their usual variables.

use std::net::Ipv6Addr;

use anyhow::Result;
use reqwest::Url;

use super::Environment;
use super::document::{Setting, Unknown};
use crate::error::failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    OpenAi,
    OpenAiResponses,
    OpenAiCompatible,
    OpenRouter,
    Anthropic,
    Google,
    Ollama,
}

/// How a kind is spelled, where it is unless told otherwise, and the variables that its own tools read.
struct Usual {
    kind: Kind,
    name: &'static str,
    url: &'static str,
    url_variables: &'static [&'static str],
    key_variables: &'static [&'static str],
}

/// What gateways in front of Anthropic take, as a bearer token.
const TOKEN_VARIABLE: &str = "ANTHROPIC_AUTH_TOKEN";

#[rustfmt::skip]
const USUAL: [Usual; 7] = [
    Usual { kind: Kind::OpenAi, name: "openai", url: "https://api.openai.com/v1", url_variables: &["OPENAI_BASE_URL", "OPENAI_API_BASE"], key_variables: &["OPENAI_API_KEY"] },
    Usual { kind: Kind::OpenAiResponses, name: "openai-responses", url: "https://api.openai.com/v1", url_variables: &["OPENAI_BASE_URL"], key_variables: &["OPENAI_API_KEY"] },
    Usual { kind: Kind::OpenAiCompatible, name: "openai-compat", url: "", url_variables: &[], key_variables: &[] },
    Usual { kind: Kind::OpenRouter, name: "openrouter", url: "https://openrouter.ai/api/v1", url_variables: &["OPENROUTER_BASE_URL"], key_variables: &["OPENROUTER_API_KEY"] },
    Usual { kind: Kind::Anthropic, name: "anthropic", url: "https://api.anthropic.com", url_variables: &["ANTHROPIC_BASE_URL"], key_variables: &["ANTHROPIC_API_KEY", TOKEN_VARIABLE] },
    Usual { kind: Kind::Google, name: "google", url: "https://generativelanguage.googleapis.com", url_variables: &["GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL"], key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"] },
    Usual { kind: Kind::Ollama, name: "ollama", url: "http://127.0.0.1:11434", url_variables: &["OLLAMA_HOST", "OLLAMA_BASE_URL"], key_variables: &["OLLAMA_API_KEY"] },
];

impl Kind {
    fn usual(self) -> &'static Usual {
        &USUAL[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.usual().name
    }

    /// Whether it is a maker's own service, and not one that serves other makers' models.
    pub fn makes_models(self) -> bool {
        matches!(self, Self::OpenAi | Self::Anthropic | Self::Google)
    }
}

#[derive(Default)]
pub struct Connections {
    pub active_provider: Option<String>,
    pub active_model: Option<String>,
    pub providers: Vec<Connection>,
}

/// A provider as it was written. Its variables are expanded only when it is used.
#[derive(Clone)]
pub struct Connection {
    pub id: String,
    pub kind: Kind,
    base_url: Option<String>,
    api_key: Option<String>,
}

/// Where requests go, and with what key.
#[derive(Clone)]
pub struct Endpoint {
    pub provider: String,
    pub kind: Kind,
    /// Ends in a slash.
    pub url: Url,
    pub key: Option<String>,
    pub key_is_token: bool,
    /// Whether it is the provider's own service, and not some server that speaks its protocol.
    pub is_official: bool,
}

impl Connections {
    pub(super) fn read_active(&mut self, section: Setting) -> Result<()> {
        for (key, setting) in section.keys(&["provider", "model"], Unknown::Warn)? {
            *(if key == "provider" { &mut self.active_provider } else { &mut self.active_model }) =
                Some(setting.text()?);
        }
        Ok(())
    }

    pub(super) fn read_providers(&mut self, section: Setting) -> Result<()> {
        let mut read: Vec<Connection> = Vec::new();
        for (_, provider) in section.keys(&["provider"], Unknown::Refuse)? {
            let connection = Connection::read(provider)?;
            if read.iter().any(|other| other.id.eq_ignore_ascii_case(&connection.id)) {
                return Err(provider.mistake(format!("there are two providers with the id \"{}\"", connection.id)));
            }
            read.push(connection);
        }
        self.providers.splice(..0, read);
        Ok(())
    }

    /// The provider that `connections.kdl` gives this id, else the well-known one of that name.
    pub fn find(&self, id: &str) -> Option<Connection> {
        let usual = USUAL.iter().find(|usual| usual.name.eq_ignore_ascii_case(id) && !usual.url.is_empty());
        let usual = usual.map(|usual| Connection {
            id: usual.name.to_owned(),
            kind: usual.kind,
            base_url: None,
            api_key: None,
        });
        self.configured(id).cloned().or(usual)
    }

    pub fn configured(&self, id: &str) -> Option<&Connection> {
        self.providers.iter().find(|provider| provider.id.eq_ignore_ascii_case(id))
    }

    /// The provider of a model that is named without one.
    pub fn default_provider(&self) -> Result<Option<Connection>> {
        let Some(id) = &self.active_provider else {
            return Ok(self.providers.first().filter(|_| self.providers.len() == 1).cloned());
        };
        let unknown = format!("`active` in connections.kdl names the provider \"{id}\", which is not defined");
        self.find(id).map(Some).ok_or_else(|| failure(unknown, "add it to `providers`, or name one that is there"))
    }

    /// Every provider that is configured, or whose usual variables are set.
    pub fn available(&self, environment: &Environment) -> Vec<Connection> {
        let is_set = |usual: &&Usual| {
            usual.key_variables.iter().chain(usual.url_variables).any(|name| environment.get(name).is_some())
        };
        let usual = USUAL.iter().filter(is_set).filter(|usual| usual.kind != Kind::OpenAiResponses);
        let usual =
            usual.filter(|usual| self.configured(usual.name).is_none()).filter_map(|usual| self.find(usual.name));
        self.providers.iter().cloned().chain(usual).collect()
    }

    /// Every key that this process could send.
    pub fn keys(&self, environment: &Environment) -> Vec<String> {
        let usual = USUAL.iter().flat_map(|usual| usual.key_variables).filter_map(|name| environment.get(name));
        let configured =
            self.providers.iter().filter_map(|provider| environment.expand(provider.api_key.as_ref()?).ok());
        configured.chain(usual.map(str::to_owned)).collect()
    }

    /// Whether the variable `name` holds a provider's key.
    pub fn is_key_variable(&self, name: &str) -> bool {
        let is_named =
            |key: &String| key.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name);
        USUAL.iter().any(|usual| usual.key_variables.contains(&name))
            || self.providers.iter().filter_map(|provider| provider.api_key.as_ref()).any(is_named)
    }
}

impl Connection {
    fn read(provider: Setting) -> Result<Self> {
        let id = provider.identity(&["id", "name"])?;
        let (mut kind, mut base_url, mut api_key) = (None, None, None);
        for (key, setting) in provider.keys(&["kind", "base-url", "api-key"], Unknown::Warn)? {
            let text = setting.text()?.trim().to_owned();
            match key {
                "kind" => {
                    let known = USUAL.iter().find(|usual| usual.name.eq_ignore_ascii_case(&text));
                    let kinds = || USUAL.map(|usual| usual.name).join(", ");
                    kind = Some(
                        known
                            .ok_or_else(|| {
                                setting.mistake(format!("\"{text}\" is not a kind; use one of {}", kinds()))
                            })?
                            .kind,
                    );
                }
                "base-url" if !text.contains('$') && web_address(&text).is_none() => {
                    return Err(setting.mistake("`base-url` takes an address that starts with http:// or https://"));
                }
                "base-url" => base_url = Some(text),
                _ => api_key = Some(text).filter(|key| !key.is_empty()),
            }
        }
        let kind = kind.ok_or_else(|| provider.mistake(format!("the provider \"{id}\" needs a `kind`")))?;
        if base_url.is_none() && kind.usual().url.is_empty() {
            return Err(provider.mistake(format!("the provider \"{id}\" needs a `base-url`")));
        }
        Ok(Self { id, kind, base_url, api_key })
    }

    pub fn endpoint(&self, environment: &Environment) -> Result<Endpoint> {
        let (id, usual) = (&self.id, self.kind.usual());
        let first_set = |names: &[&str]| names.iter().find_map(|name| environment.get(name)).map(str::to_owned);
        let expand = |text: &Option<String>| {
            let unset = |name| {
                failure(
                    format!("the provider \"{id}\" needs ${name}, which is not set"),
                    format!("export {name}, or change connections.kdl"),
                )
            };
            text.as_deref().map(|text| environment.expand(text).map_err(unset)).transpose()
        };

        let address =
            expand(&self.base_url)?.or_else(|| first_set(usual.url_variables)).unwrap_or_else(|| usual.url.to_owned());
        let mut url = web_address(&self.with_scheme(address)).ok_or_else(|| {
            failure(
                format!("the address of the provider \"{id}\" is not a web address"),
                "it has to start with http:// or https://",
            )
        })?;
        let path = url.path().trim_end_matches('/');
        let version = match self.kind {
            Kind::Anthropic | Kind::Ollama if !path.ends_with("/v1") => "/v1",
            Kind::Google if !path.contains("/v1") => "/v1beta",
            _ => "",
        };
        url.set_path(&format!("{path}{version}/"));
        let is_regional = url.origin().ascii_serialization().ends_with(".api.openai.com") && url.scheme() == "https";
        let is_official = self.kind != Kind::Ollama
            && web_address(usual.url).is_some_and(|usual| usual.origin() == url.origin())
            || matches!(self.kind, Kind::OpenAi | Kind::OpenAiResponses) && is_regional;

        // The key for a provider's own service does not go to some other server that connections.kdl names.
        let key = expand(&self.api_key)?
            .or_else(|| first_set(usual.key_variables).filter(|_| is_official || self.base_url.is_none()));
        if key.is_none() && is_official {
            let hint = format!("export {}, or give it an `api-key` in connections.kdl", usual.key_variables[0]);
            return Err(failure(format!("the provider \"{id}\" has no key"), hint));
        }
        if key.as_ref().is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')) {
            return Err(failure(
                format!("the key of the provider \"{id}\" has characters that no key has"),
                "paste it again",
            ));
        }
        let key_is_token = key.is_some()
            && key.as_deref() == environment.get(TOKEN_VARIABLE)
            && key.as_deref() != environment.get("ANTHROPIC_API_KEY");
        Ok(Endpoint { provider: id.clone(), kind: self.kind, url, key, key_is_token, is_official })
    }

    /// `OLLAMA_HOST` is usually a bare host, with or without a port.
    fn with_scheme(&self, address: String) -> String {
        if self.kind != Kind::Ollama || address.contains("://") {
            return address;
        }
        let (host, path) = address.split_once('/').unwrap_or((&address, ""));
        match host {
            "ollama.com" => format!("https://{address}"),
            _ if host.parse::<Ipv6Addr>().is_ok() => format!("http://[{host}]:11434/{path}"),
            _ if host.starts_with(':') => format!("http://127.0.0.1{address}"),
            _ if host.ends_with(']') || !host.contains(':') => format!("http://{host}:11434/{path}"),
            _ => format!("http://{address}"),
        }
    }
}

pub(super) fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_the_order_of_the_kinds() {
        assert!(USUAL.iter().enumerate().all(|(index, usual)| usual.kind as usize == index));
    }

    fn endpoint(kind: Kind, variables: &[(&str, &str)]) -> Result<Endpoint> {
        let provider = Connection { id: kind.name().to_owned(), kind, base_url: None, api_key: None };
        provider.endpoint(&Environment::with_variables(variables))
    }

    #[test]
    fn ollamas_host_is_read_as_ollama_reads_it() {
        for (host, url) in [
            (":8080", "http://127.0.0.1:8080/v1/"),
            ("localhost", "http://localhost:11434/v1/"),
            ("localhost:8080", "http://localhost:8080/v1/"),
            ("[::1]", "http://[::1]:11434/v1/"),
            ("::1", "http://[::1]:11434/v1/"),
            ("localhost/ollama", "http://localhost:11434/ollama/v1/"),
            ("https://example.com", "https://example.com/v1/"),
            ("ollama.com", "https://ollama.com/v1/"),
            ("ollama.com/", "https://ollama.com/v1/"),
        ] {
            assert_eq!(endpoint(Kind::Ollama, &[("OLLAMA_HOST", host)]).unwrap().url.as_str(), url, "{host}");
        }
    }

    #[test]
    fn openais_regional_addresses_are_its_own() {
        for (url, is_official) in [
            ("https://eu.api.openai.com/v1", true),
            ("http://eu.api.openai.com/v1", false),
            ("https://eu.api.openai.com.example.com/v1", false),
        ] {
            let found = endpoint(Kind::OpenAi, &[("OPENAI_BASE_URL", url), ("OPENAI_API_KEY", "key")]).unwrap();
            assert_eq!(found.is_official, is_official, "{url}");
        }
    }
}
