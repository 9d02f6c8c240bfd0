//! Which counters an instruction raises, and what it holds until they drop.

use wavec_isa::{
    Counter, Feature, Format, Generation, Inst, ModFlags, Op, OpFlags, Operand, Target, Variant,
};

bitflags::bitflags! {
    /// Kinds of outstanding operation. Different kinds on one counter finish in any order.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Events: u16 {
        const VECTOR = 1;
        const LDS = 1 << 1;
        const GDS = 1 << 2;
        /// These finish in any order even among themselves.
        const SCALAR = 1 << 3;
        const MESSAGE = 1 << 4;
        const STORE_DATA = 1 << 5;
        const EXPORT_COLOR = 1 << 6;
        const EXPORT_POSITION = 1 << 7;
        const EXPORT_PARAMETER = 1 << 8;
        const PARAMETER_LOAD = 1 << 9;
        // The rest only qualify the above.
        /// Before gfx10 a flat access may lower either of its counters early.
        const FLAT = 1 << 10;
        const SCRATCH_STORE = 1 << 11;
        const INVALIDATE = 1 << 12;
        /// An invalidation for the workgroup alone. No release waits for it, as each wave that acquires
        /// at this scope does its own. A wider one serves the whole workgroup, and is awaited.
        const GROUP_INVALIDATE = 1 << 13;
        const IMAGE = 1 << 14;
    }
}

impl Events {
    const QUALIFIERS: Events = Events::from_bits_retain(!(Events::FLAT.bits() - 1));
    /// These read `exec` long after they issue.
    pub const LATE_EXEC_READERS: Events = Events::GDS
        .union(Events::EXPORT_COLOR)
        .union(Events::EXPORT_POSITION)
        .union(Events::EXPORT_PARAMETER);

    pub fn is_out_of_order(self) -> bool {
        self.contains(Events::SCALAR) || self.difference(Events::QUALIFIERS).bits().count_ones() > 1
    }
}

/// The registers that are out of bounds while an operation is outstanding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Nothing,
    /// Its results may be neither read nor written.
    Results,
    /// Its vector sources may not be written.
    VectorSources,
    /// Its data may not be written.
    Data,
    /// None of its sources may be written, since it may be replayed.
    Sources,
}

const DEVICE_SCOPE: u8 = 2;

pub fn writes_lds_directly(inst: &Inst) -> bool {
    let is_lds_load = (Op::GLOBAL_LOAD_LDS_DWORD..=Op::GLOBAL_LOAD_LDS_USHORT).contains(&inst.op)
        || (Op::SCRATCH_LOAD_LDS_DWORD..=Op::SCRATCH_LOAD_LDS_USHORT).contains(&inst.op);
    is_lds_load || inst.mods.flags.contains(ModFlags::LDS) && inst.op.has(OpFlags::LOAD)
}

pub fn is_gds(inst: &Inst) -> bool {
    inst.mods.flags.contains(ModFlags::GDS) || is_always_gds(inst.op)
}

pub fn is_always_gds(op: Op) -> bool {
    op.is_gws() || matches!(op, Op::DS_ORDERED_COUNT | Op::DS_ADD_GS_REG_RTN | Op::DS_SUB_GS_REG_RTN)
}

/// The cache invalidations that no counter tracks.
pub fn is_untracked_invalidate(op: Op) -> bool {
    op.format() == Format::Buffer && !op.info().shape.src[1].is_used() && op != Op::BUFFER_WBL2
}

/// Calls `raise` for each counter that the instruction raises, by its gfx12 name.
pub fn for_each(target: Target, inst: &Inst, mut raise: impl FnMut(Counter, Events, Holds)) {
    let (op, format) = (inst.op, inst.op.format());
    let replays = target.has(Feature::WaitXcnt);
    match format {
        _ if format.is_salu() => match op {
            Op::S_SENDMSG
            | Op::S_SENDMSGHALT
            | Op::S_SENDMSG_RTN_B32
            | Op::S_SENDMSG_RTN_B64
            | Op::S_BARRIER_SIGNAL_ISFIRST
            | Op::S_BARRIER_LEAVE => raise(Counter::Km, Events::MESSAGE, Holds::Results),
            Op::S_GET_BARRIER_STATE => raise(Counter::Km, Events::SCALAR, Holds::Results),
            _ => {}
        },
        Format::Smem => {
            raise(Counter::Km, Events::SCALAR, Holds::Results);
            if replays {
                raise(Counter::X, Events::SCALAR, Holds::Sources);
            }
        }
        Format::Ds if is_gds(inst) => {
            raise(Counter::Ds, Events::GDS, Holds::Results);
            raise(Counter::Export, Events::GDS, Holds::VectorSources);
        }
        Format::Ds if matches!(op, Op::DS_NOP | Op::DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64) => {}
        Format::Ds => raise(Counter::Ds, Events::LDS, Holds::Results),
        Format::Ldsdir => raise(Counter::Export, Events::PARAMETER_LOAD, Holds::Results),
        Format::Export => {
            let kind = match inst.mods.variant {
                Variant::Export { target: 32.., .. } => Events::EXPORT_PARAMETER,
                Variant::Export { target: 12..=16, .. } => Events::EXPORT_POSITION,
                _ => Events::EXPORT_COLOR,
            };
            raise(Counter::Export, kind, Holds::VectorSources);
        }
        _ if op == Op::GLOBAL_INV => {
            let is_wide = inst.mods.cache >> 3 & 3 >= DEVICE_SCOPE;
            raise(
                Counter::Load,
                if is_wide { Events::INVALIDATE } else { Events::GROUP_INVALIDATE },
                Holds::Nothing,
            );
        }
        _ if matches!(op, Op::GLOBAL_WB | Op::GLOBAL_WBINV) => {
            raise(Counter::Store, Events::VECTOR, Holds::Nothing)
        }
        _ if is_untracked_invalidate(op) => {}
        _ if format.is_vmem() || format == Format::Tensor => {
            vector_memory(target, inst, &mut raise);
            if replays {
                raise(Counter::X, Events::VECTOR, Holds::Sources);
            }
        }
        _ => {}
    }
}

fn vector_memory(target: Target, inst: &Inst, raise: &mut impl FnMut(Counter, Events, Holds)) {
    let (op, format) = (inst.op, inst.op.format());
    let has_data = inst.src[2] != Operand::None && op.has(OpFlags::STORE);
    let is_load = inst.dst[0] != Operand::None || writes_lds_directly(inst);
    // The program itself waits for asynchronous copies, and nothing waits for a prefetch.
    if target.has(Feature::Gfx1250Insts)
        && !is_load
        && (!has_data || op.name().contains("async") || format == Format::Tensor)
    {
        return;
    }
    let mut events = Events::VECTOR;
    events.set(Events::FLAT, format == Format::Flat && target.generation() < Generation::Gfx10);
    events.set(Events::SCRATCH_STORE, !is_load && matches!(format, Format::Flat | Format::Scratch));
    events.set(Events::IMAGE, format == Format::Image);
    let counter = match format {
        _ if !is_load => Counter::Store,
        Format::Image if op.name().contains("bvh") => Counter::Bvh,
        Format::Image if inst.src[3] != Operand::None || op == Op::IMAGE_MSAA_LOAD => Counter::Sample,
        _ => Counter::Load,
    };
    raise(counter, events, Holds::Results);
    if format == Format::Flat {
        raise(Counter::Ds, Events::LDS | events & Events::FLAT, Holds::Results);
    }
    if has_data && target.generation() == Generation::Gfx6 {
        raise(Counter::Export, Events::STORE_DATA, Holds::Data);
    }
}
