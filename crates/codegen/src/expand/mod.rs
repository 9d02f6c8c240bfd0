//! Rewrites what no instruction does into the legal IR that selection takes.
//!
//! One walk visits each instruction. [`legal`] lets most through; the others go to
//! [`Expander::lower`]. Whatever an expansion emits passes the same test, so it may be written in
//! any type. A value of a type that has no registers is never placed: it is a `Build` of its parts.

mod arithmetic;
mod calls;
mod control;
mod emit;
#[cfg(test)]
pub(crate) mod harness;
mod intrinsics;
mod legal;
mod memory;
mod modes;
mod pixels;
mod survey;
#[cfg(test)]
mod tests;
mod values;

use std::cell::{Cell, RefCell};

use wavec_analysis::ir::{BlockId, Body, Cast, Dense, Inst, Op, Origin, Signature, Type, Value};
use wavec_isa::Target;

use crate::context::Context;
use crate::error::{Error, Result};
use crate::optimize::KnownBits;
use control::SplitPhi;
use legal::{Abilities, is_legal_type};
pub(crate) use memory::access::AccessRules;
use memory::wave_atomics::Plans;
pub(crate) use pixels::runs_whole_quads;
use survey::{Survey, Uses};

/// A body may grow to this many values for each that it had, and to this many more.
const MAX_GROWTH: usize = 256;
const ALLOWANCE: usize = 1 << 21;

/// Methods take `&self`, so that formulas can nest. No borrow of the body outlives an accessor.
struct Expander<'a> {
    body: RefCell<&'a mut Body>,
    context: &'a Context,
    target: Target,
    can: Abilities,
    rules: AccessRules,
    block: Cell<BlockId>,
    /// The instruction of the input that is being rewritten.
    current: Cell<Option<Value>>,
    origin: Cell<Option<Origin>>,
    uses: Vec<Uses>,
    /// The function's, before its parameters are flattened.
    signature: &'static Signature,
    wave_atomics: Plans,
    known: Option<RefCell<KnownBits>>,
    /// How many parts all bundles have.
    bundled: Cell<usize>,
    split_phis: RefCell<Vec<SplitPhi>>,
    /// The first refusal. Expansions go on with poison, and the walk then stops.
    error: RefCell<Option<Error>>,
}

pub fn run(body: &mut Body, context: &Context) -> Result<()> {
    let mut order = reachable_blocks(body);
    if pixels::lower_lane_states(body, &order, context.target) {
        order = reachable_blocks(body);
    }
    let mut survey = Survey::new(body);
    if survey.has_matrices && values::accumulators::join_accumulators(body, &order) {
        survey = Survey::new(body);
    }
    let users = &survey.want_known_bits;
    let known = (!users.is_empty()).then(|| RefCell::new(KnownBits::of_arguments(body, context, users)));
    memory::pointers::place_lds(body, context);
    let mut expander = Expander {
        context,
        target: context.target,
        can: Abilities::new(context.target),
        rules: AccessRules::new(body, context),
        block: Cell::new(Body::ENTRY),
        current: Cell::new(None),
        origin: Cell::new(None),
        uses: survey.uses,
        wave_atomics: Plans::default(),
        signature: body.signature(),
        known,
        bundled: Cell::new(0),
        split_phis: RefCell::default(),
        error: RefCell::default(),
        body: RefCell::new(body),
    };
    if survey.has_atomics {
        expander.wave_atomics = expander.plan_wave_atomics();
    }
    for block in order {
        expander.rewrite(block)?;
    }
    expander.complete_phis();
    expander.body.into_inner().sweep();
    expander.error.into_inner().map_or(Ok(()), Err)
}

/// Deletes the other blocks.
fn reachable_blocks(body: &mut Body) -> Vec<BlockId> {
    let order = body.reverse_postorder();
    if order.len() == body.blocks.len() {
        return order;
    }
    body.reorder_blocks(&order);
    body.block_ids().collect()
}

