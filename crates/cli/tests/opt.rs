//! `wavec opt`, as a user of LLVM's `opt` calls it.

mod support;

use expect_test::expect;
use support::Folder;

const LOOP: &str = "\
define void @f(i32 %x) {
entry:
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %same = mul i32 %x, 1
  call void @g(i32 %i, i32 %same)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 2
  br i1 %more, label %loop, label %exit, !llvm.loop !0

exit:
  ret void
}

declare void @g(i32, i32) convergent

!0 = distinct !{!0, !1}
!1 = !{!\"llvm.loop.unroll.full\"}
";

#[test]
fn both_spellings_of_a_pipeline_run_the_same_passes() {
    let folder = Folder::with(&[("loop.ll", LOOP)]);
    let text = folder.succeed("opt -S -passes=function(instcombine,loop-unroll<O3>) loop.ll");
    assert_eq!(text, folder.succeed("opt -S -instcombine -loop-unroll loop.ll"));
    expect![[r#"
        define void @f(i32 %x) {
        entry:
          call void @g(i32 0, i32 %x)
          call void @g(i32 1, i32 %x)
          ret void
        }"#]]
    .assert_eq(text.split_inclusive('}').next().unwrap());
}

#[test]
fn a_loop_that_cannot_be_unrolled_says_why() {
    let folder = Folder::with(&[("loop.ll", &LOOP.replace("convergent", "noduplicate"))]);
    expect![[r#"
        warning: the loop was not unrolled: it has a `noduplicate` call
          --> loop.ll:11:3
           |
        11 |   br i1 %more, label %loop, label %exit, !llvm.loop !0
           |   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
    "#]]
    .assert_eq(&folder.fail("opt -passes=loop-unroll -disable-output loop.ll", 0));
}

#[test]
fn an_analysis_sees_the_passes_before_it() {
    let folder = Folder::with(&[("loop.ll", LOOP)]);
    let report = folder.fail("opt -passes=print<loops>,loop-unroll,print<loops> -disable-output loop.ll", 0);
    assert_eq!(report.matches("Loop at depth 1").count(), 1, "{report}");
}

#[test]
fn an_unknown_pass_is_a_usage_error() {
    let folder = Folder::with(&[("loop.ll", LOOP)]);
    assert!(folder.fail("opt -passes=loop-vectorize loop.ll", 2).contains("unknown pass `loop-vectorize`"));
}
