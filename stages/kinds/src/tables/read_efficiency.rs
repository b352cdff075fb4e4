//! A stored `TEfficiency` as a histogram of efficiencies, with the intervals that ROOT gives it.

use cutflow_api::histogram::{Content, Count, Histogram, Layout, Storage};
use cutflow_api::prelude::*;
use cutflow_numeric::tails::normal_quantile;
use cutflow_stats::binomial::beta_quantile;
use cutflow_stats::interval::Interval;
use cutflow_table::root_histogram::{Efficiency, Statistic};
use rayon::prelude::*;

use super::read_histogram::Finished;

const NAME: &str = "efficiency";
const MORE_COLUMNS: [&str; 4] = ["efficiency_low", "efficiency_high", "passed", "total"];
const ANY: Interval = Interval { low: 0.0, high: 1.0 };

fn layout(efficiency: &Efficiency) -> Layout {
    Layout { content: Content::Values(NAME.to_owned()), ..Layout::of(&efficiency.total) }
}

pub fn plan(efficiency: &Efficiency, plan: &mut Plan<'_>) {
    let more = MORE_COLUMNS.map(|name| Field::new(name, Type::F64));
    plan.histogram_output_with("table", layout(efficiency), more.into());
}

pub fn finished(efficiency: &Efficiency) -> Result<Finished> {
    let cell_count = efficiency.total.cell_count();
    let passed = efficiency.passed.only()?.cells.dense(cell_count)?;
    let total = efficiency.total.only()?.cells.dense(cell_count)?;
    let estimates = passed.par_iter().zip(&*total).map(|(&passed, &total)| estimate(efficiency, passed, total));
    let estimates: Vec<Estimate> = estimates.collect();

    let mut histogram = Histogram { title: efficiency.title.clone(), ..efficiency.total.clone() };
    histogram.content = Content::Values(NAME.to_owned());
    histogram.groups[0].cells = Storage::Dense(estimates.iter().map(Estimate::with_variance).collect());
    let bins = histogram.inner_cells();
    let columns: [&dyn Fn(usize) -> f64; 4] = [
        &|cell| estimates[cell].interval.low,
        &|cell| estimates[cell].interval.high,
        &|cell| passed[cell].sum,
        &|cell| total[cell].sum,
    ];
    let mut table = layout(efficiency).table(&histogram)?;
    for (name, column) in MORE_COLUMNS.into_iter().zip(columns) {
        table = table.with(name, Vec::from_iter(bins.iter().map(|&cell| column(cell))));
    }
    let more = MORE_COLUMNS.map(|name| Field::new(name, Type::F64));
    let table = table.select(layout(efficiency).schema_with(more.into()).names())?;
    Ok(Finished { table, histogram: Some(histogram) })
}

struct Estimate {
    value: f64,
    interval: Interval,
}

impl Estimate {
    /// Where one error is wanted, it is half of the interval.
    fn with_variance(&self) -> Count {
        let error = 0.5 * (self.interval.high - self.interval.low);
        Count { sum: self.value, squares: error * error }
    }
}

fn estimate(efficiency: &Efficiency, passed: Count, total: Count) -> Estimate {
    let tail = 0.5 * (1.0 - efficiency.level);
    if let Statistic::Bayesian { alpha, beta, takes_mode } = efficiency.statistic {
        // Weights count as their effective number of entries.
        let scale = if efficiency.is_weighted && total.squares > 0.0 { total.sum / total.squares } else { 1.0 };
        let a = scale * passed.sum + alpha;
        let b = scale * (total.sum - passed.sum) + beta;
        let value = if takes_mode { beta_mode(a, b) } else { a / (a + b) };
        return Estimate {
            value,
            interval: Interval { low: beta_quantile(tail, a, b), high: beta_quantile(1.0 - tail, a, b) },
        };
    }
    if total.sum == 0.0 {
        return Estimate { value: 0.0, interval: ANY };
    }
    let k = passed.sum;
    let n = total.sum;
    let value = k / n;
    let z = -normal_quantile(tail);
    let about = |centre: f64, reach: f64| Interval { low: (centre - reach).max(0.0), high: (centre + reach).min(1.0) };
    let shifted = (k + 0.5 * z * z) / (n + z * z);
    let interval = match efficiency.statistic {
        // ROOT has no other frequentist interval for weights.
        _ if efficiency.is_weighted => {
            let variance = (passed.squares * (1.0 - 2.0 * value) + total.squares * value * value) / (n * n);
            about(value, z * variance.max(0.0).sqrt())
        }
        Statistic::Normal => about(value, z * (value * (1.0 - value) / n).sqrt()),
        Statistic::Wilson => about(shifted, z / (n + z * z) * (n * value * (1.0 - value) + 0.25 * z * z).sqrt()),
        Statistic::AgrestiCoull => about(shifted, z * (shifted * (1.0 - shifted) / (n + z * z)).sqrt()),
        _ => Interval {
            low: if k == 0.0 { 0.0 } else { beta_quantile(tail, k, n - k + 1.0) },
            high: if k == n { 1.0 } else { beta_quantile(1.0 - tail, k + 1.0, n - k) },
        },
    };
    Estimate { value, interval }
}

fn beta_mode(a: f64, b: f64) -> f64 {
    if a > 1.0 && b > 1.0 {
        (a - 1.0) / (a + b - 2.0)
    } else if a == b {
        0.5
    } else {
        f64::from(a > b)
    }
}
