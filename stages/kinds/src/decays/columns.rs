//! The columns that a candidate can have, and recipes that compute only those that a cut or the output needs.

use cutflow_vertex::Candidates;
use cutflow_vertex::Quantity::{self, *};

use super::physics::Units;
use crate::shared::cuts::Definitions;
use cutflow_api::prelude::*;

pub const DAUGHTERS: [&str; 2] = ["pos", "neg"];

/// Stored unless `keep` leaves them out.
pub const STANDARD: &[(&str, Quantity)] = &[
    ("x", Vertex(0)),
    ("y", Vertex(1)),
    ("z", Vertex(2)),
    ("px", Momentum(0)),
    ("py", Momentum(1)),
    ("pz", Momentum(2)),
    ("mass", Mass),
    ("mass_error", MassError),
    ("d", Flight),
    ("b", ImpactParameter),
    ("dr", Dr),
    ("d_pair", PairDistance),
    ("dca_pos", Dca(0)),
    ("dca_neg", Dca(1)),
    ("chi2_ndof", Chi2),
    ("cos_pointing", CosPointing),
    ("ctau", ProperLength),
    ("alpha", Alpha),
    ("qt", Qt),
];

/// Stored if `extra` names them.
pub const EXTRA: &[(&str, Quantity)] = &[
    ("x_error", VertexError(0)),
    ("y_error", VertexError(1)),
    ("z_error", VertexError(2)),
    ("d_error", FlightError),
    ("fit_px_pos", DaughterMomentum(0, 0)),
    ("fit_py_pos", DaughterMomentum(0, 1)),
    ("fit_pz_pos", DaughterMomentum(0, 2)),
    ("fit_px_neg", DaughterMomentum(1, 0)),
    ("fit_py_neg", DaughterMomentum(1, 1)),
    ("fit_pz_neg", DaughterMomentum(1, 2)),
    ("primary_x", Primary(0)),
    ("primary_y", Primary(1)),
    ("primary_z", Primary(2)),
];

pub fn fitted_fields(columns: &[(&str, Quantity)], units: &Units) -> Schema {
    let field = |&(name, quantity): &(&str, Quantity)| match (Field::new(name, Type::F64), quantity) {
        (field, Chi2 | CosPointing | Alpha) => field,
        (field, Momentum(_) | DaughterMomentum(..) | Mass | MassError | Qt) => field.with_unit(units.momentum.name()),
        (field, _) => field.with_unit(units.length.name()),
    };
    columns.iter().map(field).collect()
}

/// Where a column comes from, if it is not defined.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Fitted(Quantity),
    /// A column of the tracks, at the positive (0) or the negative (1) daughter.
    Track(usize, &'a str),
}

impl<'a> Source<'a> {
    pub fn of(name: &'a str, id: &[String]) -> Option<Self> {
        if let Some((_, quantity)) = STANDARD.iter().chain(EXTRA).find(|(known, _)| *known == name) {
            return Some(Self::Fitted(*quantity));
        }
        let (column, suffix) = name.rsplit_once('_').unwrap_or(("track", name));
        match DAUGHTERS.iter().position(|&daughter| daughter == suffix) {
            _ if id.iter().any(|column| column == name) => Some(Self::Track(0, name)),
            daughter => daughter.map(|daughter| Self::Track(daughter, column)),
        }
    }
}

/// How to make some columns: the definitions that they need, and the columns that those start from.
pub struct Recipe<'a> {
    fitted: Vec<&'a str>,
    quantities: Vec<Quantity>,
    pub from_tracks: Vec<(&'a str, usize, &'a str)>,
    definitions: Vec<(&'a str, &'a Expr)>,
}

/// What a recipe has taken from the candidates so far.
pub struct Ingredients {
    rows: usize,
    quantities: Vec<Vec<f64>>,
    tracks: [Vec<u32>; 2],
}

impl<'a> Recipe<'a> {
    /// A name that is no column is left out: the plan reports it.
    pub fn new(mut wanted: Vec<&'a str>, define: &'a Definitions, id: &[String]) -> Self {
        let mut recipe = Self { fitted: vec![], quantities: vec![], from_tracks: vec![], definitions: vec![] };
        for (name, expr) in define.0.iter().rev() {
            if let Some(place) = wanted.iter().position(|wanted| wanted == name) {
                wanted.remove(place);
                let new: Vec<&str> = expr.columns().into_iter().filter(|column| !wanted.contains(column)).collect();
                wanted.extend(new);
                recipe.definitions.insert(0, (name, expr));
            }
        }
        for name in wanted {
            match Source::of(name, id) {
                Some(Source::Fitted(quantity)) => {
                    recipe.fitted.push(name);
                    recipe.quantities.push(quantity);
                }
                Some(Source::Track(daughter, column)) => recipe.from_tracks.push((name, daughter, column)),
                None => {}
            }
        }
        recipe
    }

    pub fn start(&self) -> Ingredients {
        Ingredients { rows: 0, quantities: vec![Vec::new(); self.quantities.len()], tracks: Default::default() }
    }

    pub fn gather(&self, ingredients: &mut Ingredients, candidates: &Candidates<'_>) {
        ingredients.rows += candidates.count();
        candidates.measure(&self.quantities, &mut ingredients.quantities);
        if !self.from_tracks.is_empty() {
            for (daughter, rows) in ingredients.tracks.iter_mut().enumerate() {
                rows.extend(candidates.track_rows(daughter));
            }
        }
    }

    pub fn finish(&self, ingredients: Ingredients, tracks: &Frame) -> Result<Frame> {
        let mut frame = Frame::new(ingredients.rows);
        for (&name, values) in self.fitted.iter().zip(ingredients.quantities) {
            frame.set(name, values);
        }
        for &(name, daughter, column) in &self.from_tracks {
            frame.set(name, tracks.column(column)?.take(&ingredients.tracks[daughter]));
        }
        for &(name, expr) in &self.definitions {
            frame.set(name, frame.evaluate(expr)?);
        }
        Ok(frame)
    }
}
