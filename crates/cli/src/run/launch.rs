//! Launch files: one dispatch of one kernel, and the results that it should give.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use wavec_emulator::dispatch::{Argument, Buffer, Dispatch};
use wavec_emulator::hardware::alu::Type;
use wavec_emulator::hardware::float::{Float, Rounding};

use super::array::{Array, Tolerance};

/// Wave instructions: some seconds of emulation.
const DEFAULT_STEP_LIMIT: u64 = 20_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LaunchFile {
    kernel: String,
    groups: [u32; 3],
    group_size: [u32; 3],
    #[serde(default)]
    dynamic_lds: u32,
    step_limit: Option<u64>,
    #[serde(default)]
    args: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    i8: Option<i8>,
    i16: Option<i16>,
    i32: Option<i32>,
    i64: Option<i64>,
    u8: Option<u8>,
    u16: Option<u16>,
    u32: Option<u32>,
    u64: Option<u64>,
    f16: Option<f64>,
    bf16: Option<f64>,
    f32: Option<f64>,
    f64: Option<f64>,
    bytes: Option<Vec<u8>>,
    buffer: Option<PathBuf>,
    expect: Option<PathBuf>,
    rtol: Option<f64>,
    atol: Option<f64>,
    #[serde(rename = "as")]
    element: Option<String>,
}

/// A buffer argument, as its files describe it.
#[derive(Debug)]
pub struct BufferFile {
    pub argument: usize,
    pub path: PathBuf,
    /// The start of the `.npy` file, up to its data.
    pub header: Vec<u8>,
    expected: Option<(Array, Option<Tolerance>)>,
}

#[derive(Debug)]
pub struct Launch {
    /// The dispatch before it has run; run a clone.
    pub dispatch: Dispatch,
    buffers: Vec<BufferFile>,
    /// Every `.npy` file that was read.
    pub inputs: Vec<PathBuf>,
}

impl Launch {
    pub fn read(path: &Path) -> Result<Launch> {
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let folder = path.parent().unwrap_or(Path::new(""));
        Launch::parse(&String::from_utf8_lossy(&bytes), folder)
            .with_context(|| format!("in {}", path.display()))
    }

    fn parse(text: &str, folder: &Path) -> Result<Launch> {
        let LaunchFile { kernel, groups, group_size, dynamic_lds, step_limit, args: entries } =
            toml::from_str(text)?;
        let mut buffers = Vec::new();
        let mut args = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            args.push(entry.load(index, folder, &mut buffers).with_context(|| format!("argument {index}"))?);
        }
        let step_limit = step_limit.unwrap_or(DEFAULT_STEP_LIMIT);
        let inputs = entries.iter().flat_map(|entry| entry.buffer.iter().chain(&entry.expect));
        let inputs = inputs.map(|path| folder.join(path)).collect();
        Ok(Launch {
            inputs,
            dispatch: Dispatch { kernel, groups, group_size, dynamic_lds, args, step_limit },
            buffers,
        })
    }

    /// How many buffers have expected contents.
    pub fn checked(&self) -> usize {
        self.buffers.iter().filter(|file| file.expected.is_some()).count()
    }

    /// The buffers of a finished dispatch, each with its description.
    pub fn results<'a>(
        &'a self,
        finished: &'a Dispatch,
    ) -> impl Iterator<Item = (&'a BufferFile, &'a Buffer)> {
        self.buffers.iter().filter_map(|file| match finished.args.get(file.argument)? {
            Argument::Buffer(buffer) => Some((file, buffer)),
            Argument::Bytes(_) => None,
        })
    }

    /// One line for each buffer of a finished dispatch that is not as expected.
    pub fn differences(&self, finished: &Dispatch) -> Vec<String> {
        let difference = |(file, got): (&BufferFile, &Buffer)| {
            let (expected, tolerance) = file.expected.as_ref()?;
            let difference = expected.difference(got, *tolerance)?;
            Some(format!("argument {} ({}): {difference}", file.argument, file.path.display()))
        };
        self.results(finished).filter_map(difference).collect()
    }

    /// Fails if there are [`Self::differences`].
    pub fn check(&self, finished: &Dispatch) -> Result<()> {
        let differences = self.differences(finished);
        ensure!(differences.is_empty(), "{}", differences.join("; "));
        Ok(())
    }
}

