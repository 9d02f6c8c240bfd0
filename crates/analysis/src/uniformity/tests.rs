use expect_test::{Expect, expect};

use super::*;
use crate::db::{Database, SourceFile, body, source_map};

/// Lists the divergent values of a kernel with `%id`, a divergent `%d` and a uniform `%u`.
fn check(shape: &str, code: &str, expected: Expect) {
    let text = format!(
        "define amdgpu_kernel void @k(i1 %u, i32 %n) {shape} {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %d = icmp eq i32 %id, %n
          {code}
          ret void
        }}
        !0 = !{{i32 128, i32 2, i32 1}}
        !1 = !{{i32 65, i32 2, i32 1}}"
    );
    let mut db = Database::default();
    let item = SourceFile::load(&mut db, &*text).globals(&db)[0];
    let (body, map) = (body(&db, item).unwrap(), source_map(&db, item));
    let names = |uniformity: &Uniformity| {
        let divergent = map.values().skip(4).filter(|&value| uniformity.is_divergent(value));
        divergent.filter_map(|value| map.value_name(item.text(&db), value)).collect::<Vec<_>>().join(" ")
    };
    let swept = names(&Uniformity::of(body, Some(64)));
    assert_eq!(swept, names(crate::flow::queries::uniformity(&db, item, 64).unwrap()));
    expected.assert_eq(&swept);
}

#[test]
fn only_the_joins_of_divergent_paths_are_divergent() {
    check(
        "",
        "br i1 %d, label %outer, label %end
        outer: br i1 %u, label %inner, label %middle
        inner: br label %middle
        middle:
          %nested = phi i32 [1, %outer], [2, %inner]
          br label %end
        end:
          %merged = phi i32 [1, %entry], [2, %middle]
          %same = phi i32 [%n, %entry], [poison, %middle]",
        expect!["merged"],
    );
}

/// LLVM 22 calls `%why` uniform.
#[test]
fn a_uniform_and_a_divergent_exit_meet_divergently() {
    check(
        "",
        "br label %loop
        loop:
          %i = phi i32 [0, %entry], [%next, %latch]
          %next = add i32 %i, 1
          br i1 %d, label %end, label %latch
        latch: br i1 %u, label %loop, label %end
        end:
          %why = phi i32 [1, %loop], [2, %latch]
          %last = add i32 %i, 1
          %other = add i32 %n, 1",
        expect!["why last"],
    );
}

/// LLVM 22 calls `%kept` uniform.
#[test]
fn a_phi_that_keeps_its_value_on_one_back_edge_is_divergent() {
    check(
        "",
        "br label %loop
        loop:
          %kept = phi i32 [poison, %entry], [%kept, %body], [%loaded, %latch]
          br i1 %u, label %body, label %end
        body:
          %loaded = load volatile i32, ptr addrspace(1) null
          br i1 %d, label %loop, label %latch
        latch: br label %loop
        end:",
        expect!["kept"],
    );
}

#[test]
fn a_divergent_entry_puts_an_irreducible_cycle_out_of_step() {
    let cycle = "left:
          %count = phi i32 [0, %entry], [%next, %right]
          br i1 %u, label %right, label %end
        right:
          %next = add i32 %n, 1
          br label %left
        end:";
    check("", &format!("br i1 %u, label %left, label %right\n{cycle}"), expect![""]);
    check("", &format!("br i1 %d, label %left, label %right\n{cycle}"), expect!["count next"]);
}

#[test]
fn the_index_of_a_wave_is_uniform_if_rows_fill_waves() {
    let code = "%wave = udiv i32 %id, 64
        %half = lshr i32 %id, 5
        %y = call i32 @llvm.amdgcn.workitem.id.y()
        %z = call i32 @llvm.amdgcn.workitem.id.z()";
    check("!reqd_work_group_size !0", code, expect!["half"]);
    check("!reqd_work_group_size !1", code, expect!["wave half y"]);
    check("", code, expect!["wave half y z"]);
}

#[test]
fn a_long_ladder_of_joins_is_judged_coarsely_but_soundly() {
    let rung = |n: u32| format!("a{n}: br i1 %d, label %a{0}, label %j{n}\nj{n}: br label %j{0}\n", n + 1);
    let rungs: String = (0..700).map(rung).collect();
    let code = format!(
        "br label %a0\n{rungs}a700: br label %j700
        j700:
          %merged = phi i32 [1, %a700], [2, %j699]
          %plain = add i32 %n, 1
          br i1 %u, label %then, label %end
        then: br label %end
        end:
          %assumed = phi i32 [1, %then], [2, %j700]"
    );
    check("", &code, expect!["merged assumed"]);
}
