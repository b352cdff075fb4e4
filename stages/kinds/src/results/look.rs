//! The settings that every kind with a figure has: labels, ranges, marks and the style of a series.

use cutflow_figure::markup::literal;
use cutflow_figure::{self as figure, Axis, Colour, Dash, Figure, Legend, Marker, Point, Series, short_number};

pub use cutflow_api::histogram::COUNTED;
use cutflow_api::prelude::*;

use super::experiment::Experiment;

const SIZES: std::ops::RangeInclusive<f64> = 200.0..=4000.0;
/// A number with this many decimals was written by `$in`, and is no use to a reader.
const MACHINE_DECIMALS: usize = 10;

/// Adds the figure's settings to a kind's struct, since `flatten` would lose the lenient reading of settings.
macro_rules! with_figure_settings {
    ($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$meta])*
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($fields)*
            /// Text above the figure. Labels take TeX between dollar signs, `$\chi^2$/ndof`, or ROOT's `#chi^{2}`.
            title: Option<String>,
            /// The experiment's label: `CMS Preliminary`, or `{name: ATLAS Internal, luminosity: 140, energy: 13}`.
            experiment: Option<$crate::results::text_or::TextOr<$crate::results::experiment::Experiment>>,
            /// By default the column's name and unit.
            x_label: Option<String>,
            /// By default the column's name and unit, or what is counted.
            y_label: Option<String>,
            /// The ends of the x axis. An end that is `null` follows the data.
            x_range: Option<[Option<f64>; 2]>,
            /// The ends of the y axis.
            y_range: Option<[Option<f64>; 2]>,
            /// A logarithmic x axis. Histograms then have bins of equal width on it.
            #[serde(default)]
            log_x: bool,
            /// A logarithmic y axis.
            #[serde(default)]
            log_y: bool,
            /// Where the legend goes.
            #[serde(default)]
            legend: cutflow_figure::Legend,
            /// Lines of text inside the frame, put where they hide no data.
            #[serde(default)]
            notes: Vec<String>,
            /// Reference lines, shaded strips and points: `{y: 0.104, label: published}`, `{x: [1.112, 1.12]}`.
            #[serde(default)]
            marks: Vec<$crate::results::look::Mark>,
            /// The figure's width and height in pixels, by default about `[480, 360]`.
            size: Option<[f64; 2]>,
        }

        impl $name {
            fn look(&self) -> $crate::results::look::Look<'_> {
                $crate::results::look::Look {
                    title: &self.title,
                    experiment: self.experiment.as_ref().map(|experiment| &experiment.0),
                    labels: [&self.x_label, &self.y_label],
                    ranges: [self.x_range, self.y_range].map(Option::unwrap_or_default),
                    log: [self.log_x, self.log_y],
                    legend: self.legend,
                    notes: &self.notes,
                    marks: &self.marks,
                    size: self.size,
                }
            }
        }
    };
}
pub(super) use with_figure_settings;

/// The names of the settings that only change how a figure looks: those that do so in every kind, and a kind's own.
///
/// The ranges and the logarithmic axes are not among the first, since some kinds choose their bins by them.
macro_rules! look_settings {
    ($($own:literal),*) => {
        &["title", "experiment", "x_label", "y_label", "legend", "notes", "marks", "size", $($own),*]
    };
}
pub(super) use look_settings;

#[derive(Clone, Copy)]
pub struct Look<'a> {
    pub title: &'a Option<String>,
    pub experiment: Option<&'a Experiment>,
    pub labels: [&'a Option<String>; 2],
    pub ranges: [[Option<f64>; 2]; 2],
    pub log: [bool; 2],
    pub legend: Legend,
    pub notes: &'a [String],
    pub marks: &'a [Mark],
    pub size: Option<[f64; 2]>,
}

/// A line at one `x` or `y`, a shaded strip between two, or a point at both.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Mark {
    /// One value for a vertical line, or two for a strip.
    x: Option<Vec<f64>>,
    /// The same for a horizontal one. With one `x` too, it is a point.
    y: Option<Vec<f64>>,
    /// Text along the line, or a point's entry in the legend.
    label: String,
    /// As a series' `colour`.
    #[serde(alias = "color")]
    colour: Option<String>,
    /// The pattern of a line.
    dash: Option<Dash>,
    /// The shape of a point.
    marker: Option<Marker>,
}

