//! Samples that are drawn from a model, and the Asimov sample, in which every bin has its expected count.

use cutflow_histogram::Count;
use cutflow_numeric::Rng;

use crate::fit::{Binned, Model, Observable, Sample, Unbinned};

/// One sample has at most so many rows.
const MAX_ROWS: f64 = 1e8;
/// A density is taken as flat within a cell. No cell holds more than about this share, or spans more of the range.
const CELL: f64 = 1.0 / 2048.0;
/// The Asimov sample of an unbinned fit has about this many bins, and at least as many along each axis as below.
const ASIMOV_BINS: f64 = 8000.0;
const ASIMOV_EDGES_PER_SHAPE: std::ops::RangeInclusive<usize> = 4..=200;

#[derive(Debug, thiserror::Error)]
pub enum CannotDraw {
    #[error("the yields ask for {0:.3e} rows, and a sample can have at most {MAX_ROWS:e}")]
    TooManyRows(f64),
    #[error("`{0}` cannot be drawn: a value is missing, or its shape cannot be normalised in the range")]
    NoDensity(String),
}

/// Draws the samples of one category.
pub struct Generator<'a> {
    model: &'a Model,
    values: &'a [f64],
    category: usize,
    population: Population,
}

enum Population {
    Rows {
        components: Vec<DrawnComponent>,
        /// Whether a component is negative somewhere, and so takes rows away from the others.
        has_deficit: bool,
    },
    /// The bins hold their expected counts.
    Bins(Binned),
}

struct DrawnComponent {
    expected: f64,
    /// One for each observable.
    cdfs: Vec<Cdf>,
}

impl<'a> Generator<'a> {
    /// Its samples are counts in the bins with these `edges`, or else rows.
    pub fn new(
        model: &'a Model,
        values: &'a [f64],
        category: usize,
        edges: Option<&[Vec<f64>]>,
    ) -> Result<Self, CannotDraw> {
        let density = model.density(values, category);
        for (component, size) in density.yields().into_iter().enumerate() {
            if size.is_nan() || !(0..model.observables.len()).all(|axis| density.can_normalise(component, axis)) {
                return Err(CannotDraw::NoDensity(model.components[component].name.clone()));
            }
        }
        if let Some(edges) = edges {
            return Ok(Self {
                model,
                values,
                category,
                population: Population::Bins(expected(model, values, category, edges)),
            });
        }
        let mut components = Vec::new();
        let mut has_deficit = false;
        for (component, size) in density.yields().into_iter().enumerate() {
            let cdf = |observable: usize| Cdf::new(model, values, category, component, observable);
            let cdfs: Vec<Cdf> = (0..model.observables.len()).map(cdf).collect();
            has_deficit |= size < 0.0 || cdfs.iter().any(|cdf| cdf.has_deficit);
            let expected = size.max(0.0) * cdfs.iter().map(Cdf::total).product::<f64>();
            components.push(DrawnComponent { expected, cdfs });
        }
        let rows: f64 = components.iter().map(|component| component.expected).sum();
        if !(rows <= MAX_ROWS) {
            return Err(CannotDraw::TooManyRows(rows));
        }
        Ok(Self { model, values, category, population: Population::Rows { components, has_deficit } })
    }

    pub fn draw(&self, rng: &mut Rng) -> Sample {
        match &self.population {
            Population::Rows { .. } => Sample::Rows(Unbinned { columns: self.draw_rows(rng).0, weights: None }),
            Population::Bins(expected) => {
                let counts = expected.counts.iter().map(|mean| Count::of_rows(poisson(rng, mean.sum))).collect();
                Sample::Bins(Binned { edges: expected.edges.clone(), counts })
            }
        }
    }

    /// A column for each observable, and each row's component.
    pub fn draw_rows(&self, rng: &mut Rng) -> (Vec<Vec<f64>>, Vec<usize>) {
        let mut columns = vec![Vec::new(); self.model.observables.len()];
        let mut origins = Vec::new();
        let Population::Rows { components, has_deficit } = &self.population else { return (columns, origins) };
        for (number, component) in components.iter().enumerate() {
            let rows = poisson(rng, component.expected) as usize;
            origins.resize(origins.len() + rows, number);
            for (column, cdf) in columns.iter_mut().zip(&component.cdfs) {
                column.extend((0..rows).map(|_| cdf.quantile(rng.uniform())));
            }
        }
        if *has_deficit {
            let kept = self.thinned(&columns, rng);
            columns = columns.iter().map(|column| kept.iter().map(|&row| column[row]).collect()).collect();
            origins = kept.iter().map(|&row| origins[row]).collect();
        }
        (columns, origins)
    }

    /// The rows that stay, each with the chance of the total density over its positive part.
    fn thinned(&self, columns: &[Vec<f64>], rng: &mut Rng) -> Vec<usize> {
        let density = self.model.density(self.values, self.category);
        let yields = density.yields();
        let densities = density.at(&Vec::from_iter(columns.iter().map(Vec::as_slice)));
        let mut kept = Vec::new();
        for row in 0..columns[0].len() {
            let terms = yields.iter().zip(&densities).map(|(size, density)| size * density[row]);
            if rng.uniform() * terms.clone().map(|term| term.max(0.0)).sum::<f64>() < terms.sum() {
                kept.push(row);
            }
        }
        kept
    }

