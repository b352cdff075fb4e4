//! One layer of a plot: its settings, and what it makes of its table.

use std::borrow::Cow;

use cutflow_api::histogram::{Bins, Histogram};
use cutflow_figure::{self as figure, Dash, Marker, Point};

use super::super::binned::{Binning, Normalise};
use super::super::curves::plan_curve;
use super::super::groups::{self, Key, Styles, value_label};
use super::super::heights::{self, Heights};
use super::super::histograms::VARIATION;
use super::super::histograms::counting::plan_numbers;
use super::super::histograms::entries::{Entries, EntryExpressions};
use super::super::look::{COUNTED, Quantity, Style, plan_colour};
use super::super::spans::{Spans, bin_edges, error_box};
use super::CountedAxis;
use super::stack::add_repeats;
use super::stored::{PlotInput, Stored, drawn_groups};
use crate::shared::cuts::Cuts;
use crate::shared::groups::{Groups, key_name};
use cutflow_api::prelude::*;

/// Adds the settings that a layer has, and its plot too as their defaults. The macro `$finish` takes the struct on.
macro_rules! with_layer_settings {
    ($finish:ident, $(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $finish! { $(#[$meta])* pub struct $name {
            /// A column or an expression. Text gives named places on the axis.
            pub x: Option<Expr>,
            /// One or more columns or expressions, each a series.
            #[serde(default)]
            pub y: Vec<Expr>,
            /// The error of `x`, or its two errors down and up. By default from its columns `_error_down` and `_error_up`,
            /// `_low` and `_high`, or `_error`. `0` draws none.
            #[serde(default)]
            pub x_error: Vec<Expr>,
            /// The same for `y`.
            #[serde(default)]
            pub y_error: Vec<Expr>,
            /// The systematic error of `y`, or its two, drawn as boxes. By default from its `_syst` columns.
            #[serde(default)]
            pub y_syst: Vec<Expr>,
            /// Columns or expressions: one panel for each of their values. The panels share their axes.
            #[serde(default)]
            pub panels: Vec<Expr>,
            /// Columns or expressions: one series for each of their values.
            #[serde(default)]
            pub by: Vec<Expr>,
            /// Conditions that a row must meet.
            #[serde(default)]
            pub cuts: Cuts,
            /// Text beside each point, from a column or an expression.
            pub tags: Option<Expr>,
            /// Multiplies the heights and their errors: `100` for per cent.
            pub scale: Option<f64>,
            /// For a histogram, the number of bins across `x_range` or the data. For a map, one number or two.
            #[serde(default)]
            pub bins: Vec<usize>,
            /// Every edge, for bins of unequal width.
            #[serde(default)]
            pub edges: Vec<f64>,
            /// Each row's weight in a histogram or a map.
            pub weight: Option<Expr>,
            /// Scales each histogram within its range.
            #[serde(alias = "normalize")]
            pub normalise: Option<Normalise>,
            /// Piles the histograms of the `by` groups on one another, and on those of later layers that are stacked and
            /// drawn alike. `normalise` then scales the stack as a whole.
            #[serde(default)]
            pub stack: bool,
            /// Shows the number of rows at each `x` and `y` as a colour.
            #[serde(default)]
            pub map: bool,
            /// Makes a map of the mean of this value.
            pub z: Option<Expr>,
            /// By default `steps` for a histogram, and else `points`, or `dots` for many rows.
            pub draw: Option<figure::Shape>,
            /// Each group's label or style, by its value, in the legend's order. Likewise each panel's caption.
            #[serde(default)]
            pub series: Styles,
            $($fields)*
        }}
    };
}
pub(super) use with_layer_settings;

macro_rules! as_it_is {
    ($item:item) => {
        $item
    };
}

with_layer_settings! {
    as_it_is,
    /// `x` alone is a histogram, and `x` with `y` is points. `curve` and `points` need no table.
    #[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields, default)]
    pub struct Layer {
        /// The input to draw. By default the first.
        pub table: Option<String>,
        /// A formula in `x`, drawn as a line.
        pub curve: Option<Expr>,
        /// Points written out, each `[x, y]`, `[x, y, y_error]` or `[x, y, x_error, y_error]`.
        pub points: Vec<Vec<f64>>,
        /// Its entry in the legend. With `by`, it goes before each group's.
        pub label: Option<String>,
        /// blue, red, green, orange, purple, sky, indigo, wine, grey, black, yellow or `"#rrggbb"`.
        #[serde(alias = "color")]
        pub colour: Option<String>,
        /// The shape of its points.
        pub marker: Option<Marker>,
        /// The pattern of its line.
        pub dash: Option<Dash>,
        /// If it draws an input that is a histogram.
        #[serde(skip)]
        pub stored: Option<Stored>,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum LayerKind {
    Curve,
    Written,
    Histogram,
    Map,
    Rows,
}

/// Points that are drawn alike, with what tells them from the layer's others.
#[derive(Clone, Default)]
pub struct Trace {
    /// Its values of `by`, after those of `panels` until they are moved to `panel`.
    pub key: Key,
    pub panel: Key,
    /// Its factor, if it is drawn in front of the stack.
    pub overlay: Option<f64>,
    pub y_name: Option<String>,
    pub heights: Heights,
    pub tags: Vec<String>,
    pub binned: bool,
}

impl Layer {
    pub fn kind(&self) -> LayerKind {
        if self.curve.is_some() {
            LayerKind::Curve
        } else if !self.points.is_empty() {
            LayerKind::Written
        } else if self.map || self.z.is_some() {
            LayerKind::Map
        } else if self.y.is_empty() {
            LayerKind::Histogram
        } else {
            LayerKind::Rows
        }
    }

    pub fn has_table(&self) -> bool {
        !matches!(self.kind(), LayerKind::Curve | LayerKind::Written)
    }

    /// What tells its series apart. In a resolved layer, `by` starts with the `panels`.
    pub fn groups(&self) -> &[Expr] {
        self.by.get(self.panels.len()..).unwrap_or_default()
    }

    /// What the settings may call one of its traces.
    pub fn names(&self, trace: &Trace) -> Vec<String> {
        let names = [Some(groups::spell(&trace.key)), trace.y_name.clone(), self.label.clone(), self.table.clone()];
        names.into_iter().flatten().filter(|name| !name.is_empty()).collect()
    }

    pub fn style(&self) -> Style {
        Style { label: None, draw: self.draw, colour: self.colour.clone(), marker: self.marker, dash: self.dash }
    }

    /// A histogram needs no `x` or `y`, and its categories are the layer's groups.
    pub fn fill_in(&mut self, source: &PlotInput<'_>) {
        let schema = source.schema;
        if self.x.is_none()
            && let Some(stored) = source.stored.clone()
        {
            self.x = Some(Expr::column(&stored.places[0]));
            if let Some(second) = stored.places.get(1) {
                self.y = vec![Expr::column(second)];
                self.map = true;
            } else if self.by.is_empty() {
                self.by = stored.by.iter().map(|name| Expr::column(name)).collect();
            }
            if self.y.is_empty()
                && let Some(height) = stored.height.as_deref().map(Expr::column)
            {
                if Normalise::of_column(&height).is_none() && !self.stack {
                    self.draw = self.draw.or(Some(figure::Shape::Points));
                }
                self.y = vec![height];
            }
            self.stored = Some(stored);
        }
        self.by.retain(|key| !self.panels.contains(key));
        self.by.splice(0..0, self.panels.iter().cloned());
        // Histograms that were each scaled on their own do not add up, so a stack scales their counts anew.
        if let [y] = &self.y[..]
            && let Some(stored) = heights::stored_scale(schema, y)
            && self.stack
            && self.y_error.is_empty()
        {
            self.y = vec![Expr::column("count")];
            self.normalise = self.normalise.filter(|&own| own != Normalise::None).or(Some(stored));
        }
    }

    /// What its series are drawn as, if the settings decide that.
    pub fn shape(&self) -> Option<figure::Shape> {
        self.draw.or(self.stack.then_some(figure::Shape::Filled))
    }

    /// `at` gives the path of one of its settings.
    pub fn plan(&self, plan: &mut Plan<'_>, binning: Binning<'_>, at: &dyn Fn(&str) -> String) {
        let input = self.table.as_deref().unwrap_or_default();
        let kind = self.kind();
        let parent = at("");
        plan_colour(plan, &self.colour, parent.trim_end_matches('.'));
        if let Some(curve) = &self.curve {
            plan_curve(plan, curve, &["x"], &at("curve"));
        }
        for (index, point) in self.points.iter().enumerate() {
            plan.require(
                (2..=4).contains(&point.len()),
                format!("{}.{index}", at("points")),
                "a point is 2, 3 or 4 numbers",
            );
        }
        if !self.has_table() {
            plan.require(self.panels.is_empty(), at("panels"), "a curve or written points are drawn in every panel");
            return;
        }
        let Some(x) = &self.x else {
            return plan.mistake(parent.trim_end_matches('.'), "say what to draw: `x`, `curve` or `points`");
        };
        if let Some(stored) = self.stored.as_ref().filter(|stored| stored.is_value) {
            let message = format_args!("a figure shows two axes. Project `{input}` with a `histogram` stage");
            plan.require(stored.places.len() <= 2, parent.trim_end_matches('.'), message);
            for field in plan.layout(input).into_iter().flat_map(|layout| &layout.by) {
                plan.read(input, &field.name, &at("by"));
            }
        }
        if self.adds_variations(plan.schema(input)) {
            plan.read(input, VARIATION, &at("by"));
        }
        match kind {
            LayerKind::Histogram if is_text(plan.schema(input), x) => {
                plan.expression(input, x, &at("x"));
            }
            LayerKind::Histogram => {
                plan_numbers(plan, input, x, &at("x"));
            }
            LayerKind::Map => plan.require(
                self.y.len() == 1 && self.by.is_empty(),
                at("y"),
                "a map has one `y`, and no `by` or `panels`",
            ),
            _ => {}
        }
        for (setting, values, errors) in [("x", std::slice::from_ref(x), &self.x_error), ("y", &self.y, &self.y_error)]
        {
            plan.require(errors.len() <= 2, at(&format!("{setting}_error")), "give one error, or two: down and up");
            if kind == LayerKind::Histogram {
                continue;
            }
            for value in values {
                let Some(field) = plan.expression(input, value, &at(setting)) else { continue };
                plan.require(
                    field.ty.value_type().is_some(),
                    at(setting),
                    format_args!("a {} has no place on an axis", field.ty),
                );
                Spans::bars(plan.schema(input), value, errors).plan(plan, input, &at(&format!("{setting}_error")));
            }
        }
        plan.require(self.y_syst.len() <= 2, at("y_syst"), "give one error, or two: down and up");
        plan.require(self.y_syst.is_empty() || kind == LayerKind::Rows, at("y_syst"), "this is for points with a `y`");
        if kind == LayerKind::Rows {
            Spans::boxes(plan.schema(input), x, &[]).plan(plan, input, &at("x"));
            for y in &self.y {
                Spans::boxes(plan.schema(input), y, &self.y_syst).plan(plan, input, &at("y_syst"));
                heights::plan_stored(plan, input, y);
            }
        }
        // A task must see the height that a stack scales anew, or `fill_in` would not find it there.
        for (name, normalise) in Normalise::COLUMNS {
            if self.stack && self.normalise == Some(normalise) && plan.schema(input).has(name) {
                plan.read(input, name, &at("y"));
            }
        }
        for (setting, value) in [("weight", &self.weight), ("z", &self.z)] {
            if let Some(value) = value {
                plan.number(input, value, &at(setting));
            }
        }
        let is_normalised = self.normalise.unwrap_or_default() != Normalise::None;
        let shows_means = self.z.is_some() && self.stored.is_none();
        plan.require(!(shows_means && is_normalised), at("normalise"), "a map of the mean of `z` cannot be normalised");
        let is_counted = matches!(kind, LayerKind::Histogram | LayerKind::Map);
        plan.require(self.weight.is_none() || is_counted, at("weight"), "only a histogram or a map takes a weight");
        plan.require(
            self.bins.len() <= 1 + usize::from(kind == LayerKind::Map),
            at("bins"),
            "give one number, or `edges`",
        );
        for &count in &self.bins {
            Binning { count: Some(count), edges: &[], ..binning }.plan(plan, at("bins").trim_end_matches("bins"));
        }
        Binning { count: None, ..binning }.plan(plan, at("edges").trim_end_matches("edges"));
        if let Some(tags) = &self.tags {
            plan.expression(input, tags, &at("tags"));
        }
        groups::plan_by(plan, input, &self.panels, &at("panels"));
        groups::plan_by(plan, input, self.groups(), &at("by"));
        self.cuts.plan_at(plan, input, plan.schema(input), &at("cuts"));
        Quantity::plan(plan, input, x);
        groups::plan_styles(plan, &self.series, &at("series"));
    }

    /// What a histogram counts: numbers, or the places of texts among `names`.
    pub fn entries(&self, frame: &Frame, x: &Expr, names: &mut Vec<String>) -> Result<Entries> {
        const PLACE: &str = "#place";
        let asked = EntryExpressions {
            values: std::slice::from_ref(x),
            weight: self.weight.as_ref(),
            by: &self.by,
            item_cuts: &[],
        };
        if !is_text(frame.schema(), x) {
            return Entries::of(frame, asked);
        }
        let placed = frame.clone().with(PLACE, places(frame, x, names)?.into_owned());
        Entries::of(&placed, EntryExpressions { values: &[Expr::column(PLACE)], ..asked })
    }

    /// Refuses to add up or pile up several variations. `rows` are those that its cuts keep.
    pub fn check_variations(&self, rows: &Frame) -> Result<()> {
        if !self.adds_variations(rows.schema()) {
            return Ok(());
        }
        ensure!(
            Groups::new(rows.rows(), [rows.column(VARIATION)?])?.count() <= 1,
            "adding up several values of `{VARIATION}` would count events twice. Choose one in `cuts`, or draw them as \
             a band with the kind `stack`"
        );
        Ok(())
    }

    fn adds_variations(&self, schema: &Schema) -> bool {
        let apart = if self.stack { &self.panels } else { &self.by };
        let is_apart = apart.iter().any(|key| key.columns().contains(&VARIATION));
        self.stored.is_some() && schema.has(VARIATION) && !is_apart
    }

    /// The histograms that it draws, if its input is one. `rows` are those of their table that its cuts keep.
    pub fn histograms(&self, task: &Task, rows: &Frame) -> Result<Vec<Histogram>> {
        let (Some(input), Some(Stored { is_value: true, .. })) = (&self.table, &self.stored) else {
            return Ok(Vec::new());
        };
        let mut drawn = Vec::new();
        for histogram in task.histograms(input)? {
            drawn.push(drawn_groups(histogram, rows)?);
        }
        drawn.retain(|histogram| !histogram.groups.is_empty());
        Ok(drawn)
    }

    /// For a `histogram`'s table, what labels the y axis as in its own figure.
    pub(super) fn counted(&self, trace: &Trace, x: Quantity) -> Option<CountedAxis> {
        let [y] = &self.y[..] else { return None };
        let stored = Normalise::of_column(y)?;
        let points = &trace.heights.points;
        let edges = points.iter().map(|point| point.x_span[0]).chain([points.last()?.x_span[1]]);
        let normalise = self.normalise.filter(|&own| own != Normalise::None).unwrap_or(stored);
        trace.binned.then(|| CountedAxis { x, bins: Bins::new(edges.collect()), normalise })
    }

    pub fn written(&self) -> Trace {
        let point = |numbers: &Vec<f64>| match numbers[..] {
            [x, y, x_error, y_error] => {
                Point { x_span: [x - x_error, x + x_error], ..Point::new(x, y).with_error(y_error) }
            }
            [x, y, error] => Point::new(x, y).with_error(error),
            _ => Point::new(numbers[0], numbers[1]),
        };
        Trace { heights: Vec::from_iter(self.points.iter().map(point)).into(), ..Trace::default() }
    }

    /// One trace for each `y` and group. `names` are the named places of the two axes.
    pub fn rows(&self, frame: &Frame, x: &Expr, names: &mut [Vec<String>; 2]) -> Result<Vec<Trace>> {
        let (groups, keys) = groups::of(frame, &self.by)?;
        let schema = frame.schema();
        let binned = self.x_error.is_empty() && x.as_column().is_some_and(|name| bin_edges(schema, name).is_some());
        let xs = places(frame, x, &mut names[0])?;
        let x_spans = Spans::bars(schema, x, &self.x_error).evaluate(frame, &xs)?;
        let tags = self.tags.as_ref().map(|tags| frame.evaluate(tags)).transpose()?;
        let members = groups.members();
        let mut ordered: Vec<(Key, u32)> = groups::values(&keys).into_iter().zip(0..).collect();
        groups::sort(&mut ordered);

        let mut traces = Vec::new();
        for y in &self.y {
            let ys = places(frame, y, &mut names[1])?;
            let y_spans = Spans::bars(schema, y, &self.y_error).evaluate(frame, &ys)?;
            let systematic = Spans::boxes(schema, y, &self.y_syst);
            let mut box_spans = None;
            if !systematic.is_none() {
                box_spans =
                    Some([Spans::boxes(schema, x, &[]).evaluate(frame, &xs)?, systematic.evaluate(frame, &ys)?]);
            }
            let y_name = (self.y.len() > 1).then(|| key_name(y));
            let stored = heights::stored_scale(frame.schema(), y);
            let counts = stored.map(|_| heights::stored_counts(frame)).transpose()?.unwrap_or_default();
            for (key, group) in &ordered {
                let rows = || members.of(*group).iter().map(|&row| row as usize);
                let point = |row: usize| Point { x: xs[row], y: ys[row], x_span: x_spans[row], y_span: y_spans[row] };
                let points: Vec<Point> = rows().map(point).collect();
                let mut heights = match stored {
                    Some(stored) if self.y_error.is_empty() => {
                        Heights::stored(points, &Vec::from_iter(rows().map(|row| counts[row])), stored)
                    }
                    _ => points.into(),
                };
                if let Some([across, upwards]) = &box_spans
                    && rows().any(|row| upwards[row][0] < upwards[row][1])
                {
                    heights.boxes = rows().map(|row| error_box(point(row), across[row], upwards[row])).collect();
                }
                let tags = tags.iter().flat_map(|tags| rows().map(|row| value_label(&tags.get(row)))).collect();
                let mut trace =
                    Trace { key: key.clone(), y_name: y_name.clone(), heights, tags, binned, ..Trace::default() };
                if (self.stack || (binned && stored.is_some())) && add_repeats(&mut trace) {
                    check_addable(frame, members.of(*group), y, stored)?;
                }
                traces.push(trace);
            }
        }
        Ok(traces)
    }
}

/// Refuses to add up rows of a `histogram`'s table whose sum would mean nothing.
fn check_addable(frame: &Frame, rows: &[u32], y: &Expr, stored: Option<Normalise>) -> Result<()> {
    let advice = "Add to `by` the column that tells them apart";
    ensure!(
        stored.is_none_or(|stored| matches!(stored, Normalise::None | Normalise::Width)),
        "one series has several histograms, and their `{y}` does not add up. {advice}, or draw `y: count` with \
         `normalise: {y}`"
    );
    let Some(counted) = frame.column(COUNTED).ok().and_then(Column::texts) else { return Ok(()) };
    let mut names = rows.iter().map(|&row| counted[row as usize]);
    let first = names.next().unwrap_or_default();
    match names.find(|&name| name != first) {
        Some(other) => bail!("one series has histograms of both `{first}` and `{other}`. {advice}"),
        None => Ok(()),
    }
}

pub fn is_text(schema: &Schema, value: &Expr) -> bool {
    value.check(&|name| schema.expr_type(name)) == Ok(ValueType::Text.into())
}

/// Numbers, or for text its place among `names`, to which new ones are added.
pub fn places<'a>(frame: &'a Frame, expr: &Expr, names: &mut Vec<String>) -> Result<Cow<'a, [f64]>> {
    const MAX_NAMES: usize = 1000;
    if !is_text(frame.schema(), expr) {
        return frame.evaluate_floats(expr);
    }
    let column = frame.evaluate(expr)?;
    let mut seen = foldhash::HashMap::default();
    let mut place = |text| {
        if let Some(&place) = seen.get(text) {
            return Ok(place);
        }
        let name = figure::markup::literal(text);
        let place = names.iter().position(|known| *known == name).unwrap_or(names.len());
        ensure!(place < MAX_NAMES, "`{expr}` has more than the {MAX_NAMES} different texts that an axis can name");
        if place == names.len() {
            names.push(name);
        }
        seen.insert(text, place as f64);
        Ok(place as f64)
    };
    column.texts().unwrap_or_default().into_iter().map(&mut place).collect()
}
