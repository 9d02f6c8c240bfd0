//! The intrinsics through which a lane sees others. What it reads from an inactive one is undefined.

use wavec_analysis::eval::Operation;
use wavec_analysis::intrinsics::Intrinsic as I;
use wavec_analysis::ir::{BinOp, Dense, FloatPredicate, IntPredicate, Op, Type, bit_mask};
use wavec_isa::Generation;

use super::cells::{is_defined, undefine, width};
use super::wave::Step;
use super::{lanes_of, pure};
use crate::Fault;
use crate::hardware::alu::Bits;
use crate::hardware::lanes::{dpp_source, dpp_writes, dpp8_source, permlane16_source, swizzle_source};

/// Where a lane's result comes from.
#[derive(Clone, Copy)]
enum Source {
    /// An argument's number and a lane.
    Lane(usize, usize),
    Zero,
    Undefined,
}

impl Step<'_, '_> {
    fn is_active(&self, lane: usize) -> bool {
        self.mask >> lane & 1 != 0
    }

    fn gather(
        &mut self,
        results: &mut [Bits],
        source: impl Fn(&Self, usize) -> Result<Source, Fault>,
    ) -> Result<(), Fault> {
        self.each(results, |step, lane, out| {
            let has_all_lanes = |arg: usize| {
                let place = step.frame.function.places[step.inst.args[arg].index()];
                place.is_constant || place.is_whole_wave
            };
            match source(step, lane)? {
                Source::Lane(arg, from)
                    if from < step.wave_size() && (step.is_active(from) || has_all_lanes(arg)) =>
                {
                    out.copy_from_slice(step.arg(arg, from))
                }
                Source::Zero => out.fill(Bits::default()),
                _ => undefine(step.inst.ty, out),
            }
            Ok(())
        })
    }

    /// The lane that a byte address names. On gfx10 and gfx11 each half of a wave keeps to itself.
    fn addressed_lane(&self, lane: usize) -> Option<usize> {
        let generation = self.group.options.target.map(|target| target.generation());
        let span =
            if let Some(Generation::Gfx10 | Generation::Gfx11) = generation { 32 } else { self.wave_size() };
        let address = self.arg(0, lane)[0].map(|bits| bits / 4 % span as u64);
        (address.undefined == 0).then_some(lane / span * span + address.value as usize)
    }

    fn active_or_zero(&self, arg: usize, lane: usize) -> Source {
        if self.is_active(lane) { Source::Lane(arg, lane) } else { Source::Zero }
    }

