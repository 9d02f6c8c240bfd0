//! The keywords that the lexer knows by number, so that nothing after it compares their text.

use crate::ShortText;

macro_rules! words {
    ($($name:ident $spelling:literal)+) => {
        /// What bodies and the starts of items are made of. Rarer keywords are told by their text.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Word {
            /// Any other word, or no word at all.
            Other,
            $($name,)+
        }

        const WORDS: &[(Word, &str)] = &[(Word::Other, ""), $((Word::$name, $spelling),)+];
    };
}

words! {
    // Opcodes
    Add "add" Sub "sub" Mul "mul" Shl "shl" UDiv "udiv" SDiv "sdiv" LShr "lshr" AShr "ashr" Or "or"
    URem "urem" SRem "srem" And "and" Xor "xor" FAdd "fadd" FSub "fsub" FMul "fmul" FDiv "fdiv" FRem "frem"
    ICmp "icmp" FCmp "fcmp" Trunc "trunc" ZExt "zext" UiToFp "uitofp" FpTrunc "fptrunc" FpExt "fpext"
    SExt "sext" SiToFp "sitofp" FpToUi "fptoui" FpToSi "fptosi" PtrToInt "ptrtoint" PtrToAddr "ptrtoaddr"
    IntToPtr "inttoptr" Bitcast "bitcast" AddrSpaceCast "addrspacecast" FNeg "fneg" Freeze "freeze"
    Resume "resume" ExtractElement "extractelement" InsertElement "insertelement"
    ShuffleVector "shufflevector" Select "select" GetElementPtr "getelementptr" ExtractValue "extractvalue"
    InsertValue "insertvalue" Phi "phi" Call "call" Invoke "invoke" CallBr "callbr" Alloca "alloca"
    Load "load" Store "store" Fence "fence" CmpXchg "cmpxchg" AtomicRmw "atomicrmw" Ret "ret" Br "br"
    Switch "switch" IndirectBr "indirectbr" Unreachable "unreachable" VaArg "va_arg" LandingPad "landingpad"
    CatchPad "catchpad" CleanupPad "cleanuppad" CatchSwitch "catchswitch" CatchRet "catchret"
    CleanupRet "cleanupret"
    // Flags, whose first and last `is_flag` names
    Nuw "nuw" Nsw "nsw" Nusw "nusw" Exact "exact" Disjoint "disjoint" SameSign "samesign" NNeg "nneg"
    InBounds "inbounds" Contract "contract" Fast "fast" NNan "nnan" NInf "ninf" Nsz "nsz" Arcp "arcp"
    Afn "afn" Reassoc "reassoc" InAlloca "inalloca" SwiftError "swifterror" Atomic "atomic"
    Volatile "volatile" Weak "weak" Tail "tail" MustTail "musttail" NoTail "notail"
    // Predicates
    Eq "eq" Ne "ne" Ugt "ugt" Uge "uge" Ult "ult" Ule "ule" Sgt "sgt" Sge "sge" Slt "slt" Sle "sle" Oeq "oeq"
    Ogt "ogt" Oge "oge" Olt "olt" Ole "ole" One "one" Ord "ord" Uno "uno" Ueq "ueq" Une "une"
    // Types
    I1 "i1" I8 "i8" I16 "i16" I32 "i32" I64 "i64" Float "float" Ptr "ptr" Void "void" Half "half"
    Double "double" BFloat "bfloat" Label "label" Metadata "metadata" Token "token" Fp128 "fp128"
    X86Fp80 "x86_fp80" PpcFp128 "ppc_fp128" X86Mmx "x86_mmx" X86Amx "x86_amx"
    // Constants
    True "true" False "false" Null "null" None "none" Undef "undef" Poison "poison"
    ZeroInitializer "zeroinitializer" Splat "splat"
    // Within instructions and types
    To "to" X "x" Align "align" AddrSpace "addrspace" SyncScope "syncscope" InRange "inrange" VScale "vscale"
    Distinct "distinct"
    // The starts of items
    Define "define" Declare "declare" Attributes "attributes" Target "target" SourceFilename "source_filename"
    Module "module" UseListOrder "uselistorder" UseListOrderBb "uselistorder_bb"
}

const SLOT_BITS: u32 = 11;

/// A perfect hash: each word has a slot to itself.
struct Table {
    multiplier: u64,
    slots: [Word; 1 << SLOT_BITS],
    spellings: [ShortText; Word::COUNT],
}

static TABLE: Table = {
    let mut spellings = [ShortText::new("").unwrap(); Word::COUNT];
    let mut index = 0;
    while index < Word::COUNT {
        assert!(WORDS[index].1.len() < size_of::<ShortText>(), "a longer word could be cut to this one");
        spellings[index] = ShortText::new(WORDS[index].1).unwrap();
        index += 1;
    }
    let mut multiplier = 1u64;
    'search: loop {
        multiplier = multiplier.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut slots = [Word::Other; 1 << SLOT_BITS];
        let mut index = 1;
        while index < Word::COUNT {
            let slot = &mut slots[slot_of(spellings[index], multiplier)];
            if !matches!(slot, Word::Other) {
                continue 'search;
            }
            *slot = WORDS[index].0;
            index += 1;
        }
        break Table { multiplier, slots, spellings };
    }
};

#[inline(always)]
const fn slot_of(text: ShortText, multiplier: u64) -> usize {
    (text.folded().wrapping_mul(multiplier) >> (u64::BITS - SLOT_BITS)) as usize
}

impl Word {
    pub const COUNT: usize = WORDS.len();

    pub const fn new(text: &str) -> Word {
        match ShortText::new(text) {
            Some(text) => Word::of(text),
            None => Word::Other,
        }
    }

    #[inline(always)]
    pub(crate) const fn of(text: ShortText) -> Word {
        let word = TABLE.slots[slot_of(text, TABLE.multiplier)];
        if TABLE.spellings[word as usize].equals(text) { word } else { Word::Other }
    }

    #[inline]
    pub(crate) fn is_flag(self) -> bool {
        (Word::Nuw as u8..=Word::NoTail as u8).contains(&(self as u8))
    }

    pub const fn spelling(self) -> &'static str {
        WORDS[self as usize].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Lexer;

    #[test]
    fn the_lexer_knows_each_word_and_no_longer_one() {
        for &(word, spelling) in WORDS {
            let lexed = |text: String| Lexer::new(&text).significant().word;
            assert_eq!(lexed(format!("{spelling} ")), word);
            for rest in ["_", ":", ".with.a.long.ending"] {
                assert_eq!(lexed(format!("{spelling}{rest}")), Word::Other, "{spelling}{rest}");
            }
        }
    }
}
