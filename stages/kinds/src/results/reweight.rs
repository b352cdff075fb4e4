//! `reweight`: weights that give one sample the histogram of another.

use super::binned::Binning;
use super::groups;
use cutflow_api::prelude::*;

/// Weights a sample so that its histogram has the shape of another's, as simulation is matched to data.
///
/// The sum of the weights within the bins stays as it was. A row that is in no bin gets the weight 0.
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
    /// Each row's weight so far, which the new one includes.
    weight: Option<Expr>,
    /// The weight of each row of `target`, such as `sweight_signal`.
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
        for (input, weight, at) in [("table", &self.weight, "weight"), ("target", &self.target_weight, "target_weight")]
        {
            plan.number(input, &self.column, "column");
            weight.iter().for_each(|weight| _ = plan.number(input, weight, at));
        }
        self.binning().plan_with_range(plan);
        plan.require(!self.name().is_empty(), "as", "the column needs a name");
        plan.whole("table");
        plan.output("table", plan.schema("table").clone().with(self.name(), Type::F64));
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let (table, target) = (task.table("table")?, task.table("target")?);
        let (values, weights) = (table.evaluate_floats(&self.column)?, groups::weights(table, self.weight.as_ref())?);
        let target_weights = groups::weights(target, self.target_weight.as_ref())?;
        let bins = self.binning().bins(&[&values])?;
        let sums = |values: &[f64], weights| Vec::from_iter(bins.fill(values, weights).iter().map(|bin| bin.sum));
        let found = sums(&values, weights.as_deref());
        let wanted = sums(&target.evaluate_floats(&self.column)?, target_weights.as_deref());

        // Where `table` has no weight, no factor can match the target.
        let (usable, barren): (Vec<usize>, Vec<usize>) = (0..bins.count()).partition(|&bin| found[bin] != 0.0);
        let total = |sums: &[f64], bins: &[usize]| bins.iter().map(|&bin| sums[bin]).sum::<f64>();
        let [matched, missed] = [&usable, &barren].map(|bins| total(&wanted, bins));
        ensure!(matched > 0.0 || table.rows() == 0, "`target` has no weight in the bins that `table` fills");
        if missed > 0.0 {
            let share = 100.0 * missed / (matched + missed);
            out.warn(format!("{share:.2}% of `target` is in bins that `table` leaves empty, and cannot be matched"));
        }
        // The last factor is for the rows in no bin.
        let (mut factors, scale) = (vec![0.0; bins.count() + 1], total(&found, &usable) / matched);
        usable.iter().for_each(|&bin| factors[bin] = scale * wanted[bin] / found[bin]);

        let weight = |row: usize| factors[bins.find(values[row])] * weights.as_ref().map_or(1.0, |all| all[row]);
        out.pass_in_parts("table", table.rows(), |rows| {
            Frame::new(rows.len()).with(self.name(), Vec::from_iter(rows.map(weight)))
        })
    }
}

impl Reweight {
    fn binning(&self) -> Binning<'_> {
        Binning::new(self.bins, self.range, &self.edges)
    }

    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("weight")
    }
}
