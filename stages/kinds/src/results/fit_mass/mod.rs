//! `fit_mass`: a peak on a background, by extended maximum likelihood.

mod comparison;

use std::collections::BTreeMap;

use comparison::{bin_count, goodness, pulls};
use cutflow_figure::Point;
use cutflow_stats::histogram::Bins;
use cutflow_stats::interval::Count;
use cutflow_stats::peak::{Background, Model, PeakFit, Problem, Signal};
use cutflow_stats::{Estimate, Failure};

use super::binned::Binning;
use super::look::{Quantity, look_settings, plan_range, with_figure_settings};
use crate::shared::weights;
use cutflow_api::Step;
use cutflow_api::prelude::*;

/// For a binned fit.
const DEFAULT_BINS: usize = 100;
const FITTED_BINS: std::ops::RangeInclusive<usize> = 10..=10_000;
const CURVE_POINTS: usize = 400;
/// The default window's half-width, in standard deviations of the peak.
const WINDOW_SIGMAS: f64 = 3.0;
const WEIGHTS: [&str; 2] = ["sweight_signal", "sweight_background"];

/// Functions of the signal and the background in the window.
type InWindow = (&'static str, fn([f64; 2]) -> f64);
const IN_WINDOW: [InWindow; 3] =
    [("window_signal", |[s, _]| s), ("window_background", |[_, b]| b), ("window_purity", |[s, b]| s / (s + b))];

with_figure_settings! {
    /// Fits a peak on a background, by extended maximum likelihood.
    ///
    /// Starting values come from the data, in any units. A fit with no answer does not stop the run: its `status`
    /// says why, its values are null and the summary warns.
    pub struct FitMass {
        /// The mass: a column or an expression.
        column: Expr,
        /// Only rows in this range are fitted, and the yields count rows in it. By default, all finite values.
        range: Option<[f64; 2]>,
        /// The shape of the peak.
        #[serde(default)]
        signal: Signal,
        /// The shape beneath it.
        #[serde(default)]
        background: Background,
        /// Parameters to hold at a value: `{mean: 0.4976}`. With `mean` and `sigma` held, `signal` may be negative.
        #[serde(default)]
        fix: BTreeMap<String, f64>,
        /// Starting values, for the rare fit that needs them. `mean` chooses among several peaks.
        #[serde(default)]
        start: BTreeMap<String, f64>,
        /// Each row's weight, of either sign. The errors take the weights into account.
        weight: Option<Expr>,
        /// The range in which `window_signal` and `window_background` are counted. By default the mean ± 3 sigma.
        window: Option<[f64; 2]>,
        /// The number of bins of the figure and of `chi2`.
        bins: Option<usize>,
        /// Fits the counts in those `bins`, by default 100, in place of the rows. It is quicker for millions of rows.
        #[serde(default)]
        binned: bool,
        /// Leaves the fitted values out of the figure.
        #[serde(default)]
        hide_values: bool,
    }
}

/// What the figure and the sWeights are made from.
#[derive(Serialize, Deserialize)]
struct Fitted {
    fit: Result<PeakFit, Failure>,
    x: Quantity,
    bins: Bins,
    counts: Vec<Count>,
}

impl Kind for FitMass {
    const NAME: &'static str = "fit_mass";
    const COSTLY: bool = true;
    const INPUTS: &'static [Port] = &[Port::table("table", "The candidates.")];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "One row: `status`, `entries`, then `mean`, `sigma`, `signal`, `background` and the other parameters, \
             `window_signal`, `window_background` and `window_purity`, each with its `_error`, and `chi2` and `ndof`.",
        ),
        Port::figure("figure", "The data and the fit, with pulls."),
        Port::table("weights", "The input with `sweight_signal` and `sweight_background`, zero outside the range."),
    ];
    const STEPS: &'static [Step<Self>] = &[
        Step {
            outputs: &["figure"],
            settings: look_settings!["x_range", "y_range", "log_x", "log_y", "hide_values"],
            plan: Self::plan_figure,
            run: Self::draw,
        },
        Step { outputs: &["weights"], settings: &[], plan: Self::plan_sweights, run: Self::sweights },
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        let unit = self.plan_rows(plan);
        for (at, range) in [("range", self.range), ("window", self.window)] {
            plan_range(plan, range.map_or([None; 2], |range| range.map(Some)), false, at);
        }
        plan.require(self.range.iter().flatten().all(|end| !end.is_infinite()), "range", "both ends must be finite");
        Binning::new(self.bins, None, &[]).plan(plan, "");
        let (fewest, most) = FITTED_BINS.into_inner();
        let can_fit = self.fitted_bins().is_none_or(|bins| FITTED_BINS.contains(&bins));
        plan.require(can_fit, "bins", format_args!("a binned fit takes from {fewest} to {most} bins"));
        self.look().plan(plan);
        for (setting, values) in [("fix", &self.fix), ("start", &self.start)] {
            for (name, &value) in values {
                let at = format!("{setting}.{name}");
                if !self.model().names().contains(&name.as_str()) {
                    plan.mistakes.push(Mistake::unknown(&at, "parameter", name, self.model().names()).at_key());
                }
                let is_positive = ["sigma", "alpha", "n"].iter().any(|start| name.starts_with(start));
                plan.require(!(is_positive && value <= 0.0), &at, format_args!("`{name}` must be above zero"));
                plan.require(
                    name != "fraction" || value.is_nan() || (0.0..=1.0).contains(&value),
                    &at,
                    "a fraction lies between 0 and 1",
                );
            }
        }

        let mut schema = self.row(0, Err(&Failure::Empty), &[]).schema().clone();
        let is_mass =
            |name: &str| ["mean", "sigma", "window_low", "window_high"].iter().any(|start| name.starts_with(start));
        schema.fields.iter_mut().filter(|field| is_mass(&field.name)).for_each(|field| field.unit = unit.clone());
        plan.output("table", schema);
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let frame = task.table("table")?;
        let (values, weights) = (frame.evaluate_floats(&self.column)?, weights::of(frame, self.weight.as_ref())?);
        let range = match self.range {
            Some(range) => range,
            None => Binning::new(Some(1), None, &[]).bins(&[&values])?.range(),
        };
        let [fix, start] = [&self.fix, &self.start]
            .map(|given| given.iter().map(|(name, &value)| (name.as_str(), value)).collect::<Vec<_>>());
        let problem = Problem {
            model: self.model(),
            range,
            values: &values,
            weights: weights.as_deref(),
            fix: &fix,
            start: &start,
            bins: self.fitted_bins(),
        };
        let fit = problem.fit();
        let entries = values.iter().filter(|&&x| x >= range[0] && x <= range[1]).count();
        self.warnings(&values, range, fit.as_ref()).into_iter().for_each(|warning| out.warn(warning));

        let count = problem
            .bins
            .or(self.bins)
            .unwrap_or_else(|| bin_count(range, entries, fit.as_ref().ok().map(|fit| self.width(fit))));
        let bins = Bins::uniform(count, range);
        let counts = bins.fill(&values, weights.as_deref());
        let pulls = fit.as_ref().map(|fit| pulls(fit, &bins, &counts)).unwrap_or_default();
        out.table("table", self.row(entries, fit.as_ref(), &pulls))?;
        out.state(&Fitted { fit, x: Quantity::of(frame, &self.column), bins, counts })
    }
}

