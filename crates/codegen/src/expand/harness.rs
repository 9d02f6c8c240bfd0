//! Interprets a kernel before and after the memory passes and expansion, and compares what it writes.

use fastrand::Rng;
use wavec_analysis::db::{Database, SourceFile};
use wavec_analysis::ir::{Body, Float, Type, bit_mask};
use wavec_analysis::verify::verify_body;
use wavec_analysis::{parse_bodies, print};
use wavec_emulator::dispatch::{Argument, Buffer, Dispatch};
use wavec_emulator::{Fault, interpreter, machine};
use wavec_isa::Target;

use crate::context::{Context, Options};
use crate::module::{Format, Program, Settings, build};

/// The bytes that each lane has in each buffer.
const SLOT: usize = 256;
const LANES: usize = 64;
/// The input repeats after this prime number of values.
const SAMPLES: usize = 251;

pub fn context(cpu: &str) -> Context {
    let (name, features) = cpu.split_once(',').unwrap_or((cpu, ""));
    Context::new(Target::new(name).unwrap().with_features(features), Options::default())
}

pub fn transform(bodies: &[Body], context: &Context) -> crate::error::Result<Vec<Body>> {
    let mut bodies = bodies.to_vec();
    for body in bodies.iter_mut().filter(|body| !body.blocks.is_empty()) {
        crate::optimize::canonicalize(body);
        crate::memory::optimize(body, context);
        super::run(body, context)?;
        crate::optimize::remove_dead_code(body);
        verify_body(body).unwrap_or_else(|fault| panic!("{fault}\n{}", print::body(body)));
    }
    Ok(bodies)
}

/// A kernel whose lanes each have their own part of `%in` and `%out`, as `%i` and `%o`.
pub fn kernel(code: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out) {{
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %i = getelementptr [{SLOT} x i8], ptr addrspace(1) %in, i32 %id
          %o = getelementptr [{SLOT} x i8], ptr addrspace(1) %out, i32 %id
          {code}
          ret void
        }}"
    )
}

/// The whole compiler's code object.
pub fn compile(module: &str, context: &Context) -> Vec<u8> {
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, module);
    let features = format!("+wavefrontsize{}", context.target.wave_size());
    let options = Options { verify: true, ..context.options.clone() };
    let program = Program::create(
        &db,
        vec![file],
        Settings { target: Some(context.target), features, options, ..Settings::default() },
    );
    let build = build(&db, program, Format::Linked, 1);
    build.module.unwrap_or_else(|| panic!("{:?}\n{module}", build.problems)).executable()
}

fn launch<T>(input: &[u8], run: impl FnOnce(&mut Dispatch) -> Result<T, Fault>) -> Result<Buffer, String> {
    let buffers = [input.to_vec(), vec![0x5a; input.len()]];
    let mut dispatch = Dispatch {
        kernel: "k".into(),
        groups: [1; 3],
        group_size: [LANES as u32, 1, 1],
        dynamic_lds: 1 << 14,
        args: buffers.map(|bytes| Argument::Buffer(Buffer::new(bytes))).into(),
        step_limit: 2_000_000,
    };
    run(&mut dispatch).map_err(|fault| fault.to_string())?;
    match dispatch.args.pop() {
        Some(Argument::Buffer(output)) => Ok(output),
        _ => unreachable!(),
    }
}

/// Bits that favour the edges of a type's range.
fn sample(rng: &mut Rng, ty: Type) -> u128 {
    let bits = ty.bits().min(128);
    let Type::Float(float) = ty else {
        let size = rng.u32(1..=bits);
        let magnitude = [rng.u128(..), rng.u128(..), u128::MAX, 1 << 127][rng.usize(..4)] >> (128 - size);
        return if rng.u8(..3) == 0 { magnitude.wrapping_neg() } else { magnitude };
    };
    let fraction_bits = match float {
        Float::Half => 10,
        Float::BFloat => 7,
        Float::Single => 23,
        _ => 52,
    };
    let top = bit_mask(bits - 1 - fraction_bits);
    let exponent = match rng.u8(..12) {
        0 => 0,
        1 => top,
        2 | 3 => rng.u64(..top),
        4..=6 => (top / 2 + rng.u64(..66)).min(top - 1),
        _ => top / 2 + rng.u64(..12) - 4,
    };
    let kept = if rng.bool() { fraction_bits } else { rng.u32(..fraction_bits).saturating_sub(4) };
    let fraction = (rng.u64(..) & bit_mask(kept)) << (fraction_bits - kept);
    (u64::from(rng.bool()) << (bits - 1) | exponent << fraction_bits | fraction).into()
}

