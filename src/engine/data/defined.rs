//! Computes a part's defined columns, sharing as much as can be shared.
//!
//! All that are wanted come from one program. That also takes in what other tasks of the same job have asked of these
//! definitions, so when two histograms show `top.pt` and `top.mass`, the combinations are made once from the second part
//! on. Intermediate values are remembered by their origins, and a variation that does not touch one starts from it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cutflow_cache::Hash;
use cutflow_expr::Expr;
use cutflow_table::{Column, Computation, Field, Schema, Type};
use foldhash::HashMap;
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::definer::{Audience, Definer, Dependence, Intermediate};
use super::load::{Loader, Purpose, Reuse, cast, fill_gaps};
use super::part::{Node, Part};
use super::role::Role;
use super::selection::Within;

/// Columns that took this long, and about four times what storing them takes, are worth a copy in the cache.
const MIN_TIME_FOR_A_COPY: Duration = Duration::from_millis(1);
const MIN_SECONDS_FOR_A_BYTE: f64 = 4e-9;

/// The columns that a job's tasks have asked of each stage's output, by the address of its definer.
#[derive(Default)]
pub struct Asked(Mutex<HashMap<usize, IndexMap<String, Type>>>);

impl Asked {
    /// Adds these, and gives the others.
    fn note(&self, definer: &Arc<Definer>, fields: &[&Field]) -> Vec<Field> {
        let mut all = self.0.lock();
        let asked = all.entry(Arc::as_ptr(definer).addr()).or_default();
        let others = asked.iter().filter(|(name, _)| fields.iter().all(|field| field.name != **name));
        let others = others.map(|(name, ty)| Field::new(name, ty.clone())).collect();
        asked.extend(fields.iter().map(|field| (field.name.clone(), field.ty.clone())));
        others
    }
}

/// One program's work on one part.
pub(super) struct Pass<'a> {
    loader: &'a Loader<'a>,
    base: &'a Part,
    definer: &'a Arc<Definer>,
    wanted: &'a [&'a Field],
    /// What the wanted columns need, of the definitions and of the input's columns.
    needs_definition: Vec<bool>,
    needs_input: Vec<bool>,
}

/// A value that nobody has asked for yet, and the origin to remember it by.
struct Extra {
    value: Expr,
    ty: Type,
    origin: Hash,
}

fn names(fields: &[&Field], separator: &str) -> String {
    Vec::from_iter(fields.iter().map(|field| field.name.as_str())).join(separator)
}

