//! `fit_curve`: least squares for a model that is an expression.

use std::borrow::Cow;
use std::collections::BTreeMap;

use cutflow_figure::markup::literal;
use cutflow_figure::{self as figure, Colour, Figure, Point, Series};
use cutflow_stats::curve::{self, BinMeans, CurveFit, Unknown};
use cutflow_stats::{Estimate, Failure};

use super::curves::{curve_positions, evaluate_curve, plan_curve};
use super::heights::{self, Heights};
use super::look::{Quantity, look_settings, measurement, nth_series, plan_range, pull_panel, with_figure_settings};
use crate::shared::cuts::Cuts;
use cutflow_api::Step;
use cutflow_api::prelude::*;

const EDGES: [&str; 2] = ["low", "high"];
/// More points than these would only hide one another, so a share of them is drawn.
const MAX_DRAWN: usize = 2000;

with_figure_settings! {
    /// Fits a formula to points, by least squares.
    ///
    /// A fit with no answer does not stop the run: its `status` says why, its values are null and the summary warns.
    pub struct FitCurve {
        /// A column or an expression.
        x: Expr,
        /// A column or an expression.
        y: Expr,
        /// The error of `y`: by default its `_error` column. Rows whose error is zero are left out. With no errors,
        /// or `y_error: 0`, all rows count equally and their scatter gives the parameters' errors.
        y_error: Option<Expr>,
        /// The formula, in `x` (or that column's name) and the parameters: `a + exp(b * x - c)`.
        model: Expr,
        /// Each free parameter, with its starting value.
        start: BTreeMap<String, f64>,
        /// Parameters that are held at a value.
        #[serde(default)]
        fix: BTreeMap<String, f64>,
        /// The lowest and highest value of a parameter: `{a: [0, .inf]}`. A fit that ends on one has no answer.
        #[serde(default)]
        bounds: BTreeMap<String, [f64; 2]>,
        /// Only rows with `x` in this range are fitted. The others are still drawn.
        range: Option<[f64; 2]>,
        /// Compares each bin of a `histogram`'s table with the model's mean from `low` to `high`, not its value at `x`.
        #[serde(default)]
        integrate: bool,
        /// Conditions that a row must meet.
        #[serde(default)]
        cuts: Cuts,
        /// Other curves to draw, as a map from label to a formula in `x`.
        #[serde(default)]
        curves: indexmap::IndexMap<String, Expr>,
        /// Leaves the fitted values out of the figure.
        #[serde(default)]
        hide_values: bool,
    }
}

/// What the figure is made from.
#[derive(Serialize, Deserialize)]
struct Fitted {
    fit: Result<CurveFit, Failure>,
    x: Quantity,
    y: Quantity,
    data: Series,
    /// Absent if the points have no errors, or the fit no answer.
    pulls: Option<Vec<Point>>,
    /// Of the fitted `x`: the lowest, the lowest that a log axis shows, and the highest.
    reach: Vec<f64>,
}

