//! Each transformation shows in the listing, and its code computes what the interpreter does.

use wavec_codegen::module::Settings;

use crate::{Compiled, compile};

/// `code` has `%id`, its own 64 bytes at `%own`, their first word in `%x`, and an LDS array `@shared`.
fn run(cpu: &str, code: &str, adjust: fn(&mut Settings)) -> Compiled {
    let text = format!(
        "@shared = addrspace(3) global [512 x i32] poison
         define amdgpu_kernel void @k(G noalias %data) {{
         entry:
           %id = call i32 @llvm.amdgcn.workitem.id.x()
           %own = getelementptr [16 x i32], G %data, i32 %id
           %x = load i32, G %own
           {code}
           ret void
         }}
         define void @apart() noinline noduplicate convergent {{
           call void @llvm.amdgcn.s.barrier()
           ret void
         }}
         !0 = distinct !{{!0, !1}}
         !1 = !{{!\"llvm.loop.unroll.count\", i32 2}}
         !2 = distinct !{{!2, !3}}
         !3 = !{{!\"llvm.loop.unroll.full\"}}
         !4 = distinct !{{!4, !5}}
         !5 = !{{!\"llvm.loop.unroll.disable\"}}"
    );
    let compiled = compile(cpu, &text, adjust);
    let data: Vec<u32> = (0..160 * 16u32).map(|index| index.wrapping_mul(0x9e37_79b9) >> 9).collect();
    compiled.assert_as_interpreted(128, &data);
    compiled
}

/// Runs the code, whose listing must have each word so many times.
fn check(cpu: &str, code: &str, counts: &[(&str, usize)]) {
    let compiled = run(cpu, code, |_| {});
    for &(word, count) in counts {
        assert_eq!(compiled.count(word), count, "`{word}` in\n{}", compiled.listing);
    }
}

/// Six rounds in which the waves swap values through LDS.
fn exchanges(barrier: &str, hint: &str) -> String {
    format!(
        r#"%mine = getelementptr i32, L @shared, i32 %id
           %partner = xor i32 %id, 69
           %theirs = getelementptr i32, L @shared, i32 %partner
           br label %loop
           loop:
           %n = phi i32 [0, %entry], [%next, %loop]
           %v = phi i32 [%x, %entry], [%w, %loop]
           store i32 %v, L %mine
           fence syncscope("workgroup") release
           call void @{barrier}()
           fence syncscope("workgroup") acquire
           %got = load i32, L %theirs
           fence syncscope("workgroup") release
           call void @llvm.amdgcn.s.barrier()
           %w = add i32 %got, %v
           %next = add i32 %n, 1
           %more = icmp ult i32 %next, 6
           br i1 %more, label %loop, label %end, !llvm.loop {hint}
           end:
           store i32 %w, G %own"#
    )
}

#[test]
fn unrolling_copies_barriers_but_no_noduplicate_call() {
    for (hint, copies) in [("!2", 6), ("!0", 2), ("!4", 1)] {
        check("gfx600", &exchanges("llvm.amdgcn.s.barrier", hint), &[("ds_write_b32", copies)]);
        check("gfx1201", &exchanges("llvm.amdgcn.s.barrier", hint), &[("ds_store_b32", copies)]);
    }
    check("gfx900", &exchanges("apart", "!2"), &[("ds_write_b32", 1), ("s_swappc", 1)]);
}

#[test]
fn lds_accesses_pair_up_with_folded_offsets() {
    let code = |far: u32| {
        format!(
            "%first = getelementptr i32, L @shared, i32 %id
             %second = getelementptr i32, L %first, i32 {far}
             store i32 %x, L %first
             store i32 %id, L %second
             call void @llvm.amdgcn.s.barrier()
             %mirror = xor i32 %id, 127
             %third = getelementptr i32, L @shared, i32 %mirror
             %fourth = getelementptr i32, L %third, i32 {far}
             %a = load i32, L %third
             %b = load i32, L %fourth
             %r = sub i32 %a, %b
             store i32 %r, G %own"
        )
    };
    check("gfx701", &code(130), &[("ds_write2_b32", 1), ("ds_read2_b32", 1)]);
    check("gfx942", &code(320), &[("ds_write2st64_b32", 1), ("ds_read2st64_b32", 1)]);
    check("gfx1100", &code(320), &[("ds_store_2addr_stride64_b32", 1), ("ds_load_2addr_stride64_b32", 1)]);
}

#[test]
fn neighbouring_stores_merge() {
    let store = |index: u32| {
        format!(
            "%p{index} = getelementptr i32, G %own, i32 {index}\n%v{index} = add i32 %x, {index}\nstore i32 %v{index}, G %p{index}\n"
        )
    };
    let code: String = [6, 4, 7, 5].map(store).concat();
    check("gfx600", &code, &[("buffer_store", 1), ("buffer_store_dwordx4", 1)]);
    check("gfx1201", &code, &[("global_store", 1), ("global_store_b128", 1)]);
}

#[test]
fn a_small_array_lives_in_registers() {
    let code = "%array = alloca [4 x i32], addrspace(5)
                %all = load <4 x i32>, G %own
                store <4 x i32> %all, ptr addrspace(5) %array, align 4
                %n = and i32 %x, 3
                %p = getelementptr i32, ptr addrspace(5) %array, i32 %n
                %r = load i32, ptr addrspace(5) %p
                %s = add i32 %r, 1
                store i32 %s, G %own";
    check("gfx942", code, &[("scratch_load", 0), ("ds_read", 0)]);
}

#[test]
fn a_flat_pointer_reaches_each_space() {
    let code = |pointer: &str| {
        format!(
            "%slot = alloca i32, addrspace(5)
             %cell = getelementptr i32, L @shared, i32 %id
             %private = addrspacecast ptr addrspace(5) %slot to ptr
             %local = addrspacecast L %cell to ptr
             %global = addrspacecast G %own to ptr
             %odd = trunc i32 %id to i1
             %low = icmp ult i32 %id, 50
             %near = select i1 %odd, ptr %private, ptr %local
             %any = select i1 %low, ptr %near, ptr %global
             store i32 1, ptr addrspace(5) %slot
             store i32 2, L %cell
             store i32 %id, ptr {pointer}
             %a = load i32, ptr addrspace(5) %slot
             %b = load i32, L %cell
             %r = mul i32 %a, %b
             %out = getelementptr i32, G %own, i32 1
             store i32 %r, G %out"
        )
    };
    check("gfx942", &code("%local"), &[("flat_store", 0)]);
    ["gfx900", "gfx1100"].into_iter().for_each(|cpu| check(cpu, &code("%any"), &[("flat_store", 1)]));
    run("gfx701", &code("%any"), |_| {});
}

#[test]
fn lane_reads_stay_only_where_lanes_left_a_loop_apart() {
    let code = "%group = call i32 @llvm.amdgcn.workgroup.id.x()
                %same = call i32 @llvm.amdgcn.readlane(i32 %group, i32 5)
                %swapped = call i32 @llvm.amdgcn.permlane64(i32 %same)
                br label %loop
                loop:
                %n = phi i32 [%swapped, %entry], [%next, %loop]
                %next = add i32 %n, 3
                %more = icmp ult i32 %next, %id
                br i1 %more, label %loop, label %end
                end:
                %first = call i32 @llvm.amdgcn.readfirstlane(i32 %next)
                store i32 %first, G %own";
    check(
        "gfx1100,+wavefrontsize64",
        code,
        &[("v_readlane", 0), ("v_permlane64", 0), ("v_readfirstlane", 1)],
    );
}

/// Sums the four words at `base + 4 * n`, for a number of rounds that is not known.
fn strided_sum(space: u32, base: &str) -> String {
    let word = |index: u32| {
        format!(
            "%p{index} = getelementptr inbounds i32, ptr addrspace({space}) %p, i64 {}
             %v{index} = load i32, ptr addrspace({space}) %p{index}
             %s{} = add i32 %s{index}, %v{index}\n",
            2 * index,
            index + 1
        )
    };
    format!(
        "%base = {base} to ptr addrspace({space})
         %far = getelementptr i32, G %data, i32 2048
         %word = load i32, G %far
         %few = and i32 %word, 63
         %last = zext i32 %few to i64
         br label %loop
         loop:
         %n = phi i64 [0, %entry], [%next, %loop]
         %s0 = phi i32 [0, %entry], [%s4, %loop]
         %p = getelementptr inbounds [4 x i32], ptr addrspace({space}) %base, i64 %n
         {}
         %next = add i64 %n, 1
         %more = icmp ule i64 %n, %last
         br i1 %more, label %loop, label %end, !llvm.loop !4
         end:
         %out = getelementptr i32, G %own, i32 14
         store i32 %s4, G %out",
        [0, 1, 2, 3].map(word).concat()
    )
}

#[test]
fn a_loop_prefetches_and_keeps_one_base() {
    for (cpu, space, pointer, prefetch) in [
        ("gfx1201,+safe-smem-prefetch", 1, "%data", "s_prefetch_data"),
        ("gfx1250", 1, "%own", "global_prefetch_b8"),
        ("gfx1250", 0, "%own", "flat_prefetch_b8"),
    ] {
        let code = format!(
            "%address = ptrtoint G {pointer} to i64\n%moved = xor i64 %address, 4\n{}",
            strided_sum(space, "inttoptr i64 %moved")
        );
        let compiled = run(cpu, &code, |settings| settings.options.loop_prefetch = true);
        assert_eq!(compiled.count(prefetch), 1, "{}", compiled.listing);
        assert!(compiled.count("offset:24") + compiled.count("offset:0x18") > 0, "{}", compiled.listing);
    }
}

#[test]
fn independent_work_is_paired_and_hinted() {
    let code = "%pair = load <2 x i32>, G %own
                %both = uitofp <2 x i32> %pair to <2 x float>
                %product = fmul <2 x float> %both, %both
                %sum = fadd <2 x float> %product, %both
                store <2 x float> %sum, G %own";
    let compiled = run("gfx1201", code, |_| {});
    for word in ["v_dual_", "s_delay_alu", "s_wait_loadcnt", "s_wait_kmcnt"] {
        assert!(compiled.count(word) > 0, "`{word}` in\n{}", compiled.listing);
    }
}

#[test]
fn a_release_waits_for_its_write_back() {
    let compiled = run("gfx942", r#"store atomic i32 1, G %own syncscope("agent") release, align 4"#, |_| {});
    let (_, after) = compiled.listing.split_once("buffer_wbl2 sc1").unwrap();
    assert!(after.split_once("global_store").unwrap().0.contains("vmcnt(0)"), "{}", compiled.listing);
}

/// Writes and reads a vector at indices that the wave shares, of which one write's is out of range.
#[test]
fn a_uniform_index_moves_registers() {
    for (ty, element, len) in [("<16 x i32>", "i32", 16), ("<8 x i64>", "i64", 8), ("<32 x i16>", "i16", 32)]
    {
        let code = format!(
            "%start = load {ty}, G %own
             %lane = load {element}, G %own
             br label %loop
             loop:
             %i = phi i32 [0, %entry], [%next, %loop]
             %old = phi {ty} [%start, %entry], [%new, %loop]
             %from = xor i32 %i, 5
             %read = extractelement {ty} %old, i32 %from
             %sum = add {element} %read, %lane
             %new = insertelement {ty} %old, {element} %sum, i32 %i
             %next = add i32 %i, 1
             %more = icmp ult i32 %next, {len}
             br i1 %more, label %loop, label %exit, !llvm.loop !4
             exit:
             %outside = insertelement {ty} %new, {element} %lane, i32 %next
             %is_odd = trunc i32 %next to i1
             %result = select i1 %is_odd, {ty} %outside, {ty} %new
             store {ty} %result, G %own"
        );
        for cpu in [
            "gfx701",
            "gfx803",
            "gfx900",
            "gfx942",
            "gfx1030",
            "gfx1100,+wavefrontsize64",
            "gfx1201",
            "gfx1250",
        ] {
            let word = if cpu.starts_with("gfx9") { "s_set_gpr_idx_on" } else { "v_movrel" };
            let compiled = run(cpu, &code, |_| {});
            assert!(element == "i16" || compiled.count(word) >= 2, "{}", compiled.listing);
        }
    }
}

#[test]
fn far_neighbours_share_a_pointer_and_merge() {
    let code = "%index = and i32 %x, 7
        %base = getelementptr i64, G %data, i32 %index
        %far = getelementptr i8, G %base, i32 9000
        %beside = getelementptr i8, G %base, i32 9004
        %a = load i32, G %far
        %b = load i32, G %beside
        %sum = add i32 %a, %b
        store i32 %sum, G %own";
    check("gfx900", code, &[("global_load_dwordx2", 1)]);
}

#[test]
fn wide_products_use_what_is_known_of_their_halves() {
    let code = "%wide = load i64, G %own
        %spread = mul i64 %wide, u0x100000001
        %masked = and i64 %spread, u0x1f00000000ffff
        %product = mul i64 %masked, 65537
        store i64 %product, G %own";
    check("gfx900", code, &[("v_mad_u64_u32", 1), ("v_mul_lo_u32", 0)]);
}

#[test]
fn a_float_reduction_starts_from_its_first_argument() {
    for step in ["fadd", "fmul"] {
        let code = format!(
            "%words = load <4 x i32>, G %own
             %floats = uitofp <4 x i32> %words to <4 x float>
             %all = call float @llvm.vector.reduce.{step}.v4f32(float 3.0, <4 x float> %floats)
             store float %all, G %own"
        );
        run("gfx1100", &code, |_| {});
    }
}

#[test]
fn a_load_leaves_a_loop_only_if_nothing_writes_its_memory() {
    for (from, is_hoisted) in [("@table", true), ("%data", false)] {
        let text = format!(
            "@table = addrspace(1) global [4 x i32] [i32 1, i32 2, i32 3, i32 4]
             define amdgpu_kernel void @k(G noalias %data) {{
             entry:
               %id = call i32 @llvm.amdgcn.workitem.id.x()
               %source = getelementptr i32, G {from}, i32 %id
               %own = getelementptr i32, G %data, i32 %id
               br label %loop
             loop:
               %i = phi i32 [0, %entry], [%next, %loop]
               %read = load i32, G %source
               %next = add i32 %i, 1
               %sum = add i32 %read, %next
               store i32 %sum, G %own
               %more = icmp ult i32 %i, %id
               br i1 %more, label %loop, label %exit
             exit:
               ret void
             }}"
        );
        let compiled = compile("gfx1100", &text, |_| {});
        compiled.assert_as_interpreted(4, &[5, 6, 7, 8]);
        let before_loop = compiled.listing.split(".LBB").next().unwrap();
        assert_eq!(before_loop.contains("global_load"), is_hoisted, "{}", compiled.listing);
    }
}
