//! A session's outline in drawing order, and which of its rows a view shows.
//!
//! A *place* is a node's rank in that order. Depth comes first there, so all that is below a node follows it in one
//! run.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use regex::{Regex, RegexBuilder};
use shuvarie::files::LineCount;
use shuvarie::formats::{TreeRow, tree_rows};
use shuvarie::{Kind, NodeId, OutlineEntry};

#[derive(Default)]
pub struct Shape {
    outline: Vec<OutlineEntry>,
    order: Vec<TreeRow>,
    /// By index in the outline.
    kin: Vec<NodeCounts>,
    pub leaf: Option<usize>,
    pub branches: usize,
    /// Of each turn that changed files, by its prompt's index in the outline.
    pub line_counts: BTreeMap<usize, LineCount>,
    pub exclusions: shuvarie::Exclusions,
}

#[derive(Clone, Copy, Default)]
struct NodeCounts {
    place: u32,
    /// Itself and all below it.
    size: u32,
    children: u32,
    /// Its rank among its siblings, from 1, and how many they are.
    rank: u32,
    siblings: u32,
    /// Counted once, so that folding and unfolding read no text.
    calls: u32,
    /// A reply that only calls tools has no row but theirs.
    has_own_row: bool,
}

/// A row on screen: a node, or one of its tool calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub place: usize,
    pub call: Option<usize>,
}

/// What narrows the rows.
#[derive(Default)]
pub struct View {
    pub folded: HashSet<NodeId>,
    pub prompts_only: bool,
    /// Each has to be somewhere in a row. They look inside folds too.
    words: Vec<Regex>,
}

impl View {
    pub fn set_filter(&mut self, query: &str) {
        let word = |word| RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build().ok();
        self.words = query.split_whitespace().filter_map(word).collect();
    }

    pub fn is_filtered(&self) -> bool {
        !self.words.is_empty()
    }

    /// The bytes of `text` that the filter matches, in order.
    pub fn matches(&self, text: &str) -> Vec<Range<usize>> {
        let mut found: Vec<_> =
            self.words.iter().flat_map(|word| word.find_iter(text)).map(|found| found.range()).collect();
        found.sort_by_key(|bytes| bytes.start);
        found
    }

    fn admits(&self, text: &str, label: Option<&str>) -> bool {
        self.words.iter().all(|word| word.is_match(text) || label.is_some_and(|label| word.is_match(label)))
    }
}

impl Shape {
    pub fn new(outline: Vec<OutlineEntry>) -> Self {
        let order = tree_rows(&outline);
        // One more stands for the parent of the roots.
        let top = outline.len();
        let mut kin = vec![NodeCounts::default(); top + 1];
        for (index, entry) in outline.iter().enumerate() {
            let parent = &mut kin[entry.parent.unwrap_or(top)];
            parent.children += 1;
            kin[index].rank = parent.children;
            kin[index].calls = if entry.kind == Kind::Reply { entry.calls().count() as u32 } else { 0 };
            kin[index].has_own_row = kin[index].calls == 0 || !entry.preview().is_empty();
        }
        for (index, entry) in outline.iter().enumerate().rev() {
            let parent = entry.parent.unwrap_or(top);
            kin[index].size += 1;
            kin[parent].size += kin[index].size;
            kin[index].siblings = kin[parent].children;
        }
        order.iter().zip(0..).for_each(|(row, place)| kin[row.index].place = place);
        let leaf = order.iter().rposition(|row| outline[row.index].active);
        let branches = kin[..top].iter().filter(|kin| kin.children == 0).count();
        Self { outline, order, kin, leaf, branches, ..Self::default() }
    }

    pub fn nodes(&self) -> usize {
        self.order.len()
    }

    pub fn line_count(&self, place: usize) -> Option<LineCount> {
        self.line_counts.get(&self.order[place].index).copied()
    }

    pub fn entry(&self, place: usize) -> &OutlineEntry {
        &self.outline[self.order[place].index]
    }

    pub fn row(&self, place: usize) -> TreeRow {
        self.order[place]
    }

    fn kin(&self, place: usize) -> NodeCounts {
        self.kin[self.order[place].index]
    }

    pub fn place_of(&self, node: NodeId) -> Option<usize> {
        self.outline.iter().rposition(|entry| entry.id == node).map(|index| self.kin[index].place as usize)
    }

    pub fn parent(&self, place: usize) -> Option<usize> {
        self.entry(place).parent.map(|parent| self.kin[parent].place as usize)
    }

    /// The node and all below it.
    pub fn subtree(&self, place: usize) -> Range<usize> {
        place..place + self.kin(place).size as usize
    }

    /// Which of how many siblings it is, if it has any.
    pub fn branch(&self, place: usize) -> Option<(u32, u32)> {
        let kin = self.kin(place);
        (kin.siblings > 1).then_some((kin.rank, kin.siblings))
    }

    /// The end of the line that runs through it as drawn, or the leaf if it is on the active path.
    pub fn tip(&self, place: usize) -> usize {
        self.leaf.filter(|_| self.entry(place).active).unwrap_or_else(|| self.subtree(place).end - 1)
    }

    /// The first node of the side branch that it is in.
    pub fn branch_start(&self, place: usize) -> Option<usize> {
        std::iter::successors(Some(place), |place| self.parent(*place)).find(|place| self.row(*place).starts_branch)
    }

    /// The first nodes of the side branches that have more below them.
    pub fn side_branches(&self) -> impl Iterator<Item = NodeId> {
        let starts = (0..self.nodes()).filter(|place| self.row(*place).starts_branch && self.kin(*place).size > 1);
        starts.map(|place| self.entry(place).id)
    }

    pub fn lines(&self, view: &View) -> Vec<Line> {
        let (mut lines, mut place) = (Vec::with_capacity(self.nodes()), 0);
        while place < self.nodes() {
            let entry = self.entry(place);
            let label = entry.label.as_deref();
            // A branch must start somewhere to be seen, and the leaf and labels are what people look for.
            let is_landmark = || self.row(place).starts_branch || self.leaf == Some(place) || label.is_some();
            let is_folded = !view.folded.is_empty() && !view.is_filtered() && view.folded.contains(&entry.id);
            if !view.prompts_only || entry.kind == Kind::Prompt || is_folded || is_landmark() {
                let kin = self.kin(place);
                let own = kin.has_own_row.then_some(None);
                let rows = own.into_iter().chain((0..kin.calls as usize).map(Some)).map(|call| Line { place, call });
                let rows = rows.take(if view.prompts_only || is_folded { 1 } else { usize::MAX });
                if view.is_filtered() {
                    let texts = own.map(|_| entry.preview()).into_iter().chain(entry.calls());
                    let admitted =
                        |(line, text): &(Line, &str)| view.admits(text, label.filter(|_| self.is_first(*line)));
                    lines.extend(rows.zip(texts).filter(admitted).map(|(line, _)| line));
                } else {
                    lines.extend(rows);
                }
            }
            place = if is_folded { self.subtree(place).end } else { place + 1 };
        }
        lines
    }

    /// Whether `line` is the first that its node has.
    pub fn is_first(&self, line: Line) -> bool {
        line.call.is_none_or(|call| call == 0 && !self.kin(line.place).has_own_row)
    }
}
