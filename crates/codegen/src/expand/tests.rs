use expect_test::{Expect, expect};
use wavec_analysis::ir::{Op, Type};
use wavec_analysis::parse_bodies;

use super::harness::{Trial, assert_same_output, context, kernel, transform};
use crate::context::AtomicStrategy;

fn scalar_type(text: &str) -> Type {
    match text.trim_end_matches('>').rsplit(' ').next().unwrap() {
        "half" => Type::F16,
        "bfloat" => Type::BF16,
        "float" => Type::F32,
        "double" => Type::F64,
        other => other.strip_prefix('i').and_then(|bits| bits.parse().ok()).map_or(Type::I32, Type::Int),
    }
}

/// `code` computes `%r` of type `R` from `%a`, `%b` and `%c` of type `T`.
fn check_within(ulps: u64, from: &str, to: &str, code: &str) {
    let load = |(index, name)| {
        format!(
            "%p{name} = getelementptr [64 x i8], ptr addrspace(1) %i, i32 {index}\n%{name} = load T, ptr addrspace(1) %p{name}, align 16\n"
        )
    };
    let loads: String = ["a", "b", "c"].into_iter().enumerate().map(load).collect();
    let code = format!("{loads}{}\nstore R %r, ptr addrspace(1) %o, align 16", code.replace("; ", "\n"));
    let output = Some(scalar_type(to)).filter(|ty| ty.is_float()).unwrap_or(Type::I8);
    Trial { input: scalar_type(from), output, ulps, ..Trial::default() }
        .run(&kernel(&code.replace('T', from).replace('R', to)));
}

fn check(from: &str, to: &str, code: &str) {
    check_within(0, from, to, code);
}

fn check_each(types: &[&str], names: &str, code: &str) {
    for ty in types {
        names.split(' ').for_each(|name| check(ty, ty, &code.replace("OP", name)));
    }
}

const INTEGERS: &[&str] = &["i1", "i8", "i24", "i32", "i48", "i64", "i65", "i128"];
const FLOATS: &[&str] = &["half", "bfloat", "float", "double"];

#[test]
fn integer_arithmetic() {
    check_each(
        &["i1", "i65", "i128", "i200", "<3 x i16>", "<5 x i8>"],
        "add sub mul xor",
        "%r = OP T %a, %b",
    );
    for (ty, width) in [("i65", 65), ("i128", 128), ("i200", 200)] {
        check_each(&[ty], "shl lshr ashr", &format!("%n = urem T %b, {width}; %r = OP T %a, %n"));
        check_each(&[ty], "shl lshr ashr", "%x = OP T %a, 37; %y = OP T %b, 64; %r = xor T %x, %y");
    }
    check_each(
        &["i1", "i65", "i200"],
        "eq ne ult uge slt sle sgt",
        "%t = icmp OP T %a, %b; %r = select i1 %t, T %c, T %a",
    );
}

#[test]
fn division() {
    let safe =
        "%z = icmp eq T %b, 0; %m = icmp eq T %b, -1; %bad = or i1 %z, %m; %d = select i1 %bad, T 3, T %b";
    check_each(&INTEGERS[1..], "udiv sdiv urem srem", &format!("{safe}; %r = OP T %a, %d"));
    check_each(
        &["i32", "i64"],
        "udiv sdiv urem srem",
        &format!("{safe}; %x = lshr T %a, 11; %r = OP T %x, %d"),
    );
    check_each(
        &["i64"],
        "sdiv srem",
        "%x = ashr T %a, 32; %y = ashr T %b, 32; %d = or T %y, 1; %r = OP T %x, %d",
    );
    for divisor in [1, 3, 7, 14, 16, -16, -7, 641, 0x7fff, -0x8000] {
        check_each(&["i16", "i32", "i64"], "udiv sdiv srem", &format!("%r = OP T %a, {divisor}"));
    }
}

