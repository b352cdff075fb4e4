//! `generate`: rows that are drawn from a model, as `fit` spells it.

use cutflow_api::prelude::*;
use cutflow_numeric::Rng;
use cutflow_stats::fit::{Model, Observable};
use cutflow_stats::inference::Generator;
use indexmap::IndexMap;

use super::component::Component;
use super::data::MAX_OBSERVABLES;
use super::{Fit, Setup};
use crate::results::look::plan_range;

const ORIGIN: &str = "component";

/// Draws rows from a sum of components, to try a fit or a whole pipeline on data whose truth is known.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Generate {
    /// Each column to make, with its range.
    observables: IndexMap<String, [f64; 2]>,
    /// As for `fit`, with a value for each parameter and no templates. A `yield` is the mean of a Poisson number of rows.
    components: IndexMap<String, Component>,
    /// Another gives other rows.
    #[serde(default)]
    seed: u64,
}

impl Kind for Generate {
    const NAME: &'static str = "generate";
    const INPUTS: &'static [Port] = &[];
    const OUTPUTS: &'static [Port] =
        &[Port::table("table", "The observables and each row's `component`, in random order.")];

    fn plan(&self, plan: &mut Plan<'_>) {
        let mut schema = Schema::default();
        for (name, range) in &self.observables {
            let at = format!("observables.{name}");
            plan_range(plan, range.map(Some), false, &at);
            plan.require((range[1] - range[0]).is_finite(), &at, "both ends must be finite");
            plan.require(name != ORIGIN, &at, format_args!("the name `{ORIGIN}` is taken. Choose another"));
            schema.set(Field::new(name, Type::F64));
        }
        plan.output("table", schema.with(ORIGIN, Type::Text));
        let is_counted = (1..=MAX_OBSERVABLES).contains(&self.observables.len());
        plan.require(is_counted, "observables", format_args!("a model has 1 to {MAX_OBSERVABLES} observables"));
        plan.require(!self.components.is_empty(), "components", "a model needs a component");
        if !plan.mistakes.is_empty() {
            return;
        }
        let fit = self.as_fit();
        let model = match fit.build(&self.setup()) {
            Ok(model) => model,
            Err(mistakes) => return plan.mistakes.extend(mistakes),
        };
        fit.plan_values(plan, &model);
        for (index, component) in model.components.iter().enumerate() {
            let own = component.factors.iter().flat_map(|factor| factor.parameters()).chain([component.size]);
            let free = own
                .map(|own| &model.parameters[own])
                .filter(|own| own.is_free() && own.name.starts_with(&component.name));
            let names = Vec::from_iter(free.map(|own| format!("`{}`", own.name))).join(", ");
            plan.require(
                names.is_empty(),
                format!("components.{}", component.name),
                format_args!("give a value to {names}"),
            );
            for observable in &model.observables {
                let (written, at) = fit.factor_at(index, &observable.name);
                plan.require(written.template.is_none(), format!("{at}.template"), "only `fit` takes a template");
            }
        }
    }

    fn run(&self, _task: &Task, out: &mut dyn Sink) -> Result<()> {
        let model: Model = self.as_fit().model(&self.setup())?;
        let values = model.starting_values();
        // Toys take the streams from 0 on, and must not repeat the data.
        let mut rng = Rng::new(self.seed, u64::MAX);
        let (columns, origins) = Generator::new(&model, &values, 0, None)?.draw_rows(&mut rng);
        let mut order = Vec::from_iter(0..origins.len() as u32);
        rng.shuffle(&mut order);
        for rows in cutflow_table::parts(order.len()) {
            let rows = || order[rows.clone()].iter().map(|&row| row as usize);
            let mut part = Frame::new(rows().len());
            for (name, column) in self.observables.keys().zip(&columns) {
                part.set(name, Vec::from_iter(rows().map(|row| column[row])));
            }
            let names = Vec::from_iter(rows().map(|row| model.components[origins[row]].name.as_str()));
            out.table("table", part.with(ORIGIN, names))?;
        }
        Ok(())
    }
}

impl Generate {
    fn as_fit(&self) -> Fit {
        let observables = self.observables.iter().map(|(name, range)| (name.clone(), Some(*range))).collect();
        Fit { observables, components: self.components.clone(), ..Fit::default() }
    }

    fn setup(&self) -> Setup {
        let observable =
            |(name, range): (&String, &[f64; 2])| Observable { name: name.clone(), range: *range, gaps: Vec::new() };
        Setup {
            observables: self.observables.iter().map(observable).collect(),
            keys: vec![Vec::new()],
            ..Setup::default()
        }
    }
}
