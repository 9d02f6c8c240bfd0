//! The [`Facts`] of every integer and pointer of a body, from one forward walk.

use std::cmp::Ordering;

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{
    BinOp, BlockId, Body, Cast, Dense, Flags, Inst, IntPredicate, Native, Notes, Op, Type, Value, bit_mask,
    space,
};

use super::facts::Facts;
use crate::context::Context;

/// Nothing is known of a value that is newer than the analysis, until [`KnownBits::update`] sees it.
pub struct KnownBits {
    /// For each value, its index in `table`, which starts with [`UNKNOWN`].
    entries: Vec<u32>,
    table: Vec<Facts>,
    max_group_size: [u32; 3],
    wave_size: u32,
}

/// Above the LDS of every GPU.
const LDS_BOUND: u64 = (1 << 20) - 1;

/// By width, the facts of a value that nothing is known of.
const UNKNOWN: [Facts; 65] = {
    let (mut table, mut width) = ([Facts::UNTRACKED; 65], 1);
    while width <= 64 {
        table[width as usize] = Facts::unknown(width);
        width += 1;
    }
    table
};

/// The width of the types that have facts, else 0.
#[inline]
fn tracked_width(ty: Type) -> u32 {
    match ty {
        Type::Int(bits @ ..=64) => bits,
        Type::Ptr(space @ ..=space::CONSTANT_32BIT) => space::pointer_bits(space),
        _ => 0,
    }
}

impl KnownBits {
    pub fn new(body: &Body, context: &Context) -> KnownBits {
        let mut known = KnownBits::of_operands(body, context);
        for block in body.reverse_postorder() {
            body[block].insts.iter().for_each(|&value| _ = known.derive(body, value, &body[value]));
        }
        known
    }

    /// Knows the arguments of `users`, and what their facts follow from.
    pub fn of_arguments(body: &Body, context: &Context, users: &[Value]) -> KnownBits {
        let mut is_wanted = vec![false; body.insts.len()];
        let mut pending = users.to_vec();
        while let Some(value) = pending.pop() {
            let inst = &body[value];
            let Some(block) = inst.block else { continue };
            if std::mem::replace(&mut is_wanted[value.index()], true) || matches!(inst.op, Op::Load(_)) {
                continue;
            }
            pending.extend(&inst.args);
            if inst.is_phi() {
                // A branch can bound a counter.
                pending.extend(body[block].preds.iter().map(|&pred| body.terminator(pred)));
            }
        }
        let mut known = KnownBits::of_operands(body, context);
        for block in body.reverse_postorder() {
            let wanted = body[block].insts.iter().filter(|value| is_wanted[value.index()]);
            wanted.for_each(|&value| known.update(body, value));
        }
        known
    }

    /// Knows only constants and parameters. The caller updates the others, definitions first.
    pub(super) fn of_operands(body: &Body, context: &Context) -> KnownBits {
        let mut table = Vec::with_capacity(UNKNOWN.len() + body.insts.len());
        table.extend_from_slice(&UNKNOWN);
        let mut known = KnownBits {
            entries: Vec::with_capacity(body.insts.len() + body.insts.len() / 4),
            table,
            max_group_size: context.max_group_size.map(|size| size.min(context.max_flat_group_size).max(1)),
            wave_size: context.target.wave_size(),
        };
        // A placed value counts as untracked until the caller updates it.
        let table = &mut known.table;
        let entry = |inst: &Inst| if inst.block.is_some() { 0 } else { first_entry(table, body, inst) };
        known.entries.extend(body.insts.values().map(entry));
        known
    }

    /// Makes room for new values, and learns of the new constants.
    #[inline]
    pub fn catch_up(&mut self, body: &Body) {
        if self.entries.len() < body.insts.len() {
            self.add_new_values(body);
        }
    }

    #[inline(never)]
    fn add_new_values(&mut self, body: &Body) {
        let (table, new) = (&mut self.table, body.insts.values().skip(self.entries.len()));
        self.entries.extend(new.map(|inst| first_entry(table, body, inst)));
    }

    /// Derives the facts of `value` from those of its arguments.
    pub fn update(&mut self, body: &Body, value: Value) {
        self.catch_up(body);
        self.derive(body, value, &body[value]);
    }

