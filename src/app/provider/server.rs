//! What else the chosen server can be asked: its window, its models, and embeddings.

use std::time::Duration;

use genai::adapter::AdapterKind;
use serde_json::Value;

use super::{Failure, Interrupt, Trouble, http};
use crate::config::{Endpoint, Kind};

/// These answers are conveniences, and not worth a long wait.
const QUESTION_TIMEOUT: Duration = Duration::from_secs(2);
const EMBEDDING_TIMEOUT: Duration = Duration::from_secs(120);

/// The window that llama.cpp or Ollama is really running with, which is often less than the model's.
pub fn window(endpoint: &Endpoint, model: &str, interrupt: &Interrupt) -> Option<u32> {
    let beside_api = if endpoint.url.path().ends_with("/v1/") { ".." } else { "." };
    let window = match endpoint.kind {
        _ if endpoint.is_official => return None,
        Kind::Google | Kind::OpenRouter => return None,
        Kind::Ollama => {
            let running = get(endpoint, &format!("{beside_api}/api/ps"), interrupt)?;
            let is_ours = |entry: &&Value| {
                entry["name"].as_str().is_some_and(|name| name == model || name.strip_suffix(":latest") == Some(model))
            };
            running["models"].as_array()?.iter().find(is_ours)?["context_length"].as_u64()
        }
        _ => get(endpoint, &format!("{beside_api}/props"), interrupt)?["default_generation_settings"]["n_ctx"].as_u64(),
    };
    window?.try_into().ok().filter(|window| *window > 0)
}

/// What a server in OpenAI's style says that it serves.
pub fn models(endpoint: &Endpoint, interrupt: &Interrupt) -> Vec<String> {
    let listing = get(endpoint, "models", interrupt).unwrap_or_default();
    listing["data"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|model| Some(model["id"].as_str()?.to_owned()))
        .collect()
}

fn get(endpoint: &Endpoint, path: &str, interrupt: &Interrupt) -> Option<Value> {
    let mut request = http::client(endpoint).ok()?.get(endpoint.url.join(path).ok()?).timeout(QUESTION_TIMEOUT);
    if let Some(key) = &endpoint.key {
        request = request.bearer_auth(key);
    }
    http::read(interrupt, async { request.send().await?.error_for_status()?.json().await }).ok()?.ok()
}

/// One vector for each text, in order.
pub fn embed(
    endpoint: &Endpoint,
    model: &str,
    texts: Vec<String>,
    interrupt: &Interrupt,
) -> Result<Vec<Vec<f32>>, Failure> {
    let adapter = if endpoint.kind == Kind::Google { AdapterKind::Gemini } else { AdapterKind::OpenAI };
    let (client, target, wanted) = (http::genai(endpoint)?, http::target(endpoint, adapter, model), texts.len());
    let request = async move { tokio::time::timeout(EMBEDDING_TIMEOUT, client.embed_batch(target, texts, None)).await };
    let answer = http::read(interrupt, request)?.map_err(|_| Failure::cut_stream())?;
    let mut embeddings = answer.map_err(|error| Failure::of(&error, endpoint))?.embeddings;
    if embeddings.len() != wanted {
        return Err(Failure::new(
            Trouble::Refused,
            format!("{} gave {} vectors for {wanted} texts", endpoint.provider, embeddings.len()),
        ));
    }
    embeddings.sort_by_key(|embedding| embedding.index);
    Ok(embeddings.into_iter().map(|embedding| embedding.vector).collect())
}
