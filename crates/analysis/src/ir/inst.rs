//! Instructions. Parameters and constants are instructions too, placed in no block.

use la_arena::Idx;
use smallvec::SmallVec;

use super::{BlockId, Global, InlineAsm, Interned, Native, Notes, Signature, Symbol, Type};
use crate::intrinsics::Intrinsic;

pub type Value = Idx<Inst>;
pub type Args = SmallVec<[Value; 4]>;

#[derive(Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    pub args: Args,
    pub flags: Flags,
    pub notes: Option<Interned<Notes>>,
    /// `None` for parameters, constants, constant expressions and removed instructions.
    pub block: Option<BlockId>,
    pub origin: Option<Origin>,
}

/// For so few, `from_slice` and `clone` cost several times as much.
#[inline]
fn copy_args(args: &[Value]) -> Args {
    match *args {
        [] => Args::new(),
        [first] => Args::from_buf_and_len([first; 4], 1),
        [first, second] => Args::from_buf_and_len([first, second, first, second], 2),
        _ => Args::from_slice(args),
    }
}

impl Clone for Inst {
    #[inline]
    fn clone(&self) -> Inst {
        Inst { args: copy_args(&self.args), ..*self }
    }
}

impl Inst {
    #[inline]
    pub fn new(op: Op, ty: Type, args: &[Value]) -> Inst {
        let args = copy_args(args);
        Inst { op, ty, args, flags: Flags::empty(), notes: None, block: None, origin: None }
    }

    #[inline]
    pub fn is_phi(&self) -> bool {
        matches!(self.op, Op::Phi)
    }
}

/// The instruction of a freshly lowered body that something came from. The source map of
/// `function` gives its text. It survives inlining, unrolling and selection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub function: Symbol,
    pub value: Value,
}

/// The comments list the arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Param(u32),
    /// The zero-extended bits of an integer, float or pointer. A wider value whose high bits are
    /// not zero is [`Op::Bytes`].
    Const(u64),
    /// The little-endian memory image of a wide scalar or of an array of plain numbers.
    Bytes(Interned<[u8]>),
    /// `zeroinitializer` of anything but a scalar or a fixed vector.
    Zero,
    Undef,
    Poison,
    Global(Interned<Global>),
    InlineAsm(Interned<InlineAsm>),
    /// A metadata operand. A string, alone or as a node's only operand, is kept as its content.
    Metadata(Symbol),

    /// `[members..]`: a vector or aggregate. Every vector constant but undef and poison is one.
    Build,
    /// `[left, right]`
    Binary(BinOp),
    FNeg,
    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    Cast(Cast),
    /// `[condition, if true, if false]`
    Select,
    Freeze,
    /// One argument for each of the block's `preds`, in that order.
    Phi,
    /// `[base, indices..]`, with the source element type.
    Gep(Type),
    /// `[base, byte offset]`, the offset in the pointer's index type.
    PtrAdd,
    /// `[vector, index]`
    ExtractElement,
    /// `[vector, element, index]`
    InsertElement,
    /// `[left, right, constant mask]`
    Shuffle,
    /// `[aggregate, constant indices..]`
    ExtractValue,
    /// `[aggregate, member, constant indices..]`
    InsertValue,
    /// `[count]`
    Alloca {
        ty: Type,
        align_log2: u8,
    },
    /// `[pointer]`
    Load(Access),
    /// `[pointer, value]`
    Store(Access),
    /// `[pointer, value]`
    AtomicRmw(RmwOp, Access),
    /// `[pointer, expected, new]`, with the ordering on failure.
    CmpXchg(Access, Ordering),
    Fence(Access),
    /// `[callee, arguments..]`, with the call site's own signature.
    Call(Interned<Signature>),
    /// `[arguments..]`
    Intrinsic(Intrinsic),
    Native(Native),
    /// A construct that no GPU runs (`invoke`, `blockaddress`), by its keyword.
    Foreign(Symbol),

    Br,
    /// `[condition]`; the block's `succs` are the true and the false target.
    CondBr,
    /// `[value, cases..]`; the block's `succs` are the default, then one for each case.
    Switch,
    /// `[]` or `[value]`; after expansion, the value's pieces.
    Ret,
    Unreachable,

    /// `[replacement]`: what [`Body::replace`](super::Body::replace) leaves behind.
    Replaced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
}

