use std::fmt::Write;

use expect_test::{Expect, expect};

use super::verify_body;
use crate::db::{Database, SourceFile, diagnostics};
use crate::ir::Body;
use crate::parse_bodies;

fn errors(text: &str) -> String {
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, text);
    let mut report = String::new();
    for error in diagnostics(&db, file) {
        let notes: String = error.notes.iter().map(|note| format!(" ({})", note.1)).collect();
        let _ = writeln!(report, "{}: {}{notes}", file.line_of(&db, error.span.start()) + 1, error.message);
    }
    report
}

fn check(text: &str, expected: Expect) {
    expected.assert_eq(&errors(text));
}

#[test]
fn every_error_is_reported_once() {
    check(
        "define i32 @f(i32 %count, ptr %p) {
          %a = add i32 %cuont, 1
          %b = fadd i32 %a, 1
          %c = ad i32 %b, 1
          %d = add i64 %c, %count
          %e = zext i32 %a to i16
          %g = load atomic i32, ptr %p release, align 4
          %h = call i32 @ff(), !dbg !7
          %i = store i32 1.0, ptr %p
          %a = extractvalue { i32 } undef, 1
          ret void
        }",
        expect![[""]],
    );
}

#[test]
fn dominance_and_phis() {
    check(
        "define void @f(i1 %c) {
        entry:
          %self = add i32 %self, 1
          br i1 %c, label %then, label %join
        then:
          %x = add i32 1, 2
          br label %join
        join:
          %p = phi i32 [ %x, %then ]
          %q = phi i32 [ 1, %then ], [ 2, %entry ], [ 3, %join ]
          %y = add i32 %x, 1
          %r = phi i32 [ %x, %then ], [ %x, %entry ]
          ret void
        dead:
          %z = add i32 %z, %x
          br label %dead
        }",
        expect![[""]],
    );
}

#[test]
fn blocks() {
    check(
        "define void @a() { start: br label %start }
        define void @b() { %1 = add i8 1, 1 next: br label %nxet }
        define void @c(i8 %3) { %2 = add i8 1, 1 ret void }
        define void @d() { }",
        expect![[""]],
    );
}

#[test]
fn calls() {
    check(
        r#"declare i32 @llvm.ctlz.i32(i32, i1)
        declare float @llvm.fma.f32(float, float)
        define amdgpu_kernel i32 @k(i1 %b, float zeroext %x) {
          call i32 @llvm.ctlz.i32(i32 1, i1 %b)
          call i32 @llvm.ctlz.i32(i64 1, i1 true)
          call float @llvm.fma.f32(float %x, float %x)
          call i32 @llvm.amdgcn.workitem.idx()
          call i32 asm "", "=v,v"()
          call amdgpu_kernel void @k()
          ret i32 0
        }"#,
        expect![[""]],
    );
}

#[test]
fn module_level_names_and_limits() {
    check(
        "%t = type { %u }  %u = type [2 x %t]
        @a = global %tt zeroinitializer
        @a = global <1000000000 x i32> zeroinitializer
        @b = global [2 x i8] [i8 1], comdat($c)
        !0 = !{ptr @gone}  !0 = !{}",
        expect![[""]],
    );
}

#[test]
fn a_long_chain_of_named_types_is_refused_once() {
    let chain: String = (0..200).map(|i| format!("%t{i} = type {{ %t{} }}\n", i + 1)).collect();
    check(&(chain + "%t200 = type {}"), expect![[""]]);
}

#[test]
fn a_pass_that_forgets_an_edge_is_caught() {
    let mut body = parse_bodies("define void @f() { br label %a a: ret void }").remove(0);
    assert_eq!(verify_body(&body), Ok(()));
    let next = body[Body::ENTRY].succs[0];
    body[next].preds.clear();
    expect![[""]].assert_eq(&verify_body(&body).unwrap_err());
}
