//! Draws the data of one panel, and notes the space that they take.

use foldhash::{HashSet, HashSetExt};

use crate::axis::Scale;
use crate::canvas::{Anchor, Canvas, Path, Rect};
use crate::room::Occupied;
use crate::{Colour, Dash, Map, Mark, Marker, Point, Series, Shape, text};

/// The opacity of a shade, of one in a stack, and of the box of a systematic error.
const SHADE: f64 = 0.28;
const OPAQUE_SHADE: f64 = 0.66;
const BOX_SHADE: f64 = 0.16;
/// Half the width of a box that has none of its own.
const BOX_REACH: f64 = 5.5;
/// From one line of a hatching to the next, along x.
const HATCH_PITCH: f64 = 5.0;
pub(crate) const MAP_LEVELS: usize = 96;
const DOT_RADIUS: f64 = 1.1;
const ROUND: &str = r#" stroke-linecap="round""#;
const TAG_SIZE: f64 = 11.0;
const MARK_SIZE: f64 = 12.5;
/// A line's label keeps this far from any point, or it would read as that point's.
const MARK_CLEARANCE: f64 = 30.0;
/// Points of a line that are closer than this, in pixels, are drawn as one.
const RESOLUTION: f64 = 0.2;
/// A series with more points is thinned to one in each pixel.
const MANY_POINTS: usize = 2000;

/// The two scales of a panel.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub x: Scale,
    pub y: Scale,
}

impl Frame {
    pub fn area(&self) -> Rect {
        Rect::between([self.x.pixels[0], self.y.pixels[0]], [self.x.pixels[1], self.y.pixels[1]])
    }

    fn at(&self, x: f64, y: f64) -> [f64; 2] {
        [self.x.pixel(x), self.y.pixel(y)]
    }

    /// A bin's centre is halfway across it on the page, also on a log axis.
    pub fn centre(&self, series: &Series, point: &Point) -> [f64; 2] {
        let x = if series.binned {
            0.5 * (self.x.pixel(point.x_span[0]) + self.x.pixel(point.x_span[1]))
        } else {
            self.x.pixel(point.x)
        };
        [x, self.y.pixel(point.y)]
    }

    /// The box between the ends of a point's bars, cut off just outside the frame.
    fn spanned(&self, point: &Point) -> Option<Rect> {
        let near = self.area().grown(5.0);
        let reach = if point.x_span[0] < point.x_span[1] { 0.0 } else { BOX_REACH };
        let [left, bottom] = self.at(point.x_span[0], point.y_span[0]);
        let [right, top] = self.at(point.x_span[1], point.y_span[1]);
        let is_known = point.y.is_finite() && left <= right && top < bottom;
        let whole = Rect { left: left - reach, top, right: right + reach, bottom };
        (is_known && whole.meets(&near)).then(|| whole.within(&near))
    }
}

pub(crate) fn line_width(shape: Shape) -> f64 {
    if matches!(shape, Shape::Line | Shape::Steps) { 1.8 } else { 1.1 }
}

pub(crate) fn dashes(dash: Dash) -> &'static str {
    match dash {
        Dash::Solid => r#" stroke-linejoin="round""#,
        Dash::Dashed => r#" stroke-dasharray="6 3.5""#,
        Dash::Dotted => r#" stroke-dasharray="1.7 2.6""#,
        Dash::DashDotted => r#" stroke-dasharray="7 2.6 1.7 2.6""#,
    }
}

/// A series in pixels.
#[derive(Default)]
pub(crate) struct Drawing {
    shades: Vec<Vec<[f64; 2]>>,
    lines: Vec<Vec<[f64; 2]>>,
    error_bars: Vec<[[f64; 2]; 2]>,
    markers: Vec<[f64; 2]>,
    boxes: Vec<Rect>,
    hatched: Vec<Rect>,
}

