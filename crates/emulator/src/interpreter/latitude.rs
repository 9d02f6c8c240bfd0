//! Random choices where LLVM's language reference leaves a result open.
//!
//! Runs with different seeds span what a correct compiler may compute.

use fastrand::Rng;
use wavec_analysis::intrinsics::Intrinsic as I;
use wavec_analysis::ir::{BinOp, Cast, Flags, Op, RmwOp, Type, space};

use super::cells::undefine;
use super::lanes_of;
use super::wave::Step;
use crate::hardware::alu::Bits;
use crate::hardware::float::{Float, Rounding, is_signalling};
use crate::memory::Flat;

/// The units in the last place that an elementary function may be off by.
const ELEMENTARY_ULPS: f64 = 4.0;
pub const CLOCKS: [I; 4] =
    [I::READCYCLECOUNTER, I::READSTEADYCOUNTER, I::AMDGCN_S_MEMTIME, I::AMDGCN_S_MEMREALTIME];

impl Step<'_, '_> {
    /// Replaces the results by others that are as right.
    pub fn vary(&mut self, results: &mut [Bits]) {
        let Some(mut random) = self.group.latitude.take() else { return };
        let width = results.len() / self.wave_size();
        for lane in lanes_of(self.mask) {
            let out = &mut results[lane * width..][..width];
            let is_open = match self.inst.op {
                Op::Cast(Cast::PtrToInt) => self.is_placed(self.ty(0), self.arg(0, lane)),
                // Only an access through the result faults.
                Op::Gep(_) => {
                    self.is_placed(self.ty(0), self.arg(0, lane)) && !self.is_placed(self.inst.ty, out)
                }
                Op::Intrinsic(intrinsic) => CLOCKS.contains(&intrinsic),
                _ => false,
            };
            if is_open {
                undefine(self.inst.ty, out);
            }
            let ty = if self.inst.ty.is_aggregate() {
                self.inst.ty.member(0).map(|member| member.0)
            } else {
                Some(self.inst.ty)
            };
            if let Some((ty, format)) = ty.and_then(|ty| Some((ty, Float::of(ty.scalar())?))) {
                for (element, cell) in out.iter_mut().take(ty.elements() as usize).enumerate() {
                    cell.value = self.vary_float(format, cell.value, (lane, element), &mut random);
                }
            }
        }
        self.group.latitude = Some(random);
    }

    /// As [`Self::vary`], for what a float atomic leaves in memory.
    pub fn vary_atomic(&mut self, op: RmwOp, new: &mut [Bits], operands: [&[Bits]; 2]) {
        let (Some(random), Some(format)) = (&mut self.group.latitude, Float::of(self.inst.ty.scalar()))
        else {
            return;
        };
        for (element, cell) in new.iter_mut().enumerate().filter(|_| op != RmwOp::Xchg) {
            let operands = operands.map(|cells| format.widen(cells[element].value));
            let (signals, is_extreme) =
                (operands.into_iter().any(is_signalling), matches!(op, RmwOp::FMin | RmwOp::FMax));
            if format.widen(cell.value).is_nan() || signals && is_extreme && random.bool() {
                cell.value = format.any_nan(random.u64(..), signals && random.bool());
            } else if is_extreme && operands == [0.0; 2] && random.bool() {
                cell.value ^= format.sign();
            }
        }
    }

    /// True if the value holds an address that the compiler or the loader has chosen.
    pub fn is_placed(&self, ty: Type, cells: &[Bits]) -> bool {
        let Some(space) = ty.scalar().space() else { return false };
        cells.iter().any(|cell| {
            let place = match space {
                space::LDS => Flat::Shared(cell.value as u32),
                space::PRIVATE => Flat::Private(cell.value as u32),
                _ => Flat::of(cell.value),
            };
            match place {
                Flat::Global(address) => self.group.memory.is_allocated(address),
                Flat::Shared(offset) => offset as usize <= self.group.lds.bytes.len(),
                Flat::Private(offset) => offset != 0 && u64::from(offset) <= self.stack,
            }
        })
    }