impl Look<'_> {
    pub fn plan(&self, plan: &mut Plan<'_>) {
        plan_range(plan, self.ranges[0], self.log[0], "x_range");
        plan_range(plan, self.ranges[1], self.log[1], "y_range");
        if let Some(experiment) = self.experiment {
            experiment.plan(plan);
        }
        let is_usable = self.size.iter().flatten().all(|length| SIZES.contains(length));
        plan.require(is_usable, "size", format_args!("a side is {} to {} pixels", SIZES.start(), SIZES.end()));
        for (index, mark) in self.marks.iter().enumerate() {
            let lengths = [&mark.x, &mark.y].map(|values| values.as_ref().map(Vec::len));
            let is_shape = matches!(lengths, [Some(..=2), None] | [None, Some(..=2)] | [Some(..=1), Some(..=1)]);
            plan.require(
                is_shape,
                format!("marks.{index}"),
                "a mark has one or two `x`, one or two `y`, or one of each",
            );
            plan_colour(plan, &mark.colour, &format!("marks.{index}"));
        }
    }

    /// What the legend calls the points that a fit was made to.
    pub fn data_label(&self) -> &'static str {
        if self.experiment.is_some_and(Experiment::is_simulation) { "Simulation" } else { "Data" }
    }

    /// Stores the figure as `figure`, with these settings.
    pub fn publish(&self, figure: Figure, out: &mut dyn Sink) -> Result<()> {
        out.blob("figure", self.applied(figure).to_svg().into_bytes())
    }

    /// Puts these settings in place of the figure's own.
    pub fn applied(&self, mut figure: Figure) -> Figure {
        figure.title = self.title.as_deref().map(tidy).unwrap_or_default();
        figure.experiment = self.experiment.map(Experiment::label);
        figure.legend = self.legend;
        figure.size = self.size;
        figure.notes.splice(0..0, self.notes.iter().map(|note| tidy(note)));
        for (i, axis) in [&mut figure.x, &mut figure.main.y].into_iter().enumerate() {
            if let Some(label) = self.labels[i] {
                axis.label = tidy(label);
            }
            axis.range = [0, 1].map(|end| self.ranges[i][end].or(axis.range[end]));
            axis.log = self.log[i];
        }
        // A value from a fit that failed is missing or NaN, and its mark is left out.
        let is_known = |values: &Vec<f64>| !values.is_empty() && !values.iter().any(|at| at.is_nan());
        for mark in self.marks.iter().filter(|mark| mark.x.iter().chain(&mark.y).all(is_known)) {
            let place = [&mark.x, &mark.y].map(|values| values.as_deref().unwrap_or_default());
            let label = tidy(&mark.label);
            let colour = mark.colour.as_deref().and_then(Colour::parse);
            if let [[x], [y]] = place {
                let point = Series::new(
                    label,
                    figure::Shape::Points,
                    colour.unwrap_or(Colour::BLACK),
                    vec![Point::new(*x, *y)],
                );
                figure.main.series.push(Series { marker: mark.marker.unwrap_or(Marker::OpenStar), ..point });
            } else if let [at @ [first, ..], []] | [[], at @ [first, ..]] = place {
                let colour = colour.unwrap_or(Colour::GREY);
                let dash = mark.dash.unwrap_or(Dash::Dashed);
                figure.main.marks.push(figure::Mark {
                    label,
                    vertical: mark.y.is_none(),
                    at: [*first, at[at.len() - 1]],
                    colour,
                    dash,
                });
            }
        }
        figure
    }
}

pub fn plan_range(plan: &mut Plan<'_>, [low, high]: [Option<f64>; 2], log: bool, at: &str) {
    plan.require(!low.zip(high).is_some_and(|(low, high)| low >= high), at, "a range goes from low to high");
    plan.require(
        !(log && [low, high].iter().flatten().any(|&end| end <= 0.0)),
        at,
        "a logarithmic axis lies above zero",
    );
}

pub fn plan_colour(plan: &mut Plan<'_>, colour: &Option<String>, parent: &str) {
    if let Some(name) = colour.as_ref().filter(|name| Colour::parse(name).is_none()) {
        plan.mistakes.push(Mistake::unknown(format!("{parent}.colour"), "colour", name, Colour::names()));
    }
}

/// How one series is drawn. Plain text is its `label`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Style {
    /// Its entry in the legend.
    pub label: Option<String>,
    /// What it is drawn as.
    pub draw: Option<figure::Shape>,
    /// blue, red, green, orange, purple, sky, indigo, wine, grey, black, yellow or `"#rrggbb"`.
    #[serde(alias = "color")]
    pub colour: Option<String>,
    /// The shape of its points.
    pub marker: Option<Marker>,
    /// The pattern of its line.
    pub dash: Option<Dash>,
}

impl From<String> for Style {
    fn from(label: String) -> Self {
        Self { label: Some(label), ..Self::default() }
    }
}

impl Style {
    pub fn apply(&self, series: &mut Series) {
        if let Some(label) = &self.label {
            series.label = tidy(label);
        }
        series.shape = self.draw.unwrap_or(series.shape);
        series.colour = self.colour.as_deref().and_then(Colour::parse).unwrap_or(series.colour);
        series.marker = self.marker.unwrap_or(series.marker);
        series.dash = self.dash.unwrap_or(series.dash);
    }
}

