//! A fixed block of training rows, and the passes over it that each tree needs.

use cutflow_numeric::simd::f32x16;
use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::vectorised;

use crate::bins::Edges;
use crate::drawn::{Draw, Drawn};
use crate::histogram::PANEL;
use crate::logistic::{falling_exp, loss, mistake};
use crate::route::{Columns, Cut, STRIP, Values};
use crate::{MAX_LEAVES, Table};

/// A block's rows are numbered in 16 bits, and its columns fit in a core's own cache.
pub const BLOCK_ROWS: usize = 8192;
const LANES: usize = 16;
/// Columns are turned into rows this many at a time, which stay in the nearest cache.
const TURNED_ROWS: usize = 32;
/// A row of negative weight would lower the loss without end by being ever more wrong. It stops counting here.
const WORST_MARGIN: f32 = -4.6;

/// What a block's rows hold, whatever the trees.
pub struct Binned {
    columns: Columns,
    /// The same bins, a row after another, with room for the last row's last panel.
    by_row: Vec<u8>,
    features: usize,
    /// +1 for a true row and -1 for a false one.
    signs: Vec<i8>,
    /// Padding weighs nothing.
    weights: Vec<f32>,
    pub rows: usize,
    pub weight: f64,
}

/// A block in the training of one forest.
pub struct Block<'a> {
    number: u64,
    pub binned: &'a Binned,
    sums: Vec<f32>,
    /// Minus the first derivative of each row's loss, and the second.
    derivatives: [Vec<f32>; 2],
    leaves: Vec<u8>,
    pub drawn: Drawn,
}

impl Binned {
    pub fn new(table: &Table<'_>, rows: &[u32], edges: &[Edges], class_factors: [f64; 2]) -> Self {
        let mut values = vec![0.0; rows.len()];
        let columns = Columns::new(edges.len(), rows.len(), |feature, bins| {
            values.iter_mut().zip(rows).for_each(|(value, &row)| *value = table.features[feature][row as usize]);
            edges[feature].find(&values, bins);
        });
        let (padded, features) = (columns.padded_rows, edges.len());
        let mut by_row = vec![0; padded * features + PANEL];
        for (strip, rows) in by_row.chunks_mut(TURNED_ROWS * features).take(padded / TURNED_ROWS).enumerate() {
            for feature in 0..features {
                let bins = &columns.column(feature)[strip * TURNED_ROWS..][..TURNED_ROWS];
                bins.iter().enumerate().for_each(|(row, &bin)| rows[row * features + feature] = bin);
            }
        }
        let (mut signs, mut weights) = (vec![1; padded], vec![0.0; padded]);
        for (place, &row) in rows.iter().enumerate() {
            let label = table.labels[row as usize];
            signs[place] = 2 * i8::from(label) - 1;
            weights[place] = (table.weight(row) * class_factors[usize::from(label)]) as f32;
        }
        let weight = weights.iter().copied().map(f64::from).sum();
        Self { columns, by_row, features, signs, weights, rows: rows.len(), weight }
    }
}

impl<'a> Block<'a> {
    pub fn new(number: usize, binned: &'a Binned, offset: f32) -> Self {
        let padded = binned.columns.padded_rows;
        Self {
            number: number as u64,
            binned,
            sums: vec![offset; padded],
            derivatives: [vec![0.0; padded], vec![0.0; padded]],
            leaves: vec![0; padded],
            drawn: Drawn::default(),
        }
    }

    /// Finds the derivatives. Gives the summed loss, and the summed size of the slopes.
    pub fn differentiate(&mut self) -> [f64; 2] {
        let [slopes, curvatures] = self.derivatives.each_mut().map(|values| values.as_chunks_mut::<STRIP>().0);
        let [sums, weights] = [&self.sums, &self.binned.weights].map(|all| all.as_chunks::<STRIP>().0);
        let signs = self.binned.signs.as_chunks::<STRIP>().0;
        // In one loop, the formula would be too long a chain for the processor to overlap its rows.
        let totals = vectorised!(simd => {
            let (mut total_loss, mut total_size) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
            let [mut margins, mut pulling, mut odds, mut losses] = [[0f32; STRIP]; 4];
            for strip in 0..sums.len() {
                let (sums, signs, weights) = (&sums[strip], &signs[strip], &weights[strip]);
                let (slopes, curvatures) = (&mut slopes[strip], &mut curvatures[strip]);
                for row in 0..STRIP {
                    let margin = f32::from(signs[row]) * sums[row];
                    let spent = (weights[row] < 0.0) & (margin < WORST_MARGIN);
                    margins[row] = if spent { WORST_MARGIN } else { margin };
                    pulling[row] = if spent { 0.0 } else { weights[row] };
                }
                for row in 0..STRIP {
                    odds[row] = falling_exp(margins[row]);
                }
                for row in 0..STRIP {
                    let mistake = mistake(margins[row], odds[row]);
                    let slope = pulling[row] * mistake;
                    slopes[row] = f32::from(signs[row]) * slope;
                    // A negative curvature would send a step the wrong way, so such rows only shorten it.
                    curvatures[row] = slope.abs() * (1.0 - mistake);
                }
                for row in 0..STRIP {
                    losses[row] = weights[row] * loss(margins[row], odds[row]);
                }
                for (losses, slopes) in losses.chunks_exact(LANES).zip(slopes.chunks_exact(LANES)) {
                    total_loss += f32x16::from_slice(simd, losses);
                    total_size += f32x16::from_slice(simd, slopes).abs();
                }
            }
            [total_loss.to_array(), total_size.to_array()]
        });
        totals.map(|lanes| lanes.into_iter().map(f64::from).sum())
    }

    /// Draws the rows for a new tree.
    pub fn draw(&mut self, draw: Draw) {
        self.drawn.renew(draw, self.number, &self.derivatives, &self.binned.by_row, self.binned.features);
    }

    pub fn route(&mut self, cuts: &[Cut]) {
        vectorised!(simd => self.binned.columns.route(simd, cuts, &mut self.leaves));
    }

    /// The two derivatives summed over all the rows that were routed to each leaf.
    pub fn leaf_sums(&self, leaves: usize) -> Vec<[f32; 2]> {
        // Neighbouring rows add to different copies, so that none waits for the one before.
        const COPIES: usize = 4;
        let mut copies = [[[0f32; 2]; COPIES]; MAX_LEAVES];
        let [slopes, curvatures] = self.derivatives.each_ref().map(|values| values.as_chunks::<COPIES>().0);
        for ((leaves, slopes), curvatures) in self.leaves.as_chunks::<COPIES>().0.iter().zip(slopes).zip(curvatures) {
            for copy in 0..COPIES {
                let sums = &mut copies[usize::from(leaves[copy])][copy];
                *sums = [sums[0] + slopes[copy], sums[1] + curvatures[copy]];
            }
        }
        copies[..leaves].iter().map(|copies| [0, 1].map(|which| copies.iter().map(|sums| sums[which]).sum())).collect()
    }

    /// Adds the values of the tree that was last routed.
    pub fn add(&mut self, values: &Values) {
        vectorised!(simd => values.add(simd, &self.leaves, &mut self.sums));
    }
}
