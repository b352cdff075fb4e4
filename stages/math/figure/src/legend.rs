//! The legend and the notes: blocks of lines, some with a key that shows their series.

use crate::canvas::{Anchor, Canvas, Path, Rect};
use crate::series::{self, dashes, draw_markers};
use crate::text::{CAP_HEIGHT, Text};
use crate::{Series, Shape};

const SIZE: f64 = 13.5;
const LINE_HEIGHT: f64 = 18.0;
const KEY_WIDTH: f64 = 24.0;
const KEY_HEIGHT: f64 = 11.0;
const KEY_GAP: f64 = 7.0;
const COLUMN_GAP: f64 = 14.0;

#[derive(Clone)]
struct Line<'a> {
    label: &'a str,
    series: Option<&'a Series>,
    /// From the block's top left corner to the start of the line, at the middle of its capitals.
    offset: [f64; 2],
}

#[derive(Clone, Default)]
pub(crate) struct TextBlock<'a> {
    lines: Vec<Line<'a>>,
    pub width: f64,
    pub height: f64,
}

impl<'a> TextBlock<'a> {
    pub fn notes(notes: impl IntoIterator<Item = &'a String>) -> Self {
        let mut block = Self::default();
        block.add_column(notes.into_iter().filter(|note| !note.is_empty()).map(|note| (note.as_str(), None)));
        block
    }

    pub fn legend(series: &[&'a Series], columns: usize) -> Self {
        let mut block = Self::default();
        for column in series.chunks(series.len().div_ceil(columns).max(1)) {
            block.add_column(column.iter().map(|&series| (series.label.as_str(), Some(series))));
        }
        block
    }

    fn add_column(&mut self, lines: impl Iterator<Item = (&'a str, Option<&'a Series>)>) {
        let left = if self.is_empty() { 0.0 } else { self.width + COLUMN_GAP };
        let mut top = 0.0;
        for (label, series) in lines {
            let text = Text::new(label);
            let [above, below] = text.excess().map(|excess| SIZE * excess);
            self.lines.push(Line { label, series, offset: [left, top + above + 0.5 * LINE_HEIGHT] });
            top += above + LINE_HEIGHT + below;
            let key = if series.is_some() { KEY_WIDTH + KEY_GAP } else { 0.0 };
            self.width = self.width.max(left + key + SIZE * text.width);
        }
        self.height = self.height.max(top);
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn has_keys(&self) -> bool {
        self.lines.iter().any(|line| line.series.is_some())
    }

    /// A block that is not clear of the data gets a backing, so that it can still be read.
    pub fn draw(&self, place: Rect, is_clear: bool, canvas: &mut Canvas) {
        if !is_clear {
            canvas.path(Path::default().rect(place.grown(3.0)), r##"fill="#fff" fill-opacity="0.85""##);
        }
        for Line { label, series, offset } in &self.lines {
            let mut x = place.left + offset[0];
            let y = place.top + offset[1];
            if let Some(series) = series {
                draw_key(series, Rect::new(x, y - 0.5 * KEY_HEIGHT, KEY_WIDTH, KEY_HEIGHT), canvas);
                x += KEY_WIDTH + KEY_GAP;
            }
            canvas.label(label, [x, y + 0.5 * CAP_HEIGHT * SIZE], SIZE, Anchor::START);
        }
    }
}

fn draw_key(series: &Series, key: Rect, canvas: &mut Canvas) {
    let [x, y] = [0.5 * (key.left + key.right), 0.5 * (key.top + key.bottom)];
    let has_errors = series.points.iter().any(|point| point.y_span[0] < point.y_span[1]);
    let shape = series.shape;
    if !series.boxes.is_empty() {
        series::draw_boxes(series, &[key], canvas);
    }
    if shape == Shape::Hatched {
        series::draw_hatching(series, &[key], canvas);
    }
    if matches!(shape, Shape::Filled | Shape::Bars | Shape::Band) || (shape == Shape::Line && has_errors) {
        series::draw_shade(series, Path::default().rect(key), canvas);
    }
    let mut line = Path::default();
    match shape {
        Shape::Filled | Shape::Bars => line.rect(key),
        Shape::Line | Shape::Steps | Shape::Joined => line.line([[key.left, y], [key.right, y]]),
        Shape::Points if has_errors => line.line([[x, y - 7.0], [x, y + 7.0]]),
        _ => &mut line,
    };
    let pattern = if shape == Shape::Points { "" } else { dashes(series.dash) };
    canvas.stroke(&line, series.colour, series::line_width(shape), pattern);
    match shape {
        Shape::Points | Shape::Joined => draw_markers(series, &[[x, y]], canvas),
        Shape::Dots => {
            draw_markers(series, &[[x - 5.0, y + 2.0], [x, y - 2.0], [x + 1.0, y + 3.0], [x + 5.0, y]], canvas)
        }
        _ => {}
    }
}
