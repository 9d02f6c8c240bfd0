//! Calls: direct, through pointers and recursive, with values that may travel in aggregates.

use wavec_analysis::ir::Type;

use super::{Generator, SLOT_SIZE};

impl Generator<'_> {
    /// What every function can name besides its variables. `a` is the value of `%a`.
    fn environment(&self, a: &str) -> String {
        let copy = if self.features.by_value {
            format!(" byval([{SLOT_SIZE} x i8]) align 32")
        } else {
            String::new()
        };
        format!(
            "ptr addrspace(1) %in, ptr addrspace(1) %global, ptr addrspace(3) %lds, \
             ptr addrspace(5){copy} %private, ptr addrspace(1) %shared, i32 {a}"
        )
    }

    /// The type in which a value crosses a call.
    fn carrier(&self, ty: Type) -> String {
        match self.features.copies {
            0 => ty.to_string(),
            copies => format!("{{ i8, [{copies} x {ty}] }}"),
        }
    }

    /// The value in its carrier, as a typed operand.
    pub(super) fn pack(&mut self, ty: Type, value: &str) -> String {
        let carrier = self.carrier(ty);
        if self.features.copies == 0 {
            return format!("{carrier} {value}");
        }
        let mut packed = "zeroinitializer".to_owned();
        for index in 0..self.features.copies {
            let member = if self.random.bool() { value.to_owned() } else { self.expression(ty, 0) };
            packed = self.value(format!("insertvalue {carrier} {packed}, {ty} {member}, 1, {index}"));
        }
        format!("{carrier} {packed}")
    }

    pub(super) fn unpack(&mut self, ty: Type, packed: &str) -> String {
        if self.features.copies == 0 {
            return packed.into();
        }
        let index = self.random.u32(..self.features.copies);
        self.value(format!("extractvalue {} {packed}, 1, {index}", self.carrier(ty)))
    }

    pub(super) fn header(&self, name: &str, result: Type, argument: Type) -> String {
        let [result, argument] = [result, argument].map(|ty| self.carrier(ty));
        format!("define internal {result} {name}({}, {argument} %x)", self.environment("%a"))
    }

    pub(super) fn call(&mut self) {
        let (mut callee, result, argument) = self.pick(self.callees);
        let (other, other_result, other_argument) = self.pick(self.callees);
        if other != callee
            && (other_result, other_argument) == (result, argument)
            && !self.features.cross_lane
        {
            let condition = self.condition();
            callee = self.value(format!("select i1 {condition}, ptr {callee}, ptr {other}"));
        }
        self.call_with("%a", &callee, result, argument);
    }

    /// Calls the function itself while bit 1 of `%a` is set and `%a` counts down, so at most twice.
    pub(super) fn recurse(&mut self, name: &str, result: Type, argument: Type) {
        let (wanted, [then, join]) = (self.condition(), [(); 2].map(|()| self.new_block()));
        let bit = self.value("and i32 %a, 2".into());
        let allowed = self.value(format!("icmp ne i32 {bit}, 0"));
        let both = self.value(format!("and i1 {allowed}, {wanted}"));
        self.branch(&both, then, join);
        self.block = then;
        let less = self.value("sub i32 %a, 1".into());
        self.call_with(&less, name, result, argument);
        self.jump(join);
        self.block = join;
    }

    fn call_with(&mut self, a: &str, callee: &str, result: Type, argument: Type) {
        self.is_uniform = false;
        let (value, name) = (self.expression(argument, 1), self.fresh_name());
        let (value, environment, carrier) =
            (self.pack(argument, &value), self.environment(a), self.carrier(result));
        self.effect(format!("{name} = call {carrier} {callee}({environment}, {value}) convergent"));
        let returned = self.unpack(result, &name);
        self.digest(result, &returned);
    }
}
