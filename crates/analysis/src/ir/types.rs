//! Types, and their sizes under the AMDGPU data layout.

use super::{Interned, Symbol, internable};

/// The AMDGPU address spaces.
pub mod space {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const REGION: u32 = 2;
    pub const LDS: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const PRIVATE: u32 = 5;
    pub const CONSTANT_32BIT: u32 = 6;
    pub const BUFFER_FAT_POINTER: u32 = 7;
    pub const BUFFER_RESOURCE: u32 = 8;
    pub const BUFFER_STRIDED_POINTER: u32 = 9;

    #[inline]
    pub const fn pointer_bits(space: u32) -> u32 {
        match space {
            REGION | LDS | PRIVATE | CONSTANT_32BIT => 32,
            BUFFER_FAT_POINTER => 160,
            BUFFER_RESOURCE => 128,
            BUFFER_STRIDED_POINTER => 192,
            _ => 64,
        }
    }

    /// The width of the offsets that are added to a pointer.
    pub const fn index_bits(space: u32) -> u32 {
        match space {
            BUFFER_FAT_POINTER | BUFFER_STRIDED_POINTER => 32,
            BUFFER_RESOURCE => 48,
            _ => pointer_bits(space),
        }
    }
}

/// As wide as the other payloads of [`Type`], so that comparing two types takes no jump for each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Float {
    Half,
    BFloat,
    Single,
    Double,
    X86Fp80,
    Fp128,
    PpcFp128,
}

impl Float {
    pub const fn bits(self) -> u32 {
        match self {
            Float::Half | Float::BFloat => 16,
            Float::Single => 32,
            Float::Double => 64,
            Float::X86Fp80 => 80,
            Float::Fp128 | Float::PpcFp128 => 128,
        }
    }
}

