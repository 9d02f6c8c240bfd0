//! Builds the machine blocks, their phis and the code that steers `exec`, as the plan says.
//!
//! An IR block becomes one logical block, with a linear one before it if it sets `exec`.

use std::mem::take;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{self, BlockId, Body, Dense, Native, Type, Value};
use wavec_isa::Feature;

use super::Selector;
use super::masks::{AND, AND_NOT, MOV, Meaning, OR, State, Variable};
use crate::mir::{Bank, Block, Condition, Inst, Operand, Phi, Temp, Terminator};
use crate::wave::{Entry, Plan, Step};

#[derive(Clone, Copy)]
pub struct OpenLoop {
    /// A machine block.
    pub preheader: u32,
    /// An IR block.
    pub latch: u32,
    /// Temporaries below this one are defined before the loop.
    pub first_temp: Temp,
}

/// What the walk keeps about one IR block.
#[derive(Default)]
struct Site {
    /// Its first and its logical machine block.
    first: u32,
    logical: u32,
    /// For each linear edge into it so far, the source and the mask variables. Those of the last
    /// edges are left out if there are none.
    linear_preds: SmallVec<[u32; 2]>,
    arrivals: Vec<State>,
    logical_preds: SmallVec<[u32; 2]>,
    /// For each logical edge so far, an operand for each phi.
    phi_inputs: Vec<Operand>,
    /// If it ends in a jump, its place among its target's predecessors.
    pred_index: usize,
    /// For a header, the variables that change in the loop.
    carried: Vec<Variable>,
    saved_exec: Operand,
    /// For a masked branch, the mask and whether its set bits mean false.
    condition: (Operand, bool),
}

pub struct Control {
    sites: Vec<Site>,
    loops: Vec<OpenLoop>,
    /// The last block that reads each `i1` loop result.
    last_uses: FxHashMap<Value, u32>,
}

impl Control {
    pub fn new(body: &Body, plan: &Plan) -> Control {
        let mut next = 0;
        let site = |step: &Step| {
            let (first, logical) = (next, next + u32::from(step.entry != Entry::Inherit));
            next = logical + 1;
            Site { first, logical, ..Site::default() }
        };
        let mut sites: Vec<Site> = plan.steps.iter().map(site).collect();
        for (index, pred) in body.blocks.values().flat_map(|block| block.preds.iter().enumerate()) {
            sites[pred.index()].pred_index = index;
        }
        let mut control = Control { sites, loops: Vec::new(), last_uses: FxHashMap::default() };
        if plan.steps.iter().any(|step| step.divergent_loop) {
            control.find_carried_variables(body, plan);
        }
        control
    }

    fn find_carried_variables(&mut self, body: &Body, plan: &Plan) {
        let is_mask_result =
            |inst: &ir::Inst| matches!(inst.op, ir::Op::Native(Native::LoopResult)) && inst.ty == Type::I1;
        let is_loop_mask = |value: Value| is_mask_result(&body[value]);
        let has_loop_masks = body.insts.values().any(is_mask_result);
        let mut writes = Vec::new();
        let mut loop_masks = Vec::new();
        for (id, block) in body.blocks.iter() {
            let index = id.index() as u32;
            if plan.steps[id.index()].entry == Entry::Gather {
                writes.extend(block.preds.iter().map(|pred| (pred.index() as u32, waiting_at(index))));
            }
            if !has_loop_masks {
                continue;
            }
            for &value in &block.insts {
                loop_masks.extend(is_loop_mask(value).then_some((index, value)));
                for &arg in body[value].args.iter().filter(|&&arg| is_loop_mask(arg)) {
                    // A pattern may read it anywhere below a user, and a header's phi does at the latch.
                    let last = plan.layout.places[id.index()].region_end;
                    self.last_uses.entry(arg).and_modify(|old| *old = last.max(*old)).or_insert(last);
                }
            }
        }
        writes.extend(loop_masks.into_iter().map(|(block, value)| (block, self.loop_mask(value))));
        for (block, variable) in writes {
            for header in plan.layout.loops_left(block, variable.last_use) {
                self.sites[header as usize].carried.push(variable);
            }
        }
    }

    pub fn machine_blocks(&self) -> usize {
        self.sites.last().map_or(0, |site| site.logical as usize + 1)
    }

