//! Sets a label in the built-in font.

use std::fmt::Write;
use std::sync::LazyLock;

use ttf_parser::{Face, OutlineBuilder};

use crate::markup::{self, Piece};

pub(crate) const FAMILY: &str = "DejaVu Sans";
/// Font units in one em.
pub(crate) const EM: f64 = 2048.0;
/// The height of a capital or a digit, in ems.
pub(crate) const CAP_HEIGHT: f64 = 0.73;
const SCRIPT_SIZE: f64 = 0.7;
/// A longer label is cut short. No figure has room for it.
const MAX_LETTERS: usize = 400;

pub(crate) fn font() -> &'static [u8] {
    dejavu::sans_condensed::regular()
}

static FACE: LazyLock<Face<'static>> = LazyLock::new(|| Face::parse(font(), 0).expect("the built-in font is sound"));

/// A letter's place, in ems from the start of the baseline, with y up.
pub(crate) struct Glyph {
    pub letter: char,
    pub x: f64,
    pub y: f64,
    pub size: f64,
    pub italic: bool,
}

/// A label set at a size of one em.
#[derive(Default)]
pub(crate) struct Text {
    pub glyphs: Vec<Glyph>,
    /// Each overline's start, end and height.
    pub bars: Vec<[f64; 3]>,
    pub width: f64,
    pub plain: String,
}

impl Text {
    pub fn new(label: &str) -> Self {
        let mut pieces = markup::parse(label);
        if pieces.len() > MAX_LETTERS {
            pieces.truncate(MAX_LETTERS);
            pieces.push(Piece::Letter { letter: '…', italic: false });
        }
        let mut text = Self { plain: markup::flatten(&pieces), ..Self::default() };
        text.width = text.set(&pieces, 0.0, 0.0, 1.0);
        text
    }

    /// Places the pieces from `x`, and returns where they end.
    fn set(&mut self, pieces: &[Piece], mut x: f64, y: f64, size: f64) -> f64 {
        for piece in pieces {
            match piece {
                &Piece::Letter { letter, italic } => {
                    let letter = if letter.is_control() { ' ' } else { letter };
                    if !letter.is_whitespace() {
                        self.glyphs.push(Glyph { letter, x, y, size, italic });
                    }
                    x += size * advance(letter);
                }
                Piece::Scripts { below, above } => {
                    let drop = if above.is_empty() { 0.2 } else { 0.28 };
                    let lean = if self.glyphs.last().is_some_and(|glyph| glyph.italic) { 0.09 } else { 0.02 };
                    let below_end = self.set(below, x, y - drop * size, SCRIPT_SIZE * size);
                    x = below_end.max(self.set(above, x + lean * size, y + 0.38 * size, SCRIPT_SIZE * size));
                }
                Piece::Barred(inner) => {
                    let rooted = self.glyphs.last().is_some_and(|glyph| glyph.letter == '√');
                    let short = !rooted && markup::flatten(inner).chars().all(|c| "acegmnopqrsuvwxyzνπτμ".contains(c));
                    let end = self.set(inner, x, y, size);
                    let (inset, height) = if rooted { (0.0, 0.78) } else { (0.07, if short { 0.68 } else { 0.86 }) };
                    self.bars.push([x + inset * size, end, y + height * size]);
                    x = end;
                }
            }
        }
        x
    }
}

/// The width of a label in ems.
pub(crate) fn width(label: &str) -> f64 {
    Text::new(label).width
}

fn advance(letter: char) -> f64 {
    FACE.glyph_index(letter).and_then(|glyph| FACE.glyph_hor_advance(glyph)).map_or(1.0, |units| f64::from(units) / EM)
}

pub(crate) fn in_font(letter: char) -> bool {
    FACE.glyph_index(letter).is_some()
}

/// A letter's outline as path data, in font units with y up.
pub(crate) fn outline(letter: char) -> String {
    let mut pen = Pen(String::new());
    if let Some(glyph) = FACE.glyph_index(letter) {
        FACE.outline_glyph(glyph, &mut pen);
    }
    pen.0
}

struct Pen(String);

impl Pen {
    fn step(&mut self, command: char, coordinates: &[f32]) {
        for (i, &value) in coordinates.iter().enumerate() {
            let _ = write!(self.0, "{}{}", if i == 0 { command } else { ' ' }, value as i32);
        }
    }
}

impl OutlineBuilder for Pen {
    fn move_to(&mut self, x: f32, y: f32) {
        self.step('M', &[x, y]);
    }
    fn line_to(&mut self, x: f32, y: f32) {
        self.step('L', &[x, y]);
    }
    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.step('Q', &[x1, y1, x, y]);
    }
    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.step('C', &[x1, y1, x2, y2, x, y]);
    }
    fn close(&mut self) {
        self.0.push('Z');
    }
}
