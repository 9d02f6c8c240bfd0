//! Vector ALU instructions: source modifiers, DPP and SDWA around a formula.

use wavec_isa::{Feature, Generation, Inst, ModFlags, Mods, Operand, Reg, Target, Variant};

use super::wave::Wave;
use crate::Fault;
use crate::hardware::alu::{Alu, Bits, Context, Denormals, Shape, Type};
use crate::hardware::float::{Float, Rounding};
use crate::hardware::lanes::{dpp_source, dpp_writes, dpp8_source, lanes_of};

type Column = [Bits; 64];

/// Where one evaluation of the formula finds a source within its operand, and how it alters it.
#[derive(Clone, Copy, Debug, Default)]
struct Selection {
    shift: u8,
    /// The field that SDWA extends to a dword.
    field: Option<Type>,
    clear: u64,
    flip: u64,
}

/// What a result narrower than its register does with the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rest {
    Zeroed,
    SignExtended,
    Kept,
}

#[derive(Clone, Debug)]
pub struct VectorOp {
    alu: Alu,
    /// For the low result, then for the high one if there are two.
    selections: [[Selection; 3]; 2],
    halves: usize,
    /// The bits of the register that the result takes.
    result_shift: u8,
    result_bits: u8,
    rest: Rest,
    pub writes_exec: bool,
    pub reads_vcc: bool,
}

/// The results of an instruction, which a `v_dual` pair holds back until both halves have read.
pub struct Results {
    lanes: u64,
    values: Column,
    carries: Bits,
}

pub fn uses_fnuz(target: Target) -> bool {
    target.generation() == Generation::Gfx9 && !target.has(Feature::Gfx950Insts)
}

impl VectorOp {
    pub fn parse(inst: &Inst, name: &str, target: Target) -> Option<VectorOp> {
        let mods = &inst.mods;
        let mut alu = formula(name, mods, target)?;
        let mut selections =
            [0, 1].map(|half| std::array::from_fn(|index| select(&alu, name, mods, half, index)));
        if alu.src[0].bits() == 8 && matches!(alu.src[0], Type::Float(_)) {
            // The byte to widen is named by SDWA or by `op_sel`, whose bits are swapped.
            let unpacks = alu.shape == Shape::Pair;
            let byte =
                if unpacks { 2 * (mods.op_sel & 1) } else { (mods.op_sel & 1) << 1 | mods.op_sel >> 1 & 1 };
            selections[0][0].shift += 8 * byte;
            selections[1][0] =
                Selection { shift: selections[0][0].shift + 8, field: None, ..selections[0][0] };
            selections[0][0].field = None;
            alu.shape = if unpacks { Shape::Packed } else { Shape::Plain };
        }
        let width = alu.dst.bits() * if alu.shape == Shape::Plain { 1 } else { 2 };
        let high = name.contains("mixhi") || mods.op_sel & 8 != 0;
        let (result_shift, result_bits, rest) = match mods.variant {
            Variant::Sdwa { dst_sel, dst_unused, .. } if width > 1 && width <= 32 => {
                let (shift, bits) = sdwa_field(dst_sel);
                (shift, bits, [Rest::Zeroed, Rest::SignExtended, Rest::Kept][usize::from(dst_unused.min(2))])
            }
            _ if width == 16 && high => (16, 16, Rest::Kept),
            _ if width == 16 && keeps_high_half(name, target) => (0, 16, Rest::Kept),
            _ => (0, width, Rest::Zeroed),
        };
        Some(VectorOp {
            alu,
            selections,
            halves: if alu.shape == Shape::Packed { 2 } else { 1 },
            result_shift,
            result_bits,
            rest,
            writes_exec: name.starts_with("v_cmpx") || name.starts_with("v_cmpsx"),
            reads_vcc: name.starts_with("v_div_fmas"),
        })
    }

