//! `cargo xtask package`: installs wavec both ways that a user can, and tries each outside the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::commands::succeed;

const LIBRARIES: [&str; 5] =
    ["wavec-ir-syntax", "wavec-isa", "wavec-analysis", "wavec-codegen", "wavec-emulator"];
const KERNEL: &str = "define amdgpu_kernel void @k(ptr addrspace(1) %p) {\n  store i32 1, ptr addrspace(1) %p\n  ret void\n}\n";

pub fn run() -> Result<()> {
    let root = crate::root().canonicalize()?;
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    // In a folder that is kept, Cargo would reuse libraries that it built from an earlier commit.
    let target = folder.join("target");
    let install = |place: &str| {
        let mut command = Command::new(env!("CARGO"));
        command
            .args(["install", "--debug", "--root", place, "--target-dir"])
            .arg(&target)
            .args([
                "--config",
                "profile.dev.package.\"*\".opt-level=0",
                "--config",
                "profile.dev.debug=false",
            ])
            .current_dir(folder);
        command
    };

    succeed(install("from-git").args(["--locked", "--git", &format!("file://{}", root.display()), "wavec"]))?;
    try_out(&folder.join("from-git"))?;

    let mut package = Command::new(env!("CARGO"));
    package.args([
        "package",
        "--workspace",
        "--exclude",
        "xtask",
        "--no-verify",
        "--allow-dirty",
        "--target-dir",
    ]);
    succeed(package.arg(&target).current_dir(&root))?;
    let mut from_packages = install("from-packages");
    for name in LIBRARIES.into_iter().chain(["wavec"]) {
        let unpacked = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        succeed(
            Command::new("tar")
                .arg("-xmf")
                .arg(target.join(format!("package/{unpacked}.crate")))
                .current_dir(folder),
        )?;
        match name {
            "wavec" => from_packages.args(["--path", &unpacked]),
            _ => from_packages
                .args(["--config", &format!("patch.crates-io.{name}.path={:?}", folder.join(unpacked))]),
        };
    }
    succeed(&mut from_packages)?;
    try_out(&folder.join("from-packages"))
}

fn try_out(installed: &Path) -> Result<()> {
    fs::write(installed.join("k.ll"), KERNEL)?;
    for words in [
        "build k.ll --mcpu gfx942",
        "run k.ll k.toml --init",
        "run k.hsaco k.toml",
        "report k.ll --mcpu gfx942 --html k.html",
    ] {
        succeed(Command::new(installed.join("bin/wavec")).args(words.split(' ')).current_dir(installed))?;
    }
    Ok(())
}
