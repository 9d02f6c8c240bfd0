//! An instruction as the hazard rules see it: the roles that it can play, and its registers.

use wavec_isa::{Accepts, Feature, Format, Generation, Inst, Op, OpFlags, Operand, Target, Variant};

use crate::finish::registers::{Operands, Span};
use crate::finish::stream::is_call;
use crate::finish::waits::{is_gds, writes_lds_directly};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Roles: u64 {
        /// Any VALU instruction but an MFMA or a WMMA.
        const VALU = 1;
        const TRANS = 1 << 1;
        const DOT = 1 << 2;
        const MFMA = 1 << 3;
        const DOUBLE_MFMA = 1 << 4;
        /// An MFMA that runs on the matrix core proper: from gfx940, not those of `f32` or `f64`.
        const XDL = 1 << 5;
        const WMMA = 1 << 6;
        const SPARSE = 1 << 7;
        const VALU_WRITES_SCALAR = 1 << 8;
        const VALU_WRITES_EXEC = 1 << 9;
        /// Writes less than a whole VGPR.
        const PARTIAL_WRITE = 1 << 10;
        const DPP = 1 << 11;
        const DIV_FMAS = 1 << 12;
        const FMA_F64 = 1 << 13;
        const READ_LANE = 1 << 14;
        const WRITE_LANE = 1 << 15;
        const PERMLANE = 1 << 16;
        const AGPR_READ = 1 << 17;
        const AGPR_WRITE = 1 << 18;
        const SALU = 1 << 19;
        const SALU_WRITES_M0 = 1 << 20;
        /// Reads `m0` too early to see the last write.
        const EARLY_M0_READ = 1 << 21;
        const SETREG = 1 << 22;
        const GETREG = 1 << 23;
        const RETURN_FROM_TRAP = 1 << 24;
        const DENORM_MODE = 1 << 25;
        const SMEM = 1 << 26;
        const SCALAR_BUFFER = 1 << 27;
        const VMEM = 1 << 28;
        const DS = 1 << 29;
        const EXPORT = 1 << 30;
        /// A store of more than 64 bits, which reads its data late.
        const WIDE_STORE = 1 << 31;
        const FLOAT_ATOMIC = 1 << 32;
        /// A call or a return.
        const BOUNDARY = 1 << 33;
    }
}

impl Roles {
    pub const COUNT: usize = Roles::all().bits().count_ones() as usize;
    pub const ANY_VALU: Roles = Roles::VALU.union(Roles::MFMA).union(Roles::WMMA);
    pub const MEMORY: Roles = Roles::VMEM.union(Roles::DS).union(Roles::EXPORT);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub op: Op,
    pub roles: Roles,
    pub dst: [Span; 2],
    pub src: [Span; 4],
    /// The passes of a matrix instruction, or the register of `s_setreg` and `s_getreg`.
    pub detail: u8,
}

impl Step {
    #[inline]
    pub fn of(target: Target, inst: &Inst, &Operands { dst, src }: &Operands) -> Step {
        let mut step = Step { op: inst.op, roles: Roles::empty(), dst, src, detail: 0 };
        match inst.op.format() {
            format if format.is_valu() => step.add_valu_roles(target, inst),
            format if format.is_salu() => step.add_salu_roles(target, inst),
            _ => step.add_memory_roles(target, inst),
        }
        step
    }

    #[inline]
    pub fn is(&self, roles: Roles) -> bool {
        self.roles.intersects(roles)
    }

    #[inline]
    pub fn writes(&self, span: Span) -> bool {
        span.overlaps_any(&self.dst) || span.overlaps(Span::EXEC) && self.op.has(OpFlags::WRITES_EXEC)
    }

    #[inline]
    fn add_valu_roles(&mut self, target: Target, inst: &Inst) {
        let (op, flags) = (inst.op, inst.op.info().flags);
        if flags.contains(OpFlags::MATRIX) {
            return self.add_matrix_roles(target, inst);
        }
        let mut roles = Roles::VALU
            | match op {
                Op::V_DIV_FMAS_F32 | Op::V_DIV_FMAS_F64 => Roles::DIV_FMAS,
                Op::V_FMA_F64 | Op::V_FMAC_F64 => Roles::FMA_F64,
                Op::V_READLANE_B32 | Op::V_READFIRSTLANE_B32 => Roles::READ_LANE,
                Op::V_WRITELANE_B32 => Roles::WRITE_LANE,
                Op::V_ACCVGPR_READ_B32 => Roles::AGPR_READ,
                Op::V_ACCVGPR_WRITE_B32 => Roles::AGPR_WRITE,
                Op::V_FMA_MIXHI_F16 => Roles::PARTIAL_WRITE,
                _ if (Op::V_PERMLANE16_B32..=Op::V_PERMLANEX16_VAR_B32).contains(&op) => Roles::PERMLANE,
                _ if flags.contains(OpFlags::READS_M0) && target.generation() == Generation::Gfx9 => {
                    Roles::EARLY_M0_READ
                }
                _ => Roles::empty(),
            };
        let writes_exec = self.writes(Span::EXEC);
        roles.set(Roles::TRANS, flags.contains(OpFlags::TRANS));
        roles.set(Roles::DOT, flags.contains(OpFlags::DOT));
        roles.set(Roles::VALU_WRITES_EXEC, writes_exec);
        roles.set(
            Roles::VALU_WRITES_SCALAR,
            writes_exec || self.dst[0].is_scalar() || self.dst[1].is_scalar(),
        );
        roles |= match inst.mods.variant {
            Variant::Dpp { .. } | Variant::Dpp8 { .. } => Roles::DPP,
            Variant::Sdwa { dst_sel: ..6, .. } => Roles::PARTIAL_WRITE,
            _ if target.has(Feature::Gfx940Insts) && writes_part(target, inst) => Roles::PARTIAL_WRITE,
            _ => Roles::empty(),
        };
        self.roles = roles;
    }

