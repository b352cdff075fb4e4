//! The figure of a histogram: its groups as series, or with two axes a map.

use cutflow_api::histogram::{Axis, Bins, Content, Count, Group, Histogram, Titles, scalar};
use cutflow_figure::markup::literal;
use cutflow_figure::{self as figure, Colour, Figure, Map, Point, Series};

use super::super::binned::Normalise;
use super::super::groups::{self, Key, Styles};
use super::super::heights;
use super::super::look::{Look, Quantity, nth_series, plan_range, tidy};
use super::flow::{Unseen, stored_like};
use cutflow_api::prelude::*;

/// More than these cannot be told apart in one figure.
const MAX_DRAWN: usize = 20;
/// An infinite bin is drawn at least as wide as this share of the other bins together.
const OPEN_BIN_SHARE: f64 = 0.15;

/// The settings of the figure.
pub struct Appearance<'a> {
    pub look: Look<'a>,
    pub draw: Option<figure::Shape>,
    pub series: &'a Styles,
    pub z_label: &'a Option<String>,
    pub z_range: [Option<f64>; 2],
    pub log_z: bool,
}

/// What the figure is drawn from.
#[derive(Serialize, Deserialize)]
pub struct Drawing {
    /// Counts with more than two axes are projected on the first two.
    histogram: Histogram,
    notes: Vec<String>,
    /// For each row of the histogram's table, or none.
    intervals: Vec<[f64; 2]>,
    normalise: Normalise,
    /// Whether to say how much is out of sight.
    reports_flow: bool,
    /// The title and the labels are not in the key of the step's task, so they are here.
    titles: Vec<Option<String>>,
}

/// Labels take ROOT's markup as it is, but there a dollar is only a dollar.
fn from_root(title: &str) -> String {
    if title.contains('\\') { title.to_owned() } else { title.replace('$', "\\$") }
}

/// A bin's label may be a value from the data, and so is markup only if it plainly is ROOT's.
fn bin_label(label: &str) -> String {
    if ["#", "_{", "^{"].iter().any(|sign| label.contains(sign)) { from_root(label) } else { literal(label) }
}

/// A label as ROOT writes it: `$\chi^2$` is `#chi^{2}`.
fn to_root(label: &str) -> String {
    const FONTS: [([&str; 2], &str); 3] =
        [(["mathrm", "text"], "font[42]"), (["mathbf", "textbf"], "bf"), (["mathit", "textit"], "it")];
    let mut label = tidy(label);
    for (names, root) in FONTS {
        for name in names {
            label = label.replace(&format!("\\{name}{{"), &format!("#{root}{{"));
        }
    }
    let mut title = String::new();
    let mut is_math = false;
    let mut letters = label.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '$' => is_math = !is_math,
            '\\' if letters.peek().is_some_and(char::is_ascii_alphabetic) => title.push('#'),
            '\\' => {
                title.extend(letters.next().map(|escaped| if matches!(escaped, ',' | ';') { ' ' } else { escaped }))
            }
            '_' | '^' if is_math && letters.peek() != Some(&'{') => {
                title.extend([letter, '{']);
                if letters.next_if_eq(&'\\').is_some() {
                    title.push('#');
                    title.extend(std::iter::from_fn(|| letters.next_if(char::is_ascii_alphabetic)));
                } else {
                    title.extend(letters.next());
                }
                title.push('}');
            }
            _ => title.push(letter),
        }
    }
    title.replace("#to ", "#rightarrow ")
}

/// The bins as a figure shows them. An infinite one ends where the frame does, and labelled ones are numbered.
pub fn drawn_bins(axis: &Axis) -> Bins {
    let count = axis.bins.count();
    if !axis.labels.is_empty() {
        return Bins::uniform(count, [-0.5, count as f64 - 0.5]);
    }
    let mut edges = axis.bins.edges().to_vec();
    let finite = Vec::from_iter(edges.iter().copied().filter(|edge| edge.is_finite()));
    let first = finite.first().copied().unwrap_or(0.0);
    let last = finite.last().copied().unwrap_or(0.0);
    let width = |neighbour: Option<&[f64]>| match neighbour {
        Some(pair) => (pair[1] - pair[0]).max(OPEN_BIN_SHARE * (last - first)),
        None => first.abs().max(1.0),
    };
    if edges[0].is_infinite() {
        edges[0] = first - width(finite.windows(2).next());
    }
    if edges[count].is_infinite() {
        edges[count] = last + width(finite.windows(2).next_back());
    }
    Bins::new(edges)
}

pub fn quantity(axis: &Axis) -> Quantity {
    let named = Quantity { name: axis.name.clone(), unit: axis.unit.clone() };
    named.labelled(&Some(from_root(&axis.title)))
}

