//! A TTree as columns: one for each leaf, however deep its branch lies.

mod basket;
pub mod buffer;
mod coordinates;
mod interpret;
mod real;
mod shape;
pub mod streamers;
mod vectors;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::cursor::Cursor;
use crate::directory::Key;
use crate::file::File;
use crate::{Array, Column, Contents, Decoder};
use basket::{Baskets, EntryLengths};
use buffer::{Buffer, Pointer};
use coordinates::Coordinates;
use shape::{Length, Shape};
use streamers::{Object, Streamers};
use vectors::{Clones, Coordinate, skip_class_name};

struct Branch {
    baskets: Baskets,
    /// The shapes of its leaves, which follow one another in each entry.
    leaves: Vec<Shape>,
    entry_bytes: Option<usize>,
    /// The column that counts its items, if its baskets may not say how long their entries are.
    counter: Option<usize>,
}

/// Where each column is.
struct Leaves(Vec<Place>);

enum Place {
    Unreadable,
    /// A leaf is known by its branch and its position among that branch's leaves.
    Leaf(Arc<Branch>, usize),
    Coordinate(Arc<Coordinates>, usize),
}

struct Survey<'a> {
    file: &'a File,
    buffer: &'a Buffer,
    streamers: &'a Streamers,
    entries: usize,
    /// The most entries that any branch has.
    filled: Option<usize>,
    /// Each column with the name of its outermost branch.
    columns: Vec<(Column, Arc<str>)>,
    leaves: Leaves,
    seen: HashSet<Pointer>,
    /// The columns of the leaves that could count another.
    counters: HashMap<Pointer, usize>,
}

pub fn open(file: &File, key: &Key, streamers: &Streamers) -> Result<Contents> {
    let buffer = &Buffer::read(file, key)?;
    let tree = streamers.object(buffer, &key.class, buffer.start())?;
    let entries = tree.count("fEntries")?;
    let columns = Vec::new();
    let leaves = Leaves(Vec::new());
    let seen = HashSet::new();
    let mut survey =
        Survey { file, buffer, streamers, entries, filled: None, columns, leaves, seen, counters: HashMap::new() };

    let mut waiting: Vec<(Pointer, Option<Arc<str>>)> =
        tree.array(buffer, "fBranches")?.into_iter().flatten().rev().map(|branch| (branch, None)).collect();
    while let Some((pointer, outermost)) = waiting.pop() {
        let (class, branch) = survey.visit(pointer)?;
        let outermost = outermost.unwrap_or_else(|| branch.name.trim_end_matches('.').into());
        let inner = branch.array(buffer, "fBranches")?;
        survey
            .add(class, &branch, !inner.is_empty(), &outermost)
            .with_context(|| format!("branch `{}`", branch.name))?;
        waiting.extend(inner.into_iter().flatten().rev().map(|inner| (inner, Some(outermost.clone()))));
    }
    let filled = survey.filled.unwrap_or(0);
    ensure!(entries <= filled, "it claims {entries} entries, but no branch has more than {filled}");
    // Branches that were filled one by one leave the tree's own count at 0.
    ensure!(
        entries > 0 || filled == 0,
        "its branches have entries but it counts none. Call `SetEntries` before writing"
    );
    Ok(Contents { entries, columns: told_apart(survey.columns), decoder: Box::new(survey.leaves) })
}

impl<'a> Survey<'a> {
    fn visit(&mut self, pointer: Pointer) -> Result<(&'a str, Object<'a>)> {
        ensure!(self.seen.insert(pointer), "a branch or a leaf is listed twice, so the file is damaged");
        let (class, cursor) = self.buffer.follow(pointer)?;
        Ok((class, self.streamers.object(self.buffer, class, cursor)?))
    }

