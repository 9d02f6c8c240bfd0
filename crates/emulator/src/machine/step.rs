//! An instruction, decoded and classified once however often it runs.

use smallvec::SmallVec;
use wavec_isa::{Decoded, Generation, Inst, Mods, Op, Operand, Reg, Target, decode};

use super::access::{Access, Action, Space};
use super::control::Control;
use super::counters::Queue;
use super::cross_lane::CrossLane;
use super::scalar::ScalarOp;
use super::timing::Cost;
use super::vector::{VectorOp, uses_fnuz};
use super::wave::Allocation;
use crate::hardware::matrix::{Layout, Matrix};
use crate::{Fault, FaultKind};

#[derive(Clone, Debug)]
pub enum Kind {
    Scalar(ScalarOp),
    Vector(VectorOp),
    CrossLane(CrossLane),
    Matrix(Matrix),
    Access(Access),
    Control(Control),
}

type Registers = SmallVec<[(Reg, u8); 6]>;

#[derive(Clone, Debug)]
pub struct Step {
    pub inst: Inst,
    pub kind: Kind,
    /// With the implicit operands.
    pub reads: Registers,
    pub writes: Registers,
    /// The queue of the access that writes the result later.
    pub result_queue: Option<Queue>,
    pub cost: Cost,
}

/// One instruction as it lies in the code: a step, or the two of a `v_dual` pair.
#[derive(Clone, Debug)]
pub struct Bundle {
    pub first: Step,
    pub second: Option<Box<Step>>,
    pub size: u64,
    /// The two registers, if this is the first of three xors that swap them.
    pub swaps: Option<[Operand; 2]>,
}

impl Bundle {
    pub fn new(bytes: &[u8], target: Target, allocation: Allocation) -> Result<Bundle, Fault> {
        let Decoded { inst: first, partner: second, size } =
            decode(target, bytes).map_err(Fault::unsupported)?;
        let second = second.map(|inst| Step::new(inst, target, allocation).map(Box::new)).transpose()?;
        Ok(Bundle {
            first: Step::new(first, target, allocation)?,
            second,
            size: size as u64,
            swaps: xor_swap(bytes, target),
        })
    }
}

impl Step {
    fn new(inst: Inst, target: Target, allocation: Allocation) -> Result<Step, Fault> {
        let name = inst.op.name();
        let kind = classify(&inst, name, target)
            .ok_or_else(|| Fault::unsupported(format_args!("the instruction {name}")))?;
        let registers = |operands: &[Operand]| -> Registers {
            let named = operands.iter().filter_map(|operand| {
                if let Operand::Reg(first, count) = *operand { Some((first, count)) } else { None }
            });
            named.filter(|register| register.0 != Reg::NULL).collect()
        };
        let (mut reads, mut writes) = (registers(&inst.src), registers(&inst.dst));
        let mask = |register: Reg| (register, target.lane_mask_dwords());
        let mut result_queue = None;
        match &kind {
            Kind::Scalar(op) => {
                reads = registers(&op.sources);
                writes.extend(op.implicit_writes());
            }
            Kind::Vector(op) => {
                reads.extend(op.reads_vcc.then_some(mask(Reg::VCC)));
                writes.extend(op.writes_exec.then_some(mask(Reg::EXEC)));
            }
            Kind::Control(Control::Branch(Some((register, _)))) => reads.push(match *register {
                Reg::VCCZ => mask(Reg::VCC),
                Reg::EXECZ => mask(Reg::EXEC),
                other => (other, 1),
            }),
            Kind::CrossLane(op) if op.uses_lds_unit() => result_queue = Some(Queue::Lds),
            Kind::CrossLane(CrossLane::MoveRelative { source, result }) => {
                // Only the registers that the index picks are touched.
                reads.retain(|_| !source);
                writes.retain(|_| !result);
                reads.push((Reg::M0, 1));
            }
            Kind::Access(access) => {
                result_queue = Some(access.result_queue());
                if matches!(access.action, Action::Load) {
                    // The rest of a half-written register is merged when the data arrives.
                    reads = registers(&inst.src[..2]);
                    reads.extend(
                        registers(&inst.src[3..]).into_iter().filter(|_| access.space == Space::Buffer),
                    );
                }
            }
            _ => {}
        }
        if !name.starts_with("s_") {
            reads.push(mask(Reg::EXEC));
        }
        let named = registers(&inst.src).into_iter().chain(registers(&inst.dst));
        if let Some((first, count)) =
            named.into_iter().find(|&(first, count)| !allocation.holds(first, count))
        {
            let last = first.offset(u16::from(count.max(1)) - 1).display(1);
            return Err(Fault::new(
                FaultKind::OutOfBounds,
                format!("{last} is past the registers that the descriptor allocates"),
            ));
        }
        Ok(Step { cost: Cost::of(&inst, name, &kind, target), inst, kind, reads, writes, result_queue })
    }
}

fn xor_swap(mut bytes: &[u8], target: Target) -> Option<[Operand; 2]> {
    let mut xor = || {
        let Decoded { inst, size, .. } = decode(target, bytes).ok()?;
        bytes = bytes.get(size..)?;
        let other = if inst.src[0] == inst.dst[0] { inst.src[1] } else { inst.src[0] };
        let is_xor =
            [Op::V_XOR_B32, Op::S_XOR_B32, Op::S_XOR_B64].contains(&inst.op) && inst.mods == Mods::default();
        (is_xor && inst.src.contains(&inst.dst[0]) && other != inst.dst[0]).then_some([inst.dst[0], other])
    };
    let [a, b] = xor()?;
    (xor()? == [b, a] && xor()? == [a, b]).then_some([a, b])
}

fn classify(inst: &Inst, name: &str, target: Target) -> Option<Kind> {
    let layout = match target.generation() {
        Generation::Gfx11 => Layout::WmmaReplicated,
        Generation::Gfx12 => Layout::Wmma,
        _ => Layout::Mfma,
    };
    Control::parse(inst, name, target)
        .map(Kind::Control)
        .or_else(|| CrossLane::parse(name, target).map(Kind::CrossLane))
        .or_else(|| Access::parse(inst, name).map(Kind::Access))
        .or_else(|| Matrix::parse(name, layout, uses_fnuz(target)).map(Kind::Matrix))
        .or_else(|| match name.starts_with("s_") {
            true => ScalarOp::parse(inst, name).map(Kind::Scalar),
            false => VectorOp::parse(inst, name, target).map(Kind::Vector),
        })
}
