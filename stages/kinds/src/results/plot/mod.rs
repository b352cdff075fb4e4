//! `plot`: layers of histograms, points, curves and maps in one frame.

mod assemble;
mod compare;
mod dense;
mod gather;
mod layer;
mod map;
mod stack;
mod stored;
mod styles;

use assemble::Part;
use cutflow_figure as figure;
use gather::Gathered;
use layer::{Layer, LayerKind, with_layer_settings};
use map::Streamed;
use stored::PlotInput;

use super::binned::{Binning, Normalise};
use super::groups::Styles;
use super::histograms::counting::PartialCounts;
use super::histograms::flow::Flow;
use super::look::{Look, Quantity, look_settings, plan_range, tidy, with_figure_settings};
use super::piles::{Overlays, plan_overlays};
use super::ratio::Ratio;
use super::text_or::SwitchOr;
use crate::shared::cuts::Cuts;
use cutflow_api::histogram::{Bins, Layout};
use cutflow_api::prelude::*;
use cutflow_api::{Data, PortType};

with_layer_settings! {
    with_figure_settings,
    /// Draws histograms, points with error bars, curves and maps, from any number of tables.
    ///
    /// `x` alone makes a histogram, `x` and `y` make points, and an input that is a histogram needs neither. Without `layers`
    /// each input is drawn that way. With `layers`, the settings from `x` to `series` are their defaults.
    pub struct Plot {
        /// What to draw, from the back to the front.
        #[serde(default)]
        layers: Vec<Layer>,
        /// Adds a strip with each series divided by the stack, or else by the first. Or, in place of `true`, the series to
        /// divide by, or `{to: theory, range: [0.5, 1.5], label: Data / theory}`.
        #[serde(default)]
        ratio: SwitchOr<Ratio>,
        /// Hatches the uncertainty of the stack's top. By default, if points are drawn too or it has systematic errors.
        band: Option<bool>,
        /// The series, by group, input or label, that are drawn as lines in front of the stack and not in it, each
        /// with a factor: `{higgs: 10}`.
        #[serde(default)]
        overlay: Overlays,
        /// How many `panels` stand in a row. By default up to three, or else about as many as there are rows.
        columns: Option<usize>,
        /// What becomes of the values outside `x_range` or the bins.
        #[serde(default)]
        flow: Flow,
        /// The label of a map's colour bar.
        z_label: Option<String>,
        /// The ends of the colour bar.
        z_range: Option<[Option<f64>; 2]>,
        /// A logarithmic colour bar.
        #[serde(default)]
        log_z: bool,
    }
}

/// A figure before it gets the user's labels.
#[derive(Serialize, Deserialize)]
struct Draft {
    parts: Vec<Part>,
    /// If the y axis shows the heights of a histogram, whose label takes its unit from that of the x axis.
    counted: Option<CountedAxis>,
}

#[derive(Serialize, Deserialize)]
enum Partial<'a> {
    Whole(Draft),
    /// What one part of this input adds to a map.
    Counts(&'a str, #[serde(borrow)] PartialCounts<'a>),
}

fn counts_of(bytes: &[u8]) -> Result<PartialCounts<'_>> {
    let Partial::Counts(_, counts) = postcard::from_bytes(bytes)? else { bail!("a part has no counts") };
    Ok(counts)
}

#[derive(Serialize, Deserialize)]
struct CountedAxis {
    x: Quantity,
    bins: Bins,
    normalise: Normalise,
}

