//! The formulas of the integer and bit instructions.

use super::Spread::{Bitwise, Everywhere, Monotone, Upward};
use super::{Alu, BIT, Operands, Shape, Type};

const WORD: Type = Type::Unsigned(32);

pub(super) fn find(alu: Alu, stem: &str, scalar: bool) -> Option<Alu> {
    arithmetic(alu, stem)
        .or_else(|| logic(alu, stem))
        .or_else(|| fields(alu, stem, scalar))
        .or_else(|| bytes(alu, stem))
}

/// A shift amount: as many bits as index the first source.
fn amount(alu: &Alu) -> Type {
    Type::Unsigned(alu.src[0].bits().ilog2() as u8)
}

fn arithmetic(alu: Alu, stem: &str) -> Option<Alu> {
    let sum = |formula| alu.integer(Upward(0), formula);
    let order = |formula| alu.integer(Monotone, formula);
    Some(match stem {
        "add" | "addk" | "add3" => sum(|x| x.a + x.b + x.c),
        "sub" => sum(|x| x.a - x.b),
        "subrev" => sum(|x| x.b - x.a),
        "add_ci" | "addc" => sum(|x| x.a + x.b + x.c).with_source(2, BIT),
        "sub_ci" | "subb" => sum(|x| x.a - x.b - x.c).with_source(2, BIT),
        "subrev_ci" => sum(|x| x.b - x.a - x.c).with_source(2, BIT),
        "mul" | "mulk" | "mul_lo" => sum(|x| x.a.wrapping_mul(x.b)),
        "mad" | "mad_legacy" => sum(|x| x.a * x.b + x.c).with_source(2, alu.dst),
        "mul_hi" => alu.integer(Everywhere, |x| (x.a * x.b) >> 32),
        "xad" => sum(|x| (x.a ^ x.b) + x.c),
        "lshl_add" => alu.integer(Upward(2), |x| (x.a << x.b) + x.c).with_source(1, amount(&alu)),
        "add_lshl" => alu.integer(Upward(4), |x| (x.a + x.b) << x.c).with_source(2, amount(&alu)),
        "lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add" => {
            Alu { detail: stem.as_bytes()[4] - b'0', ..sum(|x| (x.a << x.alu.detail) + x.b) }
        }
        "abs" => alu.integer(Everywhere, |x| x.a.abs()),
        "absdiff" => alu.integer(Everywhere, |x| i128::from((x.a - x.b) as i32).abs()),
        "min" => order(|x| x.a.min(x.b)),
        "max" => order(|x| x.a.max(x.b)),
        "min3" => order(|x| x.a.min(x.b).min(x.c)),
        "max3" => order(|x| x.a.max(x.b).max(x.c)),
        "med3" => order(|x| x.c.clamp(x.a.min(x.b), x.a.max(x.b))),
        "minmax" => order(|x| x.a.min(x.b).max(x.c)),
        "maxmin" => order(|x| x.a.max(x.b).min(x.c)),
        "add_min" => order(|x| x.alu.dst.saturate(x.a + x.b).min(x.c)),
        "add_max" => order(|x| x.alu.dst.saturate(x.a + x.b).max(x.c)),
        "cvt_pk" => Alu { shape: Shape::Pair, ..order(|x| x.alu.dst.saturate(x.a)) },
        "ashr_pk" => Alu { shape: Shape::Pair, ..order(|x| x.alu.dst.saturate(x.a >> (x.c & 31))) },
        _ => return None,
    })
}

