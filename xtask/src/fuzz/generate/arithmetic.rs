//! Expressions of any type. Guards keep them from poison, and NaN's bits from being seen.

use wavec_analysis::intrinsics::mangle_type;
use wavec_analysis::ir::{Type, bit_mask, sign_extend};

use super::{Generator, Line};

/// The integer type of the same shape and width.
fn as_bits(ty: Type) -> Type {
    ty.with_scalar(Type::Int(ty.scalar().bits()))
}

fn splat(ty: Type, scalar: impl std::fmt::Display) -> String {
    if ty.is_vector() { format!("splat ({} {scalar})", ty.scalar()) } else { scalar.to_string() }
}

impl Generator<'_> {
    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> String {
        let outer = self.operands.len();
        let result = match (depth, self.random.u32(..20)) {
            (0, _) | (_, 0) => self.leaf(ty),
            (_, 1 | 2) => self.select(ty, depth - 1),
            (_, 3..6) => {
                let from = self.any_type();
                let value = self.expression(from, depth - 1);
                self.convert(from, &value, ty)
            }
            (_, 6..9) if ty.is_vector() => self.rearrange(ty, depth - 1),
            (_, 9..12) if self.features.cross_lane && matches!(ty, Type::I32 | Type::I64) => {
                self.cross_lane(ty, depth - 1)
            }
            (_, 12..15) if self.features.instructions && ty == Type::I32 => self.instruction(depth - 1),
            (_, 15) if matches!(ty, Type::I32 | Type::I64) => self.bounded(ty, depth - 1),
            (_, 6..16) if ty.scalar() == Type::I1 => self.compare(ty, depth - 1),
            _ if ty.scalar().is_float() => self.float_operation(ty, depth - 1),
            _ => self.integer_operation(ty, depth - 1),
        };
        let same_type = self.operands.drain(outer..).filter(|operand| operand.0 == ty && operand.1 != result);
        let mut found: Vec<String> = same_type.map(|operand| operand.1).collect();
        found.extend(["zeroinitializer".into(), splat(ty, if ty.scalar().is_int() { "1" } else { "1.0" })]);
        found.extend((ty == Type::I32).then(|| ["%id".into(), "%a".into()]).into_iter().flatten());
        if let Some(Line::Value { name, substitutes, .. }) =
            self.blocks[self.block].lines.last_mut().filter(|_| result.starts_with("%t"))
            && *name == result
        {
            *substitutes = found;
        }
        self.operands.push((ty, result.clone()));
        result
    }

    /// An `i32` from 0 to `mask`.
    pub(super) fn small(&mut self, mask: u32) -> String {
        let value = if self.chance(70) { self.source(Type::I32) } else { self.expression(Type::I32, 1) };
        self.value(format!("and i32 {value}, {mask}"))
    }

    fn leaf(&mut self, ty: Type) -> String {
        let fits = |&index: &usize| {
            self.variables[index].ty == ty && (self.variables[index].is_uniform || !self.is_uniform)
        };
        let readable = (0..self.assignable).chain(self.counters.iter().copied());
        let candidates: Vec<usize> = readable.filter(fits).collect();
        match self.random.u32(..10) {
            0..7 if !candidates.is_empty() => format!("${}", self.pick(&candidates)),
            7 => self.constant(ty),
            _ => self.source(ty),
        }
    }

    /// The second operand of an operation, which is often constant.
    fn operand(&mut self, ty: Type, depth: u32) -> String {
        if self.chance(35) { self.constant(ty) } else { self.expression(ty, depth) }
    }

    fn constant(&mut self, ty: Type) -> String {
        if ty.is_vector() && self.random.bool() {
            let elements =
                (0..ty.elements()).map(|_| format!("{} {}", ty.scalar(), self.constant(ty.scalar())));
            return format!("<{}>", elements.collect::<Vec<_>>().join(", "));
        }
        if ty.scalar().is_float() {
            return splat(
                ty,
                self.pick(&["0.0", "-0.0", "1.0", "-1.0", "0.5", "2.0", "-4.0", "3.0", "0.375", "1024.0"]),
            );
        }
        let (bits, power) = (ty.scalar().bits().min(64), 1 << self.random.u32(..ty.scalar().bits().min(64)));
        let (small, any) = (self.random.i64(-17..66) as u64, self.random.u64(..));
        let value = self.pick(&[
            0,
            1,
            u64::MAX,
            8,
            16,
            255,
            0xffff,
            0xff_ffff,
            small,
            small,
            power,
            power - 1,
            !(power - 1),
            any,
        ]);
        splat(ty, sign_extend(value & bit_mask(bits), bits))
    }

    fn intrinsic(&mut self, name: &str, ty: Type, args: &[&str]) -> String {
        let args: Vec<String> = args
            .iter()
            .map(|arg| if arg.starts_with("i1 ") { arg.to_string() } else { format!("{ty} {arg}") })
            .collect();
        self.value(format!("call {ty} @llvm.{name}.{}({})", mangle_type(ty), args.join(", ")))
    }

    fn select(&mut self, ty: Type, depth: u32) -> String {
        let condition_ty = if self.random.bool() { ty.with_scalar(Type::I1) } else { Type::I1 };
        let (condition, a, b) =
            (self.expression(condition_ty, depth), self.operand(ty, depth), self.operand(ty, depth));
        self.value(format!("select {condition_ty} {condition}, {ty} {a}, {ty} {b}"))
    }

    fn compare(&mut self, ty: Type, depth: u32) -> String {
        let of = ty.with_scalar(self.any_type().scalar());
        let (a, b) = (self.expression(of, depth), self.operand(of, depth));
        let comparison = match of.scalar().is_float() {
            true => {
                format!("fcmp {}{}", self.pick(&["o", "u"]), self.pick(&["eq", "ne", "lt", "le", "gt", "ge"]))
            }
            false => format!(
                "icmp {}",
                self.pick(&["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"])
            ),
        };
        self.value(format!("{comparison} {of} {a}, {b}"))
    }

    fn integer_operation(&mut self, ty: Type, depth: u32) -> String {
        let (bits, a, b) = (ty.scalar().bits(), self.expression(ty, depth), self.operand(ty, depth));
        match self.random.u32(..if bits == 1 { 10 } else { 22 }) {
            10..14 => {
                let amount = match self.chance(60) {
                    true => splat(ty, self.pick(&[1, 2, 8, 16, 24, 32, bits - 1, bits / 2]) % bits),
                    false => self.value(format!("and {ty} {b}, {}", splat(ty, (1 << bits.ilog2()) - 1))),
                };
                let op = self.pick(&["shl", "lshr", "ashr"]);
                self.value(format!("{op} {ty} {a}, {amount}"))
            }
            14 | 15 => {
                let name = self.pick(&[
                    "smin", "smax", "umin", "umax", "smin", "umax", "uadd.sat", "usub.sat", "sadd.sat",
                    "ssub.sat",
                ]);
                self.intrinsic(name, ty, &[&a, &b])
            }
            16 => match self.pick(&["abs", "ctlz", "cttz", "ctpop", "bitreverse", "bswap", "fshl", "fshr"]) {
                name @ ("abs" | "ctlz" | "cttz") => self.intrinsic(name, ty, &[&a, "i1 false"]),
                "bswap" if bits % 16 != 0 => self.value(format!("freeze {ty} {a}")),
                name @ ("fshl" | "fshr") => {
                    let amount = self.operand(ty, depth);
                    self.intrinsic(name, ty, &[&a, &b, &amount])
                }
                name => self.intrinsic(name, ty, &[&a]),
            },
            17 if !ty.is_vector() => {
                let name = self.pick(&["uadd", "sadd", "usub", "ssub", "umul", "smul"]);
                let pair = self.value(format!(
                    "call {{ {ty}, i1 }} @llvm.{name}.with.overflow.{ty}({ty} {a}, {ty} {b})"
                ));
                let [result, overflows] =
                    [0, 1].map(|member| self.value(format!("extractvalue {{ {ty}, i1 }} {pair}, {member}")));
                self.value(format!("select i1 {overflows}, {ty} {b}, {ty} {result}"))
            }
            18..22 if self.features.divisions => {
                let divisor = if self.random.bool() {
                    splat(ty, self.pick(&[2, 3, 7, 8, 10, 15, -3, -8]))
                } else {
                    // Neither 0 nor -1.
                    let even = self.value(format!("and {ty} {b}, {}", splat(ty, -2)));
                    self.value(format!("or {ty} {even}, {}", splat(ty, 2)))
                };
                let op = self.pick(&["udiv", "sdiv", "urem", "srem"]);
                self.value(format!("{op} {ty} {a}, {divisor}"))
            }
            _ => {
                let op = self.pick(&["add", "add", "sub", "mul", "and", "and", "or", "xor", "xor"]);
                self.value(format!("{op} {ty} {a}, {b}"))
            }
        }
    }

    /// Arithmetic on values so small that it can promise not to wrap.
    fn bounded(&mut self, ty: Type, depth: u32) -> String {
        let [a, b] = [(); 2].map(|()| {
            let (value, mask) = (self.operand(ty, depth), self.pick(&[7, 0xff, 0x7f00, 0x7fff]));
            self.value(format!("and {ty} {value}, {mask}"))
        });
        let op = self.pick(&["add nuw nsw", "mul nuw nsw", "mul", "sub nsw", "udiv", "srem"]);
        let b = if matches!(op, "udiv" | "srem") { self.value(format!("add nuw {ty} {b}, 1")) } else { b };
        self.value(format!("{op} {ty} {a}, {b}"))
    }

    fn instruction(&mut self, depth: u32) -> String {
        let (a, b, c) = (
            self.expression(Type::I32, depth),
            self.operand(Type::I32, depth),
            self.operand(Type::I32, depth),
        );
        let (offset, width) = (self.random.u32(..24), self.random.u32(1..9));
        let call = match self.pick(&[
            "mul.u24.i32",
            "mul.i24.i32",
            "mulhi.u24",
            "ubfe.i32",
            "sbfe.i32",
            "alignbyte",
            "sad.u8",
        ]) {
            name if name.starts_with("mul") => format!("{name}(i32 {a}, i32 {b})"),
            name if name.contains("bfe") => format!("{name}(i32 {a}, i32 {offset}, i32 {width})"),
            name => format!("{name}(i32 {a}, i32 {b}, i32 {c})"),
        };
        self.value(format!("call i32 @llvm.amdgcn.{call}"))
    }

    fn float_operation(&mut self, ty: Type, depth: u32) -> String {
        let (a, b) = (self.expression(ty, depth), self.operand(ty, depth));
        match self.random.u32(..16) {
            0 | 1 => self.value(format!("fneg {ty} {a}")),
            2..5 => {
                let name = self.pick(&["fabs", "fabs", "fabs", "floor", "ceil", "trunc", "rint", "round"]);
                self.intrinsic(name, ty, &[&a])
            }
            5 | 6 if ty.scalar() != Type::BF16 => {
                let c = self.operand(ty, depth);
                self.intrinsic("fma", ty, &[&a, &b, &c])
            }
            7 => {
                // Adding zero leaves neither a signalling NaN nor a negative zero, whose order is open.
                let [a, b] = [a, b].map(|value| self.value(format!("fadd {ty} {value}, zeroinitializer")));
                let name = self.pick(&["minnum", "maxnum", "minnum", "maxnum", "minimum", "maximum"]);
                self.intrinsic(name, ty, &[&a, &b])
            }
            8 => {
                let sign = self.without_nan(ty, &b);
                self.intrinsic("copysign", ty, &[&a, &sign])
            }
            9 | 10 if self.features.divisions => self.value(format!("fdiv {ty} {a}, {b}")),
            11 if self.features.divisions => self.intrinsic("sqrt", ty, &[&a]),
            _ => {
                let op = self.pick(&["fadd", "fsub", "fmul"]);
                self.value(format!("{op} {ty} {a}, {b}"))
            }
        }
    }

    /// An element's index, which is often constant.
    fn index(&mut self, len: u32) -> String {
        if self.chance(70) { self.random.u32(..len).to_string() } else { self.small((1 << len.ilog2()) - 1) }
    }

    fn rearrange(&mut self, ty: Type, depth: u32) -> String {
        let (a, len) = (self.expression(ty, depth), ty.elements());
        if self.random.bool() {
            let (element, index) = (self.operand(ty.scalar(), depth), self.index(len));
            return self.value(format!("insertelement {ty} {a}, {} {element}, i32 {index}", ty.scalar()));
        }
        let b = self.operand(ty, depth);
        self.shuffle(ty, &a, &b, len)
    }

    fn shuffle(&mut self, ty: Type, a: &str, b: &str, len: u32) -> String {
        let mask: Vec<String> =
            (0..len).map(|_| format!("i32 {}", self.random.u32(..2 * ty.elements()))).collect();
        self.value(format!("shufflevector {ty} {a}, {ty} {b}, <{len} x i32> <{}>", mask.join(", ")))
    }

    pub(super) fn without_nan(&mut self, ty: Type, value: &str) -> String {
        if !ty.scalar().is_float() {
            return value.into();
        }
        let is_nan = self.value(format!("fcmp uno {ty} {value}, zeroinitializer"));
        self.value(format!(
            "select {} {is_nan}, {ty} {}, {ty} {value}",
            ty.with_scalar(Type::I1),
            splat(ty, "3.0")
        ))
    }

    fn bitcast(&mut self, from: Type, value: &str, to: Type) -> String {
        if from == to {
            return value.into();
        }
        let value = self.without_nan(from, value);
        self.value(format!("bitcast {from} {value} to {to}"))
    }

    pub(super) fn convert(&mut self, from: Type, value: &str, to: Type) -> String {
        if from == to || from.bits() == to.bits() && self.random.bool() {
            return self.bitcast(from, value, to);
        }
        if from.is_vector() != to.is_vector() || from.elements() != to.elements() {
            let reshaped = match (from.is_vector(), to.is_vector()) {
                (true, true) => self.shuffle(from, value, value, to.elements()),
                (true, false) => {
                    let index = self.index(from.elements());
                    self.value(format!("extractelement {from} {value}, i32 {index}"))
                }
                _ => {
                    let first =
                        self.value(format!("insertelement <1 x {from}> poison, {from} {value}, i32 0"));
                    self.shuffle(from.vector(1), &first, &first, to.elements())
                }
            };
            return self.convert(to.with_scalar(from.scalar()), &reshaped, to);
        }
        let (sign, widens) = (self.pick(&["s", "u"]), from.bits() < to.bits());
        let op = match (from.scalar().is_float(), to.scalar().is_float()) {
            _ if from.bits() == to.bits() && from.scalar().is_float() == to.scalar().is_float() => {
                "bitcast".into()
            }
            (false, false) if widens => self.pick(&["sext", "zext"]).into(),
            (false, false) => "trunc".into(),
            (true, true) => if widens { "fpext" } else { "fptrunc" }.into(),
            (false, true) => format!("{sign}itofp"),
            (true, false) if self.random.bool() || to.scalar().bits() < 16 => {
                let name = format!("llvm.fpto{sign}i.sat.{}.{}", mangle_type(to), mangle_type(from));
                return self.value(format!("call {to} @{name}({from} {value})"));
            }
            (true, false) => {
                let size = self.intrinsic("fabs", from, &[value]);
                let fits = self.value(format!("fcmp olt {from} {size}, {}", splat(from, "16384.0")));
                let whole = self
                    .value(format!("fpto{sign}i {from} {} to {to}", if sign == "s" { value } else { &size }));
                return self.value(format!(
                    "select {} {fits}, {to} {whole}, {to} zeroinitializer",
                    to.with_scalar(Type::I1)
                ));
            }
        };
        if op == "bitcast" {
            self.bitcast(from, value, to)
        } else {
            self.value(format!("{op} {from} {value} to {to}"))
        }
    }

    /// Depends on both values.
    pub(super) fn mix(&mut self, ty: Type, a: &str, b: &str) -> String {
        let [a, b] = [a, b].map(|value| self.bitcast(ty, value, as_bits(ty)));
        let both = self.value(format!("xor {} {a}, {b}", as_bits(ty)));
        self.bitcast(as_bits(ty), &both, ty)
    }

    /// An `i32` that depends on every bit of the value.
    pub(super) fn fold_to_word(&mut self, ty: Type, value: &str) -> String {
        let (exact, padded) = (Type::Int(ty.bits()), Type::Int(32 * ty.dwords()));
        let bits = self.bitcast(ty, value, exact);
        let bits =
            if exact == padded { bits } else { self.value(format!("zext {exact} {bits} to {padded}")) };
        if padded == Type::I32 {
            return bits;
        }
        let words = Type::I32.vector(ty.dwords());
        let vector = self.bitcast(padded, &bits, words);
        self.value(format!("call i32 @llvm.vector.reduce.add.{}({words} {vector})", mangle_type(words)))
    }
}
