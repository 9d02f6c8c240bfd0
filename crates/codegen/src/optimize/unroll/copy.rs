//! Copies the iterations of a loop.
//!
//! Each iteration is a fresh copy. The loop as it was stays as the remainder, or becomes unreachable.

use rustc_hash::FxHashMap;
use wavec_analysis::flow::{ExitTest, LoopId, Loops};
use wavec_analysis::ir::{
    Access, BinOp, BlockId, Body, Builder, Dense, Inst, IntPredicate, Interned, Notes, Op, Type, Unroll,
    Value,
};

use super::{Plan, Tests, stride_towards_bound};
use crate::optimize::branches::fold_decided_branches;
use crate::optimize::canonicalize::remove_unreachable_blocks;
use crate::optimize::placement::place;
use crate::optimize::variables::Variables;

/// The loops of `plans` must not overlap.
pub(super) fn carry_out(body: &mut Body, loops: &Loops, plans: &[Plan]) {
    let mut variables = Variables::default();
    let slots = route_results_through_variables(body, loops, plans, &mut variables);
    let mut copier = Copier {
        values: (0..body.insts.len()).map(Value::from_index).collect(),
        blocks: body.block_ids().collect(),
        body,
        loops,
        slots,
    };
    plans.iter().for_each(|plan| copier.unroll(plan));
    if !fold_decided_branches(body) {
        remove_unreachable_blocks(body);
    }
    variables.promote(body);
}

/// Makes each use after a loop read a variable, which every copy of the definition will write.
fn route_results_through_variables(
    body: &mut Body,
    loops: &Loops,
    plans: &[Plan],
    variables: &mut Variables,
) -> FxHashMap<Value, Value> {
    let mut owners = vec![None; body.blocks.len()];
    for plan in plans {
        loops.blocks(plan.id).iter().for_each(|block| owners[block.index()] = Some(plan.id));
    }
    let mut slots = FxHashMap::default();
    let mut loads = Vec::new();
    for block in body.block_ids() {
        for index in 0..body[block].insts.len() {
            let user = body[block].insts[index];
            for position in 0..body[user].args.len() {
                let arg = body[user].args[position];
                let at = if body[user].is_phi() { body[block].preds[position] } else { block };
                let owner = body[arg].block.and_then(|block| owners[block.index()]);
                if owner.is_some() && owner != owners[at.index()] {
                    let (ty, origin) = (body[arg].ty, body[arg].origin);
                    let slot = *slots.entry(arg).or_insert_with(|| variables.add(body, ty));
                    let load = Inst {
                        block: Some(at),
                        origin,
                        ..Inst::new(Op::Load(Access::default()), ty, &[slot])
                    };
                    let load = body.insts.alloc(load);
                    body[user].args[position] = load;
                    loads.push(load);
                }
            }
        }
    }
    place(body, &mut loads);
    for &block in plans.iter().flat_map(|plan| loops.blocks(plan.id)) {
        let results: Vec<_> =
            body[block].insts.iter().filter_map(|value| Some((*value, *slots.get(value)?))).collect();
        let terminator = body[block].insts.pop().expect("a block ends in a terminator");
        let mut builder = Builder::like(body, block, terminator);
        results.into_iter().for_each(|(value, slot)| _ = builder.store(slot, value, Access::default()));
        builder.keep(terminator);
    }
    slots
}

struct Copier<'a> {
    body: &'a mut Body,
    loops: &'a Loops,
    slots: FxHashMap<Value, Value>,
    /// The latest copy of each value and block. No loop names the values of another any more.
    values: Vec<Value>,
    blocks: Vec<BlockId>,
}

/// An edge into a loop's header that has no target yet, with its arguments for the header's phis.
struct Entry {
    from: BlockId,
    succ: usize,
    args: Vec<Value>,
}

