//! Makes kernels whose results are defined to the bit, whatever the order in which lanes run.
//!
//! Each program draws its own subset of types and features, so that rare ones meet often.

mod arithmetic;
mod calls;
mod control;
mod indexing;
mod lanes;
mod memory;
mod streams;

use fastrand::Rng;
use wavec_analysis::ir::Type;
use wavec_isa::Target;

use super::program::{Block, Function, Line, Program};

pub const INPUT_SIZE: usize = 2048;
/// The bytes of global memory, LDS and scratch that each work-item has to itself.
pub const SLOT_SIZE: usize = 64;
/// Each work-item's results.
pub const OUTPUT_SIZE: usize = 1024;
/// The shared buffer has the counters of atomics, then a word for each work-item.
pub const COUNTERS_SIZE: usize = 256;

#[derive(Clone, Copy)]
struct Variable {
    ty: Type,
    /// It is only ever computed from uniform values, though control flow can still make it divergent.
    is_uniform: bool,
}

struct Features {
    types: Vec<Type>,
    branches: bool,
    loops: bool,
    /// Jumps to anywhere, which make cycles irreducible.
    gotos: bool,
    returns: bool,
    memory: bool,
    atomics: bool,
    /// Never with `gotos`, under which it is open which lanes run together.
    cross_lane: bool,
    barriers: bool,
    divisions: bool,
    /// Intrinsics that stand for one instruction.
    instructions: bool,
    /// Never with `gotos`, which would multiply the calls.
    recursion: bool,
    /// A callee gets a copy of the private slot.
    by_value: bool,
    /// If not zero, arguments and results travel in aggregates, with this many copies of their own.
    copies: u32,
    /// The type of the kernel's long vector.
    indexed: Option<Type>,
    /// The share, in percent, of conditions and variables that are uniform.
    uniform_share: u32,
}

struct Generator<'a> {
    random: Rng,
    features: &'a Features,
    target: Target,
    group_size: u32,
    /// Each has the signature `result(environment, argument)`.
    callees: &'a [(String, Type, Type)],
    /// `None` for the kernel.
    result: Option<Type>,
    variables: Vec<Variable>,
    /// Variables beyond these are counters and pointers, which ordinary statements must not assign.
    assignable: usize,
    pointer: Option<usize>,
    indexed: Option<usize>,
    /// The counters of the loops around the code being made.
    counters: Vec<usize>,
    blocks: Vec<Block>,
    block: usize,
    names: u32,
    /// The expression being made must be uniform.
    is_uniform: bool,
    /// The subexpressions of the expressions being made.
    operands: Vec<(Type, String)>,
}

pub fn generate(random: &mut Rng, target: Target, group_size: u32) -> Program {
    let features = Features::choose(random);
    let (mut callees, mut functions) = (Vec::new(), Vec::new());
    let signature = [(); 2].map(|()| features.types[random.usize(..features.types.len())]);
    for number in 0..[0, 0, 0, 1, 2, 3][random.usize(..6)] {
        // Functions of one signature can be called through a pointer.
        let [result, argument] = if random.bool() { signature } else { [signature[1], Type::I32] };
        let mut generator = Generator::new(random, &features, target, group_size, &callees, Some(result));
        let (name, inlining) =
            (format!("@f{number}"), generator.pick(&["", " noinline", " noinline", " alwaysinline"]));
        let header = format!("{} convergent{inlining}", generator.header(&name, result, argument));
        functions.push(generator.function(&name, header, Some(argument)));
        callees.push((name, result, argument));
    }
    let mut generator = Generator::new(random, &features, target, group_size, &callees, None);
    let (alias, limit) = (generator.pick(&["", " noalias"]), generator.pick(&[group_size, 256, 256, 1024]));
    let header = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1){alias} %in, ptr addrspace(1){alias} %slots, \
         ptr addrspace(1){alias} %outputs, ptr addrspace(1){alias} %shared, i32 %a, i8 %b, i64 %c) \
         \"amdgpu-flat-work-group-size\"=\"1,{limit}\""
    );
    let shape = if limit == group_size { " !reqd_work_group_size !0" } else { "" };
    functions.push(generator.function("@k", header + shape, None));
    functions.reverse();
    let globals = vec![
        format!(
            "@slots = internal addrspace(3) global [{} x i8] poison, align {SLOT_SIZE}",
            group_size as usize * SLOT_SIZE
        ),
        format!("@words = internal addrspace(3) global [{group_size} x i32] poison"),
        "@table = internal addrspace(4) constant [4 x i32] [i32 7, i32 -1, i32 65536, i32 3]".into(),
    ];
    Program { globals, functions, metadata: format!("!0 = !{{i32 {group_size}, i32 1, i32 1}}") }
}

