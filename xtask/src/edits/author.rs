//! Edits a program as a careless person would, and mostly repairs it soon after.

use fastrand::Rng;
use wavec_codegen::context::Os;
use wavec_codegen::module::Settings;
use wavec_isa::Target;

use super::items::{LIBRARY, MAIN, choose};

const PROCESSORS: [&str; 4] = ["gfx1100", "gfx942", "gfx803", "gfx1201"];
/// Each pair can trade places in all files at once, which renames or renumbers.
const SWAPS: [[&str; 2]; 7] = [
    ["#0", "#1"],
    ["!0", "!2"],
    ["!1", "!77"],
    ["%x", "%y"],
    ["@leaf", "@\"a leaf\""],
    ["@first", "@second"],
    ["\n", "\r\n"],
];
const SLIPS: [&str; 22] = [
    "{",
    "}",
    "\"",
    ";",
    "(",
    ")",
    "\n",
    " ",
    ",",
    "=",
    "@",
    "%",
    "!",
    "#",
    "é",
    "7",
    "define ",
    "declare ",
    "\n@table = ",
    "\n!1 = ",
    "\n%pair = type ",
    "\nattributes #0 = {",
];

#[derive(Clone)]
struct Piece {
    file: usize,
    template: &'static str,
    text: String,
    /// The text before it was damaged.
    intact: Option<String>,
}

pub struct Author {
    random: Rng,
    pieces: Vec<Piece>,
    swapped: [bool; SWAPS.len()],
    pub settings: Settings,
}

impl Author {
    pub fn new(seed: u64) -> Author {
        let (mut random, mut pieces) = (Rng::with_seed(seed), Vec::new());
        for (file, templates) in [MAIN, LIBRARY].into_iter().enumerate() {
            let piece =
                |&template| Piece { file, template, text: choose(template, &mut random), intact: None };
            pieces.extend(templates.iter().map(piece));
        }
        let settings =
            Settings { target: Target::new(PROCESSORS[0]), os: Some(Os::Hsa), ..Settings::default() };
        Author { random, pieces, swapped: Default::default(), settings }
    }

    pub fn texts(&self) -> [String; 2] {
        [0, 1].map(|file| {
            let pieces = self.pieces.iter().filter(|piece| piece.file == file);
            let text: String = pieces.flat_map(|piece| [&piece.text, "\n"]).collect();
            let swaps = SWAPS.iter().zip(self.swapped).filter(|(_, is_on)| *is_on);
            swaps.fold(text, |text, ([a, b], _)| {
                text.split(a).map(|part| part.replace(b, a)).collect::<Vec<_>>().join(b)
            })
        })
    }

    /// Changes the texts or the settings.
    pub fn edit(&mut self) {
        let before = (self.texts(), self.settings.clone());
        while before.0 == self.texts() && before.1 == self.settings {
            // Edits pile up between two saves.
            (0..self.random.u32(..6).saturating_sub(3).max(1)).for_each(|_| self.step());
        }
    }

    fn step(&mut self) {
        let random = &mut self.random;
        let damaged = self.pieces.iter_mut().find(|piece| piece.intact.is_some());
        if let Some(piece) = damaged.filter(|_| random.u32(..100) < 55) {
            piece.text = piece.intact.take().unwrap_or_default();
            return;
        }
        let [index, other] = [(); 2].map(|()| random.usize(..self.pieces.len()));
        let foreign = self.pieces[other].text.clone();
        let piece = &mut self.pieces[index];
        match random.u32(..100) {
            0..50 => (piece.text, piece.intact) = (choose(piece.template, random), None),
            50..56 => piece.text.insert_str(0, ["; a comment\n", "\n", "  "][random.usize(..3)]),
            56..60 => piece.text = piece.text.replacen("\n", " ; } define \"\n\n", 1),
            60..67 => self.pieces.swap(index, other),
            67..72 => self.swapped[random.usize(..SWAPS.len())] ^= true,
            72 => self.settings.target = Target::new(PROCESSORS[random.usize(..PROCESSORS.len())]),
            73 => self.settings.options.level = random.u8(..4),
            _ => {
                piece.intact.get_or_insert_with(|| piece.text.clone());
                damage(&mut piece.text, &foreign, random);
            }
        }
    }
}

fn damage(text: &mut String, foreign: &str, random: &mut Rng) {
    let at = text.floor_char_boundary(random.usize(..=text.len()));
    match random.u32(..9) {
        0 => text.clear(),
        1 => text.truncate(at),
        2 => text.insert_str(at, foreign),
        3 => *text = format!("{text}\n{foreign}"),
        4 | 5 => text.replace_range(at..text.ceil_char_boundary(at + random.usize(1..12)), ""),
        _ => text.insert_str(at, SLIPS[random.usize(..SLIPS.len())]),
    }
}
