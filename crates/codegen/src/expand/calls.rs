//! Parameters, arguments and results, as the pieces that the calling convention passes.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{
    Access, Args, AttrFlags, Attributes, Body, CallingConvention, Dense, Flags, GlobalKind, Inst, Interned,
    Op, Param, Signature, Type, Value, space,
};

use super::Expander;
use super::legal::{RESOURCE, is_legal_type};
use super::memory::access::Place;
use super::values::parts::{part_count, part_type, unsupported};
use crate::abi::kernarg_offsets;

const KERNARG_ALIGN: u64 = 16;
/// A larger result goes through memory that a hidden first parameter points to.
const RESULT_REGISTERS: u32 = 32;
const RESULT_POINTER: Type = Type::Ptr(space::PRIVATE);
/// Variadic arguments lie in the caller's frame, each at a multiple of four bytes. A hidden last
/// parameter points to them, and a `va_list` is such a pointer.
const VARIADIC_POINTER: Type = Type::Ptr(space::FLAT);
const VARIADIC_ALIGN: u64 = 4;

/// How a value of some type is passed.
enum Passing {
    Whole,
    /// Extended to a word.
    Word,
    /// As a `float`, on targets without 16-bit instructions.
    Float,
    /// In runs of this many elements, or else part by part.
    Split(u32),
    /// The resources of a vector of fat pointers, then their offsets.
    Unzipped,
}

/// A call that does not say how to pass a parameter follows the declaration of its callee.
fn with_declared_passing(site: Interned<Signature>, callee: &Signature) -> Interned<Signature> {
    let passing = AttrFlags::IN_REG | AttrFlags::BY_VAL | AttrFlags::ZERO_EXT | AttrFlags::SIGN_EXT;
    let adds = |param: &Param, declared: &Param| {
        param.ty == declared.ty && !param.attributes.flags.contains(declared.attributes.flags & passing)
    };
    if !site.params.iter().zip(&callee.params).any(|(param, declared)| adds(param, declared)) {
        return site;
    }
    let mut merged = site.get().clone();
    for (param, declared) in
        merged.params.iter_mut().zip(&callee.params).filter(|(param, declared)| adds(param, declared))
    {
        *param = *declared;
    }
    Interned::new(merged)
}

fn fixed_params(signature: &Signature) -> &[Param] {
    &signature.params[..signature.variadic.map_or(signature.params.len(), |count| count as usize)]
}

