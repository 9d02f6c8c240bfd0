//! Allocates hand-written and random functions. The random ones run before and after, on one lane.

use std::collections::HashMap;

use expect_test::{Expect, expect};
use wavec_isa::{Op, Reg, Target};

use crate::context::{Context, Options};
use crate::mir::physical;
use crate::mir::{Bank, Block, Condition, Function, Inst, Memory, Opcode, Operand, Phi, Slice, Terminator};

struct Builder {
    function: Function,
    depth: u16,
}

impl Builder {
    fn new() -> Builder {
        let mut builder = Builder { function: Function { is_entry: true, ..Function::default() }, depth: 0 };
        builder.start_block();
        builder
    }

    fn current(&self) -> u32 {
        self.function.blocks.len() as u32 - 1
    }

    fn start_block(&mut self) -> u32 {
        self.function.blocks.push(Block { is_logical: true, loop_depth: self.depth, ..Block::default() });
        self.current()
    }

    fn end_block(&mut self, block: u32, terminator: Terminator) {
        self.function.blocks[block as usize].terminator = terminator;
        for succ in terminator.succs() {
            self.function.blocks[block as usize].logical_succs.push(succ);
            self.function.blocks[succ as usize].linear_preds.push(block);
            self.function.blocks[succ as usize].logical_preds.push(block);
        }
    }

    fn push(&mut self, op: Opcode, dst: &[Operand], src: &[Operand]) {
        let block = self.current() as usize;
        let inst = self.function.blocks[block].insts.push_mut(Inst::new(op, dst, src, None));
        inst.memory = Memory::GLOBAL;
    }

    fn define(&mut self, op: Opcode, bank: Bank, dwords: u8, src: &[Operand]) -> Operand {
        let dst = Operand::Temp(self.function.new_temp(bank, dwords));
        self.push(op, &[dst], src);
        dst
    }

    fn vector(&mut self, op: Op, dwords: u8, src: &[Operand]) -> Operand {
        self.define(Opcode::Isa(op), Bank::Vgpr, dwords, src)
    }

    fn collect(&mut self, bank: Bank, src: &[Operand]) -> Operand {
        self.define(Opcode::Collect, bank, src.iter().map(|src| src.dwords()).sum(), src)
    }

    fn phi(&mut self, like: Slice, src: &[Operand]) -> Operand {
        let dst = self.function.new_temp(like.bank, like.dwords);
        let block = self.current() as usize;
        self.function.blocks[block].phis.push(Phi { dst, src: src.into(), origin: None });
        Operand::Temp(dst)
    }

    /// A loop that runs twice. `body` turns the values of one round into those of the next.
    fn repeat(
        &mut self,
        initial: &[Operand],
        body: impl FnOnce(&mut Self, Vec<Operand>) -> Vec<Operand>,
    ) -> Vec<Operand> {
        let zero = self.collect(Bank::Sgpr, &[Operand::Const(0)]);
        self.depth += 1;
        let header = self.start_block();
        self.end_block(header - 1, Terminator::Jump(header));
        let mut values: Vec<_> =
            initial.iter().chain([&zero]).map(|&value| self.phi(value.slice().unwrap(), &[value])).collect();
        let count = values.pop().unwrap();
        let results = body(self, values);
        let next = self.define(Opcode::Isa(Op::S_ADD_U32), Bank::Sgpr, 1, &[count, Operand::Const(1)]);
        self.push(Opcode::Isa(Op::S_CMP_LT_U32), &[], &[next, Operand::Const(2)]);
        let latch = self.start_block();
        self.depth -= 1;
        let exit = self.start_block();
        self.end_block(
            latch - 1,
            Terminator::Branch { condition: Condition::Scc1, taken: latch, otherwise: exit },
        );
        self.end_block(latch, Terminator::Jump(header));
        let header = &mut self.function.blocks[header as usize];
        header.loop_end = Some(latch);
        header
            .phis
            .iter_mut()
            .zip(results.iter().chain([&next]))
            .for_each(|(phi, &value)| phi.src.push(value));
        results
    }

    fn store(&mut self, address: Operand, data: Operand) {
        let op = [Op::GLOBAL_STORE_B32, Op::GLOBAL_STORE_B64, Op::GLOBAL_STORE_B96, Op::GLOBAL_STORE_B128];
        self.push(Opcode::Isa(op[usize::from(data.dwords()) - 1]), &[], &[address, Operand::None, data]);
    }
}

