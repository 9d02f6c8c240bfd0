//! Shaders with helper lanes, killed lanes and partial masks, against what each lane must do.

use wavec_codegen::context::AtomicStrategy;
use wavec_emulator::hardware::alu::Mode;
use wavec_emulator::hardware::lanes::lanes_of;
use wavec_emulator::hardware::matrix::Lanes;
use wavec_emulator::machine::{Call, Shaded, shade};
use wavec_emulator::memory::Memory;

use crate::{Compiled, bytes, compile, words};

const CPUS: [&str; 5] = ["gfx803", "gfx900", "gfx1030", "gfx1100,+wavefrontsize64", "gfx1201"];
/// Quads that are empty, partial and full; one lane; all lanes.
const MASKS: [u64; 4] = [0x8f01_0462_80f1_0d36, 0x4_0000, 0xffff_0000_ff00_0000, u64::MAX];
const UNTOUCHED: u32 = 0xaaaa_aaaa;
/// The neighbour's `%x`, which a helper lane must compute too.
const NEIGHBOUR: &str =
    "%swapped = call i32 @llvm.amdgcn.update.dpp(i32 0, i32 %x, i32 177, i32 15, i32 15, i1 true)
                         %neighbour = call i32 @llvm.amdgcn.wqm(i32 %swapped)";

fn x(lane: usize) -> u32 {
    (lane as u32 ^ 21).wrapping_mul(0x9e37_79b9)
}

/// `code` has the lane's number in `%id`, [`x`] of it in `%x`, 16 bytes of its own at `%own`, and
/// those that all share at `%shared`. The shader returns `%x`.
fn shader(stage: &str, code: &str) -> String {
    format!(
        "define amdgpu_{stage} float @s(G inreg %data, i32 %id) {{
           %key = xor i32 %id, 21
           %x = mul i32 %key, 2654435769
           %own = getelementptr [4 x i32], G %data, i32 %id
           %shared = getelementptr [4 x i32], G %data, i32 64
           {code}
           %result = bitcast i32 %x to float
           ret float %result
         }}"
    )
}

struct Run {
    live: u64,
    end: Shaded,
    slots: Vec<[u32; 4]>,
}

fn call(live: u64, address: u64) -> Call {
    let mut ids = Lanes::UNDEFINED;
    lanes_of(quads(live)).for_each(|lane| (ids.value[lane], ids.undefined[lane]) = (lane as u32, 0));
    Call {
        function: "s".into(),
        exec: live,
        mode: Mode(0x1f0),
        uniform: vec![address as u32, (address >> 32) as u32],
        varying: vec![ids],
        result_dwords: 1,
        step_limit: 20_000,
    }
}

/// Runs the shader with each of the masks.
fn runs(compiled: &Compiled, shared: u64) -> impl Iterator<Item = Run> {
    MASKS.into_iter().map(move |mask| {
        let (live, mut memory) =
            (mask & u64::MAX >> (64 - compiled.code.target.wave_size()), Memory::default());
        let data = [UNTOUCHED; 256].into_iter().chain([shared as u32, (shared >> 32) as u32, 0, 0]);
        let address = memory.allocate("data", bytes(data), true);
        let call = call(live, address);
        let end = shade(&compiled.code, &call, 0, &mut memory)
            .unwrap_or_else(|fault| panic!("{fault}\n{}", compiled.listing));
        lanes_of(end.exec).for_each(|lane| assert_eq!(end.vectors[0].value[lane], x(lane)));
        Run { live, end, slots: words(memory.contents(address).unwrap()).as_chunks().0.to_vec() }
    })
}

fn quads(lanes: u64) -> u64 {
    lanes_of(lanes).fold(0, |all, lane| all | 15 << (lane & !3))
}

fn lanes_where(test: impl Fn(usize) -> bool) -> u64 {
    (0..64).filter(|&lane| test(lane)).fold(0, |lanes, lane| lanes | 1 << lane)
}

