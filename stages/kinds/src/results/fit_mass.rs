//! `fit_mass`: a peak on a background, as a preset of `fit`.

use std::collections::BTreeMap;

use cutflow_api::Step;
use cutflow_api::prelude::*;
use cutflow_stats::Estimate;
use cutflow_stats::fit::goodness::Chi2;
use cutflow_stats::fit::{self as stats, Component, Factor, Model, Observable, Parameter, Rule};

use super::fit::data::{Data, DataSettings, Gaps, INPUT, ObservableSettings};
use super::fit::figure::{Appearance, Drawn, floor_log_axis, panel};
use super::fit::inference::weights::{self, Withheld};
use super::fit::model::plan_value;
use super::fit::outcome::{Fitted, peak_width};
use super::fit::table::{estimate_fields, set_estimates, texts, unit_of};
use super::groups::Styles;
use super::look::{look_settings, measurement, plan_range, with_figure_settings};

/// The default window's half-width, in standard deviations of the peak.
const WINDOW_SIGMAS: f64 = 3.0;
const COMPONENTS: [&str; 2] = ["signal", "background"];
const FIRST_COLUMNS: [&str; 4] = ["mean", "sigma", "signal", "background"];
const IN_WINDOW: [&str; 3] = ["window_signal", "window_background", "window_purity"];

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Signal {
    /// `mean` and `sigma`.
    #[default]
    Gaussian,
    /// Two Gaussians with one `mean`: the core has `sigma` and a share `fraction`, and the other has `sigma_wide`.
    DoubleGaussian,
    /// A Gaussian that turns into a power law of exponent `n`, from `alpha` sigmas below the mean.
    CrystalBall,
    /// The same with a second tail above the mean: `alpha_high` and `n_high`.
    DoubleCrystalBall,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Background {
    /// For a pure sample.
    None,
    #[serde(alias = "constant")]
    Flat,
    /// 1 + `c1` u, where u runs from -1 to 1 across the range.
    #[default]
    Linear,
    /// Adds `c2` times the second Legendre polynomial of u.
    Quadratic,
    /// Adds `c3` times the third.
    Cubic,
    /// Adds `c4` times the fourth.
    Quartic,
    /// exp(`slope` x).
    Exponential,
}

with_figure_settings! {
    /// Fits a peak on a background, by extended maximum likelihood. `fit` takes any other model.
    ///
    /// Starting values come from the data, in any units. A fit with no answer does not stop the run: its `status`
    /// says why, its values are null and the summary warns.
    pub struct FitMass {
        /// The mass: a column, an expression or a histogram's axis.
        column: Expr,
        /// Only rows in this range are fitted, and the yields count rows in it. By default, all finite values.
        range: Option<[f64; 2]>,
        /// Gaps in the range, each a pair of ends. The yields still count the whole range.
        #[serde(default)]
        exclude: Gaps,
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
        /// The label or style of `data`, `fit` and each component: `{data: Simulation, signal: {draw: filled}}`.
        #[serde(default)]
        series: Styles,
        /// Draws the components shaded and piled up, with the first on top.
        #[serde(default)]
        stack: bool,
        /// Leaves the fitted values out of the figure.
        #[serde(default)]
        hide_values: bool,
    }
}

impl Kind for FitMass {
    const NAME: &'static str = "fit_mass";
    const COSTLY: bool = true;
    const INPUTS: &'static [Port] = &[Port::table("table", "The candidates, or their histogram.")];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "One row: `status`, `entries`, then `mean`, `sigma`, `signal`, `background` and the other parameters, \
             `window_signal`, `window_background` and `window_purity`, each with its `_error`, and `chi2`, `ndof`, \
             `p_value` and `held`.",
        ),
        Port::figure("figure", "The data and the fit, with pulls."),
        Port::table("weights", "The input with `sweight_signal` and `sweight_background`, zero outside the range."),
    ];
    const STEPS: &'static [Step<Self>] = &[
        Step {
            outputs: &["figure"],
            settings: look_settings!["x_range", "y_range", "log_x", "log_y", "series", "stack", "hide_values"],
            plan: Self::plan_figure,
            run: Self::draw,
        },
        Step { outputs: &["weights"], settings: &[], plan: Self::plan_sweights, run: Self::sweights },
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        let (units, _) = self.source().plan(plan);
        if self.source().streamed().is_some() && !plan.work.needs.iter().any(|needs| needs.histogram) {
            plan.by_rows(INPUT);
            plan.work.has_quick_tasks = true;
        }
        plan_range(plan, self.window.map_or([None; 2], |window| window.map(Some)), false, "window");
        self.plan_look(plan);
        let model = self.model(&[Observable { name: String::new(), range: [0.0, 1.0], gaps: Vec::new() }]);
        let names = columns(&model);
        for (setting, values) in [("fix", &self.fix), ("start", &self.start)] {
            for (name, &value) in values {
                let at = format!("{setting}.{name}");
                match model.find(name) {
                    Some(parameter) => plan_value(plan, &model, parameter, value, &at),
                    None => plan.mistakes.push(Mistake::unknown(&at, "parameter", name, &names).at_key()),
                }
            }
        }

        let mut fields = vec![Field::new("status", Type::Text), Field::new("entries", Type::I64)];
        for name in names.into_iter().chain(IN_WINDOW) {
            fields.extend(estimate_fields(
                name,
                model.find(name).and_then(|parameter| unit_of(&model, parameter, &units)),
            ));
        }
        let unit = units.into_iter().next().flatten();
        fields.extend(
            ["window_low", "window_high"].map(|name| Field { unit: unit.clone(), ..Field::new(name, Type::F64) }),
        );
        let rest = [("chi2", Type::F64), ("ndof", Type::I64), ("p_value", Type::F64), ("held", Type::Text)];
        fields.extend(rest.map(|(name, ty)| Field::new(name, ty)));
        plan.output("table", Schema::from_iter(fields));
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        match self.source().tally(task)? {
            Some(tally) => out.partial(&tally),
            None => self.fit(&self.source().gather(task)?, out),
        }
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        self.fit(&self.source().merged(partials)?, out)
    }
}