impl Kind for FitCurve {
    const NAME: &'static str = "fit_curve";
    const COSTLY: bool = true;
    const INPUTS: &'static [Port] = &[Port::table("table", "The points, such as a `histogram`'s table.")];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "One row: `status`, the `points` fitted, each parameter with its `_error`, `chi2` and `ndof`.",
        ),
        Port::figure("figure", "The points and the curve with its error band, and pulls if the points have errors."),
    ];
    const STEPS: &'static [Step<Self>] = &[Step {
        outputs: &["figure"],
        settings: look_settings!["x_range", "y_range", "log_x", "log_y", "curves", "hide_values"],
        plan: Self::plan_figure,
        run: Self::draw,
    }];

    fn plan(&self, plan: &mut Plan<'_>) {
        plan.number("table", &self.x, "x");
        Quantity::plan(plan, "table", &self.x);
        plan.number("table", &self.y, "y");
        heights::plan_stored(plan, "table", &self.y);
        self.error(plan.schema("table")).iter().for_each(|error| _ = plan.number("table", error, "y_error"));
        if self.integrate || self.is_binned(plan.schema("table")) {
            EDGES.iter().for_each(|edge| _ = plan.read_number("table", edge, "integrate"));
        }
        plan.require(!self.integrate || self.x.as_column() == Some("centre"), "integrate", "this needs `x: centre`");
        self.cuts.plan(plan, "table", plan.schema("table"));
        plan_range(plan, self.range.map_or([None; 2], |range| range.map(Some)), false, "range");
        self.plan_look(plan);

        let names = self.parameters();
        plan_curve(plan, &self.model, &[&self.x_names()[..], &names].concat(), "model");
        for (setting, name) in [("start", &self.start), ("fix", &self.fix)]
            .iter()
            .flat_map(|(at, given)| given.keys().map(move |name| (at, name)))
        {
            let is_taken = ["status", "points", "chi2", "ndof"].contains(&name.as_str())
                || self.x_names().contains(&name.as_str());
            if is_taken || name.ends_with("_error") {
                plan.mistakes.push(
                    Mistake::new(format!("{setting}.{name}"), format_args!("a parameter cannot be called `{name}`"))
                        .at_key(),
                );
            } else if !names.contains(&name.as_str()) {
                plan.mistakes.push(
                    Mistake::new(format!("{setting}.{name}"), format_args!("the model has no `{name}`")).at_key(),
                );
            }
        }
        for (name, bounds) in &self.bounds {
            plan_range(plan, bounds.map(Some), false, &format!("bounds.{name}"));
            if !names.contains(&name.as_str()) {
                plan.mistakes.push(Mistake::unknown(format!("bounds.{name}"), "parameter", name, &names).at_key());
            }
        }
        plan.output("table", self.row(0, Err(&Failure::Empty)).schema().clone());
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let frame = self.cuts.filter(task.table("table")?)?;
        let all = self.points(&frame)?;
        let [low, high] = self.range.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
        let inside = || (0..frame.rows()).filter(|&row| !(all.x[row] < low || all.x[row] > high));
        let rows: Vec<u32> = inside().filter(|&row| all.is_usable(row)).map(|row| row as u32).collect();
        if let (count, left_out @ 1..) = (inside().count(), inside().count() - rows.len()) {
            out.warn(format!("{left_out} of {count} rows are left out: a value is missing, or the error is zero"));
        }
        let usable = if rows.len() < frame.rows() { frame.take(&rows) } else { frame.clone() };
        let fitted = self.points(&usable)?;

        let means = self.integrate.then(|| BinMeans::new((0..rows.len()).map(|row| fitted.span(row))));
        let model = |parameters: &[f64], rows| match &means {
            Some(means) => means.of(&self.predict(means.positions(rows), parameters)),
            None => self.predict(&fitted.x[rows], parameters),
        };
        let fit = curve::fit(model, &fitted.y, fitted.errors.as_deref(), &self.unknowns());
        fit.as_ref().err().iter().for_each(|failure| out.warn(format!("the fit has no answer: {failure}")));
        out.table("table", self.row(rows.len(), fit.as_ref()))?;

        let stride = frame.rows().div_ceil(MAX_DRAWN).max(1);
        let point = |row: usize| all.at(row, all.y[row]).with_error(all.errors.as_ref().map_or(0.0, |all| all[row]));
        let label = if stride > 1 { format!("Data (1 in {stride})") } else { "Data".to_owned() };
        let mut points: Vec<Point> = (0..frame.rows()).step_by(stride).map(point).collect();
        if let Some(stored) = heights::stored_scale(frame.schema(), &self.y).filter(|_| self.y_error.is_none()) {
            let counts = Vec::from_iter(heights::stored_counts(&frame)?.into_iter().step_by(stride));
            points = Heights::stored(points, &counts, stored).into_points();
        }
        let data = Series::new(label, figure::Shape::Points, Colour::BLACK, points);
        let pulls = fit.as_ref().ok().zip(fitted.errors.as_ref()).map(|(fit, errors)| {
            let pull = |row: usize| (fitted.y[row] - model(&fit.values, row..row + 1)[0]) / errors[row];
            (0..rows.len()).step_by(stride).map(|row| fitted.at(row, pull(row))).collect()
        });
        let xs = || fitted.x.iter().copied();
        let reach = [xs().reduce(f64::min), xs().filter(|&x| x > 0.0).reduce(f64::min), xs().reduce(f64::max)];
        out.state(&Fitted {
            fit,
            x: Quantity::of(&frame, &self.x),
            y: Quantity::of(&frame, &self.y),
            data: Series { binned: all.edges.is_some(), ..data },
            pulls,
            reach: reach.into_iter().flatten().collect(),
        })
    }
}

/// The values in a table's rows.
struct Points<'a> {
    x: Cow<'a, [f64]>,
    y: Cow<'a, [f64]>,
    errors: Option<Cow<'a, [f64]>>,
    /// Those of a histogram's bins.
    edges: Option<[Cow<'a, [f64]>; 2]>,
}

impl Points<'_> {
    #[inline]
    fn is_usable(&self, row: usize) -> bool {
        let error = self.errors.as_ref().map_or(1.0, |errors| errors[row]);
        self.x[row].is_finite() && self.y[row].is_finite() && error.is_finite() && error > 0.0
    }

    fn span(&self, row: usize) -> [f64; 2] {
        self.edges.as_ref().map_or([self.x[row]; 2], |[low, high]| [low[row], high[row]])
    }

    fn at(&self, row: usize, y: f64) -> Point {
        Point { x_span: self.span(row), ..Point::new(self.x[row], y) }
    }
}

impl FitCurve {
    fn plan_look(&self, plan: &mut Plan<'_>) {
        self.look().plan(plan);
        for (label, curve) in &self.curves {
            plan_curve(plan, curve, &self.x_names(), &format!("curves.{label}"));
        }
    }

