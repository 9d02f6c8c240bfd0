//! Random instructions of every operation must survive encoding and decoding, and LLVM must assemble
//! their text to the same bytes.

use std::io::Write;
use std::process::{Command, Stdio};
use wavec_isa::{
    Accepts, Feature, Format, Forms, Generation, Inst, ModFlags, Op, OpFlags, Operand, OperandType, Reg,
    Slot, Target, Variant, decode, encode, encode_all, image, parse, print_dual,
};

const PROCESSORS: [&str; 15] = [
    "gfx600", "gfx701", "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010",
    "gfx1030", "gfx1100", "gfx1151", "gfx1201", "gfx1250",
];

fn targets() -> impl Iterator<Item = Target> {
    let wave64 = ["gfx1100", "gfx1201"].map(|name| Target::new(name).unwrap().with_wave_size(64));
    PROCESSORS.into_iter().map(|name| Target::new(name).unwrap()).chain(wave64)
}

fn random_operand(rng: &mut fastrand::Rng, target: Target, slot: Slot) -> Operand {
    let dwords = slot.dwords_on(target);
    let kinds = [
        Accepts::VGPR,
        Accepts::VGPR,
        Accepts::SGPR,
        Accepts::AGPR,
        Accepts::INLINE,
        Accepts::LITERAL,
        Accepts::ABSENT,
    ];
    let kinds: Vec<Accepts> = kinds.into_iter().filter(|&kind| slot.accepts.contains(kind)).collect();
    let kind = *rng.choice(&kinds).unwrap();
    let (one, literal) = match slot.ty {
        OperandType::F16 | OperandType::PackedF16 => (0x3c00, 0x1234),
        OperandType::F32 => (0x3f80_0000, 0x1234_5678),
        OperandType::F64 => (0x3ff0 << 48, 0x4024 << 48),
        OperandType::B16 => (0xfffe, 0x1234),
        _ => (1, 0x1234),
    };
    match kind {
        Accepts::SGPR if slot.ty == OperandType::LaneMask && rng.bool() => Operand::Reg(Reg::VCC, dwords),
        Accepts::SGPR => Operand::Reg(Reg::sgpr(4 * rng.u16(..16)), dwords),
        Accepts::VGPR => Operand::Reg(Reg::vgpr(32 * rng.u16(..7) + 2 * u16::from(dwords == 1)), dwords),
        Accepts::AGPR => Operand::Reg(Reg::agpr(32 * rng.u16(..7)), dwords),
        Accepts::INLINE => Operand::Const(if rng.bool() { one } else { 7 }),
        Accepts::LITERAL => Operand::Const(literal),
        _ => Operand::None,
    }
}

fn resize(operand: &mut Operand, dwords: u8) {
    if let Operand::Reg(_, old) = operand {
        *old = dwords;
    }
}

fn add_valu_modifiers(rng: &mut fastrand::Rng, target: Target, inst: &mut Inst) {
    let (shape, forms) = (target.shape(inst.op), target.forms(inst.op));
    let named = |index: usize| shape.src[index].is_used() && shape.tied != Some(index as u8);
    let sources = (0..3).filter(|&index| named(index)).fold(0, |bits, index| bits | 1 << index);
    let is_float = !matches!(shape.src[0].ty, OperandType::B16 | OperandType::B32);
    let is_narrow = shape.src.iter().chain(&shape.dst).all(|slot| slot.dwords <= 1);
    let mods = &mut inst.mods;
    match rng.u8(..10) {
        _ if inst.op.has(OpFlags::MATRIX) => {}
        0 => mods.neg = 1,
        1 => mods.abs = 1,
        2 => mods.flags |= ModFlags::CLAMP,
        3 => mods.omod = 1,
        4 if forms.contains(Forms::OP_SEL_HI) => {
            (mods.op_sel, mods.op_sel_hi_flip) = (rng.u8(..) & sources, 1)
        }
        4 if shape.dst[0].accepts.contains(Accepts::HALF) => mods.op_sel = 8,
        4 if shape.src[0].ty == OperandType::F16 || forms.contains(Forms::BYTE_SEL) && sources == 1 => {
            mods.op_sel = 1
        }
        5 if is_narrow => {
            let control = *rng.choice(&[0x1b, 0x111, 0x141, 0x142, 0x153]).unwrap();
            mods.variant =
                Variant::Dpp { control, row_mask: 5, bank_mask: 15, bound_ctrl: true, fetch_inactive: false };
        }
        6 if is_narrow => mods.variant = Variant::Dpp8 { lanes: 0o1234567, fetch_inactive: rng.bool() },
        7 if !inst.op.name().contains("8") => {
            let (src_sel, sext) =
                ([5, if named(1) { 2 } else { 0 }], u8::from(!is_float && inst.op != Op::V_CNDMASK_B32));
            mods.variant = Variant::Sdwa { dst_sel: 6, dst_unused: 0, src_sel, sext };
        }
        _ => {}
    }
    if forms.contains(Forms::BITOP) {
        mods.variant = Variant::Bitop(rng.u8(..));
    }
}

