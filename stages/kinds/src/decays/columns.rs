//! The columns that a candidate can have, and where each comes from.

use cutflow_expr::Callable;
use cutflow_table::Computation;
use cutflow_vertex::Quantity::{self, *};
use indexmap::IndexMap;

use super::physics::{MOMENTUM, POSITION, WITH_MASS, covariance_columns};
use super::request::{Request, Style, holds_candidates};
use crate::shared::patterns;
use cutflow_api::prelude::*;

/// A row's number in its event.
pub const TRACK: &str = "track";
/// The list of the tracks that a candidate is made of.
pub const MAKEUP: &str = "tracks";
pub const CONJUGATED: &str = "conjugated";

/// What `fit_v0` stores unless `keep` leaves it out, in order.
const STANDARD_OF_V0: &str =
    "x y z px py pz mass mass_error d b dr d_pair dca_pos dca_neg chi2_ndof cos_pointing ctau alpha qt";

/// Where a column comes from, if it is not defined.
#[derive(Clone, PartialEq)]
pub enum ColumnSource {
    Fitted(Quantity),
    /// A column of this product's input.
    Product(usize, String),
    Charge,
    DegreesOfFreedom,
    Conjugated,
    Makeup,
}

#[derive(Clone, Copy, PartialEq)]
enum Stored {
    /// Unless `keep` leaves it out.
    Always,
    /// If `extra` names it.
    Extra,
    /// If `daughters` names it.
    Daughters,
}

struct Entry {
    field: Field,
    source: ColumnSource,
    stored: Stored,
}

/// All that `define` may use.
pub struct CandidateColumns<'a> {
    request: &'a Request<'a>,
    entries: IndexMap<String, Entry>,
    /// Of the entries.
    pub schema: Schema,
    callables: &'a [Callable],
    /// Names that two things want.
    pub clashes: Vec<String>,
    /// Columns of the inputs that a result hides, each with that result's name.
    hidden: Vec<(String, String)>,
}

/// The type of the ids in a table's [`MAKEUP`]: tracks' numbers, or for tracks that have none, hashes of their values.
pub fn makeup_type(table: &Schema) -> Type {
    let has_numbers = match table.get(MAKEUP) {
        Some(makeup) if holds_candidates(table) => makeup.ty != Type::list(Type::U64),
        _ => table.get(TRACK).is_some_and(|track| track.ty.is_whole()),
    };
    if has_numbers { Type::I64 } else { Type::U64 }
}

impl<'a> CandidateColumns<'a> {
    /// `inputs` has the columns of each product's input. A task may give just those that it reads.
    pub fn new(request: &'a Request<'a>, inputs: &[&Schema], id: &[String], callables: &'a [Callable]) -> Self {
        let mut columns = Self {
            request,
            entries: IndexMap::new(),
            schema: Schema::default(),
            callables,
            clashes: Vec::new(),
            hidden: Vec::new(),
        };
        for field in id.iter().filter_map(|column| inputs[0].get(column)) {
            columns.add(field.clone(), ColumnSource::Product(0, field.name.clone()), Stored::Always);
        }
        for (product, role) in request.roles.iter().enumerate() {
            let field =
                inputs[product].get(TRACK).map_or(Field::new(role.name, Type::I64), |own| own.renamed(role.name));
            columns.add(field, ColumnSource::Product(product, TRACK.to_owned()), Stored::Always);
        }
        let mut results = results(request, inputs);
        if request.style == Style::V0 {
            let place = |entry: &Entry| STANDARD_OF_V0.split(' ').position(|name| name == entry.field.name);
            results.sort_by_key(|entry| place(entry).unwrap_or(usize::MAX));
            for entry in &mut results {
                let is_standard = place(entry).is_some() || matches!(entry.source, ColumnSource::Fitted(OtherMass(_)));
                entry.stored = if is_standard { Stored::Always } else { Stored::Extra };
            }
        }
        for Entry { field, source, stored } in results {
            columns.add(field, source, stored);
        }
        let names: indexmap::IndexSet<&str> = inputs.iter().flat_map(|input| input.names()).collect();
        for column in names {
            for (product, role) in request.roles.iter().enumerate() {
                let Some(field) = inputs[product].get(column) else { continue };
                let name = format!("{column}_{}", role.name);
                let source = ColumnSource::Product(product, column.to_owned());
                match columns.entries.get_mut(&name) {
                    None => columns.add(field.renamed(name), source, Stored::Daughters),
                    // A table's own significance is the one that its users mean.
                    Some(known) if matches!(known.source, ColumnSource::Fitted(ProductIpChi2(_))) => {
                        *known = Entry { field: field.renamed(name), source, stored: known.stored };
                    }
                    Some(_) => columns.hidden.push((column.to_owned(), name)),
                }
            }
        }
        columns.schema.fields = columns.entries.values().map(|entry| entry.field.clone()).collect();
        columns
    }

