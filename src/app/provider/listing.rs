//! What a server says of its models: which it has, and their windows.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shuvarie::disk;

use super::http::EndpointClient;
use super::{Failure, Interrupt, catalogue};
use crate::config::{Config, Endpoint, Environment, Kind};
use crate::files;

/// These answers are conveniences, and not worth a long wait.
const TIMEOUT: Duration = Duration::from_secs(3);
const LOADING_TIMEOUT: Duration = Duration::from_secs(300);
const MOST_PAGES: usize = 20;
/// A hosted service is asked again for a model that its list lacked, but not for every request.
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);
const LACK_KEPT_FOR: Duration = Duration::from_secs(10 * 60);
/// These make no conversation, and are listed last.
const OTHER_WORK: [&str; 12] = [
    "embed",
    "tts",
    "whisper",
    "transcribe",
    "dall-e",
    "moderation",
    "babbage",
    "davinci",
    "realtime",
    "audio",
    "imagen",
    "veo-",
];

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Offered {
    pub provider: String,
    pub model: String,
    pub window: Option<u32>,
}

/// `PROVIDER/MODEL`.
impl std::fmt::Display for Offered {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.provider, self.model)
    }
}

#[derive(Default)]
pub struct Offers {
    /// By provider, and each one's newest first.
    pub models: Vec<Offered>,
    /// Why some providers are missing.
    pub failures: Vec<String>,
}

/// Asks every provider that is configured, or whose usual variables are set.
pub fn offers(config: &Config, environment: &Environment, interrupt: &Interrupt) -> Offers {
    let connections = config.connections.available(environment);
    let ask = |connection: &crate::config::Connection| -> anyhow::Result<Vec<Offered>> {
        let endpoint = connection.endpoint(environment)?;
        let mut models = list(&endpoint, environment, interrupt)?;
        for offered in &mut models {
            let set = config
                .models
                .get(&offered.to_string())
                .or(config.models.get(&offered.model))
                .and_then(|facts| facts.window);
            offered.window = set
                .or(offered.window)
                .or_else(|| catalogue::window(&endpoint, &offered.model).filter(|_| endpoint.is_official));
        }
        Ok(models)
    };
    let mut offers = Offers::default();
    std::thread::scope(|scope| {
        let asking: Vec<_> = connections.iter().map(|connection| scope.spawn(|| ask(connection))).collect();
        for answer in asking.into_iter().filter_map(|thread| thread.join().ok()) {
            match answer {
                Ok(models) => offers.models.extend(models),
                Err(error) => offers.failures.push(error.to_string()),
            }
        }
    });
    offers
}

/// Newest first.
pub fn list(endpoint: &Endpoint, environment: &Environment, interrupt: &Interrupt) -> Result<Vec<Offered>, Failure> {
    let client = EndpointClient { endpoint, interrupt, timeout: TIMEOUT };
    let mut entries = Vec::new();
    let mut path = "models".to_owned();
    for _ in 0..MOST_PAGES {
        let page = client.json(&path, None)?;
        entries.extend(page["data"].as_array().or(page["models"].as_array()).into_iter().flatten().cloned());
        let mut next = endpoint.url.clone();
        match (page["nextPageToken"].as_str(), page["last_id"].as_str().filter(|_| page["has_more"] == true)) {
            (Some(token), _) => next.query_pairs_mut().clear().append_pair("pageToken", token),
            (_, Some(last)) => next.query_pairs_mut().clear().append_pair("after_id", last),
            _ => break,
        };
        path = format!("models?{}", next.query().unwrap_or_default());
    }
    let name = |entry: &Value| {
        entry["id"].as_str().or(entry["name"].as_str()).unwrap_or_default().trim_start_matches("models/").to_owned()
    };
    entries.sort_by_cached_key(|entry| {
        let name = name(entry);
        let made = entry["created"]
            .as_i64()
            .or_else(|| Some(entry["created_at"].as_str()?.parse::<Timestamp>().ok()?.as_second()));
        // Gemini gives no dates.
        let version = name.split('-').find_map(|word| word.parse::<f32>().ok()).map(|version| (version * 100.0) as i64);
        (
            OTHER_WORK.iter().any(|sign| name.contains(sign)),
            std::cmp::Reverse((made, version.filter(|_| name.starts_with("gemini")))),
        )
    });
    let offered = |entry: &Value| {
        let fields = [
            "max_input_tokens",
            "inputTokenLimit",
            "context_length",
            "context_window",
            "max_model_len",
            "max_context_length",
        ];
        Offered {
            provider: endpoint.provider.clone(),
            model: name(entry),
            window: fields.iter().find_map(|field| tokens(&entry[field])),
        }
    };
    let models: Vec<Offered> = entries.iter().map(offered).filter(|offered| !offered.model.is_empty()).collect();
    if let Some(file) = kept_list(endpoint, environment) {
        // Without the copy, the next run only asks again.
        let _ = disk::write(&file, json!(models).to_string().as_bytes());
    }
    Ok(models)
}

