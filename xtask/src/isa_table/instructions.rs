//! The instruction table: one entry per operation, and one row for each way that it is encoded.

use super::facts::{Facts, Variant};
use super::naming;
use super::shapes::{self, Shape, name};
use anyhow::{Context, ensure};
use std::collections::BTreeMap;
use std::fmt::Write;

/// Bits of LLVM 22's `SIInstrFlags`.
pub mod flag {
    pub const VALU: u8 = 1;
    pub const VOP1: u8 = 7;
    pub const VOP2: u8 = 8;
    pub const VOPC: u8 = 9;
    pub const VOP3: u8 = 10;
    pub const VINTRP: u8 = 13;
    pub const SDWA: u8 = 14;
    pub const DPP: u8 = 15;
    pub const TRANS: u8 = 16;
    pub const VOPD3: u8 = 30;
    pub const WQM: u8 = 35;
    pub const INT_CLAMP: u8 = 46;
    pub const MAI: u8 = 54;
    pub const DOT: u8 = 55;
    pub const ATOMIC: [u8; 2] = [57, 58];
    pub const WMMA: [u8; 2] = [59, 63];
    pub const GWS: u8 = 62;
    /// In the order of precedence.
    pub const FORMATS: [(u8, &str); 25] = [
        (2, "Sop1"),
        (3, "Sop2"),
        (4, "Sopc"),
        (5, "Sopk"),
        (6, "Sopp"),
        (VOP1, "Vop1"),
        (VOP2, "Vop2"),
        (VOPC, "Vopc"),
        (VINTRP, "Vintrp"),
        (29, "Vinterp"),
        (28, "Ldsdir"),
        (12, "Vop3p"),
        (MAI, "Vop3p"),
        (VOP3, "Vop3"),
        (17, "Buffer"),
        (18, "TypedBuffer"),
        (19, "Smem"),
        (20, "Image"),
        (21, "Image"),
        (22, "Image"),
        (23, "Export"),
        (25, "Ds"),
        (51, "Global"),
        (56, "Scratch"),
        (24, "Flat"),
    ];
}

// Values of LLVM 22's `OperandType`.
const IMMEDIATE: u8 = 1;
const PC_RELATIVE: u8 = 4;

/// How some processors encode an operation.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Row<'a> {
    format: &'static str,
    mnemonic: &'a str,
    short: u32,
    long: u64,
    forms: Vec<&'static str>,
    shape: Shape,
    passes: u32,
}

fn format_of(variant: &Variant) -> Option<&'static str> {
    if variant.mnemonic.starts_with("tensor_") && variant.bytes.len() == 12 && variant.bytes[3] == 0xd0 {
        return Some("Tensor");
    }
    // From gfx8, `v_readlane` and `v_writelane` are long but still marked as VOP2.
    if variant.has_flag(flag::VOP2) && variant.bytes[3] >= 0x80 {
        return Some("Vop3");
    }
    // A compare's long form still says that it is a compare.
    let is_long = variant.has_flag(flag::VOP3);
    let formats = flag::FORMATS
        .iter()
        .filter(|row| !(is_long && matches!(row.0, flag::VOP1 | flag::VOP2 | flag::VOPC | flag::VINTRP)));
    formats.into_iter().find(|row| variant.has_flag(row.0)).map(|row| row.1)
}

fn is_wanted(variant: &Variant) -> bool {
    let (id, processor) = (variant.id, variant.processor);
    // A dual instruction is a pair of plain ones to us, and so is a matrix instruction with its scales.
    let is_pair = variant.has_flag(flag::VOPD3)
        || id.starts_with("V_DUAL")
        || id.contains("_pad_")
        || variant.bytes.len() == 16 && variant.has_flag(flag::VALU);
    // What the probe takes for present, although the assembler refuses it.
    let is_absent = match variant.mnemonic {
        "ds_nop" => processor.starts_with("gfx6"),
        "s_endpgm_saved" => processor.starts_with("gfx6") || processor.starts_with("gfx7"),
        "buffer_wbinvl1_sc" => processor.starts_with("gfx7"),
        _ => id.contains("_agpr") && !matches!(processor, "gfx90a" | "gfx942" | "gfx950" | "gfx9-4-generic"),
    };
    !is_pair && !is_absent && (format_of(variant).is_some() || !is_plain(variant))
}

