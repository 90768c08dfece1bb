//! Which model `[PROVIDER/]MODEL` means, and what is known of it.

use std::fmt;
use std::time::Instant;

use anyhow::Result;
use shuvarie::request::{Request, Target};
use shuvarie::{Delta, Usage};

use super::dialect::{Ask, Dialect};
use super::{Failure, Interrupt, Sampling, Stop, catalogue, echo, exchange, listing};
use crate::config::{Config, Connection, Endpoint, Environment, Kind, ModelFacts};
use crate::error::failure;

const ECHO: &str = "echo";
/// What Ollama runs with on a small machine. It drops messages without a word, so guessing low is the safe side.
const OLLAMA_WINDOW: u32 = 4096;

#[derive(Clone)]
pub struct Model {
    /// As the provider knows it.
    pub name: String,
    /// `None` for the built-in model.
    endpoint: Option<Endpoint>,
    facts: ModelFacts,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub tokens: u32,
    pub source: WindowSource,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WindowSource {
    Configuration,
    Server,
    Catalogue,
    Fallback,
}

/// The next step for someone who has no real model yet.
pub fn how_to_connect(environment: &Environment) -> String {
    format!(
        "export a provider's key and name a model, as in `-m anthropic/MODEL` (also openai/, google/, openrouter/, \
         ollama/), or describe a server in {}",
        environment.config_dir.join("connections.kdl").display()
    )
}

impl Model {
    /// The built-in model, which is offline and repeats the prompt.
    pub fn echo(config: &Config) -> Self {
        let free = ModelFacts { input_price: Some(0.0), output_price: Some(0.0), ..ModelFacts::default() };
        Self { name: ECHO.to_owned(), endpoint: None, facts: config.models.get(ECHO).copied().unwrap_or(free) }
    }

    /// The model that `spec` names, else the active one of `connections.kdl`, else none.
    pub fn resolve(spec: Option<&str>, config: &Config, environment: &Environment) -> Result<Option<Self>> {
        let connections = &config.connections;
        let Some(text) = spec.or(connections.active_model.as_deref()).map(str::trim) else { return Ok(None) };
        if text == ECHO {
            return Ok(Some(Self::echo(config)));
        }
        // The active model always belongs to the active provider.
        let default = connections.default_provider();
        let routes = default
            .as_ref()
            .is_ok_and(|default| default.as_ref().is_some_and(|default| default.kind == Kind::OpenRouter));
        let prefixed = text.split_once('/').filter(|_| spec.is_some() || connections.active_provider.is_none());
        let prefixed = prefixed.and_then(|(id, name)| {
            // OpenRouter's own models are called `anthropic/…` and the like.
            let is_routed = routes && connections.configured(id).is_none();
            Some((connections.find(id).filter(|found| !(is_routed && found.kind.makes_models()))?, name))
        });
        let (connection, name) = match prefixed {
            Some(prefixed) => prefixed,
            None => {
                let unknown =
                    || failure(format!("no provider is known for the model \"{text}\""), how_to_connect(environment));
                (default?.ok_or_else(unknown)?, text)
            }
        };
        if name.is_empty() || name.ends_with('/') {
            return Err(failure(format!("\"{text}\" names no model"), "write it as PROVIDER/MODEL"));
        }
        Self::at(&connection, name, config, environment).map(Some)
    }

    /// The model that a session has kept as `PROVIDER/MODEL`. No other provider stands in for one that has gone,
    /// since the whole history would be sent to it.
    pub fn kept(full_name: Option<&str>, config: &Config, environment: &Environment) -> Result<Option<Self>> {
        let Some((id, name)) = full_name.and_then(|full_name| full_name.split_once('/')) else {
            return Self::resolve(full_name, config, environment);
        };
        let connection = config.connections.find(id).ok_or_else(|| {
            failure(
                format!("this session's model is \"{id}/{name}\", and the provider \"{id}\" is not defined here"),
                "choose another with -m or /model, or add that provider to connections.kdl",
            )
        })?;
        Self::at(&connection, name, config, environment).map(Some)
    }

    fn at(connection: &Connection, name: &str, config: &Config, environment: &Environment) -> Result<Self> {
        let endpoint = connection.endpoint(environment)?;
        let facts_of = |name| config.models.get(&format!("{}/{name}", connection.id)).or(config.models.get(name));
        let facts = facts_of(name).or_else(|| facts_of(Dialect::of(&endpoint).listed_name(name)));
        Ok(Self { name: name.to_owned(), endpoint: Some(endpoint), facts: facts.copied().unwrap_or_default() })
    }

    fn listed_name(&self) -> &str {
        self.endpoint.as_ref().map_or(&self.name, |endpoint| Dialect::of(endpoint).listed_name(&self.name))
    }

