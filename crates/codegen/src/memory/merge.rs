//! Merges the loads, or the stores, of adjacent bytes within a block.
//!
//! Accesses with one base gather in a group until something that they may not pass closes it.
//! Merged loads take the place of the first of them, and merged stores that of the last.

use smallvec::SmallVec;
use wavec_analysis::ir::{Access, Args, BlockId, Body, Builder, Flags, Op, Type, Value, space};

use super::alias::{Event, Location, Touch, is_invariant};
use crate::context::Context;
use crate::expand::AccessRules;
use crate::optimize::KnownBits;

/// Bounds on the work for each access.
const MAX_GROUPS: usize = 16;
const MAX_MEMBERS: usize = 64;

#[derive(Clone, Copy)]
struct Member {
    value: Value,
    position: u32,
    offset: i64,
    ty: Type,
    align_log2: u8,
    /// A later store overwrites its end, and `ty` is the integer that remains.
    is_trimmed: bool,
}

impl Member {
    fn end(&self) -> i64 {
        self.offset + self.ty.store_size() as i64
    }

    fn trim(&mut self, (start, end): (i64, i64)) {
        let kept = start - self.offset;
        if matches!(kept, 1 | 2 | 4) && (start + 1..=end).contains(&self.end()) && self.ty.bits() <= 64 {
            (self.ty, self.is_trimmed) = (Type::Int(8 * kept as u32), true);
        }
    }
}

struct Group {
    is_load: bool,
    is_invariant: bool,
    /// Accesses with other flags would lose them in a merge.
    flags: Flags,
    /// That of the first member.
    location: Location,
    members: SmallVec<[Member; 4]>,
    /// For loads, the bytes that can be stored to after the first of them.
    written: SmallVec<[(i64, i64); 2]>,
}

/// Adjacent accesses, by offset, that become one.
struct Chain {
    position: u32,
    base: Value,
    access: Access,
    members: SmallVec<[Member; 4]>,
}

struct Merger<'a> {
    context: &'a Context,
    rules: AccessRules,
    known: Option<KnownBits>,
    groups: Vec<Group>,
    chains: Vec<Chain>,
}

pub fn merge_accesses(body: &mut Body, context: &Context, events: &[Event]) {
    let mut merger = Merger {
        context,
        rules: AccessRules::new(body, context),
        known: None,
        groups: Vec::new(),
        chains: Vec::new(),
    };
    let mut plans = Vec::new();
    for of_block in events.chunk_by(|a, b| a.block == b.block) {
        for &Event { value, position, touch, .. } in of_block {
            match touch {
                Touch::Nothing => {}
                Touch::Reads(location) => merger.visit(body, value, position, location, true),
                Touch::Writes(location) => merger.visit(body, value, position, location, false),
                Touch::ReadsAnything => merger.close(body, |group| !group.is_load),
                _ => merger.close(body, |_| true),
            }
        }
        merger.close(body, |_| true);
        if !merger.chains.is_empty() {
            plans.push((of_block[0].block, std::mem::take(&mut merger.chains)));
        }
    }
    if !plans.is_empty() {
        plans.into_iter().for_each(|(block, chains)| rewrite(body, block, chains));
        body.sweep();
    }
}

fn is_mergeable(ty: Type) -> bool {
    matches!(ty.scalar().bits(), 8 | 16 | 32 | 64) && ty.bits() <= 256
}

