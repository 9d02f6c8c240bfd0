//! One run of one function with generated inputs. All that it does shows in the memory afterwards.

use std::fmt::Write;

use wavec_analysis::ir::{AttrFlags, Body, CallingConvention, Param, Signature, Type};
use wavec_emulator::dispatch::{Argument, Buffer, Dispatch};
use wavec_emulator::hardware::alu::{Bits, Mode};
use wavec_emulator::hardware::float::{Float, Rounding};
use wavec_emulator::hardware::lanes::lanes_of;
use wavec_emulator::hardware::matrix::Lanes;
use wavec_emulator::interpreter::Options;
use wavec_emulator::machine::{self, Call, CodeObject, Shaded};
use wavec_emulator::memory::Memory;
use wavec_emulator::{Fault, interpreter};
use wavec_isa::{Feature, Target};

use super::inputs::{Generator, Leaf, Style, background, copy_bits, float_format, leaves};

const STEP_LIMIT: u64 = 20_000;
/// How many times more instructions than `llc -O3`'s code other code may take.
const PATIENCE: u64 = 40;
const RESULT_REGISTERS: usize = 32;
/// The most bytes of an argument, and the distance between two lanes' values.
pub const MAX_VALUE: u64 = 4096;
/// Where a function's results are put.
pub const RESULTS: u64 = 0x7000_0000_0000;
/// Where a shader's exports are put, by target, channel and lane.
const EXPORTS: u64 = 0x7100_0000_0000;

pub struct Subject {
    pub name: String,
    pub signature: &'static Signature,
    /// The float formats that its body computes with.
    pub floats: Vec<Float>,
    /// It is a shader that asks for helper lanes, which the interpreter lacks.
    pub has_helpers: bool,
}

