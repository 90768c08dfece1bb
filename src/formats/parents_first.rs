//! Ordering records that name their parents, whatever order a file has them in.

/// The indexes below `count` in the order of `starts`, but each after its parent. A cycle is cut where it closes.
pub fn parents_first(
    count: usize,
    starts: impl IntoIterator<Item = usize>,
    parent_of: impl Fn(usize) -> Option<usize>,
) -> Vec<usize> {
    let (mut is_met, mut ordered) = (vec![false; count], Vec::with_capacity(count));
    for start in starts {
        let first = ordered.len();
        let upwards = std::iter::successors(Some(start), |&index| parent_of(index));
        ordered.extend(upwards.take_while(|&index| !std::mem::replace(&mut is_met[index], true)));
        ordered[first..].reverse();
    }
    ordered
}
