//! The floating-point environment, which is in hardware registers.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::IntPredicate::Ult;
use wavec_analysis::ir::{Inst, Type, Value};
use wavec_isa::{Generation, hwreg};

use super::Expander;

const fn low_bits(register: u16, count: u16) -> u32 {
    hwreg::field(register, 0, count) as u32
}
const ROUNDING: u32 = low_bits(hwreg::MODE, 4);
const MODE: u32 = low_bits(hwreg::MODE, 23);
const EXCEPTIONS: u32 = low_bits(hwreg::TRAP_STATUS, 5);
/// `llvm.get.rounding` skips this many numbers after the four of C.
const RESERVED_NUMBERS: u32 = 4;

/// The number of a hardware mode, which has two bits for `float` and two for the other types.
/// The mixed modes follow the plain ones in order.
fn rounding_number(mode: u64) -> u64 {
    let (single, others) = (mode & 3, mode >> 2);
    if single == others { (single + 1) & 3 } else { 4 + 3 * single + others - u64::from(others > single) }
}

impl Expander<'_> {
    pub(super) fn mode_intrinsic(&self, inst: &Inst, intrinsic: Intrinsic) -> Option<Value> {
        let get = |field| self.call(Intrinsic::AMDGCN_S_GETREG, Type::I32, &[self.i32(field)]);
        let set = |field, value| self.call(Intrinsic::AMDGCN_S_SETREG, Type::Void, &[self.i32(field), value]);
        let nibble = |table: u64, index| {
            let position = self.zext(self.shl(index, 2), Type::I64);
            self.and(self.trunc(self.lshr(self.bits(Type::I64, table), position), Type::I32), 15)
        };
        Some(match intrinsic {
            Intrinsic::GET_ROUNDING => {
                let number =
                    nibble((0..16).map(|mode| rounding_number(mode) << (4 * mode)).sum(), get(ROUNDING));
                self.select(self.icmp(Ult, number, 4), number, self.add(number, RESERVED_NUMBERS))
            }
            Intrinsic::SET_ROUNDING => {
                let number = self.umin(inst.args[0], self.sub(inst.args[0], RESERVED_NUMBERS));
                set(ROUNDING, nibble((0..16).map(|mode| mode << (4 * rounding_number(mode))).sum(), number))
            }
            // gfx9 added the bit that clamps `half` overflows.
            Intrinsic::GET_FPMODE if inst.ty == Type::I32 => {
                match self.target.generation() >= Generation::Gfx9 {
                    true => self.and(get(low_bits(hwreg::MODE, 24)), 0x87_f3ff),
                    false => self.and(get(low_bits(hwreg::MODE, 19)), 0x7_f3ff),
                }
            }
            Intrinsic::GET_FPENV if inst.ty == Type::I64 => self.join(get(MODE), get(EXCEPTIONS)),
            Intrinsic::SET_FPENV if self.ty(inst.args[0]) == Type::I64 => {
                let (mode, exceptions) = self.halves(inst.args[0]);
                set(MODE, mode);
                set(EXCEPTIONS, exceptions)
            }
            _ => return None,
        })
    }
}
