//! Shapes that come from another input: its histogram, or a histogram of its rows.

use std::sync::Arc;

use cutflow_api::histogram::{Bins, Content};
use cutflow_api::prelude::*;
use cutflow_stats::fit::{Sample, Shape, Template};

use super::super::binned::Binning;
use super::super::histograms::check_one_variation;
use super::data::{Data, INPUT, ObservableSettings};
use super::{Fit, Setup};
use crate::shared::weights;

/// Rows are counted in about as many bins as a bin then has rows, within these.
const BINS: [usize; 2] = [10, 200];

#[derive(Clone, Serialize, Deserialize)]
pub struct FilledTemplate {
    component: String,
    observable: usize,
    bins: Bins,
    contents: Vec<f64>,
}

impl Setup {
    pub(super) fn template(&self, component: &str, observable: usize) -> Option<Shape> {
        let filled =
            self.templates.iter().find(|filled| filled.component == component && filled.observable == observable)?;
        Some(Shape::Template(Arc::new(Template::new(filled.bins.clone(), filled.contents.iter().copied()))))
    }
}

impl Fit {
    pub(super) fn plan_templates(&self, plan: &mut Plan<'_>, observables: &[ObservableSettings]) {
        for component in 0..self.components.len() {
            for asked in observables {
                let (factor, at) = self.factor_at(component, &asked.name);
                let Some(input) = &factor.template else { continue };
                let here = format!("{at}.template");
                if input == INPUT || !plan.has(input) {
                    let message = format!("give the template as an input of its own: `in: {{table: …, {input}: …}}`");
                    plan.mistake(here, message);
                } else if plan.layout(input).is_some() {
                    let Some(layout) = plan.read_histogram(input, &here) else { continue };
                    let is_usable = layout.axes.len() == 1 && layout.content == Content::Counts;
                    plan.require(
                        is_usable,
                        &here,
                        "a template is a histogram of counts with one axis. Project it with `histogram`",
                    );
                    let is_plain = factor.bins.is_none() && factor.weight.is_none();
                    plan.require(is_plain, &here, "a histogram has its bins and its weights already");
                } else {
                    plan.number(input, &asked.expr, &here);
                    if let Some(weight) = &factor.weight {
                        plan.number(input, weight, &format!("{at}.weight"));
                    }
                    Binning::new(factor.bins, None, &[]).plan(plan, &format!("{at}."));
                }
            }
        }
    }

    pub(super) fn fill_templates(
        &self,
        task: &Task,
        observables: &[ObservableSettings],
        data: &mut Data,
    ) -> Result<()> {
        for (component, name) in self.components.keys().enumerate() {
            for (observable, asked) in observables.iter().enumerate() {
                let factor = self.factor_at(component, &asked.name).0;
                let Some(input) = &factor.template else { continue };
                let along = &data.setup.observables[observable];
                let (bins, mut contents) = if task.has_histogram(input) {
                    let histogram = task.histogram(input)?;
                    check_one_variation(histogram, &histogram.groups, "Choose one with `cuts` in a `histogram` stage")
                        .with_context(|| format!("in the template `{input}`"))?;
                    let mut contents = vec![0.0; histogram.axes[0].bins.count()];
                    for group in &histogram.groups {
                        for (content, count) in contents.iter_mut().zip(histogram.inside(group)?) {
                            *content += count.sum;
                        }
                    }
                    (histogram.axes[0].bins.clone(), contents)
                } else {
                    let frame = task.table(input)?;
                    let values = frame.evaluate_floats(&asked.expr)?;
                    let inside = values.iter().filter(|&&x| x >= along.range[0] && x <= along.range[1]).count();
                    let count =
                        factor.bins.unwrap_or((inside as f64).sqrt().clamp(BINS[0] as f64, BINS[1] as f64) as usize);
                    let bins = match (data.samples.first(), data.channels[observable]) {
                        (Some(Sample::Bins(binned)), _) if factor.bins.is_none() && !data.is_in_channels => {
                            Bins::new(binned.edges[observable].clone())
                        }
                        (_, Some(channels)) => channels.bins(count, along.range),
                        _ => Bins::uniform(count, along.range),
                    };
                    let counts = bins.fill(&values, weights::of(frame, factor.weight.as_ref())?.as_deref());
                    (bins, counts.iter().map(|count| count.sum).collect())
                };

                let is_used = |[low, high]: [f64; 2]| high > along.range[0] && low < along.range[1];
                let mut negative = 0;
                for (content, _) in
                    contents.iter_mut().zip(bins.spans()).filter(|(content, span)| **content < 0.0 && is_used(*span))
                {
                    *content = 0.0;
                    negative += 1;
                }
                if negative > 0 {
                    data.warnings.push(format!(
                        "the template `{input}` has {negative} negative bin(s), which are taken as empty"
                    ));
                }
                if !contents.iter().zip(bins.spans()).any(|(&content, span)| content > 0.0 && is_used(span)) {
                    data.warnings.push(format!("the template `{input}` is empty in the range of `{}`", asked.name));
                }
                data.setup.templates.push(FilledTemplate { component: name.clone(), observable, bins, contents });
            }
        }
        Ok(())
    }
}
