//! One run of one function with generated inputs, and the comparison of two such runs.

use wavec_analysis::ir::{AttrFlags, CallingConvention, Signature, Type};
use wavec_emulator::Fault;
use wavec_emulator::dispatch::{Argument, Dispatch};
use wavec_emulator::hardware::alu::{Bits, Mode};
use wavec_emulator::hardware::float::Float;
use wavec_emulator::machine::{self, Call, CodeObject};
use wavec_emulator::memory::Memory;
use wavec_isa::Feature;

use super::inputs::{Generator, Piece, Style, background, float_format, is_extended, pieces};

const STEP_LIMIT: u64 = 50_000;
const RESULT_REGISTERS: usize = 32;

pub struct Subject {
    pub name: String,
    pub signature: &'static Signature,
    /// The float types that its body computes with.
    pub floats: Vec<Type>,
}

/// A scalar of a function's result in one lane; a wide integer takes several.
struct Returned {
    register: usize,
    lane: usize,
    bits: Bits,
}

pub struct Outcome {
    memory: Memory,
    result: Vec<Returned>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agreement {
    Exact,
    /// They differ as far as floats may: in rounding, in the sign of a zero, or in a NaN's bits.
    Close,
    Different(String),
}

impl Subject {
    /// `patience` multiplies the step limit, so that slower code is not taken for endless.
    pub fn run(&self, code: &CodeObject, seed: u64, patience: u64) -> Result<Outcome, Fault> {
        let mut memory = Memory::open(background, seed);
        let result = match self.signature.convention {
            CallingConvention::Kernel => self.launch(code, seed, patience, &mut memory).map(|()| Vec::new()),
            _ => self.call(code, seed, patience, &mut memory),
        }?;
        Ok(Outcome { memory, result })
    }

    fn launch(&self, code: &CodeObject, seed: u64, patience: u64, memory: &mut Memory) -> Result<(), Fault> {
        let (kernel, mut generator) = (code.kernel(&self.name)?, Generator::new(seed));
        let mut args = Vec::new();
        for param in &self.signature.params {
            let attributes = param.attributes.get();
            let ty = attributes.pointee.filter(|_| attributes.has(AttrFlags::BY_REF)).unwrap_or(param.ty);
            if ty.alloc_size() > 1 << 16 {
                return Err(Fault::unsupported("a very large argument"));
            }
            args.extend(Some(generator.bytes(ty)).filter(|bytes| !bytes.is_empty()).map(Argument::Bytes));
        }
        // One wave at most, so that races come out the same way in any code.
        let lanes = if Style::of(seed) == Style::Random { 1 } else { kernel.max_group_size.min(29) as u32 };
        let group_size = kernel.required_group_size.unwrap_or([lanes, 1, 1]);
        let step_limit = STEP_LIMIT * patience;
        let mut dispatch = Dispatch {
            kernel: self.name.clone(),
            groups: [1; 3],
            group_size,
            dynamic_lds: 0,
            args,
            step_limit,
        };
        machine::run_in(code, &mut dispatch, memory).map(drop)
    }

    fn call(
        &self,
        code: &CodeObject,
        seed: u64,
        patience: u64,
        memory: &mut Memory,
    ) -> Result<Vec<Returned>, Fault> {
        let spread = |ty: Type| {
            pieces(ty, code.target.has(Feature::Has16BitInsts))
                .ok_or_else(|| Fault::unsupported("a very large argument"))
        };
        let result = spread(self.signature.ret.ty)?;
        let result_dwords: usize = result.iter().map(|piece| piece.dwords()).sum();
        let in_memory = |flags: AttrFlags| flags.intersects(AttrFlags::BY_VAL | AttrFlags::BY_REF);
        if result_dwords > RESULT_REGISTERS
            || self.signature.params.iter().any(|param| in_memory(param.attributes.get().flags))
        {
            return Err(Fault::unsupported("an argument or result that is passed in memory"));
        }
        let (mut generator, mut uniform, mut varying) = (Generator::new(seed), Vec::new(), Vec::new());
        for param in &self.signature.params {
            for lanes in spread(param.ty)?.into_iter().flat_map(|piece| generator.registers(piece, param)) {
                if param.attributes.get().has(AttrFlags::IN_REG) {
                    uniform.push(lanes.value[0])
                } else {
                    varying.push(lanes)
                }
            }
        }
        let lanes = u64::MAX >> (64 - code.target.wave_size());
        let exec = lanes & if Style::of(seed) == Style::Floats { u64::MAX } else { 0x8100_0402_8001_0d36 };
        let (function, step_limit) = (self.name.clone(), STEP_LIMIT * patience);
        let call = Call {
            function,
            exec,
            mode: self.mode(),
            uniform,
            varying,
            result_dwords: result_dwords as u8,
            step_limit,
        };
        let registers = machine::call(code, &call, memory)?;

        let mut returned = Vec::new();
        let mut next = 0;
        for piece in result {
            for dword in (0..piece.dwords()).step_by(2) {
                let word = |dword: usize, lane: usize| {
                    let mask = Piece::mask(piece, dword, is_extended(&self.signature.ret));
                    registers[next + dword]
                        .get(lane)
                        .map(|bits| (bits & u64::from(mask)) << (32 * (dword % 2)))
                };
                for lane in (0..64).filter(|lane| exec >> lane & 1 != 0) {
                    let words = (dword..piece.dwords().min(dword + 2)).map(|dword| word(dword, lane));
                    returned.push(Returned {
                        register: next + dword,
                        lane,
                        bits: words.fold(Bits::default(), Bits::join),
                    });
                }
            }
            next += piece.dwords();
        }
        Ok(returned)
    }

    /// The float mode that the function's attributes say its callers run in.
    fn mode(&self) -> Mode {
        let attribute = |key: &str| self.signature.attributes.get().string(key);
        let keeps = |mode: Option<&str>| match mode.map(|mode| mode.split_once(',').unwrap_or((mode, mode))) {
            Some((output, input)) => {
                u32::from(output != "preserve-sign") << 1 | u32::from(input != "preserve-sign")
            }
            None => 3,
        };
        let general = attribute("denormal-fp-math");
        let [clamp, ieee] =
            ["amdgpu-dx10-clamp", "amdgpu-ieee"].map(|key| u32::from(attribute(key) != Some("false")));
        Mode(
            keeps(attribute("denormal-fp-math-f32").or(general)) << 4
                | keeps(general) << 6
                | clamp << 8
                | ieee << 9,
        )
    }

    /// Bits that the reference leaves undefined may be anything.
    pub fn compare(&self, reference: &Outcome, other: &Outcome) -> Agreement {
        let mut addresses: Vec<u64> =
            reference.memory.open_stores().chain(other.memory.open_stores()).map(|at| at & !7).collect();
        addresses.sort_unstable();
        addresses.dedup();
        let stored = addresses.into_iter().map(|address| {
            self.compare_bits(load(&reference.memory, address), load(&other.memory, address), || {
                format!("memory at {address:#x}")
            })
        });
        let returned = reference.result.iter().zip(&other.result).map(|(want, got)| {
            self.compare_bits(want.bits, got.bits, || format!("v{} of lane {}", want.register, want.lane))
        });
        let mut worst = Agreement::Exact;
        for agreement in returned.chain(stored) {
            if matches!(agreement, Agreement::Different(_)) {
                return agreement;
            }
            worst = worst.max(agreement);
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
