//! The shapes that `early` is meant to produce.

use expect_test::{Expect, expect};
use wavec_analysis::{parse_bodies, print};

use super::{context, early};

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
    check(&loop_of_calls("convergent", "3", FULL), expect![[""]]);
}

#[test]
fn a_noduplicate_call_is_not_copied() {
    check(&loop_of_calls("noduplicate", "3", FULL), expect![[""]]);
}

#[test]
fn a_convergent_loop_gets_no_remainder() {
    check(&loop_of_calls("convergent", "%n", TWICE), expect![[""]]);
}

#[test]
fn another_loop_gets_a_remainder() {
    check(&loop_of_calls("", "%n", TWICE), expect![[""]]);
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
        expect![[""]],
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
        expect![[""]],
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
        expect![[""]],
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
        expect![[""]],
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
        expect![[""]],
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
        expect![[""]],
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
        expect![[""]],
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
        expect![[""]],
    );
}
