//! Links an optimized `wavec` statically and at a fixed address, on x86-64 Linux with glibc.
//!
//! Loading three shared libraries and relocating the program takes about as long as compiling a small
//! kernel. `-C target-feature=+crt-static` would do the same, but Cargo applies that to procedural
//! macros too, and `cargo install` does not read a project's `.cargo/config.toml`.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

/// Linker scripts that stand in for the shared libraries which the standard library names.
const STAND_INS: [(&str, &str); 3] = [
    ("libc.so", "GROUP(libc.a libgcc.a libgcc_eh.a)"),
    ("libgcc_s.so", "GROUP(libgcc.a libgcc_eh.a)"),
    ("libm.so", "INPUT(libm.a)"),
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=WAVEC_DYNAMIC");
    let is = |name, value| env::var(name).is_ok_and(|actual| actual == value);
    let is_native = ["TARGET", "HOST"].into_iter().all(|name| is(name, "x86_64-unknown-linux-gnu"));
    if !is_native || !is("PROFILE", "release") || env::var_os("WAVEC_DYNAMIC").is_some() || !has_static_libc()
    {
        return Ok(());
    }
    let folder = env::var("OUT_DIR").map_err(io::Error::other)?;
    STAND_INS.iter().try_for_each(|(name, script)| fs::write(Path::new(&folder).join(name), script))?;
    for argument in [&format!("-L{folder}"), "-static", "-no-pie"] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// Some distributions ship it in a package of its own.
fn has_static_libc() -> bool {
    let found = Command::new("cc").arg("-print-file-name=libc.a").output();
    found.is_ok_and(|found| found.stdout.starts_with(b"/"))
}