    pub fn loop_mask(&self, value: Value) -> Variable {
        Variable {
            meaning: Meaning::Value(value),
            last_use: self.last_uses.get(&value).copied().unwrap_or(0),
        }
    }

    pub fn innermost_loop(&self) -> Option<OpenLoop> {
        self.loops.last().copied()
    }

    pub fn suspend_loops(&mut self) -> Vec<OpenLoop> {
        take(&mut self.loops)
    }

    pub fn resume_loops(&mut self, loops: Vec<OpenLoop>) {
        self.loops = loops;
    }
}

fn waiting_at(block: u32) -> Variable {
    Variable { meaning: Meaning::Waiting, last_use: block }
}

fn id(block: u32) -> BlockId {
    BlockId::from_index(block as usize)
}

fn number(block: BlockId) -> u32 {
    block.index() as u32
}

impl Selector<'_> {
    fn step(&self, block: u32) -> Step {
        self.plan.steps[block as usize]
    }

    fn site(&mut self, block: u32) -> &mut Site {
        &mut self.control.sites[block as usize]
    }

    pub(super) fn enter_block(&mut self) {
        let (block, step, place) =
            (self.block, self.step(self.block), self.plan.layout.places[self.block as usize]);
        self.origin = self.body[self.body[id(block)].insts[0]].origin;
        if let Some(latch) = place.latch {
            let (preheader, first_temp) =
                (self.site(block - 1).logical, Temp(self.function.temps.len() as u32));
            self.control.loops.push(OpenLoop { preheader, latch, first_temp });
        }
        let Site { logical: own, linear_preds, arrivals, logical_preds, .. } =
            &mut self.control.sites[block as usize];
        let (own, origin) = (*own, self.origin);
        let (mut linear_preds, mut arrivals, logical_preds) =
            (take(linear_preds), take(arrivals), take(logical_preds));
        let (divergent, loop_depth) = (step.waiting.is_some(), place.depth);
        // The code that parts the lanes belongs to the branch.
        if let Entry::Arm { branch, .. } = step.entry {
            self.origin = self.body[self.body.terminator(id(branch))].origin;
        }
        let mut phis = Vec::new();
        self.masks.state.clear();
        if !arrivals.is_empty() {
            arrivals.resize(linear_preds.len(), State::new());
            self.join_masks(&arrivals, &mut phis);
        }
        for variable in self.site(block).carried.clone() {
            let phi = self.mask_phi(smallvec![self.masks.current(variable)], &mut phis);
            self.masks.write(variable, phi);
        }
        if step.entry != Entry::Inherit {
            self.set_exec(step.entry);
            let terminator = match step.waiting.filter(|_| step.skips) {
                Some(waiting) => {
                    let taken = self.linear_edge(own - 1, waiting);
                    Terminator::Branch { condition: Condition::ExecZero, taken, otherwise: own }
                }
                None => Terminator::Jump(own),
            };
            let insts = self.take_insts();
            self.function.blocks.push(Block {
                phis: take(&mut phis),
                insts,
                terminator,
                linear_preds: std::mem::replace(&mut linear_preds, smallvec![own - 1]),
                divergent,
                loop_depth,
                origin: self.origin,
                ..Block::default()
            });
            self.origin = origin;
        }
        self.define_phis(place.latch.is_some(), &mut phis);
        let loop_end = place.latch.map(|latch| self.site(latch).logical);
        self.function.blocks.push(Block {
            phis,
            linear_preds,
            logical_preds,
            is_logical: true,
            divergent,
            loop_depth,
            loop_end,
            origin,
            ..Block::default()
        });
        self.insts.reserve(self.body[id(block)].insts.len() * 3 / 2);
        self.m0 = None;
    }

    /// The instructions so far. Those of a short block are copied, so that it keeps no spare room.
    fn take_insts(&mut self) -> Vec<Inst> {
        const SHORT_BLOCK: usize = 64;
        if self.insts.len() <= SHORT_BLOCK { self.insts.split_off(0) } else { take(&mut self.insts) }
    }

    fn set_exec(&mut self, entry: Entry) {
        let (ops, src): (_, SmallVec<[Operand; 2]>) = match entry {
            Entry::Inherit => return,
            Entry::Arm { branch, when } => {
                let (mask, inverted) = self.site(branch).condition;
                let lanes =
                    if branch + 1 == self.block { self.masks.exec } else { self.site(branch).saved_exec };
                (if when != inverted { AND } else { AND_NOT }, smallvec![lanes, mask])
            }
            Entry::Restore(block) => (MOV, smallvec![self.site(block).saved_exec]),
            Entry::Gather => (MOV, smallvec![self.masks.current(waiting_at(self.block))]),
        };
        self.emit_into(self.masks.op(ops), &[self.masks.exec], &src, Default::default());
    }

    /// Records an edge from a machine block to an IR block, and returns the machine block it enters.
    fn linear_edge(&mut self, from: u32, to: u32) -> u32 {
        let site = &mut self.control.sites[to as usize];
        if !self.masks.state.is_empty() {
            site.arrivals.resize(site.linear_preds.len(), State::new());
            site.arrivals.push(self.masks.state.clone());
        }
        site.linear_preds.push(from);
        site.first
    }

    fn define_phis(&mut self, is_header: bool, phis: &mut Vec<Phi>) {
        let (block, body) = (self.block, self.body);
        let inputs = take(&mut self.site(block).phi_inputs);
        let count = body.phis(id(block)).count();
        phis.reserve_exact(count);
        let is_direct = self.step(block).entry == Entry::Inherit;
        for (index, phi) in body.phis(id(block)).enumerate() {
            let src: SmallVec<[Operand; 2]> = inputs.iter().skip(index).step_by(count).copied().collect();
            let ty = self.ty(phi);
            let result = if ty == Type::I1 && !is_direct {
                self.masks.current(Variable { meaning: Meaning::Value(phi), last_use: block })
            } else if ty.is_aggregate() {
                self.unsupported("a phi of an aggregate")
            } else {
                let is_scalar = ty == Type::I1
                    || is_direct
                        && !self.plan.is_divergent(phi)
                        && !src.iter().any(|operand| operand.is_vector())
                        && (!is_header || !self.needs_vector_unit(phi, 0));
                let dst =
                    self.function.new_temp(if is_scalar { Bank::Sgpr } else { Bank::Vgpr }, self.size(ty));
                phis.push(Phi { dst, src, origin: body[phi].origin });
                Operand::Temp(dst)
            };
            self.values.set(phi, result);
        }
    }

    /// Guesses whether a uniform value that has no operand yet will end up in VGPRs.
    fn needs_vector_unit(&self, value: Value, depth: u32) -> bool {
        let inst = &self.body[value];
        if depth > 3 || inst.block.is_none() || self.values.peek(value) != Operand::None {
            return self.values.peek(value).is_vector();
        }
        let has_scalar_form =
            |ty: Type| !ty.scalar().is_float() || ty == Type::F32 && self.target.has(Feature::SaluFloat);
        match inst.op {
            // An integer that was loaded is likely to steer the loop, and belongs in SGPRs.
            ir::Op::Load(access) => inst.ty.scalar().is_float() && !self.is_scalar_load(value, access),
            ir::Op::Intrinsic(
                Intrinsic::AMDGCN_READLANE | Intrinsic::AMDGCN_READFIRSTLANE | Intrinsic::AMDGCN_BALLOT,
            ) => false,
            ir::Op::Binary(_) | ir::Op::Cast(_) | ir::Op::Intrinsic(_) if !has_scalar_form(inst.ty) => true,
            _ => inst.args.iter().take(4).any(|&arg| self.needs_vector_unit(arg, depth + 1)),
        }
    }

    pub(super) fn leave_block(&mut self) {
        let (block, body, step) = (self.block, self.body, self.step(self.block));
        let (own, terminator) = (self.site(block).logical, body.terminator(id(block)));
        let succs = &body[id(block)].succs[..];
        if let &[succ] = succs {
            self.feed_phis(number(succ));
        }
        if step.masked {
            let condition = self.args(terminator)[0];
            let inner = self.negated(condition);
            self.site(block).condition = (self.get(inner.unwrap_or(condition)), inner.is_some());
        }
        if step.saves_exec {
            self.site(block).saved_exec = self.copy(self.masks.exec, Bank::Sgpr, self.masks.dwords);
        }
        let mut logical_succs = SmallVec::new();
        for (index, succ) in succs.iter().copied().map(number).enumerate() {
            if self.step(succ).entry == Entry::Gather {
                let lanes = if step.masked {
                    self.active_lanes(self.args(terminator)[0], index == 0)
                } else {
                    self.own_lanes()
                };
                let joined = self.mask_op(OR, &[self.masks.current(waiting_at(succ)), lanes]);
                self.masks.write(waiting_at(succ), joined);
            }
            self.site(succ).logical_preds.push(own);
            logical_succs.push(self.site(succ).logical);
        }
        let exit = match (step.next, succs) {
            (Some(header), _) if header <= block => self.close_loop(header),
            (Some(next), _) => Terminator::Jump(self.linear_edge(own, next)),
            (None, &[if_true, if_false]) => {
                let condition = self.branch_condition(self.args(terminator)[0]);
                let [taken, otherwise] = [if_true, if_false].map(|succ| self.linear_edge(own, number(succ)));
                Terminator::Branch { condition, taken, otherwise }
            }
            (None, _) if body[terminator].op == ir::Op::Ret => self.ret(terminator),
            (None, _) => {
                self.unsupported("this terminator");
                Terminator::End
            }
        };
        if let ir::Op::Foreign(keyword) = body[terminator].op {
            self.unsupported(&format!("`{keyword}`"));
        }
        let insts = self.take_insts();
        let done = &mut self.function.blocks[own as usize];
        (done.insts, done.terminator) = (insts, exit);
        (done.logical_succs, done.origin) = (logical_succs, self.origin);
    }

    /// The branch that an arm without instructions belongs to. Such an arm should not need `exec`.
    fn empty_arm(&self) -> Option<(u32, bool)> {
        match self.step(self.block).entry {
            Entry::Arm { branch, when } if self.body[id(self.block)].insts.len() == 1 => Some((branch, when)),
            _ => None,
        }
    }

    fn own_lanes(&mut self) -> Operand {
        let Some((branch, when)) = self.empty_arm() else { return self.masks.exec };
        let Site { condition: (mask, inverted), saved_exec, .. } = *self.site(branch);
        self.mask_op(if when != inverted { AND } else { AND_NOT }, &[saved_exec, mask])
    }

    /// Computes what the phis of `succ` take from the current block.
    fn feed_phis(&mut self, succ: u32) {
        let body = self.body;
        if body.phis(id(succ)).next().is_none() {
            return;
        }
        let index = self.site(self.block).pred_index;
        let is_direct = self.step(succ).entry == Entry::Inherit;
        for phi in body.phis(id(succ)) {
            let (source, dwords) = (body[phi].args[index], self.size_of(phi));
            let mut operand = self.get(source);
            if self.ty(phi) == Type::I1 {
                if !is_direct {
                    self.merge_into(Variable { meaning: Meaning::Value(phi), last_use: succ }, source);
                }
            } else if succ <= self.block && !self.values.peek(phi).is_vector() {
                operand = self.scalar(operand);
            } else if let Some((branch, _)) = self.empty_arm().filter(|_| !is_direct && self.insts.is_empty())
                && matches!(operand, Operand::Const(_) | Operand::Temp(_))
                && !operand.is_vector()
            {
                let before = self.site(branch).logical;
                operand = self.append_to(before, |this| this.copy(operand, Bank::Vgpr, dwords));
            } else if dwords > 2
                && !operand.is_vector()
                && self.plan.is_divergent(phi)
                && operand.temp().is_some()
            {
                operand = self.copy(operand, Bank::Vgpr, dwords);
            }
            self.site(succ).phi_inputs.push(operand);
        }
    }

    fn close_loop(&mut self, header: u32) -> Terminator {
        self.control.loops.pop();
        let own = self.site(self.block).logical;
        let site = self.site(header);
        let (first, carried, inputs) = (site.first, take(&mut site.carried), take(&mut site.phi_inputs));
        let sources = carried.iter().map(|&variable| self.masks.current(variable)).chain(inputs);
        let block = &mut self.function.blocks[first as usize];
        block.phis.iter_mut().zip(sources).for_each(|(phi, source)| phi.src.push(source));
        block.linear_preds.push(own);
        block.logical_preds.push(own);
        Terminator::Jump(first)
    }
}
