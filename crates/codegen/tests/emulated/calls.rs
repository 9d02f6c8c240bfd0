//! Tail calls, variadic calls, and whole-wave code in a callee.

use crate::compile;

const CPUS: [&str; 3] = ["gfx803", "gfx942", "gfx1100"];

/// `code` computes `%r` from `%id`.
fn kernel(code: &str, functions: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(G %data) {{
         entry:
           %id = call i32 @llvm.amdgcn.workitem.id.x()
           {code}
           %own = getelementptr i32, G %data, i32 %id
           store i32 %r, G %own
           ret void
         }}
         {functions}"
    )
}

#[test]
fn a_tail_call_returns_to_the_callers_caller() {
    let functions = "define i32 @outer(i32 %a, i32 %b) noinline {
                       %first = call i32 @inner(i32 %a, i32 1)
                       %r = tail call i32 @inner(i32 %b, i32 %first)
                       ret i32 %r
                     }
                     define i32 @inner(i32 %a, i32 %b) noinline {
                       %id = call i32 @llvm.amdgcn.workitem.id.x()
                       %d = sub i32 %a, %b
                       %r = mul i32 %d, %id
                       ret i32 %r
                     }";
    for cpu in CPUS {
        let compiled = compile(cpu, &kernel("%r = call i32 @outer(i32 %id, i32 9)", functions), |_| {});
        assert_eq!(compiled.count("s_swappc"), 2, "{}", compiled.listing);
        compiled.assert_as_interpreted(40, &[0; 40]);
    }
}

#[test]
fn variadic_arguments_lie_four_bytes_apart() {
    let code = "%wide = zext i32 %id to i64
                %high = shl i64 %wide, 32
                %r = tail call i32 (i32, ...) @sum(i32 1000, i8 3, i64 %high, i32 50)";
    let function = "define i32 @sum(i32 %start, ...) {
                      %list = alloca ptr, addrspace(5)
                      %copy = alloca ptr, addrspace(5)
                      call void @llvm.va_start(ptr addrspace(5) %list)
                      call void @llvm.va_copy(ptr addrspace(5) %copy, ptr addrspace(5) %list)
                      %first = load ptr, ptr addrspace(5) %copy
                      %byte = load i8, ptr %first
                      %third = getelementptr i32, ptr %first, i32 2
                      %rest = load <2 x i32>, ptr %third, align 4
                      call void @llvm.va_end(ptr addrspace(5) %list)
                      %a = zext i8 %byte to i32
                      %b = call i32 @llvm.vector.reduce.add(<2 x i32> %rest)
                      %c = add i32 %a, %b
                      %r = add i32 %c, %start
                      ret i32 %r
                    }";
    for cpu in CPUS {
        assert_eq!(compile(cpu, &kernel(code, function), |_| {}).run(3, &[0; 3]), [1053, 1054, 1055]);
    }
}

#[test]
fn a_callee_that_scans_the_wave_spares_the_waiting_lanes() {
    let code = "%odd = trunc i32 %id to i1
                %kept = mul i32 %id, 7
                br i1 %odd, label %call, label %end
                call:
                %counter = getelementptr i64, G %data, i32 32
                %old = call i32 @count(G inreg %counter, i32 %id)
                br label %end
                end:
                %r = phi i32 [%kept, %entry], [%old, %call]";
    let function = "define i32 @count(G inreg %counter, i32 %n) noinline {
                      %wide = zext i32 %n to i64
                      %old = atomicrmw add G %counter, i64 %wide monotonic
                      %r = trunc i64 %old to i32
                      ret i32 %r
                    }";
    for cpu in CPUS {
        let strategy = wavec_codegen::context::AtomicStrategy::Dpp;
        let compiled =
            compile(cpu, &kernel(code, function), |settings| settings.options.atomic_strategy = strategy);
        assert!(compiled.count("row_shr") > 0);
        compiled.assert_as_interpreted(64, &[0; 66]);
    }
}

#[test]
fn fat_pointers_in_a_vector_pass_their_resources_first() {
    let text = "define <2 x ptr addrspace(7)> @f(<2 x ptr addrspace(7)> %p) {
                  %q = getelementptr i8, <2 x ptr addrspace(7)> %p, <2 x i32> <i32 1, i32 2>
                  ret <2 x ptr addrspace(7)> %q
                }";
    let compiled = compile("gfx942", text, |_| {});
    assert_eq!(
        ["v8, 1, v8", "v9, 2, v9", "v_mov"].map(|text| compiled.count(text)),
        [1, 1, 0],
        "{}",
        compiled.listing
    );
}