    pub fn cross_lane(&mut self, intrinsic: I, results: &mut [Bits]) -> Result<(), Fault> {
        let size = self.wave_size();
        match intrinsic {
            I::AMDGCN_READFIRSTLANE => self.gather(results, |step, _| Ok(Source::Lane(0, step.first_lane()))),
            I::AMDGCN_READLANE => {
                let from =
                    self.control(1).map_or(Source::Undefined, |from| Source::Lane(0, from as usize % size));
                self.gather(results, |_, _| Ok(from))
            }
            I::AMDGCN_WRITELANE => {
                let (to, first) =
                    (self.control(1)? as usize % size, self.frame.mask.trailing_zeros() as usize);
                self.gather(results, |_, lane| {
                    Ok(if lane == to { Source::Lane(0, first) } else { Source::Lane(2, lane) })
                })
            }
            I::AMDGCN_SET_INACTIVE => {
                let (active, first) = (self.frame.mask, self.frame.mask.trailing_zeros() as usize);
                self.gather(results, |_, lane| {
                    Ok(if active >> lane & 1 != 0 { Source::Lane(0, lane) } else { Source::Lane(1, first) })
                })
            }
            I::AMDGCN_WAVE_SHUFFLE => self.gather(results, |step, lane| match step.arg(1, lane) {
                [Bits { value, undefined: 0 }] => Ok(Source::Lane(0, *value as usize)),
                _ => Ok(Source::Undefined),
            }),
            I::AMDGCN_DS_BPERMUTE => self.gather(results, |step, lane| {
                Ok(step.addressed_lane(lane).map_or(Source::Undefined, |from| step.active_or_zero(1, from)))
            }),
            I::AMDGCN_DS_PERMUTE => self.gather(results, |step, lane| {
                let senders =
                    lanes_of(step.mask).filter(|&from| step.addressed_lane(from).is_none_or(|to| to == lane));
                let sent =
                    |from| step.addressed_lane(from).map_or(Source::Undefined, |_| Source::Lane(1, from));
                Ok(senders.last().map_or(Source::Zero, sent))
            }),
            I::AMDGCN_DS_SWIZZLE => self.gather(results, |step, lane| {
                Ok(step.active_or_zero(0, swizzle_source(step.control(1)? as u16, lane)))
            }),
            I::AMDGCN_UPDATE_DPP => {
                self.gather(results, |step, lane| step.dpp(1, Source::Lane(0, lane), lane))
            }
            I::AMDGCN_MOV_DPP => self.gather(results, |step, lane| step.dpp(0, Source::Lane(0, lane), lane)),
            I::AMDGCN_MOV_DPP8 => self.gather(results, |step, lane| {
                Ok(step.active_or_zero(0, dpp8_source(step.control(1)? as u32, lane)))
            }),
            I::AMDGCN_PERMLANE16
            | I::AMDGCN_PERMLANEX16
            | I::AMDGCN_PERMLANE16_VAR
            | I::AMDGCN_PERMLANEX16_VAR => {
                let crosses = matches!(intrinsic, I::AMDGCN_PERMLANEX16 | I::AMDGCN_PERMLANEX16_VAR);
                self.gather(results, |step, lane| step.permlane16(crosses, lane))
            }
            I::AMDGCN_PERMLANE64 => self.gather(results, |_, lane| Ok(Source::Lane(0, (lane ^ 32) % size))),
            I::AMDGCN_PERMLANE16_SWAP => self.swap_rows(16, results),
            I::AMDGCN_PERMLANE32_SWAP => self.swap_rows(32, results),
            I::AMDGCN_INVERSE_BALLOT => self.each(results, |step, lane, out| {
                out[0] = step.arg(0, lane)[0].map(|bits| bits >> lane & 1);
                Ok(())
            }),
            I::AMDGCN_WQM_VOTE => self.each(results, |step, lane, out| {
                let quad = lanes_of(step.mask & 15 << (lane & !3));
                out[0] = quad.fold(Bits::default(), |any, voter| any.join(step.arg(0, voter)[0]));
                Ok(())
            }),
            I::AMDGCN_BALLOT | I::AMDGCN_ICMP | I::AMDGCN_FCMP => self.ballot(intrinsic, results),
            _ => self.reduce(intrinsic, results),
        }
    }

    /// The controls follow the argument `data`.
    fn dpp(&self, data: usize, old: Source, lane: usize) -> Result<Source, Fault> {
        if !dpp_writes(self.control(data + 2)? as u8, self.control(data + 3)? as u8, lane) {
            return Ok(old);
        }
        Ok(match dpp_source(self.control(data + 1)? as u16, lane, self.wave_size())? {
            Some(from) if self.is_active(from) => Source::Lane(data, from),
            _ if self.control(data + 4)? != 0 => Source::Zero,
            _ => old,
        })
    }

    fn permlane16(&self, crosses: bool, lane: usize) -> Result<Source, Fault> {
        let flags = self.inst.args.len() - 2;
        let selectors = match flags {
            4 => self.control(2)? | self.control(3)? << 32,
            _ if is_defined(self.arg(2, lane)) => (self.arg(2, lane)[0].value & 15) << (4 * (lane & 15)),
            _ => return Ok(Source::Undefined),
        };
        Ok(match permlane16_source(selectors, crosses, lane) {
            from if self.is_active(from) || self.control(flags)? != 0 => Source::Lane(1, from),
            _ if self.control(flags + 1)? != 0 => Source::Zero,
            _ => Source::Lane(0, lane),
        })
    }

