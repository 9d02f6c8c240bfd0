use num_bigint::BigInt;

use super::*;
use crate::ir::{BinOp, Cast};

fn operation(op: Op, result: Type, operand: Type) -> Operation<'static> {
    Operation::new(op, result, [operand; 2].into_iter(), None)
}

fn bits(op: Op, result: Type, operand: Type, args: &[i128]) -> i128 {
    match operation(op, result, operand).evaluate(args) {
        Some(Outcome::Bits(bits)) => bits,
        other => panic!("{op:?} gave {other:?}"),
    }
}

#[test]
fn narrow_and_wide_numbers_agree() {
    use BinOp::*;
    let mut random = fastrand::Rng::with_seed(1);
    let binary = [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr].map(Op::Binary);
    let calls = [Intrinsic::UMUL_WITH_OVERFLOW, Intrinsic::SSHL_SAT, Intrinsic::FSHR, Intrinsic::BITREVERSE];
    for op in binary.into_iter().chain(calls.map(Op::Intrinsic)) {
        for width in [1, 7, 33, 64].repeat(50) {
            let flags = Flags::from_bits_truncate(random.u32(..8));
            let operation = Operation { flags, ..operation(op, Type::Int(width), Type::Int(width)) };
            let args = [(); 3].map(|()| i128::from(random.i64(..) >> random.u32(..64)).wrap(width));
            let narrow = operation.evaluate(&args).unwrap();
            let wide = operation.evaluate(&args.map(BigInt::from)).unwrap();
            assert_eq!(format!("{narrow:?}"), format!("{wide:?}"), "{operation:?} {args:?}");
        }
    }
}

#[test]
fn conversions_agree_with_the_host() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..2000 {
        let whole = random.i64(..) >> random.u32(..64);
        let arg = [i128::from(whole as u64)];
        assert_eq!(bits(Op::Cast(Cast::SiToFp), Type::F32, Type::I64, &arg), (whole as f32).to_bits().into());
        assert_eq!(
            bits(Op::Cast(Cast::UiToFp), Type::F64, Type::I64, &arg),
            (whole as u64 as f64).to_bits().into()
        );
        let real = f32::from_bits(random.u32(..));
        let saturated =
            bits(Op::Intrinsic(Intrinsic::FPTOSI_SAT), Type::I64, Type::F32, &[real.to_bits().into()]);
        assert_eq!(saturated as i64, real as i64);
    }
}

#[test]
fn halves_round_once() {
    // Just above a tie, by less than a float can tell.
    let above_tie = (1.0 + 0.5f64.powi(11) + 0.5f64.powi(40)).to_bits();
    assert_eq!(bits(Op::Cast(Cast::FpTrunc), Type::F16, Type::F64, &[above_tie.into()]), 0x3c01);
    // (1 + 2^-10)^2 - (1 + 2^-9) is 2^-20, which an unfused product loses.
    assert_eq!(bits(Op::Intrinsic(Intrinsic::FMA), Type::F16, Type::F16, &[0x3c01, 0x3c01, 0xbc02]), 0x10);
}

#[test]
fn broken_promises_give_poison() {
    let add = |flags| Operation { flags, ..operation(Op::Binary(BinOp::Add), Type::I8, Type::I8) };
    assert_eq!(add(Flags::NUW).evaluate(&[127, 1]), Some(Outcome::Bits(128i128)));
    assert_eq!(add(Flags::NSW).evaluate(&[127, 1i128]), Some(Outcome::Poison));
    let divide = operation(Op::Binary(BinOp::SDiv), Type::I8, Type::I8);
    assert_eq!(divide.evaluate(&[128, 255i128]), Some(Outcome::UndefinedBehavior));
}
