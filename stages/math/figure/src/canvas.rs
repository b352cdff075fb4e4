//! Writes SVG: paths, labels and the document around them. Lengths are pixels, with y down.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};

use crate::font::{self, EM};
use crate::markup;
use crate::text::{self, Glyph, RULE_WIDTH, Text};

/// Starts every figure made here, which tells it from another program's.
pub(crate) const OPENING: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" class="cutflow""#;
/// Marks the invisible copy of a label.
pub(crate) const HIDDEN: &str = r#"fill-opacity="0""#;
pub(crate) const GLYPH_OPENING: &str = r#"<path id="u"#;

/// Text that is safe in XML and HTML, as content or as an attribute's value.
pub fn escape(text: &str) -> String {
    let is_beyond_xml = |letter| matches!(letter, '\0'..' ' | '\u{fffe}' | '\u{ffff}') && letter != '\n';
    quick_xml::escape::escape(text.replace(is_beyond_xml, " ")).into_owned()
}

/// A length, written to a hundredth of a pixel.
#[derive(Clone, Copy)]
pub(crate) struct Px(pub f64);

impl Display for Px {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let hundredths = (self.0 * 100.0).round() as i64;
        let sign = if hundredths < 0 { "-" } else { "" };
        let size = hundredths.unsigned_abs();
        match size % 100 {
            0 => write!(f, "{sign}{}", size / 100),
            rest if rest % 10 == 0 => write!(f, "{sign}{}.{}", size / 100, rest / 10),
            rest => write!(f, "{sign}{}.{rest:02}", size / 100),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    pub fn new(left: f64, top: f64, width: f64, height: f64) -> Self {
        Self { left, top, right: left + width, bottom: top + height }
    }

    pub fn between([x1, y1]: [f64; 2], [x2, y2]: [f64; 2]) -> Self {
        Self { left: x1.min(x2), top: y1.min(y2), right: x1.max(x2), bottom: y1.max(y2) }
    }

    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn height(&self) -> f64 {
        self.bottom - self.top
    }

    pub fn grown(&self, by: f64) -> Self {
        Self { left: self.left - by, top: self.top - by, right: self.right + by, bottom: self.bottom + by }
    }

    /// The part that lies within `other`.
    pub fn within(&self, other: &Self) -> Self {
        Self {
            left: self.left.max(other.left),
            top: self.top.max(other.top),
            right: self.right.min(other.right),
            bottom: self.bottom.min(other.bottom),
        }
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.left <= other.right && other.left <= self.right && self.top <= other.bottom && other.top <= self.bottom
    }

    pub fn holds(&self, other: &Self) -> bool {
        self.left <= other.left && other.right <= self.right && self.top <= other.top && other.bottom <= self.bottom
    }
}

#[derive(Default)]
pub(crate) struct Path(String);

impl Path {
    pub fn step(&mut self, command: char, [x, y]: [f64; 2]) -> &mut Self {
        let _ = write!(self.0, "{command}{} {}", Px(x), Px(y));
        self
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = [f64; 2]>) -> &mut Self {
        for (i, point) in points.into_iter().enumerate() {
            self.step(if i == 0 { 'M' } else { 'L' }, point);
        }
        self
    }

    pub fn polygon(&mut self, corners: impl IntoIterator<Item = [f64; 2]>) -> &mut Self {
        let before = self.0.len();
        if self.line(corners).0.len() > before {
            self.0.push('Z');
        }
        self
    }

    pub fn rect(&mut self, Rect { left, top, right, bottom }: Rect) -> &mut Self {
        let _ = write!(self.step('M', [left, top]).0, "H{}V{}H{}Z", Px(right), Px(bottom), Px(left));
        self
    }

    /// A disc when stroked with round caps, in a tenth of the bytes of a circle.
    pub fn dot(&mut self, centre: [f64; 2]) -> &mut Self {
        self.step('M', centre).0.push_str("h.01");
        self
    }
}

/// Directions in which a label can read, as unit vectors.
const LEVEL: [f64; 2] = [1.0, 0.0];
pub(crate) const SLANTED: [f64; 2] = [0.8, -0.6];
pub(crate) const UPWARDS: [f64; 2] = [0.0, -1.0];

/// Where a label lies: the share of its width that is before its point, and its direction.
#[derive(Clone, Copy)]
pub(crate) struct Anchor(f64, [f64; 2]);

impl Anchor {
    pub const START: Self = Self(0.0, LEVEL);
    pub const MIDDLE: Self = Self(0.5, LEVEL);
    pub const END: Self = Self(1.0, LEVEL);

    pub fn towards(self, direction: [f64; 2]) -> Self {
        Self(self.0, direction)
    }

