//! Conversions that pick a byte or half of their source, or write one of their result.

use wavec_analysis::ir::{Type, Value};
use wavec_isa::{Feature, Forms, ModFlags, Mods, Op, Variant};

use crate::mir::Operand;
use crate::select::Selector;
use crate::select::values::Operands;

impl Selector<'_> {
    /// `name` is like `cvt.scalef32.pk.f32.fp8`. The last arguments select; an old value is the
    /// first argument or the last before them.
    pub fn convert_part(&mut self, value: Value, name: &str, selectors: usize) -> Option<Operand> {
        let (stem, is_e5m3) = name.strip_suffix(".e5m3").map_or((name, false), |stem| (stem, true));
        if is_e5m3 && !self.target.has(Feature::Fp8e5m3Insts) {
            return None;
        }
        let op =
            Op::from_name(&format!("v_{}", stem.replace('.', "_"))).filter(|&op| self.target.supports(op))?;
        let (shape, forms, args) = (self.target.shape(op), self.target.forms(op), self.args(value));
        let (data, mut selectors) = args.split_at(args.len() - selectors);
        let mut src: Operands = data.iter().map(|&arg| self.get(arg)).collect();
        let mut mods = Mods::default();
        mods.flags.set(ModFlags::CLAMP, is_e5m3);
        // A flag picks a half, and a number a byte.
        let read = |selector: Value| {
            (self.ty(selector) == Type::I1, self.body.as_const(selector).unwrap_or(0) as u8)
        };
        if shape.tied.is_some() {
            let (is_half, part) = read(*selectors.split_off_last()?);
            mods.op_sel = if is_half { part << 3 } else { (part & 3) << 2 };
            if name.contains("scalef32") || self.ty(value).is_vector() {
                src.rotate_left(1);
            }
        }
        match selectors.first().map(|&selector| read(selector)) {
            None | Some((_, 0)) => {}
            Some((is_half, part)) if forms.contains(Forms::SDWA) => {
                let select = if is_half { Variant::SDWA_LOW_WORD + part } else { part & 3 };
                mods.variant = Variant::sdwa([select, Variant::SDWA_DWORD], 0);
                src[0] = self.in_vgprs(src[0], 1);
            }
            Some((false, part)) if forms.contains(Forms::BYTE_SEL) && !name.contains("scale") => {
                mods.op_sel |= (part & 1) << 1 | part >> 1 & 1
            }
            Some((_, part)) => mods.op_sel |= part & if forms.contains(Forms::SCALE_SEL) { 15 } else { 3 },
        }
        let fits = src.len() == shape.src.iter().filter(|slot| slot.is_used()).count()
            && shape.dst[0].dwords == self.size_of(value);
        fits.then(|| self.emit_with(op, &src, mods))
    }
}
