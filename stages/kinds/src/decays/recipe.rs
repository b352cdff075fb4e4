//! Recipes that compute only the columns that a cut or the output needs, and the earliest place for each cut.

use cutflow_table::{Computation, Computed};
use cutflow_vertex::{Candidates, Quantity};

use super::background::Pairs;
use super::columns::{CandidateColumns, ColumnSource};
use super::inputs::Inputs;
use super::request::{Request, Style};
use cutflow_api::prelude::*;

/// A computation, and how to make the columns that it starts from.
pub struct Recipe<'a> {
    request: &'a Request<'a>,
    pub sources: Vec<(&'a str, &'a ColumnSource)>,
    /// Of the sources that are fitted.
    quantities: Vec<Quantity>,
    computation: Computation<'a>,
}

/// What a recipe has taken from the candidates so far.
pub struct Ingredients {
    pub rows: usize,
    quantities: Vec<Vec<f64>>,
    /// For each product, its rows.
    tracks: Vec<Vec<u32>>,
    are_conjugate: Vec<bool>,
}

pub struct Cut<'a> {
    pub name: String,
    pub recipe: Recipe<'a>,
}

/// The candidates' cuts, by the place where they are applied.
#[derive(Default)]
pub struct Schedule<'a> {
    /// Each concerns one product alone, and so acts on its rows before any are combined.
    pub on_products: Vec<(usize, Cut<'a>)>,
    /// These need no vertex.
    pub on_measured: Vec<Cut<'a>>,
    pub on_estimates: Vec<Cut<'a>>,
    pub on_fits: Vec<Cut<'a>>,
}

impl<'a> Schedule<'a> {
    pub fn new(request: &'a Request<'a>, columns: &'a CandidateColumns<'a>) -> Self {
        let cut =
            |(name, condition): (String, &'a Expr)| Cut { name, recipe: Recipe::of_cut(condition, request, columns) };
        let mut schedule = Self::default();
        for (name, condition) in request.prefit_cuts.named() {
            schedule.on_estimates.push(cut((format!("prefit: {name}"), condition)));
        }
        for cut in request.cuts.named().into_iter().map(cut) {
            // The cut flow of `fit_v0` has its cuts in their own order.
            if request.style == Style::V0 || !cut.recipe.is_measured() {
                schedule.on_fits.push(cut);
            } else if let Some(product) = cut.recipe.only_product() {
                schedule.on_products.push((product, cut));
            } else {
                schedule.on_measured.push(cut);
            }
        }
        schedule
    }

    /// Those that act on combinations, in order.
    pub fn on_candidates(&self) -> impl Iterator<Item = &Cut<'a>> {
        self.on_measured.iter().chain(&self.on_estimates).chain(&self.on_fits)
    }
}

impl<'a> Recipe<'a> {
    pub fn of_cut(condition: &'a Expr, request: &'a Request<'a>, columns: &'a CandidateColumns<'a>) -> Self {
        Self::new(Computation { cuts: vec![condition], ..request.define.computation() }, request, columns)
    }

    pub fn of_values(values: &'a [Expr], request: &'a Request<'a>, columns: &'a CandidateColumns<'a>) -> Self {
        Self::new(Computation { values: values.iter().collect(), ..request.define.computation() }, request, columns)
    }

    fn new(computation: Computation<'a>, request: &'a Request<'a>, columns: &'a CandidateColumns<'a>) -> Self {
        let sources = columns.sources(&computation);
        let mut quantities = Vec::new();
        for (_, source) in &sources {
            if let ColumnSource::Fitted(quantity) = source {
                quantities.push(*quantity);
            }
        }
        Self { request, sources, quantities, computation }
    }

    pub fn uses(&self, source: &ColumnSource) -> bool {
        self.sources.iter().any(|(_, used)| *used == source)
    }

    pub fn needs_ip_chi2(&self) -> bool {
        self.quantities.iter().any(|quantity| matches!(quantity, Quantity::ProductIpChi2(_)))
    }

    pub fn needs_impacts(&self) -> bool {
        !self.quantities.is_empty()
    }

    fn is_measured(&self) -> bool {
        self.quantities.iter().all(Quantity::is_measured)
    }

    /// The product that all its columns are of, if that one's rows can be chosen for it alone.
    fn only_product(&self) -> Option<usize> {
        let mut products = self.sources.iter().map(|(_, source)| match source {
            ColumnSource::Product(product, _) => Some(*product),
            ColumnSource::Fitted(Quantity::ProductDca(product) | Quantity::ProductIpChi2(product)) => Some(*product),
            _ => None,
        });
        let product = products.next()??;
        let roles = &self.request.roles;
        let has_twin = roles[product].same_as.is_some() || roles.iter().any(|role| role.same_as == Some(product));
        let stands_alone = !has_twin && self.request.moved() != Some(product);
        (stands_alone && products.all(|other| other == Some(product))).then_some(product)
    }

