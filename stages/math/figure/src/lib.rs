//! Figures as SVG, PNG and PDF.
//!
//! A figure is an SVG string. Its letters are outlines of built-in fonts, so it looks the same on every machine,
//! and an invisible copy of each label keeps it searchable. The same input gives the same bytes.

mod axis;
mod canvas;
mod colour;
mod export;
mod figure;
mod font;
mod frame;
mod graph;
mod grid;
mod layout;
mod legend;
pub mod markup;
mod room;
mod series;
mod text;

pub use axis::short_number;
pub use canvas::escape;
pub use colour::Colour;
pub use export::{Error, to_pdf, to_png};
pub use figure::{Axis, Dash, Experiment, Figure, Legend, Map, Mark, Marker, Panel, Point, Series, Shape};
pub use graph::graph;
pub use grid::{Gallery, grid};
pub use layout::{panels, usual_columns};
