//! Shapes addresses for the hardware: a uniform base, a lane's 32-bit offset, then a constant.
//!
//! Accesses that differ by a constant share the anchor that the first of them computes. In a loop,
//! an address that grows by a fixed step becomes a pointer that does.

mod emit;
mod sum;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use wavec_analysis::flow::{DomTree, LoopId, Loops};
use wavec_analysis::ir::{Args, BlockId, Body, Dense, Flags, Inst, Op, Type, Value, sign_extend, space};
use wavec_analysis::uniformity::Uniformity;
use wavec_isa::{Feature, OffsetKind, Target};

use super::KnownBits;
use super::numbering::Numbering;
use super::placement::place;
use crate::context::Context;
use crate::memory::alias::base_and_offset;
use emit::{Emitter, Ranked};
use sum::{Address, Goal, Sum, Term, View};

/// The most registers of each kind that a loop gets for new pointers.
const MAX_POINTER_DWORDS: u32 = 24;

/// True if an access through such a pointer can hold the offset in its instruction.
pub(super) fn fits_immediate(target: Target, pointer: Type, offset: i64) -> bool {
    let kind = match pointer.space() {
        Some(space::LDS | space::REGION) => OffsetKind::Lds,
        Some(space::PRIVATE) if target.uses_flat_scratch() => OffsetKind::Scratch,
        Some(space::PRIVATE) => OffsetKind::Buffer,
        Some(space::FLAT) => OffsetKind::Flat,
        _ if target.has(Feature::FlatGlobalInsts) => OffsetKind::Global,
        _ => OffsetKind::Buffer,
    };
    target.is_legal_offset(kind, offset)
}

/// The hardware checks the register alone of a flat or private access, so that must point into the
/// object too.
fn checks_base(pointer: Type) -> bool {
    matches!(pointer.space(), Some(space::FLAT | space::PRIVATE))
}

/// A pointer that is `constant` bytes past the variable part of its group's addresses.
#[derive(Clone, Copy)]
struct Anchor {
    pointer: Value,
    constant: i64,
    /// That of the access which it was made for.
    block: BlockId,
}

struct Shaper<'a> {
    emitter: Emitter<'a>,
    view: View<'a>,
    target: Target,
    /// What a loop may spend on divergent pointers that save no more than a shift.
    spare_vgprs: u32,
    /// The group of each variable part.
    groups: FxHashMap<(Value, SmallVec<[Term; 4]>), usize>,
    /// The group and constant of each pointer that was read.
    members: FxHashMap<Value, (usize, i64)>,
    anchors: Vec<Option<Anchor>>,
    /// By header, start and step.
    inductions: FxHashMap<(BlockId, Value, Value), Value>,
    new_phis: Vec<Value>,
    /// For each loop, the uniform and the divergent registers of its new pointers.
    spent: Vec<[u32; 2]>,
}

/// The body must be swept. The caller removes dead code.
pub(super) fn shape_addresses(
    body: &mut Body,
    (dom, loops): (&DomTree, &Loops),
    uniformity: &Uniformity,
    known: &KnownBits,
    context: &Context,
) {
    let target = context.target;
    let (numbering, room) = (Numbering::with_capacity(32), body.insts.len() / 16);
    let mut shaper = Shaper {
        emitter: Emitter { body, dom, numbering, loose: Vec::new(), block: Body::ENTRY, origin: None },
        view: View { loops, uniformity, known, block: Body::ENTRY },
        target,
        spare_vgprs: target.vgpr_budget(context.budget.max_waves) / 6,
        groups: FxHashMap::with_capacity_and_hasher(room, FxBuildHasher),
        members: FxHashMap::with_capacity_and_hasher(room, FxBuildHasher),
        anchors: Vec::with_capacity(room),
        inductions: FxHashMap::default(),
        new_phis: Vec::new(),
        spent: vec![[0; 2]; loops.len()],
    };
    let mut accesses = Vec::with_capacity(room);
    for block in dom.preorder() {
        shaper.view.block = block;
        let body = &*shaper.emitter.body;
        accesses.extend(body[block].insts.iter().filter(|&&access| has_computed_address(body, access)));
        accesses.drain(..).for_each(|access| shaper.shape(access));
    }
    let Shaper { emitter: Emitter { body, mut loose, .. }, new_phis, .. } = shaper;
    for phi in new_phis {
        let header = body[phi].block.expect("a phi is placed");
        body[header].insts.insert(0, phi);
    }
    place(body, &mut loose);
}

#[inline]
pub(super) fn has_computed_address(body: &Body, access: Value) -> bool {
    let inst = &body[access];
    matches!(inst.op, Op::Load(_) | Op::Store(_) | Op::AtomicRmw(..) | Op::CmpXchg(..)) && {
        let pointer = &body[inst.args[0]];
        matches!(pointer.op, Op::PtrAdd | Op::Phi) && matches!(pointer.ty, Type::Ptr(..=space::PRIVATE))
    }
}

