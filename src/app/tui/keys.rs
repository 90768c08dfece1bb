//! Turning key presses into actions. `key_table` says which key is which.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// A key press, by the name that the table and the screen use for it, such as `Ctrl+O`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    name: String,
    /// The character that it types, if it types one.
    pub character: Option<char>,
}

impl Key {
    pub fn from_event(event: KeyEvent) -> Self {
        let held = |modifier| event.modifiers.contains(modifier);
        let name = match event.code {
            KeyCode::Char(' ') => "Space".to_owned(),
            KeyCode::Char(letter) if held(KeyModifiers::CONTROL) || held(KeyModifiers::ALT) => {
                latin_in_place_of(letter).to_ascii_uppercase().to_string()
            }
            // An arrow that is typed is not an arrow key.
            KeyCode::Char(character) if !character.is_ascii() => String::new(),
            KeyCode::Char(character) => character.to_string(),
            KeyCode::Up => "↑".to_owned(),
            KeyCode::Down => "↓".to_owned(),
            KeyCode::Left => "←".to_owned(),
            KeyCode::Right => "→".to_owned(),
            KeyCode::BackTab => "Tab".to_owned(),
            KeyCode::F(number) => format!("F{number}"),
            other => format!("{other:?}"),
        };
        let shifted = event.code == KeyCode::BackTab || held(KeyModifiers::SHIFT) && event.code.as_char().is_none();
        let prefixes = [(held(KeyModifiers::CONTROL), "Ctrl+"), (held(KeyModifiers::ALT), "Alt+"), (shifted, "Shift+")];
        let name =
            prefixes.iter().filter(|(held, _)| *held).map(|(_, prefix)| *prefix).chain([name.as_str()]).collect();
        let is_chord = !event.modifiers.difference(KeyModifiers::SHIFT).is_empty();
        Self { name, character: event.code.as_char().filter(|character| !is_chord && !character.is_control()) }
    }

    #[cfg(test)]
    pub fn named(name: &str) -> Self {
        let character = name.parse().ok().filter(|character| !"↑↓←→".contains(*character));
        Self { name: if name == " " { "Space" } else { name }.to_owned(), character }
    }

    /// The digit in its name.
    pub fn digit(&self) -> Option<usize> {
        self.name.chars().last()?.to_digit(10).map(|digit| digit as usize)
    }

    /// What it does in the first of `scopes` that has it.
    pub fn action(&self, scopes: &[Scope]) -> Option<Action> {
        let mut bindings = scopes.iter().flat_map(|scope| scope.bindings());
        bindings.find(|binding| binding.keys.contains(&self.name.as_str())).map(|binding| binding.action)
    }
}

/// The letter on the same key of a Cyrillic layout. crossterm drops the base key that a terminal can report.
fn latin_in_place_of(letter: char) -> char {
    let mut keys = "йцукенгшщзфыівапролдячсмить".chars().zip("qwertyuiopassdfghjklzxcvbnm".chars());
    keys.find(|(cyrillic, _)| letter.to_lowercase().eq([*cyrillic])).map_or(letter, |(_, latin)| latin)
}

/// Where a key has its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Everywhere,
    Chat,
    Editing,
    List,
    Picker,
    InUse,
    Tree,
    Search,
    Viewer,
    Compare,
    Attempts,
    Pager,
    Report,
    Permission,
    Confirm,
    Files,
    Copyable,
    Heaviest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Help,
    Suspend,
    Redraw,
    PreviousTab,
    NextTab,
    GoToTab,

    Accept,
    Back,
    Cancel,
    Up,
    Down,
    PageUp,
    PageDown,
    Top,
    Bottom,
    PreviewUp,
    PreviewDown,
    Unfold,

    NewLine,
    Complete,
    Quit,
    CycleMode,
    Queue,
    Background,
    Keep,
    Stop,
    EditDraft,
    UnfoldOne,
    RestoreFiles,
    Force,
    MarkConflicts,
    Code,
    OpenTree,
    OpenSessions,
    OpenSearch,
    Edit(Edit),

    New,
    Rename,
    Delete,
    Restore,
    Widen,
    Watch,
    Fork,
    TakeOver,
    Open,
    ByMeaning,

    Switch,
    Summarize,
    ForkSummarized,
    Fold,
    Collapse,
    Expand,
    FoldAll,
    Filter,
    PromptsOnly,
    PreviousBranch,
    NextBranch,
    GoToLeaf,
    Label,
    Mark,
    Compare,
    Preview,
    Copy,
    Exclude,
    ExcludeResults,
    Pick,
    PickSummary,
    Amend,
    OtherSide,

    Yes,
    Always,
    ForProject,
    Sandbox,
    No,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Left,
    Right,
    WordLeft,
    WordRight,
    LineStart,
    LineEnd,
    DeleteLeft,
    DeleteRight,
    KillWordLeft,
    KillWordRight,
    KillToStart,
    KillToEnd,
    Yank,
    Undo,
}

