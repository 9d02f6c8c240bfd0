//! Lane masks: their logic, and those that are built up over several blocks.
//!
//! A mask that collects lanes from several places is a *variable*. Its current operand travels along
//! the edges of the linear graph, and joins get phis where the operands differ.

use smallvec::SmallVec;
use wavec_analysis::ir::{self, BinOp, Dense, Type, Value, bit_mask};
use wavec_isa::{Op, Reg, Target};

use super::Selector;
use super::values::Form;
use crate::mir::{Bank, Operand, Phi};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// The lanes that wait at the block `last_use`.
    Waiting,
    /// An `i1` phi or loop result, for the lanes that have set it so far.
    Value(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    pub meaning: Meaning,
    pub last_use: u32,
}

/// Each edge carries all variables, so this bounds its cost.
const MAX_VARIABLES: usize = 2048;

pub type State = Vec<(Variable, Operand)>;

pub struct Masks {
    pub dwords: u8,
    pub all: u64,
    pub exec: Operand,
    pub state: State,
}

impl Masks {
    pub fn new(target: Target) -> Masks {
        let dwords = target.lane_mask_dwords();
        Masks {
            dwords,
            all: bit_mask(target.wave_size()),
            exec: Operand::Reg(Reg::EXEC, dwords),
            state: State::new(),
        }
    }

    /// The form of a scalar operation that works on a whole mask.
    pub fn op(&self, [wave32, wave64]: [Op; 2]) -> Op {
        if self.dwords == 1 { wave32 } else { wave64 }
    }

    pub fn read(&self, state: &[(Variable, Operand)], variable: Variable) -> Operand {
        let unset = if variable.meaning == Meaning::Waiting {
            Operand::Const(0)
        } else {
            Operand::Undef(self.dwords)
        };
        state.iter().find(|entry| entry.0 == variable).map_or(unset, |entry| entry.1)
    }

    pub fn current(&self, variable: Variable) -> Operand {
        self.read(&self.state, variable)
    }

    pub fn write(&mut self, variable: Variable, operand: Operand) {
        match self.state.iter_mut().find(|entry| entry.0 == variable) {
            Some(entry) => entry.1 = operand,
            None => self.state.push((variable, operand)),
        }
    }
}

pub const MOV: [Op; 2] = [Op::S_MOV_B32, Op::S_MOV_B64];
pub const AND: [Op; 2] = [Op::S_AND_B32, Op::S_AND_B64];
pub const OR: [Op; 2] = [Op::S_OR_B32, Op::S_OR_B64];
pub const XOR: [Op; 2] = [Op::S_XOR_B32, Op::S_XOR_B64];
pub const XNOR: [Op; 2] = [Op::S_XNOR_B32, Op::S_XNOR_B64];
pub const AND_NOT: [Op; 2] = [Op::S_AND_NOT1_B32, Op::S_AND_NOT1_B64];
pub const OR_NOT: [Op; 2] = [Op::S_OR_NOT1_B32, Op::S_OR_NOT1_B64];
pub const SELECT: [Op; 2] = [Op::S_CSELECT_B32, Op::S_CSELECT_B64];

