//! What every stack of shaded series has: its band, its overlays, and a way to show negative contents.

use cutflow_figure::{Colour, Dash, Point, Series, Shape, short_number};
use indexmap::IndexMap;

use cutflow_api::prelude::*;

/// The series that are drawn as lines in front of a stack and not in it, each with its factor.
pub type Overlays = IndexMap<String, f64>;

pub fn plan_overlays(plan: &mut Plan<'_>, overlays: &Overlays) {
    for (name, factor) in overlays {
        plan.require(factor.is_finite() && *factor != 0.0, format!("overlay.{name}"), "give a factor, such as 1 or 10");
    }
}

/// An overlay's entry in the legend says how much it was enlarged.
pub fn overlay_label(label: &str, factor: f64) -> String {
    if factor == 1.0 { label.to_owned() } else { format!("{label} × {}", short_number(factor, 4)) }
}

/// Overlays are dark, to stand out from the shades behind them.
pub fn overlay_colour(place: usize) -> Colour {
    [Colour::WINE, Colour::INDIGO, Colour::BLACK][place % 3]
}

/// The uncertainty of a stack's top.
pub fn band(points: Vec<Point>) -> Series {
    Series { binned: true, ..Series::new("Uncertainty", Shape::Hatched, Colour::DARK_GREY, points) }
}

/// The outline of a stack's total, for one whose top is not that.
pub fn total_line(top: &Series) -> Series {
    Series { binned: top.binned, ..Series::new("Total", Shape::Steps, Colour::BLACK, top.points.clone()) }
}

/// A negative content would hide the series beneath it, so those pile up downwards from zero.
///
/// Each of `stack` has the sum of itself and those after it, and keeps the positive part of that. Gives the series of
/// the negative parts, if there are any.
pub fn split_signs(stack: &mut [&mut Series]) -> Vec<Series> {
    if !stack.iter().all(|series| matches!(series.shape, Shape::Filled | Shape::Bars)) {
        return Vec::new();
    }
    let count = stack.iter().map(|series| series.points.len()).max().unwrap_or(0);
    let mut sums = vec![0.0; count];
    let mut depths = vec![0.0; count];
    let mut negatives = Vec::new();
    for series in stack.iter_mut().rev() {
        let mut negative = Series { label: String::new(), dash: Dash::Solid, tags: Vec::new(), ..series.clone() };
        let mut has_negative = false;
        for (bin, point) in series.points.iter_mut().enumerate().filter(|(_, point)| point.y.is_finite()) {
            let own = point.y - sums[bin];
            sums[bin] = point.y;
            depths[bin] += own.min(0.0);
            has_negative |= own < 0.0;
            negative.points[bin] = Point { y: depths[bin], y_span: [depths[bin]; 2], ..*point };
            *point = Point { y: point.y - depths[bin], y_span: point.y_span.map(|end| end - depths[bin]), ..*point };
        }
        if has_negative {
            negatives.insert(0, negative);
        }
    }
    negatives
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_negative_content_hangs_beneath_zero_and_hides_nothing() {
        // From the top, the contents are 2, -3 and 5 in the first bin, and 1 each in the second.
        let mut stack = [[4.0, 3.0], [2.0, 2.0], [5.0, 1.0]].map(|sums| {
            let points = vec![Point::bin([0.0, 1.0], sums[0]), Point::bin([1.0, 2.0], sums[1])];
            Series::new("process", Shape::Filled, Colour::BLUE, points)
        });
        let negatives = split_signs(&mut stack.each_mut());
        let heights = |series: &Series| [series.points[0].y, series.points[1].y];
        assert_eq!(stack.each_ref().map(heights), [[7.0, 3.0], [5.0, 2.0], [5.0, 1.0]]);
        assert_eq!(Vec::from_iter(negatives.iter().map(heights)), [[-3.0, 0.0]]);
    }
}
