//! The target intrinsics that stand for one instruction of the vector ALU.

use wavec_analysis::intrinsics::{Intrinsic as I, mangle_type};
use wavec_analysis::ir::Type;

use super::cells::{Image, reinterpret};
use super::wave::Step;
use crate::Fault;
use crate::hardware::alu::{Alu, Bits, Context};
use crate::machine::uses_fnuz;

/// The mnemonics that do not follow from the name and the type of the first argument.
fn mnemonic(intrinsic: I, result: Type) -> Option<&'static str> {
    Some(match intrinsic {
        I::AMDGCN_UBFE if result == Type::I32 => "v_bfe_u32",
        I::AMDGCN_SBFE if result == Type::I32 => "v_bfe_i32",
        I::AMDGCN_MUL_U24 if result == Type::I64 => "v_mul_u64_u24",
        I::AMDGCN_MUL_I24 if result == Type::I64 => "v_mul_i64_i24",
        I::AMDGCN_MUL_U24 => "v_mul_u32_u24",
        I::AMDGCN_MUL_I24 => "v_mul_i32_i24",
        I::AMDGCN_MULHI_U24 => "v_mul_hi_u32_u24",
        I::AMDGCN_MULHI_I24 => "v_mul_hi_i32_i24",
        I::AMDGCN_MBCNT_LO => "v_mbcnt_lo_u32_b32",
        I::AMDGCN_MBCNT_HI => "v_mbcnt_hi_u32_b32",
        I::AMDGCN_PERM => "v_perm_b32",
        I::AMDGCN_ALIGNBYTE => "v_alignbyte_b32",
        I::AMDGCN_SFFBH => "v_cls_i32",
        I::AMDGCN_LERP => "v_lerp_u8",
        I::AMDGCN_SAD_U8 => "v_sad_u8",
        I::AMDGCN_SAD_HI_U8 => "v_sad_hi_u8",
        I::AMDGCN_SAD_U16 => "v_sad_u16",
        I::AMDGCN_MSAD_U8 => "v_msad_u8",
        I::AMDGCN_QSAD_PK_U16_U8 => "v_qsad_pk_u16_u8",
        I::AMDGCN_MQSAD_PK_U16_U8 => "v_mqsad_pk_u16_u8",
        I::AMDGCN_CVT_PKRTZ => "v_cvt_pk_rtz_f16_f32",
        I::AMDGCN_CVT_PKNORM_I16 => "v_cvt_pk_norm_i16_f32",
        I::AMDGCN_CVT_PKNORM_U16 => "v_cvt_pk_norm_u16_f32",
        I::AMDGCN_CVT_PK_I16 => "v_cvt_pk_i16_i32",
        I::AMDGCN_CVT_PK_U16 => "v_cvt_pk_u16_u32",
        I::AMDGCN_CVT_PK_U8_F32 => "v_cvt_pk_u8_f32",
        I::AMDGCN_CVT_OFF_F32_I4 => "v_cvt_off_f32_i4",
        I::AMDGCN_CVT_F32_FP8 | I::AMDGCN_CVT_PK_F32_FP8 => "v_cvt_f32_fp8",
        I::AMDGCN_CVT_F32_BF8 | I::AMDGCN_CVT_PK_F32_BF8 => "v_cvt_f32_bf8",
        I::AMDGCN_CVT_PK_FP8_F32 => "v_cvt_pk_fp8_f32",
        I::AMDGCN_CVT_PK_BF8_F32 => "v_cvt_pk_bf8_f32",
        I::AMDGCN_FMUL_LEGACY => "v_mul_legacy_f32",
        I::AMDGCN_FMA_LEGACY => "v_fma_dx9_zero_f32",
        I::AMDGCN_FDOT2 => "v_dot2_f32_f16",
        I::AMDGCN_FDOT2_F16_F16 => "v_dot2_f16_f16",
        I::AMDGCN_FDOT2_BF16_BF16 => "v_dot2_bf16_bf16",
        I::AMDGCN_FDOT2_F32_BF16 | I::AMDGCN_FDOT2C_F32_BF16 => "v_dot2_f32_bf16",
        I::AMDGCN_SDOT2 => "v_dot2_i32_i16",
        I::AMDGCN_UDOT2 => "v_dot2_u32_u16",
        I::AMDGCN_SDOT4 => "v_dot4_i32_i8",
        I::AMDGCN_UDOT4 => "v_dot4_u32_u8",
        I::AMDGCN_SDOT8 => "v_dot8_i32_i4",
        I::AMDGCN_UDOT8 => "v_dot8_u32_u4",
        _ => return None,
    })
}

