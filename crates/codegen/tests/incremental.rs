//! What an edit recompiles, and that the result is always that of a cold build.

use std::sync::atomic::{AtomicBool, Ordering};

use salsa::Setter;
use wavec_analysis::db::{Database, SourceFile};
use wavec_codegen::module::{Format, Program, Settings, build, compilations};
use wavec_isa::Target;

const MODULE: &str = r#"
@table = internal addrspace(4) constant [2 x i32] [i32 1, i32 2]
@tile = internal addrspace(3) global [8 x i32] poison

define internal i32 @small(i32 %x) {
  %sum = add i32 %x, 11
  ret i32 %sum
}
define internal i32 @apart(i32 %x) noinline {
  %sum = add i32 %x, 22
  ret i32 %sum
}
define amdgpu_kernel void @inlines(ptr addrspace(1) %p, i32 %i) #0 {
  %value = call i32 @small(i32 %i)
  store i32 %value, ptr addrspace(1) %p, !nontemporal !0
  ret void
}
define amdgpu_kernel void @calls(ptr addrspace(1) %p, i32 %i) #1 {
  %value = call i32 @apart(i32 %i)
  store i32 %value, ptr addrspace(1) %p
  ret void
}
define amdgpu_kernel void @reads(i32 %index) #1 {
  %at = getelementptr i32, ptr addrspace(4) @table, i32 %index
  %value = load volatile i32, ptr addrspace(4) %at
  store volatile i32 %value, ptr addrspace(3) @tile
  ret void
}
attributes #0 = { "amdgpu-flat-work-group-size"="1,64" }
attributes #1 = { nounwind }
!0 = !{i32 1}
"#;

fn settings() -> Settings {
    Settings { target: Target::new("gfx1100"), ..Settings::default() }
}

/// The code object, and the functions that were compiled for it.
fn link(db: &Database, program: Program, jobs: usize) -> (Vec<u8>, Vec<&'static str>) {
    let before = compilations();
    let build = build(db, program, Format::Linked, jobs);
    let module = build.module.unwrap_or_else(|| panic!("{:?}", build.problems));
    let fresh = module.functions().filter(|(_, function)| function.compiled.serial >= before);
    (module.executable(), fresh.map(|(symbol, _)| symbol.name.get()).collect())
}

fn cold(text: &str, jobs: usize) -> Vec<u8> {
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, text);
    link(&db, Program::create(&db, vec![file], settings()), jobs).0
}

#[track_caller]
fn check(replacements: &[(&str, &str)], recompiled: &[&str]) {
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, MODULE);
    let program = Program::create(&db, vec![file], settings());
    link(&db, program, 1);
    let text = replacements.iter().fold(MODULE.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "no `{old}`");
        text.replace(old, new)
    });
    file.update(&mut db, &*text);
    let (bytes, compiled) = link(&db, program, 1);
    assert_eq!(compiled, recompiled);
    assert!(bytes == cold(&text, 1), "the result differs from a cold build's");
}

#[test]
fn a_body_reaches_only_itself_and_those_that_inline_it() {
    check(&[("22", "23")], &["apart"]);
    check(&[("11", "12")], &["inlines"]);
}

#[test]
fn comments_names_order_and_numbering_reach_nothing() {
    check(&[("  ret void", "  ; done\n  ret void")], &[]);
    check(&[("%value", "%renamed"), ("%index", "%position")], &[]);
    check(&[("#0", "#7"), ("!0", "!9")], &[]);
    let small = &MODULE[MODULE.find("define internal i32 @small").unwrap()
        ..MODULE.find("define internal i32 @apart").unwrap()];
    check(&[(small, ""), ("attributes #0", &format!("{small}attributes #0"))], &[]);
}

#[test]
fn a_signature_reaches_its_callers() {
    check(&[("i32 @apart(i32 %x)", "i32 @apart(i32 noundef %x)")], &["apart", "calls"]);
}

#[test]
fn an_attribute_group_reaches_its_users() {
    check(&[("1,64", "1,128")], &["inlines"]);
    check(&[("nounwind", "nounwind norecurse")], &["calls", "reads"]);
}

#[test]
fn a_global_reaches_its_users_and_its_initializer_only_the_link() {
    check(&[("[8 x i32]", "[16 x i32]")], &["reads"]);
    check(&[("i32 1, i32 2", "i32 3, i32 4")], &[]);
}

#[test]
fn a_new_function_leaves_the_others_alone() {
    check(&[("attributes #0", "define amdgpu_kernel void @new() {\n  ret void\n}\nattributes #0")], &["new"]);
}

#[test]
fn an_option_parses_nothing_again() {
    let (mut db, queries) = Database::recording();
    let file = SourceFile::load(&mut db, MODULE);
    let program = Program::create(&db, vec![file], settings());
    link(&db, program, 1);
    let is_front_end = |query: &String| {
        ["lowered", "header", "shared_body", "summary"].iter().any(|name| query.starts_with(name))
    };
    assert!(queries().iter().any(is_front_end));
    program.set_settings(&mut db).to(Settings { target: Target::new("gfx942"), ..settings() });
    assert_eq!(link(&db, program, 1).1, ["apart", "inlines", "calls", "reads"]);
    assert_eq!(queries().into_iter().filter(is_front_end).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_panic_names_its_function_and_spares_the_others() {
    let is_armed = AtomicBool::new(true);
    // That query runs while `@inlines` is compiled.
    let mut db = Database::observed(move |query| {
        assert!(!(query.starts_with("body_to_inline") && is_armed.swap(false, Ordering::Relaxed)), "planted");
    });
    let file = SourceFile::load(&mut db, MODULE);
    let program = Program::create(&db, vec![file], settings());
    let problems = build(&db, program, Format::Linked, 1).problems;
    let messages: Vec<_> = problems.iter().map(|it| (it.is_internal, &*it.diagnostic.message)).collect();
    assert_eq!(messages, [(true, "internal compiler error in `@inlines`: planted")]);
    let text = MODULE.replace("@small(i32 %i)", "@small(i32 3)");
    file.update(&mut db, &*text);
    let (bytes, compiled) = link(&db, program, 1);
    assert_eq!(compiled, ["inlines"]);
    assert!(bytes == cold(&text, 1), "the result differs from a cold build's");
}

#[test]
fn threads_do_not_change_the_output() {
    let padding = "; large enough for threads\n".repeat(400);
    let text = MODULE.replace("  ret void", &format!("{padding}  ret void"));
    assert!(cold(&text, 4) == cold(&text, 1));
}
