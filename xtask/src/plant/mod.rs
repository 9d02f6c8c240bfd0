//! `cargo xtask plant`: shows that the judges can fail.
//!
//! All faults go into one copy of the sources, each behind a test of an environment variable. One
//! build then serves them all, and the product has no such switch.

mod faults;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{commands, root, target_folder};
use faults::{FAULTS, Fault, Judge};

const VARIABLE: &str = "PLANTED_FAULT";

#[derive(clap::Args)]
pub struct Args {
    /// The kernels or edits within which a fault must be caught, and which must pass without one
    #[arg(long, default_value_t = 2000)]
    count: u64,
}

pub fn run(args: Args) -> Result<()> {
    let copy = target_folder().join("planted");
    for name in ["Cargo.toml", "Cargo.lock", "crates", "xtask"] {
        copy_with_faults(Path::new(name), &copy)?;
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--profile", "quick", "-p", "xtask", "--target-dir", "target"]).current_dir(&copy);
    commands::succeed(&mut cargo)?;

    // What the judge says, if it objects.
    let objection = |judge: Judge, planted: &str| -> Result<Option<String>> {
        let mut command = Command::new(copy.join("target/quick/xtask"));
        command.args(judge.arguments()).args(["--count", &args.count.to_string()]);
        let output = command.env(VARIABLE, planted).current_dir(&copy).output()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        (!output.status.success()).then(|| judge.summary(&said).context(said)).transpose()
    };
    for judge in [Judge::Kernels, Judge::Edits] {
        let objection = objection(judge, "none")?;
        ensure!(objection.is_none(), "a judge objects without a fault: {objection:?}");
    }
    println!("| Fault | Caught at | As |\n|---|---|---|");
    let mut missed = 0;
    for fault in FAULTS {
        let objection = objection(fault.judge, fault.name)?;
        missed += usize::from(objection.is_none());
        println!("| {} | {} |", fault.name, objection.as_deref().unwrap_or("Missed |"));
    }
    println!("\n{} of {} faults are caught", FAULTS.len() - missed, FAULTS.len());
    ensure!(missed == 0, "{missed} faults are missed");
    Ok(())
}

/// Leaves a file that is already right alone, so that cargo does not rebuild it.
fn copy_with_faults(path: &Path, copy: &Path) -> Result<()> {
    let (from, to) = (root().join(path), copy.join(path));
    if from.is_dir() {
        return fs::read_dir(from)?
            .try_for_each(|entry| copy_with_faults(&path.join(entry?.file_name()), copy));
    }
    let mut bytes = fs::read(from)?;
    for fault in FAULTS.iter().filter(|fault| Path::new("crates").join(fault.file) == path) {
        bytes = plant(fault, &String::from_utf8(bytes)?)?.into_bytes();
    }
    if fs::read(&to).ok().as_ref() != Some(&bytes) {
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(to, bytes)?;
    }
    Ok(())
}

fn plant(Fault { name, file, right, wrong, .. }: &Fault, source: &str) -> Result<String> {
    ensure!(source.matches(right).count() == 1, "the fault `{name}` needs `{right}` once in {file}");
    let is_on = format!("std::env::var({VARIABLE:?}).is_ok_and(|name| name == {name:?})");
    Ok(source.replace(right, &format!("std::convert::identity(if {is_on} {{ {wrong} }} else {{ {right} }})")))
}

#[test]
fn every_fault_has_its_place_in_the_sources() {
    for fault in FAULTS {
        plant(fault, &fs::read_to_string(root().join("crates").join(fault.file)).unwrap()).unwrap();
    }
}
