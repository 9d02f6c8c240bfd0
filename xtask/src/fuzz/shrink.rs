//! Cuts a failing program down for as long as it keeps failing.

use super::program::{Block, Function, Line, Program, map_words};

struct Shrinker<'a> {
    program: Program,
    text: String,
    still_fails: &'a dyn Fn(&str) -> bool,
}

pub fn shrink(program: Program, still_fails: &dyn Fn(&str) -> bool) -> String {
    let mut shrinker = Shrinker { text: program.text(), program, still_fails };
    let mut size = usize::MAX;
    while shrinker.text.len() < size {
        size = shrinker.text.len();
        for function in 0..shrinker.program.functions.len() {
            shrinker.drop_statements(function);
            shrinker.straighten(function);
            shrinker.substitute(function);
            shrinker.merge_blocks(function);
        }
    }
    shrinker.text
}

impl Shrinker<'_> {
    fn blocks(&self, function: usize) -> &[Block] {
        &self.program.functions[function].blocks
    }

    /// Keeps an edit if it leaves a program that is no longer and still fails.
    fn attempt(&mut self, function: usize, edit: impl FnOnce(&mut Function)) -> bool {
        let mut candidate = self.program.clone();
        edit(&mut candidate.functions[function]);
        let text = candidate.text();
        let keeps = text == self.text
            || text.lines().count() <= self.text.lines().count() && (self.still_fails)(&text);
        if keeps {
            (self.program, self.text) = (candidate, text);
        }
        keeps
    }

    fn straighten(&mut self, function: usize) {
        for block in 0..self.blocks(function).len() {
            let targets = self.blocks(function)[block].targets.clone();
            for &target in targets.iter().rev().filter(|_| targets.len() > 1) {
                let jump = |function: &mut Function| {
                    (function.blocks[block].exit, function.blocks[block].targets) =
                        ("br #".into(), vec![target]);
                };
                if self.attempt(function, jump) {
                    break;
                }
            }
        }
    }

    /// Drops effects and assignments, in ever smaller runs.
    fn drop_statements(&mut self, function: usize) {
        let statements = |this: &Self| -> Vec<(usize, usize)> {
            let lines = this.blocks(function).iter().enumerate().flat_map(|(block, contents)| {
                contents.lines.iter().enumerate().map(move |(index, line)| (block, index, line))
            });
            lines
                .filter(|(.., line)| !matches!(line, Line::Value { .. }))
                .map(|(block, index, _)| (block, index))
                .collect()
        };
        let mut run = statements(self).len().next_power_of_two();
        while run > 0 {
            for doomed in statements(self).chunks(run).rev() {
                self.attempt(function, |function| {
                    doomed
                        .iter()
                        .rev()
                        .for_each(|&(block, index)| drop(function.blocks[block].lines.remove(index)));
                });
            }
            run /= 2;
        }
    }

    fn substitute(&mut self, function: usize) {
        for block in 0..self.blocks(function).len() {
            for index in (0..self.blocks(function)[block].lines.len()).rev() {
                let Line::Value { name, substitutes, .. } = self.blocks(function)[block].lines[index].clone()
                else {
                    continue;
                };
                if !self.text.contains(&format!("{name} =")) {
                    continue;
                }
                for substitute in substitutes {
                    if self.attempt(function, |function| {
                        replace(&mut function.blocks[block], &name, &substitute)
                    }) {
                        break;
                    }
                }
            }
        }
    }

    /// Joins a block with its successor if that has no other predecessor.
    fn merge_blocks(&mut self, function: usize) {
        for block in (0..self.blocks(function).len()).rev() {
            let (reachable, blocks) = (self.program.functions[function].reachable(), self.blocks(function));
            let &[next] = &blocks[block].targets[..] else { continue };
            let edges = blocks
                .iter()
                .zip(&reachable)
                .filter(|(_, reachable)| **reachable)
                .flat_map(|(block, _)| &block.targets);
            if reachable[block] && next != block && edges.filter(|&&target| target == next).count() == 1 {
                self.attempt(function, |function| {
                    let mut merged = std::mem::take(&mut function.blocks[next]);
                    merged.lines.splice(..0, function.blocks[block].lines.drain(..));
                    function.blocks[block] = merged;
                });
            }
        }
    }
}

/// Only its own block uses a value by name.
fn replace(block: &mut Block, name: &str, substitute: &str) {
    let rewrite = |text: &mut String| {
        *text = map_words(text, '%', |word| if word == name { substitute } else { word }.to_owned())
    };
    rewrite(&mut block.exit);
    for line in &mut block.lines {
        match line {
            Line::Value { text, substitutes, .. } => substitutes.iter_mut().chain([text]).for_each(rewrite),
            Line::Effect(text) | Line::Assign(_, text) => rewrite(text),
        }
    }
}
