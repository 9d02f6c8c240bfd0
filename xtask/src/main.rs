//! Development tasks: table generation, benchmarks, differential runs and packaging.

mod bench;
mod commands;
mod differential;
mod editor_latency;
mod edits;
mod fuzz;
mod generated;
mod growth;
mod hot_functions;
mod intrinsic_table;
mod ir_files;
mod isa_table;
mod package;
mod plant;

use std::path::{Path, PathBuf};

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install wavec from the git history and from packages, and try both
    Package,
    /// Time wavec beside llc-22, cold and after an edit
    Bench(bench::Args),
    /// Time the language server after edits of a large file
    EditorLatency(editor_latency::Args),
    /// Run the functions of IR files as llc and wavec compile them, and compare the results
    Differential(differential::Args),
    /// Derive the processor and instruction tables of `crates/isa` from LLVM 22
    IsaTable(isa_table::Args),
    /// Compare compiled code with the interpreter on generated kernels
    Fuzz(fuzz::Args),
    /// Compare incremental builds with cold ones, after random edits
    Edits(edits::Args),
    /// Plant faults in a copy of the sources, and see each one caught
    Plant(plant::Args),
    /// Time wavec on functions that grow in one dimension
    Growth(growth::Args),
    /// List the functions that builds run, for the linker to put side by side
    HotFunctions(hot_functions::Args),
    /// Derive the intrinsic table of `crates/analysis` from LLVM 22
    IntrinsicTable(intrinsic_table::Args),
}

/// The folder of the workspace.
fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn target_folder() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR").map_or(root().join("target"), PathBuf::from)
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Package => package::run(),
        Task::Bench(args) => bench::run(args),
        Task::EditorLatency(args) => editor_latency::run(args),
        Task::Differential(args) => differential::run(args),
        Task::IsaTable(args) => isa_table::run(args),
        Task::Fuzz(args) => fuzz::run(args),
        Task::Edits(args) => edits::run(args),
        Task::Plant(args) => plant::run(args),
        Task::Growth(args) => growth::run(args),
        Task::HotFunctions(args) => hot_functions::run(args),
        Task::IntrinsicTable(args) => intrinsic_table::run(args),
    }
}
