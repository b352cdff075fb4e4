//! Lists: operations on each item, picking items, and making one value of a list.
//!
//! The items of a block's lists lie end to end, so the loops that serve rows serve them too.

use std::ops::Range;

use crate::block::{Block, Lanes};
use crate::check::gives_list;
use crate::evaluate::Walk;
use crate::kinematics::mass_of_lists;
use crate::syntax::{Function, Node};
use crate::{Error, Truth};

pub struct Lists<'a> {
    /// Row `i` is the items `offsets[i]..offsets[i + 1]`.
    pub offsets: Vec<usize>,
    pub items: Block<'a>,
}

fn rows(offsets: &[usize]) -> impl Iterator<Item = Range<usize>> + Clone {
    offsets.windows(2).map(|pair| pair[0]..pair[1])
}

fn same_lengths(first: (&Node, &[usize]), second: (&Node, &[usize])) -> Result<(), Error> {
    match rows(first.1).zip(rows(second.1)).find(|(a, b)| a != b) {
        Some((a, b)) => Err(Error::Lengths(first.0.to_string(), a.len(), second.0.to_string(), b.len())),
        None => Ok(()),
    }
}

/// The item at a computed position. Ntuples write -1 for "no such item", so a negative one is not taken from the end.
fn item_at(list: &Range<usize>, position: i128) -> Option<usize> {
    usize::try_from(position).ok().filter(|&position| position < list.len()).map(|position| list.start + position)
}

impl<'a> Walk<'a> {
    pub fn lists(&self, node: &'a Node) -> Result<Lists<'a>, Error> {
        match node {
            Node::Column(name) => {
                let column = self.columns.get(name)?;
                let bounds = &column.offsets.as_deref().expect("lists are checked")[self.rows.start..=self.rows.end];
                let offsets = bounds.iter().map(|bound| bound - bounds[0]).collect();
                Ok(Lists { offsets, items: Block::of(&column.items, bounds[0]..bounds[self.rows.len()]) })
            }
            Node::Index(list, picker) => self.picked(list, picker),
            _ => self
                .together(std::slice::from_ref(node))
                .map(|(offsets, mut items)| Lists { offsets, items: items.remove(0) }),
        }
    }

    /// Evaluates some nodes item by item. Their lists must be equally long, and a row's lone values are repeated.
    fn together(&self, nodes: &'a [Node]) -> Result<(Vec<usize>, Vec<Block<'a>>), Error> {
        let (mut lists, mut lone) = (Vec::new(), Vec::new());
        let mut waiting: Vec<&Node> = nodes.iter().rev().collect();
        while let Some(node) = waiting.pop() {
            match node {
                Node::Bool(_) | Node::Int(_) | Node::Float(_) | Node::Text(_) => {}
                _ if !gives_list(node, &|name| self.columns.is_list(name))? => lone.push(node),
                Node::Column(_) | Node::Index(..) => lists.push((node, self.lists(node)?)),
                _ => waiting.extend(node.children().into_iter().rev()),
            }
        }
        let (first, offsets) = (lists[0].0, lists[0].1.offsets.clone());
        let mut given = Vec::new();
        for (node, other) in lists {
            same_lengths((first, &offsets), (node, &other.offsets))?;
            given.push((node, other.items));
        }
        if !lone.is_empty() {
            let owners: Vec<_> =
                rows(&offsets).enumerate().flat_map(|(row, items)| items.map(move |_| Some(row))).collect();
            for node in lone {
                given.push((node, self.block(node)?.take(&owners)));
            }
        }
        let items = Walk { columns: self.columns, rows: 0..offsets[self.rows.len()], given };
        Ok((offsets, nodes.iter().map(|node| items.block(node)).collect::<Result<_, _>>()?))
    }

    /// `list[conditions]` or `list[positions]`.
    fn picked(&self, list: &'a Node, picker: &'a Node) -> Result<Lists<'a>, Error> {
        let (from, by) = (self.lists(list)?, self.lists(picker)?);
        let Lanes::Truth(truths) = &by.items.lanes else {
            let positions = by.items.as_wide();
            let pairs = rows(&from.offsets).zip(rows(&by.offsets));
            let pairs = pairs.flat_map(|(list, picks)| picks.map(move |pick| (list.clone(), pick)));
            let chosen: Vec<_> =
                pairs.map(|(list, pick)| item_at(&list, positions[pick]).filter(|_| by.items.is_valid(pick))).collect();
            return Ok(Lists { items: from.items.take(&chosen), offsets: by.offsets.clone() });
        };
        same_lengths((list, &from.offsets), (picker, &by.offsets))?;
        let (mut offsets, mut chosen) = (vec![0], Vec::new());
        for items in rows(&from.offsets) {
            chosen.extend(items.filter(|&item| truths[item] == Truth::True).map(Some));
            offsets.push(chosen.len());
        }
        Ok(Lists { offsets, items: from.items.take(&chosen) })
    }

