//! A function with the names and the text that its author gave it.

use wavec_analysis::db::{self, Db, Item, SourceMap};
use wavec_analysis::flow::{Loops, queries};
use wavec_analysis::ir::{BlockId, Body, Op, Value};
use wavec_analysis::uniformity::Uniformity;
use wavec_isa::Target;

pub struct Function<'a> {
    pub db: &'a dyn Db,
    pub item: Item,
    pub body: &'a Body,
    pub map: &'a SourceMap,
    pub text: &'a str,
    pub wave_size: u32,
    first_line: usize,
    line_breaks: Vec<usize>,
}

impl<'a> Function<'a> {
    /// `None` for anything but a function definition without errors.
    pub fn new(db: &'a dyn Db, item: Item, default_target: Option<Target>) -> Option<Function<'a>> {
        let body = db::body(db, item).filter(|body| !body.blocks.is_empty())?;
        let (attributes, text) = (body.signature().attributes, item.text(db));
        let target = attributes.string("target-cpu").and_then(Target::new).or(default_target);
        let features = attributes.string("target-features").unwrap_or_default();
        let wave_size = target.map_or(64, |target| target.with_features(features).wave_size());
        let first_line = item.file(db).line_of(db, item.offset(db)) as usize + 1;
        let line_breaks = text.match_indices('\n').map(|(at, _)| at).collect();
        Some(Function {
            db,
            item,
            body,
            map: db::source_map(db, item),
            text,
            wave_size,
            first_line,
            line_breaks,
        })
    }

    pub fn uniformity(&self) -> Option<&'a Uniformity> {
        queries::uniformity(self.db, self.item, self.wave_size)
    }

    pub fn loops(&self) -> Option<&'a Loops> {
        queries::loops(self.db, self.item)
    }

    /// False for the helpers into which an old intrinsic is lowered.
    pub fn is_written(&self, value: Value) -> bool {
        self.map.span(value).is_some()
    }

    pub fn value_name(&self, value: Value) -> String {
        let value = self.body[value].origin.map_or(value, |origin| origin.value);
        self.map.value_name(self.text, value).unwrap_or_default()
    }

    pub fn block_name(&self, block: BlockId) -> String {
        self.map.block_name(self.text, block).unwrap_or_default()
    }

    /// An instruction as it is written, or a parameter's type and name.
    pub fn quote(&self, value: Value) -> String {
        let written = self.map.span(value).map_or("", |span| &self.text[span]);
        match (self.body[value].op, self.map.value_name(self.text, value)) {
            (Op::Param(_), Some(name)) => format!("{} %{name}", self.body[value].ty),
            (_, Some(name)) if self.map.definition(value).is_none() => format!("%{name} = {written}"),
            _ => written.replace('\r', ""),
        }
    }

    /// From 1.
    pub fn line(&self, value: Value) -> usize {
        let start = self.map.span(value).map_or(0, |span| span.start().into());
        self.first_line + self.line_breaks.partition_point(|&at| at < start)
    }
}