/// Of the live lanes, those in `survivors` reach the end and store `expected(live, lane)`. No other stores.
fn check(stage: &str, code: &str, survivors: u64, expected: impl Fn(u64, usize) -> u32) {
    for (cpu, level) in CPUS.into_iter().flat_map(|cpu| [(cpu, 0), (cpu, 3)]) {
        let text = shader(stage, &format!("{code}\nstore i32 %r, G %own"));
        let compiled = compile(cpu, &text, |settings| settings.options.level = level);
        for Run { live, end, slots } in runs(&compiled, 0) {
            let context = format!("{cpu} -O{level}, lanes {live:#x}\n{}", compiled.listing);
            assert_eq!(end.exec, live & survivors, "{context}");
            for (lane, slot) in slots[..64].iter().enumerate() {
                let want = if end.exec >> lane & 1 != 0 { expected(live, lane) } else { UNTOUCHED };
                assert_eq!(slot[0], want, "lane {lane}, {context}");
            }
            // The hardware waits for a last export, even if no pixel is left.
            let exports: Vec<_> = end.exports.iter().map(|export| (export.lanes, export.is_last)).collect();
            assert_eq!(
                exports,
                if end.exec == 0 && stage == "ps" { &[(0, true)][..] } else { &[] },
                "{context}"
            );
        }
    }
}

#[test]
fn helper_lanes_compute_but_do_not_write() {
    for stage in ["ps", "cs"] {
        check(stage, &format!("{NEIGHBOUR}\n%r = add i32 %neighbour, 0"), u64::MAX, |_, lane| x(lane ^ 1));
    }
}

#[test]
fn a_helper_lane_knows_that_it_is_one() {
    let code = "%live = call i1 @llvm.amdgcn.ps.live()
                %flag = zext i1 %live to i32
                %other = call i32 @llvm.amdgcn.update.dpp(i32 0, i32 %flag, i32 177, i32 15, i32 15, i1 true)
                %r = call i32 @llvm.amdgcn.wqm(i32 %other)";
    check("ps", code, u64::MAX, |live, lane| (live >> (lane ^ 1) & 1) as u32);
}

#[test]
fn a_vote_reaches_the_quad() {
    let code = "%odd = icmp slt i32 %x, -1000000000
                %any = call i1 @llvm.amdgcn.wqm.vote(i1 %odd)
                %r = zext i1 %any to i32";
    let voters = lanes_where(|lane| (x(lane) as i32) < -1_000_000_000);
    check("ps", code, u64::MAX, |live, lane| (quads(live & voters) >> lane & 1) as u32);
}

#[test]
fn a_killed_lane_stops_and_a_demoted_one_helps() {
    let stays = lanes_where(|lane| lane % 3 != 0);
    let code = |how: &str, rest: &str| {
        format!(
            "%third = urem i32 %id, 3\n%stays = icmp ne i32 %third, 0\ncall void @llvm.amdgcn.{how}(i1 %stays)\n{rest}"
        )
    };
    let reads_neighbour = format!("{NEIGHBOUR}\n%r = add i32 %neighbour, 0");
    check("ps", &code("kill", "%r = add i32 %x, 1"), stays, |_, lane| x(lane) + 1);
    check("ps", &code("wqm.demote", "%r = add i32 %x, 1"), stays, |_, lane| x(lane) + 1);
    check("ps", &code("wqm.demote", &reads_neighbour), stays, |_, lane| x(lane ^ 1));
    check("ps", &code("kill", &reads_neighbour), stays, |_, lane| {
        x(lane ^ 1) * (stays >> (lane ^ 1) & 1) as u32
    });
}

#[test]
fn a_lane_that_is_demoted_under_a_branch_still_helps() {
    let code = format!(
        "%odd = trunc i32 %id to i1
         br i1 %odd, label %demote, label %end
         demote:
         call void @llvm.amdgcn.wqm.demote(i1 false)
         br label %end
         end:
         {NEIGHBOUR}
         %r = add i32 %neighbour, 0"
    );
    check("ps", &code, lanes_where(|lane| lane % 2 == 0), |_, lane| x(lane ^ 1));
}

#[test]
fn lanes_are_demoted_inside_a_loop() {
    let code = format!(
        "br label %start
         start:
         br label %loop
         loop:
         %n = phi i32 [0, %start], [%next, %loop]
         %bit = and i32 %id, 7
         %stays = icmp ne i32 %n, %bit
         call void @llvm.amdgcn.wqm.demote(i1 %stays)
         %next = add i32 %n, 2
         %quad = lshr i32 %id, 2
         %more = icmp ult i32 %next, %quad
         br i1 %more, label %loop, label %end
         end:
         {NEIGHBOUR}
         %r = add i32 %neighbour, 0"
    );
    let stays = lanes_where(|lane| (0..(lane / 4).max(1)).step_by(2).all(|n| n != lane % 8));
    check("ps", &code, stays, |_, lane| x(lane ^ 1));
}

