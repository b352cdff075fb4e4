//! A fixed block of training rows, and the passes over it that each tree needs.

use std::ops::Range;

use cutflow_numeric::{mix, vectorised};

use crate::Table;
use crate::bins::{Columns, Cut, Edges, MAX_BINS, add_values};
use crate::histogram::{GROUP, Histogram, Packed, pack};
use crate::logistic::mistake_and_loss;

/// A block's rows are numbered in 16 bits, and its columns fit in a core's own cache.
pub const BLOCK_ROWS: usize = 8192;
const LANES: usize = 16;
/// A row of negative weight would lower the loss without end by being ever more wrong. It stops counting here.
const WORST_MARGIN: f32 = -4.6;

/// What a block's rows hold, whatever the trees.
pub struct Binned {
    columns: Columns,
    /// The same bins, a row after another.
    by_row: Vec<[u8; GROUP]>,
    /// +1 for a true row and -1 for a false one.
    signs: Vec<f32>,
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
    packed: Vec<Packed>,
    /// The rows that the growing tree sees, leaf by leaf.
    drawn: Vec<u16>,
    ranges: Vec<Range<usize>>,
    spare: Vec<u16>,
}

/// How rows are drawn for a tree, and their derivatives made whole numbers.
#[derive(Clone, Copy)]
pub struct Draw {
    pub seed: u64,
    /// A row with a smaller slope is drawn with the ratio of the two as its chance, and weighted by the inverse.
    pub certain_slope: f32,
    pub scale: f32,
}

