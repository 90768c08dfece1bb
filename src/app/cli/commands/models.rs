use anyhow::Result;

use crate::cli::{Invocation, output};
use crate::display::{self, Table};
use crate::error::failure;
use crate::host::{self, Interrupt, Offered, Offers};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie models\n  shuvarie models sonnet")]
pub struct Args {
    /// Only those whose name holds this
    query: Option<String>,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let Offers { mut models, failures } =
        host::offers(call.workspace.config(), call.workspace.environment(), &Interrupt::default());
    if models.is_empty() && !failures.is_empty() {
        return Err(failure(failures.join("\n"), "check each provider's address and key"));
    }
    failures.iter().for_each(|failure| output::notice(format!("warning: {failure}")));
    if models.is_empty() {
        output::notice(format!("No provider lists a model. To add one, {}.", call.host().how_to_connect()));
    }
    let query = args.query.unwrap_or_default().to_lowercase();
    models.retain(|offered| offered.to_string().to_lowercase().contains(&query));
    let row = |offered: &Offered| {
        [
            display::clean_line(&offered.to_string()),
            offered.window.map(|window| display::tokens(window.into())).unwrap_or_default(),
        ]
    };
    call.print(&models, || Ok(Table::from_iter(models.iter().map(row)).to_string()))
}
