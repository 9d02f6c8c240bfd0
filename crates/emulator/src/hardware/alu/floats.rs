//! The formulas of the floating-point instructions and conversions.
//!
//! Approximate instructions (reciprocals, roots, logarithms) give the correctly rounded result.

use std::f64::consts::TAU;

use super::Denormals::{Flushed, Kept};
use super::{Alu, Operands, Shape, Spread, Type};
use crate::hardware::float::{Float, Rounding, frexp, is_signalling, ldexp, trig_preop};

const WORD: Type = Type::Unsigned(32);

pub(super) fn find(alu: Alu, stem: &str, types: &[Type]) -> Option<Alu> {
    arithmetic(alu, stem)
        .or_else(|| order(alu, stem))
        .or_else(|| conversion(alu, stem))
        .or_else(|| dot(alu, stem, types))
}

fn arithmetic(alu: Alu, stem: &str) -> Option<Alu> {
    let single = alu.dst.bits() == 32;
    let approximate =
        |formula| Alu { denormals: if single { Flushed } else { alu.denormals }, ..alu.float(formula) };
    let flushed = |formula| Alu { denormals: Flushed, ..alu.float(formula) };
    Some(match stem {
        "add" => alu.float(|x| x.add(x.a, x.b)),
        "sub" => alu.float(|x| x.add(x.a, -x.b)),
        "subrev" => alu.float(|x| x.add(x.b, -x.a)),
        "mul" => alu.float(|x| x.a * x.b),
        "mul_dx9_zero" | "mul_legacy" => alu.float(|x| if x.has_zero_factor() { 0.0 } else { x.a * x.b }),
        "fma_dx9_zero" | "fmac_dx9_zero" => {
            alu.float(|x| if x.has_zero_factor() { 0.0 + x.c } else { x.format().fma(x.a, x.b, x.c) })
        }
        "mad_legacy" | "mac_legacy" if single => {
            flushed(|x| if x.has_zero_factor() { 0.0 + x.c } else { x.unfused() })
        }
        "fma" | "fmac" | "fmaak" | "fmamk" | "fma_legacy" => alu.float(|x| x.format().fma(x.a, x.b, x.c)),
        "mad" | "mac" | "madak" | "madmk" | "mad_legacy" => flushed(|x| x.unfused()),
        "rcp" | "rcp_iflag" => approximate(|x| 1.0 / x.a),
        "rsq" => approximate(|x| 1.0 / x.a.sqrt()),
        "rcp_legacy" => approximate(|x| if x.a == 0.0 { x.a } else { 1.0 / x.a }),
        "rsq_legacy" => approximate(|x| if x.a == 0.0 { x.a } else { 1.0 / x.a.sqrt() }),
        "rcp_clamp" => approximate(|x| x.finite(1.0 / x.a)),
        "rsq_clamp" => approximate(|x| x.finite(1.0 / x.a.sqrt())),
        "log_clamp" => approximate(|x| x.finite(x.a.log2())),
        "sqrt" => approximate(|x| x.a.sqrt()),
        "exp" | "exp_legacy" => approximate(|x| x.a.exp2()),
        "log" | "log_legacy" => approximate(|x| x.a.log2()),
        "tanh" => alu.float(|x| x.a.tanh()),
        "sin" => alu.float(|x| if x.a % 0.5 == 0.0 && x.a != 0.0 { 0.0 } else { (x.a % 1.0 * TAU).sin() }),
        "cos" => alu.float(|x| if x.a.abs() % 0.5 == 0.25 { 0.0 } else { (x.a % 1.0 * TAU).cos() }),
        "floor" => alu.float(|x| x.a.floor()),
        "ceil" => alu.float(|x| x.a.ceil()),
        "trunc" => alu.float(|x| x.a.trunc()),
        "rndne" => alu.float(|x| x.a.round_ties_even()),
        "fract" => alu.float(|x| (x.a - x.a.floor()).clamp(0.0, x.format().almost_one())),
        "ldexp" => alu.float(|x| ldexp(x.a, x.b as i32)).with_source(1, Type::Signed(alu.dst.bits().min(32))),
        "frexp_mant" => alu.float(|x| frexp(x.a).0),
        "frexp_exp" => alu.float(|x| frexp(x.a).1.into()),
        "trig_preop" => alu.float(|x| trig_preop(x.a, x.b as u32)).with_source(1, Type::Unsigned(5)),
        "div_fixup" | "div_fixup_legacy" => alu.float(|x| x.format().div_fixup(x.a, x.b, x.c)),
        // The lane's bit of `vcc` comes as the context's `table`.
        "div_fmas" => alu.float(|x| x.format().div_fmas(x.a, x.b, x.c, x.context.table != 0)),
        "div_scale" => alu.integer(Spread::Everywhere, |x| {
            let input = |index, bits: i128| x.alu.input(index, bits as u64, x.context);
            let (value, scaled) = x.format().div_scale(input(0, x.a), input(1, x.b), input(2, x.c));
            i128::from(x.format().narrow(value, Rounding::NearestEven)) | i128::from(scaled) << 64
        }),
        "cubeid" => alu.float(|x| x.cube()[0]),
        "cubesc" => alu.float(|x| x.cube()[1]),
        "cubetc" => alu.float(|x| x.cube()[2]),
        "cubema" => alu.float(|x| x.cube()[3]),
        _ => return None,
    })
}