#[test]
fn integer_intrinsics() {
    check_each(INTEGERS, "ctpop bitreverse", "%r = call T @llvm.OP(T %a)");
    check_each(&["i16", "i48", "i64", "i128"], "bswap", "%r = call T @llvm.OP(T %a)");
    check_each(INTEGERS, "ctlz cttz abs", "%r = call T @llvm.OP(T %a, i1 false)");
    check_each(INTEGERS, "smin umax uadd.sat usub.sat sadd.sat ssub.sat", "%r = call T @llvm.OP(T %a, T %b)");
    check_each(INTEGERS, "fshl fshr", "%r = call T @llvm.OP(T %a, T %b, T %c)");
    check_each(&INTEGERS[1..], "fshl fshr", "%r = call T @llvm.OP(T %a, T %b, T 37)");
    check_each(&INTEGERS[1..], "ushl.sat sshl.sat", "%n = and T %b, 7; %r = call T @llvm.OP(T %a, T %n)");
    let checked = "%s = call {T, i1} @llvm.OP.with.overflow(T %a, T %b); %v = extractvalue {T, i1} %s, 0; \
                   %f = extractvalue {T, i1} %s, 1; %r = select i1 %f, T %c, T %v";
    check_each(INTEGERS, "uadd usub umul sadd ssub smul", checked);
}

#[test]
fn conversions() {
    for float in FLOATS {
        for integer in ["i1", "i16", "i32", "i64", "i128"] {
            for sign in ["s", "u"] {
                check(integer, float, &format!("%r = {sign}itofp T %a to R"));
                check(float, integer, &format!("%r = call R @llvm.fpto{sign}i.sat(T %a)"));
            }
        }
    }
    for (wide, narrow) in [("double", "half"), ("double", "bfloat"), ("float", "bfloat")] {
        check(wide, narrow, "%r = fptrunc T %a to R");
        check(narrow, wide, "%r = fpext T %a to R");
    }
}

#[test]
fn exact_float_operations() {
    check_each(FLOATS, "fadd fmul fdiv frem", "%r = OP T %a, %b");
    check_each(FLOATS, "fabs floor ceil trunc rint round sqrt", "%r = call T @llvm.OP(T %a)");
    check_each(FLOATS, "copysign minimum maximum", "%r = call T @llvm.OP(T %a, T %b)");
    check_each(&["half", "<3 x half>", "<4 x float>"], "fma", "%r = call T @llvm.OP(T %a, T %b, T %c)");
    check_each(
        FLOATS,
        "3 100 660",
        "%t = call i1 @llvm.is.fpclass(T %a, i32 OP); %r = select i1 %t, T %b, T %c",
    );
    let frexp = "%s = call {T, i32} @llvm.frexp(T %a); %r = extractvalue {T, i32} %s, 0";
    check_each(FLOATS, "frexp", frexp);
}

#[test]
fn elementary_functions() {
    let edges = "%y = select i1 %a, R 0.0, R 0x7FF0000000000000; %r = fdiv afn R 1.0, %y";
    check("i1", "double", edges);
    for name in ["exp", "exp2", "exp10", "log", "log2", "log10"] {
        check_within(2, "float", "float", &format!("%r = call T @llvm.{name}(T %a)"));
        check_within(2, "half", "half", &format!("%r = call T @llvm.{name}(T %a)"));
    }
    check_within(
        64,
        "i8",
        "float",
        "%x = sitofp T %a to R; %n = srem T %b, 5; %y = sitofp T %n to R; %r = call R @llvm.pow(R %x, R %y)",
    );
    check_within(
        4,
        "i8",
        "float",
        "%x = sitofp T %a to R; %n = srem T %b, 9; %y = sext T %n to i32; %r = call R @llvm.powi(R %x, i32 %y)",
    );
}