impl BinOp {
    #[inline]
    pub fn is_commutative(self) -> bool {
        use BinOp::*;
        matches!(self, Add | Mul | And | Or | Xor | FAdd | FMul)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cast {
    Trunc,
    ZExt,
    SExt,
    FpTrunc,
    FpExt,
    FpToUi,
    FpToSi,
    UiToFp,
    SiToFp,
    PtrToInt,
    PtrToAddr,
    IntToPtr,
    Bitcast,
    AddrSpace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntPredicate {
    Eq,
    Ne,
    Ugt,
    Uge,
    Ult,
    Ule,
    Sgt,
    Sge,
    Slt,
    Sle,
}

impl IntPredicate {
    /// The predicate that holds when this one does not.
    pub fn inverse(self) -> Self {
        use IntPredicate::*;
        [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][self as usize]
    }

    /// The predicate that gives the same result with the operands exchanged.
    pub fn swapped(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][self as usize]
    }

    /// The predicate that gives the same result if neither operand is negative.
    pub fn unsigned(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Ugt, Uge, Ult, Ule, Ugt, Uge, Ult, Ule][self as usize]
    }

    pub fn is_signed(self) -> bool {
        use IntPredicate::*;
        matches!(self, Sgt | Sge | Slt | Sle)
    }
}

/// The discriminant's bits say when it holds: equal 1, greater 2, less 4, unordered 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatPredicate {
    False,
    Oeq,
    Ogt,
    Oge,
    Olt,
    Ole,
    One,
    Ord,
    Uno,
    Ueq,
    Ugt,
    Uge,
    Ult,
    Ule,
    Une,
    True,
}

impl FloatPredicate {
    pub fn from_bits(bits: u8) -> Self {
        use FloatPredicate::*;
        [False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une, True]
            [usize::from(bits & 15)]
    }

    pub fn inverse(self) -> Self {
        Self::from_bits(!(self as u8))
    }

    pub fn swapped(self) -> Self {
        let bits = self as u8;
        Self::from_bits(bits & 9 | (bits & 2) << 1 | (bits & 4) >> 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RmwOp {
    Xchg,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    UMax,
    UMin,
    FAdd,
    FSub,
    FMax,
    FMin,
    FMaximum,
    FMinimum,
    UIncWrap,
    UDecWrap,
    USubCond,
    USubSat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Ordering {
    #[default]
    NotAtomic,
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

impl Ordering {
    pub fn acquires(self) -> bool {
        matches!(self, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst)
    }

    pub fn releases(self) -> bool {
        matches!(self, Ordering::Release | Ordering::AcqRel | Ordering::SeqCst)
    }

    /// The one ordering that serves a `cmpxchg` whether it succeeds or fails.
    pub fn with_failure(self, failure: Ordering) -> Ordering {
        match (self, failure) {
            (_, Ordering::SeqCst) => Ordering::SeqCst,
            (Ordering::Monotonic, Ordering::Acquire) => Ordering::Acquire,
            (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
            _ => self,
        }
    }
}

/// Synchronization scopes, from narrow to wide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    SingleThread,
    Wavefront,
    Workgroup,
    Cluster,
    Agent,
    #[default]
    System,
    /// One that AMD GPUs do not have.
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    pub align_log2: u8,
    pub volatile: bool,
    pub ordering: Ordering,
    pub scope: Scope,
    /// A `one-as` scope: it orders only accesses to its own address space.
    pub one_space: bool,
}

impl Access {
    pub fn aligned(align: u64) -> Access {
        Access { align_log2: align.trailing_zeros() as u8, ..Access::default() }
    }

    pub fn align(self) -> u64 {
        1 << self.align_log2
    }

    /// Neither volatile nor atomic.
    #[inline]
    pub fn is_simple(self) -> bool {
        !self.volatile && self.ordering == Ordering::NotAtomic
    }
}

bitflags::bitflags! {
    /// Keywords and valueless metadata of an instruction. Two merged instructions keep the intersection.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const NUW = 1;
        /// `nsw`, or `nusw` of an address.
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NON_NEG = 1 << 4;
        const SAME_SIGN = 1 << 5;
        const IN_BOUNDS = 1 << 6;
        const NO_NANS = 1 << 7;
        const NO_INFS = 1 << 8;
        const NO_SIGNED_ZEROS = 1 << 9;
        const RECIPROCAL = 1 << 10;
        const CONTRACT = 1 << 11;
        const APPROXIMATE = 1 << 12;
        const REASSOCIATE = 1 << 13;
        const FAST = 0x7f << 7;
        const TAIL = 1 << 14;
        const MUST_TAIL = 1 << 15;
        const NO_TAIL = 1 << 16;
        const WEAK = 1 << 17;
        const INVARIANT = 1 << 18;
        const NON_TEMPORAL = 1 << 19;
        /// Nothing in the dispatch can have written the loaded memory before this load.
        const NO_CLOBBER = 1 << 20;
        const NO_FINE_GRAINED_MEMORY = 1 << 21;
        const NO_REMOTE_MEMORY = 1 << 22;
        const IGNORE_DENORMAL_MODE = 1 << 23;
        const LAST_USE = 1 << 24;
        /// A branch that seldom goes to its first successor.
        const UNLIKELY = 1 << 25;
    }
}
