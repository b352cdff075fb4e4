//! Data that come in bins: a histogram, or a table with a row for each bin.

use cutflow_api::histogram::{Bins, Content, Count, Histogram, scalar};
use cutflow_api::prelude::*;
use cutflow_stats::fit::{Binned, Channels, Observable};

use super::super::groups::{self, Key};
use super::super::histograms::check_one_variation;
use super::super::look::Quantity;
use super::data::{Columns, Data, DataSettings, INPUT, ObservableSettings, check_categories, extremes};
use crate::shared::groups::key_name;

/// The columns of a histogram's table.
const CENTRE: &str = "centre";
const EDGES: [&str; 2] = ["low", "high"];
const COUNT: &str = "count";
/// Fewer evenly spaced rows than this may be so by chance.
const FEWEST_BINS: usize = 10;

/// The axis that an observable stands for. That of a histogram with one axis may go by its table's `centre` too.
fn axis_of<'a>(asked: &ObservableSettings, mut names: impl ExactSizeIterator<Item = &'a str>) -> Option<usize> {
    let is_alone = names.len() == 1;
    let column = asked.expr.as_column()?;
    names.position(|name| {
        column == name || column.strip_suffix("_centre") == Some(name) || (is_alone && column == CENTRE)
    })
}

/// Whether the input is a histogram whose contents are to be fitted, and not its table's rows.
pub fn is_meant(source: &DataSettings, plan: &Plan<'_>) -> bool {
    let Some(layout) = plan.layout(INPUT) else { return false };
    let is_axis =
        |asked: &ObservableSettings| axis_of(asked, layout.axes.iter().map(|axis| axis.name.as_str())).is_some();
    let is_column =
        |asked: &ObservableSettings| asked.expr.columns().iter().all(|column| plan.schema(INPUT).has(column));
    source.weight.is_none_or(|weight| weight.as_column() == Some(COUNT))
        && source.observables.iter().all(|asked| is_axis(asked) || !is_column(asked))
}

pub fn plan(source: &DataSettings, plan: &mut Plan<'_>) -> (Vec<Option<String>>, Vec<Field>) {
    let Some(layout) = plan.read_histogram(INPUT, "") else { return Default::default() };
    let names = || layout.axes.iter().map(|axis| axis.name.as_str());
    plan.require(
        layout.content == Content::Counts,
        "",
        "the histogram holds no counts. Fit its values with `fit_curve`",
    );
    let mut units = Vec::new();
    let mut unused: Vec<&str> = names().collect();
    for asked in &source.observables {
        match axis_of(asked, names()) {
            Some(axis) => unused.retain(|name| *name != layout.axes[axis].name),
            None => plan.mistakes.push(Mistake::unknown(&asked.at[0], "axis", &asked.name, names())),
        }
        units.push(axis_of(asked, names()).and_then(|axis| layout.axes[axis].unit.clone()));
    }
    if source.observables.len() < layout.axes.len()
        && let Some(axis) = unused.first()
    {
        plan.mistake("", format_args!("the histogram has the axis `{axis}` too. Project it with `histogram` first"));
    }
    let is_repeated = source.observables.len() > layout.axes.len();
    plan.require(!is_repeated, "", "there are more observables than the histogram has axes");
    let mut by = Vec::new();
    for (index, name) in source.by.iter().map(key_name).enumerate() {
        match layout.by.iter().find(|field| field.name == name) {
            Some(_) => by.extend(plan.read(INPUT, &name, "by").cloned()),
            None => {
                let valid = layout.by.iter().map(|field| &field.name);
                plan.mistakes.push(Mistake::unknown(format!("by.{index}"), "axis of categories", &name, valid));
            }
        }
    }
    (units, by)
}

