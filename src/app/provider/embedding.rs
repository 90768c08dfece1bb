//! Vectors for texts.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::http::EndpointClient;
use super::{Failure, FailureKind, Interrupt};
use crate::config::{Endpoint, Kind};

const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
struct Vector {
    #[serde(default)]
    index: usize,
    #[serde(alias = "values")]
    embedding: Vec<f32>,
}

/// One vector for each text, in order.
pub fn embed(
    endpoint: &Endpoint,
    model: &str,
    texts: Vec<String>,
    interrupt: &Interrupt,
) -> Result<Vec<Vec<f32>>, Failure> {
    let client = EndpointClient { endpoint, interrupt, timeout: TIMEOUT };
    let (answer, field) = if endpoint.kind == Kind::Google {
        let model = format!("models/{}", model.trim_start_matches("models/"));
        let requests: Value =
            texts.iter().map(|text| json!({ "model": model, "content": { "parts": [{ "text": text }] } })).collect();
        (client.json(&format!("{model}:batchEmbedContents"), Some(&json!({ "requests": requests })))?, "embeddings")
    } else {
        (client.json("embeddings", Some(&json!({ "model": model, "input": texts })))?, "data")
    };
    let mut vectors = Vec::<Vector>::deserialize(&answer[field]).map_err(|_| Failure::not_a_reply(endpoint))?;
    if vectors.len() != texts.len() {
        let message = format!("{} gave {} vectors for {} texts", endpoint.provider, vectors.len(), texts.len());
        return Err(Failure::new(FailureKind::Refused, message));
    }
    vectors.sort_by_key(|vector| vector.index);
    Ok(vectors.into_iter().map(|vector| vector.embedding).collect())
}
