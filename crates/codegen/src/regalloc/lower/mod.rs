//! Writes a function's instructions with the registers that were assigned, and the moves between them.

mod asm;
mod copies;
mod frame;

use smallvec::SmallVec;
use wavec_analysis::ir::Origin;
use wavec_isa::{Op, Operand, Reg, Target};

use super::Solution;
use super::assign::{Assignment, Edge};
use super::build::{BANKS, PLACED_DESTINATION, copied_dwords};
use super::convention::{RETURN_ADDRESS, bank_of, register};
use super::mask::Mask;
use super::problem::{Point, Problem, Step, StepFlags};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::mir::physical::{Block, Function, Inst, Kind, Usage};
use crate::mir::{self, Bank, Condition, Opcode, Terminator};
use frame::Frame;

/// Frees each block's machine IR as it goes, which leaves the memory to the result.
pub fn run(function: mir::Function, solution: &Solution, context: &Context) -> Result<Function> {
    let mut lowering = Lowering {
        frame: Frame::new(&function, solution, context.target),
        function,
        solution,
        target: context.target,
        cursors: BANKS
            .map(|bank| Cursor::new(&solution.problems[bank as usize], &solution.assignments[bank as usize])),
        has_stores: solution.assignments.iter().any(|assignment| !assignment.stores.is_empty()),
        insts: Vec::new(),
        asm: Vec::new(),
        origin: None,
        used: solution.assignments.each_ref().map(|assignment| assignment.used),
        error: None,
    };
    let mut at_start: [Vec<Option<&Edge>>; 3] = Default::default();
    for bank in BANKS.map(|bank| bank as usize) {
        let problem = &solution.problems[bank];
        at_start[bank].resize(problem.blocks.len(), None);
        for edge in &solution.assignments[bank].edges {
            if problem.block(edge.to).preds.len() == 1
                && !precedes_branch(&lowering.function, problem, &solution.assignments[bank], edge)
            {
                at_start[bank][edge.to as usize] = Some(edge);
            }
        }
    }
    // Blocks for the moves on critical edges follow their source, which shifts the numbers.
    let count = lowering.function.blocks.len();
    let (mut blocks, mut positions, mut detours) =
        (Vec::with_capacity(count), Vec::with_capacity(count), Vec::new());
    for index in 0..count as u32 {
        positions.push(blocks.len() as u32);
        let block = &mut lowering.function.blocks[index as usize];
        let (phis, insts) = (std::mem::take(&mut block.phis), std::mem::take(&mut block.insts));
        let mir::Block { terminator, loop_depth, origin, .. } = *block;
        lowering.insts = Vec::with_capacity(insts.len() + insts.len() / 8);
        if index == 0 {
            lowering.prologue();
        }
        lowering.origin = phis.first().and_then(|phi| phi.origin);
        let critical = lowering.block(index, &insts, &at_start);
        let finished = |lowering: &mut Lowering, terminator, loop_depth| Block {
            insts: std::mem::take(&mut lowering.insts),
            terminator,
            loop_depth,
            origin,
        };
        blocks.push(finished(&mut lowering, terminator, loop_depth));
        for edge in critical {
            detours.push((index, edge.to, blocks.len() as u32));
            lowering.parallel_copy(
                Bank::Sgpr,
                &solution.assignments[Bank::Sgpr as usize].moves[edge.moves.clone()],
            );
            let depth = loop_depth.min(lowering.function.blocks[edge.to as usize].loop_depth);
            blocks.push(finished(&mut lowering, Terminator::Jump(edge.to), depth));
        }
    }
    blocks.iter_mut().for_each(|block| retarget(&mut block.terminator, |to| positions[to as usize]));
    for (from, to, detour) in detours {
        let terminator = &mut blocks[positions[from as usize] as usize].terminator;
        retarget(terminator, |target| if target == positions[to as usize] { detour } else { target });
    }
    let usage = lowering.usage();
    match lowering.error {
        Some(error) => Err(error),
        None => Ok(Function {
            blocks,
            is_entry: lowering.function.is_entry,
            exit_address: lowering.function.exit_address,
            asm: lowering.asm,
            usage,
        }),
    }
}

