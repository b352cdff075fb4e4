//! Lays a figure out: margins, ranges, frames with inward ticks, labels, and room for the legend.

use crate::axis::{Extent, Scale, TICK_SIZE, Ticks};
use crate::canvas::{Anchor, Canvas, Path, Rect, SLANTED, UPWARDS};
use crate::legend::{Block, Occupied};
use crate::series::{self, Drawing, Frame, MAP_LEVELS};
use crate::text::CAP_HEIGHT;
use crate::{Axis, Figure, Legend, Map, Panel, Shape, markup, text};

const DEFAULT_SIZE: [f64; 2] = [480.0, 360.0];
const LABEL_SIZE: f64 = 15.5;
const LOWER_HEIGHT: f64 = 76.0;
const PANEL_GAP: f64 = 7.0;
const COLOUR_BAR_WIDTH: f64 = 14.0;
const MAJOR_TICK: f64 = 8.0;
const MARGIN: f64 = 0.05;
/// The margins above the data that are tried in turn, until the legend and the notes hide nothing.
const HEADROOMS: [f64; 7] = [0.07, 0.16, 0.26, 0.38, 0.52, 0.7, 0.95];

pub(crate) fn draw(figure: &Figure) -> String {
    let [mut width, mut height] = figure.size.unwrap_or(DEFAULT_SIZE);
    let named = figure.main.series.iter().filter(|series| !series.label.is_empty() && figure.legend != Legend::None);
    let legend = Block(named.map(|series| (series.label.as_str(), Some(series))).collect());
    let notes = Block(figure.notes.iter().map(|note| (note.as_str(), None)).collect());
    let too_large = legend.size()[1] > 0.5 * height || legend.size()[0] > 0.72 * width;
    let outside = figure.legend == Legend::Outside || (figure.legend == Legend::Auto && too_large);

    let strip = if figure.lower.is_some() { LOWER_HEIGHT + PANEL_GAP } else { 0.0 };
    height += if figure.size.is_none() { 0.7 * strip } else { 0.0 };
    let top = if figure.title.is_empty() { 20.0 } else { 30.0 };
    let mut area = Rect { left: 0.0, top, right: width - 20.0, bottom: (height - 48.0 - strip).max(top + 40.0) };
    let lower_area = |area: Rect| Rect::new(area.left, area.bottom + PANEL_GAP, area.width(), LOWER_HEIGHT);
    let x_extent = x_extent(figure);
    let x_scale = |area: Rect| Scale::new(&figure.x, x_extent, [MARGIN; 2], [area.left, area.right]);
    let frame = |panel: &Panel, extent: Extent, area: Rect, headroom: f64| Frame {
        x: x_scale(area),
        y: Scale::new(&panel.y, extent, [MARGIN, headroom], [area.bottom, area.top]),
    };
    let main_extent = y_extent(&figure.main, figure.map.as_ref(), x_scale(area));
    let main_frame = |area: Rect, headroom: f64| frame(&figure.main, main_extent, area, headroom);
    let lower_frame =
        |panel: &Panel, area: Rect| frame(panel, y_extent(panel, None, x_scale(area)), lower_area(area), MARGIN);

    // The left margin depends on the tick labels, they on the headroom, and that on the frame's width.
    let label_room = |panel: &Panel, frame: Frame| frame.y.ticks(&panel.y, false).widest();
    let left_margin = |main: Frame, area: Rect| {
        let lower = figure.lower.iter().map(|panel| label_room(panel, lower_frame(panel, area)));
        (lower.fold(label_room(&figure.main, main), f64::max).max(24.0) + 38.0).ceil()
    };
    area.left = left_margin(main_frame(area, HEADROOMS[0]), area);
    if !figure.main.y.categories.is_empty() {
        area.right += (area.left - 100.0).max(0.0);
        width = area.right + 20.0;
    }
    area.right = area.right.max(area.left + 40.0);
    let blocks: Vec<(&Block, Legend)> = [(&legend, figure.legend), (&notes, Legend::Auto)]
        .into_iter()
        .skip(usize::from(outside))
        .filter(|block| !block.0.0.is_empty())
        .collect();
    let attempt = |area: Rect, headroom| Filled::new(&figure.main, main_frame(area, headroom));
    let can_grow = figure.main.y.range[1].is_none() && figure.map.is_none();
    let is_clear = |&headroom: &f64| attempt(area, headroom).place(&blocks).iter().all(|place| place.1);
    let headroom =
        HEADROOMS.into_iter().filter(|_| can_grow && !blocks.is_empty()).find(is_clear).unwrap_or(HEADROOMS[0]);
    area.left = area.left.max(left_margin(main_frame(area, headroom), area));

    let mut canvas = Canvas::default();
    let mut main = attempt(area, headroom);
    if let Some(map) = &figure.map {
        let mut extent = Extent::new(&map.z);
        map.values.iter().for_each(|&value| extent.include(value, false));
        let z = Scale::new(&map.z, extent, [0.0; 2], [area.bottom, area.top]);
        canvas.clipped(area, |canvas| series::draw_map(map, main.frame, z, &mut main.occupied, canvas));
        width = draw_colour_bar(&map.z, z, area, &mut canvas);
    }
    let places = main.place(&blocks);
    main.draw(&figure.x, Anchor::END, &mut canvas);
    for ((block, _), (place, clear)) in blocks.iter().zip(places) {
        block.draw(place, clear, &mut canvas);
    }
    let mut bottom = area.bottom;
    if let Some(panel) = &figure.lower {
        Filled::new(panel, lower_frame(panel, area)).draw(&figure.x, Anchor::MIDDLE, &mut canvas);
        bottom += strip;
    }
    height = height.max(label_x_axis(&figure.x, x_scale(area), bottom, &mut canvas));
    let indent = if main.frame.y.ticks(&figure.main.y, false).factor.is_empty() { 0.0 } else { 48.0 };
    canvas.fitted_label(
        &figure.title,
        [area.left + indent, top - 9.0],
        LABEL_SIZE,
        Anchor::START,
        area.width() - indent,
    );
    if outside && !legend.0.is_empty() {
        let place = Rect::new(width - 8.0, top, legend.size()[0], legend.size()[1]);
        legend.draw(place, true, &mut canvas);
        (width, height) = (place.right + 10.0, height.max(place.bottom + 10.0));
    }
    let description = match figure.title.as_str() {
        "" => format!("{} against {}", markup::plain(&figure.main.y.label), markup::plain(&figure.x.label)),
        title => markup::plain(title),
    };
    canvas.finish(width, height, &description)
}

