//! Lets branches reach further than their 16 bits of distance.
//!
//! The code is cut into segments, and a far branch hops from one island between them to the next.
//! Unlike a computed jump, that needs no free SGPRs and keeps `scc`.

use std::collections::BTreeMap;

use wavec_isa::{Counter, Feature, ModFlags, Op, Wait};

use super::code::Code;
use super::stream::{Block, Stream, branch_target, plain};
use crate::mir::physical::Kind;

/// A branch reaches 128 KiB: across two segments, with room for the island between them.
const SEGMENT_BYTES: u32 = 40 << 10;

/// The blocks after cutting, each with its segment, and the first piece of each old block.
fn cut(stream: &mut Stream, code: &Code) -> (Vec<(Block, usize)>, Vec<usize>) {
    let (mut pieces, mut first_piece) = (Vec::new(), Vec::new());
    let (mut segment, mut segment_start, mut lines) = (0, 0, code.lines.iter());
    for block in std::mem::take(&mut stream.blocks) {
        first_piece.push(pieces.len());
        let empty = || Block { loop_depth: block.loop_depth, ..Block::default() };
        let (mut piece, mut is_partner, mut clause_left) = (empty(), false, 0);
        for &inst in &block.insts {
            if !is_partner && let Some(line) = lines.next() {
                let is_bound = clause_left > 0 || matches!(inst.kind, Kind::Address { .. });
                if line.offset - segment_start > SEGMENT_BYTES && !is_bound {
                    pieces.push((std::mem::replace(&mut piece, empty()), segment));
                    (segment, segment_start) = (segment + 1, line.offset);
                }
            }
            is_partner = inst.isa.mods.flags.contains(ModFlags::DUAL);
            clause_left = if inst.isa.op == Op::S_CLAUSE { inst.isa.mods.imm + 1 } else { clause_left - 1 };
            piece.insts.push(inst);
        }
        pieces.push((piece, segment));
    }
    (pieces, first_piece)
}

/// Afterwards only the branches say where control goes: `Block::succs` is gone.
pub fn add_islands(stream: &mut Stream, code: &Code) {
    let (pieces, first_piece) = cut(stream, code);
    let segment_of: Vec<usize> = pieces.iter().map(|piece| piece.1).collect();
    // Island N follows segment N. From a segment, this is the island to head for.
    let first_island =
        |from: usize, to: usize| (from.abs_diff(to) > 1).then(|| if from < to { from } else { from - 1 });
    let next_island = |island: usize, to: usize| match to {
        _ if to > island + 1 => Some(island + 1),
        _ if to < island => Some(island - 1),
        _ => None,
    };
    // For each island, the pieces that it leads to, and the block of that hop.
    let mut hops = vec![BTreeMap::new(); segment_of.last().map_or(0, |last| last + 1)];
    for (piece, segment) in &pieces {
        for goal in piece.insts.iter().filter_map(branch_target).map(|block| first_piece[block]) {
            let mut island = first_island(*segment, segment_of[goal]);
            while let Some(at) = island.filter(|&at| hops[at].insert(goal, 0).is_none()) {
                island = next_island(at, segment_of[goal]);
            }
        }
    }
    let ends_segment = |index: usize| segment_of.get(index + 1) != Some(&segment_of[index]);
    let (mut block_of, mut next_block) = (Vec::new(), 0);
    for (index, &segment) in segment_of.iter().enumerate() {
        block_of.push(next_block);
        next_block += 1;
        if ends_segment(index) {
            for block in hops[segment].values_mut() {
                *block = next_block;
                next_block += 1;
            }
        }
    }
    let jump = |block: i32| plain(wavec_isa::Inst::with_imm(Op::S_BRANCH, block), None);
    let route = |island: Option<usize>, goal: usize| island.map_or(block_of[goal], |at| hops[at][&goal]);
    let mut follows_island = false;
    for (index, (mut piece, segment)) in pieces.into_iter().enumerate() {
        for inst in &mut piece.insts {
            if let Some(goal) = branch_target(inst).map(|block| first_piece[block]) {
                inst.isa.mods.imm = route(first_island(segment, segment_of[goal]), goal);
            }
        }
        // The jump over an island may come between an LDS access and a vector memory one.
        if follows_island && stream.target.has(Feature::LdsBranchVmemWarHazard) {
            Wait::NONE
                .with(Counter::Store, 0)
                .emit(stream.target, |wait| piece.insts.insert(0, plain(wait, None)));
        }
        follows_island = ends_segment(index) && !hops[segment].is_empty();
        if follows_island {
            piece.insts.push(jump(block_of[index + 1]));
        }
        stream.blocks.push(piece);
        for &goal in hops[segment].keys().take_while(|_| follows_island) {
            let hop = jump(route(next_island(segment, segment_of[goal]), goal));
            stream.blocks.push(Block { insts: vec![hop], ..Block::default() });
        }
    }
}
