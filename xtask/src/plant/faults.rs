//! The faults, each as one expression of the sources and a wrong one to take its place.

pub struct Fault {
    pub name: &'static str,
    /// Below `crates`.
    pub file: &'static str,
    pub right: &'static str,
    pub wrong: &'static str,
    pub judge: Judge,
}

#[derive(Clone, Copy)]
pub enum Judge {
    Kernels,
    Edits,
}

impl Judge {
    pub fn arguments(self) -> &'static [&'static str] {
        match self {
            Judge::Kernels => &["fuzz", "--fail-fast", "--keep", "0", "--jobs", "1"],
            Judge::Edits => &["edits"],
        }
    }

    /// From the output of a run that failed, two cells of a table: where and how.
    pub fn summary(self, output: &str) -> Option<String> {
        let (unit, (number, how)) = match self {
            Judge::Kernels => {
                let (before, seeds) = output.split_once("\n       seeds [")?;
                let kind = before.lines().last()?.trim_start().split_once(' ')?.1;
                ("Seed", (seeds.split([',', ']']).next()?, kind))
            }
            Judge::Edits => ("Edit", output.split_once("after edit ")?.1.lines().next()?.split_once(", ")?),
        };
        Some(format!("{unit} {number} | {how}"))
    }
}

pub const FAULTS: &[Fault] = &[
    Fault {
        name: "The wait for a load is dropped",
        file: "codegen/src/finish/waits/outstanding.rs",
        right: "matters(held)",
        wrong: "matters(held) && held.counter != Counter::Load",
        judge: Judge::Kernels,
    },
    Fault {
        name: "A wait trusts the order of scalar loads",
        file: "codegen/src/finish/waits/outstanding.rs",
        right: "if is_unordered { 0 } else { held.younger.min(most) }",
        wrong: "held.younger.min(most)",
        judge: Judge::Kernels,
    },
    Fault {
        name: "A join does not restore `exec`",
        file: "codegen/src/select/control.rs",
        right: "(MOV, smallvec![self.site(block).saved_exec])",
        wrong: "(AND, smallvec![self.site(block).saved_exec, self.masks.exec])",
        judge: Judge::Kernels,
    },
    Fault {
        name: "A uniform value leaves a divergent loop without its copy",
        file: "codegen/src/wave/loop_results.rs",
        right: "place.index() as u32 > reach[home.index()]",
        wrong: "place.index() as u32 > reach[home.index()] && body[value].ty.bits() == 1",
        judge: Judge::Kernels,
    },
    Fault {
        name: "An `i1` phi loses the bits of inactive lanes",
        file: "codegen/src/select/masks.rs",
        right: "[self.mask_op(AND_NOT, &[old, exec]), self.active_lanes(value, true)]",
        wrong: "[Operand::Const(0), self.active_lanes(value, true)]",
        judge: Judge::Kernels,
    },
    Fault {
        name: "A phi of two values at a divergent join is called uniform",
        file: "analysis/src/uniformity/propagation.rs",
        right: "others.any(|&arg| arg != first)",
        wrong: "args.len() > 2 && others.any(|&arg| arg != first)",
        judge: Judge::Kernels,
    },
    Fault {
        name: "A scalar load ignores an earlier store",
        file: "codegen/src/memory/clobber.rs",
        right: "written.may_overlap(location)",
        wrong: "false",
        judge: Judge::Kernels,
    },
    Fault {
        name: "The scheduler lets accesses to one place pass each other",
        file: "codegen/src/schedule/graph.rs",
        right: "locations[a.get() as usize - 1].may_overlap(&locations[b.get() as usize - 1])",
        wrong: "false",
        judge: Judge::Kernels,
    },
    Fault {
        name: "A value dies before its loop's back edge",
        file: "codegen/src/regalloc/liveness.rs",
        right: "problem.outermost_loop(block, |header, _| header > info.block)",
        wrong: "None",
        judge: Judge::Kernels,
    },
    Fault {
        name: "Two spilled SGPRs share a lane",
        file: "codegen/src/regalloc/lower/copies.rs",
        right: "Operand::Const((slot % lanes).into())",
        wrong: "Operand::Const((slot % 16).into())",
        judge: Judge::Kernels,
    },
    Fault {
        name: "A callee does not preserve its caller's VGPRs",
        file: "codegen/src/regalloc/lower/frame.rs",
        right: "(used & preserved)",
        wrong: "Mask::EMPTY",
        judge: Judge::Kernels,
    },
    Fault {
        name: "The queries of an item stay stale if its length is the same",
        file: "analysis/src/db/driver.rs",
        right: "item.text(db) != text",
        wrong: "item.text(db).len() != text.len()",
        judge: Judge::Edits,
    },
    Fault {
        name: "An edit does not split the item before it again",
        file: "analysis/src/db/driver.rs",
        right: "starts.partition_point(|start| (start.offset as usize) < replaced.start).saturating_sub(2)",
        wrong: "starts.partition_point(|start| (start.offset as usize) < replaced.start).saturating_sub(1)",
        judge: Judge::Edits,
    },
];