    /// The same for a caller that has caught up. `None` if the type has no facts.
    #[inline(always)]
    pub(super) fn derive(&mut self, body: &Body, value: Value, inst: &Inst) -> Option<&Facts> {
        let width = Some(tracked_width(inst.ty)).filter(|&width| width != 0)?;
        let mut entry = match inst.op {
            Op::Binary(op) => self.binary_entry(op, inst.flags, &inst.args, width),
            Op::PtrAdd => self.binary_entry(BinOp::Add, Flags::empty(), &inst.args, width),
            Op::Cast(cast) => self.cast_entry(cast, inst.flags, inst.args[0], width),
            Op::Load(_) | Op::ExtractElement => width,
            _ => self.other_entry(body, value, width),
        };
        if let Some(notes) = inst.notes {
            entry = self.noted_entry(entry, &notes);
        }
        self.entries[value.index()] = entry;
        Some(&self.table[entry as usize])
    }

    #[inline(never)]
    fn binary_entry(&mut self, op: BinOp, flags: Flags, args: &[Value], width: u32) -> u32 {
        let (left, right) = (self.entry(args[0]), self.entry(args[1]));
        if left.width != width || right.width != width {
            return width;
        }
        let facts = Facts::binary(op, flags, left, right);
        add_entry(&mut self.table, facts)
    }

    #[inline(never)]
    fn cast_entry(&mut self, cast: Cast, flags: Flags, source: Value, width: u32) -> u32 {
        let entry = self.entries[source.index()];
        let source = self.table[entry as usize];
        let facts = match cast {
            _ if source.width == 0 => return width,
            Cast::SExt => source.sign_extended(width),
            Cast::ZExt if flags.contains(Flags::NON_NEG) => source.within(0, i64::MAX).zero_extended(width),
            Cast::ZExt | Cast::Trunc | Cast::PtrToInt | Cast::IntToPtr => match source.width.cmp(&width) {
                Ordering::Less => source.zero_extended(width),
                Ordering::Equal => return entry,
                Ordering::Greater => source.truncated(width),
            },
            _ => return width,
        };
        add_entry(&mut self.table, facts)
    }

    #[inline(never)]
    fn other_entry(&mut self, body: &Body, value: Value, width: u32) -> u32 {
        let facts = self.infer(body, value, width).filter(|facts| facts.width == width);
        facts.map_or(width, |facts| add_entry(&mut self.table, facts))
    }

    #[inline(never)]
    fn noted_entry(&mut self, entry: u32, notes: &Notes) -> u32 {
        let facts = self.table[entry as usize];
        notes.range.map_or(entry, |range| add_entry(&mut self.table, facts.within_declared(range)))
    }

    #[inline]
    pub fn facts(&self, value: Value) -> Facts {
        *self.entry(value)
    }

    #[inline]
    pub(super) fn entry(&self, value: Value) -> &Facts {
        &self.table[self.entries.get(value.index()).map_or(0, |&entry| entry as usize)]
    }

    pub fn leading_zeros(&self, value: Value) -> u32 {
        self.facts(value).leading_zeros()
    }

    #[inline]
    pub fn trailing_zeros(&self, value: Value) -> u32 {
        self.facts(value).trailing_zeros()
    }

    /// How many of the top bits are equal; at least 1.
    pub fn sign_bits(&self, value: Value) -> u32 {
        self.facts(value).sign_bits()
    }

    #[inline]
    pub fn is_non_negative(&self, value: Value) -> bool {
        self.facts(value).is_non_negative()
    }

    fn infer(&self, body: &Body, value: Value, width: u32) -> Option<Facts> {
        let inst = &body[value];
        let arg = |index: usize| self.facts(inst.args[index]);
        Some(match inst.op {
            Op::ICmp(predicate) if arg(0).width != 0 => {
                Facts::constant(1, Facts::compare(predicate, arg(0), arg(1))?.into())
            }

            Op::Select => arg(1).union(arg(2)),
            Op::Phi => self.phi_facts(body, value)?,
            Op::Intrinsic(intrinsic) => self.intrinsic_facts(intrinsic, arg, width)?,
            Op::Native(Native::LoopResult) => arg(0),
            Op::Native(Native::FirstBitHigh | Native::FirstBitLow) => {
                Facts::unknown(width).within(-1, i64::from(arg(0).width) - 1)
            }
            Op::Native(Native::MulHiUnsigned) => {
                Facts::at_most(width, arg(0).unsigned_max().saturating_mul(arg(1).unsigned_max()) >> 32)
            }
            _ => return None,
        })
    }