impl Selector<'_> {
    pub(super) fn mask_op(&mut self, ops: [Op; 2], src: &[Operand]) -> Operand {
        let (none, all) = (Operand::Const(0), Operand::Const(self.masks.all));
        let known = match (ops, src) {
            (AND, &[a, b] | &[b, a]) if a == all || b == none => b,
            (OR, &[a, b] | &[b, a]) if a == none || b == all => b,
            (AND_NOT, &[a, b]) if a == none || b == none => a,
            (AND_NOT, &[_, b]) if b == all => none,
            _ => {
                let result = self.mask_temp();
                self.emit_into(self.masks.op(ops), &[result], src, Default::default());
                return result;
            }
        };
        if known == self.masks.exec { self.copy(known, Bank::Sgpr, self.masks.dwords) } else { known }
    }

    /// The `x` of `xor x, true`.
    pub(super) fn negated(&self, value: Value) -> Option<Value> {
        let inst = &self.body[value];
        let is_not = inst.op == ir::Op::Binary(BinOp::Xor) && self.body.as_signed(inst.args[1]) == Some(-1);
        is_not.then(|| inst.args[0])
    }

    /// True if the mask has no bit outside `exec`.
    pub(super) fn is_active_only(&self, value: Value) -> bool {
        let is_local = self.body[value].block.is_some_and(|block| block.index() as u32 == self.block);
        is_local && self.values.form(value).contains(Form::ACTIVE_ONLY)
            || self.body.as_const(value) == Some(0)
    }

    /// The active lanes for which `value` is `when`.
    pub(super) fn active_lanes(&mut self, value: Value, when: bool) -> Operand {
        if let Some(inner) = self.negated(value) {
            let mask = self.get(inner);
            return self.mask_op(if when { AND_NOT } else { AND }, &[self.masks.exec, mask]);
        }
        let mask = self.get(value);
        if when && self.is_active_only(value) {
            mask
        } else {
            self.mask_op(if when { AND } else { AND_NOT }, &[self.masks.exec, mask])
        }
    }

    pub(super) fn mask_binary(&mut self, value: Value) -> Operand {
        let (ir::Op::Binary(op), &[left, right]) = (self.body[value].op, self.args(value)) else {
            unreachable!()
        };
        match op {
            BinOp::And | BinOp::Mul => self.mask_logic(value, AND, left, right),
            BinOp::Or => self.mask_logic(value, OR, left, right),
            BinOp::Xor | BinOp::Add | BinOp::Sub => self.mask_logic(value, XOR, left, right),
            // Any other shift amount or divisor gives poison.
            BinOp::Shl | BinOp::LShr | BinOp::AShr | BinOp::UDiv | BinOp::SDiv => self.get(left),
            _ => Operand::Const(0),
        }
    }

    pub(super) fn mask_logic(&mut self, value: Value, ops: [Op; 2], left: Value, right: Value) -> Operand {
        let (left, right) = if self.negated(left).is_some() { (right, left) } else { (left, right) };
        let active = [left, right].map(|side| self.is_active_only(side));
        let mut form = self.values.form(left) & self.values.form(right) & Form::ALL_OR_NONE;
        form.set(Form::ACTIVE_ONLY, if ops == AND { active[0] || active[1] } else { active[0] && active[1] });
        self.values.set_form(value, form);
        let (ops, right) = match (ops, self.negated(right)) {
            (AND, Some(inner)) => (AND_NOT, inner),
            (OR, Some(inner)) => (OR_NOT, inner),
            _ => (ops, right),
        };
        let src = [self.get(left), self.get(right)];
        self.mask_op(ops, &src)
    }

    pub(super) fn mask_select(&mut self, value: Value) -> Operand {
        let &[condition, if_true, if_false] = self.args(value) else { unreachable!() };
        match (self.body.as_const(if_true), self.body.as_const(if_false)) {
            (_, Some(0)) => self.mask_logic(value, AND, condition, if_true),
            (Some(1), _) => self.mask_logic(value, OR, condition, if_false),
            _ => {
                let [condition, if_true, if_false] = [condition, if_true, if_false].map(|arg| self.get(arg));
                let parts =
                    [self.mask_op(AND, &[if_true, condition]), self.mask_op(AND_NOT, &[if_false, condition])];
                self.mask_op(OR, &parts)
            }
        }
    }

    /// Gives the variable the active lanes' `value`, and keeps the bits of the other lanes.
    pub(super) fn merge_into(&mut self, variable: Variable, value: Value) {
        let (old, new, exec) = (self.masks.current(variable), self.get(value), self.masks.exec);
        let merged = match (old, new) {
            (Operand::Undef(_), only) | (only, Operand::Undef(_)) => only,
            _ if old == new => old,
            (_, Operand::Const(0)) => self.mask_op(AND_NOT, &[old, exec]),
            (_, Operand::Const(_)) => self.mask_op(OR, &[old, exec]),
            (Operand::Const(1..), _) => self.mask_op(OR_NOT, &[new, exec]),
            _ => {
                let parts = [self.mask_op(AND_NOT, &[old, exec]), self.active_lanes(value, true)];
                self.mask_op(OR, &parts)
            }
        };
        self.masks.write(variable, merged);
    }

    pub(super) fn loop_result(&mut self, value: Value) -> Operand {
        let source = self.args(value)[0];
        if self.ty(value) == Type::I1 {
            self.merge_into(self.control.loop_mask(value), source);
            return Operand::None;
        }
        match self.alias(value, source) {
            operand @ (Operand::Const(_) | Operand::Undef(_)) => operand,
            operand => self.per_lane(operand, self.size_of(value)),
        }
    }

    /// The operand in VGPRs, and with no memory of scalar parts that later iterations overwrite.
    pub(super) fn per_lane(&mut self, operand: Operand, dwords: u8) -> Operand {
        let is_own = operand.is_vector()
            && self.collected(operand).is_none_or(|parts| parts.iter().all(|part| part.is_vector()));
        if is_own { operand } else { self.copy(operand, Bank::Vgpr, dwords) }
    }

    pub(super) fn read_loop_mask(&mut self, value: Value) -> Operand {
        self.masks.current(self.control.loop_mask(value))
    }

    /// Fills the empty state from those on a block's incoming edges, with phis where they differ.
    pub(super) fn join_masks(&mut self, arrivals: &[State], phis: &mut Vec<Phi>) {
        let is_live = |entry: &&(Variable, Operand)| entry.0.last_use >= self.block;
        // The arrivals mostly start alike, and that part needs no search.
        let mut rests: SmallVec<[_; 2]> =
            arrivals.iter().map(|state| state.iter().filter(is_live).peekable()).collect();
        while let Some(&&entry) = rests.first_mut().and_then(|rest| rest.peek())
            && rests.iter_mut().all(|rest| rest.peek() == Some(&&entry))
        {
            rests.iter_mut().for_each(|rest| _ = rest.next());
            self.masks.state.push(entry);
        }
        let rests: SmallVec<[State; 2]> = rests.into_iter().map(|rest| rest.copied().collect()).collect();
        let shared = self.masks.state.len();
        for &(variable, _) in rests.iter().flatten() {
            if self.masks.state[shared..].iter().any(|entry| entry.0 == variable) {
                continue;
            }
            let src: SmallVec<_> = rests.iter().map(|state| self.masks.read(state, variable)).collect();
            let joined =
                if src.iter().all(|&operand| operand == src[0]) { src[0] } else { self.mask_phi(src, phis) };
            self.masks.state.push((variable, joined));
        }
        if self.masks.state.len() > MAX_VARIABLES {
            self.unsupported(&format!("gathering more than {MAX_VARIABLES} lane masks at once"));
        }
    }

    pub(super) fn mask_phi(&mut self, src: SmallVec<[Operand; 2]>, phis: &mut Vec<Phi>) -> Operand {
        let dst = self.function.new_temp(Bank::Sgpr, self.masks.dwords);
        phis.push(Phi { dst, src, origin: self.origin });
        Operand::Temp(dst)
    }
}
