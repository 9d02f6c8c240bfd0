//! Which values are equal in all active lanes of a wave, and why the others are not.
//!
//! Divergence starts at a [`Source`] and spreads in three ways: to the users of a value; from a
//! branch to the phis where its paths join; and from a loop that lanes leave at different times to
//! the users of its values outside it. Lanes are taken to reconverge as early as they can.
//!
//! Code generators must know two things. A uniform value can have divergent arguments
//! (`readfirstlane`, a wave's index). And a phi at a divergent join is uniform if all its arguments
//! but undefined ones are the same uniform value.

mod joins;
mod propagation;
mod sources;
#[cfg(test)]
mod tests;

pub use sources::Source;

use crate::flow::{DomTree, LoopId, Loops};
use crate::ir::{BlockId, Body, Dense, Value};

/// Why a value or branch is divergent. Each `branch` is a divergent terminator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Source(Source),
    Argument(Value),
    /// It is a phi where paths from the branch meet.
    Join {
        branch: Value,
    },
    /// It uses `value` after a loop, which the branch makes lanes leave at different times.
    LoopExit {
        value: Value,
        branch: Value,
    },
    /// It is in an irreducible cycle, in which the branch leaves lanes out of step.
    Cycle {
        branch: Value,
    },
}

impl Cause {
    /// The next divergent value or branch on the way to the source.
    pub fn previous(self) -> Option<Value> {
        match self {
            Cause::Source(_) => None,
            Cause::Argument(value) => Some(value),
            Cause::Join { branch } | Cause::LoopExit { branch, .. } | Cause::Cycle { branch } => Some(branch),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uniformity {
    divergent: Vec<bool>,
    /// Empty, unless they are for people.
    causes: Vec<Option<Cause>>,
    blocks: Vec<BlockFacts>,
    /// For each cycle, the branch that makes lanes leave it at different times.
    exits: Vec<Option<Value>>,
    /// Only of an irreducible function; otherwise the cycles are the caller's loops.
    cycles: Option<Irreducible>,
    is_coarse: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct BlockFacts {
    divergent_branch: bool,
    /// A divergent branch whose paths meet here.
    join: Option<Value>,
    /// A divergent branch that leaves lanes out of step in an irreducible cycle around the block.
    out_of_step: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Irreducible {
    cycles: Box<Loops>,
    /// The cycle that has the header of each natural loop as its own.
    of_loop: Vec<Option<LoopId>>,
}

impl Uniformity {
    /// The body must be swept. With a `wave_size`, the shape of the workgroup is put to use.
    pub fn new(body: &Body, dom: &DomTree, loops: &Loops, wave_size: Option<u32>) -> Uniformity {
        propagation::run(body, dom, loops, wave_size, false)
    }

    /// For a caller that has no dominator tree or loops at hand.
    pub fn of(body: &Body, wave_size: Option<u32>) -> Uniformity {
        let dom = DomTree::new(body);
        Uniformity::new(body, &dom, &Loops::new(body, &dom), wave_size)
    }

    /// For people: slower, with causes that form the shortest chains. It also calls uniform what is so
    /// but needs a vector register anyway: whole-wave values, and everything in a workgroup of one.
    pub fn with_shortest_causes(
        body: &Body,
        dom: &DomTree,
        loops: &Loops,
        wave_size: Option<u32>,
    ) -> Uniformity {
        propagation::run(body, dom, loops, wave_size, true)
    }

    /// At its definition. True too for a value that was added since.
    #[inline]
    pub fn is_divergent(&self, value: Value) -> bool {
        self.divergent.get(value.index()).is_none_or(|&divergent| divergent)
    }

    #[inline]
    pub fn is_uniform(&self, value: Value) -> bool {
        !self.is_divergent(value)
    }

    /// Whether each value is divergent at its definition.
    pub fn into_divergent_values(self) -> Vec<bool> {
        self.divergent
    }

    /// True if lanes can differ on `value` where the block `user` reads it. A phi reads in its own block.
    #[inline]
    pub fn is_divergent_at(&self, body: &Body, loops: &Loops, value: Value, user: BlockId) -> bool {
        let is_constant = value.index() >= self.divergent.len() && body.is_constant(value);
        !is_constant && (self.is_divergent(value) || self.temporal_cause(body, loops, value, user).is_some())
    }

    /// The divergent branch that lets lanes reach `user` with values from different iterations.
    #[inline]
    pub fn temporal_cause(&self, body: &Body, loops: &Loops, value: Value, user: BlockId) -> Option<Value> {
        let home = body[value].block.filter(|&home| home != user)?;
        self.cycles(loops).left(home, user).find_map(|id| self.exits[id.index()])
    }

    #[inline]
    pub fn has_divergent_branch(&self, block: BlockId) -> bool {
        self.blocks[block.index()].divergent_branch
    }

    /// True if lanes that a divergent branch or loop exit parted can meet in this block.
    #[inline]
    pub fn is_divergent_join(&self, block: BlockId) -> bool {
        self.blocks[block.index()].join.is_some()
    }

    /// True if lanes can leave the loop at different times.
    #[inline]
    pub fn has_divergent_exit(&self, id: LoopId) -> bool {
        let cycle = self.cycles.as_ref().map_or(Some(id), |irreducible| irreducible.of_loop[id.index()]);
        cycle.is_none_or(|cycle| self.exit_cause(cycle).is_some())
    }

    /// The cycles that the analysis went by: `loops`, unless the function is irreducible.
    #[inline]
    pub fn cycles<'a>(&'a self, loops: &'a Loops) -> &'a Loops {
        self.cycles.as_ref().map_or(loops, |irreducible| &irreducible.cycles)
    }

    /// The branch that makes lanes leave one of [`Uniformity::cycles`] at different times.
    pub fn exit_cause(&self, cycle: LoopId) -> Option<Value> {
        self.exits[cycle.index()]
    }

    /// True if the control flow was too tangled to search, so that every join and loop counts as divergent.
    pub fn is_coarse(&self) -> bool {
        self.is_coarse
    }

    /// True if the block is in an irreducible cycle in which lanes are out of step.
    pub fn is_out_of_step(&self, block: BlockId) -> bool {
        self.blocks[block.index()].out_of_step.is_some()
    }

    /// Only [`Uniformity::with_shortest_causes`] keeps causes. An instruction without a result has one if
    /// lanes differ on its arguments.
    pub fn cause(&self, value: Value) -> Option<Cause> {
        *self.causes.get(value.index())?
    }

    /// The value and its cause, then that of its cause, up to a source.
    pub fn chain(&self, value: Value) -> impl Iterator<Item = (Value, Cause)> {
        let link = |value| Some((value, self.cause(value)?));
        std::iter::successors(link(value), move |(_, cause)| link(cause.previous()?))
    }
}
