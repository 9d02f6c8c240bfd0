//! Keeps instructions apart where the hardware does not interlock them.
//!
//! `rules` lists the hazards that pass with distance, and `lasting` those that do not.

mod lasting;
mod rules;
mod step;

use wavec_isa::{
    AluCounter, Counter, Format, Generation, Inst, ModFlags, Op, OpFlags, Operand, Reg, Target, Wait,
};

use super::flow::{self, Insertions, insert_until_stable};
use super::registers::{Operands, RegisterSet, Span};
use super::stream::{Block, Stream};
use lasting::{Family, Lasting};
use rules::{RULES, Recent, Remedy, Rule};
use step::{Roles, Step};

/// With more recent instructions than this at a join, all are waited out, which bounds the work.
const MOST_RECENT: usize = 48;
const NO_ALU_WAIT: u16 = u16::MAX;

/// What goes between two instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Remedies {
    nops: u8,
    vector_nops: u8,
    /// The VGPR to move to itself.
    vector_move: Option<Reg>,
    scalar_move: bool,
    wait_for_stores: bool,
    alu_wait: u16,
}

impl Remedies {
    const NONE: Remedies = Remedies {
        nops: 0,
        vector_nops: 0,
        vector_move: None,
        scalar_move: false,
        wait_for_stores: false,
        alu_wait: NO_ALU_WAIT,
    };

    fn wait_for(&mut self, counter: AluCounter) {
        self.alu_wait = counter.set(self.alu_wait, 0);
    }

    fn add(&mut self, remedy: Remedy, missing: u8, second: &Step) {
        match remedy {
            Remedy::Nops => self.nops = self.nops.max(missing),
            Remedy::VectorNops => self.vector_nops = self.vector_nops.max(missing),
            Remedy::VectorMove => self.vector_move = Some(Reg(second.src[0].start)),
            Remedy::WaitForResults => self.wait_for(AluCounter::VA_VDST),
        }
    }
}

/// Adjacent memory instructions of one kind, which the hardware replays together after a page fault.
#[derive(Clone, Copy, Default)]
struct Clause {
    read: RegisterSet,
    written: RegisterSet,
}

#[derive(Clone, Default)]
struct State {
    recent: Vec<Recent>,
    lasting: Lasting,
    /// `Roles::SMEM` or `Roles::VMEM`, as bits, while a clause is open.
    clause_kinds: u64,
    clause: Clause,
}

impl flow::State for State {
    fn merge(&mut self, other: &State) -> bool {
        let mut has_changed = self.lasting.merge(&other.lasting);
        if other.clause_kinds != 0 {
            has_changed |= other.clause_kinds & !self.clause_kinds != 0;
            has_changed |= self.clause.read.union_with(&other.clause.read);
            has_changed |= self.clause.written.union_with(&other.clause.written);
            self.clause_kinds |= other.clause_kinds;
        }
        for new in &other.recent {
            let Some(known) = self.recent.iter_mut().find(|known| known.step == new.step) else {
                self.recent.push(*new);
                has_changed = true;
                continue;
            };
            let before = *known;
            known.states = known.states.min(new.states);
            known.valus = known.valus.min(new.valus);
            known.transcendentals = known.transcendentals.min(new.transcendentals);
            known.exec_has_changed |= new.exec_has_changed;
            known.rules |= new.rules;
            has_changed |= *known != before;
        }
        has_changed
    }
}

/// For one role, the target's rules in which it comes first and second, as bits.
#[derive(Clone, Copy, Default)]
struct RulesOfRole {
    first: u64,
    second: u64,
    horizon: (u8, u8),
}

struct Hazards {
    target: Target,
    family: Family,
    by_role: [RulesOfRole; Roles::COUNT],
    /// The roles that take part in some rule.
    roles: Roles,
    /// The roles that matter even when no earlier instruction does.
    starters: Roles,
    /// The rules that a wait for VALU results ends.
    ended_by_wait: u64,
    /// The kinds of memory instruction whose clauses may be replayed.
    replayed: Roles,
}

fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        index
    })
}

pub fn insert(stream: &mut Stream) {
    let (steps, starts) = steps(stream);
    let present = steps.iter().fold(Roles::empty(), |roles, step| roles | step.roles);
    let hazards = Hazards::new(stream.target, present);
    if !steps.iter().any(|step| hazards.may_start(step)) {
        return;
    }
    let entry = State { lasting: Lasting::at_entry(hazards.family, !stream.is_entry), ..State::default() };
    insert_until_stable(stream, entry, |index, block, state, insertions| {
        hazards.visit(block, &steps[starts[index]..], state, insertions)
    });
}

