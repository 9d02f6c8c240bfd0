//! The keywords of the language, by role.

use crate::Word;

/// Defines a lookup that compiles to a `match`, and the list of its words.
macro_rules! words {
    ($(#[$doc:meta])* $lookup:ident, $list:ident: $type:ty { $($value:expr => [$($word:literal)+])+ }) => {
        $(#[$doc])*
        #[inline]
        pub fn $lookup(word: &str) -> Option<$type> {
            match word {
                $($($word)|+ => Some($value),)+
                _ => None,
            }
        }

        pub const $list: &[&str] = &[$($($word,)+)+];
    };
}

/// The same for words that the lexer knows.
macro_rules! lexed_words {
    ($(#[$doc:meta])* $lookup:ident, $list:ident: $type:ty { $($value:expr => [$($word:ident)+])+ }) => {
        $(#[$doc])*
        #[inline]
        pub fn $lookup(word: Word) -> Option<&'static $type> {
            match word {
                $($(Word::$word)|+ => Some(&$value),)+
                _ => None,
            }
        }

        pub const $list: &[&str] = &[$($(Word::$word.spelling(),)+)+];
    };
}

/// The shape of an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Nothing,
    Binary,
    Compare,
    Cast,
    /// This many typed operands.
    Operands(u8),
    Gep,
    /// This many typed operands, then constant indices.
    Indexed(u8),
    Phi,
    Call,
    Invoke,
    CallBr,
    Alloca,
    Load,
    Store,
    Fence,
    CmpXchg,
    AtomicRmw,
    Ret,
    Br,
    Switch,
    IndirectBr,
    VaArg,
    LandingPad,
    Pad,
    CatchSwitch,
    CatchRet,
    CleanupRet,
}

const FAST_MATH: &[Word] =
    &[Word::Contract, Word::Fast, Word::NNan, Word::NInf, Word::Nsz, Word::Arcp, Word::Afn, Word::Reassoc];

lexed_words! {
    /// An instruction's form, and the flags that may follow its opcode.
    opcode, OPCODES: (Form, &'static [Word]) {
        (Form::Binary, &[Word::Nuw, Word::Nsw]) => [Add Sub Mul Shl]
        (Form::Binary, &[Word::Exact]) => [UDiv SDiv LShr AShr]
        (Form::Binary, &[Word::Disjoint]) => [Or]
        (Form::Binary, &[]) => [URem SRem And Xor]
        (Form::Binary, FAST_MATH) => [FAdd FSub FMul FDiv FRem]
        (Form::Compare, &[Word::SameSign]) => [ICmp]
        (Form::Compare, FAST_MATH) => [FCmp]
        (Form::Cast, &[Word::Nuw, Word::Nsw]) => [Trunc]
        (Form::Cast, &[Word::NNeg]) => [ZExt UiToFp]
        (Form::Cast, FAST_MATH) => [FpTrunc FpExt]
        (Form::Cast, &[]) => [SExt SiToFp FpToUi FpToSi PtrToInt PtrToAddr IntToPtr Bitcast]
        (Form::Cast, &[]) => [AddrSpaceCast]
        (Form::Operands(1), FAST_MATH) => [FNeg]
        (Form::Operands(1), &[]) => [Freeze Resume]
        (Form::Operands(2), &[]) => [ExtractElement]
        (Form::Operands(3), &[]) => [InsertElement ShuffleVector]
        (Form::Operands(3), FAST_MATH) => [Select]
        (Form::Gep, &[Word::InBounds, Word::Nuw, Word::Nusw]) => [GetElementPtr]
        (Form::Indexed(1), &[]) => [ExtractValue]
        (Form::Indexed(2), &[]) => [InsertValue]
        (Form::Phi, FAST_MATH) => [Phi]
        (Form::Call, FAST_MATH) => [Call]
        (Form::Invoke, &[]) => [Invoke]
        (Form::CallBr, &[]) => [CallBr]
        (Form::Alloca, &[Word::InAlloca, Word::SwiftError]) => [Alloca]
        (Form::Load, &[Word::Atomic, Word::Volatile]) => [Load]
        (Form::Store, &[Word::Atomic, Word::Volatile]) => [Store]
        (Form::Fence, &[]) => [Fence]
        (Form::CmpXchg, &[Word::Weak, Word::Volatile]) => [CmpXchg]
        (Form::AtomicRmw, &[Word::Volatile]) => [AtomicRmw]
        (Form::Ret, &[]) => [Ret]
        (Form::Br, &[]) => [Br]
        (Form::Switch, &[]) => [Switch]
        (Form::IndirectBr, &[]) => [IndirectBr]
        (Form::Nothing, &[]) => [Unreachable]
        (Form::VaArg, &[]) => [VaArg]
        (Form::LandingPad, &[]) => [LandingPad]
        (Form::Pad, &[]) => [CatchPad CleanupPad]
        (Form::CatchSwitch, &[]) => [CatchSwitch]
        (Form::CatchRet, &[]) => [CatchRet]
        (Form::CleanupRet, &[]) => [CleanupRet]
    }
}

lexed_words! {
    /// The named types. `iN` is not listed.
    primitive_type, PRIMITIVE_TYPES: () {
        () => [Float Ptr Void Half Double BFloat Label Metadata Token Fp128 X86Fp80]
        () => [PpcFp128 X86Mmx X86Amx]
    }
}

lexed_words! {
    constant_word, CONSTANT_WORDS: () {
        () => [True False Null None Undef Poison ZeroInitializer]
    }
}

/// The flags that may follow the opcode that is spelt so.
pub fn flags_of(word: &str) -> Option<Vec<&'static str>> {
    Some(opcode(Word::new(word))?.1.iter().map(|flag| flag.spelling()).collect())
}

/// Where an attribute stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Function,
    Parameter,
    Result,
}