/// The parameters' names, in the order of the table.
fn columns(model: &Model) -> Vec<&str> {
    let names = model.parameters.iter().map(|parameter| parameter.name.as_str());
    FIRST_COLUMNS.into_iter().chain(names.filter(|name| !FIRST_COLUMNS.contains(name))).collect()
}

/// chi2 in the figure's own bins.
fn chi2(model: &Model, fitted: &Fitted, fit: &stats::Fit) -> Chi2 {
    Chi2::of(&fitted.pulls(model, fit, 0, 0), Fitted::free_in(model, fit, 0, 0))
}

/// The signal, the background and the purity between two ends, which are taken as exact.
fn in_window(model: &Model, fit: &stats::Fit, ends: [f64; 2]) -> [Estimate; 3] {
    let density = model.density(&fit.values, 0);
    let [(signal, by_signal), (background, by_background)] =
        [0, 1].map(|component| density.rows_between(component, 0, ends));
    let total = signal + background;
    let by_purity =
        by_signal.iter().zip(&by_background).map(|(s, b)| (background * s - signal * b) / (total * total)).collect();
    [(signal, by_signal), (background, by_background), (signal / total, by_purity)]
        .map(|(value, gradient)| Estimate { value, error: fit.covariance.quadratic_form(&gradient).max(0.0).sqrt() })
}

