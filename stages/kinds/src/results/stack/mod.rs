//! `stack`: data against the sum of the simulated processes, with their systematic uncertainties.

mod combine;
mod figure;
mod prediction;
mod pyhf;
mod samples;
mod statistical;
pub(super) mod variations;
mod yields;

use cutflow_api::histogram::Content;
use cutflow_api::prelude::*;
use cutflow_api::{PortType, Step};
use indexmap::IndexMap;
use prediction::Prediction;
use variations::Family;

use super::groups::{self, Styles};
use super::histograms::VARIATION;
use super::look::{look_settings, with_figure_settings};
use super::piles::{Overlays, plan_overlays};
use super::ratio::Ratio;
use super::text_or::SwitchOr;

const INPUT: &str = "histograms";
/// A smaller factor is a relative error that was written in its place.
const LEAST_RATE: f64 = 0.5;

with_figure_settings! {
    /// Compares data with the stacked processes and their uncertainty, and writes the model for Combine and pyhf.
    ///
    /// It takes histograms of one axis with the categories `process`, `region` and `variation`, as stacking a
    /// fanned-out `histogram` gives. `NAME_up` and `NAME_down` are one uncertainty, and any other variation is mirrored
    /// about `nominal`. A sample that lacks a variation counts there as nominal. Of the data, only `nominal` is used.
    pub struct Stack {
        /// The category that names the process. By default `process`, or else `sample`.
        process: Option<String>,
        /// The categories that tell the regions apart. By default `region`, if there is one.
        region: Option<Vec<String>>,
        /// The categories that tell apart the samples of a process, which are added up. By default `sample`.
        sum: Option<Vec<String>>,
        /// The processes that are observed, or `[]` if there are none. By default `data`.
        data: Option<Vec<String>>,
        /// The processes that the signal strength multiplies, in the datacard and the workspace.
        #[serde(default)]
        signal: Vec<String>,
        /// Uncertainties of the normalisation alone. Each gives processes, by name or pattern, the factor for one
        /// standard deviation: `{luminosity: {'*': 1.025}, wjets_xsec: {wjets: 1.3}}`.
        #[serde(default)]
        rates: IndexMap<String, IndexMap<String, f64>>,
        /// What the variations `NAME_0`, `NAME_1` and so on mean together: `{scale: envelope, pdf: replicas}`.
        #[serde(default)]
        families: IndexMap<String, Family>,
        /// The name by which the datacard knows the output `shapes`. By default `shapes.root`.
        shapes_file: Option<String>,
        /// Draws each bin divided by its width, for unequal bins.
        #[serde(default)]
        per_unit: bool,
        /// For some regions, by name, a label in place of `x_label`.
        #[serde(default)]
        x_labels: IndexMap<String, String>,
        /// Each process's label or style, by its name, in the legend's order.
        #[serde(default)]
        series: Styles,
        /// The processes that the figure draws as lines in front of the stack, each with a factor: `{higgs: 10}`. Its
        /// band and its ratio then leave them out.
        #[serde(default)]
        overlay: Overlays,
        /// The strip of the data over the stack: `false`, or `{range: [0.5, 1.5], label: Data / MC}`.
        #[serde(default = "SwitchOr::<Ratio>::on")]
        ratio: SwitchOr<Ratio>,
    }
}

const fn file(name: &'static str, doc: &'static str) -> Port {
    Port { holds: PortType::File, ..Port::table(name, doc) }
}

