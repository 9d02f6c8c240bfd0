//! Decides what a difference between llc's code and wavec's means.

use std::cell::OnceCell;

use wavec_analysis::db::{Database, SourceFile, bodies};
use wavec_analysis::ir::Body;
use wavec_emulator::FaultKind;
use wavec_emulator::interpreter::Options;
use wavec_emulator::machine::CodeObject;

use super::Verdict;
use super::builds::Builds;
use super::comparison::{Difference, differences};
use super::inputs::Style;
use super::trial::{Runner, Subject, interpreted};

/// How many runs of the interpreter span the results that the IR allows.
const READINGS: u64 = 24;

/// The judges are prepared only once there is a difference.
pub struct Judges<'a> {
    builds: &'a Builds<'a>,
    text: &'a str,
    subjects: &'a [Subject],
    unoptimized: OnceCell<Option<CodeObject>>,
    bodies: OnceCell<Vec<Body>>,
}

impl<'a> Judges<'a> {
    pub fn new(builds: &'a Builds<'a>, text: &'a str, subjects: &'a [Subject]) -> Self {
        Judges { builds, text, subjects, unoptimized: OnceCell::new(), bodies: OnceCell::new() }
    }

    pub fn judge(
        &self,
        subject: &Subject,
        seed: u64,
        reference: &CodeObject,
        candidate: &CodeObject,
    ) -> (Verdict, String) {
        let expected = match subject.run(Runner::Reference(reference), seed) {
            Ok(memory) => memory,
            Err(fault) => return (Verdict::CannotRun, fault.to_string()),
        };
        // What is still unexplained; a fault stands for everything.
        let mut left = match subject.run(Runner::Candidate(candidate), seed) {
            Err(fault) if fault.kind() == FaultKind::Unsupported => {
                return (Verdict::CannotRun, fault.to_string());
            }
            got => got.map(|got| differences(&expected, &got)),
        };
        let first = match left.as_deref() {
            Ok([]) => return (Verdict::Same, String::new()),
            Ok([first, ..]) => first.to_string(),
            Err(fault) => fault.to_string(),
        };
        let detail = |judge: &str, what: &str| format!("{:?} inputs, {judge}: {what}", Style::of(seed));
        let mut explains = |excuse: &dyn Fn(&Difference) -> bool| {
            left.as_mut().is_ok_and(|left| {
                left.retain(|difference| !excuse(difference));
                left.is_empty()
            })
        };
        let interpret = |latitude| {
            subject.run(
                Runner::Interpreter(self.bodies(), Options { latitude, ..Options::of(reference.target) }),
                seed,
            )
        };
        let judge = match interpret(None) {
            Ok(meant) => {
                let mut readings = vec![meant];
                for latitude in 0..READINGS {
                    if explains(&|difference| difference.is_within(&readings, &subject.floats)) {
                        return (Verdict::Allowed, detail("as interpreted", &first));
                    }
                    match interpret(Some(latitude)) {
                        Ok(reading) => readings.push(reading),
                        Err(fault) => return (Verdict::Undefined, detail(fault.message(), &first)),
                    }
                }
                "against the interpreter too"
            }
            Err(fault) if matches!(fault.kind(), FaultKind::Unsupported | FaultKind::Invalid) => {
                if explains(&|difference| difference.is_close(&subject.floats)) {
                    return (Verdict::Close, detail("not interpreted", &first));
                }
                let unoptimized = self.unoptimized.get_or_init(|| self.builds.llc("O0").ok()?.ok());
                let agrees = |code| {
                    let other = subject.run(Runner::Candidate(code), seed);
                    other.is_ok_and(|other| {
                        differences(&expected, &other).iter().all(|word| word.is_close(&subject.floats))
                    })
                };
                if unoptimized.as_ref().is_some_and(|code| !agrees(code)) {
                    return (Verdict::LlcDisagrees, detail("not interpreted", &first));
                }
                "not interpreted"
            }
            Err(fault) => return (Verdict::Undefined, detail(fault.message(), &first)),
        };
        (Verdict::Different, detail(judge, &left.map_or(first, |left| left[0].to_string())))
    }

    fn bodies(&self) -> &[Body] {
        self.bodies.get_or_init(|| {
            let mut db = Database::default();
            let file = SourceFile::load(&mut db, interpreted(self.text, self.subjects));
            bodies(&db, file)
        })
    }
}
