//! The operand that holds each IR value.
//!
//! An integer narrower than its registers has unknown bits above it, unless it is marked otherwise.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavec_analysis::ir::{
    self, Body, Dense, Global, GlobalKind, Type, Value, Visibility, bit_mask, sign_extend, space,
};
use wavec_isa::Op;

use super::Selector;
use super::emit::Derived;
use crate::mir::{Bank, Memory, Opcode, Operand};

pub type Operands = SmallVec<[Operand; 4]>;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Form: u8 {
        const ZERO_EXTENDED = 1;
        const SIGN_EXTENDED = 1 << 1;
        /// A lane mask that is zero for the lanes outside its block.
        const ACTIVE_ONLY = 1 << 2;
        /// A lane mask that is all zeros or all ones.
        const ALL_OR_NONE = 1 << 3;
    }
}

pub struct Values {
    operands: Vec<Operand>,
    forms: Vec<Form>,
    members: FxHashMap<Value, Operands>,
    /// Values whose operand is not, for the moment, what their instruction computes.
    pub opaque: Vec<Value>,
}

impl Values {
    pub fn new(body: &Body) -> Values {
        let count = body.insts.len();
        Values {
            operands: vec![Operand::None; count],
            forms: vec![Form::empty(); count],
            members: FxHashMap::default(),
            opaque: Vec::new(),
        }
    }

    #[inline]
    pub fn set(&mut self, value: Value, operand: Operand) {
        self.operands[value.index()] = operand;
    }

    /// `Operand::None` for a constant.
    #[inline]
    pub fn peek(&self, value: Value) -> Operand {
        self.operands[value.index()]
    }

    #[inline]
    pub fn form(&self, value: Value) -> Form {
        self.forms[value.index()]
    }

    pub fn set_form(&mut self, value: Value, form: Form) {
        self.forms[value.index()] = form;
    }
}

