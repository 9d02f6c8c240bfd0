//! Code objects: each is read, disassembled, loaded and started.

#![no_main]

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment};
use wavec_emulator::dispatch::{Argument, Buffer, Dispatch};
use wavec_emulator::machine::{self, CodeObject, Parameter};
use wavec_fuzz::STEP_LIMIT;

/// An image of up to 256 MiB is accepted, and clearing it would take the time of a thousand inputs.
fn is_slow(bytes: &[u8]) -> bool {
    ElfFile64::<LittleEndian>::parse(bytes).is_ok_and(|file| {
        file.segments().any(|it| (1 << 20..=1 << 28).contains(&it.address().saturating_add(it.size())))
    })
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if is_slow(bytes) {
        return;
    }
    let Ok(code) = CodeObject::parse(bytes) else { return };
    for symbol in &code.symbols {
        machine::disassemble(&code, code.target, symbol.range.start);
    }
    let Some(kernel) = code.kernels.first() else { return };
    let argument = |parameter: &Parameter| match &*parameter.kind {
        "global_buffer" => Argument::Buffer(Buffer::new(vec![0; 64])),
        _ => Argument::Bytes(vec![1; parameter.size.min(64)]),
    };
    let mut dispatch = Dispatch {
        kernel: kernel.name.clone(),
        groups: [1; 3],
        group_size: kernel.required_group_size.unwrap_or([3, 1, 1]),
        dynamic_lds: 0,
        args: kernel.parameters.iter().map(argument).collect(),
        step_limit: STEP_LIMIT,
    };
    _ = machine::run(bytes, &mut dispatch);
});
