//! Sends each intrinsic to its selector. Those that are one ALU instruction are found by name.

mod cluster;
pub mod cross_lane;
pub mod graphics;
pub mod matrix;
pub mod small_floats;
pub mod system;

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{self, Type, Value};
use wavec_isa::{Mods, Op, Reg, Variant};

use super::Selector;
use super::alu::float::FloatOps;
use super::alu::integer::CLAMP;
use super::masks::MOV;
use super::values::Operands;
use crate::abi;
use crate::mir::Operand;

/// Stands for a type that has no instruction.
const NONE: Op = Op::V_NOP;

/// The instructions of an intrinsic that is overloaded on the float type of its first argument.
fn float_ops(intrinsic: Intrinsic) -> Option<FloatOps> {
    Some(match intrinsic {
        Intrinsic::FLOOR => [Op::V_FLOOR_F16, Op::V_FLOOR_F32, Op::V_FLOOR_F64],
        Intrinsic::CEIL => [Op::V_CEIL_F16, Op::V_CEIL_F32, Op::V_CEIL_F64],
        Intrinsic::TRUNC => [Op::V_TRUNC_F16, Op::V_TRUNC_F32, Op::V_TRUNC_F64],
        Intrinsic::RINT | Intrinsic::NEARBYINT | Intrinsic::ROUNDEVEN => {
            [Op::V_RNDNE_F16, Op::V_RNDNE_F32, Op::V_RNDNE_F64]
        }
        Intrinsic::AMDGCN_RCP => [Op::V_RCP_F16, Op::V_RCP_F32, Op::V_RCP_F64],
        Intrinsic::AMDGCN_RSQ => [Op::V_RSQ_F16, Op::V_RSQ_F32, Op::V_RSQ_F64],
        Intrinsic::AMDGCN_SQRT => [Op::V_SQRT_F16, Op::V_SQRT_F32, Op::V_SQRT_F64],
        Intrinsic::AMDGCN_EXP2 => [Op::V_EXP_F16, Op::V_EXP_F32, NONE],
        Intrinsic::AMDGCN_LOG => [Op::V_LOG_F16, Op::V_LOG_F32, NONE],
        Intrinsic::AMDGCN_SIN => [Op::V_SIN_F16, Op::V_SIN_F32, NONE],
        Intrinsic::AMDGCN_COS => [Op::V_COS_F16, Op::V_COS_F32, NONE],
        Intrinsic::AMDGCN_FRACT => [Op::V_FRACT_F16, Op::V_FRACT_F32, Op::V_FRACT_F64],
        Intrinsic::AMDGCN_FREXP_MANT => [Op::V_FREXP_MANT_F16, Op::V_FREXP_MANT_F32, Op::V_FREXP_MANT_F64],
        Intrinsic::AMDGCN_FREXP_EXP => {
            [Op::V_FREXP_EXP_I16_F16, Op::V_FREXP_EXP_I32_F32, Op::V_FREXP_EXP_I32_F64]
        }
        Intrinsic::AMDGCN_FMED3 => [Op::V_MED3_F16, Op::V_MED3_F32, NONE],
        Intrinsic::AMDGCN_CLASS => [Op::V_CMP_CLASS_F16, Op::V_CMP_CLASS_F32, Op::V_CMP_CLASS_F64],
        Intrinsic::AMDGCN_FMAD_FTZ => [Op::V_MAD_F16, Op::V_MAD_F32, NONE],
        _ => return None,
    })
}

