//! Compares the memories that two runs leave behind.

use wavec_emulator::hardware::alu::Bits;
use wavec_emulator::hardware::float::{Float, is_signalling};
use wavec_emulator::memory::Memory;

use super::trial::{MAX_VALUE, RESULTS};

/// Eight bytes of memory, in which a candidate's bits are not the reference's.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    address: u64,
    want: Bits,
    got: Bits,
    wrong: u64,
}

/// Bits that the reference leaves undefined may be anything.
pub fn differences(reference: &Memory, other: &Memory) -> Vec<Difference> {
    let mut addresses: Vec<u64> =
        reference.open_stores().chain(other.open_stores()).map(|at| at & !7).collect();
    addresses.sort_unstable();
    addresses.dedup();
    let compare = |address| {
        let (want, got) = (load(reference, address), load(other, address));
        let wrong = (want.value ^ got.value | got.undefined) & !want.undefined;
        (wrong != 0).then_some(Difference { address, want, got, wrong })
    };
    addresses.into_iter().filter_map(compare).collect()
}

impl Difference {
    /// True if the candidate's bits lie among or between those of several runs of the interpreter.
    pub fn is_within(&self, readings: &[Memory], formats: &[Float]) -> bool {
        let words: Vec<Bits> = readings.iter().map(|memory| load(memory, self.address)).collect();
        let is_seen = |field: u64| {
            words
                .iter()
                .any(|word| (word.value ^ self.got.value | self.got.undefined) & !word.undefined & field == 0)
        };
        let seen = fields(16)
            .map(|(_, field)| field)
            .filter(|&field| is_seen(field))
            .fold(0, |bits, field| bits | field);
        let spanned = self.floats_where(formats, |format, read| {
            let (got, values) = (read(self.got.value), words.iter().map(|word| read(word.value)));
            if got.is_nan() {
                // NaNs that differ from run to run come from arithmetic, and may have any payload.
                let varies = values.clone().any(|value| value.to_bits() != read(words[0].value).to_bits());
                return varies
                    && values
                        .clone()
                        .any(|value| value.is_nan() && is_signalling(value) >= is_signalling(got));
            }
            let (low, high) = values.fold((f64::NAN, f64::NAN), |(low, high), x| (low.min(x), high.max(x)));
            let spread =
                if high - low > 0.0 { (high - low).max(format.smallest_normal()) } else { return false };
            spread.is_finite() && (low - spread..=high + spread).contains(&got)
        });
        self.wrong & !seen & !spanned == 0
    }

    /// Without the interpreter: true if floats differ in a few last places, the sign of zero or a NaN's bits.
    pub fn is_close(&self, formats: &[Float]) -> bool {
        let close = self.floats_where(formats, |format, read| {
            let (a, b, tolerance) =
                (read(self.want.value), read(self.got.value), 8.0 * (1.0 - format.almost_one()));
            a.is_nan() && b.is_nan() || a == b || (a - b).abs() <= tolerance * a.abs().min(b.abs())
        });
        self.wrong & !close == 0
    }

    /// The defined fields that pass a test, which gets their format and a way to read them from a word.
    fn floats_where(&self, formats: &[Float], test: impl Fn(Float, &dyn Fn(u64) -> f64) -> bool) -> u64 {
        let all = formats.iter().flat_map(|&format| fields(format.bits).map(move |field| (format, field)));
        all.filter(|&(format, (at, field))| {
            self.got.undefined & field == 0 && test(format, &|word| format.widen((word & field) >> at))
        })
        .fold(0, |bits, (_, (_, field))| bits | field)
    }
}

impl std::fmt::Display for Difference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.address.checked_sub(RESULTS).filter(|offset| *offset < 64 * MAX_VALUE) {
            Some(offset) => write!(f, "byte {} of lane {}'s result", offset % MAX_VALUE, offset / MAX_VALUE)?,
            None => write!(f, "memory at {:#x}", self.address)?,
        }
        match self.wrong & self.got.undefined {
            0 => write!(f, " is {:#018x}, not {:#018x}", self.got.value, self.want.value),
            bits => write!(f, " is undefined in bits {bits:#x}, not {:#018x}", self.want.value),
        }
    }
}

/// The first bit and the mask of each field of a word.
fn fields(bits: u8) -> impl Iterator<Item = (u8, u64)> {
    (0..64).step_by(bits.into()).map(move |at| (at, u64::MAX >> (64 - bits) << at))
}

fn load(memory: &Memory, address: u64) -> Bits {
    let (mut bytes, mut undefined) = ([0; 8], [0; 8]);
    memory.load(address, &mut bytes, &mut undefined).expect("an open memory has every address");
    Bits { value: u64::from_le_bytes(bytes), undefined: u64::from_le_bytes(undefined) }
}
