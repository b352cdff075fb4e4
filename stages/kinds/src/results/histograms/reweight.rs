//! `reweight`: weights that give one sample the distribution of another.

use cutflow_api::histogram::{Content, Histogram};

use super::counting::{Counting, plan_numbers};
use super::entries::Grid;
use super::flow::Flow;
use super::per_axis::{Binnings, PerAxis, entry_path};
use super::reweight_by_trees::ByTrees;
use crate::shared::cuts::Cuts;
use cutflow_api::prelude::*;

/// The column that holds a table's weights, unless the settings name another.
const WEIGHT: &str = "weight";

/// Weights a sample so that it has the distribution of another, as simulation is matched to data.
///
/// The sum of the weights stays as it was. With bins, a row that is in none gets the weight 0 and no share of that sum,
/// and the summary counts those.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reweight {
    /// The columns or expressions to match, which both tables have.
    column: Vec<Expr>,
    /// By default `trees` for several columns, unless bins are given or `target` is a histogram.
    method: Option<Method>,
    /// The number of bins, for all axes or for each. By default about 50, or one for each value of a small integer.
    #[serde(default)]
    bins: Vec<Option<usize>>,
    /// The lowest and the highest edge, for all axes or for each. By default they take in every finite value of `table`.
    #[serde(default)]
    range: PerAxis,
    /// Every edge, for bins of unequal width, for all axes or for each.
    #[serde(default)]
    edges: PerAxis,
    /// Each row's weight so far, which the new one includes. By default the column that `as` names, or else `weight`,
    /// if `table` has one. `1` ignores it.
    weight: Option<Expr>,
    /// The weight of each row of `target`, such as `sweight_signal`. By default its column `weight`, if it has one.
    target_weight: Option<Expr>,
    /// The name of the new column, by default `weight`.
    #[serde(rename = "as")]
    name: Option<String>,
    /// Trees: the number of folds, by default 3. Each row is weighted by trees that have not seen its event.
    folds: Option<usize>,
    /// Trees: the columns that identify an event, or `none`. By default the table's own id, if it has one.
    #[serde(default)]
    event: Event,
    /// Trees: the seed of the folds and of the training.
    #[serde(default)]
    seed: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Method {
    /// The ratio of two histograms, with an axis for each column.
    Bins,
    /// The odds of boosted trees that tell the two samples apart. They follow correlations among many columns.
    Trees,
}

impl Kind for Reweight {
    const NAME: &'static str = "reweight";
    const INPUTS: &'static [Port] = &[
        Port::table("table", "The rows to weight."),
        Port::table("target", "The rows to match, or their histogram, which then gives the bins."),
    ];
    const OUTPUTS: &'static [Port] = &[
        Port::table("table", "The rows of `table`, with their weight."),
        Port::model("map", "With trees: a model whose `score` on any table is the factor of each row's weight.")
            .optional(),
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        plan.require(!self.column.is_empty(), "column", "say what to match");
        for (position, column) in self.column.iter().enumerate() {
            plan.number("table", column, &entry_path("column", position, self.column.len()));
        }
        if let Some(weight) = self.weight(plan.schema("table")) {
            plan.number("table", &weight, "weight");
        }
        let has_histogram = plan.layout("target").is_some();
        if has_histogram {
            self.plan_histogram(plan);
        } else {
            self.plan_rows(plan);
        }
        if self.trees(has_histogram).is_none() {
            let for_trees =
                [("folds", self.folds.is_some()), ("event", self.event != Event::default()), ("seed", self.seed != 0)];
            for (setting, is_given) in for_trees {
                plan.require(!is_given, setting, format_args!("`{setting}` is only for `method: trees`"));
            }
        }
        plan.require(!self.name().is_empty(), "as", "the column needs a name");
        plan.whole("table");
        plan.output("table", plan.schema("table").clone().with(self.name(), Type::F64));
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let table = task.table("table")?;
        let weight = self.weight(table.schema());
        if let Some(trees) = self.trees(task.has_histogram("target")) {
            let target_weight = self.target_weight(task.table("target")?.schema());
            let weights = trees.run(task, weight.as_ref(), target_weight.as_ref(), out)?;
            return out.pass_in_parts("table", table.rows(), |rows| {
                Frame::new(rows.len()).with(self.name(), weights[rows].to_vec())
            });
        }
        let cuts = Cuts::default();
        let counting = Counting {
            columns: &self.column,
            binnings: self.binnings(),
            rebin: &[],
            by: &[],
            weight: weight.as_ref(),
            cuts: &cuts,
        };
        let entries = counting.entries(table)?;
        let wanted = if task.has_histogram("target") {
            task.histogram("target")?.clone()
        } else {
            self.fill_target(task.table("target")?, counting, &counting.grid(&[&entries])?, out)?
        };
        let grid = Grid { axes: wanted.axes.iter().map(|axis| axis.bins.clone()).collect() };
        let mut found = counting.fill(table, &entries, &grid)?;
        for warning in found.settle_flow(Flow::Keep)? {
            out.warn(format!("{warning}. Those rows get the weight 0"));
        }
        let factors = factors(&found.histogram, &wanted, &grid, out)?;

        out.pass_in_parts("table", table.rows(), |rows| {
            let mut weights = Vec::with_capacity(rows.len());
            let located = entries.locate(&grid, rows, |cells, so_far| {
                let factors = cells.iter().map(|&cell| factors[cell as usize]);
                match so_far {
                    Some(so_far) => weights.extend(factors.zip(so_far).map(|(factor, weight)| factor * weight)),
                    None => weights.extend(factors),
                }
            });
            located.expect("these values have been put in their bins once already");
            Frame::new(weights.len()).with(self.name(), weights)
        })
    }
}