impl FitMass {
    /// Declares the mass and the weight, and gives the mass's unit.
    fn plan_rows(&self, plan: &mut Plan<'_>) -> Option<String> {
        let mass = plan.number("table", &self.column, "column");
        if let Some(weight) = &self.weight {
            plan.number("table", weight, "weight");
        }
        mass?.unit
    }

    /// The main work checks the look too, so that a mistake is found even if nothing asks for the figure.
    fn plan_figure(&self, plan: &mut Plan<'_>) {
        self.look().plan(plan);
        plan.output("figure", Shape::Figure);
    }

    fn plan_sweights(&self, plan: &mut Plan<'_>) {
        self.plan_rows(plan);
        plan.by_rows("table");
        plan.output("weights", plan.schema("table").clone().with(WEIGHTS[0], Type::F64).with(WEIGHTS[1], Type::F64));
    }

    fn sweights(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let frame = task.table("table")?;
        let [signal, background] = match &task.shared(|| task.state::<Fitted>())?.fit {
            Ok(fit) => {
                let weights = weights::of(frame, self.weight.as_ref())?;
                fit.sweights(&frame.evaluate_floats(&self.column)?, weights.as_deref()).map(Column::from)
            }
            Err(_) => WEIGHTS.map(|_| Column::nulls(&Type::F64, frame.rows())),
        };
        out.pass("weights", None, Frame::new(frame.rows()).with(WEIGHTS[0], signal).with(WEIGHTS[1], background))
    }

    fn model(&self) -> Model {
        Model { signal: self.signal, background: self.background }
    }