    #[inline(never)]
    fn intrinsic_facts(
        &self,
        intrinsic: Intrinsic,
        arg: impl Fn(usize) -> Facts,
        width: u32,
    ) -> Option<Facts> {
        if let Some(dimension) = intrinsic.work_item_dimension() {
            return Some(Facts::at_most(width, u64::from(self.max_group_size[dimension] - 1)));
        }
        let lanes = |count: u32| wrapping(BinOp::Add, arg(1), Facts::at_most(width, count.into()));
        let low_24 = |index| arg(index).truncated(24).zero_extended(width);
        Some(match intrinsic {
            Intrinsic::SMIN => arg(0).union(arg(1)).within(i64::MIN, arg(0).max.min(arg(1).max)),
            Intrinsic::SMAX => arg(0).union(arg(1)).within(arg(0).min.max(arg(1).min), i64::MAX),
            Intrinsic::UMIN => {
                arg(0).union(arg(1)).within_unsigned(0, arg(0).unsigned_max().min(arg(1).unsigned_max()))
            }
            Intrinsic::UMAX => arg(0).union(arg(1)),
            Intrinsic::USUB_SAT => Facts::at_most(width, arg(0).unsigned_max()),
            Intrinsic::ABS if arg(0).min > Facts::unknown(width).min => {
                Facts::at_most(width, arg(0).min.unsigned_abs().max(arg(0).max.unsigned_abs()))
            }
            Intrinsic::CTPOP => Facts::at_most(width, arg(0).possible().count_ones().into()),
            Intrinsic::CTLZ | Intrinsic::CTTZ => Facts::at_most(width, width.into()),
            Intrinsic::AMDGCN_READFIRSTLANE => arg(0),
            Intrinsic::AMDGCN_MBCNT_LO => lanes(if self.wave_size == 32 { 31 } else { 32 }),
            Intrinsic::AMDGCN_MBCNT_HI => lanes(31),
            Intrinsic::AMDGCN_UBFE => Facts::at_most(width, bit_mask(arg(2).as_constant()? as u32 % width)),
            Intrinsic::AMDGCN_MUL_U24 if width > 24 => wrapping(BinOp::Mul, low_24(0), low_24(1)),
            Intrinsic::AMDGCN_WAVE_ID => Facts::at_most(width, 31),
            _ => return None,
        })
    }

    /// A value that comes round a loop has no facts yet, so its shape and the loop's test stand in.
    #[inline(never)]
    fn phi_facts(&self, body: &Body, phi: Value) -> Option<Facts> {
        let (inst, block) = (&body[phi], body[phi].block?);
        let facts = |value: Value| match self.entry(value) {
            Facts { width: 0, .. } => UNKNOWN[tracked_width(body[value].ty) as usize],
            facts => *facts,
        };
        let mut start: Option<Facts> = None;
        let mut round = None;
        for (&arg, &pred) in inst.args.iter().zip(&body[block].preds) {
            let arg = body.resolve(arg);
            let steps = matches!(body[arg].op, Op::Binary(_)) && body[arg].args.contains(&phi);
            if steps && round.is_none() {
                round = Some((arg, pred));
            } else if arg != phi && !matches!(body[arg].op, Op::Poison) {
                start = Some(start.map_or(facts(arg), |start| start.union(facts(arg))));
            }
        }
        let start = start.filter(|start| start.width != 0)?;
        let Some((next, latch)) = round else { return Some(start) };
        let (Op::Binary(op), flags, args) = (body[next].op, body[next].flags, &body[next].args) else {
            return None;
        };
        let step = facts(body.resolve(args[usize::from(args[0] == phi)]));
        if step.width == 0 || (args[0] != phi && !op.is_commutative()) {
            return None;
        }
        let unknown = Facts::unknown(start.width);
        let later = match op {
            BinOp::Add | BinOp::Sub => {
                let aligned = unknown.aligned(start.trailing_zeros().min(step.trailing_zeros()));
                let step = match op {
                    BinOp::Add => step,
                    _ => wrapping(op, Facts::constant(step.width, 0), step),
                };
                let test = edge_test(body, latch, block, [phi, next])
                    .map(|(tested, predicate, bound)| (tested, predicate, body.resolve(bound)))
                    .filter(|&(.., bound)| body[bound].block != Some(block))
                    .map(|(tested, predicate, bound)| (tested == next, predicate, facts(bound)));
                counter_facts(aligned, start, step, flags, test.filter(|test| test.2.width != 0))
            }
            BinOp::LShr | BinOp::UDiv | BinOp::And => unknown.within_unsigned(0, start.unsigned_max()),
            BinOp::Shl if flags.contains(Flags::NSW) && start.min >= 0 => unknown.within(start.min, i64::MAX),
            _ => facts(next),
        };
        Some(start.union(later))
    }
}