fn formula(intrinsic: I, short: &str, result: Type, first: Type, fnuz: bool) -> Option<Alu> {
    if let Some(mnemonic) = mnemonic(intrinsic, result) {
        return Alu::parse(mnemonic, fnuz);
    }
    let stem = match short {
        "exp2" => "exp",
        "class" => "cmp_class",
        "fmed3" => "med3",
        "fmad.ftz" => "mad",
        "frexp.exp" => "frexp_exp_i32",
        "bitop3" => short,
        _ if first.is_float() && !short.starts_with("cvt.") && !short.starts_with("interp.") => short,
        _ => return None,
    };
    Alu::parse(&format!("v_{}_{}", stem.replace('.', "_"), mangle_type(first)), fnuz)
}

impl Step<'_, '_> {
    pub fn uses_fnuz(&self) -> bool {
        self.group.options.target.is_some_and(uses_fnuz)
    }

    pub fn vector_alu(&mut self, intrinsic: I, short: &str, results: &mut [Bits]) -> Result<(), Fault> {
        let (ty, count, fnuz) = (self.inst.ty, self.inst.args.len(), self.uses_fnuz());
        let first = if count == 0 { Type::Void } else { self.ty(0) };
        let known = self.group.formulas.entry((intrinsic, ty, first));
        let Some(alu) = *known.or_insert_with(|| formula(intrinsic, short, ty, first, fnuz)) else {
            return self.compute(results);
        };
        self.each(results, |step, lane, out| {
            let source = |index: usize| match index < count {
                true => reinterpret(step.ty(index), step.arg(index, lane), Type::I64)[0],
                false => Bits::default(),
            };
            let ([a, b, c], last) = ([0, 1, 2].map(source), source(3));
            let mut context =
                Context { mode: step.frame.function.mode, lane: lane as u8, ..Context::default() };
            match intrinsic {
                I::AMDGCN_DIV_FMAS | I::AMDGCN_BITOP3 => context.table = last.value as u8,
                _ => context.clamp = short.contains("dot") && last.value != 0,
            }
            let apply = |sources| alu.apply(sources, &context);
            let byte = |index: u64| {
                apply([a.map(|bits| bits >> (8 * (index & 3))), Bits::default(), Bits::default()]).0
            };
            let result = match intrinsic {
                I::AMDGCN_DIV_SCALE => {
                    (out[0], out[1]) = apply([if c.value == 0 { b } else { a }, b, a]);
                    return Ok(());
                }
                I::AMDGCN_CVT_F32_FP8 | I::AMDGCN_CVT_F32_BF8 => byte(b.value),
                I::AMDGCN_CVT_PK_F32_FP8 | I::AMDGCN_CVT_PK_F32_BF8 => {
                    byte(2 * b.value).join(byte(2 * b.value + 1).map(|bits| bits << 32))
                }
                I::AMDGCN_CVT_PK_FP8_F32 | I::AMDGCN_CVT_PK_BF8_F32 => {
                    let (pair, shift) = (apply([a, b, Bits::default()]).0, 16 * last.value);
                    c.map(|bits| bits & !(0xffff << shift)).join(pair.map(|bits| bits << shift))
                }
                _ => apply([a, b, c]).0,
            };
            Image::of(Type::I64, &[result]).read(ty, out);
            Ok(())
        })
    }
}