fn is_dpp(variant: &Variant) -> bool {
    variant.has_flag(flag::DPP) || variant.id.contains("_dpp")
}

fn is_plain(variant: &Variant) -> bool {
    !is_dpp(variant) && !variant.has_flag(flag::SDWA)
}

fn is_matrix(variant: &Variant) -> bool {
    variant.has_flag(flag::MAI) && variant.mnemonic.contains("mfma") && !variant.mnemonic.contains("ld_scale")
        || flag::WMMA.iter().any(|&bit| variant.has_flag(bit))
}

fn template(variant: &Variant) -> u64 {
    variant.bytes.iter().take(8).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// The plain variants, the most general first.
fn plain_variants<'f, 'a>(variants: &[&'f Variant<'a>]) -> Vec<&'f Variant<'a>> {
    let mut plain: Vec<&Variant> = variants.iter().copied().filter(|variant| is_plain(variant)).collect();
    plain.sort_by_key(|variant| {
        let is_niche = variant.pseudo.ends_with("_M0")
            || variant.id.contains("_format")
            || variant.id.contains("16bank");
        (variant.has_flag(flag::VOP3) == variant.has_flag(flag::VINTRP), is_niche, variant.bytes.len())
    });
    plain
}

fn row<'a>(variants: &[&Variant<'a>]) -> anyhow::Result<Row<'a>> {
    let plain = plain_variants(variants);
    let main = *plain.first().with_context(|| format!("{} has no plain form", variants[0].id))?;
    let is_short = |variant: &&&Variant| matches!(format_of(variant), Some("Vop1" | "Vop2" | "Vopc"));
    let short = plain.iter().find(is_short).copied();
    let format = format_of(short.unwrap_or(main)).with_context(|| format!("{} has no format", main.id))?;
    let mnemonic = naming::mnemonic(main);
    for other in &plain {
        ensure!(
            naming::mnemonic(other) == mnemonic,
            "{} and {} differ on {}",
            main.id,
            other.id,
            main.processor
        );
    }
    let has_long = !is_short(&&main);
    let any = |test: &dyn Fn(&Variant) -> bool| variants.iter().any(|variant| test(variant));
    let is_wide = |variant: &Variant| variant.bytes.len() > 8;
    let is_gfx6_or_7 = main.processor < "gfx8" && main.processor >= "gfx6";
    let lacks_clamp = is_gfx6_or_7 && (main.has_flag(flag::INT_CLAMP) || mnemonic.contains("div_scale"));
    let forms = [
        ("SHORT", short.is_some()),
        ("LONG", has_long),
        ("DPP", any(&|variant| is_dpp(variant) && !is_wide(variant))),
        ("LONG_DPP", any(&|variant| is_dpp(variant) && is_wide(variant))),
        ("SDWA", any(&|variant| variant.has_flag(flag::SDWA))),
        ("CLAMP", main.has_operand(name::CLAMP) && !lacks_clamp),
        ("OMOD", main.has_operand(name::OMOD)),
        ("OP_SEL", main.has_operand(name::OP_SEL)),
        ("OP_SEL_HI", main.has_operand(name::OP_SEL_HI)),
        ("BYTE_SEL", main.has_operand(name::BYTE_SEL)),
        ("SCALE_SEL", main.has_operand(name::SCALE_SEL)),
        ("BITOP", main.has_operand(name::BITOP3)),
        ("ATTRIBUTE", main.has_operand(name::ATTR)),
        ("TWO_OFFSETS", main.has_operand(name::OFFSET1)),
        ("TO_LDS", any(&naming::is_buffer_load_to_lds)),
        (
            "IMMEDIATE",
            format.starts_with("Sop")
                && main.operands().any(|operand| matches!(operand.kind, IMMEDIATE | PC_RELATIVE)),
        ),
    ];
    Ok(Row {
        format,
        mnemonic,
        short: short.map_or(0, |variant| template(variant) as u32),
        long: if has_long { template(main) } else { 0 },
        forms: forms.iter().filter(|form| form.1).map(|form| form.0).collect(),
        shape: shapes::shape(&plain, format),
        passes: if is_matrix(main) { main.latency } else { 0 },
    })
}

