//! Instructions that move values between lanes or between registers chosen at run time.

use wavec_isa::{Generation, Inst, ModFlags, Operand, Reg, Target, Variant};

use super::counters::Queue;
use super::wave::{UNDEFINED, Wave, defined};
use crate::Fault;
use crate::hardware::alu::Bits;
use crate::hardware::lanes::{lanes_of, permlane16_source, swizzle_source};
use crate::hardware::matrix::{Controls, Lanes, Matrix};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CrossLane {
    ReadFirstLane,
    ReadLane,
    WriteLane,
    Permlane16 {
        cross: bool,
        per_lane: bool,
    },
    Permlane64,
    /// Swaps the upper half of each span of twice this many lanes with the lower half of another register.
    SwapRows(usize),
    Swap,
    SwapHalves,
    Swizzle,
    /// Each lane pulls from, or pushes to, a lane within a span.
    Permute {
        pulls: bool,
        span: usize,
        fetch_inactive: bool,
    },
    MoveRelative {
        source: bool,
        result: bool,
    },
}

impl CrossLane {
    pub fn parse(name: &str, target: Target) -> Option<CrossLane> {
        // On gfx10 and gfx11, the two halves of a wave64 permute separately.
        let halved = matches!(target.generation(), Generation::Gfx10 | Generation::Gfx11);
        let span = if halved { 32 } else { target.wave_size() as usize };
        Some(match name {
            "v_readfirstlane_b32" => CrossLane::ReadFirstLane,
            "v_readlane_b32" => CrossLane::ReadLane,
            "v_writelane_b32" => CrossLane::WriteLane,
            "v_permlane16_b32" | "v_permlanex16_b32" | "v_permlane16_var_b32" | "v_permlanex16_var_b32" => {
                CrossLane::Permlane16 { cross: name.contains('x'), per_lane: name.contains("var") }
            }
            "v_permlane64_b32" => CrossLane::Permlane64,
            "v_permlane16_swap_b32" => CrossLane::SwapRows(16),
            "v_permlane32_swap_b32" => CrossLane::SwapRows(32),
            "v_swap_b32" => CrossLane::Swap,
            "v_swap_b16" => CrossLane::SwapHalves,
            "ds_swizzle_b32" => CrossLane::Swizzle,
            "ds_permute_b32" | "ds_bpermute_b32" | "ds_bpermute_fi_b32" => CrossLane::Permute {
                pulls: name.contains("bperm"),
                span,
                fetch_inactive: name.contains("_fi_"),
            },
            "v_movrels_b32" | "s_movrels_b32" | "s_movrels_b64" => {
                CrossLane::MoveRelative { source: true, result: false }
            }
            "v_movreld_b32" | "s_movreld_b32" | "s_movreld_b64" => {
                CrossLane::MoveRelative { source: false, result: true }
            }
            "v_movrelsd_b32" => CrossLane::MoveRelative { source: true, result: true },
            _ => return None,
        })
    }

    pub fn uses_lds_unit(self) -> bool {
        matches!(self, CrossLane::Swizzle | CrossLane::Permute { .. })
    }

    pub fn execute(self, inst: &Inst, wave: &mut Wave) -> Result<(), Fault> {
        let (dst, [a, b, c, _]) = (inst.dst[0], inst.src);
        let chosen_lane =
            || defined(wave.read(b, 0).map(|bits| bits & (wave.size as u64 - 1)), "the lane number");
        match self {
            CrossLane::ReadLane => {
                let bits = chosen_lane().map_or(UNDEFINED, |lane| wave.read(a, lane as usize));
                wave.write(dst, 0, bits);
            }
            CrossLane::WriteLane => wave.write(dst, chosen_lane()? as usize, wave.read(a, 0)),
            CrossLane::ReadFirstLane => {
                wave.write(dst, 0, wave.read(a, lanes_of(wave.exec()?).next().unwrap_or(0)))
            }
            CrossLane::Permlane16 { cross, per_lane } => {
                let (exec, fetch_inactive, bound_ctrl) =
                    (wave.exec()?, inst.mods.op_sel & 1 != 0, inst.mods.op_sel & 2 != 0);
                wave.fill(dst, |wave, lane| {
                    let low = wave.read(b, lane).map(|bits| bits & 0xffff_ffff);
                    let selectors = match per_lane {
                        true => low.map(|bits| (bits & 15) << (4 * (lane & 15))),
                        false => low.join(wave.read(c, 0).map(|bits| bits << 32)),
                    };
                    match permlane16_source(selectors.value, cross, lane) {
                        _ if selectors.undefined != 0 => UNDEFINED,
                        source if fetch_inactive || exec >> source & 1 != 0 => wave.read(a, source),
                        _ if bound_ctrl => Bits::default(),
                        _ => wave.read(dst, lane),
                    }
                })?;
            }
            CrossLane::Permlane64 if wave.size == 32 => {}
            CrossLane::Permlane64 => wave.fill(dst, |wave, lane| wave.read(a, lane ^ 32))?,
            CrossLane::SwapRows(rows) => {
                let exec = wave.exec()?;
                for low in (0..wave.size)
                    .filter(|lane| lane & rows == 0 && (lane | rows) < wave.size)
                    .collect::<Vec<_>>()
                {
                    let (first, second) = (wave.read(dst, low | rows), wave.read(a, low));
                    for (operand, lane, bits) in [(a, low, first), (dst, low | rows, second)] {
                        if exec >> lane & 1 != 0 {
                            wave.write(operand, lane, bits);
                        }
                    }
                }
            }
            CrossLane::Swap | CrossLane::SwapHalves => {
                let mask = if self == CrossLane::Swap { 0xffff_ffff } else { 0xffff };
                let places = [(dst, 16 * (inst.mods.op_sel >> 3 & 1)), (a, 16 * (inst.mods.op_sel & 1))];
                for lane in lanes_of(wave.exec()?) {
                    let values = places
                        .map(|(operand, shift)| wave.read(operand, lane).map(|bits| bits >> shift & mask));
                    for ((operand, shift), value) in places.into_iter().zip(values.into_iter().rev()) {
                        let kept = wave.read(operand, lane).map(|bits| bits & !(mask << shift));
                        wave.write(operand, lane, kept.join(value.map(|bits| bits << shift)));
                    }
                }
            }
            CrossLane::Swizzle | CrossLane::Permute { .. } => {
                self.permute(inst, wave)?;
                wave.count_access(Queue::Lds, true, dst);
            }
            CrossLane::MoveRelative { source, result } => {
                let index = wave.scalar(Reg::M0, 1);
                let from = if source {
                    wave.relative(a, index.value)?.filter(|_| index.undefined == 0)
                } else {
                    Some(a)
                };
                let to =
                    if result { wave.relative(dst, defined(index, "the index in m0")?)? } else { Some(dst) };
                let read = |wave: &Wave, lane| {
                    from.map_or(UNDEFINED.map(|bits| bits << 32 | bits), |from| wave.read(from, lane))
                };
                match to {
                    Some(to @ Operand::Reg(first, _)) if first.is_scalar() => {
                        wave.write(to, 0, read(wave, 0))
                    }
                    Some(to) => wave.fill(to, read)?,
                    None => {}
                }
            }
        }
        Ok(())
    }

