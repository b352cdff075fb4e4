//! `fit`: a sum of components, by extended maximum likelihood. `fit_mass` is a preset of it, made of the same modules.

mod component;
pub mod data;
pub mod figure;
pub mod generate;
mod histograms;
pub mod inference;
pub mod model;
pub mod outcome;
mod streamed;
pub mod table;
mod templates;

use std::collections::BTreeMap;

use component::Component;
use cutflow_api::Step;
use cutflow_api::prelude::*;
use cutflow_stats::fit::{Model, Observable, Role, Rule, try_formulas};
use data::{Data, DataSettings, INPUT, MAX_OBSERVABLES, ObservableSettings};
use indexmap::IndexMap;
use outcome::{Fitted, Setup};

use super::groups::Styles;
use super::look::{look_settings, with_figure_settings};
use crate::shared::groups::key_name;

/// A fit has at most so many free parameters in all its categories together.
const MAX_FREE_PARAMETERS: usize = 1000;

with_figure_settings! {
    /// Fits a sum of components to rows or to a histogram, by extended maximum likelihood.
    ///
    /// A parameter goes by its component's name and its own, as `signal.yield` and `signal.mean` do. Starting values
    /// come from the data. A fit with no answer does not stop the run: its `status` says why and its values are null.
    #[derive(Default)]
    pub struct Fit {
        /// Each column, expression or axis to fit, with its range: `{mass: [1.75, 2.1]}`. `null` takes in all values.
        observables: IndexMap<String, Option<[f64; 2]>>,
        /// What the data are a sum of, by name: `{signal: {shape: gaussian}, background: {formula: exp(b * mass)}}`.
        components: IndexMap<String, Component>,
        /// Starting values. A peak's `mean` chooses among several, and a new name becomes a parameter for ties to use.
        #[serde(default)]
        start: BTreeMap<String, f64>,
        /// Parameters to hold at a value.
        #[serde(default)]
        fix: BTreeMap<String, f64>,
        /// The least and the most that a parameter may be. `null` keeps the shape's own bound.
        #[serde(default)]
        bounds: BTreeMap<String, [Option<f64>; 2]>,
        /// Gaussian constraints, each a value and its error.
        #[serde(default)]
        constrain: BTreeMap<String, [f64; 2]>,
        /// Columns or expressions whose values make the categories of a simultaneous fit. Ties may use the columns.
        #[serde(default)]
        by: Vec<Expr>,
        /// The parameters that are the same in all categories. `*` stands for any text.
        #[serde(default)]
        shared: Vec<String>,
        /// Gaps in an observable's range: `{mass: [[5.2, 5.35]]}`. The yields still count the whole range.
        #[serde(default)]
        exclude: BTreeMap<String, data::Gaps>,
        /// Each row's weight, of either sign. The errors take the weights into account.
        weight: Option<Expr>,
        /// The number of bins of the figure and of `chi2`: one for all observables, or one for each.
        #[serde(default)]
        bins: Vec<usize>,
        /// Fits the counts in those `bins` in place of the rows: by default 100, or 20 for each of several observables.
        #[serde(default)]
        binned: bool,
        /// More columns with errors, as formulas of the parameters: `{ratio: ds.yield / dplus.yield}`.
        #[serde(default)]
        derive: IndexMap<String, Expr>,
        /// Parameters that get an interval from the profile likelihood, as `_low` and `_high`. A component means its yield.
        #[serde(default)]
        profile: Vec<String>,
        /// Components or parameters that get a `_significance`: their distance from zero, by the likelihood ratio.
        #[serde(default)]
        significance: Vec<String>,
        /// Components or parameters that get an upper `_limit` and a `_limit_expected` with its bands, by asymptotic CLs.
        #[serde(default)]
        limit: Vec<String>,
        /// The confidence level of `limit`.
        #[serde(default = "inference::usual_confidence")]
        confidence: f64,
        /// A region or parameters to keep out of every output.
        blind: Option<inference::blind::Blind>,
        /// The number of toys in the output `toys`: by default 100, and at most 100,000.
        toys: Option<usize>,
        /// Values from which the toys are drawn, in place of the fitted ones.
        #[serde(default)]
        inject: BTreeMap<String, f64>,
        /// Another gives other toys.
        #[serde(default)]
        seed: u64,
        /// What the figure calls components and observables.
        #[serde(default)]
        labels: BTreeMap<String, String>,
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

/// A model with its data.
pub struct Problem {
    pub model: Model,
    pub data: Data,
}

impl Kind for Fit {
    const NAME: &'static str = "fit";
    const COSTLY: bool = true;
    const ANY_INPUTS: bool = true;
    const INPUTS: &'static [Port] =
        &[Port::table("table", "The rows or the histogram to fit. Inputs under other names are templates.")];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "A row for each category: `status`, `entries`, `method`, `nll`, `chi2`, `ndof`, `p_value`, `held`, and each \
             parameter with its `_error`.",
        ),
        Port::table("covariance", "A row and a column for each free parameter."),
        Port::table("curves", "The `total` and each component at points `x` of each `observable`, in rows per unit."),
        Port::figure("figure", "The data and the fit, with pulls, for each category and observable."),
        Port::table("weights", "The input with `sweight_NAME` for each component, zero outside the range."),
        Port::table("profile", "The likelihood's `delta_nll` at each `value` of each `parameter` in `profile`."),
        Port::table(
            "toys",
            "A row for each `toy` and category: `status`, and each parameter with its `_error` and `_pull`.",
        ),
    ];
    const STEPS: &'static [Step<Self>] = &[
        Step {
            outputs: &["figure"],
            settings: look_settings![
                "x_range",
                "y_range",
                "log_x",
                "log_y",
                "labels",
                "series",
                "stack",
                "hide_values"
            ],
            plan: Self::plan_figure,
            run: Self::draw,
        },
        Step { outputs: &["covariance"], settings: &[], plan: Self::plan_covariance, run: Self::covariance },
        Step { outputs: &["curves"], settings: &[], plan: Self::plan_curves, run: Self::curves },
        Step { outputs: &["weights"], settings: &[], plan: Self::plan_sweights, run: Self::sweights },
        Step { outputs: &["profile"], settings: &[], plan: Self::plan_scan, run: Self::scan },
        Step { outputs: &["toys"], settings: &["toys", "inject", "seed"], plan: Self::plan_toys, run: Self::study },
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        let count = self.observables.len();
        plan.require(
            (1..=MAX_OBSERVABLES).contains(&count),
            "observables",
            format_args!("a fit has 1 to {MAX_OBSERVABLES} observables"),
        );
        plan.require(!self.components.is_empty(), "components", "a fit needs a component");
        plan.require(
            [0, 1, count].contains(&self.bins.len()),
            "bins",
            "give one number of bins, or one for each observable",
        );
        for name in self.observables.keys().filter(|name| !plan.schema(INPUT).has(name)).collect::<Vec<_>>() {
            if let (Err(error), None) = (Expr::parse(name), plan.layout(INPUT)) {
                plan.mistakes.push(Mistake::new(format!("observables.{name}"), error).at_key());
            }
        }
        for name in self.exclude.keys().filter(|name| !self.observables.contains_key(*name)) {
            plan.mistakes.push(
                Mistake::unknown(format!("exclude.{name}"), "observable", name, self.observables.keys()).at_key(),
            );
        }
        self.plan_look(plan);
        if !(1..=MAX_OBSERVABLES).contains(&count) {
            return;
        }
        let (units, by) = self.plan_data(plan);
        match self.planned_model(plan) {
            Ok(model) => {
                self.plan_values(plan, &model);
                self.plan_formulas(plan, &model);
                self.plan_names(plan, &model);
                let mut schema = table::schema(&model, &by, &units);
                self.plan_inference(plan, &model, &units, &mut schema);
                plan.output("table", schema);
            }
            Err(mistakes) => plan.mistakes.extend(mistakes),
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let problem = self.problem(task)?;
        let Problem { model, data } = &problem;
        let source = self.source(task.table(INPUT)?.schema());
        let fitted = Fitted { hidden: self.hidden(model), ..Fitted::new(model, &source, data) };
        for warning in fitted.warnings(model, &source, data) {
            out.warn(warning);
        }
        let mut table = fitted.table(model)?;
        self.infer(&problem, &fitted, &mut table, out)?;
        out.table("table", table)?;
        out.state(&fitted)
    }
}