impl Expander<'_> {
    fn passing(&self, ty: Type, attributes: &Attributes) -> Passing {
        let extends = attributes.flags.intersects(AttrFlags::ZERO_EXT | AttrFlags::SIGN_EXT);
        match ty {
            Type::Int(bits) if bits == 1 || bits < 32 && extends => Passing::Word,
            Type::F16 | Type::BF16 if !self.can.half => Passing::Float,
            Type::Vector(..) if ty.scalar() == Type::Ptr(space::BUFFER_FAT_POINTER) => Passing::Unzipped,
            Type::Vector(..) => match ty.scalar().bits() {
                16 if self.can.half && !is_legal_type(ty) => Passing::Split(2),
                16 if self.can.half => Passing::Whole,
                32 | 64 if is_legal_type(ty) => Passing::Whole,
                _ => Passing::Split(1),
            },
            _ if is_legal_type(ty) => Passing::Whole,
            _ => Passing::Split(1),
        }
    }

    /// The start and type of each run or part.
    fn runs(ty: Type, step: u32) -> impl Iterator<Item = (u32, Type)> {
        let count = part_count(ty);
        (0..count).step_by(step as usize).map(move |start| match step.min(count - start) {
            1 => (start, part_type(ty, start)),
            len => (start, ty.scalar().vector(len)),
        })
    }

    fn send(&self, value: Value, attributes: &Attributes, pieces: &mut Args) {
        let ty = self.ty(value);
        match self.passing(ty, attributes) {
            Passing::Whole => pieces.push(value),
            Passing::Word => pieces.push(self.resize(value, Type::I32, attributes.has(AttrFlags::SIGN_EXT))),
            Passing::Float => pieces.push(self.fpext(value, Type::F32)),
            Passing::Unzipped => {
                for half in 0..2 {
                    pieces.extend(self.parts(value).into_iter().map(|pointer| self.part(pointer, half)));
                }
            }
            Passing::Split(step) => {
                for (start, run) in Self::runs(ty, step) {
                    let len = if ty.is_vector() { run.elements() } else { 1 };
                    self.send(self.slice(value, start, len), attributes, pieces);
                }
            }
        }
    }

    fn receive(&self, ty: Type, attributes: &Attributes, next: &mut dyn FnMut(Type) -> Value) -> Value {
        match self.passing(ty, attributes) {
            Passing::Whole => next(ty),
            Passing::Word => self.trunc(next(Type::I32), ty),
            Passing::Float if ty == Type::BF16 => self.field(ty, &[self.as_int(next(Type::F32))], 16),
            Passing::Float => self.fptrunc(next(Type::F32), ty),
            Passing::Unzipped => {
                let resources: Args = (0..ty.elements()).map(|_| next(RESOURCE)).collect();
                let pointers =
                    self.map(&resources, |resource| self.bundle(ty.scalar(), &[resource, next(Type::I32)]));
                self.concat(ty, &pointers)
            }
            Passing::Split(step) => {
                let parts: Args =
                    Self::runs(ty, step).map(|(_, run)| self.receive(run, attributes, next)).collect();
                if ty.is_vector() { self.concat(ty, &parts) } else { self.bundle(ty, &parts) }
            }
        }
    }

    fn piece_params(&self, param: Param, pieces: &mut Vec<Param>) {
        let Param { ty, attributes } = param;
        let as_piece = |ty, range| {
            let flags = attributes.flags & AttrFlags::IN_REG;
            let text = if flags.is_empty() { "" } else { "inreg" }.into();
            Param {
                ty,
                attributes: Interned::new(Attributes { flags, range, text, ..Attributes::default() }),
            }
        };
        match self.passing(ty, &attributes) {
            Passing::Whole => pieces.push(param),
            Passing::Word => pieces
                .push(as_piece(Type::I32, attributes.has(AttrFlags::ZERO_EXT).then(|| (0, 1 << ty.bits())))),
            Passing::Float => pieces.push(as_piece(Type::F32, None)),
            Passing::Unzipped => {
                for half in [RESOURCE, Type::I32] {
                    pieces.extend(std::iter::repeat_n(as_piece(half, None), ty.elements() as usize));
                }
            }
            Passing::Split(step) => {
                let kept = attributes.flags & (AttrFlags::IN_REG | AttrFlags::ZERO_EXT | AttrFlags::SIGN_EXT);
                let attributes =
                    Interned::new(Attributes { flags: kept, ..as_piece(ty, None).attributes.get().clone() });
                Self::runs(ty, step).for_each(|(_, ty)| self.piece_params(Param { ty, attributes }, pieces));
            }
        }
    }

    fn returns_in_memory(&self, signature: &Signature) -> bool {
        let ty = signature.ret.ty;
        if signature.convention.is_entry()
            || !ty.is_aggregate() && !ty.is_vector() && ty.dwords() <= RESULT_REGISTERS
        {
            return false;
        }
        let mut results = Vec::new();
        if unsupported(ty).is_none() {
            self.piece_params(signature.ret, &mut results);
        }
        results.iter().map(|piece| piece.ty.dwords()).sum::<u32>() > RESULT_REGISTERS
    }

    fn result_place(pointer: Value, ty: Type) -> Place {
        Place::new(pointer, Access::aligned(ty.align().min(16)), Flags::empty())
    }

    /// The signature in pieces; `None` if that is the same, or after a refusal.
    fn flatten(&self, signature: &Signature) -> Option<Interned<Signature>> {
        let mut all = signature.params.iter().chain([&signature.ret]);
        if signature.variadic.is_none()
            && all.clone().all(|param| matches!(self.passing(param.ty, &param.attributes), Passing::Whole))
        {
            return None;
        }
        if let Some(reason) = all.find_map(|param| unsupported(param.ty)) {
            self.refuse(reason, Type::Void);
            return None;
        }
        let (mut params, mut results) = (Vec::new(), Vec::new());
        let hidden = |ty| Param { ty, attributes: Interned::new(Attributes::default()) };
        fixed_params(signature).iter().for_each(|&param| self.piece_params(param, &mut params));
        params.extend(signature.variadic.map(|_| hidden(VARIADIC_POINTER)));
        self.piece_params(signature.ret, &mut results);
        if self.returns_in_memory(signature) {
            results.clear();
            params.insert(0, hidden(RESULT_POINTER));
        }
        let ret = match results[..] {
            [only] => only,
            [] => Param { ty: Type::Void, ..signature.ret },
            _ => Param {
                ty: Type::structure(None, results.iter().map(|piece| piece.ty).collect(), false),
                ..results[0]
            },
        };
        Some(Interned::new(Signature { params, ret, variadic: None, ..signature.clone() }))
    }

    pub(super) fn lower_params(&self) {
        if self.signature.convention == CallingConvention::Kernel {
            return self.load_kernel_params();
        }
        let Some(flat) = self.flatten(self.signature) else { return };
        let old = std::mem::take(&mut self.body.borrow_mut().params);
        let mut next = |ty| {
            let mut body = self.body.borrow_mut();
            let op = Op::Param(body.params.len() as u32);
            let piece = body.insts.alloc(Inst::new(op, ty, &[]));
            body.params.push(piece);
            piece
        };
        if self.returns_in_memory(self.signature) {
            next(RESULT_POINTER);
        }
        for (old, param) in old.into_iter().zip(&self.signature.params) {
            let new = self.receive(param.ty, &param.attributes, &mut next);
            self.body.borrow_mut().replace(old, new);
        }
        if self.signature.variadic.is_some() {
            next(VARIADIC_POINTER);
        }
        let mut body = self.body.borrow_mut();
        let mut global = body.global.get().clone();
        global.kind = GlobalKind::Function(flat);
        body.global = Interned::new(global);
    }

    pub(super) fn kernarg_place(&self, offset: u32) -> Place {
        let base = self.call(Intrinsic::AMDGCN_KERNARG_SEGMENT_PTR, Type::Ptr(space::CONSTANT), &[]);
        Place::new(base, Access::aligned(KERNARG_ALIGN), Flags::INVARIANT).at(offset.into())
    }

    fn load_kernel_params(&self) {
        let mut offsets = None;
        for (index, param) in self.signature.params.iter().enumerate() {
            let (old, by_ref) = (self.body.borrow().params[index], param.attributes.has(AttrFlags::BY_REF));
            if is_legal_type(param.ty) && !by_ref || self.uses[old.index()].count == 0 {
                continue;
            }
            let offset =
                offsets.get_or_insert_with(|| kernarg_offsets(self.signature, self.context).offsets)[index];
            let place = self.kernarg_place(offset);
            let new = match unsupported(param.ty) {
                Some(reason) => self.refuse(reason, param.ty),
                None if by_ref => self.cast_space(self.address(place), param.ty, true),
                None => self.load(param.ty, place),
            };
            let mut body = self.body.borrow_mut();
            body.params[index] = body.insts.alloc(Inst::new(Op::Param(index as u32), param.ty, &[]));
            body.replace(old, new);
        }
    }

    pub(super) fn lower_return(&self, value: Value) -> Value {
        let mut pieces = Args::new();
        if self.returns_in_memory(self.signature) {
            let pointer = self.body.borrow().params[0];
            self.store(value, Self::result_place(pointer, self.ty(value)));
        } else {
            self.send(value, &self.signature.ret.attributes, &mut pieces);
        }
        self.raw(Op::Ret, Type::Void, &pieces)
    }

    fn stack_slot(&self, ty: Type) -> Value {
        let (here, one) = (self.block.replace(Body::ENTRY), self.i32(1));
        let terminator =
            if here == Body::ENTRY { None } else { self.body.borrow_mut()[Body::ENTRY].insts.pop() };
        let slot =
            self.raw(Op::Alloca { ty, align_log2: ty.align().min(16).ilog2() as u8 }, RESULT_POINTER, &[one]);
        self.body.borrow_mut()[Body::ENTRY].insts.extend(terminator);
        self.block.set(here);
        slot
    }

    fn pack_variadic(&self, args: &[Value], params: &[Param]) -> Value {
        let copied = |param: &Param| {
            param
                .attributes
                .pointee
                .filter(|_| param.attributes.flags.intersects(AttrFlags::BY_VAL | AttrFlags::BY_REF))
        };
        let size =
            |param: &Param| copied(param).unwrap_or(param.ty).alloc_size().next_multiple_of(VARIADIC_ALIGN);
        let words = params.iter().map(size).fold(0, u64::saturating_add) / VARIADIC_ALIGN;
        let slots = self.stack_slot(Type::array(Type::I32, words.max(1)));
        let mut place = Place::new(slots, Access::aligned(VARIADIC_ALIGN), Flags::empty());
        for (&arg, param) in args.iter().zip(params) {
            let value = match copied(param) {
                Some(ty) if let Some(reason) = unsupported(ty) => {
                    return self.refuse(reason, VARIADIC_POINTER);
                }
                Some(ty) => self.load(
                    ty,
                    Place::new(arg, Access::aligned(param.attributes.align.unwrap_or(1)), Flags::empty()),
                ),
                None => arg,
            };
            self.store(value, place);
            place = place.at(size(param));
        }
        self.cast_space(slots, VARIADIC_POINTER, true)
    }

    /// `llvm.va_start` and `llvm.va_copy`.
    pub(super) fn start_variadic_list(&self, inst: &Inst) -> Value {
        let list = |pointer| Place::new(pointer, Access::aligned(VARIADIC_ALIGN), Flags::empty());
        let hidden = self.signature.variadic.and(self.body.borrow().params.last().copied());
        match inst.args.get(1).map(|&other| self.load(VARIADIC_POINTER, list(other))).or(hidden) {
            Some(next) => self.store(next, list(inst.args[0])),
            None => return self.refuse("`llvm.va_start` needs a variadic function", Type::Void),
        };
        self.void()
    }

    pub(super) fn lower_call(&self, inst: &Inst, site: Interned<Signature>) -> Value {
        if matches!(self.op(inst.args[0]), Op::InlineAsm(_)) {
            return self.place_whole(inst);
        }
        let site = match self.op(inst.args[0]) {
            Op::Global(callee) => {
                callee.signature().map_or(site, |callee| with_declared_passing(site, callee))
            }
            _ => site,
        };
        let signature = site.get();
        if signature.variadic.is_some() && inst.flags.contains(Flags::MUST_TAIL) {
            return self.refuse("a `musttail` call cannot pass on variadic arguments", inst.ty);
        }
        let Some(flat) = self.flatten(signature) else {
            return self.place(Inst { op: Op::Call(site), ..inst.clone() });
        };
        let mut args = Args::from_slice(&inst.args[..1]);
        let result = self.returns_in_memory(signature).then(|| self.stack_slot(inst.ty));
        args.extend(result);
        inst.args[1..]
            .iter()
            .zip(fixed_params(signature))
            .for_each(|(&arg, param)| self.send(arg, &param.attributes, &mut args));
        args.extend(signature.variadic.map(|fixed| {
            self.pack_variadic(&inst.args[1 + fixed as usize..], &signature.params[fixed as usize..])
        }));
        args.extend_from_slice(&inst.args[1 + signature.params.len()..]);
        let call = self.place(Inst { op: Op::Call(flat), ty: flat.ret.ty, args, ..inst.clone() });
        if let Some(pointer) = result {
            return self.load(inst.ty, Self::result_place(pointer, inst.ty));
        }
        let mut indices = 0..;
        self.receive(inst.ty, &signature.ret.attributes, &mut |_| match flat.ret.ty.is_aggregate() {
            true => self.part(call, indices.next().unwrap_or_default()),
            false => call,
        })
    }
}