/// A local server is quick to ask, and may have been restarted with another model.
fn kept_list(endpoint: &Endpoint, environment: &Environment) -> Option<PathBuf> {
    endpoint.is_official.then(|| environment.data_dir.join(format!("models/{}.json", endpoint.kind.name())))
}

/// The window that the server gives the model. llama.cpp and Ollama often run with less than the model has.
pub fn window(endpoint: &Endpoint, model: &str, environment: &Environment, interrupt: &Interrupt) -> Option<u32> {
    let client = EndpointClient { endpoint, interrupt, timeout: TIMEOUT };
    let find = |models: &[Offered]| models.iter().find(|offered| offered.model == model)?.window;
    match endpoint.kind {
        // Those run elsewhere, with all of their window.
        Kind::Ollama
            if model.ends_with("-cloud")
                || model.ends_with(":cloud")
                || endpoint.url.host_str() == Some("ollama.com") =>
        {
            let shown = client.json(&beside_api(endpoint, "api/show"), Some(&json!({ "model": model }))).ok()?;
            let mut facts = shown["model_info"].as_object()?.iter();
            return tokens(facts.find(|(name, _)| name.ends_with(".context_length"))?.1);
        }
        Kind::Ollama => {
            let running = client.json(&beside_api(endpoint, "api/ps"), None).ok()?;
            let is_ours = |entry: &&Value| {
                entry["name"].as_str().is_some_and(|name| name == model || name.strip_suffix(":latest") == Some(model))
            };
            return tokens(&running["models"].as_array()?.iter().find(is_ours)?["context_length"]);
        }
        // Its list has no windows.
        Kind::OpenAi | Kind::OpenAiResponses if endpoint.is_official => return None,
        Kind::Google | Kind::OpenRouter => {}
        _ if endpoint.is_official => {}
        _ => {
            let props = client.json(&beside_api(endpoint, "props"), None).unwrap_or_default();
            if let Some(window) = tokens(&props["default_generation_settings"]["n_ctx"]) {
                return Some(window);
            }
        }
    }
    let kept = kept_list(endpoint, environment).and_then(|file| {
        let models: Vec<Offered> = serde_json::from_str(&files::read_settings(&file).ok()??).ok()?;
        Some((find(&models), file.metadata().ok()?.modified().ok()?.elapsed().ok()?))
    });
    match kept {
        Some((window, age)) if age < if window.is_some() { KEPT_FOR } else { LACK_KEPT_FOR } => window,
        _ => list(endpoint, environment, interrupt).ok().and_then(|models| find(&models)).or_else(|| kept?.0),
    }
}

/// Has Ollama load the model, as the next request would. If that fails, so will the request, and it says why.
pub fn load(endpoint: &Endpoint, model: &str, interrupt: &Interrupt) {
    let client = EndpointClient { endpoint, interrupt, timeout: LOADING_TIMEOUT };
    let _ = client.json(&beside_api(endpoint, "api/generate"), Some(&json!({ "model": model, "stream": false })));
}

fn beside_api(endpoint: &Endpoint, path: &str) -> String {
    format!("{}/{path}", if endpoint.url.path().ends_with("/v1/") { ".." } else { "." })
}

fn tokens(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok().filter(|window| *window > 0)
}