/// What multiplies the weights in each cell of the grid. It is 0 outside the bins.
fn factors(found: &Histogram, wanted: &Histogram, grid: &Grid, out: &mut dyn Sink) -> Result<Vec<f64>> {
    let has_rows = found.only()?.entries > 0.0;
    let ours = found.inside(found.only()?)?;
    let theirs = wanted.inside(wanted.only().context("in `target`")?)?;
    // Where `table` has no weight, no factor can match the target.
    let (usable, barren): (Vec<usize>, Vec<usize>) = (0..ours.len()).partition(|&bin| ours[bin].sum != 0.0);
    let matched: f64 = usable.iter().map(|&bin| theirs[bin].sum).sum();
    let missed: f64 = barren.iter().map(|&bin| theirs[bin].sum).sum();
    ensure!(matched > 0.0 || !has_rows, "`target` has no weight in the bins that `table` fills");
    if missed > 0.0 {
        let share = 100.0 * missed / (matched + missed);
        out.warn(format!("{share:.2}% of `target` is in bins that `table` leaves empty, and cannot be matched"));
    }
    let scale = usable.iter().map(|&bin| ours[bin].sum).sum::<f64>() / matched;
    let inner_cells = found.inner_cells();
    let grid_cells = grid.histogram_cells();
    let mut factors = vec![0.0; grid.cell_count(1)?];
    for bin in usable {
        factors[grid_cells[inner_cells[bin]]] = scale * theirs[bin].sum / ours[bin].sum;
    }
    Ok(factors)
}

impl Reweight {
    fn binnings(&self) -> Binnings<'_> {
        Binnings { counts: &self.bins, ranges: &self.range, edges: &self.edges, log: false }
    }

    fn trees(&self, has_histogram: bool) -> Option<ByTrees<'_>> {
        let has_bins = has_histogram || self.binnings().first_given().is_some();
        let usual = if self.column.len() > 1 && !has_bins { Method::Trees } else { Method::Bins };
        let trees = ByTrees { columns: &self.column, folds: self.folds, event: &self.event, seed: self.seed };
        (self.method.unwrap_or(usual) == Method::Trees).then_some(trees)
    }

    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(WEIGHT)
    }

    fn weight(&self, table: &Schema) -> Option<Expr> {
        let own = [self.name(), WEIGHT].into_iter().find(|name| table.has(name));
        self.weight.clone().or(own.map(Expr::column))
    }

    fn target_weight(&self, target: &Schema) -> Option<Expr> {
        self.target_weight.clone().or(target.has(WEIGHT).then(|| Expr::column(WEIGHT)))
    }

    fn plan_rows(&self, plan: &mut Plan<'_>) {
        if let Some(weight) = self.target_weight(plan.schema("target")) {
            plan.number("target", &weight, "target_weight");
        }
        if let Some(trees) = self.trees(false) {
            if let Some(setting) = self.binnings().first_given() {
                plan.mistake(setting, format_args!("`{setting}` is only for `method: bins`"));
            }
            return trees.plan(plan);
        }
        for (position, column) in self.column.iter().enumerate() {
            plan_numbers(plan, "target", column, &entry_path("column", position, self.column.len()));
        }
        self.binnings().plan(plan, self.column.len());
    }

    fn plan_histogram(&self, plan: &mut Plan<'_>) {
        let Some(layout) = plan.read_histogram("target", "") else { return };
        plan.require(
            self.method != Some(Method::Trees),
            "method",
            "trees need the rows of `target`, and it is a histogram",
        );
        let axes = layout.axes.len();
        plan.require(self.column.len() == axes, "column", format_args!("give one for each of `target`'s {axes} axes"));
        if let Some(setting) = self.binnings().first_given().or(self.target_weight.as_ref().map(|_| "target_weight")) {
            plan.mistake(setting, "`target` is a histogram, and has its own bins and weights");
        }
        if let Content::Values(name) = &layout.content {
            plan.require(name == "fraction", "", format_args!("`target` must hold counts, and it holds `{name}`"));
        }
    }

    fn fill_target(&self, target: &Frame, ours: Counting<'_>, grid: &Grid, out: &mut dyn Sink) -> Result<Histogram> {
        let weight = self.target_weight(target.schema());
        let counting = Counting { weight: weight.as_ref(), ..ours };
        let mut wanted = counting.fill(target, &counting.entries(target)?, grid)?;
        for warning in wanted.settle_flow(Flow::Keep)? {
            out.warn(format!("in `target`, {warning}"));
        }
        Ok(wanted.histogram)
    }
}