/// The instructions whose names do not follow from the intrinsic's.
fn renamed_ops(intrinsic: Intrinsic) -> &'static [Op] {
    match intrinsic {
        Intrinsic::AMDGCN_MUL_U24 => &[Op::V_MUL_U32_U24],
        Intrinsic::AMDGCN_MUL_I24 => &[Op::V_MUL_I32_I24],
        Intrinsic::AMDGCN_MULHI_U24 => &[Op::V_MUL_HI_U32_U24],
        Intrinsic::AMDGCN_MULHI_I24 => &[Op::V_MUL_HI_I32_I24],
        Intrinsic::AMDGCN_UBFE => &[Op::V_BFE_U32],
        Intrinsic::AMDGCN_SBFE => &[Op::V_BFE_I32],
        Intrinsic::AMDGCN_SFFBH => &[Op::V_CLS_I32],
        Intrinsic::AMDGCN_LERP => &[Op::V_LERP_U8],
        Intrinsic::AMDGCN_PERM => &[Op::V_PERM_B32],
        Intrinsic::AMDGCN_MBCNT_LO => &[Op::V_MBCNT_LO_U32_B32],
        Intrinsic::AMDGCN_MBCNT_HI => &[Op::V_MBCNT_HI_U32_B32],
        Intrinsic::AMDGCN_FMUL_LEGACY => &[Op::V_MUL_DX9_ZERO_F32],
        Intrinsic::AMDGCN_FMA_LEGACY => &[Op::V_FMA_DX9_ZERO_F32],
        Intrinsic::AMDGCN_CVT_PKRTZ => &[Op::V_CVT_PK_RTZ_F16_F32],
        Intrinsic::AMDGCN_CVT_PKNORM_I16 => &[Op::V_CVT_PK_NORM_I16_F32],
        Intrinsic::AMDGCN_CVT_PKNORM_U16 => &[Op::V_CVT_PK_NORM_U16_F32],
        Intrinsic::AMDGCN_CVT_PK_I16 => &[Op::V_CVT_PK_I16_I32],
        Intrinsic::AMDGCN_CVT_PK_U16 => &[Op::V_CVT_PK_U16_U32],
        Intrinsic::AMDGCN_FDOT2 => &[Op::V_DOT2_F32_F16],
        Intrinsic::AMDGCN_FDOT2_F16_F16 => &[Op::V_DOT2_F16_F16],
        Intrinsic::AMDGCN_FDOT2_BF16_BF16 => &[Op::V_DOT2_BF16_BF16],
        Intrinsic::AMDGCN_FDOT2_F32_BF16 | Intrinsic::AMDGCN_FDOT2C_F32_BF16 => &[Op::V_DOT2_F32_BF16],
        Intrinsic::AMDGCN_SDOT2 => &[Op::V_DOT2_I32_I16],
        Intrinsic::AMDGCN_UDOT2 => &[Op::V_DOT2_U32_U16],
        Intrinsic::AMDGCN_SDOT4 => &[Op::V_DOT4_I32_I8, Op::V_DOT4_I32_IU8],
        Intrinsic::AMDGCN_UDOT4 => &[Op::V_DOT4_U32_U8],
        Intrinsic::AMDGCN_SDOT8 => &[Op::V_DOT8_I32_I4, Op::V_DOT8_I32_IU4],
        Intrinsic::AMDGCN_UDOT8 => &[Op::V_DOT8_U32_U4],
        Intrinsic::AMDGCN_S_BITREPLICATE => &[Op::S_BITREPLICATE_B64_B32],
        _ => &[],
    }
}