#[test]
fn strict_quads_are_whole_under_a_branch() {
    let code = "%low = trunc i32 %id to i1
                br label %start
                start:
                br i1 %low, label %odd, label %end
                odd:
                %count = call i32 @llvm.amdgcn.mbcnt.lo(i32 15, i32 100)
                %other = call i32 @llvm.amdgcn.update.dpp(i32 0, i32 %count, i32 177, i32 15, i32 15, i1 true)
                %seen = call i32 @llvm.amdgcn.strict.wqm(i32 %other)
                br label %end
                end:
                %r = phi i32 [%x, %start], [%seen, %odd]";
    check(
        "ps",
        code,
        u64::MAX,
        |_, lane| if lane % 2 == 1 { 100 + (lane as u32 - 1).min(4) } else { x(lane) },
    );
}

#[test]
fn only_live_lanes_are_exported() {
    let code = format!(
        "{NEIGHBOUR}
         %f = bitcast i32 %neighbour to float
         call void @llvm.amdgcn.exp(i32 0, i32 1, float %f, float poison, float poison, float poison, i1 true, i1 true)"
    );
    for cpu in CPUS {
        for Run { live, end, .. } in runs(&compile(cpu, &shader("ps", &code), |_| {}), 0) {
            let [export] = &end.exports[..] else { panic!("{cpu}: {} exports", end.exports.len()) };
            assert_eq!(export.lanes, live);
            lanes_of(live).for_each(|lane| assert_eq!(export.channels[0].unwrap().value[lane], x(lane ^ 1)));
        }
    }
}

/// The live lanes whose number is no multiple of 5 run `atomic`, and get what the order of lanes gives.
fn check_atomic(
    ty: &str,
    operand: (&str, fn(usize) -> u64),
    atomic: &str,
    start: u64,
    apply: impl Fn(u64, u64) -> u64,
) {
    let size_mask = if matches!(ty, "i64" | "double") { u64::MAX } else { u32::MAX.into() };
    let stages = [("cs", ""), ("ps", ""), ("ps", NEIGHBOUR)];
    for (round, (cpu, strategy)) in CPUS[1..]
        .iter()
        .flat_map(|cpu| [AtomicStrategy::Iterative, AtomicStrategy::Dpp].map(|strategy| (cpu, strategy)))
        .enumerate()
    {
        // Every stage meets every strategy and both wave sizes.
        let (stage, prelude) = stages[(round + atomic.len()) % 3];
        let keep = if prelude.is_empty() {
            ""
        } else {
            "%at = getelementptr i32, G %own, i32 3\nstore i32 %neighbour, G %at"
        };
        let code = format!(
            "{prelude}
             {keep}
             %fifth = urem i32 %id, 5
             %skips = icmp eq i32 %fifth, 0
             br i1 %skips, label %end, label %then
             then:
             {}
             {atomic}
             store {ty} %old, G %own
             br label %end
             end:",
            operand.0
        );
        let compiled = compile(cpu, &shader(stage, &code.replace('T', ty)), |settings| {
            settings.options.atomic_strategy = strategy
        });
        assert!(compiled.count("v_mbcnt") > 0, "the lanes do not share the atomic\n{}", compiled.listing);
        if strategy == AtomicStrategy::Dpp && ty.starts_with('i') && operand.0.contains("%x") {
            assert!(compiled.count("row_shr:8") > 0, "{}", compiled.listing);
        }
        for Run { live, slots, .. } in runs(&compiled, start) {
            let read = |slot: [u32; 4]| (u64::from(slot[0]) | u64::from(slot[1]) << 32) & size_mask;
            let (mut value, context) = (
                start & size_mask,
                format!("{cpu}, lanes {live:#x}\n{}\n{}", compiled.text, compiled.listing),
            );
            for (lane, &slot) in slots[..64].iter().enumerate() {
                if live >> lane & 1 == 0 || lane % 5 == 0 {
                    assert_eq!(slot[0], UNTOUCHED, "lane {lane}, {context}");
                } else {
                    assert_eq!(read(slot), value, "lane {lane}, {context}");
                    value = apply(value, operand.1(lane)) & size_mask;
                }
            }
            assert_eq!(read(slots[64]), value, "{context}");
        }
    }
}

