//! Chooses machine instructions, in one walk over the blocks in layout order.
//!
//! An operation runs on the scalar unit if it can and all its operands are in SGPRs. An `i1` is a
//! lane mask, whose bits for inactive lanes mean nothing. A pattern that covers several IR
//! instructions leaves the code of the inner ones unused, and a last pass removes it.
//!
//! The input is *legal* IR, as `expand` leaves it:
//! - Integers of 1 to 64 bits, `half`, `bfloat`, `float`, `double`, pointers, and vectors of 8- to
//!   64-bit elements in at most 32 dwords. Wider integers are only moved, loaded and stored.
//! - On integers of any width: everything but division, and `smin`, `smax`, `umin`, `umax`, `abs`.
//!   On `i32`: `ctpop`, `bitreverse`, `bswap`, `fshr`, saturating sums and `Native`. On `i64`: `ctpop`.
//! - On floats, what one instruction does. Conversions go between `half` and `float`, `float` and
//!   `double`, and either of the last two and `i32`.
//! - On vectors: phi, `select` on a scalar, `bitcast`, `Build`, element access, bitwise logic, and
//!   the packed arithmetic of the target.
//! - An aggregate is only the result of a call, an intrinsic or `cmpxchg`.
//! - Each access is one that a single instruction can make; a scalar load may have 32 or 64 bytes.

mod alu;
mod asm;
mod calls;
mod cleanup;
mod control;
mod emit;
mod inputs;
mod intrinsics;
mod masks;
mod memory;
#[cfg(test)]
mod tests;
mod values;

use wavec_analysis::ir::{self, BinOp, Body, Dense, Native, Origin, Type, Value};
use wavec_isa::Target;

use crate::abi::EntryLayout;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::alias::{Objects, Touch};
use crate::mir::{self, Operand};
use crate::optimize::KnownBits;
use crate::wave::{self, Plan};

pub fn run(mut body: Body, context: &Context) -> Result<(mir::Function, Option<EntryLayout>)> {
    let plan = wave::plan(&mut body, context);
    let mut selector = Selector::new(&body, &plan, context);
    let layout = selector.select_function();
    if let Some(error) = selector.error {
        return Err(error);
    }
    let mut function = selector.function;
    if context.options.level > 0 {
        cleanup::combine::fold_moves(&mut function, context.target);
    }
    cleanup::dead_code::remove(&mut function);
    if selector.lds_accesses > 1 && context.options.level > 0 {
        cleanup::lds_pairs::combine(&mut function, context.target);
    }
    Ok((function, layout))
}

struct Selector<'a> {
    body: &'a Body,
    plan: &'a Plan,
    context: &'a Context,
    target: Target,
    known: KnownBits,
    uses: Vec<u32>,
    function: mir::Function,
    /// The instructions of the machine block that is being filled.
    insts: Vec<mir::Inst>,
    /// The IR block and instruction that are being selected.
    block: u32,
    origin: Option<Origin>,
    /// The first construct that could not be selected.
    error: Option<Error>,
    values: values::Values,
    copies: emit::Copies,
    control: control::Control,
    masks: masks::Masks,
    inputs: inputs::FunctionInputs,
    whole_wave: intrinsics::cross_lane::WholeWave,
    /// What `m0` is known to hold.
    m0: Option<Operand>,
    lds_accesses: u32,
    /// The length of `insts` right after denormals were last switched back off.
    denormal_run_end: usize,
}

impl<'a> Selector<'a> {
    fn new(body: &'a Body, plan: &'a Plan, context: &'a Context) -> Self {
        let is_entry = body.signature().convention.is_entry();
        let control = control::Control::new(body, plan);
        Selector {
            body,
            plan,
            context,
            target: context.target,
            known: KnownBits::new(body, context),
            uses: body.use_counts(),
            function: mir::Function {
                is_entry,
                blocks: Vec::with_capacity(control.machine_blocks()),
                temps: Vec::with_capacity(body.insts.len()),
                ..Default::default()
            },
            insts: Vec::new(),
            block: 0,
            origin: None,
            error: None,
            values: values::Values::new(body),
            copies: emit::Copies::new(body),
            control,
            masks: masks::Masks::new(context.target),
            inputs: inputs::FunctionInputs::default(),
            whole_wave: intrinsics::cross_lane::WholeWave::default(),
            m0: None,
            lds_accesses: 0,
            denormal_run_end: 0,
        }
    }