    fn add(&mut self, field: Field, source: ColumnSource, stored: Stored) {
        if self.entries.contains_key(&field.name) {
            self.clashes.push(field.name);
        } else {
            self.entries.insert(field.name.clone(), Entry { field, source, stored });
        }
    }

    /// Those that a computation starts from. If it is faulty there are none: the plan reports that.
    pub fn sources(&self, computation: &Computation<'_>) -> Vec<(&str, &ColumnSource)> {
        let names = computation.reads(&self.schema, self.callables).unwrap_or_default();
        let entries = names.iter().filter_map(|name| self.entries.get(name));
        entries.map(|entry| (entry.field.name.as_str(), &entry.source)).collect()
    }

    /// The columns that `keep` chooses from.
    fn offered(&self) -> Schema {
        let Request { extra, daughters, define, .. } = self.request;
        let is_offered = |entry: &&Entry| match (entry.stored, &entry.source) {
            (Stored::Always, _) => true,
            (_, ColumnSource::Product(_, column)) if is_listed(daughters, column) => true,
            (stored, _) => stored == Stored::Extra && is_listed(extra, &entry.field.name),
        };
        let mut offered =
            Schema { fields: self.entries.values().filter(is_offered).map(|entry| entry.field.clone()).collect() };
        for (name, fields) in define.0.keys().zip(define.computation().defined_fields(&self.schema, self.callables)) {
            // In a task, a definition that is not stored may lack its columns.
            if let Ok(fields) = fields {
                offered.define(name, fields);
            }
        }
        offered
    }

    pub fn stored_names(&self) -> Vec<String> {
        let Request { keep, drop, .. } = self.request;
        let is_kept = |name: &&str| keep.is_none_or(|keep| is_listed(keep, name)) && !is_listed(drop, name);
        self.offered().names().filter(is_kept).map(str::to_owned).collect()
    }

    pub fn stored(&self, inputs: &[&Schema]) -> Result<Schema, Mistake> {
        let Request { extra, daughters, keep, drop, .. } = self.request;
        let results = self.entries.values().filter(|entry| entry.stored != Stored::Daughters);
        patterns::pick(&results.map(|entry| entry.field.clone()).collect(), extra, "extra")?;
        patterns::pick(&inputs.iter().flat_map(|input| input.fields.clone()).collect(), daughters, "daughters")?;
        if let Some((_, name)) = self.hidden.iter().find(|(column, _)| is_listed(daughters, column)) {
            let advice = "Give the tracks' column another name in an earlier `select`";
            return Err(Mistake::new("daughters", format_args!("`{name}` is a result of the fit. {advice}")));
        }
        let offered = self.offered();
        patterns::pick(&offered, drop, "drop")?;
        let mut stored = keep.map_or(Ok(offered.clone()), |keep| patterns::pick(&offered, keep, "keep"))?;
        stored.fields.retain(|field| !is_listed(drop, &field.name));
        Ok(stored)
    }
}

fn is_listed(list: &[String], name: &str) -> bool {
    list.iter().any(|pattern| patterns::matches(pattern, name))
}

