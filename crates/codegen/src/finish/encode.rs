//! Encodes the instructions, and fills in the distances of branches.

use wavec_isa::{Feature, ModFlags, Op};

use super::code::{BlockStart, Code, Line, Relocation, RelocationKind};
use super::far_branches;
use super::registers::Operands;
use super::stream::{Stream, branch_target, plain};
use crate::error::{Error, Result};
use crate::mir::physical::Kind;

/// gfx10.1 mishandles a branch over exactly this many dwords.
const FAULTY_DISTANCE: i64 = 0x3f;

struct Branch {
    /// The offset of the next instruction.
    end: u32,
    target: usize,
    block: usize,
    index: usize,
}

pub fn encode(mut stream: Stream) -> Result<Code> {
    let mut has_islands = false;
    loop {
        let (mut code, branches) = encode_without_distances(&stream)?;
        let distance =
            |branch: &Branch| (i64::from(code.blocks[branch.target].offset) - i64::from(branch.end)) / 4;
        if let Some(far) = branches.iter().find(|branch| i16::try_from(distance(branch)).is_err()) {
            if std::mem::replace(&mut has_islands, true) {
                let origin = stream.blocks[far.block].insts[far.index].origin;
                return Err(Error::new(
                    "the function has too many branches over more than 128 KiB of code",
                    origin,
                ));
            }
            far_branches::add_islands(&mut stream, &code);
            continue;
        }
        let has_bug = stream.target.has(Feature::Offset3fBug);
        let faulty: Vec<&Branch> =
            branches.iter().filter(|branch| has_bug && distance(branch) == FAULTY_DISTANCE).collect();
        if faulty.is_empty() {
            let distances: Vec<i16> = branches.iter().map(|branch| distance(branch) as i16).collect();
            for (branch, distance) in branches.iter().zip(distances) {
                code.bytes[branch.end as usize - 4..][..2].copy_from_slice(&distance.to_le_bytes());
                code.blocks[branch.target].is_target = true;
            }
            return Ok(code);
        }
        for branch in faulty.into_iter().rev() {
            let insts = &mut stream.blocks[branch.block].insts;
            let nop = plain(wavec_isa::Inst::with_imm(Op::S_NOP, 0), insts[branch.index].origin);
            insts.insert(branch.index + 1, nop);
        }
    }
}

fn encode_without_distances(stream: &Stream) -> Result<(Code, Vec<Branch>)> {
    let target = stream.target;
    let count: usize = stream.blocks.iter().map(|block| block.insts.len()).sum();
    let mut code = Code {
        target,
        bytes: Vec::with_capacity(8 * count + 16),
        relocations: Vec::new(),
        lines: Vec::with_capacity(count),
        blocks: Vec::with_capacity(stream.blocks.len()),
        usage: stream.usage,
    };
    let (mut branches, mut program_counter) = (Vec::new(), 0);
    for (number, block) in stream.blocks.iter().enumerate() {
        code.blocks.push(BlockStart {
            offset: code.bytes.len() as u32,
            loop_depth: block.loop_depth,
            is_target: false,
        });
        let mut insts = block.insts.iter().enumerate();
        while let Some((index, inst)) = insts.next() {
            let (isa, bytes) = (&inst.isa, &mut code.bytes);
            debug_assert_eq!(inst.operands, Operands::of(isa));
            code.lines.push(Line {
                offset: bytes.len() as u32,
                origin: inst.origin,
                is_spill: inst.kind == Kind::Spill,
            });
            let encoded = if let Some(goal) = branch_target(inst) {
                branches.push(Branch { end: bytes.len() as u32 + 4, target: goal, block: number, index });
                wavec_isa::encode(target, &wavec_isa::Inst::with_imm(isa.op, 0), bytes)
            } else if isa.mods.flags.contains(ModFlags::DUAL)
                && let Some((_, partner)) = insts.next()
            {
                wavec_isa::encode_dual(target, isa, &partner.isa, bytes)
            } else {
                wavec_isa::encode(target, isa, bytes)
            };
            encoded.map_err(|error| {
                Error::new(
                    format!("cannot encode `{}` for {target}: {}", isa.display(target), error.problem),
                    inst.origin,
                )
            })?;
            let offset = bytes.len() as u32 - 4;
            if let Kind::Absolute(symbol) = inst.kind {
                code.relocations.push(Relocation {
                    offset,
                    symbol,
                    kind: RelocationKind::AbsoluteLow,
                    addend: 0,
                });
            } else if let Kind::Address { symbol, got } = inst.kind {
                let kind = match (isa.op, got) {
                    (Op::S_ADD_U32, false) => RelocationKind::Low,
                    (Op::S_ADD_U32, true) => RelocationKind::GotLow,
                    (Op::S_ADDC_U32, false) => RelocationKind::High,
                    (Op::S_ADDC_U32, true) => RelocationKind::GotHigh,
                    _ => {
                        program_counter = bytes.len() as u32;
                        continue;
                    }
                };
                code.relocations.push(Relocation {
                    offset,
                    symbol,
                    kind,
                    addend: (offset - program_counter) as i32,
                });
            }
        }
    }
    Ok((code, branches))
}