pub struct Binding {
    /// The first is the one that hints show.
    pub keys: &'static [&'static str],
    pub action: Action,
    pub help: &'static str,
    /// A word for the foot of the screen; empty for keys that only help lists.
    pub hint: &'static str,
}

impl Binding {
    /// Its keys as help lists them.
    pub fn names(&self) -> String {
        match self.keys {
            [first, .., last] if self.action == Action::GoToTab => format!("{first}…{last}"),
            keys => keys.join(", "),
        }
    }
}

impl Scope {
    pub const ALL: [Self; 18] = [
        Self::Chat,
        Self::Editing,
        Self::Permission,
        Self::Tree,
        Self::Compare,
        Self::Attempts,
        Self::List,
        Self::Picker,
        Self::InUse,
        Self::Search,
        Self::Viewer,
        Self::Heaviest,
        Self::Pager,
        Self::Report,
        Self::Confirm,
        Self::Files,
        Self::Copyable,
        Self::Everywhere,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Everywhere => "Everywhere",
            Self::Chat => "Chat",
            Self::Editing => "Editing text",
            Self::List => "Lists",
            Self::Picker => "Session picker",
            Self::InUse => "A session in use",
            Self::Tree => "Tree",
            Self::Search => "Search",
            Self::Viewer => "Reading another session",
            Self::Compare => "Comparing branches",
            Self::Attempts => "Attempts",
            Self::Pager => "Scrolling",
            Self::Report => "Reports and help",
            Self::Permission => "Permission questions",
            Self::Confirm => "Confirmations",
            Self::Files => "Restoring files",
            Self::Heaviest => "In /context-window",
            Self::Copyable => "Text to copy",
        }
    }

    pub fn bindings(self) -> &'static [Binding] {
        super::key_table::of(self)
    }

    /// The key that a message should name for `action`.
    pub fn key(self, action: Action) -> &'static str {
        self.bindings().iter().find(|binding| binding.action == action).map_or("", |binding| binding.keys[0])
    }
}

/// A key and a word for what it does.
pub type Hint = (&'static str, &'static str);

/// The hints of `scopes`, without those for keys that an earlier scope has taken.
pub fn hints(scopes: &[Scope]) -> Vec<Hint> {
    let bindings = scopes.iter().flat_map(|scope| scope.bindings());
    let mut taken = Vec::new();
    let free = bindings.filter(|binding| {
        let is_free = !taken.contains(&binding.keys[0]);
        taken.extend(binding.keys);
        is_free && !binding.hint.is_empty()
    });
    free.map(|binding| (binding.keys[0], binding.hint)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_has_two_meanings_in_a_scope_or_hides_one_that_works_everywhere() {
        for scope in Scope::ALL {
            for binding in scope.bindings() {
                for key in binding.keys {
                    assert_eq!(Key::named(key).action(&[Scope::Everywhere, scope]), Some(binding.action), "{key}");
                }
            }
        }
    }

    #[test]
    fn events_get_the_names_that_the_table_uses() {
        let name = |code, modifiers| Key::from_event(KeyEvent::new(code, modifiers));
        assert_eq!(name(KeyCode::Char('o'), KeyModifiers::CONTROL), Key::named("Ctrl+O"));
        assert_eq!(name(KeyCode::Char('G'), KeyModifiers::SHIFT).character, Some('G'));
        assert_eq!(name(KeyCode::Enter, KeyModifiers::SHIFT), Key::named("Shift+Enter"));
        assert_eq!(name(KeyCode::Left, KeyModifiers::ALT), Key::named("Alt+←"));
        assert_eq!(name(KeyCode::Left, KeyModifiers::NONE).character, None);
        assert_eq!(name(KeyCode::Char('→'), KeyModifiers::NONE).character, Some('→'));
    }
}
