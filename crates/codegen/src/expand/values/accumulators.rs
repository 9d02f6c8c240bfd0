//! Joins the phis that carry a matrix result around a loop in pieces, as Triton writes them.
//!
//! One phi for the whole tuple keeps the accumulator in place from one iteration to the next.

use rustc_hash::FxHashMap;
use wavec_analysis::ir::{Args, BlockId, Body, Builder, Dense, Op, Type, Value};

use crate::expand::legal::is_legal_type;

/// Each round reaches the phis of one more enclosing loop.
const MAX_ROUNDS: usize = 3;

pub fn is_matrix_operation(op: Op) -> bool {
    matches!(op, Op::Intrinsic(intrinsic) if intrinsic.effects().is_convergent() && {
        let name = intrinsic.name();
        ["amdgcn.mfma", "amdgcn.smfmac", "amdgcn.wmma", "amdgcn.swmmac"].iter().any(|family| name[5..].starts_with(family))
    })
}

/// The vector and index that element `index` of a vector or scalar was taken from.
fn source(body: &Body, value: Value, index: u32) -> Option<(Value, u32)> {
    let value = body.resolve(value);
    let args = &body[value].args;
    let (vector, position) = match body[value].op {
        Op::ExtractElement => (args[0], args[1]),
        Op::Build if body[value].ty.is_vector() => return source(body, *args.get(index as usize)?, 0),
        Op::Shuffle => (args[0], *body[args[2]].args.get(index as usize)?),
        _ => return None,
    };
    let (vector, position) = (body.resolve(vector), body.as_const(position)?);
    (position < body[vector].ty.elements().into()).then_some((vector, position as u32))
}

/// The vector of which the value is a run of elements, and where that starts.
fn slice_of(body: &Body, value: Value) -> Option<(Value, u32)> {
    let (vector, start) = source(body, value, 0)?;
    let len = body[body.resolve(value)].ty.elements();
    (1..len)
        .all(|index| source(body, value, index) == Some((vector, start + index)))
        .then_some((vector, start))
}

/// True if anything changed.
pub fn join_accumulators(body: &mut Body, order: &[BlockId]) -> bool {
    let first_new = body.insts.len();
    for _ in 0..MAX_ROUNDS {
        let size = body.insts.len();
        for &block in order {
            for edge in 0..body[block].preds.len() {
                join_phis(body, block, edge, first_new);
            }
        }
        if body.insts.len() == size {
            break;
        }
        body.sweep();
    }
    body.insts.len() != first_new
}

/// Joins the phis whose arguments on this edge make up an accumulator.
fn join_phis(body: &mut Body, block: BlockId, edge: usize, first_new: usize) {
    let mut groups = FxHashMap::<Value, Vec<(u32, Value)>>::default();
    for phi in body.phis(block).filter(|&phi| body[phi].ty.scalar().as_element().is_some()) {
        if let Some((vector, start)) = slice_of(body, body[phi].args[edge])
            && (is_matrix_operation(body[vector].op) || body[vector].is_phi() && vector.index() >= first_new)
        {
            groups.entry(vector).or_default().push((start, phi));
        }
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_unstable_by_key(|&(vector, _)| vector);
    for (vector, mut pieces) in groups {
        pieces.sort_unstable();
        let (ty, mut end) = (body[vector].ty, 0);
        let follows = |&(start, phi): &(u32, Value)| {
            start == std::mem::replace(&mut end, start + body[phi].ty.elements())
        };
        if pieces.iter().all(follows) && end == ty.elements() && pieces.len() > 1 && is_legal_type(ty) {
            join(body, block, ty, &pieces);
        }
    }
}

fn join(body: &mut Body, block: BlockId, ty: Type, pieces: &[(u32, Value)]) {
    let (mut incoming, mut by_pred) = (Args::new(), FxHashMap::default());
    for (edge, pred) in body[block].preds.clone().into_iter().enumerate() {
        incoming.push(*by_pred.entry(pred).or_insert_with(|| {
            let args: Args = pieces.iter().map(|&(_, phi)| body.resolve(body[phi].args[edge])).collect();
            whole(body, pred, ty, &args)
        }));
    }
    let count = body[block]
        .insts
        .iter()
        .take_while(|&&value| matches!(body[value].op, Op::Phi | Op::Replaced))
        .count();
    let rest = body[block].insts.split_off(count);
    let mut builder = Builder::like(body, block, pieces[0].1);
    let joined = builder.emit(Op::Phi, ty, &incoming);
    for &(start, phi) in pieces {
        let piece_ty = builder.ty(phi);
        let elements: Args =
            (0..piece_ty.elements()).map(|index| builder.extract_element(joined, start + index)).collect();
        let piece =
            if piece_ty.is_vector() { builder.emit(Op::Build, piece_ty, &elements) } else { elements[0] };
        builder.body.replace(phi, piece);
    }
    body[block].insts.extend(rest);
}

/// The vector of these pieces, at the end of `block`.
fn whole(body: &mut Body, block: BlockId, ty: Type, pieces: &[Value]) -> Value {
    let mut end = 0;
    if let Some((vector, _)) = slice_of(body, pieces[0]).filter(|&(vector, _)| body[vector].ty == ty)
        && pieces.iter().all(|&piece| {
            let start = end;
            end += body[piece].ty.elements();
            slice_of(body, piece) == Some((vector, start))
        })
    {
        return vector;
    }
    let terminator = body.terminator(block);
    body[block].insts.pop();
    let (mut builder, mut elements) = (Builder::like(body, block, terminator), Args::new());
    for &piece in pieces {
        match builder.ty(piece) {
            Type::Vector(_, len) => {
                elements.extend((0..len).map(|index| builder.extract_element(piece, index)))
            }
            _ => elements.push(piece),
        }
    }
    let vector = builder.emit(Op::Build, ty, &elements);
    builder.keep(terminator);
    vector
}
