//! Code objects: run on the emulator, and held against what LLVM's tools make.

mod support;

use object::{Object, ObjectSection};
use support::Folder;
use wavec_emulator::dispatch::{Argument, Buffer, Dispatch};
use wavec_emulator::machine;

const CPUS: [&str; 7] = ["gfx701", "gfx803", "gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1250"];

/// The four words that a kernel with one pointer writes.
#[track_caller]
fn results(code: &[u8], kernel: &str) -> Vec<u32> {
    let args = vec![Argument::Buffer(Buffer::new(vec![0; 16]))];
    let mut dispatch = Dispatch {
        kernel: kernel.into(),
        groups: [1; 3],
        group_size: [1; 3],
        dynamic_lds: 64,
        args,
        step_limit: 100_000,
    };
    machine::run(code, &mut dispatch).unwrap();
    let Argument::Buffer(buffer) = &dispatch.args[0] else { unreachable!() };
    assert_eq!(buffer.undefined, [0; 16]);
    buffer.bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

const STORE: &str = "
define internal void @put(ptr addrspace(1) %out, i32 %index, i32 %value) {
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %index
  store i32 %value, ptr addrspace(1) %at
  ret void
}
";

const GLOBALS: &str = r#"
@numbers = internal addrspace(4) constant { i8, [2 x i32] } { i8 1, [2 x i32] [i32 10, i32 20] }
@pointers = addrspace(1) global [2 x ptr] [ptr @triple, ptr addrspacecast (ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @numbers, i64 8) to ptr)]
@"zero filled" = protected addrspace(1) global [5000 x i32] zeroinitializer
@second = alias i32, ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @middle, i64 2)
@middle = alias i16, ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @numbers, i64 2)

define hidden i32 @triple(i32 %x) noinline {
  %slot = alloca i32, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %slot
  %y = load volatile i32, ptr addrspace(5) %slot
  %z = mul i32 %y, 3
  ret i32 %z
}
define amdgpu_kernel void @k(ptr addrspace(1) inreg %out) {
  %function = load volatile ptr, ptr addrspace(1) @pointers
  %a = call i32 %function(i32 7)
  call void @put(ptr addrspace(1) %out, i32 0, i32 %a)
  %pointer = load volatile ptr, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @pointers, i64 8)
  %b = load i32, ptr %pointer
  call void @put(ptr addrspace(1) %out, i32 1, i32 %b)
  %c = load volatile i32, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @"zero filled", i64 19996)
  call void @put(ptr addrspace(1) %out, i32 2, i32 %c)
  %d = load volatile i32, ptr addrspace(4) @second
  call void @put(ptr addrspace(1) %out, i32 3, i32 %d)
  ret void
}
"#;

#[test]
fn globals_are_relocated() {
    let folder = Folder::with(&[("k.ll", &format!("{GLOBALS}{STORE}"))]);
    for cpu in CPUS {
        folder.succeed(&format!("build k.ll --mcpu {cpu} --verify"));
        assert_eq!(results(&folder.read("k.hsaco"), "k"), [21, 20, 0, 10], "{cpu}");
    }
}

#[test]
fn a_callee_finds_its_lds_in_every_kernel() {
    let kernel = |name: &str| {
        format!(
            "define amdgpu_kernel void @{name}(ptr addrspace(1) %out) {{
              store volatile i32 1, ptr addrspace(3) @own_{name}
              call void @fill()
              %own = load volatile i32, ptr addrspace(3) @own_{name}
              %shared = load volatile i32, ptr addrspace(3) @shared
              %dynamic = load volatile i32, ptr addrspace(3) @dynamic
              call void @put(ptr addrspace(1) %out, i32 0, i32 %own)
              call void @put(ptr addrspace(1) %out, i32 1, i32 %shared)
              call void @put(ptr addrspace(1) %out, i32 2, i32 %dynamic)
              ret void
            }}"
        )
    };
    let shared = "
        @own_a = addrspace(3) global i32 poison
        @own_b = addrspace(3) global [100 x i32] poison
        @shared = addrspace(3) global i32 poison
        @dynamic = external addrspace(3) global [0 x i32]
        define internal void @fill() noinline {
          store volatile i32 2, ptr addrspace(3) @shared
          store volatile i32 3, ptr addrspace(3) @dynamic
          ret void
        }";
    let folder = Folder::with(&[("k.ll", &[shared, STORE, &kernel("a"), &kernel("b")].join("\n"))]);
    folder.succeed("build k.ll --mcpu gfx1100 --verify");
    for name in ["a", "b"] {
        assert_eq!(results(&folder.read("k.hsaco"), name), [1, 2, 3, 0]);
    }
}

#[test]
fn a_library_gives_only_what_is_used_and_keeps_its_own_locals() {
    let local = |value| format!("@local = internal addrspace(1) global i32 {value}\n");
    let main = "
        declare i32 @get()
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          %ours = load volatile i32, ptr addrspace(1) @local
          %theirs = call i32 @get()
          call void @put(ptr addrspace(1) %out, i32 0, i32 %ours)
          call void @put(ptr addrspace(1) %out, i32 1, i32 %theirs)
          ret void
        }";
    let library = "
        define i32 @get() {
          %value = load volatile i32, ptr addrspace(1) @local
          ret i32 %value
        }
        define void @unused() {
          ret void
        }";
    let folder = Folder::with(&[("k.ll", &(local(1) + STORE + main)), ("lib.ll", &(local(2) + library))]);
    folder.succeed("build k.ll lib.ll --mcpu gfx942 --verify");
    assert_eq!(results(&folder.read("k.hsaco"), "k"), [1, 2, 0, 0]);
    assert!(!folder.succeed("build k.ll lib.ll --mcpu gfx942 --emit asm -o -").contains("unused"));
    assert!(
        folder
            .fail("build k.ll lib.ll lib.ll --mcpu gfx942", 1)
            .contains("`@get` is defined in an earlier file")
    );
}

