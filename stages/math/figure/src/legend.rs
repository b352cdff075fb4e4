//! The legend and the notes, and the search for a place where they hide no data.

use crate::canvas::{Anchor, Canvas, Path, Rect};
use crate::series::{LINE_WIDTH, SHADE, dashes, draw_markers};
use crate::{Legend, Series, Shape, text};

const SIZE: f64 = 13.0;
const LINE_HEIGHT: f64 = 18.0;
const KEY_WIDTH: f64 = 24.0;
const KEY_GAP: f64 = 7.0;
/// From the frame, which clears the ticks.
const INSET: f64 = 13.0;
/// The side of a cell of [`Occupied`], in pixels.
const CELL: f64 = 2.0;

/// The parts of a panel that have something drawn on them.
pub(crate) struct Occupied {
    area: Rect,
    columns: usize,
    cells: Vec<bool>,
}

impl Occupied {
    pub fn new(area: Rect) -> Self {
        let [columns, rows] = [area.width(), area.height()].map(|length| (length / CELL) as usize + 1);
        Self { area, columns, cells: vec![false; columns * rows] }
    }

    /// The cells under `rect`, a row at a time.
    fn rows(&self, rect: &Rect) -> impl Iterator<Item = std::ops::RangeInclusive<usize>> + use<> {
        let (area, columns) = (self.area, self.columns);
        let [left, right] = [rect.left, rect.right].map(|x| ((x.min(area.right) - area.left) / CELL) as usize);
        let [top, bottom] = [rect.top, rect.bottom].map(|y| ((y.min(area.bottom) - area.top) / CELL) as usize);
        let end = if rect.meets(&area) { bottom + 1 } else { top };
        (top..end).map(move |row| row * columns + left..=row * columns + right)
    }

    pub fn add(&mut self, rect: Rect) {
        self.rows(&rect).for_each(|row| self.cells[row].fill(true));
    }

    pub fn add_line(&mut self, from: [f64; 2], to: [f64; 2]) {
        let steps = ((to[0] - from[0]).abs().min((to[1] - from[1]).abs()) / CELL).clamp(1.0, 400.0) as usize;
        let at = |step: usize| [0, 1].map(|i| from[i] + (to[i] - from[i]) * step as f64 / steps as f64);
        (0..steps).for_each(|step| self.add(Rect::between(at(step), at(step + 1))));
    }

    pub fn overlap(&self, rect: &Rect) -> usize {
        self.rows(rect).map(|row| self.cells[row].iter().filter(|&&cell| cell).count()).sum()
    }

    /// Takes the first place for a block that covers least, and says whether it is clear.
    pub fn claim(&mut self, [width, height]: [f64; 2], corner: Legend, right_first: bool) -> (Rect, bool) {
        let [first, second] = if right_first { [1.0, 0.0] } else { [0.0, 1.0] };
        let choices = match corner {
            Legend::TopLeft => vec![[0.0, 0.0]],
            Legend::TopRight => vec![[1.0, 0.0]],
            Legend::BottomLeft => vec![[0.0, 1.0]],
            Legend::BottomRight => vec![[1.0, 1.0]],
            _ => [0.0, 1.0, 0.5, 0.25, 0.75].iter().flat_map(|&y| [first, second, 0.5].map(|x| [x, y])).collect(),
        };
        let inside = self.area.grown(-INSET);
        let place = |&[x, y]: &[f64; 2]| {
            Rect::new(
                inside.left + x * (inside.width() - width),
                inside.top + y * (inside.height() - height),
                width,
                height,
            )
        };
        let covered = choices.iter().map(place).map(|place| (place, self.overlap(&place.grown(4.0))));
        let (best, overlap) = covered.min_by_key(|choice| choice.1).unwrap_or((inside, 0));
        self.add(best);
        (best, overlap == 0)
    }
}

/// Lines of text, each with the series that it names, if any.
pub(crate) struct Block<'a>(pub Vec<(&'a str, Option<&'a Series>)>);

impl Block<'_> {
    pub fn size(&self) -> [f64; 2] {
        let width = |(label, series): &(&str, Option<&Series>)| {
            SIZE * text::width(label) + if series.is_some() { KEY_WIDTH + KEY_GAP } else { 0.0 }
        };
        [self.0.iter().map(width).fold(0.0, f64::max), LINE_HEIGHT * self.0.len() as f64]
    }

    /// A block that is not `clear` of the data gets a backing, so that it can still be read.
    pub fn draw(&self, place: Rect, clear: bool, canvas: &mut Canvas) {
        if !clear {
            canvas.path(Path::default().rect(place.grown(3.0)), r##"fill="#fff" fill-opacity="0.85""##);
        }
        for (row, &(label, series)) in self.0.iter().enumerate() {
            let (mut x, y) = (place.left, place.top + (row as f64 + 0.5) * LINE_HEIGHT);
            if let Some(series) = series {
                draw_key(series, Rect::new(x, y - 5.0, KEY_WIDTH, 10.0), canvas);
                x += KEY_WIDTH + KEY_GAP;
            }
            canvas.label(label, [x, y + 0.5 * text::CAP_HEIGHT * SIZE], SIZE, Anchor::START);
        }
    }
}

fn draw_key(series: &Series, key: Rect, canvas: &mut Canvas) {
    let [x, y] = [0.5 * (key.left + key.right), 0.5 * (key.top + key.bottom)];
    let has_errors = series.points.iter().any(|point| point.y_span[0] < point.y_span[1]);
    let (shape, colour) = (series.shape, series.colour);
    if matches!(shape, Shape::Filled | Shape::Bars | Shape::Band) || (shape == Shape::Line && has_errors) {
        canvas.path(Path::default().rect(key), format_args!(r#"fill="{colour}" fill-opacity="{SHADE}""#));
    }
    let mut line = Path::default();
    match shape {
        Shape::Filled | Shape::Bars => line.rect(key),
        Shape::Line | Shape::Steps | Shape::Joined => line.line([[key.left, y], [key.right, y]]),
        Shape::Points if has_errors => line.line([[x, y - 7.0], [x, y + 7.0]]),
        _ => &mut line,
    };
    let width = if matches!(shape, Shape::Line | Shape::Steps) { LINE_WIDTH } else { 1.1 };
    canvas.stroke(&line, colour, width, if shape == Shape::Points { "" } else { dashes(series.dash) });
    match shape {
        Shape::Points | Shape::Joined => draw_markers(series, &[[x, y]], canvas),
        Shape::Dots => {
            draw_markers(series, &[[x - 5.0, y + 2.0], [x, y - 2.0], [x + 1.0, y + 3.0], [x + 5.0, y]], canvas)
        }
        _ => {}
    }
}
