//! A matrix product with block scales: one instruction of four dwords, held as a pair.
//!
//! The first half loads the scales, and carries [`ModFlags::DUAL`]. Its `op_sel`, `op_sel_hi_flip`,
//! `neg` and `abs` are the raw fields, which pick the scales and their formats.

use super::decode::{Decoded, decode_single};
use super::encode::{EncodeError, encode};
use crate::{Inst, ModFlags, Mods, Op, Operand, Target, Variant};

/// The bits of `abs`, `op_sel`, `op_sel_hi` and `neg`.
const SELECTORS: u64 = 0x7f << 8 | 0x1f << 59;

impl Op {
    #[inline]
    pub fn loads_scales(self) -> bool {
        matches!(
            self,
            Op::V_MFMA_LD_SCALE_B32 | Op::V_WMMA_LD_SCALE_PAIRED_B32 | Op::V_WMMA_LD_SCALE16_PAIRED_B64
        )
    }

    /// The first half for this product, with scales of one or two dwords.
    pub fn scale_load(self, dwords: u8) -> Option<Op> {
        match (self, dwords) {
            (Op::V_MFMA_F32_16X16X128_F8F6F4 | Op::V_MFMA_F32_32X32X64_F8F6F4, 1) => {
                Some(Op::V_MFMA_LD_SCALE_B32)
            }
            (Op::V_WMMA_F32_16X16X128_F8F6F4 | Op::V_WMMA_F32_32X16X128_F4, 1) => {
                Some(Op::V_WMMA_LD_SCALE_PAIRED_B32)
            }
            (Op::V_WMMA_F32_16X16X128_F8F6F4 | Op::V_WMMA_F32_32X16X128_F4, 2) => {
                Some(Op::V_WMMA_LD_SCALE16_PAIRED_B64)
            }
            _ => None,
        }
    }
}

impl Inst {
    /// `selectors` holds the load's `op_sel`, `op_sel_hi_flip`, `neg` and `abs`, a byte each.
    pub fn scale_load(op: Op, scales: [Operand; 2], selectors: [u8; 4]) -> Inst {
        let [op_sel, op_sel_hi_flip, neg, abs] = selectors;
        Inst {
            mods: Mods { flags: ModFlags::DUAL, op_sel, op_sel_hi_flip, neg, abs, ..Mods::default() },
            ..Inst::new(op, &[], &scales)
        }
    }
}

fn belong_together(load: Op, product: Op) -> bool {
    [1, 2].into_iter().any(|dwords| product.scale_load(dwords) == Some(load))
}

pub(super) fn encode_scaled(
    target: Target,
    load: &Inst,
    product: &Inst,
    out: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    let (start, mut product) = (out.len(), *product);
    if load.op == Op::V_MFMA_LD_SCALE_B32 {
        let (cbsz, blgp) =
            if let Variant::Matrix { cbsz, blgp, .. } = product.mods.variant { (cbsz, blgp) } else { (0, 0) };
        // This bit tells an MFMA that it has scales.
        product.mods.variant = Variant::Matrix { cbsz, abid: 1, blgp };
    }
    encode(target, &Inst { mods: Mods::default(), ..*load }, out)?;
    let (Ok(word), true) =
        (<&mut [u8; 8]>::try_from(&mut out[start..]), belong_together(load.op, product.op))
    else {
        return Err(EncodeError { op: product.op, problem: "it cannot take these scales" });
    };
    let [op_sel, high, neg, abs] = [load.mods.op_sel, load.mods.op_sel_hi_flip, load.mods.neg, load.mods.abs]
        .map(|field| u64::from(field & 7));
    let selectors = abs << 8 | op_sel << 11 | high >> 2 << 14 | (high & 3) << 59 | neg << 61;
    *word = (u64::from_le_bytes(*word) & !SELECTORS | selectors).to_le_bytes();
    encode(target, &product, out)
}

/// Joins a load of scales with the product that follows it, if one does.
pub(super) fn with_product(target: Target, load: Decoded, bits: u128, bytes: &[u8]) -> Decoded {
    let product = bytes.get(8..16).and_then(|rest| decode_single(target, bits >> 64, rest).ok());
    let Some(mut product) =
        product.map(|found| found.inst).filter(|next| belong_together(load.inst.op, next.op))
    else {
        return load;
    };
    match &mut product.mods.variant {
        Variant::Matrix { abid: 0, .. } => return load,
        Variant::Matrix { abid, .. } => *abid = 0,
        _ => {}
    }
    let field = |first: u32| (bits >> first) as u8 & 7;
    let selectors = [field(11), field(59) & 3 | (field(14) & 1) << 2, field(61), field(8)];
    let inst = Inst::scale_load(load.inst.op, [load.inst.src[0], load.inst.src[1]], selectors);
    Decoded { inst, partner: Some(product), size: 16 }
}