/// True if an edge's moves go at the end of the block that it leaves.
fn precedes_branch(
    function: &mir::Function,
    problem: &Problem,
    assignment: &Assignment,
    edge: &Edge,
) -> bool {
    let (from, to) = (problem.block(edge.from), problem.block(edge.to));
    let spoils_condition = problem.bank == Bank::Sgpr
        && matches!(
            function.blocks[from.source as usize].terminator,
            Terminator::Branch { condition: Condition::VccZero | Condition::VccNonZero, .. }
        )
        && copies::writes_vcc(&assignment.moves[edge.moves.clone()]);
    let gains = to.is_bare || problem.bank == Bank::Sgpr && to.preds.len() > 1;
    from.succs.len() == 1 || gains && edge.can_hoist && !spoils_condition
}

pub fn retarget(terminator: &mut Terminator, new: impl Fn(u32) -> u32) {
    match terminator {
        Terminator::Jump(target) => *target = new(*target),
        Terminator::Branch { taken, otherwise, .. } => (*taken, *otherwise) = (new(*taken), new(*otherwise)),
        Terminator::Return | Terminator::End => {}
    }
}

/// How far lowering has come in one bank's problem.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    problem: &'a Problem,
    assignment: &'a Assignment,
    block: usize,
    /// What is left of the current block's steps, and the number of the first.
    steps: &'a [Step],
    step: usize,
    copy: usize,
    edge: usize,
    store: usize,
}

impl<'a> Cursor<'a> {
    fn new(problem: &'a Problem, assignment: &'a Assignment) -> Cursor<'a> {
        Cursor { problem, assignment, block: 0, steps: &[], step: 0, copy: 0, edge: 0, store: 0 }
    }
}

struct Lowering<'a> {
    function: mir::Function,
    solution: &'a Solution,
    target: Target,
    frame: Frame,
    cursors: [Cursor<'a>; 3],
    has_stores: bool,
    insts: Vec<Inst>,
    asm: Vec<String>,
    origin: Option<Origin>,
    used: [Mask; 3],
    error: Option<Error>,
}

impl<'a> Lowering<'a> {
    fn fail(&mut self, message: &str) {
        self.error.get_or_insert_with(|| Error::new(message, self.origin));
    }

    fn emit(&mut self, op: Op, dst: &[Operand], src: &[Operand]) -> &mut Inst {
        let isa = wavec_isa::Inst::new(op, dst, src);
        self.insts.push_mut(Inst { isa, kind: Kind::Plain, origin: self.origin })
    }

    /// Names one register, and counts it as used.
    fn name(&mut self, reg: Reg) -> Operand {
        self.used[bank_of(reg) as usize].insert(reg.index().into());
        Operand::Reg(reg, 1)
    }

    fn usage(&self) -> Usage {
        let [sgprs, vgprs, agprs] = &self.solution.assignments;
        Usage {
            sgprs: (self.used[Bank::Sgpr as usize] & Mask::below(Reg::VCC.0.into())).end(),
            vgprs: self.used[Bank::Vgpr as usize].end(),
            agprs: self.used[Bank::Agpr as usize].end(),
            vcc: self.used[Bank::Sgpr as usize].meets(Mask::span(Reg::VCC.0.into(), 2))
                || self.function.frame.has_calls,
            frame: self.frame.size,
            dynamic_stack: self.function.frame.dynamic,
            spilled_sgprs: sgprs.spilled,
            spilled_vgprs: vgprs.spilled + agprs.spilled,
        }
    }

