//! The rows of one block that choose the cuts of a tree. They are copied side by side, since each cut visits them anew.

use std::ops::Range;

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::simd::{f32x16, i32x16, u32x16};
use cutflow_numeric::{SHIFTER, mix, vectorised};

use crate::histogram::{PANEL, Packed, Panel, pack};
use crate::route::Cut;

const LANES: usize = 16;
/// So many rows stay in the nearest cache while one panel after another is copied from them.
const COPIED_ROWS: usize = 128;

/// How rows are drawn for a tree, and their derivatives made integers.
#[derive(Clone, Copy)]
pub struct Draw {
    pub seed: u64,
    /// A row with a smaller gradient is drawn with the ratio of the two as its chance, and weighted by the inverse.
    pub certain_gradient: f32,
    pub scale: f32,
}

#[derive(Default)]
pub struct Drawn {
    /// Each drawn row's place in the block, its derivatives, and for one panel after another its bins.
    rows: Vec<u32>,
    sums: Vec<Packed>,
    bins: Vec<[u8; PANEL]>,
    /// The drawn rows by number, leaf by leaf.
    order: Vec<u16>,
    ranges: Vec<Range<usize>>,
    spare: Vec<u16>,
}

impl Drawn {
    /// Draws afresh from the block of this number, and puts all rows in leaf 0.
    pub fn renew(&mut self, draw: Draw, block: u64, derivatives: &[Vec<f32>; 2], by_row: &[u8], features: usize) {
        let Draw { seed, certain_gradient, scale } = draw;
        let [gradients, hessians] = derivatives;
        let stream = mix(seed, block) as u32;
        let mut count = 0;
        vectorised!(simd => for (chunk, gradients) in gradients.chunks_exact(LANES).enumerate() {
            if self.rows.len() < count + LANES {
                self.rows.resize(2 * count + LANES, 0);
            }
            let rows = u32x16::from_fn(simd, |lane| lane as u32) + (chunk * LANES) as u32;
            let drawn = (uniform(rows + stream) * certain_gradient).simd_lt(f32x16::from_slice(simd, gradients).abs());
            rows.compress(drawn).store_slice(&mut self.rows[count..][..LANES]);
            count += drawn.to_bitmask().count_ones() as usize;
        });
        self.bins.resize(features.div_ceil(PANEL) * count, [0; PANEL]);
        for (tile, rows) in self.rows[..count].chunks(COPIED_ROWS).enumerate() {
            for (bins, by_row) in
                self.bins.chunks_mut(count).zip((0..features).step_by(PANEL).map(|first| &by_row[first..]))
            {
                for (bins, &row) in bins[tile * COPIED_ROWS..].iter_mut().zip(rows) {
                    bins.copy_from_slice(&by_row[row as usize * features..][..PANEL]);
                }
            }
        }
        let rows = self.rows[..count].iter().map(|&row| row as usize);
        self.sums.clear();
        self.sums.extend(rows.map(|row| {
            let size = gradients[row].abs();
            let factor =
                std::hint::select_unpredictable(size < certain_gradient, scale * certain_gradient / size, scale);
            pack(rounded(gradients[row] * factor), rounded(hessians[row] * factor))
        }));
        self.order.clear();
        self.order.extend(0..count as u16);
        self.spare.resize(count, 0);
        self.ranges.clear();
        self.ranges.push(0..count);
    }

    pub fn rows_in(&self, leaf: usize) -> usize {
        self.ranges[leaf].len()
    }

    /// Moves the rows that lie above a cut into a new leaf, if asked to `sort` them. If not, neither leaf has any use.
    pub fn divide(&mut self, cut: Cut, sort: bool) {
        let range = self.ranges[usize::from(cut.leaf)].clone();
        let feature = usize::from(cut.feature);
        let bins = &self.bins[feature / PANEL * self.sums.len()..];
        let rows = &mut self.order[range.clone()];
        let spare = &mut self.spare[..];
        let mut above = 0;
        let sorted = if sort { rows.len() } else { 0 };
        for place in 0..sorted {
            let row = rows[place];
            // Each row is written to both sides, which needs no branch.
            rows[place - above] = row;
            spare[above] = row;
            above += usize::from(cut.moves(bins[usize::from(row)][feature % PANEL]));
        }
        rows[range.len() - above..].copy_from_slice(&spare[..above]);
        self.ranges[usize::from(cut.leaf)].end -= above;
        self.ranges.push(range.end - above..range.end);
    }

    /// Adds the rows of a leaf to the panel of this number, which has so many features.
    pub fn fill(&self, leaf: usize, (number, features): (usize, usize), panel: &mut Panel) {
        let bins = &self.bins[number * self.sums.len()..];
        panel.fill(features, &self.order[self.ranges[leaf].clone()], bins, &self.sums);
    }
}

/// To the nearest integer, as `as` does not in one instruction. Its size must be below 2^31.
#[inline(always)]
fn rounded(value: f32) -> i32 {
    (f64::from(value) + SHIFTER).to_bits() as i32
}

/// Numbers between 0 and 1 from counters, by the finaliser of MurmurHash3.
#[inline(always)]
fn uniform<S: Simd>(counters: u32x16<S>) -> f32x16<S> {
    let mixed = (counters ^ counters >> 16) * 0x85eb_ca6b;
    let mixed = (mixed ^ mixed >> 13) * 0xc2b2_ae35;
    ((mixed >> 9).bitcast::<i32x16<S>>().to_float::<f32x16<S>>() + 0.5) * (1.0 / (1 << 23) as f32)
}