impl FitMass {
    fn source(&self) -> DataSettings<'_> {
        let mass = ObservableSettings {
            expr: self.column.clone(),
            name: crate::shared::groups::key_name(&self.column),
            range: self.range,
            gaps: self.exclude.0.clone(),
            bins: self.bins,
            at: ["column", "range", "exclude"].map(str::to_owned),
        };
        DataSettings { observables: vec![mass], weight: self.weight.as_ref(), by: &[], binned: self.binned }
    }

    fn model(&self, observables: &[Observable]) -> Model {
        use stats::Shape;
        let signal = match self.signal {
            Signal::Gaussian => Shape::Gaussian,
            Signal::DoubleGaussian => Shape::DoubleGaussian,
            Signal::CrystalBall => Shape::CrystalBall,
            Signal::DoubleCrystalBall => Shape::DoubleCrystalBall,
        };
        let background = match self.background {
            Background::None | Background::Flat => Shape::FLAT,
            Background::Linear => Shape::Legendre(1),
            Background::Quadratic => Shape::Legendre(2),
            Background::Cubic => Shape::Legendre(3),
            Background::Quartic => Shape::Legendre(4),
            Background::Exponential => Shape::Exponential,
        };
        let parameter = |name: &str| {
            let is_absent = name == COMPONENTS[1] && matches!(self.background, Background::None);
            let fixed = if is_absent { Some(0.0) } else { self.fix.get(name).copied() };
            Parameter {
                rule: fixed.map_or(Rule::Free, Rule::Fixed),
                start: self.start.get(name).copied(),
                ..Parameter::free(name)
            }
        };
        let mut parameters = Vec::new();
        let mut components = Vec::new();
        for (name, shape) in COMPONENTS.into_iter().zip([signal, background]) {
            let size = parameters.len();
            parameters.push(parameter(name));
            parameters.extend(shape.slots().iter().map(|slot| parameter(slot.name)));
            let factor = Factor { shape, slots: (size + 1..parameters.len()).collect(), formula: None };
            components.push(Component { name: name.to_owned(), size, factors: vec![factor] });
        }
        Model::new(observables.to_vec(), components, parameters, 1).expect("the preset has no ties")
    }

    fn fit(&self, data: &Data, out: &mut dyn Sink) -> Result<()> {
        let source = self.source();
        let model = self.model(&data.setup.observables);
        let fitted = Fitted::new(&model, &source, data);
        for warning in fitted.warnings(&model, &source, data) {
            out.warn(warning);
        }
        out.table("table", self.row(&model, &fitted)?)?;
        out.state(&fitted)
    }

    fn row(&self, model: &Model, fitted: &Fitted) -> Result<Frame> {
        let fit = fitted.answer(0).ok();
        let mut frame = Frame::new(1).with("status", vec![fitted.status(0)]).with("entries", fitted.entries.clone());
        for name in columns(model) {
            set_estimates(
                &mut frame,
                name,
                &[model.find(name).and_then(|parameter| fitted.estimate(model, parameter, 0))],
            );
        }
        let window = fit.and_then(|fit| {
            let peak = &model.components[0].factors[0];
            let mean = fit.values[peak.slots[0]];
            let width = peak_width(model, fit, 0, peak)?;
            Some(self.window.unwrap_or([-WINDOW_SIGMAS, WINDOW_SIGMAS].map(|sigmas| mean + sigmas * width)))
        });
        // An end that another stage failed to give is NaN.
        let window = window.filter(|ends| !ends.iter().any(|end| end.is_nan()));
        let estimates = fit.zip(window).map(|(fit, window)| in_window(model, fit, window));
        for (index, name) in IN_WINDOW.into_iter().enumerate() {
            set_estimates(&mut frame, name, &[estimates.map(|estimates| estimates[index])]);
        }
        let test = fit.map(|fit| chi2(model, fitted, fit));
        Ok(frame
            .with("window_low", vec![window.map(|window| window[0])])
            .with("window_high", vec![window.map(|window| window[1])])
            .with("chi2", vec![test.map(|test| test.chi2)])
            .with("ndof", vec![test.map(|test| test.ndof)])
            .with("p_value", vec![fitted.goodness(model, 0).and_then(|test| test.p_value())])
            .with("held", texts([fitted.held(model, 0).map(|held| held.join(", "))].into_iter())?))
    }

    fn appearance(&self) -> Appearance<'_> {
        Appearance { data_label: self.look().data_label(), series: &self.series, stack: self.stack }
    }

    fn plan_look(&self, plan: &mut Plan<'_>) {
        self.look().plan(plan);
        self.appearance().plan(plan, &COMPONENTS);
    }

    /// The main work checks the look too, so that a mistake is found even if nothing asks for the figure.
    fn plan_figure(&self, plan: &mut Plan<'_>) {
        self.plan_look(plan);
        plan.output("figure", Shape::Figure);
    }

    fn draw(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let fitted: Fitted = task.state()?;
        let model = self.model(&fitted.setup.observables);
        let x = fitted.setup.quantities[0].clone().labelled(&self.x_label);
        let mut components = Vec::new();
        if !matches!(self.background, Background::None) {
            for (index, (name, label)) in COMPONENTS.into_iter().zip(["Signal", "Background"]).enumerate() {
                components.push(Drawn { index, name, label: label.to_owned() });
            }
        }
        let mut figure = panel(&model, &fitted, 0, 0, &x, &components, self.appearance());
        if let (Ok(fit), false) = (fitted.answer(0), self.hide_values) {
            let shown = |name: &str| {
                let estimate = model.find(name).map(|parameter| fit.estimate(parameter));
                estimate.map(|Estimate { value, error }| measurement(value, error)).unwrap_or_default()
            };
            let Chi2 { chi2, ndof } = chi2(&model, &fitted, fit);
            figure.notes = vec![
                format!("$N_\\mathrm{{sig}}$ = {}", shown("signal")),
                format!("$\\mu$ = {}", x.amount(&shown("mean"))),
                format!("$\\sigma$ = {}", x.amount(&shown("sigma"))),
                format!("$\\chi^2$/ndof = {chi2:.1}/{ndof}"),
            ];
        }
        if self.log_y {
            floor_log_axis(&mut figure);
        }
        self.look().publish(figure, out)
    }

    fn plan_sweights(&self, plan: &mut Plan<'_>) {
        weights::plan(plan, &self.source(), COMPONENTS);
    }

    fn sweights(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let fitted: Fitted = task.state()?;
        weights::run(task, &self.source(), &self.model(&fitted.setup.observables), &fitted, Withheld::default(), out)
    }
}