impl Shaper<'_> {
    fn shape(&mut self, access: Value) {
        let (block, body) = (self.view.block, &*self.emitter.body);
        let pointer = body[access].args[0];
        let (ty, (rest, last)) = (body[pointer].ty, base_and_offset(body, pointer));
        (self.emitter.block, self.emitter.origin) = (block, body[pointer].origin);
        let (group, inner) = self.group_of(rest);
        let constant = inner.wrapping_add(last);
        let distance = |anchor: Anchor| sign_extend(constant.wrapping_sub(anchor.constant) as u64, ty.bits());

        let (loops, dom) = (self.view.loops, self.emitter.dom);
        let is_usable = |anchor: &Anchor| {
            dom.dominates(anchor.block, block)
                && loops.innermost(anchor.block).is_none_or(|id| loops.contains(id, block))
        };
        let anchor = match self.anchors[group].filter(is_usable) {
            Some(anchor) if self.stays_last(ty, distance(anchor)) => anchor,
            // Without immediates, neighbours still differ by constants from one pointer.
            Some(anchor) if !fits_immediate(self.target, ty, 1) => anchor,
            Some(anchor) if checks_base(ty) => {
                let offset = self.emitter.body.bits(Type::Int(ty.bits()), distance(anchor) as u64);
                let pointer =
                    self.emitter.emit_alone(Op::PtrAdd, ty, &[anchor.pointer, offset], Flags::IN_BOUNDS);
                Anchor { pointer, constant, block }
            }
            _ => {
                let (pointer, left) = self.new_anchor(pointer);
                Anchor { pointer, constant: constant.wrapping_sub(left), block }
            }
        };
        self.anchors[group] = Some(anchor);

        let bytes = distance(anchor);
        let mut flags = Flags::empty();
        if checks_base(ty) {
            flags = Flags::IN_BOUNDS | Flags::NSW | if bytes >= 0 { Flags::NUW } else { flags };
        }
        self.emitter.body[access].args[0] = match bytes {
            0 => anchor.pointer,
            _ if anchor.pointer == rest && self.emitter.body[pointer].flags.contains(flags) => pointer,
            _ => {
                let offset = self.emitter.body.bits(Type::Int(ty.bits()), bytes as u64);
                self.emitter.emit_alone(Op::PtrAdd, ty, &[anchor.pointer, offset], flags)
            }
        };
    }

    /// True if an offset is best left to selection, which splits one that is too large and shares the sum
    /// within a block. In a loop that sum would be made again in each iteration.
    fn stays_last(&self, pointer: Type, offset: i64) -> bool {
        let is_global = matches!(pointer, Type::Ptr(space::GLOBAL | space::CONSTANT));
        is_global && self.view.loops.innermost(self.view.block).is_none()
            || fits_immediate(self.target, pointer, offset)
    }

    fn group_of(&mut self, pointer: Value) -> (usize, i64) {
        *self.members.entry(pointer).or_insert_with(|| {
            let address = self.view.read(self.emitter.body, pointer, Goal::Identity);
            let group = *self.groups.entry((address.base, address.offset.terms)).or_insert_with(|| {
                self.anchors.push(None);
                self.anchors.len() - 1
            });
            (group, address.offset.constant)
        })
    }

    /// A pointer and an immediate that add up to `pointer`.
    fn new_anchor(&mut self, pointer: Value) -> (Value, i64) {
        let (view, body) = (self.view, &*self.emitter.body);
        let ty = body[pointer].ty;
        let takes_lane_offset = matches!(ty, Type::Ptr(space::GLOBAL | space::CONSTANT))
            && self.target.has(Feature::FlatGlobalInsts);
        let whole = view.read(body, pointer, Goal::Base);
        let is_narrow =
            |body: &Body, address: &Address| takes_lane_offset && view.has_narrow_lane_part(body, address);
        let already_narrow = is_narrow(body, &whole);
        // A narrow lane offset that changes is cheap, and several arrays may share it.
        let values = whole.offset.terms.iter().map(|term| term.operand.value).chain([whole.base]);
        let values = values.filter(|&value| !already_narrow || !view.rank(body, value).divergent);
        let changes_in =
            values.filter_map(|value| view.varies_in(body, value)).max_by_key(|&id| view.loops.depth(id));
        if let Some(anchor) = changes_in.and_then(|id| self.reduce_strength(pointer, id, takes_lane_offset)) {
            return anchor;
        }
        let body = &*self.emitter.body;
        if checks_base(ty) {
            let (rest, last) = base_and_offset(body, pointer);
            let stays_inside =
                body[pointer].flags.contains(Flags::IN_BOUNDS) && fits_immediate(self.target, ty, last);
            return if stays_inside { (rest, last) } else { (pointer, 0) };
        }
        if already_narrow {
            return self.build(&whole, true);
        }
        if takes_lane_offset && !view.rank(body, whole.base).divergent {
            let ranked = view.read(body, pointer, Goal::Ranks);
            if is_narrow(body, &ranked) {
                return self.build(&ranked, true);
            }
        }
        let starts_at_variable = ty.bits() == 32 && matches!(body[whole.base].op, Op::Global(_));
        let address = if starts_at_variable { whole } else { view.read(body, pointer, Goal::Constant) };
        self.build(&address, false)
    }

    /// The terms in the order to add them in, apart from the divergent ones if `narrow`.
    fn ranked(&self, sum: &Sum, narrow: bool) -> (Ranked, Ranked) {
        let mut terms: Ranked =
            sum.terms.iter().map(|term| (self.view.term_rank(self.emitter.body, term), *term)).collect();
        terms.sort_by_key(|(rank, term)| (*rank, term.scale < 0, term.scale));
        terms.into_iter().partition(|(rank, _)| !narrow || !rank.divergent)
    }

    /// The start of an address, the terms of its lane offset, and its immediate.
    fn build_start(&mut self, address: &Address, narrow: bool) -> (Value, Ranked, i64) {
        let (wide, lane) = self.ranked(&address.offset, narrow);
        let (ty, constant) = (self.emitter.body[address.base].ty, address.offset.constant);
        let immediate = if self.stays_last(ty, constant) && !checks_base(ty) { constant } else { 0 };
        let start = self.emitter.advance(address.base, &wide);
        (self.emitter.displace(start, constant - immediate), lane, immediate)
    }

    fn build(&mut self, address: &Address, narrow: bool) -> (Value, i64) {
        let (start, lane, immediate) = self.build_start(address, narrow);
        (self.emitter.advance_narrow(start, &lane), immediate)
    }

    fn reduce_strength(
        &mut self,
        pointer: Value,
        id: LoopId,
        takes_lane_offset: bool,
    ) -> Option<(Value, i64)> {
        let (view, body) = (self.view, &*self.emitter.body);
        let (ty, header) = (body[pointer].ty, view.loops.header(id));
        let (preheader, latch) = view.loops.preheader_and_latch(body, id)?;
        let is_entered_first = body[header].preds[0] == preheader;
        let address = view.read(body, pointer, Goal::Steps { id, ranks: takes_lane_offset });
        let is_divergent = |sum: &Sum| sum.terms.iter().any(|term| view.term_rank(body, term).divergent);
        let narrow =
            takes_lane_offset && !is_divergent(&address.step) && view.has_narrow_lane_part(body, &address);
        let address = match takes_lane_offset && !narrow {
            true => view.read(body, pointer, Goal::Steps { id, ranks: false }),
            false => address,
        };
        let divergent = !narrow
            && (is_divergent(&address.step)
                || is_divergent(&address.offset)
                || view.rank(body, address.base).divergent);
        // One instruction shifts and adds a 32-bit counter, as fast as it would step a pointer.
        let is_shift = divergent
            && address.step.terms.iter().all(|term| term.factor.is_none())
            && (address.step.constant == 0 || address.step.constant.unsigned_abs().is_power_of_two());
        let is_one_shift = is_shift && ty.bits() == 32 && address.offset.terms.len() < 2;
        // A pointer is stepped in the iterations that skip its access too.
        let may_be_wasted = is_shift && !self.emitter.dom.dominates(view.block, latch);
        let limit = if is_shift { self.spare_vgprs.min(MAX_POINTER_DWORDS) } else { MAX_POINTER_DWORDS };
        let is_fixed = |value: Value| view.loops.is_invariant(body, id, value);
        let is_linear = !address.step.is_zero()
            && is_fixed(address.base)
            && address.offset.terms.iter().all(|term| is_fixed(term.operand.value));
        if !is_linear || !(address.counted || narrow) || is_one_shift || may_be_wasted {
            return None;
        }

        let block = std::mem::replace(&mut self.emitter.block, preheader);
        let (start, lane, immediate) = self.build_start(&address, narrow);
        let (terms, _) = self.ranked(&address.step, false);
        let step = self.emitter.sum(&terms, address.step.constant, Type::Int(ty.bits()));
        let spent = &mut self.spent[id.index()][usize::from(divergent)];
        if *spent < limit && !self.inductions.contains_key(&(header, start, step)) {
            *spent += ty.dwords();
            let phi =
                Inst { block: Some(header), origin: self.emitter.origin, ..Inst::new(Op::Phi, ty, &[]) };
            let phi = self.emitter.body.insts.alloc(phi);
            self.emitter.block = latch;
            let next = self.emitter.emit_alone(Op::PtrAdd, ty, &[phi, step], Flags::empty());
            self.emitter.body[phi].args =
                Args::from_slice(&if is_entered_first { [start, next] } else { [next, start] });
            self.inductions.insert((header, start, step), phi);
            self.new_phis.push(phi);
        }
        self.emitter.block = block;
        let phi = *self.inductions.get(&(header, start, step))?;
        Some((self.emitter.advance_narrow(phi, &lane), immediate))
    }
}