/// The entry of a value before its arguments are looked at.
#[inline(always)]
fn first_entry(table: &mut Vec<Facts>, body: &Body, inst: &Inst) -> u32 {
    match (tracked_width(inst.ty), inst.op) {
        (width @ 1.., Op::Const(bits)) => add_entry(table, Facts::constant(width, bits)),
        (width @ 1.., Op::Param(_) | Op::Global(_)) => add_entry(table, declared_facts(body, inst, width)),
        (width, _) => width,
    }
}

#[inline]
fn add_entry(table: &mut Vec<Facts>, facts: Facts) -> u32 {
    table.push(facts);
    table.len() as u32 - 1
}

#[inline(never)]
fn wrapping(op: BinOp, left: Facts, right: Facts) -> Facts {
    Facts::binary(op, Flags::empty(), &left, &right)
}

/// What its declaration says of a parameter or a global.
#[inline(never)]
fn declared_facts(body: &Body, inst: &Inst, width: u32) -> Facts {
    let unknown = Facts::unknown(width);
    let (facts, align) = match inst.op {
        Op::Param(index) => {
            let attributes = body.signature().params[index as usize].attributes.get();
            let facts = attributes.range.map_or(unknown, |range| unknown.within_declared(range));
            (facts, attributes.align.filter(|_| !inst.ty.is_int()))
        }
        Op::Global(global) if global.space == space::LDS => (Facts::at_most(width, LDS_BOUND), global.align),
        Op::Global(global) => (unknown, global.align),
        _ => (unknown, None),
    };
    align.map_or(facts, |align| facts.aligned(align.trailing_zeros()))
}

/// The facts of a counter after its first iteration. `test` holds on the back edge, of the next
/// value if its first member is true and else of the current one.
fn counter_facts(
    aligned: Facts,
    start: Facts,
    step: Facts,
    flags: Flags,
    test: Option<(bool, IntPredicate, Facts)>,
) -> Facts {
    let mut facts = aligned;
    let mut never_wraps = flags.contains(Flags::NSW);
    match test {
        Some((tests_next, IntPredicate::Ne, bound)) if step.min == step.max => {
            // The counter cannot step over a bound that lies ahead of it by a multiple of the step.
            let exact = step.min.unsigned_abs().is_power_of_two()
                && start.trailing_zeros().min(bound.trailing_zeros()) >= step.trailing_zeros();
            let gap = i64::from(tests_next);
            if exact && step.min > 0 && start.max <= bound.min.saturating_sub(gap) {
                return facts.within(start.min, bound.max - gap);
            } else if exact && step.min < 0 && start.min >= bound.max.saturating_add(gap) {
                return facts.within(bound.min + gap, start.max);
            }
        }
        Some((tests_next, predicate, bound)) => {
            let tested = aligned.given(predicate, bound);
            let before = if tests_next { tested.union(start) } else { tested };
            facts = if tests_next { tested } else { wrapping(BinOp::Add, tested, step) };
            let all = Facts::unknown(start.width);
            never_wraps |= step.min >= 0 && before.max <= all.max - step.max;
        }
        None => {}
    }
    match never_wraps {
        true if step.min >= 0 => facts.within(start.min, i64::MAX),
        true if step.max <= 0 && step.min > Facts::unknown(step.width).min => {
            facts.within(i64::MIN, start.max)
        }
        _ => facts,
    }
}

/// A comparison of one of `values` that holds on the edge between two blocks.
fn edge_test(
    body: &Body,
    from: BlockId,
    to: BlockId,
    values: [Value; 2],
) -> Option<(Value, IntPredicate, Value)> {
    let branch = &body[*body[from].insts.last()?];
    if !matches!(branch.op, Op::CondBr) || body[from].succs[0] == body[from].succs[1] {
        return None;
    }
    let test = &body[body.resolve(branch.args[0])];
    let Op::ICmp(predicate) = test.op else { return None };
    let predicate = if body[from].succs[0] == to { predicate } else { predicate.inverse() };
    match test.args[..] {
        [left, right] if values.contains(&left) => Some((left, predicate, right)),
        [left, right] if values.contains(&right) => Some((right, predicate.swapped(), left)),
        _ => None,
    }
}
