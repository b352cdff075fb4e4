//! Where `convert_tracks` finds each of a track's quantities in a table, which has a row for each track or for each event.

use std::ops::Range;

use cutflow_api::prelude::*;
use cutflow_table::PART_ROWS;
use indexmap::IndexMap;

use super::forms::{self, ATLAS_BEAM_LINE, Members, Names, REFERENCE};
use super::stored_covariance::{self, Covariance, NumberLists};
use super::track_parameters::Form;

pub struct Layout {
    /// What the collection's columns start with. It may be empty.
    pub prefix: String,
    pub parameters: Vec<Expr>,
    pub givens: Vec<Expr>,
    /// Empty for a form that has none.
    pub reference: Vec<Expr>,
    pub covariance: Option<Covariance<Expr, Expr>>,
}

/// The settings that say where to look.
pub struct Wishes<'a> {
    pub form: Form,
    pub collection: Option<&'a str>,
    pub columns: &'a IndexMap<String, Expr>,
    pub reference: Option<&'a [Expr; 3]>,
}

fn zero() -> Expr {
    Expr::parse("0.0").expect("it is a number")
}

impl Wishes<'_> {
    pub fn layout(&self, table: &Schema) -> Result<Layout, Mistake> {
        let form = self.form;
        self.check_names()?;
        let prefix = self.prefix(table)?;
        let mut members = Members::under(table, &prefix);
        self.add_given(&mut members);
        // CMS's distances are from the origin, and its point is on the track.
        let has_point = self.reference.is_none() && REFERENCE.iter().all(|names| members.find(names).is_some());
        if form == Form::Cms && has_point {
            members.set("dxy", zero());
            members.set("dsz", zero());
        }
        let find = |names: &Names| {
            members.find(names).cloned().ok_or_else(|| {
                let form = form.name();
                let name = names[0];
                let advice = format!("Say where it is, as in `columns: {{{name}: EXPRESSION}}`");
                Mistake::new(
                    "form",
                    format!("the form `{form}` needs `{prefix}{name}`, which the table lacks. {advice}"),
                )
            })
        };
        Ok(Layout {
            parameters: form.parameters().iter().map(find).collect::<Result<_, _>>()?,
            givens: form.givens().iter().map(find).collect::<Result<_, _>>()?,
            reference: self.reference(table, &members, &prefix)?,
            covariance: Covariance::find(&members, form.parameters(), table)?,
            prefix,
        })
    }

    fn add_given(&self, members: &mut Members) {
        for (name, expr) in self.columns {
            members.set(name, expr.clone());
        }
    }

    fn check_names(&self) -> Result<(), Mistake> {
        let form = self.form;
        let reference = if form.has_reference() { &REFERENCE[..] } else { &[] };
        let parameters = form.parameters();
        let own = parameters.iter().chain(form.givens()).chain(reference).map(|names| names[0].to_owned());
        let known = Vec::from_iter(own.chain(stored_covariance::names(parameters)));
        match self.columns.keys().find(|name| !known.contains(name)) {
            Some(name) => {
                let known = known.iter().map(String::as_str);
                Err(Mistake::unknown(format!("columns.{name}"), "parameter", name, known).at_key())
            }
            None => Ok(()),
        }
    }

    fn prefix(&self, table: &Schema) -> Result<String, Mistake> {
        let mut given = Members::default();
        self.add_given(&mut given);
        let found = self.form.prefixes(table, &given);
        let names = || found.iter().map(|prefix| forms::collection_name(prefix));
        if let Some(collection) = self.collection {
            let prefix = forms::prefix_of(table, collection, &found);
            return prefix.ok_or_else(|| Mistake::unknown("collection", "collection", collection, names()));
        }
        match found.as_slice() {
            [only] => Ok(only.clone()),
            [_, _, ..] if !found.contains(&String::new()) => {
                let names = Vec::from_iter(names()).join("`, `");
                Err(Mistake::new(
                    "form",
                    format!("the table has several collections. Choose with `collection`: `{names}`"),
                ))
            }
            _ => Ok(String::new()),
        }
    }

    fn reference(&self, table: &Schema, members: &Members, prefix: &str) -> Result<Vec<Expr>, Mistake> {
        if !self.form.has_reference() {
            let refusal =
                || Mistake::new("reference", format!("the form `{}` has no reference point", self.form.name()));
            return if self.reference.is_some() { Err(refusal()) } else { Ok(Vec::new()) };
        }
        if let Some(given) = self.reference {
            return Ok(given.to_vec());
        }
        let mut point = REFERENCE.map(|names| members.find(names).cloned());
        if self.form == Form::Cms && point.contains(&None) {
            return Ok(vec![zero(); 3]);
        }
        if forms::is_of_atlas(prefix) {
            for (coordinate, beam_line) in point.iter_mut().zip(ATLAS_BEAM_LINE) {
                if coordinate.is_none() && !table.has(beam_line) {
                    let advice = format!("Read `{beam_line}` too, or give `reference`");
                    return Err(Mistake::new("form", format!("ATLAS's perigees are about the beam line. {advice}")));
                }
                coordinate.get_or_insert_with(|| Expr::column(beam_line));
            }
        }
        Ok(point.into_iter().map(|coordinate| coordinate.unwrap_or_else(zero)).collect())
    }
}

