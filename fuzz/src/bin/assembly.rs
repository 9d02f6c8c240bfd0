//! Inline assembly. The first line holds a byte that picks the processor, then the constraints.

#![no_main]

use wavec_fuzz::{compile, processor};
use wavec_ir_syntax::quote;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, rest)) = bytes.split_first() else { return };
    let (target, rest) = (processor(choice.into()), String::from_utf8_lossy(rest));
    let Some((constraints, code)) = rest.split_once('\n') else { return };
    // Compiling stops at the first bad line, so those are left out.
    let is_fit = |line: &&str| match wavec_isa::parse(target, line) {
        Ok(parsed) => wavec_isa::encode(target, &parsed.inst, &mut Vec::new()).is_ok(),
        Err(_) => line.contains(['$', ':']),
    };
    let code: Vec<&str> = code.lines().filter(is_fit).collect();
    // It also costs a hundred times as much as parsing, so only one input in 16 goes on.
    if code.is_empty() || bytes.iter().fold(0, |sum, byte| sum ^ byte) % 16 != 0 {
        return;
    }
    let (code, constraints) = (quote(code.join("\n").as_bytes()), quote(constraints.as_bytes()));
    let kernel = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %x) {{
           %y = call i32 asm sideeffect {code}, {constraints}(i32 %x, ptr addrspace(1) %p, i32 7)
           store i32 %y, ptr addrspace(1) %p
           ret void
         }}"
    );
    compile(&kernel, target);
});