fn logic(alu: Alu, stem: &str) -> Option<Alu> {
    let bitwise = |formula| alu.integer(Bitwise(0), formula);
    Some(match stem {
        "mov" | "movk" | "cvt" | "sext" | "accvgpr_read" | "accvgpr_write" | "accvgpr_mov" => {
            bitwise(|x| x.a)
        }
        "not" => bitwise(|x| !x.a),
        "and" => bitwise(|x| x.a & x.b),
        "or" | "or3" => bitwise(|x| x.a | x.b | x.c),
        "xor" | "xor3" => bitwise(|x| x.a ^ x.b ^ x.c),
        "nand" => bitwise(|x| !(x.a & x.b)),
        "nor" => bitwise(|x| !(x.a | x.b)),
        "xnor" => bitwise(|x| !(x.a ^ x.b)),
        "and_not0" => bitwise(|x| !x.a & x.b),
        "or_not0" => bitwise(|x| !x.a | x.b),
        "and_not1" => bitwise(|x| x.a & !x.b),
        "or_not1" => bitwise(|x| x.a | !x.b),
        "and_or" => bitwise(|x| x.a & x.b | x.c),
        "bfi" => bitwise(|x| x.a & x.b | !x.a & x.c),
        "bitop2" | "bitop3" => bitwise(|x| {
            let side = |source: i128, set: u8| if set != 0 { source } else { !source };
            let rows = (0..8).filter(|row| x.context.table >> row & 1 != 0);
            rows.fold(0, |result, row| result | side(x.a, row & 4) & side(x.b, row & 2) & side(x.c, row & 1))
        }),
        "cndmask" => bitwise(|x| if x.c != 0 { x.b } else { x.a }).with_source(2, BIT),
        "cselect" | "cmov" | "cmovk" => bitwise(|x| if x.c != 0 { x.a } else { x.b }).with_source(2, BIT),
        "brev" | "bfrev" => bitwise(|x| ((x.a as u64).reverse_bits() >> (64 - x.width())).into()),
        "bitreplicate" => bitwise(|x| (0..32).map(|bit| ((x.a >> bit & 1) * 3) << (2 * bit)).sum()),
        "pack_ll" | "pack_lh" | "pack_hl" | "pack_hh" => Alu {
            src: [WORD; 3],
            detail: u8::from(stem.contains("_h")) | u8::from(stem.ends_with('h')) << 1,
            ..bitwise(|x| x.a >> (16 * (x.alu.detail & 1)) & 0xffff | x.b >> (8 * (x.alu.detail & 2)) << 16)
        },
        "wqm" => bitwise(|x| {
            (0..16).map(|quad| i128::from(x.a >> (4 * quad) & 15 != 0) * (15 << (4 * quad))).sum()
        }),
        "quadmask" => bitwise(|x| (0..16).map(|quad| i128::from(x.a >> (4 * quad) & 15 != 0) << quad).sum()),
        "prng" => alu.integer(Everywhere, |x| x.a << 1 ^ ((x.a >> 31) * 197)),
        _ => return None,
    })
}

fn fields(alu: Alu, stem: &str, scalar: bool) -> Option<Alu> {
    let by =
        |index: usize, formula| alu.integer(Bitwise(1 << index), formula).with_source(index, amount(&alu));
    let count = |formula| alu.integer(Monotone, formula);
    Some(match stem {
        "lshl" | "lshl_or" => by(1, |x| x.a << x.b | x.c),
        "lshr" | "ashr" => by(1, |x| x.a >> x.b),
        "lshlrev" => by(0, |x| x.b << x.a),
        "lshrrev" | "ashrrev" => by(0, |x| x.b >> x.a),
        "alignbit" => by(2, |x| (x.a << 32 | x.b) >> x.c),
        "alignbyte" => by(2, |x| (x.a << 32 | x.b) >> (8 * (x.c & 3))),
        "bfe" if scalar => by(1, |x| x.field(x.b % i128::from(x.width()), (x.b >> 16).min(64)))
            .with_source(1, Type::Unsigned(23)),
        "bfe" => Alu { spread: Bitwise(6), ..by(1, |x| x.field(x.b, x.c)).with_source(2, amount(&alu)) },
        "bfm" => Alu { src: [amount(&alu); 3], ..alu.integer(Everywhere, |x| ((1 << x.a) - 1) << x.b) },
        "bitset0" => by(0, |x| x.b & !(1 << x.a)),
        "bitset1" => by(0, |x| x.b | 1 << x.a),
        "bitcmp0" => Alu { dst: BIT, ..by(1, |x| !x.a >> x.b & 1) },
        "bitcmp1" => Alu { dst: BIT, ..by(1, |x| x.a >> x.b & 1) },
        "bcnt" | "bcnt1" => count(|x| i128::from(x.a.count_ones()) + x.b),
        "bcnt0" => count(|x| (x.width() - x.a.count_ones()).into()),
        "mbcnt_lo" => count(|x| i128::from((x.a & ((1 << x.context.lane) - 1)).count_ones()) + x.b),
        "mbcnt_hi" => count(|x| i128::from((x.a & ((1 << x.context.lane) - 1) >> 32).count_ones()) + x.b),
        "ctz" => count(|x| x.first(x.a, i128::trailing_zeros)),
        "ff0" => count(|x| x.first(!x.a, i128::trailing_zeros)),
        "clz" => count(|x| x.first(x.a, i128::leading_zeros)),
        "cls" => alu.integer(Everywhere, |x| x.first(x.a ^ x.a >> 127, i128::leading_zeros)),
        _ => return None,
    })
}

