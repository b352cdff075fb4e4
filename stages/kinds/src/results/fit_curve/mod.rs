//! `fit_curve`: least squares for a model that is an expression.

mod tables;

use std::borrow::Cow;
use std::collections::BTreeMap;

use cutflow_curve::{self as curve, Curve, CurveFit, Positions, Unknown};
use cutflow_expr::Formula;
use cutflow_figure::markup::literal;
use cutflow_figure::{self as figure, Colour, Figure, Point, Series};
use cutflow_stats::{Estimate, Failure};
use indexmap::IndexMap;

use super::curves::{curve_positions, evaluate_curve, plan_curve, plan_formula};
use super::derived;
use super::fit::figure::Appearance;
use super::groups::Styles;
use super::heights::{self, Heights};
use super::look::{Quantity, look_settings, measurement, nth_series, plan_range, pull_panel, with_figure_settings};
use super::ratio::{Ratio, Term};
use super::spans::{Spans, error_box};
use super::text_or::SwitchOr;
use crate::shared::cuts::Cuts;
use cutflow_api::Step;
use cutflow_api::prelude::*;
use tables::{Integral, RESERVED};

const EDGES: [&str; 2] = ["low", "high"];
/// More points than these would only hide one another, so a share of them is drawn.
const MAX_DRAWN: usize = 2000;
/// Each variable in `over`, and `integrate`, multiplies the work by 23 or more.
const MAX_INTEGRATED: usize = 2;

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
        /// The error of `x`. The model's slope turns it into one of `y`, which is added in quadrature.
        x_error: Option<Expr>,
        /// The formula, in `x` (or that column's name) and the parameters: `a + exp(b * x - c)`.
        model: Expr,
        /// Further variables of the model, which is integrated over their ranges: `{r: [0, 1]}` for a blast wave.
        #[serde(default)]
        over: BTreeMap<String, [f64; 2]>,
        /// Each free parameter, with its starting value.
        start: BTreeMap<String, f64>,
        /// Parameters that are held at a value.
        #[serde(default)]
        fix: BTreeMap<String, f64>,
        /// The lowest and highest value of a parameter: `{a: [0, .inf]}`. One that ends there is named in `held`.
        #[serde(default)]
        bounds: BTreeMap<String, [f64; 2]>,
        /// Only rows with `x` in this range are fitted. The others are still drawn.
        range: Option<[f64; 2]>,
        /// Compares each bin of a `histogram`'s table with the model's mean from `low` to `high`, not its value at `x`.
        #[serde(default)]
        integrate: bool,
        /// Integrals of the fitted model over `x`, by name. Each becomes a column with its `_error`.
        #[serde(default)]
        integrals: IndexMap<String, Integral>,
        /// More such columns, as formulas of the parameters, the integrals and those before: `{mean: moment / total}`.
        #[serde(default)]
        derive: IndexMap<String, Expr>,
        /// Conditions that a row must meet.
        #[serde(default)]
        cuts: Cuts,
        /// Other curves to draw, as a map from label to a formula in `x`.
        #[serde(default)]
        curves: IndexMap<String, Expr>,
        /// The label or style of `data` and `fit`: `{data: Simulation, fit: {label: Tsallis, colour: red}}`.
        #[serde(default)]
        series: Styles,
        /// Shows the points over the fit in place of the pulls: `true`, or `{range: [0.8, 1.2], label: Data / fit}`.
        #[serde(default)]
        ratio: SwitchOr<Ratio>,
        /// Leaves the fitted values out of the figure.
        #[serde(default)]
        hide_values: bool,
    }
}

