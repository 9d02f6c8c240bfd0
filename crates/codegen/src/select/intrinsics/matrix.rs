//! Matrix instructions, found from the shape and types in the intrinsic's name.

use wavec_analysis::ir::{Type, Value};
use wavec_isa::{Accepts, Mods, Op, Variant, matrix_format_dwords};

use crate::mir::{Bank, Operand};
use crate::select::Selector;
use crate::select::alu::integer::CLAMP;
use crate::select::values::Operands;

/// The formats of an `f8f6f4` source are fp8, bf8, fp6, bf6 and fp4.
const LAST_FORMAT: u8 = 4;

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
    fn matrix_source(&mut self, op: Op, slot: usize, value: Value, mods: &Mods) -> Option<Operand> {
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
        if !accepts.contains(Accepts::ANY_WIDTH) {
            return (shape.src[slot].dwords == self.size_of(value))
                .then(|| self.in_bank(operand, bank, self.size_of(value)));
        }
        // A value may be wider than its format needs.
        let formats = if let Variant::Matrix { cbsz, blgp, .. } = mods.variant {
            [cbsz, blgp]
        } else {
            [mods.op_sel, mods.op_sel_hi_flip]
        };
        let dwords = matrix_format_dwords(formats[slot], shape.src[slot].dwords);
        (formats[slot] <= LAST_FORMAT && dwords <= self.size_of(value))
            .then(|| self.in_bank(operand.part(0, dwords), bank, dwords))
    }

    /// `sources` are the arguments for the instruction's sources; the last two of five are scales.
    fn matrix(&mut self, op: Op, value: Value, sources: &[usize], mods: Mods) -> Option<Operand> {
        let args = self.args(value);
        let source = |(slot, &arg): (usize, &usize)| match slot {
            3.. if sources.len() == 5 => {
                let scale = self.get(args[arg]);
                Some(self.in_vgprs(scale, self.size_of(args[arg])))
            }
            _ => self.matrix_source(op, slot, args[arg], &mods),
        };
        let src: Option<Operands> = sources.iter().enumerate().map(source).collect();
        let (src, slot) = (src?, self.target.shape(op).dst[0]);
        let bank = if slot.accepts.contains(Accepts::VGPR) { Bank::Vgpr } else { Bank::Agpr };
        let result = self.temp(bank, slot.dwords);
        self.push(op, &[result], &src).mods = mods;
        (slot.dwords == self.size_of(value)).then(|| self.in_vgprs(result, slot.dwords))
    }

    pub fn mfma(&mut self, value: Value, name: &str) -> Option<Operand> {
        if let Some(shape) = name.strip_prefix("mfma.scale.") {
            let op = self.matrix_op(&format!("mfma.{shape}"))?;
            let [cbsz, blgp, byte_a, byte_b] = [3, 4, 5, 7].map(|index| self.immediate(value, index) as u8);
            let bit = |place: u8| byte_a >> place & 1 | (byte_b >> place & 1) << 1;
            // In LLVM, scales that are the constant zero ask for the instruction that has none.
            let is_unscaled =
                [6, 8].into_iter().all(|index| self.body.as_const(self.args(value)[index]) == Some(0));
            let (sources, imm): (&[usize], _) = if is_unscaled {
                (&[0, 1, 2], 0)
            } else {
                (&[0, 1, 2, 6, 8], i32::from_le_bytes([bit(0), bit(1), 0, 0]))
            };
            return self.matrix(
                op,
                value,
                sources,
                Mods { imm, variant: Variant::Matrix { cbsz, abid: 0, blgp }, ..Mods::default() },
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

    /// The WMMAs of 4-, 6- and 8-bit floats, with or without scales. Hints of reuse are dropped.
    fn narrow_wmma(&mut self, value: Value, name: &str) -> Option<Operand> {
        let op = self.matrix_op(&name.replace(".scale16", "").replace(".scale", ""))?;
        let field = |index| self.immediate(value, index) as u8;
        let (mut mods, [a, b, c]) = match name.ends_with(".f4") {
            true => (Mods::default(), [0, 1, 3]),
            false => (Mods { op_sel: field(0), op_sel_hi_flip: field(2), ..Mods::default() }, [1, 3, 5]),
        };
        modify_accumulator(&mut mods, field(c - 1));
        if !name.contains(".scale") {
            return self.matrix(op, value, &[a, b, c], mods);
        }
        mods.imm =
            i32::from_le_bytes([field(c + 1) & 1, field(c + 4) & 1, field(c + 2) & 3, field(c + 5) & 3]);
        self.matrix(op, value, &[a, b, c, c + 3, c + 6], mods)
    }

    pub fn wmma(&mut self, value: Value, name: &str) -> Option<Operand> {
        if name.ends_with("f4") {
            return self.narrow_wmma(value, name);
        }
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
        if !is_integer {
            // Both halves of each register are negated.
            mods.abs = mods.neg;
        }
        match sources[..] {
            [_, _, _, _] if name.starts_with("sw") => sources.swap(2, 3),
            [_, _, c] if self.ty(args[c - 1]) == Type::I16 => {
                modify_accumulator(&mut mods, self.immediate(value, c - 1) as u8)
            }
            [_, _, _] => {}
            _ => return None,
        }
        self.matrix(op, value, &sources, mods)
    }
}

/// Bit 0 of `modifier` negates, and bit 1 takes the absolute value first.
fn modify_accumulator(mods: &mut Mods, modifier: u8) {
    mods.neg |= (modifier & 1) << 2;
    mods.abs |= (modifier & 2) << 1;
}