impl Merger<'_> {
    fn visit(&mut self, body: &Body, value: Value, position: u32, location: Location, is_load: bool) {
        let is_invariant = is_load && is_invariant(body, value, &location);
        let range = location.size.filter(|_| location.offset.unsigned_abs() < 1 << 31);
        let range = range.map(|size| (location.offset, location.offset.saturating_add_unsigned(size)));
        let overlaps = |(start, end): (i64, i64)| range.is_none_or(|range| range.0 < end && start < range.1);
        self.close(body, |group| {
            let same_base = group.location.base == location.base;
            match (group.is_load, is_load, range) {
                (true, true, _) => {
                    same_base
                        && (group.members.len() == MAX_MEMBERS || group.written.iter().copied().any(overlaps))
                }
                _ if is_invariant || group.is_invariant => false,
                (true, false, Some(range)) if same_base => {
                    group.written.push(range);
                    group.written.len() > MAX_MEMBERS
                }
                (false, ..) if same_base => {
                    if let Some(range) = range.filter(|_| !is_load) {
                        group.members.iter_mut().for_each(|member| member.trim(range));
                    }
                    group.members.len() == MAX_MEMBERS
                        || group.members.iter().any(|member| overlaps((member.offset, member.end())))
                }
                _ => group.location.widened().may_overlap(&location),
            }
        });
        let inst = &body[value];
        let (ty, access) = match inst.op {
            Op::Load(access) => (inst.ty, access),
            Op::Store(access) => (body[inst.args[1]].ty, access),
            _ => return,
        };
        if range.is_none() || !is_mergeable(ty) || space::pointer_bits(location.space) > 64 {
            return;
        }
        let member = Member {
            value,
            position,
            offset: location.offset,
            ty,
            align_log2: access.align_log2,
            is_trimmed: false,
        };
        let fits = |group: &&mut Group| {
            group.location.base == location.base && group.is_load == is_load && group.flags == inst.flags
        };
        if let Some(group) = self.groups.iter_mut().find(fits) {
            return group.members.push(member);
        }
        if self.groups.len() == MAX_GROUPS {
            let oldest = self.groups.remove(0);
            self.plan(body, oldest);
        }
        let members = SmallVec::from_slice(&[member]);
        // An earlier store can still sink past this load, so no later load of its bytes may rise to here.
        let sinks = |group: &&Group| is_load && !group.is_load && group.location.base == location.base;
        let stores = self.groups.iter().filter(sinks).flat_map(|group| &group.members);
        let written = stores.map(|store| (store.offset, store.end())).collect();
        self.groups.push(Group { is_load, is_invariant, flags: inst.flags, location, members, written });
    }

    fn close(&mut self, body: &Body, mut must_close: impl FnMut(&mut Group) -> bool) {
        let mut index = 0;
        while index < self.groups.len() {
            if must_close(&mut self.groups[index]) {
                let group = self.groups.remove(index);
                self.plan(body, group);
            } else {
                index += 1;
            }
        }
    }

    fn plan(&mut self, body: &Body, mut group: Group) {
        if matches!(group.members[..], [Member { is_trimmed: false, .. }]) {
            return;
        }
        group.members.sort_by_key(|member| member.offset);
        let (base, space) = (group.location.base, group.location.space);
        // The best aligned member says how all are aligned.
        let Some(best) = group.members.iter().max_by_key(|member| member.align_log2) else { return };
        for run in group
            .members
            .chunk_by(|a, b| a.end() == b.offset)
            .filter(|run| run.len() > 1 || run[0].is_trimmed)
        {
            let mut anchor = (best.offset, best.align_log2);
            if anchor.1 < 4 && (space == space::LDS || anchor.1 < 2) {
                let known = self.known.get_or_insert_with(|| KnownBits::new(body, self.context));
                let zeros = known.trailing_zeros(base).min(4) as u8;
                anchor = if zeros > anchor.1 { (0, zeros) } else { anchor };
            }
            let mut rest = run;
            while let [first, ..] = rest {
                let align_log2 =
                    anchor.1.min((first.offset - anchor.0).trailing_zeros() as u8).max(first.align_log2);
                let access = Access { align_log2, ..Access::default() };
                let is_allowed = |last: &Member| {
                    let size = (last.end() - first.offset) as u64;
                    self.rules.is_efficient(space, size, access.align(), group.is_load.then_some(group.flags))
                };
                let count =
                    rest[..rest.len().min(16)].iter().rposition(is_allowed).map_or(1, |last| last + 1);
                let (members, after) = rest.split_at(count);
                let positions = members.iter().map(|member| member.position);
                if let Some(position) = if group.is_load { positions.min() } else { positions.max() }
                    .filter(|_| count > 1 || first.is_trimmed)
                {
                    self.chains.push(Chain { position, base, access, members: members.into() });
                }
                rest = after;
            }
        }
    }
}

fn rewrite(body: &mut Body, block: BlockId, mut chains: Vec<Chain>) {
    chains.sort_unstable_by_key(|chain| chain.position);
    let room = Vec::with_capacity(2 * body[block].insts.len());
    let (insts, mut copied) = (std::mem::replace(&mut body[block].insts, room), 0);
    for chain in &chains {
        let position = chain.position as usize;
        body[block].insts.extend_from_slice(&insts[copied..position]);
        merge(&mut Builder::like(body, block, insts[position]), chain);
        copied = position + 1;
    }
    body[block].insts.extend_from_slice(&insts[copied..]);
}

fn merge(builder: &mut Builder, chain: &Chain) {
    let (first, members) = (chain.members[0], &chain.members);
    let is_uniform = members.iter().all(|member| member.ty.scalar() == first.ty.scalar());
    let common_bits = 1 << members.iter().fold(32, |bits, member| bits | member.ty.bits()).trailing_zeros();
    let element = if is_uniform { first.ty.scalar() } else { Type::Int(common_bits) };
    let len_of = |member: &Member| member.ty.bits() / element.bits();
    let shape = |member: &Member| if len_of(member) == 1 { element } else { element.vector(len_of(member)) };
    let ty = element.vector(members.iter().map(len_of).sum());
    let (model, mut pointer) = (builder.body[first.value].clone(), chain.base);
    if first.offset != 0 {
        let offset = builder.bits(Type::Int(builder.ty(pointer).bits()), first.offset as u64);
        pointer = builder.ptr_add(pointer, offset);
        builder.body[pointer].flags = builder.body[model.args[0]].flags;
    }
    let mut elements = Args::new();
    let access = if matches!(model.op, Op::Load(_)) {
        let (whole, mut start) = (builder.load(ty, pointer, chain.access), 0);
        for member in members {
            elements =
                (start..start + len_of(member)).map(|index| builder.extract_element(whole, index)).collect();
            start += len_of(member);
            let piece = if elements.len() == 1 {
                elements[0]
            } else {
                builder.emit(Op::Build, shape(member), &elements)
            };
            let piece = builder.reinterpret(piece, member.ty);
            builder.body.replace(member.value, piece);
        }
        whole
    } else {
        for member in members {
            let piece =
                builder.reinterpret(builder.body.resolve(builder.body[member.value].args[1]), shape(member));
            match len_of(member) {
                1 => elements.push(piece),
                len => elements.extend((0..len).map(|index| builder.extract_element(piece, index))),
            }
            builder.body.remove(member.value);
        }
        let whole = builder.emit(Op::Build, ty, &elements);
        builder.store(pointer, whole, chain.access)
    };
    builder.body[access].flags = model.flags;
}
