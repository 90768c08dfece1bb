//! Seeded mutation of every fixture. Whatever comes of it is refused or stored soundly, and never panics.
//!
//! `SHUVARIE_FUZZ_ROUNDS=20000 cargo test --test formats fuzz` is the long form.

use fastrand::Rng;
use serde_json::Value;
use shuvarie::formats::{self, Format};

use crate::helpers::*;
use crate::more_readers::more;
use crate::mutation::{mutate_bytes, mutate_values, rounds};

#[test]
fn no_mutation_of_any_format_panics_or_spoils_the_store() {
    let files = [fixture(""), more("")].into_iter().flat_map(formats::files_in).map(Result::unwrap);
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
