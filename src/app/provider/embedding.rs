//! Vectors for texts.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::http::Line;
use super::{Failure, Interrupt, Trouble};
use crate::config::{Endpoint, Kind};

const PATIENCE: Duration = Duration::from_secs(120);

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
    let line = Line { endpoint, interrupt, patience: PATIENCE };
    let (answer, field) = if endpoint.kind == Kind::Google {
        let model = format!("models/{}", model.trim_start_matches("models/"));
        let requests: Value =
            texts.iter().map(|text| json!({ "model": model, "content": { "parts": [{ "text": text }] } })).collect();
        (line.json(&format!("{model}:batchEmbedContents"), Some(&json!({ "requests": requests })))?, "embeddings")
    } else {
        (line.json("embeddings", Some(&json!({ "model": model, "input": texts })))?, "data")
    };
    let mut vectors = Vec::<Vector>::deserialize(&answer[field]).map_err(|_| Failure::not_a_reply(endpoint))?;
    if vectors.len() != texts.len() {
        let message = format!("{} gave {} vectors for {} texts", endpoint.provider, vectors.len(), texts.len());
        return Err(Failure::new(Trouble::Refused, message));
    }
    vectors.sort_by_key(|vector| vector.index);
    Ok(vectors.into_iter().map(|vector| vector.embedding).collect())
}
