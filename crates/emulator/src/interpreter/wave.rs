//! Steps a wave through instructions, calls and barriers.

use smallvec::SmallVec;
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{
    AttrFlags, CallingConvention, Dense, InlineAsm, Inst, Op, Type, Value, bit_mask, space,
};

use super::cells::{Cells, defined};
use super::frame::Frame;
use super::{Group, lanes_of, pure};
use crate::dispatch::Buffer;
use crate::hardware::alu::Bits;
use crate::{Fault, FaultKind};

/// A wave that spins on memory must let the others run.
const TURN_LENGTH: u32 = 4096;
const MAX_CALL_DEPTH: usize = 4096;
/// Nothing lies at 0, so that it can serve as a null pointer.
pub const STACK_START: u64 = 16;

pub enum Status {
    Paused,
    Ended,
}

pub struct Wave<'a> {
    number: u32,
    frames: Vec<Frame<'a>>,
    scratch: Vec<Buffer>,
    /// How often it has arrived at the barrier.
    pub signals: u64,
    is_waiting: bool,
    results: Vec<Bits>,
}

/// One instruction being run by the lanes in `mask`.
pub struct Step<'a, 'b> {
    pub group: &'b mut Group<'a>,
    pub frame: &'b Frame<'a>,
    pub inst: &'a Inst,
    pub mask: u64,
    pub wave: u32,
    pub scratch: &'b mut [Buffer],
    /// The new end of the stack.
    pub stack: u64,
}

impl<'a, 'b> Step<'a, 'b> {
    #[inline]
    pub fn arg(&self, index: usize, lane: usize) -> &'b [Bits] {
        self.frame.get(self.inst.args[index], lane)
    }

    pub fn ty(&self, index: usize) -> Type {
        self.frame.function.body[self.inst.args[index]].ty
    }

    /// An argument that the hardware takes once for the wave.
    pub fn control(&self, index: usize) -> Result<u64, Fault> {
        defined(self.arg(index, self.first_lane()), "an argument that controls the operation")
    }

    pub fn first_lane(&self) -> usize {
        self.mask.trailing_zeros() as usize
    }

    pub fn wave_size(&self) -> usize {
        self.group.options.wave_size as usize
    }

    /// Calls `lane` with each lane and its part of the results.
    #[inline]
    pub fn each(
        &mut self,
        results: &mut [Bits],
        mut lane: impl FnMut(&mut Self, usize, &mut [Bits]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let width = results.len() / self.wave_size();
        lanes_of(self.mask).try_for_each(|number| {
            lane(self, number, &mut results[number * width..][..width])
                .map_err(|fault| fault.at(format!("in lane {number}")))
        })
    }

    pub fn compute(&mut self, results: &mut [Bits]) -> Result<(), Fault> {
        let mut args: SmallVec<[&[Bits]; 4]> = SmallVec::from_elem(&[][..], self.inst.args.len());
        self.each(results, |step, lane, out| {
            args.iter_mut().enumerate().for_each(|(index, arg)| *arg = step.arg(index, lane));
            pure::compute(step.frame.function.body, step.inst, &args, out)
        })
    }

    pub fn copy_argument(&mut self, index: usize, results: &mut [Bits]) -> Result<(), Fault> {
        self.each(results, |step, lane, out| {
            out.copy_from_slice(step.arg(index, lane));
            Ok(())
        })
    }

    fn execute(&mut self, results: &mut [Bits]) -> Result<(), Fault> {
        match self.inst.op {
            Op::Intrinsic(intrinsic) => self.intrinsic(intrinsic, results),
            Op::Load(_) | Op::Store(_) | Op::AtomicRmw(..) | Op::CmpXchg(..) => {
                self.each(results, Step::access)
            }
            Op::Alloca { ty, align_log2 } => {
                let counts =
                    lanes_of(self.mask).map(|lane| defined(self.arg(0, lane), "the size of an alloca"));
                let count = counts.collect::<Result<Vec<_>, _>>()?.into_iter().max().unwrap_or(0);
                results.fill(Bits::defined(
                    self.allocate(ty.alloc_size().saturating_mul(count), 1 << align_log2)?,
                ));
                Ok(())
            }
            Op::Fence(_) => Ok(()),
            Op::Call(_) if let Op::InlineAsm(asm) = self.frame.function.body[self.inst.args[0]].op => {
                self.inline_assembly(&asm, results)
            }
            _ => self.compute(results),
        }
    }

    /// A load or an intrinsic that breaks its `!range` gives poison.
    fn poison_out_of_range(&self, results: &mut [Bits]) {
        let Some((start, end)) = self.inst.notes.and_then(|notes| notes.range) else { return };
        let mask = bit_mask(self.inst.ty.scalar().bits());
        for cell in results.iter_mut().filter(|_| start != end) {
            if cell.value.wrapping_sub(start) & mask >= end.wrapping_sub(start) & mask {
                cell.undefined = mask;
            }
        }
    }

    /// Assembly without instructions is a way to hide a value from the optimizer.
    fn inline_assembly(&mut self, asm: &InlineAsm, results: &mut [Bits]) -> Result<(), Fault> {
        if !asm.text.lines().all(|line| line.split(';').next().unwrap_or_default().trim().is_empty()) {
            return Err(Fault::unsupported("inline assembly in the interpreter"));
        }
        let inputs = asm.constraints.split(',').filter(|constraint| !constraint.starts_with(['=', '~']));
        match (1..).zip(inputs).find(|&(_, constraint)| constraint == "0") {
            Some((index, _)) if self.ty(index) == self.inst.ty => self.copy_argument(index, results),
            _ => self.leave_undefined(results),
        }
    }
}

