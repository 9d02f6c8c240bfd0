//! The cache policies, waits and cache operations that the AMDGPU memory model asks for.

use wavec_analysis::ir::{Access, Flags, Ordering, Scope, Value, space};
use wavec_isa::{Feature, Generation, Op};

use super::address::{Address, Family};
use crate::mir::{Memory, Opcode, Operand, Waits};
use crate::select::Selector;

const GLC: u8 = 1;
const SLC: u8 = 2;
const DLC: u8 = 4;
const SC0: u8 = GLC;
const SC1: u8 = 16;
const NON_TEMPORAL_HINT: u8 = 1;
const LAST_USE_HINT: u8 = 3;
const SYSTEM_SCOPE: u8 = 3 << 3;

const ALL_SPACES: Memory = Memory::GLOBAL.union(Memory::LDS).union(Memory::PRIVATE);
const VECTOR_ACCESSES: Waits = Waits::VECTOR_LOADS.union(Waits::VECTOR_STORES);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
    Atomic { returns: bool },
}

/// The families of cache hierarchies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Caches {
    Gcn,
    /// With an L2 that is not coherent with the host.
    Cdna2,
    /// With scope bits on every access.
    Cdna3,
    Rdna1,
    Rdna3,
    /// With scope and temporal hint fields.
    Rdna4,
}

