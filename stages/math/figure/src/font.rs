//! The built-in letters: Roboto, and DejaVu Sans for those that it lacks.

use std::fmt::Write;
use std::sync::LazyLock;

use damascene_fonts_roboto::{ROBOTO_BOLD, ROBOTO_ITALIC, ROBOTO_REGULAR};
use ttf_parser::{Face, GlyphId, OutlineBuilder};

use crate::markup::Font;

/// The family of the invisible copy of a label, which has the most letters.
pub(crate) const FAMILY: &str = "DejaVu Sans";
/// Font units in one em, in all the faces.
pub(crate) const EM: f64 = 2048.0;
/// The tangent of the angle at which a letter leans if it has no italic of its own.
const SLANT: f64 = 0.2;

const REGULAR: usize = 0;
const ITALIC: usize = 1;
const BOLD: usize = 2;
const FALLBACK: usize = 3;
/// A letter's code has its face above this many bits.
const FACE_SHIFT: u32 = 24;

pub(crate) fn fallback() -> &'static [u8] {
    dejavu::sans_condensed::regular()
}

static FACES: LazyLock<[Face<'static>; 4]> = LazyLock::new(|| {
    [ROBOTO_REGULAR, ROBOTO_ITALIC, ROBOTO_BOLD, fallback()]
        .map(|bytes| Face::parse(bytes, 0).expect("the built-in fonts are sound"))
});

/// One letter of one face. Lengths are in ems, with y up.
#[derive(Clone, Copy)]
pub(crate) struct Letter {
    /// What [`outline`] knows it by. `None` if no face has it.
    pub code: Option<u32>,
    pub lean: f64,
    pub advance: f64,
    /// How far its ink reaches past its advance.
    pub overhang: f64,
    pub top: f64,
    pub bottom: f64,
}

impl Letter {
    pub fn new(letter: char, font: Font) -> Self {
        let wanted = match font {
            // Roboto's nu is its v.
            _ if letter == 'ν' => FALLBACK,
            Font { bold: true, .. } => BOLD,
            Font { italic: true, .. } => ITALIC,
            _ => REGULAR,
        };
        let find = |face: usize| Some((face, FACES[face].glyph_index(letter)?));
        let Some((face, glyph)) = find(wanted).or_else(|| find(FALLBACK)) else {
            return Self { code: None, lean: 0.0, advance: 1.0, overhang: 0.0, top: 0.8, bottom: -0.1 };
        };
        let advance = f64::from(FACES[face].glyph_hor_advance(glyph).unwrap_or_default()) / EM;
        let [right, top, bottom] = bounds(face, glyph).unwrap_or_default();
        let lean = if font.italic && face != ITALIC && letter.is_alphanumeric() { SLANT } else { 0.0 };
        let code = Some(u32::from(letter) | (face as u32) << FACE_SHIFT);
        Self { code, lean, advance, overhang: (right + lean * top - advance).max(0.0), top, bottom }
    }
}

fn bounds(face: usize, glyph: GlyphId) -> Option<[f64; 3]> {
    let ink = FACES[face].tables().glyf?.bbox(glyph)?;
    Some([ink.x_max, ink.y_max, ink.y_min].map(|units| f64::from(units) / EM))
}

/// A letter's outline as path data, in font units with y up.
pub(crate) fn outline(code: u32) -> String {
    let mut pen = Pen(String::new());
    if let Some(face) = FACES.get((code >> FACE_SHIFT) as usize)
        && let Some(glyph) = char::from_u32(code & ((1 << FACE_SHIFT) - 1)).and_then(|letter| face.glyph_index(letter))
    {
        face.outline_glyph(glyph, &mut pen);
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
