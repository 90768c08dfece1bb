//! Has the linker put the functions that run at start-up side by side, so that starting pages in a few megabytes less.

use std::env;

const ORDER: &str = "link/start.ld";
/// Any of these may bring in a linker that takes no scripts, such as mold.
const OTHER_LINKER: [&str; 3] = ["RUSTC_LINKER", "CARGO_ENCODED_RUSTFLAGS", "LD_PRELOAD"];

fn main() {
    println!("cargo::rerun-if-changed={ORDER}");
    let variable = |name: &str| env::var(name).unwrap_or_default();
    let has_usual_linker = OTHER_LINKER.iter().all(|name| variable(name).is_empty());
    if variable("PROFILE") == "release" && variable("TARGET") == "x86_64-unknown-linux-gnu" && has_usual_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/{ORDER}", variable("CARGO_MANIFEST_DIR"));
    }
}
