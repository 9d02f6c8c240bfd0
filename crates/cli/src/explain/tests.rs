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
    check(
        Some("%flag"),
        expect![[r#"
        %flag is divergent
          k.ll:16: %flag = phi i32 [ 1, %then ], [ 0, %exit ]
            merges the paths of the branch of %exit
          k.ll:12: br i1 %many, label %then, label %end
            uses %many
          k.ll:11: %many = icmp ugt i32 %i, %n
            uses %i after its loop, which lanes leave at different times because of the branch of %loop
          k.ll:9: br i1 %more, label %loop, label %exit
            uses %more
          k.ll:8: %more = icmp ult i32 %next, %id
            uses %id
          k.ll:3: %id = call i32 @llvm.amdgcn.workitem.id.x()
            gives each lane its own result
    "#]],
    );
}

#[test]
fn without_a_value_all_divergent_branches_are_listed() {
    check(
        None,
        expect![[r#"
        @k: divergent branches: 2 of 2

        the branch of %loop is divergent
          k.ll:9: br i1 %more, label %loop, label %exit
            uses %more
          k.ll:8: %more = icmp ult i32 %next, %id
            uses %id
          k.ll:3: %id = call i32 @llvm.amdgcn.workitem.id.x()
            gives each lane its own result

        the branch of %exit is divergent
          k.ll:12: br i1 %many, label %then, label %end
            uses %many
          k.ll:11: %many = icmp ugt i32 %i, %n
            uses %i after its loop, which lanes leave at different times because of the branch of %loop
          k.ll:9: br i1 %more, label %loop, label %exit
            is divergent as shown above
    "#]],
    );
}

#[test]
fn a_uniform_value_tells_of_its_divergent_use() {
    check(
        Some("%i"),
        expect![[r#"
        %i is uniform in its loop, but not at line 11: lanes leave at different times because of the branch of %loop
    "#]],
    );
}

#[test]
fn a_misspelt_value_gets_a_suggestion() {
    check(Some("%nxet"), expect!["`@k` has no `%nxet`; did you mean `%next`?"]);
}

#[test]
fn analyses_have_the_layout_of_opt() {
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, KERNEL);
    let print = |name| Printer::parse(&format!("print<{name}>")).unwrap().print(&db, file, None);
    expect![[r#"
        DominatorTree for function: k
        =============================--------------------------------
        Inorder Dominator Tree: DFSNumbers invalid: 0 slow queries.
          [1] %entry {4294967295,4294967295} [0]
            [2] %loop {4294967295,4294967295} [1]
              [3] %exit {4294967295,4294967295} [2]
                [4] %then {4294967295,4294967295} [3]
                [4] %end {4294967295,4294967295} [3]
        Roots: %entry 
        PostDominatorTree for function: k
        =============================--------------------------------
        Inorder PostDominator Tree: DFSNumbers invalid: 0 slow queries.
          [1]  <<exit node>> {4294967295,4294967295} [0]
            [2] %end {4294967295,4294967295} [1]
              [3] %exit {4294967295,4294967295} [2]
                [4] %loop {4294967295,4294967295} [3]
                  [5] %entry {4294967295,4294967295} [4]
              [3] %then {4294967295,4294967295} [2]
        Roots: %end 
        Loop info for function 'k':
        Loop at depth 1 containing: %loop<header><latch><exiting>
        CycleInfo for function: k
            depth=1: entries(loop)
        UniformityInfo for function 'k':
        CYCLES WITH DIVERGENT EXIT:
          depth=1: entries(loop)

        TEMPORAL DIVERGENCE LIST:
        Value         :  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
        Used by       :  %many = icmp ugt i32 %i, %n
        Outside cycle :depth=1: entries(loop)


        BLOCK entry
        DEFINITIONS
          DIVERGENT:   %id = call i32 @llvm.amdgcn.workitem.id.x()
        TERMINATORS
                       br label %loop
        END BLOCK

        BLOCK loop
        DEFINITIONS
                       %i = phi i32 [ 0, %entry ], [ %next, %loop ]
                       %next = add i32 %i, 1
          DIVERGENT:   %more = icmp ult i32 %next, %id
        TERMINATORS
          DIVERGENT:   br i1 %more, label %loop, label %exit
        END BLOCK

        BLOCK exit
        DEFINITIONS
          DIVERGENT:   %many = icmp ugt i32 %i, %n
        TERMINATORS
          DIVERGENT:   br i1 %many, label %then, label %end
        END BLOCK

        BLOCK then
        DEFINITIONS
        TERMINATORS
                       br label %end
        END BLOCK

        BLOCK end
        DEFINITIONS
          DIVERGENT:   %flag = phi i32 [ 1, %then ], [ 0, %exit ]
        TERMINATORS
                       ret void
        END BLOCK
    "#]]
    .assert_eq(&["domtree", "postdomtree", "loops", "cycles", "uniformity"].map(print).concat());
}
