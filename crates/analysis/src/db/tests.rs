use expect_test::{Expect, expect};

use super::*;
use crate::ir::{Body, Symbol};

const MODULE: &str = r#"%pair = type { i32, float }
@table = global [2 x i32] [i32 1, i32 2]

define i32 @callee(i32 %x) #0 {
  %y = add i32 %x, 1 ; one more
  ret i32 %y
}

define i32 @caller(ptr %p) #1 {
entry:
  %a = load i32, ptr %p, !range !0
  %b = call i32 @callee(i32 %a)
  ret i32 %b
}
declare void @"other one"()

define ptr @reader() {
  %field = getelementptr %pair, ptr @table, i32 0, i32 1
  ret ptr %field
}

attributes #0 = { noinline }
attributes #1 = { "a"="b" }
!0 = !{i32 0, i32 9}
!100 = !{!0}
"#;

/// Stands for everything downstream of a body.
#[salsa::tracked(returns(copy))]
fn downstream(db: &dyn Db, item: Item) -> bool {
    body(db, item).is_some()
}

/// Applies the edits, and lists the globals that are lowered again and those whose body changed.
fn check_reruns(edits: &[(&str, &str)], expected: Expect) {
    let (mut db, take_log) = Database::recording();
    let file = SourceFile::load(&mut db, MODULE);
    file.globals(&db).iter().for_each(|&item| _ = downstream(&db, item));
    file.update(&mut db, edits.iter().fold(MODULE.to_owned(), |text, (old, new)| text.replace(old, new)));
    take_log();
    let (mut lowered, mut changed) = (Vec::new(), Vec::new());
    for &item in file.globals(&db) {
        downstream(&db, item);
        let log = take_log();
        let ran = |query| log.iter().any(|line| line.starts_with(query)).then(|| item.name(&db).get());
        lowered.extend(ran("lowered("));
        changed.extend(ran("downstream("));
    }
    assert_eq!(diagnostics(&db, file), []);
    expected.assert_eq(&format!("lowered {lowered:?}, changed {changed:?}"));
}

#[test]
fn an_edit_of_a_body_stays_in_it() {
    check_reruns(&[("%x, 1", "%x, 2")], expect![[r#"lowered ["callee"], changed ["callee"]"#]]);
}

#[test]
fn comments_and_names_stop_at_lowering() {
    check_reruns(
        &[("one more", "next"), ("%y", "%sum"), ("entry:", "start:")],
        expect![[r#"lowered ["callee", "caller"], changed []"#]],
    );
}

#[test]
fn renumbering_stops_at_lowering() {
    check_reruns(
        &[("#0", "#7"), ("#1", "#0"), ("!0", "!5")],
        expect![[r#"lowered ["callee", "caller"], changed []"#]],
    );
}

#[test]
fn a_moved_item_changes_nothing() {
    let table = "@table = global [2 x i32] [i32 1, i32 2]\n\n";
    check_reruns(
        &[(table, ""), ("attributes #0", &format!("{table}attributes #0"))],
        expect!["lowered [], changed []"],
    );
}

#[test]
fn shared_items_reach_exactly_their_users() {
    check_reruns(
        &[("noinline", "cold")],
        expect![[r#"lowered ["callee", "caller"], changed ["callee", "caller"]"#]],
    );
    check_reruns(&[("i32, float }", "i64, float }")], expect![[r#"lowered ["reader"], changed ["reader"]"#]]);
    check_reruns(&[("i32 9", "i32 8")], expect![[r#"lowered ["caller"], changed ["caller"]"#]]);
    check_reruns(&[("i32 2]\n", "i32 3]\n")], expect![[r#"lowered ["table"], changed ["table"]"#]]);
    check_reruns(
        &[("= global", "= constant")],
        expect![[r#"lowered ["table", "reader"], changed ["table", "reader"]"#]],
    );
}

#[test]
fn a_broken_function_leaves_the_others_analysed() {
    for (old, new) in [("ret i32 %y\n}", "ret"), ("(i32 %x)", "(i32 %x"), ("%x, 1", "\"")] {
        let mut db = Database::default();
        let file = SourceFile::load(&mut db, MODULE.replace(old, new));
        let lowered = |name: &str| body(&db, file.global(&db, name.into()).unwrap()).is_some();
        assert_eq!((lowered("callee"), lowered("caller"), lowered("reader")), (false, true, true));
    }
}

#[test]
fn a_fixed_file_gives_what_an_editable_one_gives() {
    for text in [MODULE, "", &MODULE.replace("%x, 1", "%z, 1")] {
        let mut db = Database::default();
        let (editable, fixed) = (SourceFile::load(&mut db, text), SourceFile::load_fixed(&mut db, text));
        assert!(snapshot(&db, editable) == snapshot(&db, fixed), "{text}");
    }
}

#[test]
fn metadata_is_read_by_content() {
    let text = r#"target triple = "amdgcn--"
        define void @k() !reqd_work_group_size !1 !name !{!"n"} { ret void, !dbg !2 }
        !llvm.module.flags = !{!0}
        !0 = !{i32 1, !"version", i32 600}  !1 = !{i32 8, i32 4, i32 1}
        !2 = !DILocation(line: 7, column: 3, scope: !3)
        !3 = distinct !DISubprogram(file: !4)  !4 = !DIFile(filename: "k.hip")"#;
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, text);
    let item = file.globals(&db)[0];
    let kernel = body(&db, item).unwrap();
    assert_eq!(module_facts(&db, file).triple.as_deref(), Some("amdgcn--"));
    assert_eq!(module_flag(&db, file, "version").and_then(Metadata::as_int), Some(600));
    assert_eq!(kernel.signature().required_group_size, Some([8, 4, 1]));
    assert_eq!(attachments(&db, item)[1].1.operands(), [Metadata::String("n".into())]);
    let location = debug_locations(&db, item, kernel.terminator(Body::ENTRY)).next();
    assert_eq!(location, Some(DebugLocation { file: Some("k.hip".to_owned()), line: 7 }));
}

type Snapshot = (Vec<(Symbol, TextSize, u32, Option<Body>)>, Vec<Diagnostic>);

fn snapshot(db: &dyn Db, file: SourceFile) -> Snapshot {
    let describe = |&item: &Item| {
        let body = item.kind(db).is_global().then(|| body(db, item).cloned()).flatten();
        (item.name(db), item.offset(db), file.line_of(db, item.offset(db)), body)
    };
    (file.items(db).iter().map(describe).collect(), diagnostics(db, file))
}

#[test]
fn any_series_of_edits_gives_what_a_cold_load_gives() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, MODULE);
    for _ in 0..250 {
        let mut stretch = |text: &str| {
            let (start, longest) = (random.usize(..=text.len()), [2, 12, 200][random.usize(..3)]);
            start..text.len().min(start + random.usize(..longest))
        };
        let (replaced, inserted) = (stretch(file.text(&db)), &MODULE[stretch(MODULE)]);
        match random.u8(..8) {
            0 | 1 => file.update(&mut db, MODULE),
            2..5 => file.edit(&mut db, replaced, inserted),
            _ => {
                let mut text = file.text(&db).to_owned();
                text.replace_range(replaced, inserted);
                file.update(&mut db, text);
            }
        }
        let mut cold = Database::default();
        let loaded = SourceFile::load(&mut cold, file.text(&db));
        assert!(snapshot(&db, file) == snapshot(&cold, loaded), "{}", file.text(&db));
    }
}
