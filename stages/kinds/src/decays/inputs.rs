//! A task's tracks, candidates, primary vertices and field, as the finder takes them.

use std::borrow::Cow;

use cutflow_numeric::mix;
use cutflow_vertex::{Coordinate, Errors, FieldMap, Makeup, MapError, Masses, Medium, Setup, Tracks, Vertices};

use super::background::{Pairs, turned_field};
use super::columns::{MAKEUP, TRACK, makeup_type};
use super::pairing::Grouped;
use super::physics::{MOMENTUM, POSITION, Resolution, WITH_MASS, covariance_columns};
use super::request::{FIELD_MAP, Request, VERTICES, holds_candidates};
use cutflow_api::prelude::*;

/// The columns of a field map: its coordinates, and its components without and with `r`.
pub const COORDINATES: [(&str, Coordinate); 4] =
    [("x", Coordinate::X), ("y", Coordinate::Y), ("r", Coordinate::R), ("z", Coordinate::Z)];
pub const COMPONENTS: [[&str; 3]; 2] = [["bx", "by", "bz"], ["br", "bphi", "bz"]];

pub type Floats<'a> = Cow<'a, [f64]>;
/// Elements of a covariance's upper triangle, by row and column.
type Elements<'a> = Vec<(usize, usize, Floats<'a>)>;

/// The tracks as they are fitted.
#[derive(Clone)]
pub struct Measured<'a> {
    pub charge: Floats<'a>,
    pub position: [Floats<'a>; 3],
    pub momentum: [Floats<'a>; 3],
    pub covariance: Elements<'a>,
    /// Of candidates.
    pub masses: Option<MeasuredMasses<'a>>,
}

#[derive(Clone)]
pub struct MeasuredMasses<'a> {
    value: Floats<'a>,
    error: Floats<'a>,
    pub with_position: [Floats<'a>; 3],
    pub with_momentum: [Floats<'a>; 3],
}

/// An input that products come from.
pub struct ProductTable<'a> {
    /// It has [`TRACK`].
    pub frame: Frame,
    /// Event `i` has the rows `bounds[i]..bounds[i + 1]`.
    pub bounds: &'a [usize],
    pub measured: Measured<'a>,
    /// Whether `ids` are the tracks' numbers.
    pub has_numbers: bool,
    /// See [`Makeup`]. They are there only if they were asked for.
    ids: Option<Vec<i64>>,
    offsets: Option<Vec<usize>>,
}

pub struct Primaries<'a> {
    pub position: [Floats<'a>; 3],
    covariance: Elements<'a>,
    /// Each event's rows. A vertex that is not finite counts as none.
    pub rows: Grouped,
}

pub struct Inputs<'a> {
    /// The leading one is first.
    pub tables: Vec<ProductTable<'a>>,
    /// The place in `tables` of each product's.
    pub table_of: Vec<usize>,
    pub primaries: Primaries<'a>,
    pub setup: Setup,
    /// With `pairs: rotated`, the last product's tracks.
    turned: Option<Measured<'a>>,
}

impl<'a> Inputs<'a> {
    pub fn new(request: &'a Request<'a>, task: &'a Task, with_makeup: bool) -> Result<Self> {
        let names = request.inputs();
        let tables = names.iter().map(|name| ProductTable::new(name, task, with_makeup)).collect::<Result<Vec<_>>>()?;
        let place = |input: &str| names.iter().position(|name| *name == input).unwrap_or(0);
        let table_of: Vec<usize> = request.roles.iter().map(|role| place(role.input)).collect();
        let primaries = Primaries::new(request, task, tables[0].bounds.len() - 1)?;

        let map = task.table(FIELD_MAP).ok().map(|table| task.shared(|| field_map(table))).transpose()?;
        let field = request.field.or(map.as_ref().map(|map| map.main_axis())).unwrap_or_default();
        let planes: Vec<_> = request.material.iter().map(|&plane| plane.into()).collect();
        let medium = (map.is_some() || !planes.is_empty()).then_some(Medium { map, planes });
        let are_candidates = Vec::from_iter(table_of.iter().map(|&table| tables[table].measured.masses.is_some()));
        let setup = request.setup(field, medium, &are_candidates);

        let mut turned = None;
        if request.pairs == Pairs::Rotated {
            let table = &tables[table_of[table_of.len() - 1]];
            let sign =
                turned_field(field, request.beam).context("`rotated` needs a field along the beam or across it")?;
            let measured = turned.insert(table.measured.clone());
            measured.turn(table.bounds, request.beam, sign, &primaries.rows, &primaries.position);
        }
        Ok(Self { tables, table_of, primaries, setup, turned })
    }

