//! The keyword of each operation, predicate and flag, for lowering and printing alike.

use wavec_ir_syntax::Word;

use crate::ir::{
    BinOp, CallingConvention, Cast, Flags, Float, FloatPredicate, IntPredicate, Linkage, Ordering, RmwOp,
    Scope, Stage, Visibility,
};

pub trait Keyword: Sized + Copy + PartialEq + 'static {
    const TABLE: &[(&str, Self)];

    fn from_keyword(word: &str) -> Option<Self>;

    /// Empty for a value that has none.
    fn keyword(self) -> &'static str {
        Self::TABLE.iter().find(|entry| entry.1 == self).map_or("", |entry| entry.0)
    }

    fn keywords() -> impl Iterator<Item = &'static str> {
        Self::TABLE.iter().map(|entry| entry.0)
    }
}

/// A keyword whose spellings the lexer knows.
pub(crate) trait Lexed: Keyword {
    fn from_word(word: Word) -> Option<Self>;
}

/// Indexes a table by [`Word`].
pub(crate) const fn by_word<T: Copy>(table: &[(&str, T)]) -> [Option<T>; Word::COUNT] {
    let (mut values, mut index) = ([None; Word::COUNT], 0);
    while index < table.len() {
        let word = Word::new(table[index].0);
        assert!(!matches!(word, Word::Other), "the lexer must know the word");
        values[word as usize] = Some(table[index].1);
        index += 1;
    }
    values
}

macro_rules! lexed {
    ($($type:ident),+) => {$(
        impl Lexed for $type {
            #[inline]
            fn from_word(word: Word) -> Option<Self> {
                static VALUES: [Option<$type>; Word::COUNT] = by_word($type::TABLE);
                VALUES[word as usize]
            }
        }
    )+};
}
lexed!(BinOp, Cast, IntPredicate, FloatPredicate, Flags);

macro_rules! keywords {
    ($($type:ident { $($word:literal $value:ident $(($argument:expr))?),+ })+) => {$(
        impl Keyword for $type {
            const TABLE: &[(&str, Self)] = &[$(($word, $type::$value $(($argument))?)),+];

            #[inline]
            fn from_keyword(word: &str) -> Option<Self> {
                match word {
                    $($word => Some($type::$value $(($argument))?),)+
                    _ => None,
                }
            }
        }
    )+};
}

keywords! {
    BinOp {
        "add" Add, "sub" Sub, "mul" Mul, "udiv" UDiv, "sdiv" SDiv, "urem" URem, "srem" SRem, "shl" Shl,
        "lshr" LShr, "ashr" AShr, "and" And, "or" Or, "xor" Xor, "fadd" FAdd, "fsub" FSub, "fmul" FMul,
        "fdiv" FDiv, "frem" FRem
    }
    Cast {
        "trunc" Trunc, "zext" ZExt, "sext" SExt, "fptrunc" FpTrunc, "fpext" FpExt, "fptoui" FpToUi,
        "fptosi" FpToSi, "uitofp" UiToFp, "sitofp" SiToFp, "ptrtoint" PtrToInt, "ptrtoaddr" PtrToAddr,
        "inttoptr" IntToPtr, "bitcast" Bitcast, "addrspacecast" AddrSpace
    }
    IntPredicate {
        "eq" Eq, "ne" Ne, "ugt" Ugt, "uge" Uge, "ult" Ult, "ule" Ule, "sgt" Sgt, "sge" Sge, "slt" Slt, "sle" Sle
    }
    FloatPredicate {
        "false" False, "oeq" Oeq, "ogt" Ogt, "oge" Oge, "olt" Olt, "ole" Ole, "one" One, "ord" Ord, "uno" Uno,
        "ueq" Ueq, "ugt" Ugt, "uge" Uge, "ult" Ult, "ule" Ule, "une" Une, "true" True
    }
    RmwOp {
        "xchg" Xchg, "add" Add, "sub" Sub, "and" And, "nand" Nand, "or" Or, "xor" Xor, "max" Max, "min" Min,
        "umax" UMax, "umin" UMin, "fadd" FAdd, "fsub" FSub, "fmax" FMax, "fmin" FMin, "fmaximum" FMaximum,
        "fminimum" FMinimum, "uinc_wrap" UIncWrap, "udec_wrap" UDecWrap, "usub_cond" USubCond, "usub_sat" USubSat
    }
    Ordering {
        "unordered" Unordered, "monotonic" Monotonic, "acquire" Acquire, "release" Release, "acq_rel" AcqRel,
        "seq_cst" SeqCst
    }
    Scope {
        "singlethread" SingleThread, "wavefront" Wavefront, "workgroup" Workgroup, "cluster" Cluster,
        "agent" Agent, "" System
    }
    Float {
        "half" Half, "bfloat" BFloat, "float" Single, "double" Double, "x86_fp80" X86Fp80, "fp128" Fp128,
        "ppc_fp128" PpcFp128
    }
    Linkage {
        "external" External, "private" Private, "internal" Internal, "available_externally" AvailableExternally,
        "linkonce" LinkOnce, "linkonce_odr" LinkOnceOdr, "weak" Weak, "weak_odr" WeakOdr, "common" Common,
        "appending" Appending, "extern_weak" ExternWeak
    }
    Visibility { "default" Default, "hidden" Hidden, "protected" Protected }
    CallingConvention {
        "ccc" C, "fastcc" Fast, "coldcc" Cold, "amdgpu_kernel" Kernel, "amdgpu_gfx" Gfx,
        "amdgpu_cs" Shader(Stage::Compute), "amdgpu_ps" Shader(Stage::Pixel), "amdgpu_vs" Shader(Stage::Vertex),
        "amdgpu_gs" Shader(Stage::Geometry), "amdgpu_hs" Shader(Stage::Hull), "amdgpu_es" Shader(Stage::Export),
        "amdgpu_ls" Shader(Stage::Local)
    }
    Flags {
        "inbounds" IN_BOUNDS, "nusw" NSW, "nuw" NUW, "nsw" NSW, "exact" EXACT, "disjoint" DISJOINT, "nneg" NON_NEG,
        "samesign" SAME_SIGN, "fast" FAST, "reassoc" REASSOCIATE, "nnan" NO_NANS, "ninf" NO_INFS,
        "nsz" NO_SIGNED_ZEROS, "arcp" RECIPROCAL, "contract" CONTRACT, "afn" APPROXIMATE, "weak" WEAK,
        "tail" TAIL, "musttail" MUST_TAIL, "notail" NO_TAIL
    }
}

/// The attachments that are flags in the IR.
pub const FLAG_ATTACHMENTS: &[(&str, Flags)] = &[
    ("invariant.load", Flags::INVARIANT),
    ("nontemporal", Flags::NON_TEMPORAL),
    ("amdgpu.noclobber", Flags::NO_CLOBBER),
    ("amdgpu.no.fine.grained.memory", Flags::NO_FINE_GRAINED_MEMORY),
    ("amdgpu.no.remote.memory", Flags::NO_REMOTE_MEMORY),
    ("amdgpu.ignore.denormal.mode", Flags::IGNORE_DENORMAL_MODE),
    ("amdgpu.last.use", Flags::LAST_USE),
];
