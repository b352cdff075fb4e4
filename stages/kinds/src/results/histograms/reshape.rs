//! Makes one histogram from another: projects, slices, rebins and adds.
//!
//! Each filled cell that the cuts keep moves to a cell of the result. The axes in `column` stay, those in `by` become
//! groups, and all others are summed over, with their flow.

use cutflow_api::histogram::{
    ALWAYS_DENSE, Axis, Bins, Category, Content, Count, Group, Histogram, Layout, MAX_DENSE_CELLS, Storage, scalar,
};
use cutflow_figure::short_number;
use indexmap::IndexMap;

use super::super::groups::MAX_GROUPS;
use super::VARIATION;
use super::counting::Counting;
use super::per_axis::{entry_path, of_axis, plan_length};
use super::slices::{self, Slice};
use crate::shared::groups::key_name;
use crate::shared::weights;
use cutflow_api::prelude::*;

fn edge_columns(axis: &str) -> [String; 2] {
    ["low", "high"].map(|end| format!("{axis}_{end}"))
}

impl Counting<'_> {
    /// Checks the settings against a histogram, and gives the result's layout.
    pub(super) fn plan_reshape(&self, plan: &mut Plan<'_>, input: &str, from: &Layout) -> Layout {
        plan.read_histogram(input, "");
        // Tasks take the categories' types from these.
        for field in &from.by {
            plan.read(input, &field.name, "");
        }
        let axis_names = || from.axes.iter().map(|axis| axis.name.as_str());
        let mut layout = Layout { by: Vec::new(), axes: Vec::new(), ..from.clone() };
        let mut used = Vec::new();
        for (position, name) in self.by.iter().map(key_name).enumerate() {
            if let Some(field) = from.by.iter().find(|field| field.name == name) {
                layout.by.push(field.clone());
            } else if let Some(axis) = from.axes.iter().find(|axis| axis.name == name) {
                let edge = |name| Field { unit: axis.unit.clone(), ..Field::new(name, Type::F64) };
                layout.by.extend(edge_columns(&name).map(edge));
                used.push(name);
            } else {
                let names = from.by.iter().map(|field| field.name.as_str()).chain(axis_names());
                plan.mistakes.push(Mistake::unknown(entry_path("by", position, self.by.len()), "axis", &name, names));
            }
        }
        for (position, name) in self.kept_axes(axis_names()).into_iter().enumerate() {
            let at = entry_path("column", position, self.columns.len());
            match from.axes.iter().find(|axis| axis.name == name) {
                Some(_) if used.contains(&name) => plan.mistake(at, format_args!("the axis `{name}` is named twice")),
                Some(axis) => layout.axes.push(axis.clone()),
                None => plan.mistakes.push(Mistake::unknown(at, "binned axis", &name, axis_names())),
            }
            used.push(name);
        }
        plan.require(!layout.axes.is_empty() || !self.columns.is_empty(), "by", "at least one axis must keep its bins");

        self.binnings.plan(plan, layout.axes.len());
        plan_length(plan, self.rebin.len(), layout.axes.len(), "rebin");
        plan.require(!self.rebin.contains(&0), "rebin", "at least one bin goes into each new one");
        for (at, cut) in self.cuts.placed("cuts") {
            plan.condition_in("", &slices::visible(from), cut, &at);
        }
        if let Some(weight) = self.weight {
            let categories: Schema = from.by.iter().cloned().collect();
            if let Some(axis) = weight.columns().into_iter().find(|name| axis_names().any(|axis| axis == *name)) {
                let advice = "Weight the rows, or multiply by a histogram in the input `times`";
                plan.mistake("weight", format_args!("`{axis}` has no one value in a bin. {advice}"));
            } else if let Some(field) = plan.expression_in("", &categories, weight, "weight") {
                let is_number = field.ty.is_number() || field.ty == Type::Bool;
                plan.require(is_number, "weight", format_args!("`{weight}` is {}, where a number is wanted", field.ty));
            }
        }
        layout
    }

    /// Names the axes that keep their bins: those in `column`, or without it all that `by` does not name.
    fn kept_axes<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<String> {
        if !self.columns.is_empty() {
            return self.columns.iter().map(key_name).collect();
        }
        names.filter(|name| self.by.iter().all(|key| key_name(key) != *name)).map(str::to_owned).collect()
    }

    /// The histogram in an input as the settings shape it, of the cells that also pass `further`, with the fields of
    /// its categories.
    pub(super) fn reshape(
        &self,
        task: &Task,
        input: &str,
        further: Option<&Expr>,
        out: &mut dyn Sink,
    ) -> Result<(Histogram, Vec<Field>)> {
        let from = task.histogram(input)?;
        let keys = key_frame(from, task.table(input)?.schema())?;
        let slice = |cut| Slice::new(cut, from, &keys);
        let mut slices = self.cuts.conditions().into_iter().map(slice).collect::<Result<Vec<_>>>()?;
        let mut is_group_kept = vec![true; from.groups.len()];
        for slice in &slices {
            slice.narrow(None, &mut is_group_kept);
        }
        let position = |name: &str| from.axes.iter().position(|axis| axis.name == name);
        let mut axes = Vec::new();
        for name in self.kept_axes(from.axes.iter().map(|axis| axis.name.as_str())) {
            let source = position(&name).with_context(|| format!("the histogram has no axis `{name}`"))?;
            axes.push(self.rebinned(from, source, axes.len(), &slices)?);
        }
        let mut by = Vec::new();
        let mut fields = Vec::new();
        for name in self.by.iter().map(key_name) {
            if let Some(category) = keys.schema().position(&name) {
                by.push(KeyPart::Category(category));
                fields.push(keys.schema().fields[category].clone());
            } else {
                by.push(KeyPart::Bin(position(&name).with_context(|| format!("the histogram has no axis `{name}`"))?));
                fields.extend(edge_columns(&name).map(|name| Field::new(name, Type::F64)));
            }
        }
        let mut reshaping = Reshaping::new(from, axes, by, &fields);
        let kept_groups = Vec::from_iter((0..from.groups.len()).filter(|&group| is_group_kept[group]));
        reshaping.open_groups(&kept_groups, &slices)?;

        slices.extend(further.map(slice).transpose()?);
        let kept_keys = keys.take(&Vec::from_iter(kept_groups.iter().map(|&group| group as u32)));
        let factors = weights::of(&kept_keys, self.weight)?;
        for (position, &group) in kept_groups.iter().enumerate() {
            reshaping.add(group, factors.as_ref().map_or(1.0, |factors| factors[position]), &slices)?;
        }
        if reshaping.left_out > 0.0 && further.is_none() {
            let amount = short_number(reshaping.left_out, 4);
            out.warn(format!("a sum of {amount} lies outside the range of an axis in `by`, and is in no group"));
        }
        Ok((reshaping.finish(slices.iter().any(Slice::cuts_bins))?, fields))
    }

    /// The axis at `source` with the bins that the cuts and the settings for the result's axis `target` give it.
    fn rebinned(&self, from: &Histogram, source: usize, target: usize, slices: &[Slice<'_>]) -> Result<KeptAxis> {
        let axis = &from.axes[source];
        let Axis { name, bins, .. } = axis;
        let binning = self.binnings.of_axis(target);
        let position = |edge: f64| {
            bins.edge_at(edge).with_context(|| format!("{edge} is no edge of the axis `{name}`, which has {bins}"))
        };
        let kept = kept_bins(from, source, slices)?;
        let mut edges = Vec::from_iter(kept[0] - 1..=kept[kept.len() - 1]);
        if let [Some(low), Some(high)] = binning.range {
            edges = (position(low)?..=position(high)?).collect();
        }
        if !binning.edges.is_empty() {
            edges = binning.edges.iter().map(|&edge| position(edge)).collect::<Result<_>>()?;
        }
        ensure!(edges.len() > 1 && edges.is_sorted_by(|a, b| a < b), "two of the new edges of `{name}` are the same");
        if let Some(count) = binning.count {
            let found = edges.len() - 1;
            ensure!(
                found.is_multiple_of(count),
                "the {found} bins of `{name}` cannot be merged into {count} of equal size"
            );
            edges = edges.into_iter().step_by(found / count).collect();
        }
        if let Some(&factor) = of_axis(self.rebin, target) {
            let found = edges.len() - 1;
            ensure!(
                found.is_multiple_of(factor),
                "the {found} bins of `{name}` cannot be merged {factor} at a time. Give a `range` that they fit, or `edges`"
            );
            edges = edges.into_iter().step_by(factor).collect();
        }
        let merges = edges.windows(2).any(|pair| pair[1] > pair[0] + 1);
        ensure!(!merges || axis.labels.is_empty(), "the bins of `{name}` have labels, so they cannot be merged");
        let labels = axis.labels.get(edges[0]..edges[edges.len() - 1]).unwrap_or_default().to_vec();
        let new_bins = Bins::new(edges.iter().map(|&position| bins.edges()[position]).collect());
        Ok(KeptAxis {
            source,
            places: (0..axis.places()).map(|place| edges.partition_point(|&edge| edge < place)).collect(),
            axis: Axis { bins: new_bins, labels, ..axis.clone() },
        })
    }
}