/// How a minimum or maximum treats NaN, as `detail`.
const BY_MODE: u8 = 0;
const PREFERS_NUMBER: u8 = 1;
const PROPAGATES: u8 = 2;

fn order(alu: Alu, stem: &str) -> Option<Alu> {
    let detail = match stem {
        _ if stem.ends_with("_num") => PREFERS_NUMBER,
        _ if stem.contains("imum") => PROPAGATES,
        _ => BY_MODE,
    };
    let alu = Alu { detail, ..alu };
    Some(match stem.trim_end_matches("_num").replace("imum", "").as_str() {
        "min" => alu.float(|x| x.min(x.a, x.b)),
        "max" => alu.float(|x| x.max(x.a, x.b)),
        "min3" => alu.float(|x| x.min(x.min(x.a, x.b), x.c)),
        "max3" => alu.float(|x| x.max(x.max(x.a, x.b), x.c)),
        "minmax" => alu.float(|x| x.max(x.min(x.a, x.b), x.c)),
        "maxmin" => alu.float(|x| x.min(x.max(x.a, x.b), x.c)),
        "med3" => alu.float(|x| match x.a.is_nan() || x.b.is_nan() || x.c.is_nan() {
            true => x.min(x.min(x.a, x.b), x.c),
            false => x.max(x.min(x.a, x.b), x.min(x.max(x.a, x.b), x.c)),
        }),
        // These select a source unchanged, NaN or not.
        "min_legacy" => {
            alu.integer(Spread::Everywhere, |x| if x.real(x.a) < x.real(x.b) { x.a } else { x.b })
        }
        "max_legacy" => {
            alu.integer(Spread::Everywhere, |x| if x.real(x.a) >= x.real(x.b) { x.a } else { x.b })
        }
        _ => return None,
    })
}

fn conversion(alu: Alu, stem: &str) -> Option<Alu> {
    let same = alu.float(|x| x.a);
    let normalized =
        alu.float(|x| (x.a.clamp(-1.0, 1.0) * x.alu.dst.saturate(i128::MAX) as f64).round_ties_even());
    Some(match stem {
        "cvt" => same,
        "cvt_hi" => Alu { src: [WORD; 3], ..alu.float(|x| Float::F16.widen(x.a as u64 >> 16)) },
        "cvt_floor" => alu.float(|x| x.a.floor()),
        "cvt_nearest" => alu.float(|x| (x.a + 0.5).floor()),
        "cvt_off" => alu.float(|x| x.a / 16.0),
        "cvt_norm" => normalized,
        "cvt_pk_norm" => Alu { shape: Shape::Pair, ..normalized },
        "cvt_pk_rtz" => Alu { shape: Shape::Pair, rounding: Some(Rounding::TowardZero), ..same },
        "cvt_pk" if alu.dst == Type::Unsigned(8) => Alu {
            dst: WORD,
            src: [alu.src[0], Type::Unsigned(2), WORD],
            ..alu.integer(Spread::Everywhere, |x| {
                x.c & !(0xff << (8 * x.b)) | i128::from(x.real(x.a).round_ties_even() as u8) << (8 * x.b)
            })
        },
        "cvt_pk" => Alu { shape: Shape::Pair, ..same },
        "pack" => Alu {
            dst: alu.src[0],
            shape: Shape::Pair,
            denormals: Kept,
            ..alu.integer(Spread::Bitwise(0), |x| x.a)
        },
        _ => return None,
    })
}

