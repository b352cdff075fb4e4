//! The tables that the tracking stages hand to each other: hits by number, and tracks with lists of those numbers.

use std::borrow::Cow;
use std::hint::select_unpredictable;
use std::ops::Range;

use cutflow_expr::Values;
use cutflow_table::Number;
use cutflow_tracker::{BadHit, Geometry, State};

use crate::shared::parallel::in_runs;
use cutflow_api::prelude::*;

/// A track's hits, by segment, in order of z.
pub const SEGMENTS: [&str; 3] = ["velo_hits", "tt_hits", "t_hits"];
/// A track where it crosses a plane of constant z.
pub const STATE: [&str; 6] = ["z", "x", "y", "tx", "ty", "q_over_p"];

pub fn check_geometry(plan: &mut Plan<'_>, geometry: &Geometry) {
    for (setting, rule) in geometry.mistakes() {
        plan.mistake(format!("geometry.{setting}"), format_args!("`{setting}` {rule}"));
    }
}

/// Declares that tasks read a column of lists of numbers.
pub fn read_list(plan: &mut Plan<'_>, input: &str, column: &str, at: &str) {
    if let Some(field) = plan.read(input, column, at) {
        let usable = matches!(&field.ty, Type::List(element) if element.is_number());
        plan.require(usable, at, format_args!("column `{column}` is {}, where a list of numbers is wanted", field.ty));
    }
}

/// Declares that tasks read, event by event, the tracks' hits and these columns of `hits` beside their numbers.
pub fn read_tracks_with_hits(plan: &mut Plan<'_>, event: &Event, hit_column: &str) {
    for segment in SEGMENTS.iter() {
        read_list(plan, "tracks", segment, "");
    }
    for column in ["hit", hit_column] {
        plan.read_number("hits", column, "");
    }
    let id = event.plan(plan, "tracks");
    plan.by_events(&["tracks", "hits"], id);
}

/// The fields of `frame` after those of `schema`, or in their place, with the units that their names imply.
pub fn extended(schema: &Schema, frame: &Frame) -> Schema {
    let mut schema = schema.clone();
    for (field, _) in frame.columns() {
        let unit = match field.name.as_str() {
            "x" | "y" | "z" | "ot_miss_mm" => Some("mm"),
            "px" | "py" | "pz" | "p" | "pt" => Some("GeV"),
            _ => None,
        };
        schema.set(Field { unit: unit.map(str::to_owned), ..field.clone() });
    }
    schema
}

pub fn column<T, V>(rows: &[T], value: impl Fn(&T) -> V) -> Vec<V> {
    rows.iter().map(value).collect()
}

pub fn state_values(state: &State) -> [f32; 6] {
    let [tx, ty] = state.slopes();
    [state.z, state.x, state.y, tx, ty, state.q_over_p].map(|value| value as f32)
}

pub fn state_from([z, x, y, tx, ty, q_over_p]: [f64; 6]) -> Result<State> {
    let finite = [z, x, y, tx, ty, q_over_p].iter().all(|value| value.is_finite());
    ensure!(finite, "a track's position, slopes or q_over_p are missing or not finite");
    Ok(State::from_slopes(z, [x, y], [tx, ty], q_over_p))
}

/// A list column, as it is built or read.
pub struct Ragged<T> {
    offsets: Vec<usize>,
    pub values: Vec<T>,
}

impl<T> Default for Ragged<T> {
    fn default() -> Self {
        Self { offsets: vec![0], values: Vec::new() }
    }
}

impl<T: Number> Ragged<T> {
    pub fn read(frame: &Frame, name: &str) -> Result<Self> {
        let lists = frame.lists(name)?;
        let values = lists.values.numbers().with_context(|| format!("column `{name}`"))?.into_owned();
        Ok(Self { offsets: lists.offsets, values })
    }

    pub fn row(&self, row: usize) -> &[T] {
        &self.values[self.offsets[row]..self.offsets[row + 1]]
    }

    /// Ends a row, after adding `values` to it.
    pub fn push(&mut self, values: impl IntoIterator<Item = T>) {
        self.values.extend(values);
        self.offsets.push(self.values.len());
    }
}

impl<T: Number> From<Ragged<T>> for Column {
    fn from(ragged: Ragged<T>) -> Self {
        Self::from_lists(&ragged.offsets, ragged.values)
    }
}

/// The ids of each row's hits or particles, without those that are negative or null.
pub type Ids = Ragged<u64>;

