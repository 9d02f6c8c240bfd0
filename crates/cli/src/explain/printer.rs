//! The analyses in the layout of `opt -passes='print<..>'`.

use std::fmt::{Result, Write};

use wavec_analysis::db::{Db, SourceFile};
use wavec_analysis::flow::{LoopId, Loops, queries};
use wavec_analysis::ir::{BlockId, Body, Dense, Value};
use wavec_analysis::uniformity::Uniformity;
use wavec_isa::Target;

use super::function::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Printer {
    Uniformity,
    Dominators,
    PostDominators,
    Loops,
    Cycles,
}

impl Printer {
    pub fn parse(pass: &str) -> Option<Printer> {
        Some(match pass.strip_prefix("print<")?.strip_suffix('>')? {
            "uniformity" | "divergence" => Printer::Uniformity,
            "domtree" => Printer::Dominators,
            "postdomtree" => Printer::PostDominators,
            "loops" => Printer::Loops,
            "cycles" => Printer::Cycles,
            _ => return None,
        })
    }

    /// The analysis of each function definition.
    pub fn print(self, db: &dyn Db, file: SourceFile, default_target: Option<Target>) -> String {
        let mut out = String::new();
        for function in file.globals(db).iter().filter_map(|&item| Function::new(db, item, default_target)) {
            // Writing to a string cannot fail.
            _ = match self {
                Printer::Uniformity => function.print_uniformity(&mut out),
                Printer::Dominators => function.print_dominators(&mut out),
                Printer::PostDominators => function.print_post_dominators(&mut out),
                Printer::Loops => function.print_loops(&mut out),
                Printer::Cycles => function.print_cycles(&mut out),
            };
        }
        out
    }
}

/// For each block, when a depth-first search enters it and when it leaves it. LLVM lists by these.
fn search_times(
    body: &Body,
    roots: &[BlockId],
    next: impl Fn(BlockId) -> Vec<BlockId>,
) -> Vec<(usize, usize)> {
    let (mut times, mut clock) = (vec![(0, 0); body.blocks.len()], 0);
    let mut stack: Vec<_> = roots.iter().rev().map(|&root| (root, false)).collect();
    while let Some((block, leaves)) = stack.pop() {
        clock += 1;
        if leaves {
            times[block.index()].1 = clock;
        } else if times[block.index()].0 == 0 {
            times[block.index()].0 = clock;
            stack.push((block, true));
            stack.extend(next(block).into_iter().rev().map(|block| (block, false)));
        }
    }
    times
}

/// The nodes of a forest with their depths, from 1, each before its children.
fn preorder<T: Copy>(roots: Vec<T>, children: impl Fn(T) -> Vec<T>) -> impl Iterator<Item = (T, usize)> {
    let mut stack: Vec<_> = roots.into_iter().rev().map(|root| (root, 1)).collect();
    std::iter::from_fn(move || {
        let (node, depth) = stack.pop()?;
        stack.extend(children(node).into_iter().rev().map(|child| (child, depth + 1)));
        Some((node, depth))
    })
}

fn sorted<T: Copy, K: Ord>(items: &[T], key: impl Fn(T) -> K) -> Vec<T> {
    let mut items = items.to_vec();
    items.sort_by_key(|&item| key(item));
    items
}

fn outermost(loops: &Loops) -> Vec<LoopId> {
    loops.ids().filter(|&id| loops.parent(id).is_none()).collect()
}

