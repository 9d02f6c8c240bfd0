//! Compiles one source with `llc` and with wavec, into linked code objects.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};
use wavec_emulator::machine::CodeObject;

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// A code object, or the first line of the reason why there is none.
pub type Built = Result<CodeObject, String>;

pub struct Builds<'a> {
    cpu: &'a str,
    /// The source, in the cache; the outputs lie beside it.
    pub source: PathBuf,
}

impl<'a> Builds<'a> {
    pub fn new(cache: &Path, text: &str, cpu: &'a str) -> Result<Builds<'a>> {
        let source = cache.join(format!("{:016x}-{cpu}.ll", hash(text)));
        fs::write(&source, text)?;
        Ok(Builds { cpu, source })
    }

    /// Cached, refusals included.
    pub fn llc(&self, level: &str) -> Result<Built> {
        let linked = self.source.with_extension(format!("{level}.hsaco"));
        if !linked.exists() && !linked.with_extension("error").exists() {
            let mut llc = Command::new("llc-22");
            llc.args([&format!("-{level}"), "-filetype=obj", &format!("-mcpu={}", self.cpu)]);
            if let Some(object) = self.compile(&mut llc, &linked)? {
                link(&object, &linked)?;
            }
        }
        read(&linked)
    }

    /// Only the link is cached, by the object's bytes.
    pub fn wavec(&self, binary: &Path, flags: &[String], has_shaders: bool) -> Result<Built> {
        let (output, mut wavec) = (self.source.with_extension("wavec.hsaco"), Command::new(binary));
        // `build` makes only HSA objects, which hold no shaders.
        match has_shaders {
            true => wavec.args(["llc", "-O3", "-filetype=obj", &format!("-mcpu={}", self.cpu)]),
            false => wavec.args(["build", "-j1", "--emit", "obj", "--mcpu", self.cpu]).args(flags),
        };
        let Some(object) = self.compile(&mut wavec, &output)? else { return read(&output) };
        let linked = self.source.with_extension(format!("{:016x}.hsaco", hash(fs::read(&object)?)));
        if !linked.exists() {
            link(&object, &linked)?;
        }
        read(&linked)
    }

    /// Returns the path of the object.
    fn compile(&self, compiler: &mut Command, linked: &Path) -> Result<Option<PathBuf>> {
        let object = linked.with_extension("o");
        Ok(succeeds(compiler.arg(&self.source).arg("-o").arg(&object), linked)?.then_some(object))
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Both compilers' objects go through lld, which tolerates the functions that tests only declare.
fn link(object: &Path, linked: &Path) -> Result<()> {
    let mut linker = Command::new("ld.lld-22");
    succeeds(
        linker.args(["-shared", "--threads=1", "--noinhibit-exec"]).arg(object).arg("-o").arg(linked),
        linked,
    )?;
    Ok(fs::remove_file(object)?)
}

fn read(linked: &Path) -> Result<Built> {
    Ok(match fs::read(linked.with_extension("error")) {
        Ok(log) => Err(String::from_utf8_lossy(&log).lines().next().unwrap_or("no answer in time").into()),
        Err(_) => CodeObject::parse(&fs::read(linked)?).map_err(|fault| fault.to_string()),
    })
}

/// Only a failure leaves a log beside `linked`, so a run that is interrupted caches no refusal.
fn succeeds(command: &mut Command, linked: &Path) -> Result<bool> {
    let (log, refusal) = (linked.with_extension("log"), linked.with_extension("error"));
    let child = command
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdout(Stdio::null())
        .stderr(fs::File::create(&log)?)
        .spawn();
    let mut child = child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let start = Instant::now();
    while child.try_wait()?.is_none() {
        if start.elapsed() > TIME_LIMIT {
            child.kill()?;
        }
        thread::sleep(Duration::from_millis(3));
    }
    let succeeded = child.wait()?.success();
    fs::rename(log, &refusal)?;
    if succeeded {
        fs::remove_file(refusal)?;
    }
    Ok(succeeded)
}
