//! Matrix instructions, found from the shape and types in the intrinsic's name.

use wavec_analysis::ir::{Type, Value};
use wavec_isa::{Accepts, Mods, Op, Variant};

use crate::mir::{Bank, Operand};
use crate::select::Selector;
use crate::select::alu::integer::CLAMP;
use crate::select::values::Operands;

impl Selector<'_> {
    /// `name` is like `mfma.f32.16x16x4f16`, for `v_mfma_f32_16x16x4_4b_f16`.
    fn matrix_op(&self, name: &str) -> Option<Op> {
        let plain = format!("v_{}", name.trim_end_matches(".1k").replace('.', "_"));
        let shape_end = plain
            .find("x")
            .map(|x| x + plain[x..].find(|c: char| c != 'x' && !c.is_ascii_digit()).unwrap_or(0))?;
        let (shape, types) = (&plain[..shape_end], plain[shape_end..].trim_start_matches('_'));
        let split = ["_", "_2b_", "_4b_", "_16b_"].map(|blocks| format!("{shape}{blocks}{types}"));
        // The first `bf16` instructions have half the depth of the `1k` ones with the same name.
        let is_old_bf16 = types == "bf16" && !name.ends_with(".1k") && !name.ends_with(".bf16");
        let names = (!name.ends_with(".1k"))
            .then_some(&plain)
            .into_iter()
            .chain(split.iter().filter(|_| !is_old_bf16));
        names.filter_map(|name| Op::from_name(name)).find(|&op| self.target.supports(op))
    }

    /// A source of a matrix instruction, in registers unless it is an accumulator of zeros.
    fn matrix_source(&mut self, op: Op, slot: usize, value: Value) -> Option<Operand> {
        let shape = self.target.shape(op);
        let (operand, accepts) = (self.get(value), shape.src[slot].accepts);
        let is_zero = operand == Operand::Const(0)
            || self
                .collected(operand)
                .is_some_and(|parts| parts.iter().all(|&part| part == Operand::Const(0)));
        if is_zero && accepts.contains(Accepts::INLINE) && shape.tied != Some(slot as u8) {
            return Some(Operand::Const(0));
        }
        let bank = if accepts.contains(Accepts::VGPR) { Bank::Vgpr } else { Bank::Agpr };
        (shape.src[slot].dwords == self.size_of(value) || accepts.contains(Accepts::ANY_WIDTH))
            .then(|| self.in_bank(operand, bank, self.size_of(value)))
    }

    fn matrix(&mut self, op: Op, value: Value, sources: &[usize], mods: Mods) -> Option<Operand> {
        let args = self.args(value);
        let src: Option<Operands> =
            sources.iter().enumerate().map(|(slot, &arg)| self.matrix_source(op, slot, args[arg])).collect();
        let (src, slot) = (src?, self.target.shape(op).dst[0]);
        let bank = if slot.accepts.contains(Accepts::VGPR) { Bank::Vgpr } else { Bank::Agpr };
        let result = self.temp(bank, slot.dwords);
        self.push(op, &[result], &src).mods = mods;
        (slot.dwords == self.size_of(value)).then(|| self.in_vgprs(result, slot.dwords))
    }

    pub fn mfma(&mut self, value: Value, name: &str) -> Option<Operand> {
        // Scales of zero, without byte selectors, ask for the instruction that has none.
        let is_unscaled = self.args(value).iter().skip(5).all(|&arg| self.body.as_const(arg) == Some(0));
        if let Some(shape) = name.strip_prefix("mfma.scale.").filter(|_| is_unscaled) {
            let op = self.matrix_op(&format!("mfma.{shape}"))?;
            let [cbsz, blgp] = [3, 4].map(|index| self.immediate(value, index) as u8);
            return self.matrix(
                op,
                value,
                &[0, 1, 2],
                Mods { variant: Variant::Matrix { cbsz, abid: 0, blgp }, ..Mods::default() },
            );
        }
        let op = self.matrix_op(name)?;
        let field = |index| self.immediate(value, index) as u8;
        let (sources, variant): (&[usize], _) = match name.starts_with("smfmac") {
            true => (&[0, 1, 3, 2], Variant::Matrix { cbsz: field(4), abid: field(5), blgp: 0 }),
            false => (&[0, 1, 2], Variant::Matrix { cbsz: field(3), abid: field(4), blgp: field(5) }),
        };
        let is_plain = variant == Variant::Matrix { cbsz: 0, abid: 0, blgp: 0 };
        self.matrix(
            op,
            value,
            sources,
            Mods { variant: if is_plain { Variant::Plain } else { variant }, ..Mods::default() },
        )
    }

    pub fn wmma(&mut self, value: Value, name: &str) -> Option<Operand> {
        let op = self.matrix_op(name.trim_end_matches(".tied"))?;
        let args = self.args(value);
        if name.ends_with(".tied") {
            // The other halves of the accumulator's registers must come through.
            let src: Operands = args[..3]
                .iter()
                .map(|&arg| {
                    let operand = self.get(arg);
                    self.in_vgprs(operand, self.size_of(arg))
                })
                .collect();
            let result = self.temp(Bank::Vgpr, self.size_of(value));
            self.assembly(
                format!("{op} $0, $1, $2, $0 op_sel:[0,0,{}]", self.immediate(value, 3)),
                &[result],
                &src,
                &[(0, 2)],
            );
            return Some(result);
        }
        let is_source = |&index: &usize| {
            self.ty(args[index]) != Type::I1 && (self.ty(args[index]) != Type::I16 || name.starts_with("sw"))
        };
        let mut sources: Vec<usize> = (0..args.len()).filter(is_source).collect();
        let (&a, &b, &last) = (sources.first()?, sources.get(1)?, sources.last()?);
        let flag_before = |index: usize| {
            index
                .checked_sub(1)
                .filter(|&flag| self.ty(args[flag]) == Type::I1)
                .map_or(0, |flag| self.immediate(value, flag) as u8)
        };
        let is_integer = name.contains(".iu");
        let mut mods = match self.immediate(value, if is_integer { args.len() - 1 } else { last + 1 }) {
            1 if is_integer && args.len() != last + 3 => CLAMP,
            // On gfx11 a 16-bit accumulator takes the low or the high half of each register.
            1 if args.len() == 4 => Mods { op_sel: 4, ..Mods::default() },
            _ => Mods::default(),
        };
        mods.neg = flag_before(a) | flag_before(b) << 1;
        let has_accumulator_modifier = !name.starts_with("sw")
            && args.iter().any(|&arg| self.ty(arg) == Type::I16 && self.body.as_const(arg) != Some(0));
        if name.starts_with("sw") && sources.len() == 4 {
            sources.swap(2, 3);
        } else if sources.len() != 3 || has_accumulator_modifier {
            return None;
        }
        self.matrix(op, value, &sources, mods)
    }
}