fn op_flags(name: &str, main: &Variant, row: &Row) -> Vec<&'static str> {
    let is_alu = row.format.starts_with("Sop") || row.format.starts_with('V');
    let has = |property| main.has_property(property);
    // Before gfx9 every LDS access reads `m0`, which `Target::lds_needs_m0` tells.
    let ds_reads_m0 = main.has_flag(flag::GWS)
        || ["addtid", "append", "consume", "ordered"].iter().any(|word| name.contains(word));
    let flags = [
        ("READS_SCC", has("use-SCC")),
        ("WRITES_SCC", has("def-SCC")),
        ("READS_EXEC", has("use-EXEC")),
        ("WRITES_EXEC", has("def-EXEC")),
        // gfx11 took the name of an older interpolation that reads `m0`.
        (
            "READS_M0",
            if row.format == "Ds" { ds_reads_m0 } else { has("use-M0") || name == "v_interp_p2_f32" },
        ),
        ("WRITES_M0", has("def-M0")),
        ("READS_VCC", has("use-VCC")),
        ("READS_MODE", has("use-MODE")),
        ("WRITES_MODE", has("def-MODE")),
        ("LOAD", has("load") && !is_alu),
        ("STORE", has("store") && !is_alu),
        // LLVM marks plain LDS stores as atomic too.
        (
            "ATOMIC",
            has("load") && flag::ATOMIC.iter().any(|&bit| main.has_flag(bit)) || name.contains("_atomic_"),
        ),
        ("SIDE_EFFECTS", has("effects") || has("def-MODE") || is_alu && has("store")),
        ("BRANCH", main.operands().any(|operand| operand.kind == PC_RELATIVE)),
        (
            "EARLY_CLOBBER",
            has("early") && row.format != "Smem" || matches!(name, "v_mad_u64_u32" | "v_mad_i64_i32"),
        ),
        ("TRANS", main.has_flag(flag::TRANS)),
        ("F64", main.has_flag(flag::VALU) && name.contains("f64")),
        ("MATRIX", is_matrix(main)),
        ("DOT", main.has_flag(flag::DOT)),
        ("WHOLE_QUAD", main.has_flag(flag::WQM)),
    ];
    flags.iter().filter(|flag| flag.1).map(|flag| flag.0).collect()
}

fn issue_class(main: &Variant, format: &str, flags: &[&str]) -> &'static str {
    let full_rate_latency = if main.processor.starts_with("gfx1") { 6 } else { 2 };
    match format {
        _ if flags.contains(&"BRANCH") || main.pseudo.contains("PC_B64") && !main.pseudo.contains("GET") => {
            "Branch"
        }
        "Sopp" => "Control",
        "Sopk" if main.pseudo.contains("WAITCNT") => "Control",
        "Sop1" | "Sop2" | "Sopc" | "Sopk" => "Salu",
        "Smem" => "Smem",
        "Ds" | "Ldsdir" => "Lds",
        "Export" => "Export",
        _ if !format.starts_with('V') => "Vmem",
        _ if flags.contains(&"MATRIX") => "Matrix",
        _ if flags.contains(&"F64") => "Double",
        _ if flags.contains(&"TRANS") => "Trans",
        _ if main.latency > full_rate_latency
            && ["MUL", "MAD", "SAD"].iter().any(|word| main.pseudo.contains(word)) =>
        {
            "QuarterRate"
        }
        _ => "Valu",
    }
}

