//! Puts a dispatch in memory as the runtime does: buffers, kernel arguments, packet and queue.

use crate::Fault;
use crate::dispatch::{Argument, Buffer, Dispatch};
use crate::memory::{Memory, PRIVATE_APERTURE, SHARED_APERTURE};

const MAX_GROUP_SIZE: u64 = 1024;
const MAX_LDS: u64 = 1 << 20;
const MAX_KERNARG: usize = 1 << 20;
const IMPLICIT_SIZE: usize = 256;

/// What a kernel expects of its launch.
#[derive(Clone, Debug, Default)]
pub struct KernelLayout {
    /// The offset and size of each explicit argument.
    pub arguments: Vec<(usize, usize)>,
    /// Bytes of LDS below the dynamic part.
    pub static_lds: u32,
    /// Bytes of scratch for each lane.
    pub scratch: u32,
    /// Code object version 4, whose implicit arguments hold no sizes.
    pub legacy_implicit_arguments: bool,
}

/// The addresses that a kernel can ask for.
#[derive(Clone, Debug)]
pub struct Placement {
    pub kernarg: u64,
    pub implicit_arguments: u64,
    pub packet: u64,
    pub queue: u64,
    /// Bytes of LDS for each workgroup, static and dynamic.
    pub lds_size: u32,
    buffers: Vec<u64>,
}

impl Placement {
    pub fn new(dispatch: &Dispatch, layout: &KernelLayout, memory: &mut Memory) -> Result<Placement, Fault> {
        let lds_size = check_sizes(dispatch, layout)?;
        let explicit_size =
            layout.arguments.iter().map(|&(at, size)| at.saturating_add(size)).max().unwrap_or(0);
        if explicit_size > MAX_KERNARG {
            return Err(Fault::invalid(format!("the kernel's arguments exceed {MAX_KERNARG} bytes")));
        }
        let implicit = explicit_size.next_multiple_of(8);
        let mut segment = Buffer::uninitialized(implicit + IMPLICIT_SIZE);
        let mut buffers = Vec::new();
        for (index, (argument, &(offset, size))) in dispatch.args.iter().zip(&layout.arguments).enumerate() {
            let address;
            let bytes = match argument {
                Argument::Bytes(bytes) => &bytes[..],
                Argument::Buffer(buffer) => {
                    let base =
                        memory.allocate(format!("the buffer of argument {index}"), buffer.clone(), true);
                    buffers.push(base);
                    address = base.to_le_bytes();
                    &address
                }
            };
            if bytes.len() != size {
                let given = bytes.len();
                return Err(Fault::invalid(format!(
                    "argument {index} takes {size} bytes, but is given {given}"
                )));
            }
            put(&mut segment, offset, bytes);
        }

        let mut queue = Buffer::new(vec![0; 256]);
        put(&mut queue, 0x40, &apertures(SHARED_APERTURE, PRIVATE_APERTURE));
        let queue = memory.allocate("the queue", queue, false);
        put(&mut segment, implicit, &[0; IMPLICIT_SIZE]);
        if !layout.legacy_implicit_arguments {
            for axis in 0..3 {
                put(&mut segment, implicit + 4 * axis, &dispatch.groups[axis].to_le_bytes());
                put(
                    &mut segment,
                    implicit + 12 + 2 * axis,
                    &(dispatch.group_size[axis] as u16).to_le_bytes(),
                );
            }
            put(&mut segment, implicit + 64, &dimensions(dispatch).to_le_bytes());
            put(&mut segment, implicit + 120, &dispatch.dynamic_lds.to_le_bytes());
            put(&mut segment, implicit + 192, &apertures(PRIVATE_APERTURE, SHARED_APERTURE));
            put(&mut segment, implicit + 200, &queue.to_le_bytes());
        }
        let kernarg = memory.allocate("the kernel arguments", segment, false);

        let mut packet = Buffer::new(vec![0; 64]);
        put(&mut packet, 2, &dimensions(dispatch).to_le_bytes());
        for axis in 0..3 {
            let size = dispatch.group_size[axis];
            put(&mut packet, 4 + 2 * axis, &(size as u16).to_le_bytes());
            put(&mut packet, 12 + 4 * axis, &(size * dispatch.groups[axis]).to_le_bytes());
        }
        put(&mut packet, 24, &layout.scratch.to_le_bytes());
        put(&mut packet, 28, &lds_size.to_le_bytes());
        put(&mut packet, 40, &kernarg.to_le_bytes());
        let packet = memory.allocate("the dispatch packet", packet, false);
        Ok(Placement {
            kernarg,
            implicit_arguments: kernarg + implicit as u64,
            packet,
            queue,
            lds_size,
            buffers,
        })
    }

    /// Moves the buffers' final contents back into the dispatch.
    pub fn collect(&self, memory: &mut Memory, dispatch: &mut Dispatch) {
        let buffers = dispatch.args.iter_mut().filter_map(|argument| match argument {
            Argument::Buffer(buffer) => Some(buffer),
            Argument::Bytes(_) => None,
        });
        for (buffer, &base) in buffers.zip(&self.buffers) {
            if let Some(contents) = memory.contents(base) {
                *buffer = std::mem::take(contents);
            }
        }
    }
}

/// Returns the size of a workgroup's LDS.
fn check_sizes(dispatch: &Dispatch, layout: &KernelLayout) -> Result<u32, Fault> {
    let (wanted, given) = (layout.arguments.len(), dispatch.args.len());
    if wanted != given {
        let kernel = &dispatch.kernel;
        return Err(Fault::invalid(format!(
            "`{kernel}` takes {wanted} arguments, but the launch gives {given}"
        )));
    }
    let items = dispatch.group_size.iter().fold(1u64, |product, &size| product.saturating_mul(size.into()));
    if !(1..=MAX_GROUP_SIZE).contains(&items) {
        return Err(Fault::invalid(format!("a workgroup has 1 to {MAX_GROUP_SIZE} work-items, not {items}")));
    }
    if (0..3).any(|axis| dispatch.groups[axis].checked_mul(dispatch.group_size[axis]).is_none_or(|n| n == 0))
    {
        return Err(Fault::invalid("a grid has 1 to 4294967295 work-items along each axis"));
    }
    let lds_size = u64::from(layout.static_lds) + u64::from(dispatch.dynamic_lds);
    if lds_size > MAX_LDS {
        return Err(Fault::invalid(format!("no GPU has {lds_size} bytes of LDS")));
    }
    Ok(lds_size as u32)
}

fn dimensions(dispatch: &Dispatch) -> u16 {
    (1..3).rfind(|&axis| dispatch.groups[axis] > 1 || dispatch.group_size[axis] > 1).unwrap_or(0) as u16 + 1
}

/// The high halves of two apertures, side by side.
fn apertures(first: u64, second: u64) -> [u8; 8] {
    (first >> 32 | second).to_le_bytes()
}

fn put(buffer: &mut Buffer, offset: usize, bytes: &[u8]) {
    buffer.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
    buffer.undefined[offset..][..bytes.len()].fill(0);
}