pub fn figure_axis(axis: &Axis) -> figure::Axis {
    let titled = if axis.title.is_empty() { quantity(axis).axis() } else { figure::Axis::new(from_root(&axis.title)) };
    figure::Axis { categories: axis.labels.iter().map(|label| bin_label(label)).collect(), ..titled }
}

/// Says where an axis that is drawn to an end has none.
pub fn open_ends(axis: &Axis) -> Option<String> {
    match axis.bins.range().map(f64::is_infinite) {
        [false, false] => None,
        [true, true] => Some(format!("The outer bins of {} have no end", literal(&axis.name))),
        [_, is_last] => {
            Some(format!("The {} bin of {} has no end", if is_last { "last" } else { "first" }, literal(&axis.name)))
        }
    }
}

/// `None` for counts with no title of their own.
pub fn content_label(histogram: &Histogram) -> Option<String> {
    match &histogram.content {
        _ if !histogram.content_title.is_empty() => Some(from_root(&histogram.content_title)),
        Content::Counts => None,
        Content::Values(name) => Some(literal(name)),
    }
}

/// One group of a histogram with two axes.
pub fn map(histogram: &Histogram, group: &Group, normalise: Normalise) -> Result<Map> {
    let mut scaled = Histogram { groups: vec![group.clone()], ..histogram.emptied() };
    normalise.apply(&mut scaled);
    let counts = scaled.inside(&scaled.groups[0])?;
    let [x, y] = [0, 1].map(|axis| drawn_bins(&histogram.axes[axis]));
    let mut values = Vec::with_capacity(counts.len());
    for line in 0..y.count() {
        let cells = counts[line..].iter().step_by(y.count());
        values.extend(cells.map(|count| if *count == Count::default() { f64::NAN } else { count.sum }));
    }
    let label = match content_label(histogram) {
        Some(label) if normalise == Normalise::None => label,
        _ => normalise.map_label().to_owned(),
    };
    Ok(Map { x_edges: x.edges().to_vec(), y_edges: y.edges().to_vec(), values, z: figure::Axis::new(label) })
}

/// Sums over all axes but the first two.
fn first_two_axes(histogram: &Histogram) -> Histogram {
    let mut projected = histogram.emptied();
    projected.axes.truncate(2);
    let cell_count = projected.cell_count();
    for group in &histogram.groups {
        let filled = group.cells.filled().map(|(cell, count)| (cell % cell_count, count)).collect();
        let cells = stored_like(&group.cells, cell_count, filled);
        projected.groups.push(Group { key: group.key.clone(), entries: group.entries, cells });
    }
    projected
}

impl Drawing {
    pub fn of(histogram: &Histogram, normalise: Normalise, reports_flow: bool, appearance: &Appearance<'_>) -> Self {
        let mut notes = Vec::new();
        let mut histogram = match &histogram.axes[..] {
            [_, _, others @ ..] if !others.is_empty() && histogram.content == Content::Counts => {
                let names = Vec::from_iter(others.iter().map(|axis| literal(&axis.name)));
                notes.push(format!("Summed over {}", names.join(", ")));
                first_two_axes(histogram)
            }
            _ => histogram.clone(),
        };
        if histogram.axes.len() > 1 && histogram.groups.len() > 1 {
            notes.push(format!("The first of {} groups", histogram.groups.len()));
            histogram.groups.truncate(1);
        }
        let Appearance { look, z_label, .. } = appearance;
        let titles = [look.title, look.labels[0], look.labels[1], z_label].map(Option::clone).into();
        Self { histogram, notes, intervals: Vec::new(), normalise, reports_flow, titles }
    }

    /// Values with their intervals, which have no flow of their own.
    pub fn with_intervals(histogram: &Histogram, intervals: Vec<[f64; 2]>, appearance: &Appearance<'_>) -> Self {
        Self { intervals, ..Self::of(histogram, Normalise::None, false, appearance) }
    }

    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    fn points(&self, group: usize) -> Result<Vec<Point>> {
        let Self { histogram, normalise, .. } = self;
        let bins = &histogram.axes[0].bins;
        let counts = histogram.inside(&histogram.groups[group])?;
        let mut points = heights::points(bins, &counts, *normalise);
        if histogram.content != Content::Counts && *normalise == Normalise::None {
            points = counts.iter().map(|count| Point::new(0.0, count.sum).with_error(count.error())).collect();
        }
        for (point, interval) in points.iter_mut().zip(self.intervals.iter().skip(group * bins.count())) {
            point.y_span = *interval;
        }
        let drawn = drawn_bins(&histogram.axes[0]);
        let placed = |(point, edges): (&Point, _)| Point { y_span: point.y_span, ..Point::bin(edges, point.y) };
        Ok(points.iter().zip(drawn.spans()).map(placed).collect())
    }
}

