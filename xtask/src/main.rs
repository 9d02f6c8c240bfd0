//! Development tasks: table generation, benchmarks, differential runs and packaging.

mod bench;
mod differential;
mod editor_latency;
mod fuzz;
mod intrinsic_table;
mod isa_table;
mod package;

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
    /// Derive the intrinsic table of `crates/analysis` from LLVM 22
    IntrinsicTable(intrinsic_table::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Package => package::run(),
        Task::Bench(args) => bench::run(args),
        Task::EditorLatency(args) => editor_latency::run(args),
        Task::Differential(args) => differential::run(args),
        Task::IsaTable(args) => isa_table::run(args),
        Task::Fuzz(args) => fuzz::run(args),
        Task::IntrinsicTable(args) => intrinsic_table::run(args),
    }
}
