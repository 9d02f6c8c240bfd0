//! The report as one page that needs nothing else. Its script shows all data as text, never as markup.

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use wavec_analysis::db::name_span;
use wavec_analysis::ir::{Origin, Symbol};

use super::facts::{FunctionReport, Subject};
use super::text::describe;

pub fn page(subjects: &[Subject], reports: &[FunctionReport]) -> Result<String> {
    let functions: Vec<_> =
        subjects.iter().zip(reports).map(|(subject, report)| function(subject, report)).collect();
    // Without `<`, no name can end the element that holds the data.
    let data = serde_json::to_string(&functions)?.replace('<', "\\u003c");
    let (style, script) = (include_str!("page.css"), include_str!("page.js"));
    Ok(format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>wavec report</title>\n<style>\n{style}</style>\n{}\
         <script id=\"data\" type=\"application/json\">{data}</script>\n<script>\n{script}</script>\n</html>\n",
        include_str!("page.html")
    ))
}

/// The IR that a function's code came from, as rows of a line number and a text.
struct Rows<'a> {
    subject: &'a Subject<'a>,
    rows: Vec<(u32, &'a str)>,
    /// For each function shown, its first row and that row's line.
    starts: FxHashMap<Symbol, (usize, u32)>,
}

impl Rows<'_> {
    fn show(&mut self, item: wavec_analysis::db::Item) -> (usize, u32) {
        let db = &*self.subject.places.sources.db;
        *self.starts.entry(item.name(db)).or_insert_with(|| {
            let file = item.file(db);
            let (top, header) =
                (file.line_of(db, item.offset(db)), file.line_of(db, name_span(db, item).start()));
            let lines = (top + 1..).zip(item.text(db).trim_end().lines());
            let first = self.rows.len();
            self.rows.extend(lines.skip((header - top) as usize));
            (first, header)
        })
    }

    fn of(&mut self, origin: Option<Origin>) -> Option<usize> {
        let (db, (file, span)) = (&*self.subject.places.sources.db, self.subject.places.span(origin?)?);
        let (first, line) = self.show(file.global(db, origin?.function)?);
        Some(first + file.line_of(db, span.start()).checked_sub(line)? as usize)
    }
}

fn function(subject: &Subject, report: &FunctionReport) -> Value {
    let mut rows = Rows { subject, rows: Vec::new(), starts: FxHashMap::default() };
    rows.show(subject.places.item);
    let (code, findings) = (&subject.function.compiled.code, subject.findings);
    let mut listing = String::new();
    code.write_listing(0, |name, out| out.extend(name.escape_debug()), |_, _| {}, &mut listing);
    let mut lines = code.lines.iter();
    let assembly = listing.lines().map(|text| {
        match text.strip_prefix('\t').and_then(|text| Some((text, lines.next()?))) {
            Some((text, line)) => {
                json!({"text": format!("  {text}"), "row": rows.of(line.origin), "spill": line.is_spill})
            }
            None => json!({"text": text, "row": null, "spill": false}),
        }
    });
    let assembly: Vec<_> = assembly.collect();
    let pressure: Vec<_> = findings
        .pressure
        .steps
        .iter()
        .map(|&(origin, live)| json!({"row": rows.of(origin), "live": live}))
        .collect();
    let blocks = findings.blocks.iter().map(|block| {
        json!({"row": rows.of(block.origin), "successors": block.successors, "depth": block.loop_depth, "divergent": block.has_divergent_branch})
    });
    let blocks: Vec<_> = blocks.collect();
    let divergent: Vec<_> = findings
        .divergent_branches
        .iter()
        .chain(&findings.waterfalls)
        .filter_map(|found| rows.of(found.at))
        .collect();
    json!({
        "name": subject.name,
        "summary": describe(report, false),
        "budget": report.vgpr_budget,
        "ir": rows.rows,
        "assembly": assembly,
        "pressure": pressure,
        "blocks": blocks,
        "divergent": divergent,
    })
}
