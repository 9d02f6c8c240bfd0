//! Which accesses can touch the same bytes.

use wavec_analysis::intrinsics::{Intrinsic, Properties};
use wavec_analysis::ir::{AttrFlags, BlockId, Body, Cast, Dense, Flags, GlobalKind, Op, Scope, Value, space};

/// After this many guesses about loops have failed, a phi is its own object.
const MAX_GUESSES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// An alloca, or a `noalias` parameter: only pointers derived from it reach it.
    Exclusive {
        escapes: bool,
    },
    Variable,
    Parameter,
    Loaded,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub space: u32,
    /// The pointer that the address is derived from.
    pub object: Value,
    kind: Kind,
    pub base: Value,
    pub offset: i64,
    /// `None` for any part of the object.
    pub size: Option<u64>,
}

/// What an instruction does to memory, as far as plain loads and stores can tell.
#[derive(Clone, Copy)]
pub enum Touch {
    Nothing,
    Reads(Location),
    /// It may read too.
    Writes(Location),
    ReadsAnything,
    /// It writes nothing itself, but other lanes' writes can appear across it.
    Synchronizes,
    /// An atomic or volatile access.
    Ordered {
        writes: Option<Location>,
    },
    Anything,
}

/// An instruction whose [`Touch`] is not `Nothing`.
pub struct Event {
    pub value: Value,
    pub block: BlockId,
    /// Its index in the block.
    pub position: u32,
    pub touch: Touch,
}

/// The object behind each pointer.
pub struct Objects(Vec<Option<Value>>);

impl Objects {
    pub fn new(body: &Body, order: &[BlockId]) -> Objects {
        let mut objects = Objects(vec![None; body.insts.len()]);
        let mut pointers: Vec<Value> = Vec::with_capacity(body.insts.len() / 4);
        for &block in order {
            let own = body[block].insts.iter().filter(|&&value| body[value].ty.space().is_some());
            own.for_each(|&value| pointers.push(value));
        }
        let mut mixed = vec![false; body.insts.len()];
        for guess in 0..=MAX_GUESSES {
            // Guess that the back edges of a phi bring the same object as its other edges.
            for &value in &pointers {
                let gives_up = mixed[value.index()] || guess == MAX_GUESSES && body[value].is_phi();
                objects.0[value.index()] = Some(if gives_up { value } else { objects.derive(body, value) });
            }
            let mut holds = true;
            for &value in pointers.iter().filter(|&&value| body[value].is_phi() && objects.of(value) != value)
            {
                if objects.derive(body, value) != objects.of(value) {
                    (mixed[value.index()], holds) = (true, false);
                }
            }
            if holds {
                break;
            }
            pointers.iter().for_each(|value| objects.0[value.index()] = None);
        }
        objects
    }

    #[inline]
    pub fn of(&self, pointer: Value) -> Value {
        self.0.get(pointer.index()).copied().flatten().unwrap_or(pointer)
    }

    fn derive(&self, body: &Body, value: Value) -> Value {
        let sources = match (body[value].op, &body[value].args[..]) {
            (Op::PtrAdd | Op::Cast(Cast::AddrSpace), args) => &args[..1],
            (Op::Intrinsic(Intrinsic::AMDGCN_MAKE_BUFFER_RSRC | Intrinsic::PTRMASK), args) => &args[..1],
            (Op::Select, args) => &args[1..],
            (Op::Phi, args) => args,
            _ => return value,
        };
        let is_seen = |source: &&Value| body[**source].block.is_none() || self.0[source.index()].is_some();
        let mut objects = sources.iter().filter(is_seen).map(|&source| self.of(source));
        objects.next().filter(|&first| objects.all(|other| other == first)).unwrap_or(value)
    }

    pub fn location(&self, body: &Body, pointer: Value, size: Option<u64>) -> Location {
        let object = self.of(pointer);
        let kind = match body[object].op {
            Op::Alloca { .. } => Kind::Exclusive { escapes: true },
            Op::Param(index) => match body.signature().params[index as usize].attributes {
                attributes if attributes.has(AttrFlags::NO_ALIAS) => {
                    Kind::Exclusive { escapes: !attributes.has(AttrFlags::NO_CAPTURE) }
                }
                _ => Kind::Parameter,
            },
            // All LDS arrays of unknown size start at one address.
            Op::Global(global) => match global.kind {
                GlobalKind::Variable { ty, .. } if ty.alloc_size() > 0 => Kind::Variable,
                _ => Kind::Parameter,
            },
            Op::Load(_) => Kind::Loaded,
            _ => Kind::Unknown,
        };
        let (base, offset) = base_and_offset(body, pointer);
        Location { space: body[pointer].ty.space().unwrap_or_default(), object, kind, base, offset, size }
    }

    /// All that the blocks do to memory, in order.
    pub fn events(&self, body: &Body, order: &[BlockId]) -> Vec<Event> {
        let mut events = Vec::with_capacity(body.insts.len() / 8);
        for &block in order {
            for (position, &value) in (0..).zip(&body[block].insts) {
                match self.touch(body, value) {
                    Touch::Nothing => {}
                    touch => events.push(Event { value, block, position, touch }),
                }
            }
        }
        events
    }

