//! `wavec explain`: why a value or a branch is divergent. Also the analyses that `wavec opt` prints.

mod cause;
mod function;
mod printer;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use wavec_analysis::ir::{BlockId, Dense, Value};
use wavec_analysis::uniformity::Uniformity;
use wavec_ir_syntax::nearest;
use wavec_isa::Target;

use crate::options::parse_target;
use crate::output;
use crate::sources::Sources;
pub use function::Function;
pub use printer::Printer;

const EXAMPLES: &str = "\
Examples:
  wavec explain mandelbrot.ll @mandelbrot          Every divergent branch
  wavec explain mandelbrot.ll @mandelbrot %cmp     One value";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// LLVM IR text, or - for standard input
    #[arg(value_name = "FILE.ll")]
    file: PathBuf,
    /// The function that holds the value
    #[arg(value_name = "@FUNCTION")]
    function: String,
    /// A value, or a block for its branch. Without one, every divergent branch is explained
    #[arg(value_name = "%VALUE")]
    value: Option<String>,
    /// The processor whose wave size counts, for a function that names none
    #[arg(long, value_name = "CPU", value_parser = parse_target)]
    mcpu: Option<Target>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let sources = Sources::load(std::slice::from_ref(&args.file))?;
    let (db, file, name) = (&*sources.db, sources.files[0], bare(&args.function));
    let item = file.global(db, name.into());
    let Some(function) = item.and_then(|item| Function::new(db, item, args.mcpu)) else {
        // Errors elsewhere in the file do not stop an explanation, but they may be the reason here.
        sources.check(0)?;
        let defined = file.globals(db).iter().map(|item| item.name(db).to_string());
        anyhow::bail!(
            "{} defines no function `@{name}`{}",
            sources.name(file),
            suggestion('@', name, defined)
        );
    };
    output::print(explain(&function, &sources.name(file), args.value.as_deref())?)?;
    Ok(ExitCode::SUCCESS)
}

fn bare(name: &str) -> &str {
    name.trim_start_matches(['@', '%']).trim_matches('"')
}

fn suggestion(sigil: char, wanted: &str, names: impl Iterator<Item = String>) -> String {
    nearest(wanted, names).map_or(String::new(), |name| format!("; did you mean `{sigil}{name}`?"))
}

fn explain(function: &Function, path: &str, name: Option<&str>) -> Result<String> {
    let (body, uniformity) = (function.body, function.uniformity().context("the function has errors")?);
    let mut explainer = Explainer { function, uniformity, path, shown: vec![false; body.insts.len()] };
    let Some(name) = name.map(bare) else {
        let divergent: Vec<BlockId> =
            body.block_ids().filter(|&block| uniformity.has_divergent_branch(block)).collect();
        let total = body.blocks.values().filter(|block| block.succs.len() > 1).count();
        let summary = format!("@{}: divergent branches: {} of {total}\n", body.global.name, divergent.len());
        return Ok(divergent
            .into_iter()
            .fold(summary, |text, block| text + "\n" + &explainer.value(body.terminator(block))));
    };
    let values = function
        .map
        .values()
        .filter_map(|value| Some((function.map.value_name(function.text, value)?, value)));
    let branches = body.block_ids().map(|block| (function.block_name(block), body.terminator(block)));
    let named: Vec<(String, Value)> = values.chain(branches).collect();
    let &(_, value) = named.iter().find(|(own, _)| bare(own) == name).with_context(|| {
        let near = suggestion('%', name, named.iter().map(|(name, _)| name.clone()));
        format!("`@{}` has no `%{name}`{near}", body.global.name)
    })?;
    Ok(explainer.value(value))
}

struct Explainer<'a> {
    function: &'a Function<'a>,
    uniformity: &'a Uniformity,
    path: &'a str,
    /// Each link is shown once, so that a list of branches grows in step with the function.
    shown: Vec<bool>,
}

impl Explainer<'_> {
    fn value(&mut self, value: Value) -> String {
        let (function, subject) = (self.function, self.function.subject(value, str::to_owned));
        if self.uniformity.is_uniform(value) {
            return format!("{subject} is uniform{}\n", self.temporal_note(value).unwrap_or_default());
        }
        let mut text = format!("{subject} is divergent\n");
        for (link, cause) in self.uniformity.chain(value).filter(|&(link, _)| function.is_written(link)) {
            let quote = function.quote(link);
            text += &format!(
                "  {}:{}: {}\n",
                self.path,
                function.line(link),
                quote.lines().next().unwrap_or_default()
            );
            if std::mem::replace(&mut self.shown[link.index()], true) {
                return text + "    is divergent as shown above\n";
            }
            text += &format!("    {}\n", function.reason(cause, str::to_owned));
        }
        text
    }

    /// A uniform value can still reach a use from different iterations.
    fn temporal_note(&self, value: Value) -> Option<String> {
        let (function, loops) = (self.function, self.function.loops()?);
        let mut users = function.map.values().filter(|&user| function.body[user].args.contains(&value));
        users.find_map(|user| {
            let branch =
                self.uniformity.temporal_cause(function.body, loops, value, function.body[user].block?)?;
            let (line, branch) = (function.line(user), function.subject(branch, str::to_owned));
            Some(format!(
                " in its loop, but not at line {line}: lanes leave at different times because of {branch}"
            ))
        })
    }
}
