//! Puts operands into the text of inline assembly.

use std::fmt::{self, Write};

use wavec_isa::Operand;

/// Replaces `$N`, `${N}` and `${N:modifier}` with operand N, and `$$` with a dollar sign.
/// An unknown operand or modifier stays as it is written, for the assembler to refuse.
pub fn substitute(text: &str, operands: &[Operand]) -> String {
    let mut result = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        result.push_str(before);
        let (name, following) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some(parts) => parts,
            None => after.split_at(after.bytes().take_while(u8::is_ascii_digit).count()),
        };
        let (number, modifier) = name.split_once(':').unwrap_or((name, ""));
        let operand = number.parse().ok().and_then(|index: usize| operands.get(index));
        let written = match (operand, modifier) {
            (Some(Operand::Reg(reg, dwords)), "" | "r") => write!(result, "{}", reg.display(*dwords)).is_ok(),
            (Some(&Operand::Const(bits)), "" | "r" | "c" | "a") => write_number(bits, &mut result).is_ok(),
            (Some(Operand::Const(bits)), "n") => write_number(bits.wrapping_neg(), &mut result).is_ok(),
            _ => false,
        };
        rest = if written {
            following
        } else {
            result.push('$');
            after.strip_prefix('$').unwrap_or(after)
        };
    }
    result + rest
}

fn write_number(bits: u64, out: &mut String) -> fmt::Result {
    match i32::try_from(bits as i64) {
        Ok(small @ ..=64) => write!(out, "{small}"),
        _ => write!(out, "{bits:#x}"),
    }
}

#[cfg(test)]
mod tests {
    use wavec_isa::Reg;

    use super::*;

    #[test]
    fn operands_replace_their_numbers() {
        let operands = [Operand::Reg(Reg::vgpr(2), 2), Operand::Const(7)];
        assert_eq!(substitute("op $0, ${1:c} $$1 $9$", &operands), "op v[2:3], 7 $1 $9$");
        assert_eq!(substitute("${1:n} ${1:q} ${0:n}", &operands), "-7 ${1:q} ${0:n}");
    }
}
