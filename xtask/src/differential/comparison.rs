//! Compares the memories that two runs leave behind.

use wavec_emulator::hardware::alu::Bits;
use wavec_emulator::hardware::float::Float;
use wavec_emulator::memory::Memory;

use super::inputs::float_format;
use super::trial::{MAX_VALUE, RESULTS, Subject};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agreement {
    Exact,
    /// They differ as far as floats may: in rounding, in the sign of a zero, or in a NaN's bits.
    Close,
    Different(String),
}

impl Subject {
    /// Bits that the reference leaves undefined may be anything.
    pub fn compare(&self, reference: &Memory, other: &Memory) -> Agreement {
        let mut addresses: Vec<u64> =
            reference.open_stores().chain(other.open_stores()).map(|at| at & !7).collect();
        addresses.sort_unstable();
        addresses.dedup();
        let mut worst = Agreement::Exact;
        for address in addresses {
            worst = worst
                .max(self.compare_bits(load(reference, address), load(other, address), || describe(address)));
            if matches!(worst, Agreement::Different(_)) {
                break;
            }
        }
        worst
    }

    fn compare_bits(&self, want: Bits, got: Bits, place: impl Fn() -> String) -> Agreement {
        let wrong = (want.value ^ got.value | got.undefined) & !want.undefined;
        let excused = self
            .floats
            .iter()
            .fold(0, |bits, &ty| bits | close_bits(float_format(ty), want.value, got.value));
        match wrong {
            0 => Agreement::Exact,
            _ if wrong & (!excused | got.undefined) == 0 => Agreement::Close,
            _ if wrong & got.undefined != 0 => Agreement::Different(format!(
                "{} is undefined in bits {:#x}, not {:#018x}",
                place(),
                got.undefined,
                want.value
            )),
            _ => {
                Agreement::Different(format!("{} is {:#018x}, not {:#018x}", place(), got.value, want.value))
            }
        }
    }
}

fn load(memory: &Memory, address: u64) -> Bits {
    let (mut bytes, mut undefined) = ([0; 8], [0; 8]);
    memory.load(address, &mut bytes, &mut undefined).expect("an open memory has every address");
    Bits { value: u64::from_le_bytes(bytes), undefined: u64::from_le_bytes(undefined) }
}

/// The bits of those fields of two words that are nearly the same float.
fn close_bits(format: Float, left: u64, right: u64) -> u64 {
    let field = u64::MAX >> (64 - format.bits);
    let tolerance = 8.0 * (1.0 - format.almost_one());
    let is_close = |at: &u8| {
        let [a, b] = [left, right].map(|word| format.widen(word >> at & field));
        a.is_nan() && b.is_nan() || a == b || (a - b).abs() <= tolerance * a.abs().min(b.abs())
    };
    (0..64).step_by(format.bits.into()).filter(is_close).fold(0, |bits, at| bits | field << at)
}

fn describe(address: u64) -> String {
    match address.checked_sub(RESULTS).filter(|offset| *offset < 64 * MAX_VALUE) {
        Some(offset) => format!("byte {} of lane {}'s result", offset % MAX_VALUE, offset / MAX_VALUE),
        None => format!("memory at {address:#x}"),
    }
}
