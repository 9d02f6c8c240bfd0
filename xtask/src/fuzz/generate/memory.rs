//! Memory accesses without races: a work-item writes only its own slots, or counts atomically.

use wavec_analysis::ir::Type;
use wavec_isa::Feature;

use super::{COUNTERS_SIZE, Generator, INPUT_SIZE, Line, OUTPUT_SIZE, SLOT_SIZE};

pub(super) const GLOBAL: &str = "ptr addrspace(1)";
pub(super) const SLOTS: [(&str, &str); 3] =
    [(GLOBAL, "%global"), ("ptr addrspace(3)", "%lds"), ("ptr addrspace(5)", "%private")];
/// Their results do not depend on the order of the lanes.
const COUNTING: [&str; 9] = ["add", "sub", "and", "or", "xor", "min", "max", "umin", "umax"];

/// The type itself if it fills whole bytes, else a wider one.
pub(super) fn in_memory(ty: Type) -> Type {
    if ty.scalar().bits().is_multiple_of(8) {
        ty
    } else {
        ty.with_scalar(Type::Int(ty.scalar().bits().next_multiple_of(8)))
    }
}

impl Generator<'_> {
    pub(super) fn prologue(&mut self) {
        self.define("%id", "call i32 @llvm.amdgcn.workitem.id.x()".into());
        self.define("%group", "call i32 @llvm.amdgcn.workgroup.id.x()".into());
        self.define("%array", "alloca [8 x i32], addrspace(5)".into());
        if self.features.memory {
            self.effect("store <8 x i32> splat (i32 5), ptr addrspace(5) %array, align 4".into());
        }
        if self.result.is_some() {
            return;
        }
        self.define("%private", format!("alloca [{SLOT_SIZE} x i8], align 32, addrspace(5)"));
        self.define("%first", format!("mul i32 %group, {}", self.group_size));
        self.define("%item", "add i32 %first, %id".into());
        self.define(
            "%out",
            format!("getelementptr inbounds [{OUTPUT_SIZE} x i8], {GLOBAL} %outputs, i32 %item"),
        );
        self.define(
            "%global",
            format!("getelementptr inbounds [{SLOT_SIZE} x i8], {GLOBAL} %slots, i32 %item"),
        );
        self.define(
            "%lds",
            format!("getelementptr inbounds [{SLOT_SIZE} x i8], ptr addrspace(3) @slots, i32 %id"),
        );
        for (ty, slot) in SLOTS.into_iter().skip(1).filter(|_| self.features.memory || self.features.atomics)
        {
            self.copy((ty, slot), SLOTS[0], "memcpy", 16, &SLOT_SIZE.to_string());
        }
    }

    fn copy(
        &mut self,
        (to_ty, to): (&str, &str),
        (from_ty, from): (&str, &str),
        name: &str,
        align: u64,
        size: &str,
    ) {
        let [to_space, from_space] =
            [to_ty, from_ty].map(|ty| ty.chars().find(char::is_ascii_digit).unwrap_or('0'));
        let args =
            format!("{to_ty} align {align} {to}, {from_ty} align {align} {from}, i32 {size}, i1 false");
        self.effect(format!("call void @llvm.{name}.p{to_space}.p{from_space}.i32({args})"));
    }

    pub(super) fn store_results(&mut self) {
        for variable in 0..self.assignable.min(OUTPUT_SIZE / 32) {
            let (ty, address) = (
                self.variables[variable].ty,
                self.value(format!("getelementptr inbounds i8, {GLOBAL} %out, i32 {}", 32 * variable)),
            );
            self.store(ty, &format!("${variable}"), GLOBAL, &address, 16);
        }
    }

    pub(super) fn store(&mut self, ty: Type, value: &str, pointer_ty: &str, address: &str, align: u64) {
        let wide = in_memory(ty);
        let value = if wide == ty {
            self.without_nan(ty, value)
        } else {
            self.value(format!("zext {ty} {value} to {wide}"))
        };
        let volatile = if self.chance(4) { "volatile " } else { "" };
        self.effect(format!("store {volatile}{wide} {value}, {pointer_ty} {address}, align {align}"));
    }

    pub(super) fn load(&mut self, ty: Type, pointer_ty: &str, address: &str, align: u64) -> String {
        let wide = in_memory(ty);
        let value = self.value(format!("load {wide}, {pointer_ty} {address}, align {align}"));
        if wide == ty { value } else { self.value(format!("trunc {wide} {value} to {ty}")) }
    }

    pub(super) fn alignment(&mut self, ty: Type) -> u64 {
        let ty = in_memory(ty);
        let natural = ty.align().min(32);
        self.pick(&[natural, natural, natural, natural, natural, natural.min(4), ty.scalar().align(), 1])
    }

    /// A value from outside the program's variables.
    pub(super) fn source(&mut self, ty: Type) -> String {
        let is_kernel = self.result.is_none();
        let fits_slot = in_memory(ty).store_size() <= SLOT_SIZE as u64 / 2;
        match (self.random.u32(..16), ty) {
            (0..3, Type::I32) if !self.is_uniform => "%id".into(),
            (3, Type::I32) => self.pick(&["%a", "%group"]).into(),
            (4, Type::I32) if self.features.memory => {
                let index = self.small(3);
                let address = self
                    .value(format!("getelementptr [4 x i32], ptr addrspace(4) @table, i32 0, i32 {index}"));
                self.load(ty, "ptr addrspace(4)", &address, 4)
            }
            (0..4, Type::I8) if is_kernel => "%b".into(),
            (0..4, Type::I64) if is_kernel => "%c".into(),
            (5..12, _) if self.pointer.is_some() && fits_slot && !self.is_uniform && self.random.bool() => {
                self.load_own(ty)
            }
            _ => {
                let (align, mut address) = (self.alignment(ty), "%in".to_owned());
                if !self.is_uniform {
                    address =
                        self.value(format!("getelementptr inbounds [{align} x i8], {GLOBAL} %in, i32 %id"));
                }
                if !self.counters.is_empty() && self.chance(70) {
                    address = self.advance(&address, align);
                }
                let offset = self.random.u64(..INPUT_SIZE as u64 / align) * align;
                let address =
                    self.value(format!("getelementptr inbounds i8, {GLOBAL} {address}, i64 {offset}"));
                self.load(ty, GLOBAL, &address, align)
            }
        }
    }

    pub(super) fn choose_pointer(&mut self) {
        let Some(pointer) = self.pointer.filter(|_| self.target.has(Feature::FlatAddressSpace)) else {
            return;
        };
        let (ty, slot) = self.pick(&SLOTS);
        let flat = self.value(format!("addrspacecast {ty} {slot} to ptr"));
        self.push(Line::Assign(pointer, flat));
    }

    /// An aligned address in the first half of one of the work-item's slots.
    pub(super) fn own_address(&mut self, align: u64) -> (&'static str, String) {
        let (ty, slot) = self.pick(&SLOTS);
        let (ty, slot) =
            match self.pointer.filter(|_| self.target.has(Feature::FlatAddressSpace) && self.chance(25)) {
                Some(pointer) => ("ptr", format!("${pointer}")),
                None => (ty, slot.to_owned()),
            };
        let mask = (SLOT_SIZE as u32 / 2 - 1) & !(align as u32 - 1);
        let offset =
            if self.chance(65) { (self.random.u32(..) & mask).to_string() } else { self.small(mask) };
        let flags = self.pick(&["", "inbounds ", "inbounds nuw "]);
        (ty, self.value(format!("getelementptr {flags}i8, {ty} {slot}, i32 {offset}")))
    }

    fn array_element(&mut self) -> String {
        let index = if self.random.bool() { self.random.u32(..8).to_string() } else { self.small(7) };
        self.value(format!("getelementptr inbounds [8 x i32], ptr addrspace(5) %array, i32 0, i32 {index}"))
    }

    fn load_own(&mut self, ty: Type) -> String {
        if ty == Type::I32 && self.chance(25) {
            let address = self.array_element();
            return self.load(ty, "ptr addrspace(5)", &address, 4);
        }
        let align = self.alignment(ty);
        let (pointer_ty, address) = self.own_address(align);
        self.load(ty, pointer_ty, &address, align)
    }

    pub(super) fn memory_statement(&mut self) {
        let ty = self.any_type();
        let align = self.alignment(ty);
        match self.random.u32(..12) {
            0 => self.choose_pointer(),
            1 => {
                let [(to_ty, to), (from_ty, from)] = [(); 2].map(|()| self.own_address(align));
                let size = if self.chance(75) { self.random.u32(..33).to_string() } else { self.small(15) };
                self.copy((to_ty, &to), (from_ty, &from), "memmove", align, &size);
            }
            2 | 3 => {
                let (value, address) = (self.expression(Type::I32, 1), self.array_element());
                self.store(Type::I32, &value, "ptr addrspace(5)", &address, 4);
            }
            4 | 5 => {
                let value = self.load_own(ty);
                self.digest(ty, &value);
            }
            _ => {
                let (value, (pointer_ty, address)) = (self.expression(ty, 1), self.own_address(align));
                self.store(ty, &value, pointer_ty, &address, align);
            }
        }
    }

    pub(super) fn atomic(&mut self) {
        self.is_uniform = self.random.bool();
        let ty = self.pick(&[Type::I32, Type::I32, Type::I64]);
        let (value, old) = (self.expression(ty, 1), self.fresh_name());
        let scope = self.pick(&["", " syncscope(\"agent\")", " syncscope(\"workgroup\")"]);
        let ordering = self.pick(&["monotonic", "monotonic", "acq_rel", "seq_cst"]);
        let counter = |this: &mut Self, index: usize| {
            this.value(format!(
                "getelementptr i64, {GLOBAL} %shared, i32 {}",
                2 * index + usize::from(ty == Type::I64)
            ))
        };
        self.is_uniform = false;
        match self.random.u32(..6) {
            5 => {
                // Whole numbers add up exactly, and the slot starts as one.
                let (float, op) = (
                    self.pick(&[Type::F32, Type::F64, Type::F16]),
                    self.pick(&["fadd", "fsub", "fmin", "fmax"]),
                );
                let [start, step] = [(); 2].map(|()| {
                    let whole = self.small(63);
                    self.value(format!("uitofp i32 {whole} to {float}"))
                });
                let (pointer_ty, address) = self.own_address(float.align());
                let update =
                    format!("atomicrmw {op} {pointer_ty} {address}, {float} {step}{scope} {ordering}");
                self.effect(format!("store {float} {start}, {pointer_ty} {address}\n{old} = {update}"));
                let new = self.load(float, pointer_ty, &address, float.align());
                [old, new].iter().for_each(|value| self.digest(float, value));
            }
            0 | 1 => {
                let index = self.random.usize(..COUNTING.len());
                let address = counter(self, index);
                self.effect(format!(
                    "{old} = atomicrmw {} {GLOBAL} {address}, {ty} {value} {ordering}",
                    COUNTING[index]
                ));
            }
            2 => {
                // The differences of the squares before and after each addition sum up alike in any order.
                let [total, check] = [0, 1].map(|index| counter(self, COUNTING.len() + index));
                self.effect(format!(
                    "{old} = atomicrmw add {GLOBAL} {total}, {ty} {value} {ordering}\n{old}.twice = shl {ty} {old}, 1\n\
                     {old}.sum = add {ty} {old}.twice, {value}\n{old}.step = mul {ty} {old}.sum, {value}\n\
                     {old}.unused = atomicrmw add {GLOBAL} {check}, {ty} {old}.step monotonic"
                ));
            }
            kind => {
                let ty = if self.chance(25) { self.pick(&[Type::I8, Type::I16]) } else { ty };
                let (value, (pointer_ty, address)) = (self.expression(ty, 1), self.own_address(ty.align()));
                let op = if self.random.bool() {
                    self.pick(&COUNTING)
                } else {
                    self.pick(&["xchg", "nand", "uinc_wrap", "udec_wrap"])
                };
                if kind == 3 {
                    self.effect(format!(
                        "{old} = atomicrmw {op} {pointer_ty} {address}, {ty} {value}{scope} {ordering}"
                    ));
                } else {
                    let expected = if self.random.bool() {
                        self.load(ty, pointer_ty, &address, ty.align())
                    } else {
                        "1".into()
                    };
                    let operands = format!(
                        "{pointer_ty} {address}, {ty} {expected}, {ty} {value}{scope} {ordering} monotonic"
                    );
                    self.effect(format!(
                        "{old}.pair = cmpxchg {operands}\n{old} = extractvalue {{ {ty}, i1 }} {old}.pair, 0"
                    ));
                }
                self.digest(ty, &old);
            }
        }
    }

    /// Passes a word to another work-item, between two barriers.
    pub(super) fn exchange(&mut self) {
        self.is_uniform = false;
        let value = self.expression(Type::I32, 1);
        self.is_uniform = self.random.bool();
        let (any, name) = (self.expression(Type::I32, 1), self.fresh_name());
        let other = self.value(format!("urem i32 {any}, {}", self.group_size));
        let (ty, base) = match self.random.bool() {
            true => ("ptr addrspace(3)", "@words".to_owned()),
            false => {
                let words = self.value(format!("getelementptr i8, {GLOBAL} %shared, i32 {COUNTERS_SIZE}"));
                (GLOBAL, self.value(format!("getelementptr i32, {GLOBAL} {words}, i32 %first")))
            }
        };
        let [to, from] =
            ["%id", &other].map(|index| self.value(format!("getelementptr i32, {ty} {base}, i32 {index}")));
        let barrier = "fence syncscope(\"workgroup\") release\ncall void @llvm.amdgcn.s.barrier()\nfence syncscope(\"workgroup\") acquire";
        self.effect(format!(
            "store i32 {value}, {ty} {to}\n{barrier}\n{name} = load i32, {ty} {from}\n{barrier}"
        ));
        self.digest(Type::I32, &name);
    }
}
