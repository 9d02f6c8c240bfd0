//! Derives `crates/isa/src/generated` from what LLVM 22 reports about each processor.

mod facts;
mod instructions;
mod naming;
mod processors;
mod shapes;

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Fail if the committed tables are stale, instead of writing them
    #[arg(long)]
    check: bool,
    /// Read the probe's output from this file, instead of building and running the probe
    #[arg(long)]
    facts: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let report = match &args.facts {
        Some(path) => std::fs::read_to_string(path)?,
        None => facts::run_probe()?,
    };
    let facts = facts::Facts::parse(&report)?;
    let (ops, instructions) = instructions::render(&facts)?;
    let processors = processors::render(&facts)?;
    for (name, text) in [("processors.rs", processors), ("ops.rs", ops), ("instructions.rs", instructions)] {
        crate::generated::update(
            "isa-table",
            &format!("crates/isa/src/generated/{name}"),
            &text,
            args.check,
        )?;
    }
    Ok(())
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_committed_tables_are_fresh() {
    run(Args { check: true, facts: None }).unwrap();
}
