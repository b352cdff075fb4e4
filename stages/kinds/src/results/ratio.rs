//! The strip beneath a figure that shows one series over another.

use cutflow_figure::{Axis, Colour, Dash, Mark, Panel, Point, Series, Shape};

use super::look::{plan_range, tidy};
use super::text_or::SwitchOr;
use cutflow_api::prelude::*;

/// A curve's mean over a bin is taken by Simpson's rule with so many intervals.
const INTERVALS: usize = 32;
/// Two places are the same if they differ by less than this share, as a bin's centre does after a trip through a file.
const SAME_PLACE: f64 = 1e-9;

/// A strip of ratios. Plain text is its `to`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Ratio {
    /// In a `plot`, the series to divide by: its label, its group or its input. By default the stack, or else the first.
    pub to: Option<String>,
    /// In a `plot`, the series that are divided. By default all the others.
    pub of: Vec<String>,
    /// The ends of the strip's axis. An arrowhead marks a point that lies past one.
    range: Option<[Option<f64>; 2]>,
    /// The label of the strip's axis.
    label: Option<String>,
}

impl From<String> for Ratio {
    fn from(to: String) -> Self {
        Self { to: Some(to), ..Self::default() }
    }
}

impl SwitchOr<Ratio> {
    pub fn plan(&self, plan: &mut Plan<'_>) {
        if let Some(ratio) = &self.0 {
            plan_range(plan, ratio.range.unwrap_or_default(), false, "ratio.range");
        }
    }

    /// For a kind that always divides the same two things, which `fixed` names.
    pub fn plan_fixed(&self, plan: &mut Plan<'_>, fixed: &str) {
        self.plan(plan);
        let chooses = self.0.as_ref().is_some_and(|ratio| ratio.to.is_some() || !ratio.of.is_empty());
        plan.require(!chooses, "ratio", format_args!("this ratio is {fixed}. Only a `plot` takes `to` and `of`"));
    }
}

impl Ratio {
    /// The axis of a strip that shows these series. `label` is the default.
    pub fn axis<'a>(&self, label: &str, series: impl IntoIterator<Item = &'a Series>) -> Axis {
        let given = self.range.unwrap_or_default();
        let mut range = usual_range(series);
        // An end that is given may lie past the usual other one.
        if given[0].or(range[0]).zip(given[1].or(range[1])).is_some_and(|(low, high)| low >= high) {
            range = [None; 2];
        }
        let label = self.label.as_deref().map_or_else(|| label.to_owned(), tidy);
        Axis { range: [given[0].or(range[0]), given[1].or(range[1])], ..Axis::new(label) }
    }

    pub fn strip(&self, label: &str, series: Vec<Series>) -> Panel {
        Panel { y: self.axis(label, &series), series, marks: vec![Mark::horizontal(1.0, Dash::Solid)] }
    }
}

/// A range about one, which a few wild bins in a tail do not stretch. Ratios that are far from one get none.
fn usual_range<'a>(series: impl IntoIterator<Item = &'a Series>) -> [Option<f64>; 2] {
    let mut offsets = Vec::new();
    let mut reaches = Vec::new();
    let mut widest_band: f64 = 0.0;
    for series in series {
        let is_band = matches!(series.shape, Shape::Band | Shape::Hatched);
        for point in series.points.iter().chain(&series.boxes).filter(|point| point.y.is_finite()) {
            let error = (point.y - point.y_span[0]).max(point.y_span[1] - point.y).max(0.0);
            if is_band {
                widest_band = widest_band.max(error.min(1.0));
            } else {
                offsets.push(point.y - 1.0);
                reaches.push((point.y - 1.0).abs() + error.min(1.0));
            }
        }
    }
    offsets.sort_by(f64::total_cmp);
    reaches.sort_by(f64::total_cmp);
    let usual = reaches.get(reaches.len() * 9 / 10).copied().unwrap_or(0.0);
    let widest = reaches.iter().copied().rfind(|&reach| reach <= 2.0 * usual).unwrap_or(0.0);
    let reach = (1.25 * usual).max(1.1 * widest).max(1.1 * widest_band);
    if reach == 0.0 || offsets.get(offsets.len() / 2).is_some_and(|median| median.abs() > 0.5) {
        return [None; 2];
    }
    let has_negatives = offsets.get(offsets.len() / 10).is_some_and(|&offset| offset < -1.0);
    [Some(if has_negatives { 1.0 - reach } else { (1.0 - reach).max(0.0) }), Some(1.0 + reach)]
}

