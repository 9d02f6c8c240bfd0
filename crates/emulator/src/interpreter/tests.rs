use expect_test::{Expect, expect};
use rustc_hash::FxHashSet;
use wavec_analysis::db::parse_bodies;

use super::*;
use crate::dispatch::Argument;

/// Runs `code` in four lanes, with `%id`, and shows each lane's `%result`.
fn check(code: &str, rest: &str, expected: Expect) {
    expected.assert_eq(&outcome(code, rest, None));
}

fn outcome(code: &str, rest: &str, latitude: Option<u64>) -> String {
    let text = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          {code}
          %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
          store i32 %result, ptr addrspace(1) %slot
          ret void
        }}
        {rest}"
    );
    let args = vec![Argument::Buffer(Buffer::new(vec![0; 16]))];
    let mut dispatch = Dispatch {
        kernel: "k".into(),
        groups: [1; 3],
        group_size: [4, 1, 1],
        dynamic_lds: 0,
        args,
        step_limit: 1000,
    };
    let outcome = run(
        &parse_bodies(&text),
        &Options { check_uniformity: latitude.is_none(), latitude, ..Options::default() },
        &mut dispatch,
    );
    let Argument::Buffer(out) = &dispatch.args[0] else { unreachable!() };
    let word = |at: usize| match out.undefined[at..at + 4] {
        [0, 0, 0, 0] => i32::from_le_bytes(out.bytes[at..at + 4].try_into().unwrap()).to_string(),
        _ => "?".to_owned(),
    };
    outcome.map_or_else(|fault| fault.message().to_owned(), |_| [0, 4, 8, 12].map(word).join(" "))
}

#[test]
fn lanes_reconverge_after_a_loop() {
    check(
        "br label %loop
        loop:
          %i = phi i32 [0, %entry], [%next, %loop]
          %inside = call i32 @llvm.amdgcn.ballot.i32(i1 true)
          %next = add i32 %i, 1
          %more = icmp ult i32 %i, %id
          br i1 %more, label %loop, label %exit
        exit:
          %after = call i32 @llvm.amdgcn.ballot.i32(i1 true)
          %high = mul i32 %after, 100
          %result = add i32 %high, %inside",
        "",
        expect!["1515 1514 1512 1508"],
    );
}

#[test]
fn each_lane_calls_its_own_callee() {
    check(
        "%odd = trunc i32 %id to i1
        %callee = select i1 %odd, ptr @sum, ptr @negate
        %result = call i32 %callee(i32 %id)",
        "define i32 @negate(i32 %n) {
          %r = sub i32 0, %n
          ret i32 %r
        }
        define i32 @sum(i32 %n) {
          switch i32 %n, label %more [i32 0, label %done]
        done:
          ret i32 0
        more:
          %less = sub i32 %n, 1
          %rest = call i32 @sum(i32 %less)
          %r = add i32 %rest, %n
          ret i32 %r
        }",
        expect!["0 1 -2 6"],
    );
}

#[test]
fn poison_flows_and_faults_at_a_branch() {
    check("%result = sub nuw i32 1, %id", "", expect!["1 0 ? ?"]);
    check(
        "%result = load i32, ptr addrspace(3) @lds
        switch i32 %result, label %next []
        next:",
        "@lds = addrspace(3) global i32 poison",
        expect!["the condition of a branch is undefined"],
    );
}

#[test]
fn an_endless_loop_stops() {
    check(
        "br label %l\nl: br label %l\nx: %result = add i32 0, 0",
        "",
        expect!["no end after 1000 instructions"],
    );
}

#[test]
fn latitude_varies_only_what_the_ir_leaves_open() {
    let count = |operation: &str| {
        let code = format!("%f = {operation}\n%result = bitcast float %f to i32");
        FxHashSet::from_iter((0..8).map(|seed| outcome(&code, "", Some(seed)))).len()
    };
    assert_eq!(count("fmul float 3.0, 7.0"), 1);
    assert_eq!(count("fneg float 0x7FF8000000000000"), 1);
    assert_eq!(count("call float @llvm.minimum(float 0.0, float -0.0)"), 1);
    assert!(count("fmul contract float 3.0, 7.0") > 1);
    assert!(count("fdiv float 0.0, 0.0") > 1);
    assert!(count("call float @llvm.minnum(float 0.0, float -0.0)") > 1);
}

#[test]
fn latitude_finds_races_and_stray_pointers() {
    let race = |between: &str| {
        let code = format!(
            "%own = getelementptr i32, ptr addrspace(3) @a, i32 %id
             store i32 %id, ptr addrspace(3) %own
             {between}
             %result = load i32, ptr addrspace(3) @a"
        );
        outcome(&code, "@a = addrspace(3) global [4 x i32] poison", Some(0))
    };
    assert_eq!(race(""), "two work-items race for memory");
    assert_eq!(race("call void @llvm.amdgcn.s.barrier()"), "0 0 0 0");
    let address = "%a = alloca i32, addrspace(5)\n%result = ptrtoint ptr addrspace(5) %a to i32";
    assert_eq!(outcome(address, "", Some(0)), "? ? ? ?");
}

#[test]
fn a_killed_lane_leaves_its_callers_too() {
    check(
        "%low = icmp ult i32 %id, 2
        br i1 %low, label %call, label %end
        call:
          call void @f(i32 %id)
          br label %end
        end:
          %any = call i1 @llvm.amdgcn.wqm.vote(i1 %low)
          %result = select i1 %any, i32 7, i32 9",
        "define void @f(i32 %id) {
          %stays = icmp eq i32 %id, 1
          call void @llvm.amdgcn.kill(i1 %stays)
          ret void
        }",
        expect!["0 7 7 7"],
    );
}
