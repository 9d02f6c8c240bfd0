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
fn assembly_gets_its_numbers_with_their_signs() {
    let module = r#"define void @f() {
        call void asm sideeffect "s_mov_b64 vcc, $0\0As_mov_b32 m0, ${1:n}", "i,i,~{vcc}"(i32 -5, i32 7)
        ret void
    }"#;
    check(
        "gfx900",
        module,
        &["s_mov"],
        expect![[r#"
        s_mov_b64 vcc -5
        s_mov_b32 m0 -7
    "#]],
    );
    assert!(listing("gfx900", &module.replace(":n", ":q")).contains("cannot assemble"));
    assert!(listing("gfx900", &module.replace("i32 -5", "i1 true")).contains("s_mov_b64 vcc, 1"));
}

#[test]
fn a_buffer_swap_keeps_the_ordering_of_its_failure() {
    let module = "define void @f(ptr addrspace(7) inreg %p) {
        %s = cmpxchg ptr addrspace(7) %p, i32 1, i32 2 monotonic acquire
        ret void
    }";
    assert!(listing("gfx942", module).contains("buffer_inv"));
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
fn assembly_takes_inputs_only_in_special_registers_that_can_be_written() {
    let with = |register: &str, operand: &str| {
        let call = format!(r#"call void asm sideeffect "", "{{{register}}}"({operand})"#);
        listing("gfx900", &format!("define void @f() {{ {call} ret void }}"))
    };
    assert!(with("scc", "i32 7").contains("constraint `{scc}`"));
    assert!(with("vccz", "i32 7").contains("constraint `{vccz}`"));
    let wide = with("vcc", "i64 u0x1234567800000777");
    assert!(
        wide.contains("0x12345678") && wide.contains("0x777") && wide.contains("s_mov_b64 vcc"),
        "{wide}"
    );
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

#[test]
fn named_barriers_get_numbers_and_no_memory() {
    let module = r#"@one = addrspace(3) global target("amdgcn.named.barrier", 0) poison
        @two = addrspace(3) global [2 x target("amdgcn.named.barrier", 0)] poison
        define amdgpu_kernel void @k() {
            %last = getelementptr target("amdgcn.named.barrier", 0), ptr addrspace(3) @two, i32 1
            call void @llvm.amdgcn.s.barrier.init(ptr addrspace(3) @one, i32 4)
            call void @llvm.amdgcn.s.barrier.join(ptr addrspace(3) %last)
            call void @llvm.amdgcn.s.cluster.barrier()
            ret void
        }"#;
    check(
        "gfx1250",
        module,
        &["m0", "s_barrier", "LDSByteSize"],
        expect![[r#"
        s_mov_b32 m0 0x40001
        s_barrier_init m0
        s_mov_b32 m0 3
        s_barrier_join m0
        s_barrier_signal_isfirst -1
        s_barrier_wait -1
        s_barrier_signal -3
        s_barrier_wait -3
        ; LDSByteSize: 0
    "#]],
    );
}

#[test]
fn copies_to_lds_name_both_addresses() {
    let module = "define void @f(ptr addrspace(1) inreg %p, ptr addrspace(3) %l, <4 x i32> inreg %a, <8 x i32> inreg %b) {
        %q = getelementptr i8, ptr addrspace(1) %p, i64 64
        call void @llvm.amdgcn.global.load.async.to.lds.b128(ptr addrspace(1) %q, ptr addrspace(3) %l, i32 16, i32 0)
        call void @llvm.amdgcn.cluster.load.async.to.lds.b32(ptr addrspace(1) %p, ptr addrspace(3) %l, i32 0, i32 1, i32 3)
        call void @llvm.amdgcn.s.wait.asynccnt(i16 1)
        call void @llvm.amdgcn.global.store.async.from.lds.b8(ptr addrspace(1) %p, ptr addrspace(3) %l, i32 0, i32 0)
        call void @llvm.amdgcn.tensor.load.to.lds.d2(<4 x i32> %a, <8 x i32> %b, i32 0)
        ret void
    }";
    check(
        "gfx1250",
        module,
        &["m0", "async", "tensor"],
        expect![[r#"
        s_mov_b32 m0 3
        global_load_async_to_lds_b128 v v off offset:16
        cluster_load_async_to_lds_b32 v v s th:TH_LOAD_NT
        s_wait_asynccnt 0x1
        global_store_async_from_lds_b8 v v s
        tensor_load_to_lds s s
    "#]],
    );
}

#[test]
fn halves_are_interpolated_toward_zero() {
    let module = "define amdgpu_ps float @f(i32 inreg %layout, float %i) {
        %r = call float @llvm.amdgcn.interp.p1.f16(float %i, i32 1, i32 2, i1 0, i32 %layout)
        ret float %r
    }";
    check(
        "gfx900",
        module,
        &["setreg", "interp"],
        expect![[r#"
        s_setreg_imm32_b32 hwreg(HW_REG_MODE 2 2) 0x3
        v_interp_p1ll_f16 v v attr2.y
        s_setreg_imm32_b32 hwreg(HW_REG_MODE 2 2) 0x0
    "#]],
    );
}

#[test]
fn what_a_gpu_lacks_is_named() {
    let module = "define float @f(ptr addrspace(8) inreg %p, float %x) {
        %r = call float @llvm.amdgcn.raw.ptr.buffer.atomic.fadd(float %x, ptr addrspace(8) %p, i32 0, i32 0, i32 0)
        ret float %r
    }";
    assert!(
        listing("gfx908", module).contains("the result of a buffer atomic `fadd` is not supported on gfx908")
    );
    assert!(listing("gfx90a", module).contains("buffer_atomic_add_f32"));
}

#[test]
fn lookups_in_one_table_share_its_address() {
    let module = "@table = internal addrspace(4) global [256 x i32] zeroinitializer
    define i32 @f(i8 %a, i8 %b) {
        %i = zext i8 %a to i32
        %j = zext i8 %b to i32
        %p = getelementptr i32, ptr addrspace(4) @table, i32 %i
        %q = getelementptr i32, ptr addrspace(4) @table, i32 %j
        %x = load i32, ptr addrspace(4) %p
        %y = load i32, ptr addrspace(4) %q
        %sum = add i32 %x, %y
        ret i32 %sum
    }";
    assert_eq!(listing("gfx1100", module).matches("s_getpc_b64").count(), 1);
}

#[test]
fn moves_for_the_next_iteration_precede_the_branch_unless_the_exit_needs_their_registers() {
    let jumps = |result: &str| {
        let module = format!(
            "define i32 @fibonacci(i32 %first, i32 inreg %count) {{
            entry:
                br label %loop
            loop:
                %a = phi i32 [ %first, %entry ], [ %b, %loop ]
                %b = phi i32 [ 1, %entry ], [ %sum, %loop ]
                %left = phi i32 [ %count, %entry ], [ %fewer, %loop ]
                %sum = add i32 %a, %b
                store volatile i32 %a, ptr addrspace(3) null
                %fewer = add i32 %left, -1
                %done = icmp eq i32 %fewer, 0
                br i1 %done, label %exit, label %loop, !llvm.loop !0
            exit:
                ret i32 {result}
            }}
            !0 = distinct !{{!0, !{{!\"llvm.loop.unroll.disable\"}}}}"
        );
        listing("gfx900", &module).matches("s_branch").count()
    };
    assert_eq!((jumps("7"), jumps("%sum")), (0, 1));
}
