//! Takes a function apart into one [`Problem`] for each bank.
//!
//! Most copies end here: a `Collect` or `Split` gives its sources' units a second name wherever one
//! layout can serve both.

use smallvec::SmallVec;
use wavec_isa::{Op, Reg, Target};

use super::mask::Mask;
use super::prepare::{waiting_edges, writes_exec, writes_inactive_lanes};
use super::problem::{self, NONE, Point, Problem, Source, Step, StepFlags, Tie, Unit, UnitInfo};
use super::rules::Rules;
use crate::error::{Error, Result};
use crate::mir::{Bank, Function, Inst, Opcode, Operand, Slice, Temp};

pub const BANKS: [Bank; 3] = [Bank::Sgpr, Bank::Vgpr, Bank::Agpr];

/// The source slot in which a copy names a destination that an earlier dword has defined.
pub const PLACED_DESTINATION: usize = 1;

/// A dword is read at all, or as part of a tuple.
const READ: u8 = 1;
const WIDE: u8 = 2;
/// Its unit is in a tuple that was laid out by a `Collect`.
const CLAIMED: u8 = 4;

pub fn problems(function: &Function, target: Target) -> Result<[Problem; 3]> {
    let (mut dwords, mut total) = ([0; 3], 0);
    let first = function.temps.iter().map(|temp| {
        dwords[temp.bank as usize] += u32::from(temp.dwords);
        total += u32::from(temp.dwords);
        total - u32::from(temp.dwords)
    });
    let first = first.collect();
    let mut builder = Builder {
        function,
        target,
        first,
        reads: vec![0; total as usize],
        names: vec![NONE; total as usize],
        problems: BANKS.map(Problem::new),
        is_original: vec![false; function.temps.len()],
        banks: 2 + usize::from(dwords[Bank::Agpr as usize] > 0),
        frozen: false,
    };
    for (problem, count) in builder.problems.iter_mut().zip(dwords) {
        problem.lists.reserve(3 * count as usize);
        problem.units.reserve(count as usize);
        problem.steps.reserve(count as usize + count as usize / 2);
        problem.operands.reserve(3 * count as usize);
    }
    builder.find_reads();
    builder.add_blocks(BANKS.map(|bank| bank == Bank::Sgpr || dwords[bank as usize] > 0))?;
    Ok(builder.problems)
}

/// The dwords that a copy writes, each with the dword that it reads.
#[inline]
pub fn copied_dwords(inst: &Inst) -> impl Iterator<Item = (Operand, Operand)> {
    let (mut dst, mut src) = ((&inst.dst[..], 0), (&inst.src[..], 0));
    // A lone constant fills the whole destination.
    let fills = inst.src.len() == 1;
    std::iter::from_fn(move || Some((next_dword(&mut dst, false)?, next_dword(&mut src, fills)?)))
}

#[inline]
fn next_dword((operands, part): &mut (&[Operand], u8), is_endless: bool) -> Option<Operand> {
    let (operand, rest) = operands.split_first()?;
    let dword = operand.part(*part, 1);
    *part = part.wrapping_add(1);
    if *part >= operand.dwords() && !is_endless {
        (*operands, *part) = (rest, 0);
    }
    Some(dword)
}

struct Builder<'a> {
    function: &'a Function,
    target: Target,
    /// Where each temporary's dwords start in `reads` and `names`.
    first: Vec<u32>,
    reads: Vec<u8>,
    /// The unit of each dword.
    names: Vec<Unit>,
    problems: [Problem; 3],
    /// The temporary's units are its own, and not part of a larger tuple.
    is_original: Vec<bool>,
    /// How many of [`BANKS`] the function can use.
    banks: usize,
    frozen: bool,
}

