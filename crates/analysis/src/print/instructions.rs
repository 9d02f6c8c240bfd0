//! Instructions.

use std::fmt::Write;

use wavec_ir_syntax::{quote, vocabulary};

use super::types::{function_type, list};
use crate::ir::{
    Access, Attributes, BlockId, Body, CallingConvention, Dense, Flags, Inst, Op, Ordering, Scope, Type,
    Value,
};
use crate::spelling::{FLAG_ATTACHMENTS, Keyword};

/// A body, and the names of its values and blocks, with their `%`.
pub(super) struct Printer<'a> {
    pub body: &'a Body,
    pub values: Vec<String>,
    pub blocks: Vec<String>,
}

/// `text` and a space, or nothing.
fn spaced(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{text} ") }
}

pub(super) fn convention(convention: CallingConvention) -> String {
    match convention {
        CallingConvention::C => String::new(),
        CallingConvention::Other(spelling) => spaced(&spelling),
        known => spaced(known.keyword()),
    }
}

pub(super) fn opcode(op: Op) -> &'static str {
    match op {
        Op::Binary(op) => op.keyword(),
        Op::Cast(cast) => cast.keyword(),
        Op::Foreign(word) => word.get(),
        Op::Build => "build",
        Op::FNeg => "fneg",
        Op::ICmp(_) => "icmp",
        Op::FCmp(_) => "fcmp",
        Op::Select => "select",
        Op::Freeze => "freeze",
        Op::Phi => "phi",
        Op::Gep(_) | Op::PtrAdd => "getelementptr",
        Op::ExtractElement => "extractelement",
        Op::InsertElement => "insertelement",
        Op::Shuffle => "shufflevector",
        Op::ExtractValue => "extractvalue",
        Op::InsertValue => "insertvalue",
        Op::Alloca { .. } => "alloca",
        Op::Load(_) => "load",
        Op::Store(_) => "store",
        Op::AtomicRmw(..) => "atomicrmw",
        Op::CmpXchg(..) => "cmpxchg",
        Op::Fence(_) => "fence",
        Op::Call(_) | Op::Intrinsic(_) | Op::Native(_) => "call",
        Op::Br | Op::CondBr => "br",
        Op::Switch => "switch",
        Op::Ret => "ret",
        Op::Unreachable => "unreachable",
        _ => "constant",
    }
}

/// The word that follows the flags, after a space.
pub(super) fn predicate(op: Op) -> String {
    match op {
        Op::ICmp(predicate) => format!(" {}", predicate.keyword()),
        Op::FCmp(predicate) => format!(" {}", predicate.keyword()),
        Op::AtomicRmw(op, _) => format!(" {}", op.keyword()),
        _ => String::new(),
    }
}

/// The opcode, with those of the instruction's flags that it can take.
fn head(inst: &Inst) -> String {
    let opcode = opcode(inst.op);
    let mut left = inst.flags;
    if left.contains(Flags::IN_BOUNDS) {
        left.remove(Flags::NSW);
    }
    if !inst.ty.scalar().is_float() && matches!(opcode, "call" | "phi" | "select") {
        left.remove(Flags::FAST);
    }
    let tail = [Flags::MUST_TAIL, Flags::TAIL, Flags::NO_TAIL]
        .into_iter()
        .find(|&flag| opcode == "call" && left.contains(flag));
    let mut text = spaced(tail.map_or("", Flags::keyword)) + opcode;
    let allowed = vocabulary::flags_of(opcode).unwrap_or_default();
    for &(word, flag) in Flags::TABLE.iter().filter(|(word, _)| allowed.contains(word)) {
        if left.contains(flag) {
            left.remove(flag);
            text = text + " " + word;
        }
    }
    if let Op::Load(access) | Op::Store(access) | Op::AtomicRmw(_, access) | Op::CmpXchg(access, _) = inst.op
    {
        if access.ordering != Ordering::NotAtomic && allowed.contains(&"atomic") {
            text += " atomic";
        }
        if access.volatile {
            text += " volatile";
        }
    }
    text + &predicate(inst.op)
}

