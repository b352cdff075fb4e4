//! Sets a label: places its letters, scripts, fractions, roots and accents. Lengths are in ems, with y up.

use crate::font::Letter;
use crate::markup::{self, Accent, Font, Piece};

/// The height of a capital or a digit.
pub(crate) const CAP_HEIGHT: f64 = 0.71;
/// The width of the line of a fraction, a root or an accent.
pub(crate) const RULE_WIDTH: f64 = 0.055;
const SCRIPT_SIZE: f64 = 0.7;
const FRACTION_SIZE: f64 = 0.85;
/// The height of a minus sign, and so of a fraction's line.
const AXIS_HEIGHT: f64 = 0.31;
/// Between a line and the letters beside it.
const CLEARANCE: f64 = 0.13;
/// A longer label is cut short. No figure has room for it.
const MAX_LETTERS: usize = 400;

/// A letter's place, from the start of the baseline.
pub(crate) struct Glyph {
    pub letter: char,
    pub shape: Letter,
    pub x: f64,
    pub y: f64,
    pub size: f64,
}

/// A label, or a part of one.
#[derive(Default)]
pub(crate) struct Text {
    pub glyphs: Vec<Glyph>,
    /// The corners of each line.
    pub rules: Vec<Vec<[f64; 2]>>,
    pub width: f64,
    /// How far its ink reaches above the baseline, and beneath it.
    pub ascent: f64,
    pub descent: f64,
    /// How far its last letter leans out past its width.
    overhang: f64,
}

/// The pieces of a label that are drawn.
pub(crate) fn pieces(label: &str) -> Vec<Piece> {
    let mut pieces = markup::parse(label);
    if pieces.len() > MAX_LETTERS {
        pieces.truncate(MAX_LETTERS);
        pieces.push(Piece::Letter { letter: '…', font: Font::default() });
    }
    pieces
}

/// The width of a label.
pub(crate) fn width(label: &str) -> f64 {
    Text::new(label).width
}

impl Text {
    pub fn new(label: &str) -> Self {
        Self::set(&pieces(label), 1.0)
    }

    /// How much further than an ordinary line with scripts it reaches, upwards and downwards.
    pub fn excess(&self) -> [f64; 2] {
        [(self.ascent - 0.92).max(0.0), (self.descent - 0.3).max(0.0)]
    }

    pub fn set(pieces: &[Piece], size: f64) -> Self {
        let mut text = Self::default();
        for piece in pieces {
            match piece {
                &Piece::Letter { letter, font } => text.add_letter(letter, font, size),
                Piece::Scripts { below, above } => text.add_scripts(below, above, size),
                Piece::Fraction { above, below } => text.add_fraction(above, below, size),
                Piece::Lines { above, below } => {
                    let start = text.width;
                    text.insert(Self::set(above, size), start, 0.58 * size);
                    text.insert(Self::set(below, size), start, -0.58 * size);
                }
                Piece::Accented(accent, inner) => text.add_accented(*accent, inner, size),
                Piece::Root(inner) => text.add_root(inner, size),
                Piece::Scaled(factor, inner) => text.insert(Self::set(inner, factor * size), text.width, 0.0),
            }
        }
        text
    }

    /// Puts a part with the start of its baseline at `x` and `y`.
    fn insert(&mut self, part: Self, x: f64, y: f64) {
        self.glyphs.extend(part.glyphs.into_iter().map(|glyph| Glyph { x: glyph.x + x, y: glyph.y + y, ..glyph }));
        for rule in part.rules {
            self.rules.push(rule.into_iter().map(|corner| [corner[0] + x, corner[1] + y]).collect());
        }
        self.width = self.width.max(x + part.width);
        self.ascent = self.ascent.max(part.ascent + y);
        self.descent = self.descent.max(part.descent - y);
        self.overhang = part.overhang;
    }

    fn add_rule(&mut self, corners: Vec<[f64; 2]>) {
        self.ascent = corners.iter().fold(self.ascent, |top, corner| top.max(corner[1]));
        self.rules.push(corners);
    }

    fn add_letter(&mut self, letter: char, font: Font, size: f64) {
        let letter = if letter.is_control() { ' ' } else { letter };
        let shape = Letter::new(letter, font);
        if !font.italic {
            self.width += self.overhang;
        }
        if !letter.is_whitespace() {
            self.glyphs.push(Glyph { letter, shape, x: self.width, y: 0.0, size });
        }
        self.width += size * shape.advance;
        self.ascent = self.ascent.max(size * shape.top);
        self.descent = self.descent.max(-size * shape.bottom);
        self.overhang = if font.italic { size * shape.overhang } else { 0.0 };
    }