    /// Returns the edges whose moves need a block of their own.
    fn block(
        &mut self,
        index: u32,
        insts: &[mir::Inst],
        at_start: &[Vec<Option<&Edge>>; 3],
    ) -> SmallVec<[&'a Edge; 2]> {
        let solution = self.solution;
        let mut banks = SmallVec::<[Bank; 3]>::new();
        for bank in BANKS {
            let cursor = &mut self.cursors[bank as usize];
            let current = solution.problems[bank as usize].blocks.get(cursor.block);
            let Some(current) = current.filter(|current| current.source == index) else { continue };
            cursor.steps = &cursor.problem.steps[current.steps.clone()];
            banks.push(bank);
            if let Some(edge) = at_start[bank as usize][cursor.block] {
                self.parallel_copy(bank, &solution.assignments[bank as usize].moves[edge.moves.clone()]);
            }
            self.store_results(bank, current.start);
        }
        for (position, inst) in (0..).zip(insts) {
            self.origin = inst.origin;
            self.inst(position, inst);
        }
        let mir::Block { terminator, origin, .. } = self.function.blocks[index as usize];
        self.origin = origin;
        let mut critical = SmallVec::new();
        for &bank in &banks {
            let (problem, assignment) =
                (&solution.problems[bank as usize], &solution.assignments[bank as usize]);
            let Cursor { block: from, edge: first, .. } = self.cursors[bank as usize];
            for edge in assignment.edges[first..].iter().take_while(|edge| edge.from as usize == from) {
                self.cursors[bank as usize].edge += 1;
                let moves = &assignment.moves[edge.moves.clone()];
                if precedes_branch(&self.function, problem, assignment, edge) {
                    self.parallel_copy(bank, moves);
                } else if problem.block(edge.to).preds.len() == 1 {
                    // They are at the start of the target.
                } else if bank != Bank::Sgpr {
                    self.fail("internal error: a logical edge is critical");
                } else {
                    critical.push(edge);
                }
            }
            self.cursors[bank as usize].block += 1;
        }
        if terminator == Terminator::Return {
            self.epilogue();
        }
        critical
    }

    fn store_results(&mut self, bank: Bank, point: Point) {
        let stores = &self.solution.assignments[bank as usize].stores;
        while let Some(&(_, store)) =
            stores.get(self.cursors[bank as usize].store).filter(|store| store.0 == point)
        {
            self.cursors[bank as usize].store += 1;
            self.parallel_copy(bank, &[store]);
        }
    }

    /// Emits the moves ahead of an instruction or a part of it, and fills in its operands. Returns the
    /// point of its results in each bank that it has a step in.
    #[inline]
    fn take_steps(&mut self, at: (u32, u8), dst: &mut [Operand], src: &mut [Operand]) -> [Option<Point>; 3] {
        let mut written = [None; 3];
        for bank in BANKS {
            while let [step, ..] = self.cursors[bank as usize].steps
                && (step.inst, step.part) == at
            {
                self.take_step(bank, step, dst, src);
                written[bank as usize] = (!step.flags.contains(StepFlags::PREPARE)).then_some(step.write);
            }
        }
        written
    }

    fn take_step(&mut self, bank: Bank, step: &Step, dst: &mut [Operand], src: &mut [Operand]) {
        let cursor = &mut self.cursors[bank as usize];
        let Cursor { problem, assignment, step: index, copy, .. } = *cursor;
        (cursor.steps, cursor.step) = (&cursor.steps[1..], index + 1);
        for (_, moves) in assignment.copies[copy..].iter().take_while(|copy| copy.0 == index) {
            self.cursors[bank as usize].copy += 1;
            self.parallel_copy(bank, &assignment.moves[moves.clone()]);
        }
        if step.flags.contains(StepFlags::PREPARE) {
            return;
        }
        let all = step.uses as usize..step.end as usize;
        for ((index, operand), &first) in
            all.clone().zip(&problem.operands[all.clone()]).zip(&assignment.registers[all])
        {
            let operands = if index < step.defs as usize { &mut *src } else { &mut *dst };
            operands[usize::from(operand.slot)] = Operand::Reg(register(bank, first.into()), operand.len);
        }
    }

    #[inline]
    fn store_all_results(&mut self, written: [Option<Point>; 3]) {
        if !self.has_stores {
            return;
        }
        for (bank, point) in BANKS.into_iter().zip(written) {
            point.into_iter().for_each(|point| self.store_results(bank, point));
        }
    }

    /// An operand that needs no allocation; `None` for the others.
    #[inline]
    fn fixed_operand(&mut self, operand: mir::Operand) -> Operand {
        match operand {
            mir::Operand::Const(bits) => Operand::Const(bits),
            mir::Operand::Reg(reg, dwords) => {
                let used = &mut self.used[bank_of(reg) as usize];
                (reg.index()..(reg.index() + u16::from(dwords)).min(256))
                    .for_each(|index| used.insert(index.into()));
                Operand::Reg(reg, dwords)
            }
            _ => Operand::None,
        }
    }