fn x_extent(figure: &Figure) -> Extent {
    let mut extent = Extent::new(&figure.x);
    // A line may run to the frame, but a marker there would be cut in half.
    let has_markers = figure.main.series.iter().any(|series| !series.binned && series.shape.has_markers());
    for panel in [&figure.main].into_iter().chain(&figure.lower) {
        for series in &panel.series {
            let padded = !series.binned && (has_markers || series.shape == Shape::Bars);
            for point in series.points.iter().filter(|point| series.binned || point.y.is_finite()) {
                [point.x, point.x_span[0], point.x_span[1]].into_iter().for_each(|x| extent.include(x, padded));
            }
        }
        panel.marks.iter().filter(|mark| mark.vertical).flat_map(|mark| mark.at).for_each(|x| extent.include(x, true));
    }
    figure.map.iter().flat_map(|map| &map.x_edges).for_each(|&x| extent.include(x, false));
    extent
}

/// The heights of what lies within the x range.
fn y_extent(panel: &Panel, map: Option<&Map>, x: Scale) -> Extent {
    let mut extent = Extent::new(&panel.y);
    for series in &panel.series {
        if series.binned || series.shape == Shape::Bars {
            extent.include(0.0, false);
        }
        for point in series.points.iter().filter(|point| x.shows(point.x) && point.y.is_finite()) {
            extent.include(point.y, true);
            if !matches!(series.shape, Shape::Steps | Shape::Filled) {
                // An error bar that nearly reaches zero would stretch a log axis without end.
                extent.include(if panel.y.log { point.y_span[0].max(0.5 * point.y) } else { point.y_span[0] }, true);
                extent.include(point.y_span[1], true);
            }
        }
    }
    panel.marks.iter().filter(|mark| !mark.vertical).flat_map(|mark| mark.at).for_each(|y| extent.include(y, true));
    map.iter().flat_map(|map| &map.y_edges).for_each(|&y| extent.include(y, false));
    extent
}

