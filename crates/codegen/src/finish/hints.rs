//! `s_clause` and `s_delay_alu`, which change how waves take turns but never a result.

use wavec_isa::{AluCounter, Format, Generation, Inst, IssueClass, ModFlags, Op, OpFlags, Operand};

use super::flow::Insertions;
use super::registers::Span;
use super::stream::{self, Stream};

const LONGEST_CLAUSE: usize = 32;
/// The scalar registers and the VGPRs. No processor with `s_delay_alu` has AGPRs.
const REGISTERS: usize = 512;

/// Keeps other waves from coming between loads that probably share cache lines.
pub fn add_clauses(stream: &mut Stream) {
    if stream.target.generation() < Generation::Gfx10 {
        return;
    }
    let is_load = |inst: &Inst| {
        let format = inst.op.format();
        (format.is_flat_like() || matches!(format, Format::Smem | Format::Buffer))
            && inst.op.info().flags & (OpFlags::LOAD | OpFlags::STORE) == OpFlags::LOAD
            && inst.dst[0] != Operand::None
    };
    let shares_base =
        |a: &Inst, b: &Inst| (0..2).any(|slot| a.src[slot] == b.src[slot] && a.src[slot] != Operand::None);
    let mut insertions = Insertions::default();
    for block in &mut stream.blocks {
        let mut index = 0;
        while let Some(first) = block.insts.get(index).map(|inst| &inst.isa) {
            let continues = |[a, b]: &&[stream::Inst; 2]| {
                b.isa.op.format() == first.op.format() && is_load(&b.isa) && shares_base(&a.isa, &b.isa)
            };
            if is_load(first) {
                let pairs = block.insts[index..].array_windows().take(LONGEST_CLAUSE - 1);
                if let followers @ 1.. = pairs.take_while(continues).count() {
                    insertions.push(index, Inst::with_imm(Op::S_CLAUSE, followers as i32));
                    index += followers;
                }
            }
            index += 1;
        }
        insertions.apply(block);
    }
}

/// The units whose results `s_delay_alu` can wait for.
#[derive(Clone, Copy, Default, PartialEq)]
enum Unit {
    #[default]
    Valu,
    Trans,
    Salu,
}

/// The last write of a register.
#[derive(Clone, Copy, Default)]
struct Write {
    ready: u32,
    /// How many instructions the unit had issued before.
    number: u32,
    unit: Unit,
}

struct Pipelines {
    now: u32,
    issued: [u32; 3],
    /// For each unit, how many of its instructions are known to have finished.
    finished: [u32; 3],
    writes: [Write; REGISTERS],
}

impl Pipelines {
    /// For each unit, the distance that `s_delay_alu` needs for these sources, or 0.
    #[inline]
    fn dependencies(&self, sources: &[Span; 4], distances: &mut [u32; 3]) {
        for span in sources {
            for register in span.registers() {
                let write = &self.writes[register % REGISTERS];
                if write.ready > self.now && write.number >= self.finished[write.unit as usize] {
                    self.depend_on(write, &mut distances[write.unit as usize]);
                }
            }
        }
    }

    #[inline]
    fn depend_on(&self, write: &Write, distance: &mut u32) {
        let back = self.issued[write.unit as usize] - write.number;
        match write.unit {
            Unit::Salu => *distance = (*distance).max((write.ready - self.now).min(3)),
            unit if back <= [4, 3][unit as usize] && (*distance == 0 || back < *distance) => *distance = back,
            _ => {}
        }
    }

    #[inline]
    fn write(&mut self, results: &[Span; 2], unit: Unit, latency: u32) {
        let write = Write { ready: self.now + latency, number: self.issued[unit as usize], unit };
        for span in results {
            span.registers().for_each(|register| self.writes[register % REGISTERS] = write);
        }
    }
}

/// Tells the sequencer when an instruction would stall, so that it issues another wave's instead.
/// The blocks are taken in layout order: a hint that is off for some path costs only time.
pub fn add_delays(stream: &mut Stream) {
    const LONGEST_SKIP: usize = 5;
    if stream.target.generation() < Generation::Gfx11 {
        return;
    }
    let mut pipes =
        Pipelines { now: 0, issued: [0; 3], finished: [0; 3], writes: [Write::default(); REGISTERS] };
    let mut insertions = Insertions::default();
    for block in &mut stream.blocks {
        // The position of the last hint, if it has room for a second delay.
        let (mut open_hint, mut position) = (None::<usize>, 0);
        let mut index = 0;
        while let Some(inst) = block.insts.get(index).map(|inst| &inst.isa) {
            let end = index + 1 + usize::from(inst.mods.flags.contains(ModFlags::DUAL));
            let halves = &block.insts[index..end.min(block.insts.len())];
            if let Some((unit, latency)) = timing(inst) {
                let mut distances = [0; 3];
                halves.iter().for_each(|half| pipes.dependencies(&half.operands.src, &mut distances));
                if let Some((first, second)) = delay_ids(distances) {
                    match (second, open_hint.map(|at| position - at), insertions.last_mut()) {
                        (0, Some(skip @ ..=LONGEST_SKIP), Some(hint)) => {
                            hint.mods.imm |= (skip as i32) << 4 | first << 7;
                            open_hint = None;
                        }
                        _ => {
                            insertions.push(index, Inst::with_imm(Op::S_DELAY_ALU, first | second << 7));
                            open_hint = (second == 0).then_some(position);
                        }
                    }
                    for unit in [Unit::Valu as usize, Unit::Trans as usize] {
                        if distances[unit] != 0 {
                            pipes.finished[unit] = pipes.issued[unit] + 1 - distances[unit];
                        }
                    }
                }
                halves.iter().for_each(|half| pipes.write(&half.operands.dst, unit, latency));
                pipes.issued[unit as usize] += 1;
            } else if awaits_valu(inst) {
                pipes.finished = pipes.issued;
            }
            (pipes.now, position, index) = (pipes.now + 1, position + 1, end);
        }
        insertions.apply(block);
    }
}

/// The first two delays as `s_delay_alu` numbers them, if there is any. 0 stands for no second one.
#[inline]
fn delay_ids([valu, trans, salu]: [u32; 3]) -> Option<(i32, i32)> {
    let id = |first_id: u32, distance: u32| if distance == 0 { 0 } else { (first_id + distance) as i32 };
    match (id(0, valu), id(4, trans), id(8, salu)) {
        (0, 0, 0) => None,
        (0, 0, only) => Some((only, 0)),
        (0, first, second) | (first, 0, second) | (first, second, _) => Some((first, second)),
    }
}

/// The unit of an ALU instruction, and the cycles until its result is ready.
fn timing(inst: &Inst) -> Option<(Unit, u32)> {
    Some(match inst.op.info().class {
        IssueClass::Salu if inst.op.has(OpFlags::READS_MODE) => (Unit::Salu, 4),
        IssueClass::Salu => (Unit::Salu, 2),
        IssueClass::Valu => (Unit::Valu, 5),
        IssueClass::QuarterRate => (Unit::Valu, 8),
        IssueClass::Trans => (Unit::Trans, 10),
        IssueClass::Double | IssueClass::Matrix => (Unit::Valu, 32),
        _ => return None,
    })
}

fn awaits_valu(inst: &Inst) -> bool {
    matches!(inst.op.info().class, IssueClass::Lds | IssueClass::Vmem | IssueClass::Export)
        || inst.op == Op::S_WAITCNT_DEPCTR && AluCounter::VA_VDST.get(inst.mods.imm as u16) == Some(0)
}