#[derive(Clone, Copy)]
pub enum Runner<'a> {
    Reference(&'a CodeObject),
    Candidate(&'a CodeObject),
    /// The module's bodies, with each subject's [`Subject::wrapper`].
    Interpreter(&'a [Body], Options),
}

fn is_extended(param: &Param) -> bool {
    param.ty.is_int()
        && param.ty.bits() < 32
        && param.attributes.flags.intersects(AttrFlags::ZERO_EXT | AttrFlags::SIGN_EXT)
}

/// The part of a value's image that the calling convention puts in one register.
#[derive(Clone, Copy)]
struct Part {
    offset: usize,
    bits: usize,
    /// A shader returns it in an SGPR.
    is_scalar: bool,
    /// Without 16-bit instructions, a float of this format travels as an f32.
    promoted: Option<Float>,
}

fn registers(ty: Type, target: Target) -> Vec<Part> {
    let has_halves = target.has(Feature::Has16BitInsts);
    let elements = leaves(ty, false);
    let parts = |Leaf { ty, offset }| {
        let is_scalar =
            !elements.iter().any(|leaf| leaf.offset == offset && leaf.ty.is_float() && leaf.ty.bits() <= 32);
        let bits = ty.bits() as usize;
        let promoted = (ty.is_float() && bits == 16 && !has_halves).then(|| float_format(ty));
        (0..bits).step_by(32).map(move |at| Part {
            offset: offset + at,
            bits: (bits - at).min(32),
            is_scalar,
            promoted,
        })
    };
    leaves(ty, has_halves).into_iter().flat_map(parts).collect()
}

fn convert(bits: Bits, from: Float, to: Float) -> Bits {
    Bits {
        value: to.narrow(from.widen(bits.value), Rounding::NearestEven),
        undefined: if bits.undefined == 0 { 0 } else { u64::MAX },
    }
}

impl Subject {
    pub fn is_shader(&self) -> bool {
        matches!(self.signature.convention, CallingConvention::Shader(_))
    }

    pub fn run(&self, runner: Runner, seed: u64) -> Result<Memory, Fault> {
        let by_reference =
            |param: &Param| param.attributes.pointee.filter(|_| param.attributes.has(AttrFlags::BY_REF));
        let types: Vec<Type> =
            self.signature.params.iter().map(|param| by_reference(param).unwrap_or(param.ty)).collect();
        if types.iter().chain([&self.signature.ret.ty]).any(|ty| ty.alloc_size() > MAX_VALUE) {
            return Err(Fault::unsupported("a very large argument"));
        }
        let (mut memory, mut generator) = (Memory::open(background, seed), Generator::new(seed));
        let step_limit = STEP_LIMIT * if matches!(runner, Runner::Reference(_)) { 1 } else { PATIENCE };
        let mut dispatch = Dispatch {
            kernel: self.name.clone(),
            groups: [1; 3],
            group_size: [1; 3],
            dynamic_lds: 0,
            args: Vec::new(),
            step_limit,
        };
        if self.signature.convention == CallingConvention::Kernel {
            // One wave at most, so that races come out the same way in any code.
            let lanes = if Style::of(seed) == Style::Random || Style::is_for_one_lane(seed) {
                1
            } else {
                self.signature.max_group_size().min(29)
            };
            dispatch.group_size = self.signature.required_group_size.unwrap_or([lanes, 1, 1]);
            let images =
                types.iter().filter(|ty| ty.alloc_size() > 0).flat_map(|&ty| generator.images(ty, 1));
            dispatch.args = images.map(Argument::Bytes).collect();
        } else {
            let exec: u64 = match Style::of(seed) {
                _ if Style::is_for_one_lane(seed) => 4,
                Style::Floats => u64::MAX,
                _ => 0x8100_0402_8001_0d36,
            };
            let lanes = |param: &Param| if param.attributes.has(AttrFlags::IN_REG) { 1 } else { 64 };
            let images: Vec<_> =
                self.signature.params.iter().map(|param| generator.images(param.ty, lanes(param))).collect();
            match runner {
                Runner::Reference(code) | Runner::Candidate(code) => {
                    return self.call(code, &images, exec, step_limit, &mut memory).map(|()| memory);
                }
                Runner::Interpreter(..) if self.has_helpers => {
                    return Err(Fault::unsupported("helper lanes in the interpreter"));
                }
                Runner::Interpreter(_, options) => {
                    (dispatch.kernel, dispatch.group_size[0]) =
                        (format!("wrapper.{}", self.name), options.wave_size);
                    let padded =
                        |image: &Vec<u8>| [&image[..], &vec![0; MAX_VALUE as usize - image.len()]].concat();
                    let buffer = |images: &Vec<Vec<u8>>| {
                        Buffer::new(images.iter().cycle().take(64).flat_map(padded).collect())
                    };
                    dispatch.args = images.iter().map(buffer).map(Argument::Buffer).collect();
                    dispatch.args.push(Argument::Bytes(exec.to_le_bytes().into()));
                }
            }
        }
        match runner {
            Runner::Reference(code) | Runner::Candidate(code) => {
                drop(machine::run_in(code, &mut dispatch, &mut memory)?)
            }
            Runner::Interpreter(bodies, options) => {
                interpreter::run_in(bodies, &options, &mut dispatch, &mut memory)?;
            }
        }
        Ok(memory)
    }

    /// A kernel, as IR text, through which the interpreter calls a plain function as [`Self::call`] does.
    pub fn wrapper(&self) -> String {
        let Signature { convention, params, ret, .. } = self.signature;
        let (mut pointers, mut loads, mut arguments) = (String::new(), String::new(), Vec::new());
        if *convention == CallingConvention::Kernel || self.name.contains(['"', '\\']) {
            return String::new();
        }
        for (n, Param { ty, .. }) in params.iter().enumerate() {
            _ = write!(pointers, "ptr %p{n}, ");
            _ = writeln!(
                loads,
                "%q{n} = getelementptr i8, ptr %p{n}, i64 %at\n%a{n} = load {ty}, ptr %q{n}, align 1"
            );
            arguments.push(format!("{ty} %a{n}"));
        }
        let (name, ty) = (&self.name, ret.ty);
        let call = format!("call {ty} @\"{name}\"({})", arguments.join(", "));
        let extend = if ret.attributes.has(AttrFlags::SIGN_EXT) { "sext" } else { "zext" };
        let call = match ty {
            Type::Void => call,
            _ if is_extended(ret) => {
                format!("%r = {call}\n%w = {extend} {ty} %r to i32\nstore i32 %w, ptr %out")
            }
            _ => format!("%r = {call}\nstore {ty} %r, ptr %out, align 1"),
        };
        format!(
            "define amdgpu_kernel void @\"wrapper.{name}\"({pointers}i64 %exec) {{
               %id = call i32 @llvm.amdgcn.workitem.id.x()
               %lane = zext i32 %id to i64
               %bits = lshr i64 %exec, %lane
               %active = trunc i64 %bits to i1
               br i1 %active, label %call, label %end
             call:
               %at = mul i64 %lane, {MAX_VALUE}
               %out = getelementptr i8, ptr inttoptr (i64 {RESULTS} to ptr), i64 %at
               {loads}{call}
               br label %end
             end:
               ret void
             }}\n"
        )
    }

    fn call(
        &self,
        code: &CodeObject,
        images: &[Vec<Vec<u8>>],
        exec: u64,
        step_limit: u64,
        memory: &mut Memory,
    ) -> Result<(), Fault> {
        let Signature { params, ret, .. } = self.signature;
        let result_ty = if is_extended(ret) { Type::I32 } else { ret.ty };
        let result = registers(result_ty, code.target);
        let is_in_memory =
            |param: &Param| param.attributes.flags.intersects(AttrFlags::BY_VAL | AttrFlags::BY_REF);
        if result.len() > RESULT_REGISTERS || params.iter().any(is_in_memory) {
            return Err(Fault::unsupported("an argument or result that is passed in memory"));
        }
        let (mut uniform, mut varying) = (Vec::new(), Vec::new());
        for (param, images) in params.iter().zip(images) {
            for part in registers(param.ty, code.target) {
                let mut register = Lanes::UNDEFINED;
                images
                    .iter()
                    .cycle()
                    .take(64)
                    .enumerate()
                    .for_each(|(lane, image)| register.set(lane, argument(param, image, part)));
                if param.attributes.has(AttrFlags::IN_REG)
                    && (self.is_shader() || uniform.len() < machine::argument_sgprs(code.target).count())
                {
                    uniform.push(register.value[0])
                } else {
                    varying.push(register)
                }
            }
        }
        let (function, result_dwords) = (self.name.clone(), result.len() as u8);
        let call = Call { function, exec, mode: self.mode(), uniform, varying, result_dwords, step_limit };
        let (exec, returned) = if self.is_shader() {
            shade(code, call, &result, memory)?
        } else {
            (exec, machine::call(code, &call, memory)?)
        };
        for lane in (0..code.target.wave_size() as usize).filter(|lane| exec >> lane & 1 != 0) {
            let mut image = Buffer::new(vec![0; result_ty.store_size() as usize]);
            for (register, &Part { offset, bits, promoted, .. }) in returned.iter().zip(&result) {
                let word = promoted
                    .map_or(register.get(lane), |format| convert(register.get(lane), Float::F32, format));
                copy_bits(&word.value.to_le_bytes(), 0, &mut image.bytes, offset, bits);
                copy_bits(&word.undefined.to_le_bytes(), 0, &mut image.undefined, offset, bits);
            }
            memory.store(RESULTS + MAX_VALUE * lane as u64, &image.bytes, &image.undefined)?;
        }
        Ok(())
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
        let [clamp, ieee] = ["amdgpu-dx10-clamp", "amdgpu-ieee"].map(|key| {
            u32::from(
                attribute(key).map_or(key != "amdgpu-ieee" || !self.is_shader(), |text| text != "false"),
            )
        });
        Mode(
            keeps(attribute("denormal-fp-math-f32").or(general)) << 4
                | keeps(general) << 6
                | clamp << 8
                | ieee << 9,
        )
    }
}

