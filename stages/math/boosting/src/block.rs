//! A fixed block of training rows, and the passes over it that each tree needs.

use cutflow_numeric::vectorised;

use crate::bins::Edges;
use crate::drawn::{Draw, Drawn};
use crate::histogram::PANEL;
use crate::loss::{Derivatives, Totals, logistic, softmax};
use crate::route::{BinnedColumns, Cut, LeafValues};
use crate::{MAX_LEAVES, Table};

/// A block's rows are numbered in 16 bits, and its columns fit in a core's own cache.
pub const BLOCK_ROWS: usize = 8192;
/// Columns are turned into rows this many at a time, which stay in the nearest cache.
const TURNED_ROWS: usize = 32;

/// What a block's rows hold, whatever the trees.
pub struct Binned {
    columns: BinnedColumns,
    /// The same bins, a row after another, with room for the last row's last panel.
    by_row: Vec<u8>,
    features: usize,
    labels: Vec<u8>,
    /// Padding weighs nothing.
    weights: Vec<f32>,
    pub rows: usize,
    pub weight: f64,
}

/// A block in the training of one forest.
pub struct RowBlock<'a> {
    number: u64,
    pub binned: &'a Binned,
    /// For each output, the sums of its trees so far. Two classes have one output, and more have one each.
    sums: Vec<Vec<f32>>,
    derivatives: Vec<Derivatives>,
    leaves: Vec<u8>,
    pub drawn: Drawn,
}

impl Binned {
    pub fn new(table: &Table<'_>, rows: &[u32], edges: &[Edges], class_factors: &[f64]) -> Self {
        let mut values = vec![0.0; rows.len()];
        let columns = BinnedColumns::new(edges.len(), rows.len(), |feature, bins| {
            for (value, &row) in values.iter_mut().zip(rows) {
                *value = table.features[feature][row as usize];
            }
            edges[feature].find(&values, bins);
        });
        let padded = columns.padded_rows;
        let features = edges.len();
        let mut by_row = vec![0; padded * features + PANEL];
        for (strip, rows) in by_row.chunks_mut(TURNED_ROWS * features).take(padded / TURNED_ROWS).enumerate() {
            for feature in 0..features {
                let bins = &columns.column(feature)[strip * TURNED_ROWS..][..TURNED_ROWS];
                for (row, &bin) in bins.iter().enumerate() {
                    rows[row * features + feature] = bin;
                }
            }
        }
        let mut labels = vec![0; padded];
        let mut weights = vec![0.0; padded];
        for (place, &row) in rows.iter().enumerate() {
            let label = table.labels[row as usize];
            labels[place] = label;
            weights[place] = (table.weight(row) * class_factors[usize::from(label)]) as f32;
        }
        let weight = weights.iter().copied().map(f64::from).sum();
        Self { columns, by_row, features, labels, weights, rows: rows.len(), weight }
    }
}

impl<'a> RowBlock<'a> {
    pub fn new(number: usize, binned: &'a Binned, offsets: &[f32]) -> Self {
        let padded = binned.columns.padded_rows;
        Self {
            number: number as u64,
            binned,
            sums: offsets.iter().map(|&offset| vec![offset; padded]).collect(),
            derivatives: vec![[vec![0.0; padded], vec![0.0; padded]]; offsets.len()],
            leaves: vec![0; padded],
            drawn: Drawn::default(),
        }
    }

    pub fn differentiate(&mut self) -> Totals {
        let Binned { labels, weights, .. } = self.binned;
        match &self.sums[..] {
            [sums] => logistic(sums, labels, weights, &mut self.derivatives[0]),
            sums => softmax(sums, labels, weights, &mut self.derivatives),
        }
    }

    /// Draws the rows for a new tree.
    pub fn draw(&mut self, output: usize, draw: Draw) {
        self.drawn.renew(draw, self.number, &self.derivatives[output], &self.binned.by_row, self.binned.features);
    }

    pub fn route(&mut self, cuts: &[Cut]) {
        vectorised!(simd => self.binned.columns.route(simd, cuts, &mut self.leaves));
    }

    /// The two derivatives summed over all the rows that were routed to each leaf.
    pub fn leaf_sums(&self, output: usize, leaves: usize) -> Vec<[f32; 2]> {
        // Neighbouring rows add to different copies, so that none waits for the one before.
        const COPIES: usize = 4;
        let mut copies = [[[0f32; 2]; COPIES]; MAX_LEAVES];
        let [gradients, hessians] = self.derivatives[output].each_ref().map(|values| values.as_chunks::<COPIES>().0);
        for ((leaves, gradients), hessians) in self.leaves.as_chunks::<COPIES>().0.iter().zip(gradients).zip(hessians) {
            for copy in 0..COPIES {
                let sums = &mut copies[usize::from(leaves[copy])][copy];
                *sums = [sums[0] + gradients[copy], sums[1] + hessians[copy]];
            }
        }
        copies[..leaves].iter().map(|copies| [0, 1].map(|which| copies.iter().map(|sums| sums[which]).sum())).collect()
    }

    /// Adds the values of the tree that was last routed.
    pub fn add(&mut self, output: usize, values: &LeafValues) {
        vectorised!(simd => values.add(simd, &self.leaves, &mut self.sums[output]));
    }
}
