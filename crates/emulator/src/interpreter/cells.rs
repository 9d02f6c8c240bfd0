//! How a value is held: one 64-bit cell for each word of each scalar in it, zero-extended.

use smallvec::{SmallVec, smallvec};
use wavec_analysis::ir::{Compound, Type, bit_mask};

use crate::hardware::alu::Bits;
use crate::{Fault, FaultKind};

pub type Cells = SmallVec<[Bits; 4]>;

/// The number of cells of a type.
#[inline]
pub fn width(ty: Type) -> usize {
    match ty {
        Type::Vector(element, len) => width(element.into()).saturating_mul(len as usize),
        Type::Compound(compound) => match compound.get() {
            Compound::Array { element, len, .. } => width(*element).saturating_mul(*len as usize),
            Compound::Struct { fields, .. } => {
                fields.iter().map(|&field| width(field)).fold(0, usize::saturating_add)
            }
            _ => 0,
        },
        _ => ty.bits().div_ceil(64) as usize,
    }
}

/// The type and the first cell of a member.
pub fn member(ty: Type, index: u64) -> Option<(Type, usize)> {
    let (member, _) = ty.member(index).filter(|_| index < ty.members())?;
    Some(match ty.compound() {
        Some(Compound::Struct { fields, .. }) => {
            (member, fields[..index as usize].iter().map(|&ty| width(ty)).sum())
        }
        _ => (member, width(member) * index as usize),
    })
}

/// Gives each cell's position in the memory image and its width, both in bits.
fn for_each_cell(ty: Type, start: u64, visit: &mut impl FnMut(u64, u32)) {
    if ty.is_aggregate() {
        let members = (0..ty.members()).filter_map(|index| ty.member(index));
        if width(ty) != 0 {
            members.for_each(|(member, offset)| for_each_cell(member, start + 8 * offset, visit));
        }
        return;
    }
    let bits = ty.scalar().bits();
    for element in 0..u64::from(ty.elements()) {
        for word in (0..bits).step_by(64) {
            visit(start + element * u64::from(bits) + u64::from(word), (bits - word).min(64));
        }
    }
}

/// Makes every bit undefined. They are not zero, which is too often the right answer by luck.
pub fn undefine(ty: Type, cells: &mut [Bits]) {
    let mut cells = cells.iter_mut();
    for_each_cell(ty, 0, &mut |_, bits| {
        if let Some(cell) = cells.next() {
            *cell =
                Bits { value: 0xcdcd_cdcd_cdcd_cdcd, undefined: u64::MAX }.map(|all| all & bit_mask(bits));
        }
    });
}

pub fn is_defined(cells: &[Bits]) -> bool {
    cells.iter().all(|cell| cell.undefined == 0)
}

/// The first cell's value, on which the course of the program depends.
pub fn defined(cells: &[Bits], what: &str) -> Result<u64, Fault> {
    match cells.first() {
        Some(cell) if is_defined(cells) => Ok(cell.value),
        _ => Err(Fault::new(FaultKind::Undefined, format!("{what} is undefined"))),
    }
}

/// A value as memory holds it.
pub struct Image {
    pub bytes: SmallVec<[u8; 32]>,
    pub undefined: SmallVec<[u8; 32]>,
}

impl Image {
    pub fn zeroed(size: usize) -> Image {
        Image { bytes: smallvec![0; size], undefined: smallvec![0; size] }
    }

    pub fn of(ty: Type, cells: &[Bits]) -> Image {
        let (mut image, mut cells) = (Image::zeroed(ty.store_size() as usize), cells.iter());
        for_each_cell(ty, 0, &mut |start, bits| {
            let Some(cell) = cells.next() else { return };
            for (bytes, word) in [(&mut image.bytes, cell.value), (&mut image.undefined, cell.undefined)] {
                let placed = (u128::from(word & bit_mask(bits)) << (start % 8)).to_le_bytes();
                let touched =
                    bytes[start as usize / 8..(start + u64::from(bits)).div_ceil(8) as usize].iter_mut();
                touched.zip(placed).for_each(|(byte, new)| *byte |= new);
            }
        });
        image
    }

    /// Bits past the end of the image are zero.
    pub fn read(&self, ty: Type, cells: &mut [Bits]) {
        let mut cells = cells.iter_mut();
        for_each_cell(ty, 0, &mut |start, bits| {
            let field = |bytes: &[u8]| {
                let touched = bytes
                    .iter()
                    .take((start + u64::from(bits)).div_ceil(8) as usize)
                    .skip(start as usize / 8);
                let wide = touched.rev().fold(0, |high, &byte| high << 8 | u128::from(byte));
                (wide >> (start % 8)) as u64 & bit_mask(bits)
            };
            if let Some(cell) = cells.next() {
                *cell = Bits { value: field(&self.bytes), undefined: field(&self.undefined) };
            }
        });
    }
}

/// The bits of a value as those of another type.
pub fn reinterpret(from: Type, cells: &[Bits], to: Type) -> Cells {
    let mut result = smallvec![Bits::default(); width(to)];
    Image::of(from, cells).read(to, &mut result);
    result
}
