//! The figure of a fit: the data, the curves and the pulls, for each category and observable.

use std::collections::BTreeMap;

use cutflow_api::histogram::Bins;
use cutflow_api::prelude::*;
use cutflow_figure::markup::literal;
use cutflow_figure::{self as figure, Colour, Dash, Figure, Point, Series};
use cutflow_stats::fit::{self as stats, Model};

use super::super::binned::Normalise;
use super::super::groups::{Styles, plan_styles};
use super::super::heights::Heights;
use super::super::look::{Look, Quantity, measurement, pull_panel};
use super::super::piles::split_signs;
use super::outcome::{Fitted, Projection, spell_key};
use super::{Fit, Setup};

const CURVE_STEPS: usize = 400;
/// A bin that a gap has cut to under this share of the others' width is not drawn, as its bar would fill the frame.
const SLIVER: f64 = 0.3;
/// The figure lists the yields of so many components at most.
const MOST_NOTES: usize = 4;

/// The components of one category along one observable.
pub struct Curves {
    pub x: Vec<f64>,
    /// Rows per unit of the observable.
    pub total: Vec<f64>,
    pub components: Vec<Vec<f64>>,
}

impl Curves {
    pub fn new(model: &Model, fit: &stats::Fit, category: usize, axis: usize) -> Self {
        let density = model.density(&fit.values, category);
        let range = model.observables[axis].range;
        let mut x = Bins::uniform(CURVE_STEPS, range).edges().to_vec();
        let step = (range[1] - range[0]) / CURVE_STEPS as f64;
        for component in 0..model.components.len() {
            // What is narrow gets more points.
            for pair in density.knots(component, axis).windows(2).filter(|pair| pair[1] - pair[0] < 4.0 * step) {
                x.extend((0..4).map(|i| pair[0] + 0.25 * f64::from(i) * (pair[1] - pair[0])));
            }
        }
        x.sort_by(f64::total_cmp);
        x.dedup_by(|a, b| *a - *b < 1e-3 * step && *a < range[1]);
        let heights = |(component, size): (usize, f64)| {
            Vec::from_iter(density.along(component, axis, &x).iter().map(|height| size * height))
        };
        let components: Vec<Vec<f64>> = density.projected_yields(axis).into_iter().enumerate().map(heights).collect();
        // Where the density is held at zero, it is so only to a small tolerance.
        let floor = if fit.method == stats::Method::LeastSquares { f64::NEG_INFINITY } else { 0.0 };
        let total = (0..x.len()).map(|i| components.iter().map(|heights| heights[i]).sum::<f64>().max(floor)).collect();
        Self { x, total, components }
    }
}

/// The width of most bins, to which the others are scaled.
fn usual_width(bins: &Bins) -> f64 {
    let mut widths: Vec<f64> = bins.spans().map(|[low, high]| high - low).collect();
    widths.sort_by(f64::total_cmp);
    widths[widths.len() / 2]
}

/// The settings that say how the points and the curves of a fit are drawn.
#[derive(Clone, Copy)]
pub struct Appearance<'a> {
    pub data_label: &'a str,
    pub series: &'a Styles,
    pub stack: bool,
}

impl Appearance<'_> {
    pub fn plan(&self, plan: &mut Plan<'_>, components: &[&str]) {
        plan_styles(plan, self.series, "series");
        let valid = [&["data", "fit"], components].concat();
        for name in self.series.keys().filter(|name| !valid.contains(&name.as_str())) {
            plan.mistakes.push(Mistake::unknown(format!("series.{name}"), "series", name, &valid).at_key());
        }
    }

    pub fn styled(&self, name: &str, mut series: Series) -> Series {
        if let Some(style) = self.series.get(name) {
            style.0.apply(&mut series);
        }
        if series.shape == figure::Shape::Filled && self.series.get(name).is_none_or(|style| style.0.dash.is_none()) {
            series.dash = Dash::Solid;
        }
        series
    }
}

/// A component that gets a curve of its own.
pub struct Drawn<'a> {
    pub index: usize,
    pub name: &'a str,
    pub label: String,
}