fn section(file: &[u8], name: &str) -> Vec<u8> {
    object::File::parse(file).unwrap().section_by_name(name).unwrap().data().unwrap().to_vec()
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_listing_and_the_object_agree_and_link() {
    let folder = Folder::with(&[("k.ll", &format!("{GLOBALS}{STORE}"))]);
    for cpu in CPUS.into_iter().chain(["gfx802", "gfx90a", "gfx1201"]) {
        folder.succeed(&format!("build k.ll --mcpu {cpu} --emit asm"));
        folder.succeed(&format!("build k.ll --mcpu {cpu} --emit obj"));
        folder
            .tool("llvm-mc-22", &format!("-triple=amdgcn-amd-amdhsa -mcpu={cpu} -filetype=obj k.s -o mc.o"));
        for name in [".text", ".rodata", ".data", ".note"] {
            assert_eq!(
                section(&folder.read("k.o"), name),
                section(&folder.read("mc.o"), name),
                "{name} on {cpu}"
            );
        }
        folder.tool("ld.lld-22", "-shared k.o -o k.hsaco");
        assert_eq!(results(&folder.read("k.hsaco"), "k"), [21, 20, 0, 10], "{cpu}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn without_a_runtime_addends_are_stored_in_place() {
    let folder =
        Folder::with(&[("k.ll", &format!("{GLOBALS}{STORE}").replace("define hidden", "define internal"))]);
    folder.succeed("llc -mcpu=gfx900 k.ll");
    folder.succeed("llc -mcpu=gfx900 k.ll -filetype=obj");
    folder.tool("llvm-mc-22", "-triple=amdgcn-- -mcpu=gfx900 -filetype=obj k.s -o mc.o");
    for name in [".text", ".rodata", ".data", ".AMDGPU.config"] {
        assert_eq!(section(&folder.read("k.o"), name), section(&folder.read("mc.o"), name), "{name}");
    }
    let relocations = |file| folder.tool("llvm-objdump-22", &format!("-r {file}")).replace(file, "");
    assert_eq!(relocations("./k.o").split("RELOCATION").count(), 3);
    assert!(relocations("./mc.o").lines().all(|line| relocations("./k.o").contains(line)));
}

const ARGUMENTS: &str = r#"
@counter = protected addrspace(1) global i32 1
@dynamic = external addrspace(3) global [0 x i32]
define protected amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, i8 %true, <3 x i16> %vector, ptr addrspace(3) align 8 %lds, ptr addrspace(4) byref({ i8, double }) %record, ptr %flat) "uniform-work-group-size"="true" "amdgpu-flat-work-group-size"="64,64" !reqd_work_group_size !1 {
  store volatile i32 0, ptr addrspace(3) @dynamic
  ret void
}
define weak amdgpu_kernel void @bare(i16 %x) "amdgpu-no-implicitarg-ptr" {
  ret void
}
!llvm.printf.fmts = !{!2}
!2 = !{!"1:1:4:%d;\5Cn"}
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 VERSION}
!1 = !{i32 16, i32 4, i32 1}
"#;

/// What a loader reads, without the addresses, sizes and register counts that depend on the code.
fn outline(folder: &Folder, file: &str) -> Vec<String> {
    let read = |flag: &str| folder.tool("llvm-readelf-22", &format!("{flag} {file}"));
    let lines = |flag, keep: &dyn Fn(&str) -> bool| {
        read(flag).lines().filter(|line| keep(line)).map(str::to_owned).collect::<Vec<_>>()
    };
    let mut outline =
        lines("-h", &|line| ["ABI", "Type:", "Machine:", "Flags:"].iter().any(|key| line.contains(key)));
    let columns = |line: &String, from: usize, to: usize| {
        line.split_whitespace().collect::<Vec<_>>()[from..to].join(" ")
    };
    let segments = lines("-l", &|line| {
        ["PHDR", "LOAD", "DYNAMIC", "NOTE"].iter().any(|kind| line.trim_start().starts_with(kind))
    });
    outline.extend(
        segments.iter().map(|line| columns(line, 0, 1) + &columns(line, 6, line.split_whitespace().count())),
    );
    outline.dedup();
    let symbols = lines("--dyn-syms", &|line| line.contains("FUNC") || line.contains("OBJECT"));
    let mut symbols: Vec<_> = symbols.iter().map(|line| columns(line, 3, 5) + &columns(line, 7, 8)).collect();
    symbols.sort();
    outline.extend(symbols);
    outline.extend(lines("--notes", &|line| !line.contains("gpr_count") && !line.contains("NT_AMDGPU")));
    outline
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_code_object_looks_like_that_of_llc_and_lld() {
    for (cpu, version) in
        [("gfx803", "500"), ("gfx900", "400"), ("gfx942", "600"), ("gfx1100", "500"), ("gfx1250", "600")]
    {
        let folder = Folder::with(&[("k.ll", &ARGUMENTS.replace("VERSION", version))]);
        folder.succeed(&format!("build k.ll --mcpu {cpu}"));
        folder
            .tool("llc-22", &format!("-mtriple=amdgcn-amd-amdhsa -mcpu={cpu} -filetype=obj k.ll -o llvm.o"));
        folder.tool("ld.lld-22", "-shared llvm.o -o llvm.hsaco");
        let (ours, theirs) = (outline(&folder, "k.hsaco"), outline(&folder, "llvm.hsaco"));
        ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{cpu}"));
        assert_eq!(ours.len(), theirs.len());
    }
}
