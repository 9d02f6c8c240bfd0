//! Tidies physical code. Selection emits many tiny blocks and keeps `exec` right in each of them;
//! most of that turns out to be needless once the moves are known.

mod branches;
mod constants;
mod dead_code;
mod effects;
mod peepholes;

use wavec_isa::Target;

use crate::mir::physical::Function;

pub fn run(function: &mut Function, target: Target) {
    const ROUNDS: usize = 4;
    branches::simplify(function);
    for _ in 0..ROUNDS {
        dead_code::remove(function, target);
        if !branches::simplify(function) {
            break;
        }
    }
    for block in &mut function.blocks {
        peepholes::run(block, target);
        constants::reuse(block);
    }
}
