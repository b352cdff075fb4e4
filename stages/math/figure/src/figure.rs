//! What a figure shows. Every label is in the markup of [`crate::markup`].

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Colour;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Figure {
    pub title: String,
    pub experiment: Option<Experiment>,
    pub x: Axis,
    pub main: Panel,
    /// A strip beneath the main panel, for pulls or ratios.
    pub lower: Option<Panel>,
    pub map: Option<Map>,
    pub legend: Legend,
    /// Lines of text, put where the data leave room.
    pub notes: Vec<String>,
    /// Width and height in pixels.
    pub size: Option<[f64; 2]>,
}

impl Figure {
    pub fn to_svg(&self) -> String {
        crate::panels(std::slice::from_ref(self), 1)
    }
}

/// Whose figure it is, and of which collisions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Experiment {
    pub name: String,
    /// The luminosity and the energy.
    pub conditions: String,
    /// Whether both stand in the frame's top left corner, and not above the frame.
    pub is_inside: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Panel {
    pub y: Axis,
    pub series: Vec<Series>,
    pub marks: Vec<Mark>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Axis {
    pub label: String,
    /// An end that is not given follows the data.
    pub range: [Option<f64>; 2],
    pub log: bool,
    /// Names for the values 0, 1, 2 and so on, shown in place of numbers.
    pub categories: Vec<String>,
}

impl Axis {
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Series {
    /// Its entry in the legend, if not empty.
    pub label: String,
    pub shape: Shape,
    pub colour: Colour,
    pub dash: Dash,
    pub marker: Marker,
    pub points: Vec<Point>,
    /// None, or for each point the box of its systematic error. One with no width is drawn narrow.
    pub boxes: Vec<Point>,
    /// Whether the points' `x_span` are the bins of a histogram, and not errors.
    pub binned: bool,
    /// Whether its shade hides what is behind it, as in a stack.
    pub opaque: bool,
    /// Text beside each point, or none.
    pub tags: Vec<String>,
}

impl Series {
    pub fn new(label: impl Into<String>, shape: Shape, colour: Colour, points: Vec<Point>) -> Self {
        let dash = Dash::Solid;
        let marker = Marker::Circle;
        Self {
            label: label.into(),
            shape,
            colour,
            dash,
            marker,
            points,
            boxes: Vec::new(),
            binned: false,
            opaque: false,
            tags: Vec::new(),
        }
    }
}

/// A point with the ends of its error bars. One that is not finite is left out, and breaks a line.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "StoredPoint", into = "StoredPoint")]
pub struct Point {
    pub x: f64,
    pub y: f64,
    pub x_span: [f64; 2],
    pub y_span: [f64; 2],
}

/// A figure may have millions of points with no bars, which are stored in a third of the room.
#[derive(Serialize, Deserialize)]
struct StoredPoint {
    x: f64,
    y: f64,
    spans: Option<[[f64; 2]; 2]>,
}

impl From<Point> for StoredPoint {
    fn from(Point { x, y, x_span, y_span }: Point) -> Self {
        let has_spans = x_span != [x; 2] || y_span != [y; 2];
        Self { x, y, spans: has_spans.then_some([x_span, y_span]) }
    }
}

impl From<StoredPoint> for Point {
    fn from(StoredPoint { x, y, spans }: StoredPoint) -> Self {
        let [x_span, y_span] = spans.unwrap_or([[x; 2], [y; 2]]);
        Self { x, y, x_span, y_span }
    }
}

impl Point {
    pub fn new(x: f64, y: f64) -> Self {
        Self { x, y, x_span: [x, x], y_span: [y, y] }
    }

    pub fn bin(edges: [f64; 2], y: f64) -> Self {
        Self { x_span: edges, ..Self::new(0.5 * edges[0] + 0.5 * edges[1], y) }
    }

    pub fn with_error(self, error: f64) -> Self {
        Self { y_span: [self.y - error, self.y + error], ..self }
    }

    /// With its height and the ends of its bar multiplied.
    pub fn scaled(self, factor: f64) -> Self {
        let [low, high] = self.y_span.map(|end| factor * end);
        Self { y: factor * self.y, y_span: if factor < 0.0 { [high, low] } else { [low, high] }, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// Markers with error bars.
    Points,
    /// A line through the points, with their errors as a band.
    Line,
    /// Markers with error bars, joined by a line.
    Joined,
    /// The outline of a histogram.
    Steps,
    /// A shaded histogram.
    Filled,
    /// The errors alone, as a shaded band.
    Band,
    /// The errors alone, as a hatched box for each bin.
    Hatched,
    /// Bars that rise from zero.
    Bars,
    /// Small dots, for many rows.
    Dots,
}

impl Shape {
    pub fn has_markers(self) -> bool {
        matches!(self, Self::Points | Self::Joined | Self::Dots)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dash {
    Solid,
    Dashed,
    Dotted,
    DashDotted,
}

impl Dash {
    pub fn nth(index: usize) -> Self {
        [Self::Solid, Self::Dashed, Self::Dotted, Self::DashDotted][index % 4]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Marker {
    Circle,
    Triangle,
    Square,
    Diamond,
    Star,
    OpenCircle,
    OpenTriangle,
    OpenSquare,
    OpenDiamond,
    OpenStar,
}

impl Marker {
    pub fn nth(index: usize) -> Self {
        use Marker::*;
        [Circle, Triangle, Square, Diamond, OpenCircle, OpenTriangle, OpenSquare, OpenDiamond][index % 8]
    }
}

/// A reference line across the panel, or a shaded strip if its two ends differ.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    pub label: String,
    /// Whether `at` is on the x axis.
    pub vertical: bool,
    pub at: [f64; 2],
    pub colour: Colour,
    pub dash: Dash,
}

impl Mark {
    pub fn horizontal(y: f64, dash: Dash) -> Self {
        Self { label: String::new(), vertical: false, at: [y, y], colour: Colour::GREY, dash }
    }
}

/// Values on a grid, shown as colours. A cell that is not finite stays white.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Map {
    pub x_edges: Vec<f64>,
    pub y_edges: Vec<f64>,
    /// Row by row, from the lowest y.
    pub values: Vec<f64>,
    pub z: Axis,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Legend {
    /// Where it hides no data.
    #[default]
    Auto,
    TopLeft,
    TopRight,
    BottomLeft,
    BottomRight,
    /// To the right of the frame.
    Outside,
    None,
}