impl Binned {
    pub fn new(table: &Table<'_>, rows: &[u32], edges: &[Edges], class_factors: [f64; 2]) -> Self {
        let mut values = vec![0.0; rows.len()];
        let columns = Columns::new(edges.len(), rows.len(), |feature, bins| {
            values.iter_mut().zip(rows).for_each(|(value, &row)| *value = table.features[feature][row as usize]);
            edges[feature].find(&values, bins);
        });
        let (padded, groups) = (columns.padded_rows, edges.len().div_ceil(GROUP));
        let mut by_row = vec![[0; GROUP]; padded * groups];
        for feature in 0..edges.len() {
            let places = by_row[feature / GROUP..].iter_mut().step_by(groups);
            places.zip(columns.column(feature)).for_each(|(group, &bin)| group[feature % GROUP] = bin);
        }
        let (mut signs, mut weights) = (vec![1.0; padded], vec![0.0; padded]);
        for (place, &row) in rows.iter().enumerate() {
            let label = table.labels[row as usize];
            signs[place] = f32::from(2 * i8::from(label) - 1);
            weights[place] = (table.weights[row as usize] * class_factors[usize::from(label)]) as f32;
        }
        let weight = weights.iter().copied().map(f64::from).sum();
        Self { columns, by_row, signs, weights, rows: rows.len(), weight }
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
            packed: vec![0; padded],
            drawn: vec![0; padded],
            ranges: Vec::new(),
            spare: vec![0; padded],
        }
    }

    /// Finds the derivatives. Gives the summed loss, and the summed size of the slopes.
    pub fn differentiate(&mut self) -> [f64; 2] {
        let mut totals = [[0f32; LANES]; 2];
        let [slopes, curvatures] = self.derivatives.each_mut().map(|values| values.as_chunks_mut::<LANES>().0);
        let [sums, signs, weights] =
            [&self.sums, &self.binned.signs, &self.binned.weights].map(|all| all.as_chunks::<LANES>().0);
        vectorised!(_simd => for chunk in 0..sums.len() {
            let (sums, signs, weights) = (sums[chunk], signs[chunk], weights[chunk]);
            let mut results = [[0f32; LANES]; 3];
            for lane in 0..LANES {
                let (weight, margin) = (weights[lane], signs[lane] * sums[lane]);
                let spent = (weight < 0.0) & (margin < WORST_MARGIN);
                let (mistake, loss) = mistake_and_loss(if spent { WORST_MARGIN } else { margin });
                let slope = if spent { 0.0 } else { weight * mistake };
                results[0][lane] = signs[lane] * slope;
                // A negative curvature would send a step the wrong way, so such rows only shorten it.
                results[1][lane] = slope.abs() * (1.0 - mistake);
                results[2][lane] = weight * loss;
            }
            (slopes[chunk], curvatures[chunk]) = (results[0], results[1]);
            for lane in 0..LANES {
                totals[0][lane] += results[2][lane];
                totals[1][lane] += results[0][lane].abs();
            }
        });
        totals.map(|lanes| lanes.into_iter().map(f64::from).sum())
    }

    /// Draws the rows for a new tree, and adds them to its first histogram.
    pub fn draw(&mut self, Draw { seed, certain_slope, scale }: Draw, histogram: &mut Histogram) {
        let (stream, [slopes, curvatures]) = (mix(seed, self.number) as u32, &self.derivatives);
        vectorised!(_simd => for (row, ((packed, &slope), &curvature)) in self.packed.iter_mut().zip(slopes).zip(curvatures).enumerate() {
            let size = slope.abs();
            let factor = if size < certain_slope { scale * certain_slope / size } else { scale };
            let drawn = uniform(stream.wrapping_add(row as u32)) * certain_slope < size;
            *packed = if drawn { pack(rounded(slope * factor), rounded(curvature * factor)) } else { 0 };
        });
        let mut count = 0;
        for (row, &packed) in self.packed.iter().enumerate() {
            self.drawn[count] = row as u16;
            count += usize::from(packed != 0);
        }
        self.ranges.clear();
        self.ranges.push(0..count);
        histogram.fill(&self.drawn[..count], &self.binned.by_row, &self.packed);
    }

    pub fn drawn_in(&self, leaf: u8) -> usize {
        self.ranges[usize::from(leaf)].len()
    }

    /// Divides the drawn rows of a leaf, and adds those of one side to the histogram.
    pub fn divide(&mut self, cut: Cut, fill_above: bool, histogram: &mut Histogram) {
        let (range, bins) =
            (self.ranges[usize::from(cut.leaf)].clone(), self.binned.columns.column(cut.feature.into()));
        let (rows, mut above) = (&mut self.drawn[range.clone()], 0);
        for place in 0..rows.len() {
            let row = rows[place];
            (rows[place - above], self.spare[above]) = (row, row);
            above += usize::from(bins[usize::from(row)] > cut.bin);
        }
        let (lower, upper) = rows.split_at_mut(range.len() - above);
        upper.copy_from_slice(&self.spare[..above]);
        histogram.fill(if fill_above { upper } else { lower }, &self.binned.by_row, &self.packed);
        self.ranges[usize::from(cut.leaf)].end -= above;
        self.ranges.push(range.end - above..range.end);
    }

    pub fn route(&mut self, cuts: &[Cut]) {
        vectorised!(simd => self.binned.columns.route(simd, cuts, &mut self.leaves));
    }

    /// The two derivatives summed over all the rows that were routed to each leaf.
    pub fn leaf_sums(&self, leaves: usize) -> Vec<[f32; 2]> {
        // Neighbouring rows add to different copies, so that none waits for the one before.
        const COPIES: usize = 4;
        let mut copies = [[[0f32; 2]; COPIES]; MAX_BINS];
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
    pub fn add(&mut self, values: &[f32]) {
        add_values(values, &self.leaves, &mut self.sums);
    }
}

/// To the nearest whole number, as `as` does not in one instruction. Its size must be below 2^31.
#[inline(always)]
fn rounded(value: f32) -> i32 {
    const SHIFTER: f64 = (3u64 << 51) as f64;
    (f64::from(value) + SHIFTER).to_bits() as i32
}

/// A number between 0 and 1 from a counter, by the finaliser of MurmurHash3.
#[inline(always)]
fn uniform(counter: u32) -> f32 {
    let mixed = (counter ^ counter >> 16).wrapping_mul(0x85eb_ca6b);
    let mixed = (mixed ^ mixed >> 13).wrapping_mul(0xc2b2_ae35);
    ((mixed >> 9) as i32 as f32 + 0.5) / (1 << 23) as f32
}
