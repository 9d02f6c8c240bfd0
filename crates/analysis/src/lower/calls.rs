//! Calls of functions, intrinsics and inline assembly.

use smallvec::SmallVec;
use wavec_ir_syntax::{Children, Kind, Node, Word, ast};

use super::function::Lowerer;
use super::notes::edit_notes;
use super::{Lower, header, upgrade};
use crate::db::{self, Db, SourceFile};
use crate::intrinsics::Intrinsic;
use crate::ir::{
    Args, Compound, GlobalKind, InlineAsm, Inst, Interned, Op, Param, Signature, Symbol, Type, Value,
};
use crate::verify;

/// LLVM knows the intrinsics of these targets, so that they need no declaration.
const OTHER_TARGETS: &[&str] = &[
    "aarch64",
    "arm",
    "bpf",
    "dx",
    "hexagon",
    "loongarch",
    "mips",
    "nvvm",
    "ppc",
    "riscv",
    "s390",
    "spv",
    "ve",
    "wasm",
    "x86",
    "xcore",
];

/// What is known of a name that starts with `llvm.`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Callee {
    name: Symbol,
    intrinsic: Option<Intrinsic>,
    declared: Option<&'static Signature>,
    may_be_old: bool,
    /// True if it is declared, with a signature that the intrinsic can have.
    checked: bool,
}

/// A query, since most functions of a file call the same few intrinsics.
#[salsa::tracked(returns(copy))]
fn reserved_name(db: &dyn Db, file: SourceFile, name: Symbol) -> Callee {
    let declared = file.global(db, name).and_then(|item| db::declaration(db, item).signature());
    let intrinsic = Intrinsic::from_name(&name);
    let checked = intrinsic.zip(declared).is_some_and(|(intrinsic, declared)| {
        let params: Vec<Type> = declared.params.iter().map(|param| param.ty).collect();
        intrinsic.check_signature(declared.ret.ty, &params, declared.variadic.is_some()).is_ok()
    });
    Callee { name, intrinsic, declared, may_be_old: upgrade::may_apply(&name), checked }
}

/// A call of `llvm.dbg.*`, which stays out of the body.
#[inline]
pub(super) fn is_debug_call(instruction: &ast::Instruction) -> bool {
    let is_debug = |call: ast::Call| call.callee.bytes().starts_with(b"@llvm.dbg.") && call.returns_void();
    instruction.result.is_none()
        && instruction.opcode.word() == Word::Call
        && ast::Call::take(&mut instruction.rest.clone()).is_some_and(is_debug)
}

impl<'a> Lowerer<'a> {
    #[inline(never)]
    pub(super) fn call(&mut self, parts: &mut Children<'a>) -> Lower<Inst> {
        let call = ast::Call::take(parts).ok_or_else(|| self.cx.give_up())?;
        let (mut params, mut args) = (SmallVec::<[Param; 8]>::new(), Args::new());
        for argument in call.arguments.children_of(Kind::Argument) {
            let mut parts = argument.children();
            let (param, value) = (self.cx.parameter(&mut parts)?, self.cx.next(&mut parts)?);
            args.push(self.value(value, param.ty)?);
            params.push(param);
        }
        let types: SmallVec<[Type; 8]> = params.iter().map(|param| param.ty).collect();
        let (ty, variadic) = self.call_type(call, &types)?;
        let ret = Param { ty, attributes: self.cx.value_attributes(call.result_attributes, call.ty, ty)? };
        let callee = self.reserved_callee(call.callee);
        let intrinsic =
            callee.map(|callee| self.intrinsic(callee, call, ty, &types, variadic, &args)).transpose()?;
        let mut inst = match intrinsic.flatten() {
            Some(mut inst) => {
                let align =
                    |index: usize| params.get(index).and_then(|param| param.attributes.align).unwrap_or(1);
                let align_log2 = [0, 1].map(|index| align(index).trailing_zeros() as u8);
                if align_log2 != [0, 0] {
                    edit_notes(&mut inst, |notes| notes.pointer_align_log2 = align_log2);
                }
                inst
            }
            None => {
                let (convention, attributes) =
                    (header::convention(call.convention), self.cx.attributes(call.attributes)?);
                let params = params.into_vec();
                let signature = Interned::new(Signature {
                    convention,
                    ret,
                    params,
                    variadic,
                    attributes,
                    required_group_size: None,
                });
                args.insert(0, self.callee(call, callee, signature)?);
                Inst { args, ..Inst::new(Op::Call(signature), ty, &[]) }
            }
        };
        if let Some(range) = ret.attributes.range {
            edit_notes(&mut inst, |notes| notes.range = Some(range));
        }
        let mut bundles = Vec::new();
        while let Some(bundle) = parts.eat(Kind::Bundle) {
            let (mut operands, start) = (bundle.children(), inst.args.len());
            let tag = Symbol::from(&*self.cx.next(&mut operands)?.string());
            while operands.peek().is_some() {
                inst.args.push(self.operand(&mut operands)?.1);
            }
            bundles.push((tag, (inst.args.len() - start) as u32));
        }
        if !bundles.is_empty() {
            edit_notes(&mut inst, |notes| notes.bundles = bundles);
        }
        Ok(inst)
    }