/// The series numbered `index`, which differs from the others also when printed in grey.
pub fn nth_series(index: usize, label: String, shape: figure::Shape, points: Vec<Point>) -> Series {
    let dash = if shape == figure::Shape::Joined { Dash::Solid } else { Dash::nth(index) };
    Series { dash, marker: Marker::nth(index), ..Series::new(label, shape, Colour::nth(index), points) }
}

/// What an axis shows.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Quantity {
    pub name: String,
    pub unit: Option<String>,
}

impl Quantity {
    /// Declares what [`Self::of`] reads beside `expr`.
    pub fn plan(plan: &mut Plan<'_>, input: &str, expr: &Expr) {
        if expr.as_column() == Some("centre") && plan.schema(input).has(COUNTED) {
            plan.read(input, COUNTED, "");
        }
    }

    pub fn of(frame: &Frame, expr: &Expr) -> Self {
        let Some(column) = expr.as_column() else { return Self { name: expr.to_string(), unit: None } };
        let is_of_table = column == "centre" && frame.has(COUNTED);
        let names = if is_of_table { frame.column(COUNTED).ok().and_then(Column::texts) } else { None };
        let counted =
            names.and_then(|names| names.first().copied().filter(|first| names.iter().all(|name| name == first)));
        Self { name: counted.unwrap_or(column).to_owned(), unit: frame.unit(column).map(str::to_owned) }
    }

    /// The unit may instead come from the brackets that end the user's label.
    pub fn labelled(mut self, label: &Option<String>) -> Self {
        self.unit = label.as_deref().and_then(unit_of).map(str::to_owned).or(self.unit);
        self
    }

    pub fn axis(&self) -> Axis {
        Axis::new(literal(&self.name) + &self.unit.as_ref().map(|unit| format!(" [{unit}]")).unwrap_or_default())
    }

    /// A number with the unit after it.
    pub fn amount(&self, number: &str) -> String {
        self.unit.as_ref().map_or_else(|| number.to_owned(), |unit| format!("{number} {unit}"))
    }
}

/// The unit that ends a label: anything in square brackets, or a known unit in round ones, as ROOT's users write it.
fn unit_of(label: &str) -> Option<&str> {
    const UNITS: [&str; 16] =
        ["eV", "keV", "MeV", "GeV", "TeV", "fm", "nm", "μm", "mm", "cm", "fs", "ps", "ns", "μs", "rad", "mrad"];
    let label = label.trim_end();
    if let Some(inside) = label.strip_suffix(']') {
        return inside.rsplit_once(" [").map(|(_, unit)| unit);
    }
    let (_, unit) = label.strip_suffix(')')?.rsplit_once(" (")?;
    let plain = figure::markup::plain(unit);
    let first_word = plain.split(|letter: char| !letter.is_alphabetic()).next()?;
    UNITS.contains(&first_word).then_some(unit)
}

/// A value rounded to its error, as markup.
pub fn measurement(value: f64, error: f64) -> String {
    use cutflow_table::display::{Cell, Notation};
    match Cell::of(Scalar::Float(value), Some(error)) {
        Cell::Number(number) if number.has_error() => number.in_table(Notation::Markup),
        Cell::Number(_) => short_number(value, 5).replace('-', "−"),
        Cell::Text(text) => text.replace('-', "−"),
    }
}

/// Rounds to four digits the numbers that were pasted in with all of theirs.
pub fn tidy(text: &str) -> String {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let round = |run: &[char]| {
        let run: String = run.iter().collect();
        let number = run.trim_end_matches('.');
        match (number.split_once('.'), number.parse::<f64>()) {
            (Some((whole, decimals)), Ok(value)) if decimals.len() >= MACHINE_DECIMALS => {
                let digits = whole.len().max(4) - 1;
                format!("{}{}", format!("{value:.digits$e}").parse().unwrap_or(value), &run[number.len()..])
            }
            _ => run,
        }
    };
    text.chars().collect::<Vec<_>>().chunk_by(|&a, &b| is_numeric(a) == is_numeric(b)).map(round).collect()
}

/// The strip beneath a fit.
pub fn pull_panel(pulls: Vec<Point>, binned: bool) -> figure::Panel {
    let largest = pulls.iter().map(|pull| pull.y.abs()).filter(|size| size.is_finite()).fold(0.0, f64::max);
    let reach = (1.15 * largest).max(3.8);
    let mut guides = vec![figure::Mark::horizontal(0.0, Dash::Solid)];
    // Lines at two sigma would only thicken the middle one of a poor fit.
    if reach < 15.0 {
        guides.extend([-2.0, 2.0].map(|y| figure::Mark::horizontal(y, Dash::Dotted)));
    }
    let shape = if binned { figure::Shape::Filled } else { figure::Shape::Points };
    figure::Panel {
        y: Axis { range: [Some(-reach), Some(reach)], ..Axis::new("Pull") },
        series: vec![Series {
            binned,
            ..Series::new("", shape, if binned { Colour::BLUE } else { Colour::BLACK }, pulls)
        }],
        marks: guides,
    }
}
