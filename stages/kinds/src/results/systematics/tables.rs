//! The three tables of `systematics`: the results with their errors, the errors by source, and each shift.

use cutflow_api::prelude::*;
use cutflow_table::errors::{ErrorColumns, Errors, Extent};

use super::budget::{Budget, Entry};

const SOURCES: [(&str, Type); 8] = [
    ("source", Type::Text),
    ("method", Type::Text),
    ("variations", Type::I64),
    ("used", Type::I64),
    ("significance", Type::F64),
    ("up", Type::F64),
    ("down", Type::F64),
    ("relative", Type::F64),
];
const SHIFTS: [(&str, Type); 5] = [
    ("source", Type::Text),
    ("shift", Type::F64),
    ("shift_error", Type::F64),
    ("significance", Type::F64),
    ("used", Type::Bool),
];

/// The nominal rows' columns that the main table keeps.
fn kept(nominal: &Schema, column: &str, by: &[String]) -> Vec<String> {
    let errors = Errors::for_text(nominal, column);
    let stat = errors.stat.iter().flat_map(ErrorColumns::names);
    by.iter().map(String::as_str).chain([column]).chain(stat).map(str::to_owned).collect()
}

/// What the plan has found.
pub struct Planned<'a> {
    pub nominal: &'a Schema,
    pub column: &'a str,
    pub by: &'a [String],
}

impl Planned<'_> {
    fn fields(&self, names: &[String]) -> Schema {
        names.iter().filter_map(|name| self.nominal.get(name)).cloned().collect()
    }

    /// A column in the unit of the result.
    fn in_unit(&self, name: &str) -> Field {
        Field {
            unit: self.nominal.get(self.column).and_then(|field| field.unit.clone()),
            ..Field::new(name, Type::F64)
        }
    }

    fn extended(&self, mut schema: Schema, added: &[(&str, Type)]) -> Schema {
        for (name, ty) in added {
            let has_unit = ["up", "down", "shift", "shift_error"].contains(name);
            schema.set(if has_unit { self.in_unit(name) } else { Field::new(*name, ty.clone()) });
        }
        schema
    }
}

pub fn plan_results(plan: &mut Plan<'_>, planned: &Planned<'_>) {
    let mut schema = planned.fields(&kept(planned.nominal, planned.column, planned.by));
    for side in ["", "_up", "_down"] {
        schema.set(planned.in_unit(&format!("{}_syst{side}", planned.column)));
    }
    // The sources' columns are named by the rows.
    plan.open_output("table", Some(schema));
}

pub fn plan_sources(plan: &mut Plan<'_>, planned: &Planned<'_>) {
    for name in planned.by.iter().filter(|name| SOURCES.iter().any(|(own, _)| own == name)) {
        plan.mistake("by", format_args!("the output `sources` has its own column `{name}`. Rename yours"));
    }
    plan.output("sources", planned.extended(planned.fields(planned.by), &SOURCES));
}

pub fn plan_shifts(plan: &mut Plan<'_>, planned: &Planned<'_>) {
    plan.read_all("table");
    // It has fewer rows than the input, so the engine must not take it for the input with more columns.
    plan.open_output("shifts", Some(planned.extended(plan.schema("table").clone(), &SHIFTS)));
}

fn known(number: f64) -> Option<f64> {
    if number.is_nan() { None } else { Some(number) }
}

pub fn results(budget: &Budget<'_>) -> Result<Frame> {
    let Budget { column, by, nominal, .. } = budget;
    let mut frame = nominal.select(kept(nominal.schema(), column, by))?;
    let mut set = |name: String, errors: &[Option<Extent>], side: fn(Extent) -> f64| {
        frame.set(format!("{column}_syst{name}"), Vec::from_iter(errors.iter().map(|error| error.map(side))));
    };
    let totals = Vec::from_iter((0..nominal.rows()).map(|result| budget.total(result)));
    set(String::new(), &totals, Extent::larger);
    set("_up".to_owned(), &totals, |error| error.up);
    set("_down".to_owned(), &totals, |error| error.down);
    for source in &budget.sources {
        let errors = Vec::from_iter(source.entries.iter().map(|entry| entry.error));
        if source.is_symmetric {
            set(format!("_{}", source.name), &errors, Extent::larger);
        } else {
            set(format!("_{}_up", source.name), &errors, |error| error.up);
            set(format!("_{}_down", source.name), &errors, |error| error.down);
        }
    }
    Ok(frame)
}

pub fn sources(budget: &Budget<'_>) -> Result<Frame> {
    let Budget { column, by, nominal, .. } = budget;
    let values = nominal.floats(column)?;
    let statistical = Errors::for_text(nominal.schema(), column).quoted_stat(nominal)?;
    let number = |number: Option<f64>| number.and_then(known).map_or(Scalar::Null, Scalar::Float);
    let mut results = Vec::new();
    let mut cells = SOURCES.map(|_| Vec::new());
    for (result, &value) in values.iter().enumerate() {
        let mut add = |name: &str, method: &str, entry: &Entry| {
            let is_varied = !matches!(method, "" | "given");
            let count = |count: u32| if is_varied { Scalar::Int(count.into()) } else { Scalar::Null };
            let relative = if value == 0.0 { None } else { entry.error.map(|error| error.larger() / value.abs()) };
            let row = [
                Scalar::Text(name.to_owned()),
                Scalar::Text(method.to_owned()),
                count(entry.variations),
                count(entry.counted),
                number(entry.significance),
                number(entry.error.map(|error| error.up)),
                number(entry.error.map(|error| error.down)),
                number(relative),
            ];
            results.push(result as u32);
            for (column, cell) in cells.iter_mut().zip(row) {
                column.push(cell);
            }
        };
        for source in &budget.sources {
            add(&source.name, source.method, &source.entries[result]);
        }
        add("total", "", &Entry { error: budget.total(result), ..Entry::default() });
        if statistical[result].is_some() {
            add("statistical", "", &Entry { error: statistical[result], ..Entry::default() });
        }
    }
    let mut frame = nominal.select(*by)?.take(&results);
    for ((name, ty), cells) in SOURCES.into_iter().zip(cells) {
        frame.set(name, Column::from_scalars(&ty, &cells)?);
    }
    Ok(frame)
}

pub fn shifts(budget: &Budget<'_>) -> Result<Frame> {
    let Budget { varied, shifts, sources, source_of, .. } = budget;
    let sources = || source_of.iter().map(|&source| &sources[source]);
    let counted =
        shifts.iter().zip(sources()).map(|(shift, source)| shift.size.is_finite() && shift.is_counted(source.barlow));
    Ok((*varied)
        .clone()
        .with("source", Vec::from_iter(sources().map(|source| source.name.as_str())))
        .with("shift", Vec::from_iter(shifts.iter().map(|shift| known(shift.size))))
        .with("shift_error", Vec::from_iter(shifts.iter().map(|shift| known(shift.error))))
        .with("significance", Vec::from_iter(shifts.iter().map(|shift| known(shift.significance()))))
        .with("used", Vec::from_iter(counted)))
}
