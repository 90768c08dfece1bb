//! `assisted-by`: a commit trailer that names a session's models.

use anyhow::Result;
use serde_json::json;
use shuvarie::{Content, SessionView};

use crate::config::Config;
use crate::error::failure;
use crate::host::query::{Read, Reading};
use crate::host::{Detail, Outcome, Parsed};
use crate::{display, provider};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  git commit --trailer \"$(shuvarie assisted-by)\"")]
pub struct AssistedBy {}

pub fn parse(_: &str) -> Result<Parsed> {
    Parsed::query(AssistedBy {})
}

impl Read for AssistedBy {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let trailer = trailer(reading.session()?, reading.workspace().config())?;
        Ok(Outcome::of(json!({ "trailer": trailer })).data(trailer).detail(Detail::Copyable("Commit trailer")))
    }
}

/// `Assisted-By: org/model, org/model (Scene) via Shuvarie`. This loads the catalogue.
fn trailer(session: &SessionView, config: &Config) -> Result<String> {
    let mut credits: Vec<(String, Option<String>)> = Vec::new();
    let billed = session.spending()?.into_iter().filter(|row| row.replies > 0);
    let mut authors: Vec<_> = billed.map(|row| (row.model, row.scene)).collect();
    // The replies that a fork copied were billed to the session that it came from.
    if session.info()?.origin.is_some() {
        let mut copied = Vec::new();
        for node in session.path() {
            if let Content::Reply(reply) = node?.content {
                let author = (reply.model, reply.scene);
                if !copied.contains(&author) {
                    copied.push(author);
                }
            }
        }
        authors.splice(0..0, copied);
    }
    for (model, scene) in authors {
        let Some(model) = model else { continue };
        let code = provider::catalogue_code(&model).unwrap_or(model);
        let scene = scene.filter(|scene| Some(scene) != config.scenes.default.as_ref());
        match credits.iter_mut().find(|(known, _)| *known == code) {
            Some((_, first_scene)) => *first_scene = first_scene.take().or(scene),
            None => credits.push((code, scene)),
        }
    }
    if credits.is_empty() {
        return Err(failure("no model has replied in this session", "send a prompt first"));
    }
    let credit = |(code, scene): (String, Option<String>)| {
        scene.map_or_else(|| code.clone(), |scene| format!("{code} ({scene})"))
    };
    Ok(display::clean_line(&format!(
        "Assisted-By: {} via Shuvarie",
        credits.into_iter().map(credit).collect::<Vec<_>>().join(", ")
    )))
}
