//! Holds compiled code against the interpreter, on generated kernels.

mod case;
mod generate;
mod program;
mod shrink;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rayon::prelude::*;
use wavec_codegen::module::note_panic_location;
use wavec_isa::Target;

use case::{Case, Finding, PROCESSORS, Subject};

#[derive(clap::Args)]
pub struct Args {
    /// The first seed. A seed and the list of processors decide the kernel, its launch and the options
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The number of kernels
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// Start no kernel after this many seconds
    #[arg(long)]
    seconds: Option<u64>,
    /// The processors, which take turns
    #[arg(long, default_value = PROCESSORS)]
    cpus: String,
    /// What is judged
    #[arg(long, value_enum, default_value_t = Subject::Code)]
    subject: Subject,
    /// How many failures of each kind are shrunk and saved
    #[arg(long, default_value_t = 2)]
    keep: usize,
    /// The folder for shrunk kernels
    #[arg(long, default_value = "target/fuzz")]
    out: PathBuf,
    /// Also save each kernel's assembly text in this folder, as `SEED.GPU.waveSIZE.s`
    #[arg(long)]
    listings: Option<PathBuf>,
    /// Give every kernel the smallest register budgets
    #[arg(long)]
    tight: bool,
    /// Start no kernel after the first failure
    #[arg(long)]
    fail_fast: bool,
    /// Judge this file in place of the seed's kernel, with the seed's launch and options
    #[arg(long, conflicts_with = "print")]
    replay: Option<PathBuf>,
    /// Print the seed's kernel
    #[arg(long)]
    print: bool,
    /// The number of threads; 0 for all cores
    #[arg(long, short, default_value_t = 0)]
    jobs: usize,
}

fn targets(list: &str) -> anyhow::Result<Vec<Target>> {
    list.split(',')
        .map(|name| Target::new(name).with_context(|| format!("unknown processor `{name}`")))
        .collect()
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let targets = targets(&args.cpus)?;
    let case_of = |seed| {
        let case = Case::new(seed, &targets);
        if args.tight { case.tightest() } else { case }
    };
    if args.print || args.replay.is_some() {
        let case = case_of(args.seed);
        println!("; {case}");
        let Some(path) = &args.replay else {
            print!("{}", case.program.text());
            return Ok(());
        };
        let outcome = case.check(&std::fs::read_to_string(path)?, args.subject);
        return outcome.map_err(|finding| anyhow::anyhow!("{}\n{}", finding.kind, finding.details));
    }
    args.listings.iter().chain([&args.out]).try_for_each(std::fs::create_dir_all)?;
    // A panic in the compiler becomes a finding, many times over while its kernel shrinks.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.location() {
        Some(place) if place.file().starts_with("crates") => note_panic_location(Some(place)),
        _ => report(panic),
    }));
    let deadline = args.seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let kinds = Mutex::new(BTreeMap::<String, Vec<u64>>::new());
    let try_seed = |seed: u64| {
        let case = case_of(seed);
        if let Some(folder) = &args.listings {
            let name = format!("{seed}.{}.wave{}.s", case.target.name(), case.target.wave_size());
            case.listing().map_or(Ok(()), |listing| std::fs::write(folder.join(name), listing))?;
        }
        let Err(finding) = case.check(&case.program.text(), args.subject) else { return Ok(1) };
        let earlier = kinds.lock().map_or(0, |mut kinds| {
            let seeds = kinds.entry(finding.kind.clone()).or_default();
            seeds.push(seed);
            seeds.len() - 1
        });
        if earlier < args.keep {
            let (path, report) =
                (args.out.join(format!("{seed}.ll")), shrunk(seed, case.impatient(), finding, args.subject));
            println!("{}\n{}", path.display(), report.split("target triple").next().unwrap_or_default());
            std::fs::write(&path, &report)?;
        }
        Ok(1)
    };
    let seeds = (args.seed..args.seed.saturating_add(args.count))
        .take_while(|_| deadline.is_none_or(|end| Instant::now() < end))
        .take_while(|_| !args.fail_fast || kinds.lock().is_ok_and(|kinds| kinds.is_empty()));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(args.jobs).build()?;
    let tried = pool.install(|| seeds.par_bridge().map(try_seed).sum::<std::io::Result<usize>>())?;
    let kinds = kinds.into_inner()?;
    for (kind, seeds) in &kinds {
        println!("{:6} {kind}\n       seeds {:?}", seeds.len(), &seeds[..seeds.len().min(12)]);
    }
    let failed: usize = kinds.values().map(Vec::len).sum();
    println!("{} of {tried} kernels agree", tried - failed);
    ensure!(failed == 0, "{failed} kernels fail");
    Ok(())
}

