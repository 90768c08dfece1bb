//! Walking a window by rows. A block is laid out when a walk first touches it, and kept while it is near the screen.

use std::collections::HashMap;

use shuvarie::NodeId;

use super::entry::{Block, Entry};
use super::layout::{self, Look};
use super::window::Window;
use crate::job_thread::Pending;
use crate::tui::markdown::{Code, Coloured, Highlighter};
use crate::tui::text::Row;

const MOST_BLOCKS: usize = 600;

/// A row of a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub entry: usize,
    pub block: usize,
    pub row: usize,
}

pub struct Layouts {
    pub look: Look,
    /// The one call that is unfolded by itself: its node, and its part.
    pub opened: Option<(NodeId, usize)>,
    laid: HashMap<(NodeId, usize), Laid>,
    frame: u64,
    highlighter: Highlighter,
}

#[derive(Default)]
struct Laid {
    made_for: Option<(Block, Look)>,
    rows: Vec<Row>,
    /// Code in `rows` whose colours are missing or out of date.
    uncoloured: Option<Vec<Code>>,
    colours: Vec<Coloured>,
    colouring: Pending<Vec<Coloured>>,
    last_frame: u64,
}

impl Layouts {
    pub fn new(highlighter: Highlighter) -> Self {
        Self { look: Look::default(), opened: None, laid: HashMap::new(), frame: 0, highlighter }
    }

    pub fn forget(&mut self) {
        self.laid.clear();
    }

    /// Has a node laid out again. Its colours stay, so that nothing flickers.
    pub fn renew(&mut self, node: NodeId) {
        self.laid.iter_mut().filter(|((of, _), _)| *of == node).for_each(|(_, laid)| laid.made_for = None);
    }

    pub fn start_frame(&mut self, columns: usize) {
        if self.laid.len() > MOST_BLOCKS {
            self.laid.retain(|_, laid| laid.last_frame == self.frame);
        }
        self.frame += 1;
        self.look.columns = columns;
    }

    fn block(&mut self, entry: &Entry, index: usize) -> Option<&mut Laid> {
        let block = entry.blocks.get(index)?;
        let is_opened = self.opened.is_some() && self.opened == block.part().map(|part| (entry.id(), part));
        let wanted = Look { unfolded: self.look.unfolded || is_opened, ..self.look };
        if !wanted.unfolded && entry.folds_away(block) {
            return None;
        }
        let laid = self.laid.entry((entry.id(), index)).or_default();
        if let Some(colours) = laid.colouring.take() {
            laid.colours = colours;
            laid.made_for = None;
        }
        if laid.made_for.as_ref().is_none_or(|(known, look)| known != block || *look != wanted) {
            let rendered = layout::lay_out(entry, block, wanted, &laid.colours);
            let is_coloured = laid.colours.iter().map(|coloured| &coloured.code).eq(&rendered.code);
            laid.rows = rendered.rows;
            laid.uncoloured = (!is_coloured).then_some(rendered.code);
            laid.made_for = Some((block.clone(), wanted));
        }
        laid.last_frame = self.frame;
        Some(laid)
    }

    fn height(&mut self, window: &Window, spot: Spot) -> usize {
        let entry = window.entries.get(spot.entry);
        entry.and_then(|entry| self.block(entry, spot.block)).map_or(0, |laid| laid.rows.len())
    }

    /// `spot`, or the nearest row above it that there still is after a resize or a fold.
    pub fn settle(&mut self, window: &Window, spot: Spot) -> Spot {
        let block = spot.block.min(window.entries[spot.entry].blocks.len() - 1);
        let spot = Spot { block, ..spot };
        match self.height(window, spot) {
            // The row after a block's last is the next block's first.
            height if height > 0 && height == spot.row => self.down(window, spot, 0).0.min(self.last_row(window)),
            0 => self.up(window, Spot { row: 0, ..spot }, 1).0,
            height => Spot { row: spot.row.min(height - 1), ..spot },
        }
    }

    fn last_row(&mut self, window: &Window) -> Spot {
        self.up(window, Spot { entry: window.entries.len(), ..Spot::default() }, 1).0
    }

    /// The spot `rows` above `from`, and how many of them the window was short of.
    pub fn up(&mut self, window: &Window, from: Spot, mut rows: usize) -> (Spot, usize) {
        let mut spot = from;
        while rows > spot.row {
            rows -= spot.row;
            (spot.entry, spot.block) = match (spot.entry, spot.block) {
                (0, 0) => return (Spot::default(), rows),
                (entry, 0) => (entry - 1, window.entries[entry - 1].blocks.len() - 1),
                (entry, block) => (entry, block - 1),
            };
            spot.row = self.height(window, spot);
        }
        (Spot { row: spot.row - rows, ..spot }, 0)
    }

    /// The spot `rows` below `from`, and how many of them the window was short of.
    pub fn down(&mut self, window: &Window, from: Spot, rows: usize) -> (Spot, usize) {
        let mut spot = Spot { row: from.row + rows, ..from };
        while spot.entry < window.entries.len() {
            match spot.row.checked_sub(self.height(window, spot)) {
                Some(row) => spot = Spot { row, ..next_block(window, spot) },
                None => return (spot, 0),
            }
        }
        (Spot { row: 0, ..spot }, spot.row)
    }

    /// Up to `count` rows from `from` on. Only code that is drawn gets coloured.
    pub fn rows(&mut self, window: &Window, from: Spot, count: usize) -> Vec<Row> {
        let (mut rows, mut spot, highlighter) = (Vec::with_capacity(count), from, self.highlighter.clone());
        while rows.len() < count
            && let Some(entry) = window.entries.get(spot.entry)
        {
            if let Some(laid) = self.block(entry, spot.block) {
                rows.extend(laid.rows.iter().skip(spot.row).take(count - rows.len()).cloned());
                if let Some(code) = laid.uncoloured.take_if(|_| !laid.colouring.is_waiting()) {
                    laid.colouring = highlighter.colour(code);
                }
            }
            spot = next_block(window, spot);
        }
        rows
    }
}

fn next_block(window: &Window, spot: Spot) -> Spot {
    if spot.block + 1 < window.entries[spot.entry].blocks.len() {
        Spot { block: spot.block + 1, row: 0, ..spot }
    } else {
        Spot { entry: spot.entry + 1, block: 0, row: 0 }
    }
}
