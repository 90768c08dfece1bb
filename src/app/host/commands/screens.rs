//! The slash commands that the interface carries out by itself.

use anyhow::Result;

use crate::host::{Parsed, Screen, words};

pub fn sessions(query: &str) -> Result<Parsed> {
    Ok(Parsed::Screen(Screen::Sessions { query: query.to_owned() }))
}

pub fn search(query: &str) -> Result<Parsed> {
    Ok(Parsed::Screen(Screen::Search { query: query.to_owned() }))
}

pub fn clear(_: &str) -> Result<Parsed> {
    Ok(Parsed::Screen(Screen::Clear))
}

pub fn new_tab(folder: &str) -> Result<Parsed> {
    Ok(Parsed::Screen(Screen::NewTab { folder: words::unquoted(folder).to_owned() }))
}

pub fn close_tab(_: &str) -> Result<Parsed> {
    Ok(Parsed::Screen(Screen::CloseTab))
}

pub fn help(_: &str) -> Result<Parsed> {
    Ok(Parsed::Screen(Screen::Help))
}

pub fn quit(_: &str) -> Result<Parsed> {
    Ok(Parsed::Screen(Screen::Quit))
}