/// The module for the interpreter: with wrappers, and with exports that store as [`shade`] does.
pub fn interpreted(text: &str, subjects: &[Subject]) -> String {
    let store = |channel: u64| {
        format!(
            "%mask{channel} = and i32 %enable, {}
             %on{channel} = icmp ne i32 %mask{channel}, 0
             %own{channel} = getelementptr [64 x i32], ptr %first, i32 {channel}
             %to{channel} = select i1 %on{channel}, ptr %own{channel}, ptr inttoptr (i64 {} to ptr)
             store i32 %value{channel}, ptr %to{channel}\n",
            1 << channel,
            EXPORTS - 4
        )
    };
    let export = format!(
        "define void @stored.export(i32 %target, i32 %enable, i32 %value0, i32 %value1, i32 %value2, i32 %value3, i1 %a, i1 %b) {{
           %id = call i32 @llvm.amdgcn.workitem.id.x()
           %first = getelementptr [256 x i32], ptr inttoptr (i64 {EXPORTS} to ptr), i32 %target, i32 %id
           {}ret void
         }}\n",
        [0, 1, 2, 3].map(store).concat()
    );
    let text = ["f32", "i32"].into_iter().fold(text.to_owned(), |text, ty| {
        text.replace(&format!("call void @llvm.amdgcn.exp.{ty}("), "call void @stored.export(")
    });
    text + &export + &subjects.iter().map(Subject::wrapper).collect::<String>()
}

