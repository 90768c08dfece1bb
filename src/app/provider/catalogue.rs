//! What the bundled catalogue knows of a model: its code, window and price. Decoding it is slow, so ask late.

use std::sync::LazyLock;

use genai_prices::{Calculator, PriceCalculation, PriceRequest, UsageKey};
use shuvarie::Usage;

use crate::config::{Endpoint, Kind};

/// Models that the crate does not have yet, in its format. The figures are those of genai-prices 0.4.2 for Python.
static NEWER: LazyLock<Calculator> =
    LazyLock::new(|| Calculator::from_json(include_str!("newer_models.json")).expect("a test reads this file"));

fn catalogues() -> [&'static Calculator; 2] {
    [&NEWER, Calculator::bundled()]
}

/// The catalogue's name for a kind of provider.
fn provider_id(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::OpenAi | Kind::OpenAiResponses => Some("openai"),
        Kind::OpenRouter | Kind::Anthropic | Kind::Google => Some(kind.name()),
        Kind::OpenAiCompatible | Kind::Ollama => None,
    }
}

/// Looks under the service that the address belongs to, then the provider's kind, then whoever makes such a model.
fn look_up(endpoint: Option<&Endpoint>, model: &str, usage: &Usage) -> Option<PriceCalculation> {
    let counts = genai_prices::Usage::from([
        (UsageKey::INPUT_TOKENS, usage.input as f64),
        (UsageKey::CACHE_READ_TOKENS, usage.cached as f64),
        (UsageKey::CACHE_WRITE_TOKENS, usage.cache_write as f64),
        (UsageKey::OUTPUT_TOKENS, usage.output as f64),
    ]);
    let request = || PriceRequest::new(model, &counts);
    let by_address = endpoint.map(|endpoint| request().with_provider_api_url(endpoint.url.as_str()));
    let by_kind = endpoint.and_then(|endpoint| provider_id(endpoint.kind)).map(|id| request().with_provider_id(id));
    [by_address, by_kind, Some(request())]
        .into_iter()
        .flatten()
        .find_map(|request| catalogues().iter().find_map(|catalogue| catalogue.calculate(&request).ok()))
}

pub fn cost(endpoint: &Endpoint, model: &str, usage: &Usage) -> Option<f64> {
    // What a host charges for a model says nothing about running it at home.
    (endpoint.kind != Kind::Ollama)
        .then(|| look_up(Some(endpoint), model, usage))
        .flatten()
        .map(|price| price.total_price)
}

/// A model that is newer than the catalogue is taken to have the window of the last one of its line. Not so its price.
pub fn window(endpoint: &Endpoint, model: &str) -> Option<u32> {
    let earlier = || {
        let (line, rest) = model.split_once('.').filter(|_| model.starts_with("gpt-"))?;
        let (minor, variant) = rest.split_at(rest.find('-').unwrap_or(rest.len()));
        let name = |minor: u8| if minor == 0 { format!("{line}{variant}") } else { format!("{line}.{minor}{variant}") };
        (0..minor.parse::<u8>().ok()?.min(20)).rev().find_map(|minor| listed_window(endpoint, &name(minor)))
    };
    listed_window(endpoint, model).or_else(earlier)
}

fn listed_window(endpoint: &Endpoint, model: &str) -> Option<u32> {
    let found = look_up(Some(endpoint), model, &Usage::default())?;
    let mut providers: Vec<_> = catalogues().into_iter().flat_map(Calculator::providers).collect();
    // A reseller's entry can fall back on the maker's.
    providers.sort_by_key(|provider| provider.id() != found.provider_id);
    let entries = providers.into_iter().flat_map(|provider| provider.models());
    entries.filter(|entry| entry.id() == found.model_id).find_map(|entry| entry.context_window()?.try_into().ok())
}

/// `org/model`, if the catalogue knows who makes `model`.
pub fn code(model: &str) -> Option<String> {
    let found = look_up(None, model.rsplit('/').next()?, &Usage::default())?;
    Some(if found.model_id.contains('/') {
        found.model_id
    } else {
        format!("{}/{}", found.provider_id, found.model_id)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_newer_model_is_found_and_is_still_missing_from_the_crate() {
        for provider in NEWER.providers() {
            let bundled = Calculator::bundled().providers().find(|bundled| bundled.id() == provider.id()).unwrap();
            for model in provider.models().map(|model| model.id()) {
                assert_eq!(code(model), Some(format!("{}/{model}", provider.id())));
                assert!(bundled.models().all(|known| known.id() != model), "take {model} out of newer_models.json");
            }
        }
    }
}