/// What the figure is made from.
#[derive(Serialize, Deserialize)]
struct FigureState {
    fit: Result<CurveFit, Failure>,
    x: Quantity,
    y: Quantity,
    data: Series,
    /// One row in so many is drawn.
    stride: usize,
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
            "One row: `status`, the `points` fitted, each parameter with its `_error`, `chi2`, `ndof`, `p_value` and `held`.",
        ),
        Port::figure("figure", "The points and the curve with its error band, and pulls if the points have errors."),
        Port::table("covariance", "A row and a column for each parameter, integral and derived quantity."),
    ];
    const STEPS: &'static [Step<Self>] = &[Step {
        outputs: &["figure"],
        settings: look_settings!["x_range", "y_range", "log_x", "log_y", "curves", "series", "ratio", "hide_values"],
        plan: Self::plan_figure,
        run: Self::draw,
    }];

    fn plan(&self, plan: &mut Plan<'_>) {
        plan.number("table", &self.x, "x");
        Quantity::plan(plan, "table", &self.x);
        plan.number("table", &self.y, "y");
        heights::plan_stored(plan, "table", &self.y);
        Spans::boxes(plan.schema("table"), &self.y, &[]).plan(plan, "table", "y");
        if let Some(error) = self.error(plan.schema("table")) {
            plan.number("table", &error, "y_error");
        }
        if let Some(error) = &self.x_error {
            plan.number("table", error, "x_error");
            plan.require(!self.integrate, "x_error", "a bin that is integrated has no error in `x`");
        }
        if self.integrate || self.is_binned(plan.schema("table")) {
            for edge in EDGES {
                plan.read_number("table", edge, "integrate");
            }
        }
        plan.require(!self.integrate || self.x.as_column() == Some("centre"), "integrate", "this needs `x: centre`");
        self.cuts.plan(plan, "table", plan.schema("table"));
        plan_range(plan, self.range.map_or([None; 2], |range| range.map(Some)), false, "range");
        self.plan_look(plan);

        let names = self.parameters();
        plan_formula(plan, &self.model, &self.model_names(), "model");
        let taken = [&RESERVED[..], &self.x_names()].concat();
        for (setting, given) in [("start", &self.start), ("fix", &self.fix)] {
            for name in given.keys() {
                let at = format!("{setting}.{name}");
                if names.contains(&name.as_str()) {
                    derived::plan_new_name(plan, name, &taken, &at);
                } else {
                    plan.mistakes.push(Mistake::new(at, format_args!("the model has no `{name}`")).at_key());
                }
            }
        }
        for (name, range) in &self.over {
            let at = format!("over.{name}");
            derived::plan_new_name(plan, name, &[&names[..], &self.x_names()].concat(), &at);
            plan.require(self.model.columns().contains(&name.as_str()), &at, format_args!("the model has no `{name}`"));
            plan.require(range.iter().all(|end| end.is_finite()), &at, "both ends must be finite");
            plan_range(plan, range.map(Some), false, &at);
        }
        plan.require(
            self.over.len() + usize::from(self.integrate) <= MAX_INTEGRATED,
            "over",
            format_args!("at most {MAX_INTEGRATED} variables can be integrated over, with `x` under `integrate`"),
        );
        for (name, bounds) in &self.bounds {
            plan_range(plan, bounds.map(Some), false, &format!("bounds.{name}"));
            if !names.contains(&name.as_str()) {
                plan.mistakes.push(Mistake::unknown(format!("bounds.{name}"), "parameter", name, &names).at_key());
            }
        }
        self.plan_tables(plan);
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let frame = self.cuts.filter(task.table("table")?)?;
        let all = self.points(&frame)?;
        let [low, high] = self.range.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
        // An end that another stage failed to give is NaN, and no row lies in such a range.
        let has_range = low <= high;
        let inside = || (0..frame.rows()).filter(|&row| has_range && !(all.x[row] < low || all.x[row] > high));
        let rows: Vec<u32> = inside().filter(|&row| all.is_usable(row)).map(|row| row as u32).collect();
        let count = inside().count();
        let left_out = count - rows.len();
        if left_out > 0 {
            out.warn(format!("{left_out} of {count} rows are left out: a value is missing, or the error is zero"));
        }
        let usable = if rows.len() < frame.rows() { frame.take(&rows) } else { frame.clone() };
        let fitted = self.points(&usable)?;

        let curve = self.curve(&self.model)?;
        let compared = curve::Points {
            x: match &fitted.edges {
                Some([low, high]) if self.integrate => Positions::Across { low, high },
                _ => Positions::At(&fitted.x),
            },
            y: &fitted.y,
            x_errors: fitted.x_errors.as_deref(),
            y_errors: fitted.errors.as_deref(),
        };
        let fit = curve::fit(&curve, compared, &self.unknowns());
        self.warn(fit.as_ref(), out);
        let xs = || fitted.x.iter().copied();
        let reach = [xs().reduce(f64::min), xs().filter(|&x| x > 0.0).reduce(f64::min), xs().reduce(f64::max)];
        let quantities = match (&fit, reach) {
            (Ok(fit), [Some(low), _, Some(high)]) => self.quantities(fit, [low, high], out)?,
            _ => Vec::new(),
        };
        out.table("table", self.row(rows.len(), compared.have_errors(), fit.as_ref(), &quantities))?;
        out.table("covariance", self.covariance(fit.as_ref().ok(), &quantities))?;

        let stride = frame.rows().div_ceil(MAX_DRAWN).max(1);
        let point = |row: usize| all.at(row, all.y[row]).with_error(all.errors.as_ref().map_or(0.0, |all| all[row]));
        let mut points: Vec<Point> = (0..frame.rows()).step_by(stride).map(point).collect();
        if self.y_error.is_none()
            && let Some(stored) = heights::stored_scale(frame.schema(), &self.y)
        {
            let counts = Vec::from_iter(heights::stored_counts(&frame)?.into_iter().step_by(stride));
            points = Heights::stored(points, &counts, stored).into_points();
        }
        let mut data = Series::new("", figure::Shape::Points, Colour::BLACK, points);
        let systematic = Spans::boxes(frame.schema(), &self.y, &[]);
        if !systematic.is_none() {
            let spans = systematic.evaluate(&frame, &all.y)?.into_iter().step_by(stride);
            data.boxes =
                data.points.iter().zip(spans).map(|(&point, span)| error_box(point, point.x_span, span)).collect();
        }
        let pulls = match &fit {
            Ok(fit) if compared.have_errors() => {
                let pulls = (0..).step_by(stride).zip(fit.pulls(&curve, compared, stride));
                Some(pulls.map(|(row, pull)| fitted.at(row, pull)).collect())
            }
            _ => None,
        };
        out.state(&FigureState {
            fit,
            x: Quantity::of(&frame, &self.x),
            y: Quantity::of(&frame, &self.y),
            data: Series { binned: all.edges.is_some() && all.x_errors.is_none(), ..data },
            stride,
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
    x_errors: Option<Cow<'a, [f64]>>,
    /// Those of a histogram's bins.
    edges: Option<[Cow<'a, [f64]>; 2]>,
}

impl Points<'_> {
    #[inline]
    fn is_usable(&self, row: usize) -> bool {
        let is_finite = self.x[row].is_finite() && self.y[row].is_finite();
        let mut errors = [&self.errors, &self.x_errors].into_iter().flatten().map(|errors| errors[row]);
        let has_error = errors.clone().count() == 0 || errors.clone().any(|error| error > 0.0);
        is_finite && has_error && errors.all(|error| error.is_finite() && error >= 0.0)
    }

    fn span(&self, row: usize) -> [f64; 2] {
        match (&self.x_errors, &self.edges) {
            (Some(errors), _) if errors[row] > 0.0 => [self.x[row] - errors[row], self.x[row] + errors[row]],
            (_, Some([low, high])) => [low[row], high[row]],
            _ => [self.x[row]; 2],
        }
    }

    fn at(&self, row: usize, y: f64) -> Point {
        Point { x_span: self.span(row), ..Point::new(self.x[row], y) }
    }
}

impl FitCurve {
    fn appearance(&self) -> Appearance<'_> {
        Appearance { data_label: self.look().data_label(), series: &self.series, stack: false }
    }

    fn plan_look(&self, plan: &mut Plan<'_>) {
        self.appearance().plan(plan, &[]);
        self.ratio.plan_fixed(plan, "the points over the fit");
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
        let FigureState { fit, x, y, data, stride, pulls, reach } = task.state()?;
        let appearance = self.appearance();
        let mut data = appearance.styled("data", Series { label: appearance.data_label.to_owned(), ..data });
        if stride > 1 {
            data.label += &format!(" (1 in {stride})");
        }
        let has_errors = pulls.is_some();
        let mut figure = Figure { x: x.axis(), ..Figure::default() };
        figure.main.y = y.axis();
        figure.lower = pulls.map(|pulls| pull_panel(pulls, data.binned));
        figure.main.series.push(data);
        let positions = curve_positions(reach.into_iter(), [None; 2], self.log_x);
        match &fit {
            Ok(fit) => {
                let curve = self.curve(&self.model)?;
                let predictions = fit.predict(&curve, &positions);
                let points =
                    positions.iter().zip(predictions).map(|(&x, y)| Point::new(x, y.value).with_error(y.error));
                let line =
                    appearance.styled("fit", Series::new("Fit", figure::Shape::Line, Colour::BLUE, points.collect()));
                if let Some(ratio) = &self.ratio.0 {
                    let formula = |places: &[f64]| Ok(fit.predict(&curve, places).iter().map(|y| y.value).collect());
                    let fitted = Term { formula: Some(&formula), ..Term::of(&line) };
                    // A bin is compared with the curve as the fit compared it.
                    let data = &figure.main.series[0];
                    let compared = Series { binned: self.integrate, ..data.clone() };
                    let points =
                        Term::of(&compared).over(&fitted)?.map(|points| Series { binned: data.binned, ..points });
                    let label = format!("{} / fit", appearance.data_label);
                    figure.lower = Some(ratio.strip(&label, [fitted.band()].into_iter().chain(points).collect()));
                }
                figure.main.series.push(line);
                if !self.hide_values {
                    figure.notes = self.notes(fit, has_errors);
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
            x_errors: self.x_error.as_ref().map(|error| frame.evaluate_floats(error)).transpose()?,
            edges: self.is_binned(frame.schema()).then(edges).transpose()?,
        })
    }

    fn error(&self, schema: &Schema) -> Option<Expr> {
        let beside = || Some(format!("{}_error", self.y.as_column()?)).filter(|name| schema.has(name));
        match &self.y_error {
            Some(error) if error.constant().and_then(|value| value.as_float()) == Some(0.0) => None,
            Some(error) => Some(error.clone()),
            None => beside().map(|name| Expr::column(&name)),
        }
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

    /// All that the model may use.
    fn model_names(&self) -> Vec<&str> {
        let mut names = [self.x_names(), self.parameters()].concat();
        names.extend(self.over.keys().map(String::as_str));
        names
    }

    fn curve(&self, formula: &Expr) -> Result<Curve> {
        let mut variables = vec!["x"];
        variables.extend(self.over.keys().map(String::as_str));
        let x = Expr::column("x");
        let other_names: Vec<(&str, &Expr)> = self.x.as_column().map(|name| (name, &x)).into_iter().collect();
        let formula = Formula::with_definitions(formula, &variables, &self.parameters(), &other_names)?;
        Ok(Curve::new(formula, self.over.values().copied().collect()))
    }

    fn warn(&self, fit: Result<&CurveFit, &Failure>, out: &mut dyn Sink) {
        let fit = match fit {
            Ok(fit) => fit,
            Err(failure) => return out.warn(format!("the fit has no answer: {failure}")),
        };
        for name in self.held(fit) {
            out.warn(format!("`{name}` ended on its bound, and is held there"));
        }
        if fit.is_rough {
            out.warn("the model has a step or a spike that its numerical integral cannot follow".to_owned());
        }
    }

    fn notes(&self, fit: &CurveFit, has_errors: bool) -> Vec<String> {
        let line = |(name, Estimate { value, error })| format!("{} = {}", literal(name), measurement(value, error));
        let goodness = has_errors.then(|| format!("$\\chi^2$/ndof = {:.1}/{}", fit.chi2, fit.ndof));
        self.parameters().into_iter().zip((0..).map(|i| fit.estimate(i))).map(line).chain(goodness).collect()
    }
}
