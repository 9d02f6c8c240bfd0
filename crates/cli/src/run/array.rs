//! NumPy arrays as buffers, and their comparison.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use wavec_emulator::dispatch::Buffer;
use wavec_emulator::hardware::alu::Type;

#[derive(Clone, Debug)]
pub struct Array {
    /// The file's bytes before the data, kept so that a result can be saved in the same shape.
    pub header: Vec<u8>,
    pub element: Type,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

impl Array {
    pub fn read(path: &Path) -> Result<Array> {
        let file = std::fs::read(path).map_err(anyhow::Error::from);
        file.and_then(Array::parse).with_context(|| format!("cannot read {}", path.display()))
    }

    fn parse(mut file: Vec<u8>) -> Result<Array> {
        let mut data = &file[..];
        let header = NpyHeader::from_reader(&mut data).context("it is not a NumPy .npy file")?;
        let DType::Plain(ty) = header.dtype() else { bail!("its elements are records; save them as bytes") };
        let size = ty.size_field();
        let element = match (ty.type_char(), size) {
            (TypeChar::Float, 2 | 4 | 8) => Type::parse(&format!("f{}", 8 * size), false),
            (TypeChar::Int, 1 | 2 | 4 | 8) => Some(Type::Signed(8 * size as u8)),
            (TypeChar::Uint | TypeChar::Bool, 1 | 2 | 4 | 8) => Some(Type::Unsigned(8 * size as u8)),
            _ => None,
        };
        let element = element.with_context(|| format!("its elements are `{ty}`, not integers or floats"))?;
        ensure!(size == 1 || ty.endianness() != Endianness::Big, "it is big endian");
        let long_axes = header.shape().iter().filter(|&&length| length > 1).count();
        ensure!(header.order() == Order::C || long_axes < 2, "it is in Fortran order");
        let wanted = header.shape().iter().fold(size, |product, &length| product.saturating_mul(length));
        ensure!(wanted == data.len() as u64, "its shape takes {wanted} bytes, but it has {}", data.len());
        let bytes = file.split_off(file.len() - data.len());
        Ok(Array { header: file, element, bytes })
    }

    /// A one-dimensional array.
    pub fn new(element: Type, bytes: Vec<u8>) -> Array {
        let size = usize::from(element.bits() / 8);
        let kind = match element {
            Type::Signed(_) => 'i',
            Type::Float(_) if Some(element) != Type::parse("bf16", false) => 'f',
            _ => 'u',
        };
        let text = format!(
            "{{'descr': '<{kind}{size}', 'fortran_order': False, 'shape': ({},), }}",
            bytes.len() / size
        );
        let header = [b"\x93NUMPY\x01\x00\x76\x00", format!("{text:117}\n").as_bytes()].concat();
        Array { header, element, bytes }
    }

    /// Says how `got`, which is as long as this array, differs from it.
    pub fn difference(&self, got: &Buffer, tolerance: Option<Tolerance>) -> Option<String> {
        let size = usize::from(self.element.bits() / 8);
        let at = |bytes: &[u8], index: usize| {
            bytes[index * size..][..size].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        let agrees = |index: usize| {
            let (have, want) = (at(&got.bytes, index), at(&self.bytes, index));
            let close = |Tolerance { relative, absolute }| {
                let (have, want) = (self.real(have), self.real(want));
                have.is_nan() && want.is_nan()
                    || want.is_finite() && (have - want).abs() <= absolute + relative * want.abs()
            };
            at(&got.undefined, index) == 0 && (have == want || tolerance.is_some_and(close))
        };
        let count = self.bytes.len() / size;
        let mut wrong = (0..count).filter(|&index| !agrees(index));
        let first = wrong.next()?;
        let have = match at(&got.undefined, first) {
            0 => self.show(at(&got.bytes, first)),
            _ => "undefined".into(),
        };
        let (want, wrong) = (self.show(at(&self.bytes, first)), wrong.count() + 1);
        Some(format!("{wrong} of {count} elements differ; element {first} is {have}, expected {want}"))
    }

    fn real(&self, bits: u64) -> f64 {
        match self.element {
            Type::Float(format) => format.widen(bits),
            _ => self.element.extend(bits) as f64,
        }
    }

    fn show(&self, bits: u64) -> String {
        match self.element {
            Type::Float(format) if format.bits == 64 => format!("{:?} ({bits:#x})", format.widen(bits)),
            Type::Float(format) => format!("{:?} ({bits:#x})", format.widen(bits) as f32),
            _ => self.element.extend(bits).to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floats(values: &[f32]) -> Array {
        Array::new(Type::parse("f32", false).unwrap(), values.iter().flat_map(|x| x.to_le_bytes()).collect())
    }

    #[test]
    fn a_tolerance_admits_only_close_and_defined_values() {
        let want = floats(&[1.0, f32::INFINITY, 0.0]);
        let tolerance = Some(Tolerance { relative: 0.1, absolute: 0.0 });
        let mut got = Buffer::new(floats(&[1.05, f32::INFINITY, -0.0]).bytes);
        assert_eq!(want.difference(&got, tolerance), None);
        assert!(want.difference(&got, None).unwrap().starts_with("2 of 3"));
        assert!(
            want.difference(&Buffer::new(floats(&[f32::NAN, 5.0, 0.0]).bytes), tolerance)
                .unwrap()
                .starts_with("2 of 3")
        );
        got.undefined[8] = 1;
        assert!(want.difference(&got, tolerance).unwrap().contains("element 2 is undefined"));
    }

    #[test]
    fn damaged_files_are_refused_without_a_panic() {
        let array = floats(&[1.0, 2.0]);
        let file = [array.header, array.bytes.clone()].concat();
        assert_eq!(Array::parse(file.clone()).unwrap().bytes, array.bytes);
        assert!((0..file.len()).all(|length| Array::parse(file[..length].to_vec()).is_err()));
    }
}
