//! Operations that the GPU has and LLVM IR cannot spell. Only the code generator creates them.

/// Each is a pure function of its arguments, lane by lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Native {
    /// The high 32 bits of the product of two `i32`.
    MulHiUnsigned,
    MulHiSigned,
    /// The high 32 bits of the flat addresses of this address space, LDS or private.
    Aperture(u32),
    /// The `i64` flat address of the wave's private memory, where that is globally addressable.
    ScratchBase,
    /// The number of leading zeros of an `i32` or `i64`, as an `i32`, or -1 for 0.
    FirstBitHigh,
    /// The number of trailing zeros of an `i32` or `i64`, as an `i32`, or -1 for 0.
    FirstBitLow,
    /// `fma` of `float` that keeps denormals whatever the function's mode.
    FmaKeepingDenormals,
    /// Its argument, as it was when each lane last ran this instruction. It carries a value out of
    /// a loop that lanes leave at different times.
    LoopResult,
}
