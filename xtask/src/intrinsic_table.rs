//! Derives `crates/analysis/src/intrinsics/generated.rs` from LLVM 22's TableGen records.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::bail;
use serde_json::Value as Json;
use wavec_analysis::intrinsics::Properties;

use crate::{commands, generated};

const LLVM_HEADERS: &str = "/usr/include/llvm-22";

#[derive(clap::Args)]
pub struct Args {
    /// Fail if the committed table is stale, instead of writing it
    #[arg(long)]
    check: bool,
    /// The folder of LLVM's headers
    #[arg(long, default_value = LLVM_HEADERS)]
    include: PathBuf,
}

/// Their results are equal in all lanes, whatever their operands. A final `*` matches any rest.
const ALWAYS_UNIFORM: &str = "readfirstlane readlane ballot icmp fcmp if.break wave.reduce.* s.getpc s.getreg \
    s.memtime s.memrealtime s.bitreplicate s.quadmask s.wqm s.sendmsg.rtn s.get.* s.barrier.signal.isfirst \
    cluster.id.* cluster.workgroup.* workgroup.id.* wave.id pops.exiting.wave.id";

/// They read the lane's number or state, though nothing in their attributes says so.
const PER_LANE: &str = "workitem.id.* mbcnt.* interp.mov interp.p1 interp.p2 interp.p1.f16 interp.p2.f16 \
    lds.direct.load lds.param.load ps.live live.mask dead \
    inverse.ballot permlane.idx.gen flat.load.monitor.* set.inactive.chain.arg";

/// Convergent, yet equal operands give equal results in the active lanes.
const KEEP_UNIFORMITY: &str = "wqm softwqm strict.wqm wqm.vote ds.append ds.consume image.sample.* \
    image.gather4.* image.getlod.*";

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut tblgen = Command::new("llvm-tblgen-22");
    tblgen.args(["--dump-json", "-I"]).arg(&args.include).arg(args.include.join("llvm/IR/Intrinsics.td"));
    let text = render(&serde_json::from_slice(&commands::output_of(&mut tblgen)?)?)?;
    generated::update("intrinsic-table", "crates/analysis/src/intrinsics/generated.rs", &text, args.check)
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// The records that a field refers to.
fn referenced<'a>(records: &'a Json, field: &'a Json) -> impl Iterator<Item = &'a Json> {
    list(field).iter().map(|reference| &records[text(&reference["def"])])
}

fn is_a(record: &Json, class: &str) -> bool {
    record["!name"] == class || list(&record["!superclasses"]).iter().any(|name| name == class)
}

fn render(records: &Json) -> anyhow::Result<String> {
    let all = list(&records["!instanceof"]["Intrinsic"]).iter().map(|name| &records[text(name)]);
    let mut intrinsics: Vec<(String, &Json)> = all
        .filter(|record| ["", "amdgcn", "r600"].contains(&text(&record["TargetPrefix"])))
        .map(|record| match text(&record["LLVMName"]).strip_prefix("llvm.") {
            Some(name) => (name.to_owned(), record),
            None => (text(&record["!name"])["int_".len()..].replace('_', "."), record),
        })
        .collect();
    intrinsics.sort_by(|a, b| a.0.cmp(&b.0));

    let (mut constants, mut lines, mut rows, mut start) = (String::new(), String::new(), String::new(), 0);
    for (index, (name, record)) in intrinsics.iter().enumerate() {
        let constant = name.replace('.', "_").to_uppercase();
        writeln!(constants, "    pub const {constant}: Self = Self({index});")?;
        let types = |field| -> anyhow::Result<String> {
            let types: anyhow::Result<Vec<_>> =
                referenced(records, &record[field]).map(type_pattern).collect();
            Ok(types?.join(" "))
        };
        let line = format!("llvm.{name} {}({})\n", types("RetTypes")?, types("ParamTypes")?);
        let immediates = referenced(records, &record["IntrProperties"])
            .filter(|property| is_a(property, "ImmArg"))
            .fold(0, |mask, property| mask | 1 << (property["ArgNo"].as_u64().unwrap_or(1) - 1));
        let properties = properties(records, name, record).bits();
        writeln!(rows, "    ({start}, {}, {properties:#x}, {immediates:#x}),", "llvm.".len() + name.len())?;
        start += line.len();
        lines += &line;
    }
    Ok(format!(
        "impl super::Intrinsic {{\n{constants}}}\n\n\
         pub(super) static LINES: &str = \"\\\n{lines}\";\n\n\
         pub(super) static ROWS: [super::Row; {}] = [\n{rows}];\n",
        intrinsics.len()
    ))
}

