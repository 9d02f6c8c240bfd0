//! Runs IR as a GPU would: the lanes of a wave in lockstep, reconverging as early as they can.
//!
//! It takes lowered, optimized and expanded bodies alike. Undefinedness is tracked bit by bit, and
//! is a fault only in an address, a branch or a divisor. The waves of a workgroup take turns, and
//! the workgroups run one after another.

mod access;
mod buffers;
mod cells;
mod cross_lane;
mod frame;
mod intrinsics;
mod latitude;
mod matrix;
mod program;
mod pure;
mod races;
#[cfg(test)]
mod tests;
mod valu;
mod wave;

use rustc_hash::FxHashMap;
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{Body, Type};
use wavec_isa::Target;

use crate::dispatch::{Buffer, Dispatch};
use crate::hardware::alu::Alu;
use crate::hardware::lanes::lanes_of;
use crate::memory::Memory;
use crate::placement::Placement;
use crate::{Fault, FaultKind};
use program::Program;
use wave::{Status, Wave};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// 32 or 64.
    pub wave_size: u32,
    /// Decides the few intrinsics whose meaning depends on the GPU.
    pub target: Option<Target>,
    /// Fault if active lanes differ on a value or branch that the analysis calls uniform.
    pub check_uniformity: bool,
    /// Code object version 4, whose implicit arguments hold no sizes.
    pub legacy_implicit_arguments: bool,
    /// Bytes of LDS for the variables that expansion has turned into addresses.
    pub placed_lds: u32,
    /// With a seed, what the IR leaves open is chosen at random, and addresses that a compiler chooses
    /// are undefined where they show. Data races and accesses that leave their object are faults.
    pub latitude: Option<u64>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            wave_size: 64,
            target: None,
            check_uniformity: false,
            legacy_implicit_arguments: false,
            placed_lds: 0,
            latitude: None,
        }
    }
}

impl Options {
    pub fn of(target: Target) -> Options {
        Options { wave_size: target.wave_size(), target: Some(target), ..Options::default() }
    }
}

/// What the waves of a workgroup share.
struct Group<'a> {
    program: &'a Program<'a>,
    options: &'a Options,
    placement: &'a Placement,
    memory: &'a mut Memory,
    lds: Buffer,
    id: [u32; 3],
    size: [u32; 3],
    steps: u64,
    latitude: Option<fastrand::Rng>,
    races: races::Races,
    formulas: FxHashMap<(Intrinsic, Type, Type), Option<Alu>>,
}

/// Runs the dispatch's kernel, and returns the number of instructions, summed over waves.
///
/// `bodies` are the module's functions, and the initializers of its variables.
pub fn run(bodies: &[Body], options: &Options, dispatch: &mut Dispatch) -> Result<u64, Fault> {
    run_in(bodies, options, dispatch, &mut Memory::default())
}

/// Like [`run`], in a memory that may hold more than the dispatch.
pub fn run_in(
    bodies: &[Body],
    options: &Options,
    dispatch: &mut Dispatch,
    memory: &mut Memory,
) -> Result<u64, Fault> {
    if ![32, 64].contains(&options.wave_size) {
        return Err(Fault::invalid("a wave has 32 or 64 lanes"));
    }

    let program = Program::load(bodies, &dispatch.kernel, options, memory)?;
    let placement = Placement::new(dispatch, &program.layout, memory)?;
    let (lds, formulas) = Default::default();
    let (id, size) = ([0; 3], dispatch.group_size);
    let mut group = Group {
        program: &program,
        options,
        placement: &placement,
        memory,
        lds,
        id,
        size,
        steps: 0,
        races: Default::default(),
        latitude: options.latitude.map(fastrand::Rng::with_seed),
        formulas,
    };
    for z in 0..dispatch.groups[2] {
        for y in 0..dispatch.groups[1] {
            for x in 0..dispatch.groups[0] {
                group.id = [x, y, z];
                group
                    .run(dispatch.step_limit)
                    .map_err(|fault| fault.at(format!("in workgroup {x}, {y}, {z}")))?;
            }
        }
    }
    placement.collect(group.memory, dispatch);
    Ok(group.steps)
}

impl Group<'_> {
    fn run(&mut self, step_limit: u64) -> Result<(), Fault> {
        self.races.synchronize();
        self.lds = Buffer::uninitialized(self.placement.lds_size as usize);
        let count = self.size.iter().product::<u32>().div_ceil(self.options.wave_size);
        let mut waves: Vec<Wave> =
            (0..count).map(|number| Wave::start(self, number)).collect::<Result<_, _>>()?;
        // A wave that has ended no longer holds a barrier up.
        while let Some(completed) = waves.iter().map(|wave| wave.signals).min() {
            let before = (self.steps, waves.len());
            let mut index = 0;
            while let Some(wave) = waves.get_mut(index) {
                match wave.run(self, completed)? {
                    Status::Ended => drop(waves.remove(index)),
                    Status::Paused => index += 1,
                }
            }
            if self.steps > step_limit {
                return Err(Fault::new(
                    FaultKind::Endless,
                    format!("no end after {step_limit} instructions"),
                ));
            }
            if before == (self.steps, waves.len()) {
                return Err(Fault::new(FaultKind::Endless, "every wave waits at a barrier"));
            }
        }
        Ok(())
    }
}
