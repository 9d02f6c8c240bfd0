//! Address spaces, buffer resources and the addresses of LDS variables.

use rustc_hash::FxHashMap;
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::IntPredicate::*;
use wavec_analysis::ir::{Body, Cast, Dense, Inst, Native, Op, Type, Value, bit_mask, space};
use wavec_isa::Feature;

use crate::context::{Context, parse_number};
use crate::expand::Expander;
use crate::expand::legal::RESOURCE;

/// Where private memory has flat addresses of its own, the lane's number is in these bits.
const SCRATCH_LANE_SHIFT: u32 = 20;
const SCRATCH_APERTURE_SIZE: u32 = 1 << 26;

/// True if a pointer into the space is also a flat address.
pub fn is_flat_addressed(space: u32) -> bool {
    matches!(space, space::FLAT | space::GLOBAL | space::CONSTANT) || space > space::BUFFER_STRIDED_POINTER
}

/// Turns each LDS variable into its address.
pub fn place_lds(body: &mut Body, context: &Context) {
    if context.lds.is_empty() {
        return;
    }
    let addresses: FxHashMap<_, _> = context.lds.iter().copied().collect();
    for value in (0..body.insts.len()).map(Value::from_index) {
        if let Op::Global(global) = body[value].op
            && let Some(&address) = addresses.get(&global.name)
        {
            let address = body.bits(body[value].ty, address.into());
            body.replace(value, address);
        }
    }
    // Constant vectors and aggregates can hold them too.
    for value in (0..body.insts.len()).map(Value::from_index) {
        if matches!(body[value].op, Op::Build) {
            body.resolve_args(value);
        }
    }
}

