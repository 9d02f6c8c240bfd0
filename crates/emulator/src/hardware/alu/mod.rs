//! What an ALU instruction computes in one lane, found from its mnemonic.
//!
//! A mnemonic is a stem and one or two types, so one formula serves every width, the scalar and the
//! vector unit, and each half of a packed instruction.

mod floats;
mod integers;
mod undefined;

use super::float::{Float, Rounding};
use undefined::Spread;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Unsigned(u8),
    Signed(u8),
    Float(Float),
}

impl Type {
    /// Reads a mnemonic's suffix. `fnuz` picks gfx942's 8-bit floats over the OCP ones.
    pub fn parse(word: &str, fnuz: bool) -> Option<Type> {
        Some(Type::Float(match word {
            "f16" => Float::F16,
            "bf16" => Float::BF16,
            "f32" => Float::F32,
            "f64" => Float::F64,
            "fp8" => [Float::FP8, Float::FP8_FNUZ][usize::from(fnuz)],
            "bf8" => [Float::BF8, Float::BF8_FNUZ][usize::from(fnuz)],
            _ => {
                let bits = word
                    .trim_start_matches(['b', 'i', 'u'])
                    .parse()
                    .ok()
                    .filter(|bits| (4..=64).contains(bits))?;
                return Some(if word.starts_with('i') { Type::Signed(bits) } else { Type::Unsigned(bits) });
            }
        }))
    }

    #[inline]
    pub fn bits(self) -> u8 {
        match self {
            Type::Unsigned(bits) | Type::Signed(bits) | Type::Float(Float { bits, .. }) => bits,
        }
    }

    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The value of an integer, or the bits of a float.
    #[inline]
    pub fn extend(self, bits: u64) -> i128 {
        match self {
            Type::Signed(width) => ((bits << (64 - width)) as i64 >> (64 - width)).into(),
            _ => (bits & self.mask()).into(),
        }
    }

    #[inline]
    pub fn real(self, bits: u64) -> f64 {
        match self {
            Type::Float(format) => format.widen(bits & self.mask()),
            _ => self.extend(bits) as i64 as f64,
        }
    }

    #[inline]
    pub fn saturate(self, value: i128) -> i128 {
        match self {
            Type::Signed(bits) => value.clamp(-1 << (bits - 1), (1 << (bits - 1)) - 1),
            _ => value.clamp(0, self.mask().into()),
        }
    }
}

/// The low bits of the hardware's mode register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(pub u32);

impl Default for Mode {
    /// Round to nearest even, keep denormals, clamp NaN to zero, quiet signalling NaNs.
    fn default() -> Mode {
        Mode(0x3f0)
    }
}

impl Mode {
    /// f32 has one pair of fields; f16 and f64 share the other.
    fn field(self, low: u32, format: Float) -> u32 {
        self.0 >> (low + if format.bits == 32 { 0 } else { 2 }) & 3
    }

    pub fn rounding(self, format: Float) -> Rounding {
        [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero]
            [self.field(0, format) as usize]
    }

    fn clamps_nan(self) -> bool {
        self.0 & 0x100 != 0
    }

    fn ieee(self) -> bool {
        self.0 & 0x200 != 0
    }
}

/// What an instruction sees besides its sources.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    pub mode: Mode,
    pub lane: u8,
    pub clamp: bool,
    pub omod: u8,
    /// The truth table of `v_bitop3`, or the lane's bit of `vcc` for `v_div_fmas`.
    pub table: u8,
}

/// Bits, and which of them are undefined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bits {
    pub value: u64,
    pub undefined: u64,
}

impl Bits {
    pub const fn defined(value: u64) -> Bits {
        Bits { value, undefined: 0 }
    }

    /// Applies a rearrangement of bits to the value and to its undefinedness.
    #[inline]
    pub fn map(self, rearrange: impl Fn(u64) -> u64) -> Bits {
        Bits { value: rearrange(self.value), undefined: rearrange(self.undefined) }
    }

    /// Combines values that share no bit.
    #[inline]
    pub fn join(self, other: Bits) -> Bits {
        Bits { value: self.value | other.value, undefined: self.undefined | other.undefined }
    }

    /// One bit, which any defined one settles.
    pub fn nonzero(self) -> Bits {
        let settled = self.value & !self.undefined != 0;
        Bits { value: (self.value != 0).into(), undefined: (!settled && self.undefined != 0).into() }
    }
}

/// The sources of a formula, extended by their types.
struct Operands<'a, T> {
    a: T,
    b: T,
    c: T,
    alu: &'a Alu,
    context: &'a Context,
}

/// A formula over whole numbers. A result outside its type's range sets the carry.
type IntegerFormula = fn(&Operands<i128>) -> i128;
type FloatFormula = fn(&Operands<f64>) -> f64;

