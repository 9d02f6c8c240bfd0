//! What a body leaves out: names, spans and debug locations.

use wavec_ir_syntax::{TextRange, TextSize};

use crate::ir::{BlockId, Dense, Value};

/// Spans count from the start of the item. It describes the freshly lowered body.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceMap {
    /// The global's name, where it is defined.
    pub name_span: TextRange,
    /// The parameters, then the instructions as written. They are the body's first values.
    pub(crate) values: Vec<Source>,
    pub(crate) blocks: Vec<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Source {
    pub span: TextRange,
    pub name: LocalName,
    /// The number of the `!dbg` node.
    pub location: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LocalName {
    None,
    /// The `%name` or `name:` token.
    Written(TextRange),
    Implied(u32),
}

impl Source {
    fn name(&self, text: &str) -> Option<String> {
        match self.name {
            LocalName::None => None,
            LocalName::Written(span) => {
                let token = &text[span];
                Some(token.strip_suffix(':').unwrap_or(&token[1..]).to_owned())
            }
            LocalName::Implied(number) => Some(number.to_string()),
        }
    }

    fn name_span(&self) -> Option<TextRange> {
        match self.name {
            LocalName::Written(span) => Some(span),
            _ => None,
        }
    }
}

impl SourceMap {
    /// The whole instruction or parameter. Constants have no span.
    pub fn span(&self, value: Value) -> Option<TextRange> {
        Some(self.values.get(value.index())?.span)
    }

    /// The parameter or instruction whose text has the byte at `offset`.
    pub fn value_at(&self, offset: TextSize) -> Option<Value> {
        let index = self.values.partition_point(|source| source.span.start() <= offset).checked_sub(1)?;
        self.values[index].span.contains_inclusive(offset).then(|| Value::from_index(index))
    }

    /// The `%name` that defines a value, if it is written.
    pub fn definition(&self, value: Value) -> Option<TextRange> {
        self.values.get(value.index())?.name_span()
    }

    /// The name as it is written after `%`, or the number that is implied. `text` is the item's.
    pub fn value_name(&self, text: &str, value: Value) -> Option<String> {
        self.values.get(value.index())?.name(text)
    }

    /// From the label, or the first instruction, to the end of the terminator.
    pub fn block_span(&self, block: BlockId) -> Option<TextRange> {
        Some(self.blocks.get(block.index())?.span)
    }

    /// The `name:` of a block, if it is written.
    pub fn label(&self, block: BlockId) -> Option<TextRange> {
        self.blocks.get(block.index())?.name_span()
    }

    /// Like [`Self::value_name`].
    pub fn block_name(&self, text: &str, block: BlockId) -> Option<String> {
        self.blocks.get(block.index())?.name(text)
    }

    /// The parameters and the instructions, in the order of the text.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value> + use<> {
        (0..self.values.len()).map(Value::from_index)
    }

    pub fn blocks(&self) -> impl ExactSizeIterator<Item = BlockId> + use<> {
        (0..self.blocks.len()).map(BlockId::from_index)
    }
}
