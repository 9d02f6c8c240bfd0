//! Copies the elements of a type that was parsed before, since an item spells the same few over and over.

use super::{MAX_NESTING, Parsed, Parser};
use crate::tree::Element;
use crate::window::Window;
use crate::{ShortText, Token};

/// Those of `ptr addrspace(1)` and of `<4 x half>`.
const ELEMENTS: usize = 3;
/// The list is searched in order.
const MOST_KNOWN: usize = 12;

pub(super) struct KnownType {
    text: ShortText,
    elements: [Element; ELEMENTS],
}

impl Parser<'_> {
    /// Parses a type with `rule`, which must not look past the bracket that closes it.
    #[inline(never)]
    pub(super) fn repeatable_type(&mut self, rule: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        let (start, index) = (self.token.start, self.elements.len());
        let closed = Window::at(self.text, start as usize).through(*b")>");
        let Some((text, length)) = closed.filter(|_| self.depth + ELEMENTS as u32 <= MAX_NESTING) else {
            return rule(self);
        };
        let end = start + length as u32;
        if let Some(known) = self.known_types.iter().find(|known| known.text == text) {
            let shift = start - known.elements[0].start;
            let shifted = |element: Element| Element {
                start: element.start + shift,
                end: element.end + shift,
                ..element
            };
            let [first, second, third] = known.elements;
            self.elements.extend_from_slice(&[shifted(first), shifted(second), shifted(third)]);
            self.token = Token::before(end as usize);
            self.skip();
            return Ok(());
        }
        rule(self)?;
        if self.previous_end == end
            && self.known_types.len() < MOST_KNOWN
            && let Ok(elements) = self.elements[index..].try_into()
        {
            self.known_types.push(KnownType { text, elements });
        }
        Ok(())
    }
}