#[derive(Clone, Copy, Debug)]
enum Formula {
    Integer(IntegerFormula),
    Float(FloatFormula),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denormals {
    ByMode,
    Flushed,
    Kept,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Plain,
    /// The formula applies to the low halves of the sources, then to the high halves.
    Packed,
    /// The formula applies to source 0, then to source 1, and the results lie side by side.
    Pair,
}

#[derive(Clone, Copy, Debug)]
pub struct Alu {
    pub dst: Type,
    /// A carry in, or the condition of a select, is source 2 and has one bit.
    pub src: [Type; 3],
    pub shape: Shape,
    pub denormals: Denormals,
    /// A rounding that overrides the mode's.
    pub rounding: Option<Rounding>,
    formula: Formula,
    spread: Spread,
    /// The relations that a compare accepts (less 1, equal 2, greater 4, unordered 8), or a
    /// formula's own constant.
    detail: u8,
}

const BIT: Type = Type::Unsigned(1);

impl Alu {
    /// The formula of an instruction by its gfx11 or gfx12 mnemonic, if it is a function of its sources.
    pub fn parse(mnemonic: &str, fnuz: bool) -> Option<Alu> {
        if let Some(byte) = mnemonic.strip_prefix("v_cvt_f32_ubyte") {
            let alu = Alu { detail: byte.parse().ok()?, ..Alu::parse("v_cvt_f32_u32", fnuz)? };
            return Some(Alu {
                spread: Spread::Byte,
                ..alu.float(|x| f64::from((x.a as u32 >> (8 * x.alu.detail)) as u8))
            });
        }
        let scalar = mnemonic.starts_with("s_");
        let name = ["v_dual_", "v_s_", "v_", "s_"].iter().find_map(|prefix| mnemonic.strip_prefix(prefix))?;
        let (name, shape) =
            name.strip_prefix("pk_").map_or((name, Shape::Plain), |name| (name, Shape::Packed));
        let mut words: Vec<&str> = name.split('_').filter(|word| !matches!(*word, "nc" | "co")).collect();
        let mut types = Vec::new();
        while let Some(ty) = words.last().and_then(|word| Type::parse(word, fnuz)) {
            types.insert(0, ty);
            words.pop();
        }
        let (dst, src) = (*types.first()?, *types.last()?);
        let plain = Alu {
            dst,
            src: [src; 3],
            shape,
            denormals: Denormals::ByMode,
            rounding: None,
            formula: Formula::Integer(|x| x.a),
            spread: Spread::Everywhere,
            detail: 0,
        };
        let stem = words.join("_");
        match words[..] {
            ["cmp" | "cmpx" | "cmpk" | "cmps" | "cmpsx", relation] => plain.compare(relation),
            _ if types.iter().any(|ty| matches!(ty, Type::Float(_))) => floats::find(plain, &stem, &types),
            _ => integers::find(plain, &stem, scalar),
        }
    }

    fn compare(mut self, relation: &str) -> Option<Alu> {
        const RELATIONS: [&str; 16] = [
            "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "t",
        ];
        self.dst = BIT;
        if relation == "class" {
            (self.src[1], self.denormals) = (Type::Unsigned(10), Denormals::Kept);
            return Some(self.float(|x| f64::from(x.format().class(x.a) & x.b as u32 != 0)));
        }
        let relation = match relation {
            "ne" => "lg",
            "tru" => "t",
            other => other,
        };
        self.detail = RELATIONS.iter().position(|&name| name == relation)? as u8;
        Some(match self.src[0] {
            Type::Float(_) => self.float(|x| {
                f64::from(x.alu.detail >> x.a.partial_cmp(&x.b).map_or(3, |order| order as i8 + 1) & 1)
            }),
            _ => {
                let spread =
                    if matches!(relation, "eq" | "lg") { Spread::Equality } else { Spread::Monotone };
                self.integer(spread, |x| (x.alu.detail >> (x.a.cmp(&x.b) as i8 + 1) & 1).into())
            }
        })
    }

    fn integer(self, spread: Spread, formula: IntegerFormula) -> Alu {
        Alu { spread, formula: Formula::Integer(formula), ..self }
    }

    fn float(self, formula: FloatFormula) -> Alu {
        Alu { formula: Formula::Float(formula), ..self }
    }

    fn with_source(mut self, index: usize, ty: Type) -> Alu {
        self.src[index] = ty;
        self
    }

    /// The result and the carry out, of one half if the shape has two. Bits of a source beyond its
    /// type are ignored; sources that the instruction lacks must be zero.
    #[inline]
    pub fn evaluate(&self, sources: [u64; 3], context: &Context) -> (u64, bool) {
        let [a, b, c] = sources;
        match self.formula {
            Formula::Integer(formula) => {
                let (a, b, c) = (self.src[0].extend(a), self.src[1].extend(b), self.src[2].extend(c));
                let exact = formula(&Operands { a, b, c, alu: self, context });
                let nearest = self.dst.saturate(exact);
                ((if context.clamp { nearest } else { exact }) as u64 & self.dst.mask(), nearest != exact)
            }
            Formula::Float(formula) => {
                let (a, b, c) =
                    (self.input(0, a, context), self.input(1, b, context), self.input(2, c, context));
                (self.output(formula(&Operands { a, b, c, alu: self, context }), context), false)
            }
        }
    }