/// A step for each instruction, and each block's first one.
fn steps(stream: &Stream) -> (Vec<Step>, Vec<usize>) {
    let mut steps = Vec::with_capacity(stream.blocks.iter().map(|block| block.insts.len()).sum());
    let mut starts = Vec::with_capacity(stream.blocks.len());
    for block in &stream.blocks {
        starts.push(steps.len());
        steps.extend(block.insts.iter().map(|inst| Step::of(stream.target, &inst.isa, &inst.operands)));
    }
    (steps, starts)
}

impl Hazards {
    /// Leaves out the rules whose second instruction has none of the roles that are `present`.
    fn new(target: Target, present: Roles) -> Hazards {
        let replayed = match target.generation() {
            _ if !target.xnack().may_be_on() => Roles::empty(),
            generation if generation < Generation::Gfx10 => Roles::SMEM | Roles::VMEM,
            _ => Roles::SMEM,
        };
        let by_role = [RulesOfRole::default(); Roles::COUNT];
        let family = Family::of(target);
        let mut hazards = Hazards {
            target,
            family,
            starters: if family == Family::None { replayed } else { Roles::all() },
            by_role,
            roles: Roles::empty(),
            ended_by_wait: 0,
            replayed,
        };
        let applies = |rule: &Rule| rule.second.intersects(present) && (rule.applies)(target);
        for (index, rule) in RULES.iter().enumerate().filter(|(_, rule)| applies(rule)) {
            for role in set_bits(rule.first.bits()) {
                let RulesOfRole { first, horizon: (states, valus), .. } = &mut hazards.by_role[role];
                let horizon = if rule.remedy == Remedy::Nops { states } else { valus };
                (*first, *horizon) = (*first | 1 << index, rule.horizon.max(*horizon));
            }
            set_bits(rule.second.bits()).for_each(|role| hazards.by_role[role].second |= 1 << index);
            hazards.roles |= rule.first | rule.second;
            hazards.starters |= rule.first;
            hazards.ended_by_wait |= u64::from(rule.remedy == Remedy::WaitForResults) << index;
        }
        hazards
    }

    #[inline]
    fn may_start(&self, step: &Step) -> bool {
        step.is(self.starters) || step.is(Roles::DS) && step.op.format() == Format::Ldsdir
    }

    #[inline]
    fn rules_of(&self, step: &Step) -> RulesOfRole {
        set_bits((step.roles & self.roles).bits()).map(|role| self.by_role[role]).fold(
            RulesOfRole::default(),
            |all, one| RulesOfRole {
                first: all.first | one.first,
                second: all.second | one.second,
                horizon: (all.horizon.0.max(one.horizon.0), all.horizon.1.max(one.horizon.1)),
            },
        )
    }

    fn visit(&self, block: &Block, steps: &[Step], state: &mut State, insertions: &mut Insertions) {
        let mut remedies = Remedies::NONE;
        if state.recent.len() > MOST_RECENT {
            // Only a permutation names a register that is safe to move, so that rule has to stay.
            let is_kept = |recent: &Recent| recent.step.is(Roles::VALU_WRITES_EXEC);
            for recent in state.recent.extract_if(.., |recent| !is_kept(recent)) {
                for rule in set_bits(recent.rules).map(|rule| &RULES[rule]) {
                    remedies.add(rule.remedy, rule.horizon, &recent.step);
                }
            }
        }
        let mut insts = block.insts.iter().map(|inst| &inst.isa).zip(steps).enumerate();
        while let Some((index, (inst, step))) = insts.next() {
            // The product reads its scales as it reads its factors.
            let step = match inst.op.loads_scales() && index + 1 < block.insts.len() {
                true => &Step { src: step.src, ..steps[index + 1] },
                false => step,
            };
            let is_quiet = state.recent.is_empty() && state.clause_kinds == 0;
            if is_quiet && !self.may_start(step) && remedies == Remedies::NONE {
                continue;
            }
            let rules = self.rules_of(step);
            self.check(state, inst, step, rules.second, &mut remedies);
            let partner = if inst.mods.flags.contains(ModFlags::DUAL) { insts.next() } else { None };
            let partner = partner.map(|(_, partner)| partner);
            if let Some((inst, step)) = partner {
                self.check(state, inst, step, self.rules_of(step).second, &mut remedies);
            }
            if remedies != Remedies::NONE {
                self.emit(state, std::mem::replace(&mut remedies, Remedies::NONE), |inst| {
                    insertions.push(index, inst)
                });
            }
            self.advance(state, inst, step);
            self.record(state, inst, step, rules, &mut remedies);
            if let Some((inst, step)) = partner {
                self.record(state, inst, step, self.rules_of(step), &mut remedies);
            }
        }
        if remedies != Remedies::NONE {
            self.emit(state, remedies, |inst| insertions.push(block.insts.len(), inst));
        }
    }