impl Builder<'_> {
    fn list(&self, slice: Slice) -> usize {
        (self.first[slice.temp.0 as usize] + u32::from(slice.offset)) as usize
    }

    #[inline]
    fn reads_of(&mut self, slice: Slice) -> &mut [u8] {
        let start = self.list(slice);
        &mut self.reads[start..start + usize::from(slice.dwords)]
    }

    fn unit_of(&mut self, dword: Slice) -> &mut Unit {
        let list = self.list(dword);
        &mut self.names[list]
    }

    fn find_reads(&mut self) {
        let function = self.function;
        let read = |this: &mut Self, operand: &Operand| {
            if let Some(slice) = operand.slice() {
                match this.reads_of(slice) {
                    [reads] => *reads |= READ,
                    tuple => tuple.iter_mut().for_each(|reads| *reads |= READ | WIDE),
                }
            }
        };
        let phis = function.blocks.iter().flat_map(|block| &block.phis);
        phis.flat_map(|phi| &phi.src).for_each(|source| read(self, source));
        for inst in function.blocks.iter().rev().flat_map(|block| block.insts.iter().rev()) {
            if !matches!(inst.op, Opcode::Collect | Opcode::Split) {
                inst.src.iter().for_each(|source| read(self, source));
                continue;
            }
            for (dst, src) in copied_dwords(inst) {
                let Some(src) = src.slice() else { continue };
                let how = dst.slice().map_or(READ, |dst| self.reads_of(dst)[0]);
                self.reads_of(src)[0] |= how;
            }
        }
    }

    fn add_blocks(&mut self, is_used: [bool; 3]) -> Result<()> {
        let function = self.function;
        let mut count = 0;
        let logical: Vec<u32> = (function.blocks.iter())
            .map(|block| {
                count += u32::from(block.is_logical);
                count.wrapping_sub(1)
            })
            .collect();
        for problem in self.problems.iter_mut().filter(|problem| is_used[problem.bank as usize]) {
            problem.blocks.reserve(if problem.bank == Bank::Sgpr { logical.len() } else { count as usize });
            problem.numbers = vec![NONE; logical.len()];
        }
        let mut phis = Vec::new();
        for (index, block) in (0..).zip(&function.blocks) {
            let is_bare = block.insts.is_empty()
                && block.phis.is_empty()
                && block.linear_preds[..] == [u32::wrapping_sub(index, 1)]
                && block.logical_preds == block.linear_preds;
            let is_in = BANKS.map(|bank| is_used[bank as usize] && (bank == Bank::Sgpr || block.is_logical));
            for problem in self.problems.iter_mut().filter(|problem| is_in[problem.bank as usize]) {
                let renumber = |blocks: &SmallVec<[u32; 2]>| {
                    let mut blocks = SmallVec::from_slice(blocks);
                    blocks.iter_mut().for_each(|block| *block = logical[*block as usize]);
                    blocks
                };
                let (preds, succs) = match problem.bank {
                    Bank::Sgpr => {
                        (SmallVec::from_slice(&block.linear_preds), block.terminator.succs().collect())
                    }
                    _ => (renumber(&block.logical_preds), renumber(&block.logical_succs)),
                };
                problem.numbers[index as usize] = problem.blocks.len() as u32;
                problem.blocks.push(problem::Block {
                    source: index,
                    start: problem.points,
                    preds,
                    succs,
                    phis: problem.phis.len()..0,
                    steps: problem.steps.len()..0,
                    depth: block.loop_depth,
                    is_bare,
                    ..Default::default()
                });
            }
            block.phis.iter().for_each(|phi| self.add_phi(phi, &mut phis));
            self.problems
                .iter_mut()
                .for_each(|problem| problem.points += u32::from(is_in[problem.bank as usize]));
            self.add_insts(block)?;
            for problem in self.problems.iter_mut().filter(|problem| is_in[problem.bank as usize]) {
                let Some(block) = problem.blocks.last_mut() else { continue };
                (block.end, block.phis.end, block.steps.end) =
                    (problem.points, problem.phis.len(), problem.steps.len());
            }
        }
        let mut is_undefined = false;
        for (phi, part, index) in phis {
            let sources = phi.src.iter().map(|source| match source.part(part, 1) {
                Operand::Temp(slice) => {
                    is_undefined |= *self.unit_of(slice) == NONE;
                    Source::Unit(*self.unit_of(slice))
                }
                Operand::Const(bits) => Source::Const(bits as u32),
                _ => Source::Undef,
            });
            self.problems[phi.dst.bank as usize].phis[index].sources = sources.collect();
        }
        if is_undefined {
            return Err(Error::new("internal error: a phi reads a register that nothing defines", None));
        }
        self.problems.iter().try_for_each(|problem| check_definitions(problem, function))?;
        self.problems.iter_mut().for_each(Problem::find_loops);
        self.find_waiting_lanes(&logical);
        Ok(())
    }

    fn add_phi<'p>(&mut self, phi: &'p crate::mir::Phi, pending: &mut Vec<(&'p crate::mir::Phi, u8, usize)>) {
        let renames = matches!(phi.src[..], [Operand::Temp(_)]);
        for part in 0..phi.dst.dwords {
            let dword = Slice { offset: part, dwords: 1, ..phi.dst };
            if let (true, Some(source)) = (renames, phi.src[0].part(part, 1).slice()) {
                *self.unit_of(dword) = *self.unit_of(source);
            } else if self.reads_of(dword)[0] != 0 {
                let point = self.problems[dword.bank as usize].points;
                let unit = self.define(dword, point, false);
                let phis = &mut self.problems[dword.bank as usize].phis;
                pending.push((phi, part, phis.len()));
                phis.push(problem::Phi { unit, sources: SmallVec::new(), origin: phi.origin });
            }
        }
        self.is_original[phi.dst.temp.0 as usize] = !renames;
    }

    fn is_pinned(&self, result: Slice) -> bool {
        self.function[result.temp].whole_wave || self.frozen && result.bank != Bank::Sgpr
    }

    /// Gives each dword of the slice a new unit, and returns the first.
    fn define(&mut self, slice: Slice, def: Point, all_lanes: bool) -> Unit {
        let (info, list) = (self.function[slice.temp], self.list(slice));
        let pinned = self.is_pinned(slice);
        let problem = &mut self.problems[slice.bank as usize];
        let first = problem.units.len() as Unit;
        let unit = UnitInfo {
            def,
            block: problem.blocks.len() as u32 - 1,
            constant: None,
            pinned,
            all_lanes: all_lanes || pinned,
            lane_mask: info.lane_mask,
            replaces: None,
        };
        if slice.dwords == 1 {
            self.names[list] = first;
            problem.units.push(unit);
        } else {
            (first..)
                .zip(&mut self.names[list..][..slice.dwords.into()])
                .for_each(|(unit, name)| *name = unit);
            problem.units.extend(std::iter::repeat_n(unit, slice.dwords.into()));
        }
        first
    }

    fn add_insts(&mut self, block: &crate::mir::Block) -> Result<()> {
        let mut frozen_until = 0;
        for (index, inst) in block.insts.iter().enumerate() {
            let is_vector = |operands: &[Operand]| operands.iter().any(|operand| operand.is_vector());
            if !block.is_logical && (is_vector(&inst.dst) || is_vector(&inst.src)) {
                return Err(Error::new(
                    "internal error: vector code is outside the logical graph",
                    inst.origin,
                ));
            }
            self.frozen = index < frozen_until;
            let starts_stretch = !self.frozen && block.is_logical && writes_exec(inst);
            if starts_stretch {
                frozen_until = own_exec_returns(&block.insts, index);
                self.prepare(&block.insts[index..frozen_until], index as u32);
            }
            match inst.op {
                Opcode::Collect | Opcode::Split => self.add_copy(inst, index as u32),
                _ => self.add_inst(inst, index as u32),
            }
        }
        Ok(())
    }

    /// Asks for the sources of a frozen stretch ahead of it, where they can still be moved.
    fn prepare(&mut self, stretch: &[Inst], index: u32) {
        for bank in [Bank::Vgpr, Bank::Agpr] {
            let uses = self.problems[bank as usize].operands.len();
            for inst in stretch {
                for slice in inst.src.iter().filter_map(|src| src.slice()).filter(|slice| slice.bank == bank)
                {
                    let is_copy = matches!(inst.op, Opcode::Collect | Opcode::Split);
                    let dwords = if is_copy { 1 } else { slice.dwords };
                    for part in (0..slice.dwords).step_by(dwords.into()) {
                        let slice = Slice { offset: slice.offset + part, dwords, ..slice };
                        if *self.unit_of(slice) != NONE {
                            self.push_operand(slice, 0);
                        }
                    }
                }
            }
            let defs = self.problems[bank as usize].operands.len();
            self.push_step(bank, index, uses..defs, StepFlags::PREPARE, None);
        }
    }

    #[inline(always)]
    fn push_operand(&mut self, slice: Slice, slot: usize) -> &mut problem::Operand {
        let first = self.list(slice);
        let problem = &mut self.problems[slice.bank as usize];
        let (list, mut align) = (problem.lists.len() as u32, 1);
        if slice.dwords == 1 {
            problem.lists.push(self.names[first]);
        } else {
            problem.lists.extend(self.names[first..][..slice.dwords.into()].iter().copied());
            align = alignment(self.target, slice);
        }
        problem.operands.push_mut(problem::Operand {
            list,
            len: slice.dwords,
            align,
            slot: slot as u16,
            fixed: None,
            tie: Tie::None,
            early: false,
        })
    }

    /// Ends a step with the sources `uses` and all later operands as destinations, unless it is empty.
    #[inline]
    fn push_step(
        &mut self,
        bank: Bank,
        inst: u32,
        uses: std::ops::Range<usize>,
        mut flags: StepFlags,
        clobbers: Option<Mask>,
    ) {
        let problem = &mut self.problems[bank as usize];
        if uses.start == problem.operands.len() && clobbers.is_none() {
            return;
        }
        flags.set(StepFlags::FROZEN, self.frozen && bank != Bank::Sgpr);
        let (read, write) = (problem.points, problem.points + u32::from(clobbers.is_some()));
        problem.points = write + 1;
        let end = problem.lists.len() as u32;
        let list = |operand: usize| problem.operands.get(operand).map_or(end, |operand| operand.list);
        problem.steps.push(Step {
            inst,
            part: 0,
            flags,
            read,
            write,
            uses: uses.start as u32,
            defs: uses.end as u32,
            end: problem.operands.len() as u32,
            units: [list(uses.start), list(uses.end), end],
            clobbers: clobbers.map_or(NONE, |_| problem.clobbers.len() as u32),
        });
        if let Some(clobbers) = clobbers {
            problem.clobbers.push(clobbers);
        }
    }

    fn add_inst(&mut self, inst: &Inst, index: u32) {
        let rules = Rules::of(inst, self.function, self.target);
        let operand_counts = |this: &Self| BANKS.map(|bank| this.problems[bank as usize].operands.len());
        let uses = operand_counts(self);
        for (slot, source) in inst.src.iter().enumerate() {
            if let Operand::Temp(slice) = *source {
                self.push_operand(slice, slot);
            }
        }
        let defs = operand_counts(self);
        let clobbers = |this: &Self, bank| rules.fixed.and_then(|_| rules.clobbers(inst, bank, this.target));
        for (slot, result) in inst.dst.iter().enumerate() {
            let Operand::Temp(slice @ Slice { bank, .. }) = *result else { continue };
            let write = self.problems[bank as usize].points + u32::from(clobbers(self, bank).is_some());
            self.is_original[slice.temp.0 as usize] = true;
            let unit = self.define(slice, write, bank != Bank::Sgpr && writes_inactive_lanes(inst));
            if let Opcode::Isa(Op::S_MOV_B32 | Op::V_MOV_B32) = inst.op
                && let [Operand::Const(bits)] = inst.src[..]
            {
                let is_plain = inst.mods == Default::default() && !self.frozen;
                self.problems[bank as usize].units[unit as usize].constant = is_plain.then_some(bits as u32);
            }
            self.push_operand(slice, slot).early = true;
        }
        for &bank in &BANKS[..self.banks] {
            let (uses, problem) =
                (uses[bank as usize]..defs[bank as usize], &mut self.problems[bank as usize]);
            if uses.start < problem.operands.len() || rules.fixed.is_some() && !problem.blocks.is_empty() {
                let flags = rules.apply(inst, problem, uses.clone());
                self.push_step(bank, index, uses, flags, clobbers(self, bank));
            }
        }
    }

    /// Tells whether dwords `at..` of `dst` can be the very units of `src`, and if so claims them.
    fn can_share(&mut self, dst: Slice, at: u8, src: Slice) -> bool {
        if src.bank != dst.bank || self.function[src.temp].whole_wave || self.is_pinned(dst) {
            return false;
        }
        let part = Slice { offset: at, dwords: src.dwords, ..dst };
        if self.reads_of(part).iter().all(|reads| reads & WIDE == 0) {
            return true;
        }
        if src.dwords == dst.dwords {
            return src.offset.is_multiple_of(alignment(self.target, dst));
        }
        let is_free = self.is_original[src.temp.0 as usize]
            && src.dwords == self.function[src.temp].dwords
            && at.is_multiple_of(alignment(self.target, src))
            && self.reads_of(src)[0] & CLAIMED == 0;
        if is_free {
            self.reads_of(src)[0] |= CLAIMED;
        }
        is_free
    }

    fn add_copy(&mut self, inst: &Inst, index: u32) {
        // Which of the copied dwords only get a second name.
        let mut shared = Mask::EMPTY;
        let (mut at, mut count) = (0, 0);
        let mut pieces =
            if inst.op == Opcode::Collect { &inst.src[..] } else { &inst.dst[..] }.iter().peekable();
        while let Some(mut piece) = pieces.next().copied() {
            // Selection may name a value's dwords one by one.
            while let (Operand::Temp(run), Some(Operand::Temp(next))) = (&mut piece, pieces.peek())
                && (next.temp, next.offset) == (run.temp, run.offset + run.dwords)
            {
                run.dwords += next.dwords;
                pieces.next();
            }
            let (dst, offset, src) = match inst.op {
                Opcode::Collect => (inst.dst[0], at, piece),
                _ => (piece, 0, inst.src[0].part(at, piece.dwords())),
            };
            if let (Some(dst), Some(src)) = (dst.slice(), src.slice())
                && self.can_share(dst, offset, src)
            {
                shared |= Mask::span(at.into(), src.dwords.into());
            }
            (at, count) = (at + piece.dwords(), count + 1);
        }
        for (part, (dst, src)) in (0..=u8::MAX).zip(copied_dwords(inst)) {
            match (dst.slice(), src.slice()) {
                (Some(dst), Some(src)) if shared.has(part.into()) => *self.unit_of(dst) = *self.unit_of(src),
                (Some(unread), _) if self.reads_of(unread)[0] & READ == 0 => {
                    if unread.offset == 0 && self.is_pinned(unread) {
                        self.add_move(dst, Operand::Undef(1), index, part);
                    }
                }
                _ => self.add_move(dst, src, index, part),
            }
        }
        for dst in inst.dst.iter().filter_map(|dst| dst.slice()) {
            let is_laid_out = self.reads_of(dst).iter().all(|reads| reads & WIDE != 0);
            self.is_original[dst.temp.0 as usize] =
                shared.is_empty() || inst.op == Opcode::Collect && count > 1 && is_laid_out;
        }
    }

    fn add_move(&mut self, dst: Operand, src: Operand, index: u32, part: u8) {
        for bank in BANKS {
            let in_bank = |operand: Operand| operand.slice().filter(|slice| slice.bank == bank);
            let uses = self.problems[bank as usize].operands.len();
            if let Some(src) = in_bank(src) {
                let is_apart = self.function[src.temp].whole_wave && !self.frozen;
                self.push_operand(src, 0).tie = if is_apart { Tie::None } else { Tie::Hint };
            }
            let dst = in_bank(dst);
            // A tuple that cannot be moved into line later gets all its registers with its first dword.
            let tuple = dst
                .map(|dst| self.function.whole(dst.temp))
                .filter(|&tuple| tuple.dwords > 1 && self.is_pinned(tuple));
            let is_placed = tuple.is_some_and(|tuple| *self.unit_of(tuple) != NONE);
            if let Some(dst) = dst.filter(|_| is_placed) {
                self.push_operand(dst, PLACED_DESTINATION);
            }
            let defs = self.problems[bank as usize].operands.len();
            if let Some(tuple) = tuple.filter(|_| !is_placed) {
                self.define(tuple, self.problems[bank as usize].points, false);
                self.push_operand(tuple, 0);
                self.problems[bank as usize].operands[uses..]
                    .iter_mut()
                    .for_each(|operand| operand.tie = Tie::None);
            } else if let Some(dst) = dst.filter(|_| !is_placed) {
                let unit = self.define(dst, self.problems[bank as usize].points, false);
                let constant = match src {
                    Operand::Const(bits) if !self.frozen => Some(bits as u32),
                    _ => None,
                };
                self.problems[bank as usize].units[unit as usize].constant = constant;
                self.push_operand(dst, 0);
            }
            if uses < self.problems[bank as usize].operands.len() {
                self.push_step(bank, index, uses..defs, StepFlags::TIED, None);
                self.problems[bank as usize].steps.last_mut().into_iter().for_each(|step| step.part = part);
            }
        }
    }

    fn find_waiting_lanes(&mut self, logical: &[u32]) {
        let function = self.function;
        for problem in
            self.problems.iter_mut().filter(|problem| problem.units.iter().any(|unit| unit.all_lanes))
        {
            let mut edges = waiting_edges(function).into_iter().peekable();
            let mut targets = Vec::new();
            for (unit, info) in (0..).zip(&problem.units).filter(|(_, info)| info.all_lanes) {
                let block = problem.blocks[info.block as usize].source;
                targets
                    .extend(std::iter::from_fn(|| edges.next_if(|edge| edge.0 <= block)).map(|edge| edge.1));
                targets.retain(|&target| target > block);
                targets.dedup();
                if function.blocks[block as usize].divergent {
                    problem.waiting.extend(targets.iter().map(|&target| (unit, logical[target as usize])));
                }
            }
        }
    }
}