impl Drawing {
    pub fn new(series: &Series, frame: Frame) -> Self {
        let boxes = series.boxes.iter().filter_map(|point| frame.spanned(point)).collect();
        let mut drawing = Self { boxes, ..Self::default() };
        let runs = series.points.split(|point| !(point.x.is_finite() && point.y.is_finite()));
        for run in runs.filter(|run| !run.is_empty()) {
            match series.shape {
                Shape::Points | Shape::Dots => {}
                Shape::Line | Shape::Joined => drawing.add_line(series, run, frame),
                Shape::Steps | Shape::Filled => {
                    // The points of a curve have no width, and are joined all the same.
                    for bins in run.chunk_by(|a, b| a.x_span[1] == b.x_span[0] || a.x_span[0] == a.x_span[1]) {
                        drawing.add_steps(series, bins, frame);
                    }
                }
                Shape::Bars => {
                    for bin in run.chunks(1) {
                        drawing.add_steps(series, bin, frame);
                    }
                }
                Shape::Hatched => drawing.hatched.extend(run.iter().filter_map(|bin| frame.spanned(bin))),
                Shape::Band => {}
            }
            match series.shape {
                Shape::Line | Shape::Band => drawing.add_band(series, run, frame),
                Shape::Points | Shape::Joined | Shape::Dots | Shape::Bars => drawing.add_points(series, run, frame),
                Shape::Steps | Shape::Filled | Shape::Hatched => {}
            }
        }
        drawing
    }

    fn add_line(&mut self, series: &Series, run: &[Point], frame: Frame) {
        self.lines.push(thinned(run.iter().map(|point| frame.centre(series, point))));
    }

    fn add_steps(&mut self, series: &Series, bins: &[Point], frame: Frame) {
        let tops = bins.iter().flat_map(|bin| bin.x_span.map(|x| frame.at(x, bin.y)));
        let feet = [bins[0].x_span[0], bins[bins.len() - 1].x_span[1]].map(|x| frame.at(x, 0.0));
        // Dashes would be drawn all the way down to a log axis's zero.
        let near = frame.area().grown(5.0);
        let corners = [feet[0]].into_iter().chain(tops).chain([feet[1]]);
        let outline = thinned(corners.map(|[x, y]| [x, y.clamp(near.top, near.bottom)]));
        if series.shape != Shape::Steps {
            self.shades.push(outline.clone());
        }
        self.lines.push(outline);
    }

    fn add_band(&mut self, series: &Series, run: &[Point], frame: Frame) {
        for run in run.split(|point| point.y_span.iter().any(|y| y.is_nan())) {
            if run.iter().any(|point| point.y_span[0] != point.y_span[1]) {
                let edge = |side: usize| {
                    let across = |point: &Point| if series.binned { point.x_span } else { [point.x; 2] };
                    thinned(run.iter().flat_map(|point| across(point).map(|x| frame.at(x, point.y_span[side]))))
                };
                self.shades.push(edge(0).into_iter().chain(edge(1).into_iter().rev()).collect());
            }
        }
    }

    fn add_points(&mut self, series: &Series, run: &[Point], frame: Frame) {
        let mut taken = HashSet::new();
        let near = frame.area().grown(5.0);
        let width = |point: &Point| frame.x.pixel(point.x_span[1]) - frame.x.pixel(point.x_span[0]);
        let shows_widths = !series.binned || run.iter().any(|point| (width(point) - width(&run[0])).abs() > 0.5);
        for point in run.iter().filter(|point| !(series.binned && point.y == 0.0 && point.y_span == [0.0; 2])) {
            let [x, y] = frame.centre(series, point);
            let crowded = series.points.len() > MANY_POINTS && !taken.insert((x as i32, y as i32));
            // An empty bin has no place on a log axis, but the top of its bar has.
            let is_off_axis = frame.y.log && point.y <= 0.0;
            if crowded || (is_off_axis && !(series.binned && point.y_span[1] > 0.0)) {
                continue;
            }
            if point.y_span[0] < point.y_span[1] {
                self.error_bars.push(point.y_span.map(|end| [x, frame.y.pixel(end)]));
            }
            if series.shape == Shape::Bars || is_off_axis {
                continue;
            }
            if shows_widths && point.x_span[0] < point.x_span[1] {
                self.error_bars.push(point.x_span.map(|end| [frame.x.pixel(end), y]));
            }
            if near.holds(&Rect::between([x, y], [x, y])) {
                self.markers.push([x, y]);
            }
        }
    }

