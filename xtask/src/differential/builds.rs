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
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let source = cache.join(format!("{:016x}-{cpu}.ll", hasher.finish()));
        fs::write(&source, text)?;
        Ok(Builds { cpu, source })
    }

    /// Cached, refusals included.
    pub fn llc(&self, level: &str) -> Result<Built> {
        let linked = self.source.with_extension(format!("{level}.hsaco"));
        if !linked.exists() && !linked.with_extension("error").exists() {
            self.compile(
                Command::new("llc-22")
                    .args([&format!("-{level}"), "-filetype=obj"])
                    .arg(format!("-mcpu={}", self.cpu)),
                &linked,
            )?;
        }
        read(&linked)
    }

    pub fn wavec(&self, binary: &Path, flags: &[String]) -> Result<Built> {
        let linked = self.source.with_extension("wavec.hsaco");
        self.compile(
            Command::new(binary).args(["build", "-j1", "--emit", "obj", "--mcpu", self.cpu]).args(flags),
            &linked,
        )?;
        read(&linked)
    }

    /// Both compilers' objects go through lld, which tolerates the functions that tests only declare.
    fn compile(&self, compiler: &mut Command, linked: &Path) -> Result<()> {
        let (object, log) = (linked.with_extension("o"), linked.with_extension("error"));
        let mut linker = Command::new("ld.lld-22");
        linker.args(["-shared", "--threads=1", "--noinhibit-exec"]).arg(&object).arg("-o").arg(linked);
        if succeeds(compiler.arg(&self.source).arg("-o").arg(&object), &log)? && succeeds(&mut linker, &log)?
        {
            fs::remove_file(log)?;
            fs::remove_file(object)?;
        }
        Ok(())
    }
}

fn read(linked: &Path) -> Result<Built> {
    Ok(match fs::read(linked.with_extension("error")) {
        Ok(log) => Err(String::from_utf8_lossy(&log).lines().next().unwrap_or("no answer in time").into()),
        Err(_) => CodeObject::parse(&fs::read(linked)?).map_err(|fault| fault.to_string()),
    })
}

fn succeeds(command: &mut Command, log: &Path) -> Result<bool> {
    let child = command
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdout(Stdio::null())
        .stderr(fs::File::create(log)?)
        .spawn();
    let mut child = child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let start = Instant::now();
    while child.try_wait()?.is_none() {
        if start.elapsed() > TIME_LIMIT {
            child.kill()?;
        }
        thread::sleep(Duration::from_millis(3));
    }
    Ok(child.wait()?.success())
}