impl Kind for Stack {
    const NAME: &'static str = "stack";
    const INPUTS: &'static [Port] = &[Port::table(INPUT, "The histograms of every sample, region and variation.")];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "A row for each region and `process`, with `total` and the data: the `yield` within the bins, its \
             statistical `yield_error`, and `systematic_up` and `systematic_down`.",
        ),
        Port::table(
            "shifts",
            "For each region, `process` and `systematic`, the yield's relative change `up` and `down`.",
        ),
        Port::table(
            "bins",
            "A row for each region and bin: the `data`, and the `total` with the band's ends `total_low` and `total_high`.",
        ),
        Port::figure("figure", "The stack, its band, the data and their ratio. Several regions make a grid."),
        file("datacard", "Combine's datacard."),
        file("shapes", "The ROOT file of the datacard's histograms."),
        file("workspace", "pyhf's workspace, in JSON."),
    ];
    const STEPS: &'static [Step<Self>] = &[
        Step {
            outputs: &["figure"],
            settings: look_settings![
                "x_range", "y_range", "log_x", "log_y", "per_unit", "x_labels", "series", "overlay", "ratio"
            ],
            plan: Self::plan_figure,
            run: figure::draw,
        },
        Step {
            outputs: &["datacard", "shapes"],
            settings: &["signal", "shapes_file"],
            plan: combine::plan,
            run: combine::write,
        },
        Step { outputs: &["workspace"], settings: &["signal"], plan: pyhf::plan, run: pyhf::write },
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        self.plan_look(plan);
        for (name, factors) in &self.rates {
            for (process, factor) in factors {
                let message = "this is a factor above 0.5: write 1.3 for 30%";
                plan.require(factor.is_finite() && *factor > LEAST_RATE, format!("rates.{name}.{process}"), message);
            }
        }
        let Some(layout) = plan.read_histogram(INPUT, "") else { return };
        plan.require(layout.axes.len() == 1, "", "a stack takes histograms of one axis. Project them with `histogram`");
        let content = layout.content.name();
        plan.require(layout.content == Content::Counts, "", format_args!("a stack adds up counts, not `{content}`"));

        let categories = Vec::from_iter(layout.by.iter().map(|field| field.name.clone()));
        let roles = self.roles(&categories);
        for (at, names) in
            [("process", std::slice::from_ref(&roles.process)), ("region", &roles.region), ("sum", &roles.sum)]
        {
            for name in names.iter().filter(|name| !categories.contains(name)) {
                plan.mistakes.push(Mistake::unknown(at, "category", name, categories.iter().map(String::as_str)));
            }
        }
        for (output, schema) in yields::schemas(&roles.region) {
            plan.require(
                roles.region.iter().all(|region| schema.names().filter(|name| name == region).count() == 1),
                "region",
                format_args!("the table `{output}` has a column of this name already"),
            );
            plan.output(output, schema);
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let prediction = Prediction::of(self, task.histograms(INPUT)?)?;
        if self.data.is_none() && prediction.regions.iter().all(|region| region.data.is_none()) {
            out.warn(
                "no process is called `data`, so all are stacked. Name the data in `data`, or write `data: []`".into(),
            );
        }
        yields::write(&prediction, out)?;
        out.state(&prediction)
    }
}

/// The names of the categories that have a meaning.
struct Roles {
    process: String,
    region: Vec<String>,
    sum: Vec<String>,
}

impl Stack {
    fn roles(&self, categories: &[String]) -> Roles {
        let present = |name: &str| categories.iter().find(|category| *category == name).cloned();
        let process = self.process.clone().or_else(|| present("process")).or_else(|| present("sample"));
        Roles {
            process: process.unwrap_or_else(|| "process".to_owned()),
            region: self.region.clone().unwrap_or_else(|| Vec::from_iter(present("region"))),
            sum: self.sum.clone().unwrap_or_else(|| Vec::from_iter(present("sample"))),
        }
    }

    fn is_data(&self, process: &str) -> bool {
        match &self.data {
            Some(names) => names.iter().any(|name| name == process),
            None => process.eq_ignore_ascii_case("data"),
        }
    }

    fn plan_look(&self, plan: &mut Plan<'_>) {
        groups::plan_styles(plan, &self.series, "series");
        plan_overlays(plan, &self.overlay);
        self.ratio.plan_fixed(plan, "the data over the stack");
        self.look().plan(plan);
    }

    fn plan_figure(&self, plan: &mut Plan<'_>) {
        self.plan_look(plan);
        plan.output("figure", Shape::Figure);
    }
}