/// The places of an axis's bins of which the cuts keep something. There is at least one.
fn kept_bins(from: &Histogram, position: usize, slices: &[Slice<'_>]) -> Result<Vec<usize>> {
    let Axis { name, bins, .. } = &from.axes[position];
    let mut is_kept = vec![true; bins.count() + 2];
    for slice in slices {
        slice.narrow(Some(position), &mut is_kept);
    }
    let kept = Vec::from_iter((1..=bins.count()).filter(|&place| is_kept[place]));
    ensure!(!kept.is_empty(), "the cuts keep no bin of the axis `{name}`, which has {bins}");
    Ok(kept)
}

/// A row for each group. `table` has the columns' types.
fn key_frame(histogram: &Histogram, table: &Schema) -> Result<Frame> {
    let mut keys = Frame::new(histogram.groups.len());
    for (position, name) in histogram.by.iter().enumerate() {
        let ty = table.get(name).map(|field| &field.ty).filter(|ty| !ty.is_list()).unwrap_or(&Type::Text);
        let values = Vec::from_iter(histogram.groups.iter().map(|group| scalar(&group.key[position])));
        keys.set(name, Column::from_scalars(ty, &values)?);
    }
    Ok(keys)
}

struct KeptAxis {
    /// Its position in the input.
    source: usize,
    /// The new place of each old one.
    places: Vec<usize>,
    axis: Axis,
}

/// Where a part of a new group's key comes from: one of the input's categories, or the bin of one of its axes.
enum KeyPart {
    Category(usize),
    Bin(usize),
}

struct NewGroup {
    entries: f64,
    cells: Storage,
}

/// The result while it is added up.
struct Reshaping<'a> {
    from: &'a Histogram,
    axes: Vec<KeptAxis>,
    by: Vec<KeyPart>,
    /// It has no groups yet.
    shape: Histogram,
    groups: IndexMap<Vec<Category>, NewGroup>,
    /// The flow of the axes that became groups.
    left_out: f64,
}