impl Expander<'_> {
    fn rewrite(&self, block: BlockId) -> Result<()> {
        let insts = {
            let list = &mut self.body.borrow_mut()[block].insts;
            std::mem::replace(list, Vec::with_capacity(list.len() + list.len() / 2))
        };
        self.block.set(block);
        if block == Body::ENTRY {
            self.lower_params();
            self.error.take().map_or(Ok(()), Err)?;
        }
        let mut rest = insts.into_iter();
        while let Some(value) = self.keep_legal(&mut rest) {
            let inst = self.body.borrow()[value].clone();
            self.current.set(Some(value));
            self.origin.set(inst.origin);
            let new = match self.wave_atomics.get(&value) {
                Some(plan) => self.by_first_lane(&inst, *plan),
                None => self.lower(&inst),
            };
            if self.body.borrow().insts.len() + self.bundled.get() > MAX_GROWTH * self.uses.len() + ALLOWANCE
            {
                self.refuse("the function's wide values expand into too many instructions", Type::Void);
            }
            if let Some(error) = self.error.take() {
                return Err(error);
            }
            self.body.borrow_mut().replace(value, new);
        }
        Ok(())
    }

    /// Appends instructions up to the first that must be rewritten, and returns that.
    fn keep_legal(&self, insts: &mut impl Iterator<Item = Value>) -> Option<Value> {
        let (body, block) = (&mut **self.body.borrow_mut(), self.block.get());
        for value in insts {
            if body[value].block.is_none() {
                continue;
            }
            body.resolve_args(value);
            let inst = &body[value];
            if self.is_legal(body, inst)
                && !(inst.is_phi() && self.splits_phi(body, value))
                && !self.wave_atomics.contains_key(&value)
            {
                body[value].block = Some(block);
                body[block].insts.push(value);
            } else if self.is_inside_insert_chain(body, value) {
                body[value].block = None;
            } else {
                return Some(value);
            }
        }
        None
    }

    /// Emits what stands for an instruction that is not legal.
    fn lower(&self, inst: &Inst) -> Value {
        let fault = |ty: Type| if is_legal_type(ty) { None } else { values::parts::unsupported(ty) };
        if let Some(reason) = inst.args.iter().find_map(|&arg| fault(self.ty(arg))).or_else(|| fault(inst.ty))
        {
            return self.refuse(reason, inst.ty);
        }
        let args = &inst.args[..];
        match inst.op {
            Op::Phi => self.split_phi(inst),
            Op::Build => self.assemble(inst.ty, args),
            Op::ExtractValue => self.extract_value(args[0], &args[1..]),
            Op::InsertValue => self.insert_value(args[0], args[1], &args[2..]),
            Op::ExtractElement => self.extract_element(args[0], args[1]),
            Op::InsertElement => self.insert_element(inst),
            Op::Shuffle => self.shuffle(inst),
            Op::Select | Op::Freeze => self.by_parts(inst),
            Op::Load(access) => self.lower_load(inst, access),
            Op::Store(access) => self.lower_store(inst, access),
            Op::AtomicRmw(..) | Op::CmpXchg(..) => self.lower_atomic(inst),
            Op::Call(signature) => self.lower_call(inst, signature),
            Op::Ret => self.lower_return(args[0]),
            Op::Switch => self.narrow_switch(inst),
            Op::Intrinsic(intrinsic) => self.lower_intrinsic(inst, intrinsic),
            Op::Cast(Cast::Bitcast) => self.lower_bitcast(args[0], inst.ty),
            Op::Foreign(keyword) => self.refuse(format!("`{}` cannot run on a GPU", keyword.get()), inst.ty),
            Op::Alloca { .. } => self.lower_alloca(inst),
            _ if inst.ty.is_vector() => self.scalarize(inst),
            Op::Cast(cast) => self.lower_cast(inst, cast),
            Op::PtrAdd => self.lower_ptr_add(args[0], args[1]),
            Op::ICmp(predicate) => self.lower_icmp(predicate, args[0], args[1]),
            Op::Binary(op) if inst.ty.is_int() => self.lower_integer(op, args[0], args[1]),
            Op::Binary(_) | Op::FNeg | Op::FCmp(_) => self.lower_float(inst),
            _ => self.refuse_inst(inst),
        }
    }

    fn refuse(&self, message: impl Into<String>, ty: Type) -> Value {
        self.error.borrow_mut().get_or_insert_with(|| Error::new(message, self.origin.get()));
        self.poison(ty)
    }

    fn refuse_inst(&self, inst: &Inst) -> Value {
        let mut types = inst.args.iter().map(|&arg| self.ty(arg)).chain([inst.ty]);
        let first = types.clone().next().unwrap_or(inst.ty);
        let ty = types.find(|&ty| !is_legal_type(ty)).unwrap_or(first);
        let name = match inst.op {
            Op::Intrinsic(intrinsic) => format!("`{}`", intrinsic.name()),
            _ => "this instruction".into(),
        };
        self.refuse(format!("{name} is not supported for `{ty}` on {}", self.target.name()), inst.ty)
    }

    fn is_result_used(&self) -> bool {
        self.current.get().is_none_or(|value| self.uses[value.index()].count > 0)
    }
}