impl Fit {
    /// An observable is the column of its name, if `schema` has one, and else an expression.
    fn source(&self, schema: &Schema) -> DataSettings<'_> {
        let asked = |(index, (name, range)): (usize, (&String, &Option<[f64; 2]>))| ObservableSettings {
            expr: match Expr::parse(name) {
                Ok(expr) if !schema.has(name) => expr,
                _ => Expr::column(name),
            },
            name: name.clone(),
            range: *range,
            gaps: self.exclude.get(name).map(|gaps| gaps.0.clone()).unwrap_or_default(),
            bins: self.bins.get(index).or(self.bins.first()).copied(),
            at: ["observables", "observables", "exclude"].map(|setting| format!("{setting}.{name}")),
        };
        let observables =
            self.observables.iter().enumerate().map(asked).map(|asked| self.with_blind_gap(asked)).collect();
        DataSettings { observables, weight: self.weight.as_ref(), by: &self.by, binned: self.binned }
    }

    /// Declares what [`Self::problem`] reads. Gives the observables' units and the columns of `by`.
    fn plan_data(&self, plan: &mut Plan<'_>) -> (Vec<Option<String>>, Vec<Field>) {
        let source = self.source(plan.schema(INPUT));
        self.plan_templates(plan, &source.observables);
        plan.whole(INPUT);
        source.plan(plan)
    }

    fn problem(&self, task: &Task) -> Result<Problem> {
        let source = self.source(task.table(INPUT)?.schema());
        let mut data = source.gather(task)?;
        self.fill_templates(task, &source.observables, &mut data)?;
        let model = self.model(&data.setup)?;
        let free = model.free().len();
        ensure!(
            free <= MAX_FREE_PARAMETERS,
            "the categories have {free} free parameters in all, and the limit is {MAX_FREE_PARAMETERS}. Share or fix some"
        );
        Ok(Problem { model, data })
    }

    fn model(&self, setup: &Setup) -> Result<Model> {
        Ok(self.without_signals(self.model_as_written(setup)?))
    }

    fn model_as_written(&self, setup: &Setup) -> Result<Model> {
        self.build(setup).map_err(|mistakes| anyhow::anyhow!("{}", mistakes[0].text()))
    }

    /// The model before there are data: with one category, flat templates, and any range that is left open as 0 to 1.
    fn planned_model(&self, plan: &Plan<'_>) -> Result<Model, Vec<Mistake>> {
        let observable = |(name, range): (&String, &Option<[f64; 2]>)| Observable {
            name: name.clone(),
            range: range.unwrap_or([0.0, 1.0]),
            gaps: Vec::new(),
        };
        let value = |by: &Expr| match plan.schema(INPUT).get(&key_name(by)) {
            Some(field) if field.ty == Type::Text => Scalar::Null,
            _ => Scalar::Int(1),
        };
        let keys = vec![self.by.iter().map(value).collect()];
        self.build(&Setup { observables: self.observables.iter().map(observable).collect(), keys, ..Setup::default() })
    }

    fn plan_values(&self, plan: &mut Plan<'_>, model: &Model) {
        for (index, parameter) in model.parameters.iter().enumerate() {
            let name = &parameter.name;
            if let Some(start) = parameter.start {
                model::plan_value(plan, model, index, start, &format!("start.{name}"));
            }
            if let (Rule::Fixed(value), Role::Shape { component, observable, slot }) =
                (&parameter.rule, model.role(index))
            {
                let inline =
                    format!("{}.{}", self.factor_at(component, &model.observables[observable].name).1, slot.name);
                let at = if self.fix.contains_key(name) { format!("fix.{name}") } else { inline };
                model::plan_value(plan, model, index, *value, &at);
            }
        }
    }

    fn plan_formulas(&self, plan: &mut Plan<'_>, model: &Model) {
        let mut values = model.starting_values();
        // A missing result of another stage gives no answer, and is no mistake. Nor is anything known without a range.
        let is_per_category = model.parameters.iter().any(|parameter| matches!(parameter.rule, Rule::PerCategory(_)));
        let can_tell = plan.mistakes.is_empty() && !values.iter().any(|value| value.is_nan()) && !is_per_category;
        for (index, component) in model.components.iter().enumerate() {
            for (axis, factor) in component.factors.iter().enumerate() {
                let Some(call) = &factor.formula else { continue };
                let Observable { name, range: [low, high], .. } = &model.observables[axis];
                let (written, at) = self.factor_at(index, name);
                let at = format!("{at}.{}", if written.formula.is_some() { "formula" } else { "acceptance" });
                for parameter in call.arguments.iter().map(|&argument| &model.parameters[argument]) {
                    let short = parameter.name.rsplit('.').next().unwrap_or_default();
                    let is_unclear =
                        parameter.is_free() && !self.mentions(&parameter.name) && plan.schema(INPUT).has(short);
                    let is_used =
                        written.formula.iter().chain(&written.acceptance).any(|expr| expr.columns().contains(&short));
                    plan.require(!(is_unclear && is_used), &at, format_args!(
                        "`{short}` is a column, and a formula can use only its observable. For a parameter of that name, give `{}` a `start`",
                        parameter.name
                    ));
                }
                if can_tell && self.observables[axis].is_some() && low < high {
                    let works = |values: &[f64]| model.density(values, 0).can_normalise(index, axis);
                    if !works(&values) {
                        try_formulas(
                            model,
                            axis,
                            &mut values,
                            |values| if works(values) { 0.0 } else { f64::INFINITY },
                        );
                    }
                    plan.require(works(&values), &at, format_args!(
                        "the formula cannot be normalised: from {low} to {high} its integral is not a finite number above zero. \
                         Change the range, or give its parameters a `start`"
                    ));
                }
            }
        }
    }

    /// No two columns of a table may have one name.
    fn plan_names(&self, plan: &mut Plan<'_>, model: &Model) {
        let by: Vec<String> = self.by.iter().map(key_name).collect();
        let taken = |name: &str| format!("the name `{name}` is taken by a column of the results. Choose another");
        for (index, name) in by.iter().enumerate() {
            let is_taken =
                table::SUMMARY.iter().chain(&table::CURVES).any(|known| known == name) || by[..index].contains(name);
            plan.require(!is_taken, format!("by.{index}"), taken(name));
        }
        for name in self.components.keys().filter(|name| table::CURVES.contains(&name.as_str()) || by.contains(name)) {
            plan.mistakes.push(Mistake::new(format!("components.{name}"), taken(name)).at_key());
        }
        for name in table::listed(model).map(|parameter| &model.parameters[parameter].name) {
            if table::SUMMARY.contains(&name.as_str()) || name == "parameter" || name.ends_with("_error") {
                plan.mistakes.push(Mistake::new(format!("start.{name}"), taken(name)).at_key());
            }
        }
    }
}