/// The element of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Int(u32),
    Float(Float),
    Ptr(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Int(u32),
    Float(Float),
    /// A pointer into this address space.
    Ptr(u32),
    Vector(Element, u32),
    Label,
    Token,
    Metadata,
    Compound(Interned<Compound>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Compound {
    Array {
        element: Type,
        len: u64,
        size: u64,
        align: u64,
    },
    Struct {
        name: Option<Symbol>,
        fields: Vec<Type>,
        packed: bool,
        offsets: Vec<u64>,
        size: u64,
        align: u64,
    },
    Function {
        ret: Type,
        params: Vec<Type>,
        variadic: bool,
    },
    ScalableVector(Element, u32),
    /// A type without a layout (an opaque struct, a target extension type), by its spelling.
    Opaque(Symbol),
}
internable!(Compound);

impl From<Element> for Type {
    fn from(element: Element) -> Type {
        match element {
            Element::Int(bits) => Type::Int(bits),
            Element::Float(float) => Type::Float(float),
            Element::Ptr(space) => Type::Ptr(space),
        }
    }
}

impl Type {
    pub const I1: Type = Type::Int(1);
    pub const I8: Type = Type::Int(8);
    pub const I16: Type = Type::Int(16);
    pub const I32: Type = Type::Int(32);
    pub const I64: Type = Type::Int(64);
    pub const F16: Type = Type::Float(Float::Half);
    pub const BF16: Type = Type::Float(Float::BFloat);
    pub const F32: Type = Type::Float(Float::Single);
    pub const F64: Type = Type::Float(Float::Double);

    pub fn array(element: Type, len: u64) -> Type {
        let (size, align) = (element.alloc_size().saturating_mul(len), element.align());
        Type::Compound(Interned::new(Compound::Array { element, len, size, align }))
    }

    pub fn structure(name: Option<Symbol>, fields: Vec<Type>, packed: bool) -> Type {
        let (mut end, mut align) = (0, 1);
        let mut place = |field: &Type| {
            let field_align = if packed { 1 } else { field.align() };
            let offset = align_up(end, field_align);
            align = align.max(field_align);
            end = offset.saturating_add(field.alloc_size());
            offset
        };
        let offsets = fields.iter().map(&mut place).collect();
        let size = align_up(end, align);
        Type::Compound(Interned::new(Compound::Struct { name, fields, packed, offsets, size, align }))
    }

    /// A vector of `len` of this scalar type.
    pub fn vector(self, len: u32) -> Type {
        Type::Vector(self.as_element().expect("a vector's element is a scalar"), len)
    }

    pub fn as_element(self) -> Option<Element> {
        match self {
            Type::Int(bits) => Some(Element::Int(bits)),
            Type::Float(float) => Some(Element::Float(float)),
            Type::Ptr(space) => Some(Element::Ptr(space)),
            _ => None,
        }
    }

    /// A vector's element type; any other type itself.
    #[inline]
    pub fn scalar(self) -> Type {
        match self {
            Type::Vector(element, _) => element.into(),
            _ => self,
        }
    }

    /// This type's shape, vector or not, with another scalar type.
    pub fn with_scalar(self, scalar: Type) -> Type {
        match self {
            Type::Vector(_, len) => scalar.vector(len),
            _ => scalar,
        }
    }

    /// A vector's length; 1 for any other type.
    pub fn elements(self) -> u32 {
        match self {
            Type::Vector(_, len) => len,
            _ => 1,
        }
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Type::Vector(..))
    }

    pub fn is_int(self) -> bool {
        matches!(self, Type::Int(_))
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::Float(_))
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self.compound(), Some(Compound::Array { .. } | Compound::Struct { .. }))
    }

    #[inline]
    pub fn compound(self) -> Option<&'static Compound> {
        match self {
            Type::Compound(compound) => Some(compound.get()),
            _ => None,
        }
    }

    /// The address space of a pointer or a vector of pointers.
    #[inline]
    pub fn space(self) -> Option<u32> {
        match self.scalar() {
            Type::Ptr(space) => Some(space),
            _ => None,
        }
    }

    /// The number of direct members of an array, struct or vector.
    pub fn members(self) -> u64 {
        match (self, self.compound()) {
            (Type::Vector(_, len), _) => len.into(),
            (_, Some(Compound::Array { len, .. })) => *len,
            (_, Some(Compound::Struct { fields, .. })) => fields.len() as u64,
            _ => 0,
        }
    }

    /// The type and byte offset of a member. Only a struct's index is checked against its length.
    pub fn member(self, index: u64) -> Option<(Type, u64)> {
        let element = match (self, self.compound()) {
            (Type::Vector(element, _), _) => element.into(),
            (_, Some(Compound::Array { element, .. })) => *element,
            (_, Some(Compound::Struct { fields, offsets, .. })) => {
                return Some((*fields.get(index as usize)?, offsets[index as usize]));
            }
            _ => return None,
        };
        Some((element, element.alloc_size().wrapping_mul(index)))
    }

    /// The width of a scalar or vector; 0 for any other type.
    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Type::Int(bits) => bits,
            Type::Float(float) => float.bits(),
            Type::Ptr(space) => space::pointer_bits(space),
            _ => self.vector_bits(),
        }
    }

    #[inline(never)]
    fn vector_bits(self) -> u32 {
        let Type::Vector(element, len) = self else { return 0 };
        Type::from(element).bits().saturating_mul(len)
    }

    /// The 32-bit registers that a scalar or vector fills.
    #[inline]
    pub fn dwords(self) -> u32 {
        self.bits().div_ceil(32)
    }

    /// The bytes that a store writes.
    #[inline]
    pub fn store_size(self) -> u64 {
        if matches!(self, Type::Compound(_)) { self.compound_size() } else { self.bits().div_ceil(8).into() }
    }

    #[inline(never)]
    fn compound_size(self) -> u64 {
        match self.compound() {
            Some(Compound::Array { size, .. } | Compound::Struct { size, .. }) => *size,
            _ if self.is_named_barrier() => 16,
            _ => 0,
        }
    }

    pub fn is_named_barrier(self) -> bool {
        matches!(self.compound(), Some(Compound::Opaque(spelling)) if spelling.contains("amdgcn.named.barrier"))
    }

    /// The distance between two elements of an array.
    pub fn alloc_size(self) -> u64 {
        align_up(self.store_size(), self.align())
    }

    pub fn align(self) -> u64 {
        match self.compound() {
            Some(Compound::Array { align, .. } | Compound::Struct { align, .. }) => *align,
            _ if self.is_int() => self.store_size().next_power_of_two().min(8),
            _ => self.store_size().next_power_of_two(),
        }
    }
}

/// `align` is a power of two.
fn align_up(size: u64, align: u64) -> u64 {
    size.checked_add(align - 1).map_or(u64::MAX, |end| end & !(align - 1))
}

/// The low `bits` bits set, for a width of at most 64.
#[inline]
pub const fn bit_mask(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

/// Reads the low `bits` bits of `value` as a signed number.
#[inline]
pub const fn sign_extend(value: u64, bits: u32) -> i64 {
    if bits >= 64 { value as i64 } else { ((value << (64 - bits)) as i64) >> (64 - bits) }
}