    /// The main work checks the look too, so that a mistake is found even if nothing asks for the figure.
    fn plan_figure(&self, plan: &mut Plan<'_>) {
        self.plan_look(plan);
        plan.output("figure", Shape::Figure);
    }

    fn draw(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let Fitted { fit, x, y, data, pulls, reach } = task.state()?;
        let mut figure = Figure { x: x.axis(), ..Figure::default() };
        figure.main.y = y.axis();
        figure.lower = pulls.map(|pulls| pull_panel(pulls, data.binned));
        figure.main.series.push(data);
        let positions = curve_positions(reach.into_iter(), [None; 2], self.log_x);
        match &fit {
            Ok(fit) => {
                let predictions = fit.predict(|parameters| self.predict(&positions, parameters));
                let points =
                    positions.iter().zip(predictions).map(|(&x, y)| Point::new(x, y.value).with_error(y.error));
                figure.main.series.push(Series::new("Fit", figure::Shape::Line, Colour::BLUE, points.collect()));
                if !self.hide_values {
                    figure.notes = self.notes(fit, figure.lower.is_some());
                }
            }
            Err(failure) => figure.notes.push(literal(&format!("No fit: {failure}").replace('`', ""))),
        }
        for (number, (label, curve)) in (1..).zip(&self.curves) {
            let points = evaluate_curve(curve, &positions)?;
            figure.main.series.push(nth_series(number, label.clone(), figure::Shape::Line, points));
        }
        self.look().publish(figure, out)
    }

    fn points<'a>(&self, frame: &'a Frame) -> Result<Points<'a>> {
        let edges = || Ok::<_, anyhow::Error>([frame.floats(EDGES[0])?, frame.floats(EDGES[1])?]);
        Ok(Points {
            x: frame.evaluate_floats(&self.x)?,
            y: frame.evaluate_floats(&self.y)?,
            errors: self.error(frame.schema()).map(|error| frame.evaluate_floats(&error)).transpose()?,
            edges: self.is_binned(frame.schema()).then(edges).transpose()?,
        })
    }

    fn error(&self, schema: &Schema) -> Option<Expr> {
        let beside = || Some(format!("{}_error", self.y.as_column()?)).filter(|name| schema.has(name));
        self.y_error
            .clone()
            .or_else(|| beside().map(|name| Expr::column(&name)))
            .filter(|error| error.to_string() != "0")
    }

    fn is_binned(&self, schema: &Schema) -> bool {
        self.x.as_column() == Some("centre") && EDGES.iter().all(|edge| schema.has(edge))
    }

    fn x_names(&self) -> Vec<&str> {
        ["x"].into_iter().chain(self.x.as_column()).collect()
    }

    /// In the order in which the model names them.
    fn parameters(&self) -> Vec<&str> {
        self.model
            .columns()
            .into_iter()
            .filter(|&name| self.start.contains_key(name) || self.fix.contains_key(name))
            .collect()
    }

    fn unknowns(&self) -> Vec<Unknown> {
        let unknown = |name: &str| Unknown {
            name: name.to_owned(),
            start: self.fix.get(name).or(self.start.get(name)).copied().unwrap_or(f64::NAN),
            bounds: self.bounds.get(name).copied().unwrap_or([f64::NEG_INFINITY, f64::INFINITY]),
            fixed: self.fix.contains_key(name),
        };
        self.parameters().into_iter().map(unknown).collect()
    }

    fn predict(&self, x: &[f64], values: &[f64]) -> Vec<f64> {
        let (names, columns) =
            (self.parameters(), values.iter().map(|&value| vec![value; x.len()]).collect::<Vec<_>>());
        let column = |name: &str| Some(names.iter().position(|&known| known == name).map_or(x, |i| &columns[i]));
        self.model.evaluate_formula(x.len(), &column).unwrap_or_else(|_| vec![f64::NAN; x.len()])
    }

    fn row(&self, points: usize, fit: Result<&CurveFit, &Failure>) -> Frame {
        let status = fit.err().map_or("converged", Failure::status);
        let mut frame = Frame::new(1).with("status", vec![status]).with("points", vec![points as i64]);
        for (i, name) in self.parameters().into_iter().enumerate() {
            let estimate = fit.ok().and_then(|fit| fit.estimates().nth(i));
            frame.set(name, vec![estimate.map(|estimate| estimate.value)]);
            frame.set(format!("{name}_error"), vec![estimate.map(|estimate| estimate.error)]);
        }
        frame.with("chi2", vec![fit.ok().map(|fit| fit.chi2)]).with("ndof", vec![fit.ok().map(|fit| fit.ndof as i64)])
    }

    fn notes(&self, fit: &CurveFit, has_errors: bool) -> Vec<String> {
        let line = |(name, Estimate { value, error })| format!("{} = {}", literal(name), measurement(value, error));
        let goodness = has_errors.then(|| format!("$\\chi^2$/ndof = {:.1}/{}", fit.chi2, fit.ndof));
        self.parameters().into_iter().zip(fit.estimates()).map(line).chain(goodness).collect()
    }
}
