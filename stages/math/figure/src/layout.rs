//! Lays figures out: margins, ranges, and room for the legend. Several are set in rows that share their axes.

use crate::axis::{Extent, Scale};
use crate::canvas::{Anchor, Canvas, Rect};
use crate::frame::{self, LABEL_SIZE, PlacedPanel, TickLabels};
use crate::legend::TextBlock;
use crate::room::Occupied;
use crate::series::{self, Frame};
use crate::text::{self, Text};
use crate::{Figure, Legend, Map, Panel, Series, Shape, markup};

const DEFAULT_SIZE: [f64; 2] = [480.0, 360.0];
/// What each further column and row of panels adds to that.
const FURTHER_SIZE: [f64; 2] = [230.0, 190.0];
const STRIP_HEIGHT: f64 = 80.0;
const PANEL_GAP: f64 = 6.0;
const SMALLEST_FRAME: f64 = 40.0;
const HEADING_HEIGHT: f64 = 22.0;
const EXPERIMENT_SIZE: f64 = 15.0;
const MARGIN: f64 = 0.05;
/// The margins above the data that are tried in turn, until the legend and the notes hide nothing.
const HEADROOMS: [f64; 8] = [0.07, 0.16, 0.26, 0.38, 0.52, 0.7, 0.95, 1.3];
/// A legend with more entries is tried in two columns first.
const SHORT_LEGEND: usize = 5;

/// Figures as the panels of one, in rows of `columns`. All share the x axis, and those of a row share the y axis.
///
/// The first gives the title, the experiment, the size and the x axis. There is one legend for all.
pub fn panels(figures: &[Figure], columns: usize) -> String {
    if figures.is_empty() {
        return Figure::default().to_svg();
    }
    let mut sheet = Sheet::new(figures, columns.clamp(1, figures.len()));
    sheet.make_room();
    sheet.draw()
}

/// How many of so many figures stand in a row.
pub fn usual_columns(count: usize) -> usize {
    if count <= 3 { count.max(1) } else { (count as f64).sqrt().ceil() as usize }
}

/// The panels of a row have these in common.
struct Row {
    main: Extent,
    strip: Option<Extent>,
    headroom: f64,
}

/// What is wrong with the places that a panel's text gets, the worst first.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Faults {
    legend_hides: bool,
    overlap: usize,
    is_among_data: bool,
}