    #[inline]
    fn check(&self, state: &State, inst: &Inst, step: &Step, rules: u64, remedies: &mut Remedies) {
        for recent in if rules == 0 { &[][..] } else { &state.recent } {
            for rule in set_bits(recent.rules & rules).map(|rule| &RULES[rule]) {
                let passed = if rule.remedy == Remedy::Nops { recent.states } else { recent.valus };
                if passed < rule.horizon
                    && let missing @ 1.. = (rule.distance)(recent, step, self.target).saturating_sub(passed)
                {
                    remedies.add(rule.remedy, missing, step);
                }
            }
        }
        state.lasting.check(self.family, inst, step, remedies);
        if state.clause_kinds & step.roles.bits() != 0 && state.clause.breaks_with(step) {
            remedies.add(Remedy::Nops, 1, step);
        }
        if step.op.format() == Format::Ldsdir && self.target.generation() == Generation::Gfx11 {
            remedies.wait_for(AluCounter::VM_VSRC);
        }
    }

    fn emit(&self, state: &mut State, remedies: Remedies, mut push: impl FnMut(Inst)) {
        let mut add = |inst: Inst| {
            let (step, mut after) = (Step::of(self.target, &inst, &Operands::of(&inst)), Remedies::NONE);
            self.advance(state, &inst, &step);
            self.record(state, &inst, &step, self.rules_of(&step), &mut after);
            push(inst);
        };
        if remedies.alu_wait != NO_ALU_WAIT {
            add(Inst::with_imm(
                Op::S_WAITCNT_DEPCTR,
                (remedies.alu_wait & AluCounter::none(self.target)).into(),
            ));
        }
        if remedies.scalar_move {
            add(lasting::scalar_move());
        }
        if remedies.wait_for_stores {
            Wait::NONE.with(Counter::Store, 0).emit(self.target, &mut add);
        }
        if let Some(reg) = remedies.vector_move {
            let reg = Operand::Reg(reg, 1);
            add(Inst::new(Op::V_MOV_B32, &[reg], &[reg]));
        }
        (0..remedies.vector_nops).for_each(|_| add(Inst::with_imm(Op::V_NOP, 0)));
        let (most, mut left) =
            (if self.target.generation() >= Generation::Gfx8 { 16 } else { 8 }, remedies.nops);
        while left > 0 {
            add(Inst::with_imm(Op::S_NOP, i32::from(left.min(most)) - 1));
            left = left.saturating_sub(most);
        }
    }

    /// Lets the time of one instruction pass.
    #[inline]
    fn advance(&self, state: &mut State, inst: &Inst, step: &Step) {
        if state.clause_kinds & !step.roles.bits() != 0 {
            (state.clause_kinds, state.clause) = (0, Clause::default());
        }
        if state.recent.is_empty() {
            return;
        }
        let states = if step.op == Op::S_NOP { (inst.mods.imm & 15) as u8 + 1 } else { 1 };
        let awaits_results = step.is(Roles::MEMORY) && step.op.format() != Format::Ldsdir
            || step.op == Op::S_WAITCNT_DEPCTR && AluCounter::VA_VDST.get(inst.mods.imm as u16) == Some(0);
        let ended = if awaits_results { self.ended_by_wait } else { 0 };
        let changes_exec = step.is(Roles::SALU) && step.writes(Span::EXEC);
        state.recent.retain_mut(|recent| {
            recent.states = recent.states.saturating_add(states);
            recent.valus = recent.valus.saturating_add(step.is(Roles::ANY_VALU).into());
            recent.transcendentals = recent.transcendentals.saturating_add(step.is(Roles::TRANS).into());
            recent.exec_has_changed |= changes_exec;
            recent.rules &= !ended;
            recent.rules != 0 && (recent.states < recent.horizon.0 || recent.valus < recent.horizon.1)
        });
    }

    #[inline]
    fn record(&self, state: &mut State, inst: &Inst, step: &Step, rules: RulesOfRole, after: &mut Remedies) {
        if rules.first != 0 {
            let (rules, horizon) = (rules.first, rules.horizon);
            state.recent.push(Recent {
                step: *step,
                states: 0,
                valus: 0,
                transcendentals: 0,
                exec_has_changed: false,
                rules,
                horizon,
            });
        }
        state.lasting.record(self.family, self.target, inst, step, after);
        if step.is(self.replayed) {
            state.clause_kinds = (step.roles & self.replayed).bits();
            state.clause.read.extend(&step.src);
            state.clause.written.extend(&step.dst);
        }
    }
}

impl Clause {
    /// A replay must find the sources unchanged, in registers and in memory.
    fn breaks_with(&self, step: &Step) -> bool {
        let overwrites_own_source = step.dst[0].overlaps_any(&step.src);
        !self.written.is_empty()
            && (step.op.has(OpFlags::STORE)
                || overwrites_own_source
                || self.written.intersects(&self.read)
                || self.written.overlaps_any(&step.src)
                || self.read.overlaps_any(&step.dst))
    }
}
