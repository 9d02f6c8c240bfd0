//! Finds the meaning of an intrinsic, and runs those that ask about the launch.

use wavec_analysis::intrinsics::Intrinsic as I;
use wavec_analysis::ir::{Type, bit_mask};

use super::cells::undefine;
use super::latitude::CLOCKS;
use super::wave::Step;
use crate::hardware::alu::Bits;
use crate::memory::Flat;
use crate::{Fault, FaultKind};

/// Hints and waits, by the start of their names. Every access here is complete at once.
const WITHOUT_EFFECT: &str = "lifetime. dbg. donothing sideeffect experimental.noalias.scope.decl invariant. prefetch \
    fake.use experimental.convergence. amdgcn.s.wait amdgcn.sched. amdgcn.iglp.opt amdgcn.s.setprio amdgcn.s.sleep \
    amdgcn.s.nop amdgcn.wave.barrier amdgcn.s.dcache. amdgcn.buffer.wbinvl1 amdgcn.s.prefetch.data";

impl Step<'_, '_> {
    pub fn intrinsic(&mut self, intrinsic: I, results: &mut [Bits]) -> Result<(), Fault> {
        if let Some(value) = self.launch_constant(intrinsic) {
            results.fill(Bits::defined(value & bit_mask(self.inst.ty.bits())));
            return Ok(());
        }
        if let Some(dimension) = intrinsic.work_item_dimension() {
            let (size, first) = (self.group.size, self.wave * self.group.options.wave_size);
            let id = |lane: u32| (first + lane) / size[..dimension].iter().product::<u32>() % size[dimension];
            (0..).zip(results).for_each(|(lane, cell)| *cell = Bits::defined(id(lane).into()));
            return Ok(());
        }
        match intrinsic {
            I::MEMCPY | I::MEMCPY_INLINE | I::MEMMOVE | I::MEMSET | I::MEMSET_INLINE => {
                self.each(results, Step::transfer)
            }
            I::AMDGCN_MAKE_BUFFER_RSRC => self.each(results, Step::make_resource),
            I::TRAP | I::DEBUGTRAP | I::UBSANTRAP => Err(Fault::new(FaultKind::Trap, "the kernel trapped")),
            I::ASSUME => self.each(results, |step, lane, _| match step.arg(0, lane) {
                [Bits { value: 0, undefined: 0 }] => {
                    Err(Fault::new(FaultKind::Trap, "an assumption is false"))
                }
                _ => Ok(()),
            }),
            I::STACKRESTORE => self.control(0).map(|stack| self.stack = stack),
            I::AMDGCN_STRICT_WWM
            | I::AMDGCN_WWM
            | I::AMDGCN_WQM
            | I::AMDGCN_SOFTWQM
            | I::AMDGCN_STRICT_WQM
            | I::LAUNDER_INVARIANT_GROUP
            | I::STRIP_INVARIANT_GROUP
            | I::SSA_COPY => self.copy_argument(0, results),
            I::AMDGCN_IS_SHARED | I::AMDGCN_IS_PRIVATE => self.each(results, |step, lane, out| {
                let pointer = step.arg(0, lane)[0];
                let is_inside = match Flat::of(pointer.value) {
                    Flat::Shared(_) => intrinsic == I::AMDGCN_IS_SHARED,
                    Flat::Private(_) => intrinsic == I::AMDGCN_IS_PRIVATE,
                    Flat::Global(_) => false,
                };
                out[0] = Bits { value: is_inside.into(), undefined: (pointer.undefined != 0).into() };
                Ok(())
            }),
            I::AMDGCN_DEAD => self.leave_undefined(results),
            // A unary function of nothing known, whether or not it is modelled.
            _ if let &[arg] = &self.inst.args[..]
                && self.frame.function.body.is_undefined(arg)
                && !intrinsic.effects().writes() =>
            {
                self.leave_undefined(results)
            }
            _ => self.intrinsic_by_name(intrinsic, results),
        }
    }

    pub fn leave_undefined(&mut self, results: &mut [Bits]) -> Result<(), Fault> {
        self.each(results, |step, _, out| {
            undefine(step.inst.ty, out);
            Ok(())
        })
    }

    fn intrinsic_by_name(&mut self, intrinsic: I, results: &mut [Bits]) -> Result<(), Fault> {
        let name = &intrinsic.name()["llvm.".len()..];
        let has_effects = !intrinsic.effects().is_pure() || self.inst.ty == Type::Void;
        if has_effects && WITHOUT_EFFECT.split_whitespace().any(|start| name.starts_with(start)) {
            return Ok(());
        }
        let Some(short) = name.strip_prefix("amdgcn.") else { return self.compute(results) };
        if let Some((kind, action)) = name.split_once("buffer.").filter(|(kind, _)| !kind.ends_with(".t")) {
            self.buffer_intrinsic(kind, action, results)
        } else if short.starts_with("mfma.") || short.starts_with("wmma.") {
            self.multiply_matrices(intrinsic, short, results)
        } else if intrinsic.effects().is_convergent() {
            self.cross_lane(intrinsic, results)
        } else {
            self.vector_alu(intrinsic, short, results)
        }
    }

    fn launch_constant(&self, intrinsic: I) -> Option<u64> {
        let (group, placement) = (&self.group, self.group.placement);
        Some(match intrinsic {
            I::AMDGCN_WORKGROUP_ID_X | I::R600_READ_TGID_X => group.id[0].into(),
            I::AMDGCN_WORKGROUP_ID_Y | I::R600_READ_TGID_Y => group.id[1].into(),
            I::AMDGCN_WORKGROUP_ID_Z | I::R600_READ_TGID_Z => group.id[2].into(),
            I::AMDGCN_WAVE_ID => self.wave.into(),
            I::AMDGCN_WAVEFRONTSIZE => group.options.wave_size.into(),
            I::AMDGCN_DISPATCH_PTR => placement.packet,
            I::AMDGCN_QUEUE_PTR => placement.queue,
            I::AMDGCN_KERNARG_SEGMENT_PTR => placement.kernarg,
            I::AMDGCN_IMPLICITARG_PTR => placement.implicit_arguments,
            I::AMDGCN_GROUPSTATICSIZE => group.program.layout.static_lds.into(),
            I::AMDGCN_DISPATCH_ID | I::IS_CONSTANT => 0,
            I::STACKSAVE => self.stack,
            _ if CLOCKS.contains(&intrinsic) => group.steps,
            _ => return None,
        })
    }
}