    fn add_matrix_roles(&mut self, target: Target, inst: &Inst) {
        let op = self.op;
        // The formats 0 and 1 have 8 bits, and take twice the passes of the narrower ones.
        let has_bytes = match inst.mods.variant {
            _ if !target.shape(op).src[0].accepts.contains(Accepts::ANY_WIDTH) => false,
            Variant::Matrix { cbsz, blgp, .. } => cbsz.min(blgp) < 2,
            _ => inst.mods.op_sel.min(inst.mods.op_sel_hi_flip) < 2,
        };
        self.detail = target.matrix_passes(op) << u8::from(has_bytes);
        self.roles = match () {
            _ if !target.has(Feature::MaiInsts) => Roles::WMMA,
            _ if op.has(OpFlags::F64) => Roles::MFMA | Roles::DOUBLE_MFMA,
            _ if target.has(Feature::Gfx940Insts) && op.name().ends_with("_f32") => Roles::MFMA,
            _ => Roles::MFMA | Roles::XDL,
        };
        self.roles.set(Roles::SPARSE, op.info().shape.tied.is_some());
    }

    fn add_salu_roles(&mut self, target: Target, inst: &Inst) {
        let generation = target.generation();
        self.detail = inst.mods.imm as u8 & 63;
        self.roles = Roles::SALU
            | match inst.op {
                Op::S_SETREG_B32 | Op::S_SETREG_IMM32_B32 => Roles::SETREG,
                Op::S_GETREG_B32 => Roles::GETREG,
                Op::S_RFE_B64 => Roles::RETURN_FROM_TRAP,
                Op::S_DENORM_MODE => Roles::DENORM_MODE,
                Op::S_SENDMSG | Op::S_SENDMSGHALT | Op::S_TTRACEDATA if generation >= Generation::Gfx8 => {
                    Roles::EARLY_M0_READ
                }
                op if op == Op::S_SETPC_B64 || is_call(op) => Roles::BOUNDARY,
                op if (Op::S_MOVRELD_B32..=Op::S_MOVRELS_B64).contains(&op)
                    && generation == Generation::Gfx9 =>
                {
                    Roles::EARLY_M0_READ
                }
                _ => Roles::empty(),
            };
        self.roles.set(Roles::SALU_WRITES_M0, self.dst[0] == Span::M0 || inst.op.has(OpFlags::WRITES_M0));
    }

    fn add_memory_roles(&mut self, target: Target, inst: &Inst) {
        let (op, format, generation) = (inst.op, inst.op.format(), target.generation());
        let dwords = |span: Span| span.end - span.start;
        self.roles = match format {
            Format::Smem if dwords(self.src[0]) == 4 => Roles::SMEM | Roles::SCALAR_BUFFER,
            Format::Smem => Roles::SMEM,
            Format::Ds | Format::Ldsdir => Roles::DS,
            Format::Export => Roles::EXPORT,
            _ => Roles::VMEM,
        };
        let is_indexed_by_m0 =
            writes_lds_directly(inst) || matches!(op, Op::DS_LOAD_ADDTID_B32 | Op::DS_STORE_ADDTID_B32);
        let reads_m0_early = is_indexed_by_m0 && generation == Generation::Gfx9
            || is_gds(inst) && generation >= Generation::Gfx8;
        self.roles.set(Roles::EARLY_M0_READ, reads_m0_early);
        if self.is(Roles::VMEM) && op.has(OpFlags::STORE) {
            let has_offset_register = !format.is_flat_like() && matches!(inst.src[3], Operand::Reg(..));
            self.roles.set(
                Roles::WIDE_STORE,
                dwords(self.src[2]) > 2 && format != Format::Image && !has_offset_register,
            );
            self.roles.set(Roles::FLOAT_ATOMIC, op.has(OpFlags::ATOMIC) && op.name().contains("_f"));
        }
    }
}

/// True if `op_sel` or the operation itself puts the result into part of its register.
fn writes_part(target: Target, inst: &Inst) -> bool {
    let op = inst.op;
    match op.format() {
        // LLVM reads the `op_sel_hi` of the first source as the result's select, and pads accordingly.
        Format::Vop3p => {
            target.forms(op).contains(wavec_isa::Forms::OP_SEL_HI)
                && (inst.mods.op_sel_hi_flip & 1 != 0) == op.is_mix()
        }
        Format::Vop3 if op.info().shape.tied.is_some() => {
            inst.mods.op_sel >> 2 != 0 || op.name().contains("fp4")
        }
        _ => inst.mods.op_sel & 8 != 0,
    }
}