impl Copier<'_> {
    fn unroll(&mut self, plan: &Plan) {
        let header = self.loops.header(plan.id);
        let preheader = self.loops.preheader(self.body, plan.id).expect("a planned loop has a preheader");
        for latch in self.loops.latches(self.body, plan.id).collect::<Vec<_>>() {
            let branch = self.body.terminator(latch);
            self.body[branch].notes =
                Some(Interned::new(Notes { unroll: Some(Unroll::Disable), ..Notes::default() }));
        }
        let phis: Vec<Value> = self.body.phis(header).collect();
        let edge = self.body.pred_index(header, preheader);
        let args = phis.iter().map(|&phi| self.body[phi].args[edge]).collect();
        self.body.remove_pred(header, preheader);
        let mut entries = vec![Entry { from: preheader, succ: 0, args }];

        let mut first = None;
        if let Tests::Remainder { test, .. } = plan.tests {
            let guard = self.add_guard(plan, &phis, &test);
            self.connect(&entries, guard);
            entries = vec![Entry { from: guard, succ: 0, args: self.body.phis(guard).collect() }];
            first = Some(guard);
        }
        for iteration in 1..=plan.copies {
            let decided = match plan.tests {
                Tests::All => None,
                Tests::Counted { exiting, trips } if trips == iteration => Some((exiting, false)),
                Tests::Counted { trips, .. } if trips % plan.copies == iteration % plan.copies => None,
                Tests::Counted { exiting, .. } | Tests::Remainder { exiting, .. } => Some((exiting, true)),
            };
            self.copy_instructions(plan.id);
            let next = self.copy_edges(plan.id, &phis, decided, iteration == plan.copies);
            let copy = self.blocks[header.index()];
            self.connect(&entries, copy);
            first.get_or_insert(copy);
            entries = next;
        }
        self.connect(&entries, first.expect("there is a copy"));
    }

    /// Points the entries at a block whose phis match the header's.
    fn connect(&mut self, entries: &[Entry], target: BlockId) {
        for entry in entries {
            self.body[entry.from].succs[entry.succ] = target;
            self.body[target].preds.push(entry.from);
            for (index, &arg) in entry.args.iter().enumerate() {
                let phi = self.body[target].insts[index];
                self.body[phi].args.push(arg);
            }
        }
    }

    /// A block that goes on to its first successor if the tests of all copies will pass, and else to
    /// the loop as it was.
    fn add_guard(&mut self, plan: &Plan, phis: &[Value], test: &ExitTest) -> BlockId {
        let step = stride_towards_bound(self.body, test, plan.copies).expect("the plan checked the step");
        let (header, guard) = (self.loops.header(plan.id), self.body.add_block());
        let branch = self.body.terminator(header);
        let mut builder = Builder::like(self.body, guard, branch);
        let mut counter = test.induction.phi;
        for &phi in phis {
            let copy = builder.emit(Op::Phi, builder.ty(phi), &[]);
            builder.body[phi].args.push(copy);
            counter = if phi == test.induction.phi { copy } else { counter };
        }
        let bound = match self.slots.get(&test.bound) {
            Some(&slot) => builder.load(builder.ty(test.bound), slot, Access::default()),
            None => test.bound,
        };
        let tested =
            if test.tests_next { builder.binary_const(BinOp::Add, counter, step as u64) } else { counter };
        let distance = if step > 0 { builder.sub(bound, tested) } else { builder.sub(tested, bound) };
        let span = builder.bits(builder.ty(bound), step.unsigned_abs() * (plan.copies - 1));
        let mut enough = builder.icmp(IntPredicate::Ugt, distance, span);
        if test.predicate != IntPredicate::Ne {
            let passes = builder.icmp(test.predicate, tested, bound);
            enough = builder.and(passes, enough);
        }
        // The loop may leave by another exit before it looks at a bound that is poison.
        if self.loops.exits(plan.id).len() > 1 {
            enough = builder.emit(Op::Freeze, Type::I1, &[enough]);
        }
        builder.emit(Op::CondBr, Type::Void, &[enough]);
        self.body[guard].succs.extend([header, header]);
        self.body[header].preds.push(guard);
        guard
    }

    fn latest(&self, value: Value) -> Value {
        self.values.get(value.index()).copied().unwrap_or(value)
    }

    /// The copies of the header's phis have no arguments yet.
    fn copy_instructions(&mut self, id: LoopId) {
        let first_copy = self.body.insts.len();
        for &block in self.loops.blocks(id) {
            let copy = self.body.add_block();
            self.blocks[block.index()] = copy;
            for index in 0..self.body[block].insts.len() {
                let value = self.body[block].insts[index];
                let mut inst = Inst { block: Some(copy), ..self.body[value].clone() };
                if block == self.loops.header(id) && inst.is_phi() {
                    inst.args.clear();
                }
                self.values[value.index()] = self.body.insts.alloc(inst);
                self.body[copy].insts.push(self.values[value.index()]);
            }
        }
        for copy in (first_copy..self.body.insts.len()).map(Value::from_index) {
            self.body[copy].args = self.body[copy].args.iter().map(|&arg| self.latest(arg)).collect();
        }
    }

    /// Returns the copy's back edges. `decided` names a block whose branch is known to stay in the
    /// loop, or to leave it.
    fn copy_edges(
        &mut self,
        id: LoopId,
        phis: &[Value],
        decided: Option<(BlockId, bool)>,
        is_last: bool,
    ) -> Vec<Entry> {
        let (loops, header) = (self.loops, self.loops.header(id));
        let mut back_edges = Vec::new();
        for &block in loops.blocks(id) {
            let copy = self.blocks[block.index()];
            let (branch, mut succs) = (self.body.terminator(copy), self.body[block].succs.clone());
            if block != header {
                self.body[copy].preds =
                    self.body[block].preds.iter().map(|pred| self.blocks[pred.index()]).collect();
            }
            if succs.contains(&header) && !is_last {
                self.body[branch].notes = None;
            }
            match decided.filter(|&(exiting, _)| exiting == block) {
                Some((_, true)) => {
                    succs.retain(|succ| loops.contains(id, *succ));
                    self.body[branch].op = Op::Br;
                    self.body[branch].args.clear();
                }
                // The rest of this copy stays attached until branches are folded.
                Some((_, false)) => {
                    let leaves_if = !loops.contains(id, succs[0]);
                    self.body[branch].args[0] = self.body.bits(Type::I1, leaves_if.into());
                }
                None => {}
            }
            for (index, &succ) in succs.iter().enumerate() {
                let inside = loops.contains(id, succ);
                self.body[copy].succs.push(if inside { self.blocks[succ.index()] } else { succ });
                if inside && succ != header {
                    continue;
                }
                let edge = self.body.pred_index(succ, block);
                if inside {
                    let args = phis.iter().map(|&phi| self.latest(self.body[phi].args[edge])).collect();
                    back_edges.push(Entry { from: copy, succ: index, args });
                    continue;
                }
                self.body[succ].preds.push(copy);
                for phi in self.body.phis(succ).collect::<Vec<_>>() {
                    let value = self.latest(self.body[phi].args[edge]);
                    self.body[phi].args.push(value);
                }
            }
        }
        back_edges
    }
}
