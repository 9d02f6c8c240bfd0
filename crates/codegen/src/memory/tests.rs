use expect_test::{Expect, expect};
use fastrand::Rng;
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{Flags, Op};
use wavec_analysis::parse_bodies;

use crate::context::Context;
use crate::expand::harness::{Trial, context, kernel, transform};

/// Lists the accesses that remain. `G` and `L` stand for global and LDS pointers.
fn check(params: &str, code: &str, expect: Expect) {
    let text =
        format!("define amdgpu_kernel void @k({params}) {{\n{}\nret void\n}}", code.replace("; ", "\n"));
    let text = text
        .replace('G', "ptr addrspace(1)")
        .replace('L', "ptr addrspace(3)")
        .replace('~', "getelementptr i8,");
    let body = &transform(&parse_bodies(&text), &context("gfx942")).unwrap()[0];
    let insts = body.placed().map(|value| &body[value]);
    let accesses = insts.filter_map(|inst| match inst.op {
        Op::Load(_) if inst.flags.contains(Flags::NO_CLOBBER) => Some(format!("unwritten {}", inst.ty)),
        Op::Load(_) => Some(format!("load {}", inst.ty)),
        Op::Store(_) => Some(format!("store {}", body[inst.args[1]].ty)),
        _ => None,
    });
    expect.assert_eq(&accesses.collect::<Vec<_>>().join(", "));
}

#[test]
fn a_store_between_loads_matters_if_it_may_alias() {
    let code = "%a = load i32, G %p; store i32 %a, G %q; %p4 = ~ G %p, i64 4; %b = load i32, G %p4; %q4 = ~ G %q, i64 4; store i32 %b, G %q4";
    check("G %p, G %q", code, expect!["unwritten i32, store i32, load i32, store i32"]);
    check("G noalias %p, G %q", code, expect!["unwritten <2 x i32>, store <2 x i32>"]);
}

#[test]
fn a_rising_load_does_not_cross_a_sinking_store() {
    let code = "%p4 = ~ G %p, i64 4; %p8 = ~ G %p, i64 8; \
        store i32 0, G %p4; %b = load i32, G %p; store i32 %b, G %p8; %c = load i32, G %p4; store i32 %c, L %s";
    check("G %p, L %s", code, expect!["unwritten i32, store <2 x i32>, load i32, store i32"]);
}

#[test]
fn barriers_order_lds_and_write_nothing() {
    let code = "store i32 1, L %s, align 8; call void @llvm.amdgcn.s.barrier(); %a = load i32, G %p; %s4 = ~ L %s, i32 4; store i32 %a, L %s4";
    check("G %p, L %s", code, expect!["store i32, unwritten i32, store i32"]);
}

#[test]
fn a_swap_acquires_even_if_only_its_failure_says_so() {
    let code = "%x = cmpxchg L %s, i32 0, i32 1 monotonic acquire; %a = load i32, G %p; store i32 %a, L %s";
    check("G %p, L %s", code, expect!["load i32, store i32"]);
    check("G %p, L %s", &code.replace("acquire", "monotonic"), expect!["unwritten i32, store i32"]);
}

#[test]
fn a_later_store_in_a_loop_counts() {
    let code = "br label %loop; loop:; %a = load i1, G %p; store i32 1, G %q; br i1 %a, label %loop, label %end; end:";
    check("G %p, G %q", code, expect!["load i8, store i32"]);
}

#[test]
fn another_wave_can_write_before_a_barrier() {
    let code = "br i1 %c, label %w, label %r; w:; store i32 1, G %p; call void @llvm.amdgcn.s.barrier(); ret void; \
                r:; call void @llvm.amdgcn.s.barrier(); %a = load i32, G %p; store i32 %a, L %s";
    check("G %p, L %s, i1 %c", code, expect!["store i32, load i32, store i32"]);
}

#[test]
fn a_private_array_moves_to_spare_lds() {
    let module = kernel(
        "%array = alloca [4 x i32], addrspace(5)
         %all = load <4 x i32>, ptr addrspace(1) %i
         store <4 x i32> %all, ptr addrspace(5) %array, align 4
         %n = and i32 %id, 3
         %p = getelementptr i32, ptr addrspace(5) %array, i32 %n
         %one = load i32, ptr addrspace(5) %p
         store i32 %one, ptr addrspace(1) %o",
    );
    let mut body = parse_bodies(&module).remove(0);
    crate::optimize::canonicalize(&mut body);
    assert_eq!(super::optimize(&mut body, &context("gfx942")), 16 * 1024);
    assert!(body.insts.values().all(|inst| !matches!(inst.op, Op::Alloca { .. })));
    Trial { emulates: true, ..Trial::default() }.run(&module);
}

#[test]
fn a_strided_load_is_prefetched() {
    let module = kernel(
        "br label %start
         start:
         br label %loop
         loop:
         %n = phi i64 [0, %start], [%next, %loop]
         %p = getelementptr i8, ptr addrspace(1) %i, i64 %n
         %v = load i8, ptr addrspace(1) %p
         %q = getelementptr i8, ptr addrspace(1) %o, i64 %n
         store i8 %v, ptr addrspace(1) %q
         %next = add i64 %n, 5
         %end = zext i32 %id to i64
         %more = icmp ult i64 %next, %end
         br i1 %more, label %loop, label %done
         done:",
    );
    let (mut context, adjust) =
        (context("gfx1250"), |context: &mut Context| context.options.loop_prefetch = true);
    adjust(&mut context);
    let body = &transform(&parse_bodies(&module), &context).unwrap()[0];
    assert_eq!(body.insts.values().filter(|inst| inst.op == Op::Intrinsic(Intrinsic::PREFETCH)).count(), 1);
    Trial { cpus: &["gfx1250"], adjust, emulates: true, ..Trial::default() }.run(&module);
}

#[test]
fn random_overlapping_accesses_keep_their_meaning() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let mut code = String::from(
            "%shift = and i32 %id, 8\n%other = getelementptr i8, ptr addrspace(1) %o, i32 %shift\n",
        );
        let mut loaded = Vec::new();
        for step in 0..40 {
            let is_load = loaded.is_empty() || rng.bool();
            let types = [("i8", 1), ("i16", 2), ("i32", 4), ("float", 4), ("<2 x i16>", 4), ("i64", 8)];
            let (source, (ty, size)) =
                if is_load { (step, types[rng.usize(..6)]) } else { loaded[rng.usize(..loaded.len())] };
            let base = ["%o", "%o", "%o", "%other", "%i", "%i"][rng.usize(..if is_load { 6 } else { 4 })];
            code += &format!(
                "%p{step} = getelementptr {ty}, ptr addrspace(1) {base}, i32 {}\n",
                rng.u32(..24 / size)
            );
            if is_load {
                code += &format!("%v{step} = load {ty}, ptr addrspace(1) %p{step}, align {size}\n");
                loaded.push((step, (ty, size)));
            } else {
                code += &format!("store {ty} %v{source}, ptr addrspace(1) %p{step}, align {size}\n");
            }
        }
        Trial { emulates: seed < 8, ..Trial::default() }.run(&kernel(&code));
    }
}