impl Function<'_> {
    fn forward_times(&self) -> Vec<(usize, usize)> {
        search_times(self.body, &[Body::ENTRY], |block| self.body[block].succs.to_vec())
    }

    fn print_tree(
        &self,
        out: &mut String,
        kind: &str,
        nodes: impl Iterator<Item = (Option<BlockId>, usize)>,
        roots: &[BlockId],
    ) -> Result {
        writeln!(out, "{kind}Tree for function: {}", self.body.global.name)?;
        writeln!(out, "{}{}", "=".repeat(29), "-".repeat(32))?;
        writeln!(out, "Inorder {kind} Tree: DFSNumbers invalid: 0 slow queries.")?;
        for (block, depth) in nodes {
            let name =
                block.map_or(" <<exit node>>".to_owned(), |block| format!("%{}", self.block_name(block)));
            writeln!(out, "{}[{depth}] {name} {{{1},{1}}} [{2}]", "  ".repeat(depth), u32::MAX, depth - 1)?;
        }
        writeln!(
            out,
            "Roots: {}",
            roots.iter().map(|&root| format!("%{} ", self.block_name(root))).collect::<String>()
        )
    }

    fn print_dominators(&self, out: &mut String) -> Result {
        let (Some(dom), times) = (queries::dominators(self.db, self.item), self.forward_times()) else {
            return Ok(());
        };
        let nodes =
            preorder(vec![Body::ENTRY], |block| sorted(dom.children(block), |child| times[child.index()].0));
        self.print_tree(out, "Dominator", nodes.map(|(block, depth)| (Some(block), depth)), &[Body::ENTRY])
    }

    fn print_post_dominators(&self, out: &mut String) -> Result {
        let Some(tree) = queries::post_dominators(self.db, self.item) else { return Ok(()) };
        let times = search_times(self.body, tree.roots(), |block| {
            sorted(&self.body[block].preds, |pred| pred.index())
        });
        let children = |block| {
            sorted(tree.children(block), |child| times[child.index()].0).into_iter().map(Some).collect()
        };
        self.print_tree(out, "PostDominator", preorder(vec![None], children), tree.roots())
    }

    fn print_loops(&self, out: &mut String) -> Result {
        let (Some(loops), times) = (self.loops(), self.forward_times()) else { return Ok(()) };
        let finish = |block: BlockId| times[block.index()].1;
        writeln!(out, "Loop info for function '{}':", self.body.global.name)?;
        let roots = sorted(&outermost(loops), |id| finish(loops.header(id)));
        for (id, depth) in
            preorder(roots, |id| sorted(loops.children(id), |child| !finish(loops.header(child))))
        {
            let describe = |block: BlockId| {
                let (succs, header) = (&self.body[block].succs, loops.header(id));
                let is_exiting = succs.iter().any(|&succ| !loops.contains(id, succ));
                let roles = [
                    (block == header, "<header>"),
                    (succs.contains(&header), "<latch>"),
                    (is_exiting, "<exiting>"),
                ];
                let roles: String = roles.into_iter().filter_map(|(has, role)| has.then_some(role)).collect();
                format!("%{}{roles}", self.block_name(block))
            };
            let blocks: Vec<String> =
                sorted(loops.blocks(id), |block| !finish(block)).into_iter().map(describe).collect();
            writeln!(
                out,
                "{}Loop at depth {depth} containing: {}",
                "    ".repeat(depth - 1),
                blocks.join(",")
            )?;
        }
        Ok(())
    }

    fn cycle(&self, cycles: &Loops, id: LoopId) -> String {
        let entries: Vec<String> = cycles.entries(id).iter().map(|&entry| self.block_name(entry)).collect();
        let others = cycles.blocks(id).iter().rev().filter(|block| !cycles.entries(id).contains(block));
        let others: String = others.map(|&block| format!(" {}", self.block_name(block))).collect();
        format!("depth={}: entries({}){others}", cycles.depth(id), entries.join(" "))
    }

    fn print_cycles(&self, out: &mut String) -> Result {
        let Some(cycles) = queries::cycles(self.db, self.item) else { return Ok(()) };
        writeln!(out, "CycleInfo for function: {}", self.body.global.name)?;
        let by_position = |ids: &[LoopId]| sorted(ids, |id| cycles.position(cycles.header(id)));
        for (id, depth) in preorder(by_position(&outermost(cycles)), |id| by_position(cycles.children(id))) {
            writeln!(out, "{}{}", "    ".repeat(depth), self.cycle(cycles, id))?;
        }
        Ok(())
    }

    fn print_uniformity(&self, out: &mut String) -> Result {
        let (body, Some(uniformity), Some(loops)) = (self.body, self.uniformity(), self.loops()) else {
            return Ok(());
        };
        writeln!(out, "UniformityInfo for function '{}':", body.global.name)?;
        if self.map.values().all(|value| uniformity.is_uniform(value)) {
            return writeln!(out, "ALL VALUES UNIFORM");
        }
        let mut list = |title: &str, lines: Vec<String>| match lines.is_empty() {
            true => Ok(()),
            false => writeln!(out, "{title}:\n  {}", lines.join("\n  ")),
        };
        let params = body.params.iter().filter(|&&param| uniformity.is_divergent(param));
        list(
            "DIVERGENT ARGUMENTS",
            params.map(|&param| format!("DIVERGENT: {}", self.quote(param))).collect(),
        )?;
        let cycles = uniformity.cycles(loops);
        let is_assumed = |&id: &LoopId| uniformity.is_out_of_step(cycles.header(id));
        let assumed =
            cycles.ids().filter(|id| is_assumed(id) && !cycles.parent(*id).as_ref().is_some_and(is_assumed));
        list("CYCLES ASSUMED DIVERGENT", assumed.map(|id| self.cycle(cycles, id)).collect())?;
        let left = cycles.ids().filter(|id| uniformity.exit_cause(*id).is_some() && !is_assumed(id));
        list("CYCLES WITH DIVERGENT EXIT", left.map(|id| self.cycle(cycles, id)).collect())?;
        self.print_temporal_divergence(out, uniformity, cycles)?;
        let line = |value: Value| {
            format!(
                "{:13}  {}\n",
                if uniformity.is_divergent(value) { "  DIVERGENT:" } else { "" },
                self.quote(value)
            )
        };
        for (id, block) in body.blocks.iter() {
            let Some((&last, others)) = block.insts.split_last() else { continue };
            let definitions: String =
                others.iter().copied().filter(|&value| self.is_written(value)).map(line).collect();
            writeln!(
                out,
                "\nBLOCK {}\nDEFINITIONS\n{definitions}TERMINATORS\n{}END BLOCK",
                self.block_name(id),
                line(last)
            )?;
        }
        Ok(())
    }

    fn print_temporal_divergence(&self, out: &mut String, uniformity: &Uniformity, cycles: &Loops) -> Result {
        let (body, mut title) = (self.body, Some("\nTEMPORAL DIVERGENCE LIST:\n"));
        for user in self.map.values() {
            for &value in &body[user].args {
                let (Some(home), Some(block)) = (body[value].block, body[user].block) else { continue };
                if let Some(id) =
                    cycles.left(home, block).filter(|&id| uniformity.exit_cause(id).is_some()).last()
                {
                    out.push_str(title.take().unwrap_or_default());
                    writeln!(
                        out,
                        "Value         :  {}\nUsed by       :  {}",
                        self.quote(value),
                        self.quote(user)
                    )?;
                    writeln!(out, "Outside cycle :{}\n", self.cycle(cycles, id))?;
                }
            }
        }
        Ok(())
    }
}