    pub fn upwards(self) -> Self {
        self.towards(UPWARDS)
    }
}

#[derive(Default)]
pub(crate) struct Canvas {
    pub body: String,
    /// The codes of the outlines that its labels use.
    pub letters: BTreeSet<u32>,
}

impl Canvas {
    pub fn raw(&mut self, element: impl Display) {
        let _ = writeln!(self.body, "{element}");
    }

    pub fn path(&mut self, path: &Path, attributes: impl Display) {
        if !path.0.is_empty() {
            self.raw(format_args!(r#"<path d="{}" {attributes}/>"#, path.0));
        }
    }

    pub fn stroke(&mut self, path: &Path, colour: impl Display, width: f64, extra: &str) {
        self.path(path, format_args!(r#"fill="none" stroke="{colour}" stroke-width="{}"{extra}"#, Px(width)));
    }

    /// Draws with everything outside `area` cut away.
    pub fn clipped(&mut self, area: Rect, draw: impl FnOnce(&mut Self)) {
        let [x, y, width, height] = [area.left, area.top, area.width(), area.height()].map(Px);
        self.raw(format_args!(
            r#"<svg x="{x}" y="{y}" width="{width}" height="{height}" viewBox="{x} {y} {width} {height}">"#
        ));
        draw(self);
        self.raw("</svg>");
    }

    /// Writes marked-up text with its baseline through `at`.
    pub fn label(&mut self, label: &str, at: [f64; 2], size: f64, anchor: Anchor) {
        self.coloured_label(label, at, size, anchor, "#000");
    }

    pub fn coloured_label(&mut self, label: &str, [x, y]: [f64; 2], size: f64, anchor: Anchor, colour: impl Display) {
        let pieces = text::pieces(label);
        let text = Text::set(&pieces, 1.0);
        if text.glyphs.is_empty() {
            return;
        }
        let length = text.width * size;
        let body = &mut self.body;
        let Anchor(before, [across, down]) = anchor;
        let x = Px(x - before * length * across);
        let y = Px(y - before * length * down);
        let _ = write!(body, r#"<g transform="matrix({across} {down} {} {across} {x} {y})""#, Px(-down));
        let _ = write!(body, r#" fill="{colour}"><g transform="scale({0:.6} -{0:.6})">"#, size / EM);
        for &Glyph { letter, shape, x, y, size } in &text.glyphs {
            let [x, y] = [x, y].map(|ems| (ems * EM) as i64);
            let [scale, lean] = [size, size * shape.lean].map(Px);
            let _ = match shape.code {
                None => {
                    let place = format!(r#"transform="matrix({scale} 0 0 -{scale} {x} {y})" font-size="{EM}""#);
                    write!(body, "<text {place}>{}</text>", escape(&letter.to_string()))
                }
                Some(code) if size == 1.0 && shape.lean == 0.0 && y == 0 => {
                    write!(body, r##"<use href="#u{code:x}" x="{x}"/>"##)
                }
                Some(code) => {
                    write!(body, r##"<use href="#u{code:x}" transform="matrix({scale} 0 {lean} {scale} {x} {y})"/>"##)
                }
            };
            self.letters.extend(shape.code);
        }
        if !text.rules.is_empty() {
            let mut rules = Path::default();
            for corners in &text.rules {
                rules.line(corners.iter().map(|corner| corner.map(|ems| (ems * EM).round())));
            }
            let width = (RULE_WIDTH * EM).round();
            let _ = write!(body, r#"<path d="{}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#, rules.0);
        }
        let size = Px(size);
        let length = Px(length);
        let words = escape(&markup::flatten(&pieces));
        let _ = writeln!(body, r#"</g><text font-size="{size}" textLength="{length}" {HIDDEN}>{words}</text></g>"#);
    }

    /// Writes a label, smaller if it would be longer than `room`.
    pub fn fitted_label(&mut self, label: &str, at: [f64; 2], size: f64, anchor: Anchor, room: f64) {
        self.label(label, at, size.min(room / text::width(label)), anchor);
    }

    /// The outlines that the labels refer to, one to a line.
    pub fn definitions(&self) -> String {
        let define = |&code| format!("{GLYPH_OPENING}{code:x}\" d=\"{}\"/>\n", font::outline(code));
        format!("<defs>\n{}</defs>\n", self.letters.iter().map(define).collect::<String>())
    }

    pub fn finish(self, width: f64, height: f64, title: &str) -> String {
        let width = width.ceil();
        let height = height.ceil();
        format!(
            "{OPENING} width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" role=\"img\" \
             aria-label=\"{}\" font-family=\"{} Condensed, sans-serif\">\n{}\
             <rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{}</svg>\n",
            escape(title),
            font::FAMILY,
            self.definitions(),
            self.body
        )
    }
}