fn is_nan(ty: Type, bits: u64) -> bool {
    let infinity = match ty {
        Type::F16 => 0x7c00,
        Type::BF16 => 0x7f80,
        Type::F32 => 0x7f80_0000,
        _ => 0x7ff << 52,
    };
    bits & bit_mask(ty.bits() - 1) > infinity
}

pub struct Trial<'a> {
    pub cpus: &'a [&'a str],
    /// The input is an array of these.
    pub input: Type,
    /// The output is compared as an array of these.
    pub output: Type,
    pub ulps: u64,
    /// Also runs the machine code.
    pub emulates: bool,
    pub adjust: fn(&mut Context),
}

impl Default for Trial<'_> {
    fn default() -> Self {
        Trial {
            cpus: &["gfx600", "gfx942"],
            input: Type::I32,
            output: Type::I8,
            ulps: 0,
            emulates: false,
            adjust: |_| {},
        }
    }
}

impl Trial<'_> {
    /// `WAVEC_ROUNDS` asks for more random inputs, and for all of them to run on the emulator too.
    pub fn run(&self, module: &str) {
        let before = parse_bodies(module);
        let thorough: Option<u32> = std::env::var("WAVEC_ROUNDS").ok().map(|rounds| rounds.parse().unwrap());
        let mut rng = Rng::with_seed(module.len() as u64);
        for cpu in self.cpus {
            let mut context = context(cpu);
            (self.adjust)(&mut context);
            let after =
                transform(&before, &context).unwrap_or_else(|error| panic!("{}\n{module}", error.message));
            let code = (self.emulates || thorough.is_some()).then(|| compile(module, &context));
            for _ in 0..thorough.unwrap_or(1) {
                let size = (self.input.alloc_size() as usize).min(16);
                let samples = (0..SAMPLES)
                    .flat_map(|_| sample(&mut rng, self.input).to_le_bytes().into_iter().take(size));
                let mut input = samples.collect::<Vec<u8>>().repeat(SLOT * LANES / SAMPLES / size + 1);
                input.truncate(SLOT * LANES);
                let options = interpreter::Options::of(context.target);
                let interpret =
                    |bodies| launch(&input, |dispatch| interpreter::run(bodies, &options, dispatch));
                let wanted = interpret(&before).unwrap_or_else(|fault| panic!("{fault}\n{module}"));
                let check =
                    |got: Result<Buffer, String>| got.and_then(|got| self.compare(&input, &wanted, &got));
                if let Err(fault) = check(interpret(&after)) {
                    panic!("{cpu}: {fault}\n{module}\n{}", after.iter().map(print::body).collect::<String>());
                }
                if let Some(code) = &code
                    && let Err(fault) = check(launch(&input, |dispatch| machine::run(code, dispatch)))
                {
                    panic!("the code for {cpu}: {fault}\n{module}");
                }
            }
        }
    }

    fn compare(&self, input: &[u8], wanted: &Buffer, got: &Buffer) -> Result<(), String> {
        let (ty, size) = (self.output, self.output.store_size() as usize);
        let differs = |&start: &usize| {
            let slot = start..start + SLOT;
            wanted.bytes[slot.clone()] != got.bytes[slot.clone()]
                || wanted.undefined[slot.clone()] != got.undefined[slot]
        };
        for at in (0..input.len())
            .step_by(SLOT)
            .filter(differs)
            .flat_map(|start| (start..start + SLOT).step_by(size))
        {
            let read = |bytes: &[u8]| {
                bytes[at..at + size].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
            };
            let (want, have, defined) = (read(&wanted.bytes), read(&got.bytes), !read(&wanted.undefined));
            let is_close =
                ty.is_float() && (is_nan(ty, want) && is_nan(ty, have) || want.abs_diff(have) <= self.ulps);
            if (want ^ have) & defined != 0 && !is_close || read(&got.undefined) & defined != 0 {
                let operands = input[at - at % SLOT..][..192].chunks(64).map(|operand| &operand[..16]);
                return Err(format!(
                    "byte {} of lane {} is {have:#x} (undefined: {:#x}), not {want:#x}, for {:02x?}",
                    at % SLOT,
                    at / SLOT,
                    read(&got.undefined),
                    operands.collect::<Vec<_>>()
                ));
            }
        }
        Ok(())
    }
}

/// Runs the machine code of two [`kernel`]s, for code that the interpreter cannot run.
pub fn assert_same_output(cpu: &str, code: &str, reference: &str) {
    let input: Vec<u8> = (0..SLOT * LANES).map(|index| (index % SAMPLES) as u8).collect();
    let run = |code| {
        launch(&input, |dispatch| machine::run(&compile(&kernel(code), &context(cpu)), dispatch)).unwrap()
    };
    assert!(run(code) == run(reference), "{code}");
}