    /// `list[position]`, which is null where the list is too short.
    pub fn item(&self, list: &'a Node, position: &'a Node) -> Result<Block<'a>, Error> {
        let (from, at) = (self.lists(list)?, self.block(position)?);
        if matches!(at.lanes, Lanes::Truth(_)) {
            return Err(Error::Type(format!("`{position}` is one condition, where a list of them is wanted")));
        }
        let (positions, is_from_end) = (at.as_wide(), matches!(position, Node::Int(..0)));
        let choose = |(row, items): (usize, Range<usize>)| {
            let position = positions[row] + if is_from_end { items.len() as i128 } else { 0 };
            item_at(&items, position).filter(|_| at.is_valid(row))
        };
        Ok(from.items.take(&rows(&from.offsets).enumerate().map(choose).collect::<Vec<_>>()))
    }

    pub fn reduce(&self, function: Function, arguments: &'a [Node]) -> Result<Block<'a>, Error> {
        if function == Function::Mass {
            let (offsets, items) = self.together(arguments)?;
            return Ok(mass_of_lists(&offsets, &items.into_iter().map(Block::numeric).collect::<Vec<_>>()));
        }
        let Lists { offsets, items } = self.lists(&arguments[0])?;
        let rows = rows(&offsets);
        Ok(match function {
            Function::Len => Block::new(Lanes::Int(rows.map(|row| row.len() as i64).collect())),
            Function::Any | Function::All => {
                let truths = items.into_truths();
                let truths = rows.map(|row| truths[row].iter().copied());
                Block::new(Lanes::Truth(match function {
                    Function::Any => truths.map(|row| row.fold(Truth::False, Ord::max)).collect(),
                    _ => truths.map(|row| row.fold(Truth::True, Ord::min)).collect(),
                }))
            }
            Function::Sum | Function::Mean => total(function, &offsets, &items.numeric())?,
            _ => extreme(function, &offsets, &items.numeric()),
        })
    }
}

/// Null if any item is. The sum of nothing is 0, and its mean is null.
fn total<'a>(function: Function, offsets: &[usize], items: &Block<'a>) -> Result<Block<'a>, Error> {
    let is_mean = function == Function::Mean;
    let is_known = |mut row: Range<usize>| !(is_mean && row.is_empty()) && row.all(|item| items.is_valid(item));
    let valid = (is_mean || items.valid.is_some()).then(|| rows(offsets).map(is_known).collect());
    if is_mean || items.is_float() {
        let values = items.as_floats();
        let total = |row: Range<usize>| {
            let count = if is_mean { row.len() as f64 } else { 1.0 };
            values[row].iter().fold(0.0, |sum, value| sum + value) / count
        };
        return Ok(Block::floats(rows(offsets).map(total).collect(), valid));
    }
    let values = items.as_wide();
    let sums = rows(offsets).map(|row| values[row].iter().try_fold(0i128, |sum, &value| sum.checked_add(value)));
    Ok(Block::wholes(sums.collect::<Option<_>>().ok_or(Error::Overflow)?, valid))
}

/// The least or greatest item, or its position. The first of equals wins, and an unknown item makes it unknown.
fn extreme<'a>(function: Function, offsets: &[usize], items: &Block<'a>) -> Block<'a> {
    fn best<T: PartialOrd>(values: &[T], row: Range<usize>, least: bool) -> Option<usize> {
        let beats = |a: usize, b: usize| if least { values[a] < values[b] } else { values[a] > values[b] };
        row.reduce(|best, item| if beats(item, best) { item } else { best })
    }
    let (least, floats) = (matches!(function, Function::Min | Function::ArgMin), items.as_floats());
    let wholes = (!items.is_float()).then(|| items.as_wide());
    let unknown = |row: &Range<usize>| row.clone().find(|&item| !items.is_valid(item) || floats[item].is_nan());
    let best = |row| if let Some(wholes) = &wholes { best(wholes, row, least) } else { best(&floats, row, least) };
    if matches!(function, Function::Min | Function::Max) {
        return items.take(&rows(offsets).map(|row| unknown(&row).or_else(|| best(row))).collect::<Vec<_>>());
    }
    let position = |row: Range<usize>| best(row.clone()).filter(|_| unknown(&row).is_none()).map(|at| at - row.start);
    let (positions, valid): (Vec<i64>, _) =
        rows(offsets).map(position).map(|position| (position.unwrap_or(0) as i64, position.is_some())).unzip();
    Block { lanes: Lanes::Int(positions.into()), valid: Some(valid) }
}