impl Kind for Plot {
    const NAME: &'static str = "plot";
    const INPUTS: &'static [Port] =
        &[Port::table("table", "The rows to draw. Other tables may have any name.").optional()];
    const OUTPUTS: &'static [Port] = &[Port::figure("figure", "The figure.")];
    const ANY_INPUTS: bool = true;
    // Only `merge` uses these, so a change in one reads no rows again.
    const UNIT_SETTINGS: &'static [&'static str] = look_settings!["ratio", "columns", "z_label", "z_range", "log_z"];

    fn plan(&self, plan: &mut Plan<'_>) {
        self.look().plan(plan);
        plan_range(plan, self.z_range.unwrap_or_default(), self.log_z, "z_range");
        self.ratio.plan(plan);
        plan_overlays(plan, &self.overlay);
        plan.require(self.columns != Some(0), "columns", "a row has at least one panel");
        plan.output("figure", Shape::Figure);
        if let Some(input) = plan.inputs.iter().find(|input| input.shape.holds() != PortType::Table) {
            return plan
                .mistake("", format!("input `{}` is a {}, not a table", input.name, input.shape.holds().name()));
        }
        let tables = Vec::from_iter(
            plan.inputs.iter().map(|input| PlotInput::new(input.name, plan.schema(input.name), input.layout)),
        );
        for table in tables.iter().filter(|table| table.stored.as_ref().is_some_and(|stored| stored.is_value)) {
            plan.read_histogram(table.name, "");
        }
        let layers = self.resolved(&tables);
        plan.require(!layers.is_empty(), "", "there is nothing to draw: give an input, or `layers`");
        plan.require(
            layers.iter().filter(|layer| layer.kind() == LayerKind::Map).count() < 2,
            "",
            "a plot has one map at most",
        );
        let is_folded_here = |layer: &Layer| layer.stored.is_none() && layer.kind() != LayerKind::Map;
        let message =
            "only a histogram of rows is folded here. Give `flow: fold` to a `histogram` stage, and plot that";
        plan.require(self.flow != Flow::Fold || layers.iter().all(is_folded_here), "flow", message);
        let has_panels = layers.iter().any(|layer| !layer.panels.is_empty());
        plan.require(has_panels || self.columns.is_none(), "columns", "this is for a plot with `panels`");
        let has_map = layers.iter().any(|layer| layer.kind() == LayerKind::Map);
        plan.require(!(has_panels && has_map), "panels", "a plot with a map has one panel");
        plan.require(
            self.band != Some(true) || layers.iter().any(|layer| layer.stack),
            "band",
            "this is for a `stack`",
        );
        if Streamed::of(self, &layers, &tables).is_some() {
            plan.by_rows(tables[0].name);
        }
        for (index, layer) in layers.iter().enumerate() {
            // A mistake is shown where its setting was written: in the layer, or among the defaults.
            let own = self.layers.get(index).and_then(|own| serde_json::to_value(own).ok());
            let is_own = |setting: &str| {
                own.as_ref().is_some_and(|own| {
                    own.get(setting)
                        .is_none_or(|value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()))
                })
            };
            let at =
                |setting: &str| if is_own(setting) { format!("layers.{index}.{setting}") } else { setting.to_owned() };
            match layer.table.as_deref() {
                Some(name) if !plan.has(name) => {
                    plan.mistakes.push(Mistake::unknown(
                        at("table"),
                        "input",
                        name,
                        tables.iter().map(|table| table.name),
                    ));
                }
                None if layer.has_table() => plan.mistake(format!("layers.{index}"), "this layer needs an input"),
                _ => layer.plan(plan, self.binning(layer, 0), &at),
            }
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let mut tables = Vec::new();
        for (name, data) in &task.inputs {
            if let Data::Table { frame, .. } = data {
                let layout = task.histograms(name).ok().and_then(<[_]>::first).map(Layout::of);
                tables.push(PlotInput::new(name, frame.schema(), layout.as_ref()));
            }
        }
        let layers = self.resolved(&tables);
        if let Some(streamed) = Streamed::of(self, &layers, &tables) {
            let input = tables[0].name;
            return streamed.counting().piece(task, input, |counts| out.partial(&Partial::Counts(input, counts)));
        }
        for (name, _) in
            task.inputs.iter().filter(|(name, _)| layers.iter().all(|layer| layer.table.as_ref() != Some(name)))
        {
            if task.table(name)?.rows() > 1 {
                out.warn(format!("nothing is drawn from the input `{name}`"));
            }
        }
        let gathered = Gathered::of_tables(self, &layers, task, out)?;
        let draft = assemble::draft(self, &layers, gathered, out)?;
        out.partial(&Partial::Whole(draft))
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let first = partials.bytes(0)?;
        let draft = match postcard::from_bytes(&first)? {
            Partial::Whole(draft) => draft,
            Partial::Counts(input, counts) => {
                let schema = Schema::default();
                let layers = self.resolved(&[PlotInput::new(input, &schema, None)]);
                let streamed = Streamed::of_layers(self, &layers).context("there is no map")?;
                let counted = streamed.counting().merge(partials, counts, counts_of)?;
                let gathered = Gathered::of_map(self, &layers, &counted.histogram, out)?;
                assemble::draft(self, &layers, gathered, out)?
            }
        };
        self.draw(draft, out)
    }
}