fn rmw(op: &str) -> String {
    format!(r#"%old = atomicrmw {op} G %shared, T %v syncscope("agent") monotonic"#)
}

#[test]
fn one_integer_atomic_serves_the_live_lanes() {
    let narrow = ("%v = add i32 %x, 0", (|lane| x(lane).into()) as fn(usize) -> u64);
    let wide = (
        "%w = zext i32 %x to i64\n%v = shl i64 %w, 29",
        (|lane| u64::from(x(lane)) << 29) as fn(usize) -> u64,
    );
    check_atomic("i32", narrow, &rmw("add"), 7, |a, b| a + b);
    check_atomic("i32", narrow, &rmw("min"), 1 << 30, |a, b| (a as i32).min(b as i32) as u64);
    check_atomic("i32", narrow, &rmw("and"), u64::MAX, |a, b| a & b);
    check_atomic("i32", ("%v = add i32 3, 4", |_| 7), &rmw("xor"), 9, |a, b| a ^ b);
    check_atomic("i64", wide, &rmw("sub"), 7, u64::wrapping_sub);
    check_atomic("i64", wide, &rmw("umax"), 7, u64::max);
    check_atomic("i64", ("%v = shl i64 1, 31", |_| 1 << 31), &rmw("add"), 7, |a, b| a + b);
    let buffer = "%rsrc = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(G %shared, i16 0, i64 16, i32 822243328)
                  %old = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.add(i32 %v, ptr addrspace(8) %rsrc, i32 0, i32 0, i32 0)";
    check_atomic("i32", narrow, buffer, 7, |a, b| a + b);
    let lds = r#"%cell = inttoptr i32 64 to ptr addrspace(3)
                 store volatile i32 7, L %cell
                 %old = atomicrmw or L %cell, i32 %v monotonic
                 %last = load volatile i32, L %cell
                 store i32 %last, G %shared"#;
    check_atomic("i32", narrow, lds, 7, |a, b| a | b);
}

#[test]
fn float_atomics_keep_the_order_of_lanes() {
    let single = (
        "%v = sitofp i32 %x to float",
        (|lane| (x(lane) as i32 as f32).to_bits().into()) as fn(usize) -> u64,
    );
    let on_singles = |op: fn(f32, f32) -> f32| {
        move |a: u64, b: u64| op(f32::from_bits(a as u32), f32::from_bits(b as u32)).to_bits().into()
    };
    check_atomic("float", single, &rmw("fmax"), f32::NAN.to_bits().into(), on_singles(f32::max));
    check_atomic("float", single, &rmw("fminimum"), 0, on_singles(f32::min));
    check_atomic("float", single, &rmw("fsub"), 1f32.to_bits().into(), on_singles(|a, b| a - b));
    let tenth = ("%v = fadd double 0.1, 0.0", (|_| 0.1f64.to_bits()) as fn(usize) -> u64);
    check_atomic("double", tenth, &rmw("fadd"), 0, |a, b| (f64::from_bits(a) + f64::from_bits(b)).to_bits());
}

#[test]
fn volatile_atomics_stay_apart() {
    let compiled =
        compile("gfx900", &shader("cs", "%old = atomicrmw volatile add G %shared, i32 1 monotonic"), |_| {});
    assert_eq!(compiled.count("v_mbcnt"), 0);
    runs(&compiled, 0).for_each(|run| assert_eq!(run.slots[64][0], run.live.count_ones()));
}

#[test]
fn results_have_arrived_when_a_shader_ends() {
    let text = "define amdgpu_ps {float, double} @s(G inreg %data, i32 %id) {
                  %own = getelementptr i32, G %data, i32 %id
                  %x = load float, G %own
                  %y = load double, G %data
                  %first = insertvalue {float, double} poison, float %x, 0
                  %both = insertvalue {float, double} %first, double %y, 1
                  ret {float, double} %both
                }";
    for cpu in CPUS {
        let mut memory = Memory::default();
        let call = call(2, memory.allocate("data", bytes([5, 6]), false));
        let end = shade(&compile(cpu, text, |_| {}).code, &call, 2, &mut memory).unwrap();
        assert_eq!((end.vectors[0].value[1], end.scalars[0].value, end.scalars[1].value), (6, 5, 6));
    }
}
