//! What any instruction does besides computing its result.

use super::Intrinsic;
use crate::ir::{Access, AttrFlags, BinOp, Body, Flags, Inst, Native, Op, Ordering, Value, bit_mask, space};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u8 {
        /// Its result or effect depends on memory that can change.
        const READS = 1;
        /// It can change memory, or orders accesses to it as a fence or barrier does.
        const WRITES = 1 << 1;
        /// It may not be deleted when unused, merged with a twin or moved past another such instruction.
        const SIDE_EFFECTS = 1 << 2;
        /// It depends on which lanes run it together.
        const CONVERGENT = 1 << 3;
        const NO_DUPLICATE = 1 << 4;
        /// It may run where the program would not have run it.
        const SPECULATABLE = 1 << 5;
    }
}

impl Effects {
    #[inline]
    pub fn reads(self) -> bool {
        self.contains(Effects::READS)
    }

    #[inline]
    pub fn writes(self) -> bool {
        self.contains(Effects::WRITES)
    }

    #[inline]
    pub fn has_side_effects(self) -> bool {
        self.contains(Effects::SIDE_EFFECTS)
    }

    #[inline]
    pub fn is_convergent(self) -> bool {
        self.contains(Effects::CONVERGENT)
    }

    pub fn is_no_duplicate(self) -> bool {
        self.contains(Effects::NO_DUPLICATE)
    }

    /// True if it is pure and cannot fault, so that it may move to wherever its arguments are known.
    #[inline]
    pub fn is_speculatable(self) -> bool {
        self == Effects::SPECULATABLE
    }

    /// True if the result depends on nothing but the arguments. A division can still be undefined.
    #[inline]
    pub fn is_pure(self) -> bool {
        self.difference(Effects::SPECULATABLE).is_empty()
    }
}

const CLOBBERS: Effects = Effects::READS.union(Effects::WRITES).union(Effects::SIDE_EFFECTS);

impl Body {
    /// A phi counts as pure but not speculatable. An alloca reads, which keeps twins apart.
    #[inline(always)]
    pub fn effects(&self, value: Value) -> Effects {
        self.effects_of(&self[value])
    }

    #[inline(always)]
    pub fn effects_of(&self, inst: &Inst) -> Effects {
        // One test of the commonest operations is predicted better than a jump for each.
        match inst.op {
            Op::Binary(op) if !matches!(op, BinOp::UDiv | BinOp::URem | BinOp::SDiv | BinOp::SRem) => {
                Effects::SPECULATABLE
            }
            Op::ICmp(_)
            | Op::FCmp(_)
            | Op::Cast(_)
            | Op::Select
            | Op::Gep(_)
            | Op::PtrAdd
            | Op::Build
            | Op::ExtractElement
            | Op::InsertElement
            | Op::Shuffle => Effects::SPECULATABLE,
            _ => self.effects_of_other(inst),
        }
    }

    #[inline(never)]
    fn effects_of_other(&self, inst: &Inst) -> Effects {
        match inst.op {
            Op::Binary(BinOp::UDiv | BinOp::URem) => self.division_effects(inst, false),
            Op::Binary(BinOp::SDiv | BinOp::SRem) => self.division_effects(inst, true),
            Op::Phi => Effects::empty(),
            Op::Native(Native::LoopResult) => Effects::CONVERGENT,
            Op::Alloca { .. } => Effects::READS,
            Op::Load(access) => self.load_effects(inst, access),
            Op::Store(access) if access.is_simple() => Effects::WRITES | Effects::SIDE_EFFECTS,
            Op::Store(_) | Op::AtomicRmw(..) | Op::CmpXchg(..) | Op::Fence(_) => CLOBBERS,
            Op::Intrinsic(intrinsic) => self.intrinsic_effects(inst, intrinsic),
            Op::Call(_) => self.call_effects(inst),
            Op::Foreign(_) => CLOBBERS | Effects::CONVERGENT | Effects::NO_DUPLICATE,
            Op::Br | Op::CondBr | Op::Switch | Op::Ret | Op::Unreachable => Effects::SIDE_EFFECTS,
            _ => Effects::SPECULATABLE,
        }
    }

    #[inline(never)]
    fn load_effects(&self, load: &Inst, access: Access) -> Effects {
        if access.volatile || !matches!(access.ordering, Ordering::NotAtomic | Ordering::Unordered) {
            return CLOBBERS;
        }
        let space = self[self.resolve(load.args[0])].ty.space();
        let is_constant = matches!(space, Some(space::CONSTANT | space::CONSTANT_32BIT));
        if is_constant || load.flags.contains(Flags::INVARIANT) { Effects::empty() } else { Effects::READS }
    }

    #[inline(never)]
    fn division_effects(&self, division: &Inst, signed: bool) -> Effects {
        let divisor = self.resolve(division.args[1]);
        let minus_one = bit_mask(self[divisor].ty.bits());
        match self.as_const(divisor) {
            Some(bits) if bits != 0 && !(signed && bits == minus_one) => Effects::SPECULATABLE,
            _ => Effects::empty(),
        }
    }

    #[inline]
    fn intrinsic_effects(&self, call: &Inst, intrinsic: Intrinsic) -> Effects {
        let effects = intrinsic.effects();
        if effects == Effects::READS && self.is_volatile_buffer_load(call, intrinsic) {
            CLOBBERS
        } else {
            effects
        }
    }

    /// The top bit of the cache policy, which is the last argument, makes the access volatile.
    #[inline(never)]
    fn is_volatile_buffer_load(&self, call: &Inst, intrinsic: Intrinsic) -> bool {
        let policy = call.args.last().and_then(|&policy| self.as_const(self.resolve(policy)));
        policy.is_some_and(|policy| policy >> 31 != 0) && intrinsic.name().contains("buffer.load")
    }

    #[inline(never)]
    fn call_effects(&self, call: &Inst) -> Effects {
        let Op::Call(site) = call.op else { return CLOBBERS };
        let mut flags = site.attributes.flags;
        match self[self.resolve(call.args[0])].op {
            Op::Global(global) => flags |= global.signature().map_or(flags, |callee| callee.attributes.flags),
            Op::InlineAsm(asm) if asm.side_effects || asm.constraints.contains("~{memory}") => {
                flags -= AttrFlags::NO_READ | AttrFlags::NO_WRITE;
            }
            Op::InlineAsm(_) => flags |= AttrFlags::WILL_RETURN,
            _ => {}
        }
        let writes = !flags.contains(AttrFlags::NO_WRITE);
        let mut effects = Effects::empty();
        effects.set(Effects::READS, !flags.contains(AttrFlags::NO_READ));
        effects.set(Effects::WRITES, writes);
        effects.set(Effects::SIDE_EFFECTS, writes || !flags.contains(AttrFlags::WILL_RETURN));
        effects.set(Effects::CONVERGENT, flags.contains(AttrFlags::CONVERGENT));
        effects.set(Effects::NO_DUPLICATE, flags.contains(AttrFlags::NO_DUPLICATE));
        effects.set(Effects::SPECULATABLE, flags.contains(AttrFlags::SPECULATABLE));
        effects
    }
}
