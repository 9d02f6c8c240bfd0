//! Accesses that only intrinsics name: asynchronous and tensor copies, and loads for a cluster or a monitor.

use wavec_analysis::ir::{Value, space};
use wavec_isa::{Format, ModFlags, OffsetKind, Op};

use crate::mir::{Bank, Memory, Operand};
use crate::select::Selector;
use crate::select::memory::address::{Address, Family};
use crate::select::values::Operands;

/// Each keeps its place among all other accesses.
const EVERYWHERE: Memory = Memory::GLOBAL.union(Memory::LDS).union(Memory::ORDERED);

impl Selector<'_> {
    /// `name` is like `global.load.async.to.lds.b32`, and so is the instruction's.
    pub fn transfer(&mut self, value: Value, name: &str) -> Option<Operand> {
        let op = Op::from_name(&name.trim_end_matches(".d2").replace('.', "_"))
            .filter(|&op| self.target.supports(op))?;
        let args = self.args(value);
        if name.starts_with("cluster.") {
            // The workgroups that get the data too.
            let mask = self.arg(value, args.len() - 1);
            self.set_m0(mask);
        }
        match op.format() {
            Format::Tensor => self.tensor_copy(value, op),
            Format::Global if name.contains(".async.") => self.asynchronous_copy(value, op),
            Format::Global | Format::Flat if name.contains(".load.") => {
                let policy = self.cache_policy(self.immediate(value, 1));
                self.named_access(value, op, &[], policy)
            }
            _ if name.contains(".atomic.") => self.named_access(value, op, &args[1..], 0),
            _ => None,
        }
    }

    /// An instruction on the address in argument 0.
    fn named_access(&mut self, value: Value, op: Op, data: &[Value], policy: u8) -> Option<Operand> {
        let (address, dwords) = (self.address(self.args(value)[0]), self.target.shape(op).dst[0].dwords);
        let family = match op.format() {
            Format::Ds => Family::Lds,
            Format::Flat => Family::Flat,
            _ => Family::Global,
        };
        if address.family != family || dwords != 0 && dwords != self.size_of(value) {
            return None;
        }
        let in_registers = |&datum: &Value| {
            let operand = self.get(datum);
            self.in_vgprs(operand, self.size_of(datum))
        };
        let data: Operands = data.iter().map(in_registers).collect();
        let result = (dwords != 0).then(|| self.temp(Bank::Vgpr, dwords));
        self.access(op, &Address { memory: EVERYWHERE, ..address }, result.as_slice(), &data).mods.cache =
            policy;
        Some(result.unwrap_or_default())
    }

    fn asynchronous_copy(&mut self, value: Value, op: Op) -> Option<Operand> {
        let (pointer, offset) = (self.args(value)[0], self.immediate(value, 2) as i32);
        if self.ty(pointer).space() != Some(space::GLOBAL)
            || !self.target.is_legal_offset(OffsetKind::Global, offset.into())
        {
            return None;
        }
        let (mut address, lds) = (self.unfolded_address(pointer), self.arg(value, 1));
        let lds = self.in_vgprs(lds, 1);
        let is_store = self.target.shape(op).src[2].is_used();
        (address.imm, address.memory) = (offset, EVERYWHERE);
        if !is_store {
            address.soffset = lds;
        }
        let policy = self.cache_policy(self.immediate(value, 3));
        self.access(op, &address, &[], is_store.then_some(lds).as_slice()).mods.cache = policy;
        Some(Operand::None)
    }

    /// For a copy whose immediate moves the LDS address too, so that nothing else may be folded into it.
    pub fn unfolded_address(&mut self, pointer: Value) -> Address {
        let address = self.address(pointer);
        if address.imm == 0 && address.family == Family::Global && address.flags == ModFlags::empty() {
            return address;
        }
        let whole = self.get(pointer);
        Address::new(Family::Global, self.in_vgprs(whole, 2), Operand::None, 0, Memory::GLOBAL)
    }

    fn tensor_copy(&mut self, value: Value, op: Op) -> Option<Operand> {
        let (&policy, descriptor) = self.args(value).split_last()?;
        let in_registers = |&group: &Value| {
            let operand = self.get(group);
            self.in_bank(operand, Bank::Sgpr, self.size_of(group))
        };
        let src: Operands = descriptor.iter().map(in_registers).collect();
        let policy = self.cache_policy(self.body.as_const(policy)?);
        let inst = self.push(op, &[], &src);
        (inst.mods.cache, inst.memory) = (policy, EVERYWHERE);
        Some(Operand::None)
    }
}
