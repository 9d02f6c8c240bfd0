//! What a function finds in registers when it starts: ids, pointers and arguments.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{
    self, AttrFlags, BinOp, CallingConvention, Cast, Dense, Native, Type, Value, space,
};
use wavec_isa::{Feature, Op, Reg};

use super::Selector;
use super::values::{Form, Operands};
use crate::abi::{self, EntryLayout, Field, Inputs};
use crate::mir::Operand::{self, Const};
use crate::mir::{Bank, Fixed, Memory, Opcode};

#[derive(Default)]
pub struct FunctionInputs {
    /// The registers that the function reads, each with its temporary.
    received: Vec<(Reg, Operand)>,
    fields: Vec<(Inputs, Field, Operand)>,
    /// Registers that must hold the same again when the function returns.
    pub preserved: Vec<(Reg, Operand)>,
    /// In a pixel shader that runs its helper lanes, the other lanes.
    pub live_lanes: Option<Operand>,
}

impl Selector<'_> {
    /// Finds the inputs that the body needs, and the loads that are best sign-extended.
    pub(super) fn survey(&mut self) -> Inputs {
        let (body, mut used) = (self.body, Inputs::empty());
        for value in body.placed() {
            match body[value].op {
                ir::Op::Intrinsic(intrinsic) => {
                    used |= abi::inputs_of(intrinsic);
                    self.survey_intrinsic(value, intrinsic);
                }
                ir::Op::Alloca { .. } => used |= Inputs::SCRATCH,
                ir::Op::Call(_) if !matches!(body[body[value].args[0]].op, ir::Op::InlineAsm(_)) => {
                    used |= Inputs::SCRATCH | (self.context.callee_inputs - Inputs::KERNARG_PTR);
                }
                ir::Op::Load(_) | ir::Op::Store(_)
                    if self.ty(body[value].args[0]) == Type::Ptr(space::PRIVATE) =>
                {
                    used |= Inputs::SCRATCH
                }
                ir::Op::Native(Native::Aperture(_)) => used |= self.aperture_source(),
                ir::Op::Cast(Cast::SExt | Cast::SiToFp) => {
                    let source = body[value].args[0];
                    if matches!(body[source].op, ir::Op::Load(_)) && self.uses[source.index()] == 1 {
                        self.values.set_form(source, Form::SIGN_EXTENDED);
                    }
                }
                _ => {}
            }
        }
        for (axis, id) in Inputs::ITEM_IDS.into_iter().enumerate() {
            if self.context.max_group_size[axis] == 1 && self.function.is_entry {
                used -= id;
            }
        }
        if body.signature().convention == CallingConvention::Kernel
            && body.params.iter().any(|&param| self.is_used(param))
        {
            used |= Inputs::KERNARG_PTR;
        }
        used
    }

    /// The temporary for what is in `reg` at the start.
    pub(super) fn receive(&mut self, reg: Reg, dwords: u8) -> Operand {
        if let Some(&(_, operand)) = self.inputs.received.iter().find(|entry| entry.0 == reg) {
            return operand;
        } else if (Reg::TTMP0..Reg::M0).contains(&reg) {
            return Operand::Reg(reg, dwords);
        }
        let operand = self.temp(if reg.is_scalar() { Bank::Sgpr } else { Bank::Vgpr }, dwords);
        self.inputs.received.push((reg, operand));
        operand
    }

    pub(super) fn receive_inputs(&mut self, used: Inputs) -> Option<EntryLayout> {
        let signature = self.body.signature();
        let layout = self.function.is_entry.then(|| EntryLayout::new(signature, used, self.context));
        let wanted = if layout.is_some() && used.contains(Inputs::IMPLICIT_ARG_PTR) {
            used | Inputs::KERNARG_PTR
        } else {
            used
        };
        for input in wanted.iter() {
            let field = match &layout {
                Some(layout) => layout.field(input),
                None if signature.convention == CallingConvention::Gfx => None,
                None => abi::function_input(input, self.target),
            };
            if let Some(field) = field {
                let operand = self.receive(field.reg, input.dwords());
                self.inputs.fields.push((input, field, operand));
            }
        }
        match (&layout, signature.convention) {
            (Some(layout), CallingConvention::Kernel) => self.load_kernel_arguments(layout),
            (Some(layout), _) => self.receive_shader_arguments(layout),
            (None, _) => self.receive_arguments(),
        }
        self.enter_quad_mode();
        let (regs, dst): (Vec<_>, Operands) =
            self.inputs.received.iter().map(|&(reg, operand)| (Some(reg), operand)).unzip();
        let fixed = self.function.add_fixed(Fixed { dst: regs, ..Fixed::default() });
        self.insts.insert(0, crate::mir::Inst::new(Opcode::Inputs(fixed), &dst, &[], None));
        layout
    }

    /// The register that holds an input, with where in it the input is.
    pub(super) fn raw_input(&self, input: Inputs) -> Option<(Field, Operand)> {
        self.inputs.fields.iter().find(|entry| entry.0 == input).map(|&(_, field, operand)| (field, operand))
    }

    /// One input, or 0 where the function has no such thing.
    pub(super) fn input(&mut self, input: Inputs) -> Operand {
        let signature = self.body.signature();
        match self.raw_input(input) {
            _ if input == Inputs::IMPLICIT_ARG_PTR && signature.convention == CallingConvention::Kernel => {
                let base = self.input(Inputs::KERNARG_PTR);
                self.add64(base, Const(abi::kernarg_offsets(signature, self.context).implicit.into()), false)
            }
            Some((Field { shift: 0, bits: 32, .. }, operand)) => operand,
            Some((field, operand)) => self.bit_field(operand, field.shift.into(), field.bits.into(), false),
            None => Const(0),
        }
    }

    /// If `pointer` is a kernel's pointer to its implicit arguments: the argument segment and their offset.
    pub(super) fn implicit_arguments(&mut self, pointer: Value) -> Option<(Operand, u32)> {
        let signature = self.body.signature();
        (signature.convention == CallingConvention::Kernel
            && self.is_intrinsic(pointer, Intrinsic::AMDGCN_IMPLICITARG_PTR))
        .then(|| (self.input(Inputs::KERNARG_PTR), abi::kernarg_offsets(signature, self.context).implicit))
    }

    fn aperture_source(&self) -> Inputs {
        match self.context.code_object_version {
            _ if self.target.has(Feature::ApertureRegs) => Inputs::empty(),
            ..5 => Inputs::QUEUE_PTR,
            _ => Inputs::IMPLICIT_ARG_PTR,
        }
    }

    pub(super) fn aperture(&mut self, address_space: u32) -> Operand {
        let (source, is_lds) = (self.aperture_source(), address_space == space::LDS);
        if source.is_empty() {
            // Only a 64-bit read of these registers gives the high half.
            let base = Operand::Reg(if is_lds { Reg::SHARED_BASE } else { Reg::PRIVATE_BASE }, 2);
            let both = self.temp(Bank::Sgpr, 2);
            self.push(Op::S_MOV_B64, &[both], &[base]);
            return both.part(1, 1);
        }
        let offsets = if source == Inputs::QUEUE_PTR { [0x44, 0x40] } else { [192, 196] };
        let base = self.input(source);
        let base = self.in_bank(base, Bank::Sgpr, 2);
        self.scalar_access(
            4,
            [base, Operand::None],
            offsets[usize::from(is_lds)],
            Memory::GLOBAL | Memory::UNWRITTEN | Memory::INVARIANT,
        )
    }

    fn load_kernel_arguments(&mut self, layout: &EntryLayout) {
        let body = self.body;
        let kernargs = abi::kernarg_offsets(body.signature(), self.context);
        let used = || body.params.iter().zip(&kernargs.offsets).filter(|(param, _)| self.is_used(**param));
        let span =
            |param: Value, offset: u32| offset / 4..(offset + body[param].ty.store_size() as u32).div_ceil(4);
        let params: Vec<(Value, u32)> = used().map(|(&param, &offset)| (param, offset)).collect();
        let mut needed: Vec<u32> = params.iter().flat_map(|&(param, offset)| span(param, offset)).collect();
        needed.dedup();
        let mut dwords: Vec<Operand> = Vec::with_capacity(needed.len());
        while let Some(&next) = needed.get(dwords.len()) {
            if let Some(reg) = layout.preloaded(4 * next) {
                dwords.push(self.receive(reg, 1));
                continue;
            }
            let (first, count) = best_load(
                &needed[dwords.len()..],
                kernargs.offsets[0] / 4,
                kernargs.explicit_end.div_ceil(4),
                self.target.supports(Op::S_LOAD_B96),
            );
            let base = self.input(Inputs::KERNARG_PTR);
            let fits = self.target.is_legal_offset(wavec_isa::OffsetKind::Scalar, (4 * first).into());
            let (base, imm) = if fits {
                (base, 4 * first as i32)
            } else {
                (self.add64(base, Const((4 * first).into()), false), 0)
            };
            let loaded = self.scalar_access(
                4 * count,
                [base, Operand::None],
                imm,
                Memory::GLOBAL | Memory::UNWRITTEN | Memory::INVARIANT,
            );
            let covered = needed[dwords.len()..].iter().take_while(|&&dword| dword < first + count);
            dwords.extend(covered.map(|&dword| loaded.part((dword - first) as u8, 1)).collect::<Operands>());
        }
        for (param, offset) in params {
            let start = needed.partition_point(|&dword| dword < offset / 4);
            let whole = self.collect(&dwords[start..][..span(param, offset).len()]);
            let operand = self.shift(BinOp::LShr, whole, Const(u64::from(offset % 4) * 8));
            self.define_param(param, operand);
        }
    }

    pub(super) fn define_param(&mut self, param: Value, operand: Operand) {
        let operand = if self.ty(param) == Type::I1 { self.lowest_bit(operand) } else { operand };
        self.values.set(param, operand);
    }

    fn receive_shader_arguments(&mut self, layout: &EntryLayout) {
        let mut next = [0, 0];
        for (&param, declared) in self.body.params.iter().zip(&self.body.signature().params) {
            let in_reg = declared.attributes.has(AttrFlags::IN_REG);
            let (first, dwords) = (next[usize::from(in_reg)], declared.ty.dwords() as u16);
            next[usize::from(in_reg)] += dwords;
            if u32::from(first + dwords) > if in_reg { self.target.addressable_sgprs() } else { 256 } {
                self.unsupported("a shader with this many arguments");
                return;
            }
            if self.is_used(param) {
                let reg = |index: u8| {
                    if in_reg {
                        layout.sgpr(first + u16::from(index))
                    } else {
                        Reg::vgpr(first + u16::from(index))
                    }
                };
                let operand = self.map_dwords(dwords as u8, |this, index| this.receive(reg(index), 1));
                self.define_param(param, operand);
            }
        }
    }
}

/// The first dword and the length of the load that best covers the start of `needed`, within `start..end`.
fn best_load(needed: &[u32], start: u32, end: u32, has_triples: bool) -> (u32, u32) {
    // Starting on an even argument dword keeps pointers in aligned register pairs.
    let first = needed[0] - needed[0].saturating_sub(start) % 2;
    let covered = |count: u32| needed.iter().take_while(|&&dword| dword < first + count).count() as u32;
    let is_worthwhile = |&count: &u32| {
        first + count <= end && 2 * covered(count) > count && covered(count) > covered(count / 2)
    };
    let mut counts =
        [16, 8, 4, 3, 2].into_iter().filter(|&count| count != 3 || has_triples && covered(3) > covered(2));
    counts.find(is_worthwhile).map_or((needed[0], 1), |count| (first, count))
}