    /// The result type, and the number of fixed parameters if the call is variadic.
    fn call_type(&mut self, call: ast::Call<'a>, arguments: &[Type]) -> Lower<(Type, Option<u32>)> {
        let Some(Compound::Function { ret, params, variadic }) = self.cx.ty(call.ty)?.compound() else {
            return Ok((self.cx.result_type(call.ty)?, None));
        };
        self.match_arguments(call, arguments, params, *variadic)?;
        Ok((*ret, variadic.then_some(params.len() as u32)))
    }

    fn match_arguments(
        &mut self,
        call: ast::Call,
        arguments: &[Type],
        params: &[Type],
        variadic: bool,
    ) -> Lower<()> {
        if arguments.len() < params.len() || (arguments.len() > params.len() && !variadic) {
            let message =
                format!("the function takes {} arguments, but {} are given", params.len(), arguments.len());
            return Err(self.cx.error(call.arguments.range(), message));
        }
        match call
            .arguments
            .children()
            .zip(arguments.iter().zip(params))
            .find(|(_, (given, wanted))| given != wanted)
        {
            Some((node, (given, wanted))) => {
                Err(self.cx.error(node.range(), format!("this argument must be `{wanted}`, not `{given}`")))
            }
            None => Ok(()),
        }
    }

    fn reserved_callee(&mut self, token: Node<'a>) -> Option<Callee> {
        let text = token.text();
        if !text.starts_with("@llvm.") && !text.starts_with("@\"llvm.") {
            return None;
        }
        Some(self.callees.get(token).unwrap_or_else(|| {
            self.callees.insert(token, reserved_name(self.cx.db, self.cx.file, Symbol::from(&*token.name())))
        }))
    }

    /// `None` if the name is not that of a known intrinsic.
    fn intrinsic(
        &mut self,
        callee: Callee,
        call: ast::Call<'a>,
        ty: Type,
        types: &[Type],
        variadic: Option<u32>,
        args: &[Value],
    ) -> Lower<Option<Inst>> {
        let span = call.callee.range();
        if let Some(declared) = callee.declared {
            let params: SmallVec<[Type; 8]> = declared.params.iter().map(|param| param.ty).collect();
            self.match_arguments(call, types, &params, declared.variadic.is_some())?;
            if declared.ret.ty != ty {
                return Err(self
                    .cx
                    .error(call.ty.range(), format!("`@{}` returns `{}`", callee.name, declared.ret.ty)));
            } else if declared.variadic != variadic {
                return Err(self
                    .cx
                    .error(span, "the call and the declaration must both be variadic, or neither"));
            }
        }
        if callee.may_be_old
            && let Some(upgrade) = upgrade::find(&callee.name, types)
        {
            return self
                .upgrade(upgrade, ty, types, args)
                .map(Some)
                .map_err(|message| self.cx.error(span, message));
        }
        let Some(intrinsic) = callee.intrinsic else { return Ok(None) };
        if !callee.checked {
            let fixed = &types[..variadic.map_or(types.len(), |count| count as usize)];
            let checked = verify::intrinsic_signature(intrinsic, ty, fixed, variadic.is_some());
            checked.map_err(|message| self.cx.error(span, message))?;
        }
        Ok(Some(Inst::new(Op::Intrinsic(intrinsic), ty, args)))
    }

    fn callee(
        &mut self,
        call: ast::Call<'a>,
        reserved: Option<Callee>,
        signature: Interned<Signature>,
    ) -> Lower<Value> {
        let node = call.callee;
        let pointer =
            Type::Ptr(self.cx.address_space(call.space)?.unwrap_or_else(|| self.cx.module().code_space));
        match (node.kind(), reserved) {
            (_, Some(Callee { declared: Some(_), .. })) => self.global(node, None),
            (_, Some(Callee { name, .. }))
                if name.split('.').nth(1).is_some_and(|word| OTHER_TARGETS.contains(&word)) =>
            {
                let global = Interned::new(header::external(name, GlobalKind::Function(signature)));
                Ok(self.body.constant(Op::Global(global), pointer, &[]))
            }
            (_, Some(_)) => {
                Err(self.cx.unknown(node, "unknown intrinsic", Intrinsic::all().map(Intrinsic::name)))
            }
            (Kind::InlineAsm, _) => {
                let mut strings = node.children_of(Kind::String).map(|token| token.string().into_owned());
                let (text, constraints) =
                    (strings.next().unwrap_or_default(), strings.next().unwrap_or_default());
                let side_effects = node.children().any(|word| word.text() == "sideeffect");
                let assembly = Interned::new(InlineAsm { text, constraints, side_effects });
                Ok(self.body.constant(Op::InlineAsm(assembly), pointer, &[]))
            }
            _ => self.value(node, pointer),
        }
    }
}
