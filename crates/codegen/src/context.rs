//! Everything beside its body that decides a function's code.

use wavec_analysis::ir::Symbol;
use wavec_isa::Target;

use crate::abi::Inputs;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// 0 to 3.
    pub level: u8,
    /// Runs the validators between passes. A debug build, and so every test, does by default.
    pub verify: bool,
    /// The stages after which each function goes to the log, or `all`.
    pub print_after: Vec<String>,
    pub atomic_strategy: AtomicStrategy,
    pub loop_prefetch: bool,
    /// Treats every float addition and multiplication as if it had the `contract` flag.
    pub fp_contract: bool,
    /// Overrides the unroll factor of every loop that can be unrolled.
    pub unroll: Option<u32>,
    pub loop_unroll: Vec<LoopUnroll>,
    /// Lowers the VGPR budget that the function's attributes give.
    pub max_vgprs: Option<u32>,
    pub max_sgprs: Option<u32>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            level: 3,
            verify: cfg!(debug_assertions),
            print_after: Vec::new(),
            atomic_strategy: AtomicStrategy::Iterative,
            loop_prefetch: false,
            fp_contract: false,
            unroll: None,
            loop_unroll: Vec::new(),
            max_vgprs: None,
            max_sgprs: None,
        }
    }
}

/// A request to unroll one loop, as `llvm.loop.unroll.count` would be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopUnroll {
    pub function: Symbol,
    /// From 1, in the order of the loops' headers in the text.
    pub number: u32,
    pub factor: u32,
}

/// How the lanes of a wave combine their varying operands into one atomic operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicStrategy {
    None,
    Iterative,
    Dpp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Os {
    Hsa,
    /// No runtime: the triple `amdgcn--`.
    Unknown,
}

/// The floating-point mode that a function runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatMode {
    pub f32_denormals: bool,
    pub f16_f64_denormals: bool,
    pub ieee: bool,
}

/// The most registers that a function may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Budget {
    /// Numbered SGPRs, without `vcc` and the other special ones.
    pub sgprs: u32,
    /// VGPRs and AGPRs together, where they share one file.
    pub vgprs: u32,
    /// The waves per SIMD that LDS and attributes allow: saving registers beyond that gains nothing.
    pub max_waves: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Context {
    /// With the function's own `target-features`.
    pub target: Target,
    pub options: Options,
    pub os: Os,
    pub code_object_version: u32,
    pub float_mode: FloatMode,
    pub budget: Budget,
    /// The largest workgroup, in each dimension and in all.
    pub max_group_size: [u32; 3],
    pub max_flat_group_size: u32,
    /// The address of each LDS variable that the function names.
    pub lds: Vec<(Symbol, u32)>,
    /// For a kernel, the bytes of LDS that its variables and its callees' take.
    pub lds_size: u32,
    pub named_barriers: u32,
    /// What the function's callees need, transitively. An unknown callee needs everything.
    pub callee_inputs: Inputs,
    /// An earlier attempt spilled to memory, so an entry point needs scratch even without allocas or calls.
    pub force_scratch: bool,
}

impl Context {
    /// The context of a kernel without attributes.
    pub fn new(target: Target, options: Options) -> Context {
        Context {
            target,
            options,
            os: Os::Hsa,
            code_object_version: 6,
            float_mode: FloatMode { f32_denormals: true, f16_f64_denormals: true, ieee: true },
            budget: Budget { sgprs: 96, vgprs: 128, max_waves: 8 },
            max_group_size: [1024; 3],
            max_flat_group_size: 1024,
            lds: Vec::new(),
            lds_size: 0,
            named_barriers: 0,
            callee_inputs: Inputs::all(),
            force_scratch: false,
        }
    }
}

/// A number in an attribute's value, decimal or with `0x`.
pub(crate) fn parse_number(text: &str) -> Option<u32> {
    let text = text.trim();
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16)).ok()
}