/// Categories that `by` does not name are added up, as their rows would be. Variations are refused.
pub fn gather(source: &DataSettings, histogram: &Histogram) -> Result<Data> {
    let names = || histogram.axes.iter().map(|axis| axis.name.as_str());
    let axes = source
        .observables
        .iter()
        .map(|asked| axis_of(asked, names()).with_context(|| format!("there is no axis `{}`", asked.name)));
    let axes: Vec<usize> = axes.collect::<Result<_>>()?;
    let by: Vec<usize> =
        source.by.iter().filter_map(|by| histogram.by.iter().position(|name| *name == key_name(by))).collect();
    let mut categories: Vec<(Key, Vec<usize>)> = Vec::new();
    for (number, group) in histogram.groups.iter().enumerate() {
        let key: Key = by.iter().map(|&by| scalar(&group.key[by])).collect();
        match categories.iter_mut().find(|known| known.0 == key) {
            Some(known) => known.1.push(number),
            None => categories.push((key, vec![number])),
        }
        check_categories(categories.len())?;
    }
    if by.is_empty() && categories.is_empty() {
        categories.push(Default::default());
    }
    groups::sort(&mut categories);

    let mut data = Data::new(categories.iter().map(|(key, _)| key.clone()).collect());
    let mut firsts = Vec::new();
    let mut edges = Vec::new();
    for (asked, &axis) in source.observables.iter().zip(&axes) {
        let axis = &histogram.axes[axis];
        let kept = data.fit_whole_bins(asked, axis.bins.edges(), Vec::new())?;
        data.setup.quantities.push(Quantity { name: axis.name.clone(), unit: axis.unit.clone() });
        firsts.push(kept.start);
        edges.push(axis.bins.edges()[kept.start..=kept.end].to_vec());
    }
    let cells = edges.iter().fold(1, |cells: usize, edges| cells.saturating_mul(edges.len() - 1));
    ensure!(
        cells.saturating_mul(categories.len()) <= super::data::MAX_CELLS * 10,
        "the histogram has too many bins to fit. Rebin it first"
    );
    let mut places = vec![0; axes.len()];
    for (_, members) in categories {
        let members = Vec::from_iter(members.into_iter().map(|group| &histogram.groups[group]));
        let advice = "Fit each variation on its own, or choose one with `cuts` in a `histogram` stage";
        check_one_variation(histogram, members.iter().copied(), advice)?;
        let mut counts = vec![Count::default(); cells];
        for (cell, count) in members.iter().flat_map(|group| group.cells.filled()) {
            histogram.places(cell, &mut places);
            let cell = axes.iter().zip(&firsts).zip(&edges).try_fold(0, |cell, ((&axis, first), edges)| {
                // The first place of an axis is its underflow.
                let bin = places[axis].checked_sub(1 + first).filter(|&bin| bin < edges.len() - 1)?;
                Some(cell * (edges.len() - 1) + bin)
            });
            if let Some(cell) = cell {
                counts[cell] += count;
            }
        }
        data.push_bins(Binned { edges: edges.clone(), counts: rounded(counts)? });
    }
    Ok(data)
}

/// Makes counts of rows exactly that, where their errors were rounded.
fn rounded(mut counts: Vec<Count>) -> Result<Vec<Count>> {
    for count in &mut counts {
        ensure!(count.sum.is_finite() && count.squares.is_finite(), "a bin's content or its error is not finite");
        if (count.squares - count.sum).abs() <= 1e-5 * count.sum {
            count.squares = count.sum;
        }
    }
    ensure!(
        counts.iter().all(|count| count.sum == 0.0 || count.squares > 0.0),
        "a bin that is not empty has an error of zero, so it cannot be fitted"
    );
    Ok(counts)
}

impl Data {
    /// Adds an observable whose range and gaps end on these edges. Gives the bins in its range.
    fn fit_whole_bins(
        &mut self,
        asked: &ObservableSettings,
        edges: &[f64],
        holes: Vec<[f64; 2]>,
    ) -> Result<std::ops::Range<usize>> {
        let finite = || edges.iter().copied().filter(|edge| edge.is_finite());
        let all = [finite().next(), finite().next_back()].map(Option::unwrap_or_default);
        let mut observable =
            Observable { name: asked.name.clone(), range: asked.range.unwrap_or(all), gaps: Vec::new() };
        let is_inside = |bin: &usize| observable.holds_bin([edges[*bin], edges[*bin + 1]]);
        let (Some(first), Some(last)) = ((0..edges.len() - 1).find(is_inside), (0..edges.len() - 1).rfind(is_inside))
        else {
            bail!(
                "the range of `{}` holds no whole bin of the histogram, which goes from {} to {}",
                asked.name,
                all[0],
                all[1]
            );
        };
        let wanted = std::mem::replace(&mut observable.range, [edges[first], edges[last + 1]]);
        let [low, high] = observable.range;
        if (low - wanted[0]).max(wanted[1] - high) > 1e-6 * (high - low) {
            self.warnings.push(format!(
                "only whole bins can be fitted, so the range of `{}` is from {low} to {high}",
                asked.name
            ));
        }
        observable.gaps = holes;
        for &gap in &asked.gaps {
            let alone = Observable { gaps: vec![gap], ..observable.clone() };
            let is_touched = |bin: &usize| !alone.holds_bin([edges[*bin], edges[*bin + 1]]);
            let touched = (first..=last).find(is_touched).zip((first..=last).rfind(is_touched));
            observable.gaps.extend(touched.map(|(first, last)| [edges[first], edges[last + 1]]));
        }
        self.setup.observables.push(observable);
        self.channels.push(None);
        Ok(first..last + 1)
    }
}

/// The column of the errors of the contents, if the settings are such that a table's rows might be bins.
fn error_column(source: &DataSettings) -> Option<String> {
    if source.observables.len() != 1 {
        return None;
    }
    Some(format!("{}_error", source.weight?.as_column()?))
}