    fn permute(self, inst: &Inst, wave: &mut Wave) -> Result<(), Fault> {
        let (exec, [address, data, ..]) = (wave.exec()?, inst.src);
        let active = |wave: &Wave, operand, lane: usize| {
            if exec >> lane & 1 != 0 { wave.read(operand, lane) } else { Bits::default() }
        };
        let CrossLane::Permute { pulls, span, fetch_inactive } = self else {
            return wave.fill(inst.dst[0], |wave, lane| {
                active(wave, address, swizzle_source(inst.mods.imm as u16, lane))
            });
        };
        let partner = |wave: &Wave, lane: usize| {
            let bits = wave.read(address, lane);
            let other = lane / span * span + (bits.value as usize + inst.mods.imm as u16 as usize) / 4 % span;
            (bits.undefined as usize / 4).is_multiple_of(span).then_some(other)
        };
        wave.fill(inst.dst[0], |wave, lane| match partner(wave, lane) {
            Some(source) if pulls && fetch_inactive => wave.read(data, source),
            Some(source) if pulls => active(wave, data, source),
            None if pulls => UNDEFINED,
            _ => match lanes_of(exec)
                .filter(|&pusher| partner(wave, pusher).is_none_or(|to| to == lane))
                .last()
            {
                Some(pusher) => partner(wave, pusher).map_or(UNDEFINED, |_| wave.read(data, pusher)),
                None => Bits::default(),
            },
        })
    }
}

impl Wave {
    /// Computes every active lane's value before it writes any.
    fn fill(&mut self, dst: Operand, value: impl Fn(&Wave, usize) -> Bits) -> Result<(), Fault> {
        let (exec, mut values) = (self.exec()?, [Bits::default(); 64]);
        lanes_of(exec).for_each(|lane| values[lane] = value(self, lane));
        lanes_of(exec).for_each(|lane| self.write(dst, lane, values[lane]));
        Ok(())
    }
}

/// A matrix instruction reads and writes every lane, whatever `exec` holds.
pub fn multiply(matrix: &Matrix, inst: &Inst, scale_load: Option<&Inst>, wave: &mut Wave) {
    let Operand::Reg(result, dwords) = inst.dst[0] else { return };
    let registers = |operand: Operand| match operand {
        Operand::Reg(first, count) if !first.is_scalar() => wave.vectors(first, count).to_vec(),
        _ => {
            let bits = wave.read(operand, 0);
            let word = |index: u8| match matrix.types[2].bits() {
                64 => bits.map(|bits| bits >> (32 * (index % 2))),
                16 => bits.map(|bits| bits & 0xffff | bits << 16),
                _ => bits,
            };
            (0..dwords)
                .map(word)
                .map(|bits| Lanes { value: [bits.value as u32; 64], undefined: [bits.undefined as u32; 64] })
                .collect()
        }
    };
    let [a, b, c] = [0, 1, 2].map(|index| registers(inst.src[index]));
    let mods = &inst.mods;
    let (cbsz, abid, blgp) =
        if let Variant::Matrix { cbsz, abid, blgp } = mods.variant { (cbsz, abid, blgp) } else { (0, 0, 0) };
    let (high_half, clamp) = (mods.op_sel & 4 != 0, mods.flags.contains(ModFlags::CLAMP));
    let scales = scale_load.map(|load| {
        [0, 1].map(|side| {
            registers(load.src[side])[0]
                .byte(load.mods.op_sel >> side & 1 | (load.mods.op_sel_hi_flip >> side & 1) << 1)
        })
    });
    let controls =
        Controls { cbsz, abid, blgp, neg_lo: mods.neg, neg_hi: mods.abs, high_half, clamp, scales };
    let product = matrix.multiply(wave.size, controls, [&a, &b, &c]);
    wave.vectors_mut(result, dwords).iter_mut().zip(product).for_each(|(register, lanes)| *register = lanes);
}
