//! Cross-lane operations that never show what an inactive lane holds.

use wavec_analysis::ir::Type;
use wavec_isa::Generation;

use super::Generator;

impl Generator<'_> {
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
