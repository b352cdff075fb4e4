//! The cut flow, which counts the rows that pass each cut.

use cutflow_numeric::WeightSum;
use cutflow_stats::interval::{Count, efficiency_error};
use cutflow_table::{Mask, Passing};

use cutflow_api::prelude::*;

/// One line of a cut flow.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    pub passed: u64,
    /// Rows that reached this cut and failed it because it was unknown for them.
    pub unknown: u64,
    /// The sums of the weights of the rows that passed.
    pub weights: Option<WeightSum>,
}

impl Step {
    pub fn counted(name: impl Into<String>, passed: u64) -> Self {
        Self { name: name.into(), passed, ..Self::default() }
    }

    fn count(&self) -> Count {
        match &self.weights {
            Some(weights) => Count { sum: weights.sum.value(), squares: weights.squares.value() },
            None => Count::of_rows(self.passed as f64),
        }
    }
}

/// The first step counts all rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CutFlow(pub Vec<Step>);

impl CutFlow {
    /// Adds the counts of the same cuts on other rows. An empty cut flow takes them over.
    pub fn add(&mut self, other: &Self) {
        if self.0.is_empty() {
            return self.clone_from(other);
        }
        for (step, other) in self.0.iter_mut().zip(&other.0) {
            step.passed += other.passed;
            step.unknown += other.unknown;
            if let (Some(weights), Some(other)) = (&mut step.weights, &other.weights) {
                *weights += other;
            }
        }
    }

    pub fn schema(weighted: bool) -> Schema {
        Self(vec![Step { weights: weighted.then(WeightSum::default), ..Step::default() }]).frame().schema().clone()
    }

    pub fn frame(&self) -> Frame {
        let steps = &self.0;
        let counts: Vec<Count> = steps.iter().map(Step::count).collect();
        let column = |value: &dyn Fn(usize) -> Option<f64>| (0..steps.len()).map(value).collect::<Vec<_>>();
        let share = |step: usize, of: usize| Some(counts[step].sum / counts[of].sum).filter(|share| share.is_finite());
        // The first line is 1 by definition. Any other is measured, even if every row passes.
        let error = |step: usize| {
            share(step, 0)?;
            Some(if step == 0 { 0.0 } else { efficiency_error(counts[step], counts[0]) })
        };
        let mut frame = Frame::new(steps.len())
            .with("cut", steps.iter().map(|step| step.name.as_str()).collect::<Vec<_>>())
            .with("passed", steps.iter().map(|step| step.passed as i64).collect::<Vec<_>>());
        if steps.iter().any(|step| step.weights.is_some()) {
            frame.set("weighted", column(&|step| Some(counts[step].sum)));
            frame.set("weighted_error", column(&|step| Some(counts[step].squares.sqrt())));
        }
        frame
            .with("efficiency", column(&|step| share(step, 0)))
            .with("efficiency_error", column(&error))
            .with("relative", column(&|step| share(step, step.saturating_sub(1))))
            .with("unknown", steps.iter().map(|step| step.unknown as i64).collect::<Vec<_>>())
    }

    /// What a user should hear of: the cut that left nothing.
    pub fn warning(&self) -> Option<String> {
        let last = self.0.iter().position(|step| step.passed == 0).filter(|&step| step > 0)?;
        Some(format!("no rows pass the cut `{}`", self.0[last].name))
    }
}

/// The rows that have passed so far, and the cut flow up to there.
pub struct Selection {
    pub mask: Mask,
    pub flow: CutFlow,
    weights: Option<Column>,
}

impl Selection {
    /// `weights` has a number for each row.
    pub fn new(rows: usize, weights: Option<Column>) -> Result<Self> {
        let mut selection = Self { mask: Mask::all(rows), flow: CutFlow::default(), weights };
        selection.narrow("all", Passing { mask: selection.mask.clone(), unknown: 0 })?;
        Ok(selection)
    }

    /// Adds a line to the cut flow. The rows that pass are among those that have passed so far.
    pub fn narrow(&mut self, name: impl Into<String>, Passing { mask, unknown }: Passing) -> Result<()> {
        let mut step = Step { unknown: unknown as u64, ..Step::counted(name, mask.passing() as u64) };
        if let Some(weights) = &self.weights {
            step.weights = Some(WeightSum::of(&weights.filter(&mask).floats()?));
        }
        self.flow.0.push(step);
        self.mask = mask;
        Ok(())
    }
}