    pub fn occupy(&self, series: &Series, occupied: &mut Occupied) {
        let outlines = self.lines.iter().chain(&self.shades).flat_map(|line| line.windows(2));
        for ends in outlines.chain(self.error_bars.iter().map(|bar| &bar[..])) {
            occupied.add_line(ends[0], ends[1]);
        }
        for &at in self.markers.iter() {
            occupied.add(Rect::between(at, at).grown(3.0));
        }
        for &area in self.boxes.iter().chain(&self.hatched) {
            occupied.add(area);
        }
        if series.shape == Shape::Points && self.markers.is_sorted_by(|a, b| a[0] <= b[0]) {
            // Text between two neighbours would read as one of the points.
            for pair in self.markers.windows(2) {
                occupied.add_line(pair[0], pair[1]);
            }
        }
        if series.binned || matches!(series.shape, Shape::Bars | Shape::Filled) {
            // Text under a histogram's outline would read as part of it.
            for line in &self.lines {
                for ends in line.windows(2) {
                    let foot = line[0][1];
                    occupied.add(Rect::between(ends[0], [ends[1][0], foot]));
                }
            }
        }
    }

    pub fn draw(&self, series: &Series, canvas: &mut Canvas) {
        let mut shades = Path::default();
        let mut lines = Path::default();
        let mut error_bars = Path::default();
        for shade in &self.shades {
            shades.polygon(shade.iter().copied());
        }
        for line in &self.lines {
            lines.line(line.iter().copied());
        }
        for &bar in &self.error_bars {
            error_bars.line(bar);
        }
        draw_boxes(series, &self.boxes, canvas);
        draw_hatching(series, &self.hatched, canvas);
        draw_shade(series, &shades, canvas);
        canvas.stroke(&lines, series.colour, line_width(series.shape), dashes(series.dash));
        canvas.stroke(&error_bars, series.colour, 1.1, "");
        if series.shape == Shape::Dots && series.points.len() > MANY_POINTS {
            draw_crowd(series, &self.markers, canvas);
        } else {
            draw_markers(series, &self.markers, canvas);
        }
    }
}

