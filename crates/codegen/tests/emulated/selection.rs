//! Values that selection must get right, on the emulator.

use crate::compile;

/// The `%r` that `code` computes from `%x`, both `i64`, is `expected` on every generation and level.
fn check(code: &str, x: u64, expected: u64) {
    let text = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %p) {{
           %x = load volatile i64, ptr addrspace(1) %p
           {code}
           store i64 %r, ptr addrspace(1) %p
           ret void
         }}"
    );
    for (cpu, level) in
        ["gfx701", "gfx942", "gfx1100", "gfx1201"].into_iter().flat_map(|cpu| [(cpu, 0), (cpu, 3)])
    {
        let halves = |bits: u64| [bits as u32, (bits >> 32) as u32];
        let compiled = compile(cpu, &text, |settings| settings.options.level = level);
        assert_eq!(compiled.run(1, &halves(x)), halves(expected), "{cpu} -O{level}");
    }
}

#[test]
fn a_masked_constant_shift_amount_wraps() {
    check("%n = and i64 64, 63\n%r = ashr i64 %x, %n", 5, 5);
}

#[test]
fn a_number_beats_a_signalling_nan() {
    let code = "%f = bitcast i64 %x to double
                %m = call double @llvm.minnum.f64(double %f, double 2.0)
                %r = bitcast double %m to i64";
    check(code, 0x7ff0_0000_0000_0001, 2f64.to_bits());
}

#[test]
fn the_bits_above_a_narrow_integer_are_not_read() {
    let code = "%a = trunc i64 %x to i5
                %b = add i5 %a, 9
                %c = lshr i5 %b, 1
                %d = ashr i5 %a, 2
                %e = call i5 @llvm.umax.i5(i5 %c, i5 %d)
                %r = zext i5 %e to i64";
    check(code, 0xf7b, 0b11110);
}

#[test]
fn a_product_of_signed_halves_keeps_its_sign() {
    let code = "%a = ashr i64 %x, 32\n%t = trunc i64 %x to i32\n%b = sext i32 %t to i64\n%r = mul i64 %a, %b";
    check(code, 0xffff_fffd_4000_0000, (-3i64 << 30) as u64);
}

#[test]
fn fixed_point_rounds_down_and_saturates() {
    // In units of 1/256, the operands are -2.5 and 3/256.
    for (name, scale, expected) in [
        ("smul.fix", 8, -8),
        ("umul.fix", 8, 760),
        ("umul.fix.sat", 1, -1),
        ("sdiv.fix", 4, -3414),
        ("sdiv.fix.sat", 8, i16::MIN),
        ("udiv.fix", 1, -22272),
    ] {
        let code = format!(
            "%a = trunc i64 %x to i16\n%b = call i16 @llvm.{name}(i16 %a, i16 3, i32 {scale})\n%r = sext i16 %b to i64"
        );
        check(&code, -640i64 as u64, expected as u64);
    }
}

#[test]
fn a_product_without_carries() {
    check("%r = call i64 @llvm.clmul(i64 %x, i64 7)", 0b1011 << 30, 0b11_0001 << 30);
}

#[test]
fn vectors_are_spliced_from_either_side() {
    for (side, expected) in [("left", 0x0005_0004_0003_0002), ("right", 0x0005_0005_0005_0004)] {
        let code = format!(
            "%a = bitcast i64 %x to <4 x i16>
             %b = call <4 x i16> @llvm.vector.splice.{side}(<4 x i16> %a, <4 x i16> splat (i16 5), i32 1)
             %r = bitcast <4 x i16> %b to i64"
        );
        check(&code, 0x0004_0003_0002_0001, expected);
    }
}

#[test]
fn a_minimum_takes_a_denormal_for_zero_where_the_mode_says_so() {
    let text = r#"define amdgpu_kernel void @k(G %p) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
                    %x = load volatile float, G %p
                    %r = call float @llvm.minnum(float %x, float 1.0)
                    store float %r, G %p
                    ret void
                  }"#;
    for cpu in ["gfx600", "gfx803", "gfx900"] {
        assert_eq!(compile(cpu, text, |_| {}).run(1, &[0x40_0000]), [0], "{cpu}");
    }
}