impl Plot {
    fn draw(&self, Draft { mut parts, counted }: Draft, out: &mut dyn Sink) -> Result<()> {
        if let Some(ratio) = &self.ratio.0 {
            compare::add_strips(self, ratio, &mut parts, out)?;
        }
        let mut figures = Vec::new();
        for Part { mut figure, .. } in parts {
            if let Some(CountedAxis { x, bins, normalise }) = &counted {
                figure.main.y.label = normalise.label(bins, &x.clone().labelled(&self.x_label));
            }
            if let Some(map) = &mut figure.map {
                if let Some(label) = &self.z_label {
                    map.z.label = tidy(label);
                }
                map.z.range = self.z_range.unwrap_or_default();
                map.z.log = self.log_z;
            }
            let notes = if figures.is_empty() { &self.notes[..] } else { &[] };
            figures.push(Look { notes, ..self.look() }.applied(figure));
        }
        let columns = self.columns.unwrap_or_else(|| figure::usual_columns(figures.len()));
        out.blob("figure", figure::panels(&figures, columns).into_bytes())
    }

    /// The layers, with their tables and the defaults filled in.
    fn resolved(&self, tables: &[PlotInput<'_>]) -> Vec<Layer> {
        fn or<T: Clone>(own: &[T], default: &[T]) -> Vec<T> {
            if own.is_empty() { default } else { own }.to_vec()
        }
        // An input with none of the columns is there for `$in`. If no input has any, that is a mistake to report.
        let wanted: Vec<&str> = self.x.iter().chain(&self.y).flat_map(Expr::columns).collect();
        let is_drawn = |table: &PlotInput<'_>| {
            if self.x.is_none() { table.stored.is_some() } else { wanted.iter().any(|name| table.schema.has(name)) }
        };
        let drawn: Vec<_> = tables.iter().filter(|table| is_drawn(table) || !tables.iter().any(is_drawn)).collect();
        let for_input = |&&PlotInput { name, .. }: &&PlotInput<'_>| {
            let label = (drawn.len() > 1).then(|| figure::markup::literal(name));
            Layer { table: Some(name.to_owned()), label, ..Layer::default() }
        };
        let resolve = |own: Layer| {
            if !own.has_table() {
                return own;
            }
            let mut layer = Layer {
                table: own.table.clone().or(tables.first().map(|table| table.name.to_owned())),
                x: own.x.clone().or(self.x.clone()),
                y: or(&own.y, &self.y),
                x_error: or(&own.x_error, &self.x_error),
                y_error: or(&own.y_error, &self.y_error),
                y_syst: or(&own.y_syst, &self.y_syst),
                panels: or(&own.panels, &self.panels),
                by: or(&own.by, &self.by),
                cuts: if own.cuts.named().is_empty() { &self.cuts } else { &own.cuts }.clone(),
                tags: own.tags.clone().or(self.tags.clone()),
                scale: own.scale.or(self.scale),
                bins: or(&own.bins, &self.bins),
                edges: or(&own.edges, &self.edges),
                weight: own.weight.clone().or(self.weight.clone()),
                normalise: own.normalise.or(self.normalise),
                stack: own.stack || self.stack,
                map: own.map || self.map,
                z: own.z.clone().or(self.z.clone()),
                draw: own.draw.or(self.draw),
                series: if own.series.is_empty() { &self.series } else { &own.series }.clone(),
                ..own
            };
            if let Some(table) = tables.iter().find(|table| Some(table.name) == layer.table.as_deref()) {
                layer.fill_in(table);
            }
            layer
        };
        or(&self.layers, &drawn.iter().map(for_input).collect::<Vec<_>>()).into_iter().map(resolve).collect()
    }

    fn binning<'a>(&self, layer: &'a Layer, axis: usize) -> Binning<'a> {
        let look = self.look();
        let count = layer.bins.get(axis).or(layer.bins.first()).copied();
        let range = look.ranges[axis].map(|end| end.filter(|end| end.is_finite()));
        Binning { count, range, edges: if axis == 0 { &layer.edges } else { &[] }, log: look.log[axis] }
    }
}