fn compile(mut function: Function, context: &Context) -> physical::Function {
    let mut demand = super::Demand::new(&mut function, context).unwrap();
    crate::schedule::run(&mut function, &mut demand, context).unwrap();
    super::run(function.clone(), demand, context)
        .unwrap_or_else(|error| panic!("{}\n{function}", error.message))
}

fn context(cpu: &str) -> Context {
    let context = Context::new(Target::new(cpu).unwrap(), Options { verify: true, ..Options::default() });
    Context { force_scratch: true, ..context }
}

fn check(cpu: &str, build: impl FnOnce(&mut Builder), expected: Expect) {
    let (mut builder, context) = (Builder::new(), context(cpu));
    build(&mut builder);
    let mut text = String::new();
    for block in compile(builder.function, &context).blocks {
        block.insts.iter().for_each(|inst| text += &format!("{}\n", inst.isa.display(context.target)));
        text += &format!("{:?}\n", block.terminator);
    }
    expected.assert_eq(&text);
}

#[test]
fn an_accumulator_stays_in_place_through_a_loop() {
    let build = |code: &mut Builder| {
        let address = code.collect(Bank::Vgpr, &[Operand::Const(0), Operand::Const(0)]);
        let zero = code.collect(Bank::Vgpr, &[Operand::Const(0); 4]);
        let sums = code.repeat(&[zero], |code, sums| {
            let data = code.vector(Op::GLOBAL_LOAD_B128, 4, &[address]);
            let op = Op::from_name("v_mfma_f32_16x16x16_f16").unwrap();
            vec![code.vector(op, 4, &[data.part(0, 2), data.part(2, 2), sums[0]])]
        });
        code.store(address, sums[0]);
    };
    check(
        "gfx942",
        build,
        expect![[r#"
        v_mov_b64_e32 v[8:9], 0
        v_mov_b64_e32 v[0:1], 0
        v_mov_b64_e32 v[2:3], 0
        s_mov_b32 s0, 0
        Jump(1)
        global_load_dwordx4 v[4:7], v[8:9], off
        s_add_u32 s0, s0, 1
        s_cmp_lt_u32 s0, 2
        v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], v[0:3]
        Branch { condition: Scc1, taken: 1, otherwise: 2 }
        global_store_dwordx4 v[8:9], v[0:3], off
        End
    "#]],
    );
}

#[test]
fn loads_come_first_and_results_are_made_in_their_tuple() {
    let build = |code: &mut Builder| {
        let address = code.collect(Bank::Vgpr, &[Operand::Const(0), Operand::Const(1)]);
        let mut doubled = || {
            let data = code.vector(Op::GLOBAL_LOAD_B32, 1, &[address]);
            code.vector(Op::V_ADD_F32, 1, &[data, data])
        };
        let parts = [doubled(), doubled()];
        let pair = code.collect(Bank::Vgpr, &parts);
        code.store(address, pair);
    };
    check(
        "gfx1100",
        build,
        expect![[r#"
        v_mov_b32_e32 v0, 0
        v_mov_b32_e32 v1, 1
        global_load_b32 v2, v[0:1], off
        global_load_b32 v3, v[0:1], off
        v_add_f32_e32 v2, v2, v2
        v_add_f32_e32 v3, v3, v3
        global_store_b64 v[0:1], v[2:3], off
        End
    "#]],
    );
}

#[test]
fn a_loop_variable_is_updated_after_its_last_read() {
    let build = |code: &mut Builder| {
        let address = code.collect(Bank::Vgpr, &[Operand::Const(0), Operand::Const(1)]);
        let first = code.collect(Bank::Vgpr, &[Operand::Const(7)]);
        code.repeat(&[first], |code, values| {
            let next = code.vector(Op::V_XOR_B32, 1, &[Operand::Const(1), values[0]]);
            code.store(address, values[0]);
            vec![next]
        });
    };
    check(
        "gfx1100",
        build,
        expect![[r#"
        v_mov_b32_e32 v0, 0
        v_mov_b32_e32 v1, 1
        v_mov_b32_e32 v2, 7
        s_mov_b32 s0, 0
        Jump(1)
        global_store_b32 v[0:1], v2, off
        v_xor_b32_e32 v2, 1, v2
        s_add_u32 s0, s0, 1
        s_cmp_lt_u32 s0, 2
        Branch { condition: Scc1, taken: 1, otherwise: 2 }
        End
    "#]],
    );
}

#[test]
fn a_whole_wave_value_avoids_the_registers_of_waiting_lanes() {
    let mut code = Builder::new();
    let address = code.collect(Bank::Vgpr, &[Operand::Const(0), Operand::Const(1)]);
    let waiting = code.collect(Bank::Vgpr, &[Operand::Const(5)]);
    let [empty_arm, arm] = [(); 2].map(|()| code.start_block());
    let (exec, ones) = (Operand::Reg(Reg::EXEC, 1), Operand::Const(u32::MAX.into()));
    let saved = code.define(Opcode::Isa(Op::S_OR_SAVEEXEC_B32), Bank::Sgpr, 1, &[ones]);
    let wide = code.collect(Bank::Vgpr, &[Operand::Const(9)]);
    code.function.temps[wide.temp().unwrap().0 as usize].whole_wave = true;
    code.push(Opcode::Isa(Op::S_MOV_B32), &[exec], &[saved]);
    let own = code.collect(Bank::Vgpr, &[wide]);
    let join = code.start_block();
    let either = code.phi(own.slice().unwrap(), &[waiting, own]);
    code.store(address, either);
    // The wave runs both arms, one after the other.
    (0..join).for_each(|block| code.end_block(block, Terminator::Jump(block + 1)));
    let blocks = &mut code.function.blocks;
    (blocks[0].logical_succs, blocks[1].logical_succs) = ([empty_arm, arm].into(), [join][..].into());
    (blocks[2].logical_preds, blocks[3].logical_preds) = ([0][..].into(), [empty_arm, arm].into());
    blocks[2].divergent = true;
    let expected = expect![[r#"
        v_mov_b32_e32 v0, 0
        v_mov_b32_e32 v1, 1
        v_mov_b32_e32 v2, 5
        s_or_saveexec_b32 s0, -1
        v_mov_b32_e32 v3, 9
        s_mov_b32 exec_lo, s0
        v_mov_b32_e32 v2, v3
        global_store_b32 v[0:1], v2, off
        End
    "#]];
    check("gfx1100", |builder| *builder = code, expected);
}

struct Generator {
    rng: fastrand::Rng,
}

impl Generator {
    fn pick(&mut self, code: &mut Builder, pool: &[Operand], bank: Bank, dwords: u8) -> Operand {
        let value = pool[self.rng.usize(..pool.len())];
        if value.slice().unwrap().bank == bank && value.dwords() >= dwords && self.rng.u8(..8) > 0 {
            let align = dwords.next_power_of_two();
            return value.part(self.rng.u8(..=value.dwords() - dwords) / align * align, dwords);
        }
        let parts: Vec<_> = (0..dwords)
            .map(|_| match self.rng.u8(..8) {
                0 => Operand::Const(self.rng.u64(..100)),
                1 => self.pick(code, pool, Bank::Sgpr, 1),
                _ => self.pick(code, pool, bank, 1),
            })
            .collect();
        code.collect(bank, &parts)
    }

    fn like(&mut self, code: &mut Builder, pool: &[Operand], models: &[Operand]) -> Vec<Operand> {
        models
            .iter()
            .map(|model| self.pick(code, pool, model.slice().unwrap().bank, model.dwords()))
            .collect()
    }

    fn some(&mut self, pool: &[Operand]) -> Vec<Operand> {
        (0..self.rng.usize(..8)).map(|_| pool[self.rng.usize(..pool.len())]).collect()
    }

    fn statements(&mut self, code: &mut Builder, pool: &mut Vec<Operand>, depth: u32) {
        use Bank::{Sgpr, Vgpr};
        for _ in 0..self.rng.usize(..12) {
            let kind = self.rng.u8(..if depth < 3 { 10 } else { 8 });
            let mut emit = |op, bank, dwords, sources: &[(Bank, u8)]| {
                let src: Vec<_> =
                    sources.iter().map(|&(bank, dwords)| self.pick(code, pool, bank, dwords)).collect();
                pool.push(code.define(Opcode::Isa(op), bank, dwords, &src));
            };
            match kind {
                0 => emit(Op::V_XOR_B32, Vgpr, 1, &[(Sgpr, 1), (Vgpr, 1)]),
                1 => emit(Op::V_FMAC_F32, Vgpr, 1, &[(Vgpr, 1); 3]),
                2 => emit(Op::V_MUL_F64, Vgpr, 2, &[(Vgpr, 2); 2]),
                3 => emit(Op::GLOBAL_LOAD_B128, Vgpr, 4, &[(Vgpr, 2)]),
                4 => emit(Op::S_LOAD_B128, Sgpr, 4, &[(Sgpr, 2)]),
                5 => emit(Op::S_MUL_I32, Sgpr, 1, &[(Sgpr, 1); 2]),
                6 => emit(Op::S_XOR_B64, Sgpr, 2, &[(Sgpr, 2); 2]),
                7 => self.store(code, pool),
                8 => self.choice(code, pool, depth),
                _ => {
                    let initial = self.some(pool);
                    let results = code.repeat(&initial, |code, values| {
                        pool.extend(values);
                        self.statements(code, pool, depth + 1);
                        self.like(code, pool, &initial)
                    });
                    pool.extend(results);
                }
            }
        }
    }

    fn store(&mut self, code: &mut Builder, pool: &[Operand]) {
        let dwords = self.rng.u8(1..=4);
        let (address, data) =
            (self.pick(code, pool, Bank::Vgpr, 2), self.pick(code, pool, Bank::Vgpr, dwords));
        code.store(address, data);
    }

    fn choice(&mut self, code: &mut Builder, pool: &mut Vec<Operand>, depth: u32) {
        let sides = [(); 2].map(|()| self.pick(code, pool, Bank::Sgpr, 1));
        code.push(Opcode::Isa(Op::S_CMP_LT_U32), &[], &sides);
        let (fork, models) = (code.current(), self.some(pool));
        let arms = [(); 2].map(|()| {
            let (first, mut pool) = (code.start_block(), pool.clone());
            self.statements(code, &mut pool, depth + 1);
            (first, self.like(code, &pool, &models), code.current())
        });
        code.end_block(
            fork,
            Terminator::Branch { condition: Condition::Scc1, taken: arms[0].0, otherwise: arms[1].0 },
        );
        let join = code.start_block();
        arms.iter().for_each(|arm| code.end_block(arm.2, Terminator::Jump(join)));
        for (index, model) in models.iter().enumerate() {
            pool.push(code.phi(model.slice().unwrap(), &[arms[0].1[index], arms[1].1[index]]));
        }
    }
}

/// One lane of a machine on which most instructions give a hash of their name and sources.
#[derive(Default)]
struct Machine {
    /// Registers, temporaries, lanes and scratch, each under a key of its own.
    cells: HashMap<(u32, u32), u32>,
    scc: bool,
    stores: Vec<Vec<u32>>,
}

impl Machine {
    const LANES: u32 = 1 << 30;

    fn cell(operand: Operand, part: u8) -> (u32, u32) {
        match operand.part(part, 1) {
            Operand::Temp(slice) => (slice.temp.0 + 1, slice.offset.into()),
            Operand::Reg(reg, _) => (0, reg.0.into()),
            other => panic!("{other} is no register"),
        }
    }

    fn read(&self, operand: Operand, dwords: u8) -> Vec<u32> {
        let dword = |part| match operand.part(part, 1) {
            Operand::Const(bits) => bits as u32,
            _ => self.cells[&Machine::cell(operand, part)],
        };
        (0..dwords).map(dword).collect()
    }

    fn write(&mut self, operand: Operand, values: Vec<u32>) {
        self.cells.extend((0..).zip(values).map(|(part, value)| (Machine::cell(operand, part), value)));
    }

    fn execute(&mut self, inst: &Inst) {
        let (dst, src) = (inst.dst.first().copied().unwrap_or_default(), &inst.src);
        let sources =
            |machine: &Self| src.iter().flat_map(|&src| machine.read(src, src.dwords())).collect::<Vec<_>>();
        let Opcode::Isa(op) = inst.op else { return self.write(dst, sources(self)) };
        let slot = (u32::MAX, inst.mods.imm as u32);
        let lane = |vgpr| (Machine::LANES + Machine::cell(vgpr, 0).1, self.read(src[1], 1)[0]);
        let values = match op {
            Op::S_MOV_B32 | Op::S_MOV_B64 | Op::V_MOV_B32 | Op::V_MOV_B64 => self.read(src[0], dst.dwords()),
            Op::V_SWAP_B32 => {
                let (first, second) = (self.read(dst, 1), self.read(src[0], 1));
                self.write(src[0], first);
                second
            }
            Op::SCRATCH_STORE_B32 | Op::BUFFER_STORE_B32 => {
                self.cells.insert(slot, self.read(src[2], 1)[0]);
                return;
            }
            Op::SCRATCH_LOAD_B32 | Op::BUFFER_LOAD_B32 => vec![self.cells[&slot]],
            Op::V_WRITELANE_B32 => {
                self.cells.insert(lane(dst), self.read(src[0], 1)[0]);
                return;
            }
            Op::V_READLANE_B32 => vec![self.cells[&lane(src[0])]],
            Op::S_ADD_U32 => vec![sources(self).iter().sum()],
            Op::S_CMP_LT_U32 => return self.scc = sources(self)[0] < sources(self)[1],
            _ if dst == Operand::None => return self.stores.push(sources(self)),
            _ => {
                let mix = |hash: u32, &value: &u32| (hash ^ value).wrapping_mul(0x9e37_79b1).rotate_left(13);
                (0..dst.dwords())
                    .map(|part| sources(self).iter().fold(op.index() as u32 + u32::from(part), mix))
                    .collect()
            }
        };
        self.write(dst, values);
    }

    fn run(blocks: &[Block]) -> Vec<Vec<u32>> {
        let (mut machine, mut previous, mut current) = (Machine::default(), 0, 0);
        loop {
            let block = &blocks[current as usize];
            let edge = block.linear_preds.iter().position(|&pred| pred == previous).unwrap_or(0);
            let values: Vec<_> =
                block.phis.iter().map(|phi| machine.read(phi.src[edge], phi.dst.dwords)).collect();
            block
                .phis
                .iter()
                .zip(values)
                .for_each(|(phi, values)| machine.write(Operand::Temp(phi.dst), values));
            block.insts.iter().for_each(|inst| machine.execute(inst));
            previous = current;
            current = match block.terminator {
                Terminator::Jump(target) => target,
                Terminator::Branch { taken, .. } if machine.scc => taken,
                Terminator::Branch { otherwise, .. } => otherwise,
                Terminator::Return | Terminator::End => return machine.stores,
            };
        }
    }
}

fn as_machine_ir(block: &physical::Block, target: Target) -> Block {
    let operand = |operand| match operand {
        wavec_isa::Operand::Reg(reg, dwords) if reg != Reg::NULL => Operand::Reg(reg, dwords),
        wavec_isa::Operand::Const(bits) => Operand::Const(bits),
        _ => Operand::None,
    };
    let insts = block.insts.iter().map(|&physical::Inst { isa, .. }| {
        wavec_isa::check(target, &isa).unwrap_or_else(|fault| panic!("{isa:?}: {fault}"));
        Inst {
            mods: isa.mods,
            ..Inst::new(Opcode::Isa(isa.op), &isa.dst.map(operand), &isa.src.map(operand), None)
        }
    });
    Block { insts: insts.collect(), terminator: block.terminator, ..Block::default() }
}

#[test]
fn random_functions_keep_their_meaning_in_any_budget() {
    let mut spills = 0;
    for seed in 0..60 {
        let (mut generator, mut code) = (Generator { rng: fastrand::Rng::with_seed(seed) }, Builder::new());
        let mut pool =
            [Bank::Sgpr, Bank::Vgpr].map(|bank| code.collect(bank, &[Operand::Const(seed)])).to_vec();
        (0..2).for_each(|_| generator.statements(&mut code, &mut pool, 0));
        (0..6).for_each(|_| generator.store(&mut code, &pool));
        let mut context = context(["gfx906", "gfx942", "gfx1100"][seed as usize % 3]);
        context.options.max_vgprs = Some([12, 16, 32, 128][generator.rng.usize(..4)]);
        context.options.max_sgprs = Some([16, 24, 96][generator.rng.usize(..3)]);
        let allocated = compile(code.function.clone(), &context);
        assert!(Some(allocated.usage.vgprs) <= context.options.max_vgprs, "seed {seed}");
        assert!(Some(allocated.usage.sgprs) <= context.options.max_sgprs, "seed {seed}");
        spills += allocated.usage.spilled_sgprs.min(allocated.usage.spilled_vgprs);
        let blocks: Vec<_> =
            allocated.blocks.iter().map(|block| as_machine_ir(block, context.target)).collect();
        assert_eq!(Machine::run(&blocks), Machine::run(&code.function.blocks), "seed {seed}");
    }
    assert!(spills > 0);
}