fn has_edges(source: &DataSettings, schema: &Schema) -> bool {
    source.weight.is_some()
        && matches!(&source.observables[..], [asked] if asked.expr.as_column() == Some(CENTRE))
        && EDGES.iter().all(|name| schema.get(name).is_some_and(|field| field.ty.is_number()))
}

/// Declares what [`gather_table`] reads.
pub fn plan_table(source: &DataSettings, plan: &mut Plan<'_>) {
    let schema = plan.schema(INPUT);
    if let Some(errors) = error_column(source).filter(|name| schema.get(name).is_some_and(|field| field.ty.is_number()))
    {
        plan.read(INPUT, &errors, "weight");
    }
    if has_edges(source, schema) {
        for name in EDGES {
            plan.read(INPUT, name, "weight");
        }
        Quantity::plan(plan, INPUT, &source.observables[0].expr);
    }
}

/// The data, if the rows are bins and their weights the contents: if they have edges, or are evenly spaced.
pub fn gather_table(
    source: &DataSettings,
    frame: &Frame,
    all: &Columns,
    categories: &[(Key, Option<Vec<u32>>)],
) -> Result<Option<Data>> {
    let (Some(contents), [centres], [asked]) = (&all.weights, &all.values[..], &source.observables[..]) else {
        return Ok(None);
    };
    let rows_of =
        |category: usize| categories[category].1.clone().unwrap_or_else(|| (0..frame.rows() as u32).collect());
    let (bins, holes) = if has_edges(source, frame.schema()) && frame.rows() > 0 {
        listed_bins(frame)?
    } else {
        let Some(bins) = even_bins(centres, categories.len(), &rows_of) else { return Ok(None) };
        (bins, Vec::new())
    };

    let mut data = Data::new(categories.iter().map(|(key, _)| key.clone()).collect());
    let kept = data.fit_whole_bins(asked, bins.edges(), holes)?;
    data.setup.quantities.push(Quantity::of(frame, &asked.expr));
    let errors = error_column(source).filter(|name| frame.has(name)).map(|name| frame.floats(&name)).transpose()?;
    if errors.is_none() && contents.iter().any(|&content| content < 0.0 || content != content.round()) {
        data.warnings.push(format!(
            "each row is a bin, and the weights are taken as counts of rows, though they are not all whole. \
             Give their errors in a column `{}`",
            error_column(source).unwrap_or("WEIGHT_error".to_owned())
        ));
    }
    for category in 0..categories.len() {
        let mut counts = vec![Count::default(); bins.count() + 1];
        for row in rows_of(category).into_iter().map(|row| row as usize) {
            let count = &mut counts[bins.find(centres[row])];
            count.sum += contents[row];
            count.squares += errors.as_ref().map_or(contents[row].abs(), |errors| errors[row] * errors[row]);
        }
        let edges = vec![bins.edges()[kept.start..=kept.end].to_vec()];
        data.push_bins(Binned { edges, counts: rounded(counts[kept.clone()].to_vec())? });
    }
    Ok(Some(data))
}

/// The bins that a table lists, and the stretches between them that were cut away.
fn listed_bins(frame: &Frame) -> Result<(Bins, Vec<[f64; 2]>)> {
    let lows = frame.floats(EDGES[0])?;
    let highs = frame.floats(EDGES[1])?;
    let mut spans: Vec<[f64; 2]> = lows.iter().zip(highs.iter()).map(|(&low, &high)| [low, high]).collect();
    spans.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    spans.dedup();
    let mut edges = vec![spans[0][0]];
    let mut holes = Vec::new();
    for [low, high] in spans {
        let last = edges[edges.len() - 1];
        ensure!(
            low >= last && high > low,
            "the table's bins overlap or are empty, as the one from {low} to {high} does"
        );
        if low > last {
            holes.push([last, low]);
            edges.push(low);
        }
        edges.push(high);
    }
    Ok((Bins::new(edges), holes))
}

/// The bins around evenly spaced values, if no category has one twice and most are there.
fn even_bins(centres: &[f64], categories: usize, rows_of: &dyn Fn(usize) -> Vec<u32>) -> Option<Bins> {
    if !(FEWEST_BINS * categories.max(1)..=cutflow_stats::fit::MAX_CHANNELS * categories).contains(&centres.len()) {
        return None;
    }
    let range = extremes(centres);
    let channels = Channels::of(&[centres], range)?;
    let mut observable = Observable { name: String::new(), range, gaps: Vec::new() };
    channels.align(&mut observable);
    let bins = observable.bins_on(Some(channels), usize::MAX);
    for category in 0..categories {
        let mut is_taken = vec![false; bins.count() + 1];
        for row in rows_of(category) {
            let bin = bins.find(centres[row as usize]);
            if is_taken[bin] {
                return None;
            }
            is_taken[bin] = true;
        }
    }
    (2 * centres.len() > bins.count() * categories).then_some(bins)
}
