//! Control flow. Every backward jump counts against a limit, so every program ends.

use wavec_analysis::ir::Type;

use super::{Block, Generator, Line};

const MAX_TRIPS: u32 = 15;

/// A loop around the code being made.
#[derive(Clone, Copy)]
struct Loop {
    header: usize,
    exit: usize,
    counter: usize,
    limit: usize,
}

impl Generator<'_> {
    pub(super) fn body(&mut self, size: u32) {
        let first = self.new_block();
        self.jump(first);
        self.block = first;
        self.region(size, &mut Vec::new(), true);
        self.leave();
        if self.features.gotos {
            (0..self.random.u32(1..4)).for_each(|_| self.goto());
        }
    }

    pub(super) fn new_block(&mut self) -> usize {
        self.blocks.push(Block::default());
        self.blocks.len() - 1
    }

    fn end(&mut self, exit: String, targets: Vec<usize>) {
        (self.blocks[self.block].exit, self.blocks[self.block].targets) = (exit, targets);
    }

    pub(super) fn jump(&mut self, target: usize) {
        self.end("br #".into(), vec![target]);
    }

    pub(super) fn branch(&mut self, condition: &str, if_true: usize, if_false: usize) {
        if self.chance(30) {
            let inverse = self.value(format!("xor i1 {condition}, true"));
            return self.end(format!("br i1 {inverse}, #, #"), vec![if_false, if_true]);
        }
        self.end(format!("br i1 {condition}, #, #"), vec![if_true, if_false]);
    }

    /// Mostly of a kind that goes both ways.
    pub(super) fn condition(&mut self) -> String {
        self.is_uniform = self.chance(self.features.uniform_share);
        if self.chance(40) {
            return self.expression(Type::I1, 2);
        }
        let (bits, predicate) = (self.small(3), self.pick(&["eq", "ne", "ugt", "ult"]));
        let bound = self.random.u32(1..3);
        self.value(format!("icmp {predicate} i32 {bits}, {bound}"))
    }

    fn region(&mut self, mut size: u32, loops: &mut Vec<Loop>, is_top: bool) {
        while size > 0 {
            let (inner, features) = (self.random.u32(..size), self.features);
            size -= match self.random.u32(..20) {
                0..4 if features.branches => self.choice(inner, loops),
                4 if features.branches => self.switch(inner, loops),
                5..8 if features.loops && loops.len() < 3 - usize::from(self.result.is_some()) => {
                    self.repeat(inner, loops)
                }
                8..11 if !loops.is_empty() || features.returns => self.escape(loops),
                14 if features.branches && !features.gotos => self.maybe_assigned(inner, loops),
                15 if features.instructions
                    && is_top
                    && !features.gotos
                    && !features.returns
                    && self.result.is_none() =>
                {
                    self.multiply_matrices();
                    0
                }
                11..14 if features.barriers && is_top && self.result.is_none() => {
                    self.exchange();
                    0
                }
                _ => {
                    self.statement();
                    0
                }
            } + 1;
        }
    }

    /// The builders of constructs return the size that they used.
    fn choice(&mut self, size: u32, loops: &mut Vec<Loop>) -> u32 {
        let (condition, [then, join]) = (self.condition(), [(); 2].map(|()| self.new_block()));
        let other = if self.random.bool() { self.new_block() } else { join };
        self.branch(&condition, then, other);
        for arm in [then, other].into_iter().filter(|&arm| arm != join) {
            self.block = arm;
            self.region(size / 2 + 1, loops, false);
            self.jump(join);
        }
        self.block = join;
        size
    }

    /// A variable that is poison unless a condition held, and is read only if it did.
    fn maybe_assigned(&mut self, size: u32, loops: &mut Vec<Loop>) -> u32 {
        let (ty, condition) = (self.any_type(), self.condition());
        let [held, maybe] = [Type::I1, ty].map(|ty| self.variable(ty, false));
        let unset = self.pick(&["poison", "undef"]);
        self.push(Line::Assign(held, condition));
        self.push(Line::Assign(maybe, unset.into()));
        for reads in [false, true] {
            let [then, join] = [(); 2].map(|()| self.new_block());
            self.branch(&format!("${held}"), then, join);
            self.block = then;
            if reads {
                self.digest(ty, &format!("${maybe}"));
            } else {
                self.is_uniform = self.random.bool();
                let value = self.expression(ty, 1);
                self.push(Line::Assign(maybe, value));
            }
            self.jump(join);
            self.block = join;
            self.region(size / 2, loops, false);
        }
        size
    }

    fn switch(&mut self, size: u32, loops: &mut Vec<Loop>) -> u32 {
        self.is_uniform = self.chance(self.features.uniform_share);
        let (selector, count) = (self.small(7), self.random.usize(2..5));
        let arms: Vec<usize> = (0..=count).map(|_| self.new_block()).collect();
        let targets: Vec<usize> = (0..self.random.u32(2..8)).map(|_| self.pick(&arms)).collect();
        let cases: String = (1..targets.len()).map(|case| format!(" i32 {case}, #")).collect();
        self.end(format!("switch i32 {selector}, # [{cases} ]"), targets);
        for (index, &arm) in arms[..count].iter().enumerate() {
            self.block = arm;
            self.region(size / count as u32 + 1, loops, false);
            // Whether lanes that fall through meet those of the next case is open.
            let falls_through = !self.features.cross_lane && self.chance(25);
            self.jump(arms[if falls_through { index + 1 } else { count }]);
        }
        self.block = arms[count];
        size
    }

    fn repeat(&mut self, size: u32, loops: &mut Vec<Loop>) -> u32 {
        self.is_uniform = self.chance(self.features.uniform_share);
        let (counter, limit) = (self.variable(Type::I32, true), self.variable(Type::I32, self.is_uniform));
        let most = if loops.is_empty() && size < 6 && self.result.is_none() { MAX_TRIPS } else { 3 };
        let bound = if self.chance(25) { self.random.u32(1..=most).to_string() } else { self.small(most) };
        self.push(Line::Assign(limit, bound));
        self.push(Line::Assign(counter, "0".into()));
        let this = Loop { header: self.new_block(), exit: self.new_block(), counter, limit };
        self.jump(this.header);
        self.block = this.header;
        let tests_first = self.chance(30);
        if tests_first {
            let (more, body) = (self.value(format!("icmp ult i32 ${counter}, ${limit}")), self.new_block());
            self.branch(&more, body, this.exit);
            self.block = body;
        }
        loops.push(this);
        self.counters.push(counter);
        self.region(size + 1, loops, false);
        self.counters.pop();
        loops.pop();
        let more = self.count(this);
        if tests_first {
            self.jump(this.header)
        } else {
            self.branch(&more, this.header, this.exit)
        }
        self.block = this.exit;
        size
    }

    /// Counts an iteration, and says whether another may follow.
    fn count(&mut self, Loop { counter, limit, .. }: Loop) -> String {
        let (flags, predicate) = (self.pick(&["", "nuw nsw "]), self.pick(&["ule", "slt", "ult"]));
        let next = self.value(format!("add {flags}i32 ${counter}, 1"));
        self.push(Line::Assign(counter, next.clone()));
        self.value(format!("icmp {predicate} i32 {next}, ${limit}"))
    }

    /// A conditional `break` or `continue` of any loop around, or a `return`.
    fn escape(&mut self, loops: &[Loop]) -> u32 {
        let (mut condition, rest) = (self.condition(), self.new_block());
        // If it folded to true, the code before it would leave the loop, and other lanes would meet there.
        if self.features.cross_lane {
            let unlikely = self.random.u32(..);
            let unknown = self.value(format!("icmp ne i32 %a, {unlikely}"));
            condition = self.value(format!("and i1 {condition}, {unknown}"));
        }
        let returns = loops.is_empty() || self.features.returns && self.chance(30);
        let target = (!returns).then(|| self.pick(loops)).map(|around| {
            // With a second back edge, it is open whether lanes meet at the header.
            if self.features.cross_lane || self.chance(60) {
                return around.exit;
            }
            let more = self.count(around);
            condition = self.value(format!("and i1 {condition}, {more}"));
            around.header
        });
        match target.filter(|_| self.random.bool()) {
            Some(target) => self.branch(&condition, target, rest),
            None => {
                let path = self.new_block();
                self.branch(&condition, path, rest);
                self.block = path;
                self.statement();
                match target {
                    Some(target) => self.jump(target),
                    None => self.leave(),
                }
            }
        }
        self.block = rest;
        0
    }

    /// Adds an edge from a plain jump to any block, which a lane takes at most twice.
    fn goto(&mut self) {
        let jumps: Vec<usize> =
            (0..self.blocks.len()).filter(|&block| self.blocks[block].targets.len() == 1).collect();
        if jumps.is_empty() {
            return;
        }
        let (target, counter) = (self.random.usize(1..self.blocks.len()), self.variable(Type::I32, true));
        self.block = self.pick(&jumps);
        let (condition, next) = (self.condition(), self.value(format!("add i32 ${counter}, 1")));
        let allowed = self.value(format!("icmp ule i32 {next}, 2"));
        let both = self.value(format!("select i1 {allowed}, i1 {condition}, i1 false"));
        self.push(Line::Assign(counter, next));
        self.branch(&both, target, self.blocks[self.block].targets[0]);
    }
}