impl Entry {
    fn load(&self, argument: usize, folder: &Path, buffers: &mut Vec<BufferFile>) -> Result<Argument> {
        let compared = self.rtol.is_some() || self.atol.is_some() || self.element.is_some();
        ensure!(self.expect.is_some() || !compared, "`rtol`, `atol` and `as` need `expect`");
        match (&self.values()[..], &self.buffer) {
            ([bytes], None) => {
                ensure!(self.expect.is_none(), "`expect` needs `buffer`");
                Ok(Argument::Bytes(bytes.clone()))
            }
            ([], Some(path)) => {
                let Array { header, bytes, .. } = Array::read(&folder.join(path))?;
                let expected =
                    self.expect.as_ref().map(|path| self.expected(&folder.join(path), bytes.len()));
                buffers.push(BufferFile {
                    argument,
                    path: path.clone(),
                    header,
                    expected: expected.transpose()?,
                });
                Ok(Argument::Buffer(Buffer::new(bytes)))
            }
            _ => bail!("give exactly one value, such as `i32 = 1` or `buffer = \"x.npy\"`"),
        }
    }

    fn values(&self) -> Vec<Vec<u8>> {
        let float = |value: Option<f64>, format: Float| {
            Some(
                format.narrow(value?, Rounding::NearestEven).to_le_bytes()[..usize::from(format.bits / 8)]
                    .to_vec(),
            )
        };
        macro_rules! integers {
            ($($field:ident)*) => { [$(self.$field.map(|value| value.to_le_bytes().to_vec())),*] };
        }
        let floats = [
            (self.f16, Float::F16),
            (self.bf16, Float::BF16),
            (self.f32, Float::F32),
            (self.f64, Float::F64),
        ];
        let numbers = integers!(i8 i16 i32 i64 u8 u16 u32 u64)
            .into_iter()
            .chain(floats.map(|(x, format)| float(x, format)));
        numbers.chain([self.bytes.clone()]).flatten().collect()
    }

    fn expected(&self, path: &Path, size: usize) -> Result<(Array, Option<Tolerance>)> {
        let mut array = Array::read(path)?;
        ensure!(
            array.bytes.len() == size,
            "{} has {} bytes, but the buffer has {size}",
            path.display(),
            array.bytes.len()
        );
        if let Some(name) = &self.element {
            let element = Type::parse(name, false).filter(|ty| ty.bits() == array.element.bits());
            array.element = element
                .with_context(|| format!("the elements of {} cannot be read as `{name}`", path.display()))?;
        }
        let [relative, absolute] = [self.rtol, self.atol].map(|limit| limit.unwrap_or(0.0));
        ensure!(relative >= 0.0 && absolute >= 0.0, "`rtol` and `atol` cannot be negative");
        Ok((array, self.rtol.or(self.atol).map(|_| Tolerance { relative, absolute })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(list: &str) -> Result<Vec<Argument>, String> {
        let text = format!(
            "\u{feff}kernel = 'k'\r\ngroups = [1, 1, 1]\r\ngroup_size = [1, 1, 1]\r\nargs = [{list}]"
        );
        Launch::parse(&text, Path::new(""))
            .map(|launch| launch.dispatch.args)
            .map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn values_become_little_endian_bytes() {
        let bytes = [vec![0xfe, 0xff], vec![0, 0, 0, 0x40], vec![0, 0x3c], vec![0xff; 8]];
        let list = "{i16 = -2}, {f32 = 2}, {f16 = 1.0}, {u64 = 18446744073709551615}";
        assert_eq!(arguments(list), Ok(bytes.map(Argument::Bytes).to_vec()));
    }

    #[test]
    fn a_slip_never_turns_a_check_off() {
        for list in [
            "{i8 = 300}",
            "{i32 = 1, f32 = 1}",
            "{}",
            "{i32 = 1, expect = 'x'}",
            "{buffer = 'x', expected = 'y'}",
        ] {
            assert!(arguments(list).is_err(), "{list}");
        }
    }
}
