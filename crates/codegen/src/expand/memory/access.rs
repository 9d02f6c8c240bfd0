//! Loads and stores, in the sizes and alignments that each address space has instructions for.

use smallvec::{SmallVec, smallvec};
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{Access, Args, Body, Flags, Inst, Op, Ordering, Type, Value, space};
use wavec_isa::{Feature, Generation};

use crate::context::Context;
use crate::expand::Expander;
use crate::expand::legal::is_legal_type;
use crate::expand::values::parts::unsupported;

const BUFFER_VOLATILE: u32 = 1 << 31;

/// What one instruction can load or store in this function.
pub struct AccessRules {
    has_three_words: bool,
    unaligned_global: bool,
    unaligned_lds: bool,
    unaligned_private: bool,
    /// LDS accesses of several words need their natural alignment, through flat pointers too.
    lds_erratum: bool,
    max_private: u64,
    max_flat: u64,
}

impl AccessRules {
    pub fn new(body: &Body, context: &Context) -> AccessRules {
        let target = context.target;
        let unaligned = |feature| target.has(Feature::UnalignedAccessMode) && target.has(feature);
        // Before gfx9, a flat access to private memory moves only one word.
        let flat_is_narrow = target.generation() < Generation::Gfx9
            && (!body.signature().convention.is_entry()
                || body.insts.values().any(|inst| matches!(inst.op, Op::Alloca { .. })));
        AccessRules {
            has_three_words: target.generation() > Generation::Gfx6,
            unaligned_global: unaligned(Feature::UnalignedBufferAccess),
            unaligned_lds: unaligned(Feature::UnalignedDsAccess),
            unaligned_private: unaligned(Feature::UnalignedScratchAccess),
            lds_erratum: target.has(Feature::LdsMisalignedBug) && target.is_wgp_mode(),
            max_private: if target.uses_flat_scratch() { 16 } else { 4 },
            max_flat: if flat_is_narrow { 4 } else { 16 },
        }
    }

    /// `load` has the flags of a load, and is `None` for a store.
    #[inline]
    fn allows(&self, space: u32, size: u64, align: u64, load: Option<Flags>) -> bool {
        let aligned = align >= size.min(4);
        match size {
            1 | 2 | 4 | 8 | 16 => {}
            12 if self.has_three_words => {}
            32 | 64 => return aligned && load.is_some_and(|flags| is_unwritten(space, flags)),
            _ => return false,
        }
        match space {
            space::LDS | space::REGION => match size {
                ..=4 => aligned || self.unaligned_lds,
                // On gfx6, the paired forms check the bounds of their base without its offset.
                8 if !self.has_three_words => align >= 8,
                8 => aligned || self.unaligned_lds,
                12 => align >= 16,
                _ => align >= 8 && self.has_three_words,
            },
            space::PRIVATE => size <= self.max_private && (aligned || self.unaligned_private),
            space::FLAT => {
                size <= self.max_flat
                    && (aligned || self.unaligned_global && self.unaligned_private)
                    && !(self.lds_erratum && size > 4 && align < size.next_power_of_two())
            }
            // A buffer checks the range of a misaligned access as a whole.
            space::BUFFER_FAT_POINTER => aligned,
            _ => aligned || self.unaligned_global,
        }
    }

    /// True if the access is allowed, and no slower than aligned ones for its bytes would be.
    pub fn is_efficient(&self, space: u32, size: u64, align: u64, load: Option<Flags>) -> bool {
        self.allows(space, size, align, load)
            && (align >= size.min(4) || !matches!(space, space::LDS | space::REGION))
    }

    /// The largest access that starts a run of `size` bytes.
    fn largest(&self, space: u32, size: u64, align: u64, load: Option<Flags>) -> u64 {
        let fits = |&piece: &u64| piece <= size && self.allows(space, piece, align, load);
        [64, 32, 16, 12, 8, 4, 2].into_iter().find(fits).unwrap_or(1)
    }
}

