//! The hazards that pass with distance: a first instruction, a second one too soon after it, and a remedy.

use wavec_isa::Generation::{Gfx6, Gfx7, Gfx8, Gfx10, Gfx11};
use wavec_isa::{Feature, Op, Target};

use super::step::{Roles as R, Step};
use crate::finish::registers::Span;

/// An earlier instruction that may still start a hazard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recent {
    pub step: Step,
    /// The wait states, VALU instructions and transcendental ones since.
    pub states: u8,
    pub valus: u8,
    pub transcendentals: u8,
    pub exec_has_changed: bool,
    /// The rules that it is the first instruction of, as bits.
    pub rules: u64,
    /// The wait states and VALU instructions after which none of them applies.
    pub horizon: (u8, u8),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    /// `s_nop`. The distance is in wait states; for the other remedies, in VALU instructions.
    Nops,
    VectorNops,
    /// A move of a register to itself, where the hardware would drop a `v_nop`.
    VectorMove,
    /// A wait for all VALU results, which every vector memory instruction implies.
    WaitForResults,
}

pub struct Rule {
    pub applies: fn(Target) -> bool,
    pub first: R,
    pub second: R,
    pub remedy: Remedy,
    /// The most that `distance` gives.
    pub horizon: u8,
    /// How far apart the two must be; 0 if they have nothing to do with each other.
    pub distance: fn(&Recent, &Step, Target) -> u8,
}

const fn nops(
    applies: fn(Target) -> bool,
    first: R,
    second: R,
    horizon: u8,
    distance: fn(&Recent, &Step, Target) -> u8,
) -> Rule {
    Rule { applies, first, second, remedy: Remedy::Nops, horizon, distance }
}

const fn with(remedy: Remedy, rule: Rule) -> Rule {
    Rule { remedy, ..rule }
}

const ANY_WRITER: R = R::ANY_VALU.union(R::VMEM).union(R::DS);
const NOT_MFMA: R = R::VALU.union(R::MEMORY);
const TRAP_STATUS: u8 = 3;