/// A type in the notation that `intrinsics/signature.rs` reads.
fn type_pattern(record: &Json) -> anyhow::Result<String> {
    let (number, signature) = (&record["Number"], list(&record["Sig"]));
    let last = signature.last().and_then(Json::as_u64).unwrap_or_default();
    Ok(if is_a(record, "LLVMScalarOrSameVectorWidth") {
        // These are LLVM's codes of the element types in use.
        let element = match last {
            1 => "i1",
            4 => "i32",
            5 => "i64",
            14 => "p0",
            _ => bail!("unknown element type {last}"),
        };
        format!("shape:{number}:{element}")
    } else if is_a(record, "LLVMVectorElementType") {
        format!("element:{number}")
    } else if is_a(record, "LLVMVectorOfAnyPointersToElt") {
        format!("pointers:{number}")
    } else if is_a(record, "LLVMOneNthElementsVectorType") {
        format!("part:{number}:{last}")
    } else if is_a(record, "LLVMMatchType") {
        format!("same:{number}")
    } else if is_a(record, "LLVMQualPointerType") {
        format!("p{}", if signature.len() > 1 { last } else { 0 })
    } else {
        match text(&record["VT"]["def"]) {
            "Any" => "any",
            "iAny" => "anyint",
            "fAny" => "anyfloat",
            "vAny" => "anyvector",
            "pAny" => "anyptr",
            "iPTR" => "p0",
            "MetadataVT" => "Metadata",
            "isVoid" => "...",
            concrete => concrete,
        }
        .to_owned()
    })
}

fn properties(records: &Json, name: &str, record: &Json) -> Properties {
    use Properties as P;
    let has = |class| referenced(records, &record["IntrProperties"]).any(|property| is_a(property, class));
    let hidden = has("IntrInaccessibleMemOnly");
    // LLVM lets an intrinsic with side effects and no stated memory, such as a barrier, touch any.
    let touches = !hidden && (!has("IntrNoMem") || has("IntrHasSideEffects"));
    let (reads, writes) = (touches && !has("IntrWriteMem"), touches && !has("IntrReadMem"));
    let returns = !has("IntrNoReturn") && (has("IntrWillReturn") || record["DisableDefaultAttributes"] == 0);
    let mut result = P::empty();
    result.set(P::READS, reads);
    result.set(P::WRITES, writes);
    result.set(P::SIDE_EFFECTS, writes || hidden || has("IntrHasSideEffects") || !returns);
    result.set(P::CONVERGENT, has("IntrConvergent"));
    result.set(P::NO_DUPLICATE, has("IntrNoDuplicate"));
    result.set(P::SPECULATABLE, has("IntrSpeculatable"));
    result.set(P::ARG_MEMORY_ONLY, has("IntrArgMemOnly") || has("IntrInaccessibleMemOrArgMemOnly"));
    result.set(P::NO_RETURN, has("IntrNoReturn"));
    result.set(P::COMMUTATIVE, has("Commutative"));
    let types = referenced(records, &record["RetTypes"]).chain(referenced(records, &record["ParamTypes"]));
    result.set(P::OVERLOADED, { types }.any(|ty| ty["isAny"] == 1));

    let Some(short) = name.strip_prefix("amdgcn.") else {
        result.set(P::DIVERGENT, name.starts_with("r600.read.tidig"));
        return result;
    };
    let listed = |patterns: &str| {
        patterns.split_whitespace().any(|pattern| match pattern.strip_suffix('*') {
            Some(prefix) => short.starts_with(prefix),
            None => short == pattern,
        })
    };
    // Whatever crosses lanes or changes state is divergent unless listed, so a new intrinsic is safe.
    let is_plain_load = short.contains("buffer.load") || short.starts_with("image.load");
    let crosses_lanes = has("IntrConvergent") && !listed(KEEP_UNIFORMITY);
    let is_atomic = writes && !is_plain_load && !listed(KEEP_UNIFORMITY);
    result.set(P::UNIFORM, listed(ALWAYS_UNIFORM));
    let has_result = !list(&record["RetTypes"]).is_empty();
    let differs = crosses_lanes || is_atomic || listed(PER_LANE);
    result.set(P::DIVERGENT, has_result && differs && !listed(ALWAYS_UNIFORM));
    result
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_committed_table_is_fresh() {
    run(Args { check: true, include: LLVM_HEADERS.into() }).unwrap();
}