    pub fn compute(&self, inst: &Inst, wave: &Wave) -> Result<Results, Fault> {
        let is_scalar =
            self.result_bits > 1 && matches!(inst.dst[0], Operand::Reg(first, _) if first.is_scalar());
        let mut lanes = if is_scalar { 1 } else { wave.exec()? };
        if self.alu.dst == Type::Float(Float::F64) && wave.mode.rounding(Float::F64) != Rounding::NearestEven
        {
            return Err(Fault::unsupported("f64 arithmetic that does not round to nearest"));
        }
        let mut columns = [[Bits::default(); 64]; 3];
        for (index, column) in columns.iter_mut().enumerate() {
            gather(wave, inst.src[index], self.alu.src[index].bits() == 1, column);
        }
        if matches!(inst.mods.variant, Variant::Dpp { .. } | Variant::Dpp8 { .. }) {
            lanes = shuffle(&mut columns[0], inst.mods.variant, lanes, wave.size)?;
        }
        let mut context = Context {
            mode: wave.mode,
            clamp: inst.mods.flags.contains(ModFlags::CLAMP),
            omod: inst.mods.omod,
            table: if let Variant::Bitop(table) = inst.mods.variant { table } else { 0 },
            lane: 0,
        };
        let vcc = if self.reads_vcc { wave.lane_mask(Reg::VCC) } else { Bits::default() };
        let mut results = Results { lanes, values: [Bits::default(); 64], carries: Bits::default() };
        for (half, selections) in self.selections[..self.halves].iter().enumerate() {
            let shift = half * usize::from(self.alu.dst.bits());
            for lane in lanes_of(lanes) {
                context.lane = lane as u8;
                let mut sources = [0, 1, 2].map(|index| selections[index].apply(columns[index][lane]));
                if self.reads_vcc {
                    context.table = (vcc.value >> lane & 1) as u8;
                    sources[0].undefined |= vcc.undefined >> lane & 1;
                }
                let (value, carry) = self.alu.apply(sources, &context);
                results.values[lane] = results.values[lane].join(value.map(|bits| bits << shift));
                results.carries = results.carries.join(carry.map(|bit| bit << lane));
            }
        }
        Ok(results)
    }

    pub fn commit(&self, inst: &Inst, results: &Results, wave: &mut Wave) {
        if self.result_bits == 1 {
            let bit = |lane: usize| results.values[lane].map(|bit| bit << lane);
            let mask = lanes_of(results.lanes).map(bit).fold(Bits::default(), Bits::join);
            wave.write(inst.dst[0], 0, mask);
            if self.writes_exec {
                wave.set_lane_mask(Reg::EXEC, mask);
            }
            return;
        }
        let field = u64::MAX >> (64 - self.result_bits);
        for lane in lanes_of(results.lanes) {
            let value = results.values[lane].map(|bits| bits & field);
            let placed = match self.rest {
                Rest::SignExtended => value.map(|bits| Type::Signed(self.result_bits).extend(bits) as u64),
                _ => value,
            }
            .map(|bits| bits << self.result_shift);
            let kept = match self.rest {
                Rest::Kept => wave.read(inst.dst[0], lane).map(|old| old & !(field << self.result_shift)),
                _ => Bits::default(),
            };
            wave.write(inst.dst[0], lane, placed.join(kept));
        }
        wave.write(inst.dst[1], 0, results.carries);
    }
}

/// The formula, with the types that the instruction's modifiers choose.
fn formula(name: &str, mods: &Mods, target: Target) -> Option<Alu> {
    if let Some((operation, format)) = name.split_once("_mix") {
        let half = Type::Float(if format.ends_with("bf16") { Float::BF16 } else { Float::F16 });
        let mut alu = Alu::parse(&format!("{operation}_f32"), false)?;
        alu.src = [0, 1, 2].map(|index| if mods.op_sel_hi_flip >> index & 1 != 0 { half } else { alu.dst });
        alu.dst = if format.starts_with('_') { alu.dst } else { half };
        return Some(alu);
    }
    let mut alu = Alu::parse(if name == "v_pk_mov_b32" { "v_pk_or_b32" } else { name }, uses_fnuz(target))?;
    if name.contains("_iu") {
        for index in (0..2).filter(|index| mods.neg >> index & 1 == 0) {
            alu.src[index] = Type::Unsigned(32);
        }
    }
    if target.generation() < Generation::Gfx9
        && ["v_min", "v_max", "v_med3"].iter().any(|stem| name.starts_with(stem))
    {
        alu.denormals = Denormals::Kept;
    }
    Some(alu)
}

