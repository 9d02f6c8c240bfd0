//! What a kernel launch takes, for the machine emulator and the IR interpreter alike.

/// One launch of a kernel. Buffers are updated in place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dispatch {
    pub kernel: String,
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub dynamic_lds: u32,
    pub args: Vec<Argument>,
    /// The launch stops with an error after this many instructions, summed over waves.
    pub step_limit: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// A value passed in the kernel's argument segment, in little-endian bytes.
    Bytes(Vec<u8>),
    /// Global memory; the kernel receives its address.
    Buffer(Buffer),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Buffer {
    pub bytes: Vec<u8>,
    /// For each byte, the bits that hold no defined value.
    pub undefined: Vec<u8>,
}

impl Buffer {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { undefined: vec![0; bytes.len()], bytes }
    }
}
