//! Prints the IR as LLVM IR text.

mod constants;
mod function;
mod instructions;
mod module;
mod rewrite;
#[cfg(test)]
mod tests;
mod types;

use std::fmt::Write;

use self::instructions::Printer;
pub use self::module::{ModuleOptions, module};
use crate::ir::{Body, Dense, GlobalKind, Type, Value};

/// Values are numbered in the order of the blocks, and blocks by their index.
fn numbered(body: &Body) -> Printer<'_> {
    let mut values = vec![String::new(); body.insts.len()];
    for (number, value) in body
        .params
        .iter()
        .copied()
        .chain(body.placed())
        .filter(|&value| body[value].ty != Type::Void)
        .enumerate()
    {
        values[value.index()] = format!("%{number}");
    }
    Printer { body, values, blocks: body.block_ids().map(|block| format!("%b{}", block.index())).collect() }
}

/// A body with numbered values and without attributes, for snapshots. What LLVM IR cannot spell in
/// one instruction has a spelling of its own.
pub fn body(body: &Body) -> String {
    let (printer, name) = (numbered(body), wavec_ir_syntax::quote_name(&body.global.name));
    let GlobalKind::Function(signature) = body.global.kind else {
        return format!(
            "@{name} = {}\n",
            body.initializer.map(|value| printer.operand(value)).unwrap_or_default()
        );
    };
    let (convention, params) =
        (instructions::convention(signature.convention), printer.operands(&body.params));
    let mut text = format!("define {convention}{} @{name}({params}) {{\n", signature.ret.ty);
    for (id, block) in body.blocks.iter() {
        let _ = writeln!(text, "b{}:", id.index());
        for &value in block.insts.iter().filter(|&&value| body[value].block == Some(id)) {
            let _ = writeln!(text, "  {}{}", printer.instruction(value), printer.notes(value));
        }
    }
    text + "}\n"
}

/// One instruction, as [`body`] prints it.
pub fn instruction(body: &Body, value: Value) -> String {
    numbered(body).instruction(value)
}