impl Ids {
    /// `expr` gives an integer, or a list of them.
    pub fn evaluate(frame: &Frame, expr: &Expr) -> Result<Self> {
        let column = frame.evaluate(expr)?;
        let (offsets, items) = match column.lists() {
            Some(lists) => (lists.offsets, lists.values),
            None => ((0..=frame.rows()).collect(), column),
        };
        let mut valid = items.valid();
        let values: Vec<u64> = match items.input().map(|input| input.values) {
            Some(Values::Unsigned(values)) => values.to_vec(),
            Some(Values::Int(values)) => {
                if values.iter().any(|&id| id < 0) {
                    let is_valid = |item: usize| valid.as_ref().is_none_or(|valid| valid[item]);
                    valid = Some((0..values.len()).map(|item| values[item] >= 0 && is_valid(item)).collect());
                }
                values.iter().map(|&id| id as u64).collect()
            }
            _ => bail!("`{expr}` does not hold integers"),
        };
        let Some(valid) = valid else { return Ok(Self { offsets, values }) };
        let mut ids = Self::default();
        for row in offsets.windows(2) {
            ids.push((row[0]..row[1]).filter(|&item| valid[item]).map(|item| values[item]));
        }
        Ok(ids)
    }
}

pub struct TrackHits(pub Vec<Ragged<u32>>);

impl TrackHits {
    pub fn read(tracks: &Frame) -> Result<Self> {
        SEGMENTS.iter().map(|segment| Ragged::read(tracks, segment)).collect::<Result<_>>().map(Self)
    }

    /// Puts one track's hits in `numbers`.
    pub fn gather(&self, row: usize, numbers: &mut Vec<u32>) -> Result<()> {
        numbers.clear();
        for segment in self.0.iter() {
            numbers.extend_from_slice(segment.row(row));
        }
        ensure!(rises(numbers), "a track's hits must be listed once each, in rising order, but are {numbers:?}");
        Ok(())
    }
}

/// Without a branch, so that it is vectorised.
fn rises(numbers: &[u32]) -> bool {
    numbers.iter().zip(numbers.get(1..).unwrap_or_default()).fold(true, |rises, (a, b)| rises & (a < b))
}

/// One event's hits in rising order of their numbers, each with one other value.
pub struct EventHits<'a, T: Clone> {
    pub numbers: Cow<'a, [u32]>,
    pub values: Cow<'a, [T]>,
}

impl<'a, T: Copy> EventHits<'a, T> {
    pub fn new(numbers: &'a [u32], values: &'a [T], rows: Range<usize>) -> Result<Self> {
        let numbers = &numbers[rows.clone()];
        let values = &values[rows];
        if rises(numbers) {
            return Ok(Self { numbers: numbers.into(), values: values.into() });
        }
        let mut sorted: Vec<_> = numbers.iter().copied().zip(values.iter().copied()).collect();
        sorted.sort_by_key(|hit| hit.0);
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            bail!("an event has hit {} twice", pair[0].0);
        }
        Ok(Self { numbers: column(&sorted, |hit| hit.0).into(), values: column(&sorted, |hit| hit.1).into() })
    }

    /// Replaces `values` by those of the hits that are `wanted`.
    pub fn look_up(&self, wanted: &[u32], values: &mut Vec<T>) -> Result<(), BadHit> {
        /// Binary searches that go in step, so that none waits for its own loads.
        const AT_ONCE: usize = 8;
        values.clear();
        let numbers: &[u32] = &self.numbers;
        for wanted in wanted.chunks(AT_ONCE) {
            let mut places = [0; AT_ONCE];
            let mut size = numbers.len();
            let padded: [u32; AT_ONCE] = std::array::from_fn(|i| wanted[i.min(wanted.len() - 1)]);
            while size > 1 {
                let half = size / 2;
                for (place, number) in places.iter_mut().zip(padded) {
                    *place = select_unpredictable(numbers[*place + half] <= number, *place + half, *place);
                }
                size -= half;
            }
            for (place, number) in places.into_iter().zip(wanted) {
                if numbers.get(place) != Some(number) {
                    return Err(BadHit::NotInEvent(*number));
                }
                values.push(self.values[place]);
            }
        }
        Ok(())
    }
}

/// Adds columns to `tracks`. `make` gives those of some events, from each one's rows in `tracks` and in `hits`.
pub fn add_by_events(
    task: &Task,
    out: &mut dyn Sink,
    make: impl Fn(&mut dyn Iterator<Item = [Range<usize>; 2]>) -> Result<Frame> + Sync,
) -> Result<()> {
    let bounds = [task.events("tracks")?, task.events("hits")?];
    let rows = |event: usize| bounds.map(|bounds| bounds[event]..bounds[event + 1]);
    let [added] = in_runs(bounds[0].len() - 1, |run| Ok([make(&mut run.map(rows))?]))?;
    out.pass("table", None, added)
}
