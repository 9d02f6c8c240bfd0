//! Moves the accumulators that loops carry into AGPRs, where only those can take a product or
//! the function needs more VGPRs than an instruction can name.
//! A matrix instruction reaches them there at no cost, unlike spilled values.

use wavec_isa::{OpFlags, Target};

use crate::mir::{Bank, Function, Inst, Opcode, Operand, Slice, Temp};

/// Returns false if there are none.
pub fn move_to_agprs(function: &mut Function, target: Target) -> bool {
    let moved = find(function, target);
    if !moved.contains(&true) {
        return false;
    }
    for (info, _) in function.temps.iter_mut().zip(&moved).filter(|(_, moved)| **moved) {
        info.bank = Bank::Agpr;
    }
    let rename = |operand: &mut Operand| match operand {
        Operand::Temp(slice) if moved[slice.temp.0 as usize] => {
            slice.bank = Bank::Agpr;
            true
        }
        _ => false,
    };
    for index in 0..function.blocks.len() {
        for phi in &mut function.blocks[index].phis {
            phi.dst.bank = function.temps[phi.dst.temp.0 as usize].bank;
            phi.src.iter_mut().for_each(|source| _ = rename(source));
        }
        for mut inst in std::mem::take(&mut function.blocks[index].insts) {
            let accumulator =
                inst.dst.first_mut().is_some_and(rename).then(|| accumulator_slot(&inst, target)).flatten();
            let is_copy = matches!(inst.op, Opcode::Collect | Opcode::Split);
            for (slot, source) in inst.src.iter_mut().enumerate() {
                let is_accumulator = accumulator == Some(slot);
                if rename(source) != is_accumulator && source.is_vector() && !is_copy {
                    let bank = if is_accumulator { Bank::Agpr } else { Bank::Vgpr };
                    let copy = Operand::Temp(function.new_temp(bank, source.dwords()));
                    let old = std::mem::replace(source, copy);
                    function.blocks[index].insts.push(Inst::new(
                        Opcode::Collect,
                        &[copy],
                        &[old],
                        inst.origin,
                    ));
                }
            }
            function.blocks[index].insts.push(inst);
        }
    }
    true
}

fn accumulator_slot(inst: &Inst, target: Target) -> Option<usize> {
    match inst.op {
        Opcode::Isa(op) if op.has(OpFlags::MATRIX) => Some(target.shape(op).tied.unwrap_or(2).into()),
        _ => None,
    }
}

/// Marks the chains of matrix results and phis that include a loop's phi.
fn find(function: &Function, target: Target) -> Vec<bool> {
    let whole = |operand: &Operand| {
        operand
            .slice()
            .filter(|&slice| slice.bank == Bank::Vgpr && slice == function.whole(slice.temp))
            .map(|slice| slice.temp)
    };
    let mut is_product = vec![false; function.temps.len()];
    let mut is_phi = is_product.clone();
    let mut links: Vec<(Temp, Temp)> = Vec::new();
    for block in &function.blocks {
        for phi in block.phis.iter().filter(|phi| phi.dst.bank == Bank::Vgpr) {
            is_phi[phi.dst.temp.0 as usize] = true;
            links.extend(phi.src.iter().filter_map(whole).map(|source| (phi.dst.temp, source)));
        }
        for inst in &block.insts {
            // Where only AGPRs can take a product, selection follows it with a copy.
            if let (Opcode::Collect, [Operand::Temp(Slice { bank: Bank::Agpr, .. })], Some(dst)) =
                (inst.op, &inst.src[..], inst.dst.first().and_then(whole))
            {
                is_product[dst.0 as usize] = true;
            }
            if let (Some(slot), Some(dst)) =
                (accumulator_slot(inst, target), inst.dst.first().and_then(whole))
            {
                is_product[dst.0 as usize] = true;
                links.extend(inst.src.get(slot).and_then(whole).map(|source| (dst, source)));
            }
        }
    }
    links.retain(|(_, source)| is_product[source.0 as usize] || is_phi[source.0 as usize]);
    let mut links: Vec<_> = links.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).collect();
    links.sort_unstable();
    let mut moved = vec![false; function.temps.len()];
    let mut latest_loop = (0, 0);
    for (index, block) in function.blocks.iter().enumerate().filter(|(_, block)| block.loop_end.is_some()) {
        for phi in &block.phis {
            let is_accumulator = phi.src.iter().filter_map(whole).any(|source| is_product[source.0 as usize]);
            let taken = if latest_loop.0 == index { latest_loop.1 } else { 0 } + u32::from(phi.dst.dwords);
            if !is_accumulator || phi.dst.bank != Bank::Vgpr || taken > target.addressable_vgprs() {
                continue;
            }
            latest_loop = (index, taken);
            let mut pending = vec![phi.dst.temp];
            while let Some(temp) = pending.pop() {
                if !std::mem::replace(&mut moved[temp.0 as usize], true) {
                    let own = links[links.partition_point(|link| link.0 < temp)..].iter();
                    pending.extend(own.take_while(|link| link.0 == temp).map(|link| link.1));
                }
            }
        }
    }
    moved
}