    pub fn of(&self, product: usize) -> &ProductTable<'a> {
        &self.tables[self.table_of[product]]
    }

    /// Each product's, as they are combined.
    pub fn tracks(&self, request: &Request<'_>) -> Vec<Tracks<'_>> {
        let may_overlap = request.may_overlap(self.tables.iter().any(|table| table.measured.masses.is_some()));
        let mut all = Vec::new();
        for product in 0..self.table_of.len() {
            let table = self.of(product);
            let is_moved = request.moved() == Some(product);
            let measured = match &self.turned {
                Some(turned) if is_moved => turned,
                _ => &table.measured,
            };
            let is_lent = is_moved && request.pairs == Pairs::Mixed;
            let makeup = if may_overlap && !is_lent { table.makeup() } else { None };
            all.push(Tracks { makeup, ..measured.tracks(request.resolution) });
        }
        all
    }
}

impl<'a> ProductTable<'a> {
    fn new(name: &'a str, task: &'a Task, with_makeup: bool) -> Result<Self> {
        let given = task.table(name)?;
        let bounds = task.events(name)?;
        let mut masses = None;
        if holds_candidates(given.schema()) && given.has(MAKEUP) {
            let [x, y, z, px, py, pz] = WITH_MASS;
            masses = Some(MeasuredMasses {
                value: given.floats("mass")?,
                error: given.floats("mass_error")?,
                with_position: vector(given, [x, y, z])?,
                with_momentum: vector(given, [px, py, pz])?,
            });
        }
        let measured = Measured {
            charge: given.floats("charge")?,
            position: vector(given, POSITION)?,
            momentum: vector(given, MOMENTUM)?,
            covariance: elements(given, 6)?,
            masses,
        };
        let mut frame = given.clone();
        if !frame.has(TRACK) {
            let mut numbers = Vec::with_capacity(frame.rows());
            for event in bounds.windows(2) {
                numbers.extend(0..(event[1] - event[0]) as i64);
            }
            frame.set(TRACK, numbers);
        }
        let has_numbers = makeup_type(given.schema()) == Type::I64;
        let mut table = Self { frame, bounds, measured, has_numbers, ids: None, offsets: None };
        if with_makeup {
            table.read_makeup().with_context(|| format!("input `{name}`"))?;
        }
        Ok(table)
    }

    fn read_makeup(&mut self) -> Result<()> {
        let ids = |column: &Column| match column.values::<u64>() {
            Some(ids) => Ok(ids.iter().map(|id| id.cast_signed()).collect()),
            None => column.numbers::<i64>().map(Cow::into_owned),
        };
        if self.measured.masses.is_some() {
            let lists = self.frame.lists(MAKEUP)?;
            (self.ids, self.offsets) = (Some(ids(&lists.values)?), Some(lists.offsets));
        } else if self.has_numbers {
            self.ids = Some(ids(self.frame.column(TRACK)?).context("column `track`")?);
        } else {
            // A row's place would change with any cut between two fits. Its values do not, even in single precision.
            let mut hashes = vec![0; self.frame.rows()];
            for column in self.measured.position.iter().chain(&self.measured.momentum) {
                for (hash, &value) in hashes.iter_mut().zip(column.iter()) {
                    *hash = mix(*hash, (value as f32).to_bits().into());
                }
            }
            self.ids = Some(hashes.into_iter().map(u64::cast_signed).collect());
        }
        Ok(())
    }

    pub fn makeup(&self) -> Option<Makeup<'_>> {
        Some(Makeup { offsets: self.offsets.as_deref(), ids: self.ids.as_deref()? })
    }
}