    fn add(&mut self, class: &str, branch: &Object<'_>, has_branches: bool, outermost: &Arc<str>) -> Result<()> {
        let pointers: Vec<Pointer> = branch.array(self.buffer, "fLeaves")?.into_iter().flatten().collect();
        let leaves: Vec<_> = pointers.iter().map(|&pointer| self.visit(pointer)).collect::<Result<_>>()?;
        let baskets = Baskets::of(self.file, self.buffer, branch)?;
        let shapes: Vec<Result<Shape, String>> = match (class, leaves.as_slice()) {
            ("TBranchElement", [(_, leaf)]) => {
                interpret::element(self.streamers, branch, leaf, has_branches).into_iter().collect()
            }
            _ if has_branches => Vec::new(),
            ("TBranchObject", [(_, leaf)])
                if leaf.title == "TClonesArray"
                    && let Some(first) = self.vectors_in_clones(&baskets) =>
            {
                vec![Ok(Shape::Named(Box::new(Shape::Clones(first))))]
            }
            _ => (0..leaves.len()).map(|index| counted(&leaves, &pointers, index)).collect(),
        };
        self.filled = self.filled.max(Some(baskets.entries()));
        let refusal = if !branch.text("fFileName").is_empty() {
            Some(format!("values in another file, {}", branch.text("fFileName")))
        } else if baskets.entries() < self.entries {
            Some(format!("only {} of the tree's {} entries", baskets.entries(), self.entries))
        } else {
            shapes.iter().find_map(|shape| shape.clone().err())
        };
        let name = name_of(branch, outermost);
        let known: Vec<Shape> = shapes.iter().flatten().cloned().collect();
        let coordinates = match known.first() {
            Some(shape) if refusal.is_none() => shape.coordinates(),
            _ => Vec::new(),
        };
        if !coordinates.is_empty() {
            let (names, shapes): (Vec<String>, Vec<Shape>) = coordinates.into_iter().unzip();
            let shared = Arc::new(Coordinates::new(baskets, shapes.clone()));
            for (index, (coordinate, shape)) in names.iter().zip(shapes).enumerate() {
                let column = Column { name: format!("{name}.{coordinate}"), ty: Ok(shape.ty()) };
                self.columns.push((column, outermost.clone()));
                self.leaves.0.push(Place::Coordinate(shared.clone(), index));
            }
            return Ok(());
        }
        let entry_bytes = known.iter().try_fold(0, |sum: usize, shape| sum.checked_add(shape.bytes()?));
        let counter = match leaves.as_slice() {
            [(_, leaf)] if branch.may_lack_offsets() => leaf.pointer("fLeafCount"),
            _ => None,
        };
        let counter = counter.and_then(|leaf| self.counters.get(&leaf).copied());
        let branch = Arc::new(Branch { baskets, leaves: known, entry_bytes, counter });
        for index in 0..shapes.len() {
            if counter.is_none() && matches!(shapes[index], Ok(Shape::Number(_))) {
                self.counters.insert(pointers[index], self.columns.len());
            }
            let name = if shapes.len() > 1 { format!("{name}.{}", leaves[index].1.name) } else { name.clone() };
            let ty = refusal.clone().map_or_else(|| Ok(branch.leaves[index].ty()), Err);
            self.leaves.0.push(if ty.is_ok() { Place::Leaf(branch.clone(), index) } else { Place::Unreadable });
            self.columns.push((Column { name, ty }, outermost.clone()));
        }
        Ok(())
    }

    /// Only its entries say what an unsplit `TClonesArray` holds.
    fn vectors_in_clones(&self, baskets: &Baskets) -> Option<Coordinate> {
        let first = baskets.read(self.file, 0..baskets.entries().min(1), EntryLengths::STORED).next()?.ok()?;
        let mut entry = Cursor::new(&first.bytes);
        skip_class_name(&mut entry).ok()?;
        Coordinate::of_class(&Clones::parse(&mut entry).ok()?.class)
    }
}

/// ROOT leaves a split object's name out of its members', where those of a vector would say nothing.
fn name_of(branch: &Object<'_>, outermost: &str) -> String {
    let name = branch.name.split('[').next().unwrap_or_default().trim_end_matches('.');
    let is_bare = matches!(name.split('.').next(), Some("fCoordinates" | "fP" | "fE")) && name != outermost;
    if is_bare && Coordinate::of_class(branch.text("fClassName")).is_some() {
        return format!("{outermost}.{name}");
    }
    name.to_owned()
}

