//! The rules of calls, returns, intrinsics and inline assembly.

use super::{Checked, ensure};
use crate::intrinsics::{Intrinsic, SignatureError};
use crate::ir::{Body, CallingConvention, Compound, InlineAsm, Inst, Op, Signature, Type, Value};

pub(crate) fn intrinsic_signature(
    intrinsic: Intrinsic,
    ret: Type,
    params: &[Type],
    variadic: bool,
) -> Checked {
    let name = intrinsic.name();
    intrinsic.check_signature(ret, params, variadic).map(|_| ()).map_err(|error| match error {
        SignatureError::Result => format!("`@{name}` cannot return `{ret}`"),
        SignatureError::Param(index) => {
            format!("argument {} of `@{name}` cannot be `{}`", index + 1, params[index])
        }
        SignatureError::Count(count) => format!("`@{name}` takes {count} arguments, not {}", params.len()),
        SignatureError::Variadic => format!("`@{name}` is {}variadic", if variadic { "not " } else { "" }),
    })
}

/// The arguments before those of the operand bundles.
pub(crate) fn arguments(inst: &Inst) -> &[Value] {
    let bundled = inst.notes.map_or(0, |notes| notes.bundles.iter().map(|bundle| bundle.1 as usize).sum());
    &inst.args[..inst.args.len().saturating_sub(bundled)]
}

/// Lowering checks an intrinsic's declaration instead, which is cheaper than checking each call.
pub(super) fn check_intrinsic_types(body: &Body, inst: &Inst) -> Checked {
    let Op::Intrinsic(intrinsic) = inst.op else { return Ok(()) };
    let params: Vec<Type> = arguments(inst).iter().map(|&arg| body[arg].ty).collect();
    intrinsic_signature(intrinsic, inst.ty, &params, intrinsic.is_variadic())
}

pub(super) fn check_immediates(body: &Body, intrinsic: Intrinsic, inst: &Inst) -> Checked {
    for (index, &arg) in arguments(inst).iter().enumerate().filter(|&(index, _)| intrinsic.is_immarg(index)) {
        let is_number = matches!(body[arg].op, Op::Const(_) | Op::Bytes(_));
        ensure!(is_number, "argument {} of `@{}` must be a constant (`immarg`)", index + 1, intrinsic.name());
    }
    Ok(())
}

/// Checks what a call passes, or a return gives, against a signature.
pub(super) fn check_boundary(body: &Body, inst: &Inst) -> Checked {
    let Op::Call(signature) = inst.op else {
        let (given, wanted) =
            (inst.args.first().map_or(Type::Void, |&arg| body[arg].ty), body.signature().ret.ty);
        ensure!(given == wanted, "the function returns `{wanted}`, not `{given}`");
        return Ok(());
    };
    let is_chain =
        matches!(signature.convention, CallingConvention::Other(name) if name.starts_with("amdgpu_cs_chain"));
    ensure!(!signature.convention.is_entry() && !is_chain, "a kernel or shader cannot be called");
    match body[inst.args[0]].op {
        Op::InlineAsm(assembly) => check_constraints(&assembly, &signature),
        Op::Global(global) if global.name.starts_with("llvm.") => Ok(()),
        _ => {
            let special = |ty| matches!(ty, Type::Metadata | Type::Token);
            ensure!(
                !signature.params.iter().any(|param| special(param.ty)),
                "only an intrinsic can take metadata or tokens"
            );
            Ok(())
        }
    }
}

fn check_constraints(assembly: &InlineAsm, signature: &Signature) -> Checked {
    let (mut outputs, mut inputs) = (0, 0);
    for constraint in assembly.constraints.split_terminator(',') {
        match constraint.as_bytes() {
            [] => return Err("a constraint is empty".to_owned()),
            [b'=', b'*', ..] => inputs += 1,
            [b'=', ..] => outputs += 1,
            [b'~' | b'!', ..] => {}
            _ => inputs += 1,
        }
    }
    let results = match signature.ret.ty.compound() {
        Some(Compound::Struct { fields, .. }) if outputs != 1 => fields.len(),
        _ => usize::from(signature.ret.ty != Type::Void),
    };
    ensure!(outputs == results, "the constraints have {outputs} outputs, but the result has {results}");
    let given = signature.params.len();
    ensure!(inputs == given, "the constraints have {inputs} inputs, but {given} are given");
    Ok(())
}
