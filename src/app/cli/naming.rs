//! `title`, `rename` and `label`.

use anyhow::Result;
use serde_json::json;
use shuvarie::TitleSource;

use super::Invocation;
use super::printer::Printer;
use crate::display;

/// Set a session's title, or have the model draft one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie title Port the parser to winnow\n  shuvarie title --generate")]
pub struct TitleArgs {
    /// The title
    #[arg(required_unless_present = "generate")]
    text: Vec<String>,
    /// Have the model draft it
    #[arg(long, conflicts_with = "text")]
    generate: bool,
}

/// Give a session a name to resume it by, unique whatever its case
#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie rename parser  then -s parser finds it")]
pub struct RenameArgs {
    /// The name
    #[arg(required = true)]
    name: Vec<String>,
}

/// Bookmark a node; the label then works wherever its id does
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie label 3fa9 tests pass\n  shuvarie label 3fa9  remove the label")]
pub struct LabelArgs {
    /// The start of a node's id
    node: String,
    /// The label; none removes it
    text: Vec<String>,
}

pub fn title(call: &Invocation, args: TitleArgs) -> Result<()> {
    let mut chat = call.chat()?;
    if args.generate {
        chat.generate_title(&mut Printer::aside()?)?;
    } else {
        chat.session_mut()?.set_title(&args.text.join(" "), TitleSource::User)?;
    }
    let info = chat.session_mut()?.info()?;
    call.print(&json!({ "session": info.id, "title": info.title }), || Ok(display::clean_line(&info.title)))
}

pub fn rename(call: &Invocation, args: RenameArgs) -> Result<()> {
    let mut chat = call.resumed()?;
    let (session, name) = (chat.session_mut()?, args.name.join(" "));
    session.rename(Some(&name))?;
    call.report(
        &json!({ "session": session.id(), "name": name.trim() }),
        format!("The session is now named \"{}\".", name.trim()),
    )
}

pub fn label(call: &Invocation, args: LabelArgs) -> Result<()> {
    let mut chat = call.resumed()?;
    let session = chat.session_mut()?;
    let node = session.find_node(&args.node)?;
    session.set_label(node, Some(&args.text.join(" ")))?;
    let label = session.node(node)?.label;
    let done = label.as_ref().map_or_else(|| "has no label".to_owned(), |label| format!("is labelled \"{label}\""));
    call.report(&json!({ "session": session.id(), "node": node, "label": label }), format!("{} {done}.", node.short()))
}
