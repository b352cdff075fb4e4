//! `efficiency`: the share that passes in each bin, with binomial intervals.

use cutflow_api::Step;
use cutflow_api::histogram::{Category, Content, Count, Histogram, Layout, Storage, known_values};
use cutflow_stats::binomial::{Method, ONE_SIGMA, Proportion, gaussian};
use cutflow_stats::interval::efficiency_error;
use rayon::prelude::*;

use super::arithmetic::{describe_group, matching_groups, plan_match, ratio};
use super::counting::{Counted, Counting, PartialCounts, with_counting_settings};
use super::drawing::Drawing;
use super::flow::{Flow, Unseen};
use crate::shared::groups::key_name;
use cutflow_api::prelude::*;

const EFFICIENCY: &str = "efficiency";
const COLUMNS: [&str; 4] = ["efficiency_low", "efficiency_high", "passed", "total"];

with_counting_settings! {
    /// Gives the share that passes in each bin, with its binomial interval, and draws it.
    ///
    /// It takes `passed` and `total`, or one `table` and the condition `passing`. Each may be rows or a histogram, which
    /// the other settings treat as those of `histogram` do. The result can be called in an expression.
    pub struct Efficiency {
        /// With `table`, the condition that a row or an item meets if it passes.
        passing: Option<Expr>,
        /// How the interval is made.
        #[serde(default)]
        interval: Method,
        /// The probability that the interval covers, by default 0.683.
        confidence: Option<f64>,
    }
}

#[derive(Serialize, Deserialize)]
enum Partial<'a> {
    /// Rows that are also grouped by `passing`, which comes last.
    Rows(#[serde(borrow)] PartialCounts<'a>),
    Whole {
        passed: Counted,
        total: Counted,
    },
}

fn piece_of(bytes: &[u8]) -> Result<PartialCounts<'_>> {
    let Partial::Rows(piece) = postcard::from_bytes(bytes)? else { bail!("a part has no counts") };
    Ok(piece)
}

/// One bin of the result.
#[derive(Clone, Copy)]
struct Measured {
    efficiency: Count,
    interval: [f64; 2],
    passed: f64,
    total: f64,
    /// Whether more passed than there was.
    is_excess: bool,
}

impl Kind for Efficiency {
    const NAME: &'static str = "efficiency";
    const INPUTS: &'static [Port] = &[
        Port::table("table", "All rows, or their histogram, of which `passing` says which pass.").optional(),
        Port::table("passed", "The rows that passed, or their histogram.").optional(),
        Port::table("total", "All rows, among them those that passed, or their histogram.").optional(),
    ];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "A histogram. As a table it has a row for each bin: the `by` values, its edges, `efficiency` with its \
             `_error`, `_low` and `_high`, `passed` and `total`.",
        ),
        Port::figure("figure", "The efficiencies in one frame, or with two axes as a map."),
    ];
    const STEPS: &'static [Step<Self>] = &[Self::FIGURE];
    const UNIT_SETTINGS: &'static [&'static str] =
        &["flow", "interval", "confidence", "title", "x_label", "y_label", "z_label"];

    fn plan(&self, plan: &mut Plan<'_>) {
        let given = ["table", "passed", "total"].map(|input| plan.has(input));
        let layout = match (given, &self.passing) {
            ([true, false, false], Some(passing)) => self.plan_table(plan, passing),
            ([false, true, true], None) => self.plan_pair(plan),
            _ => {
                return plan
                    .mistake("", "give the inputs `passed` and `total`, or else one input and the setting `passing`");
            }
        };
        if let Content::Values(name) = &layout.content {
            plan.mistake("", format_args!("an efficiency is made from counts, and the input holds `{name}`"));
        }
        let is_probability = self.confidence.is_none_or(|confidence| confidence > 0.0 && confidence < 1.0);
        plan.require(is_probability, "confidence", "it lies between 0 and 1, as 0.95 does");
        self.appearance().plan(plan);
        let titles = self.appearance().titles(layout.axes.len());
        let layout = Layout { content: Content::Values(EFFICIENCY.to_owned()), titles, ..layout };
        plan.histogram_output_with("table", layout, COLUMNS.map(|name| Field::new(name, Type::F64)).into());
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let counting = self.counting();
        let [passed, total] = match &self.passing {
            Some(_) if !task.has_histogram("table") => {
                let by = self.by_and_passing();
                let counting = Counting { by: &by, ..counting };
                return counting.piece(task, "table", |piece| out.partial(&Partial::Rows(piece)));
            }
            Some(passing) => [Some(passing), None].map(|further| counting.reshaped(task, "table", further, out)),
            None if task.has_histogram("total") => {
                ["passed", "total"].map(|input| counting.reshaped(task, input, None, out))
            }
            None => {
                let [passed, total] = [task.table("passed")?, task.table("total")?];
                let [passed_entries, entries] = [counting.entries(passed)?, counting.entries(total)?];
                let grid = counting.grid(&[&entries])?;
                [counting.fill(passed, &passed_entries, &grid), counting.fill(total, &entries, &grid)]
            }
        };
        out.partial(&Partial::Whole { passed: passed?, total: total? })
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let first = partials.bytes(0)?;
        let (mut passed, mut total) = match postcard::from_bytes(&first)? {
            Partial::Whole { passed, total } => (passed.histogram, total),
            Partial::Rows(piece) => {
                let by = self.by_and_passing();
                divide_by_passing(Counting { by: &by, ..self.counting() }.merge(partials, piece, piece_of)?)?
            }
        };
        self.flow.apply(&mut passed)?;
        for warning in total.settle_flow(self.flow)?.into_iter().chain(total.emptiness()) {
            out.warn(warning);
        }
        let layout = Layout { content: Content::Values(EFFICIENCY.to_owned()), ..total.layout() };
        let unseen = Unseen::of(&total.histogram, &[]);
        let mut histogram = total.histogram;
        let rows = self.measure(&passed, &mut histogram)?;
        let excess = rows.iter().filter(|bin| bin.is_excess).count();
        if excess > 0 {
            out.warn(format!(
                "in {excess} bin(s) `passed` is no part of `total`, since it is larger. Their errors are those of a ratio \
                 of independent counts"
            ));
        }

        let column = |value: fn(&Measured) -> f64| known_values(rows.iter().map(value).collect());
        let columns = [
            column(|bin| bin.interval[0]),
            column(|bin| bin.interval[1]),
            column(|bin| bin.passed),
            column(|bin| bin.total),
        ];
        let mut table = layout.table(&histogram)?;
        for (name, column) in COLUMNS.into_iter().zip(columns) {
            table.set(name, column);
        }
        let intervals = rows.iter().map(|bin| bin.interval).collect();
        let mut drawing = Drawing::with_intervals(&histogram, intervals, &self.appearance());
        if self.flow == Flow::Keep
            && let Some(text) = unseen.text()
        {
            drawing.note(text);
        }
        out.state(&drawing)?;
        out.histogram_with("table", &histogram, table)
    }
}