    fn select_function(&mut self) -> Option<EntryLayout> {
        let used = self.survey();
        let layout = self.receive_inputs(used);
        let objects = Objects::new(self.body, &self.body.block_ids().collect::<Vec<_>>());
        for block in self.body.block_ids() {
            self.block = block.index() as u32;
            self.enter_block();
            let insts = &self.body[block].insts;
            for &value in &insts[..insts.len() - 1] {
                self.origin = self.body[value].origin;
                self.set_exec_for(value);
                let first = self.insts.len();
                self.select_inst(value);
                self.locate_accesses(value, first, &objects);
            }
            self.leave_whole_wave();
            self.origin = self.body[self.body.terminator(block)].origin;
            self.leave_block();
            if self.error.is_some() {
                break;
            }
        }
        layout
    }

    /// Tells the scheduler which bytes the instructions from `first` on can touch.
    fn locate_accesses(&mut self, value: Value, first: usize, objects: &Objects) {
        let emitted = self.insts.get_mut(first..).unwrap_or_default();
        for inst in emitted.iter_mut().filter(|inst| !inst.memory.is_empty()) {
            if let Touch::Reads(location) | Touch::Writes(location) = objects.touch(self.body, value) {
                self.function.locations.push(location);
                inst.location = std::num::NonZeroU32::new(self.function.locations.len() as u32);
            }
        }
    }

    fn select_inst(&mut self, value: Value) {
        use ir::Op;
        let inst = &self.body[value];
        let result = match inst.op {
            Op::Phi => return,
            Op::Binary(_) if inst.ty == Type::I1 => self.mask_binary(value),
            Op::Binary(op @ (BinOp::FAdd | BinOp::FSub | BinOp::FMul)) => self.float_binary(value, op),
            Op::Binary(op) => {
                let result = self.integer_binary(value, op);
                // Such as a wave's number, computed from the work-item id.
                let settles = !self.plan.is_divergent(value)
                    && inst.args.iter().any(|&arg| self.plan.is_divergent(arg));
                if settles { self.scalar(result) } else { result }
            }
            Op::FNeg => self.sign_operation(value),
            Op::ICmp(_) | Op::FCmp(_) => self.compare(value),
            Op::Cast(cast) => self.cast(value, cast),
            Op::Select => self.select(value),
            Op::Freeze => self.freeze(value),
            Op::PtrAdd => self.pointer_add(value),
            Op::Build => self.build(value),
            Op::ExtractElement => self.extract_element(value),
            Op::InsertElement => self.insert_element(value),
            Op::ExtractValue => self.extract_value(value),
            Op::Alloca { ty, align_log2 } => self.alloca(value, ty, 1 << align_log2),
            Op::Load(access) => self.load(value, access),
            Op::Store(access) => self.store(value, access),
            Op::AtomicRmw(op, access) => self.atomic_rmw(value, op, access),
            Op::CmpXchg(access, failure) => self.compare_exchange(value, access, failure),
            Op::Fence(access) => self.fence(value, access),
            Op::Call(signature) => self.call(value, signature.get()),
            Op::Intrinsic(intrinsic) => self.intrinsic(value, intrinsic),
            Op::Native(Native::LoopResult) => self.loop_result(value),
            Op::Native(native) => self.native(value, native),
            Op::Foreign(keyword) => self.unsupported(&format!("`{keyword}`")),
            op => self.unsupported(&format!("{op:?} on {:?}", inst.ty)),
        };
        self.values.set(value, result);
    }

    /// Records the error. The result lets the walk reach the end of the block.
    fn unsupported(&mut self, what: &str) -> Operand {
        let message = format!("{what} is not supported on {}", self.target.name());
        self.error.get_or_insert(Error::new(message, self.origin));
        Operand::Const(0)
    }

    #[inline]
    fn ty(&self, value: Value) -> Type {
        self.body[value].ty
    }

    #[inline]
    fn args(&self, value: Value) -> &'a [Value] {
        &self.body[value].args
    }

    /// The constant that is argument `index`, or 0.
    fn immediate(&self, value: Value, index: usize) -> u64 {
        self.args(value).get(index).and_then(|&arg| self.body.as_const(arg)).unwrap_or(0)
    }

    /// The instruction behind `value`, if its only user is in the current block and may absorb it.
    #[inline]
    fn absorbable(&self, value: Value) -> Option<&'a ir::Inst> {
        let inst = &self.body[value];
        let is_local = inst.block.is_some_and(|block| block.index() as u32 == self.block);
        (is_local && self.uses[value.index()] == 1 && self.context.options.level > 0).then_some(inst)
    }

    /// The operands of `value` if it is `op`, on the vector unit, and may be absorbed.
    #[inline(always)]
    fn absorb(&self, value: Value, op: ir::Op) -> Option<(Value, Value)> {
        if self.body[value].op != op {
            return None;
        }
        let inst = self.absorbable(value)?;
        self.values.peek(value).is_vector().then(|| (inst.args[0], inst.args[1]))
    }
}
