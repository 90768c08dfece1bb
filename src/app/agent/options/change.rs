//! A change to the options, as `option set` and `/option` spell it.

use std::path::PathBuf;

// The flags of `option set`, but for the model, which the command line takes everywhere.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct OptionFlags {
    /// A named system prompt from the configuration; "" for the default
    #[arg(long, value_name = "NAME")]
    pub scene: Option<String>,
    /// From 0 to 2
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub temperature: Option<f64>,
    /// The longest reply, in tokens
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub max_tokens: Option<u32>,
    /// From 0 to 1
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub top_p: Option<f64>,
    /// From -2 to 2, where the provider has it
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub frequency_penalty: Option<f64>,
    /// A file in the configuration folder's templates/ that wraps each prompt at {{arguments}}; "" for none
    #[arg(long, value_name = "NAME")]
    pub template: Option<String>,
    /// Show replies as they are written (the default)
    #[arg(long, overrides_with = "no_stream")]
    pub stream: bool,
    /// Ask for each reply in one piece
    #[arg(long)]
    pub no_stream: bool,
    /// Write the images that replies and tools return to files
    #[arg(long, overrides_with = "no_save_media")]
    pub save_media: bool,
    /// Keep them in the session only (the default)
    #[arg(long)]
    pub no_save_media: bool,
    /// Where --save-media writes; the default is the work folder
    #[arg(long, value_name = "FOLDER")]
    pub media_dir: Option<PathBuf>,
    /// The tools that the model is offered, such as 'read_*,grep'; "none" for none
    #[arg(long, value_name = "GLOB")]
    pub included_tools: Option<String>,
    /// Any other field of the request's body; JSON is sent as JSON, and KEY= removes it
    #[arg(long = "option", value_name = "KEY=VALUE")]
    pub extra: Vec<String>,
}

/// A change to a session's options.
#[derive(Clone, Debug, PartialEq)]
pub enum OptionChange {
    Set { model: Option<String>, flags: Box<OptionFlags> },
    Reset,
}

impl OptionChange {
    pub fn model(model: impl Into<String>) -> Self {
        Self::Set { model: Some(model.into()), flags: Box::default() }
    }

    /// An empty name returns to the default scene.
    pub fn scene(scene: impl Into<String>) -> Self {
        Self::Set { model: None, flags: Box::new(OptionFlags { scene: Some(scene.into()), ..OptionFlags::default() }) }
    }
}