fn add_memory_modifiers(rng: &mut fastrand::Rng, target: Target, inst: &mut Inst) {
    let (format, shape) = (inst.op.format(), target.shape(inst.op));
    let has_address = shape.src[..2].iter().any(|slot| slot.is_used());
    inst.mods.imm =
        if has_address && !matches!(format, Format::Image | Format::Tensor) { 4 * rng.i32(-1..3) } else { 0 };
    if format == Format::Smem {
        inst.mods.imm = if shape.src[1].is_used() { inst.mods.imm.abs() } else { 0 };
    } else if has_address && format != Format::Ds {
        // LLVM drops `scc` from the float atomics of gfx90a.
        let is_float = inst.op.name().contains("_f");
        inst.mods.cache = *rng.choice(&[0, 2, if is_float { 0 } else { 16 }]).unwrap();
    }
    match format {
        Format::Buffer | Format::TypedBuffer if has_address => {
            inst.mods.flags = *rng.choice(&[ModFlags::empty(), ModFlags::OFFEN, ModFlags::IDXEN]).unwrap();
            resize(&mut inst.src[0], 1);
            if format == Format::TypedBuffer {
                inst.mods.variant = Variant::TypedBuffer { format: 22 };
            }
        }
        Format::Flat | Format::Global if inst.src[1] != Operand::None => resize(&mut inst.src[0], 1),
        Format::Image => {
            let is_pair = inst.op.name().contains("cmpswap");
            let dim = if inst.op == Op::IMAGE_MSAA_LOAD { 6 } else { 1 };
            inst.mods.variant = Variant::Image {
                dmask: if is_pair { 3 } else { 1 },
                dim: if target.generation() < Generation::Gfx10 { 0 } else { dim },
                unorm: false,
                a16: false,
                d16: false,
                lwe: false,
                r128: false,
            };
            let Variant::Image { dim, .. } = inst.mods.variant else { unreachable!() };
            resize(&mut inst.src[0], image::address_dwords(target, inst.op, dim, false));
            let dwords = image::data_dwords(target, inst.op, &inst.mods);
            [&mut inst.dst[0], &mut inst.src[2]].into_iter().for_each(|data| resize(data, dwords));
        }
        _ => {}
    }
}

fn random_instruction(rng: &mut fastrand::Rng, target: Target, op: Op) -> Inst {
    let (shape, format, forms) = (target.shape(op), target.format(op), target.forms(op));
    let mut operand = |slot| random_operand(rng, target, slot);
    let mut inst =
        Inst { dst: shape.dst.map(&mut operand), src: shape.src.map(&mut operand), ..Inst::with_imm(op, 0) };
    match format {
        _ if format.is_salu() => inst.mods.imm = forms.contains(Forms::IMMEDIATE).into(),
        Format::Export => {
            let enable =
                (0..4).fold(0, |bits, index| bits | u8::from(inst.src[index] != Operand::None) << index);
            inst.mods.variant = Variant::Export {
                target: 12,
                enable,
                done: true,
                compressed: false,
                valid_mask: false,
                row: false,
            };
        }
        _ if matches!(format, Format::Vintrp | Format::Vinterp | Format::Ldsdir)
            || forms.contains(Forms::ATTRIBUTE) =>
        {
            let attribute = if format == Format::Vinterp || op == Op::LDS_DIRECT_LOAD { 0 } else { 3 };
            inst.mods.variant = Variant::Interp { attribute, channel: attribute, high: false, wait: 0 };
        }
        _ if format.is_valu() => add_valu_modifiers(rng, target, &mut inst),
        _ => add_memory_modifiers(rng, target, &mut inst),
    }
    if format == Format::Sopk && op.name().starts_with("s_waitcnt") {
        inst.src[0] = Operand::Reg(Reg::NULL, 1);
    } else if format == Format::Sop1 && op.name().contains("barrier") && inst.src[0] != Operand::Const(1) {
        inst.src[0] = Operand::Reg(Reg::M0, 1);
    }
    if let Some(tied) = shape.tied.filter(|_| inst.dst[0] != Operand::None) {
        inst.src[usize::from(tied)] = inst.dst[0];
    }
    if shape.dst[1].accepts.contains(Accepts::VGPR) {
        inst.dst[1] = inst.src[0];
    }
    if op.has(OpFlags::MATRIX) && target.has(Feature::MaiInsts) {
        inst.mods.variant = Variant::Matrix { cbsz: 0, abid: 0, blgp: 0 };
    }
    inst
}