    /// Whether its server has a list of models that lacks it.
    pub fn is_unlisted(&self, environment: &Environment, interrupt: &Interrupt) -> bool {
        let Some(endpoint) = &self.endpoint else { return false };
        // A name may leave out a date or a tag, or add an effort.
        let is_meant = |listed: &str| {
            let extends = |long: &str, short: &str| {
                long.strip_prefix(short).is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', ':']))
            };
            extends(listed, &self.name) || extends(&self.name, listed)
        };
        let listed = listing::list(endpoint, environment, interrupt).unwrap_or_default();
        !listed.is_empty() && !listed.iter().any(|offered| is_meant(&offered.model))
    }

    /// For a model that [tells its window late](Self::tells_window_late), before a request that would load it anyway.
    pub fn load(&self, interrupt: &Interrupt) {
        if let Some(endpoint) = self.endpoint.as_ref().filter(|_| self.tells_window_late()) {
            listing::load(endpoint, &self.name, interrupt);
        }
    }

    pub fn is_priced(&self) -> bool {
        self.cost(&Usage::default()).is_some()
    }

    pub fn is_echo(&self) -> bool {
        self.endpoint.is_none()
    }

    pub fn provider(&self) -> Option<&str> {
        self.endpoint.as_ref().map(|endpoint| endpoint.provider.as_str())
    }

    /// What the request builder needs to know of it.
    pub fn target(&self) -> Target {
        let signature_origin = self.endpoint.as_ref().map_or("", |endpoint| Dialect::of(endpoint).signature_origin());
        Target::new(self.to_string(), signature_origin)
    }

    pub fn takes_pdfs(&self) -> bool {
        self.endpoint.as_ref().is_some_and(|endpoint| !matches!(endpoint.kind, Kind::OpenAiCompatible | Kind::Ollama))
    }

    /// Whether its window is worth asking for again: Ollama tells it only once the model is loaded.
    pub fn tells_window_late(&self) -> bool {
        self.endpoint.as_ref().is_some_and(|endpoint| endpoint.kind == Kind::Ollama)
    }

    /// This may ask the server, and load the catalogue.
    pub fn window(&self, config: &Config, environment: &Environment, interrupt: &Interrupt) -> Window {
        let from = |source| move |tokens| Window { tokens, source };
        let endpoint = self.endpoint.as_ref();
        let unloaded =
            || environment.get("OLLAMA_CONTEXT_LENGTH").and_then(|length| length.parse().ok()).unwrap_or(OLLAMA_WINDOW);
        (self.facts.window.map(from(WindowSource::Configuration)))
            .or_else(|| {
                listing::window(endpoint?, self.listed_name(), environment, interrupt).map(from(WindowSource::Server))
            })
            .or_else(|| self.tells_window_late().then(unloaded).map(from(WindowSource::Fallback)))
            .or_else(|| catalogue::window(endpoint?, self.listed_name()).map(from(WindowSource::Catalogue)))
            .unwrap_or(Window { tokens: config.context.fallback_window, source: WindowSource::Fallback })
    }

    /// Sends `request`, and gives `receive` all that has arrived each time. It stops the stream by returning false.
    pub fn send(
        &self,
        request: &Request,
        sampling: &Sampling,
        interrupt: &Interrupt,
        receive: &mut dyn FnMut(Vec<Delta>) -> bool,
    ) -> Result<Stop, Failure> {
        let price = |mut usage: Usage| {
            usage.cost = usage.cost.or_else(|| self.cost(&usage));
            usage
        };
        let receive = &mut |deltas: Vec<Delta>| deltas.is_empty() || receive(deltas);
        let started = Instant::now();
        log::info!("request to {self}: {} messages, about {} tokens", request.messages.len(), request.size.total());
        let outcome = match &self.endpoint {
            Some(endpoint) => {
                exchange::send(Ask { endpoint, model: &self.name, request, sampling }, price, interrupt, receive)
            }
            None => echo::send(request, price, interrupt, receive),
        };
        match &outcome {
            Ok(stop) => log::info!("response after {:.0?}: {stop:?}", started.elapsed()),
            Err(failure) => {
                log::warn!("request failed after {:.0?}: {:?}: {failure}", started.elapsed(), failure.kind)
            }
        }
        outcome
    }

    fn cost(&self, usage: &Usage) -> Option<f64> {
        let ModelFacts { input_price: Some(input), output_price: Some(output), cached_input_price, .. } = self.facts
        else {
            return catalogue::cost(self.endpoint.as_ref()?, self.listed_name(), usage);
        };
        let (fresh, cached) = (usage.input.saturating_sub(usage.cached) as f64, usage.cached as f64);
        Some((fresh * input + cached * cached_input_price.unwrap_or(input) + usage.output as f64 * output) / 1e6)
    }
}

/// `PROVIDER/MODEL`, or `echo`.
impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.provider().map_or(Ok(()), |provider| write!(f, "{provider}/"))?;
        f.write_str(&self.name)
    }
}
