//! Chooses the branches that count the lists' items.
//!
//! The lists `Jet_*` are a collection, and share the counter `nJet` as in NanoAOD. Whether they are equally long in
//! every entry is known only at the end. So they start with one counter, and those that come to differ get a copy of
//! it, which shares its baskets so far.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};

use super::branch::Branch;
use crate::{Array, Element, Type};

const SEPARATORS: [char; 2] = ['_', '.'];

/// The lists whose names start alike.
pub struct Collection {
    /// As `Jet`.
    name: String,
    /// The table's own column `nJet`, which a counter replaces.
    pub own: Option<usize>,
    pub counters: Vec<Counter>,
}

/// Lists that have been equally long so far.
#[derive(Clone)]
pub struct Counter {
    pub lists: Vec<usize>,
    pub branch: Branch,
    /// The first entry in which the collection's own column said otherwise.
    disagreement: Option<Disagreement>,
}

#[derive(Clone, Copy)]
struct Disagreement {
    entry: u64,
    count: usize,
    length: usize,
}

/// The collections of a tree with these columns. `first` are the columns' first entries.
pub fn collections(columns: &[(String, Type)], first: &[Array]) -> Vec<Collection> {
    use Element::*;
    let mut integers = HashMap::new();
    for (column, (name, ty)) in columns.iter().enumerate() {
        if let (Some(counted), 0) = (name.strip_prefix('n'), ty.depth)
            && !matches!(ty.element, Bool | F32 | F64 | Text)
        {
            integers.insert(counted, column);
        }
    }
    let mut collections: Vec<Collection> = Vec::new();
    let mut positions = HashMap::new();
    for (list, (name, _)) in columns.iter().enumerate().filter(|(_, (_, ty))| ty.depth > 0) {
        let ends = name.rmatch_indices(SEPARATORS).map(|(end, _)| end).filter(|&end| end > 0);
        let prefixes = Vec::from_iter(ends.map(|end| &name[..end]));
        let agrees = |counted: &&str| {
            integers.get(counted).is_some_and(|&own| disagreement(&first[own], &first[list], 0).is_none())
        };
        let agreeing = std::iter::once(name.as_str()).chain(prefixes.iter().copied()).find(agrees);
        // An `nx` that does not count the list `x` is an ordinary column.
        let counted = agreeing.or(prefixes.iter().copied().find(|prefix| integers.contains_key(prefix)));
        let own = counted.map(|counted| integers[counted]);
        let name = counted.or(prefixes.last().copied()).unwrap_or(name);
        let position = *positions.entry((name, own)).or_insert(collections.len());
        if position == collections.len() {
            // ROOT's readers take only these two as counters.
            let element = if own.is_some_and(|own| columns[own].1.element == U32) { U32 } else { I32 };
            let branch = Branch { is_counter: true, ..Branch::new(&format!("n{name}"), element, false) };
            let counters = vec![Counter { lists: Vec::new(), branch, disagreement: None }];
            collections.push(Collection { name: name.to_owned(), own, counters });
        }
        collections[position].counters[0].lists.push(list);
    }
    collections
}

fn disagreement(counts: &Array, lists: &Array, first_entry: u64) -> Option<Disagreement> {
    let lengths = lists.offsets[0].windows(2).map(|pair| pair[1] - pair[0]);
    for ((count, length), entry) in counts.values.counts().into_iter().zip(lengths).zip(first_entry..) {
        if count != length {
            return Some(Disagreement { entry, count, length });
        }
    }
    None
}

impl Collection {
    /// Parts the lists that differ in these entries, before their counters are written.
    pub fn compare(&mut self, arrays: &[Array], first_entry: u64) {
        let mut next = 0;
        while let Some(counter) = self.counters.get_mut(next) {
            let leader = &arrays[counter.lists[0]];
            let (same, others): (Vec<usize>, Vec<usize>) =
                counter.lists.iter().partition(|&&list| arrays[list].offsets == leader.offsets);
            let parted = (!others.is_empty()).then(|| Counter { lists: others, ..counter.clone() });
            counter.lists = same;
            if let (Some(own), None) = (self.own, counter.disagreement) {
                counter.disagreement = disagreement(&arrays[own], leader, first_entry);
            }
            self.counters.extend(parted);
            next += 1;
        }
    }

    /// Which counter is `nJet`, and a warning if that differs from the table's own column.
    fn main_counter(&self, columns: &[(String, Type)]) -> Result<(usize, Option<String>)> {
        let agreeing = (0..self.counters.len()).filter(|&index| self.counters[index].disagreement.is_none());
        if let Some(largest) = agreeing.rev().max_by_key(|&index| self.counters[index].lists.len()) {
            return Ok((largest, None));
        }
        let counter = &self.counters[0].branch.name;
        let collection = &self.name;
        let list = &columns[self.counters[0].lists[0]].0;
        let Some(Disagreement { entry, count, length }) = self.counters[0].disagreement else { return Ok((0, None)) };
        let found = format!("`{counter}` is {count} in row {entry}, where `{list}` has a length of {length}");
        // Whoever loops to `nJet` over shorter lists reads what is not there.
        if self.counters.len() > 1 || list == collection {
            bail!(
                "{found}. In a ROOT file it would pass for that list's counter. \
                 Define `{counter}: len({list})`, or drop or rename it"
            );
        }
        let warning = format!(
            "{found}. It is written as the length of the lists of `{collection}`. \
             To keep its values, give them another name"
        );
        Ok((0, Some(warning)))
    }
}

/// The tree's branches in their order, each counter before its lists, and the warnings.
///
/// `values` has a branch for each column, but for those that a counter replaces.
pub fn arrange(
    columns: &[(String, Type)],
    mut values: Vec<Option<Branch>>,
    collections: Vec<Collection>,
) -> Result<(Vec<Branch>, Vec<String>)> {
    let mut names: HashSet<String> = columns.iter().map(|(name, _)| name.clone()).collect();
    let mut warnings = Vec::new();
    let mut counters: Vec<Branch> = Vec::new();
    let mut counter_of = vec![None; columns.len()];
    for collection in collections {
        let (main, warning) = collection.main_counter(columns)?;
        warnings.extend(warning);
        for (index, Counter { lists, mut branch, .. }) in collection.counters.into_iter().enumerate() {
            if index == main
                && let Some(own) = collection.own
            {
                counter_of[own] = Some(counters.len());
            } else {
                if index != main {
                    branch.name = format!("n{}", columns[lists[0]].0);
                }
                while !names.insert(branch.name.clone()) {
                    branch.name.push('_');
                }
            }
            for list in lists {
                counter_of[list] = Some(counters.len());
            }
            counters.push(branch);
        }
    }

    let mut branches = Vec::new();
    let mut places = vec![None; counters.len()];
    for column in 0..columns.len() {
        let mut place = None;
        if let Some(counter) = counter_of[column] {
            if places[counter].is_none() {
                places[counter] = Some(branches.len());
                branches.push(counters[counter].clone());
            }
            place = places[counter];
        }
        if let Some(branch) = values[column].take() {
            branches.push(Branch { counter: place, ..branch });
        }
    }
    Ok((branches, warnings))
}
