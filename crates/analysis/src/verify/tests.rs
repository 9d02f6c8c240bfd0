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
        expect![[r#"
            2: undefined value `%cuont` (did you mean `%count`?)
            3: `fadd` takes floats, not `i32`
            4: expected an instruction, found `ad` (did you mean `add`?)
            5: `%count` has the type `i32`, but is used as `i64` (it is defined here)
            6: `zext` cannot turn `i32` into `i16`
            7: this access cannot be `release`
            8: undefined global `@ff` (did you mean `@f`?)
            8: undefined metadata `!7`
            9: `1.0` is not a value of type `i32`
            10: `%a` is defined twice (it is first defined here)
            10: `{ i32 }` has no member 1
            11: the function returns `i32`, not `void`
        "#]],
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
        expect![[r#"
            3: `%self` is used before it is defined (it is defined here)
            9: this phi needs one entry for each edge into its block (an edge from here has none)
            10: `%join` is not a predecessor of this block
            11: `%x` does not dominate this use: a path gets here without defining it (it is defined here)
            12: a phi must come before the other instructions of its block
            12: `%x` does not dominate this use: a path gets here without defining it (it is defined here)
        "#]],
    );
}

#[test]
fn blocks() {
    check(
        "define void @a() { start: br label %start }
        define void @b() { %1 = add i8 1, 1 next: br label %nxet }
        define void @c(i8 %3) { %2 = add i8 1, 1 ret void }
        define void @d() { }",
        expect![[r#"
            1: nothing may jump to the entry block
            2: this block does not end in a terminator, such as `br` or `ret`
            2: undefined block `%nxet` (did you mean `%next`?)
            3: numbers must rise: this one must be 5 or more
            4: a function body needs at least one block
        "#]],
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
        expect![[r#"
            3: a kernel must return void
            3: `zeroext` does not apply to `float`
            4: argument 2 of `@llvm.ctlz` must be a constant (`immarg`)
            5: this argument must be `i32`, not `i64`
            6: `@llvm.fma` takes 3 arguments, not 2
            7: unknown intrinsic `@llvm.amdgcn.workitem.idx` (did you mean `@llvm.amdgcn.workitem.id.x`?)
            8: the constraints have 1 inputs, but 0 are given
            9: a kernel or shader cannot be called
        "#]],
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
        expect![[r#"
            1: the type `%u` contains itself
            2: undefined type `%tt` (did you mean `%t`?)
            3: `@a` is defined twice
            3: a vector must have 1 to 65536 elements
            4: `[2 x i8]` has 2 members, but 1 are given
            4: undefined comdat `$c`
            5: undefined global `@gone`
            5: `!0` is defined twice
        "#]],
    );
}

#[test]
fn a_quoted_number_is_not_that_number() {
    assert_eq!(errors("@0 = global i8 0  @p = global ptr @\"0\""), "1: undefined global `@\"0\"`\n");
    assert_eq!(errors("@\"0\" = global i8 0  @p = global ptr @0"), "1: undefined global `@0`\n");
    assert_eq!(errors("@\"0\" = global i8 0  @p = global ptr @\"0\""), "");
    assert!(errors("@0 = global i8 0  @\"0\" = global i8 1").contains("is defined twice"));
}

#[test]
fn a_cycle_of_aliases() {
    let text = "@a = alias i8, ptr @b  @b = alias i8, ptr @c  @c = alias i8, ptr @b  @d = alias i8, ptr @a";
    assert_eq!(errors(text), "1: these aliases form a cycle\n");
}

#[test]
fn a_long_chain_of_named_types_is_refused_once() {
    let chain: String = (0..200).map(|i| format!("%t{i} = type {{ %t{} }}\n", i + 1)).collect();
    check(
        &(chain + "%t200 = type {}"),
        expect![[r#"
        73: this nests deeper than the limit of 128 levels
    "#]],
    );
}

#[test]
fn short_text_cannot_stand_for_huge_values() {
    let aliases: String = (0..40).map(|i| format!("%t{} = type [1 x {{ %t{i}, %t{i} }}]\n", i + 1)).collect();
    assert!(errors(&(aliases + "%t0 = type i8")).contains("longer than the limit"));
    let splats: String = (0..20).map(|i| format!("freeze <65536 x i8> splat (i8 {i})\n")).collect();
    assert!(errors(&format!("define void @f() {{ {splats} ret void }}")).contains("too many huge"));
}

#[test]
fn jumps_out_of_many_loops_at_once_are_limited() {
    let nest = |depth: usize| {
        let open = (0..depth).map(|i| format!("h{i}: br i1 %c, label %h{}, label %l0\n", i + 1));
        let close = (1..=depth).map(|i| format!("l{i}: br i1 %c, label %h{0}, label %l{0}\n", i - 1));
        let blocks: String = open.chain(close).collect();
        format!(
            "define void @f(i1 %c) {{ br label %h0\n{blocks} h{depth}: br label %l{depth} l0: ret void }}"
        )
    };
    assert_eq!(errors(&nest(300)), "");
    assert!(errors(&nest(400)).contains("enter and leave nested loops more than the limit"));
}

#[test]
fn a_pass_that_forgets_an_edge_is_caught() {
    let mut body = parse_bodies("define void @f() { br label %a a: ret void }").remove(0);
    assert_eq!(verify_body(&body), Ok(()));
    let next = body[Body::ENTRY].succs[0];
    body[next].preds.clear();
    expect!["in @f: the successors [(0, 1)] and the predecessors [] differ"]
        .assert_eq(&verify_body(&body).unwrap_err());
}
