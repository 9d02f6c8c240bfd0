//! Orders the instructions of each block, before registers are assigned.
//!
//! First, blocks that need so many registers that it costs a wave get an order that needs fewer
//! (`lazy` or `greedy`). That settles the occupancy. Then each block spends the registers which that occupancy
//! leaves on hiding latency (`latency`).

mod graph;
mod greedy;
mod latency;
mod lazy;
mod pressure;
mod timing;

use wavec_isa::AgprKind;

use crate::context::Context;
use crate::mir::{Bank, Function, Inst, Opcode};
use crate::regalloc::demand::Demand;
use crate::regalloc::{sgpr_budget, validate, vgpr_budget};
use graph::Graph;
use pressure::{Pressure, Registers};

pub fn run(function: &mut Function, context: &Context) {
    if context.options.level == 0
        || context.options.verify && validate::run(function, context.target).is_err()
    {
        return;
    }
    // The allocator meets the same fault, and reports it.
    let Ok(demand) = Demand::new(function, context.target) else { return };
    let target = context.target;
    let mut graph = Graph::new(function.temps.len(), target);
    let mut pressure = Pressure::new(&demand, target);
    let blocks = 0..function.blocks.len() as u32;
    let vector_peak = |block: u32| {
        let agprs =
            if target.agpr_kind() == AgprKind::Unified { demand.pressure(block, Bank::Agpr).1 } else { 0 };
        demand.pressure(block, Bank::Vgpr).1 + agprs
    };

    // From the hungriest block down, for as long as a better order could raise the occupancy.
    let mut hungriest: Vec<_> = blocks.clone().map(|block| (vector_peak(block), block)).collect();
    let mut room = target.vgpr_budget(context.budget.max_waves).min(vgpr_budget(context));
    hungriest.retain(|&(peak, _)| peak + SLACK > room);
    hungriest.sort_unstable_by(|a, b| b.cmp(a));
    let mut orders = vec![Vec::new(); function.blocks.len()];
    for (mut peak, block) in hungriest {
        if peak + SLACK <= room {
            break;
        }
        graph.build(&function.blocks[block as usize], &function.locations);
        pressure.load(block, graph.len());
        for strategy in [lazy::order, greedy::order] {
            let order = strategy(&graph, &mut pressure);
            let reached = pressure.profile(&order)[1].iter().copied().max().unwrap_or(0) as u32;
            if reached < peak {
                (orders[block as usize], peak) = (order, reached);
            }
            if peak + 4 * SLACK <= room {
                break;
            }
        }
        room = room.max(target.vgpr_budget(target.occupancy(0, peak))).min(vgpr_budget(context));
    }

    let waves = target.occupancy(0, room).min(context.budget.max_waves);
    let sgprs = target.sgpr_budget(waves).min(sgpr_budget(context));
    let limits: Registers = [
        sgprs as i32 - SCALAR_SLACK,
        room.min(256 + agpr_peak(&demand, blocks.clone())) as i32 - SLACK as i32,
    ];
    let mut scheduler = latency::Scheduler::new(function.temps.len());
    for (index, mut order) in blocks.zip(orders) {
        let block = &mut function.blocks[index as usize];
        if block.insts.is_empty() && block.phis.is_empty() {
            continue;
        }
        graph.build(block, &function.locations);
        pressure.load(index, graph.len());
        if order.is_empty() {
            order.extend(0..graph.len() as u32);
        }
        let order = scheduler.order(block, &graph, &mut pressure, &order, limits);
        if order.is_sorted() {
            continue;
        }
        let mut old = std::mem::take(&mut block.insts);
        let take = |&node: &u32| {
            std::mem::replace(&mut old[node as usize], Inst::new(Opcode::Barrier, &[], &[], None))
        };
        block.insts = order.iter().map(take).collect();
    }
}

/// The registers that are left for alignment, and for the gaps between tuples.
const SLACK: u32 = 3;
const SCALAR_SLACK: i32 = 14;

fn agpr_peak(demand: &Demand, blocks: std::ops::Range<u32>) -> u32 {
    blocks.map(|block| demand.pressure(block, Bank::Agpr).1).max().unwrap_or(0)
}
