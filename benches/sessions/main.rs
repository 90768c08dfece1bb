//! The session store's benchmark.

pub mod workload;

use std::time::Instant;

use workload::{Shape, Workload};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let mut session = shuvarie::Store::open(&folder)?.create_session()?;
    let mut workload = Workload::new(1);
    let started = Instant::now();
    workload.grow(&mut session, 10_000, Shape::Bushy)?;
    println!("10,000 nodes on {} branches in {:?}", session.branches()?, started.elapsed());
    Ok(())
}