    #[inline(always)]
    pub fn touch(&self, body: &Body, value: Value) -> Touch {
        let inst = &body[value];
        let accessed = |data: Value| self.location(body, inst.args[0], Some(body[data].ty.store_size()));
        match inst.op {
            Op::Load(access) if access.is_simple() => Touch::Reads(accessed(value)),
            Op::Store(access) if access.is_simple() => Touch::Writes(accessed(inst.args[1])),
            // What is acquired from beyond the workgroup may have been written by other code.
            Op::Load(access) | Op::AtomicRmw(_, access) | Op::Fence(access)
                if access.ordering.acquires() && access.scope >= Scope::Agent =>
            {
                Touch::Anything
            }
            Op::CmpXchg(access, failure)
                if access.ordering.with_failure(failure).acquires() && access.scope >= Scope::Agent =>
            {
                Touch::Anything
            }
            Op::Load(_) => Touch::Ordered { writes: None },
            Op::Store(_) | Op::AtomicRmw(..) | Op::CmpXchg(..) => {
                Touch::Ordered { writes: Some(accessed(inst.args[1])) }
            }
            Op::Fence(_) => Touch::Synchronizes,
            Op::Intrinsic(intrinsic) => self.intrinsic_touch(body, value, intrinsic),
            Op::Call(_) | Op::Foreign(_) => match body.effects(value) {
                effects if effects.writes() => Touch::Anything,
                effects if effects.has_side_effects() => Touch::Ordered { writes: None },
                effects if effects.reads() => Touch::ReadsAnything,
                _ => Touch::Nothing,
            },
            _ => Touch::Nothing,
        }
    }

    #[inline(never)]
    fn intrinsic_touch(&self, body: &Body, value: Value, intrinsic: Intrinsic) -> Touch {
        use Intrinsic as I;
        let (effects, args) = (body.effects(value), &body[value].args);
        if !effects.reads() && !effects.writes() && !effects.has_side_effects() {
            return Touch::Nothing;
        }
        let mut pointers = args.iter().filter(|&&arg| body[arg].ty.space().is_some());
        let first = pointers.next().map(|&pointer| self.location(body, pointer, None));
        let only = first.filter(|_| intrinsic.has(Properties::ARG_MEMORY_ONLY) && pointers.next().is_none());
        match (intrinsic, only) {
            (I::ASSUME | I::EXPERIMENTAL_NOALIAS_SCOPE_DECL | I::PREFETCH, _) => Touch::Nothing,
            (I::MEMCPY | I::MEMCPY_INLINE | I::MEMMOVE, _) => Touch::Ordered { writes: first },
            (_, Some(location)) if !effects.writes() => Touch::Reads(location),
            (_, Some(location)) if !effects.reads() => Touch::Writes(location),
            (_, Some(location)) => Touch::Ordered { writes: Some(location) },
            _ if !effects.writes() && !effects.has_side_effects() => Touch::ReadsAnything,
            // Barriers, waits and hints name no memory. Image stores do, with a vector.
            _ if !effects.writes()
                || first.is_none() && !args.iter().any(|&arg| body[arg].ty.is_vector()) =>
            {
                Touch::Synchronizes
            }
            _ => Touch::Anything,
        }
    }
}

/// A pointer without the constant that is added last, and that constant.
#[inline]
pub fn base_and_offset(body: &Body, pointer: Value) -> (Value, i64) {
    match (body[pointer].op, &body[pointer].args[..]) {
        (Op::PtrAdd, &[base, offset]) => body.as_signed(offset).map_or((pointer, 0), |offset| (base, offset)),
        _ => (pointer, 0),
    }
}

/// True for a load that no store can affect.
pub fn is_invariant(body: &Body, load: Value, location: &Location) -> bool {
    matches!(location.space, space::CONSTANT | space::CONSTANT_32BIT)
        || body[load].flags.contains(Flags::INVARIANT)
}

fn spaces_overlap(a: u32, b: u32) -> bool {
    let is_separate = |space| matches!(space, space::LDS | space::PRIVATE | space::REGION);
    a == b || a == space::FLAT || b == space::FLAT || !is_separate(a) && !is_separate(b)
}

impl Location {
    /// Any part of the same object.
    pub fn widened(self) -> Location {
        Location { base: self.object, offset: 0, size: None, ..self }
    }

    /// Equal bases count as equal addresses, so both must be seen by one lane in one iteration.
    #[inline]
    pub fn may_overlap(&self, other: &Location) -> bool {
        if !spaces_overlap(self.space, other.space) {
            return false;
        }
        if self.object == other.object {
            let ends_before = |a: &Location, b: &Location| {
                a.size.is_some_and(|size| i128::from(a.offset) + i128::from(size) <= b.offset.into())
                    && b.size.is_some()
            };
            return self.base != other.base || !ends_before(self, other) && !ends_before(other, self);
        }
        match (self.kind, other.kind) {
            (Kind::Unknown, _) | (_, Kind::Unknown) => true,
            (Kind::Exclusive { escapes }, Kind::Loaded) | (Kind::Loaded, Kind::Exclusive { escapes }) => {
                escapes
            }
            (Kind::Exclusive { .. }, _) | (_, Kind::Exclusive { .. }) | (Kind::Variable, Kind::Variable) => {
                false
            }
            _ => true,
        }
    }
}