    /// The upper rows of the first argument change places with the lower rows of the second.
    fn swap_rows(&mut self, rows: usize, results: &mut [Bits]) -> Result<(), Fault> {
        self.each(results, |step, lane, out| {
            let (kept, other) = (usize::from(lane & rows != 0), lane ^ rows);
            undefine(step.inst.ty, out);
            out[kept] = step.arg(kept, lane)[0];
            if step.is_active(other) {
                out[1 - kept] = step.arg(kept, other)[0];
            }
            Ok(())
        })
    }

    fn ballot(&mut self, intrinsic: I, results: &mut [Bits]) -> Result<(), Fault> {
        use IntPredicate::*;
        // These are LLVM's numbers of the predicates.
        let compare = match intrinsic {
            I::AMDGCN_FCMP if self.control(2)? > 15 => return self.leave_undefined(results),
            I::AMDGCN_FCMP => Some(Op::FCmp(FloatPredicate::from_bits(self.control(2)? as u8))),
            I::AMDGCN_ICMP => {
                let predicate = [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle]
                    .get(self.control(2)?.wrapping_sub(32) as usize);
                let Some(&predicate) = predicate else { return self.leave_undefined(results) };
                Some(Op::ICmp(predicate))
            }
            _ => None,
        };
        let mut votes = Bits::default();
        for lane in lanes_of(self.mask) {
            let mut vote = [self.arg(0, lane)[0]];
            if let Some(op) = compare {
                let operation = Operation::new(
                    op,
                    Type::I1,
                    [self.ty(0); 2].into_iter(),
                    Some(self.frame.function.body.signature()),
                );
                pure::scalar(&operation, &[self.arg(0, lane), self.arg(1, lane)], &mut vote)?;
            }
            votes = votes.join(vote[0].map(|bit| bit << lane));
        }
        results.fill(votes.map(|bits| bits & bit_mask(self.inst.ty.bits())));
        Ok(())
    }

    fn reduce(&mut self, intrinsic: I, results: &mut [Bits]) -> Result<(), Fault> {
        let (binary, call) = (Op::Binary, Op::Intrinsic);
        let step = match intrinsic {
            I::AMDGCN_WAVE_REDUCE_ADD => binary(BinOp::Add),
            I::AMDGCN_WAVE_REDUCE_SUB => binary(BinOp::Sub),
            I::AMDGCN_WAVE_REDUCE_AND => binary(BinOp::And),
            I::AMDGCN_WAVE_REDUCE_OR => binary(BinOp::Or),
            I::AMDGCN_WAVE_REDUCE_XOR => binary(BinOp::Xor),
            I::AMDGCN_WAVE_REDUCE_FADD => binary(BinOp::FAdd),
            I::AMDGCN_WAVE_REDUCE_FSUB => binary(BinOp::FSub),
            I::AMDGCN_WAVE_REDUCE_MIN => call(I::SMIN),
            I::AMDGCN_WAVE_REDUCE_MAX => call(I::SMAX),
            I::AMDGCN_WAVE_REDUCE_UMIN => call(I::UMIN),
            I::AMDGCN_WAVE_REDUCE_UMAX => call(I::UMAX),
            I::AMDGCN_WAVE_REDUCE_FMIN => call(I::MINNUM),
            I::AMDGCN_WAVE_REDUCE_FMAX => call(I::MAXNUM),
            _ => return self.compute(results),
        };
        let (ty, cells) = (self.inst.ty, width(self.inst.ty));
        if ty.is_vector() {
            return Err(Fault::unsupported("a wave reduction of a vector"));
        }
        let (zero, mut total) = (vec![Bits::default(); cells], vec![Bits::default(); cells]);
        let start = matches!(step, Op::Binary(BinOp::Sub | BinOp::FSub)).then_some(&zero[..]);
        let terms = start.into_iter().chain(lanes_of(self.mask).map(|lane| self.arg(0, lane)));
        pure::reduce(&Operation::new(step, ty, [ty; 2].into_iter(), None), terms, &mut total)?;
        results.chunks_mut(cells).for_each(|out| out.copy_from_slice(&total));
        Ok(())
    }
}
