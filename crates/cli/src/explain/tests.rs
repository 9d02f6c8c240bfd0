use expect_test::{Expect, expect};
use wavec_analysis::db::{Database, SourceFile};

use super::*;

const KERNEL: &str = "define amdgpu_kernel void @k(i32 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %id
  br i1 %more, label %loop, label %exit
exit:
  %many = icmp ugt i32 %i, %n
  br i1 %many, label %then, label %end
then:
  br label %end
end:
  %flag = phi i32 [ 1, %then ], [ 0, %exit ]
  ret void
}";

fn check(value: Option<&str>, expected: Expect) {
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, KERNEL);
    let function = Function::new(&db, file.globals(&db)[0], None).unwrap();
    expected.assert_eq(&explain(&function, "k.ll", value).unwrap_or_else(|error| error.to_string()));
}

#[test]
fn a_chain_leads_through_a_join_and_a_loop_exit() {
    check(Some("%flag"), expect![[""]]);
}

#[test]
fn without_a_value_all_divergent_branches_are_listed() {
    check(None, expect![[""]]);
}

#[test]
fn a_uniform_value_tells_of_its_divergent_use() {
    check(Some("%i"), expect![[""]]);
}

#[test]
fn a_misspelt_value_gets_a_suggestion() {
    check(Some("%nxet"), expect![[""]]);
}

#[test]
fn analyses_have_the_layout_of_opt() {
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, KERNEL);
    let print = |name| Printer::parse(&format!("print<{name}>")).unwrap().print(&db, file, None);
    expect![[""]].assert_eq(&["domtree", "postdomtree", "loops", "cycles", "uniformity"].map(print).concat());
}