/// Draws the data and the fit of one category along one observable.
pub fn panel(
    model: &Model,
    fitted: &Fitted,
    category: usize,
    axis: usize,
    x: &Quantity,
    components: &[Drawn<'_>],
    appearance: Appearance<'_>,
) -> Figure {
    let Projection { bins, counts } = &fitted.projections[category][axis];
    let observable = &model.observables[axis];
    let width = usual_width(bins);
    let mut figure = Figure { x: x.axis(), ..Figure::default() };
    figure.x.range = observable.range.map(|end| end.is_finite().then_some(end));
    figure.main.y.label = Normalise::None.label(&Bins::new(vec![0.0, width]), x);

    let is_cut = |span: &[f64; 2]| {
        span[1] - span[0] < SLIVER * width && observable.gaps.iter().flatten().any(|end| span.contains(end))
    };
    let is_shown = |point: &Point| observable.holds_bin(point.x_span) && !is_cut(&point.x_span);
    let mut heights = Heights::of(bins, counts);
    if bins.width().is_none() {
        heights.scale(|[low, high]| width / (high - low));
    }
    let data = Series::new(
        appearance.data_label,
        figure::Shape::Points,
        Colour::BLACK,
        heights.into_points().into_iter().filter(is_shown).collect(),
    );
    figure.main.series.push(appearance.styled("data", Series { binned: true, ..data }));
    for gap in &observable.gaps {
        let at = [gap[0].max(observable.range[0]), gap[1].min(observable.range[1])];
        figure.main.marks.push(figure::Mark {
            label: String::new(),
            vertical: true,
            at,
            colour: Colour::GREY,
            dash: Dash::Dashed,
        });
    }
    let fit = match fitted.answer(category) {
        Ok(fit) => fit,
        Err(failure) => {
            figure.notes.push(format!("No fit: {}", literal(&failure.to_string().replace('`', ""))));
            return figure;
        }
    };

    let curves = Curves::new(model, fit, category, axis);
    let line = |label: &str, colour, dash, heights: &[f64]| {
        let points = curves.x.iter().zip(heights).map(|(&x, height)| Point::new(x, width * height));
        Series { dash, ..Series::new(label, figure::Shape::Line, colour, points.collect()) }
    };
    figure.main.series.push(appearance.styled("fit", line("Fit", Colour::BLUE, Dash::Solid, &curves.total)));
    let mut parts = Vec::new();
    let mut beneath = vec![0.0; curves.x.len()];
    for (number, component) in components.iter().enumerate().rev() {
        let mut heights = &curves.components[component.index];
        if appearance.stack {
            for (sum, height) in beneath.iter_mut().zip(heights) {
                *sum += height;
            }
            heights = &beneath;
        }
        let mut part = line(&component.label, Colour::nth(number + 1), Dash::nth(1 + number % 3), heights);
        if appearance.stack {
            part.shape = figure::Shape::Filled;
            part.opaque = true;
        }
        parts.insert(0, appearance.styled(component.name, part));
    }
    if appearance.stack {
        let negatives = split_signs(&mut Vec::from_iter(&mut parts));
        parts.extend(negatives);
    }
    figure.main.series.extend(parts);
    let pulls = bins.spans().zip(fitted.pulls(model, fit, category, axis)).map(|(span, pull)| Point::bin(span, pull));
    figure.lower = Some(pull_panel(pulls.collect(), true));
    figure
}

/// Keeps a logarithmic axis from following the curves far below the data.
pub fn floor_log_axis(figure: &mut Figure) {
    let data = figure.main.series.iter().take(1).flat_map(|data| &data.points);
    let lowest = data.map(|point| point.y).filter(|&y| y > 0.0).reduce(f64::min);
    figure.main.y.range[0] = lowest.map(|lowest| 0.3 * lowest);
}

/// The user's label for an observable or a component, or else its name.
fn label(labels: &BTreeMap<String, String>, name: &str) -> String {
    labels.get(name).cloned().unwrap_or_else(|| literal(name))
}

impl Fit {
    fn appearance(&self) -> Appearance<'_> {
        Appearance { data_label: self.look().data_label(), series: &self.series, stack: self.stack }
    }

    pub(super) fn plan_figure(&self, plan: &mut Plan<'_>) {
        self.plan_look(plan);
        plan.output("figure", Shape::Figure);
    }

    pub(super) fn plan_look(&self, plan: &mut Plan<'_>) {
        self.look().plan(plan);
        self.appearance().plan(plan, &Vec::from_iter(self.components.keys().map(String::as_str)));
        let valid = || self.components.keys().chain(self.observables.keys());
        for name in self.labels.keys().filter(|name| valid().all(|valid| valid != *name)) {
            plan.mistakes
                .push(Mistake::unknown(format!("labels.{name}"), "component or observable", name, valid()).at_key());
        }
    }

    pub(super) fn draw(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let fitted: Fitted = task.state()?;
        let model = self.model(&fitted.setup)?;
        let mut panels = Vec::new();
        for (category, key) in fitted.setup.keys.iter().enumerate() {
            for axis in 0..model.observables.len() {
                panels.push((spell_key(&self.by, key), self.panel(&model, &fitted, category, axis)));
            }
        }
        let svg = match panels.len() {
            0 => self
                .look()
                .applied(Figure { notes: vec!["No fit: there are no rows to fit".to_owned()], ..Figure::default() })
                .to_svg(),
            1 if self.by.is_empty() => panels.remove(0).1,
            _ => figure::grid(&panels),
        };
        out.blob("figure", svg.into_bytes())
    }

    /// The settings of the axes and the marks are for the first observable.
    fn panel(&self, model: &Model, fitted: &Fitted, category: usize, axis: usize) -> String {
        let Setup { observables, quantities, .. } = &fitted.setup;
        let given = if axis == 0 { self.x_label.as_ref() } else { None };
        let x_label = given.or(self.labels.get(&observables[axis].name)).cloned();
        let x = quantities[axis].clone().labelled(&x_label);
        let mut drawn = Vec::new();
        for (index, component) in model.components.iter().enumerate() {
            if !self.has_blind_parameter() && !fitted.hidden.contains(&component.size) {
                let styled = self.series.get(&component.name).and_then(|style| style.0.label.clone());
                let label = styled.unwrap_or_else(|| label(&self.labels, &component.name));
                drawn.push(Drawn { index, name: &component.name, label });
            }
        }
        let components = if drawn.len() > 1 { &drawn[..] } else { &[] };
        let mut figure = panel(model, fitted, category, axis, &x, components, self.appearance());
        if let (Ok(fit), false) = (fitted.answer(category), self.hide_values) {
            let has_peak = model.components.iter().any(stats::Component::is_peak);
            let all = drawn.iter().map(|drawn| (&model.components[drawn.index], &drawn.label));
            let listed = all.filter(|(component, _)| axis == 0 && component.is_peak() == has_peak);
            for (component, label) in listed.take(MOST_NOTES) {
                let size = fit.estimate(model.position(component.size, category));
                figure.notes.push(format!("$N$({label}) = {}", measurement(size.value, size.error)));
            }
            let test = fitted.test(model, fit, category, axis);
            figure.notes.extend((test.ndof > 0).then(|| format!("$\\chi^2$/ndof = {:.1}/{}", test.chi2, test.ndof)));
        }
        self.hide_in(&mut figure);
        let is_decay = |component: &stats::Component| matches!(component.factors[axis].shape, stats::Shape::Decay);
        let is_pulls = self.has_blind_parameter();
        let is_log = !is_pulls && (self.log_y || (axis > 0 && model.components.iter().any(is_decay)));
        if is_log {
            floor_log_axis(&mut figure);
        }
        let mut look = Look { labels: [&x_label, &self.y_label], ..self.look() };
        if axis > 0 {
            look = Look {
                labels: [&x_label, &None],
                ranges: [[None; 2]; 2],
                log: [false, is_log],
                notes: &[],
                marks: &[],
                ..look
            };
        }
        if is_pulls {
            look.labels[1] = &None;
            look.ranges[1] = [None; 2];
            look.log[1] = false;
        }
        look.applied(figure).to_svg()
    }
}
