//! Replays an assignment symbolically, to prove that every operand finds its value in its registers.
//!
//! It also checks alignment, fixed registers, ties, early clobbers and that moves stay out of
//! frozen stretches. It shares nothing with the walk but the problem.

use std::collections::BTreeMap;

use super::assign::{Assignment, Move, Place};
use super::mask::Mask;
use super::problem::{Point, Problem, Source, Step, StepFlags, Tie, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Value {
    Unit(Unit),
    Const(u32),
}

/// What each register and slot is known to hold.
type State = BTreeMap<Place, Value>;

struct Checker<'a> {
    problem: &'a Problem,
    assignment: &'a Assignment,
}

pub fn run(problem: &Problem, assignment: &Assignment) -> Result<(), String> {
    let checker = Checker { problem, assignment };
    let mut entries: Vec<Option<State>> = vec![None; problem.blocks.len()];
    // What is known only shrinks, so a value that is missing in any round is missing for good.
    let mut is_settled = problem.blocks.is_empty();
    while !std::mem::replace(&mut is_settled, true) {
        for (index, block) in (0..).zip(&problem.blocks) {
            let mut state = entries[index as usize].clone().unwrap_or_default();
            checker.store(&mut state, block.start);
            for step in block.steps.clone() {
                let at =
                    |fault| format!("b{}, instruction {}: {fault}", block.source, problem.steps[step].inst);
                checker.step(&mut state, step).map_err(at)?;
            }
            for &succ in &block.succs {
                let arriving = checker.edge(state.clone(), index, succ)?;
                let entry = entries[succ as usize].get_or_insert_with(|| arriving.clone());
                let known = entry.len();
                entry.retain(|place, value| arriving.get(place) == Some(value));
                is_settled &= succ > index || entry.len() == known;
            }
        }
    }
    Ok(())
}

fn read(state: &State, place: Place) -> Option<Value> {
    match place {
        Place::Const(bits) => Some(Value::Const(bits)),
        _ => state.get(&place).copied(),
    }
}

fn copy(state: &mut State, moves: &[Move]) {
    let values: Vec<_> = moves.iter().map(|step| read(state, step.from)).collect();
    for (step, value) in moves.iter().zip(values) {
        match value {
            Some(value) => state.insert(step.to, value),
            None => state.remove(&step.to),
        };
    }
}

impl Checker<'_> {
    fn value(&self, unit: Unit) -> Value {
        self.problem.unit(unit).constant.map_or(Value::Unit(unit), Value::Const)
    }

    fn store(&self, state: &mut State, point: Point) {
        let stores = &self.assignment.stores;
        let due = stores[stores.partition_point(|store| store.0 < point)..].iter();
        due.take_while(|store| store.0 == point).for_each(|&(_, store)| copy(state, &[store]));
    }

    fn window(&self, operand: usize) -> Mask {
        self.problem.operands[operand].window(self.assignment.registers[operand].into())
    }

    fn units(&self, operand: usize) -> impl Iterator<Item = (Place, Value)> {
        let registers = u32::from(self.assignment.registers[operand])..;
        let units = self.problem.units_of(&self.problem.operands[operand]);
        registers.zip(units).map(|(register, &unit)| (Place::Register(register), self.value(unit)))
    }

    fn step(&self, state: &mut State, index: usize) -> Result<(), String> {
        let step = &self.problem.steps[index];

        let written = step.defs().fold(Mask::EMPTY, |written, def| written | self.window(def));
        let fills_result = |step: &Move| matches!(step.to, Place::Register(to) if written.has(to));
        let copies = &self.assignment.copies;
        for (_, moves) in
            copies[copies.partition_point(|copy| copy.0 < index)..].iter().take_while(|copy| copy.0 == index)
        {
            let moves = &self.assignment.moves[moves.clone()];
            if step.flags.contains(StepFlags::FROZEN) && !moves.iter().all(fills_result) {
                return Err("a value moves while `exec` is not the block's own".to_owned());
            }
            copy(state, moves);
        }
        self.constraints(step)?;
        for (place, value) in step.uses().flat_map(|operand| self.units(operand)) {
            if read(state, place) != Some(value) {
                return Err(format!("{place:?} holds {:?} and not {value:?}", read(state, place)));
            }
        }
        for register in
            self.problem.clobbers.get(step.clobbers as usize).into_iter().flat_map(|mask| mask.iter())
        {
            state.remove(&Place::Register(register));
        }
        state.extend(step.defs().flat_map(|operand| self.units(operand)));
        self.store(state, step.write);
        Ok(())
    }

    fn constraints(&self, step: &Step) -> Result<(), &'static str> {
        let (operands, registers) = (&self.problem.operands, &self.assignment.registers);
        for index in step.uses().chain(step.defs()) {
            let (operand, first) = (&operands[index], registers[index]);
            if !operand.fixed.map_or(first.is_multiple_of(operand.align), |fixed| fixed == first) {
                return Err("an operand is misaligned, or not in its fixed register");
            }
        }
        for def in step.defs() {
            if step.defs().any(|other| other != def && self.window(other).meets(self.window(def))) {
                return Err("two results overlap");
            }
            for source in step.uses() {
                let is_same = registers[source] == registers[def];
                let is_apart = !self.window(source).meets(self.window(def));
                let is_right = match operands[source].tie {
                    Tie::Same(slot) if u16::from(slot) == operands[def].slot => is_same,
                    Tie::SameOrApart => is_same || is_apart,
                    _ => is_apart || !(operands[source].early && operands[def].early),
                };
                if !is_right {
                    return Err("a result is not where a tie or an early clobber needs it");
                }
            }
        }
        Ok(())
    }

    fn edge(&self, mut state: State, from: u32, to: u32) -> Result<State, String> {
        let edges = &self.assignment.edges;
        let own = edges[edges.partition_point(|edge| edge.from < from)..].iter();
        for edge in own.take_while(|edge| edge.from == from).filter(|edge| edge.to == to || edge.can_hoist) {
            copy(&mut state, &self.assignment.moves[edge.moves.clone()]);
        }
        let block = self.problem.block(to);
        let edge = block
            .preds
            .iter()
            .position(|&pred| pred == from)
            .ok_or("an edge is listed only at its source")?;
        for index in block.phis.clone() {
            let (phi, place) = (&self.problem.phis[index], self.assignment.phis[index]);
            let held = state.insert(place, Value::Unit(phi.unit));
            let is_right = match phi.sources[edge] {
                Source::Unit(unit) => held == Some(self.value(unit)),
                Source::Const(bits) => held == Some(Value::Const(bits)),
                Source::Undef => true,
            };
            if !is_right {
                return Err(format!("a phi of b{} finds {held:?} in {place:?}", block.source));
            }
        }
        Ok(state)
    }
}
