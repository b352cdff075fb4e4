//! `systematics`: the systematic errors of a result, by source, from its variations or trials.

mod budget;
mod method;
mod tables;

use cutflow_api::Step;
use cutflow_api::histogram::COUNTED;
use cutflow_api::prelude::*;
use cutflow_table::errors::Errors;
use indexmap::IndexMap;

use super::histograms::VARIATION;
use budget::Budget;
use method::Method;
use tables::Planned;

const NOMINAL: &str = "nominal";

/// Turns variations or trials of a result into its systematic errors by source, with Barlow's test and their total.
///
/// The variations of `vary` need no settings but `column`: `NAME_up` and `NAME_down` are the source `NAME`, and so are
/// `NAME_0`, `NAME_1` and so on. The sources add in quadrature, with any that the nominal rows already have.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Systematics {
    /// The result. By default a histogram's contents.
    column: Option<String>,
    /// The columns that tell several results apart, such as a bin's edges. By default a histogram's bins and its
    /// categories, other than those in `source` and `nominal`.
    by: Option<Vec<String>>,
    /// What names each row's source: a column, or a text such as `'"fit"'`. By default the column `variation`.
    /// Without that, all rows are the source `trials`.
    source: Option<Expr>,
    /// The condition that picks the nominal rows, unless they are the input `nominal`. By default
    /// `variation == "nominal"`.
    nominal: Option<Expr>,
    /// How the shifts of a source become its error. It must be given for a source of more than two variations, and is
    /// otherwise `envelope`.
    method: Option<Method>,
    /// A shift of fewer standard deviations than this by Barlow's test counts as 0. The test is for variations that
    /// add or remove events. By default every shift counts.
    barlow: Option<f64>,
    /// Settings for single sources, by name: `{pdf: {method: replicas}, luminosity: {relative: 0.025}}`.
    sources: IndexMap<String, Source>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Source {
    /// In place of the stage's `method`.
    method: Option<Method>,
    /// In place of the stage's `barlow`.
    barlow: Option<f64>,
    /// For a source with no variations, its error as a share of the result.
    relative: Option<f64>,
}

impl Kind for Systematics {
    const NAME: &'static str = "systematics";
    const INPUTS: &'static [Port] = &[
        Port::table("table", "A row for each variation or trial of each result."),
        Port::table(NOMINAL, "The nominal rows, if no condition picks them from `table`.").optional(),
    ];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "A row for each result `x`, with its statistical error, the total `x_syst_up` and `x_syst_down`, their \
             larger `x_syst`, and each source as `x_syst_NAME`, or as `x_syst_NAME_up` and `x_syst_NAME_down`.",
        ),
        Port::table(
            "sources",
            "A row for each result and `source`, and for `total` and `statistical`: the `method`, how many \
             `variations` there are and how many were `used`, their largest `significance`, the error `up` and \
             `down`, and the larger as a `relative` one.",
        ),
        Port::table(
            "shifts",
            "Each row that is not nominal, with its `source`, `shift`, Barlow's `shift_error` and `significance`, and \
             whether it was `used`.",
        ),
    ];

    const STEPS: &'static [Step<Self>] = &[
        Step {
            outputs: &["sources"],
            settings: &[],
            plan: |stage, plan| stage.plan_table(plan, tables::plan_sources),
            run: |stage, task, out| stage.write("sources", tables::sources, task, out),
        },
        Step {
            outputs: &["shifts"],
            settings: &[],
            plan: |stage, plan| stage.plan_table(plan, tables::plan_shifts),
            run: |stage, task, out| stage.write("shifts", tables::shifts, task, out),
        },
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        plan.require(self.barlow.is_none_or(|least| least >= 0.0), "barlow", "this cannot be negative");
        for (name, Source { method, barlow, relative }) in &self.sources {
            let at = format!("sources.{name}");
            let is_size = barlow.iter().chain(relative).all(|&size| size.is_finite() && size >= 0.0);
            plan.require(is_size, &at, "`barlow` and `relative` are finite and not negative");
            let is_both = relative.is_some() && (method.is_some() || barlow.is_some());
            plan.require(!is_both, &at, "a source with a `relative` error has no variations for `method` or `barlow`");
        }
        self.plan_table(plan, tables::plan_results);
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        out.state(&())?;
        self.write("table", tables::results, task, out)
    }
}

