//! Calls a plain function by LLVM's calling convention, and checks what the callee must preserve.

use wavec_isa::{AgprKind, Feature, Operand, Reg, Target};

use super::address::{SCRATCH_BASE, scratch};
use super::code_object::CodeObject;
use super::executor::Executor;
use super::startup::{blank_wave, fit_mode, scratch_resource};
use super::wave::{Allocation, Wave};
use crate::dispatch::{Buffer, Dispatch};
use crate::hardware::alu::{Bits, Mode};
use crate::hardware::matrix::Lanes;
use crate::memory::Memory;
use crate::placement::{KernelLayout, Placement};
use crate::{Fault, FaultKind};

/// No code lies here, in the ELF header.
const RETURN_PC: u64 = 4;
const STACK_POINTER: u32 = 256;
const STACK_SIZE: u32 = 256 << 10;
/// The VGPRs that hold arguments; the next one holds the work-item ids.
const ARGUMENT_VGPRS: usize = 31;

#[derive(Clone, Debug)]
pub struct Call {
    pub function: String,
    /// The active lanes of the one wave.
    pub exec: u64,
    pub mode: Mode,
    /// The dwords of the `inreg` arguments.
    pub uniform: Vec<u32>,
    /// The dwords of the other arguments. Those past the registers go on the stack.
    pub varying: Vec<Lanes>,
    pub result_dwords: u8,
    pub step_limit: u64,
}

/// A wave at the start of the function, with all registers that the GPU has.
pub(super) fn lone_wave(code: &CodeObject, call: &Call) -> Result<Wave, Fault> {
    let target = code.target;
    let agprs = if target.agpr_kind() == AgprKind::None { 0 } else { 256 };
    let mut wave =
        blank_wave(target, Allocation { sgprs: target.addressable_sgprs() as u16, vgprs: 256, agprs });
    (wave.pc, wave.mode, wave.scratch_size) =
        (code.symbol(&call.function)?.range.start, fit_mode(call.mode, target), STACK_SIZE);
    wave.set_lane_mask(Reg::EXEC, Bits::defined(call.exec & wave.all_lanes()));
    Ok(wave)
}

/// Returns the result's registers.
pub fn call(code: &CodeObject, call: &Call, memory: &mut Memory) -> Result<Vec<Lanes>, Fault> {
    let mut wave = lone_wave(code, call)?;
    let (target, allocation, exec, base) = (code.target, wave.allocation, wave.exec()?, code.load(memory)?);
    wave.end = Some(RETURN_PC);
    set_implicit_arguments(&mut wave, target, base, memory)?;

    let mut free_sgprs = argument_sgprs(target);
    for &value in &call.uniform {
        let number =
            free_sgprs.next().ok_or_else(|| Fault::unsupported("`inreg` arguments past the SGPRs"))?;
        wave.set_scalar(Reg::sgpr(number), 1, Bits::defined(value.into()));
    }
    for (index, lanes) in call.varying.iter().enumerate() {
        let Some(slot) = index.checked_sub(ARGUMENT_VGPRS) else {
            wave.vectors_mut(Reg::vgpr(index as u16), 1)[0] = *lanes;
            continue;
        };
        let offset = u64::from(STACK_POINTER) + 4 * slot as u64;
        for lane in 0..wave.size {
            let (bytes, undefined) = (lanes.value[lane].to_le_bytes(), lanes.undefined[lane].to_le_bytes());
            scratch(&mut wave, lane, offset, 4).store("the stack", offset, &bytes, &undefined)?;
        }
    }

    let saved: Vec<(Operand, usize, u64)> = callee_saved(allocation)
        .flat_map(|register| {
            (0..if register.is_scalar() { 1 } else { wave.size }).map(move |lane| (register, lane))
        })
        .map(|(register, lane)| (Operand::Reg(register, 1), lane, marker(register, lane, target)))
        .collect();
    saved.iter().for_each(|&(register, lane, value)| wave.write(register, lane, Bits::defined(value)));
    let mut executor = Executor::new(code, target, allocation, base, call.step_limit);
    executor.run_group(std::slice::from_mut(&mut wave), memory, &mut Buffer::default())?;

    let changed =
        saved.iter().find(|&&(register, lane, value)| wave.read(register, lane) != Bits::defined(value));
    let changed = match changed {
        _ if wave.pc != RETURN_PC => return Err(Fault::new(FaultKind::Trap, "the function ended the wave")),
        Some(&(Operand::Reg(register, _), ..)) => register.display(1).to_string(),
        _ if wave.exec()? != exec => "exec".into(),
        _ => {
            wave.counters.check_read(Reg::vgpr(0), call.result_dwords)?;
            return Ok(wave.vectors(Reg::vgpr(0), call.result_dwords).to_vec());
        }
    };
    Err(Fault::new(FaultKind::Trap, format!("the function does not preserve {changed}")))
}

/// The SGPRs for `inreg` arguments. Further ones are passed like the others.
pub fn argument_sgprs(target: Target) -> impl Iterator<Item = u16> {
    (0..4).filter(move |_| target.uses_flat_scratch()).chain(16..30)
}

fn callee_saved(allocation: Allocation) -> impl Iterator<Item = Reg> {
    let sgprs = (32..allocation.sgprs).filter(|number| number % 16 < 8 || *number >= 96).map(Reg::sgpr);
    sgprs.chain((40..allocation.vgprs).filter(|number| number % 16 >= 8).map(Reg::vgpr))
}

/// What a saved register holds at the call: the stack pointer, or a value that no other holds.
fn marker(register: Reg, lane: usize, target: Target) -> u64 {
    match register.0 {
        32 => u64::from(STACK_POINTER * if target.uses_flat_scratch() { 1 } else { target.wave_size() }),
        number => 0x5a00_0000 | u64::from(number) << 8 | lane as u64,
    }
}

fn set_implicit_arguments(
    wave: &mut Wave,
    target: Target,
    base: u64,
    memory: &mut Memory,
) -> Result<(), Fault> {
    let group_size = [target.wave_size(), 1, 1];
    let dispatch = Dispatch {
        kernel: String::new(),
        groups: [1; 3],
        group_size,
        dynamic_lds: 0,
        args: Vec::new(),
        step_limit: 0,
    };
    let placement = Placement::new(&dispatch, &KernelLayout::default(), memory)?;
    let [resource_low, resource_high] = scratch_resource(target);
    let pairs = [
        resource_low,
        resource_high,
        placement.packet,
        placement.queue,
        placement.implicit_arguments,
        0,
        0,
        0,
    ];
    for (number, value) in (0..).step_by(2).zip(pairs).chain([(30, base + RETURN_PC)]) {
        wave.set_scalar(Reg::sgpr(number), 2, Bits::defined(value));
    }
    let flat_scratch = if target.has(Feature::FlatScratchInsts) { SCRATCH_BASE } else { STACK_SIZE.into() };
    wave.set_scalar(Reg::FLAT_SCRATCH, 2, Bits::defined(flat_scratch));
    (6..10).for_each(|number| wave.set_scalar(Reg::TTMP0.offset(number), 1, Bits::default()));
    let ids = Operand::Reg(Reg::vgpr(ARGUMENT_VGPRS as u16), 1);
    (0..wave.size).for_each(|lane| wave.write(ids, lane, Bits::defined(lane as u64)));
    Ok(())
}
