mod programs;
mod shapes;

use wavec_analysis::ir::Body;
use wavec_analysis::verify::verify_body;
use wavec_analysis::{parse_bodies, print};
use wavec_emulator::dispatch::{Argument, Buffer, Dispatch};
use wavec_emulator::{Fault, interpreter, machine};
use wavec_isa::Target;

use super::{early, inline, late};
use crate::context::{Context, Options};
use crate::expand::harness::compile;
use programs::{LANES, WORDS};

type Stage<'a> = &'a dyn Fn(&mut Body);

fn context(cpu: &str) -> Context {
    Context::new(Target::new(cpu).unwrap(), Options::default())
}

fn launch<T>(run: impl FnOnce(&mut Dispatch) -> Result<T, Fault>) -> Result<Vec<Argument>, String> {
    let mut rng = fastrand::Rng::with_seed(0);
    let words = (0..LANES * WORDS).flat_map(|_| (rng.i32(..) >> rng.u32(..32)).to_le_bytes());
    let mut dispatch = Dispatch {
        kernel: "k".into(),
        groups: [1; 3],
        group_size: [LANES, 1, 1],
        dynamic_lds: 0,
        args: vec![
            Argument::Buffer(Buffer::new(words.collect())),
            Argument::Bytes(3u32.to_le_bytes().into()),
        ],
        step_limit: 1 << 20,
    };
    run(&mut dispatch).map_err(|fault| format!("{fault:?}"))?;
    Ok(dispatch.args)
}

fn interpret(bodies: &[Body]) -> Result<Vec<Argument>, String> {
    launch(|dispatch| interpreter::run(bodies, &Default::default(), dispatch))
}

/// `WAVEC_SEEDS` sets the number of kernels.
fn seeds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("WAVEC_SEEDS").map_or(default, |seeds| seeds.parse().unwrap())
}

#[test]
fn random_kernels_run_on_the_emulator() {
    for seed in seeds(20) {
        let (text, cpu) =
            (programs::kernel(seed), ["gfx701", "gfx900", "gfx942", "gfx1030", "gfx1201"][seed as usize % 5]);
        let code = compile(&text, &context(cpu));
        let result = launch(|dispatch| machine::run(&code, dispatch));
        assert!(result == interpret(&parse_bodies(&text)), "seed {seed}, {cpu}: {:?}\n{text}", result.err());
    }
}

#[test]
fn random_kernels_keep_their_results() {
    for seed in seeds(60) {
        let text = programs::kernel(seed);
        let original = parse_bodies(&text);
        let expected = interpret(&original).unwrap_or_else(|fault| panic!("seed {seed}: {fault}\n{text}"));
        let context = context(["gfx942", "gfx803", "gfx1030"][seed as usize % 3]);
        let mut bodies = original.clone();
        let kernel = bodies.iter().position(|body| &*body.global.name == "k").unwrap();
        let stages: [(&str, Stage); 3] = [
            ("inline", &|body| {
                _ = inline(body, |callee| original.iter().find(|body| *body.global == *callee))
            }),
            ("early", &|body| _ = early(body, &context)),
            ("late", &|body| late(body, &context)),
        ];
        for (name, stage) in stages {
            let before = bodies[kernel].clone();
            stage(&mut bodies[kernel]);
            let result = verify_body(&bodies[kernel]).and_then(|()| interpret(&bodies));
            assert!(
                result.as_ref() == Ok(&expected),
                "seed {seed}, {name}: {:?}\n{}\n{}",
                result.err(),
                print::body(&before),
                print::body(&bodies[kernel])
            );
        }
    }
}
