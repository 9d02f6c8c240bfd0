//! Loads, stores and atomics: what moves between registers and memory, and which counter counts it.

use wavec_isa::{Feature, Generation, Inst, ModFlags, Operand, Reg, Target};

use super::address::{Place, Storage};
use super::atomic::Atomic;
use super::counters::Queue;
use super::wave::{UNDEFINED, Wave, defined, part};
use crate::Fault;
use crate::hardware::alu::{Bits, Type};
use crate::hardware::lanes::lanes_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Scalar,
    ScalarBuffer,
    Lds,
    Flat,
    Global,
    Scratch,
    Buffer,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Load,
    LoadToLds,
    Store,
    Atomic(Atomic),
}

#[derive(Clone, Debug)]
pub struct Access {
    pub space: Space,
    pub action: Action,
    /// Bytes for each lane and address.
    pub size: usize,
    /// The unit of a paired LDS access's two offsets.
    pub pair: Option<usize>,
    signed: bool,
    /// The first bit of the half of the register that a `d16` access uses.
    half: Option<u8>,
}

/// The bytes of one lane's access.
pub struct Packet {
    pub bytes: [u8; 64],
    pub undefined: [u8; 64],
}

impl Packet {
    fn get(&self, at: usize, size: usize) -> Bits {
        let join =
            |bytes: &[u8]| bytes[at..at + size].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Bits { value: join(&self.bytes), undefined: join(&self.undefined) }
    }

    fn set(&mut self, at: usize, bits: Bits) {
        self.bytes[at..at + 8].copy_from_slice(&bits.value.to_le_bytes());
        self.undefined[at..at + 8].copy_from_slice(&bits.undefined.to_le_bytes());
    }
}

impl Access {
    pub fn parse(inst: &Inst, name: &str) -> Option<Access> {
        const SPACES: [(&str, Space); 7] = [
            ("s_buffer_", Space::ScalarBuffer),
            ("s_", Space::Scalar),
            ("ds_", Space::Lds),
            ("flat_", Space::Flat),
            ("global_", Space::Global),
            ("scratch_", Space::Scratch),
            ("buffer_", Space::Buffer),
        ];
        let (rest, space) =
            SPACES.iter().find_map(|&(prefix, space)| Some((name.strip_prefix(prefix)?, space)))?;
        let mut words: Vec<&str> = rest.split('_').collect();
        let mut take =
            |word: &str| words.iter().position(|&other| other == word).map(|at| words.remove(at)).is_some();
        let [d16, high, paired, strided, to_lds, atomic, _] =
            ["d16", "hi", "2addr", "stride64", "lds", "atomic", "rtn"].map(&mut take);
        let suffix = words.pop()?;
        let bits: usize = match suffix {
            "ubyte" | "sbyte" => 8,
            "ushort" | "sshort" => 16,
            "dword" => 32,
            "dwordx3" => 96,
            "dwordx4" => 128,
            _ => suffix.trim_start_matches(['b', 'i', 'u', 'f']).parse().ok()?,
        };
        let is_scalar = matches!(space, Space::Scalar | Space::ScalarBuffer);
        let action = match words.join("_").as_str() {
            _ if inst.mods.flags.intersects(ModFlags::GDS | ModFlags::TFE) => return None,
            "load" if to_lds || inst.mods.flags.contains(ModFlags::LDS) => Action::LoadToLds,
            "load" => Action::Load,
            "store" if !is_scalar && !to_lds => Action::Store,
            operation if !is_scalar && (atomic || space == Space::Lds) => {
                Action::Atomic(Atomic::parse(operation, suffix)?)
            }
            _ => return None,
        };
        let size = if words[0] == "pk" { 4 } else { bits / 8 };
        let pair = paired.then_some(size * if strided { 64 } else { 1 });
        let half = d16.then_some(if high { 16 } else { 0 });
        Some(Access { space, action, size, pair, signed: suffix.starts_with(['i', 's']), half })
    }

    /// The queue in whose order the result is written, where that is known before the address is.
    pub fn result_queue(&self) -> Queue {
        match self.space {
            Space::Scalar | Space::ScalarBuffer => Queue::Scalar,
            Space::Lds => Queue::Lds,
            _ => Queue::Load,
        }
    }

    pub fn execute(&self, inst: &Inst, wave: &mut Wave, storage: &mut Storage) -> Result<(), Fault> {
        let is_scalar = self.result_queue() == Queue::Scalar;
        let mut packet = Packet { bytes: [0; 64], undefined: [0; 64] };
        let (mut reaches_lds, mut reaches_others) = (false, false);
        for lane in lanes_of(if is_scalar { 1 } else { wave.exec()? }) {
            let mut run = || {
                let second = self.pair.map(|_| storage.locate(self, inst, wave, lane, 1)).transpose()?;
                let first = storage.locate(self, inst, wave, lane, 0)?;
                *(if let Place::Lds(_) = first { &mut reaches_lds } else { &mut reaches_others }) = true;
                for (index, place) in [first].into_iter().chain(second).enumerate() {
                    self.transfer(inst, wave, storage, (lane, index), place, &mut packet)?;
                }
                Ok(())
            };
            run().map_err(
                |fault: Fault| if is_scalar { fault } else { fault.at(format!("in lane {lane}")) },
            )?;
        }
        self.count(inst, wave, storage.target, reaches_lds, reaches_others || !reaches_lds);
        Ok(())
    }