    fn inst(&mut self, position: u32, inst: &mir::Inst) {
        let (dst, src) = (&inst.dst[..], &inst.src[..]);
        match inst.op {
            Opcode::Isa(op) if dst.len() <= 2 && src.len() <= 4 => {
                let mut isa = wavec_isa::Inst { mods: inst.mods, ..wavec_isa::Inst::new(op, &[], &[]) };
                isa.dst.iter_mut().zip(dst).for_each(|(slot, &dst)| *slot = self.fixed_operand(dst));
                isa.src.iter_mut().zip(src).for_each(|(slot, &src)| *slot = self.fixed_operand(src));
                let written = self.take_steps((position, 0), &mut isa.dst, &mut isa.src);
                self.insts.push(Inst { isa, kind: Kind::Plain, origin: self.origin });
                self.store_all_results(written);
            }
            Opcode::Collect | Opcode::Split => self.copy(position, inst),
            _ => self.pseudo(position, inst),
        }
    }

    fn copy(&mut self, position: u32, inst: &mir::Inst) {
        let has_steps =
            self.cursors.iter().any(|cursor| cursor.steps.first().is_some_and(|step| step.inst == position));
        let names_register = |operands: &[mir::Operand]| {
            operands.iter().any(|operand| matches!(operand, mir::Operand::Reg(..)))
        };
        if !has_steps && !names_register(&inst.dst) && !names_register(&inst.src) {
            return;
        }
        let start = self.insts.len();
        for (part, (dst, src)) in (0..=u8::MAX).zip(copied_dwords(inst)) {
            let (mut dst, mut src) = ([self.fixed_operand(dst)], [self.fixed_operand(src), Operand::None]);
            let written = self.take_steps((position, part), &mut dst, &mut src);
            let to = if dst[0] == Operand::None { src[PLACED_DESTINATION] } else { dst[0] };
            if let (Operand::Reg(to, _), from @ (Operand::Reg(..) | Operand::Const(_))) = (to, src[0]) {
                self.copy_dword(to, from, start);
            }
            self.store_all_results(written);
        }
    }

    /// All that is neither a copy nor one real instruction.
    fn pseudo(&mut self, position: u32, inst: &mir::Inst) {
        let mut dst: SmallVec<[Operand; 2]> = inst.dst.iter().map(|&dst| self.fixed_operand(dst)).collect();
        let mut src: SmallVec<[Operand; 4]> = inst.src.iter().map(|&src| self.fixed_operand(src)).collect();
        let written = self.take_steps((position, 0), &mut dst, &mut src);
        match inst.op {
            Opcode::Isa(op)
                if let [product @ .., a @ Operand::Reg(_, dwords), b] = &src[..]
                    && let Some(load) = op.scale_load(*dwords) =>
            {
                self.emit(load, &[], &[]).isa =
                    wavec_isa::Inst::scale_load(load, [*a, *b], inst.mods.imm.to_le_bytes());
                self.emit(op, &dst, product).isa.mods = wavec_isa::Mods { imm: 0, ..inst.mods };
            }
            Opcode::Isa(_) => self.fail("internal error: an instruction has too many operands"),
            Opcode::Call(_) => {
                self.used[Bank::Sgpr as usize] |= Mask::span(RETURN_ADDRESS.0.into(), 4);
                self.emit(Op::S_SWAPPC_B64, &[Operand::Reg(RETURN_ADDRESS, 2)], &src[..1]);
            }
            Opcode::Asm(id) => {
                let operands: Vec<_> = dst.into_iter().chain(src).collect();
                self.asm.push(asm::substitute(&self.function.fixed[id.0 as usize].text, &operands));
                let text = self.asm.len() as u32 - 1;
                self.emit(Op::S_NOP, &[], &[]).kind = Kind::Asm(text);
            }
            Opcode::Address { symbol, got } => {
                self.emit(Op::S_GETPC_B64, &dst, &[]).kind = Kind::Address { symbol, got }
            }
            Opcode::FrameAddress => self.frame_address(dst[0], inst.mods.imm),
            Opcode::Wait(waits) => self.emit(Op::S_NOP, &[], &[]).kind = Kind::Wait(waits),
            Opcode::Inputs(_) | Opcode::Outputs(_) | Opcode::Barrier | Opcode::Collect | Opcode::Split => {}
        }
        self.store_all_results(written);
    }
}