impl Loader<'_> {
    /// Columns that `part` defines on `base`.
    pub(super) fn defined(&self, part: &Part, fields: &[&Field], reuse: Reuse) -> Result<Vec<Column>> {
        let Node::Defined { base, definer, audience } = &part.node else { unreachable!("the caller has looked") };
        let is_output = *audience == Audience::Output;
        let others = self.asked.note(definer, if is_output { fields } else { &[] });
        self.remembering(part, fields, reuse, |fields| {
            let mut found = Vec::new();
            for field in fields {
                found.push(match self.before_the_cuts(base, definer, field)? {
                    Some(column) => Some(column),
                    None => self.copy_of(part, field)?,
                });
            }
            fill_gaps(fields, found, |fields| {
                let start = Instant::now();
                let columns = if is_output {
                    // A record alone may be hundreds of columns.
                    let blame = || match fields.len() {
                        count @ 9.. => format!("in one of {count} columns that an earlier stage defines"),
                        _ => format!("in `{}`, which an earlier stage defines", names(fields, "`, `")),
                    };
                    Pass::new(self, base, definer, fields).run(&others, Audience::Output).with_context(blame)?
                } else {
                    self.for_tasks(part, fields, &others)?
                };
                self.keep_if_slow(part, fields, &columns, start.elapsed())?;
                Ok(columns)
            })
        })
    }

    /// The column's passing rows, if it was computed for all rows along with the cuts.
    fn before_the_cuts(&self, base: &Part, definer: &Definer, field: &Field) -> Result<Option<Column>> {
        let Node::Take { from, selection } = &base.node else { return Ok(None) };
        let Within::Mask(stored) = &selection.within else { return Ok(None) };
        if self.purpose == Purpose::Look {
            return Ok(None);
        }
        let origin = self.store.defined_origin(from, definer, &definer.dependence(&field.name))?;
        let Some(column) = self.recall_origin(origin, &field.ty) else { return Ok(None) };
        Ok(Some(column.slice(selection.span.clone()).filter(&self.mask(selection, stored)?)))
    }

    fn name_of_defined_copy(&self, part: &Part, field: &Field) -> Result<Hash> {
        Ok(self.store.key(Role::Decoded, &(self.store.origin(part, &field.name)?, &field.ty)))
    }

    fn copy_of(&self, part: &Part, field: &Field) -> Result<Option<Column>> {
        if self.purpose == Purpose::Look || !self.store.has_run_before {
            return Ok(None);
        }
        let bytes = self.store.cache.copy(self.name_of_defined_copy(part, field)?);
        Ok(bytes.and_then(|bytes| Column::decode(bytes).ok()))
    }

    /// As for a file's columns, a pipeline that has run before is a sign of someone tweaking a cut.
    fn keep_if_slow(&self, part: &Part, fields: &[&Field], columns: &[Column], took: Duration) -> Result<()> {
        let bytes: usize = columns.iter().map(Column::bytes).sum();
        let is_slow = took >= MIN_TIME_FOR_A_COPY && took.as_secs_f64() > MIN_SECONDS_FOR_A_BYTE * bytes as f64;
        if is_slow && self.purpose == Purpose::Stage && self.store.has_run_before {
            for (field, column) in fields.iter().zip(columns) {
                self.keep(self.name_of_defined_copy(part, field)?, column);
            }
        }
        Ok(())
    }
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        loader: &'a Loader<'a>,
        base: &'a Part,
        definer: &'a Arc<Definer>,
        wanted: &'a [&'a Field],
    ) -> Self {
        let mut needs_definition = vec![false; definer.defined.definitions.len()];
        let mut needs_input = vec![false; definer.defined.inputs.fields.len()];
        for field in wanted {
            let dependence = definer.dependence(&field.name);
            for &position in &dependence.definitions {
                needs_definition[position] = true;
            }
            for &input in &dependence.inputs {
                needs_input[input] = true;
            }
        }
        Self { loader, base, definer, wanted, needs_definition, needs_input }
    }

    /// Whether it comes almost free with the wanted columns.
    fn is_on_the_way(&self, dependence: &Dependence) -> bool {
        dependence.definitions.iter().all(|&position| self.needs_definition[position])
            && dependence.inputs.iter().all(|&input| self.needs_input[input])
    }

    fn origin(&self, dependence: &Dependence) -> Result<Hash> {
        self.loader.store.defined_origin(self.base, self.definer, dependence)
    }

    /// Those of `others` that are not at hand. Before the cuts, only what costs little more is worth all the rows.
    fn likely_columns(&self, others: &[Field], audience: Audience) -> Result<Vec<Extra>> {
        let mut extras = Vec::new();
        for field in others {
            let dependence = self.definer.dependence(&field.name);
            if audience == Audience::Tasks && (field.ty.is_list() || !self.is_on_the_way(&dependence)) {
                continue;
            }
            let origin = self.origin(&dependence)?;
            if self.loader.recall_origin(origin, &field.ty).is_none() {
                extras.push(Extra { value: Expr::column(&field.name), ty: field.ty.clone(), origin });
            }
        }
        Ok(extras)
    }

    /// The intermediates of the wanted columns by position, each with its origin.
    fn intermediates(&self) -> Result<HashMap<usize, (&'a Intermediate, Hash)>> {
        let mut found = HashMap::default();
        for position in (0..self.needs_definition.len()).filter(|&position| self.needs_definition[position]) {
            if let Some(intermediate) = self.definer.intermediate(position)
                && self.is_on_the_way(&intermediate.dependence)
            {
                found.insert(position, (intermediate, self.origin(&intermediate.dependence)?));
            }
        }
        Ok(found)
    }

    /// Gives the wanted columns. `others` are those that are likely to be asked of the stage's output next.
    pub(super) fn run(&self, others: &[Field], audience: Audience) -> Result<Vec<Column>> {
        match self.loader.purpose {
            // An error in what nobody has asked for must not stop those who ask for the rest.
            Purpose::Stage => self.compute(Some((others, audience))).or_else(|_| self.compute(None)),
            Purpose::Export | Purpose::Look => self.compute(None),
        }
    }

    /// With `sharing`, it uses what is at hand, and leaves more there: intermediates, and these other columns.
    fn compute(&self, sharing: Option<(&[Field], Audience)>) -> Result<Vec<Column>> {
        let Self { loader, definer, wanted, .. } = *self;
        let defined = &definer.defined;
        let mut extras = Vec::new();
        let mut intermediates = HashMap::default();
        if let Some((others, audience)) = sharing {
            extras = self.likely_columns(others, audience)?;
            intermediates = self.intermediates()?;
        }

        let mut at_hand = HashMap::default();
        let mut names = Vec::from_iter(wanted.iter().map(|field| field.name.as_str()));
        names.extend(extras.iter().filter_map(|extra| extra.value.as_column()));
        let needed = defined.needed(&names, defined.definitions.len(), |position| {
            let Some((intermediate, origin)) = intermediates.get(&position) else { return false };
            at_hand.extend(loader.recall_origin(*origin, &intermediate.field.ty).map(|column| (position, column)));
            at_hand.contains_key(&position)
        });

        // An intermediate goes in or comes out under a name of its own, since a later definition may hide its usual one.
        let mut schema = defined.inputs.clone();
        let mut steps: Vec<(&str, Expr)> = Vec::new();
        for position in needed {
            let definition = &defined.definitions[position];
            let Some(&(Intermediate { field, .. }, origin)) = intermediates.get(&position) else {
                steps.push((&definition.name, definition.expr.clone()));
                continue;
            };
            if at_hand.contains_key(&position) {
                schema.fields.push(field.clone());
            } else {
                steps.push((&field.name, definition.expr.clone()));
                extras.push(Extra { value: Expr::column(&field.name), ty: field.ty.clone(), origin });
            }
            steps.push((&definition.name, Expr::column(&field.name)));
        }
        let values = Vec::from_iter(wanted.iter().map(|field| Expr::column(&field.name)));
        let computation = Computation {
            values: values.iter().chain(extras.iter().map(|extra| &extra.value)).collect(),
            ..definer.computation(steps.iter().map(|(name, expr)| (*name, expr)).collect())
        };

        let reads = definer.reads(&computation, &schema)?;
        let inputs: Schema =
            defined.inputs.fields.iter().filter(|field| reads.contains(&field.name)).cloned().collect();
        let mut frame = loader.frame(self.base, &inputs, Reuse::InLoader)?;
        frame.set_callables(&loader.store.callables(definer)?);
        for (position, column) in at_hand {
            frame.set(&intermediates[&position].0.field.name, column);
        }
        let _span = loader.store.trace.span("define", || self::names(wanted, " "));
        let mut columns = frame.compute(&computation)?.values;
        for (extra, column) in extras.iter().zip(columns.split_off(wanted.len())) {
            loader.remember_origin(extra.origin, &column.cast(&extra.ty)?);
        }
        columns.into_iter().zip(wanted).map(|(column, field)| cast(column, field)).collect()
    }
}
