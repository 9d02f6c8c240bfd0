//! The image intrinsics, whose names spell out their instruction and their arguments.

use wavec_analysis::ir::{Type, Value};
use wavec_isa::image::{address_dwords, data_dwords};
use wavec_isa::{Feature, Generation, ModFlags, Mods, Op, OpFlags, Variant};

use crate::mir::Operand::{self, Const};
use crate::mir::{Bank, Memory, Opcode};
use crate::select::Selector;
use crate::select::values::Operands;

/// In the hardware's order, each with the number of coordinates that have gradients.
const DIMENSIONS: [(&str, usize); 8] = [
    ("1d", 1),
    ("2d", 2),
    ("3d", 3),
    ("cube", 2),
    ("1darray", 1),
    ("2darray", 2),
    ("2dmsaa", 2),
    ("2darraymsaa", 2),
];

fn instruction(action: &str, short_gradients: bool) -> Option<Op> {
    let stem = match action {
        "getresinfo" => "get_resinfo",
        "getlod" => "get_lod",
        "msaa.load.x" => "msaa_load",
        "atomic.min.flt" => "atomic_fmin",
        "atomic.max.flt" => "atomic_fmax",
        other => other,
    };
    Op::from_name(&format!("image_{}{}", stem.replace('.', "_"), if short_gradients { "_g16" } else { "" }))
}

/// The lowest `count` set bits.
fn first_bits(mask: u8, count: u32) -> u8 {
    mask & !(0..count).fold(mask, |rest, _| rest & rest.wrapping_sub(1))
}