fn bytes(alu: Alu, stem: &str) -> Option<Alu> {
    let words = |formula| Alu {
        dst: WORD,
        src: [WORD; 3],
        detail: alu.src[0].bits(),
        ..alu.integer(Everywhere, formula)
    };
    Some(match stem {
        "perm" => alu.integer(Bitwise(4), |x| {
            let both = x.a << 32 | x.b;
            let byte = |selector: i128| match selector {
                0..8 => both >> (8 * selector) & 0xff,
                8..12 => (both >> (16 * (selector - 8) + 15) & 1) * 0xff,
                12 => 0,
                _ => 0xff,
            };
            (0..4).map(|i| byte(x.c >> (8 * i) & 0xff) << (8 * i)).sum()
        }),
        "sad" => words(|x| x.parts().map(|(a, b)| (a - b).abs()).sum::<i128>() + x.c),
        "sad_hi" => words(|x| (x.parts().map(|(a, b)| (a - b).abs()).sum::<i128>() << 16) + x.c),
        "msad" => {
            words(|x| x.parts().filter(|part| part.1 != 0).map(|(a, b)| (a - b).abs()).sum::<i128>() + x.c)
        }
        "qsad_pk" | "mqsad_pk" => Alu {
            dst: Type::Unsigned(64),
            src: [Type::Unsigned(64), WORD, Type::Unsigned(64)],
            detail: stem.starts_with('m').into(),
            ..words(|x| {
                let byte = |source: i128, index: i128| source >> (8 * index) & 0xff;
                let counted = (0..4).filter(|&i| x.alu.detail == 0 || byte(x.b, i) != 0);
                let distance =
                    |at| counted.clone().map(|i| (byte(x.a, at + i) - byte(x.b, i)).abs()).sum::<i128>();
                (0..4).map(|at| ((distance(at) + (x.c >> (16 * at))) & 0xffff) << (16 * at)).sum()
            })
        },
        "lerp" => words(|x| {
            x.parts().zip(0..).map(|((a, b), i)| (a + b + (x.c >> (8 * i) & 1)) >> 1 << (8 * i)).sum()
        }),
        "sat_pk" => Alu {
            dst: Type::Unsigned(16),
            ..words(|x| {
                i128::from((x.a as i16).clamp(0, 255)) | i128::from(((x.a >> 16) as i16).clamp(0, 255)) << 8
            })
        },
        // The sources' types say whether their elements are signed.
        "dot2" | "dot4" | "dot8" | "dot2c" | "dot4c" | "dot8c" | "dot2acc" | "dot4acc" | "dot8acc" => Alu {
            dst: alu.dst,
            src: [alu.dst; 3],
            ..words(|x| x.parts().map(|(a, b)| a * b).sum::<i128>() + x.c)
        },
        _ => return None,
    })
}

impl Operands<'_, i128> {
    fn width(&self) -> u32 {
        self.alu.src[0].bits().into()
    }

    fn field(&self, offset: i128, width: i128) -> i128 {
        match self.alu.dst {
            _ if width == 0 => 0,
            Type::Signed(_) => Type::Signed(width as u8).extend((self.a >> offset) as u64),
            _ => self.a >> offset & ((1 << width) - 1),
        }
    }

    /// The distance of the first one from an end of the source, or -1.
    fn first(&self, bits: i128, zeros: fn(i128) -> u32) -> i128 {
        let bits = bits & i128::from(self.alu.src[0].mask());
        // A copy at the top lets the same value serve for counting from either end.
        if bits == 0 { -1 } else { zeros(bits | bits << (128 - self.width())).into() }
    }

    /// The elements of the first two sources, each `detail` bits wide.
    fn parts(&self) -> impl Iterator<Item = (i128, i128)> {
        let width = self.alu.detail;
        let element = move |index: usize, bits: i128| match self.alu.src[index] {
            Type::Signed(_) => Type::Signed(width).extend(bits as u64),
            _ => Type::Unsigned(width).extend(bits as u64),
        };
        (0..32).step_by(width.into()).map(move |at| (element(0, self.a >> at), element(1, self.b >> at)))
    }
}
