//! The built-in model. It is offline, and answers with the last thing it was told.

use shuvarie::request::{Block, Request, estimate_tokens};
use shuvarie::{Delta, Usage};

use super::{Failure, Interrupt, Stop};

const WORDS_AT_A_TIME: usize = 64;

pub fn send(
    request: &Request,
    price: impl Fn(Usage) -> Usage,
    interrupt: &Interrupt,
    receive: &mut dyn FnMut(Vec<Delta>) -> bool,
) -> Result<Stop, Failure> {
    let blocks = request.messages.iter().flat_map(|message| &message.blocks);
    let said =
        blocks.filter_map(|block| if let Block::Text(text) = block { Some(text.as_str()) } else { None }).next_back();
    let said = said.unwrap_or_default();
    for words in said.split_inclusive(' ').collect::<Vec<_>>().chunks(WORDS_AT_A_TIME) {
        if interrupt.is_fired() || !receive(vec![Delta::Text(words.concat())]) {
            return Err(Failure::interrupted());
        }
    }
    receive(vec![Delta::Usage(price(Usage::new(request.size.total(), estimate_tokens(said))))]);
    Ok(Stop::Finished)
}