#[rustfmt::skip]
pub static RULES: &[Rule] = &[
    // GCN and CDNA leave these dependencies to the program.
    nops(gfx6, R::VALU_WRITES_SCALAR, R::SMEM, 4, reads_result::<4>),
    nops(gfx6, R::SALU, R::SCALAR_BUFFER, 4, reads_result::<4>),
    nops(gcn, R::VALU_WRITES_SCALAR, R::VMEM, 5, |a, b, _| when(reads_scalar(a, b) || a.step.writes(Span::EXEC) || a.step.writes(Span::M0), 5)),
    nops(gcn, R::VALU_WRITES_SCALAR, R::DIV_FMAS, 4, |a, _, _| when(a.step.writes(Span::VCC), 4)),
    nops(gcn, R::VALU_WRITES_SCALAR, R::READ_LANE.union(R::WRITE_LANE), 4, |a, b, _| when(a.step.writes(b.src[1]), 4)),
    nops(gcn, R::VALU_WRITES_EXEC, R::DPP, 5, always::<5>),
    nops(|t| gcn(t) && t.has(Feature::Dpp), ANY_WRITER, R::DPP, 2, reads_vector_result::<2>),
    nops(gcn, R::SETREG, R::GETREG, 2, |a, b, _| when(a.step.detail == b.detail, 2)),
    nops(gcn, R::SETREG, R::SETREG, 2, |a, b, t| when(a.step.detail == b.detail, if t.generation() < Gfx8 { 1 } else { 2 })),
    nops(gcn, R::SETREG, R::RETURN_FROM_TRAP, 1, |a, _, _| when(a.step.detail == TRAP_STATUS, 1)),
    nops(gcn, R::SALU_WRITES_M0, R::EARLY_M0_READ, 1, always::<1>),
    nops(|t| gcn(t) && t.generation() >= Gfx7, R::WIDE_STORE, R::ANY_VALU, 2, |a, b, t| when(b.writes(a.step.src[2]), 1 + u8::from(gfx940(t)))),

    // gfx940 forwards fewer results.
    nops(gfx940, R::TRANS, R::ANY_VALU, 1, |a, b, _| when(!b.is(R::TRANS) && reads(a, b), 1)),
    nops(gfx940, R::PARTIAL_WRITE, R::ANY_VALU, 1, |a, b, _| when(reads(a, b) || overwrites(a, b), 1)),
    nops(gfx940, R::VALU_WRITES_SCALAR, R::ANY_VALU, 2, |a, b, _| when(reads_scalar(a, b), 2)),
    nops(gfx940, R::VALU_WRITES_EXEC, R::READ_LANE.union(R::WRITE_LANE), 4, always::<4>),
    nops(gfx940, R::VALU, R::READ_LANE, 1, reads_vector_result::<1>),
    nops(gfx950, R::VALU, R::PERMLANE, 2, reads_vector_result::<2>),
    nops(gfx950, R::VALU_WRITES_EXEC, R::PERMLANE, 4, always::<4>),

    // The matrix core.
    nops(mfma, R::VALU_WRITES_EXEC, R::MFMA, 4, always::<4>),
    nops(mfma, R::VALU, R::MFMA, 3, |a, b, t| when(reads(a, b), 2 + u8::from(a.step.is(R::DOT) || gfx908(t) && a.step.is(R::AGPR_WRITE)))),
    nops(mfma, R::MFMA, R::MFMA, 20, mfma_to_mfma),
    nops(mfma, R::MFMA, NOT_MFMA, 20, mfma_to_other),
    nops(mfma, R::MFMA, R::BOUNDARY, 20, |a, _, _| (a.step.detail + 4).max(when(a.step.is(R::DOUBLE_MFMA), 18))),
    nops(gfx90a, R::DOUBLE_MFMA, R::FMA_F64, 2, always::<2>),
    nops(gfx90a, R::DOT, NOT_MFMA, 3, dot_to_other),
    // Just after an `f64` MFMA, gfx90a itself fails to hold a memory instruction back for its sources.
    nops(|t| gfx90a(t) && !gfx940(t), R::DOUBLE_MFMA, R::MEMORY, 1, always::<1>),
    nops(gfx908, R::VALU_WRITES_EXEC, R::AGPR_WRITE, 4, always::<4>),
    nops(gfx908, R::VALU, R::AGPR_WRITE, 2, reads_result::<2>),
    nops(gfx908, R::AGPR_WRITE, R::AGPR_READ.union(R::AGPR_WRITE), 3, |a, b, _| when(reads(a, b) || overwrites(a, b), 3)),
    nops(gfx908, R::AGPR_READ, R::MEMORY, 2, reads_result::<2>),
    nops(gfx908, R::AGPR_READ.union(R::AGPR_WRITE), R::MEMORY, 1, always::<1>),

    // RDNA.
    nops(|t| t.generation() == Gfx10, R::FLOAT_ATOMIC, R::DENORM_MODE, 3, always::<3>),
    with(Remedy::VectorMove, nops(|t| t.has(Feature::VcmpxPermlaneHazard), R::VALU_WRITES_EXEC, R::PERMLANE, 1, always::<1>)),
    with(Remedy::WaitForResults, nops(|t| t.has(Feature::ValuTransUseHazard), R::TRANS, R::ANY_VALU, 6, |a, b, _| {
        when(a.transcendentals < 2 && reads_vector(a, b), 6)
    })),
    with(Remedy::WaitForResults, nops(|t| t.generation() == Gfx11 && t.wave_size() == 64, R::ANY_VALU, R::ANY_VALU, 9, partial_forwarding)),
    with(Remedy::VectorNops, nops(|t| t.generation() >= Gfx11, R::WMMA, R::WMMA, 9, wmma_to_wmma)),
    with(Remedy::VectorNops, nops(gfx1250, R::WMMA, R::VALU, 8, wmma_to_valu)),
    with(Remedy::VectorNops, nops(gfx1250, R::TRANS, R::ANY_VALU, 1, |a, b, _| {
        when(!b.is(R::TRANS) && (reads(a, b) || b.dst[0].overlaps_any(&a.step.src)), 1)
    })),
];

fn gfx6(target: Target) -> bool {
    target.generation() == Gfx6
}

fn gcn(target: Target) -> bool {
    !target.has(Feature::NoDataDepHazard)
}

fn mfma(target: Target) -> bool {
    target.has(Feature::MaiInsts)
}

fn gfx908(target: Target) -> bool {
    mfma(target) && !gfx90a(target)
}

fn gfx90a(target: Target) -> bool {
    target.has(Feature::Gfx90aInsts)
}

fn gfx940(target: Target) -> bool {
    target.has(Feature::Gfx940Insts)
}

fn gfx950(target: Target) -> bool {
    target.has(Feature::Gfx950Insts)
}

fn gfx1250(target: Target) -> bool {
    target.has(Feature::Gfx1250Insts)
}

fn when(condition: bool, distance: u8) -> u8 {
    if condition { distance } else { 0 }
}

fn reads(first: &Recent, second: &Step) -> bool {
    second.src.iter().any(|&span| first.step.writes(span))
}

fn reads_scalar(first: &Recent, second: &Step) -> bool {
    second.src.iter().any(|&span| span.is_scalar() && first.step.writes(span))
}

