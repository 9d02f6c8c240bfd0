//! The causes of divergence, in words. `mark` sets off a name from the text around it.

use wavec_analysis::ir::Value;
use wavec_analysis::uniformity::{Cause, Source};

use super::Function;

impl Function<'_> {
    pub fn subject(&self, value: Value, mark: fn(&str) -> String) -> String {
        match self.body[value].block.filter(|&block| self.body.terminator(block) == value) {
            Some(block) => format!("the branch of {}", mark(&format!("%{}", self.block_name(block)))),
            None => mark(&format!("%{}", self.value_name(value))),
        }
    }

    pub fn reason(&self, cause: Cause, mark: fn(&str) -> String) -> String {
        match cause {
            Cause::Argument(value) => format!("uses {}", self.subject(value, mark)),
            Cause::Join { branch } | Cause::LoopExit { branch, .. } | Cause::Cycle { branch }
                if self.uniformity().is_some_and(|uniformity| uniformity.is_coarse()) =>
            {
                format!(
                    "is assumed to depend on {}, since the control flow is too tangled to tell",
                    self.subject(branch, mark)
                )
            }
            Cause::Join { branch } => format!("merges the paths of {}", self.subject(branch, mark)),
            Cause::LoopExit { value, branch } => format!(
                "uses {} after its loop, which lanes leave at different times because of {}",
                self.subject(value, mark),
                self.subject(branch, mark)
            ),
            Cause::Cycle { branch } => {
                format!(
                    "is in a cycle with several entries, where {} leaves lanes out of step",
                    self.subject(branch, mark)
                )
            }
            Cause::Source(source) => match source {
                Source::Parameter => {
                    "is a parameter that each lane passes for itself, since it lacks `inreg`"
                }
                Source::Intrinsic => "gives each lane its own result",
                Source::Atomic => "is atomic: each lane sees what the one before it left",
                Source::PrivateLoad => "reads private memory, of which each lane has its own",
                Source::FlatLoad => {
                    "reads through a flat pointer, which can point to a lane's private memory"
                }
                Source::Call => "is a call, which can return anything in each lane",
                Source::VectorRegister => "has its result in a vector register",
                Source::LoopResult => "carries a value out of a loop that lanes leave at different times",
            }
            .to_owned(),
        }
    }
}
