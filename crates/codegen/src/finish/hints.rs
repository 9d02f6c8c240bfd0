//! `s_clause` and `s_delay_alu`, which change how waves take turns but never a result.

use wavec_isa::{AluCounter, Format, Generation, Inst, IssueClass, ModFlags, Op, OpFlags, Operand};

use super::flow::Insertions;
use super::registers::{Operands, Span};
use super::stream::Stream;

const LONGEST_CLAUSE: usize = 32;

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
        let runs = block.insts.chunk_by(|a, b| {
            is_load(&a.isa)
                && is_load(&b.isa)
                && a.isa.op.format() == b.isa.op.format()
                && shares_base(&a.isa, &b.isa)
        });
        for clause in runs.flat_map(|run| run.chunks(LONGEST_CLAUSE)) {
            if clause.len() > 1 {
                insertions.push(index, Inst::with_imm(Op::S_CLAUSE, clause.len() as i32 - 1));
            }
            index += clause.len();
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
    writes: [Write; 512],
}

impl Pipelines {
    /// For each unit, the distance that `s_delay_alu` needs for these sources, or 0.
    fn dependencies(&self, sources: &[Span], distances: &mut [u32; 3]) {
        for write in
            sources.iter().filter_map(|span| self.writes.get(span.start.into()..span.end.into())).flatten()
        {
            let unit = write.unit as usize;
            if write.ready <= self.now || write.number < self.finished[unit] {
                continue;
            }
            let (known, back) = (&mut distances[unit], self.issued[unit] - write.number);
            match write.unit {
                Unit::Salu => *known = (*known).max((write.ready - self.now).min(3)),
                _ if back <= [4, 3][unit] && (*known == 0 || back < *known) => *known = back,
                _ => {}
            }
        }
    }

    fn write(&mut self, results: &[Span], unit: Unit, latency: u32) {
        let write = Write { ready: self.now + latency, number: self.issued[unit as usize], unit };
        for span in results {
            self.writes.get_mut(span.start.into()..span.end.into()).unwrap_or_default().fill(write);
        }
    }
}

/// Tells the sequencer when an instruction would stall, so that it issues another wave's instead.
/// The blocks are taken in layout order: a hint that is off for some path costs only time.
pub fn add_delays(stream: &mut Stream) {
    const FIRST_ID: [u32; 3] = [0, 4, 8];
    const LONGEST_SKIP: usize = 5;
    if stream.target.generation() < Generation::Gfx11 {
        return;
    }
    let mut pipes = Pipelines { now: 0, issued: [0; 3], finished: [0; 3], writes: [Write::default(); 512] };
    let mut insertions = Insertions::default();
    for block in &mut stream.blocks {
        // The position of the last hint, if it has room for a second delay.
        let (mut open_hint, mut position) = (None::<usize>, 0);
        let mut insts = block.insts.iter().map(|inst| &inst.isa).enumerate();
        while let Some((index, inst)) = insts.next() {
            let partner = if inst.mods.flags.contains(ModFlags::DUAL) { insts.next() } else { None };
            if let Some((unit, latency)) = timing(inst) {
                let (operands, partner) = (Operands::of(inst), partner.map(|(_, inst)| Operands::of(inst)));
                let mut distances = [0; 3];
                [Some(operands), partner]
                    .iter()
                    .flatten()
                    .for_each(|half| pipes.dependencies(&half.src, &mut distances));
                let mut ids = (0..3)
                    .filter(|&unit| distances[unit] != 0)
                    .map(|unit| (FIRST_ID[unit] + distances[unit]) as i32);
                match (ids.next(), ids.next(), open_hint.map(|at| position - at), insertions.last_mut()) {
                    (None, ..) => {}
                    (Some(id), None, Some(skip @ ..=LONGEST_SKIP), Some(hint)) => {
                        hint.mods.imm |= (skip as i32) << 4 | id << 7;
                        open_hint = None;
                    }
                    (Some(first), second, ..) => {
                        insertions
                            .push(index, Inst::with_imm(Op::S_DELAY_ALU, first | second.unwrap_or(0) << 7));
                        open_hint = second.is_none().then_some(position);
                    }
                }
                for unit in (0..2).filter(|&unit| distances[unit] != 0) {
                    pipes.finished[unit] = pipes.issued[unit] + 1 - distances[unit];
                }
                [Some(operands), partner]
                    .iter()
                    .flatten()
                    .for_each(|half| pipes.write(&half.dst, unit, latency));
                pipes.issued[unit as usize] += 1;
            } else if awaits_valu(inst) {
                pipes.finished = pipes.issued;
            }
            (pipes.now, position) = (pipes.now + 1, position + 1);
        }
        insertions.apply(block);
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
