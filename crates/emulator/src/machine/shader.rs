//! Runs one wave of a shader, whose arguments the hardware has put in its first registers.

use wavec_isa::{Inst, Operand, Reg, Variant};

use super::call::{Call, lone_wave};
use super::code_object::CodeObject;
use super::counters::Queue;
use super::executor::Executor;
use super::wave::Wave;
use crate::Fault;
use crate::dispatch::Buffer;
use crate::hardware::alu::Bits;
use crate::hardware::matrix::Lanes;
use crate::memory::Memory;

/// A shader has no descriptor that would say how much it has.
const LDS_SIZE: usize = 1 << 14;

/// What one `exp` instruction sends.
#[derive(Clone, Debug)]
pub struct Export {
    pub target: u8,
    pub lanes: u64,
    pub is_last: bool,
    pub channels: [Option<Lanes>; 4],
}

/// What a shader leaves behind, beside memory.
#[derive(Clone, Debug)]
pub struct Shaded {
    /// The lanes that reach the code after the shader; none if the shader has ended the wave.
    pub exec: u64,
    pub scalars: Vec<Bits>,
    pub vectors: Vec<Lanes>,
    pub exports: Vec<Export>,
}

/// `call.exec` is the live lanes; the other lanes of their quads are helpers, and get arguments too.
/// The shader returns `call.result_dwords` VGPRs and `scalar_results` SGPRs.
pub fn shade(
    code: &CodeObject,
    call: &Call,
    scalar_results: u8,
    memory: &mut Memory,
) -> Result<Shaded, Fault> {
    let (mut wave, symbol) = (lone_wave(code, call)?, code.symbol(&call.function)?);
    if call.uniform.len().max(scalar_results.into()) > wave.allocation.sgprs.into()
        || call.varying.len() > wave.allocation.vgprs.into()
    {
        return Err(Fault::invalid("the shader's arguments or results do not fit in registers"));
    }
    for (number, &value) in (0..).zip(&call.uniform) {
        wave.set_scalar(Reg::sgpr(number), 1, Bits::defined(value.into()));
    }
    for (number, lanes) in (0..).zip(&call.varying) {
        wave.vectors_mut(Reg::vgpr(number), 1)[0] = *lanes;
    }
    // A shader that returns values runs on into code that the driver appends.
    let returns = call.result_dwords > 0 || scalar_results > 0;
    (wave.exports, wave.end) = (Some(Vec::new()), returns.then_some(symbol.range.end));
    if wave.end != Some(wave.pc) {
        let mut executor =
            Executor::new(code, code.target, wave.allocation, code.load(memory)?, call.step_limit);
        executor.run_group(std::slice::from_mut(&mut wave), memory, &mut Buffer::uninitialized(LDS_SIZE))?;
    }
    let exec = if wave.end == Some(wave.pc) { wave.exec()? } else { 0 };
    if exec != 0 {
        wave.counters.check_read(Reg::sgpr(0), scalar_results)?;
        wave.counters.check_read(Reg::vgpr(0), call.result_dwords)?;
    }
    Ok(Shaded {
        exec,
        scalars: (0..scalar_results).map(|number| wave.scalar(Reg::sgpr(number.into()), 1)).collect(),
        vectors: wave.vectors(Reg::vgpr(0), call.result_dwords).to_vec(),
        exports: wave.exports.unwrap_or_default(),
    })
}

impl Wave {
    pub(super) fn export(&mut self, inst: &Inst) -> Result<(), Fault> {
        let (Variant::Export { target, done, .. }, Some(mut exports)) =
            (inst.mods.variant, self.exports.take())
        else {
            return Err(Fault::unsupported("an export outside a shader"));
        };
        let channels = inst.src.map(|source| {
            let Operand::Reg(register, _) = source else { return None };
            Some(self.vectors(register, 1)[0])
        });
        exports.push(Export { target, lanes: self.exec()?, is_last: done, channels });
        self.exports = Some(exports);
        // Only a wait for zero is sure to free the registers: exports to different targets overtake each other.
        inst.src.into_iter().for_each(|source| self.count_access(Queue::StoreData, false, source));
        Ok(())
    }
}