fn is_unwritten(space: u32, flags: Flags) -> bool {
    matches!(space, space::CONSTANT | space::CONSTANT_32BIT)
        || space == space::GLOBAL && flags.intersects(Flags::NO_CLOBBER | Flags::INVARIANT)
}

fn is_addressable(space: u32) -> bool {
    !matches!(space, space::BUFFER_RESOURCE | space::BUFFER_STRIDED_POINTER)
}

/// An integer or a vector of words.
pub fn bytes_type(size: u64) -> Type {
    if size <= 4 { Type::Int(8 * size as u32) } else { Type::I32.vector(size as u32 / 4) }
}

/// Some memory, with what is known about the accesses to it.
#[derive(Clone, Copy)]
pub struct Place {
    pub base: Value,
    pub offset: u64,
    /// Its alignment is that of `base`.
    pub access: Access,
    pub flags: Flags,
}

impl Place {
    pub fn new(base: Value, access: Access, flags: Flags) -> Place {
        Place { base, offset: 0, access, flags }
    }

    pub fn at(self, offset: u64) -> Place {
        Place { offset: self.offset + offset, ..self }
    }

    pub fn here(self) -> Access {
        Access { align_log2: self.access.align_log2.min(self.offset.trailing_zeros() as u8), ..self.access }
    }
}

