//! Decides which loops to unroll, and how.
//!
//! A copy of a convergent operation is run by the lanes that ran that iteration, so barriers may be
//! copied. A remainder loop would let lanes of different iterations meet, so such a loop gets none.

mod copy;

use wavec_analysis::flow::{DomTree, ExitTest, LoopId, Loops};
use wavec_analysis::ir::{
    AttrFlags, BlockId, Body, Dense, IntPredicate, Op, Type, Unroll, Value, bit_mask, space,
};

use super::cost::size;
use crate::error::Remark;

/// The most work that a loop may grow to when that was asked for.
const REQUESTED_LIMIT: u64 = 16 * 1024;
const DEFAULT_FACTOR: u64 = 4;
/// The registers that the overlapping loads of a loop may fill, and the most work of one iteration.
const OVERLAP_REGISTERS: u64 = 6;
const OVERLAP_SIZE: u64 = 32;
/// A loop that indexes private memory may grow this much more, as that can put the memory in registers.
const PRIVATE_BONUS: u64 = 8;

#[derive(Clone, Copy)]
pub struct UnrollOptions {
    /// The most work that a loop may grow to unasked.
    pub threshold: u32,
    /// Takes the place of what each loop's metadata asks for.
    pub factor: Option<u32>,
    /// Unrolls small loops that only read, so that they wait for several loads at once.
    pub overlap_loads: bool,
}

impl Default for UnrollOptions {
    fn default() -> Self {
        UnrollOptions { threshold: 300, factor: None, overlap_loads: false }
    }
}

/// Which copies keep the test of an exit.
#[derive(Clone, Copy)]
enum Tests {
    All,
    /// The loop leaves `exiting` in this iteration, counted from 1, if not earlier by another exit.
    Counted {
        exiting: BlockId,
        trips: u64,
    },
    /// None do: the copies run while enough iterations remain, and the loop as it was does the rest.
    Remainder {
        exiting: BlockId,
        test: ExitTest,
    },
}

struct Plan {
    id: LoopId,
    copies: u64,
    tests: Tests,
}

/// What a loop holds.
#[derive(Default)]
struct Contents {
    size: u64,
    /// The part of `size` that turns into constants when each iteration has its own copy.
    vanishing: u64,
    instructions: u64,
    convergent: bool,
    has_effects: bool,
    /// The registers that loads from global memory fill.
    loaded: u32,
    indexes_private: bool,
    obstacle: Option<&'static str>,
}

/// Unrolls the innermost loops that deserve it, and returns whether there were any. Loops must have
/// preheaders. The caller simplifies, and may then call again for the loops around them. The copies
/// take their instructions out of `room`.
pub(super) fn unroll_loops(
    body: &mut Body,
    (dom, loops): (&DomTree, &Loops),
    options: UnrollOptions,
    room: &mut u64,
    remarks: &mut Vec<Remark>,
) -> bool {
    // Outer loops come first, and need the contents of those within.
    let (mut is_examined, mut has_trip_count) = (vec![false; loops.len()], false);
    for id in loops.ids().rev() {
        let is_allowed = metadata(body, loops, id) != Some(Unroll::Disable);
        let is_counted = is_allowed && loops.max_trip_count(body, dom, id).is_some();
        let may_overlap = is_allowed && options.overlap_loads && loops.blocks(id).len() == 1;
        has_trip_count |= is_counted;
        is_examined[id.index()] = is_counted
            || may_overlap
            || request(body, loops, id, options).is_some()
            || loops.parent(id).is_some_and(|parent| is_examined[parent.index()]);
    }
    if !is_examined.contains(&true) {
        return false;
    }
    let mut plans: Vec<Plan> = Vec::new();
    let mut contents: Vec<Contents> = loops.ids().map(|_| Contents::default()).collect();
    let mut waits = vec![false; loops.len()];
    let mut follows_counter = vec![false; body.insts.len()];
    for &block in loops.order() {
        if let Some(id) = loops.innermost(block) {
            if is_examined[id.index()] {
                contents[id.index()].add_block(body, block);
            }
            if has_trip_count {
                contents[id.index()].vanishing +=
                    vanishing_size(body, loops, id, block, &mut follows_counter);
            }
        }
    }
    for id in loops.ids().filter(|id| is_examined[id.index()]) {
        let own = std::mem::take(&mut contents[id.index()]);
        let request = request(body, loops, id, options);
        match plan(body, (dom, loops), id, &own, request, options) {
            _ if waits[id.index()] => {}
            Ok(Some(plan)) if plan.copies * own.instructions <= *room => {
                *room -= plan.copies * own.instructions;
                plans.push(plan);
                waits[id.index()] = true;
            }
            Ok(None) => {}
            refusal if request.is_some() => {
                let reason = refusal.err().unwrap_or("the function would become too large");
                remarks.extend(loops.latches(body, id).next().map(|latch| remark(body, latch, reason)));
            }
            _ => {}
        }
        if let Some(parent) = loops.parent(id) {
            waits[parent.index()] |= waits[id.index()];
            contents[parent.index()].add(&own);
        }
    }
    if !plans.is_empty() {
        copy::carry_out(body, loops, &plans);
    }
    !plans.is_empty()
}

