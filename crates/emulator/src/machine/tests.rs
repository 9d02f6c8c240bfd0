//! Small programs that show each rule of strictness, with the fault that breaking it gives.

use expect_test::{Expect, expect};
use wavec_isa::{Inst, Op, Operand, Reg, Target, encode_all};

use super::{Call, CodeObject, call};
use crate::dispatch::Buffer;
use crate::hardware::alu::Mode;
use crate::hardware::matrix::Lanes;
use crate::memory::Memory;

fn v(first: u16, dwords: u8) -> Operand {
    Operand::Reg(Reg::vgpr(first), dwords)
}

fn s(first: u16, dwords: u8) -> Operand {
    Operand::Reg(Reg::sgpr(first), dwords)
}

/// Calls the instructions as a gfx1100 function on two lanes, with the address of the dwords 10, 20
/// in `s[0:1]` and four times the lane number in `v0`, and shows `v0`.
fn check(body: &[Inst], expected: Expect) {
    let target = Target::new("gfx1100").unwrap();
    let mut text = Vec::new();
    encode_all(target, &[body, &[Inst::new(Op::S_SETPC_B64, &[], &[s(30, 2)])]].concat(), &mut text).unwrap();
    let mut memory = Memory::default();
    let address = memory.allocate("data", Buffer::new(vec![10, 0, 0, 0, 20, 0, 0, 0]), true);
    let arguments = Call {
        function: "f".into(),
        exec: 3,
        mode: Mode::default(),
        uniform: vec![address as u32, (address >> 32) as u32],
        varying: vec![Lanes { value: std::array::from_fn(|lane| 4 * lane as u32), undefined: [0; 64] }],
        result_dwords: 1,
        step_limit: 100,
    };
    expected.assert_eq(&match call(&CodeObject::of_function(target, "f", &text), &arguments, &mut memory) {
        Ok(result) if result[0].undefined[..2] == [0, 0] => format!("{:?}", &result[0].value[..2]),
        Ok(_) => "undefined".into(),
        Err(fault) => fault.to_string(),
    });
}

fn load(to: u16, offset: u16) -> Inst {
    Inst::new(Op::GLOBAL_LOAD_B32, &[v(to, 1)], &[v(offset, 1), s(0, 2)])
}

fn wait_for_loads(left: i32) -> Inst {
    Inst::with_imm(Op::S_WAITCNT, left << 10 | 0x3f7)
}

fn copy(to: u16, from: Operand) -> Inst {
    Inst::new(Op::V_MOV_B32, &[v(to, 1)], &[from])
}

#[test]
fn a_wait_covers_the_older_loads() {
    check(&[load(1, 0), load(2, 0), wait_for_loads(1), copy(0, v(1, 1))], expect!["[10, 20]"]);
    check(
        &[load(1, 0), load(2, 0), wait_for_loads(1), copy(0, v(2, 1))],
        expect![[r#"
        v2 is read before a wait covers the vector memory access that loads it
          at 0x114 (f+0x14): v_mov_b32_e32 v0, v2
          in wave 0"#]],
    );
    check(
        &[load(1, 0), copy(1, v(0, 1))],
        expect![[r#"
        v1 is written before a wait covers the vector memory access that loads it
          at 0x108 (f+0x8): v_mov_b32_e32 v1, v0
          in wave 0"#]],
    );
}

#[test]
fn undefined_values_fault_only_where_they_matter() {
    check(&[copy(0, v(5, 1))], expect!["undefined"]);
    check(
        &[load(1, 5)],
        expect![[r#"
        the address is undefined (in bits 0xffffffff)
          in lane 0
          at 0x100 (f+0x0): global_load_b32 v1, v5, s[0:1]
          in wave 0"#]],
    );
    check(
        &[Inst::with_imm(Op::S_CBRANCH_VCCZ, 0)],
        expect![[r#"
        the branch's condition is undefined (in bits 0x1)
          at 0x100 (f+0x0): s_cbranch_vccz 0
          in wave 0"#]],
    );
}

#[test]
fn three_xors_swap_a_defined_value_with_an_undefined_one() {
    let xor = |to, other| Inst::new(Op::V_XOR_B32, &[v(to, 1)], &[v(other, 1), v(to, 1)]);
    check(&[xor(0, 5), xor(5, 0), xor(0, 5), copy(0, v(5, 1))], expect!["[0, 4]"]);
}

#[test]
fn buffers_have_bounds() {
    check(
        &[copy(0, Operand::Const(8)), load(1, 0)],
        expect![[r#"
        access of 4 bytes at offset 8 of data, which has 8 bytes
          in lane 0
          at 0x104 (f+0x4): global_load_b32 v1, v0, s[0:1]
          in wave 0"#]],
    );
}

#[test]
fn the_scalar_cache_misses_vector_stores() {
    let store = Inst::new(Op::GLOBAL_STORE_B32, &[], &[v(0, 1), s(0, 2), v(0, 1)]);
    check(
        &[store, Inst::new(Op::S_LOAD_B32, &[s(2, 1)], &[s(0, 2), Operand::Reg(Reg::NULL, 1)])],
        expect![[r#"
        scalar load at offset 0 of data, which this dispatch has written
          at 0x108 (f+0x8): s_load_b32 s2, s[0:1], 0x0
          in wave 0"#]],
    );
}

#[test]
fn an_endless_loop_stops() {
    check(
        &[Inst::with_imm(Op::S_BRANCH, -1)],
        expect![[r#"
        the launch has not ended after 100 instructions, its `step_limit`
          at 0x100 (f+0x0): s_branch -1
          in wave 0"#]],
    );
}

#[test]
fn a_callee_keeps_the_saved_registers() {
    check(&[copy(40, v(0, 1))], expect!["the function does not preserve v40"]);
}

#[test]
fn random_code_never_panics() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut finished = 0;
    for target in
        ["gfx600", "gfx803", "gfx950", "gfx1030", "gfx1100", "gfx1250"].map(|name| Target::new(name).unwrap())
    {
        for _ in 0..300 {
            let mut text: Vec<u8> =
                (0..16).map(|_| random.u8(..) & random.u8(..) | random.u8(..) & 0xc0).collect();
            let Ok(decoded) = wavec_isa::decode(target, &text) else { continue };
            text.truncate(decoded.size);
            encode_all(target, &[Inst::new(Op::S_SETPC_B64, &[], &[s(30, 2)])], &mut text).unwrap();
            let varying = vec![Lanes { value: [random.u32(..); 64], undefined: [0; 64] }; 31];
            let uniform = (0..14).map(|_| random.u32(..)).collect();
            let arguments = Call {
                function: "f".into(),
                exec: 1 << 31 | 1,
                mode: Mode(random.u32(..)),
                uniform,
                varying,
                result_dwords: 0,
                step_limit: 9,
            };
            let code = CodeObject::of_function(target, "f", &text);
            finished += usize::from(call(&code, &arguments, &mut Memory::open(|_, at| at as u32, 0)).is_ok());
        }
    }
    assert!(finished > 50, "{finished}");
}