impl Layout {
    /// The expressions that give a number for each track, or for each event.
    pub fn numbers(&self) -> Vec<&Expr> {
        let errors = self.covariance.iter().flat_map(Covariance::numbers);
        self.parameters.iter().chain(&self.givens).chain(&self.reference).chain(errors).collect()
    }

    /// Those that give a list for each track.
    pub fn lists(&self) -> Vec<&Expr> {
        self.covariance.iter().flat_map(Covariance::lists).collect()
    }

    /// Whether a column only serves as part of the stored covariance.
    pub fn is_of_covariance(&self, column: &str) -> bool {
        let all = self.covariance.iter().flat_map(|covariance| [covariance.numbers(), covariance.lists()]);
        all.flatten().any(|expr| expr.as_column() == Some(column))
    }

    /// It tells how many tracks an event has. No form lets the third parameter be left out.
    pub fn leader(&self) -> &Expr {
        &self.parameters[2]
    }
}

/// A frame's tracks.
pub struct TrackRows<'a> {
    frame: &'a Frame,
    leader: &'a Expr,
    /// If the frame has a row for each event, the bounds of each one's tracks.
    pub events: Option<Vec<usize>>,
    /// For each track, its row.
    pub rows: Vec<u32>,
}

impl<'a> TrackRows<'a> {
    pub fn of(frame: &'a Frame, leader: &'a Expr) -> Result<Self> {
        let events = frame.evaluate(leader)?.lists().map(|lists| lists.offsets);
        let mut rows = Vec::new();
        match &events {
            None => rows.extend(0..frame.rows() as u32),
            Some(bounds) => {
                for (row, &end) in bounds[1..].iter().enumerate() {
                    rows.resize(end, row as u32);
                }
            }
        }
        Ok(Self { frame, leader, events, rows })
    }

    /// Ranges of a frame's rows with about a part's worth of tracks each, so that memory does not grow with an event's.
    pub fn batches(frame: &Frame, leader: &Expr) -> Result<Vec<Range<usize>>> {
        let mut batches = Vec::new();
        let mut start = 0;
        if let Some(lists) = frame.evaluate(leader)?.lists() {
            for row in 1..frame.rows() {
                if lists.offsets[row + 1] - lists.offsets[start] > PART_ROWS {
                    batches.push(start..row);
                    start = row;
                }
            }
        }
        batches.push(start..frame.rows());
        Ok(batches)
    }

    /// A value for each track. An event's own value is repeated.
    pub fn column(&self, expr: &Expr) -> Result<Column> {
        let column = self.frame.evaluate(expr)?;
        let Some(bounds) = &self.events else { return Ok(column) };
        let Some(lists) = column.lists() else { return Ok(column.take(&self.rows)) };
        if let Some(row) = (0..self.frame.rows()).find(|&row| lists.offsets[row + 1] != bounds[row + 1]) {
            let items = lists.range(row).len();
            let tracks = bounds[row + 1] - bounds[row];
            bail!("`{expr}` has {items} items in an event where `{}` has {tracks}", self.leader);
        }
        Ok(lists.values)
    }

    pub fn numbers(&self, expr: &Expr) -> Result<Vec<f64>> {
        Ok(self.column(expr)?.floats()?.into_owned())
    }

    pub fn lists(&self, expr: &Expr) -> Result<NumberLists> {
        let lists = self.column(expr)?.lists().with_context(|| format!("`{expr}` has no list for each track"))?;
        Ok(NumberLists { values: lists.values.floats()?.into_owned(), offsets: lists.offsets })
    }
}