impl Systematics {
    /// Reads what every output needs, and lets `declare` add one output.
    fn plan_table(&self, plan: &mut Plan<'_>, declare: fn(&mut Plan<'_>, &Planned<'_>)) {
        let schema = plan.schema("table");
        let is_histogram = plan.layout("table").is_some() || schema.has(COUNTED);
        let column = if is_histogram { self.column(schema) } else { self.column.clone() };
        let Some(column) = column else {
            return plan.mistake("column", "say which column holds the result");
        };
        let nominal_input = if plan.has(NOMINAL) { NOMINAL } else { "table" };
        let by = self.by(schema);
        for input in ["table", nominal_input] {
            if let Some(field) = plan.read(input, &column, "column") {
                plan.require(field.ty.is_number(), "column", format_args!("`{column}` is not a column of numbers"));
            }
            for name in &by {
                plan.read(input, name, "by");
            }
            let errors = Errors::for_text(plan.schema(input), &column);
            let is_tested = self.barlow.is_some() || self.sources.values().any(|source| source.barlow.is_some());
            let message = format_args!("Barlow's test needs the statistical errors, in a column `{column}_error`");
            plan.require(!is_tested || !errors.stat.is_empty() || !plan.schema(input).has(&column), "barlow", message);
            for name in errors.columns() {
                plan.read(input, name, "column");
            }
        }
        if schema.has(VARIATION) {
            plan.read("table", VARIATION, "source");
        }
        if let Some(source) = &self.source {
            plan.expression("table", source, "source");
        }
        match (&self.nominal, plan.has(NOMINAL)) {
            (Some(_), true) => plan.mistake(NOMINAL, "the input `nominal` gives these rows already. Leave one out"),
            (Some(condition), false) => plan.condition("table", condition, NOMINAL),
            (None, has_input) => plan.require(
                has_input || schema.get(VARIATION).is_some_and(|field| field.ty == Type::Text),
                NOMINAL,
                "say which rows are nominal, with a condition here or with the input `nominal`",
            ),
        }
        if plan.mistakes.is_empty() {
            plan.whole("table");
            declare(plan, &Planned { nominal: plan.schema(nominal_input), column: &column, by: &by });
        }
    }

    fn write(
        &self,
        output: &str,
        make: fn(&Budget<'_>) -> Result<Frame>,
        task: &Task,
        out: &mut dyn Sink,
    ) -> Result<()> {
        let table = task.table("table")?;
        let column = self.column(table.schema()).context("internal error: the plan found a column")?;
        let by = self.by(table.schema());
        let (nominal, varied) = self.split(task)?;
        let budget = Budget::of(self, &column, &by, &nominal, &varied, out)?;
        out.table(output, make(&budget)?)
    }

    /// A histogram's contents are its first column that has an error.
    fn column(&self, table: &Schema) -> Option<String> {
        let has_error = |name: &&str| table.has(&format!("{name}_error"));
        self.column.clone().or(table.names().find(has_error).map(str::to_owned))
    }

    /// A histogram's table has its categories and bins before its contents.
    fn by(&self, table: &Schema) -> Vec<String> {
        if let Some(by) = &self.by {
            return by.clone();
        }
        let is_centre = |name: &str| name.strip_suffix("centre").is_some_and(|axis| table.has(&format!("{axis}low")));
        let Some(last) = table.fields.iter().rposition(|field| is_centre(&field.name)) else { return Vec::new() };
        let varied = Vec::from_iter(self.source.iter().chain(&self.nominal).flat_map(Expr::columns).chain([VARIATION]));
        let is_key = |(position, name): &(usize, &str)| {
            (*position <= last || *name == COUNTED || (*position == last + 1 && name.ends_with("label")))
                && !varied.contains(name)
        };
        table.names().enumerate().filter(is_key).map(|(_, name)| name.to_owned()).collect()
    }

    /// The nominal rows, and the others.
    fn split(&self, task: &Task) -> Result<(Frame, Frame)> {
        let table = task.table("table")?;
        let has_input = task.input(NOMINAL).is_some();
        let is_nominal = match (&self.nominal, table.column(VARIATION).ok().and_then(Column::texts)) {
            (Some(condition), _) => Vec::from_iter(table.test(condition)?.iter().map(|truth| *truth == Truth::True)),
            (None, Some(variations)) => Vec::from_iter(variations.iter().map(|&variation| variation == NOMINAL)),
            (None, None) => vec![false; table.rows()],
        };
        let rows = |wanted: bool| {
            table.take(&Vec::from_iter((0..table.rows() as u32).filter(|&row| is_nominal[row as usize] == wanted)))
        };
        let nominal = if has_input { task.table(NOMINAL)?.clone() } else { rows(true) };
        ensure!(nominal.rows() > 0 || table.rows() == 0, "none of the {} rows is nominal", table.rows());
        Ok((nominal, rows(false)))
    }
}
