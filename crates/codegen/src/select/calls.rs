//! LLVM's calling convention: arguments, calls and returns.

use wavec_analysis::ir::{self, AttrFlags, BinOp, CallingConvention, Flags, Signature, Type, Value};
use wavec_isa::Reg;

use super::Selector;
use super::memory::access::{load_ops, store_ops};
use super::values::{Form, Operands};
use crate::abi::convention::{FRAME_POINTER, RETURN_ADDRESS, STACK_POINTER};
use crate::abi::{self, Inputs};
use crate::mir::Operand::{self, Const};
use crate::mir::{Bank, Fixed, Frame, Opcode, Terminator};

/// Holds no argument, and no function preserves it.
const EXIT_ADDRESS: Reg = Reg::sgpr(40);
const RESULT_VGPRS: usize = 32;
const SHADER_RESULT_VGPRS: usize = 136;
const SHADER_RESULT_SGPRS: usize = 44;

#[derive(Clone, Copy)]
enum Place {
    Reg(Reg),
    /// Bytes above the caller's stack pointer.
    Stack(u32),
}

/// Hands out the places of argument dwords.
struct Assigner {
    sgprs: std::vec::IntoIter<u16>,
    vgprs: std::ops::Range<u16>,
    stack: u32,
}

impl Assigner {
    fn new(convention: CallingConvention, flat_scratch: bool) -> Assigner {
        let (sgprs, vgprs): (Vec<u16>, _) = match convention {
            CallingConvention::Gfx => ((4..30).collect(), 0..32),
            // The implicit inputs have `s4` to `s15` and `v31`.
            _ => ((0..if flat_scratch { 4 } else { 0 }).chain(16..30).collect(), 0..31),
        };
        Assigner { sgprs: sgprs.into_iter(), vgprs, stack: 0 }
    }

    fn dword(&mut self, in_reg: bool) -> Place {
        let sgpr = if in_reg { self.sgprs.next().map(Reg::sgpr) } else { None };
        sgpr.or_else(|| self.vgprs.next().map(Reg::vgpr))
            .map_or_else(|| Place::Stack(self.reserve(4, 4)), Place::Reg)
    }

    fn reserve(&mut self, bytes: u64, align: u64) -> u32 {
        let offset = u64::from(self.stack).next_multiple_of(align.max(4));
        self.stack =
            u32::try_from(offset.saturating_add(bytes)).unwrap_or(u32::MAX).min(1 << 30).next_multiple_of(4);
        offset as u32
    }

    /// The place and size of a `byval` argument.
    fn by_value(&mut self, param: &ir::Param) -> Option<(u32, u32)> {
        let ty = param.attributes.pointee.filter(|_| param.attributes.has(AttrFlags::BY_VAL))?;
        let offset = self.reserve(ty.alloc_size(), param.attributes.align.unwrap_or(ty.align()));
        Some((offset, ty.alloc_size().min(1 << 30) as u32))
    }
}

/// The SGPRs that only the graphics convention preserves, and those that only the default one does.
fn graphics_differences() -> (impl Iterator<Item = Reg>, impl Iterator<Item = Reg>) {
    let clobbered_by_default = (4..30).chain((72..80).chain(88..96));
    (clobbered_by_default.map(Reg::sgpr), (34..40).chain(48..56).map(Reg::sgpr))
}

pub fn result_types(ty: Type) -> Vec<Type> {
    match ty {
        Type::Void => Vec::new(),
        _ if ty.is_aggregate() => (0..ty.members()).filter_map(|index| Some(ty.member(index)?.0)).collect(),
        _ => vec![ty],
    }
}