/// A leaf of a plain branch, as a list if another leaf counts it.
fn counted(leaves: &[(&str, Object<'_>)], pointers: &[Pointer], index: usize) -> Result<Shape, String> {
    let (class, leaf) = &leaves[index];
    let shape = interpret::leaf(class, leaf)?;
    let Some(counter) = leaf.pointer("fLeafCount") else { return Ok(shape) };
    match pointers[..index].iter().position(|&earlier| earlier == counter) {
        _ if matches!(shape, Shape::CString) => Ok(shape),
        Some(earlier) => Ok(shape.list(Length::Leaf(earlier))),
        None if index + 1 == leaves.len() => Ok(shape.list(Length::Rest)),
        None => Err("a leaf list with arrays that another branch counts".to_owned()),
    }
}

/// Two split objects may have members of one name. Those take their object's name in front.
fn told_apart(columns: Vec<(Column, Arc<str>)>) -> Vec<Column> {
    let mut uses = HashMap::<String, usize>::new();
    for (column, _) in columns.iter() {
        *uses.entry(column.name.clone()).or_default() += 1;
    }
    let mut taken = HashMap::<String, usize>::new();
    let rename = |(mut column, outermost): (Column, Arc<str>)| {
        if uses[&column.name] > 1 && column.name != *outermost {
            column.name = format!("{outermost}.{}", column.name);
        }
        let copy = *taken.entry(column.name.clone()).and_modify(|copies| *copies += 1).or_insert(1);
        if copy > 1 {
            column.name += &format!(";{copy}");
        }
        column
    };
    columns.into_iter().map(rename).collect()
}

impl Leaves {
    fn counted_lengths(&self, file: &File, branch: &Branch, entries: Range<usize>) -> Result<Vec<usize>> {
        let lacking = "its entries have no offsets, and no branch that counts their items";
        let column = branch.counter.context(lacking)?;
        let Place::Leaf(counter, leaf) = &self.0[column] else { bail!(lacking) };
        let mut counts = Array::new(counter.leaves[*leaf].ty(), entries.len());
        self.decode(file, column, entries.clone(), &mut counts)?;
        let counts = counts.values.counts();
        ensure!(counts.len() == entries.len(), lacking);
        counts.into_iter().map(|count| branch.leaves[0].bytes_if_counted(count).context(lacking)).collect()
    }
}

impl Decoder for Leaves {
    fn stored_ranges(&self, column: usize) -> Vec<Range<u64>> {
        let branch = match &self.0[column] {
            Place::Unreadable => return Vec::new(),
            Place::Coordinate(shared, _) => return shared.baskets.stored_ranges(),
            Place::Leaf(branch, _) => branch,
        };
        let mut ranges = branch.baskets.stored_ranges();
        if let Some(counter) = branch.counter {
            ranges.extend(self.stored_ranges(counter));
        }
        ranges
    }

    fn decode(&self, file: &File, column: usize, entries: Range<usize>, out: &mut Array) -> Result<()> {
        let (branch, wanted) = match &self.0[column] {
            Place::Unreadable => bail!("it has no type"),
            Place::Coordinate(shared, index) => return shared.read(file, *index, entries).map(|array| *out = array),
            Place::Leaf(branch, wanted) => (branch, wanted),
        };
        let mut earlier = Vec::new();
        // A little is added, since later entries may have more items than the first basket's.
        let wanted_entries = entries.len() + entries.len() / 16;
        let counted = |entries| self.counted_lengths(file, branch, entries);
        for entries in branch.baskets.read(file, entries, EntryLengths { fixed: branch.entry_bytes, counted: &counted })
        {
            let entries = entries?;
            let mut bytes = Cursor::new(&entries.bytes);
            if let ([only], Some(_)) = (branch.leaves.as_slice(), branch.entry_bytes) {
                only.read(entries.count, &mut bytes, &[], out, 0)?;
                continue;
            }
            // The items of a counted array lie end to end, so they are converted in one go.
            if let [Shape::List(Length::Rest, item)] = branch.leaves.as_slice()
                && let Some(size) = item.bytes()
            {
                let first = out.offsets[0][out.offsets[0].len() - 1];
                // Nearly all items are numbers, and a shift is many times as quick as a division.
                let is_whole = if size.is_power_of_two() {
                    out.offsets[0].extend(entries.ends.iter().map(|end| first + (end >> size.trailing_zeros())));
                    entries.ends.iter().fold(0, |bits, end| bits | end).is_multiple_of(size)
                } else {
                    out.offsets[0].extend(entries.ends.iter().map(|end| first + end / size));
                    entries.ends.iter().all(|end| end.is_multiple_of(size))
                };
                ensure!(is_whole, "an entry ends within an item");
                if first == 0 {
                    out.values
                        .reserve((entries.bytes.len() / size).saturating_mul(wanted_entries) / entries.count.max(1));
                }
                item.read(entries.bytes.len() / size, &mut bytes, &[], out, 1)?;
                continue;
            }
            for entry in 0..entries.count {
                let mut entry =
                    bytes.split(branch.entry_bytes.unwrap_or_else(|| entries.ends[entry] - bytes.position()))?;
                earlier.clear();
                for (index, leaf) in branch.leaves.iter().enumerate() {
                    if index == *wanted {
                        // It is passed a second time only if a later leaf may need its value.
                        let mut again = entry;
                        leaf.read(1, &mut entry, &earlier, out, 0)?;
                        if index + 1 < branch.leaves.len() {
                            earlier.push(leaf.skip(&mut again, &earlier)?);
                        }
                    } else {
                        earlier.push(leaf.skip(&mut entry, &earlier)?);
                    }
                }
                ensure!(entry.rest().is_empty(), "an entry is longer than its type allows");
            }
        }
        Ok(())
    }
}
