//! Each test gives a function as assembly, and sees what finishing makes of it.

use expect_test::{Expect, expect};
use wavec_isa::{Op, OpFlags, Target};

use super::{Code, finish};
use crate::context::{Context, Options};
use crate::error::Result;
use crate::mir::Terminator;
use crate::mir::physical::{Block, Function, Inst, Kind};

fn compile(processor: &str, is_entry: bool, text: &str) -> Result<Code> {
    let asm = Inst { isa: wavec_isa::Inst::with_imm(Op::S_NOP, 0), kind: Kind::Asm(0), origin: None };
    let terminator = if is_entry { Terminator::End } else { Terminator::Return };
    let blocks = vec![Block { insts: vec![asm], terminator, ..Block::default() }];
    let function = Function { blocks, is_entry, asm: vec![text.to_owned()], ..Function::default() };
    finish(function, &Context::new(Target::new(processor).unwrap(), Options::default()))
}

fn check_function(processor: &str, is_entry: bool, text: &str, expect: Expect) {
    let mut listing = String::new();
    match compile(processor, is_entry, text) {
        Ok(code) => code.write_listing(0, |_, _| {}, |_, _| {}, &mut listing),
        Err(error) => listing = error.message,
    }
    expect.assert_eq(&listing.replace('\t', ""));
}

fn check(processor: &str, text: &str, expect: Expect) {
    check_function(processor, true, text, expect);
}

