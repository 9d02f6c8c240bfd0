//! Replaces inline assembly with its instructions, which then get waits and hazard remedies like any other.

use rustc_hash::FxHashMap;
use wavec_isa::{ModFlags, Op, OpFlags, Parsed, Target};

use super::lower::BRANCHES;
use super::registers::Operands;
use crate::error::{Error, Result};
use crate::mir::Terminator;
use crate::mir::physical::{Block, Function, Inst, Kind};

/// A branch in inline assembly, whose label may come later.
struct Jump<'a> {
    block: usize,
    label: &'a str,
    inst: Inst,
}

#[derive(Default)]
struct Assembler<'a> {
    blocks: Vec<Block>,
    /// The blocks that each label starts, in order. Only a number may start several.
    labels: FxHashMap<&'a str, Vec<usize>>,
    jumps: Vec<Jump<'a>>,
}

pub fn assemble(function: &mut Function, target: Target) -> Result<()> {
    if function.asm.is_empty() {
        return Ok(());
    }
    let mut assembler = Assembler::default();
    let (mut first_pieces, mut last_pieces) = (Vec::new(), Vec::new());
    for block in std::mem::take(&mut function.blocks) {
        first_pieces.push(assembler.blocks.len() as u32);
        assembler.blocks.push(Block { insts: Vec::new(), ..block });
        for inst in block.insts {
            match inst.kind {
                Kind::Asm(text) => function.asm[text as usize]
                    .lines()
                    .try_for_each(|line| assembler.line(target, line, inst))?,
                _ => assembler.current().insts.push(inst),
            }
        }
        last_pieces.push(assembler.blocks.len() - 1);
    }
    for piece in last_pieces {
        match &mut assembler.blocks[piece].terminator {
            Terminator::Jump(target) => *target = first_pieces[*target as usize],
            Terminator::Branch { taken, otherwise, .. } => {
                (*taken, *otherwise) = (first_pieces[*taken as usize], first_pieces[*otherwise as usize]);
            }
            Terminator::Return | Terminator::End => {}
        }
    }
    function.blocks = assembler.resolve_jumps()?;
    Ok(())
}

fn refuse(line: &str, problem: impl std::fmt::Display, inst: Inst) -> Error {
    Error::new(format!("cannot assemble `{line}`: {problem}"), inst.origin)
}

/// The halves of a `v_dual` pair go separately, the one first that the other does not read from.
fn unpaired(parsed: Parsed) -> Result<impl Iterator<Item = wavec_isa::Inst>, &'static str> {
    let mut first = parsed.inst;
    let Some(mut second) = parsed.partner else { return Ok([Some(first), None].into_iter().flatten()) };
    if first.op.loads_scales() {
        return Ok([Some(first), Some(second)].into_iter().flatten());
    }
    first.mods.flags = ModFlags::empty();
    let feeds =
        |a: &wavec_isa::Inst, b: &wavec_isa::Inst| Operands::of(a).dst[0].overlaps_any(&Operands::of(b).src);
    match (feeds(&first, &second), feeds(&second, &first)) {
        (true, true) => return Err("each half overwrites a source of the other"),
        (true, false) => std::mem::swap(&mut first, &mut second),
        _ => {}
    }
    Ok([Some(first), Some(second)].into_iter().flatten())
}

impl<'a> Assembler<'a> {
    fn current(&mut self) -> &mut Block {
        self.blocks.last_mut().expect("a block is open")
    }

    /// Falls through into a new block, which takes over the terminator.
    fn split(&mut self) {
        let next = self.blocks.len() as u32;
        let block = self.current();
        let rest = Block { insts: Vec::new(), ..*block };
        block.terminator = Terminator::Jump(next);
        self.blocks.push(rest);
    }

    fn line(&mut self, target: Target, line: &'a str, asm: Inst) -> Result<()> {
        let mut line =
            line.split(';').next().and_then(|code| code.split("//").next()).unwrap_or_default().trim();
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c))
        };
        while let Some((label, rest)) = line.split_once(':').filter(|(label, _)| is_name(label)) {
            self.split();
            self.labels.entry(label).or_default().push(self.blocks.len() - 1);
            line = rest.trim();
        }
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        if line.starts_with('.') {
            return Err(refuse(line, "directives are not supported in inline assembly", asm));
        }
        let parsed = wavec_isa::parse(target, line).map_err(|error| refuse(line, error, asm))?;
        let plain = |isa| Inst { isa, kind: Kind::Plain, origin: asm.origin };
        let inst = plain(parsed.inst);
        match parsed.label {
            Some(label) => {
                self.jumps.push(Jump { block: self.blocks.len() - 1, label, inst });
                self.split();
            }
            None if inst.isa.op.has(OpFlags::BRANCH) => {
                return Err(refuse(line, "a branch needs a label", asm));
            }
            None => self
                .current()
                .insts
                .extend(unpaired(parsed).map_err(|problem| refuse(line, problem, asm))?.map(plain)),
        }
        Ok(())
    }

    fn resolve_jumps(mut self) -> Result<Vec<Block>> {
        for Jump { block, label, inst } in self.jumps {
            // `1f` and `1b` mean the next and the previous `1:`.
            let local = |direction| {
                label.strip_suffix(direction).filter(|number: &&str| number.parse::<u32>().is_ok())
            };
            let starts =
                self.labels.get(local('f').or(local('b')).unwrap_or(label)).map_or(&[][..], Vec::as_slice);
            let (earlier, later) = starts.split_at(starts.partition_point(|&start| start <= block));
            let goal = match starts {
                _ if local('f').is_some() => later.first(),
                _ if local('b').is_some() => earlier.last(),
                [only] => Some(only),
                _ => None,
            };
            let taken = *goal
                .ok_or_else(|| refuse(label, "the function has no single label of this name", inst))?
                as u32;
            self.blocks[block].terminator = match BRANCHES.iter().find(|row| row.1 == inst.isa.op) {
                Some(&(condition, _)) => Terminator::Branch { condition, taken, otherwise: block as u32 + 1 },
                None if inst.isa.op == Op::S_BRANCH => Terminator::Jump(taken),
                None => return Err(refuse(inst.isa.op.name(), "this kind of branch is not supported", inst)),
            };
        }
        Ok(self.blocks)
    }
}
