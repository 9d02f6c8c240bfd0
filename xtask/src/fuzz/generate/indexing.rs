//! A long vector and a private array of its size, indexed by values.

use wavec_analysis::ir::Type;

use super::memory::GLOBAL;
use super::{Generator, Line};

const ROW: &str = "ptr addrspace(5) %row";

impl Generator<'_> {
    /// Fills both from the input, and returns the vector's variable.
    pub(super) fn start_indexing(&mut self, ty: Type) -> usize {
        let (variable, base) = (self.variable(ty, false), self.pick(&["%id", "0"]));
        let address = self.value(format!("getelementptr inbounds i64, {GLOBAL} %in, i32 {base}"));
        let vector = self.value(format!("load {ty}, {GLOBAL} {address}, align 8"));
        self.define("%row", format!("alloca [{} x {}], addrspace(5)", ty.elements(), ty.scalar()));
        self.effect(format!("store {ty} {vector}, {ROW}, align 4"));
        self.push(Line::Assign(variable, vector));
        variable
    }

    pub(super) fn use_index(&mut self, variable: usize) {
        let ty = self.variables[variable].ty;
        let (element, count) = (ty.scalar(), ty.elements());
        self.is_uniform = self.chance(75);
        let (mask, offset) = (self.pick(&[7, 15, 31, 63, 1023]), self.pick(&[0, 0, 1, 5, -3]));
        let varying = self.small(mask);
        let index = self.value(format!("add i32 {varying}, {offset}"));
        // Out of range, a vector gives poison, which a select hides. An array must not be accessed there.
        let is_within = self.value(format!("icmp ult i32 {index}, {count}"));
        let wrapped = self.value(format!("urem i32 {index}, {count}"));
        let address = self.value(format!("getelementptr inbounds {element}, {ROW}, i32 {wrapped}"));
        self.is_uniform = self.random.bool();
        let other = self.expression(element, 1);
        match self.random.u32(..6) {
            0 | 1 => {
                let changed =
                    self.value(format!("insertelement {ty} ${variable}, {element} {other}, i32 {index}"));
                let kept = self.value(format!("select i1 {is_within}, {ty} {changed}, {ty} ${variable}"));
                self.push(Line::Assign(variable, kept));
            }
            2 | 3 => {
                let read = self.value(format!("extractelement {ty} ${variable}, i32 {index}"));
                let kept = self.value(format!("select i1 {is_within}, {element} {read}, {element} {other}"));
                self.digest(element, &kept);
            }
            4 => self.effect(format!("store {element} {other}, ptr addrspace(5) {address}, align 4")),
            _ => {
                let read = self.load(element, "ptr addrspace(5)", &address, 4);
                self.digest(element, &read);
            }
        }
    }
}