impl Selector<'_> {
    fn assigner(&mut self, signature: &Signature) -> Assigner {
        use CallingConvention::*;
        match signature.convention {
            C | Fast | Cold | Gfx => {}
            Other(name) => _ = self.unsupported(&format!("the calling convention `{name}`")),
            _ => _ = self.unsupported("a call of a kernel or shader"),
        }
        Assigner::new(signature.convention, self.target.uses_flat_scratch())
    }

    pub(super) fn receive_arguments(&mut self) {
        let signature = self.body.signature();
        let mut assigner = self.assigner(signature);
        for (&param, declared) in self.body.params.iter().zip(&signature.params) {
            if let Some((offset, _)) = assigner.by_value(declared) {
                let frame = self
                    .emit(wavec_isa::Op::S_LSHR_B32, &[Operand::Reg(FRAME_POINTER, 1), self.stack_scale()]);
                let address = self.add(frame, Const(offset.into()));
                self.values.set(param, address);
                continue;
            }
            let (in_reg, is_used) = (declared.attributes.has(AttrFlags::IN_REG), self.is_used(param));
            let operand =
                self.map_dwords(declared.ty.dwords().max(1) as u8, |this, _| match assigner.dword(in_reg) {
                    _ if !is_used => Operand::Undef(1),
                    Place::Reg(reg) => this.receive(reg, 1),
                    Place::Stack(offset) => {
                        let address = this.stack_address(FRAME_POINTER, offset);
                        this.load_private(&address, 4)
                    }
                });
            self.values.set_form(param, Form::empty());
            if declared.attributes.flags.intersects(AttrFlags::ZERO_EXT | AttrFlags::SIGN_EXT)
                && (2..32).contains(&declared.ty.bits())
            {
                self.mark_extended(param, declared.attributes.has(AttrFlags::SIGN_EXT));
            }
            if is_used {
                self.define_param(param, operand);
            }
        }
        self.function.frame.locals = assigner.stack;
        let return_address = self.receive(RETURN_ADDRESS, 2);
        self.inputs.preserved.push((RETURN_ADDRESS, return_address));
        if signature.convention == CallingConvention::Gfx {
            for reg in graphics_differences().0 {
                let operand = self.receive(reg, 1);
                self.inputs.preserved.push((reg, operand));
            }
        }
    }

    fn load_private(&mut self, address: &super::memory::address::Address, bytes: u32) -> Operand {
        let result = self.temp(Bank::Vgpr, 1);
        self.access(
            load_ops(bytes, false).expect("a size of the table")[address.family as usize],
            address,
            &[result],
            &[],
        );
        result
    }

    fn store_argument(&mut self, offset: u32, data: Operand, bytes: u32) {
        let (data, address) = (self.in_vgprs(data, 1), self.stack_address(STACK_POINTER, offset));
        self.access(
            store_ops(bytes, false).expect("a size of the table")[address.family as usize],
            &address,
            &[],
            &[data],
        );
    }

    /// The dwords in which a value is passed or returned.
    fn passed_dwords(&mut self, value: Value, flags: AttrFlags) -> Operands {
        let (ty, signed) = (self.ty(value), flags.contains(AttrFlags::SIGN_EXT));
        let operand = match ty {
            Type::I1 => self.choose(value, [Const(if signed { 0xffff_ffff } else { 1 }), Const(0)], 1),
            Type::Int(..32) if signed || flags.contains(AttrFlags::ZERO_EXT) => self.extended(value, signed),
            _ if ty.bits() == 0 => self.unsupported(&format!("passing a value of type {ty:?}")),
            _ => self.get(value),
        };
        (0..ty.dwords() as u8).map(|index| self.dword(operand, index)).collect()
    }

    /// Adds an operand that must be in `reg`.
    fn pass(&mut self, passed: &mut Vec<(Reg, Operand)>, reg: Reg, operand: Operand, dwords: u8) {
        if !matches!(operand, Operand::Undef(_)) {
            let bank = if reg.is_scalar() { Bank::Sgpr } else { Bank::Vgpr };
            let operand = if reg.is_scalar() { self.scalar(operand) } else { operand };
            let is_ready = operand.slice().is_some_and(|slice| slice.bank == bank);
            passed.push((reg, if is_ready { operand } else { self.copy(operand, bank, dwords) }));
        }
    }

    pub(super) fn call(&mut self, value: Value, signature: &Signature) -> Operand {
        let args = self.args(value);
        if let ir::Op::InlineAsm(asm) = self.body[args[0]].op {
            return self.inline_asm(value, asm.get());
        }
        if self.body.callee(value).is_some_and(|callee| callee.name.starts_with("llvm.")) {
            return self.unsupported(&format!(
                "`@{}`",
                self.body.callee(value).map_or("", |callee| callee.name.get())
            ));
        }
        let (mut assigner, mut passed) = (self.assigner(signature), Vec::new());
        for (&arg, param) in args[1..].iter().zip(&signature.params) {
            if let Some((offset, size)) = assigner.by_value(param) {
                let align = param.attributes.align.or(param.attributes.pointee.map(Type::align));
                self.copy_to_stack(arg, offset, size, align.unwrap_or(1));
                continue;
            }
            for dword in self.passed_dwords(arg, param.attributes.flags) {
                match assigner.dword(param.attributes.has(AttrFlags::IN_REG)) {
                    Place::Reg(reg) => self.pass(&mut passed, reg, dword, 1),
                    Place::Stack(offset) => self.store_argument(offset, dword, 4),
                }
            }
        }
        let mut fixed = Fixed::default();
        if signature.convention == CallingConvention::Gfx {
            fixed.clobbers = graphics_differences().1.collect();
        } else {
            self.pass_implicit_inputs(&mut passed);
        }
        let callee = self.get(args[0]);
        if assigner.stack == 0 && self.is_tail_call(value, signature) {
            self.pass(&mut passed, EXIT_ADDRESS, callee, 2);
            self.inputs.preserved.extend(passed);
            self.function.exit_address = Some(EXIT_ADDRESS);
            return Operand::Undef(self.ty(value).dwords() as u8);
        }
        self.function.frame.has_calls = true;
        let src: Operands = [self.in_bank(callee, Bank::Sgpr, 2)]
            .into_iter()
            .chain(passed.iter().map(|entry| entry.1))
            .collect();
        fixed.src = [None].into_iter().chain(passed.iter().map(|entry| Some(entry.0))).collect();

        let types = result_types(self.ty(value));
        let count: usize = types.iter().map(|ty| ty.dwords() as usize).sum();
        if count > RESULT_VGPRS || types.iter().any(|ty| ty.bits() == 0) {
            return self.unsupported("a call with this result type");
        }
        let dst: Operands = (0..count).map(|_| self.temp(Bank::Vgpr, 1)).collect();
        fixed.dst = (0..count as u16).map(|index| Some(Reg::vgpr(index))).collect();
        let fixed = self.function.add_fixed(fixed);
        self.pseudo(Opcode::Call(fixed), &dst, &src);
        self.m0 = None;

        let mut rest = &dst[..];
        let mut members = Operands::new();
        for ty in types {
            let whole = self.collect(rest.split_off(..ty.dwords() as usize).expect("counted above"));
            members.push(if ty == Type::I1 { self.lowest_bit(whole) } else { whole });
        }
        if self.ty(value).is_aggregate() {
            self.set_members(value, &members)
        } else {
            members.pop().unwrap_or_default()
        }
    }

    /// True if the callee can return straight to this function's caller: all lanes reach the call, the
    /// function's one return follows it, and nothing in the frame is needed.
    fn is_tail_call(&self, call: Value, signature: &Signature) -> bool {
        use CallingConvention::*;
        let (body, own) = (self.body, self.body.signature());
        let Some(&[.., before, last]) = body[call].block.map(|block| &body[block].insts[..]) else {
            return false;
        };
        let extension = |signature: &Signature| {
            signature.ret.attributes.flags & (AttrFlags::ZERO_EXT | AttrFlags::SIGN_EXT)
        };
        let forwards =
            self.args(last) == [call] && own.ret.ty != Type::I1 && extension(own) == extension(signature);
        body[call].flags.intersects(Flags::TAIL | Flags::MUST_TAIL)
            && before == call
            && body[last].op == ir::Op::Ret
            && (self.args(last).is_empty() || forwards)
            && [own, signature].iter().all(|signature| matches!(signature.convention, C | Fast | Cold))
            && self.plan.steps[self.block as usize].waiting.is_none()
            && self.function.frame == Frame { has_calls: self.function.frame.has_calls, ..Frame::default() }
            && body.block_ids().filter(|&block| body[body.terminator(block)].op == ir::Op::Ret).count() == 1
    }

    fn copy_to_stack(&mut self, pointer: Value, offset: u32, size: u32, align: u64) {
        /// Copies are unrolled, so their size is bounded.
        const LIMIT: u32 = 1 << 14;
        const LOADS_IN_FLIGHT: usize = 8;
        if size > LIMIT || self.ty(pointer) != Type::Ptr(ir::space::PRIVATE) {
            self.unsupported("a `byval` argument outside private memory or of more than 16 KiB");
            return;
        }
        let (base, words_end) = (self.get(pointer), if align >= 4 { size & !3 } else { 0 });
        let words = (0..words_end).step_by(4).map(|at| (at, 4));
        let pieces: Vec<(u32, u32)> = words.chain((words_end..size).map(|at| (at, 1))).collect();
        for batch in pieces.chunks(LOADS_IN_FLIGHT) {
            let load = |&(at, bytes): &(u32, u32)| {
                let from = self.displaced(base, (at & !1023).into(), 1);
                let address = self.scratch_address(from, (at & 1023).into());
                self.load_private(&address, bytes)
            };
            let loaded: Operands = batch.iter().map(load).collect();
            batch
                .iter()
                .zip(loaded)
                .for_each(|(&(at, bytes), data)| self.store_argument(offset + at, data, bytes));
        }
    }

    fn pass_implicit_inputs(&mut self, passed: &mut Vec<(Reg, Operand)>) {
        let (wanted, mut item_ids) = (self.context.callee_inputs, None);
        for input in wanted.iter() {
            let Some(field) = abi::function_input(input, self.target)
                .filter(|field| field.reg < Reg::VCC || field.reg.is_vgpr())
            else {
                continue;
            };
            if !field.reg.is_vgpr() {
                let operand = self.input(input);
                self.pass(passed, field.reg, operand, input.dwords());
                continue;
            }
            let ids = match self.raw_input(input) {
                // The register that the ids came in is packed just as the callee wants it.
                Some((own, register))
                    if own.shift == field.shift && (own.bits == field.bits || input != Inputs::ITEM_ID_X) =>
                {
                    register
                }
                _ => {
                    let id = self.input(input);
                    let id = self.shift(BinOp::Shl, id, Const(field.shift.into()));
                    self.bitwise(BinOp::Or, item_ids.map_or(Const(0), |(_, ids)| ids), id)
                }
            };
            item_ids = Some((field.reg, ids));
        }
        if let Some((reg, ids)) = item_ids {
            self.pass(passed, reg, ids, 1);
        }
    }

    pub(super) fn ret(&mut self, terminator: Value) -> Terminator {
        let (signature, pieces) = (self.body.signature(), self.args(terminator));
        if self.function.is_entry && signature.ret.ty == Type::Void {
            return Terminator::End;
        }
        let exit_address = self.function.exit_address;
        let (mut passed, mut next) = (std::mem::take(&mut self.inputs.preserved), [0, 0]);
        for &piece in pieces.iter().filter(|_| exit_address.is_none()) {
            // A shader returns its integers in SGPRs, and a `double` counts as two of them.
            let is_scalar = self.function.is_entry
                && !matches!(self.ty(piece).scalar(), Type::F16 | Type::BF16 | Type::F32);
            for dword in self.passed_dwords(piece, signature.ret.attributes.flags) {
                let index = &mut next[usize::from(is_scalar)];
                let reg = if is_scalar { Reg::sgpr(*index) } else { Reg::vgpr(*index) };
                *index += 1;
                self.pass(&mut passed, reg, dword, 1);
            }
        }
        let [vgprs, sgprs] = next.map(usize::from);
        let most_vgprs = if self.function.is_entry { SHADER_RESULT_VGPRS } else { RESULT_VGPRS };
        if vgprs > most_vgprs || sgprs > SHADER_RESULT_SGPRS {
            self.unsupported("a result of this size");
        }
        let (regs, src): (Vec<_>, Operands) =
            passed.into_iter().map(|(reg, operand)| (Some(reg), operand)).unzip();
        let fixed = self.function.add_fixed(Fixed { src: regs, ..Fixed::default() });
        self.pseudo(Opcode::Outputs(fixed), &[], &src);
        Terminator::Return
    }
}
