//! Matrix products with block scales, and with modifiers on their sources.

use crate::compile;

/// Each lane has 32 words: A, B, the scales, and room for D.
fn kernel(shape: &str, results: u32, formats: [u8; 2], scales: &str) -> String {
    let ([a, b], ty) = (formats, format!("<{results} x float>"));
    format!(
        "define amdgpu_kernel void @k(G %data) {{
           %id = call i32 @llvm.amdgcn.workitem.id.x()
           %own = getelementptr [32 x i32], G %data, i32 %id
           %second = getelementptr i32, G %own, i32 8
           %third = getelementptr i32, G %own, i32 16
           %x = load i32, G %third
           %a = load <8 x i32>, G %own
           %b = load <8 x i32>, G %second
           %d = call {ty} @llvm.amdgcn.mfma.scale.f32.{shape}.f8f6f4(<8 x i32> %a, <8 x i32> %b, {ty} zeroinitializer, i32 {a}, i32 {b}, {scales})
           store {ty} %d, G %third
           ret void
         }}"
    )
}

#[test]
fn each_block_has_its_scale() {
    // Every fp8 of A is 1, and every fp4 of B is 1.5. Byte 1 of the scale is 2^(lane / 16).
    let lane = |lane: u32| [[0x3838_3838; 8], [0x3333_3333; 8], [(127 + lane / 16) << 8; 8], [0; 8]].concat();
    let data: Vec<u32> = (0..64).flat_map(lane).collect();
    let compiled =
        compile("gfx950", &kernel("16x16x128", 4, [0, 4], "i32 1, i32 %x, i32 0, i32 126"), |_| {});
    assert_eq!(f32::from_bits(compiled.run(64, &data)[16]), 32.0 * 1.5 * 15.0 / 2.0);
}

#[test]
fn every_format_runs_as_interpreted() {
    // No byte is a NaN in any format, and the scales are near one.
    let word = |index: u32| {
        index.wrapping_mul(0x9e37_79b9) & if index % 32 == 16 { 0x0303_0303 } else { 0xb7b7_b7b7 }
    };
    let data: Vec<u32> =
        (0..64 * 32).map(|index| word(index) | if index % 32 == 16 { 0x7c7c_7c7c } else { 0 }).collect();
    for (shape, results, formats) in
        [("16x16x128", 4, [1, 2]), ("32x32x64", 16, [3, 0]), ("32x32x64", 16, [4, 4])]
    {
        for scales in ["i32 3, i32 %x, i32 2, i32 %x", "i32 0, i32 0, i32 0, i32 0"] {
            compile("gfx950", &kernel(shape, results, formats, scales), |_| {})
                .assert_as_interpreted(64, &data);
        }
    }
}

#[test]
fn a_product_of_bytes_is_awaited_twice_as_long() {
    let states = |formats| {
        let listing =
            compile("gfx950", &kernel("32x32x64", 16, formats, "i32 0, i32 %x, i32 0, i32 %x"), |_| {})
                .listing;
        let after = listing.split_once("v_mfma_scale").unwrap().1.split_once("global_store").unwrap().0;
        after
            .lines()
            .skip(1)
            .map(|line| {
                line.trim().strip_prefix("s_nop ").map_or(1, |count| 1 + count.parse::<u32>().unwrap())
            })
            .sum::<u32>()
    };
    assert_eq!(states([0, 4]) - states([2, 4]), 8);
}

#[test]
fn a_negated_factor_is_negated_in_both_halves() {
    let text = "define amdgpu_kernel void @k(G %data) {
                  %id = call i32 @llvm.amdgcn.workitem.id.x()
                  %own = getelementptr [8 x i32], G %data, i32 %id
                  %a = load <16 x half>, G %own
                  %c = load <8 x float>, G %own
                  %d = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16(i1 1, <16 x half> %a, i1 0, <16 x half> %a, i16 3, <8 x float> %c, i1 0, i1 0)
                  store <8 x float> %d, G %own
                  ret void
                }";
    // Two halves of 1, or a float a little over 2^-7.
    let c = f32::from_bits(0x3c00_3c00);
    assert_eq!(compile("gfx1250", text, |_| {}).run(32, &[c.to_bits(); 256]), [(-32.0 - c).to_bits(); 256]);
}
