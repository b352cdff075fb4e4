//! Draws one frame: its data, its inward ticks with their numbers, and a map's colour bar.

use crate::axis::{Scale, TICK_SIZE, Ticks};
use crate::canvas::{Anchor, Canvas, Path, Rect, SLANTED, UPWARDS};
use crate::room::Occupied;
use crate::series::{self, Drawing, Frame, MAP_LEVELS};
use crate::text::{self, CAP_HEIGHT, Text};
use crate::{Axis, Panel, Shape};

pub(crate) const LABEL_SIZE: f64 = 16.5;
const COLOUR_BAR_WIDTH: f64 = 14.0;
const MAJOR_TICK: f64 = 8.0;
/// A frame that is lower than this has shorter ticks.
const LOW_FRAME: f64 = 100.0;
const FRAME_WIDTH: f64 = 1.1;

/// A panel with its data in pixels.
pub(crate) struct PlacedPanel<'a> {
    panel: &'a Panel,
    pub frame: Frame,
    drawings: Vec<Drawing>,
    pub occupied: Occupied,
}

impl<'a> PlacedPanel<'a> {
    pub fn new(panel: &'a Panel, frame: Frame) -> Self {
        let drawings: Vec<Drawing> = panel.series.iter().map(|series| Drawing::new(series, frame)).collect();
        let mut occupied = Occupied::new(frame.area());
        for (drawing, series) in drawings.iter().zip(&panel.series) {
            drawing.occupy(series, &mut occupied);
        }
        for mark in &panel.marks {
            series::occupy_mark(mark, frame, &mut occupied);
        }
        Self { panel, frame, drawings, occupied }
    }

    pub fn draw(&mut self, x_axis: &Axis, canvas: &mut Canvas) {
        let panel = self.panel;
        let frame = self.frame;
        let area = self.frame.area();
        canvas.clipped(area, |canvas| {
            // Shades go beneath the marks, those beneath lines, and lines beneath markers.
            let depth = |shape| match shape {
                Shape::Filled | Shape::Band | Shape::Hatched | Shape::Bars | Shape::Dots => 0,
                Shape::Line | Shape::Steps => 1,
                Shape::Points | Shape::Joined => 2,
            };
            for layer in 0..3 {
                for (drawing, series) in self.drawings.iter().zip(&panel.series) {
                    if depth(series.shape) == layer {
                        drawing.draw(series, canvas);
                    }
                }
                if layer == 0 {
                    for mark in &panel.marks {
                        series::draw_mark(mark, frame, canvas);
                    }
                }
            }
        });
        for mark in &panel.marks {
            series::label_mark(mark, frame, &self.drawings, &mut self.occupied, canvas);
        }
        for series in &panel.series {
            series::draw_tags(series, frame, &mut self.occupied, canvas);
        }

        let mut lines = Path::default();
        for (x, length) in tick_lengths(&frame.x.ticks(x_axis, true)) {
            let length = length * if area.height() < LOW_FRAME { 0.7 } else { 1.0 };
            lines.line([[x, area.bottom], [x, area.bottom - length]]).line([[x, area.top], [x, area.top + length]]);
        }
        for (y, length) in tick_lengths(&frame.y.ticks(&panel.y, false)) {
            lines.line([[area.left, y], [area.left + length, y]]).line([[area.right, y], [area.right - length, y]]);
        }
        canvas.stroke(lines.rect(area), "#000", FRAME_WIDTH, "");
    }

