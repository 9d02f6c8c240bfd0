//! Joins two LDS accesses from one base register into one instruction with two offsets.

use wavec_isa::{Op, OpFlags, Target};

use crate::mir::{Bank, Function, Inst, Memory, Opcode, Operand};

/// How many LDS accesses ahead a partner is looked for.
const WINDOW: usize = 16;

/// A plain access that has a paired form.
#[derive(Clone, Copy)]
struct Candidate {
    base: Operand,
    offset: i32,
    size: i32,
    is_store: bool,
}

fn candidate(inst: &Inst) -> Option<Candidate> {
    let (size, is_store) = match inst.op {
        _ if inst.memory.contains(Memory::ORDERED) || !inst.mods.flags.is_empty() => return None,
        Opcode::Isa(Op::DS_LOAD_B32) => (4, false),
        Opcode::Isa(Op::DS_LOAD_B64) => (8, false),
        Opcode::Isa(Op::DS_STORE_B32) => (4, true),
        Opcode::Isa(Op::DS_STORE_B64) => (8, true),
        _ => return None,
    };
    (inst.mods.imm % size == 0).then(|| Candidate {
        base: inst.src[0],
        offset: inst.mods.imm,
        size,
        is_store,
    })
}

/// What to add to the base, whether the stride is 64 elements, and the two offset fields.
fn encoding(a: Candidate, b: Candidate, may_rebase: bool) -> Option<(i32, bool, [u8; 2])> {
    let [first, second] = [a.offset / a.size, b.offset / a.size];
    let low = first.min(second);
    // Round bases first, so that neighbouring pairs can share one.
    let bases = [0, low & !255, low & 63, low];
    bases[..if may_rebase { 4 } else { 1 }].iter().flat_map(|&base| [(base, 1), (base, 64)]).find_map(
        |(base, stride)| {
            let field = |element: i32| {
                u8::try_from((element - base) / stride).ok().filter(|_| (element - base) % stride == 0)
            };
            Some((base * a.size, stride == 64, [field(first)?, field(second)?]))
        },
    )
}

/// True if an access like `moved` cannot change places with `inst`.
fn blocks(inst: &Inst, moved: Candidate) -> bool {
    let Opcode::Isa(op) = inst.op else { return !matches!(inst.op, Opcode::Collect | Opcode::Split) };
    if !inst.memory.contains(Memory::LDS) {
        return op.has(OpFlags::SIDE_EFFECTS | OpFlags::WRITES_EXEC) && inst.memory.is_empty()
            || inst
                .dst
                .iter()
                .any(|dst| matches!(dst, Operand::Reg(reg, _) if *reg != wavec_isa::Reg::NULL));
    }
    match candidate(inst) {
        Some(other) if other.base == moved.base => {
            (other.is_store || moved.is_store)
                && other.offset < moved.offset + moved.size
                && moved.offset < other.offset + other.size
        }
        _ => {
            moved.is_store
                || op.has(OpFlags::STORE | OpFlags::ATOMIC)
                || inst.memory.contains(Memory::ORDERED)
        }
    }
}

pub fn combine(function: &mut Function, target: Target) {
    for block in 0..function.blocks.len() {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let pairs = find_pairs(&insts, target);
        function.blocks[block].insts =
            if pairs.is_empty() { insts } else { rewrite(function, insts, &pairs, target) };
    }
}

/// The positions of each pair: where the joined instruction goes, and the other. A load moves up to
/// its partner, and a store down.
fn find_pairs(insts: &[Inst], target: Target) -> Vec<(usize, usize)> {
    let probe = Candidate { base: Operand::None, offset: 0, size: 0, is_store: true };
    let relevant: Vec<usize> = (0..insts.len()).filter(|&index| blocks(&insts[index], probe)).collect();
    let mut taken = vec![false; relevant.len()];
    let mut sunk: Vec<Option<usize>> = vec![None; relevant.len()];
    let mut pairs = Vec::new();
    let may_rebase = target.supports(Op::V_ADD_NC_U32);
    for (position, &index) in relevant.iter().enumerate() {
        let Some(first) = candidate(&insts[index]).filter(|_| !taken[position]) else { continue };
        for later in position + 1..relevant.len().min(position + WINDOW) {
            let second = candidate(&insts[relevant[later]]).filter(|second| {
                !taken[later]
                    && (second.base, second.size, second.is_store) == (first.base, first.size, first.is_store)
                    && second.offset != first.offset
            });
            let Some(second) = second.filter(|&second| encoding(first, second, may_rebase).is_some()) else {
                continue;
            };
            // Both must be free to cross what lies between, and the stores that have sunk there.
            let sunk_between = sunk[position + 1..later].iter().flatten();
            let mut between = relevant[position + 1..later].iter().chain(sunk_between);
            if between.any(|&other| blocks(&insts[other], first) || blocks(&insts[other], second)) {
                break;
            }
            sunk[later] = first.is_store.then_some(index);
            taken[later] = true;
            pairs.push(if first.is_store { (relevant[later], index) } else { (index, relevant[later]) });
            break;
        }
    }
    pairs
}