/// Gives a curve's heights at some places.
pub type Formula<'a> = dyn Fn(&[f64]) -> Result<Vec<f64>> + 'a;

/// One side of a ratio.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub series: &'a Series,
    /// What a curve was drawn from, which is exact also between its points.
    pub formula: Option<&'a Formula<'a>>,
    /// Whether the two axes are logarithmic. Between its points, a line is what the page shows.
    pub log: [bool; 2],
}

impl<'a> Term<'a> {
    pub fn of(series: &'a Series) -> Self {
        Self { series, formula: None, log: [false; 2] }
    }

    fn is_curve(&self) -> bool {
        self.formula.is_some() || (matches!(self.series.shape, Shape::Line | Shape::Band) && !self.series.binned)
    }

    /// Its height at each point of `other`, or NaN where it has none. A curve gives its mean over a histogram's bin.
    fn heights_at(&self, other: &Series) -> Result<Vec<f64>> {
        let mut own = Vec::from_iter(self.series.points.iter().filter(|point| point.x.is_finite()));
        own.sort_by(|a, b| a.x.total_cmp(&b.x));
        let same = |point: &Point| {
            let next = own.partition_point(|own| own.x < point.x);
            let near = own[next.saturating_sub(1)..].iter().take(2);
            near.copied().find(|own| is_same_place(own, point, self.series.binned && other.binned))
        };
        let matched = Vec::from_iter(other.points.iter().map(same));
        if !self.is_curve() || (self.formula.is_none() && matched.iter().all(Option::is_some)) {
            return Ok(matched.iter().map(|own| own.map_or(f64::NAN, |own| own.y)).collect());
        }
        let evaluate = |places: &[f64]| match self.formula {
            Some(formula) => formula(places),
            None => Ok(places.iter().map(|&x| interpolate(&own, x, self.log)).collect()),
        };
        if !other.binned {
            return evaluate(&Vec::from_iter(other.points.iter().map(|point| point.x)));
        }
        let mut places = Vec::new();
        for [low, high] in other.points.iter().map(|point| point.x_span) {
            places.extend((0..INTERVALS).map(|step| low + (high - low) * step as f64 / INTERVALS as f64));
            places.push(high);
        }
        Ok(evaluate(&places)?.chunks(INTERVALS + 1).map(simpson_mean).collect())
    }

    /// This over `divisor`, with its own errors. `None` if the two have no place in common.
    pub fn over(&self, divisor: &Self) -> Result<Option<Series>> {
        let mut ratio = Series { tags: Vec::new(), opaque: false, ..self.series.clone() };
        if self.is_curve() && !divisor.is_curve() {
            // A curve is compared with points where they are.
            let heights = self.heights_at(divisor.series)?;
            let placed = |(point, y): (&Point, f64)| Point { y, y_span: [y; 2], ..*point };
            ratio.points = divisor.series.points.iter().zip(heights).map(placed).collect();
            ratio.points.sort_by(|a, b| a.x.total_cmp(&b.x));
            ratio.binned = divisor.series.binned;
            ratio.shape = if ratio.binned { Shape::Steps } else { Shape::Line };
        } else if !self.is_curve() {
            ratio.shape = Shape::Points;
        }
        let divisors = divisor.heights_at(&ratio)?;
        if divisors.iter().zip(&ratio.points).all(|(divisor, point)| divisor.is_nan() || point.y.is_nan()) {
            // A side with nothing in it gives an empty ratio, and is no mistake.
            let is_blank = |term: &Self| term.series.points.iter().all(|point| point.y.is_nan());
            if !is_blank(self) && !is_blank(divisor) {
                return Ok(None);
            }
        }
        divide(&mut ratio, &divisors);
        Ok(Some(ratio))
    }

    /// This over itself, which shows its errors about one.
    pub fn band(&self) -> Series {
        let mut band = Series { tags: Vec::new(), opaque: false, ..self.series.clone() };
        divide(&mut band, &Vec::from_iter(self.series.points.iter().map(|point| point.y)));
        if band.shape != Shape::Hatched && !self.is_curve() {
            band.shape = Shape::Band;
            band.colour = Colour::GREY;
            band.binned |= band.points.iter().all(|point| point.x_span[0] < point.x_span[1]);
        } else if band.shape == Shape::Line {
            band.shape = Shape::Band;
        }
        band
    }
}

