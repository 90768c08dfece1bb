//! Seeded mutation of every fixture. Whatever comes of it is refused or stored soundly, and never panics.
//!
//! `SHUVARIE_FUZZ_ROUNDS=20000 cargo test --test formats fuzz` is the long form.

use fastrand::Rng;
use serde_json::{Value, json};
use shuvarie::formats::{self, Format};

use crate::helpers::*;

fn rounds() -> u64 {
    std::env::var("SHUVARIE_FUZZ_ROUNDS").map_or(60, |rounds| rounds.parse().expect("a number of rounds"))
}

fn mutate_bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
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
fn mutate_values(records: &mut [Value], random: &mut Rng) {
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

#[test]
fn no_mutation_of_any_format_panics_or_spoils_the_store() {
    let files = formats::files_in(fixture("")).into_iter().map(Result::unwrap);
    let mut seeds: Vec<Vec<u8>> = files.map(|file| std::fs::read(file).unwrap()).collect();
    seeds.push(fixture_text("slo/events.pre-compaction-1.jsonl").into());
    seeds.push(export(&everything(&store()), Format::Json).replace("long output\\n", "").into());
    for (number, seed) in seeds.iter().enumerate() {
        let json = &seed[seed.iter().position(|byte| b"{[".contains(byte)).unwrap()..];
        let records: Vec<Value> = serde_json::Deserializer::from_slice(json).into_iter().map(Result::unwrap).collect();
        let (mut store, mut accepted) = (store(), 0);
        for round in 0..rounds() {
            let mut random = Rng::with_seed(round << 8 | number as u64);
            let (mut bytes, times) = (seed.clone(), random.usize(1..5));
            if random.bool() {
                (0..times).for_each(|_| mutate_bytes(&mut bytes, &mut random));
            } else {
                let mut records = records.clone();
                (0..times).for_each(|_| mutate_values(&mut records, &mut random));
                bytes = jsonl(&records).into();
            }
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                let imported = try_import(&store, &bytes).unwrap_or_default();
                for session in &imported {
                    let view = store.view(session.session).unwrap();
                    view.context(u64::MAX).unwrap();
                    export(&view, [Format::Markdown, Format::Html][round as usize % 2]);
                    formats::Source::from_reader("again", export(&view, Format::Json).as_bytes()).unwrap();
                }
                assert_eq!(store.check().unwrap(), []);
                imported.len()
            }));
            accepted += outcome.unwrap_or_else(|_| panic!("round {round}:\n{}", String::from_utf8_lossy(&bytes)));
            // A few rounds share a store, so that mutants are merged into each other too.
            if round % 4 == 3 {
                store = self::store();
            }
        }
        assert!(accepted > 0, "seed {number} never got past its parser");
    }
}
