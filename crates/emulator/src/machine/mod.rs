//! The machine emulator: runs a kernel of a code object, and faults where hardware would go wrong silently.
//!
//! `code_object` and `startup` do the runtime's and the dispatcher's work. `executor` decodes each
//! instruction once into a `step`, checks it against the `counters`, charges it by `timing`, and hands
//! it to the unit that runs it: `scalar`, `vector`, `cross_lane`, `control` or `access`.

mod access;
mod address;
mod atomic;
mod call;
mod code_object;
mod control;
mod counters;
mod cross_lane;
mod executor;
mod scalar;
mod shader;
mod startup;
mod step;
#[cfg(test)]
mod tests;
mod timing;
mod vector;
mod wave;

pub use call::{Call, argument_sgprs, call};
pub use code_object::{CodeObject, Kernel, Parameter, Symbol};
pub use executor::disassemble;
pub use shader::{Export, Shaded, shade};

use crate::Fault;
use crate::dispatch::{Buffer, Dispatch};
use crate::memory::Memory;
use crate::placement::{KernelLayout, Placement};
use executor::Executor;
use startup::Startup;
pub(crate) use vector::uses_fnuz;

/// Counts, summed over waves.
#[derive(Clone, Debug, Default)]
pub struct Stats {
    pub waves: u64,
    pub wave_size: u32,
    pub instructions: u64,
    /// Modelled, not measured.
    pub cycles: u64,
    /// Every instruction that ran, by address.
    pub profile: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    /// The instruction's address in the code object.
    pub address: u64,
    pub executions: u64,
    /// Summed over executions, like the cycles.
    pub active_lanes: u64,
    pub cycles: u64,
    /// The part of the cycles spent waiting: for a source, a counter, a barrier or a branch's target.
    pub stall_cycles: u64,
    /// For an access, the stalls of the waits that it was the last to satisfy.
    pub caused_stall_cycles: u64,
}

/// Runs a dispatch, and leaves the results in its buffers.
pub fn run(code_object: &[u8], dispatch: &mut Dispatch) -> Result<Stats, Fault> {
    run_in(&CodeObject::parse(code_object)?, dispatch, &mut Memory::default())
}

/// Like [`run`], in a memory that may hold more than the dispatch.
pub fn run_in(code: &CodeObject, dispatch: &mut Dispatch, memory: &mut Memory) -> Result<Stats, Fault> {
    let kernel = code.kernel(&dispatch.kernel)?;
    let descriptor = code.descriptor(kernel)?;
    let layout = KernelLayout {
        arguments: kernel.parameters.iter().map(|parameter| (parameter.offset, parameter.size)).collect(),
        static_lds: descriptor.lds_size,
        scratch: descriptor.scratch_size,
        legacy_implicit_arguments: code.is_legacy,
    };
    let placement = Placement::new(dispatch, &layout, memory)?;
    check_group_size(kernel, dispatch.group_size)?;
    let base = code.load(memory)?;
    let startup = Startup::new(code.target, descriptor, &placement, memory, dispatch.group_size)?;
    let mut executor = Executor::new(code, startup.target, startup.allocation, base, dispatch.step_limit);
    let [width, height, depth] = dispatch.groups;
    for group in (0..depth).flat_map(|z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z]))) {
        let mut waves: Vec<_> =
            (0..startup.waves_per_group()).map(|index| startup.wave(group, index)).collect();
        let mut lds = Buffer::uninitialized(placement.lds_size as usize);
        executor
            .run_group(&mut waves, memory, &mut lds)
            .map_err(|fault| fault.at(format!("of workgroup {group:?}")))?;
    }
    placement.collect(memory, dispatch);
    Ok(Stats { wave_size: startup.target.wave_size(), ..executor.finish() })
}

fn check_group_size(kernel: &Kernel, size: [u32; 3]) -> Result<(), Fault> {
    let limit = match kernel.required_group_size {
        Some(required) if required != size => format!("{required:?}"),
        _ if u64::from(size.iter().product::<u32>()) > kernel.max_group_size => {
            format!("at most {} work-items", kernel.max_group_size)
        }
        _ => return Ok(()),
    };
    Err(Fault::invalid(format!("`{}` is compiled for workgroups of {limit}, not {size:?}", kernel.name)))
}