/// The scope and the ordering, each after a space.
fn synchronization(inst: &Inst, access: Access) -> String {
    let scope = match (inst.notes.and_then(|notes| notes.scope_name), access.scope, access.one_space) {
        _ if access.ordering == Ordering::NotAtomic => return String::new(),
        (Some(name), ..) => name.to_string(),
        (_, Scope::System, false) => return format!(" {}", access.ordering.keyword()),
        (_, Scope::System, true) => "one-as".to_owned(),
        (_, scope, one_space) => format!("{}{}", scope.keyword(), if one_space { "-one-as" } else { "" }),
    };
    format!(" syncscope({}) {}", quote(scope.as_bytes()), access.ordering.keyword())
}

impl Printer<'_> {
    fn label(&self, block: BlockId) -> String {
        format!("label {}", self.blocks[block.index()])
    }

    pub fn instruction(&self, value: Value) -> String {
        let inst = &self.body[value];
        let result =
            if inst.ty == Type::Void { String::new() } else { format!("{} = ", self.values[value.index()]) };
        format!("{result}{} {}", head(inst), self.arguments(inst)).trim_end().to_owned()
    }

    /// What follows the opcode and its flags.
    fn arguments(&self, inst: &Inst) -> String {
        let (ty, args) = (inst.ty, inst.args.as_slice());
        let all = || self.operands(args);
        let block = inst.block.map(|block| &self.body[block]);
        let labels = || block.iter().flat_map(|block| &block.succs).map(|&succ| self.label(succ));
        let accessed = |text: String, access: Access| {
            format!("{text}{}, align {}", synchronization(inst, access), access.align())
        };
        match (inst.op, args) {
            (Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_), &[left, right]) => {
                format!("{}, {}", self.operand(left), self.value(right))
            }
            (Op::Cast(_), _) => format!("{} to {ty}", all()),
            (Op::Build, _) => format!("{ty} ({})", all()),
            (Op::Phi, _) => {
                let entries = args.iter().zip(block.iter().flat_map(|block| &block.preds));
                format!(
                    "{ty} {}",
                    list(entries.map(|(&arg, pred)| format!(
                        "[ {}, {} ]",
                        self.value(arg),
                        self.blocks[pred.index()]
                    )))
                )
            }
            (Op::Gep(source), _) => format!("{source}, {}", all()),
            (Op::PtrAdd, _) => format!("i8, {}", all()),
            (Op::ExtractValue | Op::InsertValue, _) => {
                let (operands, path) =
                    args.split_at(args.len().min(if inst.op == Op::InsertValue { 2 } else { 1 }));
                format!("{}, {}", self.operands(operands), list(path.iter().map(|&index| self.value(index))))
            }
            (Op::Alloca { ty: allocated, align_log2 }, &[count]) => {
                let count =
                    if self.body.as_const(count) == Some(1) { String::new() } else { format!(", {}", all()) };
                let space =
                    ty.space().filter(|&space| space != 0).map(|space| format!(", addrspace({space})"));
                format!("{allocated}{count}, align {}{}", 1u64 << align_log2, space.unwrap_or_default())
            }
            (Op::Load(access), _) => accessed(format!("{ty}, {}", all()), access),
            (Op::Store(access), &[pointer, value]) => accessed(self.operands(&[value, pointer]), access),
            (Op::AtomicRmw(_, access), _) => accessed(all(), access),
            (Op::CmpXchg(access, on_failure), _) => {
                format!(
                    "{}{} {}, align {}",
                    all(),
                    synchronization(inst, access),
                    on_failure.keyword(),
                    access.align()
                )
            }
            (Op::Fence(access), _) => synchronization(inst, access).trim_start().to_owned(),
            (Op::Call(_) | Op::Intrinsic(_), _) => self.call(inst),
            (Op::Native(native), _) => format!("{ty} @\"{native:?}\"({})", all()),
            (Op::Switch, [value, cases @ ..]) => {
                let mut labels = labels();
                let mut text = format!("{}, {} [", self.operand(*value), labels.next().unwrap_or_default());
                for (&case, label) in cases.iter().zip(labels) {
                    let _ = write!(text, "\n    {}, {label}", self.operand(case));
                }
                text + "\n  ]"
            }
            (Op::Ret, []) => "void".to_owned(),
            (Op::Br | Op::CondBr, _) => list(args.iter().map(|&arg| self.operand(arg)).chain(labels())),
            _ => all(),
        }
    }

    /// The name under which a call's intrinsic is declared, and the types of its arguments.
    pub fn intrinsic_name(&self, inst: &Inst) -> Option<(String, Vec<Type>)> {
        let Op::Intrinsic(intrinsic) = inst.op else { return None };
        let types: Vec<Type> = crate::verify::arguments(inst).iter().map(|&arg| self.body[arg].ty).collect();
        Some((intrinsic.mangled_name(inst.ty, &types), types))
    }

    fn call(&self, inst: &Inst) -> String {
        let own = crate::verify::arguments(inst);
        let mut text = match (inst.op, own) {
            (Op::Call(signature), [callee, arguments @ ..]) => {
                let types: Vec<Type> = signature.params.iter().map(|param| param.ty).collect();
                let ty = signature.variadic.map_or(inst.ty.to_string(), |fixed| {
                    function_type(inst.ty, &types[..fixed as usize], true)
                });
                let attributes = |index: usize| {
                    signature.params.get(index).map_or("", |param| &param.attributes.get().text)
                };
                let argument = |(index, &arg): (usize, &Value)| {
                    format!("{} {}{}", self.body[arg].ty, spaced(attributes(index)), self.value(arg))
                };
                let Attributes { text: of_result, .. } = signature.ret.attributes.get();
                let (start, arguments) = (
                    convention(signature.convention) + &spaced(of_result),
                    list(arguments.iter().enumerate().map(argument)),
                );
                format!("{start}{ty} {}({arguments}) {}", self.value(*callee), signature.attributes.text)
                    .trim_end()
                    .to_owned()
            }
            _ => {
                let name = self.intrinsic_name(inst).unwrap_or_default().0;
                format!("{} @{}({})", inst.ty, wavec_ir_syntax::quote_name(&name), self.operands(own))
            }
        };
        let mut rest = &inst.args[own.len()..];
        let bundles = inst.notes.iter().flat_map(|notes| &notes.get().bundles).map(|&(tag, count)| {
            let operands = rest.split_off(..count as usize).unwrap_or_default();
            format!("{}({})", quote(tag.as_bytes()), self.operands(operands))
        });
        let bundles = list(bundles);
        if !bundles.is_empty() {
            let _ = write!(text, " [ {bundles} ]");
        }
        text
    }

    /// The flags and notes that are metadata in LLVM IR, as attachments with their nodes in place.
    pub fn notes(&self, value: Value) -> String {
        let inst = &self.body[value];
        let mut text = String::new();
        for (name, flag) in FLAG_ATTACHMENTS.iter().filter(|(_, flag)| inst.flags.contains(*flag)) {
            let _ =
                write!(text, ", !{name} !{{{}}}", if *flag == Flags::NON_TEMPORAL { "i32 1" } else { "" });
        }
        let Some(notes) = inst.notes else { return text };
        if let (Some((low, high)), Op::Load(_) | Op::Call(_) | Op::Intrinsic(_)) = (notes.range, inst.op) {
            let _ = write!(text, ", !range !{{{0} {low}, {0} {high}}}", inst.ty.scalar());
        }
        if let Some(bits) = notes.max_ulp.filter(|_| inst.ty.scalar().is_float()) {
            let _ = write!(
                text,
                ", !fpmath !{{float {}}}",
                super::constants::float(bits.into(), crate::ir::Float::Single)
            );
        }
        text
    }
}
