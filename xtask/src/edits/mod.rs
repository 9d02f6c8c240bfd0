//! Holds one long-lived database against a cold build, after each of a series of random edits.

mod author;
mod items;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use anyhow::{Result, bail};
use salsa::Setter;
use wavec_analysis::db::{self, Database, Diagnostic, SourceFile, TextRange};
use wavec_codegen::module::{self, Format, Program};

use author::Author;

#[derive(clap::Args)]
pub struct Args {
    /// It decides the whole series
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The number of edits
    #[arg(long, default_value_t = 10_000)]
    count: u64,
    /// The folder for the texts before and after an edit that fails
    #[arg(long, default_value = "target/edits")]
    out: PathBuf,
}

/// All that a user can see of a build.
#[derive(PartialEq)]
struct Outcome {
    /// Each with the index of its file.
    diagnostics: Vec<(Option<usize>, Diagnostic)>,
    code: Option<Vec<u8>>,
    /// The place in the text of each machine instruction.
    places: Vec<Option<TextRange>>,
    has_internal_error: bool,
}

impl Outcome {
    fn of(db: &Database, program: Program) -> Outcome {
        let (files, build) = (program.files(db), module::build(db, program, Format::Linked, 1));
        let functions = build.module.iter().flat_map(|module| module.functions());
        let origins =
            functions.flat_map(|(_, function)| &function.compiled.code.lines).map(|line| line.origin);
        let place = |origin| files.iter().find_map(|&file| db::origin_span(db, file, origin));
        let index = |file| files.iter().position(|&own| Some(own) == file);
        Outcome {
            places: origins.map(|origin| origin.and_then(place)).collect(),
            code: build.module.as_ref().map(|module| module.executable()),
            has_internal_error: build.problems.iter().any(|problem| problem.is_internal),
            diagnostics: build.problems.into_iter().map(|it| (index(it.file), it.diagnostic)).collect(),
        }
    }

    fn fault(&self, cold: &Outcome) -> Option<String> {
        Some(match () {
            () if self.diagnostics != cold.diagnostics => {
                format!("the diagnostics differ\n{:?}\ninstead of\n{:?}", self.diagnostics, cold.diagnostics)
            }
            () if self.code != cold.code => "the code differs".into(),
            () if self.places != cold.places => "the places of instructions differ".into(),
            () if self.has_internal_error => format!("an internal error\n{:?}", self.diagnostics),
            () => return None,
        })
    }
}

fn load(author: &Author) -> (Database, Program) {
    let mut db = Database::default();
    let files = author.texts().map(|text| SourceFile::load(&mut db, text)).to_vec();
    let program = Program::create(&db, files, author.settings.clone());
    (db, program)
}

/// The ranges of `old` and `new` outside which they are the same.
fn changed_ranges(old: &str, new: &str) -> [Range<usize>; 2] {
    let width = |(a, b): (char, char)| (a == b).then_some(a.len_utf8());
    let start = old.chars().zip(new.chars()).map_while(width).sum();
    let end: usize = old[start..].chars().rev().zip(new[start..].chars().rev()).map_while(width).sum();
    [start..old.len() - end, start..new.len() - end]
}

/// Returns how many of the edits left a program that builds.
fn series(args: &Args) -> Result<u64> {
    let mut author = Author::new(args.seed);
    let (mut db, program) = load(&author);
    let (mut texts, mut built) = (author.texts(), 0);
    for edit in 1..=args.count {
        author.edit();
        let before = std::mem::replace(&mut texts, author.texts());
        for ((file, old), new) in program.files(&db).to_vec().into_iter().zip(&before).zip(&texts) {
            // `watch` gives the whole text, and the language server a range.
            let [replaced, inserted] = changed_ranges(old, new);
            if edit % 2 == 0 || old == new {
                file.update(&mut db, new);
            } else {
                file.edit(&mut db, replaced, &new[inserted]);
            }
        }
        if *program.settings(&db) != author.settings {
            program.set_settings(&mut db).to(author.settings.clone());
        }
        let compare = || {
            let (cold_db, cold_program) = load(&author);
            let cold = Outcome::of(&cold_db, cold_program);
            built += u64::from(cold.code.is_some());
            Outcome::of(&db, program).fault(&cold)
        };
        if let Some(fault) = catch_unwind(AssertUnwindSafe(compare)).unwrap_or(Some("a panic".into())) {
            std::fs::create_dir_all(&args.out)?;
            for (index, (old, new)) in before.iter().zip(&texts).enumerate() {
                std::fs::write(args.out.join(format!("before.{index}.ll")), old)?;
                std::fs::write(args.out.join(format!("after.{index}.ll")), new)?;
            }
            bail!("after edit {edit}, {fault}\nThe texts are in {}.", args.out.display());
        }
    }
    Ok(built)
}

pub fn run(args: Args) -> Result<()> {
    let built = series(&args)?;
    println!("{} edits in a row agree with cold builds; {built} left a program that builds", args.count);
    Ok(())
}

#[test]
fn code_and_diagnostics_equal_those_of_a_cold_build() {
    let built = series(&Args { seed: 0, count: 300, out: crate::target_folder().join("edits") }).unwrap();
    assert!((100..250).contains(&built), "{built} of the edits leave a program that builds");
}