impl Expander<'_> {
    pub fn lower_alloca(&self, inst: &Inst) -> Value {
        if inst.ty != Type::Ptr(space::PRIVATE) {
            return self.refuse("an `alloca` must be in address space 5", inst.ty);
        }
        self.like(inst, inst.op, inst.ty, &[self.resize(inst.args[0], Type::I32, false)])
    }

    pub fn lower_ptr_add(&self, base: Value, offset: Value) -> Value {
        match self.ty(base) {
            ty @ Type::Ptr(space::BUFFER_FAT_POINTER) => {
                self.bundle(ty, &[self.part(base, 0), self.add(self.part(base, 1), offset)])
            }
            ty => self.refuse(format!("an offset cannot be added to `{ty}`"), ty),
        }
    }

    pub fn convert_pointer(&self, cast: Cast, value: Value, to: Type) -> Value {
        let pointer = if cast == Cast::IntToPtr { to } else { self.ty(value) };
        let integer = Type::Int(pointer.bits());
        if cast == Cast::IntToPtr {
            let bits = self.resize(value, integer, false);
            return if integer.bits() > 64 {
                self.unwords(to, &self.words(bits))
            } else {
                self.cast(cast, bits, to)
            };
        }
        let bits = if integer.bits() > 64 {
            self.unwords(integer, &self.words(value))
        } else {
            self.cast(Cast::PtrToInt, value, integer)
        };
        self.resize(bits, to, false)
    }

    pub fn cast_space(&self, pointer: Value, ty: Type, mut non_null: bool) -> Value {
        use space::*;
        let (from, to) = (self.space(pointer), ty.space().unwrap_or_default());
        non_null |= matches!(self.op(pointer), Op::Alloca { .. });
        let unless_null = |bits: Value, null: i32, other_null: i32, result: Value| {
            self.bitcast(
                if non_null { result } else { self.select(self.icmp(Eq, bits, null), other_null, result) },
                ty,
            )
        };
        match (from, to) {
            _ if from == to => pointer,
            _ if is_flat_addressed(from) && is_flat_addressed(to) => self.cast(Cast::AddrSpace, pointer, ty),
            (LDS | PRIVATE, FLAT) => {
                let offset = self.as_int(pointer);
                let address = match self.scratch_base(from) {
                    Some(base) => {
                        self.add(self.join(offset, self.shl(self.lane_number(), SCRATCH_LANE_SHIFT)), base)
                    }
                    None => self.join(offset, self.native(Native::Aperture(from), &[])),
                };
                unless_null(offset, -1, 0, address)
            }
            (FLAT, LDS | PRIVATE) => {
                let address = self.as_int(pointer);
                let offset = self.trunc(address, Type::I32);
                unless_null(
                    address,
                    0,
                    -1,
                    self.scratch_base(to).map_or(offset, |base| self.sub(offset, self.halves(base).0)),
                )
            }
            (CONSTANT_32BIT, _) if is_flat_addressed(to) => {
                let high = self.body.borrow().signature().attributes.string("amdgpu-32bit-address-high-bits");
                self.bitcast(
                    self.join(self.as_int(pointer), self.i32(high.and_then(parse_number).unwrap_or(0))),
                    ty,
                )
            }
            (_, CONSTANT_32BIT) if is_flat_addressed(from) => {
                self.bitcast(self.trunc(self.as_int(pointer), Type::I32), ty)
            }
            (BUFFER_RESOURCE, BUFFER_FAT_POINTER) => self.bundle(ty, &[pointer, self.i32(0)]),
            (_, BUFFER_FAT_POINTER) if self.op(pointer) == Op::Const(0) => self.bits(ty, 0),
            // No object is in both spaces, so nothing can be reached through the result.
            _ if ty.bits() <= 64 && from != BUFFER_FAT_POINTER => self.poison(ty),
            _ => self.refuse(format!("a pointer cannot be cast from address space {from} to {to}"), ty),
        }
    }

    fn scratch_base(&self, space: u32) -> Option<Value> {
        (space == space::PRIVATE && self.target.has(Feature::GloballyAddressableScratch))
            .then(|| self.raw(Op::Native(Native::ScratchBase), Type::I64, &[]))
    }

    /// True if the flat pointer points into LDS or private memory, as `space` says.
    pub fn is_in_space(&self, pointer: Value, space: u32) -> Value {
        let high = self.halves(self.as_int(pointer)).1;
        match self.scratch_base(space) {
            Some(base) => self.icmp(Ult, self.xor(high, self.halves(base).1), SCRATCH_APERTURE_SIZE),
            None => self.icmp(Eq, high, self.native(Native::Aperture(space), &[])),
        }
    }

    pub fn lane_number(&self) -> Value {
        self.lanes_below(self.number(Type::Int(self.target.wave_size()), -1))
    }

    /// How many lanes of the mask come before this one.
    pub fn lanes_below(&self, mask: Value) -> Value {
        let steps =
            [Intrinsic::AMDGCN_MBCNT_LO, Intrinsic::AMDGCN_MBCNT_HI].into_iter().zip(self.words(mask));
        steps.fold(self.i32(0), |count, (intrinsic, word)| self.call(intrinsic, Type::I32, &[word, count]))
    }

    pub fn make_resource(&self, inst: &Inst) -> Value {
        let &[base, stride, records, flags] = &inst.args[..] else { return self.refuse_inst(inst) };
        if self.width(base) != 64 {
            return self.refuse_inst(inst);
        }
        let ((low, high), stride) = (self.halves(self.as_int(base)), self.zext(stride, Type::I32));
        let (records, more_records) = self.halves(self.zext(records, Type::I64));
        let words = if self.target.has(Feature::Has45BitNumRecordsBufferResource) {
            let last =
                self.or(self.or(self.lshr(more_records, 7), self.shl(stride, 12)), self.shl(flags, 28));
            [low, self.or(high, self.shl(records, 25)), self.fshr(more_records, records, 7), last]
        } else {
            [low, self.or(self.and(high, 0xffff), self.shl(stride, 16)), records, flags]
        };
        self.cast_space(self.unwords(RESOURCE, &words), inst.ty, true)
    }

    /// Where a fat pointer points: its resource's base, plus its offset.
    pub fn flat_address_of_buffer(&self, pointer: Value) -> Value {
        let words = self.words(self.part(pointer, 0));
        let base_bits = if self.target.has(Feature::Has45BitNumRecordsBufferResource) { 57 } else { 48 };
        let base = self.join(words[0], self.and(words[1], bit_mask(base_bits - 32)));
        self.bitcast(self.add(base, self.zext(self.part(pointer, 1), Type::I64)), Type::Ptr(space::FLAT))
    }

    pub fn mask_pointer(&self, pointer: Value, mask: Value) -> Value {
        match self.ty(pointer) {
            ty @ Type::Ptr(space::BUFFER_FAT_POINTER) => {
                self.bundle(ty, &[self.part(pointer, 0), self.and(self.part(pointer, 1), mask)])
            }
            ty => {
                // The bits above the mask's width stay.
                let kept = self.not(self.resize(self.not(mask), Type::Int(ty.bits()), false));
                self.bitcast(
                    self.and(self.as_int(pointer), if self.width(mask) == ty.bits() { mask } else { kept }),
                    ty,
                )
            }
        }
    }
}