words! {
    /// The places that an attribute may have.
    attribute, ATTRIBUTES: &'static [Place] {
        &[Place::Function, Place::Parameter, Place::Result] => ["align" "alignstack"]
        &[Place::Function, Place::Parameter] => ["nofree" "preallocated" "readnone" "readonly" "writeonly"]
        &[Place::Parameter, Place::Result] => [
            "noundef" "dereferenceable" "dereferenceable_or_null" "inreg" "nofpclass" "noalias" "noext"
            "nonnull" "range" "signext" "zeroext"
        ]
        &[Place::Parameter] => [
            "allocalign" "allocptr" "byval" "byref" "elementtype" "inalloca" "initializes" "nest" "captures"
            "nocapture" "dead_on_unwind" "dead_on_return" "returned" "immarg" "sret" "swifterror" "swiftself"
            "swiftasync" "writable"
        ]
        &[Place::Function] => [
            "allockind" "allocsize" "alwaysinline" "builtin" "cold" "convergent" "hot" "fn_ret_thunk_extern"
            "disable_sanitizer_instrumentation" "hybrid_patchable" "inlinehint" "jumptable" "memory" "minsize"
            "naked" "nobuiltin" "nocallback" "nocreateundeforpoison" "nodivergencesource" "noduplicate"
            "noimplicitfloat" "noinline" "nonlazybind" "nomerge" "norecurse" "noredzone" "noreturn" "nosync"
            "nocf_check" "noprofile" "skipprofile" "nounwind" "nosanitize_bounds" "nosanitize_coverage"
            "nooutline" "null_pointer_is_valid" "optdebug" "optforfuzzing" "optsize" "optnone" "returns_twice"
            "safestack" "shadowcallstack" "speculatable" "ssp" "sspreq" "sspstrong" "strictfp"
            "sanitize_address" "sanitize_thread" "sanitize_type" "sanitize_memory" "sanitize_hwaddress"
            "sanitize_memtag" "sanitize_numerical_stability" "sanitize_realtime" "sanitize_realtime_blocking"
            "sanitize_alloc_token" "speculative_load_hardening" "uwtable" "vscale_range" "willreturn"
            "mustprogress" "presplitcoroutine" "coro_only_destroy_when_complete" "coro_elide_safe"
            "argmemonly" "inaccessiblememonly" "inaccessiblemem_or_argmemonly" "denormal_fpenv"
        ]
    }
}