/// In the order in which `fit_decay` stores them.
fn results(request: &Request<'_>, inputs: &[&Schema]) -> Vec<Entry> {
    let other = |name: &str, ty: Type, source: ColumnSource| Entry {
        field: Field::new(name, ty),
        source,
        stored: Stored::Always,
    };
    let fitted = |(name, quantity): (String, Quantity)| {
        let field = Field::new(name, Type::F64);
        let field = match quantity {
            Chi2 | Chi2PerDegree | FlightChi2 | IpChi2 | ProductIpChi2(_) | CosPointing | Alpha | Covariance(..) => {
                field
            }
            Momentum(_) | ProductMomentum(..) | Mass | MassError | OtherMass(_) | Qt => {
                field.with_unit(request.units.momentum.name())
            }
            _ => field.with_unit(request.units.length.name()),
        };
        Entry { field, source: ColumnSource::Fitted(quantity), stored: Stored::Always }
    };
    let mut entries = Vec::new();
    if request.conjugate {
        entries.push(other(CONJUGATED, Type::Bool, ColumnSource::Conjugated));
    }
    entries.push(other("charge", Type::F64, ColumnSource::Charge));
    for (name, quantity) in standard(request) {
        entries.push(fitted((name, quantity)));
        if quantity == Chi2 {
            entries.push(other("ndof", Type::I64, ColumnSource::DegreesOfFreedom));
        }
    }
    entries.push(other(MAKEUP, Type::list(makeup_type(inputs[0])), ColumnSource::Makeup));
    entries.extend(covariance_columns().map(|(i, j, name)| fitted((name, Covariance(i, j)))));
    entries.extend((0..).zip(WITH_MASS).map(|(i, name)| fitted((name.to_owned(), Covariance(i, 6)))));
    entries.extend(extra(request).into_iter().map(|named| Entry { stored: Stored::Extra, ..fitted(named) }));
    entries
}

fn named<const N: usize>(quantities: [(&str, Quantity); N]) -> [(String, Quantity); N] {
    quantities.map(|(name, quantity)| (name.to_owned(), quantity))
}

fn standard(request: &Request<'_>) -> Vec<(String, Quantity)> {
    let mut all = Vec::new();
    all.extend((0..3).map(|axis| (POSITION[axis].to_owned(), Vertex(axis))));
    all.extend((0..3).map(|axis| (MOMENTUM[axis].to_owned(), Momentum(axis))));
    all.extend(named([("mass", Mass), ("mass_error", MassError)]));
    all.extend((0..).zip(request.hypotheses.keys()).map(|(number, name)| (format!("mass_{name}"), OtherMass(number))));
    all.extend(named([
        ("chi2", Chi2),
        ("chi2_ndof", Chi2PerDegree),
        ("d", Flight),
        ("d_error", FlightError),
        ("d_chi2", FlightChi2),
        ("decay_length", DecayLength),
        ("decay_length_error", DecayLengthError),
        ("ctau", ProperLength),
        ("b", ImpactParameter),
        ("ip_chi2", IpChi2),
        ("cos_pointing", CosPointing),
        ("dr", Dr),
    ]));
    if request.roles.len() == 2 {
        all.extend(named([("d_pair", PairDistance), ("alpha", Alpha), ("qt", Qt)]));
    }
    for (product, role) in request.roles.iter().enumerate() {
        all.push((format!("dca_{}", role.name), ProductDca(product)));
        all.push((format!("ip_chi2_{}", role.name), ProductIpChi2(product)));
    }
    all
}

fn extra(request: &Request<'_>) -> Vec<(String, Quantity)> {
    let mut all = Vec::from_iter((0..3).map(|axis| (format!("{}_error", POSITION[axis]), VertexError(axis))));
    all.extend(named([("d_xy", FlightAcross), ("d_xy_error", FlightAcrossError)]));
    for (product, role) in request.roles.iter().enumerate() {
        all.extend(
            (0..3).map(|axis| (format!("fit_{}_{}", MOMENTUM[axis], role.name), ProductMomentum(product, axis))),
        );
        all.push((format!("path_to_{}", role.name), ProductFlight(product)));
    }
    all.extend((0..3).map(|axis| (format!("primary_{}", POSITION[axis]), Primary(axis))));
    all
}