impl Selector<'_> {
    pub(super) fn intrinsic(&mut self, value: Value, intrinsic: Intrinsic) -> Operand {
        let (args, ty) = (self.args(value), self.ty(value));
        match intrinsic {
            Intrinsic::SMIN | Intrinsic::SMAX | Intrinsic::UMIN | Intrinsic::UMAX => {
                self.min_max(value, intrinsic)
            }
            Intrinsic::ABS => self.absolute(value),
            Intrinsic::CTPOP
            | Intrinsic::BITREVERSE
            | Intrinsic::BSWAP
            | Intrinsic::FSHR
            | Intrinsic::UADD_SAT
            | Intrinsic::USUB_SAT
            | Intrinsic::SADD_SAT
            | Intrinsic::SSUB_SAT => self.integer_intrinsic(value, intrinsic),
            Intrinsic::FABS => self.sign_operation(value),
            Intrinsic::COPYSIGN => self.copy_sign(value),
            Intrinsic::FMA | Intrinsic::FMULADD => {
                self.fused_multiply_add(value, intrinsic == Intrinsic::FMA)
            }
            Intrinsic::MINNUM | Intrinsic::MAXNUM | Intrinsic::MINIMUM | Intrinsic::MAXIMUM => {
                self.float_min_max(value, intrinsic)
            }
            Intrinsic::CANONICALIZE => self.canonicalize(value),
            Intrinsic::LDEXP => self.ldexp(value),
            Intrinsic::AMDGCN_DIV_SCALE => self.div_scale(value),
            Intrinsic::AMDGCN_DIV_FMAS => self.div_fmas(value),
            Intrinsic::AMDGCN_DIV_FIXUP => {
                let half = if self.target.supports(Op::V_DIV_FIXUP_F16) {
                    Op::V_DIV_FIXUP_F16
                } else {
                    Op::V_DIV_FIXUP_LEGACY_F16
                };
                self.float_op([half, Op::V_DIV_FIXUP_F32, Op::V_DIV_FIXUP_F64], ty, args)
            }
            Intrinsic::AMDGCN_UBFE | Intrinsic::AMDGCN_SBFE
                if ty == Type::I32
                    && let [Some(offset @ ..32), Some(width @ 1..32)] =
                        [1, 2].map(|index| self.body.as_const(args[index])) =>
            {
                let source = self.arg(value, 0);
                self.bit_field(source, offset as u32, width as u32, intrinsic == Intrinsic::AMDGCN_SBFE)
            }
            Intrinsic::AMDGCN_SUDOT4 | Intrinsic::AMDGCN_SUDOT8 => {
                let op = if intrinsic == Intrinsic::AMDGCN_SUDOT4 {
                    Op::V_DOT4_I32_IU8
                } else {
                    Op::V_DOT8_I32_IU4
                };
                self.with_signedness(op, value)
            }
            Intrinsic::AMDGCN_WORKGROUP_ID_X
            | Intrinsic::AMDGCN_WORKGROUP_ID_Y
            | Intrinsic::AMDGCN_WORKGROUP_ID_Z
                if self.target.has(wavec_isa::Feature::Clusters) =>
            {
                self.group_id_in_cluster(abi::inputs_of(intrinsic))
            }
            _ if !abi::inputs_of(intrinsic).is_empty() => self.input(abi::inputs_of(intrinsic)),
            _ if let Some(ops) = float_ops(intrinsic) => self.overloaded(value, intrinsic, ops),
            _ if let Some(result) = self.cross_lane(value, intrinsic) => result,
            _ if let Some(result) = self.cluster(value, intrinsic) => result,
            _ if let Some(result) = self.system(value, intrinsic) => result,
            _ if let Some(result) = self.data_share(value, intrinsic) => result,
            _ if let Some(result) = self.graphics(value, intrinsic) => result,
            _ => self.by_family(value, intrinsic).unwrap_or_else(|| self.unsupported_intrinsic(intrinsic)),
        }
    }

    pub(super) fn unsupported_intrinsic(&mut self, intrinsic: Intrinsic) -> Operand {
        self.unsupported(&format!("`{}`", intrinsic.name()))
    }

    fn overloaded(&mut self, value: Value, intrinsic: Intrinsic, ops: FloatOps) -> Operand {
        let (args, ty) = (self.args(value), self.ty(self.args(value)[0]));
        let position = [Type::F16, Type::F32, Type::F64].iter().position(|&other| other == ty);
        match position.map(|position| ops[position]).filter(|&op| op != NONE) {
            Some(op) => {
                let result = self.modified_op(op, args, 0);
                if op == Op::V_FREXP_EXP_I16_F16 && self.ty(value).bits() > 16 {
                    self.bit_field(result, 0, 16, true)
                } else {
                    result
                }
            }
            None => self.by_name(value, intrinsic).unwrap_or_else(|| self.unsupported_intrinsic(intrinsic)),
        }
    }

    fn by_family(&mut self, value: Value, intrinsic: Intrinsic) -> Option<Operand> {
        let name = intrinsic.name().split_once("amdgcn.")?.1;
        match name.split('.').next()? {
            "mfma" | "smfmac" => self.mfma(value, name),
            "wmma" | "swmmac" => self.wmma(value, name),
            "raw" | "struct" => self.buffer(value, name),
            "cluster" | "flat" | "global" | "tensor" | "ds" => self.transfer(value, name),
            "image" => self.image(value, name),
            "cvt"
                if let selectors @ 1.. =
                    (0..self.args(value).len()).filter(|&index| intrinsic.is_immarg(index)).count() =>
            {
                self.convert_part(value, name, selectors)
            }
            "bitop3" => {
                let op = if self.ty(value) == Type::I16 { Op::V_BITOP3_B16 } else { Op::V_BITOP3_B32 };
                let (src, variant) = (self.all_args(value), Variant::Bitop(self.immediate(value, 3) as u8));
                (self.target.supports(op) && self.size_of(value) == 1)
                    .then(|| self.emit_with(op, &src[..3], Mods { variant, ..Mods::default() }))
            }
            _ => self.by_name(value, intrinsic),
        }
    }

    /// An intrinsic whose arguments are the sources of one ALU instruction, and perhaps its clamp bit.
    fn by_name(&mut self, value: Value, intrinsic: Intrinsic) -> Option<Operand> {
        let (args, ty) = (self.args(value), self.ty(value));
        let stem = intrinsic.name().split_once("amdgcn.")?.1.replace('.', "_");
        let suffix = match ty {
            Type::F16 => "_f16",
            Type::BF16 => "_bf16",
            Type::F32 => "_f32",
            Type::F64 => "_f64",
            Type::I64 => "_b64",
            _ => "_b32",
        };
        let prefix = if stem.starts_with("s_") { "" } else { "v_" };
        let named =
            ["", suffix].into_iter().filter_map(|suffix| Op::from_name(&format!("{prefix}{stem}{suffix}")));
        let op = renamed_ops(intrinsic).iter().copied().chain(named).find(|&op| self.target.supports(op))?;
        let shape = self.target.shape(op);
        let count = shape.src.iter().filter(|slot| slot.is_used()).count();
        let (sources, options) = args.split_at_checked(count)?;
        let is_dot = op.has(wavec_isa::OpFlags::DOT);
        let clamps = is_dot || stem.contains("add_m");
        let fits = |(index, &arg): (usize, &Value)| {
            !intrinsic.is_immarg(index) && self.size_of(arg) == shape.src[index].dwords_on(self.target)
        };
        if !sources.iter().enumerate().all(fits)
            || shape.dst[0].dwords_on(self.target) != self.size(ty)
            || !(op.format().is_valu() || op.format().is_salu())
            || options.iter().any(|&option| !clamps && self.body.as_const(option) != Some(0))
        {
            return None;
        }
        if !clamps && sources.iter().all(|&source| !self.ty(source).is_vector()) {
            return Some(self.modified_op(op, sources, 0));
        }
        let src: Operands = sources.iter().map(|&source| self.get(source)).collect();
        let mods = if self.immediate(value, count) != 0 { CLAMP } else { Mods::default() };
        let signs = if matches!(op, Op::V_DOT4_I32_IU8 | Op::V_DOT8_I32_IU4) { 3 } else { 0 };
        Some(self.emit_with(op, &src, Mods { neg: signs, ..mods }))
    }

    /// An operation with the arguments `a is signed, a, b is signed, b, c, clamp`.
    pub(super) fn with_signedness(&mut self, op: Op, value: Value) -> Operand {
        let src = [1, 3, 4].map(|index| self.arg(value, index));
        let mods = if self.immediate(value, 5) != 0 { CLAMP } else { Mods::default() };
        self.emit_with(
            op,
            &src,
            Mods { neg: (self.immediate(value, 0) | self.immediate(value, 2) << 1) as u8, ..mods },
        )
    }

    fn ldexp(&mut self, value: Value) -> Operand {
        let (&[source, exponent], ty) = (self.args(value), self.ty(value)) else { unreachable!() };
        let op = match (ty, self.ty(exponent)) {
            (Type::F16, Type::Int(2..=32)) => Op::V_LDEXP_F16,
            (Type::F32, Type::Int(2..=32)) => Op::V_LDEXP_F32,
            (Type::F64, Type::Int(2..=32)) => Op::V_LDEXP_F64,
            _ => return self.unsupported_intrinsic(Intrinsic::LDEXP),
        };
        let (mut src, mods) = self.float_sources(&[source]);
        let mut operand = self.extended(exponent, true);
        if ty == Type::F16 && !self.known.facts(exponent).fits_signed(16) {
            operand =
                self.emit(Op::V_MED3_I32, &[operand, Operand::Const(0xffff_8000), Operand::Const(0x7fff)]);
        }
        src.push(operand);
        self.emit_with(op, &src, mods)
    }

    /// Counts the zeros at the top or the bottom of a 64-bit integer; -1 if it has no other bits.
    pub(super) fn first_bit64(&mut self, operand: Operand, from_top: bool) -> Operand {
        if !operand.is_vector() {
            return self.emit(if from_top { Op::S_CLZ_I32_U64 } else { Op::S_CTZ_I32_B64 }, &[operand]);
        }
        let [low, high] = self.halves(operand);
        let (op, order) =
            if from_top { (Op::V_CLZ_I32_U32, [high, low]) } else { (Op::V_CTZ_I32_B32, [low, high]) };
        let [near, far] = order.map(|half| self.emit(op, &[half]));
        let far = self.emit(Op::V_OR_B32, &[Operand::Const(32), far]);
        self.emit(Op::V_MIN_U32, &[near, far])
    }

    fn div_scale(&mut self, value: Value) -> Operand {
        let (numerator, denominator) = (self.args(value)[0], self.args(value)[1]);
        let (op, dwords) =
            if self.ty(numerator) == Type::F64 { (Op::V_DIV_SCALE_F64, 2) } else { (Op::V_DIV_SCALE_F32, 1) };
        // The first source must be the same register as one of the others.
        let (numerator, mut denominator) = (self.get(numerator), self.get(denominator));
        let numerator = match numerator {
            Operand::Const(bits)
                if !wavec_isa::is_inline_constant(self.target, bits, self.target.shape(op).src[0].ty) =>
            {
                self.in_vgprs(numerator, dwords)
            }
            Operand::Undef(_) => Operand::Const(0),
            _ => numerator,
        };
        if denominator.temp().is_none() || !numerator.is_vector() && numerator.temp().is_some() {
            denominator = self.in_vgprs(denominator, dwords);
        }
        let scaled = if self.immediate(value, 2) != 0 { numerator } else { denominator };
        let results = self.emit_with_carry(op, &[scaled, denominator, numerator], Mods::default());
        self.set_members(value, &results)
    }

    fn div_fmas(&mut self, value: Value) -> Operand {
        let (src, mods) = self.float_sources(&self.args(value)[..3]);
        let scale = self.arg(value, 3);
        self.emit_into(
            self.masks.op(MOV),
            &[Operand::Reg(Reg::VCC, self.masks.dwords)],
            &[scale],
            Mods::default(),
        );
        let op = if self.ty(value) == Type::F64 { Op::V_DIV_FMAS_F64 } else { Op::V_DIV_FMAS_F32 };
        self.emit_with(op, &src, mods)
    }

    pub(super) fn is_intrinsic(&self, value: Value, intrinsic: Intrinsic) -> bool {
        self.body[value].op == ir::Op::Intrinsic(intrinsic)
    }
}