impl Selector<'_> {
    #[inline(always)]
    pub(super) fn get(&mut self, value: Value) -> Operand {
        match self.values.peek(value) {
            Operand::None => self.materialize(value),
            operand => operand,
        }
    }

    #[inline]
    pub(super) fn arg(&mut self, value: Value, index: usize) -> Operand {
        self.get(self.args(value)[index])
    }

    pub(super) fn all_args(&mut self, value: Value) -> Operands {
        self.args(value).iter().map(|&arg| self.get(arg)).collect()
    }

    /// The registers that a value of this type fills.
    pub(super) fn size(&self, ty: Type) -> u8 {
        if ty == Type::I1 { self.masks.dwords } else { ty.dwords() as u8 }
    }

    pub(super) fn size_of(&self, value: Value) -> u8 {
        self.size(self.ty(value))
    }

    #[inline(never)]
    fn materialize(&mut self, value: Value) -> Operand {
        let inst = &self.body[value];
        match inst.op {
            ir::Op::Const(bits) if inst.ty == Type::I1 => Operand::Const(bits * self.masks.all),
            // A small negative number is an inline constant only with its sign.
            ir::Op::Const(bits) if inst.ty.is_int() && inst.ty.bits() <= 64 => {
                Operand::Const(sign_extend(bits, inst.ty.bits()) as u64 & bit_mask(32 * inst.ty.dwords()))
            }
            ir::Op::Const(bits) if inst.ty.bits() <= 64 => Operand::Const(bits),
            ir::Op::Const(bits) => self.constant_tuple(&bits.to_le_bytes(), inst.ty),
            ir::Op::Bytes(bytes) => self.constant_tuple(bytes.get(), inst.ty),
            ir::Op::Undef | ir::Op::Poison => Operand::Undef(self.size(inst.ty)),
            ir::Op::Build => self.build(value),
            // A callee's address is cheaper to make again than to keep across a call.
            ir::Op::Global(global) if self.function.frame.has_calls || global.signature().is_some() => {
                self.global_address(global.get())
            }
            ir::Op::Global(global) => self.shared(Operand::None, Derived::Address(global.name), |this| {
                this.global_address(global.get())
            }),
            ir::Op::Native(ir::Native::LoopResult) => self.read_loop_mask(value),
            ir::Op::Foreign(keyword) => self.unsupported(&format!("`{keyword}`")),
            op => self.unsupported(&format!("the operand {op:?} of type {:?}", inst.ty)),
        }
    }

    fn constant_tuple(&mut self, bytes: &[u8], ty: Type) -> Operand {
        let byte = |index: u32| bytes.get(index as usize).copied().unwrap_or(0);
        let dword =
            |index: u32| Operand::Const(u32::from_le_bytes([0, 1, 2, 3].map(|i| byte(4 * index + i))).into());
        let dwords: Operands = (0..ty.dwords()).map(dword).collect();
        self.collect(&dwords)
    }

    fn global_address(&mut self, global: &Global) -> Operand {
        if !matches!(global.space, space::FLAT | space::GLOBAL | space::CONSTANT | space::CONSTANT_32BIT) {
            return self.unsupported(&format!(
                "the address of `@{}` in address space {}",
                global.name, global.space
            ));
        }
        if matches!(global.kind, GlobalKind::Variable { thread_local: true, .. }) {
            return self.unsupported(&format!("the thread-local variable `@{}`", global.name));
        }
        let is_near =
            global.linkage.is_local() || global.dso_local || global.visibility != Visibility::Default;
        let got = !is_near || global.linkage == ir::Linkage::ExternWeak;
        let mut address = self.temp(Bank::Sgpr, 2);
        self.pseudo(Opcode::Address { symbol: global.name, got }, &[address], &[]);
        if got {
            let entry = std::mem::replace(&mut address, self.temp(Bank::Sgpr, 2));
            self.push(Op::S_LOAD_B64, &[address], &[entry]).memory = Memory::GLOBAL | Memory::INVARIANT;
        }
        if global.space == space::CONSTANT_32BIT { address.part(0, 1) } else { address }
    }

    /// Gives an aggregate its members.
    pub(super) fn set_members(&mut self, value: Value, members: &[Operand]) -> Operand {
        self.values.members.insert(value, Operands::from_slice(members));
        Operand::None
    }

    pub(super) fn extract_value(&mut self, value: Value) -> Operand {
        let (aggregate, index) = (self.args(value)[0], self.immediate(value, 1) as usize);
        match self.values.members.get(&aggregate).and_then(|members| members.get(index)) {
            Some(&member) if self.args(value).len() == 2 => member,
            _ => self.unsupported("this use of an aggregate"),
        }
    }

    /// The result has the same registers and the same form as `source`.
    pub(super) fn alias(&mut self, value: Value, source: Value) -> Operand {
        self.values.set_form(value, self.values.form(source) - Form::ACTIVE_ONLY);
        self.get(source)
    }

    pub(super) fn freeze(&mut self, value: Value) -> Operand {
        match self.alias(value, self.args(value)[0]) {
            Operand::Undef(dwords) => self.collect(&Operands::from_elem(Operand::Const(0), dwords.into())),
            operand => operand,
        }
    }

    pub(super) fn is_extended(&self, value: Value, signed: bool) -> bool {
        let form = self.values.form(value);
        let wanted = if signed { Form::SIGN_EXTENDED } else { Form::ZERO_EXTENDED };
        self.ty(value).bits().is_multiple_of(32)
            || form.contains(wanted)
            || form.intersects(Form::SIGN_EXTENDED | Form::ZERO_EXTENDED) && self.known.is_non_negative(value)
    }

    /// An integer with its registers filled up by zeros or by its sign.
    pub(super) fn extended(&mut self, value: Value, signed: bool) -> Operand {
        let (operand, bits) = (self.get(value), self.ty(value).bits());
        if self.is_extended(value, signed) {
            operand
        } else if bits < 32 {
            self.bit_field(operand, 0, bits, signed)
        } else {
            let [low, high] = self.halves(operand);
            let high = self.bit_field(high, 0, bits - 32, signed);
            self.collect(&[low, high])
        }
    }

    pub(super) fn mark_extended(&mut self, value: Value, signed: bool) {
        self.values.set_form(value, if signed { Form::SIGN_EXTENDED } else { Form::ZERO_EXTENDED });
    }
}
