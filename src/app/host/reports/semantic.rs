//! Search by meaning, through the provider that `embedding { }` names. Without that setting nothing is sent.

use anyhow::Result;
use shuvarie::{Hit, Passage, Store};

use crate::config::Endpoint;
use crate::error::failure;
use crate::provider::{self, Failure, FailureKind, Interrupt};
use crate::workspace::Workspace;

const PASSAGES_A_REQUEST: usize = 32;
/// A server that refuses even this much is not refusing its length.
const SHORTEST_PASSAGE_BYTES: usize = 100;

pub struct Embedder {
    endpoint: Endpoint,
    model: String,
}

impl Embedder {
    /// An error if no embedding model is configured.
    pub fn of(workspace: &Workspace) -> Result<Self> {
        let (config, hint) =
            (workspace.config(), r#"add `embedding { provider "ID"; model "NAME" }` to your config.kdl"#);
        let embedding = config.embedding.as_ref().ok_or_else(|| failure("no embedding model is configured", hint))?;
        let connection = match &embedding.provider {
            Some(id) => config.connections.find(id),
            None => config.connections.default_provider()?,
        };
        let connection =
            connection.ok_or_else(|| failure("`embedding` names no provider that connections.kdl has", hint))?;
        Ok(Self { endpoint: connection.endpoint(workspace.environment())?, model: embedding.model.clone() })
    }

    /// Vectors from another provider or model cannot be compared with these, and are made again.
    fn identity(&self) -> String {
        format!("{}/{}", self.endpoint.provider, self.model)
    }

    /// Embeds what has no vector yet, and tells `progress` how many so far. Each batch is kept as it is done.
    pub fn catch_up(&self, store: &Store, interrupt: &Interrupt, mut progress: impl FnMut(u64)) -> Result<()> {
        let (identity, mut last, mut done) = (self.identity(), None::<Passage>, 0);
        loop {
            let passages = store.passages_to_embed(&identity, last.as_ref(), PASSAGES_A_REQUEST)?;
            last = passages.last().cloned();
            if passages.is_empty() {
                return Ok(());
            }
            let vectors = self.embed(&passages.iter().map(Passage::text).collect::<Vec<_>>(), interrupt)?;
            done += passages.len() as u64;
            store.put_embeddings(&identity, &passages.into_iter().zip(vectors).collect::<Vec<_>>())?;
            progress(done);
        }
    }

    /// The nearest of the nodes that have vectors; [`catch_up`](Self::catch_up) first to have them all.
    pub fn search(&self, store: &Store, query: &str, limit: usize, interrupt: &Interrupt) -> Result<Vec<Hit>> {
        if query.trim().is_empty() {
            return Ok(Vec::new());
        }
        let vector = self.embed(&[query], interrupt)?.remove(0);
        Ok(store.search_by_meaning(&self.identity(), &vector, limit)?)
    }

    /// Models differ in how much they take and do not say so beforehand, so a refused batch is tried shorter.
    fn embed(&self, texts: &[&str], interrupt: &Interrupt) -> Result<Vec<Vec<f32>>, Failure> {
        let mut most = texts.iter().map(|text| text.len()).max().unwrap_or(0);
        loop {
            let shortened = texts.iter().map(|text| text[..text.floor_char_boundary(most)].to_owned()).collect();
            match provider::embed(&self.endpoint, &self.model, shortened, interrupt) {
                Err(failure) if most > SHORTEST_PASSAGE_BYTES && is_about_length(&failure) => most /= 2,
                outcome => return outcome,
            }
        }
    }
}

fn is_about_length(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Overflow { .. })
        || ["too large", "too long", "length"].iter().any(|sign| failure.message.contains(sign))
}