/// The groups that pass and all groups, both without the last of their categories, which says whether they pass.
fn divide_by_passing(mut total: Counted) -> Result<(Histogram, Counted)> {
    let passing = total.by.pop().context("the rows are not grouped by `passing`")?.name;
    let mut passed = total.histogram.clone();
    passed.groups.retain(|group| match group.key.last() {
        Some(Category::Bool(passes)) => *passes,
        Some(Category::Int(number)) => *number != 0,
        _ => false,
    });
    total.histogram = total.histogram.sum_over(&[&passing])?;
    Ok((passed.sum_over(&[&passing])?, total))
}

impl Efficiency {
    fn by_and_passing(&self) -> Vec<Expr> {
        self.by.iter().chain(&self.passing).cloned().collect()
    }

    fn plan_table(&self, plan: &mut Plan<'_>, passing: &Expr) -> Layout {
        let counting = self.counting();
        counting.plan_condition(plan, "table", passing, "passing");
        let is_new = self.by.iter().all(|key| key_name(key) != key_name(passing));
        plan.require(is_new, "by", "with `passing` in `by`, every efficiency would be 0 or 1");
        if counting.given_layout(plan, "table").is_none() && counting.is_by_parts() {
            plan.by_rows("table");
        }
        counting.plan(plan, "table")
    }

    fn plan_pair(&self, plan: &mut Plan<'_>) -> Layout {
        let counting = self.counting();
        let [passed, total] = ["passed", "total"].map(|input| counting.given_layout(plan, input).is_some());
        plan.require(passed == total, "", "`passed` and `total` must both be histograms, or both be rows");
        let mistakes = plan.mistakes.len();
        let layout = counting.plan(plan, "total");
        if plan.mistakes.len() == mistakes && passed == total {
            let theirs = counting.plan(plan, "passed");
            plan_match(plan, &layout, &theirs, "passed");
            if theirs.content != Content::Counts {
                return theirs;
            }
        }
        layout
    }

    /// Turns `total` into the efficiency, and gives the rows of its table.
    fn measure(&self, passed: &Histogram, total: &mut Histogram) -> Result<Vec<Measured>> {
        total.check_same_bins(passed).context("in `total` and `passed`")?;
        let matches = matching_groups(total, passed)?;
        if let Some(lone) = (0..passed.groups.len()).find(|group| !matches.contains(&Some(*group))) {
            bail!("`passed` has a histogram for {}, and `total` has none", describe_group(passed, lone));
        }
        let cell_count = total.cell_count();
        let shape = total.emptied();
        let mut rows = Vec::new();
        for (group, found) in total.groups.iter_mut().zip(matches) {
            let all = group.cells.dense(cell_count)?;
            let inner_cells = shape.inner_cells();
            let measure = |&cell: &usize| {
                self.measure_bin(
                    found.map_or(Count::default(), |found| passed.groups[found].cells.get(cell as u128)),
                    all[cell],
                )
            };
            let bins: Vec<Measured> = inner_cells.par_iter().with_min_len(256).map(measure).collect();
            let mut cells = vec![Count::default(); all.len()];
            for (&cell, bin) in inner_cells.iter().zip(&bins) {
                cells[cell] = bin.efficiency;
            }
            group.cells = Storage::Dense(cells);
            rows.extend(bins);
        }
        total.content = Content::Values(EFFICIENCY.to_owned());
        total.content_title = "Efficiency".to_owned();
        Ok(rows)
    }

    fn measure_bin(&self, passed: Count, all: Count) -> Measured {
        /// Sums that were stored as f32 may differ by so much.
        const ROUNDING: f64 = 1e-6;
        let is_excess = passed.squares > all.squares * (1.0 + ROUNDING);
        let mut efficiency = ratio(passed, all);
        let confidence = self.confidence.unwrap_or(ONE_SIGMA);
        let mut proportion = None;
        if !is_excess && !efficiency.sum.is_nan() {
            let error = efficiency_error(passed, all);
            efficiency.squares = error * error;
            proportion = Proportion::of_weights(passed, all);
        }
        let interval = match proportion {
            Some(proportion) => proportion.interval(self.interval, confidence),
            None => gaussian(efficiency, confidence),
        };
        Measured { efficiency, interval: [interval.low, interval.high], passed: passed.sum, total: all.sum, is_excess }
    }
}
