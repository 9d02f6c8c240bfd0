use std::fmt::Write;

use expect_test::{Expect, expect};
use wavec_analysis::ir::{Dense, Native, Op};
use wavec_isa::Target;

use crate::context::{Context, Options};

/// Plans a function in which `%u` is a uniform and `%d` a divergent condition, and `%n` a divergent number.
fn check(blocks: &str, expect: Expect) {
    let text = format!("define void @f(i1 inreg %u, i1 %d, i32 %n, ptr %p) {{\nentry:\n{blocks}\n}}");
    let mut body = wavec_analysis::parse_bodies(&text.replace("; ", "\n")).remove(0);
    let plan = super::plan(&mut body, &Context::new(Target::new("gfx1100").unwrap(), Options::default()));
    wavec_analysis::verify::verify_body(&body).unwrap();
    let mut out = String::new();
    for ((id, block), step) in body.blocks.iter().zip(&plan.steps) {
        let succs: Vec<usize> = block.succs.iter().map(|succ| succ.index()).collect();
        write!(out, "{} {:?} -> {succs:?}", id.index(), step.entry).unwrap();
        if let Some(waiting) = step.waiting.filter(|_| step.skips) {
            write!(out, " skips to {waiting}").unwrap();
        }
        let carries = block.insts.iter().any(|&value| body[value].op == Op::Native(Native::LoopResult));
        for (is_set, word) in
            [(step.masked, " masked"), (step.divergent_loop, " divergent loop"), (carries, " result")]
        {
            out += if is_set { word } else { "" };
        }
        out.push('\n');
    }
    expect.assert_eq(&out);
}

#[test]
fn a_uniform_branch_stays_a_branch_under_a_divergent_one() {
    check(
        "br i1 %d, label %a, label %end; a: br i1 %u, label %b, label %c
         b: store volatile i32 0, ptr %p; br label %end; c: store volatile i32 1, ptr %p; br label %end; end: ret void",
        expect![[r#"
            0 Inherit -> [2, 1] masked
            1 Arm { branch: 0, when: false } -> [5]
            2 Arm { branch: 0, when: true } -> [3, 4] skips to 5
            3 Inherit -> [5]
            4 Inherit -> [5]
            5 Restore(0) -> []
        "#]],
    );
}

#[test]
fn a_block_that_some_lanes_go_past_gathers_its_own() {
    check(
        "br i1 %d, label %a, label %b; a: %c = icmp eq i32 %n, 0; br i1 %c, label %b, label %end
         b: store volatile i32 0, ptr %p; br label %end; end: ret void",
        expect![[r#"
            0 Inherit -> [2, 1] masked
            1 Arm { branch: 0, when: false } -> [5]
            2 Arm { branch: 0, when: true } -> [4, 3] skips to 5 masked
            3 Arm { branch: 2, when: false } -> [5]
            4 Arm { branch: 2, when: true } -> [6]
            5 Gather -> [6] skips to 6
            6 Restore(0) -> []
        "#]],
    );
}

#[test]
fn a_counter_leaves_a_divergent_loop_as_a_result() {
    check(
        "br label %loop; loop: %i = phi i32 [0, %entry], [%j, %loop]; %j = add i32 %i, 1
         %c = icmp ult i32 %j, %n; br i1 %c, label %loop, label %end; end: store i32 %j, ptr %p; ret void",
        expect![[r#"
            0 Inherit -> [1]
            1 Inherit -> [2, 3] masked divergent loop result
            2 Arm { branch: 1, when: true } -> [1] skips to 3
            3 Restore(0) -> []
        "#]],
    );
}

#[test]
fn a_cycle_with_two_entries_gets_one_header() {
    check(
        "br i1 %d, label %a, label %b; a: store volatile i32 0, ptr %p; br label %b
         b: %c = icmp eq i32 %n, 0; br i1 %c, label %a, label %end; end: ret void",
        expect![[r#"
            0 Inherit -> [1, 2] masked
            1 Arm { branch: 0, when: true } -> [3]
            2 Arm { branch: 0, when: false } -> [3]
            3 Restore(0) -> [4]
            4 Inherit -> [5, 7] masked divergent loop
            5 Arm { branch: 4, when: true } -> [6, 10] skips to 7 masked
            6 Arm { branch: 5, when: true } -> [9]
            7 Arm { branch: 4, when: false } -> [8] skips to 9
            8 Inherit -> [9]
            9 Gather -> [4] skips to 10
            10 Restore(3) -> []
        "#]],
    );
}

#[test]
fn an_endless_loop_gets_an_exit() {
    check(
        "br i1 %d, label %spin, label %end; spin: br label %spin; end: ret void",
        expect![[r#"
        0 Inherit -> [1, 6] masked
        1 Arm { branch: 0, when: true } -> [2] skips to 6
        2 Inherit -> [3]
        3 Inherit -> [4, 5]
        4 Inherit -> [2]
        5 Inherit -> [7]
        6 Arm { branch: 0, when: false } -> [7]
        7 Restore(0) -> []
    "#]],
    );
}