/// Gives each distinct value a number.
struct Pool<T>(Vec<T>);

impl<T: PartialEq> Pool<T> {
    fn index(&mut self, value: T) -> usize {
        self.0.iter().position(|known| *known == value).unwrap_or_else(|| {
            self.0.push(value);
            self.0.len() - 1
        })
    }
}

/// All mnemonics in one string, so that the tables hold no pointers.
#[derive(Default)]
struct Names<'a> {
    text: String,
    spans: BTreeMap<&'a str, usize>,
}

impl<'a> Names<'a> {
    fn span(&mut self, name: &'a str) -> usize {
        *self.spans.entry(name).or_insert_with(|| {
            self.text += name;
            (self.text.len() - name.len()) << 8 | name.len()
        })
    }
}

fn flag_constants(out: &mut String, prefix: char, ty: &str, sets: &Pool<Vec<&str>>) -> anyhow::Result<()> {
    for (index, set) in sets.0.iter().enumerate() {
        let unions: String = set.iter().map(|flag| format!(".union({ty}::{flag})")).collect();
        writeln!(out, "const {prefix}{index}: {ty} = {ty}::empty(){unions};")?;
    }
    Ok(())
}

fn render_shapes(out: &mut String, shapes: &Pool<Shape>) -> anyhow::Result<()> {
    let (mut slots, mut accepts) = (Pool(Vec::new()), Pool(Vec::new()));
    for (index, shape) in shapes.0.iter().enumerate() {
        let names = shape
            .slots
            .clone()
            .map(|slot| slot.map_or("NO".into(), |slot| format!("O{}", slots.index(slot))));
        let (dst, src) = (names[..2].join(", "), names[2..].join(", "));
        writeln!(
            out,
            "const S{index}: Shape = Shape {{ dst: [{dst}], src: [{src}], tied: {:?} }};",
            shape.tied
        )?;
    }
    let all: Vec<String> = (0..shapes.0.len()).map(|index| format!("S{index},")).collect();
    let lines: Vec<String> = all.chunks(20).map(|line| line.join(" ")).collect();
    writeln!(out, "pub static SHAPES: [Shape; {}] = [\n{}\n];", all.len(), lines.join("\n"))?;
    out.push_str("const NO: Slot = Slot::NONE;\n");
    for (index, slot) in slots.0.into_iter().enumerate() {
        let (ty, dwords, accepts) = (slot.ty, slot.dwords, accepts.index(slot.accepts));
        writeln!(
            out,
            "const O{index}: Slot = Slot {{ ty: OperandType::{ty}, dwords: {dwords}, accepts: A{accepts} }};"
        )?;
    }
    flag_constants(out, 'A', "Accepts", &accepts)
}

