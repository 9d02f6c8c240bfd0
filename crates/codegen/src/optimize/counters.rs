//! Makes the integers of a loop cheaper to keep: a product that grows evenly becomes a sum, and a
//! counter that only ends the loop counts down to zero, which frees the register of its bound.

use wavec_analysis::flow::{DomTree, ExitTest, LoopId, Loops};
use wavec_analysis::ir::{BinOp, BlockId, Body, Builder, Dense, Flags, IntPredicate, Op, Type, Value};
use wavec_analysis::uniformity::Uniformity;

/// The most products of one loop that get a register of their own.
const MAX_PRODUCTS: usize = 4;

/// The body must be swept and free of dead code, and is again afterwards.
pub(super) fn simplify_counters(body: &mut Body, (dom, loops): (&DomTree, &Loops), uniformity: &Uniformity) {
    let mut products = vec![0; loops.len()];
    for &block in loops.order() {
        let Some(id) = loops.innermost(block) else { continue };
        let is_product =
            |value: &Value| matches!((body[*value].op, body[*value].ty), (Op::Binary(BinOp::Mul), Type::I32));
        for product in body[block].insts.iter().copied().filter(is_product).collect::<Vec<_>>() {
            // On the scalar unit, a product is as fast as a sum.
            if products[id.index()] < MAX_PRODUCTS && uniformity.is_divergent(product) {
                products[id.index()] += usize::from(step_product(body, (dom, loops), id, product).is_some());
            }
        }
    }
    if products.iter().any(|&count| count > 0) {
        super::remove_dead_code(body);
    }

    let mut uses = None;
    for id in loops.ids() {
        for &(exiting, _) in loops.exits(id) {
            let Some(test) = loops.exit_test(body, dom, id, exiting) else { continue };
            let (phi, next) = (test.induction.phi, test.induction.next);
            if test.predicate == IntPredicate::Ne
                && !body.is_constant(test.bound)
                && uniformity.is_uniform(test.bound)
            {
                let uses = uses.get_or_insert_with(|| body.use_counts());
                if uses[phi.index()] + uses[next.index()] == 3 {
                    count_down(body, loops, id, exiting, &test);
                }
            }
        }
    }
}

/// Builds at the end of a block, before its terminator.
fn append<T>(body: &mut Body, block: BlockId, like: Value, build: impl FnOnce(&mut Builder) -> T) -> T {
    let terminator = body[block].insts.pop().expect("a block ends in a terminator");
    let mut builder = Builder::like(body, block, like);
    let result = build(&mut builder);
    builder.keep(terminator);
    result
}

/// Replaces `(counter + invariant) * invariant`, if every iteration computes it.
fn step_product(body: &mut Body, (dom, loops): (&DomTree, &Loops), id: LoopId, product: Value) -> Option<()> {
    let (header, (preheader, latch)) = (loops.header(id), loops.preheader_and_latch(body, id)?);
    let varying_and_fixed = |value: Value| {
        let [left, right] = [0, 1].map(|index| body.resolve(body[value].args[index]));
        [(left, right), (right, left)].into_iter().find(|&(_, fixed)| loops.is_invariant(body, id, fixed))
    };
    let (row, stride) = varying_and_fixed(product).filter(|&(_, stride)| !body.is_constant(stride))?;
    let is_sum = body[row].op == Op::Binary(BinOp::Add) || body[row].flags.contains(Flags::DISJOINT);
    let sum = is_sum.then(|| varying_and_fixed(row)).flatten();
    let induction = loops.induction(body, id, sum.map_or(row, |(counter, _)| counter))?;
    if induction.subtracts || !dom.dominates(body[product].block?, latch) {
        return None;
    }
    let (start, step) = append(body, preheader, product, |builder| {
        let first_row = sum.map_or(induction.start, |(_, offset)| builder.add(induction.start, offset));
        (builder.mul(first_row, stride), builder.mul(stride, induction.step))
    });
    let mut builder = Builder::like(body, header, product);
    let phi = builder.emit(Op::Phi, Type::I32, &[start, start]);
    body[header].insts.rotate_right(1);
    let back_edge = body.pred_index(header, latch);
    body[phi].args[back_edge] = append(body, latch, product, |builder| builder.add(phi, step));
    body.replace(product, phi);
    Some(())
}

/// Makes the counter, whose only uses are its increment and `test`, hold `bound - counter`.
fn count_down(body: &mut Body, loops: &Loops, id: LoopId, exiting: BlockId, test: &ExitTest) -> Option<()> {
    let ExitTest { induction, bound, tests_next, .. } = *test;
    let (preheader, ty) = (loops.preheader(body, id)?, body[bound].ty);
    let step = induction.constant_step(body).filter(|_| ty.is_int())?;
    let start = append(body, preheader, induction.phi, |builder| builder.sub(bound, induction.start));
    let edge = body.pred_index(loops.header(id), preheader);
    body[induction.phi].args[edge] = start;
    let (step, zero) = (body.bits(ty, step.wrapping_neg() as u64), body.zero(ty));
    let compare = body[body.terminator(exiting)].args[0];
    let tested = if tests_next { induction.next } else { induction.phi };
    body[induction.next].op = Op::Binary(BinOp::Add);
    for (value, args) in [(induction.next, [induction.phi, step]), (compare, [tested, zero])] {
        (body[value].args, body[value].flags) = (args[..].into(), Flags::empty());
    }
    Some(())
}