    fn fitted_bins(&self) -> Option<usize> {
        self.binned.then(|| self.bins.unwrap_or(DEFAULT_BINS))
    }

    fn estimate(&self, fit: &PeakFit, name: &str) -> Estimate {
        let found = self.model().names().into_iter().zip(fit.estimates()).find(|pair| pair.0 == name);
        found.map_or(Estimate { value: f64::NAN, error: f64::NAN }, |pair| pair.1)
    }

    /// The standard deviation of the peak, without its tails.
    fn width(&self, fit: &PeakFit) -> f64 {
        let [core, wide, fraction] = ["sigma", "sigma_wide", "fraction"].map(|name| self.estimate(fit, name).value);
        if wide.is_nan() { core } else { (fraction * core * core + (1.0 - fraction) * wide * wide).sqrt() }
    }

    fn row(&self, entries: usize, fit: Result<&PeakFit, &Failure>, pulls: &[Point]) -> Frame {
        let status = fit.err().map_or("converged", Failure::status);
        let mut frame = Frame::new(1).with("status", vec![status]).with("entries", vec![entries as i64]);
        let fit = fit.ok();
        let window = |fit| {
            let around_mean = [-WINDOW_SIGMAS, WINDOW_SIGMAS]
                .map(|sigmas| self.estimate(fit, "mean").value + sigmas * self.width(fit));
            self.window.unwrap_or(around_mean)
        };
        let main = ["mean", "sigma", "signal", "background"];
        let names = main.into_iter().chain(self.model().names().into_iter().filter(|name| !main.contains(name)));
        let parameters = names.map(|name| (name, fit.map(|fit| self.estimate(fit, name))));
        let in_window = IN_WINDOW.map(|(name, function)| (name, fit.map(|fit| fit.in_window(window(fit), function))));
        for (name, estimate) in parameters.chain(in_window) {
            frame.set(name, vec![estimate.map(|estimate| estimate.value)]);
            frame.set(format!("{name}_error"), vec![estimate.map(|estimate| estimate.error)]);
        }
        let goodness = fit.map(|fit| goodness(fit, pulls));
        frame
            .with("window_low", vec![fit.map(|fit| window(fit)[0])])
            .with("window_high", vec![fit.map(|fit| window(fit)[1])])
            .with("chi2", vec![goodness.map(|goodness| goodness.0)])
            .with("ndof", vec![goodness.map(|goodness| goodness.1)])
    }

    fn warnings(&self, values: &[f64], range: [f64; 2], fit: Result<&PeakFit, &Failure>) -> Vec<String> {
        let mut warnings = Vec::new();
        let unknown = values.iter().filter(|x| x.is_nan()).count();
        if unknown > 0 {
            warnings.push(format!("`{}` is NaN or missing in {unknown} row(s), which are left out", self.column));
        }
        let infinite = values.iter().filter(|x| x.is_infinite()).count();
        if infinite > 0 && self.range.is_none() {
            warnings.push(format!("`{}` is infinite in {infinite} row(s), which are left out", self.column));
        }
        match fit {
            Err(failure) => {
                warnings.push(format!("the fit has no answer: {failure}{}", advice(failure, values, range)))
            }
            Ok(fit) if fit.densities(Bins::uniform(CURVE_POINTS, range).edges()).iter().any(|[s, b]| s + b < 0.0) => {
                warnings.push(
                    "the fitted shape is negative where there are no rows, which biases the background. \
                     Narrow the range, or choose another `background`"
                        .to_owned(),
                );
            }
            Ok(_) => {}
        }
        warnings
    }
}

fn advice(failure: &Failure, values: &[f64], [low, high]: [f64; 2]) -> String {
    let known = || values.iter().copied().filter(|x| !x.is_nan());
    match (failure, known().reduce(f64::min).zip(known().reduce(f64::max))) {
        (Failure::Empty, Some((least, most))) if most < low || least > high => {
            format!(". The values lie between {least} and {most}, outside the range")
        }
        (Failure::AtBound(name), _) if name == "background" => ". For a pure sample, use `background: none`".to_owned(),
        (Failure::AtBound(name) | Failure::Undetermined(name), _) => match name.as_str() {
            "signal" | "mean" | "sigma" => {
                ". There may be no peak: `fix` its `mean` and `sigma` to measure its size".to_owned()
            }
            _ => ". Give it a value in `fix`, or choose a simpler shape".to_owned(),
        },
        _ => String::new(),
    }
}