impl Selector<'_> {
    /// Appends values that fill a register each, or that share one in twos if they have 16 bits.
    fn append_address(&mut self, values: &[Value], address: &mut Operands) {
        let per_register =
            if values.first().is_some_and(|&value| self.ty(value).bits() == 16) { 2 } else { 1 };
        for values in values.chunks(per_register) {
            let low = self.get(values[0]);
            address.push(match values.get(1) {
                Some(&high) => {
                    let high = self.get(high);
                    self.pack_halves((low, false), (high, false), false)
                }
                None => low,
            });
        }
    }

    fn descriptor_of(&mut self, value: Value) -> Operand {
        let operand = self.get(value);
        self.in_bank(operand, Bank::Sgpr, self.size_of(value))
    }

    /// `name` is like `image.sample.c.l.2d`.
    pub fn image(&mut self, value: Value, name: &str) -> Option<Operand> {
        if name == "image.bvh.intersect.ray" {
            return self.intersect_ray(value);
        }
        let (action, dimension) = name.strip_prefix("image.")?.trim_end_matches(".nortn").rsplit_once('.')?;
        let dim = DIMENSIONS.iter().position(|row| row.0 == dimension)?;
        let has = |word| action.split('.').any(|other| other == word);
        let (is_atomic, is_sampled) = (has("atomic"), has("sample") || has("gather4") || has("getlod"));
        let args = self.args(value);
        let (data, rest) =
            args.split_at(usize::from(is_atomic || has("store")) + usize::from(has("cmpswap")));
        let (inputs, descriptors) = rest[usize::from(!is_atomic)..]
            .split_at_checked(rest.len() - usize::from(!is_atomic) - if is_sampled { 5 } else { 3 })?;
        let (extras, inputs) = inputs.split_at(["o", "b", "c"].into_iter().filter(|word| has(word)).count());
        let (gradients, coordinates) =
            inputs.split_at(if has("d") || has("cd") { 2 * DIMENSIONS[dim].1 } else { 0 });
        let is_short = |values: &[Value]| values.first().is_some_and(|&value| self.ty(value).bits() == 16);
        let (a16, g16) = (is_short(coordinates), is_short(gradients) && self.target.has(Feature::G16));
        let op = instruction(action, g16).filter(|&op| self.target.supports(op))?;
        if a16 && !self.target.has(Feature::A16) && !self.target.has(Feature::R128A16)
            || self.size_of(descriptors[0]) != 8
        {
            return None;
        }
        let mut address = Operands::new();
        for group in extras.chunks(1).chain(gradients.chunks(DIMENSIONS[dim].1)).chain([coordinates]) {
            self.append_address(group, &mut address);
        }
        if address.len() != usize::from(address_dwords(self.target, op, dim as u8, a16)) {
            return None;
        }

        let ty = data.first().map_or(self.ty(value), |&data| self.ty(data));
        let ty = if ty.is_aggregate() { ty.member(0)?.0 } else { ty };
        let is_channels = ty == Type::Void || ty.elements() <= 4 && matches!(ty.scalar().bits(), 16 | 32);
        if !(if is_atomic { matches!(ty.bits(), 32 | 64) } else { is_channels })
            || inputs.iter().any(|&input| self.ty(input).dwords() != 1)
        {
            return None;
        }
        let on_failure = if data.is_empty() { self.immediate(value, args.len() - 2) & 3 } else { 0 };
        let is_gather = has("gather4") || action == "msaa.load";
        let dmask = match self.immediate(value, data.len()) as u8 & 15 {
            _ if is_atomic => (1 << (ty.dwords() as usize * data.len())) - 1,
            0 if on_failure != 0 => 1,
            // A sample without a result only warms the cache.
            dmask if data.is_empty() && (dmask == 0 || ty == Type::Void) => {
                return Some(self.no_channels(value, ty));
            }
            dmask if is_gather => dmask,
            dmask => first_bits(dmask, ty.elements()),
        };
        let d16 = ty.scalar().bits() == 16 && !is_atomic;
        let is_unnormalized = !is_sampled || self.immediate(value, args.len() - 3) != 0;
        let unorm = is_unnormalized && (is_sampled || self.target.generation() < Generation::Gfx12);
        // On gfx12 only a sample can warn of a clamped level of detail.
        let lwe = on_failure & 2 != 0 && (is_sampled || self.target.generation() < Generation::Gfx12);
        let mut mods = Mods {
            variant: Variant::Image { dmask, dim: dim as u8, unorm, a16, d16, lwe, r128: false },
            cache: self.cache_policy(self.immediate(value, args.len() - 1)) & !u8::from(is_atomic),
            ..Mods::default()
        };
        mods.flags.set(ModFlags::TFE, on_failure & 1 != 0 || on_failure != 0 && !lwe);
        let dwords = data_dwords(self.target, op, &mods);
        let stored = match *data {
            [new, expected] => {
                let (new, expected) = (self.get(new), self.get(expected));
                self.swap_data(new, expected, ty.dwords() as u8)
            }
            [data] => {
                let channels = if is_atomic { self.get(data) } else { self.channel_data(data) };
                self.in_vgprs(channels.part(0, dwords), dwords)
            }
            _ if on_failure != 0 => self.zeroed_result(dwords),
            _ => Operand::None,
        };
        let tuple = self.collect(&address);
        let mut src = Operands::from_slice(&[
            self.in_vgprs(tuple, address.len() as u8),
            self.descriptor_of(descriptors[0]),
            stored,
        ]);
        src.extend(is_sampled.then(|| self.descriptor_of(descriptors[1])));
        let returns = data.is_empty() || is_atomic && self.is_used(value);
        let result: Operands = returns.then(|| self.temp(Bank::Vgpr, dwords)).into_iter().collect();
        let inst = self.push(op, &result, &src);
        (inst.mods, inst.memory) =
            (mods, if op.has(OpFlags::ATOMIC) { Memory::GLOBAL | Memory::ORDERED } else { Memory::GLOBAL });
        Some(match result[..] {
            [result] if is_atomic => result.part(0, ty.dwords() as u8),
            [result] => self.channels_and_status(value, result, ty, on_failure != 0),
            _ => Operand::None,
        })
    }

    fn no_channels(&mut self, value: Value, ty: Type) -> Operand {
        let channels = Operand::Undef(ty.dwords() as u8);
        if self.ty(value).is_aggregate() {
            self.set_members(value, &[channels, Operand::Undef(1)])
        } else {
            channels
        }
    }

    /// The registers of a load that may fail, and then leaves them as they are.
    pub fn zeroed_result(&mut self, dwords: u8) -> Operand {
        let zeros = self.temp(Bank::Vgpr, dwords);
        self.pseudo(Opcode::Collect, &[zeros], &Operands::from_elem(Const(0), dwords.into()));
        zeros
    }

    /// The result of a load of channels. The status, if there is one, is in the last register.
    pub fn channels_and_status(
        &mut self,
        value: Value,
        loaded: Operand,
        ty: Type,
        has_status: bool,
    ) -> Operand {
        let count = loaded.dwords() - u8::from(has_status);
        let padded = self.map_dwords(self.channel_dwords(ty), |_, index| {
            if index < count { loaded.part(index, 1) } else { Operand::Undef(1) }
        });
        let channels = self.loaded_channels(padded, ty);
        if !self.ty(value).is_aggregate() {
            return channels;
        }
        self.set_members(
            value,
            &[channels, if has_status { loaded.part(count, 1) } else { Operand::Undef(1) }],
        )
    }

    fn intersect_ray(&mut self, value: Value) -> Option<Operand> {
        let &[node, extent, origin, direction, inverse, resource] = self.args(value) else { return None };
        let op =
            if self.size_of(node) == 2 { Op::IMAGE_BVH64_INTERSECT_RAY } else { Op::IMAGE_BVH_INTERSECT_RAY };
        let a16 = self.ty(direction).scalar().bits() == 16;
        let mut address = Operands::new();
        for &part in &[node, extent, origin, direction, inverse][..if a16 { 3 } else { 5 }] {
            let operand = self.get(part);
            address.extend((0..self.size_of(part)).map(|index| self.dword(operand, index)));
        }
        if a16 {
            // gfx10 packs the six halves in order; later ones pair each with its inverse.
            let order = if self.target.generation() >= Generation::Gfx11 {
                [0, 3, 1, 4, 2, 5]
            } else {
                [0, 1, 2, 3, 4, 5]
            };
            let vectors = [self.get(direction), self.get(inverse)];
            let halves = order.map(|index: u8| {
                (self.dword(vectors[usize::from(index / 3)], index % 3 / 2), index % 3 == 1)
            });
            address.extend(halves.chunks(2).map(|pair| self.pack_halves(pair[0], pair[1], false)));
        }
        if self.target.generation() >= Generation::Gfx12 {
            return None;
        }
        let tuple = self.collect(&address);
        let (src, result) = (
            [self.in_vgprs(tuple, address.len() as u8), self.descriptor_of(resource)],
            self.temp(Bank::Vgpr, 4),
        );
        let inst = self.push(op, &[result], &src);
        inst.mods.variant =
            Variant::Image { dmask: 15, dim: 0, unorm: true, a16, d16: false, lwe: false, r128: true };
        inst.memory = Memory::GLOBAL;
        Some(result)
    }
}