impl<'a> Wave<'a> {
    pub fn start(group: &mut Group<'a>, number: u32) -> Result<Wave<'a>, Fault> {
        let (program, size) = (group.program, group.options.wave_size);
        let kernel =
            program.functions.get(&program.kernel).ok_or_else(|| Fault::invalid("the kernel has no body"))?;
        let mask = bit_mask(size.min(group.size.iter().product::<u32>() - number * size));
        let mut frame = Frame::new(kernel, size as usize, mask, STACK_START);
        let params = kernel.body.params.iter().zip(&kernel.body.signature().params);
        for ((&value, param), &(offset, _)) in params.zip(&program.layout.arguments) {
            let address = group.placement.kernarg + offset as u64;
            let mut cells = Cells::from_elem(Bits::defined(address), frame.get(value, 0).len());
            if !param.attributes.has(AttrFlags::BY_REF) {
                let mut image = super::cells::Image::zeroed(kernel.body[value].ty.store_size() as usize);
                group.memory.load(address, &mut image.bytes, &mut image.undefined)?;
                image.read(kernel.body[value].ty, &mut cells);
            }
            (0..size as usize).for_each(|lane| frame.get_mut(value, lane).copy_from_slice(&cells));
        }
        let scratch = vec![Buffer::default(); size as usize];
        Ok(Wave { number, frames: vec![frame], scratch, signals: 0, is_waiting: false, results: Vec::new() })
    }

    /// Takes one turn. All waves have arrived at the barrier `completed` times.
    pub fn run(&mut self, group: &mut Group<'a>, completed: u64) -> Result<Status, Fault> {
        for _ in 0..TURN_LENGTH {
            self.is_waiting &= self.signals > completed;
            if self.frames.is_empty() || self.is_waiting {
                break;
            }
            group.steps += 1;
            self.step(group).map_err(|fault| self.locate(fault))?;
        }
        Ok(if self.frames.is_empty() { Status::Ended } else { Status::Paused })
    }

    fn locate(&self, fault: Fault) -> Fault {
        let place = |fault: Fault, frame: &Frame| {
            let (body, value) = (frame.function.body, frame.current());
            let (block, name) = (frame.block.index(), body.global.name);
            fault.at(format!(
                "at instruction {} of block {block} of `@{name}` (value {})",
                frame.next,
                value.index()
            ))
        };
        self.frames.iter().rev().take(8).fold(fault, place).at(format!("in wave {}", self.number))
    }

    fn step(&mut self, group: &mut Group<'a>) -> Result<(), Fault> {
        let Some(frame) = self.frames.last_mut() else { return Ok(()) };
        let (body, value) = (frame.function.body, frame.current());
        let inst = &body[value];
        if group.latitude.is_some()
            && (matches!(inst.op, Op::Fence(_))
                || matches!(inst.op, Op::Intrinsic(name) if name.name().contains("barrier")))
        {
            group.races.synchronize();
        }
        match inst.op {
            Op::Br | Op::CondBr | Op::Switch => {
                frame.branch(value)?;
                frame.resume();
                return Ok(());
            }
            Op::Ret => return self.finish(inst),
            Op::Unreachable => return Err(Fault::new(FaultKind::Trap, "`unreachable` was reached")),
            Op::Call(_) if !matches!(body[inst.args[0]].op, Op::InlineAsm(_)) => {
                return self.call(group, inst);
            }
            Op::Intrinsic(Intrinsic::AMDGCN_KILL | Intrinsic::AMDGCN_WQM_DEMOTE) => return self.kill(inst),
            Op::Intrinsic(Intrinsic::AMDGCN_ENDPGM) => {
                self.frames.clear();
                return Ok(());
            }
            Op::Intrinsic(Intrinsic::AMDGCN_S_BARRIER) => {
                (self.signals, self.is_waiting) = (self.signals + 1, true)
            }
            Op::Intrinsic(Intrinsic::AMDGCN_S_BARRIER_SIGNAL) if body.as_signed(inst.args[0]) == Some(-1) => {
                self.signals += 1
            }
            Op::Intrinsic(Intrinsic::AMDGCN_S_BARRIER_WAIT) if body.as_signed(inst.args[0]) == Some(-1) => {
                self.is_waiting = true
            }
            Op::Phi => {}
            _ => {
                let (place, size) = (frame.function.places[value.index()], group.options.wave_size);
                let mask = if place.is_whole_wave { bit_mask(size) } else { frame.mask };
                self.results.resize(place.width * size as usize, Bits::default());
                let (wave, scratch, stack) = (self.number, &mut self.scratch[..], frame.stack);
                let mut step = Step { group, frame, inst, mask, wave, scratch, stack };
                step.execute(&mut self.results)?;
                step.poison_out_of_range(&mut self.results);
                step.vary(&mut self.results);
                frame.stack = step.stack;
                for lane in lanes_of(mask) {
                    frame
                        .get_mut(value, lane)
                        .copy_from_slice(&self.results[lane * place.width..][..place.width]);
                }
            }
        }
        frame.check_uniformity(value)?;
        frame.next += 1;
        Ok(())
    }

    /// Enters the callee of the first lane that is left, with all lanes that call the same.
    fn call(&mut self, group: &mut Group<'a>, inst: &'a Inst) -> Result<(), Fault> {
        if self.frames.len() >= MAX_CALL_DEPTH {
            return Err(Fault::new(
                FaultKind::Endless,
                format!("calls nest more than {MAX_CALL_DEPTH} deep"),
            ));
        }
        let (Some(frame), Op::Call(site)) = (self.frames.last_mut(), inst.op) else { return Ok(()) };
        let left = if frame.callers == 0 { frame.mask } else { frame.callers };
        let target = frame.get(inst.args[0], left.trailing_zeros() as usize);
        let function =
            group.program.functions.get(&defined(target, "the callee")?).ok_or_else(|| {
                match frame.function.body.callee(frame.current()) {
                    Some(callee) => Fault::invalid(format!("`@{}` has no definition", callee.name)),
                    None => Fault::new(FaultKind::Trap, "a call of what is no function"),
                }
            })?;
        if function.body.signature().convention == CallingConvention::Kernel {
            return Err(Fault::new(FaultKind::Trap, "a call of a kernel"));
        }
        let same = lanes_of(left).filter(|&lane| frame.get(inst.args[0], lane) == target);
        let mask = same.fold(0, |mask, lane| mask | 1 << lane);
        frame.callers = left & !mask;

        let (wave, scratch, stack) = (self.number, &mut self.scratch[..], frame.stack);
        let mut step = Step { group, frame, inst, mask, wave, scratch, stack };
        let mut callee = Frame::new(function, step.wave_size(), mask, stack);
        for (index, &param) in function.body.params.iter().enumerate() {
            if index + 1 >= inst.args.len() || step.arg(index + 1, 0).len() != callee.get(param, 0).len() {
                return Err(Fault::new(FaultKind::Trap, "a call's arguments do not fit its callee"));
            }
            let attributes = site.params.get(index).map(|param| param.attributes.get());
            let copied = attributes.filter(|attributes| attributes.has(AttrFlags::BY_VAL));
            let copied =
                copied.and_then(|attributes| Some((attributes.pointee?, attributes.align.unwrap_or(1))));
            let copy = copied
                .map(|(ty, align)| step.allocate(ty.alloc_size(), align.max(ty.align())))
                .transpose()?;
            for lane in lanes_of(mask) {
                let cells = callee.get_mut(param, lane);
                cells.copy_from_slice(step.arg(index + 1, lane));
                if let (Some((ty, _)), Some(copy)) = (copied, copy) {
                    let image = step.load(lane, step.ty(index + 1), cells, ty.alloc_size())?;
                    cells[0] = Bits::defined(copy);
                    step.store(lane, Type::Ptr(space::PRIVATE), cells, &image)?;
                }
            }
        }
        callee.stack = step.stack;
        self.frames.push(callee);
        Ok(())
    }

    /// Ends the lanes whose argument is false. There are no helper lanes to demote them to.
    fn kill(&mut self, inst: &Inst) -> Result<(), Fault> {
        let Some(frame) = self.frames.last_mut() else { return Ok(()) };
        let mut killed = 0;
        for lane in lanes_of(frame.mask) {
            killed |= (defined(frame.get(inst.args[0], lane), "the condition of a kill")? ^ 1) << lane;
        }
        frame.next += 1;
        self.frames.iter_mut().for_each(|frame| frame.mask &= !killed);
        while self.frames.last_mut().is_some_and(|frame| frame.mask == 0 && !frame.resume()) {
            self.leave_frame();
        }
        Ok(())
    }

    fn leave_frame(&mut self) {
        self.frames.pop();
        if let Some(caller) = self.frames.last_mut().filter(|caller| caller.callers == 0) {
            caller.next += 1;
        }
    }

    /// Returns from the current function with the active lanes.
    fn finish(&mut self, ret: &Inst) -> Result<(), Fault> {
        if let [.., caller, callee] = &mut self.frames[..] {
            let call: Value = caller.current();
            for lane in lanes_of(callee.mask) {
                let pieces = ret.args.iter().flat_map(|&piece| callee.get(piece, lane));
                caller.get_mut(call, lane).iter_mut().zip(pieces).for_each(|(cell, piece)| *cell = *piece);
            }
        }
        if !self.frames.last_mut().is_some_and(Frame::resume) {
            self.leave_frame();
        }
        Ok(())
    }
}
