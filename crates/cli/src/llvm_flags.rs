//! The command-line style of LLVM's tools, and the flags that `llc` and `opt` share.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Error, Result};
use clap::ValueEnum;
use wavec_codegen::context::Os;
use wavec_codegen::module::Settings;

use crate::failure::Failure;
use crate::options::{Atomics, parse_target};

/// These may have their value in the next argument.
const WITH_VALUE: &str = "o mtriple march mcpu mattr filetype passes p relocation-model code-model \
    amdhsa-code-object-version denormal-fp-math denormal-fp-math-f32 amdgpu-atomic-optimizer-strategy";

/// These steer only LLVM's own algorithms, checks and comments, so that results mean the same without them.
const IGNORED: &str = "amdgpu-codegenprepare-break-large-phis amdgpu-dpp-combine amdgpu-early-ifcvt \
    amdgpu-enable-delay-alu amdgpu-enable-rewrite-partial-reg-uses amdgpu-enable-vopd amdgpu-function-calls \
    amdgpu-load-store-vectorizer amdgpu-opt-exec-mask-pre-ra amdgpu-scalar-ir-passes amdgpu-scalarize-global-loads \
    amdgpu-sdwa-peephole amdgpu-sroa amdgpu-use-amdgpu-trackers asm-verbose code-model combiner-store-merging \
    disable-block-placement disable-lsr disable-machine-licm disable-machine-sink disable-verify enable-amdgpu-aa \
    enable-ipra enable-misched enable-new-pm enable-post-misched fast-isel frame-pointer global-isel \
    global-isel-abort misched new-reg-bank-select relocation-model show-mc-encoding \
    simplifycfg-require-and-preserve-domtree tail-dup-size verify-coalescing verify-dom-info verify-misched \
    verify-regalloc";

pub struct Flag {
    /// Without its dashes.
    pub name: String,
    pub value: Option<String>,
}

pub fn usage(message: String) -> Error {
    Failure::Usage(message).into()
}

impl Flag {
    pub fn text(&self) -> Result<&str> {
        self.value.as_deref().ok_or_else(|| usage(format!("-{} needs a value", self.name)))
    }

    pub fn is_on(&self) -> Result<bool> {
        match self.value.as_deref() {
            None | Some("1" | "true" | "True" | "TRUE") => Ok(true),
            Some("0" | "false" | "False" | "FALSE") => Ok(false),
            Some(_) => Err(self.bad_value()),
        }
    }

    pub fn bad_value(&self) -> Error {
        usage(format!("-{} cannot be `{}`", self.name, self.value.as_deref().unwrap_or_default()))
    }

    pub fn unknown(&self) -> Error {
        usage(format!("unknown flag -{}", self.name))
    }
}

pub struct Invocation {
    pub input: PathBuf,
    pub output: Option<PathBuf>,
    pub settings: Settings,
    /// `-mtriple`, as it was given.
    pub triple: Option<String>,
    /// The flags that are for the command to read, in order.
    pub others: Vec<Flag>,
}

impl Invocation {
    pub fn parse(args: Vec<OsString>) -> Result<Invocation> {
        let settings =
            Settings { default_to_oldest: true, default_os: Some(Os::Unknown), ..Settings::default() };
        let mut invocation =
            Invocation { input: "-".into(), output: None, settings, triple: None, others: Vec::new() };
        let mut args = args.into_iter();
        while let Some(arg) = args.next() {
            let Some(text) = arg.to_str().and_then(|text| text.strip_prefix('-')) else {
                if invocation.input.as_os_str() != "-" {
                    return Err(usage("there is more than one input file".into()));
                }
                invocation.input = arg.into();
                continue;
            };
            let text = text.strip_prefix('-').unwrap_or(text);
            let (name, value) = match text.split_once('=') {
                Some((name, value)) => (name, Some(value.to_owned())),
                None if text.is_empty() => continue,
                None if text == "o" && args.len() > 0 => {
                    invocation.output = args.next().map(PathBuf::from);
                    continue;
                }
                None if WITH_VALUE.split_whitespace().any(|name| name == text) => {
                    (text, args.next().map(|value| value.to_string_lossy().into_owned()))
                }
                None => (text, None),
            };
            invocation.apply(Flag { name: name.to_owned(), value })?;
        }
        Ok(invocation)
    }

    fn apply(&mut self, flag: Flag) -> Result<()> {
        let settings = &mut self.settings;
        match &*flag.name {
            "o" => self.output = Some(flag.text()?.into()),
            "mtriple" => {
                settings.os = Some(Os::from_triple(flag.text()?).map_err(Error::msg)?);
                self.triple = flag.value;
            }
            "march" => _ = Os::from_triple(flag.text()?).map_err(Error::msg)?,
            "mcpu" if flag.text()?.is_empty() => {}
            "mcpu" => settings.target = Some(parse_target(flag.text()?).map_err(usage)?),
            "mattr" => settings.features = format!("{},{}", settings.features, flag.text()?),
            "amdhsa-code-object-version" => {
                settings.code_object_version = Some(flag.text()?.parse().map_err(|_| flag.bad_value())?);
            }
            "denormal-fp-math" | "denormal-fp-math-f32" => {
                settings.default_attributes.push((flag.name.clone(), flag.text()?.to_owned()));
            }
            "amdgpu-atomic-optimizer-strategy" => {
                settings.options.atomic_strategy =
                    Atomics::from_str(flag.text()?, true).map_err(|_| flag.bad_value())?.into();
            }
            "amdgpu-loop-prefetch" => settings.options.loop_prefetch = flag.is_on()?,
            "verify-machineinstrs" | "verify-each" => settings.options.verify = flag.is_on()?,
            name if IGNORED.split_whitespace().any(|ignored| ignored == name) => {}
            _ => self.others.push(flag),
        }
        Ok(())
    }
}