/// A panel with its data in pixels.
struct Filled<'a> {
    panel: &'a Panel,
    frame: Frame,
    drawings: Vec<Drawing>,
    occupied: Occupied,
}

impl<'a> Filled<'a> {
    fn new(panel: &'a Panel, frame: Frame) -> Self {
        let drawings: Vec<Drawing> = panel.series.iter().map(|series| Drawing::new(series, frame)).collect();
        let mut occupied = Occupied::new(frame.area());
        drawings.iter().zip(&panel.series).for_each(|(drawing, series)| drawing.occupy(series, &mut occupied));
        panel.marks.iter().for_each(|mark| series::occupy_mark(mark, frame, &mut occupied));
        Self { panel, frame, drawings, occupied }
    }

    fn place(&mut self, blocks: &[(&Block, Legend)]) -> Vec<(Rect, bool)> {
        blocks
            .iter()
            .map(|(block, corner)| self.occupied.claim(block.size(), *corner, block.0[0].1.is_some()))
            .collect()
    }

    fn draw(&mut self, x_axis: &Axis, label_anchor: Anchor, canvas: &mut Canvas) {
        let (panel, frame, area) = (self.panel, self.frame, self.frame.area());
        canvas.clipped(area, |canvas| {
            panel.marks.iter().for_each(|mark| series::draw_mark(mark, frame, canvas));
            // Shades go beneath lines, and lines beneath markers.
            let mut layers: Vec<_> = self.drawings.iter().zip(&panel.series).collect();
            layers.sort_by_key(|(_, series)| match series.shape {
                Shape::Filled | Shape::Band | Shape::Bars | Shape::Dots => 0,
                Shape::Line | Shape::Steps => 1,
                Shape::Points | Shape::Joined => 2,
            });
            layers.iter().for_each(|(drawing, series)| drawing.draw(series, canvas));
        });
        panel.marks.iter().for_each(|mark| series::label_mark(mark, frame, &mut self.occupied, canvas));
        panel.series.iter().for_each(|series| series::draw_tags(series, frame, &mut self.occupied, canvas));

        let (x_ticks, y_ticks) = (frame.x.ticks(x_axis, true), frame.y.ticks(&panel.y, false));
        let mut lines = Path::default();
        for (x, length) in tick_lengths(&x_ticks) {
            let length = length * if area.height() <= LOWER_HEIGHT { 0.7 } else { 1.0 };
            lines.line([[x, area.bottom], [x, area.bottom - length]]).line([[x, area.top], [x, area.top + length]]);
        }
        for (y, length) in tick_lengths(&y_ticks) {
            lines.line([[area.left, y], [area.left + length, y]]).line([[area.right, y], [area.right - length, y]]);
        }
        canvas.stroke(lines.rect(area), "#000", 1.0, "");
        for (y, label) in &y_ticks.major {
            canvas.label(label, [area.left - 6.0, y + 0.5 * CAP_HEIGHT * TICK_SIZE], TICK_SIZE, Anchor::END);
        }
        canvas.label(&y_ticks.factor, [area.left, area.top - 5.0], TICK_SIZE, Anchor::START);
        let y = if area.height() <= LOWER_HEIGHT { 0.5 * (area.top + area.bottom) } else { area.top };
        canvas.fitted_label(&panel.y.label, [21.0, y], LABEL_SIZE, label_anchor.upwards(), area.height() + 12.0);
    }
}