fn dot(alu: Alu, stem: &str, types: &[Type]) -> Option<Alu> {
    if !matches!(stem, "dot2" | "dot2c" | "dot2acc" | "dot4") {
        return None;
    }
    // The sources are whole registers, so the elements' formats travel as two indices in `detail`.
    const ELEMENTS: [Float; 4] = [Float::F16, Float::BF16, Float::FP8, Float::BF8];
    let index = |ty: &Type| ELEMENTS.iter().position(|&format| Type::Float(format) == *ty);
    let detail = (index(types.get(1)?)? | index(types.last()?)? << 2) as u8;
    let alu = Alu { src: [WORD, WORD, alu.dst], detail, ..alu };
    Some(alu.float(|x| {
        let [left, right] =
            [x.alu.detail & 3, x.alu.detail >> 2].map(|i| Type::Float(ELEMENTS[usize::from(i)]));
        let places = (0..32).step_by(left.bits().into());
        places.fold(x.c, |sum, at| sum + left.real(x.a as u64 >> at) * right.real(x.b as u64 >> at))
    }))
}

impl<T> Operands<'_, T> {
    /// The format of the first source.
    pub(super) fn format(&self) -> Float {
        match self.alu.src[0] {
            Type::Float(format) => format,
            _ => Float::F32,
        }
    }
}

impl Operands<'_, i128> {
    fn real(&self, bits: i128) -> f64 {
        self.format().widen(bits as u64)
    }
}

impl Operands<'_, f64> {
    fn add(&self, a: f64, b: f64) -> f64 {
        if self.format().bits == 64 { a + b } else { self.format().fma(a, 1.0, b) }
    }

    fn has_zero_factor(&self) -> bool {
        self.a == 0.0 || self.b == 0.0
    }

    /// The product is rounded and flushed before the sum, at the precision of the widest operand.
    fn unfused(&self) -> f64 {
        let single = self.alu.src.iter().any(|ty| ty.bits() == 32);
        let format = if single || self.alu.dst.bits() == 32 { Float::F32 } else { Float::F16 };
        let product = format.narrow(self.a * self.b, self.context.mode.rounding(format));
        self.add(format.widen(format.flush(product)), self.c)
    }

    fn finite(&self, value: f64) -> f64 {
        let largest = if self.format().bits == 64 { f64::MAX } else { f32::MAX.into() };
        value.clamp(-largest, largest)
    }

    fn min(&self, a: f64, b: f64) -> f64 {
        let poisoned = match self.alu.detail {
            BY_MODE => self.context.mode.ieee() && (is_signalling(a) || is_signalling(b)),
            PROPAGATES => a.is_nan() || b.is_nan(),
            _ => false,
        };
        match () {
            () if poisoned => f64::NAN,
            () if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_lt() => a,
            () => b,
        }
    }

    fn max(&self, a: f64, b: f64) -> f64 {
        -self.min(-a, -b)
    }

    /// The face, the two coordinates on it, and twice the major axis.
    fn cube(&self) -> [f64; 4] {
        let (x, y, z) = (self.a, self.b, self.c);
        let flip = |value: f64, axis: f64| if axis < 0.0 { -value } else { value };
        if z.abs() >= x.abs() && z.abs() >= y.abs() {
            [4.0 + f64::from(z < 0.0), flip(x, z), -y, 2.0 * z]
        } else if y.abs() >= x.abs() {
            [2.0 + f64::from(y < 0.0), x, flip(z, y), 2.0 * y]
        } else {
            [f64::from(x < 0.0), flip(-z, x), -y, 2.0 * x]
        }
    }
}
