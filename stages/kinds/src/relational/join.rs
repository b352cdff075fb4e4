//! `join`: the rows of two tables that have equal keys.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cutflow_table::PART_ROWS;

use super::events;
use super::lookup::Lookup;
use crate::shared::groups::ABSENT;
use crate::shared::patterns;
use cutflow_api::prelude::*;

/// Puts the rows of `right` beside the rows of `left` that have the same keys.
///
/// Rows come in the order of `left`, and each one's matches in the order of `right`. Numbers are compared exactly,
/// whatever their types, and a key that is null or NaN matches nothing.
///
/// Keys that name events never match the events of two files: an id that is in two files is refused. If `on` includes
/// the whole id, the join goes event by event, needs little memory and brings an event's scattered rows together.
/// Otherwise `right` must fit in memory, and for `outer` also `left`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Join {
    /// The columns that must be equal.
    on: Vec<String>,
    /// Their names in `right`, if those differ.
    right_on: Option<Vec<String>>,
    /// `inner` keeps the rows that match. `left` also keeps the other rows of `left`, with nulls, and `outer` then
    /// those of `right`. `semi` keeps the rows of `left` that have a match and `anti` those that have none, and they
    /// add no columns. `cross` pairs every row with every row, and takes no `on`.
    how: How,
    /// The columns of `right` to add, by name or pattern. By default, all but the keys.
    columns: Option<Vec<String>>,
    /// Is added to the name of a column of `right` if `left` has that name too.
    suffix: String,
    /// A join that would make more rows than this is refused, since its keys are probably not the right ones.
    max_rows: u64,
    /// The columns that identify an event: by default the id of `left`. With `none`, they are keys like any other.
    event: Event,
}

impl Default for Join {
    fn default() -> Self {
        let suffix = "_right".to_owned();
        let max_rows = 200_000_000;
        Self { on: vec![], right_on: None, how: How::Inner, columns: None, suffix, max_rows, event: Event::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum How {
    Inner,
    Left,
    Outer,
    Semi,
    Anti,
    Cross,
}

/// The rows of `frame`, with nulls for each that is [`ABSENT`].
fn take_or_null(frame: &Frame, rows: &[u32]) -> Frame {
    if !rows.contains(&ABSENT) {
        return frame.take(rows);
    }
    frame.take_or_null(&Vec::from_iter(rows.iter().map(|&row| (row != ABSENT).then_some(row))))
}

fn columns_of<'a>(frame: &'a Frame, names: &[String]) -> Result<Vec<&'a Column>> {
    names.iter().map(|name| frame.column(name)).collect()
}

impl Kind for Join {
    const NAME: &'static str = "join";
    const COPIES_COLUMNS: bool = true;
    const INPUTS: &'static [Port] = &[
        Port::table("left", "The rows that set the order. All its columns are kept."),
        Port::table("right", "The rows that are looked up."),
    ];
    const OUTPUTS: &'static [Port] = &[Port::table("table", "The columns of `left`, then those added from `right`.")];