impl Expander<'_> {
    #[inline]
    pub fn is_legal_access(&self, ty: Type, pointer: Type, access: Access, load: Option<Flags>) -> bool {
        let (Type::Ptr(space), size) = (pointer, u64::from(ty.bits() / 8)) else { return false };
        let is_whole = access.ordering == Ordering::NotAtomic || access.align() >= size && size <= 8;
        is_legal_type(ty)
            && ty.bits().is_multiple_of(8)
            && pointer.bits() <= 64
            && is_whole
            && (self.rules.allows(space, size, access.align(), load)
                || access.ordering != Ordering::NotAtomic && size == 8 && space != space::PRIVATE)
            && !(size < 4 && load.is_some() && self.can_read_words(space, access))
    }

    /// Scalar loads read whole words, which is harmless within an aligned word of constants.
    fn can_read_words(&self, space: u32, access: Access) -> bool {
        is_unwritten(space, Flags::empty()) && access.align() >= 4 && access.is_simple()
    }

    pub fn space(&self, pointer: Value) -> u32 {
        self.ty(pointer).space().unwrap_or_default()
    }

    pub fn address(&self, place: Place) -> Value {
        let (mut base, mut offset) = (place.base, place.offset);
        if offset == 0 {
            return base;
        }
        let mut flags = Flags::IN_BOUNDS | Flags::NSW | Flags::NUW;
        if self.op(base) == Op::PtrAdd
            && let Some(more) = self.as_const(self.arg(base, 1))
        {
            flags &= self.body.borrow()[base].flags;
            (base, offset) = (self.arg(base, 0), offset.wrapping_add(more));
        }
        self.flagged(
            flags,
            Op::PtrAdd,
            &[base, self.bits(Type::Int(space::index_bits(self.space(base))), offset)],
        )
    }

    /// The place of a load or store, or `None` after a refusal.
    fn checked_place(&self, inst: &Inst, ty: Type, mut access: Access) -> Option<Place> {
        let (space, size) = (self.space(inst.args[0]), ty.store_size());
        if space == space::PRIVATE {
            access.ordering = Ordering::NotAtomic;
        }
        let reason = match unsupported(ty) {
            Some(reason) => reason,
            None if !is_addressable(space) => {
                format!("address space {space} cannot be loaded from or stored to")
            }
            None if access.ordering != Ordering::NotAtomic && (size > 8 || access.align() < size) => {
                format!(
                    "an atomic access of {size} bytes with an alignment of {} is not supported",
                    access.align()
                )
            }
            None => return Some(Place::new(inst.args[0], access, inst.flags)),
        };
        self.refuse(reason, Type::Void);
        None
    }

    pub fn lower_load(&self, inst: &Inst, access: Access) -> Value {
        self.checked_place(inst, inst.ty, access)
            .map_or_else(|| self.poison(inst.ty), |place| self.load(inst.ty, place))
    }

    pub fn lower_store(&self, inst: &Inst, access: Access) -> Value {
        if let Some(place) = self.checked_place(inst, self.ty(inst.args[1]), access) {
            self.store(inst.args[1], place);
        }
        self.void()
    }

    /// The offsets and sizes of the accesses that cover `size` bytes.
    fn pieces(&self, place: Place, size: u64, is_load: bool) -> SmallVec<[(u64, u64); 8]> {
        let (space, mut pieces, mut offset) = (self.space(place.base), SmallVec::new(), 0);
        if place.access.ordering != Ordering::NotAtomic {
            return smallvec![(0, size)];
        }
        while offset < size {
            let piece = self.rules.largest(
                space,
                size - offset,
                place.at(offset).here().align(),
                is_load.then_some(place.flags),
            );
            pieces.push((offset, piece));
            offset += piece;
        }
        pieces
    }

    pub fn load(&self, ty: Type, place: Place) -> Value {
        let member = |index: u32| place.at(ty.member(index.into()).map_or(0, |(_, offset)| offset));
        if ty.is_aggregate() || ty.elements() == 1 && ty.is_vector() {
            return self.generate(ty, |index, ty| self.load(ty, member(index)));
        }
        let size = ty.store_size();
        if !(size | place.offset).is_multiple_of(4)
            && self.can_read_words(self.space(place.base), place.access)
        {
            let skipped = place.offset % 4;
            let words = self.load(
                bytes_type((skipped + size).next_multiple_of(4)),
                Place { offset: place.offset - skipped, ..place },
            );
            return self.field(ty, &self.words(words), 8 * skipped as u32);
        }
        let pieces = self.pieces(place, size, true);
        if pieces.len() == 1 && self.moves_as_it_is(ty, place) {
            return self.load_piece(ty, place);
        }
        let piece_ty = |size| self.piece_type(ty, &pieces, size);
        let loaded: Args =
            pieces.iter().map(|&(offset, size)| self.load_piece(piece_ty(size), place.at(offset))).collect();
        if splits_between_elements(ty, &pieces) {
            self.concat(ty, &loaded)
        } else {
            self.unwords(ty, &self.pack(&loaded))
        }
    }

    pub fn store(&self, value: Value, place: Place) {
        let ty = self.ty(value);
        if self.is_undefined(value) && place.access.is_simple() {
            return;
        }
        if ty.is_aggregate() || ty.elements() == 1 && ty.is_vector() {
            for (index, member) in (0..).zip(self.parts(value)) {
                self.store(member, place.at(ty.member(index).map_or(0, |(_, offset)| offset)));
            }
            return;
        }
        let pieces = self.pieces(place, ty.store_size(), false);
        if pieces.len() == 1 && self.moves_as_it_is(ty, place) {
            return self.store_piece(value, place);
        }
        let (element, by_element) = (ty.scalar().store_size(), splits_between_elements(ty, &pieces));
        let words = if by_element { Args::new() } else { self.words(value) };
        for &(offset, size) in &pieces {
            let piece = match by_element {
                true => self.slice(value, (offset / element) as u32, (size / element) as u32),
                false => self.field(bytes_type(size), &words, 8 * offset as u32),
            };
            self.store_piece(piece, place.at(offset));
        }
    }

    fn moves_as_it_is(&self, ty: Type, place: Place) -> bool {
        is_legal_type(ty)
            && ty.bits().is_multiple_of(8)
            && self.space(place.base) != space::BUFFER_FAT_POINTER
    }

    fn piece_type(&self, ty: Type, pieces: &[(u64, u64)], size: u64) -> Type {
        match (size / ty.scalar().store_size()) as u32 {
            _ if !splits_between_elements(ty, pieces) => bytes_type(size),
            1 => ty.scalar(),
            len => ty.scalar().vector(len),
        }
    }

    fn load_piece(&self, ty: Type, place: Place) -> Value {
        let pointer = self.address(place);
        if self.space(pointer) != space::BUFFER_FAT_POINTER {
            return self
                .place(Inst { flags: place.flags, ..Inst::new(Op::Load(place.here()), ty, &[pointer]) });
        }
        let loaded = self.through_buffer(
            Intrinsic::AMDGCN_RAW_PTR_BUFFER_LOAD,
            bytes_type(ty.store_size()),
            &[],
            pointer,
            place,
        );
        self.bitcast(loaded, ty)
    }

    fn store_piece(&self, value: Value, place: Place) {
        let pointer = self.address(place);
        if self.space(pointer) != space::BUFFER_FAT_POINTER {
            self.place(Inst {
                flags: place.flags,
                ..Inst::new(Op::Store(place.here()), Type::Void, &[pointer, value])
            });
        } else {
            let value = self.bitcast(value, bytes_type(self.ty(value).store_size()));
            self.through_buffer(Intrinsic::AMDGCN_RAW_PTR_BUFFER_STORE, Type::Void, &[value], pointer, place);
        }
    }

    /// A buffer intrinsic on a fat pointer, between the fences that its ordering asks for.
    pub fn through_buffer(
        &self,
        intrinsic: Intrinsic,
        ty: Type,
        data: &[Value],
        pointer: Value,
        place: Place,
    ) -> Value {
        let access = place.access;
        let fence = |ordering| {
            self.raw(
                Op::Fence(Access { ordering, volatile: false, align_log2: 0, ..access }),
                Type::Void,
                &[],
            )
        };
        // Like a volatile one, an atomic load must not be served from a cache.
        let is_atomic_load = data.is_empty() && access.ordering != Ordering::NotAtomic;
        let policy = if access.volatile || is_atomic_load { BUFFER_VOLATILE } else { 0 };
        let mut args = Args::from_slice(data);
        args.extend([self.part(pointer, 0), self.part(pointer, 1), self.i32(0), self.i32(policy)]);
        if access.ordering.releases() {
            fence(Ordering::Release);
        }
        let intrinsic = if is_atomic_load { Intrinsic::AMDGCN_RAW_PTR_ATOMIC_BUFFER_LOAD } else { intrinsic };
        let result = self.raw(Op::Intrinsic(intrinsic), ty, &args);
        if access.ordering.acquires() {
            fence(Ordering::Acquire);
        }
        result
    }

    /// `llvm.masked.*`: a branch for each element.
    pub fn masked_access(&self, inst: &Inst, is_load: bool) -> Value {
        let args = &inst.args;
        let (pointer, mask, data) =
            if is_load { (args[0], args[1], args[2]) } else { (args[1], args[2], args[0]) };
        let element = self.ty(data).scalar();
        if !element.bits().is_multiple_of(8) {
            return self.refuse_inst(inst);
        }
        let access = |index: u32| {
            let place = match self.ty(pointer).is_vector() {
                true => Place::new(self.part(pointer, index), Access::default(), Flags::empty()),
                false => Place::new(pointer, Access::default(), Flags::empty())
                    .at(u64::from(index) * element.store_size()),
            };
            let (is_on, value) = (self.part(mask, index), self.part(data, index));
            if is_load {
                return self.when(is_on, value, || self.load(element, place));
            }
            self.when(is_on, self.void(), || {
                self.store(value, place);
                self.void()
            })
        };
        let results: Args = (0..self.ty(data).elements()).map(access).collect();
        if is_load { self.assemble(inst.ty, &results) } else { self.void() }
    }
}

/// True if each piece can keep the vector's element type.
fn splits_between_elements(ty: Type, pieces: &[(u64, u64)]) -> bool {
    let element = ty.scalar();
    ty.is_vector()
        && matches!(element.bits(), 32 | 64)
        && pieces.iter().all(|(_, size)| size % element.store_size() == 0)
}
