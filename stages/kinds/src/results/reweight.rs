//! `reweight`: weights that give one sample the histogram of another.

use super::binned::Binning;
use super::entries::{self, Entries};
use cutflow_api::prelude::*;

/// The column that holds a table's weights, unless the settings name another.
const WEIGHT: &str = "weight";

/// Weights a sample so that its histogram has the shape of another's, as simulation is matched to data.
///
/// The sum of the weights within the bins stays as it was. A row that is in no bin gets the weight 0, and the
/// summary counts those.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reweight {
    /// A column or an expression, which both tables have.
    column: Expr,
    /// The number of bins. By default about 50, or one for each value of a small whole number.
    bins: Option<usize>,
    /// The lowest and the highest edge. By default they take in every finite value of `table`.
    range: Option<[f64; 2]>,
    /// Every edge, for bins of unequal width.
    #[serde(default)]
    edges: Vec<f64>,
    /// Each row's weight so far, which the new one includes. By default the column that `as` names, or else `weight`,
    /// if `table` has one. `1` ignores it.
    weight: Option<Expr>,
    /// The weight of each row of `target`, such as `sweight_signal`. By default its column `weight`, if it has one.
    target_weight: Option<Expr>,
    /// The name of the new column, by default `weight`.
    #[serde(rename = "as")]
    name: Option<String>,
}

impl Kind for Reweight {
    const NAME: &'static str = "reweight";
    const INPUTS: &'static [Port] =
        &[Port::table("table", "The rows to weight."), Port::table("target", "The rows to match.")];
    const OUTPUTS: &'static [Port] = &[Port::table("table", "The rows of `table`, with their weight.")];

    fn plan(&self, plan: &mut Plan<'_>) {
        let weights = [
            ("table", self.weight(plan.schema("table")), "weight"),
            ("target", self.target_weight(plan.schema("target")), "target_weight"),
        ];
        for (input, weight, at) in weights {
            plan.number(input, &self.column, "column");
            if let Some(weight) = weight {
                plan.number(input, &weight, at);
            }
        }
        self.binning().plan_with_range(plan);
        plan.require(!self.name().is_empty(), "as", "the column needs a name");
        plan.whole("table");
        plan.output("table", plan.schema("table").clone().with(self.name(), Type::F64));
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let table = task.table("table")?;
        let target = task.table("target")?;
        let ours = self.entries(table, self.weight(table.schema()))?;
        let theirs = self.entries(target, self.target_weight(target.schema()))?;
        let bins = self.binning().bins_for(&[&ours.values])?;
        let (found, outside) = ours.fill(&bins)?;
        if let Some(warning) = entries::left_out(&self.column, &bins, outside) {
            out.warn(format!("{warning}. Those rows get the weight 0"));
        }
        let (wanted, outside) = theirs.fill(&bins)?;
        if let Some(warning) = entries::left_out(&self.column, &bins, outside) {
            out.warn(format!("in `target`, {warning}"));
        }
        let [found, wanted] = [found, wanted].map(|cells| Vec::from_iter(cells.counts().iter().map(|bin| bin.sum)));

        // Where `table` has no weight, no factor can match the target.
        let (usable, barren): (Vec<usize>, Vec<usize>) = (0..bins.count()).partition(|&bin| found[bin] != 0.0);
        let total = |sums: &[f64], bins: &[usize]| bins.iter().map(|&bin| sums[bin]).sum::<f64>();
        let matched = total(&wanted, &usable);
        let missed = total(&wanted, &barren);
        ensure!(matched > 0.0 || table.rows() == 0, "`target` has no weight in the bins that `table` fills");
        if missed > 0.0 {
            let share = 100.0 * missed / (matched + missed);
            out.warn(format!("{share:.2}% of `target` is in bins that `table` leaves empty, and cannot be matched"));
        }
        // The last factor is for the rows in no bin.
        let mut factors = vec![0.0; bins.count() + 1];
        let scale = total(&found, &usable) / matched;
        for &bin in &usable {
            factors[bin] = scale * wanted[bin] / found[bin];
        }

        out.pass_in_parts("table", table.rows(), |rows| {
            let mut weights = Vec::with_capacity(rows.len());
            let located = ours.locate(&bins, rows.clone(), |cells, _| {
                weights.extend(cells.iter().map(|&cell| factors[cell as usize]));
            });
            located.expect("these values have been put in their bins once already");
            if let Some(so_far) = &ours.weights {
                for (weight, so_far) in weights.iter_mut().zip(&so_far[rows]) {
                    *weight *= so_far;
                }
            }
            Frame::new(weights.len()).with(self.name(), weights)
        })
    }
}

impl Reweight {
    fn binning(&self) -> Binning<'_> {
        Binning::new(self.bins, self.range, &self.edges)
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

    fn entries<'a>(&self, frame: &'a Frame, weight: Option<Expr>) -> Result<Entries<'a>> {
        Entries::of(frame, frame.evaluate(&self.column)?, weight.as_ref(), &[])
    }
}