    pub fn start(&self) -> Ingredients {
        Ingredients {
            rows: 0,
            quantities: vec![Vec::new(); self.quantities.len()],
            tracks: vec![Vec::new(); self.request.roles.len()],
            are_conjugate: Vec::new(),
        }
    }

    pub fn gather(&self, ingredients: &mut Ingredients, candidates: &Candidates<'_>) {
        ingredients.rows += candidates.count();
        candidates.measure(&self.quantities, &mut ingredients.quantities);
        if self.sources.len() > self.quantities.len() {
            for (product, rows) in ingredients.tracks.iter_mut().enumerate() {
                rows.extend(candidates.track_rows(product));
            }
        }
        if self.uses(&ColumnSource::Conjugated) {
            ingredients.are_conjugate.extend(candidates.are_conjugate());
        }
    }

    pub fn finish(&self, ingredients: Ingredients, inputs: &Inputs<'_>) -> Result<Computed> {
        let Ingredients { rows, quantities, tracks, are_conjugate } = ingredients;
        let mut quantities = quantities.into_iter();
        let mut frame = Frame::new(rows);
        for &(name, source) in &self.sources {
            let column = match source {
                ColumnSource::Fitted(_) => quantities.next().unwrap_or_default().into(),
                ColumnSource::Product(product, column) => {
                    inputs.of(*product).frame.column(column)?.take(&tracks[*product])
                }
                ColumnSource::Charge => self.charges(&tracks, inputs).into(),
                ColumnSource::DegreesOfFreedom => vec![inputs.setup.degrees_of_freedom() as i64; rows].into(),
                ColumnSource::Conjugated if self.request.has_conjugate => are_conjugate.clone().into(),
                ColumnSource::Conjugated => Column::nulls(&Type::Bool, rows),
                ColumnSource::Makeup => self.makeup(&tracks, inputs),
            };
            frame.set(name, column);
        }
        frame.set_callables(inputs.of(0).frame.callables());
        frame.compute(&self.computation)
    }

    /// For a cut on one product, its result for every row of that one's `table`.
    pub fn for_rows(&self, table: &Frame, impacts: &Frame, inputs: &Inputs<'_>) -> Result<Vec<Truth>> {
        let mut frame = Frame::new(table.rows());
        for &(name, source) in &self.sources {
            let column = match source {
                ColumnSource::Product(_, column) => table.column(column)?,
                ColumnSource::Fitted(Quantity::ProductDca(_)) => impacts.column("dca")?,
                _ => impacts.column("ip_chi2")?,
            };
            frame.set(name, column.clone());
        }
        frame.set_callables(inputs.of(0).frame.callables());
        let as_value = Computation { values: self.computation.cuts.clone(), ..self.request.define.computation() };
        let truths = frame.compute(&as_value)?.values.remove(0);
        Frame::new(table.rows()).with("truth", truths).test(&Expr::column("truth"))
    }

    fn charges(&self, tracks: &[Vec<u32>], inputs: &Inputs<'_>) -> Vec<f64> {
        let mut charges = vec![0.0; tracks[0].len()];
        for (product, rows) in tracks.iter().enumerate() {
            let measured = &inputs.of(product).measured.charge;
            let size = inputs.setup.products[product].charge;
            for (charge, &row) in charges.iter_mut().zip(rows) {
                let measured = measured[row as usize];
                *charge += size.map_or(measured, |size| size.copysign(measured));
            }
        }
        charges
    }

    fn makeup(&self, tracks: &[Vec<u32>], inputs: &Inputs<'_>) -> Column {
        let are_numbers = inputs.of(0).has_numbers;
        let lent = if are_numbers && self.request.pairs == Pairs::Mixed { self.request.moved() } else { None };
        let mut offsets = vec![0];
        let mut ids = Vec::new();
        for candidate in 0..tracks[0].len() {
            for (product, rows) in tracks.iter().enumerate() {
                let Some(makeup) = inputs.of(product).makeup() else { continue };
                // A track of another event is none of this one's, whatever its number.
                let id = |&id: &i64| if lent == Some(product) { !id } else { id };
                ids.extend(makeup.of(rows[candidate]).iter().map(id));
            }
            offsets.push(ids.len());
        }
        if are_numbers {
            return Column::from_lists(&offsets, ids);
        }
        Column::from_lists(&offsets, Vec::from_iter(ids.into_iter().map(i64::cast_unsigned)))
    }
}