#[test]
fn a_wait_leaves_younger_loads_in_flight() {
    let text = "global_load_dword v1, v0, s[0:1]
        global_load_dword v2, v0, s[0:1] offset:4
        v_not_b32 v1, v1
        v_not_b32 v2, v2";
    check(
        "gfx942",
        text,
        expect![[r#"
        global_load_dword v1, v0, s[0:1]
        global_load_dword v2, v0, s[0:1] offset:4
        s_waitcnt vmcnt(1)
        v_not_b32_e32 v1, v1
        s_waitcnt vmcnt(0)
        v_not_b32_e32 v2, v2
        s_endpgm
    "#]],
    );
}

#[test]
fn a_scalar_load_makes_its_counter_unordered() {
    let text = "ds_read_b32 v1, v0
        s_load_dword s2, s[0:1], 0
        v_not_b32 v1, v1";
    check(
        "gfx942",
        text,
        expect![[r#"
        ds_read_b32 v1, v0
        s_load_dword s2, s[0:1], 0x0
        s_waitcnt lgkmcnt(0)
        v_not_b32_e32 v1, v1
        s_endpgm
    "#]],
    );
    check(
        "gfx1201",
        text,
        expect![[r#"
        ds_load_b32 v1, v0
        s_load_b32 s2, s[0:1], 0x0
        s_wait_dscnt 0x0
        v_not_b32_e32 v1, v1
        s_endpgm
    "#]],
    );
}

#[test]
fn a_load_is_awaited_across_the_back_edge() {
    let text = "s_nop 0
        1: v_not_b32 v2, v1
        global_load_dword v1, v0, s[0:1]
        s_cbranch_scc1 1b";
    check(
        "gfx900",
        text,
        expect![[r#"
        s_nop 0
        .LBB0_1:
        s_waitcnt vmcnt(0)
        v_not_b32_e32 v2, v1
        global_load_dword v1, v0, s[0:1]
        s_cbranch_scc1 .LBB0_1
        s_endpgm
    "#]],
    );
}

#[test]
fn a_wait_for_the_first_iteration_leaves_the_loop() {
    let text = "global_load_dword v1, v0, s[0:1]
        1: global_store_dword v0, v1, s[0:1]
        s_cbranch_scc1 1b";
    check(
        "gfx900",
        text,
        expect![[r#"
        global_load_dword v1, v0, s[0:1]
        s_waitcnt vmcnt(0)
        .LBB0_1:
        global_store_dword v0, v1, s[0:1]
        s_cbranch_scc1 .LBB0_1
        s_endpgm
    "#]],
    );
}

#[test]
fn a_function_drains_loads_at_both_ends() {
    check_function(
        "gfx1100",
        false,
        "global_load_b32 v0, v[0:1], off",
        expect![[r#"
        s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
        global_load_b32 v0, v[0:1], off
        s_waitcnt vmcnt(0)
        s_setpc_b64 s[30:31]
    "#]],
    );
}

#[test]
fn a_source_is_kept_until_its_access_cannot_be_replayed() {
    check(
        "gfx1250",
        "global_store_b32 v0, v1, s[0:1]\n v_not_b32 v0, v2",
        expect![[r#"
        s_setreg_imm32_b32 hwreg(HW_REG_MODE, 25, 1), 0x1
        global_store_b32 v0, v1, s[0:1]
        s_wait_xcnt 0x0
        v_not_b32_e32 v0, v2
        s_endpgm
    "#]],
    );
}

#[test]
fn an_mfma_result_is_padded_on_the_shortest_path() {
    let text = "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]
        v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]
        s_cbranch_scc1 1f
        s_nop 7
        1: v_accvgpr_read_b32 v0, a3";
    check(
        "gfx942",
        text,
        expect![[r#"
        v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]
        v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]
        s_cbranch_scc1 .LBB0_2
        s_nop 7
        .LBB0_2:
        s_nop 9
        v_accvgpr_read_b32 v0, a3
        s_endpgm
    "#]],
    );
}

#[test]
fn a_transcendental_result_is_awaited() {
    check(
        "gfx1100",
        "v_rcp_f32 v0, v0\n v_floor_f32 v0, v0",
        expect![[r#"
        v_rcp_f32_e32 v0, v0
        s_waitcnt_depctr depctr_va_vdst(0)
        v_floor_f32_e32 v0, v0
        s_endpgm
    "#]],
    );
}

#[test]
fn an_sgpr_that_the_valu_read_is_awaited_after_a_write() {
    check(
        "gfx1201",
        "v_not_b32 v0, s0\n s_mov_b32 s0, 1\n v_not_b32 v1, s0",
        expect![[r#"
        v_not_b32_e32 v0, s0
        s_mov_b32 s0, 1
        s_wait_alu depctr_sa_sdst(0)
        v_not_b32_e32 v1, s0
        s_endpgm
    "#]],
    );
}

#[test]
fn independent_instructions_pair_and_shrink() {
    let text = "v_mul_f32 v0, v4, s0
        s_mov_b32 s1, 1000
        v_add_f32 v3, v0, v0
        v_fma_f32 v1, v8, v6, v1";
    check(
        "gfx1100",
        text,
        expect![[r#"
        v_dual_mul_f32 v0, s0, v4 :: v_dual_fmac_f32 v1, v8, v6
        s_movk_i32 s1, 0x3e8
        s_delay_alu instid0(VALU_DEP_1)
        v_add_f32_e32 v3, v0, v0
        s_endpgm
    "#]],
    );
}

#[test]
fn a_later_instruction_takes_the_place_of_a_nop() {
    let text = "v_cmp_eq_u32 vcc, 0, v0
        v_cndmask_b32 v1, v2, v3, vcc
        v_not_b32 v2, v0
        v_not_b32 v4, v0";
    check(
        "gfx942",
        text,
        expect![[r#"
        v_cmp_eq_u32_e32 vcc, 0, v0
        v_not_b32_e32 v4, v0
        s_nop 0
        v_cndmask_b32_e32 v1, v2, v3, vcc
        v_not_b32_e32 v2, v0
        s_endpgm
    "#]],
    );
}

#[test]
fn a_replayed_group_keeps_its_sources() {
    let text = "global_load_dword v2, v[0:1], off\n global_load_dword v0, v[4:5], off";
    check(
        "gfx942",
        text,
        expect![[r#"
        global_load_dword v2, v[0:1], off
        s_nop 0
        global_load_dword v0, v[4:5], off
        s_endpgm
    "#]],
    );
    check(
        "gfx942:xnack-",
        text,
        expect![[r#"
        global_load_dword v2, v[0:1], off
        global_load_dword v0, v[4:5], off
        s_endpgm
    "#]],
    );
}

#[test]
fn a_shift_amount_leaves_the_end_of_an_allocation_block() {
    check(
        "gfx90a",
        "v_lshlrev_b64 v[6:7], v7, v[6:7]",
        expect![[r#"
        v_swap_b32 v0, v6
        v_swap_b32 v1, v7
        v_lshlrev_b64 v[0:1], v1, v[0:1]
        v_swap_b32 v0, v6
        v_swap_b32 v1, v7
        s_endpgm
    "#]],
    );
}

#[test]
fn bad_assembly_is_named() {
    check(
        "gfx942",
        "v_add_f32 v0, s0, s1",
        expect!["cannot assemble `v_add_f32 v0, s0, s1`: it reads too many SGPRs and literals"],
    );
    check(
        "gfx942",
        "v_wmma_f32_16x16x16_f16 v0",
        expect![
            "cannot assemble `v_wmma_f32_16x16x16_f16 v0`: gfx942 has no instruction `v_wmma_f32_16x16x16_f16`"
        ],
    );
    check(
        "gfx942",
        "s_branch nowhere",
        expect!["cannot assemble `nowhere`: the function has no single label of this name"],
    );
}

/// Where the branch at this offset ends up, after any hops.
fn destination(code: &Code, mut offset: usize) -> wavec_isa::Inst {
    loop {
        let inst = wavec_isa::decode(code.target, &code.bytes[offset..]).unwrap().inst;
        if !inst.op.has(OpFlags::BRANCH) {
            return inst;
        }
        offset = offset.wrapping_add_signed(4 + 4 * inst.mods.imm as isize);
    }
}

#[test]
fn far_branches_arrive() {
    let filler = "v_lshl_add_u32 v0, v0, 1, 0x12345\n".repeat(12_000);
    let text = format!("1: s_sleep 1\n s_cbranch_scc0 2f\n {filler} s_cbranch_scc1 1b\n 2: s_sleep 2");
    let code = compile("gfx1030", true, &text).unwrap();
    let arrival = |op| {
        let (line, _) = code.instructions().find(|(_, decoded)| decoded.inst.op == op).unwrap();
        destination(&code, line.offset as usize)
    };
    assert_eq!(arrival(Op::S_CBRANCH_SCC0), wavec_isa::Inst::with_imm(Op::S_SLEEP, 2));
    assert_eq!(arrival(Op::S_CBRANCH_SCC1), wavec_isa::Inst::with_imm(Op::S_SLEEP, 1));
    assert_eq!(
        code.instructions().filter(|(_, decoded)| decoded.inst.op == Op::V_LSHL_ADD_U32).count(),
        12_000
    );
}

#[test]
fn gfx1010_avoids_the_faulty_branch_distance() {
    let text = format!("s_cbranch_scc0 1f\n {} 1:", "v_nop\n".repeat(0x3f));
    let distance =
        |processor| compile(processor, true, &text).unwrap().instructions().next().unwrap().1.inst.mods.imm;
    assert_eq!((distance("gfx1030"), distance("gfx1010")), (0x3f, 0x40));
}