/// Runs a shader and stores its exports. Returns the lanes that are left, and a register for each part.
fn shade(
    code: &CodeObject,
    mut call: Call,
    result: &[Part],
    memory: &mut Memory,
) -> Result<(u64, Vec<Lanes>), Fault> {
    let scalar_count = result.iter().filter(|part| part.is_scalar).count() as u8;
    call.result_dwords -= scalar_count;
    let Shaded { exec, scalars, vectors, exports } = machine::shade(code, &call, scalar_count, memory)?;
    for export in exports {
        for (channel, register) in (0..).zip(export.channels) {
            for (lane, register) in lanes_of(export.lanes).filter_map(|lane| Some((lane, register.as_ref()?)))
            {
                let address = EXPORTS + 4 * (64 * (4 * u64::from(export.target) + channel) + lane as u64);
                memory.store(
                    address,
                    &register.value[lane].to_le_bytes(),
                    &register.undefined[lane].to_le_bytes(),
                )?;
            }
        }
    }
    // An SGPR shows only what the first lane returns.
    let in_first_lane = |bits: Bits| {
        let mut register = Lanes::UNDEFINED;
        register.set(exec.trailing_zeros() as usize % 64, bits);
        register
    };
    let (mut scalars, mut vectors) = (scalars.into_iter().map(in_first_lane), vectors.into_iter());
    Ok((
        exec,
        result
            .iter()
            .filter_map(|part| if part.is_scalar { scalars.next() } else { vectors.next() })
            .collect(),
    ))
}

/// One register of an argument. The bits that the convention leaves open are undefined.
fn argument(param: &Param, image: &[u8], Part { offset, bits, promoted, .. }: Part) -> Bits {
    let mut word = [0; 4];
    copy_bits(image, offset, &mut word, 0, bits);
    let (value, spare) = (u64::from(u32::from_le_bytes(word)), u64::MAX << bits);
    match is_extended(param) {
        _ if let Some(format) = promoted => convert(Bits::defined(value), format, Float::F32),
        true if param.attributes.has(AttrFlags::SIGN_EXT) && value >> (bits - 1) != 0 => {
            Bits::defined(value | spare)
        }
        true => Bits::defined(value),
        false => Bits { value: value | 0xcdcd_cdcd & spare, undefined: spare },
    }
}
