//! Looks at sixteen bytes of text at once.
//!
//! A loop over the bytes of a token ends in a branch that cannot be predicted. A window needs none.

use wide::i8x16;

const WIDTH: usize = 16;
/// Stands for the bytes past the end. UTF-8 never has it.
const FILLER: u8 = 0xff;

/// All ones in each byte of a window that belongs to some class.
pub(crate) type Matches = i8x16;

#[derive(Clone, Copy)]
pub(crate) struct Window(i8x16);

impl Window {
    #[inline(always)]
    pub fn at(text: &str, start: usize) -> Window {
        let bytes = text.as_bytes();
        match bytes.get(start..start + WIDTH).and_then(<[u8]>::first_chunk) {
            Some(whole) => Window::new(whole),
            None => {
                std::hint::cold_path();
                Window::new(&filled(bytes.get(start..).unwrap_or_default()).to_le_bytes())
            }
        }
    }

    #[inline(always)]
    fn new(bytes: &[u8; WIDTH]) -> Window {
        Window(wide::bytemuck::cast(*bytes))
    }

    #[inline(always)]
    pub fn any_of<const N: usize>(self, bytes: [u8; N]) -> Matches {
        bytes.iter().fold(splat(0), |found, &byte| found | self.0.simd_eq(splat(byte)))
    }

    /// `first` and `last` must be ASCII.
    #[inline(always)]
    pub fn within(self, first: u8, last: u8) -> Matches {
        // The range moves to the top of the signed numbers, where one comparison finds it.
        let shift = i8::MAX as u8 - last;
        (self.0 + splat(shift)).simd_gt(splat(first + shift - 1))
    }

    #[inline(always)]
    pub fn digits(self) -> Matches {
        self.within(b'0', b'9')
    }

    #[inline(always)]
    pub fn letters(self) -> Matches {
        Window(self.0 | splat(b'a' - b'A')).within(b'a', b'z')
    }

    /// Up to and with the first of these bytes, and the length of that.
    #[inline(always)]
    pub fn through<const N: usize>(self, bytes: [u8; N]) -> Option<(ShortText, usize)> {
        let length = self.any_of(bytes).to_bitmask().trailing_zeros() as usize + 1;
        (length <= WIDTH).then(|| (self.prefix(length), length))
    }

    /// The first bytes, or all if `length` is more than there are.
    #[inline(always)]
    pub fn prefix(self, length: usize) -> ShortText {
        static FILLERS: [[u8; WIDTH]; 2] = [[0; WIDTH], [FILLER; WIDTH]];
        let fillers =
            FILLERS.as_flattened()[WIDTH - length.min(WIDTH)..].first_chunk().expect("there is room");
        ShortText::from_bits(u128::from_le_bytes(wide::bytemuck::cast(self.0 | Window::new(fillers).0)))
    }
}

#[inline(always)]
fn splat(byte: u8) -> i8x16 {
    i8x16::splat(byte as i8)
}

/// At most sixteen bytes, as a little-endian number. Unlike `memcpy`, this adds no call to the lexer's rules.
#[inline(always)]
const fn filled(mut bytes: &[u8]) -> u128 {
    let mut bits = u128::from_le_bytes([FILLER; WIDTH]);
    while let [rest @ .., last] = bytes {
        (bits, bytes) = (bits << 8 | *last as u128, rest);
    }
    bits
}

/// Where the bytes of a class end, from `at` on. The class must hold only ASCII.
#[inline(always)]
pub(crate) fn end_of_run(text: &str, mut at: usize, class: impl Fn(Window) -> Matches) -> usize {
    loop {
        let length = class(Window::at(text, at)).to_bitmask().trailing_ones() as usize;
        at += length;
        if length < WIDTH {
            return at;
        }
    }
}

/// The first of these bytes from `at` on, or else the end of the text.
#[inline(always)]
pub(crate) fn find_any<const N: usize>(text: &str, mut at: usize, bytes: [u8; N]) -> usize {
    while at < text.len() {
        let found = Window::at(text, at).any_of(bytes).to_bitmask();
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += WIDTH;
    }
    text.len()
}

/// The line breaks in `text`.
pub fn count_lines(text: &str) -> u32 {
    let (windows, rest) = text.as_bytes().as_chunks();
    let count = |windows: &[[u8; WIDTH]]| {
        // A match is -1, and no count can overflow its byte.
        let counts =
            windows.iter().fold(splat(0), |counts, bytes| counts - Window::new(bytes).any_of([b'\n']));
        counts.to_array().into_iter().map(|count| u32::from(count as u8)).sum::<u32>()
    };
    windows.chunks(u8::MAX.into()).map(count).sum::<u32>() + count(&[filled(rest).to_le_bytes()])
}

/// A text of at most sixteen bytes, which is hashed and compared as two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShortText(u64, u64);

impl ShortText {
    /// `None` if the text is too long.
    pub const fn new(text: &str) -> Option<ShortText> {
        if text.len() > WIDTH {
            return None;
        }
        Some(ShortText::from_bits(filled(text.as_bytes())))
    }

    /// Like [`ShortText::new`] for a part of a text, without a copy of varying length.
    #[inline(always)]
    pub(crate) fn within(text: &str, start: usize, end: usize) -> Option<ShortText> {
        (end - start <= WIDTH).then(|| Window::at(text, start).prefix(end - start))
    }

    #[inline(always)]
    const fn from_bits(bits: u128) -> ShortText {
        ShortText(bits as u64, (bits >> 64) as u64)
    }

    /// `==` for constants.
    #[inline(always)]
    pub(crate) const fn equals(self, other: ShortText) -> bool {
        (self.0 ^ other.0) | (self.1 ^ other.1) == 0
    }

    #[inline(always)]
    pub(crate) const fn folded(self) -> u64 {
        self.0 ^ self.1
    }
}

impl From<ShortText> for String {
    fn from(text: ShortText) -> String {
        let bytes = [text.0, text.1].into_iter().flat_map(u64::to_le_bytes);
        String::from_utf8(bytes.take_while(|&byte| byte != FILLER).collect()).expect("it was a text")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_agree_with_bytes_at_every_length() {
        for length in (0..40).chain([4079, 4080, 4081, 9000]) {
            let text = "7".repeat(length) + "é\n";
            assert_eq!(end_of_run(&text, 0, Window::digits), length);
            assert_eq!(end_of_run(&text[..length], 0, Window::digits), length);
            assert_eq!(find_any(&text, 0, *b"\n"), length + 2);
            assert_eq!(find_any(&text, 0, *b";"), text.len());
            assert_eq!(count_lines(&"\n".repeat(length)) as usize, length);
            let short = ShortText::within(&text, 0, length);
            assert_eq!(short, ShortText::new(&text[..length]));
            assert_eq!(short.map(String::from).as_deref(), (length <= WIDTH).then_some(&text[..length]));
        }
    }
}
