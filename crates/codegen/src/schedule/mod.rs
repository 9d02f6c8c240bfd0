//! Orders the instructions of each block, before registers are assigned.
//!
//! First, blocks that need so many registers that it costs a wave get an order that needs fewer
//! (`lazy` or `greedy`). That settles the occupancy. Then each block spends the registers which that occupancy
//! leaves on hiding latency (`latency`).

mod carried;
mod graph;
mod greedy;
mod latency;
mod lazy;
mod pressure;
mod queue;
mod timing;

use wavec_isa::AgprKind;

use crate::context::Context;
use crate::error::Result;
use crate::mir::{Bank, Function};
use crate::regalloc::{Demand, sgpr_budget, vgpr_budget};
use graph::Graph;
use pressure::{Pressure, Registers};

/// The registers that are left for alignment, and for the gaps between tuples.
const SLACK: u32 = 3;
const SCALAR_SLACK: u32 = 14;
/// A wave of occupancy is given up only for code that then takes less than this share of the time.
const WORTH_A_WAVE: f64 = 0.8;
/// How often a loop is taken to run.
const TRIPS: f64 = 8.0;

/// Blocks, each with a list that has one entry for each of its instructions.
type Orders = Vec<(u32, Vec<u32>)>;

struct Schedule {
    /// The new position of each instruction, for the blocks that change.
    positions: Orders,
    cycles: f64,
    is_cramped: bool,
}

pub fn run(function: &mut Function, demand: &mut Demand, context: &Context) -> Result<()> {
    if context.options.level == 0 {
        return Ok(());
    }
    let target = context.target;
    let mut graph = Graph::new(function.temps.len(), target);
    let mut pressure = Pressure::new(demand, target);
    let (frugal, room) = settle_occupancy(function, demand, &mut graph, &mut pressure, context);
    if room > target.addressable_vgprs() && demand.peak(Bank::Agpr) == 0 {
        if demand.use_agprs(function, context)? {
            return run(function, demand, context);
        }
        pressure = Pressure::new(demand, target);
    }
    let mut attempt = |room: u32| {
        let waves = target.occupancy(0, room).min(context.budget.max_waves);
        let sgprs = target.sgpr_budget(waves).min(sgpr_budget(context));
        let vgprs = room.min(target.addressable_vgprs() + demand.peak(Bank::Agpr));
        let limits = [sgprs as i32 - SCALAR_SLACK as i32, vgprs as i32 - SLACK as i32];
        hide_latency(function, &frugal, &mut graph, &mut pressure, limits)
    };
    let mut best = attempt(room);
    let more = target.vgpr_budget(target.occupancy(0, room + 1)).min(vgpr_budget(context));
    if best.is_cramped && more > room {
        let roomier = attempt(more);
        if roomier.cycles < WORTH_A_WAVE * best.cycles {
            best = roomier;
        }
    }
    demand.reorder(&best.positions);
    for (block, positions) in best.positions {
        permute(&mut function.blocks[block as usize].insts, positions);
    }
    Ok(())
}

fn hide_latency(
    function: &Function,
    frugal: &Orders,
    graph: &mut Graph,
    pressure: &mut Pressure,
    limits: Registers,
) -> Schedule {
    let mut scheduler = latency::Scheduler::new(function.temps.len());
    let mut frugal = frugal.iter().peekable();
    let (mut as_written, mut moved, mut cycles) = (Vec::new(), Vec::new(), 0.0);
    for (index, block) in (0..).zip(&function.blocks) {
        let frugal = frugal.next_if(|(block, _)| *block == index).map(|(_, order)| order);
        if block.insts.is_empty() && block.phis.is_empty() {
            continue;
        }
        graph.build(block, &function.locations);
        pressure.load(index, graph.len(), limits);
        let constrained = carried::constrain(graph, pressure);
        as_written.extend(as_written.len() as u32..graph.len() as u32);
        let start = &frugal.or(constrained.as_ref()).unwrap_or(&as_written)[..graph.len()];
        let before = scheduler.now;
        let order = scheduler.order(block, graph, pressure, start, limits);
        if !order.is_sorted() {
            let mut positions = vec![0; order.len()];
            (0..).zip(order).for_each(|(position, &node)| positions[node as usize] = position);
            moved.push((index, positions));
        }
        cycles += f64::from(scheduler.now - before) * TRIPS.powi(block.loop_depth.min(8).into());
    }
    Schedule { positions: moved, cycles, is_cramped: scheduler.is_cramped }
}

/// Reorders the hungriest blocks for as long as that could raise the occupancy. Returns their orders,
/// by block, and the vector registers that the occupancy then allows.
fn settle_occupancy(
    function: &Function,
    demand: &Demand,
    graph: &mut Graph,
    pressure: &mut Pressure,
    context: &Context,
) -> (Orders, u32) {
    let target = context.target;
    let peak_of = |block: u32, bank: Bank| demand.in_block(block, bank).map_or(0, |values| values.peak());
    let peak = |block: u32| {
        let agprs = if target.agpr_kind() == AgprKind::Unified { peak_of(block, Bank::Agpr) } else { 0 };
        peak_of(block, Bank::Vgpr) + agprs
    };
    let mut room = target.vgpr_budget(context.budget.max_waves).min(vgpr_budget(context));
    let blocks = (0..function.blocks.len() as u32).map(|block| (peak(block), block));
    let mut hungriest: Vec<_> = blocks.filter(|&(peak, _)| peak + SLACK > room).collect();
    hungriest.sort_unstable_by(|a, b| b.cmp(a));
    let mut orders = Vec::new();
    for (mut peak, block) in hungriest {
        if peak + SLACK <= room {
            break;
        }
        graph.build(&function.blocks[block as usize], &function.locations);
        pressure.load(block, graph.len(), [i32::MIN; 2]);
        carried::constrain(graph, pressure);
        let mut best = None;
        for strategy in [lazy::order, greedy::order] {
            let order = strategy(graph, pressure);
            let reached = pressure.profile(&order)[1].iter().copied().max().unwrap_or(0) as u32;
            if reached < peak {
                (best, peak) = (Some((block, order)), reached);
            }
            if peak + 4 * SLACK <= room {
                break;
            }
        }
        orders.extend(best);
        room = room.max(target.vgpr_budget(target.occupancy(0, peak))).min(vgpr_budget(context));
    }
    orders.sort_unstable_by_key(|&(block, _)| block);
    (orders, room)
}

/// Moves each item to its position.
fn permute<T>(items: &mut [T], mut positions: Vec<u32>) {
    for index in 0..items.len() {
        while positions[index] as usize != index {
            let other = positions[index] as usize;
            items.swap(index, other);
            positions.swap(index, other);
        }
    }
}
