//! The warnings that only the editor shows, and all diagnostics in the protocol's form.

use gen_lsp_types::{DiagnosticRelatedInformation, DiagnosticSeverity, Location};
use wavec_analysis::db::{Db, Diagnostic, ItemKind, SourceFile, declaration, name_span, origin_span};
use wavec_analysis::ir::Symbol;
use wavec_codegen::context::Budget;
use wavec_codegen::findings::pitfalls::{Pitfall, PitfallKind, pitfalls};
use wavec_codegen::finish::Code;
use wavec_codegen::module::{self, Program};

use super::workspace::View;
use crate::report::budget_cause;

/// An editor slows down with more, and nobody reads them.
const MOST_PUBLISHED: usize = 1000;
const MOST_CAUSES: usize = 12;

pub fn divergence_warnings(view: &View) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for &item in view.file.items_of(view.db, ItemKind::Definition) {
        // What is uniform in waves of 64 lanes is uniform in all, so most functions end here.
        let Some(function) = (!pitfalls(view.db, item, 64).is_empty()).then(|| view.function(item)).flatten()
        else {
            continue;
        };
        let Some(uniformity) = function.uniformity() else { continue };
        let span = |value| function.map.span(value).map(|span| item.in_file(view.db, span));
        for &Pitfall { kind, at, cause } in pitfalls(view.db, item, function.wave_size) {
            let subject = function.subject(cause, |name| format!("`{name}`"));
            let message = match kind {
                PitfallKind::Barrier => {
                    format!("some lanes may not reach this barrier, because {subject} is divergent")
                }
                PitfallKind::Waterfall => format!(
                    "this runs in a waterfall loop, once for each value of {subject}, which is divergent"
                ),
            };
            let links =
                uniformity.chain(cause).filter(|&(link, _)| function.is_written(link)).take(MOST_CAUSES);
            let notes = links.map(|(link, cause)| {
                (
                    span(link),
                    format!(
                        "{} {}",
                        function.subject(link, str::to_owned),
                        function.reason(cause, str::to_owned)
                    ),
                )
            });
            warnings.extend(
                span(at)
                    .map(|span| Diagnostic { notes: notes.collect(), ..Diagnostic::warning(span, message) }),
            );
        }
    }
    warnings
}

/// One warning for a function, at a spill in its deepest loop that has one.
pub fn spill_warning(
    db: &dyn Db,
    program: Program,
    file: SourceFile,
    name: Symbol,
    code: &Code,
) -> Option<Diagnostic> {
    if code.usage.spilled_sgprs + code.usage.spilled_vgprs == 0 {
        return None;
    }
    let depth = |offset| code.loop_depth(offset);
    let in_loops: Vec<_> = code.lines.iter().filter(|line| line.is_spill && depth(line.offset) > 0).collect();
    let deepest = in_loops.iter().min_by_key(|line| std::cmp::Reverse(depth(line.offset)))?;
    let item = file.global(db, name)?;
    let origin =
        code.lines.iter().skip_while(|line| line.offset < deepest.offset).find_map(|line| line.origin);
    let span = origin.and_then(|origin| origin_span(db, file, origin)).unwrap_or_else(|| name_span(db, item));
    let setup = module::setup(db, program, item)?;
    let is_kernel = declaration(db, item).signature()?.convention.is_entry();
    let Budget { sgprs, vgprs, .. } = setup.limits.budget;
    let message = format!("`@{name}` spills registers inside a loop, with {} instructions", in_loops.len());
    let cause = format!(
        "more values are live than fit in {sgprs} SGPRs and {vgprs} VGPRs, a limit set by {}",
        budget_cause(setup, is_kernel)
    );
    Some(Diagnostic::warning(span, message).with_note(None, cause))
}

pub fn for_editor(view: &View, mut found: Vec<Diagnostic>) -> Vec<gen_lsp_types::Diagnostic> {
    found.sort_by_key(|diagnostic| (!diagnostic.is_error(), diagnostic.span.start()));
    let convert = |diagnostic: Diagnostic| {
        let severity =
            if diagnostic.is_error() { DiagnosticSeverity::Error } else { DiagnosticSeverity::Warning };
        let (range, mut message, mut related) =
            (view.positions.range(diagnostic.span), diagnostic.message, Vec::new());
        for (span, note) in diagnostic.notes {
            match span.map(|span| Location { uri: view.uri.clone(), range: view.positions.range(span) }) {
                Some(location) => related.push(DiagnosticRelatedInformation { location, message: note }),
                None => message = message + "; " + &note,
            }
        }
        gen_lsp_types::Diagnostic {
            range,
            severity: Some(severity),
            source: Some("wavec".to_owned()),
            message: message.into(),
            related_information: Some(related).filter(|related| !related.is_empty()),
            ..Default::default()
        }
    };
    found.into_iter().take(MOST_PUBLISHED).map(convert).collect()
}
