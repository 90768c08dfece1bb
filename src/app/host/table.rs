//! Every command, in the order that help lists them.
//!
//! A row has up to two parts:
//!
//! - How it is typed: its names, its arguments as help shows them, its help, and the function that reads the arguments.
//!   `terminal` marks one that makes no sense in an editor.
//! - After `=>`, a [`Command`]: its handler, what it does [during a turn](DuringTurn), and, if it can wait and be
//!   interrupted, what it is doing meanwhile.

use std::sync::Arc;

use super::commands::*;
use super::slash::{Availability, Slash};
use super::{Command, DuringTurn};

macro_rules! table {
    ($(
        $($($name:literal)|+, $arguments:literal, $help:literal, $parse:path $(, $offered:ident)?)?
        $(=> $handler:ty, $during_turn:ident $(, $activity:expr)?)?;
    )+) => {
        pub const SLASH_COMMANDS: &[Slash] = &[$($(Slash {
            names: &[$($name),+],
            arguments: $arguments,
            help: $help,
            parse: $parse,
            offered: table!(@offered $($offered)?),
        },)?)+];

        $($(impl From<$handler> for Command {
            fn from(handler: $handler) -> Self {
                let (name, activity) = (stringify!($handler), None$(.or(Some($activity)))?);
                Self { handler: Arc::new(handler), name, during_turn: DuringTurn::$during_turn, activity }
            }
        })?)+
    };
    (@offered) => { Availability::Everywhere };
    (@offered terminal) => { Availability::InTerminal };
}

use super::reports::describe::{COMPACTING, WAITING};

table! {
    "tree", "[markdown|html]", "browse the branches, or give them as text or a page", tree::parse;
    "sessions" | "resume", "[QUERY]", "pick a session to resume", screens::sessions, terminal;
    "search", "[QUERY]", "search every session and branch", screens::search, terminal;
    "new", "[NAME]", "start a session with the same model and options", new::parse, terminal => new::New, Interrupt;
    "undo", "[--with-files]", "take back the last prompt, to edit it", undo::parse_undo;
    "redo", "[--with-files]", "reverse an undo, a replay or a fork", undo::parse_redo;
    "replay", "[-m MODEL]", "run the last prompt again on a new branch; it takes --with-files too", replay::parse
        => replay::Replay, Interrupt, WAITING;
    "continue", "", "go on with a turn that was cut", continue_turn::parse => continue_turn::Continue, Refuse, WAITING;
    "plan", "[PROMPT]", "have the agent only read and end with a plan, or stop planning", plan::parse
        => plan::TogglePlanning, AtOnce;
    "try", "[FLAGS PROMPT]", "run attempts at once, ranked by --check COMMAND, or show the last ones", try_ways::parse
        => try_ways::TryWays, Refuse, "Trying";
    "keep", "N|NODE", "go to the end of an attempt or a branch, with the files", keep::parse => keep::Keep, Interrupt;
    "todo", "", "show the model's to-do list", todo::parse;
    "jobs", "[ID|kill ID]", "show the commands that run in the background, or end one", jobs::parse
        => jobs::SendToBackground, AtOnce;
    "undelete" | "restore", "", "bring back the branch or session deleted last", undelete::parse, terminal => undelete::Undelete, Wait;
    "files", "[COMMAND]", "show which files are out of step, or: restore, undo, redo, log, checkout", files::parse
        => files::RestoreFiles, Interrupt;
    "changes" | "diff", "[NODE [NODE]]", "show what the agent changed: in all, in one turn, or between two nodes",
        changes::parse;
    "blame", "PATH[:LINE]", "go to the prompt that wrote a line", blame::parse;
    "why", "[REV]", "go to the prompts behind a commit, or behind a range such as main..", why::parse;
    "exclude", "NODE [--results]", "leave a message, or its tool output, out of what the model gets", exclude::parse
        => exclude::Exclude, Wait;
    "include", "NODE", "give the model an excluded message again", exclude::parse_include => exclude::Include, Wait;
    "pick", "NODE [FLAGS]", "copy a turn here; it takes --from SESSION and --summarize", pick::parse
        => pick::Pick, Refuse, COMPACTING;
    "amend", "NODE TEXT", "reword a message on a new branch, keeping what followed", amend::parse
        => amend::Amend, Interrupt;
    "sync", "[REMOTE]", "exchange sessions with your other machines", sync::parse, terminal
        => sync::SyncSessions, Refuse, "Syncing";
    "compact", "[INSTRUCTION]", "summarise older history now", compact::parse => compact::Compact, Refuse, COMPACTING;
    "model", "[MODEL]", "switch model", option::parse_model;
    "scene", "[NAME]", "switch system prompt", option::parse_scene;
    "option" | "session-option", "[CHANGE]", "show inference options, or: set FLAGS, reset", option::parse
        => super::OptionChange, Wait;
    "permission" | "permissions", "[CHANGE]", "show grants, or: mode, grant, deny, clear, forget", permission::parse
        => permission::Permission, AtOnce;
    "mcp", "[reconnect [SERVER]]", "show the MCP servers, or start them afresh", mcp::parse => mcp::Reconnect, AtOnce;
    "title", "TEXT", "set the session's title", title::parse => title::SetTitle, Wait;
    "gen-title", "", "have the model draft a title", title::parse_draft => title::DraftTitle, Refuse, "Drafting a title";
    "rename", "NAME", "give the session a name to resume it by", rename::parse => rename::Rename, Wait;
    "info", "", "show the session's id, size and times", info::parse;
    "cost", "[total]", "show what this session, or all of them, cost", cost::parse;
    "context-window" | "context", "", "show what the next request holds", context::parse;
    "assisted-by", "", "show a commit trailer that names the models", assisted_by::parse;
    "copy", "", "copy the last answer", copy::parse, terminal;
    "export", "[--redact] [PATH]", "write the session to a .json, .md or .html file", export::parse, terminal;
    "hand-over", "AGENT", "give this branch to claude-code, codex, pi or opencode", hand_over::parse, terminal;
    "discover", "", "import this project's sessions from other agents' folders", discover::parse, terminal
        => discover::Discover, Refuse, "Looking in other agents' folders";
    "clear", "", "clear the screen, but not the context; /new starts afresh", screens::clear, terminal;
    "newtab", "[PATH]", "open a tab, here or in another folder", screens::new_tab, terminal;
    "closetab", "", "close this tab", screens::close_tab, terminal;
    "help", "", "list the commands and keys", screens::help, terminal;
    "quit" | "exit", "", "quit", screens::quit, terminal;

    => send::SendPrompt, Queue, WAITING;
    => plan::PlanFor, Refuse, WAITING;
    => shell::Shell, Refuse, "Running your command";
    => moves::MoveLeaf, Interrupt, COMPACTING;
    => fork::ForkSession, Interrupt, COMPACTING;
    => label::Label, Wait;
    => delete::DeleteNode, Refuse;
    => delete::DeleteSession, Wait;
    => new::Leave, Interrupt;
    => resume::Resume, Interrupt;
    => import::Import, Refuse, "Importing";
}
