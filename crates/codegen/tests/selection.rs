//! Values that selection must get right, on the emulator.

use wavec_analysis::db::{Database, SourceFile};
use wavec_codegen::module::{Format, Program, Settings, build};
use wavec_emulator::dispatch::{Argument, Buffer, Dispatch};
use wavec_isa::Target;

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
        let mut db = Database::default();
        let file = SourceFile::load(&mut db, &text);
        let mut settings = Settings { target: Target::new(cpu), ..Settings::default() };
        (settings.options.level, settings.options.verify) = (level, true);
        let built = build(&db, Program::create(&db, vec![file], settings), Format::Linked, 1);
        let object = built.module.unwrap_or_else(|| panic!("{:?}", built.problems)).executable();
        let buffer = |bits: u64| vec![Argument::Buffer(Buffer::new(bits.to_le_bytes().into()))];
        let (kernel, args) = ("k".into(), buffer(x));
        let mut dispatch =
            Dispatch { kernel, groups: [1; 3], group_size: [1; 3], dynamic_lds: 0, args, step_limit: 1000 };
        wavec_emulator::machine::run(&object, &mut dispatch).unwrap();
        assert_eq!(dispatch.args, buffer(expected), "{cpu} -O{level}");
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