#[test]
fn vectors() {
    for (from, to) in
        [("<24 x i1>", "<3 x i8>"), ("<5 x i16>", "i80"), ("<4 x i24>", "<3 x float>"), ("i128", "<16 x i8>")]
    {
        check(from, to, "%r = bitcast T %a to R");
        check(to, from, "%r = bitcast T %a to R");
    }
    for (len, element) in [(2, "i8"), (7, "i8"), (16, "i16"), (3, "i32"), (16, "i32"), (5, "i1")] {
        let code = format!(
            "%n = urem i32 %id, {len}; %m = sub i32 {}, %n; %e = extractelement T %b, i32 %n; %r = insertelement T %a, {element} %e, i32 %m",
            len - 1
        );
        check_each(&[&format!("<{len} x {element}>")], "", &code);
    }
    check(
        "<4 x half>",
        "<6 x half>",
        "%r = shufflevector T %a, T %b, <6 x i32> <i32 2, i32 3, i32 5, i32 0, i32 4, i32 poison>",
    );
    check("<4 x i16>", "i16", "%r = call R @llvm.vector.reduce.smax(T %a)");
}

#[test]
fn pairs_of_small_elements() {
    check_each(&["<3 x i16>"], "uadd.sat ssub.sat", "%r = call T @llvm.OP(T %a, T %b)");
    check_each(&["<4 x i16>"], "abs", "%r = call T @llvm.OP(T %a, i1 false)");
    check_each(
        &["<3 x bfloat>", "<2 x half>"],
        "copysign",
        "%n = fneg T %a; %r = call T @llvm.OP(T %b, T %n)",
    );
    let code = "%a = load <3 x float>, ptr addrspace(1) %i
                %r = fptrunc <3 x float> %a to <3 x bfloat>
                store <3 x bfloat> %r, ptr addrspace(1) %o";
    Trial { cpus: &["gfx950"], input: Type::F32, output: Type::BF16, emulates: true, ..Trial::default() }
        .run(&kernel(code));
}

#[test]
fn phis_in_pieces() {
    let code = "br label %start; start:; br label %loop; loop:; %x = phi T [%a, %start], [%r, %loop]; \
                %n = phi i32 [0, %start], [%next, %loop]; %r = OP T %x, %b; %next = add i32 %n, 9; \
                %more = icmp ult i32 %next, %id; br i1 %more, label %loop, label %end; end:";
    check_each(&["<5 x i16>", "<3 x i64>", "i100", "<9 x i1>", "<1 x i32>"], "add", code);
}

#[test]
fn calls_pass_pieces() {
    for ty in ["<{i1, [2 x <2 x i8>], i128}>", "<5 x half>", "<40 x i32>", "{}"] {
        let code = format!(
            "%a = load {ty}, ptr addrspace(1) %i\n%r = call {ty} @f(i8 signext 3, {ty} %a)\nstore {ty} %r, ptr addrspace(1) %o"
        );
        let callee = format!("define {ty} @f(i8 signext %n, {ty} %a) {{ ret {ty} %a }}");
        Trial { output: if ty.contains("half") { Type::F16 } else { Type::I8 }, ..Trial::default() }
            .run(&(kernel(&code) + "\n" + &callee));
    }
}

#[test]
fn a_call_passes_what_its_callee_declares() {
    let code = "%slot = alloca i32, addrspace(5)
                store i32 %id, ptr addrspace(5) %slot
                %r = call i32 @f(ptr addrspace(5) %slot, i32 7)
                store i32 %r, ptr addrspace(1) %o";
    let callee = "define i32 @f(ptr addrspace(5) byval(i32) %p, i32 %n) noinline {
                    %v = load i32, ptr addrspace(5) %p
                    %r = mul i32 %v, %n
                    ret i32 %r
                  }";
    Trial { emulates: true, cpus: &["gfx900"], ..Trial::default() }
        .run(&format!("{}\n{callee}", kernel(code)));
}

#[test]
fn odd_accesses() {
    for ty in ["i24", "<3 x i16>", "<7 x float>", "<3 x i64>", "i200", "<13 x i1>"] {
        for align in [1, 2, 8] {
            let code = format!(
                "%p = getelementptr i8, ptr addrspace(1) %i, i32 {align}\n%v = load {ty}, ptr addrspace(1) %p, align {align}\nstore {ty} %v, ptr addrspace(1) %o, align {align}"
            );
            Trial::default().run(&kernel(&code));
        }
    }
}