/// Up to `count` encodable instructions of each operation, and at least one.
fn samples(target: Target, count: usize) -> Vec<(Inst, Vec<u8>)> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut samples = Vec::new();
    for op in Op::all().filter(|&op| target.supports(op) && !op.name().starts_with("image_bvh")) {
        let (before, mut error) = (samples.len(), None);
        let attempts = (0..400).filter_map(|_| {
            let (inst, mut bytes) = (random_instruction(&mut rng, target, op), Vec::new());
            encode(target, &inst, &mut bytes)
                .map_err(|problem| error = Some(problem))
                .ok()
                .map(|()| (inst, bytes))
        });
        samples.extend(attempts.take(count));
        assert!(samples.len() > before, "{target:?}: {error:?}");
    }
    let has = |suffix| samples.iter().any(|(inst, _)| inst.display(target).to_string().contains(suffix));
    assert_eq!((has("_dpp"), has("_sdwa")), (target.has(Feature::Dpp), target.has(Feature::Sdwa)));
    samples
}

#[test]
fn every_operation_survives_decoding_and_parsing() {
    for target in targets() {
        for (inst, bytes) in samples(target, 1) {
            let (text, mut again) = (inst.display(target).to_string(), Vec::new());
            let decoded =
                decode(target, &bytes).map(|found| (found.inst.display(target).to_string(), found.size));
            assert_eq!(decoded, Ok((text.clone(), bytes.len())), "{target:?}");
            let parsed = parse(target, &text).map(|parsed| encode(target, &parsed.inst, &mut again));
            assert_eq!(again, bytes, "{target:?}: {text} became {parsed:?}");
        }
    }
}

#[test]
fn pairs_have_the_bytes_that_llvm_gives_them() {
    let cases: [(&str, &str, &[u32]); 6] = [
        (
            "gfx950",
            "v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], v[0:7], v[8:11], a[0:3], v16, v12 op_sel:[1,0,0] op_sel_hi:[0,1,0] cbsz:1 blgp:4",
            &[0xd3ac_0800, 0x1002_1910, 0xd3ad_8900, 0x8402_1100],
        ),
        (
            "gfx1250",
            "v_wmma_scale_f32_16x16x128_f8f6f4 v[24:31], v[0:15], v[16:23], v[24:31], v32, s0 matrix_a_fmt:MATRIX_FMT_BF8 \
             matrix_b_fmt:MATRIX_FMT_FP4 matrix_a_scale:MATRIX_SCALE_ROW1 matrix_b_scale_fmt:MATRIX_SCALE_FMT_E4M3 matrix_a_reuse neg_lo:[0,0,1]",
            &[0xcc35_2a00, 0x0400_0120, 0xcc33_4818, 0x8462_2100],
        ),
        (
            "gfx1250",
            "v_wmma_scale16_f32_16x16x128_f8f6f4 v[24:31], v[0:15], v[0:15], v[24:31], v[32:33], v[34:35] \
             matrix_b_scale:MATRIX_SCALE_ROW1 matrix_a_scale_fmt:MATRIX_SCALE_FMT_E5M3 matrix_b_reuse neg_hi:[0,0,1]",
            &[0xcc3a_4000, 0x2c02_4520, 0xcc33_0418, 0x0462_0100],
        ),
        (
            "gfx1100",
            "v_dual_mov_b32 v1, 0 :: v_dual_and_b32 v0, 0x3ff, v0",
            &[0xca24_0080, 0x0100_00ff, 0x3ff],
        ),
        ("gfx1250", "v_dual_cndmask_b32 v0, v1, v2 :: v_dual_mov_b32 v5, v6", &[0xca50_0501, 0x0004_0106]),
        (
            "gfx1250",
            "v_dual_fma_f32 v0, -v1, v2, v3 :: v_dual_bitop2_b32 v5, v6, v7 bitop3:0x40",
            &[0xcf4d_2101, 0x0302_0306, 0x0540_0700],
        ),
    ];
    for (name, text, dwords) in cases {
        let (target, mut bytes, mut printed) = (Target::new(name).unwrap(), Vec::new(), String::new());
        let parsed = parse(target, text).unwrap();
        encode_all(target, &[parsed.inst, parsed.partner.unwrap()], &mut bytes).unwrap();
        assert_eq!(bytes, dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect::<Vec<u8>>());
        let decoded = decode(target, &bytes).unwrap();
        print_dual(target, &decoded.inst, &decoded.partner.unwrap(), None, &mut printed);
        assert_eq!(printed, text);
    }
}

