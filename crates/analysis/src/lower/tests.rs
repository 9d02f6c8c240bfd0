use expect_test::{Expect, expect};

use crate::{parse_bodies, print};

fn check(text: &str, expected: Expect) {
    expected.assert_eq(&parse_bodies(text).iter().map(print::body).collect::<String>());
}

#[test]
fn constants() {
    check(
        r#"%t = type <{ i8, %u }>  %u = type { ptr addrspace(3) }
        @a = global [2 x i16] [i16 -1, i16 u0x10]
        @b = global [2 x i8] c"a\0A"
        @c = global %t <{ i8 257, %u { ptr addrspace(3) null } }>
        @d = global i128 -170141183460469231731687303715884105728
        @e = global <2 x float> splat (float f0x3FC00000)
        @f = global i64 add (i64 ptrtoint (ptr getelementptr inbounds (i8, ptr @a, i32 1) to i64), i64 4)
        @g = alias i8, ptr @b"#,
        expect![[r#"
            @a = [2 x i16] [i16 -1, i16 16]
            @b = [2 x i8] c"a\0A"
            @c = %t <{ i8 1, %u { ptr addrspace(3) null } }>
            @d = i128 -170141183460469231731687303715884105728
            @e = <2 x float> splat (float 1.500000e+00)
            @f = i64 add (i64 ptrtoint (ptr getelementptr (i8, ptr @a, i32 1) to i64), i64 4)
            @g = ptr @b
        "#]],
    );
}

#[test]
fn implied_numbers_and_the_order_of_phis() {
    check(
        "define i32 @f(i1, i32) {
          add i32 %1, 1
          switch i32 %3, label %9 [ i32 0, label %4  i32 1, label %9 ]
          br label %9
        9:
          %r = phi i32 [ 5, %4 ], [ %3, %2 ], [ %3, %2 ]
            #dbg_value(i32 %r, !{}, !DIExpression(), !{})
          call void @llvm.dbg.value(metadata i32 %r, metadata !{}, metadata !DIExpression())
          ret i32 %r
        }",
        expect![[r#"
            define i32 @f(i1 %0, i32 %1) {
            b0:
              %2 = add i32 %1, 1
              switch i32 %2, label %b2 [
                i32 0, label %b1
                i32 1, label %b2
              ]
            b1:
              br label %b2
            b2:
              %3 = phi i32 [ %2, %b0 ], [ %2, %b0 ], [ 5, %b1 ]
              ret i32 %3
            }
        "#]],
    );
}

#[test]
fn accesses() {
    check(
        r#"define void @f(ptr %p) {
          %a = alloca { i8 }, addrspace(5)
          %b = load atomic volatile i64, ptr %p syncscope("agent-one-as") acquire, align 8, !range !{i64 1, i64 3, i64 7, i64 9}
          store <3 x i32> zeroinitializer, ptr %p, !nontemporal !{i32 1}
          %c = cmpxchg weak ptr %p, i16 0, i16 1 syncscope("mine") acq_rel monotonic
          ret void
        }"#,
        expect![[r#"
            define void @f(ptr %0) {
            b0:
              %1 = alloca { i8 }, align 8, addrspace(5)
              %2 = load atomic volatile i64, ptr %0 syncscope("agent-one-as") acquire, align 8, !range !{i64 1, i64 9}
              store <3 x i32> zeroinitializer, ptr %0, align 16, !nontemporal !{i32 1}
              %3 = cmpxchg weak ptr %0, i16 0, i16 1 syncscope("mine") acq_rel monotonic, align 2
              ret void
            }
        "#]],
    );
}

#[test]
fn old_spellings_get_their_modern_meaning() {
    check(
        "define void @f(i32 addrspace(1)* %p, i8* %q, i32 %n) {
          %a = call i32 @llvm.r600.read.tidig.y()
          %b = call i32 @llvm.SI.tid()
          %c = call i32 @llvm.amdgcn.atomic.inc.i32.p1i32(i32 addrspace(1)* %p, i32 %a, i32 2, i32 0, i1 true)
          call void @llvm.AMDGPU.barrier.local()
          call void @llvm.lifetime.start.p0i8(i64 4, i8* %q)
          %d = call i32 @llvm.ctlz.i32(i32 %b)
          %e = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p0(ptr %q, i16 0, i32 %n, i32 0)
          ret void
        }",
        expect![[r#"
            define void @f(ptr addrspace(1) %0, ptr %1, i32 %2) {
            b0:
              %3 = call i32 @llvm.amdgcn.workitem.id.y()
              %4 = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
              %5 = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %4)
              %6 = atomicrmw volatile uinc_wrap ptr addrspace(1) %0, i32 %3 syncscope("agent") monotonic, align 4, !amdgpu.no.fine.grained.memory !{}
              fence syncscope("workgroup") release
              call void @llvm.amdgcn.s.barrier()
              fence syncscope("workgroup") acquire
              call void @llvm.lifetime.start.p0(ptr %1)
              %7 = call i32 @llvm.ctlz.i32(i32 %5, i1 false)
              %8 = zext i32 %2 to i64
              %9 = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p0(ptr %1, i16 0, i64 %8, i32 0)
              ret void
            }
        "#]],
    );
}

#[test]
fn exceptions_keep_their_edges() {
    let text = "declare i32 @g()
        define i32 @f() personality ptr @g {
          %r = invoke i32 @g() [ \"tag\"(i32 1) ] to label %ok unwind label %bad
        ok: ret i32 %r
        bad: %e = landingpad { ptr, i32 } cleanup catch ptr null
          resume { ptr, i32 } %e
        }";
    let body = &parse_bodies(text)[0];
    assert_eq!(body.blocks.values().map(|block| block.succs.len()).collect::<Vec<_>>(), [2, 0, 0]);
}
