//! Where a function's registers go, for `wavec report`.

use wavec_analysis::ir::Origin;

use super::Demand;
use super::liveness::Liveness;
use super::problem::{Point, Problem};
use crate::mir::Function;

/// An instruction, and the definitions that are live there with their dwords, largest first.
pub type Peak = (Option<Origin>, Vec<(Option<Origin>, u32)>);

/// The arrays hold SGPRs, VGPRs and AGPRs. The counts are those before any spilling.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pressure {
    /// The registers that are live after each instruction, in layout order.
    pub steps: Vec<(Option<Origin>, [u32; 3])>,
    /// Where each bank's need is highest.
    pub peaks: [Peak; 3],
}

pub fn pressure(function: &Function, demand: &Demand) -> Pressure {
    let mut report = Pressure::default();
    let mut firsts = Vec::new();
    for block in &function.blocks {
        firsts.push(report.steps.len());
        report.steps.extend(block.insts.iter().map(|inst| (inst.origin, [0; 3])));
    }
    for (bank, (problem, liveness)) in demand.problems.iter().zip(&demand.liveness).enumerate() {
        let mut point = 0;
        for (index, source) in (0..).zip(&function.blocks) {
            let block = problem.block_from(index);
            point = block.map_or(point, |block| block.start);
            let mut steps =
                block.map_or(&[][..], |block| &problem.steps[block.steps.clone()]).iter().peekable();
            for (inst, (_, live)) in
                (0..).zip(&mut report.steps[firsts[index as usize]..][..source.insts.len()])
            {
                let own = std::iter::from_fn(|| steps.next_if(|step| step.inst == inst));
                point = own.last().map_or(point, |step| step.write);
                live[bank] = liveness.pressure[point as usize];
            }
        }
        if liveness.peak > 0 {
            report.peaks[bank] = peak(function, problem, liveness);
        }
    }
    report
}

fn peak(function: &Function, problem: &Problem, liveness: &Liveness) -> Peak {
    let point = liveness.pressure.iter().position(|&live| live == liveness.peak).unwrap_or(0) as Point;
    let mut values: Vec<(Option<Origin>, u32)> = Vec::new();
    for (unit, info) in (0..).zip(&problem.units).filter(|&(unit, _)| liveness.is_live(unit, point)) {
        let phis = &problem.phis[problem.block(info.block).phis.clone()];
        let origin = match phis.binary_search_by_key(&unit, |phi| phi.unit) {
            Ok(index) => phis[index].origin,
            Err(_) => origin_at(function, problem, info.def),
        };
        match values.last_mut() {
            Some((last, dwords)) if *last == origin => *dwords += 1,
            _ => values.push((origin, 1)),
        }
    }
    values.sort_by_key(|&(_, dwords)| std::cmp::Reverse(dwords));
    (origin_at(function, problem, point), values)
}

/// The origin of the instruction that writes at a point, or at a block's start of its first one.
fn origin_at(function: &Function, problem: &Problem, point: Point) -> Option<Origin> {
    let block = &problem.blocks[problem.blocks.partition_point(|block| block.end <= point)];
    let steps = &problem.steps[block.steps.clone()];
    let step = steps.get(steps.partition_point(|step| step.write < point))?;
    function.blocks[block.source as usize].insts[step.inst as usize].origin
}