/// The expression that a category's name spells, for its legend.
pub fn key_expression(name: &str) -> Expr {
    Expr::parse(name).ok().filter(|expr| expr.to_string() == name).unwrap_or_else(|| Expr::column(name))
}

impl Appearance<'_> {
    /// The main work calls this too, so that a mistake is found even if nothing asks for the figure.
    pub fn plan(&self, plan: &mut Plan<'_>) {
        groups::plan_styles(plan, self.series, "series");
        plan_range(plan, self.z_range, self.log_z, "z_range");
        self.look.plan(plan);
    }

    /// For a histogram with so many axes, in a ROOT file.
    pub fn titles(&self, axes: usize) -> Titles {
        let labels = [self.look.labels[0], self.look.labels[1], self.z_label];
        let axes = labels.iter().take(axes + 1).map(|label| label.as_deref().map(to_root)).collect();
        Titles { title: self.look.title.as_deref().map(to_root), axes }
    }

    pub fn draw(&self, drawing: Drawing, out: &mut dyn Sink) -> Result<()> {
        let histogram = &drawing.histogram;
        let mut figure =
            Figure { x: figure_axis(&histogram.axes[0]), notes: drawing.notes.clone(), ..Figure::default() };
        match &histogram.axes[..] {
            [_] => self.add_series(&drawing, &mut figure, out)?,
            [_, y] => {
                figure.main.y = figure_axis(y);
                figure.map =
                    histogram.groups.first().map(|group| map(histogram, group, drawing.normalise)).transpose()?;
            }
            axes => bail!(
                "a figure shows two axes, and this `{}` has {}. Choose a bin of the others with a `histogram` stage",
                histogram.content.name(),
                axes.len()
            ),
        }
        if let Some(map) = &mut figure.map {
            if let Some(label) = self.z_label {
                map.z.label = tidy(label);
            }
            map.z.range = self.z_range;
            map.z.log = self.log_z;
        }
        if drawing.reports_flow {
            figure.notes.extend(Unseen::of(histogram, &self.look.ranges).text());
        }
        figure.notes.extend(histogram.axes.iter().filter_map(open_ends));
        let own_title = Some(from_root(&histogram.title));
        let title = if self.look.title.is_some() { self.look.title } else { &own_title };
        Look { title, ..self.look }.publish(figure, out)
    }

    fn add_series(&self, drawing: &Drawing, figure: &mut Figure, out: &mut dyn Sink) -> Result<()> {
        let histogram = &drawing.histogram;
        let axis = &histogram.axes[0];
        let keys: Vec<Key> = histogram.groups.iter().map(|group| group.key.iter().map(scalar).collect()).collect();
        if let Some(warning) = groups::unused_style(&Vec::from_iter(&keys), self.series) {
            out.warn(warning);
        }
        let mut order = Vec::from_iter(0..keys.len());
        order.sort_by_key(|&group| groups::style_of(&keys[group], self.series).map_or(usize::MAX, |style| style.0));
        if order.len() > MAX_DRAWN {
            figure.notes.push(format!("The first {MAX_DRAWN} of {} groups", order.len()));
        }
        figure.main.y.label = match content_label(histogram) {
            Some(label) if drawing.normalise == Normalise::None => label,
            _ => drawing.normalise.label(&axis.bins, &quantity(axis).labelled(self.look.labels[0])),
        };

        let by = Vec::from_iter(histogram.by.iter().map(|name| key_expression(name)));
        let has_points = by.is_empty() || histogram.content != Content::Counts;
        let shape = self.draw.unwrap_or(if has_points { figure::Shape::Points } else { figure::Shape::Steps });
        // True is blue and false is red, as in the figures of `train`.
        let truths = Vec::from_iter(order.iter().map(|&group| groups::truth(&keys[group])));
        let is_swapped = self.series.is_empty() && truths == [Some(false), Some(true)];
        for (place, &group) in order.iter().take(MAX_DRAWN).enumerate() {
            let index = if is_swapped { 1 - place } else { place };
            let label = groups::label(&by, &keys[group]);
            let mut series = Series { binned: true, ..nth_series(index, label, shape, drawing.points(group)?) };
            if by.is_empty() && shape == figure::Shape::Points {
                series.colour = Colour::BLACK;
            }
            if let Some((_, style)) = groups::style_of(&keys[group], self.series) {
                style.apply(&mut series);
            }
            figure.main.series.push(series);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_spelled_as_root_spells_them() {
        assert_eq!(to_root(r"$p_T^\mu$ [GeV], $\chi^{2}$, dca_pos"), "p_{T}^{#mu} [GeV], #chi^{2}, dca_pos");
        assert_eq!(to_root(r"\textbf{a} $\frac{1}{N}$"), "#bf{a} #frac{1}{N}");
        assert_eq!(figure::markup::plain(&from_root("m_{#pi#pi}, # of $a$")), "mππ, # of $a$");
    }
}