#[test]
fn transfers() {
    for len in ["0", "7", "100", "%id"] {
        for (to, from) in [(3, 40), (40, 3)] {
            Trial::default().run(&kernel(&format!(
                "call void @llvm.memcpy(ptr addrspace(1) align 4 %o, ptr addrspace(1) align 4 %i, i32 200, i1 false)
                 %to = getelementptr i8, ptr addrspace(1) %o, i32 {to}
                 %from = getelementptr i8, ptr addrspace(1) %o, i32 {from}
                 call void @llvm.memmove(ptr addrspace(1) %to, ptr addrspace(1) %from, i32 {len}, i1 false)
                 %end = getelementptr i8, ptr addrspace(1) %o, i32 150
                 %byte = trunc i32 %id to i8
                 call void @llvm.memset(ptr addrspace(1) %end, i8 %byte, i32 {len}, i1 false)"
            )));
        }
    }
}

#[test]
fn a_move_through_a_buffer_may_overlap() {
    let (global, fat) = ("ptr addrspace(1)", "ptr addrspace(7)");
    for (to, from) in [(0, 40), (40, 0)] {
        for (ty, source) in [(global, "%from"), (fat, "%fat.from")] {
            Trial { emulates: true, cpus: &["gfx942"], ..Trial::default() }.run(&kernel(&format!(
                "call void @llvm.memcpy({global} align 4 %o, {global} align 4 %i, i32 200, i1 false)
                 %to = getelementptr i8, {global} %o, i32 {to}
                 %from = getelementptr i8, {global} %o, i32 {from}
                 %fat.to = call {fat} @llvm.amdgcn.make.buffer.rsrc({global} %to, i16 0, i64 200, i32 159744)
                 %fat.from = call {fat} @llvm.amdgcn.make.buffer.rsrc({global} %from, i16 0, i64 256, i32 159744)
                 call void @llvm.memmove({fat} align 4 %fat.to, {ty} align 4 {source}, i32 %id, i1 false)"
            )));
        }
    }
}

#[test]
fn a_wave_reduces_vectors_by_element() {
    let code = "%r = call <2 x i32> @llvm.amdgcn.wave.reduce.min(<2 x i32> <i32 3, i32 4>, i32 0)
        store <2 x i32> %r, ptr addrspace(1) %o";
    assert_same_output("gfx942", code, "store <2 x i32> <i32 3, i32 4>, ptr addrspace(1) %o");
}

#[test]
fn atomics_on_private_addresses() {
    let code = "%p = getelementptr T, ptr addrspace(1) %o, i32 9; store T %a, ptr addrspace(1) %p; \
                %r = atomicrmw OP ptr addrspace(1) %p, T %b monotonic";
    check_each(
        &["i8", "i16", "i64"],
        "xchg sub and nand or max uinc_wrap udec_wrap usub_cond usub_sat",
        code,
    );
    check_each(&["half", "double", "<2 x half>"], "fadd fsub fmaximum", code);
    let code = "%p = getelementptr T, ptr addrspace(1) %o, i32 9; store T %a, ptr addrspace(1) %p; \
                %s = cmpxchg ptr addrspace(1) %p, T OP, T %c seq_cst monotonic; %v = extractvalue {T, i1} %s, 0; \
                %t = extractvalue {T, i1} %s, 1; %r = select i1 %t, T 5, T %v";
    check_each(&["i8", "i64"], "%a %b", code);
}

