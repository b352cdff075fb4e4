//! Finds a call's bin on one axis or several, with correctionlib's own arithmetic, so that a value on an edge agrees.

use anyhow::{Context, Result, ensure};
use cutflow_numeric::vectorised;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::file::{Fields, number};
use crate::input::InputValues;
use crate::tree::NodeId;

/// Up to so many edges, comparing a block with each is faster than a search for each call.
const FEW_EDGES: usize = 32;

#[derive(Serialize, Deserialize)]
pub struct Binning {
    pub axes: Vec<Axis>,
    /// The bins' nodes follow one another from this one on, with the last axis running fastest.
    pub first: NodeId,
    pub flow: Flow,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Flow {
    Clamp,
    Wrap,
    To(NodeId),
}

#[derive(Serialize, Deserialize)]
pub struct Axis {
    pub input: usize,
    pub bins: u32,
    pub low: f64,
    pub high: f64,
    /// The edges between the bins. Absent if those are uniform.
    inner: Option<Vec<f64>>,
}

impl Axis {
    pub fn read(input: usize, json: &Value) -> Result<Self> {
        let Some(edges) = json.as_array() else {
            let bins = json.field("n")?.as_u64().and_then(|bins| u32::try_from(bins).ok());
            let bins = bins.filter(|&bins| bins > 0).context("`n` must be a number of bins")?;
            let low = number(json.field("low")?)?;
            let high = number(json.field("high")?)?;
            ensure!(low < high && (high - low).is_finite(), "uniform bins cannot run from {low} to {high}");
            return Ok(Self { input, bins, low, high, inner: None });
        };
        let edges = edges.iter().map(number).collect::<Result<Vec<f64>>>()?;
        ensure!(edges.is_sorted_by(|low, high| low < high), "its edges do not rise");
        let [low, inner @ .., high] = &edges[..] else { anyhow::bail!("it needs two edges or more") };
        Ok(Self { input, bins: inner.len() as u32 + 1, low: *low, high: *high, inner: Some(inner.to_vec()) })
    }

    #[inline(always)]
    pub fn contains(&self, value: f64) -> bool {
        (self.low <= value) & (value < self.high)
    }

    #[inline(always)]
    fn share(&self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low)
    }

    /// Past the edges, it is the edge bin.
    #[inline(always)]
    fn bin(&self, value: f64, wraps: bool) -> u32 {
        let wrapped = || self.share(value) - self.share(value).floor();
        match &self.inner {
            None => {
                let share = if wraps { wrapped() } else { self.share(value) };
                ((f64::from(self.bins) * share) as u32).min(self.bins - 1)
            }
            Some(inner) => {
                let value = if wraps { self.low + wrapped() * (self.high - self.low) } else { value };
                inner.partition_point(|&edge| edge <= value) as u32
            }
        }
    }

    /// Takes each of `cells` one axis further.
    fn refine(&self, values: &[f64], wraps: bool, cells: &mut [u32]) {
        const LANES: usize = 16;
        let mut done = 0;
        if let Some(inner) = self.inner.as_ref().filter(|inner| inner.len() <= FEW_EDGES && !wraps) {
            done = cells.len() / LANES * LANES;
            vectorised!(_ => for (cells, values) in cells.as_chunks_mut::<LANES>().0.iter_mut().zip(values.as_chunks::<LANES>().0) {
                let mut bins = [0u64; LANES];
                for &edge in inner {
                    for lane in 0..LANES {
                        bins[lane] += u64::from(edge <= values[lane]);
                    }
                }
                for lane in 0..LANES {
                    cells[lane] = cells[lane] * self.bins + bins[lane] as u32;
                }
            });
        }
        for (cell, &value) in cells[done..].iter_mut().zip(&values[done..]) {
            *cell = *cell * self.bins + self.bin(value, wraps);
        }
    }
}

impl Binning {
    #[inline]
    pub fn child(&self, inputs: &[InputValues<'_>], call: usize) -> NodeId {
        let mut cell = 0;
        let mut is_inside = true;
        for axis in &self.axes {
            let value = inputs[axis.input].real(call);
            cell = cell * axis.bins + axis.bin(value, self.flow == Flow::Wrap);
            is_inside &= axis.contains(value);
        }
        match self.flow {
            Flow::To(outside) if !is_inside => outside,
            _ => self.first + cell,
        }
    }

    /// [`Self::child`] for each of so many calls.
    pub fn children(&self, inputs: &[InputValues<'_>], calls: usize) -> Vec<NodeId> {
        let values = Vec::from_iter(self.axes.iter().map(|axis| inputs[axis.input].reals(calls)));
        let mut children = vec![0; calls];
        for (axis, values) in self.axes.iter().zip(&values) {
            axis.refine(values, self.flow == Flow::Wrap, &mut children);
        }
        for child in &mut children {
            *child += self.first;
        }
        if let Flow::To(outside) = self.flow {
            for (axis, values) in self.axes.iter().zip(&values) {
                vectorised!(_ => for (child, &value) in children.iter_mut().zip(values.iter()) {
                    *child = if axis.contains(value) { *child } else { outside };
                });
            }
        }
        children
    }
}
