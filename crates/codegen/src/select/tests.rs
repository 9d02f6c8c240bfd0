//! Assembly and graphics, which the emulator cannot judge, as listings.

use expect_test::{Expect, expect};
use wavec_analysis::db::{Database, SourceFile};
use wavec_isa::Target;

use crate::context::Os;
use crate::expand::harness::assert_same_output;
use crate::module::{Format, Program, Settings, build};

fn listing(cpu: &str, module: &str) -> String {
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, module);
    let mut settings = Settings { target: Target::new(cpu), os: Some(Os::Unknown), ..Settings::default() };
    settings.options.verify = true;
    let build = build(&db, Program::create(&db, vec![file], settings), Format::Linked, 1);
    build.module.map_or_else(|| format!("{:?}", build.problems), |module| module.listing())
}

/// Compares the instructions that contain one of the words, without their register numbers.
fn check(cpu: &str, module: &str, words: &[&str], expect: Expect) {
    let mut found = String::new();
    for line in listing(cpu, module).lines().filter(|line| words.iter().any(|word| line.contains(word))) {
        let is_register = |word: &str| {
            word.starts_with(['v', 's']) && word[1..].starts_with(|c: char| c == '[' || c.is_ascii_digit())
        };
        let shape = |word: &'_ str| {
            if is_register(word) { word[..1].to_owned() } else { word.trim_end_matches(',').to_owned() }
        };
        found += &(line.split_whitespace().map(shape).collect::<Vec<_>>().join(" ") + "\n");
    }
    expect.assert_eq(&found);
}

#[test]
fn assembly_gets_its_registers() {
    let module = r#"define i32 @f(i32 %a, i32 inreg %b) {
        %r = call i32 asm "v_xad_u32 $0, $1, $2, $3", "={v7},{v5},{m0},i,~{v6}"(i32 %a, i32 %b, i32 9)
        ret i32 %r
    }"#;
    assert!(listing("gfx900", module).contains("v_xad_u32 v7, v5, m0, 9"));
    assert!(listing("gfx900", &module.replace("{v5}", "q")).contains("constraint `q`"));
}

#[test]
fn assembly_runs_with_a_tied_operand() {
    let code = r#"%r = call i32 asm "v_add_u32 $0, $0, $2", "=v,0,v"(i32 %id, i32 %id)
                  %s = add i32 %r, %id"#;
    let store = "store i32 %s, ptr addrspace(1) %o";
    assert_same_output("gfx942", &format!("{code}\n{store}"), &format!("%s = mul i32 %id, 3\n{store}"));
}

#[test]
fn assembly_finds_its_operand_outside_any_number_of_clobbers() {
    let store = "store i32 %r, ptr addrspace(1) %o";
    for count in [3, 110] {
        let wipe: String = (0..count).map(|index| format!(r"v_mov_b32 v{index}, 0\0A")).collect();
        let clobbers: String = (0..count).map(|index| format!(",~{{v{index}}}")).collect();
        let code = format!(r#"%r = call i32 asm "{wipe}v_mov_b32 $0, $1", "=v,v{clobbers}"(i32 %id)"#);
        assert_same_output("gfx942", &format!("{code}\n{store}"), &format!("%r = add i32 %id, 0\n{store}"));
    }
}

#[test]
fn helper_lanes_sample_but_do_not_write() {
    let module = "define amdgpu_ps void @f(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %x, i32 %i) {
        %r = call <2 x float> @llvm.amdgcn.image.sample.1d(i32 5, float %x, <8 x i32> %image, <4 x i32> %sampler, i1 0, i32 0, i32 0)
        call void @llvm.amdgcn.image.store.1d(<2 x float> %r, i32 3, i32 %i, <8 x i32> %image, i32 0, i32 0)
        ret void
    }";
    check(
        "gfx900",
        module,
        &["s_wqm", "saveexec", "image_"],
        expect![[r#"
        s_wqm_b64 exec exec
        image_sample v v s s dmask:0x5
        s_and_saveexec_b64 s s
        image_store v v s dmask:0x3 unorm
    "#]],
    );
}

#[test]
fn a_wave_of_killed_lanes_still_exports() {
    let module = "define amdgpu_ps void @f(float %x) {
        %keep = fcmp ogt float %x, 0.0
        call void @llvm.amdgcn.kill(i1 %keep)
        call void @llvm.amdgcn.exp(i32 0, i32 1, float %x, float poison, float poison, float poison, i1 true, i1 true)
        ret void
    }";
    check(
        "gfx1030",
        module,
        &["exp "],
        expect![[r#"
        exp mrt0 v off off off done vm
        exp null off off off off done vm
    "#]],
    );
}

#[test]
fn short_image_coordinates_share_registers() {
    let module = "define amdgpu_ps float @f(<8 x i32> inreg %image, i16 %x, i16 %y, i16 %z) {
        %r = call float @llvm.amdgcn.image.load.3d(i32 6, i16 %x, i16 %y, i16 %z, <8 x i32> %image, i32 0, i32 1)
        ret float %r
    }";
    check(
        "gfx1100",
        module,
        &["image_"],
        expect![[r#"
        image_load v v s dmask:0x2 dim:SQ_RSRC_IMG_3D unorm glc a16
    "#]],
    );
}