fn rewrite(function: &mut Function, insts: Vec<Inst>, pairs: &[(usize, usize)], target: Target) -> Vec<Inst> {
    let mut partners = vec![None; insts.len()];
    for &(home, other) in pairs {
        (partners[home], partners[other]) = (Some(Some(insts[other].clone())), Some(None));
    }
    let mut result = Vec::with_capacity(insts.len() + pairs.len());
    let mut bases = rustc_hash::FxHashMap::default();
    for (inst, partner) in insts.into_iter().zip(partners) {
        let other = match partner {
            None => {
                result.push(inst);
                continue;
            }
            Some(None) => continue,
            Some(Some(other)) => other,
        };
        let [low, high] = if inst.mods.imm < other.mods.imm { [inst, other] } else { [other, inst] };
        let [a, b] = [&low, &high].map(|inst| candidate(inst).expect("only candidates are paired"));
        let (added, is_wide, offsets) =
            encoding(a, b, target.supports(Op::V_ADD_NC_U32)).expect("the pair has an encoding");
        let base = *bases.entry((a.base, added)).or_insert_with(|| {
            if added == 0 {
                return a.base;
            }
            let sum = Operand::Temp(function.new_temp(Bank::Vgpr, 1));
            result.push(Inst::new(
                Opcode::Isa(Op::V_ADD_NC_U32),
                &[sum],
                &[Operand::Const(added as u64), a.base],
                low.origin,
            ));
            sum
        });
        let op = match (a.is_store, a.size) {
            (false, 4) => [Op::DS_LOAD_2ADDR_B32, Op::DS_LOAD_2ADDR_STRIDE64_B32],
            (false, _) => [Op::DS_LOAD_2ADDR_B64, Op::DS_LOAD_2ADDR_STRIDE64_B64],
            (true, 4) => [Op::DS_STORE_2ADDR_B32, Op::DS_STORE_2ADDR_STRIDE64_B32],
            (true, _) => [Op::DS_STORE_2ADDR_B64, Op::DS_STORE_2ADDR_STRIDE64_B64],
        }[usize::from(is_wide)];
        let mut joined =
            Inst { memory: low.memory & high.memory, ..Inst::new(Opcode::Isa(op), &[], &[base], low.origin) };
        (joined.mods.imm, joined.mods.offset1) = (offsets[0].into(), offsets[1]);
        if a.is_store {
            joined.src.extend([low.src[1], high.src[1]]);
            result.push(joined);
        } else {
            let both = Operand::Temp(function.new_temp(Bank::Vgpr, a.size as u8 / 2));
            joined.dst.push(both);
            result
                .extend([joined, Inst::new(Opcode::Split, &[low.dst[0], high.dst[0]], &[both], low.origin)]);
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rising_load_does_not_cross_a_sinking_store_of_its_bytes() {
        let register = Operand::Temp(Function::default().new_temp(Bank::Vgpr, 1));
        let access = |(op, offset)| {
            let mut inst = Inst::new(Opcode::Isa(op), &[], &[register], None);
            (inst.mods.imm, inst.memory) = (offset, Memory::LDS);
            inst
        };
        let (load, store) = (Op::DS_LOAD_B32, Op::DS_STORE_B32);
        let insts = [(store, 16), (load, 24), (store, 32), (load, 16)].map(access);
        assert_eq!(find_pairs(&insts, Target::new("gfx942").unwrap()), [(2, 0)]);
    }
}
