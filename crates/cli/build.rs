//! Links an optimized `wavec` so that it starts quickly, on x86-64 Linux with glibc.
//!
//! Loading and mapping the program would otherwise take longer than compiling a small kernel.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

const TARGET: &str = "x86_64-unknown-linux-gnu";

/// Linker scripts that stand in for the shared libraries which the standard library names.
const STAND_INS: [(&str, &str); 3] = [
    ("libc.so", "GROUP(libc.a libgcc.a libgcc_eh.a)"),
    ("libgcc_s.so", "GROUP(libgcc.a libgcc_eh.a)"),
    ("libm.so", "INPUT(libm.a)"),
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=WAVEC_DYNAMIC");
    println!("cargo::rustc-check-cfg=cfg(has_linker_scripts)");
    let is = |name, value| env::var(name).is_ok_and(|actual| actual == value);
    if !is("TARGET", TARGET) || !is("HOST", TARGET) || !is("PROFILE", "release") {
        return Ok(());
    }
    let folder = env::var("OUT_DIR").map_err(io::Error::other)?;
    if env::var_os("WAVEC_DYNAMIC").is_none() && has_static_libc() {
        link_statically(&folder)?;
    }
    if uses_own_lld() {
        println!("cargo::rustc-cfg=has_linker_scripts");
        gather_hot_code(&folder)?;
        defer_mimalloc(&folder)?;
    }
    Ok(())
}

fn pass_to_linker(arguments: &[&str]) {
    arguments.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
}

fn pass_script(path: &str, section: &str, place: &str) -> io::Result<()> {
    pass_to_linker(&["-T", path]);
    fs::write(path, format!("SECTIONS {{ {section} }} INSERT {place};\n"))
}

/// `-C target-feature=+crt-static` would do the same, but Cargo applies that to procedural macros too,
/// and `cargo install` does not read a project's `.cargo/config.toml`.
fn link_statically(folder: &str) -> io::Result<()> {
    STAND_INS.iter().try_for_each(|(name, script)| fs::write(Path::new(folder).join(name), script))?;
    pass_to_linker(&[&format!("-L{folder}"), "-static", "-no-pie"]);
    Ok(())
}

/// Puts the functions that a build runs side by side, where few page faults map them all.
fn gather_hot_code(folder: &str) -> io::Result<()> {
    let lines = include_str!("hot-functions.txt").lines().filter(|line| !line.starts_with('#'));
    let (patterns, symbols): (Vec<_>, Vec<_>) = lines.partition(|line| line.contains('*'));
    // These go to the start of `.text`, which follows the section of the patterns.
    let order = format!("{folder}/hot.txt");
    fs::write(&order, symbols.join("\n"))?;
    pass_to_linker(&[
        "-Xlinker",
        &format!("--symbol-ordering-file={order}"),
        "-Wl,--no-warn-symbol-ordering",
    ]);
    let sections: String =
        patterns.iter().map(|name| format!("*(.text.{name} .text.unlikely.{name})\n")).collect();
    // Linux then caches the new file in huge pages, and can map the code in whole ones.
    pass_to_linker(&["-Wl,--mmap-output-file", "-Wl,-z,max-page-size=0x200000,-z,separate-code"]);
    let section = format!(".text.hot : {{ HOT_START = .;\n{sections}HOT_END = .; }}");
    pass_script(&format!("{folder}/hot.ld"), &section, "BEFORE .text")
}

/// Sets mimalloc's constructors aside for `heap.rs` to run. A small build never needs them, and no exit
/// needs its destructors.
fn defer_mimalloc(folder: &str) -> io::Result<()> {
    const SECTIONS: &str = ".deferred : ALIGN(8) {
        DEFERRED_START = .; KEEP(*liblibmimalloc_sys-*.rlib:*(.init_array*)) DEFERRED_END = .;
    }
    /DISCARD/ : { *liblibmimalloc_sys-*.rlib:*(.fini_array*) }";
    pass_script(&format!("{folder}/deferred.ld"), SECTIONS, "AFTER .init_array")
}

/// Some distributions ship it in a package of its own.
fn has_static_libc() -> bool {
    let found = Command::new("cc").arg("-print-file-name=libc.a").output();
    found.is_ok_and(|found| found.stdout.starts_with(b"/"))
}

/// False for a distribution's Rust, and for a user's choice of linker: those may not take the same options.
fn uses_own_lld() -> bool {
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let libraries =
        Command::new(env::var_os("RUSTC").unwrap_or_default()).arg("--print=target-libdir").output();
    let has_lld = |libraries: &str| Path::new(libraries.trim()).with_file_name("bin/gcc-ld/ld.lld").exists();
    env::var_os("RUSTC_LINKER").is_none()
        && !flags.contains("link")
        && libraries.is_ok_and(|found| has_lld(&String::from_utf8_lossy(&found.stdout)))
}
