//! The shapes that the passes are meant to produce.

use expect_test::{Expect, expect};
use wavec_analysis::{parse_bodies, print};

use super::{context, early, late};

fn check(text: &str, expected: Expect) {
    let mut body = parse_bodies(text).remove(0);
    let remarks = early(&mut body, &context("gfx942"));
    let remarks: String = remarks.into_iter().map(|remark| remark.message + "\n").collect();
    expected.assert_eq(&(remarks + &print::body(&body)));
}

fn loop_of_calls(attribute: &str, bound: &str, unroll: &str) -> String {
    format!(
        "define void @f(i32 %n) {{
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          call void @g(i32 %i)
          %next = add i32 %i, 1
          %more = icmp ne i32 %next, {bound}
          br i1 %more, label %loop, label %exit, !llvm.loop !0
        exit:
          ret void
        }}
        declare void @g(i32) {attribute}
        !0 = distinct !{{!0, !{{{unroll}}}}}"
    )
}

const FULL: &str = r#"!"llvm.loop.unroll.full""#;
const TWICE: &str = r#"!"llvm.loop.unroll.count", i32 2"#;

#[test]
fn a_convergent_call_is_copied() {
    check(
        &loop_of_calls("convergent", "3", FULL),
        expect![[r#"
        define void @f(i32 %0) {
        b0:
          call void @g(i32 0)
          call void @g(i32 1)
          call void @g(i32 2)
          ret void
        }
    "#]],
    );
}

#[test]
fn a_noduplicate_call_is_not_copied() {
    check(
        &loop_of_calls("noduplicate", "3", FULL),
        expect![[r#"
        the loop was not unrolled: it has a `noduplicate` call
        define void @f(i32 %0) {
        b0:
          br label %b1
        b1:
          %1 = phi i32 [ 0, %b0 ], [ %2, %b1 ]
          call void @g(i32 %1)
          %2 = add i32 %1, 1
          %3 = icmp ne i32 %2, 3
          br i1 %3, label %b1, label %b2
        b2:
          ret void
        }
    "#]],
    );
}

#[test]
fn a_convergent_loop_gets_no_remainder() {
    check(
        &loop_of_calls("convergent", "%n", TWICE),
        expect![[r#"
        define void @f(i32 %0) {
        b0:
          br label %b2
        b1:
          ret void
        b2:
          %1 = phi i32 [ 0, %b0 ], [ %4, %b3 ]
          call void @g(i32 %1)
          %2 = add i32 %1, 1
          %3 = icmp ne i32 %2, %0
          br i1 %3, label %b3, label %b1
        b3:
          call void @g(i32 %2)
          %4 = add i32 %1, 2
          %5 = icmp ne i32 %4, %0
          br i1 %5, label %b2, label %b1
        }
    "#]],
    );
}

#[test]
fn another_loop_gets_a_remainder() {
    check(
        &loop_of_calls("", "%n", TWICE),
        expect![[r#"
        define void @f(i32 %0) {
        b0:
          br label %b3
        b1:
          %1 = phi i32 [ %2, %b1 ], [ %4, %b5 ]
          call void @g(i32 %1)
          %2 = add i32 %1, 1
          %3 = icmp ne i32 %2, %0
          br i1 %3, label %b1, label %b2
        b2:
          ret void
        b3:
          %4 = phi i32 [ 0, %b0 ], [ %8, %b4 ]
          %5 = add i32 %4, 1
          %6 = sub i32 %0, %5
          %7 = icmp ugt i32 %6, 1
          br i1 %7, label %b4, label %b5
        b4:
          call void @g(i32 %4)
          call void @g(i32 %5)
          %8 = add i32 %4, 2
          br label %b3
        b5:
          br label %b1
        }
    "#]],
    );
}

#[test]
fn neighbours_share_a_uniform_base_and_a_lane_offset() {
    check(
        "define amdgpu_kernel void @k(ptr %p, i32 %row) {
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %first = add nsw i32 %row, %id
          %next = add nsw i32 %id, 3
          %second = add nsw i32 %next, %row
          %a = getelementptr float, ptr %p, i32 %first
          %b = getelementptr float, ptr %p, i32 %second
          %x = load float, ptr %a
          store float %x, ptr %b
          ret void
        }",
        expect![[r#"
            define amdgpu_kernel void @k(ptr %0, i32 %1) {
            b0:
              %2 = call i32 @llvm.amdgcn.workitem.id.x()
              %3 = addrspacecast ptr %0 to ptr addrspace(1)
              %4 = sext i32 %1 to i64
              %5 = shl i64 %4, 2
              %6 = getelementptr i8, ptr addrspace(1) %3, i64 %5
              %7 = shl i32 %2, 2
              %8 = zext i32 %7 to i64
              %9 = getelementptr i8, ptr addrspace(1) %6, i64 %8
              %10 = load float, ptr addrspace(1) %9, align 4
              %11 = getelementptr i8, ptr addrspace(1) %9, i64 12
              store float %10, ptr addrspace(1) %11, align 4
              ret void
            }
        "#]],
    );
}

#[test]
fn a_column_walk_becomes_one_pointer() {
    check(
        "define void @f(ptr addrspace(1) %p, i32 %stride, i32 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %row = mul nsw i32 %i, %stride
          %beside = add nsw i32 %row, 1
          %a = getelementptr i16, ptr addrspace(1) %p, i32 %row
          %b = getelementptr i16, ptr addrspace(1) %p, i32 %beside
          store i16 1, ptr addrspace(1) %a
          store i16 2, ptr addrspace(1) %b
          %next = add nsw i32 %i, 1
          %more = icmp slt i32 %next, %n
          br i1 %more, label %loop, label %exit
        exit:
          ret void
        }",
        expect![[r#"
            define void @f(ptr addrspace(1) %0, i32 %1, i32 %2) {
            b0:
              %3 = sext i32 %1 to i64
              %4 = shl i64 %3, 1
              br label %b1
            b1:
              %5 = phi ptr addrspace(1) [ %0, %b0 ], [ %10, %b1 ]
              %6 = phi i32 [ 0, %b0 ], [ %8, %b1 ]
              store i16 1, ptr addrspace(1) %5, align 2
              %7 = getelementptr i8, ptr addrspace(1) %5, i64 2
              store i16 2, ptr addrspace(1) %7, align 2
              %8 = add nsw i32 %6, 1
              %9 = icmp slt i32 %8, %2
              %10 = getelementptr i8, ptr addrspace(1) %5, i64 %4
              br i1 %9, label %b1, label %b2
            b2:
              ret void
            }
        "#]],
    );
}

#[test]
fn a_flat_base_stays_inside_its_object() {
    check(
        "define void @f(ptr %p, i32 %i) {
          %j = add nsw i32 %i, 4
          %k = add nsw i32 %i, 5
          %a = getelementptr i8, ptr %p, i32 %j
          %b = getelementptr i8, ptr %p, i32 %k
          store i8 1, ptr %a
          store i8 2, ptr %b
          ret void
        }",
        expect![[r#"
            define void @f(ptr %0, i32 %1) {
            b0:
              %2 = add nsw i32 %1, 4
              %3 = sext i32 %2 to i64
              %4 = getelementptr i8, ptr %0, i64 %3
              store i8 1, ptr %4, align 1
              %5 = getelementptr inbounds nuw i8, ptr %4, i64 1
              store i8 2, ptr %5, align 1
              ret void
            }
        "#]],
    );
}

#[test]
fn an_index_that_may_wrap_keeps_its_constant() {
    check(
        "define void @f(ptr addrspace(1) %p, i32 %i) {
          %j = add i32 %i, 4
          %a = getelementptr i8, ptr addrspace(1) %p, i32 %j
          store i8 1, ptr addrspace(1) %a
          ret void
        }",
        expect![[r#"
            define void @f(ptr addrspace(1) %0, i32 %1) {
            b0:
              %2 = add i32 %1, 4
              %3 = sext i32 %2 to i64
              %4 = getelementptr i8, ptr addrspace(1) %0, i64 %3
              store i8 1, ptr addrspace(1) %4, align 1
              ret void
            }
        "#]],
    );
}

#[test]
fn private_memory_becomes_values_and_vectors() {
    check(
        "define float @f(i32 %i, float %x) {
          %pair = alloca { i32, float }, addrspace(5)
          %array = alloca [4 x float], addrspace(5)
          %index = insertvalue { i32, float } poison, i32 %i, 0
          %both = insertvalue { i32, float } %index, float %x, 1
          store { i32, float } %both, ptr addrspace(5) %pair
          %j = load i32, ptr addrspace(5) %pair
          store <4 x float> splat (float 1.0), ptr addrspace(5) %array, align 4
          %element = getelementptr inbounds float, ptr addrspace(5) %array, i32 %j
          store float %x, ptr addrspace(5) %element
          %first = load float, ptr addrspace(5) %array
          ret float %first
        }",
        expect![[r#"
            define float @f(i32 %0, float %1) {
            b0:
              %2 = insertelement <4 x float> undef, float 1.000000e+00, i32 0
              %3 = insertelement <4 x float> %2, float 1.000000e+00, i32 1
              %4 = insertelement <4 x float> %3, float 1.000000e+00, i32 2
              %5 = insertelement <4 x float> %4, float 1.000000e+00, i32 3
              %6 = insertelement <4 x float> %5, float %1, i32 %0
              %7 = extractelement <4 x float> %6, i32 0
              ret float %7
            }
        "#]],
    );
}

#[test]
fn wide_arithmetic_that_fits_is_narrowed() {
    check(
        "define i64 @f(i16 %a, i16 %b) {
          %x = zext i16 %a to i64
          %y = zext i16 %b to i64
          %product = mul i64 %x, %y
          %quotient = sdiv i64 %product, 8
          ret i64 %quotient
        }",
        expect![[r#"
            define i64 @f(i16 %0, i16 %1) {
            b0:
              %2 = zext i16 %0 to i32
              %3 = zext i16 %1 to i32
              %4 = mul i32 %2, %3
              %5 = lshr i32 %4, 3
              %6 = zext i32 %5 to i64
              ret i64 %6
            }
        "#]],
    );
}

#[test]
fn a_small_branch_is_flattened_but_a_convergent_one_is_not() {
    check(
        "define i32 @f(i32 %x, i1 %c, i1 %d) {
        entry:
          br i1 %c, label %double, label %middle
        double:
          %twice = add i32 %x, %x
          br label %middle
        middle:
          %y = phi i32 [ %x, %entry ], [ %twice, %double ]
          br i1 %d, label %share, label %exit
        share:
          %shared = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %y)
          br label %exit
        exit:
          %z = phi i32 [ %y, %middle ], [ %shared, %share ]
          ret i32 %z
        }",
        expect![[r#"
            define i32 @f(i32 %0, i1 %1, i1 %2) {
            b0:
              %3 = add i32 %0, %0
              %4 = select i1 %1, i32 %3, i32 %0
              br i1 %2, label %b1, label %b2
            b1:
              %5 = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %4)
              br label %b2
            b2:
              %6 = phi i32 [ %4, %b0 ], [ %5, %b1 ]
              ret i32 %6
            }
        "#]],
    );
}

#[test]
fn uniform_intrinsics_go_unless_lanes_left_a_loop_apart() {
    check(
        "define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %step = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %n)
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %next = add i32 %i, %step
          %more = icmp ult i32 %next, %id
          br i1 %more, label %loop, label %exit
        exit:
          %last = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %next)
          store i32 %last, ptr addrspace(1) %p
          ret void
        }",
        expect![[r#"
            define amdgpu_kernel void @k(ptr addrspace(1) %0, i32 %1) {
            b0:
              %2 = call i32 @llvm.amdgcn.workitem.id.x()
              br label %b1
            b1:
              %3 = phi i32 [ 0, %b0 ], [ %4, %b1 ]
              %4 = add i32 %3, %1
              %5 = icmp ult i32 %4, %2
              br i1 %5, label %b1, label %b2
            b2:
              %6 = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %4)
              store i32 %6, ptr addrspace(1) %0, align 4
              ret void
            }
        "#]],
    );
}

#[test]
fn a_loop_that_only_reads_overlaps_its_loads() {
    let text = "define float @f(ptr addrspace(1) %p, i32 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %sum = phi float [ 0.0, %entry ], [ %total, %loop ]
          %a = getelementptr float, ptr addrspace(1) %p, i32 %i
          %x = load float, ptr addrspace(1) %a
          %total = fadd float %sum, %x
          %next = add nsw i32 %i, 1
          %more = icmp slt i32 %next, %n
          br i1 %more, label %loop, label %exit
        exit:
          ret float %total
        }";
    let mut body = parse_bodies(text).remove(0);
    early(&mut body, &context("gfx942"));
    assert_eq!(print::body(&body).matches("load").count(), 4 + 1);
}

#[test]
fn blocks_merge_before_a_wide_join() {
    let case = |i| {
        format!(
            "b{i}:\n%c{i} = icmp eq i32 %x, {i}\nbr i1 %c{i}, label %m{i}, label %b{}\nm{i}:\nbr label %o{i}\no{i}:\nbr label %end\n",
            i + 1
        )
    };
    let (cases, edges): (String, String) = (0..30).map(|i| (case(i), format!("[ {i}, %o{i} ], "))).unzip();
    let text = format!(
        "define i32 @f(i32 %x) {{\n{cases}b30:\nbr label %end\nend:\n%y = phi i32 {edges}[ -1, %b30 ]\nret i32 %y\n}}"
    );
    let mut body = parse_bodies(&text).remove(0);
    early(&mut body, &context("gfx942"));
    assert_eq!((wavec_analysis::verify::verify_body(&body), body.blocks.len()), (Ok(()), 62));
}

#[test]
fn a_cycle_with_two_entries_says_why_it_is_not_unrolled() {
    let text = loop_of_calls("", "3", FULL)
        .replacen("br label %loop", "%odd = trunc i32 %n to i1\nbr i1 %odd, label %loop, label %side", 1)
        .replace("[ %next, %loop ]", "[ 1, %side ]")
        .replace(
            "label %loop, label %exit, !llvm.loop !0",
            "label %side, label %exit\nside:\nbr label %loop, !llvm.loop !0",
        );
    let remarks = early(&mut parse_bodies(&text).remove(0), &context("gfx942"));
    assert_eq!(remarks[0].message, "the loop was not unrolled: it has several entries");
}

#[test]
fn work_sinks_to_its_use_unless_other_lanes_read_it() {
    let text = "define void @f(i32 %x, i1 %c, ptr addrspace(1) %p) {
        entry:
          %own = add i32 %x, 1
          %shared = add i32 %x, 2
          br i1 %c, label %some, label %exit
        some:
          %other = call i32 @llvm.amdgcn.readlane.i32(i32 %shared, i32 5)
          %sum = xor i32 %own, %other
          store i32 %sum, ptr addrspace(1) %p
          br label %exit
        exit:
          ret void
        }";
    let mut body = parse_bodies(text).remove(0);
    late(&mut body, &context("gfx942"));
    expect![[r#"
        define void @f(i32 %0, i1 %1, ptr addrspace(1) %2) {
        b0:
          %3 = add i32 %0, 2
          br i1 %1, label %b1, label %b2
        b1:
          %4 = call i32 @llvm.amdgcn.readlane.i32(i32 %3, i32 5)
          %5 = add i32 %0, 1
          %6 = xor i32 %5, %4
          store i32 %6, ptr addrspace(1) %2, align 4
          br label %b2
        b2:
          ret void
        }
    "#]]
    .assert_eq(&print::body(&body));
}

#[test]
fn uniform_terms_meet_before_they_join_a_lane() {
    let text = "define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %slot = getelementptr i32, ptr addrspace(1) %p, i32 %id
          %lane = load i32, ptr addrspace(1) %slot
          %first = add nsw i32 %lane, %n
          %square = mul i32 %n, %n
          %second = add nsw i32 %square, %first
          %half = lshr i32 %n, 1
          %third = add nsw i32 %second, %half
          store i32 %third, ptr addrspace(1) %slot
          ret void
        }";
    let mut bodies = parse_bodies(text);
    let expected = super::interpret(&bodies).unwrap();
    early(&mut bodies[0], &context("gfx1100"));
    assert!(super::interpret(&bodies) == Ok(expected));
    expect![[r#"
        define amdgpu_kernel void @k(ptr addrspace(1) %0, i32 %1) {
        b0:
          %2 = call i32 @llvm.amdgcn.workitem.id.x()
          %3 = shl i32 %2, 2
          %4 = zext i32 %3 to i64
          %5 = getelementptr i8, ptr addrspace(1) %0, i64 %4
          %6 = load i32, ptr addrspace(1) %5, align 4
          %7 = mul i32 %1, %1
          %8 = lshr i32 %1, 1
          %9 = add i32 %7, %1
          %10 = add i32 %8, %9
          %11 = add i32 %6, %10
          store i32 %11, ptr addrspace(1) %5, align 4
          ret void
        }
    "#]]
    .assert_eq(&print::body(&bodies[0]));
}