fn tick_lengths(ticks: &Ticks) -> impl Iterator<Item = (f64, f64)> {
    ticks.major.iter().map(|tick| (tick.0, MAJOR_TICK)).chain(ticks.minor.iter().map(|&at| (at, 0.5 * MAJOR_TICK)))
}

/// Returns the height that the figure needs. Names that would touch are made smaller, or slanted, or set upright.
fn label_x_axis(axis: &Axis, scale: Scale, bottom: f64, canvas: &mut Canvas) -> f64 {
    const SMALLEST: f64 = 0.8;
    let (ticks, [left, right]) = (scale.ticks(axis, true), scale.pixels);
    let room = (right - left) / ticks.major.len() as f64 - 6.0;
    let shrink = if axis.categories.is_empty() { 1.0 } else { (room / ticks.widest()).min(1.0) };
    let can_slant =
        room > 14.0 && ticks.major.iter().all(|(x, label)| SLANTED[0] * TICK_SIZE * text::width(label) < *x);
    let direction = if can_slant { SLANTED } else { UPWARDS };
    for (x, label) in &ticks.major {
        if shrink < SMALLEST {
            let at = [x + 0.3 * TICK_SIZE, bottom + 6.0 + 0.6 * TICK_SIZE * direction[0]];
            canvas.label(label, at, TICK_SIZE, Anchor::END.towards(direction));
        } else {
            // The last label must not run off the page.
            let x = x.min(right + 18.0 - 0.5 * shrink * TICK_SIZE * text::width(label));
            canvas.label(label, [x, bottom + 18.0], shrink * TICK_SIZE, Anchor::MIDDLE);
        }
    }
    let baseline = bottom + if shrink < SMALLEST { 32.0 - direction[1] * ticks.widest() } else { 39.0 };
    let label =
        if ticks.factor.is_empty() { axis.label.clone() } else { format!("{}  ({})", axis.label, ticks.factor) };
    canvas.fitted_label(&label, [right, baseline], LABEL_SIZE, Anchor::END, right - 10.0);
    baseline + 9.0
}

/// Returns the width that the figure needs.
fn draw_colour_bar(axis: &Axis, scale: Scale, area: Rect, canvas: &mut Canvas) -> f64 {
    let bar = Rect::new(area.right + 10.0, area.top, COLOUR_BAR_WIDTH, area.height());
    for level in 0..MAP_LEVELS {
        let bottom = bar.bottom - bar.height() * level as f64 / MAP_LEVELS as f64;
        let top = (bottom - 2.0 * bar.height() / MAP_LEVELS as f64).max(bar.top);
        canvas.path(
            Path::default().rect(Rect { top, bottom, ..bar }),
            format_args!(r#"fill="{}""#, series::level_colour(level)),
        );
    }
    let (ticks, mut lines) = (scale.ticks(axis, false), Path::default());
    for (y, length) in tick_lengths(&ticks) {
        lines.line([[bar.right, y], [bar.right - 0.7 * length, y]]);
    }
    canvas.stroke(lines.rect(bar), "#000", 1.0, "");
    for (y, label) in &ticks.major {
        canvas.label(label, [bar.right + 5.0, y + 0.5 * CAP_HEIGHT * TICK_SIZE], TICK_SIZE, Anchor::START);
    }
    canvas.label(&ticks.factor, [bar.left, bar.top - 7.0], TICK_SIZE, Anchor::START);
    let x = bar.right + ticks.widest() + 26.0;
    canvas.fitted_label(&axis.label, [x, bar.top], LABEL_SIZE, Anchor::END.upwards(), bar.height());
    x + 14.0
}