fn check_definitions(problem: &Problem, function: &Function) -> Result<()> {
    if !problem.lists.contains(&NONE) {
        return Ok(());
    }
    let step = problem.steps.iter().position(|step| problem.read_by(step).contains(&NONE));
    let origin = step.and_then(|step| problem.inst_of(step, function).origin);
    Err(Error::new("internal error: a register is read before it is defined", origin))
}

fn alignment(target: Target, tuple: Slice) -> u8 {
    match tuple.bank {
        Bank::Sgpr => target.sgpr_alignment(tuple.dwords),
        _ => target.vgpr_alignment(tuple.dwords),
    }
}

/// The instruction that gives the block its own `exec` back, after the write at `start`.
fn own_exec_returns(insts: &[Inst], start: usize) -> usize {
    let saves = |inst: &Inst| -> Option<Temp> {
        let copies = matches!(inst.op, Opcode::Collect | Opcode::Isa(Op::S_MOV_B32 | Op::S_MOV_B64));
        let is_save = matches!(inst.src[..], [Operand::Reg(Reg::EXEC, _)]) && copies || writes_exec(inst);
        inst.dst.first().filter(|_| is_save)?.temp()
    };
    let own = insts[..start].iter().rev().take_while(|inst| !writes_exec(inst));
    let saved: SmallVec<[Temp; 2]> = own.chain([&insts[start]]).filter_map(saves).collect();
    let mut last = start;
    for (index, inst) in insts.iter().enumerate().skip(start + 1).filter(|(_, inst)| writes_exec(inst)) {
        last = index;
        let copies = matches!(inst.op, Opcode::Collect | Opcode::Isa(Op::S_MOV_B32 | Op::S_MOV_B64));
        if copies && inst.src[0].temp().is_some_and(|temp| saved.contains(&temp)) {
            break;
        }
    }
    last
}