fn select(alu: &Alu, name: &str, mods: &Mods, half: usize, index: usize) -> Selection {
    let bit = |mask: u8| u64::from(mask >> index & 1);
    let ty = alu.src[index];
    let sign = 1 << (ty.bits() - 1);
    if alu.shape == Shape::Packed {
        let high = if half == 0 { bit(mods.op_sel) } else { bit(!mods.op_sel_hi_flip) };
        if name == "v_pk_mov_b32" {
            // Source 0 makes the low result and source 1 the high one.
            return Selection {
                shift: 32 * bit(mods.op_sel) as u8,
                clear: if index == half { 0 } else { u64::MAX },
                ..Selection::default()
            };
        }
        let flip = sign * bit(if half == 0 { mods.neg } else { mods.abs });
        return Selection { shift: alu.dst.bits() * high as u8, flip, ..Selection::default() };
    }
    if name.contains("dot") && index < 2 {
        let flip = if name.contains("f16") { bit(mods.neg) << 15 | bit(mods.abs) << 31 } else { 0 };
        return Selection { flip, ..Selection::default() };
    }
    let plain = Selection { clear: sign * bit(mods.abs), flip: sign * bit(mods.neg), ..Selection::default() };
    match mods.variant {
        Variant::Sdwa { src_sel, sext, .. } if index < 2 => {
            let (shift, bits) = sdwa_field(src_sel[index]);
            Selection {
                shift,
                field: Some(if bit(sext) != 0 { Type::Signed(bits) } else { Type::Unsigned(bits) }),
                ..plain
            }
        }
        _ if ty.bits() == 16
            || alu.dst.bits() == 16 && ty.bits() < 8 && ty.bits() > 1
            || name.contains("class_f16") =>
        {
            Selection { shift: 16 * bit(mods.op_sel) as u8, ..plain }
        }
        _ => plain,
    }
}

/// The first bit and the width of an SDWA selector.
fn sdwa_field(selector: u8) -> (u8, u8) {
    match selector {
        0..4 => (8 * selector, 8),
        4..6 => (16 * (selector - 4), 16),
        _ => (0, 32),
    }
}

/// gfx8 zeroes the high half under a 16-bit result, and gfx9 still does for its short encodings.
fn keeps_high_half(name: &str, target: Target) -> bool {
    const SINCE_GFX9: [&str; 14] = [
        "v_mad_",
        "v_madak",
        "v_madmk",
        "v_mac_",
        "v_fma_",
        "v_div_fixup",
        "v_min3",
        "v_max3",
        "v_med3",
        "_nc_i16",
        "_pk_",
        "v_bitop3",
        "v_add_i16",
        "v_sub_i16",
    ];
    match target.generation() {
        Generation::Gfx9 => !name.contains("legacy") && SINCE_GFX9.iter().any(|stem| name.contains(stem)),
        generation => generation > Generation::Gfx9,
    }
}

impl Selection {
    #[inline]
    fn apply(&self, bits: Bits) -> Bits {
        let mut bits = bits.map(|bits| bits >> self.shift);
        if let Some(field) = self.field {
            bits = bits.map(|bits| field.extend(bits) as u64);
        }
        Bits { value: bits.value & !self.clear ^ self.flip, undefined: bits.undefined & !self.clear }
    }
}

fn gather(wave: &Wave, operand: Operand, is_lane_mask: bool, column: &mut Column) {
    let column = &mut column[..wave.size];
    match operand {
        Operand::None => {}
        Operand::Reg(first, _) if !first.is_scalar() => {
            column.iter_mut().enumerate().for_each(|(lane, bits)| *bits = wave.read(operand, lane));
        }
        _ if is_lane_mask => {
            let mask = wave.read(operand, 0);
            column.iter_mut().enumerate().for_each(|(lane, bits)| *bits = mask.map(|mask| mask >> lane & 1));
        }
        _ => column.fill(wave.read(operand, 0)),
    }
}

/// Applies DPP to a source, and returns the lanes that still write.
fn shuffle(column: &mut Column, variant: Variant, exec: u64, wave_size: usize) -> Result<u64, Fault> {
    let (original, mut writing) = (*column, exec);
    for lane in lanes_of(exec) {
        let (source, enabled, zero_if_missing, fetch_inactive) = match variant {
            Variant::Dpp { control, row_mask, bank_mask, bound_ctrl, fetch_inactive } => (
                dpp_source(control, lane, wave_size)?,
                dpp_writes(row_mask, bank_mask, lane),
                bound_ctrl,
                fetch_inactive,
            ),
            Variant::Dpp8 { lanes, fetch_inactive } => {
                (Some(dpp8_source(lanes, lane)), true, true, fetch_inactive)
            }
            _ => continue,
        };
        let source = source.filter(|source| fetch_inactive || exec >> source & 1 != 0);
        column[lane] = source.map_or(Bits::default(), |source| original[source]);
        if !enabled || source.is_none() && !zero_if_missing {
            writing &= !(1 << lane);
        }
    }
    Ok(writing)
}
