//! Over a slow line an escape sequence can arrive in two pieces. crossterm then reports Esc, and the rest as typing.

use std::io;
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyModifiers, MouseEvent, MouseEventKind};

const SEQUENCE_TIMEOUT: Duration = Duration::from_millis(30);

/// After an Esc, the events that it and whatever follows at once really are.
pub fn after_escape(escape: Event) -> io::Result<Vec<Event>> {
    match next()? {
        Some(bracket) if typed(&bracket) == Some('[') => {}
        other => return Ok([escape].into_iter().chain(other).collect()),
    }
    let mut rest = String::new();
    while !rest.ends_with(|last| ('@'..='~').contains(&last))
        && let Some(character) = next()?.as_ref().and_then(typed)
    {
        rest.push(character);
    }
    let key = |code: KeyCode| Event::Key(code.into());
    let wheel = |kind| Event::Mouse(MouseEvent { kind, column: 0, row: 0, modifiers: KeyModifiers::NONE });
    Ok(vec![match rest.as_str() {
        "" => return Ok(vec![escape, key(KeyCode::Char('['))]),
        "A" => key(KeyCode::Up),
        "B" => key(KeyCode::Down),
        "C" => key(KeyCode::Right),
        "D" => key(KeyCode::Left),
        "200~" => paste()?,
        _ if rest.starts_with("<64;") => wheel(MouseEventKind::ScrollUp),
        _ if rest.starts_with("<65;") => wheel(MouseEventKind::ScrollDown),
        _ => return Ok(Vec::new()),
    }])
}

/// Its line ends must not send it.
fn paste() -> io::Result<Event> {
    let mut text = String::new();
    while let Some(Event::Key(key)) = next()? {
        text.push(match key.code {
            KeyCode::Tab => '\t',
            KeyCode::Char(character) if !key.modifiers.contains(KeyModifiers::CONTROL) => character,
            _ => '\n',
        });
    }
    Ok(Event::Paste(text))
}

fn next() -> io::Result<Option<Event>> {
    event::poll(SEQUENCE_TIMEOUT)?.then(event::read).transpose()
}

fn typed(event: &Event) -> Option<char> {
    event.as_key_event().filter(|key| key.modifiers.difference(KeyModifiers::SHIFT).is_empty())?.code.as_char()
}