impl Features {
    fn choose(random: &mut Rng) -> Features {
        let scalars = [Type::I8, Type::I16, Type::I64, Type::I64, Type::F32, Type::F32, Type::F64, Type::F16];
        let rare = [Type::Int(128), Type::Int(24), Type::Int(48), Type::Int(5), Type::Int(65), Type::BF16];
        let vectors =
            [(Type::I16, 2), (Type::F16, 2), (Type::F32, 2), (Type::I8, 4), (Type::I32, 3), (Type::F32, 4)];
        let rare_vectors =
            [(Type::I64, 2), (Type::I1, 4), (Type::I16, 3), (Type::I32, 8), (Type::F16, 4), (Type::I8, 3)];
        let vector = |(element, len): (Type, u32)| element.vector(len);
        let mut types = vec![Type::I32, Type::I32, Type::I1];
        for (candidates, odds) in
            [(&scalars[..], 4), (&rare, 14), (&vectors.map(vector), 8), (&rare_vectors.map(vector), 14)]
        {
            types.extend(candidates.iter().filter(|_| random.u32(..odds) == 0));
        }
        let uniform_share = [10, 50, 50, 90][random.usize(..4)];
        let copies = [0, 0, 0, 0, 1, 2, 3, 9][random.usize(..8)];
        let element = [Type::I32, Type::I32, Type::I64][random.usize(..3)];
        let long = element.vector([10, 12, 16, 16, 24, 32][random.usize(..6)] / element.dwords());
        let mut chance = |percent| random.u32(..100) < percent;
        let (gotos, returns) = (chance(25), chance(25));
        Features {
            types,
            branches: chance(85),
            loops: chance(70),
            gotos,
            returns,
            memory: chance(55),
            atomics: chance(25),
            cross_lane: !gotos && chance(35),
            barriers: !gotos && !returns && chance(30),
            divisions: chance(25),
            instructions: chance(25),
            recursion: !gotos && chance(25),
            by_value: chance(15),
            copies,
            indexed: chance(12).then_some(long),
            uniform_share,
        }
    }
}

impl<'a> Generator<'a> {
    fn new(
        random: &mut Rng,
        features: &'a Features,
        target: Target,
        group_size: u32,
        callees: &'a [(String, Type, Type)],
        result: Option<Type>,
    ) -> Self {
        Generator {
            random: random.fork(),
            features,
            target,
            group_size,
            callees,
            result,
            variables: Vec::new(),
            assignable: 0,
            pointer: None,
            indexed: None,
            counters: Vec::new(),
            blocks: vec![Block::default()],
            block: 0,
            names: 0,
            is_uniform: false,
            operands: Vec::new(),
        }
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn any_type(&mut self) -> Type {
        self.pick(&self.features.types)
    }

    fn fresh_name(&mut self) -> String {
        self.names += 1;
        format!("%t{}", self.names)
    }

    fn push(&mut self, line: Line) {
        self.blocks[self.block].lines.push(line);
    }

    fn define(&mut self, name: &str, text: String) {
        self.push(Line::Value { name: name.into(), text, substitutes: Vec::new() });
    }

    fn value(&mut self, text: String) -> String {
        let name = self.fresh_name();
        self.define(&name, text);
        name
    }

    fn effect(&mut self, text: String) {
        self.push(Line::Effect(text));
    }

    fn variable(&mut self, ty: Type, is_uniform: bool) -> usize {
        self.variables.push(Variable { ty, is_uniform });
        self.variables.len() - 1
    }

    fn function(mut self, name: &str, header: String, argument: Option<Type>) -> Function {
        self.prologue();
        // Variable 0 is a digest of values that would otherwise be overwritten unseen.
        self.variable(Type::I32, false);
        let count =
            if self.result.is_none() { self.pick(&[2, 4, 8, 8, 14, 30]) } else { self.random.usize(1..6) };
        for _ in 0..count {
            let (ty, is_uniform) = (self.any_type(), self.chance(self.features.uniform_share));
            let variable = self.variable(ty, is_uniform);
            self.is_uniform = is_uniform;
            let value = self.source(ty);
            self.push(Line::Assign(variable, value));
        }
        if let Some(ty) = argument {
            let variable = self.variable(ty, false);
            let value = self.unpack(ty, "%x");
            self.push(Line::Assign(variable, value));
        }
        self.assignable = self.variables.len();
        if self.features.memory {
            self.pointer = Some(self.variable(Type::Ptr(0), false));
            self.choose_pointer();
        }
        if let Some(ty) = self.features.indexed.filter(|_| self.result.is_none()) {
            self.indexed = Some(self.start_indexing(ty));
        }
        let size = if self.result.is_none() { self.pick(&[3, 6, 12, 24, 40]) } else { self.random.u32(1..8) };
        if let Some((result, argument)) = self.result.zip(argument).filter(|_| self.features.recursion) {
            self.recurse(name, result, argument);
        }
        self.body(size);
        let variables = self.variables.iter().map(|variable| variable.ty).collect();
        Function { name: name.into(), header, variables, blocks: self.blocks }
    }

    /// A statement without control flow.
    fn statement(&mut self) {
        self.is_uniform = false;
        match self.random.u32(..16) {
            0..3 if self.features.memory => self.memory_statement(),
            3..5 if self.features.atomics => self.atomic(),
            5 | 6 if !self.callees.is_empty() => self.call(),
            9 if self.features.memory => self.neighbours(),
            10 if self.features.memory && self.features.instructions => self.buffer_access(),
            11..15 if let Some(variable) = self.indexed => self.use_index(variable),
            7 | 8 => {
                let ty = self.any_type();
                let value = self.expression(ty, 1);
                self.digest(ty, &value);
            }
            _ => {
                let variable = self.random.usize(1..self.assignable);
                self.is_uniform = self.variables[variable].is_uniform;
                let depth = self.random.u32(..4);
                let value = self.expression(self.variables[variable].ty, depth);
                self.push(Line::Assign(variable, value));
            }
        }
    }

    fn digest(&mut self, ty: Type, value: &str) {
        let (word, scaled) = (self.fold_to_word(ty, value), self.value("mul i32 $0, 31".into()));
        let sum = self.value(format!("add i32 {scaled}, {word}"));
        self.push(Line::Assign(0, sum));
    }

    fn leave(&mut self) {
        self.is_uniform = false;
        self.blocks[self.block].exit = match self.result {
            Some(ty) => {
                let (digest, value) = (self.convert(Type::I32, "$0", ty), self.expression(ty, 1));
                let result = self.mix(ty, &digest, &value);
                format!("ret {}", self.pack(ty, &result))
            }
            None => {
                self.store_results();
                "ret void".into()
            }
        };
    }
}