/// The text of `ops.rs` and of `instructions.rs`.
pub fn render(facts: &Facts) -> anyhow::Result<(String, String)> {
    let variants: Vec<&Variant> = facts.variants.iter().filter(|variant| is_wanted(variant)).collect();
    let ops = naming::group(&variants);

    // Processors with the same rows share a table, which is a bit in each row's mask.
    let mut rows_by_target: BTreeMap<(&str, &str), BTreeMap<&str, Row>> = BTreeMap::new();
    for (&name, variants) in &ops {
        let mut by_target: BTreeMap<(&str, &str), Vec<&Variant>> = BTreeMap::new();
        for variant in variants {
            by_target.entry((variant.processor, variant.wave_size)).or_default().push(variant);
        }
        for (target, variants) in by_target {
            rows_by_target.entry(target).or_default().insert(name, row(&variants)?);
        }
    }
    let mut tables = Pool(Vec::new());
    let mut table_list = String::new();
    for (processor, _) in facts.processors.iter().filter(|(name, _)| name.starts_with("gfx")) {
        let [wave32, wave64] = ["32", "64"]
            .map(|size| rows_by_target.get(&(processor, size)).map_or(0, |rows| tables.index(rows)));
        writeln!(table_list, "    [{wave32}, {wave64}], // {processor}")?;
    }
    ensure!(tables.0.len() <= 32, "{} tables do not fit in a row's mask", tables.0.len());

    let (mut constants, mut infos, mut rows) = (String::new(), String::new(), String::new());
    let (mut names, mut row_count) = (Names::default(), 0);
    let (mut shapes, mut form_sets, mut flag_sets) = (Pool(Vec::new()), Pool(Vec::new()), Pool(Vec::new()));
    let numbers: BTreeMap<&str, usize> = ops.keys().copied().zip(0..).collect();
    for (number, (&name, variants)) in ops.iter().enumerate() {
        writeln!(constants, "    pub const {}: Op = Op({number});", name.to_uppercase())?;
        let best = variants.iter().map(|variant| naming::rank(variant)).max();
        let on_best: Vec<&Variant> =
            variants.iter().copied().filter(|v| Some(naming::rank(v)) == best).collect();
        let (main, model) = (plain_variants(&on_best)[0], row(&on_best)?);
        let flags = op_flags(name, main, &model);
        let swapped = naming::swapped(name);
        writeln!(
            infos,
            "    op({:#x}, {}, Class::{}, P{}, S{}, {}, {row_count}), // {name}",
            names.span(name),
            model.format,
            issue_class(main, model.format, &flags),
            flag_sets.index(flags.clone()),
            shapes.index(model.shape),
            swapped.and_then(|name| numbers.get(name.as_str())).map_or("NONE".into(), usize::to_string),
        )?;
        let mut masks: BTreeMap<&Row, u32> = BTreeMap::new();
        for (table, row) in tables.0.iter().enumerate().filter_map(|(at, rows)| Some((at, rows.get(name)?))) {
            *masks.entry(row).or_default() |= 1 << table;
        }
        let mut masks: Vec<(&Row, u32)> = masks.into_iter().collect();
        masks.sort_by_key(|row| std::cmp::Reverse(row.1.count_ones()));
        rows += "   ";
        for (row, mask) in &masks {
            let (shape, forms) = (shapes.index(row.shape.clone()), form_sets.index(row.forms.clone()));
            let (name, Row { short, long, format, passes, .. }) = (names.span(row.mnemonic), row);
            write!(
                rows,
                " R({mask:#x}, {name:#x}, {short:#x}, {long:#x}, {shape}, F{forms}, {format}, {passes}),"
            )?;
        }
        writeln!(rows, " // {name}")?;
        row_count += masks.len();
    }

    let mut out =
        String::from("use crate::op::{Accepts, Format::*, Forms, IssueClass as Class, OpFlags, OpInfo};\n");
    out += "use crate::op::{NONE, OperandType, Shape, Slot, op};\nuse crate::table::Row as R;\n\n";
    let processors = table_list.lines().count();
    writeln!(out, "pub const TABLE_COUNT: usize = {};\n", tables.0.len())?;
    writeln!(out, "/// Each processor's table in wave32 and in wave64.")?;
    writeln!(out, "pub static TABLES: [[u8; 2]; {processors}] = [\n{table_list}];\n")?;
    writeln!(out, "/// Sorted by name.\npub static OPS: [OpInfo; {}] = [\n{infos}];\n", ops.len())?;
    writeln!(out, "pub static ROWS: [R; {row_count}] = [\n{rows}];\n")?;
    render_shapes(&mut out, &shapes)?;
    flag_constants(&mut out, 'F', "Forms", &form_sets)?;
    flag_constants(&mut out, 'P', "OpFlags", &flag_sets)?;
    let lines: Vec<_> = names.text.as_bytes().chunks(108).map(String::from_utf8_lossy).collect();
    writeln!(out, "\npub static NAMES: &str = \"\\\n{}\";", lines.join("\\\n"))?;
    Ok((format!("use crate::Op;\n\nimpl Op {{\n{constants}}}\n"), out))
}
