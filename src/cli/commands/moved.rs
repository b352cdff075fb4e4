//! Which numbers differ between two versions of a pipeline's tables, for `diff` and `run --moved`.

use anyhow::Result;
use cutflow_api::PortType;
use cutflow_table::display::Cell;
use cutflow_table::{Frame, Scalar, Schema};
use indexmap::IndexMap;
use rayon::prelude::*;

use crate::cli::terminal::{Document, Style};
use cutflow_core::engine::Engine;
use cutflow_core::engine::data::store::Store;
use cutflow_core::engine::data::value::Value;
use cutflow_core::graph::{Graph, Source, Wire};
use cutflow_core::pipeline::Pipeline;
use cutflow_core::results::compare::{Comparison, Difference, guess_key, same};

/// A longer table is compared by its row count and its columns' means.
const MAX_ROWS_BY_CELL: u64 = 200;
const MAX_COLUMNS_SUMMARISED: usize = 24;
const MAX_CELLS_SHOWN: usize = 40;

pub struct Moved {
    pub table: String,
    /// Whether the differences are those of a summary.
    pub summarised: bool,
    pub differences: Vec<Difference>,
}

/// The tables that people look at, by name: the published and the checked, those in reports, and the last ones.
pub fn watched(pipeline: &Pipeline, graph: &Graph) -> IndexMap<String, Wire> {
    let last = graph.default_targets().into_iter().filter(|&id| graph[id].step.is_none() && !graph.is_used(id));
    let last: Vec<Wire> = last.filter_map(|id| graph.main_output(id, pipeline)).collect();
    let reported = (0..graph.len()).filter(|&id| graph[id].kind.describes_pipeline).flat_map(|id| graph[id].wires());
    let goals = graph
        .publications
        .iter()
        .map(|publication| &publication.wire)
        .chain(graph.checks.iter().map(|check| &check.wire));
    let is_table = |source: &Source| source.holds == PortType::Table;
    let (mut seen, mut tables) = (foldhash::HashSet::default(), IndexMap::new());
    for wire in goals.chain(reported).chain(&last).filter(|wire| wire.sources.iter().all(is_table)) {
        if wire.sources.iter().filter(|source| seen.insert((source.instance, &source.output))).count() > 0 {
            tables.insert(name(graph, wire), wire.clone());
        }
    }
    tables
}

/// As a selector would say it.
fn name(graph: &Graph, wire: &Wire) -> String {
    let selector = |source: &Source| {
        let instance = &graph[source.instance];
        let output = if instance.kind.outputs.first().is_some_and(|main| *main.name == *source.output) {
            String::new()
        } else {
            format!(".{}", source.output)
        };
        let axes = instance.coordinates.iter().map(|item| {
            let is_stacked = source.stacked.iter().any(|stacked| stacked.axis == item.axis);
            format!("@{}={}", item.axis, if is_stacked { "*" } else { &item.label })
        });
        format!("{}{output}{}", instance.name.split('@').next().unwrap_or_default(), axes.collect::<String>())
    };
    Vec::from_iter(wire.sources.iter().map(selector).collect::<indexmap::IndexSet<_>>()).join(" + ")
}

fn summary(store: &Store, table: &Value) -> Result<Frame> {
    let schema: Schema = table
        .schema()?
        .fields
        .iter()
        .filter(|field| field.ty.is_number())
        .take(MAX_COLUMNS_SUMMARISED)
        .cloned()
        .collect();
    let add =
        |[sum, count]: [f64; 2], value: &f64| if value.is_finite() { [sum + value, count + 1.0] } else { [sum, count] };
    let sums = |part| {
        store
            .frame(part, &schema)?
            .columns()
            .map(|(_, column)| Ok(column.floats()?.iter().fold([0.0; 2], add)))
            .collect()
    };
    let parts: Vec<Vec<[f64; 2]>> = table.parts.par_iter().map(sums).collect::<Result<_>>()?;
    let mut frame = Frame::new(1).with("rows", vec![table.rows()]);
    for (index, name) in schema.names().enumerate() {
        let [sum, count] = [0, 1].map(|which| parts.iter().map(|part| part[index][which]).sum::<f64>());
        frame.set(format!("mean of {name}"), vec![(count > 0.0).then(|| sum / count)]);
    }
    Ok(frame)
}

/// `None` if nothing moved.
pub fn compare(table: &str, sides: [(&Store, &Value); 2]) -> Result<Option<Moved>> {
    let summarised = sides.iter().any(|(_, value)| value.rows() > MAX_ROWS_BY_CELL);
    let [old, new] =
        sides.map(
            |(store, value)| {
                if summarised { summary(store, value) } else { store.head(value, value.schema()?, usize::MAX) }
            },
        );
    let (old, new) = (&old?, &new?);
    let mut differences = Comparison { old, new, key: &guess_key(old, new), allows_extra: false }
        .differences(|cells| (same(cells.old.1, cells.new.1), None))?;
    if old.rows() == 1 && new.rows() == 1 {
        differences.iter_mut().for_each(|difference| difference.row.clear());
    }
    Ok((!differences.is_empty()).then(|| Moved { table: table.to_owned(), summarised, differences }))
}

impl Moved {
    pub fn write(&self, document: &mut Document, [old_name, new_name]: [&str; 2]) {
        document.heading(&format!("{}{}", self.table, if self.summarised { " (summary)" } else { "" }));
        let rounded = |value: &Scalar| Cell::of(value.clone(), None).to_string();
        let row = |Difference { row, column, old, new, .. }: &Difference| {
            let change =
                old.as_float().zip(new.as_float()).map(|(old, new)| (new - old, 100.0 * (new - old) / old.abs()));
            let change = change.map_or_else(String::new, |(by, percent)| match percent.abs() {
                0.05..1e4 => format!("{percent:+.1}%"),
                _ => format!("{}{}", if by > 0.0 { "+" } else { "" }, rounded(&Scalar::Float(by))),
            });
            [row.clone(), column.clone(), rounded(old), rounded(new), change]
        };
        let rows = self.differences.iter().take(MAX_CELLS_SHOWN).map(row);
        if self.differences.iter().all(|difference| difference.row.is_empty()) {
            document.table(
                ["column", old_name, new_name, "change"],
                1..4,
                rows.map(|[_, rest @ ..]| rest),
                self.differences.len(),
            );
        } else {
            document.table(["row", "column", old_name, new_name, "change"], 2..5, rows, self.differences.len());
        }
    }
}

/// A table whose last version can no longer be read is passed over.
pub fn since_last_run(engine: &Engine<'_>) -> String {
    let mut document = Document::new(Style::Terminal);
    for (name, wire) in watched(engine.pipeline, engine.graph).iter().filter(|(_, wire)| engine.is_ready(wire)) {
        let (Ok(Some(old)), Ok(Some(new))) = (engine.previous_wire(wire), engine.wire(wire)) else { continue };
        if let Ok(Some(moved)) = compare(name, [(&engine.store, &old), (&engine.store, &new)]) {
            moved.write(&mut document, ["before", "now"]);
        }
    }
    document.finish()
}
