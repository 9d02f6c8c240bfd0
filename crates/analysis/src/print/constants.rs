//! Constants and operands.

use num_bigint::{BigInt, Sign};
use wavec_ir_syntax::{quote, quote_name};

use super::instructions::Printer;
use super::types::{braced, list};
use crate::ir::{Compound, Dense, Float, Op, Type, Value};
use crate::spelling::Keyword;

/// In LLVM 22's spelling: short decimals where they are exact, and else the bits.
pub(super) fn float(bits: u128, ty: Float) -> String {
    let double = match ty {
        Float::Half => return format!("0xH{bits:04X}"),
        Float::BFloat => return format!("0xR{bits:04X}"),
        Float::X86Fp80 => return format!("0xK{bits:020X}"),
        Float::Fp128 => return format!("0xL{:032X}", bits.rotate_left(64)),
        Float::PpcFp128 => return format!("0xM{:032X}", bits.rotate_left(64)),
        Float::Double => bits as u64,
        Float::Single => match f32::from_bits(bits as u32) {
            // A conversion would make a signalling NaN quiet.
            nan if nan.is_nan() => (bits as u64) >> 31 << 63 | 0x7ff << 52 | (bits as u64 & 0x7f_ffff) << 29,
            number => f64::from(number).to_bits(),
        },
    };
    let decimal = format!("{:.6e}", f64::from_bits(double));
    match decimal.split_once('e').filter(|_| decimal.parse().map(f64::to_bits) == Ok(double)) {
        Some((digits, exponent)) => format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0)),
        None => format!("0x{double:016X}"),
    }
}

/// The scalar with these little-endian bytes.
fn scalar(bytes: &[u8], ty: Type) -> String {
    let value = BigInt::from_bytes_le(Sign::Plus, bytes);
    match ty {
        Type::Float(format) => float(u128::try_from(&value).unwrap_or(0), format),
        Type::Ptr(_) if value.bits() == 0 => "null".to_owned(),
        Type::Ptr(_) => format!("inttoptr (i{} {} to {ty})", ty.bits(), scalar(bytes, Type::Int(ty.bits()))),
        Type::I1 => (value.bits() != 0).to_string(),
        _ if ty.bits() > 0 && value.bit(u64::from(ty.bits()) - 1) => {
            (value - (BigInt::from(1) << ty.bits())).to_string()
        }
        _ => value.to_string(),
    }
}

impl Printer<'_> {
    pub fn operand(&self, value: Value) -> String {
        format!("{} {}", self.body[value].ty, self.value(value))
    }

    pub fn operands(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| self.operand(value)))
    }

    /// A name or a constant, without its type.
    pub fn value(&self, value: Value) -> String {
        let value = self.body.resolve(value);
        if !self.body.is_constant(value) {
            return self.values[value.index()].clone();
        }
        let (ty, args) = (self.body[value].ty, &self.body[value].args);
        match self.body[value].op {
            Op::Const(bits) => scalar(&bits.to_le_bytes(), ty),
            Op::Bytes(bytes) => match ty.compound() {
                Some(Compound::Array { element: Type::I8, .. }) => format!("c{}", quote(&bytes)),
                Some(&Compound::Array { element, .. }) => {
                    let members = bytes.chunks(element.alloc_size() as usize);
                    format!(
                        "[{}]",
                        list(members.map(|bytes| format!("{element} {}", scalar(bytes, element))))
                    )
                }
                _ => scalar(&bytes, ty),
            },
            Op::Zero if ty == Type::Token => "none".to_owned(),
            Op::Zero => "zeroinitializer".to_owned(),
            Op::Undef => "undef".to_owned(),
            Op::Poison => "poison".to_owned(),
            Op::Global(global) => format!("@{}", quote_name(&global.name)),
            Op::Metadata(text) => format!("!{}", quote(text.as_bytes())),
            Op::InlineAsm(asm) => {
                let effects = if asm.side_effects { "sideeffect " } else { "" };
                format!("asm {effects}{}, {}", quote(asm.text.as_bytes()), quote(asm.constraints.as_bytes()))
            }
            Op::Build => self.aggregate(ty, args),
            Op::Cast(cast) => format!("{} ({} to {ty})", cast.keyword(), self.operands(args)),
            Op::Gep(source) => format!("getelementptr ({source}, {})", self.operands(args)),
            Op::PtrAdd => format!("getelementptr (i8, {})", self.operands(args)),
            op => format!(
                "{}{} ({})",
                super::instructions::opcode(op),
                super::instructions::predicate(op),
                self.operands(args)
            ),
        }
    }

    pub fn aggregate(&self, ty: Type, members: &[Value]) -> String {
        let uniform = ty.is_vector() && members.iter().all(|&member| member == members[0]);
        match ty.compound() {
            Some(Compound::Struct { packed, .. }) => braced(&self.operands(members), *packed),
            Some(_) => format!("[{}]", self.operands(members)),
            None if uniform && self.body[members[0]].op == Op::Const(0) => "zeroinitializer".to_owned(),
            None if uniform && matches!(self.body[members[0]].op, Op::Const(_)) => {
                format!("splat ({})", self.operand(members[0]))
            }
            None => format!("<{}>", self.operands(members)),
        }
    }
}
