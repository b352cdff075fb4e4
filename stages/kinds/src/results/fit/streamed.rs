//! A binned fit in a given range needs no rows, so each part of the table is counted as it passes.

use cutflow_api::histogram::{Bins, Count, Outside};
use cutflow_api::prelude::*;
use cutflow_stats::fit::{Binned, Channels, MAX_CHANNELS, Observable, Sample, repeated_values};

use super::super::look::Quantity;
use super::data::{Data, DataSettings, INPUT, ObservableSettings, extremes};

/// What one part holds.
#[derive(Serialize, Deserialize)]
pub struct PartCounts {
    quantity: Quantity,
    counts: Vec<f64>,
    /// Each value in the range with its number of rows, unless they cannot lie on a lattice.
    values: Option<Vec<(f64, f64)>>,
    outside: Outside,
    /// The least and the greatest value, if none is in the range.
    extremes: [f64; 2],
}

impl DataSettings<'_> {
    /// The observable and its range, if the settings are such that parts can be counted one by one.
    pub fn streamed(&self) -> Option<(&ObservableSettings, Observable)> {
        let [asked] = &self.observables[..] else { return None };
        let observable = Observable { name: asked.name.clone(), range: asked.range?, gaps: asked.gaps.clone() };
        (self.binned && self.weight.is_none() && self.by.is_empty()).then_some((asked, observable))
    }

    /// Counts the task's part, or gives `None` if the fit needs its whole input.
    pub fn tally(&self, task: &Task) -> Result<Option<PartCounts>> {
        if task.has_histogram(INPUT) {
            return Ok(None);
        }
        let Some((asked, observable)) = self.streamed() else { return Ok(None) };
        let frame = task.table(INPUT)?;
        let values = frame.evaluate_floats(&asked.expr)?;
        let bins = observable.bins(self.fitted_bins(asked));
        let counts: Vec<f64> = bins.fill(&values, None).iter().map(|count| count.sum).collect();
        let inside: f64 = counts.iter().sum();
        let all = Outside { of: values.len() as u64, ..Outside::default() };
        Ok(Some(PartCounts {
            quantity: Quantity::of(frame, &asked.expr),
            values: repeated_values(&values, observable.range),
            outside: if inside == values.len() as f64 { all } else { bins.outside(&values) },
            extremes: if inside == 0.0 { extremes(&values) } else { [f64::NAN; 2] },
            counts,
        }))
    }

    pub fn merged(&self, partials: &Partials) -> Result<Data> {
        let (asked, mut observable) = self.streamed().context("internal error: the fit has no parts")?;
        let wanted = self.fitted_bins(asked);
        let mut bins: Bins = observable.bins(wanted);
        let mut data = Data::new(vec![Vec::new()]);
        let mut sums = vec![0.0; bins.count()];
        let mut repeated = Some(Vec::new());
        let mut outside = Outside::default();
        let mut ends = Vec::new();
        for tally in partials.each::<PartCounts>() {
            let tally = tally?;
            for (sum, count) in sums.iter_mut().zip(tally.counts) {
                *sum += count;
            }
            repeated = repeated.zip(tally.values).and_then(|(known, more)| added(known, more));
            outside += tally.outside;
            ends.extend(tally.extremes);
            data.setup.quantities = vec![tally.quantity];
        }
        data.note_unusable(asked, outside, || extremes(&ends));

        let (values, rows): (Vec<f64>, Vec<f64>) = repeated.unwrap_or_default().into_iter().unzip();
        let channels = Channels::of(&[&values], observable.range);
        if let Some(channels) = channels {
            channels.align(&mut observable);
            bins = observable.bins_on(Some(channels), wanted);
            sums = bins.fill(&values, Some(&rows)).iter().map(|count| count.sum).collect();
        }
        let fitted = sums.iter().zip(bins.spans()).filter(|(_, span)| observable.holds_bin(*span));
        data.entries.push(fitted.map(|(&sum, _)| sum as i64).sum());
        let counts = sums.into_iter().map(Count::of_rows).collect();
        data.samples.push(Sample::Bins(Binned { edges: vec![bins.edges().to_vec()], counts }));
        data.channels.push(channels);
        data.setup.observables.push(observable);
        Ok(data)
    }
}

/// Two lists of values and their numbers of rows as one, unless it is too long for a lattice.
fn added(mut known: Vec<(f64, f64)>, more: Vec<(f64, f64)>) -> Option<Vec<(f64, f64)>> {
    known.extend(more);
    known.sort_by(|a, b| a.0.total_cmp(&b.0));
    let runs = known.chunk_by(|a, b| a.0 == b.0);
    let merged: Vec<(f64, f64)> = runs.map(|run| (run[0].0, run.iter().map(|entry| entry.1).sum())).collect();
    (merged.len() <= MAX_CHANNELS + 1).then_some(merged)
}