    fn add_scripts(&mut self, below: &[Piece], above: &[Piece], size: f64) {
        let start = self.width;
        let lean = self.overhang + 0.04 * size;
        let drop = if above.is_empty() { 0.2 } else { 0.28 };
        if !below.is_empty() {
            self.insert(Self::set(below, SCRIPT_SIZE * size), start, -drop * size);
        }
        if !above.is_empty() {
            self.insert(Self::set(above, SCRIPT_SIZE * size), start + lean, 0.38 * size);
        }
    }

    fn add_fraction(&mut self, above: &[Piece], below: &[Piece], size: f64) {
        let [above, below] = [above, below].map(|part| Self::set(part, FRACTION_SIZE * size));
        let margin = 0.1 * size;
        let left = self.width + margin;
        let length = above.width.max(below.width) + 2.0 * margin;
        let middle = left + 0.5 * length;
        let axis = AXIS_HEIGHT * size;
        // Fractions side by side share their baselines, unless one needs more room.
        let raised = axis + CLEARANCE * size + above.descent.max(0.1 * size);
        let lowered = axis - CLEARANCE * size - below.ascent.max(0.68 * size);
        let [above_start, below_start] = [&above, &below].map(|part| middle - 0.5 * part.width);
        self.insert(above, above_start, raised);
        self.insert(below, below_start, lowered);
        self.add_rule(vec![[left, axis], [left + length, axis]]);
        self.width = left + length + margin;
        self.overhang = 0.0;
    }

    fn add_root(&mut self, inner: &[Piece], size: f64) {
        let inner = Self::set(inner, size);
        let top = inner.ascent.max(0.62 * size) + CLEARANCE * size;
        let bottom = -inner.descent.max(0.04 * size);
        let hook = bottom + 0.45 * size;
        let x = self.width;
        let end = x + 0.62 * size + inner.width + inner.overhang;
        self.insert(inner, x + 0.58 * size, 0.0);
        let sign = [[0.04, hook - 0.05 * size], [0.13, hook], [0.28, bottom], [0.52, top]];
        self.add_rule(sign.iter().map(|corner| [x + corner[0] * size, corner[1]]).chain([[end, top]]).collect());
        self.width = end;
        self.overhang = 0.0;
    }

    fn add_accented(&mut self, accent: Accent, inner: &[Piece], size: f64) {
        let is_italic = matches!(inner, [Piece::Letter { font: Font { italic: true, .. }, .. }, ..]);
        let inner = Self::set(inner, size);
        let lean = if is_italic { 0.08 * size } else { 0.0 };
        let left = self.width + lean + 0.04 * size;
        let right = self.width + lean + inner.width - 0.02 * size;
        let middle = 0.5 * (left + right);
        let height = inner.ascent + CLEARANCE * size;
        let from = |x: f64, corners: &[[f64; 2]]| {
            Vec::from_iter(corners.iter().map(|corner| [x + corner[0] * size, height + corner[1] * size]))
        };
        self.insert(inner, self.width, 0.0);
        self.add_rule(match accent {
            Accent::Bar | Accent::Arrow => vec![[left, height], [right, height]],
            Accent::Hat => from(middle, &[[-0.15, -0.04], [0.0, 0.1], [0.15, -0.04]]),
            Accent::Tilde => {
                from(middle, &[[-0.2, -0.02], [-0.13, 0.06], [-0.07, 0.07], [0.07, 0.0], [0.13, 0.01], [0.2, 0.09]])
            }
            Accent::Dot => from(middle, &[[-0.03, 0.0], [0.03, 0.0], [0.03, 0.05], [-0.03, 0.05], [-0.03, -0.03]]),
            Accent::Slash => vec![[left - lean, -0.1 * size], [right, height]],
        });
        if accent == Accent::Arrow {
            self.add_rule(from(right, &[[-0.11, 0.08], [0.0, 0.0], [-0.11, -0.08]]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fraction_stands_above_and_below_its_line() {
        let text = Text::new(r"$\frac{p}{2\pi b}$");
        let [[left, height], [right, _]] = text.rules[0][..] else { panic!("a fraction has one straight line") };
        let (above, below) = text.glyphs.split_at(1);
        assert!(above[0].y + above[0].size * above[0].shape.bottom > height);
        assert!(below.iter().all(|glyph| glyph.y + glyph.size * glyph.shape.top < height));
        let centre = above[0].x + 0.5 * above[0].size * above[0].shape.advance;
        assert!((centre - 0.5 * (left + right)).abs() < 1e-9 && left < below[0].x);
    }

    #[test]
    fn bold_and_italic_letters_have_outlines_of_their_own() {
        let text = Text::new(r"a\textbf{a}$a \mathcal{B} \to$");
        let outlines = text.glyphs.iter().map(|glyph| crate::font::outline(glyph.shape.code.unwrap()));
        let outlines = std::collections::BTreeSet::from_iter(outlines);
        assert!(outlines.len() == 5 && !outlines.contains(""));
    }
}
