use anyhow::Result;

use super::Invocation;
use crate::host::Command;
use crate::host::words::Syncing;

#[derive(clap::Args)]
#[command(after_help = "\
No branch of the remote is touched. With -s or -c, only that session is synced.

Examples:
  shuvarie sync git@example.org:me/sessions.git
  shuvarie sync            the same remote again
  shuvarie sync --dry-run")]
pub struct Args {
    #[command(flatten)]
    words: Syncing,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let mut request = args.words.request();
    request.may_prompt = true;
    // A whole id may be that of a session which only the remote has.
    request.session = call.flags.session.as_deref().and_then(|id| id.parse().ok());
    if call.names_session() && request.session.is_none() {
        request.session = Some(call.find()?.1);
    }
    call.carry_out(call.host(), Command::Sync(request))
}
