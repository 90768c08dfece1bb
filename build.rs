//! Has the linker lay the program out so that starting pages in less of it.

use std::env;
use std::process::Command;

/// The functions that run at start-up, to be put side by side.
const ORDER: &str = "link/start.ld";
/// Any of these may bring in a linker that takes no scripts, such as mold.
const OTHER_LINKER: [&str; 3] = ["RUSTC_LINKER", "CARGO_ENCODED_RUSTFLAGS", "LD_PRELOAD"];
/// The first glibc that loads packed relocations, which leave less to read at start-up.
const UNPACKING_GLIBC: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed={ORDER}");
    let variable = |name: &str| env::var(name).unwrap_or_default();
    let has_usual_linker = OTHER_LINKER.iter().all(|name| variable(name).is_empty());
    if variable("PROFILE") != "release" || variable("TARGET") != "x86_64-unknown-linux-gnu" || !has_usual_linker {
        return;
    }
    println!("cargo::rustc-link-arg-bins=-T{}/{ORDER}", variable("CARGO_MANIFEST_DIR"));
    if variable("HOST") == variable("TARGET") && glibc().is_some_and(|version| version >= UNPACKING_GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

/// The version on this machine.
fn glibc() -> Option<(u32, u32)> {
    let answer = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = answer.trim().strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