fn divide(series: &mut Series, divisors: &[f64]) {
    for points in [&mut series.points, &mut series.boxes] {
        for (point, divisor) in points.iter_mut().zip(divisors) {
            *point = point.scaled(1.0 / divisor);
        }
    }
}

/// Two bins must have the same edges. A point may also be matched by its `x` alone.
fn is_same_place(a: &Point, b: &Point, are_bins: bool) -> bool {
    let size = a.x_span[0].abs().max(a.x_span[1].abs()).max(a.x.abs());
    let is_close = |one: f64, other: f64| one == other || (one - other).abs() <= SAME_PLACE * size;
    let has_same_edges = is_close(a.x_span[0], b.x_span[0]) && is_close(a.x_span[1], b.x_span[1]);
    has_same_edges || (!are_bins && is_close(a.x, b.x))
}

/// The height of the line through `points`, which rise in x. NaN past its ends.
fn interpolate(points: &[&Point], x: f64, log: [bool; 2]) -> f64 {
    let next = points.partition_point(|point| point.x < x);
    let Some(right) = points.get(next) else { return f64::NAN };
    if right.x == x {
        return right.y;
    }
    let Some(left) = points[..next].last() else { return f64::NAN };
    let share = if log[0] && left.x > 0.0 {
        libm::log(x / left.x) / libm::log(right.x / left.x)
    } else {
        (x - left.x) / (right.x - left.x)
    };
    if log[1] && left.y > 0.0 && right.y > 0.0 {
        left.y * libm::pow(right.y / left.y, share)
    } else {
        left.y + share * (right.y - left.y)
    }
}

fn simpson_mean(heights: &[f64]) -> f64 {
    let weight = |index: usize| match index {
        0 | INTERVALS => 1.0,
        _ if index % 2 == 1 => 4.0,
        _ => 2.0,
    };
    heights.iter().enumerate().map(|(index, height)| weight(index) * height).sum::<f64>() / (3 * INTERVALS) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bins(edges: &[f64], height: impl Fn(f64, f64) -> f64) -> Series {
        let points = edges.windows(2).map(|bin| Point::bin([bin[0], bin[1]], height(bin[0], bin[1])).with_error(0.01));
        Series { binned: true, ..Series::new("", Shape::Points, Colour::BLACK, points.collect()) }
    }

    #[test]
    fn bins_are_divided_by_the_mean_of_a_steep_curve() {
        // The mean of 1/x² from a to b is 1/(a b), which is up to a third above its value at the centre.
        let data = bins(&[1.0, 2.0, 6.0], |low, high| 2.0 / (low * high));
        let line = Series::new("", Shape::Line, Colour::BLUE, vec![Point::new(1.0, 1.0), Point::new(10.0, 0.01)]);
        let formula = |places: &[f64]| Ok(places.iter().map(|x| 1.0 / (x * x)).collect());
        for curve in [Term { formula: Some(&formula), ..Term::of(&line) }, Term { log: [true; 2], ..Term::of(&line) }] {
            let ratio = Term::of(&data).over(&curve).unwrap().unwrap();
            assert!(ratio.points.iter().all(|point| (point.y - 2.0).abs() < 1e-4), "{:?}", ratio.points);
            assert!((ratio.points[1].y_span[1] - 2.12).abs() < 1e-4);
            let inverse = curve.over(&Term::of(&data)).unwrap().unwrap();
            assert!(inverse.points.iter().all(|point| (point.y - 0.5).abs() < 1e-4));
        }
    }

    #[test]
    fn only_bins_with_the_same_edges_are_divided() {
        let [ours, longer, other] =
            [&[1.0, 2.0, 3.0][..], &[0.0, 1.0, 2.0], &[0.5, 2.5]].map(|edges| bins(edges, |_, high| high));
        let ratio = Term::of(&ours).over(&Term::of(&longer)).unwrap().unwrap();
        assert!(ratio.points[0].y == 1.0 && ratio.points[1].y.is_nan());
        assert!(Term::of(&ours).over(&Term::of(&other)).unwrap().is_none());
    }
}