#[test]
fn other_spellings_mean_what_they_mean_to_llvm() {
    let target = Target::new("gfx90a").unwrap();
    for (text, usual) in [
        ("s_waitcnt vmcnt(0) & lgkmcnt(1)", "s_waitcnt vmcnt(0) lgkmcnt(1)"),
        ("v_pk_fma_f16 v0, v1, v2, v3 op_sel_hi:[0,1]", "v_pk_fma_f16 v0, v1, v2, v3 op_sel_hi:[0,1,0]"),
        ("v_mov_b32 v0, -.5", "v_mov_b32 v0, -0.5"),
    ] {
        assert_eq!(parse(target, text).unwrap(), parse(target, usual).unwrap());
    }
}

#[test]
fn no_part_of_a_line_is_dropped_or_read_as_another() {
    for text in [
        "v_add_f32 v0, | v1 |, v2",
        "v_pk_add_f16 v0, -v1, v2",
        "v_pk_add_f16 v0, |v1|, v2",
        "v_mov_b32 v0, 08",
        "v_mov_b32_dpp v0, v1",
        "ds_read2_b32 v[0:1], v2 offset:3",
        "global_load_dword v0, v[0:1], off offset0:4",
        "s_load_dword s0, s[0:1], 4 offset:8",
    ] {
        assert!(parse(Target::new("gfx90a").unwrap(), text).is_err(), "{text}");
    }
}

#[test]
fn damaged_input_is_refused_or_survives_another_round() {
    let mut rng = fastrand::Rng::with_seed(2);
    let junk = [
        "-",
        "|",
        "[",
        ")",
        ":",
        "99999999999",
        "-1",
        "v255",
        " a[0:31]",
        " off",
        "é",
        "::",
        " op_sel:[1,1,1,1,1,1,1,1]",
        ".h",
        " lds",
    ];
    for target in targets().step_by(7) {
        for (inst, mut bytes) in samples(target, 1) {
            let mut text = inst.display(target).to_string();
            text.insert_str(rng.usize(..=text.len()), rng.choice(junk).unwrap());
            for _ in 0..3 {
                *rng.choice(&mut bytes).unwrap() ^= 1 << rng.u8(..8);
            }
            let decoded =
                decode(target, &bytes).ok().filter(|found| found.partner.is_none()).map(|found| found.inst);
            for inst in [decoded, parse(target, &text).ok().map(|parsed| parsed.inst)].into_iter().flatten() {
                let (text, mut bytes) = (inst.display(target).to_string(), Vec::new());
                if encode(target, &inst, &mut bytes).is_ok() {
                    assert_eq!(
                        decode(target, &bytes).map(|found| found.size),
                        Ok(bytes.len()),
                        "{target:?}: {text}"
                    );
                }
            }
        }
    }
}

/// The bytes of each line, or the assembler's complaint about it.
fn assemble(target: Target, lines: &[String]) -> Vec<Result<Vec<u8>, String>> {
    let mut child = Command::new("llvm-mc-22")
        .args(["-triple=amdgcn", "-show-encoding", "-mcpu", target.name()])
        .arg(format!("-mattr=+wavefrontsize{}", target.wave_size()))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(lines.join("\n").as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let (listing, errors) =
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    let errors: std::collections::HashMap<usize, &str> = errors
        .lines()
        .filter_map(|line| {
            Some((
                line.strip_prefix("<stdin>:")?.split(':').next()?.parse().ok()?,
                line.split_once("error: ")?.1,
            ))
        })
        .collect();
    let mut encodings = listing.lines().filter_map(|line| line.split_once("encoding: [")).map(|(_, list)| {
        list.trim_end_matches(']')
            .split(',')
            .map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap_or(0))
            .collect()
    });
    (1..=lines.len())
        .map(|line| {
            errors.get(&line).map_or_else(|| Ok(encodings.next().unwrap()), |error| Err(error.to_string()))
        })
        .collect()
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_assembles_our_text_to_our_bytes() {
    let mut faults = Vec::new();
    for target in targets() {
        let samples = samples(target, 8);
        let lines: Vec<String> = samples.iter().map(|(inst, _)| inst.display(target).to_string()).collect();
        for ((line, (_, ours)), theirs) in lines.iter().zip(&samples).zip(assemble(target, &lines)) {
            match theirs {
                Ok(theirs) if theirs == *ours => {}
                Ok(theirs) => {
                    faults.push(format!("{target:?}: {line} # differs # {ours:02x?} {theirs:02x?}"))
                }
                Err(error) => faults.push(format!("{target:?}: {line} # {error}")),
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