/// The smallest kernel that fails alike, below a comment that says how.
fn shrunk(seed: u64, case: Case, finding: Finding, subject: Subject) -> String {
    let fails_alike = |text: &str| case.check(text, subject).is_err_and(|other| other.kind == finding.kind);
    // What makes a generated program ill-defined is easily changed into something else.
    let is_shrinkable = !finding.kind.starts_with("input") || finding.kind.contains("uniform");
    let text =
        if is_shrinkable { shrink::shrink(case.program.clone(), &fails_alike) } else { case.program.text() };
    let Finding { kind, details } = case.check(&text, subject).err().unwrap_or(finding);
    let stage = kind.split(':').next().unwrap_or_default();
    format!("; seed {seed}: {case}\n; {stage}: {}\n{text}", details.trim_end().replace('\n', "\n; "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(seeds: std::ops::Range<u64>, subject: Subject) {
        let targets = targets(PROCESSORS).unwrap();
        for seed in seeds {
            let case = Case::new(seed, &targets);
            if let Err(finding) = case.check(&case.program.text(), subject) {
                panic!(
                    "`cargo xtask fuzz --seed {seed} --count 1` shrinks this: {}\n{}",
                    finding.kind, finding.details
                );
            }
        }
    }

    #[test]
    fn active_lanes_agree_on_what_is_called_uniform() {
        check(1000..1040, Subject::Uniformity);
    }

    #[test]
    fn machine_code_agrees_with_the_interpreter() {
        check(0..42, Subject::Code);
    }

    /// Judges a kernel with this code on each processor. It has `%id`, and a word of its own at `%own`.
    fn check_code(code: &str, others: &str, max_vgprs: Option<u32>) {
        let text = format!(
            "define amdgpu_kernel void @k($P %in, $P %slots, $P %out, $P %shared, i32 %a, i8 %b, i64 %c) {{
             entry:
               %id = call i32 @llvm.amdgcn.workitem.id.x()
               %own = getelementptr i32, $P %out, i32 %id
               {code}
               ret void
             }}
             {others}"
        );
        let targets = targets(PROCESSORS).unwrap();
        for seed in 0..targets.len() as u64 {
            let mut case = Case::new(seed, &targets);
            (case.options.max_vgprs, case.options.max_sgprs) = (max_vgprs, None);
            if let Err(finding) = case.check(&text.replace("$P", "ptr addrspace(1)"), Subject::Code) {
                panic!("{case}: {}\n{}", finding.kind, finding.details);
            }
        }
    }

    fn each(count: usize, line: impl Fn(usize) -> String) -> String {
        (0..count).map(line).collect()
    }

    #[test]
    fn a_caller_can_spill_when_arguments_fill_its_budget() {
        let loads = each(48, |i| format!("%l{i} = load volatile i32, $P %in\n"));
        let stores = each(48, |i| format!("%s{i} = add i32 %l{i}, %r\nstore volatile i32 %s{i}, $P %own\n"));
        for count in [1, 31] {
            let params = each(count, |i| format!(", i32 %l{i}"));
            let callee = format!(
                "define i32 @f(i32 %id{params}) noinline {{\n%x = call i32 @llvm.amdgcn.workitem.id.x()\nret i32 %x\n}}"
            );
            check_code(&format!("{loads}%r = call i32 @f(i32 %id{params})\n{stores}"), &callee, Some(32));
        }
    }

    #[test]
    fn a_callee_can_spill_sgprs_when_arguments_fill_its_budget() {
        let (params, args) = (each(30, |i| format!(", i32 %p{i}")), ", i32 %id".repeat(30));
        let sums = each(30, |i| format!("%s{} = add i32 %s{i}, %p{i}\n", i + 1));
        let saves = "call void asm sideeffect \"\", \"~{s34}\"()";
        let callee = format!("define i32 @f(i32 %s0{params}) noinline {{\n{saves}\n{sums}ret i32 %s30\n}}");
        check_code(&format!("%r = call i32 @f(i32 %a{args})\nstore i32 %r, $P %own"), &callee, Some(24));
    }

    #[test]
    fn wide_atomics_combine_in_a_divergent_loop_and_after_it() {
        let code = "%x = zext i32 %id to i64\nbr label %head
            head:\n%i = phi i32 [ 0, %entry ], [ %j, %head ]\natomicrmw umax $P %shared, i64 %x monotonic
            %j = add i32 %i, 9\n%more = icmp ult i32 %j, %id\nbr i1 %more, label %head, label %done
            done:\natomicrmw add $P %slots, i64 %x monotonic";
        check_code(code, "", None);
    }

    #[test]
    fn a_vector_longer_than_the_budget_can_be_indexed() {
        let code =
            "%v = load <32 x i32>, $P %own, align 4\n%i = and i32 %a, 31\n%x = extractelement <32 x i32> %v, i32 %i
            %to = getelementptr i32, $P %slots, i32 %id\nstore i32 %x, $P %to";
        check_code(code, "", Some(28));
    }

    #[test]
    fn a_caller_with_a_small_budget_keeps_hundreds_of_uniform_values() {
        let reads = each(400, |i| {
            format!("%x{i} = add i32 %id, {i}\n%u{i} = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x{i})\n")
        });
        let stores = each(400, |i| format!("store volatile i32 %u{i}, $P %own\n"));
        let callee =
            "define void @f() convergent noinline {\ncall void asm sideeffect \"\", \"\"()\nret void\n}";
        check_code(&format!("{reads}call void @f()\n{stores}"), callee, Some(32));
    }

    #[test]
    fn lanes_leave_a_loop_by_any_of_many_exits() {
        let tests = each(40, |i| {
            format!(
                "%n{i} = add i32 %count, {i}\n%c{i} = icmp eq i32 %n{i}, %id\nbr i1 %c{i}, label %e{i}, label %t{i}
                 e{i}:\n%r{i} = mul i32 %count, {i}\nbr label %done\nt{i}:\n"
            )
        });
        let results = each(40, |i| format!(", [ %r{i}, %e{i} ]"));
        let code = format!(
            "br label %head\nhead:\n%count = phi i32 [ 1, %entry ], [ %next, %t39 ]\n{tests}
             %next = add i32 %count, 41\n%more = icmp ult i32 %next, %id\nbr i1 %more, label %head, label %done
             done:\n%r = phi i32 [ -1, %t39 ]{results}\nstore i32 %r, $P %own"
        );
        check_code(&code, "", None);
    }

    #[test]
    #[ignore = "needs LLVM 22"]
    fn the_code_of_llc_agrees_with_the_interpreter() {
        // Not every seed would do: `docs/testing.md` says where llc differs.
        check(3..9, Subject::Llc);
    }
}