    /// Puts an arrowhead at the edge for each point that lies above or beneath the frame.
    pub fn point_at_strays(&self, canvas: &mut Canvas) {
        let area = self.frame.area();
        for series in self.panel.series.iter().filter(|series| matches!(series.shape, Shape::Points | Shape::Joined)) {
            let mut heads = Path::default();
            for point in series.points.iter().filter(|point| point.y.is_finite() && point.y != 0.0) {
                let [x, y] = self.frame.centre(series, point);
                if self.frame.x.shows(point.x) && !self.frame.y.shows(point.y) {
                    let [tip, base] = if y < area.top {
                        [area.top + 1.0, area.top + 7.0]
                    } else {
                        [area.bottom - 1.0, area.bottom - 7.0]
                    };
                    heads.polygon([[x, tip], [x - 3.2, base], [x + 3.2, base]]);
                }
            }
            canvas.path(&heads, format_args!(r#"fill="{}""#, series.colour));
        }
    }
}

fn tick_lengths(ticks: &Ticks) -> impl Iterator<Item = (f64, f64)> {
    ticks.major.iter().map(|tick| (tick.0, MAJOR_TICK)).chain(ticks.minor.iter().map(|&at| (at, 0.5 * MAJOR_TICK)))
}

/// Writes the numbers of the axes. One that would touch a number of another frame is left out.
#[derive(Default)]
pub(crate) struct TickLabels {
    taken: Vec<Rect>,
}

impl TickLabels {
    pub fn avoid(&mut self, frame: Rect) {
        self.taken.push(frame);
    }

    pub fn write_y(&mut self, axis: &Axis, frame: Frame, canvas: &mut Canvas) {
        let area = frame.area();
        let ticks = frame.y.ticks(axis, false);
        let earlier = self.taken.len();
        for (y, label) in &ticks.major {
            let ink = Rect::new(area.left - 12.0, y - 0.5 * TICK_SIZE, 6.0, TICK_SIZE);
            if !self.taken[..earlier].iter().any(|other| other.meets(&ink)) {
                canvas.label(label, [ink.right, y + 0.5 * CAP_HEIGHT * TICK_SIZE], TICK_SIZE, Anchor::END);
                self.taken.push(ink);
            }
        }
        canvas.label(&ticks.factor, [area.left, area.top - 5.0], TICK_SIZE, Anchor::START);
    }

    /// Returns the baseline of the axis's label. Names that would touch are made smaller, or slanted, or set upright.
    pub fn write_x(&mut self, axis: &Axis, scale: Scale, bottom: f64, canvas: &mut Canvas) -> f64 {
        const SMALLEST: f64 = 0.8;
        let ticks = scale.ticks(axis, true);
        let [left, right] = scale.pixels;
        let room = (right - left) / ticks.major.len() as f64 - 6.0;
        let shrink = if axis.categories.is_empty() { 1.0 } else { (room / ticks.widest()).min(1.0) };
        if shrink < SMALLEST {
            let fits_slanted = |(x, label): &(f64, String)| SLANTED[0] * TICK_SIZE * text::width(label) < *x;
            let direction = if room > 14.0 && ticks.major.iter().all(fits_slanted) { SLANTED } else { UPWARDS };
            for (x, label) in &ticks.major {
                let at = [x + 0.3 * TICK_SIZE, bottom + 6.0 + 0.6 * TICK_SIZE * direction[0]];
                canvas.label(label, at, TICK_SIZE, Anchor::END.towards(direction));
            }
            return bottom + 32.0 - direction[1] * ticks.widest();
        }
        let earlier = self.taken.len();
        for (x, label) in &ticks.major {
            let reach = 0.5 * shrink * TICK_SIZE * text::width(label);
            // The last label must not run off the page.
            let x = x.min(right + 18.0 - reach);
            let ink = Rect::new(x - reach - 2.0, bottom + 8.0, 2.0 * reach + 4.0, TICK_SIZE);
            if !self.taken[..earlier].iter().any(|other| other.meets(&ink)) {
                canvas.label(label, [x, bottom + 19.0], shrink * TICK_SIZE, Anchor::MIDDLE);
                self.taken.push(ink);
            }
        }
        bottom + 40.0
    }
}

/// Returns the height that the figure needs.
pub(crate) fn label_x_axis(axis: &Axis, scale: Scale, baseline: f64, canvas: &mut Canvas) -> f64 {
    let label = match scale.ticks(axis, true).factor.as_str() {
        "" => axis.label.clone(),
        factor => format!("{}  ({factor})", axis.label),
    };
    let [above, below] = Text::new(&label).excess().map(|excess| LABEL_SIZE * excess);
    let right = scale.pixels[1];
    canvas.fitted_label(&label, [right, baseline + above], LABEL_SIZE, Anchor::END, right - 10.0);
    baseline + above + below + 10.0
}

/// Returns the width that the figure needs.
pub(crate) fn draw_colour_bar(axis: &Axis, scale: Scale, area: Rect, canvas: &mut Canvas) -> f64 {
    let bar = Rect::new(area.right + 10.0, area.top, COLOUR_BAR_WIDTH, area.height());
    for level in 0..MAP_LEVELS {
        let bottom = bar.bottom - bar.height() * level as f64 / MAP_LEVELS as f64;
        let top = (bottom - 2.0 * bar.height() / MAP_LEVELS as f64).max(bar.top);
        canvas.path(
            Path::default().rect(Rect { top, bottom, ..bar }),
            format_args!(r#"fill="{}""#, series::level_colour(level)),
        );
    }
    let ticks = scale.ticks(axis, false);
    let mut lines = Path::default();
    for (y, length) in tick_lengths(&ticks) {
        lines.line([[bar.right, y], [bar.right - 0.7 * length, y]]);
    }
    canvas.stroke(lines.rect(bar), "#000", FRAME_WIDTH, "");
    for (y, label) in &ticks.major {
        canvas.label(label, [bar.right + 5.0, y + 0.5 * CAP_HEIGHT * TICK_SIZE], TICK_SIZE, Anchor::START);
    }
    canvas.label(&ticks.factor, [bar.left, bar.top - 7.0], TICK_SIZE, Anchor::START);
    let [above, below] = Text::new(&axis.label).excess().map(|excess| LABEL_SIZE * excess);
    let x = bar.right + ticks.widest() + 26.0 + above;
    canvas.fitted_label(&axis.label, [x, bar.top], LABEL_SIZE, Anchor::END.upwards(), bar.height());
    x + below + 14.0
}