    /// The expected counts, in the bins of `like` if it has any. Else the bins are so fine that they lose nothing.
    pub(super) fn asimov(model: &Model, values: &[f64], category: usize, like: &Sample) -> Sample {
        if let Sample::Bins(binned) = like {
            return Sample::Bins(expected(model, values, category, &binned.edges));
        }
        let per_axis = libm::pow(ASIMOV_BINS, 1.0 / model.observables.len() as f64) as usize;
        let (fewest, most) = ASIMOV_EDGES_PER_SHAPE.into_inner();
        let count = (per_axis / (model.components.len() + 1)).clamp(fewest, most);
        let shares = || (1..count).map(|i| i as f64 / count as f64);
        let mut axes = Vec::new();
        for (observable, described) in model.observables.iter().enumerate() {
            let [low, high] = described.range;
            let mut edges: Vec<f64> = shares().map(|share| low + share * (high - low)).collect();
            for component in 0..model.components.len() {
                let cdf = Cdf::new(model, values, category, component, observable);
                // These crowd into the tails, where a shape changes by the largest factors.
                edges.extend(shares().map(|share| cdf.quantile(share * share * (3.0 - 2.0 * share))));
            }
            edges.sort_by(f64::total_cmp);
            edges.dedup_by(|next, last| *next - *last < 1e-9 * (high - low));
            axes.push(with_ends(edges, described));
        }
        Sample::Bins(expected(model, values, category, &axes))
    }
}

impl Sample {
    /// With the same observables and bins.
    pub fn emptied(&self) -> Self {
        match self {
            Self::Rows(rows) => Self::Rows(Unbinned { columns: vec![Vec::new(); rows.columns.len()], weights: None }),
            Self::Bins(Binned { edges, counts }) => {
                Self::Bins(Binned { edges: edges.clone(), counts: vec![Count::default(); counts.len()] })
            }
        }
    }
}

fn expected(model: &Model, values: &[f64], category: usize, edges: &[Vec<f64>]) -> Binned {
    let density = model.density(values, category);
    let mut sums = vec![0.0; edges.iter().map(|edges| edges.len() - 1).product()];
    for (component, size) in density.yields().into_iter().enumerate() {
        let mut cells = vec![size];
        for (observable, edges) in edges.iter().enumerate() {
            let shares = density.shares(component, observable, edges);
            cells = cells.iter().flat_map(|cell| shares.iter().map(move |share| cell * share)).collect();
        }
        for (sum, cell) in sums.iter_mut().zip(cells) {
            *sum += cell;
        }
    }
    Binned { edges: edges.to_vec(), counts: sums.into_iter().map(|sum| Count::of_rows(sum.max(0.0))).collect() }
}

/// For a large mean, by the Cornish-Fisher expansion, which has the right mean, width and skew and takes no longer.
fn poisson(rng: &mut Rng, mean: f64) -> f64 {
    if mean < 1000.0 {
        return rng.poisson(mean) as f64;
    }
    let z = rng.normal();
    (mean + mean.sqrt() * z + (z * z - 1.0) / 6.0).round()
}

/// Sorted, with the ends of the range and of its gaps.
fn with_ends(mut edges: Vec<f64>, observable: &Observable) -> Vec<f64> {
    edges.retain(|&edge| observable.range[0] < edge && edge < observable.range[1]);
    edges.extend(observable.edges());
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    edges
}

/// The distribution function of one factor's positive part, outside the gaps.
struct Cdf {
    edges: Vec<f64>,
    /// At each edge.
    below: Vec<f64>,
    /// For equal steps of the probability, the cell in which to start looking.
    guide: Vec<usize>,
    has_deficit: bool,
}

impl Cdf {
    fn new(model: &Model, values: &[f64], category: usize, component: usize, observable: usize) -> Self {
        let density = model.density(values, category);
        let described = &model.observables[observable];
        let knots = with_ends(density.knots(component, observable), described);
        let mut edges = Vec::new();
        for (ends, share) in knots.windows(2).zip(density.shares(component, observable, &knots)) {
            let width = ends[1] - ends[0];
            let size = share.abs().max(width / (described.range[1] - described.range[0]));
            let cells = (size / CELL).ceil().clamp(32.0, 1.0 / CELL);
            edges.extend((0..cells as usize).map(|cell| ends[0] + width * cell as f64 / cells));
        }
        edges.push(described.range[1]);
        edges.dedup();

        let shares = density.shares(component, observable, &edges);
        let mut below = vec![0.0];
        for (cell, share) in shares.iter().enumerate() {
            let is_open = described.holds(0.5 * (edges[cell] + edges[cell + 1]));
            below.push(below[cell] + if is_open { share.max(0.0) } else { 0.0 });
        }
        let total = below[shares.len()];
        let first_cell = |step: usize| {
            let sought = total * step as f64 / shares.len() as f64;
            below[1..shares.len()].partition_point(|&below| below < sought)
        };
        let guide = (0..shares.len()).map(first_cell).collect();
        Self { edges, below, guide, has_deficit: shares.iter().any(|&share| share < -1e-12) }
    }

    fn total(&self) -> f64 {
        self.below[self.guide.len()]
    }

    /// For a probability strictly between 0 and 1.
    fn quantile(&self, probability: f64) -> f64 {
        let sought = probability * self.total();
        let cells = self.guide.len();
        let mut cell = self.guide[((probability * cells as f64) as usize).min(cells - 1)];
        while cell + 1 < cells && self.below[cell + 1] < sought {
            cell += 1;
        }
        let within = (sought - self.below[cell]) / (self.below[cell + 1] - self.below[cell]);
        self.edges[cell] + within.clamp(0.0, 1.0) * (self.edges[cell + 1] - self.edges[cell])
    }
}