fn remark(body: &Body, latch: BlockId, reason: &str) -> Remark {
    Remark {
        message: format!("the loop was not unrolled: {reason}"),
        origin: body[body.terminator(latch)].origin,
    }
}

/// Remarks on the cycles that ask to be unrolled, but are no natural loops.
pub(super) fn requests_outside_loops(body: &Body, loops: &Loops) -> impl Iterator<Item = Remark> {
    let is_refused = |&block: &BlockId| {
        let is_latch = |&succ: &BlockId| loops.headed_by(succ).is_some_and(|id| loops.contains(id, block));
        !loops.is_reducible()
            && body[body.terminator(block)].notes.and_then(|notes| notes.unroll).is_some_and(asks_for_copies)
            && !body[block].succs.iter().any(is_latch)
    };
    body.block_ids().filter(is_refused).map(|block| remark(body, block, "it has several entries"))
}

fn asks_for_copies(unroll: Unroll) -> bool {
    matches!(unroll, Unroll::Enable | Unroll::Full | Unroll::Count(2..))
}

/// The size of what depends only on constant counters, and of the addresses that they offset.
fn vanishing_size(
    body: &Body,
    loops: &Loops,
    id: LoopId,
    block: BlockId,
    follows_counter: &mut [bool],
) -> u64 {
    let mut total = 0;
    for &value in &body[block].insts {
        let inst = &body[value];
        let is_known = |arg: &Value| follows_counter[arg.index()] || body.is_constant(*arg);
        let follows = match inst.op {
            Op::Phi => {
                loops.induction(body, id, value).is_some_and(|it| is_known(&it.start) && is_known(&it.step))
            }
            Op::Binary(_) | Op::Cast(_) | Op::ICmp(_) | Op::Select | Op::CondBr => {
                inst.args.iter().all(is_known)
            }
            _ => false,
        };
        if follows || matches!(inst.op, Op::PtrAdd) && is_known(&inst.args[1]) {
            total += u64::from(size(body, value));
        }
        follows_counter[value.index()] = follows;
    }
    total
}

/// The instructions that all unrolling together may add to a body.
pub(super) fn room(body: &Body) -> u64 {
    4 * REQUESTED_LIMIT + 4 * body.insts.len() as u64
}

fn metadata(body: &Body, loops: &Loops, id: LoopId) -> Option<Unroll> {
    loops.latches(body, id).find_map(|latch| body[body.terminator(latch)].notes?.unroll)
}

/// The unrolling that the user asked for.
fn request(body: &Body, loops: &Loops, id: LoopId, options: UnrollOptions) -> Option<Unroll> {
    let forced = options.factor.filter(|_| loops.children(id).is_empty()).map(Unroll::Count);
    match metadata(body, loops, id) {
        Some(Unroll::Disable) => None,
        written => forced.or(written).filter(|&unroll| asks_for_copies(unroll)),
    }
}

impl Contents {
    fn add_block(&mut self, body: &Body, block: BlockId) {
        self.instructions += body[block].insts.len() as u64;
        for &value in &body[block].insts {
            let (inst, effects) = (&body[value], body.effects(value));
            self.size += u64::from(size(body, value));
            self.convergent |= effects.is_convergent();
            self.has_effects |= effects.has_side_effects() && value != body.terminator(block);
            if matches!(inst.op, Op::Load(_)) && body[inst.args[0]].ty == Type::Ptr(space::GLOBAL) {
                self.loaded = self.loaded.saturating_add(inst.ty.dwords());
            }
            self.indexes_private |= matches!(inst.op, Op::PtrAdd)
                && matches!(body[inst.args[0]].op, Op::Alloca { .. })
                && !body.is_constant(inst.args[1]);
            if effects.is_no_duplicate() {
                self.obstacle = Some("it has a `noduplicate` call");
            } else if inst.ty == Type::Token {
                self.obstacle = Some("it defines a token");
            }
        }
    }

