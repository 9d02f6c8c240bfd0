//! What a target makes of an operation: its spelling, its operands and its encodings.

use crate::generated::instructions::{OPS, ROWS, SHAPES, TABLE_COUNT};
use crate::op::name_at;
use crate::{Feature, Format, Forms, Op, OpFlags, Shape, Target};

/// An operation on a set of targets. The fields are positional to keep the generated table small;
/// the first has a bit for each table that the row is in.
pub(crate) struct Row(pub u32, pub u32, pub u32, pub u64, pub u16, pub Forms, pub Format, pub u8);

impl Row {
    pub fn mnemonic(&self) -> &'static str {
        name_at(self.1)
    }

    /// The short encoding with zeros for operands.
    #[inline]
    pub fn short_template(&self) -> u32 {
        self.2
    }

    /// The first 64 bits of the long encoding with zeros for operands.
    #[inline]
    pub fn long_template(&self) -> u64 {
        self.3
    }

    #[inline]
    pub fn shape(&self) -> &'static Shape {
        &SHAPES[usize::from(self.4)]
    }

    #[inline]
    pub fn forms(&self) -> Forms {
        self.5
    }

    #[inline]
    pub fn format(&self) -> Format {
        self.6
    }

    #[inline]
    pub fn passes(&self) -> u8 {
        self.7
    }
}

/// For each table, each operation's place in `ROWS`, or a number beyond it.
static ROW_NUMBERS: [[u16; Op::COUNT]; TABLE_COUNT] = {
    let mut numbers = [[u16::MAX; Op::COUNT]; TABLE_COUNT];
    let (mut op, mut row) = (0, 0);
    while row < ROWS.len() {
        if op + 1 < Op::COUNT && OPS[op + 1].first_row as usize == row {
            op += 1;
        }
        let mut tables = ROWS[row].0;
        while tables != 0 {
            numbers[tables.trailing_zeros() as usize][op] = row as u16;
            tables &= tables - 1;
        }
        row += 1;
    }
    numbers
};

impl Op {
    #[inline]
    pub(crate) fn rows(self) -> &'static [Row] {
        let end = OPS.get(self.index() + 1).map_or(ROWS.len(), |next| next.first_row.into());
        &ROWS[self.info().first_row.into()..end]
    }
}

impl Target {
    #[inline]
    pub(crate) fn row_of(self, op: Op) -> Option<&'static Row> {
        ROWS.get(usize::from(ROW_NUMBERS[usize::from(self.table)][op.index()]))
    }

    #[inline]
    pub fn supports(self, op: Op) -> bool {
        self.row_of(op).is_some()
    }

    /// Empty if the target lacks the operation.
    #[inline]
    pub fn forms(self, op: Op) -> Forms {
        self.row_of(op).map_or(Forms::empty(), Row::forms)
    }

    /// The exact operands on this target, in this wave size.
    #[inline]
    pub fn shape(self, op: Op) -> &'static Shape {
        self.row_of(op).map_or(&op.info().shape, Row::shape)
    }

    /// The operation's format here: what is `Vop2` on one generation may be `Vop3` on another.
    #[inline]
    pub fn format(self, op: Op) -> Format {
        self.row_of(op).map_or(op.format(), Row::format)
    }

    pub fn mnemonic(self, op: Op) -> &'static str {
        self.row_of(op).map_or(op.name(), Row::mnemonic)
    }

    /// [`OpFlags::EARLY_CLOBBER`], less the cases that are an erratum of other processors.
    pub fn is_early_clobber(self, op: Op) -> bool {
        let is_erratum = matches!(op, Op::V_MAD_U64_U32 | Op::V_MAD_I64_I32);
        op.has(OpFlags::EARLY_CLOBBER) && (!is_erratum || self.has(Feature::MadIntraFwdBug))
    }

    /// The passes of an MFMA, the latency in cycles of a WMMA, and 0 for all else.
    pub fn matrix_passes(self, op: Op) -> u8 {
        self.row_of(op).map_or(0, Row::passes)
    }
}