impl Selector<'_> {
    fn caches(&self) -> Caches {
        match self.target.generation() {
            Generation::Gfx12 => Caches::Rdna4,
            Generation::Gfx11 => Caches::Rdna3,
            Generation::Gfx10 => Caches::Rdna1,
            _ if self.target.has(Feature::Gfx940Insts) => Caches::Cdna3,
            _ if self.target.has(Feature::Gfx90aInsts) => Caches::Cdna2,
            _ => Caches::Gcn,
        }
    }

    /// True if threads of the scope may sit behind different first-level caches.
    fn spans_caches(&self, scope: Scope) -> bool {
        let is_split = self.target.has(Feature::Tgsplit)
            || self.target.is_wgp_mode() && !self.target.has(Feature::Gfx1250Insts);
        scope > Scope::Workgroup || scope == Scope::Workgroup && is_split
    }

    /// The scope bits of the generations that have them.
    fn scope_bits(&self, scope: Scope) -> u8 {
        match (self.caches(), scope) {
            (Caches::Cdna3, Scope::System) => SC0 | SC1,
            (Caches::Cdna3, Scope::Agent | Scope::Cluster) => SC1,
            (Caches::Cdna3, Scope::Workgroup) => SC0,
            (Caches::Rdna4, Scope::System) => SYSTEM_SCOPE,
            (Caches::Rdna4, Scope::Cluster) if self.target.has(Feature::Clusters) => 1 << 3,
            (Caches::Rdna4, Scope::Agent | Scope::Cluster) => 2 << 3,
            (Caches::Rdna4, _) if self.spans_caches(scope) => 1 << 3,
            _ => 0,
        }
    }

    fn atomic_policy(&self, scope: Scope, direction: Direction) -> u8 {
        match (self.caches(), direction) {
            (Caches::Cdna3, Direction::Atomic { .. }) => SC1 * u8::from(scope == Scope::System),
            (Caches::Cdna3 | Caches::Rdna4, _) => self.scope_bits(scope),
            (Caches::Rdna1, Direction::Load) if scope > Scope::Workgroup => GLC | DLC,
            (_, Direction::Load) if self.spans_caches(scope) => GLC,
            _ => 0,
        }
    }

    pub fn volatile_policy(&self, is_load: bool) -> u8 {
        match self.caches() {
            Caches::Cdna3 | Caches::Rdna4 => self.scope_bits(Scope::System),
            Caches::Rdna1 | Caches::Rdna3 if is_load => GLC | DLC,
            Caches::Rdna3 => DLC,
            _ => GLC * u8::from(is_load),
        }
    }

    fn streaming_policy(&self, is_load: bool) -> u8 {
        let write_through = GLC * u8::from(!is_load);
        match self.caches() {
            Caches::Gcn | Caches::Cdna2 => GLC | SLC,
            Caches::Cdna3 => SLC,
            Caches::Rdna1 => SLC | write_through,
            Caches::Rdna3 => SLC | DLC | write_through,
            Caches::Rdna4 => NON_TEMPORAL_HINT,
        }
    }

    pub fn wait(&mut self, waits: Waits) {
        self.pseudo(if waits.is_empty() { Opcode::Barrier } else { Opcode::Wait(waits) }, &[], &[]);
    }

    /// Waits until the threads of `scope` can rely on earlier accesses to `spaces`.
    fn wait_for(&mut self, scope: Scope, spaces: Memory, mut waits: Waits, orders_other_spaces: bool) {
        // From gfx10 accesses to one cache can overtake each other.
        let is_needed = self.spans_caches(scope)
            || scope == Scope::Workgroup && self.target.generation() >= Generation::Gfx10;
        if !is_needed || !spaces.contains(Memory::GLOBAL) {
            waits = Waits::empty();
        }
        waits.set(
            Waits::LDS,
            spaces.contains(Memory::LDS) && scope >= Scope::Workgroup && orders_other_spaces,
        );
        self.wait(waits);
    }

    fn cache_operation(&mut self, op: Op, bits: u8) {
        let inst = self.push(op, &[], &[]);
        (inst.mods.cache, inst.memory) = (bits, Memory::GLOBAL | Memory::ORDERED);
    }

    fn release(&mut self, scope: Scope, spaces: Memory, orders_other_spaces: bool) {
        let (op, narrowest) = match self.caches() {
            Caches::Cdna2 => (Op::BUFFER_WBL2, Scope::System),
            Caches::Cdna3 => (Op::BUFFER_WBL2, Scope::Cluster),
            Caches::Rdna4 if self.target.has(Feature::Gfx1250Insts) => (Op::GLOBAL_WB, Scope::Agent),
            Caches::Rdna4 => (Op::GLOBAL_WB, Scope::System),
            _ => (Op::S_NOP, Scope::Other),
        };
        if spaces.contains(Memory::GLOBAL) && scope >= narrowest {
            self.pseudo(Opcode::Barrier, &[], &[]);
            // The write-back counts as an access, which the memory model says to wait for. llc 22 drops
            // that wait when nothing else is in flight.
            self.cache_operation(op, self.scope_bits(scope));
        }
        self.wait_for(scope, spaces, VECTOR_ACCESSES, orders_other_spaces);
    }

    fn invalidate(&mut self, scope: Scope, spaces: Memory) {
        if !spaces.contains(Memory::GLOBAL) || !self.spans_caches(scope) {
            return;
        }
        let only_volatile = self.target.supports(Op::BUFFER_WBINVL1_VOL);
        let ops: &[Op] = match self.caches() {
            Caches::Cdna2 if scope == Scope::System => &[Op::BUFFER_INVL2, Op::BUFFER_WBINVL1_VOL],
            Caches::Gcn | Caches::Cdna2 if only_volatile => &[Op::BUFFER_WBINVL1_VOL],
            Caches::Gcn | Caches::Cdna2 => &[Op::BUFFER_WBINVL1],
            Caches::Cdna3 => &[Op::BUFFER_INV],
            Caches::Rdna1 | Caches::Rdna3 if scope > Scope::Workgroup => {
                &[Op::BUFFER_GL1_INV, Op::BUFFER_GL0_INV]
            }
            Caches::Rdna1 | Caches::Rdna3 => &[Op::BUFFER_GL0_INV],
            Caches::Rdna4 => &[Op::GLOBAL_INV],
        };
        ops.iter().for_each(|&op| self.cache_operation(op, self.scope_bits(scope)));
    }

    pub fn fence(&mut self, value: Value, access: Access) -> Operand {
        if access.scope == Scope::Other {
            return self.unsupported("this synchronization scope");
        }
        let named = self.body[value].notes.map_or(0, |notes| notes.fenced_spaces);
        let mut spaces = ALL_SPACES;
        if named != 0 {
            spaces.set(Memory::GLOBAL, named & 1 << space::GLOBAL != 0);
            spaces.set(Memory::LDS, named & 1 << space::LDS != 0);
        }
        if access.ordering.releases() {
            self.release(access.scope, spaces, !access.one_space);
        } else {
            self.wait_for(access.scope, spaces, VECTOR_ACCESSES, !access.one_space);
        }
        if access.ordering.acquires() {
            self.invalidate(access.scope, spaces);
        }
        Operand::None
    }

    /// Surrounds the one instruction that `emit` ends with by what its ordering needs.
    pub fn ordered(
        &mut self,
        value: Value,
        access: Access,
        address: Address,
        direction: Direction,
        emit: impl FnOnce(&mut Self, &Address),
    ) {
        let own = address.memory & ALL_SPACES;
        let is_atomic = !matches!(access.ordering, Ordering::NotAtomic | Ordering::Unordered);
        let scope = match access.scope {
            Scope::Other => {
                self.unsupported("this synchronization scope");
                return;
            }
            scope if own.contains(Memory::GLOBAL) => scope,
            scope => scope.min(if own == Memory::LDS { Scope::Workgroup } else { Scope::SingleThread }),
        };
        let spaces = if access.one_space { own } else { ALL_SPACES };
        let (is_load, is_cached) = (direction == Direction::Load, address.family != Family::Lds);
        let is_volatile = access.volatile && !is_atomic && is_cached;
        if is_load && access.ordering == Ordering::SeqCst {
            self.wait_for(scope, spaces, VECTOR_ACCESSES, !access.one_space);
        } else if !is_load && access.ordering.releases() {
            self.release(scope, spaces, !access.one_space);
        } else if !is_load && is_volatile && self.target.has(Feature::WaitsBeforeSystemScopeStores) {
            self.wait(VECTOR_ACCESSES | Waits::SCALAR_LOADS);
        }

        let memory = if access.is_simple() { address.memory } else { address.memory | Memory::ORDERED };
        emit(self, &Address { memory, ..address });
        let flags = self.body[value].flags;
        let policy = match direction {
            _ if !is_cached => 0,
            _ if is_atomic => self.atomic_policy(scope, direction) * u8::from(own.contains(Memory::GLOBAL)),
            _ if is_volatile => self.volatile_policy(is_load),
            Direction::Load if flags.contains(Flags::LAST_USE) && self.caches() == Caches::Rdna4 => {
                LAST_USE_HINT
            }
            _ if flags.contains(Flags::NON_TEMPORAL) => self.streaming_policy(is_load),
            _ => 0,
        };
        if let Some(inst) = self.insts.last_mut() {
            inst.mods.cache = policy;
        }

        let returns = is_load || direction == Direction::Atomic { returns: true };
        let counter = if returns { Waits::VECTOR_LOADS } else { Waits::VECTOR_STORES };
        if is_volatile {
            self.wait(counter);
        } else if direction != Direction::Store && access.ordering.acquires() {
            self.wait_for(scope, own, counter, !access.one_space);
            self.invalidate(scope, spaces);
        }
    }
}