    /// Like [`Alu::evaluate`], with undefinedness, and with both halves of a [`Shape::Pair`].
    #[inline]
    pub fn apply(&self, sources: [Bits; 3], context: &Context) -> (Bits, Bits) {
        if self.shape == Shape::Pair {
            let half = |source| self.apply_once([source, Bits::default(), sources[2]], context).0;
            return (
                half(sources[0]).join(half(sources[1]).map(|bits| bits << self.dst.bits())),
                Bits::default(),
            );
        }
        self.apply_once(sources, context)
    }

    #[inline]
    fn apply_once(&self, sources: [Bits; 3], context: &Context) -> (Bits, Bits) {
        let [a, b, c] = sources;
        let (value, carry) = self.evaluate([a.value, b.value, c.value], context);
        if a.undefined | b.undefined | c.undefined == 0 {
            return (Bits::defined(value), Bits::defined(carry.into()));
        }
        let (undefined, doubtful) = self.undefined_bits(sources, context);
        (Bits { value, undefined }, Bits { value: carry.into(), undefined: doubtful.into() })
    }

    /// Whether denormals of a format are flushed; `direction` is 1 on the way in and 2 on the way out.
    #[inline]
    fn flushes(&self, format: Float, direction: u32, mode: Mode) -> bool {
        match self.denormals {
            Denormals::ByMode => {
                mode.field(4, format) & direction == 0 && format.bits > 8 && format != Float::BF16
            }
            Denormals::Flushed => true,
            Denormals::Kept => false,
        }
    }

    #[inline]
    fn input(&self, index: usize, bits: u64, context: &Context) -> f64 {
        match self.src[index] {
            Type::Float(format) if self.flushes(format, 1, context.mode) => {
                self.src[index].real(format.flush(bits))
            }
            ty => ty.real(bits),
        }
    }

    #[inline]
    fn output(&self, mut value: f64, context: &Context) -> u64 {
        let Type::Float(format) = self.dst else {
            return self.dst.saturate((value as i64).into()) as u64 & self.dst.mask();
        };
        if context.omod != 0 {
            value *= [1.0, 2.0, 4.0, 0.5][usize::from(context.omod & 3)];
        }
        if context.clamp && (!value.is_nan() || context.mode.clamps_nan()) {
            value = if value > 0.0 { value.min(1.0) } else { 0.0 };
        }
        let bits = format.narrow(value, self.rounding.unwrap_or(context.mode.rounding(format)));
        if self.flushes(format, 2, context.mode) { format.flush(bits) } else { bits }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(mnemonic: &str, sources: [(u64, u64); 3]) -> (u64, u64) {
        let sources = sources.map(|(value, undefined)| Bits { value, undefined });
        let result = Alu::parse(mnemonic, false).unwrap().apply(sources, &Context::default()).0;
        (result.value & !result.undefined, result.undefined)
    }

    #[test]
    fn types_come_from_the_name() {
        assert_eq!(apply("v_mad_i32_i24", [(0xff_ffff, 0), (3, 0), (10, 0)]), (7, 0));
        assert_eq!(apply("v_cvt_i32_f32", [(0xff80_0000, 0), (0, 0), (0, 0)]), (0x8000_0000, 0));
        assert_eq!(
            apply("v_cvt_pk_rtz_f16_f32", [(0x3f80_1fff, 0), (0x7f00_0000, 0), (0, 0)]),
            (0x7bff_3c00, 0)
        );
        assert_eq!(apply("s_bfe_i32", [(0xf0, 0), (0x4_0004, 0), (0, 0)]), (0xffff_ffff, 0));
    }

    #[test]
    fn garbage_that_cannot_matter_is_dropped() {
        let half = (0xcdcd_0005, 0xffff_0000);
        assert_eq!(apply("v_and_b32", [half, (0xffff, 0), (0, 0)]), (5, 0));
        assert_eq!(apply("v_lshl_add_u32", [half, (16, 0), (1, 0)]), (0x5_0001, 0));
        assert_eq!(apply("v_add_nc_u32", [half, (1, 0), (0, 0)]), (6, 0xffff_0000));
        assert_eq!(apply("v_cndmask_b32", [half, (1, 0), (1, 0)]), (1, 0));
        assert_eq!(apply("v_cmp_eq_u32", [half, (4, 0), (0, 0)]), (0, 0));
    }

    #[test]
    fn garbage_that_can_matter_spreads() {
        let half = (0xcdcd_0005, 0xffff_0000);
        assert_eq!(apply("v_cmp_eq_u32", [half, (5, 0), (0, 0)]), (0, 1));
        assert_eq!(apply("v_cmp_lt_i32", [half, (0, 0), (0, 0)]), (0, 1));
        assert_eq!(apply("v_lshrrev_b32", [(8, 0), half, (0, 0)]), (0, 0x00ff_ff00));
        assert_eq!(apply("v_add_f32", [half, (0, 0), (0, 0)]), (0, 0xffff_ffff));
    }
}
