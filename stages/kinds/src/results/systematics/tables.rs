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

pub fn plan(plan: &mut Plan<'_>, nominal: &Schema, column: &str, by: &[String]) {
    let fields = |names: &[String]| Vec::from_iter(names.iter().filter_map(|name| nominal.get(name)).cloned());
    let unit = nominal.get(column).and_then(|field| field.unit.clone());
    let in_unit = |name: &str| Field { unit: unit.clone(), ..Field::new(name, Type::F64) };
    let with = |fields: Vec<Field>, added: &[(&str, Type)]| {
        let mut schema = Schema::from_iter(fields);
        for (name, ty) in added {
            let has_unit = ["up", "down", "shift", "shift_error"].contains(name);
            schema.set(if has_unit { in_unit(name) } else { Field::new(*name, ty.clone()) });
        }
        schema
    };

    for name in by.iter().filter(|name| SOURCES.iter().any(|(own, _)| own == name)) {
        plan.mistake("by", format_args!("the output `sources` has its own column `{name}`. Rename yours"));
    }
    let mut results = fields(&kept(nominal, column, by));
    results.extend(["", "_up", "_down"].map(|side| in_unit(&format!("{column}_syst{side}"))));
    // The sources' columns are named by the rows.
    plan.open_output("table", Some(Schema::from_iter(results)));
    plan.output("sources", with(fields(by), &SOURCES));
    plan.open_output("shifts", Some(with(plan.schema("table").fields.clone(), &SHIFTS)));
}

pub fn write(budget: &Budget<'_>, out: &mut dyn Sink) -> Result<()> {
    out.table("table", results(budget)?)?;
    out.table("sources", sources(budget)?)?;
    out.table("shifts", shifts(budget))
}

fn known(number: f64) -> Option<f64> {
    if number.is_nan() { None } else { Some(number) }
}

fn results(budget: &Budget<'_>) -> Result<Frame> {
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

fn sources(budget: &Budget<'_>) -> Result<Frame> {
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
            let row = [
                Scalar::Text(name.to_owned()),
                Scalar::Text(method.to_owned()),
                count(entry.variations),
                count(entry.counted),
                number(entry.significance),
                number(entry.error.map(|error| error.up)),
                number(entry.error.map(|error| error.down)),
                number(entry.error.filter(|_| value != 0.0).map(|error| error.larger() / value.abs())),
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

fn shifts(budget: &Budget<'_>) -> Frame {
    let Budget { varied, shifts, sources, source_of, .. } = budget;
    let sources = || source_of.iter().map(|&source| &sources[source]);
    let counted =
        shifts.iter().zip(sources()).map(|(shift, source)| shift.size.is_finite() && shift.is_counted(source.barlow));
    (*varied)
        .clone()
        .with("source", Vec::from_iter(sources().map(|source| source.name.as_str())))
        .with("shift", Vec::from_iter(shifts.iter().map(|shift| known(shift.size))))
        .with("shift_error", Vec::from_iter(shifts.iter().map(|shift| known(shift.error))))
        .with("significance", Vec::from_iter(shifts.iter().map(|shift| known(shift.significance()))))
        .with("used", Vec::from_iter(counted))
}
