//! Cross-lane operations that never show what an inactive lane holds.

use wavec_analysis::ir::Type;
use wavec_isa::{Feature, Generation};

use super::Generator;

impl Generator<'_> {
    /// A product of matrices of bytes, which is exact. It needs every lane.
    pub(super) fn multiply_matrices(&mut self) {
        let (target, word) = (self.target, Type::I32);
        let is_wave32 = target.wave_size() == 32;
        let (name, factor, sum) = match target.generation() {
            _ if !self.group_size.is_multiple_of(64) => return,
            _ if target.has(Feature::Gfx940Insts) => ("mfma.i32.32x32x16.i8", Type::I64, word.vector(16)),
            _ if target.has(Feature::MaiInsts) => ("mfma.i32.16x16x16i8", word, word.vector(4)),
            Generation::Gfx12 if is_wave32 && !target.has(Feature::Gfx1250Insts) => {
                ("wmma.i32.16x16x16.iu8.v8i32.v2i32", word.vector(2), word.vector(8))
            }
            _ => return,
        };
        self.is_uniform = false;
        let mut total = self.expression(sum, 1);
        for _ in 0..self.random.u32(1..4) {
            let [a, b] = [(); 2].map(|()| format!("{factor} {}", self.expression(factor, 1)));
            let args = match name.starts_with("mfma") {
                true => format!("{a}, {b}, {sum} {total}, i32 0, i32 0, i32 0"),
                false => format!("i1 true, {a}, i1 false, {b}, {sum} {total}, i1 false"),
            };
            total = self.value(format!("call {sum} @llvm.amdgcn.{name}({args})"));
        }
        self.digest(sum, &total);
    }

    /// `ty` is `i32` or `i64`.
    pub(super) fn cross_lane(&mut self, ty: Type, depth: u32) -> String {
        let (mask, wanted_uniform) = (Type::Int(self.target.wave_size()), self.is_uniform);
        let has_dpp = self.target.generation() >= Generation::Gfx8;
        let kind = self.random.u32(..if wanted_uniform || ty != Type::I32 { 4 } else { 8 });
        self.is_uniform = self.chance(20);
        let value = self.expression(if kind == 0 { Type::I1 } else { ty }, depth);
        self.is_uniform = wanted_uniform;
        let mut call = |name: &str, result: Type, args: String| {
            self.value(format!("call {result} @llvm.amdgcn.{name}({args})"))
        };
        match kind {
            0 => {
                let votes = call(&format!("ballot.{mask}"), mask, format!("i1 {value}"));
                self.convert(mask, &votes, ty)
            }
            1 => {
                let active = call(&format!("ballot.{mask}"), mask, "i1 true".into());
                let skipped = self.value(format!("call {mask} @llvm.ctlz.{mask}({mask} {active}, i1 true)"));
                let last = self.value(format!("sub {mask} {}, {skipped}", mask.bits() - 1));
                let last = self.convert(mask, &last, Type::I32);
                self.value(format!("call {ty} @llvm.amdgcn.readlane.{ty}({ty} {value}, i32 {last})"))
            }
            4 => call("mbcnt.lo", ty, format!("i32 {value}, i32 0")),
            5 if has_dpp => {
                let control = self.pick(&[0xb1, 0x1b, 0x101, 0x111, 0x114, 0x123, 0x140, 0x141]);
                let (rows, banks, bound) =
                    (self.pick(&[15, 15, 10]), self.pick(&[15, 15, 7]), self.random.bool());
                let old = self.pick(&["0", "$0", "-1"]);
                let controls = format!("i32 {control}, i32 {rows}, i32 {banks}, i1 {bound}");
                self.value(format!(
                    "call i32 @llvm.amdgcn.update.dpp.i32(i32 {old}, i32 {value}, {controls})"
                ))
            }
            6 if has_dpp => {
                let address = self.small(124);
                self.value(format!("call i32 @llvm.amdgcn.ds.bpermute(i32 {address}, i32 {value})"))
            }
            7 => call("ds.swizzle", ty, format!("i32 {value}, i32 {}", 0x041f)),
            _ => call(&format!("readfirstlane.{ty}"), ty, format!("{ty} {value}")),
        }
    }
}
