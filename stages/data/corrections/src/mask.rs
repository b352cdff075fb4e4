//! A luminosity mask: for each run, the ranges of luminosity blocks that are good, with both ends included.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use cutflow_expr::{Operand, Parameter, Takes};
use serde::{Deserialize, Serialize};

use crate::input::value_at;

#[derive(Serialize, Deserialize)]
pub struct Mask {
    /// In rising order, and apart.
    ranges: Vec<Blocks>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Blocks {
    run: i64,
    first: i64,
    last: i64,
}

impl Mask {
    pub fn read(text: &[u8]) -> Result<Self> {
        let runs: BTreeMap<String, Vec<[i64; 2]>> = serde_json::from_slice(text)
            .context(r#"it is not a luminosity mask, such as {"297050": [[12, 137], [193, 776]]}"#)?;
        let mut written = Vec::new();
        for (run, ranges) in runs {
            let run = run.parse().ok().with_context(|| format!("`{run}` is not a run number"))?;
            for [first, last] in ranges {
                ensure!(first <= last, "in run {run}, the range from {first} to {last} runs backwards");
                written.push(Blocks { run, first, last });
            }
        }
        written.sort_unstable();
        let mut ranges: Vec<Blocks> = Vec::new();
        for range in written {
            match ranges.last_mut() {
                Some(before) if before.run == range.run && range.first <= before.last => {
                    before.last = before.last.max(range.last);
                }
                _ => ranges.push(range),
            }
        }
        Ok(Self { ranges })
    }

    pub fn parameters() -> Vec<Parameter> {
        vec![Parameter::new("run", Takes::Integer), Parameter::new("luminosityBlock", Takes::Integer)]
    }

    pub fn evaluate(&self, operands: &[Operand<'_>], results: &mut [f64]) {
        let [Operand::Integers(runs), Operand::Integers(blocks)] = operands else {
            unreachable!("the compiler checks a call against the signature")
        };
        // Events come block by block, so most have the answer of the one before.
        let mut asked = None;
        let mut answer = 0.0;
        for (call, result) in results.iter_mut().enumerate() {
            let run = value_at(runs, call);
            let block = value_at(blocks, call);
            if asked != Some((run, block)) {
                asked = Some((run, block));
                answer = f64::from(self.contains(run, block));
            }
            *result = answer;
        }
    }

    fn contains(&self, run: i64, block: i64) -> bool {
        let started = self.ranges.partition_point(|range| (range.run, range.first) <= (run, block));
        self.ranges[..started].last().is_some_and(|range| range.run == run && block <= range.last)
    }
}