    /// How many iterations are worth running side by side, if the loop mostly waits for memory.
    fn overlapping_copies(&self) -> Option<u64> {
        let copies = 1 << OVERLAP_REGISTERS.checked_div(self.loaded.into())?.checked_ilog2()?;
        (copies > 1 && self.size <= OVERLAP_SIZE && !self.has_effects && !self.convergent).then_some(copies)
    }

    fn add(&mut self, inner: &Contents) {
        self.size += inner.size;
        self.instructions += inner.instructions;
        self.convergent |= inner.convergent;
        self.indexes_private |= inner.indexes_private;
        self.obstacle = self.obstacle.or(inner.obstacle);
    }
}

fn plan(
    body: &Body,
    (dom, loops): (&DomTree, &Loops),
    id: LoopId,
    contents: &Contents,
    request: Option<Unroll>,
    options: UnrollOptions,
) -> Result<Option<Plan>, &'static str> {
    let written = metadata(body, loops, id);
    let is_left_alone = matches!(written, Some(Unroll::Disable | Unroll::Count(_)))
        || options.factor.is_some_and(|factor| factor <= 1)
        || body.signature().attributes.has(AttrFlags::OPT_SIZE);
    if request.is_none() && is_left_alone {
        return Ok(None);
    }
    contents.obstacle.map_or(Ok(()), Err)?;
    loops.preheader(body, id).ok_or("it has several entries")?;
    // An exit in an inner loop is tested more than once in an iteration.
    let tests = loops.exits(id).iter().filter(|&&(exiting, _)| loops.innermost(exiting) == Some(id));
    let mut tests =
        tests.filter_map(|&(exiting, _)| Some((exiting, loops.exit_test(body, dom, id, exiting)?)));
    let counted = tests.clone().filter_map(|(exiting, test)| Some((test.trip_count(body)?, exiting))).min();
    let fits = |copies: u64, limit: u64| copies.saturating_mul(contents.size.max(1)) <= limit;
    let bonus = if contents.indexes_private { PRIVATE_BONUS } else { 1 };
    let lasting = (contents.size - contents.vanishing).max(contents.size / 4).max(1);
    let copies = match (request, counted) {
        (None, Some((trips, _))) if trips.saturating_mul(lasting) <= bonus * u64::from(options.threshold) => {
            trips
        }
        (None, _) => {
            let is_straight = loops.blocks(id).len() == 1 && written.is_none();
            let can_skip_tests =
                |copies| tests.clone().any(|(_, test)| stride_towards_bound(body, &test, copies).is_some());
            match contents.overlapping_copies() {
                Some(copies)
                    if options.overlap_loads
                        && is_straight
                        && counted.is_none_or(|(trips, _)| trips >= copies)
                        && can_skip_tests(copies) =>
                {
                    copies
                }
                _ => return Ok(None),
            }
        }
        (Some(Unroll::Count(count)), _) => counted.map_or(u64::MAX, |(trips, _)| trips).min(count.into()),
        (Some(Unroll::Full), None) => return Err("its trip count is not constant"),
        (Some(Unroll::Full), Some((trips, _))) => trips,
        (_, Some((trips, _))) if fits(trips, REQUESTED_LIMIT) => trips,
        _ => DEFAULT_FACTOR,
    };
    if !fits(copies, REQUESTED_LIMIT) {
        return Err("the result would be too large");
    }
    let allows_remainder = !contents.convergent && written != Some(Unroll::RuntimeDisable);
    let tests = match counted {
        Some((trips, exiting)) => Tests::Counted { exiting, trips },
        None => match tests
            .find(|(_, test)| allows_remainder && stride_towards_bound(body, test, copies).is_some())
        {
            Some((exiting, test)) => Tests::Remainder { exiting, test },
            None => Tests::All,
        },
    };
    Ok(Some(Plan { id, copies, tests }))
}

/// The counter's step, if it brings the counter closer to its bound and `copies` of it do not wrap.
fn stride_towards_bound(body: &Body, test: &ExitTest, copies: u64) -> Option<i64> {
    use IntPredicate::*;
    let (step, ty) = (test.induction.constant_step(body)?, body[test.bound].ty);
    let approaches = match test.predicate {
        Ne => step != 0,
        Slt | Sle | Ult | Ule => step > 0,
        Sgt | Sge | Ugt | Uge => step < 0,
        Eq => false,
    };
    let span = step.unsigned_abs().checked_mul(copies)?;
    (approaches && ty.is_int() && span <= bit_mask(ty.bits()) / 2).then_some(step)
}
