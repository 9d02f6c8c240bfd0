//! The generated code in the editor: lenses with its resources, and listings linked to the IR.

use gen_lsp_types::{CodeLens, CodeLensParams, Command, Range, TextDocumentPositionParams};
use serde::Serialize;
use serde_json::json;
use wavec_analysis::db::origin_span;
use wavec_analysis::ir::Origin;
use wavec_codegen::finish::Code;
use wavec_isa::Operand;

use super::names::item_parts;
use super::workspace::View;

/// Each line of a function's listing, with the IR instruction that it came from.
pub fn lines(code: &Code) -> impl Iterator<Item = (Option<Origin>, String)> {
    let (mut text, mut origins) = (String::new(), Vec::new());
    code.write_listing(
        0,
        |name, out| out.extend(name.escape_debug()),
        |line, _| origins.push(line.origin),
        &mut text,
    );
    let mut origins = origins.into_iter();
    let lines = text
        .lines()
        .map(|line| (line.starts_with('\t').then(|| origins.next()).flatten().flatten(), line.to_owned()));
    lines.collect::<Vec<_>>().into_iter()
}

/// The register that the last machine instruction of this origin writes, as the listing spells it.
pub fn result_register(code: &Code, origin: Option<Origin>) -> Option<String> {
    let own = code
        .instructions()
        .filter(|(line, decoded)| line.origin == origin && decoded.inst.dst[0] != Operand::None);
    let text = own.last()?.1.inst.display(code.target).to_string();
    Some(text.split([' ', ',']).nth(1)?.to_owned())
}

/// These stay while the file is edited, so that the lines do not jump.
pub fn lenses(view: &View, _: CodeLensParams) -> Vec<CodeLens> {
    let kernels = view.built.iter().flat_map(|built| &built.functions).filter(|function| function.is_entry);
    let lenses = kernels.filter_map(|kernel| {
        let item = view.file.global(view.db, kernel.name)?;
        let range = view.range(item, item_parts(view.db, item)?.1.range());
        let arguments = Some(vec![json!(view.uri), json!(range.start)]);
        let command = Command {
            title: kernel.resources.clone(),
            tooltip: None,
            command: "wavec.showAssembly".to_owned(),
            arguments,
        };
        Some(CodeLens { range, command: Some(command), data: None })
    });
    lenses.collect()
}

#[derive(Serialize)]
pub struct Listing {
    function: String,
    resources: String,
    /// The text has changed since. The lines have no ranges then, and `wavec/compiled` tells when to ask again.
    stale: bool,
    lines: Vec<ListingLine>,
}

#[derive(Serialize)]
struct ListingLine {
    text: String,
    range: Option<Range>,
}

/// `wavec/assembly`: the code of the function at a position.
pub fn listing(view: &View, params: TextDocumentPositionParams) -> Option<Listing> {
    let (item, _) = view.locate(params.position)?;
    let function =
        view.built.as_ref()?.function(item.name(view.db)).filter(|_| item.kind(view.db).is_global())?;
    let stale = view.fresh().is_none();
    let line = |(origin, text): (Option<Origin>, String)| {
        let span = origin.filter(|_| !stale).and_then(|origin| origin_span(view.db, view.file, origin));
        ListingLine { text, range: span.map(|span| view.positions.range(span)) }
    };
    let lines = lines(&function.code).map(line).collect();
    Some(Listing { function: function.name.to_string(), resources: function.resources.clone(), stale, lines })
}