impl Faults {
    fn of(blocks: &[(TextBlock<'_>, Legend)], mut occupied: Occupied) -> Self {
        let mut faults = Self::default();
        for (block, corner) in blocks {
            let place = occupied.claim(block, *corner);
            faults.legend_hides |= block.has_keys() && place.overlap > 0;
            faults.overlap += place.overlap;
            faults.is_among_data |= place.is_among_data;
        }
        faults
    }
}

struct Sheet<'a> {
    figures: &'a [Figure],
    columns: usize,
    /// Around all the frames.
    bounds: Rect,
    /// Beneath each main frame, with its gap.
    strip_height: f64,
    x: Extent,
    rows: Vec<Row>,
    entries: Vec<&'a Series>,
    /// The panel that holds the legend, and the legend. Without one it is outside.
    legend: Option<(usize, TextBlock<'a>)>,
}

impl<'a> Sheet<'a> {
    fn new(figures: &'a [Figure], columns: usize) -> Self {
        let first = &figures[0];
        let row_count = figures.len().div_ceil(columns) as f64;
        let has_strips = figures.iter().any(|figure| figure.lower.is_some());
        let strip_height = if has_strips { STRIP_HEIGHT + PANEL_GAP } else { 0.0 };
        let [width, height] = first.size.unwrap_or([
            DEFAULT_SIZE[0] + (columns - 1) as f64 * FURTHER_SIZE[0],
            DEFAULT_SIZE[1] + (row_count - 1.0) * FURTHER_SIZE[1] + row_count * 0.8 * strip_height,
        ]);
        let has_heading = first.experiment.as_ref().is_some_and(|experiment| !experiment.is_inside);
        let headings = usize::from(has_heading) + usize::from(!first.title.is_empty());
        let title_excess = LABEL_SIZE * Text::new(&first.title).excess().iter().sum::<f64>();
        let top = (8.0 + HEADING_HEIGHT * headings as f64 + title_excess).max(21.0);
        let bottom = (height - 50.0).max(top + row_count * (SMALLEST_FRAME + PANEL_GAP + strip_height));
        let x = x_extent(figures);
        let shown = Scale::new(&first.x, x, [MARGIN; 2], [0.0, 1.0]);
        let row = |figures: &[Figure]| {
            let mut row = Row { main: Extent::new(&figures[0].main.y), strip: None, headroom: HEADROOMS[0] };
            for figure in figures {
                include_heights(&mut row.main, &figure.main, figure.map.as_ref(), shown);
                if let Some(strip) = &figure.lower {
                    include_heights(row.strip.get_or_insert(Extent::new(&strip.y)), strip, None, shown);
                }
            }
            row
        };
        let mut sheet = Self {
            figures,
            columns,
            bounds: Rect { left: 0.0, top, right: width - 20.0, bottom },
            strip_height,
            x,
            rows: figures.chunks(columns).map(row).collect(),
            entries: legend_entries(figures),
            legend: None,
        };
        sheet.bounds.left = sheet.left_margin();
        if !first.main.y.categories.is_empty() {
            sheet.bounds.right += (sheet.bounds.left - 100.0).max(0.0);
        }
        sheet.keep_frames_open();
        sheet
    }

    fn keep_frames_open(&mut self) {
        self.bounds.right = self.bounds.right.max(self.bounds.left + self.columns as f64 * SMALLEST_FRAME);
    }

    /// The main frame and the strip of a panel together.
    fn cell(&self, index: usize) -> Rect {
        let width = (self.bounds.width() + PANEL_GAP) / self.columns as f64;
        let height = (self.bounds.height() + PANEL_GAP) / self.rows.len() as f64;
        let left = self.bounds.left + (index % self.columns) as f64 * width;
        let top = self.bounds.top + (index / self.columns) as f64 * height;
        Rect::new(left, top, width - PANEL_GAP, height - PANEL_GAP)
    }

    fn row_start(&self, index: usize) -> usize {
        index - index % self.columns
    }

    fn x_scale(&self, index: usize) -> Scale {
        let cell = self.cell(index);
        Scale::new(&self.figures[0].x, self.x, [MARGIN; 2], [cell.left, cell.right])
    }

    fn main_frame(&self, index: usize) -> Frame {
        let cell = self.cell(index);
        let row = &self.rows[index / self.columns];
        let axis = &self.figures[self.row_start(index)].main.y;
        let y = Scale::new(axis, row.main, [MARGIN, row.headroom], [cell.bottom - self.strip_height, cell.top]);
        Frame { x: self.x_scale(index), y }
    }

    fn strip(&self, index: usize) -> Option<(&'a Panel, Frame)> {
        let panel = self.figures[index].lower.as_ref()?;
        let axis = &self.figures[self.row_start(index)].lower.as_ref().unwrap_or(panel).y;
        let bottom = self.cell(index).bottom;
        let y = Scale::new(axis, self.rows[index / self.columns].strip?, [MARGIN; 2], [bottom, bottom - STRIP_HEIGHT]);
        Some((panel, Frame { x: self.x_scale(index), y }))
    }

    /// Room for the y axes' labels and numbers.
    fn left_margin(&self) -> f64 {
        let mut numbers: f64 = 24.0;
        for index in (0..self.figures.len()).step_by(self.columns) {
            for (panel, frame) in
                [(&self.figures[index].main, self.main_frame(index))].into_iter().chain(self.strip(index))
            {
                numbers = numbers.max(frame.y.ticks(&panel.y, false).widest());
            }
        }
        let [above, below] = self.y_label_excess();
        (numbers + 39.0 + above + below).ceil()
    }

    fn y_label_excess(&self) -> [f64; 2] {
        let panels = self.figures.iter().flat_map(|figure| [&figure.main].into_iter().chain(&figure.lower));
        let excesses = panels.map(|panel| Text::new(&panel.y.label).excess());
        excesses.fold([0.0; 2], |most, excess| [0, 1].map(|side| most[side].max(LABEL_SIZE * excess[side])))
    }

    /// The text within a panel, in the order in which it gets a place.
    fn blocks(&self, index: usize, legend: Option<&TextBlock<'a>>) -> Vec<(TextBlock<'a>, Legend)> {
        let first = &self.figures[0];
        let mut blocks = Vec::new();
        if let Some(experiment) = first.experiment.as_ref().filter(|experiment| experiment.is_inside && index == 0) {
            blocks.push((TextBlock::notes([&experiment.name, &experiment.conditions]), Legend::TopLeft));
        }
        blocks.extend(legend.map(|legend| (legend.clone(), first.legend)));
        blocks.push((TextBlock::notes(&self.figures[index].notes), Legend::Auto));
        blocks.retain(|block| !block.0.is_empty());
        blocks
    }

    /// Raises the y axis of a panel's row until its text hides least, with the best of `legends`. Gives that one's
    /// position, unless each would hide something.
    fn raise_axis(&mut self, index: usize, legends: &[Option<&TextBlock<'a>>]) -> Option<usize> {
        let figure = &self.figures[index];
        let row = index / self.columns;
        let choices = Vec::from_iter(legends.iter().map(|&legend| self.blocks(index, legend)));
        if choices.iter().all(Vec::is_empty) {
            return None;
        }
        let before = self.rows[row].headroom;
        let can_grow = figure.main.y.range[1].is_none() && figure.map.is_none();
        let mut best: Option<(Faults, f64, usize)> = None;
        for headroom in HEADROOMS.into_iter().filter(|&headroom| headroom == before || (can_grow && headroom > before))
        {
            self.rows[row].headroom = headroom;
            let filled = PlacedPanel::new(&figure.main, self.main_frame(index));
            for (choice, blocks) in choices.iter().enumerate() {
                let faults = Faults::of(blocks, filled.occupied.clone());
                if !faults.legend_hides && best.is_none_or(|best| faults < best.0) {
                    best = Some((faults, headroom, choice));
                }
            }
            if best.is_some_and(|best| best.0 == Faults::default()) {
                break;
            }
        }
        self.rows[row].headroom = best.map_or(before, |best| best.1);
        best.map(|best| best.2)
    }

    /// Chooses the legend's place, and the y axes that leave room for all the text.
    fn make_room(&mut self) {
        let wanted = self.figures[0].legend;
        // The experiment's label has the first panel.
        let holder = self.columns - 1;
        if !self.entries.is_empty() && wanted != Legend::Outside {
            let frame = self.main_frame(holder).area();
            let columns: &[usize] = if self.entries.len() > SHORT_LEGEND { &[2, 1] } else { &[1, 2] };
            let mut legends = Vec::from_iter(columns.iter().map(|&columns| TextBlock::legend(&self.entries, columns)));
            if self.entries.len() < 4 {
                legends.truncate(1);
            }
            if wanted == Legend::Auto {
                legends.retain(|legend| legend.height <= 0.6 * frame.height());
            }
            let choice = self.raise_axis(holder, &Vec::from_iter(legends.iter().map(Some)));
            self.legend = match choice {
                Some(choice) => Some((holder, legends.swap_remove(choice))),
                None if wanted == Legend::Auto => None,
                None => Some((holder, TextBlock::legend(&self.entries, 1))),
            };
        }
        for index in 0..self.figures.len() {
            if self.legend.is_none() || index != holder {
                self.raise_axis(index, &[None]);
            }
        }
        // The numbers of a raised axis may be wider.
        self.bounds.left = self.bounds.left.max(self.left_margin());
        self.keep_frames_open();
    }

    fn draw(&self) -> String {
        let first = &self.figures[0];
        let mut canvas = Canvas::default();
        let mut labels = TickLabels::default();
        let mut width = self.bounds.right + 20.0;
        for index in 0..self.figures.len() {
            width = width.max(self.draw_panel(index, &mut canvas));
        }
        // From the bottom up: of two numbers that would touch, the zero of the upper frame is the one to go.
        for index in (0..self.figures.len()).step_by(self.columns).rev() {
            if let Some((strip, frame)) = self.strip(index) {
                labels.write_y(&strip.y, frame, &mut canvas);
            }
            labels.write_y(&self.figures[index].main.y, self.main_frame(index), &mut canvas);
        }
        self.label_y_axes(&mut canvas);
        for index in 0..self.figures.len() {
            labels.avoid(self.cell(index));
        }
        let mut baseline: f64 = 0.0;
        for index in self.figures.len() - self.columns..self.figures.len() {
            baseline =
                baseline.max(labels.write_x(&first.x, self.x_scale(index), self.cell(index).bottom, &mut canvas));
        }
        let mut height = frame::label_x_axis(&first.x, self.x_scale(self.figures.len() - 1), baseline, &mut canvas);
        height = height.max(self.bounds.bottom + 50.0);
        self.draw_headings(&mut canvas);
        if self.legend.is_none() && !self.entries.is_empty() {
            let legend = TextBlock::legend(&self.entries, 1);
            let place = Rect::new(width - 8.0, self.bounds.top, legend.width, legend.height);
            legend.draw(place, true, &mut canvas);
            width = place.right + 10.0;
            height = height.max(place.bottom + 10.0);
        }
        let description = match first.title.as_str() {
            "" => format!("{} against {}", markup::plain(&first.main.y.label), markup::plain(&first.x.label)),
            title => markup::plain(title),
        };
        canvas.finish(width, height, &description)
    }

    /// Returns the width that a map's colour bar needs.
    fn draw_panel(&self, index: usize, canvas: &mut Canvas) -> f64 {
        let figure = &self.figures[index];
        let mut main = PlacedPanel::new(&figure.main, self.main_frame(index));
        let area = main.frame.area();
        let mut width = 0.0;
        if let Some(map) = &figure.map {
            let mut extent = Extent::new(&map.z);
            for &value in &map.values {
                extent.include(value, false);
            }
            let z = Scale::new(&map.z, extent, [0.0; 2], [area.bottom, area.top]);
            series::draw_map(map, main.frame, z, &mut main.occupied, canvas);
            width = frame::draw_colour_bar(&map.z, z, area, canvas);
        }
        let legend = self.legend.as_ref().filter(|legend| legend.0 == index).map(|legend| &legend.1);
        let blocks = self.blocks(index, legend);
        let places = Vec::from_iter(blocks.iter().map(|(block, corner)| main.occupied.claim(block, *corner)));
        main.draw(&self.figures[0].x, canvas);
        for ((block, _), place) in blocks.iter().zip(places) {
            block.draw(place.area, place.overlap == 0, canvas);
        }
        if let Some((panel, frame)) = self.strip(index) {
            let mut strip = PlacedPanel::new(panel, frame);
            strip.draw(&self.figures[0].x, canvas);
            strip.point_at_strays(canvas);
        }
        width
    }

    fn label_y_axes(&self, canvas: &mut Canvas) {
        let x = 21.0 + self.y_label_excess()[0];
        let label = &self.figures[0].main.y.label;
        if self.strip_height == 0.0 && self.figures.iter().all(|figure| figure.main.y.label == *label) {
            let room = self.bounds.height() + 40.0;
            return canvas.fitted_label(label, [x, self.bounds.top], LABEL_SIZE, Anchor::END.upwards(), room);
        }
        for index in (0..self.figures.len()).step_by(self.columns) {
            let area = self.main_frame(index).area();
            let label = &self.figures[index].main.y.label;
            canvas.fitted_label(label, [x, area.top], LABEL_SIZE, Anchor::END.upwards(), area.height() - 8.0);
            if let Some((strip, frame)) = self.strip(index) {
                let at = [x, frame.area().top + 0.5 * STRIP_HEIGHT];
                canvas.fitted_label(&strip.y.label, at, LABEL_SIZE, Anchor::MIDDLE.upwards(), STRIP_HEIGHT + 22.0);
            }
        }
    }

    /// The experiment's label stands on the frame, and the title above that.
    fn draw_headings(&self, canvas: &mut Canvas) {
        let first = &self.figures[0];
        let has_factor = !self.main_frame(0).y.ticks(&first.main.y, false).factor.is_empty();
        let left = self.bounds.left + if has_factor { 42.0 } else { 0.0 };
        let room = self.bounds.right - left;
        let mut baseline = self.bounds.top - 6.0;
        if let Some(experiment) = first.experiment.as_ref().filter(|experiment| !experiment.is_inside) {
            let length = text::width(&experiment.name) + text::width(&experiment.conditions) + 1.0;
            let size = EXPERIMENT_SIZE.min(room / length);
            canvas.label(&experiment.name, [left, baseline], size, Anchor::START);
            canvas.label(&experiment.conditions, [self.bounds.right, baseline], size, Anchor::END);
            baseline -= HEADING_HEIGHT;
        }
        baseline -= 2.0 + LABEL_SIZE * Text::new(&first.title).excess()[1];
        canvas.fitted_label(&first.title, [left, baseline], LABEL_SIZE, Anchor::START, room);
    }
}

/// The series with a label. One that comes again in a later panel is named once.
fn legend_entries(figures: &[Figure]) -> Vec<&Series> {
    if figures[0].legend == Legend::None {
        return Vec::new();
    }
    let mut entries: Vec<&Series> = Vec::new();
    for figure in figures {
        let earlier = entries.len();
        for series in figure.main.series.iter().filter(|series| !series.label.is_empty()) {
            if !entries[..earlier].iter().any(|entry| entry.label == series.label && entry.colour == series.colour) {
                entries.push(series);
            }
        }
    }
    entries
}

fn x_extent(figures: &[Figure]) -> Extent {
    let mut extent = Extent::new(&figures[0].x);
    // A line may run to the frame, but a marker there would be cut in half.
    let mut all = figures.iter().flat_map(|figure| &figure.main.series);
    let has_markers = all.any(|series| !series.binned && series.shape.has_markers());
    for panel in figures.iter().flat_map(|figure| [&figure.main].into_iter().chain(&figure.lower)) {
        for series in &panel.series {
            let padded = !series.binned && (has_markers || series.shape == Shape::Bars);
            for point in series.points.iter().chain(&series.boxes).filter(|point| series.binned || point.y.is_finite())
            {
                extent.include(point.x, padded);
                if point.x_span != [point.x; 2] {
                    extent.include(point.x_span[0], padded);
                    extent.include(point.x_span[1], padded);
                }
            }
        }
        for x in panel.marks.iter().filter(|mark| mark.vertical).flat_map(|mark| mark.at) {
            extent.include(x, true);
        }
    }
    for &x in figures.iter().flat_map(|figure| &figure.map).flat_map(|map| &map.x_edges) {
        extent.include(x, false);
    }
    extent
}

/// Takes in the heights of what lies within the x range.
fn include_heights(extent: &mut Extent, panel: &Panel, map: Option<&Map>, x: Scale) {
    for series in &panel.series {
        if series.binned || series.shape == Shape::Bars {
            extent.include(0.0, false);
        }
        let shows_errors = !matches!(series.shape, Shape::Steps | Shape::Filled);
        let points = series.points.iter().map(|point| (point, shows_errors));
        let boxes = series.boxes.iter().map(|point| (point, true));
        for (point, shows_errors) in points.chain(boxes).filter(|(point, _)| point.y.is_finite() && x.shows(point.x)) {
            extent.include(point.y, true);
            if shows_errors && point.y_span != [point.y; 2] {
                // An error bar that nearly reaches zero would stretch a log axis without end.
                extent.include(if panel.y.log { point.y_span[0].max(0.5 * point.y) } else { point.y_span[0] }, true);
                extent.include(point.y_span[1], true);
            }
        }
    }
    for y in panel.marks.iter().filter(|mark| !mark.vertical).flat_map(|mark| mark.at) {
        extent.include(y, true);
    }
    for &y in map.iter().flat_map(|map| &map.y_edges) {
        extent.include(y, false);
    }
}