    fn transfer(
        &self,
        inst: &Inst,
        wave: &mut Wave,
        storage: &mut Storage,
        (lane, index): (usize, usize),
        place: Place,
        packet: &mut Packet,
    ) -> Result<(), Fault> {
        let dwords = self.size.div_ceil(4);
        let result =
            if self.pair.is_some() { part(inst.dst[0], index * dwords, dwords) } else { inst.dst[0] };
        let data = if self.space == Space::Lds { inst.src[1 + index] } else { inst.src[2] };
        match &self.action {
            Action::Load => {
                storage.load(place, wave, lane, self.size, packet)?;
                if self.size < 4 {
                    let bits = self.widen(packet, wave.read(result, lane), storage.target);
                    wave.write(result, lane, bits);
                } else {
                    (0..dwords)
                        .for_each(|dword| wave.write(part(result, dword, 1), lane, packet.get(4 * dword, 4)));
                }
            }
            Action::LoadToLds => {
                storage.load(place, wave, lane, self.size, packet)?;
                if self.size < 4 {
                    packet.set(0, self.widen(packet, UNDEFINED, storage.target));
                }
                let start = defined(wave.scalar(Reg::M0, 1), "the LDS address in m0")? as u32;
                let offset = (lane * 4 * dwords.next_power_of_two()) as u32;
                let to = Place::Lds(start.wrapping_add_signed(inst.mods.imm).wrapping_add(offset));
                storage.store(to, wave, lane, 4 * dwords, packet)?;
            }
            Action::Store => {
                for dword in 0..dwords {
                    packet.set(
                        4 * dword,
                        wave.read(part(data, dword, 1), lane).map(|bits| bits >> self.half.unwrap_or(0)),
                    );
                }
                storage.store(place, wave, lane, self.size, packet)?;
            }
            Action::Atomic(atomic) => {
                let second = if self.space == Space::Lds { inst.src[2] } else { part(data, dwords, dwords) };
                let mut operands = [part(data, 0, dwords), second].map(|operand| wave.read(operand, lane));
                let compares_first =
                    self.space == Space::Lds && storage.target.generation() < Generation::Gfx11;
                if compares_first && matches!(atomic, Atomic::CompareSwap(_)) {
                    operands.reverse();
                }
                storage.load(place, wave, lane, self.size, packet)?;
                let old = packet.get(0, self.size);
                packet.set(0, atomic.apply(old, operands[0], operands[1]));
                storage.store(place, wave, lane, self.size, packet)?;
                wave.write(part(result, 0, dwords), lane, old);
            }
        }
        Ok(())
    }

    /// The register after a load of one or two bytes.
    fn widen(&self, packet: &Packet, old: Bits, target: Target) -> Bits {
        let bits = 8 * self.size as u8;
        let ty = if self.signed { Type::Signed(bits) } else { Type::Unsigned(bits) };
        let value = packet.get(0, self.size).map(|bits| ty.extend(bits) as u32 as u64);
        let Some(shift) = self.half else { return value };
        // With error correction on, the whole register is written.
        let rest = if target.sramecc().may_be_on() { UNDEFINED } else { old };
        value.map(|bits| (bits & 0xffff) << shift).join(rest.map(|bits| bits & !(0xffff << shift)))
    }

    fn count(&self, inst: &Inst, wave: &mut Wave, target: Target, reaches_lds: bool, reaches_others: bool) {
        let result = inst.dst[0];
        let loads = result != Operand::None || matches!(self.action, Action::LoadToLds);
        let queue = if loads || !target.has(Feature::Vscnt) { Queue::Load } else { Queue::Store };
        match self.space {
            Space::Scalar | Space::ScalarBuffer => wave.count_access(Queue::Scalar, false, result),
            Space::Lds => wave.count_access(Queue::Lds, true, result),
            // Both counters count a flat access. Before gfx10, the one that has no lanes to serve may drop early.
            Space::Flat => {
                for (queue, used) in [(Queue::Lds, reaches_lds), (queue, reaches_others)] {
                    if used || target.generation() >= Generation::Gfx10 {
                        wave.count_access(queue, true, if used { result } else { Operand::None });
                    }
                }
            }
            _ => wave.count_access(queue, true, result),
        }
        // An atomic that returns a value has data too.
        if target.generation() == Generation::Gfx6
            && self.space == Space::Buffer
            && inst.src[2] != Operand::None
        {
            wave.count_access(Queue::StoreData, true, inst.src[2]);
        }
    }
}