    fn plan(&self, plan: &mut Plan<'_>) {
        let left = plan.schema("left");
        let right = plan.schema("right");
        self.plan_keys(plan);
        if let Some(Err(mistake)) = self.columns.as_ref().map(|columns| patterns::pick(right, columns, "columns")) {
            plan.mistakes.push(mistake);
        }
        let mut joined = left.clone();
        for (field, name) in self.added(left, right) {
            plan.read("right", &field.name, "columns");
            // A task must see the same clash of names.
            if name != field.name {
                plan.read("left", &field.name, "suffix");
            }
            plan.require(!joined.has(&name), "suffix", format_args!("there would be two columns `{name}`"));
            joined.set(field.renamed(name));
        }
        if self.how == How::Outer {
            plan.read_all("left");
            self.widen_keys(plan, &mut joined);
        }
        plan.output("table", joined);
        self.plan_split(plan);
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let left = task.table("left")?;
        let right = task.table("right")?;
        let build = || Lookup::new(right.rows(), &columns_of(right, self.right_keys())?);
        let lookup = if task.events("right").is_ok() { Arc::new(build()?) } else { task.shared(build)? };
        let groups = lookup.find(left.rows(), &columns_of(left, &self.on)?)?;
        let has_match = groups.iter().any(|&group| group != ABSENT);
        let unmatched = if self.how == How::Outer { lookup.unmatched(&groups) } else { Vec::new() };
        let rows = self.row_count(&lookup, &groups) + unmatched.len() as u64;
        self.check_size(lookup.rows_made.fetch_add(rows, Relaxed) + rows)?;

        let mut added = Frame::new(right.rows());
        for (field, name) in self.added(left.schema(), right.schema()) {
            added.set(name, right.column(&field.name)?.clone());
        }
        let keys = if self.how == How::Outer { self.widened_keys(left, right)? } else { Frame::new(left.rows()) };
        self.pair(&lookup, groups, |left_rows, right_rows| {
            let mut columns = take_or_null(&added, right_rows);
            for (field, key) in keys.columns() {
                columns.set(&field.name, left_rows.as_ref().map_or_else(|| key.clone(), |rows| key.take(rows)));
            }
            out.pass("table", left_rows, columns)
        })?;
        for rows in unmatched.chunks(PART_ROWS) {
            out.table("table", self.right_alone(left.schema(), right, added.take(rows), rows)?)?;
        }
        out.partial(&(rows, has_match))
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let tasks: Vec<(u64, bool)> = partials.read()?;
        if !tasks.iter().any(|&(_, matched)| matched) && self.how != How::Anti {
            out.warn("no row of `left` has a match in `right`".to_owned());
        }
        self.check_size(tasks.iter().map(|&(rows, _)| rows).sum())
    }
}

impl Join {
    fn right_keys(&self) -> &[String] {
        self.right_on.as_ref().unwrap_or(&self.on)
    }

    fn plan_split(&self, plan: &mut Plan<'_>) {
        let left = Vec::from_iter(self.on.iter().map(String::as_str));
        let right = Vec::from_iter(self.right_keys().iter().map(String::as_str));
        events::plan_setting(&self.event, plan, &left);
        let same_names = left.iter().zip(&right).filter(|(left, right)| left == right).map(|(name, _)| *name);
        let id = events::whole_id(&self.event, plan, "left", &Vec::from_iter(same_names));
        if self.how != How::Outer
            && let Some(id) = id
        {
            return plan.by_events(&["left", "right"], id);
        }
        // A key names events on both sides if it does on either, whatever it is called on the other.
        let mut telling = events::telling_keys(&self.event, plan, "left", &left);
        if telling.is_empty() && self.event.find(plan, "left").is_none_or(|id| !id.is_empty()) {
            telling = events::telling_keys(&self.event, plan, "right", &right);
        }
        events::keep_apart(plan, "left", &left, &telling);
        events::keep_apart(plan, "right", &right, &telling);
        if self.how == How::Outer { plan.whole("left") } else { plan.by_rows("left") }
    }

    fn plan_keys(&self, plan: &mut Plan<'_>) {
        match (self.how, self.on.is_empty()) {
            (How::Cross, false) => plan.mistake("on", "a cross join has no keys"),
            (How::Cross, true) | (_, false) => {}
            _ => plan.mistake("", "name the keys with `on`, or say `how: cross` to pair every row with every row"),
        }
        plan.require(self.right_keys().len() == self.on.len(), "right_on", "it needs a name for each name in `on`");
        let adds_none = matches!(self.how, How::Semi | How::Anti);
        plan.require(!adds_none || self.columns.is_none(), "columns", "a semi or anti join adds no columns");
        for (index, (left, right)) in self.on.iter().zip(self.right_keys()).enumerate() {
            let at = format!("on.{index}");
            let right_at = if self.right_on.is_some() { format!("right_{at}") } else { at.clone() };
            if let (Some(a), Some(b)) = (plan.read("left", left, &at), plan.read("right", right, &right_at)) {
                let comparable = a.ty.value_type().is_some()
                    && b.ty.value_type().is_some()
                    && (a.ty == Type::Text) == (b.ty == Type::Text);
                plan.require(comparable, at, format_args!("`{left}` ({}) cannot match `{right}` ({})", a.ty, b.ty));
            }
        }
    }