fn reads_vector(first: &Recent, second: &Step) -> bool {
    second.src.iter().any(|&span| span.is_vector() && span.overlaps_any(&first.step.dst))
}

fn overwrites(first: &Recent, second: &Step) -> bool {
    first.step.dst[0].overlaps_any(&second.dst)
}

fn always<const N: u8>(_: &Recent, _: &Step, _: Target) -> u8 {
    N
}

fn reads_result<const N: u8>(first: &Recent, second: &Step, _: Target) -> u8 {
    when(reads(first, second), N)
}

fn reads_vector_result<const N: u8>(first: &Recent, second: &Step, _: Target) -> u8 {
    when(reads_vector(first, second), N)
}

/// A dot product forwards its result only to the accumulator of another one like it.
fn dot_to_other(first: &Recent, second: &Step, _: Target) -> u8 {
    let is_chain = first.step.op == second.op && !first.step.dst[0].overlaps_any(&second.src[..2]);
    when(!is_chain && (reads(first, second) || overwrites(first, second)), 3)
}

/// In wave64 a source that was written before `exec` changed must not meet one written after.
fn partial_forwarding(first: &Recent, second: &Step, _: Target) -> u8 {
    let has_other_source = second.src.iter().any(|&span| span.is_vector() && span != first.step.dst[0]);
    when(first.exec_has_changed && reads_vector(first, second) && has_other_source, 9)
}

/// The wait states until an MFMA's result is in its registers.
fn mfma_latency(first: &Step, target: Target) -> u8 {
    let passes = first.detail;
    match () {
        _ if first.op == Op::V_MFMA_F64_4X4X4_4B_F64 => 6,
        _ if first.is(R::DOUBLE_MFMA) => {
            if gfx950(target) {
                19
            } else {
                11
            }
        }
        _ if gfx908(target) || !first.is(R::XDL) => passes + 2,
        _ => passes + 3 + u8::from(gfx950(target) && passes > 2),
    }
}

fn accumulator(step: &Step) -> usize {
    if step.is(R::SPARSE) { 3 } else { 2 }
}

fn mfma_to_mfma(first: &Recent, second: &Step, target: Target) -> u8 {
    let (first, slot) = (&first.step, accumulator(second));
    let (result, passes) = (first.dst[0], first.detail);
    if result.overlaps_any(&second.src[..slot]) {
        return if gfx908(target) { 4 } else { mfma_latency(first, target) };
    }
    let is_small_double = first.op == Op::V_MFMA_F64_4X4X4_4B_F64;
    match () {
        _ if !result.overlaps(second.src[slot]) => 0,
        _ if result == second.src[slot] => {
            when(is_small_double && second.op == first.op, 4).max(when(gfx940(target) && passes == 2, 2))
        }
        _ if gfx908(target) => 2,
        _ if is_small_double => 4,
        _ if first.is(R::DOUBLE_MFMA) => mfma_latency(first, target) - 2,
        _ if gfx940(target) => passes + when(first.is(R::XDL), 1 + u8::from(gfx950(target))),
        _ => passes + u8::from(second.is(R::DOUBLE_MFMA)),
    }
}

fn mfma_to_other(recent: &Recent, second: &Step, target: Target) -> u8 {
    let first = &recent.step;
    let is_double = first.is(R::DOUBLE_MFMA);
    let read = match first.op {
        _ if !reads(recent, second) => 0,
        Op::V_MFMA_F64_4X4X4_4B_F64 if second.is(R::MEMORY) => 9,
        _ if is_double && second.is(R::MEMORY) => 18,
        _ => mfma_latency(first, target),
    };
    let overwrite = when(
        overwrites(recent, second),
        mfma_latency(first, target).min(if is_double { 11 } else { u8::MAX }),
    );
    // The accumulator is read pass by pass.
    let clobber = when(first.is(R::XDL) && second.writes(first.src[accumulator(first)]), first.detail - 1);
    read.max(overwrite).max(clobber)
}

/// The VALU instructions that gfx1250 can run beside a WMMA.
fn wmma_shadow(first: &Step) -> u8 {
    (first.detail.clamp(8, 16) / 2) >> u8::from(first.is(R::SPARSE))
}

fn wmma_to_wmma(first: &Recent, second: &Step, target: Target) -> u8 {
    let is_input = first.step.dst[0].overlaps_any(&second.src[..accumulator(second)]);
    when(is_input, 1 + when(gfx1250(target), wmma_shadow(&first.step)))
}

fn wmma_to_valu(first: &Recent, second: &Step, _: Target) -> u8 {
    let clobbers_input = first.step.src[..accumulator(&first.step)].iter().any(|&span| second.writes(span));
    when(reads(first, second) || overwrites(first, second) || clobbers_input, wmma_shadow(&first.step))
}