words! {
    /// What may come before the type of a function, or before `global`.
    global_modifier, GLOBAL_MODIFIERS: () {
        () => [
            "private" "internal" "available_externally" "linkonce" "linkonce_odr" "weak" "weak_odr" "common"
            "appending" "extern_weak" "external" "dso_local" "dso_preemptable" "default" "hidden" "protected"
            "dllimport" "dllexport" "thread_local" "unnamed_addr" "local_unnamed_addr" "externally_initialized"
        ]
    }
}

words! {
    convention, CONVENTIONS: () {
        () => [
            "amdgpu_kernel" "amdgpu_gfx" "amdgpu_gfx_whole_wave" "amdgpu_cs" "amdgpu_ps" "amdgpu_vs" "amdgpu_gs"
            "amdgpu_hs" "amdgpu_es" "amdgpu_ls" "amdgpu_cs_chain" "amdgpu_cs_chain_preserve" "cc" "ccc" "fastcc"
            "coldcc" "tailcc" "ghccc" "graalcc" "anyregcc" "swiftcc" "swifttailcc" "webkit_jscc" "hhvmcc" "hhvm_ccc"
            "preserve_mostcc" "preserve_allcc" "preserve_nonecc" "cxx_fast_tlscc" "cfguard_checkcc" "spir_kernel"
            "spir_func" "ptx_kernel" "ptx_device" "intel_ocl_bicc" "win64cc" "x86_64_sysvcc" "x86_stdcallcc"
            "x86_fastcallcc" "x86_regcallcc" "x86_thiscallcc" "x86_vectorcallcc" "x86_intrcc" "arm_apcscc"
            "arm_aapcscc" "arm_aapcs_vfpcc" "aarch64_vector_pcs" "aarch64_sve_vector_pcs"
            "aarch64_sme_preservemost_from_x0" "aarch64_sme_preservemost_from_x1"
            "aarch64_sme_preservemost_from_x2" "msp430_intrcc" "avr_intrcc" "avr_signalcc" "m68k_rtdcc"
            "riscv_vector_cc" "riscv_vls_cc" "cheriot_compartmentcallcc" "cheriot_compartmentcalleecc"
            "cheriot_librarycallcc"
        ]
    }
}

words! {
    /// The names of the specialized metadata nodes.
    metadata_record, METADATA_RECORDS: () {
        () => [
            "!DILocation" "!DIExpression" "!DIArgList" "!DIAssignID" "!DIGlobalVariableExpression" "!GenericDINode"
            "!DISubrange" "!DISubrangeType" "!DIGenericSubrange" "!DIEnumerator" "!DIBasicType" "!DIFixedPointType"
            "!DIStringType" "!DIDerivedType" "!DICompositeType" "!DISubroutineType" "!DIFile" "!DICompileUnit"
            "!DISubprogram" "!DILexicalBlock" "!DILexicalBlockFile" "!DINamespace" "!DIModule" "!DICommonBlock"
            "!DITemplateTypeParameter" "!DITemplateValueParameter" "!DIGlobalVariable" "!DILocalVariable"
            "!DILabel" "!DIObjCProperty" "!DIImportedEntity" "!DIMacro" "!DIMacroFile"
        ]
    }
}

words! {
    /// The number of a debug record's operands.
    debug_record, DEBUG_RECORDS: usize {
        4 => ["#dbg_value" "#dbg_declare" "#dbg_declare_value"]
        7 => ["#dbg_assign"]
        2 => ["#dbg_label"]
    }
}

pub const ORDERINGS: &[&str] = &["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];
