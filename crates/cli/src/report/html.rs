//! The report as one page that needs nothing else. Its script shows all data as text, never as markup.

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::Serialize;
use wavec_analysis::db::{Item, TextRange, source_map};
use wavec_analysis::ir::Origin;

use super::facts::FunctionReport;
use super::subject::Subject;
use super::text::{self, Detail};
use crate::places::Written;

pub fn page(subjects: &[Subject], reports: &[FunctionReport]) -> Result<String> {
    let mut page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>wavec report</title>\n<style>\n{}</style>\n{}",
        include_str!("page.css"),
        include_str!("page.html")
    );
    // Each function has an element of its own, so that the page parses only the one that it shows.
    for (subject, report) in subjects.iter().zip(reports) {
        // Without `<`, no name can end the element.
        let data = serde_json::to_string(&Shown::new(subject, report))?.replace('<', "\\u003c");
        page.extend(["<script class=\"data\" type=\"application/json\">", &data, "</script>\n"]);
    }
    let names: Vec<_> = subjects.iter().map(|subject| subject.name).collect();
    let names = serde_json::to_string(&names)?.replace('<', "\\u003c");
    page.extend(["<script id=\"names\" type=\"application/json\">", &names, "</script>\n"]);
    page.extend(["<script>\n", include_str!("page.js"), "</script>\n</html>\n"]);
    Ok(page)
}

/// An index into [`Shown::ir`].
type Row = Option<usize>;

/// One function, as `page.js` reads it. The long lists hold tuples, which keeps the page small.
#[derive(Serialize)]
struct Shown<'a> {
    findings: Vec<(String, Row)>,
    budget: u32,
    /// The line's number, its text, and its source line or nothing.
    ir: Vec<(u32, &'a str, String)>,
    /// With whether it is spill code.
    assembly: Vec<(String, Row, bool)>,
    pressure: Vec<(Row, [u32; 3])>,
    blocks: Vec<Block>,
    divergent: Vec<usize>,
}

#[derive(Serialize)]
struct Block {
    name: Option<String>,
    row: Row,
    successors: Vec<u32>,
    depth: u32,
    divergent: bool,
}

impl<'a> Shown<'a> {
    fn new(subject: &'a Subject<'a>, report: &FunctionReport) -> Self {
        let (code, findings, places) = (&subject.function.compiled.code, subject.findings, subject.places);
        let mut rows = Rows { subject, rows: Vec::new(), starts: FxHashMap::default() };
        rows.show(subject.item);
        let mut listing = String::new();
        code.write_listing(0, |name, out| out.extend(name.escape_debug()), |_, _| {}, &mut listing);
        let mut lines = code.lines.iter();
        let assembly = |text: &str| match text.strip_prefix('\t').and_then(|text| Some((text, lines.next()?)))
        {
            Some((text, line)) => (format!("  {text}"), rows.of(line.origin), line.is_spill),
            None => (text.to_owned(), None, false),
        };
        let assembly = listing.lines().map(assembly).collect();
        let blocks = findings.blocks.iter().map(|block| Block {
            name: places.find(subject.item, block.origin).and_then(|written| Some(places.block(written)?.0)),
            row: rows.of(block.origin),
            successors: block.successors.clone(),
            depth: block.loop_depth,
            divergent: block.has_divergent_branch,
        });
        let blocks = blocks.collect();
        let lines = text::lines(report, Detail::Long).into_iter();
        let divergent = findings.divergent_branches.iter().chain(&findings.waterfalls);
        Shown {
            findings: lines.map(|line| (line.text, line.link.and_then(|written| rows.at(written)))).collect(),
            budget: report.vgpr_budget,
            assembly,
            pressure: findings.pressure.steps.iter().map(|&(origin, live)| (rows.of(origin), live)).collect(),
            blocks,
            divergent: divergent.filter_map(|found| rows.of(found.at)).collect(),
            ir: rows.rows,
        }
    }
}

/// The IR that a function's code came from.
struct Rows<'a> {
    subject: &'a Subject<'a>,
    rows: Vec<(u32, &'a str, String)>,
    /// For each function shown, its first row and that row's line.
    starts: FxHashMap<Item, (usize, u32)>,
}

impl Rows<'_> {
    fn show(&mut self, item: Item) -> (usize, u32) {
        let places = self.subject.places;
        let db = &*places.sources.db;
        *self.starts.entry(item).or_insert_with(|| {
            let (map, first) = (source_map(db, item), self.rows.len());
            let (top, header) =
                (places.line_in(item, TextRange::default()), places.line_in(item, map.name_span));
            // The comments that follow belong to the next item.
            let text = item.text(db);
            let lines = (top..)
                .zip(text[..text.rfind("\n}").map_or(text.len(), |end| end + 2)].lines())
                .skip((header - top) as usize);
            self.rows.extend(lines.map(|(line, text)| (line, text, String::new())));
            for written in map.values().map(|value| Written { item, value }) {
                if let Some((source, _)) = places.source(written)
                    && let Some(row) =
                        self.rows.get_mut(first + places.line(written).saturating_sub(header) as usize)
                {
                    row.2 = source;
                }
            }
            (first, header)
        })
    }

    fn at(&mut self, written: Written) -> Row {
        let (first, header) = self.show(written.item);
        Some(first + self.subject.places.line(written).checked_sub(header)? as usize)
    }

    fn of(&mut self, origin: Option<Origin>) -> Row {
        self.at(self.subject.places.find(self.subject.item, origin)?)
    }
}