    fn vary_float(&self, format: Float, bits: u64, (lane, element): (usize, usize), random: &mut Rng) -> u64 {
        let (op, flags, value) = (self.inst.op, self.inst.flags, format.widen(bits));
        let operand = |index: usize| {
            let (format, cells) = (Float::of(self.ty(index).scalar())?, self.arg(index, lane));
            Some(format.widen(cells.get(element).or(cells.first())?.value))
        };
        let operands = || (0..self.inst.args.len()).filter_map(operand);
        let is_extreme = matches!(
            op,
            Op::Intrinsic(I::MINNUM | I::MAXNUM | I::VECTOR_REDUCE_FMIN | I::VECTOR_REDUCE_FMAX)
        );
        if value == 0.0
            && (flags.contains(Flags::NO_SIGNED_ZEROS) || is_extreme && operands().all(|x| x == 0.0))
        {
            return bits ^ (format.sign() * u64::from(random.bool()));
        }
        if !computes(op) {
            return bits;
        }
        let signals = operands().any(is_signalling);
        if value.is_nan() || signals && is_extreme && random.bool() {
            // A signalling operand may come through as it is.
            let stays = signals && op != Op::Intrinsic(I::CANONICALIZE) && random.bool();
            return format.any_nan(random.u64(..), stays);
        }
        // An approximation may take a denormal for zero.
        if flags.contains(Flags::APPROXIMATE)
            && op == Op::Intrinsic(I::SQRT)
            && operands().all(|x| x.abs() < format.smallest_normal())
            && random.bool()
        {
            return bits & format.sign();
        }
        let largest = || operands().fold(value.abs(), |size, x| size.max(x.abs()));
        let is_loose =
            flags.intersects(Flags::CONTRACT | Flags::REASSOCIATE | Flags::RECIPROCAL | Flags::APPROXIMATE);
        let stated =
            self.inst.notes.and_then(|notes| notes.max_ulp).map(|ulps| f64::from(f32::from_bits(ulps)));
        // The size whose last place is in doubt.
        let doubt = match op {
            Op::Intrinsic(I::POW | I::POWI) => {
                ELEMENTARY_ULPS * value.abs() * value.abs().log2().abs().max(1.0)
            }
            Op::Intrinsic(I::SIN | I::COS | I::SINCOS) => ELEMENTARY_ULPS * largest().max(1.0),
            Op::Intrinsic(I::EXP | I::EXP10) if flags.contains(Flags::APPROXIMATE) => {
                ELEMENTARY_ULPS * value.abs() * value.abs().log2().abs().max(1.0)
            }
            Op::Intrinsic(I::EXP | I::EXP2 | I::EXP10 | I::LOG | I::LOG2 | I::LOG10) => {
                ELEMENTARY_ULPS * value.abs()
            }
            Op::Intrinsic(I::FMULADD) => value.abs().max(operand(2).map_or(0.0, f64::abs)),
            Op::Intrinsic(I::FMA) if is_loose => value.abs().max(operand(2).map_or(0.0, f64::abs)),
            Op::Binary(BinOp::FAdd | BinOp::FSub | BinOp::FRem) if is_loose => largest(),
            Op::Binary(_) | Op::Cast(_) | Op::Intrinsic(I::SQRT) if is_loose => value.abs(),
            _ => value.abs() * stated.unwrap_or(0.0),
        };
        let error = 2.0 * (1.0 - format.almost_one()) * doubt * f64::from(random.i8(-1..=1));
        if error != 0.0 && error.is_finite() {
            format.narrow(value + error, Rounding::NearestEven)
        } else {
            bits
        }
    }
}

/// False for what only moves the bits of a float, or changes its sign.
fn computes(op: Op) -> bool {
    match op {
        Op::Binary(_) | Op::Cast(Cast::FpExt | Cast::FpTrunc) => true,
        Op::Intrinsic(I::FABS | I::COPYSIGN | I::ARITHMETIC_FENCE) => false,
        Op::Intrinsic(intrinsic) => intrinsic.effects().is_pure() && !intrinsic.effects().is_convergent(),
        _ => false,
    }
}
