//! Seeded damage to input, for the fuzz tests.

use fastrand::Rng;
use serde_json::{Value, json};

/// `SHUVARIE_FUZZ_ROUNDS` makes a run longer.
pub fn rounds() -> u64 {
    std::env::var("SHUVARIE_FUZZ_ROUNDS").map_or(60, |rounds| rounds.parse().expect("a number of rounds"))
}

/// Cuts, repeats, reorders or pollutes them.
pub fn mutate_bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
    const PIECES: [&[u8]; 10] =
        [b"\0", b"\n", b"\"", b"{", b"}", b"[", b"\\ud800", b"\xff", b"99999999999999999999", b","];
    let at = random.usize(..=bytes.len());
    let end = (at + random.usize(..200)).min(bytes.len());
    match random.u8(..5) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(at..end)),
        2 => bytes.extend_from_within(at..end),
        3 => drop(bytes.splice(at..at, PIECES[random.usize(..PIECES.len())].iter().copied())),
        _ => {
            let mut lines: Vec<&[u8]> = bytes.split(|byte| *byte == b'\n').collect();
            let (one, other) = (random.usize(..lines.len()), random.usize(..lines.len()));
            if random.bool() {
                lines.swap(one, other)
            } else {
                lines.insert(one, lines[other])
            }
            *bytes = lines.join(&b'\n');
        }
    }
}

fn pick<'a>(value: &'a mut Value, random: &mut Rng) -> &'a mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(serde_json::Map::len)).unwrap_or_default();
    if count == 0 || random.u8(..8) == 0 {
        return value;
    }
    let index = random.usize(..count);
    let child = match value {
        Value::Array(items) => &mut items[index],
        other => other.as_object_mut().unwrap().values_mut().nth(index).unwrap(),
    };
    pick(child, random)
}

/// Keeps the JSON sound, and gives a value another type or the value of another place, such as another record's id.
pub fn mutate_values(records: &mut [Value], random: &mut Rng) {
    let odd = [
        json!(null),
        json!(true),
        json!(-1),
        json!(u64::MAX),
        json!(1e308),
        json!(0),
        json!(""),
        json!("é😀"),
        json!([]),
        json!({}),
    ];
    let (from, to, mut same_way) = (random.usize(..records.len()), random.usize(..records.len()), random.clone());
    let value = if random.bool() {
        pick(&mut records[from], &mut same_way.clone()).clone()
    } else {
        odd[random.usize(..odd.len())].clone()
    };
    *pick(&mut records[to], &mut same_way) = value;
}