impl Measured<'_> {
    /// `resolution` serves if they have no covariance.
    pub fn tracks(&self, resolution: Option<Resolution>) -> Tracks<'_> {
        let errors = match resolution {
            Some(resolution) if self.covariance.is_empty() => Errors::Resolution(resolution.into()),
            _ => Errors::Covariance(Box::new(matrix(&self.covariance))),
        };
        let masses = self.masses.as_ref().map(|masses| {
            let [x, y, z] = slices(&masses.with_position);
            let [px, py, pz] = slices(&masses.with_momentum);
            Masses { value: &masses.value, error: &masses.error, with: [x, y, z, px, py, pz] }
        });
        let position = slices(&self.position);
        let momentum = slices(&self.momentum);
        Tracks { charge: &self.charge, position, momentum, errors, masses, makeup: None }
    }
}

impl<'a> Primaries<'a> {
    fn new(request: &Request<'_>, task: &'a Task, events: usize) -> Result<Self> {
        if let Some(point) = request.primary_vertex {
            let position = point.map(|value| vec![value].into());
            return Ok(Self { position, covariance: Vec::new(), rows: Grouped::repeated(events) });
        }
        let table = task.table(VERTICES)?;
        let position = vector(table, POSITION)?;
        let covariance = elements(table, 3)?;
        let vertices = Vertices { position: slices(&position), covariance: matrix(&covariance) };
        let rows = Grouped::new(task.events(VERTICES)?, |row| vertices.is_usable(row));
        Ok(Self { position, covariance, rows })
    }

    pub fn vertices(&self) -> Vertices<'_> {
        Vertices { position: slices(&self.position), covariance: matrix(&self.covariance) }
    }
}

fn field_map(table: &Frame) -> Result<FieldMap> {
    let mut coordinates = Vec::new();
    for (name, coordinate) in COORDINATES.into_iter().filter(|(name, _)| table.has(name)) {
        coordinates.push((coordinate, table.floats(name)?));
    }
    let component = |name| if table.has(name) { table.floats(name) } else { Ok(vec![0.0; table.rows()].into()) };
    let [first, second, third] = COMPONENTS[usize::from(table.has("r"))].map(component);
    let field = [first?, second?, third?];
    let coordinates: Vec<_> = coordinates.iter().map(|(coordinate, column)| (*coordinate, &**column)).collect();
    match FieldMap::new(&coordinates, slices(&field)) {
        Ok(map) => Ok(map),
        Err(MapError::NotFinite(row)) => bail!("row {row} of `{FIELD_MAP}` has a value that is missing or infinite"),
        Err(MapError::Repeated(row)) => bail!("row {row} of `{FIELD_MAP}` repeats the point of an earlier row"),
        Err(MapError::NotGrid(0)) => bail!("`{FIELD_MAP}` has no rows"),
        Err(MapError::NotGrid(points)) => {
            bail!("`{FIELD_MAP}` has {} rows, but the values of its coordinates make a grid of {points}", table.rows())
        }
    }
}

fn vector<'a>(frame: &'a Frame, [x, y, z]: [&str; 3]) -> Result<[Floats<'a>; 3]> {
    Ok([frame.floats(x)?, frame.floats(y)?, frame.floats(z)?])
}

fn slices<'a>(vector: &'a [Floats<'_>; 3]) -> [&'a [f64]; 3] {
    vector.each_ref().map(|column| &**column)
}

/// Those that a table has of the covariance of so many `parameters`.
fn elements(frame: &Frame, parameters: usize) -> Result<Elements<'_>> {
    let given = covariance_columns().filter(|(_, j, name)| *j < parameters && frame.has(name));
    given.map(|(i, j, name)| Ok((i, j, frame.floats(&name)?))).collect()
}

fn matrix<'a, const N: usize>(elements: &'a Elements<'_>) -> [[Option<&'a [f64]>; N]; N] {
    let mut matrix = [[None; N]; N];
    for (i, j, column) in elements {
        matrix[*i][*j] = Some(&**column);
    }
    matrix
}
