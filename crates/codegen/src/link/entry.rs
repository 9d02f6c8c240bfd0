//! What must be set aside to launch a kernel or shader.

use wavec_analysis::ir::{CallingConvention, Signature};
use wavec_isa::{Counter, Feature, Inst, Op, Operand, Reg, Target, Wait};

use super::Arguments;
use crate::abi::{EntryLayout, Inputs};
use crate::context::{Context, Os};
use crate::mir::physical::Usage;
use crate::pipeline::Compiled;

/// Code object version 4 cannot ask for a dynamic stack, so it gets this much.
const ASSUMED_STACK: u64 = 16 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    /// Numbered SGPRs.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub vcc: bool,
    /// Bytes for each lane.
    pub stack: u64,
    pub dynamic_stack: bool,
    /// It may call code that is linked in later.
    pub calls_outside: bool,
}

impl From<Usage> for Resources {
    fn from(Usage { sgprs, vgprs, agprs, vcc, frame, dynamic_stack, .. }: Usage) -> Resources {
        Resources { sgprs, vgprs, agprs, vcc, stack: frame.into(), dynamic_stack, calls_outside: false }
    }
}

impl Resources {
    /// Grows to be enough for `other` too.
    pub fn cover(&mut self, other: &Resources) {
        self.sgprs = self.sgprs.max(other.sgprs);
        self.vgprs = self.vgprs.max(other.vgprs);
        self.agprs = self.agprs.max(other.agprs);
        self.stack = self.stack.max(other.stack);
        self.vcc |= other.vcc;
        self.dynamic_stack |= other.dynamic_stack;
        self.calls_outside |= other.calls_outside;
    }
}

pub struct Entry<'a> {
    pub signature: &'static Signature,
    pub context: &'a Context,
    pub layout: &'a EntryLayout,
    /// With the callees and the registers that the hardware fills.
    pub resources: Resources,
    pub usage: Usage,
    pub lds_size: u32,
    /// Only an HSA kernel has them.
    pub arguments: Option<&'a Arguments>,
}

impl<'a> Entry<'a> {
    pub fn new(
        signature: &'static Signature,
        context: &'a Context,
        layout: &'a EntryLayout,
        compiled: &Compiled,
        mut resources: Resources,
        arguments: Option<&'a Arguments>,
    ) -> Result<Entry<'a>, String> {
        let target = context.target;
        if context.os == Os::Hsa && signature.convention != CallingConvention::Kernel {
            return Err("an HSA code object cannot hold a graphics shader; use the triple `amdgcn--`".into());
        }
        if signature.params.iter().any(|param| param.attributes.string("amdgpu-hidden-argument").is_some()) {
            return Err("parameters marked \"amdgpu-hidden-argument\" are not supported".into());
        }
        resources.cover(&Resources {
            sgprs: layout.sgprs.into(),
            vgprs: layout.vgprs.max(1).into(),
            ..Resources::default()
        });
        if resources.calls_outside {
            // Nothing is known of that code but that it keeps within the budget.
            let vgprs = context.budget.vgprs.min(target.addressable_vgprs());
            let (sgprs, agprs) = (context.budget.sgprs, context.budget.vgprs - vgprs);
            resources.cover(&Resources { sgprs, vgprs, agprs, vcc: true, dynamic_stack: true, ..resources });
        }
        if resources.dynamic_stack && context.code_object_version < 5 {
            resources.stack += ASSUMED_STACK;
        }
        let entry = Entry {
            signature,
            context,
            layout,
            resources,
            usage: compiled.code.usage,
            lds_size: compiled.lds_size,
            arguments,
        };
        let launchable = target.vgpr_budget(target.min_waves(context.max_flat_group_size));
        let is_kernel = signature.convention == CallingConvention::Kernel;
        for (what, needed, limit) in [
            ("bytes of LDS", entry.lds_size.into(), target.lds_size()),
            (
                "named barriers",
                context.named_barriers.into(),
                16 * u32::from(target.has(Feature::Gfx1250Insts)),
            ),
            ("bytes of private memory for each lane", resources.stack, target.max_scratch_size()),
            ("bytes of arguments", arguments.map_or(0, |arguments| arguments.size.into()), u32::MAX - 1),
            ("VGPRs with its callees", if is_kernel { entry.total_vgprs().into() } else { 0 }, launchable),
        ] {
            if needed > limit.into() {
                return Err(format!(
                    "the function needs {needed} {what}, and {} allows {limit}",
                    target.name()
                ));
            }
        }
        Ok(entry)
    }

    pub fn target(&self) -> Target {
        self.context.target
    }

    pub fn uses_scratch(&self) -> bool {
        let has_frames = self.resources.stack > 0 || self.resources.dynamic_stack;
        self.layout.wave_offset.is_some() || has_frames
    }

    pub fn reserves_flat_scratch(&self) -> bool {
        self.layout.flat_scratch_init.is_some()
            || self.layout.wave_offset.is_some() && self.target().uses_flat_scratch()
    }

    /// With `vcc` and the other special ones.
    pub fn total_sgprs(&self) -> u32 {
        let target = self.target();
        if target.has(Feature::SgprInitBug) {
            return target.addressable_sgprs();
        }
        self.resources.sgprs + target.extra_sgprs(self.resources.vcc, self.reserves_flat_scratch())
    }

    pub fn total_vgprs(&self) -> u32 {
        self.target().total_vgprs(self.resources.vgprs, self.resources.agprs)
    }

    /// Waves per SIMD.
    pub fn occupancy(&self) -> u32 {
        self.occupancy_of_launch(self.lds_size, self.context.max_flat_group_size)
    }

    pub fn occupancy_of_launch(&self, lds_size: u32, group_size: u32) -> u32 {
        let by_lds = self.target().occupancy_with_lds(lds_size, group_size);
        self.target().occupancy(self.total_sgprs(), self.total_vgprs()).min(by_lds)
    }

    /// Firmware that preloads arguments starts the kernel 256 bytes in. For other firmware, these
    /// instructions load them, and a branch to that place follows.
    pub(super) fn preload_fallback(&self) -> Vec<Inst> {
        let (first, dwords) = self.layout.preload;
        let (Some(pointer), true) = (self.layout.field(Inputs::KERNARG_PTR), dwords > 0) else {
            return Vec::new();
        };
        if self.target().has(Feature::Gfx1250Insts) {
            return Vec::new();
        }
        let (mut insts, mut done) = (Vec::new(), 0);
        while done < dwords {
            let loads =
                [(8, Op::S_LOAD_B256), (4, Op::S_LOAD_B128), (2, Op::S_LOAD_B64), (1, Op::S_LOAD_B32)];
            let fits = |&(len, _): &(u16, Op)| len <= dwords - done && (first + done) % len.min(4) == 0;
            let (len, op) = loads.into_iter().find(fits).expect("one dword fits");
            let into = Operand::Reg(Reg::sgpr(first + done), len as u8);
            insts.push_mut(Inst::new(op, &[into], &[Operand::Reg(pointer.reg, 2)])).mods.imm =
                4 * i32::from(done);
            done += len;
        }
        Wait::default().with(Counter::Km, 0).emit(self.target(), |wait| insts.push(wait));
        insts
    }
}
