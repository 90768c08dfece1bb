//! Every key, in one table. Dispatch, the hints at the foot of the screen, `/help` and the manual all come from it.

use super::keys::Action::*;
use super::keys::{self, Binding, Scope};

/// Each row is the keys, their action, a line for help, and perhaps a hint. Hints that come first are dropped last.
macro_rules! table {
    ($([$($key:literal),+] => $action:expr, $help:literal $(, $hint:literal)?;)+) => {
        &[$(Binding { keys: &[$($key),+], action: $action, help: $help, hint: concat!($($hint)?) }),+]
    };
}

pub fn of(scope: Scope) -> &'static [Binding] {
    match scope {
        Scope::Everywhere => table! {
            ["F1"] => Help, "show the keys of the screen in front";
            ["Alt+←"] => PreviousTab, "go to the previous tab";
            ["Alt+→"] => NextTab, "go to the next tab";
            ["Alt+1", "Alt+2", "Alt+3", "Alt+4", "Alt+5", "Alt+6", "Alt+7", "Alt+8", "Alt+9"] => GoToTab, "go to that tab";
            ["Ctrl+L"] => Redraw, "draw the screen again";
            ["Ctrl+Z"] => Suspend, "suspend; the session stays held";
        },
        Scope::Chat => table! {
            ["Enter"] => Accept, "send the prompt; a running turn gets it at its next step. With nothing typed, continue a cut turn or accept a plan";
            ["Ctrl+Q"] => Queue, "queue the prompt for after the turn";
            ["Ctrl+G"] => EditDraft, "edit the draft in $VISUAL or $EDITOR";
            ["Shift+Enter", "Alt+Enter", "Ctrl+J"] => NewLine, "start a new line";
            ["Tab"] => Complete, "complete a slash command or an @path; with nothing typed, hand a plan to /try";
            ["↑", "Ctrl+P"] => Up, "go up a line, then to earlier prompts; take back a queued prompt";
            ["↓", "Ctrl+N"] => Down, "go down a line, then to later prompts";
            ["Esc"] => Back, "twice, interrupt the turn; once, dismiss notices and return to the end";
            ["PageUp"] => PageUp, "scroll up, as the wheel does";
            ["PageDown"] => PageDown, "scroll down";
            ["Ctrl+Home", "Alt+<"] => Top, "go to the start of the session";
            ["Ctrl+End", "Alt+>"] => Bottom, "go to the end";
            ["Ctrl+T"] => OpenTree, "open the tree", "tree";
            ["Ctrl+S"] => OpenSessions, "open the session picker", "sessions";
            ["Ctrl+R"] => OpenSearch, "search every session";
            ["Ctrl+O"] => Unfold, "unfold or fold all tool calls, notes and long prompts";
            ["Alt+O"] => UnfoldOne, "unfold the last call by itself; again, the one before it";
            ["Alt+R"] => RestoreFiles, "bring the files in step with the conversation";
            ["Shift+Tab"] => CycleMode, "switch permission mode: ask, auto-edit, and any other that you have chosen before";
            ["Ctrl+B"] => Background, "with nothing typed, send the running command to the background";
            ["Ctrl+C"] => Cancel, "clear the draft (↑ has it), else interrupt the turn; twice, quit";
            ["Ctrl+D"] => Quit, "quit, if nothing is typed";
        },
        Scope::Editing => table! {
            ["←", "Ctrl+B"] => Edit(keys::Edit::Left), "go back a character";
            ["→", "Ctrl+F"] => Edit(keys::Edit::Right), "go forward a character";
            ["Alt+B", "Ctrl+←"] => Edit(keys::Edit::WordLeft), "go back a word";
            ["Alt+F", "Ctrl+→"] => Edit(keys::Edit::WordRight), "go forward a word";
            ["Ctrl+A", "Home"] => Edit(keys::Edit::LineStart), "go to the start of the line";
            ["Ctrl+E", "End"] => Edit(keys::Edit::LineEnd), "go to the end of the line";
            ["Backspace", "Shift+Backspace", "Ctrl+H"] => Edit(keys::Edit::DeleteLeft), "delete the character before";
            ["Delete", "Ctrl+D"] => Edit(keys::Edit::DeleteRight), "delete the character after";
            ["Ctrl+W", "Alt+Backspace", "Ctrl+Backspace"] => Edit(keys::Edit::KillWordLeft), "cut the word before";
            ["Alt+D"] => Edit(keys::Edit::KillWordRight), "cut the word after";
            ["Ctrl+U"] => Edit(keys::Edit::KillToStart), "cut to the start of the line";
            ["Ctrl+K"] => Edit(keys::Edit::KillToEnd), "cut to the end of the line";
            ["Ctrl+Y"] => Edit(keys::Edit::Yank), "put back what was cut";
            ["Ctrl+_", "Ctrl+/", "Ctrl+7"] => Edit(keys::Edit::Undo), "undo the last edit";
        },
        Scope::List => table! {
            ["Enter"] => Accept, "choose the selected row", "choose";
            ["↑", "Ctrl+P"] => Up, "select the row above";
            ["↓", "Ctrl+N"] => Down, "select the row below";
            ["PageUp"] => PageUp, "go up a page";
            ["PageDown"] => PageDown, "go down a page";
            ["Ctrl+Home"] => Top, "select the first row";
            ["Ctrl+End"] => Bottom, "select the last row";
            ["Shift+↑"] => PreviewUp, "scroll the preview up";
            ["Shift+↓"] => PreviewDown, "scroll the preview down";
            ["Esc", "Ctrl+C"] => Back, "go back", "back";
        },
        Scope::Picker => table! {
            ["Enter"] => Accept, "resume the session", "resume";
            ["Ctrl+O"] => New, "start a new session", "new";
            ["Ctrl+R"] => Rename, "rename it in place", "rename";
            ["Ctrl+D"] => Delete, "twice, move it to the trash", "delete";
            ["Tab"] => Widen, "in the global store, list every project or only this one", "all projects";
        },
        Scope::InUse => table! {
            ["w"] => Watch, "watch it as it streams, read-only", "watch";
            ["f"] => Fork, "fork it into a new session", "fork";
            ["t"] => TakeOver, "take it over; the other process can write no more", "take over";
            ["Esc", "Ctrl+C"] => Back, "leave it alone", "back";
        },
        Scope::Tree => table! {
            ["Enter"] => Accept, "fork: end the path before this prompt, to edit it, or on any other node", "fork";
            ["b"] => Switch, "switch to the end of this branch", "switch";
            ["c"] => Compare, "compare this branch with the marked one, else the active one", "compare";
            ["/"] => Filter, "filter by words in previews, calls and labels", "filter";
            ["Space"] => Fold, "fold or unfold all that is below this node", "fold";
            ["d"] => Delete, "move this node and all below it to the trash", "delete";
            ["l"] => Label, "label this node", "label";
            ["p"] => PromptsOnly, "show prompts only, or everything", "prompts";
            ["s"] => Summarize, "fork, with a summary in place of the path so far", "summarise";
            ["f"] => Fork, "fork into a new session";
            ["F"] => ForkSummarized, "fork into a new session, with a summary in place of the path so far";
            ["x"] => Exclude, "leave this message out of what the model gets, or put it back";
            ["X"] => ExcludeResults, "the same for its tool output alone";
            ["P"] => Pick, "copy this turn onto the active branch";
            ["S"] => PickSummary, "bring what this branch learned to the active one, as a note";
            ["e"] => Amend, "reword this message on a new branch";
            ["m"] => Mark, "mark this branch, to compare another with it";
            ["u"] => Restore, "bring back what was deleted last";
            ["y"] => Copy, "copy this node's text";
            ["["] => PreviousBranch, "go to the previous branch point or label";
            ["]"] => NextBranch, "go to the next branch point or label";
            ["."] => GoToLeaf, "go to the leaf";
            ["←"] => Collapse, "fold the side branch that this is in";
            ["→"] => Expand, "unfold this node";
            ["z"] => FoldAll, "fold every side branch, or unfold everything";
            ["Tab"] => Preview, "hide or show the preview";
            ["k"] => Up, "select the row above";
            ["j"] => Down, "select the row below";
            ["g", "Home"] => Top, "select the first row";
            ["G", "End"] => Bottom, "select the last row";
            ["?"] => Help, "show these keys";
            ["Esc", "q", "Ctrl+C"] => Back, "drop the filter or the mark, then go back", "back";
        },
        Scope::Search => table! {
            ["Enter"] => Accept, "read the session at this node, without moving its leaf", "read";
            ["Tab"] => Widen, "in the global store, search every project or only this one", "all projects";
            ["Ctrl+S"] => ByMeaning, "search by meaning or by words, if embeddings are configured", "by meaning";
        },
        Scope::Viewer => table! {
            ["Enter"] => Open, "resume the session where its leaf is", "resume";
            ["f"] => Fork, "resume it, forked at the node that was found", "fork here";
            ["b"] => Switch, "resume it at the end of the branch on screen", "switch to this branch";
            ["Ctrl+O"] => Unfold, "unfold or fold tool calls and notes", "unfold";
        },
        Scope::Compare => table! {
            ["Tab", "←", "→"] => OtherSide, "choose the other side", "other side";
            ["Enter"] => Switch, "switch to the chosen branch", "switch to it";
            ["d"] => Code, "show only each branch's code, against the files where they part", "code";
            ["Ctrl+O"] => Unfold, "unfold or fold tool calls and notes", "unfold";
        },
        Scope::Attempts => table! {
            ["Enter"] => Open, "read the selected attempt, as it works", "open";
            ["k"] => Keep, "keep it: go to its end, with the files; any that still run are stopped", "keep";
            ["c"] => Compare, "compare it with the marked one, else the best of the others", "compare";
            ["s"] => Stop, "stop it", "stop";
            ["m"] => Mark, "mark it, to compare another with it";
            ["→", "↓", "Tab"] => Down, "select the next";
            ["←", "↑"] => Up, "select the one before";
            ["Esc", "Ctrl+C"] => Back, "go back; they go on, and /try shows them again", "back";
        },
        Scope::Pager => table! {
            ["↑"] => Up, "scroll up a row";
            ["↓"] => Down, "scroll down a row";
            ["PageUp"] => PageUp, "scroll up a page";
            ["PageDown", "Space"] => PageDown, "scroll down a page";
            ["Home"] => Top, "go to the start";
            ["End"] => Bottom, "go to the end";
            ["Esc", "Ctrl+C"] => Back, "go back", "back";
        },
        Scope::Report => table! {
            ["Enter"] => Back, "close it; so does going on with the next prompt";
        },
        Scope::Permission => table! {
            ["↓"] => Down, "select a choice; none is selected at first", "choose";
            ["↑"] => Up, "select the choice above, or at first the last one";
            ["Enter"] => Accept, "answer with the selected choice; with none, send what is typed", "answer";
            ["Alt+Y"] => Yes, "allow it once";
            ["Alt+A"] => Always, "allow what the question names, for this session";
            ["Alt+P"] => ForProject, "allow it in this project, in later sessions too";
            ["Alt+S"] => Sandbox, "run it in the sandbox, and switch to that mode";
            ["Alt+N"] => No, "refuse it; what you have typed goes to the model as the reason";
            ["PageUp"] => PageUp, "scroll a long question up";
            ["PageDown"] => PageDown, "scroll it down";
        },
        Scope::Confirm => table! {
            ["y", "Enter"] => Yes, "go ahead", "yes";
            ["n", "Esc", "Ctrl+C"] => Back, "leave things as they are", "no";
        },
        Scope::Files => table! {
            ["y", "Enter"] => Yes, "restore the files as listed", "restore";
            ["m"] => MarkConflicts, "restore the files, with conflict marks where your edits overlap", "mark conflicts";
            ["f"] => Force, "take the recorded side where your edits overlap; /files undo brings yours back", "force";
            ["n"] => No, "go on, and leave the files as they are", "go on without the files";
        },
        Scope::Heaviest => table! {
            ["x"] => Exclude, "leave the selected message out of what the model gets", "exclude";
            ["X"] => ExcludeResults, "leave out only its tool output", "exclude its output";
            ["↑"] => Up, "select the row above";
            ["↓"] => Down, "select the row below";
            ["PageUp"] => PageUp, "scroll the report up";
            ["PageDown"] => PageDown, "scroll it down";
            ["Esc", "Enter", "Ctrl+C"] => Back, "go back", "back";
        },
        Scope::Copyable => table! {
            ["Enter"] => Copy, "copy it", "copy";
        },
    }
}
