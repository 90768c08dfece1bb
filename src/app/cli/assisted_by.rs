use anyhow::Result;
use serde_json::json;

use super::Invocation;
use crate::host::reports::spending;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  git commit --trailer \"$(shuvarie assisted-by)\"")]
pub struct Args {}

pub fn run(call: &Invocation) -> Result<()> {
    let trailer = spending::assisted_by(&call.view()?, call.workspace.config())?;
    call.print(&json!({ "trailer": trailer }), || Ok(trailer.clone()))
}