pub(crate) fn draw_shade(series: &Series, shade: &Path, canvas: &mut Canvas) {
    if series.opaque {
        canvas.path(shade, format_args!(r#"fill="{}""#, series.colour.tint(OPAQUE_SHADE)));
    } else {
        canvas.path(shade, format_args!(r#"fill="{}" fill-opacity="{SHADE}""#, series.colour));
    }
}

pub(crate) fn draw_boxes(series: &Series, boxes: &[Rect], canvas: &mut Canvas) {
    let mut path = Path::default();
    for &area in boxes {
        path.rect(area);
    }
    let colour = series.colour;
    canvas.path(
        &path,
        format_args!(r#"fill="{colour}" fill-opacity="{BOX_SHADE}" stroke="{colour}" stroke-width="0.8""#),
    );
}

/// The lines are those on which x + y is a multiple of the pitch, so they run on from one box to the next.
pub(crate) fn draw_hatching(series: &Series, boxes: &[Rect], canvas: &mut Canvas) {
    let mut lines = Path::default();
    for area in boxes {
        let first = ((area.left + area.top) / HATCH_PITCH).ceil() as i32;
        let last = ((area.right + area.bottom) / HATCH_PITCH).floor() as i32;
        for sum in (first..=last).map(|line| f64::from(line) * HATCH_PITCH) {
            let ends = [area.left.max(sum - area.bottom), area.right.min(sum - area.top)];
            lines.line(ends.map(|x| [x, sum - x]));
        }
    }
    canvas.stroke(&lines, series.colour, 0.7, "");
}

fn thinned(points: impl Iterator<Item = [f64; 2]>) -> Vec<[f64; 2]> {
    let mut points: Vec<[f64; 2]> = points.collect();
    points.dedup_by(|next, kept| (next[0] - kept[0]).abs().max((next[1] - kept[1]).abs()) < RESOLUTION);
    points
}

/// Dots in neighbouring pixels of a row make one stroke, and each few rows one path. Both are far quicker to fill.
fn draw_crowd(series: &Series, centres: &[[f64; 2]], canvas: &mut Canvas) {
    const ROWS_IN_A_PATH: i32 = 8;
    let mut dots = Vec::from_iter(centres.iter().map(|&[x, y]| (y as i32, x as i32, [x, y])));
    dots.sort_unstable_by_key(|&(row, column, _)| (row, column));
    for rows in dots.chunk_by(|a, b| a.0 / ROWS_IN_A_PATH == b.0 / ROWS_IN_A_PATH) {
        let mut path = Path::default();
        for run in rows.chunk_by(|a, b| a.0 == b.0 && a.1 + 1 == b.1) {
            match run {
                [(.., first), .., (.., last)] => path.line([*first, *last]),
                _ => path.dot(run[0].2),
            };
        }
        canvas.stroke(&path, series.colour, 2.0 * DOT_RADIUS, ROUND);
    }
}

pub(crate) fn draw_markers(series: &Series, centres: &[[f64; 2]], canvas: &mut Canvas) {
    use Marker::*;
    const STAR: [[f64; 2]; 10] = [
        [0.0, -2.1],
        [0.5, -0.69],
        [2.0, -0.65],
        [0.81, 0.26],
        [1.23, 1.7],
        [0.0, 0.85],
        [-1.23, 1.7],
        [-0.81, 0.26],
        [-2.0, -0.65],
        [-0.5, -0.69],
    ];
    let radius = match series.points.len() {
        _ if series.shape == Shape::Dots && series.points.len() > 1 => DOT_RADIUS,
        0..=20 => 3.2,
        21..=40 => 2.7,
        41..=120 => 2.3,
        _ => 1.7,
    };
    let corners: &[[f64; 2]] = match series.marker {
        _ if series.shape == Shape::Dots => &[],
        Circle | OpenCircle => &[],
        Triangle | OpenTriangle => &[[0.0, -1.15], [1.05, 0.75], [-1.05, 0.75]],
        Square | OpenSquare => &[[-0.78, -0.78], [0.78, -0.78], [0.78, 0.78], [-0.78, 0.78]],
        Diamond | OpenDiamond => &[[0.0, -1.15], [0.95, 0.0], [0.0, 1.15], [-0.95, 0.0]],
        Star | OpenStar => &STAR,
    };
    let open = matches!(series.marker, OpenCircle | OpenTriangle | OpenSquare | OpenDiamond | OpenStar);
    let mut path = Path::default();
    for &[x, y] in centres {
        match corners {
            [] => path.dot([x, y]),
            _ => path.polygon(corners.iter().map(|corner| [x + radius * corner[0], y + radius * corner[1]])),
        };
    }
    if !corners.is_empty() {
        let fill = if open { "#fff".into() } else { series.colour.to_string() };
        return canvas.path(&path, format_args!(r#"fill="{fill}" stroke="{}""#, series.colour));
    }
    canvas.stroke(&path, series.colour, 2.0 * radius, ROUND);
    if open && series.shape != Shape::Dots {
        canvas.stroke(&path, "#fff", 2.0 * radius - 2.2, ROUND);
    }
}

/// Writes each point's tag on a side of it that is free. A tag with no room is left out.
pub(crate) fn draw_tags(series: &Series, frame: Frame, occupied: &mut Occupied, canvas: &mut Canvas) {
    for (point, tag) in series.points.iter().zip(&series.tags).take(MANY_POINTS) {
        let [x, y] = frame.centre(series, point);
        let width = TAG_SIZE * text::width(tag);
        let height = 8.0;
        let left = x - width - 6.5;
        let middle = x - 0.5 * width;
        let right = x + 6.5;
        let above = y - height - 6.5;
        let level = y - 0.5 * height;
        let below = y + 6.5;
        let sides = [
            [middle, above],
            [left, above],
            [right, below],
            [left, level],
            [right, level],
            [middle, below],
            [right, above],
            [left, below],
        ];
        let places = sides.map(|[left, top]| Rect::new(left, top, width, height));
        if let Some(place) = places.iter().find(|place| frame.area().holds(place) && occupied.overlap(place) == 0) {
            canvas.coloured_label(tag, [place.left, place.bottom], TAG_SIZE, Anchor::START, series.colour);
            occupied.add(place.grown(1.0));
        }
    }
}

fn mark_area(mark: &Mark, frame: Frame) -> Rect {
    let area = frame.area();
    let [from, to] = mark.at.map(|at| if mark.vertical { frame.x.pixel(at) } else { frame.y.pixel(at) });
    if mark.vertical {
        Rect::between([from, area.top], [to, area.bottom])
    } else {
        Rect::between([area.left, from], [area.right, to])
    }
}

pub(crate) fn occupy_mark(mark: &Mark, frame: Frame, occupied: &mut Occupied) {
    occupied.add(mark_area(mark, frame));
}

pub(crate) fn draw_mark(mark: &Mark, frame: Frame, canvas: &mut Canvas) {
    let area = mark_area(mark, frame);
    if mark.at[0] == mark.at[1] {
        let ends = [[area.left, area.top], [area.right, area.bottom]];
        canvas.stroke(Path::default().line(ends), mark.colour, 1.0, dashes(mark.dash));
    } else {
        canvas.path(Path::default().rect(area), format_args!(r#"fill="{}" fill-opacity="0.16""#, mark.colour));
    }
}

/// Writes a mark's label along it, where that covers least.
pub(crate) fn label_mark(
    mark: &Mark,
    frame: Frame,
    drawings: &[Drawing],
    occupied: &mut Occupied,
    canvas: &mut Canvas,
) {
    let line = mark_area(mark, frame);
    let inside = frame.area().grown(-4.0);
    let length = MARK_SIZE * text::width(&mark.label);
    let gap = 4.5;
    if length == 0.0 || !line.meets(&frame.area()) {
        return;
    }
    let places = [0.0, 1.0, 0.25, 0.75, 0.5, 0.125, 0.875, 0.375, 0.625].into_iter().flat_map(|along| {
        if mark.vertical {
            let top = inside.top + 8.0 + along * (inside.height() - length - 16.0);
            [line.left - gap - MARK_SIZE, line.right + gap].map(|left| Rect::new(left, top, MARK_SIZE, length))
        } else {
            let left = inside.right - 8.0 - length - along * (inside.width() - length - 16.0);
            [line.top - gap - MARK_SIZE, line.bottom + gap].map(|top| Rect::new(left, top, length, MARK_SIZE))
        }
    });
    let is_by_a_point = |place: &Rect| {
        let around =
            Rect { left: place.left - MARK_CLEARANCE, right: place.right + MARK_CLEARANCE, ..place.grown(8.0) };
        drawings.iter().flat_map(|drawing| &drawing.markers).any(|&at| around.holds(&Rect::between(at, at)))
    };
    if let Some(place) =
        places.min_by_key(|place| (!inside.holds(place), occupied.overlap(place), is_by_a_point(place)))
    {
        let (at, anchor) = match mark.vertical {
            true => ([place.right - 2.0, place.bottom], Anchor::START.upwards()),
            false => ([place.left, place.bottom - 2.0], Anchor::START),
        };
        canvas.coloured_label(
            &mark.label,
            at,
            MARK_SIZE,
            anchor,
            if mark.colour == Colour::GREY { Colour::BLACK } else { mark.colour },
        );
        occupied.add(place);
    }
}

/// One path for each colour, with neighbours of one colour joined along x.
pub(crate) fn draw_map(map: &Map, frame: Frame, z: Scale, occupied: &mut Occupied, canvas: &mut Canvas) {
    let level = |&value: &f64| {
        let shown = value.is_finite() && !(z.log && value <= 0.0);
        shown.then(|| ((z.fraction(value) * MAP_LEVELS as f64) as usize).min(MAP_LEVELS - 1))
    };
    let area = frame.area();
    let mut paths: Vec<Path> = (0..MAP_LEVELS).map(|_| Path::default()).collect();
    for (row, y) in map.values.chunks(map.x_edges.len().max(2) - 1).zip(map.y_edges.windows(2)) {
        let mut start = 0;
        for run in row.iter().map(level).collect::<Vec<_>>().chunk_by(|a, b| a == b) {
            if let Some(level) = run[0] {
                let cells =
                    Rect::between(frame.at(map.x_edges[start], y[0]), frame.at(map.x_edges[start + run.len()], y[1]));
                // Cells overlap a little, or a PDF's page would show through their smoothed edges.
                if cells.meets(&area) {
                    paths[level].rect(cells.grown(0.25).within(&area));
                    occupied.add(cells);
                }
            }
            start += run.len();
        }
    }
    for (level, path) in paths.iter().enumerate() {
        canvas.path(path, format_args!(r#"fill="{}" shape-rendering="crispEdges""#, level_colour(level)));
    }
}

pub(crate) fn level_colour(level: usize) -> Colour {
    Colour::ramp(level as f64 / (MAP_LEVELS - 1) as f64)
}