impl<'a> Reshaping<'a> {
    fn new(from: &'a Histogram, axes: Vec<KeptAxis>, by: Vec<KeyPart>, fields: &[Field]) -> Self {
        let shape = Histogram {
            by: fields.iter().map(|field| field.name.clone()).collect(),
            axes: axes.iter().map(|kept| kept.axis.clone()).collect(),
            ..from.emptied()
        };
        Self { from, axes, by, shape, groups: IndexMap::new(), left_out: 0.0 }
    }

    fn split_axes(&self) -> Vec<usize> {
        self.by.iter().filter_map(|part| if let KeyPart::Bin(axis) = part { Some(*axis) } else { None }).collect()
    }

    /// `None` for the flow of an axis that becomes groups.
    fn key(&self, group: usize, places: &[usize]) -> Option<Vec<Category>> {
        let mut key = Vec::new();
        for part in &self.by {
            match *part {
                KeyPart::Category(position) => key.push(self.from.groups[group].key[position].clone()),
                KeyPart::Bin(axis) => {
                    let edges = self.from.axes[axis].bins.edges().get(places[axis].checked_sub(1)?..=places[axis])?;
                    key.extend(edges.iter().map(|&edge| Category::Float(edge)));
                }
            }
        }
        Some(key)
    }

    /// Makes every group that the cuts keep, in order, whether anything falls in it or not.
    fn open_groups(&mut self, kept_groups: &[usize], slices: &[Slice<'_>]) -> Result<()> {
        let from = self.from;
        let mut corners = vec![vec![0; from.axes.len()]];
        for axis in self.split_axes() {
            let kept = kept_bins(from, axis, slices)?;
            ensure!(corners.len() * kept.len() <= MAX_GROUPS, "`by` makes more groups than the limit of {MAX_GROUPS}");
            let with_place = |corner: &[usize], place| [&corner[..axis], &[place], &corner[axis + 1..]].concat();
            corners = corners.iter().flat_map(|corner| kept.iter().map(|&place| with_place(corner, place))).collect();
        }
        let mut keys = Vec::from_iter(self.by.is_empty().then(Vec::new));
        let variation = from.by.iter().position(|name| name == VARIATION);
        let mut variations = IndexMap::new();
        for &group in kept_groups {
            keys.extend(corners.iter().filter_map(|corner| self.key(group, corner)));
            if let (Some(position), Some(key)) = (variation, keys.last()) {
                let own = &from.groups[group].key[position];
                let first = *variations.entry(key.clone()).or_insert(own);
                ensure!(
                    first == own,
                    "adding the variations `{first}` and `{own}` would count events twice. Put `{VARIATION}` in `by`, \
                     or choose one in `cuts`"
                );
            }
        }
        let cell_count = self.shape.cell_count();
        let is_dense =
            cell_count <= ALWAYS_DENSE || from.groups.iter().all(|group| matches!(group.cells, Storage::Dense(_)));
        for key in keys {
            let held = cell_count * (self.groups.len() as u128 + 1);
            ensure!(
                !is_dense || held <= MAX_DENSE_CELLS,
                "the result has more bins than the limit of {MAX_DENSE_CELLS}"
            );
            self.groups.entry(key).or_insert_with(|| {
                let dense = || Storage::Dense(vec![Count::default(); cell_count as usize]);
                NewGroup { entries: 0.0, cells: if is_dense { dense() } else { Storage::Sparse(Vec::new()) } }
            });
        }
        Ok(())
    }

    /// Moves the cells of one of the input's groups.
    fn add(&mut self, group: usize, factor: f64, slices: &[Slice<'_>]) -> Result<()> {
        let from = self.from;
        let adds_up = from.content == Content::Counts;
        let split_axes = self.split_axes();
        let mut places = vec![0; from.axes.len()];
        let mut new_places = vec![0; self.axes.len()];
        let mut target = self.key(group, &places).and_then(|key| self.groups.get_index_of(&key));
        if let Some(target) = target {
            self.groups[target].entries += from.groups[group].entries;
        }
        'cells: for (cell, count) in from.groups[group].cells.filled() {
            from.places(cell, &mut places);
            if !adds_up && !from.is_inside(&places) {
                continue;
            }
            for slice in slices {
                if !slice.keeps(group, &places)? {
                    continue 'cells;
                }
            }
            if !split_axes.is_empty() {
                target = self.key(group, &places).and_then(|key| self.groups.get_index_of(&key));
            }
            let Some(target) = target else {
                self.left_out += count.sum;
                continue;
            };
            for (new_place, kept) in new_places.iter_mut().zip(&self.axes) {
                *new_place = kept.places[places[kept.source]];
            }
            if !adds_up && !self.shape.is_inside(&new_places) {
                continue;
            }
            let new_cell = self.shape.cell(&new_places);
            match &mut self.groups[target].cells {
                Storage::Dense(counts) => {
                    ensure!(adds_up || counts[new_cell as usize] == Count::default(), does_not_add_up(&from.content));
                    counts[new_cell as usize] += count.scaled(factor);
                }
                Storage::Sparse(filled) => filled.push((new_cell, count.scaled(factor))),
            }
        }
        Ok(())
    }

    /// Where only some cells of a group were taken, its entries are the effective number of them, as in ROOT.
    fn finish(self, is_sliced: bool) -> Result<Histogram> {
        let is_divided = is_sliced || !self.split_axes().is_empty();
        let Self { from, mut shape, groups, .. } = self;
        for (key, NewGroup { mut entries, mut cells }) in groups {
            if let Storage::Sparse(filled) = cells {
                let moved = filled.len();
                cells = Storage::from_filled(shape.cell_count(), filled);
                let has_added = matches!(&cells, Storage::Sparse(distinct) if distinct.len() < moved);
                ensure!(from.content == Content::Counts || !has_added, does_not_add_up(&from.content));
            }
            if is_divided {
                entries = cells.filled().map(|(_, count)| count).sum::<Count>().effective_rows();
            }
            shape.groups.push(Group { key, entries, cells });
        }
        Ok(shape)
    }
}

fn does_not_add_up(content: &Content) -> String {
    format!(
        "the `{}` of several bins does not add up. Choose one in `cuts`, or merge the bins of the counts that it is made \
         from",
        content.name()
    )
}
