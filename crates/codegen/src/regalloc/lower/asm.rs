//! Puts operands into the text of inline assembly.

use std::fmt::Write;

use wavec_isa::Operand;

/// Replaces `$N`, `${N}` and `${N:modifier}` with operand N, and `$$` with a dollar sign.
pub fn substitute(text: &str, operands: &[Operand]) -> String {
    let mut result = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        result.push_str(before);
        let (name, following) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some((name, following)) => (name.split(':').next().unwrap_or(name), following),
            None => after.split_at(after.bytes().take_while(u8::is_ascii_digit).count()),
        };
        let written = match name.parse().ok().and_then(|index: usize| operands.get(index)) {
            Some(Operand::Reg(reg, dwords)) => write!(result, "{}", reg.display(*dwords)).is_ok(),
            Some(&Operand::Const(bits @ 0..=64)) => write!(result, "{bits}").is_ok(),
            Some(Operand::Const(bits)) => write!(result, "{bits:#x}").is_ok(),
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

#[cfg(test)]
mod tests {
    use wavec_isa::Reg;

    use super::*;

    #[test]
    fn operands_replace_their_numbers() {
        let operands = [Operand::Reg(Reg::vgpr(2), 2), Operand::Const(7)];
        assert_eq!(substitute("op $0, ${1:c} $$1 $9$", &operands), "op v[2:3], 7 $1 $9$");
    }
}