    /// The columns that are taken from `right`, with their names in the output.
    fn added<'a>(&self, left: &Schema, right: &'a Schema) -> Vec<(&'a Field, String)> {
        let is_added = |field: &&Field| match &self.columns {
            _ if matches!(self.how, How::Semi | How::Anti) => false,
            Some(list) => list.iter().any(|pattern| patterns::matches(pattern, &field.name)),
            None => !self.right_keys().contains(&field.name),
        };
        let suffix = |field: &Field| if left.has(&field.name) { &self.suffix } else { "" };
        right.fields.iter().filter(is_added).map(|field| (field, field.name.clone() + suffix(field))).collect()
    }

    /// An outer join's keys come from both sides, so they get a type that holds both, as in a stack of tables.
    fn widen_keys(&self, plan: &mut Plan<'_>, joined: &mut Schema) {
        for (index, (name, right_name)) in self.on.iter().zip(self.right_keys()).enumerate() {
            let Some(ours) = plan.schema("left").get(name) else { continue };
            let Some(theirs) = plan.schema("right").get(right_name) else { continue };
            match ours.ty.widen(&theirs.ty) {
                Some(ty) => _ = joined.set(Field { ty, ..ours.clone() }),
                // Text beside a number has been reported already.
                None if ours.ty == Type::Text || theirs.ty == Type::Text => {}
                None => plan.mistake(
                    format!("on.{index}"),
                    format_args!("no column can hold both `{name}` ({}) and `{right_name}` ({})", ours.ty, theirs.ty),
                ),
            }
        }
    }

    /// Those keys of `left` whose type an outer join changes.
    fn widened_keys(&self, left: &Frame, right: &Frame) -> Result<Frame> {
        let mut keys = Frame::new(left.rows());
        for (name, right_name) in self.on.iter().zip(self.right_keys()) {
            let key = left.column(name)?;
            let ty = key.ty().widen(right.column(right_name)?.ty());
            if let Some(ty) = ty.filter(|ty| ty != key.ty()) {
                keys.set(name, key.cast(&ty).with_context(|| format!("the key `{name}` of `left`"))?);
            }
        }
        Ok(keys)
    }

    /// How often a row of `left` with so many matches appears in the output.
    #[inline]
    fn copies(&self, matches: usize) -> usize {
        match self.how {
            How::Inner | How::Cross => matches,
            How::Left | How::Outer => matches.max(1),
            How::Semi => matches.min(1),
            How::Anti => usize::from(matches == 0),
        }
    }

    /// How many rows come of the rows of `left` that are in these groups.
    fn row_count(&self, lookup: &Lookup, groups: &[u32]) -> u64 {
        groups.iter().map(|&group| self.copies(lookup.size(group)) as u64).sum()
    }

    /// Gives `part` the rows of `left` (`None` for all of them) and those of `right` that go beside them, with
    /// [`ABSENT`] for none.
    fn pair(
        &self,
        lookup: &Lookup,
        groups: Vec<u32>,
        mut part: impl FnMut(Option<Vec<u32>>, &[u32]) -> Result<()>,
    ) -> Result<()> {
        if groups.len() <= PART_ROWS && groups.iter().all(|&group| self.copies(lookup.size(group)) == 1) {
            return part(None, &lookup.first_rows(groups));
        }
        let mut left_rows = Vec::new();
        let mut right_rows = Vec::new();
        for (row, &group) in (0..).zip(&groups) {
            for copy in 0..self.copies(lookup.size(group)) {
                if left_rows.len() == PART_ROWS {
                    part(Some(std::mem::take(&mut left_rows)), &right_rows)?;
                    right_rows.clear();
                }
                left_rows.push(row);
                right_rows.push(lookup.row(group, copy));
            }
        }
        part(Some(left_rows), &right_rows)
    }

    fn check_size(&self, rows: u64) -> Result<()> {
        let limit = self.max_rows;
        ensure!(
            rows <= limit,
            "the join would make at least {rows} rows, and the limit is {limit}. Check `on`, or raise `max_rows`"
        );
        Ok(())
    }

    /// The output for `rows` of `right` that match nothing: their keys, and nulls in the other columns of `left`.
    fn right_alone(&self, left: &Schema, right: &Frame, mut added: Frame, rows: &[u32]) -> Result<Frame> {
        for Field { name, ty, .. } in &left.fields {
            let column = match self.on.iter().position(|key| key == name) {
                Some(index) => {
                    let key = right.column(&self.right_keys()[index])?;
                    key.take(rows).cast(&ty.widen(key.ty()).unwrap_or(ty.clone()))
                }
                None => Ok(Column::nulls(ty, rows.len())),
            };
            added.set(name, column.with_context(|| format!("the key `{name}` of `right`"))?);
        }
        Ok(added)
    }
}