#[test]
fn one_atomic_serves_a_partly_active_wave() {
    let strategies: [fn(&mut _); 2] = [
        |_| {},
        |context: &mut crate::context::Context| context.options.atomic_strategy = AtomicStrategy::Dpp,
    ];
    for (adjust, op) in
        strategies.into_iter().flat_map(|adjust| ["add", "sub", "xor", "umin", "max"].map(|op| (adjust, op)))
    {
        for (ty, operand) in [("i32", "%a"), ("i64", "%a"), ("i32", "5")] {
            let module = kernel(&format!(
                "%a = load {ty}, ptr addrspace(1) %i
                 %on = icmp sgt {ty} %a, -9
                 br i1 %on, label %then, label %end
                 then:
                 %p = getelementptr i8, ptr addrspace(1) %out, i32 64
                 %r = atomicrmw {op} ptr addrspace(1) %p, {ty} {operand} monotonic
                 store {ty} %r, ptr addrspace(1) %o
                 br label %end
                 end:"
            ));
            let cpus = ["gfx900", "gfx1100", "gfx1100,+wavefrontsize64"];
            Trial { cpus: &cpus, input: scalar_type(ty), adjust, emulates: true, ..Trial::default() }
                .run(&module);
            let body = &transform(&parse_bodies(&module), &context("gfx900")).unwrap()[0];
            assert!(
                body.insts
                    .values()
                    .any(|inst| matches!(inst.op, Op::Intrinsic(name) if name.name().contains("mbcnt")))
            );
        }
    }
}

#[test]
fn an_accumulator_in_pieces_gets_one_phi() {
    let each =
        |line: &str| (0..4).map(|index| line.replace('N', &index.to_string()) + "\n").collect::<String>();
    let module = kernel(&format!(
        "%a = uitofp i32 %id to float
         br label %start
         start:
         br label %loop
         loop:
         {}%n = phi i32 [0, %start], [%next, %loop]
         %v0 = insertelement <4 x float> poison, float %x0, i32 0
         %v1 = insertelement <4 x float> %v0, float %x1, i32 1
         %v2 = insertelement <4 x float> %v1, float %x2, i32 2
         %v3 = insertelement <4 x float> %v2, float %x3, i32 3
         %r = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %a, float %a, <4 x float> %v3, i32 0, i32 0, i32 0)
         {}%next = add i32 %n, 1
         %more = icmp ult i32 %next, 3
         br i1 %more, label %loop, label %end
         end:
         store float %x2, ptr addrspace(1) %o",
        each("%xN = phi float [N.0, %start], [%yN, %loop]"),
        each("%yN = extractelement <4 x float> %r, i32 N"),
    ));
    Trial { cpus: &["gfx942"], ..Trial::default() }.run(&module);
    let body = &transform(&parse_bodies(&module), &context("gfx942")).unwrap()[0];
    let phis: Vec<Type> =
        body.block_ids().flat_map(|block| body.phis(block)).map(|phi| body[phi].ty).collect();
    assert_eq!(phis, [Type::I32, Type::F32.vector(4)]);
}

fn check_refusal(code: &str, expect: Expect) {
    let error = transform(&parse_bodies(&kernel(code)), &context("gfx942")).unwrap_err();
    assert!(error.origin.is_some());
    expect.assert_eq(&error.message);
}

#[test]
fn refusals_name_the_construct() {
    check_refusal(
        "%a = load ptr addrspace(7), ptr addrspace(1) %i\n%r = addrspacecast ptr addrspace(7) %a to ptr",
        expect!["a pointer cannot be cast from address space 7 to 0"],
    );
    check_refusal(
        "%a = load i128, ptr addrspace(1) %i\n%r = call i128 @llvm.amdgcn.wave.reduce.min(i128 %a, i32 0)",
        expect!["`llvm.amdgcn.wave.reduce.min` is not supported for `i128` on gfx942"],
    );
    check_refusal(
        "%a = load double, ptr addrspace(1) %i\n%r = call double @llvm.sin(double %a)",
        expect!["`llvm.sin` is not supported for `double` on gfx942"],
    );
    check_refusal(
        "%a = load fp128, ptr addrspace(1) %i",
        expect!["a value of type `fp128` is not supported on AMD GPUs"],
    );
    check_refusal(
        "%a = load [99999999999 x i8], ptr addrspace(1) %i",
        expect!["a value of type `[99999999999 x i8]` is too large to keep in registers"],
    );
    check_refusal(
        "%a = atomicrmw add ptr addrspace(1) %i, i64 1 monotonic, align 4",
        expect!["an atomic operation on `i64` with an alignment of 4 in address space 1 is not supported"],
    );
}
